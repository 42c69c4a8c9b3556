//! Teammates whose versions of hookboard have different revisions of a preset.

use super::fixture::HookFixture;

const BUILTIN_OPTIONS: &str = "--force-exclude --no-cache";

/// Returns a project whose lock was written by a version that has `revision` of `ruff`, with other options.
fn create_project_at_revision(revision: u32) -> HookFixture {
    let fixture = HookFixture::with_hooks("format: {use: ruff}");
    let lock = fixture.project.read_file("hookboard.lock");
    let lock = lock
        .replace(BUILTIN_OPTIONS, "--preview")
        .replace(r#""revision": 1"#, &format!(r#""revision": {revision}"#));
    fixture.project.write_file("hookboard.lock", lock);
    fixture
}

#[test]
fn lock_of_another_version_passes_check_and_stays_unchanged() {
    for revision in [0, 2] {
        let fixture = create_project_at_revision(revision);
        let (project, lock) = (
            &fixture.project,
            fixture.project.read_file("hookboard.lock"),
        );
        project.run("--check").assert_exit_code(0);
        for arguments in [
            "",
            "add secrets",
            "remove secrets",
            "disable format --agent codex",
            "enable format --agent codex",
            "approve",
        ] {
            project
                .run(&format!("{arguments} --apply"))
                .assert_exit_code(0);
        }
        assert_eq!(project.read_file("hookboard.lock"), lock);
        project
            .run("show format")
            .assert_stdout_contains(&format!("pinned at revision {revision}"));
        fixture.install_stub("ruff", "").edit_files(&["a.py"]);
        assert_eq!(
            fixture.take_command_lines(),
            ["~/bin/ruff format --preview a.py"]
        );
    }
}

#[test]
fn disabled_hook_keeps_its_pin() {
    let fixture = create_project_at_revision(2);
    fixture
        .project
        .run("add secrets --apply")
        .assert_exit_code(0);
    let lock = fixture.project.read_file("hookboard.lock");
    for command in ["disable", "enable"] {
        fixture
            .project
            .run(&format!("{command} format --apply"))
            .assert_exit_code(0);
    }
    assert_eq!(fixture.project.read_file("hookboard.lock"), lock);
}

#[test]
fn update_moves_a_pin_only_to_a_newer_revision() {
    for arguments in ["update", "update format"] {
        for (revision, is_updated) in [(0, true), (2, false)] {
            let fixture = create_project_at_revision(revision);
            let project = &fixture.project;
            let old_lock = project.read_file("hookboard.lock");
            project
                .run(&format!("{arguments} --apply"))
                .assert_exit_code(0);
            assert_eq!(
                project
                    .read_file("hookboard.lock")
                    .contains(BUILTIN_OPTIONS),
                is_updated
            );
            project.run("--check").assert_exit_code(0);
            if is_updated {
                project.run("undo --apply").assert_exit_code(0);
            }
            assert_eq!(project.read_file("hookboard.lock"), old_lock);
        }
    }
}

#[test]
fn check_detects_an_edited_pin_of_the_builtin_revision() {
    let fixture = create_project_at_revision(1);
    fixture.project.run("--check").assert_exit_code(1);
    fixture.project.run("--apply").assert_exit_code(0);
    assert!(
        !fixture
            .project
            .read_file("hookboard.lock")
            .contains("--preview")
    );
}

#[test]
fn preset_that_only_a_newer_version_has_is_read_from_the_lock() {
    let fixture = HookFixture::with_hooks("format: {use: ruff}");
    for path in ["hookboard.yml", "hookboard.lock"] {
        fixture.project.write_file(
            path,
            fixture.project.read_file(path).replace("ruff", "later"),
        );
    }
    fixture.project.run("--check").assert_exit_code(0);
}

#[test]
fn local_hook_uses_the_projects_pin() {
    let fixture = create_project_at_revision(2);
    fixture.project.write_file(
        "hookboard.local.yml",
        "hooks:\n  format: {use: ruff}\n  other: {use: ruff, paths: x}\n",
    );
    fixture.project.run("--apply").assert_exit_code(0);
    fixture
        .project
        .run("show other --local")
        .assert_stdout_contains("--preview");
}

#[test]
fn pin_survives_a_merge_conflict_in_the_lock() {
    let fixture = create_project_at_revision(2);
    let project = &fixture.project;
    project.commit_all();
    for (branch, preset) in [("theirs", "black"), ("ours", "mypy")] {
        project.run_git(&format!("switch --quiet --create {branch} main"));
        project
            .run(&format!("add {preset} --apply"))
            .assert_exit_code(0);
        project.commit_all();
    }
    project.merge_with_conflict(".", "theirs");
    let hooks = "format: {use: ruff}, mypy: {use: mypy}, black: {use: black}";
    project.write_file(
        "hookboard.yml",
        format!("agents: [claude, codex]\nhooks: {{{hooks}}}\n"),
    );
    project.run("--apply").assert_exit_code(0);
    let lock = project.read_file("hookboard.lock");
    assert!(
        lock.contains("--preview") && lock.contains("exec black") && !lock.contains("<<<<"),
        "{lock}"
    );
}
