//! Tests that a project stored in format 1 opens without loss, and that one apply migrates it.
//!
//! `tests/fixtures/format-1/project.zip` must never change. It contains the user's original files
//! (`original/`), the project in format 1 (`project/`), and the output of `status --json` for it. The
//! project has eleven agents, project-guard 1.0.0, two other extensions, and these overrides:
//!
//! | Agent | Override |
//! |---|---|
//! | claude | A mute, a changed timeout and an added subagent hook |
//! | gemini, tabnine | A pin with a muted hook, and an empty pin |
//! | qwen | Events disabled |
//! | codex | A generated map that was reordered manually |
//! | cursor-agent | A generated map with a hook deleted and a timeout changed, not yet applied |
//! | vibe | A mute, which was the last write |

use std::fs::File;

use hookboard::store::paths::{self, OVERRIDES};
use serde_json::Value;

use crate::support::{Sandbox, read_directory_tree};

struct Format1Fixture {
    project: Sandbox,
    stored_status: Value,
}

fn extract_fixture() -> Format1Fixture {
    let project = Sandbox::empty();
    let archive = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/format-1/project.zip"
    );
    let mut archive = zip::ZipArchive::new(File::open(archive).unwrap()).unwrap();
    archive.extract(&project.home).unwrap();
    std::fs::remove_dir(&project.root).unwrap();
    std::fs::rename(project.home.join("project"), &project.root).unwrap();
    let status = serde_json::from_reader(File::open(project.home.join("status.json")).unwrap());
    Format1Fixture {
        project,
        stored_status: status.unwrap(),
    }
}

impl Format1Fixture {
    /// Asserts that the routes and overrides equal the stored status. Routes for events that an agent
    /// did not support in format 1 are ignored.
    #[track_caller]
    fn assert_same_hooks(&self) {
        let status = self
            .project
            .run("status --json")
            .assert_exit_code(0)
            .parse_json();
        for stored_agent in self.stored_status["agents"].as_array().unwrap() {
            let mut agents = status["agents"].as_array().unwrap().iter();
            let current_agent = agents
                .find(|current_agent| current_agent["key"] == stored_agent["key"])
                .unwrap();
            for (event, stored_hooks) in stored_agent["routes"].as_object().unwrap() {
                let mut current_hooks = current_agent["routes"][event].as_array().unwrap().clone();
                current_hooks
                    .retain(|hook| hook["command"].as_str().unwrap().starts_with("speckit."));
                assert_eq!(
                    &Value::from(current_hooks),
                    stored_hooks,
                    "{} at {event}",
                    stored_agent["key"]
                );
            }
            assert_eq!(
                current_agent["events_on"], stored_agent["events_on"],
                "{}",
                stored_agent["key"]
            );
            assert_eq!(
                current_agent["override"], stored_agent["override"],
                "{}",
                stored_agent["key"]
            );
        }
    }

    #[track_caller]
    fn assert_original_files(&self) {
        let mut remaining_files = self.project.read_tree();
        remaining_files.retain(|path, _| !path.starts_with(".specify"));
        assert_eq!(
            remaining_files,
            read_directory_tree(&self.project.home.join("original"))
        );
        assert!(!self.project.has_path(paths::LAUNCHER));
    }

    /// Runs Claude Code's entry with the program under test on `PATH`. Asserts that the guard denies a
    /// force push and that each of the other two extensions runs once.
    #[cfg(unix)]
    #[track_caller]
    fn assert_entry_denies(&self) -> crate::support::CommandOutput {
        let mut entry = self.project.build_entry_command("claude", "pre_tool_use");
        let payload = r#"{"tool_name": "Bash", "tool_input": {"command": "git push --force"}}"#;
        let program_directory = std::path::Path::new(crate::support::PROGRAM)
            .parent()
            .unwrap();
        let path = format!(
            "{}:{}",
            program_directory.display(),
            std::env::var("PATH").unwrap()
        );
        let output = crate::support::CommandOutput::capture(entry.env("PATH", path), payload)
            .assert_exit_code(0);
        let response = output.parse_json();
        assert_eq!(response["hookSpecificOutput"]["permissionDecision"], "deny");
        let run_log = self.project.read_file("ran");
        assert_eq!(
            [
                run_log.matches("audit").count(),
                run_log.matches("notes").count()
            ],
            [1, 1]
        );
        std::fs::remove_file(self.project.root.join("ran")).unwrap();
        output
    }
}

#[test]
fn format_1_project_opens_without_loss_or_writes() {
    let fixture = extract_fixture();
    let initial_tree = fixture.project.read_tree();
    fixture.assert_same_hooks();
    fixture
        .project
        .run("log")
        .assert_exit_code(0)
        .assert_stdout_contains("project-guard");
    let pending = fixture
        .project
        .run("--check --json")
        .assert_exit_code(1)
        .parse_json();
    for change in pending["changes"].as_array().unwrap() {
        assert_eq!(change["drift"], Value::Null, "{change}");
    }
    assert_eq!(fixture.project.read_tree(), initial_tree);
}

