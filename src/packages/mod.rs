//! Fetches, validates, installs, upgrades and removes extensions and plugins. Never runs their code.
//!
//! | Modules | Job |
//! |---|---|
//! | `address`, `fetch`, `archive`, `repository`, `origin` | Locate a source and fetch it |
//! | `package`, `directory`, `extension`, `plugin`, `marketplace`, `validate` | Read and validate a package |
//! | `install`, `update`, `scaffold`, `registration`, `relocation` | Stage its installation, move or removal |
//! | `isolation`, `node_modules` | Give a plugin the surroundings that it has in Claude Code, or name what it lacks |
//! | `installed_files`, `inventory`, `backup` | Preserve the user's changes to its files |

mod address;
mod archive;
mod backup;
mod directory;
mod extension;
mod fetch;
pub(crate) mod install;
mod installed_files;
pub(crate) mod inventory;
pub(crate) mod isolation;
mod marketplace;
pub(crate) mod node_modules;
mod origin;
pub(crate) mod package;
mod plugin;
mod registration;
pub(crate) mod relocation;
mod repository;
mod scaffold;
mod update;
pub(crate) mod validate;

pub(crate) use installed_files::list_files_recursively;
pub use origin::{PackageOrigin, SourceSelection};
pub use package::Package;
pub(crate) use registration::get_empty_registry_files;
pub use scaffold::scaffold_extension;
pub use update::{PackageUpdates, fetch_updates, find_origin};
