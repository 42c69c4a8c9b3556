//! Describes an agent's payload and response formats. A dialect is serialized for the fallback, so that both
//! runners format the same response.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Event;

/// The limit on consecutive denied stops for an agent that has no limit of its own.
pub const DEFAULT_MAX_DENIED_STOPS: u32 = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Dialect {
    /// For each normalized key, the dotted paths in the payload that may hold it.
    pub fields: BTreeMap<String, Vec<String>>,
    /// Maps each tool's lower-case name to its kinds. The first kind is the one passed to hooks.
    pub tools: BTreeMap<String, Vec<String>>,
    /// The tool names in their original case.
    #[serde(skip)]
    pub native_tool_names: Vec<String>,
    /// Maps native argument names, in camelCase, to normalized names where the two differ.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, String>,
    /// The `source` that this agent reports for a new session, if it is not `startup`.
    #[serde(rename = "startup", skip_serializing_if = "Option::is_none")]
    pub startup_source: Option<String>,
    /// The number of consecutive stops that hooks may deny.
    #[serde(rename = "stop_loops")]
    pub max_denied_stops: u32,
    /// The subagent type that the payload reports for the main agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub main_agent_type: Option<String>,
    /// Whether payloads inside a subagent have only its ID, so that the runner must save its type at
    /// its start.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub remembers_subagents: bool,
    /// Whether a notice is printed as a separate line before the response.
    #[serde(rename = "notice_apart", skip_serializing_if = "std::ops::Not::not")]
    pub has_separate_notice_line: bool,
    /// Whether the agent discards output that it has not read when the runner exits.
    #[serde(
        rename = "drops_unread_reply",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub drops_unread_response: bool,
    #[serde(rename = "hooks")]
    pub events: BTreeMap<Event, EventDialect>,
}

/// A response, in which `$text` stands for the context or reason, and `$event` for the native event name. It
/// is built on demand, because most calls need no response.
#[derive(Clone, Copy, Debug)]
pub struct ResponseTemplate(pub fn() -> Value);

impl ResponseTemplate {
    pub fn to_value(self) -> Value {
        self.0()
    }
}

impl Serialize for ResponseTemplate {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

/// The response templates and limits of one event on one agent.
#[derive(Clone, Debug, Default, Serialize)]
pub struct EventDialect {
    /// The agent's names for this event. Each one gets an entry.
    #[serde(rename = "native")]
    pub native_events: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<ResponseTemplate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deny: Option<ResponseTemplate>,
    /// The template that denies and ends the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<ResponseTemplate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<ResponseTemplate>,
    /// The template that rewrites the call without granting it. `$input` is replaced by all of its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewrite: Option<ResponseTemplate>,
    /// If not empty, the only tools to which the agent applies a whole rewrite.
    #[serde(skip)]
    pub rewritable_tools: &'static [&'static str],
    /// The template that skips the permission prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<ResponseTemplate>,
    /// Whether context is printed as plain text, because the agent accepts no JSON for it at this event.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub context_is_plain: bool,
    /// Whether the agent ignores a JSON deny and requires exit code 2, with the reason on standard error.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub denies_by_exit: bool,
    /// The number of context characters that the agent accepts from one entry without truncating.
    #[serde(rename = "context_cap", skip_serializing_if = "Option::is_none")]
    pub max_context_chars: Option<usize>,
    /// A limit on the context that additional entries cannot raise.
    #[serde(skip)]
    pub total_context_limit: Option<ContextLimit>,
    /// If not empty, a call is this event only if it meets all conditions of at least one list.
    #[serde(rename = "only", skip_serializing_if = "Vec::is_empty")]
    pub only_if: Vec<Vec<Condition>>,
    /// The session sources that this agent never reports at `session_start`.
    #[serde(skip)]
    pub unsupported_sources: &'static [&'static str],
    /// The template that shows a message to the user but not to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<ResponseTemplate>,
    /// The agent's hard timeout in seconds, which applies regardless of the entry's timeout.
    #[serde(rename = "cap", skip_serializing_if = "Option::is_none")]
    pub max_timeout: Option<u64>,
    /// A call is not this event if it meets all conditions of at least one list.
    #[serde(rename = "skip", skip_serializing_if = "Vec::is_empty")]
    pub skip_if: Vec<Vec<Condition>>,
    /// A call that meets all these conditions accepts context but cannot be denied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context_only: Vec<Condition>,
    /// A call that meets all these conditions accepts no context.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drops_context: Vec<Condition>,
    #[serde(skip)]
    pub reports_subagent_type: bool,
}

impl EventDialect {
    /// Returns whether the agent applies a rewrite to a call of the tool `tool_name`.
    pub fn supports_rewrite(&self, tool_name: Option<&str>) -> bool {
        self.rewrite.is_some()
            && (self.rewritable_tools.is_empty()
                || tool_name.is_some_and(|name| self.rewritable_tools.contains(&name)))
    }

    /// Returns the limit on the context of one response.
    pub fn get_context_limit(&self) -> Option<ContextLimit> {
        let entry_limit = self.max_context_chars.map(ContextLimit::Utf16Units);
        entry_limit.or(self.total_context_limit)
    }
}

/// The maximum length of the context that reaches the model intact.
#[derive(Clone, Copy, Debug)]
pub enum ContextLimit {
    Utf16Units(usize),
    Bytes(usize),
}

impl ContextLimit {
    pub fn get_max_length(self) -> usize {
        match self {
            Self::Utf16Units(max_length) | Self::Bytes(max_length) => max_length,
        }
    }

    /// Returns the length of `text` in the unit of this limit.
    pub fn measure_text(self, text: &str) -> usize {
        match self {
            Self::Utf16Units(_) => text.encode_utf16().count(),
            Self::Bytes(_) => text.len(),
        }
    }
}

/// A test on an environment variable or a payload path. An empty or null value is treated as absent.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Env(String),
    NoEnv(String),
    Has(String),
    Lacks(String),
    #[serde(rename = "starts")]
    StartsWith(String, String),
    #[serde(rename = "is")]
    Equals(String, String),
}

/// An agent that runs the hooks in another agent's configuration file.
#[derive(Clone, Debug, Serialize)]
pub struct ForeignAgent {
    pub agent: String,
    /// This agent is the caller if all conditions of at least one list are met.
    #[serde(rename = "signs")]
    pub conditions: Vec<Vec<Condition>>,
    /// The dialect for such calls. `None` if the foreign agent has its own route, which then runs instead.
    pub dialect: Option<Dialect>,
}

impl Dialect {
    /// Returns the timeout of the managed entry at `event`, in seconds. The runner enforces each hook's
    /// timeout, so this is the maximum allowed value: toggles never change it, and it never limits a personal
    /// timeout.
    pub fn get_entry_timeout(&self, event: Event) -> u64 {
        let max_timeout = self
            .events
            .get(&event)
            .and_then(|dialect| dialect.max_timeout);
        max_timeout.unwrap_or(crate::base::limits::MAX_TIMEOUT_SECONDS)
    }

    /// Returns each tool's native name and its kinds.
    pub fn iter_tools(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.native_tool_names
            .iter()
            .map(|name| (name.as_str(), self.tools[&name.to_lowercase()].as_slice()))
    }
}
