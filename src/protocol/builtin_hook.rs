//! The hooks of the built-in guards, as route tables name them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Event;
use crate::base::{Error, Result};

pub(crate) const PROJECT_GUARD: &str = "project-guard";
pub(crate) const PIPELINE_GUARD: &str = "pipeline-guard";
pub const GUARD_IDS: [&str; 2] = [PROJECT_GUARD, PIPELINE_GUARD];

/// The name of each built-in hook, and the event that it is designed for.
const BUILTIN_HOOKS: [(&str, Event); 7] = [
    ("project-guard/context", Event::SessionStart),
    ("project-guard/check", Event::PreToolUse),
    ("pipeline-guard/settings", Event::SessionStart),
    ("pipeline-guard/check", Event::PreToolUse),
    ("pipeline-guard/audit", Event::PostToolUse),
    ("pipeline-guard/brief", Event::SubagentStart),
    ("pipeline-guard/verdict", Event::SubagentStop),
];

/// One built-in hook of a guard, as stored in a route table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuiltinHook {
    /// The hook's name, such as `project-guard/check`.
    pub name: String,
    /// The extension's directory, relative to the scope root.
    #[serde(rename = "folder", default, skip_serializing_if = "String::is_empty")]
    pub directory: String,
    /// The policy under the `guard` key of a hook file. If it is set, `directory` is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Arc<Map<String, Value>>>,
}

impl BuiltinHook {
    pub fn new(name: &str, directory: &str) -> Result<Self> {
        find_hook_event(name)?;
        Ok(Self {
            name: name.to_owned(),
            directory: directory.to_owned(),
            policy: None,
        })
    }

    /// Returns the ID of the guard that this hook belongs to.
    pub fn guard_id(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn is_tool_call_check(&self) -> bool {
        find_hook_event(&self.name) == Ok(Event::PreToolUse)
    }
}

pub(crate) fn find_hook_event(name: &str) -> Result<Event> {
    let found = BUILTIN_HOOKS
        .iter()
        .find(|(hook_name, _)| *hook_name == name);
    let unknown_hook_error = || {
        Error::unknown_name(
            "built-in guard",
            name,
            BUILTIN_HOOKS.map(|(hook_name, _)| hook_name),
        )
    };
    found
        .map(|(_, event)| *event)
        .ok_or_else(unknown_hook_error)
}
