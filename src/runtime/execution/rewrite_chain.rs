//! Applies the hooks' rewrites one at a time, and runs the other hooks again after each.
//!
//! The global hooks come first in every entry's chain, so all entries compute the same final call. A rewrite
//! lifts only the blocking decisions of its own scope.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::batch::{self, ExecutionOptions, HookOutcome};
use super::dispatch::ScopeHooks;
use super::rewrite::{self, RewriteOutcome};
use super::suggestion;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Decision, Event, Scope};
use crate::runtime::request::call::HookCall;
use crate::runtime::request::payload::Payload;
use crate::runtime::response::report::HookRun;

struct ChainedHook<'s> {
    hook: &'s CompiledHook,
    /// The outcome for the current payload. `None` until the hook has run on it.
    outcome: Option<HookOutcome>,
    /// The runs for earlier payloads that still count: the rewrite, and decisions that no rewrite has lifted.
    retained_runs: Vec<HookRun>,
    has_rewritten: bool,
    /// The run with this hook's rewrite, if another entry's rewrite was applied in its place.
    displaced_run: Option<HookRun>,
}

/// The hooks of one entry.
struct HookGroup<'s> {
    scope: ScopeHooks<'s>,
    is_own: bool,
    hooks: Vec<ChainedHook<'s>>,
}

pub(super) struct RewriteChain<'s> {
    groups: Vec<HookGroup<'s>>,
    /// `None` until the first rewrite.
    payload_text: Option<Arc<str>>,
    /// Whether all hooks are in test mode, so that the rewrites are only simulated.
    is_simulated: bool,
}

