//! The current selection, and its synchronization with the main pane.

use std::sync::Arc;

use hookboard::base::{Error, Result};
use hookboard::inspect::doctor::Finding;
use hookboard::plan::FileCategory;

use super::app::{App, Tab};
use super::changeset::Changeset;
use super::grid_position::GridPosition;
use super::preview::Preview;
use super::scope_state::ScopeState;
use super::workspace::PRIMARY_SCOPE_INDEX;

impl App {
    /// Returns the position under the cursor in the Events or Overrides tab.
    pub fn selected_position(&self) -> Option<GridPosition> {
        let position = self.active_tree().selected_row()?.position;
        if self.tab != Tab::Overrides && position.has_cells() {
            return Some(position.with_agent(self.selected_agent));
        }
        Some(position)
    }

    pub fn require_selection(&self) -> Result<(GridPosition, &ScopeState)> {
        let position = self
            .selected_position()
            .ok_or_else(|| Error::new("nothing is selected"))?;
        Ok((position, &self.workspace.scope_states[position.scope_index]))
    }

    /// Returns the index of the scope that contains the selection.
    pub fn selected_scope_index(&self) -> usize {
        match self.tab {
            Tab::Events | Tab::Overrides => self
                .selected_position()
                .map_or(PRIMARY_SCOPE_INDEX, |position| position.scope_index),
            Tab::Doctor => self
                .selected_finding()
                .map_or(PRIMARY_SCOPE_INDEX, |(scope_index, _)| scope_index),
            Tab::Activity => PRIMARY_SCOPE_INDEX,
        }
    }

    /// Iterates over the project's findings, then the global scope's.
    pub fn iter_findings(&self) -> impl Iterator<Item = &Finding> {
        self.workspace
            .scope_states
            .iter()
            .flat_map(|scope_state| &scope_state.diagnosis.findings)
    }

    /// Returns the index of the selected finding's scope, and the finding.
    pub fn selected_finding(&self) -> Option<(usize, &Finding)> {
        let index = self.finding_cursor.index;
        let is_in_primary_scope = index < self.workspace.primary_scope().diagnosis.findings.len();
        let scope_index = if is_in_primary_scope {
            PRIMARY_SCOPE_INDEX
        } else {
            self.workspace.scope_states.len() - 1
        };
        Some((scope_index, self.iter_findings().nth(index)?))
    }

    /// Updates the main pane. The diff opens at the change to the selected hook or agent.
    pub fn sync_pane_to_selection(&mut self) {
        let scope_indices = self.list_scopes_to_apply();
        let plans: Vec<_> = scope_indices
            .iter()
            .map(|&scope_index| {
                self.workspace.scope_states[scope_index]
                    .displayed_plan
                    .clone()
            })
            .collect();
        if !plans
            .iter()
            .map(Arc::as_ptr)
            .eq(self.changeset.plans.iter().map(Arc::as_ptr))
        {
            // Do not reopen a generated file, because that would keep the runtime files unfolded.
            let open_file_name = self
                .changeset
                .current_file()
                .filter(|file| file.file_change().category != FileCategory::Generated)
                .map(|file| file.name.clone());
            self.changeset = Changeset::new(plans);
            let open_file_index = self
                .changeset
                .files
                .iter()
                .position(|file| Some(&file.name) == open_file_name.as_ref());
            self.changeset.current_index = open_file_index.unwrap_or(0);
        }
        self.preview = Preview::default();
        let Some(position) = self.selected_position() else {
            return;
        };
        let scope_state = &self.workspace.scope_states[position.scope_index];
        if !self.is_diff_shown() {
            self.preview = Preview::for_selection(scope_state, position);
        }
        let hook = position.get_hook(scope_state).map(AsRef::as_ref);
        let file_index = self.changeset.find_selected_file(position.agent, hook);
        self.changeset
            .open_file(file_index.unwrap_or(self.changeset.current_index), hook);
    }
}
