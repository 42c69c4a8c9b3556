//! The content and mode of a file.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use crate::base::{Error, Result, files, limits};

/// Requests default permissions: the umask applies to a new file, and an existing file keeps its mode.
pub const DEFAULT_MODE: u32 = 0o666;
/// Like [`DEFAULT_MODE`], with the executable bits.
pub const EXECUTABLE_MODE: u32 = 0o777;
/// As in git, a symlink is represented as a file with this mode whose bytes are the target path.
pub const SYMLINK_MODE: u32 = 0o120_000;

/// A file's bytes and permission bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileContent {
    pub bytes: Arc<[u8]>,
    pub mode: u32,
}

impl FileContent {
    pub fn new(bytes: impl AsRef<[u8]>, mode: u32) -> Self {
        Self {
            bytes: bytes.as_ref().into(),
            mode,
        }
    }

    /// Reads the regular file `path`, up to the size limit. Returns `None` if it does not exist. Errors refer
    /// to the file as `display_path`.
    pub fn read_file(path: &Path, display_path: &str) -> Result<Option<Self>> {
        Self::read_with_metadata(path, display_path, fs::metadata(path))
    }

    /// Like [`Self::read_file`], but reads a symlink itself instead of its target.
    pub fn read_no_follow(path: &Path, display_path: &str) -> Result<Option<Self>> {
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_symlink() => {
                let target = fs::read_link(path)
                    .map_err(|error| files::build_io_error(path, display_path, "read", &error))?;
                Ok(Some(Self::new(
                    target.as_os_str().as_encoded_bytes(),
                    SYMLINK_MODE,
                )))
            }
            metadata => Self::read_with_metadata(path, display_path, metadata),
        }
    }

    pub(super) fn read_with_metadata(
        path: &Path,
        display_path: &str,
        metadata: io::Result<Metadata>,
    ) -> Result<Option<Self>> {
        let to_read_error =
            |error: io::Error| files::build_io_error(path, display_path, "read", &error);
        let metadata = match metadata {
            Err(error) if is_not_found(&error) => return Ok(None),
            other => other.map_err(to_read_error)?,
        };
        if !metadata.is_file() {
            return Err(Error::in_file(display_path, "is not a regular file")
                .with_hint("move or delete it"));
        }
        if metadata.len() > limits::MAX_FILE_BYTES as u64 {
            return Err(build_size_limit_error(display_path));
        }
        Ok(Some(Self {
            bytes: fs::read(path).map_err(to_read_error)?.into(),
            mode: get_file_mode(&metadata),
        }))
    }

    pub fn to_text(&self, display_path: &str) -> Result<&str> {
        str::from_utf8(&self.bytes).map_err(|error| {
            Error::in_file(display_path, "is not UTF-8 text")
                .with_line_at_offset(&self.bytes, error.valid_up_to())
                .with_hint("save it as UTF-8")
        })
    }

    /// Returns an error if the file is read-only. A rename would replace it regardless of its mode.
    pub(crate) fn check_writable(&self, display_path: &str) -> Result<()> {
        if self.mode != SYMLINK_MODE && self.mode & 0o200 == 0 {
            return Err(Error::in_file(display_path, "is read-only")
                .with_hint("make it writable, then try again"));
        }
        Ok(())
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    /// Returns the mode that this content gets when it replaces a file with `old_mode`.
    pub(super) fn resolve_mode(&self, old_mode: u32) -> u32 {
        match self.mode {
            DEFAULT_MODE => old_mode & !0o111,
            EXECUTABLE_MODE if old_mode & 0o100 != 0 => old_mode,
            // Each read bit gets the matching executable bit.
            EXECUTABLE_MODE => old_mode | ((old_mode & 0o444) >> 2),
            exact_mode => exact_mode,
        }
    }
}

impl AsRef<[u8]> for FileContent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Returns whether `a` and `b` have the same bytes, or are both `None`.
pub(crate) fn has_same_bytes(a: Option<&FileContent>, b: Option<&FileContent>) -> bool {
    a.map(|a| &a.bytes) == b.map(|b| &b.bytes)
}

pub(crate) fn build_size_limit_error(display_path: &str) -> Error {
    Error::in_file(
        display_path,
        format!(
            "is larger than the limit of {} MiB",
            limits::MAX_FILE_BYTES >> 20
        ),
    )
}

pub(super) fn is_not_found(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
    )
}

#[cfg(unix)]
pub(crate) fn get_file_mode(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o777
}

#[cfg(not(unix))]
pub(crate) fn get_file_mode(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() {
        0o444
    } else {
        DEFAULT_MODE
    }
}
