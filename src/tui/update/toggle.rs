//! Converts the cursor into a selection for a toggle, a local mute or a reset, and explains a refusal.

use hookboard::base::{Error, Result};
use hookboard::routes::CellState;
use hookboard::staging::{Change, GridSelection, SelectionTarget, ToggleRefusal};

use crate::tui::state::grid_position::{GridItem, GridPosition};
use crate::tui::state::scope_state::{ScopeState, is_shareable};

fn to_selection(scope_state: &ScopeState, position: GridPosition) -> GridSelection<'_> {
    let target = match position.item {
        GridItem::Agents => SelectionTarget::Agents,
        _ if let Some(hook) = position.get_hook(scope_state) => SelectionTarget::Hook(hook),
        _ if let Some(group) = position.get_group(scope_state) => SelectionTarget::Group(group),
        _ => SelectionTarget::Cells,
    };
    GridSelection {
        project: scope_state.project(),
        target,
        agent: position.agent,
        cells: position.iter_cells(scope_state).collect(),
    }
}

pub fn build_toggle_changes(
    scope_state: &ScopeState,
    position: GridPosition,
) -> Result<Vec<Change>> {
    if let GridItem::Error(index) = position.item {
        return Err(scope_state.displayed_plan.plan.errors[index].clone());
    }
    if let Some((group, _)) = position.get_unmanaged(scope_state) {
        return Err(group.build_read_only_error());
    }
    let cell = match to_selection(scope_state, position).build_toggle_changes() {
        Ok(changes) => return Ok(changes),
        Err(ToggleRefusal::NoHook) => return Err(build_no_hook_error(scope_state, position)),
        Err(ToggleRefusal::FixedState(cell)) => cell,
    };
    let error = Error::new(cell.describe_state());
    Err(match cell.state {
        CellState::AgentDisabled => error.with_hint("toggle the agent in the top row of Events"),
        CellState::GroupDisabled => error.with_hint("toggle the extension's name first"),
        CellState::ExcludedByPin => error.with_hint("toggle it in that agent's column"),
        _ => error,
    })
}

fn build_no_hook_error(scope_state: &ScopeState, position: GridPosition) -> Error {
    let (Some(agent), Some(group)) = (position.agent, position.get_group(scope_state)) else {
        return Error::new("the selection has no hook to toggle");
    };
    let error = Error::new(format!("{} does not have this hook", agent.name));
    if group.hooks().iter().any(|hook| hook.is_routed) {
        error.with_hint("press + to add the agent")
    } else if is_shareable(group) {
        error.with_hint("press S to share Claude Code's hooks")
    } else {
        error.with_hint("only the agent that owns the file runs it")
    }
}

pub fn build_local_mute_changes(
    scope_state: &ScopeState,
    position: GridPosition,
) -> Result<Vec<Change>> {
    match to_selection(scope_state, position).build_local_mute_change() {
        Some(change) => Ok(vec![change]),
        None => Err(
            Error::new("the selection has no project hook that hookboard runs")
                .with_hint("press Space to disable any hook"),
        ),
    }
}

pub fn build_reset_changes(
    scope_state: &ScopeState,
    position: GridPosition,
) -> Result<Vec<Change>> {
    let changes = to_selection(scope_state, position).build_reset_changes();
    if changes.is_empty() {
        return Err(Error::new("the selection has no override"));
    }
    Ok(changes)
}
