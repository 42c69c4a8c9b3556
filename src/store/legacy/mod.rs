//! Migrates the machine-local state that formats 1 and 2 kept in [`LOCAL_DIRECTORY`].
//!
//! The state is read where it lies until a write moves it. That write holds the write lock, and calls
//! [`migrate_history`] before it plans, and [`migrate_runner_state`] after it has changed the files. Each step
//! is atomic, and the next write continues after the last completed one.
//!
//! - `history` has the journals and the sources of packages.
//! - `manifest` detects a scope that is not upgraded.
//! - `runner_state` has what an old runner uses: its copy, plugin data, session state and the log.
//! - `transfer` moves a file or a directory, also to another file system.

pub(super) mod history;
pub(crate) mod manifest;
mod runner_state;
mod transfer;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::paths::LOCAL_DIRECTORY;
use super::symlinks;

pub(crate) use history::{has_history, migrate_history};
pub(crate) use runner_state::{migrate_runner_state, restore_runner_state};

const WRITE_LOCK_FILE: &str = "lock";
const IGNORE_FILE: &str = ".gitignore";

/// The directory [`LOCAL_DIRECTORY`] of one project. A repository can commit symlinks there, so none is followed.
struct LegacyDirectory {
    path: PathBuf,
}

impl LegacyDirectory {
    /// Returns `None` if the directory does not exist, or must not be written.
    fn open(root: &Path) -> Option<Self> {
        let path = root.join(LOCAL_DIRECTORY);
        (path.is_dir() && symlinks::resolve_write_path(root, LOCAL_DIRECTORY).is_ok())
            .then_some(Self { path })
    }

    /// Returns the path of `name`, unless it is missing or a symlink.
    fn find_entry(&self, name: &str) -> Option<PathBuf> {
        let path = self.path.join(name);
        let metadata = path.symlink_metadata().ok()?;
        (!metadata.is_symlink()).then_some(path)
    }

    /// Waits for a write by an older hookboard, and blocks the next one until the result is dropped.
    fn acquire_write_lock(&self) -> io::Result<Option<File>> {
        let Some(path) = self
            .find_entry(WRITE_LOCK_FILE)
            .filter(|path| path.is_file())
        else {
            return Ok(None);
        };
        let file = File::open(path)?;
        file.lock()?;
        Ok(Some(file))
    }
}

/// Returns the names in `directory`, without those of symlinks.
fn list_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter(|entry| {
            entry
                .file_type()
                .is_ok_and(|file_type| !file_type.is_symlink())
        })
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

/// Returns whether a write would move or remove any state, even if it changed no other file.
pub(crate) fn needs_migration(root: &Path) -> bool {
    has_history(root) || runner_state::has_obsolete_state(root)
}

/// Creates [`LOCAL_DIRECTORY`], and hides its content from git.
pub(crate) fn ensure_ignored_directory(root: &Path) -> io::Result<()> {
    let path = format!("{LOCAL_DIRECTORY}/{IGNORE_FILE}");
    let path = root.join(symlinks::resolve_write_path(root, &path).map_err(io::Error::other)?);
    if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(());
    }
    super::disk::create_parent_directories(&path)?;
    fs::write(path, "*\n")
}
