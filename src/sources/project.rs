//! Loads all sources of one project into the model.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::claude;
use super::inline::{self, HookFileSettings};
use super::speckit::{CommandFile, CommandResolver, extension, integrations, overrides, registry};
use crate::agents::{self, AgentSpec, FileRole};
use crate::base::{Error, Result};
use crate::model::{Group, Hook, HookSource, InstalledAgent, Mute};
use crate::protocol::EntryOptions;
use crate::protocol::{Scope, ScriptVariant};
use crate::runtime::settings::RuntimeSettings;
use crate::store::paths::get_global_root;
use crate::store::{Snapshot, paths};

/// A project as read from disk, with any staged changes. Cloning is cheap.
#[derive(Clone)]
pub struct Project {
    pub snapshot: Snapshot,
    /// `Global` if the root is `~/.hookboard`, otherwise `Project`.
    pub scope: Scope,
    /// The installed agents, in the order in which the supported agents are listed.
    pub agents: Vec<InstalledAgent>,
    /// The extensions sorted by id, followed by all other groups.
    pub groups: Vec<Group>,
    /// The `hookboard.yml` of each scope that has a readable one.
    pub hook_files: Arc<Vec<HookFileSettings>>,
    pub script_variant: Option<ScriptVariant>,
    pub settings: Arc<RuntimeSettings>,
    /// Errors in files that every agent depends on. No route can be computed while there is one.
    pub fatal_errors: Vec<Error>,
    /// One error for each key in the override file that is not an agent's key.
    pub unknown_override_keys: Vec<Error>,
    /// The command files of the extensions.
    pub commands: Arc<CommandResolver>,
    /// The registry's `enabled` flags as stored in its file.
    registry_flags: Arc<HashMap<String, bool>>,
    tracked_personal_files: Arc<OnceLock<Vec<String>>>,
}

impl Project {
    /// Loads the project from `snapshot`. Never fails: errors are stored in the result.
    pub fn load(mut snapshot: Snapshot) -> Self {
        super::merge::resolve_conflicts(&mut snapshot);
        let is_global = get_global_root().is_ok_and(|root| root == snapshot.root_path());
        let scope = if is_global {
            Scope::Global
        } else {
            Scope::Project
        };
        let mut fatal_errors = Vec::new();
        let mut agents = unwrap_or_collect_error(
            integrations::read_installed_agents(&snapshot),
            &mut fatal_errors,
        );
        let registry_flags =
            unwrap_or_collect_error(registry::read_registry_flags(&snapshot), &mut fatal_errors);
        let script_variant = unwrap_or_collect_error(
            integrations::read_script_variant(&snapshot),
            &mut fatal_errors,
        );
        unwrap_or_collect_error(
            snapshot.check_listable(paths::EXTENSIONS),
            &mut fatal_errors,
        );
        let (mut groups, commands) = extension::read_extensions(&snapshot, &registry_flags, scope);

        let (mut hook_files, inline_groups) =
            inline::read_hook_files(&snapshot, scope, &groups, &mut fatal_errors);
        groups.extend(inline_groups);
        groups.extend(claude::read_groups(&snapshot, scope, &hook_files));
        claude::retarget_mutes(&snapshot, &mut hook_files, &mut groups);
        for hook_file in &hook_files {
            hook_file.apply_to_agents(&mut agents);
            hook_file.apply_to_packages(&mut groups);
        }
        agents.sort_by_key(|installed| {
            agents::list_all()
                .iter()
                .position(|agent| agent == installed.agent)
        });

        let unknown_override_keys = unwrap_or_collect_error(
            overrides::read_overrides(&snapshot, &groups, &mut agents),
            &mut fatal_errors,
        );
        Self {
            settings: Arc::new(RuntimeSettings::load_all(|path| snapshot.read_file(path))),
            snapshot,
            scope,
            agents,
            groups,
            hook_files: Arc::new(hook_files),
            script_variant,
            fatal_errors,
            unknown_override_keys,
            commands: Arc::new(commands),
            registry_flags: Arc::new(registry_flags),
            tracked_personal_files: Arc::default(),
        }
    }

