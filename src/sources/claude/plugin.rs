//! Reads the hooks of the installed Claude Code plugins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::entry::{self, HookEntry};
use super::id_generator::IdGenerator;
use super::project_settings::LazyEnvironment;
use crate::agents;
use crate::base::Result;
use crate::edit::{Document, Format, Node};
use crate::model::{Group, GroupContents, Hook, HookSource, SourceLocation};
use crate::protocol::Scope;
use crate::protocol::claude::ClaudePlugin;
use crate::sources::unmanaged::read_front_matter_files;
use crate::sources::{entries, package_index};
use crate::store::paths::{PLUGIN_HOOKS_FILE, PLUGIN_MANIFEST_FILE};
use crate::store::{Snapshot, paths};

/// Plugin components other than hooks, as (display name, default path, manifest key).
const NON_HOOK_COMPONENTS: [(&str, &str, &str); 6] = [
    ("commands", "commands", "commands"),
    ("skills", "skills", "skills"),
    ("subagents", "agents", "agents"),
    ("MCP servers", ".mcp.json", "mcpServers"),
    ("language servers", ".lsp.json", "lspServers"),
    ("output styles", "output-styles", "outputStyles"),
];

pub(super) fn read_plugins(
    snapshot: &Snapshot,
    root_scope: Scope,
    environment: &LazyEnvironment<'_>,
) -> Vec<Group> {
    let read_group = |id: Arc<str>, directory: &str, scope| {
        let file = package_index::find_declaration_file(snapshot, HookSource::Claude, directory)?;
        Some(Group {
            contents: Arc::new(read_plugin(snapshot, &id, directory, scope, environment)),
            id,
            source: HookSource::Claude,
            scope,
            file: file.into(),
            enabled: true,
        })
    };
    let local_plugins =
        package_index::list_local_packages(snapshot, HookSource::Claude, root_scope);
    let mut groups = Vec::<Group>::new();
    for parent in [paths::PLUGINS, paths::LEGACY_PLUGINS] {
        for id in snapshot.list_directory(parent) {
            let directory = format!("{parent}/{id}");
            if paths::is_package_directory(&directory)
                && groups.iter().all(|group| *group.id != *id)
                && local_plugins
                    .iter()
                    .all(|local| local.directory != directory)
            {
                groups.extend(read_group(id.into(), &directory, root_scope));
            }
        }
    }
    for plugin in local_plugins {
        groups.extend(read_group(plugin.id, &plugin.directory, Scope::Local));
    }
    groups.sort_by(|left, right| left.id.cmp(&right.id));
    groups
}

/// Returns the non-hook components of the plugin in `directory`. Only Claude Code can use them.
pub fn list_unsupported_components(snapshot: &Snapshot, directory: &str) -> Vec<&'static str> {
    let names = snapshot.list_directory(directory);
    let manifest =
        snapshot.parse_document(&format!("{directory}/{PLUGIN_MANIFEST_FILE}"), Format::Json);
    let mut components = Vec::new();
    for (component, default_path, key) in NON_HOOK_COMPONENTS {
        let is_declared = manifest
            .iter()
            .any(|manifest| manifest.root.get(key).is_some());
        if is_declared || names.contains(default_path) {
            components.push(component);
        }
    }
    components
}

/// Describes each hook of the plugin in `directory` that only Claude Code can load: its modules, and the hooks in
/// the front matter of its skills, subagents and commands.
pub fn list_unloaded_hooks(snapshot: &Snapshot, directory: &str) -> Vec<String> {
    let parse_json =
        |path: &str| snapshot.parse_document(&format!("{directory}/{path}"), Format::Json);
    let Ok(manifest) = parse_json(PLUGIN_MANIFEST_FILE) else {
        return Vec::new();
    };
    let list_declared_nodes = |key| manifest.root.get(key).map_or_default(flatten_to_list);
    let list_paths = |key, default_path| {
        let paths = list_declared_nodes(key)
            .into_iter()
            .filter_map(Node::as_str);
        let paths = paths.map(|path| path.trim_prefix("./").trim_suffix('/'));
        BTreeSet::from_iter(
            paths
                .filter(|path| paths::is_safe_relative(path))
                .chain([default_path]),
        )
    };
    let hook_files = list_paths("hooks", PLUGIN_HOOKS_FILE);
    let documents = Vec::from_iter(hook_files.into_iter().flat_map(parse_json));
    let roots = documents.iter().map(|document| &document.root);
    let mut descriptions = BTreeSet::new();
    for node in roots
        .chain(list_declared_nodes("hooks"))
        .chain([&manifest.root])
    {
        let modules = node
            .get("modules")
            .map_or_default(flatten_to_list)
            .into_iter();
        descriptions.extend(
            modules
                .filter_map(Node::as_str)
                .map(|path| format!("the module {path}")),
        );
    }
    for key in ["agents", "commands", "skills"] {
        for path in list_paths(key, key) {
            let files =
                read_front_matter_files(snapshot, &format!("{directory}/{path}")).into_iter();
            descriptions.extend(
                files.map(|file| {
                    format!("the front matter of {}", &file.path[directory.len() + 1..])
                }),
            );
        }
    }
    Vec::from_iter(descriptions)
}

