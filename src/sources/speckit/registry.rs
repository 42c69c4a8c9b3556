//! Reads and writes the extension registry, and the copy of its `enabled` flags on each workflow hook.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::Result;
use crate::edit::{Document, Format, Node, Patch};
use crate::model::Group;
use crate::protocol::Scope;
use crate::runtime::routing::speckit::is_enabled_value;
use crate::store::{Snapshot, paths};

/// Returns whether each registered extension is enabled.
pub(crate) fn read_registry_flags(snapshot: &Snapshot) -> Result<HashMap<String, bool>> {
    let document = snapshot.parse_document(paths::REGISTRY, Format::Json)?;
    if document.is_blank() && snapshot.exists(paths::REGISTRY) {
        // Treating an empty file as "no entries" would enable every disabled extension.
        return Err(document
            .error_at_node(&document.root, "is empty")
            .with_hint("restore it from version control, or delete it"));
    }
    let entries = document
        .get_map_field(&document.root, "extensions")?
        .map_or_default(Node::effective_members);
    let read_enabled_flag = |entry: &Node, id: &str| {
        document.get_field(
            document.expect_map(entry, &format!("the entry of `{id}`"))?,
            "enabled",
        )?;
        Ok(is_enabled_value(
            entry.get("enabled").map(Node::to_value).as_ref(),
        ))
    };
    entries
        .into_iter()
        .map(|entry| {
            Ok((
                entry.key.clone(),
                read_enabled_flag(&entry.value, &entry.key)?,
            ))
        })
        .collect()
}

pub(crate) fn write_registry_flags(
    snapshot: &mut Snapshot,
    extensions: &[Group],
    registry_flags: &HashMap<String, bool>,
) -> Result<()> {
    let mut toggled = HashMap::new();
    let mut entries = Vec::new();
    for extension in extensions
        .iter()
        .filter(|group| group.scope != Scope::Local)
    {
        let id = extension.id.as_ref();
        if extension.enabled == registry_flags.get(id).copied().unwrap_or(true) {
            continue;
        }
        let mut entry = serde_json::json!({"enabled": extension.enabled});
        if !registry_flags.contains_key(id) {
            entry["version"] = extension.version().into();
        }
        toggled.insert(id, extension);
        entries.push((id, entry));
    }
    if entries.is_empty() {
        return Ok(());
    }
    set_registry_entries(snapshot, entries.into_iter())?;
    snapshot.stage_edit(paths::WORKFLOW_HOOKS, Format::Yaml, |document, patch| {
        for hook in iter_workflow_phases(document).flat_map(Node::elements) {
            if let Some(extension) = hook.get_str("extension").and_then(|id| toggled.get(id)) {
                patch.set_path(hook, &["enabled"], extension.enabled.into());
            }
        }
        Ok(())
    })
}

/// Sets the given members of each of `entries`. Creates the entry and the registry if they are missing.
pub(crate) fn set_registry_entries<'i>(
    snapshot: &mut Snapshot,
    entries: impl Iterator<Item = (&'i str, Value)>,
) -> Result<()> {
    snapshot.stage_edit(
        paths::REGISTRY,
        Format::Json,
        |document, patch: &mut Patch<'_>| {
            let Some(extensions_map) = document.get_map_field(&document.root, "extensions")? else {
                patch.set_path(&document.root, &["schema_version"], "1.0".into());
                patch.set_path(&document.root, &["extensions"], entries.collect());
                return Ok(());
            };
            for (id, members) in entries {
                match (extensions_map.get(id), members) {
                    (Some(entry), Value::Object(members)) => {
                        for (key, value) in members {
                            patch.set_path(entry, &[&key], value);
                        }
                    }
                    (_, members) => patch.append_item(extensions_map, id, members),
                }
            }
            Ok(())
        },
    )
}

/// Returns the list of hooks of each workflow phase.
pub(crate) fn iter_workflow_phases(document: &Document) -> impl Iterator<Item = &Node> {
    document
        .root
        .get("hooks")
        .into_iter()
        .flat_map(Node::items)
        .map(|phase| &phase.value)
}
