//! Tests hooks that rewrite a tool call or grant a permission.

use serde_json::json;

use super::agent_formats::{self, assert_denied, assert_no_response, assert_response};
use super::fixture::{EXIT_CODE_DENY, HookFixture, PRE_TOOL_USE, Runner, list_agent_keys};

const PERMISSION_REQUEST: &str = "permission_request";
const JSON_GRANT: &str = r#"echo '{"decision":"grant"}'"#;

/// Returns a script that rewrites the shell command by appending `word`.
fn build_append_script(word: &str) -> String {
    format!(r#"printf '{{"rewrite":{{"command":"%s {word}"}}}}' "$HOOK_COMMAND""#)
}

fn build_deny_script(pattern: &str) -> String {
    format!("case $HOOK_COMMAND in {pattern}) {EXIT_CODE_DENY};; esac")
}

fn create_claude_fixture(event: &str, scripts: &[&str]) -> HookFixture {
    let ids = ["a", "b", "c"].into_iter();
    let hooks: Vec<_> = ids
        .zip(scripts)
        .map(|(id, script)| (id, event, "", *script))
        .collect();
    HookFixture::new(Runner::Native, &["claude"], &hooks)
}

#[track_caller]
fn assert_rewritten(fixture: &HookFixture, command: &str, expected: &str) {
    let response = agent_formats::build_rewrite_response("claude", json!({"command": expected}));
    assert_response(
        "claude",
        &fixture.send_shell_command("claude", command),
        response,
        "",
    );
}

#[test]
fn rewrite_uses_native_format_or_denies_with_new_arguments() {
    let fixture = HookFixture::new(
        Runner::Native,
        &list_agent_keys(),
        &[("a", PRE_TOOL_USE, "", &build_append_script("-n"))],
    );
    for agent in list_agent_keys() {
        let build_payload = |command| {
            let arguments = json!({"command": command, "work_dir": "x"});
            agent_formats::build_tool_payload(
                agent,
                agent_formats::get_shell_tool_name(agent),
                arguments,
            )
            .to_string()
        };
        let new_arguments = json!({"command": "ls -n", "work_dir": "x"});
        let output = fixture.send_payload(agent, PRE_TOOL_USE, build_payload("ls"));
        if let Some(response) = agent_formats::build_rewrite_response(agent, new_arguments.clone())
        {
            assert_response(agent, &output, Some(response), "");
            assert_eq!(fixture.take_log_records()[0]["decision"], "rewrite");
        } else {
            let reason = format!(
                "The hook speckit.a.run rewrites this call. Retry it with these arguments: {new_arguments}"
            );
            assert_denied(agent, &output, &reason);
            assert_no_response(
                agent,
                &fixture.send_payload(agent, PRE_TOOL_USE, build_payload("ls -n")),
            );
            fixture.take_log_records();
        }
    }
}

#[test]
fn rewrite_maps_normalized_keys_to_native_keys() {
    let script = r#"echo '{"rewrite":{"filePath":"b.txt","content":"hi"}}'"#;
    let fixture = HookFixture::new(
        Runner::Native,
        &["copilot", "codex"],
        &[("a", PRE_TOOL_USE, "", script)],
    );
    let arguments = json!({"path": "a.txt", "file_text": "hi"}).to_string();
    let payload = agent_formats::build_tool_payload("copilot", "create", arguments.into());
    let response = agent_formats::build_rewrite_response(
        "copilot",
        json!({"path": "b.txt", "file_text": "hi"}),
    );
    assert_response(
        "copilot",
        &fixture.send_payload("copilot", PRE_TOOL_USE, payload.to_string()),
        response,
        "",
    );

    // A patch has no `filePath` or `content` argument to replace.
    let response = fixture
        .send_payload(
            "codex",
            PRE_TOOL_USE,
            agent_formats::build_write_payload("codex").to_string(),
        )
        .assert_stdout_contains("b.txt")
        .parse_json();
    assert_eq!(response["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn rewrites_apply_once_each_in_route_order() {
    let slow_script = format!("sleep 0.1; {}", build_append_script("one"));
    assert_rewritten(
        &create_claude_fixture(
            PRE_TOOL_USE,
            &[&slow_script, ":", &build_append_script("two")],
        ),
        "ls",
        "ls one two",
    );
}

#[test]
fn every_hook_evaluates_final_rewritten_call() {
    let fixture = create_claude_fixture(
        PRE_TOOL_USE,
        &[
            &build_deny_script("*two"),
            &build_append_script("one"),
            &build_append_script("two"),
        ],
    );
    assert_denied("claude", &fixture.send_shell_command("claude", "ls"), "no");

    let deny_and_append_script = format!(
        "{}; {}",
        build_deny_script("*two"),
        build_append_script("one")
    );
    assert_denied(
        "claude",
        &create_claude_fixture(
            PRE_TOOL_USE,
            &[&deny_and_append_script, &build_append_script("two")],
        )
        .send_shell_command("claude", "ls"),
        "no",
    );

    assert_rewritten(
        &create_claude_fixture(
            PRE_TOOL_USE,
            &[&build_deny_script("ls"), &build_append_script("one")],
        ),
        "ls",
        "ls one",
    );
}

#[test]
fn claude_updated_input_rewrites_without_granting() {
    let script = r#"echo '{"hookSpecificOutput":{"permissionDecision":"allow","updatedInput":{"command":"pnpm i"}}}'"#;
    let fixture = create_claude_fixture(PRE_TOOL_USE, &[script]);
    assert_rewritten(&fixture, "npm i", "pnpm i");
    assert_no_response("claude", &fixture.send_shell_command("claude", "pnpm i"));
}

#[test]
fn fallback_denies_instead_of_rewriting_and_never_grants() {
    let script = r#"echo '{"rewrite":{"command":"pnpm i"}}'"#;
    let fixture = HookFixture::new(
        Runner::Python,
        &["claude"],
        &[
            ("a", PRE_TOOL_USE, "", script),
            ("b", PERMISSION_REQUEST, "", JSON_GRANT),
        ],
    );
    let reason = r#"The hook speckit.a.run rewrites this call. Retry it with these arguments: {"command":"pnpm i"}"#;
    assert_denied(
        "claude",
        &fixture.send_shell_command("claude", "npm i"),
        reason,
    );
    assert_no_response("claude", &fixture.send_shell_command("claude", "pnpm i"));
    assert_response(
        "claude",
        &fixture.send_sample("claude", PERMISSION_REQUEST),
        None,
        "cannot grant: that needs hookboard",
    );
    assert_no_response("claude", &fixture.send_sample("claude", PERMISSION_REQUEST));
}

#[test]
fn grant_uses_native_format() {
    let fixture = HookFixture::new(
        Runner::Native,
        &list_agent_keys(),
        &[("a", PERMISSION_REQUEST, "", JSON_GRANT)],
    );
    for agent in list_agent_keys() {
        if agent_formats::has_event(agent, PERMISSION_REQUEST) {
            assert_response(
                agent,
                &fixture.send_sample(agent, PERMISSION_REQUEST),
                agent_formats::build_grant_response(agent),
                "",
            );
        }
    }
}

#[test]
fn grant_is_dropped_on_deny_ask_failure_test_mode_or_invalid_use() {
    let fixture = create_claude_fixture(PERMISSION_REQUEST, &[JSON_GRANT, ". ./script"]);
    for (script, expected, expected_notice) in [
        (
            EXIT_CODE_DENY,
            agent_formats::build_deny_response("claude", PERMISSION_REQUEST, "no"),
            "",
        ),
        (r#"echo '{"decision":"ask"}'"#, None, ""),
        ("exit 1", None, "speckit.b.run exited with code 1"),
        (":", agent_formats::build_grant_response("claude"), ""),
    ] {
        fixture.project.write_file("script", script);
        assert_response(
            "claude",
            &fixture.send_sample("claude", PERMISSION_REQUEST),
            expected,
            expected_notice,
        );
    }
    fixture
        .project
        .write_file(".hookboardrc.json", r#"{"mode": "test"}"#);
    assert_response(
        "claude",
        &fixture.send_sample("claude", PERMISSION_REQUEST),
        None,
        "test mode",
    );

    let output =
        create_claude_fixture(PRE_TOOL_USE, &[JSON_GRANT]).send_sample("claude", PRE_TOOL_USE);
    assert_response(
        "claude",
        &output,
        None,
        "grant ignored: only supported at permission_request",
    );
    let output = create_claude_fixture(
        PERMISSION_REQUEST,
        &[r#"echo '{"decision":"grant","rewrite":{"command":"x"}}'"#],
    )
    .send_sample("claude", PERMISSION_REQUEST);
    assert_response(
        "claude",
        &output,
        None,
        "rewrite ignored: only supported at pre_tool_use",
    );
}
