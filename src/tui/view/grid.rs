//! The Events view: the grid of hooks and agents.

use std::collections::BTreeSet;

use hookboard::agents::AgentSpec;
use hookboard::inspect::cell_status::{CellStatus, CellSummary};
use ratatui::layout::Rect;

use super::canvas::{Canvas, get_row_area, split_columns, split_rows};
use super::header_footer::{build_list_title, build_no_match_message, format_cursor_position};
use super::labels::{self, build_staged_marker, register_tree_row};
use super::text::{StyledLine, build_padding, fit_to_width, join_lines, styled, truncate_line};
use super::theme::{self, BOLD, DIM, KEY, PLAIN, SELECTED, STAGED};
use crate::tui::input::ClickTarget;
use crate::tui::state::app::App;
use crate::tui::state::grid_position::{GridItem, GridPosition};
use crate::tui::state::scope_state::ScopeState;
use crate::tui::widgets::tree::TreeRow;

/// The label widths that fit a hook's event and name, and only its event.
const LABEL_WIDTHS: [usize; 2] = [36, 24];
/// The maximum label width. Cells further from their label are hard to match to their row.
const MAX_LABEL_WIDTH: usize = 52;
const CELL_WIDTH: usize = 4;
const FRAME_WIDTH: usize = 4;
const MIN_GRID_WIDTH: usize = 60;

struct GridColumn {
    agent: &'static AgentSpec,
    name: &'static str,
    width: usize,
}

/// The cell statuses and the staged marker that are currently visible.
#[derive(Default)]
struct GridLegend {
    statuses: BTreeSet<CellStatus>,
    has_staged: bool,
}

/// Returns the preferred width of the grid, which fits full labels and readable agent names.
pub fn compute_grid_width(app: &App) -> usize {
    let columns_width: usize = build_columns(app, 8, 1)
        .iter()
        .map(|column| column.width)
        .sum();
    (FRAME_WIDTH + LABEL_WIDTHS[0] + columns_width).max(MIN_GRID_WIDTH)
}

fn build_columns(app: &App, max_name_length: usize, gap: usize) -> Vec<GridColumn> {
    let build_column = |agent: &&'static AgentSpec| {
        let name = agent.key.split('-').next().unwrap_or_default();
        let name = if max_name_length < name.len() {
            agent.short_name
        } else {
            name
        };
        let name = &name[..name.len().min(max_name_length)];
        GridColumn {
            agent,
            name,
            width: (name.len() + gap).max(CELL_WIDTH),
        }
    };
    app.workspace.columns.iter().map(build_column).collect()
}

/// Builds the agent columns, and shortens their names until all fit in `width`. If they still do not fit,
/// returns a window of columns that contains the selected one.
fn fit_columns(app: &App, width: usize) -> Vec<GridColumn> {
    let [wide_label, narrow_label] = LABEL_WIDTHS;
    let layouts = [
        (wide_label + 4, 12, 2),
        (wide_label, 12, 1),
        (wide_label, 8, 1),
        (wide_label, 5, 1),
        (narrow_label, 5, 1),
        (narrow_label, 4, 1),
        (narrow_label, 3, 1),
    ];
    for (label_width, max_name_length, gap) in layouts {
        let columns = build_columns(app, max_name_length, gap);
        if label_width + columns.iter().map(|column| column.width).sum::<usize>() <= width {
            return columns;
        }
    }
    let all_columns = build_columns(app, 3, 1);
    let visible_count = (width.saturating_sub(narrow_label) / CELL_WIDTH).max(1);
    let selected_index = all_columns
        .iter()
        .position(|column| Some(column.agent) == app.selected_agent)
        .unwrap_or(0);
    all_columns
        .into_iter()
        .skip((selected_index + 1).saturating_sub(visible_count))
        .take(visible_count)
        .collect()
}

