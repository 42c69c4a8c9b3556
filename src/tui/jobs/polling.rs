//! Polls for file changes, doctor results, log entries and background jobs.

use std::time::{Duration, Instant};

use hookboard::inspect::doctor::FindingKind;

use super::BackgroundJob;
use super::diagnosis::Diagnosis;
use super::replay::ReplayTask;
use crate::tui::state::app::{App, Dialog, Tab};

const MIN_DISK_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_DISK_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// The poll interval is the duration of the last disk check times this factor, so that idle CPU usage
/// does not grow with project size.
const DISK_POLL_INTERVAL_FACTOR: u32 = 1000;
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(8);
const WRITE_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

pub struct BackgroundTasks {
    pub next_disk_check: Instant,
    plan_job: BackgroundJob<()>,
    doctor_job: BackgroundJob<Vec<Diagnosis>>,
    pub(super) replay: Option<ReplayTask>,
    needs_doctor_run: bool,
    /// The agents that had a routed hook at the last doctor run.
    diagnosed_agents: Vec<&'static str>,
    has_started: bool,
}

impl Default for BackgroundTasks {
    fn default() -> Self {
        Self {
            next_disk_check: Instant::now() + MIN_DISK_POLL_INTERVAL,
            plan_job: BackgroundJob::idle(),
            doctor_job: BackgroundJob::idle(),
            replay: None,
            needs_doctor_run: true,
            diagnosed_agents: Vec::new(),
            has_started: false,
        }
    }
}

impl App {
    pub fn request_doctor_run(&mut self) {
        self.background.needs_doctor_run = true;
    }

    pub fn is_doctor_pending(&self) -> bool {
        self.background.needs_doctor_run || self.background.doctor_job.is_running()
    }

    pub fn is_busy(&self) -> bool {
        let has_job = match &self.dialog {
            Some(Dialog::Fetching(..) | Dialog::Writing(..)) => true,
            Some(Dialog::Trial(trial)) => trial.is_running(),
            _ => false,
        };
        let is_replaying = self
            .background
            .replay
            .as_ref()
            .is_some_and(ReplayTask::is_running);
        has_job
            || is_replaying
            || self.is_planning()
            || self.is_doctor_pending()
            || self.activity.is_loading()
    }

    /// Polls all background work and returns whether a redraw is needed. The first call happens after the
    /// first frame, so the slow work that it starts does not delay that frame.
    pub fn poll_background(&mut self) -> bool {
        if !std::mem::replace(&mut self.background.has_started, true) {
            self.activity.start_initial_load();
        }
        let has_expired = self
            .message
            .take_if(|(_, shown_at)| shown_at.elapsed() > MESSAGE_TIMEOUT)
            .is_some();
        has_expired
            | self.poll_plans()
            | self.poll_dialog()
            | self.poll_disk()
            | self.poll_doctor()
            | self.poll_replay()
            | self.poll_log()
    }

    pub fn is_planning(&self) -> bool {
        self.workspace
            .scope_states
            .iter()
            .any(|scope_state| scope_state.draft.get_plan_if_ready().is_none())
    }

