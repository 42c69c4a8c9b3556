//! Labels, glyphs and explanations for cell states.

use serde::Serialize;

use super::cells::{Cell, CellState, is_context_delayed};
use crate::agents::AgentSpec;
use crate::model::{BindingOrigin, Hook};
use crate::protocol::{Event, EventDialect, Matcher};

impl CellState {
    pub fn label(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Pinned => "pinned",
            Self::Muted => "muted",
            Self::ExcludedByPin => "excluded by pin",
            Self::MutedLocally => "muted locally",
            Self::Native => "run by the agent",
            Self::AgentDisabled | Self::GroupDisabled | Self::HookDisabled => "off",
            Self::Unsupported => "unsupported",
        }
    }

    /// Returns a symbol that identifies the state without colour.
    pub fn glyph(self) -> &'static str {
        match self {
            Self::On => "●",
            Self::Pinned => "◆",
            Self::Muted => "○",
            Self::ExcludedByPin => "◇",
            Self::MutedLocally => "◌",
            Self::Native => "■",
            Self::AgentDisabled | Self::GroupDisabled | Self::HookDisabled => "×",
            Self::Unsupported => "–",
        }
    }
}

impl Cell {
    /// Returns the reason for the cell's state.
    pub fn describe_state(&self) -> String {
        let name = self.agent.name;
        let group = self.hook.group.as_deref().unwrap_or("its extension");
        let detail = self.detail.as_deref().unwrap_or(group);
        match (self.state, self.origin) {
            (CellState::Unsupported, _) => detail.to_owned(),
            (CellState::AgentDisabled, _) => format!("events are disabled for {name}"),
            (CellState::GroupDisabled, _) => format!("{detail} is disabled"),
            (CellState::HookDisabled, _) => format!("{} is disabled", self.hook.id),
            (CellState::Muted, _) => format!("muted for {name}"),
            (CellState::MutedLocally, _) => format!("muted for {name} in this clone only"),
            (CellState::ExcludedByPin, _) => format!("excluded by the pin of {name}"),
            (CellState::Native, _) => format!("{name} runs it directly from {group}"),
            (CellState::Pinned, _) => format!("listed in the pin of {name}"),
            (CellState::On, BindingOrigin::Changed) => {
                format!("declared by {group}, with an override for {name}")
            }
            (CellState::On, BindingOrigin::Added) => format!("added for {name}"),
            (CellState::On, _) if is_context_delayed(&self.hook, self.agent) => {
                format!("declared by {group}; {name} receives the context after the tool")
            }
            (CellState::On, _) => format!("declared by {group}"),
        }
    }
}

/// The kinds of hook result that an agent supports at one event.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct EventCapabilities {
    pub context: bool,
    pub deny: bool,
    pub block: bool,
    pub ask: bool,
    pub rewrite: bool,
    pub grant: bool,
}

impl EventCapabilities {
    pub fn from_dialect(dialect: &EventDialect) -> Self {
        Self {
            context: dialect.context.is_some(),
            deny: dialect.deny.is_some(),
            block: dialect.block.is_some(),
            ask: dialect.ask.is_some(),
            rewrite: dialect.rewrite.is_some(),
            grant: dialect.grant.is_some(),
        }
    }

    pub fn describe_context_effect(self) -> &'static str {
        if self.context {
            "reaches the model"
        } else {
            "is dropped and logged"
        }
    }

    pub fn describe_deny_effect(self, event: Event) -> &'static str {
        match event {
            _ if !self.deny => "blocks nothing; the user is notified",
            Event::UserPromptSubmit => "rejects the prompt",
            Event::PreToolUse if self.block => "rejects the call; a block also ends the turn",
            Event::PreToolUse | Event::PermissionRequest => "rejects the call",
            Event::PostToolUse => "sends the reason to the model",
            Event::SubagentStart => "rejects the subagent",
            _ => "keeps the agent working",
        }
    }
}

/// Lists what the matcher of `hook` selects on `agent`: native tool names, then other names, then the
/// pattern. Returns `None` if the matcher selects everything.
pub fn list_matched_tools(
    agent: &AgentSpec,
    hook: &Hook,
) -> crate::base::Result<Option<Vec<String>>> {
    let Some(matcher) =
        crate::agents::parse_matcher(hook.matcher.as_deref().unwrap_or_default(), hook.event)?
    else {
        return Ok(None);
    };
    let name_matcher = Matcher {
        pattern: None,
        ..matcher.clone()
    };
    let tools = agent
        .dialect
        .iter_tools()
        .filter(|(name, kinds)| hook.event.is_tool_event() && name_matcher.matches(name, kinds));
    let other_names = matcher.names.iter().filter(|name| {
        !hook.event.is_tool_event() || crate::agents::find_tool_kind(name).is_none()
    });
    let pattern = matcher.pattern.iter().map(|pattern| format!("/{pattern}/"));
    Ok(Some(
        tools
            .map(|(name, _)| name.to_owned())
            .chain(other_names.cloned())
            .chain(pattern)
            .collect(),
    ))
}
