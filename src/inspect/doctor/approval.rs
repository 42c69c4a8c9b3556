//! Finds the applied commands that do not run because the user has not approved them.

use super::ActiveHooks;
use super::finding::{Finding, FindingKind, Severity};
use crate::agents;
use crate::inspect::approval::{self, PendingApproval};
use crate::routes::CellState;
use crate::sources::Project;

pub(super) fn check_approvals(project: &Project, active_hooks: &ActiveHooks) -> Vec<Finding> {
    let pending = match approval::list_pending_approvals(project) {
        Ok(pending) => pending,
        Err(error) => {
            return vec![Finding::from_error(
                Severity::Error,
                FindingKind::BrokenApprovals,
                &error,
            )];
        }
    };
    // A local mute is how a user declines a command.
    let is_declined = |approval: &PendingApproval| {
        let mut cells = active_hooks
            .cells
            .iter()
            .filter(|cell| cell.hook.id == approval.id)
            .peekable();
        cells.peek().is_some() && cells.all(|cell| cell.state == CellState::MutedLocally)
    };
    pending
        .into_iter()
        .filter(|approval| !is_declined(approval))
        .map(build_finding)
        .collect()
}

fn build_finding(approval: PendingApproval) -> Finding {
    let adjective = if approval.old.is_some() {
        "changed"
    } else {
        "new"
    };
    let cause = format!(
        "{} does not run until its {adjective} command is approved",
        approval.id
    );
    let fix = match agents::find_caller_variable() {
        Some(_) => {
            "an agent cannot approve it; ask the user to run `hookboard approve` in a terminal"
        }
        None => "review it with `hookboard approve`",
    };
    let mut finding = Finding::new(
        Severity::Warning,
        FindingKind::UnapprovedCommand,
        cause,
        fix,
    );
    finding.hook_id = Some(approval.id.clone());
    finding.approval = Some(Box::new(approval));
    finding
}
