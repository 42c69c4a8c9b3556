//! Handles an entry with `--fail-closed` whose lock has no fail-closed hook at the called event.

use std::path::Path;

use super::entry_search;
use super::selection::SelectedHooks;
use super::stored_lock::StoredLock;
use crate::agents;
use crate::base::location::ProjectLocation;
use crate::base::{files, last_good};
use crate::protocol::lock::LOCK_FILE;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Scope};
use crate::runtime::request::call::HookCall;
use crate::runtime::request::entry::EntryArguments;

/// The commits that a merge, a rebase and a cherry-pick are applying.
const INCOMING_REVISIONS: [&str; 3] = ["MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD"];

/// The fail-closed hooks of another version of the lock. They are all rules, or guards with their policy in
/// that lock, so they need no approval and no file of that version.
pub(super) struct SubstituteGuards(StoredLock);

impl SubstituteGuards {
    fn parse(entry: &EntryArguments, bytes: &[u8]) -> Option<Self> {
        let stored = StoredLock::parse(LOCK_FILE, bytes).ok()?;
        let mut hooks = stored.list_hooks(entry.agent.key, entry.event);
        hooks.retain(|hook| hook.fails_closed);
        let is_self_contained = |hook: &CompiledHook| match &hook.action {
            Some(Action::Guard(builtin)) => builtin.directory.is_empty(),
            action => matches!(action, Some(Action::Message(_))),
        };
        (!hooks.is_empty() && hooks.iter().all(is_self_contained)).then_some(Self(stored))
    }

    /// Reads the lock at `path` from the commit that has caused its conflict.
    pub fn read_incoming(
        entry: &EntryArguments,
        location: &ProjectLocation,
        path: &Path,
    ) -> Option<Self> {
        INCOMING_REVISIONS.iter().find_map(|revision| {
            Self::parse(
                entry,
                &last_good::read_from_revision(location, path, revision)?,
            )
        })
    }

    pub fn select_hooks(&self, call: &HookCall<'_>, agent: &str) -> Vec<CompiledHook> {
        let mut hooks = SelectedHooks::select_hooks(call, agent, &self.0, None).hooks;
        hooks.retain(|hook| hook.fails_closed);
        hooks
    }
}

/// Returns a notice about the valid lock that lacks the hook of `entry`, and the guards that run instead. Returns
/// `None` if the agent's file has lost the flag too, because the hook was then removed on purpose.
pub(super) fn check_flagged_entry(
    entry: &EntryArguments,
    location: &ProjectLocation,
) -> Option<(String, Option<SubstituteGuards>)> {
    let (agent, event) = (agents::find_by_key(entry.agent.key)?, entry.event);
    let mismatch = format!(
        "the entry of {} at {event} expects a fail-closed hook, but the {} lock has none",
        agent.key, entry.scope
    );
    let main_root = location.find_main_root().filter(|root| {
        agent.reads_main_checkout && entry.scope == Scope::Project && *root != location.root
    });
    let Some(main_root) = main_root else {
        let flag = if entry.scope == Scope::Global {
            " --global"
        } else {
            ""
        };
        let notice = format!(
            "{mismatch}, so that hook does not run; run `hookboard --apply{flag}` in a terminal"
        );
        return entry_search::has_fail_closed_entry(entry, &location.root)
            .then_some((notice, None));
    };
    if !entry_search::has_fail_closed_entry(entry, &main_root) {
        return None;
    }
    let guards = files::read_text(&main_root, LOCK_FILE)
        .and_then(|text| SubstituteGuards::parse(entry, text.as_bytes()));
    let consequence = match guards {
        Some(_) => "the main worktree's guard runs",
        None => "that hook does not run",
    };
    let notice = format!(
        "{mismatch} in this worktree, so {consequence}; merge the main worktree's branch into this one"
    );
    Some((notice, guards))
}
