//! Rejects edits that would lose a user-defined setting or hook.

use super::editor::find_hooks_container;
use crate::agents::{AgentSpec, EntryContext};
use crate::base::{Error, Result};
use crate::edit::{Document, Format};
use crate::plan::entries::DesiredEntry;
use crate::protocol::{EntryOptions, Event};
use crate::sources::entries::{self, FoundEntry};
use crate::store::Snapshot;

/// Returns an error if the generated entry `found` ends with an unknown key. A line appended to a TOML file
/// belongs to the last table, which may be a generated entry.
pub(super) fn reject_stray_setting(
    document: &Document,
    agent: &AgentSpec,
    found: &FoundEntry<'_>,
) -> Result<()> {
    if found.entry.is_bracketed() {
        return Ok(());
    }
    let event = agent.resolve_native_event(found.native_event);
    let default_entries = [false, true].map(|uses_launcher| {
        let options = EntryOptions {
            uses_launcher,
            ..EntryOptions::default()
        };
        let event = event.unwrap_or(Event::Stop);
        (agent.build_entry)(&EntryContext::new(
            agent,
            event,
            found.native_event,
            &options,
        ))
    });
    let is_known_key = |key: &str| {
        [entries::FORMAT_2_MARKER_KEY, agent.specify_marker()].contains(&key)
            || default_entries.iter().any(|entry| entry.get(key).is_some())
    };
    let trailing_items = found.entry.items().iter().rev();
    let Some(item) = trailing_items
        .take_while(|item| !is_known_key(&item.key))
        .last()
    else {
        return Ok(());
    };
    let cause = format!(
        "`{}` is part of the generated entry above it, and would be removed with it",
        item.key
    );
    let hint = "move it to the intended table, or delete it";
    Err(document.locate_error(Error::new(cause).with_hint(hint), item.start_offset()))
}

/// Returns an error if a `desired` entry would make `agent` ignore that event's hooks in its shadowed file.
pub(super) fn reject_shadowing(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    config_document: &Document,
    desired: &[DesiredEntry],
) -> Result<()> {
    let Some(shadowed_file) = agent.shadowed_file else {
        return Ok(());
    };
    let container = find_hooks_container(agent, config_document);
    let mut new_events: Vec<&str> = desired
        .iter()
        .map(|entry| entry.native_event.as_str())
        .collect();
    new_events.retain(|event| container.is_none_or(|container| container.get(event).is_none()));
    if new_events.is_empty() {
        return Ok(());
    }
    let document = snapshot.parse_document(shadowed_file, Format::Json)?;
    for found in entries::find_entries(agent, &document.root, Some("hooks")) {
        let event = found.native_event;
        if new_events.contains(&event) {
            let cause = format!(
                "{} would ignore these {event} hooks once {} has an entry for that event",
                agent.name, agent.config_file
            );
            let error = Error::new(cause).with_hint(format!("move them to {}", agent.config_file));
            return Err(document.locate_error(error, found.entry.start_offset()));
        }
    }
    Ok(())
}
