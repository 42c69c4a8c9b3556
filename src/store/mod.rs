//! Access to the project's files: a snapshot for reading, and atomic writes that can be undone.
//!
//! - `snapshot` holds staged writes on top of a `read_cache`. `paths` and `layout` name the well-known files.
//! - `local_hook_file` and `package_source` keep data of this machine in the state directory.
//! - `transaction` writes the files, in the order that `step_order` determines and under the `lock`.
//! - `journal` records each write for undo. `interrupted` and `recovery` handle a write that did not finish.
//! - `git_index` lists the files that git tracks or hides.
//! - `legacy` migrates the machine-local state of formats 1 and 2.
//! - `symlinks` checks which paths may be written. `permissions` and `privacy` decide who may access a file.

pub mod assets;
pub(crate) mod content;
mod disk;
pub(crate) mod git_index;
pub(crate) mod interrupted;
pub(crate) mod journal;
mod layout;
pub(crate) mod legacy;
mod local_hook_file;
pub(crate) mod lock;
mod package_source;
pub mod paths;
mod permissions;
mod privacy;
mod read_cache;
pub(crate) mod recovery;
pub mod run_log;
pub mod snapshot;
pub(crate) mod step_order;
pub mod symlinks;
pub(crate) mod transaction;

pub use content::FileContent;
pub(crate) use disk::create_file;
pub use interrupted::has_interrupted_write;
pub(crate) use journal::is_oldest_write;
pub use journal::{HistoryEntry, MAX_HISTORY_LENGTH, read_history};
pub use layout::ProjectLayout;
pub use snapshot::Snapshot;
