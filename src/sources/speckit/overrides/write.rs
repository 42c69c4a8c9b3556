//! Writes the pins and per-agent settings that differ from the override file.

use serde_json::{Map, Value};

use super::read::read_override;
use super::suppression::{read_suppressed_agents, set_suppressed_agents};
use super::{
    ALSO_PINNED_KEY, CHANGED_KEY, ENABLED_KEY, EVENTS_KEY, HOOKBOARD_KEY, MUTED_KEY, NOTES_KEY,
    ORDER_KEY, find_integrations_map, find_pin_entry, format_1, scaffolding,
};
use crate::agents::AgentSpec;
use crate::base::{Error, Result};
use crate::edit::{Document, Format, Node, Patch};
use crate::model::{HookOptions, InstalledAgent, Mute, Override};
use crate::sources::project::Project;
use crate::store::{Snapshot, paths};

/// The new content of one agent's sections of the override file.
struct OverrideUpdate<'p> {
    agent: &'static str,
    overrides: &'p Override,
    changes_pin: bool,
    /// The agent's map under the top-level `hookboard` key.
    settings: Map<String, Value>,
}

pub(crate) fn write_overrides(
    snapshot: &mut Snapshot,
    project: &Project,
    is_included: impl Fn(&AgentSpec) -> bool,
) -> Result<()> {
    let document = snapshot.parse_document(paths::OVERRIDES, Format::Yaml)?;
    let mut updates = Vec::new();
    for installed in &project.agents {
        if is_included(installed.agent)
            && let Some(update) = OverrideUpdate::compute_for_agent(&document, project, installed)
        {
            updates.push(update);
        }
    }
    if updates.is_empty() {
        return Ok(());
    }
    let mut edited = snapshot.clone();
    scaffolding::replace_format_1_header(&mut edited)?;
    scaffolding::ensure_file_exists(&mut edited);
    // Stash the pins first, so that no pin shares its key with a suppression entry.
    let suppressed_agents = read_suppressed_agents(&edited)?;
    set_suppressed_agents(&mut edited, &suppressed_agents)?;
    edited.stage_edit(paths::OVERRIDES, Format::Yaml, |document, patch| {
        write_pins(document, patch, &updates)
    })?;
    edited.stage_edit(paths::OVERRIDES, Format::Yaml, |document, patch| {
        write_agent_settings(&document.root, patch, &updates);
        Ok(())
    })?;
    scaffolding::remove_unused_scaffolding(&mut edited)?;
    *snapshot = edited;
    Ok(())
}

/// Rewrites only the format 1 entries, whose generated map would hide newer extensions from specify.
pub(crate) fn upgrade_overrides(
    snapshot: &mut Snapshot,
    project: &Project,
    is_included: impl Fn(&AgentSpec) -> bool,
) -> Result<()> {
    let Ok(document) = snapshot.parse_document(paths::OVERRIDES, Format::Yaml) else {
        return Ok(());
    };
    write_overrides(snapshot, project, |agent| {
        is_included(agent) && find_format_1_entry(&document.root, agent.key).is_some()
    })
}

fn find_format_1_entry<'d>(root: &'d Node, agent: &str) -> Option<&'d Node> {
    let entry = &find_pin_entry(root, agent)?.value;
    format_1::find_format_1_block(entry).and(Some(entry))
}

impl<'p> OverrideUpdate<'p> {
    /// Returns `None` if the file is already up to date for `installed`, or if its override is invalid.
    fn compute_for_agent(
        document: &Document,
        project: &Project,
        installed: &'p InstalledAgent,
    ) -> Option<Self> {
        let (root, agent) = (&document.root, installed.agent.key);
        let overrides = installed.overrides.as_ref().as_ref().ok()?;
        let stored = read_override(document, &project.groups, agent);
        let format_1_entry = find_format_1_entry(root, agent);
        let old_settings = match root.get_path(&[HOOKBOARD_KEY, agent]).map(Node::to_value) {
            Some(Value::Object(members)) => members,
            _ => Map::new(),
        };
        let is_disabled = is_disabled_in_spec_kit(project, installed);
        let was_disabled = old_settings.get(ENABLED_KEY) == Some(&Value::Bool(false));
        if stored.as_ref() == Ok(overrides)
            && format_1_entry.is_none()
            && is_disabled == was_disabled
        {
            return None;
        }

        let mut settings = Map::new();
        if is_disabled {
            settings.insert(ENABLED_KEY.to_owned(), false.into());
        }
        let (_, also_pinned) = split_pin(overrides);
        for (key, list) in [
            (MUTED_KEY, &overrides.muted),
            (CHANGED_KEY, &overrides.changed),
            (ORDER_KEY, &overrides.order),
            (ALSO_PINNED_KEY, &also_pinned),
        ] {
            if !list.is_empty() {
                settings.insert(
                    key.to_owned(),
                    list.iter().map(hook_to_value_with_event).collect(),
                );
            }
        }
        if let Some(notes) = old_settings.get(NOTES_KEY) {
            settings.insert(NOTES_KEY.to_owned(), notes.clone());
        } else if let Some(Value::Object(mut notes)) = format_1_entry.map(Node::to_value) {
            // A format 1 entry that is not a pin is deleted, so keep its user-defined keys as notes.
            notes.retain(|key, _| key != HOOKBOARD_KEY && key != EVENTS_KEY);
            if !overrides.is_pinned() && !notes.is_empty() {
                settings.insert(NOTES_KEY.to_owned(), notes.into());
            }
        }
        let has_same_pin = stored.is_ok_and(|stored| {
            stored.is_pinned() == overrides.is_pinned()
                && split_pin(&stored).0 == split_pin(overrides).0
        });
        Some(Self {
            agent,
            overrides,
            changes_pin: format_1_entry.is_some() || !has_same_pin,
            settings,
        })
    }
}

