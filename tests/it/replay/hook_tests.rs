//! The `tests` key and `hookboard test`.

use super::*;
use crate::support::{CommandOutput, PROGRAM};

const RULES: &str = r#"hooks:
  pnpm: {commands: [npm install], deny: Use pnpm.}
  main: {commands: [git commit], branches: [main], deny: Create a branch first.}
  schema: {paths: [/migrations/], ask: Migrations are append-only.}
  debug: {paths: ["*.ts"], text: 'console\.log\(', context: Remove debug output.}
  keys: {matcher: Read, paths: ["*.key"], deny: No keys.}
  words: {event: user_prompt_submit, text: launch code, deny: Do not paste it.}
"#;

fn list_statuses(report: &Value) -> Vec<&str> {
    let tests = report["tests"].as_array().unwrap().iter();
    tests.map(|test| test["status"].as_str().unwrap()).collect()
}

#[test]
fn each_kind_of_test_passes_on_every_agent_and_performs_nothing() {
    let keys = Vec::from_iter(hookboard::agents::list_all().iter().map(|agent| agent.key));
    let project = create_project(&format!(
        r#"agents: {keys:?}
{RULES}tests:
  - {{shell: cd web && npm -s install, expect: deny}}
  - {{shell: touch created, expect: allow}}
  - {{shell: git commit, expect: deny}}
  - {{shell: git commit, branch: topic, expect: allow}}
  - {{write: migrations/1.sql, expect: ask}}
  - {{write: a.ts, content: "let a;\nconsole.log(a)", expect: context}}
  - {{write: a.ts, content: let a, expect: allow}}
  - {{read: my.key, expect: deny}}
  - {{prompt: the launch code is 0, expect: deny}}
"#
    ));
    let tree = project.read_tree();
    project
        .run("test")
        .assert_exit_code(0)
        .assert_stdout_contains("9 tests: 9 passed, 0 failed");
    assert_eq!(project.read_tree(), tree);
    let report = project.run("test --json migrations").parse_json();
    let agents = report["tests"][0]["agents"].as_array().unwrap();
    assert_eq!(agents.len(), keys.len());
    assert!(
        agents.iter().all(|agent| agent["actual"] == "ask"),
        "{report:#}"
    );
}

#[test]
fn mismatch_exits_1_with_location_and_cause() {
    let project = create_project(&format!(
        "agents: [claude, codex]\n{RULES}tests:\n  - {{name: install, shell: npm install, expect: allow}}\n  \
         - {{shell: npm i, expect: deny}}\n  - {{shell: ls, expect: allow}}\n"
    ));
    project
        .run("test")
        .assert_exit_code(1)
        .assert_stdout_contains("FAIL  install")
        .assert_stdout_contains("hookboard.yml:10")
        .assert_stdout_contains("claude, codex: expected allow, got deny")
        .assert_stdout_contains("pnpm: Use pnpm.")
        .assert_stdout_contains("3 tests: ");
    let report = project
        .run("test --json INSTALL")
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(list_statuses(&report), ["failed"]);
    assert_eq!(report["tests"][0]["agents"][1]["hooks"][0]["hook"], "pnpm");
    project.run("test ls --agent codex").assert_exit_code(0);
    for (arguments, expected) in [("typo", "no test has `typo`"), ("--agent qwen", "`qwen`")] {
        let output = project.run(&format!("test {arguments}"));
        output.assert_exit_code(2).assert_stderr_contains(expected);
    }
}

#[test]
fn commands_run_at_the_event_of_the_test() {
    let project = create_project(
        r#"agents: [claude, qwen, gemini]
hooks:
  unit: {event: stop, paths: ["*.py"], run: exit 1}
  missing: {commands: [make], run: ./missing-script}
  compact: {event: subagent_stop, run: exit 1}
  only: {commands: [make], except: [qwen, gemini], deny: No.}
  yarn: {commands: [yarn], run: 'echo ''{"rewrite": {"command": "pnpm"}}'''}
tests:
  - {event: stop, write: a.py, expect: deny}
  - {event: stop, write: a.md, expect: allow}
  - {event: subagent_stop, expect: deny}
  - {shell: make, agents: [claude], expect: deny}
  - {shell: yarn, expect: allow}
  - {shell: make all, agents: [qwen], expect: allow}
"#,
    );
    let report = project.run("test --json").assert_exit_code(1).parse_json();
    assert_eq!(
        list_statuses(&report),
        [&["passed"; 5][..], &["failed"]].concat(),
        "{report:#}"
    );
    assert_eq!(report["tests"][5]["agents"][0]["actual"], "failure");
    project
        .run("test subagent_stop")
        .assert_stdout_contains("gemini: skipped");
}

