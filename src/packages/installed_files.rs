//! Writes and removes the files in a package's directory, preserving the user's changes.

use std::collections::BTreeSet;
use std::fs;

use super::backup::PackageBackup;
use super::inventory::{self, Inventory};
use super::origin::PackageOrigin;
use super::package::Package;
use crate::base::{Error, Result};
use crate::model::{Group, HookSource};
use crate::protocol::Scope;
use crate::store::{FileContent, Snapshot, paths};

/// Returns whether `name` is a config file, which specify keeps on upgrade and backs up on removal.
pub(crate) fn is_config_file(name: &str) -> bool {
    !name.contains('/') && (name.ends_with("-config.yml") || name.ends_with("-config.local.yml"))
}

/// Returns the relative paths of all files and symlinks under `directory`. Unless `include_data` is set,
/// skips `.git` and directories that ignore all their content, which contain data recorded by hooks.
pub(crate) fn list_files_recursively(
    snapshot: &Snapshot,
    directory: &str,
    include_data: bool,
) -> Vec<String> {
    let mut relative_paths = Vec::new();
    for name in snapshot.list_directory(directory) {
        let path = format!("{directory}/{name}");
        let is_directory = match fs::symlink_metadata(snapshot.root_path().join(&path)) {
            Ok(metadata) => metadata.is_dir(),
            Err(_) => !snapshot.exists(&path),
        };
        if !include_data && (name == ".git" || (is_directory && is_fully_ignored(snapshot, &path)))
        {
            continue;
        }
        if !is_directory {
            relative_paths.push(name);
            continue;
        }
        for child_path in list_files_recursively(snapshot, &path, include_data) {
            relative_paths.push(format!("{name}/{child_path}"));
        }
    }
    relative_paths
}

fn is_fully_ignored(snapshot: &Snapshot, directory: &str) -> bool {
    let Ok(Some(rules)) = snapshot.read_file(&format!("{directory}/.gitignore")) else {
        return false;
    };
    rules
        .bytes
        .split(|&byte| byte == b'\n')
        .any(|line| line.trim_ascii() == b"*")
}

/// Stages the files of `package`. An upgrade keeps config files and user-added files, and backs up any other
/// modified file that it replaces.
pub(super) fn install_files(
    snapshot: &mut Snapshot,
    package: &Package,
    scope: Scope,
    directory: &str,
    origin: Option<PackageOrigin>,
) -> Result<()> {
    let installed = Inventory::load_installed(snapshot, directory);
    let declared_configs = package.list_declared_configs()?;
    let mut new_files = package.collect_install_files()?;
    let inventory = Inventory::from_files(&new_files, origin);
    let backup = PackageBackup::new(snapshot, package.source, scope, &package.id);
    let existing_names: BTreeSet<String> = list_files_recursively(snapshot, directory, false)
        .into_iter()
        .collect();
    let names: BTreeSet<String> = existing_names
        .iter()
        .chain(new_files.keys())
        .cloned()
        .collect();
    for name in names {
        let path = format!("{directory}/{name}");
        // Keep generated files, because specify's slash commands are symlinks to them.
        if inventory::is_generated(&name) {
            if get_bytecode_source(&name).is_some_and(|script| {
                !package.files.contains_key(&script)
                    && installed
                        .iter()
                        .all(|previous_inventory| previous_inventory.contains_file(&script))
            }) {
                snapshot.stage_deletion(&path);
            }
            continue;
        }
        let is_user_added = !new_files.contains_key(&name)
            && installed
                .as_ref()
                .is_some_and(|previous_inventory| !previous_inventory.contains_file(&name));
        let is_config = package.source == HookSource::Extension && is_config_file(&name);
        if existing_names.contains(&name) && (is_config || is_user_added) {
            new_files.remove(&name);
            continue;
        }
        if new_files.contains_key(&name) {
            check_path_conflict(snapshot, directory, &name)?;
        }
        if let Some(user_content) =
            read_user_modified_file(snapshot, directory, &name, installed.as_ref())?
        {
            if declared_configs.iter().any(|(config, _)| *config == name)
                || !existing_names.contains(&name)
            {
                new_files.remove(&name);
                continue;
            }
            if new_files
                .get(&name)
                .is_none_or(|new_content| new_content.bytes != user_content.bytes)
            {
                backup.save_file(snapshot, &name, user_content);
            }
        }
        snapshot.stage_deletion(&path);
    }
    new_files.insert(paths::INVENTORY_FILE.to_owned(), inventory.to_content());
    for (name, content) in new_files {
        snapshot.stage_content(&format!("{directory}/{name}"), content);
    }
    Ok(())
}

/// Returns the path of the Python source of the `__pycache__` file `name`.
fn get_bytecode_source(name: &str) -> Option<String> {
    let (directory, file) = name.split_once("__pycache__/")?;
    Some(format!("{directory}{}.py", file.split('.').next()?))
}

/// Fails if writing `name` would follow a symlink, or replace a file with a directory or vice versa.
fn check_path_conflict(snapshot: &Snapshot, directory: &str, name: &str) -> Result<()> {
    for ancestor in paths::parent_directories(name).chain([name]) {
        let path = format!("{directory}/{ancestor}");
        let cause = match fs::symlink_metadata(snapshot.root_path().join(&path)) {
            Ok(metadata) if metadata.is_symlink() => {
                "is a symlink, and an upgrade would overwrite its target"
            }
            Ok(metadata) if metadata.is_dir() && ancestor == name => {
                "is a directory, but the new version has a file at this path"
            }
            Ok(metadata) if !metadata.is_dir() && ancestor != name => {
                "is a file, but the new version has a directory at this path"
            }
            _ => continue,
        };
        return Err(Error::in_file(path, cause).with_hint("move or remove it, then try again"));
    }
    Ok(())
}

/// Returns the content of the file `name`, or `None` if it is missing, unmodified, generated or a symlink.
fn read_user_modified_file(
    snapshot: &Snapshot,
    directory: &str,
    name: &str,
    installed: Option<&Inventory>,
) -> Result<Option<FileContent>> {
    let path = format!("{directory}/{name}");
    if inventory::is_generated(name) || snapshot.root_path().join(&path).is_symlink() {
        return Ok(None);
    }
    let content = snapshot
        .read_file(&path)
        .map_err(|error| error.with_hint("move it out of that directory"))?;
    Ok(content.filter(|content| {
        !installed.is_some_and(|previous_inventory| previous_inventory.is_unmodified(name, content))
    }))
}

pub(super) fn remove_files(snapshot: &mut Snapshot, group: &Group) -> Result<()> {
    let (source, directory) = (group.source, paths::get_group_directory(group));
    let (installed, backup) = (
        Inventory::load_installed(snapshot, directory),
        PackageBackup::new(
            snapshot,
            source,
            group.scope,
            paths::get_package_name(directory),
        ),
    );
    for name in list_files_recursively(snapshot, directory, false) {
        let path = format!("{directory}/{name}");
        if source == HookSource::Extension && is_config_file(&name) {
            if let Some(config) = snapshot.read_file(&path)? {
                backup.save_config(snapshot, &name, config)?;
            }
        } else if let Some(user_content) =
            read_user_modified_file(snapshot, directory, &name, installed.as_ref())?
        {
            backup.save_file(snapshot, &name, user_content);
        }
        snapshot.stage_deletion(&path);
    }
    Ok(())
}
