//! Renders the file changes and new scripts of a plan as text.

use std::collections::BTreeSet;

use hookboard::agents::{FAILURE_MESSAGE_PREFIX, HookLayout};
use hookboard::base::text::{format_count, truncate_chars};
use hookboard::inspect::display_path::format_display_path;
use hookboard::inspect::doctor::Finding;
use hookboard::plan::diff::{DiffHunk, DiffLine, DiffSide};
use hookboard::plan::{FileCategory, FileChange, NewScript, Plan, PlanGoal};
use hookboard::protocol::lock;
use hookboard::store::paths;
use serde_json::{Value, json};

use super::{BOLD, CYAN, ConsoleOutput, DIM, GREEN, PLAIN, RED, TextBuffer, YELLOW};

/// The maximum number of changed lines in a short preview. Above it, diffs are omitted.
const MAX_SHORT_PREVIEW_LINES: usize = 40;
/// The number of characters shown of a long generated line, so that it fits 80 columns.
const MAX_GENERATED_LINE_CHARS: usize = 74;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PreviewDetail {
    /// Shows all edits. Used before a confirmation prompt.
    Full,
    /// Omits long diffs. Used for non-interactive output, where `--diff` prints everything.
    Short,
}

/// Renders the part of a preview that follows the summary: diffs, changed files and new scripts.
pub fn render_plan_details(buffer: &mut TextBuffer, plan: &Plan, detail: PreviewDetail) {
    let is_generated_code = |change: &FileChange| {
        change.category == FileCategory::AgentConfig
            && change
                .agent
                .is_some_and(|agent| matches!(agent.layout, HookLayout::Plugin { .. }))
    };
    let mut edits: Vec<&FileChange> = plan.changes.iter().collect();
    edits.retain(|change| {
        change.is_notable()
            && paths::find_package_directory(&change.path).is_none()
            && !is_generated_code(change)
    });
    let is_too_long = |edits: &[&FileChange]| {
        let line_counts = edits.iter().map(|change| change.count_changed_lines());
        let line_count: usize = line_counts.map(|(added, removed)| added + removed).sum();
        detail == PreviewDetail::Short && line_count > MAX_SHORT_PREVIEW_LINES
    };
    // Entries name no hooks, so they are omitted before the declarations and the lock are.
    for category in [
        FileCategory::AgentConfig,
        FileCategory::Source,
        FileCategory::Lock,
    ] {
        if is_too_long(&edits) {
            edits.retain(|change| change.category != category);
        }
    }
    for change in edits {
        render_file_diff(buffer, plan, change, detail);
    }
    render_package_updates(buffer, plan);
    buffer.append_heading(format!(
        "This would change {}",
        format_count(plan.changes.len(), "file")
    ));
    render_file_list(buffer, plan);
    render_new_scripts(buffer, plan);
    if plan.purges_state() {
        let text =
            "The undo history and the logged runs are deleted too, so this cannot be undone.";
        buffer.append_blank_line().append_wrapped(YELLOW, text);
    }
}

/// Returns the hint that follows a list of pending changes. `scope_flag` is empty or starts with a space.
pub fn format_apply_hint(scope_flag: &str) -> String {
    format!(
        "Review with `hookboard --diff{scope_flag}`, and write with `hookboard --apply{scope_flag}`."
    )
}

/// Renders the result of `--check`.
pub fn render_check_result(
    buffer: &mut TextBuffer,
    plan: &Plan,
    summary_lines: &[String],
    findings: &[Finding],
) {
    for summary_line in summary_lines {
        buffer.append_wrapped(PLAIN, summary_line);
    }
    if !plan.changes.is_empty() {
        buffer.append_heading(format!(
            "{} would change",
            format_count(plan.changes.len(), "file")
        ));
        for change in &plan.changes {
            render_file_line(buffer, plan, change);
        }
    }
    if !findings.is_empty() {
        buffer
            .append_heading("Hooks would not run")
            .append_findings(findings);
    }
}

/// Renders the diffs of updated packages in full, because they add code to a package that is already trusted.
pub fn render_package_updates(buffer: &mut TextBuffer, plan: &Plan) {
    let packages = plan.list_package_changes();
    let updated_packages = packages.iter().filter(|package| package.is_update());
    for change in updated_packages.flat_map(|package| &package.files) {
        if change.after.is_some() && change.category != FileCategory::Generated {
            render_file_diff(buffer, plan, change, PreviewDetail::Full);
        }
    }
}

