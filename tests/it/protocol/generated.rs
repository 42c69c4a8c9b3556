//! Tests the generated configuration file of each agent, and the support table in `docs/agents.md`.

use hookboard::agents::AgentSpec;
use hookboard::protocol::Event;
use serde_json::Value;

use crate::support::Sandbox;

/// Returns a project with all agents and a hook at each of `events`.
fn apply_for_all_agents(fallback: bool, events: &[Event]) -> Sandbox {
    let project = Sandbox::repository();
    let keys: Vec<&str> = hookboard::agents::list_all()
        .iter()
        .map(|agent| agent.key)
        .collect();
    let mut text = format!(
        "agents: [{}]\nfallback: {fallback}\ninstall: make tools\nhooks:\n",
        keys.join(", ")
    );
    for event in events {
        let id = event.as_str().replace('_', "-");
        text += &format!("  at-{id}: {{event: {event}, run: 'true'}}\n");
    }
    text += "  guard: {event: pre_tool_use, run: 'true', timeout: 90, on_failure: deny}\n";
    project.write_file("hookboard.yml", text);
    project.run("--apply").assert_exit_code(0);
    project
}

fn read_entries_text(project: &Sandbox, agent: &AgentSpec) -> String {
    let text = project.read_file(agent.config_file);
    // The rest of a plugin is the same in every project.
    let setup = text
        .find("const SETUP")
        .map(|start| text[start..].split("\n\n").next().unwrap());
    setup.unwrap_or(&text).to_owned()
}

#[test]
fn apply_generates_configuration_file_for_each_agent() {
    let project = apply_for_all_agents(false, &Event::ALL);
    for agent in hookboard::agents::list_all() {
        insta::assert_snapshot!(agent.key, read_entries_text(&project, agent));
    }
}

#[test]
fn apply_with_fallback_generates_launcher_entries() {
    let project = apply_for_all_agents(true, &[]);
    let agents = hookboard::agents::list_all().iter();
    let files: Vec<String> = agents
        .map(|agent| {
            format!(
                "{}\n{}",
                agent.config_file,
                read_entries_text(&project, agent)
            )
        })
        .collect();
    insta::assert_snapshot!("fallback", files.join("\n"));
}

#[test]
fn claude_entry_has_keys_outside_published_schema_only_for_copilot_with_launcher() {
    let schema_keys = ["type", "command", "timeout", "statusMessage"];
    for (agents, expected) in [
        ("claude", &[][..]),
        ("claude, copilot", &["bash", "powershell"]),
    ] {
        for fallback in [false, true] {
            let project = Sandbox::repository();
            let hooks = "hooks:\n  a: {event: stop, run: 'true'}\n";
            project.write_file(
                "hookboard.yml",
                format!("agents: [{agents}]\nfallback: {fallback}\n{hooks}"),
            );
            project.run("--apply").assert_exit_code(0);
            let settings: Value = project.read_file(".claude/settings.json").parse().unwrap();
            let entry = settings["hooks"]["Stop"][0]["hooks"][0]
                .as_object()
                .unwrap();
            let other_keys: Vec<&String> = entry
                .keys()
                .filter(|key| !schema_keys.contains(&key.as_str()))
                .collect();
            assert_eq!(other_keys, if fallback { expected } else { &[] });
        }
    }
}

const CAPABILITIES: [&str; 6] = ["context", "deny", "block", "ask", "rewrite", "grant"];

fn format_support_cell(agent: &Value, event: Event) -> String {
    let Some(capabilities) = agent["events"].get(event.as_str()) else {
        return "–".to_owned();
    };
    let mut names = CAPABILITIES.to_vec();
    names.retain(|name| capabilities[name] == true);
    if names.is_empty() {
        return "runs".to_owned();
    }
    names.join(", ")
}

fn format_support_table() -> String {
    let report = Sandbox::empty()
        .run("agents --json")
        .assert_exit_code(0)
        .parse_json();
    let events = Event::ALL.map(Event::as_str).join("` | `");
    let separator = "---|".repeat(Event::ALL.len() + 2);
    let mut table = format!("| Agent | Basis | `{events}` |\n|{separator}\n");
    for agent in report["agents"].as_array().unwrap() {
        let basis = match agent["ran"].as_str() {
            Some(version) => format!("ran {version}"),
            None => "docs only".to_owned(),
        };
        let cells = Event::ALL
            .map(|event| format_support_cell(agent, event))
            .join(" | ");
        let key = agent["key"].as_str().unwrap();
        table += &format!("| `{key}` | {basis} | {cells} |\n");
    }
    table
}

#[test]
fn documented_support_table_is_up_to_date() {
    let table = format_support_table();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/agents.md");
    let page = std::fs::read_to_string(path).unwrap();
    let start = page.find("| Agent | Basis |").unwrap();
    let documented_table = &page[start..=start + page[start..].find("\n\n").unwrap()];
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page.replacen(documented_table, &table, 1)).unwrap();
    } else {
        assert_eq!(
            documented_table, table,
            "run with UPDATE_DOCS=1 to rewrite docs/agents.md"
        );
    }
}
