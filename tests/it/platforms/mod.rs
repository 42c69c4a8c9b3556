//! Behaviour that is particular to one agent or to specify.
#![cfg(unix)]

mod cursor;
mod grok;
mod imported_hooks;
mod missing_launcher;
mod shell_patches;
mod specify_entries;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

/// Creates a repository whose hookboard.yml is `declarations`, and applies it.
fn create_project(declarations: &str) -> Sandbox {
    let sandbox = Sandbox::repository();
    sandbox.write_file("hookboard.yml", declarations);
    sandbox.run("--apply").assert_exit_code(0);
    sandbox
}

fn send_payload(sandbox: &Sandbox, agent: &str, event: &str, payload: &Value) -> CommandOutput {
    CommandOutput::capture(
        &mut sandbox.build_entry_command(agent, event),
        payload.to_string(),
    )
}

fn build_shell_payload(tool_name: &str, command_line: &str) -> Value {
    json!({"tool_name": tool_name, "tool_input": {"command": command_line}})
}

/// Returns the findings of doctor that have `code`.
fn list_findings(sandbox: &Sandbox, code: &str) -> Vec<Value> {
    let report = sandbox.run("doctor --json").parse_json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["code"] == code)
        .cloned()
        .collect()
}
