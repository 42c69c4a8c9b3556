//! Splits long context into chunks, for agents that truncate the context from each entry.
//!
//! At events where hooks mainly return context, such an agent gets extra entries: `session_start-2` and
//! so on. The first entry runs all hooks and writes each extra entry's response, usually empty, to a
//! file. Context that fits in no entry is saved to a file that the model is told to read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::overflow::{self, OVERFLOW_MESSAGE_CHARS};
use crate::base::location::ProjectLocation;
use crate::runtime::execution::detached;
use crate::runtime::execution::dispatch::Dispatch;
use crate::runtime::request::call::HookCall;
use crate::runtime::request::entry::EntryArguments;
use crate::runtime::request::payload::Payload;
use crate::runtime::state::{session_state, state_directory};

const CHUNK_DIRECTORY: &str = "parts";
const SEPARATOR: &str = "\n\n";
/// Marks the end of a response in a chunk file. If it is missing, the first entry has not finished writing.
const RESPONSE_TERMINATOR: char = '\0';
/// How long an extra entry waits for the first entry to start.
const FIRST_ENTRY_TIMEOUT: Duration = Duration::from_secs(3);
/// How long after its own start the first entry waits for an extra entry to start.
const EXTRA_ENTRY_TIMEOUT: Duration = Duration::from_secs(1);
/// An older response is stale: it was written for an extra entry that never ran.
const MAX_RESPONSE_AGE: Duration = Duration::from_mins(1);
/// The age at which chunk files are deleted. It is long because a file may belong to hooks that still run.
const MAX_CHUNK_FILE_AGE: Duration = Duration::from_hours(1);

/// Splits an event argument such as `session_start-2` into the event name and the chunk number.
pub(crate) fn parse_event_argument(argument: &str) -> (&str, Option<usize>) {
    match argument
        .split_once('-')
        .map(|(event, number)| (event, number.parse()))
    {
        Some((event, Ok(number))) => (event, Some(number)),
        _ => (argument, None),
    }
}

/// Joins `contexts` into at most `entry_count` chunks, without splitting any one hook's context.
pub(super) fn split_into_chunks(
    call: &HookCall<'_>,
    contexts: Vec<String>,
    entry_count: usize,
) -> Vec<String> {
    let (Some(limit), false) = (call.event_dialect.get_context_limit(), call.is_trial) else {
        return vec![contexts.join(SEPARATOR)];
    };
    let max_chars = limit.get_max_length();
    let joined_length = |texts: &[String]| limit.measure_text(&texts.join(SEPARATOR));
    let mut chunks: Vec<Vec<String>> = Vec::new();
    for context in contexts {
        match chunks.last_mut() {
            Some(last_chunk)
                if joined_length(last_chunk) + SEPARATOR.len() + limit.measure_text(&context)
                    <= max_chars =>
            {
                last_chunk.push(context);
            }
            _ => chunks.push(vec![context]),
        }
    }
    let entry_count = entry_count.max(1);
    if chunks.len() > entry_count {
        let mut overflow = chunks.split_off(entry_count).concat();
        let last_chunk = &mut chunks[entry_count - 1];
        while joined_length(last_chunk) + OVERFLOW_MESSAGE_CHARS > max_chars
            && let Some(context) = last_chunk.pop()
        {
            overflow.insert(0, context);
        }
        let overflow = overflow.join(SEPARATOR);
        last_chunk.push(overflow::save_excess_context(call, &overflow).unwrap_or(overflow));
    }
    chunks.iter().map(|chunk| chunk.join(SEPARATOR)).collect()
}

/// Passes responses from the first entry of a call to its extra entries through files.
pub(crate) struct ChunkExchange<'c> {
    location: &'c ProjectLocation,
    /// Empty if there is only one entry.
    file_prefix: String,
    entry_count: usize,
}

impl<'c> ChunkExchange<'c> {
    pub fn new(
        location: &'c ProjectLocation,
        entry: &EntryArguments,
        payload: &Payload<'_>,
        entry_count: usize,
    ) -> Self {
        let mut file_prefix = String::new();
        if entry_count > 1 && detached::get_detached_hook_ids().is_none() {
            file_prefix = format!(
                "{}-{}-{}",
                entry.scope,
                entry.event,
                payload.compute_digest()
            );
        }
        Self {
            location,
            file_prefix,
            entry_count,
        }
    }

    fn get_chunk_path(&self, chunk_number: usize) -> PathBuf {
        state_directory::find_writable_directory(self.location)
            .join(CHUNK_DIRECTORY)
            .join(format!("{}-{chunk_number}", self.file_prefix))
    }

