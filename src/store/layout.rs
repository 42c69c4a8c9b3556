//! The paths that depend on where a project lies in its repository: its state directories and the files of
//! its local scope. A path in a state directory is absolute.

use std::path::{Path, PathBuf};

use super::paths;
use crate::agents::{self, AgentSpec, FileRole};
use crate::base::location::ProjectLocation;
use crate::base::paths::to_slash_path;
use crate::model::HookSource;
use crate::protocol::Scope;
use crate::protocol::lock::{LOCAL_LOCK_FILE, LOCK_FILE};
use crate::protocol::package_paths::{LOCAL_EXTENSIONS, LOCAL_PLUGINS};

/// The local scope's ownership manifest. Unlike its lock, it describes the files of one worktree.
const LOCAL_MANIFEST_FILE: &str = "local-files.json";

pub struct ProjectLayout {
    pub location: ProjectLocation,
    /// The state that all worktrees share.
    pub shared_directory: String,
    /// The state of this worktree.
    pub worktree_directory: String,
    /// The directory of the local scope's lock and packages. It is `shared_directory`, unless this is a linked
    /// worktree with a local scope of its own.
    pub local_directory: String,
    /// The `hookboard.local.yml` that applies here. In a linked worktree it is usually the main worktree's.
    pub local_hook_file: String,
}

impl ProjectLayout {
    pub fn new(root: &Path) -> Self {
        Self::from_location(ProjectLocation::new(root))
    }

    fn from_location(location: ProjectLocation) -> Self {
        let root = &location.root;
        let shared_directory = to_slash_path(&location.shared_directory);
        let worktree_directory = to_slash_path(&location.worktree_directory);
        // The main worktree of a submodule, or of a repository with a separate git directory, is unknown here.
        let has_unknown_main_worktree = || {
            let worktree = location.worktree.as_ref();
            worktree.is_some_and(|worktree| {
                worktree.find_main_root().is_none()
                    && !crate::base::git::is_bare(&worktree.common_directory)
            })
        };
        let has_own_local_scope = shared_directory == worktree_directory
            || has_unknown_main_worktree()
            || [
                root.join(paths::LOCAL_HOOK_FILE),
                root.join(Scope::Local.launcher_path()),
                location.worktree_directory.join(paths::LOCAL_HOOK_FILE),
            ]
            .iter()
            .any(|path| path.exists());
        let (local_directory, local_hook_file) = if has_own_local_scope {
            (
                worktree_directory.clone(),
                paths::LOCAL_HOOK_FILE.to_owned(),
            )
        } else {
            let directory = location
                .find_main_root()
                .filter(|main_root| main_root.is_dir());
            let directory = directory.as_ref().unwrap_or(&location.shared_directory);
            (
                shared_directory.clone(),
                to_slash_path(&directory.join(paths::LOCAL_HOOK_FILE)),
            )
        };
        Self {
            location,
            shared_directory,
            worktree_directory,
            local_directory,
            local_hook_file,
        }
    }

    pub fn get_lock_path(&self, scope: Scope) -> String {
        match scope {
            Scope::Local => format!("{}/{LOCAL_LOCK_FILE}", self.local_directory),
            _ => LOCK_FILE.to_owned(),
        }
    }

    /// Returns the file whose `files` key is the ownership manifest of `scope`.
    pub fn get_manifest_path(&self, scope: Scope) -> String {
        match scope {
            Scope::Local => format!("{}/{LOCAL_MANIFEST_FILE}", self.worktree_directory),
            _ => LOCK_FILE.to_owned(),
        }
    }

    /// Returns the file that stores the stashed entries of `scope`. Those of the local scope come from one
    /// worktree's files.
    pub fn get_stash_path(&self, scope: Scope) -> String {
        match scope {
            Scope::Project => paths::STASH_FILE.to_owned(),
            _ => format!("{}/parked.json", self.worktree_directory),
        }
    }

    /// Returns each file that may contain stashed entries of `scope`, the current location first.
    pub fn list_stash_paths(&self, scope: Scope) -> [String; 2] {
        [
            self.get_stash_path(scope),
            paths::get_legacy_stash_path(scope),
        ]
    }

