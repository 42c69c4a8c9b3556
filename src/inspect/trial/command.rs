//! Runs the script of a single command manually.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::route::TrialEntry;
use super::{CallAssumptions, EntryRun};
use crate::base::{Error, Result};
use crate::inspect::approval;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event, ExitStatus, ProcessOutput};
use crate::routes;
use crate::runtime::entry_point::register_cancel_signals;
use crate::runtime::execution::process::{self, ProcessSpec};
use crate::runtime::routing::selection::SelectedHooks;
use crate::runtime::{Payload, ScriptResolver};
use crate::sources::Project;

/// Runs the script of the command `name`, like `specify event run`. Fails if the script cannot be started.
pub fn run_command(
    project: &Project,
    name: &str,
    event: &str,
    input: &[u8],
    timeout_seconds: u64,
) -> Result<ProcessOutput> {
    let known_event = event.parse().unwrap_or(Event::SessionStart);
    let hook = project
        .commands
        .build_hook(&project.snapshot, known_event, name, None);
    if project.find_command_file(&hook).is_none() {
        return Err(Error::unknown_name(
            "command",
            name,
            project.list_command_names(),
        ));
    }
    let cannot_run_error = |cause: &str| Error::new(format!("{name} cannot run: {cause}"));
    if project.is_disabled_by_group(&hook) {
        return Err(cannot_run_error("its extension is disabled"));
    }
    let mut compiled_hook = routes::compile_hook(&hook);
    approval::restrict_agent_trial(project, [&mut compiled_hook]);
    if let Some(error) = compiled_hook
        .error
        .as_ref()
        .or(compiled_hook.approval_error.as_ref())
    {
        return Err(cannot_run_error(error));
    }
    if matches!(compiled_hook.action, Some(Action::Guard(_))) {
        return run_guard(project, compiled_hook, known_event, input);
    }
    let mut command = ScriptResolver::new(project.snapshot.root_path(), project.script_variant)
        .build_command(compiled_hook.scripts())
        .map_err(|script_error| cannot_run_error(&script_error))?;
    command
        .env("HOOK_EVENT", event)
        .env("HOOK_PROJECT", project.snapshot.root_path())
        .env("HOOK_SETTINGS", project.settings.to_json());
    let timeout = Duration::from_secs(timeout_seconds);
    let process_spec = ProcessSpec {
        command,
        input: vec![input],
        timeout,
    };
    Ok(process::run_processes(
        vec![process_spec],
        Instant::now() + timeout,
        &register_cancel_signals(),
    )
    .remove(0))
}

/// Runs a built-in guard with a script's conventions: a violation or a broken policy is exit code 2.
fn run_guard(
    project: &Project,
    compiled_hook: CompiledHook,
    event: Event,
    payload: &[u8],
) -> Result<ProcessOutput> {
    // No agent is specified, so use the dialect of the first agent that knows the payload's tool.
    let decoded = crate::base::text::decode_lossy(payload);
    let parsed = Payload::from_hook_input(&decoded);
    let mut agents = crate::agents::list_all()
        .iter()
        .filter(|agent| agent.get_event_dialect(event).is_some());
    let agent = agents
        .clone()
        .find(|agent| parsed.has_known_tool(agent.dialect));
    let Some(agent) = agent.or_else(|| agents.next()) else {
        return Err(Error::new(format!("no agent supports {event}")));
    };
    let cancel_flag = AtomicBool::new(false);
    let entry = TrialEntry::new(project, agent, event)?;
    let assumptions = CallAssumptions::new(project);
    let mut run = EntryRun::new(entry, &parsed, &assumptions, &cancel_flag);
    run.selection = SelectedHooks::from_hooks(vec![CompiledHook {
        fails_closed: true,
        ..compiled_hook
    }]);
    run.selection.clear_if_spurious_event(&entry.build_call(
        &run.project_root,
        &run.project_root,
        &parsed,
    ));
    let start_time = Instant::now();
    let dispatch = run.dispatch_hooks(&parsed, &[]);
    let result = dispatch
        .runs
        .into_iter()
        .next()
        .map_or_default(|run| run.result);
    let (code, stdout, stderr) = match (result.reason.or(result.notice), result.context) {
        (Some(reason), _) => (2, String::new(), format!("{reason}\n")),
        (None, Some(context)) => (0, format!("{context}\n"), String::new()),
        (None, None) => (0, String::new(), String::new()),
    };
    Ok(ProcessOutput {
        status: ExitStatus::Exit(code),
        stdout,
        stderr,
        duration: start_time.elapsed(),
    })
}
