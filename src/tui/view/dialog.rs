//! Modal dialogs: the common frame, scrollable text pages and short prompts.

use hookboard::base::text::format_count;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;

use super::canvas::{Canvas, build_title, get_bottom_border, saturate_to_u16, split_rows};
use super::header_footer::draw_key_hints;
use super::text::{Paragraph, styled};
use super::theme::PLAIN;
use super::{changes, confirm, form, menus, text_dialogs, trial};
use crate::tui::state::app::{App, Dialog};
use crate::tui::widgets::scroll::Pager;

pub const DIALOG_WIDTH: usize = 80;
const PROMPT_WIDTH: usize = 56;
const FRAME_SIZE: usize = 4;

pub fn draw_dialog(canvas: &mut Canvas<'_>, body: Rect, app: &App) {
    let Some(dialog) = &app.dialog else {
        return;
    };
    if matches!(dialog, Dialog::Confirm(_)) && app.is_full_screen {
        return;
    }
    dim_background(canvas, body);
    let draw_prompt = |canvas: &mut Canvas<'_>, dialog_title: &str, text: &str| {
        draw_text_dialog(
            canvas,
            body,
            dialog_title,
            PROMPT_WIDTH,
            &[styled![PLAIN => text].into()],
            &Pager::default(),
        )
    };
    let pane = match dialog {
        Dialog::Page(page, pager) => {
            let (dialog_title, width, paragraphs) = text_dialogs::build_page_content(page);
            draw_text_dialog(canvas, body, &dialog_title, width, &paragraphs, pager)
        }
        Dialog::Confirm(confirmation) => {
            let mut content = confirm::build_confirm_content(
                confirmation,
                compute_text_width(body, DIALOG_WIDTH),
            );
            // The replay's result ends the first section, which is the summary.
            let index = content
                .iter()
                .take_while(|paragraph| paragraph.line.width() > 0)
                .count();
            content.splice(index..index, changes::build_replay_paragraph(app));
            draw_text_dialog(
                canvas,
                body,
                confirm::get_confirm_title(confirmation),
                DIALOG_WIDTH,
                &content,
                &confirmation.pager,
            )
        }
        Dialog::Help(help) => menus::draw_help_menu(canvas, body, help),
        Dialog::Picker(picker) => menus::draw_add_picker(canvas, body, picker),
        Dialog::Form(form_state) => form::draw_form(canvas, body, form_state),
        Dialog::Trial(trial_state) => trial::draw_trial_dialog(canvas, body, trial_state),
        Dialog::Fetching(..) => draw_prompt(
            canvas,
            "Fetching",
            "No package code runs, and nothing is written.",
        ),
        Dialog::Writing(..) => {
            draw_prompt(
                canvas,
                "Writing",
                "Waits if another hookboard process is writing.",
            );
            return;
        }
        Dialog::Quit => {
            let staged = format_count(app.workspace.unwritten_count(), "staged change");
            draw_prompt(canvas, "Quit?", &format!("{staged} would be lost."))
        }
    };
    draw_key_hints(canvas, get_bottom_border(pane), app);
}

/// Dims the header and `body`, and removes their click targets.
fn dim_background(canvas: &mut Canvas<'_>, body: Rect) {
    let background = split_rows(canvas.buffer.area, body.bottom().into()).0;
    for position in background.positions() {
        canvas.buffer[position].set_style(Style::reset().dim());
    }
    canvas.click_targets.clear();
}

/// Returns the text width of a dialog that is `preferred_width` wide. The dialog uses the full width of
/// `body` if only a narrow margin would remain on each side.
pub fn compute_text_width(body: Rect, preferred_width: usize) -> usize {
    let width = usize::from(body.width);
    (if preferred_width + 2 * FRAME_SIZE < width {
        preferred_width
    } else {
        width
    }) - FRAME_SIZE
}

/// Draws a pane centered in `body`, with a blank row above and below its text if there is room. Returns the
/// pane and its text area.
pub fn draw_dialog_frame(
    canvas: &mut Canvas<'_>,
    body: Rect,
    dialog_title: &str,
    width: usize,
    row_count: usize,
) -> (Rect, Rect) {
    let pane = body.centered(
        Constraint::Length(saturate_to_u16(
            compute_text_width(body, width) + FRAME_SIZE,
        )),
        Constraint::Length(saturate_to_u16(row_count + FRAME_SIZE)),
    );
    let content_area = canvas.draw_pane(pane, build_title(dialog_title, true), true);
    (
        pane,
        split_rows(
            content_area,
            usize::from(usize::from(content_area.height) > row_count),
        )
        .1,
    )
}

fn draw_text_dialog(
    canvas: &mut Canvas<'_>,
    body: Rect,
    dialog_title: &str,
    width: usize,
    paragraphs: &[Paragraph],
    pager: &Pager,
) -> Rect {
    let rows = paragraphs
        .iter()
        .flat_map(|paragraph| paragraph.wrap_to_rows(compute_text_width(body, width)));
    let (pane, area) = draw_dialog_frame(
        canvas,
        body,
        dialog_title,
        width,
        rows.take(body.height.into()).count(),
    );
    canvas.draw_paged_text(pane, area, paragraphs, pager);
    pane
}
