//! The findings of `doctor` and their messages. `cli/check.rs` tests which findings are personal.
#![cfg(unix)]

mod program;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use hookboard::inspect::doctor::FindingKind;
use hookboard::store::paths::{DISPATCHER, LAUNCHER, LOCK_FILE};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::cli::Transcript;
use crate::projects::OVERRIDES;
use crate::support::{CommandOutput, PROGRAM, Sandbox, link_program};

const MANIFEST: &str = ".specify/extensions/guard/extension.yml";
const SCRIPT: &str = ".specify/extensions/guard/run.sh";
const COMMAND: &str = ".specify/extensions/guard/commands/speckit.guard.run.md";
const SETTINGS: &str = ".claude/settings.json";

fn create_applied_project(agents: &[&str]) -> Sandbox {
    let project = Sandbox::new(agents);
    project
        .add_extension("guard", &[("pre_tool_use", "")], "true")
        .apply_and_check("");
    project
}

/// Returns each finding as `severity code`. Asserts that the exit code is 1 unless all are notes.
#[track_caller]
fn list_findings(output: CommandOutput) -> Vec<String> {
    let findings: Vec<Value> =
        serde_json::from_value(output.parse_json()["findings"].take()).unwrap();
    output.assert_exit_code(
        findings
            .iter()
            .any(|finding| finding["severity"] != "note")
            .into(),
    );
    let format_finding =
        |finding: &Value| format!("{} {}", finding["severity"], finding["code"]).replace('"', "");
    findings.iter().map(format_finding).collect()
}

impl Transcript {
    /// Records the output of `doctor`, and asserts that its findings are `expected`.
    #[track_caller]
    fn assert_findings(&mut self, project: &Sandbox, expected: &[&str]) {
        let output = self.record_command(project, "doctor");
        assert_eq!(
            list_findings(project.run("doctor --json")),
            expected,
            "{}",
            output.stdout
        );
    }
}

/// Marks the project as trusted in the global configuration of each agent that requires trust.
fn trust_project(project: &Sandbox) {
    let root = json!(project.root);
    for (file, text) in [
        (
            ".codex/config.toml",
            format!("[projects.{root}]\ntrust_level = \"trusted\"\n"),
        ),
        (
            ".gemini/trustedFolders.json",
            format!("{{{root}: \"TRUST_FOLDER\"}}"),
        ),
        (
            ".copilot/config.json",
            format!("// Managed by Copilot\n{{\"trustedFolders\": [{root}]}}"),
        ),
        (
            ".vibe/trusted_folders.toml",
            format!("trusted = [{root}]\n"),
        ),
    ] {
        project.write_file(&format!("../home/{file}"), text);
    }
}

#[test]
fn manual_lists_exactly_the_finding_codes() {
    let page = include_str!("../../docs/doctor.md");
    let mut documented: Vec<&str> = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    let mut codes: Vec<&str> = FindingKind::iter().map(FindingKind::code).collect();
    documented.sort_unstable();
    documented.dedup();
    codes.sort_unstable();
    assert_eq!(documented, codes);
}

#[test]
fn doctor_reports_nothing_for_healthy_project() {
    let project = Sandbox::repository();
    let entry = json!({"type": "command", "command": "a // b", "timeout": 1.5});
    let user_settings = json!({"hooks": {"Stop": [{"matcher": "", "hooks": [entry]}]}});
    project
        .write_file(SETTINGS, user_settings.to_string())
        .write_file(".gemini/settings.json", "// comment\n{}");
    project.write_file(".gitignore", "*.json\n!.*/**\n");
    trust_project(&project);
    project.apply_and_check("init --agent claude,copilot,cursor-agent,gemini,devin,opencode,vibe");
    project
        .apply_and_check("add project-guard")
        .apply_and_check("new custom");
    project.add_extension(
        "guard",
        &[("pre_tool_use", "matcher: Edit|Write|mcp__.*")],
        "true",
    );
    project.apply_and_check("disable custom --agent claude");
    let (before, mut transcript) = (project.read_tree(), Transcript::default());
    transcript.assert_findings(&project, &[]);
    assert_eq!(project.read_tree(), before);
    transcript.assert_snapshot("doctor_healthy");
}

