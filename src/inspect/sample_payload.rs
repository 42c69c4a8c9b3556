//! Builds sample agent payloads for trials.

use serde_json::{Value, json};

use crate::agents::{self, AgentSpec};
use crate::base::{Error, Result};
use crate::protocol::{Event, MatchTarget};
use crate::sources::Project;
use crate::sources::inline::test_cases::TestInput;
use crate::store::assets;
use crate::store::paths::get_home_directory;

/// Placeholders in the stored samples, which a trial replaces with actual values.
const SAMPLE_ROOT: &str = "/project";
const SAMPLE_COMMAND: &str = "echo hello";
const SAMPLE_PROMPT: &str = "Run the command.";
/// The default file of a tool call.
const SAMPLE_FILE: &str = "README.md";

/// Returns the payload that `agent` sends at `event` in `project`. For a tool event it is a shell call, and
/// `command` overrides its command line.
pub fn build_sample_payload(
    project: &Project,
    agent: &AgentSpec,
    event: Event,
    command: Option<&str>,
) -> String {
    let mut payload = load_stored_sample(project, agent, event);
    if let Some(command) = command {
        replace_string_value(&mut payload, SAMPLE_COMMAND, command);
    }
    format!("{payload:#}\n")
}

fn load_stored_sample(project: &Project, agent: &AgentSpec, event: Event) -> Value {
    let text = assets::get_text(&format!("payloads/{}/{event}.json", agent.key));
    let mut payload = serde_json::from_str(text.unwrap_or("{}")).unwrap_or_default();
    replace_string_value(
        &mut payload,
        SAMPLE_ROOT,
        &get_working_directory(project).to_string_lossy(),
    );
    payload
}

/// Returns the project root, or the current directory for the global scope.
pub(super) fn get_working_directory(project: &Project) -> std::path::PathBuf {
    let root = project.snapshot.root_path().to_owned();
    if project.scope != crate::protocol::Scope::Global {
        return root;
    }
    std::env::current_dir().unwrap_or(root)
}

fn replace_string_value(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) if text == old => new.clone_into(text),
        Value::Array(items) => {
            for item in items {
                replace_string_value(item, old, new);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                replace_string_value(member, old, new);
            }
        }
        _ => {}
    }
}

/// Values that override those in a stored sample. File paths are relative to the project root.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleOptions<'v> {
    pub shell: Option<&'v str>,
    pub write: Option<&'v str>,
    /// The text that `write` writes.
    pub content: Option<&'v str>,
    pub edit: Option<&'v str>,
    pub read: Option<&'v str>,
    /// The native or portable tool name.
    pub tool: Option<&'v str>,
    pub input: Option<&'v Value>,
    pub subagent: Option<&'v str>,
    pub prompt: Option<&'v str>,
    /// How the session started, such as `compact`.
    pub source: Option<&'v str>,
}

impl<'v> SampleOptions<'v> {
    pub fn from_test_input(input: &'v TestInput) -> Self {
        let mut options = Self::default();
        match input {
            TestInput::Shell(command) => options.shell = Some(command),
            TestInput::Write { path, content } => {
                (options.write, options.content) = (Some(path.as_str()), content.as_deref())
            }
            TestInput::Read(path) => options.read = Some(path),
            TestInput::Prompt(text) => options.prompt = Some(text),
        }
        options
    }

    /// Returns the sample payload of `agent` at `event` with these options applied.
    pub fn build_payload(
        &self,
        project: &Project,
        agent: &AgentSpec,
        event: Event,
    ) -> Result<String> {
        self.validate_for_event(agent, event)?;
        let mut payload = load_stored_sample(project, agent, event);
        if let Some(command) = self.shell {
            replace_string_value(&mut payload, SAMPLE_COMMAND, command);
        }
        if let Some(prompt) = self.prompt {
            replace_string_value(&mut payload, SAMPLE_PROMPT, prompt);
        }
        if let Some((kind, file)) = self.get_file_call() {
            let path = to_absolute_path(project, file);
            if let Some((name, input)) =
                agent.build_sample_call_with_content(kind, &path, self.content)
            {
                set_field(&mut payload, agent, "toolName", name.into());
                set_field(&mut payload, agent, "toolInput", input);
            } else {
                // An agent without a read tool reads files through its shell.
                let path = shlex::try_quote(&path).map_err(Error::new)?;
                replace_string_value(&mut payload, SAMPLE_COMMAND, &format!("cat {path}"));
            }
        } else if let Some(tool) = self.tool {
            let (name, default_input) =
                build_tool_call(agent, tool, &to_absolute_path(project, SAMPLE_FILE));
            set_field(&mut payload, agent, "toolName", name.into());
            set_field(
                &mut payload,
                agent,
                "toolInput",
                self.input.cloned().unwrap_or(default_input),
            );
        }
        for (field, value) in [("subagent", self.subagent), ("source", self.source)] {
            if let Some(value) = value {
                set_field(&mut payload, agent, field, value.into());
            }
        }
        Ok(format!("{payload:#}\n"))
    }

