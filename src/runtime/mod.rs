//! Handles a hook call: parses the payload, runs the hooks and builds the response.
//!
//! The runtime reads locks and the agents' constant properties. It does not depend on the code that
//! reads sources or generates files.
//!
//! `entry_point` takes a call through these stages:
//!
//! 1. `request` parses the payload into a `HookCall`.
//! 2. `routing` finds the project, and selects the hooks that apply to the call from its locks.
//!    [`approval`] marks those whose commands the user has not approved.
//! 3. [`rules`] evaluates their conditions, with the changed files from `changes`.
//!    `execution` runs them in one batch, and in another batch after each rewrite. Each hook's
//!    output and exit code become a `HookResult`.
//! 4. `response` combines the results and formats the response in the agent's dialect.
//! 5. [`log`] appends the runs to the run log.
//!
//! [`claude`] translates a call for hooks in Claude Code's format, [`settings`] reads the runtime settings,
//! and [`state`] stores the files that persist between calls.

pub mod approval;
pub(crate) mod changes;
pub mod claude;
pub(crate) mod entry_point;
pub(crate) mod execution;
pub mod log;
pub mod preset_commands;
pub(crate) mod request;
pub(crate) mod response;
pub(crate) mod routing;
pub mod rules;
pub mod settings;
pub mod state;

pub use entry_point::{RunnerError, handle_hook_call};
pub use execution::script::{ResolvedScript, ScriptError, ScriptResolver};
pub use request::entry::EntryArguments;
pub use request::payload::{Payload, read_input};
pub use response::outcome::RunOutcome;
pub use response::report::{CallReport, HookRun};
