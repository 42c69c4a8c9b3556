//! The parts of a rule: the conditions of a hook, and the actions that are only a message.

use serde::{Deserialize, Serialize};

use super::{Decision, Event, EventDialect, HookResult};

/// The conditions of a hook other than `paths` and `matcher`. An empty list is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    /// Command patterns, as in a guard's policy.
    pub commands: Vec<String>,
    /// Regular expressions for the written text or the prompt.
    pub text: Vec<String>,
    /// Wildcard patterns for the branch's name.
    pub branches: Vec<String>,
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.text.is_empty() && self.branches.is_empty()
    }
}

/// The key of a message action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MessageKind {
    Deny,
    Ask,
    Context,
}

impl MessageKind {
    pub const ALL: [Self; 3] = [Self::Deny, Self::Ask, Self::Context];

    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == key)
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Returns whether an agent's response at the event with `dialect` can carry this action.
    pub fn is_supported_by(self, dialect: &EventDialect) -> bool {
        match self {
            Self::Deny => dialect.deny.is_some(),
            Self::Ask => dialect.ask.is_some(),
            Self::Context => dialect.context.is_some(),
        }
    }

    /// Returns the default of `on_failure`: whether this action prevents something at `event`.
    pub fn fails_closed_at(self, event: Event) -> bool {
        self == Self::Deny && event != Event::PostToolUse && !event.is_stop()
    }
}

/// An action that responds with a fixed text, and starts no process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub kind: MessageKind,
    pub text: String,
}

impl Message {
    /// Returns the result of the hook `id`, which has this action.
    pub fn to_result(&self, id: &str) -> HookResult {
        let text = Some(self.text.clone());
        let (decision, reason, context) = match self.kind {
            MessageKind::Deny => (Decision::Deny, text, None),
            MessageKind::Ask => (Decision::Ask, text, None),
            MessageKind::Context => (Decision::Allow, None, text),
        };
        HookResult {
            decision,
            reason,
            context,
            rule: Some(id.to_owned()),
            ..HookResult::default()
        }
    }
}

/// Splits a condition's `pattern` into whether it is an exception, and the text after the `!`.
pub fn split_exception(pattern: &str) -> (bool, &str) {
    pattern
        .strip_prefix('!')
        .map_or((false, pattern), |rest| (true, rest))
}
