//! Builds the rows of the Events and Overrides tabs.

use hookboard::model::{BindingOrigin, Group, HookSource};
use hookboard::routes::{Cell, CellState, GridRow};
use hookboard::sources::unmanaged::UnmanagedSource;

use super::grid_position::{GridItem, GridPosition};
use super::scope_state::{ScopeState, find_group_error};
use super::workspace::{PRIMARY_SCOPE_INDEX, Workspace};
use crate::tui::widgets::tree::{FoldableTree, matches_filter};

/// Rebuilds `tree` with every group and its hooks: the project's first, then the global scope's.
pub fn build_event_rows(tree: &mut FoldableTree, workspace: &Workspace) {
    let filter = tree.filter.to_string();
    tree.rebuild_rows(|tree| {
        push_error_rows(tree, workspace);
        let primary_scope = workspace.primary_scope();
        if filter.is_empty()
            && !primary_scope.project().agents.is_empty()
            && !primary_scope.project().groups.is_empty()
        {
            tree.push_row(
                primary_scope,
                GridPosition::whole_row(PRIMARY_SCOPE_INDEX, GridItem::Agents),
            );
        }
        for (scope_index, scope_state) in workspace.scope_states.iter().enumerate() {
            for item in list_sorted_groups(scope_state) {
                push_group_rows(
                    tree,
                    scope_state,
                    GridPosition::whole_row(scope_index, item),
                    &filter,
                );
            }
            push_unmanaged_rows(tree, scope_state, scope_index, &filter);
        }
    });
}

/// Adds the read-only groups. Those of workflow hooks are folded, because they are long.
fn push_unmanaged_rows(
    tree: &mut FoldableTree,
    scope_state: &ScopeState,
    scope_index: usize,
    filter: &str,
) {
    for (group_index, group) in scope_state.unmanaged_groups.iter().enumerate() {
        let to_position = |hook_index| {
            GridPosition::whole_row(scope_index, GridItem::Unmanaged(group_index, hook_index))
        };
        let mut children = Vec::new();
        for (hook_index, hook) in group.hooks.iter().enumerate() {
            if matches_filter(filter, &[&group.id, &hook.event, &hook.action]) {
                children.push(to_position(Some(hook_index)));
            }
        }
        if !children.is_empty() || matches_filter(filter, &[&group.id]) {
            let is_expanded = group.source == UnmanagedSource::FrontMatter;
            tree.push_group(scope_state, to_position(None), is_expanded, &children);
        }
    }
}

fn push_error_rows(tree: &mut FoldableTree, workspace: &Workspace) {
    for (scope_index, scope_state) in workspace.scope_states.iter().enumerate() {
        for index in 0..scope_state.displayed_plan.plan.errors.len() {
            tree.push_row(
                scope_state,
                GridPosition::whole_row(scope_index, GridItem::Error(index)),
            );
        }
    }
}

/// Lists `hookboard.yml` first, then extensions and plugins by name, then agent configuration files.
/// Includes groups whose removal is staged.
fn list_sorted_groups(scope_state: &ScopeState) -> Vec<GridItem> {
    let mut groups: Vec<(GridItem, &Group)> = Vec::new();
    for (index, group) in scope_state.project().groups.iter().enumerate() {
        groups.push((GridItem::Group(index), group));
    }
    for (index, group) in scope_state.on_disk.project.groups.iter().enumerate() {
        if scope_state.project().find_group(&group.id).is_none() {
            groups.push((GridItem::RemovedGroup(index), group));
        }
    }
    groups.sort_by_key(|(_, group)| match group.source {
        HookSource::Inline => (0, ""),
        _ if group.is_package() => (1, &*group.id),
        _ => (2, ""),
    });
    let items = groups.into_iter().map(|(item, _)| item);
    items.chain([GridItem::Ungrouped]).collect()
}

fn push_group_rows(
    tree: &mut FoldableTree,
    scope_state: &ScopeState,
    heading: GridPosition,
    filter: &str,
) {
    let group = heading.get_group(scope_state);
    let id = group.map(|group| &*group.id);
    let mut children = Vec::new();
    for row in heading.get_rows(scope_state) {
        if row_matches_filter(scope_state, filter, row)
            && let Some(index) = scope_state.draft.grid.rows.element_offset(row)
        {
            children.push(GridPosition::whole_row(
                heading.scope_index,
                GridItem::Hook(index),
            ));
        }
    }
    if !scope_state.draft.staged.is_empty() && filter.is_empty() {
        for (row_index, row) in scope_state
            .on_disk
            .grid
            .get_group_rows(id)
            .iter()
            .enumerate()
        {
            if scope_state.draft.grid.find_row(&row.hook).is_none()
                && let Some(index) = scope_state.on_disk.grid.rows.element_offset(row)
            {
                let removed =
                    GridPosition::whole_row(heading.scope_index, GridItem::RemovedHook(index));
                children.insert(row_index.min(children.len()), removed);
            }
        }
    }
    let is_shown_when_empty = group.is_some_and(|group| {
        (group.is_package() || find_group_error(group).is_some())
            && matches_filter(filter, &[&group.id])
    });
    if !children.is_empty() || is_shown_when_empty {
        let is_disabled = id.is_some_and(|id| {
            scope_state.project().is_group_disabled(id)
                && scope_state.on_disk.project.is_group_disabled(id)
        });
        tree.push_group(scope_state, heading, !is_disabled, &children);
    }
}

