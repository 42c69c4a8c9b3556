//! The `run` command, which uses the same exit codes as `specify event run`.

use std::io::Write;

use hookboard::base::{Error, Result};
use hookboard::protocol::ExitStatus;
use hookboard::runtime::{self, Payload};
use serde_json::json;

use crate::cli::context::CommandContext;
use crate::cli::{EXIT_CHECK_FAILED, EXIT_ERROR, EXIT_SUCCESS};

/// Run one command's script, as `specify event run` does
///
/// Passes standard input to the script as its payload, and returns the script's output and exit code.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo '{}' | hookboard run speckit.project-guard.context session_start")]
pub struct RunArgs {
    /// The command's full name
    command: String,
    /// The event name to pass in HOOK_EVENT
    event: String,
    /// The script's timeout in seconds
    #[arg(default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=hookboard::base::limits::MAX_TIMEOUT_SECONDS))]
    timeout: u64,
}

impl RunArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        run_extension_command(context, &self.command, &self.event, self.timeout)
    }
}

fn run_extension_command(
    context: &CommandContext,
    command: &str,
    event: &str,
    timeout: u64,
) -> Result<u8> {
    let (project, output) = (
        context
            .resolve_project_target(Default::default())?
            .load_project(),
        &context.output,
    );
    let is_in_registry = |fatal_error: &&Error| {
        fatal_error.file.as_deref() == Some(hookboard::store::paths::REGISTRY)
    };
    if let Some(fatal_error) = project.fatal_errors.iter().find(is_in_registry) {
        return Err(fatal_error.clone());
    }
    let bytes = runtime::read_input().map_err(Error::new)?;
    let decoded = hookboard::base::text::decode_lossy(&bytes);
    let payload = Payload::new(&decoded);
    let report_not_run = |error: Error, exit_code| {
        if output.is_json {
            output
                .print_json(&json!({"exit": exit_code, "stdout": "", "stderr": error.to_string()}));
        }
        match &error.hint {
            Some(hint) => output.print_notice(format!("Nothing ran: {error}; {hint}")),
            None => output.print_notice(format!("Nothing ran: {error}")),
        }
        Ok(exit_code)
    };
    if let Some(payload_error) = payload.rejection_reason {
        return report_not_run(Error::new(payload_error), EXIT_CHECK_FAILED);
    }
    let process_output = match hookboard::inspect::run_command(
        &project,
        command,
        event,
        payload.text.as_bytes(),
        timeout,
    ) {
        Ok(process_output) => process_output,
        Err(error) => return report_not_run(error, EXIT_SUCCESS),
    };
    let exit_code = match process_output.status {
        ExitStatus::Exit(exit_code) => u8::try_from(exit_code).unwrap_or(EXIT_CHECK_FAILED),
        _ => EXIT_ERROR,
    };
    if output.is_json {
        output.print_json(
            &json!({"exit": exit_code, "stdout": process_output.stdout, "stderr": process_output.stderr}),
        );
    } else {
        output.print_raw(process_output.stdout.as_bytes());
        let _ = std::io::stderr().write_all(process_output.stderr.as_bytes());
    }
    if process_output.exit_code().is_none() {
        output.print_notice(format!(
            "{command} {}",
            hookboard::protocol::HookResult::from_script_output(&process_output)
                .failure
                .unwrap_or_default()
        ));
    }
    Ok(exit_code)
}
