//! Combines the locks that one entry uses, and selects their hooks for a call.

use std::path::Path;

use super::route_table_file::read_format_2_project;
use super::scope_lock::ScopeLock;
use super::selection::SelectedHooks;
use super::stored_lock::StoredLock;
use super::{entry_search, missing_guards, speckit};
use crate::agents::{self, ConfigLookup, FileRole};
use crate::base::hash::sha256_hex;
use crate::base::location::{self, LOCAL_HOOK_FILE, ProjectLocation};
use crate::base::paths::resolve_symlinks;
use crate::base::{ErrorKind, files, git, last_good};
use crate::protocol::lock::LOCK_FILE;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Event, Scope};
use crate::runtime::approval;
use crate::runtime::request::call::HookCall;
use crate::runtime::request::entry::EntryArguments;
use crate::runtime::response::report::HookRun;
use crate::runtime::state::state_directory;

pub(crate) struct LoadedLocks<'l> {
    pub entry: &'l EntryArguments,
    pub location: &'l ProjectLocation,
    /// The lock of the entry's scope.
    pub primary: ScopeLock,
    /// The local scope's lock. Loaded only for a project entry.
    pub local: ScopeLock,
}

impl<'l> LoadedLocks<'l> {
    pub fn load(entry: &'l EntryArguments, location: &'l ProjectLocation) -> Self {
        let primary = ScopeLock::load(entry, location, entry.scope);
        let local = match entry.scope {
            Scope::Project => ScopeLock::load(entry, location, Scope::Local),
            _ => ScopeLock::default(),
        };
        Self {
            entry,
            location,
            primary,
            local,
        }
    }

    /// Returns whether a lock was replaced or deleted since it was loaded.
    pub fn has_changed_on_disk(&self) -> bool {
        self.primary.has_changed_on_disk() || self.local.has_changed_on_disk()
    }

    /// Returns a failed run for each lock whose hooks cannot run.
    pub fn list_failed_runs(&self) -> Vec<HookRun> {
        let primary_run = self.primary.build_failed_run(self.entry.scope);
        primary_run
            .into_iter()
            .chain(self.local.build_failed_run(Scope::Local))
            .collect()
    }

    /// Returns whether this is a local entry and the project entry already runs the local hooks.
    pub fn is_handled_by_project_entry(&self, start_directory: &Path) -> bool {
        let EntryArguments {
            agent,
            event,
            scope,
            ..
        } = *self.entry;
        if scope != Scope::Local {
            return false;
        }
        let has_route = |location: &ProjectLocation| {
            let stored = read_other_lock(location)
                .or_else(|| read_format_2_project(&location.root, agent))?;
            Some(stored.has_route(agent.key, event))
        };
        // Building the spec is slow, so it is consulted last.
        let find_spec = || agents::find_by_key(agent.key);
        let has_own_route = has_route(self.location);
        let mut has_entry = has_own_route == Some(true);
        if let Some(main_root) = self.location.find_main_root()
            && main_root != self.location.root
        {
            let has_main_entry = has_route(&ProjectLocation::new(&main_root)) == Some(true);
            // The main checkout's entry runs this worktree's lock, or its own if there is none.
            if has_main_entry != has_entry
                && self
                    .location
                    .worktree
                    .as_ref()
                    .is_some_and(|worktree| !git::is_bare(&worktree.common_directory))
                && find_spec().is_some_and(|spec| spec.reads_main_checkout)
            {
                has_entry = has_main_entry && has_own_route.is_none();
            }
        }
        // An agent that reads its project file only in the start directory has no project entry below it.
        has_entry
            && (start_directory == self.location.root
                || find_spec()
                    .is_some_and(|spec| spec.config_lookup != ConfigLookup::StartDirectory))
    }

