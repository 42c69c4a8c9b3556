//! Runs a batch of hooks on one payload.

use std::cell::LazyCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::invocation::{HookInvocation, InvocationBuilder, ProcessTask};
use super::scheduler::{self, TaskQueue};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Decision, Event, ExitStatus, HookResult, ProcessOutput, Scope};
use crate::runtime::changes;
use crate::runtime::request::arguments::ToolArguments;
use crate::runtime::request::call::HookCall;
use crate::runtime::response::report::HookRun;
use crate::runtime::rules::{self, RuleOutcome};
use crate::runtime::settings::RuntimeSettings;
use crate::runtime::state::deduplication::{Deduplicator, HookLock, LockState};
use crate::shell::EffectsCache;

/// The factor by which a timeout may exceed the time that the agent waits at the end of a session. It keeps a
/// hook in the foreground if its timeout equals the agent's limit.
const SESSION_END_TOLERANCE: f64 = 1.05;

/// The options that apply to all hooks of a call.
#[derive(Clone, Copy)]
pub(crate) struct ExecutionOptions<'c> {
    pub settings: &'c RuntimeSettings,
    /// The time at which the response is due. No hook runs past it.
    pub deadline: Instant,
    pub cancel_flag: &'c AtomicBool,
    pub deduplicator: Option<&'c Deduplicator>,
    /// Whether hooks that the agent does not wait for may be passed to a detached runner.
    pub may_defer: bool,
}

impl ExecutionOptions<'_> {
    /// Returns whether the result of `hook` takes effect, which it does not in test mode.
    pub(super) fn enforces_hook(&self, hook: &CompiledHook) -> bool {
        !self
            .settings
            .is_test_mode_for(hook.is_local || hook.has_local_duplicate)
    }

    /// Returns the time until which another runner may hold a lock that a hook with `timeout` waits for.
    fn get_lock_deadline(&self, timeout: Option<u64>) -> Instant {
        let seconds = timeout.unwrap_or(self.settings.default_timeout());
        self.deadline
            .min(Instant::now() + Duration::from_secs(seconds))
    }
}

#[derive(Clone)]
pub(super) enum HookOutcome {
    Skipped(&'static str),
    Deferred,
    /// Has several runs if a patch was translated into one call for each file, or if the files did not fit on
    /// one command line.
    Ran(Vec<HookRun>),
}

impl HookOutcome {
    pub fn as_runs(&self) -> &[HookRun] {
        match self {
            Self::Ran(runs) => runs,
            _ => &[],
        }
    }

    pub fn as_runs_mut(&mut self) -> &mut [HookRun] {
        match self {
            Self::Ran(runs) => runs,
            _ => &mut [],
        }
    }

    pub fn into_runs(self) -> Vec<HookRun> {
        match self {
            Self::Ran(runs) => runs,
            _ => Vec::new(),
        }
    }

    pub fn clear_rewrites(&mut self) {
        for run in self.as_runs_mut() {
            run.result.rewrite = None;
        }
    }
}

/// The invocation of the hook at an index, with the lock under which its results are shared.
type PendingInvocation<'r> = (usize, HookInvocation<'r>, Option<HookLock>);

struct Batch<'b> {
    call: &'b HookCall<'b>,
    hooks: &'b [&'b CompiledHook],
    options: ExecutionOptions<'b>,
    builder: &'b InvocationBuilder<'b>,
    outcomes: Vec<HookOutcome>,
}

/// Runs `hooks` for `call`, and returns one outcome for each hook, in order.
pub(super) fn run_batch(
    call: &HookCall<'_>,
    hooks: &[&CompiledHook],
    options: ExecutionOptions<'_>,
) -> Vec<HookOutcome> {
    if hooks.is_empty() {
        return Vec::new();
    }
    let (arguments, effects) = (ToolArguments::from_call(call), EffectsCache::default());
    let list_changed_files = |hook: &CompiledHook| changes::list_changed_files(call, hook);
    let rule_outcomes =
        rules::evaluate_call(call, &arguments, hooks, &effects, &list_changed_files);
    let builder = InvocationBuilder::new(call, &arguments, &effects, options.settings);
    let mut batch = Batch {
        call,
        hooks,
        options,
        builder: &builder,
        outcomes: vec![HookOutcome::Deferred; hooks.len()],
    };
    batch.run_hooks(rule_outcomes);
    batch.outcomes
}

