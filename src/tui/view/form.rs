//! Draws a form: its fields, and below them the help for the active field.

use hookboard::agents::{self, AgentSpec};
use hookboard::sources::inline::PROCESS_KEYS;
use ratatui::layout::Rect;

use super::canvas::{Canvas, get_row_area, split_columns, split_rows};
use super::dialog::{DIALOG_WIDTH, draw_dialog_frame};
use super::labels::shorten_agent_name;
use super::text::{self, Paragraph, join_lines, styled};
use super::theme::{BOLD, DIM, KEY, PLAIN, SELECTED, SUCCESS};
use crate::tui::form::{AGENTS_PER_ROW, FieldValue, Form, FormField, TextField};
use crate::tui::input::ClickTarget;

const LABEL_WIDTH: usize = 12;
const AGENT_WIDTH: usize = 20;
/// The number of rows below the fields. It is fixed, so that help and errors do not resize the form.
const HELP_HEIGHT: usize = 4;
const MAX_VISIBLE_SUGGESTIONS: usize = 12;

pub fn draw_form(canvas: &mut Canvas<'_>, body: Rect, form: &Form) -> Rect {
    let get_field_height = |field: &FormField| match field.value {
        FieldValue::Agents { .. } => agents::list_all().len().div_ceil(AGENTS_PER_ROW),
        _ => 1,
    };
    let row_count: usize = form.fields.iter().map(get_field_height).sum();
    let (pane, mut remaining_area) = draw_dialog_frame(
        canvas,
        body,
        &form.title,
        DIALOG_WIDTH,
        row_count + 1 + HELP_HEIGHT,
    );
    for (index, field) in form.fields.iter().enumerate() {
        let (area, area_below) = split_rows(remaining_area, get_field_height(field));
        let (label_area, value_area) = split_columns(area, LABEL_WIDTH);
        let is_active = index == form.active_index;
        remaining_area = area_below;
        canvas.draw_line(
            get_row_area(label_area, 0),
            styled![if is_active { KEY } else { DIM } => field.key],
        );
        if !form.is_applicable(field) {
            let reason = match PROCESS_KEYS.contains(&field.key) {
                true => "only for a command",
                false => "not at this event",
            };
            canvas.draw_line(value_area, styled![DIM => reason]);
            continue;
        }
        canvas.add_click_target(area, ClickTarget::DialogRow(index));
        if is_active {
            canvas.draw_selection_marker(get_row_area(label_area, 0), true);
        }
        match &field.value {
            FieldValue::Text(text) => draw_text_field(canvas, value_area, text, is_active),
            FieldValue::Choice {
                options,
                selected_index,
            } => {
                let (option, arrow_style) =
                    (&options[*selected_index], if is_active { KEY } else { DIM });
                let option_style = if is_active { SELECTED } else { PLAIN };
                canvas.draw_line(value_area, styled![arrow_style => "‹ ", option_style => option.label, arrow_style => " ›  ", DIM => option.description]);
                canvas.add_click_target(
                    value_area,
                    ClickTarget::FieldOption {
                        field_index: index,
                        option_index: (selected_index + 1) % options.len(),
                    },
                );
            }
            FieldValue::Agents { checked, cursor } => {
                draw_agent_checkboxes(
                    canvas,
                    value_area,
                    index,
                    checked,
                    is_active.then_some(*cursor),
                );
            }
        }
    }
    canvas.draw_lines(
        split_rows(remaining_area, 1).1,
        text::wrap_paragraphs(&build_field_help(form), remaining_area.width.into()),
    );
    if form.fields.len() > 1 {
        canvas.draw_bottom_label(pane, styled![KEY => "↑ ↓", PLAIN => " field"], false);
    }
    pane
}

fn draw_text_field(canvas: &mut Canvas<'_>, area: Rect, text: &TextField, is_active: bool) {
    let value = text.input.value();
    if is_active {
        canvas.draw_text_input(area, &text.input);
    }
    if value.is_empty() {
        canvas.draw_line(area, styled![DIM => &text.placeholder]);
    } else if !is_active {
        canvas.draw_line(area, styled![PLAIN => value]);
    } else if text.is_selected {
        canvas.draw_line(area, styled![SELECTED => value]);
    }
}

fn draw_agent_checkboxes(
    canvas: &mut Canvas<'_>,
    area: Rect,
    field_index: usize,
    checked_agents: &[&AgentSpec],
    cursor: Option<usize>,
) {
    let width = (usize::from(area.width) / AGENTS_PER_ROW).min(AGENT_WIDTH);
    for (agent_index, agent) in agents::list_all().iter().enumerate() {
        let start_area = split_columns(
            get_row_area(area, agent_index / AGENTS_PER_ROW),
            agent_index % AGENTS_PER_ROW * width,
        )
        .1;
        let checkbox_area = split_columns(start_area, width).0;
        let (checkbox, checkbox_style, name_style) = if checked_agents.contains(&agent) {
            ("[x] ", SUCCESS, BOLD)
        } else {
            ("[ ] ", DIM, PLAIN)
        };
        let name_style = if cursor == Some(agent_index) {
            SELECTED
        } else {
            name_style
        };
        canvas.draw_line(
            checkbox_area,
            styled![checkbox_style => checkbox, name_style => shorten_agent_name(agent)],
        );
        canvas.add_click_target(
            checkbox_area,
            ClickTarget::FieldOption {
                field_index,
                option_index: agent_index,
            },
        );
    }
}

fn build_field_help(form: &Form) -> Vec<Paragraph> {
    let field = &form.fields[form.active_index];
    let mut help = match &form.error {
        Some(error) => text::format_error(error),
        None => text::split_into_paragraphs(0, DIM, field.help).collect(),
    };
    match &field.value {
        FieldValue::Choice { .. } => help.push(text::format_key_hints(&[("← →", "choose")])),
        FieldValue::Agents { .. } => help.push(text::format_key_hints(&[
            ("arrows", "move"),
            ("space", "toggles"),
        ])),
        FieldValue::Text(text) => {
            let (suggestions, value) = (text.list_suggestions(), text.input.value());
            let current_index = suggestions
                .iter()
                .position(|suggestion| *suggestion == value)
                .unwrap_or(0);
            // The list scrolls in steps of four, so that the current suggestion stays visible.
            let visible_suggestions = suggestions
                .iter()
                .skip(current_index - current_index % 4)
                .take(MAX_VISIBLE_SUGGESTIONS);
            let format_suggestion = |word: &&str| styled![if *word == value { SELECTED } else { PLAIN } => word, PLAIN => "  "];
            if !suggestions.is_empty() {
                help.push(Paragraph::with_label(
                    styled![KEY => "tab  "],
                    join_lines(visible_suggestions.map(format_suggestion)),
                ));
            }
        }
    }
    help
}