fn read_plugin(
    snapshot: &Snapshot,
    id: &str,
    directory: &str,
    scope: Scope,
    environment: &BTreeMap<String, String>,
) -> Result<GroupContents> {
    let manifest =
        snapshot.parse_document(&format!("{directory}/{PLUGIN_MANIFEST_FILE}"), Format::Json)?;
    let get_manifest_field = |key| manifest.root.get_str(key).unwrap_or_default().to_owned();
    let mut reader = PluginHookReader {
        plugin: ClaudePlugin {
            name: manifest
                .root
                .get_str("name")
                .filter(|name| !name.is_empty())
                .unwrap_or(paths::get_package_name(directory))
                .to_owned(),
            directory: directory.to_owned(),
            settings: read_default_settings(&manifest.root),
        },
        environment,
        group: id.into(),
        scope,
        id_generator: IdGenerator::new(id, id, []),
        hooks: Vec::new(),
    };
    let mut hook_files = vec![format!("{directory}/{PLUGIN_HOOKS_FILE}")];
    for node in manifest
        .get_field(&manifest.root, "hooks")?
        .map_or_default(flatten_to_list)
    {
        let Some(name) = node.as_str() else {
            reader.add_hooks(&manifest, manifest.expect_map(node, "`hooks`")?)?;
            continue;
        };
        let relative_path = name.trim_start_matches("./");
        let path = format!("{directory}/{relative_path}");
        if !paths::is_safe_relative(relative_path) || !snapshot.exists(&path) {
            let error = manifest.error_at_node(node, format!("the plugin has no file `{name}`"));
            return Err(error.with_hint("use a file inside the plugin's directory"));
        }
        if !hook_files.contains(&path) {
            hook_files.push(path);
        }
    }
    for path in hook_files {
        let document = snapshot.parse_document(&path, Format::Json)?;
        super::user_defined_hooks::validate_strict_json(&document)?;
        reader.add_hooks(&document, &document.root)?;
    }
    Ok(GroupContents {
        name: reader.plugin.name,
        version: get_manifest_field("version"),
        description: get_manifest_field("description"),
        hooks: reader.hooks,
    })
}

/// Returns the elements of `node` if it is a list, and otherwise `node` itself.
pub(crate) fn flatten_to_list(node: &Node) -> Vec<&Node> {
    if node.is_list() {
        node.elements().collect()
    } else {
        vec![node]
    }
}

fn read_default_settings(manifest: &Node) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    for option in manifest
        .get("userConfig")
        .iter()
        .flat_map(|user_config| user_config.effective_members())
    {
        let text = match option.value.get("default").map(Node::to_value) {
            None | Some(Value::Null) => continue,
            Some(Value::String(text)) => text,
            Some(other) => other.to_string(),
        };
        settings.insert(option.key.clone(), text);
    }
    settings
}

struct PluginHookReader<'e> {
    plugin: ClaudePlugin,
    environment: &'e BTreeMap<String, String>,
    group: Arc<str>,
    scope: Scope,
    id_generator: IdGenerator,
    hooks: Vec<Arc<Hook>>,
}

impl PluginHookReader<'_> {
    /// Adds the hooks in `node`, which is the map from events to hooks or has that map under `hooks`.
    fn add_hooks(&mut self, document: &Document, node: &Node) -> Result<()> {
        let events = document.get_field(node, "hooks")?.unwrap_or(node);
        entry::validate_claude_format(document, events)?;
        let claude = agents::get_claude_format_agent();
        let file: Arc<str> = document.path.as_str().into();
        let mut line_counter = document.line_counter();
        for found in entries::find_entries(claude, events, None) {
            if !found.is_effective {
                continue;
            }
            let entry = HookEntry::from_found(claude, &found);
            let hook = entry.to_claude_hook(
                &self.id_generator.generate_id(&entry),
                Some(&self.plugin),
                self.environment,
            );
            self.hooks.push(Arc::new(Hook {
                group: Some(self.group.clone()),
                scope: self.scope,
                location: Some(SourceLocation {
                    file: file.clone(),
                    line: line_counter.line_at(found.entry.start_offset()),
                }),
                ..hook
            }));
        }
        Ok(())
    }
}
