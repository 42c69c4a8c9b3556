//! Changes made to a project between commands: merges, clones, manual edits, removals and undo.

use std::fs;

use hookboard::store::paths::{OVERRIDES, REGISTRY};

use crate::cli::Transcript;
use crate::support::{CommandOutput, PROGRAM, Sandbox};

const EXTENSION_DIRECTORY: &str = ".specify/extensions/guard";
const MANIFEST: &str = ".specify/extensions/guard/extension.yml";
const SCRIPT: &str = ".specify/extensions/guard/run.sh";
const POLICY: &str = ".specify/extensions/project-guard/project-guard-config.yml";

fn create_guarded_project(agents: &[&str]) -> Sandbox {
    let project = Sandbox::new(agents);
    project.add_extension(
        "guard",
        &[("pre_tool_use", "on_failure: deny")],
        "echo no >&2; exit 2",
    );
    project
        .apply_and_check("")
        .run_git("init --quiet --initial-branch=main");
    project.commit_all();
    project
}

fn create_standalone_project() -> Sandbox {
    let project = Sandbox::empty();
    project.apply_and_check("init --agent claude");
    project
}

#[test]
fn nested_project_does_not_disable_outer_guard() {
    let project = create_guarded_project(&["codex"]);
    project
        .write_file("api/a", "")
        .run("-C api new inner --agent codex --apply")
        .assert_exit_code(0);
    let mut entry = project.build_entry_command("codex", "pre_tool_use");
    let response =
        CommandOutput::capture(entry.current_dir(project.root.join("api")), "{}").parse_json();
    assert_eq!(
        response["hookSpecificOutput"]["permissionDecisionReason"],
        "no"
    );
}

#[test]
fn guard_denies_during_merge_conflict() {
    let project = create_guarded_project(&["claude"]);
    let mut entry = project.build_entry_command("claude", "pre_tool_use");
    for (checkout, id) in [("-b other", "one"), ("main", "two")] {
        project.run_git(&format!("checkout --quiet {checkout}"));
        project
            .add_extension(id, &[("pre_tool_use", "")], ":")
            .apply_and_check("")
            .commit_all();
    }
    project.merge_with_conflict(".", "other");
    assert_eq!(
        CommandOutput::capture(&mut entry, "{}").parse_json()["hookSpecificOutput"]["permissionDecision"],
        "deny"
    );
    project.run("--check").assert_exit_code(1);
}

#[test]
fn shell_guard_runs_in_autocrlf_clone() {
    let project = create_guarded_project(&["claude"]);
    project.run_git("clone --quiet --config core.autocrlf=true . ../clone");
    let (mut entry, clone) = (
        project.build_entry_command("claude", "pre_tool_use"),
        project.root.join("../clone"),
    );
    let response = CommandOutput::capture(
        entry.current_dir(&clone).env("CLAUDE_PROJECT_DIR", &clone),
        "{}",
    )
    .parse_json();
    assert_eq!(
        response["hookSpecificOutput"]["permissionDecisionReason"],
        "no"
    );
    project.run("-C ../clone --check").assert_exit_code(0);
}

