//! Updates the user's approvals for a write.

use std::collections::BTreeSet;

use crate::base::location::{GIT_STATE_DIRECTORY, ProjectLocation};
use crate::base::{Error, Result};
use crate::plan::Plan;
use crate::plan::approval::list_applied_records;
use crate::protocol::Scope;
use crate::runtime::approval::{self, ApprovalStore};
use crate::sources::Project;

/// Fails if `plan` adds or changes a global command. Those run without approval, so an agent must not write them.
pub(super) fn reject_global_commands(plan: &Plan) -> Result<()> {
    if plan.project.scope != Scope::Global {
        return Ok(());
    }
    let records = plan.list_previewed_records();
    let ids: BTreeSet<&str> = records.iter().map(|record| record.id.as_str()).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "an agent or a hook cannot add or change the command of a global hook ({}), because it would run without approval",
        Vec::from_iter(ids).join(", ")
    );
    Err(Error::new(cause)
        .with_hint("no file was changed; ask the user to run this command in a terminal"))
}

/// Approves each command of `plan` that differs from an applied and approved one only by its package's location.
fn approve_moved_commands(store: &ApprovalStore<'_>, plan: &Plan) -> Result<()> {
    // An unusable file approves nothing, and the checks after the write report it.
    let approvals = store.read_approvals().unwrap_or_default();
    store.append_records(&plan.list_moved_records(&approvals))
}

/// Approves the commands that the clone already has, unless it was used before.
pub fn ensure_first_use(store: &ApprovalStore<'_>, project: &Project) -> Result<()> {
    if store.exists() {
        return Ok(());
    }
    store.record_first_use(|| {
        let mut records = approval::list_repository_records(project.snapshot.location());
        records.extend(list_applied_records(project));
        records
    })
}

/// Approves the commands that the preview of `plan` lists, unless `is_agent` is set. Must precede the write, so
/// that no call finds a new lock without its approvals. Fails only if the write must not proceed.
pub(super) fn record_plan(plan: &Plan, is_agent: bool, on_progress: &dyn Fn(&str)) -> Result<()> {
    let project = &plan.project;
    let store = ApprovalStore::locate(project.snapshot.location());
    let Some(store) = store.filter(|_| project.scope != Scope::Global && plan.leaves_lock()) else {
        return Ok(());
    };
    let mut records = plan.list_previewed_records();
    let first_use = ensure_first_use(&store, project);
    if first_use.is_ok()
        && let Err(error) = approve_moved_commands(&store, plan)
    {
        on_progress(&format!(
            "The moved packages' commands are not approved: {error}"
        ));
    }
    match (first_use, is_agent) {
        (Ok(()), false) => {
            if let Err(error) = store.append_records(&records) {
                on_progress(&format!("The new commands are not approved: {error}"));
            }
        }
        // The runner may be outside the agent's sandbox, and would count its next call as the first use.
        (Err(_), true) => {
            let applied_records = list_applied_records(project);
            records.retain(|record| {
                applied_records
                    .iter()
                    .all(|applied| applied.command != record.command)
            });
            if !records.is_empty() {
                store.exclude_from_first_use(&records)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Deletes the approvals after a purge of the project at `location` has left no lock, unless another worktree or
/// project of the clone may need them.
pub(super) fn delete_unused_approvals(location: &ProjectLocation) {
    let has_other_projects = location.worktree.as_ref().is_some_and(|worktree| {
        // Each project that was applied or has run a hook in this clone has a state directory.
        worktree.common_directory.join(GIT_STATE_DIRECTORY).exists()
            || location.has_linked_worktrees()
            || !approval::list_repository_locks(location).is_empty()
    });
    if !has_other_projects && let Some(store) = ApprovalStore::locate(location) {
        store.delete_approvals();
    }
}
