//! The run log: one line of JSON for each run of a hook.

mod owner;
pub(crate) mod secrets;
pub mod storage;

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::request::arguments::ToolArguments;
use super::request::call::HookCall;
use super::request::payload::Payload;
use super::response::error_line::find_error_line;
use super::response::formatter::TEST_MODE;
use super::response::outcome::RunOutcome;
use super::response::report::{CallReport, HookRun};
use super::settings::LogLevel;
use crate::base::location::{self, ProjectLocation, Worktree};
use crate::base::text::truncate_chars;
use crate::protocol::output_parser::{strip_color_and_nul, take_last_chars};
use crate::protocol::{Event, ProcessOutput, Scope};
pub use owner::LogOwner;
use secrets::mask_secrets;

pub(crate) const MAX_TEXT_CHARS: usize = 1000;
const MAX_SUBJECT_CHARS: usize = 500;
const MAX_SESSION_CHARS: usize = 200;
pub(crate) const MAX_PAYLOAD_CHARS: usize = 16_000;

/// One record of the run log. Newer versions may add keys, but never change or remove them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogLine {
    /// The result of [`ProjectLocation::get_repository`]. For a global hook, it is the repository that the agent
    /// works in. Records of `events.py` and of formats 1 and 2 lack this key and the next two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// The project's root relative to the root of its worktree, unless they are the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// RFC 3339, in UTC. Rotation groups records by the text before this key.
    pub time: String,
    /// The agent's session ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub agent: String,
    pub event: String,
    #[serde(rename = "handler")]
    pub hook_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The name of a [`RunOutcome`]. It is a string because a newer version may log other outcomes.
    pub decision: String,
    /// The command or file of the call, with secrets masked. Omitted for `allow`, `abstain` and `context`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The ID of the violated rule, if the hook is a built-in guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    #[serde(rename = "exit")]
    pub exit_code: Option<i32>,
    #[serde(rename = "ms")]
    pub duration_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
    /// Explains why the hook's result did not take effect as the hook returned it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Logged only at the `debug` level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
}

impl LogLine {
    /// Returns `None` if this version does not know the logged outcome.
    pub fn parse_outcome(&self) -> Option<RunOutcome> {
        self.decision.parse().ok()
    }

    pub fn is_blocking(&self) -> bool {
        self.parse_outcome().is_some_and(RunOutcome::is_blocking)
    }

    /// Joins the reason or failure, the error line of `stderr`, and the note into one line.
    pub fn format_details(&self) -> String {
        let stderr = self.stderr.as_deref().and_then(find_error_line);
        let parts = [
            self.reason.as_deref().or(self.failure.as_deref()),
            stderr,
            self.note.as_deref(),
        ];
        parts
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" · ")
            .replace('\n', " ")
    }

    /// Formats the time in the system's time zone with the `strftime` string `format`.
    pub fn format_local_time(&self, format: &str) -> String {
        let Ok(time) = self.time.parse::<jiff::Timestamp>() else {
            return self.time.clone();
        };
        let zoned = time.to_zoned_datetime(jiff::tz::TimeZone::system());
        zoned.strftime(format).to_string()
    }

    fn get_level(&self) -> LogLevel {
        match self {
            Self {
                failure: Some(_), ..
            } => LogLevel::Error,
            _ if self.is_blocking() || self.note.is_some() => LogLevel::Warn,
            _ => LogLevel::Info,
        }
    }
}

/// Logs each run in `report` that `level` includes. Write errors are ignored so that they never affect the agent.
pub(super) fn append_report(call: &HookCall<'_>, report: &CallReport, level: LogLevel) {
    let time = format!("{:.3}", jiff::Timestamp::now());
    let session = call
        .get_string("sessionId")
        .map(|id| truncate_chars(&id, MAX_SESSION_CHARS));
    let subject = std::cell::LazyCell::new(|| extract_subject(call));
    let mut lines = String::new();
    for run in &report.runs {
        let mut line = build_log_line(call, report, run);
        // The hook's own entry logs its run on the original call.
        let is_repeated_run = run.other_location.is_some() && run.rewritten_payload.is_none();
        if line.get_level() > level || is_repeated_run {
            continue;
        }
        set_origin(&mut line, call, run);
        line.time.clone_from(&time);
        line.session.clone_from(&session);
        if !matches!(run.get_outcome(), RunOutcome::Allow | RunOutcome::Context) {
            line.subject = match &run.rewritten_payload {
                Some(text) => extract_subject(&HookCall {
                    payload: &Payload::from_text(text),
                    ..call.clone()
                }),
                None => subject.clone(),
            };
        }
        if level == LogLevel::Debug {
            line.payload = Some(truncate_chars(call.payload.text, MAX_PAYLOAD_CHARS));
        }
        if let Ok(text) = serde_json::to_string(&line) {
            lines.extend([&text, "\n"]);
        }
    }
    if !lines.is_empty()
        && let Some(directory) = location::get_user_directory()
    {
        let _ = storage::append_lines(&directory, lines);
    }
}

