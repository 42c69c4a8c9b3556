//! Tests of the actions that keys and the mouse trigger.

use hookboard::store::paths;

use super::*;
use crate::tui::input::ClickTarget;

pub const GUARD_HOOK_ID: &str = "speckit.guard.run";
/// The keys that select the guard's cell in the first agent's column.
pub const GUARD_CELL_KEYS: &str = "home ↓ ↓ ↓ ↓ ↓ →";

pub fn open_claude_project() -> UiHarness {
    UiHarness::with_sample_hooks(&["claude"])
}

#[test]
fn space_on_cell_is_written_after_confirmation_and_u_reverts_it() {
    let mut ui = open_claude_project();
    let before = ui.read_file(SETTINGS);
    ui.press_keys(GUARD_CELL_KEYS)
        .press_keys("space")
        .assert_shows("[○]*")
        .press_keys("a")
        .assert_shows("Claude Code stops running guard before tools")
        .press_keys("esc")
        .wait_and_clear_findings();
    assert_eq!(ui.read_file(SETTINGS), before);
    ui.press_keys("a enter")
        .wait_and_clear_findings()
        .assert_shows("Applied:")
        .assert_shows("[○] ");
    assert!(!ui.read_file(paths::LOCK_FILE).contains(GUARD_HOOK_ID));
    ui.press_keys("esc u")
        .assert_shows("Undo the last write?")
        .press_keys("enter")
        .wait_and_clear_findings()
        .assert_shows("[●]");
    assert_eq!(ui.read_file(SETTINGS), before);
}

#[test]
fn space_twice_leaves_nothing_staged() {
    for navigation_keys in ["", "↑", "↑ →", "→", "↓ ↓", "↓ ↓ → →", "→ →"] {
        let mut ui = UiHarness::with_sample_hooks(&["claude", "vibe"]);
        ui.press_keys(navigation_keys)
            .press_keys("space")
            .assert_shows(" staged · ")
            .press_keys("space");
        assert_eq!(
            (ui.staged_count(), ui.app.changeset.files.len()),
            (0, 0),
            "after `{navigation_keys}`"
        );
    }
}

#[test]
fn space_on_row_is_one_undo_and_redo_step() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "codex", "gemini"]);
    ui.press_keys("end ↑ ↑ space")
        .assert_shows("3 staged")
        .press_keys("home ↓ space")
        .assert_shows("4 staged");
    ui.press_keys("u")
        .assert_shows("3 staged")
        .press_keys("u")
        .assert_shows("up to date")
        .press_keys("U")
        .assert_shows("3 staged");
    ui.press_keys("ctrl-r")
        .assert_shows("4 staged")
        .press_keys("U")
        .assert_shows("nothing to redo");
}

#[test]
fn space_on_unsupported_or_disabled_cell_shows_reason() {
    let mut ui = UiHarness::with_project(&["cursor-agent"], |root| {
        write_file(
            root,
            paths::HOOK_FILE,
            "hooks:\n  bell: {event: notification, run: date}\n",
        );
        write_extension(root, "audit", &["stop"], "");
    });
    ui.press_keys("↓ → space")
        .assert_shows("! Cursor has no notification event");
    ui.press_keys("↓ ← space ↓ space")
        .assert_shows("toggle the extension's name first");
    assert_eq!(ui.staged_count(), 1);
}

#[test]
fn diff_opens_lock_for_selected_hook_and_file_for_selected_agent() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "gemini"]);
    ui.press_keys("home ↓ space → →")
        .assert_shows("╭ .gemini/settings.json")
        .press_keys("←")
        .assert_shows("╭ .claude/settings.json");
    ui.press_keys("]").assert_shows("╭ .gemini/settings.json");
    ui.press_keys("↓").assert_shows("╭ hookboard.lock");
}

