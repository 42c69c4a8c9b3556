//! The keyword filter: a coarse, serializable approximation of a guard's rules. The fallback uses it for
//! every call, and the guards use it for commands that they cannot parse.
//!
//! A check rewrites its input with regular expressions that Python and regress interpret identically, and
//! then matches the words of each line. A pattern matches a line if all its terms match: `a|b*` requires a
//! matching word, and `^a|b*` requires that no word matches. `events.py` duplicates the logic of
//! `FilterCheck::find_violated_rule`.

mod builder;
mod rewrites;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde::ser::SerializeMap;

use super::BuiltinHook;
use super::policy::{self, Policy, ReadFileFn};
use crate::base::Error;
use crate::base::paths::to_slash_path;
use crate::base::text::BOM;
use crate::shell::wildcard::matches_wildcard;

pub use builder::KeywordFilterBuilder;

#[derive(Default, Serialize)]
pub struct KeywordFilter {
    /// The candidate policy files. The first one that exists is the policy. Empty for a `guard` key.
    policy_files: Vec<String>,
    /// The policy's lines when the filter was built, without comments. The fallback denies any call that
    /// contains a word of a line that has changed since.
    policy_lines: Vec<String>,
    /// If true, the fallback denies every call after a policy change, because a changed line can enable rules
    /// that it does not mention.
    #[serde(rename = "any_change_refuses")]
    deny_all_on_policy_change: bool,
    /// The policy's values when the filter was built, with which a summary compares the current ones.
    policy: Option<serde_json::Map<String, serde_json::Value>>,
    /// The text that the agent receives at session start.
    context: String,
    checks: Vec<FilterCheck>,
}

#[derive(Serialize)]
struct FilterCheck {
    /// The tool kinds that this check applies to.
    tools: &'static [&'static str],
    /// The input to match: `command`, `paths` (one per line), or `input` (all arguments as JSON).
    text: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<String>,
    #[serde(rename = "rewrite")]
    rewrites: Vec<(&'static str, &'static str)>,
    /// The patterns to deny, grouped by rule name.
    #[serde(rename = "refuse", serialize_with = "serialize_as_map")]
    patterns_by_rule: Vec<(String, Vec<String>)>,
}

fn serialize_as_map<S: serde::Serializer>(
    pairs: &[(String, Vec<String>)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(pairs.len()))?;
    for (key, value) in pairs {
        map.serialize_entry(key, value)?;
    }
    map.end()
}

impl KeywordFilter {
    /// Creates a filter that denies every call. `policy_lines` contains a comment, which never equals the
    /// policy's lines, so the fallback always detects a change.
    pub(super) fn deny_all(builtin: &BuiltinHook, error: &Error) -> Self {
        Self {
            policy_files: policy::list_policy_files(builtin),
            policy_lines: vec![format!("# {error}")],
            deny_all_on_policy_change: true,
            context: format!("{}: {error}", builtin.guard_id()),
            ..Self::default()
        }
    }

    pub(super) fn with_fallback_data(
        mut self,
        builtin: &BuiltinHook,
        policy: &Policy,
        context: &str,
        read_file: ReadFileFn<'_>,
    ) -> Self {
        self.context = format!("{}: {context}", builtin.guard_id());
        self.policy = Some(policy.values.clone());
        self.policy_files = policy::list_policy_files(builtin);
        let bytes = self
            .policy_files
            .iter()
            .find_map(|file| read_file(file).ok().flatten());
        let bytes = bytes.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines = text
            .trim_start_matches(BOM)
            .split(['\n', '\r'])
            .map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        self.policy_lines = lines.map(str::to_owned).collect();
        self
    }

    /// Returns the rule that the shell `command` might violate. `subagent` is empty for the main agent.
    pub fn check_command(&self, command: &str, subagent: &str) -> Option<&str> {
        let applies = |check: &&FilterCheck| {
            check.text == "command" && check.subagent.as_ref().is_none_or(|name| name == subagent)
        };
        self.checks
            .iter()
            .filter(applies)
            .find_map(|check| check.find_violated_rule(command))
    }

    /// Serializes the filter with one pattern per line, so that a policy change produces a short diff.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a keyword filter is serializable") + "\n"
    }
}

impl FilterCheck {
    fn find_violated_rule(&self, text: &str) -> Option<&str> {
        let mut text = text.to_owned();
        for (pattern, replacement) in &self.rewrites {
            text = replace_all(&text, pattern, replacement);
        }
        for line in text.split('\n').collect::<BTreeSet<_>>() {
            let words = split_keywords(line);
            let matches_line = |pattern: &String| {
                pattern
                    .split_whitespace()
                    .all(|term| matches_term(term, &words))
            };
            let violated_rule = self
                .patterns_by_rule
                .iter()
                .find(|(_, patterns)| !words.is_empty() && patterns.iter().any(matches_line));
            if let Some((rule, _)) = violated_rule {
                return Some(rule);
            }
        }
        None
    }
}

/// Makes each path below `root` in `command` relative, because the patterns treat an absolute path as outside the
/// project.
pub fn relativize_paths(command: &str, root: &Path) -> String {
    let prefix = format!("{}/", to_slash_path(root));
    let mut pieces = command.split(&prefix);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let previous = result.chars().next_back().unwrap_or(' ');
        let starts_word = previous.is_whitespace() || "\"'=>".contains(previous);
        let is_inside = starts_word && !piece.starts_with("../");
        result.extend([if is_inside { "./" } else { &prefix }, piece]);
    }
    result
}

/// Replaces every match like Python's `re.sub`. In `replacement`, `\1` is a group and `\n` is a newline.
fn replace_all(text: &str, pattern: &str, replacement: &str) -> String {
    let regex = regress::Regex::new(pattern).expect("the keyword filter's regexes are valid");
    let (mut result, mut copied_end) = (String::new(), 0);
    for regex_match in regex.find_iter(text) {
        result.push_str(&text[copied_end..regex_match.start()]);
        let mut pieces = replacement.split('\\');
        result.push_str(pieces.next().unwrap_or_default());
        for piece in pieces {
            let (escape, rest) = piece.split_at(1);
            let group = |index| regex_match.group(index).map_or("", |range| &text[range]);
            result.extend([escape.parse().map_or("\n", group), rest]);
        }
        copied_end = regex_match.end();
    }
    result + &text[copied_end..]
}

/// Splits `line` into words, lowercased except for options. `-rf` also yields `-r` and `-f`.
fn split_keywords(line: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for word in line.split_whitespace() {
        let Some(letters) = word.strip_prefix('-') else {
            words.insert(word.to_lowercase());
            continue;
        };
        words.insert(word.to_owned());
        if letters.chars().all(|letter| letter.is_ascii_alphabetic()) {
            words.extend(letters.chars().map(|letter| format!("-{letter}")));
        }
    }
    words
}

fn matches_term(term: &str, words: &BTreeSet<String>) -> bool {
    let is_found = term.trim_start_matches('^').split('|').any(|alternative| {
        words.contains(alternative)
            || (alternative.contains('*')
                && words.iter().any(|word| matches_wildcard(alternative, word)))
    });
    is_found != term.starts_with('^')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relativize_paths_changes_only_paths_inside_the_root() {
        for (command, expected) in [
            ("mv /app/a \"/app/b\" >/app/c", "mv ./a \"./b\" >./c"),
            (
                "rm /app/../a /apps/a src/app/a /app",
                "rm /app/../a /apps/a src/app/a /app",
            ),
        ] {
            assert_eq!(relativize_paths(command, Path::new("/app")), expected);
        }
    }
}
