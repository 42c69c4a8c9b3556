//! The hooks that the agents' files on disk run, which differ from the declared hooks until an apply.

use std::collections::{BTreeMap, HashMap};

use crate::agents::AgentSpec;
use crate::plan::entries::read_effective_routes;
use crate::plan::{FileCategory, FileChange, Plan};
use crate::protocol::{Action, Event, Scope};
use crate::routes::Cell;
use crate::store::paths;

/// How the agent's files on disk relate to the hook of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AppliedState {
    /// The agent's files need no change, so they were not read.
    InSync,
    Absent,
    Present,
    /// The agent runs an earlier version of the hook's command line or guard policy.
    OutdatedCommand,
}

struct AgentActions {
    /// The applied action of each hook, by event and hook id.
    by_event: BTreeMap<Event, HashMap<String, Option<Action>>>,
    has_planned_routes: bool,
}

/// The applied hooks of each agent whose files are out of date.
pub struct AppliedHooks {
    by_agent: HashMap<&'static str, AgentActions>,
}

/// Returns whether the project's entries call a launcher that was deleted.
fn lacks_launcher(plan: &Plan) -> bool {
    let calls_launcher = |change: &FileChange| {
        let old_bytes = change
            .before
            .as_ref()
            .map_or(&[][..], |content| &content.bytes);
        memchr::memmem::find(old_bytes, paths::MANAGED_DIRECTORY.as_bytes()).is_some()
    };
    let mut changes = plan.changes.iter();
    // An apply that adds the fallback also creates the launcher, but it replaces the direct entries.
    changes
        .clone()
        .any(|change| change.path == paths::LAUNCHER && change.before.is_none())
        && !changes.any(|change| {
            change.category == FileCategory::AgentConfig
                && change.is_update()
                && !calls_launcher(change)
        })
}

impl AppliedHooks {
    /// Reads the routes that are in effect for `agents`, or for all agents if it is empty. `plan` must be
    /// that of an apply with no staged changes.
    pub fn read_from_disk(plan: &Plan, agents: &[&AgentSpec]) -> Self {
        let project = &plan.project;
        let scopes = project.list_scopes();
        let runnable_scopes = Vec::from_iter(
            scopes
                .iter()
                .filter(|scope| **scope != Scope::Project || !lacks_launcher(plan)),
        );
        let changed_agents = Vec::from_iter(
            plan.changes
                .iter()
                .flat_map(FileChange::list_affected_agents),
        );
        let mut by_agent = HashMap::new();
        for agent in project.agents.iter().map(|installed| installed.agent) {
            let is_in_sync = runnable_scopes.len() == scopes.len()
                && !plan.is_agent_blocked(agent)
                && !changed_agents.contains(&agent);
            if is_in_sync || !(agents.is_empty() || agents.contains(&agent)) {
                continue;
            }
            let mut actions = AgentActions {
                by_event: BTreeMap::new(),
                has_planned_routes: plan.has_routes(agent),
            };
            let tables = runnable_scopes
                .iter()
                .filter_map(|scope| read_effective_routes(&project.snapshot, agent, **scope));
            for (event, route) in tables.flat_map(|table| table.routes) {
                let hooks = route.hooks.into_iter().map(|hook| (hook.id, hook.action));
                actions.by_event.entry(event).or_default().extend(hooks);
            }
            by_agent.insert(agent.key, actions);
        }
        Self { by_agent }
    }

    pub(super) fn get_state(&self, cell: &Cell) -> AppliedState {
        let Some(actions) = self.by_agent.get(cell.agent.key) else {
            return AppliedState::InSync;
        };
        let hooks = actions.by_event.get(&cell.hook.event);
        match (
            hooks.and_then(|hooks| hooks.get(&cell.hook.id)),
            &cell.hook.action,
        ) {
            (None, _) => AppliedState::Absent,
            (
                Some(applied),
                Ok(declared @ (Action::CommandLine(_) | Action::Guard(_) | Action::Message(_))),
            ) if applied.as_ref() != Some(declared) => AppliedState::OutdatedCommand,
            _ => AppliedState::Present,
        }
    }

    /// Returns whether `agent` has routed hooks and none of them is applied.
    pub(super) fn is_agent_unapplied(&self, agent: &AgentSpec) -> bool {
        self.by_agent.get(agent.key).is_some_and(|actions| {
            actions.has_planned_routes && actions.by_event.values().all(HashMap::is_empty)
        })
    }
}
