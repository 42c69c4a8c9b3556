//! Claude Code's built-in tools, and the representation of a call to one of them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Map, Value};

use crate::base::paths::{join_user_path, normalize_path};
use crate::protocol::claude::matches;

pub(super) type JsonObject = Map<String, Value>;
/// For each step of a call, the Claude Code tool calls that can represent it, best match first.
pub(super) type ToolSteps = Vec<Vec<Rc<ClaudeToolCall>>>;

/// A Claude Code tool. `arguments` maps each of its arguments to the normalized names that may hold it.
pub(super) struct ClaudeTool {
    pub name: &'static str,
    pub kind: &'static str,
    pub arguments: &'static [(&'static str, &'static [&'static str])],
}

/// The number of separators in a tool's name that are tried as the end of an MCP server's name.
const MAX_SPLIT_COUNT: usize = 16;

const FILE_ARGUMENT: (&str, &[&str]) = ("file_path", &["filePath", "path", "absolutePath"]);
const DIRECTORY_ARGUMENT: (&str, &[&str]) = (
    "path",
    &[
        "path",
        "filePath",
        "dirPath",
        "directoryPath",
        "folder",
        "paths",
    ],
);
const DESCRIPTION_ARGUMENT: (&str, &[&str]) =
    ("description", &["description", "summary", "explanation"]);

#[rustfmt::skip]
pub(super) const CLAUDE_TOOLS: [ClaudeTool; 8] = [
    ClaudeTool { name: "Bash", kind: "shell", arguments: &[
        ("command", &["command", "cmd", "input"]), DESCRIPTION_ARGUMENT,
        ("run_in_background", &["runInBackground", "isBackground", "fireAndForget"]),
    ] },
    ClaudeTool { name: "Read", kind: "read", arguments: &[FILE_ARGUMENT, ("offset", &["offset"]), ("limit", &["limit"])] },
    ClaudeTool { name: "Write", kind: "write", arguments: &[FILE_ARGUMENT, ("content", &["content", "contents", "fileText"])] },
    ClaudeTool { name: "Edit", kind: "edit", arguments: &[
        FILE_ARGUMENT,
        ("old_string", &["oldString", "oldText"]),
        ("new_string", &["newString", "newText", "newSource", "newCode", "insertText", "code"]),
        ("replace_all", &["replaceAll"]),
    ] },
    ClaudeTool { name: "Grep", kind: "grep", arguments: &[
        ("pattern", &["pattern", "query"]), DIRECTORY_ARGUMENT,
        ("glob", &["glob", "globPattern", "includePattern", "include"]),
        ("output_mode", &["outputMode"]),
    ] },
    ClaudeTool { name: "Glob", kind: "glob", arguments: &[("pattern", &["pattern", "globPattern", "patterns", "query"]), DIRECTORY_ARGUMENT] },
    ClaudeTool { name: "WebFetch", kind: "fetch", arguments: &[("url", &["url"]), ("prompt", &["prompt", "query"])] },
    ClaudeTool { name: "Agent", kind: "task", arguments: &[
        DESCRIPTION_ARGUMENT, ("prompt", &["prompt", "task", "message"]), ("subagent_type", &["subagentType"]),
    ] },
];

/// Hooks rely on these arguments, so a missing one is set to an empty string.
pub(super) const REQUIRED_ARGUMENTS: [&str; 7] = [
    "command",
    "file_path",
    "content",
    "old_string",
    "new_string",
    "pattern",
    "url",
];

/// Other Claude Code tools, each with the names that other agents use, in lower case and without `_`.
pub(super) const TOOL_ALIASES: [(&str, &[&str]); 6] = [
    ("WebSearch", &["websearch", "googlewebsearch"]),
    ("TodoWrite", &["todowrite", "writetodos", "updatetodo"]),
    (
        "ExitPlanMode",
        &["exitplanmode", "exitspecmode", "planexit"],
    ),
    ("EnterPlanMode", &["enterplanmode", "planenter"]),
    (
        "AskUserQuestion",
        &["askuserquestion", "askuser", "question", "requestuserinput"],
    ),
    ("Skill", &["skill", "activateskill"]),
];

