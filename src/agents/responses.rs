//! Response templates that several agents adopted from Claude Code.

use serde_json::{Value, json};

/// Wraps `fields` in `hookSpecificOutput`, the event-specific part of a response.
pub fn hook_specific_response(fields: Value) -> Value {
    json!({"hookSpecificOutput": merge_objects(json!({"hookEventName": "$event"}), fields)})
}

pub fn context_response() -> Value {
    hook_specific_response(json!({"additionalContext": "$text"}))
}

pub fn permission_response(decision: &str) -> Value {
    hook_specific_response(
        json!({"permissionDecision": decision, "permissionDecisionReason": "$text"}),
    )
}

/// Returns the rewrite template. It has no decision, so the user's permission rules apply to the new call.
pub fn updated_input_response() -> Value {
    hook_specific_response(json!({"updatedInput": "$input"}))
}

pub fn grant_request_response() -> Value {
    hook_specific_response(json!({"decision": {"behavior": "allow"}}))
}

pub fn deny_request_response() -> Value {
    hook_specific_response(json!({"decision": {"behavior": "deny", "message": "$text"}}))
}

pub fn decision_response(decision: &str) -> Value {
    json!({"decision": decision, "reason": "$text"})
}

pub fn halt_response() -> Value {
    json!({"continue": false, "stopReason": "$text"})
}

pub fn system_message_response() -> Value {
    json!({"systemMessage": "$text"})
}

/// Merges two JSON objects that have distinct keys.
pub fn merge_objects(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}
