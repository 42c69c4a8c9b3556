//! Checks the files that a call reads against the secret paths.

use std::path::Path;

use super::RuleEvaluator;
use crate::base::paths::{normalize_path, resolve_symlinks};
use crate::guard::path_set::PathSet;
use crate::guard::project::disposable::is_unrelated_temporary_file;
use crate::guard::project::secret_files::{is_copy_within_project, is_tracked_env_file};
use crate::protocol::Decision;
use crate::shell::path_context::ResolvedPath;
use crate::shell::tool_call::NormalizedToolCall;
use crate::shell::{ExecutionHost, ShellCommand, list_read_files, list_searched_names};

/// A copy with more sources than this counts as a read, even within the project.
const MAX_EXEMPT_COPY_COUNT: usize = 100;

impl<'e> RuleEvaluator<'e> {
    pub(super) fn has_secret_operand(&self, command: &ShellCommand) -> bool {
        command.get_operands("").iter().any(|file| {
            let path = normalize_path(&command.cwd.join(file));
            self.is_secret_path(&self.path_context.classify_path(path))
        })
    }

    /// Returns the secret path patterns of the policy and of the packs.
    fn get_secret_path_sets(&self) -> &(PathSet<'e>, PathSet<'e>) {
        self.secret_path_sets.get_or_init(|| {
            let pack_paths = self
                .rules
                .iter()
                .flat_map(|rule| rule.get_path_patterns("read"));
            let policy_paths = self.build_path_set(&self.settings.secret_paths);
            (
                policy_paths,
                self.build_path_set(pack_paths).with_outside_paths(),
            )
        })
    }

    fn is_secret_path(&self, resolved_path: &ResolvedPath) -> bool {
        let (policy_paths, pack_paths) = self.get_secret_path_sets();
        pack_paths.contains(resolved_path)
            && !policy_paths.has_exception_for(resolved_path)
            && !is_tracked_env_file(resolved_path)
    }

    pub fn check_reads(&mut self, call: &NormalizedToolCall<'_>) {
        for file in call.get_read_paths() {
            self.check_read_path(&self.path_context.resolve_tool_path(&file), None);
        }
        for (index, command) in self.effects.commands.iter().enumerate() {
            if command.is_preview || command.host == ExecutionHost::EphemeralContainer {
                continue;
            }
            for name in list_searched_names(command) {
                self.check_read_path(&command.cwd.join(name), Some(index));
            }
            let stays_in_project =
                |file: &str| is_copy_within_project(command, file, self.path_context);
            let mut files = list_read_files(command);
            if files.len() <= MAX_EXEMPT_COPY_COUNT {
                files.retain(|file| !stays_in_project(file));
            }
            for file in files {
                let path = command.cwd.join(file);
                let mut paths = self.path_context.expand_wildcards(&path);
                // `.env*` targets `.env` even if this checkout has no such file.
                if paths == [path] && file.ends_with('*') && !file.ends_with("/*") {
                    paths.push(command.cwd.join(file.trim_end_matches('*')));
                }
                for path in paths {
                    self.check_read_path(&path, Some(index));
                }
            }
        }
    }

    fn check_read_path(&mut self, path: &Path, command_index: Option<usize>) {
        let mut paths = vec![normalize_path(path), resolve_symlinks(path)];
        paths.dedup();
        for path in paths {
            let resolved_path = self.path_context.classify_path(path);
            if self.get_secret_path_sets().0.contains(&resolved_path) {
                self.report_policy_violation(
                    "secret_paths",
                    Decision::Deny,
                    &resolved_path.to_display_string(),
                    "may not be read",
                );
            } else if self.is_secret_path(&resolved_path)
                && !is_unrelated_temporary_file(&resolved_path, self.path_context)
            {
                self.report_pack_violation(
                    "secrets.read",
                    command_index,
                    &resolved_path.to_display_string(),
                    "may not be read",
                );
            }
        }
    }
}
