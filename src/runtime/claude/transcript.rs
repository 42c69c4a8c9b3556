//! Maintains a transcript of a session's prompts, tool calls and assistant messages in Claude Code's JSON Lines
//! format. Only the current user can read the file.
//!
//! Each line is appended at its event. A message that no payload contains is read from the end of the
//! agent's native transcript.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::ClaudeAdapter;
use super::payload::{extract_prompt, get_tool_use_id};
use super::transcript_search::{
    MessageRole, find_in_agent_transcript, find_last_line, parse_message, wait_for_agent_transcript,
};
use crate::base::hash::sha256_hex;
use crate::base::text::truncate_chars;
use crate::protocol::Event;
use crate::runtime::request::call::HookCall;
use crate::runtime::state::state_directory;

pub(crate) const TRANSCRIPT_FILE_NAME: &str = "transcript.jsonl";
/// The length to which Claude Code truncates the output of a command.
const MAX_RESULT_CHARS: usize = 30_000;
/// Programs that read a transcript only if their command line mentions it.
const NON_TRANSCRIPT_PROGRAMS: [&str; 13] = [
    "[",
    "afplay",
    "cat",
    "date",
    "echo",
    "exit",
    "git",
    "grep",
    "jq",
    "notify-send",
    "printf",
    "test",
    "true",
];

/// Returns whether the hook with `command_line` may read the transcript. Any script or unknown program may.
pub(crate) fn may_read_transcript(command_line: &str) -> bool {
    let line = command_line.replace(">&", ">");
    let commands = line.split([';', '|', '&', '(', '`', '\n']);
    let mut programs = commands.filter_map(|command| command.split_whitespace().next());
    // `cat >FILE` saves the payload for another program.
    line.contains("transcript")
        || line.contains("cat >")
        || programs.any(|program| !NON_TRANSCRIPT_PROGRAMS.contains(&program))
}

/// Appends what the call of `adapter` adds to the session.
pub(super) fn record_event(adapter: &ClaudeAdapter<'_>) {
    let transcript = &adapter.transcript;
    if adapter.call.event != Event::SessionEnd {
        transcript.record_messages();
    }
    // The project's lock and the local one can both request the transcript.
    if adapter.call.event == Event::PostToolUse && !transcript.has_tool_calls.replace(true) {
        // A hook still runs if its transcript cannot be written.
        let _ = transcript.append_text(&format_tool_calls(adapter));
    }
}

/// Returns a `tool_use` line and a `tool_result` line for each step of the call of `adapter`.
fn format_tool_calls(adapter: &ClaudeAdapter<'_>) -> String {
    let (call, result) = (adapter.call, adapter.get_tool_result());
    let content = truncate_chars(&result.format_content(), MAX_RESULT_CHARS);
    let tool_calls = adapter
        .get_tool_steps()
        .iter()
        .filter_map(|candidates| candidates.first());
    let first_id = get_tool_use_id(call);
    let mut text = String::new();
    for (index, tool_call) in tool_calls.enumerate() {
        // The steps of a patch share one result, so it is stored once.
        let (id, content) = match index {
            0 => (first_id.clone(), content.as_str()),
            _ => (format!("{first_id}_{index}"), ""),
        };
        let tool_use =
            json!({"type": "tool_use", "id": id, "name": tool_call.name, "input": tool_call.input});
        let tool_result = json!({"tool_use_id": id, "type": "tool_result", "content": content, "is_error": result.has_failed});
        text += &format_line(call, MessageRole::Assistant, json!([tool_use]));
        text += &format_line(call, MessageRole::User, json!([tool_result]));
    }
    text
}

fn format_line(call: &HookCall<'_>, role: MessageRole, content: Value) -> String {
    let role_name = role.get_common_names()[0];
    let is_tool_use = content[0]["type"] == "tool_use";
    let mut message = json!({"role": role_name, "content": content});
    if role == MessageRole::Assistant {
        message["type"] = "message".into();
        message["stop_reason"] = if is_tool_use { "tool_use" } else { "end_turn" }.into();
    }
    let now = jiff::Timestamp::now();
    let digest = sha256_hex(format!("{role_name} {now}").as_bytes());
    let uuid_groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &digest[range]);
    let line = json!({
        "isSidechain": call.event.is_tool_event() && call.subject.subagent.is_some(),
        "type": role_name,
        "message": message,
        "uuid": uuid_groups.join("-"),
        "timestamp": format!("{now:.3}"),
        "cwd": call.resolve_cwd().to_string_lossy(),
        "sessionId": call.get_string("sessionId"),
    });
    format!("{line}\n")
}

