//! Runs a command of the project or the local scope only if the user has approved its text for this clone.
//!
//! `records` is the file format, and `store` the file. `repository_locks` finds what a first use approves.

mod records;
mod repository_locks;
mod store;

pub use records::{ApprovalRecord, Approvals};
pub use repository_locks::{list_repository_locks, list_repository_records};
pub use store::ApprovalStore;

use super::request::arguments::ToolArguments;
use super::request::call::HookCall;
use super::response::report::HookRun;
use super::routing::loaded_locks::LoadedLocks;
use super::state::runner_copy;
use crate::base::Result;
use crate::guard;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Decision, Event, HookCommand, HookResult, Scope};

/// Sets `approval_error` in each of `hooks` whose command is not in `approvals`.
pub fn mark_unapproved_hooks<'h>(
    hooks: impl IntoIterator<Item = &'h mut CompiledHook>,
    approvals: &Result<Approvals>,
) {
    for hook in hooks {
        let Some(command) = HookCommand::from_hook(hook) else {
            continue;
        };
        hook.approval_error = match approvals {
            Ok(approvals) if approvals.contains(&command) => None,
            Ok(_) => Some(
                "its command awaits the user's approval; run `hookboard approve` in a terminal"
                    .to_owned(),
            ),
            Err(error) => {
                let fix = error
                    .hint
                    .as_deref()
                    .unwrap_or("repair or delete that file");
                Some(format!("its approval is unknown, because {error}; {fix}"))
            }
        };
    }
}

/// Marks the unapproved ones of `hooks`, which were selected from `locks`. If the clone has no approvals file,
/// this call is its first use. If the file cannot be created either, all hooks run.
pub(crate) fn check_selected_hooks(locks: &LoadedLocks<'_>, hooks: &mut [CompiledHook]) {
    if locks.entry.scope == Scope::Global
        || locks.primary.stored.is_none() && locks.local.stored.is_none()
    {
        return;
    }
    let Some(store) = ApprovalStore::locate(locks.location) else {
        return;
    };
    let is_enforced = store.exists() || record_first_use(&store, locks);
    let commands = Vec::from_iter(hooks.iter().filter_map(HookCommand::from_hook));
    if is_enforced && !commands.is_empty() {
        mark_unapproved_hooks(hooks, &store.read_approvals_for(&commands));
    }
}

/// Returns whether the approvals file exists afterwards.
fn record_first_use(store: &ApprovalStore<'_>, locks: &LoadedLocks<'_>) -> bool {
    let scope_locks = [&locks.primary, &locks.local];
    if scope_locks.iter().any(|lock| lock.error.is_some()) {
        return false;
    }
    let list_records = || {
        let mut records = list_repository_records(locks.location);
        let loaded_locks = scope_locks.iter().filter_map(|lock| lock.stored.as_ref());
        records.extend(loaded_locks.flat_map(repository_locks::list_lock_records));
        records
    };
    let is_recorded = store.record_first_use(list_records).is_ok();
    // Without the copy, an agent that lacks hookboard on its `PATH` runs `events.py`, which ignores approvals.
    if is_recorded && locks.entry.is_from_launcher {
        let _ = std::env::current_exe().and_then(|program| runner_copy::install_runner(&program));
    }
    is_recorded
}

/// Returns a deny if `call` is a shell command that approves commands. This does not depend on a guard.
pub(crate) fn deny_approving_call(call: &HookCall<'_>) -> Option<HookRun> {
    let is_candidate = call.event == Event::PreToolUse
        && call.subject.primary_kind() == Some("shell")
        && call.payload.text.contains("approve");
    if !is_candidate {
        return None;
    }
    let command_line = ToolArguments::from_call(call)
        .get_shell_command()
        .filter(|text| text.contains("hookboard"))?;
    let reason = guard::check_approving_command_line(&command_line, call.project_root)?;
    let result = HookResult {
        decision: Decision::Deny,
        reason: Some(format!("hookboard: {reason}")),
        ..HookResult::default()
    };
    Some(HookRun::new("approval", call.scope, result))
}
