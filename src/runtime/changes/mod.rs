//! Finds the files that really changed during a tool call or a turn, for the hooks that have `paths`.
//!
//! A baseline is recorded before the tool call or at the prompt. Afterwards one `git status` lists the files
//! that differ from `HEAD`, and those whose content has changed since the baseline are the result.
//!
//! - `fingerprint` identifies a version of a file, and `repository` queries git.
//! - `snapshot` tracks when the content of each uncommitted file last changed.
//! - `tool_call` and `turn` implement the two periods, and `worktrees` extends a turn to other worktrees.

mod fingerprint;
mod repository;
mod snapshot;
mod tool_call;
mod turn;
mod worktrees;

use std::cell::OnceCell;
use std::path::PathBuf;

use super::request::call::HookCall;
use super::response::report::CallReport;
use super::routing::loaded_locks::LoadedLocks;
use super::routing::selection::SelectedHooks;
use super::routing::stored_lock::StoredLock;
use crate::protocol::Event;
use crate::protocol::route_table::CompiledHook;
use turn::TurnChanges;
pub(crate) use worktrees::list_other_worktrees;

/// The changed files of one hook call, which are determined when a hook first needs them.
#[derive(Default)]
pub(crate) struct ChangeTracker {
    after_tool: OnceCell<Option<Vec<PathBuf>>>,
    at_stop: OnceCell<TurnChanges>,
    /// The reason that some changes may be missing.
    warning: OnceCell<String>,
}

/// Returns the absolute paths of the files that changed for `hook`, including deleted ones. Returns `None` if
/// they are unknown, in which case the files that `call` names apply.
pub(crate) fn list_changed_files(call: &HookCall<'_>, hook: &CompiledHook) -> Option<Vec<PathBuf>> {
    let Some(tracker) = call.change_tracker else {
        let is_stop = call.event.is_stop();
        return is_stop.then(|| call.assumed_changed_files.to_vec());
    };
    if call.event.is_stop() {
        return Some(tracker.get_turn_changes(call).list_files(&hook.id));
    }
    let find_changes = || tool_call::find_changes(call, &tracker.warning);
    tracker.after_tool.get_or_init(find_changes).clone()
}

impl ChangeTracker {
    pub fn format_notice(&self) -> Option<String> {
        let cause = self.warning.get()?;
        Some(format!("hooks with `paths` may miss changes: {cause}"))
    }

    fn get_turn_changes(&self, call: &HookCall<'_>) -> &TurnChanges {
        self.at_stop
            .get_or_init(|| TurnChanges::find(call, &self.warning))
    }

    /// Updates the baseline after `hooks` have run, so that their own edits do not count as changes.
    pub fn advance_baseline(
        &self,
        call: &HookCall<'_>,
        hooks: &[CompiledHook],
        report: &CallReport,
    ) {
        if call.event == Event::PostToolUse && hooks.iter().any(|hook| !hook.paths.is_empty()) {
            let files = self.after_tool.get().and_then(Option::as_deref);
            let files = files.filter(|_| !report.runs.is_empty());
            tool_call::advance_baseline(call, files.unwrap_or_default());
        } else if call.event == Event::Stop && hooks.iter().any(|hook| !hook.paths.is_empty()) {
            self.get_turn_changes(call)
                .advance_baseline(call, hooks, report);
        }
    }
}

/// Records a baseline if `call` starts a tool call or a turn whose changes a hook in `locks` needs.
pub(crate) fn record_baseline(call: &HookCall<'_>, locks: &LoadedLocks<'_>) {
    let has_path_hook = |event| has_path_hook(call, locks, event);
    let start_turn = |has_stop_hook| {
        turn::record_baseline(call, has_stop_hook);
        worktrees::record_roots(call, &[call.project_root.to_owned()]);
    };
    match call.event {
        Event::PreToolUse if !call.subject.is_read_only() => {
            if has_path_hook(Event::Stop) && call.location.has_linked_worktrees() {
                worktrees::record_baselines(call);
            }
            if has_path_hook(Event::PostToolUse) {
                tool_call::record_baseline(call);
            }
        }
        Event::UserPromptSubmit if has_path_hook(Event::Stop) => start_turn(true),
        Event::UserPromptSubmit if has_path_hook(Event::SubagentStop) => start_turn(false),
        // Some headless agents send no prompt event.
        Event::SessionStart if has_path_hook(Event::Stop) && !turn::has_baseline(call) => {
            start_turn(false)
        }
        _ => {}
    }
}

/// Returns whether `locks` have a hook with `paths` at `event` that may apply to the tool of `call`.
fn has_path_hook(call: &HookCall<'_>, locks: &LoadedLocks<'_>, event: Event) -> bool {
    let Some(primary) = &locks.primary.stored else {
        return false;
    };
    let (agent, local) = (locks.entry.agent.key, locks.local.stored.as_ref());
    let mentions_paths = |stored: &StoredLock| {
        let route = stored.lock.hooks.get(&event);
        // The key is `paths` or `changed_paths`.
        route.is_some_and(|route| route.get().contains("paths\""))
    };
    if !mentions_paths(primary) && !local.is_some_and(mentions_paths) {
        return false;
    }
    if event.is_stop() {
        let stored_locks = [primary].into_iter().chain(local);
        let mut hooks = stored_locks.flat_map(|stored| stored.list_hooks(agent, event));
        return hooks.any(|hook| !hook.paths.is_empty());
    }
    let later_call = HookCall {
        event,
        ..call.clone()
    };
    let selection = SelectedHooks::select_hooks(&later_call, agent, primary, local);
    selection.hooks.iter().any(|hook| !hook.paths.is_empty())
}
