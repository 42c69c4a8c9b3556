//! Finds the hook entries in an agent's configuration file, and determines the owner of each.

mod claude_imports;
mod launcher_call;
mod owner;
mod program_call;

use std::collections::{HashMap, HashSet};

use crate::agents::{AgentSpec, HookLayout};
use crate::edit::Node;
use crate::protocol::Scope;
use crate::store::Snapshot;

pub use claude_imports::ClaudeImports;
pub use owner::{EntryOwner, FORMAT_2_MARKER_KEY};

/// The path from the root to a node: each container, with the index of the child to descend into.
type NodePath<'d> = Vec<(&'d Node, usize)>;

/// An entry and its path from the document's root.
pub struct FoundEntry<'d> {
    pub native_event: &'d str,
    pub entry: &'d Node,
    pub owner: EntryOwner,
    /// For a managed entry, the scope whose hooks it runs. One file can contain entries of two scopes.
    pub scope: Option<Scope>,
    pub(crate) node_path: NodePath<'d>,
    /// `false` if the entry is under a duplicate key that a later occurrence overrides.
    pub is_effective: bool,
}

impl<'d> FoundEntry<'d> {
    /// Returns the `{matcher, hooks}` map that contains the entry, with its index in the event's list.
    pub fn find_group(&self, agent: &AgentSpec) -> Option<(&'d Node, usize)> {
        match self.node_path.as_slice() {
            [_, .., (_, index), (group, _), _] if agent.layout == HookLayout::Grouped => {
                Some((group, *index))
            }
            _ => None,
        }
    }

    /// Returns the entry's index in the list that directly contains it.
    pub fn get_list_index(&self) -> usize {
        self.node_path.last().map_or(0, |(_, index)| *index)
    }

    pub fn get_command(&self, agent: &AgentSpec) -> Option<&'d str> {
        let keys = [
            agent.command_key,
            "command",
            "powershell",
            "exec",
            "prompt",
            "url",
        ];
        keys.into_iter().find_map(|key| self.entry.get_str(key))
    }
}

/// Returns every entry under `root`, the root node of a file in the format of `agent`. Skips nodes that
/// have an unexpected type.
pub fn find_entries<'d>(
    agent: &AgentSpec,
    root: &'d Node,
    hooks_key: Option<&str>,
) -> Vec<FoundEntry<'d>> {
    let mut finder = EntryFinder {
        agent,
        node_path: Vec::new(),
        overridden: HashMap::new(),
        found: Vec::new(),
    };
    match hooks_key {
        None => finder.visit_events(root),
        Some(hooks_key) => finder.visit_children(root, |finder, key, events| {
            if key == hooks_key {
                finder.visit_events(events);
            }
        }),
    }
    finder.found
}

struct EntryFinder<'a, 'd> {
    agent: &'a AgentSpec,
    node_path: NodePath<'d>,
    /// For each visited map, the indices of the items that a later duplicate key overrides.
    overridden: HashMap<*const Node, HashSet<usize>>,
    found: Vec<FoundEntry<'d>>,
}

impl<'d> EntryFinder<'_, 'd> {
    /// Calls `visit` with the key and value of each item of `container`, with `node_path` pointing to it.
    fn visit_children(
        &mut self,
        container: &'d Node,
        visit: impl Fn(&mut Self, &'d str, &'d Node),
    ) {
        for (index, item) in container.items().iter().enumerate() {
            self.node_path.push((container, index));
            visit(self, &item.key, &item.value);
            self.node_path.pop();
        }
    }

    fn visit_events(&mut self, events: &'d Node) {
        self.visit_children(events, |finder, event, node| match finder.agent.layout {
            HookLayout::Typed => finder.add_entry(node.get_str("type").unwrap_or_default(), node),
            _ if !node.is_list() => {}
            HookLayout::Flat => finder.add_entries(event, node),
            _ => finder.visit_children(node, |finder, _, group| finder.visit_group(event, group)),
        });
    }

    fn visit_group(&mut self, event: &'d str, group: &'d Node) {
        self.visit_children(group, |finder, key, list| {
            if key == "hooks" && list.is_list() {
                finder.add_entries(event, list);
            }
        });
    }

    fn add_entries(&mut self, event: &'d str, list: &'d Node) {
        self.visit_children(list, |finder, _, entry| finder.add_entry(event, entry));
    }

    fn add_entry(&mut self, native_event: &'d str, entry: &'d Node) {
        if !entry.is_map() {
            return;
        }
        let mut is_effective = true;
        for &(container, index) in self.node_path.iter().filter(|(node, _)| node.is_map()) {
            let overridden = self.overridden.entry(std::ptr::from_ref(container));
            is_effective &= !overridden
                .or_insert_with(|| container.find_overridden_indices())
                .contains(&index);
        }
        let (owner, scope) = owner::detect_owner(self.agent, native_event, entry);
        self.found.push(FoundEntry {
            native_event,
            entry,
            owner,
            scope,
            node_path: self.node_path.clone(),
            is_effective,
        });
    }
}

/// Returns whether `file` contains any user-defined hook.
pub fn has_user_hooks(snapshot: &Snapshot, file: &AgentSpec) -> bool {
    let Some(Ok(document)) = file
        .file_format()
        .map(|format| snapshot.parse_document(file.config_file, format))
    else {
        return false;
    };
    let found = find_entries(file, &document.root, file.hooks_key);
    found.iter().any(|found| found.owner == EntryOwner::User)
}

/// Returns the other existing project files of `agent` that can contain hooks.
pub fn list_sibling_files(snapshot: &Snapshot, agent: &AgentSpec) -> Vec<String> {
    let mut paths = Vec::new();
    for pattern in agent.sibling_files {
        let Some((directory, suffix)) = pattern.split_once("/*") else {
            paths.push((*pattern).to_owned());
            continue;
        };
        for name in snapshot
            .list_directory(directory)
            .iter()
            .filter(|name| name.ends_with(suffix))
        {
            paths.push(format!("{directory}/{name}"));
        }
    }
    paths.retain(|path| path != agent.config_file && snapshot.exists(path));
    paths
}
