//! Locates a guard's policy file and parses it into the guard's settings.

mod migration;
mod normalization;
mod yaml;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::BuiltinHook;
use crate::base::text::BOM;
use crate::base::{Error, Result, limits};
use crate::edit::{Document, Format};

pub use normalization::normalize_pattern;

const TEMPLATE_FILE: &str = "config-template.yml";

/// The error is only the cause. The caller adds the file name and the line number.
type ParseResult<T> = std::result::Result<T, String>;

/// The type of the value of a policy key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PolicyValueKind {
    Flag,
    Names,
    Paths,
    Commands,
    /// Free text, which may span several lines.
    FreeText,
    NamesByName,
    PathsByName,
}

impl PolicyValueKind {
    fn is_map(self) -> bool {
        matches!(self, Self::NamesByName | Self::PathsByName)
    }
}

pub type PolicyKeys = &'static [(&'static str, PolicyValueKind)];

/// Finds the key `name` in `keys`, ignoring case.
fn find_key(keys: PolicyKeys, name: &str) -> ParseResult<(&'static str, PolicyValueKind)> {
    let found = keys.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.copied().ok_or_else(|| {
        let known_keys: Vec<&str> = keys.iter().map(|(key, _)| *key).collect();
        format!("unknown key `{name}`; use {}", known_keys.join(", "))
    })
}

#[derive(Default)]
pub struct Policy {
    /// The path relative to the scope root. `None` for a policy that comes from a lock.
    pub file: Option<String>,
    text: String,
    pub values: Map<String, Value>,
    key_lines: Vec<(&'static str, Option<usize>)>,
    /// Warnings about lines that are valid but probably unintended.
    pub warnings: Vec<Error>,
}

/// Returns the paths of the user's policy file and of the template that is its default.
pub fn get_policy_files(builtin: &BuiltinHook) -> [String; 2] {
    let directory = builtin.directory.trim_end_matches('/');
    [
        format!("{directory}/{}-config.yml", builtin.guard_id()),
        format!("{directory}/{TEMPLATE_FILE}"),
    ]
}

/// Returns the files that the policy of `builtin` may be in, in order of precedence.
pub fn list_policy_files(builtin: &BuiltinHook) -> Vec<String> {
    match builtin.policy {
        Some(_) => Vec::new(),
        None => get_policy_files(builtin).into(),
    }
}

/// Reads a file by its path relative to the scope root. Returns `None` if the file does not exist.
pub type ReadFileFn<'f> = &'f dyn Fn(&str) -> Result<Option<Vec<u8>>>;

pub fn read_from_disk(scope_root: &Path, file: &str) -> Result<Option<Vec<u8>>> {
    let path = scope_root.join(file);
    let to_file_error = |error: std::io::Error| Error::in_file(file, error);
    match path.metadata() {
        Err(_) if path.symlink_metadata().is_err() => Ok(None),
        Ok(metadata) if !metadata.is_file() => Err(Error::in_file(file, "is not a regular file")),
        Ok(metadata) if metadata.len() > limits::MAX_FILE_BYTES as u64 => {
            Err(Error::in_file(file, "is too large"))
        }
        _ => std::fs::read(path).map(Some).map_err(to_file_error),
    }
}

/// Returns `text` without its byte order mark and with LF line endings.
fn normalize_text(text: &str) -> String {
    let text = text.trim_start_matches(BOM);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Returns the policy file `text` as YAML, if it is in the line format of earlier versions and YAML would reject
/// or misread it.
pub fn migrate_text(text: &str, keys: PolicyKeys) -> Option<String> {
    let original = normalize_text(text);
    let yaml = migration::convert_to_yaml(&original, keys)?;
    let read_values = |text| Some(Policy::parse_yaml("", text, keys).ok()?.values);
    // YAML parsers disagree about where a tab is allowed.
    if Some(read_values(&yaml)?) == read_values(&original) && !original.contains('\t') {
        return None;
    }
    let bom = &text[..text.len() - text.trim_prefix(BOM).len()];
    let line_ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Some(bom.to_owned() + &yaml.replace('\n', line_ending)).filter(|migrated| migrated != text)
}

impl Policy {
    /// Loads the policy in `builtin`, or else the user's file. The template replaces a file that is missing or
    /// sets no key.
    pub fn load(
        builtin: &BuiltinHook,
        keys: PolicyKeys,
        read_file: ReadFileFn<'_>,
    ) -> Result<Self> {
        if let Some(map) = &builtin.policy {
            return Self::from_map(map, keys);
        }
        let [user_file, template_file] = get_policy_files(builtin);
        let policy = read_file(&user_file)?
            .map(|bytes| Self::parse(&user_file, bytes, keys))
            .transpose()?;
        if policy
            .as_ref()
            .is_none_or(|policy| policy.values.is_empty())
            && let Some(bytes) = read_file(&template_file)?
        {
            return Self::parse(&template_file, bytes, keys);
        }
        policy.ok_or_else(|| Error::in_file(user_file, "is missing"))
    }

    fn parse(file: &str, bytes: Vec<u8>, keys: PolicyKeys) -> Result<Self> {
        let text = String::from_utf8(bytes).map_err(|error| {
            Error::in_file(file, "not UTF-8")
                .with_line_at_offset(error.as_bytes(), error.utf8_error().valid_up_to())
        })?;
        let text = normalize_text(&text);
        if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
            return Err(Error {
                line: Some(index + 1),
                ..Error::in_file(file, "has an unresolved merge conflict")
            });
        }
        let yaml = migration::convert_to_yaml(&text, keys).unwrap_or(text);
        Self::parse_yaml(file, &yaml, keys)
    }

    fn parse_yaml(file: &str, text: &str, keys: PolicyKeys) -> Result<Self> {
        let document = Document::parse(file, text, Format::Yaml)?;
        Self::from_node(&document, &document.root, keys)
    }

    /// Normalizes `text` and appends it to the list at `key`, or at `map_key` in the map at `key`.
    fn add_item(
        &mut self,
        (key, kind): (&'static str, PolicyValueKind),
        map_key: Option<&str>,
        text: &str,
        line: Option<usize>,
    ) -> Result<()> {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let item = Vec::from_iter(lines).join(" ");
        if item.is_empty() {
            return Err(self.make_error(line, format!("an item of `{key}` is empty")));
        }
        if let Some(warning) = normalization::find_pattern_warning(&item, kind) {
            self.warnings.push(self.make_error(line, warning));
        }
        let items = normalization::normalize_pattern(item, kind)
            .map_err(|cause| self.make_error(line, cause))?;
        let mut list = &mut self.values[key];
        if let Some(name) = map_key {
            list = &mut list[name];
        }
        if let Value::Array(list) = list {
            list.extend(items.into_iter().map(Value::String));
        }
        Ok(())
    }

    pub fn deserialize_settings<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.values).map_err(|error| self.make_error(None, error))
    }

