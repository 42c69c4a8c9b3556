//! The agent spec for Codex CLI.

use std::path::Path;

use heck::ToSnakeCase;
use serde_json::{Value, json};

use super::config_files::FileRole;
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::responses::{
    context_response, decision_response, deny_request_response, grant_request_response,
    halt_response, hook_specific_response, permission_response, system_message_response,
};
use super::spec::{AgentSpec, ConfigLookup, DisableSetting};
use super::trust::{
    ApprovalRequirement, EntryLocation, TrustContext, TrustRequirement, hash_canonical_json,
};
use crate::protocol::Event::*;
use crate::protocol::{ContextLimit, Dialect, EventDialect};

const USER_CONFIG: &str = "~/.codex/config.toml";
const WINDOWS_COMMAND_KEY: &str = "commandWindows";
const TOOLS: &[(&str, &str)] = &[
    ("Bash", "shell"),
    ("apply_patch", "edit write"),
    ("view_image", "read"),
    ("spawn_agent", "task"),
];

pub const PROPERTIES: AgentProperties = AgentProperties {
    identifying_variables: &[
        "CODEX_CI",
        "CODEX_MANAGED_BY_NPM",
        "CODEX_SANDBOX",
        "CODEX_THREAD_ID",
    ],
    reads_files_through_shell: true,
    has_exit_code_in_transcript: true,
    sends_last_message: true,
    home_override: Some(("CODEX_HOME", ".codex")),
    state_directories: &[".codex/memories"],
    shell_tool_variables: &[
        "CODEX_CI",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_THREAD_ID",
    ],
    ..AgentProperties::new("codex", build_dialect, &[TOOLS])
};

pub fn build_spec() -> AgentSpec {
    AgentSpec {
        caveat: Some("Hooks do not receive input that the model sends to a running command."),
        build_entry,
        other_config_files: &[
            (FileRole::Alternative, ".codex/hooks.json"),
            (FileRole::Personal, ".codex/hooks.json"),
            (FileRole::User, "~/.codex/hooks.json"),
        ],
        config_lookup: ConfigLookup::Upward,
        argument_spellings: &[
            ("filePath", "path"),
            ("subagentType", "agent_type"),
            ("prompt", "message"),
        ],
        hides_headless_notices: true,
        command_directories: &[".agents/skills"],
        sibling_files: &[".codex/hooks.json"],
        reads_main_checkout: true,
        disable_settings: &[DisableSetting {
            files: &[".codex/config.toml", USER_CONFIG],
            key_path: &["features", "hooks"],
            disabling_value: false,
        }],
        trust: Some(TrustRequirement {
            file: USER_CONFIG,
            is_trusted,
            is_required_when_headless: true,
        }),
        approval: Some(ApprovalRequirement {
            file: USER_CONFIG,
            is_approved,
            covers_all_entries: false,
            instructions: "open /hooks and approve them",
        }),
        global_sibling_files: &[USER_CONFIG],
        ..AgentSpec::new(&PROPERTIES, "Codex CLI", ".codex/config.toml")
    }
}

