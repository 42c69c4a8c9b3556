//! Computes the line diff of a file change, and formats a plan as a patch for `git apply`.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::{FileChange, Plan};
use crate::base::git;
use crate::protocol::Scope;
use crate::store::FileContent;

const CONTEXT_LINES: usize = 3;
/// After this timeout the diff is still correct, but may not be minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffSide {
    Both,
    Old,
    New,
}

#[derive(Clone, Debug)]
pub struct DiffLine<'c> {
    pub side: DiffSide,
    /// The one-based line numbers in the old and the new file.
    pub old_line_number: Option<usize>,
    pub new_line_number: Option<usize>,
    /// The text, including the line ending if there is one.
    pub text: &'c str,
}

#[derive(Clone, Debug)]
pub struct DiffHunk<'c> {
    pub old_range: Range<usize>,
    pub new_range: Range<usize>,
    pub lines: Vec<DiffLine<'c>>,
}

fn split_lines(content: Option<&FileContent>) -> Option<Vec<&str>> {
    let text = match content {
        Some(content) => str::from_utf8(&content.bytes).ok()?,
        None => "",
    };
    Some(text.split_inclusive('\n').collect())
}

impl FileChange {
    /// Returns the hunks of this change, or `None` if either version is not UTF-8.
    pub fn compute_hunks(&self) -> Option<Vec<DiffHunk<'_>>> {
        let (old_lines, new_lines) = (
            split_lines(self.before.as_ref())?,
            split_lines(self.after.as_ref())?,
        );
        let operations = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old_lines,
            &new_lines,
            Some(Instant::now() + DIFF_TIMEOUT),
        );
        let build_hunk = |group: Vec<similar::DiffOp>| {
            let mut lines = Vec::new();
            for (tag, old_indices, new_indices) in group.iter().map(similar::DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    lines.extend(old_indices.zip(new_indices).map(|(old_index, new_index)| {
                        DiffLine {
                            side: DiffSide::Both,
                            old_line_number: Some(old_index + 1),
                            new_line_number: Some(new_index + 1),
                            text: old_lines[old_index],
                        }
                    }));
                } else {
                    lines.extend(old_indices.map(|old_index| DiffLine {
                        side: DiffSide::Old,
                        old_line_number: Some(old_index + 1),
                        new_line_number: None,
                        text: old_lines[old_index],
                    }));
                    lines.extend(new_indices.map(|new_index| DiffLine {
                        side: DiffSide::New,
                        old_line_number: None,
                        new_line_number: Some(new_index + 1),
                        text: new_lines[new_index],
                    }));
                }
            }
            let (first, last) = (group.first()?, group.last()?);
            Some(DiffHunk {
                old_range: first.old_range().start..last.old_range().end,
                new_range: first.new_range().start..last.new_range().end,
                lines,
            })
        };
        Some(
            similar::group_diff_ops(operations, CONTEXT_LINES)
                .into_iter()
                .filter_map(build_hunk)
                .collect(),
        )
    }

    /// Returns the number of added lines and the number of removed lines.
    pub fn count_changed_lines(&self) -> (usize, usize) {
        let hunks = self.compute_hunks().unwrap_or_default();
        let count_lines = |side| {
            hunks
                .iter()
                .flat_map(|hunk| &hunk.lines)
                .filter(|line| line.side == side)
                .count()
        };
        (count_lines(DiffSide::New), count_lines(DiffSide::Old))
    }

    /// Like [`Self::format_patch`], but emits the raw bytes of a non-UTF-8 file, so that git can apply it.
    pub fn format_raw_patch(&self, prefix: &str) -> Vec<u8> {
        if [&self.before, &self.after]
            .into_iter()
            .flatten()
            .all(|content| str::from_utf8(&content.bytes).is_ok())
        {
            return self.format_patch(prefix).into_bytes();
        }
        let decode_latin1 = |content: &FileContent| {
            FileContent::new(
                content
                    .bytes
                    .iter()
                    .copied()
                    .map(char::from)
                    .collect::<String>(),
                content.mode,
            )
        };
        let decoded = Self {
            before: self.before.as_ref().map(decode_latin1),
            after: self.after.as_ref().map(decode_latin1),
            ..self.clone()
        };
        decoded
            .format_patch(prefix)
            .chars()
            .filter_map(|c| u8::try_from(c).ok())
            .collect()
    }

    /// Formats the change as a git patch, with `prefix` prepended to the path. A file that `git apply`
    /// cannot reach is emitted as comment lines, which git ignores.
    pub fn format_patch(&self, prefix: &str) -> String {
        if !Path::new(&self.path).is_absolute() {
            return self.format_patch_for_path(&format!("{prefix}{}", self.path));
        }
        let global_prefix = crate::store::paths::get_global_root()
            .ok()
            .and_then(|root| strip_home_prefix(&root));
        if global_prefix.as_deref() == Some(prefix.trim_end_matches('/'))
            && let Some(relative_path) = strip_home_prefix(Path::new(&self.path))
        {
            return self.format_patch_for_path(&relative_path);
        }
        let mut comments = format!(
            "# {}: only --apply writes this file\n",
            quote_path(&self.path)
        );
        let patch = self.format_patch_for_path("");
        for line in patch.lines().skip_while(|line| !line.starts_with("@@")) {
            let _ = writeln!(comments, "# {line}");
        }
        comments
    }

    fn format_patch_for_path(&self, path: &str) -> String {
        let (old_name, new_name) = (
            quote_path(&format!("a/{path}")),
            quote_path(&format!("b/{path}")),
        );
        let mut patch = self
            .drift
            .map_or_default(|drift| format!("# {}: {}\n", self.path, drift.description()));
        let _ = writeln!(patch, "diff --git {old_name} {new_name}");
        let _ = match (
            self.before.as_ref().map(get_git_mode),
            self.after.as_ref().map(get_git_mode),
        ) {
            (None, Some(mode)) => writeln!(patch, "new file mode {mode}"),
            (Some(mode), None) => writeln!(patch, "deleted file mode {mode}"),
            (Some(old_mode), Some(new_mode)) if old_mode != new_mode => {
                writeln!(patch, "old mode {old_mode}\nnew mode {new_mode}")
            }
            _ => Ok(()),
        };
        let get_header_name = |content: &Option<FileContent>, name| {
            if content.is_some() {
                name
            } else {
                "/dev/null".to_owned()
            }
        };
        let (old_name, new_name) = (
            get_header_name(&self.before, old_name),
            get_header_name(&self.after, new_name),
        );
        let Some(hunks) = self.compute_hunks() else {
            return patch + &format!("Binary files {old_name} and {new_name} differ\n");
        };
        if !hunks.is_empty() {
            let _ = writeln!(patch, "--- {old_name}\n+++ {new_name}");
        }
        for hunk in hunks {
            let format_range = |lines: &Range<usize>| {
                format!(
                    "{},{}",
                    lines.start + usize::from(!lines.is_empty()),
                    lines.len()
                )
            };
            let _ = writeln!(
                patch,
                "@@ -{} +{} @@",
                format_range(&hunk.old_range),
                format_range(&hunk.new_range)
            );
            for DiffLine { side, text, .. } in hunk.lines {
                patch.push(match side {
                    DiffSide::Both => ' ',
                    DiffSide::Old => '-',
                    DiffSide::New => '+',
                });
                patch.push_str(text);
                if !text.ends_with('\n') {
                    patch.push_str("\n\\ No newline at end of file\n");
                }
            }
        }
        patch
    }
}