    fn make_error(&self, line: Option<usize>, cause: impl std::fmt::Display) -> Error {
        Error {
            file: self.file.clone(),
            line,
            ..Error::new(cause)
        }
    }

    /// Creates an error at the first line from `key` onward that contains `item`. If `item` is empty, that is
    /// the line of `key`.
    pub fn make_item_error(&self, key: &str, item: &str, cause: impl std::fmt::Display) -> Error {
        let key_entry = self
            .key_lines
            .iter()
            .find(|(known_key, _)| *known_key == key);
        let key_line = key_entry.and_then(|(_, line)| *line).unwrap_or(1);
        let mut lines_from_key = self.text.lines().skip(key_line - 1);
        let offset = lines_from_key
            .position(|line| line.contains(item))
            .unwrap_or_default();
        self.make_error(self.file.as_ref().map(|_| key_line + offset), cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const KEYS: PolicyKeys = &[
        ("audit", PolicyValueKind::Flag),
        ("paths", PolicyValueKind::Paths),
        ("commands", PolicyValueKind::Commands),
        ("rules", PolicyValueKind::FreeText),
        ("scopes", PolicyValueKind::PathsByName),
    ];

    fn parse_values(text: &str) -> Value {
        let policy = Policy::parse("policy.yml", text.into(), KEYS);
        Value::Object(
            policy
                .unwrap_or_else(|error| panic!("{text}: {error}"))
                .values,
        )
    }

    #[test]
    fn parse_reads_yaml_and_needs_no_migration() {
        let expected = json!({"paths": ["a", "é"], "scopes": {"dev": ["a"]}});
        for text in [
            "paths: [a, é]\nscopes:\n  Dev: [a]\n",
            "paths:\n  [\n    \"a\", # comment\n    é,\n  ]\nscopes: { dev: [a] }\n",
            "\u{feff}---\r\npaths:\r\n- &name a\r\n- >-\r\n  é\r\nscopes:\r\n  dev:\r\n  - *name\r\n...\r\n",
            "paths: [a, \"\\u00e9\"]\nscopes:\n    dev:\n        - 'a'\n",
            "  paths:\n    - a\n    - é\n  scopes:\n    dev:\n      [a]",
            "{\n  \"paths\": [\"a\", \"é\"],\n  \"scopes\": {\"dev\": [\"a\"]}\n}",
        ] {
            assert_eq!(parse_values(text), expected, "{text}");
            assert_eq!(migrate_text(text, KEYS), None, "{text}");
        }
    }

    #[test]
    fn line_format_has_the_same_meaning_before_and_after_migration() {
        for (text, expected) in [
            (
                "\u{feff}---\r\nAudit: 'yEs' # comment\r\n---\r\n",
                json!({"audit": true}),
            ),
            (
                "paths: [*.pem, 'it''s', \"a\\\"b\", a #b, !c, d: e,]",
                json!({"paths": ["*.pem", "it's", "a\"b", "a #b", "!c", "d: e"]}),
            ),
            (
                "commands:\n\t- !git log # comment\n- a#b\n\u{a0}- 'c'#d",
                json!({"commands": ["!git log", "a#b", "c"]}),
            ),
            (
                "commands:\n  - a\n    - b\n",
                json!({"commands": ["a", "b"]}),
            ),
            (
                "paths:\n- \"src\\new\"\n- 2024\n- no\n- ~\n- @types/\n- %a\n- ? b\n- - c\n- d:\n- `e`",
                json!({"paths": ["src\\new", "2024", "no", "~", "@types/", "%a", "? b", "- c", "d:", "e"]}),
            ),
            (
                "rules:\n- Note: one,\n\n  two. # a\n  b\n\n- >\n      # three\n  four\n# c\n-\n five",
                json!({"rules": ["Note: one, two.", "# three four", "five"]}),
            ),
            (
                "scopes: {}\n\t*.py: [a]\n qa :\n- b",
                json!({"scopes": {"*.py": ["a"], "qa": ["b"]}}),
            ),
        ] {
            assert_eq!(parse_values(text), expected, "{text}");
            let migrated = migrate_text(text, KEYS).unwrap();
            let policy = Policy::parse_yaml("policy.yml", &migrated, KEYS).unwrap();
            assert_eq!(Value::Object(policy.values), expected, "{migrated}");
            assert_eq!(parse_values(&migrated), expected, "{migrated}");
            assert_eq!(migrated.split('\n').count(), text.split('\n').count());
            assert_eq!(migrated.contains("comment"), text.contains("comment"));
            assert_eq!(migrate_text(&migrated, KEYS), None, "{migrated}");
            serde_yaml::from_str::<serde_yaml::Value>(migrated.trim_prefix(BOM)).unwrap();
        }
    }

    #[test]
    fn parse_reports_the_line_and_cause_of_an_error() {
        for (bytes, line, cause) in [
            (&b"\nbogus: 1"[..], 2, "unknown key `bogus`"),
            (b"paths: [*.pem]\nbogus: []", 2, "unknown key `bogus`"),
            (b"audit: maybe", 1, "must be true or false"),
            (b"paths: []\nPaths: []", 2, "appears twice"),
            (b"scopes:\n  a: [b]\n  A: [c]", 3, "appears twice"),
            (b"paths: [a]\n- b", 2, "invalid YAML"),
            (b"paths:\n  a: [b]", 2, "must be a list"),
            (b"scopes: [a]", 1, "must be a mapping"),
            (b"paths:\n- a\n  b", 2, "spans several lines"),
            (b"paths:\n- |\n  a\n  b", 2, "spans several lines"),
            (b"commands: [a,\n  !git log]", 2, "as a tag"),
            (b"paths: [*.{a,b}]", 1, "invalid YAML"),
            (b"paths:\n- ''", 2, "is empty"),
            (b"paths:\n- \xff", 2, "not UTF-8"),
        ] {
            let error = Policy::parse("policy.yml", bytes.into(), KEYS)
                .err()
                .unwrap();
            assert!(
                error.line == Some(line) && error.cause.contains(cause),
                "expected {cause}: {error}"
            );
        }
    }
}
