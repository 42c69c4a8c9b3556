//! Pins each preset's keys in the project's lock, so that every version of hookboard writes the same lock.
//!
//! A pin takes precedence over the built-in preset only if their revisions differ. With equal revisions the
//! built-in keys apply, so `--check` detects an edited pin. The global scope has no teammates, and no pins.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::find_preset;
use crate::base::Result;
use crate::model::{Hook, HookFields};
use crate::protocol::Scope;
use crate::protocol::lock::Lock;
use crate::sources::Project;
use crate::store::{Snapshot, paths};

#[derive(Deserialize, Serialize)]
pub(super) struct PresetPin {
    revision: u64,
    pub hook: HookFields,
}

/// Returns the revision of the preset `name` that applies in `scope`. The local scope uses the project's pins,
/// so that one declaration means the same in both.
pub(super) fn resolve_pin(snapshot: &Snapshot, name: &str, scope: Scope) -> Result<PresetPin> {
    let stored_pin = (scope != Scope::Global)
        .then(|| read_pin(snapshot, name))
        .flatten();
    match (stored_pin, find_preset(name)) {
        (Some(pin), Ok(preset)) if pin.revision != preset.revision => Ok(pin),
        (Some(pin), Err(_)) => Ok(pin),
        (_, preset) => preset.map(|preset| PresetPin {
            revision: preset.revision,
            hook: preset.hook.clone(),
        }),
    }
}

fn read_pin(snapshot: &Snapshot, name: &str) -> Option<PresetPin> {
    let lock = snapshot.parse_lock(paths::LOCK_FILE).ok()?;
    PresetPin::deserialize(lock.presets.get(name)?).ok()
}

/// Returns the `presets` key of the lock of `scope`.
pub(crate) fn list_pins(project: &Project, scope: Scope) -> BTreeMap<String, Value> {
    let project_hooks = project
        .iter_hooks()
        .filter(|hook| scope == Scope::Project && hook.scope == scope);
    let to_entry = |name: &String| {
        let pin = resolve_pin(&project.snapshot, name, scope).ok()?;
        Some((name.clone(), json!(pin)))
    };
    project_hooks
        .filter_map(|hook| to_entry(hook.preset.as_ref()?))
        .collect()
}

/// Stages the lock without the pin of the preset `name`, so that the built-in revision applies.
pub(crate) fn remove_pin(snapshot: &mut Snapshot, name: &str) -> Result<()> {
    let mut lock = Lock::clone(&*snapshot.parse_lock(paths::LOCK_FILE)?);
    lock.presets.remove(name);
    snapshot.stage_text(paths::LOCK_FILE, &lock.to_text(Scope::Project));
    Ok(())
}

/// Returns the presets whose pinned revision is older than the built-in one. If `hook_id` is set, only that
/// hook's preset is considered.
pub fn list_outdated_presets(project: &Project, hook_id: Option<&str>) -> Vec<String> {
    let is_outdated = |name: &String| {
        let revisions = read_pin(&project.snapshot, name).zip(find_preset(name).ok());
        revisions.is_some_and(|(pin, preset)| pin.revision < preset.revision)
    };
    let hooks = project
        .iter_hooks()
        .filter(|hook| hook.scope == Scope::Project && hook_id.is_none_or(|id| hook.id == id));
    let mut names =
        Vec::from_iter(hooks.filter_map(|hook| hook.preset.clone().filter(is_outdated)));
    names.sort();
    names.dedup();
    names
}

/// Returns the name of the preset that `hook` uses, with its pinned revision if that is not the built-in one.
pub fn describe_preset_use(project: &Project, hook: &Hook) -> Option<String> {
    let name = hook.preset.as_ref()?;
    let revision = resolve_pin(&project.snapshot, name, hook.scope)
        .ok()?
        .revision;
    Some(match find_preset(name) {
        Ok(preset) if revision == preset.revision => name.clone(),
        Ok(preset) if revision < preset.revision => format!(
            "{name}, pinned at revision {revision}; `hookboard update` changes it to revision {}",
            preset.revision
        ),
        _ => format!("{name}, pinned at revision {revision}, which this hookboard does not have"),
    })
}
