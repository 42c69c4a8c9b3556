//! The agent spec for Claude Code.

use serde_json::{Value, json};

use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::properties::ForeignAgentProperties;
use super::responses::{
    context_response, decision_response, deny_request_response, grant_request_response,
    halt_response, hook_specific_response, merge_objects, permission_response,
    system_message_response, updated_input_response,
};
use super::spec::{AgentSpec, DisableSetting};
use super::{copilot, cursor, devin, grok, vscode};
use crate::protocol::Event::*;
use crate::protocol::{Condition, Dialect, EventDialect, Scope};

/// The model receives only a preview of an entry's context if it has more characters than this.
const MAX_CONTEXT_CHARS: usize = 10_000;

pub(super) const TOOLS: &[(&str, &str)] = &[
    ("Bash", "shell"),
    ("PowerShell", "shell"),
    ("Monitor", "shell"),
    ("Read", "read"),
    ("Write", "write"),
    ("Edit", "edit"),
    ("MultiEdit", "edit"),
    ("NotebookEdit", "edit"),
    ("Agent", "task"),
    ("Task", "task"),
    ("Grep", "grep"),
    ("Glob", "glob"),
    ("WebFetch", "fetch"),
];
pub(super) const ARGUMENT_ALIASES: &[(&str, &str)] =
    &[("notebookPath", "filePath"), ("newSource", "newString")];

pub const PROPERTIES: AgentProperties = AgentProperties {
    has_native_claude_format: true,
    project_directory_variables: &["CLAUDE_PROJECT_DIR"],
    sends_last_message: true,
    foreign_agents: FOREIGN_AGENTS,
    home_override: Some(("CLAUDE_CONFIG_DIR", ".claude")),
    state_directories: &[
        ".claude/plans",
        ".claude/todos",
        ".claude/projects/*/memory",
    ],
    shell_tool_variables: &["CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID"],
    terminal_variable: Some("CLAUDECODE"),
    ..AgentProperties::new("claude", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        build_entry,
        other_config_files: &[
            (FileRole::Personal, ".claude/settings.local.json"),
            (FileRole::User, "~/.claude/settings.json"),
        ],
        detection_paths: &["CLAUDE.md"],
        front_matter_directories: &[
            ".claude/skills",
            ".claude/agents",
            ".claude/commands",
            "~/.claude/skills",
            "~/.claude/agents",
            "~/.claude/commands",
        ],
        command_directories: &[".claude/skills", ".claude/commands"],
        sibling_files: &[".claude/settings.local.json"],
        has_settings_env: true,
        reads_main_personal_file: cfg!(not(windows)),
        allows_comments: false,
        allows_trailing_commas: false,
        disable_settings: &[DisableSetting {
            files: &[
                ".claude/settings.local.json",
                ".claude/settings.json",
                "~/.claude/settings.json",
            ],
            key_path: &["disableAllHooks"],
            disabling_value: true,
        }],
        ..AgentSpec::new(&PROPERTIES, "Claude Code", ".claude/settings.json")
    }
}

