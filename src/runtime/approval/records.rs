//! The format of an approvals file: JSON lines that are only ever appended.
//!
//! The first line is `{"format":1,"repository":PATH}`. Each other line is `{"id":ID,"command":COMMAND}`. A
//! line that cannot be parsed approves nothing, and does not affect the other lines.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::{Error, ErrorKind, Result};
use crate::protocol::HookCommand;
use crate::protocol::route_table::CompiledHook;

const FORMAT_VERSION: u64 = 1;

/// One approved command. `id` serves only to show the previous command of a hook.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApprovalRecord {
    pub id: String,
    pub command: HookCommand,
}

impl ApprovalRecord {
    /// Returns `None` if `hook` needs no approval.
    pub fn from_hook(hook: &CompiledHook) -> Option<Self> {
        Some(Self {
            command: HookCommand::from_hook(hook)?,
            id: hook.id.clone(),
        })
    }
}

#[derive(Deserialize)]
struct FileHeader {
    format: u64,
}

/// The approved commands of one repository.
#[derive(Clone, Debug, Default)]
pub struct Approvals {
    /// Oldest first.
    records: Vec<ApprovalRecord>,
    commands: HashSet<HookCommand>,
}

impl Approvals {
    pub fn from_records(records: Vec<ApprovalRecord>) -> Self {
        let commands = records
            .iter()
            .map(|record| record.command.clone())
            .collect();
        Self { records, commands }
    }

    /// Parses `bytes`, the content of `path`. Fails if any line declares a newer format, which may have
    /// records that revoke an approval.
    pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::parse_lines(path, bytes.split(|&byte| byte == b'\n'))
    }

    /// Like [`Self::parse`], but may omit the records of other commands than `commands`. A hook call needs few of
    /// the records, and comparing their text is faster than parsing them.
    pub(super) fn parse_for_commands(
        path: &Path,
        bytes: &[u8],
        commands: &[HookCommand],
    ) -> Result<Self> {
        let endings: BTreeSet<String> = commands
            .iter()
            .map(|command| format!("{}}}", json!(command)))
            .collect();
        let text = crate::base::text::decode_lossy(bytes);
        let is_needed = |line: &&str| {
            let ending = line.split_once(r#"","command":"#);
            ending.is_none_or(|(_, ending)| endings.contains(ending))
        };
        let approvals = Self::parse_lines(path, text.lines().filter(is_needed).map(str::as_bytes))?;
        if commands.iter().all(|command| approvals.contains(command)) {
            return Ok(approvals);
        }
        // An edited file can spell a command differently.
        Self::parse(path, bytes)
    }

    fn parse_lines<'l>(path: &Path, lines: impl Iterator<Item = &'l [u8]>) -> Result<Self> {
        let mut records = Vec::new();
        for line in lines {
            if let Ok(record) = serde_json::from_slice(line) {
                records.push(record);
            } else if let Ok(FileHeader { format }) = serde_json::from_slice(line)
                && format > FORMAT_VERSION
            {
                let cause = format!(
                    "was written by a newer hookboard, and has format {format}: expected {FORMAT_VERSION}"
                );
                let error = Error::in_file(path.display(), cause);
                return Err(error
                    .with_kind(ErrorKind::NewerFormat)
                    .with_hint("upgrade hookboard"));
            }
        }
        Ok(Self::from_records(records))
    }

    pub fn contains(&self, command: &HookCommand) -> bool {
        self.commands.contains(command)
    }

    /// Returns the command that was last approved for the hook `id`.
    pub fn find_last_command(&self, id: &str) -> Option<&HookCommand> {
        let record = self.records.iter().rfind(|record| record.id == id)?;
        Some(&record.command)
    }

    /// Formats a line for each of `new_records` that is not stored yet.
    pub(super) fn format_missing_lines(&self, new_records: &[ApprovalRecord]) -> String {
        let mut stored: HashSet<&ApprovalRecord> = self.records.iter().collect();
        let missing_records = new_records.iter().filter(|record| stored.insert(record));
        missing_records
            .map(|record| format!("{}\n", json!(record)))
            .collect()
    }
}

/// Returns the repository that the first line of `bytes` names.
pub(super) fn parse_repository(bytes: &[u8]) -> Option<PathBuf> {
    let line = bytes.split(|&byte| byte == b'\n').next()?;
    let header: serde_json::Value = serde_json::from_slice(line).ok()?;
    header["repository"].as_str().map(PathBuf::from)
}

pub(super) fn format_header(repository: &Path) -> String {
    format!(
        "{}\n",
        json!({"format": FORMAT_VERSION, "repository": repository.to_string_lossy()})
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD_A: &str = r#"{"id":"h","command":{"run":"a"}}"#;
    const RECORD_B: &str = r#"{"id":"h","command":{"run":"b"}}"#;

    fn parse_text(text: &str) -> Result<Approvals> {
        Approvals::parse(Path::new("approvals"), text.as_bytes())
    }

    #[test]
    fn parse_skips_only_the_damaged_lines() {
        let unknown_keys = [
            r#"{"id":"h","command":{"run":"b","env":{}}}"#,
            r#"{"id":"h","command":{"run":"b"},"expires":1}"#,
        ];
        let prefixes = (0..RECORD_B.len()).map(|length| &RECORD_B[..length]);
        for damaged_line in prefixes.chain(unknown_keys).chain(["\0\0\0"]) {
            let approvals =
                parse_text(&format!("{damaged_line}\n{RECORD_A}\n{damaged_line}")).unwrap();
            assert_eq!(
                json!(approvals.records).to_string(),
                format!("[{RECORD_A}]"),
                "{damaged_line}"
            );
        }
    }

    #[test]
    fn parse_rejects_a_newer_format() {
        let error = parse_text(&format!("{{\"format\":2}}\n{RECORD_A}\n")).unwrap_err();
        assert_eq!(error.kind, ErrorKind::NewerFormat);
    }

    #[test]
    fn format_missing_lines_omits_stored_and_repeated_records() {
        let records = parse_text(&[RECORD_A, RECORD_B, RECORD_B].join("\n"))
            .unwrap()
            .records;
        let lines = parse_text(RECORD_A).unwrap().format_missing_lines(&records);
        assert_eq!(lines, format!("{RECORD_B}\n"));
    }
}
