//! Tests that a project's command runs only after the user has approved it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CommandOutput, PROGRAM, Sandbox};

const REMEDY: &str = "hookboard approve";

/// Returns a hookboard.yml whose hook `check` denies each call with the reason `ran-VERSION`.
fn format_hook_file(version: &str, other_keys: &str) -> String {
    let run = format!("echo ran-{version} >&2; exit 2");
    format!(
        "agents: [claude, codex]\nhooks:\n  check: {{event: pre_tool_use, run: '{run}', {other_keys}}}\n"
    )
}

/// Creates a repository in which the user has applied and committed version 1 of the hook.
fn create_project(other_keys: &str) -> Sandbox {
    let project = Sandbox::repository();
    project.write_file("hookboard.yml", format_hook_file("1", other_keys));
    project.run("--apply").assert_exit_code(0);
    project.commit_all();
    project
}

/// Applies and commits `hook_file` in `directory` with another home directory. The result is that of a pull.
fn commit_as_teammate(project: &Sandbox, directory: &str, hook_file: &str) {
    let home = project.home.with_file_name("teammate");
    fs::create_dir_all(&home).unwrap();
    project.write_file(&format!("{directory}/hookboard.yml"), hook_file);
    let mut command = project.build_command(PROGRAM);
    command
        .args(["-C", directory, "--apply"])
        .env("HOME", &home)
        .env("USERPROFILE", &home);
    CommandOutput::capture(&mut command, "").assert_exit_code(0);
    project.commit_all();
}

fn pull_version(project: &Sandbox, version: &str, other_keys: &str) {
    commit_as_teammate(project, ".", &format_hook_file(version, other_keys));
}

fn build_agent_command(project: &Sandbox, arguments: &str) -> Command {
    let mut command = project.build_command(PROGRAM);
    command
        .args(shlex::split(arguments).unwrap())
        .env("CODEX_THREAD_ID", "1");
    command
}

fn run_as_agent(project: &Sandbox, arguments: &str) -> CommandOutput {
    CommandOutput::capture(&mut build_agent_command(project, arguments), "")
}

fn build_call(project: &Sandbox, directory: impl AsRef<Path>, event: &str) -> Command {
    let mut command = project.build_command(PROGRAM);
    command
        .args(["hook", "claude", event, "--root"])
        .arg(project.root.join(directory));
    command
}

fn send_shell_command(call: &mut Command, command_line: &str) -> CommandOutput {
    let payload =
        json!({"session_id": "s", "tool_name": "Bash", "tool_input": {"command": command_line}});
    CommandOutput::capture(call, payload.to_string()).assert_exit_code(0)
}

fn call_hook(project: &Sandbox, directory: impl AsRef<Path>) -> CommandOutput {
    send_shell_command(&mut build_call(project, directory, "pre_tool_use"), "ls")
}

/// Asserts that the hook did not run and that the user is told. Returns the decision.
#[track_caller]
fn assert_unapproved(output: &CommandOutput) -> Value {
    let response = output.parse_json();
    assert!(
        response["systemMessage"]
            .as_str()
            .is_some_and(|text| text.contains(REMEDY)),
        "{output:?}"
    );
    assert!(!output.stdout.contains("ran-"), "{output:?}");
    response["hookSpecificOutput"]["permissionDecision"].clone()
}

fn get_approvals_directory(project: &Sandbox) -> PathBuf {
    project.home.join(".hookboard/approvals")
}

