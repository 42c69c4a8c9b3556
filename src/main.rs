//! The `hookboard` binary: a CLI and a terminal UI on top of the library.

mod cli;
mod tui;

use cli::hook_command;

fn main() -> std::process::ExitCode {
    hook_command::run_hook_command().unwrap_or_else(cli::main)
}
