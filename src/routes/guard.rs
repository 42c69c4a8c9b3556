//! Reads the policy of a built-in guard at plan time.

use crate::base::Result;
use crate::store::Snapshot;

/// Reads `file` with the planned changes applied.
pub fn read_policy(snapshot: &Snapshot, file: &str) -> Result<Option<Vec<u8>>> {
    Ok(snapshot
        .read_file(file)?
        .map(|content| content.bytes.to_vec()))
}
