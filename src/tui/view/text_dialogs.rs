//! The content of read-only dialogs: hook sources, an error, a run, a replay, and the result of a write or update.

use hookboard::inspect::replay::{DEFAULT_PERIOD_DESCRIPTION, ReplayReport};

use super::dialog::DIALOG_WIDTH;
use super::preview::{self, SourceDetail};
use super::text::{self, Paragraph, append_section, styled};
use super::theme::{self, BOLD, DIM, PLAIN, SUCCESS};
use crate::tui::state::app::PageContent;

/// The dialog width for scripts and payloads, which have long lines.
const CODE_DIALOG_WIDTH: usize = 132;
const MAX_REPLAY_MATCH_COUNT: usize = 200;

/// Returns the title, width and text of `page`.
pub fn build_page_content(page: &PageContent) -> (String, usize, Vec<Paragraph>) {
    let build_success_line = |text: &str| {
        vec![Paragraph::with_label(
            styled![SUCCESS.bold() => "✓ "],
            styled![PLAIN => text],
        )]
    };
    match page {
        PageContent::Sources(sources) => {
            let mut paragraphs = Vec::new();
            preview::append_hook_sources(&mut paragraphs, &sources.reviews, SourceDetail::Full);
            ("What would run".to_owned(), CODE_DIALOG_WIDTH, paragraphs)
        }
        PageContent::Approval(pending) => (
            "Approve these commands?".to_owned(),
            CODE_DIALOG_WIDTH,
            super::approval::build_approval_content(pending),
        ),
        PageContent::Run(run) => (
            run.hook_id.clone(),
            CODE_DIALOG_WIDTH,
            super::activity::build_run_details(run),
        ),
        PageContent::Replay { report, .. } => (
            format!(
                "This {} {DEFAULT_PERIOD_DESCRIPTION}",
                report.format_summary()
            ),
            CODE_DIALOG_WIDTH,
            build_replay_matches(report),
        ),
        PageContent::Error(error) => (
            "Problem".to_owned(),
            DIALOG_WIDTH,
            text::format_error(error),
        ),
        PageContent::WriteReport(report) => {
            let mut paragraphs = build_success_line(&report.summary);
            let skipped_errors = report
                .skipped_errors
                .iter()
                .flat_map(text::format_error)
                .collect();
            append_section(
                &mut paragraphs,
                "Skipped: changes that depend on these are not applied",
                skipped_errors,
            );
            append_section(
                &mut paragraphs,
                "Still to do",
                report
                    .next_steps
                    .iter()
                    .flat_map(text::format_finding)
                    .collect(),
            );
            ("Done".to_owned(), DIALOG_WIDTH, paragraphs)
        }
        PageContent::Updates {
            summary,
            notices,
            errors,
        } => {
            let mut paragraphs = build_success_line(summary);
            paragraphs.extend(
                notices
                    .iter()
                    .map(|notice| Paragraph::with_indent(2, styled![PLAIN => notice])),
            );
            append_section(
                &mut paragraphs,
                "Could not be fetched",
                errors.iter().flat_map(text::format_error).collect(),
            );
            ("Updates".to_owned(), DIALOG_WIDTH, paragraphs)
        }
    }
}

/// Lists the most recent matches, newest first.
fn build_replay_matches(report: &ReplayReport) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    for found in report.matches.iter().rev().take(MAX_REPLAY_MATCH_COUNT) {
        let (glyph, style) = theme::get_outcome_appearance(found.outcome);
        paragraphs.push(Paragraph::from(styled![
            style => format!("{glyph} {:<8}", found.outcome.as_str()),
            BOLD => found.format_hook_label(),
            DIM => format!("  {} · {}", found.agent, found.format_local_time()),
        ]));
        paragraphs.extend(text::split_into_paragraphs(2, PLAIN, &found.subject));
    }
    if report.matches.len() > MAX_REPLAY_MATCH_COUNT {
        paragraphs.push(
            styled![DIM => "… `hookboard replay -n 0` also lists the earlier matches."].into(),
        );
    }
    paragraphs
}
