//! Hides the local scope's files from git: in `.git/info/exclude`, which is never committed, or outside a
//! repository in `.gitignore`, which follows the project into any later one.

use std::collections::HashSet;

use super::other_worktrees::open_other_worktrees;
use super::ownership::OwnershipManifest;
use crate::base::git;
use crate::base::text::decode_lossy;
use crate::base::{Error, Result};
use crate::protocol::Scope;
use crate::routes::AppliedScope;
use crate::sources::package_index;
use crate::store::{Snapshot, paths};

const BLOCK_HEADER: &str = "# hookboard: personal hooks";
const GITIGNORE_FILE: &str = ".gitignore";

/// Stages the exclude rules. `config_files` are the agents' personal files that contain managed entries,
/// in any worktree that this write updates.
pub(super) fn update_git_exclude<'p>(
    snapshot: &mut Snapshot,
    config_files: impl Iterator<Item = &'p str>,
) -> Result<()> {
    let root = snapshot.root_path().to_owned();
    let personal_paths = list_personal_paths(snapshot, config_files);
    let Some(path) = git::find_exclude_file(&root) else {
        return update_gitignore(snapshot, &personal_paths);
    };
    // The rules from before `git init` stay while they are needed, and once they are committed.
    if personal_paths.is_empty()
        && has_gitignore_block(snapshot)
        && git::list_tracked_files(&root, &[GITIGNORE_FILE]).is_empty()
    {
        update_gitignore(snapshot, &[])?;
    }
    let names: Vec<&str> = personal_paths.iter().map(String::as_str).collect();
    if let Some(tracked_path) = git::list_tracked_files(&root, &names).first() {
        let error = Error::in_file(tracked_path, "is a personal file, but is tracked by git");
        let mut hint = format!("run `git rm --cached {tracked_path}`");
        if let Some(directory) = paths::find_package_directory(tracked_path) {
            hint += &format!(
                ", or delete `{}` from `packages` in {} to use the project's package",
                paths::get_package_name(directory),
                paths::LOCAL_HOOK_FILE
            );
        }
        return Err(error.with_hint(hint));
    }

    let subdirectory = git::get_subdirectory(&root);
    let header = if subdirectory.is_empty() {
        BLOCK_HEADER.to_owned()
    } else {
        format!("{BLOCK_HEADER} in {subdirectory}")
    };
    let mut rules: Vec<String> = personal_paths
        .iter()
        .map(|name| format_exclude_rule(&subdirectory, name))
        .collect();
    let content = snapshot.read_file(&path)?;
    let old_text = match &content {
        Some(content) => content.to_text(&path)?,
        None => "",
    };
    let (before, old_rules, after) = split_managed_block(old_text, &header);
    // All worktrees share this file, so a rule stays while any of them needs it.
    if old_rules.iter().any(|rule| !rules.contains(rule)) {
        for name in list_paths_of_unchanged_worktrees(snapshot) {
            let rule = format_exclude_rule(&subdirectory, &name);
            if old_rules.contains(&rule) && !rules.contains(&rule) {
                rules.push(rule);
            }
        }
    }
    // The order of the existing rules is kept, so that all worktrees agree on the file.
    rules.sort_by_key(|rule| {
        let old_index = old_rules.iter().position(|old_rule| old_rule == rule);
        old_index.unwrap_or(usize::MAX)
    });
    if rules == old_rules {
        return Ok(());
    }
    let text = format!("{before}{}{after}", format_block(&header, &rules));
    snapshot.stage_text(&path, &text);
    Ok(())
}

fn has_gitignore_block(snapshot: &Snapshot) -> bool {
    let content = snapshot.read_file(GITIGNORE_FILE).ok().flatten();
    content.is_some_and(|content| decode_lossy(&content.bytes).contains(BLOCK_HEADER))
}

