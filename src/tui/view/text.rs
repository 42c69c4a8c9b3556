//! Styled text: escaping, truncation and wrapping. All widths are in terminal columns.

use std::fmt::Display;

use hookboard::base::Error;
use hookboard::base::text::escape_for_terminal;
use hookboard::inspect::doctor::Finding;
use ratatui::style::Style;
use ratatui::text::{Span, StyledGrapheme};
use unicode_width::UnicodeWidthStr;

use super::theme::{self, BOLD, DIM, ERROR, PLAIN};

pub type StyledLine = ratatui::text::Line<'static>;

pub const PROPERTY_LABEL_WIDTH: usize = 9;

/// Builds a span with the control characters in `text` escaped. All text that the UI draws is built here.
pub fn build_span(style: Style, text: impl Display) -> Span<'static> {
    Span::styled(escape_for_terminal(&text.to_string()).into_owned(), style)
}

/// Builds a line from pairs of style and text: `styled![BOLD => name, DIM => version]`.
macro_rules! styled {
    ($($style:expr => $text:expr),* $(,)?) => {
        $crate::tui::view::text::StyledLine::from(vec![$($crate::tui::view::text::build_span($style, $text)),*])
    };
}
pub(super) use styled;

pub fn join_lines(parts: impl IntoIterator<Item = StyledLine>) -> StyledLine {
    parts.into_iter().flat_map(|part| part.spans).collect()
}

pub fn build_padding(width: usize) -> StyledLine {
    styled![PLAIN => " ".repeat(width)]
}

