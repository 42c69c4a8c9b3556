//! Tests that a write never widens file permissions, and changes files outside the project only if they
//! belong to its scope.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use hookboard::store::paths::LAUNCHER;

use super::*;
use crate::support::{CommandOutput, PROGRAM, read_directory_tree};

const STATE_DIRECTORY: &str = ".git/hookboard";

pub(super) fn get_mode(project: &Sandbox, path: &str) -> u32 {
    fs::metadata(project.root.join(path)).unwrap().mode() & 0o777
}

fn set_mode(project: &Sandbox, path: &str, mode: u32) {
    fs::set_permissions(project.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
}

fn build_command_with_umask(
    project: &Sandbox,
    umask: &str,
    arguments: &str,
) -> std::process::Command {
    let mut shell = project.build_command("sh");
    shell.args(["-c", &format!("umask {umask}; \"$0\" {arguments}"), PROGRAM]);
    shell
}

#[test]
fn permissive_umask_applies_to_new_files_but_not_restored_files() {
    let project = create_project_with_extension(&["claude"]);
    project.run_git("init --quiet");
    let script = ".specify/extensions/guard/run.sh";
    for arguments in ["--apply", "remove guard --apply", "undo --apply"] {
        CommandOutput::capture(
            &mut build_command_with_umask(&project, "002", arguments),
            "",
        )
        .assert_exit_code(0);
    }
    let history = format!("{STATE_DIRECTORY}/history");
    let modes = [
        CLAUDE_SETTINGS,
        LAUNCHER,
        script,
        &history,
        &format!("{history}/000001.undo"),
    ]
    .map(|path| get_mode(&project, path));
    assert_eq!(modes, [0o664, 0o775, 0o755, 0o770, 0o600]);
}

#[test]
fn extension_upgrade_keeps_private_file_mode() {
    let project = Sandbox::new(&["claude"]);
    let readme = ".specify/extensions/project-guard/README.md";
    project
        .apply_and_check("add project-guard")
        .write_file(readme, "edited");
    set_mode(&project, readme, 0o600);
    assert_eq!(
        get_mode(project.apply_and_check("add project-guard"), readme),
        0o600
    );
}

#[test]
fn files_with_personal_commands_are_readable_only_by_owner() {
    let project = Sandbox::repository();
    let user_settings =
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo s3cret"}]}]}}"#;
    for path in [
        "../home/.claude/settings.json",
        ".claude/settings.local.json",
    ] {
        set_mode(project.write_file(path, user_settings), path, 0o600);
    }
    for scope in ["--global", "--local"] {
        for command in [
            "share --agent codex,opencode",
            "new a --event stop --run 'echo s3cret' --agent claude",
            "remove a",
            "undo",
        ] {
            let arguments = format!("{command} {scope} --apply");
            CommandOutput::capture(
                &mut build_command_with_umask(&project, "022", &arguments),
                "",
            )
            .assert_exit_code(0);
        }
        project.run(&format!("--check {scope}")).assert_exit_code(0);
    }
    let mut grep = project.build_command("grep");
    grep.args(["-rlI", "s3cret", ".", "../home"]);
    let matching_files = CommandOutput::capture(&mut grep, "")
        .assert_stdout_contains(".git/hookboard/local.lock")
        .assert_stdout_contains(".hookboard/hookboard.lock")
        .assert_stdout_contains("hookboard.local.yml")
        .assert_stdout_contains(".hookboard/hookboard.yml");
    for path in matching_files.stdout.lines() {
        assert_eq!(get_mode(&project, path), 0o600, "{path}");
    }
}

const GROUP_ID: u32 = 54_320;

/// Returns a group-writable checkout, or `None` without root privileges, which switching users requires.
fn create_shared_checkout() -> Option<Sandbox> {
    let project = Sandbox::empty();
    std::os::unix::fs::chown(&project.root, None, Some(GROUP_ID)).ok()?;
    set_mode(&project, "..", 0o755);
    set_mode(&project, ".", 0o2775);
    // The build directory may be inaccessible to other users.
    fs::copy(PROGRAM, project.home.join("hookboard")).unwrap();
    for user_index in [1, 2] {
        project.write_file(
            &format!("../home/{user_index}/.gitconfig"),
            "[safe]\ndirectory = *\n",
        );
        let home = project.home.join(user_index.to_string());
        std::os::unix::fs::chown(home, Some(GROUP_ID + user_index), None).unwrap();
    }
    Some(project)
}

fn run_as_user(project: &Sandbox, user_index: u32, command_line: &str) -> CommandOutput {
    let mut shell = project.build_command("sh");
    let setup = format!("umask 002; PATH=$HOME:$PATH; HOME=$HOME/{user_index}");
    shell.args(["-c", &format!("{setup}; {command_line}")]);
    CommandOutput::capture(shell.uid(GROUP_ID + user_index).gid(GROUP_ID), "{}")
}

#[test]
fn local_hooks_do_not_affect_other_user_of_checkout() {
    let Some(project) = create_shared_checkout() else {
        return;
    };
    let apply_as_user = |user_index, arguments: &str| {
        let command_line = format!("hookboard {arguments} --apply");
        run_as_user(&project, user_index, &command_line)
    };
    let run_hooks = |user_index, arguments: &str| {
        let command_line = format!(": >ran; hookboard hook claude {arguments}");
        let output = run_as_user(&project, user_index, &command_line).assert_exit_code(0);
        assert_eq!(output.stderr, "");
        assert!(!output.stdout.contains("hookboard"), "{}", output.stdout);
        let mut ids = Vec::from_iter(project.read_file("ran").lines().map(str::to_owned));
        ids.sort();
        ids
    };
    let format_new_command = |id: &str, event: &str| {
        format!("new {id} --event {event} --run 'echo {id} >>ran' --agent claude")
    };
    run_as_user(&project, 1, "git init --quiet --shared").assert_exit_code(0);
    apply_as_user(1, &format_new_command("team", "stop")).assert_exit_code(0);
    apply_as_user(1, "add project-guard --local").assert_exit_code(0);
    apply_as_user(1, &(format_new_command("mine", "stop") + " --local")).assert_exit_code(0);
    apply_as_user(
        1,
        &(format_new_command("early", "session_start") + " --local"),
    )
    .assert_exit_code(0);
    assert_eq!(run_hooks(2, "stop"), ["team"]);
    assert!(run_hooks(2, "session_start --local").is_empty());

    apply_as_user(2, &format_new_command("more", "stop")).assert_exit_code(0);
    let lock = project.read_file("hookboard.lock");
    assert!(!lock.contains("project-guard"), "{lock}");
    apply_as_user(2, &(format_new_command("b", "stop") + " --local"))
        .assert_exit_code(2)
        .assert_stderr_contains("the local scope of this checkout belongs to another user");
    apply_as_user(1, "approve").assert_exit_code(0);
    assert_eq!(run_hooks(1, "stop"), ["mine", "more", "team"]);
    apply_as_user(2, "teardown --purge").assert_exit_code(0);
    assert_eq!(run_hooks(1, "session_start --local"), ["early"]);

    // A lock that root owns after `sudo` is reported as an error, not skipped as another user's.
    let lock_path = project.root.join(STATE_DIRECTORY).join("local.lock");
    std::os::unix::fs::chown(lock_path, Some(0), None).unwrap();
    run_as_user(&project, 1, "hookboard hook claude session_start --local")
        .assert_stdout_contains("local.lock: cannot be read");
}

#[test]
fn write_to_read_only_git_directory_fails_and_changes_no_file() {
    let Some(project) = create_shared_checkout() else {
        return;
    };
    run_as_user(&project, 1, "git init --quiet").assert_exit_code(0);
    let apply_hook = |id: &str| {
        run_as_user(
            &project,
            1,
            &format!("hookboard new {id} --event stop --run true --agent claude --apply"),
        )
    };
    // The second iteration has a state directory.
    for id in ["a", "b"] {
        let before = project.read_tree();
        run_as_user(&project, 1, "chmod -R a-w .git").assert_exit_code(0);
        apply_hook(id)
            .assert_exit_code(2)
            .assert_stderr_contains(".git/hookboard: cannot be written: ");
        assert_eq!(project.read_tree(), before);
        run_as_user(&project, 1, "chmod -R u+w .git").assert_exit_code(0);
        apply_hook(id).assert_exit_code(0);
    }
}

#[test]
fn users_without_git_write_in_parallel_and_have_separate_histories() {
    let Some(project) = create_shared_checkout() else {
        return;
    };
    let project = &project;
    std::thread::scope(|scope| {
        for (index, id) in [(1, "a"), (2, "b")] {
            let command_line =
                format!("hookboard new {id} --event stop --run true --agent claude --apply");
            scope.spawn(move || run_as_user(project, index, &command_line).assert_exit_code(0));
        }
    });
    for (index, id) in [(1, "a"), (2, "b")] {
        assert!(
            project
                .read_file("hookboard.lock")
                .contains(&format!("\"id\": \"{id}\""))
        );
        let history = run_as_user(project, index, "hookboard undo --list")
            .assert_stdout_contains(&format!("new {id}"));
        assert_eq!(history.stdout.lines().count(), 1);
    }
}

#[test]
fn new_file_gets_group_of_its_directory() {
    let project = create_project_with_extension(&["claude"]);
    // Only root can choose any group.
    if std::os::unix::fs::chown(&project.root, None, Some(GROUP_ID)).is_err() {
        return;
    }
    set_mode(&project, ".", 0o2775);
    project.apply_and_check("");
    for path in ["hookboard.lock", CLAUDE_SETTINGS] {
        assert_eq!(
            fs::metadata(project.root.join(path)).unwrap().gid(),
            GROUP_ID,
            "{path}"
        );
    }
}

#[test]
fn shared_checkout_allows_writes_of_both_users_but_undo_only_by_author() {
    let Some(project) = create_shared_checkout() else {
        return;
    };
    let run_hookboard = |user_index, arguments: &str| {
        run_as_user(&project, user_index, &format!("hookboard {arguments}"))
    };
    run_as_user(&project, 1, "git init --quiet --shared").assert_exit_code(0);
    run_hookboard(1, "new a --event stop --run true --agent claude --apply").assert_exit_code(0);
    run_hookboard(2, "new b --event stop --run true --apply").assert_exit_code(0);
    run_hookboard(1, "undo --apply")
        .assert_exit_code(2)
        .assert_stderr_contains("another user's write");
    run_hookboard(2, "undo --list")
        .assert_exit_code(0)
        .assert_stdout_contains("new b");
    run_hookboard(2, "undo --apply").assert_exit_code(0);
    run_hookboard(1, "disable a --apply").assert_exit_code(0);
    run_hookboard(2, "teardown --purge --apply").assert_exit_code(0);
}

#[cfg(target_os = "linux")]
const ACL_ATTRIBUTE: &str = "system.posix_acl_access";

/// Returns an ACL that gives the owner and one named user read and write access, and nobody else any.
#[cfg(target_os = "linux")]
fn build_acl() -> Vec<u8> {
    let entries = [
        (1_u16, 6_u16, u32::MAX),
        (2, 6, 54_321),
        (4, 0, u32::MAX),
        (0x10, 6, u32::MAX),
        (0x20, 0, u32::MAX),
    ];
    let mut acl = 2_u32.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        acl.extend(
            [
                &tag.to_le_bytes()[..],
                &permissions.to_le_bytes(),
                &id.to_le_bytes(),
            ]
            .concat(),
        );
    }
    acl
}

