//! Formatting and printing of all command-line output.

pub mod grid;
pub mod preview;
pub mod unmanaged;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use hookboard::base::Error;
use hookboard::base::text::escape_for_terminal;
use hookboard::inspect::doctor::{Finding, Severity};
use hookboard::runtime::RunOutcome;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub struct ConsoleOutput {
    pub is_json: bool,
    pub is_terminal: bool,
    pub has_stdout_color: bool,
    has_stderr_color: bool,
}

/// A buffer of styled output text. Control characters in appended text are escaped, so the terminal does
/// not interpret them.
pub struct TextBuffer {
    text: String,
    has_color: bool,
    /// The maximum line width in columns.
    pub width: usize,
    /// Whether to wrap long lines. Piped output keeps each message on one line, so that it can be searched.
    pub should_wrap: bool,
    /// The width of the current line in columns.
    cursor_column: usize,
}

impl TextBuffer {
    /// Creates a buffer whose width is `COLUMNS`, else the terminal width, else 80.
    fn new(has_color: bool, is_terminal: bool) -> Self {
        let configured_width = std::env::var("COLUMNS")
            .ok()
            .and_then(|text| text.parse().ok());
        let terminal_size = if is_terminal {
            terminal_size::terminal_size()
        } else {
            None
        };
        let width = configured_width.or(terminal_size.map(|(width, _)| usize::from(width.0)));
        Self {
            text: String::new(),
            has_color,
            width: width.unwrap_or(80).max(40),
            should_wrap: is_terminal || configured_width.is_some(),
            cursor_column: 0,
        }
    }

    /// Returns the unstyled text that `render` builds.
    #[cfg(test)]
    pub fn render_to_string(render: impl FnOnce(&mut Self)) -> String {
        let mut buffer = Self::new(false, false);
        render(&mut buffer);
        buffer.text
    }

    pub fn append_text(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.append_verbatim(style, &escape_for_terminal(&text.to_string()))
    }

    fn append_verbatim(&mut self, style: Style, text: &str) -> &mut Self {
        self.cursor_column += text.width();
        if self.has_color && style != PLAIN {
            self.text.push_str(&format!("{style}{text}{style:#}"));
        } else {
            self.text.push_str(text);
        }
        self
    }

    /// Appends `text`, padded with spaces to `width` columns.
    pub fn append_column(&mut self, style: Style, text: &str, width: usize) -> &mut Self {
        self.append_text(style, text);
        let padding = width.saturating_sub(escape_for_terminal(text).width());
        self.append_verbatim(PLAIN, &" ".repeat(padding))
    }

    /// Ends the current line, and removes its trailing spaces.
    pub fn end_line(&mut self) -> &mut Self {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
        self.cursor_column = 0;
        self
    }

    /// Appends `text` and ends the line. Wrapped lines are indented to the column where `text` starts.
    pub fn append_wrapped(&mut self, style: Style, text: impl Display) -> &mut Self {
        let indent = self.cursor_column;
        let width = if self.should_wrap {
            self.width
        } else {
            usize::MAX
        };
        for line in wrap_text(&text.to_string(), width.saturating_sub(indent)) {
            self.append_column(PLAIN, "", indent - self.cursor_column)
                .append_line(style, line);
        }
        self
    }

    pub fn append_paragraph(
        &mut self,
        style: Style,
        text: impl Display,
        indent: usize,
    ) -> &mut Self {
        self.append_column(PLAIN, "", indent)
            .append_wrapped(style, text)
    }

    /// Appends `items` side by side, as in a legend. An item is never split across lines.
    pub fn append_items(
        &mut self,
        style: Style,
        items: impl IntoIterator<Item = String>,
    ) -> &mut Self {
        for item in items {
            if self.cursor_column > 0 && self.cursor_column + 2 + item.width() > self.width {
                self.end_line();
            }
            self.append_text(PLAIN, "  ").append_text(style, item);
        }
        if self.cursor_column > 0 {
            self.end_line()
        } else {
            self
        }
    }

    /// Appends `text`, truncated to the remaining width, and ends the line.
    pub fn append_truncated(&mut self, style: Style, text: impl Display) -> &mut Self {
        let available_width = self.width.saturating_sub(self.cursor_column);
        self.append_line(style, truncate_to_width(&text.to_string(), available_width))
    }

    pub fn append_line(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.append_text(style, text).end_line()
    }

    pub fn append_heading(&mut self, text: impl Display) -> &mut Self {
        self.append_blank_line().append_line(BOLD, text)
    }

    /// Appends each line of `text`, indented by `indent` columns and not wrapped.
    pub fn append_indented(&mut self, style: Style, text: &str, indent: usize) -> &mut Self {
        for line in text.lines() {
            self.append_column(PLAIN, "", indent)
                .append_line(style, line);
        }
        self
    }

    pub fn append_finding(&mut self, finding: &Finding) -> &mut Self {
        let (style, severity_label) = match finding.severity {
            Severity::Error => (RED.bold(), "error"),
            Severity::Warning => (YELLOW.bold(), "warning"),
            Severity::Note => (CYAN.bold(), "note"),
        };
        self.append_text(style, severity_label)
            .append_text(PLAIN, ": ")
            .append_wrapped(PLAIN, &finding.cause);
        if let Some(location) = finding.format_location() {
            self.append_text(DIM, "   in: ")
                .append_line(PLAIN, location);
        }
        self.append_text(DIM, "  fix: ")
            .append_wrapped(PLAIN, &finding.fix)
    }

    pub fn append_findings<'f>(
        &mut self,
        findings: impl IntoIterator<Item = &'f Finding>,
    ) -> &mut Self {
        for finding in findings {
            self.append_finding(finding);
        }
        self
    }

    /// Appends a blank line, unless the buffer is empty or already ends with one.
    pub fn append_blank_line(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.end_line();
        }
        self
    }
}

