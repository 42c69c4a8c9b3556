//! Loads the hooks of the agent's other entries, so that the scopes decide a call together.
//!
//! The agent starts the global entry and the project's entry separately, and applies any rewrite or grant that
//! either returns. The entry that returns one therefore runs the other's hooks on it first. A global entry also
//! fires in projects that the agent does not trust, so it uses only the entries in the [`EntryRegistry`].

use std::path::PathBuf;

use super::batch::ExecutionOptions;
use super::dispatch::{Dispatch, ScopeHooks};
use crate::agents;
use crate::base::location::{ProjectLocation, Worktree};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Decision, Event, HookResult, Scope, ScriptVariant};
use crate::runtime::request::call::HookCall;
use crate::runtime::request::entry::EntryArguments;
use crate::runtime::response::report::HookRun;
use crate::runtime::routing::discovery;
use crate::runtime::routing::loaded_locks::LoadedLocks;
use crate::runtime::settings::RuntimeSettings;
use crate::runtime::state::deduplication::Deduplicator;
use crate::runtime::state::entry_registry::{EntryRegistry, RegisteredEntry};

/// The data that a [`ScopeHooks`] of another entry borrows.
struct OtherScope {
    location: ProjectLocation,
    scope: Scope,
    project_root: PathBuf,
    preferred_variant: Option<ScriptVariant>,
    hooks: Vec<CompiledHook>,
    settings: RuntimeSettings,
}

impl OtherScope {
    fn build_call<'c>(&'c self, own_call: &HookCall<'c>) -> HookCall<'c> {
        HookCall {
            location: &self.location,
            scope: self.scope,
            project_root: &self.project_root,
            preferred_variant: self.preferred_variant,
            ..own_call.clone()
        }
    }

    /// Creates the scope at `location` without hooks, and finds the directory that its hooks operate on.
    fn new(location: ProjectLocation, scope: Scope, own_call: &HookCall<'_>) -> Self {
        let default_root = match scope {
            Scope::Global => own_call.start_directory,
            _ => &location.root,
        };
        let mut other = Self {
            project_root: default_root.to_owned(),
            settings: RuntimeSettings::load_from_root(&location.root),
            location,
            scope,
            preferred_variant: None,
            hooks: Vec::new(),
        };
        let call = other.build_call(own_call);
        if let Some(root) = discovery::find_project_root(&call, scope) {
            other.project_root = root;
        }
        other
    }

    /// Selects the hooks of `registered` as its own runner does, including the check of their approval.
    fn load_project(
        registered: RegisteredEntry,
        own_entry: &EntryArguments,
        own_call: &HookCall<'_>,
    ) -> Option<Self> {
        let RegisteredEntry { agent, scope, root } = registered;
        let location = ProjectLocation::for_project(&root, Worktree::find_containing(&root));
        let entry = EntryArguments {
            agent: agents::find_properties(&agent)?,
            scope,
            fails_closed: false,
            root: Some(root),
            ..*own_entry
        };
        let locks = LoadedLocks::load(&entry, &location);
        let mut other = Self::new(location.clone(), scope, own_call);
        let stored = locks.primary.stored.as_ref();
        other.preferred_variant = stored.and_then(|stored| stored.lock.script);
        other.hooks = locks.select_hooks(&other.build_call(own_call)).0;
        Some(other)
    }
}

/// Runs the hooks of `own`, which `entry` has started, together with those of the other entries.
pub(crate) fn dispatch_with_other_scopes(entry: &EntryArguments, own: ScopeHooks<'_>) -> Dispatch {
    let call = own.call;
    let can_be_weakened = matches!(call.event, Event::PreToolUse | Event::PermissionRequest);
    let Some(Deduplicator {
        global_location,
        global_hooks,
        ..
    }) = own.options.deduplicator.filter(|_| can_be_weakened)
    else {
        return Dispatch::dispatch_scopes(own, &[]);
    };
    let registry = EntryRegistry::new(global_location, call);
    // Only a process can rewrite or grant.
    let is_check_requested = global_hooks
        .as_ref()
        .is_some_and(|hooks| hooks.iter().any(super::starts_process))
        && registry.register_project_entry(entry);
    let outcomes = own.run_first_batch();
    let mut others = Vec::new();
    if is_check_requested || own.needs_other_scopes(&outcomes) {
        match global_hooks {
            Some(hooks) => others.push(OtherScope {
                hooks: hooks.clone(),
                ..OtherScope::new(global_location.clone(), Scope::Global, call)
            }),
            None => others.extend(
                registry
                    .list_entries_or_request_check()
                    .into_iter()
                    .filter_map(|registered| OtherScope::load_project(registered, entry, call)),
            ),
        }
    }
    let calls = Vec::from_iter(others.iter().map(|other| other.build_call(call)));
    let other_hooks = others.iter().zip(&calls).map(|(other, call)| ScopeHooks {
        call,
        hooks: &other.hooks,
        options: ExecutionOptions {
            settings: &other.settings,
            ..own.options
        },
    });
    let mut dispatch = Dispatch::from_first_batch(own, outcomes, &Vec::from_iter(other_hooks));
    if is_check_requested {
        revoke_unchecked_response(&mut dispatch, call);
    }
    dispatch
}

/// Denies the call where nothing else can override the response that the global entry has already sent.
fn revoke_unchecked_response(dispatch: &mut Dispatch, call: &HookCall<'_>) {
    if call.event == Event::PermissionRequest {
        for run in &mut dispatch.runs {
            if run.result.decision == Decision::Ask && run.other_location.is_none() {
                run.result.decision = Decision::Deny;
            }
        }
    } else if call.supports_rewrite() && dispatch.new_payload.is_none() && !dispatch.is_denied() {
        let reason = "A global hook rewrote this call, but did not repeat the rewrite for the \
                      project's hooks to check. Retry the call.";
        let result = HookResult {
            decision: Decision::Deny,
            reason: Some(reason.to_owned()),
            ..HookResult::default()
        };
        dispatch
            .runs
            .push(HookRun::new("global hooks", call.scope, result));
    }
}
