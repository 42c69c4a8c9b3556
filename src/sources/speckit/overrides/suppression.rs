//! Suppresses specify's hooks: declares that an agent has no events, so that specify writes no hook for it.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{
    EVENTS_KEY, HOOKBOARD_KEY, INTEGRATIONS_KEY, find_integrations_map, format_stashed_pin_key,
    has_marker, is_suppression_entry, scaffolding,
};
use crate::agents;
use crate::base::Result;
use crate::edit::{Format, Node};
use crate::store::{Snapshot, paths};

const SUPPRESSION_MARKER: &str = "silences specify";

/// Returns the keys of the agents that are suppressed, or were until the user edited their entry.
pub(crate) fn read_suppressed_agents(snapshot: &Snapshot) -> Result<BTreeSet<&'static str>> {
    let mut keys = BTreeSet::new();
    // An invalid file without managed content must not block a teardown.
    let text = scaffolding::read_overrides_text(snapshot).unwrap_or_default();
    if !text.contains(SUPPRESSION_MARKER) && !text.contains(super::STASHED_PIN_SUFFIX) {
        return Ok(keys);
    }
    let document = snapshot.parse_document(paths::OVERRIDES, Format::Yaml)?;
    for map in iter_integrations_maps(&document.root) {
        for agent in agents::list_all() {
            let mut entries = map.items().iter().filter(|item| item.key == agent.key);
            if entries.any(|item| has_marker(&item.value))
                || map
                    .find_key_index(&format_stashed_pin_key(agent.key))
                    .is_some()
            {
                keys.insert(agent.key);
            }
        }
    }
    Ok(keys)
}

/// Suppresses `suppressed_agents` and stashes their pins, and reverts this for all other agents.
pub(crate) fn set_suppressed_agents(
    snapshot: &mut Snapshot,
    suppressed_agents: &BTreeSet<&str>,
) -> Result<()> {
    if suppressed_agents.is_empty() && read_suppressed_agents(snapshot)?.is_empty() {
        return Ok(());
    }
    let mut edited = snapshot.clone();
    let has_removed = remove_suppressions(&mut edited, suppressed_agents)?;
    if has_removed {
        scaffolding::remove_unused_scaffolding(&mut edited)?;
    }
    rename_pins(&mut edited, suppressed_agents)?;
    add_suppressions(&mut edited, suppressed_agents)?;
    *snapshot = edited;
    Ok(())
}

fn iter_integrations_maps(root: &Node) -> impl Iterator<Item = &Node> {
    let items = root
        .items()
        .iter()
        .filter(|item| item.key == INTEGRATIONS_KEY);
    items.map(|item| &item.value)
}

/// Removes the suppressions that are not in `suppressed_agents` or not in the effective map, and the marker
/// of any entry that the user has turned into a pin. Returns whether anything was removed.
fn remove_suppressions(
    snapshot: &mut Snapshot,
    suppressed_agents: &BTreeSet<&str>,
) -> Result<bool> {
    let mut has_removed = false;
    snapshot.stage_edit(paths::OVERRIDES, Format::Yaml, |document, patch| {
        let root = &document.root;
        for map in iter_integrations_maps(root) {
            let is_effective = find_integrations_map(root)
                .is_some_and(|effective_map| std::ptr::eq(effective_map, map));
            let mut seen = BTreeSet::new();
            for (index, item) in map.items().iter().enumerate() {
                let key = item.key.as_str();
                if !is_suppression_entry(&item.value) {
                    if has_marker(&item.value) {
                        patch.remove_key(&item.value, HOOKBOARD_KEY);
                    }
                } else if !is_effective || !suppressed_agents.contains(key) || !seen.insert(key) {
                    patch.remove_item(map, index);
                }
            }
            scaffolding::clear_if_emptied(patch, root, map);
        }
        has_removed = !patch.is_empty();
        Ok(())
    })?;
    Ok(has_removed)
}

/// Stashes or restores each pin by renaming only its key, so that it is restored byte for byte.
fn rename_pins(snapshot: &mut Snapshot, suppressed_agents: &BTreeSet<&str>) -> Result<()> {
    let document = snapshot.parse_document(paths::OVERRIDES, Format::Yaml)?;
    let Some(map) = find_integrations_map(&document.root) else {
        return Ok(());
    };
    let mut body = document.text().to_owned();
    // Iterate in reverse, so that earlier offsets stay valid.
    for item in map.items().iter().rev() {
        let key = item
            .key
            .strip_suffix(super::STASHED_PIN_SUFFIX)
            .unwrap_or(&item.key);
        let new_key = match suppressed_agents.contains(key) {
            true => format_stashed_pin_key(key),
            false => key.to_owned(),
        };
        let is_duplicate_pin =
            suppressed_agents.contains(key) && map.find_key_index(&new_key).is_some();
        if new_key == item.key
            || is_duplicate_pin
            || is_suppression_entry(&item.value)
            || agents::find_by_key(key).is_none()
        {
            continue;
        }
        // The key may be in quotes.
        if let Some(key_offset) = body[item.start_offset()..].find(&item.key) {
            let start = item.start_offset() + key_offset;
            body.replace_range(start..start + item.key.len(), &new_key);
        }
    }
    if body != document.text() {
        let text = scaffolding::read_overrides_text(snapshot)?;
        let byte_order_mark = text.strip_suffix(document.text()).unwrap_or_default();
        snapshot.stage_text(paths::OVERRIDES, &(byte_order_mark.to_owned() + &body));
    }
    Ok(())
}

fn add_suppressions(snapshot: &mut Snapshot, suppressed_agents: &BTreeSet<&str>) -> Result<()> {
    // A patch would spread each entry over three lines, so insert a placeholder and replace it afterwards.
    const PLACEHOLDER: &str = "hookboard-silencer";
    let document = snapshot.parse_document(paths::OVERRIDES, Format::Yaml)?;
    let existing_map = find_integrations_map(&document.root);
    let mut missing = Map::new();
    for &key in suppressed_agents {
        if existing_map.is_none_or(|map| map.find_key_index(key).is_none()) {
            missing.insert(key.to_owned(), PLACEHOLDER.into());
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    scaffolding::ensure_integrations_key(snapshot)?;
    snapshot.stage_edit(paths::OVERRIDES, Format::Yaml, |document, patch| {
        match document.get_map_field(&document.root, INTEGRATIONS_KEY)? {
            Some(map) => {
                for (key, placeholder) in missing {
                    patch.append_item(map, &key, placeholder);
                }
            }
            None => patch.set_path(&document.root, &[INTEGRATIONS_KEY], Value::Object(missing)),
        }
        Ok(())
    })?;
    let entry = format!("{{{EVENTS_KEY}: {{}}, {HOOKBOARD_KEY}: {SUPPRESSION_MARKER}}}");
    let text = scaffolding::read_overrides_text(snapshot)?
        .replace(&format!("\"{PLACEHOLDER}\""), &entry)
        .replace(PLACEHOLDER, &entry);
    snapshot.stage_text(paths::OVERRIDES, &text);
    Ok(())
}
