//! Tests an upgrade that reaches other clones, worktrees and branches.

use std::fs;
use std::path::PathBuf;

use hookboard::store::paths::{self, LOCAL_DIRECTORY};

use super::fixture::*;
use crate::support::Sandbox;

/// Clones `project`, and returns the root of the clone.
fn clone_project(project: &Sandbox) -> PathBuf {
    project.run_git("clone --quiet . ../clone");
    get_archive_path(project, "clone")
}

/// Upgrades a clone of `project` with `extra_keys` in its hook file, and pulls the result.
fn pull_upgrade(project: &Sandbox, extra_keys: &str) {
    let hook_file = project.read_file(paths::HOOK_FILE) + extra_keys;
    fs::write(clone_project(project).join(paths::HOOK_FILE), hook_file).unwrap();
    project.run_in("../clone", "--apply").assert_exit_code(0);
    project.run_git_in("../clone", "add --all");
    project.run_git_in("../clone", "commit --quiet --message upgrade");
    project.run_git("pull --quiet ../clone main");
}

#[test]
fn fresh_clone_of_legacy_project_denies_with_only_the_current_program() {
    for variant in VARIANTS {
        let project = extract_fixture(variant);
        let root = clone_project(&project);
        let result = call_entries(&project, &root, "gemini", "forbidden-in-project");
        assert!(result.is_denied(), "{result:?}");
        let result = call_entries(&project, &root, "gemini", "ls");
        for name in ["shared", "project-plugin"] {
            assert!(result.hook_names.contains(&name.to_owned()), "{result:?}");
        }
        // The first use has approved the commands for all agents.
        project
            .run_in("../clone", "approve --check")
            .assert_exit_code(0);
    }
}

#[test]
fn legacy_branch_runs_with_current_local_lock_and_approvals() {
    let project = extract_fixture(PLAIN);
    upgrade_all_scopes(&project);
    project.commit_all();
    project.run_git("checkout --quiet HEAD~1");
    assert_same_hooks_run(&project);
    let patch = get_archive_path(&project, "branch.patch");
    project.run_git(&format!("apply {}", patch.display()));
    let result = call_entries(&project, &project.root, "gemini", "ls");
    assert!(
        result.output.contains("hookboard approve")
            && !result.hook_names.contains(&"branch".to_owned()),
        "{result:?}"
    );
}

#[test]
fn legacy_local_hooks_and_mutes_apply_once_after_pulling_upgrade() {
    for (variant, extra_keys) in [(SPEC_KIT, ""), (PLAIN, "fallback: false\n")] {
        let project = extract_fixture(variant);
        project.run("--apply --global").assert_exit_code(0);
        pull_upgrade(&project, extra_keys);
        let data_path = format_legacy_path("plugin-data/project-plugin/calls");
        let plugin_data = project.read_file(&data_path);
        assert_same_hooks_run(&project);
        assert!(project.read_file(&data_path).len() > plugin_data.len());

        project.apply_and_check("");
        assert_eq!(project.run_git("status --porcelain"), "");
        assert!(!project.has_path(LOCAL_DIRECTORY));
        assert_same_hooks_run(&project);
    }
}

#[test]
fn apply_without_changes_migrates_state_after_pulling_upgrade() {
    let project = extract_fixture(PLAIN);
    // Undo the writes that added the local hooks.
    while project.has_path(paths::LOCAL_HOOK_FILE) {
        project.run("undo --apply").assert_exit_code(0);
    }
    let history = list_history(&project, "");
    fs::rename(
        project.root.join(".git/hookboard/history"),
        project.root.join(format_legacy_path("history")),
    )
    .unwrap();
    pull_upgrade(&project, "fallback: false\n");
    project.run("--check").assert_exit_code(0);
    project.apply_and_check("");
    assert_eq!(list_history(&project, ""), history);
    assert!(!project.has_path(".specify"));
}

#[test]
fn undo_rejects_write_from_before_pulled_upgrade() {
    let project = extract_fixture(PLAIN);
    pull_upgrade(&project, "");
    project
        .assert_rejected("undo --apply")
        .assert_stderr_contains("has been upgraded since");
}

