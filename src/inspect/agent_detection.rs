//! Detects which agents are in use.

use std::path::Path;

use crate::agents::{self, AgentSpec, FileRole};
use crate::protocol::Scope;
use crate::sources;

/// Returns the agents that have configuration in `root` or, for the global scope, in the home directory.
pub fn detect_used_agents(root: &Path, scope: Scope) -> Vec<&'static AgentSpec> {
    if scope != Scope::Global {
        return sources::detect_agents(root);
    }
    agents::list_all()
        .iter()
        .filter(|agent| {
            get_user_config_directory(agent).is_some_and(|directory| directory.exists())
        })
        .collect()
}

/// Returns the user configuration directory of `agent`, such as `~/.claude` or `~/.config/opencode`.
fn get_user_config_directory(agent: &AgentSpec) -> Option<std::path::PathBuf> {
    let mut files = agent.other_config_files.iter();
    let (_, file) = files.find(|(role, _)| *role == FileRole::User)?;
    let depth = if file.starts_with("~/.config/") { 3 } else { 2 };
    let components: Vec<&str> = file.split('/').take(depth).collect();
    agent.expand_home_path(&components.join("/"))
}
