//! The payload and response formats of each agent, written independently of the agent specs under test.
//! An agent that a `match` does not name uses the format of Claude Code.

use serde_json::{Value, json};

use crate::support::CommandOutput;

pub fn has_event(agent: &str, event: &str) -> bool {
    match event {
        "permission_request" => matches!(agent, "claude" | "codex" | "qwen" | "devin"),
        "pre_compact" => !matches!(agent, "gemini" | "tabnine" | "devin" | "vibe"),
        "notification" => !matches!(
            agent,
            "codex" | "cursor-agent" | "devin" | "opencode" | "vibe" | "pi"
        ),
        "subagent_start" if agent == "droid" => false,
        "subagent_start" | "subagent_stop" => {
            !matches!(agent, "gemini" | "tabnine" | "devin" | "vibe" | "pi")
        }
        _ => true,
    }
}

/// Returns the sample payload of `agent` at `event`. At a tool event it is a call of `echo hello`.
pub fn load_sample_payload(agent: &str, event: &str) -> Value {
    let text = hookboard::store::assets::get_text(&format!("payloads/{agent}/{event}.json"));
    text.unwrap_or_else(|| panic!("no sample payload for {event} on {agent}"))
        .parse()
        .unwrap()
}

pub fn get_shell_tool_name(agent: &str) -> &'static str {
    match agent {
        "copilot" | "opencode" | "pi" => "bash",
        "cursor-agent" => "Shell",
        "devin" => "exec",
        "droid" => "Execute",
        "gemini" | "tabnine" | "qwen" => "run_shell_command",
        "vibe" => "file_system.bash",
        _ => "Bash",
    }
}

/// Returns the `pre_tool_use` payload for a call of the tool `name`.
pub fn build_tool_payload(agent: &str, name: &str, arguments: Value) -> Value {
    let mut payload = load_sample_payload(agent, "pre_tool_use");
    let (name_pointer, arguments_pointer) = match agent {
        "copilot" => ("/toolName", "/toolArgs"),
        "pi" => ("/toolName", "/input"),
        "opencode" => ("/input/tool", "/output/args"),
        _ => ("/tool_name", "/tool_input"),
    };
    *payload.pointer_mut(name_pointer).unwrap() = name.into();
    *payload.pointer_mut(arguments_pointer).unwrap() = arguments;
    payload
}

/// Returns the `pre_tool_use` payload for a call that creates `a.txt`.
pub fn build_write_payload(agent: &str) -> Value {
    let default_arguments = json!({"file_path": "a.txt", "content": "hi"});
    let (name, arguments) = match agent {
        "codex" => (
            "apply_patch",
            json!({"command": "*** Begin Patch\n*** Add File: a.txt\n+hi\n*** End Patch"}),
        ),
        "copilot" => ("create", json!({"path": "a.txt", "file_text": "hi"})),
        "opencode" => ("write", json!({"filePath": "a.txt", "content": "hi"})),
        "pi" => ("write", json!({"path": "a.txt", "content": "hi"})),
        "devin" => ("write", default_arguments),
        "droid" => ("Create", default_arguments),
        "gemini" | "tabnine" | "qwen" => ("write_file", default_arguments),
        "vibe" => ("file_system.write_file", default_arguments),
        _ => ("Write", default_arguments),
    };
    build_tool_payload(agent, name, arguments)
}

fn to_pascal_case(event: &str) -> String {
    event
        .split('_')
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

fn build_permission_decision(decision: &str, text: &str) -> Value {
    let output = json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": text});
    json!({"hookSpecificOutput": output})
}

fn build_permission_request_response(decision: Value) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
}

/// Returns the response that adds `text` as context, if the agent accepts any at `event`. A JSON string
/// represents a plain-text response.
pub fn build_context_response(agent: &str, event: &str, text: &str) -> Option<Value> {
    let build_specific_output = |name: &str| json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}});
    Some(match (agent, event) {
        ("claude", "pre_compact") => json!(text),
        ("qwen", "pre_compact") => build_specific_output("PreCompact"),
        ("opencode", "pre_compact") => json!({"context": text}),
        (
            _,
            "stop" | "subagent_stop" | "session_end" | "permission_request" | "pre_compact"
            | "notification",
        )
        | ("qwen" | "codebuddy", "subagent_start")
        | ("gemini" | "tabnine" | "devin" | "droid" | "vibe" | "codebuddy", "pre_tool_use") => {
            return None;
        }
        ("copilot", _) => json!({"additionalContext": text}),
        ("opencode" | "pi", _) => json!({"context": text}),
        ("cursor-agent", _) => json!({"additional_context": text}),
        ("vibe", _) => json!({"hook_specific_output": {"additional_context": text}}),
        ("gemini" | "tabnine", "user_prompt_submit") => build_specific_output("BeforeAgent"),
        ("gemini" | "tabnine", "post_tool_use") => build_specific_output("AfterTool"),
        _ => build_specific_output(&to_pascal_case(event)),
    })
}

