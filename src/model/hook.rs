//! The `Hook` type, and validation of its options.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::agents::AgentSpec;
use crate::base::{Error, Result, limits};
use crate::protocol::{Action, Conditions, Event, Protocol, Scope};

/// Hook options by name. A null value removes a declared value.
pub type HookFields = Map<String, Value>;

/// The options that can differ between agents. Those that specify supports come first.
pub const OVERRIDABLE_FIELDS: [&str; 5] =
    ["matcher", "timeout", "payload", "subagent", "on_failure"];

/// The kind of file that declares a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HookSource {
    /// A Spec Kit extension.
    Extension,
    /// `hookboard.yml`, in any scope.
    Inline,
    /// A file in Claude Code's format: its settings, or a plugin.
    Claude,
    /// A user-defined entry in another agent's file. Only that agent runs it.
    Native,
}

/// The file and line at which a hook is declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    pub file: Arc<str>,
    pub line: usize,
}

/// An action to run at an event. It serializes as the `handler` object of the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hook {
    pub event: Event,
    /// Identifies the hook together with `event`. For an extension hook, this is the command name.
    #[serde(rename = "command")]
    pub id: String,
    /// The id of the group that declares the hook.
    #[serde(rename = "extension")]
    pub group: Option<Arc<str>>,
    pub matcher: Option<String>,
    pub timeout: Option<u64>,
    pub normalized: bool,
    pub subagent: Option<String>,
    pub fails_closed: bool,
    #[serde(skip)]
    pub source: HookSource,
    #[serde(skip)]
    pub scope: Scope,
    /// The action to run, or the error that prevents the hook from running.
    #[serde(skip)]
    pub action: Result<Action>,
    #[serde(skip)]
    pub protocol: Protocol,
    /// Another extension that provides the hook's script, and therefore must also be enabled.
    #[serde(skip)]
    pub script_owner: Option<Arc<str>>,
    /// Patterns in `.gitignore` syntax. If not empty, the hook runs only for calls on a matching file.
    #[serde(skip)]
    pub paths: Vec<String>,
    #[serde(skip)]
    pub conditions: Conditions,
    /// The name of the preset that provides the keys that the declaration omits.
    #[serde(skip)]
    pub preset: Option<String>,
    /// The working directory, relative to the project root.
    #[serde(skip)]
    pub cwd: Option<String>,
    /// If false, the hook is disabled for all agents.
    #[serde(skip)]
    pub enabled: bool,
    /// The agents for which the declaration mutes the hook (the `except` key).
    #[serde(skip)]
    pub muted_agents: Vec<&'static AgentSpec>,
    /// The agents that run the hook directly from its file. hookboard must not run it again for them.
    #[serde(skip)]
    pub native_agents: Vec<&'static AgentSpec>,
    /// Whether hookboard runs the hook on other agents. False for an unshared user-defined hook.
    #[serde(skip)]
    pub is_routed: bool,
    /// The agent-specific event name, if the hook is declared in an agent's format.
    #[serde(skip)]
    pub native_event: Option<String>,
    #[serde(skip)]
    pub location: Option<SourceLocation>,
}