    /// Starts computing missing plans, and waits for them for at most `timeout`.
    pub fn wait_for_plans(&mut self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        self.poll_plans();
        while self.is_planning() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
            self.poll_plans();
        }
        self.poll_plans();
    }

    /// Starts a plan job if needed, and returns whether a new plan is ready. Only one job runs at a time, so
    /// a burst of key presses is planned once, for the final state.
    fn poll_plans(&mut self) -> bool {
        self.background.plan_job.try_join();
        if self.is_planning() && !self.background.plan_job.is_running() {
            let drafts: Vec<_> = self
                .workspace
                .scope_states
                .iter()
                .map(|scope_state| scope_state.draft.clone())
                .collect();
            self.background.plan_job = BackgroundJob::spawn(move || {
                for draft in drafts
                    .iter()
                    .filter(|draft| draft.get_plan_if_ready().is_none())
                {
                    draft.get_or_compute_plan().summary_lines();
                }
            });
        }
        let mut has_changed = false;
        for scope_state in &mut self.workspace.scope_states {
            has_changed |= scope_state.update_displayed_plan();
        }
        if has_changed {
            self.rebuild_rows();
            self.sync_pane_to_selection();
        }
        has_changed
    }

    fn poll_log(&mut self) -> bool {
        let has_changed = self.activity.poll_logs();
        if self.tab == Tab::Activity {
            self.activity.rebuild_list_if_stale();
        }
        has_changed
    }

    fn poll_dialog(&mut self) -> bool {
        match &mut self.dialog {
            Some(Dialog::Trial(trial)) => {
                let has_changed = trial.poll_results();
                let result = self.stage_requested_test();
                self.report_error(result);
                has_changed
            }
            Some(Dialog::Fetching(_, job)) => {
                let Some(fetched) = job.try_join() else {
                    return false;
                };
                self.finish_fetch(fetched);
                true
            }
            Some(Dialog::Writing(goal, job)) => {
                let (goal, Some(results)) = (*goal, job.try_join()) else {
                    return false;
                };
                self.finish_write(goal, results);
                true
            }
            _ => false,
        }
    }

    fn poll_disk(&mut self) -> bool {
        let now = Instant::now();
        if now < self.background.next_disk_check || matches!(self.dialog, Some(Dialog::Writing(..)))
        {
            return false;
        }
        let mut scope_states = self.workspace.scope_states.iter();
        let has_changed = scope_states
            .any(|scope_state| scope_state.on_disk.project.snapshot.has_changed_on_disk());
        let interval = (now.elapsed() * DISK_POLL_INTERVAL_FACTOR)
            .clamp(MIN_DISK_POLL_INTERVAL, MAX_DISK_POLL_INTERVAL);
        self.background.next_disk_check = now + interval;
        if has_changed {
            self.reload_from_disk();
        }
        has_changed
    }

    fn poll_doctor(&mut self) -> bool {
        let background = &mut self.background;
        if background.diagnosed_agents != self.workspace.agents_with_hooks {
            background
                .diagnosed_agents
                .clone_from(&self.workspace.agents_with_hooks);
            background.needs_doctor_run = true;
        }
        if !background.doctor_job.is_running() && std::mem::take(&mut background.needs_doctor_run) {
            let scope_states = self.workspace.scope_states.iter();
            let draft_pairs: Vec<_> = scope_states
                .map(|scope_state| (scope_state.on_disk.clone(), scope_state.draft.clone()))
                .collect();
            background.doctor_job = BackgroundJob::spawn(move || {
                draft_pairs
                    .iter()
                    .map(|(on_disk, draft)| Diagnosis::from_drafts(on_disk, draft))
                    .collect()
            });
        }
        let Some(mut diagnoses) = background.doctor_job.try_join() else {
            return false;
        };
        if self.is_torn_down {
            for &scope_index in &self.last_written_scopes {
                diagnoses[scope_index]
                    .findings
                    .retain(|finding| finding.kind() != FindingKind::Pending);
            }
        }
        // The Doctor tab shows a progress indicator, so it needs a redraw even if nothing changed.
        let mut has_changed = self.tab == Tab::Doctor;
        for (scope_state, diagnosis) in self.workspace.scope_states.iter_mut().zip(diagnoses) {
            has_changed |= scope_state.diagnosis != diagnosis;
            scope_state.diagnosis = diagnosis;
        }
        let last_index = self.iter_findings().count().saturating_sub(1);
        self.finding_cursor.index = self.finding_cursor.index.min(last_index);
        has_changed
    }

    /// Waits for a running write, for at most `WRITE_SHUTDOWN_TIMEOUT`. A slower write is either waiting for
    /// the lock or is completed by the next run.
    pub fn wait_for_pending_write(mut self) {
        let deadline = Instant::now() + WRITE_SHUTDOWN_TIMEOUT;
        while let Some(Dialog::Writing(_, job)) = &mut self.dialog
            && job.try_join().is_none()
            && Instant::now() < deadline
        {
            std::thread::sleep(crate::tui::BUSY_POLL_INTERVAL);
        }
    }
}
