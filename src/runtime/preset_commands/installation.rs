//! Finds the directories in which a project installs its tools.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::base::location::{self, Worktree};

/// Relative to a package's directory.
const PROGRAM_DIRECTORIES: [&str; 3] = cfg_select! {
    windows => [".venv/Scripts", "venv/Scripts", "node_modules/.bin"],
    _ => [".venv/bin", "venv/bin", "node_modules/.bin"],
};

/// The checkout that a hook runs in.
pub(super) struct Checkout {
    /// The root of the worktree, or of the project outside git.
    pub root: PathBuf,
    /// Set in a linked worktree, which usually has no installation of its own.
    main_root: Option<PathBuf>,
}

impl Checkout {
    pub fn from_project_root(project_root: &Path) -> Self {
        let worktree = Worktree::find_containing(project_root);
        let root = worktree
            .as_ref()
            .map_or(project_root, |worktree| &worktree.root);
        let main_root = worktree.as_ref().and_then(Worktree::find_main_root);
        Self {
            root: root.to_owned(),
            main_root: main_root.filter(|path| *path != root).map(Path::to_owned),
        }
    }

    /// Returns `directory` and its ancestors inside the checkout.
    pub fn iter_ancestors<'d>(&self, directory: &'d Path) -> impl Iterator<Item = &'d Path> {
        let ancestors = directory.ancestors();
        ancestors.take_while(|ancestor| ancestor.starts_with(&self.root))
    }

    /// Returns the program directories for a file in `directory`, nearest first. Those of the main worktree follow.
    pub fn list_program_directories(&self, directory: &Path) -> Vec<PathBuf> {
        let roots = [&self.root].into_iter().chain(&self.main_root);
        let packages = roots.flat_map(|root| {
            let ancestors = self.iter_ancestors(directory);
            ancestors.map(|ancestor| root.join(ancestor.trim_prefix(&self.root)))
        });
        packages
            .flat_map(|package| PROGRAM_DIRECTORIES.map(|name| package.join(name)))
            .filter(|path| path.is_dir())
            .collect()
    }

    /// Returns the directory of this checkout whose package installed `program`, or `None` if it is on `PATH`.
    pub fn find_installing_package(&self, program: &Path) -> Option<PathBuf> {
        let is_installed = |name: &&str| program.parent().is_some_and(|path| path.ends_with(name));
        PROGRAM_DIRECTORIES.iter().copied().find(is_installed)?;
        self.map_into_checkout(program.ancestors().nth(3)?)
    }

    /// Returns the directories that Python must search first if `program` is in the main worktree's virtual
    /// environment. Its editable installations would otherwise import the main worktree's sources.
    pub fn list_python_source_directories(&self, program: &Path) -> Vec<PathBuf> {
        let (Some(environment), Some(package)) = (
            program.ancestors().nth(2),
            self.find_installing_package(program),
        ) else {
            return Vec::new();
        };
        if program.starts_with(&self.root) || !environment.join("pyvenv.cfg").exists() {
            return Vec::new();
        }
        let pattern = format!(
            "{}/{}/site-packages/*.pth",
            glob::Pattern::escape(&environment.to_string_lossy()),
            if cfg!(windows) { "Lib" } else { "lib/*" }
        );
        let mut directories = Vec::new();
        for path in glob::glob(&pattern).into_iter().flatten().flatten() {
            let text = fs::read_to_string(path).unwrap_or_default();
            directories.extend(
                text.lines()
                    .filter_map(|line| self.map_into_checkout(line.as_ref())),
            );
        }
        // For a flat layout, setuptools installs an import hook instead of a path.
        directories.push(package);
        directories
    }

    /// Returns the counterpart in this checkout of `path`, which is in this checkout or in the main worktree.
    fn map_into_checkout(&self, path: &Path) -> Option<PathBuf> {
        let mut roots = [&self.root].into_iter().chain(&self.main_root);
        let relative_path = roots.find_map(|root| path.strip_prefix(root).ok())?;
        Some(
            self.root
                .components()
                .chain(relative_path.components())
                .collect(),
        )
    }

    /// Returns the directories of `PATH` that this checkout cannot provide programs in.
    pub fn list_external_directories(&self) -> Vec<PathBuf> {
        // A session in the home directory must still find programs in directories such as `~/.local/bin`.
        let contains_home = location::get_home_directory()
            .and_then(|home| dunce::canonicalize(home).ok())
            .is_some_and(|home| home.starts_with(&self.root));
        let is_external = |directory: &PathBuf| {
            directory.is_absolute()
                && dunce::canonicalize(directory)
                    .is_ok_and(|path| contains_home || !path.starts_with(&self.root))
        };
        list_variable_paths("PATH")
            .into_iter()
            .filter(is_external)
            .collect()
    }
}

/// Returns the directories in the environment variable `name`.
pub(super) fn list_variable_paths(name: &str) -> Vec<PathBuf> {
    env::var_os(name).map_or_default(|value| env::split_paths(&value).collect())
}

/// Returns the first executable named `name` in `directories`.
pub(super) fn find_program(name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    let mut candidates = directories.iter().map(|directory| directory.join(name));
    candidates.find_map(|path| which::which(path).ok())
}
