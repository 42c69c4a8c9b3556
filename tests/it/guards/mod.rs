//! Tests the built-in guards. The guards only parse the commands in these tests; no command is executed.

#![cfg(unix)]

mod commands;
mod global;
mod guard_key;
mod hook_files;
mod installed;
mod labelled_commands;
mod last_good;
mod limits;
mod loss;
mod paths;
mod pipeline;
mod policy;
mod repository;
mod sessions;

use hookboard::base::location::{ProjectLocation, Worktree};
use hookboard::guard::{self, GuardRequest};
use hookboard::protocol::BuiltinHook;
use hookboard::protocol::{Decision, Event, HookResult};
use serde_json::{Value, json};

use crate::support::Sandbox;

const VERSION_1_POLICY: &str = include_str!("../../fixtures/guards/project-guard-1.0.0.yml");

/// A project with one guard, which is called in process.
struct GuardFixture {
    sandbox: Sandbox,
    guard_id: &'static str,
}

impl std::ops::Deref for GuardFixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl GuardFixture {
    fn new(guard_id: &'static str) -> Self {
        let sandbox = Sandbox::empty();
        let template_path = format!(
            "{}/assets/extensions/{guard_id}/config-template.yml",
            env!("CARGO_MANIFEST_DIR")
        );
        sandbox.write_file(
            &format!(".specify/extensions/{guard_id}/config-template.yml"),
            std::fs::read(template_path).unwrap(),
        );
        sandbox
            .write_file("src/app.py", "")
            .write_file(".git/HEAD", "");
        Self { sandbox, guard_id }
    }

    fn with_project_guard() -> Self {
        Self::new("project-guard")
    }

    /// Replaces the unreadable git directory with a repository in which all files are committed.
    fn create_clean_repository(&self) -> &Self {
        std::fs::remove_dir_all(self.root.join(".git")).unwrap();
        self.run_git("init --quiet");
        self.write_file(".gitignore", ".env\n").commit_all();
        self
    }

    fn write_policy(&self, content: impl AsRef<[u8]>) -> &Self {
        self.write_file(
            &format!(".specify/extensions/{0}/{0}-config.yml", self.guard_id),
            content,
        );
        self
    }

    fn build_builtin_hook(&self, hook_name: &str) -> BuiltinHook {
        let directory = format!(".specify/extensions/{}", self.guard_id);
        BuiltinHook::new(&format!("{}/{hook_name}", self.guard_id), &directory).unwrap()
    }

    /// Runs the guard's hook `hook_name` on a normalized payload that is extended by `extra_fields`.
    fn run_hook(&self, hook_name: &str, extra_fields: &Value) -> HookResult {
        let mut payload = json!({"sessionId": "s1", "cwd": self.root, "subagent": null});
        payload
            .as_object_mut()
            .unwrap()
            .extend(extra_fields.as_object().unwrap().clone());
        let request = GuardRequest {
            location: &locate_scope(&self.root),
            project_root: &self.root,
            event: Event::PreToolUse,
            normalized_payload: &payload.to_string(),
            is_trial: false,
        };
        guard::run_builtin_with_home(&self.home, &self.build_builtin_hook(hook_name), &request)
    }

    fn check_call(&self, call: &Value) -> HookResult {
        self.run_hook("check", call)
    }

    #[track_caller]
    fn assert_allowed(&self, call: Value) -> &Self {
        assert_eq!(self.check_call(&call), HookResult::default(), "{call}");
        self
    }

    #[track_caller]
    fn assert_decision(&self, decision: Decision, call: &Value, expected_reason: &str) -> &Self {
        let result = self.check_call(call);
        let has_expected_reason = result
            .reason
            .as_ref()
            .is_some_and(|actual_reason| actual_reason.contains(expected_reason));
        assert!(
            result.decision == decision && has_expected_reason,
            "{call:.300}: expected {decision:?} with a reason that contains `{expected_reason}`, got {result:?}"
        );
        self
    }

    #[track_caller]
    fn assert_denied(&self, call: Value, expected_reason: &str) -> &Self {
        self.assert_decision(Decision::Deny, &call, expected_reason)
    }

    #[track_caller]
    fn assert_approval_required(&self, call: Value, expected_reason: &str) -> &Self {
        self.assert_decision(Decision::Ask, &call, expected_reason)
    }

    #[track_caller]
    fn assert_commands_allowed(&self, commands: &[&str]) {
        for command in commands {
            self.assert_allowed(build_shell_call(command));
        }
    }

    #[track_caller]
    fn assert_commands_denied(&self, commands: &[&str], expected_reason: &str) {
        for command in commands {
            self.assert_denied(build_shell_call(command), expected_reason);
        }
    }
}

/// Locates the scope at `root`. Its state stays below `root` or in its git directory.
fn locate_scope(root: &std::path::Path) -> ProjectLocation {
    match Worktree::open_at(root) {
        None => ProjectLocation::for_global_root(root),
        worktree => ProjectLocation::for_project(root, worktree),
    }
}

/// Returns one project with only the default packs, and one with only the policy of version 1.0.0.
fn create_default_and_version_1_projects() -> [GuardFixture; 2] {
    let version_1_project = GuardFixture::with_project_guard();
    version_1_project.write_policy(format!("{VERSION_1_POLICY}packs: []\n"));
    [GuardFixture::with_project_guard(), version_1_project]
}

fn build_tool_call(tool: &str, input: Value) -> Value {
    let paths = Vec::from_iter(input.get("filePath").cloned());
    json!({"tool": tool, "toolName": tool, "toolInput": input, "filePaths": paths})
}

fn build_shell_call(command: &str) -> Value {
    build_tool_call("shell", json!({"command": command}))
}

fn build_write_call(path: impl serde::Serialize) -> Value {
    build_write_call_with_content(path, "x")
}

fn build_write_call_with_content(path: impl serde::Serialize, text: &str) -> Value {
    build_tool_call("write", json!({"filePath": path, "content": text}))
}

fn build_read_call(path: &str) -> Value {
    build_tool_call("read", json!({"filePath": path}))
}

fn build_task_call(subagent: &str) -> Value {
    build_tool_call("task", json!({"subagentType": subagent}))
}

fn with_subagent(subagent: &str, call: Value) -> Value {
    with_field(call, "subagent", subagent)
}

fn with_field(mut call: Value, key: &str, value: impl serde::Serialize) -> Value {
    call[key] = json!(value);
    call
}
