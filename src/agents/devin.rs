//! The agent spec for Devin CLI, based on its documentation.

use serde_json::json;

use super::claude_import::ClaudeImport;
use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::{context_response, decision_response, updated_input_response};
use super::spec::{AgentSpec, ConfigLookup};
use crate::protocol::Event::*;
use crate::protocol::{Dialect, EventDialect};

const USER_CONFIG: &str = if cfg!(windows) {
    "~/AppData/Roaming/devin/config.json"
} else {
    "~/.config/devin/config.json"
};
const TOOLS: &[(&str, &str)] = &[
    ("exec", "shell"),
    ("write_to_process", "shell"),
    ("read", "read"),
    ("notebook_read", "read"),
    ("write", "write"),
    ("edit", "edit"),
    ("notebook_edit", "edit"),
    ("apply_patch", "edit write"),
    ("run_subagent", "task"),
    ("grep", "grep"),
    ("glob", "glob"),
    ("webfetch", "fetch"),
];

/// Devin tests a matcher on its own tool names, so Claude Code's names match nothing.
const CLAUDE_IMPORT: ClaudeImport = ClaudeImport {
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "Stop",
        "SessionEnd",
    ],
    activating_events: &[],
    refuses_symlinks: false,
    translate_matcher: str::to_owned,
    mcp_tool_example: "mcp__server__tool",
    ignores_non_tool_matchers: false,
    ignores_entry_options: false,
};

pub const PROPERTIES: AgentProperties = AgentProperties {
    claude_import: Some(&CLAUDE_IMPORT),
    project_directory_variables: &["DEVIN_PROJECT_DIR"],
    ..AgentProperties::new("devin", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        hooks_key: None,
        other_files_hooks_key: Some("hooks"),
        build_entry: |context| {
            context.build_default_entry(context.select_command(
                EntryContext::format_sh_command,
                LauncherForm::ThroughSh("DEVIN_PROJECT_DIR"),
            ))
        },
        other_config_files: &[
            (FileRole::Personal, ".devin/config.local.json"),
            (FileRole::User, USER_CONFIG),
        ],
        config_lookup: ConfigLookup::Upward,
        command_directories: &[".devin/skills"],
        sibling_files: &[".devin/config.json", ".devin/config.local.json"],
        ..AgentSpec::new(&PROPERTIES, "Devin CLI", ".devin/hooks.v1.json")
    }
}

pub(super) fn build_dialect() -> Dialect {
    let with_context =
        |native_event| EventDialect::new(native_event).with_context(context_response);
    let with_deny =
        |native_event| EventDialect::new(native_event).with_deny(|| decision_response("block"));
    let permission_request =
        with_deny("PermissionRequest").with_grant(|| json!({"decision": "approve"}));
    Dialect::new(TOOLS)
        .with_argument_aliases(&[
            ("notebookPath", "filePath"),
            ("textInput", "command"),
            ("bytesInput", "command"),
        ])
        .with_event(
            SessionStart,
            with_context("SessionStart").without_sources(&["compact"]),
        )
        .with_event(
            UserPromptSubmit,
            with_context("UserPromptSubmit").with_prompt_rejection(|| decision_response("block")),
        )
        .with_event(
            PreToolUse,
            with_deny("PreToolUse").with_rewrite(updated_input_response),
        )
        .with_event(PermissionRequest, permission_request)
        .with_event(PostToolUse, with_context("PostToolUse"))
        .with_event(Stop, with_deny("Stop"))
        .with_event(SessionEnd, EventDialect::new("SessionEnd"))
}
