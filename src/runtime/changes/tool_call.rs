//! Finds the files that one tool call has changed.
//!
//! An editing tool changes only the files that it names, so their contents are compared. Any other tool needs
//! a scan. Its baseline is only a timestamp, unless the session's snapshot is missing or old.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::fingerprint::{ContentHasher, Fingerprint, has_same_content, to_timestamp};
use super::repository;
use super::snapshot::{self, Snapshot};
use crate::base::Result;
use crate::base::hash::sha256_hex;
use crate::base::location::{ProjectLocation, Worktree};
use crate::base::paths::resolve_symlinks;
use crate::runtime::execution::run_command::resolve_named_files;
use crate::runtime::request::arguments::ToolArguments;
use crate::runtime::request::call::HookCall;
use crate::runtime::state::session_state::StateFile;

const SNAPSHOT_KIND: &str = "tools";
/// After this much time without a tool call, the user may have edited files that the snapshot should know.
const MAX_SNAPSHOT_AGE: Duration = Duration::from_secs(30);
/// The payload keys under which agents send the ID of a tool call.
const CALL_ID_KEYS: [&str; 4] = ["tool_use_id", "tool_call_id", "toolCallId", "callID"];

/// A tool call that has received a change. Among overlapping calls, the one that made it is unknown.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Receiver {
    call_id: String,
    /// The subagent and the tool. `None` if the call named the file, and therefore made the change.
    group: Option<String>,
}

fn get_call_id(call: &HookCall<'_>) -> String {
    let id = call.payload.find_first_string(&CALL_ID_KEYS);
    let id = id.unwrap_or_else(|| call.describe_tool_call());
    format!("{:.24}", sha256_hex(id.as_bytes()))
}

/// Returns the file that marks the start of `call`. It holds the versions of the files that the call names.
fn get_marker_file<'c>(call: &HookCall<'c>) -> StateFile<'c> {
    call.get_session_file(&format!("call-{}", get_call_id(call)))
}

fn read_snapshot_time(call: &HookCall<'_>, root: &Path) -> Option<SystemTime> {
    let name = snapshot::build_file_name(SNAPSHOT_KIND, root);
    call.get_session_file(&name).read_modification_time()
}

fn list_named_files(call: &HookCall<'_>) -> Vec<PathBuf> {
    resolve_named_files(call, &ToolArguments::from_call(call).paths)
}

/// Returns the files that `call` names, if its tool changes no others.
fn list_edited_files(call: &HookCall<'_>) -> Option<Vec<PathBuf>> {
    matches!(call.subject.primary_kind(), Some("write" | "edit"))
        .then(|| list_named_files(call))
        .filter(|files| !files.is_empty())
}

fn read_versions(files: &[PathBuf]) -> Vec<Option<Fingerprint>> {
    let mut hasher = ContentHasher::default();
    let read_version = |file: &PathBuf| {
        let target = resolve_symlinks(file);
        Some(hasher.add_digest(&target, Fingerprint::read_metadata(&target)?))
    };
    files.iter().map(read_version).collect()
}

/// Returns the project's root in the worktree of `call`, and in each other one that its command mentions.
pub(super) fn list_scanned_roots(call: &HookCall<'_>) -> Vec<PathBuf> {
    let root = call.project_root;
    let location = ProjectLocation::for_project(root, Worktree::find_containing(root));
    let mut roots = vec![root.to_owned()];
    if location.has_linked_worktrees()
        && let Some(command) = ToolArguments::from_call(call).get_shell_command()
    {
        let is_mentioned = |other: &ProjectLocation| {
            let name = other
                .worktree
                .as_ref()
                .and_then(|worktree| worktree.root.file_name());
            name.is_some_and(|name| command.contains(&*name.to_string_lossy()))
        };
        let others = location.list_other_worktrees().into_iter();
        roots.extend(others.filter(is_mentioned).map(|other| other.root));
    }
    roots
}

pub(super) fn record_baseline(call: &HookCall<'_>) {
    let files = list_edited_files(call);
    if files.is_none() {
        for root in list_scanned_roots(call) {
            let age = read_snapshot_time(call, &root).and_then(|time| time.elapsed().ok());
            if age.is_none_or(|age| age > MAX_SNAPSHOT_AGE) {
                let mut snapshot = Snapshot::load(call, SNAPSHOT_KIND, &root);
                // The scan after the tool reports any error.
                let _ = snapshot.scan_files(None);
                snapshot.save();
            }
        }
    }
    let files = files.unwrap_or_default();
    let versions = std::iter::zip(&files, read_versions(&files));
    let versions = versions.map(|(file, version)| (file.to_string_lossy(), version));
    let text = serde_json::to_string(&Vec::from_iter(versions)).unwrap_or_default();
    let _ = get_marker_file(call).write_text(&text);
}

