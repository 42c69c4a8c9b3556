//! Turns a rewrite that cannot be applied into a deny that tells the model which call to make instead.

use serde_json::{Map, Value};

use crate::base::hash::sha256_hex;
use crate::protocol::Decision;
use crate::protocol::output_parser::MAX_CONTEXT_CHARS;
use crate::runtime::request::call::HookCall;
use crate::runtime::response::overflow;
use crate::runtime::response::report::HookRun;

const STATE_FILE_KIND: &str = "offer";

pub(super) fn deny_with_suggestion(
    call: &HookCall<'_>,
    run: &mut HookRun,
    arguments: &Map<String, Value>,
) {
    let text = Value::from(arguments.clone()).to_string();
    // A retry with truncated arguments would write a truncated file.
    let instruction = if text.len() > MAX_CONTEXT_CHARS
        && let Ok(path) = overflow::save_overflow(call, &text)
    {
        format!("Retry it with the arguments in {}", path.display())
    } else {
        format!("Retry it with these arguments: {text}")
    };
    run.result.decision = Decision::Deny;
    run.result.reason = Some(format!(
        "The hook {} rewrites this call. {instruction}",
        run.id
    ));
}

/// Stores the hashes of the suggested `arguments` for [`matches_last_suggestion`].
pub(super) fn record_suggestion(call: &HookCall<'_>, arguments: &Map<String, Value>) {
    if !call.is_trial {
        let state_file = call.get_state_file(STATE_FILE_KIND, "");
        let _ = state_file.write_text(&hash_arguments(arguments).join("\n"));
    }
}

/// Returns whether every argument that the hooks would change already has the last suggested value. Without
/// this check, a hook that appends to every command would deny its own suggestion forever.
pub(super) fn matches_last_suggestion(
    call: &HookCall<'_>,
    old_input: &Map<String, Value>,
    new_input: &Map<String, Value>,
) -> bool {
    if call.is_trial || new_input.keys().any(|key| !old_input.contains_key(key)) {
        return false;
    }
    let Some(suggested_hashes) = call.get_state_file(STATE_FILE_KIND, "").read_text() else {
        return false;
    };
    let mut changed_arguments = old_input.clone();
    changed_arguments.retain(|key, value| new_input.get(key) != Some(value));
    !changed_arguments.is_empty()
        && hash_arguments(&changed_arguments)
            .iter()
            .all(|hash| suggested_hashes.contains(hash))
}

fn hash_arguments(arguments: &Map<String, Value>) -> Vec<String> {
    let hash_argument = |(key, value)| sha256_hex(format!("{key}={value}").as_bytes());
    arguments.iter().map(hash_argument).collect()
}
