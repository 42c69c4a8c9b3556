//! Checks that run immediately before and after a write.

use super::finding::{Finding, FindingKind, Severity};
use super::{ActiveHooks, matchers};
use crate::model::BindingOrigin;
use crate::plan::{FileChange, Plan, PlanGoal};
use crate::sources::Project;
use crate::sources::speckit::slash_commands::has_registered_commands;
use crate::store::{Snapshot, paths};

/// Returns findings for probable typos in override matchers, if `plan` changes the override file. Such a
/// typo would silently disable a guard.
pub fn check_override_matchers(plan: &Plan) -> Vec<Finding> {
    if plan.goal != PlanGoal::Apply
        || plan
            .changes
            .iter()
            .all(|change| change.path != paths::OVERRIDES)
    {
        return Vec::new();
    }
    let mut cells = ActiveHooks::from_project(&plan.project).cells;
    cells.retain(|cell| cell.origin != BindingOrigin::Inherited);
    let mut findings = matchers::check_matchers(&plan.project, &cells);
    findings.retain(Finding::is_error_or_warning);
    findings
}

/// Returns the findings that need user action after `plan` was written, for the agents and hooks it changed.
/// Commands that await approval are listed even if it changed nothing.
pub fn check_after_write(plan: &Plan) -> Vec<Finding> {
    if !matches!(plan.goal, PlanGoal::Apply | PlanGoal::Undo) {
        return Vec::new();
    }
    let project = if plan.changes.is_empty() {
        plan.project.clone()
    } else {
        Project::load(Snapshot::new(plan.project.snapshot.root_path()))
    };
    let mut active_hooks = ActiveHooks::from_project(&project);
    let mut findings = super::approval::check_approvals(&project, &active_hooks);
    if plan.goal == PlanGoal::Undo || plan.changes.is_empty() {
        return findings;
    }
    active_hooks.cells.retain(|cell| cell.hook.is_routed);
    findings.extend(super::check_hooks(&project, &active_hooks));
    findings.extend(check_stale_slash_commands(plan));
    std::thread::scope(|thread_scope| {
        // Only a newly created file can be newly ignored by git.
        if plan.changes.iter().any(|change| change.before.is_none()) {
            for handle in super::git::spawn_git_checks(thread_scope, &project, &active_hooks) {
                findings.extend(handle.join().unwrap_or_default());
            }
        }
    });
    let changed_agents = Vec::from_iter(
        plan.changes
            .iter()
            .flat_map(FileChange::list_affected_agents),
    );
    active_hooks
        .cells
        .retain(|cell| changed_agents.contains(&cell.agent));
    findings.extend(super::check_agent_files(&project, &active_hooks));
    findings.extend(super::check_local_machine(&project, &active_hooks, true));
    findings.retain(Finding::is_error_or_warning);
    super::sort_and_deduplicate(findings)
}

/// Warns if `plan` updates an extension's command files. specify generates slash commands from them, and
/// only specify can regenerate those.
fn check_stale_slash_commands(plan: &Plan) -> Option<Finding> {
    for change in &plan.changes {
        if change.is_update()
            && change.path.ends_with(".md")
            && let Some(id) = paths::find_extension_id(&change.path)
            && has_registered_commands(&plan.project.snapshot, id)
        {
            let cause =
                format!("the slash commands that specify generated for {id} may be out of date");
            let fix = "run `specify integration upgrade`";
            return Some(Finding::new(
                Severity::Warning,
                FindingKind::StaleCommands,
                cause,
                fix,
            ));
        }
    }
    None
}
