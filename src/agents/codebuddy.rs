//! The agent spec for CodeBuddy Code, which shares Claude Code's file format, tools and most responses.

use super::claude;
use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::{
    context_response, decision_response, halt_response, merge_objects, permission_response,
    system_message_response, updated_input_response,
};
use super::spec::AgentSpec;
use crate::protocol::Event::*;
use crate::protocol::{Dialect, EventDialect};

const TOOL_LISTS: &[super::properties::ToolList] = &[claude::TOOLS, &[("ViewImage", "read")]];

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["CODEBUDDY_PROJECT_DIR"],
    identifying_variables: &["CODEBUDDY_PLUGIN_ROOT", "CODEBUDDY_SESSION_ID"],
    home_override: Some(("CODEBUDDY_CONFIG_DIR", ".codebuddy")),
    shell_tool_variables: &["CODEBUDDY_SESSION_ID"],
    ..AgentProperties::new("codebuddy", build_dialect, TOOL_LISTS)
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some(
            "After a tool call, the reason for a deny is delivered as context. \
                session_end does not fire when a headless run exits.",
        ),
        build_entry: |context| {
            context.build_default_entry(context.select_command(
                EntryContext::format_sh_command,
                LauncherForm::ThroughSh("CODEBUDDY_PROJECT_DIR"),
            ))
        },
        other_config_files: &[
            (FileRole::Personal, ".codebuddy/settings.local.json"),
            (FileRole::User, "~/.codebuddy/settings.json"),
        ],
        has_specify_events: false,
        detection_paths: &["CODEBUDDY.md"],
        front_matter_directories: &[
            ".codebuddy/skills",
            ".codebuddy/agents",
            "~/.codebuddy/skills",
            "~/.codebuddy/agents",
        ],
        hides_headless_notices: true,
        command_directories: &[".codebuddy/commands"],
        has_settings_env: true,
        sibling_files: &[".codebuddy/settings.local.json"],
        // A truncated "codebuddy" could be mistaken for "codex".
        short_name: "buddy",
        ..AgentSpec::new(&PROPERTIES, "CodeBuddy Code", ".codebuddy/settings.json")
    }
}

fn build_dialect() -> Dialect {
    let prompt = EventDialect::new("UserPromptSubmit")
        .with_context(context_response)
        .with_prompt_rejection(|| decision_response("block"))
        .skip_prompt_prefix("<task-notification>")
        .skip_prompt_prefix("<monitor-event>")
        .skip_prompt_prefix("Stop hook feedback:");
    let before_tool = EventDialect::new("PreToolUse")
        .with_deny(|| permission_response("deny"))
        .with_block(|| merge_objects(permission_response("deny"), halt_response()))
        .with_ask(|| permission_response("ask"))
        .with_rewrite(updated_input_response);
    // Only context reaches the model at this event, so the reason for a deny is sent as context.
    let after_tool = EventDialect::new("PostToolUse")
        .with_context(context_response)
        .with_deny(context_response);
    let notification = EventDialect::new("Notification").with_notification_types(&[
        "permission_prompt",
        "idle_prompt",
        "elicitation_dialog",
    ]);
    let dialect = Dialect::new(&TOOL_LISTS.concat())
        .with_argument_aliases(claude::ARGUMENT_ALIASES)
        .with_argument_aliases(&[("imagePath", "filePath")])
        .with_event(
            SessionStart,
            EventDialect::new("SessionStart").with_context(context_response),
        )
        .with_event(UserPromptSubmit, prompt)
        .with_event(PreToolUse, before_tool.with_subagent_info())
        .with_event(PostToolUse, after_tool.with_subagent_info())
        .with_event(
            SubagentStart,
            EventDialect::new("SubagentStart").with_subagent_info(),
        )
        .with_event(
            SubagentStop,
            EventDialect::new("SubagentStop").with_subagent_info(),
        )
        .with_event(PreCompact, EventDialect::new("PreCompact"))
        .with_event(Notification, notification)
        .with_event(
            Stop,
            EventDialect::new("Stop").with_deny(|| decision_response("block")),
        )
        .with_event(SessionEnd, EventDialect::new("SessionEnd"))
        .with_notice(system_message_response);
    Dialect {
        main_agent_type: Some("cli".into()),
        drops_unread_response: true,
        ..dialect
    }
}
