//! The agent spec for Factory Droid.

use serde_json::Value;

use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::{
    context_response, decision_response, halt_response, merge_objects, permission_response,
    system_message_response, updated_input_response,
};
use super::spec::{AgentSpec, ConfigLookup, DisableSetting};
use super::trust::{TrustContext, TrustRequirement};
use crate::protocol::Event::*;
use crate::protocol::{Dialect, EventDialect};

const USER_SETTINGS: &str = "~/.factory/settings.json";
const TOOLS: &[(&str, &str)] = &[
    ("Execute", "shell"),
    ("Read", "read"),
    ("Create", "write"),
    ("Edit", "edit"),
    ("ApplyPatch", "edit write"),
    ("Task", "task"),
    ("Grep", "grep"),
    ("Glob", "glob"),
    ("LS", "glob"),
    ("FetchUrl", "fetch"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["DROID_PROJECT_DIR", "FACTORY_PROJECT_DIR"],
    identifying_variables: &["DROID_PLUGIN_ROOT"],
    home_override: Some(("FACTORY_HOME_OVERRIDE", "")),
    shell_tool_variables: &[
        "FACTORY_EXEC_TARGET_AUTONOMY",
        "FACTORY_DISABLE_SETTINGS_PERSISTENCE",
    ],
    ..AgentProperties::new("droid", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some(
            "`droid exec` fires no prompt event, and no event fires after a failed tool call.",
        ),
        omits_headless_prompt: true,
        hooks_key: None,
        // Droid's project variable holds the start directory, which may not be the project root.
        build_entry: |context| {
            context.build_default_entry(context.select_command(
                EntryContext::format_sh_and_cmd_command,
                LauncherForm::ShAndCmdInGitRoot,
            ))
        },
        other_config_files: &[(FileRole::User, "~/.factory/hooks.json")],
        config_lookup: ConfigLookup::Upward,
        has_specify_events: false,
        argument_spellings: &[("oldString", "old_str"), ("newString", "new_str")],
        command_directories: &[".factory/skills"],
        sibling_files: &[".factory/settings.json", ".factory/hooks/hooks.json"],
        shadowed_file: Some(".factory/settings.json"),
        allows_trailing_commas: false,
        disable_settings: &[
            DisableSetting {
                files: &[".factory/hooks.json", "~/.factory/hooks.json"],
                key_path: &["hooksDisabled"],
                disabling_value: true,
            },
            DisableSetting {
                files: &[".factory/settings.json", USER_SETTINGS],
                key_path: &["hooks", "hooksDisabled"],
                disabling_value: true,
            },
        ],
        trust: Some(TrustRequirement {
            file: USER_SETTINGS,
            is_trusted,
            is_required_when_headless: false,
        }),
        global_sibling_files: &["~/.factory/settings.json"],
        runs_hooks_after_failure: false,
        ..AgentSpec::new(&PROPERTIES, "Factory Droid", ".factory/hooks.json")
    }
}

fn build_dialect() -> Dialect {
    let with_context =
        |native_event| EventDialect::new(native_event).with_context(context_response);
    let with_notice = |event_dialect| EventDialect {
        notice: Some(crate::protocol::ResponseTemplate(system_message_response)),
        ..event_dialect
    };
    // An earlier hook's `allow` overrides a JSON deny, but not exit code 2. An `ask` lets the tool run.
    let before_tool = EventDialect::new("PreToolUse")
        .with_deny(|| permission_response("deny"))
        .with_deny_by_exit_code()
        .with_block(|| merge_objects(permission_response("deny"), halt_response()))
        .with_rewrite(updated_input_response);
    let after_tool = with_context("PostToolUse")
        .with_deny(context_response)
        .with_deny_by_exit_code()
        .with_block(halt_response);
    let stop = EventDialect::new("Stop").with_deny(|| decision_response("block"));
    Dialect::new(TOOLS)
        .with_field("lastAssistantMessage", &["task_result"])
        .with_argument_aliases(&[
            ("oldStr", "oldString"),
            ("newStr", "newString"),
            ("changeAll", "replaceAll"),
        ])
        .with_event(SessionStart, with_context("SessionStart"))
        .with_event(
            UserPromptSubmit,
            with_context("UserPromptSubmit").with_prompt_rejection(|| decision_response("block")),
        )
        .with_event(PreToolUse, before_tool)
        .with_event(PostToolUse, with_notice(after_tool))
        .with_event(SubagentStop, EventDialect::new("SubagentStop"))
        .with_event(PreCompact, EventDialect::new("PreCompact"))
        .with_event(Notification, EventDialect::new("Notification"))
        .with_event(Stop, with_notice(stop))
        .with_event(SessionEnd, EventDialect::new("SessionEnd"))
}

fn is_trusted(config: &Value, trust_context: &TrustContext<'_>) -> bool {
    let mut directories = config["trustedFolders"].as_object().into_iter().flatten();
    directories.any(|(directory, _)| trust_context.project_root.starts_with(directory))
}