    /// Returns the hooks to run for `call`, and the notices to show once per session.
    pub fn select_hooks(&self, call: &HookCall<'_>) -> (Vec<CompiledHook>, Vec<String>) {
        let EntryArguments {
            agent,
            event,
            scope,
            ..
        } = *self.entry;
        let (mut hooks, mut notices) = (Vec::new(), Vec::new());
        if call.is_spurious_event() {
            approval::check_selected_hooks(self, &mut hooks);
            return (hooks, notices);
        }
        match (&self.primary.stored, &self.local.stored) {
            // Without a project route, the local entry runs the local hooks.
            (Some(stored), local)
                if local.is_none() || self.primary.has_route(agent.key, event) =>
            {
                hooks = SelectedHooks::select_hooks(call, agent.key, stored, local.as_ref()).hooks;
            }
            // The unusable lock may have a route, in which case no local entry exists.
            (_, Some(local)) if self.primary.has_failed() => {
                hooks = SelectedHooks::select_hooks(call, agent.key, local, None).hooks;
            }
            _ => {}
        }
        if let Some(guards) = &self.primary.incoming_guards {
            hooks.extend(guards.select_hooks(call, agent.key));
        }
        if self.lacks_flagged_hook()
            && let Some((notice, guards)) =
                missing_guards::check_flagged_entry(self.entry, self.location)
        {
            notices.push(notice);
            hooks.extend(guards.map_or_default(|guards| guards.select_hooks(call, agent.key)));
        }
        notices.extend(self.primary.format_last_good_notice(scope));
        notices.extend(self.local.format_last_good_notice(Scope::Local));
        notices.extend(self.format_missing_entry_notice(call));
        notices.extend(self.check_unapplied_local_hooks());
        let root = &self.location.root;
        if let Some(registry) = speckit::ExtensionRegistry::read_registry(root) {
            registry.remove_disabled_hooks(root, &mut hooks);
            if scope != Scope::Local && self.primary.stored.is_some() {
                notices.extend(
                    registry.format_unreviewed_notice(root, &self.list_reviewed_extensions()),
                );
            }
        }
        notices.extend(speckit::remove_hooks_run_by_specify(call, &mut hooks));
        approval::check_selected_hooks(self, &mut hooks);
        (hooks, notices)
    }

    /// Returns whether the entry has `--fail-closed`, but its valid lock has no fail-closed hook at the event.
    fn lacks_flagged_hook(&self) -> bool {
        let EntryArguments {
            agent,
            event,
            fails_closed,
            ..
        } = *self.entry;
        let lacks_hook = |stored: &StoredLock| !stored.has_fail_closed_hook(agent.key, event);
        fails_closed
            && self.primary.error.is_none()
            && self.primary.stored.as_ref().is_some_and(lacks_hook)
    }

    /// Returns a notice if the project has a local hook file but has never been written at this location, as
    /// after a copy into another repository. Hides any unapplied local hook file from git.
    fn check_unapplied_local_hooks(&self) -> Option<String> {
        let location = self.location;
        let local_lock = match self.entry.scope {
            Scope::Project => &self.local,
            Scope::Local => &self.primary,
            Scope::Global => return None,
        };
        if local_lock.stored.is_some() {
            return None;
        }
        files::read_text(&location.root, LOCAL_HOOK_FILE)?;
        // Errors are ignored: the repository may be read-only, and the next apply adds the rule too.
        let _ = crate::base::git::append_exclude_rule(&location.root, LOCAL_HOOK_FILE);
        let write_lock_path = location
            .shared_directory
            .join(state_directory::WRITE_LOCK_FILE);
        (local_lock.error.is_none() && !write_lock_path.exists()).then(|| format!("{LOCAL_HOOK_FILE} is not applied here, so your local hooks do not run; run `hookboard --apply`"))
    }

