//! Asks git which files in a scope have uncommitted changes. A call starts one `git status` for each worktree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::Loss;
use super::preservation::Backups;
use super::scopes::{ChangeKinds, LossScope};
use super::transcript::Transcript;
use crate::base::files::read_optional_file;
use crate::base::git::find_checkout_root;
use crate::base::git_status::{StatusEntry, StatusOptions, Untracked, read_git_status};
use crate::base::paths::to_slash_path;
use crate::base::{Error, Result};
use crate::guard::project::disposable::{is_disposable, is_regenerable_file};
use crate::shell::CallEffects;
use crate::shell::path_context::{PathContext, is_linked_worktree};

/// With more paths than this, git reports on the whole worktree.
const MAX_PATHSPEC_COUNT: usize = 100;
/// The worktrees after this many are not queried, and count as having work to lose.
const MAX_WORKTREE_COUNT: usize = 50;

/// One scope, or a part of it, in one worktree.
struct StatusQuery<'s> {
    /// The index of the result that the scope belongs to.
    loss_index: usize,
    scope: &'s LossScope,
    path: PathBuf,
}

/// Returns the loss of each list of scopes in `scope_lists`. `transcript_path` may be empty.
pub fn find_losses(
    scope_lists: &[&[LossScope]],
    effects: &CallEffects,
    path_context: &PathContext,
    transcript_path: &str,
) -> Vec<Loss> {
    let backups = Backups::from_commands(&effects.commands);
    let other_worktrees = path_context.list_other_worktrees();
    let mut losses = Vec::from_iter(scope_lists.iter().map(|_| Loss::default()));
    let mut queries_by_root: BTreeMap<PathBuf, Vec<StatusQuery<'_>>> = BTreeMap::new();
    for (loss_index, scopes) in scope_lists.iter().enumerate() {
        for scope in *scopes {
            if !scope.is_removal && backups.is_state_unknown(scope) {
                losses[loss_index].note = Some("An earlier command applies a stash.".to_owned());
            }
            let mut paths = backups.list_moved_sources(scope);
            paths.push(scope.path.clone());
            for path in paths {
                let checkouts = list_checkouts(&path, scope, &other_worktrees, path_context);
                if checkouts.is_empty() && may_hold_unversioned_work(&path, scope, path_context) {
                    let note = "It is not in a git repository.".to_owned();
                    losses[loss_index].note = Some(note);
                }
                for root in checkouts {
                    let path = if root.starts_with(&path) {
                        &root
                    } else {
                        &path
                    }
                    .clone();
                    let query = StatusQuery {
                        loss_index,
                        scope,
                        path,
                    };
                    queries_by_root.entry(root).or_default().push(query);
                }
            }
        }
    }
    let transcript = Transcript::new(Path::new(transcript_path));
    for (index, (root, queries)) in queries_by_root.iter().enumerate() {
        let entries = match index < MAX_WORKTREE_COUNT {
            true => read_entries(root, queries),
            false => Err(Error::new("too many worktrees")),
        };
        match entries {
            Ok(entries) => {
                collect_losses(root, &entries, queries, &backups, &transcript, &mut losses);
            }
            Err(error) => {
                let note = format!(
                    "The state of {} cannot be read: {error}.",
                    to_slash_path(root)
                );
                for query in queries {
                    losses[query.loss_index].note = Some(note.clone());
                }
            }
        }
    }
    losses
}

/// Returns the roots of the checkouts that have files at or below `path`.
fn list_checkouts(
    path: &Path,
    scope: &LossScope,
    other_worktrees: &[PathBuf],
    path_context: &PathContext,
) -> Vec<PathBuf> {
    let is_temporary = || {
        path_context.is_unrelated_temporary(path)
            && path_context.find_root_containing(path).is_none()
    };
    let is_worktree_operand = scope.is_removal && is_linked_worktree(path);
    let mut roots = Vec::new();
    if is_worktree_operand || !scope.is_removal || !is_temporary() {
        roots.extend(find_checkout_root(path));
    }
    if !scope.is_removal || scope.name_pattern.is_some() || !path.is_dir() {
        return roots;
    }
    // A nested clone takes its history with it, and is untracked in the enclosing checkout.
    if !roots.is_empty() && path.join(".git").is_dir() {
        roots.extend(path.parent().and_then(find_checkout_root));
    }
    let is_below_path = |root: &PathBuf| root.starts_with(path) && root != path;
    roots.extend(
        other_worktrees
            .iter()
            .filter(|root| is_below_path(root))
            .cloned(),
    );
    let mut index = 0;
    while let Some(root) = roots.get(index).filter(|_| index < MAX_WORKTREE_COUNT) {
        let submodules = list_submodules(root);
        roots.extend(submodules.into_iter().filter(is_below_path));
        index += 1;
    }
    roots
}