    /// Reloads all groups except the extensions.
    pub(crate) fn reload_non_extension_groups(&mut self) {
        self.groups.truncate(self.get_extensions().len());
        let (mut hook_files, mut groups) = inline::read_hook_files(
            &self.snapshot,
            self.scope,
            &self.groups,
            &mut self.fatal_errors,
        );
        groups.extend(claude::read_groups(&self.snapshot, self.scope, &hook_files));
        claude::retarget_mutes(&self.snapshot, &mut hook_files, &mut groups);
        for hook_file in &hook_files {
            hook_file.apply_to_packages(&mut groups);
        }
        self.groups.extend(groups);
        self.hook_files = Arc::new(hook_files);
    }

    /// Returns the settings of the readable hook files in `snapshot`, another state of this project's files.
    pub(crate) fn read_hook_files(&self, snapshot: &Snapshot) -> Vec<HookFileSettings> {
        inline::read_hook_files(snapshot, self.scope, self.get_extensions(), &mut Vec::new()).0
    }

    /// Returns the scopes whose files are under this project's root.
    pub fn list_scopes(&self) -> Vec<Scope> {
        match self.scope {
            Scope::Global => vec![Scope::Global],
            _ => vec![Scope::Project, Scope::Local],
        }
    }

    /// Returns whether this checkout has local hooks or mutes, or files that were generated from them.
    pub fn has_local_scope(&self) -> bool {
        let is_on_disk = |path: &str| self.snapshot.read_from_disk(path) != Ok(None);
        self.snapshot.exists(paths::LOCAL_HOOK_FILE)
            || is_on_disk(paths::LOCAL_HOOK_FILE)
            || is_on_disk(&paths::get_legacy_manifest_path(Scope::Local))
            || is_on_disk(&self.snapshot.layout().get_lock_path(Scope::Local))
            || is_on_disk(&self.snapshot.layout().get_manifest_path(Scope::Local))
            || self
                .snapshot
                .layout()
                .list_stash_paths(Scope::Local)
                .iter()
                .any(|path| self.snapshot.exists(path))
            || !self
                .snapshot
                .list_directory(&format!("{}/routes", paths::LOCAL_DIRECTORY))
                .is_empty()
    }

    /// Returns whether an invalid file makes it impossible to list the hooks of `scope`.
    pub fn is_scope_unreadable(&self, scope: Scope) -> bool {
        let is_broken = |group: &Group| group.scope == scope && group.load_error().is_some();
        !self.fatal_errors.is_empty() || self.get_non_extension_groups().iter().any(is_broken)
    }

    /// Returns the extensions, sorted by id.
    pub fn get_extensions(&self) -> &[Group] {
        &self.groups[..self
            .groups
            .partition_point(|group| group.source == HookSource::Extension)]
    }

    pub fn get_non_extension_groups(&self) -> &[Group] {
        &self.groups[self.get_extensions().len()..]
    }

    pub fn find_extension(&self, id: &str) -> Option<&Group> {
        let extensions = self.get_extensions();
        let index = extensions
            .binary_search_by(|group| group.id.as_ref().cmp(id))
            .ok()?;
        Some(&extensions[index])
    }

    /// Returns the extension `id`, or an error that suggests a similar id.
    pub fn require_extension(&self, id: &str) -> Result<&Group> {
        let ids = self.get_extensions().iter().map(|group| group.id.as_ref());
        self.find_extension(id)
            .ok_or_else(|| Error::unknown_name("extension", id, ids))
    }

    pub fn find_group(&self, id: &str) -> Option<&Group> {
        self.find_extension(id).or_else(|| {
            self.get_non_extension_groups()
                .iter()
                .find(|group| *group.id == *id)
        })
    }

