//! Installs the extension of an extension's own repository, so that its tests can run.

use tempfile::TempDir;

use crate::agents;
use crate::base::{Error, Result};
use crate::inspect::demo::write_changes;
use crate::packages::Package;
use crate::protocol::Scope;
use crate::sources::Project;
use crate::staging::Change;
use crate::store::Snapshot;

const MANIFEST_FILE: &str = "extension.yml";

/// A temporary project in which an extension is installed as its users would have it.
pub struct ExtensionInstallation {
    pub(super) project: Project,
    _directory: TempDir,
}

impl ExtensionInstallation {
    /// Installs the extension in the root of `repository` for that project's agents, or for all agents if it has
    /// none. Returns `None` if the root has no manifest, or if the project has installed the extension.
    pub fn create(repository: &Project) -> Result<Option<Self>> {
        if repository.scope == Scope::Global || !repository.snapshot.exists(MANIFEST_FILE) {
            return Ok(None);
        }
        let package = Package::open(&repository.snapshot.root_path().to_string_lossy())?;
        if repository.find_extension(&package.id).is_some() {
            return Ok(None);
        }
        let installed_agents = repository.agents.iter();
        let mut agents: Vec<_> = installed_agents
            .filter(|installed| installed.scope == Scope::Project && installed.events_enabled)
            .map(|installed| installed.agent)
            .collect();
        if agents.is_empty() {
            agents.extend(agents::list_all());
        }
        let to_error = |error| Error::new(format!("cannot create a temporary project: {error}"));
        let directory = TempDir::with_prefix("hookboard-test-").map_err(to_error)?;
        let root = dunce::canonicalize(directory.path()).map_err(to_error)?;
        let scope = Scope::Project;
        write_changes(
            &root,
            &[
                Change::AddAgents { scope, agents },
                Change::add_package(package),
            ],
        )?;
        Ok(Some(Self {
            project: Project::load(Snapshot::new(&root)),
            _directory: directory,
        }))
    }
}
