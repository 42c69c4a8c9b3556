//! The view state of a pending write: its summary, its file tree and the scroll position in its diffs.

use std::cell::OnceCell;
use std::sync::Arc;

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};
use hookboard::inspect::display_path::format_display_path;
use hookboard::model::Hook;
use hookboard::plan::diff::DiffSide;
use hookboard::plan::{FileCategory, FileChange};
use hookboard::protocol::lock;
use hookboard::store::paths;
use tui_input::Input;

use super::draft::CachedPlan;
use crate::tui::widgets::diff::FileDiff;
use crate::tui::widgets::scroll::{ListCursor, Pager};

#[derive(Default)]
pub struct Changeset {
    pub plans: Vec<Arc<CachedPlan>>,
    /// Sorted by category: agent files, hook source files, locks, then runtime files.
    pub files: Vec<ChangedFile>,
    pub current_index: usize,
    /// The scroll position in the diff of the current file.
    pub pager: Pager,
    pub tree_cursor: ListCursor,
    pub is_runtime_expanded: bool,
    pub search: Input,
    /// The file index and diff line index of the last search match.
    pub last_match: Option<(usize, usize)>,
}

pub struct ChangedFile {
    pub name: String,
    pub cached_plan: Arc<CachedPlan>,
    change_index: usize,
    diff: OnceCell<FileDiff>,
    affected_agents: OnceCell<Vec<&'static AgentSpec>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileTreeRow {
    Heading {
        category: FileCategory,
        file_count: usize,
        is_expanded: bool,
    },
    File(usize),
}

impl ChangedFile {
    pub fn file_change(&self) -> &FileChange {
        &self.cached_plan.plan.changes[self.change_index]
    }

    /// Returns the diff, and computes it on first use.
    pub fn diff(&self) -> &FileDiff {
        self.diff.get_or_init(|| FileDiff::new(self.file_change()))
    }

    fn get_affected_agents(&self) -> &[&'static AgentSpec] {
        self.affected_agents
            .get_or_init(|| self.file_change().list_affected_agents())
    }

    /// Returns the index of the first added or removed diff line that contains `text`.
    fn find_changed_line(&self, text: &str) -> Option<usize> {
        self.diff().lines.iter().position(|line| {
            line.as_ref()
                .is_some_and(|line| line.side != DiffSide::Both && line.text.contains(text))
        })
    }

    /// Returns the index of the first changed diff line that belongs to `hook`.
    fn find_hook_line(&self, hook: &Hook) -> Option<usize> {
        let change = self.file_change();
        if change.category != FileCategory::Lock {
            let event_line = self.find_changed_line(&format!(" {} ", hook.event));
            return event_line.or_else(|| self.find_changed_line(&hook.id));
        }
        // A hook can have a line under each of its events.
        let [old_numbers, new_numbers] = [&change.before, &change.after].map(|content| {
            let text = content
                .as_ref()
                .map_or_default(|content| String::from_utf8_lossy(&content.bytes));
            lock::find_hook_line_numbers(&text, hook.event, &hook.id)
        });
        self.diff().lines.iter().position(|line| {
            line.as_ref()
                .is_some_and(|line| match (line.old_number, line.new_number) {
                    (Some(number), None) => old_numbers.contains(&number),
                    (None, Some(number)) => new_numbers.contains(&number),
                    _ => false,
                })
        })
    }
}

impl Changeset {
    pub fn new(plans: Vec<Arc<CachedPlan>>) -> Self {
        let mut files = Vec::new();
        for cached_plan in &plans {
            for (change_index, change) in cached_plan.plan.changes.iter().enumerate() {
                files.push(ChangedFile {
                    name: format_display_path(&cached_plan.plan.project, &change.path),
                    cached_plan: cached_plan.clone(),
                    change_index,
                    diff: OnceCell::new(),
                    affected_agents: OnceCell::new(),
                });
            }
        }
        files.sort_by_key(|file| file.file_change().category);
        Self {
            plans,
            files,
            ..Self::default()
        }
    }

    #[cfg(test)]
    pub fn clear_diffs(&mut self) {
        for file in &mut self.files {
            file.diff = FileDiff::default().into();
        }
    }

    pub fn current_file(&self) -> Option<&ChangedFile> {
        self.files.get(self.current_index)
    }

    pub fn iter_errors(&self) -> impl Iterator<Item = &Error> {
        self.plans
            .iter()
            .flat_map(|cached_plan| &cached_plan.plan.errors)
    }

    pub fn iter_summary_lines(&self) -> impl Iterator<Item = &String> {
        self.plans
            .iter()
            .flat_map(|cached_plan| cached_plan.summary_lines())
    }

