//! Reads each kind of file that declares hooks into the model, and writes the user's changes back.
//!
//! `root` finds the project, and `project` loads it: `merge` first resolves git conflicts, and then `speckit`,
//! `inline` and `claude` each read one format. `entries` finds the entries in an agent's file and their owners.
//! `package_index` finds the directories of the installed packages. `unmanaged` lists the hooks that hookboard
//! does not manage.

pub mod claude;
pub mod entries;
pub(crate) mod entry_file;
pub mod inline;
mod merge;
pub(crate) mod package_index;
pub mod presets;
mod project;
pub(crate) mod relocated_files;
mod root;
pub mod speckit;
pub mod unmanaged;

pub use project::Project;
pub use root::{choose_new_root, find_or_choose_root, find_project_root};
pub use speckit::integrations::detect_agents;
