//! Renders the grid of hooks and agents as text that fits the terminal width.

use std::collections::BTreeMap;

use anstyle::Style;
use hookboard::agents::AgentSpec;
use hookboard::inspect::cell_status::{CellStatus, CellSummary, PendingChange, StatusContext};
use hookboard::inspect::display_path::format_display_path;
use hookboard::model::{Group, HookSource};
use hookboard::protocol::Scope;
use hookboard::routes::{CellState, Grid, GridRow};
use hookboard::sources::Project;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, TextBuffer, YELLOW};

/// The width reserved for row labels. Agent keys are abbreviated if less would remain.
const MIN_LABEL_WIDTH: usize = 36;

/// The style, glyph and legend text of a cell.
type CellMarker = (Style, &'static str, &'static str);

const BLOCKED_MARKER: CellMarker = (RED, "!", "cannot run, see below");
const NOT_APPLIED_MARKER: CellMarker = (YELLOW, "+", "runs once applied");
const STILL_APPLIED_MARKER: CellMarker = (YELLOW, "~", "runs until the next apply");

pub struct GridRenderer<'v> {
    pub status_context: StatusContext<'v>,
    pub grid: &'v Grid,
    pub filter: GridFilter<'v>,
}

pub struct GridFilter<'v> {
    /// The agents to show. An empty slice selects all agents.
    pub selected_agents: &'v [&'static AgentSpec],
    /// Whether to show only local hooks and hooks that are muted locally.
    pub is_local_only: bool,
}

/// One agent's column, with its index in the grid.
struct AgentColumn {
    index: usize,
    heading: String,
}

impl GridFilter<'_> {
    pub fn is_row_visible(&self, row: &GridRow) -> bool {
        let mut cells = row.cells.iter().flatten();
        let is_local = row.hook.scope == Scope::Local
            || cells
                .clone()
                .any(|cell| cell.state == CellState::MutedLocally);
        (is_local || !self.is_local_only)
            && (self.selected_agents.is_empty()
                || cells.any(|cell| self.selected_agents.contains(&cell.agent)))
    }
}

impl GridRenderer<'_> {
    pub fn render_grid(&self, buffer: &mut TextBuffer) {
        let columns = self.build_columns(buffer.width);
        let cells_width: usize = columns.iter().map(|column| column.heading.len() + 1).sum();
        let rows = || {
            self.grid
                .rows
                .iter()
                .filter(|row| self.filter.is_row_visible(row))
        };
        let id_width = rows().map(|row| row.hook.id.width() + 6).max().unwrap_or(0);
        let event_width = rows()
            .map(|row| row.hook.event_name().width() + 2)
            .max()
            .unwrap_or(0);
        let label_width = (id_width + event_width)
            .max(20)
            .min(buffer.width.saturating_sub(cells_width));
        buffer
            .append_blank_line()
            .append_column(BOLD, "Hooks", label_width);
        for column in &columns {
            buffer
                .append_text(BOLD, &column.heading)
                .append_text(PLAIN, " ");
        }
        buffer.end_line();

        let mut legend: Vec<CellMarker> = Vec::new();
        for group in self
            .status_context
            .project
            .groups
            .iter()
            .map(Some)
            .chain([None])
        {
            let rows = self.grid.get_group_rows(group.map(|group| &*group.id));
            let rows: Vec<&GridRow> = rows
                .iter()
                .filter(|row| self.filter.is_row_visible(row))
                .collect();
            let is_listed_without_rows = |group: &Group| {
                (group.is_package() || group.hooks().is_empty())
                    && (!self.filter.is_local_only || group.scope == Scope::Local)
            };
            if rows.is_empty() && !group.is_some_and(is_listed_without_rows) {
                continue;
            }
            render_group_heading(buffer, self.status_context.project, group);
            for row in rows {
                render_row_label(
                    buffer,
                    row,
                    label_width.saturating_sub(event_width),
                    label_width,
                );
                for column in &columns {
                    let (width, cell) = (column.heading.len(), row.cells[column.index].as_ref());
                    let marker =
                        cell.map(|cell| get_cell_marker(self.status_context.summarize_cell(cell)));
                    let (style, glyph, _) = marker.unwrap_or((PLAIN, "", ""));
                    buffer
                        .append_column(PLAIN, "", (width - 1) / 2)
                        .append_column(style, glyph, width + 1 - (width - 1) / 2);
                    if let Some(marker) = marker.filter(|marker| !legend.contains(marker)) {
                        legend.push(marker);
                    }
                }
                buffer.end_line();
                if let (Ok(action), false) =
                    (&row.hook.action, row.hook.source == HookSource::Extension)
                {
                    buffer
                        .append_text(PLAIN, "      ")
                        .append_truncated(DIM, action);
                }
            }
        }
        let legend_items = legend
            .iter()
            .map(|(_, glyph, description)| format!("{glyph} {description}"));
        buffer.append_blank_line().append_items(DIM, legend_items);
        let keys = columns
            .iter()
            .map(|column| (&column.heading, self.grid.columns[column.index].key));
        buffer.append_items(
            DIM,
            keys.filter(|(abbreviation, key)| abbreviation != key)
                .map(|(abbreviation, key)| format!("{abbreviation} {key}")),
        );
    }

    fn build_columns(&self, width: usize) -> Vec<AgentColumn> {
        let mut agents: Vec<(usize, &AgentSpec)> =
            self.grid.columns.iter().copied().enumerate().collect();
        agents.retain(|(_, agent)| {
            self.filter.selected_agents.is_empty() || self.filter.selected_agents.contains(agent)
        });
        let full_keys_fit = agents
            .iter()
            .map(|(_, agent)| agent.key.len() + 1)
            .sum::<usize>()
            + MIN_LABEL_WIDTH
            <= width;
        let mut columns: Vec<AgentColumn> = Vec::new();
        for (index, agent) in agents {
            let (first, rest) = agent.key.split_at(1);
            let mut abbreviations = rest.chars().map(|letter| format!("{first}{letter}"));
            let unused_abbreviation = abbreviations.find(|abbreviation| {
                !full_keys_fit && columns.iter().all(|column| column.heading != *abbreviation)
            });
            columns.push(AgentColumn {
                index,
                heading: unused_abbreviation.unwrap_or(agent.key.to_owned()),
            });
        }
        columns
    }
}

