//! Tests of adding, sharing and removing hooks, packages and agents.

use hookboard::store::paths;

use super::*;

const DROID_FILE: &str = ".factory/hooks.json";

fn read_droid_file(ui: &UiHarness) -> String {
    fs::read_to_string(ui.root.join(DROID_FILE)).unwrap_or_default()
}

#[test]
fn grid_without_project_lists_hooks_and_writes_nothing() {
    let mut ui = UiHarness::without_project();
    ui.wait_and_clear_findings()
        .assert_shows(".claude/settings.json not shared")
        .assert_shows("say done")
        .assert_shows("S share");
    ui.press_keys("S enter")
        .assert_shows(" staged · ")
        .press_keys("u 2 3 4 1")
        .wait_and_clear_findings();
    let mut names: Vec<_> = fs::read_dir(&ui.root)
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    names.sort();
    assert_eq!(names, [".claude", ".factory"]);
}

#[test]
fn shared_hook_can_be_muted_and_torn_down() {
    let mut ui = UiHarness::without_project();
    ui.press_keys("S")
        .assert_shows("[x] Claude Code")
        .assert_shows("[x] Factory Droid")
        .assert_shows("[ ] Gemini");
    ui.press_keys("enter")
        .assert_shows("Factory Droid starts running")
        .apply_changes();
    assert!(read_droid_file(&ui).contains("droid stop"));
    ui.press_keys("end → → → → space")
        .assert_shows("[○]*")
        .apply_changes();
    assert!(!read_droid_file(&ui).contains("droid stop"));
    ui.press_keys("space")
        .apply_changes()
        .press_keys("T enter")
        .wait_and_clear_findings()
        .assert_shows("Teardown complete");
    assert_eq!(
        (
            ui.read_file(SETTINGS).as_str(),
            read_droid_file(&ui).as_str()
        ),
        (USER_DEFINED_HOOK, "")
    );
}

#[test]
fn space_stashes_user_defined_hook_and_restores_exact_bytes() {
    let mut ui = UiHarness::without_project();
    ui.press_keys("end space")
        .apply_changes()
        .assert_shows("× off");
    assert!(!ui.read_file(SETTINGS).contains("say done"));
    ui.press_keys("space").apply_changes();
    assert_eq!(ui.read_file(SETTINGS), USER_DEFINED_HOOK);
}

#[test]
fn hook_form_creates_and_edits_hook() {
    let mut ui = UiHarness::without_project();
    ui.press_keys("n enter")
        .assert_shows("`run` cannot be empty")
        .paste_text("ruff format \"$@\"");
    ui.press_keys("↓ ↓ ↓")
        .paste_text("*.py, \"my docs/\"")
        .press_keys("enter")
        .assert_shows("Staged ruff")
        .assert_shows("a apply")
        .apply_changes();
    let written = ui.read_file(paths::HOOK_FILE);
    for expected in [
        "agents: [claude, droid]",
        "event: post_tool_use",
        "*.py",
        "my docs/",
        "ruff format",
    ] {
        assert!(written.contains(expected), "{written}");
    }
    ui.press_keys("e")
        .paste_text(" --quiet")
        .press_keys("↓ s s s")
        .assert_shows("‹ stop ›")
        .assert_shows("not at this event");
    ui.press_keys("enter").apply_changes();
    let written = ui.read_file(paths::HOOK_FILE);
    assert!(
        written.contains("--quiet") && written.contains("event: stop") && written.contains("paths"),
        "{written}"
    );
}

#[test]
fn hook_form_writes_local_hook_and_excepts_unchecked_agents() {
    let mut ui = UiHarness::with_sample_hooks(&["claude", "droid"]);
    ui.press_keys("n")
        .paste_text("true")
        .press_keys("↑ ↑ ↑ → ↓ d d space")
        .assert_shows("‹ this clone ›")
        .assert_shows("[ ] Factory Droid");
    ui.press_keys("enter")
        .apply_changes()
        .assert_shows("⌂ local");
    assert!(
        ui.read_file(paths::LOCAL_HOOK_FILE)
            .contains("except: [droid]")
    );
}

#[test]
fn hook_form_stays_open_with_error_for_invalid_id() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    ui.press_keys("n")
        .paste_text("true")
        .press_keys("↑ ↑ ↑ ↑")
        .paste_text("no spaces")
        .press_keys("enter");
    ui.assert_shows("invalid hook id `no spaces`")
        .assert_shows("╭ New hook");
    assert_eq!(ui.staged_count(), 0);
}

