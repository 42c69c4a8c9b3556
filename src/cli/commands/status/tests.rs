//! Checks that the `status` grid and the UI show the expected status for the same project.

use std::fs;
use std::path::Path;

use hookboard::inspect::doctor::Severity;
use hookboard::protocol::Event;
use hookboard::store::{Snapshot, paths};

use super::*;
use crate::tui::tests::{SETTINGS, UiHarness, write_extension, write_file};

const HOOKS: &str = "hooks:
  alpha: {event: stop, run: make test}
  beta: {event: session_start, run: date}
";

fn create_project(agent_key: &str) -> UiHarness {
    UiHarness::with_project(&[agent_key], |root| {
        write_file(root, paths::HOOK_FILE, HOOKS);
        write_extension(root, "audit", &["pre_tool_use"], "");
    })
}

fn load_report(root: &Path) -> StatusReport<'static> {
    StatusReport::new(&Project::load(Snapshot::new(root)), None, &[]).unwrap()
}

/// Returns the glyph of the first agent in the row of the hook `id`.
fn get_cli_glyph(report: &StatusReport<'_>, id: &str) -> String {
    let text = TextBuffer::render_to_string(|buffer| report.render_grid(buffer));
    let mut words = text.split_whitespace().skip_while(|word| *word != id);
    words
        .nth(2)
        .unwrap_or_else(|| panic!("no row `{id}` in\n{text}"))
        .to_owned()
}

/// Asserts the glyph of the hook `id` in `status`, and its glyph and pending marker in the UI.
#[track_caller]
fn assert_glyphs(ui: &mut UiHarness, id: &str, cli_glyph: &str, ui_cell: &str) {
    assert_eq!(get_cli_glyph(&load_report(&ui.root), id), cli_glyph, "{id}");
    ui.wait_for_jobs()
        .select_first_cell(id)
        .assert_shows(ui_cell);
}

#[test]
fn applied_hook_is_on() {
    assert_glyphs(&mut create_project("claude"), "alpha", "●", "[●] ");
}

#[test]
fn broken_policy_breaks_every_hook_of_the_guard() {
    let mut ui = create_project("claude");
    ui.press_keys("+ enter")
        .wait_and_clear_findings()
        .apply_changes();
    let directory = paths::extension_directory("project-guard");
    write_file(
        &ui.root,
        &format!("{directory}/project-guard-config.yml"),
        "bogus: 1\n",
    );
    assert_glyphs(&mut ui, "speckit.project-guard.context", "!", "[!]");
    assert_glyphs(&mut ui, "speckit.project-guard.check", "!", "[!]");
    assert_glyphs(&mut ui, "alpha", "●", "[●] ");
}

#[test]
fn project_in_repository_subdirectory_blocks_only_agents_that_read_the_root() {
    for (agent_key, cli_glyph, ui_cell) in [("copilot", "!", "[⊠]"), ("claude", "●", "[●]")] {
        let mut ui = UiHarness::with_project(&[agent_key], |root| {
            write_file(
                root.parent().unwrap(),
                ".git/HEAD",
                "ref: refs/heads/main\n",
            );
            write_file(root, paths::HOOK_FILE, HOOKS);
        });
        assert_glyphs(&mut ui, "alpha", cli_glyph, ui_cell);
    }
}

#[test]
fn broken_lock_breaks_managed_hooks() {
    let mut ui = create_project("claude");
    write_file(&ui.root, paths::LOCK_FILE, "{");
    assert_glyphs(&mut ui, "alpha", "!", "[!]");
}

#[test]
fn broken_local_lock_breaks_only_local_hooks() {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        write_file(root, paths::HOOK_FILE, HOOKS);
        write_file(
            root,
            paths::LOCAL_HOOK_FILE,
            "hooks:\n  gamma: {event: stop, run: date}\n",
        );
    });
    let lock_path = Snapshot::new(&ui.root).layout().get_lock_path(Scope::Local);
    write_file(&ui.root, &lock_path, "{");
    assert_glyphs(&mut ui, "gamma", "!", "[!]");
    assert_glyphs(&mut ui, "alpha", "●", "[●] ");
}

