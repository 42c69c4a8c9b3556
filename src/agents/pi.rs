//! The agent spec for Pi. It has no command hooks, so a generated plugin sends the payloads and applies the
//! responses.

use serde_json::{Value, json};

use super::config_files::FileRole;
use super::plugin::{self, context_response, deny_response};
use super::properties::AgentProperties;
use super::spec::{AgentSpec, HookLayout};
use super::trust::{TrustContext, TrustRequirement};
use crate::protocol::Event::*;
use crate::protocol::{Dialect, EventDialect};

const TOOLS: &[(&str, &str)] = &[
    ("bash", "shell"),
    ("powershell", "shell"),
    ("read", "read"),
    ("write", "write"),
    ("edit", "edit"),
    ("grep", "grep"),
    ("find", "glob"),
    ("ls", "glob"),
];
const ARGUMENT_ALIASES: &[(&str, &str)] = &[
    ("path", "filePath"),
    ("oldText", "oldString"),
    ("newText", "newString"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    identifying_variables: &["PI_CODING_AGENT"],
    home_override: Some(("PI_CODING_AGENT_DIR", ".pi/agent")),
    shell_tool_variables: &["PI_CODING_AGENT"],
    ..AgentProperties::new("pi", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        layout: HookLayout::Plugin {
            plugin_list_file: "",
        },
        plugin_modules: &[include_str!("../../assets/runtime/plugin_pi.ts")],
        build_entry: plugin::build_route_entry,
        other_config_files: &[
            (FileRole::Personal, ".pi/extensions/hookboard.local.ts"),
            (FileRole::User, "~/.pi/agent/extensions/hookboard.ts"),
        ],
        has_specify_events: false,
        detection_paths: &[".pi"],
        argument_spellings: &[
            ("filePath", "path"),
            ("oldString", "oldText"),
            ("newString", "newText"),
        ],
        command_directories: &[".pi/prompts"],
        sibling_files: &[".pi/extensions/*"],
        trust: Some(TrustRequirement {
            file: "~/.pi/agent/trust.json",
            is_trusted,
            is_required_when_headless: true,
        }),
        global_sibling_files: &["~/.pi/agent/extensions/*"],
        ..AgentSpec::new(&PROPERTIES, "Pi", ".pi/extensions/hookboard.ts")
    }
}

fn build_dialect() -> Dialect {
    let with_context =
        |native_event| EventDialect::new(native_event).with_context(context_response);
    Dialect::new(TOOLS)
        .with_field("sessionId", &["sessionId"])
        .with_field("toolName", &["toolName"])
        .with_field("toolInput", &["input"])
        .with_field("lastAssistantMessage", &["lastAssistantMessage"])
        .with_argument_aliases(ARGUMENT_ALIASES)
        .with_event(SessionStart, with_context("session_start"))
        .with_event(
            UserPromptSubmit,
            with_context("input").with_prompt_rejection(deny_response),
        )
        .with_event(
            PreToolUse,
            plugin::build_before_tool_dialect("tool_call").with_ask(|| json!({"ask": "$text"})),
        )
        .with_event(PostToolUse, plugin::build_after_tool_dialect("tool_result"))
        .with_event(PreCompact, EventDialect::new("session_before_compact"))
        .with_event(
            Stop,
            EventDialect::new("agent_before_settle").with_deny(deny_response),
        )
        .with_event(SessionEnd, EventDialect::new("session_shutdown"))
        .with_notice(plugin::notice_response)
}

/// Returns the decision for the nearest ancestor of the project, or the user's default if there is none.
fn is_trusted(decisions: &Value, trust_context: &TrustContext<'_>) -> bool {
    for directory in trust_context.project_root.ancestors() {
        if let Some(decision) = decisions[directory.to_string_lossy().as_ref()].as_bool() {
            return decision;
        }
    }
    (trust_context.read_config)("~/.pi/agent/settings.json")["defaultProjectTrust"] == "always"
}
