//! The fields of an entry in Claude Code's format, other than its command.

use std::collections::BTreeMap;
use std::ops::Not;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::limits;
use crate::protocol::event::Event;

/// Claude Code's event for a failed tool call. Like `PostToolUse`, it maps to [`Event::PostToolUse`].
pub const FAILURE_EVENT: &str = "PostToolUseFailure";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClaudeHookOptions {
    /// Whether the hook runs after failed tool calls instead of successful ones.
    #[serde(skip_serializing_if = "Not::not")]
    pub after_failure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matcher: Option<String>,
    /// A permission rule that the tool call must match, such as `Bash(git push *)`.
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The program and its arguments, for an entry that runs without a shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argv: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Not::not")]
    pub powershell: bool,
    #[serde(alias = "waiting", skip_serializing_if = "WaitMode::is_default")]
    pub wait_mode: WaitMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Box<ClaudePlugin>>,
    /// The `env` of the project's committed settings. Personal and user-level values are read at each call.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Whether this is a placeholder hook that runs no command and only keeps the transcript up to date.
    #[serde(skip_serializing_if = "Not::not")]
    pub keeps_transcript: bool,
    /// The reason that hookboard cannot run this hook on any agent.
    #[serde(skip)]
    pub unsupported_reason: Option<String>,
}

/// Whether the agent waits for a hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitMode {
    #[default]
    #[serde(alias = "waits")]
    Sync,
    Async,
    /// `asyncRewake`. Other agents cannot be woken, so the runner waits for the hook, and only exit code 2
    /// has an effect.
    Rewake,
}

impl WaitMode {
    fn is_default(&self) -> bool {
        *self == Self::Sync
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClaudePlugin {
    pub name: String,
    /// The plugin's directory, relative to the root of its scope.
    #[serde(alias = "folder")]
    pub directory: String,
    /// The default value of each option that the plugin's manifest declares.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
}

impl ClaudeHookOptions {
    /// Returns Claude Code's name for `event`, taking `after_failure` into account.
    pub fn event_name(&self, event: Event) -> &'static str {
        if self.after_failure {
            return FAILURE_EVENT;
        }
        let entry = CLAUDE_EVENTS
            .iter()
            .find(|(_, candidate)| *candidate == event);
        entry.map_or("", |(name, _)| name)
    }

    /// Returns the hook's timeout, or Claude Code's default for `event` if it declares none.
    pub fn get_timeout(&self, event: Event) -> Duration {
        if self.wait_mode == WaitMode::Async {
            // Claude Code does not enforce the timeout of an async hook.
            return Duration::from_secs(limits::MAX_TIMEOUT_SECONDS);
        }
        Duration::from_millis(self.timeout_ms.unwrap_or(match event {
            Event::UserPromptSubmit => 30_000,
            Event::SessionEnd => 1500,
            _ => 600_000,
        }))
    }
}

const CLAUDE_EVENTS: [(&str, Event); 12] = [
    ("SessionStart", Event::SessionStart),
    ("UserPromptSubmit", Event::UserPromptSubmit),
    ("PreToolUse", Event::PreToolUse),
    ("PermissionRequest", Event::PermissionRequest),
    ("PostToolUse", Event::PostToolUse),
    (FAILURE_EVENT, Event::PostToolUse),
    ("SubagentStart", Event::SubagentStart),
    ("SubagentStop", Event::SubagentStop),
    ("PreCompact", Event::PreCompact),
    ("Notification", Event::Notification),
    ("Stop", Event::Stop),
    ("SessionEnd", Event::SessionEnd),
];

/// Returns the event that Claude Code calls `name`, or [`Event::Other`] if `name` is unknown.
pub fn parse_event_name(name: &str) -> Event {
    let entry = CLAUDE_EVENTS
        .iter()
        .find(|(candidate, _)| *candidate == name);
    entry.map_or(Event::Other, |(_, event)| *event)
}