impl<'b> Batch<'b> {
    fn build_invocations(
        &mut self,
        rule_outcomes: Vec<RuleOutcome>,
    ) -> Vec<(usize, HookInvocation<'b>)> {
        let mut invocations = Vec::new();
        for (index, rule_outcome) in rule_outcomes.into_iter().enumerate() {
            match self
                .builder
                .build_invocation(self.hooks[index], rule_outcome)
            {
                Err(result) => self.set_results(index, [(*result, None)]),
                Ok(HookInvocation::Skipped(reason)) => {
                    self.outcomes[index] = HookOutcome::Skipped(reason)
                }
                Ok(invocation) => invocations.push((index, invocation)),
            }
        }
        invocations
    }

    fn run_hooks(&mut self, rule_outcomes: Vec<RuleOutcome>) {
        let Self {
            call,
            hooks,
            options,
            ..
        } = *self;
        let invocations = self.build_invocations(rule_outcomes);
        let payload_digest = LazyCell::new(|| call.payload.compute_digest());
        let may_edit_files = |(_, invocation): &(usize, HookInvocation<'_>)| matches!(invocation, HookInvocation::Tasks { files, .. } if !files.is_empty());
        let _files_lock = options
            .deduplicator
            .filter(|_| invocations.iter().any(may_edit_files))
            .and_then(|deduplicator| {
                let deadline = options.get_lock_deadline(None);
                deduplicator.lock_files(&payload_digest, deadline, options.cancel_flag)
            });
        let (mut uncontended, mut contended) = (Vec::new(), Vec::new());
        for (index, invocation) in invocations {
            let lock_state = options.deduplicator.and_then(|deduplicator| {
                deduplicator.try_lock_hook(call, &payload_digest, hooks[index], options.settings)
            });
            match lock_state {
                None => uncontended.push((index, invocation, None)),
                Some(LockState::Acquired(lock)) => {
                    uncontended.push((index, invocation, Some(lock)))
                }
                Some(LockState::Contended(lock)) => {
                    let deadline = options.get_lock_deadline(hooks[index].timeout);
                    contended.push((index, invocation, lock, deadline));
                }
                Some(LockState::Completed(results)) => self.reuse_results(index, results),
            }
        }
        // Each runner releases its locks before it waits for the other runner's, which prevents a deadlock.
        self.execute_invocations(uncontended);
        let mut remaining = Vec::new();
        for (index, invocation, lock, deadline) in contended {
            match lock.wait_for_results(deadline, options.cancel_flag) {
                Some(results) => self.reuse_results(index, results),
                None => remaining.push((index, invocation, None)),
            }
        }
        self.execute_invocations(remaining);
    }

    fn execute_invocations(&mut self, invocations: Vec<PendingInvocation<'_>>) {
        let (mut queues, mut locks) = (Vec::new(), Vec::new());
        for (index, invocation, lock) in invocations {
            match invocation {
                HookInvocation::Guard(builtin) => {
                    self.share_results(index, vec![(self.builder.run_guard(builtin), None)], lock)
                }
                HookInvocation::Message(result) => {
                    self.share_results(index, vec![(*result, None)], lock)
                }
                HookInvocation::Tasks { tasks, files } if !self.should_defer(&tasks) => {
                    queues.push(TaskQueue::new(tasks, files));
                    locks.push((index, lock));
                }
                _ => self.share_results(index, Vec::new(), lock),
            }
        }
        let all_results = scheduler::run_queues(self.call, self.builder, queues, self.options);
        for ((index, lock), results) in locks.into_iter().zip(all_results) {
            let results = results.into_iter().map(|(mut result, process_output)| {
                let environment = &self.builder.environment;
                environment.reject_result_for_truncated_command(self.hooks[index], &mut result);
                (result, Some(process_output))
            });
            self.share_results(index, results.collect(), lock);
        }
    }

    /// Stores `results` for the other scope's runner, and as the outcome of the hook at `index`.
    fn share_results(
        &mut self,
        index: usize,
        results: Vec<(HookResult, Option<ProcessOutput>)>,
        lock: Option<HookLock>,
    ) {
        if let Some(lock) = lock
            && !self.options.cancel_flag.load(Ordering::Relaxed)
        {
            lock.store_results(results.iter().map(|(result, _)| result));
        }
        if !results.is_empty() {
            self.set_results(index, results);
        }
    }

    fn set_results(
        &mut self,
        index: usize,
        results: impl IntoIterator<Item = (HookResult, Option<ProcessOutput>)>,
    ) {
        let to_run = |(result, output)| self.finalize_run(self.hooks[index], result, output);
        self.outcomes[index] = HookOutcome::Ran(results.into_iter().map(to_run).collect());
    }

    /// Uses `results` from the other scope's runner, keeping only those that block, rewrite or grant.
    fn reuse_results(&mut self, index: usize, results: Vec<HookResult>) {
        self.set_results(index, results.into_iter().map(|result| (result, None)));
        if let HookOutcome::Ran(runs) = &mut self.outcomes[index] {
            runs.retain(|HookRun { result, .. }| {
                result.is_blocking() || result.rewrite.is_some() || result.grants
            });
        }
    }

    /// Returns whether `tasks` must go to a detached runner: they are async, or the session is ending and
    /// their timeout exceeds the time that the agent still waits.
    fn should_defer(&self, tasks: &[ProcessTask]) -> bool {
        let Self { call, options, .. } = self;
        let is_session_ending =
            call.event == Event::SessionEnd && call.event_dialect.max_timeout.is_some();
        let remaining_time = options.deadline.saturating_duration_since(Instant::now());
        let max_timeout = remaining_time.mul_f64(SESSION_END_TOLERANCE);
        options.may_defer
            && tasks
                .iter()
                .any(|task| task.is_async || is_session_ending && task.timeout > max_timeout)
    }

    /// Builds the run for `result`. Converts a failure to a deny if the hook fails closed, and adds a default
    /// reason to a blocking decision, because some agents ignore one without a reason.
    fn finalize_run(
        &self,
        hook: &CompiledHook,
        mut result: HookResult,
        process_output: Option<ProcessOutput>,
    ) -> HookRun {
        let (call, id) = (self.call, &hook.id);
        let fails_closed = hook.fails_closed
            || result.is_inconclusive && call.event.get_properties().requires_decision;
        if fails_closed
            && result.decision < Decision::Deny
            && let Some(failure) = &result.failure
        {
            let mut reason = format!("The hook {id} {failure}");
            if let Some(process_output) = &process_output
                && process_output.status != ExitStatus::Exit(0)
                && let Some(output_tail) = process_output.format_output_tail()
            {
                reason.extend([":\n", &output_tail]);
            }
            (result.decision, result.reason) = (Decision::Deny, Some(reason));
        }
        if result.is_blocking() && result.reason.is_none() {
            result.reason = Some(format!("The hook {id} did not allow this action"));
        }
        if result.rewrite.is_some() && call.event != Event::PreToolUse {
            // A grant that accompanies the rewrite applies only to the rewritten call, so drop it too.
            (result.rewrite, result.grants) = (None, false);
            result.notice = Some("rewrite ignored: only supported at pre_tool_use".to_owned());
        } else if result.grants && call.event != Event::PermissionRequest {
            result.grants = false;
            result.notice = Some("grant ignored: only supported at permission_request".to_owned());
        }
        let scope = if hook.is_local {
            Scope::Local
        } else {
            call.scope
        };
        HookRun {
            process_output,
            is_enforced: self.options.enforces_hook(hook),
            ..HookRun::new(id, scope, result)
        }
    }
}
