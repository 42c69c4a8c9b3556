//! Reads the user-defined hooks in one of an agent's configuration files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::config_file::AgentConfigFile;
use super::entry::{self, HookEntry};
use super::id_generator::IdGenerator;
use super::stash::StashedEntry;
use crate::agents::{self, AgentSpec};
use crate::base::Result;
use crate::edit::{Document, Node};
use crate::model::{Hook, SourceLocation};
use crate::protocol::{Protocol, Scope};
use crate::sources::entries::ClaudeImports;
use crate::store::Snapshot;

/// An entry with its id. `node` is `None` if the entry is stashed.
pub(super) struct ListedEntry<'d> {
    pub id: String,
    pub entry: HookEntry,
    pub line: usize,
    pub node: Option<&'d Node>,
}

/// Returns the user-defined entries of `file`, with each stashed entry inserted at its original index.
pub(super) fn list_entries<'d>(
    file: &AgentConfigFile,
    document: &'d Document,
    stashed: &[StashedEntry],
) -> Vec<ListedEntry<'d>> {
    let found = file.find_user_defined_entries(document);
    let present_entries: Vec<HookEntry> = found
        .iter()
        .map(|found| HookEntry::from_found(file.agent, found))
        .collect();
    let mut stashed: Vec<&StashedEntry> = stashed
        .iter()
        .filter(|stashed_entry| stashed_entry.file == file.path)
        .collect();
    if !stashed.is_empty() {
        let digests: Vec<String> = present_entries
            .iter()
            .map(HookEntry::compute_digest)
            .collect();
        stashed.retain(|stashed_entry| !stashed_entry.is_already_restored(&digests));
    }
    let used_ids = stashed.iter().map(|stashed_entry| stashed_entry.id.clone());
    let mut id_generator = IdGenerator::new(file.agent.key, &file.get_portable_path(), used_ids);
    let mut line_counter = document.line_counter();
    let mut listed = Vec::new();
    for (found, entry) in found.iter().zip(present_entries) {
        listed.push(ListedEntry {
            id: id_generator.generate_id(&entry),
            entry,
            line: line_counter.line_at(found.entry.start_offset()),
            node: Some(found.entry),
        });
    }
    stashed.sort_by_key(|stashed_entry| stashed_entry.original_index);
    for stashed_entry in stashed {
        let entry = ListedEntry {
            id: stashed_entry.id.clone(),
            entry: stashed_entry.entry.clone(),
            line: stashed_entry.line,
            node: None,
        };
        listed.insert(stashed_entry.original_index.min(listed.len()), entry);
    }
    listed
}

/// Reads the hooks of `file`. `shared_environment` is the project's `env` if the file is shared.
pub(super) fn read_hooks(
    snapshot: &Snapshot,
    file: &AgentConfigFile,
    stashed: &[StashedEntry],
    shared_environment: Option<&BTreeMap<String, String>>,
) -> Result<Vec<Arc<Hook>>> {
    let is_shared = shared_environment.is_some();
    let path: Arc<str> = file.path.as_str().into();
    let owner = agents::find_by_key(file.agent.key).unwrap_or(file.agent);
    let attach_source = |hook: Hook, line: usize, enabled: bool| Hook {
        group: Some(path.clone()),
        scope: file.scope,
        enabled,
        native_agents: vec![owner],
        location: Some(SourceLocation {
            file: path.clone(),
            line,
        }),
        ..hook
    };
    let Some(format) = file.detect_format() else {
        let entry = HookEntry::from_code_file(&file.path);
        let id = IdGenerator::new(owner.key, &file.get_portable_path(), []).generate_id(&entry);
        let hook = attach_source(
            entry.to_native_hook(owner, &id),
            1,
            snapshot.exists(&file.path),
        );
        return Ok(vec![Arc::new(hook)]);
    };
    let document = snapshot.parse_document(&file.path, format)?;
    if is_shared {
        validate_shared_file(&document)?;
        if file.scope == Scope::Project {
            super::project_settings::require_committable(snapshot, &file.path)?;
        }
    }
    let disables_all_hooks =
        document.root.get("disableAllHooks").and_then(Node::as_bool) == Some(true);
    let imports = ClaudeImports::new(snapshot, file.agent, &document);
    let mut hooks = Vec::new();
    for listed in list_entries(file, &document, stashed) {
        let ListedEntry { id, entry, .. } = &listed;
        let enabled = listed.node.is_some();
        if !file.is_claude_file() {
            hooks.push(Arc::new(attach_source(
                entry.to_native_hook(owner, id),
                listed.line,
                enabled,
            )));
            continue;
        }
        let mut hook = attach_source(
            entry.to_claude_hook(id, None, shared_environment.unwrap_or(&BTreeMap::new())),
            listed.line,
            enabled,
        );
        hook.is_routed = is_shared;
        if disables_all_hooks && let Protocol::Claude(options) = &mut hook.protocol {
            options.unsupported_reason = Some(format!("{path} sets `disableAllHooks`"));
        }
        let mut foreign_agents = find_foreign_agents(&hook, entry);
        foreign_agents
            .retain(|agent| imports.is_run_by(agent, &entry.event, entry.matcher.as_deref()));
        hook.native_agents.extend(foreign_agents);
        hooks.push(Arc::new(hook));
    }
    Ok(hooks)
}

