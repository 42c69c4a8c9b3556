//! Selects and reads a plugin from a Claude Code marketplace.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::address::{PackageAddress, format_github_url};
use super::fetch::FetchedSource;
use super::origin::{PackageOrigin, SourceSelection};
use super::package::Package;
use super::plugin;
use crate::base::{Error, Result, text};
use crate::edit::{Document, Format, Node};
use crate::store::FileContent;

pub(super) const MARKETPLACE_FILE: &str = ".claude-plugin/marketplace.json";

pub(super) fn read_marketplace_plugin(fetched: &FetchedSource, root: &Path) -> Result<Package> {
    let name = fetched.format_path(&root.join(MARKETPLACE_FILE));
    let content = FileContent::read_file(&root.join(MARKETPLACE_FILE), &name)?
        .ok_or_else(|| Error::in_file(&name, "is missing"))?;
    let document = Document::parse(&name, content.to_text(&name)?, Format::Json)?;
    let requested_name = fetched.address.selection.get_plugin_name();
    let current_name = requested_name
        .map(|name| resolve_renames(&document, name))
        .transpose()?;
    let entry = select_plugin(&document, current_name)?;
    let Some(source) = document.get_field(entry, "source")? else {
        return Err(document
            .error_at_node(entry, "the plugin has no `source`")
            .with_hint("add the plugin by its directory or URL instead"));
    };
    let mut origin = PackageOrigin {
        marketplace: document.root.get_str("name").map(str::to_owned),
        ..fetched.origin.clone()
    };
    let mut package = match source.as_str() {
        Some(path) => {
            let plugin_root = document
                .root
                .get_path(&["metadata", "pluginRoot"])
                .and_then(Node::as_str);
            let directory_in_plugin_root = plugin_root.and_then(|plugin_root| {
                fetched
                    .resolve_directory(root, &format!("{plugin_root}/{path}"))
                    .ok()
            });
            let directory = match directory_in_plugin_root {
                Some(directory) if !path.starts_with("./") => directory,
                fallback => fetched
                    .resolve_directory(root, path)
                    .or_else(|error| fallback.ok_or(error))?,
            };
            plugin::read_plugin(fetched, &directory, Some(entry))?
        }
        None => {
            let external_source =
                FetchedSource::new(parse_plugin_address(&document, source, fetched)?)?;
            verify_digest(&document, source, &external_source)?;
            origin.repository.clone_from(&external_source.origin.source);
            origin.commit.clone_from(&external_source.origin.commit);
            origin.sha256.clone_from(&external_source.origin.sha256);
            plugin::read_plugin(
                &external_source,
                &external_source.resolve_selected_directory()?,
                Some(entry),
            )?
        }
    };
    if let Some(name) = requested_name.filter(|_| requested_name != current_name) {
        package.notices.push(format!(
            "The marketplace has renamed {name} to {}.",
            package.id
        ));
    }
    origin.selection.plugin = Some(package.id.clone());
    Ok(Package { origin, ..package })
}

/// Follows the marketplace's `renames`, which maps a former name to the next one, or to null for a removed plugin.
fn resolve_renames<'d>(document: &'d Document, requested_name: &'d str) -> Result<&'d str> {
    let entries = document.get_list_field(&document.root, "plugins")?;
    let listed_names: HashSet<&str> = entries
        .iter()
        .filter_map(|entry| entry.get_str("name"))
        .collect();
    let members = document
        .root
        .get("renames")
        .map_or_default(Node::effective_members);
    let mut renames: HashMap<&str, &Node> = members
        .into_iter()
        .map(|member| (member.key.as_str(), &member.value))
        .collect();
    let mut name = requested_name;
    // Each rename is used once, so a cycle ends at a name that is not listed.
    while !listed_names.contains(name)
        && let Some(target) = renames.remove(name)
    {
        name = target.as_str().ok_or_else(|| {
            document
                .error_at_node(
                    target,
                    format!("the plugin `{requested_name}` was removed from the marketplace"),
                )
                .with_hint(format!(
                    "if it is installed, keep it or run `hookboard remove {requested_name}`"
                ))
        })?;
    }
    Ok(name)
}

/// Fails if `source` declares a `sha256` that the fetched zip file does not have.
fn verify_digest(document: &Document, source: &Node, fetched: &FetchedSource) -> Result<()> {
    match (
        document.get_string_field(source, "sha256")?,
        &fetched.origin.sha256,
    ) {
        (Some(expected), Some(actual)) if !expected.eq_ignore_ascii_case(actual) => Err(document
            .error_at_node(
                source,
                format!("the zip file has the SHA-256 {actual}: expected {expected}"),
            )
            .with_hint("ask the marketplace's owner to update `sha256`")),
        _ => Ok(()),
    }
}

fn select_plugin<'d>(document: &'d Document, requested_name: Option<&str>) -> Result<&'d Node> {
    let entries = document.get_list_field(&document.root, "plugins")?;
    let mut names = Vec::new();
    for entry in &entries {
        names.push(document.require_string_field(document.expect_map(entry, "a plugin")?, "name")?);
    }
    let hint = format!(
        "select one with --plugin: {}",
        text::truncate_chars(&names.join(", "), 600)
    );
    let Some(requested_name) = requested_name else {
        if let [only_entry] = entries.as_slice() {
            return Ok(only_entry);
        }
        let cause = format!(
            "is a marketplace of {}",
            text::format_count(names.len(), "plugin")
        );
        return Err(Error::in_file(&document.path, cause).with_hint(hint));
    };
    if let Some(index) = names
        .iter()
        .position(|name| name.eq_ignore_ascii_case(requested_name))
    {
        return Ok(entries[index]);
    }
    let error = Error::in_file(&document.path, format!("has no plugin `{requested_name}`"));
    Err(match text::find_closest_match(requested_name, &names) {
        Some(closest) => error.with_hint(format!("did you mean `{closest}`?")),
        None => error.with_hint(hint),
    })
}

/// Returns the address of a plugin that is hosted outside the marketplace.
fn parse_plugin_address(
    document: &Document,
    source: &Node,
    marketplace: &FetchedSource,
) -> Result<PackageAddress> {
    let kind = document.require_string_field(document.expect_map(source, "`source`")?, "source")?;
    let location = match kind {
        "github" => document.require_string_field(source, "repo")?,
        "archive" | "url" | "git" | "git-subdir" => document.require_string_field(source, "url")?,
        _ => {
            let error =
                document.error_at_node(source, format!("a plugin cannot be fetched from `{kind}`"));
            return Err(error.with_hint("download it manually, and add its directory"));
        }
    };
    let url = if location.contains(':') {
        location.to_owned()
    } else {
        format_github_url(location)
    };
    let get_field = |key| source.get_str(key).map(str::to_owned);
    let selection = SourceSelection {
        reference: get_field("sha").or(get_field("ref")),
        subdirectory: get_field("path"),
        plugin: None,
    };
    let address = match kind {
        "archive" => PackageAddress::from_archive_url(location),
        _ => PackageAddress::parse(&url, selection)?,
    };
    if address.local_path().is_some() && marketplace.address.local_path().is_none() {
        let error = document.error_at_node(source, "the plugin's source is a path on this machine");
        return Err(error.with_hint("if this is intended, add that path directly"));
    }
    Ok(address)
}