    /// Returns the file that an extra entry keeps locked while it waits for its chunk.
    fn get_reader_path(&self, chunk_number: usize) -> PathBuf {
        self.get_chunk_path(chunk_number).with_extension("reader")
    }

    /// Returns the number of entries that deliver the context in `dispatch`, at most `reserved_count`. A session
    /// keeps the entries that it loaded at its start, which may be fewer than the lock needs.
    pub fn count_running_entries(
        &self,
        call: &HookCall<'_>,
        dispatch: &Dispatch,
        reserved_count: usize,
        start_time: Instant,
    ) -> usize {
        let contexts = dispatch.runs.iter();
        let contexts = contexts.filter_map(|run| run.result.context.as_ref());
        let length: usize = contexts.map(|text| text.len() + SEPARATOR.len()).sum();
        let max_length = call.event_dialect.max_context_chars;
        if max_length.is_none_or(|max_length| length <= max_length) {
            return 1;
        }
        let wait_for_reader = |chunk_number: &usize| loop {
            let path = self.get_reader_path(*chunk_number);
            let file = state_directory::open_regular_file(&path, File::options().read(true));
            let is_locked =
                file.is_ok_and(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)));
            if is_locked || start_time.elapsed() > EXTRA_ENTRY_TIMEOUT {
                break is_locked;
            }
            std::thread::sleep(Duration::from_millis(1));
        };
        1 + (2..=reserved_count).take_while(wait_for_reader).count()
    }

    /// Creates and locks a file for each extra entry. The first entry holds the locks while the hooks run.
    pub fn reserve_chunk_files(&self) -> Vec<File> {
        if self.file_prefix.is_empty() {
            return Vec::new();
        }
        let Ok(directory) =
            state_directory::ensure_private_directory(self.location, CHUNK_DIRECTORY)
        else {
            return Vec::new();
        };
        session_state::remove_expired_files(&directory, MAX_CHUNK_FILE_AGE);
        let reserve_file = |chunk_number| {
            let mut options = File::options();
            let file = state_directory::open_regular_file(
                &self.get_chunk_path(chunk_number),
                options.create(true).write(true).truncate(true),
            );
            file.ok().filter(|file| file.lock().is_ok())
        };
        (2..=self.entry_count).map_while(reserve_file).collect()
    }

    /// Waits for the first entry to write the response for `chunk_number`. Returns an empty string on
    /// timeout.
    pub fn wait_for_chunk(&self, chunk_number: usize) -> String {
        if self.file_prefix.is_empty() || chunk_number > self.entry_count {
            return String::new();
        }
        let reader_path = self.get_reader_path(chunk_number);
        let lock_reader_file = || {
            state_directory::ensure_private_directory(self.location, CHUNK_DIRECTORY)?;
            let mut options = File::options();
            options.create(true).read(true).write(true);
            let file = state_directory::open_regular_file(&reader_path, &mut options)?;
            file.lock_shared().map(|()| file)
        };
        let _reader_file = lock_reader_file();
        let response = self.poll_chunk(chunk_number);
        let _ = fs::remove_file(&reader_path);
        response
    }

    fn poll_chunk(&self, chunk_number: usize) -> String {
        let (path, start_time) = (self.get_chunk_path(chunk_number), Instant::now());
        let mut poll_interval = Duration::from_micros(100);
        while start_time.elapsed() < FIRST_ENTRY_TIMEOUT {
            if let Ok(file) = state_directory::open_regular_file(&path, File::options().read(true))
                && file.lock_shared().is_ok()
                && file.metadata().is_ok_and(|metadata| {
                    !session_state::is_older_than(&metadata, MAX_RESPONSE_AGE)
                })
                && let Ok(text) = io::read_to_string(&file)
                && let Some(response) = text.strip_suffix(RESPONSE_TERMINATOR)
            {
                let _ = fs::remove_file(&path);
                return response.to_owned();
            }
            std::thread::sleep(poll_interval);
            poll_interval = (poll_interval * 2).min(Duration::from_millis(5));
        }
        String::new()
    }
}

pub(crate) fn write_chunks(chunk_files: Vec<File>, responses: &[String]) {
    for (index, mut file) in chunk_files.into_iter().enumerate() {
        let response = responses.get(index).map_or("", String::as_str);
        let _ = file.write_all(format!("{response}{RESPONSE_TERMINATOR}").as_bytes());
    }
}
