//! Checks the hooks that another agent runs by itself from Claude Code's settings, with other semantics.

use super::finding::{Finding, FindingKind, Severity};
use crate::edit::{Format, Node};
use crate::protocol::Protocol;
use crate::protocol::claude::WaitMode;
use crate::routes::{Cell, CellState};
use crate::store::Snapshot;

pub(super) fn check_imported_hooks(snapshot: &Snapshot, cells: &[Cell]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for cell in cells.iter().filter(|cell| cell.state == CellState::Native) {
        let Some((severity, cause, fix)) = describe_difference(snapshot, cell) else {
            continue;
        };
        let cause = format!("{}: {cause}", cell.hook.id);
        let mut finding = Finding::new(severity, FindingKind::ImportedHook, cause, fix);
        if let Some(location) = &cell.hook.location {
            (finding.file, finding.line) = (Some(location.file.to_string()), Some(location.line));
        }
        findings.push(
            finding
                .with_agent(cell.agent)
                .with_hook(&cell.hook)
                .mark_advisory_if(true),
        );
    }
    findings
}

/// Returns the severity, the cause and the fix if the agent of `cell` treats its hook unlike Claude Code.
fn describe_difference(
    snapshot: &Snapshot,
    cell: &Cell,
) -> Option<(Severity, String, &'static str)> {
    let Protocol::Claude(options) = &cell.hook.protocol else {
        return None;
    };
    let name = cell.agent.name;
    if let Some(setting) = &cell.agent.claude_import_setting {
        let document = snapshot.parse_document(setting.file, Format::Json).ok()?;
        let is_enabled = document.root.get(setting.key).and_then(Node::as_bool) == Some(true);
        let cause = format!(
            "{} runs this hook only if `{}` is on, and {} does not set it",
            setting.editor_name, setting.key, setting.file
        );
        let is_relevant = !is_enabled && snapshot.exists(setting.file);
        return is_relevant.then_some((
            Severity::Note,
            cause,
            "turn it on, or let hookboard run the hook with `hookboard share`",
        ));
    }
    let import = cell.agent.properties.claude_import?;
    let fix = "test the condition in the hook's script, or move the hook to hookboard.yml";
    if import.ignores_entry_options && options.condition.is_some() {
        let cause = format!(
            "{name} ignores `if`, and runs this hook for every call that its matcher selects"
        );
        return Some((Severity::Warning, cause, fix));
    }
    if import.ignores_non_tool_matchers
        && options.matcher.is_some()
        && cell.hook.event.supports_matcher()
        && !cell.hook.event.is_tool_event()
    {
        return Some((
            Severity::Note,
            format!(
                "{name} ignores the matcher, and runs this hook at every {}",
                cell.hook.event
            ),
            fix,
        ));
    }
    let cause = format!("{name} ignores `async`, and waits for this hook");
    (import.ignores_entry_options && options.wait_mode != WaitMode::Sync).then_some((
        Severity::Note,
        cause,
        "start the slow work in the background from the hook's script",
    ))
}
