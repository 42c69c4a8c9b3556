//! Stages the recovery from interrupted writes and merge conflicts before a snapshot is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::interrupted::InterruptedWrite;
use super::snapshot::Snapshot;
use crate::base::{Error, Result};

/// The interrupted write and merge conflicts found in a snapshot, and notices about the staged repairs.
#[derive(Default)]
pub(crate) struct RecoveryState {
    pub interrupted_write: Option<Result<InterruptedWrite>>,
    /// The merge conflicts that must be resolved manually, by path.
    pub conflicts: BTreeMap<String, Error>,
    pub notices: Vec<String>,
}

impl Snapshot {
    /// Stages the recovery of an interrupted write, then calls `repair`. Runs only once per snapshot. The
    /// staged files become part of every plan and its preview.
    pub(crate) fn recover_once(&mut self, repair: impl FnOnce(&mut Self, &mut RecoveryState)) {
        if self.recovery.is_some() {
            return;
        }
        // `repair` may load a project from a clone of this snapshot, which must not start another recovery.
        self.recovery = Some(Arc::default());
        let mut recovery = RecoveryState {
            interrupted_write: InterruptedWrite::detect_in(self).transpose(),
            ..RecoveryState::default()
        };
        match &recovery.interrupted_write {
            Some(Ok(interrupted_write)) => {
                interrupted_write.stage_recovery(self);
                recovery.notices.push(interrupted_write.format_notice());
            }
            Some(Err(error)) => recovery.notices.push(error.to_string()),
            None => {}
        }
        repair(self, &mut recovery);
        self.recovery = Some(Arc::new(recovery));
    }

    pub(crate) fn get_interrupted_write(&self) -> Result<Option<&InterruptedWrite>> {
        let found = self
            .recovery
            .as_ref()
            .and_then(|recovery| recovery.interrupted_write.as_ref());
        found.map(Result::as_ref).transpose().map_err(Error::clone)
    }

    /// Returns the notices about an interrupted write or a merge that the next write would repair.
    pub fn recovery_notices(&self) -> Vec<String> {
        match &self.recovery {
            Some(recovery) => recovery.notices.clone(),
            None => Vec::new(),
        }
    }

    /// Returns the merge conflicts that must be resolved manually.
    pub fn unresolved_conflicts(&self) -> impl Iterator<Item = &Error> {
        self.recovery
            .iter()
            .flat_map(|recovery| recovery.conflicts.values())
    }
}
