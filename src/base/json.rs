//! JSON helpers that keep values unparsed, so that large values are cheap and unusual ones pass through.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use jsonc_parser::ParseOptions;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) type RawMembers<'t> = BTreeMap<String, &'t RawValue>;

/// Parses the object in `text` into `members`. On error, `members` holds those that were parsed before it.
pub(crate) fn read_members<'t>(
    text: &'t str,
    members: &mut RawMembers<'t>,
) -> serde_json::Result<()> {
    struct MemberCollector<'m, 't>(&'m mut RawMembers<'t>);

    impl<'t> Visitor<'t> for MemberCollector<'_, 't> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                self.0.insert(parse_string(key).unwrap_or_default(), value);
            }
            Ok(())
        }
    }

    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_map(MemberCollector(members))?;
    parser.end()
}

/// Returns the members of `text`, or `None` if it is not a single JSON object.
pub(crate) fn parse_members(text: &str) -> Option<RawMembers<'_>> {
    let mut members = RawMembers::new();
    read_members(text, &mut members).ok()?;
    Some(members)
}

/// Returns `value` as a string, or `None` if it has another type.
pub(crate) fn parse_string(value: &RawValue) -> Option<String> {
    serde_json::from_str(&replace_lone_surrogates(value.get())).ok()
}

/// Parses `value`. Returns `None` if it is nested too deeply.
pub(crate) fn parse_value(value: &RawValue) -> Option<Value> {
    serde_json::from_str(&replace_lone_surrogates(value.get())).ok()
}

/// Replaces each unpaired surrogate escape in `json` with `\ufffd`, which has the same length. An agent sends
/// one when it truncates text inside an emoji, and strict parsers then reject the whole document.
pub(crate) fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    const ESCAPE_LENGTH: usize = r"\ud800".len();
    let parse_code_unit = |offset: usize| {
        let digits = json
            .get(offset..offset + ESCAPE_LENGTH)?
            .strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut repaired = Cow::Borrowed(json);
    let mut next_offset = 0;
    for offset in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if offset < next_offset {
            continue;
        }
        next_offset = offset + 2;
        match parse_code_unit(offset) {
            Some(0xd800..0xdc00)
                if matches!(
                    parse_code_unit(offset + ESCAPE_LENGTH),
                    Some(0xdc00..0xe000)
                ) =>
            {
                next_offset = offset + 2 * ESCAPE_LENGTH;
            }
            Some(0xd800..0xe000) => repaired
                .to_mut()
                .replace_range(offset..offset + ESCAPE_LENGTH, r"\ufffd"),
            _ => {}
        }
    }
    repaired
}

/// Converts `tool_name`, `ToolName` or `Tool_Name` to `toolName`. Leaves names like `NODE_ENV` and `-i`
/// as is.
pub(crate) fn to_camel_case(name: &str) -> String {
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.contains(|c: char| c.is_ascii_lowercase())
    {
        return name.to_owned();
    }
    let mut joined = String::with_capacity(name.len());
    for word in name.split('_') {
        let mut characters = word.chars();
        joined.push(match characters.next() {
            Some(first) if joined.is_empty() => first.to_ascii_lowercase(),
            Some(first) => first.to_ascii_uppercase(),
            None => '_',
        });
        joined.extend(characters);
    }
    joined
}

/// A JSON document stored as fragments, so that long values are borrowed instead of copied.
#[derive(Default)]
pub(crate) struct JsonFragments<'t>(Vec<Cow<'t, str>>);

impl<'t> JsonFragments<'t> {
    const MIN_BORROWED_BYTES: usize = 16 << 10;

    pub fn from_value(value: impl serde::Serialize) -> Self {
        Self(vec![
            serde_json::to_string(&value).unwrap_or_default().into(),
        ])
    }

    pub fn from_raw(value: &'t RawValue) -> Self {
        Self(vec![replace_lone_surrogates(value.get())])
    }

