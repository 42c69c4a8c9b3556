//! The runner's entry point: loads the locks, identifies the calling agent, runs the hooks and logs them.

use std::env;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::approval;
use super::changes::{self, ChangeTracker};
use super::execution::batch::ExecutionOptions;
use super::execution::dispatch::{Dispatch, ScopeHooks};
use super::execution::{self, detached, other_scopes};
use super::log;
use super::request::call::HookCall;
use super::request::entry::EntryArguments;
use super::request::payload::{Payload, read_input};
use super::response::context_chunks::{self, ChunkExchange};
use super::response::formatter;
use super::response::report::{CallReport, HookRun};
use super::routing::discovery;
use super::routing::loaded_locks::{self, LoadedLocks};
use super::settings::RuntimeSettings;
use super::state::deduplication::{self, Deduplicator};
use super::state::session_state::{self, StateFile};
use super::state::{asked_calls, state_directory};
use crate::agents::{self, AgentProperties};
use crate::base::hash::sha256_hex;
use crate::base::{Error, limits};
use crate::protocol::route_table::{self, CompiledHook};
use crate::protocol::{Decision, Dialect, Event, Scope};

/// The runner responds this many seconds before the agent's timeout.
pub(crate) const TIMEOUT_MARGIN_SECONDS: u64 = 2;
/// How often a call runs its hooks again because an apply has replaced the lock meanwhile.
const MAX_RELOAD_COUNT: usize = 3;

/// The reason that a runner cannot respond to a call.
#[derive(Debug)]
pub enum RunnerError {
    /// Standard input is unread, so the launcher may try another runner.
    BeforeReadingInput(Error),
    /// Standard input is consumed, so the launcher must not try another runner: it would see an empty
    /// payload.
    AfterReadingInput(Error),
}

/// Handles one call from the entry that has the arguments `entry`. Reads the payload from standard input.
pub fn handle_hook_call(entry: &EntryArguments) -> Result<CallReport, RunnerError> {
    let start_time = Instant::now();
    let start_directory =
        discovery::find_start_directory(entry).map_err(RunnerError::BeforeReadingInput)?;
    let location = discovery::locate_scope(entry, &start_directory)
        .map_err(RunnerError::BeforeReadingInput)?;
    let locks = LoadedLocks::load(entry, &location);
    if entry.is_from_format_2_launcher && locks.primary.stored.is_none() {
        // Only that launcher's own responses record whether a hook in the unusable table fails closed.
        let path = entry.scope.route_table_path(entry.agent.key);
        let missing_table_error = || Error::in_file(path, "is missing");
        return Err(RunnerError::BeforeReadingInput(
            locks.primary.error.unwrap_or_else(missing_table_error),
        ));
    }
    let bytes = read_input().map_err(|error| RunnerError::AfterReadingInput(Error::new(error)))?;
    Ok(respond_to_input(
        &locks,
        &start_directory,
        &bytes,
        start_time,
    ))
}

/// Runs the hooks for the standard input `bytes`. An additional entry only waits for its chunk of context.
fn respond_to_input(
    locks: &LoadedLocks<'_>,
    start_directory: &Path,
    bytes: &[u8],
    start_time: Instant,
) -> CallReport {
    let entry = locks.entry;
    let decoded = crate::base::text::decode_lossy(bytes);
    let payload = Payload::from_hook_input(&decoded);
    let dialect = (entry.agent.build_dialect)();
    let exchange = ChunkExchange::new(
        locks.location,
        entry,
        &payload,
        count_entries(locks, &dialect),
    );
    if let Some(chunk_number) = entry.chunk_number {
        return CallReport {
            response: exchange.wait_for_chunk(chunk_number),
            ..CallReport::default()
        };
    }
    let chunk_files = exchange.reserve_chunk_files();
    let request = RunnerRequest {
        entry,
        start_directory,
        dialect: &dialect,
        payload: &payload,
        is_input_empty: bytes.trim_ascii().is_empty(),
        exchange: &exchange,
        entry_count: 1 + chunk_files.len(),
        start_time,
    };
    let report = request
        .handle_call(locks, MAX_RELOAD_COUNT)
        .unwrap_or_default();
    context_chunks::write_chunks(chunk_files, &report.extra_responses);
    report
}

