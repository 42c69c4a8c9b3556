//! The directory in which a Claude Code plugin keeps its data.

use std::io;
use std::path::PathBuf;

use super::state_directory;
use crate::base::location::ProjectLocation;
use crate::protocol::Scope;

pub(crate) const PLUGIN_DATA_DIRECTORY: &str = "plugin-data";

/// Returns the data directory of the plugin `id`, and creates it if necessary. The directory of formats 1 and 2
/// is used until a write moves it.
pub(crate) fn ensure_data_directory(location: &ProjectLocation, id: &str) -> io::Result<PathBuf> {
    let name = format!("{PLUGIN_DATA_DIRECTORY}/{id}");
    let legacy_path = location
        .root
        .join(Scope::Local.generated_directory())
        .join(&name);
    // A repository can commit a symlink at the old location.
    if !location.shared_directory.join(&name).exists()
        && dunce::canonicalize(&legacy_path).is_ok_and(|path| path == legacy_path && path.is_dir())
    {
        return Ok(legacy_path);
    }
    state_directory::ensure_private_directory(location, &name)
}
