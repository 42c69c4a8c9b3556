//! Registers an extension in Spec Kit's registry and in `extensions.yml`, in the same way as specify.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::extension::EXTENSION_MANIFEST_FILE;
use super::package::Package;
use crate::base::Result;
use crate::base::hash::sha256_hex;
use crate::edit::{Document, Format, Node};
use crate::sources::claude::flatten_to_list;
use crate::sources::speckit::{extension, registry, slash_commands};
use crate::store::{Snapshot, paths};

pub(super) fn register_extension(
    snapshot: &mut Snapshot,
    package: &Package,
    manifest: &Document,
    enabled: bool,
    installed_at: &str,
) -> Result<()> {
    let id = package.id.as_str();
    let hash = format!(
        "sha256:{}",
        sha256_hex(&package.files[EXTENSION_MANIFEST_FILE].bytes)
    );
    let mut entry = json!({
        "version": package.version, "source": "local", "manifest_hash": hash, "enabled": enabled, "priority": 10,
        "registered_commands": {}, "registered_skills": [], "installed_at": installed_at,
    });
    if let Some(mut previous_entry) = read_registry_entry(snapshot, id)? {
        slash_commands::remove_commands(
            snapshot,
            id,
            &mut previous_entry,
            &collect_command_names(manifest, id),
        )?;
        for key in [
            "priority",
            "registered_commands",
            "registered_skills",
            "installed_at",
        ] {
            if let Some(previous_value) = previous_entry.get(key) {
                entry[key] = previous_value.clone();
            }
        }
    }
    registry::set_registry_entries(snapshot, [(id, entry)].into_iter())?;
    // A workflow hook calls a slash command, so it is registered only if specify has generated those.
    let mut hooks = Vec::new();
    if slash_commands::has_registered_commands(snapshot, id) {
        for phase in manifest
            .root
            .get("hooks")
            .map_or_default(Node::effective_members)
        {
            for hook in flatten_to_list(&phase.value) {
                hooks.push((
                    phase.key.as_str(),
                    build_workflow_hook(manifest, hook, id, enabled),
                ));
            }
        }
    }
    update_workflow_file(snapshot, id, Some(hooks))
}

pub(super) fn unregister_extension(snapshot: &mut Snapshot, id: &str) -> Result<()> {
    if let Some(mut entry) = read_registry_entry(snapshot, id)? {
        slash_commands::remove_commands(snapshot, id, &mut entry, &BTreeSet::new())?;
        snapshot.stage_edit(paths::REGISTRY, Format::Json, |document, patch| {
            if let Some(extensions) = document.root.get("extensions") {
                patch.remove_key(extensions, id);
                patch.collapse_brackets(extensions);
            }
            Ok(())
        })?;
    }
    if snapshot.exists(paths::WORKFLOW_HOOKS) {
        update_workflow_file(snapshot, id, None)?;
    }
    // Without a Spec Kit setup, hookboard created these two files, so delete them once they are empty.
    if !snapshot.exists(paths::INTEGRATIONS) && !snapshot.exists(paths::INIT_OPTIONS) {
        for (path, format, empty) in get_empty_registry_files() {
            let document = snapshot.parse_document(path, format)?;
            if document.root.to_value() == empty && !document.has_comments() {
                snapshot.stage_deletion(path);
            }
        }
    }
    Ok(())
}

/// Returns the path, format and content of the registry and `extensions.yml` with no extension installed.
pub(crate) fn get_empty_registry_files() -> [(&'static str, Format, Value); 2] {
    let workflow = json!({"installed": [], "settings": {"auto_execute_hooks": true}, "hooks": {}});
    [
        (
            paths::REGISTRY,
            Format::Json,
            json!({"schema_version": "1.0", "extensions": {}}),
        ),
        (paths::WORKFLOW_HOOKS, Format::Yaml, workflow),
    ]
}

fn read_registry_entry(snapshot: &Snapshot, id: &str) -> Result<Option<Value>> {
    let registry = snapshot.parse_document(paths::REGISTRY, Format::Json)?;
    Ok(registry
        .root
        .get_path(&["extensions", id])
        .map(Node::to_value))
}

/// Returns the command names and aliases in `manifest`.
pub(super) fn collect_command_names(manifest: &Document, id: &str) -> BTreeSet<String> {
    let commands = || {
        manifest
            .root
            .get_path(&["provides", "commands"])
            .into_iter()
            .flat_map(Node::elements)
    };
    let names = commands()
        .filter_map(|command| command.get_str("name"))
        .map(|name| extension::canonicalize_command_name(name, id, &["speckit", id]));
    let aliases = commands()
        .filter_map(|command| command.get("aliases"))
        .flat_map(Node::elements)
        .filter_map(Node::as_str);
    names.chain(aliases.map(str::to_owned)).collect()
}

/// Lists the extension `id` and its `hooks`, each with its phase, in `extensions.yml`. Removes the extension
/// if `hooks` is `None`.
fn update_workflow_file(
    snapshot: &mut Snapshot,
    id: &str,
    hooks: Option<Vec<(&str, Value)>>,
) -> Result<()> {
    snapshot.stage_edit(paths::WORKFLOW_HOOKS, Format::Yaml, |document, patch| {
        let root = &document.root;
        let mut ids: Vec<Value> = document
            .get_list_field(root, "installed")?
            .into_iter()
            .map(Node::to_value)
            .collect();
        if hooks.is_none() {
            ids.retain(|installed_id| installed_id != id);
        } else if !ids.contains(&id.into()) {
            ids.push(id.into());
        }
        let mut phases = document
            .get_map_field(root, "hooks")?
            .and_then(|hooks| hooks.to_value().as_object().cloned())
            .unwrap_or_default();
        for phase_hooks in phases.values_mut().filter_map(Value::as_array_mut) {
            phase_hooks.retain(|hook| hook["extension"] != id);
        }
        for (phase, hook) in hooks.into_iter().flatten() {
            if let Some(phase_hooks) = phases
                .entry(phase)
                .or_insert_with(|| json!([]))
                .as_array_mut()
            {
                phase_hooks.push(hook);
            }
        }
        phases.retain(|_, phase_hooks| *phase_hooks != json!([]));
        patch.set_path(root, &["installed"], ids.into());
        if root.get("settings").is_none() {
            patch.set_path(root, &["settings", "auto_execute_hooks"], true.into());
        }
        patch.set_path(root, &["hooks"], phases.into());
        Ok(())
    })
}

fn build_workflow_hook(manifest: &Document, hook: &Node, id: &str, enabled: bool) -> Value {
    let command = extension::resolve_command_reference(
        manifest,
        hook.get_str("command").unwrap_or_default(),
        id,
    );
    let get_or_default = |key, default: Value| hook.get(key).map_or(default, Node::to_value);
    json!({
        "extension": id,
        "command": command,
        "enabled": enabled,
        "optional": get_or_default("optional", true.into()),
        "priority": get_or_default("priority", 10.into()),
        "prompt": get_or_default("prompt", format!("Execute {command}?").into()),
        "description": get_or_default("description", "".into()),
        "condition": get_or_default("condition", Value::Null),
    })
}
