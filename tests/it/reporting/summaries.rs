use super::{apply_hook_file, assert_contains, get_summary};
use crate::support::Sandbox;

const POLICY_FILE: &str = ".specify/extensions/project-guard/project-guard-config.yml";

#[test]
fn summary_names_each_changed_key_of_the_guard_key() {
    let sandbox = Sandbox::repository();
    sandbox.write_file("hookboard.yml", "agents: [claude]\nguard: {allow: [git]}\n");
    assert_contains(
        &get_summary(&sandbox, "--diff"),
        "policy sets `allow` to `git`.",
    );
    apply_hook_file(&sandbox, "agents: [claude]\nguard: true\n");
    sandbox.write_file(
        "hookboard.yml",
        "agents: [claude]\nguard:\n  allow: [git, files]\n  packs: [git, files, secrets, databases]\n  rules: [Be brief.]\n  protected_paths: [a]\n",
    );
    let summary = get_summary(&sandbox, "--diff");
    for expected in [
        "sets `allow` to `git` and `files`",
        "sets `packs` to `git`, `files`, `secrets` and `databases`",
        "sets `rules` to `Be brief.`",
        "sets `protected_paths` to `a`",
    ] {
        assert_contains(&summary, expected);
    }
}

#[test]
fn summary_names_each_changed_key_of_a_policy_file() {
    let sandbox = Sandbox::new(&["claude"]);
    sandbox.run("add project-guard --apply").assert_exit_code(0);
    sandbox.write_file(POLICY_FILE, "allow: [git]\n");
    sandbox.run("--apply").assert_exit_code(0);
    sandbox.write_file(POLICY_FILE, "allow: [git, files]\n");
    assert_eq!(
        get_summary(&sandbox, "--diff"),
        "The policy of project-guard adds `files` to `allow`."
    );
    sandbox.run("--apply").assert_exit_code(0);
    // An undo reverts the keyword filter, but not the manual edit.
    assert!(!get_summary(&sandbox, "undo").contains("The policy"));
    sandbox.write_file(POLICY_FILE, "allow: [[\n");
    assert_contains(
        &get_summary(&sandbox, "--diff"),
        "has changed since the last apply",
    );
}

#[test]
fn summary_names_each_changed_key_of_a_hook() {
    let sandbox = Sandbox::repository();
    let format_hook_file = |keys: &str| {
        format!("agents: [claude, codex]\nhooks:\n  lint: {{event: pre_tool_use, {keys}}}\n")
    };
    apply_hook_file(
        &sandbox,
        &format_hook_file("run: ruff, paths: [a], on_failure: deny"),
    );
    for (keys, expected) in [
        (
            "run: mypy, paths: [a], on_failure: deny",
            "changes `run` from `ruff` to `mypy`",
        ),
        (
            "run: ruff, paths: [a, b], on_failure: deny",
            "adds `b` to `paths`",
        ),
        ("run: ruff, paths: [a]", "drops `on_failure`"),
        (
            "run: ruff, paths: [a], on_failure: deny, timeout: 5",
            "sets `timeout` to `5`",
        ),
    ] {
        sandbox.write_file("hookboard.yml", format_hook_file(keys));
        assert_contains(
            &get_summary(&sandbox, "--diff"),
            &format!("For lint, this {expected}."),
        );
    }
}

#[test]
fn summary_reports_a_changed_order() {
    let sandbox = Sandbox::repository();
    let [first, second] = ["a", "b"].map(|id| format!("  {id}: {{event: stop, run: echo {id}}}\n"));
    apply_hook_file(
        &sandbox,
        &format!("agents: [claude]\nhooks:\n{first}{second}"),
    );
    sandbox.write_file(
        "hookboard.yml",
        format!("agents: [claude]\nhooks:\n{second}{first}"),
    );
    assert_eq!(
        get_summary(&sandbox, "--diff"),
        "Claude Code runs a and b in another order at the end of a turn."
    );
}

#[test]
fn preview_does_not_call_a_guard_unsandboxed() {
    let sandbox = Sandbox::repository();
    sandbox.write_file("hookboard.yml", "agents: [claude]\nguard: true\n");
    let output = sandbox
        .run("--apply")
        .assert_stdout_contains("will evaluate these itself");
    assert!(!output.stdout.contains("unsandboxed"), "{output:?}");
    sandbox
        .run("new lint --event stop --run ruff")
        .assert_stdout_contains("unsandboxed");
}

#[test]
fn history_distinguishes_an_update_from_an_installation() {
    let (source, sandbox) = (Sandbox::empty(), Sandbox::new(&["claude"]));
    source.add_extension("lint", &[("stop", "")], "true");
    let source_path = source.root.join(".specify/extensions/lint");
    sandbox
        .run(&format!("add '{}' --apply", source_path.display()))
        .assert_exit_code(0);
    source.add_extension("lint", &[("stop", "")], "false");
    sandbox.run("update --apply").assert_exit_code(0);
    let history = sandbox.run("undo --list --json").parse_json()["history"].take();
    assert_eq!(history[0]["summary"], "update lint 1.0.0");
    assert_eq!(history[1]["summary"], "add lint 1.0.0");
}

#[test]
fn preview_names_the_conditions_and_message_of_a_rule() {
    let sandbox = Sandbox::repository();
    let format_hook_file = |keys: &str| format!("agents: [claude]\nhooks:\n  pnpm: {{{keys}}}\n");
    sandbox.write_file(
        "hookboard.yml",
        format_hook_file("commands: [npm install], deny: Use pnpm."),
    );
    let output = sandbox
        .run("--apply")
        .assert_stdout_contains("commands: [\"npm install\"]")
        .assert_stdout_contains("deny: Use pnpm.");
    assert!(!output.stdout.contains("unsandboxed"), "{output:?}");
    sandbox.run("show pnpm").assert_stdout_contains("Use pnpm.");
    let hook = sandbox.get_hook_status("pnpm");
    assert!(
        hook["run"].is_null() && hook["deny"] == "Use pnpm.",
        "{hook}"
    );
    sandbox.write_file(
        "hookboard.yml",
        format_hook_file("commands: [npm ci], branches: [main], ask: Sure?"),
    );
    let summary = get_summary(&sandbox, "--diff");
    for expected in [
        "removes `npm install` from `commands`",
        "sets `branches` to `main`",
        "drops `deny`",
        "sets `ask` to `Sure?`",
    ] {
        assert_contains(&summary, expected);
    }
}