#[test]
fn worktrees_keep_their_own_legacy_local_scopes() {
    let (project, other) = (extract_fixture(PLAIN), extract_fixture(PLAIN));
    project.run_git("worktree add --quiet ../linked");
    let linked_root = get_archive_path(&project, "linked");
    for path in [
        LOCAL_DIRECTORY,
        paths::LOCAL_HOOK_FILE,
        ".claude/settings.local.json",
        ".codex/hooks.json",
        ".specify/hookboard/plugins/local-plugin",
    ] {
        fs::rename(other.root.join(path), linked_root.join(path)).unwrap();
    }
    project.replace_in_file("../linked/hookboard.local.yml", "echo mine", "echo linked");
    let history = list_history(&project, "");
    let table_path = format!("../linked/{}", format_legacy_path("routes/claude.json"));
    project.replace_in_file(&table_path, "echo mine", "echo linked");
    upgrade_all_scopes(&project);
    project
        .run_in("../linked", "approve --check")
        .assert_exit_code(0);
    project.run_in("../linked", "--apply").assert_exit_code(0);

    assert_same_hooks_run(&project);
    assert_eq!(list_history(&project, "")[1..], history);
    let mut expected_names = list_archived_hooks(&project, "claude");
    expected_names.retain(|name| name != "mine");
    expected_names.push("linked".to_owned());
    expected_names.sort();
    assert_eq!(
        call_entries(&project, &linked_root, "claude", "ls").hook_names,
        expected_names
    );
    assert!(!linked_root.join(LOCAL_DIRECTORY).exists());
    assert!(project.has_path(".git/hookboard/plugin-data/project-plugin.1/calls"));
}

#[test]
fn apply_resolves_merge_with_legacy_branch() {
    for (extra_keys, merges_into_legacy_branch) in [
        ("", false),
        ("fallback: false\n", false),
        ("fallback: false\n", true),
    ] {
        let project = extract_fixture(PLAIN);
        // In this patch, the old program has added the hook `branch` and stashed the hook `shared`.
        let clone_root = clone_project(&project);
        let archived_branch = get_archive_path(&project, "branch.patch");
        project.run_git_in(
            "../clone",
            &format!("apply --index {}", archived_branch.display()),
        );
        project.run_git_in("../clone", "commit --quiet --message legacy");
        project.run_git("fetch --quiet ../clone main:legacy");
        project.write_file(
            paths::HOOK_FILE,
            extra_keys.to_owned() + &project.read_file(paths::HOOK_FILE),
        );
        project.apply_and_check("").commit_all();

        let (directory, branch) = if merges_into_legacy_branch {
            project.run_git_in("../clone", "fetch --quiet");
            (&clone_root, "origin/main")
        } else {
            (&project.root, "legacy")
        };
        project.merge_with_conflict(directory.to_str().unwrap(), branch);
        for arguments in ["--apply", "--check", "approve --check"] {
            project
                .run_in(directory.to_str().unwrap(), arguments)
                .assert_exit_code(0);
        }

        let result = call_entries(&project, directory, "gemini", "ls");
        assert!(
            result.hook_names.contains(&"branch".to_owned()),
            "{result:?}"
        );
        assert!(
            !result.hook_names.contains(&"shared".to_owned()),
            "{result:?}"
        );
        assert!(call_entries(&project, directory, "gemini", "forbidden-in-project").is_denied());
        let stash = fs::read_to_string(directory.join(paths::STASH_FILE)).unwrap();
        assert!(
            stash.contains("echo shared") && stash.contains("echo project-stashed"),
            "{stash}"
        );
        assert_eq!(directory.join(".specify").exists(), extra_keys.is_empty());
    }
}

#[test]
fn teardown_of_one_agent_in_legacy_clone_restores_its_files_and_keeps_the_others_hooks() {
    for variant in VARIANTS {
        let project = extract_fixture(variant);
        let root = clone_project(&project);
        project
            .run_in("../clone", "teardown --agent claude --apply")
            .assert_exit_code(0);
        let original_path = get_archive_path(&project, "original/project/.claude/settings.json");
        assert_eq!(
            fs::read_to_string(root.join(".claude/settings.json")).unwrap(),
            fs::read_to_string(original_path).unwrap()
        );
        let result = call_entries(&project, &root, "gemini", "forbidden-in-project");
        assert!(
            result.is_denied() && result.hook_names == ["muted", "project-plugin", "shared"],
            "{result:?}"
        );
    }
}
