//! The `doctor` checks, which explain why a hook would not run. They read the project and the user's agent
//! settings, and write nothing.

mod approval;
mod finding;
mod generated_files;
mod git;
mod imported_hooks;
mod matchers;
mod native_file;
mod policy;
mod probe;
mod program;
mod python;
mod repository_layout;
mod scripts;
mod sources;
mod test_mode;
mod user_config;
mod versions;
mod write_checks;

use std::collections::HashSet;

use crate::agents::AgentSpec;
use crate::model::Hook;
use crate::plan::{Plan, PlanRequest};
use crate::protocol::{Action, Event, Scope};
use crate::routes::{self, Cell};
use crate::runtime::state::runner_copy;
use crate::sources::Project;

pub use finding::{Finding, FindingKind, Severity};
pub use generated_files::check_local_entries;
pub use write_checks::{check_after_write, check_override_matchers};

/// Returns all findings, most severe first. `plan` must be that of an apply with no staged changes.
pub fn run_all_checks(plan: &Plan) -> Vec<Finding> {
    let project = &plan.project;
    let active_hooks = ActiveHooks::from_project(project);
    let has_runner_copy = runner_copy::get_runner_copy_path().is_some_and(|path| path.is_file());
    std::thread::scope(|thread_scope| {
        let python_check =
            thread_scope.spawn(|| python::check_python(project, &active_hooks, has_runner_copy));
        let mut findings = check_project_files(plan, &active_hooks);
        findings.extend(approval::check_approvals(project, &active_hooks));
        findings.extend(check_local_machine(project, &active_hooks, true));
        findings.extend(check_local_entries(plan));
        findings.extend(generated_files::check_pending_changes(plan));
        findings.extend(repository_layout::check_current_directory(
            project,
            &active_hooks,
        ));
        findings.extend(python_check.join().unwrap_or_default());
        sort_and_deduplicate(findings)
    })
}

/// Returns the findings for `status`, which skips the checks that are slow or unrelated to the grid.
pub fn run_status_checks(plan: &Plan) -> Vec<Finding> {
    let active_hooks = ActiveHooks::from_project(&plan.project);
    let mut findings = check_project_files(plan, &active_hooks);
    findings.extend(approval::check_approvals(&plan.project, &active_hooks));
    findings.extend(check_local_machine(&plan.project, &active_hooks, false));
    findings.extend(check_local_entries(plan));
    sort_and_deduplicate(findings)
}

/// Returns the findings in the files of `scope` that prevent a hook from running. They fail `--check`, in
/// addition to pending changes and broken files. Machine-specific settings, programs and trust are excluded.
pub fn run_gate_checks(plan: &Plan, scope: Scope) -> Vec<Finding> {
    let mut active_hooks = ActiveHooks::from_project(&plan.project);
    active_hooks.cells.retain(|cell| cell.hook.scope == scope);
    let mut findings = check_project_files(plan, &active_hooks);
    findings.retain(|finding| {
        finding.prevents_hook_execution()
            && finding.kind() != FindingKind::BrokenFile
            && (scope != Scope::Project || !finding.is_personal())
    });
    sort_and_deduplicate(findings)
}

/// Returns the findings that prevent `agent` from running the hooks in its configuration files.
pub fn check_agent(project: &Project, agent: &'static AgentSpec) -> Vec<Finding> {
    let mut active_hooks = ActiveHooks::from_project(project);
    active_hooks.cells.retain(|cell| cell.agent == agent);
    let mut findings = check_agent_files(project, &active_hooks);
    findings.extend(check_local_machine(project, &active_hooks, false));
    sort_and_deduplicate(findings)
}

