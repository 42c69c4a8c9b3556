//! Tests writes with each location of the state directory, with direct entries and with the fallback.

use std::cell::Cell;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hookboard::store::{has_interrupted_write, read_history};

use super::atomic_writes::{simulate_crash, simulate_disk_full, write_with_fault};
use super::*;
use crate::support::{CommandOutput, read_directory_tree};

const LOCAL_HOOKS: &str = "hooks:\n  early: {event: session_start, run: 'true'}\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    WithoutGit,
    /// Without git, and with the home directory on another file system if the machine has one.
    SeparateHome,
    Repository,
    LinkedWorktree,
}

/// Calls `check` with an unapplied project that has project and local hooks, for each layout.
fn check_each_layout(check: impl Fn(&Sandbox)) {
    use Layout::*;
    let layouts = [WithoutGit, SeparateHome, Repository, LinkedWorktree];
    check_all_cases(
        layouts
            .into_iter()
            .flat_map(|layout| [(layout, false), (layout, true)]),
        |&(layout, has_fallback)| {
            let mut project = Sandbox::empty();
            let hooks = "hooks:\n  a: {event: stop, run: 'true'}\n";
            project
                .write_file(
                    "hookboard.yml",
                    format!("agents: [claude]\nfallback: {has_fallback}\n{hooks}"),
                )
                .write_file(CLAUDE_SETTINGS, "{\n  \"model\": \"mine\"\n}\n");
            if matches!(layout, Repository | LinkedWorktree) {
                project.run_git("init --quiet");
                project.commit_all();
            } else {
                project.write_file(".gitignore", "hookboard.local.yml\n");
            }
            project.write_file("hookboard.local.yml", LOCAL_HOOKS);
            let separate_home = tempfile::tempdir_in("/dev/shm")
                .ok()
                .filter(|_| layout == SeparateHome);
            if let Some(directory) = &separate_home {
                project.home = directory.path().canonicalize().unwrap();
            } else if layout == LinkedWorktree {
                project.run_git("worktree add --quiet ../linked");
                project.root = project.root.with_file_name("linked");
            }
            check(project.enter_home_directory());
        },
    );
}

/// Returns the files of all worktrees.
fn read_worktrees(project: &Sandbox) -> [impl PartialEq + std::fmt::Debug + use<>; 2] {
    [
        project.read_tree(),
        read_directory_tree(&project.root.with_file_name("my shop")),
    ]
}

#[test]
fn full_disk_at_any_step_changes_no_file_in_any_layout() {
    check_each_layout(|project| {
        let original_trees = read_worktrees(project);
        for goal in [PlanGoal::Apply, PlanGoal::Teardown] {
            let (trees, mut step) = (read_worktrees(project), 0);
            while let Err(error) =
                write_with_fault(project, goal, |index| index == step, simulate_disk_full)
            {
                assert!(error.hint.unwrap().contains("no file was changed"));
                assert_eq!(read_worktrees(project), trees, "{goal:?} at step {step}");
                assert!(!has_interrupted_write(&project.root));
                step += 1;
            }
            assert!(step > 6);
        }
        assert_eq!(read_worktrees(project), original_trees);
        assert!(!project.has_path(".specify"));
    });
}

#[test]
fn write_that_is_killed_at_any_step_is_completed_in_any_layout() {
    check_each_layout(|project| {
        let original_trees = read_worktrees(project);
        apply_goal(project, PlanGoal::Apply).unwrap();
        let applied_trees = read_worktrees(project);
        let has_crashed = Cell::new(true);
        for step in (0..).take_while(|_| has_crashed.replace(false)) {
            for (goal, expected_trees) in [
                (PlanGoal::Teardown, &original_trees),
                (PlanGoal::Apply, &applied_trees),
            ] {
                let write = || {
                    write_with_fault(project, goal, |index| index == step, simulate_crash).unwrap()
                };
                if catch_unwind(AssertUnwindSafe(write)).is_err() {
                    has_crashed.set(true);
                    // A kill during a copy between file systems leaves this file.
                    if has_interrupted_write(&project.root) {
                        project.write_file("hookboard.lock.hookboard-new", "{");
                    }
                    apply_goal(project, goal).unwrap();
                }
                assert_eq!(
                    &read_worktrees(project),
                    expected_trees,
                    "{goal:?} at step {step}"
                );
            }
        }
    });
}

#[test]
fn parallel_writers_lose_no_update_in_any_layout() {
    check_each_layout(|project| {
        // In a linked worktree, some writers run in the main worktree.
        let writers = [
            ("p", ".", ""),
            ("q", ".", ""),
            ("r", ".", "--local"),
            ("s", "../my shop", "--local"),
            ("t", "../my shop", "--local"),
            ("u", ".", "--local"),
        ];
        project.apply_and_check("");
        std::thread::scope(|scope| {
            for (id, directory, flag) in writers {
                let arguments = format!("new {id} {flag} --event stop --run 'echo {id}' --apply");
                scope.spawn(move || project.run_in(directory, &arguments).assert_exit_code(0));
            }
        });
        let status = project.run("status --json").parse_json();
        assert_eq!(status["hooks"].as_array().unwrap().len(), writers.len() + 2);
        for arguments in ["--check", "--check --local"] {
            project.run(arguments).assert_exit_code(0);
        }
    });
}