    /// Returns the copy of `hookboard.local.yml` from which it is restored after `git clean`.
    pub fn get_local_hook_file_copy(&self) -> String {
        format!("{}/{}", self.local_directory, paths::LOCAL_HOOK_FILE)
    }

    /// Returns the directory in which `scope` installs the package `name`.
    pub fn get_package_directory(&self, source: HookSource, scope: Scope, name: &str) -> String {
        let local_directory = &self.local_directory;
        match (source, scope) {
            (HookSource::Extension, Scope::Local) => {
                format!("{local_directory}/{LOCAL_EXTENSIONS}/{name}")
            }
            (HookSource::Extension, _) => paths::extension_directory(name),
            (_, Scope::Local) => format!("{local_directory}/{LOCAL_PLUGINS}/{name}"),
            _ => format!("{}/{name}", paths::PLUGINS),
        }
    }

    /// Returns the directory that contains the backups of a package of `scope`.
    pub fn get_backup_root(&self, source: HookSource, scope: Scope) -> String {
        if source == HookSource::Extension && scope != Scope::Local {
            return paths::BACKUPS.to_owned();
        }
        format!("{}/{}", self.shared_directory, paths::STATE_BACKUPS)
    }

    /// Returns whether `path` is one of the state directories, or inside one.
    pub fn is_state_path(&self, path: &str) -> bool {
        [&self.shared_directory, &self.worktree_directory]
            .into_iter()
            .any(|directory| {
                path.strip_prefix(directory.as_str()).is_some_and(|rest| {
                    rest.is_empty() || rest.strip_prefix('/').is_some_and(paths::is_safe_relative)
                })
            })
    }

    /// Returns the layouts of the other worktrees that have the same local scope as this one.
    pub fn list_other_worktrees(&self) -> Vec<Self> {
        let others = self
            .location
            .list_other_worktrees()
            .into_iter()
            .map(Self::from_location);
        others
            .filter(|other| other.local_directory == self.local_directory)
            .collect()
    }

    /// If the absolute `path` belongs to another worktree, returns the project's root there, and `path` in the
    /// form that a plan for that root uses.
    pub fn locate_in_other_worktree(&self, path: &str) -> Option<(PathBuf, String)> {
        let absolute_path = Some(Path::new(path)).filter(|path| path.is_absolute())?;
        let common_directory = &self.location.worktree.as_ref()?.common_directory;
        if absolute_path.starts_with(common_directory) {
            let mut others = self.list_other_worktrees().into_iter();
            let other = others.find(|other| other.is_state_path(path))?;
            return Some((other.location.root, path.to_owned()));
        }
        let root = self.location.find_root_containing(absolute_path)?;
        let relative_path = to_slash_path(absolute_path.strip_prefix(&root).ok()?);
        (root != self.location.root).then_some((root, relative_path))
    }

    /// Returns whether `path` is a personal file or the manifest of a worktree that has been removed, or that
    /// belongs to the repository from which this one was copied.
    pub fn is_in_missing_worktree(&self, path: &str) -> bool {
        let is_personal_file = |agent: &AgentSpec| {
            let file_spec = agent.with_config_file(FileRole::Personal);
            file_spec.is_some_and(|file_spec| Path::new(path).ends_with(file_spec.config_file))
        };
        self.location.worktree.is_some()
            && Path::new(path).is_absolute()
            && (self.is_local_manifest_path(path)
                || agents::list_all().iter().any(is_personal_file))
            && !self.is_state_path(path)
            && self.locate_in_other_worktree(path).is_none()
    }

    /// Returns whether `path` is the local scope's manifest in any worktree.
    pub fn is_local_manifest_path(&self, path: &str) -> bool {
        let path = Path::new(path);
        path.is_absolute() && path.ends_with(LOCAL_MANIFEST_FILE)
    }

    /// Returns whether `path` is the lock of any scope.
    pub fn is_lock_path(&self, path: &str) -> bool {
        path == LOCK_FILE || path.ends_with(LOCAL_LOCK_FILE) && self.is_state_path(path)
    }
}
