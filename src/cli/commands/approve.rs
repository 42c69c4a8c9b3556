//! The `approve` command, which shows and approves the commands that arrived without the user's own apply.

use hookboard::base::Result;
use hookboard::base::text::format_count;
use hookboard::inspect::approval::{self, PendingApproval};
use hookboard::protocol::HookCommand;
use serde_json::json;

use crate::cli::args::{ScopeFlags, WriteFlags};
use crate::cli::context::CommandContext;
use crate::cli::output::{CYAN, GREEN, PLAIN, RED, TextBuffer};
use crate::cli::{EXIT_CHECK_FAILED, EXIT_SUCCESS};

/// Review and approve commands that a pull added or changed
///
/// Such a hook does not run until you approve its command for this clone. An agent cannot approve.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard approve
  hookboard approve format --apply")]
pub struct ApproveArgs {
    /// The id of a hook, extension or plugin [default: all that await approval]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Approve without asking for confirmation
    #[arg(long, conflicts_with = "check")]
    apply: bool,
    /// Exit 1 if a command awaits approval
    #[arg(long)]
    check: bool,
}

impl ApproveArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let output = &context.output;
        let flags = context.top_level_write_flags.merge_with(WriteFlags {
            apply: self.apply,
            check: self.check,
            ..WriteFlags::default()
        });
        let is_preview = !flags.apply && (flags.check || flags.diff || output.is_json);
        if !is_preview {
            approval::require_user()?;
        }
        let project = context
            .resolve_project_target(ScopeFlags::default())?
            .load_project();
        let pending = approval::select_pending_approvals(&project, &self.ids)?;
        if !output.is_json {
            output.print_text(|buffer| render_pending_approvals(buffer, &pending));
        }
        let is_approved = !pending.is_empty()
            && !is_preview
            && (flags.apply
                || output.is_interactive()
                    && output.prompt_confirmation("Approve these commands?"));
        if is_approved {
            approval::approve_commands(&project, &pending)?;
        }
        if output.is_json {
            output.print_json(&json!({"commands": pending, "approved": is_approved}));
        } else if is_approved {
            output.print_line(
                GREEN,
                format!("Approved {}.", format_count(pending.len(), "command")),
            );
        } else if !pending.is_empty() {
            output.print_notice(
                "Nothing was approved. `hookboard approve --apply` approves without asking.",
            );
        }
        Ok(if is_approved || pending.is_empty() {
            EXIT_SUCCESS
        } else {
            EXIT_CHECK_FAILED
        })
    }
}

fn render_pending_approvals(buffer: &mut TextBuffer, pending: &[PendingApproval]) {
    if pending.is_empty() {
        buffer.append_line(GREEN, "No command awaits approval.");
        return;
    }
    buffer.append_heading("Once approved, these run with your permissions, unsandboxed");
    for approval in pending {
        let state = if approval.old.is_some() {
            " has changed"
        } else {
            " is new"
        };
        buffer
            .append_text(PLAIN, "  ")
            .append_text(CYAN, &approval.id)
            .append_line(PLAIN, state);
        render_command_change(buffer, approval);
    }
    buffer.append_blank_line();
}

/// Renders the old and the new command in full.
pub fn render_command_change(buffer: &mut TextBuffer, approval: &PendingApproval) {
    for line in approval.old.iter().flat_map(HookCommand::format_lines) {
        buffer.append_line(RED, format!("    - {line}"));
    }
    for line in approval.new.format_lines() {
        buffer.append_line(GREEN, format!("    + {line}"));
    }
}