pub fn draw_grid(canvas: &mut Canvas<'_>, pane: Rect, app: &App) {
    let (tree, is_focused) = (&app.events_tree, !app.is_pane_focused);
    let heading = build_list_title(
        "Hooks",
        &tree.filter,
        format_cursor_position(&tree.cursor, tree.rows.len(), pane),
        is_focused,
    );
    let content_area = canvas.draw_pane(pane, heading, is_focused);
    if tree.rows.is_empty() {
        return canvas.draw_centered_notice(
            content_area,
            if tree.filter.value().is_empty() {
                build_welcome_message(app)
            } else {
                build_no_match_message()
            },
        );
    }
    let columns = fit_columns(app, content_area.width.into());
    let label_width = usize::from(content_area.width)
        .saturating_sub(columns.iter().map(|column| column.width).sum())
        .min(MAX_LABEL_WIDTH);
    draw_column_headings(canvas, pane, app, &columns, label_width);
    // The last row is reserved for a legend that does not fit in the border.
    let (list_area, legend_area) = split_rows(
        content_area,
        usize::from(content_area.height) - usize::from(content_area.height > 4),
    );
    let visible_range = tree
        .cursor
        .visible_range(tree.rows.len(), list_area.height.into());
    canvas.draw_scroll_bar(pane, &visible_range, tree.rows.len());
    let mut legend = GridLegend::default();
    for (index, area) in visible_range.zip(list_area.rows()) {
        draw_row(
            canvas,
            area,
            app,
            index,
            (&columns, label_width),
            &mut legend,
        );
    }
    let mut lines = legend.render_lines(usize::from(content_area.width));
    lines.truncate(1 + usize::from(legend_area.height));
    canvas.draw_bottom_label(pane, lines.pop().unwrap_or_default(), false);
    canvas.draw_lines(legend_area, lines);
}

fn draw_column_headings(
    canvas: &mut Canvas<'_>,
    pane: Rect,
    app: &App,
    columns: &[GridColumn],
    label_width: usize,
) {
    let selected_agent = app.selected_position().and_then(|position| position.agent);
    let format_heading = |column: &GridColumn| {
        let style = if selected_agent == Some(column.agent) {
            KEY
        } else {
            PLAIN
        };
        fit_to_width(styled![style => column.name], column.width)
    };
    let mut headings = join_lines(columns.iter().map(format_heading));
    // The padding of the last name would leave a gap in the border.
    headings.spans.pop();
    let border = split_columns(
        get_row_area(pane, 0),
        usize::from(pane.width).saturating_sub(1),
    )
    .0;
    canvas.draw_border_label(split_columns(border, label_width + 1).1, headings, false);
}

fn draw_row(
    canvas: &mut Canvas<'_>,
    area: Rect,
    app: &App,
    index: usize,
    (columns, label_width): (&[GridColumn], usize),
    legend: &mut GridLegend,
) {
    let (tree_row, is_focused) = (&app.events_tree.rows[index], !app.is_pane_focused);
    let scope_state = &app.workspace.scope_states[tree_row.position.scope_index];
    let is_current = index == app.events_tree.cursor.index;
    let selected_agent = if is_current {
        app.selected_position().and_then(|position| position.agent)
    } else {
        None
    };
    let has_cells = has_cells(scope_state, tree_row, selected_agent.is_some());
    let label_style = match (is_current, selected_agent) {
        (true, None) if is_focused => SELECTED,
        (true, _) => BOLD,
        (false, _) => PLAIN,
    };
    let width = if has_cells {
        label_width.saturating_sub(1)
    } else {
        area.width.into()
    };
    canvas.draw_line(
        area,
        truncate_line(
            labels::build_row_label(scope_state, tree_row, label_style, label_width),
            width,
        ),
    );
    register_tree_row(
        canvas,
        area,
        index,
        tree_row,
        is_current.then_some(is_focused),
    );
    legend.has_staged |= labels::is_staged(scope_state, tree_row.position);
    if !has_cells {
        return;
    }
    let mut remaining_area = split_columns(area, label_width).1;
    for column in columns {
        let (cell_area, next_area) = split_columns(remaining_area, column.width);
        let cell_summary = summarize_cells(
            scope_state,
            tree_row.position.with_agent(Some(column.agent)),
        );
        if let Some(cell_summary) = cell_summary {
            legend.statuses.insert(cell_summary.status);
            legend.has_staged |= cell_summary.has_pending_change();
        }
        let cell_line = render_cell(
            cell_summary,
            selected_agent == Some(column.agent),
            is_focused,
        );
        canvas.draw_line(
            cell_area,
            join_lines([
                build_padding(column.name.len().saturating_sub(3) / 2),
                cell_line,
            ]),
        );
        canvas.add_click_target(cell_area, ClickTarget::Row(index, Some(column.agent)));
        remaining_area = next_area;
    }
}

