//! Evaluates the declared rules and guards on the tool calls of past sessions. Starts no hook and stores
//! nothing.

mod evaluator;
mod source;
mod worktrees;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use serde::Serialize;

use crate::agents::AgentSpec;
use crate::agents::transcripts;
use crate::base::location::{self, ProjectLocation};
use crate::base::{Error, Result};
use crate::protocol::Event;
use crate::runtime::RunOutcome;
use crate::sources::Project;
use evaluator::{CallEvaluator, ReplayRoutes};
use source::CallSource;
use worktrees::ProjectWorktrees;

pub const DEFAULT_PERIOD: &str = "30d";
pub const DEFAULT_PERIOD_DESCRIPTION: &str = "in the last 30 days";
const MAX_THREAD_COUNT: usize = 8;

pub struct Replay<'r> {
    /// The scopes whose rules and guards are evaluated.
    pub projects: &'r [Project],
    /// The project whose sessions are read, in all of its worktrees.
    pub location: &'r ProjectLocation,
    pub start_time: Timestamp,
    /// The agents whose sessions are read. An empty list selects all.
    pub agents: &'r [&'static AgentSpec],
    /// Whether to omit the hooks that are already applied as they are declared.
    pub skips_applied_hooks: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct ReplayReport {
    #[serde(rename = "calls")]
    pub call_count: usize,
    /// The number of calls that would not have run without the user's consent.
    #[serde(rename = "stopped")]
    pub stopped_count: usize,
    #[serde(rename = "unreadable")]
    pub unreadable_count: usize,
    /// The number of calls of each agent that has any.
    #[serde(rename = "agents")]
    pub agent_call_counts: BTreeMap<&'static str, usize>,
    /// The agents that have calls, but on which no evaluated hook runs.
    #[serde(rename = "unguarded")]
    pub unguarded_agents: Vec<&'static str>,
    /// Oldest first.
    pub matches: Vec<ReplayMatch>,
}

/// One hook's response to one past call. Secrets are masked as in the run log.
#[derive(Debug, Serialize)]
pub struct ReplayMatch {
    #[serde(serialize_with = "serialize_time")]
    pub time: Timestamp,
    pub agent: &'static str,
    pub event: Event,
    #[serde(rename = "hook")]
    pub hook_id: Arc<str>,
    #[serde(rename = "decision", serialize_with = "serialize_outcome")]
    pub outcome: RunOutcome,
    /// The command or the file, or else the name of the tool.
    pub subject: String,
    /// The ID of the violated rule, if the hook is a guard.
    pub rule: Option<Arc<str>>,
    /// The reason or the context.
    pub reason: Option<Arc<str>>,
}

