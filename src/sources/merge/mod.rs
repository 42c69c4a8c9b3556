//! Resolves the conflicts that a merge, rebase or cherry-pick leaves in generated content and in lists.
//!
//! A resolved file is only staged in the snapshot, so it appears in the next plan's diff. Generated content
//! is taken from one side, and that plan regenerates it.

mod agent_file;
mod conflict_markers;
mod git_index;
mod list_file;
mod ownership_manifest;
mod rules;
mod values;
mod yaml_blocks;

use std::collections::BTreeMap;
use std::path::Path;

use super::project::Project;
use super::speckit::overrides;
use crate::agents::{self, AgentSpec, FileRole};
use crate::base::text::format_count;
use crate::base::{Error, ErrorKind};
use crate::protocol::Scope;
use crate::protocol::lock::Lock;
use crate::store::recovery::RecoveryState;
use crate::store::{Snapshot, paths};
use git_index::GitIndex;
use rules::MergeRuleSelector;

/// A value in the merge base and on each side. A missing file or an unknown merge base is empty.
#[derive(Clone, Default)]
struct MergeSides<T> {
    base: T,
    ours: T,
    theirs: T,
}

impl<T> MergeSides<T> {
    fn map<'s, U>(&'s self, convert: impl Fn(&'s T) -> U) -> MergeSides<U> {
        MergeSides {
            base: convert(&self.base),
            ours: convert(&self.ours),
            theirs: convert(&self.theirs),
        }
    }

    fn try_map<'s, U, E>(
        &'s self,
        convert: impl Fn(&'s T) -> Result<U, E>,
    ) -> Result<MergeSides<U>, E> {
        Ok(MergeSides {
            base: convert(&self.base)?,
            ours: convert(&self.ours)?,
            theirs: convert(&self.theirs)?,
        })
    }

    /// Returns the side to keep, or `None` if the two sides made different changes.
    fn pick_changed_side(&self) -> Option<&T>
    where
        T: PartialEq,
    {
        if self.ours == self.theirs || self.theirs == self.base {
            return Some(&self.ours);
        }
        (self.ours == self.base).then_some(&self.theirs)
    }
}

/// A conflict that the user must resolve manually.
struct UnresolvedConflict {
    cause: String,
    /// Strings that distinguish this conflict from the others in the file.
    search_terms: Vec<String>,
}

impl UnresolvedConflict {
    fn in_user_content(search_terms: Vec<String>) -> Self {
        Self {
            cause: "has a merge conflict in user-defined content".to_owned(),
            search_terms,
        }
    }
}

