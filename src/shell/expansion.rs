//! Expands a preprocessed word into the arguments that a program would receive.

use std::rc::Rc;

use super::analyzer::ShellAnalyzer;
use super::environment::ShellScope;
use super::preprocess::{MARKER_START, WordPart, split_at_markers};
use super::wildcard::{expand_braces, is_in_word_list};
use super::{AnalysisError, UNKNOWN_PLACEHOLDER, convert_drive_path};
use crate::base::paths::to_slash_path;

/// Separates arguments in the text that is being expanded.
const FIELD_SEPARATOR: char = MARKER_START;
/// The budget cost of an argument in addition to its text.
const ARGUMENT_OVERHEAD_BYTES: usize = 24;
/// Variables that name a well-known directory, each with its usual value. A relative value is in the home
/// directory.
const DIRECTORY_VARIABLES: [(&str, &str); 16] = [
    ("APPDATA", "AppData/Roaming"),
    ("LOCALAPPDATA", "AppData/Local"),
    ("OneDrive ONEDRIVE", "OneDrive"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("GNUPGHOME", ".gnupg"),
    ("NVM_DIR", ".nvm"),
    ("PYENV_ROOT", ".pyenv"),
    ("GOPATH", "go"),
    ("ProgramFiles PROGRAMFILES ProgramW6432", "/Program Files"),
    ("ProgramData PROGRAMDATA ALLUSERSPROFILE", "/ProgramData"),
    ("SystemRoot SYSTEMROOT windir WINDIR", "/Windows"),
];

impl ShellAnalyzer<'_> {
    /// Appends the expansion of `word` to `fields`, with brace expansion and splitting of unquoted values.
    pub(super) fn expand_to_fields(
        &mut self,
        word: &str,
        scope: &ShellScope,
        fields: &mut Vec<String>,
    ) -> Result<(), AnalysisError> {
        for expanded_word in expand_braces(word)? {
            let mut text = String::new();
            let rest = self.expand_tilde(&expanded_word, &mut text);
            self.expand_markers(rest, scope, true, &mut text)?;
            self.charge_budget(
                ARGUMENT_OVERHEAD_BYTES * (1 + text.matches(FIELD_SEPARATOR).count()),
            )?;
            if text.contains(FIELD_SEPARATOR) {
                let pieces = text
                    .split(FIELD_SEPARATOR)
                    .filter(|piece| !piece.is_empty());
                fields.extend(pieces.map(|piece| convert_drive_path(piece.into()).into_owned()));
            } else {
                fields.push(convert_drive_path(text.into()).into_owned());
            }
        }
        Ok(())
    }

    /// Expands `word` without field splitting, as in an assignment or after `>`.
    pub(super) fn expand_to_string(
        &mut self,
        word: &str,
        scope: &ShellScope,
    ) -> Result<String, AnalysisError> {
        let mut text = String::new();
        let rest = self.expand_tilde(word, &mut text);
        self.expand_markers(rest, scope, false, &mut text)?;
        Ok(convert_drive_path(text.into()).into_owned())
    }

    /// Appends the expansion of a leading `~` or `~name` to `text`, and returns the rest of `word`.
    fn expand_tilde<'w>(&self, word: &'w str, text: &mut String) -> &'w str {
        let Some(rest) = word.strip_prefix('~') else {
            return word;
        };
        text.push_str(&to_slash_path(&self.path_context.home));
        if rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            text.push_str("/../");
        }
        rest
    }

    fn expand_markers(
        &mut self,
        word: &str,
        scope: &ShellScope,
        split_fields: bool,
        text: &mut String,
    ) -> Result<(), AnalysisError> {
        self.charge_budget(word.len())?;
        let parts = self.parts.clone();
        for (plain_text, index) in split_at_markers(word) {
            text.push_str(plain_text);
            let Some(index) = index else { continue };
            let value = match parts.get(index).ok_or(AnalysisError::Syntax)? {
                WordPart::Literal(literal) => {
                    self.charge_budget(literal.len())?;
                    text.push_str(literal);
                    continue;
                }
                WordPart::Quoted(inner) => {
                    self.expand_markers(inner, scope, false, text)?;
                    continue;
                }
                WordPart::Variable { name, default } => {
                    self.expand_variable(name, default.as_deref(), scope)?
                }
                WordPart::CommandSubstitution(script) => self.substitute_command(script, scope)?,
                WordPart::ProcessSubstitution(script) => {
                    self.substitute_command(script, scope)?;
                    "/dev/fd/63".to_owned()
                }
                WordPart::Computed(inner) => {
                    let previous_count = self.unknown_variables.len();
                    self.expand_to_string(inner, scope)?;
                    self.unknown_variables.truncate(previous_count);
                    UNKNOWN_PLACEHOLDER.to_owned()
                }
            };
            self.charge_budget(value.len())?;
            if split_fields && value.is_empty() {
                text.extend(text.is_empty().then_some(FIELD_SEPARATOR));
            } else if split_fields && !self.is_known_directory(&value, scope) {
                text.push_str(
                    &value.replace([' ', '\t', '\n', '\0'], &FIELD_SEPARATOR.to_string()),
                );
            } else {
                text.push_str(&value);
            }
        }
        Ok(())
    }

    /// Returns whether `value` is the home, project or working directory. These are not split, so that
    /// `rm -r $PWD/x` is analyzed as intended even if the path contains a space.
    fn is_known_directory(&self, value: &str, scope: &ShellScope) -> bool {
        let directories = [&self.path_context.home, &self.path_context.root, &scope.cwd];
        directories
            .iter()
            .any(|directory| to_slash_path(directory) == value)
    }

    fn expand_variable(
        &mut self,
        name: &str,
        default: Option<&str>,
        scope: &ShellScope,
    ) -> Result<String, AnalysisError> {
        match (self.lookup_variable(name, scope), default) {
            (Some(value), _) if !value.is_empty() || default.is_none() => Ok(value),
            (_, Some(default)) => self.expand_to_string(default, scope),
            _ => {
                self.unknown_variables.push(name.to_owned());
                Ok(format!("${name}"))
            }
        }
    }

    /// Analyzes the preprocessed `script` in a subshell, and returns its predicted output.
    fn substitute_command(
        &mut self,
        script: &str,
        scope: &ShellScope,
    ) -> Result<String, AnalysisError> {
        let output = self.with_increased_depth(|analyzer| {
            analyzer.analyze_program(script, &mut scope.clone(), Rc::default())
        })?;
        Ok(match output.trim_end_matches(['\n', '\0']) {
            "" => UNKNOWN_PLACEHOLDER.to_owned(),
            output => output.to_owned(),
        })
    }

    fn lookup_variable(&self, name: &str, scope: &ShellScope) -> Option<String> {
        if let Some(value) = scope.get_variable(name) {
            return Some(value.to_owned());
        }
        Some(match name {
            "PWD" => to_slash_path(&scope.cwd),
            "SHELL" | "BASH" => "sh".to_owned(),
            "HOME" | "USERPROFILE" | "HOMEPATH" => to_slash_path(&self.path_context.home),
            "TMPDIR" | "TEMP" | "TMP" => {
                to_slash_path(&self.path_context.get_placeholder_temporary_file())
            }
            _ if name.ends_with("_PROJECT_DIR") => to_slash_path(&self.path_context.root),
            _ => {
                let mut variables = DIRECTORY_VARIABLES.iter();
                let (_, value) = variables.find(|(names, _)| is_in_word_list(name, names))?;
                to_slash_path(&self.path_context.home.join(value))
            }
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use crate::shell::ShellCommand;
    use crate::shell::analyzer::analyze_command_line;
    use crate::shell::path_context::PathContext;

    fn analyze_commands(line: &str) -> Vec<ShellCommand> {
        let context = PathContext::new_for_test();
        analyze_command_line(line, context.cwd.clone(), &context, &[])
            .unwrap()
            .commands
    }

    #[test]
    fn expand_to_fields_follows_shell_rules() {
        for (words, expected) in [
            ("$pair", &["a", "b"][..]),
            ("\"$pair\"c", &["a bc"]),
            ("$empty \"$empty\" ''", &["", ""]),
            ("${empty:-c} ${pair:-c}", &["c", "a", "b"]),
            ("{a,b}.c '{a,b}'", &["a.c", "b.c", "{a,b}"]),
            ("~/a '~' $HOME", &["/missing/home/a", "~", "/missing/home"]),
            ("$PWD/a", &["/missing/my project/a"]),
            (
                "$(echo a b) $(date) <(date)",
                &["a", "b", "$_", "/dev/fd/63"],
            ),
            ("$unset ${pair%b} ${unset:?}", &["$unset", "$_", "$_"]),
        ] {
            let commands = analyze_commands(&format!("pair='a b'; empty=; tool {words}"));
            assert_eq!(commands.last().unwrap().args, expected, "{words}");
        }
    }

    #[test]
    fn expand_variable_reports_only_variables_that_may_be_empty() {
        let commands = analyze_commands("tool $a ${b:-x} ${c:?$d} $(($e))");
        assert_eq!(commands[0].unknown_variables, ["a"]);
    }

    #[test]
    fn expand_markers_analyzes_substitutions_inside_expansions() {
        let commands = analyze_commands("tool ${a:-$(first)} ${b:?$(second)} $((`third`))");
        let programs = Vec::from_iter(commands.iter().map(|command| &*command.program));
        assert_eq!(programs, ["first", "second", "third", "tool"]);
    }
}
