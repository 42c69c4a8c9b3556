//! Mutes, which disable hooks for specific agents or events.

use super::hook::{Hook, HookSource};
use crate::agents::AgentSpec;
use crate::protocol::Event;

/// Selects cells of the grid. A field that is `None` matches every value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mute {
    /// The id of a hook, or of a group of hooks.
    pub id: Option<String>,
    pub agent: Option<&'static AgentSpec>,
    pub event: Option<Event>,
}

impl Mute {
    pub fn applies_to(&self, hook: &Hook, agent: &AgentSpec) -> bool {
        self.matches_cell(agent, hook.event, |id| hook.matches_id(id))
    }

    /// Returns whether this selects the hook at `event` whose ID and group `matches_id` accepts.
    pub fn matches_cell(
        &self,
        agent: &AgentSpec,
        event: Event,
        matches_id: impl FnOnce(&str) -> bool,
    ) -> bool {
        self.id.as_deref().is_none_or(matches_id)
            && self.agent.is_none_or(|muted_agent| muted_agent == agent)
            && self.event.is_none_or(|muted_event| muted_event == event)
    }

    /// Selects the hook or group `id` on every agent.
    pub fn for_id(id: &str) -> Self {
        Self {
            id: Some(id.to_owned()),
            ..Self::default()
        }
    }

    pub fn for_cell(hook: &Hook, agent: &'static AgentSpec) -> Self {
        // An extension command can have the same id at several events. A hook in Claude Code's format gets a new
        // id when it is edited, and is then recognized by its event.
        let needs_event = matches!(hook.source, HookSource::Extension | HookSource::Claude);
        let event = needs_event.then_some(hook.event);
        Self {
            id: Some(hook.id.clone()),
            agent: Some(agent),
            event,
        }
    }
}
