//! The project, home and working directories of a call, and the classification of paths relative to them.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{convert_drive_path, wildcard};
use crate::base::git::find_checkout_root;
use crate::base::location::{ProjectLocation, Worktree};
use crate::base::paths::{join_user_path, normalize_path, resolve_symlinks, to_slash_path};

const TEMPORARY_DIRECTORIES: [&str; 4] = ["/tmp", "/var/tmp", "/var/folders", "/dev/shm"];

pub struct PathContext {
    /// The directory that the policy's path patterns are relative to.
    pub root: PathBuf,
    /// The user's home directory.
    pub home: PathBuf,
    pub cwd: PathBuf,
    is_global: bool,
    /// The remaining budget for wildcard expansion.
    glob_budget: Cell<usize>,
    /// The root of the git checkout that contains `root`, or `root` if there is none.
    checkout_root: OnceCell<PathBuf>,
    /// The project root in the checkout that contains `cwd`, if that checkout is outside `root`.
    second_root: OnceCell<Option<PathBuf>>,
    /// The worktrees that the call adds, which are not on disk yet.
    added_worktrees: OnceCell<Vec<PathBuf>>,
    /// `None` if the repository has no linked worktree.
    location: OnceCell<Option<ProjectLocation>>,
    temporary_directories: OnceCell<Vec<PathBuf>>,
}

/// A normalized absolute path, with the relative forms that patterns are matched against.
#[derive(Clone)]
pub struct ResolvedPath {
    pub path: PathBuf,
    /// The path relative to the project root in the worktree that contains it. The root itself is `.`.
    pub project_relative: Option<String>,
    /// For a global guard, the path relative to a checkout below the project root in which the agent works. The
    /// patterns that protect files apply to it too.
    pub nested_relative: Option<String>,
    pub home_relative: Option<String>,
}

impl ResolvedPath {
    pub fn to_display_string(&self) -> String {
        match (&self.project_relative, &self.home_relative) {
            (Some(name), _) => name.clone(),
            (None, Some(name)) => format!("~/{}", if name == "." { "" } else { name }),
            (None, None) => to_slash_path(&self.path),
        }
    }

    pub fn lowercase_file_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().to_lowercase()
    }

    pub fn join(&self, name: &str) -> Self {
        let append_name = |directory: &String| match directory.as_str() {
            "." => name.to_owned(),
            _ => format!("{directory}/{name}"),
        };
        Self {
            path: self.path.join(name),
            project_relative: self.project_relative.as_ref().map(append_name),
            nested_relative: self.nested_relative.as_ref().map(append_name),
            home_relative: self.home_relative.as_ref().map(append_name),
        }
    }

    /// Returns the entries of the directory. A file or a symlink has none.
    pub fn read_directory(&self) -> impl Iterator<Item = fs::DirEntry> {
        let entries = (!self.path.is_symlink()).then(|| fs::read_dir(&self.path));
        entries.into_iter().flatten().flatten().flatten()
    }

    pub fn list_children(&self) -> Vec<Self> {
        let entries = self.read_directory();
        entries
            .map(|entry| self.join(&entry.file_name().to_string_lossy()))
            .collect()
    }

    /// Returns the project root in the worktree that contains the path.
    pub fn get_project_root(&self) -> Option<&Path> {
        match self.project_relative.as_deref()? {
            "." => Some(&self.path),
            relative_path => self.path.ancestors().nth(relative_path.split('/').count()),
        }
    }
}

impl PathContext {
    /// `project` is the project root. If `is_global` is true, it is the directory in which the agent was started.
    pub fn new(project: &Path, home: &Path, cwd: &str, is_global: bool) -> Self {
        let project = resolve_symlinks(project);
        let mut path_context = Self {
            cwd: if project == Path::new(cwd) {
                project.clone()
            } else {
                resolve_symlinks(&project.join(&*convert_drive_path(cwd.into())))
            },
            root: project,
            home: resolve_symlinks(home),
            is_global,
            glob_budget: Cell::new(wildcard::GLOB_BUDGET),
            checkout_root: OnceCell::new(),
            second_root: OnceCell::new(),
            added_worktrees: OnceCell::new(),
            location: OnceCell::new(),
            temporary_directories: OnceCell::new(),
        };
        if is_global {
            path_context.root = path_context.find_global_root();
            path_context.checkout_root = path_context.root.clone().into();
        }
        path_context
    }

