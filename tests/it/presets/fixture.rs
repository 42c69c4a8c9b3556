//! A repository with applied hooks, in which only stubs and a few system programs are installed.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

const SYSTEM_PROGRAMS: [&str; 4] = ["sh", "git", "cat", "head"];

pub struct HookFixture {
    pub project: Sandbox,
    /// The directory in which the agent works, relative to the project root.
    pub working_directory: String,
    is_global: bool,
}

/// One start of a stub. Paths are relative to the project root.
#[derive(Debug, PartialEq)]
pub struct StubCall {
    pub program: String,
    pub directory: String,
    pub arguments: Vec<String>,
}

impl HookFixture {
    /// Applies a `hookboard.yml` whose `hooks` mapping has the members `hooks`, in flow style.
    pub fn with_hooks(hooks: &str) -> Self {
        Self::from_declarations(&format!("hooks: {{{hooks}}}\n"), false)
    }

    pub fn from_declarations(declarations: &str, is_global: bool) -> Self {
        let project = Sandbox::repository();
        let (path, flags) = match is_global {
            true => ("../home/.hookboard/hookboard.yml", "--apply --global"),
            false => ("hookboard.yml", "--apply"),
        };
        project.write_file(path, format!("agents: [claude, codex]\n{declarations}"));
        project.run(flags).assert_exit_code(0);
        let fixture = Self {
            project,
            working_directory: String::new(),
            is_global,
        };
        fs::create_dir(fixture.project.home.join("bin")).unwrap();
        for name in SYSTEM_PROGRAMS {
            fixture.link_program(name, which::which(name).unwrap());
        }
        fixture
    }

    pub fn link_program(&self, name: &str, target: PathBuf) {
        symlink(target, self.project.home.join("bin").join(name)).unwrap();
    }

    /// Installs a stub that records its call and then runs `script`. A `path` without a slash is on `PATH`.
    pub fn install_stub(&self, path: &str, script: &str) -> &Self {
        let path = match path.contains('/') {
            true => self.project.root.join(path),
            false => self.project.home.join("bin").join(path),
        };
        let record = r#"printf '%s\0' "$0" "$(pwd -P)" "$@" '' >> "$HOME/calls""#;
        // Writing through a link would overwrite a system program.
        let _ = fs::remove_file(&path);
        self.project.write_file(
            path.to_str().unwrap(),
            format!("#!/bin/sh\n{record}\n{script}\n"),
        );
        fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    /// Returns the calls of stubs since the last use of this method.
    pub fn take_calls(&self) -> Vec<StubCall> {
        let path = self.project.home.join("calls");
        let text = fs::read_to_string(&path).unwrap_or_default();
        fs::write(path, "").unwrap();
        let [root, home] =
            [&self.project.root, &self.project.home].map(|path| path.to_str().unwrap());
        let shorten = |path: &str| {
            path.replace(home, "~")
                .replace(root, "")
                .trim_prefix('/')
                .to_owned()
        };
        let parse_call = |record: &str| {
            let mut fields = record.split('\0').map(shorten);
            StubCall {
                program: fields.next().unwrap(),
                directory: fields.next().unwrap(),
                arguments: fields.collect(),
            }
        };
        text.split_terminator("\0\0").map(parse_call).collect()
    }

    /// Like [`Self::take_calls`], with each call formatted as `directory: program arguments`.
    pub fn take_command_lines(&self) -> Vec<String> {
        let format_call = |call: StubCall| {
            let line = format!(
                "{}: {} {}",
                call.directory,
                call.program,
                call.arguments.join(" ")
            );
            line.trim_prefix(": ").trim_end().to_owned()
        };
        self.take_calls().into_iter().map(format_call).collect()
    }

    /// Sends `payload` as `agent` does, and returns the response, or null if there is none.
    pub fn send_payload(&self, agent: &str, event: &str, mut payload: Value) -> Value {
        let directory = self.project.root.join(&self.working_directory);
        (payload["session_id"], payload["cwd"]) = (json!("session"), json!(directory));
        let mut command = self.project.build_command(crate::support::PROGRAM);
        let path =
            std::env::join_paths([self.project.home.join("bin"), self.project.root.join("bin")]);
        command
            .args(["hook", agent, event])
            .args(self.is_global.then_some("--global"))
            .env("PATH", path.unwrap())
            .env_remove("PYTHONPATH");
        let output = CommandOutput::capture(&mut command, payload.to_string()).assert_exit_code(0);
        if output.stdout.is_empty() {
            Value::Null
        } else {
            output.parse_json()
        }
    }

    /// Changes `files` during one tool call, and returns the response after it.
    pub fn edit_files(&self, files: &[&str]) -> Value {
        let headers = files
            .iter()
            .map(|file| format!("*** Add File: {file}\n+x\n"));
        let patch = format!(
            "*** Begin Patch\n{}*** End Patch",
            String::from_iter(headers)
        );
        let id = fastrand::u64(..).to_string();
        let payload = json!({"tool_name": "apply_patch", "tool_use_id": id, "tool_input": {"command": patch}});
        self.send_payload("codex", "pre_tool_use", payload.clone());
        for file in files {
            let path = self.project.root.join(&self.working_directory).join(file);
            self.project.write_file(path.to_str().unwrap(), &id);
        }
        self.send_payload("codex", "post_tool_use", payload)
    }

    /// Runs a turn that changes `files`, and returns the response at its stop.
    pub fn run_turn(&self, files: &[&str]) -> Value {
        self.send_payload("codex", "user_prompt_submit", json!({"prompt": "go"}));
        if !files.is_empty() {
            self.edit_files(files);
        }
        self.send_payload("codex", "stop", json!({"stop_hook_active": false}))
    }

    /// Returns the `hookSpecificOutput` of the response to a shell tool's `command`.
    pub fn send_shell_command(&self, event: &str, command: &str) -> Value {
        let payload = json!({"tool_name": "Bash", "tool_input": {"command": command}});
        self.send_payload("claude", event, payload)["hookSpecificOutput"].clone()
    }

    /// Returns the `hookSpecificOutput` of the response before a tool writes `content` to `file`.
    pub fn send_write(&self, file: &str, content: &str) -> Value {
        let input = json!({"file_path": self.project.root.join(file), "content": content});
        let payload = json!({"tool_name": "Write", "tool_input": input});
        self.send_payload("claude", "pre_tool_use", payload)["hookSpecificOutput"].clone()
    }

    pub fn read_audit_log(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.project.home.join(".hookboard/audit/log.jsonl"));
        let text = text.unwrap_or_default();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

#[track_caller]
pub fn assert_contains(value: &Value, expected: &str) {
    let text = value.as_str().unwrap_or_default();
    assert!(
        text.contains(expected),
        "{value} does not contain `{expected}`"
    );
}

/// Asserts that `response` tells the user about a failure, and denies nothing.
#[track_caller]
pub fn assert_failure(response: &Value, expected: &str) {
    assert_eq!(response["decision"], Value::Null, "{response}");
    assert_eq!(
        response["hookSpecificOutput"]["permissionDecision"],
        Value::Null,
        "{response}"
    );
    assert_contains(&response["systemMessage"], expected);
}
