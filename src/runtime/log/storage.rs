//! The two files of the run log. Runners append to the current file. A rotation moves its records to the
//! previous file, which keeps the newest records of each project and scope.
//!
//! Every writer holds the lock on the current file, and replaces or deletes that file last.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use memchr::memmem;

use super::{LogLine, LogOwner};
use crate::base::files;
use crate::runtime::state::state_directory;

pub const CURRENT_LOG_FILE: &str = "log.jsonl";
pub const PREVIOUS_LOG_FILE: &str = "log.1.jsonl";
/// Oldest first.
pub const LOG_FILES: [&str; 2] = [PREVIOUS_LOG_FILE, CURRENT_LOG_FILE];

pub(crate) const ROTATION_THRESHOLD_BYTES: u64 = 4 << 20;
/// The size of the records that a rotation keeps for one scope of one project.
const MAX_GROUP_BYTES: usize = 8 << 20;
/// The size of the previous file after a rotation. The largest groups shrink first.
const MAX_PREVIOUS_FILE_BYTES: usize = 64 << 20;
/// The maximum number of bytes read from the end of a log file, which only another program can exceed.
pub(crate) const MAX_READ_BYTES: u64 = 128 << 20;

/// How long a runner or a reader waits for the lock. A suspended process must not block hook calls.
const SHORT_LOCK_TIMEOUT: Duration = Duration::from_secs(1);
const REWRITE_LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Appends `lines` to the log in `directory`, and rotates it if it is full.
pub(crate) fn append_lines(directory: &Path, mut lines: String) -> io::Result<()> {
    let (mut file, is_locked) = open_current_file(directory, SHORT_LOCK_TIMEOUT)?;
    // A full disk may have truncated the last line. Start a new line so that this record stays parseable.
    let mut last_byte = *b"\n";
    let length = file.seek(SeekFrom::End(-1)).unwrap_or_default();
    if file.read_exact(&mut last_byte).is_ok() && last_byte != *b"\n" {
        lines.insert(0, '\n');
    }
    file.write_all(lines.as_bytes())?;
    if is_locked && length + lines.len() as u64 > ROTATION_THRESHOLD_BYTES {
        let contents = read_files(directory, &file)?;
        let lines = contents
            .iter()
            .flat_map(|bytes| split_lines(bytes))
            .collect();
        let retained_lines = retain_newest_lines(lines, MAX_GROUP_BYTES, MAX_PREVIOUS_FILE_BYTES);
        replace_file(directory, PREVIOUS_LOG_FILE, &retained_lines)?;
        replace_file(directory, CURRENT_LOG_FILE, &[])?;
    }
    Ok(())
}

/// Deletes the records of `owner` from the log in `directory`.
pub(crate) fn remove_records(directory: &Path, owner: &LogOwner) -> io::Result<()> {
    let member = owner.format_identifying_member();
    let finder = memmem::Finder::new(&member);
    // A truncated record does not parse, but may still contain a command.
    let is_owned = |line: &[u8]| {
        finder.find(line).is_some()
            && serde_json::from_slice(line)
                .ok()
                .is_none_or(|record| owner.owns_record(&record))
    };
    // Without a record to delete, the directory may be missing or read-only.
    let mut readable_files = open_for_reading(directory).into_iter().flatten();
    if !readable_files
        .any(|file| read_file(&file).is_ok_and(|bytes| split_lines(&bytes).any(is_owned)))
    {
        return Ok(());
    }
    let file = lock_for_rewrite(directory)?;
    for (name, bytes) in LOG_FILES.iter().zip(read_files(directory, &file)?) {
        let lines: Vec<&[u8]> = split_lines(&bytes).filter(|line| !is_owned(line)).collect();
        replace_file(directory, name, &lines)?;
    }
    Ok(())
}

