//! One entry of an agent's configuration file, and its conversion to a hook.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agents::AgentSpec;
use crate::base::{Result, limits};
use crate::edit::{Document, Node};
use crate::model::{Hook, HookSource};
use crate::protocol::claude::{ClaudeHookOptions, WaitMode};
use crate::protocol::{Action, Event, Protocol};
use crate::sources::entries::FoundEntry;

/// The keys that can specify what an entry runs, across all agents' formats.
const ACTION_KEYS: [&str; 7] = [
    "command",
    "bash",
    "powershell",
    "exec",
    "prompt",
    "url",
    "tool",
];

/// The event name of a source file that an agent loads as a plugin.
pub(super) const CODE_FILE_EVENT: &str = "plugin";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct HookEntry {
    /// The agent's native name for the event.
    pub event: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matcher: Option<String>,
    #[serde(rename = "keys")]
    pub fields: Value,
}

impl HookEntry {
    pub fn from_found(agent: &AgentSpec, found: &FoundEntry<'_>) -> Self {
        let matcher_parent = found
            .find_group(agent)
            .map_or(found.entry, |(group, _)| group);
        Self {
            event: found.native_event.to_owned(),
            matcher: get_matcher(matcher_parent).map(str::to_owned),
            fields: found.entry.to_value(),
        }
    }

    /// Creates the entry for a source file that the agent loads as a plugin.
    pub fn from_code_file(path: &str) -> Self {
        Self {
            event: CODE_FILE_EVENT.to_owned(),
            matcher: None,
            fields: json!({"command": path}),
        }
    }

    fn get_str(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.as_str()
    }

    fn is_flag_set(&self, key: &str) -> bool {
        self.fields.get(key) == Some(&Value::Bool(true))
    }

    fn get_action(&self) -> &str {
        let found = ACTION_KEYS.iter().find_map(|key| self.get_str(key));
        found.unwrap_or_default()
    }

    fn get_args(&self) -> Option<Vec<String>> {
        let args = self.fields.get("args")?.as_array()?.iter();
        Some(args.filter_map(Value::as_str).map(str::to_owned).collect())
    }

    /// Returns the entry's action and arguments as one human-readable line.
    pub fn format_command_line(&self) -> String {
        let Some(args) = self.get_args() else {
            return self.get_action().to_owned();
        };
        let words = [self.get_action()]
            .into_iter()
            .chain(args.iter().map(String::as_str));
        shlex::try_join(words).unwrap_or_else(|_| self.get_action().to_owned())
    }

    /// Returns the entry's `type`, or `None` if it runs a command.
    pub fn get_non_command_type(&self) -> Option<&str> {
        self.get_str("type")
            .filter(|entry_type| *entry_type != "command" && *entry_type != self.event)
    }

    /// Returns a digest of the fields that identify the hook, which exclude the timeout and status message.
    pub fn compute_digest(&self) -> String {
        let identity = json!([
            self.event,
            self.matcher,
            self.format_command_line(),
            self.get_str("if")
        ]);
        crate::base::hash::sha256_hex(identity.to_string().as_bytes())[..16].to_owned()
    }

    fn to_base_hook(&self, source: HookSource, event: Event, id: &str) -> Hook {
        let matcher = self.matcher.as_deref();
        Hook {
            matcher: matcher
                .filter(|matcher| !matches!(*matcher, "" | "*"))
                .map(str::to_owned),
            native_event: Some(self.event.clone()),
            ..Hook::new(
                source,
                event,
                id,
                Ok(Action::CommandLine(self.format_command_line())),
            )
        }
    }

    /// Converts the entry to a hook that only `agent` can run.
    pub fn to_native_hook(&self, agent: &AgentSpec, id: &str) -> Hook {
        let event = agent
            .resolve_native_event(&self.event)
            .unwrap_or(Event::Other);
        Hook {
            is_routed: false,
            ..self.to_base_hook(HookSource::Native, event, id)
        }
    }

