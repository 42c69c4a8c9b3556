//! Reads a Spec Kit extension, and determines which of its features only specify can install.

use std::collections::BTreeMap;
use std::path::Path;

use super::address::Transport;
use super::directory::{self, IGNORE_FILE};
use super::fetch::FetchedSource;
use super::origin::PackageOrigin;
use super::package::Package;
use super::validate::validate_manifest;
use crate::base::{Error, Result};
use crate::edit::{Document, Format};
use crate::model::HookSource;
use crate::sources::speckit::ExtensionManifest;
pub(super) use crate::store::paths::EXTENSION_MANIFEST_FILE;
use crate::store::{FileContent, paths};

pub(super) fn read_extension(fetched: &FetchedSource, root: &Path) -> Result<Package> {
    let contents = directory::read_package_files(fetched, root)?;
    let display_name = fetched.format_path(root);
    let mut package = build_extension_package(contents.files, &display_name)?;
    package.origin = fetched.origin.clone();
    package.notices = contents.notices;

    let document = parse_manifest(&package.files, EXTENSION_MANIFEST_FILE)?;
    let parsed_manifest = ExtensionManifest::from_document(&document, &package.id.as_str().into())?;
    let features = list_specify_only_features(&document, &parsed_manifest).join(" and ");
    let command = format_specify_command(fetched, root, &package.id);
    if parsed_manifest.declarations.is_empty() {
        let cause = format!("has no hooks for agent events, only {features}, which need specify");
        return Err(Error::in_file(display_name, cause).with_hint(format!("run `{command}`")));
    }
    if !features.is_empty() {
        let id = &package.id;
        package.notices.push(format!(
            "Only the hooks of {id} are installed. Its {features} need specify: \
             to install them, run `{command} --force`, then `hookboard --apply`."
        ));
    }
    Ok(package)
}

pub(super) fn build_extension_package(
    files: BTreeMap<String, FileContent>,
    display_name: &str,
) -> Result<Package> {
    let document = parse_manifest(&files, &format!("{display_name}/{EXTENSION_MANIFEST_FILE}"))?;
    let id = validate_manifest(&document)?;
    let ExtensionManifest { name, version, .. } =
        ExtensionManifest::from_document(&document, &id.into())?;
    Ok(Package {
        id: id.to_owned(),
        name,
        version,
        source: HookSource::Extension,
        files,
        origin: PackageOrigin::default(),
        local_path: None,
        notices: Vec::new(),
    })
}

/// Returns whether the file `name` of the extension `id` is a script that names the extension's directory in the
/// work tree. It would not find a local extension there.
pub(super) fn names_project_directory(id: &str, name: &str, content: &FileContent) -> bool {
    let is_documentation_or_config = [".md", ".yml"].iter().any(|suffix| name.ends_with(suffix));
    let directory = paths::extension_directory(id);
    !is_documentation_or_config
        && memchr::memmem::find(&content.bytes, directory.as_bytes()).is_some()
}

/// Parses the manifest in `files`. `name` is the path to show in errors.
pub(super) fn parse_manifest(
    files: &BTreeMap<String, FileContent>,
    name: &str,
) -> Result<Document> {
    let Some(content) = files.get(EXTENSION_MANIFEST_FILE) else {
        return Err(Error::in_file(
            name,
            format!("is excluded by {IGNORE_FILE}"),
        ));
    };
    Document::parse(name, content.to_text(name)?, Format::Yaml)
}

fn list_specify_only_features(
    document: &Document,
    parsed_manifest: &ExtensionManifest,
) -> Vec<&'static str> {
    let is_hook_command = |name: &str| {
        parsed_manifest
            .declarations
            .iter()
            .any(|hook| hook.command == name)
    };
    let mut features = Vec::new();
    if parsed_manifest
        .commands
        .iter()
        .any(|(name, _)| !is_hook_command(name))
    {
        features.push("slash commands");
    }
    let other_features: [(&[&str], _); 3] = [
        (&["hooks"], "workflow hooks"),
        (&["provides", "templates"], "templates"),
        (&["provides", "scripts"], "scripts for Spec Kit"),
    ];
    for (keys, feature) in other_features {
        if document
            .root
            .get_path(keys)
            .is_some_and(|node| !node.items().is_empty())
        {
            features.push(feature);
        }
    }
    features
}

/// Returns the shell command that installs the extension with specify. specify accepts only a directory or
/// the URL of a whole zip file, so any other source must be cloned or extracted first.
fn format_specify_command(fetched: &FetchedSource, root: &Path, id: &str) -> String {
    let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let address = &fetched.address;
    let source = quote(&address.redacted_location());
    let checkout_path = match &address.selection.subdirectory {
        Some(subdirectory) => quote(&format!("{id}/{subdirectory}")),
        None => id.to_owned(),
    };
    match (address.transport, &fetched.origin.commit) {
        (Transport::Directory, _) => format!(
            "specify extension add --dev {}",
            quote(&fetched.format_path(root))
        ),
        (Transport::ZipUrl, _) if address.selection.subdirectory.is_none() => {
            format!("specify extension add {id} --from {source}")
        }
        (_, Some(commit)) => format!(
            "git clone {source} ../{id} && git -C ../{id} checkout {commit:.12} && specify extension add --dev ../{checkout_path}"
        ),
        _ => "specify extension add --dev EXTRACTED-DIRECTORY".to_owned(),
    }
}
