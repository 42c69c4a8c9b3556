//! The specs of all supported agents. No code outside this module branches on an agent's name.

mod caller;
mod claude;
mod claude_entry_skip;
mod claude_import;
mod codebuddy;
mod codex;
mod config_files;
mod copilot;
mod cursor;
mod devin;
mod dialect_builder;
mod droid;
mod entry;
mod gemini;
mod grok;
mod matcher;
mod opencode;
mod pi;
mod plugin;
mod properties;
mod qwen;
mod releases;
mod responses;
mod samples;
mod spec;
mod tabnine;
pub mod transcripts;
mod trust;
mod vibe;
mod vscode;

use std::sync::LazyLock;

use crate::base::{Error, Result};
use crate::protocol::Event;

pub use caller::find_caller_variable;
pub use claude_entry_skip::ClaudeEntrySkip;
pub use claude_import::{ClaudeImport, find_symlink};
pub use config_files::{FileRole, OtherConfigFile};
pub use entry::{
    EntryContext, FAILURE_BRANCH_PREFIXES, FAILURE_MESSAGE_PREFIX, FailureResponse,
    FailureResponses, escape_for_batch_file, escape_json_for_batch_file, format_failure_message,
    format_first_stop_condition, format_install_hint, list_scope_flags, quote_for_sh,
};
pub use matcher::parse_matcher;
pub use properties::{AgentProperties, ForeignAgentProperties};
pub use releases::AgentRelease;
pub use spec::{
    AgentSpec, ConfigLookup, DisableSetting, DisabledHookList, HookLayout, VerificationBasis,
};
pub use trust::{ApprovalRequirement, EntryLocation, TrustContext, TrustRequirement};

/// Defines the lists of specs and of properties from the agents' modules. The lists are separate so that a
/// hook call builds no spec. The agents after `foreign_only` have no spec: they only run another agent's file.
macro_rules! register_agents {
    ($($module:ident),+; foreign_only: $($foreign_module:ident),*) => {
        static AGENT_SPECS: LazyLock<Vec<AgentSpec>> = LazyLock::new(|| vec![$($module::build_spec()),+]);
        static AGENT_PROPERTIES: &[AgentProperties] = &[$($module::PROPERTIES,)+ $($foreign_module::PROPERTIES),*];
    };
}

register_agents![
    claude, codex, copilot, cursor, gemini, qwen, devin, tabnine, opencode, vibe, droid, codebuddy,
    pi;
    foreign_only: grok
];

pub fn list_all() -> &'static [AgentSpec] {
    &AGENT_SPECS
}

pub fn find_by_key(key: &str) -> Option<&'static AgentSpec> {
    list_all().iter().find(|agent| agent.key == key)
}

/// Returns the properties of all agents, without building their specs.
pub fn list_properties() -> &'static [AgentProperties] {
    AGENT_PROPERTIES
}

/// Returns the properties of the agent with `key`, without building any spec.
pub fn find_properties(key: &str) -> Option<&'static AgentProperties> {
    AGENT_PROPERTIES.iter().find(|agent| agent.key == key)
}

/// Returns whether any agent passes the project root to a hook in the environment variable `name`.
pub fn is_project_directory_variable(name: &str) -> bool {
    let mut agents = AGENT_PROPERTIES.iter();
    agents.any(|agent| agent.project_directory_variables.contains(&name))
}

/// Returns the agent whose native hook format is Claude Code's.
pub fn get_claude_format_agent() -> &'static AgentSpec {
    let mut agents = list_all().iter();
    agents
        .find(|agent| agent.properties.has_native_claude_format)
        .expect("one agent has Claude Code's format as its native format")
}

/// Finds an agent by its program or display name. The error suggests a similar key if `name` is unknown.
pub fn find_by_name(name: &str) -> Result<&'static AgentSpec> {
    let normalized_name = normalize_name(name);
    let matches_name = |agent: &&AgentSpec| {
        let full_name = normalize_name(agent.name);
        let without_cli = full_name.trim_end_matches("cli");
        let is_program = normalized_name.trim_end_matches("cli") == normalize_name(agent.program);
        is_program || normalized_name == full_name || normalized_name == without_cli
    };
    let found = list_all().iter().find(matches_name);
    found
        .ok_or_else(|| Error::unknown_name("agent", name, list_all().iter().map(|agent| agent.key)))
}

/// Parses hookboard's name for an event, or any agent's, such as `PreToolUse` or `BeforeTool`.
pub fn parse_event_name(name: &str) -> Result<Event> {
    let normalized_name = normalize_name(name);
    for (&event, event_dialect) in list_all().iter().flat_map(|agent| &agent.dialect.events) {
        let mut names = event_dialect
            .native_events
            .iter()
            .map(String::as_str)
            .chain([event.as_str()]);
        if names.any(|candidate| normalize_name(candidate) == normalized_name) {
            return Ok(event);
        }
    }
    name.parse()
}

/// Converts `name` to lower case and removes its separators.
fn normalize_name(name: &str) -> String {
    let alphanumerics = name.chars().filter(|c| c.is_alphanumeric());
    alphanumerics.flat_map(char::to_lowercase).collect()
}

/// Returns the tool kind for `name`, which is either a kind or the name of any agent's tool.
pub fn find_tool_kind(name: &str) -> Option<&'static str> {
    let tools = || {
        AGENT_PROPERTIES
            .iter()
            .flat_map(|agent| agent.tools)
            .copied()
            .flatten()
    };
    let mut kinds = tools().flat_map(|(_, kinds)| kinds.split(' '));
    kinds
        .find(|kind| kind.eq_ignore_ascii_case(name))
        .or_else(|| {
            let (_, kinds) = tools().find(|(tool, _)| tool.eq_ignore_ascii_case(name))?;
            kinds.split(' ').next()
        })
}
