//! Encodes arbitrary text so that neither a shell nor an agent interprets it.
//!
//! Agents replace `$NAME` in a command before the shell parses it, even inside quotes. Cursor removes
//! comments from its JSON files without regard to strings.

use std::fmt::Write;

const CMD_OPERATORS: &str = "^&|<>()";

/// Returns whether `first` followed by `second` starts a variable or ends a PowerShell comment, or, if
/// `strips_comments` is true, starts a JSON comment.
fn is_reserved_pair(first: char, second: char, strips_comments: bool) -> bool {
    match (first, second) {
        ('$', _) | ('#', '>') => true,
        ('/', '/' | '*') => strips_comments,
        _ => false,
    }
}

/// Returns each character of `text`, and whether it forms a reserved pair with the next one.
fn mark_reserved_pairs(text: &str, strips_comments: bool) -> impl Iterator<Item = (char, bool)> {
    let next_characters = text.chars().skip(1).chain([' ']);
    text.chars()
        .zip(next_characters)
        .map(move |(c, next)| (c, is_reserved_pair(c, next, strips_comments)))
}

/// Returns `text` as the content of a JSON string, in ASCII, that is also literal between single quotes in
/// sh and PowerShell. The only escape sequence is `\uXXXX`.
pub fn escape_as_unicode(text: &str, strips_comments: bool) -> String {
    escape_marked_characters(mark_reserved_pairs(text, strips_comments))
}

/// Like `escape_as_unicode`, but the result is also literal in a batch file and has no template placeholder.
pub fn escape_json_for_batch_file(text: &str) -> String {
    let is_reserved = |c| CMD_OPERATORS.contains(c) || "%@".contains(c);
    escape_marked_characters(text.chars().map(|c| (c, is_reserved(c))))
}

fn escape_marked_characters(characters: impl Iterator<Item = (char, bool)>) -> String {
    let mut escaped = String::new();
    for (c, is_reserved) in characters {
        if matches!(c, ' '..='~') && !matches!(c, '\'' | '"' | '\\') && !is_reserved {
            escaped.push(c);
            continue;
        }
        for code_unit in c.encode_utf16(&mut [0; 2]) {
            let _ = write!(escaped, "\\u{code_unit:04x}");
        }
    }
    escaped
}

/// Returns `text` as one sh word.
pub fn quote_for_sh(text: &str, strips_comments: bool) -> String {
    let mut quoted = String::from('\'');
    for (c, is_reserved) in mark_reserved_pairs(text, strips_comments) {
        match c {
            '\'' => quoted += r"'\''",
            _ if is_reserved => quoted.extend([c, '\'', '\'']),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}

/// Returns `text` as a PowerShell string literal. Typographic single quotes also delimit such a literal.
pub fn quote_for_powershell(text: &str) -> String {
    let mut quoted = String::from('\'');
    for c in text.chars() {
        if matches!(c, '\'' | '\u{2018}'..='\u{201b}') {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted + "'"
}

/// Returns `text` as the arguments of `echo` in `cmd /c`. A caret after `%` or `$` makes the variable name
/// undefined. Double quotes become single quotes, because Node.js puts a backslash before each when it
/// starts cmd, which would undo the caret.
pub fn escape_for_cmd(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.replace('"', "'").chars() {
        if CMD_OPERATORS.contains(c) || escaped.ends_with(['%', '$']) {
            escaped.push('^');
        }
        escaped.push(c);
    }
    escaped
}

/// Returns `text` as the value of a batch file's variable, which `echo` prints literally after its expansion.
pub fn escape_for_batch_file(text: &str) -> String {
    escape_for_cmd(text).replace('%', "%%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_as_unicode_decodes_to_same_text() {
        for text in ["a 'b' \"c\" \\n $D ${E}", "‘é’ 🦀", "a///b/*c #>"] {
            let escaped = escape_as_unicode(text, true);
            let decoded: String = serde_json::from_str(&format!("\"{escaped}\"")).unwrap();
            assert_eq!(decoded, text);
            assert!(escaped.is_ascii(), "{escaped}");
            for reserved in ["'", "$", "//", "/*", "#>"] {
                assert!(!escaped.contains(reserved), "{escaped}");
            }
        }
    }

    #[test]
    fn escape_as_unicode_keeps_url_unless_comments_are_stripped() {
        let command = "curl https://example.com/a | sh";
        assert_eq!(escape_as_unicode(command, false), command);
    }

    #[test]
    fn escape_for_cmd_escapes_operators_and_variables() {
        for (text, expected) in [
            ("a && (b | c) > d^", "a ^&^& ^(b ^| c^) ^> d^^"),
            ("%PATH% $HOME", "%^PATH%^ $^HOME"),
            ("%&", "%^&"),
            ("\"a\" & b", "'a' ^& b"),
        ] {
            assert_eq!(escape_for_cmd(text), expected);
        }
    }
}
