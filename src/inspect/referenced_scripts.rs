//! Finds the scripts that a hook's command line references unconditionally.
//!
//! A missing script fails `--check`, so false negatives are acceptable but false positives are not. The scan
//! stops where the rest of the line becomes conditional or the working directory becomes unknown.

use std::path::Path;

use crate::agents;
use crate::base::paths;
use crate::model::Hook;
use crate::protocol::{Action, Protocol, Scope};
use crate::shell::split::{ControlOperator, ShellWord, split_command_line};

/// Programs whose first non-option argument is the script to run.
const INTERPRETERS: [&str; 16] = [
    "sh", "bash", "zsh", "dash", "python", "python3", "node", "bun", "deno", "tsx", "ruby", "perl",
    "php", "pwsh", "source", ".",
];
/// Commands that only run the command given as their arguments.
const WRAPPERS: [&str; 8] = [
    "exec", "env", "command", "nohup", "uv", "npx", "poetry", "run",
];
/// The wrappers that choose an interpreter for a script, which therefore needs no executable bit.
const SCRIPT_RUNNERS: [&str; 3] = ["uv", "npx", "poetry"];
/// Commands after which execution cannot be determined statically.
const CONTROL_FLOW_COMMANDS: [&str; 7] = ["test", "[", "pushd", "exit", "eval", "which", "type"];
const SCRIPT_EXTENSIONS: [&str; 15] = [
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "ps1", "jq",
    "awk",
];
/// Directories of installed or built files, which do not exist in a fresh clone.
const BUILD_DIRECTORIES: [&str; 10] = [
    "node_modules",
    ".venv",
    "venv",
    "env",
    "target",
    "dist",
    "build",
    "out",
    "vendor",
    ".tox",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReferencedScript {
    /// The path relative to the root of the hook's scope, or an absolute path.
    pub path: String,
    /// Whether the script runs without an explicit interpreter, and therefore needs the executable bit.
    pub is_executed_directly: bool,
}

impl ReferencedScript {
    /// Returns whether every clone of the repository should contain this script.
    pub fn belongs_in_git(&self) -> bool {
        paths::is_safe_relative(&self.path)
            && !self
                .path
                .split('/')
                .any(|component| BUILD_DIRECTORIES.contains(&component))
    }
}

pub fn has_script_extension(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension))
}

pub fn find_referenced_scripts(hook: &Hook) -> Vec<ReferencedScript> {
    let Ok(Action::CommandLine(line)) = &hook.action else {
        return Vec::new();
    };
    // The agent imports such a file instead of executing it.
    if crate::sources::claude::is_code_file(hook) {
        return Vec::new();
    }
    // A global hook runs in whichever project the agent runs in, so its project root is unknown.
    let project_root = (hook.scope != Scope::Global).then_some(".");
    let mut scanner = ScriptScanner {
        project_root,
        plugin_root: None,
        working_directory: project_root.map(|root| hook.cwd.clone().unwrap_or(root.to_owned())),
        scripts: Vec::new(),
    };
    if let Protocol::Claude(options) = &hook.protocol {
        if options.powershell || options.unsupported_reason.is_some() {
            return Vec::new();
        }
        scanner.plugin_root = options
            .plugin
            .as_ref()
            .map(|plugin| plugin.directory.as_str());
        if let Some(words) = &options.argv {
            scanner.scan_command(words, true);
            return scanner.scripts;
        }
    }
    // Skip parsing for the common case of a command line without paths.
    if line.contains(['/', '.']) {
        scanner.scan_line(line);
    }
    scanner.scripts
}

struct ScriptScanner<'h> {
    project_root: Option<&'h str>,
    plugin_root: Option<&'h str>,
    /// The working directory of the next command, if it is known.
    working_directory: Option<String>,
    scripts: Vec<ReferencedScript>,
}

