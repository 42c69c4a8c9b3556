//! The copy of the program in the home directory. The launcher tries it if hookboard is not on `PATH`, so that
//! the hooks of a project with the fallback keep working after a `uvx` or `cargo run` session.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::location;

/// Returns the path of the copy, which may not exist.
pub fn get_runner_copy_path() -> Option<PathBuf> {
    let name = format!("hookboard{}", std::env::consts::EXE_SUFFIX);
    Some(location::get_user_directory()?.join("bin").join(name))
}

/// Replaces the copy with `program`, unless it is current.
pub(crate) fn install_runner(program: &Path) -> io::Result<()> {
    let copy_path = get_runner_copy_path().ok_or(io::ErrorKind::NotFound)?;
    let source = fs::metadata(program)?;
    let is_current = |copy: fs::Metadata| {
        (copy.len(), copy.modified().ok(), copy.permissions())
            == (source.len(), source.modified().ok(), source.permissions())
    };
    if fs::metadata(&copy_path).is_ok_and(is_current) {
        return Ok(());
    }
    let directory = copy_path.parent().unwrap_or(&copy_path);
    fs::create_dir_all(directory)?;
    let mut staged = tempfile::NamedTempFile::new_in(directory)?;
    io::copy(&mut File::open(program)?, &mut staged)?;
    let (file, staged_path) = staged.into_parts();
    file.set_permissions(source.permissions())?;
    file.set_modified(source.modified()?)?;
    // Without a sync, a power failure after the rename could leave an empty file.
    file.sync_all()?;
    // A file that is open for writing cannot be executed.
    drop(file);
    Ok(staged_path.persist(copy_path)?)
}