fn get_git_mode(content: &FileContent) -> &'static str {
    match content.mode {
        crate::store::content::SYMLINK_MODE => "120000",
        _ if content.is_executable() => "100755",
        _ => "100644",
    }
}

fn quote_path(path: &str) -> String {
    if !path.contains(|c: char| !c.is_ascii_graphic() || matches!(c, '"' | '\\')) {
        return path.to_owned();
    }
    let escape = |byte: u8| {
        if byte == b' ' || (byte.is_ascii_graphic() && !b"\"\\".contains(&byte)) {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!("\"{}\"", path.bytes().map(escape).collect::<String>())
}

fn strip_home_prefix(path: &Path) -> Option<String> {
    let home = dunce::canonicalize(crate::store::paths::get_home_directory()?).ok()?;
    Some(crate::base::paths::to_slash_path(
        path.strip_prefix(home).ok()?,
    ))
}

impl Plan {
    /// Returns the prefix for the paths in a patch. git resolves paths from the root of the checkout, and
    /// silently skips any others. A patch for the global scope applies in the home directory.
    pub fn get_patch_prefix(&self) -> String {
        let root = self.project.snapshot.root_path();
        let relative_path = match self.project.scope {
            Scope::Global => strip_home_prefix(root).unwrap_or_default(),
            _ => git::get_subdirectory(root),
        };
        if relative_path.is_empty() {
            relative_path
        } else {
            relative_path + "/"
        }
    }
}
