//! Protects the files that contain a user's personal commands. These may contain secrets, so other users
//! must not be able to read them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::ProjectLayout;
use super::{paths, symlinks};
use crate::base::git;
use crate::base::{Error, Result};
use crate::protocol::Scope;
use crate::runtime::state::state_directory;

const LEGACY_LOCAL_ROUTES: &str = ".specify/hookboard/local/routes";

/// Returns whether a write restricts `path` to its owner. An existing hook file keeps its permissions.
pub(super) fn requires_private_mode(layout: &ProjectLayout, path: &str, is_new: bool) -> bool {
    if path == layout.local_hook_file {
        return is_new;
    }
    let is_personal_if_global = path == paths::LOCK_FILE || (is_new && path == paths::HOOK_FILE);
    paths::is_inside(path, LEGACY_LOCAL_ROUTES)
        || layout.is_state_path(path)
            && (layout.is_lock_path(path) || path.ends_with(paths::LOCAL_HOOK_FILE))
        || is_personal_if_global && symlinks::is_global_root(&layout.location.root)
}

/// Returns whether `path` defines the local scope and that scope belongs to another user. A clone has only
/// one local scope, which appears empty to all other users.
pub(super) fn belongs_to_other_user(layout: &ProjectLayout, path: &str) -> bool {
    let may_be_local = layout.is_state_path(path) || path.contains("local");
    let is_local_scope_file = || {
        list_private_paths(layout)
            .iter()
            .any(|private_path| private_path == path)
            || [
                layout.get_manifest_path(Scope::Local),
                paths::get_legacy_manifest_path(Scope::Local),
            ]
            .iter()
            .any(|manifest| manifest == path)
            || path == LEGACY_LOCAL_ROUTES
    };
    may_be_local && is_local_scope_file() && is_local_scope_inaccessible(layout)
}

fn list_private_paths(layout: &ProjectLayout) -> Vec<String> {
    let mut private_paths = vec![
        layout.local_hook_file.clone(),
        layout.get_local_hook_file_copy(),
        layout.get_lock_path(Scope::Local),
    ];
    private_paths.extend(layout.list_stash_paths(Scope::Local));
    let tables = fs::read_dir(layout.location.root.join(LEGACY_LOCAL_ROUTES));
    for table in tables.into_iter().flatten().flatten() {
        private_paths.push(format!(
            "{LEGACY_LOCAL_ROUTES}/{}",
            table.file_name().display()
        ));
    }
    private_paths
}

fn is_local_scope_inaccessible(layout: &ProjectLayout) -> bool {
    let is_inaccessible = |path: &String| {
        state_directory::is_owned_by_other_user(&layout.location.root, Path::new(path))
    };
    list_private_paths(layout).iter().any(is_inaccessible)
}

/// Returns whether `directory` is a local-scope package. The hook file that lists these is unreadable for
/// other users, but git's exclude file has a rule for each.
fn is_excluded_package(root: &Path, directory: &str) -> bool {
    let Some(exclude_path) = git::find_exclude_file(root) else {
        return false;
    };
    let rules = fs::read_to_string(root.join(exclude_path)).unwrap_or_default();
    rules.lines().any(|rule| rule.ends_with(directory))
        && git::list_tracked_files(root, &[directory]).is_empty()
}

/// Removes another user's local-scope items from `names`, the listing of `directory`. That user's packages
/// would otherwise appear to have project scope.
pub(super) fn remove_other_user_names(
    layout: &ProjectLayout,
    directory: &str,
    names: &mut BTreeSet<String>,
) {
    if names.is_empty() {
        return;
    }
    if belongs_to_other_user(layout, directory) {
        names.clear();
    } else if [paths::EXTENSIONS, paths::LEGACY_PLUGINS].contains(&directory)
        && is_local_scope_inaccessible(layout)
    {
        names.retain(|name| {
            !is_excluded_package(&layout.location.root, &format!("{directory}/{name}"))
        });
    }
}

pub(super) fn reject_other_user_path(layout: &ProjectLayout, path: &str) -> Result<()> {
    let is_in_other_user_package = paths::find_package_directory(path).is_some_and(|directory| {
        is_local_scope_inaccessible(layout) && is_excluded_package(&layout.location.root, directory)
    });
    if is_in_other_user_package || belongs_to_other_user(layout, path) {
        let cause = "cannot be written: the local scope of this checkout belongs to another user";
        return Err(Error::in_file(path, cause).with_hint("use --global, or a separate checkout"));
    }
    Ok(())
}
