//! Reads and writes `integration-events.yml`, which has three kinds of content:
//!
//! ```yaml
//! integrations:
//!   codex-pin: {events: {stop: {command: a.b}}}         # a user-defined pin, stashed under this key
//!   codex: {events: {}, hookboard: silences specify}    # a suppression, present while applied
//! hookboard:                                            # per-agent settings, which specify ignores
//!   claude:
//!     muted: [{event: stop, command: a.b}]
//! ```

mod format_1;
mod read;
mod scaffolding;
mod suppression;
mod write;

use crate::edit::{Node, NodeItem};

pub(crate) use read::read_overrides;
pub(crate) use suppression::{read_suppressed_agents, set_suppressed_agents};
pub(crate) use write::{upgrade_overrides, write_overrides};

/// The top-level key that specify reads.
const INTEGRATIONS_KEY: &str = "integrations";
/// hookboard's top-level key, which is also the marker key of a suppression entry.
const HOOKBOARD_KEY: &str = "hookboard";
const EVENTS_KEY: &str = "events";
const STASHED_PIN_SUFFIX: &str = "-pin";

const MUTED_KEY: &str = "muted";
const CHANGED_KEY: &str = "changed";
const ORDER_KEY: &str = "order";
/// Lists the pinned hooks whose events specify would reject in the pin itself.
const ALSO_PINNED_KEY: &str = "also_pinned";
/// A copy of the agent's `--events` option, which specify discards on any `--integration-options`.
const ENABLED_KEY: &str = "enabled";
const NOTES_KEY: &str = "notes";
const AGENT_SETTING_KEYS: [&str; 6] = [
    ENABLED_KEY,
    MUTED_KEY,
    CHANGED_KEY,
    ORDER_KEY,
    ALSO_PINNED_KEY,
    NOTES_KEY,
];

fn format_stashed_pin_key(agent: &str) -> String {
    format!("{agent}{STASHED_PIN_SUFFIX}")
}

fn has_marker(entry: &Node) -> bool {
    entry.get_str(HOOKBOARD_KEY).is_some()
}

/// Returns whether `entry` is a suppression. If the user has filled its `events`, it is a pin instead.
fn is_suppression_entry(entry: &Node) -> bool {
    let is_empty_map = |events: &Node| events.is_map() && events.items().is_empty();
    has_marker(entry) && entry.get(EVENTS_KEY).is_none_or(is_empty_map)
}

/// Returns the `integrations` map that contains the pins. As in specify, the last one takes effect, except
/// that a map with only suppressions does not override an earlier user-defined map.
fn find_integrations_map(root: &Node) -> Option<&Node> {
    let has_only_suppressions = |map: &Node| {
        !map.items().is_empty()
            && map
                .items()
                .iter()
                .all(|entry| is_suppression_entry(&entry.value))
    };
    let mut maps = root
        .items()
        .iter()
        .rev()
        .filter(|item| item.key == INTEGRATIONS_KEY);
    match maps.find(|item| !has_only_suppressions(&item.value)) {
        Some(item) => Some(&item.value),
        None => root.get(INTEGRATIONS_KEY),
    }
}

/// Returns the user-defined entry under `key`, even if a suppression hides it from specify.
fn find_user_defined_entry<'d>(map: &'d Node, key: &str) -> Option<&'d NodeItem> {
    let mut items = map.items().iter().rev();
    if let Some(item) = items.find(|item| item.key == key && !is_suppression_entry(&item.value)) {
        return Some(item);
    }
    for merge_item in map.items().iter().filter(|item| item.key.ends_with("<<")) {
        let mut sources = merge_item.value.elements().chain([&merge_item.value]);
        if let Some(item) = sources.find_map(|source| find_user_defined_entry(source, key)) {
            return Some(item);
        }
    }
    None
}

/// Returns the pin of `agent`, whether or not it is stashed.
fn find_pin_entry<'d>(root: &'d Node, agent: &str) -> Option<&'d NodeItem> {
    let map = find_integrations_map(root)?;
    find_user_defined_entry(map, &format_stashed_pin_key(agent))
        .or_else(|| find_user_defined_entry(map, agent))
}