    /// Builds the rows of the file tree. Runtime files are folded unless the user expanded them or one of
    /// them is the current file.
    pub fn build_file_tree(&self) -> Vec<FileTreeRow> {
        let (mut rows, mut start) = (Vec::new(), 0);
        for category_files in self
            .files
            .chunk_by(|a, b| a.file_change().category == b.file_change().category)
        {
            let (category, indices) = (
                category_files[0].file_change().category,
                start..start + category_files.len(),
            );
            let is_expanded = category != FileCategory::Generated
                || self.is_runtime_expanded
                || indices.contains(&self.current_index);
            rows.push(FileTreeRow::Heading {
                category,
                file_count: category_files.len(),
                is_expanded,
            });
            start = indices.end;
            if is_expanded {
                rows.extend(indices.map(FileTreeRow::File));
            }
        }
        rows
    }

    pub fn toggle_runtime_fold(&mut self) {
        let is_runtime_file_open = self
            .current_file()
            .is_some_and(|file| file.file_change().category == FileCategory::Generated);
        self.is_runtime_expanded = !self.is_runtime_expanded && !is_runtime_file_open;
        if is_runtime_file_open {
            self.open_file(0, None);
        }
    }

    /// Opens the file at `file_index`, at the changed line of `hook`, or otherwise at the first change.
    pub fn open_file(&mut self, file_index: usize, hook: Option<&Hook>) {
        let Some(file) = self.files.get(file_index) else {
            return;
        };
        let line_index = hook
            .and_then(|hook| file.find_hook_line(hook))
            .or_else(|| file.find_changed_line("hookboard hook "))
            .or_else(|| file.find_changed_line(paths::LAUNCHER))
            .or_else(|| file.find_changed_line(""));
        self.pager.center_on_line(line_index.unwrap_or(0));
        self.current_index = file_index;
    }

    /// Returns the index of the file that best shows the change to `hook` or `agent`: a lock in which the
    /// hook's line changes, the agent's configuration file, or a lock that affects the agent.
    pub fn find_selected_file(
        &self,
        agent: Option<&'static AgentSpec>,
        hook: Option<&Hook>,
    ) -> Option<usize> {
        let find_file = |category, predicate: &dyn Fn(&ChangedFile) -> bool| {
            let mut files = self.files.iter();
            files.position(|file| file.file_change().category == category && predicate(file))
        };
        let has_hook =
            |file: &ChangedFile| hook.is_some_and(|hook| file.find_hook_line(hook).is_some());
        let has_agent = |file: &ChangedFile| {
            agent.is_some_and(|agent| file.get_affected_agents().contains(&agent))
        };
        find_file(FileCategory::Lock, &has_hook)
            .or_else(|| find_file(FileCategory::AgentConfig, &has_agent))
            .or_else(|| find_file(FileCategory::Lock, &has_agent))
    }

    pub fn cycle_file(&mut self, offset: isize) {
        let count = self.files.len().max(1) as isize;
        self.open_file(
            (self.current_index as isize + offset).rem_euclid(count) as usize,
            None,
        );
    }

    /// Moves to the next or previous line that contains the search text, in any file. Wraps around.
    pub fn find_next_match(&mut self, is_forward: bool) -> Result<()> {
        let text = self.search.value().to_ascii_lowercase();
        if text.is_empty() {
            return Err(Error::new("no search is active").with_hint("press / to start one"));
        }
        let mut matches = Vec::new();
        for (file_index, file) in self.files.iter().enumerate() {
            for (index, line) in file.diff().lines.iter().enumerate() {
                if line
                    .as_ref()
                    .is_some_and(|line| line.text.to_ascii_lowercase().contains(&text))
                {
                    matches.push((file_index, index));
                }
            }
        }
        let previous_match = self
            .last_match
            .filter(|(file_index, _)| *file_index == self.current_index);
        let next = match (previous_match, is_forward) {
            (Some(previous_match), true) => matches
                .iter()
                .find(|candidate| **candidate > previous_match),
            (Some(previous_match), false) => matches
                .iter()
                .rfind(|candidate| **candidate < previous_match),
            (None, _) => matches
                .iter()
                .find(|(file_index, _)| *file_index >= self.current_index),
        };
        let wrapped = if is_forward {
            matches.first()
        } else {
            matches.last()
        };
        self.last_match = next.or(wrapped).copied();
        let Some((file_index, line)) = self.last_match else {
            return Err(Error::new(format!("`{}` is not in this diff", self.search)));
        };
        self.current_index = file_index;
        self.pager.center_on_line(line);
        Ok(())
    }
}
