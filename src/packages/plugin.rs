//! Reads a Claude Code plugin. All its files are installed, because a hook may read or run any of them.

use std::collections::BTreeMap;
use std::path::Path;

use ignore::gitignore::GitignoreBuilder;
use serde_json::{Value, json};

use super::directory;
use super::fetch::FetchedSource;
use super::package::Package;
use crate::base::{Error, Result};
use crate::edit::{Document, Format, Node};
use crate::model::HookSource;
use crate::protocol::Scope;
use crate::sources::claude;
use crate::store::content::DEFAULT_MODE;
pub(super) use crate::store::paths::{PLUGIN_HOOKS_FILE, PLUGIN_MANIFEST_FILE};
use crate::store::{FileContent, Snapshot, paths};

/// The manifest keys that a marketplace entry may provide if the plugin's manifest lacks them.
const MARKETPLACE_ENTRY_KEYS: [&str; 8] = [
    "name",
    "version",
    "description",
    "commands",
    "agents",
    "skills",
    "mcpServers",
    "lspServers",
];

pub(super) fn is_plugin_directory(directory: &Path) -> bool {
    directory.join(PLUGIN_MANIFEST_FILE).exists() || directory.join(PLUGIN_HOOKS_FILE).exists()
}

/// Reads the plugin at `root`. `marketplace_entry` is its entry in a marketplace, if any.
pub(super) fn read_plugin(
    fetched: &FetchedSource,
    root: &Path,
    marketplace_entry: Option<&Node>,
) -> Result<Package> {
    let mut contents = directory::read_package_files(fetched, root)?;
    let display_name = fetched.format_path(root);
    let manifest_name = format!("{display_name}/{PLUGIN_MANIFEST_FILE}");
    let text = match contents.files.get(PLUGIN_MANIFEST_FILE) {
        Some(content) => content.to_text(&manifest_name)?,
        None => "",
    };
    let manifest = Document::parse(&manifest_name, text, Format::Json)?;
    let declared_name = manifest.get_string_field(&manifest.root, "name")?;
    let last_component = display_name.rsplit(['/', ':']).next().unwrap_or_default();
    let directory_name = match last_component {
        "." | ".." => root
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default(),
        _ => last_component
            .trim_end_matches(".git")
            .trim_end_matches(".zip"),
    };
    let id = marketplace_entry
        .and_then(|entry| entry.get_str("name"))
        .or(declared_name)
        .unwrap_or(directory_name);
    let is_valid_name = id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if !is_valid_name {
        let node = manifest.root.get("name").unwrap_or(&manifest.root);
        let error = manifest.error_at_node(node, format!("`{id}` is not a valid plugin name"));
        return Err(error.with_hint("give it a `name` of letters, digits and hyphens"));
    }
    if let Some(entry) = marketplace_entry
        && (manifest.is_blank() || entry.get("hooks").is_some())
    {
        let text = format!("{:#}\n", merge_marketplace_entry(&manifest.root, entry));
        contents.files.insert(
            PLUGIN_MANIFEST_FILE.to_owned(),
            FileContent::new(text, DEFAULT_MODE),
        );
    }
    remove_conflicting_ignore_files(&mut contents.files);
    contents
        .notices
        .extend(describe_missing_submodules(fetched, root));
    let mut package = Package {
        id: id.to_owned(),
        name: id.to_owned(),
        version: String::new(),
        source: HookSource::Claude,
        files: contents.files,
        origin: fetched.origin.clone(),
        local_path: None,
        notices: contents.notices,
    };
    validate_plugin(&mut package, root, &display_name)?;
    Ok(package)
}

/// Removes each `.gitignore` that excludes one of `files`, which would then be missing from a clone of the project.
fn remove_conflicting_ignore_files(files: &mut BTreeMap<String, FileContent>) {
    let is_conflicting = |(path, content): &(&String, &FileContent)| {
        let Some(directory) = path
            .strip_suffix(".gitignore")
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('/'))
        else {
            return false;
        };
        let mut builder = GitignoreBuilder::new("");
        for line in String::from_utf8_lossy(&content.bytes).lines() {
            // git skips an invalid pattern too.
            let _ = builder.add_line(None, line);
        }
        let names = files
            .range(directory.to_owned()..)
            .map_while(|(name, _)| name.strip_prefix(directory));
        let mut names = names.filter(|name| *name != ".gitignore");
        builder.build().is_ok_and(|rules| {
            names.any(|name| rules.matched_path_or_any_parents(name, false).is_ignore())
        })
    };
    let paths = Vec::from_iter(
        files
            .iter()
            .filter(is_conflicting)
            .map(|(path, _)| path.clone()),
    );
    for path in paths {
        files.remove(&path);
    }
}