    pub fn from_members(members: BTreeMap<String, Self>) -> Self {
        let mut object = Self(vec![String::from("{").into()]);
        for (index, (key, value)) in members.into_iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            object.push(format!("{comma}{}:", Value::from(key)).into());
            for fragment in value.0 {
                object.push(fragment);
            }
        }
        object.push("}".into());
        object
    }

    fn push(&mut self, fragment: Cow<'t, str>) {
        match self.0.last_mut() {
            Some(last)
                if fragment.len() < Self::MIN_BORROWED_BYTES
                    && last.len() < Self::MIN_BORROWED_BYTES =>
            {
                last.to_mut().push_str(&fragment);
            }
            _ => self.0.push(fragment),
        }
    }

    pub fn to_byte_slices(&self) -> Vec<&[u8]> {
        self.0.iter().map(|fragment| fragment.as_bytes()).collect()
    }

    pub fn to_text(&self) -> Cow<'_, str> {
        match self.0.as_slice() {
            [only] => Cow::Borrowed(only),
            fragments => fragments.concat().into(),
        }
    }
}

/// Stricter than the parser's defaults, which accept syntax that no agent does.
pub(crate) const JSONC_OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Formats one member of an object, whose `value` is already JSON.
pub(crate) fn format_member(key: &str, value: impl std::fmt::Display) -> String {
    format!("{}: {value}", Value::from(key))
}

/// Joins `lines` with commas and encloses them in `brackets`, indented by `depth` levels.
pub(crate) fn format_block(brackets: &str, lines: Vec<String>, depth: usize) -> String {
    if lines.is_empty() {
        return brackets.to_owned();
    }
    let (open, close) = brackets.split_at(1);
    let (inner_indent, outer_indent) = ("  ".repeat(depth), "  ".repeat(depth - 1));
    let lines = lines.join(&format!(",\n{inner_indent}"));
    format!("{open}\n{inner_indent}{lines}\n{outer_indent}{close}")
}

/// Formats `value` on one line, with a space after each colon and comma.
pub(crate) fn format_on_one_line(value: &Value) -> String {
    let join = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => {
            format!("[{}]", join(items.iter().map(format_on_one_line).collect()))
        }
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(key, item)| format_member(key, format_on_one_line(item)));
            format!("{{{}}}", join(members.collect()))
        }
        scalar => scalar.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_members_accepts_only_one_object() {
        let members = parse_members(r#"{"a": 1, "b": [ 1e999 ], "a": 2}"#).unwrap();
        assert_eq!((members["a"].get(), members["b"].get()), ("2", "[ 1e999 ]"));
        for text in ["", "[]", "{} {}", r#"{"a": }"#] {
            assert!(parse_members(text).is_none(), "{text}");
        }
    }

    #[test]
    fn read_members_keeps_the_members_before_an_error() {
        let mut members = RawMembers::new();
        assert!(read_members(r#"{"a": 1, "b": "trunc"#, &mut members).is_err());
        assert_eq!(Vec::from_iter(members.keys()), ["a"]);
    }

    #[test]
    fn replace_lone_surrogates_keeps_pairs_and_escaped_backslashes() {
        for (json, expected) in [
            (r"\ud83d", r"\ufffd"),
            (r"\uDE00\ud83dé", r"\ufffd\ufffdé"),
            (r"\ud83d\ud83d\ude00", r"\ufffd\ud83d\ude00"),
            (r"\\ud83d", r"\\ud83d"),
            (r"\ud8", r"\ud8"),
        ] {
            assert_eq!(replace_lone_surrogates(json), expected);
        }
    }

    #[test]
    fn to_camel_case_converts_only_identifiers() {
        for name in ["tool_name", "ToolName", "Tool_Name", "toolName"] {
            assert_eq!(to_camel_case(name), "toolName");
        }
        for name in ["NODE_ENV", "-i", "_private", ""] {
            assert_eq!(to_camel_case(name), name);
        }
    }

    #[test]
    fn from_members_borrows_long_values() {
        let long_text = "x".repeat(JsonFragments::MIN_BORROWED_BYTES);
        let long_value = serde_json::value::to_raw_value(&long_text).unwrap();
        let object = JsonFragments::from_members(BTreeMap::from([
            ("a\"".to_owned(), JsonFragments::from_value(1)),
            ("b".to_owned(), JsonFragments::from_raw(&long_value)),
        ]));
        assert_eq!(
            object.to_text(),
            format!(r#"{{"a\"":1,"b":"{long_text}"}}"#)
        );
        assert_eq!(
            object.to_byte_slices()[1].as_ptr(),
            long_value.get().as_ptr()
        );
    }
}
