//! Converts any agent's payload to the normalized format.

use std::collections::BTreeMap;

use super::arguments::ToolArguments;
use super::call::HookCall;
use super::payload::is_equivalent_key;
use crate::base::json::{JsonFragments, to_camel_case};
use crate::protocol::MatchTarget;

/// Keys that are always present in a normalized payload. They are null if the agent sends no value.
const REQUIRED_KEYS: [&str; 3] = ["sessionId", "prompt", "toolName"];

pub(crate) fn normalize_payload<'t>(
    call: &HookCall<'t>,
    arguments: &'t ToolArguments<'_>,
) -> JsonFragments<'t> {
    let fields = &call.dialect.fields;
    let mut object = BTreeMap::new();
    for (key, value) in call.payload.iter_members() {
        let is_renamed = fields
            .values()
            .flatten()
            .any(|path| is_equivalent_key(path, key));
        if !is_renamed {
            object.insert(to_camel_case(key), JsonFragments::from_raw(value));
        }
    }
    let mut set = |key: &str, value| object.insert(key.to_owned(), value);
    for key in REQUIRED_KEYS {
        set(key, JsonFragments::from_value(()));
    }
    set(
        "cwd",
        JsonFragments::from_value(call.project_root.to_string_lossy()),
    );
    for name in fields.keys() {
        if name != "toolInput"
            && let Some(value) = call.get_field(name)
        {
            set(name, JsonFragments::from_raw(value));
        }
    }
    let input = arguments
        .iter()
        .map(|(name, value)| (name.to_owned(), JsonFragments::from_raw(value)));
    set("toolInput", JsonFragments::from_members(input.collect()));
    set("filePaths", JsonFragments::from_value(&arguments.paths));
    set("event", JsonFragments::from_value(call.event));
    set("agent", JsonFragments::from_value(call.agent));
    set(
        "tool",
        JsonFragments::from_value(call.subject.primary_kind()),
    );
    set(
        "subagent",
        JsonFragments::from_value(&call.subject.subagent),
    );
    if call.event.get_properties().match_target == MatchTarget::SessionSource {
        set("source", JsonFragments::from_value(&call.subject.name));
    }
    JsonFragments::from_members(object)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::{Value, json};

    use super::*;
    use crate::agents;
    use crate::protocol::Event;
    use crate::runtime::Payload;

    fn normalize_value(agent: &str, event: Event, payload: &Value) -> Value {
        let dialect = &agents::find_by_key(agent).unwrap().dialect;
        let text = payload.to_string();
        let payload = Payload::from_text(&text);
        let location =
            crate::base::location::ProjectLocation::for_project(Path::new("/project"), None);
        let call = HookCall {
            project_root: Path::new("/project"),
            is_trial: true,
            ..HookCall::new(
                &location,
                agent,
                event,
                dialect,
                &dialect.events[&event],
                &payload,
            )
        }
        .with_subject();
        let arguments = ToolArguments::from_call(&call);
        serde_json::from_str(&normalize_payload(&call, &arguments).to_text()).unwrap()
    }

    #[test]
    fn normalize_payload_renames_keys_and_keeps_unknown_ones() {
        let payload = json!({
            "session_id": "s1",
            "cwd": "/project/src",
            "agent_type": "reviewer",
            "tool_name": "Edit",
            "tool_input": {"file_path": "a.rs", "new_string": "b"},
            "extra_key": {"nested_key": 1},
        });
        let expected = json!({
            "agent": "claude",
            "event": "pre_tool_use",
            "sessionId": "s1",
            "cwd": "/project/src",
            "prompt": null,
            "subagent": "reviewer",
            "tool": "edit",
            "toolName": "Edit",
            "toolInput": {"filePath": "a.rs", "newString": "b"},
            "filePaths": ["a.rs"],
            "extraKey": {"nested_key": 1},
        });
        assert_eq!(
            normalize_value("claude", Event::PreToolUse, &payload),
            expected
        );
    }

    #[test]
    fn normalize_payload_fills_in_missing_keys() {
        let expected = json!({
            "agent": "claude",
            "event": "session_start",
            "sessionId": null,
            "cwd": "/project",
            "prompt": null,
            "source": "startup",
            "subagent": null,
            "tool": null,
            "toolName": null,
            "toolInput": {},
            "filePaths": [],
        });
        assert_eq!(
            normalize_value("claude", Event::SessionStart, &json!({})),
            expected
        );
    }

    #[test]
    fn normalize_payload_maps_native_tool_to_kind() {
        for (agent, tool_name, expected) in [
            ("gemini", "run_shell_command", "shell"),
            ("codex", "apply_patch", "edit"),
            ("claude", "mcp__server__tool", "other"),
        ] {
            let payload = json!({"tool_name": tool_name});
            assert_eq!(
                normalize_value(agent, Event::PreToolUse, &payload)["tool"],
                expected
            );
        }
    }
}
