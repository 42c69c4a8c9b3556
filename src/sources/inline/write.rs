//! Edits a `hookboard.yml`, keeping its comments and layout.

use serde_json::Value;

use super::hook::{ACTION_KEYS, HOOK_KEYS, validate_hook_id};
use super::{get_claude_settings_path, get_hook_file_path};
use crate::agents::AgentSpec;
use crate::base::{Error, Result};
use crate::edit::{Document, Format, Node, Patch};
use crate::model::HookFields;
use crate::protocol::Scope;
use crate::sources::presets::{PRESET_KEY, find_preset};
use crate::sources::project::Project;
use crate::store::Snapshot;

/// Returns the first line of a newly created hook file.
fn get_header(scope: Scope) -> &'static str {
    match scope {
        Scope::Project => "# Hooks for coding agents. After an edit, run `hookboard --apply`.\n",
        Scope::Local => "# Your own hooks in this clone. After an edit, run `hookboard --apply`.\n",
        Scope::Global => {
            "# Your hooks in every folder. After an edit, run `hookboard --apply --global`.\n"
        }
    }
}

/// Applies `change` to the hook file of `scope`. Creates the file if it is missing, and deletes it if only
/// the header remains.
pub(crate) fn edit_hook_file(
    snapshot: &mut Snapshot,
    scope: Scope,
    change: impl FnOnce(&Document, &mut Patch<'_>) -> Result<()>,
) -> Result<()> {
    let (path, header) = (get_hook_file_path(scope), get_header(scope));
    if !snapshot.exists(path) {
        snapshot.stage_text(path, header);
    }
    snapshot.stage_edit(path, Format::Yaml, change)?;
    if snapshot
        .parse_document(path, Format::Yaml)?
        .text()
        .lines()
        .eq(header.lines())
    {
        snapshot.stage_deletion(path);
    }
    Ok(())
}

/// Adds `names` to the list at `key`, or removes them. Removes `key` when the list becomes empty.
fn set_list_membership(
    snapshot: &mut Snapshot,
    scope: Scope,
    key: &str,
    names: &[&str],
    is_listed: bool,
) -> Result<()> {
    edit_hook_file(snapshot, scope, |document, patch| {
        let root = &document.root;
        let old_names: Vec<&str> = super::read::read_string_list(document, root, key)?
            .into_iter()
            .map(|(_, name)| name)
            .collect();
        let mut new_names = old_names.clone();
        for name in names {
            if !is_listed {
                new_names.retain(|listed| listed.trim_start_matches("./") != *name);
            } else if !new_names.contains(name) {
                new_names.push(name);
            }
        }
        if new_names.is_empty() && !old_names.is_empty() {
            patch.remove_key(root, key);
        } else if new_names != old_names {
            patch.set_path(root, &[key], new_names.into());
        }
        Ok(())
    })
}

pub(crate) fn add_agents(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
    agents: &[&'static AgentSpec],
) -> Result<()> {
    let mut keys = Vec::new();
    for agent in agents {
        let installed = project.find_installed_agent(agent);
        if installed
            .is_none_or(|installed| installed.scope == Scope::Local && scope != Scope::Local)
        {
            keys.push(agent.key);
        }
    }
    set_list_membership(snapshot, scope, "agents", &keys, true)
}

pub(crate) fn set_shared(snapshot: &mut Snapshot, scope: Scope, is_shared: bool) -> Result<()> {
    set_list_membership(
        snapshot,
        scope,
        "share",
        &[get_claude_settings_path(scope)],
        is_shared,
    )
}

pub(crate) fn set_local_package(snapshot: &mut Snapshot, id: &str, is_local: bool) -> Result<()> {
    set_list_membership(snapshot, Scope::Local, "packages", &[id], is_local)
}

pub(crate) fn add_hook(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
    id: &str,
    fields: &HookFields,
) -> Result<()> {
    validate_hook_id(id)?;
    if let Some(location) = project
        .find_hook(id)
        .and_then(|hook| hook.location.as_ref())
    {
        let error = Error::in_file(
            &location.file,
            format!("the id `{id}` is already used by this hook"),
        );
        return Err(Error {
            line: Some(location.line),
            ..error.with_hint("choose another id")
        });
    }
    if let Some(group) = project.find_group(id) {
        return Err(
            Error::in_file(&group.file, format!("already has the id `{id}`"))
                .with_hint("choose another id"),
        );
    }
    let mut ordered = fields.clone();
    ordered.retain(|_, value| !value.is_null());
    let mut ordered: Vec<(String, Value)> = ordered.into_iter().collect();
    ordered.sort_by_key(|(key, _)| HOOK_KEYS.iter().position(|known_key| known_key == key));
    edit_hook_file(snapshot, scope, |document, patch| {
        patch.set_path(&document.root, &["hooks", id], Value::from_iter(ordered));
        Ok(())
    })
}

pub(crate) fn set_hook_fields(
    snapshot: &mut Snapshot,
    scope: Scope,
    id: &str,
    fields: &HookFields,
) -> Result<()> {
    edit_hook_file(snapshot, scope, |document, patch| {
        let hook = find_hook(document, id)?;
        let preset = hook
            .get_str(PRESET_KEY)
            .and_then(|name| find_preset(&name.trim().to_lowercase()).ok());
        for (key, value) in fields {
            // Only an explicit null removes a preset's key. Its action is replaced by any other.
            let is_inherited = preset.is_some_and(|preset| preset.hook.contains_key(key))
                && !ACTION_KEYS.contains(&key.as_str());
            if !value.is_null() || is_inherited {
                patch.set_path(hook, &[key], value.clone());
            } else if hook.find_key_index(key).is_some() {
                patch.remove_key(hook, key);
            } else if hook.get(key).is_some() {
                // The value comes from a YAML merge, which other hooks may share.
                patch.set_path(hook, &[key], Value::Null);
            }
        }
        Ok(())
    })
}

pub(crate) fn remove_hook(snapshot: &mut Snapshot, scope: Scope, id: &str) -> Result<()> {
    edit_hook_file(snapshot, scope, |document, patch| {
        let root = &document.root;
        find_hook(document, id)?;
        match root.get("hooks") {
            Some(hooks_map) if hooks_map.items().len() > 1 => patch.remove_key(hooks_map, id),
            _ => patch.remove_key(root, "hooks"),
        }
        Ok(())
    })
}

fn find_hook<'d>(document: &'d Document, id: &str) -> Result<&'d Node> {
    let hook = document.root.get_path(&["hooks", id]);
    hook.ok_or_else(|| Error::in_file(&document.path, format!("has no hook `{id}`")))
}
