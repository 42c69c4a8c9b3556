//! The Try dialog: the input line, the decision for each agent, and the details for the selected agent.

use hookboard::inspect::EntryReport;
use hookboard::inspect::doctor::{Finding, FindingKind};
use hookboard::protocol::ProcessOutput;
use hookboard::protocol::{Event, HookResult, Scope};
use hookboard::runtime::{CallReport, RunOutcome};
use ratatui::layout::Rect;
use tui_input::Input;

use super::canvas::{Canvas, build_title, get_row_area, split_columns, split_rows};
use super::labels::shorten_agent_name;
use super::text::{
    self, Paragraph, StyledLine, fit_to_width, format_duration, join_lines, strip_speckit_prefix,
    styled,
};
use super::theme::{self, ACCENT, BOLD, DIM, ERROR, KEY, PLAIN, SELECTED, WARNING};
use crate::tui::input::ClickTarget;
use crate::tui::state::scenario::{InputKind, Scenario};
use crate::tui::state::trial::{AgentTrialResult, TrialDialog};

/// The minimum width at which the two panes are side by side.
const MIN_TWO_COLUMN_WIDTH: u16 = 150;
const AGENT_WIDTH: usize = 16;
const OUTCOME_WIDTH: usize = 11;

/// Draws the dialog, and returns the pane whose border shows the key hints.
pub fn draw_trial_dialog(canvas: &mut Canvas<'_>, body: Rect, trial: &TrialDialog) -> Rect {
    let row_count = trial
        .raw_payload
        .as_ref()
        .map_or(trial.agents.len() + 2, Vec::len);
    let (input_pane, result_pane) = if body.width >= MIN_TWO_COLUMN_WIDTH {
        split_columns(body, usize::from(body.width) / 2)
    } else {
        split_rows(
            body,
            (row_count + 2)
                .min(usize::from(body.height) * 3 / 4 + 1)
                .max(3),
        )
    };
    match &trial.raw_payload {
        Some(lines) => draw_payload(canvas, input_pane, trial, lines),
        None => draw_agent_results(canvas, input_pane, trial),
    }
    let content_area = canvas.draw_pane(
        result_pane,
        build_title(trial.selected_agent().name, false),
        false,
    );
    let paragraphs = match &trial.results[trial.cursor.index] {
        Some(Ok(agent_result)) => describe_agent_result(agent_result, trial.raw_payload.is_some()),
        Some(Err(error)) => text::format_error(error),
        None if trial.is_running() => {
            vec![styled![BOLD => "Running… ", KEY => "esc", DIM => " cancels"].into()]
        }
        None => build_instructions(trial),
    };
    if canvas.draw_paged_text(result_pane, content_area, &paragraphs, &trial.pager) {
        canvas.draw_bottom_label(result_pane, styled![KEY => "pgdn", PLAIN => " more"], false);
    }
    result_pane
}

fn build_instructions(trial: &TrialDialog) -> Vec<Paragraph> {
    let scenario = trial.current_scenario();
    let agent_label = if scenario.is_for_all_agents() {
        "every agent"
    } else {
        trial.selected_agent().name
    };
    let instruction = format!(" really runs the hooks of {agent_label}, staged changes included.");
    let mut paragraphs = vec![styled![KEY => "enter", PLAIN => instruction].into()];
    if scenario.input_kind.is_file() {
        let warning = "The hooks get the real file: one that formats or fixes will change it.";
        paragraphs.push(styled![WARNING => warning].into());
    } else if scenario.input_kind == InputKind::Command {
        paragraphs.push(styled![DIM => "The command itself is not executed."].into());
    }
    paragraphs
}

fn format_scenario_name(scenario: Scenario) -> String {
    let subject = match scenario.input_kind {
        InputKind::Command => "a command",
        InputKind::FileToWrite => "writing a file",
        InputKind::FileToRead => "reading a file",
        InputKind::Prompt => return "a prompt".to_owned(),
        InputKind::NoInput => return scenario.event.to_string(),
    };
    match scenario.event {
        Event::PostToolUse => format!("after {subject}"),
        Event::PermissionRequest => format!("asking permission for {subject}"),
        _ => subject.to_owned(),
    }
}