fn graphemes_to_line(graphemes: &[StyledGrapheme<'_>]) -> StyledLine {
    let style_runs = graphemes.chunk_by(|a, b| a.style == b.style);
    style_runs
        .map(|run| {
            Span::styled(
                run.iter()
                    .map(|grapheme| grapheme.symbol)
                    .collect::<String>(),
                run[0].style,
            )
        })
        .collect()
}

/// Returns how many of the leading `graphemes` fit in `width` columns.
fn count_fitting_graphemes(graphemes: &[StyledGrapheme<'_>], width: usize) -> usize {
    let mut used_width = 0;
    let fits = |grapheme: &&StyledGrapheme<'_>| {
        used_width += grapheme.symbol.width();
        used_width <= width
    };
    graphemes.iter().take_while(fits).count()
}

/// Truncates `line` to at most `width` columns, and ends it with an ellipsis if it was longer.
pub fn truncate_line(line: StyledLine, width: usize) -> StyledLine {
    if line.width() <= width {
        return line;
    }
    let graphemes: Vec<_> = line.styled_graphemes(PLAIN).take(width).collect();
    let truncated = graphemes_to_line(
        &graphemes[..count_fitting_graphemes(&graphemes, width.saturating_sub(1))],
    );
    join_lines([truncated, styled![DIM => if width > 0 { "…" } else { "" }]])
}

/// Truncates `path` to at most `width` columns by removing its start, so that the file name stays visible.
pub fn truncate_path(path: &str, width: usize) -> String {
    let path = escape_for_terminal(path);
    if path.width() <= width {
        return path.into_owned();
    }
    let mut suffixes = path.char_indices().map(|(start, _)| &path[start..]);
    format!(
        "…{}",
        suffixes
            .find(|suffix| suffix.width() < width)
            .unwrap_or_default()
    )
}

/// Truncates or pads `line` to exactly `width` columns.
pub fn fit_to_width(line: StyledLine, width: usize) -> StyledLine {
    let line = truncate_line(line, width);
    let padding = build_padding(width.saturating_sub(line.width()));
    join_lines([line, padding])
}

/// Wraps `line` to `width` columns, at spaces where possible. Continuation rows start with `indent` spaces.
pub fn wrap_line(line: &StyledLine, width: usize, indent: usize) -> Vec<StyledLine> {
    if line.width() <= width {
        return vec![line.clone()];
    }
    let graphemes: Vec<_> = line.styled_graphemes(PLAIN).collect();
    let (mut remaining, mut rows) = (graphemes.as_slice(), Vec::new());
    while !remaining.is_empty() {
        let indent = if rows.is_empty() {
            0
        } else {
            indent.min(width / 2)
        };
        let fitting_count = count_fitting_graphemes(remaining, width - indent).max(1);
        let last_space = remaining
            .iter()
            .take(fitting_count + 1)
            .rposition(|grapheme| grapheme.symbol == " ");
        let end = match last_space {
            Some(space) if fitting_count < remaining.len() && space > fitting_count / 3 => {
                space + 1
            }
            _ => fitting_count,
        };
        rows.push(join_lines([
            build_padding(indent),
            graphemes_to_line(&remaining[..end.min(fitting_count)]),
        ]));
        remaining = &remaining[end..];
    }
    rows
}

/// A line with a hanging indent: continuation rows align with the text after its label.
#[derive(Clone, Default)]
pub struct Paragraph {
    pub line: StyledLine,
    indent: usize,
}

impl Paragraph {
    pub fn with_label(label: StyledLine, text: StyledLine) -> Self {
        Self {
            indent: label.width(),
            line: join_lines([label, text]),
        }
    }

    pub fn with_indent(indent: usize, text: StyledLine) -> Self {
        Self::with_label(build_padding(indent), text)
    }

    pub fn wrap_to_rows(&self, width: usize) -> Vec<StyledLine> {
        wrap_line(&self.line, width, self.indent)
    }
}

impl From<StyledLine> for Paragraph {
    fn from(line: StyledLine) -> Self {
        Self { line, indent: 0 }
    }
}

pub fn wrap_paragraphs(paragraphs: &[Paragraph], width: usize) -> Vec<StyledLine> {
    paragraphs
        .iter()
        .flat_map(|paragraph| paragraph.wrap_to_rows(width))
        .collect()
}

/// Returns one indented paragraph for each line of `text`.
pub fn split_into_paragraphs(
    indent: usize,
    style: Style,
    text: &str,
) -> impl Iterator<Item = Paragraph> {
    text.lines()
        .map(move |line| Paragraph::with_indent(indent, styled![style => line]))
}

/// Appends a blank line, `heading` and `content`. Does nothing if `content` is empty.
pub fn append_section(paragraphs: &mut Vec<Paragraph>, heading: &str, content: Vec<Paragraph>) {
    if content.is_empty() {
        return;
    }
    if !paragraphs.is_empty() {
        paragraphs.push(Paragraph::default());
    }
    paragraphs.push(styled![BOLD => heading].into());
    paragraphs.extend(content);
}

pub fn format_property(label: &str, value: impl Display) -> Paragraph {
    Paragraph::with_label(
        fit_to_width(styled![DIM => label], PROPERTY_LABEL_WIDTH),
        styled![PLAIN => value],
    )
}

/// Formats pairs of a key and its description on one line.
pub fn format_key_hints(hints: &[(&str, &str)]) -> Paragraph {
    let format_hint = |(key, description): &(&str, &str)| styled![theme::KEY => key, DIM => format!(" {description}   ")];
    let mut line = join_lines(hints.iter().map(format_hint));
    if let Some(last) = line.spans.last_mut() {
        last.content = last.content.trim_end().to_owned().into();
    }
    line.into()
}

pub fn format_error(error: &Error) -> Vec<Paragraph> {
    let mut paragraphs = vec![Paragraph::with_label(
        styled![ERROR.bold() => "✗ "],
        styled![PLAIN => error],
    )];
    if let Some(hint) = &error.hint {
        paragraphs.push(Paragraph::with_label(
            styled![DIM => "  → "],
            styled![PLAIN => hint],
        ));
    }
    paragraphs
}

pub fn format_finding(finding: &Finding) -> Vec<Paragraph> {
    let (glyph, style) = theme::get_severity_appearance(finding.severity);
    let mut paragraphs = vec![Paragraph::with_label(
        styled![style => glyph, PLAIN => " "],
        styled![PLAIN => &finding.cause],
    )];
    if let Some(location) = finding.format_location() {
        paragraphs.push(Paragraph::with_indent(2, styled![DIM => location]));
    }
    // A finding's fix is worded for the command line, so the UI names its own key instead.
    let fix = if finding.kind().is_fixed_by_apply() {
        "press a to apply"
    } else if finding.approval.is_some() {
        "press A to review and approve it"
    } else {
        &finding.fix
    };
    paragraphs.push(Paragraph::with_label(
        styled![theme::ACCENT => "  → "],
        styled![PLAIN => fix],
    ));
    paragraphs
}

/// Returns `id` without the `speckit.` prefix that all extension commands share.
pub fn strip_speckit_prefix(id: &str) -> &str {
    id.trim_start_matches("speckit.")
}

pub fn format_duration(ms: f64) -> String {
    if ms < 1000.0 {
        format!("{ms:.0} ms")
    } else {
        format!("{:.1} s", ms / 1000.0)
    }
}