fn get_cell_marker(summary: CellSummary<'_>) -> CellMarker {
    let (style, state) = match (summary.status, summary.pending_change) {
        (
            CellStatus::Broken
            | CellStatus::Untrusted
            | CellStatus::Unapproved
            | CellStatus::Blocked,
            _,
        ) => {
            return BLOCKED_MARKER;
        }
        (CellStatus::NotApplied, _) | (_, Some(PendingChange::OutdatedCommand)) => {
            return NOT_APPLIED_MARKER;
        }
        (_, Some(PendingChange::StillRunning)) => return STILL_APPLIED_MARKER,
        (CellStatus::On | CellStatus::Changed | CellStatus::Local | CellStatus::Mixed, _) => {
            (GREEN, CellState::On)
        }
        (CellStatus::Native, _) => (GREEN, CellState::Native),
        (CellStatus::Pinned, _) => (CYAN, CellState::Pinned),
        (CellStatus::Muted, _) => (YELLOW, CellState::Muted),
        (CellStatus::MutedLocally, _) => (YELLOW, CellState::MutedLocally),
        (CellStatus::ExcludedByPin, _) => (DIM, CellState::ExcludedByPin),
        (CellStatus::Disabled | CellStatus::Unused, _) => (DIM, CellState::HookDisabled),
        (CellStatus::Unsupported, _) => (DIM, CellState::Unsupported),
    };
    (style, state.glyph(), state.label())
}

fn render_group_heading(buffer: &mut TextBuffer, project: &Project, group: Option<&Group>) {
    let Some(group) = group else {
        buffer.append_line(PLAIN, "  no extension");
        return;
    };
    let name = if !group.is_file() {
        group.id.to_string()
    } else {
        format_display_path(project, &group.id)
    };
    let mut attributes = vec![group.version()];
    if let (false, Some(hook), HookSource::Claude | HookSource::Native) =
        (group.is_package(), group.hooks().first(), group.source)
    {
        attributes.push(if hook.is_routed {
            "shared"
        } else {
            "user-defined"
        });
    } else if group.source == HookSource::Claude && group.is_package() {
        attributes.push("plugin");
    }
    if group.is_inline_guard() {
        attributes.push(&group.file);
    }
    if group.scope == Scope::Local {
        attributes.push("this clone only");
    }
    attributes.retain(|attribute| !attribute.is_empty());
    let status_label = match group {
        Group { enabled: false, .. } => "disabled",
        _ if group.load_error().is_some() => "broken",
        _ if group.is_package() && group.hooks().is_empty() => "declares no events",
        _ => "",
    };
    buffer
        .append_text(PLAIN, format!("  {name} "))
        .append_text(DIM, attributes.join(", "));
    buffer
        .append_text(PLAIN, "  ")
        .append_line(YELLOW, status_label);
    // For an agent's configuration file, the description explains why its hooks cannot be listed.
    if let Ok(contents) = group.contents.as_ref()
        && !group.is_package()
        && !contents.description.is_empty()
    {
        buffer.append_paragraph(YELLOW, &contents.description, 4);
    }
}

/// Renders the id and event of `row`. An id wider than `id_width` gets its own line instead of being
/// truncated, so that it can be copied.
fn render_row_label(buffer: &mut TextBuffer, row: &GridRow, id_width: usize, width: usize) {
    let id = format!("    {} ", row.hook.id);
    buffer.append_column(PLAIN, &id, id_width);
    if id.width() > id_width {
        buffer.end_line().append_column(PLAIN, "", id_width);
    }
    buffer.append_column(PLAIN, row.hook.event_name(), width - id_width);
}

/// Lists the reasons why the hook `id`, or the hooks of the package `id`, cannot run on some agents.
pub fn render_unsupported_hooks(buffer: &mut TextBuffer, project: &Project, id: &str) {
    let grid = Grid::new(project);
    let mut ids_by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for row in grid.rows.iter().filter(|row| row.hook.matches_id(id)) {
        for cell in row
            .cells
            .iter()
            .flatten()
            .filter(|cell| cell.state == CellState::Unsupported)
        {
            let ids = ids_by_reason.entry(cell.describe_state()).or_default();
            if !ids.contains(&row.hook.id.as_str()) {
                ids.push(&row.hook.id);
            }
        }
    }
    if !ids_by_reason.is_empty() {
        buffer.append_heading("Unsupported");
    }
    for (reason, ids) in ids_by_reason {
        buffer.append_paragraph(YELLOW, format!("{}: {reason}", ids.join(", ")), 2);
    }
}
