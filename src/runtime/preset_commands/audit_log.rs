//! `hookboard record`: appends one call to the audit log, which is stored and rotated like the run log.

use std::fs;

use serde::Serialize;
use serde_json::Value;

use super::{get_project_root, read_payload};
use crate::base::location;
use crate::base::{Error, Result};
use crate::protocol::Scope;
use crate::runtime::log::{LogLine, LogOwner, mask_and_truncate, storage};

/// The audit log's directory, relative to the run log's.
pub const AUDIT_DIRECTORY: &str = "audit";
const MAX_TEXT_CHARS: usize = 4000;
const MAX_FILE_COUNT: usize = 100;

/// The keys up to `time` are those of [`LogLine`], by which rotation and purging find a project's records.
#[derive(Serialize)]
struct AuditRecord<'r> {
    repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subdirectory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
    time: String,
    session: Option<&'r str>,
    agent: &'r Value,
    event: &'r Value,
    cwd: &'r Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<&'r str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'r str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<&'r str>,
}

/// Records the payload on standard input. `is_global` assigns the record to the global scope. The sample call
/// of a trial is not recorded.
pub fn record_call(is_global: bool) -> Result<()> {
    if std::env::var_os("HOOK_TRIAL").is_some() {
        return Ok(());
    }
    let (root, payload) = (get_project_root()?, read_payload()?);
    let user_directory = location::get_user_directory()
        .ok_or_else(|| Error::new("the home directory is unknown"))?;
    let mut origin = LogLine::default();
    LogOwner::from_root(&root, &user_directory).label_record(&mut origin);
    let file_paths = payload["filePaths"].as_array().into_iter().flatten();
    let record = AuditRecord {
        repository: origin.repository,
        subdirectory: origin.subdirectory,
        scope: is_global.then_some(Scope::Global),
        time: format!("{:.3}", jiff::Timestamp::now()),
        session: payload["sessionId"].as_str(),
        agent: &payload["agent"],
        event: &payload["event"],
        cwd: &payload["cwd"],
        subagent: payload["subagent"].as_str(),
        tool: payload["toolName"].as_str(),
        subject: format_subject(&payload),
        files: file_paths
            .filter_map(Value::as_str)
            .take(MAX_FILE_COUNT)
            .collect(),
    };
    let directory = user_directory.join(AUDIT_DIRECTORY);
    // An error recurs when the log is opened.
    let _ = fs::create_dir(&user_directory);
    let line = serde_json::to_string(&record).map_err(Error::new)? + "\n";
    storage::append_lines(&directory, line).map_err(|error| {
        Error::new(format!(
            "cannot write the audit log in {}: {error}",
            directory.display()
        ))
    })
}

/// Returns what the call is about, with secrets masked. It never contains the content of a file.
fn format_subject(payload: &Value) -> Option<String> {
    let input = &payload["toolInput"];
    if payload["tool"] == "shell" {
        let command = match &input["command"] {
            Value::Array(words) => Vec::from_iter(words.iter().filter_map(Value::as_str)).join(" "),
            command => command.as_str()?.to_owned(),
        };
        return Some(mask_and_truncate(
            &remove_heredoc_bodies(&command),
            MAX_TEXT_CHARS,
        ));
    }
    let prompt = (payload["event"] == "user_prompt_submit").then_some(&payload["prompt"]);
    let inputs = ["url", "pattern", "query", "skill", "description"].map(|key| &input[key]);
    let texts = inputs
        .into_iter()
        .chain(prompt)
        .chain(["message", "source", "trigger", "reason"].map(|key| &payload[key]));
    let text = texts.filter_map(Value::as_str).next()?;
    Some(mask_and_truncate(text, MAX_TEXT_CHARS))
}

/// Returns `command` without the bodies of its here-documents. The commands after them are kept.
fn remove_heredoc_bodies(command: &str) -> String {
    let (mut kept_lines, mut lines) = (Vec::new(), command.lines());
    while let Some(line) = lines.next() {
        kept_lines.push(line);
        for operand in line.split("<<").skip(1) {
            let word = operand.trim_start_matches(['-', ' ', '\t', '\'', '"', '\\']);
            let delimiter = word
                .split(|c: char| c.is_whitespace() || "'\";&|<>()".contains(c))
                .next();
            // A here-string and a shift by a number have no body.
            if let Some(delimiter) =
                delimiter.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
            {
                kept_lines.extend(lines.find(|line| line.trim_start_matches('\t') == delimiter));
            }
        }
    }
    kept_lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remove_heredoc_bodies_keeps_only_commands() {
        for (command, expected) in [
            ("cat <<EOF >a\nbody\nEOF\nmake", "cat <<EOF >a\nEOF\nmake"),
            (
                "a <<-'X' <<\"Y\"\n1\n\tX\n2\nY\nb",
                "a <<-'X' <<\"Y\"\n\tX\nY\nb",
            ),
            ("a <<<text\nb $((1 << 2))\nc", "a <<<text\nb $((1 << 2))\nc"),
            ("cat <<EOF\nunterminated", "cat <<EOF"),
        ] {
            assert_eq!(remove_heredoc_bodies(command), expected);
        }
    }
}
