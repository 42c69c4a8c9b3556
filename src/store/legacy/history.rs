//! The journals and package sources of formats 1 and 2.
//!
//! Each write moves these journals first, so any that remain are newer than all in the state directory. They
//! are numbered accordingly, and keep those numbers when they are moved.

use std::fs;
use std::io;
use std::path::Path;

use super::transfer::{move_path, remove_path};
use super::{LegacyDirectory, list_names};
use crate::base::Result;
use crate::base::location::ProjectLocation;
use crate::store::journal::{self, HISTORY_DIRECTORY, Journal, PENDING_FILE};
use crate::store::package_source::SOURCE_FILE_SUFFIX;
use crate::store::paths::LOCAL_DIRECTORY;
use crate::store::transaction::Transaction;
use crate::store::{FileContent, Snapshot, disk};

/// A completed write whose journal has not been moved.
pub(in crate::store) struct LegacyJournal {
    /// The number in its file name.
    pub stored_number: u64,
    /// Its number in the undo history.
    pub number: u64,
    /// Whether an interrupted migration has already copied it.
    is_copied: bool,
}

/// Returns the path of the journal file `name`, relative to the root.
pub(in crate::store) fn get_path(name: &str) -> String {
    format!("{}/{name}", get_directory())
}

pub(in crate::store) fn get_directory() -> String {
    format!("{LOCAL_DIRECTORY}/{HISTORY_DIRECTORY}")
}

fn list_file_names(root: &Path) -> Vec<String> {
    let directory =
        LegacyDirectory::open(root).and_then(|directory| directory.find_entry(HISTORY_DIRECTORY));
    directory.map_or_default(|directory| list_names(&directory))
}

pub(in crate::store) fn has_pending_journal(root: &Path) -> bool {
    list_file_names(root)
        .iter()
        .any(|name| name == PENDING_FILE)
}

/// Returns the journals of the completed writes, oldest first.
pub(in crate::store) fn list_journals(root: &Path) -> Vec<LegacyJournal> {
    let stored_numbers = journal::parse_numbers(list_file_names(root));
    let Some(&oldest_number) = stored_numbers.first() else {
        return Vec::new();
    };
    let mut number = journal::list_stored_numbers(root).pop().unwrap_or_default();
    let newest_copy = fs::read(journal::get_path(root, &journal::format_file_name(number)));
    let is_oldest_copied = newest_copy.is_ok_and(|copy| {
        let path = root.join(get_path(&journal::format_file_name(oldest_number)));
        fs::read(path).is_ok_and(|bytes| bytes == copy)
    });
    let mut journals = Vec::new();
    for stored_number in stored_numbers {
        let is_copied = is_oldest_copied && stored_number == oldest_number;
        if !is_copied {
            number = stored_number.max(number.saturating_add(1));
        }
        journals.push(LegacyJournal {
            stored_number,
            number,
            is_copied,
        });
    }
    journals
}

/// Reads the journal of an interrupted write. If that write was an undo, its target is renumbered.
pub(in crate::store) fn read_pending_journal(root: &Path) -> Result<Journal> {
    let mut pending = Journal::read_at_path(root, &get_path(PENDING_FILE))?;
    if let Some(undone_number) = &mut pending.header.undone_number {
        let mut journals = list_journals(root).into_iter();
        // No journal has the number 0, which stands for one that the undo has already removed.
        *undone_number = journals
            .find(|journal| journal.stored_number == *undone_number)
            .map_or(0, |journal| journal.number);
    }
    Ok(pending)
}

fn list_source_files(directory: &LegacyDirectory) -> Vec<String> {
    let mut names = list_names(&directory.path);
    names.retain(|name| name.ends_with(SOURCE_FILE_SUFFIX));
    names
}

pub(crate) fn has_history(root: &Path) -> bool {
    LegacyDirectory::open(root).is_some_and(|directory| {
        directory.find_entry(HISTORY_DIRECTORY).is_some()
            || !list_source_files(&directory).is_empty()
    })
}

/// Moves the journals and the package sources to the state directories.
pub(crate) fn migrate_history(transaction: &Transaction<'_>) -> Result<()> {
    let Some(directory) = LegacyDirectory::open(transaction.root) else {
        return Ok(());
    };
    Snapshot::new(transaction.root).check_local_access()?;
    move_files(transaction, &directory).map_err(|error| {
        let (name, participle) = (get_directory(), "moved to hookboard's state directory");
        crate::base::files::build_io_error(&transaction.root.join(&name), name, participle, &error)
            .with_outcome("no hook was changed")
    })
}

fn move_files(transaction: &Transaction<'_>, directory: &LegacyDirectory) -> io::Result<()> {
    let root = transaction.root;
    let _write_lock = directory.acquire_write_lock()?;
    let history_directory = disk::create_restricted_directory(root, HISTORY_DIRECTORY)?;
    // Renumbering the target of a pending undo requires that target's stored number.
    move_pending_journal(transaction)?;
    for legacy in list_journals(root) {
        (transaction.checkpoint)("migrate")?;
        let path = root.join(get_path(&journal::format_file_name(legacy.stored_number)));
        if legacy.is_copied {
            fs::remove_file(path)?;
        } else {
            move_path(
                &path,
                &history_directory.join(journal::format_file_name(legacy.number)),
            )?;
        }
    }
    let shared_directory = ProjectLocation::new(root).shared_directory;
    for name in list_source_files(directory) {
        (transaction.checkpoint)("migrate")?;
        move_path(&directory.path.join(&name), &shared_directory.join(name))?;
    }
    // `remove_dir` removes only empty directories, so its errors are expected.
    let _ = fs::remove_dir(directory.path.join(HISTORY_DIRECTORY));
    Ok(())
}

/// Moves the journal of an interrupted write. If the state directory has another one, it stays until that one
/// is recovered.
fn move_pending_journal(transaction: &Transaction<'_>) -> io::Result<()> {
    let root = transaction.root;
    if !has_pending_journal(root) {
        return Ok(());
    }
    let bytes = read_pending_journal(root)
        .map_err(io::Error::other)?
        .to_bytes();
    let target = journal::get_path(root, PENDING_FILE);
    if !target.exists() {
        (transaction.checkpoint)("migrate")?;
        let content = FileContent::new(bytes, 0o600);
        transaction.write_file(&target.to_string_lossy(), Some(&content), None)?;
        disk::sync_directories(target.parent());
    } else if fs::read(&target)? != bytes {
        return Ok(());
    }
    (transaction.checkpoint)("migrate")?;
    remove_path(&root.join(get_path(PENDING_FILE)))
}
