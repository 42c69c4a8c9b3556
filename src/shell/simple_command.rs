//! Analyzes one simple command: its assignments, words and redirections.

use std::path::Path;
use std::rc::Rc;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item};

use super::AnalysisError;
use super::analyzer::{PipelinePosition, ShellAnalyzer};
use super::command::ShellCommand;
use super::environment::{ShellScope, parse_assignment};
use super::reads::is_file_printer;
use super::writes::{FileWrite, WriteKind};

/// The parsed redirections of a command.
#[derive(Default)]
pub(super) struct Redirections {
    pub stdin: Option<Rc<str>>,
    input_file: Option<String>,
    outputs: Vec<(String, WriteKind)>,
    discards_output: bool,
    saves_output: bool,
    /// The output file whose content the command discards.
    discarded_file: Option<String>,
}

impl ShellAnalyzer<'_> {
    /// Records a write of `output` to each file in `redirections`, and returns `output`.
    pub(super) fn record_redirected_writes(
        &mut self,
        output: Rc<str>,
        redirections: &Redirections,
        cwd: &Path,
        scope: &ShellScope,
    ) -> Result<Rc<str>, AnalysisError> {
        for (file, write_kind) in &redirections.outputs {
            let mut write = FileWrite::new(cwd, file, *write_kind).with_text(output.clone());
            write.host = scope.host;
            write.discards_content = redirections.discarded_file.as_ref() == Some(file);
            self.record_write(write)?;
        }
        Ok(output)
    }

    pub(super) fn analyze_simple_command(
        &mut self,
        simple: &ast::SimpleCommand,
        scope: &mut ShellScope,
        position: &PipelinePosition,
        redirections: &mut Redirections,
    ) -> Result<Rc<str>, AnalysisError> {
        let first_index = self.effects.commands.len();
        let outer_variables = std::mem::take(&mut self.unknown_variables);
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.analyze_item(item, scope, redirections, &mut assignments)?;
        }
        if let Some(name) = &simple.word_or_name {
            self.expand_to_fields(&name.value, scope, &mut words)?;
        }
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.analyze_item(item, scope, redirections, &mut words)?;
        }
        let unknown_variables = std::mem::replace(&mut self.unknown_variables, outer_variables);
        let substitution_range = first_index..self.effects.commands.len();
        if let Some((file, WriteKind::Replace)) = redirections.outputs.first()
            && (has_empty_output(&words) || is_showing_revision_of(file, &words))
        {
            redirections.discarded_file = Some(file.clone());
        }
        if has_empty_output(&words) {
            // This idiom is used to truncate an existing file, not to create an empty one.
            for (_, write_kind) in &mut redirections.outputs {
                *write_kind = WriteKind::Edit;
            }
        }
        if words.is_empty() {
            self.mark_output_hidden(substitution_range);
            for (name, value) in assignments.iter().filter_map(|word| parse_assignment(word)) {
                scope.set_variable(name, value);
            }
            return Ok(Rc::default());
        }
        let mut command = ShellCommand::new(words, scope.cwd.clone());
        if redirections.discards_output || !command.is_program("echo printf cat diff") {
            self.mark_output_hidden(substitution_range);
        }
        // The shell empties the output file before the command can read it.
        if let Some((file, WriteKind::Replace)) = redirections.outputs.first()
            && is_file_printer(&command)
            && (command.args.contains(file) || redirections.input_file.as_ref() == Some(file))
        {
            redirections.discarded_file = Some(file.clone());
        }
        command.stdin = redirections.stdin.take().unwrap_or(position.stdin.clone());
        command.input_file = redirections.input_file.take();
        command.unknown_variables = unknown_variables;
        command.is_output_visible = !redirections.discards_output;
        command.is_output_saved = redirections.saves_output;
        command.is_conditional = scope.is_conditional;
        command.is_status_checked = position.is_status_checked || scope.exits_on_error;
        command.host = scope.host;
        command.env = scope.exported.clone();
        command.add_env(&assignments);
        self.simulate_command(command, scope, position)
    }

    fn analyze_item(
        &mut self,
        item: &Item,
        scope: &ShellScope,
        redirections: &mut Redirections,
        words: &mut Vec<String>,
    ) -> Result<(), AnalysisError> {
        match item {
            Item::IoRedirect(redirect) => self.analyze_redirect(redirect, scope, redirections)?,
            Item::Word(word) => self.expand_to_fields(&word.value, scope, words)?,
            Item::AssignmentWord(_, word) => {
                let (name, value) = word.value.split_once('=').unwrap_or_default();
                let elements = value.strip_prefix('(').and_then(|v| v.strip_suffix(')'));
                let name = self.expand_to_string(name, scope)?;
                let value = self.expand_to_string(elements.unwrap_or(value), scope)?;
                words.push(format!("{name}={value}"));
            }
            // Preprocessing has replaced every process substitution with a marker.
            Item::ProcessSubstitution(..) => return Err(AnalysisError::Syntax),
        }
        Ok(())
    }

    pub(super) fn analyze_redirect(
        &mut self,
        redirect: &ast::IoRedirect,
        scope: &ShellScope,
        redirections: &mut Redirections,
    ) -> Result<(), AnalysisError> {
        use ast::IoFileRedirectKind as RedirectKind;
        use ast::IoFileRedirectTarget::{Duplicate, Filename};
        let (descriptor, kind, word) = match redirect {
            ast::IoRedirect::HereString(_, word) => {
                redirections.stdin = Some(self.expand_to_string(&word.value, scope)?.into());
                return Ok(());
            }
            ast::IoRedirect::OutputAndError(word, true) => (None, &RedirectKind::Append, word),
            ast::IoRedirect::OutputAndError(word, false) => (None, &RedirectKind::Write, word),
            ast::IoRedirect::File(descriptor, kind, Filename(word) | Duplicate(word)) => {
                (*descriptor, kind, word)
            }
            _ => return Ok(()),
        };
        let file = self.expand_to_string(&word.value, scope)?;
        match kind {
            RedirectKind::DuplicateInput => {}
            RedirectKind::DuplicateOutput if file == "-" || file.parse::<u32>().is_ok() => {}
            RedirectKind::Read => redirections.input_file = Some(file),
            _ if file == "/dev/null" => {
                redirections.discards_output |= descriptor.unwrap_or(1) == 1
            }
            _ => {
                if descriptor.unwrap_or(1) == 1 && !file.starts_with("/dev/") {
                    redirections.saves_output = true;
                    // Writing secrets to another env file does not expose them.
                    redirections.discards_output |= file.to_lowercase().contains("env");
                }
                let appends = matches!(kind, RedirectKind::Append);
                redirections.outputs.push((
                    file,
                    if appends {
                        WriteKind::Append
                    } else {
                        WriteKind::Replace
                    },
                ));
            }
        }
        Ok(())
    }
}

/// Returns whether `words` are a command such as `git show HEAD:FILE` for `file`.
fn is_showing_revision_of(file: &str, words: &[String]) -> bool {
    matches!(words, [git, show, object] if git == "git" && show == "show" && object.contains(':') && object.ends_with(file))
}

fn has_empty_output(words: &[String]) -> bool {
    let words: Vec<&str> = words.iter().take(3).map(String::as_str).collect();
    matches!(
        words.as_slice(),
        [] | [":" | "true" | "echo"] | ["echo", "" | "-n"] | ["cat", "/dev/null"]
    )
}