impl ConsoleOutput {
    pub fn new(is_json: bool, color: clap::ColorChoice) -> Self {
        let should_use_color = |detected_choice| {
            color == clap::ColorChoice::Always
                || (color == clap::ColorChoice::Auto && detected_choice != ColorChoice::Never)
        };
        Self {
            is_json,
            is_terminal: io::stdout().is_terminal(),
            has_stdout_color: should_use_color(AutoStream::choice(&io::stdout())),
            has_stderr_color: should_use_color(AutoStream::choice(&io::stderr())),
        }
    }

    /// Returns whether the user can be prompted: stdin and stdout are terminals, and `--json` is not set.
    pub fn is_interactive(&self) -> bool {
        self.is_terminal && !self.is_json && io::stdin().is_terminal()
    }

    /// Prints the text that `render` builds to stdout. Returns `false` if stdout is a closed pipe, which is
    /// not an error.
    pub fn print_text(&self, render: impl FnOnce(&mut TextBuffer)) -> bool {
        let mut buffer = TextBuffer::new(self.has_stdout_color, self.is_terminal);
        render(&mut buffer);
        self.print_raw(buffer.text.as_bytes())
    }

    pub fn print_line(&self, style: Style, text: impl Display) {
        self.print_text(|buffer| _ = buffer.append_line(style, text));
    }

    pub fn print_raw(&self, bytes: &[u8]) -> bool {
        let mut stdout = AutoStream::always(io::stdout().lock());
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                self.print_errors(&[Error::new(format!(
                    "cannot write to standard output: {error}"
                ))]);
                // Exit with an error, so that a truncated patch is not mistaken for a complete one.
                std::process::exit(super::EXIT_ERROR.into())
            }
            result => result.is_ok(),
        }
    }

    pub fn print_json(&self, value: &impl Serialize) {
        self.print_raw((serde_json::to_string_pretty(value).unwrap_or_default() + "\n").as_bytes());
    }

    /// Prints the text that `render` builds to stderr.
    pub fn print_stderr(&self, render: impl FnOnce(&mut TextBuffer)) {
        let mut buffer = TextBuffer::new(self.has_stderr_color, io::stderr().is_terminal());
        render(&mut buffer);
        let _ = AutoStream::always(io::stderr().lock()).write_all(buffer.text.as_bytes());
    }

    /// Prints `message` to stderr.
    pub fn print_notice(&self, message: impl Display) {
        self.print_stderr(|buffer| _ = buffer.append_wrapped(PLAIN, message));
    }

    pub fn print_errors(&self, errors: &[Error]) {
        self.print_stderr(|buffer| {
            for error in errors {
                buffer
                    .append_text(RED.bold(), "error")
                    .append_text(PLAIN, ": ")
                    .append_wrapped(PLAIN, error);
                if let Some(hint) = &error.hint {
                    buffer
                        .append_text(CYAN, "  hint: ")
                        .append_wrapped(PLAIN, hint);
                }
            }
        });
    }

    /// Reports the `errors` that ended a command, and returns the error exit code.
    pub fn report_failure(&self, errors: &[Error]) -> u8 {
        if self.is_json {
            self.print_json(&serde_json::json!({"problems": errors}));
        }
        self.print_errors(errors);
        super::EXIT_ERROR
    }

    /// Prompts with `question`, and returns `true` only if the user enters "y" or "yes".
    pub fn prompt_confirmation(&self, question: &str) -> bool {
        self.print_stderr(|buffer| {
            _ = buffer
                .append_text(BOLD, question)
                .append_text(PLAIN, " [y/N] ")
        });
        let mut input = String::new();
        io::stdin().read_line(&mut input).is_ok()
            && matches!(input.trim().to_lowercase().as_str(), "y" | "yes")
    }
}

/// Wraps `text` to `width` columns. Long words such as paths are not split, nor is a command in backticks
/// that fits in `width`, so that they can be copied.
fn wrap_text(text: &str, width: usize) -> Vec<String> {
    const NO_BREAK_SPACE: char = '\u{a0}';
    let width = width.max(20);
    let mut protected_text = String::new();
    for (index, segment) in text.split_inclusive('`').enumerate() {
        if index % 2 == 1 && segment.ends_with('`') && segment.len() < width {
            protected_text += &segment.replace(' ', NO_BREAK_SPACE.encode_utf8(&mut [0; 2]));
        } else {
            protected_text += segment;
        }
    }
    let options = textwrap::Options::new(width).break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(
        &protected_text,
        options.word_separator(textwrap::WordSeparator::AsciiSpace),
    );
    lines
        .iter()
        .map(|line| line.replace(NO_BREAK_SPACE, " "))
        .collect()
}

/// Returns `text` as a single line of at most `width` columns, with an ellipsis if it was truncated.
fn truncate_to_width(text: &str, width: usize) -> String {
    let text = hookboard::base::text::truncate_chars(text, width + 1).replace('\n', " ↵ ");
    let mut text = escape_for_terminal(&text).into_owned();
    if text.width() > width {
        while text.width() >= width && text.pop().is_some() {}
        text.push('…');
    }
    text
}

/// Returns the style for a hook's `outcome`.
pub fn get_outcome_style(outcome: RunOutcome) -> Style {
    match outcome {
        RunOutcome::Deny | RunOutcome::Block => RED.bold(),
        RunOutcome::Failure | RunOutcome::Ask => YELLOW.bold(),
        RunOutcome::Rewrite => CYAN.bold(),
        RunOutcome::Grant => GREEN.bold(),
        RunOutcome::Context => CYAN,
        _ => GREEN,
    }
}
