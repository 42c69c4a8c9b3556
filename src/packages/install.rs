//! Installs and uninstalls packages.

use super::package::Package;
use super::registration::{self, collect_command_names};
use super::{extension, installed_files, update};
use crate::base::paths::is_absolute_on_any_platform;
use crate::base::{Error, Result};
use crate::edit::{Document, Format};
use crate::model::{Group, HookSource};
use crate::protocol::Scope;
use crate::sources::{Project, inline};
use crate::store::{Snapshot, paths};

pub(crate) fn install_package(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
    package: &Package,
    installed_at: &str,
) -> Result<()> {
    let id = &package.id;
    check_id_conflict(project, scope, package)?;
    let directory = package.get_install_directory(project, scope);
    reject_working_copy(snapshot, package, &directory)?;
    let origin = update::record_origin(snapshot, package, scope);
    installed_files::install_files(snapshot, package, scope, &directory, origin)?;
    if scope == Scope::Local {
        inline::set_local_package(snapshot, id, true)?;
    }
    if package.source != HookSource::Extension {
        return Ok(());
    }
    let manifest = extension::parse_manifest(&package.files, extension::EXTENSION_MANIFEST_FILE)?;
    check_command_conflicts(project, id, &manifest)?;
    // The registry is committed, so local-scope extensions are not registered.
    if scope != Scope::Local {
        registration::register_extension(
            snapshot,
            package,
            &manifest,
            !project.is_group_disabled(id),
            installed_at,
        )?;
    }
    let changed_project = Project::load(snapshot.clone());
    match package.find_installed(&changed_project, scope) {
        Some(extension) => reject_escaping_scripts(&changed_project, extension),
        None => Err(changed_project.unknown_id_error(id)),
    }
}

pub(crate) fn uninstall_package(snapshot: &mut Snapshot, group: &Group) -> Result<()> {
    let directory = paths::get_group_directory(group);
    if snapshot.root_path().join(directory).is_symlink() {
        // Remove only the symlink: its target is a user's working copy.
        for name in installed_files::list_files_recursively(snapshot, directory, false) {
            snapshot.hide_path(&format!("{directory}/{name}"));
        }
        snapshot.stage_deletion(directory);
    } else {
        installed_files::remove_files(snapshot, group)?;
    }
    if group.source == HookSource::Extension && group.scope != Scope::Local {
        registration::unregister_extension(snapshot, &group.id)?;
    }
    Ok(())
}

fn format_remove_hint(id: &str) -> String {
    format!("run `hookboard remove {id}` first")
}

fn check_id_conflict(project: &Project, scope: Scope, package: &Package) -> Result<()> {
    let id = &package.id;
    if let Some(location) = project
        .find_hook(id)
        .and_then(|hook| hook.location.as_ref())
        && paths::find_package_directory(&location.file).is_none()
    {
        let error = Error::in_file(
            &location.file,
            format!("the id `{id}` is already used by this hook"),
        );
        return Err(Error {
            line: Some(location.line),
            ..error.with_hint("rename the hook")
        });
    }
    // The hook file reports a `guard` key that conflicts with an extension.
    let is_comparable =
        |group: &&Group| !group.is_inline_guard() || package.source != HookSource::Extension;
    let installed_group = package.find_installed(project, scope);
    let Some(installed_group) =
        installed_group.or_else(|| project.find_group(id).filter(is_comparable))
    else {
        return Ok(());
    };
    let installed_name = installed_group
        .contents
        .iter()
        .next()
        .map(|contents| &contents.name);
    let cause = if installed_group.source != package.source {
        format!("the id `{id}` is already in use: an extension and a plugin cannot share an id")
    } else if (installed_group.scope == Scope::Local) != (scope == Scope::Local) {
        format!(
            "{id} is already installed in the {} scope",
            installed_group.scope
        )
    } else if let Some(installed_name) = installed_name
        && installed_group.source == HookSource::Extension
        && *installed_name != package.name
    {
        format!(
            "the id `{id}` is already used by \"{installed_name}\", but this package is \"{}\"",
            package.name
        )
    } else {
        return Ok(());
    };
    Err(Error::in_file(&installed_group.file, cause)
        .with_hint(format_remove_hint(&installed_group.id)))
}

/// Fails if the install directory is a symlink or the package's source, where an upgrade would delete files.
fn reject_working_copy(snapshot: &Snapshot, package: &Package, directory: &str) -> Result<()> {
    let absolute_path = snapshot.root_path().join(directory);
    let hint = "edits there need only `hookboard --apply`";
    if absolute_path.is_symlink() {
        let hint = format!("{hint}; for a copy, {}", format_remove_hint(&package.id));
        return Err(Error::in_file(directory, "is a symlink to another directory").with_hint(hint));
    }
    let subdirectory = package
        .origin
        .selection
        .subdirectory
        .as_deref()
        .unwrap_or_default();
    if package
        .local_path
        .as_ref()
        .is_some_and(|path| path.join(subdirectory).starts_with(&absolute_path))
    {
        return Err(
            Error::in_file(directory, "is both the source and the install directory")
                .with_hint(hint),
        );
    }
    Ok(())
}

fn check_command_conflicts(project: &Project, id: &str, manifest: &Document) -> Result<()> {
    let names = collect_command_names(manifest, id);
    if names.is_empty() {
        return Ok(());
    }
    for other in project.get_extensions() {
        let other_name = paths::get_package_name(paths::get_group_directory(other));
        if other_name != id
            && let Ok(other_manifest) = project.snapshot.parse_document(&other.file, Format::Yaml)
            && let Some(name) = collect_command_names(&other_manifest, other_name)
                .intersection(&names)
                .next()
        {
            let error = Error::in_file(&other.file, format!("already has the command `{name}`"));
            return Err(error.with_hint(format_remove_hint(&other.id)));
        }
    }
    Ok(())
}

fn reject_escaping_scripts(project: &Project, extension: &Group) -> Result<()> {
    let local_directory = &project.snapshot.layout().local_directory;
    for file in extension
        .hooks()
        .iter()
        .filter_map(|hook| project.find_command_file(hook))
    {
        let action = match &file.action {
            Err(error) if error.kind == crate::base::ErrorKind::NoScript => continue,
            action => action.clone()?,
        };
        for script in action.scripts() {
            if paths::is_inside(&script.path, local_directory)
                && paths::is_in_local_package(&script.path)
            {
                continue;
            }
            let depth =
                script
                    .path
                    .split('/')
                    .try_fold(0_usize, |depth, component| match component {
                        ".." => depth.checked_sub(1),
                        "." | "" => Some(depth),
                        _ => Some(depth + 1),
                    });
            if depth.is_none() || is_absolute_on_any_platform(&script.path) {
                let error = Error::in_file(
                    &file.path,
                    format!("the script `{}` is outside the project", script.path),
                );
                return Err(error.with_hint("keep scripts inside the extension's directory"));
            }
        }
    }
    Ok(())
}
