//! Constructors that define the fields of each form.

use hookboard::agents::AgentSpec;
use hookboard::model::Hook;
use hookboard::protocol::{Action, Event, Scope};
use hookboard::sources::Project;
use hookboard::staging::Change;

use super::field::{ChoiceOption, FormField};
use super::patterns::format_patterns;
use super::{Form, FormKind};

const RUN_HELP: &str = "A command for sh. If it fails, the agent receives its output. \
    \"$@\" holds the files of the call.";
const PATHS_HELP: &str = "Only for matching files: .gitignore patterns, such as *.py. \
    Empty means every call.";
const COMMANDS_HELP: &str = "Only for these shell commands, separated by commas, such as \
    npm install, git push -f|--force. A leading ! marks an exception.";
const TEXT_HELP: &str = "Only if the written text or the prompt matches this regular expression.";
const BRANCHES_HELP: &str = "Only on these branches, such as main release/*.";

impl Form {
    pub fn for_new_hook(scopes: &[Scope], scope: Scope, agents: Vec<&'static AgentSpec>) -> Self {
        let scopes = scopes
            .iter()
            .map(|scope| get_scope_option(*scope))
            .collect();
        let mut fields = build_rule_fields(None);
        fields.extend([
            FormField::new_text(
                "name",
                "",
                "The hook's id in the grid, the log and commands.",
            ),
            FormField::new_choice("for", scopes, get_scope_option(scope).label),
            FormField::new_agent_list(agents, "The hook runs on the checked agents."),
        ]);
        Self::new("New hook", FormKind::NewHook, fields)
    }

    pub fn for_hook_edit(hook: &Hook) -> Self {
        let cwd = hook.cwd.as_deref().unwrap_or_default();
        let mut fields = build_rule_fields(Some(hook));
        fields.extend([
            FormField::new_text(
                "cwd",
                cwd,
                "The working directory. Empty means the project root.",
            ),
            build_timeout_field(Some(hook)),
            build_failure_field(Some(hook)),
        ]);
        let kind = FormKind::EditHook {
            id: hook.id.clone(),
            scope: hook.scope,
        };
        Self::new(format!("Edit {}", hook.id), kind, fields)
    }

    pub fn for_override(agent: &'static AgentSpec, hook: &Hook) -> Self {
        let mut fields = vec![build_timeout_field(Some(hook))];
        if hook.event.supports_matcher() {
            fields.push(build_matcher_field(Some(hook)));
        }
        fields.push(build_failure_field(Some(hook)));
        let kind = FormKind::EditOverride {
            agent,
            event: hook.event,
            id: hook.id.clone(),
        };
        Self::new(format!("{} on {}", hook.id, agent.name), kind, fields)
    }

    pub fn for_extension_command(project: &Project, agent: &'static AgentSpec) -> Self {
        let events = Event::ALL
            .into_iter()
            .filter(|event| agent.get_event_dialect(*event).is_some());
        let fields = vec![
            FormField::new_text("command", "", "An extension's command.")
                .with_completions(project.list_command_names()),
            FormField::new_text("event", "", "The event that runs it.")
                .with_completions(events.map(Event::as_str)),
            build_timeout_field(None),
            build_matcher_field(None),
            build_failure_field(None),
        ];
        let title = format!("Add an extension's command on {}", agent.name);
        Self::new(title, FormKind::AddCommand(agent), fields)
    }

    pub fn for_agent_selection(
        mut title: String,
        scope: Scope,
        checked_agents: Vec<&'static AgentSpec>,
        follow_up: Option<Change>,
    ) -> Self {
        let help = "hookboard writes hooks into the files of the checked agents. \
            Detected agents are already checked.";
        if scope != Scope::Project {
            title += &format!(" ({})", get_scope_option(scope).label);
        }
        Self::new(
            title,
            FormKind::AddAgents { scope, follow_up },
            vec![FormField::new_agent_list(checked_agents, help)],
        )
    }
}

/// Returns the help for the field that holds the text of the action `key`.
pub(super) fn get_action_help(key: &str) -> &'static str {
    match key {
        "run" => RUN_HELP,
        "deny" => "The reason that the agent receives. Tell it what to do instead.",
        "ask" => "The reason that you see. An agent that cannot ask denies the call.",
        _ => "The text that the model receives.",
    }
}

