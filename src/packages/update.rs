//! Updates installed packages from their origins.

use std::path::Path;

use super::inventory::Inventory;
use super::origin::PackageOrigin;
use super::package::Package;
use crate::base::paths::to_slash_path;
use crate::base::{Error, Result};
use crate::model::{Group, HookSource};
use crate::protocol::Scope;
use crate::sources::Project;
use crate::sources::package_index::LOCAL_ID_SUFFIX;
use crate::store::{Snapshot, assets, paths};

#[derive(Default)]
pub struct PackageUpdates {
    /// The new version of each package that differs from its origin, with the scope that it is installed in.
    pub packages: Vec<(Scope, Package)>,
    pub notices: Vec<String>,
    /// The errors of packages that could not be fetched.
    pub errors: Vec<Error>,
}

/// Returns the origin of the installed package `group`, if it is known.
pub fn find_origin(project: &Project, group: &Group) -> Option<PackageOrigin> {
    if !group.is_package() {
        return None;
    }
    let directory = paths::get_group_directory(group);
    let name = paths::get_package_name(directory);
    if let Some(origin) =
        Inventory::read_stored(&project.snapshot, directory).and_then(|stored| stored.origin)
    {
        return Some(origin);
    }
    let builtin =
        super::extension::build_extension_package(assets::read_builtin_extension(name)?, name)
            .ok()?;
    let is_builtin = group.source == HookSource::Extension
        && group
            .contents
            .iter()
            .all(|contents| contents.name == builtin.name);
    is_builtin.then(|| PackageOrigin {
        source: Some(builtin.id),
        ..PackageOrigin::default()
    })
}

/// Returns the key of the stored source path of a package. A local and a project package can have one `name`.
fn format_source_key(name: &str, scope: Scope) -> String {
    match scope {
        Scope::Local => format!("{name}{LOCAL_ID_SUFFIX}"),
        _ => name.to_owned(),
    }
}

/// Returns the origin to commit. A path outside the project is machine-specific, so it is stored locally.
pub(super) fn record_origin(
    snapshot: &mut Snapshot,
    package: &Package,
    scope: Scope,
) -> Option<PackageOrigin> {
    let mut origin = package.origin.clone();
    let Some(path) = &package.local_path else {
        return (origin != PackageOrigin::default()).then_some(origin);
    };
    match path.strip_prefix(snapshot.root_path()) {
        Ok(relative_path) => origin.source = Some(format!("./{}", to_slash_path(relative_path))),
        Err(_) => snapshot.stage_package_source(
            &format_source_key(&package.id, scope),
            &path.to_string_lossy(),
        ),
    }
    Some(origin)
}

/// Fetches the package `id`, or all packages with a known origin if `id` is `None`.
pub fn fetch_updates(project: &Project, id: Option<&str>) -> Result<PackageUpdates> {
    let packages = project.groups.iter().filter(|group| group.is_package());
    let mut updates = PackageUpdates::default();
    if let Some(id) = id {
        let Some(group) = packages.clone().find(|group| *group.id == *id) else {
            return Err(Error::unknown_name(
                "extension or plugin",
                id,
                packages.map(|group| &*group.id),
            ));
        };
        let (source, origin) = resolve_source(project, group)?;
        updates.fetch_package(project, group, &source, &origin)?;
        return Ok(updates);
    }
    for group in packages {
        let result = resolve_source(project, group)
            .and_then(|(source, origin)| updates.fetch_package(project, group, &source, &origin));
        match result {
            // Another tool installed such a package, and updates it.
            Err(error) if find_origin(project, group).is_none() => updates.notices.push(format!(
                "{error}: {}.",
                error.hint.as_deref().unwrap_or_default()
            )),
            result => updates.errors.extend(result.err()),
        }
    }
    Ok(updates)
}

/// Returns the source to open for an update of `group`, and its recorded origin.
fn resolve_source(project: &Project, group: &Group) -> Result<(String, PackageOrigin)> {
    let id = &group.id;
    let Some(origin) = find_origin(project, group) else {
        let error = Error::new(format!("{id} has no recorded origin"));
        return Err(error.with_hint(format!(
            "set it with `hookboard add SOURCE`, \
             or run `specify extension update {id}` if specify installed it"
        )));
    };
    let name = paths::get_package_name(paths::get_group_directory(group));
    // Format 2 stored the source of a local package under its name.
    let read_stored_source = || {
        let keys = [&format_source_key(name, group.scope), name];
        keys.into_iter()
            .find_map(|key| project.snapshot.read_package_source(key))
    };
    let source = match origin.source.as_deref() {
        Some(source) => match source.strip_prefix("./") {
            Some(relative_path) => project
                .snapshot
                .root_path()
                .join(relative_path)
                .to_string_lossy()
                .into_owned(),
            None => source.to_owned(),
        },
        None => read_stored_source().ok_or_else(|| {
            Error::new(format!(
                "{id} came from a path outside the project that is not known in this checkout"
            ))
            .with_hint("set it with `hookboard add SOURCE`")
        })?,
    };
    Ok((source, origin))
}

impl PackageUpdates {
    fn fetch_package(
        &mut self,
        project: &Project,
        group: &Group,
        source: &str,
        old_origin: &PackageOrigin,
    ) -> Result<()> {
        let id = &group.id;
        let mut selection = old_origin.selection.clone();
        // Without a ref, a local repository would be read as a directory, including uncommitted changes.
        let is_head = old_origin.commit.is_some()
            && old_origin.repository.is_none()
            && old_origin.selection.reference.is_none();
        if is_head && Path::new(source).join(".git").exists() {
            selection.reference = Some("HEAD".to_owned());
        }
        let mut package = Package::open_with(source, &selection)?;
        package.origin.selection.clone_from(&old_origin.selection);
        let directory = paths::get_group_directory(group);
        // A plugin that its marketplace has renamed keeps its id, to which mutes and approvals refer.
        if package.origin.marketplace.is_some() && old_origin.selection.plugin.is_some() {
            paths::get_package_name(directory).clone_into(&mut package.id);
        }
        if package.id != paths::get_package_name(directory) || package.source != group.source {
            let error = Error::new(format!(
                "the origin of {id} now contains a different package, `{}`",
                package.id
            ));
            return Err(error.with_hint(format!(
                "run `hookboard remove {id}`, then add that package"
            )));
        }
        let installed = Inventory::read_stored(&project.snapshot, directory);
        let fetched_inventory = Inventory::from_files(&package.collect_install_files()?, None);
        if installed.is_some_and(|installed| installed.has_same_files(&fetched_inventory)) {
            if let Some(reference) = &old_origin.selection.reference {
                self.notices.push(format!(
                    "{id} is up to date with `{reference}`. Use `hookboard add` to select another ref."
                ));
            }
            return Ok(());
        }
        let (from, to) = (
            format_version(group.version(), old_origin),
            format_version(&package.version, &package.origin),
        );
        self.notices.push(if from == to {
            format!("{id}: its files changed.")
        } else {
            format!("{id}: from {from} to {to}.")
        });
        self.notices.extend(package.notices());
        self.notices
            .extend(package.list_config_warnings(project, group.scope));
        self.packages.push((group.scope, package));
        Ok(())
    }
}

fn format_version(version: &str, origin: &PackageOrigin) -> String {
    match origin.commit.as_ref().or(origin.sha256.as_ref()) {
        Some(hash) if version.is_empty() => format!("{hash:.12}"),
        Some(hash) => format!("{version} ({hash:.12})"),
        None => version.to_owned(),
    }
}
