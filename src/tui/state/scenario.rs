//! Scenarios for the Try dialog: an event, and the meaning of the input at that event.

use hookboard::agents::{AgentSpec, parse_matcher};
use hookboard::base::Result;
use hookboard::inspect::SampleOptions;
use hookboard::model::Hook;
use hookboard::protocol::Event;
use hookboard::runtime::log::LogLine;
use hookboard::sources::Project;
use hookboard::sources::inline::test_cases::{TestCall, TestInput};

/// The meaning of the text that the user enters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputKind {
    Command,
    FileToWrite,
    FileToRead,
    Prompt,
    NoInput,
}

/// A sample call: an event and the kind of input that it takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scenario {
    pub event: Event,
    pub input_kind: InputKind,
}

impl InputKind {
    pub fn is_file(self) -> bool {
        matches!(self, Self::FileToWrite | Self::FileToRead)
    }

    /// Returns the value to use when the input is empty.
    pub fn default_input(self) -> &'static str {
        match self {
            Self::Command => "echo hello",
            Self::FileToWrite | Self::FileToRead => "notes.txt",
            Self::Prompt => "Say hello",
            Self::NoInput => "",
        }
    }
}

impl Scenario {
    pub fn list_for_event(event: Event) -> Vec<Self> {
        let input_kinds: &[InputKind] = match event {
            Event::PreToolUse => &[
                InputKind::Command,
                InputKind::FileToWrite,
                InputKind::FileToRead,
            ],
            Event::UserPromptSubmit => &[InputKind::Prompt],
            _ if event.is_tool_event() => &[InputKind::Command, InputKind::FileToWrite],
            _ => &[InputKind::NoInput],
        };
        input_kinds
            .iter()
            .map(|&input_kind| Self { event, input_kind })
            .collect()
    }

    /// Returns whether the event's hooks only evaluate a pending action. Hooks of other events have side
    /// effects, such as formatting a file or running tests, which must not be repeated for every agent.
    pub fn is_for_all_agents(self) -> bool {
        matches!(
            self.event,
            Event::PreToolUse | Event::PermissionRequest | Event::UserPromptSubmit
        )
    }

    /// Returns a scenario that triggers `hook`.
    pub fn for_hook(hook: &Hook) -> Self {
        let matcher = parse_matcher(hook.matcher.as_deref().unwrap_or_default(), hook.event);
        let excludes_shell =
            matches!(matcher, Ok(Some(matcher)) if !matcher.matches("Bash", &["shell".to_owned()]));
        let conditions = &hook.conditions;
        let targets_files = hook.event.is_tool_event()
            && conditions.commands.is_empty()
            && (excludes_shell || !hook.paths.is_empty() || !conditions.text.is_empty());
        Self::list_for_event(hook.event)[usize::from(targets_files)]
    }

    pub fn from_logged_run(run: &LogLine) -> Result<Self> {
        let event: Event = run.event.parse()?;
        let input_kind = match run.tool.as_deref() {
            Some("write" | "edit") => InputKind::FileToWrite,
            Some("read") => InputKind::FileToRead,
            _ => InputKind::Command,
        };
        let scenarios = Self::list_for_event(event);
        Ok(*scenarios
            .iter()
            .find(|scenario| scenario.input_kind == input_kind)
            .unwrap_or(&scenarios[0]))
    }

    /// Returns the call for the text `input`, which may be empty.
    pub fn build_call(self, input: &str) -> TestCall {
        let text = match input.trim() {
            "" => self.input_kind.default_input().to_owned(),
            _ => input.to_owned(),
        };
        TestCall {
            input: match self.input_kind {
                InputKind::Command => Some(TestInput::Shell(text)),
                InputKind::FileToWrite => Some(TestInput::Write {
                    path: text,
                    content: None,
                }),
                InputKind::FileToRead => Some(TestInput::Read(text)),
                InputKind::Prompt => Some(TestInput::Prompt(text)),
                InputKind::NoInput => None,
            },
            event: self.event,
            branch: None,
        }
    }

    pub fn build_payload(
        self,
        project: &Project,
        agent: &AgentSpec,
        input: &str,
    ) -> Result<String> {
        let call = self.build_call(input);
        let options = call
            .input
            .as_ref()
            .map_or_default(SampleOptions::from_test_input);
        options.build_payload(project, agent, self.event)
    }
}
