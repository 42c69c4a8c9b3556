//! The logic that presets share. A preset's `run` line starts it as `hookboard exec`, `hookboard notify` or
//! `hookboard record`, so it is not part of a hook call's own process.

mod audit_log;
mod exec;
mod installation;
mod marker;
mod notification;
mod tools;

use std::path::PathBuf;

use serde_json::Value;

use crate::base::{Error, Result};
pub use audit_log::{AUDIT_DIRECTORY, record_call};
pub use exec::{FILES_SEPARATOR, accepts_deleted_files, run_tool};
pub use marker::Marker;
pub use notification::send_notification;

/// The exit code with which a `run` hook reports a failure instead of a deny.
pub const EXIT_HOOK_FAILURE: u8 = 127;

/// Returns the project root of the hook that started this process.
fn get_project_root() -> Result<PathBuf> {
    let root = std::env::var_os("HOOK_PROJECT").ok_or_else(|| {
        Error::new("HOOK_PROJECT is not set: this command runs only inside a hook")
            .with_hint("to run a hook yourself, use `hookboard try`")
    })?;
    dunce::canonicalize(&root)
        .map_err(|error| Error::new(format!("cannot open {}: {error}", root.display())))
}

/// Reads the normalized payload from standard input.
fn read_payload() -> Result<Value> {
    let bytes = super::read_input().map_err(Error::new)?;
    let payload = serde_json::from_slice::<Value>(&bytes).ok();
    payload
        .filter(|payload| payload["agent"].is_string())
        .ok_or_else(|| {
            Error::new("standard input is not a normalized payload")
                .with_hint("remove `payload: native` from the hook")
        })
}
