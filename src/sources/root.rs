//! Finds the project's root directory.

use std::env;
use std::path::{Path, PathBuf};

use crate::base::git::find_checkout_root;
use crate::base::{Error, ErrorKind, Result};
use crate::protocol::Scope;
use crate::store::paths;
use crate::store::paths::get_home_directory;

fn is_home_directory(directory: &Path) -> bool {
    get_home_directory()
        .and_then(|home| dunce::canonicalize(home).ok())
        .is_some_and(|home| home == directory)
}

/// Returns whether git's directory has local hooks for `directory`, which may itself have no file of them: it
/// can be a linked worktree, or cleaned by git.
fn has_shared_local_scope(directory: &Path, layout: crate::store::ProjectLayout) -> bool {
    let paths = [layout.get_lock_path(Scope::Local), layout.local_hook_file];
    layout.location.worktree.is_some() && paths.iter().any(|path| directory.join(path).exists())
}

fn is_project_root(directory: &Path) -> bool {
    let sources = [
        paths::INTEGRATIONS,
        paths::INIT_OPTIONS,
        paths::HOOK_FILE,
        paths::LOCAL_HOOK_FILE,
    ];
    // These count too, so that the wrong file extension is reported with a specific error.
    let misnamed = ["hookboard.yaml", "hookboard.local.yaml"];
    // Generated files count too, so that they can be removed after their sources are deleted.
    let layout = crate::store::ProjectLayout::new(directory);
    let has_generated = |scope| {
        directory
            .join(paths::get_legacy_manifest_path(scope))
            .exists()
            || layout
                .list_stash_paths(scope)
                .iter()
                .any(|path| directory.join(path).exists())
    };
    let has_project_file = sources
        .iter()
        .chain(&misnamed)
        .any(|file| directory.join(file).exists())
        || has_generated(Scope::Project)
        || has_generated(Scope::Local)
        || directory.join(paths::LOCK_FILE).exists()
        || has_shared_local_scope(directory, layout);
    has_project_file && !is_home_directory(directory)
}

/// Returns the directory given by `-C` or `SPECIFY_INIT_DIR`, or else the current directory, and whether
/// it was given explicitly.
fn resolve_start_directory(explicit_directory: Option<&Path>) -> Result<(PathBuf, bool)> {
    let environment_directory = env::var_os("SPECIFY_INIT_DIR")
        .filter(|value| !value.is_empty())
        .map(PathBuf::from);
    let explicit_directory = explicit_directory.or(environment_directory.as_deref());
    let directory = explicit_directory.unwrap_or(Path::new("."));
    let canonical = dunce::canonicalize(directory).map_err(|error| {
        Error::in_file(directory.display(), format!("cannot be opened: {error}"))
            .with_hint("check `-C` and SPECIFY_INIT_DIR")
    })?;
    Ok((canonical, explicit_directory.is_some()))
}

/// Returns the explicitly given directory if it is a project, or by default the nearest enclosing project.
pub fn find_project_root(explicit_directory: Option<&Path>) -> Result<PathBuf> {
    let (start_directory, is_explicit) = resolve_start_directory(explicit_directory)?;
    let found = start_directory
        .ancestors()
        .take(if is_explicit { 1 } else { usize::MAX })
        .find(|directory| is_project_root(directory));
    found.map(Path::to_owned).ok_or_else(|| {
        let search_area = if is_explicit {
            "in this directory"
        } else {
            "in this directory or any parent directory"
        };
        Error::in_file(
            start_directory.display(),
            format!("no project found {search_area}"),
        )
        .with_kind(ErrorKind::NoProject)
        .with_hint("create one with `hookboard new` or `hookboard init`, or try `hookboard demo`")
    })
}

/// Like [`find_project_root`], but if there is no project, returns the directory in which to create one:
/// the explicitly given directory, else the root of the git checkout, else the current directory.
pub fn find_or_choose_root(explicit_directory: Option<&Path>) -> Result<PathBuf> {
    let (start_directory, is_explicit) = resolve_start_directory(explicit_directory)?;
    let checkout_root = find_checkout_root(&start_directory)
        .filter(|checkout_root| !is_explicit && !is_home_directory(checkout_root));
    match find_project_root(explicit_directory) {
        // A project above this checkout belongs to another repository.
        Ok(root)
            if checkout_root
                .as_ref()
                .is_none_or(|checkout_root| root.starts_with(checkout_root)) =>
        {
            Ok(root)
        }
        _ => choose_new_root(Some(&checkout_root.unwrap_or(start_directory))),
    }
}

/// Returns the directory in which to create a project, without searching parent directories.
pub fn choose_new_root(explicit_directory: Option<&Path>) -> Result<PathBuf> {
    let (directory, _) = resolve_start_directory(explicit_directory)?;
    if is_home_directory(&directory) {
        return Err(Error::in_file(
            directory.display(),
            "the home directory cannot be a project",
        )
        .with_hint(
            "its agent files are your global settings; change to the project's directory first",
        ));
    }
    Ok(directory)
}
