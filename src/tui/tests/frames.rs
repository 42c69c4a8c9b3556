//! Tests of the rendered frames. `INSTA_UPDATE=always cargo test` rewrites the snapshots.

use hookboard::inspect::doctor::{Finding, FindingKind, Severity};
use ratatui::style::{Color, Modifier};
use serde_json::json;

use super::*;
use crate::tui::input::action::Focus;

const MUTE_GUARD_KEYS: &str = "end ↑ ↑ → space";
/// The name of each view, and the keys that open it.
const VIEWS: [(&str, &str); 15] = [
    ("events", ""),
    ("events_staged", MUTE_GUARD_KEYS),
    ("user_defined_hook", "end"),
    ("filter", "/ g u a"),
    ("overrides", "2 end ↑"),
    ("activity", "3 ↓"),
    ("doctor", "4"),
    ("sources", "end ↑ ↑ v"),
    ("edit", "end ↑ ↑ → e"),
    ("new_hook", "n r u f f"),
    ("picker", "+"),
    ("try", "end ↑ ↑ t"),
    ("apply", "end ↑ ↑ → space a"),
    ("quit", "space q"),
    ("help", "?"),
];

fn write_sample_log(root: &std::path::Path, reason: &str) {
    let build_record = |time: &str, hook_id: &str, decision: &str, ms: f64| {
        let (reason, failure) = (
            (decision == "deny").then_some(reason),
            (decision == "failure").then_some("exited with code 1"),
        );
        // These times have no date, so they are not converted to the local time zone.
        json!({"time": time, "agent": "claude", "event": "pre_tool_use", "handler": hook_id, "tool": "shell",
               "decision": decision, "reason": reason, "failure": failure, "ms": ms})
    };
    let runs = [
        build_record("09:30:00", "speckit.guard.run", "allow", 12.0),
        build_record("09:30:01", "speckit.audit.run", "failure", 3.0),
        build_record("09:31:10", "speckit.guard.run", "deny", 14.0),
        build_record("09:31:40", "speckit.guard.run", "allow", 1500.0),
    ];
    write_log(root, &runs);
}

fn build_sample_findings() -> [Finding; 2] {
    let codex = hookboard::agents::find_by_name("codex").unwrap();
    let untrusted = Finding::new(
        Severity::Warning,
        FindingKind::Untrusted,
        "Codex does not trust this directory yet",
        "trust it",
    )
    .with_agent(codex);
    let edited = Finding::new(
        Severity::Warning,
        FindingKind::EditedByHand,
        "a hookboard entry was edited manually",
        "",
    )
    .with_file(".codex/config.toml");
    [untrusted, edited]
}

/// Opens each of `views` in the project of `ui`, and calls `check_view` with its name.
fn visit_views(
    mut ui: UiHarness,
    views: &[(&str, &str)],
    mut check_view: impl FnMut(&str, &mut UiHarness),
) {
    for (name, keys) in views {
        (ui.app, ui.size) = (open_app(&ui.root), (120, 30));
        ui.wait_for_jobs().set_findings(&build_sample_findings());
        check_view(name, ui.press_keys(keys));
    }
}

fn open_sample_project() -> UiHarness {
    let ui = UiHarness::with_sample_hooks(&["claude", "codex", "gemini", "opencode", "vibe"]);
    write_sample_log(&ui.root, "no force");
    ui
}

/// The diffs are omitted, because other snapshots cover the generated text in them.
#[test]
fn each_view_matches_snapshot_at_two_sizes() {
    visit_views(open_sample_project(), &VIEWS, |name, ui| {
        for size in [(80, 24), (132, 30)] {
            ui.size = size;
            ui.app.active_changeset_mut().clear_diffs();
            insta::assert_snapshot!(format!("{name}_{}", size.0), ui.render_frame());
        }
    });
}

#[test]
fn each_tab_shows_hint_in_empty_project() {
    let mut ui = UiHarness::with_project(&[], |_| {});
    ui.assert_shows("No agent has a hook here yet")
        .press_keys("2")
        .assert_shows("+ in Events adds agents");
    ui.wait_and_clear_findings()
        .press_keys("3")
        .assert_shows("No hook has run yet");
    ui.press_keys("4")
        .wait_and_clear_findings()
        .assert_shows("No problems found");
}

