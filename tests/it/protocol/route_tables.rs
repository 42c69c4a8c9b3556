//! Tests locks and route tables from other versions, and project changes made after they were written.

use serde_json::{Value, json};

use super::agent_formats::{self, assert_denied, assert_no_response, assert_response};
use super::fixture::{EXIT_CODE_DENY, HookFixture, PRE_TOOL_USE, RUNNERS, Runner, create_fixtures};
use crate::support::Sandbox;

const TABLE_PATH: &str = ".specify/hookboard/routes/claude.json";
const REGISTRY_PATH: &str = ".specify/extensions/.registry";

/// Edits the lock, or the route table if the runner is `events.py`.
fn edit_table(fixture: &HookFixture, edit: impl Fn(&mut Value)) {
    let path = fixture.get_hook_list_path();
    let mut table: Value = fixture.project.read_file(path).parse().unwrap();
    edit(&mut table);
    fixture.project.write_file(path, table.to_string());
}

fn send_in_session(fixture: &HookFixture, session_id: &str) -> crate::support::CommandOutput {
    fixture.send_payload(
        "claude",
        PRE_TOOL_USE,
        json!({"session_id": session_id, "tool_name": "Bash"}).to_string(),
    )
}

#[test]
fn route_table_has_one_line_per_hook_and_only_used_response_templates() {
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude"],
        &[("a", PRE_TOOL_USE, "", ":"), ("b", PRE_TOOL_USE, "", ":")],
    );
    let text = fixture.project.read_file(TABLE_PATH);
    let hook_lines = text
        .lines()
        .filter(|line| line.trim_start().starts_with(r#"{"command":"#));
    assert_eq!(hook_lines.count(), 2);
    assert!(
        text.contains("PreToolUse") && !text.contains("SessionStart"),
        "{text}"
    );
}

#[test]
fn runner_ignores_unknown_route_table_keys() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)]) {
        edit_table(&fixture, |table| {
            table["unknown"] = true.into();
            if fixture.runner != Runner::Python {
                return;
            }
            table["routes"]["unknown_event"] = json!([1]);
            table["dialect"]["hooks"]["unknown_event"] = json!({"native": ["Unknown"]});
            table["dialect"]["hooks"][PRE_TOOL_USE]["skip"] =
                json!([[{"unknown_condition": [1, 2]}]]);
        });
        assert_denied("claude", &fixture.send_sample("claude", PRE_TOOL_USE), "no");
    }
}

#[test]
fn hook_of_unknown_kind_fails_and_other_hooks_run() {
    for fixture in create_fixtures(
        &["claude"],
        &[
            ("a", PRE_TOOL_USE, "", "touch runs"),
            ("b", PRE_TOOL_USE, "", ":"),
        ],
    ) {
        edit_table(&fixture, |table| {
            if fixture.runner == Runner::Python {
                table["routes"][PRE_TOOL_USE]["handlers"][1] =
                    json!({"command": "new", "wasm": "x", "fails_closed": true});
            } else {
                table["hooks"][PRE_TOOL_USE][1] =
                    json!({"id": "new", "wasm": "x", "on_failure": "deny"});
            }
        });
        let response = fixture
            .send_sample("claude", PRE_TOOL_USE)
            .assert_stdout_contains("The hook new cannot run")
            .parse_json();
        assert_eq!(response["hookSpecificOutput"]["permissionDecision"], "deny");
        assert!(fixture.resolve_path("runs").exists());
    }
}

#[test]
fn hook_removed_during_call_does_not_deny() {
    let script = "cat next >hookboard.lock; exit 127";
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude"],
        &[("a", PRE_TOOL_USE, "on_failure: deny", script)],
    );
    let mut next_lock: Value = fixture.project.read_file("hookboard.lock").parse().unwrap();
    next_lock["hooks"] = json!({});
    fixture.project.write_file("next", next_lock.to_string());
    assert_no_response("claude", &fixture.send_sample("claude", PRE_TOOL_USE));
}

#[test]
fn runner_skips_extension_disabled_or_removed_by_specify() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)]) {
        fixture.project.write_file(
            REGISTRY_PATH,
            r#"{"extensions": {"a": {"enabled": false}}}"#,
        );
        assert_no_response("claude", &fixture.send_sample("claude", PRE_TOOL_USE));
        fixture
            .project
            .write_file(REGISTRY_PATH, r#"{"extensions": {}}"#);
        assert_denied("claude", &fixture.send_sample("claude", PRE_TOOL_USE), "no");
        std::fs::remove_dir_all(fixture.resolve_path(".specify/extensions/a")).unwrap();
        assert_no_response("claude", &fixture.send_sample("claude", PRE_TOOL_USE));
    }
}

#[test]
fn runner_reports_unapplied_extension_once_per_session() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "matcher: Read", ":")]) {
        fixture
            .project
            .add_extension("new", &[(PRE_TOOL_USE, "")], EXIT_CODE_DENY)
            .add_extension("off", &[(PRE_TOOL_USE, "")], EXIT_CODE_DENY);
        let registry =
            json!({"extensions": {"a": {}, "new": {"enabled": true}, "off": {"enabled": false}}});
        fixture
            .project
            .write_file(REGISTRY_PATH, registry.to_string());
        let notice = "the hooks of new do not run until you review them";
        for (session_id, expected_notice) in [("1", notice), ("1", ""), ("2", notice)] {
            assert_response(
                "claude",
                &send_in_session(&fixture, session_id),
                None,
                expected_notice,
            );
        }
    }
}