/// Marks an expected response that consists of exit code 2, with the value of this key on stderr.
const EXIT_CODE_2_KEY: &str = "exit 2";

/// Returns the response for a deny, or `None` if the agent cannot deny at `event`.
pub fn build_deny_response(agent: &str, event: &str, text: &str) -> Option<Value> {
    Some(match (agent, event) {
        ("cursor-agent", "subagent_start") => json!({"permission": "deny", "user_message": text}),
        (
            _,
            "session_start" | "session_end" | "subagent_start" | "pre_compact" | "notification",
        )
        | ("cursor-agent" | "devin", "post_tool_use")
        | ("droid" | "codebuddy", "subagent_stop") => return None,
        ("droid", "pre_tool_use" | "post_tool_use") => json!({EXIT_CODE_2_KEY: text}),
        ("codebuddy", "post_tool_use") => return build_context_response(agent, event, text),
        ("cursor-agent", "user_prompt_submit") => json!({"continue": false, "user_message": text}),
        ("cursor-agent", "pre_tool_use") => {
            json!({"permission": "deny", "user_message": text, "agent_message": text})
        }
        ("cursor-agent", _) => json!({"followup_message": text}),
        ("opencode" | "pi", _) => json!({"deny": text}),
        ("copilot", "pre_tool_use") => {
            json!({"permissionDecision": "deny", "permissionDecisionReason": text})
        }
        ("qwen", "post_tool_use") => {
            json!({"decision": "block", "reason": text, "continue": false, "stopReason": text})
        }
        ("gemini" | "tabnine" | "vibe", _) | ("qwen", "user_prompt_submit" | "stop") => {
            json!({"decision": "deny", "reason": text})
        }
        ("devin", _) => json!({"decision": "block", "reason": text}),
        (_, "pre_tool_use") => build_permission_decision("deny", text),
        (_, "permission_request") => {
            build_permission_request_response(json!({"behavior": "deny", "message": text}))
        }
        _ => json!({"decision": "block", "reason": text}),
    })
}

/// Returns the response for a block. If the agent cannot end the turn, a block becomes a deny, except at a
/// stop event, where a deny would continue the turn.
pub fn build_block_response(agent: &str, event: &str, text: &str) -> Option<Value> {
    let stop_response = Some(json!({"continue": false, "stopReason": text}));
    let deny = build_deny_response(agent, event, text);
    match (agent, event) {
        ("claude" | "codex" | "gemini" | "tabnine", "stop")
        | ("codex", "session_start")
        | ("gemini" | "tabnine" | "droid" | "qwen", "post_tool_use")
        | ("qwen", "pre_tool_use") => stop_response,
        (_, "stop" | "subagent_stop") => None,
        ("opencode" | "pi", "pre_tool_use" | "post_tool_use") => {
            Some(json!({"deny": text, "halt": true}))
        }
        ("droid", "pre_tool_use") => Some(merge_responses([
            Some(build_permission_decision("deny", text)),
            stop_response,
        ])),
        ("claude" | "gemini" | "tabnine" | "codebuddy", "pre_tool_use")
        | ("claude", "post_tool_use") => Some(merge_responses([deny, stop_response])),
        ("claude", "permission_request") => Some(build_permission_request_response(
            json!({"behavior": "deny", "message": text, "interrupt": true}),
        )),
        _ => deny,
    }
}

/// Returns the response for an ask. If the agent cannot prompt the user, an ask becomes a deny.
pub fn build_ask_response(agent: &str, event: &str, text: &str) -> Option<Value> {
    match (agent, event) {
        ("claude" | "qwen" | "codebuddy", "pre_tool_use") => {
            Some(build_permission_decision("ask", text))
        }
        ("copilot", "pre_tool_use") => {
            Some(json!({"permissionDecision": "ask", "permissionDecisionReason": text}))
        }
        ("gemini", "pre_tool_use") => Some(json!({"decision": "ask", "reason": text})),
        ("pi", "pre_tool_use") => Some(json!({"ask": text})),
        // An empty response makes the agent show its permission prompt.
        (_, "permission_request") => None,
        _ => build_deny_response(agent, event, text),
    }
}