#[test]
fn each_view_renders_at_any_size() {
    let views = [
        VIEWS.as_slice(),
        &[
            ("raw", "t ctrl-o"),
            ("whole", "space d w s"),
            ("teardown", "T"),
            ("command", "→ n"),
        ],
    ]
    .concat();
    visit_views(open_sample_project(), &views, |_, ui| {
        for width in [0, 1, 30, 31, 47, 80, 112, 141, 220] {
            for height in [0, 1, 8, 9, 16, 22, 40] {
                ui.size = (width, height);
                assert_eq!(
                    ui.render_buffer().content.len(),
                    usize::from(width * height)
                );
            }
        }
    });
}

#[test]
fn random_keys_cause_no_panic() {
    let names = keys::KEY_BINDINGS
        .iter()
        .flat_map(|(_, bindings)| *bindings)
        .flat_map(|binding| binding.keys);
    let names: Vec<&str> = names.copied().collect();
    for (seed, mut ui) in [
        UiHarness::with_sample_hooks(&["claude", "vibe"]),
        UiHarness::with_project(&["claude"], |_| {}),
        UiHarness::without_project(),
    ]
    .into_iter()
    .enumerate()
    {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        for _ in 0..500 {
            ui.size = (random.u16(25..130), random.u16(6..32));
            let name = *random.choice(&names).unwrap();
            // A trial would execute any command line that the random keys have typed into a hook.
            if name != "enter" || ui.app.current_focus() != Focus::Trial {
                ui.press_keys(name);
            }
            if ui.app.current_focus() == Focus::Waiting {
                ui.wait_and_clear_findings();
            }
        }
        ui.size = (80, 24);
        ui.wait_and_clear_findings()
            .press_keys("esc esc esc 1")
            .assert_shows("╭ Hooks");
    }
}

#[test]
fn small_terminal_shows_summary_and_diff_of_toggle() {
    for agent in hookboard::agents::list_all() {
        let mut ui = UiHarness::with_project(&[agent.key], |root| {
            write_extension(root, "audit", &["pre_tool_use", "stop"], "");
            write_extension(root, "guard", &["pre_tool_use"], "");
        });
        ui.size = (80, 24);
        ui.press_keys("end → space")
            .assert_shows(&format!("{} stops running guard before tools", agent.name));
        let file_name = ui.app.changeset.current_file().unwrap().name.clone();
        ui.assert_shows(&format!("├ {file_name}"));
    }
}

#[test]
fn diff_highlights_only_changed_words() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "codex"]);
    let buffer = ui.press_keys(MUTE_GUARD_KEYS).render_buffer();
    let highlighted_cells = buffer
        .content
        .iter()
        .filter(|cell| cell.fg == Color::Green && cell.modifier.contains(Modifier::REVERSED));
    let highlighted_text: String = highlighted_cells.map(|cell| cell.symbol()).collect();
    assert_eq!(
        highlighted_text.trim_matches([',', ' ', '"']),
        r#"except": ["claude"]"#
    );
}

#[test]
fn each_view_uses_terminal_palette_or_no_color() {
    visit_views(open_sample_project(), &VIEWS, |name, ui| {
        let uses_terminal_palette = |cell: &ratatui::buffer::Cell| {
            cell.bg == Color::Reset
                && !matches!(
                    cell.fg,
                    Color::Rgb(..) | Color::Indexed(_) | Color::White | Color::Black
                )
        };
        assert!(
            ui.render_buffer().content.iter().all(uses_terminal_palette),
            "{name}"
        );
        ui.app.has_color = false;
        assert!(
            ui.render_buffer()
                .content
                .iter()
                .all(|cell| cell.fg == Color::Reset),
            "{name}"
        );
    });
}

#[test]
fn views_escape_control_characters_and_align_wide_characters() {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        write_extension(root, "守衛", &["stop"], "echo '\u{1b}[2J 日本語'");
        write_file(
            root,
            SETTINGS,
            &USER_DEFINED_HOOK.replace("say done", "say \\u001b]0;title\\u0007"),
        );
    });
    write_sample_log(&ui.root, "\u{1b}[31mred\u{202e}");
    ui.wait_and_clear_findings();
    let steps = [
        ("", "守衛"),
        ("v", "\\u{1b}[2J 日本語"),
        ("q end", "\\u{1b}]0;title\\u{7}"),
        ("3 ↓", "\\u{1b}[31mred\\u{202e}"),
    ];
    for (keys, expected) in steps {
        let frame = ui.press_keys(keys).assert_shows(expected).render_frame();
        assert!(!frame.contains(|character: char| character.is_control() && character != '\n'));
        assert!(
            frame
                .lines()
                .filter(|line| line.ends_with('│'))
                .all(|line| line.width() == 120),
            "{frame}"
        );
    }
}
