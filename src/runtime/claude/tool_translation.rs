//! Translates any agent's tool call into one or more Claude Code tool calls, which are called steps.

use std::rc::Rc;

use serde_json::Value;

use super::tools::{
    CLAUDE_TOOLS, ClaudeTool, ClaudeToolCall, JsonObject, REQUIRED_ARGUMENTS, RewriteMapping,
    TOOL_ALIASES, ToolSteps, resolve_path,
};
use super::{ClaudeAdapter, patch};
use crate::base::json;
use crate::runtime::execution::rewrite::get_native_arguments;
use crate::runtime::request::arguments::{ToolArguments, normalize_argument_name};
use crate::runtime::request::call::HookCall;

/// Returns the tool calls that Claude Code would have made for the call of `adapter`.
pub(super) fn translate_tool_call(adapter: &ClaudeAdapter<'_>) -> ToolSteps {
    let call = adapter.call;
    let to_shared = |candidates: Vec<ClaudeToolCall>| candidates.into_iter().map(Rc::new).collect();
    if adapter.is_native() {
        let name = call.subject.name.as_deref().unwrap_or_default();
        return vec![to_shared(vec![ClaudeToolCall::new(
            name,
            get_native_arguments(call).unwrap_or_default(),
            RewriteMapping::Direct,
        )])];
    }
    let arguments = ToolArguments::from_call(call);
    let kind = call.subject.primary_kind().unwrap_or_default();
    let mut steps = Vec::new();
    let mut patch_steps = Vec::new();
    if let Some(text) = arguments.get_string("patch") {
        patch_steps = patch::translate_patch(&text, call, kind == "shell");
    }
    if kind == "shell" || !is_patch_call(&arguments) {
        steps = translate_non_patch_call(call, &arguments, kind);
    }
    steps.extend(patch_steps);
    steps.into_iter().map(to_shared).collect()
}

/// Returns a `Read` step for each file that a shell call prints.
pub(super) fn translate_shell_reads(call: &HookCall<'_>) -> ToolSteps {
    let mut steps = ToolSteps::new();
    if call.subject.primary_kind() == Some("shell")
        && let Some(command_line) = ToolArguments::from_call(call).get_shell_command()
    {
        for path in super::simple_commands::find_printed_files(&command_line, call.resolve_cwd()) {
            let input = serde_json::json!({"file_path": path.to_string_lossy()});
            steps.push(vec![Rc::new(ClaudeToolCall::new_partial("Read", input))]);
        }
    }
    steps
}

fn is_patch_call(arguments: &ToolArguments<'_>) -> bool {
    arguments.is_patch && !arguments.paths.is_empty() && arguments.get("patch").is_some()
}

fn translate_non_patch_call(
    call: &HookCall<'_>,
    arguments: &ToolArguments<'_>,
    kind: &str,
) -> Vec<Vec<ClaudeToolCall>> {
    if CLAUDE_TOOLS.iter().all(|tool| tool.kind != kind) {
        return vec![vec![translate_other_tool(call)]];
    }
    let mut values = JsonObject::new();
    for (name, value) in arguments.iter() {
        values.extend(json::parse_value(value).map(|value| (name.to_owned(), value)));
    }
    if kind == "shell"
        && let Some(command) = arguments.get_shell_command()
    {
        values.insert("command".to_owned(), command.into());
    }
    let argument_sets = split_batch_arguments(call, kind, &values);
    let is_single_call = argument_sets.is_empty();
    let mut steps = Vec::new();
    for values in if is_single_call {
        vec![values]
    } else {
        argument_sets
    } {
        let mut candidates = Vec::new();
        for tool in find_candidate_tools(call, kind, &values) {
            let mut candidate = translate_arguments(call, tool, &values);
            if !is_single_call {
                candidate.rewrite_mapping = RewriteMapping::Unsupported;
            }
            candidates.push(candidate);
        }
        steps.push(candidates);
    }
    steps
}

/// Splits a call that makes several edits, reads several files or fetches several URLs into one set of
/// arguments for each. Returns an empty vector for any other call.
fn split_batch_arguments(call: &HookCall<'_>, kind: &str, values: &JsonObject) -> Vec<JsonObject> {
    let (list_keys, item_key): (&[&str], &str) = match kind {
        "read" | "write" | "edit" => (
            &["edits", "replacements", "filePaths", "filePath", "paths"],
            "filePath",
        ),
        "fetch" => (&["urls"], "url"),
        _ => return Vec::new(),
    };
    let mut common_arguments = values.clone();
    let list_key = list_keys
        .iter()
        .find(|name| values.get(**name).is_some_and(Value::is_array));
    let items = match list_key.and_then(|name| common_arguments.remove(*name)) {
        Some(Value::Array(items)) => items,
        _ if kind == "fetch" && !values.contains_key("url") => extract_prompt_urls(values),
        _ => Vec::new(),
    };
    let mut argument_sets = Vec::new();
    for item in items {
        let mut item_arguments = common_arguments.clone();
        match item {
            Value::Object(members) => {
                item_arguments.extend(
                    members
                        .into_iter()
                        .map(|(key, value)| (normalize_argument_name(call, &key), value)),
                );
            }
            scalar => drop(item_arguments.insert(item_key.to_owned(), scalar)),
        }
        argument_sets.push(item_arguments);
    }
    argument_sets
}