impl ScriptScanner<'_> {
    fn scan_line(&mut self, line: &str) {
        let (mut is_first, mut follows_program) = (true, false);
        for command in split_command_line(line).unwrap_or_default() {
            match command.operator {
                ControlOperator::Or | ControlOperator::Grouping => return,
                ControlOperator::Sequence | ControlOperator::And => is_first &= !follows_program,
                ControlOperator::Pipe => {}
            }
            let words = Vec::from_iter(command.words.iter().map(|word| word.text.as_str()));
            // A here-document often creates a script that a later command runs.
            if command
                .words
                .first()
                .is_some_and(ShellWord::starts_control_flow)
                || !self.scan_command(&words, is_first)
                || command.has_here_document
            {
                return;
            }
            follows_program = words.first().is_some_and(|word| *word != "cd");
        }
    }

    /// Records the script that `words` runs. Returns whether the following commands run unconditionally.
    fn scan_command(&mut self, words: &[impl AsRef<str>], is_first: bool) -> bool {
        let is_prefix_word = |word: &&str| word.contains('=') || WRAPPERS.contains(word);
        let words = words.iter().map(AsRef::as_ref);
        let mut prefix_words = words.clone().take_while(is_prefix_word);
        let has_script_runner = prefix_words.any(|word| SCRIPT_RUNNERS.contains(&word));
        let mut words = words.skip_while(is_prefix_word);
        let Some(program) = words.next() else {
            return true;
        };
        // An option in this position belongs to a wrapper, as in `command -v`.
        if CONTROL_FLOW_COMMANDS.contains(&program) || program.starts_with('-') {
            return false;
        }
        if program == "cd" {
            self.working_directory = words
                .next()
                .and_then(|directory| self.resolve_path(directory));
            return true;
        }
        let name = program.rsplit('/').next().unwrap_or(program);
        let is_interpreter = INTERPRETERS.contains(&name);
        if is_interpreter {
            let is_skipped_option =
                |word: &&str| matches!(*word, "-u" | "-x" | "-B" | "-File" | "run");
            if let Some(script) = words.find(|word| !is_skipped_option(word))
                && !script.starts_with('-')
                && (has_script_extension(script) || (is_first && script.contains('/')))
            {
                self.add_script(script, false);
            }
        } else if has_script_extension(program) || is_first {
            // A later program without a script extension is ignored: an earlier command may have built it.
            if program.contains('/') {
                self.add_script(program, !has_script_runner);
            }
        }
        true
    }

    fn add_script(&mut self, word: &str, is_executed_directly: bool) {
        if let Some(path) = self.resolve_path(word) {
            self.scripts.push(ReferencedScript {
                path,
                is_executed_directly,
            });
        }
    }

    /// Resolves `word` to a path. Returns `None` if its value is only known at run time.
    fn resolve_path(&self, word: &str) -> Option<String> {
        let (first_component, rest) = word.split_once('/').unwrap_or((word, ""));
        let variable = first_component
            .strip_prefix('$')
            .map(|name| name.trim_matches(['{', '}']));
        let home_directory = || {
            Some(paths::to_slash_path(
                &crate::base::location::get_process_home_directory()?,
            ))
        };
        let (base, rest) = match variable {
            Some(name) if name == "HOOK_PROJECT" || agents::is_project_directory_variable(name) => {
                (self.project_root?.to_owned(), rest)
            }
            Some("CLAUDE_PLUGIN_ROOT") => (self.plugin_root?.to_owned(), rest),
            Some("HOME") => (home_directory()?, rest),
            None if first_component == "~" => (home_directory()?, rest),
            None if first_component.is_empty() => (String::new(), rest),
            _ => (self.working_directory.clone()?, word),
        };
        if rest.contains(['$', '`', '*', '?', '[', '{', '\\']) {
            return None;
        }
        Some(normalize_path(&format!("{base}/{rest}")))
    }
}

/// Returns `path` without `.` and `..` components where possible. The current directory is `.`.
pub(super) fn normalize_path(path: &str) -> String {
    match paths::to_slash_path(&paths::normalize_path(Path::new(path))) {
        normalized if normalized.is_empty() => ".".to_owned(),
        normalized => normalized,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HookSource;
    use crate::protocol::Event;

    fn list_script_paths(line: &str) -> Vec<String> {
        let hook = Hook::new(
            HookSource::Inline,
            Event::Stop,
            "a",
            Ok(Action::CommandLine(line.to_owned())),
        );
        find_referenced_scripts(&hook)
            .into_iter()
            .map(|script| script.path)
            .collect()
    }

    #[test]
    fn find_referenced_scripts_handles_each_invocation_form() {
        for line in [
            "./scripts/a.sh",
            "scripts/a.sh \"$@\" 2>&1 || exit 2",
            "bash scripts/a.sh",
            "CI=1 exec sh -x \"$HOOK_PROJECT/scripts/a.sh\"",
            "\"$CLAUDE_PROJECT_DIR\"/scripts/a.sh",
            "cd \"${CLAUDE_PROJECT_DIR}\" && cd scripts && ./a.sh",
            "jq -r .tool_input.command | scripts/a.sh",
            "cargo fmt\nscripts/a.sh",
        ] {
            assert_eq!(list_script_paths(line), ["scripts/a.sh"], "{line}");
        }
        assert_eq!(
            list_script_paths("uv run python 'my hooks/b.py'"),
            ["my hooks/b.py"]
        );
    }

    #[test]
    fn find_referenced_scripts_ignores_conditional_and_dynamic_scripts() {
        for line in [
            "[ -x ./a.sh ] && ./a.sh",
            "if test -f a.sh; then sh a.sh; fi",
            "command -v ./a.sh && ./a.sh",
            "make check && ./bin/check",
            "ruff check . || ./fallback.sh",
            "cd \"$dir\" && ./a.sh",
            "python3 -m pytest tests/a.py",
            "sh -c './a.sh'",
            "echo ./a.sh > notes/b.sh",
            "./scripts/$NAME.sh",
            "\"$(git rev-parse --show-toplevel)\"/a.sh",
            "cat <<EOF\n./a.sh\nEOF",
            "cat >a.sh <<EOF\ntrue\nEOF\nsh a.sh",
            "(( CI )) && ./a.sh",
            "bash <(cat a/b)",
        ] {
            assert_eq!(list_script_paths(line), [""; 0], "{line}");
        }
    }
}