fn build_dialect() -> Dialect {
    let with_context =
        |native_event| EventDialect::new(native_event).with_context(context_response);
    // The prompt event also fires for a subagent's task.
    let prompt = with_context("UserPromptSubmit")
        .with_prompt_rejection(|| decision_response("block"))
        .skip_if_key_present("agent_id");
    // Codex runs the original call unless the rewrite includes `allow`, which grants no permission here.
    let rewrite =
        || hook_specific_response(json!({"permissionDecision": "allow", "updatedInput": "$input"}));
    // A halt or an ask at this event invalidates the whole response, and the tool runs.
    let before_tool = with_context("PreToolUse")
        .with_total_context_limit(ContextLimit::Bytes(10_000))
        .with_deny(|| permission_response("deny"))
        .with_rewrite(rewrite);
    let permission_request = EventDialect::new("PermissionRequest")
        .with_grant(grant_request_response)
        .with_deny(deny_request_response);
    let after_tool = with_context("PostToolUse").with_deny(|| decision_response("block"));
    let subagent_stop = EventDialect::new("SubagentStop").with_deny(|| decision_response("block"));
    let stop = EventDialect::new("Stop")
        .with_deny(|| decision_response("block"))
        .with_block(halt_response);
    Dialect::new(TOOLS)
        .with_argument_aliases(&[("agentType", "subagentType"), ("path", "filePath")])
        .with_event(
            SessionStart,
            with_context("SessionStart").with_block(halt_response),
        )
        .with_event(UserPromptSubmit, prompt)
        .with_event(PreToolUse, before_tool.with_subagent_info())
        .with_event(PermissionRequest, permission_request.with_subagent_info())
        .with_event(PostToolUse, after_tool.with_subagent_info())
        .with_event(
            SubagentStart,
            with_context("SubagentStart").with_subagent_info(),
        )
        .with_event(SubagentStop, subagent_stop.with_subagent_info())
        .with_event(PreCompact, EventDialect::new("PreCompact"))
        .with_event(Stop, stop)
        .with_event(
            SessionEnd,
            EventDialect::new("SessionEnd").with_max_timeout(3),
        )
        .with_notice(system_message_response)
}

fn build_entry(context: &EntryContext<'_>) -> Value {
    let build_command = |format_command: fn(&EntryContext<'_>) -> String| {
        context.select_command(format_command, LauncherForm::InGitRoot)
    };
    let mut entry =
        json!({"type": "command", "command": build_command(|context| context.format_sh_command())});
    if !context.only_calls_launcher() {
        entry[WINDOWS_COMMAND_KEY] =
            build_command(|context| context.format_powershell_command()).into();
    }
    entry["timeout"] = context.timeout_seconds.into();
    if context.options.uses_launcher {
        entry["statusMessage"] = context.format_title().into();
    }
    // One entry returns the context of many hooks, so the per-hook limit of about 10,000 characters is
    // disabled. Codex warns about this key at events that do not support context.
    let event_dialect = context.agent.get_event_dialect(context.event);
    if event_dialect.is_some_and(|event_dialect| event_dialect.context.is_some()) {
        entry["additionalContextLimit"] = 0.into();
    }
    entry
}

fn is_trusted(config: &Value, trust_context: &TrustContext<'_>) -> bool {
    let trust_level =
        |directory: &Path| config["projects"][directory.to_str()?]["trust_level"].as_str();
    let git_root_trust_level = || {
        trust_level(&crate::base::git::find_checkout_root(
            trust_context.project_root,
        )?)
    };
    trust_level(trust_context.project_root).or_else(git_root_trust_level) == Some("trusted")
}

fn is_approved(config: &Value, location: &EntryLocation<'_>, _: &TrustContext<'_>) -> bool {
    let EntryLocation {
        group_index,
        entry_index,
        ..
    } = *location;
    let event = location.native_event.to_snake_case();
    let entry =
        &location.document["hooks"][location.native_event][group_index]["hooks"][entry_index];
    let mut hashed_fields = json!({"async": false});
    for key in [
        "additionalContextLimit",
        "command",
        "statusMessage",
        "timeout",
        "type",
    ] {
        if let Some(value) = entry.get(key) {
            hashed_fields[key] = value.clone();
        }
    }
    if cfg!(windows)
        && let Some(command) = entry.get(WINDOWS_COMMAND_KEY)
    {
        hashed_fields["command"] = command.clone();
    }
    let hash = hash_canonical_json(json!({"event_name": event, "hooks": [hashed_fields]}));
    let state_key = format!(
        "{}:{event}:{group_index}:{entry_index}",
        location.file.display()
    );
    let state = &config["hooks"]["state"][state_key];
    state["trusted_hash"] == format!("sha256:{hash}") && state["enabled"] != false
}
