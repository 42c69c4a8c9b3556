//! Evaluates the conditions of hooks for one call. Evaluation stores nothing and runs no hook, so it also
//! works on a call from a transcript.
//!
//! - `evaluator` combines the conditions.
//! - `files` lists the files that a call writes or reads, and `sed_script` the text that an in-place edit adds.
//! - `text` matches regular expressions, and `branches` determines the branch of each command.
//! - `keyword_filter` approximates a rule for the fallback and for shell text that cannot be parsed.

mod branches;
mod evaluator;
mod files;
mod keyword_filter;
mod sed_script;
mod text;

use std::path::{Path, PathBuf};

use super::request::arguments::ToolArguments;
use super::request::call::HookCall;
use super::request::normalize::normalize_payload;
use crate::base::json::JsonFragments;
use crate::protocol::path_patterns::PathMatcher;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Event, HookResult};
use crate::shell::EffectsCache;

pub use evaluator::RuleEvaluator;
pub(crate) use keyword_filter::build_keyword_filter;
pub(crate) use text::compile_regex;

/// Returns the absolute paths of the files that changed, for a hook after a tool or at a stop. Returns `None`
/// if they are unknown.
pub type ListChangedFilesFn<'f> = &'f dyn Fn(&CompiledHook) -> Option<Vec<PathBuf>>;

/// The call that rules are evaluated for.
pub struct RuleRequest<'r> {
    pub event: Event,
    /// The project's root in the worktree of the call.
    pub project_root: &'r Path,
    /// The normalized payload as JSON.
    pub normalized_payload: &'r str,
    pub tool_kinds: &'r [String],
    /// The branch to assume instead of the checked-out one.
    pub branch: Option<&'r str>,
    pub list_changed_files: ListChangedFilesFn<'r>,
}

/// What the conditions and the action of one hook mean for a call.
#[derive(Debug, PartialEq, Eq)]
pub enum RuleOutcome {
    /// Holds the reason that the hook does not apply.
    Skip(&'static str),
    /// The hook's action is a message, or its conditions cannot be evaluated.
    Respond(Box<HookResult>),
    /// The hook must run. If it has `paths`, this holds the absolute paths of the matching files.
    Run(Option<Vec<PathBuf>>),
}

/// Compiled patterns, which do not depend on the call. Each is compiled when it first might match.
#[derive(Default)]
pub struct PatternCache {
    paths: PathMatcher,
    text: text::TextMatcher,
}

/// Returns the outcome of each of `hooks` for `call`, in order.
pub(crate) fn evaluate_call(
    call: &HookCall<'_>,
    arguments: &ToolArguments<'_>,
    hooks: &[&CompiledHook],
    effects: &EffectsCache,
    list_changed_files: ListChangedFilesFn<'_>,
) -> Vec<RuleOutcome> {
    let has_conditions = hooks.iter().any(|hook| hook.has_conditions());
    let fragments = has_conditions.then(|| normalize_payload(call, arguments));
    let normalized_payload = fragments.as_ref().map_or_default(JsonFragments::to_text);
    let request = RuleRequest {
        event: call.event,
        project_root: call.project_root,
        normalized_payload: &normalized_payload,
        tool_kinds: &call.subject.kinds,
        branch: call.subject.assumed_branch.as_deref(),
        list_changed_files,
    };
    let patterns = PatternCache::default();
    let evaluator =
        RuleEvaluator::new(&request, &patterns, effects).with_guard_wrappers(hooks.iter().copied());
    let payload_error = find_payload_error(call);
    let evaluate = |hook: &&CompiledHook| match payload_error {
        _ if hook.error.is_some() => RuleOutcome::Run(None),
        _ if !hook.has_conditions() => evaluator::perform_action(hook, None),
        Some(cause) => evaluator::handle_unknown_match(hook, cause),
        None => evaluator.evaluate_hook(hook),
    };
    hooks.iter().map(evaluate).collect()
}

/// Returns the reason that conditions cannot be evaluated on the payload of `call`.
fn find_payload_error(call: &HookCall<'_>) -> Option<&'static str> {
    if call.payload.rejection_reason.is_some() {
        call.payload.rejection_reason
    } else if !call.payload.is_object {
        Some("the payload cannot be normalized")
    } else {
        // JSON cannot represent such a path, so every file would appear to be outside the project.
        let is_utf8 = call.project_root.to_str().is_some();
        (!is_utf8).then_some("the project's path is not UTF-8")
    }
}
