//! Renders one line of a diff. A long line is shortened to the text around the changed words.

use std::ops::Range;

use hookboard::plan::diff::DiffSide;
use ratatui::style::Style;

use super::text::{
    StyledLine, build_padding, build_span, join_lines, styled, truncate_line, wrap_line,
};
use super::theme::{DIM, ERROR, PLAIN, SUCCESS, WARNING};
use crate::tui::widgets::diff::{self, FileDiff, is_word_char, measure_indent};

/// The number of bytes kept on each side of a change in a shortened line.
const SHORT_CONTEXT_BYTES: usize = 24;
/// The number of bytes kept on each side of a change or search match in a line that is not shortened.
const FULL_CONTEXT_BYTES: usize = 2000;

/// A line that wraps to at most this many rows is not shortened.
const MAX_UNSHORTENED_ROWS: usize = 3;

pub struct DiffLineRenderer<'f> {
    file: &'f FileDiff,
    shows_whole_lines: bool,
    /// The search text, in lower case.
    search: String,
    line_number_width: usize,
}

impl<'f> DiffLineRenderer<'f> {
    pub fn new(file: &'f FileDiff, shows_whole_lines: bool, search: &str) -> Self {
        let last_line_number = file
            .lines
            .iter()
            .flatten()
            .next_back()
            .and_then(|line| line.old_number.max(line.new_number))
            .unwrap_or(0);
        Self {
            file,
            shows_whole_lines,
            search: search.to_ascii_lowercase(),
            line_number_width: last_line_number.to_string().len().max(2),
        }
    }

    pub fn render_rows(
        &self,
        line: &diff::FileDiffLine,
        number: Option<usize>,
        width: usize,
    ) -> Vec<StyledLine> {
        let (sign, style) = match line.side {
            DiffSide::Both => (" ", PLAIN),
            DiffSide::Old => ("-", ERROR),
            DiffSide::New => ("+", SUCCESS),
        };
        let (text, available_width) = (
            line.text.as_str(),
            width.saturating_sub(self.line_number_width + 3).max(1),
        );
        let search_matches = self.find_search_matches(text);
        let context_bytes =
            if self.shows_whole_lines || text.len() <= MAX_UNSHORTENED_ROWS * available_width {
                FULL_CONTEXT_BYTES
            } else {
                SHORT_CONTEXT_BYTES
            };
        let prefix_range = |bytes: usize| {
            [Range {
                start: 0,
                end: text.floor_char_boundary(bytes),
            }]
        };
        let mut styled_line = if !search_matches.is_empty() {
            style_ranges(
                text,
                &compute_visible_ranges(text, &search_matches, FULL_CONTEXT_BYTES),
                &search_matches,
                style,
                WARNING.reversed().bold(),
            )
        } else if let Some(changed_ranges) = self.file.find_changed_ranges(line) {
            style_ranges(
                text,
                &compute_visible_ranges(text, &changed_ranges, context_bytes),
                &changed_ranges,
                style,
                style.reversed(),
            )
        } else if line.side == DiffSide::Both {
            style_ranges(text, &prefix_range(FULL_CONTEXT_BYTES), &[], DIM, DIM)
        } else {
            style_ranges(text, &prefix_range(text.len()), &[], style, style)
        };
        let margin = if self.shows_whole_lines {
            0
        } else {
            line.common_indent
        };
        if let Some(first) = styled_line
            .spans
            .iter_mut()
            .find(|span| !span.content.is_empty())
        {
            first.content = first.content[margin.min(measure_indent(&first.content))..]
                .to_owned()
                .into();
        }
        let indent = measure_indent(text).saturating_sub(margin) + 2;
        let rows = if !self.shows_whole_lines
            && line.side == DiffSide::Both
            && search_matches.is_empty()
        {
            vec![truncate_line(styled_line, available_width)]
        } else {
            wrap_line(&styled_line, available_width, indent)
        };
        let mut number = number.map_or_default(|number| number.to_string());
        let mut numbered_rows = Vec::new();
        for row in rows {
            // Only the first row of a wrapped line shows the line number.
            let gutter = format!(
                "{:>1$} ",
                std::mem::take(&mut number),
                self.line_number_width
            );
            numbered_rows.push(join_lines([
                styled![DIM => gutter, style.bold() => sign],
                build_padding(1),
                row,
            ]));
        }
        numbered_rows
    }

    fn find_search_matches(&self, text: &str) -> Vec<Range<usize>> {
        if self.search.is_empty() {
            return Vec::new();
        }
        let lowercase_text = text.to_ascii_lowercase();
        lowercase_text
            .match_indices(&self.search)
            .map(|(start, matched_text)| start..start + matched_text.len())
            .collect()
    }
}

/// Returns the range of `text` before its value, that is, the indentation and key. It is empty if there is
/// no key.
fn find_key_range(text: &str) -> Range<usize> {
    match text.find([':', '=']) {
        Some(separator_index) if separator_index < 2 * SHORT_CONTEXT_BYTES => {
            0..text.len()
                - text[separator_index + 1..]
                    .trim_start_matches([' ', '"'])
                    .len()
        }
        _ => 0..0,
    }
}

/// Returns the ranges of `text` to show: the key, and each of `changed_ranges` extended by `context_bytes`
/// and then to word boundaries.
fn compute_visible_ranges(
    text: &str,
    changed_ranges: &[Range<usize>],
    context_bytes: usize,
) -> Vec<Range<usize>> {
    let mut visible_ranges = vec![find_key_range(text)];
    for change in changed_ranges {
        let start = text.floor_char_boundary(change.start.saturating_sub(context_bytes));
        let start = text[..start]
            .trim_end_matches(is_word_char)
            .len()
            .max(start.saturating_sub(SHORT_CONTEXT_BYTES));
        let end = text.ceil_char_boundary(change.end + context_bytes);
        let word_end = text.len() - text[end..].trim_start_matches(is_word_char).len();
        let end = text.ceil_char_boundary(word_end.min(end + SHORT_CONTEXT_BYTES));
        match visible_ranges.last_mut() {
            Some(last) if start <= last.end + 3 => last.end = last.end.max(end),
            _ => visible_ranges.push(text.floor_char_boundary(start)..end),
        }
    }
    visible_ranges
}

/// Styles the `visible_ranges` of `text`, and inserts an ellipsis for each omitted range.
fn style_ranges(
    text: &str,
    visible_ranges: &[Range<usize>],
    highlighted_ranges: &[Range<usize>],
    base_style: Style,
    highlight_style: Style,
) -> StyledLine {
    let (mut spans, mut offset) = (Vec::new(), 0);
    let mut highlighted_ranges = highlighted_ranges.iter().peekable();
    for visible_range in visible_ranges {
        if visible_range.start > offset {
            spans.push(build_span(DIM, "…"));
        }
        offset = visible_range.start;
        while let Some(range) = highlighted_ranges.next_if(|range| range.end <= visible_range.end) {
            if range.start >= offset {
                spans.extend([
                    build_span(base_style, &text[offset..range.start]),
                    build_span(highlight_style, &text[range.clone()]),
                ]);
                offset = range.end;
            }
        }
        spans.push(build_span(base_style, &text[offset..visible_range.end]));
        offset = visible_range.end;
    }
    if offset < text.len() {
        spans.push(build_span(DIM, "…"));
    }
    spans.into()
}