/// Returns the findings that would make a real session on `agent` differ from a trial of `event`.
pub fn find_trial_caveats(
    project: &Project,
    agent: &'static AgentSpec,
    event: Event,
) -> Vec<Finding> {
    let request = PlanRequest {
        agents: vec![agent],
        ..PlanRequest::default()
    };
    let Ok(plan) = Plan::new(project, &request) else {
        return Vec::new();
    };
    let mut findings = sources::check_broken_files(&plan);
    let mut active_hooks = ActiveHooks::from_project(project);
    active_hooks
        .cells
        .retain(|cell| cell.agent == agent && cell.hook.event == event);
    let is_in_trial = |finding: &Finding| {
        let mut cells = active_hooks.cells.iter();
        finding
            .hook_id
            .as_ref()
            .is_none_or(|id| cells.any(|cell| cell.hook.id == *id))
    };
    findings.extend(
        approval::check_approvals(project, &active_hooks)
            .into_iter()
            .filter(is_in_trial),
    );
    findings.extend(generated_files::check_drift(&plan));
    findings.extend(generated_files::check_unapplied_route(
        project, agent, event,
    ));
    findings.extend(check_agent(project, agent));
    findings.retain(|finding| {
        finding.is_error_or_warning()
            && (finding.events.is_empty() || finding.events.contains(&event))
    });
    findings
}

