//! Opens and accepts the dialog that approves commands.

use hookboard::base::text::format_count;
use hookboard::base::{Error, Result};
use hookboard::inspect::approval::{self, PendingApproval};

use crate::tui::state::app::{App, PageContent};

impl App {
    pub fn has_pending_approvals(&self) -> bool {
        self.iter_findings()
            .any(|finding| finding.approval.is_some())
    }

    /// Opens the dialog for the selected hook if it awaits approval, and otherwise for all hooks that do.
    pub(super) fn open_approval_dialog(&mut self) -> Result<()> {
        approval::require_user()?;
        let mut pending =
            approval::list_pending_approvals(&self.workspace.primary_scope().on_disk.project)?;
        if pending.is_empty() {
            return Err(Error::new("no command awaits approval"));
        }
        if let Ok((position, scope_state)) = self.require_selection()
            && let Some(hook) = position.get_hook(scope_state)
            && pending.iter().any(|approval| approval.id == hook.id)
        {
            pending.retain(|approval| approval.id == hook.id);
        }
        self.show_page(PageContent::Approval(pending));
        Ok(())
    }

    pub(super) fn approve_commands(&mut self, pending: &[PendingApproval]) -> Result<()> {
        approval::approve_commands(&self.workspace.primary_scope().on_disk.project, pending)?;
        self.request_doctor_run();
        self.show_message(format!(
            "Approved {}.",
            format_count(pending.len(), "command")
        ));
        Ok(())
    }
}
