//! Parses a settings file: one JSON object, in which comments and trailing commas are allowed.

use jsonc_parser::CollectOptions;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value;

use crate::base::json::JSONC_OPTIONS;
use crate::base::text::{BOM, get_line_number};
use crate::base::{Error, Result};

pub(super) struct SettingsMember {
    pub key: String,
    pub value: Value,
    pub line: usize,
}

/// Returns the top-level members of `bytes` with their line numbers. Errors name the file `display_name`.
pub(super) fn parse_settings_file(display_name: &str, bytes: &[u8]) -> Result<Vec<SettingsMember>> {
    let text = str::from_utf8(bytes).map_err(|error| {
        Error::in_file(display_name, "is not UTF-8 text")
            .with_line_at_offset(bytes, error.valid_up_to())
            .with_hint("save it as UTF-8")
    })?;
    let text = text.trim_start_matches(BOM);
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSONC_OPTIONS)
        .map_err(|error| {
            Error::in_file(display_name, format!("is not valid JSON: {}", error.kind()))
                .with_line_at_offset(text.as_bytes(), error.range().start)
        })?;
    let object = match parsed.value {
        None => return Ok(Vec::new()),
        Some(ast::Value::Object(object)) => object,
        Some(_) => {
            return Err(Error::in_file(display_name, "must contain a JSON object")
                .with_line_at_offset(bytes, 0));
        }
    };
    let mut members = Vec::new();
    let (mut line, mut previous_offset) = (1, 0);
    for property in object.properties {
        let start = property.range().start;
        line += get_line_number(&text.as_bytes()[previous_offset..], start - previous_offset) - 1;
        previous_offset = start;
        members.push(SettingsMember {
            key: property.name.into_string(),
            value: convert_ast_value(property.value),
            line,
        });
    }
    Ok(members)
}

fn convert_ast_value(node: ast::Value<'_>) -> Value {
    match node {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::NumberLit(number) => number.value.parse().unwrap_or_default(),
        ast::Value::StringLit(text) => text.value.into(),
        ast::Value::Array(list) => list.elements.into_iter().map(convert_ast_value).collect(),
        ast::Value::Object(object) => object
            .properties
            .into_iter()
            .map(|property| {
                (
                    property.name.into_string(),
                    convert_ast_value(property.value),
                )
            })
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn parse_settings_file_returns_members_with_line_numbers() {
        let text =
            "\u{feff}{\n  // comment\n  \"a\": 1.5,\n\n  \"b\": [true, null, {\"c\": \"d\"}],\n}";
        let members = parse_settings_file("settings.json", text.as_bytes()).unwrap();
        let actual: Vec<_> = members
            .iter()
            .map(|member| (member.key.as_str(), member.value.clone(), member.line))
            .collect();
        assert_eq!(
            actual,
            [
                ("a", json!(1.5), 3),
                ("b", json!([true, null, {"c": "d"}]), 5)
            ]
        );
    }

    #[test]
    fn parse_settings_file_accepts_file_without_members() {
        for text in ["", "// comment\n", "{}"] {
            let members = parse_settings_file("settings.json", text.as_bytes()).unwrap();
            assert!(members.is_empty(), "{text}");
        }
    }

    #[test]
    fn parse_settings_file_reports_cause_and_line() {
        for (bytes, expected_prefix) in [
            (
                &b"{\n\"a\": \"\xff\"}"[..],
                "settings.json:2: is not UTF-8 text",
            ),
            (b"{\n\n\"a\": }", "settings.json:3: is not valid JSON"),
            (b"{'a': 1}", "settings.json:1: is not valid JSON"),
            (b"[]", "settings.json:1: must contain a JSON object"),
        ] {
            let error = parse_settings_file("settings.json", bytes).err().unwrap();
            assert!(error.to_string().starts_with(expected_prefix), "{error}");
        }
    }
}
