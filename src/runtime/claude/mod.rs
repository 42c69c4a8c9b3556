//! Implements Claude Code's hook protocol, so that hooks written for it run on any agent.
//!
//! A `ClaudeAdapter` translates one call into Claude Code's format and builds the processes to start for
//! each hook. Each process has a `ClaudeOutputParser` that interprets its output as Claude Code would.

mod environment;
mod launch;
mod output_parser;
mod output_schema;
mod patch;
mod payload;
mod permission_rule;
mod plugin;
mod settings;
mod shell_variables;
mod simple_commands;
mod tool_result;
mod tool_translation;
mod tools;
mod transcript;
mod transcript_search;
mod updated_input;

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use super::execution::invocation::{ProcessTask, ResultParser, TaskInput};
use super::request::call::HookCall;
use crate::protocol::claude::{ClaudeHookOptions, WaitMode, matches};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event};
use environment::PrivateEnvironment;
use tool_result::ToolResult;
use tools::{ClaudeToolCall, ToolSteps};
use transcript::Transcript;

pub(crate) use output_parser::ClaudeOutputParser;
pub use tools::get_tool_kind;
pub(crate) use transcript::{TRANSCRIPT_FILE_NAME, may_read_transcript};

/// The number of consecutive stops that Claude Code lets a hook deny.
pub const MAX_DENIED_STOPS: u32 = 8;

/// Translates one call into Claude Code's format. Each field is computed when a hook first needs it.
pub(crate) struct ClaudeAdapter<'c> {
    call: &'c HookCall<'c>,
    tool_steps: OnceCell<ToolSteps>,
    shell_read_steps: OnceCell<ToolSteps>,
    tool_result: OnceCell<ToolResult>,
    environment: OnceCell<PrivateEnvironment>,
    transcript: Transcript<'c>,
    /// Used for deduplication: Claude Code runs identical hooks once, even if several matchers select them.
    started_hooks: RefCell<HashSet<String>>,
}

impl<'c> ClaudeAdapter<'c> {
    pub fn new(call: &'c HookCall<'c>) -> Self {
        Self {
            call,
            tool_steps: OnceCell::new(),
            shell_read_steps: OnceCell::new(),
            tool_result: OnceCell::new(),
            environment: OnceCell::new(),
            transcript: Transcript::new(call),
            started_hooks: RefCell::default(),
        }
    }

    /// Returns whether the call is already in Claude Code's format.
    fn is_native(&self) -> bool {
        self.call.get_agent_properties().has_native_claude_format
    }

    fn get_tool_result(&self) -> &ToolResult {
        self.tool_result
            .get_or_init(|| ToolResult::from_call(self.call))
    }

    fn get_tool_steps(&self) -> &ToolSteps {
        self.tool_steps
            .get_or_init(|| tool_translation::translate_tool_call(self))
    }

    fn get_environment(&self) -> &PrivateEnvironment {
        self.environment
            .get_or_init(|| PrivateEnvironment::read_for_call(self.call))
    }

