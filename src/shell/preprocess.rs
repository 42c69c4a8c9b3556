//! Preprocesses shell text for the parser: replaces quotes, expansions and here-documents with markers.
//!
//! brush-parser's word grammar backtracks, which takes exponential time on nested input. It also misparses a
//! here-document inside `"$( )"`, which is how agents write commit messages. This pass reads each byte once.

use super::{AnalysisError, MAX_NESTING_DEPTH};

/// A marker is the index of a [`WordPart`] between `MARKER_START` and `MARKER_END`.
pub const MARKER_START: char = '\u{1}';
pub const MARKER_END: char = '\u{2}';
/// The marker of the empty literal that is at index 0 of every list of parts.
pub const EMPTY_MARKER: &str = "\u{1}0\u{2}";
const MAX_ARITHMETIC_BYTES: usize = 1000;

/// An extracted part of a word. The text of every variant except `Literal` may contain further markers.
#[derive(Debug, PartialEq)]
pub enum WordPart {
    Literal(String),
    /// The content of double quotes or of a here-document.
    Quoted(String),
    Variable {
        name: String,
        default: Option<String>,
    },
    /// Arithmetic, or a parameter expansion that modifies the value.
    Computed(String),
    /// `$( )` or backticks.
    CommandSubstitution(String),
    /// `<( )` or `>( )`.
    ProcessSubstitution(String),
}

/// The parts that the markers of one script refer to.
pub struct PartTable {
    pub parts: Vec<WordPart>,
    /// The original text of each part, if it is recorded.
    sources: Option<Vec<String>>,
    /// Whether the input ended after a backslash, or before the delimiter of a here-document.
    pub is_incomplete: bool,
}

impl PartTable {
    /// Returns the original text of the part at `index`, or an empty string if it was not recorded.
    pub fn get_source(&self, index: usize) -> &str {
        self.sources.as_ref().map_or("", |sources| &sources[index])
    }
}

/// Returns `script` with markers, and the parts that the markers refer to.
pub fn preprocess_script(script: &str) -> Result<(String, Vec<WordPart>), AnalysisError> {
    run_preprocessor(script, false).map(|(text, table)| (text, table.parts))
}

/// Like [`preprocess_script`], but also copies the original text of each part.
pub fn preprocess_with_sources(script: &str) -> Result<(String, PartTable), AnalysisError> {
    run_preprocessor(script, true)
}

fn run_preprocessor(
    script: &str,
    record_sources: bool,
) -> Result<(String, PartTable), AnalysisError> {
    if script.contains([MARKER_START, MARKER_END]) {
        return run_preprocessor(
            &script.replace([MARKER_START, MARKER_END], ""),
            record_sources,
        );
    }
    let mut table = PartTable {
        parts: vec![WordPart::Literal(String::new())],
        sources: record_sources.then(|| vec![String::new()]),
        is_incomplete: false,
    };
    let mut preprocessor = ShellPreprocessor {
        rest: script,
        table: &mut table,
        depth: 0,
    };
    let text = preprocessor.parse_script(false)?;
    Ok((text, table))
}

/// Splits `marked_text` into pairs of plain text and the part index of the marker after it. The last pair
/// has no index.
pub fn split_at_markers(marked_text: &str) -> impl Iterator<Item = (&str, Option<usize>)> {
    marked_text
        .split(MARKER_END)
        .map(|piece| match piece.split_once(MARKER_START) {
            Some((text, index)) => (text, index.parse().ok()),
            None => (piece, None),
        })
}

/// Returns whether a `#` after `text` starts a comment. Inside an extended glob such as `@(#a)`, it does not.
fn is_comment_position(text: &str) -> bool {
    let text = text.trim_end_matches('(');
    text.is_empty() || text.ends_with([' ', '\t', '\n', ';', '&', '|'])
}

/// A here-document whose body starts on the next line.
struct PendingHeredoc {
    part_index: usize,
    delimiter: String,
    is_literal: bool,
    strips_tabs: bool,
}

struct ShellPreprocessor<'t, 'p> {
    rest: &'t str,
    table: &'p mut PartTable,
    depth: usize,
}

