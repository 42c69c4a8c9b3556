//! Flags that several commands share.

use clap::Args;
use clap::builder::{PossibleValue, TypedValueParser};
use hookboard::agents::{self, AgentSpec};
use hookboard::base::Error;
use hookboard::base::text::escape_for_terminal;
use hookboard::protocol::{Event, Scope};

#[derive(Args, Clone, Copy, Default, PartialEq, Eq)]
pub struct WriteFlags {
    /// Write without asking for confirmation
    #[arg(long, conflicts_with_all = ["diff", "check"], help_heading = "Writing")]
    pub apply: bool,
    /// Print the changes as a patch for `git apply`
    #[arg(long, help_heading = "Writing")]
    pub diff: bool,
    /// Exit 1 if anything would change, or a hook could not run
    #[arg(long, help_heading = "Writing")]
    pub check: bool,
    /// Skip broken files and write the rest; still exits 2
    #[arg(long, help_heading = "Writing")]
    pub keep_going: bool,
}

impl WriteFlags {
    /// Merges two sets of flags, because they are accepted both before and after the subcommand.
    pub fn merge_with(self, other: Self) -> Self {
        let (diff, check) = (self.diff || other.diff, self.check || other.check);
        Self {
            apply: (self.apply || other.apply) && !diff && !check,
            diff,
            check,
            keep_going: self.keep_going || other.keep_going,
        }
    }
}

#[derive(Args, Clone, Copy, Default, PartialEq, Eq)]
pub struct ScopeFlags {
    /// Use the local scope: only you, in all worktrees of this clone
    #[arg(long, conflicts_with = "global", help_heading = "Scope")]
    pub local: bool,
    /// Use the global scope: only you, in every directory
    #[arg(long, help_heading = "Scope")]
    pub global: bool,
}

impl ScopeFlags {
    pub fn selected_scope(self) -> Option<Scope> {
        match (self.local, self.global) {
            (_, true) => Some(Scope::Global),
            (true, _) => Some(Scope::Local),
            _ => None,
        }
    }
}

#[derive(Args, Clone)]
pub struct AgentFilterArgs {
    /// Only this agent; can be repeated
    #[arg(long = "agent", value_name = "KEY", value_parser = build_agent_parser())]
    #[arg(value_delimiter = ',', hide_possible_values = true)]
    pub agents: Vec<&'static AgentSpec>,
}

#[derive(Args, Clone)]
pub struct NewAgentArgs {
    /// An agent to write hooks for; can be repeated [default: the project's agents, else those detected]
    #[arg(long = "agent", value_name = "KEY", value_parser = build_agent_parser())]
    #[arg(value_delimiter = ',', hide_possible_values = true)]
    pub agents: Vec<&'static AgentSpec>,
}

#[derive(Args, Clone)]
pub struct EventFilterArgs {
    /// Only this event; can be repeated
    #[arg(long = "event", value_name = "NAME", value_parser = build_event_parser())]
    #[arg(value_delimiter = ',', hide_possible_values = true)]
    pub events: Vec<Event>,
}

/// A clap value parser for a fixed list of names. Its errors include the library's spelling
/// suggestions, and it exposes the list to shell completions.
#[derive(Clone)]
pub struct NameParser<T> {
    parse: fn(&str) -> Result<T, Error>,
    list_names: fn() -> Vec<&'static str>,
}

pub fn build_agent_parser() -> NameParser<&'static AgentSpec> {
    NameParser {
        parse: agents::find_by_name,
        list_names: || agents::list_all().iter().map(|agent| agent.key).collect(),
    }
}

pub fn build_event_parser() -> NameParser<Event> {
    NameParser {
        parse: agents::parse_event_name,
        list_names: || Event::ALL.map(Event::as_str).into(),
    }
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for NameParser<T> {
    type Value = T;

    fn parse_ref(
        &self,
        _: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<T, clap::Error> {
        (self.parse)(&value.to_string_lossy()).map_err(|Error { cause, hint, .. }| {
            let flag = match argument.and_then(clap::Arg::get_long) {
                Some(long) => format!("--{long}: "),
                None => String::new(),
            };
            let (cause, hint) = (escape_for_terminal(&cause), hint.unwrap_or_default());
            let message = format!("{flag}{cause}\n  hint: {hint}\n");
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, message)
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(
            (self.list_names)().into_iter().map(PossibleValue::new),
        ))
    }
}
