//! Claude Code's entries as a session holds them: read once, and run later in any directory.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

pub const PROJECT_SETTINGS: &str = ".claude/settings.json";
pub const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
pub const GLOBAL_SETTINGS: &str = "../home/.claude/settings.json";

pub struct LoadedEntries<'p> {
    project: &'p Sandbox,
    pub command_lines: Vec<String>,
    /// The directory in which the session started.
    pub start_directory: PathBuf,
}

/// Returns a hook file for Claude Code whose only hook denies each tool call with `reason`.
pub fn format_denying_hook_file(reason: &str) -> String {
    format!(
        "agents: [claude]\nhooks:\n  check: {{event: pre_tool_use, run: 'echo {reason}; exit 1', on_failure: deny}}\n"
    )
}

/// Returns the reason if `output` denies a tool call.
#[track_caller]
pub fn get_deny_reason(output: &CommandOutput) -> Option<String> {
    assert_eq!(output.exit_code, 0, "{output:?}");
    let response = output.stdout.parse::<Value>().ok()?["hookSpecificOutput"].take();
    (response["permissionDecision"] == "deny").then(|| {
        response["permissionDecisionReason"]
            .as_str()
            .unwrap()
            .to_owned()
    })
}

pub fn build_shell_payload(cwd: &Path, command: &str) -> Value {
    json!({"session_id": "s", "cwd": cwd, "tool_name": "Bash", "tool_input": {"command": command}})
}

impl<'p> LoadedEntries<'p> {
    /// Reads the entries at `native_event` from the file `settings_path`.
    #[track_caller]
    pub fn load(project: &'p Sandbox, settings_path: &str, native_event: &str) -> Self {
        let settings: Value = project.read_file(settings_path).parse().unwrap();
        let groups = settings["hooks"][native_event].as_array().unwrap();
        let entries = groups
            .iter()
            .flat_map(|group| group["hooks"].as_array().unwrap());
        Self {
            project,
            command_lines: entries
                .map(|entry| entry["command"].as_str().unwrap().to_owned())
                .collect(),
            start_directory: project.root.clone(),
        }
    }

    /// Reads the `PreToolUse` entry of the project in `directory`, for a session that starts there.
    #[track_caller]
    pub fn load_project(project: &'p Sandbox, directory: &str) -> Self {
        Self {
            start_directory: project.root.join(directory),
            ..Self::load(
                project,
                &format!("./{directory}/{PROJECT_SETTINGS}"),
                "PreToolUse",
            )
        }
    }

    pub fn build_command(&self, index: usize) -> Command {
        let mut shell = self.project.build_command("sh");
        shell
            .args(["-c", &self.command_lines[index]])
            .env("CLAUDE_PROJECT_DIR", &self.start_directory)
            .current_dir(&self.start_directory);
        shell
    }

    /// Runs the first entry with `payload`.
    #[track_caller]
    pub fn send_payload(&self, payload: &Value) -> CommandOutput {
        CommandOutput::capture(&mut self.build_command(0), payload.to_string()).assert_exit_code(0)
    }

    #[track_caller]
    pub fn send_shell_command(&self, command: &str) -> CommandOutput {
        self.send_payload(&build_shell_payload(&self.start_directory, command))
    }
}
