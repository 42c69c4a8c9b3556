//! Hook calls that span scopes, changed files and the limits of a call.
#![cfg(unix)]

mod changed_files;
mod limits;
mod log_records;
mod ordering;
mod scopes;
mod session;
