//! Trials in every scope, `hookboard test` and `hookboard replay`.

mod evaluation;
mod hook_tests;
mod transcripts;
mod trial_scopes;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::Sandbox;

const CLAUDE_TRANSCRIPT: &str = ".claude/projects/-shop/session.jsonl";
const NPM_RULE: &str = "\
agents: [claude, codex, copilot, gemini, qwen]
hooks:
  pnpm: {commands: [npm install], deny: Use pnpm.}
";

fn create_project(hook_file_text: &str) -> Sandbox {
    let project = Sandbox::repository();
    project.write_file("hookboard.yml", hook_file_text);
    project
}

fn write_home_file(sandbox: &Sandbox, path: &str, content: impl AsRef<[u8]>) {
    sandbox.write_file(&format!("../home/{path}"), content);
}

/// Writes the global scope's `hookboard.yml`.
fn write_global_hook_file(sandbox: &Sandbox, text: &str) {
    write_home_file(sandbox, ".hookboard/hookboard.yml", text);
}

fn format_lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn format_time(hours_ago: i64) -> String {
    (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours_ago)).to_string()
}

/// Returns a record of Claude Code with one call, whose ID is derived from `input`.
fn build_claude_call(directory: &Path, tool: &str, input: Value) -> Value {
    let block = json!({"type": "tool_use", "id": input.to_string(), "name": tool, "input": input});
    json!({"type": "assistant", "cwd": directory, "timestamp": format_time(1), "message": {"content": [block]}})
}

fn build_claude_command(directory: &Path, command: &str) -> Value {
    build_claude_call(directory, "Bash", json!({"command": command}))
}

#[track_caller]
fn run_replay(project: &Sandbox, arguments: &str) -> Value {
    let output = project.run(&format!("replay --json {arguments}"));
    output.assert_exit_code(0).parse_json()
}

/// Returns the values of `keys` in each match, joined by spaces and sorted.
fn list_matches(report: &Value, keys: &[&str]) -> Vec<String> {
    let format_match = |found: &Value| {
        Vec::from_iter(keys.iter().map(|key| found[key].as_str().unwrap())).join(" ")
    };
    let mut lines = Vec::from_iter(
        report["matches"]
            .as_array()
            .unwrap()
            .iter()
            .map(format_match),
    );
    lines.sort();
    lines
}
