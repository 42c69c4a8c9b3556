//! Adds and removes entries, and tracks the containers that were created for them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::agents::{AgentSpec, FileRole, HookLayout};
use crate::base::Result;
use crate::edit::{Document, Node, Patch};
use crate::plan::entries::DesiredEntry;
use crate::plan::ownership::CreatedItems;
use crate::sources::entries::{EntryOwner, FoundEntry};

const VERSION_POINTER: &str = "/version";

/// Infers what was created for the `generated` entries when the ownership manifest does not cover them:
/// the containers that contain nothing else.
pub(super) fn infer_created_items(
    document: &Document,
    agent: &AgentSpec,
    generated: &[&FoundEntry<'_>],
    has_user_entries: bool,
    recorded_items: Option<&CreatedItems>,
) -> CreatedItems {
    let mut all_containers = CreatedItems {
        added_keys: BTreeSet::from([VERSION_POINTER.to_owned()]),
        ..CreatedItems::default()
    };
    all_containers
        .added_keys
        .extend(generated.iter().flat_map(|found| {
            (0..found.node_path.len()).map(|depth| format_pointer(&found.node_path[..depth]))
        }));
    let pruned = EntryEditor {
        document,
        agent,
        patch: Patch::new(document),
        created: all_containers,
    }
    .remove_entries(generated, Some(has_user_entries));
    if let Some(recorded_items) = recorded_items {
        let mut created = recorded_items.clone();
        for pointer in pruned {
            if !pointer.is_empty()
                && pointer != VERSION_POINTER
                && !created.expanded_containers.contains(&pointer)
            {
                created.added_keys.insert(pointer);
            }
        }
        return created;
    }
    // specify also deletes a file that is empty after its entries are removed.
    let has_specify_entries = generated
        .iter()
        .any(|found| found.owner == EntryOwner::Specify);
    let has_generated_name = agent.file_role == FileRole::Specify
        || agent
            .config_file
            .rsplit('/')
            .next()
            .is_some_and(|file_name| file_name.starts_with("hookboard"));
    if has_specify_entries || has_generated_name {
        let created = if pruned.contains("") {
            CreatedItems::from_generated_file(agent.config_file)
        } else {
            CreatedItems::default()
        };
        return CreatedItems {
            added_keys: pruned,
            ..created
        };
    }
    // The manifest was lost. The user may have created the file and its `hooks` key, so both are kept.
    let container_pointer = format_hooks_pointer(agent);
    let mut added_keys = pruned;
    if document.root.is_bracketed() {
        added_keys.retain(|pointer| {
            !pointer.is_empty() && pointer != VERSION_POINTER && *pointer != container_pointer
        });
    }
    CreatedItems {
        added_keys,
        expanded_containers: BTreeSet::from([container_pointer]),
        ..CreatedItems::default()
    }
}

/// Returns the map or list that contains the hooks in `document`, if there is one.
pub(super) fn find_hooks_container<'d>(
    agent: &AgentSpec,
    document: &'d Document,
) -> Option<&'d Node> {
    match agent.hooks_key {
        Some(key) => document.root.get(key),
        None => Some(&document.root),
    }
}

fn format_hooks_pointer(agent: &AgentSpec) -> String {
    agent.hooks_key.map_or_default(|key| format!("/{key}"))
}

/// Returns a container's pointer in the ownership manifest, such as `/hooks/Stop`. The root's is empty.
fn format_pointer(ancestors: &[(&Node, usize)]) -> String {
    ancestors
        .iter()
        .map(|(container, index)| format!("/{}", container.items()[*index].key))
        .collect()
}

pub(super) struct MissingEntry<'w> {
    pub desired: &'w DesiredEntry,
    /// The index of the next managed entry, so that an entry that is enabled again returns to its old index.
    pub insert_before: Option<usize>,
}

pub(super) struct EntryEditor<'d> {
    pub document: &'d Document,
    pub agent: &'d AgentSpec,
    pub patch: Patch<'d>,
    pub created: CreatedItems,
}

