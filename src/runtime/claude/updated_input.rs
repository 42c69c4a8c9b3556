//! Maps a hook's `updatedInput` back to the arguments of the agent's call.

use serde_json::{Map, Value};

use super::output_parser::to_reason;
use super::tools::{ClaudeToolCall, RewriteMapping};
use crate::protocol::{Decision, HookResult};

/// Stores the changed arguments in `result.rewrite`. If they cannot be mapped to the agent's arguments,
/// denies the call and tells the model which call to make instead.
pub(super) fn apply_updated_input(
    tool_call: &ClaudeToolCall,
    updated_input: &Map<String, Value>,
    result: &mut HookResult,
) {
    let mut changes = Map::new();
    for (key, value) in updated_input {
        if tool_call.input.get(key) == Some(value) {
            continue;
        }
        let name = match &tool_call.rewrite_mapping {
            RewriteMapping::Direct => Some(key.clone()),
            RewriteMapping::Renamed(names) => names
                .iter()
                .find(|(claude_key, _)| claude_key == key)
                .map(|(_, name)| name.clone()),
            RewriteMapping::Unsupported => None,
        };
        match name {
            Some(name) => drop(changes.insert(name, value.clone())),
            // These only control how Claude Code displays or runs a command, so they can be dropped.
            None if matches!(
                key.as_str(),
                "description" | "timeout" | "run_in_background"
            ) => {}
            None => {
                let arguments = Value::Object(updated_input.clone());
                result.decision = Decision::Deny;
                result.reason = to_reason(Some(&format!(
                    "A hook requests this {} call instead: {arguments}",
                    tool_call.name
                )));
                return;
            }
        }
    }
    if matches!(tool_call.rewrite_mapping, RewriteMapping::Direct) {
        // Claude Code replaces all arguments, so those missing from `updated_input` are removed.
        let removed_keys = tool_call
            .input
            .keys()
            .filter(|key| !updated_input.contains_key(*key));
        changes.extend(removed_keys.map(|key| (key.clone(), Value::Null)));
    }
    result.rewrite = Some(changes).filter(|changes| !changes.is_empty());
}
