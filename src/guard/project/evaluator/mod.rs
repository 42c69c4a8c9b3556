//! Evaluates one tool call against the policy and the packs. This module checks its commands.

mod losses;
mod reads;
mod writes;

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;

use super::packs::PackRule;
use super::settings::ProjectGuardSettings;
use super::{loss, predicates};
use crate::guard::command_pattern::{find_forbidding_pattern, find_last_match, match_pack_pattern};
use crate::guard::path_set::PathSet;
use crate::guard::violation::Violation;
use crate::protocol::Decision;
use crate::shell::path_context::PathContext;
use crate::shell::{CallEffects, ShellCommand};
use losses::ConditionalViolation;

/// The number of times that the predicates of one call may ask git.
const MAX_GIT_QUERY_COUNT: usize = 50;

pub struct RuleEvaluator<'e> {
    settings: &'e ProjectGuardSettings,
    rules: &'e [PackRule],
    path_context: &'e PathContext,
    effects: &'e CallEffects,
    /// Whether git may be asked about uncommitted work.
    reads_worktree_state: bool,
    git_query_count: Cell<usize>,
    /// For each command, the strictest decision that a pack may make about it and about its reads and writes.
    max_decisions: Vec<Decision>,
    /// The secret path patterns of the policy and of the packs, in that order.
    secret_path_sets: OnceCell<(PathSet<'e>, PathSet<'e>)>,
    /// The roots of the repository's other worktrees.
    other_worktrees: OnceCell<Vec<PathBuf>>,
    conditional_violations: Vec<ConditionalViolation<'e>>,
    /// The first violation with the strictest decision.
    pub violation: Option<Violation>,
}

impl<'e> RuleEvaluator<'e> {
    pub fn new(
        settings: &'e ProjectGuardSettings,
        rules: &'e [PackRule],
        path_context: &'e PathContext,
        effects: &'e CallEffects,
        reads_worktree_state: bool,
    ) -> Self {
        Self {
            settings,
            rules,
            path_context,
            effects,
            max_decisions: Vec::new(),
            secret_path_sets: OnceCell::new(),
            reads_worktree_state,
            git_query_count: Cell::new(0),
            other_worktrees: OnceCell::new(),
            conditional_violations: Vec::new(),
            violation: None,
        }
    }

    /// Returns whether a predicate may ask git, and counts the query.
    fn take_git_query(&self) -> bool {
        self.git_query_count.update(|count| count + 1);
        self.reads_worktree_state && self.git_query_count.get() <= MAX_GIT_QUERY_COUNT
    }

    pub fn is_denied(&self) -> bool {
        self.violation
            .as_ref()
            .is_some_and(|violation| violation.decision == Decision::Deny)
    }

    /// Returns the pack rule `name`, if it is enabled.
    fn find_rule(&self, name: &str) -> Option<&'e PackRule> {
        self.rules.iter().find(|rule| rule.name == name)
    }

    /// Returns the decision of `rule`, limited by the policy's patterns for the command at `command_index`.
    fn limit_decision(&self, rule: &PackRule, command_index: Option<usize>) -> Decision {
        let max_decision = command_index.map_or(Decision::Deny, |index| self.max_decisions[index]);
        rule.decision.min(max_decision)
    }

    fn record_violation(
        &mut self,
        decision: Decision,
        build_violation: impl FnOnce() -> Violation,
    ) {
        let current_decision = self.violation.as_ref().map(|violation| violation.decision);
        if decision > current_decision.unwrap_or_default() {
            self.violation = Some(Violation {
                decision,
                ..build_violation()
            });
        }
    }

    /// Records a violation of the pattern list under the policy key `key`.
    fn report_policy_violation(
        &mut self,
        key: &'static str,
        default: Decision,
        subject: &str,
        verb_phrase: &str,
    ) {
        let decision = self.settings.resolve_decision(key, default);
        let verb_phrase = select_verb_phrase(decision, verb_phrase);
        self.record_violation(decision, || {
            Violation::new(key, format!("{subject} {verb_phrase} (rule {key})."))
        });
    }

    fn report_pack_violation(
        &mut self,
        name: &str,
        command_index: Option<usize>,
        subject: &str,
        verb_phrase: &str,
    ) {
        let Some(rule) = self.find_rule(name) else {
            return;
        };
        let decision = self.limit_decision(rule, command_index);
        self.record_violation(decision, || {
            Violation::new(
                rule.name,
                format_pack_reason(rule, decision, subject, verb_phrase),
            )
        });
    }

    pub fn check_commands(&mut self) {
        let (settings, path_context, effects) = (self.settings, self.path_context, self.effects);
        for (index, command) in effects.commands.iter().enumerate() {
            let mut max_decision = Decision::Deny;
            if let Some(pattern) =
                find_forbidding_pattern(&settings.forbidden_commands, command, path_context)
            {
                self.report_policy_violation(
                    "forbidden_commands",
                    Decision::Deny,
                    &format!("`{pattern}`"),
                    "is forbidden",
                );
            }
            if let Some(pattern) =
                find_forbidding_pattern(&settings.ask_commands, command, path_context)
            {
                self.report_policy_violation(
                    "ask_commands",
                    Decision::Ask,
                    &format!("`{pattern}`"),
                    "",
                );
                max_decision = Decision::Ask;
            }
            let last_pattern = find_last_match(&settings.forbidden_commands, command, path_context);
            if command.is_preview || last_pattern.is_some_and(|pattern| pattern.starts_with('!')) {
                max_decision = Decision::Allow;
            }
            self.max_decisions.push(max_decision);
            if max_decision != Decision::Allow {
                self.check_pack_commands(index, command);
            }
        }
    }

    fn check_pack_commands(&mut self, index: usize, command: &ShellCommand) {
        for rule in self.rules {
            let evaluate_predicate = |predicate: &str| match predicate {
                "secret-file" => self.has_secret_operand(command),
                "overwrites-branch" => self.take_git_query() && loss::overwrites_branch(command),
                "below-ignored-directory" => {
                    self.take_git_query() && loss::cleans_below_ignored_directory(command)
                }
                predicate => {
                    predicates::evaluate_predicate(predicate, &self.effects.commands, index)
                }
            };
            let label = rule
                .get_values("run")
                .find_map(|pattern| match_pack_pattern(pattern, command, evaluate_predicate));
            if let Some(label) = label {
                // If a predicate matched, the program name alone would suggest that every use is blocked.
                let subject = if label.contains(' ') {
                    format!("`{label}`")
                } else {
                    format!("this use of `{label}`")
                };
                let can_pass = rule.pack == "git" && rule.decision == Decision::Ask;
                let source = can_pass.then(|| self.find_git_loss_source(index)).flatten();
                self.report_unless_lossless(rule.name, Some(index), subject, source);
            }
        }
    }

    fn build_path_set(&self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> PathSet<'e> {
        PathSet::new(patterns, self.path_context).with_nested_checkouts()
    }
}

fn format_pack_reason(
    rule: &PackRule,
    decision: Decision,
    subject: &str,
    deny_phrase: &str,
) -> String {
    format!(
        "{subject} {} (rule {}): {}. {}",
        select_verb_phrase(decision, deny_phrase),
        rule.name,
        rule.get_reason(),
        rule.get_advice()
    )
}

/// Returns the phrase that follows the subject in the reason for `decision`.
fn select_verb_phrase(decision: Decision, deny_phrase: &str) -> &str {
    match decision {
        Decision::Ask => "needs the user's approval",
        _ => deny_phrase,
    }
}
