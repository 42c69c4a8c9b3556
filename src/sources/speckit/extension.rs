//! Reads the installed extensions and their manifests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::command::CommandResolver;
use super::handler;
use crate::base::{Error, Result};
use crate::edit::{Document, Format, Node, NodeItem};
use crate::model::{Group, GroupContents, Hook, HookFields, HookSource, SourceLocation};
use crate::protocol::{Event, Scope};
use crate::sources::package_index::{self, LOCAL_ID_SUFFIX, LocalPackage};
use crate::store::{Snapshot, paths};

/// The parts of `extension.yml` that hooks need.
#[derive(Debug, Default)]
pub struct ExtensionManifest {
    pub name: String,
    pub version: String,
    pub description: String,
    /// Each declared command's canonical name and file.
    pub commands: Vec<(String, String)>,
    /// Sorted by event, in session lifecycle order.
    pub declarations: Vec<HookDeclaration>,
}

/// A command bound to an event.
#[derive(Debug)]
pub struct HookDeclaration {
    pub event: Event,
    pub command: String,
    pub fields: HookFields,
    pub line: usize,
}

/// Reads all extensions. As in specify, a directory with a manifest is an extension, and is enabled unless
/// the registry disables it. A registered extension whose directory is missing declares no hooks.
pub(crate) fn read_extensions(
    snapshot: &Snapshot,
    registry_flags: &HashMap<String, bool>,
    scope: Scope,
) -> (Vec<Group>, CommandResolver) {
    let mut ids = snapshot.list_directory(paths::EXTENSIONS);
    for id in registry_flags.keys() {
        if crate::model::validate_extension_id(id).is_ok() {
            ids.insert(id.clone());
        }
    }
    let mut locations = BTreeMap::<Arc<str>, _>::new();
    let local_extensions =
        package_index::list_local_packages(snapshot, HookSource::Extension, scope);
    for id in ids {
        let directory = paths::extension_directory(&id);
        if local_extensions
            .iter()
            .all(|local| local.directory != directory)
        {
            locations.insert(id.into(), (directory, scope));
        }
    }
    for LocalPackage { id, directory, .. } in local_extensions {
        // A registered extension has its id even if its directory is missing.
        let id = if locations.contains_key(&id) && registry_flags.contains_key(&*id) {
            format!("{id}{LOCAL_ID_SUFFIX}").into()
        } else {
            id
        };
        locations.insert(id, (directory, Scope::Local));
    }
    let (mut groups, mut manifests) = (Vec::new(), Vec::new());
    for (id, (directory, scope)) in locations {
        let path = format!("{directory}/{}", paths::EXTENSION_MANIFEST_FILE);
        let registry_flag = registry_flags.get(id.as_ref()).copied();
        let manifest = if snapshot.exists(&path) {
            snapshot
                .parse_document(&path, Format::Yaml)
                .and_then(|document| ExtensionManifest::from_document(&document, &id))
        } else if registry_flag.is_none() {
            continue;
        } else if snapshot.list_directory(&directory).is_empty() {
            Ok(ExtensionManifest {
                name: id.to_string(),
                ..ExtensionManifest::default()
            })
        } else {
            Err(Error::in_file(&path, "is missing")
                .with_hint(format!("restore it, or run `hookboard remove {id}`")))
        };
        manifests.push(manifest);
        groups.push(Group {
            id,
            source: HookSource::Extension,
            scope,
            file: path.into(),
            enabled: registry_flag.unwrap_or(true),
            contents: Arc::new(Ok(GroupContents::default())),
        });
    }
    // A hook may run another extension's command, so all manifests are read before any hook is built.
    let mut provided = Vec::new();
    for (group, manifest) in groups.iter().zip(&manifests) {
        provided.push((
            group,
            manifest
                .as_ref()
                .map_or(&[][..], |manifest| &manifest.commands),
        ));
    }
    let commands = CommandResolver::new(provided);
    for (group, manifest) in groups.iter_mut().zip(manifests) {
        group.contents =
            Arc::new(manifest.map(|manifest| manifest.into_contents(snapshot, &commands, group)));
    }
    (groups, commands)
}

impl ExtensionManifest {
    fn into_contents(
        self,
        snapshot: &Snapshot,
        commands: &CommandResolver,
        group: &Group,
    ) -> GroupContents {
        // The hooks' ids get the same suffix as the group's, because a project extension has the same hooks.
        let name = paths::get_package_name(paths::get_group_directory(group));
        let id_suffix = group.id.strip_prefix(name).unwrap_or_default();
        let mut hooks = Vec::new();
        for HookDeclaration {
            event,
            command,
            fields,
            line,
        } in self.declarations
        {
            let command = command + id_suffix;
            let hook = Hook {
                scope: group.scope,
                location: Some(SourceLocation {
                    file: group.file.clone(),
                    line,
                }),
                ..commands.build_hook(snapshot, event, &command, Some(&group.id))
            };
            hooks.push(Arc::new(hook.with_fields(&fields)));
        }
        GroupContents {
            name: self.name,
            version: self.version,
            description: self.description,
            hooks,
        }
    }

