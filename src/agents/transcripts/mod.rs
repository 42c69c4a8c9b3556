//! Reads the tool calls in the agents' session transcripts, which are files in JSON Lines format.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod qwen;
mod reader;
mod zstd;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::spec::AgentSpec;
pub use reader::{DirectoryFilter, TranscriptReader};

const FORMATS: [&TranscriptFormat; 5] = [
    &claude::FORMAT,
    &codex::FORMAT,
    &copilot::FORMAT,
    &gemini::FORMAT,
    &qwen::FORMAT,
];
const EXTENSION: &str = ".jsonl";
const COMPRESSED_EXTENSION: &str = ".jsonl.zst";

struct TranscriptFormat {
    agent_key: &'static str,
    list_base_directories: fn(&AgentSpec) -> Vec<PathBuf>,
    /// Glob patterns for the files below a base directory, without their extension.
    file_patterns: &'static [&'static str],
    /// Reads the working directory of the transcript at a path below a base directory, if its records lack one.
    read_fixed_directory: Option<fn(&Path, &Path) -> Option<String>>,
    /// Parses one line. An error makes the record unreadable.
    parse_record: fn(&str, &mut Session) -> ParseResult,
}

type ParseResult<T = ()> = Result<T, UnreadableRecord>;

struct UnreadableRecord;

impl From<serde_json::Error> for UnreadableRecord {
    fn from(_: serde_json::Error) -> Self {
        Self
    }
}

pub struct TranscriptFile {
    pub agent: &'static AgentSpec,
    pub path: PathBuf,
    format: &'static TranscriptFormat,
    fixed_directory: Option<String>,
    modification_time: Timestamp,
}

/// A past tool call, with the name and the arguments that a hook would have received.
pub struct RecordedCall {
    /// Empty if the transcript has none.
    pub id: String,
    pub time: Timestamp,
    pub tool_name: String,
    pub tool_input: Box<RawValue>,
    pub working_directory: Arc<str>,
    pub branch: Option<RecordedBranch>,
    pub subagent: Option<String>,
}

/// The branch that was checked out at `time`, which is not later than the call.
#[derive(Clone)]
pub struct RecordedBranch {
    pub name: Arc<str>,
    pub time: Timestamp,
}

/// What the records of one transcript have stated so far.
#[derive(Default)]
struct Session {
    /// The time of the last record that has one.
    time: Timestamp,
    working_directory: Option<Arc<str>>,
    branch: Option<RecordedBranch>,
    subagent: Option<String>,
    /// The IDs of recent calls, for a format that repeats a call with other arguments.
    recent_ids: HashSet<String>,
    /// The calls of the current record.
    calls: Vec<RecordedCall>,
}

impl Session {
    fn set_time(&mut self, timestamp: Option<&RawValue>) -> ParseResult {
        if let Some(timestamp) = timestamp {
            let text: &str = parse_raw(timestamp)?;
            self.time = text.parse().map_err(|_| UnreadableRecord)?;
        }
        Ok(())
    }

    /// Changes the working directory to `directory`, if it is given. The branch of another directory is unknown.
    fn set_directory(&mut self, directory: Option<&str>) {
        if directory.is_some() && directory != self.working_directory.as_deref() {
            (self.working_directory, self.branch) = (directory.map(Arc::from), None);
        }
    }

    fn set_branch(&mut self, name: Option<&str>) {
        self.branch = name
            .filter(|name| !name.is_empty())
            .map(|name| RecordedBranch {
                name: name.into(),
                time: self.time,
            });
    }

    /// Adds a call. Fails if it has no tool name, or if the working directory is unknown.
    fn add_call(
        &mut self,
        id: Option<String>,
        tool_name: Option<String>,
        tool_input: Option<&RawValue>,
    ) -> ParseResult {
        self.calls.push(RecordedCall {
            id: id.unwrap_or_default(),
            time: self.time,
            tool_name: tool_name.ok_or(UnreadableRecord)?,
            tool_input: tool_input.unwrap_or(RawValue::NULL).to_owned(),
            working_directory: self.working_directory.clone().ok_or(UnreadableRecord)?,
            branch: self.branch.clone(),
            subagent: self.subagent.clone(),
        });
        Ok(())
    }
}

fn parse_raw<'t, T: Deserialize<'t>>(value: &'t RawValue) -> ParseResult<T> {
    Ok(serde_json::from_str(value.get())?)
}

/// Like [`parse_raw`], for a member that the record must have.
fn parse_required<'t, T: Deserialize<'t>>(value: Option<&'t RawValue>) -> ParseResult<T> {
    parse_raw(value.ok_or(UnreadableRecord)?)
}

/// Returns the agents whose transcripts can be read.
pub fn list_supported_agents() -> Vec<&'static AgentSpec> {
    let keys = FORMATS.iter().map(|format| format.agent_key);
    keys.filter_map(super::find_by_key).collect()
}

/// Lists the transcripts of `agent` that were modified at or after `start_time`, sorted by path for each pattern.
pub fn list_transcripts(agent: &'static AgentSpec, start_time: Timestamp) -> Vec<TranscriptFile> {
    let Some(format) = FORMATS
        .into_iter()
        .find(|format| format.agent_key == agent.key)
    else {
        return Vec::new();
    };
    let mut files = Vec::new();
    for base_directory in (format.list_base_directories)(agent) {
        let prefix = glob::Pattern::escape(&base_directory.to_string_lossy());
        let paths = format.file_patterns.iter().flat_map(|pattern| {
            let matches = glob::glob(&format!("{prefix}/{pattern}{EXTENSION}*"));
            matches.into_iter().flatten().flatten()
        });
        for path in paths {
            if let Some(modification_time) = read_modification_time(&path)
                && modification_time >= start_time
            {
                files.push(TranscriptFile {
                    agent,
                    fixed_directory: format
                        .read_fixed_directory
                        .and_then(|read_directory| read_directory(&base_directory, &path)),
                    path,
                    format,
                    modification_time,
                });
            }
        }
    }
    files
}

/// Returns `None` unless `path` is a regular file with the extension of a transcript.
fn read_modification_time(path: &Path) -> Option<Timestamp> {
    let name = path.file_name()?.to_str()?;
    let is_transcript = name.ends_with(EXTENSION) || name.ends_with(COMPRESSED_EXTENSION);
    let metadata = path
        .metadata()
        .ok()
        .filter(|metadata| is_transcript && metadata.is_file())?;
    metadata.modified().ok()?.try_into().ok()
}
