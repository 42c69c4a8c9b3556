//! The labels and details of the hooks that hookboard lists but does not manage.

use hookboard::sources::unmanaged::{UnmanagedGroup, UnmanagedHook};
use ratatui::style::Style;

use super::details::{SelectionDetails, build_details, build_plain_paragraph};
use super::labels::build_fold_marker;
use super::text::{self, StyledLine, format_key_hints, format_property, join_lines, styled};
use super::theme::{ACCENT, BOLD, DIM, ERROR, PLAIN};
use crate::tui::state::scope_state::ScopeState;
use crate::tui::widgets::tree::TreeRow;

/// A group, and one of its hooks if the row is not its heading.
type UnmanagedRow<'g> = (&'g UnmanagedGroup, Option<&'g UnmanagedHook>);

pub fn build_label(
    scope_state: &ScopeState,
    tree_row: &TreeRow,
    (group, hook): UnmanagedRow<'_>,
    label_style: Style,
) -> StyledLine {
    if let Some(hook) = hook {
        let state = if hook.enabled { " " } else { " disabled · " };
        return styled![PLAIN => "    ", label_style => &hook.event, DIM => state, DIM => &hook.action];
    }
    join_lines([
        build_fold_marker(tree_row.is_expanded),
        styled![BOLD.patch(label_style) => scope_state.format_display_path(&group.id)],
        match group.error {
            Some(_) => styled![ERROR => " broken"],
            None => styled![DIM => format!(" read-only · {}", group.source.get_label())],
        },
    ])
}

pub fn describe_row(scope_state: &ScopeState, (group, hook): UnmanagedRow<'_>) -> SelectionDetails {
    let mut summary = Vec::from_iter(group.error.iter().flat_map(text::format_error));
    let mut location = scope_state.format_display_path(&group.file);
    let mut properties = Vec::new();
    if let Some(hook) = hook {
        summary.extend(text::split_into_paragraphs(0, ACCENT, &hook.action));
        properties.push(format_property("at", hook.format_trigger()));
        location += &format!(":{}", hook.line);
    }
    summary.push(build_plain_paragraph(group.source.get_description()));
    summary.push(format_key_hints(&[("o", "opens the file")]));
    let agent_names = Vec::from_iter(group.agents.iter().map(|agent| agent.name));
    properties.push(format_property("on", agent_names.join(", ")));
    properties.push(format_property("from", location));
    SelectionDetails {
        properties,
        ..build_details("Read-only", summary)
    }
}
