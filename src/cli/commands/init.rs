//! The `init` and `deinit` commands, which create and remove Spec Kit's files without specify.

use hookboard::agents::AgentSpec;
use hookboard::base::Result;
use hookboard::plan::PlanGoal;
use hookboard::sources;
use hookboard::staging::Change;
use hookboard::store::paths;

use super::apply;
use crate::cli::args::{ScopeFlags, WriteFlags, build_agent_parser};
use crate::cli::context::{CommandContext, CommandTarget, build_no_agent_error};
use crate::cli::write::WriteCommand;

/// Create a Spec Kit project without specify, or add an agent to one
///
/// Only Spec Kit needs this. It creates .specify/, and with it entries call a committed launcher. In
/// any other repository, start with `new` or `add`, which write hookboard.yml and hookboard.lock.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard init --apply
  hookboard init --agent claude --agent codex --apply")]
pub struct InitArgs {
    /// The agents to install [default: those with a configuration directory in the project]
    #[arg(long = "agent", value_name = "KEY", value_parser = build_agent_parser())]
    #[arg(value_delimiter = ',', num_args = 1.., hide_possible_values = true)]
    agents: Vec<&'static AgentSpec>,
    #[command(flatten)]
    write_flags: WriteFlags,
}

impl InitArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let root = sources::choose_new_root(context.directory.as_deref())?;
        let mut agents = self.agents;
        if agents.is_empty() {
            agents = sources::detect_agents(&root);
        }
        if agents.is_empty() && !root.join(paths::INTEGRATIONS).exists() {
            return Err(build_no_agent_error());
        }
        let has_hooks =
            root.join(paths::EXTENSIONS).exists() || root.join(paths::HOOK_FILE).exists();
        let target = CommandTarget { root, scope: None };
        let mut writer = WriteCommand::new(context, &target, self.write_flags);
        if !has_hooks {
            writer.success_message = "Next, add a guard or write a hook:\n  \
                hookboard add project-guard\n  \
                hookboard new tests --event stop --run 'make test'"
                .to_owned();
        }
        let change = Change::init_agents(agents);
        writer.run_request(&|_| Ok(target.build_request(vec![change.clone()])))
    }
}

/// Permanently remove the project's hookboard files and history
///
/// This cannot be undone, so it fails if Spec Kit uses the project or the project contains your work.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard deinit")]
pub struct DeinitArgs {
    #[command(flatten)]
    write_flags: WriteFlags,
}

impl DeinitArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_project_target(ScopeFlags::default())?;
        apply::write_for_agents(
            &WriteCommand::new(context, &target, self.write_flags),
            PlanGoal::Deinit,
            &[],
        )
    }
}
