//! The grid, with one row for each hook and one column for each agent.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::cells::Cell;
use crate::agents::{self, AgentSpec};
use crate::model::{Hook, HookSource};
use crate::sources::Project;

pub struct GridRow {
    /// The declared hook, or for an added hook, the version of the first agent that adds it.
    pub hook: Arc<Hook>,
    /// One per column. `None` if the agent does not have the hook, or its override failed to load.
    pub cells: Vec<Option<Cell>>,
}

pub struct Grid {
    /// The installed agents, followed by other agents that have user-defined hooks.
    pub columns: Vec<&'static AgentSpec>,
    /// Sorted by the order of the project's groups. Hooks without a group come last.
    pub rows: Vec<GridRow>,
    group_ranges: HashMap<Option<Arc<str>>, Range<usize>>,
}

impl Grid {
    pub fn new(project: &Project) -> Self {
        let mut columns: Vec<&AgentSpec> = project
            .agents
            .iter()
            .map(|installed| installed.agent)
            .collect();
        let mut cells_by_column: Vec<Vec<Cell>> = project
            .agents
            .iter()
            .map(|installed| super::cells::build_cells(project, installed))
            .collect();
        for agent in agents::list_all()
            .iter()
            .filter(|agent| project.find_installed_agent(agent).is_none())
        {
            let cells = build_native_cells(project, agent);
            if !cells.is_empty() {
                columns.push(agent);
                cells_by_column.push(cells);
            }
        }

        let mut rows: Vec<GridRow> = Vec::new();
        let mut row_indices = HashMap::new();
        let cell_hooks = cells_by_column.iter().flatten().map(|cell| &cell.hook);
        for hook in project.iter_hooks().chain(cell_hooks) {
            row_indices.entry(get_hook_key(hook)).or_insert_with(|| {
                rows.push(GridRow {
                    hook: hook.clone(),
                    cells: vec![None; columns.len()],
                });
                rows.len() - 1
            });
        }
        for (column, cells) in cells_by_column.iter().enumerate() {
            for cell in cells {
                rows[row_indices[&get_hook_key(&cell.hook)]].cells[column]
                    .get_or_insert_with(|| cell.clone());
            }
        }

        let ranks: HashMap<&str, usize> = project
            .groups
            .iter()
            .enumerate()
            .map(|(rank, group)| (&*group.id, rank))
            .collect();
        rows.sort_by_cached_key(|row| {
            let rank = row.hook.group.as_deref().and_then(|id| ranks.get(id));
            // User-defined hooks keep the order of their file.
            let event = (row.hook.source == HookSource::Extension).then_some(row.hook.event);
            (rank.copied().unwrap_or(usize::MAX), event)
        });
        let mut group_ranges = HashMap::new();
        for (index, row) in rows.iter().enumerate() {
            group_ranges
                .entry(row.hook.group.clone())
                .or_insert(index..index)
                .end = index + 1;
        }
        Self {
            columns,
            rows,
            group_ranges,
        }
    }

    pub fn find_cell<'r>(&self, row: &'r GridRow, agent: &AgentSpec) -> Option<&'r Cell> {
        let column = self
            .columns
            .iter()
            .position(|column_agent| *column_agent == agent)?;
        row.cells[column].as_ref()
    }

    /// Returns the row of `hook`, which may come from another grid.
    pub fn find_row(&self, hook: &Hook) -> Option<&GridRow> {
        let mut rows = self.get_group_rows(hook.group.as_deref()).iter();
        rows.find(|row| row.hook.event == hook.event && row.hook.id == hook.id)
    }

    /// Returns the rows of `group`, or the rows without a group if `group` is `None`.
    pub fn get_group_rows(&self, group: Option<&str>) -> &[GridRow] {
        match self.group_ranges.get(&group.map(Arc::from)) {
            Some(range) => &self.rows[range.clone()],
            None => &[],
        }
    }
}

fn get_hook_key(hook: &Hook) -> (Option<&str>, crate::protocol::Event, &str) {
    (hook.group.as_deref(), hook.event, &hook.id)
}

/// Returns cells for the hooks in `agent`'s own configuration files. Hooks that it reads from another
/// agent's file are skipped, so they do not create a column.
fn build_native_cells(project: &Project, agent: &'static AgentSpec) -> Vec<Cell> {
    let hooks = project
        .get_non_extension_groups()
        .iter()
        .flat_map(|group| group.hooks());
    let native_hooks = hooks.filter(|hook| hook.native_agents.first() == Some(&agent));
    native_hooks
        .map(|hook| Cell::new_native(agent, hook.clone()))
        .collect()
}
