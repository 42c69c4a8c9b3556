//! Determines which strings YAML can represent without quotes.

use super::tree::NodeKind;

/// Returns whether `c` must be escaped in TOML and YAML.
pub(super) fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Returns whether `text` needs no quotes in any context, including keys and flow collections.
pub(super) fn is_flow_safe(text: &str) -> bool {
    is_plain_scalar(text)
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}

/// Returns whether `text` needs no quotes after `key:`. Rejects anything that starts like a number or a
/// date, because parsers disagree on those.
pub(crate) fn is_plain_scalar(text: &str) -> bool {
    let has_safe_prefix = match text.strip_prefix('.') {
        Some(rest) => {
            (rest.starts_with(|c: char| c.is_alphabetic() || c == '/') || rest.starts_with("./"))
                && !["inf", "nan"].contains(&rest.to_lowercase().as_str())
        }
        None => {
            text.starts_with(|c: char| c.is_alphabetic() || matches!(c, '/' | '$' | '('))
                || text.starts_with("~/")
        }
    };
    has_safe_prefix
        && !text.contains(|c: char| needs_escape(c) || (c.is_whitespace() && c != ' '))
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.ends_with([':', ' '])
        && matches!(super::yaml::resolve_plain_scalar(text), NodeKind::String(_))
}

/// Returns the header (`|` or `|-`) and body of a block scalar for the multiline `text`, if one can hold it.
pub(super) fn to_block_scalar(text: &str) -> Option<(&'static str, &str)> {
    let (header, body) = match text.strip_suffix('\n') {
        Some(body) => ("|", body),
        None => ("|-", text),
    };
    let is_representable = text.contains('\n')
        && !body.is_empty()
        && body.trim() == body
        && !body.contains(|c: char| needs_escape(c) && !matches!(c, '\n' | '\t'));
    is_representable.then_some((header, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_plain_scalar_accepts_commands_and_paths() {
        for text in [
            "cargo test --all",
            "./run.sh",
            "../a",
            ".env",
            "~/bin/a",
            "/bin/sh",
            "$HOME",
            "a#b",
            "a:b",
        ] {
            assert!(is_plain_scalar(text), "{text:?}");
        }
    }

    #[test]
    fn is_plain_scalar_rejects_other_types_and_yaml_syntax() {
        let other_types = [
            "",
            "~",
            "null",
            "yes",
            "Off",
            "12",
            "1.5",
            ".5",
            ".inf",
            ".NaN",
            "2026-01-07",
        ];
        let syntax = [
            "a: b",
            "a:",
            "a #b",
            "- a",
            "*.rs",
            "&a",
            "[a]",
            "'a'",
            " a",
            "a ",
            "a\tb",
            "a\u{2028}b",
        ];
        for text in other_types.into_iter().chain(syntax) {
            assert!(!is_plain_scalar(text), "{text:?}");
        }
    }

    #[test]
    fn is_flow_safe_rejects_separators() {
        for (text, expected) in [
            ("src/a-b_c.rs", true),
            ("a,b", false),
            ("a]", false),
            ("a b", false),
            ("true", false),
        ] {
            assert_eq!(is_flow_safe(text), expected, "{text:?}");
        }
    }

    #[test]
    fn to_block_scalar_selects_header_by_final_newline() {
        for (text, expected) in [
            ("a\nb\n", Some(("|", "a\nb"))),
            ("a\n\tb", Some(("|-", "a\n\tb"))),
            ("a", None),
            ("\n", None),
            (" a\nb", None),
            ("a\n\n", None),
            ("a\r\nb", None),
        ] {
            assert_eq!(to_block_scalar(text), expected, "{text:?}");
        }
    }
}
