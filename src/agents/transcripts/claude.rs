//! The transcripts of Claude Code.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ParseResult, Session, TranscriptFormat, parse_raw, parse_required};

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    agent_key: crate::agents::claude::PROPERTIES.key,
    list_base_directories: |agent| Vec::from_iter(agent.expand_home_path("~/.claude/projects")),
    file_patterns: &["*/*", "*/*/subagents/*", "*/*/subagents/*/*/*"],
    read_fixed_directory: None,
    parse_record,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'t> {
    #[serde(rename = "type")]
    record_type: Option<String>,
    cwd: Option<String>,
    git_branch: Option<String>,
    /// The type of the subagent that wrote the record.
    attribution_agent: Option<String>,
    #[serde(borrow)]
    timestamp: Option<&'t RawValue>,
    #[serde(borrow)]
    message: Option<&'t RawValue>,
    #[serde(borrow)]
    data: Option<&'t RawValue>,
}

#[derive(Deserialize)]
struct Message<'t> {
    #[serde(borrow)]
    content: &'t RawValue,
}

#[derive(Deserialize)]
struct ContentBlock<'t> {
    #[serde(rename = "type")]
    block_type: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'t RawValue>,
}

fn parse_record(line: &str, session: &mut Session) -> ParseResult {
    let record: Record<'_> = serde_json::from_str(line)?;
    session.set_directory(record.cwd.as_deref());
    match record.record_type.as_deref() {
        Some("assistant") => add_calls(&record, &record, session),
        // A subagent's record is nested in a progress record of its parent.
        Some("progress") if let Some(data) = record.data => {
            match parse_raw::<Record<'_>>(data)?.message {
                Some(message) if message.get().starts_with('{') => {
                    let nested: Record<'_> = parse_raw(message)?;
                    match nested.record_type.as_deref() {
                        Some("assistant") => add_calls(&record, &nested, session),
                        _ => Ok(()),
                    }
                }
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

/// Adds the calls in the message of `assistant_record`, which is `record` or is nested in it.
fn add_calls(
    record: &Record<'_>,
    assistant_record: &Record<'_>,
    session: &mut Session,
) -> ParseResult {
    let content = parse_required::<Message<'_>>(assistant_record.message)?.content;
    if content.get().starts_with('"') {
        return Ok(());
    }
    session.set_time(assistant_record.timestamp.or(record.timestamp))?;
    session.set_branch(record.git_branch.as_deref());
    session
        .subagent
        .clone_from(&assistant_record.attribution_agent);
    for block in parse_raw::<Vec<ContentBlock<'_>>>(content)? {
        if block.block_type.as_deref() == Some("tool_use") {
            session.add_call(block.id, block.name, block.input)?;
        }
    }
    Ok(())
}
