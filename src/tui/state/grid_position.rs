//! A position in the grid, and the hooks that it selects.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use hookboard::agents::AgentSpec;
use hookboard::model::{Group, Hook};
use hookboard::routes::{Cell, GridRow};
use hookboard::sources::unmanaged::{UnmanagedGroup, UnmanagedHook};

use super::scope_state::ScopeState;

/// The content of a grid row. Each `usize` is an index into the corresponding list of a `ScopeState`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GridItem {
    Error(usize),
    /// The row that enables or disables agents.
    Agents,
    Group(usize),
    /// The heading of the hooks that belong to no group.
    Ungrouped,
    Hook(usize),
    /// A group that exists on disk and whose removal is staged.
    RemovedGroup(usize),
    RemovedHook(usize),
    /// A group of read-only hooks, or the hook of that group with the second index.
    Unmanaged(usize, Option<usize>),
}

/// A grid item in the column of `agent`, or in all columns if `agent` is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridPosition {
    /// The index of the item's scope in the workspace.
    pub scope_index: usize,
    pub item: GridItem,
    pub agent: Option<&'static AgentSpec>,
}

impl GridPosition {
    pub fn whole_row(scope_index: usize, item: GridItem) -> Self {
        Self {
            scope_index,
            item,
            agent: None,
        }
    }

    pub fn with_agent(self, agent: Option<&'static AgentSpec>) -> Self {
        Self { agent, ..self }
    }

    pub fn has_cells(self) -> bool {
        matches!(
            self.item,
            GridItem::Agents | GridItem::Group(_) | GridItem::Ungrouped | GridItem::Hook(_)
        )
    }

    pub fn is_removed(self) -> bool {
        matches!(
            self.item,
            GridItem::RemovedGroup(_) | GridItem::RemovedHook(_)
        )
    }

    /// Returns the selected hook, with the agent's override applied if the position is a cell.
    pub fn get_hook(self, scope_state: &ScopeState) -> Option<&Arc<Hook>> {
        match self.item {
            GridItem::Hook(index) => match self.get_cell(scope_state) {
                Some(cell) => Some(&cell.hook),
                None => Some(&scope_state.draft.grid.rows[index].hook),
            },
            GridItem::RemovedHook(index) => Some(&scope_state.on_disk.grid.rows[index].hook),
            _ => None,
        }
    }

    /// Returns the selected group, or the group of the selected hook.
    pub fn get_group(self, scope_state: &ScopeState) -> Option<&Group> {
        match self.item {
            GridItem::Group(index) => Some(&scope_state.project().groups[index]),
            GridItem::RemovedGroup(index) => Some(&scope_state.on_disk.project.groups[index]),
            _ => scope_state
                .project()
                .find_group(self.get_hook(scope_state)?.group.as_deref()?),
        }
    }

    /// Returns the selected read-only group, and its selected hook.
    pub fn get_unmanaged(
        self,
        scope_state: &ScopeState,
    ) -> Option<(&UnmanagedGroup, Option<&UnmanagedHook>)> {
        let GridItem::Unmanaged(group_index, hook_index) = self.item else {
            return None;
        };
        let group = &scope_state.unmanaged_groups[group_index];
        Some((group, hook_index.map(|index| &group.hooks[index])))
    }

    pub fn get_cell(self, scope_state: &ScopeState) -> Option<&Cell> {
        let GridItem::Hook(index) = self.item else {
            return None;
        };
        scope_state
            .draft
            .grid
            .find_cell(&scope_state.draft.grid.rows[index], self.agent?)
    }

    /// Returns the rows of all hooks that the position selects.
    pub fn get_rows(self, scope_state: &ScopeState) -> &[GridRow] {
        let grid = &scope_state.draft.grid;
        match self.item {
            GridItem::Hook(index) => &grid.rows[index..=index],
            GridItem::Group(index) => {
                grid.get_group_rows(Some(&scope_state.project().groups[index].id))
            }
            GridItem::Ungrouped => grid.get_group_rows(None),
            GridItem::Agents => &grid.rows,
            GridItem::Error(_)
            | GridItem::Unmanaged(..)
            | GridItem::RemovedGroup(_)
            | GridItem::RemovedHook(_) => &[],
        }
    }

    pub fn iter_cells(self, scope_state: &ScopeState) -> impl Iterator<Item = &Cell> {
        let all_columns = &scope_state.draft.grid.columns;
        let columns = match self.agent {
            None => 0..all_columns.len(),
            Some(agent) => match all_columns
                .iter()
                .position(|column_agent| *column_agent == agent)
            {
                Some(column) => column..column + 1,
                None => 0..0,
            },
        };
        let rows = self.get_rows(scope_state).iter();
        rows.flat_map(move |row| row.cells[columns.clone()].iter().flatten())
    }

    /// Returns an id that does not change when other rows are added or removed, or when the removal of this
    /// row is staged.
    pub fn compute_stable_id(self, scope_state: &ScopeState) -> u64 {
        fn hash_value(value: impl Hash) -> u64 {
            BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
        }
        let item_hash = match self.item {
            GridItem::Group(_) | GridItem::RemovedGroup(_) => {
                hash_value(self.get_group(scope_state).map(|group| &group.id))
            }
            GridItem::Hook(_) | GridItem::RemovedHook(_) => hash_value(
                self.get_hook(scope_state)
                    .map(|hook| (&hook.group, hook.event, &hook.id)),
            ),
            GridItem::Unmanaged(group_index, hook_index) => {
                hash_value((&scope_state.unmanaged_groups[group_index].id, hook_index))
            }
            GridItem::Error(index) => hash_value(index),
            GridItem::Agents | GridItem::Ungrouped => {
                hash_value(std::mem::discriminant(&self.item))
            }
        };
        hash_value((
            self.scope_index,
            item_hash,
            self.agent.map(|agent| agent.key),
        ))
    }
}
