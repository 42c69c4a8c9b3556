//! Loads the guard of a built-in hook, and converts its outcome for a call to a hook result.

use std::path::Path;

use super::violation::Violation;
use super::{Guard, GuardContext, GuardOutcome, GuardRequest, ReadFileFn, last_good, load_guard};
use crate::base::last_good::Loaded;
use crate::base::location::{GLOBAL_ROOT, ProjectLocation};
use crate::base::{Error, Result};
use crate::protocol::{BuiltinHook, Event, HookResult, find_hook_event};
use crate::shell::EffectsCache;
use crate::shell::path_context::PathContext;
use crate::shell::tool_call::NormalizedToolCall;

/// A built-in hook with its policy, which can evaluate any number of calls.
pub struct LoadedGuard {
    builtin: BuiltinHook,
    guard: Result<Loaded<Box<dyn Guard>>>,
    reads_worktree_state: bool,
}

impl LoadedGuard {
    /// Loads the policy of `builtin` in the scope at `location`. If `is_trial` is true, nothing is written.
    pub fn load(builtin: &BuiltinHook, location: &ProjectLocation, is_trial: bool) -> Self {
        Self {
            builtin: builtin.clone(),
            guard: last_good::load_guard_or_last_good(builtin, location, is_trial),
            reads_worktree_state: true,
        }
    }

    /// Loads the policy of `builtin` through `read_file`. Fails if it is invalid.
    pub fn read(builtin: &BuiltinHook, read_file: ReadFileFn<'_>) -> Result<Self> {
        let value = load_guard(builtin, read_file)?;
        Ok(Self {
            builtin: builtin.clone(),
            guard: Ok(Loaded { value, error: None }),
            reads_worktree_state: true,
        })
    }

    /// Makes the guard start no git command. It then decides a deletion or a discard by its paths alone, as
    /// is needed for a call from the past.
    pub fn without_worktree_state(self) -> Self {
        Self {
            reads_worktree_state: false,
            ..self
        }
    }

    pub fn evaluate(&self, user_home: &Path, request: &GuardRequest<'_>) -> HookResult {
        self.evaluate_with_cache(user_home, request, &EffectsCache::default())
    }

    /// Like [`Self::evaluate`]. `effects_cache` must not have been used for another call.
    pub fn evaluate_with_cache(
        &self,
        user_home: &Path,
        request: &GuardRequest<'_>,
        effects_cache: &EffectsCache,
    ) -> HookResult {
        let builtin = &self.builtin;
        let Ok(hook_event) = find_hook_event(&builtin.name) else {
            return HookResult::from_inconclusive_failure(format!(
                "{} requires a newer version of hookboard",
                builtin.name
            ));
        };
        let Some(call) = NormalizedToolCall::parse(request.normalized_payload) else {
            return HookResult::from_inconclusive_failure("the payload is not a JSON object");
        };
        let scope_root = &request.location.root;
        let is_global = scope_root.ends_with(GLOBAL_ROOT);
        let root = match is_global {
            true => request.project_root,
            false => scope_root,
        };
        let cwd = call.fields.get_text("cwd");
        let context = GuardContext {
            request,
            path_context: PathContext::new(root, user_home, &cwd, is_global),
            call,
            effects_cache,
            reads_worktree_state: self.reads_worktree_state,
        };
        let format_error = |error: &Error| match is_global {
            true => format!("~/{GLOBAL_ROOT}/{error}"),
            false => error.to_string(),
        };
        let mut notice = None;
        let outcome = match &self.guard {
            Ok(loaded) => {
                notice = loaded.error.as_ref().map(|error| {
                    format!(
                        "{}. The last valid policy applies until you fix this file.",
                        format_error(error)
                    )
                });
                loaded.value.handle_event(hook_event, &context)
            }
            Err(error) if builtin.policy.is_some() => Err(Error::new(format!(
                "cannot read the `guard` policy in the lock: {error}; update hookboard, or run `hookboard --apply`"
            ))),
            Err(error) => {
                let text = format!(
                    "{}. Every tool call is denied until the user fixes this file.",
                    format_error(error)
                );
                Ok(match hook_event {
                    Event::PreToolUse => {
                        GuardOutcome::Violation(Violation::without_advice("policy", text))
                    }
                    _ => GuardOutcome::Context(text),
                })
            }
        };
        HookResult {
            notice,
            ..self.convert_outcome(outcome, hook_event)
        }
    }

    fn convert_outcome(&self, outcome: Result<GuardOutcome>, hook_event: Event) -> HookResult {
        let prefix_with_guard_id =
            |text: &str| Some(format!("{}: {text}", self.builtin.guard_id()));
        match outcome {
            Ok(GuardOutcome::Pass) => HookResult::default(),
            Ok(GuardOutcome::Context(text)) => HookResult {
                context: prefix_with_guard_id(&text),
                ..HookResult::default()
            },
            Ok(GuardOutcome::Violation(violation)) => HookResult {
                decision: violation.decision,
                reason: prefix_with_guard_id(&violation.format_message()),
                rule: Some(violation.rule),
                ..HookResult::default()
            },
            Err(error) if hook_event == Event::PreToolUse => {
                HookResult::from_inconclusive_failure(error.to_string())
            }
            Err(error) => HookResult::from_failure(error.to_string()),
        }
    }
}
