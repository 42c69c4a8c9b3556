//! Determines the branch on which a command would run, and matches it against a `branches` condition.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::files::CallFile;
use crate::base::git;
use crate::base::paths::resolve_symlinks;
use crate::protocol::split_exception;
use crate::shell::wildcard::matches_wildcard;
use crate::shell::{ExecutionHost, ShellCommand};

/// The options of `git switch` and `git checkout` whose value is the name of a new branch.
const CREATE_OPTIONS: &str = "-b -B -c -C --create --force-create --orphan";
/// The number of earlier switches in one command line that may each determine a later command's branch.
const MAX_CANDIDATE_COUNT: usize = 16;

/// The name of a branch, or `None` for a detached `HEAD` and outside a repository.
type Branch = Option<Rc<str>>;

/// Returns whether the last of `patterns` that matches `branch` is no exception. A list of only
/// exceptions includes everything else.
pub(super) fn matches_branch(patterns: &[String], branch: Option<&str>) -> bool {
    let mut candidates = patterns.iter().map(|pattern| split_exception(pattern));
    let last_match = candidates
        .rfind(|(_, pattern)| branch.is_some_and(|branch| matches_wildcard(pattern, branch)));
    match last_match {
        Some((is_exception, _)) => !is_exception,
        None => patterns.iter().all(|pattern| pattern.starts_with('!')),
    }
}

/// The branches in the worktrees that one call touches.
pub(super) struct BranchResolver<'b> {
    assumed_branch: Option<&'b str>,
    /// For each directory, the root of its worktree and the branch that is checked out there.
    checkouts: RefCell<BTreeMap<PathBuf, (PathBuf, Branch)>>,
    simulation: OnceCell<Simulation>,
}

/// The result of following the branch switches in a command line.
#[derive(Default)]
struct Simulation {
    /// The branches on which each command might run.
    command_branches: Vec<Vec<Branch>>,
    /// The possible branches of each worktree that a command has switched or created.
    worktree_branches: BTreeMap<PathBuf, Vec<Branch>>,
}

impl<'b> BranchResolver<'b> {
    pub fn new(assumed_branch: Option<&'b str>) -> Self {
        Self {
            assumed_branch,
            checkouts: RefCell::default(),
            simulation: OnceCell::new(),
        }
    }

    pub fn read_branch(&self, directory: &Path) -> Branch {
        self.find_checkout(directory).1
    }

    fn find_checkout(&self, directory: &Path) -> (PathBuf, Branch) {
        if let Some(checkout) = self.checkouts.borrow().get(directory) {
            return checkout.clone();
        }
        let root = git::find_repository_root(directory);
        let branch = match self.assumed_branch {
            Some(name) => Some(name.into()),
            None => git::read_current_branch(&root)
                .and_then(|head| Some(head.strip_prefix("refs/heads/")?.into())),
        };
        let mut checkouts = self.checkouts.borrow_mut();
        checkouts.insert(directory.to_owned(), (root.clone(), branch.clone()));
        (root, branch)
    }

    /// Returns, for each of `commands`, the branches on which it might run.
    pub fn list_command_branches(&self, commands: &[ShellCommand]) -> &[Vec<Branch>] {
        &self.simulate_commands(commands).command_branches
    }

    /// Returns the branches that the worktree of `file` might have when one of `commands` accesses it.
    pub fn list_file_branches(&self, commands: &[ShellCommand], file: &CallFile) -> Vec<Branch> {
        let directory = file.path.parent().unwrap_or(&file.path);
        let simulation = self.simulate_commands(commands);
        match file.command_index {
            Some(index)
                if self.find_checkout(&commands[index].cwd).0
                    == self.find_checkout(directory).0 =>
            {
                simulation.command_branches[index].clone()
            }
            // The position of a redirection among the commands is unknown, so assume the last one.
            _ => self.find_worktree(simulation, directory).1,
        }
    }

    /// Returns the root and the possible branches of the worktree of `directory` after `simulation`.
    fn find_worktree(&self, simulation: &Simulation, directory: &Path) -> (PathBuf, Vec<Branch>) {
        let (root, branch) = self.find_checkout(directory);
        if !simulation.worktree_branches.is_empty() {
            let directory = resolve_symlinks(directory);
            let mut ancestors = directory.ancestors();
            let find_entry = |path| simulation.worktree_branches.get_key_value(path);
            // A worktree that the command line adds is not on disk yet.
            if let Some((path, branches)) = ancestors.find_map(find_entry)
                && (path.starts_with(&root) || !root.exists())
            {
                return (path.clone(), branches.clone());
            }
        }
        (root, vec![branch])
    }

