//! Confirms, runs and reports writes: apply, teardown and undo.

use std::path::PathBuf;
use std::sync::Arc;

use hookboard::apply::{PlanWriter, WriteOutcome};
use hookboard::base::text::format_count;
use hookboard::base::{Error, Result};
use hookboard::inspect::doctor::{self, Finding};
use hookboard::plan::{NewScript, Plan, PlanGoal, PlanRequest};
use hookboard::staging::Change;

use crate::tui::jobs::BackgroundJob;
use crate::tui::state::app::{App, Dialog, PageContent};
use crate::tui::state::changeset::Changeset;
use crate::tui::state::draft::CachedPlan;
use crate::tui::state::workspace::PRIMARY_SCOPE_INDEX;
use crate::tui::widgets::scroll::Pager;

/// A pending write to the files of one scope.
#[derive(Clone)]
struct ScopeWrite {
    scope_index: usize,
    root: PathBuf,
    request: PlanRequest,
    previewed_plan: Arc<CachedPlan>,
}

pub struct Confirmation {
    pub goal: PlanGoal,
    writes: Vec<ScopeWrite>,
    pub changeset: Changeset,
    pub scripts: Vec<NewScript>,
    pub warnings: Vec<Finding>,
    /// Notices about unsupported content in the packages that are being added.
    pub notices: Vec<String>,
    /// Whether the previous write was aborted because files changed after its confirmation.
    pub is_retry: bool,
    pub pager: Pager,
}

pub struct ScopeWriteResult {
    write: ScopeWrite,
    outcome: Result<WriteOutcome>,
    next_steps: Vec<Finding>,
}

/// The result of a write, as shown to the user.
#[derive(Default)]
pub struct WriteReport {
    pub summary: String,
    pub next_steps: Vec<Finding>,
    pub skipped_errors: Vec<Error>,
}

impl Confirmation {
    fn new(goal: PlanGoal, writes: Vec<ScopeWrite>, is_retry: bool) -> Box<Self> {
        let plans: Vec<Arc<CachedPlan>> = writes
            .iter()
            .map(|write| write.previewed_plan.clone())
            .collect();
        let mut notices = Vec::new();
        for change in writes.iter().flat_map(|write| &write.request.changes) {
            if let Change::AddPackage { package, .. } = change {
                notices.extend(package.notices());
            }
        }
        let mut confirmation = Self {
            notices,
            goal,
            writes,
            scripts: plans
                .iter()
                .flat_map(|cached_plan| cached_plan.plan.list_new_scripts())
                .collect(),
            warnings: plans
                .iter()
                .flat_map(|cached_plan| doctor::check_override_matchers(&cached_plan.plan))
                .collect(),
            changeset: Changeset::new(plans),
            is_retry,
            pager: Pager::default(),
        };
        confirmation.changeset.open_file(0, None);
        Box::new(confirmation)
    }
}

impl ScopeWrite {
    fn commit(self, keep_going: bool) -> ScopeWriteResult {
        let writer = PlanWriter {
            keep_going,
            // The executable of a test is not a runner.
            #[cfg(test)]
            runner_program: None,
            ..PlanWriter::new(&self.root)
        };
        let outcome = writer.plan_and_write(
            &|_| Ok(self.request.clone()),
            Some(&self.previewed_plan.plan),
        );
        let next_steps = match &outcome {
            Ok(WriteOutcome::Done(plan)) => doctor::check_after_write(plan),
            _ => Vec::new(),
        };
        ScopeWriteResult {
            write: self,
            outcome,
            next_steps,
        }
    }
}

impl App {
    /// Returns the indices of the scopes that an apply writes: those with staged changes, or otherwise the
    /// selected scope. A project change therefore never restores global hooks after a teardown.
    pub fn list_scopes_to_apply(&self) -> Vec<usize> {
        let scope_states = self.workspace.scope_states.iter().enumerate();
        let with_staged =
            scope_states.filter(|(_, scope_state)| !scope_state.draft.staged.is_empty());
        let scope_indices: Vec<usize> = with_staged.map(|(scope_index, _)| scope_index).collect();
        if !scope_indices.is_empty() {
            return scope_indices;
        }
        let selected = self.selected_scope_index();
        if self.workspace.scope_states[selected]
            .on_disk
            .plan()
            .is_empty()
        {
            vec![PRIMARY_SCOPE_INDEX]
        } else {
            vec![selected]
        }
    }

