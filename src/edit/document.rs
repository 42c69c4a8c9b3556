//! A parsed file with its source text, and errors that refer to lines in that text.

use std::fmt::Display;

use super::patch::Patch;
use super::splice::Splicer;
use super::tree::{Node, Notation};
use super::{json, toml, yaml};
use crate::base::text::BOM;
use crate::base::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// JSON, with comments and trailing commas allowed.
    Json,
    Toml,
    Yaml,
}

impl Format {
    pub fn from_path(path: &str) -> Option<Self> {
        match path.rsplit('.').next()? {
            "json" | "jsonc" | "registry" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            "yml" | "yaml" => Some(Self::Yaml),
            _ => None,
        }
    }

    fn display_name(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Toml => "TOML",
            Self::Yaml => "YAML",
        }
    }
}

/// A parsed file whose root is a map. A file that is empty or has only comments is an empty map.
#[derive(Debug)]
pub struct Document {
    pub path: String,
    pub root: Node,
    pub(super) format: Format,
    /// The source text without its byte order mark. All offsets refer to this text.
    pub(super) text: String,
    pub(super) has_bom: bool,
}

impl Document {
    pub fn parse(path: &str, text: &str, format: Format) -> Result<Self> {
        let body = text.trim_prefix(BOM);
        let root = match format {
            Format::Json => json::parse(body),
            Format::Toml => toml::parse(body),
            Format::Yaml => yaml::parse(body),
        };
        let root = root.map_err(|syntax_error| {
            Error::in_file(
                path,
                format!("invalid {}: {}", format.display_name(), syntax_error.cause),
            )
            .with_line_at_offset(body.as_bytes(), syntax_error.offset)
            .with_hint(get_syntax_hint(body, syntax_error.offset))
        })?;
        let document = Self {
            path: path.to_owned(),
            root,
            format,
            text: body.to_owned(),
            has_bom: body.len() < text.len(),
        };
        document.expect_map(&document.root, "the file")?;
        Ok(document)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns whether the file contains no value, not even `{}`.
    pub fn is_blank(&self) -> bool {
        self.root.notation == Notation::Implicit && self.root.items().is_empty()
    }

    pub fn has_comments(&self) -> bool {
        self.first_comment_offset().is_some()
    }

    /// Returns the comments of a JSON or YAML file in source order.
    pub fn collect_comments(&self) -> Vec<&str> {
        let patch = Patch::new(self);
        let splicer = Splicer::new(&patch);
        let span = &self.root.span;
        let comments = [
            splicer.collect_comments_in_range(0..span.start),
            splicer.collect_node_comments(&self.root),
            splicer.collect_comments_in_range(span.end..self.text.len()),
        ];
        let reborrow_from_document =
            |comment: &str| &self.text[self.get_substring_offset(comment)..][..comment.len()];
        comments
            .concat()
            .into_iter()
            .map(reborrow_from_document)
            .collect()
    }

    /// Returns the byte offset of the first comment.
    pub fn first_comment_offset(&self) -> Option<usize> {
        Some(self.get_substring_offset(self.collect_comments().first()?))
    }

    fn get_substring_offset(&self, substring: &str) -> usize {
        substring.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// Returns the byte offset of the first trailing comma.
    pub fn find_trailing_comma(&self) -> Option<usize> {
        fn find_in_node(splicer: &Splicer<'_>, node: &Node) -> Option<usize> {
            let inner = node
                .items()
                .iter()
                .find_map(|item| find_in_node(splicer, &item.value));
            inner.or_else(|| splicer.find_comma_after(node, node.items().len().checked_sub(1)?))
        }
        find_in_node(&Splicer::new(&Patch::new(self)), &self.root)
    }

    /// Returns a counter that maps offsets to line numbers. Each lookup scans only from the previous offset.
    pub fn line_counter(&self) -> LineCounter<'_> {
        LineCounter {
            text: self.text.as_bytes(),
            offset: 0,
            line: 1,
        }
    }

    pub fn error_at_node(&self, node: &Node, cause: impl Display) -> Error {
        self.locate_error(Error::new(cause), node.start_offset())
    }

    /// Sets the location of `error` to this file and the line that contains byte `offset`.
    pub fn locate_error(&self, error: Error, offset: usize) -> Error {
        Error {
            file: Some(self.path.clone()),
            ..error
        }
        .with_line_at_offset(self.text.as_bytes(), offset)
    }

    pub fn type_error(&self, node: &Node, subject: &str, expected: &str) -> Error {
        self.error_at_node(
            node,
            format!(
                "{subject} must be {expected}, but is {}",
                node.describe_type()
            ),
        )
        .with_hint(format!("change it to {expected}, or remove it"))
    }

    pub fn expect_map<'n>(&self, node: &'n Node, subject: &str) -> Result<&'n Node> {
        if node.is_map() {
            Ok(node)
        } else {
            Err(self.type_error(node, subject, "a mapping"))
        }
    }

    /// Returns the value of `key` in `parent`, or `None` if it is absent or null. Fails if `parent` has a key
    /// that differs only in case, `_` or `-`, because that key would be silently ignored.
    pub fn get_field<'n>(&self, parent: &'n Node, key: &str) -> Result<Option<&'n Node>> {
        if let Some(node) = parent.get(key) {
            return Ok(Some(node).filter(|node| !node.is_null()));
        }
        let normalize_key = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        let is_similar = |other: &str| {
            other.len().abs_diff(key.len()) < 2 && normalize_key(other) == normalize_key(key)
        };
        match parent.items().iter().find(|item| is_similar(&item.key)) {
            Some(item) => {
                let error = Error::new(format!("the key `{}` would be ignored", item.key));
                Err(self.locate_error(
                    error.with_hint(format!("rename it to `{key}`")),
                    item.start_offset(),
                ))
            }
            None => Ok(None),
        }
    }

    pub fn get_map_field<'n>(&self, parent: &'n Node, key: &str) -> Result<Option<&'n Node>> {
        self.get_typed_field(parent, key, "a mapping", |node| {
            node.is_map().then_some(node)
        })
    }

    pub fn get_list_field<'n>(&self, parent: &'n Node, key: &str) -> Result<Vec<&'n Node>> {
        let list =
            self.get_typed_field(parent, key, "a list", |node| node.is_list().then_some(node))?;
        Ok(list.into_iter().flat_map(Node::elements).collect())
    }

    pub fn get_bool_field(&self, parent: &Node, key: &str) -> Result<Option<bool>> {
        self.get_typed_field(parent, key, "true or false", Node::as_bool)
    }

    pub fn get_string_field<'n>(&self, parent: &'n Node, key: &str) -> Result<Option<&'n str>> {
        self.get_typed_field(parent, key, "a string", Node::as_str)
    }

    pub fn require_string_field<'n>(&self, parent: &'n Node, key: &str) -> Result<&'n str> {
        let text = self
            .get_string_field(parent, key)?
            .filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| {
            self.error_at_node(parent, format!("`{key}` is missing or empty"))
                .with_hint(format!("add `{key}`"))
        })
    }

    /// Fails at the first key of `map` that is not in `known_keys`.
    pub fn reject_unknown_keys(&self, map: &Node, known_keys: &[&str]) -> Result<()> {
        for item in map.effective_members() {
            if !known_keys.contains(&item.key.as_str()) {
                let error = Error::unknown_name("key", &item.key, known_keys.iter().copied());
                return Err(self.locate_error(error, item.start_offset()));
            }
        }
        Ok(())
    }

    fn get_typed_field<'n, T>(
        &self,
        parent: &'n Node,
        key: &str,
        expected: &str,
        convert: impl Fn(&'n Node) -> Option<T>,
    ) -> Result<Option<T>> {
        let convert = |node| {
            convert(node).ok_or_else(|| self.type_error(node, &format!("`{key}`"), expected))
        };
        self.get_field(parent, key)?.map(convert).transpose()
    }
}

