//! `Sandbox` helpers that set up projects and inspect their routes.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{CommandOutput, Sandbox};

pub const OVERRIDES: &str = hookboard::store::paths::OVERRIDES;

impl Sandbox {
    /// Creates a project for Claude Code and Codex whose extensions `audit` and `guard` each have a hook at
    /// `pre_tool_use` and at `stop`.
    pub fn with_two_extensions() -> Self {
        let project = Self::new(&["claude", "codex"]);
        project.add_extension("audit", &[("pre_tool_use", ""), ("stop", "")], "true");
        project.add_extension(
            "guard",
            &[("pre_tool_use", "matcher: Bash, timeout: 10"), ("stop", "")],
            "true",
        );
        project
    }

    /// Runs `arguments` with `--apply`, and asserts that `--check` passes afterwards.
    #[track_caller]
    pub fn apply_and_check(&self, arguments: &str) -> &Self {
        self.run(&format!("{arguments} --apply"))
            .assert_exit_code(0);
        self.run("--check").assert_exit_code(0);
        self
    }

    /// Replaces the first occurrence of `old` in the file at `path`. Panics if there is none.
    #[track_caller]
    pub fn replace_in_file(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read_file(path);
        assert!(
            text.contains(old),
            "{path} does not contain `{old}`:\n{text}"
        );
        self.write_file(path, text.replacen(old, new, 1))
    }

    /// Returns whether Claude Code's `pre_tool_use` entry responds with a deny.
    #[cfg(unix)]
    #[track_caller]
    pub fn is_denied_by_claude(&self) -> bool {
        let response = CommandOutput::capture(
            &mut self.build_entry_command("claude", "pre_tool_use"),
            "{}",
        )
        .assert_exit_code(0);
        !response.stdout.is_empty()
            && response.parse_json()["hookSpecificOutput"]["permissionDecision"] == "deny"
    }

    pub fn has_path(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// Returns the hooks of `agent` by event, from `status --json`.
    #[track_caller]
    pub fn get_routes(&self, agent: &str) -> BTreeMap<String, Vec<Value>> {
        let status = self
            .run(&format!("status --json --agent {agent}"))
            .assert_exit_code(0)
            .parse_json();
        serde_json::from_value(status["agents"][0]["routes"].clone()).unwrap()
    }

    /// Formats the routes of `agent` as `pre_tool_use: audit guard; stop: audit`. The command
    /// `speckit.<id>.run` is shortened to `<id>`.
    #[track_caller]
    pub fn format_routes(&self, agent: &str) -> String {
        let format_name = |hook: &Value| {
            let command = hook["command"].as_str().unwrap();
            command
                .strip_circumfix("speckit.", ".run")
                .unwrap_or(command)
                .to_owned()
        };
        let format_route = |(event, hooks): (String, Vec<Value>)| {
            format!(
                "{event}: {}",
                hooks.iter().map(format_name).collect::<Vec<_>>().join(" ")
            )
        };
        self.get_routes(agent)
            .into_iter()
            .map(format_route)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// Runs `arguments`, and asserts exit code 2, a hint on stderr and an unchanged project tree.
    #[track_caller]
    pub fn assert_rejected(&self, arguments: &str) -> CommandOutput {
        let before = self.read_tree();
        let output = self.run(arguments).assert_exit_code(2);
        assert!(output.stderr.contains("hint:"), "{output:?}");
        assert_eq!(self.read_tree(), before, "{arguments}");
        output
    }

    /// Runs git in `directory`, which is relative to the project root, and returns its stdout.
    #[track_caller]
    pub fn run_git_in(&self, directory: &str, arguments: &str) -> String {
        self.try_git_in(directory, arguments)
            .assert_exit_code(0)
            .stdout
    }

    /// Merges `branch` in `directory`, and asserts that git reports a conflict.
    #[track_caller]
    pub fn merge_with_conflict(&self, directory: &str, branch: &str) {
        self.try_git_in(directory, &format!("merge {branch}"))
            .assert_exit_code(1)
            .assert_stdout_contains("CONFLICT");
    }

    fn try_git_in(&self, directory: &str, arguments: &str) -> CommandOutput {
        let mut git = self.build_command("git");
        git.args([
            "-C",
            directory,
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
        ]);
        CommandOutput::capture(git.args(shlex::split(arguments).unwrap()), "")
    }
}
