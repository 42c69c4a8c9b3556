//! The `replay` command, which evaluates the rules and guards on past sessions.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use hookboard::agents::transcripts::list_supported_agents;
use hookboard::base::Result;
use hookboard::base::location::ProjectLocation;
use hookboard::base::text::format_count;
use hookboard::inspect::replay::{
    DEFAULT_PERIOD, Replay, ReplayReport, format_with_separators, parse_start_time,
};
use hookboard::protocol::Event;
use hookboard::sources;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthStr;

use crate::cli::EXIT_SUCCESS;
use crate::cli::args::{AgentFilterArgs, ScopeFlags};
use crate::cli::context::CommandContext;
use crate::cli::output::{BOLD, DIM, PLAIN, TextBuffer, YELLOW, get_outcome_style};

/// Show what the rules and guards would have done in past sessions
///
/// Reads the tool calls of this repository from the agents' own transcripts, and evaluates the rules
/// and guards of every scope as they are declared; --global evaluates only the global ones. Starts no
/// hook, and stores nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard replay
  hookboard replay --since 7d --agent codex")]
pub struct ReplayArgs {
    /// The start of the period: a duration such as 12h, 7d or 6mo, or a date
    #[arg(long, value_name = "WHEN", default_value = DEFAULT_PERIOD, value_parser = parse_start_time)]
    since: Timestamp,
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    /// The number of most recent matches to show; 0 shows all. JSON always has all
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 50)]
    lines: usize,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl ReplayArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let projects = context.load_active_scopes(self.scope_flags)?;
        let location = match projects[0].scope {
            hookboard::protocol::Scope::Global => {
                ProjectLocation::new(&sources::find_or_choose_root(context.directory.as_deref())?)
            }
            _ => projects[0].snapshot.location().clone(),
        };
        let replay = Replay {
            projects: &projects,
            location: &location,
            start_time: self.since,
            agents: &self.agent_filter.agents,
            skips_applied_hooks: false,
        };
        let report = replay
            .run_cancellable(&AtomicBool::new(false))?
            .unwrap_or_default();
        if context.output.is_json {
            context.output.print_json(&report);
        } else {
            context.output.print_text(|buffer| {
                self.render_matches(buffer, &report);
                self.render_summary(buffer, &report);
            });
        }
        Ok(EXIT_SUCCESS)
    }

    fn render_matches(&self, buffer: &mut TextBuffer, report: &ReplayReport) {
        let hidden_count = match self.lines {
            0 => 0,
            line_count => report.matches.len().saturating_sub(line_count),
        };
        if hidden_count > 0 {
            let count = format_with_separators(hidden_count);
            buffer.append_line(DIM, format!("… {count} earlier; -n 0 shows all"));
        }
        let matches = &report.matches[hidden_count..];
        let agent_width = matches
            .iter()
            .map(|found| found.agent.len())
            .max()
            .unwrap_or(0);
        let hook_widths = matches
            .iter()
            .map(|found| found.format_hook_label().width());
        let hook_width = hook_widths.max().unwrap_or(0);
        for found in matches {
            buffer
                .append_text(DIM, format!("{}  ", found.format_local_time()))
                .append_column(PLAIN, found.agent, agent_width + 2)
                .append_column(get_outcome_style(found.outcome), found.outcome.as_str(), 9)
                .append_column(PLAIN, &found.format_hook_label(), hook_width + 2)
                .append_line(PLAIN, &found.subject);
        }
    }

    fn render_summary(&self, buffer: &mut TextBuffer, report: &ReplayReport) {
        let start_time = self.since.to_zoned_datetime(TimeZone::system());
        let period = start_time.strftime("since %Y-%m-%d %H:%M");
        buffer.append_blank_line();
        if report.call_count == 0 {
            let names = Vec::from_iter(list_supported_agents().iter().map(|agent| agent.name));
            buffer.append_wrapped(
                PLAIN,
                format!("No tool call of this repository was found {period}."),
            );
            buffer.append_wrapped(
                DIM,
                format!("hookboard reads the transcripts of {}.", names.join(", ")),
            );
        } else {
            buffer.append_wrapped(
                BOLD,
                format!("The rules and guards {} {period}.", report.format_summary()),
            );
        }
        let mut match_counts = BTreeMap::new();
        for found in &report.matches {
            let suffix = if found.event == Event::PreToolUse {
                ""
            } else {
                " after the call"
            };
            let label = format!(
                "{}: {}{suffix}",
                found.format_hook_label(),
                found.outcome.as_str()
            );
            *match_counts.entry(label).or_insert(0) += 1;
        }
        let mut match_counts = Vec::from_iter(match_counts);
        match_counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        for (label, count) in match_counts {
            buffer.append_line(
                PLAIN,
                format!("{:>7}  {label}", format_with_separators(count)),
            );
        }
        for key in &report.unguarded_agents {
            let calls = format_count(report.agent_call_counts[key], "call");
            buffer.append_wrapped(
                YELLOW,
                format!("No rule or guard runs on {key}, which made {calls}."),
            );
        }
        if report.unreadable_count > 0 {
            let records = format_count(report.unreadable_count, "unreadable record");
            buffer.append_wrapped(YELLOW, format!("Skipped {records}."));
        }
    }
}
