//! The Activity view: the run log, the selected run, and the totals for each hook.

use hookboard::base::text::format_count;
use hookboard::runtime::log::LogLine;
use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, build_title, get_row_area, split_columns, split_rows};
use super::header_footer::{build_list_title, build_no_match_message, format_cursor_position};
use super::text::{
    self, Paragraph, StyledLine, fit_to_width, format_duration, format_property, join_lines,
    strip_speckit_prefix, styled,
};
use super::theme::{self, BOLD, DIM, ERROR, KEY, PLAIN, WARNING};
use crate::tui::input::ClickTarget;
use crate::tui::state::activity::{ActivityLog, HookTotals};
use crate::tui::state::app::App;

const TOTALS_WIDTH: usize = 56;
/// Below this width, rows omit the event and duration to leave room for the subject.
const MIN_FULL_ROW_WIDTH: u16 = 100;
const MAX_COLUMN_WIDTH: usize = 26;

pub fn draw_activity_view(canvas: &mut Canvas<'_>, body: Rect, app: &App) {
    let activity = &app.activity;
    let Some(selected) = activity.selected_run() else {
        let content_area = canvas.draw_pane(
            body,
            build_list_title("Runs", &activity.filter, StyledLine::default(), true),
            true,
        );
        return canvas.draw_centered_notice(content_area, build_empty_message(activity));
    };
    let (width, height) = (usize::from(body.width), usize::from(body.height));
    let (log_pane, run_pane, totals_pane) = if width >= 2 * TOTALS_WIDTH {
        let (log_pane, lower_area) = split_rows(body, height - (height / 3).min(12));
        let (run_pane, totals_pane) = split_columns(lower_area, width - TOTALS_WIDTH);
        (log_pane, run_pane, totals_pane)
    } else {
        let (log_pane, lower_area) = split_rows(body, height / 2);
        let (run_pane, totals_pane) = split_rows(lower_area, 6);
        (log_pane, run_pane, totals_pane)
    };
    draw_log(canvas, log_pane, activity);
    draw_run(canvas, run_pane, selected);
    draw_totals(canvas, totals_pane, &activity.totals);
}

fn build_empty_message(activity: &ActivityLog) -> Vec<StyledLine> {
    if activity.is_loading() {
        return vec![styled![DIM => "Reading the log…"]];
    }
    if activity.has_runs() {
        return build_no_match_message();
    }
    vec![
        styled![BOLD => "No hook has run yet"],
        styled![DIM => "Runs appear here live when you use an agent in this project."],
        StyledLine::default(),
        styled![DIM => "Expected one? ", KEY => "4", DIM => " Doctor may say why."],
    ]
}

fn draw_log(canvas: &mut Canvas<'_>, pane: Rect, activity: &ActivityLog) {
    let run_count = activity.visible_count();
    let heading = build_list_title(
        "Runs",
        &activity.filter,
        format_cursor_position(&activity.cursor, run_count, pane),
        true,
    );
    let content_area = canvas.draw_pane(pane, heading, true);
    canvas.draw_bottom_label(
        pane,
        styled![DIM => format!("{}, newest first · live", format_count(run_count, "run"))],
        true,
    );
    let visible_range = activity
        .cursor
        .visible_range(run_count, content_area.height.into());
    canvas.draw_scroll_bar(pane, &visible_range, run_count);
    let runs: Vec<&LogLine> = visible_range
        .clone()
        .filter_map(|index| activity.get_run(index))
        .collect();
    let measure_column = |get_field: fn(&LogLine) -> &str| {
        runs.iter()
            .map(|run| get_field(run).len())
            .max()
            .unwrap_or(0)
            .min(MAX_COLUMN_WIDTH)
            + 2
    };
    let (agent_width, event_width, hook_width) = (
        measure_column(|run| &run.agent),
        measure_column(|run| &run.event),
        measure_column(|run| strip_speckit_prefix(&run.hook_id)),
    );
    let shows_all_columns = content_area.width >= MIN_FULL_ROW_WIDTH;
    for ((index, run), area) in visible_range.zip(&runs).zip(content_area.rows()) {
        let (glyph, style) = theme::get_record_appearance(run);
        let is_current = index == activity.cursor.index;
        let is_highlighted = run.is_blocking() || run.failure.is_some();
        let mut parts = vec![
            styled![if is_current { theme::SELECTED } else { DIM } => run.format_local_time("%H:%M:%S"), PLAIN => " "],
            fit_to_width(styled![style => format!("{glyph} {}", run.decision)], 10),
            fit_to_width(styled![PLAIN => &run.agent], agent_width),
            fit_to_width(
                styled![if is_highlighted { style } else { PLAIN } => strip_speckit_prefix(&run.hook_id)],
                hook_width,
            ),
        ];
        if shows_all_columns {
            parts.push(fit_to_width(styled![DIM => &run.event], event_width));
            parts.push(styled![DIM => format!("{:>7}  ", format_duration(run.duration_ms))]);
        }
        if let Some(subject) = &run.subject {
            parts
                .push(styled![if is_highlighted { BOLD } else { PLAIN } => subject, PLAIN => "  "]);
        }
        parts.push(styled![DIM => run.format_details()]);
        canvas.draw_line(area, join_lines(parts));
        canvas.add_click_target(area, ClickTarget::Row(index, None));
        if is_current {
            canvas.draw_selection_marker(area, true);
        }
    }
}

