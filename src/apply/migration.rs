//! Migrates the machine-local state of formats 1 and 2 before and after a write.

use std::path::Path;

use crate::base::location::ProjectLocation;
use crate::base::{Result, files};
use crate::plan::Plan;
use crate::protocol::Scope;
use crate::store::transaction::Transaction;
use crate::store::{legacy, paths};

/// Moves all state that no old launcher needs. The caller must hold the write lock, and plan again afterwards.
pub(super) fn migrate_state(transaction: &Transaction<'_>) -> Result<()> {
    legacy::migrate_history(transaction)?;
    migrate_runner_state(transaction.root);
    Ok(())
}

/// Moves the old runner's state if its launcher has been replaced.
pub(super) fn migrate_runner_state(root: &Path) {
    // Errors are ignored: the state is also read in its old location, and the next write tries again.
    let _ = legacy::migrate_runner_state(&ProjectLocation::new(root));
}

/// Prepares the old local directory if `plan`, an undo, restores files of format 1 or 2.
pub(super) fn prepare_rollback(plan: &Plan) -> Result<()> {
    let location = plan.project.snapshot.location();
    let created_files = plan.changes.iter().filter(|change| change.before.is_none());
    let created_paths = Vec::from_iter(created_files.map(|change| &change.path));
    let restores_manifest = plan.changes.iter().any(|change| {
        change.path == paths::get_legacy_manifest_path(Scope::Project)
            && legacy::manifest::is_legacy_manifest(change.after.as_ref())
    });
    let result = if restores_manifest || created_paths.contains(&&Scope::Local.launcher_path()) {
        legacy::restore_runner_state(location)
    } else if created_paths
        .iter()
        .any(|path| paths::is_inside(path, paths::LOCAL_DIRECTORY))
    {
        legacy::ensure_ignored_directory(&location.root)
    } else {
        Ok(())
    };
    result.map_err(|error| {
        let path = location.root.join(paths::LOCAL_DIRECTORY);
        files::build_io_error(&path, paths::LOCAL_DIRECTORY, "restored", &error)
            .with_outcome("no hook was changed")
    })
}
