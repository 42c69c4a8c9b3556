//! Runs the hooks of a call manually, in every scope.

mod command;
pub(super) mod route;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::doctor::{self, Finding};
use super::log::RUN_OUTCOMES;
use crate::agents::AgentSpec;
use crate::base::{Result, limits};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event, Scope};
use crate::runtime::entry_point::register_cancel_signals;
use crate::runtime::execution::batch::ExecutionOptions;
use crate::runtime::execution::dispatch::{Dispatch, ScopeHooks};
use crate::runtime::request::call::HookCall;
use crate::runtime::response::formatter;
use crate::runtime::routing::selection::{SelectedHooks, to_comparable_hook};
use crate::runtime::state::deduplication;
use crate::runtime::{CallReport, HookRun, Payload};
use crate::sources::Project;
pub use command::run_command;
use route::{DeclaredRoute, TrialEntry};

/// A manual run of one agent's hooks as they are declared, whether or not they are applied.
pub struct Trial<'t> {
    /// The project and then the global scope, or only one of them.
    pub projects: &'t [Project],
    pub agent: &'static AgentSpec,
    pub event: Event,
    pub payload: &'t [u8],
}

/// What the hooks of a trial assume about the session.
pub(super) struct CallAssumptions {
    /// The directory in which the agent was started.
    pub start_directory: PathBuf,
    /// Replaces the branch that is checked out.
    pub branch: Option<String>,
    /// The absolute paths of the files that changed in the turn.
    pub changed_files: Vec<PathBuf>,
}

impl CallAssumptions {
    pub fn new(project: &Project) -> Self {
        Self {
            start_directory: super::sample_payload::get_working_directory(project),
            branch: None,
            changed_files: Vec::new(),
        }
    }
}

/// The report of the entry of one scope. The project's entry also runs the local hooks.
pub struct EntryReport {
    pub scope: Scope,
    pub report: CallReport,
}

pub struct TrialReport {
    /// One report for each scope that declares a hook at the event, or else a single empty report.
    pub entries: Vec<EntryReport>,
}

impl TrialReport {
    /// Returns the entry with the most restrictive outcome, which is the one that the agent follows.
    pub fn get_deciding_entry(&self) -> &EntryReport {
        let get_precedence = |entry: &&EntryReport| {
            let outcome = entry.report.get_outcome();
            let index = RUN_OUTCOMES.iter().position(|other| *other == outcome);
            (index, !entry.report.runs.is_empty())
        };
        let entries = self.entries.iter().rev();
        entries
            .max_by_key(get_precedence)
            .expect("a trial has at least one entry")
    }

    pub fn iter_reports(&self) -> impl Iterator<Item = &CallReport> {
        self.entries.iter().map(|entry| &entry.report)
    }

    pub fn iter_runs(&self) -> impl Iterator<Item = &HookRun> {
        self.iter_reports().flat_map(|report| &report.runs)
    }
}

impl Trial<'_> {
    /// Runs the trial until it finishes or a signal cancels it.
    pub fn run_until_interrupted(&self) -> Result<TrialReport> {
        self.run_cancellable(&register_cancel_signals())
    }

    /// Executes the hooks without writing the run log or session state.
    pub fn run_cancellable(&self, cancel_flag: &AtomicBool) -> Result<TrialReport> {
        let routes = compile_routes(self.projects, self.agent, self.event, true)?;
        if routes.is_empty() {
            return Err(self.projects[0].not_installed_error(self.agent.key));
        }
        Ok(run_routes(
            &routes,
            self.payload,
            &CallAssumptions::new(&self.projects[0]),
            cancel_flag,
        ))
    }

    /// Returns the reasons why a real session would differ from `report`.
    pub fn find_caveats(&self, report: &TrialReport) -> Vec<Finding> {
        let is_in_report = |project: &&Project| {
            let mut entries = report.entries.iter();
            entries.any(|entry| entry.scope == project.scope)
        };
        let projects = self.projects.iter().filter(is_in_report);
        projects
            .flat_map(|project| doctor::find_trial_caveats(project, self.agent, self.event))
            .collect()
    }
}

/// Fails if the declarations of any hook that would run cannot be read.
pub(super) fn reject_broken_groups(projects: &[Project], includes_local_scope: bool) -> Result<()> {
    for project in projects {
        let groups = project.groups.iter();
        let group_errors = groups
            .filter(|group| group.enabled && (includes_local_scope || group.scope != Scope::Local))
            .filter_map(|group| group.load_error());
        if let Some(error) = project.fatal_errors.iter().chain(group_errors).next() {
            return Err(route::qualify_error_path(project.scope, error));
        }
    }
    Ok(())
}

/// Compiles the route of `agent` at `event` for each of `projects` that has the agent.
pub(super) fn compile_routes<'p>(
    projects: &'p [Project],
    agent: &'static AgentSpec,
    event: Event,
    includes_local_scope: bool,
) -> Result<Vec<DeclaredRoute<'p>>> {
    let mut routes = Vec::new();
    for project in projects {
        let entry = TrialEntry::new(project, agent, event)?;
        routes.extend(DeclaredRoute::compile(entry, includes_local_scope)?);
    }
    Ok(routes)
}

