//! Runs the tests that hook files declare, each as a trial on every agent.

mod extension;
mod recording;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::trial::route::DeclaredRoute;
use super::trial::{CallAssumptions, compile_routes, reject_broken_groups, run_routes};
use super::{SampleOptions, TrialReport};
use crate::agents::AgentSpec;
use crate::base::{Error, Result};
use crate::protocol::{Decision, Event, Scope};
use crate::runtime::HookRun;
use crate::runtime::entry_point::register_cancel_signals;
use crate::runtime::response::error_line::find_error_line;
use crate::sources::Project;
use crate::sources::inline::test_cases::{ExpectedOutcome, HookTest, TestCall, TestInput};
pub use extension::ExtensionInstallation;
pub use recording::record_test;

/// The result of one test on one agent.
pub enum AgentResult {
    /// Holds the reason that the test does not apply to the agent.
    Skipped(String),
    Ran(TrialReport),
}

pub struct TestResult<'t> {
    pub test: &'t HookTest,
    pub agent_results: Vec<(&'static AgentSpec, AgentResult)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TestStatus {
    Skipped,
    Passed,
    Failed,
}

impl TrialReport {
    /// Returns what the hooks decide, however the agent receives it. Returns `None` if no hook blocks the call
    /// and one has failed.
    pub fn get_test_outcome(&self) -> Option<ExpectedOutcome> {
        let outcome = self.iter_runs().map(get_run_outcome).max();
        let outcome = outcome.unwrap_or(ExpectedOutcome::Allow);
        let has_failure = self.iter_runs().any(|run| run.result.failure.is_some());
        (outcome >= ExpectedOutcome::Ask || !has_failure).then_some(outcome)
    }

    /// Returns the runs that explain [`Self::get_test_outcome`]: those with that outcome, and those that failed.
    pub fn iter_deciding_runs(&self) -> impl Iterator<Item = &HookRun> {
        let outcome = self
            .get_test_outcome()
            .filter(|outcome| *outcome > ExpectedOutcome::Allow);
        self.iter_runs().filter(move |run| {
            run.result.failure.is_some() || Some(get_run_outcome(run)) == outcome
        })
    }
}

fn get_run_outcome(run: &HookRun) -> ExpectedOutcome {
    let result = &run.result;
    match result.decision {
        Decision::Ask => ExpectedOutcome::Ask,
        // An agent that cannot rewrite a call receives the rewrite as a deny.
        Decision::Deny | Decision::Block if result.rewrite.is_none() => ExpectedOutcome::Deny,
        _ if result.context.is_some() => ExpectedOutcome::Context,
        _ => ExpectedOutcome::Allow,
    }
}

/// Returns the reason, the failure with its error message, or the context of `run`.
pub fn explain_run(run: &HookRun) -> String {
    let result = &run.result;
    let stderr = run
        .process_output
        .as_ref()
        .map_or("", |output| &output.stderr);
    match (&result.reason, &result.failure) {
        (Some(reason), _) => reason.clone(),
        (None, Some(failure)) if let Some(line) = find_error_line(stderr) => {
            format!("{failure}: {line}")
        }
        (None, Some(failure)) => failure.clone(),
        (None, None) => result.context.clone().unwrap_or_default(),
    }
}

impl AgentResult {
    pub fn get_status(&self, expected: ExpectedOutcome) -> TestStatus {
        match self {
            Self::Skipped(_) => TestStatus::Skipped,
            Self::Ran(report) if report.get_test_outcome() == Some(expected) => TestStatus::Passed,
            Self::Ran(_) => TestStatus::Failed,
        }
    }
}

impl TestResult<'_> {
    /// A test fails if it fails on any agent, and is skipped if it is skipped on all.
    pub fn get_status(&self) -> TestStatus {
        let results = self.agent_results.iter();
        let statuses = results.map(|(_, result)| result.get_status(self.test.expected));
        let status = statuses.max_by_key(|status| *status as u8);
        status.unwrap_or(TestStatus::Skipped)
    }
}

/// The tests of one hook file, and the hooks that they test.
///
/// Project tests run the project's hooks alone, so that they have the same result in every clone. Local tests
/// run the hooks of every scope, and global tests the global ones.
pub struct TestSuite<'s> {
    pub scope: Scope,
    pub tests: &'s [HookTest],
    /// Each group has its own root, and therefore its own payload.
    project_groups: Vec<&'s [Project]>,
    agents: Vec<&'static AgentSpec>,
    /// The routes of each group, by agent and event.
    routes: HashMap<(&'static str, Event), Vec<Vec<DeclaredRoute<'s>>>>,
    cancel_flag: Arc<AtomicBool>,
}

