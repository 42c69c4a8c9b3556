//! Builds and writes a plan while holding the project's write lock.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::{approval, migration, session_cleanup};
use crate::agents;
use crate::base::last_good;
use crate::base::{Error, Result};
use crate::plan::FileCategory;
use crate::plan::{Plan, PlanRequest};
use crate::protocol::Scope;
use crate::runtime::state::runner_copy;
use crate::sources::Project;
use crate::store::content::{DEFAULT_MODE, has_same_bytes};
use crate::store::interrupted::InterruptedWrite;
use crate::store::journal::{Journal, WriteStep};
use crate::store::lock::WriteLock;
use crate::store::transaction::{Transaction, WriteFailure};
use crate::store::{FileContent, Snapshot, has_interrupted_write, legacy, paths, step_order};

/// The maximum number of planning attempts while other programs keep changing the files.
const MAX_PLAN_ATTEMPTS: usize = 5;

pub enum WriteOutcome {
    /// The plan was written, or was empty. With `keep_going`, it may contain errors.
    Done(Plan),
    /// The plan contains errors, so nothing was written.
    Blocked(Plan),
    /// Files changed after the preview, so nothing was written. The value is the new plan.
    Stale(Plan),
}

pub struct PlanWriter<'w> {
    pub root: &'w Path,
    /// The program to copy into the home directory for the launcher.
    pub runner_program: Option<PathBuf>,
    /// Whether an agent started this process, in which case the write approves no command.
    pub is_agent: bool,
    /// Whether to write the valid changes even if the plan contains errors.
    pub keep_going: bool,
    /// Receives a message when the writer waits for the lock or recovers an interrupted write.
    pub on_progress: &'w dyn Fn(&str),
    /// Called with the plan just before it is written.
    pub before_write: &'w dyn Fn(&Plan),
    /// Called before each step of the write. If it returns an error, the step fails.
    pub checkpoint: &'w dyn Fn(&str) -> io::Result<()>,
}

impl<'w> PlanWriter<'w> {
    /// Creates a writer that keeps the copy of the installed runner up to date.
    pub fn new(root: &'w Path) -> Self {
        Self {
            root,
            runner_program: std::env::current_exe().ok(),
            is_agent: agents::find_caller_variable().is_some(),
            keep_going: false,
            on_progress: &|_| {},
            before_write: &|_| {},
            checkpoint: &|_| Ok(()),
        }
    }

    /// Builds a new plan from the files on disk, and writes it unless it differs from `previewed`.
    pub fn plan_and_write(
        &self,
        build_request: &dyn Fn(&Project) -> Result<PlanRequest>,
        previewed: Option<&Plan>,
    ) -> Result<WriteOutcome> {
        // Acquiring the lock creates the state directory, which a run that writes nothing must not do.
        let mut lock = None;
        if WriteLock::file_exists(self.root) {
            lock = Some(self.acquire_lock()?);
        }
        let is_agent = self.is_agent;
        let mut needs_migration = legacy::needs_migration(self.root);
        for _ in 0..MAX_PLAN_ATTEMPTS {
            let project = Project::load(Snapshot::new(self.root));
            let interrupted = project.snapshot.get_interrupted_write()?;
            let plan = Plan::new(&project, &build_request(&project)?)?;
            if !plan.errors.is_empty() && !self.keep_going {
                return Ok(WriteOutcome::Blocked(plan));
            }
            if previewed.is_some_and(|previewed| previewed.changes != plan.changes)
                && !plan.is_empty()
            {
                return Ok(WriteOutcome::Stale(plan));
            }
            if is_agent {
                approval::reject_global_commands(&plan)?;
            }
            if std::mem::take(&mut needs_migration) {
                if lock.is_none() {
                    lock = Some(self.acquire_lock()?);
                }
                migration::migrate_state(&self.build_transaction())?;
                continue;
            }
            if plan.exists_after_write(paths::LAUNCHER)
                && plan.project.scope == Scope::Project
                && let Some(program) = &self.runner_program
            {
                // Errors are ignored: the launcher has other runners, and the home directory may be read-only.
                let _ = runner_copy::install_runner(program);
            }
            if plan.is_empty() && interrupted.is_none() {
                approval::record_plan(&plan, is_agent, self.on_progress)?;
                return Ok(WriteOutcome::Done(plan));
            }
            if lock.is_none() {
                lock = Some(self.acquire_lock()?);
                if project.snapshot.has_changed_on_disk() || has_interrupted_write(self.root) {
                    continue;
                }
            }
            (self.before_write)(&plan);
            approval::record_plan(&plan, is_agent, self.on_progress)?;
            migration::prepare_rollback(&plan)?;
            match self.write_plan(&plan, interrupted) {
                Ok(()) => migration::migrate_runner_state(self.root),
                Err(WriteFailure::FileChanged) => continue,
                Err(WriteFailure::Error(error)) => return Err(error),
            }
            if let Err(error) = session_cleanup::remove_unused_session_state(&plan) {
                (self.on_progress)(&error.to_string());
            }
            if let Some(lock) = lock
                && plan.purges_state()
                && plan.errors.is_empty()
            {
                self.purge_state(lock, &plan, is_agent)?;
            }
            return Ok(WriteOutcome::Done(plan));
        }
        Err(
            Error::new("another program keeps changing the project's files")
                .with_hint("no file was changed; try again"),
        )
    }