    /// Returns the hooks of all groups, including disabled ones.
    pub fn iter_hooks(&self) -> impl Iterator<Item = &Arc<Hook>> {
        self.groups.iter().flat_map(Group::hooks)
    }

    /// Returns the first hook with this `id`. Only an extension's hook can be declared for several events.
    pub fn find_hook(&self, id: &str) -> Option<&Arc<Hook>> {
        self.iter_hooks().find(|hook| hook.id == id)
    }

    /// Returns the full id for `input_id`. The id of a user-defined entry ends with a digest, which may be
    /// omitted if the rest is unambiguous.
    pub fn expand_id<'i>(&'i self, input_id: &'i str) -> &'i str {
        self.expand_id_in_scope(input_id, false)
    }

    /// Like [`Self::expand_id`]. If `is_local` is set, `project-guard` refers to the local guard.
    pub fn expand_id_in_scope<'i>(&'i self, input_id: &'i str, is_local: bool) -> &'i str {
        let input_id = self.resolve_guard_id(input_id, is_local);
        if self.find_group(input_id).is_some() || self.find_hook(input_id).is_some() {
            return input_id;
        }
        let ids = self
            .get_non_extension_groups()
            .iter()
            .flat_map(Group::hooks)
            .map(|hook| hook.id.as_str());
        let matching_ids: Vec<&str> = ids
            .filter(|id| {
                id.rsplit_once('.')
                    .is_some_and(|(prefix, _)| prefix == input_id)
            })
            .collect();
        match matching_ids.as_slice() {
            [only] => only,
            _ => input_id,
        }
    }

    /// Returns the error for an `id` that matches no group and no hook.
    pub fn unknown_id_error(&self, id: &str) -> Error {
        if let Some(fatal_error) = self.fatal_errors.first() {
            return fatal_error.clone();
        }
        if let Some(group) = super::unmanaged::find_unmanaged_groups(self, id).first() {
            return group.build_read_only_error();
        }
        let groups = self.groups.iter().map(|group| group.id.as_ref());
        let hooks = self
            .get_non_extension_groups()
            .iter()
            .flat_map(Group::hooks)
            .map(|hook| hook.id.as_str());
        Error::unknown_name("hook or extension", id, groups.chain(hooks))
    }

    pub fn find_hook_file(&self, scope: Scope) -> Option<&HookFileSettings> {
        self.hook_files
            .iter()
            .find(|hook_file| hook_file.scope == scope)
    }

    /// Returns the form of the entries of `scope`. A personal scope inherits the project's `install`.
    pub fn get_entry_options(&self, scope: Scope) -> EntryOptions {
        let hook_file = self.find_hook_file(scope);
        let mut hook_files = hook_file.into_iter().chain(self.find_hook_file(self.scope));
        EntryOptions {
            uses_launcher: scope == Scope::Project && self.has_fallback(),
            install: hook_files.find_map(|hook_file| hook_file.install.clone()),
            is_required: hook_file
                .and_then(|hook_file| hook_file.required)
                .unwrap_or(true),
        }
    }

    /// Returns whether the project must work without hookboard. By default, that holds for a Spec Kit
    /// project and for one that already has the launcher.
    pub fn has_fallback(&self) -> bool {
        let hook_file = self.find_hook_file(Scope::Project);
        hook_file
            .and_then(|hook_file| hook_file.fallback)
            .unwrap_or_else(|| {
                super::speckit::is_in_use(&self.snapshot) || self.snapshot.exists(paths::LAUNCHER)
            })
    }

    /// Returns the mutes in the `hookboard.yml` of `scope`.
    pub fn get_mutes(&self, scope: Scope) -> &[Mute] {
        self.find_hook_file(scope)
            .map_or(&[], |hook_file| &hook_file.muted)
    }

    pub fn find_installed_agent(&self, agent: &AgentSpec) -> Option<&InstalledAgent> {
        self.agents
            .iter()
            .find(|installed| installed.agent == agent)
    }

