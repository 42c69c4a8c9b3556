//! Tests of the replay in the review, and of saving a call as a test.

use hookboard::model::HookFields;
use hookboard::protocol::Scope;
use hookboard::staging::Change;
use hookboard::store::paths;
use serde_json::json;

use super::*;

const HOOK_FILE_TEXT: &str = "\
# Team rules
hooks:
  pnpm: {commands: [npm install], deny: Use pnpm.}  # Always.
  debug: {paths: ['*.ts'], text: debugger, deny: Remove it.}
";

fn open_project() -> UiHarness {
    UiHarness::with_project(&["claude", "codex"], |root| {
        write_file(root, paths::HOOK_FILE, HOOK_FILE_TEXT)
    })
}

fn write_transcript(ui: &UiHarness, commands: &[&str]) {
    let format_line = |command: &&str| {
        let block = json!({"type": "tool_use", "id": command, "name": "Bash", "input": {"command": command}});
        format!(
            "{}\n",
            json!({"type": "assistant", "cwd": ui.root, "message": {"content": [block]}})
        )
    };
    let text = String::from_iter(commands.iter().map(format_line));
    write_file(
        &location::get_home_directory().unwrap(),
        ".claude/projects/shop/a.jsonl",
        &text,
    );
}

fn stage_rule(ui: &mut UiHarness, command: &str) {
    let fields: HookFields =
        serde_json::from_value(json!({"commands": [command], "deny": "No."})).unwrap();
    let change = Change::CreateHook {
        scope: Scope::Project,
        id: command.to_owned(),
        fields,
    };
    ui.app.stage_changes(0, vec![change]).unwrap();
}

#[test]
fn review_replays_only_the_staged_rules() {
    let mut ui = open_project();
    write_transcript(&ui, &["npm install", "make all", "yarn \x1b[2J", "ls"]);
    ui.wait_and_clear_findings()
        .assert_lacks("would have stopped");
    stage_rule(&mut ui, "make");
    ui.wait_and_clear_findings()
        .assert_shows("would have stopped 1 of 4 calls");
    stage_rule(&mut ui, "yarn");
    ui.assert_lacks("would have stopped")
        .wait_and_clear_findings()
        .press_keys("a")
        .assert_shows("would have stopped 2 of 4 calls in the last 30 days");
    ui.press_keys("R")
        .wait_and_clear_findings()
        .assert_shows("make all")
        .assert_shows("[2J");
    assert!(!ui.render_frame().contains('\x1b'));
    ui.press_keys("esc").assert_shows("Apply these changes?");
    ui.press_keys("esc u u")
        .wait_and_clear_findings()
        .assert_lacks("would have stopped");
}

#[test]
fn try_stages_a_test_and_keeps_the_rest_of_the_file() {
    let mut ui = open_project();
    ui.press_keys("↓ t")
        .paste_text("npm install # a: b")
        .press_keys("ctrl-s")
        .wait_and_clear_findings();
    ui.assert_shows("Staged a test in hookboard.yml that expects deny.");
    assert_eq!(ui.read_file(paths::HOOK_FILE), HOOK_FILE_TEXT);
    ui.press_keys("ctrl-s")
        .assert_shows("already has a test of this call");
    ui.press_keys("esc").apply_changes();
    let expected_test = "tests:\n  - {shell: \"npm install # a: b\", expect: deny}\n";
    assert_eq!(
        ui.read_file(paths::HOOK_FILE),
        [HOOK_FILE_TEXT, expected_test].concat()
    );
}

#[test]
fn call_with_secret_is_saved_in_the_local_file() {
    let mut ui = open_project();
    ui.press_keys("↓ t")
        .paste_text("TOKEN=hunter2 npm install")
        .press_keys("ctrl-s")
        .wait_and_clear_findings();
    ui.press_keys("esc").apply_changes();
    assert_eq!(ui.read_file(paths::HOOK_FILE), HOOK_FILE_TEXT);
    assert!(
        ui.read_file(paths::LOCAL_HOOK_FILE)
            .contains("TOKEN=hunter2 npm install")
    );
}

#[test]
fn activity_stages_a_test_only_if_the_logged_call_is_still_blocked() {
    for (tool, subject, expected, staged_count) in [
        ("shell", "npm install", "that expects deny", 1),
        ("write", "a.ts", "no test was staged", 0),
    ] {
        let mut ui = open_project();
        let run = json!({
            "agent": "claude", "event": "pre_tool_use", "handler": "pnpm", "tool": tool, "decision": "deny",
            "subject": subject,
        });
        write_log(&ui.root, &[run]);
        ui.wait_and_clear_findings()
            .press_keys("3 ctrl-s")
            .wait_and_clear_findings()
            .assert_shows(expected);
        assert_eq!(ui.staged_count(), staged_count);
    }
}
