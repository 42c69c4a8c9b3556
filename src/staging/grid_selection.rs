//! Changes for a part of the grid, where the direction of a toggle follows from the current state.

use super::change::Change;
use super::toggle::{
    build_agent_changes, build_cell_changes, build_group_changes, can_mute_as_whole,
};
use crate::agents::AgentSpec;
use crate::model::{BindingOrigin, Group, Hook, HookSource, Mute};
use crate::routes::{Cell, CellState};
use crate::sources::Project;

#[derive(Clone, Copy)]
pub enum SelectionTarget<'g> {
    Agents,
    Group(&'g Group),
    Hook(&'g Hook),
    /// Only the selection's cells, which belong to no single group.
    Cells,
}

pub struct GridSelection<'g> {
    pub project: &'g Project,
    pub target: SelectionTarget<'g>,
    /// The selected column. `None` selects all columns.
    pub agent: Option<&'static AgentSpec>,
    /// The cells of `target` in the selected columns.
    pub cells: Vec<&'g Cell>,
}

/// The reason why a selection cannot be toggled.
#[derive(Debug)]
pub enum ToggleRefusal<'g> {
    NoHook,
    /// The state of this cell is determined outside the selection, such as by a disabled agent.
    FixedState(&'g Cell),
}

impl<'g> GridSelection<'g> {
    /// Returns the changes that disable the selection if any part of it is enabled, and else enable it.
    pub fn build_toggle_changes(&self) -> Result<Vec<Change>, ToggleRefusal<'g>> {
        if let SelectionTarget::Hook(hook) = self.target
            && hook.is_inline_guard()
            && let Some(group) = hook
                .group
                .as_deref()
                .and_then(|id| self.project.find_group(id))
            && !group.enabled
        {
            return toggle_group(group);
        }
        // A disabled group or hook is enabled for all agents, even if only one column is selected.
        match (self.target, self.agent) {
            (SelectionTarget::Agents, _) => Ok(self.toggle_agents()),
            (SelectionTarget::Group(group), agent) if agent.is_none() || !group.enabled => {
                toggle_group(group)
            }
            (SelectionTarget::Hook(hook), agent)
                if hook.source != HookSource::Extension && (agent.is_none() || !hook.enabled) =>
            {
                Ok(vec![Change::SetHookEnabled {
                    id: hook.id.clone(),
                    enabled: !hook.enabled,
                }])
            }
            (SelectionTarget::Group(group), Some(agent))
                if can_mute_as_whole(group)
                    && !self
                        .filter_cells(|state| matches!(state, CellState::On | CellState::Muted))
                        .is_empty() =>
            {
                Ok(vec![Change::SetGroupEnabledForAgent {
                    id: group.id.to_string(),
                    agent,
                    enabled: self.filter_cells(CellState::is_active).is_empty(),
                }])
            }
            _ => self.toggle_cells(),
        }
    }

    fn filter_cells(&self, predicate: impl Fn(CellState) -> bool) -> Vec<&'g Cell> {
        let cells = self.cells.iter().copied();
        cells.filter(|cell| predicate(cell.state)).collect()
    }

    fn toggle_agents(&self) -> Vec<Change> {
        if let Some(agent) = self.agent
            && self.project.find_installed_agent(agent).is_none()
        {
            return vec![Change::AddAgents {
                scope: self.project.scope,
                agents: vec![agent],
            }];
        }
        let mut targets: Vec<_> = self.project.agents.iter().collect();
        targets.retain(|installed| self.agent.is_none_or(|agent| agent == installed.agent));
        let enabled = !targets.iter().any(|installed| installed.events_enabled);
        targets.retain(|installed| installed.events_enabled != enabled);
        build_agent_changes(&targets, enabled)
    }

    fn toggle_cells(&self) -> Result<Vec<Change>, ToggleRefusal<'g>> {
        let active_cells = self.filter_cells(CellState::is_active);
        if !active_cells.is_empty() {
            return Ok(build_cell_changes(&active_cells, false, false));
        }
        let mut changes = Vec::new();
        for cell in &self.cells {
            match cell.state {
                CellState::Muted => changes.extend(build_cell_changes(&[cell], true, true)),
                CellState::MutedLocally => changes.push(Change::SetEnabledLocally {
                    selector: Mute::for_cell(&cell.hook, cell.agent),
                    enabled: true,
                }),
                CellState::HookDisabled => changes.push(Change::SetHookEnabled {
                    id: cell.hook.id.clone(),
                    enabled: true,
                }),
                _ => {}
            }
        }
        if changes.is_empty() {
            let excluded_cells = self.filter_cells(|state| state == CellState::ExcludedByPin);
            changes = build_cell_changes(&excluded_cells, true, self.agent.is_some());
        }
        if !changes.is_empty() {
            return Ok(changes);
        }
        let supported_cells = self.filter_cells(|state| state != CellState::Unsupported);
        let cell = supported_cells.first().or(self.cells.first());
        Err(cell.map_or(ToggleRefusal::NoHook, |cell| {
            ToggleRefusal::FixedState(cell)
        }))
    }

    /// Returns the change that mutes or unmutes the selection in this clone only, or `None` if it has no
    /// routed project hook.
    pub fn build_local_mute_change(&self) -> Option<Change> {
        let mut cells = self.cells.clone();
        cells.retain(|cell| cell.is_routed_project_hook());
        let first_agent = cells.first()?.agent;
        let mut selector = match self.target {
            SelectionTarget::Hook(hook) => Mute::for_cell(hook, first_agent),
            SelectionTarget::Group(group) => Mute::for_id(&group.id),
            SelectionTarget::Agents | SelectionTarget::Cells => Mute::default(),
        };
        selector.agent = self.agent;
        let is_muted_locally = |cell: &&Cell| cell.state == CellState::MutedLocally;
        // A hook that fails closed cannot be muted locally, so it does not decide the direction.
        let enabled = cells.iter().any(is_muted_locally)
            && cells
                .iter()
                .all(|cell| is_muted_locally(cell) || cell.hook.fails_closed);
        Some(Change::SetEnabledLocally { selector, enabled })
    }

    /// Returns the changes that remove the selection's overrides, which are empty if it has none.
    pub fn build_reset_changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        if let (SelectionTarget::Agents, Some(agent)) = (self.target, self.agent)
            && let Some(installed) = self.project.find_installed_agent(agent)
            && !installed
                .overrides
                .iter()
                .any(|overrides| overrides.is_empty())
        {
            changes.push(Change::ResetOverride { agent, hook: None });
        }
        let resets_extensions = !changes.is_empty();
        for cell in &self.cells {
            let is_covered = resets_extensions && cell.hook.source == HookSource::Extension;
            let is_native = cell.hook.native_agents.contains(&cell.agent);
            // As with a toggle, a hook excluded by a pin is restored only for one agent at a time.
            let is_excluded_by_pin =
                self.agent.is_none() && cell.origin == BindingOrigin::ExcludedByPin;
            if cell.is_overridden() && !is_covered && !is_native && !is_excluded_by_pin {
                let hook = Some((cell.hook.event, cell.hook.id.clone()));
                changes.push(Change::ResetOverride {
                    agent: cell.agent,
                    hook,
                });
            }
        }
        changes
    }
}

fn toggle_group(group: &Group) -> Result<Vec<Change>, ToggleRefusal<'static>> {
    let is_enabled = match group.hooks() {
        _ if !group.is_file() => group.enabled,
        [] => return Err(ToggleRefusal::NoHook),
        hooks => hooks.iter().any(|hook| hook.enabled),
    };
    Ok(build_group_changes(group, !is_enabled))
}
