//! Well-known paths, relative to the project root.

use std::path::{Path, PathBuf};

use crate::base::location::GLOBAL_ROOT;
use crate::base::paths::{normalize_path, to_slash_path};
use crate::base::{Error, Result};
use crate::model::Group;
use crate::protocol::Scope;
use crate::protocol::package_paths::{LOCAL_EXTENSIONS, LOCAL_PLUGINS};
pub(crate) use crate::protocol::package_paths::{PLUGIN_HOOKS_FILE, PLUGIN_MANIFEST_FILE};

pub use crate::base::location::{LOCAL_HOOK_FILE, get_home_directory};
pub use crate::base::paths::{is_inside, is_safe_relative, parent_directories};

pub use crate::protocol::lock::LOCK_FILE;
pub use crate::protocol::package_paths::{LEGACY_PLUGINS, PLUGINS};

pub const HOOK_FILE: &str = "hookboard.yml";
/// The stashed entries of the project scope.
pub const STASH_FILE: &str = ".hookboard/parked.json";

pub const INTEGRATIONS: &str = ".specify/integration.json";
pub const INTEGRATION_MANIFESTS: &str = ".specify/integrations";
pub const INIT_OPTIONS: &str = ".specify/init-options.json";
pub const OVERRIDES: &str = ".specify/integration-events.yml";
pub const EXTENSIONS: &str = ".specify/extensions";
pub const REGISTRY: &str = ".specify/extensions/.registry";
pub const BACKUPS: &str = ".specify/extensions/.backup";
pub const SCRIPT_ATTRIBUTES: &str = ".specify/extensions/.gitattributes";
pub const WORKFLOW_HOOKS: &str = ".specify/extensions.yml";
/// specify's hook dispatcher.
pub const DISPATCHER: &str = ".specify/events.py";

/// The directory of the fallback. Formats 1 and 2 kept all generated files in it.
pub const MANAGED_DIRECTORY: &str = ".specify/hookboard";
pub const LAUNCHER: &str = ".specify/hookboard/run";
pub const WINDOWS_LAUNCHER: &str = ".specify/hookboard/run.cmd";
pub const ROUTES: &str = ".specify/hookboard/routes";
/// The directory of the committed files that are not Spec Kit's. It exists only if one of them does.
pub const DATA_DIRECTORY: &str = ".hookboard";
pub const PLUGIN_ATTRIBUTES: &str = ".hookboard/plugins/.gitattributes";
/// The name of the directory in the state directory that has the backups of plugins and local extensions.
pub(crate) const STATE_BACKUPS: &str = "package-backups";
/// The directory in which `events.py` keeps its state, as formats 1 and 2 did. It is not committed.
pub const LOCAL_DIRECTORY: &str = ".specify/hookboard/local";

/// The name of the inventory file in a package's directory.
pub(crate) const INVENTORY_FILE: &str = ".hookboard-inventory.json";
pub(crate) const EXTENSION_MANIFEST_FILE: &str = "extension.yml";

pub fn extension_directory(id: &str) -> String {
    format!("{EXTENSIONS}/{id}")
}

/// Returns the file in which formats 1 and 2 stored the ownership manifest of `scope`.
pub fn get_legacy_manifest_path(scope: Scope) -> String {
    format!("{}/record.json", scope.generated_directory())
}

pub fn extension_manifest(id: &str) -> String {
    format!("{EXTENSIONS}/{id}/{EXTENSION_MANIFEST_FILE}")
}

/// Returns the id of the extension whose directory contains `path`.
pub fn find_extension_id(path: &str) -> Option<&str> {
    let (id, _) = path
        .strip_prefix(EXTENSIONS)?
        .strip_prefix('/')?
        .split_once('/')?;
    Some(id).filter(|id| !id.starts_with('.'))
}

/// Returns whether `directory` is absolute, as a path in a state directory is, and has one of `names`.
fn is_state_subdirectory(directory: &str, names: &[&str]) -> bool {
    let path = Path::new(directory);
    path.is_absolute() && names.iter().any(|name| path.ends_with(name))
}

/// Returns whether `directory` is that of an extension or a plugin.
pub fn is_package_directory(directory: &str) -> bool {
    directory.rsplit_once('/').is_some_and(|(parent, name)| {
        let is_package_parent = [EXTENSIONS, PLUGINS, LEGACY_PLUGINS].contains(&parent)
            || is_state_subdirectory(parent, &[LOCAL_EXTENSIONS, LOCAL_PLUGINS]);
        is_package_parent && !name.starts_with('.')
    })
}

/// Returns the directory of the extension or plugin that contains `path`.
pub fn find_package_directory(path: &str) -> Option<&str> {
    let directories = parent_directories(path);
    directories
        .filter(|directory| is_package_directory(directory))
        .last()
}

/// Returns whether `path` is inside a package in a state directory.
pub fn is_in_local_package(path: &str) -> bool {
    Path::new(path).is_absolute() && find_package_directory(path).is_some()
}

/// Returns the directory of the package `group`.
pub fn get_group_directory(group: &Group) -> &str {
    find_package_directory(&group.file).unwrap_or(&group.file)
}

/// Returns the id with which the package in `directory` was added.
pub fn get_package_name(directory: &str) -> &str {
    directory.rsplit('/').next().unwrap_or_default()
}

/// Joins the path of a script to the `directory` of its extension. A path that leaves a local extension is
/// resolved as if the extension were in the project, so that it can name one of Spec Kit's scripts.
pub fn join_script_path(directory: &str, relative_path: &str) -> String {
    let relative = Path::new(relative_path);
    if Path::new(directory).is_absolute() && normalize_path(relative).starts_with("..") {
        let project_directory = extension_directory(get_package_name(directory));
        return to_slash_path(&normalize_path(
            &Path::new(&project_directory).join(relative),
        ));
    }
    format!("{directory}/{relative_path}")
}

/// Returns the backup that contains `path`. Its name is an extension's id for its configuration, or the id
/// and a number for the user's other files.
pub fn find_backup_directory(path: &str) -> Option<&str> {
    let is_backup_root =
        |parent: &str| parent == BACKUPS || is_state_subdirectory(parent, &[STATE_BACKUPS]);
    parent_directories(path)
        .filter(|directory| {
            parent_directories(directory)
                .next()
                .is_some_and(is_backup_root)
        })
        .last()
}

pub fn is_backup(path: &str) -> bool {
    is_inside(path, BACKUPS) || find_backup_directory(path).is_some()
}

/// Returns the path of specify's list of the files that belong to `agent`.
pub fn integration_manifest(agent: &str) -> String {
    format!("{INTEGRATION_MANIFESTS}/{agent}.manifest.json")
}

/// Returns the file in which formats 1 and 2 stored the stashed entries of `scope`.
pub fn get_legacy_stash_path(scope: Scope) -> String {
    format!("{}/parked.json", scope.generated_directory())
}

/// Returns the root directory of the global scope, which may not exist yet.
pub fn get_global_root() -> Result<PathBuf> {
    let home = get_home_directory().and_then(|home| dunce::canonicalize(home).ok());
    let home =
        home.ok_or_else(|| Error::new("cannot find the home directory").with_hint("set HOME"))?;
    let root = home.join(GLOBAL_ROOT);
    Ok(dunce::canonicalize(&root).unwrap_or(root))
}
