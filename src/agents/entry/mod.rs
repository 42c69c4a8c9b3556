//! Builds the command lines of managed entries.
//!
//! `program_command` calls the installed program, and `launcher_command` the fallback's launcher. `failure`
//! selects the response for a program that is missing or fails, and `quoting` keeps its message literal.

mod failure;
mod launcher_command;
mod program_command;
mod quoting;

use serde_json::{Value, json};

use super::spec::AgentSpec;
use crate::protocol::{EntryOptions, Event, ForeignAgent, Scope};

pub use failure::{
    FAILURE_MESSAGE_PREFIX, FailureResponse, FailureResponses, format_failure_message,
    format_install_hint,
};
pub use launcher_command::LauncherForm;
pub use program_command::{FAILURE_BRANCH_PREFIXES, format_first_stop_condition, list_scope_flags};
pub(super) use quoting::quote_for_powershell;
pub use quoting::{escape_for_batch_file, escape_json_for_batch_file, quote_for_sh};

/// The inputs for building one managed entry.
#[derive(Clone, Copy)]
pub struct EntryContext<'a> {
    /// The spec for the configuration file that receives the entry. It also determines the scope.
    pub agent: &'a AgentSpec,
    pub event: Event,
    pub native_event: &'a str,
    pub options: &'a EntryOptions,
    /// 1 for the first entry of an event. Each further entry returns one more chunk of context.
    pub chunk_number: usize,
    /// Whether the route has a fail-closed hook.
    pub fails_closed: bool,
    pub timeout_seconds: u64,
    /// The path of the project relative to the root of the git checkout. It is usually empty.
    pub subdirectory: &'a str,
    /// The route table's list of other agents that run this file.
    pub foreign_agents: &'a [ForeignAgent],
    /// The notice template of another agent that relies on this entry, and ignores this agent's notice.
    pub foreign_notice: Option<crate::protocol::ResponseTemplate>,
    /// Whether a user-defined group in the file has a `matcher` key.
    pub has_matcher_group: bool,
    /// Set by `select_command` if the entry tries the launcher before the installed program.
    pub launcher_form: Option<LauncherForm>,
}

impl<'a> EntryContext<'a> {
    /// Creates the context for the first entry of a route that has no fail-closed hook.
    pub fn new(
        agent: &'a AgentSpec,
        event: Event,
        native_event: &'a str,
        options: &'a EntryOptions,
    ) -> Self {
        Self {
            agent,
            event,
            native_event,
            options,
            chunk_number: 1,
            fails_closed: false,
            timeout_seconds: 0,
            subdirectory: "",
            foreign_agents: &[],
            foreign_notice: None,
            has_matcher_group: false,
            launcher_form: None,
        }
    }

    pub fn timeout_milliseconds(&self) -> u64 {
        self.timeout_seconds * 1000
    }

    /// Returns the title that the agent displays instead of the command line.
    pub fn format_title(&self) -> String {
        match self.agent.scope() {
            Scope::Project => format!("hookboard-{}", self.event),
            scope => format!("hookboard-{scope}-{}", self.event),
        }
    }

    /// Builds the entry format that most agents use.
    pub fn build_default_entry(&self, command: String) -> Value {
        json!({"type": "command", "command": command, "timeout": self.timeout_seconds})
    }

    /// Returns whether the entry only calls the launcher, and has no failure branch.
    pub(super) fn only_calls_launcher(&self) -> bool {
        self.options.uses_launcher && !self.denies_on_failure()
    }

    /// Returns the entry's command line. `format_command` builds a call with a failure branch, and `form`
    /// applies in a project with the fallback.
    pub(super) fn select_command(
        &self,
        format_command: impl FnOnce(&Self) -> String,
        form: LauncherForm,
    ) -> String {
        if self.only_calls_launcher() {
            return self.format_launcher_command(form);
        }
        format_command(&Self {
            launcher_form: self.options.uses_launcher.then_some(form),
            ..*self
        })
    }

    /// Returns `AGENT EVENT[-CHUNK]`.
    fn format_arguments(&self) -> String {
        match self.chunk_number {
            1 => format!("{} {}", self.agent.key, self.event),
            chunk_number => format!("{} {}-{chunk_number}", self.agent.key, self.event),
        }
    }
}