    fn purge_state(&self, lock: WriteLock, plan: &Plan, is_agent: bool) -> Result<()> {
        let location = plan.project.snapshot.location();
        let is_in_use = plan.leaves_lock();
        if let Some(directory) = crate::base::location::get_user_directory() {
            crate::store::run_log::remove_records(self.root, &directory)?;
        }
        lock.purge_state(self.root, is_in_use)?;
        // Without its approvals, a clone is unused again, and its next call approves any command.
        if !is_in_use && !is_agent && plan.project.scope != Scope::Global {
            approval::delete_unused_approvals(location);
        }
        Ok(())
    }

    fn acquire_lock(&self) -> Result<WriteLock> {
        WriteLock::acquire(self.root, || {
            (self.on_progress)("Waiting for another hookboard to finish writing…")
        })
    }

    fn build_transaction(&self) -> Transaction<'w> {
        Transaction {
            root: self.root,
            checkpoint: self.checkpoint,
        }
    }

    fn write_plan(
        &self,
        plan: &Plan,
        interrupted: Option<&InterruptedWrite>,
    ) -> std::result::Result<(), WriteFailure> {
        let transaction = self.build_transaction();
        let mut steps = Vec::new();
        for change in &plan.changes {
            steps.push(WriteStep {
                path: change.path.clone(),
                before: change.before.clone(),
                after: change.after.clone(),
            });
        }
        if let Some(interrupted) = interrupted {
            transaction.recover_write(interrupted)?;
            let verb = if interrupted.rolls_forward {
                "Finished"
            } else {
                "Rolled back"
            };
            let summary = &interrupted.journal.header.summary;
            (self.on_progress)(&format!("{verb} an interrupted write: {summary}"));
            steps = self
                .compute_remaining_steps(interrupted, steps)
                .map_err(WriteFailure::Error)?;
        }
        if !steps.is_empty() || plan.undone_number.is_some() {
            step_order::sort_steps(self.root, &mut steps);
            let directories_to_prune = plan.directories_to_prune.clone();
            transaction.write_steps(&Journal::new(
                self.root,
                &plan.summary,
                steps,
                directories_to_prune,
                plan.undone_number,
            ))?;
        }
        for (path, text) in &plan.project.snapshot.package_sources {
            // Errors are ignored: the write succeeded, and the user can be asked for the source again.
            let _ = transaction.write_file(path, Some(&FileContent::new(text, DEFAULT_MODE)), None);
        }
        for change in plan
            .changes
            .iter()
            .filter(|change| change.category == FileCategory::Lock)
        {
            let (location, path) = (
                plan.project.snapshot.location(),
                self.root.join(&change.path),
            );
            match &change.after {
                Some(content) => last_good::save_last_good(location, &path, &content.bytes),
                None => last_good::remove_last_good(location, &path),
            }
        }
        Ok(())
    }

    /// Returns the `planned` steps that remain after `interrupted` is recovered. The two writes are separate
    /// history entries, so that an undo never restores a partial write.
    fn compute_remaining_steps(
        &self,
        interrupted: &InterruptedWrite,
        planned: Vec<WriteStep>,
    ) -> Result<Vec<WriteStep>> {
        let mut steps: BTreeMap<String, WriteStep> = planned
            .into_iter()
            .map(|step| (step.path.clone(), step))
            .collect();
        for recovery_step in &interrupted.steps {
            let path = recovery_step.path.clone();
            let desired = match steps.remove(&path) {
                Some(planned) => planned.after,
                None => recovery_step.before.clone(),
            };
            let is_executable =
                |content: &Option<FileContent>| content.as_ref().map(FileContent::is_executable);
            if !has_same_bytes(desired.as_ref(), recovery_step.after.as_ref())
                || is_executable(&desired) != is_executable(&recovery_step.after)
            {
                let before = FileContent::read_no_follow(&self.root.join(&path), &path)?;
                steps.insert(
                    path.clone(),
                    WriteStep {
                        path,
                        before,
                        after: desired,
                    },
                );
            }
        }
        Ok(steps.into_values().collect())
    }
}
