//! Recognizes a file that the agent wrote in the current session, such as a scratch script. Its text is in the
//! session's transcript, so removing it loses nothing.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::base::files::read_creation_time;

/// Only this many bytes at the end of the transcript are searched.
const MAX_TRANSCRIPT_BYTES: u64 = 4 << 20;
const MAX_FILE_BYTES: u64 = 64 << 10;
/// The number of searches in one call. It bounds the time, and thus the number of recognized files.
const MAX_SEARCH_COUNT: usize = 200;
const SAMPLE_COUNT: usize = 8;

pub struct Transcript<'t> {
    path: &'t Path,
    tail: OnceCell<Vec<u8>>,
    search_count: Cell<usize>,
}

impl<'t> Transcript<'t> {
    pub fn new(path: &'t Path) -> Self {
        Self {
            path,
            tail: OnceCell::new(),
            search_count: Cell::new(0),
        }
    }

    /// Returns whether the file at `path` was created after the transcript, and samples of its text, including its
    /// start and its end, occur in the transcript.
    pub fn has_written_file(&self, path: &Path) -> bool {
        let is_small_file = path
            .metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES);
        let start_time = read_creation_time(self.path).filter(|_| self.path.is_file());
        if !is_small_file || start_time.is_none() || read_creation_time(path) < start_time {
            return false;
        }
        let Ok(text) = std::fs::read_to_string(path) else {
            return false;
        };
        // A JSON writer may escape any of the separators.
        let is_separator =
            |c: char| !c.is_ascii() || c.is_ascii_control() || "\"'\\/<>&".contains(c);
        let mut fragments = Vec::from_iter(text.split(is_separator).map(str::trim));
        fragments.retain(|fragment| !fragment.is_empty());
        let samples = fragments.iter().step_by(1 + fragments.len() / SAMPLE_COUNT);
        !fragments.is_empty()
            && samples
                .chain(fragments.last())
                .all(|sample| self.contains_text(sample))
    }

    fn contains_text(&self, text: &str) -> bool {
        self.search_count.update(|count| count + 1);
        let tail = self
            .tail
            .get_or_init(|| self.read_tail().unwrap_or_default());
        self.search_count.get() <= MAX_SEARCH_COUNT
            && memchr::memmem::find(tail, text.as_bytes()).is_some()
    }

    fn read_tail(&self) -> std::io::Result<Vec<u8>> {
        let mut file = File::open(self.path)?;
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(MAX_TRANSCRIPT_BYTES),
        ))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
