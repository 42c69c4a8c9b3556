//! Tests which project's lock an entry runs, and in which directory.

use std::fs;

use serde_json::json;

use super::agent_formats::{assert_denied, assert_no_response};
use super::loaded_entries::{
    GLOBAL_SETTINGS, LoadedEntries, build_shell_payload, format_denying_hook_file, get_deny_reason,
};
use crate::support::{CommandOutput, Sandbox};

/// Applies a project in `directory` that denies each call with `reason`.
fn apply_denying_project<'p>(
    project: &'p Sandbox,
    directory: &str,
    reason: &str,
) -> LoadedEntries<'p> {
    project.write_file(
        &format!("./{directory}/hookboard.yml"),
        format_denying_hook_file(reason),
    );
    project.run_in(directory, "--apply").assert_exit_code(0);
    LoadedEntries::load_project(project, directory)
}

/// Runs the entry as an agent without a project variable does, in `directory`.
fn run_in_directory(
    project: &Sandbox,
    entries: &LoadedEntries<'_>,
    directory: &str,
) -> CommandOutput {
    let cwd = project.root.join(directory);
    fs::create_dir_all(&cwd).unwrap();
    let mut command = entries.build_command(0);
    command.env_remove("CLAUDE_PROJECT_DIR").current_dir(&cwd);
    CommandOutput::capture(&mut command, build_shell_payload(&cwd, "ls").to_string())
}

/// Creates a project that contains another in `apps/web`, with or without git for each.
fn create_nested_layouts() -> [Sandbox; 3] {
    let layouts = [
        Sandbox::repository(),
        Sandbox::repository(),
        Sandbox::empty(),
    ];
    layouts[1].run_git("init --quiet apps/web");
    layouts
}

#[test]
fn entry_finds_its_project_from_any_subdirectory() {
    for project in [Sandbox::repository(), Sandbox::empty()] {
        let entries = apply_denying_project(&project, "apps/web", "$PWD");
        let root = project.root.join("apps/web");
        for directory in ["apps/web", "apps/web/src/deep"] {
            assert_denied(
                "claude",
                &run_in_directory(&project, &entries, directory),
                root.to_str().unwrap(),
            );
        }
        assert_eq!(
            entries.command_lines[0].contains("--depth 2"),
            project.has_path(".git")
        );
    }
}

#[test]
fn each_nested_project_runs_its_own_lock() {
    for project in create_nested_layouts() {
        let inner = apply_denying_project(&project, "apps/web", "inner");
        let outer = apply_denying_project(&project, "", "outer");
        assert_denied("claude", &inner.send_shell_command("ls"), "inner");
        assert_denied("claude", &outer.send_shell_command("ls"), "outer");
        assert_denied(
            "claude",
            &run_in_directory(&project, &inner, "apps/web/src"),
            "inner",
        );
        assert_denied(
            "claude",
            &run_in_directory(&project, &outer, "apps/api"),
            "outer",
        );
    }
}

#[test]
fn payload_cannot_choose_another_lock() {
    for project in create_nested_layouts() {
        apply_denying_project(&project, "apps/web", "inner");
        let outer = apply_denying_project(&project, "", "outer");
        for cwd in [
            project.root.join("apps/web"),
            project.home.clone(),
            "apps/web".into(),
            "/missing".into(),
        ] {
            let write_arguments = json!({"file_path": cwd.join("a.txt"), "content": ""});
            let write_payload =
                json!({"cwd": cwd, "tool_name": "Write", "tool_input": write_arguments});
            for payload in [build_shell_payload(&cwd, "ls"), write_payload] {
                assert_denied("claude", &outer.send_payload(&payload), "outer");
            }
        }
    }
}