/// Returns the number of entries that the agent has at the called event in the entry's scope.
fn count_entries(locks: &LoadedLocks<'_>, dialect: &Dialect) -> usize {
    let EntryArguments { agent, event, .. } = *locks.entry;
    match (&locks.primary.stored, dialect.events.get(&event)) {
        (Some(stored), Some(event_dialect)) => {
            route_table::count_context_chunks(event, event_dialect, || {
                stored.list_hooks(agent.key, event)
            })
        }
        _ => 1,
    }
}

/// The arguments and input of one invocation of an entry.
struct RunnerRequest<'e> {
    entry: &'e EntryArguments,
    start_directory: &'e Path,
    /// The dialect of the entry's agent.
    dialect: &'e Dialect,
    payload: &'e Payload<'e>,
    is_input_empty: bool,
    exchange: &'e ChunkExchange<'e>,
    /// The number of entries that may deliver context: this one, plus those for which it reserved a chunk.
    entry_count: usize,
    start_time: Instant,
}

impl RunnerRequest<'_> {
    /// Runs the hooks. Returns `None` if there is nothing to report.
    fn handle_call(&self, locks: &LoadedLocks<'_>, reloads_left: usize) -> Option<CallReport> {
        let EntryArguments { event, scope, .. } = *self.entry;
        let (agent, foreign_dialect) = self.identify_caller(locks)?;
        if locks.is_handled_by_project_entry(self.start_directory) {
            return None;
        }
        let dialect = foreign_dialect.as_ref().unwrap_or(self.dialect);
        let event_dialect = dialect.events.get(&event)?;
        let change_tracker = ChangeTracker::default();
        let call = HookCall {
            scope,
            change_tracker: Some(&change_tracker),
            start_directory: self.start_directory,
            project_root: if scope == Scope::Global {
                self.start_directory
            } else {
                &locks.location.root
            },
            preferred_variant: locks
                .primary
                .stored
                .as_ref()
                .and_then(|stored| stored.lock.script),
            ..HookCall::new(
                locks.location,
                agent,
                event,
                dialect,
                event_dialect,
                self.payload,
            )
        }
        .with_subject();
        let project_root = discovery::find_project_root(&call, scope);
        let call = HookCall {
            project_root: project_root.as_deref().unwrap_or(call.project_root),
            ..call
        };
        self.respond_to_call(&call, locks, reloads_left)
    }

    /// Selects and runs the hooks of `call`, and logs them.
    fn respond_to_call(
        &self,
        call: &HookCall<'_>,
        locks: &LoadedLocks<'_>,
        reloads_left: usize,
    ) -> Option<CallReport> {
        let handle_again = || {
            self.handle_call(
                &LoadedLocks::load(self.entry, locks.location),
                reloads_left - 1,
            )
        };
        let (mut hooks, mut notices) = locks.select_hooks(call);
        let mut failed_runs = locks.list_failed_runs();
        let detached_hook_ids = detached::get_detached_hook_ids();
        if let Some(ids) = &detached_hook_ids {
            hooks.retain(|hook| ids.contains(&hook.id));
            notices.clear();
            failed_runs.clear();
        }
        let mut approval_deny = approval::deny_approving_call(call);
        notices.retain(|notice| is_new_notice(call, notice));
        // A notice compares several files, which disagree while an apply is writing them. An apply may also
        // have ended just now, so the first notice is always confirmed.
        if !notices.is_empty()
            && reloads_left > 0
            && (state_directory::wait_for_writer(locks.location)
                || reloads_left == MAX_RELOAD_COUNT)
        {
            return handle_again();
        }
        let has_runs = !hooks.is_empty() || !failed_runs.is_empty() || approval_deny.is_some();
        // A stop without hooks still resets the count of denied stops.
        if !has_runs && notices.is_empty() && !call.event.is_stop() {
            changes::record_baseline(call, locks);
            clean_up_sessions(call);
            return None;
        }

        let settings = RuntimeSettings::load_from_root(&locks.location.root);
        let mut dispatch = self.run_hooks(call, &hooks, &settings, detached_hook_ids.is_some());
        let has_turn_hooks =
            call.event == Event::Stop && hooks.iter().any(|hook| !hook.paths.is_empty());
        let other_worktrees = match has_turn_hooks && detached_hook_ids.is_none() {
            true => changes::list_other_worktrees(call),
            false => Vec::new(),
        };
        let worktree_calls = Vec::from_iter(other_worktrees.iter().map(
            |(project_root, tracker)| HookCall {
                project_root,
                change_tracker: Some(tracker),
                ..call.clone()
            },
        ));
        for worktree_call in &worktree_calls {
            dispatch
                .runs
                .extend(self.run_path_hooks(worktree_call, &hooks, &settings));
        }
        for run in &mut failed_runs {
            run.is_enforced = !settings.is_test_mode_for(run.scope == Scope::Local);
        }
        dispatch.runs.extend(failed_runs);
        if reloads_left > 0 && may_be_disrupted_by_apply(&dispatch, locks) {
            return handle_again();
        }
        let change_notice = call.change_tracker.and_then(ChangeTracker::format_notice);
        notices.extend(change_notice.filter(|notice| is_new_notice(call, notice)));
        mark_notices_as_shown(call, &notices);
        let new_payload_text = dispatch.new_payload.clone();
        let new_payload = new_payload_text.as_deref().map(Payload::from_text);
        let final_call = HookCall {
            payload: new_payload.as_ref().unwrap_or(call.payload),
            ..call.clone()
        };
        if new_payload.is_some() {
            approval_deny = approval_deny.or_else(|| approval::deny_approving_call(&final_call));
        }
        if !dispatch.is_denied() {
            dispatch.runs.extend(approval_deny);
        }
        dispatch.follows_ask =
            dispatch.runs.iter().any(|run| run.result.grants) && asked_calls::follows_ask(call);
        let is_deferring = !dispatch.deferred.is_empty();
        notices.extend(start_deferred_hooks(&final_call, &dispatch.deferred));
        let entry_count =
            self.exchange
                .count_running_entries(call, &dispatch, self.entry_count, self.start_time);
        let report = formatter::build_report(call, dispatch, &settings, notices, entry_count);
        if call.event == Event::PreToolUse && report.decision == Decision::Ask {
            asked_calls::record_ask(&final_call);
        }
        for call in worktree_calls.iter().chain([call]) {
            if let Some(change_tracker) = call.change_tracker {
                change_tracker.advance_baseline(call, &hooks, &report);
            }
        }
        if report.decision < Decision::Deny && detached_hook_ids.is_none() {
            changes::record_baseline(&final_call, locks);
        }
        log::append_report(call, &report, settings.log_level());
        // Otherwise the detached runner cleans up.
        if !is_deferring {
            clean_up_sessions(call);
        }
        Some(report)
    }

    /// Returns the calling agent, with its dialect if that is not the dialect of the entry's agent. Returns
    /// `None` if the caller's own entry handles the call.
    fn identify_caller(&self, locks: &LoadedLocks<'_>) -> Option<(&'static str, Option<Dialect>)> {
        let host = self.entry.agent;
        let is_started_without_payload = |agent: &AgentProperties| {
            agent
                .empty_payload_variable
                .is_some_and(|name| env::var_os(name).is_some())
        };
        if self.is_input_empty
            && !host.foreign_agents.is_empty()
            && agents::list_properties()
                .iter()
                .any(is_started_without_payload)
        {
            return None;
        }
        let mut foreign_agents = host.foreign_agents.iter();
        let Some(caller) = foreign_agents.find(|agent| {
            self.payload
                .meets_all_conditions(&(agent.build_conditions)())
        }) else {
            return Some((host.key, None));
        };
        // An editor can run its own agent's file and expect different responses.
        let has_own_entry = caller.key != host.key
            && locks
                .primary
                .stored
                .as_ref()
                .is_some_and(|stored| stored.lock.has_agent(caller.key));
        (!has_own_entry).then(|| (caller.key, Some((caller.build_dialect)())))
    }

    fn run_hooks(
        &self,
        call: &HookCall<'_>,
        hooks: &[CompiledHook],
        settings: &RuntimeSettings,
        is_detached: bool,
    ) -> Dispatch {
        if hooks.is_empty() {
            return Dispatch::default();
        }
        let deduplicator = (!is_detached)
            .then(|| self.build_deduplicator(call))
            .flatten();
        let cancel_flag = if hooks.iter().any(execution::starts_process) {
            register_cancel_signals()
        } else {
            Arc::default()
        };
        let options = ExecutionOptions {
            settings,
            deadline: self.start_time + self.compute_timeout(is_detached),
            cancel_flag: &cancel_flag,
            deduplicator: deduplicator.as_ref(),
            may_defer: !is_detached,
        };
        let own = ScopeHooks {
            call,
            hooks,
            options,
        };
        other_scopes::dispatch_with_other_scopes(self.entry, own)
    }

    /// Runs those of `hooks` that have `paths` in the worktree of `call`, which the agent's directory is not in.
    fn run_path_hooks(
        &self,
        call: &HookCall<'_>,
        hooks: &[CompiledHook],
        settings: &RuntimeSettings,
    ) -> Vec<HookRun> {
        let hooks = Vec::from_iter(hooks.iter().filter(|hook| !hook.paths.is_empty()).cloned());
        let mut runs = self.run_hooks(call, &hooks, settings, false).runs;
        for reason in runs.iter_mut().filter_map(|run| run.result.reason.as_mut()) {
            reason.insert_str(0, &format!("In {}: ", call.project_root.display()));
        }
        runs
    }

    /// Returns `None` in a project if no global hook applies to `call`.
    fn build_deduplicator(&self, call: &HookCall<'_>) -> Option<Deduplicator> {
        if self.entry.scope == Scope::Global {
            return Some(Deduplicator {
                global_location: call.location.clone(),
                scope: Scope::Global,
                global_hooks: None,
            });
        }
        let (global_location, hooks) = loaded_locks::load_global_hooks(call, self.entry.agent.key)?;
        Some(Deduplicator {
            global_location,
            scope: Scope::Project,
            global_hooks: Some(hooks),
        })
    }

    /// Returns the time from the runner's start within which all hooks must finish.
    fn compute_timeout(&self, is_detached: bool) -> Duration {
        if is_detached {
            return Duration::from_secs(limits::MAX_TIMEOUT_SECONDS);
        }
        let seconds = self
            .dialect
            .get_entry_timeout(self.entry.event)
            .saturating_sub(TIMEOUT_MARGIN_SECONDS);
        Duration::from_secs(seconds.clamp(TIMEOUT_MARGIN_SECONDS, limits::MAX_TIMEOUT_SECONDS))
    }
}

