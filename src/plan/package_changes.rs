//! Groups the file changes of a plan by package, and recognizes a package that is moved.

use std::collections::BTreeMap;

use super::{FileChange, Plan};
use crate::protocol::route_table::CompiledHook;
use crate::store::content::SYMLINK_MODE;
use crate::store::paths;

/// The changes to one extension or plugin.
pub struct PackageChange<'p> {
    pub directory: &'p str,
    /// The directory from which the package is moved.
    pub old_directory: Option<&'p str>,
    /// The changed files. A file that is only moved is omitted.
    pub files: Vec<FileChange>,
}

impl PackageChange<'_> {
    fn has_only(&self, action_name: &str) -> bool {
        let mut files = self.files.iter();
        files.all(|file| file.action_name() == action_name)
    }

    /// Returns whether the content of a package that stays installed changes.
    pub fn is_update(&self) -> bool {
        match self.old_directory {
            Some(_) => !self.files.is_empty(),
            None => !self.has_only("create") && !self.has_only("delete"),
        }
    }

    /// Returns the past participle that describes the change, such as `installed`.
    pub fn describe_outcome(&self) -> &'static str {
        match (self.old_directory, self.is_update()) {
            (Some(_), true) => "moved and updated",
            (Some(_), false) => "moved",
            (None, true) => "updated",
            (None, false) if self.has_only("create") => "installed",
            (None, false) => "removed",
        }
    }
}

impl<'p> PackageChange<'p> {
    /// Combines this installation with the `removal` of the same package from another directory.
    fn merge_removal(&mut self, removal: Self) {
        let mut old_files = BTreeMap::new();
        for file in removal.files {
            old_files.insert(file.path[removal.directory.len()..].to_owned(), file);
        }
        self.files.retain_mut(|file| {
            let old_file = old_files.remove(&file.path[self.directory.len()..]);
            file.before = old_file.and_then(|old_file| old_file.before);
            // A move adjusts the target of a symlink.
            let contents = file.before.as_ref().zip(file.after.as_ref());
            contents.is_none_or(|(old, new)| old.bytes != new.bytes && new.mode != SYMLINK_MODE)
        });
        self.files.extend(old_files.into_values());
        self.old_directory = Some(removal.directory);
    }
}

impl Plan {
    /// Returns the packages whose files change, sorted by directory.
    pub fn list_package_changes(&self) -> Vec<PackageChange<'_>> {
        let mut files_by_directory: BTreeMap<&str, Vec<FileChange>> = BTreeMap::new();
        for change in &self.changes {
            // The directory of a package can itself be a symlink.
            let own_path = Some(&*change.path).filter(|path| paths::is_package_directory(path));
            if let Some(directory) = paths::find_package_directory(&change.path).or(own_path) {
                let files = files_by_directory.entry(directory).or_default();
                files.push(change.clone());
            }
        }
        let (removals, mut packages): (Vec<_>, Vec<_>) = files_by_directory
            .into_iter()
            .map(|(directory, files)| PackageChange {
                directory,
                old_directory: None,
                files,
            })
            .partition(|package| package.has_only("delete"));
        for removal in removals {
            let name = paths::get_package_name(removal.directory);
            let is_destination = |package: &&mut PackageChange<'_>| {
                paths::get_package_name(package.directory) == name
                    && package.old_directory.is_none()
                    && package.has_only("create")
            };
            match packages.iter_mut().find(is_destination) {
                Some(package) => package.merge_removal(removal),
                None => packages.push(removal),
            }
        }
        packages.sort_by_key(|package| package.directory);
        packages
    }
}

/// Returns `hook` with paths that start at the name of its package, so that a move does not change it.
pub(crate) fn strip_package_location(hook: &CompiledHook) -> CompiledHook {
    let mut hook = hook.clone();
    hook.convert_package_paths(|path| {
        let directory = paths::find_package_directory(path).unwrap_or(path);
        let name_offset = directory.len() - paths::get_package_name(directory).len();
        paths::is_package_directory(directory).then(|| path[name_offset..].to_owned())
    });
    hook
}
