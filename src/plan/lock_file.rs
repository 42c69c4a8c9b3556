//! Generates the lock of a scope.

use super::generated_files::stage_if_changed;
use super::locked_packages::list_packages;
use super::ownership::OwnershipManifest;
use crate::protocol::Scope;
use crate::protocol::lock::{LOCAL_LOCK_FILE, Lock};
use crate::protocol::package_paths::to_stored_path;
use crate::protocol::route_table::RouteTable;
use crate::sources::{Project, presets};
use crate::store::Snapshot;

/// Stages the lock of `scope` for `tables`, or its deletion if nothing is applied. `potential_tables` have
/// the local hooks that a project entry would start, for every agent.
pub(super) fn stage_lock(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
    tables: &[&RouteTable],
    potential_tables: &[RouteTable],
    manifest: &OwnershipManifest,
) {
    let layout = project.snapshot.layout();
    let mut lock = Lock {
        packages: list_packages(project, scope),
        presets: presets::list_pins(project, scope),
        ..Lock::with_potential_tables(tables, potential_tables)
    };
    let is_needed = !manifest.files.is_empty()
        || !lock.without_entry.is_empty()
        || tables.iter().any(|table| !table.is_empty());
    if scope == Scope::Local {
        lock.convert_package_paths(|path| to_stored_path(&layout.local_directory, path));
        manifest.stage_local_file(snapshot);
        snapshot.stage_local_hook_file_copy(is_needed);
        if layout.local_directory != layout.worktree_directory {
            // The runner prefers a lock that remains from when this worktree had its own local scope.
            snapshot.stage_deletion(&format!("{}/{LOCAL_LOCK_FILE}", layout.worktree_directory));
        }
    } else {
        lock.files = manifest.to_lock_files();
    }
    let text = is_needed.then(|| lock.to_text(scope));
    stage_if_changed(snapshot, &layout.get_lock_path(scope), text.as_deref());
}
