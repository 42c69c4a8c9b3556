//! Changes that a user can request. Both the CLI and the UI stage these values.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::agents::AgentSpec;
use crate::model::{HookFields, HookOptions, Mute};
use crate::packages::Package;
use crate::protocol::{Event, PROJECT_GUARD, Scope};
use crate::sources::inline::test_cases::HookTest;
use crate::sources::{Project, presets};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Enables or disables an extension, a plugin, a guard or a hook file.
    SetGroupEnabled { id: String, enabled: bool },
    /// Enables or disables all events for `agent`.
    SetAgentEnabled {
        agent: &'static AgentSpec,
        enabled: bool,
    },
    /// Enables or disables one hook for all agents. Extension hooks do not support this.
    SetHookEnabled { id: String, enabled: bool },
    /// Mutes or unmutes one hook for `agent`, in the hook's own scope.
    SetCellEnabled {
        agent: &'static AgentSpec,
        event: Event,
        id: String,
        enabled: bool,
    },
    /// Mutes or unmutes all hooks of a plugin, a guard or a shared file for `agent`, including hooks added later.
    SetGroupEnabledForAgent {
        id: String,
        agent: &'static AgentSpec,
        enabled: bool,
    },
    /// Mutes or unmutes project hooks in this clone only.
    SetEnabledLocally { selector: Mute, enabled: bool },
    /// Sets the options of an extension hook for `agent`, or adds the hook to that agent.
    EditOverride {
        agent: &'static AgentSpec,
        hook: HookOptions,
    },
    /// Removes the override of `hook`, or all overrides of `agent` if `hook` is `None`.
    ResetOverride {
        agent: &'static AgentSpec,
        hook: Option<(Event, String)>,
    },
    /// Installs `agents` as Spec Kit does. `timestamp` is stored so that the write matches the preview.
    Init {
        agents: Vec<&'static AgentSpec>,
        timestamp: String,
    },
    /// Adds `agents` to the scope's `hookboard.yml`, and creates the project if it does not exist.
    AddAgents {
        scope: Scope,
        agents: Vec<&'static AgentSpec>,
    },
    /// Adds a hook to the scope's `hookboard.yml`. `fields` holds its keys, including `event` and `run`.
    CreateHook {
        scope: Scope,
        id: String,
        fields: HookFields,
    },
    /// Sets keys of a hook in a `hookboard.yml`. A null value removes the key.
    EditHook { id: String, fields: HookFields },
    /// Adds a hook to the scope's `hookboard.yml` for each preset in `names` that is not in use.
    AddPresets { scope: Scope, names: Vec<String> },
    /// Replaces the revision of a preset that the project's lock pins with the built-in one.
    UpdatePreset { name: String },
    /// Appends a test to the scope's `hookboard.yml`.
    AddTest { scope: Scope, test: HookTest },
    /// Starts or stops running the hooks of the scope's Claude Code settings on the other agents.
    SetSharing { scope: Scope, enabled: bool },
    /// Writes `guard: true` to the scope's `hookboard.yml`, or enables the guard that it has.
    AddGuard { scope: Scope },
    AddPackage {
        scope: Scope,
        package: Arc<Package>,
        timestamp: String,
    },
    /// Removes an extension, a plugin, or the guard or a hook of a `hookboard.yml`, or stops sharing a file.
    Remove { id: String },
}

impl Change {
    pub fn init_agents(agents: Vec<&'static AgentSpec>) -> Self {
        Self::Init {
            agents,
            timestamp: format_current_time(),
        }
    }

    pub fn add_package(package: Package) -> Self {
        Self::add_package_to_scope(Scope::Project, package)
    }

    pub fn add_packages(packages: Vec<(Scope, Package)>) -> Vec<Self> {
        packages
            .into_iter()
            .map(|(scope, package)| Self::add_package_to_scope(scope, package))
            .collect()
    }

    /// Returns a change for each preset that the lock pins at an older revision. If `hook_id` is set, only
    /// that hook's preset is considered.
    pub fn update_presets(project: &Project, hook_id: Option<&str>) -> Vec<Self> {
        let names = presets::list_outdated_presets(project, hook_id).into_iter();
        names.map(|name| Self::UpdatePreset { name }).collect()
    }