fn serialize_time<S: serde::Serializer>(
    time: &Timestamp,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

fn serialize_outcome<S: serde::Serializer>(
    outcome: &RunOutcome,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(outcome.as_str())
}

impl ReplayMatch {
    pub fn format_local_time(&self) -> String {
        let time = self.time.to_zoned_datetime(TimeZone::system());
        time.strftime("%Y-%m-%d %H:%M").to_string()
    }

    /// Returns the hook's ID, followed by a guard's rule.
    pub fn format_hook_label(&self) -> String {
        match &self.rule {
            Some(rule) => format!("{} ({rule})", self.hook_id),
            None => self.hook_id.to_string(),
        }
    }
}

impl ReplayReport {
    /// Formats the counts as in "would have stopped 3 of 4,210 calls".
    pub fn format_summary(&self) -> String {
        let noun = if self.call_count == 1 {
            "call"
        } else {
            "calls"
        };
        let [stopped, total] = [self.stopped_count, self.call_count].map(format_with_separators);
        format!("would have stopped {stopped} of {total} {noun}")
    }

    fn merge_with(mut self, other: Self) -> Self {
        self.call_count += other.call_count;
        self.stopped_count += other.stopped_count;
        for (agent, call_count) in other.agent_call_counts {
            *self.agent_call_counts.entry(agent).or_default() += call_count;
        }
        self.matches.extend(other.matches);
        self
    }
}

impl Replay<'_> {
    /// Returns `None` if `cancel_flag` is set before the end, or if `skips_applied_hooks` leaves no hook to
    /// evaluate. Fails if a declaration or a policy is invalid.
    pub fn run_cancellable(&self, cancel_flag: &AtomicBool) -> Result<Option<ReplayReport>> {
        let agents = self.select_agents()?;
        let routes = ReplayRoutes::compile(self.projects, &agents, self.skips_applied_hooks)?;
        if self.skips_applied_hooks && !agents.iter().any(|agent| routes.has_hooks(agent.key)) {
            return Ok(None);
        }
        let files: Vec<_> = agents
            .iter()
            .flat_map(|agent| transcripts::list_transcripts(agent, self.start_time))
            .collect();
        let worktrees = ProjectWorktrees::new(self.location);
        let thread_count = thread::available_parallelism().map_or(1, usize::from);
        let thread_count = thread_count.min(MAX_THREAD_COUNT);
        let source = CallSource::new(&files, &worktrees, self.start_time, thread_count);
        let home_directory = location::get_home_directory().unwrap_or_default();
        let evaluate_batches = |thread_index| {
            location::set_thread_home_directory(&home_directory);
            crate::base::paths::enable_path_cache();
            let mut evaluator = CallEvaluator::new(&routes, &worktrees, &home_directory);
            while !cancel_flag.load(Ordering::Relaxed)
                && let Some((agent, calls)) = source.read_batch(thread_index)
            {
                for call in &calls {
                    evaluator.evaluate_call(agent, call)?;
                }
            }
            Ok(evaluator.into_report())
        };
        let mut report = thread::scope(|scope| {
            let spawn_thread = |index| scope.spawn(move || evaluate_batches(index));
            let threads: Vec<_> = (0..thread_count).map(spawn_thread).collect();
            let mut threads = threads.into_iter();
            threads.try_fold(ReplayReport::default(), |report, thread| -> Result<_> {
                let result: Result<_> = thread.join().expect("a replay thread does not panic");
                Ok(report.merge_with(result?))
            })
        })?;
        report.unreadable_count = source.get_unreadable_count();
        let agent_keys = report.agent_call_counts.keys().copied();
        report.unguarded_agents = agent_keys.filter(|key| !routes.has_hooks(key)).collect();
        report.matches.sort_by(|left, right| {
            (left.time, left.agent, &left.subject).cmp(&(right.time, right.agent, &right.subject))
        });
        Ok((!cancel_flag.load(Ordering::Relaxed)).then_some(report))
    }

    fn select_agents(&self) -> Result<Vec<&'static AgentSpec>> {
        let mut agents = transcripts::list_supported_agents();
        if let Some(agent) = self.agents.iter().find(|agent| !agents.contains(agent)) {
            let keys = Vec::from_iter(agents.iter().map(|agent| agent.key));
            return Err(
                Error::new(format!("cannot read the transcripts of {}", agent.name))
                    .with_hint(format!("choose from: {}", keys.join(", "))),
            );
        }
        agents.retain(|agent| self.agents.is_empty() || self.agents.contains(agent));
        Ok(agents)
    }
}

/// Parses a duration before now, such as `30d`, or else a date or a time.
pub fn parse_start_time(text: &str) -> Result<Timestamp> {
    let time_zone = TimeZone::system();
    let subtract_span = || {
        let now = Timestamp::now().to_zoned_datetime(time_zone.clone());
        Some(
            now.checked_sub(text.parse::<Span>().ok()?.abs())
                .ok()?
                .timestamp(),
        )
    };
    let parse_local_time = || {
        time_zone
            .to_timestamp(text.parse::<civil::DateTime>().ok()?)
            .ok()
    };
    subtract_span()
        .or_else(|| text.parse().ok())
        .or_else(parse_local_time)
        .ok_or_else(|| Error::new("expected a duration such as 30d, or a date such as 2027-01-31"))
}

/// Formats `number` with a comma between each group of three digits.
pub fn format_with_separators(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!(
            "{},{:03}",
            format_with_separators(number / 1000),
            number % 1000
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_with_separators_groups_three_digits() {
        let formatted = [0, 999, 4210, 1_000_005].map(format_with_separators);
        assert_eq!(formatted, ["0", "999", "4,210", "1,000,005"]);
    }
}