#[cfg(target_os = "linux")]
#[test]
fn new_file_inherits_default_acl_of_its_directory() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    let (project, acl) = (Sandbox::repository(), build_acl());
    // Some file systems have no ACLs.
    if setxattr(
        &project.root,
        "system.posix_acl_default",
        &acl,
        XattrFlags::empty(),
    )
    .is_err()
    {
        return;
    }
    project.apply_and_check("new a --event stop --run true --agent claude");
    let mut actual_acl = [0; 64];
    let length = getxattr(
        project.root.join("hookboard.lock"),
        ACL_ATTRIBUTE,
        &mut actual_acl,
    )
    .unwrap();
    assert_eq!(actual_acl[..length], acl);
}

#[cfg(target_os = "linux")]
#[test]
fn apply_keeps_acl_and_undo_restores_file_with_acl_as_private() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    let acl = build_acl();
    let project = create_project_with_extension(&["claude"]);
    let notes = ".specify/extensions/guard/notes";
    project
        .write_file(CLAUDE_SETTINGS, "{}")
        .write_file(notes, "");
    for path in [CLAUDE_SETTINGS, notes] {
        // Some file systems have no ACLs.
        if setxattr(
            project.root.join(path),
            ACL_ATTRIBUTE,
            &acl,
            XattrFlags::empty(),
        )
        .is_err()
        {
            return;
        }
    }
    project
        .apply_and_check("")
        .apply_and_check("remove guard")
        .apply_and_check("undo");
    let mut actual_acl = [0; 64];
    let length = getxattr(
        project.root.join(CLAUDE_SETTINGS),
        ACL_ATTRIBUTE,
        &mut actual_acl,
    )
    .unwrap();
    assert_eq!(
        (&actual_acl[..length], get_mode(&project, notes)),
        (&acl[..], 0o600)
    );
}

