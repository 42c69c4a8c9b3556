//! Tests a write that is interrupted at any step: no hook call fails, and the preview shows the whole recovery.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use hookboard::packages::Package;
use hookboard::store::has_interrupted_write;

use super::*;
use crate::support::CommandOutput;

/// Returns a repository with the branches `main` and `other`, and the extension `guard` on both.
fn create_repository() -> Sandbox {
    let project = create_project_with_extension(&["claude"]);
    project.run_git("init --quiet --initial-branch main");
    apply_changes(&project, &[]).unwrap();
    project.commit_all();
    project.run_git("branch other");
    project
}

fn build_requests() -> [PlanRequest; 2] {
    let add_change = Change::add_package(Package::open("project-guard").unwrap());
    [
        add_change,
        Change::Remove {
            id: "guard".to_owned(),
        },
    ]
    .map(|change| PlanRequest::from_changes(vec![change]))
}

/// Interrupts a write in a new repository at each step that changes a file. `check` receives that repository,
/// one in which the write completed, and whether the interrupted write was partial.
fn check_after_each_interruption(check: impl Fn(&Sandbox, &Sandbox, bool)) {
    for request in build_requests() {
        let completed_project = create_repository();
        let step_count = write_request(&create_writer(&completed_project), &request)
            .unwrap()
            .changes
            .len();
        check_all_cases(0..=step_count, |&step| {
            let (project, count) = (create_repository(), Cell::new(0));
            let checkpoint = |name: &str| {
                if matches!(name, "replace" | "finish") && count.replace(count.get() + 1) == step {
                    resume_unwind(Box::new(()));
                }
                Ok(())
            };
            let writer = PlanWriter {
                checkpoint: &checkpoint,
                ..create_writer(&project)
            };
            assert!(catch_unwind(AssertUnwindSafe(|| write_request(&writer, &request))).is_err());
            check(&project, &completed_project, step < step_count);
        });
    }
}

/// Returns the paths that git reports as modified, untracked or deleted.
fn get_git_status(project: &Sandbox) -> String {
    project.run_git("status --porcelain --untracked-files=all")
}

/// Applies, and asserts that reversing the patch of the preview restores the previous files.
/// `is_partial` is whether some changes of the interrupted write are missing from the working tree.
#[track_caller]
fn assert_apply_matches_preview(project: &Sandbox, is_partial: bool) {
    let expected_notice = if is_partial {
        "was interrupted on another branch. These changes roll it back"
    } else {
        "was interrupted. These changes complete it"
    };
    let read_files = || {
        BTreeMap::from_iter(
            project
                .read_tree()
                .into_iter()
                .filter(|(path, _)| !path.ends_with('/')),
        )
    };
    let before = read_files();
    let patch = project
        .run("--diff")
        .assert_exit_code(0)
        .assert_stderr_contains(expected_notice)
        .stdout;
    apply_changes(project, &[]).unwrap();
    assert!(!has_interrupted_write(&project.root));
    let run_git_apply = |direction| {
        CommandOutput::capture(
            project
                .build_command("git")
                .args(["apply", "--allow-empty", direction]),
            &patch,
        )
        .assert_exit_code(0)
    };
    run_git_apply("--reverse");
    assert_eq!(read_files(), before);
    run_git_apply("--quiet");
}

#[test]
fn interrupted_write_is_rolled_back_on_another_branch() {
    check_after_each_interruption(|project, completed_project, is_partial| {
        project.run_git("checkout --quiet other");
        assert_apply_matches_preview(project, is_partial);
        let is_backup = |line: &str| line.contains(".backup");
        let git_status = get_git_status(project);
        assert!(
            git_status.lines().all(is_backup) || !is_partial,
            "{git_status}"
        );
        assert!(is_partial || git_status == get_git_status(completed_project));
    });
}