    /// Returns the tool kind and the path if the options describe a file operation.
    fn get_file_call(&self) -> Option<(&'static str, &str)> {
        let is_plain_read = self.tool == Some("read") && self.input.is_none();
        let read = self.read.or(is_plain_read.then_some(SAMPLE_FILE));
        [("write", self.write), ("edit", self.edit), ("read", read)]
            .into_iter()
            .find_map(|(kind, file)| Some((kind, file?)))
    }

    fn validate_for_event(&self, agent: &AgentSpec, event: Event) -> Result<()> {
        let unsupported_error = |subject: &str, events: &str| {
            Err(Error::new(format!("{event} does not take {subject}"))
                .with_hint(format!("try {events}")))
        };
        if agent.get_event_dialect(event).is_none() {
            return Err(crate::staging::unsupported_event_error(agent, event));
        }
        let has_tool_option = self.shell.or(self.tool).is_some() || self.get_file_call().is_some();
        if has_tool_option && !event.is_tool_event() {
            return unsupported_error("a tool", "pre_tool_use or post_tool_use");
        }
        if self.prompt.is_some() && event != Event::UserPromptSubmit {
            return unsupported_error("a prompt", "user_prompt_submit");
        }
        if self.source.is_some()
            && event.get_properties().match_target != MatchTarget::SessionSource
        {
            return unsupported_error("a session source", "session_start");
        }
        if self.subagent.is_some() && !agent.has_subagent_info(event) {
            let name = agent.name;
            let cause = format!("{name} does not report the calling subagent at {event}");
            return Err(Error::new(cause));
        }
        Ok(())
    }
}

/// Resolves `file` to an absolute path, which is the form that agents send.
pub(super) fn to_absolute_path(project: &Project, file: &str) -> String {
    let path = match (file.strip_prefix("~/"), get_home_directory()) {
        (Some(relative_path), Some(home)) => home.join(relative_path),
        _ => get_working_directory(project).join(file.trim_start_matches("./")),
    };
    path.to_string_lossy().into_owned()
}

/// Returns the native name of `tool` on `agent`, and a typical input for that kind of tool.
fn build_tool_call<'a>(agent: &'a AgentSpec, tool: &'a str, path: &str) -> (&'a str, Value) {
    let native_tool = agent.dialect.iter_tools().find(|(name, _)| *name == tool);
    let kind = match native_tool {
        Some((_, kinds)) => Some(kinds[0].as_str()),
        None => agents::find_tool_kind(tool),
    };
    match kind.and_then(|kind| agent.build_sample_call(kind, path)) {
        Some((name, input)) if native_tool.is_none() => (name, input),
        Some((_, input)) => (tool, input),
        None => (tool, json!({})),
    }
}

/// Sets `field` in `payload`. If the dialect has several paths for it, prefers one that `payload` contains.
fn set_field(payload: &mut Value, agent: &AgentSpec, field: &str, value: Value) {
    let Some(paths) = agent.dialect.fields.get(field) else {
        return;
    };
    let is_present = |path: &&String| {
        payload
            .pointer(&format!("/{}", path.replace('.', "/")))
            .is_some()
    };
    let Some(path) = paths.iter().find(is_present).or(paths.first()) else {
        return;
    };
    let mut target = payload;
    for key in path.split('.') {
        target = &mut target[key];
    }
    *target = value;
}
