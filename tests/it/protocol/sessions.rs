//! Tests that each hook runs once per real event, and that a denied stop cannot loop forever.

use serde_json::{Value, json};

use super::agent_formats::{self, assert_no_response, assert_response};
use super::fixture::{
    EXIT_CODE_DENY, HookFixture, PRE_TOOL_USE, USER_PROMPT_SUBMIT, create_all_fixtures,
    list_agent_keys, wait_until,
};
use crate::support::CommandOutput;

#[test]
fn stop_is_denied_up_to_limit_and_count_resets_on_next_turn() {
    for fixture in create_all_fixtures(&list_agent_keys(), &[("a", "stop", "", EXIT_CODE_DENY)]) {
        for agent in list_agent_keys() {
            let send_stop = |is_repeat: bool| {
                let mut payload = agent_formats::load_sample_payload(agent, "stop");
                if let Some(flag) = payload.get_mut("stop_hook_active") {
                    *flag = is_repeat.into();
                }
                fixture.send_payload(agent, "stop", payload.to_string())
            };
            let max_denied_stops = if agent == "vibe" { 3 } else { 5 };
            for attempt in 0..max_denied_stops {
                assert_response(
                    agent,
                    &send_stop(attempt > 0),
                    agent_formats::build_deny_response(agent, "stop", "no"),
                    "",
                );
            }
            assert_response(
                agent,
                &send_stop(true),
                None,
                &format!("the stop was already denied {max_denied_stops} times in a row"),
            );
            assert_response(
                agent,
                &send_stop(false),
                agent_formats::build_deny_response(agent, "stop", "no"),
                "",
            );
            // Some sample payloads have the same session id.
            std::fs::remove_dir_all(fixture.resolve_path(&fixture.get_state_path("sessions")))
                .unwrap();
        }
    }
}

