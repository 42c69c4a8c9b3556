//! Formats paths for the output of the CLI and the UI.

use std::path::Path;

use crate::base::location::GLOBAL_ROOT;
use crate::base::paths::to_slash_path;
use crate::protocol::Scope;
use crate::sources::Project;
use crate::store::paths;

/// Formats `path`, which is relative to the root of `scope`. A path in the global scope starts with `~/`.
pub fn format_scope_path(scope: Scope, path: &str) -> String {
    if scope == Scope::Global && paths::is_safe_relative(path) && !path.starts_with('~') {
        format!("~/{GLOBAL_ROOT}/{path}")
    } else {
        path.to_owned()
    }
}

/// Formats `path` relative to the root of `project` if possible, or else with `~/` for the home directory.
pub fn format_display_path(project: &Project, path: &str) -> String {
    if Path::new(path).is_relative() {
        return format_scope_path(project.scope, path);
    }
    if let Ok(relative_path) = Path::new(path).strip_prefix(project.snapshot.root_path()) {
        return format_scope_path(project.scope, &to_slash_path(relative_path));
    }
    let home = paths::get_home_directory().and_then(|home| dunce::canonicalize(home).ok());
    match home.and_then(|home| Path::new(path).strip_prefix(home).ok()) {
        Some(relative_path) => format!("~/{}", to_slash_path(relative_path)),
        None => path.to_owned(),
    }
}