/// The spec of a configuration file that starts a hook, and whether hookboard routes any of that file's hooks.
type EntryFile = (&'static AgentSpec, bool);

/// The cells that are configured to run.
struct ActiveHooks {
    cells: Vec<Cell>,
}

impl ActiveHooks {
    fn from_project(project: &Project) -> Self {
        let mut cells = Vec::new();
        for row in routes::Grid::new(project).rows {
            // Include locally muted project hooks, because they still run in other clones.
            let is_active = |cell: &Cell| cell.state.is_active() || cell.state.is_routed();
            cells.extend(row.cells.into_iter().flatten().filter(is_active));
        }
        Self { cells }
    }

    /// Returns the hooks, deduplicated by ID across agents and events.
    fn unique_hooks(&self) -> Vec<&Hook> {
        let mut seen = HashSet::new();
        let hooks = self.cells.iter().map(|cell| cell.hook.as_ref());
        hooks.filter(|hook| seen.insert(&hook.id)).collect()
    }

    /// Returns each configuration file that starts a hook. User-defined hooks are not routed until they are shared.
    fn list_entry_files(&self, project: &Project) -> Vec<EntryFile> {
        let mut entry_files: Vec<EntryFile> = Vec::new();
        let mut seen = HashSet::new();
        for Cell { agent, hook, .. } in &self.cells {
            // A foreign agent loads this hook from the owner's file.
            let agent = match hook.native_agents.first() {
                Some(owner) if hook.native_agents.contains(agent) => *owner,
                _ => *agent,
            };
            if !seen.insert((agent.key, hook.scope, hook.is_routed)) {
                continue;
            }
            let project_entry_file = || project.find_entry_file(agent, Scope::Project);
            let Some(file_spec) = project
                .find_entry_file(agent, hook.scope)
                .or_else(project_entry_file)
            else {
                continue;
            };
            match entry_files
                .iter_mut()
                .find(|(existing, _)| existing.config_file == file_spec.config_file)
            {
                Some((_, has_managed_hooks)) => *has_managed_hooks |= hook.is_routed,
                None => entry_files.push((file_spec, hook.is_routed)),
            }
        }
        entry_files
    }
}

/// Returns the findings that depend only on files. The git checks run concurrently.
fn check_project_files(plan: &Plan, active_hooks: &ActiveHooks) -> Vec<Finding> {
    let project = &plan.project;
    std::thread::scope(|thread_scope| {
        let git_checks = git::spawn_git_checks(thread_scope, project, active_hooks);
        let mut findings = sources::check_sources(plan);
        findings.extend(generated_files::check_drift(plan));
        findings.extend(generated_files::check_unreviewed_extensions(plan));
        findings.extend(check_hooks(project, active_hooks));
        let mut file_findings = check_agent_files(project, active_hooks);
        // The plan reports a syntax error in a file that it depends on.
        file_findings.retain(|finding| {
            findings
                .iter()
                .all(|known| known.cause != finding.cause || known.file != finding.file)
        });
        findings.extend(file_findings);
        for handle in git_checks {
            findings.extend(handle.join().unwrap_or_default());
        }
        let is_global = project.scope == Scope::Global;
        findings
            .into_iter()
            .map(|finding| finding.mark_personal_if(is_global))
            .collect()
    })
}

fn check_hooks(project: &Project, active_hooks: &ActiveHooks) -> Vec<Finding> {
    let mut findings = scripts::check_scripts(project, &active_hooks.unique_hooks());
    findings.extend(matchers::check_matchers(project, &active_hooks.cells));
    findings.extend(imported_hooks::check_imported_hooks(
        &project.snapshot,
        &active_hooks.cells,
    ));
    let mut checked_guards = HashSet::new();
    for hook in active_hooks.unique_hooks() {
        if let Ok(Action::Guard(builtin)) = &hook.action
            && checked_guards.insert((&builtin.directory, hook.scope))
        {
            for finding in policy::check_guard_policy(project, hook, builtin) {
                // The guard still runs with a policy warning, and the rule may be intentional.
                let is_advisory = finding.kind() != FindingKind::BrokenPolicy;
                findings.push(finding.mark_advisory_if(is_advisory));
            }
        }
    }
    for error in crate::sources::speckit::find_ignored_keys(project) {
        findings.push(
            Finding::from_error(Severity::Warning, FindingKind::IgnoredKey, &error)
                .mark_advisory_if(true),
        );
    }
    findings
}

fn check_agent_files(project: &Project, active_hooks: &ActiveHooks) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (file_spec, has_managed_hooks) in active_hooks.list_entry_files(project) {
        let mut file_findings = native_file::check_native_file(&project.snapshot, file_spec);
        if file_spec.scope() == Scope::Project {
            file_findings.extend(native_file::check_sibling_files(
                &project.snapshot,
                file_spec,
            ));
            file_findings.extend(user_config::check_project_disable_settings(
                &project.snapshot,
                file_spec,
            ));
            file_findings.extend(repository_layout::check_nested_project(
                project.snapshot.root_path(),
                file_spec,
            ));
            if has_managed_hooks {
                file_findings.extend(test_mode::check_project_files(&project.snapshot, file_spec));
            }
        }
        for finding in file_findings {
            let is_personal = file_spec.scope() != Scope::Project;
            findings.push(
                finding
                    .with_agent(file_spec)
                    .mark_personal_if(is_personal)
                    .mark_advisory_if(!has_managed_hooks),
            );
        }
    }
    findings
}

/// Checks the program's location, directory trust, hook approval, personal settings and agent versions. Starts
/// no process unless `probes_version` is set.
fn check_local_machine(
    project: &Project,
    active_hooks: &ActiveHooks,
    probes_version: bool,
) -> Vec<Finding> {
    let entry_files = active_hooks.list_entry_files(project);
    let mut findings = program::check_program(project, &entry_files, probes_version);
    for (file_spec, has_managed_hooks) in entry_files {
        let mut file_findings = user_config::check_user_config(&project.snapshot, file_spec);
        if has_managed_hooks {
            file_findings.extend(test_mode::check_local_machine(&project.snapshot, file_spec));
        }
        file_findings.extend(repository_layout::check_linked_worktree(
            project.snapshot.root_path(),
            file_spec,
        ));
        findings.extend(
            file_findings
                .into_iter()
                .map(|finding| finding.with_agent(file_spec)),
        );
    }
    findings
}

/// Removes duplicates from `findings` and sorts them, most severe first.
fn sort_and_deduplicate(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        seen.insert((
            finding.agent,
            finding.format_location(),
            finding.cause.clone(),
        ))
    });
    findings.sort_by_key(|finding| finding.severity);
    findings
}