/// Renders the diff of `change`, indented so that `git apply` cannot mistake it for a complete patch.
fn render_file_diff(
    buffer: &mut TextBuffer,
    plan: &Plan,
    change: &FileChange,
    detail: PreviewDetail,
) {
    buffer.append_heading(format_display_path(&plan.project, &change.path));
    let Some(mut hunks) = change.compute_hunks() else {
        buffer.append_line(DIM, "  binary data");
        return;
    };
    if hunks.is_empty() {
        buffer.append_line(DIM, "  no line changes");
    }
    if detail == PreviewDetail::Short && change.category == FileCategory::Lock {
        remove_manifest_lines(change, &mut hunks);
    }
    for (index, hunk) in hunks.iter().enumerate() {
        if index > 0 {
            buffer.append_line(DIM, "  ⋮");
        }
        for line in &hunk.lines {
            let (style, sign) = match line.side {
                DiffSide::Both => (DIM, ' '),
                DiffSide::Old => (RED, '-'),
                DiffSide::New => (GREEN, '+'),
            };
            let text = line.text.trim_end_matches(['\r', '\n']);
            let max_chars = if is_truncated(change, text, detail) {
                MAX_GENERATED_LINE_CHARS
            } else {
                usize::MAX
            };
            buffer.append_line(
                style,
                format!("  {sign} {}", truncate_chars(text, max_chars)),
            );
        }
    }
}

/// Removes the ownership manifest from the `hunks` of a lock, unless nothing else changes.
fn remove_manifest_lines(change: &FileChange, hunks: &mut Vec<DiffHunk<'_>>) {
    let [old_start, new_start] = [&change.before, &change.after].map(|content| {
        lock::find_manifest_line_number(&String::from_utf8_lossy(&content.as_ref()?.bytes))
    });
    let is_in_manifest = |line: &DiffLine<'_>| {
        [
            (line.old_line_number, old_start),
            (line.new_line_number, new_start),
        ]
        .into_iter()
        .any(|(number, start)| start.is_some() && number >= start)
    };
    let mut remaining_hunks = hunks.clone();
    remaining_hunks.retain_mut(|hunk| {
        hunk.lines.retain(|line| !is_in_manifest(line));
        hunk.lines.iter().any(|line| line.side != DiffSide::Both)
    });
    if !remaining_hunks.is_empty() {
        *hunks = remaining_hunks;
    }
}

/// Returns whether a preview shows only the start of `line`, a line of `change`.
fn is_truncated(change: &FileChange, line: &str, detail: PreviewDetail) -> bool {
    match change.category {
        // The rest of an entry handles a missing program, but a manual edit can be anywhere in it.
        FileCategory::AgentConfig => {
            change.drift.is_none() && line.contains(FAILURE_MESSAGE_PREFIX)
        }
        FileCategory::Lock => detail == PreviewDetail::Short,
        FileCategory::Source | FileCategory::Generated => false,
    }
}

pub fn print_patch(output: &ConsoleOutput, plan: &Plan) {
    let prefix = plan.get_patch_prefix();
    if output.is_terminal || output.has_stdout_color {
        output.print_text(|buffer| {
            for change in &plan.changes {
                render_colored_patch(buffer, &change.format_patch(&prefix));
            }
        });
        return;
    }
    let patches = plan
        .changes
        .iter()
        .flat_map(|change| change.format_raw_patch(&prefix));
    output.print_raw(&patches.collect::<Vec<u8>>());
    let root = plan.project.snapshot.root_path();
    let is_in_subdirectory = std::env::current_dir().is_ok_and(|current_directory| {
        current_directory != root && current_directory.starts_with(root)
    });
    if is_in_subdirectory && !plan.changes.is_empty() {
        let root = root.display();
        output.print_notice(format!(
            "Run `git apply` in {root}: git ignores paths outside the current directory."
        ));
    }
}

fn render_colored_patch(buffer: &mut TextBuffer, patch: &str) {
    let mut is_header = true;
    for line in patch.split_terminator('\n') {
        is_header &= !line.starts_with("@@");
        let style = match line.chars().next() {
            Some('#') => YELLOW,
            _ if is_header => BOLD,
            Some('@') => CYAN,
            Some('+') => GREEN,
            Some('-') => RED,
            _ => PLAIN,
        };
        buffer.append_line(style, line.trim_suffix('\r'));
    }
}

