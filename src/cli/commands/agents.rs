//! The `agents` command, which prints the capabilities of each agent.

use hookboard::agents::{self, AgentSpec, VerificationBasis};
use hookboard::protocol::Event;
use hookboard::routes::EventCapabilities;
use serde_json::{Value, json};

use crate::cli::EXIT_SUCCESS;
use crate::cli::context::CommandContext;
use crate::cli::output::{BOLD, DIM, PLAIN, TextBuffer};

const AGENT_KEY_WIDTH: usize = 14;
const CAPABILITY_LEGEND: [&str; 8] = [
    "C context reaches the model",
    "D deny",
    "B block ends the turn",
    "A ask",
    "R rewrite",
    "G grant",
    "✓ runs only",
    "– no such event",
];

/// Show what each agent supports at each event
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard agents")]
pub struct AgentsArgs {}

impl AgentsArgs {
    pub fn run_command(self, context: &CommandContext) -> u8 {
        if context.output.is_json {
            let agents_json: Value = agents::list_all().iter().map(agent_to_json).collect();
            context.output.print_json(&json!({"agents": agents_json}));
        } else {
            context.output.print_text(render_support_table);
        }
        EXIT_SUCCESS
    }
}

/// Returns the column heading for `event`, abbreviated so that all events fit in 80 columns.
fn get_event_heading(event: Event) -> &'static str {
    match event {
        Event::SessionStart => "start",
        Event::UserPromptSubmit => "prompt",
        Event::PreToolUse => "pre",
        Event::PermissionRequest => "perm",
        Event::PostToolUse => "post",
        Event::SubagentStart => "sub+",
        Event::SubagentStop => "sub-",
        Event::PreCompact => "comp",
        Event::Notification => "notif",
        Event::SessionEnd => "end",
        Event::Stop | Event::Other => event.as_str(),
    }
}

fn render_support_table(buffer: &mut TextBuffer) {
    buffer.should_wrap = true;
    let widths = Event::ALL.map(|event| {
        let cell_widths = agents::list_all()
            .iter()
            .map(|agent| format_capabilities(agent, event).chars().count());
        cell_widths
            .chain([get_event_heading(event).len()])
            .max()
            .unwrap_or(0)
            + 1
    });
    buffer.append_column(BOLD, "agent", AGENT_KEY_WIDTH);
    for (event, width) in Event::ALL.into_iter().zip(widths) {
        buffer.append_column(BOLD, get_event_heading(event), width);
    }
    buffer.end_line();
    for agent in agents::list_all() {
        buffer.append_column(PLAIN, agent.key, AGENT_KEY_WIDTH);
        for (event, width) in Event::ALL.into_iter().zip(widths) {
            buffer.append_column(PLAIN, &format_capabilities(agent, event), width);
        }
        buffer.end_line();
    }
    buffer
        .append_blank_line()
        .append_items(DIM, CAPABILITY_LEGEND.map(str::to_owned));
    buffer
        .append_heading("Events, from left to right")
        .append_items(PLAIN, Event::ALL.map(|event| event.to_string()));
    buffer.append_heading("How each agent was verified");
    for agent in agents::list_all() {
        let verification = match agent.get_verification_basis() {
            VerificationBasis::TestedVersions(version) => format!("tested with {version}"),
            VerificationBasis::Documentation => "documentation only; not tested".to_owned(),
        };
        let text = format!(
            "{}: {verification}. {}",
            agent.name,
            agent.caveat.unwrap_or_default()
        );
        buffer
            .append_column(PLAIN, agent.key, AGENT_KEY_WIDTH)
            .append_wrapped(PLAIN, text);
    }
}

/// Formats the capabilities of `agent` at `event` with the symbols of [`CAPABILITY_LEGEND`].
fn format_capabilities(agent: &AgentSpec, event: Event) -> String {
    let Some(capabilities) = agent
        .get_event_dialect(event)
        .map(EventCapabilities::from_dialect)
    else {
        return "–".to_owned();
    };
    let mut letters = String::new();
    let support_flags = [
        capabilities.context,
        capabilities.deny,
        capabilities.block,
        capabilities.ask,
        capabilities.rewrite,
        capabilities.grant,
    ];
    for (is_supported, letter) in support_flags.into_iter().zip("CDBARG".chars()) {
        if is_supported {
            letters.push(letter);
        }
    }
    if letters.is_empty() {
        "✓".to_owned()
    } else {
        letters
    }
}

fn agent_to_json(agent: &AgentSpec) -> Value {
    let mut events = json!({});
    for (event, dialect) in &agent.dialect.events {
        events[event.as_str()] = json!(EventCapabilities::from_dialect(dialect));
        events[event.as_str()]["native"] = json!(dialect.native_events);
    }
    json!({
        "key": agent.key,
        "name": agent.name,
        "file": agent.config_file,
        "ran": if let VerificationBasis::TestedVersions(version) = agent.get_verification_basis() { Some(version) } else { None },
        "caveat": agent.caveat,
        "names_subagent": agent.has_subagent_info(Event::PreToolUse),
        "events": events,
    })
}
