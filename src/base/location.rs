//! Where a project lies in its repository, and where its machine-local state is stored.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use super::git;
use super::hash::sha256_hex;
pub use super::home_state::get_home_state_directory;
use super::paths::resolve_symlinks;

/// The global scope's root, relative to the home directory. It has the same layout as a project.
pub const GLOBAL_ROOT: &str = ".hookboard";
/// The file that declares the local scope, in the project's root.
pub const LOCAL_HOOK_FILE: &str = "hookboard.local.yml";
/// The name of the state directory inside a git directory.
pub const GIT_STATE_DIRECTORY: &str = "hookboard";

thread_local! {
    static HOME_OVERRIDE: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

/// Makes `directory` the home directory of the current thread. Tests that call the library need this, because
/// they share their process's environment.
pub fn set_thread_home_directory(directory: &Path) {
    HOME_OVERRIDE.set(Some(directory.to_owned()));
}

/// Returns the user's home directory. Symlinks are not resolved.
pub fn get_home_directory() -> Option<PathBuf> {
    HOME_OVERRIDE
        .with_borrow(Clone::clone)
        .or_else(get_process_home_directory)
}

/// Returns the home directory from `HOME`, or else from the user's account. A statically linked glibc crashes
/// when it looks up a user without an account, so such a build relies on `HOME` alone.
pub fn get_process_home_directory() -> Option<PathBuf> {
    if cfg!(all(unix, target_env = "gnu", target_feature = "crt-static")) {
        return env::var_os("HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from);
    }
    env::home_dir()
}

/// Returns `~/.hookboard`, which may not exist. Symlinks are not resolved.
pub fn get_user_directory() -> Option<PathBuf> {
    Some(get_home_directory()?.join(GLOBAL_ROOT))
}

/// Returns whether the current thread has another home directory than its process.
pub fn is_home_directory_replaced() -> bool {
    get_home_directory() != get_process_home_directory()
}

/// One worktree of a git repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub root: PathBuf,
    /// Contains this worktree's `HEAD` and index.
    pub git_directory: PathBuf,
    /// The git directory that all worktrees share. It identifies the repository.
    pub common_directory: PathBuf,
}

impl Worktree {
    /// Returns the innermost worktree that contains `path`, which must have its symlinks resolved.
    pub fn find_containing(path: &Path) -> Option<Self> {
        path.ancestors().find_map(Self::open_at)
    }

    /// Returns the worktree whose root is `root`.
    pub fn open_at(root: &Path) -> Option<Self> {
        let mut git_directory = root.join(".git");
        let mut common_directory = git_directory.clone();
        if !fs::metadata(&git_directory).ok()?.is_dir() {
            git_directory = dunce::canonicalize(git::find_git_directory(root)?).ok()?;
            common_directory = git::find_common_directory(root)?;
        }
        Some(Self {
            root: root.to_owned(),
            git_directory,
            common_directory,
        })
    }

    /// Returns the other worktrees of the repository that exist, sorted by root. A copy of a repository still
    /// lists the worktrees of the original, which are omitted.
    pub fn list_others(&self) -> Vec<Self> {
        let Ok(entries) = fs::read_dir(self.common_directory.join("worktrees")) else {
            return Vec::new();
        };
        let read_root = |entry: fs::DirEntry| {
            let git_file = fs::read_to_string(entry.path().join("gitdir")).ok()?;
            dunce::canonicalize(entry.path().join(git_file.trim_end()).parent()?).ok()
        };
        let main_root = self
            .find_main_root()
            .filter(|_| !git::is_bare(&self.common_directory));
        let roots = entries
            .flatten()
            .filter_map(read_root)
            .chain(main_root.map(Path::to_owned));
        let mut others: Vec<Self> = roots
            .filter_map(|root| Self::open_at(&root))
            .filter(|other| {
                other.common_directory == self.common_directory && other.root != self.root
            })
            .collect();
        others.sort_by(|left, right| left.root.cmp(&right.root));
        others
    }

    /// Returns the root of the repository's main worktree, or `None` if the repository is bare.
    pub fn find_main_root(&self) -> Option<&Path> {
        if self.git_directory == self.common_directory {
            return Some(&self.root);
        }
        let parent = self.common_directory.parent();
        parent.filter(|_| self.common_directory.ends_with(".git"))
    }
}

/// The directories of one project, or of the global scope.
#[derive(Clone, Debug)]
pub struct ProjectLocation {
    pub root: PathBuf,
    /// `None` outside git, and for the global scope.
    pub worktree: Option<Worktree>,
    /// The state that all worktrees share: the local scope, session state and the write lock.
    pub shared_directory: PathBuf,
    /// The state of this worktree, such as its undo history. It is `shared_directory` in the main worktree.
    pub worktree_directory: PathBuf,
}

impl ProjectLocation {
    /// Locates the project or the global scope at `root`, which must have its symlinks resolved.
    pub fn new(root: &Path) -> Self {
        if get_user_directory().is_some_and(|directory| resolve_symlinks(&directory) == root) {
            return Self::for_global_root(root);
        }
        Self::for_project(root, Worktree::find_containing(root))
    }

    pub fn for_global_root(root: &Path) -> Self {
        Self::with_state_directory(root, None, root.join("state"))
    }

    /// Locates the project at `root` in `worktree`.
    pub fn for_project(root: &Path, worktree: Option<Worktree>) -> Self {
        let Some(worktree) = worktree else {
            return Self::with_state_directory(root, None, get_home_state_directory(root));
        };
        let subdirectory = root.trim_prefix(&worktree.root);
        let join_state_directory = |git_directory: &Path| {
            let directory = git_directory.join(GIT_STATE_DIRECTORY);
            if subdirectory.as_os_str().is_empty() {
                return directory;
            }
            directory
                .join("projects")
                .join(to_directory_name(subdirectory))
        };
        let mut location = Self {
            root: root.to_owned(),
            shared_directory: join_state_directory(&worktree.common_directory),
            worktree_directory: join_state_directory(&worktree.git_directory),
            worktree: Some(worktree),
        };
        // A project keeps the state that it stored before `git init`.
        if !location.shared_directory.exists()
            && let Some(main_root) = location.find_main_root()
            && let home_directory = get_home_state_directory(&main_root)
            && home_directory.join("history").exists()
        {
            if main_root == root {
                location.worktree_directory.clone_from(&home_directory);
            }
            location.shared_directory = home_directory;
        }
        location
    }

    fn with_state_directory(root: &Path, worktree: Option<Worktree>, directory: PathBuf) -> Self {
        Self {
            root: root.to_owned(),
            worktree,
            shared_directory: directory.clone(),
            worktree_directory: directory,
        }
    }

    /// Returns the project's root relative to the root of its worktree. It is usually empty.
    pub fn get_subdirectory(&self) -> &Path {
        let worktree_root = self.worktree.as_ref().map(|worktree| &worktree.root);
        self.root.trim_prefix(worktree_root.unwrap_or(&self.root))
    }

    /// Returns the project's root in the worktree at `worktree_root`.
    pub fn get_root_in(&self, worktree_root: &Path) -> PathBuf {
        let subdirectory = self.get_subdirectory().components();
        worktree_root.components().chain(subdirectory).collect()
    }

    /// Returns the project's root in the main worktree, or `None` if the repository is bare.
    pub fn find_main_root(&self) -> Option<PathBuf> {
        match &self.worktree {
            Some(worktree) => Some(self.get_root_in(worktree.find_main_root()?)),
            None => Some(self.root.clone()),
        }
    }

    /// Returns the path that identifies the repository from each of its worktrees: the main worktree's root
    /// or a bare repository's directory. Outside git it is the project's root.
    pub fn get_repository(&self) -> &Path {
        match &self.worktree {
            Some(worktree) => worktree
                .find_main_root()
                .unwrap_or(&worktree.common_directory),
            None => &self.root,
        }
    }

    /// Returns when the repository was created, or outside git the project's root. Not all file systems record it.
    pub fn get_repository_creation_time(&self) -> Option<Duration> {
        let worktree = self.worktree.as_ref();
        super::files::read_creation_time(
            worktree.map_or(&self.root, |worktree| &worktree.common_directory),
        )
    }

    /// Returns the project's location in each other worktree of the repository that has its directory.
    pub fn list_other_worktrees(&self) -> Vec<Self> {
        let worktrees = self.worktree.iter().flat_map(Worktree::list_others);
        worktrees
            .map(|worktree| Self::for_project(&self.get_root_in(&worktree.root), Some(worktree)))
            .filter(|other| dunce::canonicalize(&other.root).is_ok_and(|root| root == other.root))
            .collect()
    }

    /// Returns whether the repository has any linked worktree.
    pub fn has_linked_worktrees(&self) -> bool {
        let worktree = self.worktree.as_ref();
        worktree.is_some_and(|worktree| worktree.common_directory.join("worktrees").exists())
    }

    /// Returns the project's root in the innermost worktree of this repository that contains `path`, which
    /// must have its symlinks resolved. A submodule or another nested repository is part of its parent.
    pub fn find_root_containing(&self, path: &Path) -> Option<PathBuf> {
        let common_directory = &self.worktree.as_ref()?.common_directory;
        let mut worktrees = path.ancestors().filter_map(Worktree::open_at);
        let worktree = worktrees.find(|worktree| worktree.common_directory == *common_directory)?;
        Some(self.get_root_in(&worktree.root))
    }
}

/// Returns a file name that is unique to `path`, and starts with its last component for readability.
pub fn to_directory_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let characters = name.chars().filter(char::is_ascii_alphanumeric).take(40);
    let digest = sha256_hex(super::paths::to_slash_path(path).as_bytes());
    format!("{}-{digest:.16}", String::from_iter(characters))
}
