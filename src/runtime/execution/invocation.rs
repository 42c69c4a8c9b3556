//! Prepares a hook for one call: the processes to start, their input, and the parser for their output.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use super::environment::HookEnvironment;
use super::run_command;
use super::script::ScriptResolver;
use crate::base::json::JsonFragments;
use crate::guard;
use crate::protocol::BuiltinHook;
use crate::protocol::ProcessOutput;
use crate::protocol::hook_result::{ExitCodeRules, RUN_COMMAND_RULES, SCRIPT_RULES};
use crate::protocol::output_parser::{ExtraOutputPolicy, OutputParseMode};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event, HookResult, Protocol, Scope};
use crate::runtime::claude;
use crate::runtime::request::arguments::ToolArguments;
use crate::runtime::request::call::HookCall;
use crate::runtime::request::normalize;
use crate::runtime::rules::RuleOutcome;
use crate::runtime::settings::RuntimeSettings;
use crate::shell::EffectsCache;

pub(super) enum HookInvocation<'r> {
    /// Holds the reason that the hook does not apply.
    Skipped(&'static str),
    Guard(&'r BuiltinHook),
    /// Holds the result of a rule.
    Message(Box<HookResult>),
    Tasks {
        tasks: Vec<ProcessTask>,
        /// The changed files that the hook receives, and may edit.
        files: Vec<PathBuf>,
    },
}

pub(crate) struct ProcessTask {
    pub command: Command,
    pub input: TaskInput,
    pub timeout: Duration,
    pub is_async: bool,
    pub parser: ResultParser,
}

pub(crate) enum TaskInput {
    Native,
    Normalized,
    Custom(Rc<str>),
}

pub(crate) enum ResultParser {
    Standard(&'static ExitCodeRules, OutputParseMode),
    Claude(claude::ClaudeOutputParser),
}

impl ResultParser {
    pub fn parse_result(&self, process_output: &ProcessOutput) -> HookResult {
        match self {
            Self::Standard(rules, parse_mode) => {
                HookResult::from_process_output(rules, *parse_mode, process_output)
            }
            Self::Claude(parser) => parser.parse_result(process_output),
        }
    }
}

/// Builds the invocations for one call. Data that the hooks share is computed on first use.
pub(super) struct InvocationBuilder<'b> {
    call: &'b HookCall<'b>,
    settings: &'b RuntimeSettings,
    arguments: &'b ToolArguments<'b>,
    script_resolver: ScriptResolver<'b>,
    claude_adapter: claude::ClaudeAdapter<'b>,
    normalized_payload: OnceCell<JsonFragments<'b>>,
    named_files: OnceCell<Vec<PathBuf>>,
    effects: &'b EffectsCache,
    pub environment: HookEnvironment<'b>,
}

fn build_launch_failure(cause: impl std::fmt::Display) -> Box<HookResult> {
    HookResult::from_failure(format!("cannot run: {cause}")).into()
}

fn build_inconclusive_failure(cause: &str) -> Box<HookResult> {
    HookResult::from_inconclusive_failure(format!("did not run: {cause}")).into()
}

impl<'b> InvocationBuilder<'b> {
    pub fn new(
        call: &'b HookCall<'b>,
        arguments: &'b ToolArguments<'b>,
        effects: &'b EffectsCache,
        settings: &'b RuntimeSettings,
    ) -> Self {
        Self {
            call,
            settings,
            arguments,
            script_resolver: ScriptResolver::new(&call.location.root, call.preferred_variant),
            claude_adapter: claude::ClaudeAdapter::new(call),
            normalized_payload: OnceCell::new(),
            named_files: OnceCell::new(),
            effects,
            environment: HookEnvironment::new(call, arguments, settings),
        }
    }

    fn get_normalized_payload(&self) -> &JsonFragments<'b> {
        self.normalized_payload
            .get_or_init(|| normalize::normalize_payload(self.call, self.arguments))
    }

    pub fn get_input_bytes<'i>(&'i self, input: &'i TaskInput) -> Vec<&'i [u8]> {
        match input {
            TaskInput::Native => vec![self.call.payload.text.as_bytes()],
            // Without the line feed, the shell's `read` fails, which ends a block.
            TaskInput::Normalized => {
                [self.get_normalized_payload().to_byte_slices(), vec![b"\n"]].concat()
            }
            TaskInput::Custom(text) => vec![text.as_bytes()],
        }
    }

    pub fn run_guard(&self, builtin: &BuiltinHook) -> HookResult {
        let request = guard::GuardRequest {
            location: self.call.location,
            // The model chooses the working directory, from which a global call's root is derived.
            project_root: match self.call.scope {
                Scope::Global => self.call.start_directory,
                _ => self.call.project_root,
            },
            event: self.call.event,
            normalized_payload: &self.get_normalized_payload().to_text(),
            is_trial: self.call.is_trial,
        };
        guard::run_builtin_with_cache(builtin, &request, self.effects)
    }

    /// Builds the invocation of `hook`, whose conditions gave `rule_outcome`. If it cannot start, the error is
    /// the result to report for it.
    pub fn build_invocation<'r>(
        &self,
        hook: &'r CompiledHook,
        rule_outcome: RuleOutcome,
    ) -> Result<HookInvocation<'r>, Box<HookResult>> {
        let matching_files = match rule_outcome {
            RuleOutcome::Skip(reason) => return Ok(HookInvocation::Skipped(reason)),
            RuleOutcome::Respond(result) => return Ok(HookInvocation::Message(result)),
            RuleOutcome::Run(matching_files) => matching_files,
        };
        let mut invocation = self.build_unchecked_invocation(hook, matching_files)?;
        if let HookInvocation::Tasks { tasks, .. } = &mut invocation {
            if let Some(error) = &hook.approval_error {
                return Err(build_launch_failure(error));
            }
            for task in tasks {
                self.environment
                    .set_variables(&mut task.command, hook)
                    .map_err(build_inconclusive_failure)?;
            }
        }
        Ok(invocation)
    }

    fn get_named_files(&self) -> &[PathBuf] {
        self.named_files
            .get_or_init(|| run_command::resolve_named_files(self.call, &self.arguments.paths))
    }

    /// Returns whether the call's files have already been written, so that hooks may edit them.
    fn is_after_change(&self) -> bool {
        let call = self.call;
        call.event.is_stop() || call.event == Event::PostToolUse && !call.subject.is_read_only()
    }

    fn build_tasks_invocation<'r>(
        &self,
        tasks: Vec<ProcessTask>,
        files: Option<Vec<PathBuf>>,
    ) -> HookInvocation<'r> {
        let files = self
            .is_after_change()
            .then(|| files.unwrap_or_else(|| self.get_named_files().to_vec()));
        let files = files.unwrap_or_default();
        HookInvocation::Tasks { tasks, files }
    }

    fn build_unchecked_invocation<'r>(
        &self,
        hook: &'r CompiledHook,
        matching_files: Option<Vec<PathBuf>>,
    ) -> Result<HookInvocation<'r>, Box<HookResult>> {
        let call = self.call;
        if let Some(error) = &hook.error {
            return Err(build_launch_failure(error));
        }
        if let Protocol::Claude(options) = &hook.protocol {
            return self.build_claude_invocation(options, hook);
        }
        self.validate_payload(hook)?;
        let commands = match &hook.action {
            Some(Action::Guard(builtin)) => return Ok(HookInvocation::Guard(builtin)),
            Some(Action::CommandLine(command_line)) => {
                let files = matching_files.as_deref();
                let files = files.unwrap_or_else(|| self.get_named_files());
                run_command::build_commands(call, hook, command_line, files)
                    .map_err(build_launch_failure)?
            }
            Some(Action::Scripts(scripts)) => {
                let mut command = self
                    .script_resolver
                    .build_command(scripts)
                    .map_err(build_launch_failure)?;
                command.current_dir(call.project_root);
                vec![command]
            }
            _ => {
                return Err(build_launch_failure(
                    "it requires a newer version of hookboard",
                ));
            }
        };
        if commands.is_empty() {
            return Ok(HookInvocation::Skipped("there is no file to pass to it"));
        }
        let tasks = commands.into_iter().map(|command| ProcessTask {
            command,
            input: if hook.normalized {
                TaskInput::Normalized
            } else {
                TaskInput::Native
            },
            timeout: Duration::from_secs(hook.timeout.unwrap_or(self.settings.default_timeout())),
            is_async: false,
            parser: self.choose_parser(hook),
        });
        Ok(self.build_tasks_invocation(tasks.collect(), matching_files))
    }

    fn choose_parser(&self, hook: &CompiledHook) -> ResultParser {
        let properties = self.call.event.get_properties();
        if hook.protocol == Protocol::RunCommand {
            let extra_output_policy = if properties.requires_decision
                || hook.fails_closed && !properties.run_output_is_context
            {
                ExtraOutputPolicy::ScanForDecision
            } else if properties.run_output_is_context {
                ExtraOutputPolicy::UseAsContext
            } else {
                ExtraOutputPolicy::Discard
            };
            ResultParser::Standard(
                &RUN_COMMAND_RULES,
                OutputParseMode::WholeOutput(extra_output_policy),
            )
        } else if properties.requires_decision || properties.is_stop || hook.fails_closed {
            ResultParser::Standard(&SCRIPT_RULES, OutputParseMode::Anywhere)
        } else {
            ResultParser::Standard(&SCRIPT_RULES, OutputParseMode::LineBoundary)
        }
    }

    fn validate_payload(&self, hook: &CompiledHook) -> Result<(), Box<HookResult>> {
        let is_guard = matches!(hook.action, Some(Action::Guard(_)));
        let needs_paths = hook.normalized || is_guard || !hook.paths.is_empty();
        if let Some(rejection_reason) = self.call.payload.rejection_reason {
            Err(build_inconclusive_failure(rejection_reason))
        } else if needs_paths && !self.call.payload.is_object {
            Err(build_inconclusive_failure(
                "the payload cannot be normalized",
            ))
        } else if needs_paths && self.call.project_root.to_str().is_none() {
            // JSON cannot represent such a path, so every file would appear to be outside the project.
            Err(build_inconclusive_failure(
                "the project's path is not UTF-8",
            ))
        } else {
            Ok(())
        }
    }

    fn build_claude_invocation<'r>(
        &self,
        options: &crate::protocol::claude::ClaudeHookOptions,
        hook: &CompiledHook,
    ) -> Result<HookInvocation<'r>, Box<HookResult>> {
        if !options.keeps_transcript
            && let Some(rejection_reason) = self.call.payload.rejection_reason
        {
            return Err(build_inconclusive_failure(rejection_reason));
        }
        let tasks = self
            .claude_adapter
            .build_tasks(options, hook)
            .map_err(build_launch_failure)?;
        if tasks.is_empty() {
            return Ok(HookInvocation::Skipped(
                "its matcher or condition does not match",
            ));
        }
        Ok(self.build_tasks_invocation(tasks, None))
    }
}
