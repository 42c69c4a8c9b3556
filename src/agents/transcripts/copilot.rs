//! The transcripts of GitHub Copilot CLI.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ParseResult, Session, TranscriptFormat, parse_required};

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    agent_key: crate::agents::copilot::PROPERTIES.key,
    list_base_directories: |agent| {
        Vec::from_iter(agent.expand_home_path("~/.copilot/session-state"))
    },
    file_patterns: &["*/events"],
    read_fixed_directory: None,
    parse_record,
};

#[derive(Deserialize)]
struct Record<'t> {
    #[serde(rename = "type")]
    record_type: Option<String>,
    #[serde(borrow)]
    timestamp: Option<&'t RawValue>,
    #[serde(borrow)]
    data: Option<&'t RawValue>,
}

#[derive(Deserialize)]
struct SessionData {
    context: Option<DirectoryContext>,
}

#[derive(Deserialize)]
struct DirectoryContext {
    cwd: Option<String>,
    branch: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolExecution<'t> {
    tool_call_id: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'t RawValue>,
}

fn parse_record(line: &str, session: &mut Session) -> ParseResult {
    let record: Record<'_> = serde_json::from_str(line)?;
    let context = match record.record_type.as_deref() {
        Some("session.start" | "session.resume") => {
            parse_required::<SessionData>(record.data)?.context
        }
        Some("session.context_changed") => Some(parse_required(record.data)?),
        Some("tool.execution_start") => {
            let call: ToolExecution<'_> = parse_required(record.data)?;
            session.set_time(record.timestamp)?;
            return session.add_call(call.tool_call_id, call.tool_name, call.arguments);
        }
        _ => None,
    };
    if let Some(context) = context {
        session.set_directory(context.cwd.as_deref());
        session.set_time(record.timestamp)?;
        session.set_branch(context.branch.as_deref());
    }
    Ok(())
}
