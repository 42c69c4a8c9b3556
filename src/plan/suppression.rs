//! Determines the agents for which specify's hook generation is suppressed.

use super::ownership::OwnershipManifest;
use super::{PlanGoal, PlanRequest};
use crate::agents;
use crate::base::Result;
use crate::protocol::Scope;
use crate::protocol::route_table::RouteTable;
use crate::sources::Project;
use crate::sources::speckit::{self, overrides};
use crate::store::Snapshot;

/// Stages the suppression overrides. `tables` are those of the agents that were planned without errors.
/// Other installed agents are left unchanged, because specify may still be running their hooks.
pub(super) fn update_suppression(
    snapshot: &mut Snapshot,
    project: &Project,
    request: &PlanRequest,
    tables: &[RouteTable],
    manifest: &OwnershipManifest,
) -> Result<()> {
    let is_apply = request.goal == PlanGoal::Apply;
    if !is_apply {
        overrides::upgrade_overrides(snapshot, project, |agent| request.includes_agent(agent))?;
    }
    // If all hooks are disabled there are no managed entries, but specify must not write entries either.
    let declares_hooks = project
        .get_extensions()
        .iter()
        .any(|group| group.scope == Scope::Project && !group.hooks().is_empty());
    let has_hooks = declares_hooks || !manifest.files.is_empty();

    let mut suppressed = overrides::read_suppressed_agents(snapshot)?;
    let mut uninstalled_agents = Vec::new();
    let mut is_applied = !manifest.files.is_empty();
    for agent in agents::list_all()
        .iter()
        .filter(|agent| agent.has_specify_events)
    {
        let installed = project.find_installed_agent(agent);
        if installed.is_none_or(|installed| installed.scope != Scope::Project) {
            uninstalled_agents.push(agent.key);
            continue;
        }
        if is_apply && has_hooks && tables.iter().any(|table| table.agent == agent.key) {
            suppressed.insert(agent.key);
        } else if request.includes_agent(agent) && !(is_apply && has_hooks) {
            suppressed.remove(agent.key);
        }
        is_applied |= suppressed.contains(agent.key);
    }
    // An agent that specify installs later gets no hooks until the next apply, as with a new extension.
    if !is_applied {
        suppressed.clear();
    } else if is_apply {
        suppressed.extend(uninstalled_agents);
    }
    // Declared hooks keep the suppression, because a later `specify init` would write entries for them.
    if !speckit::is_in_use(snapshot) && !declares_hooks {
        suppressed.clear();
    }
    overrides::set_suppressed_agents(snapshot, &suppressed)
}