/// Returns a notice for each submodule of the source that is inside `root` and was not fetched.
fn describe_missing_submodules(fetched: &FetchedSource, root: &Path) -> Vec<String> {
    let text = crate::base::files::read_text(&fetched.root, ".gitmodules").unwrap_or_default();
    let settings = text.lines().filter_map(|line| line.split_once('='));
    let submodule_paths = settings
        .filter(|(key, _)| key.trim() == "path")
        .map(|(_, path)| path.trim());
    let is_missing = |path: &&str| {
        let directory = fetched.root.join(path);
        directory.starts_with(root)
            && std::fs::read_dir(directory)
                .into_iter()
                .flatten()
                .next()
                .is_none()
    };
    let format_notice = |path| {
        format!(
            "The submodule {path} is not installed. If a hook needs it, clone the source with \
             `git clone --recurse-submodules`, and add that directory."
        )
    };
    submodule_paths
        .filter(is_missing)
        .map(format_notice)
        .collect()
}

/// Returns `manifest` merged with its marketplace `entry`, because the marketplace file is not installed.
fn merge_marketplace_entry(manifest: &Node, entry: &Node) -> Value {
    let mut merged = manifest.to_value();
    for key in MARKETPLACE_ENTRY_KEYS {
        if let (None, Some(node)) = (manifest.get(key), entry.get(key)) {
            merged[key] = node.to_value();
        }
    }
    let mut hooks = Vec::new();
    for declared in [manifest, entry]
        .into_iter()
        .filter_map(|node| node.get("hooks"))
    {
        for value in claude::flatten_to_list(declared)
            .into_iter()
            .map(Node::to_value)
        {
            if !hooks.contains(&value) {
                hooks.push(value);
            }
        }
    }
    match hooks.as_slice() {
        [] => {}
        [single_value] => merged["hooks"] = single_value.clone(),
        _ => merged["hooks"] = json!(hooks),
    }
    merged
}

/// Loads `package` as if it were installed, checks that it has hooks, and sets its version and notices.
fn validate_plugin(package: &mut Package, root: &Path, display_name: &str) -> Result<()> {
    let install_directory = format!("{}/{}", paths::PLUGINS, package.id);
    let mut snapshot = Snapshot::new(&root.join("no project"));
    for (name, content) in &package.files {
        snapshot.stage_content(&format!("{install_directory}/{name}"), content.clone());
    }
    let groups = claude::read_groups(&snapshot, Scope::Project, &[]);
    let group = groups.iter().find(|group| *group.id == *package.id);
    if let Some(error) = group.and_then(|group| group.load_error()) {
        let mut error = error.clone();
        if let Some(file) = error
            .file
            .as_mut()
            .filter(|file| paths::is_inside(file, &install_directory))
        {
            file.replace_range(..install_directory.len(), display_name);
        }
        return Err(error);
    }
    let unsupported_features =
        claude::list_unsupported_components(&snapshot, &install_directory).join(", ");
    let unloaded_hooks = claude::list_unloaded_hooks(&snapshot, &install_directory).join(", ");
    let Some(group) = group.filter(|group| !group.hooks().is_empty()) else {
        let features_suffix = if !unloaded_hooks.is_empty() {
            format!(" that hookboard can run, only those in {unloaded_hooks}")
        } else if unsupported_features.is_empty() {
            String::new()
        } else {
            format!(", only {unsupported_features}")
        };
        let error = Error::in_file(
            display_name,
            format!("the plugin has no hooks{features_suffix}"),
        );
        return Err(error
            .with_hint("hookboard installs only hooks; install it in Claude Code with /plugin"));
    };
    package.version = group.version().to_owned();
    if !unloaded_hooks.is_empty() {
        package.notices.push(format!(
            "Only Claude Code can run the hooks in {unloaded_hooks}, so they are not added."
        ));
    }
    let limitations = group.hooks().iter().filter_map(|hook| {
        Some(format!(
            "{}: {}.",
            hook.id,
            claude::describe_limitation(hook)?
        ))
    });
    package.notices.extend(limitations);
    let modules = super::node_modules::list_missing_modules(&snapshot, group).join(", ");
    if !modules.is_empty() {
        package.notices.push(format!(
            "The hooks of {} need {modules} from its package.json, which hookboard does not install. \
             Run `{}` in the plugin's directory, in each clone.",
            package.id,
            super::node_modules::INSTALL_COMMAND
        ));
    }
    if !unsupported_features.is_empty() {
        let id = &package.id;
        package.notices.push(format!(
            "Only the hooks of {id} are used, not its {unsupported_features}. \
             To use those, also install it in Claude Code with /plugin."
        ));
    }
    Ok(())
}
