//! Tests that a write is atomic under I/O errors, crashes and concurrent writers.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::{fs, io};

use hookboard::sources::Project;
use hookboard::store::{Snapshot, has_interrupted_write, read_history};

use super::*;

/// Returns a project in which `goal` creates, changes or deletes several files.
fn create_project_for_goal(goal: PlanGoal) -> Sandbox {
    let project = create_project_with_extension(&["claude", "codex", "copilot"]);
    project.write_file(CLAUDE_SETTINGS, "{\n  \"model\": \"mine\"\n}\n");
    if goal != PlanGoal::Apply {
        apply_changes(&project, &[]).unwrap();
    }
    if goal == PlanGoal::Undo {
        apply_changes(
            &project,
            &[build_toggle_change("claude", "guard", Event::Stop, false)],
        )
        .unwrap();
    }
    project
}

/// Applies `goal`, and calls `inject_fault` at each zero-based step for which `is_faulty_step` returns `true`.
pub(super) fn write_with_fault(
    project: &Sandbox,
    goal: PlanGoal,
    is_faulty_step: impl Fn(usize) -> bool,
    inject_fault: fn() -> io::Result<()>,
) -> Result<Plan> {
    let count = Cell::new(0);
    let checkpoint = |_: &str| {
        if is_faulty_step(count.replace(count.get() + 1)) {
            inject_fault()
        } else {
            Ok(())
        }
    };
    write_request(
        &PlanWriter {
            checkpoint: &checkpoint,
            ..create_writer(project)
        },
        &PlanRequest::from_goal(goal),
    )
}

pub(super) fn simulate_disk_full() -> io::Result<()> {
    Err(io::ErrorKind::StorageFull.into())
}

pub(super) fn simulate_crash() -> io::Result<()> {
    resume_unwind(Box::new(()))
}

/// Calls `check` for each goal and each step of its write, with a new project, the goal, the step index and a
/// project in which the write completed.
fn check_each_step(check: impl Fn(&Sandbox, PlanGoal, usize, &Sandbox)) {
    for goal in [PlanGoal::Apply, PlanGoal::Teardown, PlanGoal::Undo] {
        let (completed_project, step_count) = (create_project_for_goal(goal), Cell::new(0));
        write_with_fault(
            &completed_project,
            goal,
            |step| step_count.replace(step + 1) == usize::MAX,
            simulate_disk_full,
        )
        .unwrap();
        assert!(step_count.get() > 6);
        check_all_cases(
            (0..step_count.get()).map(|step| (goal, step)),
            |(_, step)| {
                check(
                    &create_project_for_goal(goal),
                    goal,
                    *step,
                    &completed_project,
                )
            },
        );
    }
}

#[test]
fn write_error_at_any_step_changes_no_file() {
    check_each_step(|project, goal, step, _| {
        let before = (
            project.read_tree(),
            read_history(&project.root).unwrap().len(),
        );
        let error = write_with_fault(
            project,
            goal,
            |current_step| current_step == step,
            simulate_disk_full,
        )
        .err()
        .unwrap();
        assert!(error.hint.unwrap().contains("no file was changed"));
        assert_eq!(
            (
                project.read_tree(),
                read_history(&project.root).unwrap().len()
            ),
            before
        );
        assert!(!has_interrupted_write(&project.root));
    });
}

