//! Resolves symlinks in write paths, and rejects paths that must not be written.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::ProjectLayout;
use super::{paths, privacy};
use crate::base::paths::{canonicalize_symlinks, to_slash_path};
use crate::base::{Error, Result, files, git};

/// Returns `path` with symlinks resolved. Fails if the result is outside the project's worktrees and
/// state directories, or elsewhere inside `.git`.
pub fn resolve_write_path(root: &Path, path: &str) -> Result<String> {
    let layout = LazyCell::new(|| ProjectLayout::new(root));
    let is_absolute = Path::new(path).is_absolute();
    if is_absolute || path.contains("local") || paths::find_package_directory(path).is_some() {
        privacy::reject_other_user_path(&layout, path)?;
    }
    if is_absolute && layout.is_state_path(path) {
        let mut ancestors = paths::parent_directories(path).chain([path]);
        return match ancestors
            .find(|ancestor| layout.is_state_path(ancestor) && Path::new(ancestor).is_symlink())
        {
            Some(symlink) => Err(Error::in_file(
                symlink,
                "is a symlink in hookboard's state directory",
            )
            .with_hint("delete the symlink")),
            None => Ok(path.to_owned()),
        };
    }
    if is_absolute && is_allowed_external_path(&layout, path) {
        // The user created any symlink here, for example into a dotfiles repository, so it is followed.
        return Ok(to_slash_path(&follow_symlinks(Path::new(""), path)?));
    }
    if is_absolute && let Some((other_root, other_path)) = layout.locate_in_other_worktree(path) {
        let resolved_path = resolve_write_path(&other_root, &other_path)?;
        return Ok(to_slash_path(&other_root.join(resolved_path)));
    }
    if !paths::is_safe_relative(path) {
        return Err(Error::in_file(path, "is not a path inside the project"));
    }
    for ancestor in paths::parent_directories(path).chain([path]) {
        let is_local = ancestor == paths::LOCAL_DIRECTORY
            || paths::is_inside(ancestor, paths::LOCAL_DIRECTORY);
        if is_local && root.join(ancestor).is_symlink() {
            let error = Error::in_file(ancestor, "is a symlink in hookboard's local directory");
            return Err(error.with_hint("delete the symlink"));
        }
    }
    let resolved_path = follow_symlinks(root, path)?;
    let Ok(relative_path) = resolved_path.strip_prefix(root) else {
        // Only the user creates symlinks in the global scope, except for those that a package contains.
        if is_global_root(root) && paths::find_package_directory(path).is_none() {
            return Ok(to_slash_path(&resolved_path));
        }
        return Err(build_symlink_error(
            path,
            "resolves through a symlink to a path outside the project",
        ));
    };
    if relative_path
        .iter()
        .any(|component| component.eq_ignore_ascii_case(".git"))
    {
        return Err(build_symlink_error(path, "resolves to a path inside .git"));
    }
    Ok(to_slash_path(relative_path))
}

/// Fails if a file is in the place of one of the parent directories of `path`, which is to be created.
pub fn check_parent_directories(root: &Path, path: &str) -> Result<()> {
    let absolute_path = root.join(path);
    match absolute_path.parent().and_then(files::find_non_directory) {
        Some(file) => Err(files::build_non_directory_error(
            file,
            format_plan_path(root, file),
            path,
        )),
        None => Ok(()),
    }
}

/// Like [`resolve_write_path`], but does not follow the last component of `path`.
pub fn resolve_parent_symlinks(root: &Path, path: &str) -> Result<String> {
    if Path::new(path).is_absolute()
        && (paths::is_in_local_package(path) || paths::is_package_directory(path))
        && let Some((directory, name)) = path.rsplit_once('/')
        && paths::is_safe_relative(name)
    {
        return Ok(format!("{}/{name}", resolve_write_path(root, directory)?));
    }
    if !paths::is_safe_relative(path) || path == ".git" {
        return resolve_write_path(root, path);
    }
    let Some((directory, name)) = path.rsplit_once('/') else {
        return Ok(path.to_owned());
    };
    let resolved_path = format!("{}/{name}", resolve_write_path(root, directory)?);
    // The resolved directory is empty if it is the root, and absolute if it is outside the global scope's root.
    Ok(match resolved_path.strip_prefix('/') {
        Some(relative_path) if relative_path == name => name.to_owned(),
        _ => resolved_path,
    })
}

/// Joins `path` to `base` and resolves each symlink in it. The file need not exist.
fn follow_symlinks(base: &Path, path: &str) -> Result<PathBuf> {
    let resolved_path = canonicalize_symlinks(base, Path::new(path))
        .ok_or_else(|| build_symlink_error(path, "resolves through a dangling symlink"))?;
    if resolved_path
        .strip_prefix(base)
        .unwrap_or(&resolved_path)
        .to_str()
        .is_none()
    {
        return Err(build_symlink_error(
            path,
            "resolves through a symlink to a path that is not UTF-8",
        ));
    }
    Ok(resolved_path)
}

fn build_symlink_error(path: &str, cause: &str) -> Error {
    Error::in_file(path, cause).with_hint("replace the symlink with a regular file or directory")
}

pub(super) fn is_global_root(root: &Path) -> bool {
    paths::get_global_root().is_ok_and(|global| global == root)
}

/// Returns whether the absolute `path` may be written: an agent's user-level file for the global scope, or
/// git's exclude file, its checkout hook or the main worktree's hook file for the local scope.
fn is_allowed_external_path(layout: &ProjectLayout, path: &str) -> bool {
    let is_same_path = |allowed_path: &str| {
        allowed_path == path
            || dunce::canonicalize(allowed_path)
                .is_ok_and(|resolved_path| resolved_path == Path::new(path))
    };
    let root = &layout.location.root;
    is_global_root(root)
        || [git::find_exclude_file(root), git::find_checkout_hook(root)]
            .iter()
            .flatten()
            .any(|allowed_path| is_same_path(allowed_path))
        || layout.local_hook_file != paths::LOCAL_HOOK_FILE && is_same_path(&layout.local_hook_file)
}

/// Returns the path that a plan uses for a file: relative to `root` if it is inside, and otherwise absolute.
pub(super) fn format_plan_path(root: &Path, absolute_path: &Path) -> String {
    to_slash_path(absolute_path.strip_prefix(root).unwrap_or(absolute_path))
}