#[test]
fn project_tests_ignore_personal_hooks_and_local_tests_include_them() {
    let project = create_project(
        "agents: [claude]\ntests:\n  - {shell: make, expect: allow}\n  - {shell: yarn, expect: allow}\n",
    );
    project.write_file(
        "hookboard.local.yml",
        "hooks:\n  make: {commands: [make], deny: No.}\ntests:\n  - {shell: make, expect: deny}\n  \
         - {shell: yarn, expect: ask}\n",
    );
    write_global_hook_file(
        &project,
        "agents: [claude]\nhooks:\n  yarn: {commands: [yarn], ask: Sure?}\ntests:\n  - {shell: yarn, expect: ask}\n",
    );
    for (arguments, expected) in [("test", 4), ("test --local", 2), ("--global test", 1)] {
        let output = project
            .run(&format!("{arguments} --json"))
            .assert_exit_code(0);
        assert_eq!(output.parse_json()["passed"], expected, "{arguments}");
    }
}

#[test]
fn extension_is_tested_in_its_own_repository() {
    let repository = Sandbox::repository();
    repository.add_extension(
        "careful",
        &[("pre_tool_use", "matcher: Bash")],
        "if grep -q forbidden; then echo no >&2; exit 2; fi",
    );
    let directory = ".specify/extensions/careful";
    repository.write_file(
        &format!("{directory}/hookboard.yml"),
        "tests:\n  - {shell: echo forbidden, expect: deny}\n  - {shell: ls, expect: allow}\n",
    );
    repository.run_git_in(directory, "init --quiet");
    let tree = repository.read_tree();
    repository
        .run_in(directory, "test")
        .assert_exit_code(0)
        .assert_stdout_contains("2 passed");
    assert_eq!(repository.read_tree(), tree);
    assert_eq!(std::fs::read_dir(&repository.home).unwrap().count(), 0);
}

#[test]
fn unapproved_command_runs_for_the_user_only_and_never_under_check() {
    let project = create_project("agents: [claude]\nguard: true\n");
    project.run("--apply").assert_exit_code(0);
    project.write_file(
        "hookboard.yml",
        "agents: [claude]\nhooks:\n  marker: {event: pre_tool_use, run: touch ran}\n\
         tests:\n  - {shell: ls, expect: allow}\n",
    );
    project.run("--check");
    let mut command = project.build_command(PROGRAM);
    CommandOutput::capture(command.arg("test").env("CODEX_THREAD_ID", "1"), "")
        .assert_exit_code(1)
        .assert_stdout_contains("approve");
    assert!(!project.has_path("ran"));
    project.run("test").assert_exit_code(0);
    assert!(project.has_path("ran"));
}

#[test]
fn invalid_test_is_reported_with_file_line_and_cause() {
    for (test, expected) in [
        ("{shell: ls}", "has no `expect`"),
        (
            "{shell: ls, expect: denied}",
            "unknown `expect` value `denied`",
        ),
        ("{expect: deny}", "has no call"),
        (
            "{shell: ls, read: a, expect: deny}",
            "both `shell` and `read`",
        ),
        (
            "{shell: ls, content: a, expect: deny}",
            "`content` requires `write`",
        ),
        (
            "{shell: ls, event: stop, expect: deny}",
            "at stop cannot have `shell`",
        ),
        ("{shell: '', expect: deny}", "`shell` is empty"),
        ("{shell: ! ls, expect: deny}", "as a tag"),
        ("{command: ls, expect: deny}", "`command`"),
        ("ls", "a test"),
    ] {
        create_project(&format!("agents: [claude]\ntests:\n  - {test}\n"))
            .run("test")
            .assert_exit_code(2)
            .assert_stderr_contains("hookboard.yml:3")
            .assert_stderr_contains(expected);
    }
}
