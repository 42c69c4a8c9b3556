//! The preview pane, shown while nothing is staged: what the selection runs, its rules and its recent runs.

use std::collections::HashSet;

use hookboard::base::Result;
use hookboard::inspect::cell_status::CellStatus;
use hookboard::inspect::review::HookReview;
use hookboard::routes::GridRow;
use hookboard::runtime::log::LogLine;
use ratatui::layout::Rect;

use super::canvas::{Canvas, build_title};
use super::details;
use super::text::{self, Paragraph, append_section, fit_to_width, join_lines, styled};
use super::theme::{self, DIM, ERROR, KEY, PLAIN, WARNING};
use crate::tui::input::ClickTarget;
use crate::tui::state::app::App;
use crate::tui::state::grid_position::{GridItem, GridPosition};
use crate::tui::state::scope_state::ScopeState;

const MAX_RECENT_RUNS: usize = 5;
/// The maximum number of lines previewed per file, because the pane is laid out on every frame.
const MAX_PREVIEW_LINES: usize = 200;

/// Draws the preview. `includes_details` is set if the terminal has no room for a separate details pane.
pub fn draw_preview_pane(canvas: &mut Canvas<'_>, pane: Rect, app: &App, includes_details: bool) {
    canvas.add_click_target(pane, ClickTarget::Pane);
    let (mut name, mut paragraphs, mut properties) = ("Preview".to_owned(), Vec::new(), Vec::new());
    if includes_details {
        let details = details::describe_selection(app);
        (name, paragraphs, properties) = (details.title, details.summary, details.properties);
    }
    if let Ok((position, scope_state)) = app.require_selection() {
        let reviews = &app.preview.reviews;
        if position.item == GridItem::Agents {
            paragraphs.append(&mut properties);
            append_section(
                &mut paragraphs,
                "Agents",
                build_agent_summaries(app, scope_state, position),
            );
        } else if position
            .get_group(scope_state)
            .is_none_or(|group| group.is_file())
        {
            append_section(
                &mut paragraphs,
                "What runs",
                build_command_paragraphs(scope_state, position.get_rows(scope_state)),
            );
        }
        let runs = build_recent_runs(
            app,
            scope_state,
            position,
            usize::from(pane.width).saturating_sub(4),
        );
        append_section(&mut paragraphs, "Recent runs", runs);
        append_section(&mut paragraphs, "Details", properties);
        let is_command_shown = position
            .get_group(scope_state)
            .is_some_and(|group| group.is_file());
        append_hook_sources(
            &mut paragraphs,
            reviews,
            SourceDetail::Preview { is_command_shown },
        );
    }
    let content_area = canvas.draw_pane(
        pane,
        build_title(name, app.is_pane_focused),
        app.is_pane_focused,
    );
    if canvas.draw_paged_text(pane, content_area, &paragraphs, &app.preview.pager)
        && !app.is_pane_focused
    {
        canvas.draw_bottom_label(
            pane,
            text::format_key_hints(&[("J K", "scroll"), ("v", "view all"), ("o", "edit")]).line,
            true,
        );
    }
}

/// Builds a one-line summary of the hooks that each agent runs.
fn build_agent_summaries(
    app: &App,
    scope_state: &ScopeState,
    position: GridPosition,
) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    for agent in &app.workspace.columns {
        let cell_summary = scope_state.status_context().summarize_agent(agent);
        let cells = position.with_agent(Some(agent)).iter_cells(scope_state);
        let statuses: Vec<CellStatus> = cells
            .map(|cell| scope_state.status_context().summarize_cell(cell).status)
            .collect();
        let user_defined_count = statuses
            .iter()
            .filter(|status| **status == CellStatus::Native)
            .count();
        let managed_count =
            statuses.iter().filter(|status| status.is_active()).count() - user_defined_count;
        let mut counts_text = format!(
            "gets {} from hookboard",
            hookboard::base::text::format_count(managed_count, "hook")
        );
        if user_defined_count > 0 {
            counts_text += &format!(", and runs {user_defined_count} itself");
        }
        let status_line = match cell_summary.finding {
            Some(finding) => styled![WARNING => &finding.fix],
            None => styled![DIM => counts_text],
        };
        let label = join_lines([
            details::build_status_glyph(cell_summary),
            fit_to_width(styled![PLAIN => format!(" {}", agent.name)], 17),
        ]);
        paragraphs.push(Paragraph::with_label(label, status_line));
    }
    paragraphs
}

/// Lists the command of each hook in `rows` below its id, event and options. A single hook also shows its
/// source location.
fn build_command_paragraphs(scope_state: &ScopeState, rows: &[GridRow]) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    for GridRow { hook, .. } in rows.iter().take(MAX_PREVIEW_LINES / 2) {
        let mut heading_parts = vec![
            hook.id.clone(),
            hook.event_name().to_owned(),
            hook.describe_fields(),
        ];
        if let Some(location) = &hook.location
            && rows.len() == 1
        {
            heading_parts.push(format!(
                "{}:{}",
                scope_state.format_display_path(&location.file),
                location.line
            ));
        }
        heading_parts.retain(|part| !part.is_empty());
        paragraphs.push(styled![DIM => heading_parts.join(" · ")].into());
        match &hook.action {
            Ok(action) => {
                let command_line = action.to_string();
                paragraphs.extend(
                    text::split_into_paragraphs(2, theme::ACCENT, &command_line)
                        .take(MAX_PREVIEW_LINES),
                );
            }
            Err(error) => paragraphs.extend(text::split_into_paragraphs(2, PLAIN, &error.cause)),
        }
    }
    paragraphs
}

