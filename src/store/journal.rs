//! The journal of one write. While the write runs, it enables crash recovery. Afterwards it is an entry of
//! the undo history.
//!
//! A journal file is one line of JSON, followed by the concatenated old and new bytes of each changed file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::FileContent;
use super::{legacy, paths, permissions, symlinks};
use crate::base::git;
use crate::base::location::ProjectLocation;
use crate::base::paths::to_slash_path;
use crate::base::{Error, Result, limits};

const FORMAT_VERSION: u32 = 3;
pub(super) const HISTORY_DIRECTORY: &str = "history";
pub(super) const PENDING_FILE: &str = "pending";
/// The number of writes that can be undone.
pub const MAX_HISTORY_LENGTH: usize = 20;

#[derive(Clone, Debug)]
pub(crate) struct WriteStep {
    pub path: String,
    pub before: Option<FileContent>,
    pub after: Option<FileContent>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JournalHeader {
    format: u32,
    pub time: String,
    pub summary: String,
    /// The branch or commit that was checked out when the write began. It is absent in format 1.
    #[serde(default)]
    pub branch: Option<String>,
    #[serde(rename = "undoes")]
    pub undone_number: Option<u64>,
    #[serde(rename = "made_folders")]
    pub created_directories: Vec<String>,
    #[serde(rename = "prune")]
    pub directories_to_prune: Vec<String>,
    /// The deleted files whose access depended on an ACL or group in addition to their mode.
    #[serde(default, rename = "restricted")]
    restricted_paths: BTreeSet<String>,
    files: Vec<JournalFileEntry>,
    /// The result of `list_base_directories` when the write began. It is absent in formats 1 and 2.
    #[serde(default)]
    base_directories: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct JournalFileEntry {
    path: String,
    /// The length in bytes and the mode.
    before: Option<(usize, u32)>,
    after: Option<(usize, u32)>,
}

pub(crate) struct Journal {
    pub header: JournalHeader,
    pub steps: Vec<WriteStep>,
}

impl Journal {
    pub fn new(
        root: &Path,
        summary: &str,
        steps: Vec<WriteStep>,
        directories_to_prune: Vec<String>,
        undone_number: Option<u64>,
    ) -> Self {
        let to_length_and_mode = |content: &FileContent| (content.bytes.len(), content.mode);
        let (mut created_directories, mut restricted_paths) = (BTreeSet::new(), BTreeSet::new());
        let mut files = Vec::new();
        for step in &steps {
            if step.before.is_none() {
                let missing = paths::parent_directories(&step.path)
                    .take_while(|directory| !root.join(directory).exists());
                created_directories.extend(missing.map(str::to_owned));
            }
            if step.after.is_none()
                && permissions::has_restricted_access(
                    &root.join(&step.path),
                    &ProjectLocation::new(root).worktree_directory,
                )
            {
                restricted_paths.insert(step.path.clone());
            }
            files.push(JournalFileEntry {
                path: step.path.clone(),
                before: step.before.as_ref().map(to_length_and_mode),
                after: step.after.as_ref().map(to_length_and_mode),
            });
        }
        let header = JournalHeader {
            format: FORMAT_VERSION,
            time: format!("{:.0}", jiff::Timestamp::now()),
            summary: summary.to_owned(),
            branch: if symlinks::is_global_root(root) {
                None
            } else {
                git::read_current_branch(root)
            },
            undone_number,
            created_directories: created_directories.into_iter().rev().collect(),
            directories_to_prune,
            restricted_paths,
            files,
            base_directories: list_base_directories(root),
        };
        Self { header, steps }
    }

    /// Returns the content that reverts `step`. A deleted file that had an ACL or a different group is
    /// restored with access for its owner only.
    pub fn get_restored_content(&self, step: &WriteStep) -> Option<FileContent> {
        let mut content = step.before.clone()?;
        if self.header.restricted_paths.contains(&step.path) {
            content.mode &= !0o077;
        }
        Some(content)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(&self.header).expect("a header serializes");
        bytes.push(b'\n');
        for step in &self.steps {
            for content in [&step.before, &step.after].into_iter().flatten() {
                bytes.extend_from_slice(&content.bytes);
            }
        }
        bytes
    }

    /// Returns whether a hookboard without a lock wrote this journal.
    pub fn has_legacy_format(&self) -> bool {
        self.header.format < 3
    }

    /// Reads the journal of the interrupted write.
    pub fn read_pending(root: &Path) -> Result<Self> {
        if has_stored_pending_journal(root) {
            Self::read_at_path(root, &to_slash_path(&get_path(root, PENDING_FILE)))
        } else {
            legacy::history::read_pending_journal(root)
        }
    }

    /// Reads the journal of the last completed write, and returns it with its number.
    pub fn read_newest(root: &Path) -> Result<Option<(Self, u64)>> {
        let newest = list_journal_paths(root).pop_last();
        newest
            .map(|(number, path)| Ok((Self::read_at_path(root, &path)?, number)))
            .transpose()
    }

    /// Reads the journal at `path`, which is absolute or relative to `root`.
    pub(super) fn read_at_path(root: &Path, path: &str) -> Result<Self> {
        let (header, mut reader) = open_journal(root, path)?;
        let mut read_content =
            |length_and_mode: Option<(usize, u32)>| -> Result<Option<FileContent>> {
                let Some((length, mode)) = length_and_mode else {
                    return Ok(None);
                };
                let mut bytes = vec![0; length.min(limits::MAX_FILE_BYTES)];
                reader
                    .read_exact(&mut bytes)
                    .map_err(|error| build_read_error(path, &error))?;
                Ok(Some(FileContent::new(bytes, mode)))
            };
        let (mut steps, current_bases) = (Vec::new(), list_base_directories(root));
        for file in &header.files {
            // The checkout may have been moved or copied since the write.
            let mut bases = header.base_directories.iter().zip(&current_bases);
            let moved_path = bases.find_map(|(old, new)| {
                Some(format!(
                    "{new}/{}",
                    file.path.strip_prefix(&format!("{old}/"))?
                ))
            });
            let path = git::find_corresponding_file(root, &file.path)
                .or(moved_path)
                .unwrap_or_else(|| file.path.clone());
            steps.push(WriteStep {
                path,
                before: read_content(file.before)?,
                after: read_content(file.after)?,
            });
        }
        let layout = super::ProjectLayout::new(root);
        steps.retain(|step| !layout.is_in_missing_worktree(&step.path));
        Ok(Self { header, steps })
    }
}

/// Returns the directories that the absolute paths of a project's journal are in, innermost first.
fn list_base_directories(root: &Path) -> Vec<String> {
    let location = ProjectLocation::new(root);
    let main_root = location.find_main_root().unwrap_or_else(|| root.to_owned());
    [
        &location.worktree_directory,
        &location.shared_directory,
        &main_root,
    ]
    .map(|path| to_slash_path(path))
    .into()
}

fn build_read_error(path: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::in_file(path, format!("cannot be read: {cause}"))
        .with_hint("delete it to continue without it")
}

/// Returns whether the journal at `path` belongs to another user. A journal contains copies of files, so only
/// its owner can read it.
fn is_owned_by_other_user(root: &Path, path: &str) -> bool {
    File::open(root.join(path)).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

fn open_journal(root: &Path, path: &str) -> Result<(JournalHeader, BufReader<File>)> {
    symlinks::resolve_write_path(root, path)?;
    if !root.join(path).is_file() {
        return Err(build_read_error(path, &"it is not a regular file"));
    }
    if is_owned_by_other_user(root, path) {
        let ownership_error = Error::in_file(path, "is the journal of another user's write");
        return Err(ownership_error
            .with_hint("only that user can finish or undo it; delete it to continue without it"));
    }
    let file = File::open(root.join(path)).map_err(|error| build_read_error(path, &error))?;
    let mut reader = BufReader::new(file);
    let mut line = String::new();
    reader
        .by_ref()
        .take(limits::MAX_FILE_BYTES as u64)
        .read_line(&mut line)
        .map_err(|error| build_read_error(path, &error))?;
    // The format version is checked first, because a newer header may have different fields.
    let header: serde_json::Value =
        serde_json::from_str(&line).map_err(|error| build_read_error(path, &error))?;
    if header["format"].as_u64() > Some(FORMAT_VERSION.into()) {
        return Err(
            build_read_error(path, &"it was written by a newer hookboard")
                .with_hint("upgrade hookboard"),
        );
    }
    let header = serde_json::from_value(header).map_err(|error| build_read_error(path, &error))?;
    Ok((header, reader))
}

pub(super) fn get_path(root: &Path, name: &str) -> PathBuf {
    ProjectLocation::new(root)
        .worktree_directory
        .join(HISTORY_DIRECTORY)
        .join(name)
}

pub(super) fn format_file_name(number: u64) -> String {
    format!("{number:06}.undo")
}

/// Returns the numbers in those of `names` that name a completed write's journal, oldest first.
pub(super) fn parse_numbers(names: impl IntoIterator<Item = String>) -> Vec<u64> {
    let parse_number = |name: String| name.strip_suffix(".undo")?.parse().ok();
    let mut numbers: Vec<u64> = names.into_iter().filter_map(parse_number).collect();
    numbers.sort_unstable();
    numbers
}

/// Returns the numbers of the journals in the state directory, oldest first.
pub(super) fn list_stored_numbers(root: &Path) -> Vec<u64> {
    let entries = fs::read_dir(get_path(root, ""))
        .into_iter()
        .flatten()
        .flatten();
    parse_numbers(entries.filter_map(|entry| entry.file_name().into_string().ok()))
}

pub(super) fn has_stored_pending_journal(root: &Path) -> bool {
    get_path(root, PENDING_FILE).symlink_metadata().is_ok()
}

/// Returns the path of each completed write's journal by its number, including those not migrated yet.
fn list_journal_paths(root: &Path) -> BTreeMap<u64, String> {
    let mut journal_paths = BTreeMap::new();
    for legacy in legacy::history::list_journals(root) {
        let name = format_file_name(legacy.stored_number);
        journal_paths.insert(legacy.number, legacy::history::get_path(&name));
    }
    let directory = get_path(root, "");
    for number in list_stored_numbers(root) {
        journal_paths.insert(
            number,
            to_slash_path(&directory.join(format_file_name(number))),
        );
    }
    journal_paths
}

/// Returns the numbers of the completed writes, newest first.
pub(crate) fn list_numbers(root: &Path) -> Vec<u64> {
    list_journal_paths(root).into_keys().rev().collect()
}

pub(crate) fn is_oldest_write(root: &Path, number: u64) -> bool {
    list_numbers(root).iter().all(|other| *other >= number)
}

/// Returns the number for the next completed write.
pub(crate) fn get_next_number(root: &Path) -> u64 {
    list_numbers(root).first().map_or(1, |newest| newest + 1)
}

/// A write that can be undone.
#[derive(Clone, Debug, Serialize)]
pub struct HistoryEntry {
    pub time: String,
    pub summary: String,
    #[serde(rename = "files")]
    pub file_count: usize,
}

/// Returns the undo history, newest first. In a shared checkout it stops at another user's latest write.
pub fn read_history(root: &Path) -> Result<Vec<HistoryEntry>> {
    super::snapshot::Snapshot::new(root).check_local_access()?;
    let mut history = Vec::new();
    for path in list_journal_paths(root).values().rev() {
        if root.join(path).is_file() && is_owned_by_other_user(root, path) {
            break;
        }
        let (header, _) = open_journal(root, path)?;
        history.push(HistoryEntry {
            time: header.time,
            summary: header.summary,
            file_count: header.files.len(),
        });
    }
    Ok(history)
}