    /// Opens the confirmation dialog for `goal`, if there is anything to write.
    pub fn request_confirmation(&mut self, goal: PlanGoal) -> Result<()> {
        let scope_indices = match goal {
            PlanGoal::Apply => self.list_scopes_to_apply(),
            PlanGoal::Undo if !self.last_written_scopes.is_empty() => {
                self.last_written_scopes.clone()
            }
            _ => vec![self.selected_scope_index()],
        };
        let (mut writes, mut has_work) = (Vec::new(), false);
        for scope_index in scope_indices {
            let scope_state = &self.workspace.scope_states[scope_index];
            let mut request = PlanRequest::from_goal(goal);
            let previewed_plan = if goal == PlanGoal::Apply {
                request.changes = scope_state.draft.staged.clone();
                // The recovery of an interrupted write may have no diff.
                let mut findings = scope_state.diagnosis.findings.iter();
                has_work |= findings.any(|finding| finding.kind().is_fixed_by_apply());
                scope_state.draft.get_or_compute_plan().clone()
            } else {
                CachedPlan::new(Plan::new(&scope_state.on_disk.project, &request)?)
            };
            has_work |= !previewed_plan.plan.is_empty() || !previewed_plan.plan.errors.is_empty();
            writes.push(ScopeWrite {
                scope_index,
                root: scope_state.root().to_owned(),
                request,
                previewed_plan,
            });
        }
        self.dialog = None;
        if has_work {
            self.is_full_screen = false;
            self.dialog = Some(Dialog::Confirm(Confirmation::new(goal, writes, false)));
        } else if goal == PlanGoal::Apply && self.has_pending_approvals() {
            self.show_message(
                "The files are up to date. Press A to review the commands that await approval.",
            );
        } else if goal == PlanGoal::Apply {
            self.show_message("Everything is up to date.");
        } else {
            return Err(Error::new("no managed entries are left")
                .with_hint("`hookboard deinit` removes the project itself"));
        }
        Ok(())
    }

    pub fn start_write(&mut self, confirmation: &Confirmation, keep_going: bool) {
        let writes = confirmation.writes.clone();
        let job = BackgroundJob::spawn(move || {
            writes
                .into_iter()
                .map(|write| write.commit(keep_going))
                .collect()
        });
        self.dialog = Some(Dialog::Writing(confirmation.goal, job));
    }

    pub fn finish_write(&mut self, goal: PlanGoal, results: Vec<ScopeWriteResult>) {
        let (mut report, mut file_count, mut notices) = (WriteReport::default(), 0, String::new());
        let (mut retries, mut failure) = (Vec::new(), None);
        self.last_written_scopes.clear();
        for ScopeWriteResult {
            write,
            outcome,
            next_steps,
        } in results
        {
            match outcome {
                Ok(WriteOutcome::Done(plan)) => {
                    if goal == PlanGoal::Apply {
                        self.workspace.scope_states[write.scope_index]
                            .unstage_written(plan.errors.is_empty());
                        self.workspace.clear_history();
                    }
                    self.is_torn_down = goal == PlanGoal::Teardown;
                    if goal != PlanGoal::Undo {
                        self.last_written_scopes.push(write.scope_index);
                    }
                    for notice in plan
                        .format_backup_notice()
                        .into_iter()
                        .chain(plan.project.snapshot.recovery_notices())
                    {
                        notices += &format!(" {notice}");
                    }
                    file_count += plan.changes.len();
                    report.next_steps.extend(next_steps);
                    report.skipped_errors.extend(plan.errors);
                }
                Ok(WriteOutcome::Stale(plan) | WriteOutcome::Blocked(plan)) => {
                    retries.push(ScopeWrite {
                        previewed_plan: CachedPlan::new(plan),
                        ..write
                    });
                }
                Err(error) => failure = Some(error),
            }
        }
        (self.dialog, self.is_pane_focused) = (None, false);
        self.reload_from_disk();
        let file_count_text = format_count(file_count, "file");
        report.summary = match goal {
            PlanGoal::Apply => {
                format!("Applied: {file_count_text} written.{notices} Press u to undo it.")
            }
            PlanGoal::Undo => format!("Undone: {file_count_text} restored."),
            _ if self.last_written_scopes == [PRIMARY_SCOPE_INDEX]
                && !self.workspace.primary_scope().is_global() =>
            {
                format!(
                    "Teardown complete: {file_count_text} changed. Press a to restore the hooks, \
                 or run `hookboard deinit` to remove the rest."
                )
            }
            _ => format!(
                "Teardown complete: {file_count_text} changed. Press a to restore the hooks."
            ),
        };
        if let Some(error) = failure {
            self.show_page(PageContent::Error(error));
        } else if !retries.is_empty() {
            self.dialog = Some(Dialog::Confirm(Confirmation::new(goal, retries, true)));
        } else if report.next_steps.is_empty()
            && report.skipped_errors.is_empty()
            && notices.is_empty()
        {
            self.show_message(report.summary);
        } else {
            self.show_page(PageContent::WriteReport(report));
        }
    }
}
