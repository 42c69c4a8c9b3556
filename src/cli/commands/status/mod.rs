//! The `status` command, which prints all hooks, findings and pending changes.

mod json;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use hookboard::agents::AgentSpec;
use hookboard::base::text::format_count;
use hookboard::base::{Result, location};
use hookboard::inspect::cell_status::{AppliedHooks, FindingIndex, StatusContext};
use hookboard::inspect::doctor::{self, Finding, FindingKind};
use hookboard::model::{HookSource, InstalledAgent};
use hookboard::plan::{Plan, PlanRequest};
use hookboard::protocol::Scope;
use hookboard::routes::Grid;
use hookboard::runtime::settings::{self, SettingValue};
use hookboard::sources::Project;
use hookboard::sources::unmanaged::{self, UnmanagedGroup};

use super::overrides;
use crate::cli::args::{AgentFilterArgs, ScopeFlags};
use crate::cli::context::{CommandContext, CommandTarget};
use crate::cli::output::grid::{GridFilter, GridRenderer};
use crate::cli::output::unmanaged::render_unmanaged_groups;
use crate::cli::output::{BOLD, DIM, GREEN, PLAIN, TextBuffer, preview};
use crate::cli::{EXIT_ERROR, EXIT_SUCCESS};

/// Show every hook, where it runs, and what is pending
///
/// Works in any repository, and writes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard status\n  hookboard status --agent codex --json")]
pub struct StatusArgs {
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl StatusArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        print_status(
            context,
            &context.resolve_repository_target(self.scope_flags)?,
            &self.agent_filter.agents,
        )
    }
}

pub fn print_status(
    context: &CommandContext,
    target: &CommandTarget,
    selected_agents: &[&'static AgentSpec],
) -> Result<u8> {
    let status = StatusReport::new(&target.load_project(), target.scope, selected_agents)?;
    let mut global_status = None;
    if let Some(project) = target.load_global_project().filter(|global_project| {
        !global_project.groups.is_empty()
            || !global_project.fatal_errors.is_empty()
            || !unmanaged::read_unmanaged_groups(global_project).is_empty()
    }) {
        global_status = Some(StatusReport::new(
            &project,
            Some(Scope::Global),
            selected_agents,
        )?);
    }
    for agent in selected_agents {
        if !global_status
            .iter()
            .chain([&status])
            .any(|status| status.grid.columns.contains(agent))
        {
            status.get_project().require_installed_agent(agent.key)?;
        }
    }
    if context.output.is_json {
        context
            .output
            .print_json(&status.to_json(global_status.as_ref()));
    } else {
        context.output.print_text(|buffer| {
            buffer.should_wrap = true;
            status.render_status(buffer, target.format_scope_flag());
            if let Some(global_status) = &global_status {
                global_status.render_global_section(buffer);
            }
        });
    }
    context.output.print_errors(&status.plan.errors);
    Ok(if status.plan.errors.is_empty() {
        EXIT_SUCCESS
    } else {
        EXIT_ERROR
    })
}

struct StatusReport<'s> {
    plan: Plan,
    grid: Grid,
    unmanaged_groups: Vec<UnmanagedGroup>,
    findings: Vec<Finding>,
    finding_index: FindingIndex,
    scope: Option<Scope>,
    selected_agents: &'s [&'static AgentSpec],
}