impl Hook {
    /// Creates a project hook with default options.
    pub fn new(source: HookSource, event: Event, id: &str, action: Result<Action>) -> Self {
        Self {
            event,
            id: id.to_owned(),
            group: None,
            matcher: None,
            timeout: None,
            normalized: false,
            subagent: None,
            fails_closed: false,
            source,
            scope: Scope::Project,
            action,
            protocol: Protocol::default(),
            script_owner: None,
            paths: Vec::new(),
            conditions: Conditions::default(),
            preset: None,
            cwd: None,
            enabled: true,
            muted_agents: Vec::new(),
            native_agents: Vec::new(),
            is_routed: true,
            native_event: None,
            location: None,
        }
    }

    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        (self.event, &self.action, &self.matcher) == (other.event, &other.action, &other.matcher)
            && (&self.paths, &self.conditions, &self.cwd, &self.subagent)
                == (&other.paths, &other.conditions, &other.cwd, &other.subagent)
    }

    /// Returns whether `id` is the id of this hook or of its group.
    pub fn matches_id(&self, id: &str) -> bool {
        // A guard's group has another id while a local extension has the guard's, and mutes must still apply.
        let is_guard_id = || {
            self.id
                .rsplit_once('.')
                .is_some_and(|(prefix, _)| prefix == id)
        };
        self.id == id
            || self.group.as_deref() == Some(id)
            || (self.is_inline_guard() && is_guard_id())
    }

    /// Returns whether the `guard` key of a hook file declares the hook.
    pub fn is_inline_guard(&self) -> bool {
        matches!(&self.action, Ok(Action::Guard(builtin)) if builtin.policy.is_some())
    }

    /// Returns whether the hook is under the `hooks` key of a hook file, where it has its own options.
    pub fn is_inline_command(&self) -> bool {
        self.source == HookSource::Inline && !self.is_inline_guard()
    }

    /// Returns whether the hook fails closed if it has no `on_failure` key.
    pub fn fails_closed_by_default(&self) -> bool {
        matches!(&self.action, Ok(Action::Message(message)) if message.kind.fails_closed_at(self.event))
    }

    /// Returns each condition that the hook has, with its key.
    pub fn iter_conditions(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let conditions = [
            ("commands", &self.conditions.commands),
            ("paths", &self.paths),
            ("text", &self.conditions.text),
            ("branches", &self.conditions.branches),
        ];
        let conditions = conditions
            .into_iter()
            .map(|(key, patterns)| (key, patterns.as_slice()));
        conditions.filter(|(_, patterns)| !patterns.is_empty())
    }

    /// Formats the conditions, for example `commands git commit, git push · branches main`.
    pub fn describe_conditions(&self) -> Option<String> {
        let describe = |(key, patterns): (&str, &[String])| {
            format!(
                "{key} {}",
                patterns.join(if key == "paths" { " " } else { ", " })
            )
        };
        let parts = Vec::from_iter(self.iter_conditions().map(describe));
        (!parts.is_empty()).then(|| parts.join(" · "))
    }

    /// Returns hookboard's name for the event, or the agent's name for it if hookboard has none.
    pub fn event_name(&self) -> &str {
        match &self.native_event {
            Some(name) if self.event == Event::Other => name,
            _ => self.event.as_str(),
        }
    }

    /// Returns the hook with `fields` applied. The caller must have validated `fields`.
    pub fn with_fields(mut self, fields: &HookFields) -> Self {
        for (key, value) in fields {
            let equals = |expected_text: &str| {
                value
                    .as_str()
                    .is_some_and(|text| text.eq_ignore_ascii_case(expected_text))
            };
            let text = value
                .as_str()
                .map(str::trim)
                .filter(|text| !text.is_empty());
            match key.as_str() {
                "matcher" => self.matcher = text.filter(|text| *text != "*").map(str::to_owned),
                "timeout" => self.timeout = value.as_u64(),
                "payload" => self.normalized = equals("normalized") || equals("normalised"),
                "subagent" => self.subagent = text.map(str::to_owned),
                "on_failure" if value.is_null() => {
                    self.fails_closed = self.fails_closed_by_default()
                }
                "on_failure" => self.fails_closed = equals("deny"),
                _ => {}
            }
        }
        self
    }

    /// Returns the options that specify supports: `matcher` and `timeout`.
    pub fn to_specify_fields(&self) -> HookFields {
        let matcher = self
            .matcher
            .as_deref()
            .map(|matcher| ("matcher".to_owned(), matcher.into()));
        matcher
            .into_iter()
            .chain(
                self.timeout
                    .map(|timeout| ("timeout".to_owned(), timeout.into())),
            )
            .collect()
    }

    /// Formats the options that are set, for example `timeout 20 s · fails closed`.
    pub fn describe_fields(&self) -> String {
        let parts = [
            self.preset.as_ref().map(|name| format!("preset {name}")),
            self.matcher
                .as_ref()
                .map(|matcher| format!("matcher {matcher}")),
            self.timeout.map(|timeout| format!("timeout {timeout} s")),
            self.subagent
                .as_ref()
                .map(|subagent| format!("subagent {subagent}")),
            self.describe_conditions(),
            self.cwd.as_ref().map(|cwd| format!("in {cwd}")),
            (self.normalized && self.source == HookSource::Extension)
                .then(|| "normalized payload".to_owned()),
            self.fails_closed.then(|| "fails closed".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// Returns `fields` without the entries that would leave the hook unchanged.
    pub fn filter_changed_fields(&self, fields: HookFields) -> HookFields {
        let changes_hook = |(key, value): &(String, Value)| {
            !OVERRIDABLE_FIELDS.contains(&key.as_str())
                || self
                    .clone()
                    .with_fields(&HookFields::from_iter([(key.clone(), value.clone())]))
                    != *self
        };
        fields.into_iter().filter(changes_hook).collect()
    }
}

pub fn validate_field(key: &str, value: &Value) -> Result<()> {
    let is_one_of = |allowed_values: &[&str]| {
        value.as_str().is_some_and(|text| {
            allowed_values
                .iter()
                .any(|allowed| text.eq_ignore_ascii_case(allowed))
        })
    };
    let (is_valid, expected) = match key {
        "matcher" => (
            value
                .as_str()
                .is_some_and(|text| text.len() <= limits::MAX_MATCHER_BYTES),
            format!(
                "a string of at most {} bytes, such as \"Edit|Write\"",
                limits::MAX_MATCHER_BYTES
            ),
        ),
        "timeout" => (
            value
                .as_u64()
                .is_some_and(|seconds| (1..=limits::MAX_TIMEOUT_SECONDS).contains(&seconds)),
            format!(
                "an integer number of seconds from 1 to {}, without quotes",
                limits::MAX_TIMEOUT_SECONDS
            ),
        ),
        "payload" => (
            is_one_of(&["native", "normalized", "normalised"]),
            "`native` or `normalized`".to_owned(),
        ),
        "on_failure" => (
            is_one_of(&["allow", "deny"]),
            "`allow` or `deny`".to_owned(),
        ),
        _ => (value.is_string(), "a name".to_owned()),
    };
    if is_valid {
        return Ok(());
    }
    let displayed_value = crate::base::text::truncate_chars(&value.to_string(), 60);
    Err(
        Error::new(format!("invalid value {displayed_value} for `{key}`"))
            .with_hint(format!("expected {expected}")),
    )
}

/// Parses and validates `input` as the value of `key`. Returns null if `input` is blank.
pub fn parse_field(key: &str, input: &str) -> Result<Value> {
    let value = match input.trim() {
        "" => return Ok(Value::Null),
        text if key == "timeout" => text
            .parse::<u64>()
            .map_or_else(|_| text.into(), Value::from),
        text => text.into(),
    };
    validate_field(key, &value).map(|()| value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn validate_field_checks_type_and_range() {
        for (key, value, is_valid) in [
            ("timeout", json!(1), true),
            ("timeout", json!(limits::MAX_TIMEOUT_SECONDS), true),
            ("timeout", json!(limits::MAX_TIMEOUT_SECONDS + 1), false),
            ("timeout", json!(0), false),
            ("timeout", json!(1.5), false),
            ("timeout", json!("30"), false),
            (
                "matcher",
                json!("a".repeat(limits::MAX_MATCHER_BYTES)),
                true,
            ),
            (
                "matcher",
                json!("a".repeat(limits::MAX_MATCHER_BYTES + 1)),
                false,
            ),
            ("matcher", json!(["Edit"]), false),
            ("payload", json!("Normalised"), true),
            ("payload", json!("raw"), false),
            ("on_failure", json!("DENY"), true),
            ("on_failure", json!("ask"), false),
            ("subagent", json!("reviewer"), true),
            ("subagent", json!(1), false),
        ] {
            assert_eq!(
                validate_field(key, &value).is_ok(),
                is_valid,
                "{key}: {value}"
            );
        }
    }

    #[test]
    fn parse_field_trims_and_converts_input() {
        for (key, input, expected) in [
            ("timeout", " 30 ", json!(30)),
            ("timeout", " ", json!(null)),
            ("matcher", " 30 ", json!("30")),
        ] {
            assert_eq!(
                parse_field(key, input).unwrap(),
                expected,
                "{key}: {input:?}"
            );
        }
    }

    #[test]
    fn parse_field_names_invalid_value_and_key() {
        let error = parse_field("on_failure", "block").unwrap_err();
        assert_eq!(error.cause, "invalid value \"block\" for `on_failure`");
        assert_eq!(error.hint.as_deref(), Some("expected `allow` or `deny`"));
    }
}