#[test]
fn apply_rejects_symlink_in_state_directory() {
    for (name, expected_error) in [
        ("write-lock", "write-lock: is a symlink"),
        ("history", "history is a symlink"),
        ("staging", "staging is a symlink"),
        ("history/pending", "pending: is a symlink"),
        ("local.lock", "local.lock: is a symlink"),
        ("hookboard.local.yml", "hookboard.local.yml: is a symlink"),
    ] {
        let project = create_project_with_extension(&["claude"]);
        project.run_git("init --quiet");
        let is_directory = ["history", "staging"].contains(&name);
        project.write_file("mine/file", "mine").write_file(
            "hookboard.local.yml",
            "hooks:\n  a: {event: stop, run: a}\n",
        );
        let link = project.root.join(STATE_DIRECTORY).join(name);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(
            project
                .root
                .join(if is_directory { "mine" } else { "mine/file" }),
            link,
        )
        .unwrap();
        project
            .assert_rejected("--apply")
            .assert_stderr_contains(expected_error);
    }
}

#[test]
fn global_scope_follows_dotfile_symlinks_and_restores_home_directory() {
    for cleanup_command in ["undo", "teardown --purge"] {
        let project = Sandbox::repository();
        let user_settings =
            r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo mine"}]}]}}"#;
        project
            .write_file("../home/dotfiles/claude.json", user_settings)
            .write_file("../home/dotfiles/gemini/notes", "");
        fs::create_dir(project.home.join(".claude")).unwrap();
        symlink(
            "../dotfiles/claude.json",
            project.home.join(".claude/settings.json"),
        )
        .unwrap();
        symlink("dotfiles/gemini", project.home.join(".gemini")).unwrap();
        let before = read_directory_tree(&project.home);
        let new_command =
            "new a --event stop --run true --global --agent claude,gemini,codex,opencode";
        let patch = project
            .run(&format!("{new_command} --diff"))
            .assert_exit_code(0)
            .stdout;
        CommandOutput::capture(
            project
                .build_command("git")
                .current_dir(&project.home)
                .args(["apply", "--check"]),
            patch,
        )
        .assert_exit_code(0);
        assert_eq!(read_directory_tree(&project.home), before);
        project
            .run(&format!("{new_command} --apply"))
            .assert_exit_code(0);
        assert!(
            project
                .read_file("../home/dotfiles/claude.json")
                .contains("hookboard")
        );
        assert!(
            project
                .read_file("../home/dotfiles/gemini/settings.json")
                .contains("hookboard")
        );
        project
            .run(&format!("{cleanup_command} --global --apply"))
            .assert_exit_code(0);
        if cleanup_command != "undo" {
            fs::remove_file(project.home.join(".hookboard/hookboard.yml")).unwrap();
            fs::remove_dir(project.home.join(".hookboard")).unwrap();
        }
        assert_eq!(read_directory_tree(&project.home), before);
    }
}

#[test]
fn local_scope_prints_valid_patch_and_outlives_project_scope() {
    let project = Sandbox::repository();
    let exclude = project.read_file(".git/info/exclude");
    let new_command = "new mine --event stop --run true --local --agent claude";
    let patch = project
        .run(&format!("{new_command} --diff"))
        .assert_exit_code(0)
        .assert_stdout_contains("# +/hookboard.local.yml")
        .stdout;
    CommandOutput::capture(
        project.build_command("git").args(["apply", "--check"]),
        patch,
    )
    .assert_exit_code(0);
    project
        .apply_and_check(new_command)
        .apply_and_check("new team --event stop --run true --agent claude");
    project.apply_and_check("remove team");
    assert!(project.has_path(".claude/settings.local.json") && !project.has_path("hookboard.lock"));
    project
        .apply_and_check("remove mine")
        .run("deinit --apply")
        .assert_exit_code(0);
    assert!(project.read_tree().is_empty(), "{:?}", project.read_tree());
    assert_eq!(project.read_file(".git/info/exclude"), exclude);
}
