//! Loads the lock of one scope, and determines the consequence if it is unusable.

use std::path::PathBuf;
use std::time::SystemTime;

use super::missing_guards::SubstituteGuards;
use super::route_table_file::read_route_table;
use super::stored_lock::StoredLock;
use super::{discovery, entry_search};
use crate::base::files::read_modification_time;
use crate::base::last_good::{self, Loaded};
use crate::base::location::{GLOBAL_ROOT, LOCAL_HOOK_FILE, ProjectLocation};
use crate::base::paths::to_slash_path;
use crate::base::{Error, ErrorKind, files};
use crate::protocol::lock::LOCK_FILE;
use crate::protocol::{Decision, Event, HookResult, Scope};
use crate::runtime::request::entry::EntryArguments;
use crate::runtime::response::report::HookRun;
use crate::runtime::state::state_directory;

/// The keys of a hook file under which a fail-closed hook can be declared.
const FAIL_CLOSED_KEYS: [&str; 3] = ["on_failure", "guard", "packages"];

/// The result of loading the lock of one scope.
#[derive(Default)]
pub(crate) struct ScopeLock {
    /// The lock, or its last good copy if `error` is set.
    pub stored: Option<StoredLock>,
    pub error: Option<Error>,
    /// The guards that a conflicting merge adds to those of `stored`.
    pub(super) incoming_guards: Option<SubstituteGuards>,
    /// Whether the unusable lock may have had a fail-closed hook at the called event that `stored` lacks.
    may_lose_deny: bool,
    /// The file's path, and its modification time before it was read.
    version: Option<(PathBuf, SystemTime)>,
}

/// Identifies the lock of `scope` for a call through `entry`.
struct LockLoader<'l> {
    entry: &'l EntryArguments,
    location: &'l ProjectLocation,
    scope: Scope,
    path: PathBuf,
}

impl LockLoader<'_> {
    fn load_lock(&self) -> ScopeLock {
        if self.entry.is_from_format_2_launcher && self.scope == Scope::Project {
            return self.load_format_2_table();
        }
        let Self { location, path, .. } = self;
        let version = read_modification_time(path).map(|time| (path.clone(), time));
        if version.is_none() && !self.is_lock_expected() {
            // A local entry of format 2 calls its own launcher, so only the project's entry needs the table.
            if self.scope == self.entry.scope {
                return ScopeLock::default();
            }
            return self.load_format_2_table();
        }
        let name = match self.scope {
            Scope::Global => format!("~/{GLOBAL_ROOT}/{LOCK_FILE}"),
            _ => to_slash_path(path.trim_prefix(&location.root)),
        };
        let content = files::read_optional_file(path, &name)
            .and_then(|bytes| bytes.ok_or_else(|| Error::in_file(&name, "is missing")));
        if content.is_err()
            && self.scope == Scope::Local
            && state_directory::is_owned_by_other_user(&location.root, path)
        {
            return ScopeLock::default();
        }
        let local_directory = path.parent().filter(|_| self.scope == Scope::Local);
        let parse = |bytes: &[u8]| {
            let mut stored = StoredLock::parse(&name, bytes)?;
            stored.covers_unlisted_agents = self.scope != self.entry.scope;
            stored.local_directory = local_directory.map(to_slash_path);
            Ok(stored)
        };
        let (stored, error) = match last_good::load_with_last_good(location, path, content, parse) {
            Ok(Loaded { value, error }) => (Some(value), error),
            Err(error) => (None, Some(error)),
        };
        let may_lose_deny = error.is_some() && self.may_lose_deny(stored.as_ref());
        let has_conflict = error
            .as_ref()
            .is_some_and(|error| error.kind == ErrorKind::Conflict);
        let incoming_guards = (may_lose_deny && has_conflict && stored.is_some())
            .then(|| SubstituteGuards::read_incoming(self.entry, location, path))
            .flatten();
        ScopeLock {
            may_lose_deny: may_lose_deny && incoming_guards.is_none(),
            incoming_guards,
            stored,
            error,
            version,
        }
    }

    /// Returns whether it is an error that the lock does not exist.
    fn is_lock_expected(&self) -> bool {
        if self.scope == self.entry.scope {
            let root = &self.location.root;
            return self.entry.is_from_launcher && root.join(self.scope.launcher_path()).exists()
                || entry_search::has_entry(self.entry, root);
        }
        // The project's entry also starts local hooks, which then have no entry of their own.
        last_good::has_last_good(self.location, &self.path) && self.read_local_hook_file().is_some()
    }

    fn read_local_hook_file(&self) -> Option<String> {
        files::read_text(&self.location.root, LOCAL_HOOK_FILE)
            .or_else(|| files::read_text(&self.location.find_main_root()?, LOCAL_HOOK_FILE))
    }

    /// Returns whether the unusable lock may have a fail-closed hook at the called event, although
    /// `running_copy` has none.
    fn may_lose_deny(&self, running_copy: Option<&StoredLock>) -> bool {
        let EntryArguments { agent, event, .. } = *self.entry;
        let is_entry_scope = self.scope == self.entry.scope;
        let has_deny = |stored: &StoredLock| stored.has_fail_closed_hook(agent.key, event);
        // The launcher passes no `--fail-closed`, so the fallback's route table replaces that flag.
        let table_has_deny = || {
            read_route_table(&self.location.root, self.scope, agent)
                .is_some_and(|table| table.as_ref().is_ok_and(has_deny))
        };
        let is_flagged = is_entry_scope
            && (self.entry.fails_closed || self.entry.is_from_launcher && table_has_deny());
        if let Some(stored) = running_copy {
            return is_flagged && !has_deny(stored);
        }
        // A lock in a newer format has a last good copy that must not run.
        let parse = |bytes: &[u8]| StoredLock::parse("", bytes);
        let old_copy = last_good::read_last_good(self.location, &self.path, parse);
        if is_flagged || old_copy.as_ref().is_some_and(has_deny) {
            return true;
        }
        // The agent may have loaded the entry before it got the flag, and no flag describes local hooks that
        // the project's entry starts. So the remaining text decides.
        let lock_mentions_deny = || match files::read_optional_file(&self.path, "") {
            Ok(bytes) => memchr::memmem::find(&bytes.unwrap_or_default(), b"on_failure").is_some(),
            Err(_) => true,
        };
        let declarations_mention_deny = || {
            let text = self.read_local_hook_file().unwrap_or_default();
            let mut lines = text
                .lines()
                .filter(|line| !line.trim_start().starts_with('#'));
            lines.any(|line| FAIL_CLOSED_KEYS.iter().any(|key| line.contains(key)))
        };
        event.get_properties().requires_decision
            && (lock_mentions_deny()
                || !is_entry_scope && old_copy.is_none() && declarations_mention_deny())
    }

    /// Loads hooks that are stored in format 2: the project's on a branch from before the upgrade, or the local
    /// ones after pulling a teammate's upgrade.
    fn load_format_2_table(&self) -> ScopeLock {
        match read_route_table(&self.location.root, self.scope, self.entry.agent).transpose() {
            Ok(stored) => ScopeLock {
                stored,
                ..ScopeLock::default()
            },
            Err(error) => ScopeLock {
                error: Some(error),
                may_lose_deny: self.may_lose_deny(None),
                ..ScopeLock::default()
            },
        }
    }
}

