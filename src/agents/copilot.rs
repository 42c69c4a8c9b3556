//! The agent spec for GitHub Copilot CLI.

use serde_json::{Value, json};

use super::claude_entry_skip::ClaudeEntrySkip;
use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::{decision_response, updated_input_response};
use super::spec::{AgentSpec, ConfigLookup, DisableSetting, EditorSetting, HookLayout};
use super::trust::{TrustRequirement, contains_ancestor};
use super::{claude, vscode};
use crate::protocol::Event::*;
use crate::protocol::{ContextLimit, Dialect, EventDialect};

pub(super) const AGENT_KEY: &str = "copilot";

const TOOLS: &[(&str, &str)] = &[
    ("bash", "shell"),
    ("powershell", "shell"),
    ("view", "read"),
    ("create", "write"),
    ("edit", "edit"),
    ("apply_patch", "edit write"),
    ("str_replace_editor", "edit write"),
    ("task", "task"),
    ("grep", "grep"),
    ("rg", "grep"),
    ("glob", "glob"),
    ("web_fetch", "fetch"),
];
const ARGUMENT_ALIASES: &[(&str, &str)] = &[
    ("path", "filePath"),
    ("fileText", "content"),
    ("oldStr", "oldString"),
    ("newStr", "newString"),
    ("agentType", "subagentType"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["COPILOT_PROJECT_DIR"],
    identifying_variables: &[
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_CLI",
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_HOOK_DIR",
        "COPILOT_PLUGIN_ROOT",
    ],
    sends_last_message: true,
    foreign_agents: &[vscode::FOREIGN_AGENT],
    home_override: Some(("COPILOT_HOME", ".copilot")),
    state_directories: &[".copilot/session-state"],
    shell_tool_variables: &["COPILOT_AGENT", "COPILOT_AGENT_SESSION_ID", "COPILOT_CLI"],
    ..AgentProperties::new(AGENT_KEY, build_own_dialect, &[TOOLS, vscode::TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        layout: HookLayout::Flat,
        requires_version_key: true,
        build_entry,
        command_key: "bash",
        other_config_files: &[
            (FileRole::Specify, ".github/hooks/speckit.json"),
            (FileRole::Personal, ".github/hooks/hookboard.local.json"),
            (FileRole::User, "~/.copilot/hooks/hookboard.json"),
        ],
        config_lookup: ConfigLookup::GitRoot,
        detection_paths: &[
            ".github/copilot-instructions.md",
            ".github/copilot",
            ".github/agents",
            ".github/prompts",
            ".github/skills",
        ],
        argument_spellings: &[
            ("filePath", "path"),
            ("content", "file_text"),
            ("oldString", "old_str"),
            ("newString", "new_str"),
            ("subagentType", "agent_type"),
        ],
        front_matter_directories: &[".github/agents", "~/.copilot/agents"],
        command_directories: &[".github/skills", ".github/agents", ".github/prompts"],
        sibling_files: &[
            ".github/hooks/*.json",
            ".github/copilot/settings.json",
            ".github/copilot/settings.local.json",
        ],
        allows_comments: false,
        allows_trailing_commas: false,
        disable_settings: &[DisableSetting {
            files: &[
                ".github/copilot/settings.local.json",
                ".github/copilot/settings.json",
                "~/.copilot/settings.json",
            ],
            key_path: &["disableAllHooks"],
            disabling_value: true,
        }],
        trust: Some(TrustRequirement {
            file: "~/.copilot/config.json",
            is_trusted: |config, trust_context| {
                contains_ancestor(&config["trustedFolders"], trust_context.project_root)
            },
            is_required_when_headless: true,
        }),
        global_sibling_files: &["~/.copilot/hooks/*.json", "~/.copilot/settings.json"],
        claude_import_setting: Some(EditorSetting {
            editor_name: "Copilot in VS Code",
            file: ".vscode/settings.json",
            key: "chat.useClaudeHooks",
        }),
        claude_entry_skip: Some(ClaudeEntrySkip {
            sh_key: "bash",
            powershell_key: "powershell",
            comment: "# Copilot gets this hook from hookboard",
        }),
        ..AgentSpec::new(
            &PROPERTIES,
            "GitHub Copilot CLI",
            ".github/hooks/hookboard.json",
        )
    }
}

fn build_entry(context: &EntryContext<'_>) -> Value {
    let launcher_form = LauncherForm::Infallible;
    json!({
        "type": "command",
        "bash": context.select_command(EntryContext::format_sh_command, launcher_form),
        "powershell": context.select_command(EntryContext::format_powershell_command, launcher_form),
        "timeoutSec": context.timeout_seconds,
    })
}

/// Builds the dialect with `extra_tools` and the response template `rewrite`. It omits `permission_request`,
/// because that event fires before the user's rules are checked, and a grant would override their denies.
fn build_dialect(extra_tools: &[(&str, &str)], rewrite: fn() -> Value) -> Dialect {
    let with_context = |native_event| {
        EventDialect::new(native_event).with_context(|| json!({"additionalContext": "$text"}))
    };
    // The prompt and stop events also fire for subagents.
    let skip_subagents = |event_dialect: EventDialect| {
        event_dialect
            .skip_if_key_present("agentId")
            .skip_if_key_present("agent_id")
    };
    let session_start = with_context("sessionStart").without_sources(&["clear", "compact"]);
    let prompt =
        with_context("userPromptSubmitted").with_prompt_rejection(|| decision_response("block"));
    let before_tool = with_context("preToolUse")
        .with_deny(|| flat_permission_response("deny"))
        .with_ask(|| flat_permission_response("ask"))
        .with_rewrite(rewrite);
    let after_tool = with_context("postToolUse")
        .with_failure_event("postToolUseFailure")
        .with_total_context_limit(ContextLimit::Bytes(10_000))
        .with_deny(|| decision_response("block"));
    let subagent_stop = EventDialect::new("subagentStop").with_deny(|| decision_response("block"));
    // Context is not supported at this event, because it would become a prompt and wake the agent.
    let notification = EventDialect::new("notification")
        .with_notification_types(&["permission_prompt", "elicitation_dialog"]);
    let stop = EventDialect::new("agentStop").with_deny(|| decision_response("block"));
    let dialect = Dialect::new(&[TOOLS, extra_tools].concat())
        .with_field("sessionId", &["sessionId", "session_id"])
        .with_field("toolName", &["toolName", "tool_name"])
        .with_field("toolInput", &["toolArgs", "tool_input"])
        .with_field("subagent", &["agentType", "agent_type"])
        .with_field("subagentId", &["agentId", "agent_id"])
        .with_field(
            "lastAssistantMessage",
            &["response", "last_assistant_message"],
        )
        .with_argument_aliases(ARGUMENT_ALIASES)
        .with_event(SessionStart, session_start)
        .with_event(UserPromptSubmit, skip_subagents(prompt))
        .with_event(PreToolUse, before_tool.with_subagent_info())
        .with_event(PostToolUse, after_tool.with_subagent_info())
        .with_event(
            SubagentStart,
            with_context("subagentStart").with_subagent_info(),
        )
        .with_event(SubagentStop, subagent_stop.with_subagent_info())
        .with_event(PreCompact, EventDialect::new("preCompact"))
        .with_event(Notification, notification)
        .with_event(Stop, skip_subagents(stop))
        .with_event(SessionEnd, EventDialect::new("sessionEnd"))
        .with_notice(|| json!({"type": "progress", "message": "$text"}));
    Dialect {
        startup_source: Some("new".into()),
        has_separate_notice_line: true,
        ..dialect
    }
}

fn build_own_dialect() -> Dialect {
    build_dialect(vscode::TOOLS, || json!({"modifiedArgs": "$input"}))
}

/// Builds the dialect that Copilot uses when it runs Claude Code's settings file: it then sends Claude
/// Code's tool names and accepts Claude Code's rewrite response.
pub(super) fn build_claude_file_dialect() -> Dialect {
    build_dialect(claude::TOOLS, || {
        let mut rewrite = updated_input_response();
        rewrite["hookSpecificOutput"]["hookEventName"] = "PreToolUse".into();
        rewrite
    })
}

fn flat_permission_response(decision_name: &str) -> serde_json::Value {
    json!({"permissionDecision": decision_name, "permissionDecisionReason": "$text"})
}
