//! Spec Kit's files under `.specify/`: extensions, integrations and overrides.

mod bindings;
pub(crate) mod command;
pub(crate) mod extension;
mod handler;
mod ignored_keys;
pub(crate) mod integrations;
pub(crate) mod overrides;
pub(crate) mod registry;
pub(crate) mod slash_commands;

use crate::store::{Snapshot, paths};

pub(crate) use command::extract_front_matter;
pub use command::{CommandFile, CommandResolver};
pub use extension::ExtensionManifest;
pub use ignored_keys::find_ignored_keys;
pub use integrations::detect_agents;

/// Returns whether specify would treat the root of `snapshot` as a Spec Kit project.
pub fn is_in_use(snapshot: &Snapshot) -> bool {
    snapshot.exists(paths::INTEGRATIONS) || snapshot.exists(paths::INIT_OPTIONS)
}