    /// Returns a notice if no entry starts the local hooks at some event: a pull removed the project's entry,
    /// or this worktree lacks the agent's personal file.
    fn format_missing_entry_notice(&self, call: &HookCall<'_>) -> Option<String> {
        let (agent, local) = (self.entry.agent, self.local.stored.as_ref()?);
        let needs_local_entry = |event: &Event| {
            local.has_route(agent.key, *event)
                && !local.lock.lacks_entry(agent.key, *event)
                && !self.primary.has_route(agent.key, *event)
        };
        let events: Vec<Event> = local
            .lock
            .hooks
            .keys()
            .copied()
            .filter(needs_local_entry)
            .collect();
        if events.is_empty() || self.primary.has_failed() {
            return None;
        }
        // The search is slow, so its success is stored for this session and these versions of the locks.
        let versions = [&self.primary, &self.local].map(ScopeLock::get_modification_time);
        let digest = sha256_hex(format!("{} {versions:?}", agent.key).as_bytes());
        let state_file = call.get_state_file("local_entries", &digest[..16]);
        if state_file.read_text().is_some() {
            return None;
        }
        let find_event = || events.iter().find(|event| self.lacks_local_entry(**event));
        // A write changes the lock and the entries one after the other.
        let Some(event) = find_event().and_then(|_| {
            state_directory::wait_for_writer(self.location);
            find_event().filter(|_| !self.has_changed_on_disk())
        }) else {
            let _ = state_file.write_text("");
            return None;
        };
        let fix = match agents::find_by_key(agent.key)?.with_config_file(FileRole::Personal) {
            Some(_) => "run `hookboard --apply`",
            None => "add a project hook at that event, or declare them with --global",
        };
        Some(format!(
            "your local hooks at {event} do not run, because no entry of {} starts them here; {fix}",
            agent.key
        ))
    }

    /// Returns whether the agent supports `event`, but loads no local entry for it in this worktree.
    fn lacks_local_entry(&self, event: Event) -> bool {
        let Some(agent) = agents::find_by_key(self.entry.agent.key) else {
            return false;
        };
        let root = &self.location.root;
        let has_entry = |root: &Path| {
            entry_search::has_matching_entry(agent.key, Scope::Local, root, |found| {
                found.event == event
            })
        };
        let main_root = self
            .location
            .find_main_root()
            .filter(|_| agent.reads_main_checkout || agent.reads_main_personal_file);
        agent.get_event_dialect(event).is_some()
            && !has_entry(root)
            && !main_root.is_some_and(|root| has_entry(&root))
            && !root.join(Scope::Local.launcher_path()).exists()
    }

    /// Returns the sorted IDs of the reviewed extensions.
    fn list_reviewed_extensions(&self) -> Vec<&str> {
        let locks = self.primary.stored.iter();
        let mut reviewed: Vec<&str> = locks
            .flat_map(|stored| stored.lock.packages.keys())
            .map(String::as_str)
            .collect();
        reviewed.sort_unstable();
        reviewed
    }
}

/// Reads the lock in the root of `location`, or else its last good copy. It belongs to another entry, which
/// reports any error.
fn read_other_lock(location: &ProjectLocation) -> Option<StoredLock> {
    let path = location.root.join(LOCK_FILE);
    let parse = |bytes: &[u8]| StoredLock::parse(LOCK_FILE, bytes);
    match files::read_optional_file(&path, LOCK_FILE)
        .transpose()?
        .and_then(|bytes| parse(&bytes))
    {
        Ok(stored) => Some(stored),
        Err(error) if error.kind == ErrorKind::NewerFormat => None,
        Err(_) => last_good::read_last_good(location, &path, parse),
    }
}

/// Returns the location of the global scope and its hooks for `call`, or `None` if there are none. Used by a
/// project's runner.
pub(crate) fn load_global_hooks(
    call: &HookCall<'_>,
    entry_agent: &str,
) -> Option<(ProjectLocation, Vec<CompiledHook>)> {
    let root = location::get_user_directory()?;
    let stored = read_other_lock(&ProjectLocation::for_global_root(&root))?;
    let agent = if stored.lock.has_agent(call.agent) {
        call.agent
    } else {
        entry_agent
    };
    let mut hooks = SelectedHooks::select_hooks(call, agent, &stored, None).hooks;
    if hooks.is_empty() {
        return None;
    }
    if let Some(registry) = speckit::ExtensionRegistry::read_registry(&root) {
        registry.remove_disabled_hooks(&root, &mut hooks);
    }
    Some((
        ProjectLocation::for_global_root(&resolve_symlinks(&root)),
        hooks,
    ))
}
