//! Searches a transcript of any agent backwards from its end.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::agents;
use crate::base::json;
use crate::runtime::request::call::HookCall;

/// The initial and maximum number of bytes searched at the end of a transcript.
const INITIAL_SEARCH_BYTES: u64 = 256 << 10;
const MAX_SEARCH_BYTES: u64 = 64 << 20;
/// The maximum delay between an event and its appearance in the agent's transcript.
const MAX_WRITE_DELAY_MS: u64 = 2000;
/// JSON pointers to the role and the content of a message in the agents' transcripts.
const ROLE_POINTERS: [&str; 4] = ["/message/role", "/payload/role", "/role", "/type"];
const CONTENT_POINTERS: [&str; 5] = [
    "/message/content",
    "/message/parts",
    "/payload/content",
    "/data/content",
    "/content",
];
/// Prefixes of text that an agent injects into user messages.
const INJECTED_TAGS: [&str; 3] = [
    "<system-reminder>",
    "<environment_context>",
    "<session_context>",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MessageRole {
    User,
    Assistant,
}

impl MessageRole {
    /// Returns the agent-independent names of this role. The first is the one in Claude Code's format.
    pub fn get_common_names(self) -> &'static [&'static str] {
        match self {
            Self::User => &["user", "user.message"],
            Self::Assistant => &["assistant", "assistant.message", "model"],
        }
    }

    /// Returns every name that an agent's transcript may use for this role.
    fn iter_names(self) -> impl Iterator<Item = &'static str> {
        let agent_specific_names = agents::list_properties()
            .iter()
            .filter(move |_| self == Self::Assistant)
            .filter_map(|agent| agent.transcript_assistant_role);
        self.get_common_names()
            .iter()
            .copied()
            .chain(agent_specific_names)
    }
}

/// Waits until the agent's transcript contains the timestamp of `call`. Copilot writes its transcript with a
/// delay, so without waiting, the previous assistant message would be found.
pub(super) fn wait_for_agent_transcript(call: &HookCall<'_>) {
    let timestamp = call
        .payload
        .get_raw("timestamp")
        .map_or("", |timestamp| timestamp.get());
    let Ok(sent_ms) = timestamp.parse::<i64>() else {
        return;
    };
    let is_recent =
        || sent_ms.abs_diff(jiff::Timestamp::now().as_millisecond()) < MAX_WRITE_DELAY_MS;
    while !call.is_trial
        && call.payload.get_raw("transcriptPath").is_some()
        && is_recent()
        && find_in_agent_transcript(call, |line| line.contains(timestamp).then_some(())).is_none()
    {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Returns the result of `parse_line` for the last line of the agent's native transcript that it accepts.
pub(super) fn find_in_agent_transcript<T>(
    call: &HookCall<'_>,
    parse_line: impl Fn(&str) -> Option<T>,
) -> Option<T> {
    let path = call
        .payload
        .get_raw("transcript_path")
        .or(call.payload.get_raw("transcriptPath"))?;
    find_last_line(Path::new(&json::parse_string(path)?), parse_line)
}

/// Returns the result of `parse_line` for the last line of `path` that it accepts, reading from the end.
pub(super) fn find_last_line<T>(path: &Path, parse_line: impl Fn(&str) -> Option<T>) -> Option<T> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut file = File::open(path).ok()?;
    let mut length = INITIAL_SEARCH_BYTES;
    loop {
        let start = metadata.len().saturating_sub(length);
        file.seek(SeekFrom::Start(start)).ok()?;
        let mut bytes = Vec::new();
        (&mut file).take(length).read_to_end(&mut bytes).ok()?;
        let mut line_end = bytes.len();
        let found = memchr::memrchr_iter(b'\n', &bytes)
            .chain([0])
            .find_map(|line_start| {
                let line = &bytes[line_start..line_end];
                line_end = line_start;
                parse_line(str::from_utf8(line).ok()?)
            });
        if found.is_some() || start == 0 || length >= MAX_SEARCH_BYTES {
            return found;
        }
        length *= 16;
    }
}

/// Parses the message in `line`. Returns `None` if `expected_role` is set and the message has another role.
pub(super) fn parse_message(
    line: &str,
    expected_role: Option<MessageRole>,
) -> Option<(MessageRole, String)> {
    // Most lines are tool results, and a substring search is much cheaper than parsing them.
    if let Some(role) = expected_role
        && !role.iter_names().any(|role_name| line.contains(role_name))
    {
        return None;
    }
    let line: Value = serde_json::from_str(line).ok()?;
    let role_name = ROLE_POINTERS
        .iter()
        .find_map(|pointer| line.pointer(pointer)?.as_str())?;
    let role = [MessageRole::User, MessageRole::Assistant]
        .into_iter()
        .find(|role| role.iter_names().any(|name| name == role_name))?;
    if expected_role.is_some_and(|expected_role| expected_role != role) {
        return None;
    }
    let content = CONTENT_POINTERS
        .iter()
        .find_map(|pointer| line.pointer(pointer))?;
    let mut texts = Vec::from_iter(content.as_str());
    for block in content.as_array().into_iter().flatten() {
        if block["thought"] != true {
            texts.extend(block["text"].as_str());
        }
    }
    texts.retain(|text| {
        !text.is_empty()
            && !INJECTED_TAGS
                .iter()
                .any(|tag| text.trim_start().starts_with(tag))
    });
    (!texts.is_empty()).then(|| (role, texts.join("\n")))
}
