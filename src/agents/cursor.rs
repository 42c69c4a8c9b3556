//! The agent spec for Cursor, based on its documentation and the source code of its hook engine.

use serde_json::json;

use super::claude_import::ClaudeImport;
use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::spec::{AgentSpec, HookLayout};
use crate::protocol::Event::*;
use crate::protocol::{ContextLimit, Dialect, EventDialect};

const KNOWN_EVENTS: &[&str] = &[
    "sessionStart",
    "sessionEnd",
    "preToolUse",
    "postToolUse",
    "postToolUseFailure",
    "subagentStart",
    "subagentStop",
    "beforeShellExecution",
    "afterShellExecution",
    "beforeMCPExecution",
    "afterMCPExecution",
    "beforeReadFile",
    "afterFileEdit",
    "beforeSubmitPrompt",
    "preCompact",
    "stop",
    "afterAgentResponse",
    "afterAgentThought",
    "beforeTabFileRead",
    "afterTabFileEdit",
    "workspaceOpen",
];

/// Cursor logs a warning for a longer timeout.
const MAX_TIMEOUT_SECONDS: u64 = 3600;
/// Cursor joins the context of all entries, and drops all of it if it is longer than this.
const CONTEXT_LIMIT: ContextLimit = ContextLimit::Utf16Units(10_000);

/// `WriteShellStdin` has no kind, because its payload has only the length of the text.
const TOOLS: &[(&str, &str)] = &[
    ("Shell", "shell"),
    ("Read", "read"),
    // Cursor also reports edits as `Write`.
    ("Write", "write edit"),
    ("Delete", "write"),
    ("Task", "task"),
    ("Grep", "grep"),
    ("List", "glob"),
    ("Fetch", "fetch"),
    ("WebFetch", "fetch"),
];

const CLAUDE_IMPORT: ClaudeImport = ClaudeImport {
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "SubagentStop",
        "PreCompact",
        "Stop",
        "SessionEnd",
    ],
    activating_events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "SubagentStop",
        "PreCompact",
        "Notification",
        "Stop",
        "SessionEnd",
    ],
    refuses_symlinks: true,
    translate_matcher: translate_claude_matcher,
    mcp_tool_example: "MCP:tool",
    ignores_non_tool_matchers: true,
    ignores_entry_options: true,
};

fn translate_claude_matcher(matcher: &str) -> String {
    let translate_name = |name: &str| match name.trim() {
        "Bash" => Some("Shell".to_owned()),
        "Edit" => Some("Write".to_owned()),
        "Glob" => None,
        name => Some(
            match name
                .strip_prefix("mcp__")
                .and_then(|rest| rest.split_once("__"))
            {
                Some((_, tool)) => format!("MCP:{tool}"),
                None => name.to_owned(),
            },
        ),
    };
    Vec::from_iter(matcher.split('|').filter_map(translate_name)).join("|")
}

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["CURSOR_PROJECT_DIR"],
    identifying_variables: &["CURSOR_AGENT", "CURSOR_PLUGIN_ROOT", "CURSOR_VERSION"],
    // On Windows, Cursor starts an entry of Claude Code's file without the payload.
    empty_payload_variable: Some("CURSOR_VERSION"),
    claude_import: Some(&CLAUDE_IMPORT),
    state_directories: &[".cursor/plans"],
    shell_tool_variables: &["CURSOR_AGENT"],
    ..AgentProperties::new("cursor-agent", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some("Under `cursor-agent -p`, the prompt and stop events do not fire."),
        layout: HookLayout::Flat,
        requires_version_key: true,
        build_entry: |context| {
            context.build_default_entry(context.select_command(
                EntryContext::format_command_for_appended_payload,
                LauncherForm::Direct,
            ))
        },
        first_stop_field: Some(("loop_count", "0")),
        other_config_files: &[(FileRole::User, "~/.cursor/hooks.json")],
        detection_paths: &[".cursorrules"],
        command_directories: &[".cursor/skills", ".cursor/commands"],
        allows_trailing_commas: false,
        has_strict_loader: true,
        known_events: Some(KNOWN_EVENTS),
        ..AgentSpec::new(&PROPERTIES, "Cursor", ".cursor/hooks.json")
    }
}

/// Builds the dialect. It omits the ask, which Cursor does not enforce at `preToolUse`.
pub(super) fn build_dialect() -> Dialect {
    let build_event =
        |native_event| EventDialect::new(native_event).with_max_timeout(MAX_TIMEOUT_SECONDS);
    let with_context = |native_event| {
        build_event(native_event)
            .with_context(|| json!({"additional_context": "$text"}))
            .with_total_context_limit(CONTEXT_LIMIT)
    };
    // A stop event also fires after the user interrupts the agent, and after an error.
    let build_stop = |native_event| {
        build_event(native_event)
            .with_deny(|| json!({"followup_message": "$text"}))
            .skip_if_equal("status", "aborted")
            .skip_if_equal("status", "error")
    };
    let session_start =
        with_context("sessionStart").without_sources(&["resume", "clear", "compact"]);
    let reject = || json!({"continue": false, "user_message": "$text"});
    let deny = || json!({"permission": "deny", "user_message": "$text", "agent_message": "$text"});
    // For other tools, Cursor applies only some arguments of a rewrite. It ignores a file's content.
    let before_tool = EventDialect {
        rewritable_tools: &["Shell"],
        ..with_context("preToolUse")
            .with_deny(deny)
            .with_rewrite(|| json!({"updated_input": "$input"}))
    };
    // The failure event also fires for a denied call, which never ran.
    let after_tool = with_context("postToolUse")
        .with_native_event("postToolUseFailure")
        .skip_if_equal("failure_type", "permission_denied");
    let subagent_start = with_context("subagentStart")
        .with_deny(|| json!({"permission": "deny", "user_message": "$text"}));
    Dialect::new(TOOLS)
        .with_field("sessionId", &["conversation_id", "session_id"])
        .with_field("cwd", &["cwd", "workspace_roots.0"])
        .with_field("subagent", &["subagent_type"])
        .with_field("subagentId", &["subagent_id"])
        .with_field("lastAssistantMessage", &["summary"])
        .with_argument_aliases(&[("path", "filePath")])
        .with_event(SessionStart, session_start)
        .with_event(
            UserPromptSubmit,
            with_context("beforeSubmitPrompt").with_prompt_rejection(reject),
        )
        .with_event(PreToolUse, before_tool)
        .with_event(PostToolUse, after_tool)
        .with_event(SubagentStart, subagent_start.with_subagent_info())
        .with_event(
            SubagentStop,
            build_stop("subagentStop").with_subagent_info(),
        )
        .with_event(PreCompact, build_event("preCompact"))
        .with_event(Stop, build_stop("stop"))
        .with_event(SessionEnd, build_event("sessionEnd"))
}
