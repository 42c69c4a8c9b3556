//! The file lock that serializes writes to a project, and the removal of the state that it protects.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use super::package_source::SOURCE_FILE_SUFFIX;
use super::{ProjectLayout, journal, paths, symlinks, transaction};
use crate::base::last_good::LAST_GOOD_DIRECTORY;
use crate::base::location::{self, ProjectLocation};
use crate::base::{Error, Result, files, home_state};
use crate::protocol::lock::LOCAL_LOCK_FILE;
use crate::runtime::state::state_directory::{self, WRITE_LOCK_FILE};

const HISTORY_PATHS: [&str; 2] = [journal::HISTORY_DIRECTORY, transaction::STAGING_DIRECTORY];
/// The state that lasts for one call or one session.
pub(crate) const SESSION_STATE_DIRECTORIES: [&str; 3] = ["claims", "parts", "sessions"];
/// The other state that is needed as long as hooks run.
const RUNNER_STATE_PATHS: [&str; 3] = [
    home_state::IDENTITY_FILE,
    LAST_GOOD_DIRECTORY,
    "plugin-data",
];

/// An exclusive lock, released on drop or when the process exits for any reason.
pub(crate) struct WriteLock {
    _file: File,
    /// The project's directory, locked if the lock file is in a home directory, which other users do not see.
    _root_directory: Option<File>,
}

impl WriteLock {
    /// Returns whether the lock file exists, in which case acquiring the lock creates no file.
    pub fn file_exists(root: &Path) -> bool {
        ProjectLocation::new(root)
            .shared_directory
            .join(WRITE_LOCK_FILE)
            .exists()
    }

    /// Locks the project at `root` in all of its worktrees, because they share the local scope.
    pub fn acquire(root: &Path, on_wait: impl Fn()) -> Result<Self> {
        let ProjectLayout {
            location,
            shared_directory: directory,
            ..
        } = ProjectLayout::new(root);
        symlinks::resolve_write_path(root, &format!("{directory}/{WRITE_LOCK_FILE}"))?;
        let acquire = || {
            let file = Self::acquire_file_lock(&location.shared_directory, &on_wait)?;
            let main_root = location.find_main_root();
            home_state::record_identity(
                &location.shared_directory,
                main_root.as_deref().unwrap_or(root),
            )?;
            // Errors are ignored: Windows and some file systems cannot lock a directory.
            let root_directory = location
                .worktree
                .is_none()
                .then(|| File::open(root).ok())
                .flatten();
            io::Result::Ok(Self {
                _file: file,
                _root_directory: root_directory
                    .filter(|directory| lock_file(directory, &on_wait).is_ok()),
            })
        };
        acquire().map_err(|error| {
            build_state_error(&directory, &error).with_outcome(transaction::NO_CHANGE_OUTCOME)
        })
    }

    fn acquire_file_lock(directory: &Path, on_wait: &dyn Fn()) -> io::Result<File> {
        loop {
            state_directory::ensure_state_directory(directory)?;
            let path = directory.join(WRITE_LOCK_FILE);
            let opened = File::options()
                .create(true)
                .append(true)
                .read(true)
                .open(&path);
            // Another user may own the file, and read access is enough to lock it.
            let file = opened.or_else(|error| File::open(&path).map_err(|_| error))?;
            lock_file(&file, on_wait)?;
            // The previous holder may have purged the directory, and the lock file with it.
            if path.exists() && crate::base::files::has_hard_links(&file)? {
                return Ok(file);
            }
        }
    }

    /// Removes the state of this worktree, and of each other one that has neither hooks nor a history. If
    /// `is_in_use` is true, hooks still run, so only the history of this worktree is removed.
    pub fn purge_state(self, root: &Path, is_in_use: bool) -> Result<()> {
        let location = ProjectLocation::new(root);
        purge_directory(&location.worktree_directory, is_in_use)?;
        if is_in_use {
            return Ok(());
        }
        let mut others = location.list_other_worktrees();
        // The shared directory is last, because it has the write lock.
        others.sort_by_key(|other| other.worktree_directory == other.shared_directory);
        for other in others {
            let signs_of_use = [
                other.root.join(paths::LOCK_FILE),
                other.root.join(paths::LAUNCHER),
                other.worktree_directory.join(LOCAL_LOCK_FILE),
                other.worktree_directory.join(journal::HISTORY_DIRECTORY),
            ];
            if !signs_of_use.iter().any(|path| path.exists()) {
                purge_directory(&other.worktree_directory, false)?;
            }
        }
        Ok(())
    }
}

/// Clears the state `directory`, and removes it and the parents that hookboard created if they are empty.
fn purge_directory(directory: &Path, is_in_use: bool) -> Result<()> {
    clear_directory(directory, is_in_use).map_err(|error| {
        files::build_io_error(directory, directory.display(), "removed", &error)
    })?;
    // `remove_dir` removes only empty directories, so its errors are expected.
    let is_created_by_hookboard = |ancestor: &&Path| {
        ["hookboard", "projects", location::GLOBAL_ROOT]
            .iter()
            .any(|name| ancestor.ends_with(name))
    };
    let _ = fs::remove_dir(directory);
    for ancestor in directory
        .ancestors()
        .skip(1)
        .take_while(is_created_by_hookboard)
    {
        let _ = fs::remove_dir(ancestor);
    }
    Ok(())
}

fn lock_file(file: &File, on_wait: &dyn Fn()) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            on_wait();
            file.lock()
        }
        result => Ok(result?),
    }
}

/// Returns the error for a state `directory` that cannot be written.
pub(super) fn build_state_error(directory: &str, error: &io::Error) -> Error {
    let mut error = files::build_io_error(Path::new(directory), directory, "written", error);
    error.cause += ". A write needs that directory for its lock and its undo history";
    error
}

/// Removes hookboard's files from `directory`. Unknown files are kept.
fn clear_directory(directory: &Path, is_in_use: bool) -> io::Result<()> {
    if !directory.exists() {
        return Ok(());
    }
    let mut can_remove_directory = !is_in_use;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_runner_state = RUNNER_STATE_PATHS.contains(&name.as_str())
            || SESSION_STATE_DIRECTORIES.contains(&name.as_str())
            || name.ends_with(SOURCE_FILE_SUFFIX);
        if !HISTORY_PATHS.contains(&name.as_str()) && (is_in_use || !is_runner_state) {
            can_remove_directory &= name == WRITE_LOCK_FILE;
        } else if !entry.file_type()?.is_dir() {
            fs::remove_file(entry.path())?;
        } else if let Err(error) = fs::remove_dir_all(entry.path()) {
            // In a shared checkout, another user's session state is not accessible.
            if error.kind() != io::ErrorKind::PermissionDenied {
                return Err(error);
            }
            can_remove_directory = false;
        }
    }
    if can_remove_directory && directory.join(WRITE_LOCK_FILE).exists() {
        // The lock file is removed last, so that no file of the next writer is removed.
        fs::remove_file(directory.join(WRITE_LOCK_FILE))?;
    }
    Ok(())
}
