//! Moves a package from the directory in which format 2 stored it to the one of its scope.

use std::path::{Path, PathBuf};

use super::extension::names_project_directory;
use super::installed_files::list_files_recursively;
use crate::base::git;
use crate::base::paths::{normalize_path, to_slash_path};
use crate::model::{Group, HookSource};
use crate::protocol::Scope;
use crate::sources::Project;
use crate::store::content::SYMLINK_MODE;
use crate::store::{FileContent, Snapshot, paths};

pub(crate) struct PackageMove {
    pub old_directory: String,
    pub new_directory: String,
}

/// Stages the move of each package of `scope` that is not in the directory of that scope. A package that
/// cannot be moved whole, or whose scripts depend on its directory, keeps running where it is.
pub(crate) fn stage_moves(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
) -> Vec<PackageMove> {
    let groups = project.groups.iter();
    groups
        .filter(|group| group.is_package() && group.scope == scope)
        .filter_map(|group| stage_move(snapshot, group))
        .collect()
}

/// Returns the path of the file at `path` after `moves`, or `None` if they do not affect it.
pub(crate) fn find_moved_path(moves: &[PackageMove], path: &str) -> Option<String> {
    moves.iter().find_map(
        |package_move| match path.strip_prefix(&package_move.old_directory)? {
            "" => Some(package_move.new_directory.clone()),
            rest => Some(paths::join_script_path(
                &package_move.new_directory,
                rest.strip_prefix('/')?,
            )),
        },
    )
}

fn stage_move(snapshot: &mut Snapshot, group: &Group) -> Option<PackageMove> {
    let old_directory = paths::get_group_directory(group);
    let name = paths::get_package_name(old_directory);
    let new_directory = snapshot
        .layout()
        .get_package_directory(group.source, group.scope, name);
    let root = snapshot.root_path().to_owned();
    // A change of the local scope must not delete a tracked file.
    if new_directory == old_directory
        || group.scope == Scope::Local
            && !git::list_tracked_files(&root, &[old_directory]).is_empty()
    {
        return None;
    }
    let suffixes = if root.join(old_directory).is_symlink() {
        vec![String::new()]
    } else {
        let names = list_files_recursively(snapshot, old_directory, true);
        names.iter().map(|name| format!("/{name}")).collect()
    };
    let mut files = Vec::new();
    for suffix in suffixes {
        let [old_path, new_path] =
            [old_directory, &new_directory].map(|directory| format!("{directory}{suffix}"));
        let Some(mut content) = snapshot.read_no_follow(&old_path).ok()? else {
            continue;
        };
        // A write refuses both a read-only file and a path inside `.git`.
        content.check_writable(&old_path).ok()?;
        if suffix.split('/').any(|component| component == ".git")
            || group.source == HookSource::Extension
                && names_project_directory(name, &suffix, &content)
        {
            return None;
        }
        if content.mode == SYMLINK_MODE {
            let target = str::from_utf8(&content.bytes).ok()?;
            let target = retarget_symlink(&root, old_directory, [&old_path, &new_path], target);
            content = FileContent::new(target, SYMLINK_MODE);
        }
        files.push((old_path, new_path, content));
    }
    for (old_path, new_path, content) in files {
        snapshot.stage_deletion(&old_path);
        snapshot.stage_content(&new_path, content);
    }
    Some(PackageMove {
        old_directory: old_directory.to_owned(),
        new_directory,
    })
}

/// Returns the target with which the symlink at `new_path` refers to the same file as `target` does at
/// `old_path`. A file inside `old_directory` moves with the symlink.
fn retarget_symlink(
    root: &Path,
    old_directory: &str,
    [old_path, new_path]: [&str; 2],
    target: &str,
) -> String {
    let get_parent = |path: &str| normalize_path(&root.join(path).join(".."));
    let mut absolute_target = normalize_path(&get_parent(old_path).join(target));
    if let Ok(relative_path) = absolute_target.strip_prefix(root.join(old_directory)) {
        let suffix_length = old_path.len() - old_directory.len();
        let new_directory = &new_path[..new_path.len() - suffix_length];
        absolute_target = root.join(new_directory).join(relative_path);
    } else if Path::new(target).is_absolute() {
        return target.to_owned();
    }
    let new_parent = get_parent(new_path);
    let relative_target = new_parent
        .ancestors()
        .enumerate()
        .find_map(|(depth, base)| {
            let parents = PathBuf::from_iter(std::iter::repeat_n("..", depth));
            let rest = absolute_target.strip_prefix(base).ok()?;
            Some(PathBuf::from_iter(parents.iter().chain(rest)))
        });
    match to_slash_path(&relative_target.unwrap_or(absolute_target)) {
        path if path.is_empty() => ".".to_owned(),
        path => path,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn retarget_symlink_keeps_the_referenced_file() {
        for (suffix, target, expected) in [
            ("/bin/run", "../run.sh", "../run.sh"),
            ("/self", ".", "."),
            ("/run", "/project/a/b/kit/run.sh", "run.sh"),
            ("/run", "/usr/bin/true", "/usr/bin/true"),
            ("/run", "../../../tools/run.sh", "../../tools/run.sh"),
            ("", "../../tools/kit", "../tools/kit"),
        ] {
            let [old_path, new_path] = ["a/b/kit", "c/kit"].map(|base| format!("{base}{suffix}"));
            let root = Path::new("/project");
            let actual = retarget_symlink(root, "a/b/kit", [&old_path, &new_path], target);
            assert_eq!(actual, expected, "{suffix} -> {target}");
        }
    }
}