/// Returns the roots of the submodules that are checked out in the worktree at `root`.
fn list_submodules(root: &Path) -> Vec<PathBuf> {
    let bytes = read_optional_file(&root.join(".gitmodules"), "")
        .ok()
        .flatten();
    let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
    let settings = text.lines().filter_map(|line| line.split_once('='));
    settings
        .filter(|(key, value)| key.trim() == "path" && !value.contains(".."))
        .map(|(_, value)| root.join(value.trim().trim_matches('"')))
        .filter(|path| path != root && path.join(".git").exists())
        .collect()
}

/// Returns whether `path`, which is in no checkout, may hold work. Without git, a single file is not judged.
fn may_hold_unversioned_work(path: &Path, scope: &LossScope, path_context: &PathContext) -> bool {
    if !scope.is_removal {
        // The call itself creates a directory from `mktemp`.
        return !path.starts_with(path_context.get_placeholder_temporary_file());
    }
    let resolved_path = path_context.classify_path(path.to_owned());
    scope.name_pattern.is_none()
        && !is_disposable(&resolved_path, path_context)
        && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some())
}

fn read_entries(root: &Path, queries: &[StatusQuery<'_>]) -> Result<Vec<StatusEntry>> {
    let paths = BTreeSet::from_iter(queries.iter().map(|query| query.path.trim_prefix(root)));
    let is_whole_worktree = paths.len() > MAX_PATHSPEC_COUNT || paths.contains(Path::new(""));
    let pathspecs = paths
        .into_iter()
        .filter(|_| !is_whole_worktree)
        .map(Path::to_owned);
    let has_untracked = queries.iter().any(|query| query.scope.changes.untracked);
    let options = StatusOptions {
        untracked: if has_untracked {
            Untracked::All
        } else {
            Untracked::No
        },
        ignored: has_untracked,
    };
    Ok(read_git_status(root, &Vec::from_iter(pathspecs), options)?.entries)
}

/// Adds each of `entries`, which are from the worktree at `root`, to the losses of the `queries` that include it.
fn collect_losses(
    root: &Path,
    entries: &[StatusEntry],
    queries: &[StatusQuery<'_>],
    backups: &Backups,
    transcript: &Transcript<'_>,
    losses: &mut [Loss],
) {
    let mut queries_by_path: BTreeMap<&Path, &StatusQuery<'_>> = BTreeMap::new();
    let mut repeated_queries = Vec::new();
    for query in queries {
        repeated_queries.extend(queries_by_path.insert(&query.path, query));
    }
    repeated_queries.truncate(MAX_PATHSPEC_COUNT);
    for entry in entries {
        let path = PathBuf::from_iter(root.components().chain(entry.path.components()));
        let changes = ChangeKinds::from_entry(entry);
        // A linked worktree is an untracked directory, whose files have a query of their own.
        if is_regenerable_file(&to_slash_path(&entry.path), changes.untracked)
            || (entry.path.as_os_str().as_encoded_bytes().ends_with(b"/")
                && is_linked_worktree(&path))
        {
            continue;
        }
        let enclosing_queries = path
            .ancestors()
            .filter_map(|path| queries_by_path.get(path));
        let repeated = repeated_queries
            .iter()
            .filter(|query| path.starts_with(&query.path));
        for query in enclosing_queries.chain(repeated) {
            let (scope, loss) = (query.scope, &mut losses[query.loss_index]);
            if !scope.matches_name(&path) {
                continue;
            }
            let is_named_file = changes.untracked && path == scope.path;
            if entry.index == b'!' && query.path != root && path != scope.path {
                loss.ignored_paths.push(path.clone());
            } else if backups
                .subtract_saved(changes, &path, scope)
                .intersects(scope.changes)
                && !(is_named_file && transcript.has_written_file(&path))
            {
                loss.files.push(path.clone());
            }
        }
    }
}
