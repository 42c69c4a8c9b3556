//! Updates the agents' personal files in the other worktrees that share the local scope.

use std::path::Path;

use super::FileChange;
use super::draft::PlanDraft;
use super::ownership::OwnershipManifest;
use crate::agents::AgentSpec;
use crate::base::paths::to_slash_path;
use crate::base::{Error, Result, files, git};
use crate::protocol::Scope;
use crate::protocol::route_table::RouteTable;
use crate::routes::AppliedScope;
use crate::sources::entry_file::find_entry_file;
use crate::store::{Snapshot, paths, symlinks};

/// The planned local scope of one agent.
pub(super) struct LocalAgent<'a> {
    pub agent: &'static AgentSpec,
    /// `None` removes the agent's entries.
    pub table: Option<&'a RouteTable>,
}

/// The changes to other worktrees. All paths are absolute.
#[derive(Default)]
pub(super) struct WorktreeChanges {
    pub changes: Vec<FileChange>,
    pub directories_to_prune: Vec<String>,
    /// The personal files that have managed entries after the write, relative to their project's root.
    pub personal_files: Vec<String>,
}

/// Returns a snapshot of each other worktree that a write to the local scope updates. Another user's worktree
/// is omitted, as is one with a local scope of format 1 or 2, which only an apply there upgrades.
pub(super) fn open_other_worktrees(snapshot: &Snapshot) -> Vec<Snapshot> {
    let read_owner = |root: &Path| {
        root.metadata()
            .ok()
            .map(|metadata| files::get_owner(&metadata))
    };
    let layouts = snapshot.layout().list_other_worktrees().into_iter();
    layouts
        .filter(|layout| read_owner(&layout.location.root) == read_owner(snapshot.root_path()))
        .map(|layout| Snapshot::new(&layout.location.root))
        .filter(|other| !other.exists(&paths::get_legacy_manifest_path(Scope::Local)))
        .collect()
}

impl WorktreeChanges {
    /// Adds the changes that give `worktree` the entries of `agents`.
    pub fn add_worktree(&mut self, worktree: &Snapshot, agents: &[LocalAgent<'_>]) -> Result<()> {
        let root = worktree.root_path();
        let to_absolute_path = |path: &String| to_slash_path(&root.join(path));
        let locate_error = |error: Error| Error {
            file: error.file.as_ref().map(to_absolute_path),
            ..error
        };
        let mut planned = plan_worktree(worktree, agents, &[]).map_err(locate_error)?;
        // git is asked only about changed files, because most plans change none.
        let changed_paths = planned.changes.iter().map(|change| change.path.as_str());
        let changed_paths =
            Vec::from_iter(changed_paths.filter(|path| paths::is_safe_relative(path)));
        let tracked_files = git::list_tracked_files(root, &changed_paths);
        if !tracked_files.is_empty() {
            planned = plan_worktree(worktree, agents, &tracked_files).map_err(locate_error)?;
        }
        for change in planned.changes {
            self.changes.push(FileChange {
                path: to_absolute_path(&change.path),
                ..change
            });
        }
        self.directories_to_prune
            .extend(planned.directories_to_prune.iter().map(to_absolute_path));
        self.personal_files.extend(planned.personal_files);
        Ok(())
    }
}

/// Plans the personal files of `worktree`. The paths in the result are relative to its root.
fn plan_worktree(
    worktree: &Snapshot,
    agents: &[LocalAgent<'_>],
    tracked_files: &[String],
) -> Result<WorktreeChanges> {
    let applied = AppliedScope {
        scope: Scope::Local,
        ..AppliedScope::default()
    };
    let mut manifest = OwnershipManifest::read_from(worktree, &applied)?;
    let mut draft = PlanDraft::new(worktree.clone());
    for &LocalAgent { agent, table } in agents {
        // A symlink to another worktree's file is updated with that worktree.
        let is_inside_worktree = |file_spec: &&AgentSpec| {
            symlinks::resolve_write_path(worktree.root_path(), file_spec.config_file).is_ok()
        };
        if agent
            .list_config_files(Scope::Local)
            .iter()
            .all(is_inside_worktree)
        {
            let target_file = find_entry_file(worktree, agent, Scope::Local, || tracked_files);
            draft.update_agent(
                agent,
                Scope::Local,
                target_file,
                table,
                &mut manifest,
                false,
            )?;
        }
    }
    manifest.stage_local_file(&mut draft.snapshot);
    let mut errors = Vec::new();
    let (changes, directories_to_prune) = draft.into_changes(&mut errors);
    let personal_files = manifest.files.into_keys().collect();
    match errors.into_iter().next() {
        Some(error) => Err(error),
        None => Ok(WorktreeChanges {
            changes,
            directories_to_prune,
            personal_files,
        }),
    }
}
