//! Asks git whether deleting a branch loses commits, and whether a directory is ignored.

use std::path::Path;

use super::Loss;
use crate::base::files::read_optional_file;
use crate::base::git::{find_checkout_root, find_common_directory};
use crate::base::git_status::{build_git_command, run_git_query};
use crate::base::paths::{resolve_symlinks, to_slash_path};
use crate::guard::project::disposable::is_generated_path;
use crate::shell::{ExecutionHost, ShellCommand};

const MAX_QUERIED_PATH_COUNT: usize = 100;

/// Returns whether `command` deletes local branches of the repository at its working directory.
pub fn is_branch_deletion(command: &ShellCommand) -> bool {
    command.is_git_subcommand("branch")
        && command.has_option("-D -d --delete")
        && command.host == ExecutionHost::Local
        && !command.has_custom_git_directory
}

/// Returns the loss of all branch deletions in `commands`, which is the commits that no other ref contains.
pub fn find_branch_loss(commands: &[ShellCommand]) -> Loss {
    let deletions = Vec::from_iter(
        commands
            .iter()
            .filter(|command| is_branch_deletion(command)),
    );
    let names = deletions
        .iter()
        .flat_map(|command| command.get_operands("").split_off(1));
    let names = Vec::from_iter(names);
    let make_unknown = || Loss::from_note("Its commits cannot be determined.".to_owned());
    let cwd = &deletions[0].cwd;
    // An earlier command may add commits to the branch.
    let is_changing =
        |command: &ShellCommand| command.is_git_subcommand("commit cherry-pick am revert reset");
    if names.is_empty()
        || deletions.iter().any(|command| command.cwd != *cwd)
        || commands.iter().any(is_changing)
    {
        return make_unknown();
    }
    match count_unique_commits(cwd, &names, None) {
        Some(0) => Loss::default(),
        Some(count) => Loss::from_note(format!("Commits on no other branch: {count}.")),
        None => make_unknown(),
    }
}

/// Returns the number of commits that only the branches `names` contain, and `kept_revision` does not.
fn count_unique_commits(cwd: &Path, names: &[&str], kept_revision: Option<&str>) -> Option<usize> {
    let mut git = build_git_command(cwd);
    git.args(["rev-list", "--count"])
        .args(names.iter().map(|name| format!("refs/heads/{name}")))
        .arg("--not")
        .args(names.iter().map(|name| format!("--exclude={name}")))
        .args(["--branches", "--remotes", "--tags"])
        .args(kept_revision)
        .arg("--");
    let (0, output) = run_git_query(&mut git).ok()? else {
        return None;
    };
    String::from_utf8_lossy(&output).trim().parse().ok()
}

/// Returns whether `git` replaces an existing branch, as `checkout -B` and `branch -M` do, and loses its commits.
pub fn overwrites_branch(git: &ShellCommand) -> bool {
    let operands = git.get_operands("-B -C --force-create");
    let created_names = git.get_option_values("-B -C --force-create");
    let (name, revision) = match (operands.as_slice(), created_names.first()) {
        (["branch", name], _) | ([_], Some(name)) => (*name, "HEAD"),
        (["branch", revision, name], _) | ([_, revision], Some(name)) => (*name, *revision),
        _ => return false,
    };
    // Most of these commands name a new branch, which needs no process.
    let has_branch = find_common_directory(&git.cwd).is_some_and(|directory| {
        let packed_refs = read_optional_file(&directory.join("packed-refs"), "")
            .ok()
            .flatten();
        let record = format!(" refs/heads/{name}\n");
        directory.join("refs/heads").join(name).is_file()
            || directory.join("reftable").is_dir()
            || memchr::memmem::find(&packed_refs.unwrap_or_default(), record.as_bytes()).is_some()
    });
    has_branch
        && !revision.starts_with('-')
        && count_unique_commits(&git.cwd, &[name], Some(revision)).is_some_and(|count| count > 0)
}

/// Returns whether an operand of the `git clean` command is below an ignored directory that is not a build
/// directory. With `-X`, git removes that whole directory. Returns true if git fails.
pub fn cleans_below_ignored_directory(git_clean: &ShellCommand) -> bool {
    let Some(root) = find_checkout_root(&resolve_symlinks(&git_clean.cwd)) else {
        return false;
    };
    let find_parent = |operand: &str| {
        let path = resolve_symlinks(&git_clean.cwd.join(operand));
        let parents = path.strip_prefix(&root).ok()?.ancestors().skip(1);
        let mut names = parents.map(to_slash_path).filter(|name| !name.is_empty());
        names
            .find(|name| !is_generated_path(name))
            .map(|name| format!("./{name}"))
    };
    let operands = git_clean.get_operands("-e --exclude").into_iter().skip(1);
    let parents = Vec::from_iter(
        operands
            .take(MAX_QUERIED_PATH_COUNT)
            .filter_map(find_parent),
    );
    !parents.is_empty() && is_any_ignored(&root, &parents)
}

fn is_any_ignored(root: &Path, paths: &[String]) -> bool {
    let mut git = build_git_command(root);
    // The command exits with code 1 if no path is ignored.
    !matches!(
        run_git_query(git.args(["check-ignore", "--"]).args(paths)),
        Ok((1, _))
    )
}
