//! Builds the payload that Claude Code would send for a call.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::ClaudeAdapter;
use super::tools::ClaudeToolCall;
use crate::protocol::Event;
use crate::protocol::claude::{ClaudeHookOptions, matcher};
use crate::runtime::request::call::HookCall;

/// Claude Code's permission modes, each with the aliases that other agents use.
const PERMISSION_MODES: [(&str, &[&str]); 5] = [
    ("plan", &["spec"]),
    ("acceptEdits", &["auto-edit", "auto_edit", "autoEdit"]),
    ("bypassPermissions", &["yolo"]),
    ("dontAsk", &[]),
    ("auto", &[]),
];
/// Claude Code's reasons for ending a session, each with the aliases that other agents use.
const SESSION_END_REASONS: [(&str, &[&str]); 4] = [
    ("clear", &[]),
    ("resume", &[]),
    ("logout", &[]),
    ("prompt_input_exit", &["user_exit", "user_close"]),
];
const TOOL_USE_ID_PATHS: [&str; 5] = [
    "tool_use_id",
    "call_id",
    "tool_call_id",
    "toolCallId",
    "input.callID",
];

fn translate_value(
    aliases_by_name: &[(&'static str, &[&str])],
    value: Option<String>,
) -> Option<&'static str> {
    let value = value?;
    let found = aliases_by_name
        .iter()
        .find(|(claude_name, aliases)| *claude_name == value || aliases.contains(&value.as_str()));
    found.map(|(claude_name, _)| *claude_name)
}

/// Returns the prompt as the user typed it, without the `session_start` context that Gemini prepends.
pub(super) fn extract_prompt(call: &HookCall<'_>) -> Option<String> {
    let prompt = call.get_string("prompt")?;
    let after_context = prompt
        .strip_prefix("<hook_context>")
        .and_then(|rest| rest.split_once("</hook_context>"));
    match after_context {
        Some((_, user_prompt)) => Some(user_prompt.trim_start().to_owned()),
        None => Some(prompt),
    }
}

/// Returns the value that matchers are tested against at a non-tool event, or `None` if they do not apply.
pub(super) fn get_match_target(adapter: &ClaudeAdapter<'_>) -> Option<String> {
    let call = adapter.call;
    let subject_name = call.subject.name.clone();
    Some(match call.event {
        event if !matcher::supports_matcher(event) => return None,
        Event::SessionEnd if adapter.is_native() => call.payload.find_first_string(&["reason"])?,
        Event::SessionEnd => translate_value(
            &SESSION_END_REASONS,
            call.payload.find_first_string(&["reason"]),
        )
        .unwrap_or("other")
        .to_owned(),
        Event::Notification => match call
            .payload
            .find_first_string(&["notification_type"])
            .as_deref()
        {
            None | Some("ToolPermission") => "permission_prompt".to_owned(),
            Some(kind) => kind.to_owned(),
        },
        Event::PreCompact => subject_name.unwrap_or_else(|| "auto".to_owned()),
        // If the agent does not report the subagent type, the hook runs regardless of its matcher.
        _ => subject_name?,
    })
}

pub(super) fn build_payload(
    adapter: &ClaudeAdapter<'_>,
    options: &ClaudeHookOptions,
    tool_call: Option<&ClaudeToolCall>,
) -> Rc<str> {
    let build = || {
        if adapter.is_native() {
            return adapter.call.payload.text.into();
        }
        format!(
            "{}\n",
            Value::Object(build_payload_members(adapter, options, tool_call))
        )
        .into()
    };
    match tool_call {
        Some(tool_call) => tool_call.payload.get_or_init(build).clone(),
        None => build(),
    }
}

fn build_payload_members(
    adapter: &ClaudeAdapter<'_>,
    options: &ClaudeHookOptions,
    tool_call: Option<&ClaudeToolCall>,
) -> Map<String, Value> {
    let call = adapter.call;
    let event = call.event;
    let mut members = Map::new();
    let mut set = |key: &str, value: Value| drop(members.insert(key.to_owned(), value));
    let get_string = |name| call.get_string(name).unwrap_or_default();
    let transcript_path = adapter.transcript.ensure_file().to_string_lossy();
    set("session_id", get_string("sessionId").into());
    set("transcript_path", transcript_path.as_ref().into());
    set(
        "cwd",
        super::launch::resolve_working_directory(call)
            .to_string_lossy()
            .into(),
    );
    if event.is_tool_event() || event.is_stop() || event == Event::UserPromptSubmit {
        let mode = translate_value(
            &PERMISSION_MODES,
            call.payload.find_first_string(&["permission_mode"]),
        );
        set("permission_mode", mode.unwrap_or("default").into());
    }
    if event.is_subagent_event() || call.get_string("subagentId").is_some() {
        set("agent_id", get_string("subagentId").into());
        set(
            "agent_type",
            call.subject.subagent.clone().unwrap_or_default().into(),
        );
    }
    set("hook_event_name", options.event_name(event).into());
    if let Some(tool_call) = tool_call {
        set("tool_name", tool_call.name.as_str().into());
        set("tool_input", tool_call.input.clone().into());
        if event == Event::PermissionRequest {
            set("permission_suggestions", Value::Array(Vec::new()));
        } else {
            set("tool_use_id", get_tool_use_id(call).into());
        }
        if options.after_failure {
            set("error", adapter.get_tool_result().format_error().into());
            set("is_interrupt", false.into());
        } else if event == Event::PostToolUse {
            set(
                "tool_response",
                adapter.get_tool_result().build_tool_response(tool_call),
            );
        }
    }
    match event {
        Event::SessionStart => set("source", get_match_target(adapter).into()),
        Event::SessionEnd => set("reason", get_match_target(adapter).into()),
        Event::UserPromptSubmit => set("prompt", extract_prompt(call).unwrap_or_default().into()),
        Event::PreCompact => {
            set("trigger", get_match_target(adapter).into());
            let instructions = call
                .payload
                .find_first_string(&["custom_instructions", "customInstructions"]);
            set("custom_instructions", instructions.into());
        }
        Event::Notification => {
            set(
                "message",
                call.payload
                    .find_first_string(&["message"])
                    .unwrap_or_default()
                    .into(),
            );
            if let Some(title) = call.payload.find_first_string(&["title"]) {
                set("title", title.into());
            }
            set("notification_type", get_match_target(adapter).into());
        }
        Event::Stop => {
            set("stop_hook_active", call.is_repeated_stop().into());
            set(
                "last_assistant_message",
                adapter.transcript.get_assistant_message().into(),
            );
        }
        Event::SubagentStop => {
            set("stop_hook_active", call.is_repeated_stop().into());
            set("agent_transcript_path", transcript_path.as_ref().into());
            set(
                "last_assistant_message",
                get_string("lastAssistantMessage").into(),
            );
        }
        _ => {}
    }
    members
}

/// Returns the ID that hooks use to pair the events before and after a tool call. If the agent sends none,
/// it is derived from a hash of the tool input.
pub(super) fn get_tool_use_id(call: &HookCall<'_>) -> String {
    if let Some(id) = call.payload.find_first_string(&TOOL_USE_ID_PATHS) {
        return id;
    }
    let input = call.get_field("toolInput").map_or("", |input| input.get());
    format!(
        "toolu_{}",
        &crate::base::hash::sha256_hex(input.as_bytes())[..24]
    )
}
