//! Combines the hook results and formats the response in the agent's dialect.

use serde_json::Value;

use super::error_line::find_error_line;
use super::json_response::Response;
use super::report::{CallReport, HookRun};
use super::{context_chunks, overflow};
use crate::base::text::{escape_for_terminal, truncate_chars};
use crate::protocol::DEFAULT_MAX_DENIED_STOPS;
use crate::protocol::ResponseTemplate;
use crate::protocol::output_parser::strip_color_and_nul;
use crate::protocol::{Decision, Event};
use crate::runtime::claude;
use crate::runtime::execution::dispatch::Dispatch;
use crate::runtime::request::call::HookCall;
use crate::runtime::settings::RuntimeSettings;
use crate::runtime::state::denied_stops;

pub(crate) const MAX_STDERR_CHARS: usize = 300;
/// Limits the notices shown when many hooks in a route fail for the same reason.
pub(crate) const MAX_NOTICE_COUNT: usize = 10;
pub(crate) const TEST_MODE: &str = "test mode";

struct CombinedDecision {
    decision: Decision,
    reason: String,
    blocking_hook_ids: String,
    contexts: Vec<String>,
    notices: Vec<String>,
    new_arguments: Option<Value>,
    is_granted: bool,
    /// The reason that a blocking decision is not enforced.
    unenforced_reason: Option<String>,
    /// The reason that a rewrite or a grant is not applied.
    override_reason: Option<String>,
    is_ask_denied: bool,
}

/// Returns the most restrictive decision of `runs`, with the reasons and the IDs of the hooks that made it.
fn combine_decisions<'r>(
    runs: impl Iterator<Item = &'r HookRun> + Clone,
) -> (Decision, String, String) {
    let decision = runs.clone().map(|run| run.result.decision).max();
    let blocking_runs =
        runs.filter(|run| run.result.is_blocking() && Some(run.result.decision) == decision);
    let mut ids_and_reasons: Vec<(&str, &str)> = blocking_runs
        .map(|run| (&*run.id, run.result.reason.as_deref().unwrap_or_default()))
        .collect();
    // A hook that ran once for each file of a patch may return the same reason each time.
    ids_and_reasons.dedup();
    let (mut ids, reasons): (Vec<&str>, Vec<&str>) = ids_and_reasons.into_iter().unzip();
    ids.dedup();
    (
        decision.unwrap_or_default(),
        reasons.join("\n"),
        ids.join(", "),
    )
}

fn format_unenforced_notice(cause: &str, ids: &str, decision: Decision, reason: &str) -> String {
    let decision = decision.as_str();
    format!("not enforced ({cause}): {ids} would {decision}: {reason}")
}

/// Builds the response and the report for `call`. `notices` are shown to the user in addition to the hooks'
/// notices. `entry_count` is the number of entries that the agent has started.
pub(crate) fn build_report(
    call: &HookCall<'_>,
    mut dispatch: Dispatch,
    settings: &RuntimeSettings,
    notices: Vec<String>,
    entry_count: usize,
) -> CallReport {
    dispatch.suggest_unsupported_rewrite(call);
    let mut combined = CombinedDecision::from_runs(&dispatch.runs, dispatch.new_arguments);
    combined.notices.extend(notices);
    if !dispatch.runs.is_empty() {
        for error in settings.iter_errors() {
            combined
                .notices
                .push(format!("ignoring an invalid setting: {error}"));
        }
    }
    combined.report_test_mode(&dispatch.runs);
    combined.decide_grant(call, &dispatch.runs, dispatch.follows_ask);
    if call.event.is_stop() && !call.is_trial {
        combined.limit_denied_stops(call, dispatch.is_blocked_by_claude_hook);
    }
    let mut report = combined.into_report(call, entry_count);
    (report.runs, report.skipped) = (dispatch.runs, dispatch.skipped);
    report
}

impl CombinedDecision {
    fn from_runs(runs: &[HookRun], new_arguments: Option<Value>) -> Self {
        let (decision, reason, blocking_hook_ids) =
            combine_decisions(runs.iter().filter(|run| run.is_enforced));
        let (mut contexts, mut notices) = (Vec::new(), Vec::new());
        for run in runs {
            let (id, result) = (run.id.as_str(), &run.result);
            contexts.extend(result.context.clone());
            if let Some(failure) = &result.failure {
                notices.push(format!("{id} {failure}{}", format_error_line(run)));
            }
            if let Some(notice) = &result.notice {
                notices.push(format!("{id}: {notice}"));
            }
        }
        notices.dedup();
        if notices.len() > MAX_NOTICE_COUNT {
            let omitted_count = notices.drain(MAX_NOTICE_COUNT - 1..).count();
            notices.push(format!("{omitted_count} more notices are omitted"));
        }
        Self {
            decision,
            reason,
            blocking_hook_ids,
            contexts,
            notices,
            new_arguments,
            is_granted: false,
            unenforced_reason: None,
            override_reason: None,
            is_ask_denied: false,
        }
    }

