//! Accumulates the staged files of a plan, and converts them to file changes.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::config_file::{self, EditedConfigFile};
use super::ownership::{CreatedItems, OwnershipManifest};
use super::{Drift, FileCategory, FileChange, entries, plugin, specify_manifest};
use crate::agents::{self, AgentSpec, FileRole, HookLayout};
use crate::base::{Error, Result, limits};
use crate::protocol::Scope;
use crate::protocol::route_table::RouteTable;
use crate::store::{FileContent, Snapshot, content, paths, symlinks};

/// The files that mark a directory as an installed extension or plugin.
const PACKAGE_MARKER_FILES: [&str; 2] = ["extension.yml", paths::INVENTORY_FILE];

/// The new content of one of an agent's configuration files.
struct ConfigFileUpdate {
    file_spec: &'static AgentSpec,
    /// The path of the file with symlinks resolved.
    resolved_path: String,
    edited: EditedConfigFile,
    is_changed: bool,
}

impl ConfigFileUpdate {
    fn stage_update(&self, snapshot: &mut Snapshot) -> Result<()> {
        let Self {
            file_spec,
            resolved_path,
            edited,
            is_changed,
        } = self;
        let is_managed_or_deleted = edited.created.is_some() || edited.text.is_none();
        if file_spec.scope() == Scope::Project && (*is_changed || is_managed_or_deleted) {
            specify_manifest::release_config_file(snapshot, file_spec)?;
        }
        if let (HookLayout::Plugin { plugin_list_file }, FileRole::Specify) =
            (file_spec.layout, file_spec.file_role)
        {
            plugin::remove_plugin_reference(snapshot, file_spec, plugin_list_file)?;
        }
        match &edited.text {
            _ if !is_changed => {}
            Some(text) => snapshot.stage_text(resolved_path, text),
            None => snapshot.stage_deletion(resolved_path),
        }
        Ok(())
    }
}

/// A plan under construction.
pub(crate) struct PlanDraft {
    pub snapshot: Snapshot,
    drift_by_path: HashMap<&'static str, Drift>,
    /// The directories that may be pruned when an agent's configuration file is deleted. For any other
    /// deleted file, all empty parent directories are pruned.
    pub prunable_directories: Vec<String>,
    /// The agents' configuration files, by resolved path.
    config_files: HashMap<String, &'static AgentSpec>,
}