/// Returns whether the agent is disabled in Spec Kit's files. A mute in `hookboard.yml` needs no copy.
fn is_disabled_in_spec_kit(project: &Project, installed: &InstalledAgent) -> bool {
    let agent_mute = Mute {
        agent: Some(installed.agent),
        ..Mute::default()
    };
    installed.is_integration
        && !installed.events_enabled
        && !project.get_mutes(installed.scope).contains(&agent_mute)
}

/// Splits the pin into the hooks whose events specify supports, and the rest.
fn split_pin(overrides: &Override) -> (Vec<HookOptions>, Vec<HookOptions>) {
    let hooks = overrides.pin.iter().flatten().cloned();
    hooks.partition(|hook| hook.event.get_properties().is_known_to_specify)
}

fn hook_to_map(hook: &HookOptions) -> Map<String, Value> {
    let mut members = Map::from_iter([("command".to_owned(), hook.id.as_str().into())]);
    members.extend(hook.fields.clone());
    members
}

fn hook_to_value_with_event(hook: &HookOptions) -> Value {
    let mut members = hook_to_map(hook);
    members.shift_insert(0, "event".to_owned(), hook.event.as_str().into());
    members.into()
}

fn write_pins(
    document: &Document,
    patch: &mut Patch<'_>,
    updates: &[OverrideUpdate<'_>],
) -> Result<()> {
    let root = &document.root;
    let Some(map) = find_integrations_map(root) else {
        return Ok(());
    };
    for update in updates.iter().filter(|update| update.changes_pin) {
        let Some(item) = find_pin_entry(root, update.agent) else {
            continue;
        };
        let Some(index) = map
            .items()
            .iter()
            .position(|candidate| std::ptr::eq(candidate, item))
        else {
            let error = Error::new(format!(
                "the pin of {} comes from a merge key",
                update.agent
            ))
            .with_hint("write it out in full under the agent's name, then try again");
            return Err(document.locate_error(error, item.start_offset()));
        };
        if update.overrides.is_pinned() {
            patch.set_path(
                map,
                &[&item.key],
                build_pin_value(update.overrides, &item.value),
            );
        } else {
            patch.remove_item(map, index);
        }
    }
    scaffolding::clear_if_emptied(patch, root, map);
    Ok(())
}

/// Returns `old_entry` with a new `events` map, keeping its other user-defined keys.
fn build_pin_value(overrides: &Override, old_entry: &Node) -> Value {
    let mut events = Map::new();
    for hook in split_pin(overrides).0 {
        let list = events
            .entry(hook.event.as_str())
            .or_insert(Value::Array(Vec::new()));
        if let Value::Array(list) = list {
            list.push(hook_to_map(&hook).into());
        }
    }
    for (event, list) in &mut events {
        let was_single_mapping = old_entry
            .get_path(&[EVENTS_KEY, event])
            .is_some_and(Node::is_map);
        if was_single_mapping && list.get(1).is_none() {
            *list = list[0].take();
        }
    }
    let mut entry = old_entry
        .to_value()
        .as_object()
        .cloned()
        .unwrap_or_default();
    entry.shift_remove(HOOKBOARD_KEY);
    entry.insert(EVENTS_KEY.to_owned(), events.into());
    entry.into()
}

fn write_agent_settings(root: &Node, patch: &mut Patch<'_>, updates: &[OverrideUpdate<'_>]) {
    let old_settings = root.get(HOOKBOARD_KEY).map(Node::to_value);
    let mut all_settings = old_settings
        .and_then(|old_settings| old_settings.as_object().cloned())
        .unwrap_or_default();
    for update in updates {
        if update.settings.is_empty() {
            all_settings.shift_remove(update.agent);
        } else {
            all_settings.insert(update.agent.to_owned(), update.settings.clone().into());
        }
    }
    if all_settings.is_empty() {
        patch.remove_key(root, HOOKBOARD_KEY);
    } else {
        patch.set_path(root, &[HOOKBOARD_KEY], all_settings.into());
    }
}