    /// Returns the processes to start for `hook`: none if it does not apply, and one for each file of a
    /// patch. The error is the reason that a process cannot be started.
    pub fn build_tasks(
        &self,
        options: &ClaudeHookOptions,
        hook: &CompiledHook,
    ) -> Result<Vec<ProcessTask>, String> {
        let call = self.call;
        if options.keeps_transcript {
            transcript::record_event(self);
            return Ok(Vec::new());
        }
        let applicable_steps = self.find_applicable_steps(options);
        if applicable_steps.is_empty() {
            return Ok(Vec::new());
        }
        let Some(Action::CommandLine(command_line)) = &hook.action else {
            return Err("it has no command".to_owned());
        };
        if let Some(plugin) = &options.plugin
            && self.is_native()
            && plugin::is_run_by_claude(call, plugin, command_line)
        {
            return Ok(Vec::new());
        }
        if self.is_run_by_importing_agent(options) {
            return Ok(Vec::new());
        }
        if !self.is_native() && may_read_transcript(command_line) {
            self.transcript.record_messages();
        }
        let mut tasks = Vec::new();
        for (step_index, tool_call) in applicable_steps {
            let plugin_directory = options.plugin.as_ref().map(|plugin| &plugin.directory);
            let identity = format!(
                "{:?}",
                (
                    step_index,
                    plugin_directory,
                    &options.condition,
                    options.wait_mode,
                    command_line
                )
            );
            if !self.started_hooks.borrow_mut().insert(identity) {
                continue;
            }
            let (command, env_file) = launch::build_command(self, options, command_line)
                .map_err(|error| error.to_string())?;
            tasks.push(ProcessTask {
                command,
                input: TaskInput::Custom(payload::build_payload(
                    self,
                    options,
                    tool_call.as_deref(),
                )),
                timeout: options.get_timeout(call.event),
                is_async: options.wait_mode == WaitMode::Async,
                parser: ResultParser::Claude(ClaudeOutputParser {
                    event: call.event,
                    event_name: options.event_name(call.event),
                    wait_mode: options.wait_mode,
                    tool_call,
                    env_file,
                    notice: self
                        .environment
                        .get()
                        .and_then(|environment| environment.notice.clone()),
                }),
            });
        }
        Ok(tasks)
    }

    /// Returns whether the agent runs this shared hook itself for the call's tool. It may do so for only some of
    /// the tools that the matcher names.
    fn is_run_by_importing_agent(&self, options: &ClaudeHookOptions) -> bool {
        let call = self.call;
        let import = call.get_agent_properties().claude_import;
        let (Some(import), Some(matcher), Some(tool_name)) =
            (import, &options.matcher, &call.subject.name)
        else {
            return false;
        };
        options.plugin.is_none()
            && call.event.is_tool_event()
            && import.runs_for_tool(
                &call.location.root,
                options.event_name(call.event),
                matcher,
                tool_name,
            )
    }

    /// Returns the index and tool call of each step that the hook applies to. A non-tool event is one step.
    fn find_applicable_steps(
        &self,
        options: &ClaudeHookOptions,
    ) -> Vec<(usize, Option<Rc<ClaudeToolCall>>)> {
        let call = self.call;
        let matcher = options.matcher.as_deref();
        if !call.event.is_tool_event() {
            let is_match = match (matcher, payload::get_match_target(self)) {
                (Some(matcher), Some(match_target)) => matches(matcher, &match_target),
                _ => true,
            };
            return if is_match {
                vec![(0, None)]
            } else {
                Vec::new()
            };
        }
        if call.event == Event::PostToolUse
            && self.get_tool_result().has_failed != options.after_failure
        {
            return Vec::new();
        }
        let steps = self.get_tool_steps();
        let applicable_steps = self.filter_matching_steps(steps, options, 0);
        if !applicable_steps.is_empty()
            || !call.get_agent_properties().reads_files_through_shell
            || !matcher.is_some_and(|matcher| matches(matcher, "Read"))
        {
            return applicable_steps;
        }
        // Without this, a hook that matches `Read` but not `Bash` would never run for this agent's file reads.
        let shell_read_steps = self
            .shell_read_steps
            .get_or_init(|| tool_translation::translate_shell_reads(call));
        self.filter_matching_steps(shell_read_steps, options, steps.len())
    }

    fn filter_matching_steps(
        &self,
        steps: &ToolSteps,
        options: &ClaudeHookOptions,
        first_index: usize,
    ) -> Vec<(usize, Option<Rc<ClaudeToolCall>>)> {
        let mut matching_steps = Vec::new();
        for (step_index, candidates) in (first_index..).zip(steps) {
            for candidate in candidates {
                let Some(tool_call) =
                    ClaudeToolCall::resolve_for_matcher(candidate, options.matcher.as_deref())
                else {
                    continue;
                };
                let condition = options.condition.as_deref();
                if condition
                    .is_none_or(|rule| permission_rule::matches_rule(rule, &tool_call, self.call))
                {
                    matching_steps.push((step_index, Some(tool_call)));
                    break;
                }
            }
        }
        matching_steps
    }
}
