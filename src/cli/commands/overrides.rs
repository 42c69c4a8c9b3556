//! The `override` command, which manages per-agent hook options.

use std::collections::BTreeSet;

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};
use hookboard::model::{
    BindingOrigin, HookFields, HookOptions, InstalledAgent, OVERRIDABLE_FIELDS, parse_field,
};
use hookboard::protocol::Event;
use hookboard::routes::{self, Cell, CellState};
use hookboard::sources::Project;
use hookboard::staging::Change;
use serde_json::{Value, json};

use crate::cli::EXIT_SUCCESS;
use crate::cli::args::{ScopeFlags, WriteFlags, build_agent_parser, build_event_parser};
use crate::cli::context::CommandContext;
use crate::cli::output::{DIM, PLAIN, TextBuffer};
use crate::cli::write::WriteCommand;

/// List, set or reset per-agent overrides
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard override
  hookboard override set speckit.project-guard.check --agent codex --timeout 20
  hookboard override reset --agent codex")]
pub struct OverrideArgs {
    #[command(subcommand)]
    action: Option<OverrideAction>,
}

#[derive(clap::Subcommand)]
enum OverrideAction {
    /// Change or add a hook for one agent; an empty value removes the option
    #[command(after_help = "Examples:
  hookboard override set speckit.project-guard.check --agent codex --matcher Bash
  hookboard override set speckit.audit-trail.note --agent claude --event session_end")]
    Set {
        /// The command's full name
        command: String,
        #[command(flatten)]
        selector: OverrideSelector,
        /// The hook's timeout in seconds
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<String>,
        /// The tools to match, such as 'Edit|Write'
        #[arg(long)]
        matcher: Option<String>,
        /// The payload format: `native` or `normalized`
        #[arg(long, value_name = "SHAPE")]
        payload: Option<String>,
        /// Only for events inside or about this subagent
        #[arg(long, value_name = "NAME")]
        subagent: Option<String>,
        /// The decision if the hook fails: `deny` (fail closed) or `allow`
        #[arg(long, value_name = "DECISION")]
        on_failure: Option<String>,
        #[command(flatten)]
        write_flags: WriteFlags,
    },
    /// Restore what the extensions declare, for one hook or all hooks of an agent
    #[command(after_help = "Examples:\n  hookboard override reset --agent codex --apply")]
    Reset {
        /// The command's full name [default: all commands, which also removes a pin]
        command: Option<String>,
        #[command(flatten)]
        selector: OverrideSelector,
        #[command(flatten)]
        write_flags: WriteFlags,
    },
}

#[derive(clap::Args)]
struct OverrideSelector {
    /// The agent that the override applies to
    #[arg(long, value_name = "KEY", value_parser = build_agent_parser(), hide_possible_values = true)]
    agent: &'static AgentSpec,
    /// The hook's event [default: the command's event on this agent, if there is only one]
    #[arg(long, value_name = "NAME", value_parser = build_event_parser(), requires = "command", hide_possible_values = true)]
    event: Option<Event>,
}

impl OverrideArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_project_target(ScopeFlags::default())?;
        match self.action {
            None => list_overrides(context, &target.load_project()),
            Some(OverrideAction::Set {
                command,
                selector,
                timeout,
                matcher,
                payload,
                subagent,
                on_failure,
                write_flags,
            }) => {
                let raw_values = [matcher, timeout, payload, subagent, on_failure];
                let mut fields = HookFields::new();
                for (key, raw_value) in OVERRIDABLE_FIELDS.into_iter().zip(raw_values) {
                    if let Some(raw_value) = raw_value {
                        fields.insert(key.to_owned(), parse_field(key, &raw_value)?);
                    }
                }
                WriteCommand::new(context, &target, write_flags).run_request(&|project| {
                    let hook = HookOptions {
                        event: resolve_event(project, &selector, &command)?,
                        id: command.clone(),
                        fields: fields.clone(),
                    };
                    Ok(target.build_request(vec![Change::EditOverride {
                        agent: selector.agent,
                        hook,
                    }]))
                })
            }
            Some(OverrideAction::Reset {
                command,
                selector,
                write_flags,
            }) => WriteCommand::new(context, &target, write_flags).run_request(&|project| {
                let hook = match &command {
                    Some(id) => Some((resolve_event(project, &selector, id)?, id.clone())),
                    None => None,
                };
                Ok(target.build_request(vec![Change::ResetOverride {
                    agent: selector.agent,
                    hook,
                }]))
            }),
        }
    }
}

