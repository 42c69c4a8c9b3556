//! Runs the selected hooks as child processes and reads their results.

pub(crate) mod batch;
pub(crate) mod detached;
pub(crate) mod dispatch;
mod environment;
pub(super) mod invocation;
pub(crate) mod other_scopes;
pub(crate) mod output_capture;
#[cfg_attr(unix, path = "pipes_unix.rs")]
#[cfg_attr(windows, path = "pipes_windows.rs")]
mod pipes;
pub(crate) mod process;
pub(crate) mod rewrite;
mod rewrite_chain;
pub(crate) mod run_command;
mod scheduler;
pub(crate) mod script;
pub(crate) mod shell_program;
mod suggestion;

use crate::protocol::Action;
use crate::protocol::route_table::CompiledHook;

/// Returns whether `hook` is neither a guard nor a rule, which are evaluated inside the runner.
pub(crate) fn starts_process(hook: &CompiledHook) -> bool {
    !matches!(hook.action, Some(Action::Guard(_) | Action::Message(_)))
}
