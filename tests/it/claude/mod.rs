//! Running hooks in Claude Code's format on other agents, and stashing user-defined entries.

#[cfg(unix)]
mod environment;
mod mutes;
#[cfg(unix)]
mod payloads;
#[cfg(unix)]
mod plugins;
#[cfg(unix)]
mod responses;
mod sharing;
mod stash;
#[cfg(unix)]
mod transcript;

use hookboard::sources::Project;
use hookboard::store::Snapshot;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

const SETTINGS: &str = ".claude/settings.json";
/// A command line that saves its payload to a file in the directory `payloads`.
#[cfg_attr(not(unix), allow(dead_code))]
const RECORD_PAYLOAD: &str = r#"cat > "$CLAUDE_PROJECT_DIR/payloads/$$""#;

fn build_command_entry(command_line: &str) -> Value {
    json!({"type": "command", "command": command_line})
}

/// Returns the text of a settings file with one group for each `(event, matcher, entry)` in `hooks`.
fn format_settings(hooks: &[(&str, &str, Value)]) -> String {
    let mut events = serde_json::Map::new();
    for (event, matcher, entry) in hooks {
        let groups = events.entry(*event).or_insert(json!([]));
        let group = json!({"matcher": matcher, "hooks": [entry]});
        groups.as_array_mut().unwrap().push(group);
    }
    format!("{:#}\n", json!({"hooks": events}))
}

/// Creates a repository in which `hooks` are shared with `agents` and applied.
fn create_shared_project(agents: &str, hooks: &[(&str, &str, Value)]) -> Sandbox {
    let sandbox = Sandbox::repository();
    sandbox.write_file(SETTINGS, format_settings(hooks));
    let config = format!("agents: [{agents}]\nshare: [{SETTINGS}]\n");
    sandbox
        .write_file("hookboard.yml", config)
        .run("--apply")
        .assert_exit_code(0);
    sandbox
}

/// Returns the ids of the hooks in the file or plugin `group`, in declaration order.
fn list_hook_ids(sandbox: &Sandbox, group: &str) -> Vec<String> {
    let project = Project::load(Snapshot::new(&sandbox.root));
    let hooks = project
        .find_group(group)
        .map_or(&[][..], |group| group.hooks());
    hooks.iter().map(|hook| hook.id.clone()).collect()
}

/// Runs the entry of `agent` for `event`. Adds `session_id` and `cwd` to `payload` if they are missing.
#[cfg_attr(not(unix), allow(dead_code))]
fn fire_event(sandbox: &Sandbox, agent: &str, event: &str, mut payload: Value) -> CommandOutput {
    std::fs::create_dir_all(sandbox.root.join("payloads")).unwrap();
    let members = payload.as_object_mut().unwrap();
    members.entry("session_id").or_insert(json!("one"));
    members.entry("cwd").or_insert(json!(sandbox.root));
    CommandOutput::capture(
        &mut sandbox.build_entry_command(agent, event),
        payload.to_string(),
    )
}

/// Returns and deletes the payloads saved by [`RECORD_PAYLOAD`], with `ROOT` in place of the project root.
#[cfg_attr(not(unix), allow(dead_code))]
fn take_payloads(sandbox: &Sandbox) -> Vec<Value> {
    let mut payloads = Vec::new();
    for entry in std::fs::read_dir(sandbox.root.join("payloads")).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let text = text.replace(sandbox.root.to_str().unwrap(), "ROOT");
        payloads.push(serde_json::from_str::<Value>(&text).unwrap());
        std::fs::remove_file(path).unwrap();
    }
    payloads.sort_by_key(|payload| payload["tool_input"].to_string());
    payloads
}

#[cfg_attr(not(unix), allow(dead_code))]
fn build_shell_payload(command_line: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command_line}})
}
