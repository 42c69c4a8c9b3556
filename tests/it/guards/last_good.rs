//! Tests that the last good policy runs while a policy file is broken.

use hookboard::protocol::{Decision, GUARD_IDS};

use super::installed::{assert_decision, create_project_with_guard, run_entry};
use super::{GuardFixture, build_shell_call, build_write_call};

const POLICY_PATH: &str = ".specify/extensions/project-guard/project-guard-config.yml";
const CONFLICT: &str = "<<<<<<< HEAD\nwrappers: [a]\n=======\nwrappers: [b]\n>>>>>>> topic\n";

#[test]
fn broken_policy_is_replaced_by_last_good_one_with_notice() {
    for (id, policy, denied_call) in [
        (GUARD_IDS[0], "protected_paths: [/a]", build_write_call("a")),
        (
            GUARD_IDS[1],
            "network_commands: [fetch]",
            build_shell_call("fetch a.invalid"),
        ),
    ] {
        let project = GuardFixture::new(id);
        project
            .write_policy(policy)
            .assert_allowed(build_shell_call("ls"));
        for broken_policy in [CONFLICT, "rulez: []"] {
            project.write_policy(broken_policy);
            for (call, expected) in [
                (&build_shell_call("git merge --abort"), Decision::Allow),
                (&denied_call, Decision::Deny),
            ] {
                let result = project.check_call(call);
                assert_eq!(result.decision, expected, "{result:?}");
                let notice = result.notice.unwrap();
                assert!(notice.contains(&format!("{id}-config.yml:1")), "{notice}");
            }
        }
        project
            .write_policy("wrappers: []")
            .assert_allowed(denied_call);
    }
}

#[test]
fn template_is_last_good_policy_for_new_broken_file() {
    let project = GuardFixture::with_project_guard();
    project
        .assert_allowed(build_shell_call("ls"))
        .write_policy(CONFLICT)
        .assert_denied(build_shell_call("git push -f"), "git.force-push");
}

#[test]
fn committed_policy_runs_during_merge_before_any_hook_call() {
    let sandbox = create_project_with_guard("project-guard");
    let commit_policy = |command: &str| {
        sandbox.write_file(POLICY_PATH, format!("forbidden_commands: [{command}]\n"));
        sandbox.commit_all();
    };
    commit_policy("make a");
    sandbox.run_git("switch --quiet --create topic");
    commit_policy("make b");
    sandbox.run_git("switch --quiet -");
    commit_policy("make c");
    sandbox.merge_with_conflict(".", "topic");
    assert!(sandbox.read_file(POLICY_PATH).contains("<<<<<<<"));

    let response = run_entry(&sandbox, build_shell_call("git merge --abort")).parse_json();
    assert!(
        response["hookSpecificOutput"]["permissionDecision"].is_null(),
        "{response}"
    );
    let notice = response["systemMessage"].as_str().unwrap();
    assert!(notice.contains("project-guard-config.yml:1"), "{notice}");
    for (command, rule) in [
        ("git push -f", "git.force-push"),
        ("make c", "forbidden_commands"),
    ] {
        assert_decision(run_entry(&sandbox, build_shell_call(command)), "deny", rule);
    }
    sandbox
        .run("try pre_tool_use --shell 'make c'")
        .assert_stdout_contains("forbidden_commands");
    sandbox
        .run("run speckit.project-guard.check pre_tool_use")
        .assert_exit_code(2)
        .assert_stderr_contains("project-guard-config.yml:1");
}
