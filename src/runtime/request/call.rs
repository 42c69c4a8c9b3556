//! One hook call from an agent: the caller, the event, the directories and the payload.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;

use super::arguments::ToolArguments;
use super::payload::Payload;
use crate::agents::{self, AgentProperties};
use crate::base::location::ProjectLocation;
use crate::protocol::{Dialect, Event, EventDialect, MatchTarget, Scope, ScriptVariant};
use crate::runtime::changes::ChangeTracker;
use crate::runtime::state::session_state::{self, StateFile};

#[derive(Clone)]
pub(crate) struct HookCall<'c> {
    /// The project or the global scope that declares the hooks.
    pub location: &'c ProjectLocation,
    /// The scope of the entry that runs the hooks.
    pub scope: Scope,
    /// The directory in which the agent loaded the entry.
    pub start_directory: &'c Path,
    /// The directory that the hooks operate on: the project's root in the worktree of the call.
    pub project_root: &'c Path,
    /// The calling agent, which may be a foreign agent.
    pub agent: &'c str,
    pub event: Event,
    pub preferred_variant: Option<ScriptVariant>,
    pub dialect: &'c Dialect,
    pub event_dialect: &'c EventDialect,
    pub payload: &'c Payload<'c>,
    /// Whether this is a trial. A trial does not read or write session state.
    pub is_trial: bool,
    /// The absolute paths of the files that a trial at a stop treats as changed.
    pub assumed_changed_files: &'c [PathBuf],
    /// `None` in a trial.
    pub change_tracker: Option<&'c ChangeTracker>,
    /// Computed by [`Self::with_subject`].
    pub subject: CallSubject,
}

/// The tool, subagent or session source that a call refers to.
#[derive(Clone, Default)]
pub(crate) struct CallSubject {
    /// The value that matchers are tested against, such as the tool's native name.
    pub name: Option<String>,
    /// The tool's kinds. Empty unless the event is a tool event.
    pub kinds: Vec<String>,
    pub subagent: Option<String>,
    /// The branch that a hook test assumes in place of the worktree's. `None` in a real call.
    pub assumed_branch: Option<String>,
}

impl CallSubject {
    pub fn primary_kind(&self) -> Option<&str> {
        self.kinds.first().map(String::as_str)
    }

    /// Returns whether the tool is of a kind that changes no file.
    pub fn is_read_only(&self) -> bool {
        matches!(
            self.primary_kind(),
            Some("read" | "grep" | "glob" | "fetch")
        )
    }
}

impl<'c> HookCall<'c> {
    /// Creates a real call in the root of `location`. The caller overrides other fields with struct update
    /// syntax, and then calls [`Self::with_subject`].
    pub(crate) fn new(
        location: &'c ProjectLocation,
        agent: &'c str,
        event: Event,
        dialect: &'c Dialect,
        event_dialect: &'c EventDialect,
        payload: &'c Payload<'c>,
    ) -> Self {
        Self {
            location,
            scope: Scope::Project,
            start_directory: &location.root,
            project_root: &location.root,
            agent,
            event,
            preferred_variant: None,
            dialect,
            event_dialect,
            payload,
            is_trial: false,
            assumed_changed_files: &[],
            change_tracker: None,
            subject: CallSubject::default(),
        }
    }