/// Returns whether `row` matches `filter`. A term can also be an agent key or a state, as in
/// `codex muted`. A single cell must match all such terms.
fn row_matches_filter(scope_state: &ScopeState, filter: &str, row: &GridRow) -> bool {
    if filter.is_empty() {
        return true;
    }
    let hook = &row.hook;
    let action = hook.action.as_ref().map_or_default(ToString::to_string);
    let texts = [
        hook.group.as_deref().unwrap_or_default(),
        hook.event_name(),
        &hook.id,
        &action,
    ];
    // `on` always means the state, although it is also a substring of `session_start`.
    let is_cell_term = |word: &&str| {
        word.eq_ignore_ascii_case(CellState::On.label()) || !matches_filter(word, &texts)
    };
    let cell_terms: Vec<&str> = filter.split_whitespace().filter(is_cell_term).collect();
    let matches_all_terms = |cell: &Cell| {
        let status_name: &str = scope_state
            .status_context()
            .summarize_cell(cell)
            .status
            .into();
        let state = cell.state.label().split(' ').next().unwrap_or_default();
        let is_state = |word: &&str| {
            word.eq_ignore_ascii_case(state) || word.eq_ignore_ascii_case(status_name)
        };
        cell_terms
            .iter()
            .all(|word| is_state(word) || word.eq_ignore_ascii_case(cell.agent.key))
            && (cell.state != CellState::Unsupported || cell_terms.iter().any(is_state))
    };
    cell_terms.is_empty() || row.cells.iter().flatten().any(matches_all_terms)
}

/// Rebuilds `tree` with each agent and its inherited and overridden hooks.
pub fn build_override_rows(tree: &mut FoldableTree, workspace: &Workspace) {
    let (filter, scope_state) = (tree.filter.to_string(), workspace.primary_scope());
    tree.rebuild_rows(|tree| {
        push_error_rows(tree, workspace);
        for installed in &scope_state.project().agents {
            let agent = installed.agent;
            let heading = GridPosition::whole_row(PRIMARY_SCOPE_INDEX, GridItem::Agents)
                .with_agent(Some(agent));
            let mut visible_cells: Vec<(usize, &Cell)> = Vec::new();
            for (index, row) in scope_state.draft.grid.rows.iter().enumerate() {
                if let Some(cell) = scope_state.draft.grid.find_cell(row, agent)
                    && is_listed_in_overrides(cell)
                    && matches_filter(
                        &filter,
                        &[
                            agent.key,
                            cell.hook.event.as_str(),
                            &cell.hook.id,
                            get_override_label(cell),
                        ],
                    )
                {
                    visible_cells.push((index, cell));
                }
            }
            if visible_cells.is_empty() && !matches_filter(&filter, &[agent.key]) {
                continue;
            }
            if visible_cells.iter().any(|(_, cell)| cell.is_overridden()) {
                // Keep the group from folding under the cursor when its last override is removed.
                tree.keep_expanded(scope_state, heading);
            }
            visible_cells.sort_by_key(|(_, cell)| cell.hook.event);
            let children = visible_cells.iter().map(|(index, _)| GridPosition {
                item: GridItem::Hook(*index),
                ..heading
            });
            tree.push_group(scope_state, heading, false, &children.collect::<Vec<_>>());
        }
    });
}

/// Returns whether the Overrides tab lists `cell`. Native hooks cannot be overridden.
pub fn is_listed_in_overrides(cell: &Cell) -> bool {
    !cell.hook.native_agents.contains(&cell.agent)
        && (cell.is_overridden() || cell.state.is_routed())
}

/// Returns a one-word label for the effect of the agent's override on `cell`.
pub fn get_override_label(cell: &Cell) -> &'static str {
    if cell.is_muted {
        CellState::Muted.label()
    } else {
        get_origin_label(cell.origin)
    }
}

pub fn get_origin_label(origin: BindingOrigin) -> &'static str {
    match origin {
        BindingOrigin::ExcludedByPin => "excluded",
        _ => origin.as_str(),
    }
}
