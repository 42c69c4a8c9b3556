//! The old and the new command of a hook that awaits approval.

use hookboard::inspect::approval::PendingApproval;
use hookboard::protocol::HookCommand;

use super::text::{Paragraph, append_section, styled};
use super::theme::{ERROR, SUCCESS, WARNING};

pub fn build_approval_content(pending: &[PendingApproval]) -> Vec<Paragraph> {
    let warning = "Once approved, these run with your permissions, unsandboxed.";
    let mut paragraphs = vec![styled![WARNING.bold() => warning].into()];
    for approval in pending {
        append_section(
            &mut paragraphs,
            &approval.id,
            format_command_change(approval),
        );
    }
    paragraphs
}

pub fn format_command_change(approval: &PendingApproval) -> Vec<Paragraph> {
    let old_lines = approval.old.iter().flat_map(HookCommand::format_lines);
    let new_lines = approval.new.format_lines().into_iter();
    old_lines
        .map(|line| (ERROR, "old  ", line))
        .chain(new_lines.map(|line| (SUCCESS, "new  ", line)))
        .map(|(style, label, line)| {
            Paragraph::with_label(styled![style.bold() => label], styled![style => line])
        })
        .collect()
}
