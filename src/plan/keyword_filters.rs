//! Generates the keyword filters with which the fallback approximates the built-in guards and the rules
//! that deny.

use std::collections::BTreeMap;

use super::generated_files;
use crate::protocol::route_table::{RULE_FILTER_PREFIX, RouteTable};
use crate::protocol::{Action, GUARD_IDS, Scope};
use crate::routes::guard::read_policy;
use crate::runtime::rules;
use crate::store::{Snapshot, paths};
use crate::{agents, guard};

/// Stages the keyword filters that the project's route tables need. Other scopes have no fallback.
pub(super) fn stage_keyword_filters(snapshot: &mut Snapshot, tables: &[RouteTable]) {
    stage_guard_filters(snapshot, tables);
    stage_rule_filters(snapshot, tables);
}

fn stage_rule_filters(snapshot: &mut Snapshot, tables: &[RouteTable]) {
    let mut hooks_by_name = BTreeMap::new();
    for table in tables
        .iter()
        .filter(|table| table.entry_options.uses_launcher)
    {
        for (&event, route) in &table.routes {
            let hooks = route.hooks.iter();
            hooks_by_name.extend(
                hooks.filter_map(|hook| Some((hook.get_keyword_filter_name(event)?, hook))),
            );
        }
    }
    let directory = format!("{}/screens", paths::MANAGED_DIRECTORY);
    for file_name in snapshot.list_directory(&directory) {
        if let Some(name) = file_name.strip_suffix(".json")
            && name.starts_with(RULE_FILTER_PREFIX)
            && !hooks_by_name.contains_key(name)
            && !is_in_any_table(snapshot, name)
        {
            snapshot.stage_deletion(&format!("{directory}/{file_name}"));
        }
    }
    for (name, hook) in hooks_by_name {
        let text = rules::build_keyword_filter(hook, snapshot.root_path()).to_json();
        generated_files::stage_if_changed(
            snapshot,
            &format!("{directory}/{name}.json"),
            Some(&text),
        );
    }
}

fn stage_guard_filters(snapshot: &mut Snapshot, tables: &[RouteTable]) {
    let project_tables = tables
        .iter()
        .filter(|table| table.entry_options.uses_launcher);
    let hooks = project_tables
        .flat_map(|table| table.routes.values())
        .flat_map(|route| &route.hooks);
    let mut builtins = Vec::new();
    for hook in hooks {
        if let Some(Action::Guard(builtin)) = &hook.action {
            builtins.push(builtin);
        }
    }
    for id in GUARD_IDS {
        let path = format!("{}/screens/{id}.json", paths::MANAGED_DIRECTORY);
        // Build the filter from the hook that checks tool calls. The other hooks need only its context.
        let guard_hooks = builtins.iter().filter(|builtin| builtin.guard_id() == id);
        match guard_hooks.max_by_key(|builtin| builtin.is_tool_call_check()) {
            Some(builtin) => {
                let read_file = |file: &str| read_policy(snapshot, file);
                let text = guard::build_keyword_filter(builtin, snapshot.root_path(), &read_file)
                    .to_json();
                generated_files::stage_if_changed(snapshot, &path, Some(&text));
            }
            None if snapshot.exists(&path) && !is_in_any_table(snapshot, id) => {
                snapshot.stage_deletion(&path)
            }
            None => {}
        }
    }
}

/// Returns whether any project route table uses the keyword filter `id`. A plan for one agent leaves the other
/// agents' tables unchanged, and those still need the keyword filter.
fn is_in_any_table(snapshot: &Snapshot, id: &str) -> bool {
    let id_prefix = format!("\"{id}/");
    agents::list_all().iter().any(|agent| {
        let table = snapshot
            .read_file(&Scope::Project.route_table_path(agent.key))
            .ok()
            .flatten();
        table
            .is_some_and(|table| memchr::memmem::find(&table.bytes, id_prefix.as_bytes()).is_some())
    })
}
