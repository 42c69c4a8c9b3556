//! Finds the project whose entry started the runner, and the worktree that a call belongs to.
//!
//! The project is found from where the agent loaded its configuration, and never from the payload: the model
//! controls the payload's directory, and could otherwise choose the lock that guards it.

use std::env;
use std::path::{Path, PathBuf};

use super::entry_search;
use crate::agents;
use crate::base::git::find_repository_root;
use crate::base::location::{self, ProjectLocation, Worktree};
use crate::base::paths::resolve_symlinks;
use crate::base::{Error, Result, files};
use crate::protocol::Scope;
use crate::protocol::lock::{LOCAL_LOCK_FILE, LOCK_FILE};
use crate::runtime::request::arguments::ToolArguments;
use crate::runtime::request::call::HookCall;
use crate::runtime::request::entry::EntryArguments;
use crate::runtime::state::state_directory;

/// Returns the directory from which the agent loaded the configuration file of `entry`, or one below it.
pub(crate) fn find_start_directory(entry: &EntryArguments) -> Result<PathBuf> {
    let variables = entry.agent.project_directory_variables.iter();
    let mut directories = entry
        .root
        .clone()
        .into_iter()
        .chain(variables.filter_map(env::var_os).map(PathBuf::from));
    match directories.find_map(|directory| dunce::canonicalize(directory).ok()) {
        Some(directory) => Ok(directory),
        None => env::current_dir()
            .map_err(|error| Error::new(format!("cannot read the working directory: {error}"))),
    }
}

/// Returns the project or the global scope that contains `entry`.
pub(crate) fn locate_scope(
    entry: &EntryArguments,
    start_directory: &Path,
) -> Result<ProjectLocation> {
    if entry.scope != Scope::Global {
        return Ok(locate_project(entry, start_directory));
    }
    let root = location::get_user_directory()
        .ok_or_else(|| Error::new("cannot find the home directory").with_hint("set HOME"))?;
    Ok(ProjectLocation::for_global_root(&resolve_symlinks(&root)))
}

/// Returns the project of `entry`. If no lock is found, returns the most likely root.
fn locate_project(entry: &EntryArguments, start_directory: &Path) -> ProjectLocation {
    let worktree = Worktree::find_containing(start_directory);
    let expected_root = match &worktree {
        Some(worktree) if entry.root.is_none() => {
            let component_count = worktree.root.components().count() + entry.depth;
            start_directory.components().take(component_count).collect()
        }
        _ => start_directory.to_owned(),
    };
    let expected = ProjectLocation::for_project(&expected_root, worktree);
    if entry.root.is_some() || get_lock_path(&expected, entry.scope).exists() {
        return expected;
    }
    search_for_project(entry, start_directory, &expected).unwrap_or(expected)
}

/// Returns the nearest project that `entry` can be from. It differs from `expected` outside git, if the project
/// was moved within its repository, or if the agent is in a nested repository or a linked worktree.
fn search_for_project(
    entry: &EntryArguments,
    start_directory: &Path,
    expected: &ProjectLocation,
) -> Option<ProjectLocation> {
    let is_in_worktree = |directory: &&Path| match &expected.worktree {
        Some(worktree) => directory.starts_with(&worktree.root),
        None => *directory == start_directory,
    };
    let (inner, mut outer): (Vec<&Path>, Vec<&Path>) =
        start_directory.ancestors().partition(is_in_worktree);
    let mut main_root = expected
        .find_main_root()
        .filter(|root| *root != expected.root);
    // With state of its own, `expected` was a project before a teardown or a change of branch. An enclosing
    // project must not take its place.
    if expected.worktree_directory.exists() {
        outer.clear();
        main_root.take_if(|_| {
            !agents::find_by_key(entry.agent.key).is_some_and(|agent| agent.reads_main_checkout)
        });
    }
    let roots = inner.into_iter().chain(main_root.as_deref()).chain(outer);
    let mut candidates =
        roots.map(|root| ProjectLocation::for_project(root, Worktree::find_containing(root)));
    candidates.find(|candidate| {
        let lock_path = get_lock_path(candidate, entry.scope);
        let has_lock = lock_path.exists();
        let has_same_depth = candidate.get_subdirectory().components().count() == entry.depth;
        has_trusted_owner(
            if has_lock {
                &lock_path
            } else {
                &candidate.root
            },
            start_directory,
        ) && (has_lock && has_same_depth || entry_search::has_entry(entry, &candidate.root))
    })
}

/// Returns whether `path` belongs to the superuser, the current user or the owner of `start_directory`. Anyone
/// can create a lock in a shared parent directory such as `/tmp`.
fn has_trusted_owner(path: &Path, start_directory: &Path) -> bool {
    let read_owner = |path: &Path| Some(files::get_owner(&path.metadata().ok()?));
    read_owner(path).is_some_and(|owner| {
        [0, state_directory::get_user_id()].contains(&owner)
            || Some(owner) == read_owner(start_directory)
    })
}

/// Returns the path of the lock of `scope`. A linked worktree has a local lock of its own only if it has its
/// own `hookboard.local.yml`.
pub(crate) fn get_lock_path(location: &ProjectLocation, scope: Scope) -> PathBuf {
    if scope != Scope::Local {
        return location.root.join(LOCK_FILE);
    }
    let own_path = location.worktree_directory.join(LOCAL_LOCK_FILE);
    if location.worktree_directory == location.shared_directory || own_path.exists() {
        return own_path;
    }
    location.shared_directory.join(LOCAL_LOCK_FILE)
}

/// Returns the directory that the hooks of `call` operate on. `call.project_root` is the default.
pub(crate) fn find_project_root(call: &HookCall<'_>, scope: Scope) -> Option<PathBuf> {
    if scope == Scope::Global {
        let cwd = call.resolve_cwd();
        return Some(find_repository_root(if cwd.is_dir() {
            &cwd
        } else {
            call.project_root
        }));
    }
    if !call.location.has_linked_worktrees() {
        return None;
    }
    let cwd = call.resolve_cwd();
    let arguments = ToolArguments::from_call(call);
    let files = arguments.paths.iter().map(|path| cwd.join(path));
    let mut paths = files.chain([cwd.clone(), env::current_dir().unwrap_or_default()]);
    paths
        .find_map(|path| call.location.find_root_containing(&resolve_symlinks(&path)))
        .filter(|root| root.is_dir())
}
