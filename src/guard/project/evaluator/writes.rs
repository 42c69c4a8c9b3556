//! Checks the files that a call changes against the protected paths and the `files` rules.

use std::cell::OnceCell;

use super::RuleEvaluator;
use super::losses::LossSource;
use crate::base::paths::normalize_path;
use crate::guard::path_set::PathSet;
use crate::guard::project::disposable::{is_disposable, is_tool_output};
use crate::guard::project::packs::PackRule;
use crate::guard::project::secret_files::{is_safe_secret_write, is_tracked_env_file};
use crate::guard::project::{created_paths, file_rules, hook_scripts, loss};
use crate::protocol::Decision;
use crate::shell::path_context::ResolvedPath;
use crate::shell::write_target::WriteTarget;
use crate::shell::{ExecutionHost, FileWrite, ShellCommand, WriteKind};

const SOURCE_RULE: &str = "files.delete-source";
pub(super) const UNCOMMITTED_RULE: &str = "files.uncommitted";
const HOOK_SCRIPT_RULE: &str = "hooks.scripts";
/// The number of entries below the removed directories that are matched against `protected_paths`.
const MAX_SEARCHED_ENTRY_COUNT: usize = 20_000;

impl<'e> RuleEvaluator<'e> {
    fn find_writing_command(&self, write: &FileWrite) -> Option<&'e ShellCommand> {
        write
            .command_index
            .map(|index| &self.effects.commands[index])
    }

    pub fn check_writes(&mut self, targets: &[WriteTarget<'e>]) {
        if self.effects.writes.is_empty() {
            return;
        }
        let protected_paths = self.build_path_set(&self.settings.protected_paths);
        self.check_protected_paths(targets, &protected_paths);
        let mut targets = Vec::from_iter(targets);
        targets.retain(|target| !protected_paths.has_exception_for(&target.resolved_path));
        created_paths::retain_preexisting(&mut targets, self.effects);
        // The removal of the project includes every protected path, which would be a misleading reason.
        let (enclosing_targets, other_targets): (Vec<_>, Vec<_>) = targets
            .iter()
            .partition(|target| file_rules::encloses_project(target, self.path_context));
        self.check_locations(&enclosing_targets, &protected_paths);
        self.check_pack_paths(&targets, &protected_paths);
        self.check_locations(&other_targets, &protected_paths);
        for write in &self.effects.writes {
            if write.host == ExecutionHost::Remote
                && file_rules::is_destructive_remote_removal(
                    write,
                    self.find_writing_command(write),
                )
            {
                let subject = format!("removing {}", write.raw_path);
                self.report_pack_violation(
                    "infrastructure.remote-files",
                    write.command_index,
                    &subject,
                    "is forbidden",
                );
            }
        }
    }

    fn check_protected_paths(
        &mut self,
        targets: &[WriteTarget<'_>],
        protected_paths: &PathSet<'_>,
    ) {
        if self.settings.protected_paths.is_empty() {
            return;
        }
        let mut budget = MAX_SEARCHED_ENTRY_COUNT;
        for target in targets {
            let affected_path = protected_paths.find_affected_path(target);
            if let Some(resolved_path) = affected_path
                .or_else(|| find_protected_descendant(target, protected_paths, &mut budget))
            {
                let subject = resolved_path.to_display_string();
                self.report_policy_violation(
                    "protected_paths",
                    Decision::Deny,
                    &subject,
                    "is protected",
                );
            }
        }
    }

    /// Checks `targets` against the `files` rules.
    fn check_locations(&mut self, targets: &[&WriteTarget<'e>], protected_paths: &PathSet<'_>) {
        let path_context = self.path_context;
        for targets in targets.chunk_by(|left, right| std::ptr::eq(left.write, right.write)) {
            let write = targets[0].write;
            let command = self.find_writing_command(write);
            let verb = if write.kind.removes_path() {
                "removing"
            } else {
                "changing"
            };
            let is_exempt = |_: &(&str, String)| {
                protected_paths
                    .has_exception_for(&path_context.classify_path(normalize_path(&write.path)))
            };
            let unexpanded = file_rules::find_unexpanded_violation(write, command, path_context);
            let expanded = targets.iter().filter_map(|target| {
                let rule = file_rules::find_violated_rule(target, command, path_context)?;
                Some((rule, target.resolved_path.to_display_string()))
            });
            let (mut source_path, mut has_violation) = (None, false);
            for (rule, path) in unexpanded
                .filter(|violation| !is_exempt(violation))
                .into_iter()
                .chain(expanded)
            {
                if rule == SOURCE_RULE {
                    source_path.get_or_insert(path);
                } else {
                    has_violation |= self.find_rule(rule).is_some();
                    self.report_pack_violation(
                        rule,
                        write.command_index,
                        &format!("{verb} {path}"),
                        "is forbidden",
                    );
                }
            }
            if let Some(path) = &source_path {
                let scopes = loss::list_removal_scopes(targets, self.effects);
                let source = scopes.map(|scopes| LossSource::Removal(write, scopes));
                self.report_unless_lossless(
                    SOURCE_RULE,
                    write.command_index,
                    format!("{verb} {path}"),
                    source,
                );
            }
            let is_judged =
                has_violation || (source_path.is_some() && self.find_rule(SOURCE_RULE).is_some());
            if (write.kind == WriteKind::Remove || write.discards_content) && !is_judged {
                self.check_uncommitted_work(targets);
            }
        }
    }

    /// Reports the removal of `targets`, which belong to one write, if it loses uncommitted work.
    fn check_uncommitted_work(&mut self, targets: &[&WriteTarget<'e>]) {
        let write = targets[0].write;
        if !self.reads_worktree_state || self.is_replaced_by_next_write(write) {
            return;
        }
        let mut scopes = loss::list_removal_scopes(targets, self.effects).unwrap_or_default();
        let has_move = || {
            self.effects
                .commands
                .iter()
                .take(100)
                .any(|command| command.is_program("mv"))
        };
        scopes.retain(|scope| {
            let resolved_path = self.path_context.classify_path(scope.path.clone());
            let may_hold_work = match &resolved_path.project_relative {
                Some(name) => !is_tool_output(name) && !scope.path.join("pyvenv.cfg").exists(),
                // A temporary directory can contain a worktree.
                None => {
                    self.path_context.is_in_repository(&resolved_path)
                        || self.contains_worktree(&scope.path)
                }
            };
            may_hold_work
                && !scope.name_pattern.as_deref().is_some_and(is_tool_output)
                && (scope.path.exists() || has_move())
        });
        if !scopes.is_empty() {
            let verb = if write.discards_content {
                "overwriting"
            } else {
                "removing"
            };
            let subject = format!("{verb} {}", write.raw_path);
            let source = LossSource::Removal(write, scopes);
            self.report_unless_lossless(
                UNCOMMITTED_RULE,
                write.command_index,
                subject,
                Some(source),
            );
        }
    }

    fn contains_worktree(&self, path: &std::path::Path) -> bool {
        let roots = self
            .other_worktrees
            .get_or_init(|| self.path_context.list_other_worktrees());
        roots.iter().any(|root| root.starts_with(path))
    }

    /// Returns whether the call writes the file that `write` removes again, which is how a patch overwrites a file.
    fn is_replaced_by_next_write(&self, write: &FileWrite) -> bool {
        let writes = &self.effects.writes;
        let next_write = writes
            .element_offset(write)
            .and_then(|index| writes.get(index + 1));
        next_write.is_some_and(|next| next.path == write.path && next.kind == WriteKind::Replace)
            && write.path.is_file()
    }

    /// Checks `targets` against the `write` and `remove` lines of the packs.
    pub(super) fn check_pack_paths(
        &mut self,
        targets: &[&WriteTarget<'_>],
        protected_paths: &PathSet<'_>,
    ) {
        let mut targets = targets.to_vec();
        targets.retain(|target| !is_disposable(&target.resolved_path, self.path_context));
        if targets.is_empty() {
            return;
        }
        let paths = targets
            .iter()
            .flat_map(|target| [&target.resolved_path.path, &target.write.path]);
        let all_paths = String::from_iter(paths.map(|path| path.to_string_lossy().to_lowercase()));
        let has_removal = targets
            .iter()
            .any(|target| target.write.kind.removes_path());
        for rule in self.rules {
            let write_paths =
                self.build_path_set(match has_removal || rule.may_protect(&all_paths) {
                    true => rule.get_write_patterns(),
                    false => Vec::new(),
                });
            let removal_paths = OnceCell::new();
            for target in &targets {
                let command = self.find_writing_command(target.write);
                if self.is_harmless_write(rule, target, command) {
                    continue;
                }
                let mut affected_path = write_paths.find_affected_path(target);
                if rule.pack == "secrets" && affected_path.as_ref().is_some_and(is_tracked_env_file)
                {
                    let mut entries = target.list_removed_entries().iter();
                    affected_path = entries
                        .find(|entry| write_paths.contains(entry) && !is_tracked_env_file(entry))
                        .cloned();
                } else if rule.name == HOOK_SCRIPT_RULE
                    && hook_scripts::is_run_by_hook(&target.resolved_path)
                {
                    affected_path = Some(target.resolved_path.clone());
                }
                // Moving a database preserves its data, but moving a hook disables it.
                let clears_executable_bit = command.is_some_and(|command| {
                    command.is_program("chmod") && command.has_argument("-x a-x")
                });
                let disables_hook = rule.pack == "hooks"
                    && (clears_executable_bit || target.write.kind.removes_path());
                if affected_path.is_none()
                    && (target.write.kind == WriteKind::Remove || disables_hook)
                {
                    affected_path = removal_paths
                        .get_or_init(|| self.build_path_set(rule.get_path_patterns("remove")))
                        .find_affected_path(target);
                }
                if let Some(resolved_path) = affected_path
                    .filter(|path| !protected_paths.has_exception_in_any_checkout(path))
                {
                    let verb = if rule.decision == Decision::Ask {
                        "changing "
                    } else {
                        ""
                    };
                    let subject = format!("{verb}{}", resolved_path.to_display_string());
                    self.report_pack_violation(
                        rule.name,
                        target.write.command_index,
                        &subject,
                        "is protected",
                    );
                }
            }
        }
    }

    fn is_harmless_write(
        &self,
        rule: &PackRule,
        target: &WriteTarget<'_>,
        command: Option<&ShellCommand>,
    ) -> bool {
        let is_touch = target.write.kind == WriteKind::Touch;
        match rule.pack {
            _ if rule.name == HOOK_SCRIPT_RULE => {
                is_touch
                    || command.is_some_and(|command| {
                        command.is_program("chmod") && command.has_argument("+x u+x a+x 755")
                    })
            }
            // In the directory of git or of an agent, even an empty file has an effect.
            "git" | "hooks" => false,
            "secrets" => {
                is_touch
                    || command.is_some_and(|command| {
                        is_safe_secret_write(command, target, self.path_context)
                    })
            }
            _ => is_touch,
        }
    }
}

/// Returns a path in `protected_paths` at any depth below the directory that the write to `target` removes.
/// Each entry reduces `budget`.
fn find_protected_descendant(
    target: &WriteTarget<'_>,
    protected_paths: &PathSet<'_>,
    budget: &mut usize,
) -> Option<ResolvedPath> {
    let mut pending = target.list_removed_entries().to_vec();
    while let Some(entry) = pending.pop() {
        *budget = budget.checked_sub(1)?;
        if protected_paths.contains(&entry) {
            return Some(entry);
        }
        if !entry.project_relative.as_deref().is_none_or(is_tool_output)
            && !entry.path.join(".git").is_file()
        {
            pending.extend(entry.list_children());
        }
    }
    None
}
