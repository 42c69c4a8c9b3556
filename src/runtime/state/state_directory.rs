//! The directories in which the runner keeps state between calls.
//!
//! Symlinks in them are never followed. New files and directories are private to the current user, unless the
//! parent directory is group-writable.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::base::files;
use crate::base::location::{self, ProjectLocation};

/// The file in the shared state directory that hookboard locks while it writes a project.
pub(crate) const WRITE_LOCK_FILE: &str = "write-lock";
const WRITER_TIMEOUT: Duration = Duration::from_secs(2);

/// Waits until no hookboard process writes the project at `location`, for at most [`WRITER_TIMEOUT`].
/// Returns whether a write was in progress and has ended.
pub(crate) fn wait_for_writer(location: &ProjectLocation) -> bool {
    let path = location.shared_directory.join(WRITE_LOCK_FILE);
    let Ok(file) = open_regular_file(&path, File::options().read(true)) else {
        return false;
    };
    let (start_time, mut has_waited) = (Instant::now(), false);
    while matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)) {
        if start_time.elapsed() > WRITER_TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
        has_waited = true;
    }
    has_waited
}

/// Locks `file` exclusively. Returns `false` on an error, at `deadline`, or once `cancel_flag` is set.
pub(crate) fn wait_for_lock(file: &File, deadline: Instant, cancel_flag: &AtomicBool) -> bool {
    loop {
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock)
                if Instant::now() < deadline && !cancel_flag.load(Ordering::Relaxed) =>
            {
                std::thread::sleep(Duration::from_micros(500))
            }
            result => return result.is_ok(),
        }
    }
}

/// Returns the first writable one of the project's state directory, one in the home directory, and one in
/// the system's temporary directory. Hooks must also run in a read-only checkout with a read-only home.
pub fn find_writable_directory(location: &ProjectLocation) -> PathBuf {
    if is_writable(&location.shared_directory) {
        return location.shared_directory.clone();
    }
    let home_directory = location::get_home_state_directory(&location.root);
    if is_writable(&home_directory) {
        return home_directory;
    }
    let temporary_root = std::env::temp_dir().join(format!("hookboard-{}", get_user_id()));
    let is_private = create_directory(&temporary_root, 0o700).is_ok()
        && fs::symlink_metadata(&temporary_root)
            .is_ok_and(|metadata| files::get_owner(&metadata) == get_user_id());
    if is_private {
        temporary_root.join(location::to_directory_name(&location.root))
    } else {
        home_directory
    }
}

pub(crate) fn get_user_id() -> u32 {
    cfg_select! {
        unix => rustix::process::geteuid().as_raw(),
        _ => 0,
    }
}

/// Returns whether the current user can write to `directory`, or create it.
fn is_writable(directory: &Path) -> bool {
    let existing = directory
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .filter(|path| path.is_dir());
    cfg_select! {
        unix => existing.is_some_and(|path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()),
        _ => existing.is_some(),
    }
}

/// Creates the state directory `directory`, with the permissions of any new directory.
pub fn ensure_state_directory(directory: &Path) -> io::Result<()> {
    match reject_symlink(directory)? {
        Some(_) => Ok(()),
        None => fs::create_dir_all(directory),
    }
}

/// Returns whether `path` is unreadable because the local hooks of the project at `root` belong to another
/// user. Returns `false` if the current user owns `hookboard.local.yml`: a file left by `sudo` must be
/// reported as an error.
#[cfg(unix)]
pub fn is_owned_by_other_user(root: &Path, path: &Path) -> bool {
    use rustix::fs::{Access, access};
    let is_owned_by_current_user = |path: &Path| {
        fs::metadata(path).is_ok_and(|metadata| files::get_owner(&metadata) == get_user_id())
    };
    let path = root.join(path);
    access(&path, Access::READ_OK) == Err(rustix::io::Errno::ACCESS)
        && path.exists()
        && !is_owned_by_current_user(&path)
        && !is_owned_by_current_user(&root.join("hookboard.local.yml"))
}

#[cfg(not(unix))]
pub fn is_owned_by_other_user(_: &Path, _: &Path) -> bool {
    false
}

/// Returns options that create a file that only its owner can read.
pub fn private_file_options() -> OpenOptions {
    let mut options = File::options();
    options.create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Opens a regular file under a state directory without following symlinks.
pub fn open_regular_file(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let parent_metadata = reject_symlink(path.parent().unwrap_or(path))?;
    open_with_mode(path, options, get_creation_mode(parent_metadata) & 0o666)
}

/// Opens the regular file at `path`, which must not be a symlink. A new file gets the permissions `mode`.
pub(crate) fn open_with_mode(
    path: &Path,
    options: &mut OpenOptions,
    mode: u32,
) -> io::Result<File> {
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        use std::os::unix::fs::OpenOptionsExt;
        // Without NONBLOCK, opening a named pipe would block forever.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
        options.mode(mode).custom_flags(flags.bits().cast_signed());
    }
    #[cfg(not(unix))]
    let _ = (mode, reject_symlink(path)?);
    let file = options.open(path).or_else(|error| {
        reject_symlink(path)?;
        Err(error)
    })?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Creates the subdirectory `name` of the writable state directory, and returns its path.
pub fn ensure_private_directory(location: &ProjectLocation, name: &str) -> io::Result<PathBuf> {
    let directory = find_writable_directory(location);
    ensure_state_directory(&directory)?;
    let path = directory.join(name);
    create_directory(&path, get_creation_mode(reject_symlink(&directory)?))?;
    Ok(path)
}

#[cfg_attr(not(unix), expect(unused_variables, reason = "Windows has no modes"))]
pub(crate) fn create_directory(path: &Path, mode: u32) -> io::Result<()> {
    if reject_symlink(path)?.is_some_and(|metadata| metadata.is_dir()) {
        return Ok(());
    }
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, mode);
    builder.recursive(true).create(path)
}

/// Returns the mode, before the umask, for a new item in the directory that `parent_metadata` describes.
fn get_creation_mode(parent_metadata: Option<fs::Metadata>) -> u32 {
    let is_group_writable =
        parent_metadata.is_some_and(|metadata| files::get_mode(&metadata) & 0o020 != 0);
    if is_group_writable { 0o770 } else { 0o700 }
}

/// Fails if `path` is a symlink. Otherwise returns its metadata, or `None` if it does not exist.
fn reject_symlink(path: &Path) -> io::Result<Option<fs::Metadata>> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_symlink() => {
            let name = path.file_name().unwrap_or_default();
            Err(io::Error::other(format!("{} is a symlink", name.display())))
        }
        metadata => Ok(metadata.ok()),
    }
}
