//! The details of one hook, on all agents or on the selected agent.

use hookboard::inspect::cell_status::CellStatus;
use hookboard::model::{Hook, HookSource};
use hookboard::routes::{self, Cell, CellState, EventCapabilities};

use super::details::{SelectionDetails, build_details, build_plain_paragraph, explain_cell_status};
use super::text::{self, format_key_hints, format_property, styled};
use super::theme::ERROR;
use crate::tui::state::grid_position::GridPosition;
use crate::tui::state::scope_state::ScopeState;

const UNKNOWN_STATUS_MESSAGE: &str = "The status is unknown while a file is broken.";

pub fn describe_hook(
    scope_state: &ScopeState,
    position: GridPosition,
    hook: &Hook,
) -> SelectionDetails {
    if let Some(cell) = position.get_cell(scope_state) {
        return describe_cell(scope_state, cell);
    }
    if !scope_state.project().fatal_errors.is_empty() {
        return build_details("", vec![styled![ERROR => UNKNOWN_STATUS_MESSAGE].into()]);
    }
    let is_unshared = !hook.is_routed && hook.source == HookSource::Claude;
    if let Some(agent) = position.agent {
        let mut summary = vec![build_plain_paragraph(format!(
            "{} does not get this hook.",
            agent.name
        ))];
        if is_unshared {
            summary.push(format_key_hints(&[("S", "shares Claude Code's hooks")]));
        } else if hook.source == HookSource::Extension
            && scope_state.project().find_installed_agent(agent).is_some()
        {
            summary.push(format_key_hints(&[("e", "adds it")]));
        }
        return build_details("", summary);
    }
    let running_cells = position.iter_cells(scope_state).filter(|cell| {
        scope_state
            .status_context()
            .summarize_cell(cell)
            .status
            .is_active()
    });
    let names: Vec<&str> = running_cells.map(|cell| cell.agent.name).collect();
    let mut summary = vec![format_property(
        "runs on",
        if names.is_empty() {
            "no agent".to_owned()
        } else {
            names.join(", ")
        },
    )];
    if let Some(finding) = scope_state.diagnosis.index.find_hook_finding(hook) {
        summary.extend(text::format_finding(finding));
        summary.extend(
            finding
                .approval
                .as_deref()
                .map_or_default(super::approval::format_command_change),
        );
    }
    let (mut properties, options) = (Vec::new(), hook.describe_fields());
    // For other sources, the preview shows the options next to the command.
    if !options.is_empty() && hook.source == HookSource::Extension {
        properties.push(format_property("options", options));
    }
    let extra_hint = if is_unshared {
        ("S", "shares")
    } else {
        ("t", "tries it")
    };
    summary.push(format_key_hints(&[
        ("space", "toggles it for all"),
        ("→", "selects an agent"),
        extra_hint,
    ]));
    SelectionDetails {
        properties,
        ..build_details("", summary)
    }
}

fn describe_cell(scope_state: &ScopeState, cell: &Cell) -> SelectionDetails {
    let (agent, hook) = (cell.agent, &cell.hook);
    let cell_summary = scope_state.status_context().summarize_cell(cell);
    let reason = match &hook.action {
        Err(error) if cell_summary.status == CellStatus::Broken => error.cause.clone(),
        _ => cell.describe_state(),
    };
    let mut cell_details = build_details("", explain_cell_status(cell_summary, &reason));
    if let Some(finding) = scope_state.diagnosis.index.find_hook_finding(hook)
        && cell_summary.finding.is_none()
    {
        cell_details.summary.extend(text::format_finding(finding));
    }
    if hook.native_agents.contains(&agent) {
        cell_details.properties.push(format_property(
            "event",
            hook.native_event.as_deref().unwrap_or(hook.event_name()),
        ));
        if let Some(matcher) = &hook.matcher {
            cell_details
                .properties
                .push(format_property("matches", matcher));
        }
        return cell_details;
    }
    if cell.state == CellState::Unsupported {
        return cell_details;
    }
    let Some(dialect) = agent.get_event_dialect(hook.event) else {
        return cell_details;
    };
    let timeout_seconds = hook
        .timeout
        .unwrap_or_else(|| scope_state.project().settings.default_timeout());
    let mut event_text = dialect.native_events.join(", ");
    if !matches!(hook.action, Ok(hookboard::protocol::Action::Message(_))) {
        event_text += &format!(" · timeout {timeout_seconds} s");
        let max_timeout_seconds = agent.dialect.get_entry_timeout(hook.event);
        if max_timeout_seconds < timeout_seconds {
            event_text += &format!(", but the agent allows {max_timeout_seconds}");
        }
    }
    if hook.fails_closed {
        event_text += " · fails closed";
    }
    cell_details
        .properties
        .push(format_property("event", event_text));
    match routes::list_matched_tools(agent, hook) {
        Ok(Some(tools)) if tools.is_empty() => cell_details
            .properties
            .push(format_property("matches", "nothing on this agent")),
        Ok(Some(tools)) => cell_details
            .properties
            .push(format_property("matches", tools.join(", "))),
        Ok(None) => {}
        Err(error) => cell_details
            .properties
            .push(format_property("matches", error.cause)),
    }
    let capabilities = EventCapabilities::from_dialect(dialect);
    cell_details.properties.push(format_property(
        "a deny",
        capabilities.describe_deny_effect(hook.event),
    ));
    cell_details.properties.push(format_property(
        "context",
        capabilities.describe_context_effect(),
    ));
    cell_details
}
