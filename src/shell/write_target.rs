//! The files that a write affects after wildcards are expanded and symlinks are resolved.

use std::cell::OnceCell;
use std::path::Path;

use super::CallEffects;
use super::command::ExecutionHost;
use super::path_context::{PathContext, ResolvedPath};
use super::writes::FileWrite;
use crate::base::paths::{normalize_path, resolve_symlinks};

pub struct WriteTarget<'e> {
    pub write: &'e FileWrite,
    /// The path that the write affects.
    pub resolved_path: ResolvedPath,
    /// The path before symlink resolution, if it differs from `resolved_path`.
    pub unresolved_path: Option<ResolvedPath>,
    removed_entries: OnceCell<Vec<ResolvedPath>>,
    removed_names: OnceCell<String>,
}

impl<'e> WriteTarget<'e> {
    /// Returns the targets of the writes in `effects` that happen on the local host.
    pub fn collect_local(effects: &'e CallEffects, path_context: &PathContext) -> Vec<Self> {
        let mut targets = Vec::new();
        for write in &effects.writes {
            if write.host == ExecutionHost::Local {
                let paths = path_context.expand_wildcards(&write.path);
                targets.extend(
                    paths
                        .iter()
                        .map(|path| Self::new(write, path, path_context)),
                );
            }
        }
        targets
    }

    pub fn new(write: &'e FileWrite, path: &Path, path_context: &PathContext) -> Self {
        // `rm link` removes the symlink, whereas `rm -r link/` removes its target.
        let removes_symlink = write.kind.removes_path() && !write.raw_path.ends_with('/');
        let real_path = match (path.parent(), path.file_name()) {
            (Some(directory), Some(name)) if removes_symlink => {
                resolve_symlinks(directory).join(name)
            }
            _ => resolve_symlinks(path),
        };
        let normalized_path = normalize_path(path);
        Self {
            write,
            unresolved_path: (normalized_path != real_path)
                .then(|| path_context.classify_path(normalized_path)),
            resolved_path: path_context.classify_path(real_path),
            removed_entries: OnceCell::new(),
            removed_names: OnceCell::new(),
        }
    }

    /// Returns the names of [`Self::list_removed_entries`] in lower case, each followed by a slash. This is much
    /// cheaper than that list.
    pub fn get_removed_names(&self) -> &str {
        self.removed_names.get_or_init(|| {
            let mut names = String::new();
            if self.write.kind.removes_path() {
                for entry in self.resolved_path.read_directory() {
                    names.extend([&entry.file_name().to_string_lossy(), "/"]);
                }
            }
            names.to_lowercase()
        })
    }

    /// Returns the direct children of the target if the write removes a directory.
    pub fn list_removed_entries(&self) -> &[ResolvedPath] {
        self.removed_entries
            .get_or_init(|| match self.write.kind.removes_path() {
                true => self.resolved_path.list_children(),
                false => Vec::new(),
            })
    }
}