/// Lists the changed files. Generated files and those of an added or removed package are only counted.
pub fn render_file_list(buffer: &mut TextBuffer, plan: &Plan) {
    let (mut unlisted_count, mut directories) = (0, BTreeSet::new());
    for change in &plan.changes {
        let is_whole_package =
            !change.is_update() && paths::find_package_directory(&change.path).is_some();
        if plan.goal == PlanGoal::Deinit || (change.is_notable() && !is_whole_package) {
            render_file_line(buffer, plan, change);
        } else {
            unlisted_count += 1;
            directories.insert(format_top_directory(plan, &change.path));
        }
    }
    let count_text = match unlisted_count {
        0 => return,
        _ if unlisted_count == plan.changes.len() => format_count(unlisted_count, "file"),
        _ => format!("and {}", format_count(unlisted_count, "more file")),
    };
    let directories = Vec::from_iter(directories).join(" and ");
    buffer.append_line(DIM, format!("  {count_text} under {directories}"));
}

/// Formats the state directory or the top-level directory that contains `path`.
fn format_top_directory(plan: &Plan, path: &str) -> String {
    let layout = plan.project.snapshot.layout();
    let state_directory = [&layout.worktree_directory, &layout.shared_directory]
        .into_iter()
        .find(|directory| paths::is_inside(path, directory));
    let directory = match state_directory {
        Some(directory) => directory,
        None if paths::is_safe_relative(path) => {
            path.split_once('/').map_or(".", |(first, _)| first)
        }
        None => paths::parent_directories(path).next().unwrap_or(path),
    };
    format_display_path(&plan.project, directory) + "/"
}

fn render_file_line(buffer: &mut TextBuffer, plan: &Plan, change: &FileChange) {
    let style = match (&change.before, &change.after) {
        (None, _) => GREEN,
        (_, None) => RED,
        _ => YELLOW,
    };
    buffer
        .append_text(PLAIN, "  ")
        .append_column(style, change.action_name(), 8)
        .append_text(PLAIN, format_display_path(&plan.project, &change.path));
    if let Some(drift) = change.drift {
        buffer.append_text(YELLOW, format!("  ({})", drift.description()));
    }
    buffer.end_line();
}

pub fn render_new_scripts(buffer: &mut TextBuffer, plan: &Plan) {
    let (builtins, scripts): (Vec<_>, Vec<_>) =
        (plan.list_new_scripts().into_iter()).partition(|script| script.is_builtin);
    if !builtins.is_empty() {
        buffer.append_heading("hookboard will evaluate these itself");
        render_script_list(buffer, &builtins);
    }
    if !scripts.is_empty() {
        let unapproved_ids = plan.list_unapproved_hook_ids();
        let mut ids = scripts.iter().map(|script| script.hook_id.as_str());
        buffer.append_heading(if ids.any(|id| unapproved_ids.contains(id)) {
            "Once the user approves them, these run unsandboxed"
        } else {
            "These will run with your permissions, unsandboxed"
        });
        render_script_list(buffer, &scripts);
    }
}

fn render_script_list(buffer: &mut TextBuffer, scripts: &[NewScript]) {
    for script in scripts {
        let events: Vec<&str> = script.events.iter().map(|event| event.as_str()).collect();
        let agents = match script.agents.len() {
            0..=4 => script.agents.join(", "),
            agent_count => format_count(agent_count, "agent"),
        };
        buffer
            .append_text(PLAIN, "  ")
            .append_text(CYAN, &script.hook_id)
            .append_text(PLAIN, " ");
        buffer.append_wrapped(PLAIN, format!("at {} on {agents}", events.join(", ")));
        for text in script.scripts.iter().chain(&script.options) {
            buffer.append_indented(DIM, text, 4);
        }
    }
}

pub fn change_to_json(change: &FileChange) -> Value {
    json!({
        "path": change.path,
        "action": change.action_name(),
        "role": change.category,
        "agent": change.agent.map(|agent| agent.key),
        "agents": Vec::from_iter(change.list_affected_agents().iter().map(|agent| agent.key)),
        "drift": change.drift,
    })
}
