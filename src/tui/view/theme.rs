//! Styles and glyphs. They use the terminal's palette and background, so that dark and light themes both
//! work. Colour is never the only indicator of a state.

use hookboard::inspect::cell_status::CellStatus;
use hookboard::inspect::doctor::Severity;
use hookboard::routes::CellState;
use hookboard::runtime::RunOutcome;
use hookboard::runtime::log::LogLine;
use ratatui::style::Style;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const KEY: Style = Style::new().cyan().bold();
pub const SELECTED: Style = Style::new().cyan().reversed().bold();
pub const SUCCESS: Style = Style::new().green();
pub const WARNING: Style = Style::new().yellow();
pub const ERROR: Style = Style::new().red();
pub const STAGED: Style = Style::new().magenta().bold();

pub const STAGED_MARKER: &str = "*";

/// Returns the glyph, style and legend text for `status`.
pub fn get_status_appearance(status: CellStatus) -> (&'static str, Style, &'static str) {
    match status {
        CellStatus::Broken => ("!", ERROR.bold(), "broken"),
        CellStatus::Untrusted => ("⊘", WARNING, "untrusted"),
        CellStatus::Unapproved => ("?", WARNING.bold(), "needs approval"),
        CellStatus::Blocked => ("⊠", WARNING, "agent ignores hooks"),
        CellStatus::NotApplied => ("□", WARNING, "not applied"),
        CellStatus::On => (CellState::On.glyph(), SUCCESS, "on"),
        CellStatus::Muted => (CellState::Muted.glyph(), WARNING, "muted"),
        CellStatus::MutedLocally => (CellState::MutedLocally.glyph(), WARNING, "muted locally"),
        CellStatus::Native => (CellState::Native.glyph(), SUCCESS, "user-defined"),
        CellStatus::Changed => ("◈", ACCENT, "overridden"),
        CellStatus::Local => ("⌂", SUCCESS, "local"),
        CellStatus::Pinned => (CellState::Pinned.glyph(), Style::new().blue(), "pinned"),
        CellStatus::ExcludedByPin => (CellState::ExcludedByPin.glyph(), DIM, "excluded"),
        CellStatus::Disabled => (CellState::HookDisabled.glyph(), DIM, "off"),
        CellStatus::Mixed => ("◐", SUCCESS, "partly on"),
        CellStatus::Unsupported => (CellState::Unsupported.glyph(), DIM, "unsupported"),
        CellStatus::Unused => ("·", DIM, "not added"),
    }
}

/// Returns the glyph and style for a run's `outcome`.
pub fn get_outcome_appearance(outcome: RunOutcome) -> (&'static str, Style) {
    match outcome {
        RunOutcome::Deny | RunOutcome::Block => ("✗", ERROR.bold()),
        RunOutcome::Failure => ("!", WARNING.bold()),
        RunOutcome::Ask => ("?", WARNING.bold()),
        RunOutcome::Rewrite => ("↻", KEY),
        RunOutcome::Grant => ("»", SUCCESS.bold()),
        RunOutcome::Context => ("+", ACCENT),
        RunOutcome::Abstain | RunOutcome::Overridden => ("·", Style::new()),
        RunOutcome::Allow => ("✓", SUCCESS),
    }
}

/// Returns the glyph and style for the outcome of `record`, which may come from a newer version.
pub fn get_record_appearance(record: &LogLine) -> (&'static str, Style) {
    record
        .parse_outcome()
        .map_or((" ", PLAIN), get_outcome_appearance)
}

pub fn get_severity_appearance(severity: Severity) -> (&'static str, Style) {
    match severity {
        Severity::Error => ("✗", ERROR.bold()),
        Severity::Warning => ("!", WARNING.bold()),
        Severity::Note => ("i", KEY),
    }
}