#[test]
fn missing_launcher_makes_hooks_not_applied() {
    let mut ui = create_project("claude");
    fs::remove_file(ui.root.join(paths::LAUNCHER)).unwrap();
    assert_glyphs(&mut ui, "alpha", "+", "[□]");
}

#[test]
fn unapplied_hook_with_missing_script_is_broken() {
    let mut ui = create_project("claude");
    write_file(
        &ui.root,
        paths::HOOK_FILE,
        &format!("{HOOKS}  gamma: {{event: stop, run: ./missing.sh}}\n"),
    );
    assert_glyphs(&mut ui, "gamma", "!", "[!]");
}

#[test]
fn edited_command_line_is_pending() {
    let mut ui = create_project("claude");
    write_file(&ui.root, paths::HOOK_FILE, &HOOKS.replace("make", "just"));
    assert_glyphs(&mut ui, "alpha", "+", "[●]*");
    assert_glyphs(&mut ui, "beta", "●", "[●] ");
}

#[test]
fn hook_of_agent_disabled_on_disk_runs_until_applied() {
    let mut ui = create_project("claude");
    write_file(
        &ui.root,
        paths::HOOK_FILE,
        &format!("{HOOKS}muted: [{{agent: claude}}]\n"),
    );
    assert_glyphs(&mut ui, "alpha", "~", "[×]*");
}

#[test]
fn extension_disabled_in_registry_is_off_before_an_apply() {
    let mut ui = create_project("claude");
    write_file(
        &ui.root,
        paths::REGISTRY,
        r#"{"extensions": {"audit": {"enabled": false}}}"#,
    );
    assert_glyphs(&mut ui, "speckit.audit.run", "×", "[×]*");
}

#[test]
fn setting_that_disables_hooks_blocks_them() {
    let mut ui = create_project("claude");
    let settings = ui
        .read_file(SETTINGS)
        .replacen('{', r#"{"disableAllHooks": true,"#, 1);
    write_file(&ui.root, SETTINGS, &settings);
    assert_glyphs(&mut ui, "alpha", "!", "[⊠]");
}

/// The findings are injected, because trust and approval are stored in the home directory.
#[test]
fn agent_finding_affects_only_the_cells_that_it_names() {
    let create_finding = |severity, kind, agent_key| {
        let agent = hookboard::agents::find_by_name(agent_key).unwrap();
        Finding::new(severity, kind, "cause", "fix").with_agent(agent)
    };
    let unapproved = create_finding(Severity::Warning, FindingKind::Unapproved, "claude")
        .with_events(vec![Event::Stop]);
    let create_script_error = |agent_key| {
        let mut finding = create_finding(Severity::Error, FindingKind::MissingScript, agent_key);
        finding.hook_id = Some("alpha".to_owned());
        finding
    };
    let cases = [
        (unapproved.clone(), "alpha", "!", "[?]"),
        (unapproved, "beta", "●", "[●]"),
        (
            create_finding(Severity::Warning, FindingKind::Untrusted, "claude"),
            "alpha",
            "!",
            "[⊘]",
        ),
        (
            create_finding(Severity::Note, FindingKind::Untrusted, "claude"),
            "alpha",
            "●",
            "[●]",
        ),
        (create_script_error("claude"), "alpha", "!", "[!]"),
        (create_script_error("codex"), "alpha", "●", "[●]"),
    ];
    let mut ui = create_project("claude");
    let mut report = load_report(&ui.root);
    for (finding, id, cli_glyph, ui_cell) in cases {
        let findings = [finding];
        report.finding_index = FindingIndex::new(report.get_project(), &findings, &findings);
        assert_eq!(get_cli_glyph(&report, id), cli_glyph, "{findings:?}");
        ui.set_findings(&findings)
            .select_first_cell(id)
            .assert_shows(ui_cell);
    }
}
