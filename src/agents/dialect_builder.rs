//! Builder methods for [`Dialect`] and [`EventDialect`].

use std::collections::BTreeMap;

use serde_json::Value;

use crate::protocol::DEFAULT_MAX_DENIED_STOPS;
use crate::protocol::ResponseTemplate;
use crate::protocol::{Condition, ContextLimit, Dialect, Event, EventDialect};

impl Dialect {
    /// Creates a dialect for the snake_case payload that most agents send. Each item of `tools` is a tool's
    /// name and its space-separated kinds.
    pub(super) fn new(tools: &[(&str, &str)]) -> Self {
        let split_words = |text: &str| text.split(' ').map(str::to_owned).collect();
        let dialect = Self {
            fields: BTreeMap::new(),
            tools: tools
                .iter()
                .map(|(name, kinds)| (name.to_lowercase(), split_words(kinds)))
                .collect(),
            native_tool_names: tools.iter().map(|(name, _)| (*name).to_owned()).collect(),
            arguments: BTreeMap::new(),
            startup_source: None,
            main_agent_type: None,
            max_denied_stops: DEFAULT_MAX_DENIED_STOPS,
            remembers_subagents: false,
            has_separate_notice_line: false,
            drops_unread_response: false,
            events: BTreeMap::new(),
        };
        dialect
            .with_field("sessionId", &["session_id"])
            .with_field("cwd", &["cwd"])
            .with_field("prompt", &["prompt"])
            .with_field("source", &["source"])
            .with_field("trigger", &["trigger"])
            .with_field("toolName", &["tool_name"])
            .with_field("toolInput", &["tool_input"])
            .with_field("subagent", &["agent_type"])
            .with_field("subagentId", &["agent_id"])
            .with_field("stopHookActive", &["stop_hook_active"])
            .with_field("lastAssistantMessage", &["last_assistant_message"])
    }

    pub(super) fn with_field(mut self, name: &str, paths: &[&str]) -> Self {
        self.fields.insert(
            name.to_owned(),
            paths.iter().map(|path| (*path).to_owned()).collect(),
        );
        self
    }

    /// Adds `aliases`, which map the agent's argument names, in camelCase, to the normalized names.
    pub(super) fn with_argument_aliases(mut self, aliases: &[(&str, &str)]) -> Self {
        for &(native, normalized) in aliases {
            self.arguments.insert(native.into(), normalized.into());
        }
        self
    }

    pub(super) fn with_event(mut self, event: Event, event_dialect: EventDialect) -> Self {
        self.events.insert(event, event_dialect);
        self
    }

    /// Sets `response` as the notice template of every event that has been added so far.
    pub(super) fn with_notice(mut self, response: fn() -> Value) -> Self {
        for event_dialect in self.events.values_mut() {
            event_dialect.notice = Some(ResponseTemplate(response));
        }
        self
    }
}

impl EventDialect {
    pub(super) fn new(native_event: &str) -> Self {
        Self {
            native_events: vec![native_event.to_owned()],
            ..Self::default()
        }
    }

    /// Adds another native event that maps to the same event, such as the one for a failed tool call.
    pub(super) fn with_native_event(mut self, native_event: &str) -> Self {
        self.native_events.push(native_event.to_owned());
        self
    }

    /// Adds `native_event`, which fires for a failed tool call and accepts context but ignores a deny.
    pub(super) fn with_failure_event(self, native_event: &str) -> Self {
        Self {
            context_only: vec![Condition::Has("error".into())],
            ..self.with_native_event(native_event)
        }
    }

    pub(super) fn with_context(self, response: fn() -> Value) -> Self {
        Self {
            context: Some(ResponseTemplate(response)),
            ..self
        }
    }

    pub(super) fn with_deny(self, response: fn() -> Value) -> Self {
        Self {
            deny: Some(ResponseTemplate(response)),
            ..self
        }
    }

    pub(super) fn with_block(self, response: fn() -> Value) -> Self {
        Self {
            block: Some(ResponseTemplate(response)),
            ..self
        }
    }

    /// Uses `response` for both deny and block, because rejecting a prompt already ends the turn.
    pub(super) fn with_prompt_rejection(self, response: fn() -> Value) -> Self {
        self.with_deny(response).with_block(response)
    }

    pub(super) fn with_ask(self, response: fn() -> Value) -> Self {
        Self {
            ask: Some(ResponseTemplate(response)),
            ..self
        }
    }

    pub(super) fn with_rewrite(self, response: fn() -> Value) -> Self {
        Self {
            rewrite: Some(ResponseTemplate(response)),
            ..self
        }
    }

    pub(super) fn with_grant(self, response: fn() -> Value) -> Self {
        Self {
            grant: Some(ResponseTemplate(response)),
            ..self
        }
    }

    pub(super) fn with_total_context_limit(self, limit: ContextLimit) -> Self {
        Self {
            total_context_limit: Some(limit),
            ..self
        }
    }

    pub(super) fn with_plain_context(self) -> Self {
        Self {
            context_is_plain: true,
            ..self.with_context(|| "$text".into())
        }
    }

    pub(super) fn with_deny_by_exit_code(self) -> Self {
        Self {
            denies_by_exit: true,
            ..self
        }
    }

    pub(super) fn without_sources(self, unsupported_sources: &'static [&'static str]) -> Self {
        Self {
            unsupported_sources,
            ..self
        }
    }

    /// Limits the event to the notification `types` that mean the agent is waiting for the user.
    pub(super) fn with_notification_types(mut self, types: &[&str]) -> Self {
        for &name in types {
            self.only_if.push(vec![Condition::Equals(
                "notification_type".into(),
                name.into(),
            )]);
        }
        self
    }

    /// Skips prompts that start with `prefix`, which the agent itself generated.
    pub(super) fn skip_prompt_prefix(self, prefix: &str) -> Self {
        self.skip_if([Condition::StartsWith("prompt".into(), prefix.into())])
    }

    /// Skips calls whose payload contains `key`.
    pub(super) fn skip_if_key_present(self, key: &str) -> Self {
        self.skip_if([Condition::Has(key.into())])
    }

    /// Skips calls whose payload has `value` at `key`.
    pub(super) fn skip_if_equal(self, key: &str, value: &str) -> Self {
        self.skip_if([Condition::Equals(key.into(), value.into())])
    }

    pub(super) fn with_max_timeout(self, seconds: u64) -> Self {
        Self {
            max_timeout: Some(seconds),
            ..self
        }
    }

    pub(super) fn skip_if(mut self, conditions: impl Into<Vec<Condition>>) -> Self {
        self.skip_if.push(conditions.into());
        self
    }

    pub(super) fn with_subagent_info(self) -> Self {
        Self {
            reports_subagent_type: true,
            ..self
        }
    }
}