    pub fn add_package_to_scope(scope: Scope, package: Package) -> Self {
        Self::AddPackage {
            scope,
            package: Arc::new(package),
            timestamp: format_current_time(),
        }
    }
}

fn format_current_time() -> String {
    jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00")
        .to_string()
}

/// Formats the label that the undo history shows for the change.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let enable_verb = |enabled: &bool| if *enabled { "enable" } else { "disable" };
        let mute_verb = |enabled: &bool| if *enabled { "unmute" } else { "mute" };
        match self {
            Self::SetGroupEnabled { id, enabled } | Self::SetHookEnabled { id, enabled } => {
                write!(f, "{} {id}", enable_verb(enabled))
            }
            Self::SetAgentEnabled { agent, enabled } => {
                write!(f, "{} events for {}", enable_verb(enabled), agent.key)
            }
            Self::SetCellEnabled {
                agent,
                event,
                id,
                enabled,
            } => write!(
                f,
                "{} {id} at {event} for {}",
                mute_verb(enabled),
                agent.key
            ),
            Self::SetGroupEnabledForAgent { id, agent, enabled } => {
                write!(f, "{} {id} for {}", mute_verb(enabled), agent.key)
            }
            Self::SetEnabledLocally { selector, enabled } => {
                write!(
                    f,
                    "{} {}",
                    mute_verb(enabled),
                    selector.id.as_deref().unwrap_or("all hooks")
                )?;
                if let Some(event) = selector.event {
                    write!(f, " at {event}")?;
                }
                if let Some(agent) = selector.agent {
                    write!(f, " for {}", agent.key)?;
                }
                f.write_str(" in this clone")
            }
            Self::EditOverride { agent, hook } => {
                write!(
                    f,
                    "set {} at {} for {}{}",
                    hook.id,
                    hook.event,
                    agent.key,
                    format_fields(&hook.fields)
                )
            }
            Self::ResetOverride {
                agent,
                hook: Some((event, id)),
            } => write!(f, "reset {id} at {event} for {}", agent.key),
            Self::ResetOverride { agent, hook: None } => {
                write!(f, "reset the override of {}", agent.key)
            }
            Self::Init { agents, .. } => write!(f, "init {}", format_agent_keys(agents)),
            Self::AddAgents { agents, .. } => write!(f, "use {}", format_agent_keys(agents)),
            Self::CreateHook { id, .. } => write!(f, "new {id}"),
            Self::EditHook { id, fields } => write!(f, "set {id}{}", format_fields(fields)),
            Self::AddPresets { names, .. } => write!(f, "add {}", names.join(", ")),
            Self::UpdatePreset { name } => write!(f, "update the preset {name}"),
            Self::AddTest { test, .. } => write!(f, "add the test {}", test.format_name()),
            Self::SetSharing { enabled: true, .. } => f.write_str("share Claude Code's hooks"),
            Self::SetSharing { enabled: false, .. } => {
                f.write_str("stop sharing Claude Code's hooks")
            }
            Self::AddGuard { .. } => write!(f, "add {PROJECT_GUARD}"),
            Self::AddPackage { package, .. } => {
                f.write_str(format!("add {} {}", package.id, package.version).trim_end())
            }
            Self::Remove { id } => write!(f, "remove {id}"),
        }
    }
}

fn format_agent_keys(agents: &[&AgentSpec]) -> String {
    agents
        .iter()
        .map(|agent| agent.key)
        .collect::<Vec<_>>()
        .join(", ")
}

fn format_fields(fields: &HookFields) -> String {
    let mut text = String::new();
    for (key, value) in fields {
        text += &match value {
            Value::Null => format!(", no {key}"),
            Value::String(value) => format!(", {key} {value}"),
            other => format!(", {key} {other}"),
        };
    }
    text
}

/// The arguments of `enable` and `disable`. An empty field selects everything.
#[derive(Clone, Debug, Default)]
pub struct HookSelection {
    /// The id of a group or of a hook.
    pub id: Option<String>,
    pub agents: Vec<&'static AgentSpec>,
    pub events: Vec<Event>,
    /// Whether project hooks are muted or unmuted in this clone only.
    pub is_local: bool,
}
