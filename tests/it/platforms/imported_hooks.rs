//! Shared hooks on the agents that run part of Claude Code's settings by themselves.

use hookboard::sources::Project;
use hookboard::store::Snapshot;
use serde_json::{Value, json};

use super::{build_shell_payload, create_project, list_findings, send_payload};
use crate::support::Sandbox;

const SETTINGS_FILE: &str = ".claude/settings.json";

/// Shares a settings file with one hook, which denies. `entry_keys` are added to its entry.
fn share_hook(event_name: &str, matcher: Option<&str>, entry_keys: Value) -> Sandbox {
    let sandbox = create_project("agents: [claude, cursor-agent, devin]\n");
    let mut group = json!({"hooks": [entry_keys]});
    group["hooks"][0]["type"] = "command".into();
    group["hooks"][0]["command"] = "echo refused >&2; exit 2".into();
    if let Some(matcher) = matcher {
        group["matcher"] = matcher.into();
    }
    sandbox.write_file(
        SETTINGS_FILE,
        json!({"hooks": {event_name: [group]}}).to_string(),
    );
    sandbox.run("share --apply").assert_exit_code(0);
    sandbox
}

fn get_states(sandbox: &Sandbox) -> Value {
    let project = Project::load(Snapshot::new(&sandbox.root));
    sandbox.get_hook_states(&project.find_group(SETTINGS_FILE).unwrap().hooks()[0].id)
}

#[test]
fn hookboard_runs_each_hook_that_the_agent_would_skip() {
    for (event_name, matcher, cursor_state, devin_state) in [
        ("Stop", None, "on", "native"),
        ("Stop", Some(""), "native", "native"),
        ("PreToolUse", Some("Edit|Write|MultiEdit"), "native", "on"),
        ("PreToolUse", Some("^Bash$"), "on", "on"),
        ("PreToolUse", Some(".*"), "native", "native"),
        ("PreToolUse", Some("mcp__.*"), "on", "native"),
        ("PostToolUseFailure", Some(""), "on", "on"),
        ("SubagentStart", Some(""), "on", "unsupported"),
        ("SessionStart", Some("startup"), "native", "on"),
    ] {
        let expected =
            json!({"claude": "native", "cursor-agent": cursor_state, "devin": devin_state});
        assert_eq!(
            get_states(&share_hook(event_name, matcher, json!({}))),
            expected,
            "{event_name} {matcher:?}"
        );
    }
}

#[test]
fn shell_hook_denies_on_devin() {
    let sandbox = share_hook("PreToolUse", Some("Bash"), json!({}));
    let typed_input = json!({"tool_name": "write_to_process", "tool_input": {"text_input": "ls"}});
    for payload in [build_shell_payload("exec", "ls"), typed_input] {
        let response = send_payload(&sandbox, "devin", "pre_tool_use", &payload).parse_json();
        assert_eq!(response["decision"], "block", "{payload}");
    }
}

#[test]
fn guard_checks_text_that_devin_types_into_a_process() {
    let sandbox = create_project("agents: [devin]\nguard: true\n");
    for key in ["text_input", "bytes_input"] {
        let mut arguments = json!({"text_input": null, "bytes_input": ""});
        arguments[key] = "git reset --hard".into();
        let payload = json!({"tool_name": "write_to_process", "tool_input": arguments});
        assert_eq!(
            send_payload(&sandbox, "devin", "pre_tool_use", &payload).parse_json()["decision"],
            "block"
        );
    }
}

#[test]
fn partly_imported_hook_runs_only_for_the_remaining_tools() {
    let sandbox = share_hook("PreToolUse", Some("Read|Glob"), json!({}));
    for (tool_name, expected) in [("Read", false), ("List", true)] {
        let payload = json!({"tool_name": tool_name, "tool_input": {"file_path": "a"}});
        let output = send_payload(&sandbox, "cursor-agent", "pre_tool_use", &payload);
        assert_eq!(output.stdout.contains("refused"), expected, "{tool_name}");
    }
}

#[test]
fn hookboard_runs_hooks_of_symlinked_file_on_cursor() {
    let sandbox = share_hook("PreToolUse", Some("Bash"), json!({}));
    std::fs::rename(sandbox.root.join(".claude"), sandbox.root.join("config")).unwrap();
    std::os::unix::fs::symlink("config", sandbox.root.join(".claude")).unwrap();
    sandbox.run("--apply").assert_exit_code(0);
    send_payload(
        &sandbox,
        "cursor-agent",
        "pre_tool_use",
        &build_shell_payload("Shell", "ls"),
    )
    .assert_stdout_contains("refused");
}

#[test]
fn doctor_reports_keys_that_cursor_ignores() {
    for (entry_keys, severity) in [
        (json!({"if": "Bash(git *)"}), "warning"),
        (json!({"async": true}), "note"),
    ] {
        let sandbox = share_hook("PreToolUse", Some("Bash"), entry_keys);
        let findings = list_findings(&sandbox, "imported-hook");
        assert_eq!(findings.len(), 1);
        assert_eq!(
            (&findings[0]["agent"], &findings[0]["severity"]),
            (&json!("cursor-agent"), &json!(severity))
        );
        sandbox.run("--check").assert_exit_code(0);
    }
}

#[test]
fn doctor_reports_sibling_file_that_does_not_parse() {
    let sandbox = create_project("agents: [copilot]\nguard: true\n");
    sandbox.write_file(".github/hooks/mine.json", "{\n\"hooks\": NaN}");
    let findings = list_findings(&sandbox, "file-dropped");
    assert_eq!(
        (&findings[0]["file"], &findings[0]["line"]),
        (&json!(".github/hooks/mine.json"), &json!(2))
    );
    sandbox.run("--check").assert_exit_code(0);
}

#[test]
fn doctor_reports_hook_that_vs_code_does_not_load() {
    let sandbox = create_project("agents: [claude, copilot]\n");
    let settings =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    sandbox.write_file(SETTINGS_FILE, settings.to_string());
    for (editor_settings, finding_count) in [(r#"{"chat.useClaudeHooks": true,}"#, 0), ("{}", 1)] {
        sandbox.write_file(".vscode/settings.json", editor_settings);
        assert_eq!(
            list_findings(&sandbox, "imported-hook").len(),
            finding_count
        );
    }
    sandbox.run("share --apply").assert_exit_code(0);
    assert_eq!(list_findings(&sandbox, "imported-hook").len(), 0);
}
