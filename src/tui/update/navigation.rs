//! Navigation: cursor movement, tabs, folding and filtering.

use hookboard::base::{Error, Result};
use tui_input::Input;

use crate::tui::input::action::Focus;
use crate::tui::state::app::{App, Dialog, PageContent, Tab};
use crate::tui::state::grid_position::GridItem;
use crate::tui::widgets::scroll::{Motion, Pager};

impl App {
    pub fn handle_motion(&mut self, motion: Motion) {
        if matches!(
            self.current_focus(),
            Focus::Pane | Focus::ConfirmDiff | Focus::Search
        ) {
            return self.scroll_pane(motion);
        }
        match &mut self.dialog {
            Some(Dialog::Page(_, pager)) => pager.apply_motion(motion),
            Some(Dialog::Confirm(confirmation)) => confirmation.pager.apply_motion(motion),
            Some(Dialog::Help(help)) => help.cursor.apply_motion(motion, help.entries.len()),
            Some(Dialog::Picker(picker)) => picker
                .cursor
                .apply_motion(motion, picker.list_items().len()),
            Some(Dialog::Form(form)) => {
                if let Motion::Lines(lines) = motion {
                    form.move_vertically(lines.signum());
                }
            }
            Some(Dialog::Trial(trial)) => match (&trial.raw_payload, motion) {
                (_, Motion::Pages(_)) => trial.pager.apply_motion(motion),
                (Some(lines), _) => trial.payload_cursor.apply_motion(motion, lines.len()),
                (None, _) => {
                    trial.cursor.apply_motion(motion, trial.agents.len());
                    trial.pager = Pager::default();
                }
            },
            Some(Dialog::Fetching(..) | Dialog::Writing(..) | Dialog::Quit) => {}
            None => self.move_list_cursor(motion),
        }
    }

    pub fn scroll_pane(&mut self, motion: Motion) {
        if self.is_diff_shown() {
            self.active_changeset().pager.apply_motion(motion);
        } else {
            self.preview.pager.apply_motion(motion);
        }
    }

    pub fn move_list_cursor(&mut self, motion: Motion) {
        match self.tab {
            Tab::Activity => self
                .activity
                .cursor
                .apply_motion(motion, self.activity.visible_count()),
            Tab::Doctor => self
                .finding_cursor
                .apply_motion(motion, self.iter_findings().count()),
            Tab::Events | Tab::Overrides => {
                let tree = self.active_tree_mut();
                tree.cursor.apply_motion(motion, tree.rows.len());
                self.sync_pane_to_selection();
            }
        }
    }

    /// Moves between columns in the Events tab, and between agent headings in the Overrides tab.
    pub fn move_horizontally(&mut self, offset: isize) {
        let (columns, Some(position)) = (&self.workspace.columns, self.selected_position()) else {
            return;
        };
        let current_agent = if self.tab == Tab::Events {
            self.selected_agent
        } else {
            position.agent
        };
        // Number 0 is the whole row, and columns start at 1.
        let column_number = columns
            .iter()
            .position(|agent| Some(*agent) == current_agent)
            .map_or(0, |index| index + 1);
        let next_number = column_number
            .saturating_add_signed(offset)
            .min(columns.len());
        let agent = next_number.checked_sub(1).map(|index| columns[index]);
        if self.tab == Tab::Events {
            self.selected_agent = agent;
        } else {
            let agent = if offset < 0 && position.item != GridItem::Agents {
                position.agent
            } else {
                agent
            };
            self.overrides_tree.select_first(|position| {
                position.item == GridItem::Agents && position.agent == agent
            });
        }
        self.sync_pane_to_selection();
    }

    pub fn switch_tab(&mut self, tab: Tab) {
        self.tab = tab;
        (self.is_pane_focused, self.is_full_screen, self.is_typing) = (false, false, false);
        self.refresh_view();
        match tab {
            Tab::Activity => self.activity.rebuild_list_if_stale(),
            // Trust and approval are stored outside the project, in files that are not watched.
            Tab::Doctor => self.request_doctor_run(),
            Tab::Events | Tab::Overrides => {}
        }
    }

    pub fn activate_selected_row(&mut self) -> Result<()> {
        if self.tab == Tab::Activity {
            let run = self
                .activity
                .selected_run()
                .ok_or_else(|| Error::new("no run is selected"))?;
            self.show_page(PageContent::Run(run.clone().into()));
            return Ok(());
        }
        let (position, scope_state) = self.require_selection()?;
        if let GridItem::Error(index) = position.item {
            self.show_page(PageContent::Error(
                scope_state.displayed_plan.plan.errors[index].clone(),
            ));
        } else if let Some(is_expanded) = self
            .active_tree()
            .selected_row()
            .and_then(|row| row.is_expanded)
        {
            self.active_tree_mut().set_selected_expanded(!is_expanded);
            self.rebuild_rows();
        } else if position.get_hook(scope_state).is_some() {
            self.view_sources()?;
        }
        Ok(())
    }

    pub fn active_filter_mut(&mut self) -> &mut Input {
        if self.tab == Tab::Activity {
            &mut self.activity.filter
        } else {
            &mut self.active_tree_mut().filter
        }
    }

    /// Rebuilds the list for the current filter, and moves the cursor to the first match.
    pub fn apply_filter(&mut self) {
        if self.tab == Tab::Activity {
            self.activity.cursor.index = 0;
            return self.activity.rebuild_list();
        }
        self.rebuild_rows();
        if !self.active_filter_mut().value().is_empty() {
            self.active_tree_mut()
                .select_first(|position| !matches!(position.item, GridItem::Error(_)));
        }
        self.sync_pane_to_selection();
    }
}
