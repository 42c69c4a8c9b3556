//! Tests hook calls end to end, through the generated entries, on the native runner and the fallback.

mod agent_formats;
#[cfg(unix)]
mod concurrent_applies;
mod context_limits;
mod deduplication;
#[cfg(unix)]
mod discovery;
pub mod fixture;
mod generated;
mod launcher;
#[cfg_attr(windows, allow(dead_code))]
mod loaded_entries;
#[cfg(unix)]
mod local_directory;
mod log;
#[cfg(unix)]
mod missing_program;
mod noisy_output;
mod payloads;
#[cfg(unix)]
mod processes;
#[cfg(unix)]
mod read_only;
mod responses;
mod rewrites;
mod route_tables;
mod run_commands;
mod sessions;
mod settings;
#[cfg(unix)]
mod shared_log;
mod shells;
mod try_and_run;
#[cfg(unix)]
mod unusable_locks;
