//! The `phases`, `read_only`, `scopes` and `verdicts` rules, which apply to individual subagents.

use super::settings::{PipelineGuardSettings, format_verdict_lines};
use super::state::{PhaseProgress, PipelineState};
use crate::guard::GuardContext;
use crate::guard::command_pattern::find_forbidding_pattern;
use crate::guard::path_set::PathSet;
use crate::guard::violation::Violation;
use crate::shell::path_context::ResolvedPath;
use crate::shell::tool_call::NormalizedToolCall;
use crate::shell::write_target::WriteTarget;
use crate::shell::{ALL_ITEMS_PLACEHOLDER, CallEffects, UNKNOWN_PLACEHOLDER};

pub fn check_phase_order(
    settings: &PipelineGuardSettings,
    call: &NormalizedToolCall<'_>,
    state: &PipelineState<'_>,
) -> Option<Violation> {
    if call.tool_kind != "task" {
        return None;
    }
    let name = call.get_task_subagent();
    let earlier_phases =
        &settings.phases[..settings.phases.iter().position(|phase| *phase == name)?];
    let unfinished_phase = earlier_phases
        .iter()
        .find(|phase| state.read_progress(phase) != Some(PhaseProgress::Finished))?;
    let order = settings.phases.join(", ");
    let reason = format!(
        "{name} cannot start until {unfinished_phase} has finished in this session. The order is {order}."
    );
    Some(Violation::without_advice("phases", reason))
}

pub fn check_role(
    settings: &PipelineGuardSettings,
    context: &GuardContext<'_>,
    effects: &CallEffects,
    targets: &[WriteTarget<'_>],
) -> Option<Violation> {
    let (name, path_context) = (&context.call.subagent, &context.path_context);
    let written_paths = targets.iter().map(|target| &target.resolved_path);
    let mut written_paths =
        written_paths.filter(|resolved_path| !path_context.is_temporary_or_device(resolved_path));
    if settings.is_read_only(name) {
        let mut commands = effects.commands.iter();
        let action = match written_paths.next() {
            Some(resolved_path) => format!("change {}", format_path(resolved_path)),
            None => format!(
                "run `{}`",
                commands.find_map(|command| find_forbidding_pattern(
                    &settings.read_only_forbids,
                    command,
                    path_context
                ))?
            ),
        };
        let reason =
            format!("{name} is read-only and may not {action}. Report what should change.");
        return Some(Violation::without_advice("read_only", reason));
    }
    let scope = PathSet::new(settings.scopes.get(name)?, path_context);
    let out_of_scope_path = written_paths.find(|resolved_path| !scope.contains(resolved_path))?;
    let reason = format!(
        "{} is out of scope. {}",
        format_path(out_of_scope_path),
        settings.describe_role(name)?
    );
    Some(Violation::without_advice("scopes", reason))
}

fn format_path(resolved_path: &ResolvedPath) -> String {
    let name = resolved_path
        .to_display_string()
        .replace(ALL_ITEMS_PLACEHOLDER, UNKNOWN_PLACEHOLDER);
    name.replace(
        UNKNOWN_PLACEHOLDER,
        "<a file that the command does not name>",
    )
}

pub fn check_verdict(
    settings: &PipelineGuardSettings,
    name: &str,
    message: &str,
) -> Option<Violation> {
    let allowed_verdicts = settings.verdicts.get(name)?;
    let lines: Vec<String> = message
        .lines()
        .map(normalize_words)
        .filter(|line| !line.is_empty())
        .collect();
    for (index, line) in lines.iter().enumerate() {
        // "Verdict" may be a heading, with the verdict itself on the next line.
        let line_with_next = format!("{line}{}", lines.get(index + 1).map_or("", String::as_str));
        let Some(rest) = line_with_next
            .trim_start_matches("final ")
            .strip_prefix("verdict ")
        else {
            continue;
        };
        let mut remainders = allowed_verdicts
            .iter()
            .filter_map(|verdict| rest.strip_prefix(&normalize_words(verdict)));
        if remainders.any(|remainder| !remainder.starts_with("or ")) {
            return None;
        }
    }
    let reason = format!(
        "missing verdict: end the message with {}.",
        format_verdict_lines(allowed_verdicts)
    );
    Some(Violation::without_advice("verdicts", reason))
}

/// Returns the words of `text` in lower case, each followed by a space. This strips Markdown syntax.
fn normalize_words(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(|word| word.to_lowercase() + " ").collect()
}
