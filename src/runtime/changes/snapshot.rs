//! Tracks when the content of each uncommitted or recently committed file of a project last changed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::fingerprint::{
    ContentHasher, Fingerprint, MAX_TIMESTAMP_RESOLUTION, SECOND, Timestamp, get_change_time,
    has_same_content, to_timestamp,
};
use super::repository::{self, FileStatus, PreviousScan, RepositoryState};
use crate::base::Result;
use crate::base::hash::sha256_hex;
use crate::runtime::request::call::HookCall;
use crate::runtime::state::state_directory;

/// How long a runner waits for the scan of a parallel call.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a file that equals `HEAD` is remembered for tool calls that are still running.
const CLEAN_FILE_RETENTION: Timestamp = 3600 * SECOND;
/// Keeps a large commit from slowing down each later scan.
const MAX_CLEAN_FILE_COUNT: usize = 100;

/// A path in JSON, whose strings cannot hold every file name.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum StoredPath {
    Text(String),
    Native(OsString),
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Native(path.into()),
        }
    }
}

impl From<StoredPath> for PathBuf {
    fn from(path: StoredPath) -> Self {
        match path {
            StoredPath::Text(text) => text.into(),
            StoredPath::Native(name) => name.into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum RecordKind {
    Uncommitted,
    /// The file equals `HEAD`, so git may replace it without the agent editing it.
    Clean,
    /// The record describes the content that `git stash` has put aside.
    Stashed,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FileRecord {
    /// `None` for a deleted file.
    fingerprint: Option<Fingerprint>,
    /// When the content last changed.
    pub change_time: Timestamp,
    kind: RecordKind,
    /// The tool calls that have received this version.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receivers: Vec<super::tool_call::Receiver>,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredSnapshot {
    scan_time: Option<Timestamp>,
    repositories: BTreeMap<String, RepositoryState>,
    files: Vec<(StoredPath, FileRecord)>,
}

/// A session's snapshot of one project root. Its file is locked until this value is dropped.
pub(super) struct Snapshot {
    root: PathBuf,
    file: Option<File>,
    /// `None` before the first scan.
    scan_time: Option<Timestamp>,
    repositories: BTreeMap<String, RepositoryState>,
    /// Keyed by absolute path.
    pub files: BTreeMap<PathBuf, FileRecord>,
    hasher: ContentHasher,
}

/// Returns the name of the session's file for the snapshot `kind` of `root`.
pub(super) fn build_file_name(kind: &str, root: &Path) -> String {
    let digest = sha256_hex(root.as_os_str().as_encoded_bytes());
    format!("{kind}-{digest:.16}.json")
}

impl Snapshot {
    /// Loads the snapshot `kind` of `root`. It is empty if its file is missing or damaged.
    pub fn load(call: &HookCall<'_>, kind: &str, root: &Path) -> Self {
        let mut bytes = Vec::new();
        let mut open_file = || {
            let directory = call.ensure_session_directory()?;
            let mut options = File::options();
            options.create(true).read(true).write(true);
            let path = directory.join(build_file_name(kind, root));
            let mut file = state_directory::open_regular_file(&path, &mut options)?;
            let deadline = Instant::now() + LOCK_TIMEOUT;
            if !state_directory::wait_for_lock(&file, deadline, &AtomicBool::new(false)) {
                return Err(io::Error::other("the snapshot is locked"));
            }
            file.read_to_end(&mut bytes).map(|_| file)
        };
        let file = open_file().ok();
        let stored: StoredSnapshot = serde_json::from_slice(&bytes).unwrap_or_default();
        let files = stored.files.into_iter();
        Self {
            root: root.to_owned(),
            file,
            scan_time: stored.scan_time,
            repositories: stored.repositories,
            files: files.map(|(path, record)| (path.into(), record)).collect(),
            hasher: ContentHasher::default(),
        }
    }

    /// Closes the file, so that other runners do not wait while hooks run.
    pub fn release_lock(self) -> Self {
        Self { file: None, ..self }
    }

    /// Reverses [`Self::release_lock`] for the snapshot `kind`.
    pub fn acquire_lock(self, call: &HookCall<'_>, kind: &str) -> Self {
        let file = Self::load(call, kind, &self.root).file;
        Self { file, ..self }
    }

    /// Writes the snapshot. An error only makes the next scan rely on timestamps alone.
    pub fn save(self) {
        let files = self.files.into_iter();
        let stored = StoredSnapshot {
            scan_time: self.scan_time,
            repositories: self.repositories,
            files: Vec::from_iter(files.map(|(path, record)| (path.as_path().into(), record))),
        };
        if let (Some(mut file), Ok(bytes)) = (self.file, serde_json::to_vec(&stored)) {
            // Truncating a file to zero first makes ext4 flush it on close.
            let _ = file
                .rewind()
                .and_then(|()| file.write_all(&bytes))
                .and_then(|()| file.set_len(bytes.len() as u64));
        }
    }

    /// Updates the records with one `git status`. Without an earlier scan, the commits since `start_time` are
    /// new, if it is given. Returns `false` if git does not track the root.
    pub fn scan_files(&mut self, start_time: Option<Timestamp>) -> Result<bool> {
        let now = to_timestamp(SystemTime::now());
        let previous = PreviousScan {
            repositories: &self.repositories,
            time: self.scan_time.or(start_time).unwrap_or(now + SECOND),
        };
        let previous_time = previous.time;
        let Some(scan) = repository::scan_directory(&self.root, previous)? else {
            return Ok(false);
        };
        let (mut restored_files, mut clean_count) = (Vec::new(), 0);
        self.files.retain(|path, record| match record.kind {
            _ if scan.files.contains_key(path) => true,
            RecordKind::Stashed => true,
            RecordKind::Uncommitted if scan.has_new_stash => {
                (record.kind, record.change_time) = (RecordKind::Stashed, 0);
                true
            }
            // No new commit has the file, so git has replaced it.
            RecordKind::Uncommitted if scan.has_new_head => false,
            RecordKind::Uncommitted => {
                restored_files.push(path.clone());
                true
            }
            RecordKind::Clean => {
                clean_count += 1;
                clean_count <= MAX_CLEAN_FILE_COUNT
                    && record.change_time + CLEAN_FILE_RETENTION > now
                    && is_untouched(path, record)
            }
        });
        for path in restored_files {
            self.update_record(&path, RecordKind::Clean, previous_time);
        }
        for (path, status) in scan.files {
            let kind = match status {
                FileStatus::Committed => RecordKind::Clean,
                _ => RecordKind::Uncommitted,
            };
            let record = self.update_record(&path, kind, previous_time);
            if let Some(record) = record.filter(|_| status == FileStatus::Merged) {
                record.change_time = 0;
            }
        }
        (self.scan_time, self.repositories) = (Some(now), scan.repositories);
        Ok(true)
    }

    /// Updates the record of `path`, which a tool or a hook may have written, without asking git.
    pub fn observe_file(&mut self, path: &Path) -> Option<&mut FileRecord> {
        let kind = self.files.get(path).map(|record| record.kind);
        let kind = kind.filter(|_| is_untouched(path, &self.files[path]));
        self.update_record(path, kind.unwrap_or(RecordKind::Uncommitted), 0)
    }

    /// Compares `path` with its record, which was current at `previous_time`. Returns `None` if `path` is
    /// outside the root, or is neither a regular file nor missing.
    fn update_record(
        &mut self,
        path: &Path,
        kind: RecordKind,
        previous_time: Timestamp,
    ) -> Option<&mut FileRecord> {
        let old_record = self.files.remove(path);
        let old_fingerprint = old_record.as_ref().and_then(|record| record.fingerprint);
        let fingerprint = match fs::symlink_metadata(path) {
            _ if !path.starts_with(&self.root) => return None,
            Ok(metadata) if metadata.is_file() => Some(Fingerprint::from_metadata(&metadata)),
            Ok(_) => return None,
            Err(_) => None,
        };
        let fingerprint = fingerprint.map(|new| match old_fingerprint {
            // A second write within the resolution of the timestamp leaves the metadata unchanged.
            Some(old)
                if old.has_same_metadata(new)
                    && old.change_time + MAX_TIMESTAMP_RESOLUTION < previous_time =>
            {
                old
            }
            _ => self.hasher.add_digest(path, new),
        });
        let record = match old_record {
            Some(record) if has_same_content(record.fingerprint, fingerprint) => FileRecord {
                fingerprint,
                kind,
                ..record
            },
            _ => FileRecord {
                fingerprint,
                change_time: self.estimate_change_time(path, fingerprint),
                kind,
                receivers: Vec::new(),
            },
        };
        Some(self.files.entry(path.to_owned()).or_insert(record))
    }

    /// Returns when `path` got the new version `fingerprint`. Deleting a file or renaming its directory
    /// changes only the timestamps of directories.
    fn estimate_change_time(&self, path: &Path, fingerprint: Option<Fingerprint>) -> Timestamp {
        let directories = path.ancestors().skip(1);
        let directories = directories.take_while(|directory| directory.starts_with(&self.root));
        let read_time = |directory: &Path| Some(get_change_time(&directory.metadata().ok()?));
        let Some(Fingerprint { change_time, .. }) = fingerprint else {
            return directories.filter_map(read_time).next().unwrap_or(0);
        };
        if self.scan_time.is_none_or(|time| time <= change_time) {
            return change_time;
        }
        // Windows updates only the parent of a renamed directory.
        let directories = directories.filter(|directory| cfg!(windows) || *directory != self.root);
        directories
            .filter_map(read_time)
            .fold(change_time, Ord::max)
    }
}

/// Returns whether the metadata of `path` is still that of `record`.
fn is_untouched(path: &Path, record: &FileRecord) -> bool {
    match (record.fingerprint, Fingerprint::read_metadata(path)) {
        (Some(old), Some(new)) => old.has_same_metadata(new),
        (old, new) => old == new,
    }
}