#[test]
fn doctor_reports_scripts_that_cannot_run() {
    let (project, mut transcript) = (create_applied_project(&["claude"]), Transcript::default());
    let script = project.root.join(SCRIPT);
    transcript.assert_findings(
        project.write_file(SCRIPT, "#!/bin/sh\r\ntrue\r\n"),
        &["error crlf-script"],
    );
    transcript.assert_findings(
        project.write_file(SCRIPT, "#!/usr/bin/env no-such-shell\n"),
        &["error missing-interpreter"],
    );
    transcript.assert_findings(
        project.write_file(SCRIPT, "#!/usr/bin/env -S LC_ALL=C sh -e\n"),
        &[],
    );
    fs::set_permissions(&script, fs::Permissions::from_mode(0o644)).unwrap();
    transcript.assert_findings(&project, &["warning not-executable"]);
    project.run("--check").assert_exit_code(0);
    fs::rename(&script, project.home.join("run.sh")).unwrap();
    transcript.assert_findings(&project, &["error missing-script"]);
    symlink(project.home.join("run.sh"), &script).unwrap();
    transcript.assert_findings(&project, &["error escaping-script"]);
    project
        .write_file(COMMAND, "No front matter.\n")
        .run("--apply")
        .assert_exit_code(0);
    transcript.assert_findings(&project, &["error no-script"]);
    fs::remove_file(project.root.join(COMMAND)).unwrap();
    project.run("--apply").assert_exit_code(0);
    transcript.assert_findings(&project, &["error no-command"]);
    let provides = "provides: {commands: [{name: speckit.guard.runs, file: gone.md}]}";
    transcript.assert_findings(
        project.replace_in_file(MANIFEST, "provides: {}", provides),
        &["error no-command"],
    );
    transcript.assert_findings(
        project.replace_in_file(MANIFEST, "guard.runs", "guard.run"),
        &["error no-command"],
    );
    transcript.assert_findings(project.apply_and_check("disable guard"), &[]);
    transcript.assert_snapshot("doctor_scripts");
}

#[test]
fn doctor_reports_missing_old_or_broken_python() {
    let project = create_applied_project(&["claude"]);
    project
        .write_file(COMMAND, "---\nscripts: {py: run.sh}\n---\n")
        .apply_and_check("");
    let run_with_home_as_path = |arguments: &[&str]| {
        CommandOutput::capture(
            project
                .build_command(PROGRAM)
                .env("PATH", &project.home)
                .args(arguments),
            "",
        )
    };
    assert_eq!(
        list_findings(run_with_home_as_path(&["doctor", "--json"])),
        ["error missing-interpreter"]
    );
    // The stub exits with the probe's code for an old Python, then with the code of a broken shim.
    for (exit_code, expected) in [(9, "warning broken-python"), (127, "error broken-python")] {
        project.write_file("../home/python3", format!("#!/bin/sh\nexit {exit_code}\n"));
        fs::set_permissions(
            project.home.join("python3"),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
        assert_eq!(
            list_findings(run_with_home_as_path(&["doctor", "--json"])),
            [expected]
        );
        run_with_home_as_path(&["--check"]).assert_exit_code(0);
    }
    assert_eq!(list_findings(project.run("doctor --json")), [""; 0]);
}

#[test]
fn doctor_probes_python_only_if_a_hook_needs_it() {
    for (command_line, is_needed) in [
        ("true", false),
        ("echo python3", false),
        ("uv run python3 -m lint", false),
        ("python3 -m lint", true),
        ("cat | CI=1 python3 -m lint", true),
    ] {
        let project = Sandbox::repository();
        let hooks =
            format!("agents: [claude]\nhooks:\n  lint: {{event: stop, run: '{command_line}'}}\n");
        project
            .write_file("hookboard.yml", hooks)
            .apply_and_check("add project-guard");
        project.write_file("../home/python3", "#!/bin/sh\n: > \"$HOME/started\"\n");
        fs::set_permissions(
            project.home.join("python3"),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
        link_program(&project.home);
        for (command, is_probed) in [("--check", false), ("status", false), ("doctor", is_needed)] {
            CommandOutput::capture(
                project
                    .build_command(PROGRAM)
                    .env("PATH", &project.home)
                    .arg(command),
                "",
            )
            .assert_exit_code(0);
            assert_eq!(
                project.home.join("started").exists(),
                is_probed,
                "{command}: {command_line}"
            );
        }
    }
}

#[test]
fn doctor_reports_matchers_that_match_nothing() {
    let mut transcript = Transcript::default();
    for (event, matcher, severity, check_exit_code) in [
        ("pre_tool_use", "Bsah", "warning", 1),
        ("pre_tool_use", "Bash(git *)", "warning", 1),
        ("pre_tool_use", "^run_shell", "warning", 0),
        ("pre_tool_use", "AskUserQuestion", "note", 0),
        ("session_start", "Bash", "warning", 1),
        ("stop", "**", "note", 0),
    ] {
        let project = Sandbox::new(&["claude"]);
        project.add_extension(
            "guard",
            &[(event, &format!("matcher: '{matcher}'"))],
            "true",
        );
        project.run("--apply").assert_exit_code(0);
        transcript.assert_findings(&project, &[&format!("{severity} matcher")]);
        project.run("--check").assert_exit_code(check_exit_code);
    }
    transcript.assert_snapshot("doctor_matchers");
}

#[test]
fn doctor_reports_drift_in_managed_files() {
    let (project, mut transcript) = (create_applied_project(&["claude"]), Transcript::default());
    project.replace_in_file(SETTINGS, "\"timeout\": ", "\"timeout\": 1");
    transcript.assert_findings(&project, &["warning edited-by-hand", "warning pending"]);
    let command =
        "python3 \"${CLAUDE_PROJECT_DIR}/.specify/events.py\" speckit.guard.run pre_tool_use 60";
    let entry = json!({"type": "command", "command": command, "__speckit_event__": true});
    let specify_settings = json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [entry]}]}});
    transcript.assert_findings(
        project.write_file(SETTINGS, specify_settings.to_string()),
        &["error specify-entries", "warning pending"],
    );
    transcript.assert_findings(
        project.write_file(DISPATCHER, ""),
        &["warning specify-entries", "warning pending"],
    );
    fs::remove_file(project.apply_and_check("").root.join(LAUNCHER)).unwrap();
    transcript.assert_findings(&project, &["warning pending"]);
    transcript.assert_findings(
        project.apply_and_check("").write_file(LOCK_FILE, "{"),
        &["error broken-table", "warning pending"],
    );
    fs::remove_file(project.root.join(LOCK_FILE)).unwrap();
    transcript.assert_findings(&project, &["error broken-table", "warning pending"]);
    transcript.assert_snapshot("doctor_entries");
}