    /// Adds notices that describe what the runs in test mode would have done.
    fn report_test_mode(&mut self, runs: &[HookRun]) {
        let mut test_runs = runs.iter().filter(|run| !run.is_enforced);
        let (decision, reason, ids) = combine_decisions(test_runs.clone());
        if decision > Decision::Allow {
            self.notices
                .push(format_unenforced_notice(TEST_MODE, &ids, decision, &reason));
            if self.decision == Decision::Allow {
                self.unenforced_reason = Some(TEST_MODE.to_owned());
            }
        }
        if test_runs.any(|run| run.result.rewrite.is_some() || run.result.grants) {
            self.notices.push(format!(
                "not enforced ({TEST_MODE}): a hook would rewrite or grant this call"
            ));
        }
    }

    /// Grants the call if a hook does so and nothing objects. `follows_ask` is [`Dispatch::follows_ask`].
    fn decide_grant(&mut self, call: &HookCall<'_>, runs: &[HookRun], follows_ask: bool) {
        let runs = runs.iter().filter(|run| run.is_enforced);
        let mut granting_runs = runs.clone().filter(|run| run.result.grants).peekable();
        if granting_runs.peek().is_none() || self.decision > Decision::Allow {
            return;
        }
        // A hook that ran for each file of a patch must grant all files.
        let has_granted_all_runs = |granting_run: &HookRun| {
            let mut runs = runs.clone();
            runs.all(|run| run.id != granting_run.id || run.result.grants)
        };
        // A failed hook might have denied.
        let failed_run = runs.clone().find(|run| run.result.failure.is_some());
        self.override_reason = if let Some(run) = failed_run {
            Some(format!("{} failed", run.id))
        } else if follows_ask {
            Some("a hook returned ask at pre_tool_use".to_owned())
        } else if !granting_runs.any(has_granted_all_runs) {
            Some("the grant covers only some of the call's files".to_owned())
        } else if call.event_dialect.grant.is_none() {
            let reason = format!("{} does not support grants from hooks", call.agent);
            self.notices.push(reason.clone());
            Some(reason)
        } else {
            None
        };
        self.is_granted = self.override_reason.is_none();
    }

    /// Changes a blocking decision to allow, and adds a notice that gives the original decision and `cause`.
    fn skip_enforcement(&mut self, cause: &str) {
        if self.decision > Decision::Allow {
            self.notices.push(format_unenforced_notice(
                cause,
                &self.blocking_hook_ids,
                self.decision,
                &self.reason,
            ));
            self.decision = Decision::Allow;
            self.unenforced_reason = Some(cause.to_owned());
        }
    }

    fn limit_denied_stops(&mut self, call: &HookCall<'_>, is_blocked_by_claude_hook: bool) {
        let mut max_denied_stops = call.dialect.max_denied_stops;
        if is_blocked_by_claude_hook && max_denied_stops == DEFAULT_MAX_DENIED_STOPS {
            max_denied_stops = claude::MAX_DENIED_STOPS;
        }
        let is_plan_mode = denied_stops::is_plan_mode(call);
        if is_plan_mode {
            max_denied_stops = 1;
        }
        if !matches!(self.decision, Decision::Ask | Decision::Deny) {
            denied_stops::reset_denied_stops(call);
        } else if !denied_stops::record_denied_stop(call, &self.reason, max_denied_stops) {
            self.skip_enforcement(&match is_plan_mode {
                true => "the agent cannot edit files in plan mode".to_owned(),
                false => format!("the stop was already denied {max_denied_stops} times in a row"),
            });
        }
    }

