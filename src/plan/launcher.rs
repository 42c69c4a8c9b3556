//! Generates the launchers of the fallback: `run` for sh and `run.cmd` for Windows.
//!
//! Each launcher ends with the responses that it gives if no runner is available, so that fail-closed hooks
//! still deny.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::agents::{self, AgentSpec, EntryContext, FailureResponse, FailureResponses};
use crate::protocol::{EntryOptions, Event, Scope};
use crate::store::Snapshot;

const SH_TEMPLATE: &str = include_str!("../../assets/runtime/run");
const CMD_TEMPLATE: &str = include_str!("../../assets/runtime/run.cmd");
/// Linux reads this many bytes of a `#!` line. Padding the line to this width hides a trailing CR.
const SHEBANG_WIDTH: usize = 256;

/// The source text of the launchers.
pub(super) struct LauncherScripts {
    pub sh: String,
    pub cmd: String,
}

/// The responses for when no runner is available. The launcher uses the first that matches the call.
struct FallbackResponse {
    agent: &'static str,
    /// `None` matches all events.
    event: Option<Event>,
    responses: FailureResponses,
}

impl LauncherScripts {
    /// Generates the launchers for all route tables in `snapshot`, staged or not. `install` is the key of
    /// that name.
    pub fn new(snapshot: &Snapshot, install: Option<&str>) -> Self {
        let options = EntryOptions {
            install: install.map(str::to_owned),
            ..EntryOptions::default()
        };
        let mut responses = Vec::new();
        for agent in agents::list_all() {
            if let Some(fail_closed_events) = read_fail_closed_events(snapshot, agent) {
                responses.extend(build_fallback_responses(
                    agent,
                    &fail_closed_events,
                    &options,
                ));
            }
        }
        let sh_responses: String = responses.iter().map(FallbackResponse::to_sh).collect();
        let cmd_responses: String = responses.iter().map(FallbackResponse::to_cmd).collect();
        let hint = agents::format_install_hint(&options);
        let json_hint = agents::escape_json_for_batch_file(&hint);
        Self {
            sh: SH_TEMPLATE
                .replacen("#!/bin/sh", &format!("{:SHEBANG_WIDTH$}", "#!/bin/sh"), 1)
                .replace("  # @RESPONSES@\n", &sh_responses)
                .replace("@JSON_HINT@", &json_hint)
                .replace("'@HINT@'", &agents::quote_for_sh(&hint, false)),
            // Without CRLF, cmd can miss a label.
            cmd: CMD_TEMPLATE
                .replace("rem @RESPONSES@\n", &cmd_responses)
                .replace("@JSON_HINT@", &json_hint)
                .replace("@HINT@", &agents::escape_for_batch_file(&hint))
                .replace('\n', "\r\n"),
        }
    }
}

/// The subset of a route table that shows which hooks fail closed. Parsing only this keeps planning fast.
#[derive(Deserialize)]
struct FailClosedTable {
    routes: BTreeMap<Event, FailClosedRoute>,
}

#[derive(Deserialize)]
struct FailClosedRoute {
    #[serde(rename = "handlers")]
    hooks: Vec<FailClosedHook>,
}

#[derive(Deserialize)]
struct FailClosedHook {
    #[serde(default)]
    fails_closed: bool,
}

/// Returns the events that have a fail-closed hook, or `None` if `agent` has no route table.
fn read_fail_closed_events(snapshot: &Snapshot, agent: &AgentSpec) -> Option<BTreeSet<Event>> {
    let content = snapshot
        .read_file(&Scope::Project.route_table_path(agent.key))
        .transpose()?;
    let table = content
        .ok()
        .and_then(|content| serde_json::from_slice::<FailClosedTable>(&content.bytes).ok());
    let Some(table) = table else {
        // An invalid table that this plan does not rewrite may have contained a guard, so it fails closed.
        let events = Event::ALL.into_iter();
        return Some(
            events
                .filter(|event| event.get_properties().requires_decision)
                .collect(),
        );
    };
    let mut events = BTreeSet::new();
    for (event, route) in table.routes {
        if route.hooks.iter().any(|hook| hook.fails_closed) {
            events.insert(event);
        }
    }
    Some(events)
}

fn build_fallback_responses(
    agent: &'static AgentSpec,
    fail_closed_events: &BTreeSet<Event>,
    options: &EntryOptions,
) -> Vec<FallbackResponse> {
    let select_responses = |event, fails_closed| {
        let dialect = agent.get_event_dialect(event);
        let native_event = dialect.map_or("", |dialect| &dialect.native_events[0]);
        let context = EntryContext {
            fails_closed,
            ..EntryContext::new(agent, event, native_event, options)
        };
        context.select_failure_responses()
    };
    let default_responses = select_responses(Event::SessionEnd, false);
    let events = agent.dialect.events.keys();
    let mut cases: Vec<_> = events
        .map(|event| {
            (
                Some(*event),
                select_responses(*event, fail_closed_events.contains(event)),
            )
        })
        .filter(|(_, responses)| *responses != default_responses)
        .collect();
    cases.push((None, default_responses));
    let build_response = |(event, responses)| FallbackResponse {
        agent: agent.key,
        event,
        responses,
    };
    cases.into_iter().map(build_response).collect()
}

impl FallbackResponse {
    fn to_sh(&self) -> String {
        let format_response = |response: &FailureResponse| match response {
            FailureResponse::Json(json) => {
                format!(
                    "print_response '{}'",
                    json.replace("$text", r#"'"$message $json_hint"'"#)
                )
            }
            FailureResponse::Exit(code) => format!("exit_with_error {code}"),
        };
        let mut commands = format_response(&self.responses.default);
        if let Some((deny, field)) = &self.responses.first_stop {
            let condition = agents::format_first_stop_condition(*field);
            commands = format!("{condition} && {}; {commands}", format_response(deny));
        }
        let event = self.event.map_or("*", Event::as_str);
        format!("  {}:{event}) {commands} ;;\n", self.agent)
    }

    fn to_cmd(&self) -> String {
        let format_response = |response: &FailureResponse| match response {
            FailureResponse::Json(json) => {
                format!(
                    "echo {}& exit /b 0",
                    json.replace("$text", "%hb_message% %hb_json_hint%")
                )
            }
            FailureResponse::Exit(code) => {
                format!(">&2 echo %hb_message% %hb_hint%& exit /b {code}")
            }
        };
        let condition = match self.event {
            Some(event) => format!(r#"if "%hb_agent%:%hb_event%"=="{}:{event}""#, self.agent),
            None => format!(r#"if "%hb_agent%"=="{}""#, self.agent),
        };
        let mut lines = String::new();
        if let Some((deny, (key, value))) = &self.responses.first_stop {
            lines += &format!("{condition} call :read_stop {key} {value}\n");
            lines += &format!(
                "{condition} if %hb_first_stop%==yes ({})\n",
                format_response(deny)
            );
        }
        lines
            + &format!(
                "{condition} ({})\n",
                format_response(&self.responses.default)
            )
    }
}