#[test]
fn doctor_reports_settings_that_disable_hooks() {
    let (project, mut transcript) = (create_applied_project(&["claude"]), Transcript::default());
    project.write_file(
        "../home/.claude/settings.json",
        "{\n\"disableAllHooks\": true}",
    );
    transcript.assert_findings(&project, &["warning agent-switch"]);
    project.write_file(
        ".claude/settings.local.json",
        r#"{"disableAllHooks": false}"#,
    );
    transcript.assert_findings(&project, &[]);
    transcript.assert_findings(
        project.apply_and_check("disable --agent claude"),
        &["note events-off"],
    );
    transcript.assert_snapshot("doctor_disabled_hooks");
}

#[test]
fn doctor_reports_file_that_agent_rejects() {
    let mut transcript = Transcript::default();
    let bad_matcher =
        "{\"hooks\": {\"Stop\": [{\n\"matcher\": {}, \"hooks\": [{\"command\": \"a\"}]}]}}";
    for (agent, path, text) in [
        ("claude", SETTINGS, "{\n// comment\n}"),
        ("claude", SETTINGS, "{\"a\": [\n1,]}"),
        ("claude", SETTINGS, bad_matcher),
        (
            "cursor-agent",
            ".cursor/hooks.json",
            "{\"version\": 1, \"hooks\": {\n\"afterFileEdits\": []}}",
        ),
    ] {
        let project = Sandbox::new(&[agent]);
        project
            .add_extension("guard", &[("pre_tool_use", "")], "true")
            .write_file(path, text);
        let plan = project
            .run("--apply --json")
            .assert_exit_code(0)
            .parse_json();
        assert_eq!(plan["next_steps"][0]["code"], "file-dropped");
        transcript.assert_findings(&project, &["error file-dropped"]);
    }
    transcript.assert_snapshot("doctor_dropped_files");
}

