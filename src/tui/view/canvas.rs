//! Drawing primitives for all views. Anything outside the terminal area is clipped.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use tui_input::Input;

use super::text::{self, Paragraph, StyledLine, build_padding, join_lines, styled, truncate_line};
use super::theme::{ACCENT, BOLD, DIM, KEY, PLAIN};
use crate::tui::input::ClickTarget;
use crate::tui::widgets::scroll::{Pager, Viewport};

pub struct Canvas<'b> {
    pub buffer: &'b mut Buffer,
    pub click_targets: Vec<(Rect, ClickTarget)>,
    /// The position of the text cursor, if a text input is active.
    pub caret: Option<Position>,
}

pub fn saturate_to_u16(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}

/// Returns the row at `index` of `area`, or an empty rectangle if `index` is out of range.
pub fn get_row_area(area: Rect, index: usize) -> Rect {
    split_rows(split_rows(area, index).1, 1).0
}

pub fn split_rows(area: Rect, top_height: usize) -> (Rect, Rect) {
    let height = saturate_to_u16(top_height).min(area.height);
    (
        Rect { height, ..area },
        Rect {
            y: area.y + height,
            height: area.height - height,
            ..area
        },
    )
}

pub fn split_columns(area: Rect, left_width: usize) -> (Rect, Rect) {
    let width = saturate_to_u16(left_width).min(area.width);
    (
        Rect { width, ..area },
        Rect {
            x: area.x + width,
            width: area.width - width,
            ..area
        },
    )
}

/// Returns the content area of the pane `area`, without its border and padding.
pub fn get_content_area(area: Rect) -> Rect {
    area.inner(Margin::new(2, 1))
}