/// Returns whether a failure or a deny in `dispatch` may be due to an apply that has replaced a lock. For
/// example, `hookboard remove` deletes a script, and its interpreter then exits with 2, which is a deny.
fn may_be_disrupted_by_apply(dispatch: &Dispatch, locks: &LoadedLocks<'_>) -> bool {
    let has_failed_or_blocked =
        |run: &HookRun| run.result.failure.is_some() || run.result.is_blocking();
    dispatch.runs.iter().any(has_failed_or_blocked) && locks.has_changed_on_disk()
}

/// Passes `hook_ids`, which the agent does not wait for, to a detached runner. Returns a notice if it cannot
/// start.
fn start_deferred_hooks(call: &HookCall<'_>, hook_ids: &[String]) -> Option<String> {
    if hook_ids.is_empty() {
        return None;
    }
    let error = detached::spawn_detached_runner(hook_ids, call.payload.text).err()?;
    Some(format!("{} could not start: {error}", hook_ids.join(", ")))
}

/// Returns the file whose existence records that `notice` was shown in this session.
fn get_notice_state_file<'c>(call: &HookCall<'c>, notice: &str) -> StateFile<'c> {
    call.get_state_file("told", &sha256_hex(notice.as_bytes())[..16])
}

fn is_new_notice(call: &HookCall<'_>, notice: &str) -> bool {
    get_notice_state_file(call, notice).read_text().is_none()
}

/// Does nothing unless the response can carry `notices`, because the user may not see standard error.
fn mark_notices_as_shown(call: &HookCall<'_>, notices: &[String]) {
    if call.event_dialect.notice.is_some() {
        for notice in notices {
            let _ = get_notice_state_file(call, notice).write_text("");
        }
    }
}

/// Deletes the session's private state at its end, and that of abandoned sessions when one starts.
fn clean_up_sessions(call: &HookCall<'_>) {
    match call.event {
        Event::SessionStart => session_state::remove_expired_sessions(call.location),
        Event::SessionEnd => {
            session_state::remove_session_directory(call.location, &call.get_session_id());
            deduplication::remove_session_results(call);
        }
        _ => {}
    }
}

/// Returns a flag that SIGINT and SIGTERM set. Hooks run in their own process groups, so the runner must
/// terminate them itself.
pub(crate) fn register_cancel_signals() -> Arc<AtomicBool> {
    static CANCEL_FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let cancel_flag = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            let _ = signal_hook::flag::register(signal, Arc::clone(&cancel_flag));
        }
        cancel_flag
    });
    CANCEL_FLAG.clone()
}
