//! Translates a request to enable or disable agents, groups, hooks or cells into changes.

use super::change::{Change, HookSelection};
use super::overrides::unsupported_event_error;
use crate::base::{Error, Result};
use crate::model::{BindingOrigin, Group, HookSource, InstalledAgent, Mute};
use crate::protocol::Scope;
use crate::routes::{self, Cell, CellState};
use crate::sources::Project;

impl Project {
    /// Returns the changes that enable or disable `selection`. An id alone selects that group or hook,
    /// agents alone select those agents, and any other combination selects the matching cells.
    pub fn build_toggle_changes(
        &self,
        selection: &HookSelection,
        enabled: bool,
    ) -> Result<Vec<Change>> {
        let selection = &HookSelection {
            id: selection
                .id
                .as_deref()
                .map(|id| self.expand_id_in_scope(id, selection.is_local).to_owned()),
            ..selection.clone()
        };
        let HookSelection {
            id,
            agents,
            events,
            is_local,
        } = selection;
        if id.is_none() && agents.is_empty() && events.is_empty() {
            let hint = "pass a hook, an extension, `--agent KEY` or `--event NAME`";
            return Err(Error::new("no target specified").with_hint(hint));
        }
        let mut scope = None;
        if let Some(id) = id {
            let group_scope = self.find_group(id).map(|group| group.scope);
            let found = group_scope.or_else(|| Some(self.find_hook(id)?.scope));
            scope = Some(found.ok_or_else(|| self.unknown_id_error(id))?);
        }
        let mut selected_agents = Vec::new();
        for agent in agents {
            selected_agents.push(self.require_installed_agent(agent.key)?);
        }
        if *is_local && scope != Some(Scope::Local) {
            return Ok(build_local_changes(selection, enabled));
        }
        if events.is_empty() {
            match id {
                None => return Ok(build_agent_changes(&selected_agents, enabled)),
                Some(id) if agents.is_empty() => {
                    if let Some(changes) = self.build_id_changes(id, enabled) {
                        return Ok(changes);
                    }
                }
                Some(id) if self.find_group(id).is_some_and(can_mute_as_whole) => {
                    let change = |agent| Change::SetGroupEnabledForAgent {
                        id: id.clone(),
                        agent,
                        enabled,
                    };
                    return Ok(agents.iter().copied().map(change).collect());
                }
                Some(_) => {}
            }
        }
        self.build_matching_cell_changes(selection, &selected_agents, enabled)
    }

    /// Returns the changes for the group or hook `id`, or `None` for an extension's hook, which has no
    /// enabled flag.
    fn build_id_changes(&self, id: &str, enabled: bool) -> Option<Vec<Change>> {
        let Some(group) = self.find_group(id) else {
            let has_enabled_flag = self.find_hook(id)?.source != HookSource::Extension;
            return has_enabled_flag.then(|| {
                vec![Change::SetHookEnabled {
                    id: id.to_owned(),
                    enabled,
                }]
            });
        };
        Some(build_group_changes(group, enabled))
    }

    fn build_matching_cell_changes(
        &self,
        selection: &HookSelection,
        selected_agents: &[&InstalledAgent],
        enabled: bool,
    ) -> Result<Vec<Change>> {
        let HookSelection { id, events, .. } = selection;
        if let Some(fatal_error) = self.fatal_errors.first() {
            return Err(fatal_error.clone());
        }
        let is_selected = |cell: &Cell| {
            let hook = &cell.hook;
            // User-defined entries are edited only when they are selected by id.
            let matches_id = id.as_ref().is_some_and(|id| hook.matches_id(id));
            cell.state != CellState::Unsupported
                && (events.is_empty() || events.contains(&hook.event))
                && (matches_id || (id.is_none() && !hook.native_agents.contains(&cell.agent)))
        };
        let (mut changes, mut is_any_selected) = (Vec::new(), false);
        for installed in &self.agents {
            if !selected_agents.is_empty()
                && selected_agents
                    .iter()
                    .all(|selected| selected.agent != installed.agent)
            {
                continue;
            }
            if let Err(error) = installed.overrides.as_ref() {
                return Err(error.clone());
            }
            let all_cells = routes::build_cells(self, installed);
            let cells: Vec<&Cell> = all_cells.iter().filter(|cell| is_selected(cell)).collect();
            is_any_selected |= !cells.is_empty();
            let can_extend_pin = id.is_some() && !selected_agents.is_empty();
            changes.extend(build_cell_changes(&cells, enabled, can_extend_pin));
        }
        if !is_any_selected {
            return Err(match (selected_agents, events.as_slice()) {
                ([only], [event]) if only.agent.get_event_dialect(*event).is_none() => {
                    unsupported_event_error(only.agent, *event)
                }
                _ => Error::new("no hook matches that selection")
                    .with_hint("`hookboard status` shows the hooks of each agent"),
            });
        }
        if enabled && changes.is_empty() {
            self.reject_if_disabled(id.as_deref(), selected_agents)?;
        }
        Ok(changes)
    }

