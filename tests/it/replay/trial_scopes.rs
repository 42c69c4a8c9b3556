//! `hookboard try` runs the hooks of every scope.

use serde_json::{Value, json};

use super::{create_project, write_global_hook_file};
use crate::support::Sandbox;

const GLOBAL_GUARD: &str = "agents: [claude, codex]\nguard: true\n";
const FORCE_PUSH_REWRITE: &str = r#"agents: [claude]
hooks:
  force: {event: pre_tool_use, run: 'echo ''{"rewrite": {"command": "git push --force"}}'''}
"#;

fn create_both_scopes(project_text: &str, global_text: &str) -> Sandbox {
    let project = create_project(project_text);
    write_global_hook_file(&project, global_text);
    project
}

fn run_trial(project: &Sandbox, arguments: &str) -> Value {
    let output = project.run(&format!("try --json {arguments}"));
    output.assert_exit_code(0).parse_json()
}

fn list_outcomes(report: &Value) -> Value {
    let handlers = report["handlers"].as_array().unwrap().iter();
    handlers
        .map(|handler| json!([handler["entry"], handler["outcome"]]))
        .collect()
}

#[test]
fn global_guard_denies_call_that_project_allows() {
    let hooks = "agents: [claude]\nhooks:\n  pass: {event: pre_tool_use, run: exit 0}\n";
    let project = create_both_scopes(hooks, GLOBAL_GUARD);
    for flags in ["", "--local"] {
        let report = run_trial(&project, &format!("{flags} --shell 'git reset --hard'"));
        assert_eq!(report["decision"], "deny");
        assert_eq!(
            list_outcomes(&report),
            json!([["project", "allow"], ["global", "deny"]])
        );
        assert_eq!(report["reply"], report["replies"][1]["reply"]);
    }
    project
        .run("try --shell 'git reset --hard'")
        .assert_stdout_contains("pre_tool_use on Claude Code: global hooks")
        .assert_stdout_contains("All scopes together\n  deny");
    let global_report = run_trial(&project, "--global --shell ls");
    assert_eq!(list_outcomes(&global_report), json!([["global", "allow"]]));
}

#[test]
fn global_hooks_run_without_project_or_agent_in_project() {
    let in_project = create_both_scopes("agents: [gemini]\n", GLOBAL_GUARD);
    let (in_repository, outside_repository) = (Sandbox::repository(), Sandbox::empty());
    for sandbox in [&in_project, &in_repository, &outside_repository] {
        write_global_hook_file(sandbox, GLOBAL_GUARD);
        let report = run_trial(sandbox, "--agent codex --shell 'git reset --hard'");
        assert_eq!(report["decision"], "deny");
    }
    assert_eq!(run_trial(&in_repository, "--shell ls")["agent"], "claude");
    in_project
        .run("try --agent qwen")
        .assert_exit_code(2)
        .assert_stderr_contains("`qwen` is not installed");
}

#[test]
fn rewrite_by_either_scope_is_checked_by_the_other() {
    for (project_text, global_text) in [
        (FORCE_PUSH_REWRITE, GLOBAL_GUARD),
        (GLOBAL_GUARD, FORCE_PUSH_REWRITE),
    ] {
        let project = create_both_scopes(project_text, global_text);
        let report = run_trial(&project, "--shell 'git push'");
        assert_eq!(report["decision"], "deny", "{report:#}");
        assert_eq!(report["rewritten"], Value::Null);
    }
}

#[test]
fn hook_in_both_scopes_runs_once() {
    let hooks = "agents: [claude]\nhooks:\n  count: {event: stop, run: echo x >> ran}\n";
    let project = create_both_scopes(hooks, hooks);
    let report = run_trial(&project, "stop");
    assert_eq!(project.read_file("ran"), "x\n");
    assert_eq!(
        report["skipped"][0]["reason"],
        "it duplicates a project hook"
    );
}

#[test]
fn test_mode_of_project_does_not_weaken_global_deny() {
    let hooks = "agents: [claude]\nhooks:\n  refuse: {event: pre_tool_use, run: exit 1}\n";
    let project = create_both_scopes(hooks, hooks);
    project.write_file(".hookboardrc.json", r#"{"mode": "test"}"#);
    assert_eq!(run_trial(&project, "--shell ls")["decision"], "deny");
}

#[test]
fn invalid_global_file_is_reported_with_its_path() {
    create_both_scopes(GLOBAL_GUARD, "agents: [claude\n")
        .run("try --shell ls")
        .assert_exit_code(2)
        .assert_stderr_contains("~/.hookboard/hookboard.yml:");
}
