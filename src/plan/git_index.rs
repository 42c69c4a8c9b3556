//! Rejects a plan that is based on a work tree which git's index contradicts. Committing such a write would
//! delete the user's settings, drop hooks for everyone, or publish changes that the user hides from git.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FileCategory, FileChange, config_file};
use crate::agents::HookLayout;
use crate::base::{Error, git};
use crate::edit::{Document, Format};
use crate::protocol::Scope;
use crate::sources::{Project, inline};
use crate::store::content::DEFAULT_MODE;
use crate::store::git_index::IndexFlag;
use crate::store::{FileContent, Snapshot, paths};

/// Returns the first reason why `changes` must not be written to the project scope of `project`.
pub(super) fn find_index_conflict(project: &Project, changes: &[FileChange]) -> Option<Error> {
    let changes =
        Vec::from_iter(changes.iter().filter(|change| {
            paths::is_safe_relative(&change.path) && project.scope == Scope::Project
        }));
    if changes.is_empty() {
        return None;
    }
    let snapshot = project.snapshot.without_staged_files();
    let index = snapshot.read_git_index();
    let changed_paths = BTreeSet::from_iter(changes.iter().map(|change| change.path.as_str()));
    let declaration_paths = list_declaration_paths(project);
    for (path, &flag) in index.iter().filter(|(_, flag)| **flag != IndexFlag::Normal) {
        let is_changed = changed_paths.contains(path.as_str());
        let is_declaration = declaration_paths.contains(path.as_str())
            || paths::find_package_directory(path).is_some();
        let is_missing = snapshot.root_path().join(path).symlink_metadata().is_err();
        if is_missing && flag == IndexFlag::SkipWorktree {
            if is_changed || is_declaration || is_entry_file(project, path) {
                return Some(build_sparse_error(path));
            }
        } else if is_changed || is_declaration && differs_from_index(&snapshot, path) {
            return Some(build_hidden_change_error(path, flag));
        }
    }
    let is_recreated = |change: &&&FileChange| {
        change.before.is_none()
            && index.contains_key(&change.path)
            && loses_tracked_content(&snapshot, change)
    };
    let path = &changes.iter().find(is_recreated)?.path;
    let cause = "is deleted in the work tree, and would be created again without your settings";
    Some(Error::in_file(path, cause).with_hint(format!(
        "run `git restore {path}`, or `git rm {path}` to confirm the deletion"
    )))
}

/// Returns the files from which the project's lock is generated, besides those of packages.
fn list_declaration_paths(project: &Project) -> BTreeSet<&'static str> {
    let mut declaration_paths = BTreeSet::from([
        paths::HOOK_FILE,
        paths::LOCK_FILE,
        paths::STASH_FILE,
        paths::INTEGRATIONS,
        paths::OVERRIDES,
        paths::REGISTRY,
        paths::LAUNCHER,
    ]);
    let hook_file = project.find_hook_file(Scope::Project);
    if hook_file.is_some_and(|hook_file| !hook_file.shared_files.is_empty()) {
        declaration_paths.insert(inline::get_claude_settings_path(Scope::Project));
    }
    declaration_paths
}

/// Returns whether `path` can contain the project's entries for one of its agents.
fn is_entry_file(project: &Project, path: &str) -> bool {
    let agents = project.agents.iter();
    agents
        .flat_map(|installed| installed.agent.list_config_files(Scope::Project))
        .any(|file_spec| file_spec.config_file == path)
}

fn build_sparse_error(path: &str) -> Error {
    let directory = paths::parent_directories(path).last().unwrap_or(path);
    let cause = "is tracked but not checked out, so a write would ignore or replace its content";
    Error::in_file(path, cause).with_hint(format!(
        "run `git sparse-checkout add {directory}`, or outside a sparse checkout \
         `git restore --ignore-skip-worktree-bits {path}`"
    ))
}

fn build_hidden_change_error(path: &str, flag: IndexFlag) -> Error {
    let cause = format!(
        "is marked {flag}, so git would commit hookboard's other files without the changes to this one"
    );
    Error::in_file(path, cause).with_hint(format!(
        "run `git update-index --no-{flag} {path}`; for personal hooks, use --local"
    ))
}

fn read_from_index(snapshot: &Snapshot, path: &str) -> Option<Vec<u8>> {
    let mut command = git::build_command(snapshot.root_path());
    git::capture_stdout(command.args(["cat-file", "blob", &format!(":./{path}")]))
}

fn differs_from_index(snapshot: &Snapshot, path: &str) -> bool {
    let on_disk = snapshot.read_no_follow(path).ok().flatten();
    let [on_disk, tracked] = [
        on_disk.map(|content| content.bytes.to_vec()),
        read_from_index(snapshot, path),
    ]
    .map(|bytes| Some(crate::base::hash::sha256_hex_ignoring_crlf(&bytes?)));
    on_disk != tracked
}

/// Returns whether the index has user-written content for the file that `change` creates, which it lacks.
fn loses_tracked_content(snapshot: &Snapshot, change: &FileChange) -> bool {
    let parse = |bytes: &[u8]| {
        let format = Format::from_path(&change.path)?;
        let document = Document::parse(&change.path, str::from_utf8(bytes).ok()?, format);
        document.ok()?.root.to_value().as_object().cloned()
    };
    let tracked_bytes = match change.agent {
        _ if change.path == paths::HOOK_FILE => read_from_index(snapshot, &change.path),
        Some(agent)
            if change.category == FileCategory::AgentConfig
                && !matches!(agent.layout, HookLayout::Plugin { .. }) =>
        {
            read_from_index(snapshot, &change.path).and_then(|bytes| {
                let mut restored = snapshot.clone();
                restored.stage_content(agent.config_file, FileContent::new(&bytes, DEFAULT_MODE));
                match config_file::edit_entries(&restored, agent, &[], None, None) {
                    Ok(without_entries) => without_entries.text.map(String::into_bytes),
                    Err(_) => Some(bytes),
                }
            })
        }
        _ => None,
    };
    let Some(tracked_bytes) = tracked_bytes else {
        return false;
    };
    let planned = change.after.as_ref().and_then(|after| parse(&after.bytes));
    let planned = planned.unwrap_or_default();
    parse(&tracked_bytes).is_none_or(|tracked| {
        let mut members = tracked.iter();
        members.any(|(key, value)| {
            key != "agents" && !is_empty_container(value) && planned.get(key) != Some(value)
        })
    })
}

/// Returns whether `value` contains nothing but maps and lists, as `hooks` does without its entries.
fn is_empty_container(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_empty_container),
        Value::Object(members) => members.values().all(is_empty_container),
        _ => false,
    }
}
