//! Updates the managed entries in an agent's JSON or TOML file, and leaves all other content unchanged.

mod editor;
mod validation;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Drift;
use super::entries::{DesiredEntry, list_possible_entries};
use super::ownership::CreatedItems;
use crate::agents::{AgentSpec, EntryContext};
use crate::base::Result;
use crate::edit::{ANNOTATION_KEY, Format, Node, Patch};
use crate::protocol::{EntryOptions, Scope};
use crate::routes;
use crate::sources::entries::{self, EntryOwner, FoundEntry};
use crate::store::Snapshot;
use editor::{EntryEditor, MissingEntry, infer_created_items};
use validation::{reject_shadowing, reject_stray_setting};

const PLACEHOLDER_COMMENT: &str =
    "runs no hooks; keeps the index of later hooks, so that they stay approved";

pub(crate) struct EditedConfigFile {
    /// The new text, or `None` if the file should not exist.
    pub text: Option<String>,
    /// What hookboard created in the file, or `None` if no managed entry remains.
    pub created: Option<CreatedItems>,
    pub drift: Option<Drift>,
}

/// Edits the file of `agent` so that its managed entries are `desired`. If `placeholder_options` is set and
/// the agent approves hooks by index, an obsolete entry is kept when removing it would shift a user's entry.
pub(crate) fn edit_entries(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    desired: &[DesiredEntry],
    placeholder_options: Option<&EntryOptions>,
    recorded_items: Option<&CreatedItems>,
) -> Result<EditedConfigFile> {
    let document = snapshot.parse_document(
        agent.config_file,
        agent.file_format().unwrap_or(Format::Json),
    )?;
    let all_entries = entries::find_entries(agent, &document.root, agent.hooks_key);
    let (generated, user_entries): (Vec<&FoundEntry<'_>>, Vec<&FoundEntry<'_>>) = all_entries
        .iter()
        .partition(|found| is_generated(agent, found));
    for found in &generated {
        reject_stray_setting(&document, agent, found)?;
    }
    let mut desired = desired.to_vec();
    let approves_by_index = agent
        .approval
        .as_ref()
        .is_some_and(|approval| !approval.covers_all_entries);
    if let Some(options) = placeholder_options
        && approves_by_index
    {
        add_placeholder_entries(snapshot, agent, options, &all_entries, &mut desired);
    }
    let exists = snapshot.exists(agent.config_file);
    reject_shadowing(snapshot, agent, &document, &desired)?;
    let are_all_managed = generated
        .iter()
        .all(|generated_entry| generated_entry.owner == EntryOwner::Hookboard);
    let created = match recorded_items {
        _ if generated.is_empty() => CreatedItems::from_missing_paths(snapshot, agent.config_file),
        Some(created) if are_all_managed => created.clone(),
        _ => infer_created_items(
            &document,
            agent,
            &generated,
            !user_entries.is_empty(),
            recorded_items,
        ),
    };
    let mut editor = EntryEditor {
        document: &document,
        agent,
        patch: Patch::new(&document),
        created,
    };
    let shared_groups: HashSet<_> = user_entries
        .iter()
        .filter_map(|user_entry| Some(std::ptr::from_ref(user_entry.find_group(agent)?.0)))
        .collect();
    // A managed entry cannot stay in a group whose matcher a user-defined hook needs.
    let is_in_shared_matcher_group = |(group, _): (&Node, usize)| {
        shared_groups.contains(&std::ptr::from_ref(group)) && group.get("matcher").is_some()
    };
    let mut kept: Vec<&FoundEntry<'_>> = Vec::new();
    let mut missing: Vec<MissingEntry<'_>> = Vec::new();
    for desired in &desired {
        let can_keep = |found: &&&FoundEntry<'_>| {
            found.is_effective
                && found.native_event == desired.native_event
                && !found
                    .find_group(agent)
                    .is_some_and(is_in_shared_matcher_group)
                && !contains_entry(found, &kept)
        };
        let Some(found) = generated.iter().find(can_keep) else {
            missing.push(MissingEntry {
                desired,
                insert_before: None,
            });
            continue;
        };
        editor.update_entry(found, &desired.entry);
        kept.push(found);
        let index = editor.find_managed_index(found);
        for earlier in &mut missing {
            earlier.insert_before = earlier.insert_before.or(index);
        }
    }
    editor.add_entries(&missing)?;
    let mut obsolete = generated.clone();
    obsolete.retain(|found| !contains_entry(found, &kept));
    let removes_last_entry = desired.is_empty() && !generated.is_empty();
    let pruned = editor.remove_entries(
        &obsolete,
        removes_last_entry.then_some(!user_entries.is_empty()),
    );
    let EntryEditor {
        patch, mut created, ..
    } = editor;
    created
        .added_keys
        .retain(|pointer| !pruned.contains(pointer));
    let drift = if patch.is_empty() {
        None
    } else {
        detect_drift(snapshot, agent, &generated)
    };
    let text = patch.render_text()?;
    let deletes_file = (removes_last_entry && created.created_file && text.trim().is_empty())
        || (!exists && desired.is_empty());
    Ok(EditedConfigFile {
        text: (!deletes_file).then_some(text),
        created: (!desired.is_empty()).then_some(created),
        drift,
    })
}

