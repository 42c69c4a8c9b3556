//! Renders the hooks that hookboard lists but does not manage.

use hookboard::inspect::display_path::format_display_path;
use hookboard::routes::CellState;
use hookboard::sources::Project;
use hookboard::sources::unmanaged::{UnmanagedGroup, UnmanagedHook};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::{DIM, PLAIN, TextBuffer, YELLOW};

/// The maximum width to which the column of events and matchers is padded.
const MAX_TRIGGER_WIDTH: usize = 32;

pub fn render_unmanaged_groups(
    buffer: &mut TextBuffer,
    project: &Project,
    groups: &[UnmanagedGroup],
) {
    if !groups.is_empty() {
        buffer.append_heading("Read-only hooks");
    }
    for group in groups {
        let mut attributes = vec![group.source.get_label().to_owned()];
        if group.id != group.file {
            attributes[0] += &format!(" in {}", group.file);
        } else {
            attributes.extend(group.agents.iter().map(|agent| agent.key.to_owned()));
        }
        buffer
            .append_text(
                PLAIN,
                format!("  {} ", format_display_path(project, &group.id)),
            )
            .append_line(DIM, attributes.join(", "));
        if let Some(error) = &group.error {
            buffer.append_paragraph(YELLOW, format!("Its hooks cannot be listed: {error}"), 4);
        }
        let widths = group.hooks.iter().map(|hook| hook.format_trigger().width());
        let width = widths.max().unwrap_or(0).min(MAX_TRIGGER_WIDTH) + 6;
        for hook in &group.hooks {
            let mut lines = hook.action.lines();
            buffer
                .append_column(PLAIN, &format!("    {}  ", hook.format_trigger()), width)
                .append_text(DIM, lines.next().unwrap_or_default())
                .append_line(YELLOW, if hook.enabled { "" } else { "  disabled" });
            for line in lines {
                buffer.append_indented(DIM, line, width);
            }
        }
    }
}

/// Returns each hook of `groups` in the form of the `hooks` of `status --json`.
pub fn unmanaged_hooks_to_json(groups: &[UnmanagedGroup]) -> Vec<Value> {
    let hook_to_json = |group: &UnmanagedGroup, hook: &UnmanagedHook| {
        let state = if hook.enabled {
            CellState::Native
        } else {
            CellState::HookDisabled
        };
        let states = group.agents.iter().map(|agent| (agent.key, json!(state)));
        json!({
            "id": hook.id,
            "source": group.source,
            "scope": group.scope,
            "group": group.id,
            "event": hook.event,
            "matcher": hook.matcher,
            "run": hook.action,
            "states": states.collect::<Value>(),
            "read_only": true,
            "file": group.file,
            "line": hook.line,
        })
    };
    let mut hooks = Vec::new();
    for group in groups {
        hooks.extend(group.hooks.iter().map(|hook| hook_to_json(group, hook)));
    }
    hooks
}
