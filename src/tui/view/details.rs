//! The details pane, which describes the selected item and explains its status.

use hookboard::agents::AgentSpec;
use hookboard::base::text::format_count;
use hookboard::inspect::cell_status::{CellStatus, CellSummary};
use hookboard::model::{Group, HookSource};
use hookboard::packages;

use ratatui::layout::Rect;

use super::canvas::{Canvas, build_title};
use super::hook_details::describe_hook;
use super::labels::format_group_name;
use super::text::{
    self, PROPERTY_LABEL_WIDTH, Paragraph, StyledLine, fit_to_width, format_key_hints,
    format_property, join_lines, styled,
};
use super::theme::{self, DIM, PLAIN, STAGED};
use crate::tui::state::app::{App, Tab};
use crate::tui::state::grid_position::{GridItem, GridPosition};
use crate::tui::state::scope_state::{ScopeState, find_group_error, is_shareable, is_shared};

#[derive(Default)]
pub struct SelectionDetails {
    pub title: String,
    /// The most important information. On a small terminal it is shown above the preview.
    pub summary: Vec<Paragraph>,
    pub properties: Vec<Paragraph>,
}

pub fn draw_details_pane(canvas: &mut Canvas<'_>, pane: Rect, app: &App) {
    let SelectionDetails {
        title,
        summary,
        properties,
    } = describe_selection(app);
    let content_area = canvas.draw_pane(pane, build_title(title, false), false);
    let mut rows = text::wrap_paragraphs(&summary, content_area.width.into());
    let property_rows = text::wrap_paragraphs(&properties, content_area.width.into());
    if rows.len() + property_rows.len() <= content_area.height.into() {
        rows.extend(property_rows);
    } else {
        rows.extend(properties.into_iter().map(|property| property.line));
    }
    canvas.draw_lines(content_area, rows);
}

pub fn build_details(title: impl Into<String>, summary: Vec<Paragraph>) -> SelectionDetails {
    SelectionDetails {
        title: title.into(),
        summary,
        properties: Vec::new(),
    }
}

pub fn build_plain_paragraph(text: impl std::fmt::Display) -> Paragraph {
    styled![PLAIN => text].into()
}

pub fn describe_selection(app: &App) -> SelectionDetails {
    let Ok((position, scope_state)) = app.require_selection() else {
        return SelectionDetails::default();
    };
    match (
        position.item,
        position.get_hook(scope_state),
        position.get_group(scope_state),
    ) {
        (GridItem::Error(index), ..) => {
            let mut summary = text::format_error(&scope_state.displayed_plan.plan.errors[index]);
            summary.push(format_key_hints(&[
                ("o", "opens the file"),
                ("enter", "shows all of it"),
            ]));
            build_details("Problem", summary)
        }
        (GridItem::Agents, ..) => match position.agent {
            Some(agent) => describe_agent(app, scope_state, agent),
            None => build_details(
                "Agents",
                vec![
                    build_plain_paragraph(
                        "hookboard runs no hooks on a disabled agent. Its user-defined hooks still run.",
                    ),
                    format_key_hints(&[
                        ("→", "selects an agent"),
                        ("space", "toggles all"),
                        ("+", "adds one"),
                    ]),
                ],
            ),
        },
        _ if let Some(row) = position.get_unmanaged(scope_state) => {
            super::unmanaged::describe_row(scope_state, row)
        }
        _ if position.is_removed() => build_details(
            "To be removed",
            vec![
                build_plain_paragraph("The next apply removes this."),
                format_key_hints(&[("space", "keeps it"), ("a", "applies")]),
            ],
        ),
        (_, Some(hook), _) => SelectionDetails {
            title: text::strip_speckit_prefix(&hook.id).to_owned(),
            ..describe_hook(scope_state, position, hook)
        },
        (_, _, Some(group)) => describe_group(scope_state, position, group),
        _ => build_details(
            "No extension",
            vec![build_plain_paragraph(
                "An override refers to these commands, but no extension provides them.",
            )],
        ),
    }
}

/// Explains the status of a cell with `reason`, or with the cause and fix of its finding if it has one.
pub fn explain_cell_status(cell_summary: CellSummary<'_>, reason: &str) -> Vec<Paragraph> {
    let (glyph, style, status_label) = theme::get_status_appearance(cell_summary.status);
    let mut label = styled![style.bold() => format!("{glyph} {status_label}  ")];
    if label.width() < PROPERTY_LABEL_WIDTH {
        label = fit_to_width(label, PROPERTY_LABEL_WIDTH);
    }
    let (reason, fix) = match cell_summary.finding {
        Some(finding) if let Some(pending) = &finding.approval => {
            let hint = join_lines([label, styled![PLAIN => "press A to review and approve it"]]);
            return [
                vec![hint.into()],
                super::approval::format_command_change(pending),
            ]
            .concat();
        }
        Some(finding) => (finding.cause.as_str(), Some(finding.fix.as_str())),
        None if cell_summary.status == CellStatus::NotApplied => {
            ("it is not in the agent's files", Some("press a to apply"))
        }
        // The label is the start of the sentence in a reason such as "muted for Codex".
        None if let Some((first_word, rest)) = reason.split_once(' ')
            && status_label.split(' ').next() == Some(first_word) =>
        {
            (rest, None)
        }
        None => (reason, None),
    };
    let staged_marker =
        styled![STAGED => if cell_summary.has_pending_change() { "  * staged" } else { "" }];
    let mut paragraphs = vec![Paragraph::from(join_lines([
        label,
        styled![PLAIN => reason],
        staged_marker,
    ]))];
    if let Some(fix) = fix {
        paragraphs.push(Paragraph::with_label(
            styled![theme::ACCENT => "→ "],
            styled![PLAIN => fix],
        ));
    }
    paragraphs
}

