//! A fail-closed entry of the fallback whose launcher cannot start.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hookboard::store::paths::LAUNCHER;

use super::{build_shell_payload, create_project, send_payload};
use crate::support::{CommandOutput, Sandbox};

fn list_command_agents() -> Vec<&'static str> {
    let agents = hookboard::agents::list_all().iter();
    agents
        .filter(|agent| agent.file_format().is_some())
        .map(|agent| agent.key)
        .collect()
}

fn create_fallback_project() -> Sandbox {
    create_project(&format!(
        "agents: [{}]\nfallback: true\nhooks:
  a: {{event: pre_tool_use, run: \"grep -q forbidden || exit 0; echo refused >&2; exit 2\", on_failure: deny}}\n",
        list_command_agents().join(", ")
    ))
}

#[track_caller]
fn assert_denied(agent: &str, output: &CommandOutput, reason: &str) {
    let is_json_deny = output.exit_code == 0
        && output.stdout.contains(reason)
        && ["\"deny\"", "\"block\""]
            .iter()
            .any(|word| output.stdout.contains(word));
    assert!(
        is_json_deny || output.exit_code == 2 && output.stderr.contains(reason),
        "{agent}: {output:?}"
    );
}

#[test]
fn entry_runs_installed_program_instead() {
    let sandbox = create_fallback_project();
    let launcher = sandbox.root.join(LAUNCHER);
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o644)).unwrap();
    for is_removed in [false, true] {
        if is_removed {
            fs::remove_file(&launcher).unwrap();
        }
        for agent in list_command_agents() {
            let send = |command_line| {
                send_payload(
                    &sandbox,
                    agent,
                    "pre_tool_use",
                    &build_shell_payload("Bash", command_line),
                )
            };
            assert_denied(agent, &send("forbidden"), "refused");
            assert_eq!(send("ls").assert_exit_code(0).stdout, "", "{agent}");
        }
    }
}

#[test]
fn entry_denies_if_program_is_missing_too() {
    let sandbox = create_fallback_project();
    fs::remove_file(sandbox.root.join(LAUNCHER)).unwrap();
    sandbox.uninstall_program();
    for agent in list_command_agents() {
        let output = send_payload(
            &sandbox,
            agent,
            "pre_tool_use",
            &build_shell_payload("Bash", "ls"),
        );
        assert_denied(agent, &output, "hookboard is missing");
    }
}

#[test]
fn loaded_entry_allows_calls_after_teardown() {
    let sandbox = create_fallback_project();
    let entries = Vec::from_iter(
        list_command_agents()
            .into_iter()
            .map(|agent| sandbox.build_entry_command(agent, "pre_tool_use")),
    );
    sandbox.run("teardown --apply").assert_exit_code(0);
    for mut entry in entries {
        let output =
            CommandOutput::capture(&mut entry, build_shell_payload("Bash", "ls").to_string());
        assert!(
            output.exit_code == 0 && !output.stdout.contains("\"deny\""),
            "{entry:?}: {output:?}"
        );
    }
}