#[test]
fn doctor_reads_trust_and_approval_from_global_config() {
    let (project, mut transcript) = (
        create_applied_project(&["codex", "copilot", "gemini", "vibe"]),
        Transcript::default(),
    );
    let untrusted = "warning untrusted";
    transcript.assert_findings(
        &project,
        &[
            untrusted,
            "warning unapproved",
            untrusted,
            untrusted,
            untrusted,
        ],
    );
    let home_entries = fs::read_dir(&project.home)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(home_entries), [".hookboard"]);
    trust_project(&project);
    transcript.assert_findings(&project, &["warning unapproved"]);
    transcript.record_command(&project, "status");
    transcript.assert_snapshot("doctor_trust");
}

#[test]
fn doctor_reports_project_below_repository_root() {
    let project = create_applied_project(&["claude", "copilot"]);
    trust_project(&project);
    project.run_git_in("..", "init");
    assert_eq!(
        list_findings(project.run("doctor --json")),
        ["warning nested", "note nested"]
    );
    project.run_git_in(".", "init");
    assert_eq!(list_findings(project.run("doctor --json")), [""; 0]);
}

#[test]
fn doctor_reports_agents_that_load_no_hooks_in_subdirectory() {
    let project = create_applied_project(&["claude", "copilot"]);
    trust_project(project.write_file("src/a", ""));
    let output = project.run_in("src", "doctor --json");
    assert_eq!(output.parse_json()["findings"][0]["agent"], "claude");
    assert_eq!(list_findings(output), ["warning subfolder"]);
    project.run_in("src", "--check").assert_exit_code(0);
}

#[test]
fn linked_worktree_reports_main_codex_config_without_modifying_it() {
    let project = Sandbox::new(&["codex"]);
    project.add_extension("guard", &[("pre_tool_use", "")], "true");
    for arguments in ["init", "add .", "commit -m one", "worktree add ../linked"] {
        project.run_git(arguments);
    }
    let find_worktree_cause = |findings: &Value| {
        let found = findings
            .as_array()
            .unwrap()
            .iter()
            .find(|finding| finding["code"] == "worktree");
        found.map(|finding| finding["cause"].as_str().unwrap().to_owned())
    };
    let (before, main_config_path) = (
        project.read_tree(),
        format!("{}/.codex/config.toml", project.root.display()),
    );
    let plan = project
        .run("-C ../linked --apply --json")
        .assert_exit_code(0)
        .parse_json();
    assert!(
        find_worktree_cause(&plan["next_steps"])
            .unwrap()
            .contains(&main_config_path)
    );
    assert!(
        find_worktree_cause(&project.run("-C ../linked doctor --json").parse_json()["findings"])
            .is_some()
    );
    assert_eq!(project.read_tree(), before);
    assert_eq!(
        find_worktree_cause(
            &project
                .apply_and_check("")
                .run("doctor --json")
                .parse_json()["findings"]
        ),
        None
    );
}

#[test]
fn doctor_reports_invalid_overrides_and_settings() {
    let mut transcript = Transcript::default();
    let format_override = |list_key| {
        format!(
            "hookboard: {{claude: {{{list_key}: [{{event: stop, command: speckit.gone.run}}]}}}}"
        )
    };
    for (path, text, expected) in [
        (
            OVERRIDES,
            "integrations: {cladue: {}}",
            "warning unknown-agent",
        ),
        (OVERRIDES, &format_override("muted"), "note stale-override"),
        (
            OVERRIDES,
            &format_override("changed"),
            "warning stale-override",
        ),
        (
            "hookboard.local.yml",
            "muted: [gone]",
            "note stale-override",
        ),
        (
            "../home/.hookboard/config.json",
            r#"{"timeout": "soon"}"#,
            "warning broken-setting",
        ),
        ("hookboard.config.json", "{}", "warning unread-settings"),
    ] {
        let project = create_applied_project(&["claude"]);
        project
            .write_file(".hookboardrc.json", "{}")
            .write_file(path, text)
            .run("--apply")
            .assert_exit_code(0);
        transcript.assert_findings(&project, &[expected]);
    }
    transcript.assert_findings(
        create_applied_project(&["claude"]).write_file(OVERRIDES, "a: ["),
        &["error broken-file"],
    );
    transcript.assert_snapshot("doctor_invalid_settings");
}

#[test]
fn status_reports_copilot_overlap_with_claude_settings() {
    let status = create_applied_project(&["claude", "copilot"])
        .run("status --json")
        .parse_json();
    assert_eq!(
        status["overlaps"],
        json!([{"agent": "copilot", "file": SETTINGS}])
    );
}
