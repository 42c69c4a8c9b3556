//! Resolves the expansions in a command line that Claude Code resolves before it evaluates an `if` rule.

use std::collections::HashMap;

use crate::base::location::get_process_home_directory;
use crate::shell::split::{ControlOperator, ShellWord, SimpleCommand};

/// Variables that Claude Code treats as ordinary text inside a longer word.
const STANDARD_VARIABLES: [&str; 8] = [
    "HOSTNAME", "LOGNAME", "OLDPWD", "PATH", "PWD", "SHELL", "TMPDIR", "USER",
];

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The variables whose values are known throughout one command line.
pub(super) struct KnownVariables<'l> {
    values: HashMap<&'l str, String>,
    /// How often each name occurs other than in an expansion. Any such occurrence may assign it.
    assignment_counts: HashMap<&'l str, usize>,
}

impl<'l> KnownVariables<'l> {
    /// Collects `HOME`, and each variable that is assigned one literal word, before the first program and nowhere else.
    pub fn from_commands(command_line: &'l str, commands: &'l [SimpleCommand]) -> Self {
        let mut assignment_counts = HashMap::new();
        let mut prefix_length = 0;
        for part in command_line.split_inclusive(|c| !is_name_character(c)) {
            if !command_line[..prefix_length]
                .trim_suffix('{')
                .ends_with('$')
            {
                let name = part.trim_end_matches(|c| !is_name_character(c));
                *assignment_counts.entry(name).or_default() += 1;
            }
            prefix_length += part.len();
        }
        let mut values = HashMap::new();
        if !assignment_counts.contains_key("HOME") {
            let home = get_process_home_directory();
            values.extend(home.map(|home| ("HOME", home.to_string_lossy().into_owned())));
        }
        let is_unconditional = |command: &&SimpleCommand| {
            matches!(
                command.operator,
                ControlOperator::Sequence | ControlOperator::And
            )
        };
        for command in commands.iter().take_while(is_unconditional) {
            let word = match command.words.as_slice() {
                [word] if word.is_command_prefix() => word,
                [program, word] if program.text == "export" => word,
                _ => break,
            };
            if let Some((name, value)) = word.text.split_once('=')
                && !word.may_expand
                && assignment_counts.get(name) == Some(&1)
                && !value.is_empty()
                && !value.contains(|c: char| c.is_whitespace() || "*?[(".contains(c))
            {
                values.insert(name, value.to_owned());
            }
        }
        Self {
            values,
            assignment_counts,
        }
    }

    /// Returns the text of `word` with its known variables expanded, or `None` if its value is unknown.
    pub fn resolve_word(&self, word: &ShellWord) -> Option<String> {
        let source = word.source.as_str();
        if let Some(text) = extract_quoted_here_document(source) {
            return Some(text.to_owned());
        }
        if has_brace_expansion(source) {
            return None;
        }
        if !word.may_expand || is_constant_arithmetic(source) {
            return Some(word.text.clone());
        }
        if ["`", "$'", "<(", ">(", "(("]
            .iter()
            .any(|opener| source.contains(opener))
        {
            return None;
        }
        // Only an unquoted or double-quoted `$` expands, so a word that has other quoting too is not resolved.
        if source.contains('\'') || source.contains("\\$") {
            let has_only_escaped_dollars =
                source.matches('$').count() == source.matches("\\$").count();
            let is_literal = has_only_escaped_dollars && !source.contains("\\\\");
            return is_literal.then(|| word.text.clone());
        }
        let mut parts = word.text.split('$');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, suffix) = match part.strip_prefix('{') {
                Some(rest) => rest.split_once('}')?,
                None => part.split_at(part.find(|c| !is_name_character(c)).unwrap_or(part.len())),
            };
            let is_standard = STANDARD_VARIABLES.contains(&name)
                && !self.assignment_counts.contains_key(name)
                && !(text.is_empty() && suffix.is_empty());
            match self.values.get(name) {
                Some(value) => text.extend([value, suffix]),
                None if is_standard
                    || part.is_empty() && source.ends_with("$\"") && !source.contains("$$") =>
                {
                    text.extend(["$", part])
                }
                None => return None,
            }
        }
        Some(text)
    }
}

/// Returns the body of `"$(cat <<'END' ... END)"`, the form in which models pass a commit message.
fn extract_quoted_here_document(source: &str) -> Option<&str> {
    let (delimiter, rest) = source
        .strip_circumfix("\"$(cat <<'", ")\"")?
        .split_once("'\n")?;
    let (body, remainder) = rest.split_once(&format!("\n{delimiter}\n"))?;
    remainder.trim().is_empty().then_some(body)
}

fn has_brace_expansion(source: &str) -> bool {
    let unquoted_prefix = source.split(['"', '\'']).next().unwrap_or_default();
    let braced_text = unquoted_prefix.split_once('{').map_or("", |(_, rest)| rest);
    braced_text.contains(',') || braced_text.contains("..")
}

fn is_constant_arithmetic(source: &str) -> bool {
    let expression = source.strip_circumfix("$((", "))");
    expression.is_some_and(|text| {
        text.chars()
            .all(|c| c.is_ascii_digit() || "+-*/% ".contains(c))
    })
}
