//! Detects a `git stash` that would remove untracked files that run hooks.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::git;
use crate::base::paths::resolve_symlinks;
use crate::shell::path_context::PathContext;
use crate::shell::{ExecutionHost, ShellCommand};

const HOOK_PATHS: [&str; 8] = [
    "hookboard.yml",
    "hookboard.local.yml",
    "hookboard.lock",
    ".hookboard",
    ".specify/extensions/project-guard",
    ".specify/extensions/pipeline-guard",
    ".specify/hookboard/run",
    ".specify/hookboard/routes",
];

/// Returns the reason to deny one of `commands`, if there is one.
pub fn check_stashes(commands: &[ShellCommand], path_context: &PathContext) -> Option<String> {
    let mut queries = BTreeSet::new();
    for stash in commands
        .iter()
        .filter(|command| is_stashing_untracked_files(command))
    {
        let cwd = resolve_symlinks(&stash.cwd);
        let is_in_checkout = cwd.starts_with(path_context.get_checkout_root());
        let checkout_root = is_in_checkout.then(|| path_context.root.clone());
        for root in checkout_root
            .into_iter()
            .chain(path_context.find_root_containing(&cwd))
        {
            queries.insert((root, stash.has_option("-a --all")));
        }
    }
    let reason = "the stash would remove uncommitted files that control this project's hooks. \
    Stash without the untracked files, or list your files after `--`.";
    queries
        .iter()
        .any(|(root, include_ignored)| has_untracked_hook_files(root, *include_ignored))
        .then(|| reason.to_owned())
}

fn is_stashing_untracked_files(command: &ShellCommand) -> bool {
    if !command.is_git_subcommand("stash") || !command.has_option("-u -a --include-untracked --all")
    {
        return false;
    }
    let includes_all_paths = match command.get_operands("-m --message").as_slice() {
        [_, "save", ..] => true,
        [_, "push", paths @ ..] => {
            let may_cover_hook_files =
                |path: &&str| path.starts_with('.') || path.starts_with("hookboard");
            paths.is_empty() || paths.iter().any(may_cover_hook_files)
        }
        _ => false,
    };
    includes_all_paths && command.host == ExecutionHost::Local
}

/// Returns whether any file that runs hooks is untracked. Spawning git is slow, so this is only called for
/// a stash that includes untracked files.
fn has_untracked_hook_files(root: &Path, include_ignored: bool) -> bool {
    let mut arguments = vec!["ls-files", "-z", "--others"];
    if !include_ignored {
        arguments.push("--exclude-standard");
    }
    !git::list_paths(root, &arguments, &HOOK_PATHS).is_empty()
}
