//! The agent spec for Gemini CLI.

use std::path::Path;

use serde_json::{Value, json};

use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::{
    context_response, decision_response, halt_response, merge_objects, system_message_response,
};
use super::spec::{AgentSpec, DisableSetting, DisabledHookList};
use super::trust::{TrustContext, TrustRequirement};
use crate::protocol::Event::*;
use crate::protocol::{Condition, Dialect, EventDialect};

const USER_SETTINGS: &str = "~/.gemini/settings.json";
const SETTINGS_FILES: &[&str] = &[".gemini/settings.json", USER_SETTINGS];
pub(super) const TOOLS: &[(&str, &str)] = &[
    ("run_shell_command", "shell"),
    ("read_file", "read"),
    ("read_many_files", "read"),
    ("write_file", "write"),
    ("replace", "edit"),
    ("invoke_agent", "task"),
    ("grep_search", "grep"),
    ("search_file_content", "grep"),
    ("glob", "glob"),
    ("list_directory", "glob"),
    ("web_fetch", "fetch"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["GEMINI_PROJECT_DIR"],
    identifying_variables: &[
        "GEMINI_CLI",
        "GEMINI_CWD",
        "GEMINI_PLANS_DIR",
        "GEMINI_SESSION_ID",
    ],
    transcript_assistant_role: Some("gemini"),
    home_override: Some(("GEMINI_CLI_HOME", "")),
    shell_tool_variables: &["GEMINI_CLI"],
    ..AgentProperties::new("gemini", build_own_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some(
            "After a failed tool call, the model receives the reason for a deny, but no context.",
        ),
        build_entry,
        other_config_files: &[(FileRole::User, USER_SETTINGS)],
        detection_paths: &["GEMINI.md"],
        argument_spellings: &[("subagentType", "agent_name")],
        command_directories: &[".gemini/commands"],
        allows_trailing_commas: false,
        disable_settings: &[DisableSetting {
            files: SETTINGS_FILES,
            key_path: &["hooksConfig", "enabled"],
            disabling_value: false,
        }],
        disabled_hook_list: Some(DisabledHookList {
            files: SETTINGS_FILES,
            key_path: &["hooksConfig", "disabled"],
        }),
        trust: Some(TrustRequirement {
            file: "~/.gemini/trustedFolders.json",
            is_trusted,
            is_required_when_headless: true,
        }),
        ..AgentSpec::new(&PROPERTIES, "Gemini CLI", SETTINGS_FILES[0])
    }
}

/// Builds an entry. Gemini displays its `name` instead of the command line.
pub(super) fn build_entry(context: &EntryContext<'_>) -> Value {
    json!({
        "type": "command",
        "name": context.format_title(),
        "command": context.select_command(EntryContext::format_sh_and_powershell_command, LauncherForm::Infallible),
        "timeout": context.timeout_milliseconds(),
    })
}

fn build_own_dialect() -> Dialect {
    let before_tool = build_before_tool_dialect()
        .with_ask(|| decision_response("ask"))
        .with_rewrite(|| json!({"hookSpecificOutput": {"tool_input": "$input"}}));
    build_dialect(before_tool)
}

pub(super) fn build_before_tool_dialect() -> EventDialect {
    EventDialect::new("BeforeTool")
        .with_deny(|| decision_response("deny"))
        .with_block(|| merge_objects(decision_response("deny"), halt_response()))
}

/// Builds the dialect. It omits `pre_compact`, because that event fires before every request, even when
/// nothing is compacted.
pub(super) fn build_dialect(before_tool: EventDialect) -> Dialect {
    let with_context =
        |native_event| EventDialect::new(native_event).with_context(context_response);
    // After a failed tool call, the model receives the error or the reason for a deny, but no context.
    let after_tool = EventDialect {
        drops_context: vec![Condition::Has("tool_response.error".into())],
        ..with_context("AfterTool")
    };
    let notification =
        EventDialect::new("Notification").with_notification_types(&["ToolPermission"]);
    let stop = EventDialect::new("AfterAgent")
        .with_deny(|| decision_response("deny"))
        .with_block(halt_response);
    Dialect::new(TOOLS)
        .with_field("lastAssistantMessage", &["prompt_response"])
        .with_argument_aliases(&[
            ("agentName", "subagentType"),
            ("include", "filePath"),
            ("allowMultiple", "replaceAll"),
        ])
        .with_event(
            SessionStart,
            with_context("SessionStart").without_sources(&["compact"]),
        )
        .with_event(
            UserPromptSubmit,
            with_context("BeforeAgent").with_prompt_rejection(|| decision_response("deny")),
        )
        .with_event(PreToolUse, before_tool)
        .with_event(
            PostToolUse,
            after_tool
                .with_deny(|| decision_response("deny"))
                .with_block(halt_response),
        )
        .with_event(Notification, notification)
        .with_event(Stop, stop)
        .with_event(SessionEnd, EventDialect::new("SessionEnd"))
        .with_notice(system_message_response)
}

/// Returns whether `rules` trust the project. The rule for the nearest ancestor directory applies.
pub(super) fn is_trusted(rules: &Value, trust_context: &TrustContext<'_>) -> bool {
    let mut nearest_rule = (0, false);
    for (directory, trust_level) in rules.as_object().into_iter().flatten() {
        let mut covered_directory = Path::new(directory);
        if trust_level == "TRUST_PARENT" {
            covered_directory = covered_directory.parent().unwrap_or(covered_directory);
        }
        if trust_context.project_root.starts_with(covered_directory) {
            nearest_rule = nearest_rule.max((directory.len(), trust_level != "DO_NOT_TRUST"));
        }
    }
    nearest_rule.1
}
