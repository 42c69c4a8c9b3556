//! Stages the changes to an agent's overrides of extension hooks.

use std::sync::Arc;

use serde_json::Value;

use crate::agents::{AgentSpec, parse_matcher};
use crate::base::{Error, Result};
use crate::model::{HookOptions, HookSource, InstalledAgent, Override};
use crate::protocol::Event;
use crate::sources::Project;

impl Project {
    pub(super) fn edit_hook_options(
        &mut self,
        agent: &'static AgentSpec,
        options: &HookOptions,
    ) -> Result<()> {
        if agent.get_event_dialect(options.event).is_none() {
            return Err(unsupported_event_error(agent, options.event));
        }
        let declared = self.find_declaration(options.event, &options.id).cloned();
        if declared.is_none()
            && self
                .commands
                .find_command(&self.snapshot, &options.id, None)
                .is_none()
        {
            return Err(
                match self
                    .find_hook(&options.id)
                    .and_then(|hook| hook.location.as_ref())
                {
                    Some(location) => Error::new(format!(
                        "{} has the same options on every agent",
                        options.id
                    ))
                    .with_hint(format!("change them in {}", location.file)),
                    None => Error::unknown_name("command", &options.id, self.list_command_names()),
                },
            );
        }
        if let Some(matcher) = options.fields.get("matcher").and_then(Value::as_str) {
            parse_matcher(matcher, options.event)?;
        }
        self.overrides_mut(agent)?
            .merge_options(options, declared.as_deref());
        Ok(())
    }

    pub(super) fn reset_overrides(
        &mut self,
        agent: &'static AgentSpec,
        hook: Option<&(Event, String)>,
    ) -> Result<()> {
        let Some((event, id)) = hook else {
            self.installed_mut(agent)?.overrides = Arc::new(Ok(Override::default()));
            return Ok(());
        };
        if self
            .find_hook(id)
            .is_some_and(|hook| hook.source != HookSource::Extension)
        {
            return self.set_cell_enabled(agent, *event, id, true);
        }
        let declared = self.find_declaration(*event, id).cloned();
        let overrides = self.overrides_mut(agent)?;
        overrides.remove_matching(|options| options.has_key(*event, id));
        if declared.is_some() {
            overrides.unmute_hook(*event, id, declared.as_deref());
        }
        Ok(())
    }

    pub(super) fn installed_mut(&mut self, agent: &AgentSpec) -> Result<&mut InstalledAgent> {
        match self
            .agents
            .iter()
            .position(|installed| installed.agent == agent)
        {
            Some(index) => Ok(&mut self.agents[index]),
            None => Err(self.not_installed_error(agent.key)),
        }
    }

    pub(super) fn overrides_mut(&mut self, agent: &AgentSpec) -> Result<&mut Override> {
        if let Some(fatal_error) = self.fatal_errors.first() {
            return Err(fatal_error.clone());
        }
        let overrides = Arc::make_mut(&mut self.installed_mut(agent)?.overrides);
        overrides.as_mut().map_err(|error| error.clone())
    }
}

pub(crate) fn unsupported_event_error(agent: &AgentSpec, event: Event) -> Error {
    Error::new(format!("{} has no {event} event", agent.name))
        .with_hint("`hookboard agents` shows the events of each agent")
}
