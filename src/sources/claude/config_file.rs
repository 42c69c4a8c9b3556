//! The agents' configuration files, which can contain user-defined hooks.

use super::stash::StashedEntry;
use crate::agents::{self, AgentSpec, FileRole, HookLayout};
use crate::edit::{Document, Format, Node};
use crate::model::HookSource;
use crate::protocol::Scope;
use crate::sources::entries::{self, EntryOwner, FoundEntry};
use crate::sources::relocated_files::find_relocated_file;
use crate::store::Snapshot;

const CODE_EXTENSIONS: [&str; 4] = [".ts", ".js", ".mts", ".mjs"];

pub(super) struct AgentConfigFile {
    /// The agent that reads the file. If the file can hold managed entries, this is the spec for that file.
    pub agent: &'static AgentSpec,
    pub path: String,
    pub scope: Scope,
}

impl AgentConfigFile {
    pub fn is_claude_file(&self) -> bool {
        self.agent.properties.has_native_claude_format
    }

    pub fn get_source(&self) -> HookSource {
        if self.is_claude_file() {
            HookSource::Claude
        } else {
            HookSource::Native
        }
    }

    /// Returns `None` for a source code file, which counts as one hook.
    pub fn detect_format(&self) -> Option<Format> {
        Format::from_path(&self.path)
    }

    /// Returns a path that identifies the file among the agent's files, independent of the home directory.
    pub fn get_portable_path(&self) -> String {
        match self.path.rsplit_once('/') {
            Some((_, name)) if self.scope == Scope::Global => format!("~/{name}"),
            _ => self.path.clone(),
        }
    }

    pub fn find_hooks_key(&self, root: &Node) -> Option<&'static str> {
        let is_sibling = self.path != self.agent.config_file;
        let is_settings = root.get("hooks").is_some_and(Node::is_map) || self.is_settings_file();
        if is_sibling && is_settings {
            return Some("hooks");
        }
        self.agent.hooks_key
    }

    fn is_settings_file(&self) -> bool {
        !self.path.ends_with("hooks.json")
    }

    /// Returns all entries that the agent reads, including managed ones, in file order.
    pub fn find_entries<'d>(&self, document: &'d Document) -> Vec<FoundEntry<'d>> {
        let mut found = entries::find_entries(
            self.agent,
            &document.root,
            self.find_hooks_key(&document.root),
        );
        found.retain(|found| found.is_effective);
        found.sort_by_key(|found| found.entry.start_offset());
        found
    }

    pub fn find_user_defined_entries<'d>(&self, document: &'d Document) -> Vec<FoundEntry<'d>> {
        let mut found = self.find_entries(document);
        found.retain(|found| {
            found.owner == EntryOwner::User && !super::extraction::is_placeholder(found.entry)
        });
        found
    }
}

/// Returns the files of `root_scope` that exist or have a stashed entry. Always includes Claude Code's files.
pub(super) fn list_config_files(
    snapshot: &Snapshot,
    root_scope: Scope,
    stashed: &[StashedEntry],
) -> Vec<AgentConfigFile> {
    let mut config_files: Vec<AgentConfigFile> = Vec::new();
    for agent in agents::list_all() {
        for file in list_agent_files(snapshot, agent, root_scope, stashed) {
            let is_present = file.is_claude_file()
                || snapshot.exists(&file.path)
                || stashed.iter().any(|entry| entry.file == file.path);
            if is_present && config_files.iter().all(|known| known.path != file.path) {
                config_files.push(file);
            }
        }
    }
    config_files
}

fn list_agent_files(
    snapshot: &Snapshot,
    agent: &'static AgentSpec,
    root_scope: Scope,
    stashed: &[StashedEntry],
) -> Vec<AgentConfigFile> {
    let mut managed_files = Vec::new();
    for &scope in super::get_scopes_under_root(root_scope) {
        managed_files.extend(agent.list_config_files(scope));
    }
    if root_scope == Scope::Global {
        // An entry may have been stashed under another value of the agent's location variable.
        let id_prefix = format!("{}.", agent.key);
        let entries = stashed
            .iter()
            .filter(|entry| entry.id.starts_with(&id_prefix));
        for file_spec in entries.filter_map(|entry| find_relocated_file(agent, &entry.file)) {
            if managed_files
                .iter()
                .all(|other| other.config_file != file_spec.config_file)
            {
                managed_files.push(file_spec);
            }
        }
    }
    let is_code = matches!(agent.layout, HookLayout::Plugin { .. });
    let mut config_files = Vec::new();
    // If the agent's hooks are code, the files that hookboard and specify write have nothing user-defined.
    if !is_code {
        for agent in &managed_files {
            config_files.push(AgentConfigFile {
                agent,
                path: agent.config_file.to_owned(),
                scope: agent.scope(),
            });
        }
    }
    for pattern in get_sibling_patterns(agent, root_scope) {
        for path in expand_pattern(snapshot, &pattern, stashed) {
            let is_hook_file = if is_code {
                CODE_EXTENSIONS.iter().any(|suffix| path.ends_with(suffix))
            } else {
                Format::from_path(&path).is_some()
            };
            if !is_hook_file || managed_files.iter().any(|agent| agent.config_file == path) {
                continue;
            }
            let scope = match root_scope {
                Scope::Global => Scope::Global,
                _ if path.contains(".local.") => Scope::Local,
                _ => Scope::Project,
            };
            let global_agent = agent
                .with_config_file(FileRole::User)
                .filter(|_| root_scope == Scope::Global);
            config_files.push(AgentConfigFile {
                agent: global_agent.unwrap_or(agent),
                path,
                scope,
            });
        }
    }
    config_files
}

fn get_sibling_patterns(agent: &AgentSpec, root_scope: Scope) -> Vec<String> {
    if root_scope != Scope::Global {
        return agent
            .sibling_files
            .iter()
            .map(|&path| path.to_owned())
            .collect();
    }
    let mut patterns = Vec::new();
    for name in agent.global_sibling_files {
        if let Some(path) = agent.expand_home_path(name) {
            patterns.push(path.to_string_lossy().replace('\\', "/"));
        }
    }
    patterns
}

fn expand_pattern(snapshot: &Snapshot, pattern: &str, stashed: &[StashedEntry]) -> Vec<String> {
    let Some((directory, suffix)) = pattern.rsplit_once("/*") else {
        return vec![pattern.to_owned()];
    };
    let mut names = snapshot.list_directory(directory);
    for entry in stashed {
        if let Some((parent, name)) = entry.file.rsplit_once('/')
            && parent == directory
        {
            names.insert(name.to_owned());
        }
    }
    names.retain(|name| name.ends_with(suffix));
    names
        .iter()
        .map(|name| format!("{directory}/{name}"))
        .collect()
}