#[test]
fn interrupted_write_completes_in_renamed_directory_and_can_be_undone() {
    check_after_each_interruption(|project, completed_project, _| {
        let renamed_root = project.root.with_file_name("moved");
        std::fs::rename(&project.root, &renamed_root).unwrap();
        let writer = PlanWriter {
            runner_program: None,
            ..PlanWriter::new(&renamed_root)
        };
        write_request(&writer, &PlanRequest::default()).unwrap();
        std::fs::rename(&renamed_root, &project.root).unwrap();
        assert_eq!(get_git_status(project), get_git_status(completed_project));
        apply_goal(project, PlanGoal::Undo).unwrap();
        assert_eq!(get_git_status(project), "");
    });
}

#[test]
fn undo_reverts_only_interrupted_write() {
    check_after_each_interruption(|project, _, _| {
        apply_goal(project, PlanGoal::Undo).unwrap();
        assert_eq!(get_git_status(project), "");
        assert_eq!(
            hookboard::store::read_history(&project.root).unwrap().len(),
            1
        );
    });
}

#[test]
fn rollback_keeps_files_committed_on_another_branch() {
    let project = create_repository();
    let [add_request, _] = build_requests();
    project.run_git("checkout --quiet other");
    write_request(&create_writer(&project), &add_request).unwrap();
    project.commit_all();
    project.run_git("checkout --quiet main");
    let count = Cell::new(0);
    let checkpoint = |name: &str| match name == "replace" && count.replace(count.get() + 1) == 4 {
        true => resume_unwind(Box::new(())),
        false => Ok(()),
    };
    let interrupted_writer = PlanWriter {
        checkpoint: &checkpoint,
        ..create_writer(&project)
    };
    assert!(
        catch_unwind(AssertUnwindSafe(|| write_request(
            &interrupted_writer,
            &add_request
        )))
        .is_err()
    );
    project.run_git("checkout --quiet --force other");
    assert_apply_matches_preview(&project, false);
    assert_eq!(get_git_status(&project), "");
}

#[cfg(unix)]
#[test]
fn hook_call_is_not_denied_at_any_step_of_upgrade_or_removal() {
    let project = Sandbox::new(&["claude"]);
    let build_add_change = |script: &str| {
        let source = Sandbox::empty();
        let directory = ".specify/extensions/strict";
        source.add_extension("strict", &[("pre_tool_use", "on_failure: deny")], "true");
        source.replace_in_file(
            &format!("{directory}/commands/speckit.strict.run.md"),
            "run.sh",
            script,
        );
        std::fs::rename(
            source.root.join(directory).join("run.sh"),
            source.root.join(directory).join(script),
        )
        .unwrap();
        Change::add_package(Package::open(source.root.join(directory).to_str().unwrap()).unwrap())
    };
    apply_changes(&project, &[build_add_change("old.sh")]).unwrap();
    project.run("--apply").assert_exit_code(0);
    // A running agent keeps calling the entry that it read at startup.
    let entry = std::cell::RefCell::new(project.build_entry_command("claude", "pre_tool_use"));
    let checkpoint = |_: &str| {
        let output = CommandOutput::capture(
            &mut entry.borrow_mut(),
            r#"{"tool_name": "Bash", "tool_input": {"command": "ls"}}"#,
        );
        assert!(
            output.exit_code != 2 && !output.stdout.contains("deny"),
            "{output:?}"
        );
        Ok(())
    };
    let writer = PlanWriter {
        checkpoint: &checkpoint,
        ..create_writer(&project)
    };
    for change in [
        build_add_change("new.sh"),
        Change::Remove {
            id: "strict".to_owned(),
        },
        build_add_change("old.sh"),
    ] {
        project.run("--apply").assert_exit_code(0);
        let writer = PlanWriter {
            runner_program: Some(crate::support::PROGRAM.into()),
            ..writer
        };
        write_request(&writer, &PlanRequest::from_changes(vec![change])).unwrap();
    }
}