/// Returns the files that `call` has changed, or `None` if only its shell command can tell. Sets `warning` if git fails.
pub(super) fn find_changes(
    call: &HookCall<'_>,
    warning: &OnceCell<String>,
) -> Option<Vec<PathBuf>> {
    if call.subject.is_read_only() {
        return Some(Vec::new());
    }
    if let Some(files) = list_edited_files(call) {
        return Some(find_edits(call, files));
    }
    let scan_root = |root: &PathBuf| {
        scan_for_changes(call, root).unwrap_or_else(|error| {
            let _ = warning.set(error.to_string());
            None
        })
    };
    let scans: Option<Vec<_>> = list_scanned_roots(call).iter().map(scan_root).collect();
    if scans.is_none() && call.subject.primary_kind() != Some("shell") {
        return Some(find_edits(call, list_named_files(call)));
    }
    scans.map(|files| files.concat())
}

/// Returns those of the named `files` that differ from the baseline, or all of them without one.
fn find_edits(call: &HookCall<'_>, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let text = get_marker_file(call).read_text().unwrap_or_default();
    let old_versions: Vec<(PathBuf, Option<Fingerprint>)> =
        serde_json::from_str(&text).unwrap_or_default();
    let mut versions = std::iter::zip(old_versions, read_versions(&files));
    files.retain(|file| {
        let is_unchanged = |((old_file, old), new)| *file == old_file && has_same_content(old, new);
        !versions.next().is_some_and(is_unchanged)
    });
    // A pattern may match either the name of a symlink or its target.
    let list_names = |file: PathBuf| [resolve_symlinks(&file), file];
    let mut files = Vec::from_iter(files.into_iter().flat_map(list_names));
    files.dedup();
    repository::remove_ignored_files(&mut files, call.project_root);
    let receiver = Receiver {
        call_id: get_call_id(call),
        group: None,
    };
    observe_files(call, &files, Some(&receiver));
    files
}

fn scan_for_changes(call: &HookCall<'_>, root: &Path) -> Result<Option<Vec<PathBuf>>> {
    // An agent that loaded its entries before they included `pre_tool_use` records no baseline.
    let start_time = get_marker_file(call).read_modification_time();
    let start_time = start_time.or_else(|| read_snapshot_time(call, root));
    let start_time = start_time.map(to_timestamp);
    let mut snapshot = Snapshot::load(call, SNAPSHOT_KIND, root);
    let is_tracked = snapshot.scan_files(start_time)?;
    let mut changed_files = None;
    if let Some(start_time) = start_time.filter(|_| is_tracked) {
        let subagent_id = call.get_string("subagentId");
        let receiver = Receiver {
            call_id: get_call_id(call),
            group: Some(format!("{:?}", (subagent_id, &call.subject.name))),
        };
        // The calls of a subagent have already received what its task has changed.
        let is_task = call.subject.primary_kind() == Some("task");
        let excludes_call = |other: &Receiver| {
            other.call_id != receiver.call_id
                && (is_task || other.group.is_none() || other.group == receiver.group)
        };
        let files = changed_files.insert(Vec::new());
        for (path, record) in &mut snapshot.files {
            if record.change_time >= start_time && !record.receivers.iter().any(excludes_call) {
                record.receivers.push(receiver.clone());
                files.push(path.clone());
            }
        }
    }
    snapshot.save();
    Ok(changed_files)
}

/// Updates the records of `files` in the snapshot, if the session has one, and adds `receiver` to them.
fn observe_files(call: &HookCall<'_>, files: &[PathBuf], receiver: Option<&Receiver>) {
    if files.is_empty() || read_snapshot_time(call, call.project_root).is_none() {
        return;
    }
    let mut snapshot = Snapshot::load(call, SNAPSHOT_KIND, call.project_root);
    for file in files {
        if let Some(record) = snapshot.observe_file(file) {
            record.receivers.extend(receiver.cloned());
        }
    }
    snapshot.save();
}

/// Ends `call`, whose hooks have received `files` and may have edited them.
pub(super) fn advance_baseline(call: &HookCall<'_>, files: &[PathBuf]) {
    if !call.subject.is_read_only() {
        observe_files(call, files, None);
        get_marker_file(call).remove_file();
    }
}
