//! The `tests` key of a hook file: calls, each with the decision that the hooks are expected to make.

use serde::Serialize;
use serde_json::{Map, Value};
use strum::VariantNames;

use super::literal::{LiteralKind, read_literal};
use super::read::{read_agents, validate_keys};
use super::write::edit_hook_file;
use crate::agents::{self, AgentSpec};
use crate::base::{Error, Result};
use crate::edit::{Document, Node};
use crate::protocol::{Event, Scope};
use crate::store::Snapshot;

pub(super) const TESTS_KEY: &str = "tests";
pub const TEST_KEYS: [&str; 10] = [
    "name", "shell", "write", "content", "read", "prompt", "branch", "event", "agents", "expect",
];
const INPUT_KEYS: [&str; 4] = ["shell", "write", "read", "prompt"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookTest {
    pub name: Option<String>,
    pub call: TestCall,
    /// The agents to run the test on. An empty list selects all.
    pub agents: Vec<&'static AgentSpec>,
    pub expected: ExpectedOutcome,
    /// The line in the hook file, or 0 if the test is not written yet.
    pub line: usize,
}

/// The call that a test simulates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestCall {
    /// `None` at an event that has neither a tool nor a prompt.
    pub input: Option<TestInput>,
    pub event: Event,
    /// Replaces the branch that is checked out.
    pub branch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TestInput {
    Shell(String),
    Write {
        path: String,
        content: Option<String>,
    },
    Read(String),
    Prompt(String),
}

/// Ordered by increasing precedence.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ExpectedOutcome {
    Allow,
    Context,
    Ask,
    Deny,
}

impl ExpectedOutcome {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl TestInput {
    /// Returns the key that declares this input, and its value.
    pub fn as_key_and_value(&self) -> (&'static str, &str) {
        match self {
            Self::Shell(command) => ("shell", command),
            Self::Write { path, .. } => ("write", path),
            Self::Read(path) => ("read", path),
            Self::Prompt(text) => ("prompt", text),
        }
    }

    fn get_default_event(&self) -> Event {
        match self {
            Self::Prompt(_) => Event::UserPromptSubmit,
            _ => Event::PreToolUse,
        }
    }
}

impl TestCall {
    /// Returns the event, unless it is the default one for the input.
    fn get_explicit_event(&self) -> Option<Event> {
        let default_event = self.input.as_ref().map(TestInput::get_default_event);
        Some(self.event).filter(|event| Some(*event) != default_event)
    }