fn validate_shared_file(document: &Document) -> Result<()> {
    validate_strict_json(document)?;
    match document.get_field(&document.root, "hooks")? {
        Some(events) => entry::validate_claude_format(document, events),
        None => Ok(()),
    }
}

/// Rejects a comment or a trailing comma, either of which makes Claude Code ignore the whole file.
pub(super) fn validate_strict_json(document: &Document) -> Result<()> {
    if document.is_blank() {
        return Ok(());
    }
    match serde_json::from_str::<serde::de::IgnoredAny>(document.text()) {
        Ok(_) => Ok(()),
        Err(error) => {
            let cause = format!("Claude Code reads only strict JSON: {error}");
            Err(crate::base::Error {
                line: Some(error.line()),
                ..crate::base::Error::in_file(&document.path, cause)
                    .with_hint("remove the comment or the trailing comma")
            })
        }
    }
}

/// Returns the agents other than Claude Code that natively run this `entry` of Claude Code's settings.
fn find_foreign_agents(hook: &Hook, entry: &HookEntry) -> Vec<&'static AgentSpec> {
    let mut foreign_agents = Vec::new();
    for foreign_agent in agents::get_claude_format_agent().properties.foreign_agents {
        let Some(agent) = agents::find_by_key(foreign_agent.key) else {
            continue;
        };
        if agent.get_event_dialect(hook.event).is_none() || entry.get_non_command_type().is_some() {
            continue;
        }
        if let Some(skip) = agent.claude_entry_skip {
            // An entry with a command for this agent was written to be run by it directly.
            let has_agent_command = skip.list_keys().into_iter().any(|key| {
                let value = entry.fields.get(key);
                value
                    .is_some_and(|value| !skip.is_managed_value(value.as_str().unwrap_or_default()))
            });
            let is_routed_to_agent = hook.is_routed
                && !has_agent_command
                && super::compatibility::get_unsupported_reason(hook, agent).is_none();
            if is_routed_to_agent || hook.scope == Scope::Global {
                continue;
            }
        }
        foreign_agents.push(agent);
    }
    foreign_agents
}

/// Returns the id and node of each user-defined entry in `document`, the Claude Code settings of `scope`.
pub(crate) fn list_shared_entries<'d>(
    snapshot: &Snapshot,
    scope: Scope,
    document: &'d Document,
) -> Vec<(String, &'d Node)> {
    let Some(agent) = agents::get_claude_format_agent()
        .list_config_files(scope)
        .pop()
    else {
        return Vec::new();
    };
    let file = AgentConfigFile {
        agent,
        path: document.path.clone(),
        scope,
    };
    let mut stashed = Vec::new();
    for &scope in super::get_scopes_under_root(scope) {
        stashed.extend(super::stash::read_stash(snapshot, scope).unwrap_or_default());
    }
    let listed = list_entries(&file, document, &stashed).into_iter();
    listed
        .filter_map(|entry| Some((entry.id, entry.node?)))
        .collect()
}
