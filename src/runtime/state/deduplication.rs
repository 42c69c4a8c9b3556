//! Deduplicates a hook that is declared in both the project scope and the global scope.
//!
//! The agent starts one runner for each scope, concurrently or sequentially, and may skip either one, so
//! neither runner can rely on the other. The first runner to lock the hook's file for this call runs the hook
//! and stores the results in that file. The second runner reads them and repeats any blocking decision.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{session_state, state_directory};
use crate::base::hash::sha256_hex;
use crate::base::location::{self, ProjectLocation};
use crate::protocol::lock::LockedHook;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event, HookResult, Scope};
use crate::runtime::request::call::HookCall;
use crate::runtime::routing::selection;
use crate::runtime::settings::RuntimeSettings;

const LOCK_DIRECTORY: &str = "claims";
/// Long enough for the second runner to start after all of the agent's other hooks have finished.
const MAX_LOCK_FILE_AGE: Duration = Duration::from_mins(15);

pub(crate) struct Deduplicator {
    pub global_location: ProjectLocation,
    pub scope: Scope,
    /// The global hooks at this event. `None` in the global runner, which cannot know the project's hooks.
    pub global_hooks: Option<Vec<CompiledHook>>,
}

#[derive(Serialize, Deserialize)]
struct SharedResults {
    scope: Scope,
    /// Each result with its `is_inconclusive` flag, which `HookResult` does not serialize.
    #[serde(rename = "answers")]
    results: Vec<(HookResult, bool)>,
}

pub(crate) struct HookLock {
    file: File,
    scope: Scope,
    /// Whether an inconclusive result denies the call.
    requires_decision: bool,
}

pub(crate) enum LockState {
    /// This runner must run the hook and then call [`HookLock::store_results`].
    Acquired(HookLock),
    /// The other runner is running the hook. Call [`HookLock::wait_for_results`].
    Contended(HookLock),
    Completed(Vec<HookResult>),
}

impl Deduplicator {
    /// Tries to lock the file that identifies this hook and call. Returns `None` if the hook has no
    /// duplicate or the file cannot be locked, in which case the caller runs the hook normally.
    pub(crate) fn try_lock_hook(
        &self,
        call: &HookCall<'_>,
        payload_digest: &str,
        hook: &CompiledHook,
        settings: &RuntimeSettings,
    ) -> Option<LockState> {
        if let Some(hooks) = &self.global_hooks
            && !hooks
                .iter()
                .any(|global_hook| global_hook.action == hook.action)
        {
            return None;
        }
        // A project's guard treats the call's worktree as outside the project, and a global guard does not.
        let is_guard = matches!(hook.action, Some(Action::Guard(_)));
        if is_guard && self.scope != Scope::Global && call.project_root != call.location.root {
            return None;
        }
        let mut identity = serde_json::to_vec(&(
            call.agent,
            call.event,
            call.project_root,
            payload_digest,
            LockedHook::from_compiled(&selection::to_comparable_hook(hook)),
            &hook.action,
            // A script may check less if `HOOK_SETTINGS` has the test mode.
            settings.is_test_mode_for(hook.is_local),
        ))
        .ok()?;
        for path in list_defining_files(&call.location.root, hook) {
            identity.extend(fs::read(path).unwrap_or_default());
        }
        let digest = sha256_hex(&identity);
        // The other runner may need the results for the session's last event after this one has cleaned up.
        let prefix = (call.event != Event::SessionEnd).then(|| build_session_prefix(call));
        let (file, path) = self.open_lock_file(&(prefix.unwrap_or_default() + &digest))?;
        // Among the frequent tool calls, about one in 256 cleans up.
        if !call.event.is_tool_event() || digest.starts_with("00") {
            session_state::remove_expired_files(path.parent()?, MAX_LOCK_FILE_AGE);
        }
        let lock = HookLock {
            file,
            scope: self.scope,
            requires_decision: call.event.get_properties().requires_decision,
        };
        match lock.file.try_lock() {
            Ok(()) => Some(match lock.take_results() {
                Some(results) => LockState::Completed(results),
                None => LockState::Acquired(lock),
            }),
            Err(fs::TryLockError::WouldBlock) => Some(LockState::Contended(lock)),
            Err(_) => None,
        }
    }

