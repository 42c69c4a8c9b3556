//! Finds the uncommitted work that a command saves or moves before a later command of the call destroys it.

use std::path::{Path, PathBuf};

use super::scopes::{ChangeKinds, LossScope};
use crate::base::git::find_checkout_root;
use crate::base::paths::resolve_symlinks;
use crate::shell::{ExecutionHost, ShellCommand, list_copy_pairs};

const MAX_BACKUP_COUNT: usize = 200;

/// The changes at or below `source` that one command saves.
struct Backup {
    command_index: usize,
    source: PathBuf,
    /// The path of the copy. `None` for a stash or a commit.
    destination: Option<PathBuf>,
    changes: ChangeKinds,
    is_move: bool,
}

#[derive(Default)]
pub struct Backups {
    backups: Vec<Backup>,
    /// The index of the first command that applies a stash. The state of the files is unknown after it.
    unstash_index: Option<usize>,
}

impl Backups {
    pub fn from_commands(commands: &[ShellCommand]) -> Self {
        let mut result = Self::default();
        // The paths that a `git add` has staged for the next commit.
        let mut added_paths = Vec::new();
        for (command_index, command) in commands.iter().enumerate() {
            if command.is_git_subcommand("stash") && command.has_argument("pop apply") {
                result.unstash_index.get_or_insert(command_index);
            }
            if command.is_preview
                || command.is_conditional
                || command.host != ExecutionHost::Local
                || result.backups.len() + added_paths.len() > MAX_BACKUP_COUNT
            {
                continue;
            }
            let resolve = |path: &str| resolve_symlinks(&command.cwd.join(path));
            let resolve_pathspecs = |pathspecs: &[&str]| match pathspecs {
                [] => Vec::from_iter(find_checkout_root(&resolve(""))),
                _ => pathspecs
                    .iter()
                    .take(MAX_BACKUP_COUNT)
                    .map(|path| resolve(path))
                    .collect(),
            };
            let mut add_backups = |sources: Vec<PathBuf>, destination: Option<PathBuf>, changes| {
                result
                    .backups
                    .extend(sources.into_iter().map(|source| Backup {
                        command_index,
                        source,
                        destination: destination.clone(),
                        changes,
                        is_move: command.is_program("mv"),
                    }));
            };
            // The next command also runs after a failure, unless it depends on the exit status.
            if command.is_program("cp mv") {
                for (source, target) in list_copy_pairs(command).into_iter().take(MAX_BACKUP_COUNT)
                {
                    let source = resolve(source.trim_suffix("/*"));
                    let changes = match command.is_status_checked {
                        true => ChangeKinds::ALL,
                        false => ChangeKinds::default(),
                    };
                    add_backups(vec![source], Some(resolve(&target)), changes);
                }
            }
            if !command.is_program("git") || command.has_option("-p --patch --staged") {
                continue;
            }
            match command.get_operands("-m --message").as_slice() {
                ["stash", action @ ("push" | "save"), rest @ ..] => {
                    let changes = ChangeKinds {
                        untracked: command.has_option("-u -a --include-untracked --all"),
                        ..ChangeKinds::TRACKED
                    };
                    let pathspecs = if *action == "save" { &[] } else { rest };
                    add_backups(resolve_pathspecs(pathspecs), None, changes);
                }
                ["add", paths @ ..] if !command.has_option("-u -N --update --intent-to-add") => {
                    added_paths.extend(resolve_pathspecs(paths));
                }
                // A hook can reject the commit.
                ["commit"] if command.is_status_checked => {
                    let changes = ChangeKinds {
                        unstaged: command.has_option("-a --all"),
                        ..ChangeKinds::TRACKED
                    };
                    add_backups(resolve_pathspecs(&[]), None, changes);
                    add_backups(std::mem::take(&mut added_paths), None, ChangeKinds::ALL);
                }
                _ => {}
            }
        }
        result
    }

    /// Returns whether a stash is applied before the command of `scope` runs.
    pub fn is_state_unknown(&self, scope: &LossScope) -> bool {
        self.unstash_index.is_some() && self.unstash_index < scope.command_index
    }

    fn iter_earlier_backups(&self, scope: &LossScope) -> impl Iterator<Item = &Backup> {
        let backups = self.backups.iter();
        backups.take_while(|backup| Some(backup.command_index) < scope.command_index)
    }

    /// Returns the paths that are moved into `scope` before its command runs.
    pub fn list_moved_sources(&self, scope: &LossScope) -> Vec<PathBuf> {
        let backups = self.iter_earlier_backups(scope);
        backups
            .filter(|backup| backup.is_move && backup.is_destroyed_by(scope))
            .map(|backup| backup.source.clone())
            .collect()
    }

    /// Returns those `changes` of the file at `path` that are not saved before the command of `scope` runs.
    pub fn subtract_saved(
        &self,
        changes: ChangeKinds,
        path: &Path,
        scope: &LossScope,
    ) -> ChangeKinds {
        let saves_file = |backup: &&Backup| {
            path.starts_with(&backup.source)
                && !backup.is_destroyed_by(scope)
                && (backup.destination.is_some() || !self.is_state_unknown(scope))
                // A stash or a commit does not include a nested checkout.
                && (backup.destination.is_some() || find_checkout_root(path) == find_checkout_root(&backup.source))
        };
        let backups = self.iter_earlier_backups(scope).filter(saves_file);
        backups.fold(changes, |changes, backup| changes.subtract(backup.changes))
    }
}

impl Backup {
    fn is_destroyed_by(&self, scope: &LossScope) -> bool {
        let destination = self.destination.as_ref();
        scope.is_removal
            && destination
                .is_some_and(|path| path.starts_with(&scope.path) && scope.matches_name(path))
    }
}
