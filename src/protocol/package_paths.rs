//! The paths by which a hook refers to the files of its package. A path in a local package is absolute in
//! memory, and relative to the lock's directory in the lock, so that the repository can be moved or copied.

use super::route_table::{CompiledHook, RouteTable};
use super::{Action, Protocol};
use crate::base::paths::{is_absolute_on_any_platform, is_inside};

/// The installed Claude Code plugins, one per subdirectory.
pub const PLUGINS: &str = ".hookboard/plugins";
/// The directory in which format 2 stored plugins.
pub const LEGACY_PLUGINS: &str = ".specify/hookboard/plugins";
/// The directory of the local extensions, beside the local lock.
pub const LOCAL_EXTENSIONS: &str = "local-extensions";
/// The directory of the local plugins, beside the local lock.
pub const LOCAL_PLUGINS: &str = "local-plugins";
/// A plugin's manifest, relative to its directory.
pub(crate) const PLUGIN_MANIFEST_FILE: &str = ".claude-plugin/plugin.json";
/// The default file for a plugin's hooks, relative to its directory.
pub(crate) const PLUGIN_HOOKS_FILE: &str = "hooks/hooks.json";

impl CompiledHook {
    /// Replaces each path of a script, a guard's directory or a plugin for which `convert` returns a value.
    pub fn convert_package_paths(&mut self, convert: impl Fn(&str) -> Option<String>) {
        let mut paths = match &mut self.action {
            Some(Action::Scripts(scripts)) => {
                scripts.iter_mut().map(|script| &mut script.path).collect()
            }
            Some(Action::Guard(builtin)) => vec![&mut builtin.directory],
            _ => Vec::new(),
        };
        if let Protocol::Claude(options) = &mut self.protocol {
            paths.extend(options.plugin.as_mut().map(|plugin| &mut plugin.directory));
        }
        for path in paths {
            if let Some(converted_path) = convert(path) {
                *path = converted_path;
            }
        }
    }
}

impl RouteTable {
    /// Calls [`CompiledHook::convert_package_paths`] on each hook.
    pub fn convert_package_paths(&mut self, convert: impl Fn(&str) -> Option<String>) {
        for hook in self.routes.values_mut().flat_map(|route| &mut route.hooks) {
            hook.convert_package_paths(&convert);
        }
    }
}

/// Returns the form of `path` that an approval stores. It is the same after an upgrade from format 2 moves a
/// project's plugin, and after the repository is moved.
pub(super) fn to_approved_path(path: &str) -> String {
    if let Some(suffix) = path.strip_prefix(LEGACY_PLUGINS) {
        return format!("{PLUGINS}{suffix}");
    }
    let suffixes = path.match_indices('/').map(|(index, _)| &path[index + 1..]);
    let mut suffixes = suffixes.filter(|_| is_absolute_on_any_platform(path));
    suffixes
        .find(|suffix| is_local_stored_path(suffix))
        .unwrap_or(path)
        .to_owned()
}

fn is_local_stored_path(path: &str) -> bool {
    is_inside(path, LOCAL_EXTENSIONS) || is_inside(path, LOCAL_PLUGINS)
}

/// Returns the form that the lock in `local_directory` stores, if `path` is inside that directory.
pub fn to_stored_path(local_directory: &str, path: &str) -> Option<String> {
    let relative_path = path.strip_prefix(local_directory)?.strip_prefix('/')?;
    Some(relative_path.to_owned())
}

/// Returns the absolute path for `stored_path`, if that is inside a local package.
pub fn resolve_stored_path(local_directory: &str, stored_path: &str) -> Option<String> {
    is_local_stored_path(stored_path).then(|| format!("{local_directory}/{stored_path}"))
}
