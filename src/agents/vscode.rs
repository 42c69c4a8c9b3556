//! Copilot in VS Code, which runs the files of Copilot CLI and Claude Code but has its own dialect.
//! The tool list is based on its source code, and the responses on its documentation.

use serde_json::json;

use super::properties::ForeignAgentProperties;
use super::responses::{
    context_response, decision_response, halt_response, hook_specific_response, merge_objects,
    permission_response, system_message_response, updated_input_response,
};
use super::{claude, copilot};
use crate::protocol::Event::*;
use crate::protocol::{Condition, Dialect, EventDialect};

pub(super) const TOOLS: &[(&str, &str)] = &[
    ("run_in_terminal", "shell"),
    ("send_to_terminal", "shell"),
    ("create_and_run_task", "shell"),
    ("read_file", "read"),
    ("view_image", "read"),
    ("create_file", "write"),
    ("create_directory", "write"),
    ("replace_string_in_file", "edit"),
    ("multi_replace_string_in_file", "edit"),
    ("insert_edit_into_file", "edit"),
    ("edit_notebook_file", "edit"),
    ("editFiles", "edit"),
    ("apply_patch", "edit write"),
    ("runSubagent", "task"),
    ("grep_search", "grep"),
    ("file_search", "glob"),
    ("list_dir", "glob"),
    ("fetch_webpage", "fetch"),
];
const ARGUMENT_ALIASES: &[(&str, &str)] = &[
    ("task.command", "command"),
    ("dirPath", "filePath"),
    ("files", "filePath"),
    ("code", "newString"),
    ("newCode", "newString"),
    ("replacements", "edits"),
    ("agentName", "subagentType"),
];

/// Describes VS Code as a foreign agent of Copilot CLI's file. The CLI itself sends `hook_event_name` only
/// in notifications.
pub(super) const FOREIGN_AGENT: ForeignAgentProperties = ForeignAgentProperties {
    key: copilot::AGENT_KEY,
    build_conditions: || {
        vec![
            Condition::Has("hook_event_name".into()),
            Condition::Lacks("notification_type".into()),
        ]
    },
    build_dialect,
};

/// Builds the dialect. Each response also includes Copilot CLI's format, because the two agents share
/// configuration files and cannot always be distinguished.
pub(super) fn build_dialect() -> Dialect {
    let with_context = |native_event| {
        EventDialect::new(native_event).with_context(|| {
            merge_objects(json!({"additionalContext": "$text"}), context_response())
        })
    };
    let prompt = with_context("UserPromptSubmit")
        .with_prompt_rejection(|| merge_objects(decision_response("block"), halt_response()));
    let before_tool = with_context("PreToolUse")
        .with_deny(|| dual_permission_response("deny"))
        .with_ask(|| dual_permission_response("ask"))
        .with_rewrite(updated_input_response);
    let subagent_stop = EventDialect::new("SubagentStop").with_deny(|| decision_response("block"));
    let continue_turn = || {
        merge_objects(
            decision_response("block"),
            hook_specific_response(decision_response("block")),
        )
    };
    let dialect = Dialect::new(&[TOOLS, claude::TOOLS].concat())
        .with_field("sessionId", &["session_id", "sessionId"])
        .with_argument_aliases(ARGUMENT_ALIASES)
        .with_event(SessionStart, with_context("SessionStart"))
        .with_event(UserPromptSubmit, prompt)
        .with_event(PreToolUse, before_tool)
        .with_event(
            PostToolUse,
            with_context("PostToolUse").with_deny(|| decision_response("block")),
        )
        .with_event(
            SubagentStart,
            with_context("SubagentStart").with_subagent_info(),
        )
        .with_event(SubagentStop, subagent_stop.with_subagent_info())
        .with_event(PreCompact, EventDialect::new("PreCompact"))
        .with_event(Stop, EventDialect::new("Stop").with_deny(continue_turn))
        .with_notice(system_message_response);
    Dialect {
        startup_source: Some("new".into()),
        ..dialect
    }
}

fn dual_permission_response(decision_name: &str) -> serde_json::Value {
    merge_objects(
        json!({"permissionDecision": decision_name, "permissionDecisionReason": "$text"}),
        permission_response(decision_name),
    )
}
