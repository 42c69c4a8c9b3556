//! The `log` command, which prints the run log.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hookboard::base::Result;
use hookboard::inspect::log::{LogFilter, LogReader, RUN_OUTCOMES};
use hookboard::protocol::lock::LOCK_FILE;
use hookboard::runtime::RunOutcome;
use hookboard::runtime::log::LogLine;
use hookboard::store::Snapshot;
use hookboard::store::paths::get_global_root;
use unicode_width::UnicodeWidthStr;

use crate::cli::EXIT_SUCCESS;
use crate::cli::args::{AgentFilterArgs, EventFilterArgs, ScopeFlags};
use crate::cli::context::CommandContext;
use crate::cli::output::{ConsoleOutput, DIM, PLAIN, TextBuffer, get_outcome_style};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Show which hooks ran, and what they decided
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard log --follow
  hookboard log --decision deny --agent claude -n 10")]
pub struct LogArgs {
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    #[command(flatten)]
    event_filter: EventFilterArgs,
    /// Only hooks whose id contains this text
    #[arg(long, value_name = "TEXT", visible_alias = "hook")]
    handler: Option<String>,
    /// Only this outcome; can be repeated
    #[arg(long = "decision", value_name = "WORD", value_delimiter = ',', value_parser = build_outcome_parser())]
    decisions: Vec<RunOutcome>,
    /// The number of most recent runs to show; 0 shows all
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 50)]
    lines: usize,
    /// Keep showing new runs
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

fn build_outcome_parser() -> impl TypedValueParser<Value = RunOutcome> {
    PossibleValuesParser::new(RUN_OUTCOMES.map(RunOutcome::as_str))
        .try_map(|name| name.parse::<RunOutcome>())
}

impl LogArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_repository_target(self.scope_flags)?;
        Snapshot::new(&target.root).check_local_access()?;
        let mut filter = LogFilter {
            agents: self
                .agent_filter
                .agents
                .iter()
                .map(|agent| agent.key.to_owned())
                .collect(),
            events: self.event_filter.events,
            hook_id_substring: self.handler,
            local_hook_ids: None,
            outcomes: self.decisions,
        };
        if target.scope == Some(hookboard::protocol::Scope::Local) {
            let project = target.load_project();
            let local_hooks = project
                .iter_hooks()
                .filter(|hook| Some(hook.scope) == target.scope);
            filter.local_hook_ids = Some(local_hooks.map(|hook| hook.id.clone()).collect());
        }
        let mut reader = LogReader::new(&target.root);
        let mut records = reader.read_latest_records(
            &filter,
            if self.lines == 0 {
                usize::MAX
            } else {
                self.lines
            },
        );
        if records.is_empty() && !context.output.is_json {
            context.output.print_notice(if self.follow {
                "Waiting for a hook to run…"
            } else {
                "No runs found in the log. If you expected some, run `hookboard doctor`."
            });
        }
        if target.scope.is_none() && !context.output.is_json && has_global_records() {
            context
                .output
                .print_notice("Global hooks have run too: add --global to see them.");
        }
        while print_records(&context.output, &records) && self.follow {
            std::thread::sleep(POLL_INTERVAL);
            records = reader.read_latest_records(&filter, usize::MAX);
        }
        Ok(EXIT_SUCCESS)
    }
}

fn has_global_records() -> bool {
    get_global_root().is_ok_and(|root| {
        root.join(LOCK_FILE).exists()
            && !LogReader::new(&root)
                .read_latest_records(&LogFilter::default(), 1)
                .is_empty()
    })
}

/// Prints `records`. Returns `false` if standard output is a closed pipe.
fn print_records(output: &ConsoleOutput, records: &[LogLine]) -> bool {
    if output.is_json {
        let lines = records
            .iter()
            .filter_map(|record| serde_json::to_string(record).ok());
        return output.print_raw(lines.map(|line| line + "\n").collect::<String>().as_bytes());
    }
    let measure_column = |get_field: fn(&LogLine) -> &str| {
        records
            .iter()
            .map(|record| get_field(record).width() + 1)
            .max()
            .unwrap_or(0)
    };
    let decision_width = measure_column(|record| &record.decision).max(8);
    let (agent_width, event_width) = (
        measure_column(|record| &record.agent),
        measure_column(|record| &record.event),
    );
    output.print_text(|buffer| {
        for record in records {
            buffer.append_text(DIM, record.format_local_time("%m-%d %H:%M:%S "));
            buffer.append_column(
                record.parse_outcome().map_or(PLAIN, get_outcome_style),
                &record.decision,
                decision_width,
            );
            buffer
                .append_column(PLAIN, &record.agent, agent_width)
                .append_column(PLAIN, &record.event, event_width);
            buffer
                .append_text(PLAIN, &record.hook_id)
                .append_text(DIM, format!(" {:.0} ms ", record.duration_ms));
            // The tool name is omitted if there is a subject, which is more specific.
            match (&record.tool, &record.subject) {
                (Some(tool), None) => buffer.append_truncated(DIM, tool),
                _ => buffer.end_line(),
            };
            render_record_details(buffer, record);
        }
    })
}

fn render_record_details(buffer: &mut TextBuffer, record: &LogLine) {
    if let Some(subject) = &record.subject {
        buffer
            .append_text(DIM, "    subject ")
            .append_wrapped(PLAIN, subject);
    }
    if let Some(rule) = &record.rule {
        buffer
            .append_text(DIM, "    rule  ")
            .append_line(PLAIN, rule);
    }
    let details = record.format_details();
    if !details.is_empty() {
        buffer.append_paragraph(DIM, details, 4);
    }
}