#[test]
fn crash_at_any_step_leaves_no_partial_file_and_next_run_completes_write() {
    check_each_step(|project, goal, step, completed_project| {
        let (before, after) = (project.read_tree(), completed_project.read_tree());
        assert!(
            catch_unwind(AssertUnwindSafe(|| write_with_fault(
                project,
                goal,
                |current_step| current_step == step,
                simulate_crash
            )))
            .is_err()
        );
        let current_tree = project.read_tree();
        for path in current_tree
            .keys()
            .chain(before.keys())
            .filter(|path| !path.ends_with('/'))
        {
            assert!(
                current_tree.get(path) == before.get(path)
                    || current_tree.get(path) == after.get(path),
                "{path}"
            );
        }
        let calls_launcher = project
            .read_file(CLAUDE_SETTINGS)
            .contains(hookboard::store::paths::LAUNCHER);
        assert!(!calls_launcher || current_tree.contains_key(hookboard::store::paths::LAUNCHER));
        // The run that completes the interrupted write can crash too.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            write_with_fault(
                project,
                goal,
                |current_step| current_step == 0,
                simulate_crash,
            )
        }));
        if has_interrupted_write(&project.root) || project.read_tree() == before {
            apply_goal(project, goal).unwrap();
        }
        assert_eq!(project.read_tree(), after);
        let count_writes = |project: &Sandbox| {
            read_history(&project.enter_home_directory().root)
                .unwrap()
                .len()
        };
        assert_eq!(count_writes(project), count_writes(completed_project));
    });
}

#[test]
fn next_run_completes_write_after_failed_rollback() {
    check_each_step(|project, goal, step, completed_project| {
        assert!(
            write_with_fault(
                project,
                goal,
                |current_step| current_step >= step,
                simulate_disk_full
            )
            .is_err()
        );
        apply_goal(project, goal).unwrap();
        assert_eq!(project.read_tree(), completed_project.read_tree());
    });
}

#[test]
fn write_keeps_concurrent_edit_at_any_step() {
    check_each_step(|project, goal, step, _| {
        let edit_at_step = |current_step| {
            if current_step == step {
                project.replace_in_file(CLAUDE_SETTINGS, "mine", "edited");
            }
            false
        };
        write_with_fault(project, goal, edit_at_step, simulate_disk_full).unwrap();
        assert!(project.read_file(CLAUDE_SETTINGS).contains("edited"));
        assert_eq!(
            project
                .read_file(CLAUDE_SETTINGS)
                .contains("run claude stop"),
            goal != PlanGoal::Teardown
        );
    });
}

#[test]
fn recovery_keeps_edit_made_after_crash() {
    check_each_step(|project, goal, step, _| {
        let _ = catch_unwind(AssertUnwindSafe(|| {
            write_with_fault(
                project,
                goal,
                |current_step| current_step == step,
                simulate_crash,
            )
        }));
        project.replace_in_file(CLAUDE_SETTINGS, "mine", "edited");
        apply_goal(project, PlanGoal::Teardown).unwrap();
        assert_eq!(
            project.read_file(CLAUDE_SETTINGS),
            "{\n  \"model\": \"edited\"\n}\n"
        );
    });
}

#[test]
fn second_writer_waits_for_lock_and_replans() {
    for first_request in [
        PlanRequest::from_changes(vec![build_toggle_change(
            "claude",
            "guard",
            Event::Stop,
            false,
        )]),
        PlanRequest::from_goal(PlanGoal::Purge),
    ] {
        let project = create_project_for_goal(PlanGoal::Teardown);
        let (wait_sender, wait_receiver) = mpsc::channel();
        let run_second_writer = || {
            let request = PlanRequest::from_changes(vec![build_toggle_change(
                "claude",
                "guard",
                Event::PreToolUse,
                false,
            )]);
            write_request(
                &PlanWriter {
                    on_progress: &|_| wait_sender.send(()).unwrap(),
                    ..create_writer(&project)
                },
                &request,
            )
            .unwrap();
        };
        std::thread::scope(|scope| {
            let start_second_writer = |_: &Plan| {
                scope.spawn(run_second_writer);
                wait_receiver.recv().unwrap();
            };
            write_request(
                &PlanWriter {
                    before_write: &start_second_writer,
                    ..create_writer(&project)
                },
                &first_request,
            )
            .unwrap();
        });
        let text = project.read_file(CLAUDE_SETTINGS);
        assert!(
            text.contains("PostToolUse") && !text.contains("PreToolUse"),
            "{text}"
        );
        assert_eq!(text.contains("Stop"), first_request.goal == PlanGoal::Purge);
    }
}

