//! Recognizes the uses of an env file that expose and destroy no secret.

use std::path::Path;

use super::file_rules::is_routine_chmod;
use crate::base::location::Worktree;
use crate::base::paths::{resolve_symlinks, to_slash_path};
use crate::shell::path_context::{PathContext, ResolvedPath};
use crate::shell::wildcard::matches_any_wildcard;
use crate::shell::write_target::WriteTarget;
use crate::shell::{ShellCommand, list_copy_pairs};

const ENV_FILE_PATTERNS: &str = ".env .env.* .env-* .env_* *.env .dev.vars";
/// Env files that are often committed with placeholders, which each user replaces with real values.
const FILLED_IN_PATTERNS: &str = ".env .dev.vars *local* *prod* *stag* *secret*";
/// The distance from the file size in an entry of git's index to the entry's flags, with SHA-1 object ids.
const SIZE_TO_FLAGS_BYTES: usize = 24;

/// Returns whether `resolved_path` is an env file that is committed, and thus holds no secret.
pub fn is_tracked_env_file(resolved_path: &ResolvedPath) -> bool {
    let (name, path) = (resolved_path.lowercase_file_name(), &resolved_path.path);
    if !matches_any_wildcard(ENV_FILE_PATTERNS, &name) {
        return false;
    }
    let size = path.symlink_metadata().ok().map(|metadata| metadata.len());
    read_indexed_size(path).is_some_and(|indexed_size| {
        size == Some(indexed_size.into()) || !matches_any_wildcard(FILLED_IN_PATTERNS, &name)
    })
}

/// Returns the size that git's index records for the file at `path`. This starts no process. It finds no file in
/// a compressed or split index, or in a repository whose files git-crypt encrypts.
fn read_indexed_size(path: &Path) -> Option<u32> {
    let worktree = Worktree::find_containing(path)?;
    let index_path = worktree.git_directory.join("index");
    if !index_path.is_file() || worktree.common_directory.join("git-crypt").exists() {
        return None;
    }
    let index = std::fs::read(index_path).ok()?;
    // An entry ends with its flags, which are the length of its name, and with that name.
    let name = to_slash_path(path.strip_prefix(&worktree.root).ok()?);
    let flags = u16::try_from(name.len()).ok()?.to_be_bytes();
    let offset = memchr::memmem::find(&index, &[&flags, name.as_bytes(), b"\0"].concat())?;
    let size_bytes = index[offset.checked_sub(SIZE_TO_FLAGS_BYTES)?..].first_chunk()?;
    Some(u32::from_be_bytes(*size_bytes))
}

fn is_in_project(file: &str, command: &ShellCommand, path_context: &PathContext) -> bool {
    let path = resolve_symlinks(&command.cwd.join(file));
    path_context.is_in_repository(&path_context.classify_path(path))
}

/// Returns whether `command` copies `file` from the project to the project, in any of its worktrees.
pub fn is_copy_within_project(
    command: &ShellCommand,
    file: &str,
    path_context: &PathContext,
) -> bool {
    let target = || list_copy_pairs(command).pop().map(|(_, target)| target);
    command.is_program("cp ditto rsync")
        && is_in_project(file, command, path_context)
        && target().is_some_and(|target| {
            !is_remote(&target) && is_in_project(&target, command, path_context)
        })
}

fn is_remote(operand: &str) -> bool {
    operand.contains(':') && !Path::new(operand).is_absolute()
}

/// Returns whether `command` only changes the mode of `target`, or creates it as a copy of an env file of the
/// project, such as an example, a backup or the file of another worktree.
pub fn is_safe_secret_write(
    command: &ShellCommand,
    target: &WriteTarget<'_>,
    path_context: &PathContext,
) -> bool {
    let is_new = !target.resolved_path.path.exists()
        || command.is_conditional
        || command.has_option("-n --no-clobber");
    let source = command
        .get_operands("")
        .first()
        .copied()
        .unwrap_or_default();
    let copies_env_file = command.is_program("cp ditto ln rsync")
        && source.contains("env")
        && (Path::new(source).is_relative() || is_in_project(source, command, path_context));
    is_routine_chmod(command) || (copies_env_file && is_new)
}