fn draw_agent_results(canvas: &mut Canvas<'_>, pane: Rect, trial: &TrialDialog) {
    let scenario = trial.current_scenario();
    let position_text = format!(
        "  {} {}/{}",
        scenario.event,
        trial.scenario_index + 1,
        trial.scenarios.len()
    );
    let content_area = canvas.draw_pane(
        pane,
        join_lines([
            build_title(format!("Try {}", format_scenario_name(scenario)), true),
            styled![DIM => position_text],
        ]),
        true,
    );
    let (prompt_area, input_area) = split_columns(get_row_area(content_area, 0), 2);
    if scenario.input_kind == InputKind::NoInput {
        canvas.draw_line(
            get_row_area(content_area, 0),
            styled![DIM => "There is nothing to type at this event."],
        );
    } else {
        canvas.draw_line(
            prompt_area,
            styled![KEY => if scenario.input_kind == InputKind::Command { "$" } else { "›" }],
        );
        canvas.draw_text_input(input_area, &trial.input);
        if trial.input.value().is_empty() {
            canvas.draw_line(
                input_area,
                styled![DIM => scenario.input_kind.default_input()],
            );
        }
    }
    let list_area = split_rows(content_area, 2).1;
    let visible_range = trial
        .cursor
        .visible_range(trial.agents.len(), list_area.height.into());
    canvas.draw_scroll_bar(pane, &visible_range, trial.agents.len());
    for (index, area) in visible_range.zip(list_area.rows()) {
        let (agent, is_current) = (trial.agents[index], index == trial.cursor.index);
        let result_line = match &trial.results[index] {
            _ if agent.get_event_dialect(scenario.event).is_none() => {
                styled![DIM => "– has no such event"]
            }
            Some(Ok(agent_result)) => summarize_agent_result(agent_result),
            Some(Err(error)) => styled![ERROR => format!("! {}", error.cause)],
            None => {
                styled![DIM => if trial.is_running() && (is_current || scenario.is_for_all_agents()) { "…" } else { "" }]
            }
        };
        let name = fit_to_width(
            styled![if is_current { SELECTED } else { PLAIN } => shorten_agent_name(agent)],
            AGENT_WIDTH,
        );
        canvas.draw_line(area, join_lines([name, result_line]));
        canvas.add_click_target(area, ClickTarget::DialogRow(index));
        if is_current {
            canvas.draw_selection_marker(area, true);
        }
    }
}

fn build_outcome_label(outcome: RunOutcome) -> StyledLine {
    let (glyph, style) = theme::get_outcome_appearance(outcome);
    fit_to_width(
        styled![style => format!("{glyph} {}", outcome.as_str())],
        OUTCOME_WIDTH,
    )
}

/// Summarizes `agent_result` in one line.
fn summarize_agent_result(agent_result: &AgentTrialResult) -> StyledLine {
    let report = &agent_result.report.get_deciding_entry().report;
    if report.runs.is_empty() {
        return styled![DIM => "– no hook was run"];
    }
    let deciding_run = report
        .runs
        .iter()
        .find(|run| run.get_outcome() == report.get_outcome());
    let hook_result = deciding_run.map(|run| &run.result);
    let explanation = match hook_result {
        _ if report.reason.is_some() => report.reason.clone(),
        Some(HookResult {
            rewrite: Some(rewritten_input),
            ..
        }) => serde_json::to_string(rewritten_input).ok(),
        Some(hook_result) => hook_result.failure.clone().or(hook_result.context.clone()),
        None => None,
    };
    let explanation = explanation
        .or(report.unenforced_reason.clone())
        .unwrap_or_default();
    let mut kinds = agent_result.caveats.iter().map(Finding::kind);
    let caveat = match agent_result.caveats.len() {
        0 => "",
        _ if kinds.all(FindingKind::is_fixed_by_apply) => "(once applied) ",
        _ => "(not running yet) ",
    };
    join_lines([
        build_outcome_label(report.get_outcome()),
        styled![WARNING => caveat, PLAIN => explanation.lines().next().unwrap_or_default()],
    ])
}