    fn simulate_commands(&self, commands: &[ShellCommand]) -> &Simulation {
        self.simulation.get_or_init(|| {
            let mut simulation = Simulation::default();
            // For each worktree, its branches before the last switch.
            let mut earlier_branches = BTreeMap::<PathBuf, Vec<Branch>>::new();
            let mut follows_checked_switch = false;
            for command in commands {
                if command.host != ExecutionHost::Local {
                    simulation.command_branches.push(vec![None]);
                    continue;
                }
                let (root, mut branches) = self.find_worktree(&simulation, &command.cwd);
                let earlier = earlier_branches.get(&root);
                let targets = match earlier {
                    Some(earlier) if returns_to_previous_branch(command) => Some(earlier.clone()),
                    _ => find_switch_target(command, &root).map(|branch| vec![branch]),
                };
                // In `git switch a || git commit`, the commit runs only if the switch failed.
                let follows_failed_switch = follows_checked_switch && command.is_conditional;
                follows_checked_switch =
                    targets.is_some() && command.is_status_checked && !command.is_conditional;
                if let Some((path, branch)) = find_added_worktree(command) {
                    simulation.worktree_branches.insert(path, vec![branch]);
                } else if let Some(mut candidates) = targets {
                    if command.is_conditional {
                        let skipped_count = branches.len().saturating_sub(MAX_CANDIDATE_COUNT);
                        candidates.truncate(MAX_CANDIDATE_COUNT);
                        candidates.extend_from_slice(&branches[skipped_count..]);
                    }
                    earlier_branches.insert(root.clone(), branches.clone());
                    simulation.worktree_branches.insert(root, candidates);
                } else if follows_failed_switch && let Some(earlier) = earlier {
                    branches.clone_from(earlier);
                }
                simulation.command_branches.push(branches);
            }
            simulation
        })
    }
}

/// Returns the branch that `command` checks out in the worktree at `root`, if it is known to switch.
fn find_switch_target(command: &ShellCommand, root: &Path) -> Option<Branch> {
    if command.has_option("-m -M --move")
        && command.is_git_subcommand("branch")
        && let ["branch", name] = command.get_operands("")[..]
    {
        return Some(Some(name.into()));
    }
    if !command.is_git_subcommand("switch checkout") || command.is_preview {
        return None;
    }
    if let Some(name) = command.get_option_values(CREATE_OPTIONS).first() {
        return Some(Some((*name).into()));
    }
    if command.has_option("-d --detach") {
        return Some(None);
    }
    if returns_to_previous_branch(command) {
        return read_previous_branch(root).map(Some);
    }
    let [subcommand, target] = command.get_operands("")[..] else {
        return None;
    };
    // `git checkout FILE` restores a file.
    let names_files = subcommand == "checkout"
        && (command.has_argument("-- -p --patch HEAD")
            || target.contains(['*', '?'])
            || command.cwd.join(target).exists() && !has_loose_branch(root, target));
    let name = match command.has_option("-t --track") {
        true => target.split_once('/').map_or(target, |(_, name)| name),
        false => target,
    };
    (!names_files && !name.contains('$')).then(|| Some(name.into()))
}

fn returns_to_previous_branch(command: &ShellCommand) -> bool {
    command.is_git_subcommand("switch checkout") && command.has_argument("- @{-1}")
}

fn has_loose_branch(root: &Path, name: &str) -> bool {
    git::find_common_directory(root)
        .is_some_and(|directory| directory.join("refs/heads").join(name).is_file())
}

/// Returns the branch that `git switch -` would check out.
fn read_previous_branch(root: &Path) -> Option<Rc<str>> {
    let reflog = fs::read(git::find_git_directory(root)?.join("logs/HEAD")).ok()?;
    let reflog = String::from_utf8_lossy(&reflog);
    let (_, rest) = reflog.rsplit_once("\tcheckout: moving from ")?;
    Some(rest.split(' ').next()?.into())
}

/// Returns the path and the branch of the worktree that `command` adds.
fn find_added_worktree(command: &ShellCommand) -> Option<(PathBuf, Branch)> {
    if !command.is_git_subcommand("worktree") {
        return None;
    }
    let ["worktree", "add", path, rest @ ..] = &command.get_operands("-b -B --reason")[..] else {
        return None;
    };
    let path = resolve_symlinks(&command.cwd.join(path));
    let new_branches = command.get_option_values("-b -B");
    let name = new_branches.first().or(rest.first()).copied();
    let name = name.or_else(|| path.file_name()?.to_str());
    let branch = name.filter(|_| !command.has_option("-d --detach"));
    Some((path.clone(), branch.map(Rc::from)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_branch_uses_last_matching_pattern() {
        for (patterns, branch, expected) in [
            (&["main", "release/*"][..], Some("release/1/a"), true),
            (&["main"], Some("main2"), false),
            (&["main"], None, false),
            (&["release/*", "!*-rc"], Some("release/1-rc"), false),
            (&["!feature/*"], Some("main"), true),
            (&["!feature/*"], Some("feature/a"), false),
            (&["!feature/*"], None, true),
        ] {
            let patterns = Vec::from_iter(patterns.iter().map(ToString::to_string));
            let actual = matches_branch(&patterns, branch);
            assert_eq!(actual, expected, "{patterns:?}: {branch:?}");
        }
    }
}