#[test]
fn spurious_event_runs_no_hook() {
    let hooks = [
        ("a", "user_prompt_submit stop", "", "echo x >>runs"),
        ("b", "stop", "", EXIT_CODE_DENY),
    ];
    for fixture in create_all_fixtures(
        &["claude", "codex", "copilot", "gemini", "qwen", "vibe"],
        &hooks,
    ) {
        fixture.send_payload("gemini", "stop", r#"{"session_id":"s"}"#);
        assert_eq!(fixture.take_file("runs"), "x\n");
        for (agent, event, payload) in [
            (
                "gemini",
                USER_PROMPT_SUBMIT,
                json!({"session_id": "s", "prompt": "no"}),
            ),
            ("qwen", USER_PROMPT_SUBMIT, json!({"prompt": ""})),
            (
                "claude",
                USER_PROMPT_SUBMIT,
                json!({"prompt": "<task-notification>done"}),
            ),
            (
                "codex",
                USER_PROMPT_SUBMIT,
                json!({"prompt": "the task", "agent_id": "1"}),
            ),
            ("copilot", "stop", json!({"agentId": "1"})),
            ("vibe", "stop", json!({"parent_session_id": "1"})),
        ] {
            assert_no_response(
                agent,
                &fixture.send_payload(agent, event, payload.to_string()),
            );
            assert_eq!(fixture.take_file("runs"), "", "{agent}");
        }
        for prompt in ["go on", "no"] {
            fixture.send_payload(
                "gemini",
                USER_PROMPT_SUBMIT,
                json!({"session_id": "s", "prompt": prompt}).to_string(),
            );
        }
        assert_eq!(fixture.take_file("runs"), "x\nx\n");
    }
}

fn run_claude_entry(fixture: &HookFixture, variable: &str, payload: &Value) -> CommandOutput {
    let mut entry = fixture.build_entry_command("claude", PRE_TOOL_USE);
    entry
        .env(variable, &fixture.project.root)
        .env("CLAUDE_PROJECT_DIR", &fixture.project.root);
    CommandOutput::capture(&mut entry, payload.to_string()).assert_exit_code(0)
}

#[test]
fn foreign_agent_runs_each_hook_once_and_gets_native_response() {
    let mut copilot_payload = agent_formats::load_sample_payload("claude", PRE_TOOL_USE);
    copilot_payload["timestamp"] = "2027-01-02T16:27:51.229Z".into();
    let foreign_agents = [
        ("copilot", "COPILOT_CLI", copilot_payload),
        (
            "cursor-agent",
            "CURSOR_VERSION",
            agent_formats::load_sample_payload("cursor-agent", PRE_TOOL_USE),
        ),
        (
            "devin",
            "DEVIN_PROJECT_DIR",
            agent_formats::load_sample_payload("devin", PRE_TOOL_USE),
        ),
    ];
    let hooks = [(
        "a",
        PRE_TOOL_USE,
        "matcher: Bash",
        "echo $HOOK_AGENT >>runs; echo no >&2; exit 2",
    )];
    for (claude_only_fixture, all_agents_fixture) in create_all_fixtures(&["claude"], &hooks)
        .zip(create_all_fixtures(&list_agent_keys(), &hooks))
    {
        for (foreign_agent, variable, payload) in &foreign_agents {
            agent_formats::assert_denied(
                foreign_agent,
                &run_claude_entry(&claude_only_fixture, variable, payload),
                "no",
            );
            assert_eq!(
                claude_only_fixture.take_file("runs"),
                format!("{foreign_agent}\n")
            );

            assert_no_response(
                foreign_agent,
                &run_claude_entry(&all_agents_fixture, variable, payload),
            );
            agent_formats::assert_denied(
                foreign_agent,
                &all_agents_fixture.send_sample(foreign_agent, PRE_TOOL_USE),
                "no",
            );
            // Claude Code inherits `variable` when it is started from the foreign agent's shell.
            agent_formats::assert_denied(
                "claude",
                &run_claude_entry(
                    &all_agents_fixture,
                    variable,
                    &agent_formats::load_sample_payload("claude", PRE_TOOL_USE),
                ),
                "no",
            );
            assert_eq!(
                all_agents_fixture.take_file("runs"),
                format!("{foreign_agent}\nclaude\n")
            );
        }
    }
}

#[test]
fn cursor_call_without_payload_runs_no_hook() {
    for fixture in create_all_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)]) {
        let output = CommandOutput::capture(
            fixture
                .build_entry_command("claude", PRE_TOOL_USE)
                .env("CURSOR_VERSION", "1"),
            "",
        );
        assert_no_response("claude", &output.assert_exit_code(0));
    }
}

#[test]
fn pre_compact_matches_trigger_and_notification_requires_waiting_agent() {
    let hooks = [
        ("a", "pre_compact", "matcher: manual", "echo x >runs"),
        ("b", "notification", "", "echo x >runs"),
    ];
    for fixture in create_all_fixtures(&["claude"], &hooks) {
        for (event, payload, expected_runs) in [
            ("pre_compact", json!({"trigger": "manual"}), "x\n"),
            ("pre_compact", json!({"trigger": "auto"}), ""),
            (
                "notification",
                json!({"notification_type": "idle_prompt"}),
                "x\n",
            ),
            (
                "notification",
                json!({"notification_type": "auth_success"}),
                "",
            ),
        ] {
            fixture.send_payload("claude", event, payload.to_string());
            assert_eq!(fixture.take_file("runs"), expected_runs, "{payload}");
        }
    }
}

#[test]
fn session_end_hook_runs_detached_when_agent_does_not_wait() {
    let script = "cat >payload; while [ -d .specify -a ! -e release ]; do sleep 0.05; done";
    for fixture in create_all_fixtures(&["codex"], &[("a", "session_end", "", script)]) {
        assert_no_response(
            "codex",
            &fixture.send_payload("codex", "session_end", r#"{"reason":"exit"}"#),
        );
        fixture.project.write_file("release", "");
        wait_until("the run is logged", || {
            fixture.project.run("log").stdout.contains("allow")
        });
        assert_eq!(fixture.take_file("payload"), r#"{"reason":"exit"}"#);
    }
}
