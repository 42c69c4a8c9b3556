//! The Doctor view, which lists the reasons why a hook would not run and their fixes.

use ratatui::layout::Rect;

use super::canvas::{Canvas, build_title};
use super::text::{self, StyledLine, join_lines, styled};
use super::theme::{BOLD, DIM, KEY, SUCCESS};
use crate::tui::input::ClickTarget;
use crate::tui::state::app::App;
use crate::tui::widgets::scroll::Pager;

/// The maximum line width, because longer lines are hard to read.
const MAX_TEXT_WIDTH: usize = 120;

pub fn draw_doctor_view(canvas: &mut Canvas<'_>, pane: Rect, app: &App) {
    let (findings, selected_index): (Vec<_>, _) =
        (app.iter_findings().collect(), app.finding_cursor.index);
    let mut heading = build_title("Why a hook might not run", true);
    if findings.len() > 1 {
        heading = join_lines([
            heading,
            styled![DIM => format!(" {}/{}", selected_index + 1, findings.len())],
        ]);
    }
    let content_area = canvas.draw_pane(pane, heading, true);
    if findings.is_empty() && app.is_doctor_pending() {
        return canvas.draw_centered_notice(content_area, vec![styled![DIM => "Checking…"]]);
    }
    if findings.is_empty() {
        let lines = vec![
            styled![SUCCESS => "✓ ", BOLD => "No problems found"],
            styled![KEY => "3", DIM => " Activity shows what ran, and ", KEY => "t", DIM => " in Events tries a hook."],
        ];
        return canvas.draw_centered_notice(content_area, lines);
    }
    let render_finding = |index: usize| {
        let mut rows = text::wrap_paragraphs(
            &text::format_finding(findings[index]),
            usize::from(content_area.width).min(MAX_TEXT_WIDTH),
        );
        if index + 1 < findings.len() {
            rows.push(StyledLine::default());
        }
        rows
    };
    let pager = Pager::default();
    pager.center_on_line(selected_index);
    let viewport =
        pager.compute_viewport(findings.len(), content_area.height.into(), render_finding);
    canvas.draw_viewport_scroll_bar(pane, &viewport);
    for ((index, line), area) in viewport.rows.into_iter().zip(content_area.rows()) {
        if index == selected_index && line.width() > 0 {
            canvas.draw_selection_marker(area, true);
        }
        canvas.draw_line(area, line);
        canvas.add_click_target(area, ClickTarget::Row(index, None));
    }
    if app.workspace.has_staged() {
        canvas.draw_bottom_label(
            pane,
            styled![DIM => "checks the files on disk, without staged changes"],
            true,
        );
    }
}