#[test]
fn apply_migrates_format_1_without_duplicate_entries() {
    let fixture = extract_fixture();
    let project = fixture.project.apply_and_check("");
    fixture.assert_same_hooks();
    let mut tree = project.read_tree();
    tree.retain(|path, _| !path.starts_with(paths::EXTENSIONS));
    for (path, text) in tree {
        for format_1_marker in [
            "speckit_event",
            "speckit_marker",
            "set ./",
            "speckit-events",
            "speckit.json",
            "run.ps1",
        ] {
            assert!(
                !path.contains(format_1_marker) && !text.contains(format_1_marker),
                "{format_1_marker} in {path}"
            );
        }
    }
    for (file, command) in [
        (".claude/settings.json", "run claude pre_tool_use"),
        (".codex/config.toml", "run codex pre_tool_use"),
        (".gemini/settings.json", "run gemini stop"),
        (".vibe/hooks.toml", "run vibe pre_tool_use"),
    ] {
        let text = project.read_file(file);
        let lines = text
            .lines()
            .filter(|line| !line.starts_with("commandWindows"));
        assert_eq!(
            String::from_iter(lines).matches(command).count(),
            1,
            "{file}"
        );
    }
    assert!(
        project.has_path(".github/hooks/hookboard.json")
            && project.has_path(".opencode/plugin/hookboard.ts")
    );
    assert!(!project.read_file(OVERRIDES).contains("generated"));
}

#[test]
fn teardown_restores_original_files_before_and_after_migration() {
    for is_upgraded in [false, true] {
        let fixture = extract_fixture();
        if is_upgraded {
            fixture.project.apply_and_check("");
        }
        fixture.project.run("teardown --apply").assert_exit_code(0);
        fixture.assert_original_files();
        let file: Value = serde_yaml::from_str(&fixture.project.read_file(OVERRIDES)).unwrap();
        let pins = serde_json::json!({
            "gemini": {"events": {"stop": [
                {"command": "speckit.notes.run", "timeout": 7},
                {"command": "speckit.audit.run"},
            ]}},
            "tabnine": {"events": {}},
        });
        assert_eq!(file["integrations"], pins);
        fixture.project.apply_and_check("");
        fixture.assert_same_hooks();
    }
}

#[test]
fn apply_for_one_agent_migrates_all_agents() {
    let fixture = extract_fixture();
    fixture
        .project
        .run("--apply --agent codex")
        .assert_exit_code(0);
    fixture.assert_same_hooks();
    #[cfg(unix)]
    fixture.assert_entry_denies();
    fixture.project.run("--check").assert_exit_code(0);
    fixture.project.run("teardown --apply").assert_exit_code(0);
    fixture.assert_original_files();
}

#[test]
fn write_that_would_leave_format_1_table_changes_nothing() {
    let fixture = extract_fixture();
    let project = &fixture.project;
    project
        .assert_rejected("teardown --agent codex --apply")
        .assert_stderr_contains("must be written for all agents at once");
    project.write_file(".gemini/settings.json", "{");
    project
        .assert_rejected("--apply --keep-going")
        .assert_stderr_contains("must be written for all agents at once");
}

#[test]
fn undo_reverts_migration_and_preceding_format_1_write() {
    let fixture = extract_fixture();
    let project = &fixture.project;
    let initial_tree = project.read_tree();
    project
        .apply_and_check("")
        .run("undo --apply")
        .assert_exit_code(0);
    assert_eq!(project.read_tree(), initial_tree);
    // Revert the manual edit next to the lines of that write, because `undo` rejects it as a conflict.
    project.replace_in_file(
        OVERRIDES,
        "  vibe:\n",
        "        - command: speckit.notes.run\n  vibe:\n",
    );
    project
        .run("undo --apply")
        .assert_exit_code(0)
        .assert_stdout_contains("vibe");
    assert_eq!(project.get_routes("vibe")["stop"].len(), 2);
    #[cfg(unix)]
    fixture.assert_entry_denies();
    project
        .apply_and_check("")
        .run("teardown --apply")
        .assert_exit_code(0);
    fixture.assert_original_files();
}

#[cfg(unix)]
#[test]
fn format_1_entry_denies_through_its_fallback_before_migration() {
    let fixture = extract_fixture();
    // The program on `PATH` rejects the call with exit code 75, so the stored launcher runs its own events.py.
    fixture
        .assert_entry_denies()
        .assert_stderr_contains("the launcher is outdated");
}

#[cfg(unix)]
#[test]
fn entry_denies_after_migration() {
    let fixture = extract_fixture();
    fixture.project.apply_and_check("");
    fixture.assert_entry_denies();
}

#[test]
fn apply_migrates_user_written_format_1_override_and_keeps_unknown_keys() {
    let project = Sandbox::with_two_extensions();
    let override_entry = "  claude:\n    why: too slow\n    hookboard:\n      muted: [{event: stop, command: speckit.audit.run}]\n";
    project
        .write_file(OVERRIDES, format!("integrations:\n{override_entry}"))
        .apply_and_check("");
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: audit guard; stop: guard"
    );
    project.apply_and_check("enable audit --agent claude");
    assert!(project.read_file(OVERRIDES).contains("why: too slow"));
}
