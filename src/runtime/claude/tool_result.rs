//! Extracts a tool's result from any agent's payload and formats it as Claude Code would.

use serde_json::{Value, json};

use super::tools::ClaudeToolCall;
use crate::base::json;
use crate::runtime::request::call::HookCall;

/// Payload paths that may hold a tool's output. The first one that holds a string is used.
const OUTPUT_PATHS: [&str; 12] = [
    "tool_response.output_for_prompt",
    "tool_response.stdout",
    "tool_output.content",
    "tool_response.output",
    "tool_response.llmContent",
    "tool_response",
    "toolResult.textResultForLlm",
    "tool_result.text_result_for_llm",
    "tool_output_text",
    "tool_output",
    "output.output",
    "output",
];
/// The payload path of a shell's output without the report that Gemini and Qwen wrap it in.
const DISPLAY_OUTPUT_PATH: &str = "tool_response.returnDisplay";
const RAW_OUTPUT_PATHS: [&str; 5] = [
    "tool_response.output_for_prompt",
    "tool_output.stdout",
    "tool_response.stdout",
    "output.metadata.output",
    "output.output",
];
const STDERR_PATHS: [&str; 2] = ["tool_response.stderr", "tool_output.stderr"];
const ERROR_PATHS: [&str; 6] = [
    "error",
    "error.message",
    "error_message",
    "tool_error",
    "tool_response.error",
    "tool_response.error.message",
];
const EXIT_CODE_PATHS: [&str; 4] = [
    "tool_output.returncode",
    "output.metadata.exit",
    "tool_response.exitCode",
    "tool_response.exit_code",
];
/// Payload paths, each with the JSON value that indicates a failed tool call.
const FAILURE_FLAGS: [(&str, &str); 6] = [
    ("hook_event_name", r#""PostToolUseFailure""#),
    ("hook_event_name", r#""postToolUseFailure""#),
    ("toolResult.resultType", r#""failure""#),
    ("tool_result.result_type", r#""failure""#),
    ("tool_status", r#""failure""#),
    ("tool_response.success", "false"),
];
/// The final lines that some agents append to a shell's output, as pairs of the line's prefix and the text
/// before the exit code.
const EXIT_CODE_TRAILERS: [(&str, &str); 3] = [
    ("<shellId: ", "exit code "),
    ("<exited with ", "exit code "),
    ("[Process exited ", "with code "),
];

/// The text that agents substitute when a command prints nothing.
const EMPTY_OUTPUT_PLACEHOLDERS: [&str; 2] = ["(no output)", "Command completed successfully"];

/// Reads a command's exit code from Codex's transcript, which Codex writes before it calls hooks.
fn read_exit_code_from_transcript(call: &HookCall<'_>) -> Option<i64> {
    let id = json::parse_string(call.payload.get_raw("tool_use_id")?)?;
    let last_match = super::transcript_search::find_in_agent_transcript(call, |line| {
        if !line.contains(&id) {
            return None;
        }
        let line: Value = serde_json::from_str(line).ok()?;
        Some(line["payload"]["item"]["exit_code"].as_i64())
    });
    last_match.flatten()
}

#[derive(Default)]
pub(super) struct ToolResult {
    pub has_failed: bool,
    output: String,
    stderr: String,
    error: Option<String>,
    exit_code: Option<i64>,
}

impl ToolResult {
    pub fn from_call(call: &HookCall<'_>) -> Self {
        let get_raw = |path: &str| call.payload.get_raw(path);
        let is_flagged =
            |(path, value): &(&str, &str)| get_raw(path).is_some_and(|raw| raw.get() == *value);
        let agent = call.get_agent_properties();
        if agent.has_native_claude_format {
            return Self {
                has_failed: is_flagged(&FAILURE_FLAGS[0]),
                ..Self::default()
            };
        }
        let mut tool_result = Self {
            has_failed: false,
            output: call
                .payload
                .find_first_string(&OUTPUT_PATHS)
                .unwrap_or_default(),
            stderr: call
                .payload
                .find_first_string(&STDERR_PATHS)
                .unwrap_or_default(),
            error: call.payload.find_first_string(&ERROR_PATHS),
            exit_code: EXIT_CODE_PATHS
                .iter()
                .find_map(|path| get_raw(path)?.get().parse().ok()),
        };
        if call.subject.primary_kind() == Some("shell") {
            if get_raw("tool_response.llmContent").is_some() {
                tool_result
                    .parse_shell_report(get_raw(DISPLAY_OUTPUT_PATH).and_then(json::parse_string));
            } else if tool_result.exit_code.is_some() {
                // A payload with an exit code field also has a raw output field, although it may be empty.
                tool_result.output = call
                    .payload
                    .find_first_string(&RAW_OUTPUT_PATHS)
                    .unwrap_or_default();
            } else if get_raw("tool_output").is_some() {
                tool_result.parse_json_output();
            } else if agent.has_exit_code_in_transcript {
                tool_result.exit_code = read_exit_code_from_transcript(call);
            } else {
                tool_result.strip_exit_code_trailer();
            }
            if EMPTY_OUTPUT_PLACEHOLDERS.contains(&tool_result.output.trim()) {
                tool_result.output.clear();
            }
        }
        tool_result.has_failed = tool_result.error.is_some()
            || tool_result.exit_code.is_some_and(|code| code != 0)
            || FAILURE_FLAGS.iter().any(is_flagged);
        tool_result
    }

    /// Parses the shell report of Gemini and Qwen, which has the exit code in one of its last lines.
    fn parse_shell_report(&mut self, display_output: Option<String>) {
        let mut last_lines = self.output.lines().rev().take(5);
        self.exit_code = last_lines.find_map(|line| line.strip_prefix("Exit Code: ")?.parse().ok());
        match display_output {
            Some(display_output) => self.output = display_output,
            None if self.output.contains(": (empty)\n") => self.output.clear(),
            None => {}
        }
    }

    /// Parses Cursor's shell output, which is JSON inside a string.
    fn parse_json_output(&mut self) {
        let Ok(Value::Object(inner)) = serde_json::from_str(&self.output) else {
            return;
        };
        let get_string = |key: &str| inner.get(key).and_then(Value::as_str).map(str::to_owned);
        self.output = get_string("stdout")
            .or_else(|| get_string("output"))
            .unwrap_or_default();
        self.stderr = get_string("stderr").unwrap_or_default();
        self.exit_code = inner.get("exitCode").and_then(Value::as_i64);
    }

    fn strip_exit_code_trailer(&mut self) {
        let text = self.output.trim_end();
        let (before, last_line) = text.rsplit_once('\n').unwrap_or(("", text));
        for (line_prefix, code_prefix) in EXIT_CODE_TRAILERS {
            if last_line.starts_with(line_prefix)
                && let Some((_, code)) = last_line.rsplit_once(code_prefix)
            {
                self.exit_code = code.trim_end_matches(['>', ']']).parse().ok();
                self.output.truncate(before.len());
                return;
            }
        }
    }

    /// Returns the text that the model would receive from Claude Code.
    pub fn format_content(&self) -> String {
        if self.has_failed {
            return self.format_error();
        }
        format!("{}\n{}", self.output.trim_end(), self.stderr)
            .trim_end()
            .to_owned()
    }

    /// Returns the payload's `error` field for a failed tool call.
    pub fn format_error(&self) -> String {
        let mut parts = Vec::new();
        if let Some(code) = self.exit_code.filter(|code| *code != 0) {
            parts.push(format!("Exit code {code}"));
        } else if let Some(error) = &self.error {
            return error.clone();
        }
        for stream in [&self.stderr, &self.output] {
            if !stream.trim().is_empty() {
                parts.push(stream.trim_end().to_owned());
            }
        }
        parts.join("\n")
    }

    /// Returns the payload's `tool_response` field for the successful `tool_call`.
    pub fn build_tool_response(&self, tool_call: &ClaudeToolCall) -> Value {
        let get_argument = |key: &str| tool_call.input.get(key).cloned().unwrap_or_default();
        let output = self.output.as_str();
        let lines = || output.lines().filter(|line| !line.is_empty());
        match tool_call.name.as_str() {
            "Bash" => json!({
                "stdout": output.trim_end(),
                "stderr": self.stderr.trim_end(),
                "interrupted": false,
                "isImage": false,
                "noOutputExpected": false,
            }),
            "Write" => json!({
                "type": "create",
                "filePath": get_argument("file_path"),
                "content": get_argument("content"),
                "structuredPatch": [],
                "originalFile": null,
                "userModified": false,
            }),
            "Edit" => json!({
                "filePath": get_argument("file_path"),
                "oldString": get_argument("old_string"),
                "newString": get_argument("new_string"),
                "originalFile": null,
                "structuredPatch": [],
                "userModified": false,
                "replaceAll": get_argument("replace_all"),
            }),
            "Read" => json!({"type": "text", "file": {
                "filePath": get_argument("file_path"),
                "content": output,
                "numLines": output.lines().count(),
                "startLine": tool_call.input.get("offset").unwrap_or(&json!(1)),
                "totalLines": output.lines().count(),
            }}),
            "Grep" => {
                json!({"mode": "content", "content": output, "numLines": lines().count(), "filenames": [], "numFiles": 0})
            }
            "Glob" => {
                json!({"filenames": lines().collect::<Vec<_>>(), "numFiles": lines().count(), "truncated": false})
            }
            "WebFetch" => {
                json!({"url": get_argument("url"), "result": output, "bytes": output.len()})
            }
            "Agent" => {
                json!({"status": "completed", "prompt": get_argument("prompt"), "content": [{"type": "text", "text": output}]})
            }
            _ => json!([{"type": "text", "text": output}]),
        }
    }
}