fn list_approvals_files(project: &Sandbox) -> Vec<PathBuf> {
    let entries = fs::read_dir(get_approvals_directory(project))
        .into_iter()
        .flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Makes the repository a clone that this user has never used.
fn delete_approvals(project: &Sandbox) {
    fs::remove_dir_all(get_approvals_directory(project)).unwrap();
}

#[test]
fn pulled_command_runs_only_after_approval() {
    let project = create_project("");
    call_hook(&project, ".").assert_stdout_contains("ran-1");
    pull_version(&project, "2", "");
    assert_eq!(assert_unapproved(&call_hook(&project, ".")), Value::Null);

    project.run("--check").assert_exit_code(0);
    project.run("approve --check").assert_exit_code(1);
    project
        .run("--apply")
        .assert_exit_code(0)
        .assert_stdout_contains(REMEDY);
    project.run("status").assert_stdout_contains(REMEDY);
    project.run("show check").assert_stdout_contains(REMEDY);
    project
        .run("doctor")
        .assert_exit_code(1)
        .assert_stdout_contains(REMEDY);
    assert_eq!(
        project.get_hook_states("check"),
        json!({"claude": "unapproved", "codex": "unapproved"})
    );
    project
        .run("approve")
        .assert_exit_code(1)
        .assert_stdout_contains("- echo ran-1")
        .assert_stdout_contains("+ echo ran-2");
    let change = json!({"id": "check", "old": {"run": "echo ran-1 >&2; exit 2"}, "new": {"run": "echo ran-2 >&2; exit 2"}});
    assert_eq!(
        project.run("approve --json").parse_json(),
        json!({"commands": [change], "approved": false})
    );
    assert_unapproved(&call_hook(&project, "."));

    project.run("approve --apply").assert_exit_code(0);
    call_hook(&project, ".").assert_stdout_contains("ran-2");
    project.run("approve --check").assert_exit_code(0);
    assert_eq!(project.get_hook_states("check")["claude"], "on");
}

#[test]
fn unapproved_fail_closed_hook_denies_only_the_calls_that_it_matches() {
    let project = create_project("");
    for (version, keys, is_match) in [
        ("2", "matcher: Bash", true),
        ("3", "matcher: Write", false),
        ("4", "paths: ['*.py']", false),
    ] {
        pull_version(&project, version, &format!("on_failure: deny, {keys}"));
        let output = call_hook(&project, ".");
        if is_match {
            assert_eq!(assert_unapproved(&output), "deny");
        } else {
            assert_eq!(output.stdout, "", "{keys}");
        }
    }
}

#[test]
fn only_a_change_to_what_executes_needs_approval() {
    let project = create_project("");
    commit_as_teammate(
        &project,
        ".",
        &format_hook_file("1", "matcher: Bash, timeout: 9").replace("check", "renamed"),
    );
    call_hook(&project, ".").assert_stdout_contains("ran-1");
    project.write_file("web/file", "");
    pull_version(&project, "1", "cwd: web");
    assert_unapproved(&call_hook(&project, "."));
    project.run("approve").assert_stdout_contains("+ cwd: web");
}

#[test]
fn returning_to_a_branch_needs_no_approval() {
    let project = create_project("");
    project.run_git("switch --quiet --create topic");
    pull_version(&project, "2", "");
    project.run("approve --apply").assert_exit_code(0);
    for (branch, expected) in [("main", "ran-1"), ("topic", "ran-2")] {
        project.run_git(&format!("switch --quiet {branch}"));
        call_hook(&project, ".").assert_stdout_contains(expected);
    }
}

#[test]
fn first_call_at_any_event_is_the_first_use() {
    let project = create_project("");
    delete_approvals(&project);
    for arguments in ["--check", "status", "approve --check"] {
        project.run(arguments).assert_exit_code(0);
    }
    assert!(list_approvals_files(&project).is_empty());
    CommandOutput::capture(&mut build_call(&project, ".", "session_start"), "{}")
        .assert_exit_code(0);
    pull_version(&project, "2", "");
    assert_unapproved(&call_hook(&project, "."));
    project.run_git("checkout --quiet HEAD~1");
    call_hook(&project, ".").assert_stdout_contains("ran-1");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(
            list_approvals_files(&project)[0]
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o077,
            0
        );
    }
}

