//! Tests how both runners resolve and apply settings.

use std::fs;

use serde_json::{Value, json};

use super::agent_formats::{self, assert_denied, assert_response};
use super::fixture::{EXIT_CODE_DENY, HookFixture, PRE_TOOL_USE, create_fixtures, list_agent_keys};
use crate::support::CommandOutput;

fn run_with_variables(fixture: &HookFixture, variables: &[(&str, &str)]) -> CommandOutput {
    CommandOutput::capture(
        fixture
            .build_entry_command("claude", PRE_TOOL_USE)
            .envs(variables.iter().copied()),
        "{}",
    )
    .assert_exit_code(0)
}

#[test]
fn settings_precedence_is_project_then_user_then_environment() {
    for fixture in create_fixtures(
        &["claude"],
        &[(
            "a",
            PRE_TOOL_USE,
            "",
            r#"printf %s "$HOOK_SETTINGS" >received"#,
        )],
    ) {
        fs::create_dir_all(fixture.project.home.join(".hookboard")).unwrap();
        fs::write(
            fixture.project.home.join(".hookboard/config.json"),
            r#"{"timeout": 30, "logLevel": "WARN"}"#,
        )
        .unwrap();
        fixture.project.write_file(
            "hookboard.config.json",
            "\u{feff}{ // comment\r\n\"timeout\": 40, \"url\": \"a//b\",\r\n}",
        );
        run_with_variables(
            &fixture,
            &[
                ("HOOKBOARD_TIMEOUT", "20"),
                ("HOOKBOARD_LOG_LEVEL", "debug"),
                ("HOOKBOARD_MY_TEAM", "red"),
            ],
        );
        let expected = json!({"logLevel": "warn", "mode": "production", "timeout": 40, "url": "a//b", "myTeam": "red"});
        assert_eq!(
            fixture.take_file("received").parse::<Value>().unwrap(),
            expected
        );
    }
}

#[test]
fn timeout_setting_applies_only_to_hooks_without_timeout() {
    for fixture in create_fixtures(
        &["claude"],
        &[
            ("a", PRE_TOOL_USE, "", "sleep 600"),
            ("b", PRE_TOOL_USE, "timeout: 50", "sleep 1.5"),
        ],
    ) {
        let response = agent_formats::build_deny_response(
            "claude",
            PRE_TOOL_USE,
            "The hook speckit.a.run timed out after 1 s",
        );
        assert_response(
            "claude",
            &run_with_variables(&fixture, &[("HOOKBOARD_TIMEOUT", "1")]),
            response,
            "speckit.a.run timed out after 1 s",
        );
    }
}

#[test]
fn test_mode_reports_unenforced_deny_unless_project_sets_production() {
    for fixture in create_fixtures(
        &list_agent_keys(),
        &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)],
    ) {
        fixture
            .project
            .write_file(".hookboardrc.json", r#"{"mode": "test"}"#);
        for agent in list_agent_keys() {
            assert_response(
                agent,
                &fixture.send_sample(agent, PRE_TOOL_USE),
                None,
                "not enforced (test mode): speckit.a.run would deny: no",
            );
            assert_eq!(
                fixture.take_log_records()[0]["note"],
                "not enforced: test mode"
            );
        }
        fixture
            .project
            .write_file(".hookboardrc.json", r#"{"mode": "production"}"#);
        assert_denied(
            "claude",
            &run_with_variables(&fixture, &[("HOOKBOARD_MODE", "test")]),
            "no",
        );
    }
}

#[test]
fn invalid_settings_are_reported_and_deny_is_enforced() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)]) {
        let invalid_settings: [&[u8]; 7] = [
            br#"{"mode": "test", "loglevel": "debug"}"#,
            b"{\"mode\": \"production\"",
            b"[]",
            br#"{"timeout": 0}"#,
            br#"{"timeout": true}"#,
            br#"{"mode": "tset"}"#,
            b"\xff\xfe{\0}\0",
        ];
        for text in invalid_settings {
            fixture.project.write_file(".hookboardrc.json", text);
            let output = run_with_variables(&fixture, &[("HOOKBOARD_MODE", "test")]);
            assert_response(
                "claude",
                &output,
                agent_formats::build_deny_response("claude", PRE_TOOL_USE, "no"),
                "ignoring an invalid setting: .hookboardrc.json",
            );
        }
    }
}
