//! The transcripts of Qwen Code.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ParseResult, Session, TranscriptFormat, parse_raw};
use crate::agents::AgentSpec;

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    agent_key: crate::agents::qwen::PROPERTIES.key,
    list_base_directories,
    file_patterns: &["*/chats/*", "*/subagents/*/*"],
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
    agent_name: Option<String>,
    #[serde(borrow)]
    timestamp: Option<&'t RawValue>,
    #[serde(borrow)]
    message: Option<&'t RawValue>,
}

#[derive(Deserialize)]
struct Message<'t> {
    #[serde(borrow, default)]
    parts: Vec<Part<'t>>,
}

#[derive(Deserialize)]
struct Part<'t> {
    #[serde(borrow, rename = "functionCall")]
    function_call: Option<FunctionCall<'t>>,
}

#[derive(Deserialize)]
struct FunctionCall<'t> {
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    args: Option<&'t RawValue>,
}

/// `QWEN_RUNTIME_DIR` relocates the transcripts, but not the settings.
fn list_base_directories(agent: &AgentSpec) -> Vec<PathBuf> {
    let runtime_directory = std::env::var_os("QWEN_RUNTIME_DIR").filter(|value| !value.is_empty());
    Vec::from_iter(match runtime_directory {
        Some(directory) => Some(PathBuf::from(directory).join("projects")),
        None => agent.expand_home_path("~/.qwen/projects"),
    })
}

fn parse_record(line: &str, session: &mut Session) -> ParseResult {
    let record: Record<'_> = serde_json::from_str(line)?;
    session.set_directory(record.cwd.as_deref());
    let (Some("assistant"), Some(message)) = (record.record_type.as_deref(), record.message) else {
        return Ok(());
    };
    session.set_time(record.timestamp)?;
    session.set_branch(record.git_branch.as_deref());
    session.subagent = record.agent_name;
    let parts = parse_raw::<Message<'_>>(message)?.parts.into_iter();
    for call in parts.filter_map(|part| part.function_call) {
        session.add_call(call.id, call.name, call.args)?;
    }
    Ok(())
}