fn draw_payload(canvas: &mut Canvas<'_>, pane: Rect, trial: &TrialDialog, lines: &[Input]) {
    let name = format!(
        "What {} sends at {}",
        trial.selected_agent().name,
        trial.current_scenario().event
    );
    let content_area = canvas.draw_pane(pane, build_title(name, true), true);
    canvas.draw_bottom_label(pane, styled![DIM => "type to edit it"], true);
    let visible_range = trial
        .payload_cursor
        .visible_range(lines.len(), content_area.height.into());
    canvas.draw_scroll_bar(pane, &visible_range, lines.len());
    for (index, area) in visible_range.zip(content_area.rows()) {
        if index == trial.payload_cursor.index {
            canvas.draw_selection_marker(area, true);
            canvas.draw_text_input(area, &lines[index]);
        } else {
            canvas.draw_line(area, styled![PLAIN => lines[index].value()]);
        }
    }
}

fn describe_agent_result(agent_result: &AgentTrialResult, is_raw: bool) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    let entries = &agent_result.report.entries;
    for EntryReport { scope, report } in entries {
        if *scope == Scope::Global && entries.len() > 1 {
            paragraphs.push(styled![BOLD => "Global hooks"].into());
        }
        if is_raw {
            paragraphs.push(styled![BOLD => "The agent receives"].into());
            paragraphs.extend(match report.response.as_str() {
                "" => text::split_into_paragraphs(
                    2,
                    DIM,
                    "nothing, and continues as it would without hooks",
                ),
                response => text::split_into_paragraphs(2, ACCENT, response),
            });
        }
        append_run_details(&mut paragraphs, report, is_raw);
    }
    let caveats = agent_result
        .caveats
        .iter()
        .flat_map(text::format_finding)
        .collect();
    text::append_section(&mut paragraphs, "A real session would differ", caveats);
    paragraphs
}

fn append_run_details(paragraphs: &mut Vec<Paragraph>, report: &CallReport, is_raw: bool) {
    for run in &report.runs {
        let mut attributes = vec![format_duration(run.duration_ms())];
        if let Some(code) = run
            .process_output
            .as_ref()
            .and_then(ProcessOutput::exit_code)
        {
            attributes.push(format!("exit {code}"));
        }
        if let Some(rule) = &run.result.rule {
            attributes.push(format!("rule {rule}"));
        }
        let name = styled![BOLD => strip_speckit_prefix(&run.id), DIM => format!("  {}", attributes.join(" · "))];
        paragraphs.push(join_lines([build_outcome_label(run.get_outcome()), name]).into());
        paragraphs.extend(text::split_into_paragraphs(
            2,
            WARNING,
            run.result.failure.as_deref().unwrap_or_default(),
        ));
        let outputs = match &run.process_output {
            Some(process_output) if is_raw || run.result.failure.is_some() => {
                [Some(&process_output.stdout), Some(&process_output.stderr)]
            }
            _ => [run.result.reason.as_ref(), run.result.context.as_ref()],
        };
        for text in outputs.into_iter().flatten() {
            paragraphs.extend(text::split_into_paragraphs(2, PLAIN, text));
        }
    }
    if let Some(arguments) = &report.rewritten_arguments {
        paragraphs.push(Paragraph::with_label(
            styled![DIM => "Rewritten call: "],
            styled![ACCENT => arguments],
        ));
    }
    if report.is_context_dropped {
        paragraphs.push(
            styled![WARNING => "The context is dropped: this agent accepts none at this event."]
                .into(),
        );
    }
    if let Some(explanation) = &report.unenforced_reason {
        paragraphs.push(styled![WARNING => format!("Not enforced: {explanation}")].into());
    }
    for (id, reason) in &report.skipped {
        let label = fit_to_width(styled![DIM => "– skipped"], OUTCOME_WIDTH);
        paragraphs.push(Paragraph::with_label(
            label,
            styled![DIM => format!("{}: {reason}", strip_speckit_prefix(id))],
        ));
    }
}
