//! Writes multiple files atomically. The caller must hold the write lock.
//!
//! 1. The new files and the journal are written to a staging directory and synced. A full disk fails here.
//! 2. The journal is renamed into place. If the process is killed later, it leaves an [`InterruptedWrite`].
//! 3. Each file is checked for concurrent changes and renamed into place. A failure reverts earlier steps.
//! 4. The journal becomes an entry of the undo history.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::content::{FileContent, has_same_bytes};
use super::interrupted::InterruptedWrite;
use super::journal::{self, Journal, MAX_HISTORY_LENGTH, PENDING_FILE, WriteStep};
use super::{disk, symlinks};
use crate::base::{Error, files};

pub(crate) const STAGING_DIRECTORY: &str = "staging";
pub(super) const NO_CHANGE_OUTCOME: &str = "no file was changed";
/// The maximum number of staged files that are open at once.
const SYNC_BATCH_SIZE: usize = 96;

pub(crate) enum WriteFailure {
    /// A file has changed since it was read for the plan. Nothing was written.
    FileChanged,
    Error(Error),
}

impl WriteFailure {
    fn with_outcome(self, outcome: &str) -> Self {
        match self {
            Self::Error(error) => Self::Error(error.with_outcome(outcome)),
            Self::FileChanged => self,
        }
    }
}

pub(crate) struct Transaction<'t> {
    pub root: &'t Path,
    /// Called before each step. If it returns an error, the step fails.
    pub checkpoint: &'t dyn Fn(&str) -> io::Result<()>,
}