#[test]
fn enclosing_project_does_not_replace_lost_or_removed_lock() {
    for project in create_nested_layouts() {
        let inner = apply_denying_project(&project, "apps/web", "inner");
        apply_denying_project(&project, "", "outer");
        let lock_text = project.read_file("apps/web/hookboard.lock");
        fs::remove_file(project.root.join("apps/web/hookboard.lock")).unwrap();
        let output = inner
            .send_shell_command("ls")
            .assert_stdout_contains("hookboard.lock: is missing");
        assert_eq!(get_deny_reason(&output).unwrap(), "inner");

        project.write_file("apps/web/hookboard.lock", lock_text);
        project
            .run_in("apps/web", "teardown --apply")
            .assert_exit_code(0);
        assert_no_response("claude", &inner.send_shell_command("ls"));
    }
}

#[test]
fn entry_runs_in_nested_repository_without_project() {
    let project = Sandbox::repository();
    let entries = apply_denying_project(&project, "", "outer");
    project.run_git("init --quiet vendor/library");
    assert_denied(
        "claude",
        &run_in_directory(&project, &entries, "vendor/library/src"),
        "outer",
    );
}

#[test]
fn entry_finds_project_that_moved_within_repository() {
    let project = Sandbox::repository();
    let entries = apply_denying_project(&project, "web", "moved");
    fs::create_dir(project.root.join("apps")).unwrap();
    fs::rename(project.root.join("web"), project.root.join("apps/web")).unwrap();
    assert_denied(
        "claude",
        &run_in_directory(&project, &entries, "apps/web/src"),
        "moved",
    );
}

#[test]
fn loaded_entry_is_silent_on_branch_without_hookboard() {
    let project = Sandbox::repository();
    project.commit_all();
    project.run_git("branch plain");
    apply_denying_project(&project, "", "no");
    project.commit_all();
    project.run_git("worktree add --quiet --detach .claude/worktrees/a");
    // The linked worktree comes first, while the main worktree still has a lock.
    for directory in [".claude/worktrees/a", "."] {
        let entries = LoadedEntries::load_project(&project, directory);
        assert_denied("claude", &entries.send_shell_command("ls"), "no");
        project.run_git_in(directory, "checkout --quiet --detach plain");
        assert_no_response("claude", &entries.send_shell_command("ls"));
    }
}

#[test]
fn global_hook_matches_paths_relative_to_repository() {
    let project = Sandbox::repository();
    project.write_file("src/deep/a.py", "");
    let hook = r#"--event pre_tool_use --path '/src/**/*.py' --run 'echo "$PWD" "$@"; exit 1'"#;
    project
        .run(&format!("new check --global --agent claude {hook} --apply"))
        .assert_exit_code(0);
    let mut entries = LoadedEntries::load(&project, GLOBAL_SETTINGS, "PreToolUse");
    let cwd = project.root.join("src/deep");
    for start_directory in [&project.home, &project.root, &cwd] {
        entries.start_directory = start_directory.clone();
        let send_write = |path: &str| {
            entries.send_payload(
                &json!({"cwd": cwd, "tool_name": "Write", "tool_input": {"file_path": path}}),
            )
        };
        assert_denied(
            "claude",
            &send_write("a.py"),
            &format!("{} src/deep/a.py", project.root.display()),
        );
        assert_no_response("claude", &send_write("../../lib/src/a.py"));
    }
}

#[test]
fn global_files_work_in_another_home_directory() {
    let (old, new) = (Sandbox::repository(), Sandbox::repository());
    old.run("add project-guard --global --agent claude --agent codex --agent opencode --apply")
        .assert_exit_code(0);
    old.run(
        "new check --global --event pre_tool_use --matcher Read --run 'echo no; exit 1' --apply",
    )
    .assert_exit_code(0);
    let mut copy = old.build_command("cp");
    CommandOutput::capture(copy.arg("-R").arg(old.home.join(".")).arg(&new.home), "")
        .assert_exit_code(0);
    drop(old);

    new.run("--check --global").assert_exit_code(0);
    let entries = LoadedEntries::load(&new, GLOBAL_SETTINGS, "PreToolUse");
    assert_denied(
        "claude",
        &entries.send_payload(&json!({"tool_name": "Read"})),
        "no",
    );
    assert!(get_deny_reason(&entries.send_shell_command("git push --force")).is_some());
    new.run("teardown --global --apply").assert_exit_code(0);
    let names = fs::read_dir(&new.home)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(names), [".hookboard"]);
}
