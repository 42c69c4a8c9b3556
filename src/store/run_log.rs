//! Moves and deletes one project's records in the run log.

use std::path::Path;

use super::paths::LOCAL_DIRECTORY;
use crate::base::{Result, files};
use crate::runtime::log::{LogOwner, storage};
use crate::runtime::preset_commands::AUDIT_DIRECTORY;

/// Moves the records in the checkout at `root`, which `events.py` or formats 1 and 2 wrote, to the log in
/// `log_directory`. The checkout's files are deleted only after that succeeds.
pub fn merge_checkout_log(root: &Path, log_directory: &Path) -> Result<()> {
    let owner = LogOwner::from_root(root, log_directory);
    storage::merge_log(&root.join(LOCAL_DIRECTORY), log_directory, &owner).map_err(|error| {
        let name = format!("{LOCAL_DIRECTORY}/{}", storage::CURRENT_LOG_FILE);
        let participle = format!("merged into the log in {}", log_directory.display());
        files::build_io_error(log_directory, name, &participle, &error)
    })
}

/// Deletes the records of the project or the global scope at `root`, in `log_directory` and in the checkout.
pub fn remove_records(root: &Path, log_directory: &Path) -> Result<()> {
    let to_error = |directory: &Path, error| {
        let path = directory.join(storage::CURRENT_LOG_FILE);
        files::build_io_error(directory, path.display(), "purged", &error)
    };
    let checkout_directory = root.join(LOCAL_DIRECTORY);
    storage::remove_log(&checkout_directory)
        .map_err(|error| to_error(&checkout_directory, error))?;
    let owner = LogOwner::from_root(root, log_directory);
    for directory in [log_directory, &log_directory.join(AUDIT_DIRECTORY)] {
        storage::remove_records(directory, &owner).map_err(|error| to_error(directory, error))?;
    }
    Ok(())
}