/// Runs `routes` on `input`, as the agent would run their entries.
pub(super) fn run_routes(
    routes: &[DeclaredRoute<'_>],
    input: &[u8],
    assumptions: &CallAssumptions,
    cancel_flag: &AtomicBool,
) -> TrialReport {
    let decoded = crate::base::text::decode_lossy(input);
    let payload = Payload::from_hook_input(&decoded);
    let mut runs: Vec<EntryRun<'_>> = Vec::new();
    for route in routes {
        let mut run = EntryRun::new(route.entry, &payload, assumptions, cancel_flag);
        run.selection = route.select_hooks(&run.build_call(&payload));
        run.remove_duplicates(&runs);
        runs.push(run);
    }
    let dispatches = Vec::from_iter(runs.iter().map(|run| run.dispatch_hooks(&payload, &runs)));
    let mut entries: Vec<EntryReport> = std::iter::zip(runs, dispatches)
        .map(|(run, dispatch)| run.build_report(&payload, dispatch))
        .collect();
    let has_hooks =
        |entry: &EntryReport| !entry.report.runs.is_empty() || !entry.report.skipped.is_empty();
    if entries.iter().any(has_hooks) {
        entries.retain(has_hooks);
    } else {
        entries.truncate(1);
    }
    TrialReport { entries }
}

/// One entry's part of a trial.
struct EntryRun<'r> {
    entry: TrialEntry<'r>,
    project_root: PathBuf,
    assumptions: &'r CallAssumptions,
    selection: SelectedHooks,
    cancel_flag: &'r AtomicBool,
}

impl<'r> EntryRun<'r> {
    fn new(
        entry: TrialEntry<'r>,
        payload: &Payload<'_>,
        assumptions: &'r CallAssumptions,
        cancel_flag: &'r AtomicBool,
    ) -> Self {
        Self {
            entry,
            project_root: entry.find_project_root(&assumptions.start_directory, payload),
            assumptions,
            selection: SelectedHooks::default(),
            cancel_flag,
        }
    }

    fn build_call<'c>(&'c self, payload: &'c Payload<'c>) -> HookCall<'c> {
        let mut call = self.entry.build_call(
            &self.assumptions.start_directory,
            &self.project_root,
            payload,
        );
        call.subject.assumed_branch = self.assumptions.branch.clone();
        call.assumed_changed_files = &self.assumptions.changed_files;
        call
    }

    fn build_scope_hooks<'s>(&'s self, call: &'s HookCall<'s>) -> ScopeHooks<'s> {
        let timeout_seconds = match self.entry.event {
            Event::SessionEnd => limits::MAX_TIMEOUT_SECONDS,
            event => self.entry.agent.dialect.get_entry_timeout(event),
        };
        let options = ExecutionOptions {
            settings: &self.entry.project.settings,
            deadline: Instant::now() + Duration::from_secs(timeout_seconds),
            cancel_flag: self.cancel_flag,
            deduplicator: None,
            may_defer: false,
        };
        ScopeHooks {
            call,
            hooks: &self.selection.hooks,
            options,
        }
    }

    /// Skips each selected hook whose duplicate is in `earlier_runs`.
    fn remove_duplicates(&mut self, earlier_runs: &[Self]) {
        for hook in std::mem::take(&mut self.selection.hooks) {
            if earlier_runs
                .iter()
                .any(|run| run.enforces_duplicate(&hook, self))
            {
                self.selection
                    .skipped
                    .push((hook.id, "it duplicates a project hook".to_owned()));
            } else {
                self.selection.hooks.push(hook);
            }
        }
    }

    /// Runs the selected hooks. The other entries in `all_runs` check a rewrite or a grant.
    fn dispatch_hooks(&self, payload: &Payload<'_>, all_runs: &[Self]) -> Dispatch {
        let other_runs = all_runs.iter().filter(|run| !std::ptr::eq(*run, self));
        let calls = Vec::from_iter(other_runs.map(|run| (run, run.build_call(payload))));
        let others = Vec::from_iter(calls.iter().map(|(run, call)| run.build_scope_hooks(call)));
        Dispatch::dispatch_scopes(self.build_scope_hooks(&self.build_call(payload)), &others)
    }

    /// Returns whether this entry runs the same process as `hook` of `other`, and enforces its result at least
    /// as strictly.
    fn enforces_duplicate(&self, hook: &CompiledHook, other: &Self) -> bool {
        let read_files = |run: &Self| {
            let root = run.entry.project.snapshot.root_path();
            let paths = deduplication::list_defining_files(root, hook);
            Vec::from_iter(paths.iter().map(|path| std::fs::read(path).ok()))
        };
        let is_duplicate = |own_hook: &CompiledHook| {
            own_hook.fails_closed >= hook.fails_closed
                && to_comparable_hook(own_hook) == to_comparable_hook(hook)
        };
        !matches!(hook.action, Some(Action::Guard(_)))
            && !self.entry.project.settings.is_test_mode()
            && self.project_root == other.project_root
            && self.selection.hooks.iter().any(is_duplicate)
            && read_files(self) == read_files(other)
    }

    fn build_report(self, payload: &Payload<'_>, dispatch: Dispatch) -> EntryReport {
        let project = self.entry.project;
        let call = self.build_call(payload);
        let mut report = formatter::build_report(&call, dispatch, &project.settings, Vec::new(), 1);
        report.skipped.splice(..0, self.selection.skipped);
        EntryReport {
            scope: project.scope,
            report,
        }
    }
}
