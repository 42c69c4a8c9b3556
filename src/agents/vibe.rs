//! The agent spec for Mistral Vibe.

use serde_json::{Value, json};

use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::decision_response;
use super::spec::{AgentSpec, HookLayout};
use super::trust::{TrustRequirement, contains_ancestor};
use crate::protocol::Event::*;
use crate::protocol::{Dialect, EventDialect};

/// The tool names as they appear in the payload. The model sees shorter names.
const TOOLS: &[(&str, &str)] = &[
    ("file_system.bash", "shell"),
    ("process.start", "shell"),
    ("process.write", "shell"),
    ("file_system.read_file", "read"),
    ("file_system.write_file", "write"),
    ("file_system.edit", "edit"),
    ("file_system.grep", "grep"),
    ("agents.spawn", "task"),
    ("vibe.web_fetch", "fetch"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    home_override: Some(("VIBE_HOME", ".vibe")),
    shell_tool_variables: &["VIBE_SESSION"],
    ..AgentProperties::new("vibe", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        layout: HookLayout::Typed,
        build_entry,
        first_stop_field: None,
        other_config_files: &[(FileRole::User, "~/.vibe/hooks.toml")],
        argument_spellings: &[("subagentType", "config_name"), ("prompt", "message")],
        command_directories: &[".vibe/skills"],
        trust: Some(TrustRequirement {
            file: "~/.vibe/trusted_folders.toml",
            is_trusted: |config, trust_context| {
                contains_ancestor(&config["trusted"], trust_context.project_root)
            },
            is_required_when_headless: true,
        }),
        ..AgentSpec::new(&PROPERTIES, "Mistral Vibe", ".vibe/hooks.toml")
    }
}

fn build_entry(context: &EntryContext<'_>) -> Value {
    json!({
        "name": context.format_title(),
        "type": context.native_event,
        "command": context.select_command(EntryContext::format_sh_and_powershell_command, LauncherForm::WithChmod),
        "timeout": context.timeout_seconds,
    })
}

fn build_dialect() -> Dialect {
    let context_response = || json!({"hook_specific_output": {"additional_context": "$text"}});
    let rewrite = || json!({"hook_specific_output": {"tool_input": "$input"}});
    let main_agent_event =
        |native_event| EventDialect::new(native_event).skip_if_key_present("parent_session_id");
    let session_start = main_agent_event("session_start")
        .with_context(context_response)
        .without_sources(&["compact"]);
    let prompt = main_agent_event("pre_agent")
        .with_context(context_response)
        .with_prompt_rejection(|| decision_response("deny"));
    let before_tool = EventDialect::new("pre_tool")
        .with_deny(|| decision_response("deny"))
        .with_rewrite(rewrite);
    let after_tool = EventDialect::new("post_tool")
        .with_context(context_response)
        .with_deny(|| decision_response("deny"));
    let dialect = Dialect::new(TOOLS)
        .with_field("lastAssistantMessage", &["response_text"])
        .with_argument_aliases(&[("configName", "subagentType"), ("text", "command")])
        .with_event(SessionStart, session_start)
        .with_event(UserPromptSubmit, prompt)
        .with_event(PreToolUse, before_tool)
        .with_event(PostToolUse, after_tool)
        .with_event(
            Stop,
            main_agent_event("post_agent").with_deny(|| decision_response("deny")),
        )
        .with_event(
            SessionEnd,
            main_agent_event("session_end").with_max_timeout(2),
        )
        .with_notice(|| json!({"system_message": "$text"}));
    Dialect {
        max_denied_stops: 3,
        ..dialect
    }
}
