//! Converts between the patterns of a condition and the text of its field.

use hookboard::base::{Error, Result};

/// The keys of the fields that hold a list of patterns.
pub(super) const CONDITION_KEYS: [&str; 4] = ["commands", "paths", "text", "branches"];

pub(super) fn format_patterns(key: &str, patterns: &[String]) -> String {
    let quote_pattern = |pattern: &String| match pattern.contains([' ', '\'']) {
        true => format!("\"{pattern}\""),
        false => pattern.clone(),
    };
    match key {
        "text" => patterns.join("\n"),
        "commands" => patterns.join(", "),
        _ => Vec::from_iter(patterns.iter().map(quote_pattern)).join(" "),
    }
}

/// Splits `input` at line breaks. Commands are also split at commas, and paths and branches at unquoted spaces.
pub(super) fn parse_patterns(key: &str, input: &str) -> Result<Vec<String>> {
    let mut patterns: Vec<String> = match key {
        "text" => input.lines().map(str::to_owned).collect(),
        "commands" => {
            // `git push -f, --force` lists alternatives, and not two commands.
            let input = input.replace(", -", "|-");
            let items = input.lines().flat_map(|line| line.split(", "));
            items.map(|item| item.trim().to_owned()).collect()
        }
        _ => {
            // Escape backslashes, so that shlex keeps them as part of the pattern.
            let words = shlex::split(&input.replace('\\', "\\\\"))
                .ok_or_else(|| Error::new(format!("unclosed quote in `{key}`")))?;
            let words = words.iter().map(|word| word.trim_end_matches(','));
            words.map(str::to_owned).collect()
        }
    };
    patterns.retain(|pattern| !pattern.is_empty());
    Ok(patterns)
}