fn draw_run(canvas: &mut Canvas<'_>, pane: Rect, run: &LogLine) {
    let content_area = canvas.draw_pane(
        pane,
        build_title(strip_speckit_prefix(&run.hook_id), false),
        false,
    );
    let rows = text::wrap_paragraphs(&build_run_details(run), content_area.width.into());
    if rows.len() > content_area.height.into() {
        canvas.draw_bottom_label(pane, styled![KEY => "enter", DIM => " shows all"], true);
    }
    canvas.draw_lines(content_area, rows);
}

pub fn build_run_details(run: &LogLine) -> Vec<Paragraph> {
    let fields = [
        ("subject", &run.subject),
        ("rule", &run.rule),
        ("reason", &run.reason),
        ("failure", &run.failure),
        ("note", &run.note),
        ("stderr", &run.stderr),
    ];
    let mut paragraphs = Vec::new();
    for (label, text) in fields {
        for (index, line) in text.as_deref().unwrap_or_default().lines().enumerate() {
            paragraphs.push(format_property(if index == 0 { label } else { "" }, line));
        }
    }
    let mut call_summary = format!("{} {}", run.agent, run.event);
    if let Some(tool) = &run.tool {
        call_summary += &format!(" · {tool}");
    }
    if let Some(code) = run.exit_code {
        call_summary += &format!(" · exit {code}");
    }
    paragraphs.push(format_property("call", call_summary));
    paragraphs.push(format_property(
        "time",
        format!(
            "{} · took {} ms",
            run.format_local_time("%Y-%m-%d %H:%M:%S"),
            run.duration_ms
        ),
    ));
    if let Some(payload) = &run.payload {
        paragraphs.push(format_property("payload", payload));
    }
    paragraphs
}

fn draw_totals(canvas: &mut Canvas<'_>, pane: Rect, totals: &[HookTotals]) {
    let content_area = canvas.draw_pane(pane, build_title("Hooks", false), false);
    let heading = styled![PLAIN => "runs denied failed  median"];
    let name_width = usize::from(content_area.width).saturating_sub(heading.width() + 2);
    canvas.draw_border_label(
        get_row_area(pane, 0).inner(Margin::new(1, 0)),
        heading,
        true,
    );
    let format_total = |total: &HookTotals| {
        let format_number = |number: usize, style| styled![if number == 0 { DIM } else { style } => format!("{number:>7}")];
        join_lines([
            fit_to_width(
                styled![PLAIN => strip_speckit_prefix(&total.hook_id)],
                name_width,
            ),
            styled![PLAIN => format!("{:>6}", total.run_count)],
            format_number(total.blocking_count, ERROR.bold()),
            format_number(total.failure_count, WARNING.bold()),
            styled![PLAIN => format!("{:>8}", format_duration(total.median_ms))],
        ])
    };
    canvas.draw_lines(content_area, totals.iter().map(format_total));
    let hidden = totals.len().saturating_sub(content_area.height.into());
    if hidden > 0 {
        canvas.draw_bottom_label(
            pane,
            styled![DIM => format!("{hidden} more · "), KEY => "/", DIM => " filters them"],
            true,
        );
    }
}
