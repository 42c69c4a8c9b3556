//! How the output and exit code of a shared hook are translated into the agent's response.

use serde_json::{Value, json};

use super::{build_command_entry, build_shell_payload, create_shared_project, fire_event};
use crate::support::Sandbox;

/// Creates a project in which each of `events` has a shared hook that runs the script `hook.sh`.
fn create_project_with_hooks(agents: &str, events: &[&'static str]) -> Sandbox {
    let hooks: Vec<_> = events
        .iter()
        .map(|event| (*event, "", build_command_entry("sh hook.sh")))
        .collect();
    create_shared_project(agents, &hooks)
}

/// Returns a script that prints `result`.
fn build_echo_script(result: &Value) -> String {
    format!("echo '{result}'")
}

/// Returns a script that prints `keys` as the `hookSpecificOutput` for `event`.
fn build_specific_output_script(event: &str, mut keys: Value) -> String {
    keys["hookEventName"] = event.into();
    build_echo_script(&json!({"hookSpecificOutput": keys}))
}

/// Runs `script` as the hook for `event` on Codex. Returns the response, or null if it is empty.
fn get_codex_response(sandbox: &Sandbox, event: &str, script: &str) -> Value {
    let output = fire_event(
        sandbox.write_file("hook.sh", script),
        "codex",
        event,
        build_shell_payload("npm i"),
    );
    serde_json::from_str(&output.assert_exit_code(0).stdout).unwrap_or_default()
}

#[test]
fn pre_tool_use_denies_only_on_results_that_claude_treats_as_deny() {
    let sandbox = create_project_with_hooks("codex", &["PreToolUse"]);
    let deny_script = build_specific_output_script(
        "PreToolUse",
        json!({"permissionDecision": "deny", "permissionDecisionReason": "no"}),
    );
    let denying_scripts = [
        "echo hidden; echo no >&2; exit 2".to_owned(),
        format!("{deny_script}; exit 1"),
        format!("{deny_script}; echo other >&2; exit 2"),
        build_echo_script(&json!({"decision": "block", "reason": "no"})),
        build_echo_script(&json!({"continue": false, "stopReason": "no"})),
        build_specific_output_script("PreToolUse", json!({"permissionDecision": "allow"}))
            + "; echo no >&2; exit 2",
    ];
    for script in denying_scripts {
        let output = &get_codex_response(&sandbox, "pre_tool_use", &script)["hookSpecificOutput"];
        assert_eq!(
            [
                &output["permissionDecision"],
                &output["permissionDecisionReason"]
            ],
            ["deny", "no"],
            "{script}"
        );
    }
    let failing_scripts = [
        "echo no >&2; exit 1".to_owned(),
        format!("echo checking; {deny_script}"),
        deny_script.replace("\"deny\"", "deny"),
        deny_script.replace("PreToolUse", "Stop"),
        build_echo_script(&json!({"decision": "deny"})),
        build_echo_script(&json!({"hookSpecificOutput": {"permissionDecision": "deny"}})),
    ];
    for script in failing_scripts {
        let response = get_codex_response(&sandbox, "pre_tool_use", &script);
        assert!(
            response["hookSpecificOutput"].is_null() && response["systemMessage"].is_string(),
            "{script}: {response}"
        );
    }
    let no_op_scripts = [
        "cat".to_owned(),
        "echo text".to_owned(),
        build_echo_script(&json!({"additionalContext": "text"})),
        build_echo_script(&json!({"decision": "approve"})),
        build_specific_output_script("PreToolUse", json!({"permissionDecision": "allow"})),
    ];
    for script in no_op_scripts {
        assert_eq!(
            get_codex_response(&sandbox, "pre_tool_use", &script),
            Value::Null,
            "{script}"
        );
    }
}

#[test]
fn timeout_allows_tool_unless_on_failure_is_block() {
    for on_failure in ["continue", "block"] {
        let entry = json!({"type": "command", "command": "sleep 600", "timeout": 0.2, "onFailure": on_failure});
        let sandbox = create_shared_project("codex", &[("PreToolUse", "", entry)]);
        let output = fire_event(&sandbox, "codex", "pre_tool_use", build_shell_payload("ls"))
            .assert_stdout_contains("timed out after");
        assert_eq!(output.stdout.contains("deny"), on_failure == "block");
    }
}

#[test]
fn updated_input_rewrites_call_or_denies_with_new_input() {
    let sandbox = create_project_with_hooks("codex, copilot", &["PreToolUse"]);
    let build_rewrite_script = |input: Value| {
        build_specific_output_script(
            "PreToolUse",
            json!({"permissionDecision": "allow", "updatedInput": input}),
        )
    };
    let response = get_codex_response(
        &sandbox,
        "pre_tool_use",
        &build_rewrite_script(json!({"command": "pnpm i"})),
    );
    assert_eq!(
        response["hookSpecificOutput"]["updatedInput"],
        json!({"command": "pnpm i"})
    );

    sandbox.write_file(
        "hook.sh",
        build_rewrite_script(json!({"file_path": sandbox.root.join("a"), "content": "new"})),
    );
    let create_payload =
        json!({"toolName": "create", "toolArgs": {"path": "a", "file_text": "old"}});
    let response = fire_event(&sandbox, "copilot", "pre_tool_use", create_payload).parse_json();
    assert_eq!(
        response,
        json!({"modifiedArgs": {"path": "a", "file_text": "new"}})
    );

    let patch_payload = json!({"tool_name": "apply_patch", "tool_input": {"command": "*** Begin Patch\n*** Add File: a\n+old\n*** End Patch"}});
    fire_event(&sandbox, "codex", "pre_tool_use", patch_payload)
        .assert_stdout_contains("\"deny\"")
        .assert_stdout_contains(r#"\"content\":\"new\""#);
}

#[test]
fn plain_stdout_is_context_only_at_events_where_claude_reads_it() {
    let sandbox = create_project_with_hooks(
        "codex",
        &["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"],
    );
    for (event, is_context) in [
        ("session_start", true),
        ("user_prompt_submit", true),
        ("post_tool_use", false),
        ("stop", false),
    ] {
        let response = get_codex_response(&sandbox, event, "echo text");
        assert_eq!(
            response["hookSpecificOutput"]["additionalContext"] == "text",
            is_context,
            "{event}"
        );
    }
    let response = get_codex_response(
        &sandbox,
        "session_start",
        "echo text; echo broken >&2; exit 2",
    );
    assert!(
        response["hookSpecificOutput"].is_null() && response.get("continue").is_none(),
        "{response}"
    );
    let response = get_codex_response(
        &sandbox,
        "stop",
        &build_specific_output_script("Stop", json!({"additionalContext": "test it"})),
    );
    assert_eq!(response, json!({"decision": "block", "reason": "test it"}));
}

#[test]
fn permission_request_can_be_denied_but_not_granted() {
    let sandbox = create_project_with_hooks("codex", &["PermissionRequest"]);
    let get_decision = |script: &str| {
        get_codex_response(&sandbox, "permission_request", script)["hookSpecificOutput"]["decision"]
            .clone()
    };
    let deny = json!({"behavior": "deny", "message": "no"});
    assert_eq!(
        get_decision(&build_specific_output_script(
            "PermissionRequest",
            json!({"decision": deny})
        )),
        deny
    );
    assert_eq!(
        get_decision(&build_specific_output_script(
            "PermissionRequest",
            json!({"decision": {"behavior": "allow"}})
        )),
        Value::Null
    );
    assert_eq!(get_decision("exit 2"), Value::Null);
}

#[test]
fn stop_is_blocked_at_most_eight_times_and_sets_stop_hook_active() {
    let sandbox = create_project_with_hooks("opencode", &["Stop"]);
    sandbox.write_file(
        "hook.sh",
        "grep -o '\"stop_hook_active\":[a-z]*' >&2; exit 2",
    );
    let fire_stop = || {
        fire_event(
            &sandbox,
            "opencode",
            "stop",
            json!({"input": {"sessionID": "one"}}),
        )
        .parse_json()["deny"]
            .clone()
    };
    assert_eq!(fire_stop(), "\"stop_hook_active\":false");
    for _ in 1..8 {
        assert_eq!(fire_stop(), "\"stop_hook_active\":true");
    }
    assert_eq!(fire_stop(), Value::Null);
}

#[test]
fn async_hook_neither_delays_nor_denies_tool() {
    // The hook waits for the file `go`, which is created only after the call has returned.
    let command_line = "until [ -e go ]; do sleep 0.05; done; cat > got; mv got done; exit 2";
    let entry = json!({"type": "command", "command": command_line, "async": true});
    let sandbox = create_shared_project("codex", &[("PreToolUse", "", entry)]);
    assert_eq!(
        fire_event(&sandbox, "codex", "pre_tool_use", build_shell_payload("ls"))
            .stdout
            .trim(),
        ""
    );
    sandbox.write_file("go", "");
    for _ in 0..1200 {
        if sandbox.root.join("done").exists() {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert!(sandbox.read_file("done").contains("\"tool_name\":\"Bash\""));
}

#[test]
fn async_rewake_hook_adds_context_only_on_exit_code_2() {
    let entry = json!({"type": "command", "command": "sh hook.sh", "asyncRewake": true});
    let sandbox = create_shared_project("codex", &[("PostToolUse", "", entry)]);
    let response = get_codex_response(&sandbox, "post_tool_use", "echo findings; exit 2");
    assert_eq!(
        response["hookSpecificOutput"]["additionalContext"],
        "findings"
    );
    assert_eq!(
        get_codex_response(&sandbox, "post_tool_use", "echo findings; exit 1"),
        Value::Null
    );
}
