//! Reads one transcript line by line, in memory that does not depend on its size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use super::zstd::ZstdReader;
use super::{COMPRESSED_EXTENSION, RecordedCall, Session, TranscriptFile, UnreadableRecord};
use crate::base::text::{BOM, decode_lossy};

const BUFFER_BYTES: usize = 64 << 10;
/// A longer line is unreadable. This is also the limit for a hook's payload.
const MAX_LINE_BYTES: usize = 32 << 20;

/// Selects calls by their working directory.
pub trait DirectoryFilter {
    fn includes_directory(&self, directory: &str) -> bool;
    /// Returns false only if `line` cannot name an included directory.
    fn may_name_included_directory(&self, line: &[u8]) -> bool;
}

pub struct TranscriptReader<'r> {
    pub file: &'r TranscriptFile,
    /// `None` before the first read.
    source: Option<Box<dyn BufRead + Send>>,
    line: Vec<u8>,
    session: Session,
    /// The last directory that the filter has tested, and whether it is included.
    tested_directory: Option<(Arc<str>, bool)>,
    unreadable_count: usize,
    /// The unreadable records before the first one that names a directory.
    unattributed_count: usize,
}

impl<'r> TranscriptReader<'r> {
    pub fn new(file: &'r TranscriptFile) -> Self {
        Self {
            file,
            source: None,
            line: Vec::new(),
            session: Session {
                time: file.modification_time,
                working_directory: file.fixed_directory.as_deref().map(Arc::from),
                ..Session::default()
            },
            tested_directory: None,
            unreadable_count: 0,
            unattributed_count: 0,
        }
    }

    /// Returns the number of unreadable records, except those in a directory that the filter excludes. An I/O
    /// error ends the file, and counts as one.
    pub fn count_unreadable_records(&self) -> usize {
        self.unreadable_count + self.unattributed_count
    }

    /// Reads about `byte_count` bytes, and appends their calls that `filter` includes to `calls`. Returns false
    /// at the end of the file.
    pub fn read_calls(
        &mut self,
        filter: &impl DirectoryFilter,
        byte_count: usize,
        calls: &mut Vec<RecordedCall>,
    ) -> bool {
        if self.file.format.read_fixed_directory.is_some()
            && self.test_directory(filter) != Some(true)
        {
            return false;
        }
        let mut remaining_bytes = byte_count;
        while remaining_bytes > 0 {
            match self.read_line() {
                Ok(0) => return false,
                Ok(length) => remaining_bytes = remaining_bytes.saturating_sub(length),
                Err(_) => {
                    self.record_unreadable(filter);
                    return false;
                }
            }
            if self.test_directory(filter) == Some(false)
                && !filter.may_name_included_directory(&self.line)
            {
                continue;
            }
            if self.parse_line().is_err() {
                self.record_unreadable(filter);
            } else if self.test_directory(filter) == Some(true) {
                calls.append(&mut self.session.calls);
            }
            self.session.calls.clear();
        }
        true
    }

    fn open_source(&self) -> io::Result<Box<dyn BufRead + Send>> {
        let path = &self.file.path;
        let file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        Ok(if path.to_string_lossy().ends_with(COMPRESSED_EXTENSION) {
            Box::new(BufReader::with_capacity(
                BUFFER_BYTES,
                ZstdReader::new(file),
            ))
        } else {
            Box::new(file)
        })
    }

    /// Reads the next line, up to one byte more than [`MAX_LINE_BYTES`]. Returns 0 at the end of the file.
    fn read_line(&mut self) -> io::Result<usize> {
        let source = match &mut self.source {
            Some(source) => source,
            None => self.source.insert(self.open_source()?),
        };
        self.line.clear();
        let mut limited_source = source.take(MAX_LINE_BYTES as u64 + 1);
        let length = limited_source.read_until(b'\n', &mut self.line)?;
        if length > MAX_LINE_BYTES && !self.line.ends_with(b"\n") {
            source.skip_until(b'\n')?;
        }
        Ok(length)
    }

    fn parse_line(&mut self) -> Result<(), UnreadableRecord> {
        if self.line.len() > MAX_LINE_BYTES {
            return Err(UnreadableRecord);
        }
        match decode_lossy(&self.line).trim_prefix(BOM).trim_ascii() {
            "" => Ok(()),
            text if text.starts_with('{') => {
                (self.file.format.parse_record)(text, &mut self.session)
            }
            _ => Err(UnreadableRecord),
        }
    }

    /// Returns whether `filter` includes the session's working directory, or `None` while that is unknown.
    fn test_directory(&mut self, filter: &impl DirectoryFilter) -> Option<bool> {
        let directory = self.session.working_directory.as_ref()?;
        if let Some((tested, is_included)) = &self.tested_directory
            && Arc::ptr_eq(tested, directory)
        {
            return Some(*is_included);
        }
        let is_included = filter.includes_directory(directory);
        self.tested_directory = Some((directory.clone(), is_included));
        let unattributed_count = std::mem::take(&mut self.unattributed_count);
        if is_included {
            self.unreadable_count += unattributed_count;
        }
        Some(is_included)
    }

    fn record_unreadable(&mut self, filter: &impl DirectoryFilter) {
        match self.test_directory(filter) {
            Some(is_included) => self.unreadable_count += usize::from(is_included),
            None => self.unattributed_count += 1,
        }
    }
}