#[test]
fn diff_scrolls_lock_to_line_of_selected_hook() {
    for hook_file in [paths::HOOK_FILE, paths::LOCAL_HOOK_FILE] {
        let mut ui = UiHarness::with_project(&["claude", "codex"], |root| {
            let hooks =
                (10..50).map(|number| format!("  h{number}: {{event: stop, run: 'true'}}\n"));
            write_file(
                root,
                hook_file,
                &format!("hooks:\n{}", String::from_iter(hooks)),
            );
        });
        for id in ["h10", "h20", "h30", "h40", "h48"] {
            ui.select_first_cell(id).press_keys("space");
        }
        ui.assert_shows(r#"{"id": "h48", "except""#)
            .assert_lacks(r#""h10""#);
        ui.select_first_cell("h10")
            .assert_shows(r#"{"id": "h10", "except""#)
            .assert_lacks(r#""h48""#);
    }
}

#[test]
fn q_asks_for_confirmation_only_with_staged_changes() {
    let mut ui = open_claude_project();
    assert_eq!(ui.press_key("q"), Some(TerminalEffect::Quit));
    ui.press_keys("space q")
        .assert_shows("1 staged change would be lost")
        .press_keys("esc")
        .assert_shows("1 staged");
    assert_eq!(
        ui.press_keys("q").press_key("enter"),
        Some(TerminalEffect::Quit)
    );
}

#[test]
fn paste_triggers_no_key_bindings() {
    open_claude_project()
        .paste_text(" a\n")
        .assert_lacks("staged ·")
        .assert_lacks("Apply these");
}

#[test]
fn apply_asks_again_if_file_changed_after_preview() {
    let mut ui = open_claude_project();
    ui.press_keys(GUARD_CELL_KEYS).press_keys("space a");
    let edited = format!("# A manual edit.\n{}", ui.read_file(paths::OVERRIDES));
    write_file(&ui.root, paths::OVERRIDES, &edited);
    ui.press_keys("enter")
        .wait_and_clear_findings()
        .assert_shows("nothing was written");
    assert_eq!(ui.read_file(paths::OVERRIDES), edited);
    ui.press_keys("enter")
        .wait_and_clear_findings()
        .assert_shows("Applied:");
    assert!(ui.read_file(paths::OVERRIDES).contains("# A manual edit."));
    assert!(!ui.read_file(paths::LOCK_FILE).contains(GUARD_HOOK_ID));
}

#[test]
fn apply_is_blocked_by_broken_file_until_k_writes_the_rest() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "gemini"]);
    write_file(&ui.root, ".gemini/settings.json", "{\n  oops");
    ui.wait_and_clear_findings()
        .assert_shows("✗ .gemini/settings.json:2")
        .press_keys(GUARD_CELL_KEYS)
        .press_keys("space a enter")
        .wait_and_clear_findings();
    assert!(!ui.read_file(paths::LOCK_FILE).contains("except"));
    ui.assert_shows("K write the rest")
        .press_keys("K")
        .wait_and_clear_findings()
        .assert_shows("Skipped: changes that depend on these");
    let muted_line = format!(r#""{GUARD_HOOK_ID}", "except": ["claude"]"#);
    assert!(ui.read_file(paths::LOCK_FILE).contains(&muted_line));
    assert_eq!(ui.read_file(".gemini/settings.json"), "{\n  oops");
    let path = ui.root.join(".gemini/settings.json");
    assert_eq!(
        ui.press_keys("esc home").press_key("o"),
        Some(TerminalEffect::OpenEditor {
            path,
            line: Some(2)
        })
    );
}

#[test]
fn reload_keeps_cursor_and_staged_toggles() {
    let mut ui = open_claude_project();
    ui.press_keys(GUARD_CELL_KEYS).press_keys("space");
    write_extension(&ui.root, "alpha", &["stop"], "");
    ui.wait_and_clear_findings()
        .assert_shows("alpha 1.0.0")
        .assert_shows("[○]*")
        .assert_shows("1 staged");
}

#[test]
fn reload_keeps_staged_toggles_while_file_is_temporarily_broken() {
    let mut ui = open_claude_project();
    ui.press_keys(GUARD_CELL_KEYS).press_keys("space");
    write_file(&ui.root, paths::OVERRIDES, "integrations: [");
    ui.wait_and_clear_findings()
        .assert_shows("✗ .specify/integration-events.yml");
    write_file(&ui.root, paths::OVERRIDES, "integrations: {}\n");
    ui.wait_and_clear_findings()
        .press_keys("esc")
        .assert_shows("○")
        .assert_shows("1 staged");
}

#[test]
fn overrides_tab_edits_adds_and_resets_overrides() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "vibe"]);
    let before = ui.read_file(paths::OVERRIDES);
    ui.press_keys("2 enter ↓ ↓ ↓ e ctrl-u")
        .paste_text("soon")
        .press_keys("enter")
        .assert_shows(r#"invalid value "soon" for `timeout`"#);
    ui.press_keys("ctrl-u 2 5 ↓")
        .paste_text("shell")
        .press_keys("enter")
        .assert_shows("changed");
    ui.press_keys("n g u tab tab")
        .paste_text("stop")
        .press_keys("enter")
        .assert_shows("added")
        .press_keys("a enter")
        .wait_and_clear_findings();
    let written = ui.read_file(paths::OVERRIDES);
    assert!(
        [
            "timeout: 25",
            "matcher: shell",
            "event: stop",
            "# Vibe only"
        ]
        .iter()
        .all(|expected| written.contains(expected)),
        "{written}"
    );
    ui.press_keys("home r a enter").wait_and_clear_findings();
    assert_eq!(ui.read_file(paths::OVERRIDES), before);
}

