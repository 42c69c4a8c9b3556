//! Deletes the session state that a write makes unused. It can contain prompts and tool output.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::base::{Result, files};
use crate::plan::Plan;
use crate::runtime::claude::TRANSCRIPT_FILE_NAME;
use crate::runtime::state::session_state::SESSIONS_DIRECTORY;
use crate::store::lock::SESSION_STATE_DIRECTORIES;

/// Deletes all session state if the written `plan` removed the last lock, and the copies of transcripts if it
/// removed the last hook that keeps them.
pub(super) fn remove_unused_session_state(plan: &Plan) -> Result<()> {
    let state_directory = &plan.project.snapshot.location().shared_directory;
    if plan.changes_lock() && !plan.leaves_lock() {
        for name in SESSION_STATE_DIRECTORIES {
            let path = state_directory.join(name);
            check_removal(&path, fs::remove_dir_all(&path))?;
        }
    } else if plan.removes_transcript_hook() {
        let sessions_directory = state_directory.join(SESSIONS_DIRECTORY);
        let entries = fs::read_dir(sessions_directory).into_iter().flatten();
        for entry in entries.flatten() {
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                let path = entry.path().join(TRANSCRIPT_FILE_NAME);
                check_removal(&path, fs::remove_file(&path))?;
            }
        }
    }
    Ok(())
}

/// Accepts the `result` of removing `path` if that is missing, or is another user's state in a shared checkout.
fn check_removal(path: &Path, result: io::Result<()>) -> Result<()> {
    match result {
        Err(error)
            if !matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::PermissionDenied
            ) =>
        {
            Err(files::build_io_error(
                path,
                path.display(),
                "removed",
                &error,
            ))
        }
        _ => Ok(()),
    }
}