impl<'s> StatusReport<'s> {
    fn new(
        project: &Project,
        scope: Option<Scope>,
        selected_agents: &'s [&'static AgentSpec],
    ) -> Result<Self> {
        let request = PlanRequest {
            agents: selected_agents.to_vec(),
            scope,
            ..PlanRequest::default()
        };
        let home_directory = location::get_home_directory();
        let (checked_plan, (grid, mut unmanaged_groups)) = std::thread::scope(|thread_scope| {
            let listing = thread_scope.spawn(|| {
                if let Some(directory) = &home_directory {
                    location::set_thread_home_directory(directory);
                }
                (
                    Grid::new(project),
                    unmanaged::read_unmanaged_groups(project),
                )
            });
            let checked_plan =
                Plan::new(project, &request).map(|plan| (doctor::run_status_checks(&plan), plan));
            (
                checked_plan,
                listing.join().expect("listing the hooks does not panic"),
            )
        });
        let (mut findings, plan) = checked_plan?;
        findings.retain(|finding| super::doctor::applies_to_agents(finding, selected_agents));
        let finding_index = FindingIndex::new(project, &findings, &findings);
        super::doctor::qualify_file_paths(project, &mut findings);
        unmanaged_groups.retain_mut(|group| {
            group.agents.retain(|agent| request.includes_agent(agent));
            scope != Some(Scope::Local) && (selected_agents.is_empty() || !group.agents.is_empty())
        });
        Ok(Self {
            grid,
            unmanaged_groups,
            plan,
            findings,
            finding_index,
            scope,
            selected_agents,
        })
    }

    fn get_project(&self) -> &Project {
        &self.plan.project
    }

    fn get_grid_filter(&self) -> GridFilter<'_> {
        GridFilter {
            selected_agents: self.selected_agents,
            is_local_only: self.scope == Some(Scope::Local),
        }
    }

    fn render_grid(&self, buffer: &mut TextBuffer) {
        let renderer = GridRenderer {
            status_context: StatusContext {
                project: self.get_project(),
                before_staging: None,
                applied_hooks: &AppliedHooks::read_from_disk(&self.plan, self.selected_agents),
                findings: &self.finding_index,
            },
            grid: &self.grid,
            filter: self.get_grid_filter(),
        };
        renderer.render_grid(buffer);
    }

    fn iter_selected_agents(&self) -> impl Iterator<Item = &InstalledAgent> {
        let installed_agents = self.get_project().agents.iter();
        installed_agents.filter(|installed| {
            self.selected_agents.is_empty() || self.selected_agents.contains(&installed.agent)
        })
    }

    fn render_status(&self, buffer: &mut TextBuffer, scope_flag: &str) {
        let project = self.get_project();
        let is_initialized = !project.agents.is_empty()
            || !project.fatal_errors.is_empty()
            || !project.hook_files.is_empty();
        let title = match project.scope {
            Scope::Global => "Global hooks ",
            _ if is_initialized => "Project ",
            _ => "Repository ",
        };
        buffer
            .append_text(BOLD, title)
            .append_line(PLAIN, project.snapshot.root_path().display());
        if !project.groups.is_empty() || !self.grid.rows.is_empty() {
            self.render_grid(buffer);
        }
        render_unmanaged_groups(buffer, project, &self.unmanaged_groups);
        overrides::render_overrides(buffer, project, self.iter_selected_agents());
        self.render_overlaps(buffer);
        if is_initialized {
            render_settings(buffer, project);
        }
        // Broken files are reported on standard error instead.
        let mut findings: Vec<&Finding> = self.findings.iter().collect();
        findings.retain(|finding| finding.kind() != FindingKind::BrokenFile);
        if !findings.is_empty() {
            buffer.append_heading("Problems").append_findings(findings);
        }
        if !self.render_pending_changes(buffer, scope_flag)
            && is_initialized
            && self.plan.errors.is_empty()
        {
            if self.findings.iter().any(Finding::is_error_or_warning) {
                buffer
                    .append_blank_line()
                    .append_line(PLAIN, "No changes are pending.");
            } else {
                buffer
                    .append_blank_line()
                    .append_line(GREEN, "Everything is up to date.");
            }
        }
        if project.fatal_errors.is_empty() && project.iter_hooks().all(|hook| !hook.is_routed) {
            render_first_steps(buffer, project, scope_flag);
        }
    }

    /// Renders the global scope as a section below a project's status.
    fn render_global_section(&self, buffer: &mut TextBuffer) {
        buffer
            .append_blank_line()
            .append_text(BOLD, "Global hooks ")
            .append_line(DIM, "(--global)");
        if !self.get_project().groups.is_empty() {
            self.render_grid(buffer);
        }
        render_unmanaged_groups(buffer, self.get_project(), &self.unmanaged_groups);
        for finding in self
            .findings
            .iter()
            .filter(|finding| finding.is_error_or_warning())
        {
            buffer.append_blank_line().append_finding(finding);
        }
        self.render_pending_changes(buffer, " --global");
    }

    /// Renders the pending changes. Returns `false` if there are none.
    fn render_pending_changes(&self, buffer: &mut TextBuffer, scope_flag: &str) -> bool {
        if self.plan.changes.is_empty() {
            return false;
        }
        buffer.append_heading(format!(
            "Pending: {}",
            format_count(self.plan.changes.len(), "file")
        ));
        for summary_line in self.plan.build_summary_lines() {
            buffer.append_paragraph(PLAIN, summary_line, 2);
        }
        preview::render_file_list(buffer, &self.plan);
        let hint = preview::format_apply_hint(scope_flag);
        buffer.append_paragraph(DIM, hint, 2);
        true
    }

    fn render_overlaps(&self, buffer: &mut TextBuffer) {
        let overlaps = self.find_overlaps();
        if !overlaps.is_empty() {
            buffer.append_heading("Overlaps");
        }
        for host_overlaps in overlaps.chunk_by(|a, b| a.0 == b.0) {
            let foreign_agents: Vec<&str> = host_overlaps
                .iter()
                .map(|(_, foreign_agent)| *foreign_agent)
                .collect();
            let (file, foreign_agents) =
                (host_overlaps[0].0.config_file, foreign_agents.join(", "));
            buffer.append_paragraph(
                PLAIN,
                format!("{file} is also read by {foreign_agents}; each hook still runs once"),
                2,
            );
        }
    }

    /// Returns a pair for each agent whose file another installed agent also runs: the file's owner, and the
    /// key of the foreign agent.
    fn find_overlaps(&self) -> Vec<(&'static AgentSpec, &'static str)> {
        let agents = || {
            self.get_project()
                .agents
                .iter()
                .map(|installed| installed.agent)
        };
        let mut overlaps = Vec::new();
        for host in agents().filter(|host| self.plan.has_routes(host)) {
            for foreign_agent in agents().filter(|foreign_agent| *foreign_agent != host) {
                if host
                    .properties
                    .foreign_agents
                    .iter()
                    .any(|candidate| candidate.key == foreign_agent.key)
                {
                    overlaps.push((host, foreign_agent.key));
                }
            }
        }
        overlaps
    }
}

