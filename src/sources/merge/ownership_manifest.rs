//! Merges the ownership manifests of both sides. They list what was added to the agents' files besides
//! entries, and teardown must remove the additions of both sides.

use serde_json::Value;

use super::git_index::GitIndex;
use crate::edit::{Document, Format};
use crate::store::{Snapshot, paths};

/// Stages the union of both sides' manifests. This is needed even if the manifest merged cleanly, because
/// an agent's file and the manifest may have been taken from different sides.
pub(super) fn merge_ownership_manifests(snapshot: &mut Snapshot, index: &GitIndex) {
    let Ok(current) = snapshot.parse_document(paths::LOCK_FILE, Format::Json) else {
        return;
    };
    let current = current.root.to_value();
    if !current.is_object() {
        return;
    }
    let mut merged = current.clone();
    for text in index.read_versions(paths::LOCK_FILE) {
        if let Ok(version) = Document::parse(paths::LOCK_FILE, &text, Format::Json) {
            let mut version = version.root.to_value();
            retain_existing_items(snapshot, &mut version);
            merge_union(
                &mut merged["files"],
                version.get("files").cloned().unwrap_or_default(),
            );
        }
    }
    let has_files = merged["files"]
        .as_object()
        .is_some_and(|listed_files| !listed_files.is_empty());
    if merged != current && has_files {
        snapshot.stage_text(paths::LOCK_FILE, &format!("{merged:#}\n"));
    }
}

/// Removes from `manifest` the files and keys that no longer exist after the merge.
fn retain_existing_items(snapshot: &Snapshot, manifest: &mut Value) {
    let Some(listed_files) = manifest.get_mut("files").and_then(Value::as_object_mut) else {
        return;
    };
    listed_files.retain(|path, _| paths::is_safe_relative(path) && snapshot.exists(path));
    for (path, created_items) in listed_files {
        let Some(Ok(document)) =
            Format::from_path(path).map(|format| snapshot.parse_document(path, format))
        else {
            continue;
        };
        let content = document.root.to_value();
        for list_key in ["added", "expanded"] {
            if let Some(keys) = created_items
                .get_mut(list_key)
                .and_then(Value::as_array_mut)
            {
                keys.retain(|key| {
                    key.as_str()
                        .is_some_and(|key| content.pointer(key).is_some())
                });
            }
        }
    }
}

fn merge_union(merged: &mut Value, other: Value) {
    match (merged, other) {
        (Value::Object(merged), Value::Object(other)) => {
            for (key, value) in other {
                merge_union(merged.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(merged), Value::Array(other)) => {
            for value in other {
                if !merged.contains(&value) {
                    merged.push(value);
                }
            }
        }
        (merged @ Value::Null, other) => *merged = other,
        _ => {}
    }
}
