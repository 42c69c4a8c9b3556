//! Builds a plan from a project and a request.

use std::collections::BTreeSet;

use super::draft::PlanDraft;
use super::other_worktrees::{self, LocalAgent, WorktreeChanges};
use super::ownership::OwnershipManifest;
use super::{
    Plan, PlanGoal, PlanRequest, deinit, generated_files, git_exclude, git_index, lock_file,
    locked_packages, specify_manifest, suppression,
};
use crate::agents::{self, AgentSpec};
use crate::base::{Error, Result};
use crate::model::{Group, HookSource, InstalledAgent};
use crate::packages::relocation::{self, PackageMove};
use crate::protocol::route_table::RouteTable;
use crate::protocol::{Dialect, Scope};
use crate::routes::{self, AppliedScope, OtherBranches};
use crate::sources::{Project, inline};
use crate::staging::Change;
use crate::store::{Snapshot, paths};

pub(super) fn build_plan(base_project: &Project, request: &PlanRequest) -> Result<Plan> {
    let project = base_project.with_changes(&request.changes)?;
    let upgraded_scope = project.list_scopes().into_iter().find(|scope| {
        request.includes_scope(*scope) && needs_all_agents(&project, request, *scope)
    });
    let all_agents_request;
    let request = if request.goal == PlanGoal::Apply
        && !request.agents.is_empty()
        && upgraded_scope.is_some()
    {
        all_agents_request = PlanRequest {
            agents: Vec::new(),
            ..request.clone()
        };
        &all_agents_request
    } else {
        request
    };
    let mut errors = Vec::new();
    let mut snapshot = project.snapshot.clone();
    if request.goal == PlanGoal::Apply {
        errors = collect_source_errors(&project, request);
        if request.includes_scope(project.scope) {
            snapshot =
                project.build_staged_snapshot(|agent| request.includes_agent(agent), &mut errors);
        }
    }
    errors.extend(project.snapshot.unresolved_conflicts().cloned());
    let mut builder = PlanBuilder {
        project: &project,
        request,
        draft: PlanDraft::new(snapshot),
        tables: Vec::new(),
        worktree_changes: WorktreeChanges::default(),
        errors,
    };
    for scope in project.list_scopes() {
        if request.includes_scope(scope)
            && let Err(error) = builder.update_scope(scope)
        {
            builder.errors.push(error);
        }
    }
    let PlanBuilder {
        mut draft,
        tables,
        mut worktree_changes,
        mut errors,
        ..
    } = builder;
    if request.goal == PlanGoal::Deinit {
        if let Some(error) = errors.first() {
            return Err(error.clone());
        }
        deinit::remove_project(&mut draft.snapshot, &project)?;
    }
    let is_partial = !request.agents.is_empty() || !errors.is_empty();
    if let Some(error) =
        find_blocking_error(&project, request, upgraded_scope.filter(|_| is_partial))
    {
        errors.push(error);
        draft = PlanDraft::new(base_project.snapshot.clone());
        worktree_changes = WorktreeChanges::default();
    }
    let (mut changes, mut directories_to_prune) = draft.into_changes(&mut errors);
    changes.extend(worktree_changes.changes);
    changes.sort_by_key(|change| change.category);
    directories_to_prune.extend(worktree_changes.directories_to_prune);
    if request.includes_scope(Scope::Project)
        && let Some(error) = git_index::find_index_conflict(&project, &changes)
    {
        errors.push(error);
        (changes, directories_to_prune) = Default::default();
    }
    let mut seen_messages = BTreeSet::new();
    errors.retain(|error| seen_messages.insert(error.to_string()));
    Ok(Plan {
        goal: request.goal,
        summary: format_history_summary(base_project, request),
        changes,
        errors,
        project,
        directories_to_prune,
        tables,
        undone_number: None,
    })
}