    pub(crate) fn from_document(document: &Document, id: &Arc<str>) -> Result<Self> {
        let root = &document.root;
        let metadata = document.get_map_field(root, "extension")?.ok_or_else(|| {
            document
                .error_at_node(root, "`extension` is missing")
                .with_hint("`hookboard new` writes a manifest to start from")
        })?;
        let get_metadata_field = |key| {
            metadata.get(key).map(|node| {
                node.as_str()
                    .map_or_else(|| node.to_value().to_string(), str::to_owned)
            })
        };
        let manifest_id = metadata.get_str("id").unwrap_or(id);
        let mut commands = Vec::new();
        let provided = match document.get_map_field(root, "provides")? {
            Some(provides) => document.get_list_field(provides, "commands")?,
            None => Vec::new(),
        };
        for command in provided {
            let name = document
                .require_string_field(document.expect_map(command, "a command")?, "name")?;
            let file = read_contained_file_path(document, command)?;
            commands.push((
                canonicalize_command_name(name, manifest_id, &["speckit", manifest_id]),
                file.trim_start_matches("./").to_owned(),
            ));
        }
        let mut declared = Vec::new();
        for (event, node) in list_event_declarations(document)? {
            let (command, fields) = handler::read_handler(document, node, event)?;
            let command = resolve_command_reference(document, &command, manifest_id);
            let line =
                crate::base::text::get_line_number(document.text().as_bytes(), node.start_offset());
            declared.push(HookDeclaration {
                event,
                command,
                fields,
                line,
            });
        }
        declared.sort_by_key(|declaration| declaration.event);
        Ok(Self {
            name: get_metadata_field("name").unwrap_or_else(|| id.to_string()),
            version: get_metadata_field("version").unwrap_or_default(),
            description: get_metadata_field("description").unwrap_or_default(),
            commands,
            declarations: declared,
        })
    }
}

/// Returns the `file` of `node`, an item under `provides`. Fails if the path is outside the extension.
pub(crate) fn read_contained_file_path<'n>(document: &Document, node: &'n Node) -> Result<&'n str> {
    let file = document.require_string_field(node, "file")?;
    if !paths::is_safe_relative(file) {
        let error = document.error_at_node(
            node,
            format!("the file `{file}` is not inside the extension"),
        );
        return Err(error.with_hint("use a relative path with forward slashes and no `..`"));
    }
    Ok(file)
}

/// Returns the canonical name of the command that an event or a workflow hook refers to. `speckit.x` is a
/// core Spec Kit command, unless `manifest` declares it.
pub(crate) fn resolve_command_reference(manifest: &Document, name: &str, id: &str) -> String {
    let mut commands = manifest
        .root
        .get_path(&["provides", "commands"])
        .into_iter()
        .flat_map(Node::elements);
    let is_declared = commands.any(|command| command.get_str("name") == Some(name));
    canonicalize_command_name(name, id, &[id, if is_declared { "speckit" } else { id }])
}

/// Converts `<prefix>.x` to `speckit.<id>.x` for any of `prefixes`. Returns other names unchanged.
pub(crate) fn canonicalize_command_name(name: &str, id: &str, prefixes: &[&str]) -> String {
    match name.split_once('.') {
        Some((prefix, slug)) if prefixes.contains(&prefix) && !slug.contains('.') => {
            format!("speckit.{id}.{slug}")
        }
        _ => name.to_owned(),
    }
}

/// Rejects misplaced and duplicate events. specify ignores them, which would silently disable a guard.
fn reject_ignored_events(document: &Document) -> Result<()> {
    let root = &document.root;
    let has_events = |item: &&NodeItem| {
        item.value
            .items()
            .iter()
            .any(|inner| Event::from_name(&inner.key).is_some())
    };
    let others = root.items().iter().filter(|item| item.key != "events");
    let nested = root
        .items()
        .iter()
        .filter(|item| item.key != "hookboard")
        .flat_map(|item| item.value.items());
    let misplaced = others
        .chain(nested.filter(|item| item.key == "events"))
        .find(has_events);
    if let Some(item) = misplaced
        && matches!(document.get_field(root, "events"), Ok(None))
    {
        let error = Error::new(format!(
            "events declared under `{}` at this level would be ignored",
            item.key
        ));
        return Err(document.locate_error(
            error.with_hint("put them under a top-level `events:`"),
            item.start_offset(),
        ));
    }
    for map in [root.get("events"), root.get_path(&["hookboard", "events"])]
        .into_iter()
        .flatten()
    {
        let mut seen = HashSet::new();
        if let Some(item) = map
            .items()
            .iter()
            .find(|item| map.is_map() && !seen.insert(&item.key))
        {
            let error = Error::new(format!(
                "`{}` is declared twice, and only the last would run",
                item.key
            ));
            let hint = "an extension has one command for each event; combine both in one script";
            return Err(document.locate_error(error.with_hint(hint), item.start_offset()));
        }
    }
    Ok(())
}

pub(super) fn list_event_declarations(document: &Document) -> Result<Vec<(Event, &Node)>> {
    let root = &document.root;
    reject_ignored_events(document)?;
    let mut declared = Vec::new();
    for item in document
        .get_map_field(root, "events")?
        .map_or_default(Node::effective_members)
    {
        let event =
            handler::parse_specify_event(&item.key, "a top-level `hookboard: {events: …}` block");
        declared.push((
            event.map_err(|error| document.locate_error(error, item.start_offset()))?,
            &item.value,
        ));
    }
    let Some(hookboard_section) = document.get_map_field(root, "hookboard")? else {
        return Ok(declared);
    };
    let events = document.get_map_field(hookboard_section, "events")?;
    for item in events.map_or_default(Node::effective_members) {
        let locate = |error| document.locate_error(error, item.start_offset());
        let event: Event = item.key.parse().map_err(locate)?;
        if event.get_properties().is_known_to_specify {
            let cause = format!(
                "`{event}` does not belong under `hookboard:`, where specify cannot see it"
            );
            return Err(locate(
                Error::new(cause).with_hint("move it to the top-level `events:`"),
            ));
        }
        declared.push((event, &item.value));
    }
    Ok(declared)
}
