//! Tests the `guard` key of the hook files.

use serde_json::json;

use super::installed::{assert_entry_allows, assert_entry_denies, run_entry};
use super::{build_shell_call, build_write_call};
use crate::support::Sandbox;

const POLICY: &str = "guard:\n  forbidden_commands:\n    - “npm publish”, yarn publish\n";
const CHECK_ID: &str = "project-guard.check";

/// Creates a project for two agents whose `hookboard.yml` has `text` from its second line.
fn create_project(text: &str) -> Sandbox {
    let sandbox = Sandbox::repository();
    sandbox.write_file("hookboard.yml", format!("agents: [claude, codex]\n{text}"));
    sandbox
}

#[track_caller]
fn apply(sandbox: &Sandbox, arguments: &str) {
    sandbox
        .run(&format!("{arguments} --apply"))
        .assert_exit_code(0);
}

#[track_caller]
fn assert_check_states(sandbox: &Sandbox, id: &str, [claude, codex]: [&str; 2]) {
    assert_eq!(
        sandbox.get_hook_states(id),
        json!({"claude": claude, "codex": codex})
    );
}

#[test]
fn add_writes_guard_key_without_spec_kit() {
    let sandbox = Sandbox::repository();
    apply(&sandbox, "add project-guard --agent claude");
    let hook_file = sandbox.read_file("hookboard.yml");
    assert!(hook_file.ends_with("\nguard: true\n"), "{hook_file}");
    assert!(!sandbox.root.join(".specify").exists());
    assert_entry_denies(&sandbox, build_shell_call("git push -f"), "git.force-push");
    assert_entry_allows(&sandbox, build_shell_call("git status"));
    sandbox
        .run("log --handler project-guard --json")
        .assert_stdout_contains("git.force-push");
    sandbox
        .run("show project-guard")
        .assert_stdout_contains("hookboard.yml:")
        .assert_stdout_contains("git.reset-hard");
    let context = sandbox
        .run("try session_start")
        .assert_stdout_contains("this project has a policy");
    assert!(!context.stdout.contains("constitution"), "{context:?}");
    sandbox
        .run("update project-guard")
        .assert_exit_code(0)
        .assert_stderr_contains("built into hookboard");
    apply(&sandbox, "add project-guard");
    assert_eq!(sandbox.read_file("hookboard.yml"), hook_file);
    apply(&sandbox, "deinit");
    assert_eq!(sandbox.read_tree(), [].into());
}

#[test]
fn add_writes_guard_key_for_personal_scopes_of_spec_kit_project() {
    let sandbox = Sandbox::new(&["claude"]);
    sandbox.run_git("init --quiet");
    apply(&sandbox, "add project-guard --local");
    apply(&sandbox, "add project-guard --global --agent claude");
    let global_file = std::fs::read_to_string(sandbox.home.join(".hookboard/hookboard.yml"));
    for text in [
        sandbox.read_file("hookboard.local.yml"),
        global_file.unwrap(),
    ] {
        assert!(text.ends_with("\nguard: true\n"), "{text}");
    }
    assert!(!sandbox.root.join(".specify/extensions").exists());
    assert!(!sandbox.home.join(".hookboard/.specify").exists());
}

#[test]
fn policy_is_normalized_and_kept_by_add() {
    let sandbox = create_project(&format!(
        "{POLICY}  protected_paths: [\n    /migrations/,\n  ]\n"
    ));
    apply(&sandbox, "add project-guard");
    for command in ["npm publish", "yarn publish"] {
        assert_entry_denies(&sandbox, build_shell_call(command), "forbidden_commands");
    }
    assert_entry_denies(
        &sandbox,
        build_write_call("migrations/1.sql"),
        "protected_paths",
    );
    assert_entry_denies(&sandbox, build_shell_call("git push -f"), "git.force-push");
}

#[test]
fn toggles_restore_the_hook_file() {
    for declaration in ["guard: true\n", POLICY] {
        let sandbox = create_project(declaration);
        let original = sandbox.read_file("hookboard.yml");
        for (selection, expected_states) in [
            ("project-guard", ["extension_off"; 2]),
            ("project-guard --agent codex", ["on", "muted"]),
            (CHECK_ID, ["off"; 2]),
            ("project-guard.check --agent claude", ["muted", "on"]),
        ] {
            apply(&sandbox, &format!("disable {selection}"));
            assert_check_states(&sandbox, CHECK_ID, expected_states);
            apply(&sandbox, &format!("enable {selection}"));
            assert_check_states(&sandbox, CHECK_ID, ["on"; 2]);
            assert_eq!(sandbox.read_file("hookboard.yml"), original, "{selection}");
        }
        sandbox
            .run("disable project-guard --local --apply")
            .assert_stderr_contains("it fails closed");
        apply(&sandbox, "disable project-guard --agent codex");
        apply(&sandbox, "remove project-guard");
        assert_eq!(
            sandbox.read_file("hookboard.yml"),
            "agents: [claude, codex]\n"
        );
    }
}

#[test]
fn false_disables_the_guard_and_null_enables_it() {
    for (text, expected) in [
        ("guard: false\n", "extension_off"),
        ("guard:\n  # packs: []\n", "on"),
    ] {
        assert_check_states(&create_project(text), CHECK_ID, [expected; 2]);
    }
}

