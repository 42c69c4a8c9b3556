//! Size-limited file reading, and the errors of file operations.

use std::fmt::Display;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::text::BOM;
use super::{Error, Result, limits};

/// Returns the error "`display_name` cannot be `participle`" for a failed operation on `path`. It has a hint only
/// if the kind of `error` determines the fix.
pub fn build_io_error(
    path: &Path,
    display_name: impl Display,
    participle: &str,
    error: &io::Error,
) -> Error {
    let hint = match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory
            if let Some(file) = find_non_directory(path) =>
        {
            return build_non_directory_error(file, file.display(), display_name);
        }
        ErrorKind::PermissionDenied => {
            Some("check the owner and permissions of it and its directory")
        }
        ErrorKind::ReadOnlyFilesystem => Some("mount its file system as writable"),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Some("free some disk space"),
        ErrorKind::FileTooLarge => Some("raise the file size limit (`ulimit -f`)"),
        ErrorKind::IsADirectory => Some("move or delete that directory"),
        ErrorKind::InvalidFilename => Some("use a shorter path"),
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => Some(
            "close the program that uses it; if it is a mount point, mount its directory instead",
        ),
        _ => None,
    };
    Error {
        hint: hint.map(str::to_owned),
        ..Error::in_file(display_name, format!("cannot be {participle}: {error}"))
    }
}

/// Returns the nearest existing one of `directory` and its ancestors, if that is not a directory.
pub(crate) fn find_non_directory(directory: &Path) -> Option<&Path> {
    let mut ancestors = directory.ancestors();
    let (path, metadata) = ancestors.find_map(|path| Some((path, fs::metadata(path).ok()?)))?;
    (!metadata.is_dir()).then_some(path)
}

/// Returns the error for the file at `path`, which prevents the creation of `target`.
pub(crate) fn build_non_directory_error(
    path: &Path,
    display_name: impl Display,
    target: impl Display,
) -> Error {
    let is_empty = fs::metadata(path).is_ok_and(|metadata| metadata.len() == 0);
    let (noun, hint) = match is_empty {
        true => ("an empty file", "delete it"),
        false => ("a file", "rename or delete it"),
    };
    let cause = format!("is {noun}, but must be a directory for {target}");
    Error::in_file(display_name, cause).with_hint(hint)
}

/// Reads `path`, or returns `None` if it does not exist. Fails if it is not a regular file or exceeds the
/// size limit. Errors refer to the file as `display_name`.
pub(crate) fn read_optional_file(path: &Path, display_name: &str) -> Result<Option<Vec<u8>>> {
    let to_read_error = |error| build_io_error(path, display_name, "read", &error);
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        metadata => metadata.map_err(to_read_error)?,
    };
    if !metadata.is_file() {
        return Err(
            Error::in_file(display_name, "is not a regular file").with_hint("move or delete it")
        );
    }
    if metadata.len() > limits::MAX_FILE_BYTES as u64 {
        let limit_mib = limits::MAX_FILE_BYTES >> 20;
        return Err(Error::in_file(
            display_name,
            format!("is larger than {limit_mib} MiB"),
        ));
    }
    fs::read(path).map(Some).map_err(to_read_error)
}

/// Reads `relative_path` under `root` as lossy UTF-8 without a byte order mark. Returns `None` on any error.
pub(crate) fn read_text(root: &Path, relative_path: &str) -> Option<String> {
    let bytes = read_optional_file(&root.join(relative_path), relative_path).ok()??;
    let text = super::text::decode_lossy(&bytes);
    Some(text.trim_start_matches(BOM).to_owned())
}

#[cfg(unix)]
pub(crate) fn get_mode(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata)
}

#[cfg(not(unix))]
pub(crate) fn get_mode(_: &Metadata) -> u32 {
    0o644
}

/// Returns when `path` was created, as the time since the Unix epoch, if the file system records that.
pub(crate) fn read_creation_time(path: &Path) -> Option<Duration> {
    cfg_select! {
        // With musl, the standard library does not report this time.
        target_os = "linux" => {
            use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
            let status = statx(CWD, path, AtFlags::empty(), StatxFlags::BTIME).ok()?;
            let time = (status.stx_mask & StatxFlags::BTIME.bits() != 0).then_some(status.stx_btime)?;
            Some(Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec))
        }
        _ => path.metadata().ok()?.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok(),
    }
}

/// Returns the ID of the user who owns a file. It is 0 on systems without such IDs.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn get_owner(metadata: &Metadata) -> u32 {
    cfg_select! {
        unix => std::os::unix::fs::MetadataExt::uid(metadata),
        _ => 0,
    }
}

/// Returns `false` if `file` was deleted after it was opened.
#[cfg(unix)]
pub(crate) fn has_hard_links(file: &fs::File) -> std::io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) > 0)
}

#[cfg(not(unix))]
pub(crate) fn has_hard_links(_: &fs::File) -> std::io::Result<bool> {
    Ok(true)
}

pub fn read_modification_time(path: &Path) -> Option<std::time::SystemTime> {
    path.metadata().ok()?.modified().ok()
}