    pub fn require_installed_agent(&self, key: &str) -> Result<&InstalledAgent> {
        self.find_installed_agent(agents::find_by_name(key)?)
            .ok_or_else(|| self.not_installed_error(key))
    }

    pub(crate) fn not_installed_error(&self, key: &str) -> Error {
        if let Some(fatal_error) = self.fatal_errors.first() {
            return fatal_error.clone();
        }
        let hint = if self.snapshot.exists(paths::INTEGRATIONS) {
            format!("add it with `hookboard init --agent {key}`")
        } else {
            format!("add it to `agents` in {}", paths::HOOK_FILE)
        };
        Error::new(format!(
            "the agent `{key}` is not installed in this project"
        ))
        .with_hint(hint)
    }

    /// Returns the spec of `agent` for the file that holds the managed entries of `scope`, if there is one.
    pub fn find_entry_file(
        &self,
        agent: &'static AgentSpec,
        scope: Scope,
    ) -> Option<&'static AgentSpec> {
        super::entry_file::find_entry_file(&self.snapshot, agent, scope, || {
            self.tracked_personal_files
                .get_or_init(|| self.list_tracked_personal_files())
        })
    }

    fn list_tracked_personal_files(&self) -> Vec<String> {
        let personal = agents::list_all()
            .iter()
            .filter_map(|agent| agent.with_config_file(FileRole::Personal));
        let existing_paths: Vec<&str> = personal
            .map(|agent| agent.config_file)
            .filter(|path| self.snapshot.exists(path))
            .collect();
        crate::base::git::list_tracked_files(self.snapshot.root_path(), &existing_paths)
    }

    /// Returns whether the group `id` exists and is disabled.
    pub fn is_group_disabled(&self, id: &str) -> bool {
        self.find_group(id).is_some_and(|group| !group.enabled)
    }

    /// Returns whether the group `id` is enabled and its declarations cannot be read.
    pub fn is_group_broken(&self, id: &str) -> bool {
        self.find_group(id)
            .is_some_and(|group| group.enabled && group.load_error().is_some())
    }

    /// Returns the file that defines the command of `hook`, if `hook` belongs to an extension.
    pub fn find_command_file(&self, hook: &Hook) -> Option<Arc<CommandFile>> {
        if hook.source != HookSource::Extension {
            return None;
        }
        self.commands
            .find_command(&self.snapshot, &hook.id, hook.group.as_deref())
    }

    /// Returns every command that the extensions provide or bind to an event.
    pub fn list_command_names(&self) -> BTreeSet<&str> {
        let bound = self
            .get_extensions()
            .iter()
            .flat_map(Group::hooks)
            .map(|hook| hook.id.as_str());
        self.commands
            .iter_provided_commands()
            .map(|(name, _)| name)
            .chain(bound)
            .collect()
    }

    /// Returns the snapshot with all staged changes written to it. Adds an error to `errors` for each file
    /// that cannot be updated.
    pub fn build_staged_snapshot(
        &self,
        is_included: impl Fn(&AgentSpec) -> bool,
        errors: &mut Vec<Error>,
    ) -> Snapshot {
        let mut snapshot = self.snapshot.clone();
        unwrap_or_collect_error(
            registry::write_registry_flags(
                &mut snapshot,
                self.get_extensions(),
                &self.registry_flags,
            ),
            errors,
        );
        unwrap_or_collect_error(
            integrations::write_events_options(&mut snapshot, &self.agents),
            errors,
        );
        if self.fatal_errors.is_empty() {
            unwrap_or_collect_error(
                overrides::write_overrides(&mut snapshot, self, is_included),
                errors,
            );
        }
        snapshot
    }
}

fn unwrap_or_collect_error<T: Default>(result: Result<T>, errors: &mut Vec<Error>) -> T {
    result.unwrap_or_else(|error| {
        errors.push(error);
        T::default()
    })
}
