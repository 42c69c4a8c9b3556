//! The Changes pane: the summary of a plan, a tree of its files, and the diff of the selected file.

use hookboard::inspect::replay::DEFAULT_PERIOD_DESCRIPTION;
use hookboard::plan::FileCategory;
use hookboard::plan::diff::DiffSide;

use ratatui::layout::Rect;
use ratatui::style::Style;

use super::canvas::{Canvas, build_title, get_content_area, split_columns, split_rows};
use super::diff_line::DiffLineRenderer;
use super::labels::build_fold_marker;
use super::text::{
    self, Paragraph, StyledLine, build_padding, fit_to_width, join_lines, styled, truncate_path,
};
use super::theme::{BOLD, DIM, ERROR, KEY, PLAIN, STAGED, SUCCESS, WARNING};
use crate::tui::input::ClickTarget;
use crate::tui::input::action::UiAction;
use crate::tui::state::app::App;
use crate::tui::state::changeset::{ChangedFile, Changeset, FileTreeRow};
use crate::tui::widgets::diff::{self, FileDiff};

/// The width of the summary and file tree when they are beside the diff.
const OVERVIEW_WIDTH: usize = 50;
const MIN_TWO_COLUMN_WIDTH: u16 = 130;
/// Below this height, the file tree is omitted.
const MIN_TREE_HEIGHT: usize = 18;

pub fn draw_changes_view(canvas: &mut Canvas<'_>, area: Rect, app: &App) {
    let (changeset, is_focused) = (
        app.active_changeset(),
        app.is_pane_focused || app.is_full_screen,
    );
    canvas.add_click_target(area, ClickTarget::Pane);
    let Some(file) = changeset.current_file() else {
        let content_area = canvas.draw_pane(area, build_title("Changes", is_focused), is_focused);
        let message = match changeset.iter_errors().next() {
            _ if app.is_planning() => "Computing changes…",
            Some(_) => "No changes, except any that a broken file blocks.",
            None => "No file would change.",
        };
        return canvas.draw_centered_notice(content_area, vec![styled![DIM => message]]);
    };
    let (height, is_two_column) = (usize::from(area.height), area.width >= MIN_TWO_COLUMN_WIDTH);
    let width = if is_two_column {
        OVERVIEW_WIDTH
    } else {
        area.width.into()
    };
    let text_width = width.saturating_sub(4);
    let mut summary_rows = build_summary_rows(changeset, text_width, (height / 4).max(1));
    summary_rows.extend(text::wrap_paragraphs(
        build_replay_paragraph(app).as_slice(),
        text_width,
    ));
    let heading = join_lines([
        build_title("Changes", false),
        styled![DIM => format!(" {}/{}", changeset.current_index + 1, changeset.files.len())],
    ]);
    let (overview, pane) = if is_two_column {
        split_columns(area, OVERVIEW_WIDTH)
    } else if height >= MIN_TREE_HEIGHT {
        split_rows(
            area,
            summary_rows.len() + 3 + changeset.build_file_tree().len().min(height / 4 + 1),
        )
    } else {
        // The diff's top border replaces the overview's bottom border.
        (
            split_rows(area, summary_rows.len() + 2).0,
            split_rows(area, summary_rows.len() + 1).1,
        )
    };
    let (summary_area, tree_area) = split_rows(
        canvas.draw_pane(overview, heading, false),
        summary_rows.len() + 1,
    );
    canvas.draw_lines(summary_area, summary_rows);
    draw_tree(canvas, overview, tree_area, changeset);
    let line_counts = format_line_counts(file.diff());
    let name = truncate_path(
        &file.name,
        usize::from(pane.width).saturating_sub(line_counts.width() + 8),
    );
    canvas.draw_pane(
        pane,
        join_lines([build_title(name, is_focused), build_padding(2), line_counts]),
        is_focused,
    );
    canvas.join_pane_borders(pane, overview);
    draw_diff(canvas, pane, app, file.diff());
    if let Some(drift) = file.file_change().drift {
        canvas.draw_bottom_label(
            pane,
            styled![WARNING.bold() => format!("! {}", drift.description())],
            false,
        );
    } else if !is_focused {
        canvas.draw_bottom_label(
            pane,
            text::format_key_hints(&[("[ ]", "files"), ("J K", "scroll"), ("d", "full screen")])
                .line,
            true,
        );
    }
}

pub fn build_summary_paragraphs(changeset: &Changeset) -> Vec<Paragraph> {
    let build_bullet = |text| Paragraph::with_label(styled![STAGED => "• "], styled![BOLD => text]);
    changeset.iter_summary_lines().map(build_bullet).collect()
}

/// Describes what the new and changed rules would have done in past sessions, once that is known.
pub fn build_replay_paragraph(app: &App) -> Option<Paragraph> {
    let report = app.get_replay_report()?;
    let style = if report.stopped_count > 0 {
        WARNING
    } else {
        PLAIN
    };
    let mut line =
        styled![style => format!("This {} {DEFAULT_PERIOD_DESCRIPTION}.", report.format_summary())];
    if !report.matches.is_empty() {
        line = join_lines([line, styled![KEY => " R", DIM => " lists the matches"]]);
    }
    Some(Paragraph::with_label(styled![style => "↺ "], line))
}

fn build_summary_rows(changeset: &Changeset, width: usize, max_rows: usize) -> Vec<StyledLine> {
    let mut rows = text::wrap_paragraphs(&build_summary_paragraphs(changeset), width);
    if rows.len() > max_rows {
        let last = text::truncate_line(rows[max_rows - 1].clone(), width.saturating_sub(2));
        rows[max_rows - 1] = join_lines([last, styled![DIM => " …"]]);
        rows.truncate(max_rows);
    }
    rows
}