impl ScopeLock {
    /// Loads the lock of `scope` for a call through `entry`.
    pub(super) fn load(entry: &EntryArguments, location: &ProjectLocation, scope: Scope) -> Self {
        let load_lock = || {
            let path = discovery::get_lock_path(location, scope);
            LockLoader {
                entry,
                location,
                scope,
                path,
            }
            .load_lock()
        };
        let scope_lock = load_lock();
        if scope_lock.version.is_some() || scope_lock.error.is_none() {
            return scope_lock;
        }
        // An apply writes several files, so the lock may be missing only until it has finished.
        state_directory::wait_for_writer(location);
        load_lock()
    }

    /// Returns the modification time that the lock had when it was loaded.
    pub(super) fn get_modification_time(&self) -> Option<SystemTime> {
        self.version.as_ref().map(|(_, time)| *time)
    }

    /// Returns whether the lock was replaced or deleted since it was loaded.
    pub(super) fn has_changed_on_disk(&self) -> bool {
        let version = self.version.as_ref();
        version.is_some_and(|(path, time)| read_modification_time(path) != Some(*time))
    }

    pub(super) fn has_route(&self, agent: &str, event: Event) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|stored| stored.has_route(agent, event))
    }

    /// Returns whether the lock is unusable, and no last good copy takes its place in full.
    pub(super) fn has_failed(&self) -> bool {
        self.error.is_some() && (self.stored.is_none() || self.may_lose_deny)
    }

    /// Returns a notice if the last good copy runs in place of the lock.
    pub(super) fn format_last_good_notice(&self, scope: Scope) -> Option<String> {
        let error = self.error.as_ref().filter(|_| !self.has_failed())?;
        Some(format!(
            "{error}. Its last good version runs until you {}.",
            suggest_fix(error, scope)
        ))
    }

    /// Returns a failed run that stands for the hooks of the lock, if they cannot run.
    pub(super) fn build_failed_run(&self, scope: Scope) -> Option<HookRun> {
        let error = self.error.as_ref().filter(|_| self.has_failed())?;
        let id = format!("{scope} hooks");
        let failure = format!(
            "cannot be loaded: {error}. To fix it, {}.",
            suggest_fix(error, scope)
        );
        let mut reason = format!("Denied, because a hook may fail closed and the {id} {failure}");
        if error.kind == ErrorKind::Conflict {
            reason += " The user must run that command or `git merge --abort` outside the agent.";
        }
        let mut result = HookResult::from_failure(failure);
        if self.may_lose_deny {
            (result.decision, result.reason) = (Decision::Deny, Some(reason));
        }
        Some(HookRun::new(id, scope, result))
    }
}

fn suggest_fix(error: &Error, scope: Scope) -> &'static str {
    match (error.kind, scope) {
        (ErrorKind::NewerFormat, _) => "upgrade hookboard",
        (_, Scope::Global) => "run `hookboard --apply --global` in a terminal",
        _ => "run `hookboard --apply` in a terminal",
    }
}
