//! Computes the desired content of each file. Diff, check, apply, teardown, undo and the UI all display or
//! write a [`Plan`].
//!
//! | Modules | Job |
//! |---|---|
//! | `build`, `undo`, `deinit` | Build the plan for a goal, by staging files in a `draft` |
//! | `entries`, `config_file`, `user_entries`, `plugin`, `other_worktrees` | The agents' files |
//! | `lock_file`, `locked_packages` | The lock |
//! | `generated_files`, `launcher`, `fallback_runner`, `keyword_filters` | The fallback |
//! | `ownership`, `git_exclude`, `git_hook` | The lists of created items and of local files, and the check after a checkout |
//! | `git_index` | Reject a plan for a sparse or partly hidden work tree |
//! | `suppression`, `specify_manifest` | Prevent specify from writing or deleting entries |
//! | `diff`, `summary`, `new_scripts`, `approval`, `affected_agents`, `package_changes` | Describe a finished plan |

mod affected_agents;
pub(crate) mod approval;
mod build;
pub(crate) mod config_file;
mod deinit;
pub mod diff;
pub(crate) mod draft;
pub mod entries;
mod fallback_runner;
pub(crate) mod generated_files;
mod git_exclude;
mod git_hook;
mod git_index;
mod keyword_filters;
mod launcher;
mod lock_file;
mod locked_packages;
mod new_scripts;
mod other_worktrees;
pub(crate) mod ownership;
pub(crate) mod package_changes;
mod plugin;
mod policy_migration;
pub(crate) mod specify_manifest;
pub mod summary;
mod suppression;
pub(crate) mod undo;
mod user_entries;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::agents::AgentSpec;
use crate::base::{Error, Result};
use crate::protocol::Scope;
use crate::protocol::route_table::RouteTable;
use crate::sources::Project;
use crate::staging::Change;
use crate::store::Snapshot;
use crate::store::{FileContent, paths};

pub use new_scripts::NewScript;
pub use package_changes::PackageChange;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlanGoal {
    /// Updates the agents' configuration files.
    #[default]
    Apply,
    /// Removes the managed entries and files.
    Teardown,
    /// A teardown that also removes the undo history and the project's log records.
    Purge,
    /// A purge that also removes everything that `init` and `add` created.
    Deinit,
    /// Reverts the last write.
    Undo,
}

/// The input for building a plan.
#[derive(Clone, Debug, Default)]
pub struct PlanRequest {
    pub goal: PlanGoal,
    pub changes: Vec<Change>,
    /// The agents to plan for. An empty list means all agents.
    pub agents: Vec<&'static AgentSpec>,
    /// The scope to plan for. `None` means all scopes below the root: project and local.
    pub scope: Option<Scope>,
}

impl PlanRequest {
    pub fn from_changes(changes: Vec<Change>) -> Self {
        Self {
            changes,
            ..Self::default()
        }
    }

    pub fn from_goal(goal: PlanGoal) -> Self {
        Self {
            goal,
            ..Self::default()
        }
    }

    fn includes_scope(&self, scope: Scope) -> bool {
        self.scope
            .is_none_or(|selected_scope| selected_scope == scope)
    }

    pub fn includes_agent(&self, agent: &AgentSpec) -> bool {
        self.agents.is_empty() || self.agents.contains(&agent)
    }
}

/// The category of a changed file. The variants are in display order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileCategory {
    /// An agent's configuration file.
    #[serde(rename = "native")]
    AgentConfig,
    /// Overrides, enabled states and extensions.
    Source,
    /// The lock of a scope.
    Lock,
    /// The fallback, machine-local state and specify's manifests.
    #[serde(rename = "bookkeeping")]
    Generated,
}

/// The reason why the managed entries differ from what was last written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Drift {
    EditedByHand,
    WrittenBySpecify,
}

impl Drift {
    pub fn description(self) -> &'static str {
        match self {
            Self::EditedByHand => "a hookboard entry was edited by hand",
            Self::WrittenBySpecify => "specify wrote these entries",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// The path relative to the project root, with symlinks resolved.
    pub path: String,
    pub before: Option<FileContent>,
    pub after: Option<FileContent>,
    pub category: FileCategory,
    /// The agent that this configuration file, route table or specify manifest belongs to.
    pub agent: Option<&'static AgentSpec>,
    pub drift: Option<Drift>,
    /// Whether the file belongs to a newly installed extension or plugin.
    pub is_in_new_package: bool,
}

impl FileChange {
    /// Returns whether a short file list includes this change. Generated files, backups and the files of a
    /// new package are omitted, because they would crowd out the others.
    pub fn is_notable(&self) -> bool {
        self.category != FileCategory::Generated
            && !self.is_in_new_package
            && !paths::is_backup(&self.path)
    }

