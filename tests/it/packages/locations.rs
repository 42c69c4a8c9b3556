//! Where each scope stores its packages, how they are moved there, and what the lock says about them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::{
    MANIFEST, PLUGIN_DIRECTORY, build_extension_files, build_plugin_files, create_project,
    write_files,
};
use crate::support::{CommandOutput, PROGRAM, Sandbox, read_directory_tree};

const LEGACY_PLUGIN: &str = ".specify/hookboard/plugins/lint";
const LOCAL_PLUGIN: &str = ".git/hookboard/local-plugins/lint";
const LOCAL_EXTENSION: &str = ".git/hookboard/local-extensions/team";
const LOCAL_LOCK: &str = ".git/hookboard/local.lock";
const EXCLUDE_FILE: &str = ".git/info/exclude";

/// Creates a project, and the sources `../plugin` and `../extension`. Both deny a tool call, with the reasons
/// `plugin-reason` and `extension-reason`.
fn create_project_and_sources() -> Sandbox {
    let project = create_project();
    write_files(&project, "../plugin", &build_plugin_files());
    let events = "events:\n  pre_tool_use: {command: speckit.team.run}\n";
    write_files(&project, "../extension", &build_extension_files(events));
    project
        .replace_in_file("../plugin/hooks/hooks.json", "Stop", "PreToolUse")
        .replace_in_file("../plugin/lib/say.sh", "one", "plugin-reason")
        .write_file(
            "../extension/run.sh",
            format_deny_script("extension-reason"),
        );
    set_mode(&project, "../plugin/bin/check", 0o755);
    project
}

fn format_deny_script(reason: &str) -> String {
    format!("#!/bin/sh\necho {reason} >&2; exit 2\n")
}

