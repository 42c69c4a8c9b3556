//! The Overrides view, which lists the inherited and overridden hooks of each agent.

use hookboard::agents::AgentSpec;
use hookboard::base::text::format_count;
use hookboard::model::BindingOrigin;
use hookboard::routes::{Cell, CellState};
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::Canvas;
use super::details::build_status_glyph;
use super::header_footer::{build_list_title, build_no_match_message, format_cursor_position};
use super::labels::{build_error_label, build_fold_marker, build_staged_marker, register_tree_row};
use super::text::{StyledLine, fit_to_width, join_lines, strip_speckit_prefix, styled};
use super::theme::{self, BOLD, DIM, ERROR, KEY, PLAIN, SELECTED, WARNING};
use crate::tui::state::app::App;
use crate::tui::state::grid_position::{GridItem, GridPosition};
use crate::tui::state::rows::{get_origin_label, get_override_label, is_listed_in_overrides};
use crate::tui::state::scope_state::ScopeState;
use crate::tui::state::workspace::PRIMARY_SCOPE_INDEX;

pub const OVERRIDES_WIDTH: usize = 72;

pub fn draw_overrides_view(canvas: &mut Canvas<'_>, pane: Rect, app: &App) {
    let (tree, is_focused) = (&app.overrides_tree, !app.is_pane_focused);
    let heading = build_list_title(
        "Overrides",
        &tree.filter,
        format_cursor_position(&tree.cursor, tree.rows.len(), pane),
        is_focused,
    );
    let content_area = canvas.draw_pane(pane, heading, is_focused);
    if tree.rows.is_empty() {
        let empty_message = vec![
            styled![BOLD => "No agent is configured here yet"],
            styled![KEY => "+", DIM => " in Events adds agents"],
        ];
        return canvas.draw_centered_notice(
            content_area,
            if tree.filter.value().is_empty() {
                empty_message
            } else {
                build_no_match_message()
            },
        );
    }
    let visible_range = tree
        .cursor
        .visible_range(tree.rows.len(), content_area.height.into());
    canvas.draw_scroll_bar(pane, &visible_range, tree.rows.len());
    for (index, area) in visible_range.zip(content_area.rows()) {
        let (tree_row, is_current) = (&tree.rows[index], index == tree.cursor.index);
        let scope_state = &app.workspace.scope_states[tree_row.position.scope_index];
        let label_style = if is_current && is_focused {
            SELECTED
        } else {
            PLAIN
        };
        let line = match (
            tree_row.position.item,
            tree_row.position.agent,
            tree_row.position.get_cell(scope_state),
        ) {
            (GridItem::Error(index), ..) => build_error_label(scope_state, index, label_style),
            (_, _, Some(cell)) => build_cell_label(scope_state, cell, label_style),
            (_, Some(agent), _) => {
                let name = fit_to_width(styled![BOLD.patch(label_style) => agent.key], 14);
                join_lines([
                    build_fold_marker(tree_row.is_expanded),
                    name,
                    summarize_overrides(scope_state, agent),
                ])
            }
            _ => StyledLine::default(),
        };
        canvas.draw_line(area, line);
        register_tree_row(
            canvas,
            area,
            index,
            tree_row,
            is_current.then_some(is_focused),
        );
    }
}

/// Summarizes the overrides of `agent`, such as `1 muted · 4 inherited`.
pub fn summarize_overrides(scope_state: &ScopeState, agent: &'static AgentSpec) -> StyledLine {
    let Some(installed) = scope_state.project().find_installed_agent(agent) else {
        return StyledLine::default();
    };
    if !scope_state.project().fatal_errors.is_empty() {
        return styled![ERROR => "unknown while a file is broken"];
    }
    let Ok(overrides) = installed.overrides.as_ref() else {
        return styled![ERROR => "its override is broken"];
    };
    if !installed.events_enabled {
        return join_lines([
            styled![WARNING => "events are disabled"],
            build_staged_marker(scope_state.status_context().is_agent_staged(installed)),
        ]);
    }
    let cells = GridPosition::whole_row(PRIMARY_SCOPE_INDEX, GridItem::Agents)
        .with_agent(Some(agent))
        .iter_cells(scope_state);
    let labels: Vec<&str> = cells
        .filter(|cell| is_listed_in_overrides(cell))
        .map(get_override_label)
        .collect();
    let count_label = |label: &str| {
        labels
            .iter()
            .filter(|candidate| **candidate == label)
            .count()
    };
    let origins = [
        BindingOrigin::Changed,
        BindingOrigin::Added,
        BindingOrigin::Pinned,
        BindingOrigin::ExcludedByPin,
    ]
    .map(get_origin_label);
    let mut counts = Vec::new();
    for label in [CellState::Muted.label()].into_iter().chain(origins) {
        if count_label(label) > 0 {
            counts.push(format!("{} {label}", count_label(label)));
        }
    }
    match (
        counts.is_empty(),
        count_label(get_origin_label(BindingOrigin::Inherited)),
    ) {
        (true, 0) if overrides.is_pinned() => styled![PLAIN => "empty pin"],
        (true, inherited) => {
            styled![DIM => format!("inherits {}", format_count(inherited, "hook"))]
        }
        (false, 0) => styled![PLAIN => counts.join(" · ")],
        (false, inherited) => {
            styled![PLAIN => counts.join(" · "), DIM => format!(" · {inherited} inherited")]
        }
    }
}

fn build_cell_label(scope_state: &ScopeState, cell: &Cell, label_style: Style) -> StyledLine {
    let (hook, cell_summary) = (
        &cell.hook,
        scope_state.status_context().summarize_cell(cell),
    );
    let origin_style = if cell.is_overridden() {
        theme::get_status_appearance(cell_summary.status).1
    } else {
        DIM
    };
    let has_values = !cell.is_muted
        && matches!(
            cell.origin,
            BindingOrigin::Changed | BindingOrigin::Added | BindingOrigin::Pinned
        );
    let values = if has_values {
        hook.describe_fields()
    } else {
        String::new()
    };
    join_lines([
        styled![PLAIN => "  "],
        build_status_glyph(cell_summary),
        build_staged_marker(cell_summary.has_pending_change()),
        fit_to_width(
            styled![PLAIN => " ", origin_style => get_override_label(cell)],
            12,
        ),
        fit_to_width(styled![label_style => hook.event_name()], 19),
        styled![PLAIN => strip_speckit_prefix(&hook.id), DIM => format!("  {values}")],
    ])
}
