//! Finds the files that have changed since the prompt, or since the previous stop of the same turn.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::{Timestamp, get_change_time, to_timestamp};
use super::snapshot::{Snapshot, StoredPath, build_file_name};
use super::worktrees;
use crate::base::location;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Decision, ExitStatus};
use crate::runtime::request::call::HookCall;
use crate::runtime::response::report::{CallReport, HookRun};
use crate::runtime::state::session_state::StateFile;

const SNAPSHOT_KIND: &str = "turn";
/// The number of directory entries that are examined in a project without git.
const MAX_WALKED_ENTRY_COUNT: usize = 100_000;

/// The content of the marker file, whose modification time is the start of the period.
#[derive(Default, Serialize, Deserialize)]
struct TurnState {
    /// Whether the agent has not stopped since the last prompt.
    is_running: bool,
    /// For each hook that denied the previous stop, the files that had changed.
    pending_files: BTreeMap<String, Vec<StoredPath>>,
}

fn get_marker_file<'c>(call: &HookCall<'c>) -> StateFile<'c> {
    call.get_session_file(&build_file_name("turn-state", call.project_root))
}

impl TurnState {
    fn load(call: &HookCall<'_>) -> Self {
        let text = get_marker_file(call).read_text().unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    fn save(&self, call: &HookCall<'_>) {
        let _ = get_marker_file(call).write_text(&serde_json::to_string(self).unwrap_or_default());
    }
}

/// Returns whether the worktree of `call` is in a turn, or has files with which a hook denied the last stop.
pub(super) fn needs_check(call: &HookCall<'_>) -> bool {
    let state = TurnState::load(call);
    state.is_running || !state.pending_files.is_empty()
}

pub(super) fn has_baseline(call: &HookCall<'_>) -> bool {
    get_marker_file(call).read_modification_time().is_some()
}

/// Starts a turn in the worktree of `call`. `has_stop_hook` tells whether the runner will see the end of the turn.
pub(super) fn record_baseline(call: &HookCall<'_>, has_stop_hook: bool) {
    let mut state = TurnState::load(call);
    // A prompt that interrupts a turn must not hide its changes from the stop hooks.
    if state.is_running && has_stop_hook {
        return;
    }
    let mut snapshot = Snapshot::load(call, SNAPSHOT_KIND, call.project_root);
    // The scan at the stop reports any error.
    let _ = snapshot.scan_files(None);
    snapshot.save();
    state.is_running = has_stop_hook;
    state.save(call);
}

pub(super) struct TurnChanges {
    files: Vec<PathBuf>,
    state: TurnState,
    /// The result of the scan, which becomes the next baseline.
    snapshot: Cell<Option<Snapshot>>,
}

impl TurnChanges {
    /// Finds the changes for the stop `call`. Without a baseline, every uncommitted file counts. Sets `warning`
    /// if the result may be incomplete.
    pub fn find(call: &HookCall<'_>, warning: &OnceCell<String>) -> Self {
        let start_time = get_marker_file(call).read_modification_time();
        // A worktree that no tool call has announced has only the time of the prompt.
        let read_prompt_time = || worktrees::get_roots_file(call).read_modification_time();
        let start_time = start_time.or_else(read_prompt_time).map(to_timestamp);
        let mut snapshot = Snapshot::load(call, SNAPSHOT_KIND, call.project_root);
        let scan_result = snapshot.scan_files(start_time);
        let files = if let Ok(true) = scan_result {
            let records = snapshot.files.iter();
            let records =
                records.filter(|(_, record)| record.change_time >= start_time.unwrap_or(1));
            records.map(|(path, _)| path.clone()).collect()
        } else {
            if let Err(error) = scan_result {
                let _ = warning.set(error.to_string());
            }
            start_time.map_or_default(|time| list_newer_files(call.project_root, time, warning))
        };
        Self {
            files,
            state: TurnState::load(call),
            snapshot: Cell::new(Some(snapshot.release_lock())),
        }
    }

    /// Returns the changed files, and those with which the hook `id` denied the previous stop.
    pub fn list_files(&self, id: &str) -> Vec<PathBuf> {
        let pending_files = self.state.pending_files.get(id).into_iter().flatten();
        let mut files = Vec::from_iter(pending_files.cloned().map(PathBuf::from));
        files.extend_from_slice(&self.files);
        files.sort();
        files.dedup();
        files
    }

    /// Starts the next period after the stop `call`, whose hooks may have edited the changed files.
    pub fn advance_baseline(
        &self,
        call: &HookCall<'_>,
        hooks: &[CompiledHook],
        report: &CallReport,
    ) {
        let is_denying_rule = |run: &HookRun| {
            let is_message = |hook: &CompiledHook| {
                hook.id == run.id && matches!(hook.action, Some(Action::Message(_)))
            };
            run.result.is_blocking() && hooks.iter().any(is_message)
        };
        // A rule denies until its files are reverted, which only the baseline of the turn can show.
        if report.decision == Decision::Deny && report.runs.iter().any(is_denying_rule) {
            return;
        }
        if let Some(mut snapshot) = self.snapshot.take() {
            for file in self.files.iter().filter(|_| !report.runs.is_empty()) {
                snapshot.observe_file(file);
            }
            snapshot.acquire_lock(call, SNAPSHOT_KIND).save();
        }
        let must_run_again = |run: &&HookRun| {
            let status = run.process_output.as_ref().map(|output| &output.status);
            run.result.is_blocking() && !is_denying_rule(run)
                || status == Some(&ExitStatus::Cancelled)
        };
        let to_pending_files = |run: &HookRun| {
            let files = self.list_files(&run.id);
            let files = files.iter().map(|file| file.as_path().into());
            (run.id.clone(), files.collect())
        };
        let runs = report.runs.iter().filter(must_run_again);
        let state = TurnState {
            is_running: matches!(report.decision, Decision::Ask | Decision::Deny),
            pending_files: runs.map(to_pending_files).collect(),
        };
        state.save(call);
    }
}

/// Lists the files below `root` that were written at or after `start_time`, except hidden and ignored ones.
fn list_newer_files(
    root: &Path,
    start_time: Timestamp,
    warning: &OnceCell<String>,
) -> Vec<PathBuf> {
    // Other programs write there all the time.
    if location::get_home_directory().is_some_and(|home| home.starts_with(root)) {
        let _ = warning.set(format!("{} is not a git repository", root.display()));
        return Vec::new();
    }
    let mut walker = ignore::WalkBuilder::new(root);
    let mut entries = walker.parents(false).require_git(false).build().flatten();
    let is_newer = |entry: &ignore::DirEntry| {
        let metadata = entry.metadata();
        metadata
            .is_ok_and(|metadata| metadata.is_file() && get_change_time(&metadata) >= start_time)
    };
    let examined_entries = entries.by_ref().take(MAX_WALKED_ENTRY_COUNT);
    let files = Vec::from_iter(
        examined_entries
            .filter(is_newer)
            .map(ignore::DirEntry::into_path),
    );
    if entries.next().is_some() {
        let _ = warning.set(format!(
            "{} has more than {MAX_WALKED_ENTRY_COUNT} files, and is not a git repository",
            root.display()
        ));
    }
    files
}
