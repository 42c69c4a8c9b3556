//! Recovers from an interrupted write. The next write completes it on the same branch, and rolls it back on
//! any other branch. The recovery is staged before planning, so the preview includes it.

use std::collections::HashSet;
use std::path::Path;

use super::content::has_same_bytes;
use super::journal::{self, Journal, WriteStep};
use super::snapshot::Snapshot;
use super::{paths, symlinks};
use crate::base::Result;
use crate::base::git;
use crate::protocol::Scope;

pub fn has_interrupted_write(root: &Path) -> bool {
    journal::has_stored_pending_journal(root) || super::legacy::history::has_pending_journal(root)
}

pub(crate) struct InterruptedWrite {
    pub(crate) journal: Journal,
    /// Whether the write is completed rather than rolled back.
    pub(crate) rolls_forward: bool,
    /// The remaining steps, based on the current files. Files edited since the interruption are skipped.
    pub(crate) steps: Vec<WriteStep>,
}

impl InterruptedWrite {
    pub(super) fn detect_in(snapshot: &Snapshot) -> Result<Option<Self>> {
        let root = snapshot.root_path();
        if !has_interrupted_write(root) {
            return Ok(None);
        }
        // The write may still be running. Listing its directory lets the snapshot detect when it ends.
        snapshot.list_directory(&format!(
            "{}/{}",
            snapshot.layout().worktree_directory,
            journal::HISTORY_DIRECTORY
        ));
        let journal = Journal::read_pending(root)?;
        let (mut forward_steps, mut rollback_steps) = (Vec::new(), Vec::new());
        let mut has_edited_files = false;
        for step in &journal.steps {
            let is_writable_path = symlinks::resolve_parent_symlinks(root, &step.path)
                .is_ok_and(|resolved_path| resolved_path == step.path);
            if !is_writable_path {
                continue;
            }
            let Ok(current) = snapshot.read_no_follow(&step.path) else {
                continue;
            };
            let build_step = |after| WriteStep {
                path: step.path.clone(),
                before: current.clone(),
                after,
            };
            let is_applied = has_same_bytes(current.as_ref(), step.after.as_ref());
            let is_untouched = has_same_bytes(current.as_ref(), step.before.as_ref());
            let changes_only_the_mode = is_applied && is_untouched;
            if is_untouched && !(changes_only_the_mode && current == step.after) {
                forward_steps.push(build_step(step.after.clone()));
            } else if is_applied {
                rollback_steps.push(build_step(journal.get_restored_content(step)));
            } else {
                has_edited_files = true;
            }
        }
        if has_edited_files {
            // An edited file may still have managed entries, and removing them exactly needs the manifest.
            let get_paths = |scope| {
                [
                    snapshot.layout().get_manifest_path(scope),
                    paths::get_legacy_manifest_path(scope),
                ]
            };
            let manifest_paths = [Scope::Project, Scope::Local].map(get_paths).concat();
            forward_steps
                .retain(|step| step.after.is_some() || !manifest_paths.contains(&step.path));
        }
        let is_complete = rollback_steps.len() == journal.steps.len();
        let (rolls_forward, steps) = match &journal.header.branch {
            Some(original_branch)
                if !is_complete
                    && git::read_current_branch(root).as_ref() != Some(original_branch) =>
            {
                (
                    false,
                    filter_rollback_steps(root, original_branch, rollback_steps),
                )
            }
            _ => (true, forward_steps),
        };
        Ok(Some(Self {
            journal,
            rolls_forward,
            steps,
        }))
    }

    pub(super) fn stage_recovery(&self, snapshot: &mut Snapshot) {
        for step in &self.steps {
            match &step.after {
                Some(content) => snapshot.stage_content(&step.path, content.clone()),
                None => snapshot.stage_deletion(&step.path),
            }
        }
    }

    pub(super) fn format_notice(&self) -> String {
        let summary = &self.journal.header.summary;
        if self.rolls_forward {
            format!("The write \"{summary}\" was interrupted. These changes complete it.")
        } else {
            format!(
                "The write \"{summary}\" was interrupted on another branch. \
                 These changes roll it back on this branch."
            )
        }
    }
}

/// Returns, in reverse order, the rollback `steps` whose changes were carried over from `original_branch`.
/// A file that is committed on the current branch is kept, even if it matches what the write produced.
fn filter_rollback_steps(
    root: &Path,
    original_branch: &str,
    mut steps: Vec<WriteStep>,
) -> Vec<WriteStep> {
    let mut top_level_paths: Vec<&str> = Vec::new();
    for step in steps
        .iter()
        .filter(|step| paths::is_safe_relative(&step.path))
    {
        top_level_paths.push(
            paths::parent_directories(&step.path)
                .last()
                .unwrap_or(&step.path),
        );
    }
    top_level_paths.sort_unstable();
    top_level_paths.dedup();
    if top_level_paths.is_empty() {
        return Vec::new();
    }
    let list_paths = |arguments: &[&str]| {
        HashSet::<String>::from_iter(git::list_paths(root, arguments, &top_level_paths))
    };
    let uncommitted = list_paths(&["ls-files", "-z", "--modified", "--deleted", "--others"]);
    let committed_on_original = list_paths(&[
        "ls-tree",
        "-rz",
        "--name-only",
        "--end-of-options",
        original_branch,
    ]);
    steps.retain(|step| {
        let is_deleted_by_write =
            step.before.is_none() && !committed_on_original.contains(&step.path);
        // A backup may be the only copy of the user's changes.
        !paths::is_backup(&step.path) && (is_deleted_by_write || uncommitted.contains(&step.path))
    });
    steps.reverse();
    steps
}