fn render_first_steps(buffer: &mut TextBuffer, project: &Project, scope_flag: &str) {
    buffer.append_blank_line().append_line(
        PLAIN,
        "hookboard does not manage any hooks here yet. To start:",
    );
    let mut steps = vec![
        ("add project-guard", "stop destructive commands"),
        ("new ID --event EVENT --run LINE", "write a hook"),
    ];
    if project
        .iter_hooks()
        .any(|hook| hook.source == HookSource::Claude && hook.scope == project.scope)
    {
        steps.insert(0, ("share", "run these on other agents"));
    }
    for (command, purpose) in steps {
        buffer
            .append_column(
                PLAIN,
                &format!("  hookboard {command}{scope_flag} "),
                45 + scope_flag.len(),
            )
            .append_line(DIM, purpose);
    }
}

fn render_settings(buffer: &mut TextBuffer, project: &Project) {
    buffer.append_heading("Settings");
    for (key, setting) in redact_settings(project) {
        let value = format!("{} ", setting.value.to_string().trim_matches('"'));
        buffer
            .append_text(PLAIN, "  ")
            .append_column(PLAIN, &format!("{key} "), 10);
        buffer
            .append_column(PLAIN, &value, 12)
            .append_line(DIM, &setting.source);
    }
}

/// Returns the settings of `project`, with custom values from personal sources hidden. They may be secrets
/// for hooks, and status output ends up in CI logs and bug reports.
fn redact_settings(project: &Project) -> BTreeMap<String, SettingValue> {
    let mut redacted = project.settings.values.clone();
    for (key, setting) in &mut redacted {
        if !settings::KNOWN_KEYS.contains(&key.as_str())
            && !settings::PROJECT_SETTINGS_FILES.contains(&setting.source.as_str())
        {
            setting.value = "(hidden)".into();
        }
    }
    redacted
}
