//! Reads each agent's pin and settings.

use std::sync::Arc;

use super::{
    AGENT_SETTING_KEYS, ALSO_PINNED_KEY, CHANGED_KEY, ENABLED_KEY, EVENTS_KEY, HOOKBOARD_KEY,
    INTEGRATIONS_KEY, MUTED_KEY, ORDER_KEY, STASHED_PIN_SUFFIX, find_integrations_map,
    find_pin_entry, find_user_defined_entry, format_1, format_stashed_pin_key,
};
use crate::agents;
use crate::base::{Error, Result};
use crate::edit::{Document, Format, Node};
use crate::model::{Group, HookOptions, InstalledAgent, Override};
use crate::protocol::Event;
use crate::sources::speckit::{handler, integrations};
use crate::store::{Snapshot, paths};

/// Sets the override of each agent in `installed`, and returns an error for each key that is not an agent.
pub(crate) fn read_overrides(
    snapshot: &Snapshot,
    groups: &[Group],
    installed: &mut [InstalledAgent],
) -> Result<Vec<Error>> {
    let document = snapshot.parse_document(paths::OVERRIDES, Format::Yaml)?;
    let root = &document.root;
    if root.items().is_empty() {
        return Ok(Vec::new());
    }
    document.get_map_field(root, INTEGRATIONS_KEY)?;
    let settings = document.get_map_field(root, HOOKBOARD_KEY)?;
    let mut unknown_key_errors = Vec::new();
    for item in find_integrations_map(root)
        .into_iter()
        .chain(settings)
        .flat_map(Node::effective_members)
    {
        let key = item
            .key
            .strip_suffix(STASHED_PIN_SUFFIX)
            .unwrap_or(&item.key);
        if agents::list_all().iter().any(|agent| agent.key == key) {
            continue;
        }
        let error = Error::unknown_name(
            "agent",
            key,
            agents::list_all().iter().map(|agent| agent.key),
        );
        let error = document.locate_error(error, item.start_offset());
        if agents::find_by_key(&key.to_lowercase()).is_some() {
            return Err(error);
        }
        unknown_key_errors.push(error);
    }
    for installed in installed {
        let key = installed.agent.key;
        installed.overrides = Arc::new(read_override(&document, groups, key));
        if is_agent_disabled(root, key) && !integrations::is_explicitly_enabled(snapshot, key) {
            (installed.events_enabled, installed.events_enabled_on_disk) = (false, false);
        }
    }
    Ok(unknown_key_errors)
}

fn is_agent_disabled(root: &Node, agent: &str) -> bool {
    root.get_path(&[HOOKBOARD_KEY, agent, ENABLED_KEY])
        .and_then(Node::as_bool)
        == Some(false)
}

pub(super) fn read_override(
    document: &Document,
    groups: &[Group],
    agent: &str,
) -> Result<Override> {
    let root = &document.root;
    reject_duplicate_pin(document, agent)?;
    let mut overrides = Override::default();
    if let Some(entry) = find_pin_entry(root, agent).map(|item| &item.value)
        && !entry.is_null()
    {
        document.expect_map(entry, "an agent's entry")?;
        let pin = read_pin(document, entry)?;
        match format_1::find_format_1_block(entry) {
            Some(block) => {
                overrides = format_1::read_format_1_override(document, block, pin, groups)?
            }
            None => overrides.pin = Some(pin),
        }
    }
    let Some(settings) = root
        .get_path(&[HOOKBOARD_KEY, agent])
        .filter(|node| !node.is_null())
    else {
        return Ok(overrides);
    };
    document.reject_unknown_keys(
        document.expect_map(settings, "an agent's settings")?,
        &AGENT_SETTING_KEYS,
    )?;
    document.get_bool_field(settings, ENABLED_KEY)?;
    overrides
        .muted
        .extend(read_hook_options_list(document, settings, MUTED_KEY)?);
    overrides
        .changed
        .extend(read_hook_options_list(document, settings, CHANGED_KEY)?);
    overrides
        .order
        .extend(read_hook_options_list(document, settings, ORDER_KEY)?);
    let also_pinned = read_hook_options_list(document, settings, ALSO_PINNED_KEY)?;
    if let Some(pin) = &mut overrides.pin {
        pin.extend(also_pinned);
    }
    Ok(overrides)
}

