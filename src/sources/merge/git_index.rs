//! Reads the state of a conflicted merge from git's index.

use std::collections::BTreeMap;
use std::io::{BufRead, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::MergeSides;
use crate::base::git;

/// The refs of the commits that can be a side of the merge.
const MERGE_REFS: [&str; 4] = ["HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"];

/// Returns whether a merge or rebase is in progress. This also detects conflicts that have no markers,
/// where git keeps one side's file unchanged.
pub(super) fn is_merging(root: &Path) -> bool {
    git::find_git_directory(root).is_some_and(|directory| {
        ["MERGE_MSG", "rebase-apply"]
            .iter()
            .any(|name| directory.join(name).exists())
    })
}

#[derive(Default)]
struct IndexConflict {
    /// The git object id of each stage.
    stages: MergeSides<Option<String>>,
    /// `false` after `git add`, when git still has the stages as resolve-undo information.
    is_unmerged: bool,
}

pub(super) struct GitIndex {
    root: PathBuf,
    conflicts: BTreeMap<String, IndexConflict>,
}

impl GitIndex {
    pub fn load(root: &Path) -> Self {
        let mut conflicts = BTreeMap::new();
        for (option, is_unmerged) in [("--resolve-undo", false), ("--unmerged", true)] {
            let mut found: BTreeMap<String, IndexConflict> = BTreeMap::new();
            for line in git::list_paths(root, &["ls-files", "-z", option], &[]) {
                let (metadata, path) = line.split_once('\t').unwrap_or_default();
                let [_, object, stage] = metadata.split(' ').collect::<Vec<_>>()[..] else {
                    continue;
                };
                let conflict = found.entry(path.to_owned()).or_default();
                conflict.is_unmerged = is_unmerged;
                let side = match stage {
                    "1" => &mut conflict.stages.base,
                    "2" => &mut conflict.stages.ours,
                    _ => &mut conflict.stages.theirs,
                };
                *side = Some(object.to_owned());
            }
            conflicts.extend(found);
        }
        Self {
            root: root.to_owned(),
            conflicts,
        }
    }

    pub fn conflicted_paths(&self) -> impl Iterator<Item = &str> {
        self.conflicts.keys().map(String::as_str)
    }

    pub fn is_unmerged(&self, path: &str) -> bool {
        self.conflicts
            .get(path)
            .is_some_and(|conflict| conflict.is_unmerged)
    }

    /// Returns the three versions of the conflicted file `path`. Converts them to CRLF if `text`, the file
    /// in the working tree, uses CRLF.
    pub fn read_stages(&self, path: &str, text: &str) -> Option<MergeSides<String>> {
        let MergeSides { base, ours, theirs } = &self.conflicts.get(path)?.stages;
        let names = [base, ours, theirs].map(|object| object.clone().unwrap_or_default());
        let mut texts = self
            .read_objects(&names)
            .into_iter()
            .zip(&names)
            .map(|(content, name)| {
                let content = content.or_else(|| name.is_empty().then(String::new))?;
                let needs_crlf = text.contains("\r\n") && !content.contains("\r\n");
                Some(if needs_crlf {
                    content.replace('\n', "\r\n")
                } else {
                    content
                })
            });
        Some(MergeSides {
            base: texts.next()??,
            ours: texts.next()??,
            theirs: texts.next()??,
        })
    }

    /// Returns whether `text` is unchanged since git wrote it. Without markers, git leaves one side in it.
    pub fn is_unedited(&self, path: &str, text: &str, has_markers: bool) -> bool {
        let Some(conflict) = self.conflicts.get(path) else {
            return false;
        };
        let object_name = if has_markers {
            Some(format!("AUTO_MERGE:./{path}"))
        } else if conflict.is_unmerged {
            conflict
                .stages
                .ours
                .clone()
                .or(conflict.stages.theirs.clone())
        } else {
            None
        };
        let Some(object_name) = object_name else {
            return false;
        };
        self.read_objects(&[object_name])
            .into_iter()
            .flatten()
            .any(|original| original.lines().eq(text.lines()))
    }

    /// Returns the content of `path` on each side, whether or not it has a conflict.
    pub fn read_versions(&self, path: &str) -> Vec<String> {
        let mut names = Vec::from([":2", ":3"].map(|stage| format!("{stage}:./{path}")));
        names.extend(MERGE_REFS.map(|head| format!("{head}:./{path}")));
        self.read_objects(&names).into_iter().flatten().collect()
    }

    /// Returns the text of each object in `names`, or `None` for an object that git does not have.
    fn read_objects(&self, names: &[String]) -> Vec<Option<String>> {
        let run_cat_file = || {
            let mut input = tempfile::tempfile().ok()?;
            writeln!(input, "{}", names.join("\n"))
                .and_then(|()| input.rewind())
                .ok()?;
            git::capture_stdout(
                git::build_command(&self.root)
                    .args(["cat-file", "--batch=%(objectsize)"])
                    .stdin(input),
            )
        };
        let output = run_cat_file().unwrap_or_default();
        let mut rest = output.as_slice();
        let mut read_next_object = || {
            let mut header = String::new();
            rest.read_line(&mut header).ok()?;
            // A line break follows the object's content.
            let mut bytes = vec![0; header.trim_end().parse::<usize>().ok()? + 1];
            rest.read_exact(&mut bytes).ok()?;
            bytes.pop();
            String::from_utf8(bytes).ok()
        };
        names.iter().map(|_| read_next_object()).collect()
    }
}
