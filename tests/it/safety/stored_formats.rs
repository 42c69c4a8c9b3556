//! Tests that data stored in format 1 still opens. The files in `tests/fixtures/format-1` must never change.
//!
//! The fixtures form one project, in which claude has a muted hook and an overridden hook, and gemini has a pin
//! with a muted hook. The last completed write is the mute. A write that unmutes the hook was interrupted
//! before it changed any file.

use hookboard::inspect::log::LogReader;
use hookboard::sources::Project;
use hookboard::store::paths::{self, OVERRIDES};
use hookboard::store::{Snapshot, read_history};
use serde_json::{Value, json};

use super::*;

const HISTORY_DIRECTORY: &str = ".specify/hookboard/local/history";

fn read_fixture(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/tests/fixtures/format-1/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn create_format_1_project() -> Sandbox {
    let project = create_project_with_extension(&["claude", "gemini"]);
    let fixture_paths = [
        ("claude-settings.json", CLAUDE_SETTINGS),
        ("integration-events.yml", OVERRIDES),
        (
            "route-table.json",
            &hookboard::protocol::Scope::Project.route_table_path("claude"),
        ),
        ("record.json", ".specify/hookboard/record.json"),
        ("history.undo", &format!("{HISTORY_DIRECTORY}/000001.undo")),
        (
            "log.jsonl",
            &format!("{}/log.jsonl", paths::LOCAL_DIRECTORY),
        ),
    ];
    for (name, path) in fixture_paths {
        project.write_file(path, read_fixture(name));
    }
    project.write_file(&format!("{}/lock", paths::LOCAL_DIRECTORY), "");
    project
}

/// Returns whether `new` recursively contains every member and element of `old`.
fn is_superset(new: &Value, old: &Value) -> bool {
    match old {
        Value::Object(members) => members.iter().all(|(key, old)| is_superset(&new[key], old)),
        Value::Array(elements) => elements
            .iter()
            .enumerate()
            .all(|(index, old)| is_superset(&new[index], old)),
        _ => new == old,
    }
}

#[test]
fn format_1_overrides_load_completely() {
    let project = create_format_1_project();
    let loaded = Project::load(Snapshot::new(&project.root));
    let get_overrides = |key| {
        loaded
            .require_installed_agent(key)
            .unwrap()
            .overrides
            .as_ref()
            .clone()
            .unwrap()
    };
    let (claude, gemini) = (get_overrides("claude"), get_overrides("gemini"));
    assert!(!claude.is_pinned() && claude.muted[0].has_key(Event::Stop, "speckit.guard.run"));
    assert_eq!(
        (
            claude.changed[0].event,
            &claude.changed[0].fields["timeout"]
        ),
        (Event::PreToolUse, &json!(20))
    );
    let muted_hook = &gemini.pin.as_ref().unwrap()[0];
    assert!(gemini.is_muted(muted_hook.event, &muted_hook.id) && muted_hook.fields["timeout"] == 7);
}

#[test]
fn teardown_restores_file_from_format_1_ownership_manifest() {
    let project = create_format_1_project();
    apply_goal(&project, PlanGoal::Teardown).unwrap();
    assert_eq!(
        project.read_file(CLAUDE_SETTINGS),
        "{\n  \"hooks\": { }\n}\n"
    );
}

#[test]
fn undo_reverts_format_1_history_entry() {
    let project = create_format_1_project();
    assert_eq!(
        read_history(&project.root).unwrap()[0].summary,
        "mute speckit.guard.run at stop for claude"
    );
    assert_eq!(
        apply_goal(&project, PlanGoal::Undo).unwrap().changes.len(),
        4
    );
    assert!(project.read_file(CLAUDE_SETTINGS).contains("\"Stop\""));
}

#[cfg(unix)]
#[test]
fn apply_completes_format_1_pending_write() {
    let project = create_format_1_project();
    for path in [
        CLAUDE_SETTINGS,
        OVERRIDES,
        ".specify/hookboard/record.json",
        &hookboard::protocol::Scope::Project.route_table_path("claude"),
    ] {
        std::fs::set_permissions(
            project.root.join(path),
            std::os::unix::fs::PermissionsExt::from_mode(0o644),
        )
        .unwrap();
    }
    let journal =
        read_fixture("pending").replacen("\"/project\"", &json!(project.root).to_string(), 1);
    project.write_file(&format!("{HISTORY_DIRECTORY}/pending"), journal);
    apply_changes(&project, &[]).unwrap();
    assert!(
        !hookboard::store::has_interrupted_write(&project.root)
            && project.read_file(CLAUDE_SETTINGS).contains("\"Stop\"")
    );
    assert!(
        read_history(&project.root)
            .unwrap()
            .iter()
            .any(|history_entry| history_entry.summary.starts_with("unmute"))
    );
}

#[test]
fn remove_uses_format_1_inventory_to_back_up_only_user_files() {
    let project = create_format_1_project();
    project.write_file(
        ".specify/extensions/guard/.hookboard-inventory.json",
        read_fixture("inventory.json"),
    );
    project
        .write_file(".specify/extensions/guard/notes.md", "as installed\n")
        .run("remove guard --apply")
        .assert_exit_code(0);
    let is_backed_up = |name| project.has_path(&format!("{}/guard.1/{name}", paths::BACKUPS));
    assert!(is_backed_up("run.sh") && !is_backed_up("notes.md"));
}

#[test]
fn format_1_log_loads_completely() {
    let lines: Vec<Value> = read_fixture("log.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines.len(), 3);
    assert!(is_superset(
        &json!(LogReader::new(&create_format_1_project().root).read_new_records()),
        &json!(lines)
    ));
}

#[test]
fn teardown_and_undo_reject_newer_format_without_writing() {
    for (path, command) in [
        (".specify/hookboard/record.json", "teardown --apply"),
        (&format!("{HISTORY_DIRECTORY}/000001.undo"), "undo --apply"),
    ] {
        let project = create_format_1_project();
        let before = project.write_file(path, "{\"format\": 999}\n").read_tree();
        project
            .run(command)
            .assert_exit_code(2)
            .assert_stderr_contains("upgrade hookboard");
        assert_eq!(project.read_tree(), before);
    }
}