fn build_recent_runs(
    app: &App,
    scope_state: &ScopeState,
    position: GridPosition,
    width: usize,
) -> Vec<Paragraph> {
    let ids: HashSet<&str> = position
        .get_rows(scope_state)
        .iter()
        .map(|row| row.hook.id.as_str())
        .collect();
    let is_selected = |run: &&LogLine| {
        position.agent.is_none_or(|agent| agent.key == run.agent)
            && ids.contains(run.hook_id.as_str())
    };
    let mut paragraphs = Vec::new();
    for run in app
        .activity
        .iter_newest_first()
        .filter(is_selected)
        .take(MAX_RECENT_RUNS)
    {
        let (glyph, style) = theme::get_record_appearance(run);
        let subject = run.subject.as_deref().unwrap_or(&run.event);
        let line = join_lines([
            styled![DIM => run.format_local_time("%H:%M"), style => format!(" {glyph} {:<8}", run.decision)],
            styled![DIM => format!("{:<8} ", run.agent), PLAIN => subject],
        ]);
        paragraphs.push(text::truncate_line(line, width).into());
    }
    paragraphs
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceDetail {
    /// Shows the rules, and the start of the scripts that run on this machine.
    Preview { is_command_shown: bool },
    /// Also shows the command files, every variant of a script, and each file in full.
    Full,
}

/// Appends the commands, rules and scripts of `reviews`. A shared script or policy is shown only once.
pub fn append_hook_sources(
    paragraphs: &mut Vec<Paragraph>,
    reviews: &[Result<HookReview>],
    detail: SourceDetail,
) {
    let is_full = detail == SourceDetail::Full;
    let mut shown_paths = HashSet::new();
    for review in reviews {
        let review = match review {
            Ok(review) => review,
            Err(error) => {
                paragraphs.extend(text::format_error(error));
                continue;
            }
        };
        if detail
            != (SourceDetail::Preview {
                is_command_shown: true,
            })
        {
            append_section(
                paragraphs,
                text::strip_speckit_prefix(&review.hook_id),
                text::split_into_paragraphs(
                    2,
                    theme::ACCENT,
                    review.run.as_deref().unwrap_or_default(),
                )
                .collect(),
            );
        }
        if let Some(preset) = &review.preset {
            paragraphs.push(text::format_property("preset", preset));
        }
        if is_full {
            append_section(
                paragraphs,
                &review.file,
                text::split_into_paragraphs(2, PLAIN, &review.front_matter).collect(),
            );
        }
        paragraphs.extend(text::split_into_paragraphs(
            0,
            ERROR,
            review.error.as_deref().unwrap_or_default(),
        ));
        if let Some(policy) = &review.policy
            && shown_paths.insert(policy)
        {
            let name = policy.rsplit('/').next().unwrap_or(policy);
            let mut rules = vec![styled![DIM => if is_full { policy } else { name }].into()];
            rules.extend(review.rules.iter().map(|line| format_rule_line(line)));
            append_section(paragraphs, "Rules", rules);
        }
        let has_runnable = review.scripts.iter().any(|script| script.runs_here);
        for script_review in &review.scripts {
            if (is_full || script_review.runs_here || !has_runnable)
                && shown_paths.insert(&script_review.script.path)
            {
                let suffix = if script_review.runs_here && is_full {
                    "  runs on this machine"
                } else {
                    ""
                };
                append_file_listing(
                    paragraphs,
                    (&script_review.script.path, suffix),
                    &script_review.text,
                    &script_review.error,
                    detail,
                );
            }
        }
        for file_review in review
            .files
            .iter()
            .filter(|file_review| shown_paths.insert(&file_review.path))
        {
            append_file_listing(
                paragraphs,
                (&file_review.path, ""),
                &file_review.text,
                &file_review.error,
                detail,
            );
        }
    }
}

/// Formats one `line` of a guard's description, which is either a list item or a heading.
fn format_rule_line(line: &str) -> Paragraph {
    match line.strip_prefix("- ") {
        Some(item) => Paragraph::with_label(styled![DIM => "  · "], styled![PLAIN => item]),
        None => styled![theme::ACCENT => line].into(),
    }
}

fn append_file_listing(
    paragraphs: &mut Vec<Paragraph>,
    (path, suffix): (&str, &str),
    text: &Option<String>,
    error: &Option<String>,
    detail: SourceDetail,
) {
    if !paragraphs.is_empty() {
        paragraphs.push(Paragraph::default());
    }
    paragraphs.push(styled![KEY => path, WARNING => suffix].into());
    paragraphs.extend(text::split_into_paragraphs(
        2,
        ERROR,
        error.as_deref().unwrap_or_default(),
    ));
    for (number, line) in (1..).zip(text.as_deref().unwrap_or_default().lines()) {
        if detail != SourceDetail::Full && number > MAX_PREVIEW_LINES {
            paragraphs.push(text::format_key_hints(&[("v", "shows the rest")]));
            break;
        }
        paragraphs.push(Paragraph::with_label(
            styled![DIM => format!("{number:>3}  ")],
            styled![PLAIN => line],
        ));
    }
}
