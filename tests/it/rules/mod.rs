//! Conditions and message actions in `hookboard.yml`.

mod conditions;
mod declarations;
mod fail_closed;
mod new_command;
mod shell_scripts;

use serde_json::{Value, json};

use crate::protocol::fixture::{HookFixture, PRE_TOOL_USE, Runner};

/// Returns an applied project for Claude Code that has `hooks`, with the branch `main` checked out.
fn create_fixture(runner: Runner, hooks: &[&str]) -> HookFixture {
    let fixture = HookFixture::from_hook_definitions(runner, &["claude"], hooks);
    fixture.project.run_git("symbolic-ref HEAD refs/heads/main");
    fixture
}

/// Sends a call of Claude Code's `tool`, and returns the decision (`allow`, `ask`, `deny` or `context`) with
/// its message.
#[track_caller]
fn send_tool_call(fixture: &HookFixture, tool: &str, input: Value) -> (String, String) {
    let payload = json!({"cwd": fixture.project.root, "tool_name": tool, "tool_input": input});
    let output = fixture.send_payload("claude", PRE_TOOL_USE, payload.to_string());
    let response: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
    let get_text = |key| response["hookSpecificOutput"][key].as_str();
    let (decision, message) = match (
        get_text("permissionDecision"),
        get_text("additionalContext"),
    ) {
        (Some(decision), _) => (decision, get_text("permissionDecisionReason")),
        (None, Some(context)) => ("context", Some(context)),
        (None, None) => ("allow", response["systemMessage"].as_str()),
    };
    (decision.to_owned(), message.unwrap_or_default().to_owned())
}

/// Asserts the decision for each shell command in `cases`.
#[track_caller]
fn assert_shell_decisions(fixture: &HookFixture, cases: &[(&str, &str)]) {
    let mut mismatches = Vec::new();
    for (command, expected) in cases {
        let (decision, message) = send_tool_call(fixture, "Bash", json!({"command": command}));
        if decision != *expected {
            mismatches.push(format!(
                "{command:?}: expected {expected}, got {decision}: {message}"
            ));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}
