//! Translates a patch in the format of Codex's `apply_patch` into an `Edit` or `Write` call for each file.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::tools::{ClaudeToolCall, resolve_path};
use crate::base::limits;
use crate::protocol::Event;
use crate::runtime::request::call::HookCall;
use crate::runtime::request::shell_patches::{ShellPatch, list_shell_patches};
use crate::shell::apply_patch::{self, PATCH_START, PatchHunk, PatchOperation, PatchSection};

/// Returns the candidate tool calls for each step of the patch in `text`. If `is_in_shell` is set, `text` is
/// a command line that may invoke `apply_patch`.
pub(super) fn translate_patch(
    text: &str,
    call: &HookCall<'_>,
    is_in_shell: bool,
) -> Vec<Vec<ClaudeToolCall>> {
    let patches = if is_in_shell {
        list_shell_patches(call, text)
    } else {
        vec![ShellPatch {
            directory: PathBuf::new(),
            text: text.to_owned(),
        }]
    };
    let mut steps = Vec::new();
    for patch in &patches {
        let Some((_, body)) = patch.text.split_once(PATCH_START) else {
            continue;
        };
        let directory = call.resolve_cwd().join(&patch.directory);
        for section in apply_patch::parse_sections(body) {
            add_steps(
                &section,
                &directory,
                call.event == Event::PostToolUse,
                &mut steps,
            );
        }
    }
    steps
}

fn add_steps(
    section: &PatchSection<'_>,
    directory: &Path,
    is_applied: bool,
    steps: &mut Vec<Vec<ClaudeToolCall>>,
) {
    let path = resolve_path(directory, section.path);
    let target = section
        .moved_to
        .map(|target| resolve_path(directory, target));
    match (section.operation, target.filter(|target| *target != path)) {
        (PatchOperation::Add, _) => {
            let lines = section.hunks.iter().flat_map(|hunk| &hunk.new_lines);
            let content: String = lines.flat_map(|line| [line, "\n"]).collect();
            steps.push(vec![build_write_call(&path, &content)]);
        }
        (PatchOperation::Delete, _) => steps.extend(build_deletion_calls(&path, is_applied)),
        (PatchOperation::Update, None) => {
            let (old_text, new_text) = compute_old_and_new_text(&section.hunks, &path, is_applied);
            steps.push(vec![build_edit_call(&path, &old_text, &new_text)]);
        }
        (PatchOperation::Update, Some(target)) => {
            steps.extend(build_deletion_calls(&path, is_applied));
            let current_path = if is_applied { &target } else { &path };
            let (old_text, new_text) =
                compute_old_and_new_text(&section.hunks, current_path, is_applied);
            let text = read_file_or_empty(current_path);
            let content = if is_applied {
                text
            } else if !old_text.is_empty() && text.contains(&old_text) {
                text.replacen(&old_text, &new_text, 1)
            } else {
                text + &new_text
            };
            steps.push(vec![
                build_write_call(&target, &content),
                build_edit_call(&target, &old_text, &new_text),
            ]);
        }
    }
}

/// Returns the text before and after the change. With several hunks, it spans from the first to the
/// last, as a single `Edit` requires. If the hunks are not found in `file`, they are concatenated.
fn compute_old_and_new_text(
    hunks: &[PatchHunk<'_>],
    file: &Path,
    is_applied: bool,
) -> (String, String) {
    if hunks.len() > 1
        && let Some(texts) = merge_hunks(hunks, &read_file_or_empty(file), is_applied)
    {
        return texts;
    }
    let old_lines: Vec<&str> = hunks
        .iter()
        .flat_map(|hunk| hunk.old_lines.clone())
        .collect();
    let new_lines: Vec<&str> = hunks
        .iter()
        .flat_map(|hunk| hunk.new_lines.clone())
        .collect();
    (old_lines.join("\n"), new_lines.join("\n"))
}

fn merge_hunks(hunks: &[PatchHunk<'_>], text: &str, is_applied: bool) -> Option<(String, String)> {
    let lines: Vec<&str> = text.lines().collect();
    let (mut old_lines, mut new_lines) = (Vec::new(), Vec::new());
    let mut previous_end = None;
    for hunk in hunks {
        let expected_lines = if is_applied {
            &hunk.new_lines
        } else {
            &hunk.old_lines
        };
        if expected_lines.is_empty() {
            return None;
        }
        let mut start = previous_end.unwrap_or(0);
        if !hunk.anchor.is_empty() {
            start += lines[start..]
                .iter()
                .position(|line| line.trim() == hunk.anchor)?;
        }
        start += lines[start..]
            .windows(expected_lines.len())
            .position(|window| window == expected_lines)?;
        let unchanged_lines = &lines[previous_end.unwrap_or(start)..start];
        old_lines.extend(unchanged_lines.iter().chain(&hunk.old_lines).copied());
        new_lines.extend(unchanged_lines.iter().chain(&hunk.new_lines).copied());
        previous_end = Some(start + expected_lines.len());
    }
    Some((old_lines.join("\n"), new_lines.join("\n")))
}

/// Represents a deletion as a `Write` and an `Edit` that empty the file, because Claude Code has no delete
/// tool. Returns `None` if `is_applied` is set, because a formatter would fail on the missing file.
fn build_deletion_calls(path: &Path, is_applied: bool) -> Option<Vec<ClaudeToolCall>> {
    if is_applied {
        return None;
    }
    Some(vec![
        build_write_call(path, ""),
        build_edit_call(path, &read_file_or_empty(path), ""),
    ])
}

/// Returns the content of `path`, or an empty string unless it is a regular file within the size limit.
fn read_file_or_empty(path: &Path) -> String {
    let is_readable = fs::metadata(path).is_ok_and(|metadata| {
        metadata.is_file() && metadata.len() <= limits::MAX_FILE_BYTES as u64
    });
    if !is_readable {
        return String::new();
    }
    String::from_utf8_lossy_owned(fs::read(path).unwrap_or_default())
}

fn build_write_call(path: &Path, content: &str) -> ClaudeToolCall {
    ClaudeToolCall::new_partial(
        "Write",
        json!({"file_path": path.to_string_lossy(), "content": content}),
    )
}

fn build_edit_call(path: &Path, old_text: &str, new_text: &str) -> ClaudeToolCall {
    let path = path.to_string_lossy();
    ClaudeToolCall::new_partial(
        "Edit",
        json!({"file_path": path, "old_string": old_text, "new_string": new_text, "replace_all": false}),
    )
}