    pub(crate) fn get_agent_properties(&self) -> &'static AgentProperties {
        agents::find_properties(self.agent).expect("a call has a known agent")
    }

    /// Returns the payload's value for the normalized key `name`.
    pub(crate) fn get_field(&self, name: &str) -> Option<&'c RawValue> {
        self.payload.get_field(self.dialect, name)
    }

    pub(crate) fn get_string(&self, name: &str) -> Option<String> {
        self.payload.get_string_field(self.dialect, name)
    }

    /// Returns the agent's working directory, against which the call's relative paths are resolved.
    pub(crate) fn resolve_cwd(&self) -> PathBuf {
        match self.get_string("cwd") {
            Some(cwd) => self.project_root.join(cwd),
            None => self.project_root.to_owned(),
        }
    }

    /// Returns the agent's session ID, or an empty string if the payload has none.
    pub(crate) fn get_session_id(&self) -> String {
        self.get_string("sessionId").unwrap_or_default()
    }

    /// Returns a text that is the same at all events of one tool call, although its other arguments may differ.
    pub(crate) fn describe_tool_call(&self) -> String {
        let arguments = ToolArguments::from_call(self);
        let command = arguments.get_shell_command();
        format!("{:?}", (&self.subject.name, command, arguments.paths))
    }

    pub(crate) fn supports_rewrite(&self) -> bool {
        let tool_name = self.subject.name.as_deref();
        self.event_dialect.supports_rewrite(tool_name)
    }

    /// Returns this session's state file for `kind` and `detail`.
    pub(crate) fn get_state_file(&self, kind: &str, detail: &str) -> StateFile<'c> {
        StateFile::new(self.location, &[kind, &self.get_session_id(), detail])
    }

    /// Returns the file `name` in this session's directory.
    pub(crate) fn get_session_file(&self, name: &str) -> StateFile<'c> {
        StateFile::in_session(self.location, &self.get_session_id(), name)
    }

    /// Creates a directory for this session that only the current user can access. It is removed when the
    /// session ends, or otherwise after a week.
    pub(crate) fn ensure_session_directory(&self) -> io::Result<PathBuf> {
        session_state::ensure_session_directory(self.location, &self.get_session_id())
    }

    /// Returns whether the previous stop in this turn was denied.
    pub(crate) fn is_repeated_stop(&self) -> bool {
        crate::runtime::state::denied_stops::is_repeated_stop(self)
    }

    pub fn with_subject(self) -> Self {
        let subagent = self.resolve_subagent();
        let name = match self.event.get_properties().match_target {
            MatchTarget::Nothing => None,
            MatchTarget::Tool => self.get_string("toolName"),
            MatchTarget::Subagent => subagent.clone(),
            MatchTarget::SessionSource => match self.get_string("source") {
                Some(source) if Some(&source) != self.dialect.startup_source.as_ref() => {
                    Some(source)
                }
                _ => Some("startup".to_owned()),
            },
            MatchTarget::CompactionTrigger => self.get_string("trigger"),
        };
        let mut kinds = Vec::new();
        if self.event.is_tool_event() {
            let tool = name.as_deref().unwrap_or_default().to_lowercase();
            kinds = match self.dialect.tools.get(&tool) {
                Some(known_kinds) => known_kinds.clone(),
                None => vec!["other".to_owned()],
            };
        }
        let subject = CallSubject {
            name,
            kinds,
            subagent,
            assumed_branch: self.subject.assumed_branch.clone(),
        };
        Self { subject, ..self }.with_patch_kinds()
    }

    /// Returns the type of the calling subagent. Some agents report it only when the subagent starts, so it
    /// is saved then and read back for later calls.
    fn resolve_subagent(&self) -> Option<String> {
        let mut reported_type = self.get_string("subagent");
        if reported_type == self.dialect.main_agent_type {
            reported_type = None;
        }
        if !self.dialect.remembers_subagents || self.is_trial {
            return reported_type;
        }
        let Some(id) = self.get_string("subagentId") else {
            return reported_type;
        };
        let state_file = StateFile::new(self.location, &["subagent", &id]);
        let Some(subagent_type) = reported_type else {
            return state_file.read_text();
        };
        if self.event == Event::SubagentStart {
            let _ = state_file.write_text(&subagent_type);
        }
        Some(subagent_type)
    }

    /// Returns whether the agent fired its native event for something other than `self.event`.
    pub(crate) fn is_spurious_event(&self) -> bool {
        let EventDialect {
            skip_if, only_if, ..
        } = self.event_dialect;
        self.payload.meets_any_condition_list(skip_if)
            || (!only_if.is_empty() && !self.payload.meets_any_condition_list(only_if))
            || crate::runtime::state::denied_stops::is_reason_sent_as_prompt(self)
    }
}
