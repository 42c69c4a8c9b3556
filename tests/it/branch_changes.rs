//! Tests that no deny is lost when git or a rename changes a project between two applies.
#![cfg(unix)]

use std::fs;

use serde_json::json;

use crate::support::{CommandOutput, Sandbox};

const FORCE_PUSH: &str = "git push --force";
const STOP_HOOK: &str = "hooks:\n  finish: {event: stop, run: 'true'}\n";
const TOOL_HOOK: &str = "hooks:\n  check: {event: pre_tool_use, run: 'touch ../ran'}\n";
const MISSING_HOOK_NOTICE: &str = "expects a fail-closed hook";

fn commit_hook_file(project: &Sandbox, text: &str) {
    project
        .write_file("hookboard.yml", text)
        .run("--apply")
        .assert_exit_code(0);
    project.commit_all();
}

fn create_project(text: &str) -> Sandbox {
    let project = Sandbox::repository();
    commit_hook_file(&project, text);
    project
}

/// Commits the hook file `text` on the new branch `name`, and returns to `main`.
fn create_branch(project: &Sandbox, name: &str, text: &str) {
    project.run_git(&format!("checkout --quiet -b {name}"));
    commit_hook_file(project, text);
    project.run_git("checkout --quiet main");
}

fn merge_with_conflict(project: &Sandbox, branch: &str) {
    project.merge_with_conflict(".", branch);
    assert!(project.read_file("hookboard.lock").contains("<<<<<<<"));
}

fn format_payload(agent: &str, command: &str) -> String {
    let tool = if agent == "gemini" {
        "run_shell_command"
    } else {
        "Bash"
    };
    json!({"session_id": "s", "tool_name": tool, "tool_input": {"command": command}}).to_string()
}

/// Passes `command` as text to the project entry of `agent`, and returns the response.
fn call_entry(project: &Sandbox, agent: &str, command: &str) -> String {
    let mut entry = project.build_entry_command(agent, "pre_tool_use");
    CommandOutput::capture(&mut entry, format_payload(agent, command)).stdout
}

#[track_caller]
fn assert_denied(response: &str) {
    assert!(
        response.contains("\"deny\"") && !response.contains("cannot be loaded"),
        "{response}"
    );
}

#[test]
fn pulled_lock_replaces_older_last_good_copy() {
    let project = create_project("agents: [claude]\nguard: true\n");
    for (branch, command) in [("pulled", "npm publish"), ("other", "make release")] {
        create_branch(
            &project,
            branch,
            &format!("agents: [claude]\nguard:\n  forbidden_commands: [{command}]\n"),
        );
    }
    assert_denied(&call_entry(&project, "claude", FORCE_PUSH));
    project.run_git("merge --quiet pulled");
    merge_with_conflict(&project, "other");
    assert_denied(&call_entry(&project, "claude", "npm publish"));
}

#[test]
fn uncommitted_last_good_copy_outlives_unrelated_commit() {
    let project = create_project("agents: [claude]\nguard: true\n");
    project.write_file(
        "hookboard.yml",
        "agents: [claude]\nguard:\n  forbidden_commands: [npm publish]\n",
    );
    project.run("--apply").assert_exit_code(0);
    // The first commit must precede the copy by the reflog's resolution.
    let reflog = project.read_file(".git/logs/HEAD");
    let seconds = reflog
        .split('\t')
        .next()
        .unwrap()
        .rsplit(' ')
        .nth(1)
        .unwrap();
    project.write_file(
        ".git/logs/HEAD",
        reflog.replace(&format!("> {seconds}"), "> 1000000000"),
    );
    project.run_git("commit --quiet --allow-empty --message unrelated");
    project.write_file("hookboard.lock", "");
    assert_denied(&call_entry(&project, "claude", "npm publish"));
}

#[test]
fn local_guard_runs_at_pulled_entry() {
    for agents in ["claude", "claude, gemini", "gemini"] {
        let project = create_project(&format!("agents: [{agents}]\n{STOP_HOOK}"));
        create_branch(
            &project,
            "pulled",
            &format!("agents: [claude, gemini]\n{TOOL_HOOK}"),
        );
        project
            .run("add project-guard --local --apply")
            .assert_exit_code(0);
        project.run("--check --local").assert_exit_code(0);
        project.run_git("merge --quiet pulled");
        assert_denied(&call_entry(&project, "gemini", FORCE_PUSH));
    }
}

#[test]
fn local_exceptions_and_mutes_apply_to_pulled_agent() {
    let project = create_project(&format!("agents: [claude]\n{TOOL_HOOK}"));
    create_branch(
        &project,
        "pulled",
        &format!("agents: [claude, gemini]\n{TOOL_HOOK}"),
    );
    project.write_file(
        "hookboard.local.yml",
        "hooks:\n  mine: {event: pre_tool_use, run: 'touch ../ran', cwd: ., except: [gemini]}\n",
    );
    project
        .run("disable check --local --apply")
        .assert_exit_code(0);
    project.run_git("merge --quiet pulled");
    call_entry(&project, "gemini", "ls");
    assert!(!project.has_path("../ran"));
    call_entry(&project, "claude", "ls");
    assert!(project.has_path("../ran"));
}

