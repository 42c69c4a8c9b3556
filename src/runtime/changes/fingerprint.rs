//! Identifies a version of a file by its metadata and, within a budget, by its content.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Nanoseconds since the Unix epoch.
pub(super) type Timestamp = u64;

pub(super) const SECOND: Timestamp = 1_000_000_000;
/// The resolution of timestamps on FAT, which is the coarsest in use.
pub(super) const MAX_TIMESTAMP_RESOLUTION: Timestamp = 2 * SECOND;
const MAX_HASHED_BYTES: u64 = 32 << 20;
/// The number of bytes that opening a file is charged as.
const OPEN_COST_BYTES: u64 = 16 << 10;

pub(super) fn to_timestamp(time: SystemTime) -> Timestamp {
    let duration = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    duration.as_nanos() as Timestamp
}

/// Returns the latest time at which the file with `metadata` can have been written or renamed. On Unix, no
/// program can set it back.
pub(super) fn get_change_time(metadata: &Metadata) -> Timestamp {
    let time = cfg_select! {
        unix => {{
            use std::os::unix::fs::MetadataExt;
            let seconds = metadata.ctime().max(0).cast_unsigned();
            seconds.saturating_mul(SECOND).saturating_add(metadata.ctime_nsec().cast_unsigned())
        }}
        _ => {{
            let times = [metadata.modified(), metadata.created()].into_iter();
            times.flatten().max().map_or(0, to_timestamp)
        }}
    };
    // A whole second indicates a file system that truncates its timestamps.
    match time % SECOND {
        0 => time + MAX_TIMESTAMP_RESOLUTION,
        _ => time,
    }
}

/// The version of a regular file.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub change_time: Timestamp,
    size: u64,
    /// `None` if the content was not read.
    digest: Option<u64>,
}

impl Fingerprint {
    pub fn from_metadata(metadata: &Metadata) -> Self {
        Self {
            change_time: get_change_time(metadata),
            size: metadata.len(),
            digest: None,
        }
    }

    /// Returns the metadata of `path`, or `None` if it is not a regular file. A symlink is not followed.
    pub fn read_metadata(path: &Path) -> Option<Self> {
        let metadata = fs::symlink_metadata(path).ok()?;
        metadata.is_file().then(|| Self::from_metadata(&metadata))
    }

    pub fn has_same_metadata(self, other: Self) -> bool {
        (self.change_time, self.size) == (other.change_time, other.size)
    }
}

/// Returns whether two versions of a path have the same content. `None` is a missing file.
pub(super) fn has_same_content(old: Option<Fingerprint>, new: Option<Fingerprint>) -> bool {
    match (old, new) {
        (Some(old), Some(new)) => match old.digest.zip(new.digest) {
            Some((old_digest, new_digest)) => old_digest == new_digest,
            None => old.has_same_metadata(new),
        },
        _ => old == new,
    }
}

/// Hashes file contents until its budget is spent. Later files are compared by their metadata.
pub(super) struct ContentHasher {
    remaining_bytes: u64,
}

impl Default for ContentHasher {
    fn default() -> Self {
        Self {
            remaining_bytes: MAX_HASHED_BYTES,
        }
    }
}

impl ContentHasher {
    /// Adds the digest of the file at `path` to its `fingerprint`.
    pub fn add_digest(&mut self, path: &Path, fingerprint: Fingerprint) -> Fingerprint {
        let cost = fingerprint.size + OPEN_COST_BYTES;
        let Some(remaining_bytes) = self.remaining_bytes.checked_sub(cost) else {
            return fingerprint;
        };
        self.remaining_bytes = remaining_bytes;
        let digest = fs::read(path).ok().map(|content| {
            let mut hasher = DefaultHasher::new();
            hasher.write(&content);
            hasher.finish()
        });
        Fingerprint {
            digest,
            ..fingerprint
        }
    }
}
