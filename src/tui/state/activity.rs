//! State of the Activity tab, which tails the run logs of all scopes.

use std::collections::HashMap;

use hookboard::inspect::log::LogReader;
use hookboard::runtime::log::LogLine;
use tui_input::Input;

use super::workspace::Workspace;
use crate::tui::jobs::BackgroundJob;
use crate::tui::widgets::scroll::ListCursor;

/// Exceeds the capacity of the log files, so it only limits memory in a UI that stays open for weeks.
const MAX_ENTRY_COUNT: usize = 100_000;

pub struct ActivityLog {
    /// Reads the existing logs, which can be megabytes, and returns the readers with the entries.
    initial_load: BackgroundJob<(Vec<LogReader>, Vec<ActivityEntry>)>,
    readers: Vec<LogReader>,
    /// Sorted from oldest to newest.
    entries: Vec<ActivityEntry>,
    /// Indices of the entries that match the filter, newest first.
    visible_indices: Vec<usize>,
    /// Per-hook totals of the visible entries, sorted by descending run count.
    pub totals: Vec<HookTotals>,
    is_list_current: bool,
    pub cursor: ListCursor,
    pub filter: Input,
}

struct ActivityEntry {
    run: LogLine,
    /// The lowercase text that the filter searches.
    search_text: String,
}

pub struct HookTotals {
    pub hook_id: String,
    pub run_count: usize,
    pub blocking_count: usize,
    pub failure_count: usize,
    pub median_ms: f64,
}

impl ActivityEntry {
    fn new(run: LogLine) -> Self {
        let fields = [
            run.agent.as_str(),
            &run.event,
            &run.hook_id,
            &run.decision,
            if run.failure.is_some() { "failure" } else { "" },
            run.tool.as_deref().unwrap_or_default(),
            run.subject.as_deref().unwrap_or_default(),
            run.rule.as_deref().unwrap_or_default(),
            &run.format_details(),
        ];
        Self {
            search_text: fields.join(" ").to_lowercase(),
            run,
        }
    }

    fn matches_filter(&self, words: &[String]) -> bool {
        words.iter().all(|word| self.search_text.contains(word))
    }
}

fn read_new_entries(readers: &mut [LogReader]) -> Vec<ActivityEntry> {
    let mut entries = Vec::new();
    for reader in readers {
        entries.extend(
            reader
                .read_new_records()
                .into_iter()
                .map(ActivityEntry::new),
        );
    }
    entries.sort_by(|a, b| a.run.time.cmp(&b.run.time));
    entries
}

impl ActivityLog {
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            initial_load: BackgroundJob::idle(),
            readers: workspace
                .scope_states
                .iter()
                .map(|scope_state| LogReader::new(scope_state.root()))
                .collect(),
            entries: Vec::new(),
            visible_indices: Vec::new(),
            totals: Vec::new(),
            is_list_current: false,
            cursor: ListCursor::default(),
            filter: Input::default(),
        }
    }

    pub fn start_initial_load(&mut self) {
        let mut readers = std::mem::take(&mut self.readers);
        self.initial_load = BackgroundJob::spawn(move || {
            let entries = read_new_entries(&mut readers);
            (readers, entries)
        });
    }

    pub fn is_loading(&self) -> bool {
        self.initial_load.is_running()
    }

    pub fn has_runs(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Returns the number of runs that match the filter.
    pub fn visible_count(&self) -> usize {
        self.visible_indices.len()
    }

    pub fn get_run(&self, row: usize) -> Option<&LogLine> {
        Some(&self.entries[*self.visible_indices.get(row)?].run)
    }

    pub fn selected_run(&self) -> Option<&LogLine> {
        self.get_run(self.cursor.index)
    }

    /// Iterates over all runs, ignoring the filter.
    pub fn iter_newest_first(&self) -> impl Iterator<Item = &LogLine> {
        self.entries.iter().rev().map(|entry| &entry.run)
    }

    /// Reads new log entries and returns whether there were any. The cursor stays on the selected run,
    /// unless it is on the first row.
    pub fn poll_logs(&mut self) -> bool {
        if let Some((readers, entries)) = self.initial_load.try_join() {
            (self.readers, self.entries, self.is_list_current) = (readers, entries, false);
            return true;
        }
        let new_entries = read_new_entries(&mut self.readers);
        if new_entries.is_empty() {
            return false;
        }
        if self.cursor.index > 0 {
            let words = self.parse_filter_words();
            self.cursor.index += new_entries
                .iter()
                .filter(|entry| entry.matches_filter(&words))
                .count();
        }
        self.entries.extend(new_entries);
        self.entries
            .drain(..self.entries.len().saturating_sub(MAX_ENTRY_COUNT));
        self.is_list_current = false;
        true
    }

    fn parse_filter_words(&self) -> Vec<String> {
        self.filter
            .value()
            .split_whitespace()
            .map(str::to_lowercase)
            .collect()
    }

    /// Rebuilds the list and the totals if they are stale. Called only while the tab is visible.
    pub fn rebuild_list_if_stale(&mut self) {
        if !self.is_list_current {
            self.rebuild_list();
        }
    }

    pub fn rebuild_list(&mut self) {
        let words = self.parse_filter_words();
        let newest_first = (0..self.entries.len()).rev();
        self.visible_indices = newest_first
            .filter(|&index| self.entries[index].matches_filter(&words))
            .collect();
        self.cursor.index = self
            .cursor
            .index
            .min(self.visible_indices.len().saturating_sub(1));
        let mut runs_by_hook: HashMap<&str, Vec<&LogLine>> = HashMap::new();
        for &index in &self.visible_indices {
            let run = &self.entries[index].run;
            runs_by_hook.entry(&run.hook_id).or_default().push(run);
        }
        self.totals = runs_by_hook
            .into_iter()
            .map(|(hook_id, runs)| HookTotals::from_runs(hook_id, runs))
            .collect();
        self.totals.sort_by(|a, b| {
            b.run_count
                .cmp(&a.run_count)
                .then_with(|| a.hook_id.cmp(&b.hook_id))
        });
        self.is_list_current = true;
    }
}

impl HookTotals {
    fn from_runs(hook_id: &str, mut runs: Vec<&LogLine>) -> Self {
        let middle = runs.len() / 2;
        let (_, median, _) =
            runs.select_nth_unstable_by(middle, |a, b| a.duration_ms.total_cmp(&b.duration_ms));
        Self {
            hook_id: hook_id.to_owned(),
            median_ms: median.duration_ms,
            run_count: runs.len(),
            blocking_count: runs.iter().filter(|run| run.is_blocking()).count(),
            failure_count: runs.iter().filter(|run| run.failure.is_some()).count(),
        }
    }
}