#[test]
fn concurrent_writers_lose_no_update() {
    let agent_keys = ["claude", "codex", "gemini", "qwen", "devin", "vibe"];
    let project = create_project_with_extension(&agent_keys);
    std::thread::scope(|scope| {
        for key in agent_keys {
            let project = &project;
            scope.spawn(move || {
                apply_changes(
                    project,
                    &[build_toggle_change(key, "guard", Event::Stop, false)],
                )
                .map(drop)
                .unwrap()
            });
        }
    });
    assert_eq!(
        project
            .read_file(hookboard::store::paths::OVERRIDES)
            .matches("muted:")
            .count(),
        agent_keys.len()
    );
    assert!(apply_changes(&project, &[]).unwrap().is_empty());
}

#[test]
fn write_replans_if_file_changed_after_preview() {
    let project = create_project_for_goal(PlanGoal::Apply);
    let preview = Plan::new(
        &Project::load(Snapshot::new(&project.root)),
        &PlanRequest::default(),
    )
    .unwrap();
    project.replace_in_file(CLAUDE_SETTINGS, "mine", "ours");
    let before = project.read_tree();
    let write_plan = |plan: &Plan| {
        create_writer(&project)
            .plan_and_write(&|_| Ok(PlanRequest::default()), Some(plan))
            .unwrap()
    };
    let WriteOutcome::Stale(updated_plan) = write_plan(&preview) else {
        panic!("expected `WriteOutcome::Stale` for an outdated preview")
    };
    assert_eq!(project.read_tree(), before);
    assert!(matches!(write_plan(&updated_plan), WriteOutcome::Done(_)));
    assert!(
        project.read_file(CLAUDE_SETTINGS).contains("ours")
            && project.read_file(CLAUDE_SETTINGS).contains("hooks")
    );
}

