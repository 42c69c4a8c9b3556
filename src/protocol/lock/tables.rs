//! Converts between a lock, which lists each hook once, and the route table of each agent.

use std::collections::{BTreeMap, BTreeSet};

use super::{Lock, LockedHook};
use crate::protocol::route_table::{CompiledHook, RouteTable};
use crate::protocol::{Action, Event};

impl Lock {
    /// Calls [`CompiledHook::convert_package_paths`] on each hook.
    pub fn convert_package_paths(&mut self, convert: impl Fn(&str) -> Option<String>) {
        for hook in self.hooks.values_mut().flatten() {
            hook.convert_package_paths(&convert);
        }
    }

    /// Combines the hooks and mutes of `tables`, which belong to one scope. The first table provides the
    /// settings and the guard's policy, which all agents share.
    pub fn from_tables(tables: &[&RouteTable]) -> Self {
        let mut lock = Self::default();
        if let Some(table) = tables.first() {
            lock.install.clone_from(&table.entry_options.install);
            lock.required = (!table.entry_options.is_required).then_some(false);
            lock.script = table.variant;
        }
        let routes = tables.iter().flat_map(|table| table.routes.values());
        lock.guard = routes
            .flat_map(|route| &route.hooks)
            .find_map(|hook| match &hook.action {
                Some(Action::Guard(builtin)) => builtin.policy.clone(),
                _ => None,
            });
        let mut tables = tables.to_vec();
        tables.sort_by_key(|table| &table.agent);
        lock.agents = tables.iter().map(|table| table.agent.clone()).collect();
        lock.hooks = combine_events(&tables, LockedHook::from_compiled, |table, event| {
            Some(&table.routes.get(&event)?.hooks)
        });
        lock.muted = combine_events(
            &tables,
            |id: &String| LockedHook::from_id(id),
            |table, event| table.muted.get(&event),
        );
        lock
    }

    /// Like [`Self::from_tables`], but adds the agents and routes that only `potential_tables` have: those that
    /// no entry starts yet.
    pub fn with_potential_tables(tables: &[&RouteTable], potential_tables: &[RouteTable]) -> Self {
        let mut merged_tables = Vec::from_iter(tables.iter().map(|&table| table.clone()));
        let mut without_entry: BTreeMap<String, Vec<Event>> = BTreeMap::new();
        for potential in potential_tables {
            let Some(table) = merged_tables
                .iter_mut()
                .find(|table| table.agent == potential.agent)
            else {
                merged_tables.push(potential.clone());
                continue;
            };
            for (&event, route) in &potential.routes {
                if !route.hooks.is_empty() && !table.routes.contains_key(&event) {
                    table.routes.insert(event, route.clone());
                    without_entry
                        .entry(table.agent.clone())
                        .or_default()
                        .push(event);
                }
            }
        }
        let mut lock = Self {
            without_entry,
            ..Self::from_tables(&Vec::from_iter(&merged_tables))
        };
        lock.agents
            .retain(|agent| tables.iter().any(|table| table.agent == *agent));
        lock
    }

    /// Returns the hooks of `agent` at `event`, in execution order.
    pub fn list_hooks(&self, agent: &str, event: Event) -> Vec<CompiledHook> {
        let hooks = self.hooks.get(&event).into_iter().flatten();
        hooks
            .filter(|hook| hook.runs_on(agent))
            .map(|hook| hook.clone().into_compiled(self.guard.as_ref()))
            .collect()
    }
}

/// Combines, for each event, the lists that `get_items` returns for the tables. An agent that lacks the
/// event is not named as an exception, because that is no property of the hook.
fn combine_events<'t, T: PartialEq + 't>(
    tables: &[&'t RouteTable],
    to_locked_hook: impl Fn(&T) -> LockedHook,
    get_items: impl Fn(&'t RouteTable, Event) -> Option<&'t Vec<T>>,
) -> BTreeMap<Event, Vec<LockedHook>> {
    let mut hooks_by_event = BTreeMap::new();
    for event in Event::ALL {
        let lists: Vec<(&str, &[T])> = tables
            .iter()
            .filter(|table| table.dialect.events.contains_key(&event))
            .map(|table| {
                (
                    table.agent.as_str(),
                    get_items(table, event).map_or(&[][..], Vec::as_slice),
                )
            })
            .collect();
        for (item, agents) in merge_lists(&lists) {
            let keys = lists.iter().map(|(agent, _)| (*agent).to_owned());
            let (included, excluded): (Vec<_>, Vec<_>) =
                keys.partition(|key| agents.contains(key.as_str()));
            let mut hook = to_locked_hook(item);
            if event.is_stop() {
                hook.changed_paths = std::mem::take(&mut hook.paths);
            }
            if included.len() < excluded.len() {
                hook.agents = Some(included);
            } else {
                hook.except = excluded;
            }
            hooks_by_event
                .entry(event)
                .or_insert_with(Vec::new)
                .push(hook);
        }
    }
    hooks_by_event
}

/// Merges each agent's list into one list that has every list as a subsequence, and returns each item with
/// the agents that have it. An item is repeated only if the lists order it differently.
fn merge_lists<'l, T: PartialEq>(lists: &[(&'l str, &'l [T])]) -> Vec<(&'l T, BTreeSet<&'l str>)> {
    let mut lists = lists.to_vec();
    lists.sort_by_key(|(_, items)| std::cmp::Reverse(items.len()));
    let mut merged: Vec<(&T, BTreeSet<&str>)> = Vec::new();
    for (agent, items) in lists {
        let mut next_index = 0;
        for item in items {
            match merged[next_index..]
                .iter()
                .position(|(other, _)| *other == item)
            {
                Some(offset) => next_index += offset,
                None => merged.insert(next_index, (item, BTreeSet::new())),
            }
            merged[next_index].1.insert(agent);
            next_index += 1;
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merge_lists_keeps_the_order_of_each_list() {
        let cases: [(&[&str], &str); 4] = [
            (&["abc", "abc"], "abc"),
            (&["ac", "bc", "abc"], "abc"),
            (&["ab", "ba"], "aba"),
            (&["", "a"], "a"),
        ];
        for (texts, expected) in cases {
            let lists: Vec<(&str, &[u8])> = ["x", "y", "z"]
                .into_iter()
                .zip(texts.iter().map(|text| text.as_bytes()))
                .collect();
            let merged = merge_lists(&lists);
            assert_eq!(
                Vec::from_iter(merged.iter().map(|(item, _)| **item)),
                expected.as_bytes()
            );
            for (agent, items) in &lists {
                let selected = merged.iter().filter(|(_, agents)| agents.contains(agent));
                assert!(selected.map(|(item, _)| *item).eq(*items), "{texts:?}");
            }
        }
    }
}
