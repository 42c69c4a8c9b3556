//! Assigns a past call to a worktree of the project, and determines the branch at that time.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use memchr::memmem::Finder;

use crate::agents::transcripts::{DirectoryFilter, RecordedCall};
use crate::base::location::{ProjectLocation, Worktree};
use crate::base::paths::resolve_symlinks;

pub(super) struct ProjectWorktree {
    pub location: ProjectLocation,
    /// Oldest first.
    checkouts: Vec<Checkout>,
}

/// A change of branch in the reflog of `HEAD`.
struct Checkout {
    time: Timestamp,
    old_branch: String,
    new_branch: String,
}

pub(super) struct ProjectWorktrees {
    worktrees: Vec<ProjectWorktree>,
    /// For each worktree, a part of its path that JSON does not escape.
    name_finders: Vec<Finder<'static>>,
}

impl ProjectWorktrees {
    pub fn new(location: &ProjectLocation) -> Self {
        let mut locations = location.list_other_worktrees();
        locations.push(location.clone());
        let build_finder = |location: &ProjectLocation| {
            let name = location
                .root
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !" -_.".contains(c));
            Finder::new(words.max_by_key(|word| word.len()).unwrap_or_default()).into_owned()
        };
        let to_worktree = |location: ProjectLocation| ProjectWorktree {
            checkouts: location.worktree.as_ref().map_or_default(read_checkouts),
            location,
        };
        Self {
            name_finders: locations.iter().map(build_finder).collect(),
            worktrees: locations.into_iter().map(to_worktree).collect(),
        }
    }

    /// Returns the innermost worktree that contains `directory`, which need not exist any longer.
    pub fn find_containing(&self, directory: &str) -> Option<&ProjectWorktree> {
        let directory = Some(Path::new(directory)).filter(|path| path.is_absolute())?;
        let directory = resolve_symlinks(directory);
        let worktrees = self.worktrees.iter();
        worktrees
            .filter(|worktree| directory.starts_with(&worktree.location.root))
            .max_by_key(|worktree| worktree.location.root.as_os_str().len())
    }
}

impl DirectoryFilter for ProjectWorktrees {
    fn includes_directory(&self, directory: &str) -> bool {
        self.find_containing(directory).is_some()
    }

    fn may_name_included_directory(&self, line: &[u8]) -> bool {
        let mut finders = self.name_finders.iter();
        finders.any(|finder| finder.find(line).is_some())
    }
}

impl ProjectWorktree {
    /// Returns the branch at the time of `call`: the one that its transcript records, unless the reflog has a
    /// later checkout. Returns `None` if the current branch applies.
    pub fn find_branch<'b>(&'b self, call: &'b RecordedCall) -> Option<&'b str> {
        let index = self
            .checkouts
            .partition_point(|checkout| checkout.time <= call.time);
        let (earlier, later) = self.checkouts.split_at(index);
        match (&call.branch, earlier.last()) {
            (Some(branch), Some(checkout)) if branch.time >= checkout.time => Some(&branch.name),
            (_, Some(checkout)) => Some(&checkout.new_branch),
            (Some(branch), None) => Some(&branch.name),
            (None, None) => later.first().map(|checkout| checkout.old_branch.as_str()),
        }
    }
}

fn read_checkouts(worktree: &Worktree) -> Vec<Checkout> {
    let reflog = fs::read(worktree.git_directory.join("logs/HEAD")).unwrap_or_default();
    let reflog = String::from_utf8_lossy(&reflog);
    let mut checkouts: Vec<Checkout> = reflog.lines().filter_map(parse_checkout).collect();
    checkouts.sort_by_key(|checkout| checkout.time);
    checkouts
}

/// Parses a reflog line that ends with `SECONDS OFFSET<tab>checkout: moving from OLD to NEW`.
fn parse_checkout(line: &str) -> Option<Checkout> {
    let (header, branches) = line.split_once("\tcheckout: moving from ")?;
    let (old_branch, new_branch) = branches.split_once(" to ")?;
    let seconds = header.rsplit(' ').nth(1)?.parse().ok()?;
    Some(Checkout {
        time: Timestamp::from_second(seconds).ok()?,
        old_branch: old_branch.to_owned(),
        new_branch: new_branch.to_owned(),
    })
}
