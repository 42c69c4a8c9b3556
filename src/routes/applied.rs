//! Reads the hooks that were last applied, from a scope's lock or from the route tables of formats 1 and 2.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::compile::resolve_foreign_agents;
use crate::agents::{self, AgentSpec};
use crate::base::{ErrorKind, Result, last_good};
use crate::protocol::Dialect;
use crate::protocol::lock::Lock;
use crate::protocol::package_paths::resolve_stored_path;
use crate::protocol::route_table::RouteTable;
use crate::protocol::table_file::TableFile;
use crate::protocol::{EntryOptions, Event, Scope};
use crate::store::{Snapshot, paths};

/// The applied hooks of one scope.
#[derive(Clone, Default)]
pub struct AppliedScope {
    pub lock: Arc<Lock>,
    pub scope: Scope,
    /// The format of the route tables that `lock` was converted from, if the scope is not upgraded yet.
    pub legacy_format: Option<u32>,
    /// Whether the lock is broken and has no good copy, so that the applied hooks are unknown.
    pub is_lost: bool,
    pub uses_launcher: bool,
}

impl AppliedScope {
    /// Reads `scope` with the staged writes of `snapshot`. A broken lock is replaced by its last good copy,
    /// as in the runner. Fails only if a newer version wrote the lock, or if it is inaccessible.
    pub fn read_from(snapshot: &Snapshot, scope: Scope) -> Result<Self> {
        let path = snapshot.layout().get_lock_path(scope);
        let mut applied = Self {
            scope,
            uses_launcher: scope == Scope::Project && snapshot.exists(paths::LAUNCHER),
            ..Self::default()
        };
        // An older hookboard that applies again writes its manifest, and leaves the lock outdated.
        if !snapshot.exists(&path) || snapshot.has_legacy_manifest(scope) {
            applied.read_route_tables(snapshot);
            return Ok(applied);
        }
        match snapshot.parse_lock(&path) {
            Ok(lock) => applied.lock = lock,
            Err(error) if error.kind == ErrorKind::NewerFormat => return Err(error),
            Err(_) => {
                let content = snapshot.read_from_disk(&path)?;
                let absolute_path = snapshot.root_path().join(&path);
                let copy =
                    last_good::read_last_good(snapshot.location(), &absolute_path, |bytes| {
                        Lock::parse(&path, bytes)
                    });
                applied.is_lost = copy.is_none();
                let mut lock: Lock = copy.unwrap_or_default();
                // After a merge, the broken lock has the ownership manifest of both sides.
                lock.files
                    .extend(content.map_or_default(|content| Lock::salvage_files(&content.bytes)));
                applied.lock = Arc::new(lock);
            }
        }
        if scope == Scope::Local {
            let directory = &snapshot.layout().local_directory;
            Arc::make_mut(&mut applied.lock)
                .convert_package_paths(|path| resolve_stored_path(directory, path));
        }
        Ok(applied)
    }

    /// Reads `scope` as it is on disk. A lock that cannot be used counts as empty.
    pub fn read_from_disk(snapshot: &Snapshot, scope: Scope) -> Self {
        Self::read_from(&snapshot.without_staged_files(), scope).unwrap_or_default()
    }

    fn read_route_tables(&mut self, snapshot: &Snapshot) {
        if snapshot.has_legacy_manifest(self.scope) {
            self.legacy_format = Some(2);
        }
        if snapshot
            .list_directory(&format!("{}/routes", self.scope.generated_directory()))
            .is_empty()
        {
            return;
        }
        let (mut tables, mut packages) = (Vec::new(), BTreeMap::<String, Value>::new());
        for agent in agents::list_all() {
            let Ok(Some(content)) = snapshot.read_file(&self.scope.route_table_path(agent.key))
            else {
                continue;
            };
            let text = crate::base::text::decode_lossy(&content.bytes);
            let Ok(file) =
                serde_json::from_str::<TableFile>(text.trim_prefix(crate::base::text::BOM))
            else {
                self.is_lost = true;
                continue;
            };
            self.legacy_format = Some(
                self.legacy_format
                    .map_or(file.format, |format| format.min(file.format)),
            );
            packages.extend(
                file.reviewed
                    .iter()
                    .flatten()
                    .map(|id| (id.clone(), json!({}))),
            );
            tables.push(file.into_table(agent.key, Dialect::clone(agent.dialect)));
        }
        self.lock = Arc::new(Lock {
            packages,
            ..Lock::from_tables(&Vec::from_iter(&tables))
        });
    }

    /// Returns the route table of `agent`, or `None` if the agent is not applied.
    pub fn build_table(&self, agent: &AgentSpec) -> Option<RouteTable> {
        if !self.lock.has_agent(agent.key) {
            return None;
        }
        let mut table = self.build_potential_table(agent);
        table
            .routes
            .retain(|event, _| !self.lock.lacks_entry(agent.key, *event));
        Some(table)
    }

    /// Returns the route table that `agent` would have with an entry at every event.
    pub fn build_potential_table(&self, agent: &AgentSpec) -> RouteTable {
        let lock = &self.lock;
        let mut table = RouteTable {
            scope: self.scope,
            variant: lock.script,
            foreign_agents: resolve_foreign_agents(agent, |key| lock.has_agent(key)),
            entry_options: EntryOptions {
                uses_launcher: self.uses_launcher,
                install: lock.install.clone(),
                is_required: lock.required.unwrap_or(true),
            },
            ..RouteTable::new(agent.key, Dialect::clone(agent.dialect))
        };
        for event in Event::ALL
            .into_iter()
            .filter(|event| agent.dialect.events.contains_key(event))
        {
            let hooks = lock.list_hooks(agent.key, event);
            if !hooks.is_empty() {
                table.set_route(event, hooks);
            }
            let muted_ids =
                Vec::from_iter(lock.iter_muted_ids(agent.key, event).map(str::to_owned));
            if !muted_ids.is_empty() {
                table.muted.insert(event, muted_ids);
            }
        }
        table
    }
}

/// Reads the applied route table for the scope of `agent`'s configuration file. Returns `None` if the scope
/// is not upgraded yet, because its entries then have an older form.
pub fn read_stored_table(snapshot: &Snapshot, agent: &AgentSpec) -> Option<RouteTable> {
    let applied = AppliedScope::read_from_disk(snapshot, agent.scope());
    applied
        .legacy_format
        .is_none()
        .then(|| applied.build_table(agent))?
}

pub fn read_stored_table_in_scope(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    scope: Scope,
) -> Option<RouteTable> {
    AppliedScope::read_from_disk(snapshot, scope).build_table(agent)
}
