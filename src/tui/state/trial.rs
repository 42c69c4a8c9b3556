//! The Try dialog, which runs every agent's hooks on one input, such as a command.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};
use hookboard::inspect::doctor::Finding;
use hookboard::inspect::{Trial, TrialReport};
use hookboard::protocol::Event;
use hookboard::runtime::Payload;
use hookboard::sources::Project;
use hookboard::sources::inline::test_cases::TestCall;
use hookboard::staging::Change;

use tui_input::Input;

use super::scenario::Scenario;
use super::workspace::Workspace;
use crate::tui::jobs::BackgroundJob;
use crate::tui::widgets::scroll::{ListCursor, Pager};

/// The result of running one agent's hooks on a sample call.
pub struct AgentTrialResult {
    pub report: TrialReport,
    pub caveats: Vec<Finding>,
}

/// A request to stage the call as a test when its trial has finished.
pub struct SaveRequest {
    /// Whether the call comes from a logged run that blocked it.
    pub was_blocked: bool,
}

pub struct TrialDialog {
    /// The scenarios of the events that have hooks.
    pub scenarios: Vec<Scenario>,
    pub scenario_index: usize,
    pub input: Input,
    pub agents: Vec<&'static AgentSpec>,
    pub results: Vec<Option<Result<AgentTrialResult>>>,
    pub cursor: ListCursor,
    /// The lines of the selected agent's payload, while the raw JSON is shown.
    pub raw_payload: Option<Vec<Input>>,
    pub payload_cursor: ListCursor,
    pub pager: Pager,
    pub save_request: Option<SaveRequest>,

    /// The call that `results` belong to, unless they belong to a raw payload.
    tried_call: Option<TestCall>,
    projects: Arc<Vec<Project>>,
    job: BackgroundJob<()>,
    result_receiver: Option<Receiver<(usize, Result<AgentTrialResult>)>>,
    cancel_flag: Arc<AtomicBool>,
}

impl TrialDialog {
    pub fn new(
        workspace: &Workspace,
        initial_scenario: Scenario,
        agent: Option<&str>,
    ) -> Result<Self> {
        let (mut projects, mut events) = (Vec::new(), BTreeSet::from([initial_scenario.event]));
        for scope_state in &workspace.scope_states {
            for change in &scope_state.draft.staged {
                if let Change::AddPackage { package, .. } = change {
                    let cause = format!("the files of {} are not on disk yet", package.id);
                    return Err(Error::new(cause).with_hint("press a to apply first"));
                }
            }
            let cells = scope_state
                .draft
                .grid
                .rows
                .iter()
                .flat_map(|row| row.cells.iter().flatten());
            events.extend(cells.map(|cell| cell.hook.event));
            projects.push(scope_state.project().clone());
        }
        let scenarios: Vec<Scenario> = Event::ALL
            .into_iter()
            .filter(|event| events.contains(event))
            .flat_map(Scenario::list_for_event)
            .collect();
        let agents = workspace.columns.clone();
        if agents.is_empty() || scenarios.is_empty() {
            return Err(Error::new("there is no hook to try"));
        }
        let mut cursor = ListCursor::default();
        cursor.index = agents
            .iter()
            .position(|candidate| Some(candidate.key) == agent)
            .unwrap_or(0);
        Ok(Self {
            scenario_index: scenarios
                .iter()
                .position(|scenario| *scenario == initial_scenario)
                .unwrap_or(0),
            scenarios,
            input: Input::default(),
            results: agents.iter().map(|_| None).collect(),
            agents,
            cursor,
            raw_payload: None,
            payload_cursor: ListCursor::default(),
            pager: Pager::default(),
            save_request: None,
            tried_call: None,
            projects: Arc::new(projects),
            job: BackgroundJob::idle(),
            result_receiver: None,
            cancel_flag: Arc::default(),
        })
    }

    pub fn current_scenario(&self) -> Scenario {
        self.scenarios[self.scenario_index]
    }