/// Returns the fields for the action, the event and the conditions of `hook`, or of a new hook.
fn build_rule_fields(hook: Option<&Hook>) -> Vec<FormField> {
    let (action_key, action_text) = match hook.map(|hook| &hook.action) {
        Some(Ok(Action::Message(message))) => (message.kind.as_str(), message.text.clone()),
        Some(Ok(action)) => ("run", action.to_string()),
        _ => ("run", String::new()),
    };
    let options = [
        ("run", "runs a shell command"),
        ("deny", "denies with a message"),
        ("ask", "asks you to confirm"),
        ("context", "gives the model a message"),
    ];
    let options = options.map(|(label, description)| ChoiceOption { label, description });
    let build_condition_field = |key, help| {
        let mut conditions = hook.into_iter().flat_map(Hook::iter_conditions);
        let patterns = conditions.find_map(|(other, patterns)| (other == key).then_some(patterns));
        let text = format_patterns(key, patterns.unwrap_or_default());
        FormField::new_text(key, &text, help).with_text_unselected()
    };
    vec![
        FormField::new_choice("action", options.into(), action_key),
        FormField::new_text(action_key, &action_text, get_action_help(action_key))
            .with_text_unselected(),
        build_event_field(hook.map_or(Event::PostToolUse, |hook| hook.event)),
        build_matcher_field(hook),
        build_condition_field("paths", PATHS_HELP),
        build_condition_field("commands", COMMANDS_HELP),
        build_condition_field("text", TEXT_HELP),
        build_condition_field("branches", BRANCHES_HELP),
    ]
}

pub fn get_scope_option(scope: Scope) -> ChoiceOption {
    let (label, description) = match scope {
        Scope::Project => ("the project", "in committed files"),
        Scope::Local => ("this clone", "local scope, ignored by git"),
        Scope::Global => ("everywhere", "global scope, all directories"),
    };
    ChoiceOption { label, description }
}

fn build_event_field(selected_event: Event) -> FormField {
    let to_option = |event: Event| ChoiceOption {
        label: event.as_str(),
        description: match event {
            Event::SessionStart => "a session starts; the output is context",
            Event::UserPromptSubmit => "you send a prompt; the output is context",
            Event::PreToolUse => "before a tool call, which it can deny",
            Event::PermissionRequest => "the agent is about to ask for permission",
            Event::PostToolUse => "after a tool call, e.g. to format",
            Event::SubagentStart => "a subagent starts",
            Event::SubagentStop => "a subagent is about to stop",
            Event::PreCompact => "before the conversation is summarized",
            Event::Notification => "the agent waits for you",
            Event::Stop => "before the agent stops, e.g. to test",
            Event::SessionEnd | Event::Other => "the session ends",
        },
    };
    FormField::new_choice(
        "event",
        Event::ALL.map(to_option).into(),
        selected_event.as_str(),
    )
}

fn build_matcher_field(hook: Option<&Hook>) -> FormField {
    let matcher = hook.and_then(|hook| hook.matcher.as_deref());
    let help = "Runs only for these tools, e.g. Edit|Write, shell or a regex. Empty means all.";
    FormField::new_text("matcher", matcher.unwrap_or_default(), help)
}

fn build_timeout_field(hook: Option<&Hook>) -> FormField {
    let seconds = hook
        .and_then(|hook| hook.timeout)
        .map(|seconds| seconds.to_string());
    FormField::new_text(
        "timeout",
        &seconds.unwrap_or_default(),
        "In seconds. Empty means the default.",
    )
}

fn build_failure_field(hook: Option<&Hook>) -> FormField {
    let options = vec![
        ChoiceOption {
            label: "allow",
            description: "if it cannot run, the agent continues",
        },
        ChoiceOption {
            label: "deny",
            description: "if it cannot run, the call is denied",
        },
    ];
    let fails_closed = hook.is_some_and(|hook| hook.fails_closed);
    FormField::new_choice(
        "on_failure",
        options,
        if fails_closed { "deny" } else { "allow" },
    )
}