/// Sets the keys of `line` that identify the repository, the project and the scope.
fn set_origin(line: &mut LogLine, call: &HookCall<'_>, run: &HookRun) {
    line.scope = Some(run.scope);
    if run.scope == Scope::Global {
        let root = call.location.worktree.as_ref();
        let root = root.map_or(call.project_root, |worktree| &worktree.root);
        let location = ProjectLocation::for_project(root, Worktree::open_at(root));
        line.repository = Some(location.get_repository().to_string_lossy().into_owned());
    } else {
        LogOwner::from_project(run.other_location.as_ref().unwrap_or(call.location))
            .label_record(line);
    }
}

fn build_log_line(call: &HookCall<'_>, report: &CallReport, run: &HookRun) -> LogLine {
    let result = &run.result;
    let (outcome, note) = describe_effect(call, report, run);
    let mut line = LogLine {
        agent: call.agent.to_owned(),
        event: call.event.as_str().to_owned(),
        hook_id: run.id.clone(),
        tool: report.tool.clone(),
        decision: outcome.as_str().to_owned(),
        note,
        rule: result.rule.clone(),
        reason: result
            .reason
            .as_deref()
            .map(|text| mask_and_truncate(text, MAX_TEXT_CHARS)),
        failure: result.failure.as_deref().map(mask_secrets),
        exit_code: run
            .process_output
            .as_ref()
            .and_then(ProcessOutput::exit_code),
        duration_ms: run.duration_ms(),
        ..LogLine::default()
    };
    if result.failure.is_some()
        && let Some(process_output) = &run.process_output
        && !process_output.stderr.trim().is_empty()
    {
        line.stderr = Some(summarize_stderr(&process_output.stderr));
    }
    line
}

/// Returns the effect that `run` had on the call, with a note if it differs from what the hook returned.
fn describe_effect(
    call: &HookCall<'_>,
    report: &CallReport,
    run: &HookRun,
) -> (RunOutcome, Option<String>) {
    let (agent, event, outcome) = (call.agent, call.event, run.get_outcome());
    let get_reason = |enforced_reason: &Option<String>| match run.is_enforced {
        true => enforced_reason.clone(),
        false => Some(TEST_MODE.to_owned()),
    };
    let is_applied = match outcome {
        RunOutcome::Grant => run.is_enforced && report.is_granted,
        RunOutcome::Rewrite => run.is_enforced && report.rewritten_arguments.is_some(),
        _ => true,
    };
    if !is_applied {
        let reason = get_reason(&report.override_reason);
        let reason = reason.as_deref().unwrap_or("the call is unchanged");
        let note = format!("{} not applied: {reason}", outcome.as_str());
        return (RunOutcome::Overridden, Some(note));
    }
    let note = if outcome.is_blocking()
        && let Some(reason) = get_reason(&report.unenforced_reason)
    {
        Some(format!("not enforced: {reason}"))
    } else if outcome == RunOutcome::Ask && report.is_ask_denied {
        Some(format!("denied: {agent} cannot ask at {event}"))
    } else if report.is_context_dropped && run.result.context.is_some() {
        Some(format!(
            "context dropped: {agent} does not accept context at this {event}"
        ))
    } else {
        None
    };
    match outcome {
        RunOutcome::Allow if event == Event::PermissionRequest => (RunOutcome::Abstain, note),
        _ => (outcome, note),
    }
}

/// Returns the end of `stderr` with secrets masked, preceded by the error line if a stack trace displaces it.
fn summarize_stderr(stderr: &str) -> String {
    let stderr = strip_color_and_nul(stderr);
    let tail = mask_secrets(take_last_chars(stderr.trim(), 2 * MAX_TEXT_CHARS));
    let tail = take_last_chars(&tail, MAX_TEXT_CHARS);
    let error_line = find_error_line(&stderr).unwrap_or_default();
    let error_line = mask_and_truncate(error_line, MAX_TEXT_CHARS / 2 - 4);
    if tail.contains(error_line.trim_end_matches('…')) {
        return tail.to_owned();
    }
    format!(
        "{error_line}\n…{}",
        take_last_chars(tail, MAX_TEXT_CHARS / 2)
    )
}

/// Masks secrets in `text` and then truncates it to `limit` characters, so that no partial secret remains.
pub(crate) fn mask_and_truncate(text: &str, limit: usize) -> String {
    truncate_chars(&mask_secrets(&truncate_chars(text, 2 * limit)), limit)
}

/// Returns up to `limit` characters of `command`, with secrets masked and without any here-document body.
pub(crate) fn format_command_subject(command: &str, limit: usize) -> String {
    let heredoc_body_start = command
        .find("<<")
        .and_then(|start| Some(start + command[start..].find('\n')?));
    mask_and_truncate(
        &command[..heredoc_body_start.unwrap_or(command.len())],
        limit,
    )
}

/// Returns a shell tool's command without any here-document body, or otherwise the call's first file path.
pub(crate) fn extract_subject(call: &HookCall<'_>) -> Option<String> {
    let arguments = ToolArguments::from_call(call);
    if call.subject.primary_kind() == Some("shell")
        && let Some(command) = arguments.get_shell_command()
    {
        return Some(format_command_subject(&command, MAX_SUBJECT_CHARS));
    }
    let file = Path::new(arguments.paths.first()?);
    let file = file.strip_prefix(call.project_root).unwrap_or(file);
    Some(truncate_chars(&file.to_string_lossy(), MAX_SUBJECT_CHARS))
}
