//! Selects which of an agent's configuration files receives the managed entries of a scope.

use super::entries::has_user_hooks;
use crate::agents::{AgentSpec, FileRole};
use crate::protocol::Scope;
use crate::store::Snapshot;

/// Returns the spec of `agent` for that file, if there is one. `list_tracked_files` returns the personal files
/// that git tracks. They are shared, so they cannot hold local entries.
pub(crate) fn find_entry_file<'t>(
    snapshot: &Snapshot,
    agent: &'static AgentSpec,
    scope: Scope,
    list_tracked_files: impl FnOnce() -> &'t [String],
) -> Option<&'static AgentSpec> {
    let find_project_file = || {
        let alternative = agent.with_config_file(FileRole::Alternative);
        alternative
            .filter(|file_spec| has_user_hooks(snapshot, file_spec))
            .unwrap_or(agent)
    };
    match scope {
        Scope::Global => agent.with_config_file(FileRole::User),
        Scope::Project => Some(find_project_file()),
        Scope::Local => agent
            .with_config_file(FileRole::Personal)
            .filter(|personal| {
                personal.config_file != find_project_file().config_file
                    && !list_tracked_files()
                        .iter()
                        .any(|path| path == personal.config_file)
            }),
    }
}
