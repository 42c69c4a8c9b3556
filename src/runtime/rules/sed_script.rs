//! Extracts the text that an in-place edit with `sed` or `perl` adds to a file.

use std::str::Chars;

use crate::shell::ShellCommand;

/// Returns the replacements and the inserted lines in the scripts of `command`.
pub(super) fn extract_added_text(command: &ShellCommand) -> String {
    let mut scripts = command.get_option_values("-e --expression");
    if scripts.is_empty() {
        scripts.extend(command.get_operands("").first());
    }
    scripts.into_iter().map(parse_added_text).collect()
}

fn parse_added_text(script: &str) -> String {
    let (mut text, mut characters) = (String::new(), script.chars());
    while let Some(character) = characters.next() {
        match character {
            '/' => drop(read_until(&mut characters, &['/'])),
            's' if let Some(delimiter) = characters.next() => {
                read_until(&mut characters, &[delimiter]);
                text.extend([&read_until(&mut characters, &[delimiter]), "\n"]);
                read_until(&mut characters, &[';', '\n']);
            }
            'a' | 'i' | 'c' => text.extend([read_until(&mut characters, &['\n']).trim(), "\n"]),
            _ if character.is_alphabetic() => drop(read_until(&mut characters, &[';', '\n'])),
            _ => {}
        }
    }
    text
}

/// Consumes `characters` through the first unescaped one of `delimiters`, and returns the unescaped text.
fn read_until(characters: &mut Chars<'_>, delimiters: &[char]) -> String {
    let mut text = String::new();
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.extend(characters.next().map(|c| if c == 'n' { '\n' } else { c })),
            _ if delimiters.contains(&character) => break,
            _ => text.push(character),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_added_text_omits_search_patterns() {
        for (script, expected) in [
            ("s/old/new/g", "new\n"),
            (r"1,$s|a\|b|c\nd|;s,e,f,", "c\nd\nf\n"),
            ("/search/d", ""),
            ("/search/{s/a/b/;}", "b\n"),
            ("3a\\\n  line", "line\n"),
            ("$i line", "line\n"),
            ("s", ""),
        ] {
            assert_eq!(parse_added_text(script), expected, "{script}");
        }
    }
}
