//! Splits embedded tables at compile time, so that a hook call does not parse them.

/// Splits `text` at the first ASCII `separator`. The second part is empty if there is none.
pub const fn split_at_byte(text: &str, separator: u8) -> (&str, &str) {
    let mut index = 0;
    while index < text.len() {
        if text.as_bytes()[index] == separator {
            return (text.split_at(index).0, text.split_at(index + 1).1);
        }
        index += 1;
    }
    (text, "")
}

pub const fn count_lines(mut text: &str) -> usize {
    let mut count = 0;
    while !text.is_empty() {
        (count, text) = (count + 1, split_at_byte(text, b'\n').1);
    }
    count
}

/// One line of a table.
#[derive(Clone, Copy)]
pub struct TableRow {
    /// The text before the first separator.
    pub key: &'static str,
    pub value: &'static str,
}

/// Splits each of the `N` lines of `text` at its first `separator`, and trims both parts.
pub const fn split_rows<const N: usize>(mut text: &'static str, separator: u8) -> [TableRow; N] {
    let mut rows = [TableRow { key: "", value: "" }; N];
    let mut index = 0;
    while index < N {
        let (line, rest) = split_at_byte(text, b'\n');
        let (key, value) = split_at_byte(line, separator);
        rows[index] = TableRow {
            key: key.trim_ascii(),
            value: value.trim_ascii(),
        };
        (index, text) = (index + 1, rest);
    }
    rows
}

/// Embeds the file at `$path` as a slice of [`TableRow`].
macro_rules! include_table {
    ($path:literal, $separator:literal) => {{
        const TEXT: &str = include_str!($path);
        &$crate::base::const_text::split_rows::<{ $crate::base::const_text::count_lines(TEXT) }>(
            TEXT, $separator,
        )
    }};
}
pub(crate) use include_table;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_rows_trims_and_accepts_blank_lines_and_crlf() {
        const TEXT: &str = "run    a b\r\n\nlast";
        let rows = split_rows::<{ count_lines(TEXT) }>(TEXT, b' ');
        assert_eq!(
            rows.map(|row| (row.key, row.value)),
            [("run", "a b"), ("", ""), ("last", "")]
        );
    }
}
