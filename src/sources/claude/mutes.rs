//! Keeps a mute on its hook when an edit of the hook changes the generated id.

use std::collections::HashSet;

use super::id_generator::strip_digest;
use crate::base::Error;
use crate::model::{Group, Hook, Mute};
use crate::protocol::lock::Lock;
use crate::protocol::{Event, Protocol, Scope};
use crate::sources::inline::{HookFileSettings, get_hook_file_path};
use crate::store::Snapshot;

/// Replaces the id in each mute whose hook was edited. If several hooks may be the edited one, the mute's hook
/// file is marked as broken in `groups`, so that none of them starts to run.
pub(crate) fn retarget_mutes(
    snapshot: &Snapshot,
    hook_files: &mut [HookFileSettings],
    groups: &mut Vec<Group>,
) {
    for hook_file in hook_files {
        for index in 0..hook_file.muted.len() {
            let mute = &hook_file.muted[index];
            match list_successors(snapshot, hook_file, mute, groups).as_slice() {
                [] => {}
                [id] => hook_file.muted[index].id = Some(id.clone()),
                ids => {
                    let path = get_hook_file_path(hook_file.scope);
                    let old_id = mute.id.as_deref().unwrap_or_default();
                    let error = Error::in_file(
                        path,
                        format!("mutes {old_id}, which was edited and has a new id"),
                    )
                    .with_hint(format!(
                        "replace the id with one of {}, or delete the mute",
                        ids.join(", ")
                    ));
                    groups.push(super::build_broken_group(old_id, hook_file.scope, error));
                }
            }
        }
    }
}

/// Returns whether `mute` names a generated id that no hook in `groups` has, and all of them were loaded.
pub(crate) fn is_orphaned(mute: &Mute, groups: &[Group]) -> bool {
    let is_possible_owner = |group: &Group, id: &str| {
        *group.id == *id
            || group.load_error().is_some()
            || group.hooks().iter().any(|hook| hook.id == id)
    };
    let generated_id = mute.id.as_deref().filter(|id| strip_digest(id).is_some());
    generated_id.is_some_and(|id| !groups.iter().any(|group| is_possible_owner(group, id)))
}

/// Returns the id of each hook that may be an edited version of the hook that `mute` names.
fn list_successors(
    snapshot: &Snapshot,
    hook_file: &HookFileSettings,
    mute: &Mute,
    groups: &[Group],
) -> Vec<String> {
    let Some((old_id, old_name)) = mute
        .id
        .as_deref()
        .and_then(|id| Some((id, strip_digest(id)?)))
    else {
        return Vec::new();
    };
    let iter_hooks = || groups.iter().flat_map(Group::hooks);
    if !is_orphaned(mute, groups) {
        return Vec::new();
    }
    let disk_snapshot = snapshot.without_staged_files();
    let scopes = [Scope::Project, Scope::Local].into_iter();
    let locks = Vec::from_iter(
        scopes.flat_map(|scope| disk_snapshot.parse_lock(&snapshot.layout().get_lock_path(scope))),
    );
    let iter_applied = || locks.iter().flat_map(|lock| iter_applied_ids(lock));
    let applied_ids: HashSet<&str> = iter_applied().map(|(_, id)| id).collect();
    let applied_event = iter_applied().find_map(|(event, id)| (id == old_id).then_some(event));
    let event = mute.event.or(applied_event);
    // A local mute outlives its hook, which another branch may have. It then follows no other hook.
    let is_applied_local_mute = hook_file.scope == Scope::Local && applied_event.is_some();
    let owner = old_name.split_inclusive('.').next().unwrap_or_default();
    let is_muted_already = |hook: &Hook| {
        let mut mutes = hook_file.muted.iter();
        mutes.any(|other| other.id.as_ref() == Some(&hook.id) && other.agent == mute.agent)
    };
    let is_candidate = |hook: &&Hook| {
        matches!(&hook.protocol, Protocol::Claude(options) if options.unsupported_reason.is_none())
            && hook.is_routed
            && hook.enabled
            && hook.id.starts_with(owner)
            && (hook.scope == hook_file.scope || is_applied_local_mute)
            && event.is_none_or(|event| event == hook.event)
            && !is_muted_already(hook)
    };
    let has_same_name = |hook: &Hook| strip_digest(&hook.id) == Some(old_name);
    let is_new = |hook: &Hook| !applied_ids.contains(hook.id.as_str());
    let select_ids = |predicate: &dyn Fn(&Hook) -> bool| {
        let hooks = iter_hooks().map(|hook| &**hook).filter(is_candidate);
        let ids = Vec::from_iter(
            hooks
                .filter(|hook| predicate(hook))
                .map(|hook| hook.id.clone()),
        );
        (!ids.is_empty()).then_some(ids)
    };
    // A pull brings the edited hook together with its lock, so a local mute cannot rely on the hook being new.
    let is_pulled = |hook: &Hook| hook.scope != hook_file.scope && has_same_name(hook);
    select_ids(&|hook| is_new(hook) && has_same_name(hook))
        .or_else(|| select_ids(&|hook| is_new(hook) && event.is_some() && !locks.is_empty()))
        .or_else(|| select_ids(&is_pulled))
        .unwrap_or_default()
}

/// Returns the event and the id of each hook that `lock` runs or mutes.
fn iter_applied_ids(lock: &Lock) -> impl Iterator<Item = (Event, &str)> {
    let events = lock.hooks.iter().chain(&lock.muted);
    events.flat_map(|(event, hooks)| hooks.iter().map(move |hook| (*event, hook.id.as_str())))
}