#[test]
fn purge_leaves_no_untracked_file_and_no_state() {
    let project = Sandbox::repository();
    project
        .write_file(
            "hookboard.yml",
            "agents: [claude, codex, gemini, copilot]\nguard: true\n",
        )
        .commit_all();
    project
        .write_file("hookboard.local.yml", LOCAL_HOOKS)
        .apply_and_check("")
        .commit_all();
    CommandOutput::capture(
        &mut project.build_entry_command("claude", "pre_tool_use"),
        "{}",
    )
    .assert_exit_code(0);
    let personal_files = [
        ".claude/settings.local.json",
        ".codex/hooks.json",
        ".github/hooks/hookboard.local.json",
        "hookboard.local.yml",
    ];
    let expected_status = personal_files.map(|path| format!("!! {path}\n")).concat();
    assert_eq!(
        project.run_git("status --porcelain --ignored --untracked-files=all"),
        expected_status
    );
    project.run("teardown --local --apply").assert_exit_code(0);
    project.run("teardown --purge --apply").assert_exit_code(0);
    assert_eq!(
        Vec::from_iter(project.read_tree().into_keys()),
        ["hookboard.local.yml", "hookboard.yml"]
    );
    assert!(!project.has_path(".git/hookboard"));
}

#[test]
fn moved_or_copied_repository_keeps_its_state_and_never_writes_to_original() {
    for command in ["mv", "cp -Rp"] {
        let project = Sandbox::repository();
        project
            .apply_and_check("new a --event stop --run true --agent claude")
            .commit_all();
        project.apply_and_check("new early --local --event session_start --run true");
        let read_original = || {
            [".", ".git/hookboard", ".git/info"]
                .map(|path| read_directory_tree(&project.root.join(path)))
        };
        let original_trees = read_original();
        let mut shell = project.build_command("sh");
        CommandOutput::capture(
            shell.args(["-c", &format!("{command} \"$PWD\" ../other")]),
            "",
        )
        .assert_exit_code(0);
        fs::create_dir_all(&project.root).unwrap();
        project
            .run_in("../other", "--check --local")
            .assert_exit_code(0);
        project
            .run_in("../other", "undo --local --apply")
            .assert_exit_code(0);
        assert_eq!(
            project.run_git_in("../other", "status --porcelain --ignored"),
            ""
        );
        assert!(!project.has_path("../other/.git/hookboard/local.lock"));
        if command == "mv" {
            assert_eq!(fs::read_dir(&project.root).unwrap().count(), 0);
        } else {
            assert_eq!(read_original(), original_trees);
        }
    }
}

#[test]
fn project_created_again_at_same_path_inherits_state_only_from_its_own_backup() {
    for has_same_local_hooks in [false, true] {
        let project = Sandbox::empty();
        project.apply_and_check("new a --event stop --run true --agent claude");
        let project_files = ["hookboard.yml", "hookboard.lock", CLAUDE_SETTINGS];
        project.apply_and_check("new old --local --event stop --run 'touch ran'");
        let paths = project_files
            .into_iter()
            .chain(has_same_local_hooks.then_some("hookboard.local.yml"));
        let files = Vec::from_iter(paths.map(|path| (path, project.read_file(path))));
        fs::remove_dir_all(&project.root).unwrap();
        for (path, text) in files {
            project.write_file(path, text);
        }
        CommandOutput::capture(&mut project.build_entry_command("claude", "stop"), "{}")
            .assert_exit_code(0);
        assert_eq!(project.has_path("ran"), has_same_local_hooks);
        project.apply_and_check("new b --local --event stop --run true");
        assert_eq!(
            read_history(&project.root).unwrap().len(),
            if has_same_local_hooks { 3 } else { 1 }
        );
    }
}

#[test]
fn copied_project_without_git_reports_local_hooks_until_apply() {
    let mut project = Sandbox::empty();
    project.apply_and_check("new a --event stop --run true --agent claude");
    project.apply_and_check("new mine --local --event stop --run 'touch ran'");
    let mut copy_command = project.build_command("cp");
    CommandOutput::capture(copy_command.args(["-R", ".", "../copy"]), "").assert_exit_code(0);
    project.root.set_file_name("copy");
    let fire_event =
        || CommandOutput::capture(&mut project.build_entry_command("claude", "stop"), "{}");
    fire_event().assert_stdout_contains("hookboard.local.yml is not applied here");
    project.apply_and_check("");
    assert_eq!(fire_event().stdout, "");
    assert!(project.has_path("ran"));
}
