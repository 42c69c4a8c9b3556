//! Stores the local path from which a package was installed. The path is specific to the machine, so it is in
//! the state directory and in no diff.

use super::{Snapshot, paths, symlinks};

pub(super) const SOURCE_FILE_SUFFIX: &str = ".source";

impl Snapshot {
    fn get_source_file_path(&self, id: &str) -> String {
        format!(
            "{}/{id}{SOURCE_FILE_SUFFIX}",
            self.layout().shared_directory
        )
    }

    /// Stages `path` as the source of package `id`.
    pub(crate) fn stage_package_source(&mut self, id: &str, path: &str) {
        self.package_sources
            .insert(self.get_source_file_path(id), path.to_owned());
    }

    pub(crate) fn read_package_source(&self, id: &str) -> Option<String> {
        let legacy_path = format!("{}/{id}{SOURCE_FILE_SUFFIX}", paths::LOCAL_DIRECTORY);
        let candidates = [legacy_path, self.get_source_file_path(id)];
        let path = candidates.iter().find(|path| self.exists(path))?;
        let path = symlinks::resolve_write_path(self.root_path(), path).ok()?;
        Some(
            self.read_from_disk(&path)
                .ok()??
                .to_text(&path)
                .ok()?
                .to_owned(),
        )
    }
}
