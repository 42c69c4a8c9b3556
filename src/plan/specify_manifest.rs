//! Removes managed files from specify's manifests, and deletes specify's dispatcher when it is unused.
//!
//! While a manifest lists a file, specify reports hookboard's edits as modifications, refuses to upgrade,
//! and may delete the file. specify lists the file again the next time it writes hooks to it.

use crate::agents::{self, AgentSpec, HookLayout};
use crate::base::Result;
use crate::base::hash::sha256_hex;
use crate::base::hash::sha256_hex_ignoring_crlf;
use crate::edit::{Format, Node};
use crate::protocol::Scope;
use crate::sources::entries;
use crate::store::{Snapshot, paths};

const FILES_KEY: &str = "files";

/// Removes the file of `file_spec` from specify's manifest. It has no specify entries after this plan.
pub(super) fn release_config_file(snapshot: &mut Snapshot, file_spec: &AgentSpec) -> Result<()> {
    let manifest_path = paths::integration_manifest(file_spec.key);
    if !file_spec.has_specify_events || !snapshot.exists(&manifest_path) {
        return Ok(());
    }
    let mut released_paths = vec![file_spec.config_file];
    if let HookLayout::Plugin { plugin_list_file } = file_spec.layout {
        released_paths.push(plugin_list_file);
    }
    if !snapshot.exists(paths::DISPATCHER) {
        released_paths.push(paths::DISPATCHER);
    }
    remove_from_manifest(snapshot, &manifest_path, &released_paths)
}

fn remove_from_manifest(
    snapshot: &mut Snapshot,
    manifest_path: &str,
    released_paths: &[&str],
) -> Result<()> {
    snapshot.stage_edit(manifest_path, Format::Json, |document, patch| {
        document.get_map_field(&document.root, FILES_KEY)?;
        // specify rejects a manifest that has an ownership mode for a path that is not in `files`.
        for key in [FILES_KEY, "ownership_modes", "recovered_files"] {
            let Some(container) = document
                .root
                .get(key)
                .filter(|container| !container.items().is_empty())
            else {
                continue;
            };
            for (index, item) in container.items().iter().enumerate() {
                let path = match container.is_list() {
                    true => item.value.as_str().unwrap_or_default(),
                    false => &item.key,
                };
                if released_paths.contains(&path) {
                    patch.remove_item(container, index);
                }
            }
            if key == FILES_KEY {
                patch.collapse_brackets(container);
            } else if patch.leaves_empty(container) {
                patch.remove_key(&document.root, key);
            }
        }
        Ok(())
    })
}

/// Stages the deletion of specify's dispatcher if no hook calls it and it is unmodified.
pub(super) fn remove_unused_dispatcher(snapshot: &mut Snapshot) -> Result<()> {
    let Some(dispatcher) = snapshot.read_file(paths::DISPATCHER)? else {
        return Ok(());
    };
    if agents::list_all()
        .iter()
        .any(|agent| references_dispatcher(snapshot, agent))
    {
        return Ok(());
    }
    let hashes = [
        sha256_hex_ignoring_crlf(&dispatcher.bytes),
        sha256_hex(&dispatcher.bytes),
    ];
    let (mut listing_manifests, mut is_unmodified) = (Vec::new(), false);
    for name in snapshot.list_directory(paths::INTEGRATION_MANIFESTS) {
        let Some(key) = name.strip_suffix(".manifest.json") else {
            continue;
        };
        let manifest = snapshot.parse_document(&paths::integration_manifest(key), Format::Json)?;
        let listed_hash = manifest.root.get_path(&[FILES_KEY, paths::DISPATCHER]);
        let Some(listed_hash) = listed_hash.and_then(Node::as_str) else {
            continue;
        };
        if agents::find_by_key(key).is_none() {
            // An integration that hookboard does not support still needs the dispatcher.
            return Ok(());
        }
        is_unmodified |= hashes.iter().any(|hash| hash == listed_hash);
        listing_manifests.push(manifest.path.clone());
    }
    for manifest_path in listing_manifests {
        remove_from_manifest(snapshot, &manifest_path, &[paths::DISPATCHER])?;
    }
    if is_unmodified {
        snapshot.stage_deletion(paths::DISPATCHER);
    }
    Ok(())
}

/// Returns whether any project file of `agent` refers to the dispatcher, or cannot be read.
fn references_dispatcher(snapshot: &Snapshot, agent: &AgentSpec) -> bool {
    let config_files = agent.list_config_files(Scope::Project).into_iter();
    let config_paths = config_files.map(|file_spec| file_spec.config_file.to_owned());
    for path in config_paths.chain(entries::list_sibling_files(snapshot, agent)) {
        // Changes are staged under the resolved path.
        let path =
            crate::store::symlinks::resolve_write_path(snapshot.root_path(), &path).unwrap_or(path);
        let content = match snapshot.read_file(&path) {
            Ok(Some(content)) => content,
            Ok(None) => continue,
            Err(_) => return true,
        };
        let text = String::from_utf8_lossy(&content.bytes);
        // specify's plugin uses the second form.
        if text.contains(paths::DISPATCHER) || text.contains("'.specify', 'events.py'") {
            return true;
        }
    }
    false
}
