//! Compares the commands of a plan with the applied and the approved ones.

use std::collections::{BTreeSet, HashSet};

use super::Plan;
use super::package_changes::strip_package_location;
use crate::agents;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{HookCommand, Scope};
use crate::routes::AppliedScope;
use crate::runtime::approval::{ApprovalRecord, ApprovalStore, Approvals};
use crate::sources::Project;

/// Returns the commands in the locks of `project` on disk, for all agents and events.
pub fn list_applied_records(project: &Project) -> Vec<ApprovalRecord> {
    let hooks = list_applied_hooks(project);
    hooks.iter().filter_map(ApprovalRecord::from_hook).collect()
}

fn list_applied_hooks(project: &Project) -> Vec<CompiledHook> {
    let mut applied_hooks = Vec::new();
    for scope in project
        .list_scopes()
        .into_iter()
        .filter(|scope| *scope != Scope::Global)
    {
        let applied = AppliedScope::read_from_disk(&project.snapshot, scope);
        let hooks = applied.lock.hooks.values().flatten();
        applied_hooks.extend(hooks.map(|hook| hook.clone().into_compiled(None)));
    }
    applied_hooks
}

impl Plan {
    fn iter_planned_hooks(&self) -> impl Iterator<Item = &CompiledHook> {
        let routes = self.tables.iter().flat_map(|table| table.routes.values());
        routes.flat_map(|route| &route.hooks)
    }

    /// Returns each planned command that differs from an applied one in `approvals` only by its package's location.
    pub(crate) fn list_moved_records(&self, approvals: &Approvals) -> Vec<ApprovalRecord> {
        let mut package_changes = self.list_package_changes().into_iter();
        if !package_changes.any(|package| package.old_directory.is_some()) {
            return Vec::new();
        }
        let to_movable_record =
            |hook: &CompiledHook| ApprovalRecord::from_hook(&strip_package_location(hook));
        let approved_records: HashSet<ApprovalRecord> = list_applied_hooks(&self.project)
            .iter()
            .filter(|hook| {
                HookCommand::from_hook(hook).is_some_and(|command| approvals.contains(&command))
            })
            .filter_map(to_movable_record)
            .collect();
        self.iter_planned_hooks()
            .filter(|hook| {
                to_movable_record(hook).is_some_and(|record| approved_records.contains(&record))
            })
            .filter_map(ApprovalRecord::from_hook)
            .collect()
    }

    /// Returns the commands that the preview lists. A plan without changes has no preview.
    pub(crate) fn list_previewed_records(&self) -> Vec<ApprovalRecord> {
        if self.changes.is_empty() {
            return Vec::new();
        }
        let scripts = self.list_new_scripts().into_iter();
        scripts.flat_map(|script| script.records).collect()
    }

    /// Returns the IDs of the unmuted hooks that await approval after this process writes the plan.
    pub fn list_unapproved_hook_ids(&self) -> BTreeSet<&str> {
        let is_agent = agents::find_caller_variable().is_some();
        let needs_approvals = self.project.scope != Scope::Global && !self.changes.is_empty();
        let store = ApprovalStore::locate(self.project.snapshot.location());
        let approvals = match store.filter(|_| needs_approvals) {
            Some(store) if store.exists() => store.read_approvals().unwrap_or_default(),
            Some(store) if is_agent => {
                Approvals::from_records(store.remove_excluded(list_applied_records(&self.project)))
            }
            _ => return BTreeSet::new(),
        };
        let mutes = self.tables.iter().flat_map(|table| table.muted.values());
        let muted_ids: HashSet<&String> = mutes.flatten().collect();
        let is_missing_from = |approvals: &Approvals, hook: &CompiledHook| {
            HookCommand::from_hook(hook).is_some_and(|command| !approvals.contains(&command))
        };
        let mut hooks = Vec::from_iter(self.iter_planned_hooks());
        hooks.retain(|hook| !muted_ids.contains(&hook.id) && is_missing_from(&approvals, hook));
        if !hooks.is_empty() {
            let mut records = self.list_moved_records(&approvals);
            if !is_agent {
                records.extend(self.list_previewed_records());
            }
            let new_approvals = Approvals::from_records(records);
            hooks.retain(|hook| is_missing_from(&new_approvals, hook));
        }
        hooks.into_iter().map(|hook| hook.id.as_str()).collect()
    }
}