    /// Converts the entry to a hook that uses Claude Code's protocol. `environment` is the project's `env`.
    pub fn to_claude_hook(
        &self,
        id: &str,
        plugin: Option<&crate::protocol::claude::ClaudePlugin>,
        environment: &BTreeMap<String, String>,
    ) -> Hook {
        let hook = self.to_base_hook(
            HookSource::Claude,
            crate::protocol::claude::parse_event_name(&self.event),
            id,
        );
        let seconds = self.fields.get("timeout").and_then(Value::as_f64);
        let seconds = seconds.map(|seconds| seconds.min(limits::MAX_TIMEOUT_SECONDS as f64));
        let wait_mode = if self.is_flag_set("asyncRewake") {
            WaitMode::Rewake
        } else if self.is_flag_set("async") {
            WaitMode::Async
        } else {
            WaitMode::Sync
        };
        let program = [self.get_action().to_owned()];
        let options = ClaudeHookOptions {
            after_failure: self.event == crate::protocol::claude::FAILURE_EVENT,
            matcher: hook.matcher.clone(),
            condition: self.get_str("if").map(str::to_owned),
            argv: self.get_args().map(|args| [&program, &args[..]].concat()),
            powershell: self.get_str("shell") == Some("powershell"),
            wait_mode,
            timeout_ms: seconds.map(|seconds| (seconds * 1000.0).ceil() as u64),
            plugin: plugin.cloned().map(Box::new),
            env: environment.clone(),
            keeps_transcript: false,
            unsupported_reason: self.find_unsupported_reason(&hook, plugin),
        };
        Hook {
            timeout: seconds.map(|seconds| seconds.ceil() as u64),
            fails_closed: self.get_str("onFailure") == Some("block"),
            protocol: Protocol::Claude(options),
            ..hook
        }
    }

    fn find_unsupported_reason(
        &self,
        hook: &Hook,
        plugin: Option<&crate::protocol::claude::ClaudePlugin>,
    ) -> Option<String> {
        if let Some(entry_type) = self.get_non_command_type() {
            return Some(format!(
                "only Claude Code can run a hook of type `{entry_type}`"
            ));
        }
        if hook.event == Event::Other {
            return Some(format!(
                "hookboard has no event equivalent to {}",
                self.event
            ));
        }
        if self.get_str("if").is_some() && !hook.event.is_tool_event() {
            return Some(format!("a hook with `if` never runs at {}", self.event));
        }
        if let Some(matcher) = &hook.matcher
            && let Some(reason) = crate::protocol::claude::find_matcher_error(matcher, hook.event)
        {
            return Some(format!("its matcher {reason}"));
        }
        let command_line = self.format_command_line();
        for rest in command_line.split("${user_config.").skip(1) {
            let key = rest.split('}').next().unwrap_or(rest);
            if !plugin.is_some_and(|plugin| plugin.settings.contains_key(key)) {
                return Some(format!(
                    "it requires the option `{key}`, which only Claude Code prompts for"
                ));
            }
        }
        None
    }
}

pub(super) fn get_matcher(matcher_parent: &Node) -> Option<&str> {
    matcher_parent
        .get_str("matcher")
        .or(matcher_parent.get_str("match"))
}

/// Validates `events`, the map from events to hooks, by Claude Code's rules. Skipping an invalid element
/// instead would silently disable a hook.
pub(super) fn validate_claude_format(document: &Document, events: &Node) -> Result<()> {
    document.expect_map(events, "`hooks`")?;
    for event in events.effective_members() {
        // Claude Code ignores unknown event names, and users add such keys as comments.
        if crate::protocol::claude::parse_event_name(&event.key) == Event::Other {
            continue;
        }
        if !event.value.is_list() {
            return Err(document.type_error(&event.value, &format!("`{}`", event.key), "a list"));
        }
        for group in event.value.elements() {
            document.expect_map(group, &format!("an element of `{}`", event.key))?;
            document.get_string_field(group, "matcher")?;
            if document.get_field(group, "hooks")?.is_none() {
                let hint = r#"write it as {"hooks": [{"type": "command", "command": "…"}]}"#;
                return Err(document
                    .error_at_node(group, "`hooks` is missing")
                    .with_hint(hint));
            }
            for entry in document.get_list_field(group, "hooks")? {
                validate_entry(document, document.expect_map(entry, "a hook")?)?;
            }
        }
    }
    Ok(())
}

fn validate_entry(document: &Document, entry: &Node) -> Result<()> {
    let entry_type = document.require_string_field(entry, "type")?;
    if entry_type != "command" {
        // Any other unknown type may be a new one, and is listed as unsupported.
        if crate::base::text::find_closest_match(entry_type.trim(), &["command"]).is_some() {
            let error = document.error_at_node(entry, format!("unknown hook type `{entry_type}`"));
            return Err(error.with_hint("did you mean `command`?"));
        }
        return Ok(());
    }
    document.require_string_field(entry, "command")?;
    document.get_string_field(entry, "if")?;
    for arg in document.get_list_field(entry, "args")? {
        if arg.as_str().is_none() {
            return Err(document.type_error(arg, "an element of `args`", "a string"));
        }
    }
    if let Some(timeout) = document.get_field(entry, "timeout")? {
        let seconds = timeout.as_number().and_then(|number| number.as_f64());
        if !seconds.is_some_and(|seconds| seconds > 0.0) {
            let error =
                document.error_at_node(timeout, "`timeout` must be a positive number of seconds");
            return Err(error.with_hint("write it without quotes, or remove it"));
        }
    }
    for key in ["async", "asyncRewake"] {
        document.get_bool_field(entry, key)?;
    }
    Ok(())
}
