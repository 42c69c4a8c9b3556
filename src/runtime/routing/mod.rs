//! Finds the project of a call, and selects the hooks that it runs from the locks.

pub(crate) mod discovery;
pub(crate) mod entry_search;
pub(crate) mod loaded_locks;
mod missing_guards;
pub(crate) mod route_table_file;
mod scope_lock;
pub(crate) mod selection;
pub mod speckit;
pub(crate) mod stored_lock;