/// Returns the error that prevents any change, even with `--keep-going`. `partially_upgraded_scope` is a scope
/// that needs all agents, if the plan omits some.
fn find_blocking_error(
    project: &Project,
    request: &PlanRequest,
    partially_upgraded_scope: Option<Scope>,
) -> Option<Error> {
    if let Some(scope) = partially_upgraded_scope {
        let cause =
            "must be written for all agents at once, or the hooks of some would stop running";
        let error = Error::in_file(project.snapshot.layout().get_lock_path(scope), cause);
        return Some(error.with_hint(
            "run `hookboard --apply` without `--agent`, after fixing any other errors",
        ));
    }
    let legacy_manifest_path = paths::get_legacy_manifest_path(Scope::Project);
    let changes_local_scope_only =
        request.scope == Some(Scope::Local) && request.goal == PlanGoal::Apply;
    // The project's old runner would not find the local hooks and mutes.
    (changes_local_scope_only && project.snapshot.has_legacy_manifest(Scope::Project)).then(|| {
        let cause = "was written by an older hookboard, so the local scope cannot be changed alone";
        Error::in_file(legacy_manifest_path, cause)
            .with_hint("upgrade the project with `hookboard --apply` first")
    })
}

/// Returns whether writing `scope` replaces a file that the entries of all its agents depend on.
fn needs_all_agents(project: &Project, request: &PlanRequest, scope: Scope) -> bool {
    let Ok(applied) = AppliedScope::read_from(&project.snapshot, scope) else {
        return false;
    };
    let keeps_launcher = uses_launcher(project, request, &applied);
    let is_applied = !applied.lock.agents.is_empty();
    // The entries of format 2 work with the current launcher.
    let has_outdated_entries = applied
        .legacy_format
        .is_some_and(|format| format < 2 || !keeps_launcher);
    applied.is_lost || has_outdated_entries || is_applied && applied.uses_launcher != keeps_launcher
}

/// Returns whether the `applied` scope has the fallback after the write. Only an apply adds or removes it.
fn uses_launcher(project: &Project, request: &PlanRequest, applied: &AppliedScope) -> bool {
    match request.goal {
        PlanGoal::Apply => project.get_entry_options(applied.scope).uses_launcher,
        _ => applied.uses_launcher,
    }
}

fn collect_source_errors(project: &Project, request: &PlanRequest) -> Vec<Error> {
    let mut errors = project.fatal_errors.clone();
    errors.extend(project.settings.project_error.clone());
    for group in &project.groups {
        if let Some(error) = group.load_error()
            && group.enabled
            && request.includes_scope(group.scope)
        {
            errors.push(error.clone());
        }
    }
    for hook_file in project.hook_files.iter() {
        if request.includes_scope(hook_file.scope)
            && has_hooks_without_agents(project, hook_file.scope)
        {
            let error = Error::in_file(
                inline::get_hook_file_path(hook_file.scope),
                "declares hooks, but no agent to run them",
            );
            errors.push(
                error.with_hint("list your agents at the top, as in `agents: [claude, codex]`"),
            );
        }
    }
    errors
}

/// Returns whether `scope` declares hooks but has no agent. Without this check, such a project would be
/// reported as up to date although no hook runs.
fn has_hooks_without_agents(project: &Project, scope: Scope) -> bool {
    let covers_scope =
        |installed: &InstalledAgent| installed.scope == scope || scope == Scope::Local;
    let has_hooks = |group: &Group| {
        group.scope == scope && group.source == HookSource::Inline && !group.hooks().is_empty()
    };
    !project.agents.iter().any(covers_scope)
        && project.get_non_extension_groups().iter().any(has_hooks)
}

fn format_history_summary(base_project: &Project, request: &PlanRequest) -> String {
    let format_change = |change: &Change| match change {
        Change::AddPackage { scope, package, .. }
            if is_installed(base_project, *scope, &package.id) =>
        {
            let label = format!("update {} {}", package.id, package.version);
            label.trim_end().to_owned()
        }
        _ => change.to_string(),
    };
    // A leading `AddAgents` only initializes the project for the other changes, so the summary omits it.
    let changes = match request.changes.as_slice() {
        [Change::AddAgents { .. }, rest @ ..] if !rest.is_empty() => rest,
        all => all,
    };
    match (request.goal, changes) {
        (PlanGoal::Apply, []) => "apply".to_owned(),
        (PlanGoal::Apply, [only_change]) => format_change(only_change),
        (PlanGoal::Apply, [first, rest @ ..]) => {
            format!("{}, and {} more", format_change(first), rest.len())
        }
        (PlanGoal::Deinit, _) => "deinit".to_owned(),
        _ => "teardown".to_owned(),
    }
}

