//! `--apply`, `--diff` and `--check` without a subcommand, and the `teardown` command.

use hookboard::agents::AgentSpec;
use hookboard::base::Result;
use hookboard::inspect::doctor;
use hookboard::plan::{Plan, PlanGoal, PlanRequest};
use hookboard::protocol::Scope;
use hookboard::routes::AppliedScope;

use crate::cli::args::{AgentFilterArgs, ScopeFlags, WriteFlags};
use crate::cli::context::{CommandContext, CommandTarget};
use crate::cli::write::WriteCommand;

/// Applies, diffs or checks the configuration of `selected_agents`, or of all agents if it is empty.
pub fn run_apply(context: &CommandContext, selected_agents: &[&'static AgentSpec]) -> Result<u8> {
    let mut target = context.resolve_project_target(ScopeFlags::default())?;
    let is_check = context.top_level_write_flags.check;
    // `--check` ignores personal hooks unless their scope is requested.
    if is_check && target.scope.is_none() {
        let is_global =
            hookboard::store::paths::get_global_root().is_ok_and(|root| root == target.root);
        target.scope = Some(if is_global {
            Scope::Global
        } else {
            Scope::Project
        });
    }
    let mut writer = WriteCommand::new(context, &target, WriteFlags::default());
    let collect_findings = |plan: &Plan| {
        let mut findings = doctor::run_gate_checks(plan, target.scope.unwrap_or_default());
        findings.retain(|finding| super::doctor::applies_to_agents(finding, selected_agents));
        findings
    };
    if is_check {
        writer.collect_findings = Some(&collect_findings);
    }
    if target.scope.is_none() && has_legacy_global_scope(&target) {
        let notice = "An older hookboard wrote your global hooks. Upgrade them with `hookboard --apply --global`.";
        writer.notices.push(notice.to_owned());
    }
    write_for_agents(&writer, PlanGoal::Apply, selected_agents)
}

/// Returns whether the global scope has format 1 or 2, unless it is `target` itself.
fn has_legacy_global_scope(target: &CommandTarget) -> bool {
    let manifest_path = hookboard::store::paths::get_legacy_manifest_path(Scope::Global);
    hookboard::store::paths::get_global_root()
        .is_ok_and(|root| root != target.root && root.join(manifest_path).exists())
}

/// Remove the entries, the lock and any other generated files
///
/// Hook declarations and mutes are kept, so --apply restores everything. A user-defined hook that
/// was disabled is restored to its original file, and runs again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard teardown --apply
  hookboard teardown --agent gemini
  hookboard teardown --global")]
pub struct TeardownArgs {
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    /// Also delete the undo history, and this project's runs from the log
    #[arg(long, conflicts_with_all = ["agents", "local"])]
    purge: bool,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl TeardownArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let goal = if self.purge {
            PlanGoal::Purge
        } else {
            PlanGoal::Teardown
        };
        let target = context.resolve_repository_target(self.scope_flags)?;
        write_for_agents(
            &WriteCommand::new(context, &target, self.write_flags),
            goal,
            &self.agent_filter.agents,
        )
    }
}

/// Runs `writer` with `goal` for `agents`, or for all agents if `agents` is empty.
pub fn write_for_agents(
    writer: &WriteCommand<'_>,
    goal: PlanGoal,
    agents: &[&'static AgentSpec],
) -> Result<u8> {
    writer.run_request(&|project| {
        for agent in agents {
            // An uninstalled agent can still have managed files.
            let is_applied = |scope: &Scope| {
                let applied = AppliedScope::read_from_disk(&project.snapshot, *scope);
                applied.lock.has_agent(agent.key)
            };
            if !project.list_scopes().iter().any(is_applied) {
                project.require_installed_agent(agent.key)?;
            }
        }
        Ok(PlanRequest {
            goal,
            agents: agents.to_vec(),
            ..writer.target.build_request(Vec::new())
        })
    })
}
