//! Replays past sessions against the rules and guards that are under review.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hookboard::base::location::ProjectLocation;
use hookboard::base::{Error, Result};
use hookboard::inspect::replay::{DEFAULT_PERIOD, Replay, ReplayReport, parse_start_time};
use hookboard::plan::PlanGoal;
use hookboard::protocol::Scope;
use hookboard::sources::{self, Project};

use super::BackgroundJob;
use crate::tui::state::app::{App, Dialog, PageContent};

/// The replay for one state of the staged changes. Dropping it cancels its job.
pub struct ReplayTask {
    projects: Vec<Arc<Project>>,
    cancel_flag: Arc<AtomicBool>,
    job: BackgroundJob<Option<ReplayReport>>,
    report: Option<Arc<ReplayReport>>,
}

impl ReplayTask {
    fn start(projects: Vec<Arc<Project>>) -> Self {
        let cancel_flag = Arc::<AtomicBool>::default();
        let job_inputs = (projects.clone(), cancel_flag.clone());
        Self {
            projects,
            cancel_flag,
            // The review and Doctor already show the invalid file that makes a replay fail.
            job: BackgroundJob::spawn(move || run_replay(&job_inputs.0, &job_inputs.1).ok()?),
            report: None,
        }
    }

    pub fn is_running(&self) -> bool {
        self.job.is_running()
    }
}

impl Drop for ReplayTask {
    fn drop(&mut self) {
        self.cancel_flag.store(true, Ordering::Relaxed);
    }
}

fn run_replay(projects: &[Arc<Project>], cancel_flag: &AtomicBool) -> Result<Option<ReplayReport>> {
    let projects = Vec::from_iter(projects.iter().map(|project| Project::clone(project)));
    let location = match projects[0].scope {
        Scope::Global => ProjectLocation::new(&sources::find_or_choose_root(None)?),
        _ => projects[0].snapshot.location().clone(),
    };
    let replay = Replay {
        projects: &projects,
        location: &location,
        start_time: parse_start_time(DEFAULT_PERIOD)?,
        agents: &[],
        skips_applied_hooks: true,
    };
    replay.run_cancellable(cancel_flag)
}

impl App {
    fn is_reviewing_changes(&self) -> bool {
        match &self.dialog {
            Some(Dialog::Confirm(confirmation)) => confirmation.goal == PlanGoal::Apply,
            Some(Dialog::Page(PageContent::Replay { .. }, _)) => true,
            _ => self.workspace.has_staged(),
        }
    }

    /// Returns the replay task, unless the drafts have changed since it started.
    fn get_current_replay(&self) -> Option<&ReplayTask> {
        let task = self.background.replay.as_ref()?;
        let mut pairs = std::iter::zip(&task.projects, &self.workspace.scope_states);
        let is_current =
            pairs.all(|(project, scope_state)| Arc::ptr_eq(project, &scope_state.draft.project));
        (is_current && self.is_reviewing_changes()).then_some(task)
    }

    /// Returns what the new and changed rules would have done, if there are any and a past call is known.
    pub fn get_replay_report(&self) -> Option<&Arc<ReplayReport>> {
        let report = self.get_current_replay()?.report.as_ref();
        report.filter(|report| report.call_count > 0)
    }

    /// Replaces a superseded replay, and returns whether a report has arrived.
    pub(super) fn poll_replay(&mut self) -> bool {
        if self.get_current_replay().is_none() {
            let scope_states = self.workspace.scope_states.iter();
            let projects = scope_states.map(|scope_state| scope_state.draft.project.clone());
            self.background.replay = self
                .is_reviewing_changes()
                .then(|| ReplayTask::start(projects.collect()));
        }
        let Some(task) = &mut self.background.replay else {
            return false;
        };
        let report = task.job.try_join().flatten();
        report.is_some_and(|report| task.report.replace(Arc::new(report)).is_none())
    }

    pub fn show_replay_matches(&mut self) -> Result<()> {
        let report = self.get_replay_report().cloned();
        let report = report
            .filter(|report| !report.matches.is_empty())
            .ok_or_else(|| Error::new("no past call is known to match a new or changed rule"))?;
        let previous_dialog = self.dialog.take().map(Box::new);
        self.show_page(PageContent::Replay {
            report,
            previous_dialog,
        });
        Ok(())
    }
}
