//! Starts a second, detached runner for the hooks that the agent does not wait for.

use std::env;
use std::io::{self, Write};
use std::process::{Command, Stdio};

use super::pipes;

/// Precedes the IDs of the hooks to run. An environment variable is not used because a nested runner could
/// inherit it and skip all other hooks.
const DETACHED_FLAG: &str = "--detached";

/// Returns the IDs of the hooks to run, or `None` if this process is not a detached runner.
pub(crate) fn get_detached_hook_ids() -> Option<Vec<String>> {
    let mut args = env::args_os();
    args.find(|arg| arg == DETACHED_FLAG)?;
    Some(args.map(|id| id.to_string_lossy().into_owned()).collect())
}

pub(crate) fn spawn_detached_runner(hook_ids: &[String], payload: &str) -> io::Result<()> {
    let mut command = Command::new(env::current_exe()?);
    command
        .args(env::args_os().skip(1))
        .arg(DETACHED_FLAG)
        .args(hook_ids)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    pipes::set_new_process_group(&mut command);
    match command.spawn()?.stdin.take() {
        Some(mut stdin) => stdin.write_all(payload.as_bytes()),
        None => Ok(()),
    }
}
