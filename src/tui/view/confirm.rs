//! The content of the confirmation dialog that precedes a write.

use hookboard::base::text::format_count;
use hookboard::plan::PlanGoal;
use hookboard::store::paths;

use super::changes::{build_file_label, build_heading_label, build_summary_paragraphs};
use super::text::{self, Paragraph, join_lines, styled};
use super::theme::{DIM, ERROR, PLAIN, WARNING};
use crate::tui::state::changeset::FileTreeRow;
use crate::tui::update::write::Confirmation;

pub fn get_confirm_title(confirmation: &Confirmation) -> &'static str {
    match confirmation.goal {
        PlanGoal::Apply => "Apply these changes?",
        PlanGoal::Undo => "Undo the last write?",
        _ => "Tear down?",
    }
}

/// Builds the dialog's content: the summary, then errors and warnings, then the file tree.
pub fn build_confirm_content(confirmation: &Confirmation, width: usize) -> Vec<Paragraph> {
    let mut sections = Vec::new();
    if confirmation.is_retry {
        let warning = "Files changed on disk, so nothing was written. This is the new plan.";
        sections.push(vec![styled![WARNING.bold() => warning].into()]);
    }
    sections.extend([
        build_summary_paragraphs(&confirmation.changeset),
        build_error_section(confirmation),
        confirmation
            .warnings
            .iter()
            .flat_map(text::format_finding)
            .collect(),
        confirmation
            .notices
            .iter()
            .map(|notice| styled![WARNING => notice].into())
            .collect(),
        build_script_section(confirmation, false),
        build_script_section(confirmation, true),
        build_deletion_section(confirmation),
        build_file_tree_section(confirmation, width),
    ]);
    sections.retain(|section| !section.is_empty());
    if sections.is_empty() {
        let message = "No file changes. This only recovers an interrupted write.";
        return vec![styled![PLAIN => message].into()];
    }
    sections.join(&Paragraph::default())
}

fn build_error_section(confirmation: &Confirmation) -> Vec<Paragraph> {
    let mut section: Vec<Paragraph> = confirmation
        .changeset
        .iter_errors()
        .flat_map(text::format_error)
        .collect();
    if !section.is_empty() {
        section.insert(
            0,
            styled![ERROR.bold() => "Changes that depend on a broken file cannot be written"]
                .into(),
        );
    }
    section
}

/// Lists the new hooks that start no process if `is_builtin`, and otherwise those that do.
fn build_script_section(confirmation: &Confirmation, is_builtin: bool) -> Vec<Paragraph> {
    let scripts = confirmation.scripts.iter();
    let scripts = Vec::from_iter(scripts.filter(|script| script.is_builtin == is_builtin));
    let hook_count = format_count(scripts.len(), "hook");
    let mut section = vec![Paragraph::from(match is_builtin {
        _ if scripts.is_empty() => return Vec::new(),
        true => styled![PLAIN.bold() => format!("{hook_count} will newly run inside hookboard")],
        false => {
            styled![WARNING.bold() => format!("{hook_count} will newly run, unsandboxed and with your permissions")]
        }
    })];
    for new_script in scripts {
        let events: Vec<&str> = new_script
            .events
            .iter()
            .map(|event| event.as_str())
            .collect();
        let trigger_text = format!(
            "  at {} on {}",
            events.join(", "),
            new_script.agents.join(", ")
        );
        section.push(Paragraph::with_indent(
            2,
            styled![PLAIN => new_script.scripts.join(" or "), DIM => trigger_text],
        ));
        let options = new_script.options.iter();
        section.extend(
            options.map(|option| Paragraph::with_indent(4, styled![DIM => option.clone()])),
        );
    }
    section
}

/// Warns about deleted package files, because a package directory can contain the user's files, such as a
/// policy.
fn build_deletion_section(confirmation: &Confirmation) -> Vec<Paragraph> {
    let plans = confirmation.changeset.plans.iter();
    let packages = Vec::from_iter(plans.flat_map(|cached| cached.plan.list_package_changes()));
    let changes = packages.iter().flat_map(|package| &package.files);
    let deleted = changes.filter(|change| change.after.is_none());
    let directories: Vec<&str> = deleted
        .filter_map(|change| paths::find_package_directory(&change.path))
        .collect();
    let mut section = Vec::new();
    for package_files in directories.chunk_by(|a, b| a == b) {
        section.push(styled![WARNING.bold() => format!("Deletes {} from {}/", format_count(package_files.len(), "file"), package_files[0])].into());
    }
    section
}

fn build_file_tree_section(confirmation: &Confirmation, width: usize) -> Vec<Paragraph> {
    let mut section = Vec::new();
    for node in confirmation.changeset.build_file_tree() {
        section.push(Paragraph::from(match node {
            FileTreeRow::Heading {
                category,
                file_count,
                is_expanded,
            } => build_heading_label(category, file_count, is_expanded),
            FileTreeRow::File(file_index) => {
                let file = &confirmation.changeset.files[file_index];
                let drift = file
                    .file_change()
                    .drift
                    .map(|drift| format!("  {}", drift.description()));
                join_lines([
                    build_file_label(file, PLAIN, width),
                    styled![WARNING => drift.unwrap_or_default()],
                ])
            }
        }));
    }
    section
}