    /// Fails if the hook, group or an agent is disabled. With nothing to unmute, reporting "up to date"
    /// would wrongly suggest that the hooks run.
    fn reject_if_disabled(&self, id: Option<&str>, agents: &[&InstalledAgent]) -> Result<()> {
        let build_error = |cause: String, arguments: String| {
            Err(
                Error::new(format!("no selected hook is muted, but {cause}"))
                    .with_hint(format!("run `hookboard enable {arguments}`")),
            )
        };
        if let Some(id) = id
            && (self.is_group_disabled(id) || self.find_hook(id).is_some_and(|hook| !hook.enabled))
        {
            return build_error(format!("{id} is disabled"), id.to_owned());
        }
        match agents.iter().find(|installed| !installed.events_enabled) {
            Some(InstalledAgent { agent, .. }) => build_error(
                format!("events are disabled for {}", agent.name),
                format!("--agent {}", agent.key),
            ),
            None => Ok(()),
        }
    }
}

pub(super) fn build_agent_changes(agents: &[&InstalledAgent], enabled: bool) -> Vec<Change> {
    let build_change = |installed: &&InstalledAgent| Change::SetAgentEnabled {
        agent: installed.agent,
        enabled,
    };
    agents.iter().map(build_change).collect()
}

pub(super) fn build_group_changes(group: &Group, enabled: bool) -> Vec<Change> {
    if !group.is_file() {
        let id = group.id.to_string();
        return vec![Change::SetGroupEnabled { id, enabled }];
    }
    // A hook file has no enabled flag, so the change applies to each of its hooks.
    let hooks = group.hooks().iter().filter(|hook| hook.enabled != enabled);
    hooks
        .map(|hook| Change::SetHookEnabled {
            id: hook.id.clone(),
            enabled,
        })
        .collect()
}

/// Returns whether `group` is muted for an agent by one mute, which also covers hooks that are added later.
pub(super) fn can_mute_as_whole(group: &Group) -> bool {
    group.source == HookSource::Claude || group.is_inline_guard()
}

/// Returns the changes that mute or unmute `cells`. A cell that a pin excludes is enabled only if
/// `can_extend_pin` is set and no other cell needs unmuting.
pub(super) fn build_cell_changes(
    cells: &[&Cell],
    enabled: bool,
    can_extend_pin: bool,
) -> Vec<Change> {
    let is_excluded = |cell: &Cell| cell.origin == BindingOrigin::ExcludedByPin;
    let extends_pin =
        enabled && can_extend_pin && cells.iter().all(|cell| is_excluded(cell) || !cell.is_muted);
    let mut changes = Vec::new();
    for cell in cells {
        let needs_change = if is_excluded(cell) {
            extends_pin
        } else {
            cell.is_muted == enabled
        };
        if !needs_change {
            continue;
        }
        let (agent, event, id) = (cell.agent, cell.hook.event, cell.hook.id.clone());
        // An entry in the agent's own file cannot be muted for only one agent.
        changes.push(if cell.hook.native_agents.contains(&agent) {
            Change::SetHookEnabled { id, enabled }
        } else {
            Change::SetCellEnabled {
                agent,
                event,
                id,
                enabled,
            }
        });
    }
    changes
}

fn build_local_changes(selection: &HookSelection, enabled: bool) -> Vec<Change> {
    let mut changes = Vec::new();
    for agent in expand_filter(&selection.agents) {
        for event in expand_filter(&selection.events) {
            let mute = Mute {
                id: selection.id.clone(),
                agent,
                event,
            };
            changes.push(Change::SetEnabledLocally {
                selector: mute,
                enabled,
            });
        }
    }
    changes
}

/// Returns the values for one field of a [`Mute`]. An empty `list` means all, and yields a single `None`.
fn expand_filter<T: Copy>(list: &[T]) -> Vec<Option<T>> {
    if list.is_empty() {
        vec![None]
    } else {
        list.iter().copied().map(Some).collect()
    }
}
