//! Hooks and mutes in the local and global scopes.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use crate::support::{CommandOutput, Sandbox};

const LOCAL_FILE: &str = "hookboard.local.yml";
const PROJECT_CONFIG: &str = "\
agents: [claude, gemini]
hooks:
  project-hook: {event: stop, run: echo project >> ran}
  strict: {event: pre_tool_use, run: exit 0, on_failure: deny}
";

fn create_committed_project() -> Sandbox {
    let project = Sandbox::repository();
    project
        .write_file("hookboard.yml", PROJECT_CONFIG)
        .run("--apply")
        .assert_exit_code(0);
    project.commit_all();
    project
}

/// Runs Claude Code's entry of each scope for `native_event`. Returns the lines that the hooks appended to
/// the file `ran`, sorted, and deletes that file.
fn fire_claude_event(project: &Sandbox, native_event: &str) -> Vec<String> {
    let files = [
        project.root.join(".claude/settings.json"),
        project.root.join(".claude/settings.local.json"),
        project.home.join(".claude/settings.json"),
    ];
    let payload = json!({"session_id": "s", "cwd": project.root, "hook_event_name": native_event});
    for text in files
        .iter()
        .filter_map(|file| fs::read_to_string(file).ok())
    {
        let settings: serde_json::Value = serde_json::from_str(&text).unwrap();
        if let Some(command_line) =
            settings["hooks"][native_event][0]["hooks"][0]["command"].as_str()
        {
            let mut shell = project.build_command("sh");
            shell
                .args(["-c", command_line])
                .env("CLAUDE_PROJECT_DIR", &project.root)
                .env("CLAUDECODE", "1");
            CommandOutput::capture(&mut shell, payload.to_string()).assert_exit_code(0);
        }
    }
    let log_text = fs::read_to_string(project.root.join("ran")).unwrap_or_default();
    let _ = fs::remove_file(project.root.join("ran"));
    let mut lines: Vec<String> = log_text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

fn read_global_agent_files(project: &Sandbox) -> BTreeMap<String, String> {
    let mut tree = crate::support::read_directory_tree(&project.home);
    tree.retain(|path, _| !path.starts_with(".hookboard"));
    tree
}

#[test]
fn local_hooks_and_mutes_keep_git_status_clean() {
    let project = create_committed_project();
    let (before, exclude) = (project.read_tree(), project.read_file(".git/info/exclude"));
    for change in [
        "new local-hook --local --event stop --run 'echo local >> ran'",
        "new early --local --event session_start --run 'echo early >> ran'",
        "disable project-hook --local",
        "add project-guard --local",
    ] {
        project
            .run(&format!("{change} --apply"))
            .assert_exit_code(0);
        assert_eq!(project.run_git("status --porcelain"), "", "{change}");
        project.run("--check").assert_exit_code(0);
    }
    assert_eq!(fire_claude_event(&project, "Stop"), ["local"]);
    assert_eq!(fire_claude_event(&project, "SessionStart"), ["early"]);

    for _ in 0..4 {
        project.run("undo --local --apply").assert_exit_code(0);
    }
    assert_eq!(
        (project.read_tree(), project.read_file(".git/info/exclude")),
        (before, exclude)
    );
    assert_eq!(fire_claude_event(&project, "Stop"), ["project"]);
}

#[test]
fn local_hook_requires_local_settings_file_or_project_entry() {
    let project = create_committed_project();
    let hooks = "hooks:\n  late: {event: stop, run: x}\n  early: {event: session_start, run: x}\n";
    project
        .write_file(LOCAL_FILE, hooks)
        .run("--apply")
        .assert_exit_code(0);
    assert_eq!(
        project.get_hook_states("late"),
        json!({"claude": "on", "gemini": "on"})
    );
    assert_eq!(
        project.get_hook_states("early"),
        json!({"claude": "on", "gemini": "unsupported"})
    );
}

#[test]
fn removing_last_local_mute_restores_tree() {
    let project = create_committed_project();
    let before = project.read_tree();
    project
        .run("disable project-hook --agent claude --local --apply")
        .assert_exit_code(0);
    assert_eq!(
        project.get_hook_states("project-hook"),
        json!({"claude": "muted_locally", "gemini": "on"})
    );
    assert!(fire_claude_event(&project, "Stop").is_empty());
    project
        .run("enable project-hook --local --apply")
        .assert_exit_code(0);
    assert_eq!(project.read_tree(), before);
    assert_eq!(fire_claude_event(&project, "Stop"), ["project"]);
}

#[test]
fn fail_closed_hook_cannot_be_muted_locally() {
    let project = create_committed_project();
    let output = project
        .run("disable strict --local --apply --json")
        .assert_exit_code(2)
        .parse_json();
    assert!(
        output["problems"][0]["cause"]
            .as_str()
            .unwrap()
            .contains("cannot mute strict locally: it fails closed")
    );
    project
        .write_file(LOCAL_FILE, "muted: [strict]\n")
        .run("--apply")
        .assert_exit_code(0);
    assert_eq!(
        project.get_hook_states("strict"),
        json!({"claude": "on", "gemini": "on"})
    );
}

#[test]
fn invalid_local_file_keeps_its_hooks_and_passes_project_check() {
    let project = create_committed_project();
    project
        .run("new local-hook --local --event stop --run 'echo local >> ran' --apply")
        .assert_exit_code(0);
    project.write_file(LOCAL_FILE, "hooks: [");
    project.run("--check").assert_exit_code(0);
    project.run("--apply --keep-going").assert_exit_code(2);
    assert_eq!(fire_claude_event(&project, "Stop"), ["local", "project"]);
}

#[test]
fn local_hook_runs_in_repository_without_project() {
    let project = Sandbox::repository();
    project
        .run("new local-hook --local --agent claude --event stop --run 'echo local >> ran' --apply")
        .assert_exit_code(0);
    assert_eq!(project.run_git("status --porcelain"), "");
    assert_eq!(fire_claude_event(&project, "Stop"), ["local"]);
    project.run("teardown --local --apply").assert_exit_code(0);
    assert!(fire_claude_event(&project, "Stop").is_empty());
    assert_eq!(project.run_git("status --porcelain"), "");
}

#[test]
fn teardown_global_restores_agent_files() {
    let project = Sandbox::repository();
    let settings = project.home.join(".claude/settings.json");
    project.write_file(
        settings.to_str().unwrap(),
        "{\r\n\t\"model\": \"opus\"\r\n}",
    );
    let (home, tree) = (read_global_agent_files(&project), project.read_tree());
    project.run("new global-hook --global --agent claude,codex,opencode --event stop --run 'echo global >> ran' --apply").assert_exit_code(0);
    assert_eq!(project.read_tree(), tree);
    assert_eq!(project.get_hook_status("global-hook")["scope"], "global");
    assert_eq!(fire_claude_event(&project, "Stop"), ["global"]);

    project.run("teardown --global --apply").assert_exit_code(0);
    assert_eq!(read_global_agent_files(&project), home);
    project.run("undo --global --apply").assert_exit_code(0);
    assert_eq!(fire_claude_event(&project, "Stop"), ["global"]);
}

#[test]
fn global_entry_ignores_project_launcher_and_settings() {
    let project = create_committed_project();
    project
        .run("new global-hook --global --agent claude --event stop --run 'echo global >> ran' --apply")
        .assert_exit_code(0);
    // An agent ignores the project's settings file in an untrusted directory.
    fs::remove_file(project.root.join(".claude/settings.json")).unwrap();
    project.write_file(".hookboardrc.json", r#"{"mode": "test"}"#);
    project.write_file(".specify/hookboard/run", "echo launcher >> ran");
    assert_eq!(fire_claude_event(&project, "Stop"), ["global"]);
}

#[test]
fn hook_declared_in_every_scope_runs_once() {
    let project = create_committed_project();
    for (id, flags) in [
        ("local-hook", "--local"),
        ("global-hook", "--global --agent claude"),
    ] {
        project
            .run(&format!(
                "new {id} {flags} --event stop --run 'echo project >> ran' --apply"
            ))
            .assert_exit_code(0);
    }
    for _ in 0..2 {
        assert_eq!(fire_claude_event(&project, "Stop"), ["project"]);
    }
}
