//! Distributes the calls of all transcripts among threads, each call once.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use super::worktrees::ProjectWorktrees;
use crate::agents::AgentSpec;
use crate::agents::transcripts::{RecordedCall, TranscriptFile, TranscriptReader};

/// A thread reads this much of a transcript, and then evaluates its calls while another thread may read on.
const BATCH_BYTES: usize = 256 << 10;
/// A repeated call is recognized if fewer than this many other calls were read in between.
const MAX_RECENT_CALL_COUNT: usize = 400_000;

pub(super) struct CallSource<'s> {
    files: &'s [TranscriptFile],
    worktrees: &'s ProjectWorktrees,
    start_time: Timestamp,
    next_file_index: AtomicUsize,
    /// One open transcript for each thread. When no file is left, the threads share those that are still open.
    readers: Vec<Mutex<Option<TranscriptReader<'s>>>>,
    hasher: RandomState,
    recent_calls: Mutex<RecentHashes>,
    unreadable_count: AtomicUsize,
}

/// A set of bounded size, which discards the older half of its hashes when it is full.
#[derive(Default)]
pub(super) struct RecentHashes {
    current: HashSet<u64>,
    previous: HashSet<u64>,
}

impl RecentHashes {
    pub fn contains(&self, hash: u64) -> bool {
        self.current.contains(&hash) || self.previous.contains(&hash)
    }

    /// Returns whether `hash` is new.
    pub fn insert(&mut self, hash: u64) -> bool {
        if self.current.len() == MAX_RECENT_CALL_COUNT {
            self.previous = std::mem::take(&mut self.current);
        }
        !self.previous.contains(&hash) && self.current.insert(hash)
    }
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'s> CallSource<'s> {
    pub fn new(
        files: &'s [TranscriptFile],
        worktrees: &'s ProjectWorktrees,
        start_time: Timestamp,
        thread_count: usize,
    ) -> Self {
        Self {
            files,
            worktrees,
            start_time,
            next_file_index: AtomicUsize::new(0),
            readers: (0..thread_count).map(|_| Mutex::default()).collect(),
            hasher: RandomState::new(),
            recent_calls: Mutex::default(),
            unreadable_count: AtomicUsize::new(0),
        }
    }

    pub fn get_unreadable_count(&self) -> usize {
        self.unreadable_count.load(Ordering::Relaxed)
    }

    /// Returns the next calls for the thread `thread_index`, which may be none, and their agent. Returns `None`
    /// when all transcripts are read.
    pub fn read_batch(
        &self,
        thread_index: usize,
    ) -> Option<(&'static AgentSpec, Vec<RecordedCall>)> {
        let (earlier, later) = self.readers.split_at(thread_index);
        let mut slots = later.iter().chain(earlier);
        let (agent, mut calls) =
            slots.find_map(|slot| self.read_from_slot(&mut lock_mutex(slot)))?;
        // A resumed or forked session repeats calls. Some model providers reuse an ID for different calls.
        let compute_hash = |call: &RecordedCall| {
            let time = call.id.is_empty().then_some(call.time);
            let input = call.tool_input.get();
            self.hasher
                .hash_one((agent.key, &call.id, time, &call.tool_name, input))
        };
        let mut recent_calls = lock_mutex(&self.recent_calls);
        calls
            .retain(|call| call.time >= self.start_time && recent_calls.insert(compute_hash(call)));
        Some((agent, calls))
    }

    fn read_from_slot(
        &self,
        slot: &mut Option<TranscriptReader<'s>>,
    ) -> Option<(&'static AgentSpec, Vec<RecordedCall>)> {
        let reader = match slot {
            Some(reader) => reader,
            None => {
                let file_index = self.next_file_index.fetch_add(1, Ordering::Relaxed);
                slot.insert(TranscriptReader::new(self.files.get(file_index)?))
            }
        };
        let (agent, mut calls) = (reader.file.agent, Vec::new());
        if !reader.read_calls(self.worktrees, BATCH_BYTES, &mut calls) {
            let unreadable_count = reader.count_unreadable_records();
            self.unreadable_count
                .fetch_add(unreadable_count, Ordering::Relaxed);
            *slot = None;
        }
        Some((agent, calls))
    }
}