    /// Returns the project root for a global guard, given that `root` is the agent's start directory. It is the
    /// checkout that contains that directory or else `cwd`. A submodule belongs to its superproject.
    fn find_global_root(&self) -> PathBuf {
        let checkout = self.find_checkout(&self.root);
        let Some(mut checkout) = checkout.or_else(|| self.find_checkout(&self.cwd)) else {
            // Some agents start global hooks in their configuration directory.
            let is_below_start = self.cwd.starts_with(&self.root);
            return if is_below_start {
                &self.root
            } else {
                &self.cwd
            }
            .clone();
        };
        while checkout.join(".git").is_file()
            && !is_linked_worktree(&checkout)
            && let Some(superproject) = checkout.parent().and_then(|path| self.find_checkout(path))
        {
            checkout = superproject;
        }
        checkout
    }

    /// Returns the root of the git checkout that contains `path`. A dotfiles repository in the home directory
    /// does not count.
    pub fn find_checkout(&self, path: &Path) -> Option<PathBuf> {
        find_checkout_root(path).filter(|checkout_root| !self.home.starts_with(checkout_root))
    }

    pub fn get_checkout_root(&self) -> &Path {
        let find_root = || self.find_checkout(&self.root).unwrap_or(self.root.clone());
        self.checkout_root.get_or_init(find_root)
    }

    /// Makes `roots`, which the call creates with `git worktree add`, part of the project.
    pub fn set_added_worktrees(&self, roots: Vec<PathBuf>) {
        self.added_worktrees.get_or_init(|| roots);
    }

    /// Returns false if the agent was started in the home directory or one of its ancestors.
    pub fn has_project(&self) -> bool {
        !self.home.starts_with(&self.root)
    }

    /// Returns the absolute path for the `file` argument of a file tool.
    pub fn resolve_tool_path(&self, file: &str) -> PathBuf {
        join_user_path(
            &self.cwd,
            Some(&self.home),
            &convert_drive_path(file.into()),
        )
    }

    /// Expands the wildcards in `path` as a shell would.
    pub fn expand_wildcards(&self, path: &Path) -> Vec<PathBuf> {
        wildcard::expand_wildcards(path, &self.glob_budget)
    }

    /// Computes the relative forms of `path`, which must not contain `.` or `..`.
    pub fn classify_path(&self, path: PathBuf) -> ResolvedPath {
        let relative_to = |directory: &Path| {
            let rest = to_slash_path(path.strip_prefix(directory).ok()?);
            Some(if rest.is_empty() {
                ".".to_owned()
            } else {
                rest
            })
        };
        let project_relative = self
            .find_project_root(&path)
            .and_then(|root| relative_to(&root));
        ResolvedPath {
            project_relative,
            nested_relative: self
                .find_nested_checkout(&path)
                .and_then(|root| relative_to(&root)),
            home_relative: relative_to(&self.home),
            path,
        }
    }

    /// Returns the checkout below `root` that contains `path`, if a global guard's agent works in it. Without a
    /// project, the agent may work in any checkout.
    fn find_nested_checkout(&self, path: &Path) -> Option<PathBuf> {
        let may_be_nested = !self.has_project() || self.cwd != self.root;
        if !self.is_global || !may_be_nested || !path.starts_with(&self.root) {
            return None;
        }
        let mut directories = path.ancestors().take_while(|path| *path != self.root);
        let checkout = directories.find(|directory| directory.join(".git").exists())?;
        let is_in_use = !self.has_project() || self.cwd.starts_with(checkout);
        (is_in_use && !self.home.starts_with(checkout)).then(|| checkout.to_owned())
    }

    /// Returns whether `resolved_path` is in the project, or elsewhere in a worktree of its repository.
    pub fn is_in_repository(&self, resolved_path: &ResolvedPath) -> bool {
        let path = &resolved_path.path;
        self.has_project()
            && (resolved_path.project_relative.is_some()
                || path.starts_with(self.get_checkout_root())
                || self.find_root_containing(path).is_some())
    }

    /// Returns the roots of the other worktrees of the project's repository.
    pub fn list_other_worktrees(&self) -> Vec<PathBuf> {
        let worktree = self
            .get_location()
            .and_then(|location| location.worktree.as_ref());
        let others = worktree.into_iter().flat_map(Worktree::list_others);
        others.map(|worktree| worktree.root).collect()
    }

    fn get_location(&self) -> Option<&ProjectLocation> {
        let locate = || {
            let location =
                ProjectLocation::for_project(&self.root, Worktree::find_containing(&self.root));
            location.has_linked_worktrees().then_some(location)
        };
        self.location.get_or_init(locate).as_ref()
    }

    /// Returns the project root in the worktree that contains `path`, if the repository has several worktrees.
    pub fn find_root_containing(&self, path: &Path) -> Option<PathBuf> {
        // Most paths outside the project are `/dev/null`, which needs no system call.
        if path == Path::new("/dev/null") {
            return None;
        }
        self.get_location()?.find_root_containing(path)
    }

    /// Returns whether `path` is the root of a linked worktree that does not contain `cwd`. Such a directory may
    /// be removed as a whole, although it has files that are protected.
    fn is_unused_worktree(&self, path: &Path) -> bool {
        !self.cwd.starts_with(path) && is_linked_worktree(path)
    }

