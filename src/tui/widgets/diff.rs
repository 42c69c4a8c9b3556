//! The diff of one file, with paired lines and word-level highlights.

use std::ops::Range;
use std::time::{Duration, Instant};

use hookboard::plan::FileChange;
use hookboard::plan::diff::DiffSide;
use similar::{Algorithm, DiffTag};

/// The time limit for comparing two lines. After it, highlights are still correct but coarser.
const WORD_DIFF_TIMEOUT: Duration = Duration::from_millis(5);

pub struct FileDiffLine {
    pub side: DiffSide,
    pub old_number: Option<usize>,
    pub new_number: Option<usize>,
    pub text: String,
    /// The index of the line that this line replaces or is replaced by.
    pub paired_index: Option<usize>,
    /// The smallest indentation in the line's hunk.
    pub common_indent: usize,
}

#[derive(Default)]
pub struct FileDiff {
    /// `None` separates hunks.
    pub lines: Vec<Option<FileDiffLine>>,
    pub added_count: usize,
    pub removed_count: usize,
    pub is_binary: bool,
}

impl FileDiff {
    pub fn new(change: &FileChange) -> Self {
        let Some(hunks) = change.compute_hunks() else {
            return Self {
                is_binary: true,
                ..Self::default()
            };
        };
        let mut diff = Self::default();
        for hunk in hunks {
            if !diff.lines.is_empty() {
                diff.lines.push(None);
            }
            let non_blank_lines = hunk
                .lines
                .iter()
                .filter(|line| !line.text.trim().is_empty());
            let common_indent = non_blank_lines
                .map(|line| measure_indent(line.text))
                .min()
                .unwrap_or(0);
            for chunk in hunk.lines.chunk_by(|a, b| {
                a.side == b.side || (a.side, b.side) == (DiffSide::Old, DiffSide::New)
            }) {
                let start = diff.lines.len();
                let count_side = |side| chunk.iter().filter(|line| line.side == side).count();
                let (removed_count, added_count) =
                    (count_side(DiffSide::Old), count_side(DiffSide::New));
                diff.lines
                    .extend(chunk.iter().enumerate().map(|(index, line)| {
                        let paired_index = match line.side {
                            DiffSide::Old if index < added_count => {
                                Some(start + removed_count + index)
                            }
                            DiffSide::New if index - removed_count < removed_count => {
                                Some(start + index - removed_count)
                            }
                            _ => None,
                        };
                        let text = line.text.trim_end_matches(['\n', '\r']);
                        Some(FileDiffLine {
                            side: line.side,
                            old_number: line.old_line_number,
                            new_number: line.new_line_number,
                            text: text.to_owned(),
                            paired_index,
                            common_indent,
                        })
                    }));
                diff.added_count += added_count;
                diff.removed_count += removed_count;
            }
        }
        diff
    }

    pub fn get_paired_line(&self, line: &FileDiffLine) -> Option<&FileDiffLine> {
        self.lines[line.paired_index?].as_ref()
    }

    /// Returns the byte ranges of `line` that differ from its paired line. An empty range marks text that
    /// only the paired line has. Returns `None` if there is no paired line, or it is too different.
    pub fn find_changed_ranges(&self, line: &FileDiffLine) -> Option<Vec<Range<usize>>> {
        let paired_line = self.get_paired_line(line)?;
        let (old, new) = if line.side == DiffSide::Old {
            (line, paired_line)
        } else {
            (paired_line, line)
        };
        let (prefix_length, suffix_length) = measure_common_affixes(&old.text, &new.text);
        let [old_words, new_words] = [old, new]
            .map(|line| split_words(&line.text[prefix_length..line.text.len() - suffix_length]));
        let deadline = Some(Instant::now() + WORD_DIFF_TIMEOUT);
        let (mut offset, mut shared_length, mut changed) =
            (prefix_length, prefix_length + suffix_length, Vec::new());
        for operation in similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old_words,
            &new_words,
            deadline,
        ) {
            let line_words = if line.side == DiffSide::Old {
                &old_words[operation.old_range()]
            } else {
                &new_words[operation.new_range()]
            };
            let length: usize = line_words.iter().map(|word| word.len()).sum();
            match operation.tag() {
                DiffTag::Equal => shared_length += length,
                _ => changed.push(trim_range(&line.text, offset..offset + length)),
            }
            offset += length;
        }
        (shared_length * 2 >= old.text.len().min(new.text.len())).then_some(changed)
    }
}

/// Trims surrounding whitespace from `range`, unless the range contains only whitespace.
fn trim_range(text: &str, range: Range<usize>) -> Range<usize> {
    let slice = &text[range.clone()];
    let start = range.end - slice.trim_start().len();
    if start == range.end {
        range
    } else {
        start..start + slice.trim().len()
    }
}

pub fn measure_indent(text: &str) -> usize {
    text.len() - text.trim_start_matches(' ').len()
}

pub fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '.' | '_' | '-')
}

/// Splits `text` into words and single non-word characters. A dotted hook id is one word.
fn split_words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = text
            .find(|character| !is_word_char(character))
            .unwrap_or(text.len())
            .max(first.len_utf8());
        words.push(text.get(..end).unwrap_or_default());
        text = &text[end..];
    }
    words
}

/// Returns the byte lengths of the common prefix and suffix of `a` and `b`, in whole words. Skipping
/// them keeps the comparison fast for a minified file, which is one long line.
fn measure_common_affixes(a: &str, b: &str) -> (usize, usize) {
    let start = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let start = a[..a.floor_char_boundary(start)]
        .trim_end_matches(is_word_char)
        .len();
    let end = a[start..]
        .bytes()
        .rev()
        .zip(b[start..].bytes().rev())
        .take_while(|(a, b)| a == b)
        .count();
    (
        start,
        a[a.ceil_char_boundary(a.len() - end)..]
            .trim_start_matches(is_word_char)
            .len(),
    )
}
