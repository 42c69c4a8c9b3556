//! The files and directories that a call creates. Removing them again in the same call loses nothing.

use std::path::{Path, PathBuf};

use crate::base::paths::{resolve_symlinks, to_slash_path};
use crate::shell::write_target::WriteTarget;
use crate::shell::{CallEffects, ExecutionHost, ShellCommand, WriteKind};

const MAX_TRACKED_PATH_COUNT: usize = 100;

/// Returns the directory that `command` creates, if it is `git worktree add` or `git clone`.
fn find_new_checkout(command: &ShellCommand) -> Option<PathBuf> {
    if !command.is_git_subcommand("worktree clone") || command.host != ExecutionHost::Local {
        return None;
    }
    match command
        .get_operands("-b -B --branch --depth --reason")
        .as_slice()
    {
        ["worktree", "add", path, ..] | ["clone", _, path] => {
            Some(resolve_symlinks(&command.cwd.join(path))).filter(|path| is_new_path(path))
        }
        _ => None,
    }
}

fn is_new_path(path: &Path) -> bool {
    path.symlink_metadata().is_err() && !to_slash_path(path).contains(['$', '*'])
}

/// Returns the roots of the worktrees that `effects` add.
pub fn list_added_worktrees(effects: &CallEffects) -> Vec<PathBuf> {
    let commands = effects
        .commands
        .iter()
        .filter(|command| command.is_git_subcommand("worktree"));
    commands
        .take(MAX_TRACKED_PATH_COUNT)
        .filter_map(find_new_checkout)
        .collect()
}

/// Removes the changes to paths that do not exist yet, and that an earlier part of the call creates, from `targets`.
pub fn retain_preexisting(targets: &mut Vec<&WriteTarget<'_>>, effects: &CallEffects) {
    // These commands can put existing files at a new path.
    if effects.commands.len() < 2
        || effects
            .commands
            .iter()
            .any(|command| command.is_program("mv ln mount"))
    {
        return;
    }
    let checkouts = effects.commands.iter().filter_map(find_new_checkout);
    let mut created_paths = Vec::from_iter(checkouts.take(MAX_TRACKED_PATH_COUNT));
    targets.retain(|target| {
        let path = &target.resolved_path.path;
        if matches!(
            target.write.kind,
            WriteKind::Touch | WriteKind::Append | WriteKind::Replace
        ) {
            if created_paths.len() < MAX_TRACKED_PATH_COUNT && is_new_path(path) {
                created_paths.push(path.clone());
            }
            return true;
        }
        let is_related = |created: &PathBuf| path.starts_with(created) || created.starts_with(path);
        !(created_paths.iter().any(is_related) && path.symlink_metadata().is_err())
    });
}
