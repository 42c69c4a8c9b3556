//! The file system operations that make up a write.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::content::{FileContent, SYMLINK_MODE};
use super::permissions;
use crate::base::location::ProjectLocation;
use crate::runtime::state::state_directory;

pub(super) const SIBLING_EXTENSION: &str = "hookboard-new";

/// Writes `content` to the new file `staged_path`, with the owner and permissions of `target`. Returns the
/// handle to sync, or `None` for a symlink.
pub(super) fn write_staged_file(
    staged_path: &Path,
    content: &FileContent,
    target: &Path,
) -> io::Result<Option<File>> {
    if content.mode == SYMLINK_MODE {
        create_symlink(&content.bytes, staged_path)?;
        return Ok(None);
    }
    let mut file = permissions::create_staged_file(staged_path, content, target)?;
    file.write_all(&content.bytes)?;
    Ok(Some(file))
}

/// Creates the new file `path` and its parent directories.
pub(crate) fn create_file(path: &Path, content: &FileContent) -> io::Result<()> {
    create_parent_directories(path)?;
    write_staged_file(path, content, path)?;
    Ok(())
}

pub(super) fn create_parent_directories(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(directory) if !directory.is_dir() => fs::create_dir_all(directory),
        _ => Ok(()),
    }
}

/// Creates the subdirectory `name` of the worktree's state directory, accessible only to the checkout's writers.
pub(super) fn create_restricted_directory(root: &Path, name: &str) -> io::Result<PathBuf> {
    let state_directory = ProjectLocation::new(root).worktree_directory;
    state_directory::ensure_state_directory(&state_directory)?;
    let directory = state_directory.join(name);
    if directory.is_symlink() {
        return Err(io::Error::other(format!("{name} is a symlink")));
    }
    fs::create_dir_all(&directory)?;
    permissions::inherit_parent_permissions(&directory)?;
    Ok(directory)
}

#[cfg(unix)]
pub(super) fn create_symlink(target: &[u8], path: &Path) -> io::Result<()> {
    use std::os::unix::ffi::OsStrExt;
    std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(target), path)
}

#[cfg(windows)]
pub(super) fn create_symlink(target: &[u8], path: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(String::from_utf8_lossy(target).as_ref(), path)
}

/// Atomically replaces `target` with the file at `staged_path`, or with a copy if that file cannot be moved.
pub(super) fn replace_atomically(
    root: &Path,
    staged_path: &Path,
    target: &Path,
    content: &FileContent,
) -> io::Result<()> {
    if permissions::inherits_same_access(root, staged_path, target) {
        match fs::rename(staged_path, target) {
            // The home directory is often on another mount, as are agents' directories in containers.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
            result => return result,
        }
    }
    // Releases the space for the copy, in case both are on one file system.
    let _ = fs::remove_file(staged_path);
    remove_sibling_file(target);
    let sibling_path = target.with_added_extension(SIBLING_EXTENSION);
    write_staged_file(&sibling_path, content, target)
        .and_then(|file| file.map_or(Ok(()), |file| file.sync_all()))
        .and_then(|()| fs::rename(&sibling_path, target))
        .inspect_err(|_| remove_sibling_file(target))
}

/// Removes the temporary copy that [`replace_atomically`] leaves next to `target` if it is interrupted.
pub(super) fn remove_sibling_file(target: &Path) {
    let _ = fs::remove_file(target.with_added_extension(SIBLING_EXTENSION));
}

/// Flushes `files` to disk. Syncing in parallel lets them share the file system's journal commits.
pub(super) fn sync_files(files: &[File]) -> io::Result<()> {
    const MAX_SYNC_THREADS: usize = 8;
    std::thread::scope(|scope| {
        let batches = files.chunks(files.len().div_ceil(MAX_SYNC_THREADS).max(1));
        let threads: Vec<_> = batches
            .map(|batch| scope.spawn(|| batch.iter().try_for_each(File::sync_all)))
            .collect();
        for thread in threads {
            thread
                .join()
                .map_err(|_| io::Error::other("a file sync thread panicked"))??;
        }
        Ok(())
    })
}

/// Makes renames in `directories` durable. Errors are ignored, because Windows and some file systems
/// neither support nor need this.
pub(super) fn sync_directories<'p>(directories: impl IntoIterator<Item = &'p Path>) {
    let handles: Vec<File> = directories
        .into_iter()
        .filter_map(|directory| File::open(directory).ok())
        .collect();
    let _ = sync_files(&handles);
}
