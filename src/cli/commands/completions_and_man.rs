//! The `completions` and `man` commands.

use std::io;

use clap::{Command, CommandFactory};
use clap_mangen::Man as ManPage;
use hookboard::base::{Error, Result};

use crate::cli::context::CommandContext;
use crate::cli::{Cli, EXIT_SUCCESS};

/// Print shell completions
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  source <(hookboard completions bash)")]
pub struct CompletionsArgs {
    /// The shell to generate completions for
    shell: clap_complete::Shell,
}

impl CompletionsArgs {
    pub fn run_command(self, context: &CommandContext) -> u8 {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "hookboard", &mut script);
        print_document(context, &script)
    }
}

/// Print the man page
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard man | man -l -")]
pub struct ManArgs {}

impl ManArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        Ok(print_document(
            context,
            &render_man_page().map_err(Error::new)?,
        ))
    }
}

/// Renders a single man page with a section for each subcommand.
fn render_man_page() -> io::Result<Vec<u8>> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let (top_level_page, mut page) = (ManPage::new(command.clone()), Vec::new());
    top_level_page.render_title(&mut page)?;
    top_level_page.render_name_section(&mut page)?;
    top_level_page.render_synopsis_section(&mut page)?;
    top_level_page.render_description_section(&mut page)?;
    top_level_page.render_options_section(&mut page)?;
    append_subcommand_sections(&command, &mut page)?;
    top_level_page.render_extra_section(&mut page)?;
    Ok(page)
}

fn append_subcommand_sections(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands() {
        let visible_command = command.clone().mut_args(|arg| {
            let is_global = arg.is_global_set() || arg.get_id() == "help";
            arg.hide(is_global)
        });
        let (man_page, mut text) = (ManPage::new(visible_command), Vec::new());
        man_page.render_description_section(&mut text)?;
        man_page.render_options_section(&mut text)?;
        let name = command.get_bin_name().unwrap_or(command.get_name());
        page.extend(format!(".SH \"{name}\"\n").bytes());
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if !line.starts_with(b".SH") {
                page.extend(line);
            }
        }
        append_subcommand_sections(command, page)?;
    }
    Ok(())
}

fn print_document(context: &CommandContext, text: &[u8]) -> u8 {
    if context.output.is_json {
        let text = String::from_utf8_lossy(text);
        context
            .output
            .print_json(&serde_json::json!({"text": text}));
    } else {
        context.output.print_raw(text);
    }
    EXIT_SUCCESS
}
