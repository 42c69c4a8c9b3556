//! Hook groups and installed agents.

use std::sync::Arc;

use super::hook::{Hook, HookSource};
use super::overrides::Override;
use crate::agents::AgentSpec;
use crate::base::{Error, Result};
use crate::protocol::Scope;

/// An extension, a plugin, the guard of a hook file, or one file of hooks.
#[derive(Clone, Debug)]
pub struct Group {
    /// The name of an extension, a plugin or a guard. For a file of hooks, this equals `file`.
    pub id: Arc<str>,
    pub source: HookSource,
    pub scope: Scope,
    /// The file that declares the hooks.
    pub file: Arc<str>,
    pub enabled: bool,
    pub contents: Arc<Result<GroupContents>>,
}

#[derive(Clone, Debug, Default)]
pub struct GroupContents {
    pub name: String,
    pub version: String,
    pub description: String,
    /// Hooks of the same event are in execution order.
    pub hooks: Vec<Arc<Hook>>,
}

impl Group {
    /// Returns the group's hooks, or an empty slice if its file failed to load.
    pub fn hooks(&self) -> &[Arc<Hook>] {
        match self.contents.as_ref() {
            Ok(contents) => &contents.hooks,
            Err(_) => &[],
        }
    }

    /// Returns whether the group is a file of hooks. Any other group is added, enabled and removed as a unit.
    pub fn is_file(&self) -> bool {
        self.id == self.file
    }

    /// Returns whether the group is an extension or a plugin.
    pub fn is_package(&self) -> bool {
        !self.is_file() && self.source != HookSource::Inline
    }

    /// Returns whether the `guard` key of a hook file declares the group.
    pub fn is_inline_guard(&self) -> bool {
        !self.is_file() && self.source == HookSource::Inline
    }

    pub fn version(&self) -> &str {
        match self.contents.as_ref() {
            Ok(contents) => &contents.version,
            Err(_) => "",
        }
    }

    pub fn load_error(&self) -> Option<&Error> {
        self.contents.as_ref().as_ref().err()
    }
}

/// An agent that a project writes hooks for.
#[derive(Clone, Debug)]
pub struct InstalledAgent {
    pub agent: &'static AgentSpec,
    /// `Local` if only the local hook file lists the agent. It then receives no project hooks.
    pub scope: Scope,
    /// Whether Spec Kit lists it as an integration.
    pub is_integration: bool,
    pub events_enabled: bool,
    /// The agent's overrides of extension hooks.
    pub overrides: Arc<Result<Override>>,
    pub(crate) events_enabled_on_disk: bool,
}

impl InstalledAgent {
    pub fn new(agent: &'static AgentSpec, scope: Scope) -> Self {
        Self {
            agent,
            scope,
            is_integration: false,
            events_enabled: true,
            overrides: Arc::new(Ok(Override::default())),
            events_enabled_on_disk: true,
        }
    }
}
