//! Compiles rules into a keyword filter. If keywords cannot express a rule exactly, the filter denies more
//! than the rule does.

use std::path::Path;

use super::rewrites::{COMMAND_REWRITES, PATH_REWRITES, RegexRewrites, WORD_REWRITES};
use super::{FilterCheck, KeywordFilter};
use crate::guard::hook_files;
use crate::guard::path_set::{PathPattern, PatternAnchor};
use crate::shell::normalize_program_name;

const WRITE_KEYWORDS: &str = "> >> rm mv cp tee truncate chmod chown touch mkdir ln dd shred unlink rsync install patch -i -pi \
    --in-place -delete";
const REMOVE_KEYWORDS: &str = "rm unlink shred -delete";
const READ_KEYWORDS: &str = "cat bat tac nl head tail less more strings xxd od hexdump base64 sort grep egrep rg sed awk jq yq \
    diff curl scp nc pbcopy tar zip vim nano show";
/// A term that exempts searches that print no matching lines.
const NOT_QUIET_TERM: &str = "^-q|-l|-o|/wc/|/export/|/cut/";

pub struct KeywordFilterBuilder<'b> {
    root: &'b Path,
    checks: Vec<FilterCheck>,
    /// If set, the patterns that are added apply only to this subagent.
    subagent: Option<String>,
}

/// The kind of tool and the part of its input that a pattern is matched against.
#[derive(Clone, Copy)]
enum CheckInput {
    Command,
    PathsInCommand,
    FilesWritten,
    FilesRead,
    TextWritten,
    WriterInput,
    Task,
}

impl<'b> KeywordFilterBuilder<'b> {
    /// Creates a builder that has the patterns of the `hook_files` rule.
    pub fn new(root: &'b Path) -> Self {
        let mut builder = Self::new_empty(root);
        hook_files::add_filter_patterns(&mut builder);
        builder
    }

    pub fn new_empty(root: &'b Path) -> Self {
        Self {
            root,
            checks: Vec::new(),
            subagent: None,
        }
    }

    pub fn build(self, deny_all_on_policy_change: bool) -> KeywordFilter {
        KeywordFilter {
            deny_all_on_policy_change,
            checks: self.checks,
            ..KeywordFilter::default()
        }
    }

    pub fn set_subagent(&mut self, name: &str) {
        self.subagent = Some(name.to_owned());
    }

    fn add_pattern(&mut self, input: CheckInput, rule: &str, pattern: String) {
        let (tools, text, rewrites): (&[&str], _, &[RegexRewrites]) = match input {
            CheckInput::Command => (&["shell"], "command", &[COMMAND_REWRITES]),
            CheckInput::PathsInCommand => {
                (&["shell"], "command", &[COMMAND_REWRITES, PATH_REWRITES])
            }
            CheckInput::FilesWritten => (&["write", "edit"], "paths", &[PATH_REWRITES]),
            CheckInput::FilesRead => (&["read"], "paths", &[PATH_REWRITES]),
            CheckInput::TextWritten => (&["write", "edit"], "input", &[WORD_REWRITES]),
            CheckInput::WriterInput => (&["write", "edit", "shell"], "input", &[WORD_REWRITES]),
            CheckInput::Task => (&["task"], "input", &[]),
        };
        let new_check = FilterCheck {
            tools,
            text,
            subagent: self.subagent.clone(),
            rewrites: rewrites.concat(),
            patterns_by_rule: Vec::new(),
        };
        let is_same = |check: &FilterCheck| {
            (check.tools, check.text, &check.subagent, &check.rewrites)
                == (tools, text, &new_check.subagent, &new_check.rewrites)
        };
        let index = self
            .checks
            .iter()
            .position(is_same)
            .unwrap_or(self.checks.len());
        if index == self.checks.len() {
            self.checks.push(new_check);
        }
        let patterns_by_rule = &mut self.checks[index].patterns_by_rule;
        match patterns_by_rule
            .iter_mut()
            .find(|(known_rule, _)| known_rule == rule)
        {
            Some((_, patterns)) => patterns.push(pattern),
            None => patterns_by_rule.push((rule.to_owned(), vec![pattern])),
        }
    }

