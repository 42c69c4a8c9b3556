//! A rule that denies still does so without hookboard, with a broken lock, and for a call that cannot be analyzed.

use serde_json::json;

use super::{assert_shell_decisions, create_fixture, send_tool_call};
use crate::protocol::fixture::{PRE_TOOL_USE, Runner};
use crate::support::{CommandOutput, Sandbox};

const DENY_RULE: &str = "pnpm: {commands: [npm install], deny: Use pnpm.}";

#[test]
fn missing_program_denies_only_for_a_denying_rule() {
    for (keys, is_denied) in [
        ("deny: Stop.", true),
        ("deny: Stop., on_failure: allow", false),
        ("ask: Stop.", false),
        ("context: Stop.", false),
    ] {
        let project = Sandbox::repository();
        let text = format!("agents: [claude]\nhooks:\n  a: {{commands: [a], {keys}}}\n");
        project
            .write_file("hookboard.yml", text)
            .run("--apply")
            .assert_exit_code(0);
        let mut entry = project
            .uninstall_program()
            .build_entry_command("claude", PRE_TOOL_USE);
        let output = CommandOutput::capture(&mut entry, "{}");
        assert_eq!(
            output.exit_code == 2 || output.stdout.contains("\"deny\""),
            is_denied,
            "{keys}"
        );
    }
}

#[test]
fn rule_needs_no_approval_and_survives_a_broken_lock() {
    let fixture = create_fixture(Runner::Native, &[DENY_RULE]);
    let lock = fixture.project.read_file("hookboard.lock");
    fixture
        .project
        .write_file("hookboard.lock", lock.replace("npm install", "yarn add"));
    let cases = [("yarn add", "deny"), ("ls", "allow")];
    assert_shell_decisions(&fixture, &cases);
    let two_hooks = lock.replace(
        "{\"id\"",
        "{\"id\": \"b\", \"commands\": [\"yarn\"], \"deny\": \"b\"}, {\"id\"",
    );
    fixture.project.write_file("hookboard.lock", two_hooks);
    assert_shell_decisions(&fixture, &cases);
    fixture
        .project
        .write_file("hookboard.lock", "<<<<<<< HEAD\n");
    assert_shell_decisions(&fixture, &cases);
}

#[test]
fn call_beyond_the_analysis_limits_gets_the_rules_decision() {
    let command = format!("{}ls{}", "echo $(".repeat(100), ")".repeat(100));
    for (key, expected) in [
        ("deny", "deny"),
        ("ask", "ask"),
        ("context", "allow"),
        ("run", "deny"),
    ] {
        let fixture = create_fixture(
            Runner::Native,
            &[&format!("a: {{commands: [a], {key}: date}}")],
        );
        assert_shell_decisions(&fixture, &[(&command, expected)]);
    }
}

#[test]
fn fallback_denies_through_the_keyword_filter() {
    let fixture = create_fixture(
        Runner::Python,
        &[
            DENY_RULE,
            "schema: {paths: [/migrations/], deny: Append only.}",
            "key: {matcher: Read, paths: ['*.key'], deny: Private.}",
            "secret: {text: 'AKIA[0-9A-Z]{4}', deny: Remove the key.}",
        ],
    );
    assert_shell_decisions(
        &fixture,
        &[
            ("cd web && npm -s install", "deny"),
            ("sed -i s/a/b/ migrations/1.sql", "deny"),
            ("cat a.key", "deny"),
            ("cat >a <<E\nAKIA1234\nE", "deny"),
            ("npm test; cat migrations/1.sql", "allow"),
        ],
    );
    for (tool, input, expected_message) in [
        (
            "Write",
            json!({"file_path": "migrations/2.sql"}),
            "Append only.",
        ),
        (
            "Write",
            json!({"file_path": "a", "content": "x=AKIA1234"}),
            "Remove the key.",
        ),
        ("Read", json!({"file_path": "a.key"}), "Private."),
    ] {
        let (decision, message) = send_tool_call(&fixture, tool, input);
        assert!(
            decision == "deny" && message.contains(expected_message),
            "{message}"
        );
    }
    let input = json!({"file_path": "a.key", "content": "a"});
    assert_eq!(send_tool_call(&fixture, "Write", input).0, "allow");
    let filter_path = ".specify/hookboard/screens/rule-pnpm.json";
    assert!(fixture.project.has_path(filter_path));
    fixture
        .project
        .run("remove pnpm --apply")
        .assert_exit_code(0);
    assert!(!fixture.project.has_path(filter_path));
    fixture.project.run("teardown --apply").assert_exit_code(0);
    assert!(!fixture.project.has_path(".specify/hookboard/screens"));
}

#[test]
fn fallback_reports_hooks_whose_conditions_it_cannot_evaluate() {
    let fixture = create_fixture(
        Runner::Python,
        &[
            "push: {commands: [git push], run: touch ran}",
            "schema: {paths: [/migrations/], ask: Append only.}",
            "unit: {event: stop, paths: ['*.py'], run: touch ran}",
        ],
    );
    let (decision, notice) = send_tool_call(&fixture, "Bash", json!({"command": "ls"}));
    assert_eq!(decision, "allow");
    assert!(
        notice.contains("push cannot run") && notice.contains("schema cannot run"),
        "{notice}"
    );
    fixture
        .send_sample("claude", "stop")
        .assert_stdout_contains("unit cannot run");
    assert!(!fixture.project.has_path("ran"));
}
