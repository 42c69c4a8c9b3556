//! Decides the violations that depend on whether the call would lose work. Git is asked last, and only if no rule
//! has denied the call.

use super::writes::UNCOMMITTED_RULE;
use super::{RuleEvaluator, format_pack_reason};
use crate::guard::project::loss::{self, Loss, LossScope};
use crate::guard::project::packs::PackRule;
use crate::guard::violation::Violation;
use crate::protocol::Decision;
use crate::shell::FileWrite;
use crate::shell::write_target::WriteTarget;

/// The number of ignored paths in one removal that are matched against the packs' paths.
const MAX_IGNORED_PATH_COUNT: usize = 1000;

/// The work that a command may destroy.
pub(super) enum LossSource<'e> {
    Removal(&'e FileWrite, Vec<LossScope>),
    Discard(Vec<LossScope>),
    Branches,
}

/// A violation that holds only if the call loses work.
pub(super) struct ConditionalViolation<'e> {
    rule: &'e PackRule,
    decision: Decision,
    subject: String,
    source: LossSource<'e>,
}

impl<'e> RuleEvaluator<'e> {
    /// Returns the work that the git command at `index` may destroy, if that can be determined.
    pub(super) fn find_git_loss_source(&self, index: usize) -> Option<LossSource<'e>> {
        if loss::is_branch_deletion(&self.effects.commands[index]) {
            return Some(LossSource::Branches);
        }
        loss::list_discard_scopes(self.effects, index).map(LossSource::Discard)
    }

    /// Reports a violation of the rule `name`. If that rule asks, and `source` has nothing to lose, the call passes.
    pub(super) fn report_unless_lossless(
        &mut self,
        name: &str,
        command_index: Option<usize>,
        subject: String,
        source: Option<LossSource<'e>>,
    ) {
        let Some(rule) = self.find_rule(name) else {
            return;
        };
        let decision = self.limit_decision(rule, command_index);
        let can_pass = rule.decision == Decision::Ask
            && self.reads_worktree_state
            && !self.effects.has_unknown_directory;
        match source {
            _ if decision == Decision::Allow => {}
            Some(source) if can_pass || name == UNCOMMITTED_RULE => {
                self.conditional_violations.push(ConditionalViolation {
                    rule,
                    decision,
                    subject,
                    source,
                });
            }
            _ => self.report_pack_violation(name, command_index, &subject, "is forbidden"),
        }
    }

    /// Reports the conditional violations that lose work. `transcript_path` may be empty.
    pub fn check_losses(&mut self, transcript_path: &str) {
        let violations = std::mem::take(&mut self.conditional_violations);
        if violations.is_empty() || self.is_denied() {
            return;
        }
        let scope_lists =
            Vec::from_iter(violations.iter().map(|violation| match &violation.source {
                LossSource::Removal(_, scopes) | LossSource::Discard(scopes) => scopes.as_slice(),
                LossSource::Branches => &[],
            }));
        let mut losses = loss::find_losses(
            &scope_lists,
            self.effects,
            self.path_context,
            transcript_path,
        );
        // One query covers all branch deletions.
        let is_branch_deletion =
            |violation: &ConditionalViolation<'_>| matches!(violation.source, LossSource::Branches);
        if let Some(index) = violations.iter().position(is_branch_deletion) {
            losses[index] = loss::find_branch_loss(&self.effects.commands);
        }
        let mut ignored_targets = Vec::new();
        for (violation, loss) in violations.iter().zip(&losses) {
            if let LossSource::Removal(write, _) = violation.source {
                let paths = loss.ignored_paths.iter().take(MAX_IGNORED_PATH_COUNT);
                ignored_targets
                    .extend(paths.map(|path| WriteTarget::new(write, path, self.path_context)));
            }
        }
        let protected_paths = self.build_path_set(&self.settings.protected_paths);
        self.check_pack_paths(&Vec::from_iter(&ignored_targets), &protected_paths);
        let mut total_loss = Loss::default();
        let mut strictest: Option<&ConditionalViolation<'_>> = None;
        for (violation, loss) in violations.iter().zip(losses) {
            if !loss.is_empty() && strictest.is_none_or(|other| violation.decision > other.decision)
            {
                strictest = Some(violation);
            }
            total_loss.files.extend(loss.files);
            total_loss.note = total_loss.note.or(loss.note);
        }
        if let Some(violation) = strictest {
            self.record_loss(violation, &total_loss.describe(self.path_context));
        }
    }

    fn record_loss(&mut self, violation: &ConditionalViolation<'_>, description: &str) {
        let ConditionalViolation {
            rule,
            decision,
            subject,
            ..
        } = violation;
        match &mut self.violation {
            // The user who approves the other violation must also see what is lost.
            Some(other) if other.decision == *decision => other.reason.extend([" ", description]),
            _ => self.record_violation(*decision, || {
                let reason = format_pack_reason(rule, *decision, subject, "is forbidden");
                Violation::new(rule.name, format!("{reason} {description}"))
            }),
        }
    }
}
