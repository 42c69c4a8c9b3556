//! Session state that persists between calls, such as the count of denied stops and the notices shown.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::state_directory;
use crate::base::files;
use crate::base::location::ProjectLocation;

pub(crate) const SESSIONS_DIRECTORY: &str = "sessions";
const MAX_STATE_AGE: Duration = Duration::from_hours(7 * 24);

/// A small text file of session state.
pub(crate) struct StateFile<'r> {
    location: &'r ProjectLocation,
    /// The ID of the session whose directory contains the file. `None` for a file beside those directories.
    session_id: Option<String>,
    file_name: String,
}

impl<'r> StateFile<'r> {
    pub fn new(location: &'r ProjectLocation, key_parts: &[&str]) -> Self {
        Self {
            location,
            session_id: None,
            file_name: build_file_name(key_parts),
        }
    }

    /// Refers to `file_name` in the directory of `session_id`, which is removed when the session ends.
    pub fn in_session(location: &'r ProjectLocation, session_id: &str, file_name: &str) -> Self {
        Self {
            location,
            session_id: Some(session_id.to_owned()),
            file_name: file_name.to_owned(),
        }
    }

    /// Returns the file's path, or `None` if the state directory or the sessions directory is a symlink.
    fn resolve_path(&self) -> Option<PathBuf> {
        let mut path = find_sessions_directory(self.location)?;
        path.extend(self.session_id.as_deref().map(build_session_directory_name));
        Some(path.join(&self.file_name))
    }

    pub fn read_text(&self) -> Option<String> {
        let mut file =
            state_directory::open_regular_file(&self.resolve_path()?, File::options().read(true))
                .ok()?;
        let mut text = String::new();
        file.read_to_string(&mut text).ok()?;
        Some(text)
    }

    pub fn read_modification_time(&self) -> Option<SystemTime> {
        files::read_modification_time(&self.resolve_path()?)
    }

    pub fn write_text(&self, text: &str) -> io::Result<()> {
        let directory = if let Some(session_id) = &self.session_id {
            ensure_session_directory(self.location, session_id)?
        } else {
            remove_expired_sessions(self.location);
            state_directory::ensure_private_directory(self.location, SESSIONS_DIRECTORY)?
        };
        let mut options = File::options();
        options.create(true).write(true).truncate(true);
        state_directory::open_regular_file(&directory.join(&self.file_name), &mut options)?
            .write_all(text.as_bytes())
    }

    /// Returns whether the file existed.
    pub fn remove_file(&self) -> bool {
        self.resolve_path()
            .is_some_and(|path| fs::remove_file(path).is_ok())
    }
}

fn find_sessions_directory(location: &ProjectLocation) -> Option<PathBuf> {
    let directory = state_directory::find_writable_directory(location);
    let sessions_directory = directory.join(SESSIONS_DIRECTORY);
    (!directory.is_symlink() && !sessions_directory.is_symlink()).then_some(sessions_directory)
}

fn build_session_directory_name(session_id: &str) -> String {
    build_file_name(&["files", session_id])
}

/// Creates the directory for `session_id`. It is private to the current user even in a shared checkout.
pub(crate) fn ensure_session_directory(
    location: &ProjectLocation,
    session_id: &str,
) -> io::Result<PathBuf> {
    let sessions_directory =
        state_directory::ensure_private_directory(location, SESSIONS_DIRECTORY)?;
    let path = sessions_directory.join(build_session_directory_name(session_id));
    if !path.exists() {
        remove_expired_files(&sessions_directory, MAX_STATE_AGE);
    }
    state_directory::create_directory(&path, 0o700)?;
    Ok(path)
}

pub(crate) fn remove_session_directory(location: &ProjectLocation, session_id: &str) {
    if let Some(directory) = find_sessions_directory(location) {
        let _ = fs::remove_dir_all(directory.join(build_session_directory_name(session_id)));
    }
}

/// Deletes the state of sessions whose end the runner did not see.
pub(crate) fn remove_expired_sessions(location: &ProjectLocation) {
    if let Some(directory) = find_sessions_directory(location) {
        remove_expired_files(&directory, MAX_STATE_AGE);
    }
}

/// Deletes the files and subdirectories in `directory` that were last modified more than `max_age` ago.
pub(crate) fn remove_expired_files(directory: &Path, max_age: Duration) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let Ok(metadata) = entry.metadata() else {
            continue;
        };
        if !is_older_than(&metadata, max_age) {
            continue;
        }
        let _ = if metadata.is_dir() {
            fs::remove_dir_all(entry.path())
        } else {
            fs::remove_file(entry.path())
        };
    }
}

pub(crate) fn is_older_than(metadata: &fs::Metadata, max_age: Duration) -> bool {
    metadata
        .modified()
        .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > max_age))
}

fn build_file_name(key_parts: &[&str]) -> String {
    let sanitize = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let key_parts: Vec<String> = key_parts
        .iter()
        .map(|part| part.chars().take(80).map(sanitize).collect())
        .collect();
    key_parts.join("-")
}