    pub fn selected_agent(&self) -> &'static AgentSpec {
        self.agents[self.cursor.index]
    }

    pub fn is_running(&self) -> bool {
        self.job.is_running()
    }

    pub fn cycle_scenario(&mut self, offset: isize) {
        if !self.is_running() {
            let old_kind = self.current_scenario().input_kind;
            self.scenario_index = (self.scenario_index as isize + offset)
                .rem_euclid(self.scenarios.len() as isize)
                as usize;
            self.results.fill_with(|| None);
            self.raw_payload = None;
            let new_kind = self.current_scenario().input_kind;
            if new_kind != old_kind && !(new_kind.is_file() && old_kind.is_file()) {
                self.input.reset();
            }
        }
    }

    pub fn toggle_raw_payload(&mut self) -> Result<()> {
        if self.raw_payload.take().is_some() {
            return Ok(());
        }
        let payload = self.current_scenario().build_payload(
            &self.projects[0],
            self.selected_agent(),
            self.input.value(),
        )?;
        // Start the cursor inside each line's value, where edits keep the JSON valid.
        let to_input = |line: &str| {
            let value = line.trim_end_matches(',');
            Input::from(line).with_cursor(value.trim_suffix('"').chars().count())
        };
        self.raw_payload = Some(payload.lines().map(to_input).collect());
        self.payload_cursor = ListCursor::default();
        Ok(())
    }

    /// Runs the trial for each agent in sequence, starting with the selected one, because a hook may not
    /// support concurrent runs. A raw payload or a scenario with side effects runs on the selected agent
    /// only.
    pub fn start_run(&mut self) {
        if self.is_running() {
            return;
        }
        let raw_payload = self.raw_payload.as_ref().map(|lines| {
            lines
                .iter()
                .map(Input::value)
                .collect::<Vec<_>>()
                .join("\n")
        });
        let mut queue: Vec<(usize, &'static AgentSpec)> =
            self.agents.iter().copied().enumerate().collect();
        queue.rotate_left(self.cursor.index);
        if raw_payload.is_some() || !self.current_scenario().is_for_all_agents() {
            queue.truncate(1);
        }
        self.results.fill_with(|| None);
        (self.cancel_flag, self.pager) = Default::default();
        let (projects, cancel_flag) = (self.projects.clone(), self.cancel_flag.clone());
        let (scenario, input) = (self.current_scenario(), self.input.to_string());
        self.tried_call = raw_payload.is_none().then(|| scenario.build_call(&input));
        let (sender, result_receiver) = mpsc::channel();
        self.result_receiver = Some(result_receiver);
        self.job = BackgroundJob::spawn(move || {
            for (agent_index, agent) in queue {
                let payload = match &raw_payload {
                    _ if agent.get_event_dialect(scenario.event).is_none() => continue,
                    Some(raw_payload) => Ok(raw_payload.clone()),
                    None => scenario.build_payload(&projects[0], agent, &input),
                };
                let result = payload.and_then(|payload| {
                    run_agent_trial(&projects, agent, scenario.event, payload, &cancel_flag)
                });
                if sender.send((agent_index, result)).is_err()
                    || cancel_flag.load(Ordering::Relaxed)
                {
                    break;
                }
            }
        });
    }

    /// Stores the results received so far, and returns whether anything changed.
    pub fn poll_results(&mut self) -> bool {
        let mut has_changed = self.job.try_join().is_some();
        for (agent_index, result) in self.result_receiver.iter().flat_map(Receiver::try_iter) {
            self.results[agent_index] = Some(result);
            has_changed = true;
        }
        has_changed
    }

    /// Requests a test of the current call, and runs the call unless its result is known.
    pub fn request_save(&mut self) -> Result<()> {
        if self.raw_payload.is_some() {
            return Err(Error::new("a test cannot contain raw JSON")
                .with_hint("press esc, and type the call"));
        }
        if self
            .selected_agent()
            .get_event_dialect(self.current_scenario().event)
            .is_none()
        {
            return Err(Error::new("the selected agent has no such event"));
        }
        let call = self.current_scenario().build_call(self.input.value());
        let is_current = self.tried_call.as_ref() == Some(&call);
        if !is_current && self.is_running() {
            return Err(Error::new("the hooks are still running on another call"));
        }
        if !is_current || self.results[self.cursor.index].is_none() {
            self.start_run();
        }
        self.save_request = Some(SaveRequest { was_blocked: false });
        Ok(())
    }

    /// Takes the save request if no run is in progress. Returns it with the call and the selected agent's result.
    pub fn take_finished_request(
        &mut self,
    ) -> Option<(SaveRequest, TestCall, &Result<AgentTrialResult>)> {
        let is_finished = !self.is_running();
        let request = self.save_request.take_if(|_| is_finished)?;
        Some((
            request,
            self.tried_call.clone()?,
            self.results[self.cursor.index].as_ref()?,
        ))
    }

    pub fn request_cancel(&mut self) {
        self.save_request = None;
        self.cancel_flag.store(true, Ordering::Relaxed);
    }
}

fn run_agent_trial(
    projects: &[Project],
    agent: &'static AgentSpec,
    event: Event,
    payload: String,
    cancel_flag: &AtomicBool,
) -> Result<AgentTrialResult> {
    Payload::new(&payload.as_str().into()).validate_object("payload")?;
    let trial = Trial {
        projects,
        agent,
        event,
        payload: payload.as_bytes(),
    };
    let report = trial.run_cancellable(cancel_flag)?;
    let caveats = trial.find_caveats(&report);
    Ok(AgentTrialResult { report, caveats })
}

/// Cancels and joins the job, so that no hook process outlives the dialog.
impl Drop for TrialDialog {
    fn drop(&mut self) {
        self.request_cancel();
        self.job.join();
    }
}
