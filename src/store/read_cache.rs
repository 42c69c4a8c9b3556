//! Caches what a snapshot reads from disk, and detects later changes to it.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::SystemTime;

use super::content::{FileContent, get_file_mode};
use super::git_index::GitIndex;
use super::{ProjectLayout, privacy};
use crate::base::Result;
use crate::edit::Document;
use crate::protocol::lock::Lock;

/// The length, modification time and mode of a file.
type FileStamp = Option<(u64, Option<SystemTime>, u32)>;

fn to_file_stamp(metadata: &io::Result<Metadata>) -> FileStamp {
    let metadata = metadata.as_ref().ok()?;
    Some((
        metadata.len(),
        metadata.modified().ok(),
        get_file_mode(metadata),
    ))
}

/// Parsed files by path, each with the bytes that it was parsed from.
pub(super) struct ParseCache<T>(HashMap<String, (Arc<[u8]>, Arc<T>)>);

impl<T> Default for ParseCache<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> ParseCache<T> {
    /// Returns the parsed form of `content`. A staged file is not cached, because it is rarely parsed twice.
    pub fn get_or_parse(
        &mut self,
        path: &str,
        content: &FileContent,
        is_staged: bool,
        parse: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        if let Some((bytes, value)) = self.0.get(path)
            && (Arc::ptr_eq(bytes, &content.bytes) || *bytes == content.bytes)
        {
            return Ok(value.clone());
        }
        let value = Arc::new(parse()?);
        if !is_staged {
            self.0
                .insert(path.to_owned(), (content.bytes.clone(), value.clone()));
        }
        Ok(value)
    }
}

/// The documents of all snapshots. A write loads its project several times, and few files change in between.
pub(super) static DOCUMENT_CACHE: LazyLock<Mutex<ParseCache<Document>>> =
    LazyLock::new(Mutex::default);

#[derive(Default)]
pub(super) struct ReadCache {
    stamps: HashMap<String, FileStamp>,
    files: HashMap<String, Result<Option<FileContent>>>,
    directories: HashMap<String, BTreeSet<String>>,
    /// The resolved form of each queried path, or `None` if the path contains no symlink.
    resolved_symlinks: HashMap<String, Option<PathBuf>>,
    pub locks: ParseCache<Lock>,
    pub git_index: Option<Arc<GitIndex>>,
}

impl ReadCache {
    /// Reads `path`. A file of another user's local scope counts as missing.
    pub fn read_file(&mut self, layout: &ProjectLayout, path: &str) -> Result<Option<FileContent>> {
        if let Some(cached) = self.files.get(path) {
            return cached.clone();
        }
        let absolute_path = layout.location.root.join(path);
        let metadata = fs::metadata(&absolute_path);
        self.stamps
            .insert(path.to_owned(), to_file_stamp(&metadata));
        let content = if metadata.is_ok() && privacy::belongs_to_other_user(layout, path) {
            Ok(None)
        } else {
            FileContent::read_with_metadata(&absolute_path, path, metadata)
        };
        self.files.insert(path.to_owned(), content.clone());
        content
    }

    /// Returns the names in `directory`, except those of another user's local scope.
    pub fn list_directory(&mut self, layout: &ProjectLayout, directory: &str) -> BTreeSet<String> {
        if let Some(cached) = self.directories.get(directory) {
            return cached.clone();
        }
        let absolute_path = layout.location.root.join(directory);
        self.stamps.insert(
            directory.to_owned(),
            to_file_stamp(&fs::metadata(&absolute_path)),
        );
        let entries = fs::read_dir(absolute_path).into_iter().flatten().flatten();
        let mut names = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        privacy::remove_other_user_names(layout, directory, &mut names);
        self.directories.insert(directory.to_owned(), names.clone());
        names
    }

    /// Returns the absolute form of `path` with symlinks resolved, or `None` if it contains no symlink.
    pub fn resolve_symlinks(&mut self, root: &Path, path: &str) -> Option<PathBuf> {
        if let Some(cached) = self.resolved_symlinks.get(path) {
            return cached.clone();
        }
        let absolute_path = root.join(path);
        let resolved_path = if absolute_path.is_symlink() {
            dunce::canonicalize(absolute_path).ok()
        } else {
            path.rsplit_once('/').and_then(|(directory, name)| {
                Some(self.resolve_symlinks(root, directory)?.join(name))
            })
        };
        self.resolved_symlinks
            .insert(path.to_owned(), resolved_path.clone());
        resolved_path
    }

    pub fn has_changed_on_disk(&self, root: &Path) -> bool {
        let mut stamps = self.stamps.iter();
        stamps.any(|(path, stamp)| to_file_stamp(&fs::metadata(root.join(path))) != *stamp)
    }
}
