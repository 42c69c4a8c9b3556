//! Row labels: the name of a group, or the event and name of a hook.

use hookboard::agents::AgentSpec;
use hookboard::model::{Group, Hook, HookSource};
use hookboard::protocol::Scope;
use hookboard::store::paths;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::{Canvas, split_columns};
use super::text::{StyledLine, fit_to_width, join_lines, styled};
use super::theme::{self, BOLD, DIM, ERROR, PLAIN, STAGED};
use crate::tui::input::ClickTarget;
use crate::tui::state::grid_position::{GridItem, GridPosition};
use crate::tui::state::scope_state::{ScopeState, find_group_error, is_shareable, is_shared};
use crate::tui::widgets::tree::TreeRow;

/// The minimum label width at which hook names are aligned in a separate column.
const MIN_ALIGNED_WIDTH: usize = 34;
const EVENT_WIDTH: usize = 14;

/// Registers the click targets of a tree row. `focus` is `Some` for the current row, which also gets the
/// selection marker.
pub fn register_tree_row(
    canvas: &mut Canvas<'_>,
    area: Rect,
    index: usize,
    tree_row: &TreeRow,
    focus: Option<bool>,
) {
    canvas.add_click_target(area, ClickTarget::Row(index, None));
    if tree_row.is_expanded.is_some() {
        canvas.add_click_target(split_columns(area, 2).0, ClickTarget::Fold(index));
    }
    if let Some(is_focused) = focus {
        canvas.draw_selection_marker(area, is_focused);
    }
}

pub fn build_fold_marker(is_expanded: Option<bool>) -> StyledLine {
    let marker = match is_expanded {
        Some(true) => "▾ ",
        Some(false) => "▸ ",
        None => "  ",
    };
    styled![DIM => marker]
}

pub fn build_staged_marker(is_staged: bool) -> StyledLine {
    styled![STAGED => if is_staged { theme::STAGED_MARKER } else { " " }]
}

/// Returns whether the label at `position` shows the marker of a staged change.
pub fn is_staged(scope_state: &ScopeState, position: GridPosition) -> bool {
    match position.item {
        GridItem::Group(index) => scope_state.is_group_staged(&scope_state.project().groups[index]),
        _ => position.is_removed(),
    }
}

pub fn build_error_label(scope_state: &ScopeState, index: usize, label_style: Style) -> StyledLine {
    styled![ERROR.bold() => "✗ ", ERROR.patch(label_style) => &scope_state.displayed_plan.plan.errors[index]]
}

pub fn build_row_label(
    scope_state: &ScopeState,
    tree_row: &TreeRow,
    label_style: Style,
    width: usize,
) -> StyledLine {
    let position = tree_row.position;
    if let Some(row) = position.get_unmanaged(scope_state) {
        return super::unmanaged::build_label(scope_state, tree_row, row, label_style);
    }
    let removal_marker = styled![STAGED => "* to be removed"];
    match (
        position.item,
        position.get_hook(scope_state),
        position.get_group(scope_state),
    ) {
        (GridItem::Error(index), ..) => build_error_label(scope_state, index, label_style),
        (GridItem::Agents, ..) => {
            styled![PLAIN => "  ", if label_style == PLAIN { DIM } else { label_style } => "agent on or off"]
        }
        (GridItem::RemovedHook(_), Some(hook), _) => join_lines([
            build_hook_label(scope_state, hook, label_style.crossed_out(), width),
            styled![PLAIN => " "],
            removal_marker,
        ]),
        (_, Some(hook), _) => build_hook_label(scope_state, hook, label_style, width),
        (GridItem::RemovedGroup(_), _, Some(group)) => {
            let name = styled![BOLD.patch(label_style).crossed_out() => format_group_name(scope_state, group), PLAIN => " "];
            join_lines([
                build_fold_marker(tree_row.is_expanded),
                name,
                removal_marker,
            ])
        }
        (_, _, Some(group)) => join_lines([
            build_fold_marker(tree_row.is_expanded),
            styled![BOLD.patch(label_style) => format_group_name(scope_state, group)],
            styled![STAGED => if is_staged(scope_state, position) { "* " } else { " " }],
            build_group_attributes(scope_state, group),
        ]),
        _ => join_lines([
            build_fold_marker(tree_row.is_expanded),
            styled![label_style => "no extension"],
        ]),
    }
}

pub fn format_group_name(scope_state: &ScopeState, group: &Group) -> String {
    if !group.is_file() {
        group.id.to_string()
    } else {
        scope_state.format_display_path(&group.file)
    }
}

/// Returns the name of `agent` without the " CLI" suffix, for narrow columns.
pub fn shorten_agent_name(agent: &AgentSpec) -> &'static str {
    agent.name.split(" CLI").next().unwrap_or(agent.name)
}

/// Returns the id of `hook` without its group or agent prefix, which the group's row already shows.
pub fn shorten_hook_id(hook: &Hook) -> &str {
    let parts = match hook.source {
        HookSource::Extension => hook.id.rsplit_once('.'),
        _ => hook.id.split_once('.'),
    };
    parts.map_or(&hook.id, |(_, name)| name)
}

fn build_hook_label(
    scope_state: &ScopeState,
    hook: &Hook,
    label_style: Style,
    width: usize,
) -> StyledLine {
    let (glyph, style) = match scope_state.diagnosis.index.find_hook_finding(hook) {
        Some(finding) => theme::get_severity_appearance(finding.severity),
        None => (" ", PLAIN),
    };
    let mut event = styled![label_style => hook.event_name()];
    if width >= MIN_ALIGNED_WIDTH && event.width() < EVENT_WIDTH {
        event = fit_to_width(event, EVENT_WIDTH);
    }
    let name = styled![PLAIN => " ", DIM => shorten_hook_id(hook)];
    join_lines([
        styled![PLAIN => "  ", style => glyph, PLAIN => " "],
        event,
        name,
    ])
}

fn build_group_attributes(scope_state: &ScopeState, group: &Group) -> StyledLine {
    let project = scope_state.project();
    if find_group_error(group).is_some() {
        return styled![ERROR => "broken"];
    }
    let mut attributes = vec![group.version()];
    if is_shareable(group) {
        attributes.push(if is_shared(project, group) {
            "shared"
        } else {
            "not shared"
        });
    }
    attributes.push(match group.scope {
        Scope::Project => "",
        Scope::Local => "local",
        Scope::Global => "global",
    });
    let mut fatal_errors = project.fatal_errors.iter();
    if group.source == HookSource::Extension
        && fatal_errors.any(|fatal_error| fatal_error.file.as_deref() == Some(paths::REGISTRY))
    {
        attributes.push("state unknown");
    } else if !group.enabled {
        attributes.push("disabled");
    } else if group.hooks().is_empty() {
        let mut unmanaged_groups = scope_state.unmanaged_groups.iter();
        let has_workflow_hooks = unmanaged_groups.any(|unmanaged| unmanaged.id == *group.id);
        attributes.push(if has_workflow_hooks {
            "only workflow hooks"
        } else {
            "has no hooks"
        });
    }
    attributes.retain(|attribute| !attribute.is_empty());
    styled![DIM => attributes.join(" · ")]
}
