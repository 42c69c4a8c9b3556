//! The help menu and the Add picker.

use ratatui::layout::Rect;

use super::canvas::{Canvas, get_row_area, split_columns, split_rows};
use super::dialog::{DIALOG_WIDTH, draw_dialog_frame};
use super::header_footer::format_cursor_position;
use super::text::{self, Paragraph, fit_to_width, join_lines, styled};
use super::theme::{BOLD, DIM, KEY, PLAIN, SELECTED};
use crate::tui::form::get_scope_option;
use crate::tui::input::ClickTarget;
use crate::tui::input::help::HelpMenu;
use crate::tui::state::picker::Picker;

const KEYS_WIDTH: usize = 11;
const NAME_WIDTH: usize = 16;
/// The picker's height, which stays fixed while typing filters its list.
const PICKER_ROWS: usize = 18;

pub fn draw_help_menu(canvas: &mut Canvas<'_>, body: Rect, help: &HelpMenu) -> Rect {
    let entry_count = help.entries.len();
    let (pane, area) = draw_dialog_frame(
        canvas,
        body,
        "What you can do here",
        DIALOG_WIDTH,
        entry_count,
    );
    let visible_range = help.cursor.visible_range(entry_count, area.height.into());
    canvas.draw_scroll_bar(pane, &visible_range, entry_count);
    canvas.draw_bottom_label(
        pane,
        format_cursor_position(&help.cursor, entry_count, pane),
        false,
    );
    for (index, area) in visible_range.zip(area.rows()) {
        let (entry, is_current) = (&help.entries[index], index == help.cursor.index);
        let text = styled![if is_current { SELECTED } else { PLAIN } => entry.description];
        canvas.draw_line(
            area,
            join_lines([fit_to_width(styled![KEY => &entry.keys], KEYS_WIDTH), text]),
        );
        canvas.add_click_target(area, ClickTarget::DialogRow(index));
        if is_current {
            canvas.draw_selection_marker(area, true);
        }
    }
    pane
}

pub fn draw_add_picker(canvas: &mut Canvas<'_>, body: Rect, picker: &Picker) -> Rect {
    let (pane, area) = draw_dialog_frame(canvas, body, "Add", DIALOG_WIDTH, PICKER_ROWS);
    let (prompt_area, input_area) = split_columns(get_row_area(area, 0), 2);
    canvas.draw_line(prompt_area, styled![KEY => "›"]);
    canvas.draw_text_input(input_area, &picker.input);
    if picker.input.value().is_empty() {
        canvas.draw_line(
            input_area,
            styled![DIM => "pick one, or type a directory, a git URL or a zip file"],
        );
    }
    let scope = get_scope_option(picker.scope);
    canvas.draw_line(
        get_row_area(area, 1),
        styled![DIM => "  for ", BOLD => scope.label, DIM => format!(", {}", scope.description)],
    );
    let mut rows = Vec::new();
    for (index, item) in picker.list_items().iter().enumerate() {
        let style = if index == picker.cursor.index {
            SELECTED
        } else {
            BOLD
        };
        let name = fit_to_width(styled![style => &item.name], NAME_WIDTH);
        for line in Paragraph::with_label(name, styled![PLAIN => &item.description])
            .wrap_to_rows(area.width.into())
        {
            rows.push((index, line));
        }
    }
    let error_lines = picker.error.as_ref().map_or_default(|error| {
        text::wrap_paragraphs(&text::format_error(error), area.width.into())
    });
    let remaining_area = split_rows(area, 3).1;
    // The error follows the list and a blank row. A long list is shortened to make room for it.
    let reserved_rows = error_lines.len() + usize::from(!error_lines.is_empty());
    let list_height = usize::from(remaining_area.height)
        .saturating_sub(reserved_rows)
        .min(rows.len());
    let (list_area, footer_area) = split_rows(remaining_area, list_height);
    let current_end = rows
        .iter()
        .rposition(|(index, _)| *index == picker.cursor.index)
        .map_or(0, |last| last + 1);
    let first_row = current_end.saturating_sub(list_height);
    canvas.draw_scroll_bar(pane, &(first_row..first_row + list_height), rows.len());
    for ((index, line), area) in rows.into_iter().skip(first_row).zip(list_area.rows()) {
        canvas.draw_line(area, line);
        canvas.add_click_target(area, ClickTarget::DialogRow(index));
        if index == picker.cursor.index {
            canvas.draw_selection_marker(area, true);
        }
    }
    canvas.draw_lines(split_rows(footer_area, 1).1, error_lines);
    pane
}
