//! The `try` command, which runs hooks on a sample call.

use std::path::{Path, PathBuf};

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};
use hookboard::inspect::doctor::{Finding, FindingKind};
use hookboard::inspect::{EntryReport, SampleOptions, Trial, TrialReport};
use hookboard::protocol::{Decision, Event, ProcessOutput, Scope};
use hookboard::routes::{Grid, SESSION_SOURCES};
use hookboard::runtime::{self, CallReport, HookRun, Payload};
use hookboard::sources::Project;
use hookboard::store::FileContent;
use serde_json::{Value, json};

use crate::cli::args::{ScopeFlags, build_agent_parser, build_event_parser};
use crate::cli::context::CommandContext;
use crate::cli::output::{DIM, PLAIN, TextBuffer, YELLOW, get_outcome_style};
use crate::cli::{EXIT_CHECK_FAILED, EXIT_ERROR, EXIT_SUCCESS};

/// The column at which the text below a hook's outcome starts.
const DETAIL_INDENT: usize = 11;

/// Run an event's hooks on a sample call, and show the response
///
/// The hooks of every scope really run, so a formatter does change the file that you name; --global
/// runs only the global ones. The sample's command or edit is passed to the hooks but never executed.
/// Nothing needs to be applied first, and nothing is logged. Exits 1 if a hook fails, and 2 if a file
/// is broken.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("sample_subject").multiple(false))]
#[command(after_help = "Examples:
  hookboard try pre_tool_use --shell 'git push --force'
  hookboard try pre_tool_use --agent codex --write .env
  hookboard try session_start --source compact
  hookboard try stop --agent codex --sample > stop.json
  hookboard try stop --agent codex --payload stop.json")]
pub struct TryArgs {
    /// The event: hookboard's name for it, or an agent's
    #[arg(value_parser = build_event_parser(), hide_possible_values = true, default_value = "pre_tool_use")]
    event: Event,
    /// The agent to simulate [default: the first installed agent that supports the event]
    #[arg(long, value_name = "KEY", value_parser = build_agent_parser(), hide_possible_values = true)]
    agent: Option<&'static AgentSpec>,
    /// Simulate running this shell command
    #[arg(long, value_name = "COMMAND", group = "sample_subject")]
    shell: Option<String>,
    /// Simulate writing this file
    #[arg(long, value_name = "FILE", group = "sample_subject")]
    write: Option<String>,
    /// The text for --write
    #[arg(
        long,
        value_name = "TEXT",
        requires = "write",
        allow_hyphen_values = true
    )]
    content: Option<String>,
    /// Simulate editing this file
    #[arg(long, value_name = "FILE", group = "sample_subject")]
    edit: Option<String>,
    /// Simulate reading this file
    #[arg(long, value_name = "FILE", group = "sample_subject")]
    read: Option<String>,
    /// Simulate calling this tool: a kind such as `write`, or any agent's tool name
    #[arg(long, value_name = "NAME", group = "sample_subject")]
    tool: Option<String>,
    /// The arguments for --tool, with the agent's argument names
    #[arg(long, value_name = "JSON", requires = "tool")]
    #[arg(value_parser = |text: &str| text.parse::<Value>())]
    input: Option<Value>,
    /// Simulate the user sending this prompt
    #[arg(long, value_name = "TEXT", group = "sample_subject")]
    prompt: Option<String>,
    /// Simulate a session start from this source
    #[arg(long, group = "sample_subject", value_parser = SESSION_SOURCES)]
    source: Option<String>,
    /// Simulate a call from a subagent of this type
    #[arg(long, value_name = "TYPE", conflicts_with = "payload")]
    subagent: Option<String>,
    /// Use this payload instead of the sample; `-` is standard input
    #[arg(long, value_name = "FILE", group = "sample_subject")]
    payload: Option<PathBuf>,
    /// Print the sample payload, to edit for --payload, without running any hook
    #[arg(long, conflicts_with = "payload")]
    sample: bool,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl TryArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let projects = context.load_active_scopes(self.scope_flags)?;
        let (agent, event) = (self.select_agent(&projects)?, self.event);
        let payload = match &self.payload {
            Some(path) => read_payload(path)?,
            None => self
                .build_sample_options()
                .build_payload(&projects[0], agent, event)?
                .into_bytes(),
        };
        if self.sample {
            context.output.print_raw(&payload);
            return Ok(EXIT_SUCCESS);
        }
        let trial = Trial {
            projects: &projects,
            agent,
            event,
            payload: &payload,
        };
        let report = trial.run_until_interrupted()?;
        let caveats = trial.find_caveats(&report);
        if context.output.is_json {
            context
                .output
                .print_json(&trial_to_json(&trial, &report, &caveats));
        } else {
            context.output.print_text(|buffer| {
                render_trial_report(buffer, &format!("{event} on {}", agent.name), &report);
                if !caveats.is_empty() {
                    buffer
                        .append_heading("A real session would differ")
                        .append_findings(&caveats);
                }
            });
        }
        if caveats
            .iter()
            .any(|finding| finding.kind() == FindingKind::BrokenFile)
        {
            Ok(EXIT_ERROR)
        } else if report.iter_runs().any(|run| run.result.failure.is_some()) {
            Ok(EXIT_CHECK_FAILED)
        } else {
            Ok(EXIT_SUCCESS)
        }
    }

    fn select_agent(&self, projects: &[Project]) -> Result<&'static AgentSpec> {
        // The columns list installed agents first, then agents that have only user-defined hooks.
        let columns: Vec<&AgentSpec> = projects
            .iter()
            .flat_map(|project| Grid::new(project).columns)
            .collect();
        let iter_agents = || columns.iter().copied();
        let supporting_agent =
            iter_agents().find(|agent| agent.get_event_dialect(self.event).is_some());
        if let Some(agent) = self.agent.or(supporting_agent).or(iter_agents().next()) {
            return Ok(agent);
        }
        if let Some(fatal_error) = projects[0].fatal_errors.first() {
            return Err(fatal_error.clone());
        }
        let hint = "start with `hookboard new`, `hookboard share` or `hookboard add`";
        Err(Error::new("hookboard does not manage any hooks here yet").with_hint(hint))
    }

    fn build_sample_options(&self) -> SampleOptions<'_> {
        SampleOptions {
            shell: self.shell.as_deref(),
            write: self.write.as_deref(),
            content: self.content.as_deref(),
            edit: self.edit.as_deref(),
            read: self.read.as_deref(),
            tool: self.tool.as_deref(),
            input: self.input.as_ref(),
            subagent: self.subagent.as_deref(),
            prompt: self.prompt.as_deref(),
            source: self.source.as_deref(),
        }
    }
}

