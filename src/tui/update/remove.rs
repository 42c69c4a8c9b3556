//! Stages and unstages the removal of a package or a hook.

use hookboard::base::{Error, Result};
use hookboard::staging::Change;

use crate::tui::state::app::App;
use crate::tui::state::grid_position::{GridItem, GridPosition};

impl App {
    /// Returns the id that `-` would remove: that of a package or a guard, or of a hook in a `hookboard.yml`.
    pub fn find_removable_id(&self) -> Option<String> {
        let (position, scope_state) = self.require_selection().ok()?;
        match position.item {
            GridItem::Group(_) => position
                .get_group(scope_state)
                .filter(|group| !group.is_file())
                .map(|group| group.id.to_string()),
            GridItem::Hook(_) => position
                .get_hook(scope_state)
                .filter(|hook| hook.is_inline_command())
                .map(|hook| hook.id.clone()),
            _ => None,
        }
    }

    pub fn remove_selection(&mut self) -> Result<()> {
        let (position, _) = self.require_selection()?;
        if position.is_removed() {
            return self.unstage_removal(position);
        }
        let Some(id) = self.find_removable_id() else {
            return Err(Error::new(
                "select a guard, an extension, a plugin or a hook of hookboard.yml to remove it",
            )
            .with_hint("press Space to disable any hook"));
        };
        self.stage_changes(position.scope_index, vec![Change::Remove { id }])
    }

    pub fn unstage_removal(&mut self, position: GridPosition) -> Result<()> {
        let scope_state = &self.workspace.scope_states[position.scope_index];
        let hooks = match (
            position.get_hook(scope_state),
            position.get_group(scope_state),
        ) {
            (Some(hook), _) => vec![hook.clone()],
            (None, group) => group.map_or_default(|group| group.hooks().to_vec()),
        };
        let group_id = position
            .get_group(scope_state)
            .map(|group| group.id.clone());
        self.workspace
            .unstage_matching(position.scope_index, |change| {
                let Change::Remove { id } = change else {
                    return false;
                };
                group_id.as_deref() == Some(id) || hooks.iter().any(|hook| hook.matches_id(id))
            })?;
        self.refresh_view();
        Ok(())
    }
}
