//! Converts an `apply_patch` patch or a unified diff into the files that it changes and the text that it adds
//! to each.

use super::apply_patch::{self, PatchLine, PatchOperation};
use super::writes::WriteKind;

pub struct PatchedFile<'p> {
    pub file: &'p str,
    pub kind: WriteKind,
    pub added_text: String,
}

fn start_file<'p>(files: &mut Vec<PatchedFile<'p>>, file: &'p str, kind: WriteKind) {
    files.push(PatchedFile {
        file: file.trim_matches(['"', '\r', ' ', '\t']),
        kind,
        added_text: String::new(),
    });
}

fn append_added_line(files: &mut [PatchedFile<'_>], line: &str) {
    if let Some(last) = files.last_mut() {
        last.added_text.extend([line, "\n"]);
    }
}

/// Returns the files that an `apply_patch` patch changes. A moved file's added text belongs to its new path.
pub fn parse_apply_patch(patch: &str) -> Vec<PatchedFile<'_>> {
    let mut files = Vec::new();
    for line in apply_patch::parse_lines(patch) {
        match line {
            PatchLine::FileHeader(PatchOperation::Add, path) | PatchLine::MoveHeader(path) => {
                start_file(&mut files, path, WriteKind::Replace)
            }
            PatchLine::FileHeader(PatchOperation::Update, path) => {
                start_file(&mut files, path, WriteKind::Edit)
            }
            PatchLine::FileHeader(PatchOperation::Delete, path) => {
                start_file(&mut files, path, WriteKind::Remove)
            }
            PatchLine::Added(text) => append_added_line(&mut files, text),
            _ => {}
        }
    }
    files
}

/// Parses a unified diff. Removes up to `strip_count` leading directories from each path.
pub fn parse_unified_diff(diff: &str, strip_count: usize) -> Vec<PatchedFile<'_>> {
    let mut files = Vec::new();
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        let renamed = line.strip_prefix("rename from ");
        if let Some(file) = renamed.or(line.strip_prefix("rename to ")) {
            start_file(&mut files, file, WriteKind::Edit);
        } else if let Some(old) = line.strip_prefix("--- ")
            // Both lines are needed: `--- x` alone may be a removed SQL comment.
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            let new = &new["+++ ".len()..];
            let name = if new.starts_with("/dev/null") {
                old
            } else {
                new
            };
            let name = name.split('\t').next().unwrap_or(name);
            let stripped = name.splitn(strip_count.saturating_add(1), '/').last();
            start_file(&mut files, stripped.unwrap_or(name), WriteKind::Edit);
        } else if let Some(text) = line.strip_prefix('+') {
            append_added_line(&mut files, text);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_apply_patch_assigns_added_text_to_the_move_target() {
        let files =
            parse_apply_patch("*** Update File: a\n*** Move to: b\n+x\n*** Delete File: \"c\"");
        let actual = Vec::from_iter(
            files
                .iter()
                .map(|file| (file.file, file.kind, &*file.added_text)),
        );
        let expected = [
            ("a", WriteKind::Edit, ""),
            ("b", WriteKind::Replace, "x\n"),
            ("c", WriteKind::Remove, ""),
        ];
        assert_eq!(actual, expected);
    }

    #[test]
    fn parse_unified_diff_finds_changed_files() {
        for (diff, strip_count, expected) in [
            (
                "--- a/x/y\n+++ b/x/y\t2027-01-01\n+new",
                1,
                &[("x/y", "new\n")][..],
            ),
            ("--- a/x\n+++ /dev/null", 0, &[("a/x", "")]),
            ("--- a/x\n+++ b/x", usize::MAX, &[("x", "")]),
            ("rename from a\nrename to b", 1, &[("a", ""), ("b", "")]),
            ("--- SQL comment\n+new", 1, &[]),
        ] {
            let files = parse_unified_diff(diff, strip_count);
            let actual = Vec::from_iter(files.iter().map(|file| (file.file, &*file.added_text)));
            assert_eq!(actual, expected, "{diff}");
        }
    }
}
