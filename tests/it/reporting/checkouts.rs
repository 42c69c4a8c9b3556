//! Work trees that differ from git's index.

use std::fs;

use super::apply_hook_file;
use crate::support::Sandbox;

const SETTINGS_FILE: &str = ".claude/settings.json";
const HOOK_FILE: &str = "agents: [claude, codex]\nhooks:\n  lint: {event: stop, run: ruff}\n";
const NEW_HOOK: &str = "new check --event pre_tool_use --run true --apply";

fn create_committed_project() -> Sandbox {
    let sandbox = Sandbox::repository();
    sandbox
        .write_file(SETTINGS_FILE, "{\"model\": \"opus\"}\n")
        .write_file("src/a.py", "");
    apply_hook_file(&sandbox, HOOK_FILE);
    sandbox.commit_all();
    sandbox
}

#[track_caller]
fn assert_rejected(sandbox: &Sandbox, arguments: &str, expected: &str) {
    let tree = sandbox.read_tree();
    for flag in ["", "--keep-going"] {
        sandbox
            .run(&format!("{arguments} {flag}"))
            .assert_exit_code(2)
            .assert_stderr_contains(expected);
        assert_eq!(sandbox.read_tree(), tree);
    }
}

#[test]
fn sparse_checkout_rejects_project_writes() {
    let sandbox = create_committed_project();
    sandbox.run_git("sparse-checkout set src");
    for arguments in ["--apply", NEW_HOOK, "teardown --apply"] {
        assert_rejected(&sandbox, arguments, "sparse-checkout add .claude");
    }
    sandbox
        .run(&format!("{NEW_HOOK} --local"))
        .assert_exit_code(0);
    sandbox.run_git("sparse-checkout add .claude .codex");
    sandbox.run("disable lint --apply").assert_exit_code(0);
}

#[test]
fn sparse_checkout_does_not_drop_the_hooks_of_an_omitted_plugin() {
    let sandbox = create_committed_project();
    sandbox.write_file(
        ".hookboard/plugins/p/hooks/hooks.json",
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#,
    );
    sandbox.run("--apply").assert_exit_code(0);
    sandbox.commit_all();
    sandbox.run_git("sparse-checkout set .claude .codex");
    assert_rejected(&sandbox, "--apply", "sparse-checkout add .hookboard");
}

#[test]
fn hidden_changes_reach_no_commit() {
    for flag in ["skip-worktree", "assume-unchanged"] {
        let sandbox = create_committed_project();
        sandbox.run_git(&format!("update-index --{flag} {SETTINGS_FILE}"));
        assert_rejected(&sandbox, NEW_HOOK, &format!("--no-{flag}"));
        // This changes no entry.
        sandbox
            .run("new other --event stop --run true --apply")
            .assert_exit_code(0);
        sandbox.commit_all();
        sandbox.run_git(&format!("update-index --{flag} hookboard.yml"));
        sandbox.write_file("hookboard.yml", HOOK_FILE.replace("ruff", "notify SECRET"));
        assert_rejected(&sandbox, "--apply", &format!("--no-{flag}"));
    }
}

#[test]
fn deleted_tracked_file_is_recreated_only_without_loss() {
    let sandbox = create_committed_project();
    for path in [".codex/config.toml", "hookboard.lock"] {
        fs::remove_file(sandbox.root.join(path)).unwrap();
        sandbox.run("--apply").assert_exit_code(0);
    }
    sandbox.run_git("restore .");
    fs::remove_file(sandbox.root.join("hookboard.yml")).unwrap();
    assert_rejected(
        &sandbox,
        &format!("{NEW_HOOK} --agent claude"),
        "git restore hookboard.yml",
    );
    sandbox.run_git("restore .");
    fs::remove_file(sandbox.root.join(SETTINGS_FILE)).unwrap();
    assert_rejected(&sandbox, "--apply", "git restore .claude/settings.json");
    sandbox.run_git(&format!("rm --quiet {SETTINGS_FILE}"));
    sandbox.run("--apply").assert_exit_code(0);
}

#[test]
fn apply_follows_an_uncommitted_teardown_on_every_agent() {
    let sandbox = Sandbox::repository();
    let keys = Vec::from_iter(hookboard::agents::list_all().iter().map(|agent| agent.key));
    apply_hook_file(&sandbox, &format!("agents: {keys:?}\nguard: true\n"));
    sandbox.commit_all();
    sandbox.run("teardown --apply").assert_exit_code(0);
    sandbox.run("--apply").assert_exit_code(0);
    assert_eq!(sandbox.run_git("status --porcelain"), "");
}
