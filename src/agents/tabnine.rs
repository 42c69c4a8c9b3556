//! The agent spec for Tabnine's legacy CLI, based on its documentation. It is a fork of Gemini CLI and has
//! the same dialect.

use super::config_files::FileRole;
use super::gemini;
use super::properties::AgentProperties;
use super::spec::{AgentSpec, DisableSetting, DisabledHookList};

const USER_SETTINGS: &str = "~/.tabnine/agent/settings.json";
const SETTINGS_FILES: &[&str] = &[".tabnine/agent/settings.json", USER_SETTINGS];

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["TABNINE_PROJECT_DIR"],
    shell_tool_variables: &["TABNINE_CLI"],
    ..AgentProperties::new("tabnine", build_dialect, &[gemini::TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some(
            "This is Tabnine's legacy CLI. Its successor is built on OpenCode: \
                use the `opencode` agent for it.",
        ),
        build_entry: gemini::build_entry,
        other_config_files: &[(FileRole::User, USER_SETTINGS)],
        detection_paths: &[".tabnine"],
        command_directories: &[".tabnine/agent/commands"],
        disable_settings: &[DisableSetting {
            files: SETTINGS_FILES,
            key_path: &["hooksConfig", "enabled"],
            disabling_value: false,
        }],
        disabled_hook_list: Some(DisabledHookList {
            files: SETTINGS_FILES,
            key_path: &["hooksConfig", "disabled"],
        }),
        ..AgentSpec::new(&PROPERTIES, "Tabnine CLI (legacy)", SETTINGS_FILES[0])
    }
}

fn build_dialect() -> crate::protocol::Dialect {
    gemini::build_dialect(gemini::build_before_tool_dialect())
}
