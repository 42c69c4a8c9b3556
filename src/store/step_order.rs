//! Orders the steps of a write. An agent may call a hook between any two steps, so no file may refer to a
//! file that does not exist yet or has already been deleted.

use std::path::Path;

use super::journal::WriteStep;
use super::{paths, symlinks};
use crate::agents::{self, AgentSpec, FileRole};
use crate::protocol::Scope;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum WritePhase {
    Backup,
    NewFile,
    /// A changed file may import a new file.
    ChangedFile,
    /// A lock, or a route table of the fallback.
    Routes,
    /// A launcher denies a fail-closed call if its route table is missing.
    Launcher,
    Entries,
    DeletedEntries,
    DeletedLauncher,
    DeletedRoutes,
    DeletedFile,
}

/// Returns the resolved path and the spec of every agent's configuration files for `root`.
pub(crate) fn list_config_files(root: &Path) -> Vec<(String, &'static AgentSpec)> {
    let is_global = symlinks::is_global_root(root);
    let mut files = Vec::new();
    for agent in agents::list_all() {
        for role in FileRole::ALL {
            if (role.scope() == Scope::Global) == is_global
                && let Some(file_spec) = agent.with_config_file(role)
                && let Ok(resolved_path) = symlinks::resolve_write_path(root, file_spec.config_file)
            {
                files.push((resolved_path, file_spec));
            }
        }
    }
    files
}

pub(crate) fn sort_steps(root: &Path, steps: &mut [WriteStep]) {
    let (config_files, layout) = (list_config_files(root), super::ProjectLayout::new(root));
    let managed_directories = [paths::MANAGED_DIRECTORY, paths::LOCAL_DIRECTORY]
        .map(|directory| symlinks::resolve_write_path(root, directory).ok());
    let is_managed_directory = |directory: &str| {
        managed_directories
            .iter()
            .flatten()
            .any(|managed| managed == directory)
    };
    steps.sort_by_cached_key(|step| {
        let (directory, name) = step.path.rsplit_once('/').unwrap_or_default();
        let (write_phase, delete_phase) = if config_files
            .iter()
            .any(|(resolved_path, _)| Path::new(&step.path).ends_with(resolved_path))
        {
            (WritePhase::Entries, WritePhase::DeletedEntries)
        } else if is_managed_directory(directory) && name.split('.').next() == Some("run") {
            (WritePhase::Launcher, WritePhase::DeletedLauncher)
        } else if layout.is_lock_path(&step.path)
            || directory
                .strip_suffix("/routes")
                .is_some_and(is_managed_directory)
        {
            (WritePhase::Routes, WritePhase::DeletedRoutes)
        } else if paths::is_backup(&step.path) {
            (WritePhase::Backup, WritePhase::DeletedFile)
        } else if step.before.is_none() {
            (WritePhase::NewFile, WritePhase::DeletedFile)
        } else {
            (WritePhase::ChangedFile, WritePhase::DeletedFile)
        };
        if step.after.is_some() {
            write_phase
        } else {
            delete_phase
        }
    });
}
