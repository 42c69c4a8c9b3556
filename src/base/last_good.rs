//! Keeps the last valid copy of a file that hooks depend on, for use while the file is broken, as in a merge.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::location::ProjectLocation;
use super::paths::to_slash_path;
use super::{Error, ErrorKind, Result, files, git};

/// The subdirectory of a worktree's state directory that contains the copies.
pub const LAST_GOOD_DIRECTORY: &str = "last-good";

/// A parsed file, or its last good copy.
pub struct Loaded<T> {
    pub value: T,
    /// Why the file itself could not be used, if `value` is from the copy.
    pub error: Option<Error>,
}

/// Parses `content`, the result of reading `path`, and saves it as the last good copy. If that fails, parses
/// the last good copy instead. A file in a newer format is not broken, so no copy replaces it.
pub fn load_with_last_good<T>(
    location: &ProjectLocation,
    path: &Path,
    content: Result<Vec<u8>>,
    parse: impl Fn(&[u8]) -> Result<T>,
) -> Result<Loaded<T>> {
    match content.and_then(|bytes| Ok((parse(&bytes)?, bytes))) {
        Ok((value, bytes)) => {
            save_last_good(location, path, &bytes);
            Ok(Loaded { value, error: None })
        }
        Err(error) if error.kind == ErrorKind::NewerFormat => Err(error),
        Err(error) => match read_last_good(location, path, parse) {
            Some(value) => Ok(Loaded {
                value,
                error: Some(error),
            }),
            None => Err(error),
        },
    }
}

/// Parses the later one of the saved copy of `path` and the version in git's `HEAD`, or else the other one. A
/// clone can pull and merge without running any hook in between.
pub fn read_last_good<T>(
    location: &ProjectLocation,
    path: &Path,
    parse: impl Fn(&[u8]) -> Result<T>,
) -> Option<T> {
    let parse_head = || parse(&read_from_revision(location, path, "HEAD")?).ok();
    match read_copy(location, path).and_then(|bytes| parse(&bytes).ok()) {
        Some(value) if is_copy_outdated(location, path) => parse_head().or(Some(value)),
        Some(value) => Some(value),
        None => parse_head(),
    }
}

/// Returns the content of `path` in git's `revision`.
pub fn read_from_revision(
    location: &ProjectLocation,
    path: &Path,
    revision: &str,
) -> Option<Vec<u8>> {
    let object = format!("{revision}:./{}", get_worktree_path(location, path)?);
    git::capture_stdout(git::build_command(&location.root).args(["cat-file", "blob", &object]))
}

/// Returns `path` relative to the project's root, or `None` if git cannot track it.
fn get_worktree_path(location: &ProjectLocation, path: &Path) -> Option<String> {
    let worktree = location.worktree.as_ref()?;
    let relative_path = path.strip_prefix(&location.root).ok()?;
    (!path.starts_with(&worktree.common_directory)).then(|| to_slash_path(relative_path))
}

/// Returns whether the version of `path` in `HEAD` has changed since its copy was saved.
fn is_copy_outdated(location: &ProjectLocation, path: &Path) -> bool {
    let save_time = files::read_modification_time(&get_copy_path(location, path));
    let relative_path = get_worktree_path(location, path);
    relative_path
        .zip(save_time)
        .is_some_and(|(relative_path, time)| {
            git::has_changed_in_head_since(&location.root, &relative_path, time)
        })
}

/// Saves `bytes` as the copy of `path`, unless it is already current. Errors are ignored, because the state
/// directory may be read-only.
pub fn save_last_good(location: &ProjectLocation, path: &Path, bytes: &[u8]) {
    if read_copy(location, path).as_deref() != Some(bytes) {
        let _ = write_copy(&get_copy_path(location, path), bytes);
        // An apply may have deleted the file and its copy since `bytes` were read. An empty copy stands for a
        // file that does not exist yet.
        if !bytes.is_empty() && !path.exists() {
            remove_last_good(location, path);
        }
    }
}

pub fn has_last_good(location: &ProjectLocation, path: &Path) -> bool {
    get_copy_path(location, path).exists()
}

/// Deletes the copy of `path`, after `path` itself was deleted on purpose.
pub fn remove_last_good(location: &ProjectLocation, path: &Path) {
    let _ = fs::remove_file(get_copy_path(location, path));
}

fn get_copy_path(location: &ProjectLocation, path: &Path) -> PathBuf {
    let relative_path = path
        .trim_prefix(&location.shared_directory)
        .trim_prefix(&location.root);
    let name = to_slash_path(relative_path).replace(['/', ':'], "_");
    // A file that all worktrees share has one copy.
    let directory = if path.starts_with(&location.shared_directory) {
        &location.shared_directory
    } else {
        &location.worktree_directory
    };
    directory.join(LAST_GOOD_DIRECTORY).join(name)
}

fn read_copy(location: &ProjectLocation, path: &Path) -> Option<Vec<u8>> {
    files::read_optional_file(&get_copy_path(location, path), "").ok()?
}

/// Replaces `copy_path` atomically with a file that only its owner can read.
fn write_copy(copy_path: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = copy_path.parent().unwrap_or(copy_path);
    fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    file.persist(copy_path)?;
    Ok(())
}