    /// Locks the files of the call with `payload_digest` until the result is dropped, so that the hooks of two
    /// scopes do not edit them at the same time.
    pub(crate) fn lock_files(
        &self,
        payload_digest: &str,
        deadline: Instant,
        cancel_flag: &AtomicBool,
    ) -> Option<File> {
        let (file, _) = self.open_lock_file(payload_digest)?;
        state_directory::wait_for_lock(&file, deadline, cancel_flag).then_some(file)
    }

    fn open_lock_file(&self, name: &str) -> Option<(File, PathBuf)> {
        let path = get_lock_directory(&self.global_location).join(name);
        let open_file = || {
            state_directory::open_regular_file(
                &path,
                File::options().create(true).read(true).write(true),
            )
        };
        let file = open_file().or_else(|_| {
            state_directory::ensure_private_directory(&self.global_location, LOCK_DIRECTORY)
                .and_then(|_| open_file())
        });
        Some((file.ok()?, path))
    }
}

fn get_lock_directory(global_location: &ProjectLocation) -> PathBuf {
    state_directory::find_writable_directory(global_location).join(LOCK_DIRECTORY)
}

fn build_session_prefix(call: &HookCall<'_>) -> String {
    format!("{:.12}-", sha256_hex(call.get_session_id().as_bytes()))
}

/// Deletes the results that no second runner has read in the session of `call`. A reason or a rewrite can quote
/// the user's files.
pub(crate) fn remove_session_results(call: &HookCall<'_>) {
    let Some(root) = location::get_user_directory().filter(|root| root.is_dir()) else {
        return;
    };
    let prefix = build_session_prefix(call);
    let directory = get_lock_directory(&ProjectLocation::for_global_root(&root));
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Lists the script and configuration files of `hook`. Each scope has its own copies, which may differ.
pub(crate) fn list_defining_files(scope_root: &Path, hook: &CompiledHook) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = hook
        .scripts()
        .iter()
        .map(|script| scope_root.join(&script.path))
        .collect();
    let directory = match (&hook.action, hook.extensions.last()) {
        (Some(Action::Guard(builtin)), _) if builtin.policy.is_none() => {
            scope_root.join(&builtin.directory)
        }
        (_, Some(id)) => scope_root.join(".specify/extensions").join(id),
        _ => return paths,
    };
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().contains("config") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    paths
}

impl HookLock {
    /// Reads and clears the results that the other scope's runner stored. They have no context or notice,
    /// because that runner has already delivered those.
    fn take_results(&self) -> Option<Vec<HookResult>> {
        let metadata = self.file.metadata().ok()?;
        if metadata.len() == 0 {
            return None;
        }
        let text = io::read_to_string(&self.file).ok()?;
        self.file.set_len(0).ok()?;
        (&self.file).rewind().ok()?;
        let shared: SharedResults = serde_json::from_str(&text).ok()?;
        if shared.scope == self.scope || session_state::is_older_than(&metadata, MAX_LOCK_FILE_AGE)
        {
            return None;
        }
        // The other scope may have a shorter timeout, which must not cost this scope its decision.
        let is_inconclusive = |(_, is_inconclusive): &(HookResult, bool)| *is_inconclusive;
        if !self.requires_decision && shared.results.iter().any(is_inconclusive) {
            return None;
        }
        let results = shared.results.into_iter();
        Some(
            results
                .map(|(result, is_inconclusive)| HookResult {
                    is_inconclusive,
                    ..result
                })
                .collect(),
        )
    }

    /// Waits for the lock until `deadline`. Returns `None` if the other runner stored no results, for example
    /// because it was killed.
    pub fn wait_for_results(
        self,
        deadline: Instant,
        cancel_flag: &AtomicBool,
    ) -> Option<Vec<HookResult>> {
        state_directory::wait_for_lock(&self.file, deadline, cancel_flag)
            .then(|| self.take_results())?
    }

    pub fn store_results<'a>(mut self, results: impl Iterator<Item = &'a HookResult>) {
        let mut shared = SharedResults {
            scope: self.scope,
            results: Vec::new(),
        };
        for result in results {
            let shared_result = HookResult {
                context: None,
                notice: None,
                ..result.clone()
            };
            shared.results.push((shared_result, result.is_inconclusive));
        }
        let _ = self
            .file
            .write_all(&serde_json::to_vec(&shared).unwrap_or_default());
    }
}