    /// Returns the project root for `path`, which is not below `root`.
    fn find_other_root(&self, path: &Path) -> Option<PathBuf> {
        if let Some(root) = self.find_root_containing(path) {
            return (root != path || !self.is_unused_worktree(path)).then_some(root);
        }
        let mut added_worktrees = self.added_worktrees.get().into_iter().flatten();
        match added_worktrees.find(|root| path.starts_with(root) && path != *root) {
            Some(worktree) => Some(self.get_root_in_worktree(worktree)),
            None => self
                .second_root
                .get_or_init(|| self.find_second_root())
                .clone(),
        }
    }

    fn find_second_root(&self) -> Option<PathBuf> {
        if self.cwd.starts_with(&self.root) {
            return None;
        }
        let checkout = self.find_checkout(&self.cwd)?;
        if is_linked_worktree(&checkout) {
            return Some(self.get_root_in_worktree(&checkout));
        }
        let is_excluded =
            self.root.starts_with(&checkout) || self.is_unrelated_temporary(&checkout);
        (!is_excluded).then_some(checkout)
    }

    fn find_project_root(&self, path: &Path) -> Option<PathBuf> {
        let Ok(rest) = path.strip_prefix(&self.root) else {
            return self.find_other_root(path);
        };
        let mut directory = self.root.clone();
        for name in rest {
            directory.push(name);
            // For a command outside a worktree, the worktree's root is an ordinary directory of the project.
            if (directory != path || self.cwd.starts_with(path)) && is_linked_worktree(&directory) {
                let root = self.get_root_in_worktree(&directory);
                return Some(if path.starts_with(&root) {
                    root
                } else {
                    directory
                });
            }
            if !directory.is_dir() {
                break;
            }
        }
        Some(self.root.clone())
    }

    /// Returns the project root inside `worktree`, at the same relative path as in the main checkout.
    fn get_root_in_worktree(&self, worktree: &Path) -> PathBuf {
        normalize_path(
            &worktree.join(
                self.root
                    .strip_prefix(self.get_checkout_root())
                    .unwrap_or(Path::new("")),
            ),
        )
    }

    /// Returns a placeholder for the path that `mktemp` would print.
    pub fn get_placeholder_temporary_file(&self) -> PathBuf {
        env::temp_dir().join("tmp.XXXXXXXXXX")
    }

    pub fn get_temporary_directories(&self) -> &[PathBuf] {
        self.temporary_directories.get_or_init(|| {
            let directories = TEMPORARY_DIRECTORIES
                .map(|directory| self.root.join(directory))
                .into_iter();
            directories
                .chain([env::temp_dir()])
                .map(|directory| resolve_symlinks(&directory))
                .collect()
        })
    }

    /// Returns whether `path` is below a temporary directory. If the project or the home directory is itself
    /// below one, the top-level subdirectory that contains it is excluded.
    pub fn is_unrelated_temporary(&self, path: &Path) -> bool {
        self.get_temporary_directories().iter().any(|directory| {
            let get_first_component =
                |path: &Path| Some(path.strip_prefix(directory).ok()?.iter().next()?.to_owned());
            get_first_component(path).is_some_and(|name| {
                let is_unrelated =
                    |root: &&PathBuf| get_first_component(root).as_ref() != Some(&name);
                name != "*" && [&self.root, &self.home].iter().all(is_unrelated)
            })
        })
    }

    /// Returns whether `resolved_path` is a device, or a temporary file that is neither inside the project
    /// nor one of its ancestors.
    pub fn is_temporary_or_device(&self, resolved_path: &ResolvedPath) -> bool {
        let path = &resolved_path.path;
        if resolved_path.project_relative.is_some() || self.root.starts_with(path) {
            return false;
        }
        let mut directories = self.get_temporary_directories().iter();
        path.starts_with("/dev")
            || path.starts_with("/proc")
            || directories.any(|directory| path.starts_with(directory))
    }
}

/// Returns whether `directory` is a linked worktree. A submodule also has a `.git` file, but that points to a
/// directory under `modules`.
pub fn is_linked_worktree(directory: &Path) -> bool {
    let file = directory.join(".git");
    let text = file
        .is_file()
        .then(|| fs::read_to_string(file).ok())
        .flatten();
    text.is_some_and(|text| text.trim_end().rsplit(['/', '\\']).nth(1) == Some("worktrees"))
}

#[cfg(all(test, unix))]
impl PathContext {
    /// Creates a context for the project `/missing/my project` and the home directory `/missing/home`.
    pub fn new_for_test() -> Self {
        Self::new(
            Path::new("/missing/my project"),
            Path::new("/missing/home"),
            "",
            false,
        )
    }
}