fn set_mode(project: &Sandbox, path: &str, mode: u32) {
    fs::set_permissions(project.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
}

fn rename_path(project: &Sandbox, old_path: &str, new_path: &str) {
    let new_path = project.root.join(new_path);
    fs::create_dir_all(new_path.parent().unwrap()).unwrap();
    fs::rename(project.root.join(old_path), new_path).unwrap();
}

/// Returns the reason for which Codex's entry, started in `directory`, denies the shell `command_line`.
/// `scope_flags` are the entry's flags.
#[track_caller]
fn get_deny_reason(
    project: &Sandbox,
    directory: &str,
    scope_flags: &[&str],
    command_line: &str,
) -> String {
    let directory = project.root.join(directory).canonicalize().unwrap();
    let payload =
        json!({"cwd": directory, "tool_name": "Bash", "tool_input": {"command": command_line}});
    let mut command = project.build_command(PROGRAM);
    command.args(["hook", "codex", "pre_tool_use"]);
    let output = CommandOutput::capture(
        command.args(scope_flags).current_dir(directory),
        payload.to_string(),
    );
    let response = &output.parse_json()["hookSpecificOutput"];
    assert_eq!(response["permissionDecision"], "deny", "{output:?}");
    response["permissionDecisionReason"].to_string()
}

#[track_caller]
fn assert_local_packages_deny(project: &Sandbox, directory: &str) {
    let reason = get_deny_reason(project, directory, &["--local"], "ls");
    assert!(
        reason.contains("plugin-reason") && reason.contains("extension-reason"),
        "{reason}"
    );
}

fn read_locked_packages(project: &Sandbox, lock_path: &str) -> Value {
    serde_json::from_str::<Value>(&project.read_file(lock_path)).unwrap()["packages"].take()
}

/// Creates a project whose applied plugin is where format 2 stored it.
fn create_project_with_legacy_plugin() -> Sandbox {
    let project = create_project_and_sources();
    project.apply_and_check("add ../plugin");
    rename_path(&project, PLUGIN_DIRECTORY, LEGACY_PLUGIN);
    fs::remove_dir_all(project.root.join(".hookboard")).unwrap();
    project
        .replace_in_file("hookboard.lock", PLUGIN_DIRECTORY, LEGACY_PLUGIN)
        .commit_all();
    project
}

#[test]
fn plugin_and_its_backup_need_no_specify_directory() {
    let project = create_project_and_sources();
    project.apply_and_check("add ../plugin");
    let attributes = project.run_git(&format!(
        "check-attr eol {PLUGIN_DIRECTORY}/bin/check {PLUGIN_DIRECTORY}/lib/say.sh"
    ));
    assert_eq!(attributes.matches("eol: lf").count(), 2, "{attributes}");
    project
        .write_file(&format!("{PLUGIN_DIRECTORY}/notes.md"), "user notes")
        .run("remove lint --apply")
        .assert_exit_code(0)
        .assert_stdout_contains("package-backups/lint.1/notes.md");
    assert!(!project.has_path(".specify") && !project.has_path(".hookboard"));
    assert_eq!(project.run_git("status --porcelain --ignored"), "");
    project
        .assert_rejected("deinit --apply")
        .assert_stderr_contains("lint.1/notes.md: may contain your changes");
}

#[test]
fn extension_without_spec_kit_needs_no_launcher_and_leaves_nothing_untracked() {
    let project = create_project_and_sources();
    project.apply_and_check("add ../extension").commit_all();
    assert!(get_deny_reason(&project, ".", &[], "ls").contains("extension-reason"));
    assert!(project.is_denied_by_claude());
    assert!(!project.has_path(".specify/hookboard"));
    assert_eq!(project.run_git("status --porcelain --ignored"), "");
}

#[test]
fn apply_moves_legacy_plugin_with_modes_symlinks_and_user_files() {
    let project = create_project_with_legacy_plugin();
    let legacy_path = |name: &str| format!("{LEGACY_PLUGIN}/{name}");
    project
        .write_file(&legacy_path("data/.gitignore"), "*\n")
        .write_file(&legacy_path("data/token"), "user data");
    set_mode(&project, &legacy_path("data/token"), 0o600);
    rename_path(&project, &legacy_path("hooks"), &legacy_path("config"));
    symlink("config", project.root.join(legacy_path("hooks"))).unwrap();
    let original_files = read_directory_tree(&project.root.join(LEGACY_PLUGIN));
    let outer_target = "../../../../hookboard.yml";
    symlink(outer_target, project.root.join(legacy_path("outer"))).unwrap();
    let original_tree = project.read_tree();
    assert!(get_deny_reason(&project, ".", &[], "ls").contains("plugin-reason"));
    project
        .run("try pre_tool_use --shell ls")
        .assert_stdout_contains("plugin-reason");

    let output = project.run("--apply").assert_exit_code(0);
    assert!(
        output.stdout.contains("lint is moved.") && !output.stdout.contains("differently"),
        "{output:?}"
    );
    project.run("--check").assert_exit_code(0);
    assert!(get_deny_reason(&project, ".", &[], "ls").contains("plugin-reason"));
    assert!(!project.has_path(".specify"));
    let directory = project.root.join(PLUGIN_DIRECTORY);
    let mut moved_files = read_directory_tree(&directory);
    let outer_link = moved_files.remove("outer").unwrap();
    assert_eq!(outer_link, "link to ../../../hookboard.yml");
    assert_eq!(moved_files, original_files);
    let metadata = directory.join("data/token").metadata().unwrap();
    assert_eq!(metadata.permissions().mode() & 0o777, 0o600);

    project.run("undo --apply").assert_exit_code(0);
    assert_eq!(project.read_tree(), original_tree);
}

#[test]
fn update_of_legacy_plugin_shows_changed_script() {
    let project = create_project_with_legacy_plugin();
    project
        .write_file("../plugin/lib/say.sh", format_deny_script("new-reason"))
        .run("update")
        .assert_stdout_contains("lint is moved and updated.")
        .assert_stdout_contains("- echo plugin-reason");
    project.apply_and_check("update");
    assert!(get_deny_reason(&project, ".", &[], "ls").contains("new-reason"));
}

#[test]
fn legacy_plugin_is_not_moved_by_local_write_or_teardown_and_can_be_removed() {
    let project = create_project_with_legacy_plugin();
    project
        .run("new mine --event stop --run true --local --apply")
        .assert_exit_code(0);
    assert_eq!(project.run_git("status --porcelain"), "");
    project.run("teardown --apply").assert_exit_code(0);
    assert!(project.has_path(LEGACY_PLUGIN));
    project.run("remove lint --apply").assert_exit_code(0);
    assert!(!project.has_path(".specify") && !project.has_path(".hookboard"));
}

#[test]
fn legacy_plugin_that_cannot_be_moved_keeps_running() {
    let project = create_project_with_legacy_plugin();
    project.run_git_in(LEGACY_PLUGIN, "init --quiet");
    project.apply_and_check("");
    assert!(!project.has_path(".hookboard"));
    assert!(get_deny_reason(&project, ".", &[], "ls").contains("plugin-reason"));
    write_files(&project, PLUGIN_DIRECTORY, &build_plugin_files());
    project
        .assert_rejected("--apply")
        .assert_stderr_contains("is a second copy of the plugin");
}

#[test]
fn local_packages_run_in_linked_worktree_after_git_clean_and_in_copy() {
    let project = create_project_and_sources();
    project
        .apply_and_check("add ../plugin --local")
        .apply_and_check("add ../extension --local");
    assert!(!project.has_path(".specify") && !project.has_path(".hookboard"));
    assert!(!project.read_file(LOCAL_LOCK).contains("my shop"));
    project.run_git("worktree add --quiet ../linked");
    assert_local_packages_deny(&project, "../linked");

    project.run_git("clean -fdx");
    project.apply_and_check("--local");
    assert_local_packages_deny(&project, ".");

    CommandOutput::capture(project.build_command("cp").args(["-R", ".", "../copy"]), "")
        .assert_exit_code(0);
    fs::remove_dir_all(project.root.join(".git")).unwrap();
    assert_local_packages_deny(&project, "../copy");
    project.run_in("../copy", "--check").assert_exit_code(0);
}

#[test]
fn apply_moves_legacy_local_packages_and_deletes_their_exclude_rules() {
    let project = create_project_and_sources();
    project
        .apply_and_check("add ../plugin --local")
        .apply_and_check("add ../extension --local");
    project.run_git("worktree add --quiet ../linked");
    let [expected_lock, expected_rules] =
        [LOCAL_LOCK, EXCLUDE_FILE].map(|path| project.read_file(path));
    for (directory, legacy_directory) in [
        (LOCAL_PLUGIN, LEGACY_PLUGIN),
        (LOCAL_EXTENSION, ".specify/extensions/team"),
    ] {
        rename_path(&project, directory, legacy_directory);
        let stored_directory = directory.trim_prefix(".git/hookboard/");
        project
            .replace_in_file(LOCAL_LOCK, stored_directory, legacy_directory)
            .replace_in_file(
                EXCLUDE_FILE,
                "# end",
                &format!("/{legacy_directory}\n# end"),
            );
    }
    symlink("run.sh", project.root.join(".specify/extensions/team/link")).unwrap();
    // The hooks have run from these directories, so only these paths are approved.
    fs::remove_dir_all(project.home.join(".hookboard/approvals")).unwrap();
    assert_local_packages_deny(&project, ".");
    project
        .run("--apply --local")
        .assert_exit_code(0)
        .assert_stdout_contains("team and lint are moved.");
    assert_eq!(project.read_file(LOCAL_LOCK), expected_lock);
    assert_eq!(project.read_file(EXCLUDE_FILE), expected_rules);
    assert!(!project.has_path(".specify"));
    assert_local_packages_deny(&project, "../linked");
    project.apply_and_check("remove team --local");
    assert!(!project.has_path(LOCAL_EXTENSION));
}

#[test]
fn local_extension_can_name_a_script_of_the_project_but_none_outside_it() {
    let project = create_project_and_sources();
    project
        .write_file(
            ".specify/scripts/core.sh",
            format_deny_script("core-reason"),
        )
        .replace_in_file("../extension/run.md", "run.sh", "../../scripts/core.sh")
        .apply_and_check("add ../extension --local");
    assert!(get_deny_reason(&project, ".", &["--local"], "ls").contains("core-reason"));
    project
        .replace_in_file("../extension/run.md", "../../", "../../../../")
        .assert_rejected("add ../extension --local --apply")
        .assert_stderr_contains("is outside the project");
}

#[test]
fn local_extension_that_names_its_project_directory_gets_warning_and_is_not_moved() {
    let project = create_project_and_sources();
    project
        .write_file("../extension/deny.sh", format_deny_script("sourced-reason"))
        .write_file(
            "../extension/run.sh",
            ". .specify/extensions/team/deny.sh\n",
        );
    let output = project.run("add ../extension --local --apply");
    let text = output.stdout + &output.stderr;
    assert!(
        text.contains("run.sh refers to .specify/extensions/team"),
        "{text}"
    );
    rename_path(&project, LOCAL_EXTENSION, ".specify/extensions/team");
    project.apply_and_check("");
    assert!(get_deny_reason(&project, ".", &["--local"], "ls").contains("sourced-reason"));
    assert_eq!(project.run_git("status --porcelain"), "");
}

#[test]
fn apply_reports_listed_local_package_that_is_missing() {
    let project = create_project_and_sources();
    project.apply_and_check("add ../plugin --local");
    fs::remove_dir_all(project.root.join(LOCAL_PLUGIN)).unwrap();
    project
        .assert_rejected("--apply")
        .assert_stderr_contains("lists `lint` under `packages`, but it is not installed");
    project.apply_and_check("add ../plugin --local");
}

/// Runs each of `commands` with `--apply` in a clone, and pulls the result into `project`.
fn pull_from_teammate(project: &Sandbox, commands: &[&str], edit_files: impl Fn()) {
    project.run_git("clone --quiet . ../teammate");
    for command in commands {
        let output = project.run_in("../teammate", &format!("{command} --apply"));
        output.assert_exit_code(0);
    }
    edit_files();
    project.run_git_in("../teammate", "add --all");
    project.run_git_in("../teammate", "commit --quiet --message change");
    project.run_git("pull --quiet ../teammate main");
}

#[test]
fn local_and_project_guard_with_same_id_both_run_with_own_policy() {
    let project = create_project();
    let write_policy = |directory: &str, program: &str| {
        let path = format!("{directory}/pipeline-guard/pipeline-guard-config.yml");
        project.write_file(&path, format!("network_commands: [{program}]\n"));
    };
    project.apply_and_check("add pipeline-guard --local");
    write_policy(".git/hookboard/local-extensions", "wget");
    pull_from_teammate(&project, &["add pipeline-guard"], || {
        write_policy("../teammate/.specify/extensions", "curl");
    });
    let assert_both_deny = || {
        for command_line in ["wget https://example.com", "curl https://example.com"] {
            let reason = get_deny_reason(&project, ".", &[], command_line);
            assert!(reason.contains("may connect only to"), "{reason}");
        }
    };
    assert_both_deny();
    project.apply_and_check("");
    assert_both_deny();
    assert_eq!(project.run_git("status --porcelain"), "");
    let status = project.get_hook_status("speckit.pipeline-guard.check.local");
    assert_eq!(status["scope"], "local");

    project.apply_and_check("remove pipeline-guard --local");
    assert_eq!(project.run_git("status --porcelain"), "");
    let backup = ".git/hookboard/package-backups/pipeline-guard/pipeline-guard-config.yml";
    assert!(project.read_file(backup).contains("wget"));
}

#[test]
fn local_packages_are_independent_of_project_packages_with_same_ids() {
    let project = create_project_and_sources();
    project
        .apply_and_check("add ../plugin --local")
        .apply_and_check("add ../extension --local");
    let commands = ["add ../plugin", "add ../extension", "disable team"];
    pull_from_teammate(&project, &commands, || {
        let script = format!("../teammate/{PLUGIN_DIRECTORY}/lib/say.sh");
        project.write_file(&script, format_deny_script("project-reason"));
    });
    project.run("approve --apply").assert_exit_code(0);
    let assert_reasons = |expected_reasons: [&str; 3]| {
        let reason = get_deny_reason(&project, ".", &[], "ls");
        let is_included = |expected: &&str| reason.contains(expected);
        assert!(expected_reasons.iter().all(is_included), "{reason}");
    };
    assert_reasons(["project-reason", "plugin-reason", "extension-reason"]);
    project
        .write_file("../extension/run.sh", format_deny_script("new-reason"))
        .apply_and_check("update team --local");
    assert_reasons(["project-reason", "plugin-reason", "new-reason"]);
    assert_eq!(project.run_git("status --porcelain"), "");

    project.apply_and_check("remove lint");
    let packages = read_locked_packages(&project, LOCAL_LOCK);
    let ids = Vec::from_iter(packages.as_object().unwrap().keys());
    assert_eq!(ids, ["lint", "team.local"]);
}

#[test]
fn lock_lists_origin_and_hash_that_depend_only_on_inventory() {
    let project = create_project_and_sources();
    write_files(&project, "tools/lint", &build_plugin_files());
    project
        .write_file(".specify/extensions/team/extension.yml", MANIFEST)
        .write_file(".specify/extensions/team/run.md", "")
        .apply_and_check("add ./tools/lint")
        .commit_all();
    let packages = read_locked_packages(&project, "hookboard.lock");
    let hash = packages["lint"]["hash"].as_str().unwrap();
    assert_eq!(hash.strip_prefix("sha256:").map(str::len), Some(64));
    let expected = json!({"lint": {"source": "./tools/lint", "hash": hash}, "team": {}});
    assert_eq!(packages, expected);

    project.run_git("clone --quiet --config core.autocrlf=true . ../crlf");
    project
        .run_in("../crlf", "update --check")
        .assert_exit_code(0);
    project.run_in("../crlf", "--check").assert_exit_code(0);

    project.apply_and_check("add ../plugin");
    let entry = &read_locked_packages(&project, "hookboard.lock")["lint"];
    assert!(
        entry.get("source").is_none() && entry["hash"] != hash,
        "{entry}"
    );
}

#[test]
fn deinit_removes_lock_state_directory_and_local_guard() {
    let project = Sandbox::repository();
    let original_rules = project.read_file(EXCLUDE_FILE);
    let declarations = "agents: [claude]\nguard: true\ninstall: cargo install hookboard\n\
                        required: false\nfallback: true\n";
    project
        .write_file("hookboard.yml", declarations)
        .apply_and_check("")
        .apply_and_check("add pipeline-guard --local");
    assert!(!project.is_denied_by_claude());
    for path in [
        ".hookboard/notes.md",
        ".git/hookboard/local-extensions/pipeline-guard/notes.md",
    ] {
        project
            .write_file(path, "user notes")
            .assert_rejected("deinit --apply")
            .assert_stderr_contains("notes.md: may contain your changes");
        fs::remove_file(project.root.join(path)).unwrap();
    }
    fs::remove_dir(project.root.join(".hookboard")).unwrap();
    project.run("deinit --apply").assert_exit_code(0);
    assert_eq!(project.read_tree(), [].into());
    assert!(!project.has_path(".specify") && !project.has_path(".git/hookboard"));
    assert_eq!(project.read_file(EXCLUDE_FILE), original_rules);
}

#[test]
fn exclude_rules_stay_until_no_worktree_needs_them() {
    let project = create_project();
    let original_rules = project.read_file(EXCLUDE_FILE);
    for directory in ["../linked", "../separate"] {
        project.run_git(&format!("worktree add --quiet {directory}"));
    }
    project.write_file("../separate/hookboard.local.yml", "guard: true\n");
    project.run_in("../separate", "--apply").assert_exit_code(0);
    project.apply_and_check("add pipeline-guard --local");
    assert_eq!(project.run_git_in("../linked", "status --porcelain"), "");

    project.run("deinit --apply").assert_exit_code(0);
    for directory in ["../linked", "../separate"] {
        assert_eq!(project.run_git_in(directory, "status --porcelain"), "");
    }
    let output = project.run_in("../separate", "deinit --apply");
    output.assert_exit_code(0);
    assert_eq!(project.read_file(EXCLUDE_FILE), original_rules);
    let git_files = read_directory_tree(&project.root.join(".git"));
    let state_paths = Vec::from_iter(git_files.keys().filter(|path| path.contains("hookboard")));
    assert!(state_paths.is_empty(), "{state_paths:?}");
}
