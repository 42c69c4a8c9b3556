//! Tests protection against data loss: lossless edits, atomic writes, undo and input limits.

mod atomic_writes;
mod clones;
mod diff_output;
mod file_generator;
mod interrupted_writes;
mod later_edits;
#[cfg(unix)]
mod layouts;
mod limits;
mod lossless;
mod override_file;
#[cfg(unix)]
mod permissions;
mod properties;
mod stored_formats;
mod undo;
mod yaml_style;

use hookboard::agents;
use hookboard::apply::{PlanWriter, WriteOutcome};
use hookboard::base::Result;
use hookboard::plan::{Plan, PlanGoal, PlanRequest};
use hookboard::protocol::Event;
use hookboard::staging::Change;

use crate::support::Sandbox;

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CODEX_CONFIG: &str = ".codex/config.toml";
const EVENTS: [Event; 3] = [Event::PreToolUse, Event::PostToolUse, Event::Stop];

/// Returns a project whose extension `guard` has a hook at each of [`EVENTS`].
fn create_project_with_extension(agents: &[&str]) -> Sandbox {
    let project = Sandbox::new(agents);
    project.add_extension(
        "guard",
        &EVENTS.map(|event| (event.as_str(), "timeout: 10")),
        "true",
    );
    project
}

fn get_config_file(agent: &str) -> &'static str {
    agents::find_by_name(agent).unwrap().config_file
}

/// Returns a writer that does not install the runner, because the current executable is the test binary.
fn create_writer(project: &Sandbox) -> PlanWriter<'_> {
    project.enter_home_directory();
    PlanWriter {
        runner_program: None,
        is_agent: false,
        ..PlanWriter::new(&project.root)
    }
}

fn write_request(writer: &PlanWriter<'_>, request: &PlanRequest) -> Result<Plan> {
    match writer.plan_and_write(&|_| Ok(request.clone()), None)? {
        WriteOutcome::Done(plan) => Ok(plan),
        WriteOutcome::Blocked(plan) | WriteOutcome::Stale(plan) => Err(plan.errors[0].clone()),
    }
}

fn apply_changes(project: &Sandbox, changes: &[Change]) -> Result<Plan> {
    write_request(
        &create_writer(project),
        &PlanRequest::from_changes(changes.to_vec()),
    )
}

fn apply_goal(project: &Sandbox, goal: PlanGoal) -> Result<Plan> {
    write_request(&create_writer(project), &PlanRequest::from_goal(goal))
}

fn build_toggle_change(agent: &str, extension: &str, event: Event, enabled: bool) -> Change {
    Change::SetCellEnabled {
        agent: agents::find_by_name(agent).unwrap(),
        event,
        id: format!("speckit.{extension}.run"),
        enabled,
    }
}

/// Returns each of `texts` twice: unchanged, and with a byte order mark and CRLF line endings.
fn with_windows_variants(texts: &[&str]) -> Vec<String> {
    texts
        .iter()
        .flat_map(|text| {
            [
                (*text).to_owned(),
                format!("\u{feff}{}", text.replace('\n', "\r\n")),
            ]
        })
        .collect()
}

/// Returns whether `new` differs from `old` only by inserted bytes.
fn has_only_insertions(old: &str, new: &str) -> bool {
    let mut rest = new.bytes();
    old.bytes().all(|byte| rest.any(|other| other == byte))
}

/// Runs `check` on each of `cases`, and panics with the first eight cases that fail.
#[track_caller]
fn check_all_cases<C: std::fmt::Debug>(cases: impl IntoIterator<Item = C>, check: impl Fn(&C)) {
    let is_failing =
        |case: &C| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(case))).is_err();
    let failed_cases: Vec<C> = cases.into_iter().filter(is_failing).take(8).collect();
    assert!(failed_cases.is_empty(), "failed cases: {failed_cases:?}");
}