fn contains_entry(found: &FoundEntry<'_>, others: &[&FoundEntry<'_>]) -> bool {
    others
        .iter()
        .any(|other| std::ptr::eq(other.entry, found.entry))
}

/// Returns whether `found` was generated by specify, or by hookboard for the scope of `file_spec`. Other
/// entries are never modified.
fn is_generated(file_spec: &AgentSpec, found: &FoundEntry<'_>) -> bool {
    match found.owner {
        EntryOwner::User => false,
        EntryOwner::Specify => file_spec.scope() == Scope::Project,
        EntryOwner::Hookboard => found.scope == Some(file_spec.scope()),
    }
}

fn add_placeholder_entries(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    options: &EntryOptions,
    all_entries: &[FoundEntry<'_>],
    desired: &mut Vec<DesiredEntry>,
) {
    let user_entries = all_entries
        .iter()
        .enumerate()
        .filter(|(_, found)| !is_generated(agent, found));
    let last_user_index: HashMap<&str, usize> = user_entries
        .map(|(index, found)| (found.native_event, index))
        .collect();
    for (index, found) in all_entries
        .iter()
        .enumerate()
        .filter(|(_, found)| found.scope == Some(agent.scope()))
    {
        let native_event = found.native_event;
        let precedes_user_entry = last_user_index
            .get(native_event)
            .is_some_and(|last| *last > index);
        if let Some(event) = agent.resolve_native_event(native_event)
            && precedes_user_entry
            && desired
                .iter()
                .all(|desired| desired.native_event != native_event)
        {
            let mut placeholder = DesiredEntry::new(&EntryContext {
                timeout_seconds: agent.dialect.get_entry_timeout(event),
                subdirectory: &crate::base::git::get_subdirectory(snapshot.root_path()),
                ..EntryContext::new(agent, event, native_event, options)
            });
            if agent.file_format() == Some(Format::Toml)
                && let Value::Object(members) = &mut placeholder.entry
            {
                members.shift_insert(0, ANNOTATION_KEY.to_owned(), PLACEHOLDER_COMMENT.into());
            }
            desired.push(placeholder);
        }
    }
}

/// Compares the `generated` entries with those of the stored route table, which were the last written.
fn detect_drift(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    generated: &[&FoundEntry<'_>],
) -> Option<Drift> {
    if generated
        .iter()
        .any(|found| found.owner == EntryOwner::Specify)
    {
        return Some(Drift::WrittenBySpecify);
    }
    // An entry of an earlier format differs from the current format without having been edited.
    let table = routes::read_stored_table(snapshot, agent)?;
    let has_marker = |found: &&FoundEntry<'_>| {
        let markers = [agent.specify_marker(), entries::FORMAT_2_MARKER_KEY];
        markers.iter().any(|key| found.entry.get(key).is_some())
    };
    if generated.iter().any(has_marker) {
        return None;
    }
    let last_written = list_possible_entries(snapshot, agent, &table);
    let strip_metadata = |mut entry: Value| {
        if let Value::Object(members) = &mut entry {
            members.shift_remove(ANNOTATION_KEY);
            // Whether an entry has the keys that make another agent skip it depends on the version.
            members.retain(|_, value| value != "exit 0");
        }
        entry
    };
    for found in generated {
        let mut expected_entries = Vec::new();
        for written_entry in last_written
            .iter()
            .filter(|written_entry| written_entry.native_event == found.native_event)
        {
            expected_entries.push(strip_metadata(written_entry.entry.clone()));
        }
        let is_edited = !expected_entries.is_empty()
            && !expected_entries.contains(&strip_metadata(found.entry.to_value()));
        let group = found.find_group(agent);
        if is_edited || group.is_some_and(|(group, _)| group.get("matcher").is_some()) {
            return Some(Drift::EditedByHand);
        }
    }
    let is_deleted = |written_entry: &DesiredEntry| {
        generated
            .iter()
            .all(|generated_entry| generated_entry.native_event != written_entry.native_event)
    };
    (!generated.is_empty() && last_written.iter().any(is_deleted)).then_some(Drift::EditedByHand)
}