#[test]
fn preview_describes_local_hook_that_needs_project_entry() {
    let project = create_project(&format!("agents: [claude, gemini]\n{TOOL_HOOK}"));
    let output = project.run("add project-guard --local").stdout;
    let text = Vec::from_iter(output.split_whitespace()).join(" ");
    for expected in [
        "On Gemini CLI, a local hook runs only while",
        "`--global`",
        "does not deny if hookboard is missing",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn fail_closed_entry_reports_lock_without_its_hook_once() {
    for agent in ["claude", "pi"] {
        let project = create_project(&format!("agents: [{agent}]\n{TOOL_HOOK}"));
        commit_hook_file(
            &project,
            &format!("agents: [{agent}]\nguard: true\n{TOOL_HOOK}"),
        );
        let has_notice = |session_id: &str| {
            let mut runner = project.build_command("sh");
            runner.args([
                "-c",
                &format!("hookboard hook {agent} pre_tool_use --fail-closed"),
            ]);
            let output =
                CommandOutput::capture(&mut runner, json!({"session_id": session_id}).to_string());
            (output.stdout + &output.stderr).contains(MISSING_HOOK_NOTICE)
        };
        project.run_git("checkout HEAD~ -- hookboard.lock");
        assert!(has_notice("first"), "{agent}");
        assert!(agent == "pi" || !has_notice("first"));
        project.run_git("checkout HEAD~ -- .");
        assert!(!has_notice("second"), "{agent}");
    }
}

#[test]
fn unknown_event_makes_lock_unusable() {
    let project = create_project("agents: [claude]\nguard: true\n");
    project.replace_in_file("hookboard.lock", "\"pre_tool_use\"", "\"pre_tool_us\"");
    let response = call_entry(&project, "claude", FORCE_PUSH);
    assert_denied(&response);
    assert!(
        response.contains("unknown event `pre_tool_us`"),
        "{response}"
    );
}

#[test]
fn main_worktree_guard_runs_at_its_entry_on_older_branch() {
    let project = create_project(&format!("agents: [codex]\n{STOP_HOOK}"));
    project.run_git("worktree add --quiet ../linked");
    commit_hook_file(&project, "agents: [codex]\nguard: true\n");
    let mut entry = project.build_entry_command("codex", "pre_tool_use");
    entry.current_dir(project.root.join("../linked"));
    let output = CommandOutput::capture(&mut entry, format_payload("codex", FORCE_PUSH));
    assert_denied(&output.assert_stdout_contains(MISSING_HOOK_NOTICE).stdout);
}

#[test]
fn conflicting_merge_runs_incoming_guard() {
    let project = create_project(&format!("agents: [claude]\n{STOP_HOOK}"));
    let format_hook_file = |keys: &str, command: &str| {
        format!(
            "agents: [claude]\n{keys}{}",
            STOP_HOOK.replace("'true'", command)
        )
    };
    create_branch(
        &project,
        "guarded",
        &format_hook_file("guard: true\n", "echo a"),
    );
    commit_hook_file(&project, &format_hook_file("", "echo b"));
    merge_with_conflict(&project, "guarded");
    let response = call_entry(&project, "claude", "git merge --abort");
    assert!(!response.contains("\"deny\""), "{response}");
    assert_denied(&call_entry(&project, "claude", FORCE_PUSH));
}

#[test]
fn personal_files_stay_ignored_after_subproject_moves() {
    let project = Sandbox::repository();
    project.write_file("svc/api/hookboard.yml", "agents: [claude, copilot, pi]\n");
    project.write_file("svc/api/hookboard.local.yml", STOP_HOOK);
    project.run_in("svc/api", "--apply").assert_exit_code(0);
    project.commit_all();
    project.run_git("mv svc/api svc/api2");
    assert!(project.has_path("svc/api2/.claude/settings.local.json"));
    assert_eq!(project.run_git("ls-files --others --exclude-standard"), "");
}

#[test]
fn doctor_accepts_personal_file_of_main_worktree() {
    let project = create_project(&format!("agents: [claude]\n{TOOL_HOOK}"));
    project
        .write_file("hookboard.local.yml", STOP_HOOK)
        .run("--apply")
        .assert_exit_code(0);
    project.run_git("worktree add --quiet ../linked");
    let has_finding = || {
        project
            .run_in("../linked", "doctor")
            .stdout
            .contains("no entry of")
    };
    assert!(!has_finding());
    fs::remove_file(project.root.join(".claude/settings.local.json")).unwrap();
    assert!(has_finding());
}

#[test]
fn missing_local_package_error_names_former_state_directory() {
    let project = Sandbox::empty();
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    project
        .write_file(
            "../plugin/.claude-plugin/plugin.json",
            r#"{"name": "lint"}"#,
        )
        .write_file("../plugin/hooks/hooks.json", hooks.to_string())
        .write_file("hookboard.yml", "agents: [claude]\n");
    project
        .run("add ../plugin --local --apply")
        .assert_exit_code(0);
    let mut directories = fs::read_dir(project.home.join(".hookboard/projects")).unwrap();
    let name = directories.next().unwrap().unwrap().file_name();
    // Format 3 recorded no inode, so the state cannot follow the project.
    let identity_path = project
        .home
        .join(".hookboard/projects")
        .join(&name)
        .join("project-id");
    let identity = fs::read_to_string(&identity_path).unwrap();
    fs::write(identity_path, identity.lines().next().unwrap()).unwrap();
    fs::rename(&project.root, project.root.with_file_name("renamed")).unwrap();
    fs::create_dir(&project.root).unwrap();
    project
        .run_in("../renamed", "--apply")
        .assert_stderr_contains(name.to_str().unwrap());
}
