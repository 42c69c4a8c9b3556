//! The lifecycle events and their static properties.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::Error;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    SubagentStart,
    SubagentStop,
    PreCompact,
    Notification,
    Stop,
    SessionEnd,
    /// An event that is specific to one agent or was added in a newer version. No agent supports it, so no
    /// hook is routed to it.
    #[serde(other)]
    Other,
}

/// The value that an event's matchers are tested against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchTarget {
    /// Matchers have no effect.
    Nothing,
    Tool,
    /// How the session began, such as `startup` or `compact`.
    SessionSource,
    /// The subagent's type.
    Subagent,
    /// `manual` or `auto`.
    CompactionTrigger,
}

#[derive(Clone, Copy, Debug)]
pub struct EventProperties {
    pub match_target: MatchTarget,
    /// Whether specify accepts this event under `events:` in a manifest. It rejects all others.
    pub is_known_to_specify: bool,
    /// Whether a deny makes the agent continue, so that consecutive denies must be limited.
    pub is_stop: bool,
    /// Whether the event precedes a possibly harmful action, so that an inconclusive result denies it.
    pub requires_decision: bool,
    /// Whether the output of a `run` command is passed to the model as context.
    pub run_output_is_context: bool,
}

impl Event {
    /// All supported events, in the order in which they occur in a session.
    pub const ALL: [Self; 11] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::PreCompact,
        Self::Notification,
        Self::Stop,
        Self::SessionEnd,
    ];

    pub const fn get_properties(self) -> EventProperties {
        const DEFAULT: EventProperties = EventProperties {
            match_target: MatchTarget::Nothing,
            is_known_to_specify: false,
            is_stop: false,
            requires_decision: false,
            run_output_is_context: false,
        };
        match self {
            Self::SessionStart => EventProperties {
                match_target: MatchTarget::SessionSource,
                is_known_to_specify: true,
                run_output_is_context: true,
                ..DEFAULT
            },
            Self::UserPromptSubmit => EventProperties {
                is_known_to_specify: true,
                run_output_is_context: true,
                ..DEFAULT
            },
            Self::PreToolUse => EventProperties {
                match_target: MatchTarget::Tool,
                is_known_to_specify: true,
                requires_decision: true,
                ..DEFAULT
            },
            Self::PermissionRequest => EventProperties {
                match_target: MatchTarget::Tool,
                ..DEFAULT
            },
            Self::PostToolUse => EventProperties {
                match_target: MatchTarget::Tool,
                is_known_to_specify: true,
                ..DEFAULT
            },
            Self::SubagentStart => EventProperties {
                match_target: MatchTarget::Subagent,
                ..DEFAULT
            },
            Self::SubagentStop => EventProperties {
                match_target: MatchTarget::Subagent,
                is_stop: true,
                ..DEFAULT
            },
            Self::PreCompact => EventProperties {
                match_target: MatchTarget::CompactionTrigger,
                ..DEFAULT
            },
            Self::Stop => EventProperties {
                is_known_to_specify: true,
                is_stop: true,
                ..DEFAULT
            },
            Self::SessionEnd => EventProperties {
                is_known_to_specify: true,
                ..DEFAULT
            },
            Self::Notification | Self::Other => DEFAULT,
        }
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.as_str() == name)
    }

    pub fn is_tool_event(self) -> bool {
        self.get_properties().match_target == MatchTarget::Tool
    }

    pub fn is_subagent_event(self) -> bool {
        self.get_properties().match_target == MatchTarget::Subagent
    }

    pub fn is_stop(self) -> bool {
        self.get_properties().is_stop
    }

    pub fn supports_matcher(self) -> bool {
        self.get_properties().match_target != MatchTarget::Nothing
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Event {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::from_name(name)
            .ok_or_else(|| Error::unknown_name("event", name, Self::ALL.map(Self::as_str)))
    }
}
