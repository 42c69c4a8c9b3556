//! Remembers the worktrees that a session has worked in, because the agent's directory does not always follow.

use std::path::PathBuf;

use super::snapshot::StoredPath;
use super::{ChangeTracker, tool_call, turn};
use crate::runtime::request::call::HookCall;
use crate::runtime::state::session_state::StateFile;

/// Returns the file that lists the project's root in each of those worktrees.
pub(super) fn get_roots_file<'c>(call: &HookCall<'c>) -> StateFile<'c> {
    call.get_session_file("turn-roots")
}

fn read_roots(call: &HookCall<'_>) -> Vec<PathBuf> {
    let text = get_roots_file(call).read_text().unwrap_or_default();
    let roots: Vec<StoredPath> = serde_json::from_str(&text).unwrap_or_default();
    roots.into_iter().map(PathBuf::from).collect()
}

/// Adds `new_roots` to the session's list, and updates its modification time.
pub(super) fn record_roots(call: &HookCall<'_>, new_roots: &[PathBuf]) {
    let mut roots = [&read_roots(call), new_roots].concat();
    roots.sort();
    roots.dedup();
    let roots = Vec::from_iter(roots.iter().map(|root| StoredPath::from(root.as_path())));
    let _ = get_roots_file(call).write_text(&serde_json::to_string(&roots).unwrap_or_default());
}

/// Starts the turn in each worktree that the tool of `call` may change, unless it is running there.
pub(super) fn record_baselines(call: &HookCall<'_>) {
    let roots = tool_call::list_scanned_roots(call);
    for project_root in &roots {
        turn::record_baseline(
            &HookCall {
                project_root,
                ..call.clone()
            },
            true,
        );
    }
    let known_roots = read_roots(call);
    if !roots.iter().all(|root| known_roots.contains(root)) {
        record_roots(call, &roots);
    }
}

/// Returns each other worktree that has changes to check at the stop `call`, with a tracker for them.
pub(crate) fn list_other_worktrees(call: &HookCall<'_>) -> Vec<(PathBuf, ChangeTracker)> {
    let mut roots = read_roots(call);
    roots.retain(|project_root| {
        // An agent can write the list from its sandbox, so it selects only among the repository's worktrees.
        project_root != call.project_root
            && project_root.is_dir()
            && call.location.find_root_containing(project_root).as_ref() == Some(project_root)
            && turn::needs_check(&HookCall {
                project_root,
                ..call.clone()
            })
    });
    roots
        .into_iter()
        .map(|root| (root, ChangeTracker::default()))
        .collect()
}