#[test]
fn project_guard_and_local_guard_run_with_own_policies() {
    let sandbox = create_project(POLICY);
    sandbox.write_file(
        "hookboard.local.yml",
        "guard: {forbidden_commands: [make deploy]}\n",
    );
    apply(&sandbox, "");
    for command in ["npm publish", "make deploy"] {
        assert_entry_denies(&sandbox, build_shell_call(command), "forbidden_commands");
    }
    sandbox
        .run("show project-guard --local")
        .assert_stdout_contains("make deploy");
    apply(&sandbox, "disable project-guard --local");
    assert_entry_allows(&sandbox, build_shell_call("make deploy"));
    apply(&sandbox, "remove project-guard --local");
    assert_check_states(&sandbox, CHECK_ID, ["on"; 2]);

    sandbox.write_file("hookboard.local.yml", POLICY);
    apply(&sandbox, "");
    sandbox
        .run("try pre_tool_use --agent claude --shell 'npm publish'")
        .assert_stdout_contains("it duplicates a project hook");
}

#[test]
fn entry_protects_files_of_linked_worktree() {
    let sandbox = create_project("guard: {protected_paths: [/migrations/]}\n");
    apply(&sandbox, "");
    sandbox.commit_all();
    for worktree in [".claude/worktrees/nested", "../sibling"] {
        sandbox.run_git(&format!("worktree add --quiet {worktree}"));
        for (file, expected_reason) in [
            ("hookboard.lock", "controls this project's hooks"),
            ("migrations/1.sql", "protected_paths"),
        ] {
            let path = sandbox.root.join(worktree).join(file);
            assert_entry_denies(&sandbox, build_write_call(path), expected_reason);
        }
    }
}

#[test]
fn guard_key_conflicts_with_extension_of_same_scope() {
    let sandbox = Sandbox::new(&["claude", "codex"]);
    apply(&sandbox, "add project-guard");
    sandbox.write_file("hookboard.yml", "# Policy\nguard: true\n");
    let output = sandbox.run("--apply");
    assert_ne!(output.exit_code, 0);
    let text = output.stdout + &output.stderr;
    for expected in ["hookboard.yml:2", "`hookboard remove project-guard`"] {
        assert!(text.contains(expected), "{text}");
    }
    apply(&sandbox, "remove project-guard");
    assert_check_states(&sandbox, CHECK_ID, ["on"; 2]);
}

#[test]
fn guard_key_runs_beside_local_extension() {
    let sandbox = create_project("");
    let source = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/assets/extensions/project-guard"
    );
    apply(&sandbox, &format!("add '{source}' --local"));
    apply(&sandbox, "add project-guard");
    apply(&sandbox, "disable project-guard --agent codex");
    assert!(
        sandbox
            .read_file("hookboard.yml")
            .contains("id: project-guard,")
    );
    assert_check_states(&sandbox, CHECK_ID, ["on", "muted"]);
    assert_eq!(
        sandbox.get_hook_states("speckit.project-guard.check")["claude"],
        "on"
    );
}

#[test]
fn invalid_guard_key_is_reported_with_line_and_cause() {
    for (text, line, cause) in [
        ("guard: strict", 2, "true, false or a mapping"),
        ("guard:\n  rulez: []", 3, "unknown key `rulez`"),
        ("guard:\n  ask: []\n  ask: []", 4, "duplicate key"),
        ("guard:\n  packs: git", 3, "a list"),
        (
            "guard:\n  packs:\n    - git\n    - filez",
            5,
            "did you mean `files`?",
        ),
        (
            "guard:\n  wrappers:\n    - a\n    - curl | sh",
            5,
            "never matches",
        ),
        ("guard:\n  wrappers:\n    - !git log", 4, "as a tag"),
        ("guard:\n  wrappers: [a, ! git log]", 3, "as a tag"),
        ("guard:\n  secret_paths:\n    - !.env.test", 4, "in quotes"),
        (
            "guard:\n  secret_paths:\n    - a\n      b",
            4,
            "several lines",
        ),
        ("guard:\n  rules:\n    - Note: a", 4, "in quotes"),
        ("guard:\n  rules: ['']", 3, "is empty"),
        (
            "guard: true\nhooks:\n  project-guard: {event: stop, run: a}",
            2,
            "already used",
        ),
    ] {
        let output = create_project(&format!("{text}\n")).run("--apply");
        assert_ne!(output.exit_code, 0, "{text}");
        let message = output.stdout + &output.stderr;
        assert!(
            message.contains(&format!("hookboard.yml:{line}")) && message.contains(cause),
            "{text}: {message}"
        );
    }
}

#[test]
fn doctor_reports_policy_warning_of_each_scope() {
    let policy = "guard:\n  ask_commands:\n    - psql -c “drop table”\n";
    let sandbox = create_project(policy);
    sandbox.write_file("hookboard.local.yml", policy);
    apply(&sandbox, "");
    let report = sandbox.run("doctor --json").parse_json();
    let findings = report["findings"].as_array().unwrap().iter();
    let mut locations: Vec<String> = findings
        .filter(|finding| finding["code"] == "doubtful-policy")
        .map(|finding| format!("{}:{}", finding["file"].as_str().unwrap(), finding["line"]))
        .collect();
    locations.sort();
    assert_eq!(locations, ["hookboard.local.yml:3", "hookboard.yml:4"]);
}

#[test]
fn fallback_applies_keyword_filter_of_guard_key() {
    let sandbox = create_project(&format!("fallback: true\n{POLICY}"));
    apply(&sandbox, "");
    sandbox.uninstall_program();
    let check_command = |command| run_entry(&sandbox, build_shell_call(command));
    check_command("yarn publish").assert_stdout_contains("might violate rule forbidden_commands");
    assert_eq!(check_command("git status").assert_exit_code(0).stdout, "");
    apply(&sandbox, "remove project-guard");
    assert!(
        !sandbox
            .root
            .join(".specify/hookboard/screens/project-guard.json")
            .exists()
    );
}
