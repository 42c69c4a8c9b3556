//! Asks git which files of a worktree and its submodules can have changed. No query writes to the repository.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::{SECOND, Timestamp};
use crate::base::git_status::{
    GitStatus, StatusOptions, Untracked, build_git_command, read_git_status, run_git_query,
};
use crate::base::location::Worktree;
use crate::base::{Error, Result, files};

const MAX_SUBMODULE_DEPTH: usize = 4;
/// Keeps the query for the files of new commits within the limits on a command line.
const MAX_COMMIT_COUNT: usize = 400;
/// With more paths than this, one query for the whole worktree is faster.
const MAX_PATHSPEC_COUNT: usize = 50;
/// The beginnings of the reflog messages of commands that create a commit in this worktree.
const COMMIT_ACTIONS: [&str; 4] = ["commit", "cherry-pick", "revert", "am:"];
const SWITCH_ACTIONS: [&str; 2] = ["checkout:", "reset:"];

/// The state of one repository that tells what git has done since a scan.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RepositoryState {
    head: Option<String>,
    /// The sizes of the reflogs of `HEAD` and of the stash.
    head_log_bytes: u64,
    stash_log_bytes: u64,
    is_merging: bool,
}

/// Why a file can have changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileStatus {
    /// It differs from `HEAD`.
    Uncommitted,
    /// It differs from `HEAD` only because an unfinished merge or rebase has just brought it in.
    Merged,
    /// A new commit has changed it.
    Committed,
}

#[derive(Default)]
pub(super) struct Scan {
    pub repositories: BTreeMap<String, RepositoryState>,
    /// Keyed by absolute path.
    pub files: BTreeMap<PathBuf, FileStatus>,
    /// Whether a stash was created since the previous scan.
    pub has_new_stash: bool,
    pub has_new_head: bool,
}

/// The result of the previous scan, and its time.
#[derive(Clone, Copy)]
pub(super) struct PreviousScan<'p> {
    pub repositories: &'p BTreeMap<String, RepositoryState>,
    pub time: Timestamp,
}

/// Scans `directory`. Returns `None` if git does not track it.
pub(super) fn scan_directory(directory: &Path, previous: PreviousScan<'_>) -> Result<Option<Scan>> {
    let Some(worktree) = Worktree::find_containing(directory) else {
        return Ok(None);
    };
    let mut scan = Scan::default();
    let is_tracked = scan.add_worktree(&worktree, directory, previous, MAX_SUBMODULE_DEPTH)?;
    Ok(is_tracked.then_some(scan))
}

impl Scan {
    /// Adds the files of `worktree` below `directory`. Returns `false` if git ignores `directory`.
    fn add_worktree(
        &mut self,
        worktree: &Worktree,
        directory: &Path,
        previous: PreviousScan<'_>,
        remaining_depth: usize,
    ) -> Result<bool> {
        let root = &worktree.root;
        let subdirectory = directory.trim_prefix(root);
        let pathspecs = Vec::from_iter((directory != root).then(|| subdirectory.to_owned()));
        let options = StatusOptions {
            untracked: Untracked::All,
            ignored: !pathspecs.is_empty(),
        };
        let mut state = RepositoryState::read(worktree);
        let GitStatus { head, entries } = read_git_status(root, &pathspecs, options)?;
        state.head = head;
        let key = root.to_string_lossy().into_owned();
        let old_state = previous.repositories.get(&key);
        if old_state.is_none_or(|old| old.head != state.head) && state.head.is_some() {
            for path in list_committed_files(worktree, old_state, previous.time)? {
                self.files.insert(root.join(path), FileStatus::Committed);
            }
        }
        let has_new_merge = state.is_merging && !old_state.is_some_and(|old| old.is_merging);
        for entry in entries {
            let status = match (entry.index, entry.worktree) {
                (b'!', _) if subdirectory.starts_with(&entry.path) => return Ok(false),
                (b'!', _) => continue,
                (_, b' ') if has_new_merge => FileStatus::Merged,
                _ => FileStatus::Uncommitted,
            };
            self.files.insert(root.join(entry.path), status);
        }
        self.has_new_head |= old_state.is_some_and(|old| old.head != state.head);
        self.has_new_stash |=
            old_state.is_some_and(|old| old.stash_log_bytes < state.stash_log_bytes);
        self.repositories.insert(key, state);
        for submodule in list_submodules(root) {
            if remaining_depth > 0 && submodule.root.starts_with(directory) {
                self.add_worktree(&submodule, &submodule.root, previous, remaining_depth - 1)?;
            }
        }
        Ok(true)
    }
}