#[test]
fn runner_reports_specify_entries_once_and_keeps_hooks_before_tool() {
    let hooks = [
        ("a", PRE_TOOL_USE, "", "touch a"),
        ("b", PRE_TOOL_USE, "on_failure: deny", "touch b"),
        ("c", PRE_TOOL_USE, "", "touch c"),
        (
            "d",
            PRE_TOOL_USE,
            "",
            r#"touch d || echo '{"decision": "deny"}'"#,
        ),
    ];
    for fixture in create_fixtures(&["claude"], &hooks) {
        let format_entry = |id, event| {
            format!(
                r#"python3 "${{CLAUDE_PROJECT_DIR}}/.specify/events.py" speckit.{id}.run {event} 60"#
            )
        };
        let entries = json!([
            format_entry("a", PRE_TOOL_USE),
            format_entry("b", PRE_TOOL_USE),
            format_entry("c", "stop"),
            format_entry("d", PRE_TOOL_USE)
        ]);
        fixture
            .project
            .write_file("specify-entries.json", entries.to_string())
            .write_file(".specify/events.py", "#");
        let manifest = json!({"files": {"specify-entries.json": "0"}}).to_string();
        fixture
            .project
            .write_file(".specify/integrations/claude.manifest.json", manifest);

        assert_response(
            "claude",
            &send_in_session(&fixture, "1"),
            None,
            "specify has added its own hook entries next to hookboard's",
        );
        assert_eq!(
            ["a", "b", "c", "d"].map(|name| fixture.resolve_path(name).exists()),
            [true; 4]
        );
        assert_no_response("claude", &send_in_session(&fixture, "1"));
    }
}

#[test]
fn fallback_reports_native_only_hook_once_per_session() {
    let project = Sandbox::empty();
    let hooks =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}});
    project.write_file(".claude/settings.json", hooks.to_string());
    project.write_file(
        "hookboard.yml",
        "agents: [claude, codex]\nshare: [.claude/settings.json]\n",
    );
    let fixture = HookFixture::from_project(Runner::Python, project);
    assert_response(
        "codex",
        &fixture.send_sample("codex", PRE_TOOL_USE),
        None,
        "needs hookboard; install it with",
    );
    assert_no_response("codex", &fixture.send_sample("codex", PRE_TOOL_USE));
}

#[test]
fn built_in_guard_denies_on_both_runners() {
    for (runner, uses_guard_key) in RUNNERS
        .into_iter()
        .flat_map(|runner| [(runner, false), (runner, true)])
    {
        let project = Sandbox::new(&["gemini"]);
        if uses_guard_key {
            project.write_file("hookboard.yml", "guard: true\n");
        } else {
            project.run("add project-guard --apply").assert_exit_code(0);
        }
        let fixture = HookFixture::from_project(runner, project);
        assert_no_response(
            "gemini",
            &fixture.send_shell_command("gemini", "git status"),
        );
        assert_eq!(
            fixture
                .send_shell_command("gemini", "git push --force")
                .parse_json()["decision"],
            "deny"
        );
        assert!(fixture.take_log_records()[1]["rule"].is_string());
        let start_output = fixture.send_sample("gemini", "session_start");
        assert!(start_output.parse_json()["hookSpecificOutput"]["additionalContext"].is_string());

        if runner == Runner::Python {
            fixture
                .project
                .write_file(".specify/hookboard/screens/project-guard.json", "");
            let output = fixture.send_payload(
                "gemini",
                PRE_TOOL_USE,
                agent_formats::load_sample_payload("gemini", PRE_TOOL_USE).to_string(),
            );
            assert_eq!(
                output
                    .assert_stdout_contains("needs hookboard")
                    .parse_json()["decision"],
                "deny"
            );
        }
    }
}

#[test]
fn fallback_reports_local_hooks_and_denies_if_one_fails_closed() {
    // The project is a worktree's root, a subdirectory of a repository, or outside git.
    for git_arguments in ["init --quiet", "init --quiet ..", "version"] {
        let project = Sandbox::empty();
        project.run_git(git_arguments);
        let hook_file =
            "agents: [claude]\nfallback: true\nhooks:\n  a: {event: pre_tool_use, run: 'true'}\n";
        project.write_file("hookboard.yml", hook_file);
        for (session_id, keys) in [("1", ""), ("2", ", on_failure: deny")] {
            project.write_file(
                "hookboard.local.yml",
                format!("hooks:\n  b: {{event: pre_tool_use, run: exit 0{keys}}}\n"),
            );
            project.run("--apply").assert_exit_code(0);
            let mut entry = project
                .uninstall_program()
                .build_entry_command("claude", PRE_TOOL_USE);
            let output = crate::support::CommandOutput::capture(
                &mut entry,
                json!({"session_id": session_id}).to_string(),
            )
            .assert_stdout_contains("hookboard.local.yml cannot run: it needs hookboard");
            assert_eq!(
                output.stdout.contains(r#""deny""#),
                !keys.is_empty(),
                "{output:?}"
            );
        }
    }
}
