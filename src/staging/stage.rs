//! Stages changes by dispatching each one to the source file that it affects.

use super::change::Change;
use crate::base::{Error, Result};
use crate::model::{HookFields, HookSource, Mute};
use crate::packages::install;
use crate::protocol::Scope;
use crate::sources::speckit::integrations;
use crate::sources::{Project, inline, presets};
use crate::store::Snapshot;

impl Project {
    /// Returns a copy of this project with `changes` staged in order.
    pub fn with_changes(&self, changes: &[Change]) -> Result<Self> {
        let mut project = self.clone();
        for change in changes {
            project.stage_change(change)?;
        }
        Ok(project)
    }

    fn stage_change(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::SetGroupEnabled { id, enabled } => self.set_group_enabled(id, *enabled),
            Change::SetAgentEnabled { agent, enabled } => self.set_agent_enabled(agent, *enabled),
            Change::SetHookEnabled { id, enabled } => self.set_hook_enabled(id, *enabled),
            Change::SetCellEnabled {
                agent,
                event,
                id,
                enabled,
            } => self.set_cell_enabled(agent, *event, id, *enabled),
            Change::SetGroupEnabledForAgent { id, agent, enabled } => {
                let group = self
                    .find_group(id)
                    .ok_or_else(|| self.unknown_id_error(id))?;
                let scope = group.scope;
                let id = if group.is_inline_guard() {
                    inline::get_guard_id(scope)
                } else {
                    id
                };
                let mute = Mute {
                    id: Some(id.to_owned()),
                    agent: Some(agent),
                    event: None,
                };
                self.set_muted(scope, &mute, !enabled)
            }
            Change::SetEnabledLocally {
                selector: mute,
                enabled,
            } => self.set_enabled_locally(mute, *enabled),
            Change::EditOverride { agent, hook } => self.edit_hook_options(agent, hook),
            Change::ResetOverride { agent, hook } => self.reset_overrides(agent, hook.as_ref()),
            Change::Init { agents, timestamp } => self.edit_and_reload(|snapshot, _| {
                integrations::install_agents(snapshot, agents, timestamp)
            }),
            Change::AddAgents { scope, agents } => self.edit_and_reload(|snapshot, project| {
                inline::add_agents(snapshot, project, *scope, agents)
            }),
            Change::CreateHook { scope, id, fields } => {
                self.edit_and_reload_hooks(|snapshot, project| {
                    inline::add_hook(snapshot, project, *scope, id, fields)
                })
            }
            Change::EditHook { id, fields } => self.redefine_hook(id, fields),
            Change::AddPresets { scope, names } => {
                self.edit_and_reload_hooks(|snapshot, project| {
                    presets::add_presets(snapshot, project, *scope, names)
                })
            }
            Change::UpdatePreset { name } => {
                self.edit_and_reload_hooks(|snapshot, _| presets::remove_pin(snapshot, name))
            }
            Change::AddTest { scope, test } => self.edit_and_reload_hooks(|snapshot, _| {
                inline::test_cases::add_test(snapshot, *scope, test)
            }),
            Change::SetSharing { scope, enabled } => self.edit_and_reload(|snapshot, project| {
                // Claude Code is evidently in use, so a guard that is added later must cover it.
                if *enabled {
                    let agent = crate::agents::get_claude_format_agent();
                    inline::add_agents(snapshot, project, *scope, &[agent])?;
                }
                inline::set_shared(snapshot, *scope, *enabled)
            }),
            Change::AddGuard { scope } => self.set_guard_enabled(*scope, true),
            Change::AddPackage {
                scope,
                package,
                timestamp,
            } => self.edit_and_reload(|snapshot, project| {
                install::install_package(snapshot, project, *scope, package, timestamp)
            }),
            Change::Remove { id } => self.remove_by_id(id),
        }
    }

    /// Applies `edit` to the snapshot, then reloads the whole project from it.
    pub(super) fn edit_and_reload(
        &mut self,
        edit: impl FnOnce(&mut Snapshot, &Self) -> Result<()>,
    ) -> Result<()> {
        let mut errors = self.fatal_errors.clone();
        let mut snapshot = self.build_staged_snapshot(|_| true, &mut errors);
        if let Some(error) = errors.into_iter().next() {
            return Err(error);
        }
        edit(&mut snapshot, self)?;
        self.replace_with(Self::load(snapshot))
    }

    /// Like [`Self::edit_and_reload`], for an `edit` that affects none of Spec Kit's files. Does not reload
    /// the extensions, which would make toggling slow.
    pub(super) fn edit_and_reload_hooks(
        &mut self,
        edit: impl FnOnce(&mut Snapshot, &Self) -> Result<()>,
    ) -> Result<()> {
        if let Some(fatal_error) = self.fatal_errors.first() {
            return Err(fatal_error.clone());
        }
        let mut changed = self.clone();
        edit(&mut changed.snapshot, self)?;
        changed.reload_non_extension_groups();
        if changed.list_disabling_mutes() != self.list_disabling_mutes() {
            changed.edit_and_reload(|_, _| Ok(()))?;
        }
        self.replace_with(changed)
    }

    /// Returns the mutes that disable a whole agent or extension. Only a full reload applies them.
    fn list_disabling_mutes(&self) -> Vec<&Mute> {
        let is_disabling_mute = |mute: &&Mute| match (&mute.id, mute.agent, mute.event) {
            (None, Some(_), None) => true,
            (Some(id), None, None) => self
                .find_extension(id)
                .is_some_and(|group| group.scope == Scope::Local),
            _ => false,
        };
        self.hook_files
            .iter()
            .flat_map(|file| &file.muted)
            .filter(is_disabling_mute)
            .collect()
    }

    /// Replaces this project with `changed`. Fails if the edit would leave a `hookboard.yml` invalid.
    fn replace_with(&mut self, changed: Self) -> Result<()> {
        if let Some(fatal_error) = changed.fatal_errors.first() {
            return Err(fatal_error.clone());
        }
        for group in changed.get_non_extension_groups() {
            if let Some(error) = group.load_error()
                && group.source == HookSource::Inline
                && !self.is_group_broken(&group.id)
            {
                return Err(error.clone());
            }
        }
        *self = changed;
        Ok(())
    }

    pub(super) fn set_muted(&mut self, scope: Scope, mute: &Mute, is_muted: bool) -> Result<()> {
        self.edit_and_reload_hooks(|snapshot, project| {
            super::mutes::set_muted(snapshot, project, scope, mute, is_muted)
        })
    }

    pub(super) fn redefine_hook(&mut self, id: &str, fields: &HookFields) -> Result<()> {
        let hook = self
            .find_hook(id)
            .ok_or_else(|| self.unknown_id_error(id))?;
        if !hook.is_inline_command() {
            return Err(Error::new(format!(
                "{id} is not defined under `hooks` in a {}",
                crate::store::paths::HOOK_FILE
            )));
        }
        let scope = hook.scope;
        self.edit_and_reload_hooks(|snapshot, _| {
            inline::set_hook_fields(snapshot, scope, id, fields)
        })
    }
}
