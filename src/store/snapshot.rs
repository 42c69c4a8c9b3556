//! A snapshot of a project's files. Each file is read at most once, and writes are staged in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::ProjectLayout;
use super::content::{DEFAULT_MODE, FileContent, SYMLINK_MODE, is_not_found};
use super::git_index::{self, GitIndex};
use super::read_cache::{DOCUMENT_CACHE, ReadCache};
use super::recovery::RecoveryState;
use super::{journal, local_hook_file, paths, privacy, symlinks};
use crate::base::location::ProjectLocation;
use crate::base::{Error, Result, files};
use crate::edit::{Document, Format, Patch};
use crate::protocol::lock::Lock;

/// The files on disk plus staged writes. Clones share the read cache, but not the staged writes.
#[derive(Clone)]
pub struct Snapshot {
    layout: Arc<ProjectLayout>,
    cache: Arc<Mutex<ReadCache>>,
    staged_files: BTreeMap<String, Option<FileContent>>,
    /// Paths that are treated as missing, because a parent symlink is staged for deletion.
    hidden_paths: BTreeSet<String>,
    /// Maps the resolved path of each file that is staged through a symlink to the path it is staged under.
    staged_symlink_paths: HashMap<String, String>,
    pub(super) recovery: Option<Arc<RecoveryState>>,
    pub(crate) package_sources: BTreeMap<String, String>,
}

impl Snapshot {
    /// Creates an empty snapshot. `root` must have its symlinks resolved.
    pub fn new(root: &Path) -> Self {
        Self::with_cache(Arc::new(ProjectLayout::new(root)), Arc::default())
    }

    fn with_cache(layout: Arc<ProjectLayout>, cache: Arc<Mutex<ReadCache>>) -> Self {
        Self {
            layout,
            cache,
            staged_files: BTreeMap::new(),
            hidden_paths: BTreeSet::new(),
            staged_symlink_paths: HashMap::new(),
            recovery: None,
            package_sources: BTreeMap::new(),
        }
    }

    pub fn root_path(&self) -> &Path {
        &self.layout.location.root
    }

    pub fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    pub fn location(&self) -> &ProjectLocation {
        &self.layout.location
    }

    /// Returns a view of the files on disk that shares this snapshot's read cache.
    pub fn without_staged_files(&self) -> Self {
        Self::with_cache(self.layout.clone(), self.cache.clone())
    }

    /// Returns the path of the file that `path` stands for. It differs only for the local hook file of a linked
    /// worktree.
    pub fn locate_file<'p>(&'p self, path: &'p str) -> &'p str {
        if path == paths::LOCAL_HOOK_FILE {
            &self.layout.local_hook_file
        } else {
            path
        }
    }

    /// Parses the lock at `path`. A missing file is an error.
    pub fn parse_lock(&self, path: &str) -> Result<Arc<Lock>> {
        let content = self
            .read_file(path)?
            .ok_or_else(|| Error::in_file(path, "is missing"))?;
        let is_staged = self.staged_files.contains_key(path);
        let mut cache = self.lock_cache();
        cache.locks.get_or_parse(path, &content, is_staged, || {
            Lock::parse(path, &content.bytes)
        })
    }

    /// Returns the index entries of the project's hook-related files. It is empty outside git.
    pub(crate) fn read_git_index(&self) -> Arc<GitIndex> {
        let read_index = || match self.location().worktree {
            Some(_) => Arc::new(git_index::read_index(self.root_path())),
            None => Arc::default(),
        };
        let mut cache = self.lock_cache();
        cache.git_index.get_or_insert_with(read_index).clone()
    }

    fn lock_cache(&self) -> MutexGuard<'_, ReadCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns `path` as it was on disk when it was first read, ignoring staged writes.
    pub fn read_from_disk(&self, path: &str) -> Result<Option<FileContent>> {
        self.lock_cache()
            .read_file(&self.layout, self.locate_file(path))
    }

    /// Returns the content of `path` with staged writes applied.
    pub fn read_file(&self, path: &str) -> Result<Option<FileContent>> {
        let path = self.locate_file(path);
        if self.hidden_paths.contains(path) {
            return Ok(None);
        }
        if let Some(staged) = self.staged_files.get(path) {
            return Ok(staged.clone());
        }
        if !self.staged_files.is_empty()
            && let Some(staged) = self.staged_files.get(&self.get_staged_path(path))
        {
            return Ok(staged.clone());
        }
        if let Some(recovery) = &self.recovery
            && let Some(conflict) = recovery.conflicts.get(path)
        {
            return Err(conflict.clone());
        }
        match self.read_from_disk(path) {
            Ok(None) if path == self.layout.local_hook_file => {
                Ok(local_hook_file::read_copy_if_cleaned(self))
            }
            content => content,
        }
    }

    /// Like [`Self::read_file`], but reads a symlink itself, and returns a conflicted file without an error.
    pub(crate) fn read_no_follow(&self, path: &str) -> Result<Option<FileContent>> {
        let absolute_path = self.root_path().join(path);
        match self.staged_files.get(path) {
            Some(staged) => Ok(staged.clone()),
            None if absolute_path.is_symlink() => FileContent::read_no_follow(&absolute_path, path),
            None => self.read_from_disk(path),
        }
    }

    fn resolve_path(&self, path: &str) -> String {
        match self.lock_cache().resolve_symlinks(self.root_path(), path) {
            Some(resolved_path) => symlinks::format_plan_path(self.root_path(), &resolved_path),
            None => path.to_owned(),
        }
    }

