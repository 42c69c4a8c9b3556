//! The `share` command, which runs Claude Code's hooks on the other agents.

use hookboard::base::Result;
use hookboard::model::HookSource;
use hookboard::plan::Plan;
use hookboard::protocol::Scope;
use hookboard::routes::{CellState, Grid, GridRow};
use hookboard::sources::inline::get_claude_settings_path;
use hookboard::sources::{Project, claude};
use hookboard::staging::Change;

use crate::cli::args::{NewAgentArgs, ScopeFlags, WriteFlags};
use crate::cli::context::CommandContext;
use crate::cli::output::{CYAN, DIM, GREEN, PLAIN, TextBuffer, YELLOW};
use crate::cli::write::WriteCommand;

/// Run your Claude Code hooks on the other agents too
///
/// The hooks stay in .claude/settings.json, and Claude Code keeps running them itself. --local
/// shares .claude/settings.local.json, and --global shares ~/.claude/settings.json.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard share
  hookboard share --agent codex --agent gemini --apply")]
pub struct ShareArgs {
    #[command(flatten)]
    agent_args: NewAgentArgs,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl ShareArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_new_project_target(self.scope_flags)?;
        let mut writer = WriteCommand::new(context, &target, self.write_flags);
        let render_header = |buffer: &mut TextBuffer, plan: &Plan| {
            render_shared_hooks(buffer, &plan.project, target.resolve_scope(&plan.project));
        };
        writer.render_header = Some(&render_header);
        writer.run_request(&|project| {
            let scope = target.resolve_scope(project);
            let mut changes = target.build_agent_changes(project, &self.agent_args.agents)?;
            changes.push(Change::SetSharing {
                scope,
                enabled: true,
            });
            Ok(target.build_request(changes))
        })
    }
}

/// Lists each shared hook with the agents that will run it, and the reason for each agent that will not.
fn render_shared_hooks(buffer: &mut TextBuffer, project: &Project, scope: Scope) {
    let grid = Grid::new(project);
    let is_shared = |row: &&GridRow| {
        let hook = &row.hook;
        let is_from_plugin = hook
            .group
            .as_deref()
            .and_then(|id| project.find_group(id))
            .is_some_and(|group| group.is_package());
        hook.source == HookSource::Claude
            && hook.scope == scope
            && hook.is_routed
            && !is_from_plugin
    };
    let rows: Vec<&GridRow> = grid.rows.iter().filter(is_shared).collect();
    if rows.is_empty() {
        let file = get_claude_settings_path(scope);
        let text = format!(
            "{file} has no hooks yet. Hooks that you add there are shared at the next apply."
        );
        buffer.append_blank_line().append_wrapped(YELLOW, text);
        return;
    }
    buffer.append_heading(format!("Hooks in {}", get_claude_settings_path(scope)));
    for row in &rows {
        render_shared_hook(buffer, project, row);
    }
    let native_agent = rows[0].hook.native_agents.first();
    if grid.columns.iter().all(|agent| Some(agent) == native_agent) {
        let hint = "No other agent is configured. Add one with `hookboard share --agent KEY`.";
        buffer.end_line().append_paragraph(YELLOW, hint, 0);
    }
}

fn render_shared_hook(buffer: &mut TextBuffer, project: &Project, row: &GridRow) {
    let hook = &row.hook;
    buffer.append_text(PLAIN, "  ").append_text(CYAN, &hook.id);
    let matcher = hook.matcher.as_deref().unwrap_or_default();
    buffer.append_truncated(PLAIN, format!("  {} {matcher}", hook.event_name()));
    if let Ok(action) = &hook.action {
        buffer
            .append_text(PLAIN, "    ")
            .append_truncated(DIM, action);
    }
    let mut running_agents = Vec::new();
    let mut agents_by_reason: Vec<(CellState, String, Vec<&str>)> = Vec::new();
    for cell in row.cells.iter().flatten() {
        if cell.state.is_active() {
            running_agents.push(cell.agent.key);
            continue;
        }
        let reason = cell.describe_state();
        match agents_by_reason
            .iter_mut()
            .find(|(_, existing_reason, _)| *existing_reason == reason)
        {
            Some((_, _, keys)) => keys.push(cell.agent.key),
            None => agents_by_reason.push((cell.state, reason, vec![cell.agent.key])),
        }
    }
    if !running_agents.is_empty() {
        buffer
            .append_text(PLAIN, "    ")
            .append_text(GREEN, "runs on ")
            .append_wrapped(PLAIN, running_agents.join(", "));
    }
    for (state, reason, keys) in agents_by_reason {
        let text = format!("{} on {}: {reason}", state.label(), keys.join(", "));
        buffer.append_paragraph(YELLOW, text, 4);
    }
    for cell in row
        .cells
        .iter()
        .flatten()
        .filter(|cell| cell.state.is_routed())
    {
        if let Some(duplicate) = claude::find_native_duplicate(project, hook, cell.agent) {
            let text = format!(
                "runs twice on {}: {} already runs it; to keep one, run `hookboard disable {}`",
                cell.agent.key,
                duplicate.group.as_deref().unwrap_or_default(),
                duplicate.id
            );
            buffer.append_paragraph(YELLOW, text, 4);
        }
    }
    if row
        .cells
        .iter()
        .flatten()
        .any(|cell| cell.state.is_routed())
        && let Some(limitation) = claude::describe_limitation(hook)
    {
        buffer.append_paragraph(YELLOW, limitation, 4);
    }
}
