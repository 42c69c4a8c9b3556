//! An extension or a plugin that is not installed yet.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::address::{self, PackageAddress};
use super::fetch::FetchedSource;
use super::origin::{PackageOrigin, SourceSelection};
use super::{extension, marketplace, plugin};
use crate::base::hash::sha256_hex_ignoring_crlf;
use crate::base::{Error, Result};
use crate::edit::Node;
use crate::model::{Group, HookSource};
use crate::protocol::Scope;
use crate::sources::Project;
use crate::store::{FileContent, assets, paths};

#[derive(Debug, PartialEq, Eq)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub version: String,
    /// `Extension`, or `Claude` for a plugin.
    pub source: HookSource,
    /// The files, keyed by path relative to the package.
    pub files: BTreeMap<String, FileContent>,
    pub(super) origin: PackageOrigin,
    /// The canonical path of the local directory, zip file or repository that the package was read from.
    pub(super) local_path: Option<PathBuf>,
    pub(super) notices: Vec<String>,
}

impl Package {
    /// Returns whether opening `source` runs git or curl, and may therefore be slow.
    pub fn is_remote(source: &str) -> bool {
        address::is_url(source) || address::expand_short_form(source).is_some()
    }

    pub fn open(source: &str) -> Result<Self> {
        Self::open_with(source, &SourceSelection::default())
    }

    /// Fetches and validates `source`. The name of a shipped extension takes precedence over a directory with
    /// that name, which can be given as `./name`.
    pub fn open_with(source: &str, selection: &SourceSelection) -> Result<Self> {
        if let Some(files) = assets::read_builtin_extension(source) {
            if *selection != SourceSelection::default() {
                return Err(Error::new(format!(
                    "{source} is shipped with hookboard, and has no refs, subdirectories or plugins"
                ))
                .with_hint("pass only its name"));
            }
            let mut package = extension::build_extension_package(files, source)?;
            package.origin.source = Some(source.to_owned());
            return Ok(package);
        }
        let fetched = FetchedSource::new(PackageAddress::parse(source, selection.clone())?)?;
        let directory = fetched.resolve_selected_directory()?;
        let is_marketplace = directory.join(marketplace::MARKETPLACE_FILE).exists();
        let wants_plugin = selection.plugin.is_some();
        let mut package =
            if !wants_plugin && directory.join(extension::EXTENSION_MANIFEST_FILE).exists() {
                extension::read_extension(&fetched, &directory)?
            } else if is_marketplace && (wants_plugin || !plugin::is_plugin_directory(&directory)) {
                marketplace::read_marketplace_plugin(&fetched, &directory)?
            } else if plugin::is_plugin_directory(&directory) {
                plugin::read_plugin(&fetched, &directory, None)?
            } else {
                let cause = format!(
                    "is not an extension or plugin: it has no {}, {} or {}",
                    extension::EXTENSION_MANIFEST_FILE,
                    plugin::PLUGIN_MANIFEST_FILE,
                    plugin::PLUGIN_HOOKS_FILE
                );
                return Err(
                    Error::in_file(fetched.format_path(&directory), cause).with_hint(
                        "pass the directory that contains one, for example with --subfolder, \
                 or create a hook with `hookboard new`",
                    ),
                );
            };
        // A marketplace has already resolved the name, which may be a former one.
        if let Some(requested_name) = selection.get_plugin_name().filter(|_| !is_marketplace)
            && !requested_name.eq_ignore_ascii_case(&package.id)
        {
            return Err(Error::unknown_name(
                "plugin",
                requested_name,
                [package.id.as_str()],
            ));
        }
        package.local_path = fetched
            .address
            .local_path()
            .and_then(|path| dunce::canonicalize(path).ok());
        Ok(package)
    }

    /// Builds an extension from in-memory `files`. `display_name` is the directory name to show in errors.
    pub(crate) fn from_files(
        files: BTreeMap<String, FileContent>,
        display_name: &str,
    ) -> Result<Self> {
        extension::build_extension_package(files, display_name)
    }

