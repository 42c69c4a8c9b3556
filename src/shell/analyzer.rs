//! Traverses a parsed shell script in execution order.

use std::path::PathBuf;
use std::rc::Rc;

use brush_parser::ast::{self, AndOr, CompoundCommand};

use super::command::ExecutionHost;
use super::environment::ShellScope;
use super::path_context::PathContext;
use super::preprocess::{WordPart, preprocess_script};
use super::simple_command::Redirections;
use super::{AnalysisError, CallEffects, MAX_NESTING_DEPTH, output, syntax};

const MAX_LINE_BYTES: usize = 8 << 20;
/// The number of bytes that expansions may produce, in addition to a multiple of the command line's length.
const BASE_BUDGET_BYTES: usize = 16 << 20;
/// After this many commands, a loop is analyzed for its first value only.
const MAX_LOOP_COMMAND_COUNT: usize = 2000;

pub fn analyze_command_line(
    command_line: &str,
    directory: PathBuf,
    path_context: &PathContext,
    wrappers: &[String],
) -> Result<CallEffects, AnalysisError> {
    if command_line.len() > MAX_LINE_BYTES {
        return Err(AnalysisError::TooLarge);
    }
    let mut analyzer = ShellAnalyzer {
        path_context,
        wrappers,
        effects: CallEffects::default(),
        parts: Rc::default(),
        depth: 0,
        remaining_budget: BASE_BUDGET_BYTES + 8 * command_line.len(),
        links: Vec::new(),
        has_created_directory: false,
        unknown_variables: Vec::new(),
    };
    analyzer.analyze_script(
        command_line,
        &mut ShellScope::new(directory, ExecutionHost::Local),
        Rc::default(),
    )?;
    Ok(analyzer.effects)
}

pub(super) struct ShellAnalyzer<'s> {
    pub path_context: &'s PathContext,
    pub wrappers: &'s [String],
    pub effects: CallEffects,
    /// The parts that the markers in the current script refer to.
    pub parts: Rc<Vec<WordPart>>,
    depth: usize,
    remaining_budget: usize,
    /// The links that the command line has created so far, each with its target. They are not on disk yet.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub has_created_directory: bool,
    /// The variables with unknown values in the words of the current command.
    pub unknown_variables: Vec<String>,
}

/// The context of a command within its pipeline and its `&&`/`||` list.
#[derive(Clone, Default)]
pub(super) struct PipelinePosition {
    pub stdin: Rc<str>,
    /// Whether `&&` or `||` follows, so that the next command depends on this command's exit status.
    pub is_status_checked: bool,
}

