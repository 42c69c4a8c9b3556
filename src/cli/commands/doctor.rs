//! The `doctor` command, which reports why hooks would not run.

use hookboard::agents::AgentSpec;
use hookboard::base::Result;
use hookboard::base::text::format_count;
use hookboard::inspect::display_path::format_display_path;
use hookboard::inspect::doctor::{self, Finding, FindingKind};
use hookboard::plan::{Plan, PlanRequest};
use hookboard::protocol::Scope;
use hookboard::routes::Grid;
use hookboard::sources::Project;

use crate::cli::args::{AgentFilterArgs, ScopeFlags};
use crate::cli::context::CommandContext;
use crate::cli::output::{BOLD, GREEN, TextBuffer};
use crate::cli::{EXIT_CHECK_FAILED, EXIT_SUCCESS};

/// Explain why a hook would not run
///
/// Checks the repository, as --check does, and also this machine: directory trust, programs on PATH,
/// and your local and global hooks. Exits 1 on an error or a warning.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard doctor\n  hookboard doctor --agent codex")]
pub struct DoctorArgs {
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl DoctorArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let (target, selected_agents) = (
            context.resolve_repository_target(self.scope_flags)?,
            &self.agent_filter.agents,
        );
        let mut projects = vec![target.load_project()];
        projects.extend(target.load_global_project());
        for agent in selected_agents {
            if !projects
                .iter()
                .any(|project| Grid::new(project).columns.contains(agent))
            {
                projects[0].require_installed_agent(agent.key)?;
            }
        }
        let request = PlanRequest {
            agents: selected_agents.clone(),
            ..target.build_request(Vec::new())
        };
        let mut findings: Vec<Finding> = Vec::new();
        for project in &projects {
            let mut project_findings = doctor::run_all_checks(&Plan::new(project, &request)?);
            qualify_file_paths(project, &mut project_findings);
            for finding in project_findings {
                // Findings about user settings and agents occur in both scopes. Report them once.
                let is_duplicate = |existing: &Finding| {
                    (&existing.cause, &existing.fix, &existing.file)
                        == (&finding.cause, &finding.fix, &finding.file)
                };
                if project.scope != Scope::Global || !findings.iter().any(is_duplicate) {
                    findings.push(finding);
                }
            }
        }
        findings.retain(|finding| applies_to_agents(finding, selected_agents));
        if target.scope == Some(Scope::Local) {
            findings
                .retain(|finding| finding.is_personal() || finding.kind() == FindingKind::Pending);
        }
        findings.sort_by_key(|finding| finding.severity);
        if context.output.is_json {
            context
                .output
                .print_json(&serde_json::json!({"findings": findings}));
        } else {
            context
                .output
                .print_text(|buffer| render_report(buffer, &findings));
        }
        Ok(if findings.iter().any(Finding::is_error_or_warning) {
            EXIT_CHECK_FAILED
        } else {
            EXIT_SUCCESS
        })
    }
}

/// Converts the file paths in `findings` to display paths, so that a file of the global scope is not
/// mistaken for the project file of the same name.
pub fn qualify_file_paths(project: &Project, findings: &mut [Finding]) {
    for finding in findings {
        // The location of a broken setting can be an environment variable instead of a path.
        if let Some(file) = &finding.file
            && finding.kind() != FindingKind::BrokenSetting
        {
            finding.file = Some(format_display_path(project, file));
        }
    }
}

/// Returns whether `finding` applies to all agents or to one of `selected_agents` (all, if empty).
pub fn applies_to_agents(finding: &Finding, selected_agents: &[&AgentSpec]) -> bool {
    selected_agents.is_empty()
        || finding
            .agent
            .is_none_or(|key| selected_agents.iter().any(|agent| agent.key == key))
}

fn render_report(buffer: &mut TextBuffer, findings: &[Finding]) {
    let (personal_findings, project_findings): (Vec<_>, Vec<_>) =
        findings.iter().partition(|finding| finding.is_personal());
    for (title, findings) in [
        ("In the repository", project_findings),
        ("On this machine", personal_findings),
    ] {
        if !findings.is_empty() {
            buffer.append_heading(title);
        }
        for finding in findings {
            buffer.append_finding(finding).append_blank_line();
        }
    }
    match findings
        .iter()
        .filter(|finding| finding.is_error_or_warning())
        .count()
    {
        0 => buffer.append_line(GREEN, "No problems found."),
        serious_count => buffer.append_line(
            BOLD,
            format!("{} found.", format_count(serious_count, "problem")),
        ),
    };
}
