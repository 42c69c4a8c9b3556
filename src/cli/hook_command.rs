//! Handles `hook AGENT EVENT`, the command that entries and the launcher run.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use hookboard::base::Error;
use hookboard::runtime::{CallReport, EntryArguments, RunnerError, handle_hook_call};

/// Tells the launcher that standard input is unread, so that it can try the next runner.
const EXIT_TRY_NEXT_RUNNER: u8 = 75;
/// Added to the exit code of a response to the launcher. An empty or unrelated file at the runner's path exits
/// with 0, which the launcher must not mistake for a response.
const CONFIRMATION_OFFSET: u8 = 80;

/// Handles the `hook` command, or returns `None` if the process has other arguments. The arguments are
/// matched by hand because this runs before and after every tool call.
pub fn run_hook_command() -> Option<ExitCode> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let (_, arguments) = args
        .split_first()
        .filter(|(command, _)| *command == "hook")?;
    // The CLI prints the help, and answers `--reads-format`.
    let is_help_flag = |argument: &OsString| argument == "--help" || argument == "-h";
    if arguments.len() < 2
        || arguments[0].as_encoded_bytes().starts_with(b"-")
        || arguments.iter().any(is_help_flag)
    {
        return None;
    }
    let entry = match EntryArguments::parse(arguments) {
        Ok(entry) => entry,
        Err(error) => return Some(report_error(&error, EXIT_TRY_NEXT_RUNNER)),
    };
    Some(match handle_hook_call(&entry) {
        Ok(report) => {
            print_report(&report);
            let offset = if entry.is_from_launcher {
                CONFIRMATION_OFFSET
            } else {
                0
            };
            // The process exits at once, so freeing the report would only cost time.
            (offset + std::mem::ManuallyDrop::new(report).exit_code).into()
        }
        Err(RunnerError::BeforeReadingInput(error)) => report_error(&error, EXIT_TRY_NEXT_RUNNER),
        Err(RunnerError::AfterReadingInput(error)) => report_error(&error, 1),
    })
}

/// Prints `error` with its hint, and returns `exit_code`.
fn report_error(error: &Error, exit_code: u8) -> ExitCode {
    let hint = error.hint.as_deref().unwrap_or("run `hookboard --apply`");
    let _ = writeln!(io::stderr(), "hookboard: {error}; {hint}");
    exit_code.into()
}

/// Prints the response and the notices in `report`. Write errors are ignored: they mean that the agent has
/// closed the stream.
fn print_report(report: &CallReport) {
    let _ = io::stdout().write_all(report.response.as_bytes());
    if report.exit_code != 0
        && let Some(reason) = &report.reason
    {
        let _ = writeln!(io::stderr(), "{reason}");
    }
    for notice in &report.notices {
        let _ = writeln!(io::stderr(), "{notice}");
    }
    #[cfg(unix)]
    if report.must_wait_for_reader {
        let _ = wait_for_reader();
    }
}

/// Waits up to 5 seconds for the agent to read the response. Agents that need this connect standard output
/// to a socket, and close it after reading to the end.
#[cfg(unix)]
fn wait_for_reader() -> io::Result<usize> {
    use std::io::Read;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    io::stdout().flush()?;
    let mut socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    socket.set_read_timeout(Some(std::time::Duration::from_secs(5)))?;
    socket.shutdown(std::net::Shutdown::Write)?;
    socket.read(&mut [0])
}
