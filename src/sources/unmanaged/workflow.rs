//! Reads Spec Kit's workflow hooks: slash commands that an agent runs before or after a phase such as `plan`.

use std::collections::BTreeMap;

use super::{UnmanagedGroup, UnmanagedHook, UnmanagedSource};
use crate::base::Result;
use crate::edit::{Format, Node};
use crate::protocol::Scope;
use crate::runtime::routing::speckit::is_enabled_value;
use crate::store::{Snapshot, paths};

/// Returns one group for each extension that has workflow hooks, sorted by id. `agents` is left empty.
pub fn read_workflow_groups(snapshot: &Snapshot) -> Vec<UnmanagedGroup> {
    let build_group = |id, hooks, error| UnmanagedGroup {
        id,
        source: UnmanagedSource::Workflow,
        scope: Scope::Project,
        file: paths::WORKFLOW_HOOKS.to_owned(),
        agents: Vec::new(),
        hooks,
        error,
    };
    match read_hooks_by_extension(snapshot) {
        Ok(hooks_by_extension) => hooks_by_extension
            .into_iter()
            .map(|(id, hooks)| build_group(id, hooks, None))
            .collect(),
        Err(error) => {
            let id = paths::WORKFLOW_HOOKS.to_owned();
            vec![build_group(id, Vec::new(), Some(error))]
        }
    }
}

fn read_hooks_by_extension(snapshot: &Snapshot) -> Result<BTreeMap<String, Vec<UnmanagedHook>>> {
    let document = snapshot.parse_document(paths::WORKFLOW_HOOKS, Format::Yaml)?;
    let phases = document.get_map_field(&document.root, "hooks")?;
    let mut line_counter = document.line_counter();
    let mut hooks_by_extension: BTreeMap<String, Vec<UnmanagedHook>> = BTreeMap::new();
    for phase in phases.map_or_default(Node::effective_members) {
        for node in phase.value.elements() {
            let Some(command) = node.get_str("command") else {
                continue;
            };
            let extension = node.get_str("extension").unwrap_or(paths::WORKFLOW_HOOKS);
            let condition = node.get_str("condition").filter(|text| !text.is_empty());
            let hooks = hooks_by_extension.entry(extension.to_owned()).or_default();
            hooks.push(UnmanagedHook {
                id: command.to_owned(),
                line: line_counter.line_at(node.start_offset()),
                event: phase.key.clone(),
                matcher: condition.map(str::to_owned),
                action: format!("/{command}"),
                enabled: is_enabled_value(node.get("enabled").map(Node::to_value).as_ref()),
            });
        }
    }
    Ok(hooks_by_extension)
}
