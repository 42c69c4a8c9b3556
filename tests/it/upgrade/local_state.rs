//! Tests the migration of the undo history, the log and the old runner's files.

use std::cell::Cell;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hookboard::apply::PlanWriter;
use hookboard::plan::{PlanGoal, PlanRequest};
use hookboard::store::paths::{self, LOCAL_DIRECTORY};

use super::fixture::*;
use crate::support::{Sandbox, read_directory_tree};

const PLUGIN_DATA_FILE: &str = "plugin-data/project-plugin/calls";

fn count_log_records(project: &Sandbox) -> usize {
    project
        .run("log --json --lines 0")
        .assert_exit_code(0)
        .stdout
        .matches("project-plugin")
        .count()
}

/// Writes a plan for `goal`, and panics at checkpoint `kill_index` without any cleanup. Returns whether it did.
fn write_until_killed(
    project: &Sandbox,
    goal: PlanGoal,
    checkpoint_name: &str,
    kill_index: usize,
) -> bool {
    project.enter_home_directory();
    let index = Cell::new(0);
    let writer = PlanWriter {
        runner_program: None,
        checkpoint: &|name| {
            if name == checkpoint_name && index.replace(index.get() + 1) == kill_index {
                std::panic::resume_unwind(Box::new(()));
            }
            Ok(())
        },
        ..PlanWriter::new(&project.root)
    };
    let write = || {
        writer
            .plan_and_write(&|_| Ok(PlanRequest::from_goal(goal)), None)
            .map(drop)
            .unwrap()
    };
    catch_unwind(AssertUnwindSafe(write)).is_err()
}

#[test]
fn apply_moves_history_log_sources_and_plugin_data() {
    let project = extract_fixture(PLAIN);
    let (history, record_count) = (list_history(&project, ""), count_log_records(&project));
    let plugin_data = project.read_file(&format_legacy_path(PLUGIN_DATA_FILE));
    project.apply_and_check("");
    assert!(!project.has_path(LOCAL_DIRECTORY));
    assert_eq!(list_history(&project, "")[1..], history);
    assert!(record_count > 0 && count_log_records(&project) == record_count);
    call_entries(&project, &project.root, "claude", "ls");
    assert_eq!(
        project.read_file(&format!(".git/hookboard/{PLUGIN_DATA_FILE}")),
        plugin_data + "call\n"
    );
    fs::write(
        get_archive_path(&project, "sources/project-plugin/run.sh"),
        "echo updated\n",
    )
    .unwrap();
    project
        .run("update project-plugin --apply")
        .assert_exit_code(0);
    assert_eq!(
        project.read_file(".hookboard/plugins/project-plugin/run.sh"),
        "echo updated\n"
    );
}

#[test]
fn apply_keeps_user_files_in_legacy_directory_ignored() {
    let project = extract_fixture(PLAIN);
    project
        .write_file(&format_legacy_path("notes.txt"), "mine")
        .apply_and_check("");
    let remaining_files = read_directory_tree(&project.root.join(LOCAL_DIRECTORY));
    assert_eq!(
        Vec::from_iter(remaining_files.keys()),
        [".gitignore", "notes.txt"]
    );
    assert!(
        !project
            .run_git("status --porcelain --untracked-files")
            .contains("notes.txt")
    );
}

#[test]
fn apply_keeps_state_of_fallback_runner() {
    let project = extract_fixture(PLAIN);
    project.apply_and_check("").uninstall_program();
    call_entries(&project, &project.root, "gemini", "forbidden-in-project");
    let state = read_directory_tree(&project.root.join(LOCAL_DIRECTORY));
    assert!(state.contains_key("log.jsonl"));
    project.apply_and_check("");
    assert_eq!(
        read_directory_tree(&project.root.join(LOCAL_DIRECTORY)),
        state
    );
}

#[test]
fn apply_follows_no_symlink_in_legacy_directory() {
    let project = extract_fixture(PLAIN);
    for name in ["history", "plugin-data", "sessions"] {
        let path = project.root.join(format_legacy_path(name));
        fs::rename(&path, project.home.join(name)).unwrap();
        std::os::unix::fs::symlink(project.home.join(name), path).unwrap();
    }
    let read_targets = || {
        ["history", "plugin-data", "sessions"]
            .map(|name| read_directory_tree(&project.home.join(name)))
    };
    let targets = read_targets();
    project.apply_and_check("");
    call_entries(&project, &project.root, "gemini", "ls");
    assert_eq!(read_targets(), targets);
}

#[test]
fn undo_restores_legacy_project_with_its_runner_and_then_older_writes() {
    for variant in VARIANTS {
        let project = extract_fixture(variant);
        project.write_file(&format_legacy_path("hookboard"), "the old runner");
        let read_runner_files = || {
            [
                "hookboard",
                "run",
                "routes/claude.json",
                "parked.json",
                PLUGIN_DATA_FILE,
            ]
            .map(|name| project.read_file(&format_legacy_path(name)))
        };
        let (tree, runner_files) = (project.read_tree(), read_runner_files());
        project.apply_and_check("").apply_and_check("disable team");
        assert!(!project.has_path(LOCAL_DIRECTORY));
        for _ in 0..2 {
            project.run("undo --apply").assert_exit_code(0);
        }
        assert_eq!(
            (project.read_tree(), read_runner_files()),
            (tree, runner_files)
        );
        assert_eq!(project.run_git("status --porcelain"), "");

        while project.has_path(".specify/hookboard/parked.json") {
            project.run("undo --apply").assert_exit_code(0);
        }
        assert!(
            project
                .read_file(".claude/settings.json")
                .contains("project-stashed")
        );
        assert!(!project.has_path(".specify/hookboard/plugins"));
    }
}