impl Transaction<'_> {
    fn build_write_failure(&self, path: &str, error: &io::Error) -> WriteFailure {
        let error = files::build_io_error(&self.root.join(path), path, "written", error);
        WriteFailure::Error(error)
    }

    fn build_state_failure(&self, error: &io::Error) -> WriteFailure {
        let directory = super::ProjectLayout::new(self.root).worktree_directory;
        WriteFailure::Error(super::lock::build_state_error(&directory, error))
    }

    pub fn write_steps(&self, journal: &Journal) -> Result<(), WriteFailure> {
        for step in &journal.steps {
            if let Some(old_content) = &step.before {
                old_content
                    .check_writable(&step.path)
                    .map_err(WriteFailure::Error)?;
            }
        }
        let result = self
            .prepare_write(journal)
            .map_err(|failure| failure.with_outcome(NO_CHANGE_OUTCOME))
            .and_then(|staged_paths| self.apply_steps(journal, &staged_paths));
        let _ = self.clear_staging_directory();
        result
    }

    pub fn clear_staging_directory(&self) -> io::Result<PathBuf> {
        let directory = disk::create_restricted_directory(self.root, STAGING_DIRECTORY)?;
        for entry in fs::read_dir(&directory)? {
            fs::remove_file(entry?.path())?;
        }
        Ok(directory)
    }

    /// Writes the staged files and the journal. Returns the staged path of each step.
    fn prepare_write(&self, journal: &Journal) -> Result<Vec<PathBuf>, WriteFailure> {
        let to_failure = |error: io::Error| self.build_state_failure(&error);
        let directory = self.clear_staging_directory().map_err(to_failure)?;
        let mut open_files = Vec::new();
        let mut staged_paths = Vec::new();
        for (index, step) in journal.steps.iter().enumerate() {
            staged_paths.push(directory.join(index.to_string()));
            let Some(content) = &step.after else { continue };
            let file = (self.checkpoint)("stage").and_then(|()| {
                disk::write_staged_file(&staged_paths[index], content, &self.root.join(&step.path))
            });
            open_files.extend(file.map_err(|error| self.build_write_failure(&step.path, &error))?);
            if open_files.len() == SYNC_BATCH_SIZE {
                disk::sync_files(&std::mem::take(&mut open_files)).map_err(to_failure)?;
            }
        }
        self.write_journal(journal, open_files, &directory.join(PENDING_FILE))
            .map_err(to_failure)?;
        Ok(staged_paths)
    }

    /// Syncs the journal together with `open_files`, and renames it into place.
    fn write_journal(
        &self,
        journal: &Journal,
        mut open_files: Vec<fs::File>,
        staged_path: &Path,
    ) -> io::Result<()> {
        let history_directory =
            disk::create_restricted_directory(self.root, journal::HISTORY_DIRECTORY)?;
        let pending_path = history_directory.join(PENDING_FILE);
        (self.checkpoint)("journal")?;
        open_files.extend(disk::write_staged_file(
            staged_path,
            &FileContent::new(journal.to_bytes(), 0o600),
            &pending_path,
        )?);
        (self.checkpoint)("sync")?;
        disk::sync_files(&std::mem::take(&mut open_files))?;
        (self.checkpoint)("begin")?;
        fs::rename(staged_path, pending_path)?;
        disk::sync_directories([history_directory.as_path()]);
        Ok(())
    }

    fn apply_steps(&self, journal: &Journal, staged_paths: &[PathBuf]) -> Result<(), WriteFailure> {
        for (completed_count, step) in journal.steps.iter().enumerate() {
            if let Err(failure) =
                self.apply_step("replace", step, Some(&staged_paths[completed_count]))
            {
                return Err(self.roll_back(journal, completed_count, failure));
            }
        }
        if let Err(error) = (self.checkpoint)("finish").and_then(|()| self.finish_write(journal)) {
            let failure = self.build_state_failure(&error);
            return Err(self.roll_back(journal, journal.steps.len(), failure));
        }
        Ok(())
    }

    fn apply_step(
        &self,
        checkpoint_name: &str,
        step: &WriteStep,
        staged_path: Option<&Path>,
    ) -> Result<(), WriteFailure> {
        let to_failure = |error: io::Error| self.build_write_failure(&step.path, &error);
        (self.checkpoint)(checkpoint_name).map_err(to_failure)?;
        if FileContent::read_no_follow(&self.root.join(&step.path), &step.path)
            != Ok(step.before.clone())
        {
            return Err(WriteFailure::FileChanged);
        }
        self.write_file(&step.path, step.after.as_ref(), staged_path)
            .map_err(to_failure)
    }

    pub fn write_file(
        &self,
        path: &str,
        content: Option<&FileContent>,
        staged_path: Option<&Path>,
    ) -> io::Result<()> {
        let target = self.root.join(path);
        let Some(content) = content else {
            return fs::remove_file(target);
        };
        let staged_path = match staged_path {
            Some(staged_path) => staged_path.to_owned(),
            None => {
                let staged_path = self.clear_staging_directory()?.join("single");
                disk::sync_files(
                    disk::write_staged_file(&staged_path, content, &target)?.as_slice(),
                )?;
                staged_path
            }
        };
        disk::create_parent_directories(&target)?;
        disk::replace_atomically(self.root, &staged_path, &target, content)
    }

    fn roll_back(
        &self,
        journal: &Journal,
        completed_count: usize,
        failure: WriteFailure,
    ) -> WriteFailure {
        match self.revert_steps(journal, completed_count) {
            Ok(()) => failure.with_outcome(NO_CHANGE_OUTCOME),
            Err(error) => WriteFailure::Error(
                Error::new(format!(
                    "the write failed and could not be rolled back: {error}"
                ))
                .with_hint("no file is partly written; fix the cause, then run `hookboard --apply` to finish"),
            ),
        }
    }

    fn revert_steps(&self, journal: &Journal, completed_count: usize) -> io::Result<()> {
        for step in journal.steps[..completed_count].iter().rev() {
            (self.checkpoint)("restore")?;
            let current = FileContent::read_no_follow(&self.root.join(&step.path), &step.path);
            if current.is_ok_and(|current| has_same_bytes(current.as_ref(), step.after.as_ref())) {
                self.write_file(
                    &step.path,
                    journal.get_restored_content(step).as_ref(),
                    None,
                )?;
            }
        }
        self.discard_journal(journal)
    }

    fn discard_journal(&self, journal: &Journal) -> io::Result<()> {
        fs::remove_file(journal::get_path(self.root, PENDING_FILE))?;
        self.prune_directories(&journal.header.created_directories);
        Ok(())
    }

    fn prune_directories(&self, directories: &[String]) {
        for directory in directories {
            if symlinks::resolve_write_path(self.root, directory).is_ok() {
                // `remove_dir` removes only empty directories, so its errors are expected.
                let _ = fs::remove_dir(self.root.join(directory));
            }
        }
    }

    fn finish_write(&self, journal: &Journal) -> io::Result<()> {
        self.prune_directories(&journal.header.directories_to_prune);
        let directories: BTreeSet<PathBuf> = journal
            .steps
            .iter()
            .filter_map(|step| self.root.join(&step.path).parent().map(Path::to_owned))
            .collect();
        disk::sync_directories(directories.iter().map(PathBuf::as_path));
        let numbers = journal::list_numbers(self.root);
        let journal_path =
            |number| journal::get_path(self.root, &journal::format_file_name(number));
        let pending_path = journal::get_path(self.root, PENDING_FILE);
        if let Some(undone_number) = journal.header.undone_number {
            if numbers.contains(&undone_number) {
                fs::remove_file(journal_path(undone_number))?;
            }
            return fs::remove_file(pending_path);
        }
        fs::rename(
            pending_path,
            journal_path(journal::get_next_number(self.root)),
        )?;
        for old_number in numbers.into_iter().skip(MAX_HISTORY_LENGTH - 1) {
            let _ = fs::remove_file(journal_path(old_number));
        }
        Ok(())
    }

    /// Completes or rolls back `interrupted`. If this is interrupted too, it can be repeated.
    pub fn recover_write(&self, interrupted: &InterruptedWrite) -> Result<(), WriteFailure> {
        let add_outcome = |failure: WriteFailure| {
            failure.with_outcome("the interrupted write is not complete yet")
        };
        for step in &interrupted.journal.steps {
            if symlinks::resolve_parent_symlinks(self.root, &step.path).is_ok() {
                disk::remove_sibling_file(&self.root.join(&step.path));
            }
        }
        for step in &interrupted.steps {
            self.apply_step("recover", step, None)
                .map_err(add_outcome)?;
        }
        let result = if interrupted.rolls_forward {
            self.finish_write(&interrupted.journal)
        } else {
            self.discard_journal(&interrupted.journal)
        };
        result.map_err(|error| add_outcome(self.build_state_failure(&error)))
    }
}
