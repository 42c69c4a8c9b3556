//! Computes the desired entries of an agent's configuration file, and the routes that are in effect.

use serde_json::Value;

use crate::agents::{AgentSpec, EntryContext};
use crate::base::limits::MAX_TIMEOUT_SECONDS;
use crate::protocol::route_table::RouteTable;
use crate::protocol::{Event, Scope};
use crate::routes;
use crate::sources::entries::{ClaudeImports, find_entries};
use crate::store::Snapshot;

/// An entry that the configuration file should contain.
#[derive(Clone, Debug)]
pub struct DesiredEntry {
    pub native_event: String,
    pub entry: Value,
}

impl DesiredEntry {
    pub(crate) fn new(context: &EntryContext<'_>) -> Self {
        Self {
            native_event: context.native_event.to_owned(),
            entry: (context.agent.build_entry)(context),
        }
    }
}

/// Returns the entries for each native event of each route in `table`.
pub fn build_desired_entries(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    table: &RouteTable,
) -> Vec<DesiredEntry> {
    let document = agent
        .file_format()
        .and_then(|format| snapshot.parse_document(agent.config_file, format).ok());
    let has_matcher_group = document
        .is_some_and(|document| ClaudeImports::new(snapshot, agent, &document).has_matcher_group());
    build_table_entries(snapshot, agent, table, has_matcher_group)
}

/// Returns each entry that the last write of `table` may have produced. The user may have added or removed a
/// matcher group since then, and an earlier version may have been the writer.
pub(super) fn list_possible_entries(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    table: &RouteTable,
) -> Vec<DesiredEntry> {
    // An earlier version wrote no context for headless runs, no failure branch with the launcher, and the
    // maximum timeout at more events.
    let mut earlier_agent = agent.clone();
    earlier_agent.hides_headless_notices = false;
    let mut earlier_table = table.clone();
    earlier_table.entry_options.is_required &= !table.entry_options.uses_launcher;
    let mut unlimited_table = earlier_table.clone();
    for route in unlimited_table.routes.values_mut() {
        route.timeout = MAX_TIMEOUT_SECONDS;
    }
    let mut entries = Vec::new();
    for (agent, table) in [
        (agent, table),
        (&earlier_agent, &earlier_table),
        (&earlier_agent, &unlimited_table),
    ] {
        for has_matcher_group in [false, true] {
            entries.extend(build_table_entries(
                snapshot,
                agent,
                table,
                has_matcher_group,
            ));
        }
    }
    entries
}

/// Like [`build_desired_entries`], but does not read the agent's file.
fn build_table_entries(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    table: &RouteTable,
    has_matcher_group: bool,
) -> Vec<DesiredEntry> {
    let subdirectory = crate::base::git::get_subdirectory(snapshot.root_path());
    let mut entries = Vec::new();
    for (&event, route) in &table.routes {
        let fails_closed = route.hooks.iter().any(|hook| hook.fails_closed);
        for native_event in agent
            .get_event_dialect(event)
            .into_iter()
            .flat_map(|event_dialect| &event_dialect.native_events)
        {
            // An agent limits the context that it accepts from each entry, so an event may need several.
            for chunk_number in 1..=table.count_context_chunks(event) {
                entries.push(DesiredEntry::new(&EntryContext {
                    chunk_number,
                    fails_closed: fails_closed && chunk_number == 1,
                    timeout_seconds: route.timeout,
                    subdirectory: &subdirectory,
                    foreign_agents: &table.foreign_agents,
                    has_matcher_group,
                    ..EntryContext::new(agent, event, native_event, &table.entry_options)
                }));
            }
        }
    }
    entries
}

/// Returns the events at which a managed entry in the file of `file_spec` runs the hooks of that
/// file's scope. Returns `None` for a plugin or a file that cannot be parsed.
pub(crate) fn list_managed_events(
    snapshot: &Snapshot,
    file_spec: &AgentSpec,
) -> Option<Vec<Event>> {
    if !snapshot.exists(file_spec.config_file) {
        return Some(Vec::new());
    }
    let document = snapshot
        .parse_document(file_spec.config_file, file_spec.file_format()?)
        .ok()?;
    let mut events = Vec::new();
    for found in find_entries(file_spec, &document.root, file_spec.hooks_key) {
        if found.is_effective && found.scope == Some(file_spec.scope()) {
            events.extend(file_spec.resolve_native_event(found.native_event));
        }
    }
    Some(events)
}

pub(crate) fn has_managed_entries(snapshot: &Snapshot, file_spec: &AgentSpec) -> bool {
    list_managed_events(snapshot, file_spec).is_some_and(|events| !events.is_empty())
}

/// Returns the stored route table without the routes that have no entry, or `None` if it is not applied.
pub fn read_effective_routes(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    scope: Scope,
) -> Option<RouteTable> {
    let mut table = routes::read_stored_table_in_scope(snapshot, agent, scope)?;
    let mut config_files = agent.list_config_files(scope);
    if scope == Scope::Local {
        // Project-scope entries also run the local hooks.
        config_files.extend(agent.list_config_files(Scope::Project));
    }
    config_files.retain(|file_spec| snapshot.exists(file_spec.config_file));
    if config_files.is_empty() {
        return None;
    }
    let mut managed_events = Vec::new();
    for file_spec in config_files {
        match list_managed_events(snapshot, file_spec) {
            Some(events) => managed_events.extend(events),
            None => return Some(table),
        }
    }
    table
        .routes
        .retain(|event, _| managed_events.contains(event));
    Some(table)
}
