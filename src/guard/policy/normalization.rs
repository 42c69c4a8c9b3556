//! Normalizes patterns that were pasted from a document or written as prose.

use super::{ParseResult, PolicyValueKind};
use crate::shell::wildcard::expand_braces;

const TYPOGRAPHIC_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '`'];
const TYPOGRAPHIC_DASHES: [char; 3] = ['–', '—', '−'];

/// Splits `item` at commas and replaces typographic characters.
pub fn normalize_pattern(item: String, kind: PolicyValueKind) -> ParseResult<Vec<String>> {
    if kind == PolicyValueKind::FreeText {
        return Ok(vec![item]);
    }
    if kind == PolicyValueKind::Commands {
        validate_command_pattern(&item)?;
    }
    if item.is_ascii() && !item.contains(['`', ',']) {
        return Ok(vec![item]);
    }
    let unquoted = strip_typographic_quotes(&item);
    let (negation_prefix, body) = unquoted.split_at(usize::from(unquoted.starts_with('!')));
    let mut items = match kind {
        PolicyValueKind::Commands => split_command_patterns(body),
        PolicyValueKind::Paths | PolicyValueKind::PathsByName => split_path_patterns(body)?,
        _ => body.split(',').map(|name| name.trim().to_owned()).collect(),
    };
    items.retain(|item| !item.is_empty());
    Ok(items
        .into_iter()
        .map(|item| format!("{negation_prefix}{item}"))
        .collect())
}

/// Returns a warning if `item` is valid but probably does not match what its author intended.
pub fn find_pattern_warning(item: &str, kind: PolicyValueKind) -> Option<String> {
    let mut later_words = item.split_whitespace().skip(1);
    let opens_quote =
        |word: &str| word.starts_with(TYPOGRAPHIC_QUOTES) && !word.ends_with(TYPOGRAPHIC_QUOTES);
    (kind == PolicyValueKind::Commands && !item.contains(',') && later_words.any(opens_quote)).then(
        || format!("in `{item}`, quotes do not join words: write `*` for a space within a word"),
    )
}

/// Removes typographic quotes around each word of `item`. An apostrophe inside a word is kept.
fn strip_typographic_quotes(item: &str) -> String {
    let words = item.split_whitespace().map(|word| {
        let comma = if word.ends_with(',') { "," } else { "" };
        let negation_prefix = if word.starts_with('!') { "!" } else { "" };
        let unquoted_word = word[negation_prefix.len()..]
            .trim_end_matches(',')
            .trim_matches(TYPOGRAPHIC_QUOTES);
        [negation_prefix, unquoted_word, comma].concat()
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Rejects a `pattern` that contains shell syntax, because it would never match.
fn validate_command_pattern(pattern: &str) -> ParseResult<()> {
    let mut words = pattern
        .trim_start_matches('!')
        .split_whitespace()
        .peekable();
    let is_shell_operator = |word: &str| {
        word.starts_with('|')
            || word.ends_with(['|', ';'])
            || matches!(word, "&" | "&&")
            || word.chars().all(|c| c == '<' || c == '>')
    };
    if words.peek().is_none() || words.clone().any(is_shell_operator) {
        return Err(format!(
            "`{pattern}` never matches: a pattern describes one command; \
            write `a|b` without spaces to match either word"
        ));
    }
    if words.any(|word| word.starts_with(['"', '\''])) {
        return Err(format!(
            "`{pattern}` never matches: remove the quotes around its words"
        ));
    }
    Ok(())
}

/// Splits `text` at each comma that is followed by a space. If an option follows the comma, it becomes an
/// alternative to the previous word instead.
fn split_command_patterns(text: &str) -> Vec<String> {
    let mut commands = vec![String::new()];
    let mut follows_comma = false;
    for word in text.split_whitespace() {
        let alternatives = expand_alternatives(word.trim_matches(','));
        let last_index = commands.len() - 1;
        if follows_comma && !alternatives.starts_with('-') {
            commands.push(alternatives);
        } else if !alternatives.is_empty() {
            commands[last_index].extend([if follows_comma { "|" } else { " " }, &alternatives]);
        }
        follows_comma = word.ends_with(',');
    }
    commands
        .iter()
        .map(|command| command.trim().to_owned())
        .collect()
}

/// Returns `word` and its other possible interpretations, joined with `|`.
fn expand_alternatives(word: &str) -> String {
    let mut variants = vec![word.to_owned()];
    if word.contains('{') {
        variants.extend(expand_braces(word).unwrap_or_default());
    } else if word.contains(',') {
        variants.extend(word.split(',').map(str::to_owned));
    }
    let mut alternatives = Vec::new();
    for alternative in variants.iter().flat_map(|variant| variant.split('|')) {
        let name = alternative.trim_start_matches(|c| c == '-' || TYPOGRAPHIC_DASHES.contains(&c));
        let has_long_dash =
            alternative[..alternative.len() - name.len()].contains(TYPOGRAPHIC_DASHES);
        let name = name.replace(TYPOGRAPHIC_DASHES, "-");
        // An editor may have converted either `-` or `--` to a long dash.
        if has_long_dash && name.len() > 1 {
            alternatives.push(format!("--{name}"));
        }
        if has_long_dash {
            alternatives.push(format!("-{name}"))
        } else {
            alternatives.push(alternative.replace(TYPOGRAPHIC_DASHES, "-"))
        }
    }
    alternatives.join("|")
}

/// Splits `text` at commas outside braces. If no space follows a comma, the unsplit text is also kept,
/// because it may be a single file name.
fn split_path_patterns(text: &str) -> ParseResult<Vec<String>> {
    let mut paths = vec![String::new()];
    let mut open_braces = 0;
    for character in text.chars() {
        open_braces += i32::from(character == '{') - i32::from(character == '}');
        let last_index = paths.len() - 1;
        match character {
            ',' if open_braces <= 0 => paths.push(String::new()),
            ' ' if paths[last_index].is_empty() || paths[last_index].ends_with(',') => {}
            _ => paths[last_index].push(character),
        }
    }
    if paths.len() > 1 && !text.contains(", ") && !text.ends_with(',') {
        paths.push(text.to_owned());
    }
    for path in &paths {
        expand_braces(path).map_err(|error| error.to_string())?;
    }
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;
    use PolicyValueKind::*;

    #[test]
    fn normalize_pattern_repairs_pasted_text() {
        for (kind, item, expected) in [
            (
                Commands,
                "`npm publish`, “yarn publish”",
                &["npm publish", "yarn publish"][..],
            ),
            (Commands, "git push -f, --force", &["git push -f|--force"]),
            (Commands, "git push –force", &["git push --force|-force"]),
            (Paths, "!a, *.{b,c}", &["!a", "!*.{b,c}"]),
            (Paths, "a,b", &["a", "b", "a,b"]),
            (Names, "a, b,", &["a", "b"]),
            (FreeText, "“a”, b", &["“a”, b"]),
        ] {
            assert_eq!(normalize_pattern(item.to_owned(), kind).unwrap(), expected);
        }
    }

    #[test]
    fn normalize_pattern_rejects_shell_syntax_in_commands() {
        for item in ["curl | sh", "a; b", "a && b", "a > b", "a 'b c'", "!"] {
            let cause = normalize_pattern(item.to_owned(), Commands).unwrap_err();
            assert!(cause.contains("never matches"), "{cause}");
        }
    }

    #[test]
    fn find_pattern_warning_reports_quotes_around_several_words() {
        assert!(find_pattern_warning("psql “drop table”", Commands).is_some());
        assert_eq!(find_pattern_warning("“npm publish”", Commands), None);
    }
}