fn build_dialect() -> Dialect {
    let with_context = |native_event| EventDialect {
        max_context_chars: Some(MAX_CONTEXT_CHARS),
        ..EventDialect::new(native_event).with_context(context_response)
    };
    // Claude Code also fires the prompt event when a background task finishes.
    let prompt = with_context("UserPromptSubmit")
        .with_prompt_rejection(|| decision_response("block"))
        .skip_prompt_prefix("<task-notification>");
    let before_tool = with_context("PreToolUse")
        .with_deny(|| permission_response("deny"))
        // Without the deny, the tool would run before the halt takes effect.
        .with_block(|| merge_objects(permission_response("deny"), halt_response()))
        .with_ask(|| permission_response("ask"))
        .with_rewrite(updated_input_response);
    let permission_request = EventDialect::new("PermissionRequest")
        .with_grant(grant_request_response)
        .with_deny(deny_request_response)
        .with_block(|| {
            hook_specific_response(
                json!({"decision": {"behavior": "deny", "message": "$text", "interrupt": true}}),
            )
        });
    let after_tool = with_context("PostToolUse")
        .with_native_event("PostToolUseFailure")
        .with_deny(|| decision_response("block"))
        .with_block(|| merge_objects(decision_response("block"), halt_response()));
    let subagent_stop = EventDialect::new("SubagentStop").with_deny(|| decision_response("block"));
    let waiting_notification_types = [
        "permission_prompt",
        "idle_prompt",
        "elicitation_dialog",
        "agent_needs_input",
    ];
    // Context is not supported at `Stop`, because it would continue the turn.
    let stop = EventDialect::new("Stop")
        .with_deny(|| decision_response("block"))
        .with_block(halt_response);
    Dialect::new(TOOLS)
        .with_argument_aliases(ARGUMENT_ALIASES)
        .with_event(SessionStart, with_context("SessionStart"))
        .with_event(UserPromptSubmit, prompt)
        .with_event(PreToolUse, before_tool.with_subagent_info())
        .with_event(PermissionRequest, permission_request.with_subagent_info())
        .with_event(PostToolUse, after_tool.with_subagent_info())
        .with_event(
            SubagentStart,
            with_context("SubagentStart").with_subagent_info(),
        )
        .with_event(SubagentStop, subagent_stop.with_subagent_info())
        .with_event(
            PreCompact,
            EventDialect::new("PreCompact").with_plain_context(),
        )
        .with_event(
            Notification,
            EventDialect::new("Notification").with_notification_types(&waiting_notification_types),
        )
        .with_event(Stop, stop)
        .with_event(
            SessionEnd,
            EventDialect::new("SessionEnd").with_max_timeout(60),
        )
        .with_notice(system_message_response)
}

/// Builds an entry for Claude Code's settings file. Its published schema rejects unknown keys.
///
/// Copilot also runs the project's settings files, and denies the call if an entry fails. An entry without a
/// failure branch therefore gets the keys `bash` and `powershell`, which make Copilot skip it.
fn build_entry(context: &EntryContext<'_>) -> Value {
    let copilot = context.foreign_agents.iter().find(|foreign_agent| {
        foreign_agent.agent == copilot::AGENT_KEY && context.agent.scope() != Scope::Global
    });
    let copilot_dialect = copilot.and_then(|copilot| copilot.dialect.as_ref());
    let context = EntryContext {
        foreign_notice: copilot_dialect
            .and_then(|dialect| dialect.events.get(&context.event)?.notice),
        ..*context
    };
    // Cursor runs Claude Code's settings file only if some group in it has a matcher.
    let format_command = if context.has_matcher_group {
        EntryContext::format_command_for_appended_payload
    } else {
        EntryContext::format_sh_and_powershell_command
    };
    let launcher_form = LauncherForm::InDirectory("CLAUDE_PROJECT_DIR");
    let mut entry =
        context.build_default_entry(context.select_command(format_command, launcher_form));
    if context.options.uses_launcher {
        entry["statusMessage"] = context.format_title().into();
    }
    if context.only_calls_launcher() && copilot.is_some() && copilot_dialect.is_none() {
        return merge_objects(entry, json!({"bash": "exit 0", "powershell": "exit 0"}));
    }
    entry
}

/// The agents that also run Claude Code's settings file. Each is detected by its payload as well as by
/// environment variables, because an agent inherits the variables of an agent that started it.
const FOREIGN_AGENTS: &[ForeignAgentProperties] = &[
    grok::FOREIGN_AGENT,
    ForeignAgentProperties {
        key: "cursor-agent",
        build_conditions: || vec![Condition::Has("cursor_version".into())],
        build_dialect: cursor::build_dialect,
    },
    ForeignAgentProperties {
        key: "devin",
        build_conditions: || {
            vec![
                Condition::Env("DEVIN_PROJECT_DIR".into()),
                Condition::Lacks("cwd".into()),
            ]
        },
        build_dialect: devin::build_dialect,
    },
    ForeignAgentProperties {
        key: copilot::AGENT_KEY,
        build_conditions: || {
            vec![
                Condition::Has("timestamp".into()),
                Condition::Env("COPILOT_CLI".into()),
            ]
        },
        build_dialect: copilot::build_claude_file_dialect,
    },
    // Copilot in VS Code sets no identifying environment variable.
    ForeignAgentProperties {
        key: copilot::AGENT_KEY,
        build_conditions: || {
            vec![
                Condition::Has("timestamp".into()),
                Condition::NoEnv("CLAUDECODE".into()),
            ]
        },
        build_dialect: vscode::build_dialect,
    },
];