#[test]
fn new_clone_at_the_same_path_is_a_first_use() {
    let project = create_project("");
    let clone_root = project.root.with_file_name("job");
    // Without creation times, a clone is known only by its path.
    let has_creation_times = project.root.metadata().unwrap().created().is_ok();
    for version in ["2", "3"] {
        pull_version(&project, version, "");
        project.run_git("clone --quiet . ../job");
        let output = call_hook(&project, &clone_root);
        assert_eq!(
            output.stdout.contains(&format!("ran-{version}")),
            version == "2" || has_creation_times,
            "{output:?}"
        );
        // Windows gives a new directory the creation time of one that was just removed from its path.
        fs::rename(&clone_root, project.root.with_file_name(version)).unwrap();
        if cfg!(windows) {
            break;
        }
    }
}

#[test]
fn parallel_first_calls_all_run() {
    let project = create_project("on_failure: deny");
    delete_approvals(&project);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| call_hook(&project, ".").assert_stdout_contains("ran-1"));
        }
    });
    assert_eq!(list_approvals_files(&project).len(), 1);
}

#[test]
fn hooks_run_with_a_missing_or_unwritable_home_directory() {
    let project = create_project("");
    // Permissions do not restrict root, so a file takes the place of hookboard's directory.
    project.write_file("../unwritable/.hookboard", "");
    for (version, name) in [
        ("2", "missing/home"),
        ("3", "unwritable"),
        ("4", "unwritable"),
    ] {
        pull_version(&project, version, "on_failure: deny");
        let (mut call, home) = (
            build_call(&project, ".", "pre_tool_use"),
            project.home.with_file_name(name),
        );
        send_shell_command(call.env("HOME", &home).env("USERPROFILE", &home), "ls")
            .assert_stdout_contains(&format!("ran-{version}"));
    }
}

#[test]
fn unusable_lock_is_no_first_use_and_last_good_copy_needs_approval() {
    let project = create_project("");
    pull_version(&project, "2", "");
    project.write_file("hookboard.lock", "<<<<<<< HEAD\n");
    assert_unapproved(&call_hook(&project, "."));
    delete_approvals(&project);
    call_hook(&project, ".").assert_stdout_contains("ran-2");
    assert!(list_approvals_files(&project).is_empty());
}

#[test]
fn worktrees_share_approvals() {
    let project = create_project("");
    pull_version(&project, "2", "");
    project.run_git("worktree add --quiet ../linked");
    assert_unapproved(&call_hook(&project, "../linked"));
    project
        .run_in("../linked", "approve --apply")
        .assert_exit_code(0);
    for directory in [".", "../linked"] {
        call_hook(&project, directory).assert_stdout_contains("ran-2");
    }
}

#[test]
fn first_use_covers_tracked_subprojects_but_not_later_ones() {
    let project = Sandbox::repository();
    for directory in ["api", "web"] {
        commit_as_teammate(&project, directory, &format_hook_file(directory, ""));
    }
    call_hook(&project, "api").assert_stdout_contains("ran-api");
    call_hook(&project, "web").assert_stdout_contains("ran-web");
    commit_as_teammate(&project, "later", &format_hook_file("later", ""));
    assert_unapproved(&call_hook(&project, "later"));
}

#[test]
fn apply_and_undo_approve_only_the_commands_that_they_list() {
    let project = create_project("");
    pull_version(&project, "2", "");
    let output = project
        .run("new own --event stop --run 'echo own' --apply")
        .assert_exit_code(0);
    assert!(
        !output
            .assert_stdout_contains(REMEDY)
            .stdout
            .contains("ran-2")
    );
    let pending = project.run("approve --json").parse_json();
    assert_eq!(
        Vec::from_iter(
            pending["commands"]
                .as_array()
                .unwrap()
                .iter()
                .map(|command| &command["id"])
        ),
        ["check"]
    );

    project.run("remove check --apply").assert_exit_code(0);
    project
        .run("undo --apply")
        .assert_exit_code(0)
        .assert_stdout_contains("ran-2");
    call_hook(&project, ".").assert_stdout_contains("ran-2");
}

