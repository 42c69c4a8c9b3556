//! The agent spec for Qwen Code. Every response works on both version 0.24 and version 0.35.

use serde_json::{Value, json};

use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::{
    context_response, decision_response, deny_request_response, grant_request_response,
    halt_response, merge_objects, permission_response, system_message_response,
};
use super::spec::{AgentSpec, DisableSetting, DisabledHookList};
use super::trust::{
    ApprovalRequirement, EntryLocation, TrustContext, TrustRequirement, hash_canonical_json,
};
use super::{claude, gemini};
use crate::protocol::Event::*;
use crate::protocol::{Condition, Dialect, EventDialect};

const USER_SETTINGS: &str = "~/.qwen/settings.json";
const SETTINGS_FILES: &[&str] = &[".qwen/settings.json", USER_SETTINGS];
const TRUST_FILE: &str = "~/.qwen/trustedFolders.json";
const TOOLS: &[(&str, &str)] = &[
    ("run_shell_command", "shell"),
    ("monitor", "shell"),
    ("read_file", "read"),
    ("write_file", "write"),
    ("edit", "edit"),
    ("notebook_edit", "edit"),
    ("agent", "task"),
    ("task", "task"),
    ("grep_search", "grep"),
    ("glob", "glob"),
    ("list_directory", "glob"),
    ("web_fetch", "fetch"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    project_directory_variables: &["QWEN_PROJECT_DIR"],
    identifying_variables: &[
        "QWEN_CODE",
        "QWEN_CODE_CLI",
        "QWEN_CODE_PROJECT_DIR",
        "QWEN_CODE_SESSION_ID",
    ],
    sends_last_message: true,
    home_override: Some(("QWEN_HOME", ".qwen")),
    shell_tool_variables: &["QWEN_CODE"],
    ..AgentProperties::new("qwen", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some("session_end does not fire when a headless run exits."),
        build_entry,
        other_config_files: &[(FileRole::User, USER_SETTINGS)],
        detection_paths: &["QWEN.md"],
        front_matter_directories: &[
            ".qwen/skills",
            ".qwen/agents",
            "~/.qwen/skills",
            "~/.qwen/agents",
        ],
        hides_headless_notices: true,
        command_directories: &[".qwen/commands"],
        disable_settings: &[DisableSetting {
            files: SETTINGS_FILES,
            key_path: &["disableAllHooks"],
            disabling_value: true,
        }],
        disabled_hook_list: Some(DisabledHookList {
            files: SETTINGS_FILES,
            key_path: &["hooks", "disabled"],
        }),
        trust: Some(TrustRequirement {
            file: TRUST_FILE,
            is_trusted: |rules, trust_context| {
                !is_trust_check_enabled(trust_context) || gemini::is_trusted(rules, trust_context)
            },
            is_required_when_headless: true,
        }),
        approval: Some(ApprovalRequirement {
            file: "~/.qwen/hookApprovals.json",
            is_approved,
            covers_all_entries: true,
            instructions: "and approve the project's hooks",
        }),
        ..AgentSpec::new(&PROPERTIES, "Qwen Code", SETTINGS_FILES[0])
    }
}

/// Builds an entry. Qwen interprets a timeout of 1000 or more as milliseconds.
fn build_entry(context: &EntryContext<'_>) -> Value {
    json!({
        "type": "command",
        "name": context.format_title(),
        "command": context.select_command(EntryContext::format_sh_and_cmd_command, LauncherForm::ShAndCmd),
        "timeout": context.timeout_milliseconds(),
    })
}

fn build_dialect() -> Dialect {
    let with_context =
        |native_event| EventDialect::new(native_event).with_context(context_response);
    // The event also fires after a compaction, but its context then never reaches the model.
    let session_start = with_context("SessionStart").without_sources(&["compact"]);
    // Version 0.24 fires the prompt event again, with an empty prompt, after each batch of tool calls.
    let empty_prompt_conditions = [
        Condition::Lacks("prompt".into()),
        Condition::Lacks("submitted_prompt".into()),
    ];
    let prompt = with_context("UserPromptSubmit")
        .with_prompt_rejection(|| decision_response("deny"))
        .skip_if(empty_prompt_conditions);
    // Rewrites are omitted, because version 0.24 ignores them and runs the original call.
    let before_tool = with_context("PreToolUse")
        // `permissionDecision` takes precedence over another hook's `decision`.
        .with_deny(|| permission_response("deny"))
        // A halt does not end the turn if the response also contains a deny.
        .with_block(halt_response)
        .with_ask(|| permission_response("ask"))
        .with_max_timeout(60);
    let permission_request = EventDialect::new("PermissionRequest")
        .with_grant(grant_request_response)
        .with_deny(deny_request_response);
    // Only a block combined with a halt replaces the tool result with the reason and continues the turn.
    let after_tool = with_context("PostToolUse")
        .with_failure_event("PostToolUseFailure")
        .with_deny(|| merge_objects(decision_response("block"), halt_response()))
        .with_block(halt_response);
    let subagent_stop = EventDialect::new("SubagentStop").with_deny(|| decision_response("block"));
    let notification = EventDialect::new("Notification")
        .with_notification_types(&["permission_prompt", "idle_prompt"]);
    let dialect = Dialect::new(TOOLS)
        .with_argument_aliases(claude::ARGUMENT_ALIASES)
        .with_event(SessionStart, session_start)
        .with_event(UserPromptSubmit, prompt)
        .with_event(PreToolUse, before_tool.with_subagent_info())
        .with_event(PermissionRequest, permission_request.with_subagent_info())
        .with_event(PostToolUse, after_tool.with_subagent_info())
        .with_event(
            SubagentStart,
            EventDialect::new("SubagentStart").with_subagent_info(),
        )
        .with_event(SubagentStop, subagent_stop.with_subagent_info())
        .with_event(PreCompact, with_context("PreCompact"))
        .with_event(Notification, notification)
        .with_event(
            Stop,
            EventDialect::new("Stop").with_deny(|| decision_response("deny")),
        )
        .with_event(SessionEnd, EventDialect::new("SessionEnd"))
        .with_notice(system_message_response);
    Dialect {
        remembers_subagents: true,
        ..dialect
    }
}

fn is_trust_check_enabled(trust_context: &TrustContext<'_>) -> bool {
    (trust_context.read_config)(USER_SETTINGS)["security"]["folderTrust"]["enabled"] == true
}

/// Returns whether the project's hooks are approved. An explicitly trusted directory counts as approved,
/// unless the user rejected exactly these hooks.
fn is_approved(
    approvals: &Value,
    location: &EntryLocation<'_>,
    trust_context: &TrustContext<'_>,
) -> bool {
    let mut directory = trust_context.project_root.to_string_lossy().into_owned();
    if cfg!(windows) {
        directory.make_ascii_lowercase();
    }
    let approval = &approvals[directory];
    // The hash also covers the project's `.env` files, which hookboard does not read as they hold secrets.
    let has_env_file = [".env", ".qwen/.env"]
        .iter()
        .any(|name| trust_context.project_root.join(name).exists());
    if has_env_file || approval["hash"] == hash_hooks(location.document) {
        match approval["status"].as_str() {
            Some("approved") => return true,
            Some("rejected") => return false,
            _ => {}
        }
    }
    is_trust_check_enabled(trust_context)
        && gemini::is_trusted(&(trust_context.read_config)(TRUST_FILE), trust_context)
}

/// Computes Qwen's hash of the hooks in `document`, which excludes the keys that enable or disable a hook.
fn hash_hooks(document: &Value) -> String {
    let mut hooks = document["hooks"].as_object().cloned().unwrap_or_default();
    hooks.remove("disabled");
    for group in hooks.values_mut().filter_map(Value::as_array_mut).flatten() {
        let Some(Value::Array(entries)) = group.get_mut("hooks") else {
            continue;
        };
        for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
            entry.remove("enabled");
            entry.remove("requiresCheckout");
        }
    }
    hash_canonical_json(json!({"hooks": hooks, "env": {"files": {}, "settings": document["env"]}}))
}