fn read_payload(path: &Path) -> Result<Vec<u8>> {
    let name = path.display().to_string();
    let bytes = if name == "-" {
        runtime::read_input().map_err(Error::new)?
    } else {
        let content = FileContent::read_file(path, &name)?;
        content
            .ok_or_else(|| Error::in_file(&name, "does not exist"))?
            .bytes
            .to_vec()
    };
    Payload::from_hook_input(&hookboard::base::text::decode_lossy(&bytes))
        .validate_object(&name)?;
    Ok(bytes)
}

fn trial_to_json(trial: &Trial<'_>, report: &TrialReport, caveats: &[Finding]) -> Value {
    let (mut handlers, mut skipped, mut replies) = (Vec::new(), Vec::new(), Vec::new());
    for EntryReport { scope, report } in &report.entries {
        handlers.extend(report.runs.iter().map(|run| hook_run_to_json(*scope, run)));
        for (command, reason) in &report.skipped {
            skipped.push(json!({"command": command, "entry": scope, "reason": reason}));
        }
        replies.push(json!({"entry": scope, "reply": report.response}));
    }
    let deciding_report = &report.get_deciding_entry().report;
    let is_allowed = deciding_report.decision == Decision::Allow;
    let rewritten_arguments = report
        .iter_reports()
        .find_map(|report| report.rewritten_arguments.as_ref())
        .filter(|_| deciding_report.decision <= Decision::Ask);
    json!({
        "agent": trial.agent.key,
        "event": trial.event,
        "handlers": handlers,
        "skipped": skipped,
        "decision": deciding_report.decision,
        "rewritten": rewritten_arguments,
        "granted": is_allowed && report.iter_reports().any(|report| report.is_granted),
        "reply": deciding_report.response,
        "replies": replies,
        "notices": Vec::from_iter(report.iter_reports().flat_map(|report| &report.notices)),
        "findings": caveats,
    })
}