impl ShellAnalyzer<'_> {
    pub fn charge_budget(&mut self, bytes: usize) -> Result<(), AnalysisError> {
        self.remaining_budget = self
            .remaining_budget
            .checked_sub(bytes)
            .ok_or(AnalysisError::TooLarge)?;
        Ok(())
    }

    pub fn with_increased_depth<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<T, AnalysisError>,
    ) -> Result<T, AnalysisError> {
        if self.depth >= MAX_NESTING_DEPTH {
            return Err(AnalysisError::TooDeep);
        }
        self.depth += 1;
        let result = operation(self);
        self.depth -= 1;
        result
    }

    /// Analyzes shell `text`. Text with a syntax error is added to `effects.unparsed` for the keyword filter.
    pub fn analyze_script(
        &mut self,
        text: &str,
        scope: &mut ShellScope,
        stdin: Rc<str>,
    ) -> Result<(), AnalysisError> {
        self.charge_budget(text.len())?;
        let result = preprocess_script(text).and_then(|(preprocessed, parts)| {
            let outer_parts = std::mem::replace(&mut self.parts, Rc::new(parts));
            let result = self.analyze_program(&preprocessed, scope, stdin);
            self.parts = outer_parts;
            result
        });
        match result {
            Err(AnalysisError::Syntax) => self.effects.unparsed.push(text.to_owned()),
            Err(error) => return Err(error),
            Ok(_) => {}
        }
        Ok(())
    }

    /// Analyzes a preprocessed script. This and the methods below return the predicted output.
    pub fn analyze_program(
        &mut self,
        preprocessed: &str,
        scope: &mut ShellScope,
        stdin: Rc<str>,
    ) -> Result<Rc<str>, AnalysisError> {
        self.charge_budget(preprocessed.len())?;
        let mut output = Rc::default();
        for list in &syntax::parse_program(preprocessed)?.complete_commands {
            output = self.analyze_list(list, scope, &stdin)?;
        }
        Ok(output)
    }

    fn analyze_list(
        &mut self,
        list: &ast::CompoundList,
        scope: &mut ShellScope,
        stdin: &Rc<str>,
    ) -> Result<Rc<str>, AnalysisError> {
        let mut output = Rc::default();
        for ast::CompoundListItem(chain, _) in &list.0 {
            let make_position = |pipeline_index: usize| PipelinePosition {
                stdin: stdin.clone(),
                is_status_checked: pipeline_index < chain.additional.len(),
            };
            let was_conditional = scope.is_conditional;
            output = self.analyze_pipeline(&chain.first, scope, make_position(0))?;
            for (index, and_or) in chain.additional.iter().enumerate() {
                let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = and_or;
                let last = self.effects.commands.last();
                let follows_test = last.is_some_and(|last| last.is_program("test ["));
                scope.is_conditional |= follows_test || matches!(and_or, AndOr::Or(_));
                output = self.analyze_pipeline(pipeline, scope, make_position(index + 1))?;
            }
            scope.is_conditional = was_conditional;
        }
        Ok(output)
    }

    fn analyze_pipeline(
        &mut self,
        pipeline: &ast::Pipeline,
        scope: &mut ShellScope,
        mut position: PipelinePosition,
    ) -> Result<Rc<str>, AnalysisError> {
        let mut visible_start = self.effects.commands.len();
        for command in &pipeline.seq {
            let start = self.effects.commands.len();
            position.stdin = self.with_increased_depth(|analyzer| {
                analyzer.analyze_command(command, scope, &position)
            })?;
            let stage = &self.effects.commands[start..];
            if stage.last().is_some_and(output::is_input_hidden) {
                self.mark_output_hidden(visible_start..start);
                visible_start = start;
            }
        }
        Ok(position.stdin)
    }

    pub fn mark_output_hidden(&mut self, commands: std::ops::Range<usize>) {
        for command in &mut self.effects.commands[commands] {
            command.is_output_visible = false;
        }
    }

    fn analyze_command(
        &mut self,
        command: &ast::Command,
        scope: &mut ShellScope,
        position: &PipelinePosition,
    ) -> Result<Rc<str>, AnalysisError> {
        self.charge_budget(64)?;
        let cwd = scope.cwd.clone();
        let mut redirections = Redirections::default();
        let (body, redirects) = match command {
            ast::Command::Simple(simple) => {
                let output =
                    self.analyze_simple_command(simple, scope, position, &mut redirections)?;
                return self.record_redirected_writes(output, &redirections, &cwd, scope);
            }
            ast::Command::Compound(body, redirects) => (body, redirects),
            // A function is analyzed as if it were called at its definition.
            ast::Command::Function(function) => (&function.body.0, &function.body.1),
            ast::Command::ExtendedTest(..) => return Err(AnalysisError::Syntax),
        };
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.analyze_redirect(redirect, scope, &mut redirections)?;
        }
        let stdin = redirections.stdin.as_ref().unwrap_or(&position.stdin);
        let output = self.analyze_compound_command(body, scope, stdin)?;
        self.record_redirected_writes(output, &redirections, &cwd, scope)
    }

    fn analyze_compound_command(
        &mut self,
        command: &CompoundCommand,
        scope: &mut ShellScope,
        stdin: &Rc<str>,
    ) -> Result<Rc<str>, AnalysisError> {
        let mut branches = Vec::new();
        match command {
            CompoundCommand::BraceGroup(group) => {
                return self.analyze_list(&group.list, scope, stdin);
            }
            CompoundCommand::Subshell(subshell) => {
                return self.analyze_list(&subshell.list, &mut scope.clone(), stdin);
            }
            CompoundCommand::ForClause(clause) => self.analyze_for_loop(clause, scope, stdin)?,
            CompoundCommand::Coprocess(process) => {
                let position = PipelinePosition::default();
                self.with_increased_depth(|analyzer| {
                    analyzer.analyze_command(&process.body, scope, &position)
                })?;
            }
            // Preprocessing has replaced all arithmetic with markers.
            CompoundCommand::Arithmetic(_) | CompoundCommand::ArithmeticForClause(_) => {
                return Err(AnalysisError::Syntax);
            }
            CompoundCommand::CaseClause(clause) => {
                self.expand_to_string(&clause.value.value, scope)?;
                branches.extend(clause.cases.iter().filter_map(|case| case.cmd.as_ref()));
            }
            CompoundCommand::IfClause(clause) => {
                branches.extend([&clause.condition, &clause.then]);
                for else_clause in clause.elses.iter().flatten() {
                    branches.extend(&else_clause.condition);
                    branches.push(&else_clause.body);
                }
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                branches.extend([&clause.0, &clause.1.list]);
            }
        }
        let was_conditional = std::mem::replace(&mut scope.is_conditional, true);
        for branch in branches {
            self.analyze_list(branch, scope, stdin)?;
        }
        scope.is_conditional = was_conditional;
        Ok(Rc::default())
    }

    fn analyze_for_loop(
        &mut self,
        clause: &ast::ForClauseCommand,
        scope: &mut ShellScope,
        stdin: &Rc<str>,
    ) -> Result<(), AnalysisError> {
        let mut values = Vec::new();
        for word in clause.values.iter().flatten() {
            self.expand_to_fields(&word.value, scope, &mut values)?;
        }
        if values.is_empty() {
            values.push(super::UNKNOWN_PLACEHOLDER.to_owned());
        }
        for value in values {
            // The loop body may act on only some items of a listing.
            let value = value.replace(super::ALL_ITEMS_PLACEHOLDER, super::UNKNOWN_PLACEHOLDER);
            scope.set_variable(&clause.variable_name, &value);
            self.analyze_list(&clause.body.list, scope, stdin)?;
            if self.effects.commands.len() > MAX_LOOP_COMMAND_COUNT {
                break;
            }
        }
        Ok(())
    }
}
