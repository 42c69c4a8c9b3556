//! Edits the `muted` list of a `hookboard.yml`.

use serde_json::{Map, Value};

use crate::agents::AgentSpec;
use crate::base::{Error, Result};
use crate::model::{Hook, Mute};
use crate::protocol::Scope;
use crate::sources::inline::read::read_mute;
use crate::sources::inline::write::edit_hook_file;
use crate::sources::{Project, claude};
use crate::store::Snapshot;

/// Rejects a local `mute` that covers a shared fail-closed hook, or a hook that the agent runs natively.
pub(crate) fn validate_local_mute(project: &Project, mute: &Mute) -> Result<()> {
    for installed in &project.agents {
        for cell in crate::routes::build_cells(project, installed) {
            let hook = &cell.hook;
            if mute.id.is_none() || !mute.applies_to(hook, cell.agent) || !cell.state.is_active() {
                continue;
            }
            if hook.fails_closed && hook.scope != Scope::Local {
                let cause = format!("cannot mute {} locally: it fails closed", hook.id);
                return Err(
                    Error::new(cause).with_hint("it can only be disabled in the project scope")
                );
            }
            if hook.native_agents.contains(&cell.agent) && (mute.agent.is_some() || !hook.is_routed)
            {
                let cause = format!(
                    "{} runs {} natively, so it cannot be muted locally",
                    cell.agent.name, hook.id
                );
                return Err(Error::new(cause)
                    .with_hint(format!("`hookboard disable {}` stashes its entry", hook.id)));
            }
        }
    }
    Ok(())
}

pub(crate) fn set_muted(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
    target: &Mute,
    is_muted: bool,
) -> Result<()> {
    let old_mutes = project.get_mutes(scope);
    let mut new_mutes = Vec::new();
    if is_muted {
        new_mutes.extend_from_slice(old_mutes);
        if !old_mutes.contains(target) {
            new_mutes.push(target.clone());
        }
    } else {
        for mute in old_mutes.iter().filter(|mute| *mute != target) {
            new_mutes.extend(subtract_mute(project, scope, mute, target));
        }
    }
    write_mutes(snapshot, scope, &new_mutes)
}

/// Returns what remains of `mute` after removing `unmuted`. A broader mute is split into per-cell mutes.
fn subtract_mute(project: &Project, scope: Scope, mute: &Mute, unmuted: &Mute) -> Vec<Mute> {
    let mut covered: Vec<(&Hook, &'static AgentSpec)> = Vec::new();
    for hook in project
        .iter_hooks()
        .filter(|hook| hook.scope == scope || scope == Scope::Local)
    {
        for installed in &project.agents {
            if mute.applies_to(hook, installed.agent) {
                covered.push((hook, installed.agent));
            }
        }
    }
    if !covered
        .iter()
        .any(|(hook, agent)| unmuted.applies_to(hook, agent))
    {
        return vec![mute.clone()];
    }
    covered.retain(|(hook, agent)| !unmuted.applies_to(hook, agent));
    covered
        .into_iter()
        .map(|(hook, agent)| Mute::for_cell(hook, agent))
        .collect()
}

/// Removes the mutes of the hook or package `id`, which is being removed.
pub(crate) fn remove_mutes_for_id(
    snapshot: &mut Snapshot,
    project: &Project,
    id: &str,
) -> Result<()> {
    let is_removed = |muted_id: &String| {
        muted_id == id
            || project
                .find_hook(muted_id)
                .is_some_and(|hook| hook.matches_id(id))
    };
    for hook_file in project.hook_files.iter() {
        let mut kept = hook_file.muted.clone();
        kept.retain(|mute| !mute.id.as_ref().is_some_and(is_removed));
        if kept != hook_file.muted {
            write_mutes(snapshot, hook_file.scope, &kept)?;
        }
    }
    Ok(())
}

/// Writes the ids that `retarget_mutes` has replaced to the hook file of `scope`. Removes the mute of a deleted
/// hook, which would otherwise follow the next new one, unless the mute is local.
pub(crate) fn update_generated_ids(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
) -> Result<()> {
    let mutes = project.get_mutes(scope);
    if mutes.is_empty() {
        return Ok(());
    }
    let is_removed =
        |mute: &Mute| scope != Scope::Local && claude::is_orphaned(mute, &project.groups);
    if mutes.iter().all(is_removed) {
        return write_mutes(snapshot, scope, &[]);
    }
    edit_hook_file(snapshot, scope, |document, patch| {
        let Some(list) = document.root.get("muted") else {
            return Ok(());
        };
        for (index, (node, mute)) in list.elements().zip(mutes).enumerate() {
            match &mute.id {
                _ if is_removed(mute) => patch.remove_item(list, index),
                Some(id) if read_mute(document, node)?.id != mute.id && node.is_map() => {
                    patch.set_path(node, &["id"], id.as_str().into());
                }
                Some(id) if node.as_str().is_some_and(|old_id| old_id != id) => {
                    patch.remove_item(list, index);
                    patch.append_item(list, "", id.as_str().into());
                }
                _ => {}
            }
        }
        Ok(())
    })
}

fn write_mutes(snapshot: &mut Snapshot, scope: Scope, mutes: &[Mute]) -> Result<()> {
    edit_hook_file(snapshot, scope, |document, patch| {
        let root = &document.root;
        let Some(list) = root.get("muted").filter(|list| !list.items().is_empty()) else {
            if !mutes.is_empty() {
                patch.set_path(root, &["muted"], mutes.iter().map(mute_to_value).collect());
            }
            return Ok(());
        };
        if mutes.is_empty() {
            patch.remove_key(root, "muted");
            return Ok(());
        }
        let mut existing = Vec::new();
        for (index, node) in list.elements().enumerate() {
            let mute = read_mute(document, node)?;
            if !mutes.contains(&mute) {
                patch.remove_item(list, index);
            }
            existing.push(mute);
        }
        for mute in mutes.iter().filter(|mute| !existing.contains(mute)) {
            patch.append_item(list, "", mute_to_value(mute));
        }
        Ok(())
    })
}

fn mute_to_value(mute: &Mute) -> Value {
    let fields = [
        ("id", mute.id.as_deref()),
        ("agent", mute.agent.map(|agent| agent.key)),
        ("event", mute.event.map(|event| event.as_str())),
    ];
    let mut members = Map::new();
    for (key, value) in fields {
        if let Some(value) = value {
            members.insert(key.to_owned(), value.into());
        }
    }
    members.into()
}
