//! Moves a file or a directory so that it is complete in at least one location at all times.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::store::disk;

/// Moves `source` to `target`. Between file systems, a kill may leave both.
pub(super) fn move_path(source: &Path, target: &Path) -> io::Result<()> {
    match fs::rename(source, target) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        result => return result,
    }
    let staged_path = target.with_added_extension(disk::SIBLING_EXTENSION);
    remove_path(&staged_path)?;
    copy_path(source, &staged_path)
        .and_then(|()| fs::rename(&staged_path, target))
        .inspect_err(|_| drop(remove_path(&staged_path)))?;
    disk::sync_directories(target.parent());
    remove_path(source)
}

/// Removes the file, symlink or directory at `path`, if there is one.
pub(super) fn remove_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Copies `source` recursively with its permissions, and syncs the copy. Sockets and pipes are skipped.
fn copy_path(source: &Path, target: &Path) -> io::Result<()> {
    let metadata = source.symlink_metadata()?;
    if metadata.is_symlink() {
        return disk::create_symlink(
            fs::read_link(source)?.as_os_str().as_encoded_bytes(),
            target,
        );
    }
    if metadata.is_dir() {
        fs::create_dir(target)?;
        for entry in fs::read_dir(source)? {
            let name = entry?.file_name();
            copy_path(&source.join(&name), &target.join(&name))?;
        }
        disk::sync_directories([target]);
        fs::set_permissions(target, metadata.permissions())?;
    } else if metadata.is_file() {
        let mut copy = File::create_new(target)?;
        copy.set_permissions(metadata.permissions())?;
        io::copy(&mut File::open(source)?, &mut copy)?;
        copy.set_modified(metadata.modified()?)?;
        copy.sync_all()?;
    }
    Ok(())
}
