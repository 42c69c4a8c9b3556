//! Describes the differences between two JSON objects. It knows no keys, so it cannot omit a new one.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::format_list_with_limit;
use crate::base::text::truncate_chars;

/// The maximum number of characters of a value in a summary line.
const MAX_VALUE_CHARS: usize = 72;
/// The maximum number of items of one list in a summary line.
const MAX_LISTED_ITEMS: usize = 12;

/// Returns a predicate such as "sets `a` to `x`, and adds `y` to `b`", or `None` if `old` equals `new`.
pub(super) fn describe_differences(
    old: &Map<String, Value>,
    new: &Map<String, Value>,
) -> Option<String> {
    let mut phrases = Vec::new();
    collect_phrases("", old, new, &mut phrases);
    let last = phrases.pop()?;
    Some(match phrases.as_slice() {
        [] => last,
        leading => format!("{}, and {last}", leading.join(", ")),
    })
}

fn collect_phrases(
    key_prefix: &str,
    old: &Map<String, Value>,
    new: &Map<String, Value>,
    phrases: &mut Vec<String>,
) {
    let added_keys = new.keys().filter(|key| !old.contains_key(*key));
    for name in old.keys().chain(added_keys) {
        let key = format!("{key_prefix}{name}");
        match (old.get(name), new.get(name)) {
            (old, new) if old == new => {}
            (_, None) => phrases.push(format!("drops `{key}`")),
            (old, Some(Value::Object(new))) if old.is_none_or(Value::is_object) => {
                let empty = Map::new();
                let old = old.and_then(Value::as_object).unwrap_or(&empty);
                collect_phrases(&format!("{key}."), old, new, phrases);
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                phrases.extend(describe_list_change(&key, old, new));
            }
            (None | Some(Value::Null), Some(new)) => {
                phrases.push(format!("sets `{key}` to {}", format_value(new)));
            }
            (Some(old), Some(new)) => phrases.push(match [old, new].map(format_value) {
                [old, new] if old == new => format!("changes the end of `{key}`"),
                [old, new] => format!("changes `{key}` from {old} to {new}"),
            }),
        }
    }
}

fn describe_list_change(key: &str, old: &[Value], new: &[Value]) -> Vec<String> {
    let mut phrases = Vec::new();
    for (verb, preposition, items, other_items) in
        [("removes", "from", old, new), ("adds", "to", new, old)]
    {
        let other_items = HashSet::<&Value>::from_iter(other_items);
        let items = Vec::from_iter(items.iter().filter(|item| !other_items.contains(item)));
        if !items.is_empty() {
            let items = format_items(items);
            phrases.push(format!("{verb} {items} {preposition} `{key}`"));
        }
    }
    if phrases.is_empty() {
        phrases.push(format!("reorders `{key}`"));
    }
    phrases
}

fn format_items<'v>(items: impl IntoIterator<Item = &'v Value>) -> String {
    let items = Vec::from_iter(items.into_iter().map(format_value));
    let items = Vec::from_iter(items.iter().map(String::as_str));
    format_list_with_limit(&items, "item", MAX_LISTED_ITEMS)
}

fn format_value(value: &Value) -> String {
    let text = match value {
        Value::Array(items) if !items.is_empty() => return format_items(items),
        // YAML reads a key that has no items below it as null.
        Value::Array(_) | Value::Null => return "an empty list".to_owned(),
        Value::String(text) => text.trim_end().replace('\n', "\\n"),
        other => other.to_string(),
    };
    format!("`{}`", truncate_chars(&text, MAX_VALUE_CHARS))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn describe_differences_names_keys_and_values() {
        let long_text = "x".repeat(MAX_VALUE_CHARS);
        for (old, new, expected) in [
            (json!({"a": ["x"]}), json!({"a": ["x"]}), None),
            (
                json!({"a": ["x"]}),
                json!({"a": ["y"]}),
                Some("removes `x` from `a`, and adds `y` to `a`"),
            ),
            (
                json!({}),
                json!({"a": ["x", "y"]}),
                Some("sets `a` to `x` and `y`"),
            ),
            (
                json!({}),
                json!({"a": null}),
                Some("sets `a` to an empty list"),
            ),
            (json!({"a": []}), json!({}), Some("drops `a`")),
            (
                json!({"a": ["x", "y"]}),
                json!({"a": ["y", "x"]}),
                Some("reorders `a`"),
            ),
            (
                json!({"a": true}),
                json!({"a": false}),
                Some("changes `a` from `true` to `false`"),
            ),
            (
                json!({}),
                json!({"a": {"b": 1, "c": "x\ny\n"}}),
                Some("sets `a.b` to `1`, and sets `a.c` to `x\\ny`"),
            ),
            (
                json!({"a": format!("{long_text}1")}),
                json!({"a": format!("{long_text}2")}),
                Some("changes the end of `a`"),
            ),
        ] {
            let actual = describe_differences(old.as_object().unwrap(), new.as_object().unwrap());
            assert_eq!(actual.as_deref(), expected);
        }
    }
}
