//! The `env` key of Claude Code's settings.

use std::collections::BTreeMap;

use serde_json::Value;

/// Converts `env` to variables. Omits those that no process can receive.
pub(crate) fn parse_environment(env: &Value) -> BTreeMap<String, String> {
    let members = env.as_object().into_iter().flatten();
    members
        .map(|(name, value)| (name.clone(), format_value(value)))
        .filter(|(name, value)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        })
        .collect()
}

/// Converts `value` to a string as JavaScript does. Claude Code expands nothing in it.
fn format_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(format_value)).join(","),
        Value::Object(_) => "[object Object]".to_owned(),
        scalar => scalar.to_string(),
    }
}
