//! Applies actions to the UI state.

mod add;
mod approve;
mod inspect;
mod navigation;
mod remove;
mod save_test;
mod toggle;
pub mod write;

use hookboard::base::{Error, Result};
use hookboard::plan::PlanGoal;
use hookboard::staging::Change;

use super::input::action::{Focus, UiAction};
use super::state::app::{App, Dialog, PageContent, Tab, TerminalEffect};
use super::state::grid_position::GridPosition;
use super::state::scope_state::ScopeState;
use super::widgets::scroll::Motion;

/// The number of lines that `J` and `K` scroll.
const PANE_SCROLL_LINES: isize = 3;

impl App {
    pub fn perform_action(&mut self, action: UiAction) -> Option<TerminalEffect> {
        match self.try_perform_action(action) {
            Ok(effect) => effect,
            Err(error) => {
                self.report_error(Err(error));
                None
            }
        }
    }

    fn try_perform_action(&mut self, action: UiAction) -> Result<Option<TerminalEffect>> {
        match action {
            UiAction::Move(motion) => self.handle_motion(motion),
            UiAction::Left => self.move_horizontally(-1),
            UiAction::Right => self.move_horizontally(1),
            UiAction::ShowTab(tab) => self.switch_tab(tab),
            UiAction::NextPane => {
                self.is_pane_focused = !self.is_pane_focused && !self.is_full_screen
            }
            UiAction::ScrollPane(direction) => {
                self.scroll_pane(Motion::Lines(direction * PANE_SCROLL_LINES))
            }
            UiAction::Filter => self.is_typing = true,
            UiAction::ToggleFold => self.activate_selected_row()?,
            UiAction::FoldAll => {
                self.active_tree_mut().toggle_all_folds();
                self.refresh_view();
            }
            UiAction::Back => self.handle_back(),

            UiAction::Toggle => match self.selected_position() {
                Some(position) if position.is_removed() => self.unstage_removal(position)?,
                _ => self.stage_at_cursor(toggle::build_toggle_changes)?,
            },
            UiAction::MuteLocally => self.stage_at_cursor(toggle::build_local_mute_changes)?,
            UiAction::Reset => self.stage_at_cursor(toggle::build_reset_changes)?,
            UiAction::ToggleSharing => self.toggle_sharing()?,
            UiAction::Add => self.open_picker(),
            UiAction::NewHook => self.open_creation_form(),
            UiAction::Edit => return self.edit_selected_hook(),
            UiAction::Remove => self.remove_selection()?,
            UiAction::UpdatePackages => return self.update_packages(),
            UiAction::Undo if !self.workspace.has_staged() => {
                self.request_confirmation(PlanGoal::Undo)?
            }
            UiAction::Undo => {
                self.workspace.undo_staging()?;
                self.refresh_view();
            }
            UiAction::Redo => {
                self.workspace.redo_staging()?;
                self.refresh_view();
            }
            UiAction::Apply => self.request_confirmation(PlanGoal::Apply)?,
            UiAction::Approve => self.open_approval_dialog()?,
            UiAction::Teardown => self.request_confirmation(PlanGoal::Teardown)?,

            UiAction::ViewSources => self.view_sources()?,
            UiAction::OpenTrial => self.open_trial()?,
            UiAction::SaveTest => self.request_test()?,
            UiAction::ShowReplay => self.show_replay_matches()?,
            UiAction::OpenFile => return self.open_selected_file().map(Some),

            UiAction::PreviousFile => self.active_changeset_mut().cycle_file(-1),
            UiAction::NextFile => self.active_changeset_mut().cycle_file(1),
            UiAction::FullScreen => self.is_full_screen = !self.is_full_screen,
            UiAction::SideBySide => self.is_side_by_side = !self.is_side_by_side,
            UiAction::WholeLines => self.shows_whole_lines = !self.shows_whole_lines,
            UiAction::Search if self.active_changeset().files.is_empty() => {
                return Err(Error::new("there is no diff to search"));
            }
            UiAction::Search => {
                self.end_search();
                self.is_typing = true;
            }
            UiAction::NextMatch => self.active_changeset_mut().find_next_match(true)?,
            UiAction::PreviousMatch => self.active_changeset_mut().find_next_match(false)?,
            UiAction::FoldRuntime => self.active_changeset_mut().toggle_runtime_fold(),

            UiAction::Accept => return self.handle_accept(),
            UiAction::KeepGoing => self.write_unblocked_changes()?,
            UiAction::Next | UiAction::Previous | UiAction::RawJson => {
                self.handle_dialog_action(action)?
            }

            UiAction::Reload => {
                self.reload_from_disk();
                return Ok(Some(TerminalEffect::Repaint));
            }
            UiAction::Help => self.dialog = Some(Dialog::Help(self.build_help_menu())),
            UiAction::Quit if self.workspace.unwritten_count() > 0 => {
                self.dialog = Some(Dialog::Quit)
            }
            UiAction::Quit | UiAction::Interrupt => return Ok(Some(TerminalEffect::Quit)),
            UiAction::Suspend => return Ok(Some(TerminalEffect::Suspend)),
        }
        Ok(None)
    }

