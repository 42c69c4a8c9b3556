//! Reads format 1, which stored an agent's settings in a `hookboard` block inside its entry.
//!
//! Unless that block has `pinned: true`, the entry's `events` is a generated map, and the block has a
//! fingerprint of each hook in it, which reveals manual edits.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::read::read_hook_options_list;
use super::{CHANGED_KEY, HOOKBOARD_KEY, MUTED_KEY};
use crate::base::Result;
use crate::base::hash::sha256_hex;
use crate::edit::{Document, Node};
use crate::model::{Group, Hook, HookFields, HookOptions, HookSource, Override};
use crate::protocol::Event;

/// The first lines of a file that hookboard created in format 1.
pub(super) const FORMAT_1_HEADER: [&str; 2] = [
    "# Hooks for single agents. hookboard keeps your choices in each `hookboard` block, and generates the",
    "# `events` map beside it for specify. A hand edit of either is kept.",
];
const NAME_HASH_LENGTH: usize = 8;
const FIELD_HASH_LENGTH: usize = 6;

pub(super) fn find_format_1_block(entry: &Node) -> Option<&Node> {
    entry.get(HOOKBOARD_KEY).filter(|block| block.is_map())
}

/// Reads an override from `block`. `event_hooks` are the hooks in the entry's `events` map.
pub(super) fn read_format_1_override(
    document: &Document,
    block: &Node,
    event_hooks: Vec<HookOptions>,
    groups: &[Group],
) -> Result<Override> {
    document.reject_unknown_keys(block, &[MUTED_KEY, CHANGED_KEY, "pinned", "generated"])?;
    let muted = read_hook_options_list(document, block, MUTED_KEY)?;
    let changed = read_hook_options_list(document, block, CHANGED_KEY)?;
    if document.get_bool_field(block, "pinned")? == Some(true) {
        return Ok(reconstruct_pin([event_hooks, changed].concat(), muted));
    }
    let mut overrides = Override {
        muted,
        changed,
        ..Override::default()
    };
    let extensions = groups
        .iter()
        .filter(|group| group.source == HookSource::Extension);
    let declared: Vec<&Hook> = extensions
        .flat_map(Group::hooks)
        .map(|hook| &**hook)
        .collect();
    let fingerprints: Option<HashSet<&str>> = document
        .get_string_field(block, "generated")?
        .map(|fingerprints| fingerprints.split_whitespace().collect());
    import_edited_hooks(
        &mut overrides,
        &event_hooks,
        fingerprints.as_ref(),
        &declared,
    );
    import_deleted_hooks(
        &mut overrides,
        &event_hooks,
        &fingerprints.unwrap_or_default(),
        &declared,
    );
    import_hook_order(&mut overrides, &event_hooks, &declared);
    Ok(overrides)
}

/// Rebuilds the complete pin. Format 1 moves a muted hook from the pin to the block, with its options and
/// position.
fn reconstruct_pin(mut pin: Vec<HookOptions>, muted_hooks: Vec<HookOptions>) -> Override {
    let mut overrides = Override::default();
    let pinned_keys: HashSet<(Event, String)> = pin
        .iter()
        .map(|hook| (hook.event, hook.id.clone()))
        .collect();
    for mut hook in muted_hooks {
        let position = hook.fields.shift_remove("position");
        let position = position.and_then(|position| usize::try_from(position.as_u64()?).ok());
        let (event, id) = (hook.event, hook.id.clone());
        if !pinned_keys.contains(&(event, id.clone())) {
            let end = pin.len();
            pin.insert(position.unwrap_or(end).min(end), hook);
        } else if position.is_some() {
            // The user added the hook to the pin again manually.
            continue;
        }
        overrides.mute_hook(event, &id);
    }
    overrides.pin = Some(pin);
    overrides
}