/// Returns the URLs in the `prompt` argument, which is how Gemini's fetch tool receives them.
fn extract_prompt_urls(values: &JsonObject) -> Vec<Value> {
    let prompt = values
        .get("prompt")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let words = prompt
        .split_whitespace()
        .filter(|word| word.contains("://"));
    words
        .map(|word| word.trim_matches(|c| "\"'<>(),.".contains(c)).into())
        .collect()
}

/// Returns the Claude Code tools that can represent the call. A tool that can both write and edit is
/// identified by its arguments, and a tool that deletes maps to both `Write` and `Edit`.
fn find_candidate_tools(
    call: &HookCall<'_>,
    kind: &str,
    values: &JsonObject,
) -> Vec<&'static ClaudeTool> {
    let has_any = |names: &[&str]| names.iter().any(|name| values.contains_key(*name));
    let kinds = match kind {
        "write" | "edit"
            if call.subject.kinds.len() > 1
                && values
                    .get("command")
                    .is_some_and(|command| command == "view") =>
        {
            vec!["read"]
        }
        "write" | "edit" if has_any(&["oldString", "oldText", "newString", "newText"]) => {
            vec!["edit"]
        }
        "write" | "edit" if has_any(&["content", "contents", "fileText"]) => vec!["write"],
        "write" => vec!["write", "edit"],
        kind => vec![kind],
    };
    let find_tool = |kind| CLAUDE_TOOLS.iter().find(|tool| tool.kind == kind);
    kinds.into_iter().filter_map(find_tool).collect()
}

fn translate_arguments(
    call: &HookCall<'_>,
    tool: &ClaudeTool,
    values: &JsonObject,
) -> ClaudeToolCall {
    let mut input = JsonObject::new();
    let mut renamed = Vec::new();
    for &(key, names) in tool.arguments {
        let found = names.iter().find_map(|name| values.get_key_value(*name));
        let Some((name, value)) = found.filter(|(_, value)| !value.is_null()) else {
            if REQUIRED_ARGUMENTS.contains(&key) {
                input.insert(key.to_owned(), "".into());
            } else if key == "replace_all" {
                input.insert(key.to_owned(), false.into());
            }
            continue;
        };
        // Claude Code's search tools take one pattern and one directory.
        let value = value.get(0).unwrap_or(value);
        let value = match value.as_str() {
            Some(path) if matches!(key, "file_path" | "path") => {
                resolve_path(&call.resolve_cwd(), path)
                    .to_string_lossy()
                    .into()
            }
            _ => value.clone(),
        };
        input.insert(key.to_owned(), value);
        renamed.push((key.to_owned(), name.clone()));
    }
    ClaudeToolCall::new(tool.name, input, RewriteMapping::Renamed(renamed))
}

/// Translates a tool of unknown kind. The arguments are unchanged, and so is the name unless Claude Code has
/// an equivalent.
fn translate_other_tool(call: &HookCall<'_>) -> ClaudeToolCall {
    let native_name = call.subject.name.as_deref().unwrap_or_default();
    let normalized_name = native_name
        .rsplit('.')
        .next()
        .unwrap_or(native_name)
        .replace('_', "")
        .to_lowercase();
    let alias_entry = TOOL_ALIASES
        .iter()
        .find(|(_, names)| names.contains(&normalized_name.as_str()));
    let get_payload_string = |path| call.payload.get_raw(path).and_then(json::parse_string);
    let mcp_name = match (
        get_payload_string("mcp_context.server_name"),
        get_payload_string("mcp_context.tool_name"),
    ) {
        (Some(server), Some(tool)) => Some(format!("mcp__{server}__{tool}")),
        _ if native_name.starts_with("mcp__") => Some(native_name.to_owned()),
        // Cursor does not report the server.
        _ if let Some(tool) = native_name.strip_prefix("MCP:") => {
            Some(format!("mcp__unknown__{tool}"))
        }
        _ => native_name
            .split_once("___")
            .map(|(server, tool)| format!("mcp__{server}__{tool}")),
    };
    let name = mcp_name.or(alias_entry.map(|(name, _)| (*name).to_owned()));
    ClaudeToolCall {
        is_unknown: name.is_none(),
        ..ClaudeToolCall::new(
            name.as_deref().unwrap_or(native_name),
            get_native_arguments(call).unwrap_or_default(),
            RewriteMapping::Direct,
        )
    }
}
