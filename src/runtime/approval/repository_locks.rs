//! Finds the locks of all projects in a clone, which share one approvals file.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::ApprovalRecord;
use crate::agents;
use crate::base::location::{GIT_STATE_DIRECTORY, ProjectLocation, Worktree};
use crate::base::{files, git};
use crate::protocol::Scope;
use crate::protocol::lock::{LOCAL_LOCK_FILE, LOCK_FILE};
use crate::runtime::routing::route_table_file::read_route_table;
use crate::runtime::routing::stored_lock::StoredLock;

/// Returns the root of each project in which git tracks `relative_path`, relative to the root of `worktree`.
fn list_projects_with_file(worktree: &Worktree, relative_path: &str) -> Vec<PathBuf> {
    let pathspec = format!(":(glob)**/{relative_path}");
    let listing = git::capture_stdout(
        git::build_command(&worktree.root).args(["ls-files", "-z", "--", &pathspec]),
    );
    let listing = String::from_utf8_lossy_owned(listing.unwrap_or_default());
    let paths = listing.split_terminator('\0');
    paths
        .map(|path| PathBuf::from(path.trim_suffix(relative_path)))
        .collect()
}

/// Returns the project locks that git tracks in the worktree of `location`, and the local locks of all worktrees.
pub fn list_repository_locks(location: &ProjectLocation) -> Vec<PathBuf> {
    let Some(worktree) = &location.worktree else {
        return Vec::new();
    };
    let project_locks = list_projects_with_file(worktree, LOCK_FILE)
        .into_iter()
        .map(|directory| worktree.root.join(directory).join(LOCK_FILE));
    let list_subdirectories = |directory: PathBuf| {
        let entries = fs::read_dir(directory).into_iter().flatten();
        entries.flatten().map(|entry| entry.path())
    };
    let local_locks = list_subdirectories(worktree.common_directory.join("worktrees"))
        .chain([worktree.common_directory.clone()])
        .map(|git_directory| git_directory.join(GIT_STATE_DIRECTORY))
        .flat_map(|directory| list_subdirectories(directory.join("projects")).chain([directory]))
        .map(|directory| directory.join(LOCAL_LOCK_FILE));
    project_locks
        .chain(local_locks)
        .filter(|path| path.exists())
        .collect()
}

/// Returns the commands that the first use of the clone at `location` approves, in any format.
pub fn list_repository_records(location: &ProjectLocation) -> Vec<ApprovalRecord> {
    let mut paths = list_repository_locks(location);
    // The project's own lock may be untracked.
    paths.push(location.root.join(LOCK_FILE));
    let records = paths.iter().flat_map(|path| read_lock_records(path));
    records.chain(list_format_2_records(location)).collect()
}

/// Returns the commands in the route tables of the projects without a lock, and of all worktrees' local scopes.
fn list_format_2_records(location: &ProjectLocation) -> Vec<ApprovalRecord> {
    let mut directories = BTreeSet::from([location.get_subdirectory().to_owned()]);
    let (mut own_root, mut other_worktrees) = (&location.root, Vec::new());
    if let Some(worktree) = &location.worktree {
        for path in [LOCK_FILE, &Scope::Project.launcher_path()] {
            directories.extend(list_projects_with_file(worktree, path));
        }
        (own_root, other_worktrees) = (&worktree.root, worktree.list_others());
    }
    let mut scopes = Vec::new();
    for directory in directories {
        let root = own_root.join(&directory);
        if !root.join(LOCK_FILE).exists() {
            scopes.push((root.clone(), Scope::Project));
        }
        let other_roots = other_worktrees
            .iter()
            .map(|other| other.root.join(&directory));
        scopes.extend(other_roots.chain([root]).map(|root| (root, Scope::Local)));
    }
    let tables = scopes.iter().flat_map(|(root, scope)| {
        let agents = agents::list_properties().iter();
        agents.filter_map(|agent| read_route_table(root, *scope, agent)?.ok())
    });
    tables.flat_map(|table| list_lock_records(&table)).collect()
}

/// Returns the commands of the lock at `path`. An unusable lock has none.
fn read_lock_records(path: &Path) -> Vec<ApprovalRecord> {
    let bytes = files::read_optional_file(path, LOCK_FILE).ok().flatten();
    let stored = bytes.and_then(|bytes| StoredLock::parse(LOCK_FILE, &bytes).ok());
    stored.as_ref().map_or_default(list_lock_records)
}

/// Returns the commands of `stored` for all agents and events.
pub(super) fn list_lock_records(stored: &StoredLock) -> Vec<ApprovalRecord> {
    let hooks = stored.list_all_hooks();
    hooks.iter().filter_map(ApprovalRecord::from_hook).collect()
}
