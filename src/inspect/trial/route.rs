//! The route of one entry as it is declared, whether or not it is applied.

use std::path::{Path, PathBuf};

use crate::agents::AgentSpec;
use crate::base::{Error, Result, limits};
use crate::inspect::approval;
use crate::inspect::display_path::format_scope_path;
use crate::model::{HookSource, InstalledAgent};
use crate::protocol::route_table::{CompiledHook, Route, RouteTable};
use crate::protocol::{Event, EventDialect, Scope};
use crate::routes::{self, CellState};
use crate::runtime::Payload;
use crate::runtime::request::call::HookCall;
use crate::runtime::routing::discovery;
use crate::runtime::routing::selection::SelectedHooks;
use crate::runtime::routing::stored_lock::StoredLock;
use crate::sources::Project;

/// One agent's entry at one event, in a project or in the global scope.
#[derive(Clone, Copy)]
pub(crate) struct TrialEntry<'e> {
    pub project: &'e Project,
    pub agent: &'static AgentSpec,
    pub event: Event,
    event_dialect: &'static EventDialect,
}

impl<'e> TrialEntry<'e> {
    /// Fails if `agent` does not support `event`.
    pub fn new(project: &'e Project, agent: &'static AgentSpec, event: Event) -> Result<Self> {
        let event_dialect = agent
            .get_event_dialect(event)
            .ok_or_else(|| crate::staging::unsupported_event_error(agent, event))?;
        Ok(Self {
            project,
            agent,
            event,
            event_dialect,
        })
    }

    /// Returns the directory that the hooks operate on for `payload`.
    pub fn find_project_root(&self, start_directory: &Path, payload: &Payload<'_>) -> PathBuf {
        let default_root = match self.project.scope {
            Scope::Global => start_directory,
            _ => self.project.snapshot.root_path(),
        };
        let call = self.build_call(start_directory, default_root, payload);
        discovery::find_project_root(&call, self.project.scope)
            .unwrap_or_else(|| default_root.to_owned())
    }

    pub fn build_call<'c>(
        &self,
        start_directory: &'c Path,
        project_root: &'c Path,
        payload: &'c Payload<'c>,
    ) -> HookCall<'c>
    where
        'e: 'c,
    {
        HookCall {
            scope: self.project.scope,
            start_directory,
            project_root,
            preferred_variant: self.project.script_variant,
            is_trial: true,
            ..HookCall::new(
                self.project.snapshot.location(),
                self.agent.key,
                self.event,
                self.agent.dialect,
                self.event_dialect,
                payload,
            )
        }
        .with_subject()
    }
}

/// The hooks that an entry would run after an apply. Includes hooks in Claude Code's format that the agent
/// runs natively, because they contribute to its decision.
pub(crate) struct DeclaredRoute<'r> {
    pub entry: TrialEntry<'r>,
    scope_lock: StoredLock,
    local_lock: Option<StoredLock>,
    /// The ID of each hook that is declared at the event but not routed, with the reason.
    unrouted_hooks: Vec<(String, String)>,
    native_hook_ids: Vec<String>,
}

impl<'r> DeclaredRoute<'r> {
    /// Returns `None` if the agent is not installed and has no hooks of its own in the entry's scope. Fails if
    /// a file that the route depends on is invalid.
    pub fn compile(entry: TrialEntry<'r>, includes_local_scope: bool) -> Result<Option<Self>> {
        let TrialEntry {
            project,
            agent,
            event,
            ..
        } = entry;
        if let Some(fatal_error) = project.fatal_errors.first() {
            return Err(qualify_error_path(project.scope, fatal_error));
        }
        let (installed, is_installed) = match project.find_installed_agent(agent) {
            Some(installed) => (installed.clone(), true),
            None if has_native_hooks(project, agent) => {
                (InstalledAgent::new(agent, project.scope), false)
            }
            None => return Ok(None),
        };
        if let Err(error) = installed.overrides.as_ref() {
            return Err(qualify_error_path(project.scope, error));
        }
        let compile_table = |scope| {
            let mut table =
                routes::compile_route_table(project, &installed, scope, &mut Vec::new());
            if !is_installed {
                table.routes.clear();
            }
            table
        };
        let mut scope_table = compile_table(project.scope);
        let (mut unrouted_hooks, mut native_hook_ids) = (Vec::new(), Vec::new());
        for cell in routes::build_cells(project, &installed) {
            let hook = &cell.hook;
            let is_excluded = hook.scope == Scope::Local && !includes_local_scope;
            if hook.event != event || cell.state.is_routed() || is_excluded {
                continue;
            }
            if cell.state == CellState::Native && hook.source == HookSource::Claude {
                add_compiled_hook(&mut scope_table, event, routes::compile_hook(hook));
                native_hook_ids.push(hook.id.clone());
            } else if cell.state == CellState::Native {
                unrouted_hooks.push((hook.id.clone(), format!("{} runs it natively", agent.name)));
            } else {
                unrouted_hooks.push((hook.id.clone(), cell.describe_state()));
            }
        }
        Ok(Some(Self {
            entry,
            scope_lock: StoredLock::from_table(&scope_table),
            local_lock: includes_local_scope
                .then(|| StoredLock::from_table(&compile_table(Scope::Local))),
            unrouted_hooks,
            native_hook_ids,
        }))
    }

    /// Returns all hooks of the route, whichever calls they apply to.
    pub fn list_hooks(&self) -> Vec<CompiledHook> {
        let locks = [&self.scope_lock].into_iter().chain(&self.local_lock);
        locks
            .flat_map(|lock| lock.list_hooks(self.entry.agent.key, self.entry.event))
            .collect()
    }

    /// Selects the hooks that apply to `call`, and marks those that the caller may not run.
    pub fn select_hooks(&self, call: &HookCall<'_>) -> SelectedHooks {
        let mut selection = SelectedHooks::select_hooks(
            call,
            self.entry.agent.key,
            &self.scope_lock,
            self.local_lock.as_ref(),
        );
        // The agent itself approves the entries that it runs natively.
        let managed_hooks = selection
            .hooks
            .iter_mut()
            .filter(|hook| !self.native_hook_ids.contains(&hook.id));
        approval::restrict_agent_trial(self.entry.project, managed_hooks);
        selection.clear_if_spurious_event(call);
        selection.skipped.splice(..0, self.unrouted_hooks.clone());
        selection
    }
}

/// Returns `error` with its file as the user would type it: a global file starts with `~/`.
pub(crate) fn qualify_error_path(scope: Scope, error: &Error) -> Error {
    Error {
        file: error
            .file
            .as_ref()
            .map(|file| format_scope_path(scope, file)),
        ..error.clone()
    }
}

fn has_native_hooks(project: &Project, agent: &'static AgentSpec) -> bool {
    let mut hooks = project
        .get_non_extension_groups()
        .iter()
        .flat_map(|group| group.hooks());
    hooks.any(|hook| hook.native_agents.contains(&agent))
}

fn add_compiled_hook(table: &mut RouteTable, event: Event, compiled_hook: CompiledHook) {
    let route = table.routes.entry(event).or_insert(Route {
        timeout: limits::MAX_TIMEOUT_SECONDS,
        hooks: Vec::new(),
    });
    route.hooks.push(compiled_hook);
}
