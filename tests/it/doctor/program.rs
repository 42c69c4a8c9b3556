//! Findings about the installed program, and about what a clone or a worktree lacks in order to start it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use hookboard::store::paths::LOCK_FILE;
use serde_json::json;

use super::{SETTINGS, create_applied_project, list_findings, trust_project};
use crate::support::{CommandOutput, PROGRAM, Sandbox, link_program};

const NO_FINDINGS: [&str; 0] = [];

/// Creates a project whose entries call the installed program, with a hook that needs no interpreter.
fn create_direct_project() -> Sandbox {
    let project = Sandbox::repository();
    project.write_file(
        "hookboard.yml",
        "agents: [claude]\nguard: true\ninstall: make tools\n",
    );
    project.apply_and_check("");
    project
}

/// Runs hookboard with a `PATH` of `directories`.
fn run_with_path(project: &Sandbox, directories: &[&Path], arguments: &str) -> CommandOutput {
    let mut command = project.build_command(PROGRAM);
    command.env("PATH", std::env::join_paths(directories).unwrap());
    CommandOutput::capture(command.args(arguments.split(' ')), "")
}

/// Writes a `hookboard` into `directory` that records its start and exits with `exit_code`.
fn write_program_stub(directory: &Path, exit_code: u8) {
    let path = directory.join("hookboard");
    fs::create_dir_all(directory).unwrap();
    fs::write(
        &path,
        format!("#!/bin/sh\n: > \"$HOME/started\"\nexit {exit_code}\n"),
    )
    .unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn missing_program_is_reported_everywhere_except_by_check() {
    let project = create_direct_project();
    project.uninstall_program();
    assert_eq!(
        list_findings(project.run("doctor --json")),
        ["error missing-program"]
    );
    project.run("--check").assert_exit_code(0);
    project
        .run("status")
        .assert_stdout_contains("! cannot run")
        .assert_stdout_contains("install it with `make tools`");
    for scope_flag in ["", "--local", "--global --agent claude"] {
        let id = format!("lint{}", scope_flag.len());
        let output = project.run(&format!(
            "new {id} --event stop --run true {scope_flag} --apply --json"
        ));
        assert_eq!(
            output.parse_json()["next_steps"][0]["code"],
            "missing-program",
            "{scope_flag}"
        );
    }
}

#[test]
fn fallback_needs_program_only_for_local_entries() {
    let project = create_applied_project(&["claude"]);
    project.uninstall_program();
    assert_eq!(list_findings(project.run("doctor --json")), NO_FINDINGS);
    project.apply_and_check("new late --event stop --run true --local");
    assert_eq!(
        list_findings(project.run("doctor --json")),
        ["error missing-program"]
    );
}

#[test]
fn fallback_needs_python_only_without_any_runner() {
    let project = Sandbox::new(&["claude"]);
    project.apply_and_check("add project-guard");
    let run_doctor = || list_findings(run_with_path(&project, &[&project.home], "doctor --json"));
    assert_eq!(run_doctor(), NO_FINDINGS);
    project.uninstall_program();
    assert_eq!(run_doctor(), ["error broken-python"]);
}

#[test]
fn transient_program_is_reported_unless_another_is_permanent() {
    let project = create_direct_project();
    project.write_file("../home/env/pyvenv.cfg", "");
    let (virtualenv, permanent) = (project.home.join("env/bin"), project.home.join("bin"));
    link_program(&virtualenv);
    link_program(&permanent);
    for (directory, description) in [
        (virtualenv.as_path(), "a virtualenv (~/env/bin/hookboard)"),
        (
            Path::new(PROGRAM).parent().unwrap(),
            "a cargo target directory",
        ),
        (Path::new("../home/bin"), "a relative PATH entry"),
    ] {
        let output = run_with_path(&project, &[directory], "doctor --json")
            .assert_stdout_contains(description);
        assert_eq!(list_findings(output), ["warning transient-program"]);
        run_with_path(&project, &[directory], "--check").assert_exit_code(0);
        assert_eq!(
            list_findings(run_with_path(
                &project,
                &[directory, &permanent],
                "doctor --json"
            )),
            NO_FINDINGS
        );
    }
}

#[test]
fn outdated_program_is_probed_by_doctor_only() {
    let project = create_direct_project();
    let [outdated, current, transient] =
        ["old", "bin", "shims"].map(|name| project.home.join(name));
    write_program_stub(&outdated, 2);
    link_program(&current);
    link_program(&transient);
    for command in ["status", "--check"] {
        run_with_path(&project, &[&outdated], command).assert_exit_code(0);
    }
    assert!(!project.home.join("started").exists());
    for (directories, expected) in [
        ([&outdated, &current], &["error outdated-program"][..]),
        ([&transient, &outdated], &["error outdated-program"]),
        ([&current, &outdated], &[]),
    ] {
        let output = run_with_path(
            &project,
            &directories.map(|directory| directory.as_path()),
            "doctor --json",
        );
        assert_eq!(list_findings(output), expected, "{directories:?}");
    }
    write_program_stub(&outdated, 0);
    assert_eq!(
        list_findings(run_with_path(&project, &[&outdated], "doctor --json")),
        NO_FINDINGS
    );
}

#[test]
fn doctor_starts_no_program_from_the_project() {
    let project = create_direct_project();
    write_program_stub(&project.root.join("tools"), 2);
    run_with_path(&project, &[Path::new("tools")], "doctor").assert_exit_code(1);
    assert!(!project.home.join("started").exists());
}

#[test]
fn path_in_agent_settings_must_contain_program() {
    let project = create_direct_project();
    project.replace_in_file(SETTINGS, "{", r#"{"env": {"PATH": "/nonexistent:$PATH"},"#);
    let output = project.run("doctor --json");
    assert_eq!(output.parse_json()["findings"][0]["file"], SETTINGS);
    assert_eq!(list_findings(output), ["error replaced-path"]);
    project.run("--check").assert_exit_code(0);

    let directory = project.home.join("bin");
    link_program(&directory);
    project.write_file(
        ".claude/settings.local.json",
        json!({"env": {"PATH": directory}}).to_string(),
    );
    assert_eq!(
        list_findings(project.uninstall_program().run("doctor --json")),
        NO_FINDINGS
    );
}

#[test]
fn lock_that_a_clone_lacks_fails_check() {
    let project = Sandbox::repository();
    project.write_file(".gitignore", "*.lock\n");
    project
        .run("add project-guard --agent opencode --apply")
        .assert_stdout_contains("`*.lock` excludes hookboard.lock");
    assert_eq!(
        list_findings(project.run("--check --json")),
        ["warning git-ignored"]
    );
    project.commit_all();
    project.run_git("clone --quiet . ../clone");
    let output = project.run_in("../clone", "--check --json");
    assert_eq!(output.parse_json()["findings"][0]["file"], LOCK_FILE);
    assert_eq!(list_findings(output), ["error broken-table"]);
}

#[test]
fn local_hook_without_entry_is_reported_in_new_worktree() {
    let project = create_direct_project();
    project.commit_all();
    project.apply_and_check("new mine --event stop --run true --local");
    project.run_git("worktree add --quiet ../linked");
    // Claude Code would also load the main worktree's personal file.
    std::fs::remove_file(project.root.join(".claude/settings.local.json")).unwrap();
    let run_in_worktree = |arguments| project.run_in("../linked", arguments);
    assert_eq!(
        list_findings(run_in_worktree("doctor --json")),
        ["warning missing-entry", "warning pending"]
    );
    run_in_worktree("--check").assert_exit_code(0);
    run_in_worktree("--apply").assert_exit_code(0);
    assert_eq!(list_findings(run_in_worktree("doctor --json")), NO_FINDINGS);
}

#[test]
fn local_hook_is_reported_after_checkout_removes_project_entry() {
    let project = Sandbox::repository();
    trust_project(&project);
    project
        .apply_and_check("add project-guard --agent gemini")
        .commit_all();
    project.apply_and_check("new tests --event stop --run true");
    project.apply_and_check("new mine --event stop --run true --local");
    project.run_git("checkout --quiet -- .");
    let output = project
        .run("doctor --json")
        .assert_stdout_contains("make your hook global");
    assert_eq!(
        list_findings(output),
        ["warning missing-entry", "warning pending"]
    );
}