impl RepositoryState {
    /// Reads the state of `worktree`, except for `head`.
    fn read(worktree: &Worktree) -> Self {
        let read_size = |path: PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
        let merge_markers = ["MERGE_HEAD", "rebase-merge"];
        Self {
            head: None,
            head_log_bytes: read_size(worktree.git_directory.join("logs/HEAD")),
            stash_log_bytes: read_size(worktree.common_directory.join("logs/refs/stash")),
            is_merging: (merge_markers.iter())
                .any(|name| worktree.git_directory.join(name).exists()),
        }
    }
}

/// Returns the initialized submodules of the worktree at `root`.
fn list_submodules(root: &Path) -> Vec<Worktree> {
    let text = files::read_text(root, ".gitmodules").unwrap_or_default();
    let open_submodule = |line: &str| {
        let value = line.trim().strip_prefix("path")?.trim_start();
        let path = Path::new(value.strip_prefix('=')?.trim().trim_matches('"'));
        let is_normal = |component| matches!(component, Component::Normal(_));
        let directory = root.join(path);
        let is_inside = path.components().all(is_normal)
            && directory != root
            && dunce::canonicalize(&directory).is_ok_and(|resolved| resolved == directory);
        is_inside.then(|| Worktree::open_at(&directory))?
    };
    text.lines().filter_map(open_submodule).collect()
}

/// Lists the files of the commits that were created since `old_state`, or else since `start_time`. Commits
/// that a branch switch or a pull brings in are other people's, or earlier work.
fn list_committed_files(
    worktree: &Worktree,
    old_state: Option<&RepositoryState>,
    start_time: Timestamp,
) -> Result<Vec<PathBuf>> {
    let start_seconds = start_time / SECOND;
    let list_new_commits = |range: String, seconds: u64| {
        let since = format!("--max-age={seconds}");
        list_log_files(&worktree.root, &[&since, &range, "--not", "--remotes"])
    };
    let list_reachable_commits = || {
        let old_head = old_state.and_then(|state| state.head.as_ref());
        let range = old_head.map_or("HEAD".to_owned(), |head| format!("{head}..HEAD"));
        list_new_commits(range, start_seconds)
    };
    let Some(reflog) = read_new_reflog_entries(worktree, old_state, start_seconds) else {
        return list_reachable_commits();
    };
    let mut has_switched = false;
    let (mut paths, mut arguments) = (Vec::new(), vec!["--no-walk"]);
    for entry in reflog.iter().rev().take(MAX_COMMIT_COUNT) {
        if entry.is_one_of(&SWITCH_ACTIONS) {
            has_switched |= entry.old_id != entry.new_id;
        } else if entry.is_one_of(&COMMIT_ACTIONS) && has_switched {
            // The worktree has the files of this commit only if it is an ancestor of `HEAD`.
            paths.extend(list_reachable_commits()?);
            break;
        } else if entry.is_one_of(&COMMIT_ACTIONS) {
            arguments.push(&entry.new_id);
        } else if entry.message.starts_with("merge ") {
            // A subagent may have committed on that branch in another worktree.
            let range = format!("{}..{}", entry.old_id, entry.new_id);
            paths.extend(list_new_commits(range, start_seconds + 1)?);
        }
    }
    if arguments.len() > 1 {
        paths.extend(list_log_files(&worktree.root, &arguments)?);
    }
    Ok(paths)
}

struct ReflogEntry {
    old_id: String,
    new_id: String,
    message: String,
}