impl<'t> ShellPreprocessor<'t, '_> {
    fn consume_prefix(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn take_bytes(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'t str {
        self.take_bytes(self.rest.find(is_end).unwrap_or(self.rest.len()))
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.take_bytes(next.len_utf8());
        Some(next)
    }

    /// Stores `part` and appends its marker to `text`. `start` is the input that remained before the part.
    fn extract_part(&mut self, part: WordPart, start: &str, text: &mut String) {
        if let Some(sources) = &mut self.table.sources {
            sources.push(start[..start.len() - self.rest.len()].to_owned());
        }
        text.push(MARKER_START);
        text.push_str(&self.table.parts.len().to_string());
        text.push(MARKER_END);
        self.table.parts.push(part);
    }

    /// Creates a preprocessor for the extracted `text` that shares this one's part table.
    fn create_nested<'i>(&mut self, text: &'i str) -> ShellPreprocessor<'i, '_> {
        ShellPreprocessor {
            rest: text,
            table: self.table,
            depth: self.depth,
        }
    }

    fn increase_depth(&mut self) -> Result<(), AnalysisError> {
        self.depth += 1;
        if self.depth > MAX_NESTING_DEPTH {
            return Err(AnalysisError::TooDeep);
        }
        Ok(())
    }

    /// Parses commands up to the end of the input or, if `is_nested` is true, up to the closing parenthesis.
    fn parse_script(&mut self, is_nested: bool) -> Result<String, AnalysisError> {
        self.increase_depth()?;
        let mut text = String::new();
        let mut pending_heredocs = Vec::new();
        let mut open_parentheses = 0_usize;
        loop {
            text.push_str(self.take_until(|c| "'\"\\$`#<>()\r\n".contains(c)));
            let start = self.rest;
            if let Some(part) = self.parse_arithmetic()? {
                self.extract_part(part, start, &mut text);
                continue;
            }
            match self.next_char() {
                None if is_nested => return Err(AnalysisError::Syntax),
                None => break,
                Some(')') if is_nested && open_parentheses == 0 => break,
                Some(')') => {
                    open_parentheses = open_parentheses.saturating_sub(1);
                    text.push(')');
                }
                Some('(') => {
                    open_parentheses += 1;
                    text.push('(');
                }
                Some('#') if is_comment_position(&text) => {
                    self.take_until(|c| c == '\n');
                }
                Some('\r') => text.push(' '),
                Some('\n') => {
                    text.push('\n');
                    for heredoc in pending_heredocs.drain(..) {
                        self.read_heredoc_body(&heredoc)?;
                    }
                }
                Some('<' | '>') if self.consume_prefix("(") => {
                    let part = WordPart::ProcessSubstitution(self.parse_script(true)?);
                    self.extract_part(part, start, &mut text);
                }
                Some('<') if self.consume_prefix("<<") => text.push_str("<<<"),
                Some('<') if self.consume_prefix("<") => {
                    pending_heredocs.push(self.parse_heredoc_delimiter());
                    text.push_str("<<<");
                    self.extract_part(WordPart::Literal(String::new()), start, &mut text);
                }
                Some('\\') if self.consume_prefix("\n") || self.consume_prefix("\r\n") => {}
                Some(first_char @ ('\'' | '"' | '\\' | '$' | '`')) => {
                    let part = self.parse_unquoted_part(first_char)?;
                    self.extract_part(part, start, &mut text);
                }
                Some(other) => text.push(other),
            }
        }
        self.table.is_incomplete |= !pending_heredocs.is_empty();
        self.depth -= 1;
        Ok(text)
    }

    /// Parses the quote, escape or expansion that `first_char` starts outside double quotes.
    fn parse_unquoted_part(&mut self, first_char: char) -> Result<WordPart, AnalysisError> {
        Ok(match first_char {
            '\\' => {
                self.table.is_incomplete |= self.rest.is_empty();
                WordPart::Literal(self.next_char().map_or_default(String::from))
            }
            '\'' => {
                let literal = self.take_until(|c| c == '\'');
                self.next_char().ok_or(AnalysisError::Syntax)?;
                WordPart::Literal(literal.to_owned())
            }
            '"' => WordPart::Quoted(self.parse_expandable_text(Some('"'))?),
            '$' if self.consume_prefix("'") => WordPart::Literal(self.parse_ansi_c_string()?),
            '$' => self.parse_dollar_expansion()?,
            _ => self.parse_backticks()?,
        })
    }

    /// Parses the content of `$'...'`.
    fn parse_ansi_c_string(&mut self) -> Result<String, AnalysisError> {
        let mut text = String::new();
        loop {
            text.push_str(self.take_until(|c| c == '\'' || c == '\\'));
            if self.next_char().ok_or(AnalysisError::Syntax)? == '\'' {
                return Ok(text);
            }
            text.push(match self.next_char().ok_or(AnalysisError::Syntax)? {
                'n' => '\n',
                't' => '\t',
                other => other,
            });
        }
    }

    /// Parses text in which only expansions are special, up to `terminator` or the end of the input.
    fn parse_expandable_text(&mut self, terminator: Option<char>) -> Result<String, AnalysisError> {
        self.increase_depth()?;
        let mut text = String::new();
        loop {
            text.push_str(self.take_until(|c| matches!(c, '\\' | '$' | '`' | '"' | '}')));
            let start = self.rest;
            let part = match self.next_char() {
                next if next == terminator => break,
                None => return Err(AnalysisError::Syntax),
                Some('\\') => {
                    if self.rest.starts_with(['\\', '$', '`', '"']) {
                        text.push_str(self.take_bytes(1));
                    } else if !self.consume_prefix("\n") {
                        text.push('\\');
                    }
                    continue;
                }
                Some('$') => self.parse_dollar_expansion()?,
                Some('`') => self.parse_backticks()?,
                Some('"') if terminator == Some('}') => {
                    WordPart::Quoted(self.parse_expandable_text(Some('"'))?)
                }
                Some(other) => {
                    text.push(other);
                    continue;
                }
            };
            self.extract_part(part, start, &mut text);
        }
        self.depth -= 1;
        Ok(text)
    }

    fn parse_dollar_expansion(&mut self) -> Result<WordPart, AnalysisError> {
        if let Some(part) = self.parse_arithmetic()? {
            return Ok(part);
        }
        if self.consume_prefix("(") {
            return Ok(WordPart::CommandSubstitution(self.parse_script(true)?));
        }
        let is_braced = self.consume_prefix("{");
        let mut name = self.take_until(|c| !c.is_ascii_alphanumeric() && c != '_');
        if name.is_empty() && self.rest.starts_with(['@', '*', '$', '?', '!', '#']) {
            name = self.take_bytes(1);
        }
        let mut default = None;
        if is_braced {
            let rest = self.parse_expandable_text(Some('}'))?;
            let operation = rest.trim_prefix(':');
            if let Some(value) = operation.strip_prefix(['-', '=']) {
                default = Some(value.trim_matches('\'').to_owned());
            } else if operation.starts_with('?') {
                // The shell exits here if the variable is unset, so the value is never empty.
                let message = WordPart::Computed(rest);
                self.extract_part(message, self.rest, default.insert(String::new()));
            } else if !matches!(operation, "" | "[@]" | "[*]") {
                return Ok(WordPart::Computed(rest));
            }
        } else if name.is_empty() {
            return Ok(WordPart::Literal("$".to_owned()));
        }
        let name = name.to_owned();
        Ok(WordPart::Variable { name, default })
    }

    /// Parses `(( … ))`. Returns `None` for nested subshells, whose parentheses close separately.
    fn parse_arithmetic(&mut self) -> Result<Option<WordPart>, AnalysisError> {
        if !self.rest.starts_with("((") {
            return Ok(None);
        }
        let mut open_parentheses = 0;
        let bytes = self.rest.bytes().take(MAX_ARITHMETIC_BYTES);
        for (index, byte) in bytes.enumerate().skip(1) {
            open_parentheses += i32::from(byte == b'(') - i32::from(byte == b')');
            if open_parentheses > 0 {
                continue;
            }
            if !self.rest[index..].starts_with("))") {
                break;
            }
            let expression = &self.take_bytes(index + 2)[2..index];
            return Ok(Some(WordPart::Computed(
                self.create_nested(expression).parse_expandable_text(None)?,
            )));
        }
        Ok(None)
    }

    fn parse_backticks(&mut self) -> Result<WordPart, AnalysisError> {
        let mut script = String::new();
        loop {
            script.push_str(self.take_until(|c| c == '`' || c == '\\'));
            if self.next_char().ok_or(AnalysisError::Syntax)? == '`' {
                return Ok(WordPart::CommandSubstitution(
                    self.create_nested(&script).parse_script(false)?,
                ));
            }
            if self.rest.starts_with(['`', '\\', '$']) {
                script.push_str(self.take_bytes(1));
            } else {
                script.push('\\');
            }
        }
    }

    /// Parses the delimiter after `<<`.
    fn parse_heredoc_delimiter(&mut self) -> PendingHeredoc {
        let strips_tabs = self.consume_prefix("-");
        self.take_until(|c| c != ' ' && c != '\t');
        let is_word_end = |c: char| c.is_whitespace() || ";&|()<>".contains(c);
        let mut word = String::new();
        loop {
            word.push_str(self.take_until(|c| is_word_end(c) || matches!(c, '\'' | '"' | '\\')));
            match self.rest.chars().next() {
                Some('\\') if self.consume_prefix("\\\n") => {}
                Some('\\') => {
                    word.extend([self.next_char(), self.next_char()].into_iter().flatten())
                }
                Some(quote @ ('\'' | '"')) => {
                    let end = self.rest[1..].find(quote);
                    word.push_str(self.take_bytes(end.map_or(self.rest.len(), |end| end + 2)));
                }
                _ => break,
            }
        }
        let delimiter = word.replace(['\'', '"', '\\'], "");
        PendingHeredoc {
            part_index: self.table.parts.len(),
            is_literal: delimiter != word,
            delimiter,
            strips_tabs,
        }
    }

    fn read_heredoc_body(&mut self, heredoc: &PendingHeredoc) -> Result<(), AnalysisError> {
        let (mut body_length, mut delimiter_length) = (0, 0);
        for line in self.rest.split_inclusive('\n') {
            let stripped_line = if heredoc.strips_tabs {
                line.trim_start_matches('\t')
            } else {
                line
            };
            // Bash also accepts a delimiter that is directly followed by the `)` of a substitution.
            if let Some(after) = stripped_line.strip_prefix(&heredoc.delimiter)
                && (after.trim_end().is_empty() || (after.starts_with(')') && self.depth > 1))
            {
                delimiter_length = line.len() - after.len();
                break;
            }
            body_length += line.len();
        }
        self.table.is_incomplete |= body_length == self.rest.len();
        let body = self.take_bytes(body_length);
        self.take_bytes(delimiter_length);
        let _ = self.consume_prefix("\n") || self.consume_prefix("\r\n");
        let expanded = if heredoc.is_literal {
            Err(AnalysisError::Syntax)
        } else {
            self.create_nested(body).parse_expandable_text(None)
        };
        self.table.parts[heredoc.part_index] = match expanded {
            Ok(text) => WordPart::Quoted(text),
            // An unmatched backtick only affects this here-document. The rest of the command line still runs.
            Err(AnalysisError::Syntax) => WordPart::Literal(body.to_owned()),
            Err(error) => return Err(error),
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use WordPart::*;

    /// Preprocesses `script`, writes each marker as `{index}`, and omits the empty part at index 0.
    fn preprocess_readably(script: &str) -> (String, Vec<WordPart>) {
        let (text, mut parts) = preprocess_script(script).unwrap();
        parts.remove(0);
        (
            text.replace(MARKER_START, "{").replace(MARKER_END, "}"),
            parts,
        )
    }

    #[test]
    fn preprocess_script_extracts_each_kind_of_part() {
        let make_variable = |default: Option<&str>| Variable {
            name: "x".into(),
            default: default.map(str::to_owned),
        };
        for (source, expected) in [
            ("'$x; \"'", Literal("$x; \"".into())),
            (r"\;", Literal(";".into())),
            (r"$'b\n\''", Literal("b\n'".into())),
            (r#""b\"\$\c""#, Quoted(r#"b"$\c"#.into())),
            ("$x", make_variable(None)),
            ("${x:-'b'}", make_variable(Some("b"))),
            ("${x%.py}", Computed("%.py".into())),
            ("$((1 << 2))", Computed("1 << 2".into())),
            ("$(b; (c))", CommandSubstitution("b; (c)".into())),
            ("`b`", CommandSubstitution("b".into())),
            ("<(b)", ProcessSubstitution("b".into())),
        ] {
            assert_eq!(
                preprocess_readably(&format!("a {source}/z")),
                ("a {1}/z".to_owned(), vec![expected])
            );
        }
    }

    #[test]
    fn preprocess_script_removes_comments_continuations_and_forged_markers() {
        for (script, expected) in [
            ("a#b # it's\nc", "a#b \nc"),
            ("(# it's\na)", "(\na)"),
            ("a @(#b); c", "a @(#b); c"),
            ("a\\\nb\\\r\nc", "abc"),
            ("a\u{1}0\u{2}", "a0"),
        ] {
            assert_eq!(
                preprocess_readably(script),
                (expected.to_owned(), Vec::new())
            );
        }
    }

    #[test]
    fn preprocess_script_converts_a_heredoc_to_a_here_string() {
        for (heredoc, expected) in [
            ("<<EOF\nit's\nEOF", Quoted("it's\n".into())),
            ("<<'EOF'\n$x\nEOF", Literal("$x\n".into())),
            ("<<'E'OF\n$x\nEOF", Literal("$x\n".into())),
            ("<<\\EOF\n$x\nEOF", Literal("$x\n".into())),
            ("<<- EOF\nx\n\tEOF", Quoted("x\n".into())),
            ("<<EOF\n`\nEOF", Literal("`\n".into())),
        ] {
            assert_eq!(
                preprocess_readably(&format!("a {heredoc}\nb")),
                ("a <<<{1}\nb".to_owned(), vec![expected])
            );
        }
    }

    #[test]
    fn preprocess_script_rejects_unclosed_and_deeply_nested_input() {
        for script in ["'a", "\"a", "`a", "$(a", "${a", "$'a"] {
            assert_eq!(
                preprocess_script(script),
                Err(AnalysisError::Syntax),
                "{script}"
            );
        }
        let nested = "$(".repeat(MAX_NESTING_DEPTH) + &")".repeat(MAX_NESTING_DEPTH);
        assert_eq!(preprocess_script(&nested), Err(AnalysisError::TooDeep));
    }
}