    /// Returns the key for `path` in `staged_files`. A symlink and its target are staged under one key.
    fn get_staged_path(&self, path: &str) -> String {
        let resolved_path = self.resolve_path(path);
        self.staged_symlink_paths
            .get(&resolved_path)
            .cloned()
            .unwrap_or(resolved_path)
    }

    /// Returns whether `path` exists, even if it cannot be read.
    pub fn exists(&self, path: &str) -> bool {
        !matches!(self.read_file(path), Ok(None))
    }

    /// Parses `path` as `format`. A missing file yields an empty document.
    pub fn parse_document(&self, path: &str, format: Format) -> Result<Arc<Document>> {
        let Some(content) = self.read_file(path)? else {
            return Document::parse(path, "", format).map(Arc::new);
        };
        let is_staged = self.staged_files.contains_key(self.locate_file(path));
        let parse = || Document::parse(path, content.to_text(path)?, format);
        let mut cache = DOCUMENT_CACHE
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        cache.get_or_parse(path, &content, is_staged, parse)
    }

    /// Returns the names in `directory`, including those that staged writes add.
    pub fn list_directory(&self, directory: &str) -> BTreeSet<String> {
        let mut names = self.lock_cache().list_directory(&self.layout, directory);
        let prefix = format!("{directory}/");
        for (path, content) in self.staged_files.range(prefix.clone()..) {
            let Some(relative_path) = path.strip_prefix(&prefix) else {
                break;
            };
            if content.is_some() {
                names.extend(relative_path.split('/').next().map(str::to_owned));
            }
        }
        names
    }

    /// Fails if `directory` exists but cannot be listed. [`Self::list_directory`] treats it as empty.
    pub fn check_listable(&self, directory: &str) -> Result<()> {
        let path = self.root_path().join(directory);
        match fs::read_dir(&path) {
            Err(error) if !is_not_found(&error) => {
                Err(files::build_io_error(&path, directory, "read", &error))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the state or history directory exists but is not accessible, as after a run under `sudo`.
    pub fn check_local_access(&self) -> Result<()> {
        self.check_listable(&super::legacy::history::get_directory())?;
        self.check_listable(&self.layout.worktree_directory)?;
        self.check_listable(&format!(
            "{}/{}",
            self.layout.worktree_directory,
            journal::HISTORY_DIRECTORY
        ))
    }

    /// Stages `text` as the content of `path`, preserving the file's mode.
    pub fn stage_text(&mut self, path: &str, text: &str) {
        let mode = self
            .read_file(path)
            .ok()
            .flatten()
            .map_or(DEFAULT_MODE, |content| content.mode);
        self.stage_content(path, FileContent::new(text, mode));
    }

    /// Stages a lossless edit of `path`. If `edit` changes nothing, a missing file is not created.
    pub fn stage_edit(
        &mut self,
        path: &str,
        format: Format,
        edit: impl FnOnce(&Document, &mut Patch<'_>) -> Result<()>,
    ) -> Result<()> {
        let document = self.parse_document(path, format)?;
        let mut patch = Patch::new(&document);
        edit(&document, &mut patch)?;
        if !patch.is_empty() {
            self.stage_text(path, &patch.render_text()?);
        }
        Ok(())
    }

    pub fn stage_content(&mut self, path: &str, mut content: FileContent) {
        let path = &*self.locate_file(path).to_owned();
        if content.mode != SYMLINK_MODE {
            let old_content = self.read_from_disk(path).ok().flatten();
            if let Some(old_content) = &old_content {
                content.mode = if cfg!(unix) {
                    content.resolve_mode(old_content.mode)
                } else {
                    old_content.mode
                };
            }
            if cfg!(unix)
                && privacy::requires_private_mode(&self.layout, path, old_content.is_none())
            {
                content.mode &= 0o700;
            }
            self.unstage_file(path);
            let resolved_path = self.resolve_path(path);
            if resolved_path != path {
                self.staged_symlink_paths
                    .insert(resolved_path, path.to_owned());
            }
        }
        self.staged_files.insert(path.to_owned(), Some(content));
    }

    /// Stages the deletion of `path`. For a symlink, the link is deleted and its target is kept.
    pub fn stage_deletion(&mut self, path: &str) {
        let path = &*self.locate_file(path).to_owned();
        if !self.root_path().join(path).is_symlink() {
            self.unstage_file(path);
        }
        self.staged_files.insert(path.to_owned(), None);
    }

    pub fn unstage_file(&mut self, path: &str) {
        let path = &*self.locate_file(path).to_owned();
        let resolved_path = self.resolve_path(path);
        let staged_path = self
            .staged_symlink_paths
            .remove(&resolved_path)
            .unwrap_or(resolved_path);
        self.staged_files.remove(&staged_path);
        self.staged_files.remove(path);
    }

    pub fn hide_path(&mut self, path: &str) {
        self.hidden_paths.insert(path.to_owned());
    }

    pub fn staged_files(&self) -> impl Iterator<Item = (&str, Option<&FileContent>)> {
        self.staged_files
            .iter()
            .map(|(path, content)| (path.as_str(), content.as_ref()))
    }

    /// Returns whether any file or directory has changed since this snapshot read it.
    pub fn has_changed_on_disk(&self) -> bool {
        self.lock_cache().has_changed_on_disk(self.root_path())
    }
}