fn format_line_counts(file: &FileDiff) -> StyledLine {
    let style = |number, style| if number == 0 { DIM } else { style };
    styled![
        style(file.added_count, SUCCESS) => format!("+{}", file.added_count),
        style(file.removed_count, ERROR) => format!(" −{}", file.removed_count),
    ]
}

pub fn build_heading_label(
    category: FileCategory,
    file_count: usize,
    is_expanded: bool,
) -> StyledLine {
    let (name, suffix) = match category {
        FileCategory::AgentConfig => ("Agent files", String::new()),
        FileCategory::Source => ("Hook source files", String::new()),
        FileCategory::Lock => ("Applied hooks", String::new()),
        FileCategory::Generated => ("Runtime", format!(" ({file_count})  generated files")),
    };
    join_lines([
        build_fold_marker(Some(is_expanded)),
        styled![PLAIN => name, DIM => suffix],
    ])
}

/// Formats the path of `file` after a sign for created, deleted or modified, in at most `width` columns.
pub fn build_file_label(file: &ChangedFile, path_style: Style, width: usize) -> StyledLine {
    let (sign, style) = match (&file.file_change().before, &file.file_change().after) {
        (None, _) => ("  + ", SUCCESS),
        (_, None) => ("  − ", ERROR),
        _ => ("  ~ ", WARNING),
    };
    styled![style => sign, path_style => truncate_path(&file.name, width.saturating_sub(4))]
}

fn draw_tree(canvas: &mut Canvas<'_>, pane: Rect, area: Rect, changeset: &Changeset) {
    if area.is_empty() {
        return;
    }
    let tree = changeset.build_file_tree();
    let current = tree
        .iter()
        .position(|node| *node == FileTreeRow::File(changeset.current_index))
        .unwrap_or(0);
    let visible_range =
        changeset
            .tree_cursor
            .visible_range_around(current, tree.len(), area.height.into());
    canvas.draw_scroll_bar(pane, &visible_range, tree.len());
    for (node, row) in tree[visible_range].iter().zip(area.rows()) {
        match *node {
            FileTreeRow::Heading {
                category,
                file_count,
                is_expanded,
            } => {
                canvas.draw_line(row, build_heading_label(category, file_count, is_expanded));
                if category == FileCategory::Generated {
                    canvas.add_click_target(row, ClickTarget::Action(UiAction::FoldRuntime));
                }
            }
            FileTreeRow::File(file_index) => {
                let (file, is_current) = (
                    &changeset.files[file_index],
                    file_index == changeset.current_index,
                );
                let line_counts = format_line_counts(file.diff());
                let available_width =
                    usize::from(row.width).saturating_sub(line_counts.width() + 1);
                canvas.draw_line(
                    row,
                    build_file_label(file, if is_current { BOLD } else { PLAIN }, available_width),
                );
                canvas.draw_line_right(row, line_counts);
                canvas.add_click_target(row, ClickTarget::File(file_index));
                if is_current {
                    canvas.draw_selection_marker(row, true);
                }
            }
        }
    }
}

fn draw_diff(canvas: &mut Canvas<'_>, pane: Rect, app: &App, file: &FileDiff) {
    let (area, changeset) = (get_content_area(pane), app.active_changeset());
    if file.lines.is_empty() {
        let message = if file.is_binary {
            "This is a binary file."
        } else {
            "No line changes: the file is empty, or only its mode changes."
        };
        return canvas.draw_centered_notice(area, vec![styled![DIM => message]]);
    }
    let width = usize::from(area.width);
    let renderer = DiffLineRenderer::new(file, app.shows_whole_lines, changeset.search.value());
    let render_diff_line = |index: usize| match &file.lines[index] {
        None => vec![styled![DIM => "┄".repeat(width)]],
        Some(line) if app.is_side_by_side => render_side_by_side(&renderer, file, line, width),
        Some(line) => renderer.render_rows(line, line.new_number.or(line.old_number), width),
    };
    let viewport =
        changeset
            .pager
            .compute_viewport(file.lines.len(), area.height.into(), render_diff_line);
    canvas.draw_viewport_scroll_bar(pane, &viewport);
    canvas.draw_lines(area, viewport.rows.into_iter().map(|(_, line)| line));
}

fn render_side_by_side(
    renderer: &DiffLineRenderer<'_>,
    file: &FileDiff,
    line: &diff::FileDiffLine,
    width: usize,
) -> Vec<StyledLine> {
    let (old, new) = match line.side {
        DiffSide::Both => (Some(line), Some(line)),
        DiffSide::Old => (Some(line), file.get_paired_line(line)),
        // This line was already drawn beside the old line that it replaces.
        DiffSide::New if line.paired_index.is_some() => return Vec::new(),
        DiffSide::New => (None, Some(line)),
    };
    let half_width = width.saturating_sub(3) / 2;
    let left = old.map_or_default(|line| renderer.render_rows(line, line.old_number, half_width));
    let right = new.map_or_default(|line| renderer.render_rows(line, line.new_number, half_width));
    let get_padded_row = |rows: &[StyledLine], index: usize| {
        fit_to_width(rows.get(index).cloned().unwrap_or_default(), half_width)
    };
    let build_row = |index| {
        join_lines([
            get_padded_row(&left, index),
            styled![DIM => " │ "],
            get_padded_row(&right, index),
        ])
    };
    (0..left.len().max(right.len())).map(build_row).collect()
}