#[test]
fn teardown_restores_original_settings_file() {
    let mut ui = open_claude_project();
    ui.press_keys("T d")
        .assert_shows("claude session_start")
        .press_keys("esc enter")
        .wait_and_clear_findings();
    assert_eq!(ui.read_file(SETTINGS), USER_DEFINED_HOOK);
}

#[test]
fn mouse_selects_toggles_and_scrolls() {
    let mut ui = open_claude_project();
    ui.click_text("session_start")
        .assert_lacks("staged ·")
        .click_text("session_start")
        .assert_shows("1 staged");
    ui.send_mouse_event(MouseEventKind::ScrollDown, "session_start")
        .click_text("space toggle  ")
        .assert_shows("2 staged");
    ui.click_text("▾")
        .assert_shows("▸ audit")
        .click_text("2 Overrides")
        .assert_shows("2 muted");
}

#[test]
fn filter_hides_rows_and_escape_clears_it() {
    let mut ui = open_claude_project();
    ui.press_keys("/")
        .paste_text("GUARD pre")
        .assert_lacks("audit 1.0.0")
        .assert_shows("guard 1.0.0")
        .press_keys("enter esc")
        .assert_shows("audit 1.0.0");
    ui.press_keys("/ z z").assert_shows("Nothing matches");
}

#[test]
fn alt_key_is_handled_as_escape_and_key() {
    let mut ui = open_claude_project();
    ui.press_keys("?")
        .app
        .handle_event(&Event::Key(KeyEvent::new(
            KeyCode::Char('3'),
            KeyModifiers::ALT,
        )));
    ui.wait_and_clear_findings()
        .assert_shows("No hook has run yet");
}

#[test]
fn activity_tab_shows_new_log_records() {
    let mut ui = open_claude_project();
    ui.wait_and_clear_findings()
        .press_keys("3")
        .assert_shows("No hook has run yet");
    let runs = [
        serde_json::json!({"handler": "a", "decision": "deny", "ms": 5}),
        serde_json::json!({"handler": "b", "decision": "allow"}),
    ];
    write_log(&ui.root, &runs);
    ui.wait_and_clear_findings()
        .assert_shows("2 runs")
        .press_keys("/")
        .paste_text("deny")
        .assert_shows("1 run,")
        .assert_lacks("allow");
}

#[cfg(unix)]
#[test]
fn escape_cancels_running_trial() {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        write_extension(root, "slow", &["stop"], "sleep 600")
    });
    ui.press_keys("t enter")
        .assert_shows("Running")
        .press_keys("esc")
        .wait_and_clear_findings()
        .assert_shows("was cancelled")
        .press_keys("esc")
        .assert_shows("╭ Hooks");
}

#[test]
fn mute_blocked_by_broken_file_stays_pending() {
    let mut ui = open_claude_project();
    write_file(&ui.root, SETTINGS, "{bad");
    ui.app.reload_from_disk();
    ui.select_row("guard 1.0.0")
        .press_keys("↓ → space a K")
        .wait_and_clear_findings()
        .assert_shows("depend on these are not applied")
        .press_keys("esc")
        .assert_shows("[○]*");
}

#[test]
fn space_enables_disabled_extension_from_any_column() {
    let mut ui = open_claude_project();
    ui.press_keys("space")
        .assert_shows("1 staged")
        .press_keys("→ space");
    assert_eq!(ui.staged_count(), 0);
}

#[test]
fn form_input_replaces_value_until_cursor_moves() {
    let mut ui = open_claude_project();
    ui.press_keys(GUARD_CELL_KEYS)
        .press_keys("e 3 0 enter a")
        .press_keys("d")
        .assert_shows("timeout: 30")
        .press_keys("esc")
        .press_keys("esc e end 0 enter a")
        .press_keys("d")
        .assert_shows("timeout: 300")
        .press_keys("esc");
    ui.press_keys("esc n tab ctrl-h")
        .assert_shows("command     speckit.audit.ru ");
}

#[test]
fn confirmation_reports_typo_in_matcher() {
    open_claude_project()
        .press_keys(GUARD_CELL_KEYS)
        .press_keys("e ↓ B s h enter a")
        .assert_shows("did you mean `Bash`?");
}

#[test]
fn filter_matches_agent_keys_and_states() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "gemini"]);
    ui.press_keys(GUARD_CELL_KEYS)
        .press_keys("space /")
        .paste_text("muted")
        .assert_shows("guard 1.0.0")
        .assert_lacks("audit 1.0.0");
    ui.paste_text(" gemini")
        .assert_shows("Nothing matches")
        .press_keys("ctrl-u")
        .paste_text("gemini")
        .assert_shows("audit 1.0.0");
    ui.press_keys("ctrl-u")
        .paste_text("claude on")
        .assert_shows("audit 1.0.0")
        .assert_lacks("guard 1.0.0");
}

