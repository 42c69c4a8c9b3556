//! Tests of approving a command that arrived without an apply.

use hookboard::inspect::approval::list_pending_approvals;

use super::*;

/// Opens a project in which the commands of the hooks `lint` and `unit` changed after the apply.
fn open_project_with_changed_commands() -> UiHarness {
    let mut ui = UiHarness::with_project(&["claude"], |root| {
        let hooks = "hooks:\n  lint: {event: stop, run: echo lint-1}\n  unit: {event: stop, run: echo unit-1}\n";
        write_file(root, "hookboard.yml", hooks);
    });
    for path in ["hookboard.yml", "hookboard.lock"] {
        write_file(&ui.root, path, &ui.read_file(path).replace("t-1", "t-2"));
    }
    ui.press_keys("ctrl-l").wait_for_jobs();
    ui
}

fn list_pending_ids(ui: &UiHarness) -> Vec<String> {
    let pending =
        list_pending_approvals(&ui.app.workspace.primary_scope().on_disk.project).unwrap();
    pending.into_iter().map(|approval| approval.id).collect()
}

#[test]
fn details_pane_shows_old_and_new_command() {
    let mut ui = open_project_with_changed_commands();
    ui.select_first_cell("lint")
        .assert_shows("? needs approval")
        .assert_shows("old  echo lint-1")
        .assert_shows("new  echo lint-2")
        .assert_shows("A approve");
}

#[test]
fn dialog_approves_only_the_commands_that_it_shows() {
    let mut ui = open_project_with_changed_commands();
    ui.select_first_cell("lint")
        .press_keys("A")
        .assert_shows("Approve these commands?")
        .assert_shows("old  echo lint-1")
        .assert_lacks("new  echo unit-2")
        .press_keys("esc");
    assert_eq!(list_pending_ids(&ui), ["lint", "unit"]);
    ui.press_keys("A enter").assert_shows("Approved 1 command.");
    assert_eq!(list_pending_ids(&ui), ["unit"]);
    ui.wait_for_jobs()
        .press_keys("A")
        .assert_shows("new  echo unit-2");
    ui.press_keys("enter")
        .wait_for_jobs()
        .assert_lacks("needs approval");
    ui.press_keys("A")
        .assert_shows("no command awaits approval");
}