/// Calls `action` with `call`, or with a copy of it that has `payload_text`.
fn with_payload<T>(
    call: &HookCall<'_>,
    payload_text: Option<&str>,
    action: impl FnOnce(&HookCall<'_>) -> T,
) -> T {
    match payload_text {
        Some(text) => action(&HookCall {
            payload: &Payload::from_text(text),
            ..call.clone()
        }),
        None => action(call),
    }
}

impl<'s> HookGroup<'s> {
    fn new(scope: ScopeHooks<'s>, outcomes: Option<Vec<HookOutcome>>) -> Self {
        let is_own = outcomes.is_some();
        let mut outcomes = outcomes.into_iter().flatten();
        let hooks = scope.hooks.iter();
        let hooks = hooks
            .filter(|hook| is_own || scope.options.enforces_hook(hook))
            .map(|hook| ChainedHook {
                hook,
                outcome: outcomes.next(),
                retained_runs: Vec::new(),
                has_rewritten: false,
                displaced_run: None,
            });
        Self {
            scope,
            is_own,
            hooks: hooks.collect(),
        }
    }

    /// Runs the hooks that have no outcome for `payload_text` yet.
    fn run_pending_hooks(&mut self, payload_text: Option<&Arc<str>>) {
        let pending = self.hooks.iter_mut();
        let pending: Vec<_> = pending.filter(|item| item.outcome.is_none()).collect();
        let hooks: Vec<&CompiledHook> = pending.iter().map(|item| item.hook).collect();
        let options = ExecutionOptions {
            deduplicator: None,
            ..self.scope.options
        };
        let outcomes = with_payload(self.scope.call, payload_text.map(AsRef::as_ref), |call| {
            batch::run_batch(call, &hooks, options)
        });
        for (item, mut outcome) in pending.into_iter().zip(outcomes) {
            for run in outcome.as_runs_mut() {
                run.rewritten_payload = payload_text.cloned();
                run.other_location = (!self.is_own).then(|| self.scope.call.location.clone());
            }
            item.outcome = Some(outcome);
        }
    }
}

impl<'s> RewriteChain<'s> {
    /// Lets each hook rewrite the call once. `own_outcomes` are the outcomes of `own` for the original call.
    pub fn apply_rewrites(
        own: ScopeHooks<'s>,
        own_outcomes: Vec<HookOutcome>,
        others: &[ScopeHooks<'s>],
    ) -> Self {
        let mut groups = vec![HookGroup::new(own, Some(own_outcomes))];
        groups.extend(others.iter().map(|other| HookGroup::new(*other, None)));
        groups.sort_by_key(|group| group.scope.call.scope != Scope::Global);
        let mut chain = Self {
            groups,
            payload_text: None,
            is_simulated: others.is_empty()
                && !own.hooks.iter().any(|hook| own.options.enforces_hook(hook)),
        };
        while let Some((group_index, hook_index, text)) = chain.find_next_rewrite() {
            chain.replace_payload(group_index, hook_index, text);
        }
        chain
    }

    /// Returns the position of the first hook that rewrites the current payload, and the new payload. If there
    /// is none, every hook has an outcome afterwards.
    fn find_next_rewrite(&mut self) -> Option<(usize, usize, String)> {
        for (group_index, group) in self.groups.iter_mut().enumerate() {
            group.run_pending_hooks(self.payload_text.as_ref());
            let ScopeHooks { call, options, .. } = group.scope;
            let found = with_payload(call, self.payload_text.as_deref(), |call| {
                let mut hooks = group.hooks.iter_mut().enumerate();
                hooks.find_map(|(hook_index, item)| {
                    let may_rewrite = !item.has_rewritten
                        && (self.is_simulated || options.enforces_hook(item.hook));
                    let outcome = item.outcome.as_mut().filter(|_| may_rewrite)?;
                    Some((group_index, hook_index, apply_hook_rewrite(call, outcome)?))
                })
            });
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Makes `text`, the rewrite of the hook at the given position, the current payload.
    fn replace_payload(&mut self, group_index: usize, hook_index: usize, text: String) {
        let rewriter = &mut self.groups[group_index].hooks[hook_index];
        let rewrite_runs = rewriter
            .outcome
            .take()
            .map_or_default(HookOutcome::into_runs);
        let (rewriting_hook, rewriting_scope) = (rewriter.hook, rewrite_runs[0].scope);
        rewriter.retained_runs.extend(rewrite_runs);
        (rewriter.has_rewritten, rewriter.displaced_run) = (true, None);
        for (index, group) in self.groups.iter_mut().enumerate() {
            let is_other_entry = index != group_index;
            for item in &mut group.hooks {
                // A hook that two scopes declare rewrites the call once.
                item.has_rewritten |= is_other_entry && item.hook.action == rewriting_hook.action;
                for run in item.outcome.take().map_or_default(HookOutcome::into_runs) {
                    if run.scope == rewriting_scope {
                        continue;
                    }
                    if run.result.is_blocking() {
                        item.retained_runs.push(run.without_rewrite());
                    } else if is_other_entry
                        && !item.has_rewritten
                        && run.is_enforced
                        && is_rewrite_missing(group.scope.call, &run, &text)
                    {
                        item.displaced_run = Some(run);
                    }
                }
            }
        }
        self.groups[group_index].hooks[hook_index].outcome = Some(HookOutcome::Ran(Vec::new()));
        self.payload_text = Some(text.into());
    }

    /// Returns the final payload and its native arguments, if they differ from those of `call`.
    pub fn get_new_call(&self, call: &HookCall<'_>) -> Option<(Arc<str>, Value)> {
        let (old_input, new_input) = self.get_old_and_new_arguments(call)?;
        let payload_text = self.payload_text.clone()?;
        (old_input != new_input && !self.is_simulated).then(|| (payload_text, new_input.into()))
    }

    /// Returns whether `call` is the retry that was suggested to an agent that does not support rewrites.
    pub fn is_suggested_retry(&self, call: &HookCall<'_>) -> bool {
        !call.supports_rewrite()
            && self
                .get_old_and_new_arguments(call)
                .is_some_and(|(old, new)| suggestion::matches_last_suggestion(call, &old, &new))
    }

    fn get_old_and_new_arguments(
        &self,
        call: &HookCall<'_>,
    ) -> Option<(Map<String, Value>, Map<String, Value>)> {
        let text = self.payload_text.as_deref()?;
        let new_input = with_payload(call, Some(text), rewrite::get_native_arguments)?;
        Some((rewrite::get_native_arguments(call)?, new_input))
    }

    /// Returns an outcome for each own hook, and those runs of the other entries that affect the response.
    pub fn into_outcomes(self) -> (Vec<HookOutcome>, Vec<HookRun>) {
        let (mut own_outcomes, mut other_runs) = (Vec::new(), Vec::new());
        for group in self.groups {
            let call = group.scope.call;
            let outcomes = group.hooks.into_iter().map(|item| item.into_outcome(call));
            if group.is_own {
                own_outcomes.extend(outcomes);
                continue;
            }
            for mut run in outcomes.flat_map(HookOutcome::into_runs) {
                let result = &mut run.result;
                let prevents_grant =
                    call.event == Event::PermissionRequest && result.failure.is_some();
                if result.is_blocking() || result.rewrite.is_some() || prevents_grant {
                    // The hook's own entry delivers these.
                    (result.context, result.notice) = (None, None);
                    other_runs.push(run);
                }
            }
        }
        (own_outcomes, other_runs)
    }
}

impl ChainedHook<'_> {
    fn into_outcome(self, call: &HookCall<'_>) -> HookOutcome {
        let mut outcome = self.outcome.unwrap_or(HookOutcome::Ran(Vec::new()));
        let mut runs = self.retained_runs;
        if self.has_rewritten || outcome.as_runs().iter().all(|run| run.is_enforced) {
            outcome.clear_rewrites();
        }
        // The hook does not recognize the other entry's version of the call, so its rewrite would be lost.
        if let Some(mut run) = self.displaced_run
            && let Some(changes) = run.result.rewrite.clone()
        {
            suggestion::deny_with_suggestion(call, &mut run, &changes);
            runs.push(run);
        }
        if runs.is_empty() {
            return outcome;
        }
        let final_runs = outcome.into_runs().into_iter();
        let is_new_decision = |run: &HookRun| {
            let mut retained = runs.iter();
            run.result.is_blocking() && !retained.any(|other| other.result == run.result)
        };
        let new_runs = Vec::from_iter(final_runs.filter(is_new_decision));
        HookOutcome::Ran([runs, new_runs].concat())
    }
}

/// Returns whether `run` has a rewrite that changes `call`, and that the payload `text` does not contain.
fn is_rewrite_missing(call: &HookCall<'_>, run: &HookRun, text: &str) -> bool {
    let Some(changes) = &run.result.rewrite else {
        return false;
    };
    let changes_payload = |text| {
        let outcome = with_payload(call, text, |call| rewrite::apply_rewrite(call, changes));
        !matches!(outcome, RewriteOutcome::Unchanged)
    };
    changes_payload(run.rewritten_payload.as_deref()) && changes_payload(Some(text))
}

/// Applies the rewrite in `outcome` and returns the new payload. Denies the call if it cannot be applied.
fn apply_hook_rewrite(call: &HookCall<'_>, outcome: &mut HookOutcome) -> Option<String> {
    let runs = outcome.as_runs_mut();
    let is_single_run = runs.len() == 1;
    for run in runs {
        let Some(changes) = &run.result.rewrite else {
            continue;
        };
        if run.result.decision >= Decision::Deny {
            continue;
        }
        match rewrite::apply_rewrite(call, changes) {
            RewriteOutcome::Payload(text) if is_single_run => return Some(text),
            RewriteOutcome::Unchanged => {}
            _ => suggestion::deny_with_suggestion(call, run, &changes.clone()),
        }
    }
    None
}