#[test]
fn keep_going_disables_extension_despite_invalid_or_read_only_file() {
    let corrupt_settings: fn(&Sandbox) =
        |project| _ = project.replace_in_file(CLAUDE_SETTINGS, "{", "{{");
    let make_read_only: fn(&Sandbox) = |project| {
        let mut permissions = fs::metadata(project.root.join(CLAUDE_SETTINGS))
            .unwrap()
            .permissions();
        permissions.set_readonly(true);
        fs::set_permissions(project.root.join(CLAUDE_SETTINGS), permissions).unwrap();
    };
    for make_unwritable in [corrupt_settings, make_read_only] {
        let project = create_project_for_goal(PlanGoal::Teardown);
        make_unwritable(&project);
        let before = project.read_tree();
        project
            .run("disable guard --apply")
            .assert_exit_code(2)
            .assert_stderr_contains(CLAUDE_SETTINGS);
        assert_eq!(project.read_tree(), before);
        project
            .run("disable guard --apply --keep-going")
            .assert_exit_code(2)
            .assert_stderr_contains(CLAUDE_SETTINGS);
        assert_eq!(
            project.read_tree()[CLAUDE_SETTINGS],
            before[CLAUDE_SETTINGS]
        );
        assert!(!project.root.join(CODEX_CONFIG).exists());
        assert!(
            project
                .read_file(hookboard::store::paths::REGISTRY)
                .contains("\"enabled\": false")
        );
    }
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::safety::permissions::get_mode;

    #[test]
    fn write_keeps_file_mode_and_makes_backups_private() {
        for original_mode in [0o600, 0o664, 0o754] {
            let project = create_project_for_goal(PlanGoal::Apply);
            fs::set_permissions(
                project.root.join(CLAUDE_SETTINGS),
                fs::Permissions::from_mode(original_mode),
            )
            .unwrap();
            for goal in [PlanGoal::Apply, PlanGoal::Teardown, PlanGoal::Undo] {
                apply_goal(&project, goal).unwrap();
                assert_eq!(get_mode(&project, CLAUDE_SETTINGS), original_mode);
            }
            let directory = Snapshot::new(&project.root)
                .layout()
                .worktree_directory
                .clone();
            let get_state_mode = |path| get_mode(&project, &format!("{directory}/{path}"));
            assert_eq!(
                ["history", "staging", "history/000001.undo"].map(get_state_mode),
                [0o700, 0o700, 0o600]
            );
        }
    }

    #[test]
    fn umask_applies_only_to_new_files() {
        let project = create_project_for_goal(PlanGoal::Apply);
        fs::set_permissions(
            project.root.join(CLAUDE_SETTINGS),
            fs::Permissions::from_mode(0o644),
        )
        .unwrap();
        let arguments = ["-c", "umask 077; \"$0\" --apply", crate::support::PROGRAM];
        crate::support::CommandOutput::capture(project.build_command("sh").args(arguments), "")
            .assert_exit_code(0);
        assert_eq!(
            [CLAUDE_SETTINGS, CODEX_CONFIG].map(|file| get_mode(&project, file)),
            [0o644, 0o600]
        );
        assert!(apply_changes(&project, &[]).unwrap().is_empty());
    }

    #[test]
    fn write_follows_and_keeps_symlink_inside_project() {
        let project = create_project_with_extension(&["claude", "codex"]);
        project
            .write_file("shared/claude.json", "{}\n")
            .write_file(".claude/other", "");
        symlink("../shared/claude.json", project.root.join(CLAUDE_SETTINGS)).unwrap();
        symlink("shared", project.root.join(".codex")).unwrap();
        let before = project.read_tree();
        for revert_goal in [PlanGoal::Teardown, PlanGoal::Undo] {
            apply_changes(&project, &[]).unwrap();
            assert!(
                ["shared/claude.json", "shared/config.toml"]
                    .iter()
                    .all(|file| project.read_file(file).contains("Stop"))
            );
            assert!(apply_changes(&project, &[]).unwrap().is_empty());
            apply_goal(&project, revert_goal).unwrap();
            assert_eq!(project.read_tree(), before);
        }
    }

    #[test]
    fn teardown_leaves_no_dangling_symlink() {
        let project = create_project_for_goal(PlanGoal::Teardown);
        fs::rename(
            project.root.join(CODEX_CONFIG),
            project.root.join("codex.toml"),
        )
        .unwrap();
        symlink("../codex.toml", project.root.join(CODEX_CONFIG)).unwrap();
        apply_goal(&project, PlanGoal::Teardown).unwrap();
        assert_eq!(project.read_file(CODEX_CONFIG), "");
    }

    #[test]
    fn apply_rejects_dangling_symlink_and_symlink_out_of_project() {
        let outside_error = "resolves through a symlink to a path outside the project";
        let cases = [
            (CLAUDE_SETTINGS, "../../home/settings.json", outside_error),
            (
                CLAUDE_SETTINGS,
                "../missing.json",
                "resolves through a dangling symlink",
            ),
            (
                CLAUDE_SETTINGS,
                "../.git/config.json",
                "resolves to a path inside .git",
            ),
            (".claude", "../home", outside_error),
            (
                hookboard::store::paths::MANAGED_DIRECTORY,
                "../../home",
                outside_error,
            ),
        ];
        check_all_cases(cases, |(link, target, expected_error)| {
            let project = create_project_with_extension(&["claude"]);
            project
                .write_file("../home/settings.json", "{}")
                .write_file(".git/config.json", "{}");
            fs::create_dir_all(project.root.join(link).parent().unwrap()).unwrap();
            symlink(target, project.root.join(link)).unwrap();
            let before = project.read_tree();
            project
                .run("--apply")
                .assert_exit_code(2)
                .assert_stderr_contains(expected_error);
            assert_eq!(project.read_tree(), before);
            assert_eq!(fs::read_dir(&project.home).unwrap().count(), 1);
            assert_eq!(
                [
                    project.read_file("../home/settings.json"),
                    project.read_file(".git/config.json")
                ],
                ["{}", "{}"]
            );
        });
    }
}