    /// Adds a pack pattern without its positional terms. Predicates are approximated or removed.
    pub fn add_pack_command(&mut self, rule: &str, pattern: &str) {
        let pattern = pattern
            .replace("@non-test-data", "^*_test|*=test|*=testing")
            .replace("@visible-output", "^export|--password-stdin");
        let terms = pattern
            .split(' ')
            .filter(|term| !matches!(*term, "..." | "_" | "$") && !term.starts_with('@'));
        let terms: Vec<String> = terms
            .map(|term| map_alternatives(term, lowercase_unless_option))
            .collect();
        self.add_pattern(CheckInput::Command, rule, terms.join(" "));
    }

    /// Adds policy patterns. Exceptions are omitted, because as keywords they would allow too much.
    pub fn add_policy_commands(&mut self, rule: &str, patterns: &[String]) {
        self.add_commands_with_term(rule, patterns, "");
    }

    /// Adds policy patterns, each with `extra_term` appended.
    pub fn add_commands_with_term(&mut self, rule: &str, patterns: &[String], extra_term: &str) {
        for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
            let mut words = pattern.split_whitespace();
            let expand_program = |name: &str| format!("{0}|*/{0}", normalize_program_name(name));
            let mut terms = vec![map_alternatives(
                words.next().unwrap_or_default(),
                expand_program,
            )];
            terms.extend(words.map(|word| map_alternatives(word, widen_alternative)));
            terms.push(extra_term.to_owned());
            self.add_pattern(
                CheckInput::Command,
                rule,
                terms.join(" ").trim_end().to_owned(),
            );
        }
    }

    /// Denies a call whose arguments contain one of `keywords`, if its tool can write a file.
    pub fn add_written_keywords(&mut self, rule: &str, keywords: &[String]) {
        let to_glob = |keyword: &String| format!("*{}*", keyword.to_lowercase());
        let globs = Vec::from_iter(keywords.iter().map(to_glob));
        self.add_pattern(CheckInput::WriterInput, rule, globs.join("|"));
    }

    pub fn add_write_patterns(&mut self, rule: &str, patterns: &[impl AsRef<str>]) {
        self.add_path_patterns(
            rule,
            patterns,
            Some(CheckInput::FilesWritten),
            &build_program_term(WRITE_KEYWORDS),
        );
    }

    pub fn add_removal_patterns(&mut self, rule: &str, patterns: &[impl AsRef<str>]) {
        self.add_path_patterns(rule, patterns, None, &build_program_term(REMOVE_KEYWORDS));
    }

    pub fn add_read_patterns(&mut self, rule: &str, patterns: &[impl AsRef<str>]) {
        let reader_terms = format!("{} {NOT_QUIET_TERM}", build_program_term(READ_KEYWORDS));
        self.add_path_patterns(rule, patterns, Some(CheckInput::FilesRead), &reader_terms);
    }

    fn add_path_patterns(
        &mut self,
        rule: &str,
        patterns: &[impl AsRef<str>],
        tool_input: Option<CheckInput>,
        program_terms: &str,
    ) {
        // A pack rule is named `pack.rule`, whereas a policy key contains no dot.
        let is_pack = rule.contains('.');
        let (included, excluded) = self.build_globs(patterns, is_pack);
        if included.is_empty() {
            return;
        }
        let mut terms = included.join("|");
        if !excluded.is_empty() {
            terms = format!("{terms} ^{}", excluded.join("|"));
        }
        if let Some(tool_input) = tool_input {
            self.add_pattern(tool_input, rule, terms.clone());
        }
        // A command may name several files, and a policy exception for one must not exempt the others.
        let terms = if is_pack { terms } else { included.join("|") };
        self.add_pattern(
            CheckInput::PathsInCommand,
            rule,
            format!("{program_terms} {terms}"),
        );
    }

    /// Converts `patterns` to included and excluded globs. An exception that precedes an included
    /// pattern is kept only if `is_pack` is true.
    fn build_globs(
        &self,
        patterns: &[impl AsRef<str>],
        is_pack: bool,
    ) -> (Vec<String>, Vec<String>) {
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for pattern in PathPattern::parse_all(patterns, self.root) {
            // The filter splits text at spaces, so only the part after the last space can be matched.
            let (is_truncated, text) = pattern
                .text
                .rsplit_once(' ')
                .map_or((false, &*pattern.text), |(_, suffix)| (true, suffix));
            let text = text
                .replace("**/", "")
                .replace("**", "*")
                .replace('[', "[[]")
                .replace('|', "?");
            let glob = if text.starts_with('*') || is_truncated {
                format!("*{}/*", text.trim_start_matches('*'))
            } else {
                format!("*/{text}/*")
            };
            if pattern.is_exception {
                excluded.push(if pattern.anchor == PatternAnchor::AnyDepth {
                    format!(":{text}")
                } else {
                    glob
                });
            } else {
                included.push(glob);
                excluded.retain(|_| is_pack);
            }
        }
        (included, excluded)
    }

    /// Restricts the subagent's writes to `scope`. Keywords cannot tell which file a shell command writes, so
    /// every command that writes is denied.
    pub fn add_write_scope(&mut self, rule: &str, scope: &[String]) {
        let (allowed_globs, _) = self.build_globs(scope, false);
        let (_, excluded) = self.build_globs(scope, true);
        let allowed: Vec<&str> = allowed_globs.iter().map(String::as_str).collect();
        let outside_term = if allowed.is_empty() {
            "*".to_owned()
        } else {
            format!("^{}", allowed.join("|"))
        };
        self.add_pattern(CheckInput::FilesWritten, rule, outside_term);
        if !excluded.is_empty() {
            self.add_pattern(CheckInput::FilesWritten, rule, excluded.join("|"));
        }
        self.add_pattern(
            CheckInput::Command,
            rule,
            WRITE_KEYWORDS
                .split_whitespace()
                .collect::<Vec<_>>()
                .join("|"),
        );
    }

    /// Denies text that mentions one of `modules` in files that match `path_pattern`.
    pub fn add_forbidden_imports(&mut self, rule: &str, path_pattern: &str, modules: &[String]) {
        let (globs, _) = self.build_globs(&[path_pattern], false);
        let to_substring_glob = |glob: &String| format!("*{}*", glob.trim_matches(['*', '/']));
        let file_globs: Vec<String> = globs.iter().map(to_substring_glob).collect();
        let modules: Vec<String> = modules
            .iter()
            .map(|name| format!("*{}*", name.to_lowercase()))
            .collect();
        let terms = format!("{} {}", file_globs.join("|"), modules.join("|"));
        self.add_pattern(CheckInput::TextWritten, rule, terms.clone());
        self.add_pattern(CheckInput::Command, rule, terms);
    }

    /// Denies task calls that start the subagent `name`.
    pub fn add_forbidden_task(&mut self, rule: &str, name: &str) {
        let last_word = name.rsplit(' ').next().unwrap_or(name);
        let opening_quote = if last_word == name { "\"" } else { "" };
        self.add_pattern(
            CheckInput::Task,
            rule,
            format!("{opening_quote}{last_word}\"*"),
        );
    }
}

