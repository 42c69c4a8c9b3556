//! Reads and filters the run log.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::location;
use crate::protocol::{Event, Scope};
use crate::runtime::RunOutcome;
use crate::runtime::log::storage::{self, LOG_FILES};
use crate::runtime::log::{LogLine, LogOwner};
use crate::store::paths::LOCAL_DIRECTORY;

/// All outcomes, in increasing precedence.
pub const RUN_OUTCOMES: [RunOutcome; 10] = [
    RunOutcome::Allow,
    RunOutcome::Abstain,
    RunOutcome::Overridden,
    RunOutcome::Context,
    RunOutcome::Grant,
    RunOutcome::Rewrite,
    RunOutcome::Failure,
    RunOutcome::Ask,
    RunOutcome::Deny,
    RunOutcome::Block,
];

/// Selects log records. An empty field matches all records.
#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    pub agents: Vec<String>,
    pub events: Vec<Event>,
    /// A substring that the hook ID must contain.
    pub hook_id_substring: Option<String>,
    /// If set, the record must have the local scope, or one of these IDs: not every record has a scope.
    pub local_hook_ids: Option<Vec<String>>,
    pub outcomes: Vec<RunOutcome>,
}

impl LogFilter {
    pub fn matches_record(&self, record: &LogLine) -> bool {
        let is_outcome = |outcome: &RunOutcome| {
            record.parse_outcome() == Some(*outcome)
                || (*outcome == RunOutcome::Failure && record.failure.is_some())
        };
        let is_event = |event: &Event| event.as_str() == record.event;
        (self.agents.is_empty() || self.agents.contains(&record.agent))
            && (self.events.is_empty() || self.events.iter().any(is_event))
            && self
                .hook_id_substring
                .as_ref()
                .is_none_or(|substring| record.hook_id.contains(substring))
            && self.local_hook_ids.as_ref().is_none_or(|ids| {
                record.scope == Some(Scope::Local) || ids.contains(&record.hook_id)
            })
            && (self.outcomes.is_empty() || self.outcomes.iter().any(is_outcome))
    }
}

/// Reads the records of one project or of the global scope incrementally, starting at the oldest.
pub struct LogReader {
    checkout_log: LogSource,
    user_log: Option<LogSource>,
    /// The time of the newest record returned so far.
    latest_time: String,
    /// The same for `checkout_log` alone. A merge adds its records to `user_log`, where they are not new.
    latest_checkout_time: Option<String>,
}

impl LogReader {
    /// Creates a reader for the project or the global scope at `root`.
    pub fn new(root: &Path) -> Self {
        Self::with_directory(root, location::get_user_directory().as_deref())
    }

    /// Like [`Self::new`], with `log_directory` in place of `~/.hookboard`.
    pub fn with_directory(root: &Path, log_directory: Option<&Path>) -> Self {
        let to_source = |directory: &Path| {
            LogSource::new(
                directory.to_owned(),
                Some(LogOwner::from_root(root, directory)),
            )
        };
        Self {
            checkout_log: LogSource::new(root.join(LOCAL_DIRECTORY), None),
            user_log: log_directory.map(to_source),
            latest_time: String::new(),
            latest_checkout_time: None,
        }
    }

    /// Returns the records added since the last call, oldest first. Skips lines that do not parse.
    pub fn read_new_records(&mut self) -> Vec<LogLine> {
        self.read_latest_records(&LogFilter::default(), usize::MAX)
    }

    /// Returns the last `max_count` new records that match `filter`. Older lines are not parsed.
    pub fn read_latest_records(&mut self, filter: &LogFilter, max_count: usize) -> Vec<LogLine> {
        let mut records = self
            .checkout_log
            .read_records(filter, max_count, &self.latest_time);
        let checkout_time = records.last().map(|record| record.time.clone());
        if let Some(source) = &mut self.user_log {
            let is_new = |record: &LogLine| {
                let is_from_runner = record.repository.is_some() && record.scope.is_some();
                is_from_runner
                    || self
                        .latest_checkout_time
                        .as_ref()
                        .is_none_or(|time| record.time > *time)
            };
            records.extend(
                source
                    .read_records(filter, max_count, &self.latest_time)
                    .into_iter()
                    .filter(is_new),
            );
        }
        self.latest_checkout_time = checkout_time.max(self.latest_checkout_time.take());
        records.sort_by(|left, right| left.time.cmp(&right.time));
        records.drain(..records.len().saturating_sub(max_count));
        if let Some(record) = records.last()
            && record.time > self.latest_time
        {
            self.latest_time.clone_from(&record.time);
        }
        records
    }
}

/// A file's length and modification time, or `None` if it does not exist.
type FileVersion = Option<(u64, SystemTime)>;

