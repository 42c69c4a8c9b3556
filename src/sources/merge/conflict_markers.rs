//! Parses git's conflict markers, in any conflict style.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::MergeSides;
use crate::store::Snapshot;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ConflictSection {
    Shared,
    Ours,
    Base,
    Theirs,
}

/// Returns whether `path` may contain conflict markers. This fast check can give false positives.
pub(super) fn may_contain_markers(snapshot: &Snapshot, path: &str) -> bool {
    static OPENING_MARKER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("<<<<<<<"));
    matches!(snapshot.read_file(path), Ok(Some(content)) if OPENING_MARKER.find(&content.bytes).is_some())
}

/// Returns the section that `line` starts, if it is a marker that can follow `section`.
fn parse_marker(line: &str, section: ConflictSection) -> Option<ConflictSection> {
    let first_word = line
        .split_whitespace()
        .next()
        .filter(|first_word| first_word.len() >= 7)?;
    let is_marker = |marker_char: char| {
        line.starts_with(marker_char) && first_word.chars().all(|c| c == marker_char)
    };
    match section {
        ConflictSection::Shared if is_marker('<') => Some(ConflictSection::Ours),
        ConflictSection::Ours if is_marker('|') => Some(ConflictSection::Base),
        ConflictSection::Ours | ConflictSection::Base if is_marker('=') => {
            Some(ConflictSection::Theirs)
        }
        ConflictSection::Theirs if is_marker('>') => Some(ConflictSection::Shared),
        _ => None,
    }
}

/// Returns the whole file as each side has it, or `None` if `text` has no conflict or an unterminated one.
pub(super) fn split_conflict_sides(text: &str) -> Option<MergeSides<String>> {
    let mut sides = MergeSides::<String>::default();
    let (mut section, mut has_conflict, mut has_base) = (ConflictSection::Shared, false, false);
    for line in text.split_inclusive('\n') {
        if let Some(next) = parse_marker(line, section) {
            section = next;
            has_conflict = true;
            has_base |= next == ConflictSection::Base;
            continue;
        }
        for (side_section, side) in [
            (ConflictSection::Base, &mut sides.base),
            (ConflictSection::Ours, &mut sides.ours),
            (ConflictSection::Theirs, &mut sides.theirs),
        ] {
            if section == side_section || section == ConflictSection::Shared {
                side.push_str(line);
            }
        }
    }
    if !has_base {
        sides.base.clear();
    }
    (has_conflict && section == ConflictSection::Shared).then_some(sides)
}

/// Returns the line number of the first conflict that contains the longest matching term in `search_terms`.
pub(super) fn find_conflict_line(text: &str, search_terms: &[String]) -> Option<usize> {
    let mut conflicts: Vec<(usize, usize)> = Vec::new();
    let mut section = ConflictSection::Shared;
    for (index, line) in text.lines().enumerate() {
        if let Some(next) = parse_marker(line, section) {
            section = next;
            if next == ConflictSection::Ours {
                conflicts.push((index + 1, 0));
            }
        } else if section != ConflictSection::Shared
            && let Some((_, score)) = conflicts.last_mut()
        {
            let matching_terms = search_terms
                .iter()
                .filter(|term| line.contains(term.as_str()));
            *score = matching_terms.map(String::len).fold(*score, usize::max);
        }
    }
    conflicts
        .iter()
        .rev()
        .max_by_key(|(_, score)| score)
        .map(|(line, _)| *line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_conflict_sides_reads_each_conflict_style() {
        for (text, expected) in [
            (
                "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> topic\nd\n",
                ["", "a\nb\nd\n", "a\nc\nd\n"],
            ),
            (
                "a\n<<<<<<< HEAD\nb\n||||||| base\nx\n=======\n>>>>>>> topic\n",
                ["a\nx\n", "a\nb\n", "a\n"],
            ),
            (
                "<<<<<<<<<\r\nb\r\n=========\r\nc\r\n>>>>>>>>>",
                ["", "b\r\n", "c\r\n"],
            ),
            (
                "=======\n<<<<<<<\nb\n=======\nc\n>>>>>>>\n",
                ["", "=======\nb\n", "=======\nc\n"],
            ),
        ] {
            let sides = split_conflict_sides(text).unwrap();
            assert_eq!([sides.base, sides.ours, sides.theirs], expected, "{text:?}");
        }
    }

    #[test]
    fn split_conflict_sides_requires_complete_conflict() {
        for text in [
            "a\n",
            "<<<<<<< HEAD\nb\n=======\nc\n",
            "<<<<<< HEAD\nb\n======\nc\n>>>>>> topic\n",
            " <<<<<<< HEAD\nb\n=======\nc\n>>>>>>> topic\n",
        ] {
            assert!(split_conflict_sides(text).is_none(), "{text:?}");
        }
    }

    #[test]
    fn find_conflict_line_prefers_longest_term() {
        let text =
            "shared\n<<<<<<<\nlint\n=======\n>>>>>>>\n<<<<<<<\n=======\nlint-docs\n>>>>>>>\n";
        for (terms, expected) in [("lint", 2), ("lint lint-docs", 6), ("shared", 2)] {
            let search_terms: Vec<String> = terms.split(' ').map(str::to_owned).collect();
            assert_eq!(
                find_conflict_line(text, &search_terms),
                Some(expected),
                "{terms}"
            );
        }
        assert_eq!(find_conflict_line("lint\n", &["lint".to_owned()]), None);
    }
}