/// Moves the records in `source_directory` to the log in `directory`, and assigns them to `owner`. Unknown
/// keys are kept. If an earlier attempt was interrupted, its records are not added twice.
pub(crate) fn merge_log(
    source_directory: &Path,
    directory: &Path,
    owner: &LogOwner,
) -> io::Result<()> {
    if !has_log(source_directory) {
        return Ok(());
    }
    let source_file = lock_for_rewrite(source_directory)?;
    let source_contents = read_files(source_directory, &source_file)?;
    let label = format!("{{{}", owner.format_label());
    let source_lines = source_contents.iter().flat_map(|bytes| split_lines(bytes));
    let labeled_lines: Vec<Vec<u8>> = source_lines
        .filter_map(|line| Some([label.as_bytes(), line.strip_prefix(b"{")?].concat()))
        .collect();

    let file = lock_for_rewrite(directory)?;
    let [previous_bytes, current_bytes] = read_files(directory, &file)?;
    let existing_lines =
        [&previous_bytes, &current_bytes].map(|bytes| owner.find_candidate_lines(bytes));
    let existing_lines: std::collections::HashSet<&[u8]> =
        existing_lines.into_iter().flatten().collect();
    let new_lines = labeled_lines
        .iter()
        .map(Vec::as_slice)
        .filter(|line| !existing_lines.contains(line));
    let mut lines: Vec<&[u8]> = new_lines.chain(split_lines(&current_bytes)).collect();
    lines.sort_by_cached_key(|line| {
        serde_json::from_slice(line).map_or_default(|record: LogLine| record.time)
    });
    replace_file(directory, CURRENT_LOG_FILE, &lines)?;
    remove_log(source_directory)
}

/// Deletes the log files in `directory`.
pub(crate) fn remove_log(directory: &Path) -> io::Result<()> {
    if !has_log(directory) {
        return Ok(());
    }
    LOG_FILES
        .iter()
        .try_for_each(|name| replace_file(directory, name, &[]))
}

/// Returns whether `directory` contains a log file. A cloned repository can contain a symlink to any
/// directory, so a symlink does not count.
fn has_log(directory: &Path) -> bool {
    !directory.is_symlink() && LOG_FILES.iter().any(|name| directory.join(name).is_file())
}

/// Opens those of [`LOG_FILES`] that are readable, at a moment when no rotation is in progress.
pub(crate) fn open_for_reading(directory: &Path) -> [Option<File>; 2] {
    let open_file = |name| open_log_file(&directory.join(name), File::options().read(true));
    let current_file = open_and_lock(|| open_file(CURRENT_LOG_FILE), SHORT_LOCK_TIMEOUT).ok();
    let previous_file = open_file(PREVIOUS_LOG_FILE).ok();
    let current_file = current_file
        .map(|(file, _)| file)
        .inspect(|file| drop(file.unlock()));
    [previous_file, current_file]
}

/// Returns the non-empty lines of `bytes`, without their line feeds.
pub(crate) fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
    ends.map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
        .filter(|line| !line.is_empty())
}

fn open_log_file(path: &Path, options: &mut fs::OpenOptions) -> io::Result<File> {
    state_directory::open_with_mode(path, options, 0o600)
}

/// Opens or creates the current file, and returns it with whether it could be locked within `timeout`. Creates
/// `directory` but not its parent, so a missing home directory stays missing.
fn open_current_file(directory: &Path, timeout: Duration) -> io::Result<(File, bool)> {
    let path = directory.join(CURRENT_LOG_FILE);
    let open_file = || open_log_file(&path, File::options().create(true).append(true).read(true));
    let open_or_create_directory = || match open_file() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            // Another runner may create the directory first. Any other error recurs in `open_file`.
            let _ = fs::create_dir(directory);
            open_file()
        }
        result => result,
    };
    open_and_lock(open_or_create_directory, timeout)
}

fn lock_for_rewrite(directory: &Path) -> io::Result<File> {
    match open_current_file(directory, REWRITE_LOCK_TIMEOUT)? {
        (file, true) => Ok(file),
        _ => Err(io::Error::other("another process has locked the log")),
    }
}

/// Calls `open_file` until it returns a file that can be locked and that no writer has replaced meanwhile.
/// After `timeout`, returns an unlocked file and `false`.
fn open_and_lock(
    open_file: impl Fn() -> io::Result<File>,
    timeout: Duration,
) -> io::Result<(File, bool)> {
    let deadline = Instant::now() + timeout;
    loop {
        let file = open_file()?;
        match file.try_lock() {
            Ok(()) if files::has_hard_links(&file)? => return Ok((file, true)),
            // The file system has no locks. The log must still be rotated.
            Err(TryLockError::Error(_)) => return Ok((file, true)),
            _ if Instant::now() >= deadline => return Ok((file, false)),
            _ => std::thread::sleep(LOCK_POLL_INTERVAL),
        }
    }
}