impl Canvas<'_> {
    pub fn draw_line(&mut self, area: Rect, line: StyledLine) {
        truncate_line(line, area.width.into()).render(area, self.buffer);
    }

    pub fn draw_line_right(&mut self, area: Rect, line: StyledLine) {
        self.draw_line(
            split_columns(area, usize::from(area.width).saturating_sub(line.width())).1,
            line,
        );
    }

    pub fn draw_lines(&mut self, area: Rect, lines: impl IntoIterator<Item = StyledLine>) {
        for (row, line) in area.rows().zip(lines) {
            self.draw_line(row, line);
        }
    }

    pub fn add_click_target(&mut self, area: Rect, target: ClickTarget) {
        self.click_targets.push((area, target));
    }

    /// Draws a pane with a rounded border in `area`, and returns its content area.
    pub fn draw_pane(&mut self, area: Rect, title: StyledLine, is_focused: bool) -> Rect {
        Clear.render(area, self.buffer);
        let border = Block::bordered().border_type(BorderType::Rounded);
        border
            .border_style(if is_focused { ACCENT } else { DIM })
            .render(area, self.buffer);
        let top_border = get_row_area(area, 0).inner(Margin::new(1, 0));
        self.draw_border_label(top_border, title, false);
        get_content_area(area)
    }

    /// Joins the corners of `pane` and `upper_pane` if the two share a border row.
    pub fn join_pane_borders(&mut self, pane: Rect, upper_pane: Rect) {
        if pane.y + 1 == upper_pane.bottom() && !pane.is_empty() {
            self.buffer[(pane.left(), pane.y)].set_symbol("├");
            self.buffer[(pane.right() - 1, pane.y)].set_symbol("┤");
        }
    }

    /// Draws `line` on top of the horizontal `border`.
    pub fn draw_border_label(&mut self, border: Rect, line: StyledLine, is_right_aligned: bool) {
        if line.width() == 0 {
            return;
        }
        let line = join_lines([
            build_padding(1),
            truncate_line(line, usize::from(border.width).saturating_sub(2)),
            build_padding(1),
        ]);
        let start = if is_right_aligned {
            usize::from(border.width).saturating_sub(line.width())
        } else {
            0
        };
        let label_area = split_columns(split_columns(border, start).1, line.width()).0;
        Clear.render(label_area, self.buffer);
        self.draw_line(label_area, line);
    }

    /// Draws `line` on the bottom border of `pane`.
    pub fn draw_bottom_label(&mut self, pane: Rect, line: StyledLine, is_right_aligned: bool) {
        self.draw_border_label(get_bottom_border(pane), line, is_right_aligned);
    }

    /// Draws a scroll bar on the right border of `pane`, unless all `row_count` rows are visible.
    pub fn draw_scroll_bar(&mut self, pane: Rect, visible_range: &Range<usize>, row_count: usize) {
        if visible_range.len() < row_count {
            self.draw_scroll_thumb(pane, visible_range, row_count);
        }
    }

    pub fn draw_viewport_scroll_bar<T>(&mut self, pane: Rect, viewport: &Viewport<T>) {
        if let (Some((first, _)), Some((last, _))) = (viewport.rows.first(), viewport.rows.last())
            && (viewport.has_more_above || viewport.has_more_below)
        {
            self.draw_scroll_thumb(pane, &(*first..last + 1), viewport.line_count);
        }
    }

    fn draw_scroll_thumb(&mut self, pane: Rect, visible_range: &Range<usize>, row_count: usize) {
        let track_area = split_columns(
            pane.inner(Margin::new(0, 1)),
            usize::from(pane.width).saturating_sub(1),
        )
        .1;
        let track_height = usize::from(track_area.height);
        let thumb_height = (track_height * visible_range.len() / row_count)
            .clamp(1, track_height.saturating_sub(1).max(1));
        let start = track_height.saturating_sub(thumb_height) * visible_range.start
            / (row_count - visible_range.len()).max(1);
        for index in start..start + thumb_height {
            self.draw_line(
                get_row_area(track_area, index),
                styled![ACCENT.not_dim() => "┃"],
            );
        }
    }

    /// Marks the selected `row` of a list in the pane's left padding.
    pub fn draw_selection_marker(&mut self, row: Rect, is_focused: bool) {
        if !row.is_empty() {
            self.draw_line(
                Rect {
                    x: row.x - 1,
                    width: 1,
                    ..row
                },
                styled![if is_focused { ACCENT } else { DIM } => "▌"],
            );
        }
    }

    /// Draws `paragraphs` from the scroll position of `pager`. Returns whether more text follows below.
    pub fn draw_paged_text(
        &mut self,
        pane: Rect,
        area: Rect,
        paragraphs: &[Paragraph],
        pager: &Pager,
    ) -> bool {
        let wrap_paragraph = |index: usize| paragraphs[index].wrap_to_rows(area.width.into());
        let viewport = pager.compute_viewport(paragraphs.len(), area.height.into(), wrap_paragraph);
        self.draw_viewport_scroll_bar(pane, &viewport);
        self.draw_lines(area, viewport.rows.into_iter().map(|(_, line)| line));
        viewport.has_more_below
    }

    /// Draws `lines` centered in `area`, as the placeholder of an empty pane.
    pub fn draw_centered_notice(&mut self, area: Rect, lines: Vec<StyledLine>) {
        let rows: Vec<StyledLine> = lines
            .iter()
            .flat_map(|line| text::wrap_line(line, area.width.into(), 0))
            .collect();
        let text_area = split_rows(
            area,
            usize::from(area.height).saturating_sub(rows.len()) / 2,
        )
        .1;
        for (row, line) in text_area.rows().zip(rows) {
            self.draw_line(
                split_columns(row, usize::from(row.width).saturating_sub(line.width()) / 2).1,
                line,
            );
        }
    }

    /// Draws the text of `input`, scrolled horizontally so that the caret is visible.
    pub fn draw_text_input(&mut self, area: Rect, input: &Input) {
        let characters: Vec<char> = input.value().chars().collect();
        let to_line = |characters: &[char]| styled![PLAIN => characters.iter().collect::<String>()];
        let (caret, available_width) = (input.cursor(), usize::from(area.width).saturating_sub(2));
        let mut starts = caret.saturating_sub(available_width)..caret;
        let start = starts
            .find(|start| to_line(&characters[*start..caret]).width() <= available_width)
            .unwrap_or(caret);
        self.draw_line(area, to_line(&characters[start..]));
        if !area.is_empty() {
            let offset = saturate_to_u16(to_line(&characters[start..caret]).width());
            self.caret = Some(Position::new(area.x + offset, area.y));
        }
    }
}

pub fn get_bottom_border(pane: Rect) -> Rect {
    get_row_area(pane, usize::from(pane.height).saturating_sub(1).max(1)).inner(Margin::new(1, 0))
}

pub fn build_title(text: impl std::fmt::Display, is_focused: bool) -> StyledLine {
    styled![if is_focused { KEY } else { BOLD } => text]
}