/// Stages a rule in `.gitignore` for each of `personal_paths` that the user's own rules do not list.
fn update_gitignore(snapshot: &mut Snapshot, personal_paths: &[String]) -> Result<()> {
    if personal_paths.is_empty() && !has_gitignore_block(snapshot) {
        return Ok(());
    }
    let content = snapshot.read_file(GITIGNORE_FILE)?;
    let old_text = match &content {
        Some(content) => content.to_text(GITIGNORE_FILE)?,
        None => "",
    };
    let (before, old_rules, after) = split_managed_block(old_text, BLOCK_HEADER);
    let user_rules = HashSet::<&str>::from_iter(before.lines().chain(after.lines()));
    let mut rules = Vec::from_iter(
        personal_paths
            .iter()
            .map(|name| format_exclude_rule("", name)),
    );
    rules.retain(|rule| !user_rules.contains(rule.as_str()) && !user_rules.contains(&rule[1..]));
    if rules == old_rules {
        return Ok(());
    }
    let text = format!("{before}{}{after}", format_block(BLOCK_HEADER, &rules));
    if text.is_empty() && !snapshot.root_path().join(GITIGNORE_FILE).is_symlink() {
        snapshot.stage_deletion(GITIGNORE_FILE);
    } else {
        snapshot.stage_text(GITIGNORE_FILE, &text);
    }
    Ok(())
}

fn format_block(header: &str, rules: &[String]) -> String {
    if rules.is_empty() {
        return String::new();
    }
    format!("\n{header}\n{}\n# end\n", rules.join("\n"))
}

/// Returns the local hook file, `config_files`, and the local packages that are still in the work tree.
fn list_personal_paths<'p>(
    snapshot: &Snapshot,
    config_files: impl Iterator<Item = &'p str>,
) -> Vec<String> {
    let hook_file = Some(paths::LOCAL_HOOK_FILE).filter(|path| snapshot.exists(path));
    let package_directories = package_index::list_local_names(snapshot, Scope::Project)
        .into_iter()
        .filter_map(|name| Some(package_index::find_local_package(snapshot, &name)?.directory))
        .filter(|directory| paths::is_safe_relative(directory));
    let files = hook_file.into_iter().chain(config_files).map(str::to_owned);
    files.chain(package_directories).collect()
}

/// Returns the personal files of each other worktree that this write does not update, relative to the project's
/// root there.
fn list_paths_of_unchanged_worktrees(snapshot: &Snapshot) -> Vec<String> {
    let applied = AppliedScope {
        scope: Scope::Local,
        ..AppliedScope::default()
    };
    let updated_worktrees = open_other_worktrees(snapshot);
    let mut personal_paths = Vec::new();
    for location in snapshot.location().list_other_worktrees() {
        if updated_worktrees
            .iter()
            .any(|other| other.root_path() == location.root)
        {
            continue;
        }
        let other = Snapshot::new(&location.root);
        let manifest = OwnershipManifest::read_from(&other, &applied).unwrap_or_default();
        personal_paths.extend(list_personal_paths(
            &other,
            manifest.files.keys().map(String::as_str),
        ));
    }
    personal_paths
}

/// Returns a rule that matches `subdirectory/name`, with glob characters escaped. `git mv` moves a subproject's
/// untracked files too, so a `name` that is always personal matches in every directory.
fn format_exclude_rule(subdirectory: &str, name: &str) -> String {
    let (mut rule, subdirectory) = if !subdirectory.is_empty() && name.contains(".local.") {
        ("**".to_owned(), "")
    } else {
        (String::new(), subdirectory)
    };
    for segment in [subdirectory, name]
        .into_iter()
        .filter(|segment| !segment.is_empty())
    {
        rule.push('/');
        for c in segment.chars() {
            if matches!(c, '*' | '?' | '[' | '\\') {
                rule.push('\\');
            }
            rule.push(if c.is_control() { '?' } else { c });
        }
    }
    rule
}

/// Splits `text` into the text before the managed block, the block's rules and the text after the block.
fn split_managed_block<'t>(text: &'t str, header: &str) -> (&'t str, Vec<String>, &'t str) {
    let Some((before, rest)) = text.split_once(&format!("\n{header}\n")) else {
        return (text, Vec::new(), "");
    };
    match rest.split_once("# end\n") {
        Some((rules, after)) => (before, rules.lines().map(str::to_owned).collect(), after),
        None => (text, Vec::new(), ""),
    }
}