/// Returns the contents of [`LOG_FILES`]. Windows lets only the handle that holds a lock read the file.
fn read_files(directory: &Path, current_file: &File) -> io::Result<[Vec<u8>; 2]> {
    let path = directory.join(PREVIOUS_LOG_FILE);
    let previous_bytes = match open_log_file(&path, File::options().read(true)) {
        Ok(file) => read_file(&file)?,
        Err(error) if path.is_file() && !path.is_symlink() => return Err(error),
        Err(_) => Vec::new(),
    };
    Ok([previous_bytes, read_file(current_file)?])
}

fn read_file(mut file: &File) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut bytes = Vec::with_capacity(length.min(MAX_READ_BYTES) as usize);
    file.seek(SeekFrom::Start(length.saturating_sub(MAX_READ_BYTES)))?;
    file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Atomically replaces the file `name` with a private file that contains `lines`, or deletes it if there are
/// none.
fn replace_file(directory: &Path, name: &str, lines: &[&[u8]]) -> io::Result<()> {
    let path = directory.join(name);
    if lines.is_empty() {
        return match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        };
    }
    let mut staged = tempfile::NamedTempFile::new_in(directory)?;
    let mut writer = BufWriter::with_capacity(1 << 20, staged.as_file_mut());
    for line in lines {
        writer.write_all(line)?;
        writer.write_all(b"\n")?;
    }
    writer.into_inner()?.sync_data()?;
    staged.persist(path)?;
    Ok(())
}

/// Returns the text before the time of the record `line`, which identifies its project and scope.
fn get_group<'l>(line: &'l [u8], time_key_finder: &memmem::Finder<'_>) -> &'l [u8] {
    &line[..time_key_finder.find(line).unwrap_or(0)]
}

/// Returns the newest `lines` of each group, in their order. Each group keeps `max_group_bytes`, or less if
/// the result would exceed `max_total_bytes`.
fn retain_newest_lines(
    mut lines: Vec<&[u8]>,
    max_group_bytes: usize,
    max_total_bytes: usize,
) -> Vec<&[u8]> {
    let finder = memmem::Finder::new(r#""time":"#);
    let mut group_sizes: HashMap<&[u8], usize> = HashMap::new();
    for line in &lines {
        *group_sizes.entry(get_group(line, &finder)).or_default() += line.len() + 1;
    }
    let limit = compute_group_limit(group_sizes.values().copied().collect(), max_total_bytes)
        .min(max_group_bytes);
    lines.retain(|line| {
        let size = group_sizes.entry(get_group(line, &finder)).or_default();
        let is_retained = *size <= limit;
        *size -= line.len() + 1;
        is_retained
    });
    lines
}

/// Returns the largest limit for each of `sizes` at which their sum does not exceed `max_total_bytes`.
fn compute_group_limit(mut sizes: Vec<usize>, max_total_bytes: usize) -> usize {
    sizes.sort_unstable();
    let mut remaining_bytes = max_total_bytes;
    for (index, size) in sizes.iter().enumerate() {
        let equal_share = remaining_bytes / (sizes.len() - index);
        if *size > equal_share {
            return equal_share;
        }
        remaining_bytes -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retain_newest_lines_shrinks_only_largest_groups() {
        // Each line has 10 bytes with its line feed.
        let text = r#"a"time":1 b"time":2 b"time":3 c"time":4 b"time":5 c"time":6 b"time":7"#;
        for (max_group_bytes, max_total_bytes, expected) in [
            (100, 100, "1234567"),
            (30, 100, "134567"),
            (100, 50, "14567"),
            (100, 30, "167"),
        ] {
            let lines = text.split(' ').map(str::as_bytes).collect();
            let retained = retain_newest_lines(lines, max_group_bytes, max_total_bytes);
            let times: String = retained.iter().map(|line| char::from(line[8])).collect();
            assert_eq!(times, expected, "{max_group_bytes}, {max_total_bytes}");
        }
    }
}
