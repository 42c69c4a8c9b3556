//! Parses the patch format of the agents' `apply_patch` tool.

/// The first line of a patch.
pub const PATCH_START: &str = "*** Begin Patch";

pub(crate) const MOVE_HEADER: &str = "Move to:";
pub(crate) const FILE_HEADERS: [(&str, PatchOperation); 3] = [
    ("Add File:", PatchOperation::Add),
    ("Update File:", PatchOperation::Update),
    ("Delete File:", PatchOperation::Delete),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatchOperation {
    Add,
    Update,
    Delete,
}

/// One line of a patch, without its prefix.
#[derive(Debug, PartialEq)]
pub enum PatchLine<'p> {
    FileHeader(PatchOperation, &'p str),
    /// The new path of the current file.
    MoveHeader(&'p str),
    /// The anchor of a new hunk.
    HunkHeader(&'p str),
    Added(&'p str),
    Removed(&'p str),
    Context(&'p str),
    End,
}

impl<'p> PatchLine<'p> {
    /// Returns `None` for a marker without an effect, such as `*** End of File`.
    fn parse(line: &'p str) -> Option<Self> {
        // The tool also accepts an indented header. Ignoring one would hide that file from the hooks.
        if let Some(marker) = line.trim_start().strip_prefix("*** ") {
            for (prefix, operation) in FILE_HEADERS {
                if let Some(path) = marker.strip_prefix(prefix) {
                    return Some(Self::FileHeader(operation, path.trim()));
                }
            }
            if let Some(path) = marker.strip_prefix(MOVE_HEADER) {
                return Some(Self::MoveHeader(path.trim()));
            }
            if line.starts_with('*') {
                return marker.starts_with("End Patch").then_some(Self::End);
            }
        }
        Some(match line.as_bytes() {
            [b'+', ..] => Self::Added(&line[1..]),
            [b'-', ..] => Self::Removed(&line[1..]),
            [b'@', b'@', ..] => Self::HunkHeader(line[2..].trim()),
            _ => Self::Context(line.trim_prefix(' ')),
        })
    }
}

/// The changes to one file.
#[derive(Debug, PartialEq)]
pub struct PatchSection<'p> {
    pub operation: PatchOperation,
    pub path: &'p str,
    pub moved_to: Option<&'p str>,
    pub hunks: Vec<PatchHunk<'p>>,
}

/// One hunk of a patch. Both `old_lines` and `new_lines` include the context lines.
#[derive(Debug, Default, PartialEq)]
pub struct PatchHunk<'p> {
    /// The text after `@@`: a line above the hunk, such as the signature of the enclosing function.
    pub anchor: &'p str,
    pub old_lines: Vec<&'p str>,
    pub new_lines: Vec<&'p str>,
}

/// Parses each line of `patch`, including any lines outside its start and end markers.
pub fn parse_lines(patch: &str) -> impl Iterator<Item = PatchLine<'_>> {
    patch.lines().filter_map(PatchLine::parse)
}

/// Returns the path in each header of `patch`, in order.
pub fn parse_paths(patch: &str) -> impl Iterator<Item = &str> {
    parse_lines(patch).filter_map(|line| match line {
        PatchLine::FileHeader(_, path) | PatchLine::MoveHeader(path) => Some(path),
        _ => None,
    })
}

/// Groups the lines of `patch` by file and hunk. Omits empty hunks, and sections without a path.
pub fn parse_sections(patch: &str) -> Vec<PatchSection<'_>> {
    let mut sections = Vec::new();
    let mut lines = parse_lines(patch).peekable();
    while let Some(line) = lines.next() {
        // Other lines outside a section belong to the surrounding shell command.
        let PatchLine::FileHeader(operation, path) = line else {
            continue;
        };
        let (mut moved_to, mut hunks, mut hunk) = (None, Vec::new(), PatchHunk::default());
        while let Some(line) = lines.next_if(|line| !matches!(line, PatchLine::FileHeader(..))) {
            match line {
                PatchLine::MoveHeader(target) => moved_to = Some(target),
                PatchLine::HunkHeader(anchor) => {
                    hunks.push(std::mem::take(&mut hunk));
                    hunk.anchor = anchor;
                }
                PatchLine::Added(text) => hunk.new_lines.push(text),
                PatchLine::Removed(text) => hunk.old_lines.push(text),
                PatchLine::Context(text) => {
                    hunk.old_lines.push(text);
                    hunk.new_lines.push(text);
                }
                PatchLine::FileHeader(..) | PatchLine::End => break,
            }
        }
        hunks.push(hunk);
        hunks.retain(|hunk| !hunk.old_lines.is_empty() || !hunk.new_lines.is_empty());
        if !path.is_empty() {
            sections.push(PatchSection {
                operation,
                path,
                moved_to,
                hunks,
            });
        }
    }
    sections
}

/// Returns the directory in which a shell command line applies a patch, which is empty unless the line starts
/// with `cd DIRECTORY &&`. Returns `None` if `prefix`, the text before the patch, does not name the tool.
pub fn find_patch_directory(prefix: &str) -> Option<String> {
    if !prefix.contains("apply_patch") && !prefix.contains("applypatch") {
        return None;
    }
    let first_command = prefix
        .split_once("&&")
        .and_then(|(text, _)| shlex::split(text));
    Some(match first_command.as_deref() {
        Some([program, directory]) if program == "cd" => directory.clone(),
        _ => String::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::PatchLine::*;
    use super::PatchOperation::*;
    use super::*;

    #[test]
    fn parse_lines_classifies_each_line() {
        for (line, expected) in [
            ("*** Add File: a b \r", Some(FileHeader(Add, "a b"))),
            ("\t *** Update File:a", Some(FileHeader(Update, "a"))),
            ("*** Delete File: é\u{a0}", Some(FileHeader(Delete, "é"))),
            (" *** Move to: b", Some(MoveHeader("b"))),
            ("@@ fn main() ", Some(HunkHeader("fn main()"))),
            ("+*** Add File: a", Some(Added("*** Add File: a"))),
            ("-- a", Some(Removed("- a"))),
            ("  a", Some(Context(" a"))),
            (" *** End Patch", Some(Context("*** End Patch"))),
            ("*** End Patch", Some(End)),
            ("*** End of File", None),
        ] {
            assert_eq!(parse_lines(line).next(), expected, "{line}");
        }
    }

    #[test]
    fn parse_paths_includes_move_targets_and_later_patches() {
        let patch = "*** Update File: a\n*** Move to: b\n*** End Patch\n*** Delete File: c";
        assert_eq!(Vec::from_iter(parse_paths(patch)), ["a", "b", "c"]);
    }

    #[test]
    fn parse_sections_groups_hunks_and_skips_shell_text() {
        let patch = "*** Update File: a\n*** Move to: b\n@@ f\n x\n-y\n+z\n@@\n+w\n*** End Patch\nEOF\n\
            *** Add File:\n+unused\n*** Delete File: c";
        let expected = [
            PatchSection {
                operation: Update,
                path: "a",
                moved_to: Some("b"),
                hunks: vec![
                    PatchHunk {
                        anchor: "f",
                        old_lines: vec!["x", "y"],
                        new_lines: vec!["x", "z"],
                    },
                    PatchHunk {
                        new_lines: vec!["w"],
                        ..PatchHunk::default()
                    },
                ],
            },
            PatchSection {
                operation: Delete,
                path: "c",
                moved_to: None,
                hunks: Vec::new(),
            },
        ];
        assert_eq!(parse_sections(patch), expected);
    }

    #[test]
    fn find_patch_directory_follows_a_leading_cd() {
        for (prefix, expected) in [
            ("cd 'a b' && apply_patch <<'EOF'\n", Some("a b")),
            ("make && applypatch '", Some("")),
            ("cd a && cat <<EOF\n", None),
        ] {
            assert_eq!(
                find_patch_directory(prefix).as_deref(),
                expected,
                "{prefix}"
            );
        }
    }
}
