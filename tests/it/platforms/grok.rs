//! Grok as the caller of Claude Code's entries.

use serde_json::{Value, json};

use super::{create_project, send_payload};

fn build_payload(tool_name: &str, arguments: Value) -> Value {
    json!({
        "hookEventName": "pre_tool_use", "hook_event_name": "PreToolUse", "workspaceRoot": "/",
        "timestamp": "2027-01-07T10:40:22+00:00", "toolInputTruncated": false,
        "toolName": tool_name, "tool_name": tool_name, "toolInput": arguments, "tool_input": arguments,
    })
}

#[test]
fn guard_classifies_tools_and_denies_in_its_format() {
    for agents in ["claude", "claude, copilot"] {
        let sandbox = create_project(&format!("agents: [{agents}]\nguard: true\n"));
        let mut truncated_payload =
            build_payload("run_terminal_command", "{\"command\": \"ls".into());
        truncated_payload["toolInputTruncated"] = true.into();
        for payload in [
            build_payload(
                "run_terminal_command",
                json!({"command": "git reset --hard"}),
            ),
            build_payload("monitor", json!({"command": "git push --force"})),
            build_payload("search_replace", json!({"file_path": "hookboard.lock"})),
            build_payload("write", json!({"file_path": ".claude/settings.json"})),
            build_payload("read_file", json!({"target_file": ".env"})),
            truncated_payload,
        ] {
            let response = send_payload(&sandbox, "claude", "pre_tool_use", &payload).parse_json();
            assert_eq!(
                response["hookSpecificOutput"]["permissionDecision"], "deny",
                "{payload}"
            );
        }
        let payload = build_payload("run_terminal_command", json!({"command": "ls"}));
        assert_eq!(
            send_payload(&sandbox, "claude", "pre_tool_use", &payload).stdout,
            ""
        );
    }
}

#[test]
fn stop_hook_runs_at_end_of_turn_but_not_at_shutdown() {
    let sandbox = create_project(
        "agents: [claude]\nhooks:\n  a: {event: stop, run: echo $HOOK_AGENT >>runs}\n",
    );
    for reason in ["end_turn", "shutdown"] {
        let payload = json!({"hookEventName": "stop", "workspaceRoot": "/", "reason": reason});
        send_payload(&sandbox, "claude", "stop", &payload).assert_exit_code(0);
    }
    assert_eq!(sandbox.read_file("runs"), "grok\n");
}