/// Returns the event in `selector`, or else the only event at which the agent runs `command`.
fn resolve_event(project: &Project, selector: &OverrideSelector, command: &str) -> Result<Event> {
    let installed = project.require_installed_agent(selector.agent.key)?;
    let cells = routes::build_cells(project, installed);
    let declared_hooks = cells.iter().map(|cell| (cell.hook.event, &cell.hook.id));
    // An override can remain after its extension is removed.
    let overridden_hooks = installed
        .overrides
        .iter()
        .flat_map(|overrides| overrides.muted.iter().chain(&overrides.changed));
    let all_hooks =
        declared_hooks.chain(overridden_hooks.map(|options| (options.event, &options.id)));
    let events: BTreeSet<Event> = all_hooks
        .filter(|(_, name)| *name == command)
        .map(|(event, _)| event)
        .collect();
    if events.is_empty()
        && project
            .commands
            .find_command(&project.snapshot, command, None)
            .is_none()
    {
        return Err(Error::unknown_name(
            "command",
            command,
            project.list_command_names(),
        ));
    }
    match (selector.event, events.first()) {
        (Some(requested_event), _) => Ok(requested_event),
        (None, Some(only_event)) if events.len() == 1 => Ok(*only_event),
        _ => {
            let error = Error::new(format!("cannot determine the event for `{command}`"));
            Err(error.with_hint("select it with `--event`"))
        }
    }
}

/// Returns the cells that the overrides of the agent `installed` affect.
fn find_overridden_cells(project: &Project, installed: &InstalledAgent) -> Vec<Cell> {
    let mut cells = routes::build_cells(project, installed);
    cells.retain(|cell| {
        cell.state != CellState::HookDisabled
            && (cell.is_muted || cell.origin != BindingOrigin::Inherited)
    });
    cells
}

pub fn overrides_to_json(project: &Project, installed: &InstalledAgent) -> Value {
    let cell_to_json =
        |cell: Cell| json!({"handler": cell.hook, "origin": cell.origin, "muted": cell.is_muted});
    json!({"pinned": installed.is_pinned(), "handlers": find_overridden_cells(project, installed).into_iter().map(cell_to_json).collect::<Value>()})
}

/// Renders the overrides of `agents`. Returns `false` if there are none.
pub fn render_overrides<'p>(
    buffer: &mut TextBuffer,
    project: &Project,
    agents: impl Iterator<Item = &'p InstalledAgent>,
) -> bool {
    let mut has_overrides = false;
    for installed in agents {
        let cells = find_overridden_cells(project, installed);
        let mut attributes = Vec::new();
        if !installed.events_enabled {
            attributes.push("events are disabled");
        }
        if installed.is_pinned() {
            attributes.push("pinned: only the listed hooks run");
        }
        if cells.is_empty() && attributes.is_empty() {
            continue;
        }
        if !std::mem::replace(&mut has_overrides, true) {
            buffer.append_heading("Overrides");
        }
        buffer
            .append_text(PLAIN, format!("  {}  ", installed.agent.key))
            .append_line(DIM, attributes.join("; "));
        for cell in cells {
            let label = if cell.is_muted {
                "muted"
            } else {
                cell.origin.as_str()
            };
            let mut text = format!("{} at {}", cell.hook.id, cell.hook.event_name());
            let values = cell.hook.describe_fields();
            if !cell.is_muted && cell.origin != BindingOrigin::ExcludedByPin && !values.is_empty() {
                text += &format!(": {values}");
            }
            buffer
                .append_text(PLAIN, "    ")
                .append_column(PLAIN, label, 9)
                .append_wrapped(PLAIN, text);
        }
    }
    has_overrides
}

fn list_overrides(context: &CommandContext, project: &Project) -> Result<u8> {
    let overrides = project
        .agents
        .iter()
        .map(|installed| installed.overrides.as_ref());
    let parse_errors = overrides.filter_map(|overrides| overrides.as_ref().err());
    if let Some(error) = project.fatal_errors.iter().chain(parse_errors).next() {
        return Err(error.clone());
    }
    if context.output.is_json {
        let overrides_json: Value = project
            .agents
            .iter()
            .map(|installed| (installed.agent.key, overrides_to_json(project, installed)))
            .collect();
        context
            .output
            .print_json(&json!({"overrides": overrides_json}));
    } else {
        context.output.print_text(|buffer| {
            if !render_overrides(buffer, project, project.agents.iter()) {
                buffer.append_wrapped(
                    PLAIN,
                    "No overrides: every agent runs what the extensions declare. \
                    See `hookboard override set --help`.",
                );
            }
        });
    }
    Ok(EXIT_SUCCESS)
}