#[derive(Clone, Copy)]
enum MergeStrategy {
    List(MergeRuleSelector),
    AgentFile(&'static AgentSpec),
    /// The whole file is generated.
    Generated,
}

/// Stages each conflicted file that can be resolved automatically. Reading any other conflicted file then
/// fails with the line of its conflict.
pub(super) fn resolve_conflicts(snapshot: &mut Snapshot) {
    snapshot.recover_once(resolve_all_conflicts);
}

fn resolve_all_conflicts(snapshot: &mut Snapshot, recovery_state: &mut RecoveryState) {
    let mut strategies = collect_merge_strategies(snapshot);
    if !git_index::is_merging(snapshot.root_path())
        && !strategies
            .keys()
            .any(|path| conflict_markers::may_contain_markers(snapshot, path))
    {
        return;
    }
    let index = GitIndex::load(snapshot.root_path());
    for path in index.conflicted_paths() {
        if Path::new(path).ends_with(paths::INVENTORY_FILE) {
            strategies.insert(
                path.to_owned(),
                MergeStrategy::List(rules::select_inventory_rule),
            );
        }
    }
    let (mut resolved_count, mut has_new_text, mut needs_manifest_merge) = (0, false, false);
    // Upgrading a side's overrides loads the whole project, so all other files are resolved first.
    let mut ordered_strategies = Vec::from_iter(&strategies);
    ordered_strategies.sort_by_key(|(path, _)| *path == paths::OVERRIDES);
    for (path, strategy) in ordered_strategies {
        let resolved_path = crate::store::symlinks::resolve_write_path(snapshot.root_path(), path)
            .unwrap_or_else(|_| path.clone());
        match resolve_file_conflict(snapshot, &index, path, &resolved_path, *strategy) {
            Ok(true) => {
                resolved_count += 1;
                has_new_text |= snapshot.read_file(path) != snapshot.read_from_disk(path);
                needs_manifest_merge |=
                    path == paths::LOCK_FILE || matches!(strategy, MergeStrategy::AgentFile(_));
            }
            Ok(false) if index.is_unmerged(&resolved_path) => resolved_count += 1,
            Ok(false) => {}
            Err(error) => drop(recovery_state.conflicts.insert(path.clone(), error)),
        }
    }
    for path in index
        .conflicted_paths()
        .filter(|path| index.is_unmerged(path) && !strategies.contains_key(*path))
    {
        if paths::find_package_directory(path).is_some() {
            if let Some(error) = find_package_conflict(snapshot, &index, path) {
                recovery_state.conflicts.insert(path.to_owned(), error);
            }
        } else if paths::is_inside(path, paths::MANAGED_DIRECTORY) {
            resolved_count += 1;
        }
    }
    if has_new_text || needs_manifest_merge {
        ownership_manifest::merge_ownership_manifests(snapshot, &index);
    }
    if resolved_count > 0 && recovery_state.conflicts.is_empty() {
        let file_count = format_count(resolved_count, "file");
        recovery_state.notices.push(if has_new_text {
            format!(
                "This resolves the merge conflicts in {file_count}. After the write, run \
                 `git add` on them and on every other changed file."
            )
        } else {
            format!(
                "git reports merge conflicts in {file_count} that hookboard manages. \
                 Once nothing is left to apply, `git add` them."
            )
        });
    }
}

/// Returns the files whose conflicts hookboard can resolve, with their strategies. A plan reads all of them
/// anyway.
fn collect_merge_strategies(snapshot: &Snapshot) -> BTreeMap<String, MergeStrategy> {
    let list_files: [(&str, MergeRuleSelector); 8] = [
        (paths::HOOK_FILE, rules::select_hook_file_rule),
        (paths::REGISTRY, rules::select_registry_rule),
        (paths::WORKFLOW_HOOKS, rules::select_workflow_hooks_rule),
        (paths::OVERRIDES, rules::select_overrides_rule),
        (paths::INTEGRATIONS, rules::select_integrations_rule),
        (paths::INIT_OPTIONS, rules::select_integrations_rule),
        (paths::STASH_FILE, rules::select_stash_rule),
        (
            &paths::get_legacy_stash_path(Scope::Project),
            rules::select_stash_rule,
        ),
    ];
    let mut strategies = BTreeMap::from(
        list_files.map(|(path, rules)| (path.to_owned(), MergeStrategy::List(rules))),
    );
    for path in [
        paths::LOCK_FILE,
        &paths::get_legacy_manifest_path(Scope::Project),
        paths::DISPATCHER,
    ] {
        strategies.insert(path.to_owned(), MergeStrategy::Generated);
    }
    // The file at this path may be user-defined, so check its header.
    if let Ok(Some(attributes)) = snapshot.read_file(paths::SCRIPT_ATTRIBUTES)
        && attributes.bytes.starts_with(b"# Generated by hookboard")
    {
        strategies.insert(
            paths::SCRIPT_ATTRIBUTES.to_owned(),
            MergeStrategy::Generated,
        );
    }
    for name in snapshot.list_directory(paths::INTEGRATION_MANIFESTS) {
        if let Some(key) = name.strip_suffix(".manifest.json") {
            strategies.insert(
                paths::integration_manifest(key),
                MergeStrategy::List(rules::select_inventory_rule),
            );
        }
    }
    for file in agents::list_all()
        .iter()
        .flat_map(|agent| agent.list_config_files(Scope::Project))
    {
        if file.file_format().is_some() {
            strategies.insert(file.config_file.to_owned(), MergeStrategy::AgentFile(file));
        } else if file.file_role == FileRole::Project {
            strategies.insert(file.config_file.to_owned(), MergeStrategy::Generated);
        }
    }
    strategies
}

/// Resolves the conflict in `path`, and returns whether there was one.
fn resolve_file_conflict(
    snapshot: &mut Snapshot,
    index: &GitIndex,
    path: &str,
    resolved_path: &str,
    strategy: MergeStrategy,
) -> crate::base::Result<bool> {
    let Ok(Some(content)) = snapshot.read_file(path) else {
        return Ok(false);
    };
    let Ok(text) = content.to_text(path) else {
        return Ok(false);
    };
    let marker_sides = conflict_markers::split_conflict_sides(text);
    let stages = index.read_stages(resolved_path, text);
    let mut attempts = Vec::new();
    if let Some(stages) = &stages
        && index.is_unedited(resolved_path, text, marker_sides.is_some())
    {
        attempts.push(stages.clone());
    }
    // Sides rebuilt from the markers both include what git merged automatically and any later manual edits.
    if let Some(mut marker_sides) = marker_sides {
        if let Some(stages) = stages {
            marker_sides.base = stages.base;
        }
        attempts.push(marker_sides);
    }
    let mut first_conflict = None;
    for mut sides in attempts {
        if path == paths::OVERRIDES {
            sides = sides
                .map(|text| upgrade_overrides_text(snapshot, text).unwrap_or_else(|| text.clone()));
        }
        let merged = match strategy {
            MergeStrategy::List(rules) => list_file::merge_list_file(path, &sides, rules),
            MergeStrategy::AgentFile(file) => {
                agent_file::merge_agent_file(file, &sides, &read_stash_versions(snapshot, index))
            }
            MergeStrategy::Generated
                if sides.ours.is_empty() || is_newer_lock(path, &sides.theirs) =>
            {
                Ok(sides.theirs)
            }
            MergeStrategy::Generated => Ok(sides.ours),
        };
        match merged {
            Ok(merged) if merged.is_empty() => snapshot.stage_deletion(path),
            Ok(merged) => snapshot.stage_text(path, &merged),
            Err(conflict) => {
                first_conflict.get_or_insert(conflict);
                continue;
            }
        }
        return Ok(true);
    }
    match first_conflict {
        Some(conflict) => Err(build_conflict_error(path, text, &conflict)),
        None => Ok(false),
    }
}

/// Returns whether `text` is a lock that this version must not replace.
fn is_newer_lock(path: &str, text: &str) -> bool {
    let parse = || Lock::parse(path, text.as_bytes()).map(|_: Lock| ());
    path == paths::LOCK_FILE && parse().is_err_and(|error| error.kind == ErrorKind::NewerFormat)
}

/// Returns `text` in the current override format. An older branch may store its mutes in format 1.
fn upgrade_overrides_text(snapshot: &Snapshot, text: &str) -> Option<String> {
    let mut side_snapshot = snapshot.clone();
    side_snapshot.stage_text(paths::OVERRIDES, text);
    let project = Project::load(side_snapshot.clone());
    if !project.fatal_errors.is_empty() {
        return None;
    }
    overrides::upgrade_overrides(&mut side_snapshot, &project, |_| true).ok()?;
    let content = side_snapshot.read_file(paths::OVERRIDES).ok()??;
    Some(content.to_text(paths::OVERRIDES).ok()?.to_owned())
}

/// Returns the concatenated text of `parked.json` from both sides and from the working tree.
fn read_stash_versions(snapshot: &Snapshot, index: &GitIndex) -> String {
    let mut versions = Vec::new();
    for path in snapshot.layout().list_stash_paths(Scope::Project) {
        versions.extend(index.read_versions(&path));
        if let Ok(Some(content)) = snapshot.read_from_disk(&path) {
            versions.push(String::from_utf8_lossy(&content.bytes).into_owned());
        }
    }
    versions.concat()
}

/// Returns an error if the package file `path` has an unresolved conflict. Such files are not generated, so
/// they are never resolved automatically. git leaves no markers in a file that one side deleted.
fn find_package_conflict(snapshot: &Snapshot, index: &GitIndex, path: &str) -> Option<Error> {
    let content = snapshot.read_file(path).ok()??;
    let text = String::from_utf8_lossy(&content.bytes);
    let has_no_markers = conflict_markers::split_conflict_sides(&text).is_none();
    if has_no_markers && !index.is_unedited(path, &text, false) {
        return None;
    }
    let conflict = UnresolvedConflict {
        cause: "has a merge conflict: both sides changed this package file".to_owned(),
        search_terms: Vec::new(),
    };
    Some(build_conflict_error(path, &text, &conflict))
}

fn build_conflict_error(path: &str, text: &str, conflict: &UnresolvedConflict) -> Error {
    let line = conflict_markers::find_conflict_line(text, &conflict.search_terms);
    let hint = match line {
        Some(_) => {
            "resolve that conflict manually, then run `hookboard --apply`, \
             which resolves those in generated lines and lists"
        }
        None => "edit the file and `git add` it, or `git rm` it; then run `hookboard --apply`",
    };
    let error = Error::in_file(path, &conflict.cause).with_kind(ErrorKind::Conflict);
    Error {
        line,
        ..error.with_hint(hint)
    }
}