#[test]
fn write_that_keeps_legacy_launcher_keeps_its_runner() {
    let project = extract_fixture(PLAIN);
    project.write_file(&format_legacy_path("hookboard"), "the old runner");
    project.run("undo --apply").assert_exit_code(0);
    assert!(!project.has_path(&format_legacy_path("history")));
    for name in ["hookboard", PLUGIN_DATA_FILE] {
        assert!(project.has_path(&format_legacy_path(name)), "{name}");
    }
}

#[test]
fn apply_completes_upgrade_that_was_killed_at_any_step() {
    for checkpoint_name in ["migrate", "replace", "finish"] {
        for kill_index in (0..).step_by(7) {
            let project = extract_fixture(PLAIN);
            let history = list_history(&project, "");
            if !write_until_killed(&project, PlanGoal::Apply, checkpoint_name, kill_index) {
                assert!(kill_index > 0);
                break;
            }
            assert_eq!(list_history(&project, ""), history);
            let result = call_entries(&project, &project.root, "claude", "forbidden-in-project");
            assert!(
                result.is_denied(),
                "{checkpoint_name} {kill_index}: {result:?}"
            );
            project.apply_and_check("");
            assert_eq!(
                list_history(&project, "")[1..],
                history,
                "{checkpoint_name} {kill_index}"
            );
            assert!(
                !project.has_path(LOCAL_DIRECTORY),
                "{checkpoint_name} {kill_index}"
            );
        }
    }
}

#[test]
fn history_lists_journal_once_if_it_was_copied_but_not_deleted() {
    let project = extract_fixture(PLAIN);
    let history = list_history(&project, "");
    let journal = project.read_file(&format_legacy_path("history/000001.undo"));
    project.write_file(".git/hookboard/history/000001.undo", journal);
    assert_eq!(list_history(&project, ""), history);
    assert_eq!(list_history(project.apply_and_check(""), "")[1..], history);
}

#[test]
fn pending_undo_in_legacy_directory_is_renumbered_after_existing_history() {
    let project = extract_fixture(PLAIN);
    let history = list_history(&project, "");
    assert!(write_until_killed(&project, PlanGoal::Undo, "replace", 1));
    // Store the interrupted undo and its target as an old program does that finds no history of its own.
    let number = history.len();
    let pending = project.read_file(".git/hookboard/history/pending");
    project.write_file(
        &format_legacy_path("history/pending"),
        pending.replacen(&format!("\"undoes\":{number}"), "\"undoes\":1", 1),
    );
    fs::remove_file(project.root.join(".git/hookboard/history/pending")).unwrap();
    fs::rename(
        project
            .root
            .join(format!(".git/hookboard/history/{number:06}.undo")),
        project.root.join(format_legacy_path("history/000001.undo")),
    )
    .unwrap();
    assert_eq!(list_history(&project, ""), history);
    project.run("undo --apply").assert_exit_code(0);
    assert_eq!(list_history(&project, ""), history[1..]);
    assert!(!project.read_file(paths::LOCAL_HOOK_FILE).contains("muted"));
}

#[cfg(target_os = "linux")]
#[test]
fn apply_moves_state_to_another_file_system() {
    let project = extract_fixture(PLAIN);
    let git_parent = tempfile::tempdir_in("/dev/shm").unwrap();
    let git_directory = git_parent.path().join("git");
    let exclude_rules = project.read_file(".git/info/exclude");
    fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.run_git(&format!(
        "init --quiet --separate-git-dir {}",
        git_directory.display()
    ));
    fs::write(git_directory.join("info/exclude"), exclude_rules).unwrap();
    let history = list_history(&project, "");
    let plugin_data = read_directory_tree(&project.root.join(format_legacy_path("plugin-data")));
    assert_eq!(list_history(project.apply_and_check(""), "")[1..], history);
    assert_eq!(
        read_directory_tree(&git_directory.join("hookboard/plugin-data")),
        plugin_data
    );
    assert!(!project.has_path(LOCAL_DIRECTORY));
}

#[test]
fn purge_removes_legacy_history_and_log() {
    let project = extract_fixture(SPEC_KIT);
    project.run("teardown --purge --apply").assert_exit_code(0);
    assert!(!project.has_path(LOCAL_DIRECTORY));
    assert_eq!(
        (
            list_history(&project, "").len(),
            count_log_records(&project)
        ),
        (0, 0)
    );
}

#[test]
fn deinit_removes_legacy_project() {
    let project = extract_fixture(PLAIN);
    // Deinit refuses to delete hooks and packages, so remove them without an upgrade.
    project.write_file(paths::HOOK_FILE, "agents: [claude, codex, gemini]\n");
    project.write_file(paths::LOCAL_HOOK_FILE, "");
    fs::remove_dir_all(project.root.join(".specify/hookboard/plugins")).unwrap();
    project.run("deinit --apply").assert_exit_code(0);
    assert_eq!(
        project.read_tree(),
        read_directory_tree(&get_archive_path(&project, "original/project"))
    );
    assert!(!project.has_path(".git/hookboard"));
}