impl EntryEditor<'_> {
    /// Returns the index of the item of the hooks container that contains `found`, if that item is managed.
    pub(super) fn find_managed_index(&self, found: &FoundEntry<'_>) -> Option<usize> {
        let depth = usize::from(self.agent.hooks_key.is_some());
        let is_managed = self.agent.layout == HookLayout::Typed
            || self
                .created
                .added_keys
                .contains(&format_pointer(&found.node_path[..=depth]));
        is_managed.then_some(found.node_path[depth].1)
    }

    pub(super) fn update_entry(&mut self, found: &FoundEntry<'_>, entry: &Value) {
        self.patch.sync_container(found.entry, entry);
        if let Some((group, _)) = found.find_group(self.agent) {
            self.patch.remove_key(group, "matcher");
        }
    }

    pub(super) fn add_entries(&mut self, missing: &[MissingEntry<'_>]) -> Result<()> {
        let (document, agent) = (self.document, self.agent);
        let root = &document.root;
        if missing.is_empty() {
            return Ok(());
        }
        if document.is_blank() {
            self.created.added_keys.insert(String::new());
        }
        if agent.requires_version_key && root.get("version").is_none() {
            self.insert_item(root, None, "", "version", 1.into());
        }
        let build_element = |desired: &DesiredEntry| {
            if agent.layout == HookLayout::Grouped {
                json!({"hooks": [desired.entry]})
            } else {
                desired.entry.clone()
            }
        };
        let is_single_list = agent.layout == HookLayout::Typed;
        let parent_pointer = format_hooks_pointer(agent);
        // Each item is an event, the insertion index of its first entry, and its entries.
        let mut by_event: Vec<(&str, Option<usize>, Vec<Value>)> = Vec::new();
        for &MissingEntry {
            desired,
            insert_before,
        } in missing
        {
            let event = desired.native_event.as_str();
            match by_event
                .iter_mut()
                .find(|(known_event, ..)| *known_event == event)
            {
                Some((.., elements)) => elements.push(build_element(desired)),
                None => by_event.push((event, insert_before, vec![build_element(desired)])),
            }
        }
        let Some(container) = find_hooks_container(agent, document) else {
            let mut new_container = if is_single_list { json!([]) } else { json!({}) };
            for (event, _, elements) in by_event {
                if let Value::Array(list) = &mut new_container {
                    list.extend(elements);
                } else {
                    new_container[event] = elements.into();
                    self.created
                        .added_keys
                        .insert(format!("{parent_pointer}/{event}"));
                }
            }
            self.insert_item(
                root,
                None,
                "",
                agent.hooks_key.unwrap_or_default(),
                new_container,
            );
            return Ok(());
        };
        if is_single_list && !container.is_list() {
            return Err(document.type_error(container, "`hooks`", "a list"));
        }
        if !is_single_list && !container.is_map() {
            return Err(document.type_error(container, "`hooks`", "a mapping"));
        }
        for (event, insert_before, elements) in by_event {
            let (list, insert_before, pointer) = match container.get(event) {
                _ if is_single_list => (container, insert_before, parent_pointer.clone()),
                Some(list) if list.is_list() => (list, None, format!("{parent_pointer}/{event}")),
                Some(other) => {
                    return Err(document.type_error(other, &format!("`{event}`"), "a list"));
                }
                None => {
                    self.insert_item(
                        container,
                        insert_before,
                        &parent_pointer,
                        event,
                        elements.into(),
                    );
                    continue;
                }
            };
            for element in elements {
                self.insert_item(list, insert_before, &pointer, "", element);
            }
        }
        Ok(())
    }

    fn insert_item(
        &mut self,
        container: &Node,
        insert_before: Option<usize>,
        parent_pointer: &str,
        key: &str,
        value: Value,
    ) {
        if self.patch.would_expand(container) {
            self.created
                .expanded_containers
                .insert(parent_pointer.to_owned());
        }
        if !key.is_empty() {
            self.created
                .added_keys
                .insert(format!("{parent_pointer}/{key}"));
        }
        self.patch.insert_item(
            container,
            insert_before.unwrap_or(container.items().len()),
            key,
            value,
        );
    }

    /// Removes the `obsolete` entries and the managed containers that become empty. Returns the pointers of
    /// those containers. `user_entries_remain` is `Some` only if no managed entry remains.
    pub(super) fn remove_entries(
        &mut self,
        obsolete: &[&FoundEntry<'_>],
        user_entries_remain: Option<bool>,
    ) -> BTreeSet<String> {
        let root = &self.document.root;
        let mut pruned = BTreeSet::new();
        // User-defined hooks in a `hooks` key that hookboard added still need the `version` key.
        if user_entries_remain
            .is_some_and(|remain| !remain || !self.created.added_keys.contains("/hooks"))
            && self.agent.requires_version_key
            && self.created.added_keys.contains(VERSION_POINTER)
        {
            self.patch.remove_key(root, "version");
            pruned.insert(VERSION_POINTER.to_owned());
        }
        for found in obsolete {
            let mut depth = found.node_path.len() - 1;
            self.patch
                .remove_item(found.node_path[depth].0, found.node_path[depth].1);
            if let Some((group, _)) = found.find_group(self.agent) {
                let has_only_standard_keys = group
                    .items()
                    .iter()
                    .all(|item| item.key == "hooks" || item.key == "matcher");
                if !has_only_standard_keys || !self.patch.leaves_empty(found.node_path[depth].0) {
                    continue;
                }
                depth -= 2;
                self.patch
                    .remove_item(found.node_path[depth].0, found.node_path[depth].1);
            }
            while self.patch.leaves_empty(found.node_path[depth].0) {
                let (container, pointer) = (
                    found.node_path[depth].0,
                    format_pointer(&found.node_path[..depth]),
                );
                if !self.created.added_keys.contains(&pointer) {
                    if self.created.expanded_containers.remove(&pointer) {
                        self.patch.collapse_brackets(container);
                    }
                    break;
                }
                pruned.insert(pointer);
                let Some(parent) = depth.checked_sub(1) else {
                    self.patch.remove_root();
                    break;
                };
                depth = parent;
                self.patch
                    .remove_item(found.node_path[depth].0, found.node_path[depth].1);
            }
        }
        pruned
    }
}
