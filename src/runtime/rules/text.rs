//! Matches the regular expressions of a `text` condition, in time that is linear in the text.

use std::cell::RefCell;
use std::collections::BTreeMap;

use regex::{Regex, RegexBuilder};

use crate::protocol::split_exception;

/// Compiles `pattern`, in which `^` and `$` match at each line.
pub(crate) fn compile_regex(pattern: &str) -> Result<Regex, regex::Error> {
    let mut builder = RegexBuilder::new(pattern);
    builder.multi_line(true).crlf(true).build()
}

/// The compiled expressions by pattern. An invalid one is `None`.
#[derive(Default)]
pub(super) struct TextMatcher(RefCell<BTreeMap<String, Option<Regex>>>);

impl TextMatcher {
    /// Returns whether one of `patterns` matches `text` outside the lines that an exception matches.
    pub fn matches_text(&self, patterns: &[String], text: &str) -> bool {
        let matches_any = |is_exception: bool, text: &str| {
            let mut patterns = patterns.iter().map(|pattern| split_exception(pattern));
            patterns.any(|(flag, pattern)| {
                // An invalid pattern can only come from an edited lock, and must not disable the rule.
                flag == is_exception && self.matches_pattern(pattern, text).unwrap_or(!flag)
            })
        };
        if text.is_empty() || !matches_any(false, text) {
            return false;
        }
        if !matches_any(true, text) {
            return true;
        }
        let lines = text.split_inclusive('\n');
        let remaining: String = lines.filter(|line| !matches_any(true, line)).collect();
        matches_any(false, &remaining)
    }

    fn matches_pattern(&self, pattern: &str, text: &str) -> Option<bool> {
        let mut regexes = self.0.borrow_mut();
        if !regexes.contains_key(pattern) {
            // Compiling costs more than the rest of a call, so rule out most texts first.
            if !RequiredLiterals::from_pattern(pattern).might_match(text) {
                return Some(false);
            }
            regexes.insert(pattern.to_owned(), compile_regex(pattern).ok());
        }
        Some(regexes[pattern].as_ref()?.is_match(text))
    }
}

/// For each top-level alternative of a regular expression, a text that all its matches contain.
pub(super) struct RequiredLiterals {
    /// An empty literal means that nothing is known about the alternative.
    pub literals: Vec<String>,
    ignores_case: bool,
}

impl RequiredLiterals {
    /// Scans `pattern` without parsing it. The longest run of literal characters outside groups is chosen.
    pub fn from_pattern(pattern: &str) -> Self {
        let body = pattern.trim_prefix("(?i)");
        Self {
            literals: scan_literals(body).unwrap_or_else(|| vec![String::new()]),
            ignores_case: body.len() < pattern.len(),
        }
    }

    fn might_match(&self, text: &str) -> bool {
        let mut literals = self.literals.iter();
        if !self.ignores_case {
            return literals.any(|literal| text.contains(literal));
        }
        // Some other characters, such as the Kelvin sign, fold to ASCII letters.
        if !text.is_ascii() {
            return true;
        }
        let text = text.to_ascii_lowercase();
        literals.any(|literal| !literal.is_ascii() || text.contains(&literal.to_ascii_lowercase()))
    }
}

/// Returns `None` if `pattern` has syntax that this scan does not follow: flags, nested classes, or an escape
/// with an argument.
fn scan_literals(pattern: &str) -> Option<Vec<String>> {
    let (mut literals, mut longest, mut run) = (Vec::new(), String::new(), String::new());
    let mut depth = 0_usize;
    let mut characters = pattern.chars().chain(['|']).peekable();
    while let Some(character) = characters.next() {
        let mut literal = None;
        match character {
            '\\' => match characters.next()? {
                'x' | 'u' | 'U' | 'p' | 'P' => return None,
                '<' | '>' => {}
                escaped => literal = escaped.is_ascii_punctuation().then_some(escaped),
            },
            '[' => {
                characters.next_if_eq(&'^');
                characters.next_if_eq(&']');
                loop {
                    match characters.next()? {
                        '[' => return None,
                        ']' => break,
                        '\\' => drop(characters.next()),
                        _ => {}
                    }
                }
            }
            '(' if characters.next_if_eq(&'?').is_some() && characters.next()? != ':' => {
                return None;
            }
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1)?,
            '{' | '*' | '?' | '+' => {
                run.pop();
                while character == '{' && characters.next()? != '}' {}
            }
            '.' | '^' | '$' | '|' => {}
            _ => literal = Some(character),
        }
        match literal {
            Some(literal) if depth == 0 => run.push(literal),
            _ if run.len() > longest.len() => longest = std::mem::take(&mut run),
            _ => run.clear(),
        }
        if character == '|' && depth == 0 {
            literals.push(std::mem::take(&mut longest));
        }
    }
    (depth == 0 && !literals.is_empty()).then_some(literals)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_pattern_finds_longest_literal_of_each_alternative() {
        for (pattern, expected) in [
            (r"console\.log\(", &["console.log("][..]),
            (r"\bAKIA[0-9A-Z]{16}", &["AKIA"]),
            ("(?i)todos?|fixme", &["todo", "fixme"]),
            ("a(?:bcd|e)fg", &["fg"]),
            (r"\x41bc", &[""]),
            ("a(?i)b", &[""]),
        ] {
            assert_eq!(RequiredLiterals::from_pattern(pattern).literals, expected);
        }
    }

    #[test]
    fn might_match_accepts_every_text_that_the_regex_matches() {
        let tokens: Vec<&str> =
            r"a b A ab | ( ) (?: (?i) [ ] [^ [ab] * + ? {0} {2} . ^ $ \. \| \] \b \w \x61 \< -"
                .split(' ')
                .collect();
        let texts = ["a", "b", "A", "ab", "aab", "Ab.", "a|b", "]", "ba-", "b]a"];
        let mut generator = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let pattern: String = (0..generator.usize(1..6))
                .map(|_| tokens[generator.usize(..tokens.len())])
                .collect();
            let literals = RequiredLiterals::from_pattern(&pattern);
            let rejected_texts = Vec::from_iter(texts.iter().filter(|t| !literals.might_match(t)));
            if !rejected_texts.is_empty()
                && let Ok(regex) = compile_regex(&pattern)
            {
                let missed_text = rejected_texts.iter().find(|text| regex.is_match(text));
                assert_eq!(missed_text, None, "{pattern}");
            }
        }
    }

    #[test]
    fn matches_text_applies_exceptions_to_single_lines() {
        let patterns = ["^key=", "!EXAMPLE$"].map(str::to_owned);
        for (text, expected) in [
            ("a\r\nkey=1\r\n", true),
            ("key=EXAMPLE\r\n", false),
            ("key=EXAMPLE\nkey=1", true),
            ("", false),
        ] {
            let actual = TextMatcher::default().matches_text(&patterns, text);
            assert_eq!(actual, expected, "{text:?}");
        }
    }
}
