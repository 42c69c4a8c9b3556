//! Compiles the local scope for all worktrees. They share its lock, but their branches can have other agents,
//! entries and project hooks, and an apply in one worktree must not disable a local hook or mute in another.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::AppliedScope;
use super::cells::build_cells_with_entries;
use super::compile::compile_cells;
use crate::agents::AgentSpec;
use crate::base::Error;
use crate::model::{InstalledAgent, Mute};
use crate::protocol::lock::Lock;
use crate::protocol::route_table::{CompiledHook, RouteTable};
use crate::protocol::{Event, Scope};
use crate::sources::Project;
use crate::store::Snapshot;

/// The project locks of the other worktrees.
#[derive(Default)]
pub struct OtherBranches {
    locks: Vec<Arc<Lock>>,
}

impl OtherBranches {
    pub fn read_from(worktrees: &[Snapshot]) -> Self {
        let read_lock = |snapshot| AppliedScope::read_from_disk(snapshot, Scope::Project).lock;
        Self {
            locks: worktrees.iter().map(read_lock).collect(),
        }
    }

    /// Returns `agent` for the local scope, if another branch lists it.
    pub fn find_installed_agent(&self, agent: &'static AgentSpec) -> Option<InstalledAgent> {
        let is_listed = self.iter_locks_with(agent).next().is_some();
        is_listed.then(|| InstalledAgent::new(agent, Scope::Local))
    }

    /// Compiles the local route table of `installed`. Appends errors in command files to `errors`.
    pub fn compile_local_table(
        &self,
        project: &Project,
        installed: &InstalledAgent,
        errors: &mut Vec<Error>,
    ) -> RouteTable {
        let hooks = list_hooks(self.iter_locks_with(installed.agent), installed.agent);
        let events_with_entry = hooks.iter().map(|(event, _)| *event).collect();
        compile_table(project, installed, events_with_entry, hooks, errors)
    }

    /// Compiles the local route table that `agent` would have if the project had its entry at every event, as
    /// it may after a pull. `project_lock` is this branch's lock.
    pub fn compile_potential_table(
        &self,
        project: &Project,
        project_lock: &Arc<Lock>,
        agent: &'static AgentSpec,
    ) -> RouteTable {
        let default_installed = InstalledAgent::new(agent, Scope::Project);
        let installed = project
            .find_installed_agent(agent)
            .unwrap_or(&default_installed);
        let hooks = list_hooks(self.locks.iter().chain([project_lock]), agent);
        compile_table(
            project,
            installed,
            Event::ALL.into(),
            hooks,
            &mut Vec::new(),
        )
    }

    fn iter_locks_with(&self, agent: &AgentSpec) -> impl Iterator<Item = &Arc<Lock>> {
        self.locks.iter().filter(|lock| lock.has_agent(agent.key))
    }
}

fn list_hooks<'l>(
    locks: impl Iterator<Item = &'l Arc<Lock>>,
    agent: &AgentSpec,
) -> Vec<(Event, CompiledHook)> {
    let mut hooks = Vec::new();
    for lock in locks {
        for &event in agent.dialect.events.keys() {
            hooks.extend(
                lock.list_hooks(agent.key, event)
                    .into_iter()
                    .map(|hook| (event, hook)),
            );
        }
    }
    hooks
}

/// Compiles a local route table. Its mutes also cover `project_hooks`, which `project` may not declare.
fn compile_table(
    project: &Project,
    installed: &InstalledAgent,
    events_with_entry: BTreeSet<Event>,
    project_hooks: Vec<(Event, CompiledHook)>,
    errors: &mut Vec<Error>,
) -> RouteTable {
    let cells = build_cells_with_entries(project, installed, events_with_entry);
    let mut table = compile_cells(project, installed, Scope::Local, cells, errors);
    let mutes = project.get_mutes(Scope::Local);
    for (event, hook) in project_hooks {
        if !hook.fails_closed
            && mutes
                .iter()
                .any(|mute| is_muted_by(mute, installed.agent, event, &hook))
        {
            table.muted.entry(event).or_default().push(hook.id);
        }
    }
    // Every worktree must produce the same list.
    for ids in table.muted.values_mut() {
        ids.sort();
        ids.dedup();
    }
    table
}

fn is_muted_by(mute: &Mute, agent: &AgentSpec, event: Event, hook: &CompiledHook) -> bool {
    mute.matches_cell(agent, event, |id| {
        hook.id == id || hook.extensions.iter().any(|extension| extension == id)
    })
}
