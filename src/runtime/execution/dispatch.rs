//! Runs all hooks for a call, and combines them with the hooks of the agent's other entries where a rewrite or
//! a grant could otherwise weaken their decision.

use std::sync::Arc;

use serde_json::Value;

use super::batch::{self, ExecutionOptions, HookOutcome};
use super::rewrite::{self, RewriteOutcome};
use super::rewrite_chain::RewriteChain;
use super::suggestion;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Decision, Protocol};
use crate::runtime::request::call::HookCall;
use crate::runtime::response::report::HookRun;

/// The hooks that one entry runs: the global ones, or the project's and the local ones.
#[derive(Clone, Copy)]
pub(crate) struct ScopeHooks<'s> {
    pub call: &'s HookCall<'s>,
    pub hooks: &'s [CompiledHook],
    pub options: ExecutionOptions<'s>,
}

impl ScopeHooks<'_> {
    /// Runs each hook once, on the call that the agent sent.
    pub(super) fn run_first_batch(&self) -> Vec<HookOutcome> {
        batch::run_batch(self.call, &Vec::from_iter(self.hooks), self.options)
    }

    /// Returns whether one of `outcomes` changes or grants the call, so that the other scopes must agree.
    pub(super) fn needs_other_scopes(&self, outcomes: &[HookOutcome]) -> bool {
        let changes_call = |changes| {
            let outcome = rewrite::apply_rewrite(self.call, changes);
            matches!(outcome, RewriteOutcome::Payload(_))
        };
        let mut runs = outcomes.iter().flat_map(HookOutcome::as_runs);
        runs.any(|run| {
            run.is_enforced
                && (run.result.grants || run.result.rewrite.as_ref().is_some_and(changes_call))
        })
    }
}

#[derive(Default)]
pub(crate) struct Dispatch {
    /// In route order. The runs of other scopes are last.
    pub runs: Vec<HookRun>,
    pub skipped: Vec<(String, String)>,
    /// The IDs of the hooks to pass to a detached runner.
    pub deferred: Vec<String>,
    /// The payload after all rewrites.
    pub new_payload: Option<Arc<str>>,
    /// The tool's native arguments after all rewrites.
    pub new_arguments: Option<Value>,
    /// Whether a hook that uses Claude Code's protocol returned a blocking decision.
    pub is_blocked_by_claude_hook: bool,
    /// Whether the call is a permission request that a hook's `ask` at `pre_tool_use` has caused.
    pub follows_ask: bool,
}

impl Dispatch {
    /// Runs the hooks of the entry `own`, and again after each rewrite. The hooks of `others` run only if one of
    /// those rewrites or grants.
    pub fn dispatch_scopes(own: ScopeHooks<'_>, others: &[ScopeHooks<'_>]) -> Self {
        let outcomes = own.run_first_batch();
        let needs_others = !others.is_empty() && own.needs_other_scopes(&outcomes);
        Self::from_first_batch(own, outcomes, if needs_others { others } else { &[] })
    }

    /// Applies the rewrites in `outcomes`, the first batch of `own`, and runs `others` on the call too.
    pub(super) fn from_first_batch(
        own: ScopeHooks<'_>,
        mut outcomes: Vec<HookOutcome>,
        others: &[ScopeHooks<'_>],
    ) -> Self {
        let mut dispatch = Self::default();
        let mut other_runs = Vec::new();
        let mut runs = outcomes.iter().flat_map(HookOutcome::as_runs);
        if !others.is_empty() || runs.any(|run| run.result.rewrite.is_some()) {
            let chain = RewriteChain::apply_rewrites(own, outcomes.clone(), others);
            if chain.is_suggested_retry(own.call) {
                outcomes.iter_mut().for_each(HookOutcome::clear_rewrites);
            } else {
                (dispatch.new_payload, dispatch.new_arguments) =
                    chain.get_new_call(own.call).unzip();
                (outcomes, other_runs) = chain.into_outcomes();
            }
        }
        for (hook, outcome) in own.hooks.iter().zip(outcomes) {
            match outcome {
                HookOutcome::Skipped(reason) => {
                    dispatch.skipped.push((hook.id.clone(), reason.to_owned()))
                }
                HookOutcome::Deferred => dispatch.deferred.push(hook.id.clone()),
                HookOutcome::Ran(runs) => {
                    dispatch.is_blocked_by_claude_hook |=
                        matches!(hook.protocol, Protocol::Claude(_))
                            && runs.iter().any(|run| run.result.is_blocking());
                    dispatch.runs.extend(runs);
                }
            }
        }
        dispatch.runs.append(&mut other_runs);
        dispatch
    }

    /// Returns whether an enforced run denies or blocks the call.
    pub(crate) fn is_denied(&self) -> bool {
        let mut runs = self.runs.iter();
        runs.any(|run| run.is_enforced && run.result.decision >= Decision::Deny)
    }

    /// If the agent does not support rewrites, denies the call and tells the model to retry with the new
    /// arguments. A deny from another hook takes precedence.
    pub(crate) fn suggest_unsupported_rewrite(&mut self, call: &HookCall<'_>) {
        if call.supports_rewrite() {
            return;
        }
        let Some(Value::Object(new_input)) = self.new_arguments.take() else {
            return;
        };
        self.new_payload = None;
        if self.is_denied() {
            return;
        }
        suggestion::record_suggestion(call, &new_input);
        let mut runs = self.runs.iter_mut();
        if let Some(run) = runs.rfind(|run| run.is_enforced && run.result.rewrite.is_some()) {
            suggestion::deny_with_suggestion(call, run, &new_input);
        }
    }
}
