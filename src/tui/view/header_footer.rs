//! The header with the tabs, the footer with the status and key hints, and the message above the footer.

use hookboard::base::text::format_count;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Clear, Widget};
use tui_input::Input;

use super::canvas::{Canvas, build_title, split_columns, split_rows};
use super::text::{Paragraph, StyledLine, join_lines, styled};
use super::theme::{self, BOLD, DIM, ERROR, KEY, PLAIN, STAGED, SUCCESS, WARNING};
use crate::tui::input::action::{Focus, UiAction};
use crate::tui::input::{ClickTarget, keys};
use crate::tui::state::app::{App, StatusMessage, Tab};
use crate::tui::state::scope_state::ScopeState;
use crate::tui::widgets::scroll::ListCursor;

const TABS: [(Tab, &str); 4] = [
    (Tab::Events, "Events"),
    (Tab::Overrides, "Overrides"),
    (Tab::Activity, "Activity"),
    (Tab::Doctor, "Doctor"),
];
/// Below this width, only the current tab shows its name.
const MIN_WIDTH_FOR_TAB_NAMES: u16 = 64;

type Button = (StyledLine, UiAction);

pub fn draw_header(canvas: &mut Canvas<'_>, area: Rect, app: &App) {
    let mut tabs = Vec::new();
    for (number, (tab, name)) in (1..).zip(TABS) {
        let is_current = tab == app.tab;
        let (number_style, name_style) = if is_current {
            (theme::SELECTED, theme::SELECTED)
        } else {
            (DIM, PLAIN)
        };
        let mut label = styled![number_style => format!(" {number} ")];
        if is_current || area.width >= MIN_WIDTH_FOR_TAB_NAMES {
            label = join_lines([label, styled![name_style => format!("{name} ")]]);
        }
        let serious_findings = || {
            app.iter_findings()
                .filter(|finding| finding.is_error_or_warning())
        };
        if tab == Tab::Doctor
            && let Some(worst_severity) = serious_findings().map(|finding| finding.severity).min()
        {
            let style = if is_current {
                name_style
            } else {
                theme::get_severity_appearance(worst_severity).1
            };
            label = join_lines([
                label,
                styled![style => format!("({}) ", serious_findings().count())],
            ]);
        }
        tabs.push((label, UiAction::ShowTab(tab)));
    }
    let (left, right) = split_columns(
        area,
        usize::from(area.width).saturating_sub(measure_buttons(&tabs, 1)),
    );
    let name = app.root().file_name().unwrap_or_default().to_string_lossy();
    let name = if app.workspace.primary_scope().is_global() {
        "global".into()
    } else {
        name
    };
    canvas.draw_line(left, styled![KEY => " hookboard  ", BOLD => name]);
    draw_buttons(canvas, right, tabs, 1);
}

/// Draws the current message over the last rows of `body`, so that the footer's key hints stay visible.
pub fn draw_message(canvas: &mut Canvas<'_>, body: Rect, app: &App) {
    let paragraph = match &app.message {
        Some((StatusMessage::Success(text), _)) => {
            Paragraph::with_label(styled![SUCCESS.bold() => " ✓ "], styled![PLAIN => text])
        }
        Some((StatusMessage::Failure(error), _)) => {
            let hint = error
                .hint
                .as_ref()
                .map_or_default(|hint| format!(": {hint}"));
            Paragraph::with_label(
                styled![WARNING.bold() => " ! "],
                styled![PLAIN => error, PLAIN => hint],
            )
        }
        None => return,
    };
    let rows = paragraph.wrap_to_rows(body.width.into());
    let area = split_rows(body, usize::from(body.height).saturating_sub(rows.len())).1;
    Clear.render(area, canvas.buffer);
    canvas.draw_lines(area, rows);
}

pub fn draw_footer(canvas: &mut Canvas<'_>, area: Rect, app: &App) {
    let (area, focus) = (area.inner(Margin::new(1, 0)), app.current_focus());
    if matches!(focus, Focus::Filter | Focus::Search) {
        let (left, right) = split_columns(area, usize::from(area.width) * 2 / 3);
        let input = match app.tab {
            _ if focus == Focus::Search => &app.active_changeset().search,
            Tab::Activity => &app.activity.filter,
            _ => &app.active_tree().filter,
        };
        canvas.draw_line(left, styled![KEY => "/"]);
        canvas.draw_text_input(split_columns(left, 2).1, input);
        return draw_key_hints(canvas, right, app);
    }
    let status = build_status_line(app);
    let right = split_columns(area, status.width() + 1).1;
    canvas.draw_line(area, status);
    // A dialog shows its key hints in its own border.
    if app.dialog.is_none() || focus == Focus::ConfirmDiff {
        draw_key_hints(canvas, right, app);
    }
}