/// Returns whether `project` has a package with `name` in `scope`. Any other scope stands for that of the root.
fn is_installed(project: &Project, scope: Scope, name: &str) -> bool {
    project.groups.iter().any(|group| {
        group.is_package()
            && (group.scope == Scope::Local) == (scope == Scope::Local)
            && paths::get_package_name(paths::get_group_directory(group)) == name
    })
}

struct PlanBuilder<'b> {
    project: &'b Project,
    request: &'b PlanRequest,
    draft: PlanDraft,
    /// The route tables of the agents and scopes that were planned without errors.
    tables: Vec<RouteTable>,
    worktree_changes: WorktreeChanges,
    errors: Vec<Error>,
}

impl PlanBuilder<'_> {
    fn is_apply(&self) -> bool {
        self.request.goal == PlanGoal::Apply
    }

    /// Returns whether the request only removes hooks, which after a teardown must not apply the remaining
    /// hooks again. Returns false while specify's dispatcher exists, because specify's entries would outlive
    /// the removed hook and must be taken over as in any other write.
    fn is_removal_only(&self) -> bool {
        let changes = &self.request.changes;
        !changes.is_empty()
            && changes
                .iter()
                .all(|change| matches!(change, Change::Remove { .. }))
            && !self.draft.snapshot.exists(paths::DISPATCHER)
    }

    fn update_scope(&mut self, scope: Scope) -> Result<()> {
        let project = self.project;
        // An unreadable scope keeps its last applied state, so that a syntax error cannot disable a guard.
        if self.is_apply() && project.is_scope_unreadable(scope) {
            return Ok(());
        }
        if scope == Scope::Local && !project.has_local_scope() {
            return Ok(());
        }
        let applied = AppliedScope::read_from(&self.draft.snapshot, scope)?;
        let mut manifest = OwnershipManifest::read_from(&self.draft.snapshot, &applied)?;
        if manifest.files.is_empty() && applied.lock.agents.is_empty() && self.is_removal_only() {
            if scope == Scope::Local {
                git_exclude::update_git_exclude(&mut self.draft.snapshot, std::iter::empty())?;
            }
            return Ok(());
        }
        if let Err(error) = super::user_entries::update_user_entries(
            &mut self.draft.snapshot,
            project,
            self.request,
            scope,
        ) {
            self.errors.push(error);
        }
        let mut moves = Vec::new();
        if self.is_apply() {
            self.errors
                .extend(locked_packages::check_package_locations(project, scope));
            moves = relocation::stage_moves(&mut self.draft.snapshot, project, scope);
        }
        // The applied tables of the agents that the request excludes, or that cannot be planned.
        let mut unchanged_tables = Vec::new();
        let mut planned_agents = Vec::new();
        let worktrees = match scope {
            Scope::Local => other_worktrees::open_other_worktrees(&project.snapshot),
            _ => Vec::new(),
        };
        let other_branches = OtherBranches::read_from(&worktrees);
        for agent in agents::list_all() {
            if self.request.includes_agent(agent) {
                match self.update_agent(agent, &applied, &other_branches, &mut manifest, &moves) {
                    Ok(()) => {
                        planned_agents.push(agent);
                        continue;
                    }
                    Err(error) => self.errors.push(error),
                }
            }
            unchanged_tables.extend(applied.build_table(agent));
        }
        if scope == Scope::Global && planned_agents.len() == agents::list_all().len() {
            manifest.remove_stale_files(&self.draft.snapshot);
        }
        let mut potential_tables =
            self.list_potential_tables(&applied, &other_branches, &planned_agents);
        for table in unchanged_tables.iter_mut().chain(&mut potential_tables) {
            table.convert_package_paths(|path| relocation::find_moved_path(&moves, path));
        }
        self.update_other_worktrees(&worktrees, &planned_agents);
        if self.is_apply() {
            super::policy_migration::stage_migrated_policies(
                &mut self.draft.snapshot,
                &self.tables,
            );
        }
        let snapshot = &mut self.draft.snapshot;
        let planned_tables = self.tables.iter().filter(|table| table.scope == scope);
        let tables = Vec::from_iter(planned_tables.chain(&unchanged_tables));
        lock_file::stage_lock(
            snapshot,
            project,
            scope,
            &tables,
            &potential_tables,
            &manifest,
        );
        let has_fallback = uses_launcher(project, self.request, &applied);
        generated_files::stage_generated_files(
            snapshot,
            project,
            scope,
            !manifest.files.is_empty(),
            has_fallback,
            &moves,
        );
        if scope == Scope::Local {
            super::git_hook::update_git_hook(snapshot, &tables)?;
            let other_files = &self.worktree_changes.personal_files;
            let personal_files = BTreeSet::from_iter(manifest.files.keys().chain(other_files));
            return git_exclude::update_git_exclude(
                snapshot,
                personal_files.into_iter().map(String::as_str),
            );
        }
        super::keyword_filters::stage_keyword_filters(snapshot, &self.tables);
        if scope == Scope::Project {
            suppression::update_suppression(
                snapshot,
                project,
                self.request,
                &self.tables,
                &manifest,
            )?;
        }
        specify_manifest::remove_unused_dispatcher(snapshot)
    }

    /// Returns the local route table that each agent would have with a project entry at every event. A pull can
    /// add such an entry, which must start the local hooks without another apply.
    fn list_potential_tables(
        &self,
        applied: &AppliedScope,
        other_branches: &OtherBranches,
        planned_agents: &[&'static AgentSpec],
    ) -> Vec<RouteTable> {
        if applied.scope != Scope::Local {
            return Vec::new();
        }
        let project_lock = AppliedScope::read_from(&self.draft.snapshot, Scope::Project)
            .unwrap_or_default()
            .lock;
        let build_table = |agent: &'static AgentSpec| {
            if !planned_agents.contains(&agent) {
                applied.build_potential_table(agent)
            } else if self.is_apply() {
                other_branches.compile_potential_table(self.project, &project_lock, agent)
            } else {
                RouteTable::new(agent.key, Dialect::clone(agent.dialect))
            }
        };
        agents::list_all().iter().map(build_table).collect()
    }

    fn update_other_worktrees(&mut self, worktrees: &[Snapshot], agents: &[&'static AgentSpec]) {
        let to_local_agent = |&agent: &&'static AgentSpec| {
            let mut tables = self.tables.iter();
            let table =
                tables.find(|table| table.scope == Scope::Local && table.agent == agent.key);
            LocalAgent { agent, table }
        };
        let agents = Vec::from_iter(agents.iter().map(to_local_agent));
        for worktree in worktrees {
            self.errors
                .extend(self.worktree_changes.add_worktree(worktree, &agents).err());
        }
    }

    fn update_agent(
        &mut self,
        agent: &'static AgentSpec,
        applied: &AppliedScope,
        other_branches: &OtherBranches,
        manifest: &mut OwnershipManifest,
        moves: &[PackageMove],
    ) -> Result<()> {
        let (project, scope) = (self.project, applied.scope);
        let installed_elsewhere = other_branches.find_installed_agent(agent);
        let installed = project
            .find_installed_agent(agent)
            .or(installed_elsewhere.as_ref())
            .filter(|installed| installed.scope == scope || scope == Scope::Local);
        let was_applied = applied.lock.has_agent(agent.key);
        let is_recorded =
            |file_spec: &&AgentSpec| manifest.files.contains_key(file_spec.config_file);
        if installed.is_none()
            && !was_applied
            && !agent.list_config_files(scope).iter().any(is_recorded)
        {
            return Ok(());
        }
        let mut table = None;
        if let Some(installed) = installed.filter(|_| self.is_apply()) {
            if let Err(error) = installed.overrides.as_ref() {
                return Err(error.clone());
            }
            let compiled = match scope {
                Scope::Local => {
                    other_branches.compile_local_table(project, installed, &mut self.errors)
                }
                _ => routes::compile_route_table(project, installed, scope, &mut self.errors),
            };
            table
                .insert(compiled)
                .convert_package_paths(|path| relocation::find_moved_path(moves, path));
        }
        let target_file = project.find_entry_file(agent, scope);
        self.draft.update_agent(
            agent,
            scope,
            target_file,
            table.as_ref(),
            manifest,
            was_applied,
        )?;
        if scope == Scope::Project {
            generated_files::stage_route_table(
                &mut self.draft.snapshot,
                project,
                agent,
                table.as_ref(),
            );
        }
        self.tables.extend(table);
        Ok(())
    }
}
