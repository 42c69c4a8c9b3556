//! Tests a hook that exists in both project and global scope, whose entries the agent starts separately.

use serde_json::{Value, json};

use super::agent_formats::{assert_denied, assert_no_response};
use super::fixture::{HookFixture, PRE_TOOL_USE, Runner};
use crate::support::{CommandOutput, PROGRAM};

const PROJECT: &str = "project";
const GLOBAL: &str = "global";

fn create_two_scope_fixture(project_command: &str, global_command: &str) -> HookFixture {
    let hook = format!(
        "project-hook: {{event: {PRE_TOOL_USE}, run: {}}}",
        json!(project_command)
    );
    let fixture = HookFixture::from_hook_definitions(Runner::Native, &["claude"], &[&hook]);
    let quoted_command = shlex::try_quote(global_command).unwrap();
    let arguments = format!(
        "new global-hook --global --agent claude --event {PRE_TOOL_USE} --run {quoted_command} --apply"
    );
    fixture.project.run(&arguments).assert_exit_code(0);
    fixture
}

fn run_scope_entry(fixture: &HookFixture, scope: &str) -> CommandOutput {
    let payload =
        json!({"cwd": fixture.project.root, "tool_name": "Bash", "tool_input": {"command": "ls"}});
    let mut runner = fixture.project.build_command(PROGRAM);
    runner
        .args(["hook", "claude", PRE_TOOL_USE])
        .args((scope == GLOBAL).then_some("--global"));
    CommandOutput::capture(&mut runner, payload.to_string()).assert_exit_code(0)
}

#[test]
fn duplicate_hook_runs_once_per_call_for_any_order_or_subset_of_entries() {
    let fixture = create_two_scope_fixture("echo x >>runs", "echo x >>runs");
    let calls: [&[&str]; 6] = [
        &[GLOBAL, PROJECT],
        &[PROJECT, GLOBAL],
        &[GLOBAL],
        &[GLOBAL],
        &[GLOBAL, PROJECT],
        &[PROJECT],
    ];
    for scopes in calls {
        for scope in scopes {
            assert_no_response("claude", &run_scope_entry(&fixture, scope));
        }
        assert_eq!(fixture.take_file("runs"), "x\n", "{scopes:?}");
    }
}

#[test]
fn concurrent_entries_run_duplicate_hook_once_and_both_deny() {
    let command = "echo x >>runs; sleep 0.2; echo no; exit 1";
    let fixture = &create_two_scope_fixture(command, command);
    for _ in 0..3 {
        std::thread::scope(|threads| {
            for scope in [GLOBAL, PROJECT] {
                threads
                    .spawn(move || assert_denied("claude", &run_scope_entry(fixture, scope), "no"));
            }
        });
        assert_eq!(fixture.take_file("runs"), "x\n");
    }
}

#[test]
fn project_test_mode_does_not_suppress_global_deny() {
    let fixture = create_two_scope_fixture("echo no; exit 1", "echo no; exit 1");
    fixture
        .project
        .write_file(".hookboardrc.json", r#"{"mode": "test"}"#);
    run_scope_entry(&fixture, PROJECT).assert_stdout_contains("not enforced (test mode)");
    assert_denied("claude", &run_scope_entry(&fixture, GLOBAL), "no");
}

#[test]
fn global_hook_evaluates_call_rewritten_by_project_hook() {
    let rewrite_command = r#"echo '{"rewrite":{"command":"ls -R"}}'"#;
    let fixture = create_two_scope_fixture(
        rewrite_command,
        r#"[ "$HOOK_COMMAND" = ls ] || { echo no; exit 1; }"#,
    );
    assert_no_response("claude", &run_scope_entry(&fixture, GLOBAL));
    assert_denied("claude", &run_scope_entry(&fixture, PROJECT), "no");
}

#[test]
fn guards_with_different_policies_are_not_deduplicated() {
    let fixture = create_two_scope_fixture(":", "true");
    fixture
        .project
        .run("add project-guard --apply")
        .assert_exit_code(0);
    fixture
        .project
        .run("add project-guard --global --apply")
        .assert_exit_code(0);
    let count_guard_runs = || {
        run_scope_entry(&fixture, GLOBAL);
        run_scope_entry(&fixture, PROJECT);
        let is_guard_record = |record: &&Value| record["handler"] == "project-guard.check";
        fixture
            .take_log_records()
            .iter()
            .filter(is_guard_record)
            .count()
    };
    assert_eq!(count_guard_runs(), 1);
    fixture
        .project
        .replace_in_file("hookboard.yml", "guard: true", "guard: {packs: [git]}");
    fixture.apply_configuration();
    assert_eq!(count_guard_runs(), 2);
}
