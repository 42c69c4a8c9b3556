//! The `hook_files` rule, which both guards enforce regardless of the policy: an agent may not change the files
//! that run hooks, replace the installed program, or approve commands.

mod program;
mod stash;

use std::path::Path;

use super::keyword_filter::KeywordFilterBuilder;
use super::path_set::PathSet;
use super::violation::Violation;
use crate::base::location::GIT_STATE_DIRECTORY;
use crate::shell::CallEffects;
use crate::shell::path_context::PathContext;
use crate::shell::write_target::WriteTarget;

pub use program::check_approving_command_line;

const RULE_NAME: &str = "hook_files";
const PROTECTED_PATTERNS: [&str; 15] = [
    ".specify/extensions/project-guard/",
    ".specify/extensions/pipeline-guard/",
    ".specify/extensions/.registry",
    ".specify/pipeline-guard/",
    ".specify/hookboard/",
    ".specify/events.py",
    ".specify/integration.json",
    ".specify/integration-events.yml",
    "/hookboard.yml",
    "/hookboard.local.yml",
    "/hookboard.lock",
    "/.hookboard/",
    "/.hookboardrc.json",
    "/hookboard.config.json",
    "~/.hookboard/",
];

pub(super) fn check_hook_files(
    path_context: &PathContext,
    effects: &CallEffects,
    targets: &[WriteTarget<'_>],
) -> Option<Violation> {
    let commands = || effects.commands.iter();
    let reason = check_targets(targets, path_context)
        .or_else(|| commands().find_map(program::check_command))
        .or_else(|| stash::check_stashes(&effects.commands, path_context))?;
    Some(Violation::without_advice(RULE_NAME, reason))
}

/// Adds the keyword approximation of the rule to `builder`.
pub(super) fn add_filter_patterns(builder: &mut KeywordFilterBuilder<'_>) {
    builder.add_write_patterns(RULE_NAME, &PROTECTED_PATTERNS);
    builder.add_write_patterns(RULE_NAME, &[".git/{,worktrees/*/}hookboard/"]);
    for pattern in [
        "git stash -u|-a|--include-untracked|--all",
        "rm|mv .specify|.specify/|.specify/[*]|.specify/extensions*",
        "hookboard approve --apply",
        "hookboard approve ^--list|--diff|--check|--json",
        program::PACKAGE_MANAGER_PATTERN,
    ] {
        builder.add_pack_command(RULE_NAME, pattern);
    }
}

/// Returns the reason to deny the writes to `targets`, if there is one.
fn check_targets(targets: &[WriteTarget<'_>], path_context: &PathContext) -> Option<String> {
    if targets.is_empty() {
        return None;
    }
    let protected_paths = PathSet::new(PROTECTED_PATTERNS, path_context).with_nested_checkouts();
    targets.iter().find_map(|target| {
        let mut affected_path = protected_paths.find_affected_path(target);
        if affected_path.is_none() && affects_state_directory(target) {
            affected_path = Some(target.resolved_path.clone());
        }
        match affected_path {
            Some(resolved_path) => Some(format!(
                "{} controls this project's hooks. Only the user may change it.",
                resolved_path.to_display_string()
            )),
            None => program::check_target(target, path_context),
        }
    })
}

/// Returns whether `target` is in a state directory inside any git directory, or removes one.
fn affects_state_directory(target: &WriteTarget<'_>) -> bool {
    let has_name = |path: &Path, expected_name: &str| {
        let name = path.file_name();
        name.is_some_and(|name| name.eq_ignore_ascii_case(expected_name))
    };
    let is_git_directory = |path: &Path| path.join("HEAD").is_file();
    let is_state_directory = |path: &Path| {
        has_name(path, GIT_STATE_DIRECTORY) && path.parent().is_some_and(is_git_directory)
    };
    let contains_state_directory =
        |path: &Path| is_git_directory(path) && path.join(GIT_STATE_DIRECTORY).exists();
    let path = &target.resolved_path.path;
    if path.ancestors().any(is_state_directory) {
        return true;
    }
    if has_name(path, "worktrees") {
        let mut entries = target.list_removed_entries().iter();
        return entries.any(|entry| contains_state_directory(&entry.path));
    }
    target.write.kind.removes_path() && !path.is_symlink() && contains_state_directory(path)
}
