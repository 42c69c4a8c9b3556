//! Translates key, mouse and paste events into actions or text input.

pub mod action;
pub mod help;
pub mod keys;

use std::time::Instant;

use crossterm::event::{
    Event, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use hookboard::agents::AgentSpec;
use ratatui::layout::Position;
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};

use super::state::app::{App, Dialog, Tab, TerminalEffect};
use super::widgets::scroll::Motion;
use action::{Focus, UiAction};

const WHEEL_SCROLL_LINES: isize = 3;

/// The UI element under a mouse click.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickTarget {
    Action(UiAction),
    /// A row index in the list, and the agent of the clicked column.
    Row(usize, Option<&'static AgentSpec>),
    Fold(usize),
    File(usize),
    /// The main pane.
    Pane,
    /// A row index in a dialog: a menu entry, an agent in the Try dialog, or a form field.
    DialogRow(usize),
    /// An option of a form field.
    FieldOption {
        field_index: usize,
        option_index: usize,
    },
}

impl App {
    pub fn handle_event(&mut self, event: &Event) -> Option<TerminalEffect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => return self.handle_key(*key),
            Event::Paste(text) => {
                // Terminals send a pasted line break as a carriage return.
                let normalized = text.trim_end_matches(['\r', '\n']).replace("\r\n", "\n");
                let is_multiline = match &self.dialog {
                    Some(Dialog::Trial(trial)) => trial.raw_payload.is_none(),
                    dialog => matches!(dialog, Some(Dialog::Form(_))),
                };
                let characters = normalized.chars().map(|character| match character {
                    '\r' | '\n' if is_multiline => '\n',
                    '\t' if is_multiline => '\t',
                    _ if character.is_control() => ' ',
                    _ => character,
                });
                self.handle_text_input(characters.map(InputRequest::InsertChar));
            }
            Event::Mouse(mouse) => return self.handle_mouse(*mouse),
            Event::FocusGained => {
                self.background.next_disk_check = Instant::now();
                self.request_doctor_run();
            }
            _ => {}
        }
        None
    }

    fn handle_key(&mut self, key: KeyEvent) -> Option<TerminalEffect> {
        (self.message, self.last_click) = (None, None);
        let focus = self.current_focus();
        // Terminals report Escape followed immediately by a key as that key with Alt.
        if key.modifiers.contains(KeyModifiers::ALT) && !focus.accepts_text() {
            self.perform_action(UiAction::Back);
            return self.handle_key(KeyEvent::new(key.code, key.modifiers - KeyModifiers::ALT));
        }
        if let Some(action) = keys::find_action(focus, key) {
            return self.perform_action(action);
        }
        if focus.forwards_keys()
            && let Some(action) = keys::find_action(self.underlying_focus(), key)
        {
            self.dialog = None;
            return self.perform_action(action);
        }
        self.handle_text_input(to_input_request(&Event::Key(key)));
        None
    }

    fn handle_text_input(&mut self, requests: impl IntoIterator<Item = InputRequest>) {
        let focus = self.current_focus();
        match &mut self.dialog {
            _ if focus == Focus::Search => {
                _ = apply_input_requests(&mut self.active_changeset_mut().search, requests)
            }
            _ if focus == Focus::Filter => {
                let has_changed = apply_input_requests(self.active_filter_mut(), requests);
                if has_changed {
                    self.apply_filter();
                }
            }
            Some(Dialog::Form(form)) => {
                for request in requests {
                    form.handle_input(request);
                }
            }
            Some(Dialog::Picker(picker)) => {
                let has_changed = apply_input_requests(&mut picker.input, requests);
                if has_changed {
                    (picker.cursor.index, picker.error) = (0, None);
                }
            }
            Some(Dialog::Trial(trial)) => match &mut trial.raw_payload {
                Some(lines) => {
                    _ = apply_input_requests(&mut lines[trial.payload_cursor.index], requests)
                }
                None => _ = apply_input_requests(&mut trial.input, requests),
            },
            _ => {}
        }
    }

    fn handle_mouse(&mut self, mouse: MouseEvent) -> Option<TerminalEffect> {
        let position = Position::new(mouse.column, mouse.row);
        let hit = self
            .click_targets
            .iter()
            .rfind(|(area, _)| area.contains(position));
        let target = hit.map(|(_, target)| *target);
        let direction = match mouse.kind {
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::Down(MouseButton::Left) => return self.handle_click(target?),
            _ => return None,
        };
        self.last_click = None;
        let scroll_motion = Motion::Lines(direction * WHEEL_SCROLL_LINES);
        match (target, &self.dialog) {
            (Some(ClickTarget::Pane), _) => self.scroll_pane(scroll_motion),
            (Some(ClickTarget::File(_)), _) => self.active_changeset_mut().cycle_file(direction),
            (Some(ClickTarget::DialogRow(_)), _) => self.handle_motion(Motion::Lines(direction)),
            (_, Some(Dialog::Trial(trial))) => trial.pager.apply_motion(scroll_motion),
            (_, Some(_)) => self.handle_motion(scroll_motion),
            (_, None) => self.move_list_cursor(Motion::Lines(direction)),
        }
        None
    }

    /// Selects `target`. A second consecutive click on the same cell toggles it.
    fn handle_click(&mut self, target: ClickTarget) -> Option<TerminalEffect> {
        self.message = None;
        let is_second_click = self.last_click.replace(target) == Some(target);
        if !matches!(target, ClickTarget::Action(_)) {
            self.is_typing = false;
            self.is_pane_focused =
                matches!(target, ClickTarget::Pane | ClickTarget::File(_)) && self.dialog.is_none();
        }
        match (target, self.tab) {
            (ClickTarget::Action(action), _) => return self.perform_action(action),
            (ClickTarget::File(file_index), _) => {
                self.active_changeset_mut().open_file(file_index, None)
            }
            (ClickTarget::Pane, _) => {}
            (ClickTarget::DialogRow(_) | ClickTarget::FieldOption { .. }, _) => {
                return self.handle_dialog_click(target);
            }
            (ClickTarget::Row(row, _), Tab::Activity) => self.activity.cursor.index = row,
            (ClickTarget::Row(row, _), Tab::Doctor) => self.finding_cursor.index = row,
            (ClickTarget::Fold(row), _) => {
                self.active_tree_mut().cursor.index = row;
                self.sync_pane_to_selection();
                return self.perform_action(UiAction::ToggleFold);
            }
            (ClickTarget::Row(..), _) if is_second_click => {
                return self.perform_action(UiAction::Toggle);
            }
            (ClickTarget::Row(row, column), tab) => {
                self.active_tree_mut().cursor.index = row;
                if tab == Tab::Events {
                    self.selected_agent = column;
                }
                self.sync_pane_to_selection();
            }
        }
        None
    }

    fn handle_dialog_click(&mut self, target: ClickTarget) -> Option<TerminalEffect> {
        match (&mut self.dialog, target) {
            (
                Some(Dialog::Form(form)),
                ClickTarget::FieldOption {
                    field_index,
                    option_index,
                },
            ) => {
                form.active_index = field_index;
                form.select_option(field_index, option_index);
            }
            (Some(Dialog::Form(form)), ClickTarget::DialogRow(field_index)) => {
                form.active_index = field_index
            }
            (Some(Dialog::Trial(trial)), ClickTarget::DialogRow(row)) => trial.cursor.index = row,
            (Some(Dialog::Help(help)), ClickTarget::DialogRow(row)) => {
                help.cursor.index = row;
                return self.perform_action(UiAction::Accept);
            }
            (Some(Dialog::Picker(picker)), ClickTarget::DialogRow(row)) => {
                picker.cursor.index = row;
                return self.perform_action(UiAction::Accept);
            }
            _ => {}
        }
        None
    }
}

/// Applies `requests` to `input`. Returns whether the text changed; cursor movement does not count.
fn apply_input_requests(
    input: &mut Input,
    requests: impl IntoIterator<Item = InputRequest>,
) -> bool {
    let mut has_changed = false;
    for request in requests {
        has_changed |= input.handle(request).is_some_and(|change| change.value);
    }
    has_changed
}
