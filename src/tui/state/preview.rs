//! A preview of what the selected hooks run. It is loaded once per selection.

use std::collections::HashSet;

use hookboard::base::Result;
use hookboard::inspect::review::HookReview;

use super::grid_position::{GridItem, GridPosition};
use super::scope_state::ScopeState;
use crate::tui::widgets::scroll::Pager;

/// Limits the hooks previewed for a package, because each review reads files.
const MAX_PREVIEWED_HOOKS: usize = 3;

#[derive(Default)]
pub struct Preview {
    pub reviews: Vec<Result<HookReview>>,
    pub pager: Pager,
}

impl Preview {
    /// Builds the preview for the main pane. It is empty for a hook file, whose hooks are only listed.
    pub fn for_selection(scope_state: &ScopeState, position: GridPosition) -> Self {
        let is_file = position
            .get_group(scope_state)
            .is_none_or(|group| group.is_file());
        match position.item {
            GridItem::Hook(_) => Self::from_position(scope_state, position, 1),
            GridItem::Group(_) if !is_file => {
                Self::from_position(scope_state, position, MAX_PREVIEWED_HOOKS)
            }
            _ => Self::default(),
        }
    }

    pub fn from_position(
        scope_state: &ScopeState,
        position: GridPosition,
        max_count: usize,
    ) -> Self {
        let mut seen_ids = HashSet::new();
        let rows = position
            .get_rows(scope_state)
            .iter()
            .filter(|row| seen_ids.insert(&row.hook.id));
        let reviews = rows
            .take(max_count)
            .map(|row| HookReview::from_hook(scope_state.project(), &row.hook));
        Self {
            reviews: reviews.collect(),
            pager: Pager::default(),
        }
    }
}
