//! The `demo` command, which creates a sample project.

use std::path::{Path, PathBuf};

use hookboard::base::{Error, Result, location};
use hookboard::inspect::demo;

use crate::cli::EXIT_SUCCESS;
use crate::cli::context::{CommandContext, CommandTarget};
use crate::cli::output::PLAIN;

/// Open the UI on a sample project in a temporary directory
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard demo
  hookboard demo ./sample && hookboard -C ./sample --diff")]
pub struct DemoArgs {
    /// Write the sample into this new or empty directory, and do not open the UI
    dir: Option<PathBuf>,
}

impl DemoArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        run_demo(context, self.dir.as_deref())
    }
}

fn run_demo(context: &CommandContext, directory: Option<&Path>) -> Result<u8> {
    if let Some(directory) = directory {
        demo::create_project(directory)?;
        if context.output.is_json {
            context
                .output
                .print_json(&serde_json::json!({"root": directory.to_string_lossy()}));
        } else {
            context.output.print_line(
                PLAIN,
                format!(
                    "Wrote the sample. Open it with `hookboard -C {}`.",
                    directory.display()
                ),
            );
        }
        return Ok(EXIT_SUCCESS);
    }
    let map_io_error =
        |error: std::io::Error| Error::new(format!("cannot create a temporary directory: {error}"));
    let temporary_directory = tempfile::tempdir().map_err(map_io_error)?;
    let root = dunce::canonicalize(temporary_directory.path())
        .map_err(map_io_error)?
        .join("shop");
    // The sample's state, approvals and logged runs must not remain in the user's home directory.
    let home_directory = root.with_file_name("home");
    std::fs::create_dir(&home_directory).map_err(map_io_error)?;
    location::set_thread_home_directory(&home_directory);
    demo::create_project(&root)?;
    demo::apply_and_run_hooks(&root)?;
    if context.output.is_interactive() {
        return crate::tui::run_demo_ui(&root, context.output.has_stdout_color);
    }
    // An explicit scope excludes the user's global hooks from the sample.
    let scope = Some(hookboard::protocol::Scope::Project);
    super::status::print_status(context, &CommandTarget { root, scope }, &[])
}
