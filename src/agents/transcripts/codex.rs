//! The transcripts of Codex CLI, which it calls rollouts.

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{ParseResult, Session, TranscriptFormat, UnreadableRecord, parse_required};
use crate::base::json;

/// The name that hooks receive for each of the shell tools.
const SHELL_HOOK_NAME: &str = "Bash";
const SHELL_TOOLS: [&str; 3] = ["exec_command", "shell", "shell_command"];

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    agent_key: crate::agents::codex::PROPERTIES.key,
    list_base_directories: |agent| Vec::from_iter(agent.expand_home_path("~/.codex")),
    file_patterns: &["sessions/*/*/*/rollout-*", "archived_sessions/rollout-*"],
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
    payload: Option<&'t RawValue>,
}

#[derive(Deserialize)]
struct SessionContext {
    cwd: Option<String>,
    git: Option<GitState>,
    thread_source: Option<String>,
    agent_role: Option<String>,
}

#[derive(Deserialize)]
struct GitState {
    branch: Option<String>,
}

#[derive(Deserialize)]
struct ResponseItem<'t> {
    #[serde(rename = "type")]
    item_type: Option<String>,
    call_id: Option<String>,
    name: Option<String>,
    /// The arguments of a function call, as JSON in a string.
    #[serde(borrow)]
    arguments: Option<&'t RawValue>,
    /// The text of a custom tool call, such as a patch.
    #[serde(borrow)]
    input: Option<&'t RawValue>,
}

#[derive(Deserialize, serde::Serialize)]
struct CommandArguments<'t> {
    #[serde(borrow, alias = "cmd")]
    command: &'t RawValue,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    workdir: Option<&'t RawValue>,
}

fn parse_record(line: &str, session: &mut Session) -> ParseResult {
    let record: Record<'_> = serde_json::from_str(line)?;
    match record.record_type.as_deref() {
        // A forked session continues with a copy of its parent's records.
        Some("session_meta") if session.working_directory.is_none() => {
            let context: SessionContext = parse_required(record.payload)?;
            session.set_directory(context.cwd.as_deref());
            session.set_time(record.timestamp)?;
            session.set_branch(context.git.and_then(|git| git.branch).as_deref());
            if context.thread_source.as_deref() == Some("subagent") {
                session.subagent = context.agent_role.or_else(|| Some("default".to_owned()));
            }
        }
        Some("turn_context") => {
            let context: SessionContext = parse_required(record.payload)?;
            session.set_directory(context.cwd.as_deref());
        }
        Some("response_item") => {
            let item: ResponseItem<'_> = parse_required(record.payload)?;
            if let Some((name, input)) = convert_to_hook_input(&item)? {
                session.set_time(record.timestamp)?;
                session.add_call(item.call_id, Some(name), Some(&input))?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Returns the tool name and the arguments that a hook receives for `item`, or `None` if it is not a call.
fn convert_to_hook_input(item: &ResponseItem<'_>) -> ParseResult<Option<(String, Box<RawValue>)>> {
    let get_name = || item.name.clone().ok_or(UnreadableRecord);
    Ok(Some(match item.item_type.as_deref() {
        Some("function_call") => {
            let text = item.arguments.and_then(json::parse_string);
            let (name, text) = (get_name()?, text.ok_or(UnreadableRecord)?);
            if SHELL_TOOLS.contains(&name.as_str()) {
                let arguments: CommandArguments<'_> = serde_json::from_str(&text)?;
                (SHELL_HOOK_NAME.to_owned(), to_raw_value(&arguments)?)
            } else {
                (name, RawValue::from_string(text)?)
            }
        }
        Some("custom_tool_call") => {
            let arguments = CommandArguments {
                command: item.input.ok_or(UnreadableRecord)?,
                workdir: None,
            };
            (get_name()?, to_raw_value(&arguments)?)
        }
        _ => return Ok(None),
    }))
}