fn describe_agent(
    app: &App,
    scope_state: &ScopeState,
    agent: &'static AgentSpec,
) -> SelectionDetails {
    let cell_summary = scope_state.status_context().summarize_agent(agent);
    let Some(installed) = scope_state.project().find_installed_agent(agent) else {
        let mut summary = explain_cell_status(cell_summary, "it runs only its user-defined hooks");
        summary.push(format_key_hints(&[("space", "adds the project's hooks")]));
        return build_details(agent.name, summary);
    };
    let hook_counts = super::overrides::summarize_overrides(scope_state, agent);
    let mut properties = vec![
        Paragraph::with_label(
            fit_to_width(styled![DIM => "hooks"], PROPERTY_LABEL_WIDTH),
            hook_counts,
        ),
        format_property("file", agent.config_file),
    ];
    if installed.is_pinned() {
        properties.push(format_property(
            "pinned",
            "only the listed hooks run; new extensions are excluded",
        ));
    }
    properties.push(match app.tab {
        Tab::Overrides => format_key_hints(&[
            ("enter", "folds or unfolds"),
            ("n", "adds a command"),
            ("r", "resets all"),
        ]),
        _ => format_key_hints(&[("space", "toggles it"), ("o", "opens the file")]),
    });
    if let Some(caveat) = agent.caveat {
        properties.push(format_property("note", caveat));
    }
    SelectionDetails {
        properties,
        ..build_details(agent.name, explain_cell_status(cell_summary, ""))
    }
}

fn describe_group(
    scope_state: &ScopeState,
    position: GridPosition,
    group: &Group,
) -> SelectionDetails {
    let title = format_group_name(scope_state, group);
    let (Ok(contents), None) = (group.contents.as_ref(), find_group_error(group)) else {
        return build_details(
            title,
            find_group_error(group)
                .iter()
                .flat_map(text::format_error)
                .collect(),
        );
    };
    let summary = match group.source {
        _ if group.is_package() => vec![
            build_plain_paragraph(&contents.description),
            format_key_hints(&[
                ("space", if group.enabled { "disables" } else { "enables" }),
                ("o", "opens"),
                ("p", "updates"),
                ("-", "removes"),
            ]),
        ],
        _ if group.is_inline_guard() => vec![
            build_plain_paragraph("Stops destructive commands and the reading of secrets."),
            format_key_hints(&[
                ("space", if group.enabled { "disables" } else { "enables" }),
                ("e", "edits its policy"),
                ("-", "removes"),
            ]),
        ],
        HookSource::Inline => vec![
            build_plain_paragraph("Rules and shell commands, for every agent."),
            format_key_hints(&[("n", "writes another"), ("o", "opens the file")]),
        ],
        _ if is_shared(scope_state.project(), group) => vec![
            build_plain_paragraph(
                "Claude Code runs these itself, and hookboard runs them on the others.",
            ),
            format_key_hints(&[("S", "stops sharing them"), ("o", "opens the file")]),
        ],
        _ if is_shareable(group) => vec![
            build_plain_paragraph(
                "Your hooks for Claude Code. They can run on your other agents too.",
            ),
            format_key_hints(&[
                ("S", "shares them"),
                ("+", "adds a guard"),
                ("n", "writes a hook"),
            ]),
        ],
        _ => vec![
            build_plain_paragraph("User-defined hooks, which this agent runs itself."),
            format_key_hints(&[("space", "toggles them"), ("o", "opens the file")]),
        ],
    };
    let mut properties = Vec::new();
    if let Some(agent) = position.agent
        && scope_state.project().fatal_errors.is_empty()
    {
        let running_count = position
            .iter_cells(scope_state)
            .filter(|cell| {
                scope_state
                    .status_context()
                    .summarize_cell(cell)
                    .status
                    .is_active()
            })
            .count();
        properties.push(format_property(
            "runs",
            format!(
                "{running_count} of {} on {}",
                format_count(position.get_rows(scope_state).len(), "hook"),
                agent.name
            ),
        ));
    }
    if let Some(origin) = packages::find_origin(scope_state.project(), group)
        && origin.source.as_deref() != Some(&group.id)
    {
        properties.push(format_property("from", origin));
    }
    SelectionDetails {
        title,
        summary,
        properties,
    }
}

/// Returns the styled status glyph of a cell, for lists other than the grid.
pub fn build_status_glyph(cell_summary: CellSummary<'_>) -> StyledLine {
    let (glyph, style, _) = theme::get_status_appearance(cell_summary.status);
    styled![style => glyph]
}