fn build_status_line(app: &App) -> StyledLine {
    let (staged_count, file_count) = (app.workspace.unwritten_count(), app.changeset.files.len());
    let scope_states = app.workspace.scope_states.iter();
    let error_count: usize = scope_states
        .map(|scope_state| scope_state.displayed_plan.plan.errors.len())
        .sum();
    if staged_count > 0 {
        styled![STAGED => format!("{staged_count} staged"), DIM => " · ", PLAIN => format_count(file_count, "file")]
    } else if error_count > 0 {
        styled![ERROR.bold() => format!("✗ {}", format_count(error_count, "problem"))]
    } else if file_count > 0 && app.is_torn_down {
        styled![DIM => "not applied"]
    } else if file_count > 0 {
        styled![WARNING.bold() => format!("{} to apply", format_count(file_count, "file"))]
    } else if !app.workspace.scope_states.iter().any(ScopeState::is_in_use) {
        styled![DIM => "nothing written"]
    } else {
        styled![SUCCESS => "✓ ", DIM => "up to date"]
    }
}

/// Draws the hints for the available keys, right-aligned in `area`. If they do not all fit, those with the
/// highest rank number are dropped first.
pub fn draw_key_hints(canvas: &mut Canvas<'_>, area: Rect, app: &App) {
    let (mut hints, mut ranks): (Vec<Button>, Vec<u8>) = Default::default();
    for binding in keys::iter_bindings(app.current_focus()) {
        let Some((mut label, mut rank)) = binding.footer_hint else {
            continue;
        };
        match binding.action {
            action if !app.is_action_available(action) => continue,
            UiAction::ToggleSharing
                if app
                    .find_share_target()
                    .is_some_and(|(_, is_shared)| is_shared) =>
            {
                (label, rank) = ("unshare", 6)
            }
            UiAction::Apply if app.is_torn_down && !app.workspace.has_staged() => {
                label = "restore hooks"
            }
            UiAction::Undo if app.last_written_scopes.is_empty() && !app.workspace.has_staged() => {
                continue;
            }
            _ => {}
        }
        hints.push((
            styled![KEY => format!(" {}", binding.keys[0]), PLAIN => format!(" {label} ")],
            binding.action,
        ));
        ranks.push(rank);
    }
    let available_width = usize::from(area.width);
    while measure_buttons(&hints, 0) > available_width
        && let Some(least_important) = (0..ranks.len()).max_by_key(|&index| ranks[index])
    {
        hints.remove(least_important);
        ranks.remove(least_important);
    }
    let area = split_columns(
        area,
        available_width.saturating_sub(measure_buttons(&hints, 0)),
    )
    .1;
    Clear.render(area, canvas.buffer);
    draw_buttons(canvas, area, hints, 0);
}

fn measure_buttons(buttons: &[Button], gap: usize) -> usize {
    buttons.iter().map(|(label, _)| label.width() + gap).sum()
}

fn draw_buttons(canvas: &mut Canvas<'_>, mut area: Rect, buttons: Vec<Button>, gap: usize) {
    for (label, action) in buttons {
        let (button_area, remaining_area) = split_columns(area, label.width() + gap);
        canvas.draw_line(button_area, label);
        canvas.add_click_target(button_area, ClickTarget::Action(action));
        area = remaining_area;
    }
}

/// Builds a list's title from its `name`, the cursor `position` and the active `filter`.
pub fn build_list_title(
    name: &str,
    filter: &Input,
    position: StyledLine,
    is_focused: bool,
) -> StyledLine {
    let mut line = build_title(name, is_focused);
    if position.width() > 0 {
        line = join_lines([line, styled![PLAIN => " "], position]);
    }
    if !filter.value().is_empty() {
        line = join_lines([line, styled![WARNING => format!(" /{filter}")]]);
    }
    line
}

/// Formats the cursor position as `3/40`. Returns an empty line if all `row_count` rows fit in `pane`.
pub fn format_cursor_position(cursor: &ListCursor, row_count: usize, pane: Rect) -> StyledLine {
    if row_count + 3 <= pane.height.into() {
        return StyledLine::default();
    }
    styled![DIM => format!("{}/{row_count}", cursor.index + 1)]
}

pub fn build_no_match_message() -> Vec<StyledLine> {
    vec![
        styled![BOLD => "Nothing matches the filter"],
        styled![KEY => "esc", DIM => " clears it"],
    ]
}