    /// Returns the package that this one replaces when it is added to `scope`.
    pub(super) fn find_installed<'p>(
        &self,
        project: &'p Project,
        scope: Scope,
    ) -> Option<&'p Group> {
        project.groups.iter().find(|group| {
            group.is_package()
                && (group.scope == Scope::Local) == (scope == Scope::Local)
                && paths::get_package_name(paths::get_group_directory(group)) == self.id
        })
    }

    /// Returns the directory in which the package is installed when it is added to `scope`.
    pub fn get_install_directory(&self, project: &Project, scope: Scope) -> String {
        match self.find_installed(project, scope) {
            Some(group) => paths::get_group_directory(group).to_owned(),
            None => project
                .snapshot
                .layout()
                .get_package_directory(self.source, scope, &self.id),
        }
    }

    /// Returns the directory with the configuration that the removal of this package from `scope` saved.
    pub fn find_config_backup(&self, project: &Project, scope: Scope) -> Option<String> {
        let snapshot = &project.snapshot;
        let backup_root = snapshot.layout().get_backup_root(self.source, scope);
        let directory = format!("{backup_root}/{}", self.id);
        let is_installed = self.find_installed(project, scope).is_some();
        (!is_installed && snapshot.root_path().join(&directory).exists()).then_some(directory)
    }

    /// Returns the messages to show before installation.
    pub fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }

    /// Returns a warning if a script of this extension would not find its files when it is added to `scope`.
    pub fn format_location_warning(&self, project: &Project, scope: Scope) -> Option<String> {
        let expected_directory = paths::extension_directory(&self.id);
        if self.source != HookSource::Extension
            || self.get_install_directory(project, scope) == expected_directory
        {
            return None;
        }
        let mut files = self.files.iter();
        let (name, _) = files
            .find(|(name, content)| extension::names_project_directory(&self.id, name, content))?;
        Some(format!(
            "{name} refers to {expected_directory}, but a local extension is not stored there, so its hooks may fail. \
             Make that path relative to the script, or add the extension without --local."
        ))
    }

    /// Returns a warning for each config file whose template this package changes, because an update keeps the file.
    pub fn list_config_warnings(&self, project: &Project, scope: Scope) -> Vec<String> {
        let Some(group) = self.find_installed(project, scope) else {
            return Vec::new();
        };
        let directory = paths::get_group_directory(group);
        let read_hash = |name: &str| {
            let content = project
                .snapshot
                .read_file(&format!("{directory}/{name}"))
                .ok()??;
            Some(sha256_hex_ignoring_crlf(&content.bytes))
        };
        let mut configs = self.list_declared_configs().unwrap_or_default();
        configs.retain(|(name, template)| {
            let new_hash = self
                .files
                .get(template)
                .map(|content| sha256_hex_ignoring_crlf(&content.bytes));
            read_hash(template) != new_hash
                && read_hash(name).is_some_and(|hash| Some(hash) != new_hash)
        });
        let format_warning = |(name, template): (String, String)| {
            format!(
                "The changes to {template} have no effect, because {directory}/{name} overrides it and is kept. \
                 To use them, copy them into that file."
            )
        };
        configs.retain(|(name, _)| {
            super::installed_files::is_config_file(name) || !self.files.contains_key(name)
        });
        configs.into_iter().map(format_warning).collect()
    }

    /// Returns the config files that an extension's manifest declares, each with its template's content.
    pub fn collect_config_files(&self) -> Result<Vec<(String, FileContent)>> {
        let mut configs = Vec::new();
        for (name, template) in self.list_declared_configs()? {
            if super::installed_files::is_config_file(&name)
                && paths::is_safe_relative(&name)
                && let Some(content) = self.files.get(&template)
            {
                configs.push((name, content.clone()));
            }
        }
        Ok(configs)
    }

    /// Returns the name and the template path of each item in `provides.config`.
    pub(super) fn list_declared_configs(&self) -> Result<Vec<(String, String)>> {
        if self.source != HookSource::Extension {
            return Ok(Vec::new());
        }
        let manifest = extension::parse_manifest(&self.files, extension::EXTENSION_MANIFEST_FILE)?;
        let mut declared = Vec::new();
        for config in manifest
            .root
            .get_path(&["provides", "config"])
            .into_iter()
            .flat_map(Node::elements)
        {
            let template = config.get_str("template").unwrap_or_default();
            let name = config.get_str("name").unwrap_or(template);
            declared.push((name.to_owned(), template.to_owned()));
        }
        Ok(declared)
    }

    /// Returns all files that a fresh install writes, including config files.
    pub(super) fn collect_install_files(&self) -> Result<BTreeMap<String, FileContent>> {
        Ok(self
            .collect_config_files()?
            .into_iter()
            .chain(self.files.clone())
            .collect())
    }
}
