//! The agent spec for OpenCode 1 and 2. They have no command hooks, so a generated plugin sends the payloads
//! and applies the responses.

use super::config_files::FileRole;
use super::plugin::{self, context_response, deny_response};
use super::properties::AgentProperties;
use super::spec::{AgentSpec, ConfigLookup, HookLayout};
use crate::protocol::Event::*;
use crate::protocol::{Dialect, EventDialect};

const PLUGIN_MODULES: &[&str] = &[
    include_str!("../../assets/runtime/plugin_opencode_sessions.ts"),
    include_str!("../../assets/runtime/plugin_opencode_1.ts"),
    include_str!("../../assets/runtime/plugin_opencode_2.ts"),
];
/// `shell`, `patch` and `subagent` are from version 2, which reports each call in `execute` separately.
const TOOLS: &[(&str, &str)] = &[
    ("bash", "shell"),
    ("shell", "shell"),
    ("read", "read"),
    ("write", "write"),
    ("edit", "edit"),
    ("apply_patch", "edit write"),
    ("patch", "edit write"),
    ("task", "task"),
    ("subagent", "task"),
    ("grep", "grep"),
    ("glob", "glob"),
    ("webfetch", "fetch"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    identifying_variables: &["OPENCODE", "OPENCODE_PID"],
    sends_last_message: true,
    home_override: Some(("XDG_CONFIG_HOME", ".config")),
    terminal_variable: Some("OPENCODE"),
    ..AgentProperties::new("opencode", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some(
            "A denied stop continues only in a persistent session: `opencode run` exits first.",
        ),
        layout: HookLayout::Plugin {
            plugin_list_file: "opencode.json",
        },
        plugin_modules: PLUGIN_MODULES,
        build_entry: plugin::build_route_entry,
        other_config_files: &[
            (FileRole::Specify, ".opencode/plugin/speckit-events.ts"),
            (FileRole::Personal, ".opencode/plugin/hookboard.local.ts"),
            (FileRole::User, "~/.config/opencode/plugin/hookboard.ts"),
        ],
        config_lookup: ConfigLookup::Upward,
        detection_paths: &[".opencode", "opencode.json", "opencode.jsonc"],
        argument_spellings: &[
            ("filePath", "filePath"),
            ("oldString", "oldString"),
            ("newString", "newString"),
        ],
        command_directories: &[".opencode/commands", ".opencode/command"],
        sibling_files: &[".opencode/plugin/*", ".opencode/plugins/*"],
        global_sibling_files: &[
            "~/.config/opencode/plugin/*",
            "~/.config/opencode/plugins/*",
        ],
        ..AgentSpec::new(&PROPERTIES, "OpenCode", ".opencode/plugin/hookboard.ts")
    }
}

/// Builds the dialect. It omits `permission_request`, because in version 1 a grant would race with the
/// user's decision.
fn build_dialect() -> Dialect {
    let with_context =
        |native_event| EventDialect::new(native_event).with_context(context_response);
    let session_start =
        with_context("experimental.chat.system.transform").without_sources(&["resume", "clear"]);
    let subagent_start = with_context("chat.message of a subagent");
    let subagent_stop = EventDialect::new("tool.execute.after of a task").with_deny(deny_response);
    Dialect::new(TOOLS)
        .with_field(
            "sessionId",
            &["input.sessionID", "input.properties.sessionID"],
        )
        .with_field("prompt", &["output.parts.0.text"])
        .with_field("toolName", &["input.tool"])
        .with_field("toolInput", &["input.args", "output.args"])
        .with_field("subagent", &["subagent"])
        .with_field("subagentId", &["subagentId"])
        .with_argument_aliases(&[("path", "filePath"), ("agent", "subagentType")])
        .with_event(SessionStart, session_start)
        .with_event(
            UserPromptSubmit,
            with_context("chat.message").with_prompt_rejection(deny_response),
        )
        .with_event(
            PreToolUse,
            plugin::build_before_tool_dialect("tool.execute.before").with_subagent_info(),
        )
        .with_event(
            PostToolUse,
            plugin::build_after_tool_dialect("tool.execute.after").with_subagent_info(),
        )
        .with_event(SubagentStart, subagent_start.with_subagent_info())
        .with_event(SubagentStop, subagent_stop.with_subagent_info())
        .with_event(PreCompact, with_context("experimental.session.compacting"))
        .with_event(
            Stop,
            EventDialect::new("session.idle").with_deny(deny_response),
        )
        .with_event(SessionEnd, EventDialect::new("session.deleted or exit"))
        .with_notice(plugin::notice_response)
}