impl<'s> TestSuite<'s> {
    /// Returns the suite of `scope`, which the first of `projects` declares. `projects` also has the global
    /// scope. Fails if a file that the tests depend on is invalid.
    pub fn new(
        projects: &'s [Project],
        scope: Scope,
        extension: Option<&'s ExtensionInstallation>,
    ) -> Result<Self> {
        let is_local = scope == Scope::Local;
        reject_broken_groups(&projects[..1], is_local)?;
        let hook_file = projects[0].find_hook_file(scope);
        let tests = hook_file.map_or(&[][..], |hook_file| &hook_file.tests);
        let projects = match is_local && !tests.is_empty() {
            true => projects,
            false => &projects[..1],
        };
        let mut project_groups = vec![projects];
        project_groups.extend(extension.map(|extension| std::slice::from_ref(&extension.project)));
        let mut agents = Vec::new();
        for projects in &project_groups {
            reject_broken_groups(projects, is_local)?;
            // An agent that only the global scope has does not run the project's hooks.
            let mut with_agents = projects.iter().filter(|project| !project.agents.is_empty());
            for installed in with_agents
                .next()
                .into_iter()
                .flat_map(|project| &project.agents)
            {
                if (is_local || installed.scope != Scope::Local)
                    && installed.events_enabled
                    && !agents.contains(&installed.agent)
                {
                    agents.push(installed.agent);
                }
            }
        }
        if agents.is_empty() && !tests.is_empty() {
            return Err(Error::new("there is no agent to run the tests on")
                .with_hint("list the agents under `agents` in hookboard.yml"));
        }
        Ok(Self {
            scope,
            tests,
            project_groups,
            agents,
            routes: HashMap::new(),
            cancel_flag: register_cancel_signals(),
        })
    }

    pub fn get_agents(&self) -> &[&'static AgentSpec] {
        &self.agents
    }

    /// Runs `test` on the agents that are also in `agent_filter`, or on all if that is empty. Fails if a signal
    /// interrupts it.
    pub fn run_test(
        &mut self,
        test: &'s HookTest,
        agent_filter: &[&'static AgentSpec],
    ) -> Result<TestResult<'s>> {
        let mut agent_results = Vec::new();
        for agent in self.agents.clone() {
            let is_listed = |agents: &[&AgentSpec]| agents.is_empty() || agents.contains(&agent);
            if is_listed(agent_filter) && is_listed(&test.agents) {
                agent_results.push((agent, self.run_call(&test.call, agent)?));
            }
            if self.cancel_flag.load(Ordering::Relaxed) {
                return Err(Error::new("the tests were interrupted"));
            }
        }
        Ok(TestResult {
            test,
            agent_results,
        })
    }

    fn run_call(&mut self, call: &TestCall, agent: &'static AgentSpec) -> Result<AgentResult> {
        let event = call.event;
        if agent.get_event_dialect(event).is_none() {
            return Ok(AgentResult::Skipped(format!("it has no {event} event")));
        }
        let route_groups = match self.routes.entry((agent.key, event)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let groups = self.project_groups.iter();
                let compile = |projects: &&'s [Project]| {
                    compile_routes(projects, agent, event, self.scope == Scope::Local)
                };
                entry.insert(groups.map(compile).collect::<Result<_>>()?)
            }
        };
        let mut entries = Vec::new();
        for (projects, routes) in std::iter::zip(&self.project_groups, route_groups) {
            let (options, assumptions) = convert_call(&projects[0], call);
            let payload = options.build_payload(&projects[0], agent, event)?;
            let report = run_routes(routes, payload.as_bytes(), &assumptions, &self.cancel_flag);
            entries.extend(report.entries);
        }
        Ok(AgentResult::Ran(TrialReport { entries }))
    }
}

/// Splits `call` into what its payload contains and what the hooks must assume.
fn convert_call<'c>(project: &Project, call: &'c TestCall) -> (SampleOptions<'c>, CallAssumptions) {
    let mut options = SampleOptions::default();
    let mut assumptions = CallAssumptions {
        branch: call.branch.clone(),
        ..CallAssumptions::new(project)
    };
    match &call.input {
        Some(TestInput::Write { path, .. }) if call.event.is_stop() => {
            let path = super::sample_payload::to_absolute_path(project, path);
            assumptions.changed_files.push(path.into());
        }
        Some(input) => options = SampleOptions::from_test_input(input),
        None => {}
    }
    (options, assumptions)
}