impl ReflogEntry {
    fn is_one_of(&self, actions: &[&str]) -> bool {
        actions
            .iter()
            .any(|action| self.message.starts_with(action))
    }
}

/// Returns the entries that the reflog of `HEAD` has gained since `old_state` and `start_seconds`. Returns
/// `None` if the reflog is disabled or stored in a reftable.
fn read_new_reflog_entries(
    worktree: &Worktree,
    old_state: Option<&RepositoryState>,
    start_seconds: u64,
) -> Option<Vec<ReflogEntry>> {
    let path = worktree.git_directory.join("logs/HEAD");
    let size = fs::metadata(&path)
        .ok()
        .filter(fs::Metadata::is_file)?
        .len();
    // `git gc` can shorten the file.
    let offset = old_state.map(|state| state.head_log_bytes);
    let offset = offset.filter(|offset| *offset < size);
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(offset.unwrap_or(0))).ok()?;
    file.read_to_end(&mut bytes).ok()?;
    // A line is `OLD NEW NAME <EMAIL> SECONDS ZONE`, a tab, and the message.
    let parse_line = |line: &str| {
        let (header, message) = line.split_once('\t')?;
        let seconds: u64 = header.rsplit(' ').nth(1)?.parse().ok()?;
        let is_id = |field: &&str| field.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut ids = header.split(' ').take_while(is_id).map(str::to_owned);
        let entry = ReflogEntry {
            old_id: ids.next()?,
            new_id: ids.next()?,
            message: message.to_owned(),
        };
        (offset.is_some() || seconds >= start_seconds).then_some(entry)
    };
    let text = String::from_utf8_lossy(&bytes);
    Some(text.lines().filter_map(parse_line).collect())
}

/// Lists the files of the commits that `git log` selects with `arguments`. Those of a merge commit are the
/// ones that differ from all of its parents.
fn list_log_files(root: &Path, arguments: &[&str]) -> Result<Vec<PathBuf>> {
    let mut command = build_git_command(root);
    command
        .args(["log", "--format=", "--name-only", "-z", "-c", "--root"])
        .args(["--no-renames", "--no-show-signature", "--ignore-missing"])
        .args(["--no-ext-diff", "--no-textconv", "--ignore-submodules"])
        .args(arguments)
        .arg("--");
    match run_git_query(&mut command)? {
        (0, output) => {
            let names = output.split(|&byte| byte == 0);
            Ok(names
                .filter(|name| !name.is_empty())
                .map(parse_path)
                .collect())
        }
        (code, _) => Err(Error::new(format!("`git log` exited with code {code}"))),
    }
}

fn parse_path(bytes: &[u8]) -> PathBuf {
    cfg_select! {
        unix => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into(),
        _ => String::from_utf8_lossy(bytes).into_owned().into(),
    }
}

/// Removes those of the absolute `paths` that git ignores, unless it ignores all of `project_root`. If git
/// fails, they are kept.
pub(super) fn remove_ignored_files(paths: &mut Vec<PathBuf>, project_root: &Path) {
    let mut pathspecs_by_root: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for path in paths.iter() {
        if let Some(worktree) = path.parent().and_then(Worktree::find_containing) {
            let pathspec = path.trim_prefix(&worktree.root).to_owned();
            let pathspecs = pathspecs_by_root.entry(worktree.root).or_default();
            pathspecs.push(pathspec);
        }
    }
    let options = StatusOptions {
        untracked: Untracked::All,
        ignored: true,
    };
    let mut ignored_paths = HashSet::new();
    for (root, mut pathspecs) in pathspecs_by_root {
        if pathspecs.len() > MAX_PATHSPEC_COUNT {
            pathspecs.clear();
        }
        let status = read_git_status(&root, &pathspecs, options).unwrap_or_default();
        let entries = status.entries.iter().filter(|entry| entry.index == b'!');
        let entry_paths = entries.map(|entry| root.join(&entry.path));
        ignored_paths.extend(entry_paths.filter(|path| !project_root.starts_with(path)));
    }
    paths.retain(|path| !path.ancestors().any(|path| ignored_paths.contains(path)));
}
