//! Rewrites single pipelines of a shell script, and leaves its quotes, here-documents and line numbers intact.

/// The reserved words after which a command starts.
const COMMAND_PREFIXES: [&str; 8] = ["if", "then", "elif", "else", "while", "until", "do", "{"];
/// The words that start a compound command, whose end is in a later part of the script.
const COMPOUND_WORDS: [&str; 6] = ["{", "if", "for", "while", "until", "case"];

/// Replaces each simple pipeline of `script` with the result of `rewrite`, unless that is `None`. Removes comments.
pub(super) fn rewrite_pipelines(script: &str, rewrite: impl Fn(&str) -> Option<String>) -> String {
    let (mut output, mut statement) = (String::new(), String::new());
    let (mut open_quote, mut heredoc_delimiter) = (None, None::<String>);
    for line in script.split_inclusive('\n') {
        if let Some(delimiter) = &heredoc_delimiter {
            heredoc_delimiter = Some(delimiter.clone()).filter(|text| text != line.trim());
            output.push_str(line);
            continue;
        }
        let (code, rest) = line.split_at(find_code_end(line, &mut open_quote));
        // A shebang selects the shell.
        let rest = match line.starts_with("#!") || !rest.trim_start().starts_with('#') {
            true => rest,
            false => &rest[rest.trim_end_matches('\n').len()..],
        };
        statement.push_str(code);
        if open_quote.is_some() || code.ends_with(['\\', '|']) || code.ends_with("&&") {
            statement.push_str(rest);
            continue;
        }
        heredoc_delimiter = find_heredoc_delimiter(&statement);
        output += &rewrite_statement(&std::mem::take(&mut statement), &rewrite);
        output.push_str(rest);
    }
    output + &statement
}

fn rewrite_statement(statement: &str, rewrite: &impl Fn(&str) -> Option<String>) -> String {
    let (mut output, mut rest) = (String::new(), statement);
    while !rest.is_empty() {
        let (segment, is_complete) = find_segment(rest);
        let pipeline = strip_command_prefixes(segment).trim_end();
        let start = segment.trim_end().len() - pipeline.len();
        let mut stages = pipeline.trim_prefix("! ").split('|');
        let is_compound = stages.any(|stage| {
            let word = stage.split_whitespace().next();
            word.is_some_and(|word| COMPOUND_WORDS.contains(&word))
        });
        // The alternatives of a `case` pattern look like a pipeline.
        let may_be_pattern = rest[segment.len()..].starts_with(')');
        match rewrite(pipeline).filter(|_| is_complete && !is_compound && !may_be_pattern) {
            Some(text) => {
                output.extend([&segment[..start], &text, &segment[start + pipeline.len()..]])
            }
            None => output.push_str(segment),
        }
        let after_segment = &rest[segment.len()..];
        rest = after_segment.trim_start_matches([';', '&', '|', ')']);
        output.push_str(&after_segment[..after_segment.len() - rest.len()]);
    }
    output
}

/// Returns `text` up to its first list operator or unmatched `)`, and whether all its brackets are closed.
fn find_segment(text: &str) -> (&str, bool) {
    let (bytes, mut open_quote, mut depth, mut index) = (text.as_bytes(), None, 0_usize, 0);
    while index < bytes.len() {
        let follows_redirection = index > 0 && b"<>|".contains(&bytes[index - 1]);
        match (&bytes[index..], open_quote) {
            ([b'\\', ..], None | Some(b'"' | b'`')) => index += 1,
            ([byte, ..], Some(quote)) if *byte == quote => open_quote = None,
            (_, Some(_)) => {}
            ([quote @ (b'\'' | b'"' | b'`'), ..], _) => open_quote = Some(*quote),
            ([b'(', ..] | [b'[', b'[', b' ', ..], _) => depth += 1,
            ([b')', ..] | [b' ', b']', b']', ..], _) if depth > 0 => depth -= 1,
            ([b'&', b'>', ..], _) => {}
            ([b'&', ..], _) if follows_redirection => {}
            ([b';' | b'&' | b')', ..] | [b'|', b'|', ..], _) if depth == 0 => {
                return (&text[..index], true);
            }
            _ => {}
        }
        index += 1;
    }
    (text, depth == 0 && open_quote.is_none())
}

fn strip_command_prefixes(segment: &str) -> &str {
    let mut rest = segment.trim_start();
    while let Some((word, remainder)) = rest.split_once(char::is_whitespace)
        && COMMAND_PREFIXES.contains(&word)
    {
        rest = remainder.trim_start();
    }
    rest
}

/// Returns the length of `line` without its comment and trailing whitespace. Updates `open_quote`.
fn find_code_end(line: &str, open_quote: &mut Option<char>) -> usize {
    let mut characters = line.char_indices();
    while let Some((index, character)) = characters.next() {
        match (character, *open_quote) {
            ('\\', None | Some('"')) => drop(characters.next()),
            ('\'' | '"', None) => *open_quote = Some(character),
            ('#', None) if index == 0 || line[..index].ends_with([' ', '\t']) => {
                return line[..index].trim_end().len();
            }
            (_, Some(quote)) if character == quote => *open_quote = None,
            _ => {}
        }
    }
    line.trim_end().len()
}

fn find_heredoc_delimiter(statement: &str) -> Option<String> {
    let (_, rest) = statement.split_once("<<")?;
    let word = rest
        .trim_prefix('-')
        .trim_start()
        .split([' ', ';', '|', ')', '>'])
        .next()?;
    let delimiter = word.replace(['\'', '"', '\\'], "");
    delimiter
        .starts_with(|c: char| c.is_alphabetic() || c == '_')
        .then_some(delimiter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewrite_pipelines_changes_only_simple_pipelines() {
        let mark_negation =
            |pipeline: &str| pipeline.starts_with("! ").then(|| format!("<{pipeline}>"));
        for (script, expected) in [
            ("! a # b\nc", "<! a>\nc"),
            ("! a |\n  b \\\n c\nd", "<! a |\n  b \\\n c>\nd"),
            ("! a 'b;\nc' 2>&1 &\nd", "<! a 'b;\nc' 2>&1> &\nd"),
            ("! a <<E\n! b\nE\n! c;", "<! a <<E>\n! b\nE\n<! c>;"),
            ("! a && b\nc &&\n! d || e", "<! a> && b\nc &&\n<! d> || e"),
            ("for a in b; do ! c; done", "for a in b; do <! c>; done"),
            ("a|b) ! c $(d; e) ;;", "a|b) <! c $(d; e)> ;;"),
            ("! [[ a && ! b ]]", "<! [[ a && ! b ]]>"),
        ] {
            assert_eq!(rewrite_pipelines(script, mark_negation), expected);
        }
        for script in [
            "echo '\n! a\n'",
            "[[ a && ! b ]]",
            "! { a; b; }",
            "! a | while b; do c; done",
            "! (\na\n)",
            "find \\( ! -name é \\) \\; ! -empty",
        ] {
            assert_eq!(rewrite_pipelines(script, mark_negation), script);
        }
    }
}
