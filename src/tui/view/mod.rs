//! Draws the UI state without modifying it. Each view has its own module.

mod activity;
mod approval;
mod canvas;
mod changes;
mod confirm;
mod details;
mod dialog;
mod diff_line;
mod doctor;
mod form;
mod grid;
mod header_footer;
mod hook_details;
mod labels;
mod menus;
mod overrides;
mod preview;
mod text;
mod text_dialogs;
pub mod theme;
mod trial;
mod unmanaged;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::input::ClickTarget;
use super::state::app::{App, Tab};
use canvas::{Canvas, split_columns, split_rows};
use text::styled;

const MIN_TERMINAL_SIZE: (u16, u16) = (30, 8);
/// The minimum width of the main pane when it is beside the list.
const MIN_PANE_WIDTH: usize = 44;
/// The maximum number of columns that a list gets beyond its preferred width.
const MAX_EXTRA_LIST_WIDTH: usize = 24;
/// The height of the details pane, which is below the list on a wide terminal.
const DETAILS_HEIGHT: usize = 9;
/// The main pane's minimum percentage of the height when it is below the list.
const MIN_PANE_HEIGHT_PERCENT: usize = 42;

/// Draws `app` into `frame`, and returns the click targets.
pub fn draw_app(app: &App, frame: &mut Frame<'_>) -> Vec<(Rect, ClickTarget)> {
    let terminal_area = frame.area();
    let mut canvas = Canvas {
        buffer: frame.buffer_mut(),
        click_targets: Vec::new(),
        caret: None,
    };
    if terminal_area.width < MIN_TERMINAL_SIZE.0 || terminal_area.height < MIN_TERMINAL_SIZE.1 {
        canvas.draw_centered_notice(
            terminal_area,
            vec![styled![theme::DIM => "hookboard needs a larger window"]],
        );
        return Vec::new();
    }
    let (header, below_header) = split_rows(terminal_area, 1);
    let (body, footer) = split_rows(below_header, usize::from(below_header.height) - 1);
    header_footer::draw_header(&mut canvas, header, app);
    match app.tab {
        _ if app.is_full_screen => changes::draw_changes_view(&mut canvas, body, app),
        Tab::Events => draw_split_layout(
            &mut canvas,
            body,
            app,
            grid::compute_grid_width(app),
            grid::draw_grid,
        ),
        Tab::Overrides => draw_split_layout(
            &mut canvas,
            body,
            app,
            overrides::OVERRIDES_WIDTH,
            overrides::draw_overrides_view,
        ),
        Tab::Activity => activity::draw_activity_view(&mut canvas, body, app),
        Tab::Doctor => doctor::draw_doctor_view(&mut canvas, body, app),
    }
    dialog::draw_dialog(&mut canvas, body, app);
    header_footer::draw_message(&mut canvas, body, app);
    header_footer::draw_footer(&mut canvas, footer, app);
    let Canvas {
        buffer,
        click_targets,
        caret,
    } = canvas;
    if !app.has_color {
        for cell in &mut buffer.content {
            cell.set_fg(Color::Reset);
        }
    }
    if let Some(caret) = caret {
        frame.set_cursor_position(caret);
    }
    click_targets
}

/// Draws a list and the main pane, side by side if there is room and otherwise stacked. The list's size does
/// not depend on staged changes, so that a click does not move cells away from the mouse pointer.
fn draw_split_layout(
    canvas: &mut Canvas<'_>,
    body: Rect,
    app: &App,
    preferred_width: usize,
    draw_list: fn(&mut Canvas<'_>, Rect, &App),
) {
    if app.active_tree().rows.is_empty() && !app.is_diff_shown() && !app.is_typing {
        return draw_list(canvas, body, app);
    }
    let (width, height) = (usize::from(body.width), usize::from(body.height));
    let is_wide = width >= preferred_width + MIN_PANE_WIDTH;
    let has_details = is_wide && height >= 2 * DETAILS_HEIGHT;
    let (mut list_area, pane) = if is_wide {
        split_columns(
            body,
            preferred_width.max((width * 11 / 20).min(preferred_width + MAX_EXTRA_LIST_WIDTH)),
        )
    } else {
        // Add two border rows, and one row for a legend that does not fit in the border.
        let list_height = app.active_tree().rows.len().max(4) + 3;
        split_rows(
            body,
            list_height.min(height - height * MIN_PANE_HEIGHT_PERCENT / 100),
        )
    };
    if has_details {
        let (top, bottom) = split_rows(list_area, height - DETAILS_HEIGHT);
        details::draw_details_pane(canvas, bottom, app);
        list_area = top;
    }
    draw_list(canvas, list_area, app);
    if app.is_diff_shown() {
        changes::draw_changes_view(canvas, pane, app);
    } else {
        preview::draw_preview_pane(canvas, pane, app, !has_details);
    }
}