    /// Returns `create`, `update` or `delete`.
    pub fn action_name(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "update",
        }
    }

    pub fn is_update(&self) -> bool {
        self.before.is_some() && self.after.is_some()
    }
}

#[derive(Clone)]
pub struct Plan {
    pub goal: PlanGoal,
    /// The description of this write in the undo history.
    pub summary: String,
    /// The changed files, with the agents' configuration files first.
    pub changes: Vec<FileChange>,
    /// The errors in invalid files. Changes that depend on those files are omitted from `changes`.
    pub errors: Vec<Error>,
    /// The project with the request's changes staged.
    pub project: Project,
    /// The directories to remove if they are empty after the write.
    pub(crate) directories_to_prune: Vec<String>,
    pub(crate) tables: Vec<RouteTable>,
    /// The number of the history entry that this plan reverts.
    pub(crate) undone_number: Option<u64>,
}

impl Plan {
    /// Builds the plan for `request`. Fails only if the request itself is invalid for `project`.
    pub fn new(project: &Project, request: &PlanRequest) -> Result<Self> {
        match request.goal {
            PlanGoal::Undo => crate::plan::undo::build_undo_plan(project),
            _ => build::build_plan(project, request),
        }
    }

    /// Returns whether writing the plan would change nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.undone_number.is_none() && !self.purges_state()
    }

    /// Returns the project's files as they are after the write.
    pub fn build_resulting_snapshot(&self) -> Snapshot {
        let mut snapshot = self.project.snapshot.without_staged_files();
        for change in &self.changes {
            match &change.after {
                Some(content) => snapshot.stage_content(&change.path, content.clone()),
                None => snapshot.stage_deletion(&change.path),
            }
        }
        snapshot
    }

    /// Returns whether the write changes the lock of any scope.
    pub fn changes_lock(&self) -> bool {
        self.changes
            .iter()
            .any(|change| change.category == FileCategory::Lock)
    }

    /// Returns whether the write changes no lock and no declaration, so that it only generates the entries of
    /// hooks that the user has already applied.
    pub fn only_copies_applied_entries(&self) -> bool {
        let is_derived = |change: &FileChange| {
            [FileCategory::AgentConfig, FileCategory::Generated].contains(&change.category)
        };
        self.errors.is_empty() && self.changes.iter().all(is_derived)
    }

    /// Returns whether any scope has a lock after the write.
    pub fn leaves_lock(&self) -> bool {
        let layout = self.project.snapshot.layout();
        let mut scopes = self.project.list_scopes().into_iter();
        scopes.any(|scope| self.exists_after_write(&layout.get_lock_path(scope)))
    }

    /// Returns whether an invalid file prevents updating the hooks of `agent`.
    pub fn is_agent_blocked(&self, agent: &AgentSpec) -> bool {
        self.tables.iter().all(|table| table.agent != agent.key)
    }

    /// Returns whether any hook runs on `agent` after the plan is written.
    pub fn has_routes(&self, agent: &AgentSpec) -> bool {
        self.tables
            .iter()
            .any(|table| table.agent == agent.key && !table.routes.is_empty())
    }

    /// Returns a notice about the user's files that this write moves to a backup, if there are any.
    pub fn format_backup_notice(&self) -> Option<String> {
        let is_backup_file = |change: &&FileChange| {
            self.goal == PlanGoal::Apply
                && paths::is_backup(&change.path)
                && !change.path.ends_with("/.gitignore")
        };
        let backup_paths: Vec<&str> = self
            .changes
            .iter()
            .filter(is_backup_file)
            .map(|change| change.path.as_str())
            .collect();
        let directories: BTreeSet<&str> = backup_paths
            .iter()
            .filter_map(|backup_path| paths::find_backup_directory(backup_path))
            .collect();
        match backup_paths.as_slice() {
            [] => None,
            [only_path] => Some(format!("A copy is kept as {only_path}.")),
            _ => Some(format!(
                "Copies of {} files are kept in {}.",
                backup_paths.len(),
                Vec::from_iter(directories).join(" and ")
            )),
        }
    }

    /// Returns whether the write also deletes the undo history and the log records. The diff does not show
    /// this, and it cannot be undone.
    pub fn purges_state(&self) -> bool {
        (matches!(self.goal, PlanGoal::Purge | PlanGoal::Deinit) || self.reverts_project_init())
            && (self.project.snapshot.location().worktree_directory.exists()
                || crate::store::legacy::has_history(self.project.snapshot.root_path()))
    }
}