fn reject_duplicate_pin(document: &Document, agent: &str) -> Result<()> {
    let stashed_key = format_stashed_pin_key(agent);
    if let Some(map) = find_integrations_map(&document.root)
        && map.find_key_index(&stashed_key).is_some()
        && map.find_key_index(agent).is_some()
        && let Some(duplicate) = find_user_defined_entry(map, agent)
        && map.items().iter().any(|item| std::ptr::eq(item, duplicate))
    {
        let error = Error::new(format!(
            "`{agent}` already has a pin, under `{stashed_key}`"
        ));
        return Err(document.locate_error(
            error.with_hint("keep one of the two"),
            duplicate.start_offset(),
        ));
    }
    Ok(())
}

/// Rejects hooks that are listed outside `events`. An entry without `events` runs nothing.
fn reject_misplaced_events(document: &Document, entry: &Node) -> Result<()> {
    if entry.get(EVENTS_KEY).is_some() {
        return Ok(());
    }
    let is_event = |key: &str| Event::from_name(key).is_some();
    for item in entry.items() {
        let hint = if is_event(&item.key) {
            "move it under `events:`"
        } else if item.value.items().iter().any(|inner| is_event(&inner.key)) {
            "write it as `events`"
        } else {
            continue;
        };
        let cause = format!(
            "`{}` would be ignored, and this agent would run nothing",
            item.key
        );
        return Err(document.locate_error(Error::new(cause).with_hint(hint), item.start_offset()));
    }
    Ok(())
}

fn read_pin(document: &Document, entry: &Node) -> Result<Vec<HookOptions>> {
    reject_misplaced_events(document, entry)?;
    if let Some(events) = entry.get(EVENTS_KEY).filter(|events| events.is_null()) {
        return Err(document
            .error_at_node(events, "`events` is empty, so specify ignores this entry")
            .with_hint(
                "write `events: {}` to run nothing, or remove the entry to run everything",
            ));
    }
    let Some(events) = document.get_map_field(entry, EVENTS_KEY)? else {
        return Ok(Vec::new());
    };
    let mut pin = Vec::new();
    for item in events.effective_members() {
        let alternative_location = format!(
            "this agent's `{ALSO_PINNED_KEY}` list, under the top-level `{HOOKBOARD_KEY}:`"
        );
        let event = handler::parse_specify_event(&item.key, &alternative_location)
            .map_err(|error| document.locate_error(error, item.start_offset()))?;
        let nodes = match &item.value {
            list if list.is_list() => list.elements().collect(),
            empty if empty.is_null() => Vec::new(),
            single => vec![single],
        };
        if nodes.is_empty() {
            let cause = format!("`{event}` has no hooks, so specify ignores this entry");
            return Err(document
                .error_at_node(&item.value, cause)
                .with_hint("remove the line"));
        }
        for node in nodes {
            let (id, fields) = handler::read_handler(document, node, event)?;
            pin.push(HookOptions { event, id, fields });
        }
    }
    Ok(pin)
}

/// Reads the list of `{event, command, …}` mappings at `key`.
pub(super) fn read_hook_options_list(
    document: &Document,
    map: &Node,
    key: &str,
) -> Result<Vec<HookOptions>> {
    let mut list = Vec::new();
    for node in document.get_list_field(map, key)? {
        let event = document
            .require_string_field(document.expect_map(node, "a hook")?, "event")?
            .parse()
            .map_err(|error| document.locate_error(error, node.start_offset()))?;
        let (id, mut fields) = handler::read_handler(document, node, event)?;
        fields.shift_remove("event");
        list.push(HookOptions { event, id, fields });
    }
    Ok(list)
}
