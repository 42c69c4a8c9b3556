//! Converts a patch into replacements of byte ranges. Contains the logic shared by all three formats.

use std::ops::Range;

use super::document::Format;
use super::patch::Patch;
use super::tree::{Node, NodeItem, Notation};
use super::yaml_blocks::ListStyle;

pub(super) const INLINE_WHITESPACE: [char; 2] = [' ', '\t'];

pub(super) struct Splicer<'p> {
    pub patch: &'p Patch<'p>,
    pub text: &'p str,
    pub format: Format,
    /// The file's line ending.
    pub eol: &'static str,
    /// One level of the file's indentation.
    pub indent_unit: String,
    /// The style that the file uses for YAML lists of maps.
    pub default_list_style: ListStyle,
    /// Whether multiline YAML strings are written as `|` block scalars instead of quoted strings.
    pub uses_block_scalars: bool,
    splices: Vec<(Range<usize>, String)>,
    /// The number of newlines to strip from the start of the result. A removed line takes the preceding line
    /// break with it; the first line has none, so the following ones are removed instead.
    leading_newlines_to_strip: usize,
}

impl<'p> Splicer<'p> {
    pub fn new(patch: &'p Patch<'p>) -> Self {
        let text = patch.document.text.as_str();
        let is_crlf = text
            .find('\n')
            .is_some_and(|end| text[..end].ends_with('\r'));
        let mut splicer = Self {
            patch,
            text,
            format: patch.document.format,
            eol: if is_crlf { "\r\n" } else { "\n" },
            indent_unit: String::new(),
            default_list_style: ListStyle::default(),
            // Without a final newline in the file, parsers disagree on whether a block scalar ends in one.
            uses_block_scalars: text.is_empty() || text.ends_with('\n'),
            splices: Vec::new(),
            leading_newlines_to_strip: 0,
        };
        splicer.indent_unit = splicer
            .detect_indent_unit(&patch.document.root)
            .unwrap_or("  ")
            .to_owned();
        if splicer.format == Format::Yaml {
            splicer.default_list_style = splicer
                .detect_list_style(&patch.document.root)
                .unwrap_or_default();
        }
        splicer
    }