#[test]
fn enter_in_activity_shows_full_run() {
    let mut ui = open_claude_project();
    let record = serde_json::json!({
        "time": "2027-01-01T00:00:00Z", "agent": "claude", "event": "stop", "handler": GUARD_HOOK_ID, "decision": "failure",
        "failure": "exited with code 1", "stderr": "a\nb\nc\nd\nKeyError", "exit": 1, "ms": 1.0,
    });
    write_log(&ui.root, &[record]);
    ui.size = (80, 24);
    ui.wait_and_clear_findings()
        .press_keys("3")
        .assert_lacks("  KeyError")
        .assert_shows("enter shows all")
        .press_keys("enter")
        .assert_shows("KeyError");
}

#[test]
fn first_click_on_selected_row_stages_nothing() {
    let mut ui = open_claude_project();
    ui.click_text("audit 1.0.0")
        .assert_lacks("staged")
        .press_keys("↓ ↑")
        .click_text("audit 1.0.0");
    assert_eq!(ui.staged_count(), 0);
}

#[test]
fn click_on_last_visible_cell_does_not_scroll_small_terminal() {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        for index in 0..20 {
            write_extension(root, &format!("x{index:02}"), &["stop"], "");
        }
    });
    ui.size = (80, 24);
    let list_labels = |ui: &mut UiHarness| -> Vec<String> {
        let frame = ui.render_frame();
        let grid = frame
            .lines()
            .skip(2)
            .take_while(|line| !line.starts_with('╰'));
        grid.map(|line| line.chars().skip(2).take(20).collect())
            .collect()
    };
    let before = list_labels(&mut ui);
    let last_cell = ui
        .app
        .click_targets
        .iter()
        .rfind(|(_, target)| matches!(target, ClickTarget::Row(_, Some(_))));
    let area = last_cell.unwrap().0;
    for _ in 0..2 {
        ui.app.handle_event(&Event::Mouse(MouseEvent {
            kind: MouseEventKind::Down(MouseButton::Left),
            column: area.x,
            row: area.y,
            modifiers: KeyModifiers::NONE,
        }));
        assert_eq!(list_labels(&mut ui), before);
    }
    ui.assert_shows("1 staged").assert_shows("/41");
}

#[test]
fn help_lists_available_actions_and_runs_selection() {
    let mut ui = open_claude_project();
    ui.press_keys("?")
        .assert_shows("Remove the extension")
        .assert_lacks("Redo")
        .assert_lacks("side-by-side");
    ui.press_keys("enter")
        .assert_shows("1 staged")
        .press_keys("?")
        .assert_shows("side-by-side");
    ui.press_keys("u")
        .assert_lacks("What you can do")
        .assert_shows("up to date");
}

#[test]
fn write_report_forwards_key_press() {
    let mut ui = open_claude_project();
    ui.press_keys("- a enter")
        .wait_and_clear_findings()
        .assert_shows("╭ Done")
        .press_keys("u")
        .assert_shows("Undo the last write?");
}

#[test]
fn z_folds_and_unfolds_all_groups() {
    let mut ui = open_claude_project();
    ui.press_keys(GUARD_CELL_KEYS)
        .press_keys("z")
        .assert_lacks("▾")
        .assert_shows("▌▸ guard")
        .press_keys("z")
        .assert_lacks("▸");
}

#[test]
fn diff_folds_runtime_files_and_searches_all_files() {
    let mut ui = open_claude_project();
    ui.press_keys(GUARD_CELL_KEYS)
        .press_keys("space d")
        .assert_shows("▾ Applied hooks")
        .assert_shows("▸ Runtime")
        .assert_lacks("routes/claude.json");
    ui.press_keys("/")
        .paste_text("MUTED:")
        .press_keys("enter")
        .assert_shows("╭ .specify/integration-events.yml");
    ui.press_keys("/")
        .paste_text("\"handlers\"")
        .press_keys("enter")
        .assert_shows("╭ .specify/hookboard/routes/claude.json");
    ui.press_keys("/")
        .paste_text("nowhere")
        .press_keys("enter")
        .assert_shows("`nowhere` is not in this diff");
}

#[test]
fn main_pane_previews_script_until_change_is_staged() {
    let mut ui = open_claude_project();
    ui.press_keys(GUARD_CELL_KEYS)
        .assert_shows("grep -q force")
        .press_keys("space")
        .assert_lacks("grep -q force")
        .press_keys("u")
        .assert_shows("grep -q force");
}
