//! Applies a hook's rewrite, which uses normalized names, to the agent's native arguments.

use heck::ToSnakeCase;
use serde_json::{Map, Value};

use crate::base::json;
use crate::runtime::request::arguments::{ToolArguments, normalize_argument_name};
use crate::runtime::request::call::HookCall;

pub(super) enum RewriteOutcome {
    Unchanged,
    /// The tool has no such argument. For example, a patch has no `content`.
    Unsupported,
    /// The whole payload, with the new arguments.
    Payload(String),
}

/// Returns the tool's arguments under their native names, or `None` if they are not a JSON object.
pub(crate) fn get_native_arguments(call: &HookCall<'_>) -> Option<Map<String, Value>> {
    match json::parse_value(call.get_field("toolInput")?)? {
        Value::Object(arguments) => Some(arguments),
        Value::String(text) => serde_json::from_str(&json::replace_lone_surrogates(&text)).ok(),
        _ => None,
    }
}

pub(super) fn apply_rewrite(call: &HookCall<'_>, changes: &Map<String, Value>) -> RewriteOutcome {
    let arguments = ToolArguments::from_call(call);
    let mut native_input = get_native_arguments(call);
    let mut is_changed = false;
    for (key, value) in changes {
        let name = normalize_argument_name(call, key);
        let old_value = arguments.get(&name).and_then(json::parse_value);
        if old_value.as_ref().unwrap_or(&Value::Null) == value {
            continue;
        }
        let Some(native_input) = &mut native_input else {
            return RewriteOutcome::Unsupported;
        };
        let key = match arguments.native_keys.get(&name) {
            Some(key) => key.clone(),
            None if old_value.is_some() || arguments.is_patch => {
                return RewriteOutcome::Unsupported;
            }
            None => format_new_key(native_input, name),
        };
        if value.is_null() {
            native_input.shift_remove(&key);
        } else {
            native_input.insert(key, value.clone());
        }
        is_changed = true;
    }
    let (true, Some(native_input), Some(old_input)) =
        (is_changed, native_input, call.get_field("toolInput"))
    else {
        return RewriteOutcome::Unchanged;
    };
    let mut new_input = Value::from(native_input).to_string();
    if old_input.get().starts_with('"') {
        new_input = Value::from(new_input).to_string();
    }
    // `old_input` is a slice of the payload text, so pointer subtraction gives its offset.
    let text = call.payload.text;
    let start = old_input.get().as_ptr().addr() - text.as_ptr().addr();
    RewriteOutcome::Payload(
        [
            &text[..start],
            &new_input,
            &text[start + old_input.get().len()..],
        ]
        .concat(),
    )
}

/// Converts `name`, an argument that the call does not have yet, to the case style of `native_input`.
fn format_new_key(native_input: &Map<String, Value>, name: String) -> String {
    let uses_camel_case = native_input
        .keys()
        .any(|key| key.contains(|c: char| c.is_ascii_uppercase()));
    if uses_camel_case || name.starts_with('-') {
        name
    } else {
        name.to_snake_case()
    }
}