fn open_for_append(path: &Path) -> io::Result<File> {
    state_directory::private_file_options()
        .append(true)
        .open(path)
}

pub(super) struct Transcript<'c> {
    call: &'c HookCall<'c>,
    /// The file's path, and its temporary directory if no session directory is available.
    location: OnceCell<(PathBuf, Option<TempDir>)>,
    assistant_message: OnceCell<String>,
    /// Whether this call has appended its messages, and its tool calls.
    has_messages: Cell<bool>,
    has_tool_calls: Cell<bool>,
}

impl<'c> Transcript<'c> {
    pub fn new(call: &'c HookCall<'c>) -> Self {
        Self {
            call,
            location: OnceCell::new(),
            assistant_message: OnceCell::new(),
            has_messages: Cell::new(false),
            has_tool_calls: Cell::new(false),
        }
    }

    /// Creates the transcript, and returns its path. The file exists unless writing fails.
    pub fn ensure_file(&self) -> &Path {
        let (path, _) = self.location.get_or_init(|| {
            let call = self.call;
            let session_directory = if call.is_trial {
                None
            } else {
                call.ensure_session_directory().ok()
            };
            let temporary_directory = if session_directory.is_none() {
                tempfile::tempdir().ok()
            } else {
                None
            };
            let Some(directory) = session_directory
                .as_deref()
                .or(temporary_directory.as_ref().map(TempDir::path))
            else {
                return (PathBuf::new(), None);
            };
            let path = directory.join(TRANSCRIPT_FILE_NAME);
            let _ = open_for_append(&path);
            (path, temporary_directory)
        });
        path
    }

    /// Appends this call's messages, unless they were appended before.
    pub fn record_messages(&self) {
        if !self.has_messages.replace(true) {
            // A hook still runs if its transcript cannot be written.
            let _ = self.append_messages();
        }
    }

    /// Appends `text` in one write, so that the lines of concurrent calls are not interleaved.
    fn append_text(&self, text: &str) -> io::Result<()> {
        open_for_append(self.ensure_file())?.write_all(text.as_bytes())
    }

    /// Returns the assistant's final message of the turn.
    pub fn get_assistant_message(&self) -> &str {
        self.assistant_message.get_or_init(|| {
            if let Some(message) = self.call.get_string("lastAssistantMessage") {
                return message;
            }
            wait_for_agent_transcript(self.call);
            self.find_last_message(MessageRole::Assistant)
                .unwrap_or_default()
        })
    }

    fn find_last_message(&self, role: MessageRole) -> Option<String> {
        find_in_agent_transcript(self.call, |line| parse_message(line, Some(role)))
            .map(|(_, text)| text)
    }

    fn append_messages(&self) -> io::Result<()> {
        let (call, path) = (self.call, self.ensure_file());
        let is_empty = path.metadata()?.len() == 0;
        let mut messages = Vec::new();
        match call.event {
            Event::SessionStart => {}
            Event::UserPromptSubmit => messages.push((MessageRole::User, extract_prompt(call))),
            Event::Stop => {
                if is_empty {
                    messages.push((
                        MessageRole::User,
                        extract_prompt(call).or_else(|| self.find_last_message(MessageRole::User)),
                    ));
                }
                messages.push((
                    MessageRole::Assistant,
                    Some(self.get_assistant_message().to_owned()),
                ));
            }
            // The agent has no prompt event, or the hooks were enabled for it in the middle of the session.
            event if is_empty => {
                messages.push((MessageRole::User, self.find_last_message(MessageRole::User)));
                if !event.is_tool_event() {
                    messages.push((
                        MessageRole::Assistant,
                        self.find_last_message(MessageRole::Assistant),
                    ));
                }
            }
            _ => {}
        }
        for (role, text) in messages {
            let Some(text) = text.filter(|text| !text.is_empty()) else {
                continue;
            };
            // The detached runner for `async` hooks handles the same event again, so skip duplicates.
            let last_message = find_last_line(path, |line| {
                (!line.trim().is_empty()).then(|| parse_message(line, None))
            });
            if last_message
                .flatten()
                .is_none_or(|last| (last.0, &last.1) != (role, &text))
            {
                let content = match role {
                    MessageRole::User => json!(text),
                    MessageRole::Assistant => json!([{"type": "text", "text": text}]),
                };
                self.append_text(&format_line(call, role, content))?;
            }
        }
        Ok(())
    }
}
