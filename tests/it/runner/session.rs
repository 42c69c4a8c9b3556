//! A session of Claude Code in a repository, which starts the runner as the entries do.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CommandOutput, PROGRAM, Sandbox};

/// The flags of the project's entry and of the global entry.
pub const PROJECT: &[&str] = &[];
pub const GLOBAL: &[&str] = &["--global"];
pub const PRE_TOOL_USE: &str = "pre_tool_use";
pub const POST_TOOL_USE: &str = "post_tool_use";
pub const PERMISSION_REQUEST: &str = "permission_request";

pub struct Session {
    pub project: Sandbox,
}

/// Returns the line of a hook file that declares `id` with the additional `keys`.
pub fn format_hook(id: &str, event: &str, keys: &str, command: &str) -> String {
    format!("{id}: {{event: {event}, run: {}, {keys}}}", json!(command))
}

pub fn build_shell_fields(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

fn format_hook_list(hooks: &[String]) -> String {
    format!("agents: [claude]\nhooks:\n  {}\n", hooks.join("\n  "))
}

impl Session {
    /// Creates a repository with one commit, in which `hooks` are applied.
    pub fn new(hooks: &[String]) -> Self {
        Self::in_project(Sandbox::repository(), hooks)
    }

    pub fn in_project(project: Sandbox, hooks: &[String]) -> Self {
        project.write_file("hookboard.yml", format_hook_list(hooks));
        project.run("--apply").assert_exit_code(0);
        if project.has_path(".git") {
            project.commit_all();
        }
        Self { project }
    }

    pub fn with_global_hooks(self, hooks: &[String]) -> Self {
        let path = "../home/.hookboard/hookboard.yml";
        self.project.write_file(path, format_hook_list(hooks));
        self.project.run("--apply --global").assert_exit_code(0);
        self
    }

    pub fn with_local_hooks(self, hooks: &[String]) -> Self {
        let text = format_hook_list(hooks).replace("agents: [claude]\n", "");
        self.project.write_file("hookboard.local.yml", text);
        self.project.run("--apply").assert_exit_code(0);
        self
    }

    pub fn build_entry_command(&self, flags: &[&str], event: &str) -> Command {
        let mut command = self.project.build_command(PROGRAM);
        command.args(["hook", "claude", event]).args(flags);
        command
    }

    /// Runs the entry with `flags` on a payload with `fields`, and returns the response or null.
    #[track_caller]
    pub fn send_event(&self, flags: &[&str], event: &str, fields: &Value) -> Value {
        let mut payload = json!({"session_id": "s", "cwd": self.project.root});
        let members = payload.as_object_mut().unwrap();
        members.extend(fields.as_object().unwrap().clone());
        let mut command = self.build_entry_command(flags, event);
        let output = CommandOutput::capture(&mut command, payload.to_string()).assert_exit_code(0);
        output.stdout.parse().unwrap_or_default()
    }

    /// Returns and deletes the file `name` beside the repository. A missing file is empty.
    pub fn take_output(&self, name: &str) -> String {
        let path = self.project.home.join(name);
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let _ = std::fs::remove_file(path);
        text
    }

    pub fn take_log_records(&self) -> Vec<Value> {
        let text = self.take_output(".hookboard/log.jsonl");
        text.lines().map(|line| line.parse().unwrap()).collect()
    }
}