impl PlanDraft {
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            drift_by_path: HashMap::new(),
            prunable_directories: Vec::new(),
            config_files: HashMap::new(),
        }
    }

    /// Stages the configuration files and specify manifest of `agent` in `scope`. Stages nothing
    /// on error. `target_file` receives the entries, and managed entries are removed from the other files.
    pub fn update_agent(
        &mut self,
        agent: &'static AgentSpec,
        scope: Scope,
        target_file: Option<&'static AgentSpec>,
        table: Option<&RouteTable>,
        manifest: &mut OwnershipManifest,
        was_applied: bool,
    ) -> Result<()> {
        let mut updates = Vec::new();
        let mut file_specs = agent.list_config_files(scope);
        if scope == Scope::Global {
            file_specs.extend(manifest.list_relocated_files(&self.snapshot, agent));
        }
        for file_spec in file_specs {
            let is_target =
                target_file.is_some_and(|target_file| target_file.file_role == file_spec.file_role);
            let created = manifest.files.get(file_spec.config_file);
            let has_routes = is_target && table.is_some_and(|table| !table.routes.is_empty());
            // The file can have entries that `manifest` omits: specify's, or managed ones if it was lost.
            let is_default_file =
                matches!(file_spec.file_role, FileRole::Project | FileRole::Specify);
            let may_have_generated_entries = (is_default_file && (table.is_some() || was_applied))
                || entries::has_managed_entries(&self.snapshot, file_spec);
            if has_routes || created.is_some() || may_have_generated_entries {
                updates.push(self.prepare_update(
                    file_spec,
                    table.filter(|_| is_target),
                    created,
                )?);
            }
        }
        let mut snapshot = self.snapshot.clone();
        for update in &updates {
            update.stage_update(&mut snapshot)?;
        }
        self.snapshot = snapshot;
        // A file that gets its first entries inherits the directories that were created for any other file. The
        // manifest then does not depend on the order in which agents and scopes were applied.
        let mut created_directories = manifest.list_directories();
        if updates
            .iter()
            .any(|update| !manifest.files.contains_key(update.file_spec.config_file))
        {
            let other_scope = if scope == Scope::Local {
                Scope::Project
            } else {
                Scope::Local
            };
            let on_disk = self.snapshot.without_staged_files();
            created_directories.extend(
                OwnershipManifest::read_or_default(&on_disk, other_scope).list_directories(),
            );
        }
        for ConfigFileUpdate {
            file_spec,
            edited,
            is_changed,
            ..
        } in updates
        {
            if let Some(drift) = edited.drift.filter(|_| is_changed) {
                self.drift_by_path.insert(file_spec.config_file, drift);
            }
            let previous = match edited.created {
                Some(mut created) => {
                    if !manifest.files.contains_key(file_spec.config_file) {
                        created.inherit_directories(&created_directories, file_spec.config_file);
                    }
                    manifest
                        .files
                        .insert(file_spec.config_file.to_owned(), created)
                }
                None => manifest.files.remove(file_spec.config_file),
            };
            self.prunable_directories
                .extend(previous.into_iter().flat_map(|created| created.directories));
        }
        Ok(())
    }

    fn prepare_update(
        &mut self,
        file_spec: &'static AgentSpec,
        table: Option<&RouteTable>,
        created: Option<&CreatedItems>,
    ) -> Result<ConfigFileUpdate> {
        let snapshot = &self.snapshot;
        let mut edited = match (file_spec.layout, table) {
            (HookLayout::Plugin { .. }, _) => {
                plugin::edit_plugin(snapshot, file_spec, table, created)?
            }
            (_, Some(table)) => config_file::edit_entries(
                snapshot,
                file_spec,
                &entries::build_desired_entries(snapshot, file_spec, table),
                Some(&table.entry_options),
                created,
            )?,
            (_, None) => config_file::edit_entries(snapshot, file_spec, &[], None, created)?,
        };
        if snapshot
            .root_path()
            .join(file_spec.config_file)
            .is_symlink()
            && snapshot.exists(file_spec.config_file)
        {
            // Deleting the target would leave the user's symlink dangling.
            edited.text.get_or_insert_default();
        }
        let old_content = snapshot.read_file(file_spec.config_file)?;
        let is_changed = old_content
            .as_ref()
            .map(|old_content| old_content.bytes.as_ref())
            != edited.text.as_deref().map(str::as_bytes);
        match old_content {
            _ if !is_changed => {}
            Some(old_content) => old_content.check_writable(file_spec.config_file)?,
            None => {
                symlinks::check_parent_directories(snapshot.root_path(), file_spec.config_file)?
            }
        }
        let resolved_path =
            match symlinks::resolve_write_path(snapshot.root_path(), file_spec.config_file) {
                Ok(resolved_path) => resolved_path,
                Err(_) if !is_changed => file_spec.config_file.to_owned(),
                Err(error) => return Err(error),
            };
        if let Some(other) = self.config_files.insert(resolved_path.clone(), file_spec)
            && other.config_file != file_spec.config_file
        {
            self.snapshot.unstage_file(&resolved_path);
            let error = Error::in_file(
                file_spec.config_file,
                format!("is the same file as {}", other.config_file),
            );
            return Err(error.with_hint(
                "each agent needs its own hook format: replace the symlink with a regular file",
            ));
        }
        Ok(ConfigFileUpdate {
            file_spec,
            resolved_path,
            edited,
            is_changed,
        })
    }

    /// Returns the staged files that differ from the disk, and the directories to prune.
    pub fn into_changes(self, errors: &mut Vec<Error>) -> (Vec<FileChange>, Vec<String>) {
        let mut changes = Vec::new();
        for (path, after) in self.snapshot.staged_files() {
            match self.build_change(path, after) {
                Ok(change) => changes.extend(change),
                Err(error) => errors.push(error),
            }
        }
        changes.sort_by_cached_key(|change| {
            let agent = change
                .agent
                .filter(|_| change.category == FileCategory::AgentConfig);
            let rank = agents::list_all()
                .iter()
                .position(|candidate| Some(candidate) == agent);
            (change.category, rank, change.path != paths::OVERRIDES)
        });
        let mut directories_to_prune = BTreeSet::new();
        for change in changes.iter().filter(|change| change.after.is_none()) {
            for directory in paths::parent_directories(&change.path) {
                if change.category != FileCategory::AgentConfig
                    || self
                        .prunable_directories
                        .iter()
                        .any(|prunable| prunable == directory)
                {
                    directories_to_prune.insert(directory.to_owned());
                }
            }
            if let Some(package) = paths::find_package_directory(&change.path)
                && PACKAGE_MARKER_FILES
                    .iter()
                    .any(|marker_file| change.path == format!("{package}/{marker_file}"))
            {
                self.collect_subdirectories(package, &mut directories_to_prune);
            }
        }
        (changes, directories_to_prune.into_iter().rev().collect())
    }

    /// Adds all subdirectories of `directory` to `directories`. The empty directories of a removed package
    /// would otherwise be missed, because they are not the parent of any deleted file.
    fn collect_subdirectories(&self, directory: &str, directories: &mut BTreeSet<String>) {
        for path in self
            .snapshot
            .list_directory(directory)
            .iter()
            .map(|name| format!("{directory}/{name}"))
        {
            if self
                .snapshot
                .root_path()
                .join(&path)
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir())
            {
                self.collect_subdirectories(&path, directories);
                directories.insert(path);
            }
        }
    }

    fn build_change(&self, path: &str, after: Option<&FileContent>) -> Result<Option<FileChange>> {
        let (root, layout) = (self.snapshot.root_path(), self.snapshot.layout());
        let is_link_itself = after.is_none_or(|after| after.mode == content::SYMLINK_MODE)
            && root.join(path).is_symlink();
        let before = if is_link_itself {
            FileContent::read_no_follow(&root.join(path), path)?
        } else {
            self.snapshot.read_from_disk(path)?
        };
        if before.as_ref() == after {
            return Ok(None);
        }
        if after.is_some_and(|after| after.bytes.len() > limits::MAX_FILE_BYTES) {
            return Err(content::build_size_limit_error(path)
                .with_hint("this change would exceed the limit; make the file smaller"));
        }
        // A package can replace a file by a directory, so only other files must find their parents free.
        if before.is_none() && paths::find_package_directory(path).is_none() {
            symlinks::check_parent_directories(root, path)?;
        }
        let resolved_path = if is_link_itself {
            symlinks::resolve_parent_symlinks(root, path)?
        } else {
            symlinks::resolve_write_path(root, path)?
        };
        let config_file = self
            .config_files
            .get(path)
            .copied()
            .or_else(|| find_agent_by_config_path(path))
            .or_else(|| find_agent_by_config_path(&layout.locate_in_other_worktree(path)?.1));
        let is_new_package = |package| {
            PACKAGE_MARKER_FILES.iter().all(|marker_file| {
                self.snapshot
                    .read_from_disk(&format!("{package}/{marker_file}"))
                    == Ok(None)
            })
        };
        let belongs_to_agent = |agent: &&AgentSpec| {
            path == Scope::Project.route_table_path(agent.key)
                || path == paths::integration_manifest(agent.key)
        };
        Ok(Some(FileChange {
            is_in_new_package: before.is_none()
                && paths::find_package_directory(path).is_some_and(is_new_package),
            path: resolved_path,
            before,
            after: after.cloned(),
            category: if config_file.is_some() {
                FileCategory::AgentConfig
            } else if layout.is_lock_path(path) {
                FileCategory::Lock
            } else if is_generated_path(path)
                || (layout.is_state_path(path) || layout.is_local_manifest_path(path))
                    && path != layout.local_hook_file
                    && !paths::is_in_local_package(path)
            {
                FileCategory::Generated
            } else {
                FileCategory::Source
            },
            agent: config_file.or_else(|| agents::list_all().iter().find(belongs_to_agent)),
            drift: config_file.and_then(|agent| self.drift_by_path.get(agent.config_file).copied()),
        }))
    }
}

/// Returns the spec whose configuration file is the project file `path`.
fn find_agent_by_config_path(path: &str) -> Option<&'static AgentSpec> {
    for agent in agents::list_all() {
        if agent.config_file == path {
            return Some(agent);
        }
        if let Some((role, _)) = agent
            .other_config_files
            .iter()
            .find(|(_, other)| *other == path)
        {
            return agent.with_config_file(*role);
        }
    }
    None
}

fn is_generated_path(path: &str) -> bool {
    let generated_directories = [paths::MANAGED_DIRECTORY, paths::INTEGRATION_MANIFESTS];
    let is_generated = generated_directories
        .iter()
        .any(|directory| paths::is_inside(path, directory))
        && !paths::is_inside(path, paths::LEGACY_PLUGINS);
    is_generated
        || [
            paths::DISPATCHER,
            paths::SCRIPT_ATTRIBUTES,
            paths::PLUGIN_ATTRIBUTES,
            paths::STASH_FILE,
            crate::packages::isolation::IGNORE_RULES_FILE,
            ".hookboard/package.json",
        ]
        .contains(&path)
        || Path::new(path).ends_with(paths::INVENTORY_FILE)
}