fn map_alternatives(term: &str, transform: impl Fn(&str) -> String) -> String {
    let (negation_prefix, alternatives) = term.split_at(usize::from(term.starts_with('^')));
    let alternatives: Vec<String> = alternatives
        .split('|')
        .filter(|alternative| !alternative.is_empty())
        .map(transform)
        .collect();
    format!("{negation_prefix}{}", alternatives.join("|"))
}

fn lowercase_unless_option(alternative: &str) -> String {
    if alternative.starts_with('-') {
        alternative.to_owned()
    } else {
        alternative.to_lowercase()
    }
}

/// Returns a term that matches every word that `alternative` can match in a policy pattern.
fn widen_alternative(alternative: &str) -> String {
    let alternative = lowercase_unless_option(alternative);
    match alternative.strip_prefix('-') {
        Some(letters)
            if !letters.is_empty()
                && letters.chars().all(|letter| letter.is_ascii_alphabetic()) =>
        {
            format!("-{}", &letters[letters.len() - 1..])
        }
        Some(_) => format!("{alternative}|{alternative}=*"),
        None if alternative.starts_with(['/', '~']) => {
            let directory = alternative.trim_end_matches('/');
            format!("{alternative}|{directory}/|{directory}/[*]")
        }
        None if alternative.contains(['*', '?', '[']) => {
            format!("*{}*", alternative.trim_matches('*'))
        }
        None => alternative,
    }
}

/// Builds a term that matches any of `words` after `PATH_REWRITES` has wrapped them in slashes.
fn build_program_term(words: &str) -> String {
    let wrap_in_slashes = |word: &str| {
        if word.starts_with('-') {
            word.to_owned()
        } else {
            format!("/{word}/")
        }
    };
    words
        .split_whitespace()
        .map(wrap_in_slashes)
        .collect::<Vec<_>>()
        .join("|")
}
