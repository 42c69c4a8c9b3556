//! The `enable` and `disable` commands.

use hookboard::base::Result;
use hookboard::model::HookSource;
use hookboard::protocol::Scope;
use hookboard::routes::{self, CellState};
use hookboard::staging::HookSelection;

use crate::cli::EXIT_SUCCESS;
use crate::cli::args::{AgentFilterArgs, EventFilterArgs, ScopeFlags, WriteFlags};
use crate::cli::context::{CommandContext, CommandTarget};
use crate::cli::write::WriteCommand;

/// Enable a hook, an extension, a plugin or an agent
///
/// With only an id, or only --agent, enables that item. Any other combination unmutes the matching
/// cells of the grid. With --local, removes your local mutes of project hooks.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard enable project-guard --apply
  hookboard enable --agent codex --event stop")]
pub struct EnableArgs {
    #[command(flatten)]
    toggle: ToggleArgs,
}

/// Disable a hook, an extension, a plugin or an agent
///
/// With only an id, or only --agent, disables that item. Any other combination mutes the matching
/// cells of the grid. With --local, project hooks are muted in this clone only. A hook in an
/// agent's configuration file is stashed, and `enable` restores it unchanged.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard disable tests --local --apply
  hookboard disable --agent gemini --apply
  hookboard disable audit-trail --agent claude --event stop")]
pub struct DisableArgs {
    #[command(flatten)]
    toggle: ToggleArgs,
}

impl EnableArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        self.toggle.set_enabled(context, true)
    }
}

impl DisableArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        self.toggle.set_enabled(context, false)
    }
}

#[derive(clap::Args)]
struct ToggleArgs {
    /// An id that `hookboard status` shows
    id: Option<String>,
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    #[command(flatten)]
    event_filter: EventFilterArgs,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl ToggleArgs {
    fn set_enabled(self, context: &CommandContext, enabled: bool) -> Result<u8> {
        let target = context.resolve_repository_target(self.scope_flags)?;
        let selection = HookSelection {
            id: self.id,
            agents: self.agent_filter.agents,
            events: self.event_filter.events,
            is_local: target.scope == Some(Scope::Local),
        };
        let writer = WriteCommand::new(context, &target, self.write_flags);
        let is_preview = writer.flags.diff || writer.flags.check;
        let result = writer.run_request(&|project| {
            Ok(target.build_request(project.build_toggle_changes(&selection, enabled)?))
        });
        let exit_code = match (result, &selection.id) {
            (Err(error), Some(id)) => return Err(target.add_global_scope_hint(id, error)),
            (result, _) => result?,
        };
        if enabled && exit_code == EXIT_SUCCESS && !is_preview {
            report_remaining_mutes(context, &target, &selection);
        }
        Ok(exit_code)
    }
}

/// Prints a hint if a hook in `selection` is still muted, because enabling an item does not remove its mutes.
fn report_remaining_mutes(
    context: &CommandContext,
    target: &CommandTarget,
    selection: &HookSelection,
) {
    let HookSelection {
        id, agents, events, ..
    } = selection;
    let project = target.load_project();
    let id = id
        .as_deref()
        .map(|id| project.resolve_guard_id(id, selection.is_local));
    for installed in &project.agents {
        if !agents.is_empty() && !agents.contains(&installed.agent) {
            continue;
        }
        for cell in routes::build_cells(&project, installed) {
            let is_selected = id.is_none_or(|id| cell.hook.matches_id(id))
                && (events.is_empty() || events.contains(&cell.hook.event));
            let scope_flag = match cell.state {
                CellState::Muted if is_selected && !selection.is_local => {
                    target.format_scope_flag()
                }
                CellState::Muted if is_selected => "",
                CellState::MutedLocally if is_selected => " --local",
                _ => continue,
            };
            let package = match cell.hook.source {
                HookSource::Extension => cell.hook.group.as_deref(),
                _ => None,
            };
            let id = id.or(package).unwrap_or(&cell.hook.id);
            let key = cell.agent.key;
            context.output.print_notice(format!(
                "Some hooks are still muted. Unmute with `hookboard enable {id} --agent {key}{scope_flag}`."
            ));
            return;
        }
    }
}
