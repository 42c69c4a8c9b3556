//! A list of foldable groups, with a cursor that stays on its row when rows are added or removed.

use std::collections::HashMap;

use tui_input::Input;

use super::scroll::ListCursor;
use crate::tui::state::grid_position::GridPosition;
use crate::tui::state::scope_state::ScopeState;

pub struct TreeRow {
    pub position: GridPosition,
    /// `None` if the row has no children.
    pub is_expanded: Option<bool>,
    stable_id: u64,
}

#[derive(Default)]
pub struct FoldableTree {
    pub rows: Vec<TreeRow>,
    pub cursor: ListCursor,
    pub filter: Input,
    /// Whether each group is expanded, by stable id. Groups without an entry use their default.
    expansion_state: HashMap<u64, bool>,
}

/// Returns whether every word of `filter` occurs in one of `texts`, ignoring case.
pub fn matches_filter(filter: &str, texts: &[&str]) -> bool {
    let mut words = filter.split_whitespace().map(str::to_lowercase);
    words.all(|word| texts.iter().any(|text| text.to_lowercase().contains(&word)))
}

impl FoldableTree {
    pub fn selected_row(&self) -> Option<&TreeRow> {
        self.rows.get(self.cursor.index)
    }

    pub fn select_first(&mut self, predicate: impl Fn(GridPosition) -> bool) {
        if let Some(index) = self.rows.iter().position(|row| predicate(row.position)) {
            self.cursor.index = index;
        }
    }

    /// Expands or folds the selected group. Takes effect at the next rebuild.
    pub fn set_selected_expanded(&mut self, is_expanded: bool) {
        if let Some(row) = self.rows.get(self.cursor.index) {
            self.expansion_state.insert(row.stable_id, is_expanded);
        }
    }

    /// Folds all groups, or expands all if none is expanded. Takes effect at the next rebuild.
    pub fn toggle_all_folds(&mut self) {
        let is_any_expanded = self.rows.iter().any(|row| row.is_expanded == Some(true));
        for row in self.rows.iter().filter(|row| row.is_expanded.is_some()) {
            self.expansion_state.insert(row.stable_id, !is_any_expanded);
        }
        // Folding may hide the selected row, so move the cursor to its heading.
        let mut rows_above = self.rows.iter().take(self.cursor.index + 1);
        if is_any_expanded
            && let Some(heading) = rows_above.rposition(|row| row.is_expanded.is_some())
        {
            self.cursor.index = heading;
        }
    }

    /// Marks the group at `heading` as expanded, unless the user has folded it.
    pub fn keep_expanded(&mut self, scope_state: &ScopeState, heading: GridPosition) {
        self.expansion_state
            .entry(heading.compute_stable_id(scope_state))
            .or_insert(true);
    }

    /// Replaces the rows with those that `push_rows` adds, and restores the selection.
    pub fn rebuild_rows(&mut self, push_rows: impl FnOnce(&mut Self)) {
        let selected_id = self.selected_row().map(|row| row.stable_id);
        self.rows.clear();
        push_rows(self);
        let selected_index = self
            .rows
            .iter()
            .position(|row| Some(row.stable_id) == selected_id);
        self.cursor.index = selected_index
            .unwrap_or(self.cursor.index)
            .min(self.rows.len().saturating_sub(1));
    }

    pub fn push_row(&mut self, scope_state: &ScopeState, position: GridPosition) {
        let stable_id = position.compute_stable_id(scope_state);
        self.rows.push(TreeRow {
            position,
            is_expanded: None,
            stable_id,
        });
    }

    pub fn push_group(
        &mut self,
        scope_state: &ScopeState,
        heading: GridPosition,
        is_expanded_by_default: bool,
        children: &[GridPosition],
    ) {
        let stable_id = heading.compute_stable_id(scope_state);
        let stored_state = self.expansion_state.get(&stable_id).copied();
        let is_expanded =
            !self.filter.value().is_empty() || stored_state.unwrap_or(is_expanded_by_default);
        self.rows.push(TreeRow {
            position: heading,
            is_expanded: (!children.is_empty()).then_some(is_expanded),
            stable_id,
        });
        if is_expanded {
            for position in children {
                self.push_row(scope_state, *position);
            }
        }
    }
}