pub struct LineCounter<'d> {
    text: &'d [u8],
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    /// Returns the one-based number of the line that contains byte `offset`.
    pub fn line_at(&mut self, offset: usize) -> usize {
        let offset = offset.min(self.text.len());
        let count_newlines = |from, to| memchr::memchr_iter(b'\n', &self.text[from..to]).count();
        if offset >= self.offset {
            self.line += count_newlines(self.offset, offset);
        } else {
            self.line -= count_newlines(offset, self.offset);
        }
        self.offset = offset;
        self.line
    }
}

/// Returns a hint for the syntax error at `offset`. Detects conflict markers and copy-and-paste artifacts,
/// which the parsers' messages do not identify.
fn get_syntax_hint(text: &str, offset: usize) -> &'static str {
    let line_number = crate::base::text::get_line_number(text.as_bytes(), offset);
    let line = text.lines().nth(line_number - 1).unwrap_or_default();
    if text.lines().any(|line| line.starts_with("<<<<<<< ")) {
        "resolve the merge conflict manually, then run `hookboard --apply`"
    } else if text.trim_start().starts_with("```") {
        "remove the surrounding ``` lines"
    } else if text
        .lines()
        .take(line_number)
        .skip(line_number.saturating_sub(2))
        .any(|line| line.contains('\u{a0}'))
    {
        "this line or the previous one has a no-break space (U+00A0); replace it with a regular space"
    } else if line.contains(": *")
        || line.contains("[*")
        || line.contains("- *")
        || line.contains(", *")
    {
        "if a text on that line starts with `*`, put it in quotes"
    } else {
        "correct that line, or restore the file from version control"
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Format::{Json, Toml, Yaml};
    use super::*;

    fn parse_document(text: &str, format: Format) -> Document {
        Document::parse("file", text, format).unwrap_or_else(|error| panic!("{text:?}: {error}"))
    }

    #[test]
    fn parse_reads_each_notation_into_same_tree() {
        let expected = json!({"a": {"b": [{"c": 1}, {"c": "x"}], "d": true}});
        for (format, text) in [
            (Json, r#"{"a": {"b": [{"c": 1}, {"c": "x"}], "d": true}}"#),
            (
                Json,
                "\u{feff}// note\r\n{\"a\": {\"b\": [{\"c\": 1}, {\"c\": \"\\u0078\"},], /* note */ \"d\": true,}}",
            ),
            (Toml, "[a]\nb = [{ c = 1 }, { c = 'x' }]\nd = true\n"),
            (
                Toml,
                "a.b = [{ c = 1 }, { c = \"x\" }]\na.d = true # note\n",
            ),
            (
                Toml,
                "[a]\r\nd = true\r\n[[a.b]]\r\nc = 1\r\n[[a.b]]\r\nc = 'x'\r\n",
            ),
            (Yaml, "a:\n  b:\n    - c: 1\n    - c: x # note\n  d: true\n"),
            (
                Yaml,
                "\u{feff}---\r\na: {b: [{c: 1}, {c: \"x\"}], d: true}\r\n",
            ),
        ] {
            assert_eq!(
                parse_document(text, format).root.to_value(),
                expected,
                "{text:?}"
            );
        }
    }

    #[test]
    fn parse_resolves_yaml_scalars() {
        for (scalar, expected) in [
            ("", json!(null)),
            ("~", json!(null)),
            ("yes", json!(true)),
            ("Off", json!(false)),
            ("'yes'", json!("yes")),
            ("-12", json!(-12)),
            ("1.5", json!(1.5)),
            ("1.2.3", json!("1.2.3")),
            (r#""a\tb""#, json!("a\tb")),
            ("|\n  a\n  b", json!("a\nb\n")),
            (">-\n  a\n  b", json!("a b")),
        ] {
            let document = parse_document(&format!("key: {scalar}\n"), Yaml);
            assert_eq!(document.root.to_value()["key"], expected, "{scalar:?}");
        }
    }

    #[test]
    fn parse_expands_yaml_aliases_and_merge_keys() {
        let document = parse_document(
            "a: &base {x: 1, y: 2}\nb: *base\nc: {<<: *base, y: 3}\n",
            Yaml,
        );
        let expected = json!({"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 2}, "c": {"x": 1, "y": 3}});
        assert_eq!(document.root.to_value(), expected);
    }

    #[test]
    fn parse_uses_last_duplicate_key() {
        for (format, text) in [
            (Json, r#"{"a": "first", "a": "last"}"#),
            (Yaml, "a: first\na: last\n"),
        ] {
            assert_eq!(
                parse_document(text, format).root.get_str("a"),
                Some("last"),
                "{text:?}"
            );
        }
    }

    #[test]
    fn is_blank_requires_no_value() {
        for (format, text, expected) in [
            (Json, "", true),
            (Json, "// note\n", true),
            (Json, "{}", false),
            (Toml, "# note\n", true),
            (Yaml, "# note\n", true),
            (Yaml, "{}\n", false),
        ] {
            assert_eq!(
                parse_document(text, format).is_blank(),
                expected,
                "{text:?}"
            );
        }
    }

    #[test]
    fn parse_reports_cause_and_line() {
        let nested = format!("{{\"a\":\n{}{}}}", "[".repeat(70), "]".repeat(70));
        for (format, text, line, cause) in [
            (Json, "{\n  \"a\": 1,\n  \"b\": ?\n}", 3, "invalid JSON"),
            (Json, nested.as_str(), 2, "nesting depth exceeds"),
            (Json, "\n[]", 2, "the file must be a mapping"),
            (Toml, "a = 1\na = 2\n", 2, "invalid TOML"),
            (Yaml, "a: 1\nb: c: d\n", 2, "invalid YAML"),
            (Yaml, "a: 1\n{b: 2}: 3\n", 2, "a key must be a string"),
        ] {
            let error = Document::parse("file", text, format).unwrap_err();
            assert!(error.cause.contains(cause), "{text:?}: {error}");
            assert_eq!(error.line, Some(line), "{text:?}: {error}");
        }
    }

    #[test]
    fn collect_comments_ignores_strings() {
        for (format, text, expected) in [
            (
                Json,
                "// a\n{\"url\": \"http://x\" /* b */}",
                ["// a", "/* b */"],
            ),
            (Yaml, "# a\nkey: 'x # y' # b\n", ["# a", "# b"]),
        ] {
            assert_eq!(
                parse_document(text, format).collect_comments(),
                expected,
                "{text:?}"
            );
        }
    }

    #[test]
    fn get_bool_field_rejects_wrong_type_and_misspelled_key() {
        for (text, expected) in [
            ("is_on: false", Ok(Some(false))),
            ("is_on:", Ok(None)),
            ("other: true", Ok(None)),
            (
                "is_on: 'no'",
                Err("`is_on` must be true or false, but is a string"),
            ),
            ("isOn: true", Err("the key `isOn` would be ignored")),
        ] {
            let document = parse_document(text, Yaml);
            let actual = document
                .get_bool_field(&document.root, "is_on")
                .map_err(|error| error.cause);
            assert_eq!(actual, expected.map_err(str::to_owned), "{text:?}");
        }
    }
}