fn hook_run_to_json(entry_scope: Scope, run: &HookRun) -> Value {
    let process_output = run.process_output.as_ref();
    json!({
        "command": run.id,
        "entry": entry_scope,
        "outcome": run.get_outcome().as_str(),
        "ms": run.duration_ms(),
        "answer": run.result,
        "exit": process_output.and_then(ProcessOutput::exit_code),
        "stdout": process_output.map(|process_output| &process_output.stdout),
        "stderr": process_output.map(|process_output| &process_output.stderr),
    })
}

fn render_trial_report(buffer: &mut TextBuffer, title: &str, report: &TrialReport) {
    for entry in &report.entries {
        let suffix = match entry.scope {
            Scope::Global => ": global hooks",
            _ => "",
        };
        render_call_report(
            buffer.append_heading(format!("{title}{suffix}")),
            &entry.report,
        );
    }
    if report.entries.len() > 1 {
        let outcome = report.get_deciding_entry().report.get_outcome();
        buffer.append_heading("All scopes together").append_line(
            get_outcome_style(outcome),
            format!("  {}", outcome.as_str()),
        );
    }
}

fn render_call_report(buffer: &mut TextBuffer, report: &CallReport) {
    for run in &report.runs {
        render_hook_run(buffer, run);
    }
    for (command, reason) in &report.skipped {
        buffer
            .append_text(PLAIN, "  ")
            .append_column(DIM, "skipped", DETAIL_INDENT - 2)
            .append_line(PLAIN, command);
        buffer.append_paragraph(DIM, reason, DETAIL_INDENT);
    }
    if report.runs.is_empty() && report.skipped.is_empty() {
        buffer.append_line(PLAIN, "  No hook is declared at this event.");
    }
    if report.is_context_dropped {
        buffer.append_line(
            YELLOW,
            "  The context is dropped: this agent accepts none at this event.",
        );
    }
    if let Some(explanation) = &report.unenforced_reason {
        buffer.append_paragraph(
            YELLOW,
            format!("The decision is not enforced: {explanation}."),
            2,
        );
    }
    if let Some(arguments) = &report.rewritten_arguments {
        buffer
            .append_heading("Rewritten call")
            .append_indented(PLAIN, &arguments.to_string(), 2);
    }
    if report.is_granted {
        buffer
            .append_blank_line()
            .append_line(PLAIN, "The user is not asked for permission.");
    }
    buffer.append_heading("The agent receives");
    match report.response.as_str() {
        "" if report.exit_code != 0 => {
            let reason = report.reason.as_deref().unwrap_or_default();
            buffer.append_line(
                DIM,
                format!("  exit code {}, and on standard error:", report.exit_code),
            );
            buffer.append_indented(PLAIN, reason, 2)
        }
        "" => buffer.append_line(DIM, "  nothing, and continues as it would without hooks"),
        response => buffer.append_indented(PLAIN, response, 2),
    };
}

fn render_hook_run(buffer: &mut TextBuffer, run: &HookRun) {
    let (result, outcome) = (&run.result, run.get_outcome());
    buffer
        .append_text(PLAIN, "  ")
        .append_column(
            get_outcome_style(outcome),
            outcome.as_str(),
            DETAIL_INDENT - 2,
        )
        .append_text(PLAIN, &run.id);
    let Some(process_output) = &run.process_output else {
        // A built-in guard starts no process, so only its result can be shown.
        match &result.rule {
            Some(rule) => buffer.append_line(DIM, format!("  rule {rule}")),
            None => buffer.end_line(),
        };
        for text in [&result.failure, &result.reason, &result.context]
            .into_iter()
            .flatten()
        {
            buffer.append_paragraph(PLAIN, text, DETAIL_INDENT);
        }
        return;
    };
    let exit_suffix = process_output
        .exit_code()
        .map_or_default(|code| format!(", exit {code}"));
    buffer.append_line(DIM, format!("  {} ms{exit_suffix}", run.duration_ms()));
    if let Some(failure) = &result.failure {
        buffer.append_paragraph(YELLOW, failure, DETAIL_INDENT);
    }
    buffer
        .append_indented(PLAIN, &process_output.stdout, DETAIL_INDENT)
        .append_indented(PLAIN, &process_output.stderr, DETAIL_INDENT);
}
