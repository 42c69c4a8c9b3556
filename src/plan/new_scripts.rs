//! Finds the scripts that run for the first time after a plan is written. They run without a sandbox, so
//! they are shown to the user before the write, as are new guards and rules.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::Plan;
use crate::protocol::lock::LockedHook;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event, HookCommand, Scope};
use crate::routes::AppliedScope;
use crate::runtime::approval::ApprovalRecord;
use crate::store::paths;
use crate::{agents, routes};

#[derive(Clone, Debug, Default, Serialize)]
pub struct NewScript {
    #[serde(rename = "command")]
    pub hook_id: String,
    /// The path and arguments of each script variant, or the command line.
    pub scripts: Vec<String>,
    /// Whether hookboard evaluates the hook itself, as it does a guard or a rule, and starts no process.
    #[serde(rename = "builtin")]
    pub is_builtin: bool,
    /// The other keys that determine what executes, such as `cwd`, or the conditions of a rule.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The commands that are shown, and that the user's write therefore approves.
    #[serde(skip)]
    pub records: Vec<ApprovalRecord>,
    pub events: BTreeSet<Event>,
    pub agents: Vec<String>,
}

impl Plan {
    /// Returns the new scripts. A hook is new for an agent and event if it does not currently run there, or
    /// if the plan changes its extension or plugin.
    pub fn list_new_scripts(&self) -> Vec<NewScript> {
        let changed_hook_ids = self.list_hooks_in_changed_packages();
        let mut new_scripts: BTreeMap<&str, NewScript> = BTreeMap::new();
        let outdated_lock = self.read_outdated_lock();
        for table in &self.tables {
            let stored_table = agents::find_by_key(&table.agent).and_then(|agent| {
                match outdated_lock
                    .as_ref()
                    .filter(|_| table.scope == Scope::Project)
                {
                    Some(applied) => applied.build_table(agent),
                    None => routes::read_stored_table_in_scope(
                        &self.project.snapshot,
                        agent,
                        table.scope,
                    ),
                }
            });
            for (event, route) in &table.routes {
                let mut active_hooks = HashMap::new();
                if let Some(old_route) = stored_table
                    .as_ref()
                    .and_then(|stored_table| stored_table.routes.get(event))
                {
                    active_hooks.extend(old_route.hooks.iter().map(|hook| (&hook.id, hook)));
                }
                for hook in &route.hooks {
                    let Some(action) = &hook.action else { continue };
                    let is_active = active_hooks.get(&hook.id).is_some_and(|old_hook| {
                        *old_hook == hook
                            || old_hook.action == hook.action
                                && HookCommand::from_hook(old_hook) == HookCommand::from_hook(hook)
                    });
                    if is_active && !changed_hook_ids.contains(hook.id.as_str()) {
                        continue;
                    }
                    let new_script = new_scripts.entry(&hook.id).or_insert_with(|| NewScript {
                        hook_id: hook.id.clone(),
                        ..NewScript::default()
                    });
                    new_script.add_command(hook, action);
                    new_script.events.insert(*event);
                    if !new_script.agents.contains(&table.agent) {
                        new_script.agents.push(table.agent.clone());
                    }
                }
            }
        }
        new_scripts.into_values().collect()
    }

    /// Returns the project's lock if a merge has added files of format 1 or 2 beside it. The runner reads the
    /// lock, so the hooks that only the merged route tables have do not run yet.
    pub(super) fn read_outdated_lock(&self) -> Option<AppliedScope> {
        let scope = Scope::Project;
        let snapshot = self.project.snapshot.without_staged_files();
        if self.project.scope != scope || !snapshot.has_legacy_manifest(scope) {
            return None;
        }
        Some(AppliedScope {
            lock: snapshot.parse_lock(paths::LOCK_FILE).ok()?,
            ..AppliedScope::read_from_disk(&snapshot, scope)
        })
    }

    fn list_hooks_in_changed_packages(&self) -> HashSet<&str> {
        let directories: HashSet<&str> = self
            .list_package_changes()
            .iter()
            .filter(|package| !package.files.is_empty())
            .map(|package| package.old_directory.unwrap_or(package.directory))
            .collect();
        let groups = self.project.groups.iter();
        let package_ids: HashSet<&str> = groups
            .filter(|group| directories.contains(paths::get_group_directory(group)))
            .map(|group| &*group.id)
            .collect();
        let mut hook_ids = HashSet::new();
        for hook in self.project.iter_hooks() {
            if hook
                .group
                .iter()
                .chain(&hook.script_owner)
                .any(|id| package_ids.contains(id.as_ref()))
            {
                hook_ids.insert(hook.id.as_str());
            }
        }
        hook_ids
    }
}

impl NewScript {
    /// Adds the command of `hook`, unless it is listed. One ID can have several commands, as in two scopes.
    fn add_command(&mut self, hook: &CompiledHook, action: &Action) {
        match ApprovalRecord::from_hook(hook) {
            Some(record) if !self.records.contains(&record) => {
                self.options.extend(record.command.format_options());
                self.records.push(record);
                self.is_builtin = false;
            }
            None if self.scripts.is_empty() => {
                self.is_builtin = true;
                if !matches!(action, Action::Guard(_)) {
                    self.options.extend(format_conditions(hook));
                }
            }
            _ => return,
        }
        match action {
            Action::Scripts(variants) => self
                .scripts
                .extend(variants.iter().map(ToString::to_string)),
            other => self.scripts.push(other.to_string()),
        }
    }
}

/// Returns a line for each key that `hook` has in a lock, other than its id and its action.
fn format_conditions(hook: &CompiledHook) -> Vec<String> {
    let locked = serde_json::json!(LockedHook::from_compiled(&CompiledHook {
        action: None,
        normalized: false,
        ..hook.clone()
    }));
    let members = locked.as_object().into_iter().flatten();
    members
        .filter(|(key, _)| *key != "id")
        .map(|(key, value)| format!("{key}: {}", crate::base::json::format_on_one_line(value)))
        .collect()
}