#[test]
fn apply_after_a_merge_conflict_lists_the_commands_that_it_approves() {
    let project = create_project("");
    let add_hook = |id: &str| format!("  {id}: {{event: pre_tool_use, run: echo {id}-command}}\n");
    project.run_git("switch --quiet --create topic");
    commit_as_teammate(
        &project,
        ".",
        &(format_hook_file("1", "") + &add_hook("theirs")),
    );
    project.run_git("switch --quiet main");
    project.write_file(
        "hookboard.yml",
        format_hook_file("1", "") + &add_hook("ours"),
    );
    project.run("--apply").assert_exit_code(0);
    project.commit_all();
    project.merge_with_conflict(".", "topic");
    project
        .run("--apply")
        .assert_exit_code(0)
        .assert_stdout_contains("echo theirs-command");
    project.run("approve --check").assert_exit_code(0);
}

#[test]
fn approve_selects_hooks_by_id_and_escapes_their_commands() {
    let project = create_project("");
    commit_as_teammate(
        &project,
        ".",
        &(format_hook_file("2", "") + "  hidden: {event: stop, run: \"echo \\e[2K\\rsafe\"}\n"),
    );
    project.run("approve missing --apply").assert_exit_code(2);
    project.run("approve check --apply").assert_exit_code(0);
    let output = project
        .run("approve")
        .assert_exit_code(1)
        .assert_stdout_contains("hidden is new");
    assert!(
        !output.stdout.contains(['\x1b', '\r']) && !output.stdout.contains("check"),
        "{output:?}"
    );
}

#[test]
fn agent_cannot_approve_by_command_apply_or_trial() {
    let project = create_project("");
    project.write_file("hookboard.yml", format_hook_file("2", ""));
    run_as_agent(&project, "--apply")
        .assert_exit_code(0)
        .assert_stdout_contains("cannot approve");
    run_as_agent(&project, "approve --apply")
        .assert_exit_code(2)
        .assert_stderr_contains("CODEX_THREAD_ID");
    run_as_agent(&project, "approve --check").assert_exit_code(1);
    let mut hook_command = project.build_command(PROGRAM);
    CommandOutput::capture(
        hook_command
            .args(["approve", "--apply"])
            .env("HOOK_AGENT", "claude"),
        "",
    )
    .assert_exit_code(2);
    assert_unapproved(&call_hook(&project, "."));

    let trial = "try --agent claude --shell ls";
    let output = run_as_agent(&project, trial).assert_stdout_contains("awaits the user's approval");
    assert!(!output.stdout.contains("ran-2"), "{output:?}");
    project.run(trial).assert_stdout_contains("ran-2");
    assert_unapproved(&call_hook(&project, "."));
}

#[test]
fn first_apply_by_an_agent_leaves_no_first_use() {
    for can_write_home in [true, false] {
        let project = Sandbox::repository();
        project.write_file("hookboard.yml", format_hook_file("1", ""));
        let mut command = build_agent_command(&project, "--apply");
        if !can_write_home {
            project.write_file("../unwritable/.hookboard", "");
            let home = project.home.with_file_name("unwritable");
            command.env("HOME", &home).env("USERPROFILE", &home);
        }
        CommandOutput::capture(&mut command, "")
            .assert_exit_code(0)
            .assert_stdout_contains("cannot approve");
        assert_unapproved(&call_hook(&project, "."));
        project.run("approve --apply").assert_exit_code(0);
        call_hook(&project, ".").assert_stdout_contains("ran-1");
    }
}

