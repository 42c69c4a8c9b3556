//! Derives from a deletion or a discard the paths and the kinds of change that it destroys.

use std::path::{Path, PathBuf};

use crate::base::git_status::StatusEntry;
use crate::base::location::Worktree;
use crate::base::paths::{resolve_symlinks, to_slash_path};
use crate::shell::wildcard::{has_wildcard, matches_wildcard};
use crate::shell::write_target::WriteTarget;
use crate::shell::{
    AGED_ITEMS_PLACEHOLDER, ALL_ITEMS_PLACEHOLDER, CallEffects, ExecutionHost, ShellCommand,
    approximate_selected_paths,
};

/// A set of the kinds of uncommitted change.
#[derive(Clone, Copy, Default)]
pub struct ChangeKinds {
    pub untracked: bool,
    pub staged: bool,
    pub unstaged: bool,
}

impl ChangeKinds {
    pub const ALL: Self = Self {
        untracked: true,
        ..Self::TRACKED
    };
    pub const TRACKED: Self = Self {
        untracked: false,
        staged: true,
        unstaged: true,
    };

    /// Returns the kinds of change in `entry`. A deleted file has no content to lose.
    pub fn from_entry(entry: &StatusEntry) -> Self {
        let has_content = |letter| !b" ?!D".contains(&letter);
        Self {
            untracked: entry.index == b'?',
            staged: has_content(entry.index),
            unstaged: has_content(entry.worktree),
        }
    }

    pub fn intersects(self, other: Self) -> bool {
        (self.untracked && other.untracked)
            || (self.staged && other.staged)
            || (self.unstaged && other.unstaged)
    }

    pub fn subtract(self, other: Self) -> Self {
        Self {
            untracked: self.untracked && !other.untracked,
            staged: self.staged && !other.staged,
            unstaged: self.unstaged && !other.unstaged,
        }
    }
}

/// The changes that a command destroys at or below one path.
#[derive(Clone)]
pub struct LossScope {
    /// The absolute path, with symlinks resolved.
    pub path: PathBuf,
    /// If set, only the files and directories with a matching name are affected, at any depth.
    pub name_pattern: Option<String>,
    pub changes: ChangeKinds,
    /// Whether the files are removed, including the worktrees and submodules among them.
    pub is_removal: bool,
    /// The index of the command in the call. `None` for a file tool.
    pub command_index: Option<usize>,
}

impl LossScope {
    /// Returns whether the scope includes `path`, which is at or below `self.path`.
    pub fn matches_name(&self, path: &Path) -> bool {
        let mut names = path.trim_prefix(&self.path).iter();
        self.name_pattern.as_ref().is_none_or(|pattern| {
            names.any(|name| matches_wildcard(pattern, &name.to_string_lossy()))
        })
    }

    /// Replaces the components of `path` from the first wildcard onward with a name pattern.
    fn widen_wildcards(mut self) -> Self {
        let is_pattern = |path: &Path| has_wildcard(&to_slash_path(path)) && !path.exists();
        if is_pattern(&self.path) {
            let name = self.path.file_name().unwrap_or_default();
            self.name_pattern = Some(name.to_string_lossy().into_owned());
            while is_pattern(&self.path) && self.path.pop() {}
        }
        self
    }
}

/// Returns whether `path` contains a value that is only known when the command runs.
fn is_unknown(path: &Path) -> bool {
    !path.exists() && to_slash_path(path).contains('$')
}