/// Returns the response that replaces all arguments of a call with `input` and grants no permission.
pub fn build_rewrite_response(agent: &str, input: Value) -> Option<Value> {
    Some(match agent {
        "qwen" | "tabnine" => return None,
        "cursor-agent" => json!({"updated_input": input}),
        "codex" => {
            json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": input}})
        }
        "copilot" => json!({"modifiedArgs": input}),
        "gemini" => json!({"hookSpecificOutput": {"tool_input": input}}),
        "vibe" => json!({"hook_specific_output": {"tool_input": input}}),
        "opencode" | "pi" => json!({"rewrite": input}),
        _ => json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": input}}),
    })
}

pub fn build_grant_response(agent: &str) -> Option<Value> {
    match agent {
        "claude" | "codex" | "qwen" => Some(build_permission_request_response(
            json!({"behavior": "allow"}),
        )),
        "devin" => Some(json!({"decision": "approve"})),
        _ => None,
    }
}

pub fn merge_responses(responses: impl IntoIterator<Item = Option<Value>>) -> Value {
    let mut merged = json!({});
    for (key, value) in responses
        .into_iter()
        .flatten()
        .flat_map(|response| response.as_object().unwrap().clone())
    {
        merged[&key] = if merged[&key].is_object() {
            merge_responses([Some(merged[&key].take()), Some(value)])
        } else {
            value
        };
    }
    merged
}

/// Asserts that the response equals `expected` and that the notice to the user contains `expected_notice`.
/// An empty `expected_notice` asserts that there is no notice.
#[track_caller]
pub fn assert_response(
    agent: &str,
    output: &CommandOutput,
    expected: Option<Value>,
    expected_notice: &str,
) {
    if let Some(reason) = expected
        .as_ref()
        .and_then(|response| response[EXIT_CODE_2_KEY].as_str())
    {
        assert_eq!(output.exit_code, 2, "{agent}: {output:?}");
        let has_messages =
            output.stderr.contains(reason) && output.stderr.contains(expected_notice);
        return assert!(
            has_messages,
            "{agent}: expected `{reason}` and `{expected_notice}` in {output:?}"
        );
    }
    if let Some(Value::String(plain_text)) = &expected {
        return assert_eq!(
            output.stdout.trim_end(),
            plain_text,
            "{agent}: {}",
            output.stderr
        );
    }
    let mut lines: Vec<Value> = output
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    let notice_key = match agent {
        // Droid shows a message only after a tool and at a stop.
        "droid" if output.stdout.contains("systemMessage") => Some("systemMessage"),
        "cursor-agent" | "devin" | "droid" => None,
        "copilot" => Some("message"),
        "opencode" | "pi" => Some("notice"),
        "vibe" => Some("system_message"),
        _ => Some("systemMessage"),
    };
    if let Some(key) = notice_key.filter(|_| !expected_notice.is_empty()) {
        let notice = lines
            .first_mut()
            .and_then(|line| line.as_object_mut()?.remove(key))
            .unwrap_or_default();
        assert!(
            notice
                .as_str()
                .is_some_and(|notice| notice.contains(expected_notice)),
            "{agent}: expected notice `{expected_notice}` in {output:?}"
        );
        lines.retain(|line| {
            *line
                != if agent == "copilot" {
                    json!({"type": "progress"})
                } else {
                    json!({})
                }
        });
    }
    assert_eq!(
        lines,
        Vec::from_iter(expected),
        "{agent}: {}",
        output.stderr
    );
    assert!(
        output.stdout.is_ascii() && output.stderr.contains(expected_notice),
        "{agent}: expected notice `{expected_notice}` in {output:?}"
    );
    assert_eq!(
        output.stderr.is_empty(),
        expected_notice.is_empty(),
        "{agent}: {}",
        output.stderr
    );
}

/// Asserts that the response denies a tool call with `reason` and has no notice.
#[track_caller]
pub fn assert_denied(agent: &str, output: &CommandOutput, reason: &str) {
    assert_response(
        agent,
        output,
        build_deny_response(agent, "pre_tool_use", reason),
        "",
    );
}

#[track_caller]
pub fn assert_no_response(agent: &str, output: &CommandOutput) {
    assert_response(agent, output, None, "");
}