fn get_version(metadata: Option<fs::Metadata>) -> FileVersion {
    metadata.and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)))
}

/// The read position in the log files of one directory.
struct LogSource {
    directory: PathBuf,
    /// `None` if all records belong to the reader's project.
    owner: Option<LogOwner>,
    versions: [FileVersion; 2],
    /// The offset in the current file of `last_line`.
    offset: u64,
    /// The last complete line of the current file. If it has moved, the file was rewritten.
    last_line: Vec<u8>,
    /// The last line that may belong to `owner`. After a rewrite, reading resumes after it.
    last_selected_line: Vec<u8>,
}

impl LogSource {
    fn new(directory: PathBuf, owner: Option<LogOwner>) -> Self {
        Self {
            directory,
            owner,
            versions: [None; 2],
            offset: 0,
            last_line: Vec::new(),
            last_selected_line: Vec::new(),
        }
    }

    /// Returns the last `max_count` new records that match `filter`. If a rewrite has removed the read
    /// position, a record is new if it is later than `latest_time`.
    fn read_records(
        &mut self,
        filter: &LogFilter,
        max_count: usize,
        latest_time: &str,
    ) -> Vec<LogLine> {
        let (bytes, is_rewritten) = self.read_new_bytes();
        let mut lines = match &self.owner {
            Some(owner) => owner.find_candidate_lines(&bytes),
            None => storage::split_lines(&bytes).collect(),
        };
        let mut cutoff_time = None;
        if is_rewritten {
            match lines
                .iter()
                .rposition(|line| *line == self.last_selected_line)
            {
                Some(index) => drop(lines.drain(..=index)),
                None => cutoff_time = Some(latest_time).filter(|time| !time.is_empty()),
            }
        }
        if let Some(line) = lines.last() {
            self.last_selected_line = line.to_vec();
        }
        let is_selected = |record: &LogLine| {
            self.owner
                .as_ref()
                .is_none_or(|owner| owner.owns_record(record))
                && cutoff_time.is_none_or(|time| *record.time > *time)
                && filter.matches_record(record)
        };
        let newest_first = lines
            .into_iter()
            .rev()
            .filter_map(|line| serde_json::from_slice(line).ok());
        let mut records: Vec<LogLine> = newest_first.filter(is_selected).take(max_count).collect();
        records.reverse();
        records
    }

    /// Returns the lines appended since the last call and `false`, or all lines and `true` if the files were
    /// rotated or rewritten.
    fn read_new_bytes(&mut self) -> (Vec<u8>, bool) {
        let mut bytes = Vec::new();
        let read_version = |name| get_version(fs::metadata(self.directory.join(name)).ok());
        if LOG_FILES.map(read_version) == self.versions {
            return (bytes, false);
        }
        let files = storage::open_for_reading(&self.directory);
        let versions = files
            .each_ref()
            .map(|file| get_version(file.as_ref().and_then(|file| file.metadata().ok())));
        let [previous_file, current_file] = files;
        let mut is_rewritten = std::mem::replace(&mut self.versions, versions)[0] != versions[0];
        if !is_rewritten {
            read_complete_lines(current_file.as_ref(), self.offset, &mut bytes);
            is_rewritten = !bytes.starts_with(&self.last_line);
        }
        let (mut current_start, mut seen_length) = (0, self.last_line.len());
        if is_rewritten {
            bytes.clear();
            read_complete_lines(previous_file.as_ref(), 0, &mut bytes);
            (current_start, seen_length, self.offset) = (bytes.len(), 0, 0);
            read_complete_lines(current_file.as_ref(), 0, &mut bytes);
        }
        let current_bytes = &bytes[current_start..];
        let last_line_start = memchr::memrchr_iter(b'\n', current_bytes)
            .nth(1)
            .map_or(0, |index| index + 1);
        self.last_line = current_bytes[last_line_start..].to_vec();
        self.offset += last_line_start as u64;
        bytes.drain(..seen_length);
        (bytes, is_rewritten)
    }
}

/// Appends the content of `file` from `offset` to `bytes`, without a last line that is still being written.
fn read_complete_lines(file: Option<&File>, offset: u64, bytes: &mut Vec<u8>) {
    let Some(mut file) = file else { return };
    let start = bytes.len();
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    let offset = offset.max(length.saturating_sub(storage::MAX_READ_BYTES));
    if file.seek(SeekFrom::Start(offset)).is_ok() {
        bytes.reserve(length.saturating_sub(offset) as usize);
        let _ = file.take(storage::MAX_READ_BYTES).read_to_end(bytes);
    }
    let complete_length = memchr::memrchr(b'\n', &bytes[start..]).map_or(0, |index| index + 1);
    bytes.truncate(start + complete_length);
}
