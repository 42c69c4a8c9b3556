//! Parses the JSON that a hook prints, and rejects what Claude Code rejects.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::json::replace_lone_surrogates;
use crate::base::text::truncate_chars;

/// A hook's JSON output. Claude Code rejects it if one of these keys has an invalid type or value, and
/// ignores all other keys.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaudeHookOutput {
    #[serde(rename = "continue")]
    pub should_continue: Option<bool>,
    pub stop_reason: Option<String>,
    pub system_message: Option<String>,
    pub decision: Option<TopLevelDecision>,
    pub reason: Option<String>,
    pub hook_specific_output: Option<HookSpecificOutput>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum TopLevelDecision {
    Approve,
    Block,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HookSpecificOutput {
    pub hook_event_name: String,
    pub additional_context: Option<String>,
    pub permission_decision: Option<PermissionDecision>,
    pub permission_decision_reason: Option<String>,
    pub updated_input: Option<Map<String, Value>>,
    #[serde(alias = "updatedMCPToolOutput")]
    pub updated_tool_output: Option<Value>,
    pub decision: Option<PermissionBehavior>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum PermissionDecision {
    Allow,
    Deny,
    Ask,
    Defer,
}

/// A hook's decision on a permission request.
#[derive(Deserialize)]
#[serde(tag = "behavior", rename_all = "lowercase")]
pub(super) enum PermissionBehavior {
    Allow {},
    Deny {
        message: Option<String>,
        interrupt: Option<bool>,
    },
}

/// Parses and validates `stdout` for Claude Code's event `event_name`. Returns `Ok(None)` if it is plain text.
pub(super) fn parse_json_output(
    stdout: &str,
    event_name: &str,
) -> Result<Option<ClaudeHookOutput>, String> {
    if !stdout.starts_with('{') || !stdout.ends_with('}') {
        return Ok(None);
    }
    let value: Value = match serde_json::from_str(&replace_lone_surrogates(stdout)) {
        Ok(value) => value,
        Err(_) if is_json_lines_data(stdout) => return Ok(None),
        Err(error) => return Err(format!("printed invalid JSON: {error}")),
    };
    let hook_output = ClaudeHookOutput::deserialize(value)
        .map_err(|error| format!("printed JSON that Claude Code rejects: {error}"))?;
    match &hook_output.hook_specific_output {
        Some(specific_output) if specific_output.hook_event_name != event_name => Err(format!(
            "returned `hookEventName` `{}`: expected `{event_name}`",
            truncate_chars(&specific_output.hook_event_name, 40),
        )),
        _ => Ok(Some(hook_output)),
    }
}

/// Returns whether every line of `stdout` is a JSON value without any key of a hook's output.
fn is_json_lines_data(stdout: &str) -> bool {
    const OUTPUT_KEYS: [&str; 4] = [
        "continue",
        "decision",
        "systemMessage",
        "hookSpecificOutput",
    ];
    stdout
        .lines()
        .filter(|line| !line.trim().is_empty())
        .all(|line| {
            let value = serde_json::from_str::<Value>(line);
            value.is_ok_and(|value| OUTPUT_KEYS.iter().all(|key| value.get(key).is_none()))
        })
}