    fn stage_at_cursor(
        &mut self,
        build_changes: fn(&ScopeState, GridPosition) -> Result<Vec<Change>>,
    ) -> Result<()> {
        let (position, scope_state) = self.require_selection()?;
        let changes = build_changes(scope_state, position)?;
        self.stage_changes(position.scope_index, changes)
    }

    fn handle_dialog_action(&mut self, action: UiAction) -> Result<()> {
        match (&mut self.dialog, action) {
            (Some(Dialog::Form(form)), UiAction::Next) => form.complete_or_advance(),
            (Some(Dialog::Form(form)), _) => form.cycle_field(-1),
            (Some(Dialog::Picker(picker)), _) => picker.cycle_scope(),
            (Some(Dialog::Trial(trial)), UiAction::Next) => trial.cycle_scenario(1),
            (Some(Dialog::Trial(trial)), UiAction::Previous) => trial.cycle_scenario(-1),
            (Some(Dialog::Trial(trial)), _) => trial.toggle_raw_payload()?,
            _ => {}
        }
        Ok(())
    }

    fn end_search(&mut self) {
        self.is_typing = false;
        let changeset = self.active_changeset_mut();
        changeset.search.reset();
        changeset.last_match = None;
    }

    fn handle_back(&mut self) {
        let has_search = !self.active_changeset().search.value().is_empty();
        match self.current_focus() {
            Focus::Search => self.end_search(),
            Focus::Pane | Focus::ConfirmDiff if has_search => self.end_search(),
            Focus::Pane | Focus::ConfirmDiff if self.is_full_screen => {
                self.is_full_screen = false;
                self.sync_pane_to_selection();
            }
            Focus::Pane => {
                self.is_pane_focused = false;
                self.sync_pane_to_selection();
            }
            _ => match &mut self.dialog {
                Some(Dialog::Trial(trial)) if trial.is_running() => trial.request_cancel(),
                Some(Dialog::Trial(trial)) if trial.raw_payload.is_some() => {
                    trial.raw_payload = None
                }
                Some(Dialog::Page(
                    PageContent::Replay {
                        previous_dialog, ..
                    },
                    _,
                )) => self.dialog = previous_dialog.take().map(|dialog| *dialog),
                Some(Dialog::Writing(..)) => {}
                Some(_) => self.dialog = None,
                None if self.tab == Tab::Doctor => {}
                None => {
                    self.is_typing = false;
                    self.active_filter_mut().reset();
                    self.apply_filter();
                }
            },
        }
    }

    fn handle_accept(&mut self) -> Result<Option<TerminalEffect>> {
        match self.current_focus() {
            Focus::ConfirmBlocked => {
                return Err(Error::new("a broken file blocks this write")
                    .with_hint("fix the file, or press K to write the rest"));
            }
            Focus::Search => {
                self.is_typing = false;
                return self
                    .active_changeset_mut()
                    .find_next_match(true)
                    .map(|()| None);
            }
            _ => self.is_typing = false,
        }
        match self.dialog.take() {
            Some(Dialog::Confirm(confirmation)) => self.start_write(&confirmation, false),
            Some(Dialog::Page(PageContent::Approval(pending), _)) => {
                self.approve_commands(&pending)?
            }
            Some(Dialog::Form(form)) => self.submit_form(form),
            Some(Dialog::Picker(picker)) => return self.accept_picker_item(picker),
            Some(Dialog::Help(help)) => {
                return self.try_perform_action(help.entries[help.cursor.index].action);
            }
            Some(Dialog::Trial(mut trial)) => {
                trial.start_run();
                self.dialog = Some(Dialog::Trial(trial));
            }
            Some(Dialog::Quit) => return Ok(Some(TerminalEffect::Quit)),
            other => self.dialog = other,
        }
        Ok(None)
    }

    fn write_unblocked_changes(&mut self) -> Result<()> {
        if self.active_changeset().files.is_empty() {
            return Err(
                Error::new("all changes depend on a broken file").with_hint("fix the file first")
            );
        }
        if let Some(Dialog::Confirm(confirmation)) = self.dialog.take() {
            self.start_write(&confirmation, true);
        }
        Ok(())
    }
}