    fn detect_indent_unit(&self, node: &Node) -> Option<&'p str> {
        if node.is_map()
            && let Some(first) = node.items().first()
            && let Some(indent) = self.get_indent_before(first.start_offset())
            && !indent.is_empty()
        {
            return Some(indent);
        }
        node.items()
            .iter()
            .find_map(|item| self.detect_indent_unit(&item.value))
    }

    pub fn apply_patch(mut self) -> String {
        let root = &self.patch.document.root;
        match self.format {
            Format::Toml => self.edit_table(root, &[]),
            _ if root.notation == Notation::Implicit => self.write_root(root),
            _ if self.patch.removes_root && root.is_bracketed() => {
                self.remove_lines(root.span.clone(), self.collect_node_comments(root), 0)
            }
            _ if root.notation == Notation::Block => self.edit_block(root),
            _ => self.edit_brackets(root, true),
        }
        self.splices
            .sort_by_key(|(range, _)| (range.start, range.end));
        let mut result = String::with_capacity(self.text.len());
        let mut consumed_offset = 0;
        for (range, replacement) in &self.splices {
            result.push_str(
                self.text
                    .get(consumed_offset..range.start)
                    .unwrap_or_default(),
            );
            result.push_str(replacement);
            consumed_offset = consumed_offset.max(range.end);
        }
        result.push_str(self.text.get(consumed_offset..).unwrap_or_default());
        (0..self.leading_newlines_to_strip)
            .fold(result.as_str(), |rest, _| strip_leading_newline(rest))
            .to_owned()
    }

    fn write_root(&mut self, root: &Node) {
        let value = self.patch.compute_patched_value(root);
        let lines = match self.format {
            Format::Yaml => {
                strip_leading_newline(&self.format_block(&value, "", self.default_list_style))
                    .to_owned()
            }
            _ => super::json::format_pretty(&value, &self.indent_unit, self.eol),
        };
        self.append_to_file(&lines, 1);
    }

    pub fn replace_range(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push((range, text.into()));
    }

    pub fn insert_text(&mut self, offset: usize, text: impl Into<String>) {
        self.replace_range(offset..offset, text);
    }

    /// Appends `lines`, preceded by `newline_count` line breaks. Preserves the presence or absence of the
    /// file's final newline, so that [`Self::remove_lines`] is the exact inverse.
    pub fn append_to_file(&mut self, lines: &str, newline_count: usize) {
        if self.text.is_empty() {
            let blank_line_count = if self.splices.is_empty() {
                0
            } else {
                newline_count - 1
            };
            self.insert_text(
                0,
                format!("{}{lines}{}", self.eol.repeat(blank_line_count), self.eol),
            );
        } else {
            let end = self
                .find_line_break_before(self.text.len())
                .unwrap_or(self.text.len());
            self.insert_text(end, format!("{}{lines}", self.eol.repeat(newline_count)));
        }
    }

    /// Removes the lines that `range` occupies and up to `max_blank_lines` above them. Preserves `comments`.
    pub fn remove_lines(
        &mut self,
        range: Range<usize>,
        comments: Vec<&str>,
        max_blank_lines: usize,
    ) {
        let rest = self.text[range.end..].trim_start_matches(INLINE_WHITESPACE);
        let indent = self.get_indent_before(range.start);
        let line_start = range.start - indent.map_or(0, str::len);
        if !comments.is_empty() || indent.is_none() || !is_line_end(rest) {
            return self.replace_with_comments(range, &comments);
        }
        if line_start == 0 {
            self.leading_newlines_to_strip = 1 + max_blank_lines;
        }
        let start = (0..=max_blank_lines).fold(line_start, |start, _| {
            self.find_line_break_before(start).unwrap_or(start)
        });
        self.replace_range(start..range.end, "");
    }

    /// Replaces `range` and the spaces after it with `comments`, one per line.
    pub fn replace_with_comments(&mut self, range: Range<usize>, comments: &[&str]) {
        // Skip the search for the line start if possible: it is slow in a minified file.
        let indent = if comments.is_empty() {
            ""
        } else {
            self.get_line_indent(range.start)
        };
        let line_separator = format!("{}{indent}", self.eol);
        let rest = self.text[range.end..].trim_start_matches(INLINE_WHITESPACE);
        let mut preserved = comments.join(&line_separator);
        if !comments.is_empty() && !is_line_end(rest) {
            preserved.push_str(&line_separator);
        }
        self.replace_range(range.start..self.text.len() - rest.len(), preserved);
    }

    /// Returns the start of the line break that ends at `offset`, if there is one.
    pub fn find_line_break_before(&self, offset: usize) -> Option<usize> {
        let before = self.text[..offset].strip_suffix('\n')?;
        Some(before.trim_suffix('\r').len())
    }

    /// Returns the indentation before `offset`, or `None` if other text precedes `offset` on its line.
    pub fn get_indent_before(&self, offset: usize) -> Option<&'p str> {
        let before = self.text[..offset].trim_end_matches(INLINE_WHITESPACE);
        (before.is_empty() || before.ends_with('\n')).then(|| &self.text[before.len()..offset])
    }

    pub fn find_line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |end| end + 1)
    }

    pub fn get_line_indent(&self, offset: usize) -> &'p str {
        let line = &self.text[self.find_line_start(offset)..offset];
        &line[..line.len() - line.trim_start_matches(INLINE_WHITESPACE).len()]
    }

    /// Skips the spaces and comments after `offset` on its line, except spaces that precede other text.
    pub fn find_line_end(&self, mut offset: usize) -> usize {
        loop {
            let rest = self.text[offset..].trim_start_matches(INLINE_WHITESPACE);
            let next = self.text.len() - rest.len();
            match self.measure_comment(rest) {
                Some(length) => offset = next + length,
                None if is_line_end(rest) => return next,
                None => return offset,
            }
        }
    }

    /// Returns the first offset at or after `offset` that is neither whitespace nor part of a comment.
    pub fn skip_trivia(&self, offset: usize) -> usize {
        // The JSON parser treats a stray byte order mark as whitespace.
        let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
        let mut rest = self.text[offset..].trim_start_matches(is_space);
        while let Some(length) = self.measure_comment(rest) {
            rest = rest[length..].trim_start_matches(is_space);
        }
        self.text.len() - rest.len()
    }

    /// Returns the byte length of the comment at the start of `text`, or `None` if there is none.
    fn measure_comment(&self, text: &str) -> Option<usize> {
        let is_json = self.format == Format::Json;
        if is_json && text.starts_with("/*") {
            return Some(text[2..].find("*/").map_or(text.len(), |end| end + 4));
        }
        text.starts_with(if is_json { "//" } else { "#" })
            .then(|| text.find(['\r', '\n']).unwrap_or(text.len()))
    }

    /// Returns the comments in `gap`, which must not contain keys or values.
    pub fn collect_comments_in_range(&self, gap: Range<usize>) -> Vec<&'p str> {
        let mut comments = Vec::new();
        let mut rest = self.text.get(gap).unwrap_or_default();
        while let Some(first) = rest.chars().next() {
            let length = self.measure_comment(rest);
            comments.extend(length.map(|length| &rest[..length]));
            rest = &rest[length.unwrap_or(first.len_utf8())..];
        }
        comments
    }

    pub fn collect_node_comments(&self, node: &Node) -> Vec<&'p str> {
        let source_text = self.text.get(node.span.clone()).unwrap_or_default();
        if self.format == Format::Yaml && source_text.starts_with(['|', '>']) {
            let header_length = source_text.find(['\r', '\n']).unwrap_or(source_text.len());
            return self
                .collect_comments_in_range(node.span.start..node.span.start + header_length);
        }
        if node.notation == Notation::Alias || !(node.is_map() || node.is_list()) {
            return Vec::new();
        }
        let mut comments = Vec::new();
        let mut consumed_offset = node.span.start;
        for item in node.items() {
            comments.extend(self.collect_comments_in_range(consumed_offset..item.key_span.start));
            comments.extend(self.collect_item_comments(item));
            consumed_offset = item.value.span.end;
        }
        comments.extend(self.collect_comments_in_range(consumed_offset..node.span.end));
        comments
    }

    pub fn collect_item_comments(&self, item: &NodeItem) -> Vec<&'p str> {
        let is_annotation = item.key == super::toml::ANNOTATION_KEY && item.key_span.is_empty();
        let gap = if is_annotation {
            0..0
        } else {
            item.key_span.end..item.value.span.start
        };
        [
            self.collect_comments_in_range(gap),
            self.collect_node_comments(&item.value),
        ]
        .concat()
    }
}

pub(super) fn is_line_end(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(['\r', '\n'])
}

fn strip_leading_newline(text: &str) -> &str {
    text.strip_prefix("\r\n")
        .or_else(|| text.strip_prefix('\n'))
        .unwrap_or(text)
}
