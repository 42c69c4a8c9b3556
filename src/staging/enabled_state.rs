//! Stages the changes that enable, disable or mute an agent, a group, a hook or a cell.

use std::sync::Arc;

use serde_json::Value;

use crate::agents::AgentSpec;
use crate::base::Result;
use crate::model::{Hook, HookFields, HookSource, Mute};
use crate::protocol::{Event, Scope};
use crate::sources::{Project, claude};

impl Project {
    pub(super) fn set_group_enabled(&mut self, id: &str, enabled: bool) -> Result<()> {
        let Some(index) = self.groups.iter().position(|group| *group.id == *id) else {
            return Err(self.unknown_id_error(id));
        };
        let group = &mut self.groups[index];
        if group.source == HookSource::Extension && group.scope != Scope::Local {
            group.enabled = enabled;
            return Ok(());
        }
        let scope = group.scope;
        if group.is_inline_guard() {
            return self.set_guard_enabled(scope, enabled);
        }
        self.set_muted(scope, &Mute::for_id(id), !enabled)
    }

    pub(super) fn set_agent_enabled(
        &mut self,
        agent: &'static AgentSpec,
        enabled: bool,
    ) -> Result<()> {
        let installed = self.installed_mut(agent)?;
        let (scope, mute) = (
            installed.scope,
            Mute {
                agent: Some(agent),
                ..Mute::default()
            },
        );
        if !installed.is_integration {
            return self.set_muted(scope, &mute, !enabled);
        }
        if enabled && self.get_mutes(scope).contains(&mute) {
            self.set_muted(scope, &mute, false)?;
        }
        self.installed_mut(agent)?.events_enabled = enabled;
        Ok(())
    }

    pub(super) fn set_hook_enabled(&mut self, id: &str, enabled: bool) -> Result<()> {
        let hook = self
            .find_hook(id)
            .ok_or_else(|| self.unknown_id_error(id))?
            .clone();
        let hook_mute = Mute::for_id(&hook.id);
        if hook.is_inline_command() {
            let enabled_value = if enabled { Value::Null } else { false.into() };
            self.redefine_hook(
                id,
                &HookFields::from_iter([("enabled".to_owned(), enabled_value)]),
            )?;
        } else if claude::is_user_defined_entry(&hook) {
            if hook.enabled != enabled {
                self.edit_and_reload_hooks(|snapshot, _| {
                    claude::set_stashed(snapshot, &hook, !enabled)
                })?;
            }
        } else if !enabled {
            return self.set_muted(hook.scope, &hook_mute, true);
        }
        if enabled
            && self
                .get_mutes(hook.scope)
                .iter()
                .any(|mute| mute.id == hook_mute.id)
        {
            self.set_muted(hook.scope, &hook_mute, false)?;
        }
        Ok(())
    }

    pub(super) fn set_cell_enabled(
        &mut self,
        agent: &'static AgentSpec,
        event: Event,
        id: &str,
        enabled: bool,
    ) -> Result<()> {
        let declared = self
            .iter_hooks()
            .find(|hook| hook.event == event && hook.id == id)
            .cloned();
        let is_overridable =
            |hook: &&Arc<Hook>| hook.source == HookSource::Extension && hook.scope != Scope::Local;
        let Some(hook) = declared.as_ref().filter(|hook| !is_overridable(hook)) else {
            let overrides = self.overrides_mut(agent)?;
            if enabled {
                overrides.unmute_hook(event, id, declared.as_deref());
            } else {
                overrides.mute_hook(event, id);
            }
            return match declared {
                Some(hook) if enabled => self.unmute_in_hook_file(&hook, agent),
                _ => Ok(()),
            };
        };
        if hook.native_agents.contains(&agent) {
            return self.set_hook_enabled(id, enabled);
        }
        if hook.is_inline_command() {
            self.set_agent_excepted(hook, agent, !enabled)?;
        } else if !enabled {
            self.set_muted(hook.scope, &Mute::for_cell(hook, agent), true)?;
        }
        if enabled {
            self.unmute_in_hook_file(hook, agent)
        } else {
            Ok(())
        }
    }

    fn unmute_in_hook_file(&mut self, hook: &Hook, agent: &'static AgentSpec) -> Result<()> {
        if self
            .get_mutes(hook.scope)
            .iter()
            .any(|mute| mute.applies_to(hook, agent))
        {
            self.set_muted(hook.scope, &Mute::for_cell(hook, agent), false)?;
        }
        Ok(())
    }

    fn set_agent_excepted(
        &mut self,
        hook: &Hook,
        agent: &'static AgentSpec,
        is_excepted: bool,
    ) -> Result<()> {
        if hook.muted_agents.contains(&agent) == is_excepted {
            return Ok(());
        }
        let mut keys: Vec<&str> = hook.muted_agents.iter().map(|agent| agent.key).collect();
        keys.retain(|key| *key != agent.key);
        if is_excepted {
            keys.push(agent.key);
        }
        let except = if keys.is_empty() {
            Value::Null
        } else {
            keys.into()
        };
        self.redefine_hook(
            &hook.id,
            &HookFields::from_iter([("except".to_owned(), except)]),
        )
    }

    pub(super) fn set_enabled_locally(&mut self, mute: &Mute, enabled: bool) -> Result<()> {
        if !enabled {
            super::mutes::validate_local_mute(self, mute)?;
        }
        self.set_muted(Scope::Local, mute, !enabled)
    }
}
