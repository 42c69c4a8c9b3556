//! Removes the slash commands and skills that specify registered for an extension.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::agents;
use crate::base::Result;
use crate::base::paths::to_slash_path;
use crate::edit::{Format, Node};
use crate::store::{Snapshot, paths};

const COMMAND_FILE_SUFFIXES: [&str; 6] = ["", ".md", ".toml", ".yaml", ".agent.md", ".prompt.md"];

/// Deletes the files of all commands in the registry `entry` of extension `id`, except those in `kept`,
/// and removes them from `entry`.
pub(crate) fn remove_commands(
    snapshot: &mut Snapshot,
    id: &str,
    entry: &mut Value,
    kept: &BTreeSet<String>,
) -> Result<()> {
    let kept: BTreeSet<String> = kept.iter().map(|name| to_skill_name(name)).collect();
    let mut removed = BTreeSet::new();
    let mut filter_names = |names: &mut Value| {
        let Value::Array(names) = names else {
            return;
        };
        names.retain(|name| match name.as_str().map(to_skill_name) {
            Some(skill) if !kept.contains(&skill) => {
                removed.insert(skill);
                false
            }
            _ => true,
        });
    };
    if let Some(skills) = entry.get_mut("registered_skills") {
        filter_names(skills);
    }
    if let Some(Value::Object(by_agent)) = entry.get_mut("registered_commands") {
        for commands in by_agent.values_mut() {
            filter_names(commands);
        }
    }
    if removed.is_empty() {
        return Ok(());
    }
    for directory in list_command_directories(snapshot)? {
        for name in snapshot.list_directory(&directory) {
            let mut stems = COMMAND_FILE_SUFFIXES
                .iter()
                .filter_map(|suffix| name.strip_suffix(suffix));
            let Some(stem) = stems.find(|stem| removed.contains(&to_skill_name(stem))) else {
                continue;
            };
            let path = format!("{directory}/{name}");
            let path = if snapshot.root_path().join(&path).is_dir() {
                format!("{path}/SKILL.md")
            } else {
                path
            };
            if is_generated(snapshot, &path, stem, id) {
                snapshot.stage_deletion(&path);
            }
        }
    }
    Ok(())
}

/// Deletes the commands of every registered extension.
pub(crate) fn remove_all_commands(snapshot: &mut Snapshot) -> Result<()> {
    let registry = snapshot.parse_document(paths::REGISTRY, Format::Json)?;
    let Some(extensions) = registry.root.get("extensions") else {
        return Ok(());
    };
    for entry in extensions.items() {
        remove_commands(
            snapshot,
            &entry.key,
            &mut entry.value.to_value(),
            &BTreeSet::new(),
        )?;
    }
    Ok(())
}

/// Returns whether specify registered any command or skill for the extension `id`.
pub(crate) fn has_registered_commands(snapshot: &Snapshot, id: &str) -> bool {
    snapshot
        .parse_document(paths::REGISTRY, Format::Json)
        .is_ok_and(|registry| {
            let get_registered = |key| {
                registry
                    .root
                    .get_path(&["extensions", id, key])
                    .map_or_default(Node::items)
            };
            !get_registered("registered_skills").is_empty()
                || !get_registered("registered_commands").is_empty()
        })
}

/// Returns the skill name of a command or alias. Its names on all other agents map to the same skill name.
fn to_skill_name(name: &str) -> String {
    let dashed = name.replace('.', "-");
    format!("speckit-{}", dashed.trim_prefix("speckit-"))
}

/// Returns whether specify generated `path` for the extension `id`: such a file links to the extension or
/// names it. The file name is not sufficient, because an alias can equal a user-defined command's name.
fn is_generated(snapshot: &Snapshot, path: &str, stem: &str, id: &str) -> bool {
    if let Ok(target) = std::fs::read_link(snapshot.root_path().join(path)) {
        return to_slash_path(&target).contains(&format!("{}/", paths::extension_directory(id)));
    }
    let Ok(Some(content)) = snapshot.read_file(path) else {
        return false;
    };
    let is_source_marker = |line: &str| {
        let line = line.trim_matches(['<', '!', '-', '>', '#', ' ']);
        match line.split_once(": ") {
            Some(("source" | "Source" | "Extension", source)) => {
                source.trim_start_matches("extension:").split(':').next() == Some(id)
            }
            // A prompt file contains only a reference to its command.
            Some(("agent", command)) => command == stem,
            _ => false,
        }
    };
    String::from_utf8_lossy(&content.bytes)
        .lines()
        .any(is_source_marker)
}

/// Returns the directories that can contain commands. For an agent without hook support, they are derived
/// from the paths of Spec Kit's core commands in its manifest.
fn list_command_directories(snapshot: &Snapshot) -> Result<BTreeSet<String>> {
    let mut directories: BTreeSet<String> = agents::list_all()
        .iter()
        .flat_map(|agent| agent.command_directories)
        .map(|directory| (*directory).to_owned())
        .collect();
    for name in snapshot
        .list_directory(paths::INTEGRATION_MANIFESTS)
        .iter()
        .filter_map(|name| name.strip_suffix(".manifest.json"))
    {
        let manifest = snapshot.parse_document(&paths::integration_manifest(name), Format::Json)?;
        let manifest_files = manifest.root.get("files").into_iter().flat_map(Node::items);
        let command_paths = manifest_files.filter_map(|file| {
            file.key
                .split_once("/speckit.plan")
                .or(file.key.split_once("/speckit-plan"))
        });
        directories.extend(
            command_paths
                .map(|(directory, _)| directory.to_owned())
                .filter(|directory| paths::is_safe_relative(directory)),
        );
    }
    Ok(directories)
}
