//! [`AgentProperties`]: the part of an agent's spec that the runner reads.

use super::claude_import::ClaudeImport;
use crate::protocol::{Condition, Dialect};

pub type ToolList = &'static [(&'static str, &'static str)];

/// An agent that runs the hooks in another agent's configuration file.
#[derive(Debug)]
pub struct ForeignAgentProperties {
    pub key: &'static str,
    /// Builds the conditions that a call from this agent meets.
    pub build_conditions: fn() -> Vec<Condition>,
    pub build_dialect: fn() -> Dialect,
}

/// The properties of an agent that a hook call needs. They are
/// constants, so a lookup builds no spec and allocates nothing.
#[derive(Debug)]
pub struct AgentProperties {
    /// Spec Kit's identifier for the agent.
    pub key: &'static str,
    pub build_dialect: fn() -> Dialect,
    /// The lists of the dialect's tools. Each item is a tool's name and its space-separated kinds.
    pub tools: &'static [ToolList],
    /// Other agents that also run this agent's configuration file. The first that matches is the caller.
    pub foreign_agents: &'static [ForeignAgentProperties],
    /// Set if the agent runs the hooks in Claude Code's settings by itself, and cannot be made to skip them.
    pub claude_import: Option<&'static ClaudeImport>,
    /// Whether Claude Code's hook format is the agent's native format, so that its calls need no translation.
    pub has_native_claude_format: bool,
    /// The environment variables in which the agent passes the project root to a hook.
    pub project_directory_variables: &'static [&'static str],
    /// The agent's other environment variables, from which a hook could detect the agent.
    pub identifying_variables: &'static [&'static str],
    /// The environment variables that the agent sets for the commands of its shell tool.
    pub shell_tool_variables: &'static [&'static str],
    /// A variable of the shell tool that is also set in the terminals that the agent's editor opens for the user.
    pub terminal_variable: Option<&'static str>,
    /// The environment variable that relocates the agent's user directory, and that directory's default
    /// path relative to the home directory.
    pub home_override: Option<(&'static str, &'static str)>,
    /// The directories in which the model keeps plans and notes, relative to the home directory. `*` matches
    /// any name.
    pub state_directories: &'static [&'static str],
    /// An environment variable that identifies the agent when it runs an entry of another agent's file
    /// without a payload. Such a call runs no hook.
    pub empty_payload_variable: Option<&'static str>,
    /// Whether the agent reads files through its shell tool, so that a command can match a `Read` matcher.
    pub reads_files_through_shell: bool,
    /// Whether a command's exit code is recorded only in the transcript, and not in the payload.
    pub has_exit_code_in_transcript: bool,
    /// The role of the model's messages in the transcript, if it is specific to the agent.
    pub transcript_assistant_role: Option<&'static str>,
    /// Whether the payload of `subagent_stop` has the last message, so that a missing one counts as empty.
    pub sends_last_message: bool,
    /// The payload key that is `true` if the agent has truncated the tool's arguments.
    pub truncation_key: Option<&'static str>,
}

impl AgentProperties {
    /// Creates the most common properties, which each agent overrides as needed.
    pub(super) const fn new(
        key: &'static str,
        build_dialect: fn() -> Dialect,
        tools: &'static [ToolList],
    ) -> Self {
        Self {
            key,
            build_dialect,
            tools,
            foreign_agents: &[],
            claude_import: None,
            has_native_claude_format: false,
            project_directory_variables: &[],
            identifying_variables: &[],
            shell_tool_variables: &[],
            terminal_variable: None,
            home_override: None,
            state_directories: &[],
            empty_payload_variable: None,
            reads_files_through_shell: false,
            has_exit_code_in_transcript: false,
            transcript_assistant_role: None,
            sends_last_message: false,
            truncation_key: None,
        }
    }

    /// Returns all environment variables that the agent is known to set for a hook.
    pub fn iter_variables(&self) -> impl Iterator<Item = &'static str> + use<> {
        let project_variables = self.project_directory_variables.iter();
        project_variables.chain(self.identifying_variables).copied()
    }
}
