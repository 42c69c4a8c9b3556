//! Tests of the statuses in the grid and its legend.

use std::collections::HashSet;

use hookboard::inspect::cell_status::CellStatus;
use hookboard::inspect::doctor::{Finding, FindingKind, Severity};
use hookboard::store::paths;
use strum::IntoEnumIterator;

use super::*;

fn select_guard_cell(ui: &mut UiHarness) -> &mut UiHarness {
    ui.select_row("guard 1.0.0").press_keys("↓ →")
}

#[test]
fn each_status_has_unique_glyph() {
    let glyphs: HashSet<&str> = CellStatus::iter()
        .map(|status| view::theme::get_status_appearance(status).0)
        .collect();
    assert_eq!(glyphs.len(), CellStatus::iter().count());
}

#[test]
fn legend_lists_only_visible_statuses() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    select_guard_cell(&mut ui).assert_shows("╰ ● on  ■ user-defined ─");
    ui.press_keys("space")
        .assert_shows("╰ * staged  ● on  ○ muted  ■ user-defined ─");
}

#[test]
fn grid_shows_not_applied_after_teardown() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    select_guard_cell(&mut ui)
        .press_keys("T enter")
        .wait_and_clear_findings()
        .assert_shows("[□]")
        .assert_lacks("●");
    ui.assert_shows("hookboard deinit")
        .assert_shows("\n not applied ")
        .assert_shows("a restore hooks")
        .assert_lacks("files to apply");
    ui.press_keys("t enter")
        .wait_and_clear_findings()
        .assert_shows("(once applied)")
        .assert_shows("not applied yet");
}

#[test]
fn grid_shows_not_applied_when_entry_is_missing() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    write_file(&ui.root, SETTINGS, USER_DEFINED_HOOK);
    select_guard_cell(ui.wait_and_clear_findings()).assert_shows("[□]");
}

#[test]
fn apply_restores_missing_launcher() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    fs::remove_file(ui.root.join(paths::LAUNCHER)).unwrap();
    select_guard_cell(ui.wait_and_clear_findings())
        .assert_shows("[□]")
        .apply_changes()
        .assert_shows("[●]");
}

#[test]
fn grid_shows_guard_as_broken_after_policy_becomes_invalid() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    ui.press_keys("+ enter")
        .wait_and_clear_findings()
        .apply_changes()
        .select_row("check")
        .press_keys("→")
        .wait_for_jobs()
        .assert_shows("[●]");
    let policy = format!(
        "{}/project-guard-config.yml",
        paths::extension_directory("project-guard")
    );
    write_file(&ui.root, &policy, "packs: [");
    ui.wait_for_jobs().assert_shows("[!]");
}

#[test]
fn grid_shows_missing_trust_or_approval_with_fix() {
    let mut ui = UiHarness::with_sample_hooks(&["codex"]);
    let codex = hookboard::agents::find_by_name("codex").unwrap();
    let create_finding = |kind| {
        Finding::new(
            Severity::Warning,
            kind,
            "Codex runs no hooks",
            "open /hooks",
        )
        .with_agent(codex)
    };
    ui.set_findings(&[create_finding(FindingKind::Untrusted)]);
    ui.select_row("guard 1.0.0")
        .press_keys("↓ → →")
        .assert_shows("[⊘]")
        .assert_shows("→ open /hooks")
        .assert_lacks("●");
    let mut unapproved = create_finding(FindingKind::Unapproved);
    unapproved.events = vec![hookboard::protocol::Event::PreToolUse];
    ui.set_findings(&[unapproved]);
    ui.assert_shows("[?]")
        .select_row("session_start")
        .assert_shows("[●]");
}

#[test]
fn grid_marks_cell_with_overridden_options() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    select_guard_cell(&mut ui)
        .press_keys("e 3 0 enter")
        .apply_changes()
        .assert_shows("[◈] ");
}

#[test]
fn m_mutes_locally_without_changing_project_files() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    let before = ui.read_file(SETTINGS);
    select_guard_cell(&mut ui)
        .press_keys("m")
        .apply_changes()
        .assert_shows("[◌] ");
    assert_eq!(ui.read_file(SETTINGS), before);
    assert!(
        ui.read_file(paths::LOCAL_HOOK_FILE)
            .contains("speckit.guard.run")
    );
    ui.press_keys("space").apply_changes().assert_shows("[●] ");
}

#[test]
fn grid_shows_broken_after_script_is_deleted() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    select_guard_cell(&mut ui)
        .wait_for_jobs()
        .assert_lacks("broken");
    fs::remove_file(
        ui.root
            .join(paths::extension_directory("guard"))
            .join("run.sh"),
    )
    .unwrap();
    ui.wait_for_jobs()
        .assert_shows("[!]")
        .assert_shows("speckit.guard.run cannot run");
}

#[test]
fn grid_shows_no_status_while_override_file_is_broken() {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        write_extension(root, "guard", &["pre_tool_use"], "");
    });
    write_file(&ui.root, paths::OVERRIDES, "x: [");
    select_guard_cell(ui.wait_and_clear_findings())
        .assert_shows("[ ]")
        .press_keys("2")
        .assert_shows("unknown while a file is broken");
}

#[test]
fn grid_marks_edited_command_line_until_applied() {
    let hooks = "hooks:\n  tests: {event: stop, run: make test}\n";
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        write_file(root, paths::HOOK_FILE, hooks)
    });
    ui.press_keys("↓ →").assert_shows("[●] ");
    write_file(&ui.root, paths::HOOK_FILE, &hooks.replace("make", "just"));
    ui.wait_and_clear_findings()
        .assert_shows("[●]*")
        .apply_changes()
        .assert_shows("[●] ");
}

#[test]
fn read_only_hooks_are_listed_and_cannot_be_toggled() {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        let skill =
            "---\nhooks:\n  Stop:\n    - hooks: [{type: command, command: ./check.sh}]\n---\n";
        write_file(root, ".claude/agents/a.md", skill);
    });
    ui.assert_shows("read-only")
        .assert_shows("Stop ./check.sh")
        .press_keys("space")
        .assert_shows("does not manage these hooks");
}
