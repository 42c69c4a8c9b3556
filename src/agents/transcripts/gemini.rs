//! The transcripts of Gemini CLI.

use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ParseResult, Session, TranscriptFormat};
use crate::base::files;

/// Bounds the memory for `Session::recent_ids`. The repeats of a call follow it closely.
const MAX_RECENT_ID_COUNT: usize = 4096;

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    agent_key: crate::agents::gemini::PROPERTIES.key,
    // The second directory is used in the sandbox on macOS.
    list_base_directories: |agent| {
        let paths = ["~/.gemini/tmp", "~/.cache/.gemini/tmp"].into_iter();
        paths
            .filter_map(|path| agent.expand_home_path(path))
            .collect()
    },
    // A subagent's file is in a directory that has the ID of the parent session.
    file_patterns: &["*/chats/*", "*/chats/*/*"],
    read_fixed_directory: Some(read_project_root),
    parse_record,
};

#[derive(Deserialize)]
struct Record<'t> {
    #[serde(borrow)]
    timestamp: Option<&'t RawValue>,
    #[serde(borrow, rename = "toolCalls")]
    tool_calls: Option<Vec<ToolCall<'t>>>,
}

#[derive(Deserialize)]
struct ToolCall<'t> {
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    args: Option<&'t RawValue>,
    #[serde(borrow)]
    timestamp: Option<&'t RawValue>,
}

fn read_project_root(base_directory: &Path, path: &Path) -> Option<String> {
    let project_name = path.strip_prefix(base_directory).ok()?.iter().next()?;
    let text = files::read_text(&base_directory.join(project_name), ".project_root")?;
    Some(text.trim_prefix(crate::base::text::BOM).trim().to_owned())
}

/// A message is written again whenever the status of one of its calls changes.
fn parse_record(line: &str, session: &mut Session) -> ParseResult {
    let record: Record<'_> = serde_json::from_str(line)?;
    if session.recent_ids.len() > MAX_RECENT_ID_COUNT {
        session.recent_ids.clear();
    }
    for call in record.tool_calls.into_iter().flatten() {
        session.set_time(call.timestamp.or(record.timestamp))?;
        if (call.id.clone()).is_none_or(|id| session.recent_ids.insert(id)) {
            session.add_call(call.id, call.name, call.args)?;
        }
    }
    Ok(())
}