/// Returns the kind of the Claude Code tool `name`.
pub fn get_tool_kind(name: &str) -> Option<&'static str> {
    let name = canonicalize_tool_name(name);
    CLAUDE_TOOLS
        .iter()
        .find(|tool| tool.name == name)
        .map(|tool| tool.kind)
}

/// Maps `Task`, the former name that Claude Code still accepts for its subagent tool, to `Agent`.
pub(super) fn canonicalize_tool_name(name: &str) -> &str {
    if name == "Task" { "Agent" } else { name }
}

/// How a change to Claude Code's arguments maps back to the agent's call.
#[derive(Clone)]
pub(super) enum RewriteMapping {
    /// Pairs of a Claude Code argument and its normalized name, for each argument in the agent's call.
    Renamed(Vec<(String, String)>),
    /// The arguments are the agent's native ones, so any of them can be set.
    Direct,
    /// The call is only a part of the agent's call, so it cannot be rewritten.
    Unsupported,
}

#[derive(Clone)]
pub(super) struct ClaudeToolCall {
    pub name: String,
    pub input: JsonObject,
    pub rewrite_mapping: RewriteMapping,
    /// Whether `name` is the agent's native name, which may belong to an MCP tool.
    pub is_unknown: bool,
    /// The serialized payload, cached for all hooks of the call.
    pub payload: OnceCell<Rc<str>>,
}

impl ClaudeToolCall {
    /// Creates a call that is one part of a larger call, and therefore cannot be rewritten.
    pub fn new_partial(name: &str, input: Value) -> Self {
        let Value::Object(input) = input else {
            return Self::new(name, JsonObject::new(), RewriteMapping::Unsupported);
        };
        Self::new(name, input, RewriteMapping::Unsupported)
    }

    pub fn new(name: &str, input: JsonObject, rewrite_mapping: RewriteMapping) -> Self {
        Self {
            name: name.to_owned(),
            input,
            rewrite_mapping,
            is_unknown: false,
            payload: OnceCell::new(),
        }
    }

    pub fn get_string(&self, key: &str) -> Option<&str> {
        self.input.get(key)?.as_str()
    }

    /// Returns `tool_call` if `matcher` matches it, renamed to `mcp__SERVER__TOOL` if that name matches.
    pub fn resolve_for_matcher(tool_call: &Rc<Self>, matcher: Option<&str>) -> Option<Rc<Self>> {
        let Some(matcher) = matcher else {
            return Some(tool_call.clone());
        };
        if matches(matcher, &tool_call.name)
            || (tool_call.name == "Agent" && matches(matcher, "Task"))
        {
            return Some(tool_call.clone());
        }
        if !tool_call.is_unknown {
            return None;
        }
        // Most agents join the server and tool names with a separator that either name may also contain,
        // so only a matcher that names the server determines where to split.
        let unprefixed = tool_call
            .name
            .strip_prefix("mcp_")
            .unwrap_or(&tool_call.name);
        for (index, _) in unprefixed
            .match_indices(['_', '-', '.', '/'])
            .take(MAX_SPLIT_COUNT)
        {
            let server = format!("mcp__{}", &unprefixed[..index]);
            let name = format!("{server}__{}", &unprefixed[index + 1..]);
            let is_plausible_split =
                matcher.contains(&server) || !unprefixed[index..].starts_with('_');
            if is_plausible_split && matches(matcher, &name) {
                return Some(Rc::new(Self {
                    name,
                    payload: OnceCell::new(),
                    ..Self::clone(tool_call)
                }));
            }
        }
        None
    }
}

/// Resolves `path` against `directory`, expands `~/`, and removes `.` and `..`, which could otherwise hide a
/// path from a hook's pattern.
pub(super) fn resolve_path(directory: &Path, path: &str) -> PathBuf {
    normalize_path(&join_user_path(
        directory,
        crate::base::location::get_process_home_directory().as_deref(),
        path,
    ))
}
