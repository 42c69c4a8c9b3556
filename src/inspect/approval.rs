//! Lists and approves the applied commands that await the user's approval.

use std::collections::HashSet;

use serde::Serialize;

use crate::agents;
use crate::apply::approval::ensure_first_use;
use crate::base::{Error, Result};
use crate::plan::approval::list_applied_records;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{HookCommand, Scope};
use crate::routes::AppliedScope;
use crate::runtime::approval::{ApprovalRecord, ApprovalStore, Approvals, mark_unapproved_hooks};
use crate::sources::Project;

/// An applied command that does not run until the user approves it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PendingApproval {
    pub id: String,
    /// The command that was last approved for this ID. `None` if the hook is new.
    pub old: Option<HookCommand>,
    pub new: HookCommand,
}

/// Returns the approvals that the next hook call would find, or `None` if the commands of `project` need none.
fn read_effective_approvals(project: &Project) -> Option<Result<Approvals>> {
    if project.scope == Scope::Global {
        return None;
    }
    let store = ApprovalStore::locate(project.snapshot.location())?;
    Some(if store.exists() {
        store.read_approvals()
    } else {
        Ok(Approvals::from_records(
            store.remove_excluded(list_applied_records(project)),
        ))
    })
}

/// Returns the pending approvals of the project and local scopes. Fails if the approvals file is unusable.
pub fn list_pending_approvals(project: &Project) -> Result<Vec<PendingApproval>> {
    let Some(approvals) = read_effective_approvals(project).transpose()? else {
        return Ok(Vec::new());
    };
    let mut records = list_applied_records(project);
    let mut seen = HashSet::new();
    records.retain(|record| !approvals.contains(&record.command) && seen.insert(record.clone()));
    let to_pending = |ApprovalRecord { id, command }| PendingApproval {
        old: approvals.find_last_command(&id).cloned(),
        new: command,
        id,
    };
    Ok(records.into_iter().map(to_pending).collect())
}

/// Returns the pending approvals of the hooks and packages `ids`, or all of them if `ids` is empty. Fails if
/// an ID is unknown, or if a lock is unusable.
pub fn select_pending_approvals(project: &Project, ids: &[String]) -> Result<Vec<PendingApproval>> {
    for scope in project.list_scopes() {
        AppliedScope::read_from(&project.snapshot, scope)?;
    }
    let mut pending = list_pending_approvals(project)?;
    let mut selected_ids = HashSet::new();
    for id in ids {
        let id = project.expand_id_in_scope(id, false);
        // The lock can have a hook that is not declared.
        let is_pending = pending.iter().any(|approval| approval.id == id);
        if let Some(group) = project.find_group(id) {
            selected_ids.extend(group.hooks().iter().map(|hook| hook.id.as_str()));
        } else if !is_pending && project.find_hook(id).is_none() {
            return Err(project.unknown_id_error(id));
        }
        selected_ids.insert(id);
    }
    pending.retain(|approval| ids.is_empty() || selected_ids.contains(approval.id.as_str()));
    Ok(pending)
}

/// Fails if an agent's shell tool or a hook started this process.
pub fn require_user() -> Result<()> {
    match agents::find_caller_variable() {
        Some(variable) => {
            let cause =
                format!("an agent or a hook cannot approve commands, and {variable} is set");
            Err(Error::new(cause).with_hint("the user must run `hookboard approve` in a terminal"))
        }
        None => Ok(()),
    }
}

/// Approves exactly the commands in `pending`, even if the lock has changed since they were listed.
pub fn approve_commands(project: &Project, pending: &[PendingApproval]) -> Result<()> {
    require_user()?;
    let store = ApprovalStore::locate(project.snapshot.location())
        .ok_or_else(|| Error::new("cannot find the home directory").with_hint("set HOME"))?;
    ensure_first_use(&store, project)?;
    let to_record = |approval: &PendingApproval| ApprovalRecord {
        id: approval.id.clone(),
        command: approval.new.clone(),
    };
    store.append_records(&Vec::from_iter(pending.iter().map(to_record)))
}

/// Marks the unapproved ones of `hooks` if an agent started this trial. A user's own trial runs any declared
/// hook, but an agent that may run hookboard must not thereby be able to run any command.
pub(super) fn restrict_agent_trial<'h>(
    project: &Project,
    hooks: impl IntoIterator<Item = &'h mut CompiledHook>,
) {
    if agents::find_caller_variable().is_some()
        && let Some(approvals) = read_effective_approvals(project)
    {
        mark_unapproved_hooks(hooks, &approvals);
    }
}