/// Records a change for each hook that was added to the `events` map or differs from its fingerprint.
fn import_edited_hooks(
    overrides: &mut Override,
    event_hooks: &[HookOptions],
    fingerprints: Option<&HashSet<&str>>,
    declared: &[&Hook],
) {
    let mut by_key: BTreeMap<(Event, &str), Vec<&HookFields>> = BTreeMap::new();
    for hook in event_hooks {
        by_key.entry(hook.key()).or_default().push(&hook.fields);
    }
    for ((event, id), versions) in by_key {
        let index = overrides
            .changed
            .iter()
            .position(|hook| hook.has_key(event, id));
        let base = match fingerprints {
            Some(fingerprints)
                if fingerprints.contains(compute_fingerprint(event, id, &versions).as_str()) =>
            {
                continue;
            }
            // The generated map lists these two fields explicitly, so a missing one was removed.
            Some(_) => ["matcher", "timeout"]
                .map(|key| (key.to_owned(), Value::Null))
                .into_iter()
                .collect(),
            // Without fingerprints, only fields that are present in the map count as edits.
            None if overrides.is_muted(event, id) => continue,
            None => match index {
                Some(index) => overrides.changed[index].fields.clone(),
                None => HookFields::new(),
            },
        };
        let declaration = declared
            .iter()
            .find(|hook| hook.event == event && hook.id == id);
        let mut changes = Vec::new();
        for &version in &versions {
            let mut fields: HookFields = base.clone();
            fields.extend(version.clone());
            let fields = Override::diff_fields(declaration.copied(), fields);
            if !fields.is_empty() || declaration.is_none() || versions.len() > 1 {
                changes.push(HookOptions::new(event, id, fields));
            }
        }
        let index = index.unwrap_or(overrides.changed.len());
        overrides.remove_matching(|hook| hook.has_key(event, id));
        overrides.changed.splice(index..index, changes);
    }
}

/// Mutes each hook that has a fingerprint but is missing from the `events` map. If no extension declares the
/// hook, removes its change instead.
fn import_deleted_hooks(
    overrides: &mut Override,
    event_hooks: &[HookOptions],
    fingerprints: &HashSet<&str>,
    declared: &[&Hook],
) {
    let mut deleted: HashSet<&str> = fingerprints
        .iter()
        .filter_map(|fingerprint| fingerprint.get(..NAME_HASH_LENGTH))
        .collect();
    for hook in event_hooks {
        deleted.remove(hash_hook_name(hook.event, &hook.id).as_str());
    }
    if deleted.is_empty() {
        return;
    }
    let was_deleted = |event: Event, id: &str| deleted.contains(hash_hook_name(event, id).as_str());
    overrides.changed.retain(|change| {
        !was_deleted(change.event, &change.id)
            || declared
                .iter()
                .any(|hook| change.has_key(hook.event, &hook.id))
    });
    for hook in declared {
        if was_deleted(hook.event, &hook.id) {
            overrides.mute_hook(hook.event, &hook.id);
        }
    }
}

/// Records the order of the hooks of each event where it differs from the default.
fn import_hook_order(overrides: &mut Override, event_hooks: &[HookOptions], declared: &[&Hook]) {
    for event in Event::ALL {
        let at_event: Vec<&HookOptions> = event_hooks
            .iter()
            .filter(|hook| hook.event == event)
            .collect();
        // The default order is the declared hooks followed by the added hooks.
        let find_default_index = |listed: &&HookOptions| {
            let declared = declared.iter().map(|hook| (hook.event, hook.id.as_str()));
            let added = overrides.changed.iter().map(HookOptions::key);
            declared.chain(added).position(|key| key == listed.key())
        };
        if !at_event.iter().filter_map(find_default_index).is_sorted() {
            for hook in at_event {
                overrides
                    .order
                    .push(HookOptions::new(event, &hook.id, HookFields::new()));
            }
        }
    }
}

fn hash_hook_name(event: Event, id: &str) -> String {
    sha256_hex(format!("{event} {id}").as_bytes())[..NAME_HASH_LENGTH].to_owned()
}

fn compute_fingerprint(event: Event, id: &str, versions: &[&HookFields]) -> String {
    let sorted: Vec<BTreeMap<&String, &Value>> = versions
        .iter()
        .map(|fields| fields.iter().collect())
        .collect();
    let fields_hash = sha256_hex(&serde_json::to_vec(&sorted).unwrap_or_default());
    hash_hook_name(event, id) + &fields_hash[..FIELD_HASH_LENGTH]
}
