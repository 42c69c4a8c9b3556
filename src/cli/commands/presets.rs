//! The `presets` command, and the commands that presets run: `exec`, `notify` and `record`.

use std::ffi::OsString;

use hookboard::base::Result;
use hookboard::runtime::preset_commands::{self, EXIT_HOOK_FAILURE};
use hookboard::sources::find_or_choose_root;
use hookboard::sources::presets::{self, Preset, Relevance};
use serde_json::json;

use crate::cli::EXIT_SUCCESS;
use crate::cli::context::CommandContext;
use crate::cli::output::{BOLD, DIM, PLAIN, TextBuffer};

const NAME_WIDTH: usize = 16;

#[derive(clap::Subcommand)]
pub enum PresetCommand {
    /// List the presets, starting with those that fit this repository
    #[command(after_help = "Examples:\n  hookboard presets\n  hookboard add ruff pytest")]
    Presets,
    /// In a hook, run a tool from the project's own installation
    ///
    /// Looks in .venv, venv and node_modules/.bin, and then on PATH. Exits 127 if the tool is
    /// missing. After the tool's arguments, `--files FILE...` passes files to it, and `--for
    /// FILE...` runs it without them. Either runs it once in each package that has one of the files.
    #[command(after_help = "Examples:
  hookboard exec isort --files \"$@\"
  hookboard exec pytest -x --for \"$@\"")]
    Exec {
        /// Use only PATH, and start the tool outside the repository
        #[arg(long = "global")]
        is_global: bool,
        /// The tool and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
        words: Vec<OsString>,
    },
    /// In a hook, show a desktop notification
    #[command(after_help = "Examples:\n  hookboard notify 'The tests have passed'")]
    Notify {
        /// The text [default: the agent's message]
        message: Option<String>,
    },
    /// In a hook, append the call to the audit log
    #[command(after_help = "Examples:\n  hookboard record")]
    Record {
        /// Assign the record to the global scope
        #[arg(long = "global")]
        is_global: bool,
    },
}

impl PresetCommand {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let result = match self {
            Self::Presets => return print_presets(context),
            Self::Exec { is_global, words } => {
                let tool = words[0].to_string_lossy();
                preset_commands::run_tool(&tool, &words[1..], is_global, print_message)
            }
            Self::Notify { message } => {
                preset_commands::send_notification(message.as_deref()).map(|()| EXIT_SUCCESS)
            }
            Self::Record { is_global } => {
                preset_commands::record_call(is_global).map(|()| EXIT_SUCCESS)
            }
        };
        // The usual exit code for an error would deny the call.
        Ok(result.unwrap_or_else(|error| {
            let hint = error
                .hint
                .as_ref()
                .map_or_default(|hint| format!("; {hint}"));
            print_message(format!("{error}{hint}"));
            EXIT_HOOK_FAILURE
        }))
    }
}

/// Prints `message` on one line, because a notice shows only the last line of a hook's standard error.
fn print_message(message: String) {
    eprintln!("{}", hookboard::base::text::escape_for_terminal(&message));
}

fn print_presets(context: &CommandContext) -> Result<u8> {
    let ranking = presets::rank_presets(&find_or_choose_root(context.directory.as_deref())?);
    if context.output.is_json {
        let to_json = |(preset, relevance): &(&Preset, Relevance)| {
            json!({
                "name": preset.name,
                "description": preset.description,
                "fits": *relevance == Relevance::Fits,
                "global": preset.project_code.is_none(),
                "revision": preset.revision,
                "hook": preset.hook,
            })
        };
        context
            .output
            .print_json(&json!({"presets": Vec::from_iter(ranking.iter().map(to_json))}));
        return Ok(EXIT_SUCCESS);
    }
    let fitting_count = ranking.partition_point(|(_, relevance)| *relevance == Relevance::Fits);
    let (fitting, others) = ranking.split_at(fitting_count);
    context.output.print_text(|buffer| {
        render_section(buffer, "For this repository", fitting);
        render_section(
            buffer,
            if fitting.is_empty() {
                "Presets"
            } else {
                "Others"
            },
            others,
        );
        buffer
            .append_blank_line()
            .append_line(DIM, "Add some with `hookboard add NAME...`.");
    });
    Ok(EXIT_SUCCESS)
}

fn render_section(buffer: &mut TextBuffer, title: &str, presets: &[(&Preset, Relevance)]) {
    if !presets.is_empty() {
        buffer.append_heading(title);
    }
    for (preset, _) in presets {
        buffer
            .append_text(PLAIN, "  ")
            .append_column(BOLD, &preset.name, NAME_WIDTH)
            .append_wrapped(PLAIN, &preset.description);
    }
}
