//! The report of a hook call: each hook's result and the response to the agent.

use std::sync::Arc;

use serde_json::Value;

use super::outcome::RunOutcome;
use crate::base::location::ProjectLocation;
use crate::protocol::{Decision, HookResult, ProcessOutput, Scope};

/// One execution of a hook.
#[derive(Clone, Debug)]
pub struct HookRun {
    /// The hook's ID.
    pub id: String,
    pub result: HookResult,
    /// `None` if no process was started.
    pub process_output: Option<ProcessOutput>,
    /// The scope that declares the hook.
    pub scope: Scope,
    /// Whether the result takes effect, which it does not in test mode.
    pub is_enforced: bool,
    /// The payload that the hook received, if another hook had rewritten the call.
    pub(crate) rewritten_payload: Option<Arc<str>>,
    /// The location of `scope`, if the hook belongs to another entry.
    pub(crate) other_location: Option<ProjectLocation>,
}

impl HookRun {
    /// Creates an enforced run without a process.
    pub(crate) fn new(id: impl Into<String>, scope: Scope, result: HookResult) -> Self {
        Self {
            id: id.into(),
            result,
            process_output: None,
            scope,
            is_enforced: true,
            rewritten_payload: None,
            other_location: None,
        }
    }

    pub(crate) fn without_rewrite(mut self) -> Self {
        self.result.rewrite = None;
        self
    }

    pub fn get_outcome(&self) -> RunOutcome {
        let result = &self.result;
        if result.is_blocking() {
            result.decision.into()
        } else if result.failure.is_some() {
            RunOutcome::Failure
        } else if result.rewrite.is_some() {
            RunOutcome::Rewrite
        } else if result.grants {
            RunOutcome::Grant
        } else if result.context.is_some() {
            RunOutcome::Context
        } else {
            RunOutcome::Allow
        }
    }

    pub fn duration_ms(&self) -> f64 {
        match &self.process_output {
            Some(process_output) => {
                (process_output.duration.as_secs_f64() * 10_000.0).round() / 10.0
            }
            None => 0.0,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct CallReport {
    /// The ID of each hook that did not run, with the reason.
    pub skipped: Vec<(String, String)>,
    /// In route order.
    pub runs: Vec<HookRun>,
    pub tool: Option<String>,
    /// The combined decision that is sent to the agent.
    pub decision: Decision,
    /// The reason for a blocking decision.
    pub reason: Option<String>,
    /// The tool's native arguments, if hooks changed them.
    pub rewritten_arguments: Option<Value>,
    pub is_granted: bool,
    /// The reason that a blocking decision was not enforced.
    pub unenforced_reason: Option<String>,
    /// The reason that a hook's rewrite or grant was not applied.
    pub override_reason: Option<String>,
    /// Whether the agent cannot ask, and receives a deny in place of the `ask`.
    pub is_ask_denied: bool,
    pub is_context_dropped: bool,
    /// The exact text that the agent reads on standard output.
    pub response: String,
    /// The responses for the event's extra entries, with the context that did not fit in `response`.
    pub extra_responses: Vec<String>,
    /// Whether the runner must not exit until the agent has read the response.
    pub must_wait_for_reader: bool,
    /// 2 for a deny that the agent accepts only as an exit code, with the reason on standard error.
    /// Otherwise 0.
    pub exit_code: u8,
    /// Messages for the user. If the response has no field for them, they appear only on standard error.
    pub notices: Vec<String>,
}

impl CallReport {
    /// Returns the equivalent of [`HookRun::get_outcome`] for the whole call.
    pub fn get_outcome(&self) -> RunOutcome {
        let has_outcome = |outcome| self.runs.iter().any(|run| run.get_outcome() == outcome);
        if self.decision > Decision::Allow {
            self.decision.into()
        } else if has_outcome(RunOutcome::Failure) {
            RunOutcome::Failure
        } else if self.rewritten_arguments.is_some() {
            RunOutcome::Rewrite
        } else if self.is_granted {
            RunOutcome::Grant
        } else if has_outcome(RunOutcome::Context) && !self.is_context_dropped {
            RunOutcome::Context
        } else {
            RunOutcome::Allow
        }
    }
}