#[test]
fn uninstalled_guard_stops_denying_before_next_apply() {
    let project = create_guarded_project(&["claude"]);
    project.write_file(REGISTRY, r#"{"extensions": {"guard": {"enabled": true}}}"#);
    fs::remove_dir_all(project.root.join(EXTENSION_DIRECTORY)).unwrap();
    assert!(project.is_denied_by_claude());
    assert_eq!(
        project
            .run("--check --json")
            .assert_exit_code(1)
            .parse_json()["findings"][0]["code"],
        "missing-extension"
    );
    project.run("remove guard --diff").assert_exit_code(0);
    project.write_file(REGISTRY, r#"{"extensions": {}}"#);
    assert!(!project.is_denied_by_claude());
    project.uninstall_program();
    assert!(!project.is_denied_by_claude());
}

#[test]
fn apply_reports_typo_in_file_and_keeps_guard() {
    let (project, mut transcript) = (create_guarded_project(&["claude"]), Transcript::default());
    let (valid_manifest, overrides) = (project.read_file(MANIFEST), project.read_file(OVERRIDES));
    for (original, typo) in [
        ("\nevents:", "\nevent:"),
        (" {}\nevents:\n", "\n events:\n"),
        ("\nhookboard:", "\n  pre_tool_use: {command: x}\nhookboard:"),
        ("on_failure", "on_error"),
        ("on_failure: deny", "match: Edit"),
    ] {
        transcript
            .record_command(
                project.write_file(MANIFEST, valid_manifest.replace(original, typo)),
                "--apply",
            )
            .assert_exit_code(2);
    }
    project
        .write_file(MANIFEST, valid_manifest)
        .write_file(OVERRIDES, "hookboard:\n  claude:\n    mute: []\n");
    transcript
        .record_command(&project, "--apply")
        .assert_exit_code(2);
    project
        .write_file(OVERRIDES, overrides)
        .write_file(REGISTRY, r#"{"extensions": {"guard": {}}}"#);
    let misnamed = MANIFEST.replace(".yml", ".yaml");
    fs::rename(project.root.join(MANIFEST), project.root.join(misnamed)).unwrap();
    transcript
        .record_command(&project, "--apply")
        .assert_exit_code(2);
    assert!(project.is_denied_by_claude());
    transcript.assert_snapshot("invalid_files");
}

#[test]
fn apply_prints_next_steps() {
    let (project, mut transcript) = (create_guarded_project(&["claude"]), Transcript::default());
    project.apply_and_check("disable guard --agent claude");
    transcript.record_command(&project, "enable --agent claude --apply");
    project.apply_and_check("enable guard --agent claude");
    transcript.record_command(
        &project,
        "override set speckit.guard.run --agent claude --matcher Bsh --apply",
    );
    project
        .apply_and_check("undo")
        .apply_and_check("remove guard");
    transcript
        .record_comment("An undo lists the scripts that it restores.")
        .record_command(&project, "undo --apply");
    transcript.assert_snapshot("next_steps");
}

#[test]
fn add_diff_skips_ignored_files_and_includes_binary_files() {
    let (source, project) = (
        create_guarded_project(&["claude"]),
        create_standalone_project(),
    );
    let (secret, image) = (
        format!("{EXTENSION_DIRECTORY}/.env"),
        format!("{EXTENSION_DIRECTORY}/logö.png"),
    );
    source
        .write_file(".git/info/exclude", ".env\n")
        .write_file(&secret, "TOKEN=1")
        .write_file(&image, b"\x89PNG\r\n\0\xff");
    let mut add = project.build_command(PROGRAM);
    let patch = add
        .args(["add", "--diff"])
        .arg(source.root.join(EXTENSION_DIRECTORY))
        .output()
        .unwrap();
    CommandOutput::capture(project.build_command("git").arg("apply"), patch.stdout)
        .assert_exit_code(0);
    assert_eq!(
        fs::read(project.root.join(image)).unwrap(),
        b"\x89PNG\r\n\0\xff"
    );
    assert!(!project.has_path(&secret));
}

#[test]
fn add_reports_missing_script_as_next_step() {
    let source = create_guarded_project(&["claude"]);
    fs::remove_file(source.root.join(SCRIPT)).unwrap();
    let add = format!(
        "add '{}' --apply --json",
        source.root.join(EXTENSION_DIRECTORY).display()
    );
    assert_eq!(
        create_standalone_project().run(&add).parse_json()["next_steps"][0]["code"],
        "missing-script"
    );
}

#[test]
fn remove_keeps_older_backups_and_deinit_rejects_user_files() {
    let (project, mut transcript) = (create_standalone_project(), Transcript::default());
    project
        .apply_and_check("add project-guard")
        .write_file(POLICY, "rules: [custom]\n");
    transcript
        .record_command(&project, "deinit --apply")
        .assert_exit_code(2);
    project.apply_and_check("remove project-guard");
    transcript.record_command(&project, "add project-guard --apply");
    project.apply_and_check("remove project-guard");
    let older_backup = ".specify/extensions/.backup/project-guard.1/project-guard-config.yml";
    assert_eq!(project.read_file(older_backup), "rules: [custom]\n");
    transcript
        .record_command(&project, "deinit --apply")
        .assert_exit_code(2);
    fs::remove_file(project.root.join(older_backup)).unwrap();
    transcript
        .record_command(project.apply_and_check("new custom"), "deinit --apply")
        .assert_exit_code(2);
    transcript.assert_snapshot("backups_and_deinit");
}

#[test]
fn undo_of_init_leaves_empty_directory() {
    let project = create_standalone_project();
    project.run("undo --apply").assert_exit_code(0);
    assert_eq!(fs::read_dir(&project.root).unwrap().count(), 0);
}

#[test]
fn project_guard_denies_commands_that_disable_it() {
    let project = create_standalone_project();
    project.apply_and_check("add project-guard");
    for command in [
        "hookboard deinit --apply",
        "hookboard override set x --matcher none",
        "echo > .factory/hooks.json",
    ] {
        let output = project.run(&format!("try pre_tool_use --json --shell '{command}'"));
        assert_eq!(output.parse_json()["decision"], "deny", "{command}");
    }
}

#[test]
fn check_ignores_reformatting_of_managed_json() {
    let project = create_guarded_project(&["claude"]);
    let table = hookboard::protocol::Scope::Project.route_table_path("claude");
    for path in [hookboard::store::paths::LOCK_FILE, &table] {
        let value: serde_json::Value = serde_json::from_str(&project.read_file(path)).unwrap();
        project.write_file(path, value.to_string());
    }
    project.run("--check").assert_exit_code(0);
    project
        .replace_in_file(&table, "run.sh", "run .sh")
        .run("--check")
        .assert_exit_code(1);
}

#[test]
fn diff_in_subdirectory_names_directory_for_git_apply() {
    let project = create_guarded_project(&["claude"]);
    project
        .write_file("src/a", "")
        .run("teardown --apply")
        .assert_exit_code(0);
    let (in_subdirectory, at_root) = (project.run_in("src", "--diff"), project.run("--diff"));
    assert_eq!(in_subdirectory.stdout, at_root.stdout);
    let hint = format!(
        "Run `git apply` in {}: git ignores paths outside the current directory.\n",
        project.root.display()
    );
    assert_eq!(in_subdirectory.stderr, at_root.stderr + &hint);
}

#[test]
fn show_prints_referenced_scripts_but_no_secrets() {
    let (project, mut transcript) = (create_guarded_project(&["claude"]), Transcript::default());
    let python_script = "import os\nfrom rules import paths\nSECRET = '.env'\n";
    project
        .write_file(&format!("{EXTENSION_DIRECTORY}/check.py"), python_script)
        .write_file(
            &format!("{EXTENSION_DIRECTORY}/rules/paths.py"),
            "DENIED = []\n",
        );
    project
        .write_file(".env", "TOKEN=1")
        .write_file("../home/private.sh", "TOKEN=1");
    std::os::unix::fs::symlink(
        project.home.join("private.sh"),
        project.root.join(EXTENSION_DIRECTORY).join("link.sh"),
    )
    .unwrap();
    project.write_file(
        SCRIPT,
        b"#!/bin/sh\n# caf\xe9\0\n. link.sh\npython3 \"$dir/check.py\"\n",
    );
    transcript.record_command(&project, "show speckit.guard.run");
    transcript.record_command(project.write_file(SCRIPT, b"\x7fELF\0\0"), "show guard");
    transcript.assert_snapshot("show_scripts");
}

#[test]
fn keep_going_preserves_hooks_of_invalid_manifest_and_applies_mutes() {
    let project = create_guarded_project(&["claude"]);
    project.add_extension("other", &[("stop", ""), ("session_end", "")], "true");
    project.apply_and_check("disable other --event stop");
    let before = project.write_file(MANIFEST, "[").read_file(OVERRIDES);
    project.run("--apply --keep-going").assert_exit_code(2);
    assert_eq!(project.read_file(OVERRIDES), before);
    let read_table =
        || project.read_file(&hookboard::protocol::Scope::Project.route_table_path("claude"));
    project.write_file(".specify/extensions/other/extension.yml", "[");
    project.replace_in_file(OVERRIDES, "{event: stop,", "{event: session_end,");
    assert!(read_table().contains("speckit.other.run"));
    project.run("--apply --keep-going").assert_exit_code(2);
    assert!(
        !read_table().contains("speckit.other.run") && read_table().contains("speckit.guard.run")
    );
}