    /// Returns the format in which the agent accepts the blocking decision. If there is none, reports the
    /// decision as context or a notice and returns `None`.
    fn choose_blocking_format(
        &mut self,
        call: &HookCall<'_>,
        accepts_context: bool,
    ) -> Option<BlockingFormat> {
        let event_dialect = call.event_dialect;
        let specific_template = match self.decision {
            Decision::Allow => return None,
            // The agent's permission prompt, which comes next, already asks the user.
            Decision::Ask if call.event == Event::PermissionRequest => return None,
            Decision::Ask => event_dialect.ask,
            Decision::Deny => None,
            Decision::Block => event_dialect.block,
        };
        if !call
            .payload
            .meets_all_conditions(&event_dialect.context_only)
        {
            if let Some(template) = specific_template {
                return Some(BlockingFormat::Json(template));
            }
            // At a stop, falling back to a deny would continue the turn instead of ending it.
            if self.decision == Decision::Block && call.event.is_stop() {
                self.notices
                    .push(format!("{}: {}", self.blocking_hook_ids, self.reason));
                return None;
            }
            self.new_arguments = None;
            self.is_ask_denied = self.decision == Decision::Ask
                && (event_dialect.denies_by_exit || event_dialect.deny.is_some());
            if event_dialect.denies_by_exit {
                return Some(BlockingFormat::ExitCode);
            }
            if let Some(template) = event_dialect.deny {
                return Some(BlockingFormat::Json(template));
            }
        }
        if accepts_context {
            self.contexts.push(self.reason.clone());
        }
        self.skip_enforcement(&format!(
            "{} does not support deny at {}",
            call.agent, call.event
        ));
        None
    }

    fn into_report(mut self, call: &HookCall<'_>, entry_count: usize) -> CallReport {
        let event_dialect = call.event_dialect;
        let accepts_context = event_dialect.context.is_some()
            && !call
                .payload
                .meets_all_conditions(&event_dialect.drops_context);
        let blocking_format = self.choose_blocking_format(call, accepts_context);
        if self.decision > Decision::Ask {
            self.new_arguments = None;
        }
        if self.decision > Decision::Allow {
            let (ids, decision) = (&self.blocking_hook_ids, self.decision.as_str());
            self.override_reason = Some(format!("{ids} returned {decision}"));
        }
        let mut contexts = self.contexts;
        if accepts_context {
            let limit_context = |context| overflow::limit_context(call, context);
            contexts = contexts.into_iter().map(limit_context).collect();
        }
        let mut chunks = context_chunks::split_into_chunks(call, contexts, entry_count).into_iter();
        let context = chunks.next().unwrap_or_default();
        let extra_responses = chunks.map(|context| {
            let mut response = Response::new(call, None);
            response.add_template(event_dialect.context, &context);
            response.into_json_line()
        });
        let has_context = accepts_context && !context.is_empty();
        let mut notices = Vec::new();
        for notice in &self.notices {
            notices.push(format!(
                "hookboard: {}",
                escape_for_terminal(&notice.replace('\n', " "))
            ));
        }

        let mut response = Response::new(call, self.new_arguments.as_ref());
        let mut notice_response = Response::new(call, None);
        if has_context {
            response.add_template(event_dialect.context, &context);
        }
        if self.new_arguments.is_some() {
            response.add_template(event_dialect.rewrite, "");
        }
        if self.is_granted {
            response.add_template(event_dialect.grant, "");
        }
        if let Some(BlockingFormat::Json(template)) = blocking_format {
            response.add_template(Some(template), &self.reason);
        }
        if !notices.is_empty() {
            let target = if call.dialect.has_separate_notice_line {
                &mut notice_response
            } else {
                &mut response
            };
            target.add_template(event_dialect.notice, &notices.join("\n"));
        }
        let (response, exit_code) = match blocking_format {
            Some(BlockingFormat::ExitCode) => (String::new(), 2),
            None if has_context && event_dialect.context_is_plain => (format!("{context}\n"), 0),
            _ => (
                notice_response.into_json_line() + &response.into_json_line(),
                0,
            ),
        };
        CallReport {
            tool: call.subject.primary_kind().map(str::to_owned),
            decision: self.decision,
            reason: (self.decision > Decision::Allow).then_some(self.reason),
            rewritten_arguments: self.new_arguments,
            is_granted: self.is_granted,
            unenforced_reason: self.unenforced_reason,
            override_reason: self.override_reason,
            is_ask_denied: self.is_ask_denied,
            is_context_dropped: !context.is_empty() && (!accepts_context || exit_code != 0),
            must_wait_for_reader: call.dialect.drops_unread_response && !response.is_empty(),
            response,
            extra_responses: extra_responses.collect(),
            exit_code,
            notices,
            ..CallReport::default()
        }
    }
}

#[derive(Clone, Copy)]
enum BlockingFormat {
    Json(ResponseTemplate),
    /// Exit code 2, with the reason on standard error.
    ExitCode,
}

fn format_error_line(run: &HookRun) -> String {
    let output = run.process_output.as_ref();
    let stderr = output.map_or_default(|output| strip_color_and_nul(&output.stderr));
    find_error_line(&stderr)
        .map_or_default(|line| format!(": {}", truncate_chars(line, MAX_STDERR_CHARS)))
}