#[test]
fn picker_adds_guard_that_can_be_reviewed_and_removed() {
    let mut ui = UiHarness::without_project();
    ui.press_keys("+")
        .assert_shows("Stops destructive commands")
        .paste_text("nonsense")
        .press_keys("enter")
        .wait_and_clear_findings()
        .assert_shows("✗ `nonsense` is not");
    ui.press_keys("ctrl-u enter")
        .wait_and_clear_findings()
        .assert_shows("Add project-guard to")
        .press_keys("enter")
        .assert_shows("Staged project-guard");
    ui.press_keys("v")
        .assert_shows("Rules")
        .press_keys("esc")
        .apply_changes();
    let hook_file = ui.read_file(paths::HOOK_FILE);
    assert!(hook_file.ends_with("\nguard: true\n"), "{hook_file}");
    let expected_effect = TerminalEffect::OpenEditor {
        path: ui.root.join(paths::HOOK_FILE),
        line: Some(hook_file.lines().count()),
    };
    assert_eq!(ui.press_key("e"), Some(expected_effect));
    ui.press_keys("+ enter").assert_shows("already installed");
    assert_eq!(ui.staged_count(), 0);
    for expected in ["\nguard: false\n", "\nguard: true\n"] {
        ui.press_keys("space").apply_changes();
        assert!(ui.read_file(paths::HOOK_FILE).ends_with(expected));
    }
    ui.press_keys("-").apply_changes();
    assert!(!ui.read_file(paths::HOOK_FILE).contains("guard"));
}

#[test]
fn picker_adds_extension_that_can_be_reviewed_and_removed() {
    let mut ui = UiHarness::without_project();
    ui.press_keys("+ ↓ enter")
        .wait_and_clear_findings()
        .assert_shows("Add pipeline-guard to")
        .press_keys("enter t")
        .assert_shows("are not on disk yet");
    ui.press_keys("a")
        .assert_shows("will newly run")
        .press_keys("esc")
        .apply_changes();
    let Some(TerminalEffect::OpenEditor { path, .. }) = ui.press_key("o") else {
        panic!("no editor")
    };
    assert!(path.ends_with("pipeline-guard-config.yml"), "{path:?}");
    ui.press_keys("+ ↓ enter")
        .wait_and_clear_findings()
        .assert_shows("already installed")
        .press_keys("p")
        .wait_and_clear_findings()
        .assert_shows("No updates were found");
    assert_eq!(ui.staged_count(), 0);
    ui.press_keys("-").apply_changes();
    let directory = paths::extension_directory("pipeline-guard");
    assert!(!ui.root.join(directory).exists());
}

#[test]
fn minus_keeps_row_until_removal_is_applied() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    ui.press_keys("-")
        .assert_shows("▌▾ audit * to be removed")
        .press_keys("space")
        .assert_lacks("to be removed");
    assert_eq!(ui.staged_count(), 0);
    ui.press_keys("- a")
        .assert_shows("Deletes 3 files from .specify/extensions/audit/")
        .assert_shows("extension.yml");
}

#[test]
fn picker_adds_agent() {
    let mut ui = UiHarness::with_sample_hooks(&["claude"]);
    ui.press_keys("+")
        .paste_text("agent")
        .press_keys("enter d d space enter")
        .apply_changes();
    assert!(read_droid_file(&ui).contains("droid pre_tool_use"));
}

/// Opens the UI on a Python project without hooks.
fn open_python_project() -> UiHarness {
    let (root, directory) = create_sandbox();
    write_file(&root, "pyproject.toml", "[tool.ruff]\n[tool.pytest]\n");
    write_file(&root, ".claude/notes.md", "");
    UiHarness::from_root(root, directory)
}

#[test]
fn first_run_offers_fitting_presets_together() {
    let mut ui = open_python_project();
    ui.assert_shows("to add the presets that fit")
        .assert_shows("ruff, ruff-check, pytest")
        .press_keys("+")
        .assert_shows("▌all that fit")
        .press_keys("enter")
        .assert_shows("Add 3 presets to")
        .press_keys("enter")
        .assert_shows("Staged 3 presets")
        .press_keys("-")
        .apply_changes();
    let hook_file = ui.read_file(paths::HOOK_FILE);
    let expected = "hooks:\n  ruff-check:\n    use: ruff-check\n  pytest:\n    use: pytest\n";
    assert!(hook_file.ends_with(expected), "{hook_file}");
    ui.press_keys("+")
        .assert_lacks("all that fit")
        .assert_shows("▌ruff ");
}

#[test]
fn picker_explains_why_a_preset_cannot_be_added() {
    let mut ui = open_python_project();
    let global_root = paths::get_global_root().unwrap();
    ui.app = App::new(Workspace::load(&ui.root, Some(&global_root)), None, true).unwrap();
    ui.press_keys("+ tab tab enter")
        .assert_shows("the preset `pytest` cannot be global")
        .press_keys("tab")
        .paste_text("ty")
        .press_keys("enter enter")
        .assert_shows("Staged ty")
        .press_keys("+")
        .paste_text("ty")
        .press_keys("enter")
        .assert_shows("a hook already uses the preset `ty`");
}
