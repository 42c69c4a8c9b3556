//! The files that persist between hook calls: session state, counts of denied stops, the runner's copy, and the
//! lock files that deduplicate global and project hooks.

pub(crate) mod asked_calls;
pub(crate) mod deduplication;
pub(crate) mod denied_stops;
pub(crate) mod entry_registry;
pub(crate) mod plugin_data;
pub mod runner_copy;
pub(crate) mod session_state;
pub mod state_directory;
