//! Simulates one command: its effects on the shell state and on files, and the commands that it starts.

use std::path::Path;
use std::rc::Rc;

use super::analyzer::{PipelinePosition, ShellAnalyzer};
use super::command::{ExecutionHost, ShellCommand};
use super::environment::{ShellScope, parse_assignment};
use super::wrappers::{self, NestedInvocation};
use super::writes::{self, FileWrite, WriteKind};
use super::{AnalysisError, MAX_PATH_LENGTH, UNKNOWN_PLACEHOLDER, inline_code, output};
use crate::base::paths::{normalize_path, to_slash_path};

/// The budget cost of a command or a write in addition to its text.
const RECORD_OVERHEAD_BYTES: usize = 200;
const MAX_COMMAND_COUNT: usize = 25_000;
const MAX_TRACKED_LINKS: usize = 100;

impl ShellAnalyzer<'_> {
    /// Simulates `command` and returns its predicted output.
    pub(super) fn simulate_command(
        &mut self,
        command: ShellCommand,
        scope: &mut ShellScope,
        position: &PipelinePosition,
    ) -> Result<Rc<str>, AnalysisError> {
        match command.program.as_str() {
            "cd" | "pushd" | "popd" => {
                self.change_directory(&command, scope, position)?;
                return Ok(Rc::default());
            }
            "export" | "declare" | "local" | "readonly" | "typeset" => {
                for word in &command.args {
                    let Some((name, value)) = parse_assignment(word) else {
                        continue;
                    };
                    scope.set_variable(name, value);
                    if command.is_program("export") {
                        scope.export_variable(word);
                    }
                }
            }
            "set" => scope.exits_on_error |= command.has_option("-e"),
            _ => {}
        }
        let output = output::predict_output(&command, self.path_context);
        self.record_command(command, scope)?;
        Ok(output)
    }

    fn change_directory(
        &mut self,
        command: &ShellCommand,
        scope: &mut ShellScope,
        position: &PipelinePosition,
    ) -> Result<(), AnalysisError> {
        let returns_to_previous =
            command.is_program("popd") || command.args.iter().any(|arg| arg == "-");
        let target = match command.get_operands("").first() {
            _ if returns_to_previous => scope.get_variable("OLDPWD").map_or(&*scope.cwd, Path::new),
            Some(target) => Path::new(*target),
            None => &self.path_context.home,
        };

        self.effects.has_unknown_directory |= to_slash_path(target).contains('$');
        // `..` relative to an unknown directory is also unknown.
        let is_unknown = to_slash_path(target).contains('$')
            && target.is_relative()
            && target.iter().any(|name| name == "..");
        let directory = normalize_path(&scope.cwd.join(if is_unknown {
            Path::new(UNKNOWN_PLACEHOLDER)
        } else {
            target
        }));
        if directory.as_os_str().len() > MAX_PATH_LENGTH {
            return Err(AnalysisError::PathTooLong);
        }
        // After a failed `cd x;`, the rest of the command line runs in the previous directory.
        let can_assume_success =
            position.is_status_checked || scope.exits_on_error || self.has_created_directory;
        if can_assume_success || scope.host != ExecutionHost::Local || directory.is_dir() {
            let previous_cwd = std::mem::replace(&mut scope.cwd, directory);
            scope.set_variable("OLDPWD", &to_slash_path(&previous_cwd));
        }
        Ok(())
    }

    fn record_command(
        &mut self,
        mut command: ShellCommand,
        scope: &ShellScope,
    ) -> Result<(), AnalysisError> {
        if self.effects.commands.len() >= MAX_COMMAND_COUNT {
            return Err(AnalysisError::TooLarge);
        }
        let argument_bytes: usize = command.args.iter().map(|arg| arg.len() + 8).sum();
        self.charge_budget(RECORD_OVERHEAD_BYTES + argument_bytes + command.cwd.as_os_str().len())?;
        // Charge only a fraction: few commands scan their stdin, but a loop can repeat them many times.
        self.charge_budget(command.stdin.len() / 4)?;
        self.has_created_directory |=
            command.is_program("mkdir mktemp") || command.has_argument("clone worktree");
        let mut invocations = wrappers::extract_nested_invocations(&command, self.wrappers)?;
        invocations.extend(inline_code::extract_equivalent_commands(&command));
        // In `ssh host tool --help`, `--help` belongs to `tool` and not to `ssh`.
        command.is_preview = invocations.is_empty() && command.is_preview_request();
        let index = self.effects.commands.len();
        if !command.is_preview {
            for mut write in writes::list_command_writes(&command) {
                write.command_index = Some(index);
                write.host = command.host;
                self.record_write(write)?;
            }
        }
        if command.is_program("ln") {
            self.record_links(&command);
        }
        let mut inner_scope = None;
        if !invocations.is_empty() {
            let mut scope = scope.clone();
            scope.exported = command.env.clone();
            for (name, value) in command.env.iter().filter_map(|word| parse_assignment(word)) {
                scope.set_variable(name, value);
            }
            inner_scope = Some(scope);
        }
        let is_output_visible = command.is_output_visible;
        self.effects.commands.push(command);
        if let Some(scope) = inner_scope {
            for mut invocation in invocations {
                if let NestedInvocation::Command(child) = &mut invocation {
                    child.wrapper_index = Some(index);
                }
                self.with_increased_depth(|analyzer| {
                    analyzer.analyze_invocation(invocation, &scope)
                })?;
            }
            if !is_output_visible {
                self.mark_output_hidden(index..self.effects.commands.len());
            }
        }
        Ok(())
    }

    fn analyze_invocation(
        &mut self,
        invocation: NestedInvocation,
        scope: &ShellScope,
    ) -> Result<(), AnalysisError> {
        match invocation {
            NestedInvocation::Command(command) => self.record_command(command, scope),
            NestedInvocation::NestedScript(script) => {
                let mut scope = scope.clone();
                scope.cwd = script.cwd;
                scope.host = script.host;
                for (index, value) in script.parameters.iter().enumerate().take(10) {
                    scope.set_variable(&index.to_string(), value);
                }
                self.analyze_script(&script.text, &mut scope, script.stdin)
            }
        }
    }

    fn record_links(&mut self, ln: &ShellCommand) {
        for (source, name) in writes::list_copy_pairs(ln) {
            let link = normalize_path(&ln.cwd.join(name));
            let base = match link.parent() {
                Some(directory) if ln.has_option("-s --symbolic") => directory,
                _ => &ln.cwd,
            };
            if self.links.len() < MAX_TRACKED_LINKS {
                self.links.push((link.clone(), base.join(source)));
            }
        }
    }

    pub(super) fn record_write(&mut self, write: FileWrite) -> Result<(), AnalysisError> {
        write.check_path_length()?;
        self.charge_budget(RECORD_OVERHEAD_BYTES + write.path.as_os_str().len())?;
        let path = normalize_path(&write.path);
        let mut links = self.links.iter();
        let link_target_path = links.find_map(|(link, source)| {
            let rest = path.strip_prefix(link).ok()?;
            let is_link_itself = rest.as_os_str().is_empty() && write.kind.removes_path();
            (!is_link_itself).then(|| source.join(rest))
        });
        if let Some(path) = link_target_path {
            self.effects.writes.push(FileWrite {
                path,
                kind: WriteKind::Replace,
                ..write.clone()
            });
        }
        self.effects.writes.push(write);
        Ok(())
    }
}
