//! Backs up user files that a removal or an upgrade deletes from a package's directory.

use crate::base::Result;
use crate::model::HookSource;
use crate::protocol::Scope;
use crate::store::content::DEFAULT_MODE;
use crate::store::{FileContent, Snapshot};

pub(crate) struct PackageBackup {
    /// The directory where specify looks for a removed extension's config, and may overwrite or delete it.
    config_directory: String,
    /// A new numbered directory for all other files.
    other_files_directory: String,
}

impl PackageBackup {
    pub fn new(snapshot: &Snapshot, source: HookSource, scope: Scope, id: &str) -> Self {
        let backup_root = snapshot.layout().get_backup_root(source, scope);
        let existing_names = snapshot.list_directory(&backup_root);
        let unused_name = (1..)
            .map(|number| format!("{id}.{number}"))
            .find(|name| !existing_names.contains(name));
        Self {
            config_directory: format!("{backup_root}/{id}"),
            other_files_directory: format!("{backup_root}/{}", unused_name.unwrap_or_default()),
        }
    }

    pub fn save_file(&self, snapshot: &mut Snapshot, name: &str, content: FileContent) {
        write_backup_file(snapshot, &self.other_files_directory, name, content);
    }

    pub fn save_config(
        &self,
        snapshot: &mut Snapshot,
        name: &str,
        content: FileContent,
    ) -> Result<()> {
        if let Some(older) = snapshot
            .read_file(&format!("{}/{name}", self.config_directory))?
            .filter(|old| old.bytes != content.bytes)
        {
            self.save_file(snapshot, name, older);
        }
        write_backup_file(snapshot, &self.config_directory, name, content);
        Ok(())
    }
}

/// Stages a backup that is private and ignored by git, because the original may have been either.
fn write_backup_file(snapshot: &mut Snapshot, directory: &str, name: &str, content: FileContent) {
    // Avoid a conflict with the backup directory's `.gitignore`.
    let name = if name == ".gitignore" {
        ".gitignore.saved"
    } else {
        name
    };
    snapshot.stage_content(
        &format!("{directory}/{name}"),
        FileContent {
            mode: 0o600 | (content.mode & 0o100),
            ..content
        },
    );
    snapshot.stage_content(
        &format!("{directory}/.gitignore"),
        FileContent::new("*\n", DEFAULT_MODE),
    );
}