    /// Fails if the event cannot have the input.
    fn validate_input(&self) -> Result<()> {
        let event = self.event;
        let is_prompt_event = event == Event::UserPromptSubmit;
        let Some(input) = &self.input else {
            if event.is_tool_event() || is_prompt_event {
                return Err(Error::new("this test has no call")
                    .with_hint("give it one of `shell`, `write`, `read` and `prompt`"));
            }
            return Ok(());
        };
        let is_supported = match input {
            TestInput::Prompt(_) => is_prompt_event,
            TestInput::Write { .. } => event.is_tool_event() || event.is_stop(),
            _ => event.is_tool_event(),
        };
        if is_supported {
            return Ok(());
        }
        let (key, _) = input.as_key_and_value();
        Err(Error::new(format!("a test at {event} cannot have `{key}`"))
            .with_hint(format!("remove `event` or `{key}`")))
    }
}

impl HookTest {
    /// Returns the test's `name`, or else a description of its call.
    pub fn format_name(&self) -> String {
        if let Some(name) = &self.name {
            return name.clone();
        }
        let call = &self.call;
        let input = call.input.as_ref().map(TestInput::as_key_and_value);
        let parts = [
            call.get_explicit_event().map(|event| event.to_string()),
            input.map(|(key, value)| format!("{key}: {}", value.trim_end())),
            call.branch
                .as_ref()
                .map(|branch| format!("branch: {branch}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    fn to_value(&self) -> Value {
        let call = &self.call;
        let content = match &call.input {
            Some(TestInput::Write { content, .. }) => content.as_deref(),
            _ => None,
        };
        let members = [
            self.name.as_deref().map(|name| ("name", name)),
            call.input.as_ref().map(TestInput::as_key_and_value),
            content.map(|content| ("content", content)),
            call.branch.as_deref().map(|branch| ("branch", branch)),
            call.get_explicit_event()
                .map(|event| ("event", event.as_str())),
            Some(("expect", self.expected.as_str())),
        ];
        let members = members.into_iter().flatten();
        Map::from_iter(members.map(|(key, value)| (key.to_owned(), value.into()))).into()
    }
}

pub(super) fn read_tests(document: &Document) -> Result<Vec<HookTest>> {
    let mut line_counter = document.line_counter();
    let nodes = document.get_list_field(&document.root, TESTS_KEY)?;
    nodes
        .into_iter()
        .map(|node| read_test(document, node, line_counter.line_at(node.start_offset())))
        .collect()
}

fn read_test(document: &Document, node: &Node, line: usize) -> Result<HookTest> {
    validate_keys(document, document.expect_map(node, "a test")?, &TEST_KEYS)?;
    let locate_error_at_key = |key: &str, error| {
        document.locate_error(error, node.get(key).unwrap_or(node).start_offset())
    };
    let input = read_input(document, node)?;
    let event = match read_text(document, node, "event")? {
        Some(name) => {
            agents::parse_event_name(&name).map_err(|error| locate_error_at_key("event", error))?
        }
        None => input
            .as_ref()
            .map_or(Event::PreToolUse, TestInput::get_default_event),
    };
    let call = TestCall {
        input,
        event,
        branch: read_text(document, node, "branch")?,
    };
    call.validate_input()
        .map_err(|error| locate_error_at_key("event", error))?;
    let outcome_names = ExpectedOutcome::VARIANTS;
    let expected = match read_text(document, node, "expect")? {
        Some(name) => name.to_lowercase().parse().map_err(|_| {
            Error::unknown_name("`expect` value", &name, outcome_names.iter().copied())
        }),
        None => Err(Error::new("this test has no `expect`")
            .with_hint(format!("choose from: {}", outcome_names.join(", ")))),
    };
    Ok(HookTest {
        name: read_text(document, node, "name")?,
        call,
        agents: read_agents(document, node, "agents")?,
        expected: expected.map_err(|error| locate_error_at_key("expect", error))?,
        line,
    })
}

fn read_input(document: &Document, node: &Node) -> Result<Option<TestInput>> {
    let mut inputs = Vec::new();
    for key in INPUT_KEYS {
        inputs.extend(read_text(document, node, key)?.map(|text| (key, text)));
    }
    if let [(first_key, _), (second_key, _), ..] = inputs[..] {
        let cause = format!("this test has both `{first_key}` and `{second_key}`");
        return Err(document
            .error_at_node(node, cause)
            .with_hint("write one test for each call"));
    }
    let content = document.get_field(node, "content")?;
    let content = content
        .map(|value| read_literal(document, value, "content", LiteralKind::Prose))
        .transpose()?;
    Ok(match (inputs.pop(), content) {
        (Some(("write", path)), _) => Some(TestInput::Write {
            path,
            content: content.map(str::to_owned),
        }),
        (_, Some(_)) => return Err(document.error_at_node(node, "`content` requires `write`")),
        (Some(("shell", command)), None) => Some(TestInput::Shell(command)),
        (Some(("read", path)), None) => Some(TestInput::Read(path)),
        (Some((_, text)), None) => Some(TestInput::Prompt(text)),
        (None, None) => None,
    })
}

/// Reads the text at `key` as it was typed. Fails if the key is present with a blank value.
fn read_text(document: &Document, node: &Node, key: &str) -> Result<Option<String>> {
    let Some(value) = node.get(key) else {
        return Ok(None);
    };
    let kind = match key {
        "shell" => LiteralKind::Command,
        "write" | "read" | "branch" => LiteralKind::Pattern,
        _ => LiteralKind::Prose,
    };
    if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
        return Err(document.error_at_node(value, format!("`{key}` is empty")));
    }
    Ok(Some(read_literal(document, value, key, kind)?.to_owned()))
}

/// Appends `test` to the tests in the hook file of `scope`.
pub(crate) fn add_test(snapshot: &mut Snapshot, scope: Scope, test: &HookTest) -> Result<()> {
    edit_hook_file(snapshot, scope, |document, patch| {
        let mut tests = read_tests(document)?.into_iter();
        if let Some(existing) = tests.find(|existing| existing.call == test.call) {
            return Err(Error {
                line: Some(existing.line),
                ..Error::in_file(&document.path, "already has a test of this call")
            });
        }
        match document.root.get(TESTS_KEY) {
            Some(list) if list.is_list() => patch.append_item(list, "", test.to_value()),
            _ => patch.set_path(&document.root, &[TESTS_KEY], vec![test.to_value()].into()),
        }
        Ok(())
    })
}
