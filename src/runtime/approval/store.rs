//! Reads and writes the approvals file of one clone.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::records::{self, ApprovalRecord, Approvals};
use crate::base::location::{self, GIT_STATE_DIRECTORY, ProjectLocation};
use crate::base::{Error, Result};
use crate::protocol::HookCommand;
use crate::runtime::state::state_directory;

const APPROVALS_DIRECTORY: &str = "approvals";
/// Lists the commands that an agent applied while its sandbox kept it from creating the approvals file. The
/// first use does not approve them.
const EXCLUSIONS_FILE: &str = "unapproved.jsonl";

/// The approvals that all worktrees and projects of a clone share. Until the file exists, the clone is unused.
pub struct ApprovalStore<'l> {
    location: &'l ProjectLocation,
    path: PathBuf,
}

impl<'l> ApprovalStore<'l> {
    /// Returns `None` if the home directory is unknown.
    pub fn locate(location: &'l ProjectLocation) -> Option<Self> {
        let name = location::to_directory_name(location.get_repository());
        // The creation time distinguishes a clone from an earlier one at the same path.
        let creation_time = location.get_repository_creation_time();
        let directory = location::get_user_directory()?.join(APPROVALS_DIRECTORY);
        let mut path = directory.join(name + &format_name_suffix(creation_time));
        if let Some(time) = creation_time.filter(|time| !time.is_zero() && !path.exists()) {
            path = find_file_of_moved_clone(&directory, time).unwrap_or(path);
        }
        Some(Self { location, path })
    }

    /// Returns `false` also if the home directory is inaccessible.
    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn read_approvals(&self) -> Result<Approvals> {
        let bytes = read_file(&self.path).map_err(|error| self.build_error("read", &error))?;
        Approvals::parse(&self.path, &bytes)
    }

    /// Reads enough of the approvals to tell which of `commands` are approved.
    pub(super) fn read_approvals_for(&self, commands: &[HookCommand]) -> Result<Approvals> {
        let bytes = read_file(&self.path).map_err(|error| self.build_error("read", &error))?;
        Approvals::parse_for_commands(&self.path, &bytes, commands)
    }

    /// Creates the file with the result of `list_records`, unless another process creates it first. The file
    /// appears atomically, so a concurrent call never sees a part of it.
    pub fn record_first_use(
        &self,
        list_records: impl FnOnce() -> Vec<ApprovalRecord>,
    ) -> Result<()> {
        let create_file = || {
            let directory = self.path.parent().unwrap_or(&self.path);
            if !location::get_home_directory().is_some_and(|home| home.is_dir()) {
                return Err(io::Error::other("the home directory does not exist"));
            }
            state_directory::create_directory(directory, 0o700)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            let lines =
                Approvals::default().format_missing_lines(&self.remove_excluded(list_records()));
            file.write_all(
                (records::format_header(self.location.get_repository()) + &lines).as_bytes(),
            )?;
            // Without a sync, a power failure after the rename could leave an empty file.
            file.as_file().sync_all()?;
            file.persist_noclobber(&self.path)?;
            self.delete_exclusions();
            Ok(())
        };
        match create_file() {
            Err(error) if !self.exists() => Err(self.build_error("written", &error)),
            _ => Ok(()),
        }
    }

    /// Adds `new_records` to the existing file.
    pub fn append_records(&self, new_records: &[ApprovalRecord]) -> Result<()> {
        let to_error = |error| self.build_error("written", &error);
        if new_records.is_empty() {
            return Ok(());
        }
        let file =
            state_directory::open_regular_file(&self.path, File::options().read(true).append(true));
        append_to_file(file.map_err(to_error)?, &self.path, new_records)
    }

    /// Keeps the first use from approving `excluded_records`.
    pub fn exclude_from_first_use(&self, excluded_records: &[ApprovalRecord]) -> Result<()> {
        let path = self.get_exclusions_path();
        let open_file = || {
            state_directory::ensure_state_directory(path.parent().unwrap_or(&path))?;
            state_directory::open_regular_file(
                &path,
                state_directory::private_file_options()
                    .read(true)
                    .append(true),
            )
        };
        let file = open_file().map_err(|error| build_file_error(&path, "written", &error))?;
        append_to_file(file, &path, excluded_records)
    }

    /// Returns those of `records` that a first use approves.
    pub fn remove_excluded(&self, mut records: Vec<ApprovalRecord>) -> Vec<ApprovalRecord> {
        let path = self.get_exclusions_path();
        if let Ok(bytes) = read_file(&path) {
            let exclusions = Approvals::parse(&path, &bytes);
            records.retain(|record| {
                exclusions
                    .as_ref()
                    .is_ok_and(|exclusions| !exclusions.contains(&record.command))
            });
        }
        records
    }

    /// Deletes the file, and the directories that this leaves empty.
    pub fn delete_approvals(&self) {
        let _ = fs::remove_file(&self.path);
        for directory in self.path.ancestors().skip(1).take(2) {
            let _ = fs::remove_dir(directory);
        }
    }

    fn delete_exclusions(&self) {
        let _ = fs::remove_file(self.get_exclusions_path());
    }

    fn get_exclusions_path(&self) -> PathBuf {
        let directory = match &self.location.worktree {
            Some(worktree) => &worktree.common_directory.join(GIT_STATE_DIRECTORY),
            None => &self.location.shared_directory,
        };
        directory.join(EXCLUSIONS_FILE)
    }

    fn build_error(&self, participle: &str, error: &io::Error) -> Error {
        build_file_error(&self.path, participle, error)
    }
}

fn format_name_suffix(creation_time: Option<Duration>) -> String {
    creation_time.map_or_default(|time| format!("-{}", time.as_nanos())) + ".jsonl"
}

/// Returns the file in `directory` of a clone with `creation_time` that has left its recorded path. Two clones
/// can have the same creation time, because the file system's clock is coarse.
fn find_file_of_moved_clone(directory: &Path, creation_time: Duration) -> Option<PathBuf> {
    let suffix = format_name_suffix(Some(creation_time));
    let has_moved = |repository: PathBuf| {
        ProjectLocation::new(&repository).get_repository_creation_time() != Some(creation_time)
    };
    let entries = fs::read_dir(directory).ok()?.flatten();
    entries.map(|entry| entry.path()).find(|path| {
        path.to_string_lossy().ends_with(&suffix)
            && read_file(path)
                .is_ok_and(|bytes| records::parse_repository(&bytes).is_some_and(has_moved))
    })
}

fn build_file_error(path: &Path, participle: &str, error: &io::Error) -> Error {
    Error::in_file(path.display(), format!("cannot be {participle}: {error}"))
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    state_directory::open_regular_file(path, File::options().read(true))?
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Appends the missing ones of `new_records` to `file`, which is open at `path`. One write in append mode does
/// not interleave with another's, so no file lock is needed, and none blocks a reader on Windows.
fn append_to_file(mut file: File, path: &Path, new_records: &[ApprovalRecord]) -> Result<()> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)
        .map_err(|error| build_file_error(path, "read", &error))?;
    let lines = Approvals::parse(path, &bytes)?.format_missing_lines(new_records);
    if lines.is_empty() {
        return Ok(());
    }
    // The leading line break ends a line that another writer left incomplete.
    file.write_all(format!("\n{lines}").as_bytes())
        .and_then(|()| file.sync_data())
        .map_err(|error| build_file_error(path, "written", &error))
}
