//! Tests of the trial dialog, which executes hooks, and of replaying a run from the Activity tab.

use hookboard::store::paths;

use super::actions::{GUARD_CELL_KEYS, GUARD_HOOK_ID, open_claude_project};
use super::*;

#[test]
fn trial_shows_decision_of_each_agent() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "droid"]);
    ui.press_keys(GUARD_CELL_KEYS)
        .press_keys("t enter")
        .wait_and_clear_findings()
        .assert_shows("Claude Code     + context  noted");
    ui.press_keys("ctrl-u")
        .paste_text("git commit -m \"x\" --force")
        .press_keys("enter")
        .wait_and_clear_findings();
    ui.assert_shows("Claude Code     ✗ deny     no force")
        .assert_shows("Factory Droid   ✗ deny     no force");
    ui.press_keys("ctrl-o")
        .assert_shows(r#"git commit -m \"x\" --force"#)
        .assert_shows("permissionDecision");
    ui.paste_text("\"")
        .press_keys("enter")
        .wait_and_clear_findings()
        .assert_shows("is not a JSON object");
}

#[test]
fn activity_shows_denied_command_and_t_replays_it() {
    let mut ui = open_claude_project();
    let run = serde_json::json!({
        "agent": "claude", "event": "pre_tool_use", "handler": GUARD_HOOK_ID, "tool": "shell", "decision": "deny",
        "subject": "git push --force", "ms": 1.0,
    });
    write_log(&ui.root, &[run]);
    ui.wait_and_clear_findings()
        .press_keys(GUARD_CELL_KEYS)
        .assert_shows("Recent runs")
        .assert_shows("git push --force");
    ui.press_keys("3 v")
        .assert_shows("grep -q force")
        .press_keys("esc t")
        .wait_and_clear_findings();
    ui.assert_shows("$ git push --force")
        .assert_shows("✗ deny     no force");
}

#[test]
fn trial_shows_rewrite_and_grant_and_accepts_file() {
    let hooks = r#"hooks:
  pnpm: {event: pre_tool_use, matcher: shell, run: 'echo ''{"rewrite": {"command": "pnpm i"}}'''}
  keep: {event: pre_tool_use, paths: ["*.lock"], run: 'echo "keep $1"; false'}
  read: {event: permission_request, run: 'echo ''{"decision": "grant"}'''}
"#;
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        write_file(root, paths::HOOK_FILE, hooks)
    });
    ui.press_keys("↓ t enter")
        .wait_and_clear_findings()
        .assert_shows(r#"↻ rewrite  {"command":"pnpm i"}"#);
    ui.paste_text("npm i")
        .press_keys("tab")
        .assert_lacks("npm i")
        .assert_shows("Try writing a file")
        .paste_text("my file.lock")
        .press_keys("enter")
        .wait_and_clear_findings();
    ui.assert_shows("✗ deny")
        .assert_shows("my file.lock")
        .assert_shows("skipped  pnpm");
    ui.press_keys("tab tab enter")
        .wait_and_clear_findings()
        .assert_shows("Try asking permission")
        .assert_shows("» grant");
}

#[test]
fn trial_of_formatter_warns_and_runs_on_one_agent() {
    let hooks =
        "hooks:\n  stamp: {event: post_tool_use, paths: ['*.txt'], run: 'echo x >>\"$1\"'}\n";
    let mut ui = UiHarness::with_project(&["claude", "droid"], |root| {
        write_file(root, paths::HOOK_FILE, hooks);
        write_file(root, "a.txt", "");
    });
    ui.press_keys("↓ t")
        .assert_shows("the hooks of Claude Code")
        .assert_shows("will change it");
    ui.paste_text("a.txt")
        .press_keys("enter")
        .wait_and_clear_findings();
    assert_eq!(ui.read_file("a.txt"), "x\n");
}

#[test]
fn trial_includes_global_hooks() {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        let hooks = "hooks:\n  pass: {event: pre_tool_use, run: exit 0}\n";
        write_file(root, paths::HOOK_FILE, hooks)
    });
    let global_root = location::get_user_directory().unwrap();
    write_file(
        &global_root,
        paths::HOOK_FILE,
        "agents: [claude]\nguard: true\n",
    );
    ui.app = App::new(Workspace::load(&ui.root, Some(&global_root)), None, true).unwrap();
    ui.press_keys("↓ t")
        .paste_text("git reset --hard")
        .press_keys("enter")
        .wait_and_clear_findings()
        .assert_shows("Claude Code     ✗ deny")
        .assert_shows("Global hooks");
}
