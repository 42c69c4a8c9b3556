//! Grok Build, which runs the entries in Claude Code's settings with its own payloads and tool names. It has no
//! spec, because hookboard writes none of its files.

use super::properties::{AgentProperties, ForeignAgentProperties};
use super::responses::{
    context_response, decision_response, permission_response, updated_input_response,
};
use crate::protocol::Event::*;
use crate::protocol::{Condition, ContextLimit, Dialect, EventDialect};

const EVENT_VARIABLE: &str = "GROK_HOOK_EVENT";
const TOOLS: &[(&str, &str)] = &[
    ("run_terminal_command", "shell"),
    ("monitor", "shell"),
    ("read_file", "read"),
    ("write", "write"),
    ("search_replace", "edit"),
    ("spawn_subagent", "task"),
    ("grep", "grep"),
    ("list_dir", "glob"),
    ("web_fetch", "fetch"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["GROK_WORKSPACE_ROOT"],
    identifying_variables: &[EVENT_VARIABLE, "GROK_HOOK_NAME", "GROK_SESSION_ID"],
    truncation_key: Some("toolInputTruncated"),
    ..AgentProperties::new("grok", build_dialect, &[TOOLS])
};

pub(super) const FOREIGN_AGENT: ForeignAgentProperties = ForeignAgentProperties {
    key: PROPERTIES.key,
    build_conditions: || {
        vec![
            Condition::Has("hookEventName".into()),
            Condition::Has("workspaceRoot".into()),
        ]
    },
    build_dialect,
};

/// Builds the dialect. It omits the ask, because the tool runs anyway under `--yolo`. Grok discards context at
/// the session's start and at a prompt.
fn build_dialect() -> Dialect {
    let with_context = |native_event| {
        EventDialect::new(native_event)
            .with_context(context_response)
            .with_total_context_limit(ContextLimit::Utf16Units(10_000))
    };
    let block = || decision_response("block");
    let before_tool = with_context("PreToolUse")
        .with_deny(|| permission_response("deny"))
        .with_rewrite(updated_input_response);
    let after_tool = with_context("PostToolUse")
        .with_failure_event("PostToolUseFailure")
        .with_deny(block);
    // Grok fires the stop event once more after the session's end.
    let stop = EventDialect::new("Stop")
        .with_deny(block)
        .skip_if_equal("reason", "shutdown");
    let notification = EventDialect {
        only_if: vec![vec![Condition::Equals(
            "notificationType".into(),
            "permission_prompt".into(),
        )]],
        ..EventDialect::new("Notification")
    };
    let dialect = Dialect::new(TOOLS)
        .with_argument_aliases(&[("targetFile", "filePath")])
        .with_event(SessionStart, EventDialect::new("SessionStart"))
        .with_event(
            UserPromptSubmit,
            EventDialect::new("UserPromptSubmit").with_prompt_rejection(block),
        )
        .with_event(PreToolUse, before_tool)
        .with_event(PostToolUse, after_tool)
        .with_event(SubagentStart, EventDialect::new("SubagentStart"))
        .with_event(
            SubagentStop,
            EventDialect::new("SubagentStop").with_deny(block),
        )
        .with_event(PreCompact, EventDialect::new("PreCompact"))
        .with_event(Notification, notification)
        .with_event(Stop, stop)
        .with_event(SessionEnd, EventDialect::new("SessionEnd"));
    Dialect {
        startup_source: Some("new".into()),
        ..dialect
    }
}