/// Returns whether `tree_row` shows cells. An expanded group shows them only while one of them is selected.
fn has_cells(scope_state: &ScopeState, tree_row: &TreeRow, has_selected_cell: bool) -> bool {
    match tree_row.position.item {
        GridItem::Agents | GridItem::Hook(_) => true,
        GridItem::Group(_) | GridItem::Ungrouped if has_selected_cell => true,
        GridItem::Group(index) => {
            tree_row.is_expanded == Some(false) && scope_state.project().groups[index].enabled
        }
        _ => false,
    }
}

fn summarize_cells(scope_state: &ScopeState, position: GridPosition) -> Option<CellSummary<'_>> {
    match position.item {
        GridItem::Agents => Some(
            scope_state
                .status_context()
                .summarize_agent(position.agent?),
        ),
        _ => scope_state
            .status_context()
            .summarize_cells(position.iter_cells(scope_state)),
    }
}

fn render_cell(
    cell_summary: Option<CellSummary<'_>>,
    is_selected: bool,
    is_focused: bool,
) -> StyledLine {
    let (glyph, style, _) = cell_summary.map_or((" ", PLAIN, ""), |cell_summary| {
        theme::get_status_appearance(cell_summary.status)
    });
    let glyph_line = match (is_selected, is_focused) {
        (true, true) => styled![SELECTED => format!("[{glyph}]")],
        (true, false) => styled![DIM => "[", style => glyph, DIM => "]"],
        (false, _) => styled![PLAIN => " ", style => glyph],
    };
    join_lines([
        glyph_line,
        build_staged_marker(
            cell_summary.is_some_and(|cell_summary| cell_summary.has_pending_change()),
        ),
    ])
}

impl GridLegend {
    fn render_lines(&self, width: usize) -> Vec<StyledLine> {
        let staged = self
            .has_staged
            .then_some((theme::STAGED_MARKER, STAGED, "staged"));
        let statuses = self
            .statuses
            .iter()
            .map(|status| theme::get_status_appearance(*status));
        let mut lines: Vec<StyledLine> = Vec::new();
        for (glyph, style, description) in staged.into_iter().chain(statuses) {
            let entry = styled![style => glyph, DIM => format!(" {description}")];
            match lines.last_mut() {
                Some(line) if line.width() + 2 + entry.width() <= width => {
                    line.extend(join_lines([build_padding(2), entry]).spans);
                }
                _ => lines.push(entry),
            }
        }
        lines
    }
}

fn build_welcome_message(app: &App) -> Vec<StyledLine> {
    const STEP_WIDTH: usize = 52;
    let format_step = |key: &str, description: &str| {
        fit_to_width(
            styled![KEY => format!("{key}  "), PLAIN => description],
            STEP_WIDTH,
        )
    };
    let mut lines = vec![
        styled![BOLD => "No agent has a hook here yet"],
        StyledLine::default(),
    ];
    let presets = app.workspace.list_starter_presets();
    if !presets.is_empty() {
        let names = Vec::from_iter(presets.iter().map(|preset| preset.name.as_str())).join(", ");
        lines.push(fit_to_width(styled![PLAIN => "Press ", KEY => "+", PLAIN => " and ", KEY => "enter", PLAIN => " to add the presets that fit:"], STEP_WIDTH));
        let name_lines = super::text::wrap_line(&styled![BOLD => names], STEP_WIDTH, 0);
        lines.extend(
            name_lines
                .into_iter()
                .map(|line| fit_to_width(line, STEP_WIDTH)),
        );
        lines.push(StyledLine::default());
    }
    lines.extend([
        format_step("+", "add a preset, a guard, a plugin or an extension"),
        format_step("n", "write a hook: one shell command, for every agent"),
        StyledLine::default(),
        styled![DIM => "Nothing is written until you review and apply it."],
    ]);
    lines
}
