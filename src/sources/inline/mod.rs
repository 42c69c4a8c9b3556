//! `hookboard.yml`: hooks defined by a shell command, the guard, and the enable flags that no other file stores.

mod guard;
mod hook;
mod literal;
pub(crate) mod read;
pub mod test_cases;
pub(crate) mod write;

use crate::agents::{self, AgentSpec};
use crate::model::{Group, HookSource, InstalledAgent, Mute};
use crate::protocol::Scope;
use crate::store::paths;

pub(crate) use guard::set_guard;
pub use guard::{GuardDeclaration, get_guard_id};
pub use hook::{ACTION_KEYS, HOOK_KEYS, PROCESS_KEYS, is_key_supported_at, validate_hook_id};
pub(super) use read::read_hook_files;
pub(crate) use write::{
    add_agents, add_hook, remove_hook, set_hook_fields, set_local_package, set_shared,
};

/// The settings in one scope's `hookboard.yml`, excluding its hooks.
#[derive(Debug, Default)]
pub struct HookFileSettings {
    pub scope: Scope,
    pub agents: Vec<&'static AgentSpec>,
    /// Files in Claude Code's format whose hooks also run on the other agents.
    pub shared_files: Vec<String>,
    pub muted: Vec<Mute>,
    pub guard: Option<GuardDeclaration>,
    /// In the local scope, the extensions and plugins that are installed for this clone only.
    pub packages: Vec<String>,
    /// The command that installs hookboard.
    pub install: Option<String>,
    /// Whether a missing hookboard denies a call that has a fail-closed hook.
    pub required: Option<bool>,
    /// In the project scope, whether the entries call a committed launcher.
    pub fallback: Option<bool>,
    pub tests: Vec<test_cases::HookTest>,
}

/// Returns the path of the hook file of `scope`, relative to the project root or the global root.
pub fn get_hook_file_path(scope: Scope) -> &'static str {
    match scope {
        Scope::Project | Scope::Global => paths::HOOK_FILE,
        Scope::Local => paths::LOCAL_HOOK_FILE,
    }
}

/// Returns the path of the Claude Code settings of `scope`, as it is written under `share`.
pub fn get_claude_settings_path(scope: Scope) -> &'static str {
    agents::get_claude_format_agent()
        .get_default_config_path(scope)
        .expect("Claude Code has a settings file in every scope")
}

impl HookFileSettings {
    /// Adds this file's agents to `agents`, and disables those that it mutes.
    pub(super) fn apply_to_agents(&self, agents: &mut Vec<InstalledAgent>) {
        for agent in &self.agents {
            if agents.iter().all(|installed| installed.agent != *agent) {
                agents.push(InstalledAgent::new(agent, self.scope));
            }
        }
        for installed in agents
            .iter_mut()
            .filter(|installed| installed.scope == self.scope)
        {
            if self.muted.contains(&Mute {
                agent: Some(installed.agent),
                ..Mute::default()
            }) {
                (installed.events_enabled, installed.events_enabled_on_disk) = (false, false);
            }
        }
    }

    /// Disables the packages that this file mutes.
    pub(super) fn apply_to_packages(&self, groups: &mut [Group]) {
        for group in groups.iter_mut().filter(|group| group.is_package()) {
            let group_mute = Mute::for_id(&group.id);
            // The registry stores the enabled flag of every extension outside the local scope.
            let is_in_registry =
                group.source == HookSource::Extension && group.scope != Scope::Local;
            if group.scope == self.scope && !is_in_registry && self.muted.contains(&group_mute) {
                group.enabled = false;
            }
        }
    }
}
