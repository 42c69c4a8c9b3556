//! A real git repository with project-guard, for the rules that depend on the state of the working tree.

use std::path::{Path, PathBuf};

use hookboard::guard::{GuardRequest, LoadedGuard};
use hookboard::protocol::{BuiltinHook, Decision, Event, HookResult};
use serde_json::{Value, json};

use super::{build_shell_call, locate_scope, with_field};
use crate::support::{CommandOutput, Sandbox};

const COMMITTED_FILES: [&str; 9] = [
    "README.md",
    "docs/index.md",
    "src/a.py",
    "src/components/b.tsx",
    "tests/test_a.py",
    "package-lock.json",
    ".env.test",
    "scripts/check.sh",
    "services/api/main.py",
];

/// A clean repository. `../fix` is a linked worktree of it, and `../library` is another repository.
pub struct RepositoryFixture {
    sandbox: Sandbox,
    pub policy: Value,
    /// The root of the scope that declares the guard.
    pub scope_root: PathBuf,
    pub start_directory: PathBuf,
    pub cwd: PathBuf,
    pub reads_worktree_state: bool,
}

impl std::ops::Deref for RepositoryFixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl RepositoryFixture {
    pub fn new() -> Self {
        let sandbox = Sandbox::repository();
        for file in COMMITTED_FILES {
            sandbox.write_file(file, "committed\n");
        }
        sandbox.write_file(".gitignore", ".env\n/build/\n/data/\n/.claude/worktrees/\n");
        sandbox.commit_all();
        sandbox.run_git("worktree add --quiet ../fix");
        sandbox.run_git("clone --quiet . ../library");
        sandbox.write_file(".env", "KEY=1\n");
        Self::from_sandbox(sandbox)
    }

    /// Creates the repository with the shell script `name` in the guards' fixture directory.
    pub fn from_script(name: &str) -> Self {
        let sandbox = Sandbox::empty();
        let path = format!(
            "{}/tests/fixtures/guards/{name}",
            env!("CARGO_MANIFEST_DIR")
        );
        CommandOutput::capture(sandbox.build_command("sh").arg(path), "").assert_exit_code(0);
        Self::from_sandbox(sandbox)
    }

    fn from_sandbox(sandbox: Sandbox) -> Self {
        let root = sandbox.root.clone();
        Self {
            sandbox,
            policy: json!({}),
            scope_root: root.clone(),
            start_directory: root.clone(),
            cwd: root,
            reads_worktree_state: true,
        }
    }

    /// Makes the guard a global one, for an agent that was started in `start_directory` and works in `cwd`.
    pub fn use_global_guard(&mut self, start_directory: &Path, cwd: &Path) {
        self.scope_root = self.home.join(".hookboard");
        (self.start_directory, self.cwd) = (start_directory.to_owned(), cwd.to_owned());
    }

    pub fn check_call(&self, call: Value) -> HookResult {
        let builtin = BuiltinHook {
            policy: Some(self.policy.as_object().unwrap().clone().into()),
            ..BuiltinHook::new("project-guard/check", "").unwrap()
        };
        let location = locate_scope(&self.scope_root);
        let request = GuardRequest {
            location: &location,
            project_root: &self.start_directory,
            event: Event::PreToolUse,
            normalized_payload: &with_field(call, "cwd", &self.cwd).to_string(),
            is_trial: false,
        };
        let mut guard = LoadedGuard::load(&builtin, &location, false);
        if !self.reads_worktree_state {
            guard = guard.without_worktree_state();
        }
        guard.evaluate(&self.home, &request)
    }

    /// Checks `command`, in which `{parent}` is the directory that contains the repositories.
    pub fn check_command(&self, command: &str) -> HookResult {
        let parent = self.root.parent().unwrap().to_str().unwrap();
        self.check_call(build_shell_call(&command.replace("{parent}", parent)))
    }

    /// Asserts the decision for each of `commands`, and that its reason contains `expected_reason`.
    #[track_caller]
    pub fn assert_commands(&self, decision: Decision, expected_reason: &str, commands: &[&str]) {
        let mut mismatches = Vec::new();
        for command in commands {
            let result = self.check_command(command);
            let reason = result.reason.unwrap_or_default();
            if result.decision != decision || !reason.contains(expected_reason) {
                mismatches.push(format!("{command} => {:?} {reason}", result.decision));
            }
        }
        assert!(
            mismatches.is_empty(),
            "expected {decision:?} `{expected_reason}`: {mismatches:#?}"
        );
    }

    #[track_caller]
    pub fn assert_allowed(&self, commands: &[&str]) {
        self.assert_commands(Decision::Allow, "", commands);
    }

    #[track_caller]
    pub fn assert_asks(&self, expected_reason: &str, commands: &[&str]) {
        self.assert_commands(Decision::Ask, expected_reason, commands);
    }

    #[track_caller]
    pub fn assert_denied(&self, expected_reason: &str, commands: &[&str]) {
        self.assert_commands(Decision::Deny, expected_reason, commands);
    }

    #[track_caller]
    pub fn assert_rule(&self, call: Value, expected_rule: Option<&str>) {
        let result = self.check_call(call.clone());
        assert_eq!(result.rule.as_deref(), expected_rule, "{call}: {result:?}");
    }
}