#[test]
fn local_hook_needs_approval_and_only_the_user_adds_a_global_hook() {
    let project = create_project("matcher: Write");
    for scope in ["local", "global"] {
        let arguments = format!(
            "new {scope} --{scope} --agent claude --event pre_tool_use --run 'echo ran-{scope} >&2; exit 2' --apply"
        );
        let output = run_as_agent(&project, &arguments);
        if scope == "global" {
            output
                .assert_exit_code(2)
                .assert_stderr_contains("ask the user");
            assert!(!project.has_path("../home/.hookboard/hookboard.lock"));
            project.run(&arguments).assert_exit_code(0);
        } else {
            output.assert_exit_code(0);
        }
    }
    assert_unapproved(&call_hook(&project, "."));
    // The local hooks are also selected beside a project lock that is unusable.
    project.write_file("hookboard.lock", r#"{"format": 99}"#);
    assert_unapproved(&call_hook(&project, "."));
    send_shell_command(
        build_call(&project, ".", "pre_tool_use").arg("--global"),
        "ls",
    )
    .assert_stdout_contains("ran-global");
    run_as_agent(&project, "remove global --global --apply").assert_exit_code(0);
}

#[test]
fn runner_denies_the_approve_command_without_a_guard() {
    let project = create_project("matcher: Write");
    for (command_line, is_denied) in [
        ("hookboard approve --apply", true),
        ("cd web && env -i hookboard -C .. approve", true),
        ("hookboard approve --check", false),
        ("git commit -m 'Document hookboard approve'", false),
    ] {
        let output =
            send_shell_command(&mut build_call(&project, ".", "pre_tool_use"), command_line);
        assert_eq!(
            output.stdout.contains("\"deny\""),
            is_denied,
            "{command_line}: {output:?}"
        );
    }
}

#[test]
fn torn_line_loses_no_approval_and_newer_file_approves_nothing() {
    let project = create_project("");
    let path = list_approvals_files(&project).remove(0);
    let torn_line = r#"{"id":"check","command":{"run":"echo ran-2 >&2; exit 2""#;
    fs::write(&path, fs::read_to_string(&path).unwrap() + torn_line).unwrap();
    call_hook(&project, ".").assert_stdout_contains("ran-1");
    pull_version(&project, "2", "");
    assert_unapproved(&call_hook(&project, "."));
    project.run("approve --apply").assert_exit_code(0);
    call_hook(&project, ".").assert_stdout_contains("ran-2");

    let newer_text = fs::read_to_string(&path)
        .unwrap()
        .replace(r#""format":1"#, r#""format":2"#);
    fs::write(&path, &newer_text).unwrap();
    assert!(
        !call_hook(&project, ".")
            .assert_stdout_contains("upgrade hookboard")
            .stdout
            .contains("ran-")
    );
    project.run("approve --apply").assert_exit_code(2);
    project
        .run("new own --event stop --run 'echo own' --apply")
        .assert_stdout_contains("upgrade hookboard");
    assert_eq!(fs::read_to_string(&path).unwrap(), newer_text);
}

#[test]
fn purge_deletes_approvals_only_if_the_user_runs_it_in_the_last_project() {
    for (setup, is_agent, expected_count) in [
        ("none", false, 0),
        ("none", true, 1),
        ("worktree", false, 1),
        ("subproject", false, 1),
    ] {
        let project = create_project("");
        match setup {
            "worktree" => _ = project.run_git("worktree add --quiet ../linked"),
            "subproject" => commit_as_teammate(&project, "web", &format_hook_file("web", "")),
            _ => {}
        }
        let arguments = "teardown --purge --apply";
        let output = if is_agent {
            run_as_agent(&project, arguments)
        } else {
            project.run(arguments)
        };
        output.assert_exit_code(0);
        assert_eq!(
            list_approvals_files(&project).len(),
            expected_count,
            "{setup} {is_agent}"
        );
    }
}

#[test]
fn local_mute_declines_a_command_without_approving_it() {
    let project = create_project("");
    pull_version(&project, "2", "");
    project
        .run("disable check --local --apply")
        .assert_exit_code(0);
    assert_eq!(call_hook(&project, ".").stdout, "");
    assert!(!project.run("status").stdout.contains(REMEDY));
    project
        .run("enable check --local --apply")
        .assert_stdout_contains(REMEDY);
    assert_unapproved(&call_hook(&project, "."));
}

#[test]
fn run_by_an_agent_starts_only_an_approved_script() {
    let project = Sandbox::new(&["claude"]);
    project.add_extension("audit", &[("stop", "")], "echo ran-script");
    let arguments = "run speckit.audit.run stop";
    assert_eq!(
        run_as_agent(&project, arguments)
            .assert_stderr_contains(REMEDY)
            .stdout,
        ""
    );
    project.run(arguments).assert_stdout_contains("ran-script");
    project.run("--apply").assert_exit_code(0);
    run_as_agent(&project, arguments).assert_stdout_contains("ran-script");
}

#[test]
fn parallel_approvals_are_all_stored() {
    let project = create_project("");
    let ids = ["a", "b", "c", "d", "e", "f"];
    let hooks = ids
        .map(|id| format!("  {id}: {{event: stop, run: echo {id}}}\n"))
        .concat();
    commit_as_teammate(&project, ".", &(format_hook_file("1", "") + &hooks));
    project.run("approve --check").assert_exit_code(1);
    std::thread::scope(|scope| {
        for id in ids {
            let project = &project;
            scope.spawn(move || {
                project
                    .run(&format!("approve {id} --apply"))
                    .assert_exit_code(0)
            });
        }
    });
    project.run("approve --check").assert_exit_code(0);
}

#[test]
fn moved_clone_keeps_its_approvals() {
    let project = create_project("");
    if project.root.metadata().unwrap().created().is_err() {
        return;
    }
    project.run_git("clone --quiet . ../clone");
    call_hook(&project, "../clone").assert_stdout_contains("ran-1");
    pull_version(&project, "2", "");
    project.run_git("-C ../clone pull --quiet");
    let [old_root, new_root] = ["clone", "moved"].map(|name| project.root.with_file_name(name));
    fs::rename(old_root, &new_root).unwrap();
    assert_unapproved(&call_hook(&project, &new_root));
    project
        .run_in("../moved", "approve --apply")
        .assert_exit_code(0);
    call_hook(&project, &new_root).assert_stdout_contains("ran-2");
}

#[test]
fn preview_names_the_hooks_that_stay_unapproved() {
    let project = create_project("");
    let output = run_as_agent(&project, "new b --event stop --run 'echo b' --apply")
        .assert_stdout_contains("b awaits the user's approval")
        .assert_stdout_contains("Once the user approves them");
    assert!(!output.stdout.contains("These will run"), "{output:?}");

    project.write_file(
        "hookboard.yml",
        format!("fallback: true\n{}", project.read_file("hookboard.yml")),
    );
    let output = project
        .run("--apply")
        .assert_stdout_contains("b awaits the user's approval");
    assert!(!output.stdout.contains("same hooks run"), "{output:?}");
}

#[cfg(unix)]
#[test]
fn launcher_runs_no_unapproved_command_with_a_newer_lock_or_a_short_path() {
    let project = Sandbox::repository();
    let pull_fallback_version = |version| {
        let hook_file = format!("fallback: true\n{}", format_hook_file(version, ""));
        commit_as_teammate(&project, ".", &hook_file);
    };
    let call_entry = || {
        send_shell_command(
            &mut project.build_entry_command("claude", "pre_tool_use"),
            "ls",
        )
    };
    pull_fallback_version("1");
    call_entry().assert_stdout_contains("ran-1");
    pull_fallback_version("2");

    let mut launcher = project.build_command(project.root.join(hookboard::store::paths::LAUNCHER));
    launcher
        .args(["claude", "pre_tool_use"])
        .env("PATH", "/usr/bin:/bin");
    assert_unapproved(&send_shell_command(&mut launcher, "ls"));

    project.write_file("hookboard.lock", r#"{"format": 99}"#);
    let output = call_entry().assert_stdout_contains("upgrade hookboard");
    assert!(!output.stdout.contains("ran-"), "{output:?}");
}
