//! The help of the `hook` command, and its flags that handle no call. `hook_command` handles the calls of entries.

use hookboard::base::{Error, Result};
use hookboard::protocol::lock::LOCK_FORMAT_VERSION;

use crate::cli::context::CommandContext;
use crate::cli::{EXIT_CHECK_FAILED, EXIT_SUCCESS};

/// Run the applied hooks for one call; this is what entries run
///
/// An agent starts this command with its payload on standard input, and reads the response from
/// standard output. The hooks come from the scope's lock. To test a hook yourself, use `try`.
#[derive(clap::Args)]
#[command(
    arg_required_else_help = true,
    override_usage = "hookboard hook <AGENT> <EVENT> [OPTIONS]"
)]
#[command(after_help = "Examples:\n  hookboard hook claude pre_tool_use < payload.json")]
pub struct HookArgs {
    /// The key of the agent whose entry calls
    agent: Option<String>,
    /// The event; a suffix such as `-2` selects a further chunk of context
    event: Option<String>,
    /// The entry belongs to the local scope
    #[arg(long = "local")]
    is_local: bool,
    /// The entry belongs to the global scope
    #[arg(long = "global")]
    is_global: bool,
    /// Deny the call if no lock is usable
    #[arg(long)]
    fail_closed: bool,
    /// The number of directories between the git root and the project
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// The project root [default: found from the agent's project variable or the working directory]
    #[arg(long, value_name = "DIR")]
    root: Option<String>,
    /// Run nothing, and exit 0 if this program reads locks of format N
    #[arg(long, value_name = "N")]
    reads_format: Option<u64>,
    /// Restore or report the missing entries of local hooks; git runs this
    #[arg(long)]
    after_checkout: bool,
}

impl HookArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        if self.after_checkout {
            return super::after_checkout::repair_local_entries(context);
        }
        match self.reads_format {
            Some(LOCK_FORMAT_VERSION) => Ok(EXIT_SUCCESS),
            Some(_) => Ok(EXIT_CHECK_FAILED),
            None => Err(Error::new("expected `hookboard hook AGENT EVENT`")
                .with_hint("to test a hook, use `hookboard try`")),
        }
    }
}
