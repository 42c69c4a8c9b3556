//! project-guard: describes the project's policy to the agent, and checks tool calls against the policy and
//! the packs.

mod created_paths;
mod disposable;
mod evaluator;
mod file_rules;
mod hook_scripts;
mod loss;
mod packs;
mod predicates;
mod queries;
mod secret_files;
mod settings;

use std::path::Path;

use super::keyword_filter::{self, KeywordFilter};
use super::policy::Policy;
use super::violation::Violation;
use super::{Guard, GuardContext, GuardOutcome, hook_files};
use crate::base::Result;
use crate::protocol::Event;
use crate::shell::wildcard::is_in_word_list;
use crate::shell::write_target::WriteTarget;
use evaluator::RuleEvaluator;
use packs::PackRule;

pub use settings::{POLICY_KEYS, ProjectGuardSettings};

/// The start of the extension's default rule, which applies only to a project that has `CONSTITUTION_FILE`.
const CONSTITUTION_RULE: &str =
    "Follow the project's constitution, .specify/memory/constitution.md";
const CONSTITUTION_FILE: &str = ".specify/memory/constitution.md";

pub struct ProjectGuard {
    policy: Policy,
    settings: ProjectGuardSettings,
    rules: Vec<PackRule>,
}

impl ProjectGuard {
    pub fn new(policy: Policy) -> Result<Self> {
        let (settings, rules) = ProjectGuardSettings::from_policy(&policy)?;
        Ok(Self {
            policy,
            settings,
            rules,
        })
    }

    fn check_tool_call(&self, context: &GuardContext<'_>) -> Option<Violation> {
        let GuardContext {
            call, path_context, ..
        } = context;
        let effects = match context.get_effects(&self.settings.wrappers) {
            Ok(effects) => effects,
            Err(error) => return Some(Violation::from_analysis_error(error)),
        };
        path_context.set_added_worktrees(created_paths::list_added_worktrees(&effects));
        let targets = WriteTarget::collect_local(&effects, path_context);
        let mut evaluator = RuleEvaluator::new(
            &self.settings,
            &self.rules,
            path_context,
            &effects,
            context.reads_worktree_state,
        );
        evaluator.check_commands();
        evaluator.check_writes(&targets);
        evaluator.check_reads(call);
        if evaluator.is_denied() {
            return evaluator.violation;
        }
        let build_filter = || self.build_keyword_filter(&path_context.root);
        hook_files::check_hook_files(path_context, &effects, &targets)
            .or_else(|| {
                Violation::check_unparsed_text(&effects, "", &path_context.root, build_filter)
            })
            .or_else(|| {
                evaluator.check_losses(&call.fields.get_text("transcriptPath"));
                evaluator.violation
            })
    }

    /// Returns the items of the policy's lists, each list under a heading. `rules` replaces the policy's.
    fn describe_policy_lists(&self, rules: &[String]) -> Vec<String> {
        let settings = &self.settings;
        let lists: [(&str, &[String]); 5] = [
            ("Follow these rules", rules),
            (
                "These commands are denied (a|b means either, ! marks an exception)",
                &settings.forbidden_commands,
            ),
            (
                "These commands need the user's approval",
                &settings.ask_commands,
            ),
            (
                "Writes to these paths are denied (! marks an exception)",
                &settings.protected_paths,
            ),
            (
                "Reading these paths is denied (! marks an exception)",
                &settings.secret_paths,
            ),
        ];
        let mut lines = Vec::new();
        for (heading, items) in lists {
            if !items.is_empty() {
                lines.push(format!("{heading}:"));
                lines.extend(items.iter().map(|item| format!("- {item}")));
            }
        }
        lines
    }
}

impl Guard for ProjectGuard {
    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn handle_event(&self, hook_event: Event, context: &GuardContext<'_>) -> Result<GuardOutcome> {
        Ok(match hook_event {
            Event::PreToolUse => self
                .check_tool_call(context)
                .map_or(GuardOutcome::Pass, GuardOutcome::Violation),
            _ => GuardOutcome::Context(self.format_session_context(&context.path_context.root)),
        })
    }

    fn format_session_context(&self, root: &Path) -> String {
        let location = self
            .policy
            .file
            .as_ref()
            .map_or_default(|file| format!(", in {file}"));
        let mut lines = vec![format!("this project has a policy{location}.")];
        let mut rules = self.settings.rules.clone();
        rules.retain(|rule| {
            !rule.starts_with(CONSTITUTION_RULE) || root.join(CONSTITUTION_FILE).exists()
        });
        lines.extend(self.describe_policy_lists(&rules));
        let mut summaries: Vec<&str> = self
            .rules
            .iter()
            .map(|rule| packs::get_pack_summary(rule.pack))
            .collect();
        summaries.dedup();
        if !summaries.is_empty() {
            lines.push("These are denied, or need the user's approval:".to_owned());
            lines.extend(summaries.iter().map(|summary| format!("- {summary}")));
        }
        lines.join("\n")
    }

    fn describe_rules(&self) -> Vec<String> {
        let mut lines = self.describe_policy_lists(&self.settings.rules);
        for pack in self.rules.chunk_by(|a, b| a.pack == b.pack) {
            lines.push(format!("Pack {}:", pack[0].pack));
            for rule in pack {
                lines.push(format!(
                    "- {} ({}): {}",
                    rule.name,
                    rule.decision.as_str(),
                    rule.get_reason()
                ));
            }
        }
        lines
    }

    fn build_keyword_filter(&self, root: &Path) -> KeywordFilter {
        let settings = &self.settings;
        let mut builder = keyword_filter::KeywordFilterBuilder::new(root);
        builder.add_policy_commands("forbidden_commands", &settings.forbidden_commands);
        builder.add_policy_commands("ask_commands", &settings.ask_commands);
        builder.add_write_patterns("protected_paths", &settings.protected_paths);
        builder.add_read_patterns("secret_paths", &settings.secret_paths);
        for rule in &self.rules {
            for pattern in rule.get_values("run") {
                let mut predicates = pattern.split(' ').filter(|term| term.starts_with('@'));
                if predicates
                    .all(|predicate| is_in_word_list(predicate, predicates::NARROWING_PREDICATES))
                {
                    builder.add_pack_command(rule.name, pattern);
                }
            }
            for line in rule.get_values("filter") {
                builder.add_pack_command(rule.name, line);
            }
            builder.add_write_patterns(rule.name, &rule.get_write_patterns());
            builder.add_removal_patterns(rule.name, &rule.get_path_patterns("remove"));
            builder.add_read_patterns(rule.name, &rule.get_path_patterns("read"));
        }
        // A change to `packs` or `allow` can enable rules whose keywords do not occur in the changed line.
        builder.build(settings.packs.is_some() || !settings.allow.is_empty())
    }
}