/// Returns the scopes of one removal, whose targets are `targets`. Returns `None` if a path is unknown.
pub fn list_removal_scopes(
    targets: &[&WriteTarget<'_>],
    effects: &CallEffects,
) -> Option<Vec<LossScope>> {
    let write = targets.first()?.write;
    let earlier_commands = &effects.commands[..write.command_index.map_or(0, |index| index + 1)];
    let command = earlier_commands.last();
    let build_scope = |path: PathBuf| LossScope {
        path,
        name_pattern: None,
        changes: match command {
            // Without `--force`, `git rm` refuses to remove a modified file.
            Some(git) if git.is_program("git") && git.has_option("-f --force") => {
                ChangeKinds::TRACKED
            }
            Some(command) if command.is_program("git trash trash-put") => ChangeKinds::default(),
            _ => ChangeKinds::ALL,
        },
        is_removal: true,
        command_index: write.command_index,
    };
    let path = &write.path;
    if path.ends_with(ALL_ITEMS_PLACEHOLDER) || path.ends_with(AGED_ITEMS_PLACEHOLDER) {
        let directory = path.parent().filter(|directory| !is_unknown(directory))?;
        return Some(vec![build_scope(resolve_symlinks(directory))]);
    }
    if is_unknown(path) {
        return None;
    }
    // The search is the command itself, its parent, or a few commands earlier in a pipeline.
    let is_found_by_name = earlier_commands.iter().rev().take(4).any(|search| {
        search.is_program("find fd fdfind")
            && search.has_argument("-name -iname -e --extension")
            && search.get_option_values("-maxdepth") != ["1"]
            && approximate_selected_paths(search).contains(&write.raw_path)
    });
    if is_found_by_name {
        return Some(vec![LossScope {
            name_pattern: Some(path.file_name()?.to_string_lossy().into_owned()),
            ..build_scope(resolve_symlinks(path.parent()?))
        }]);
    }
    if write.raw_path.contains("**/") {
        return Some(vec![build_scope(resolve_symlinks(path)).widen_wildcards()]);
    }
    let files = targets.iter().map(|target| &target.resolved_path.path);
    // This restores the letter case of the last component, which git compares exactly.
    let paths = files
        .filter(|path| !path.is_symlink())
        .map(|path| resolve_symlinks(path));
    Some(paths.map(build_scope).collect())
}

/// Returns the scopes of the git command at `index` in `effects`. Returns `None` if it is not a discard, or if
/// its paths or its repository are unknown.
pub fn list_discard_scopes(effects: &CallEffects, index: usize) -> Option<Vec<LossScope>> {
    let git = &effects.commands[index];
    let selects_repository = git.has_custom_git_directory
        || git
            .env
            .iter()
            .any(|entry| entry.starts_with("GIT_DIR=") || entry.starts_with("GIT_WORK_TREE="));
    if !git.is_program("git")
        || git.host != ExecutionHost::Local
        || selects_repository
        || git.has_option("--pathspec-from-file --recurse-submodules")
    {
        return None;
    }
    let cwd = resolve_symlinks(&git.cwd);
    let (pathspecs, changes) = find_discarded_changes(git)?;
    let is_removal = git.is_git_subcommand("worktree submodule");
    let paths = match pathspecs.as_slice() {
        [] if git.is_git_subcommand("clean") => vec![cwd],
        [] => vec![Worktree::find_containing(&cwd)?.root],
        [name] if git.is_git_subcommand("worktree") => {
            let adds_worktree = |command: &ShellCommand| {
                command.is_git_subcommand("worktree") && command.has_argument("add")
            };
            let root = find_worktree_root(&cwd, name);
            vec![
                (root.exists() || effects.commands[..index].iter().any(adds_worktree))
                    .then_some(root)?,
            ]
        }
        _ if pathspecs.iter().any(|pathspec| pathspec.starts_with(':')) => return None,
        _ => Vec::from_iter(pathspecs.iter().map(|pathspec| cwd.join(pathspec))),
    };
    // A checkout from a commit also overwrites an untracked file of the same name.
    let has_source =
        git.has_option("-s --source") || (git.is_git_subcommand("checkout") && changes.staged);
    let build_scope = |path: PathBuf| {
        let scope = LossScope {
            changes: ChangeKinds {
                untracked: changes.untracked || (has_source && path.is_file()),
                ..changes
            },
            path: resolve_symlinks(&path),
            name_pattern: None,
            is_removal,
            command_index: Some(index),
        };
        (!is_unknown(&path)).then(|| scope.widen_wildcards())
    };
    paths.into_iter().map(build_scope).collect()
}

/// Returns the pathspecs of `git`, and the changes that it discards. No pathspec means all paths.
fn find_discarded_changes(git: &ShellCommand) -> Option<(Vec<&str>, ChangeKinds)> {
    let operands = git.get_operands("-s --source -e --exclude -b -B -c -C");
    let select_tracked = |staged| ChangeKinds {
        staged,
        ..ChangeKinds::TRACKED
    };
    let (pathspecs, changes): (&[&str], _) = match operands.as_slice() {
        ["restore", paths @ ..] => (paths, select_tracked(git.has_option("-S --staged"))),
        ["checkout" | "switch", ..] if git.has_option("-B -C") => return None,
        ["checkout", rest @ ..] if git.has_argument("--") => {
            let path_count = git.args.iter().skip_while(|arg| *arg != "--").count() - 1;
            let (revisions, paths) = rest.split_at(rest.len().saturating_sub(path_count));
            (paths, select_tracked(!revisions.is_empty()))
        }
        ["checkout" | "switch", ..] if git.has_option("-f --force --discard-changes") => {
            (&[], ChangeKinds::TRACKED)
        }
        // The first of several operands may be a revision.
        ["checkout", paths @ ..] => {
            let has_revision = paths.len() > 1 && !git.cwd.join(paths[0]).exists();
            (
                &paths[usize::from(has_revision)..],
                select_tracked(has_revision),
            )
        }
        // A reset to another commit also drops commits.
        ["reset"] | ["reset", "HEAD"] => (&[], ChangeKinds::TRACKED),
        ["rm", paths @ ..] => (paths, ChangeKinds::TRACKED),
        ["clean", paths @ ..] if !git.has_option("-x -X") => {
            (paths, ChangeKinds::ALL.subtract(ChangeKinds::TRACKED))
        }
        ["worktree", "remove", paths @ ..] | ["submodule", "deinit", paths @ ..]
            if !paths.is_empty() =>
        {
            (paths, ChangeKinds::ALL)
        }
        _ => return None,
    };
    Some((pathspecs.to_vec(), changes))
}

/// Returns the root of the worktree `name`, which is the end of a worktree's path or else a path.
fn find_worktree_root(cwd: &Path, name: &str) -> PathBuf {
    let others = Worktree::find_containing(cwd).map_or_default(|worktree| worktree.list_others());
    let mut roots = others.into_iter().map(|worktree| worktree.root);
    roots
        .find(|root| root.ends_with(name))
        .unwrap_or(cwd.join(name))
}
