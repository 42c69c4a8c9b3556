//! The lock: the applied hooks of one scope. The planner writes it, and the runner runs it.
//!
//! A lock repeats the declarations in their applied form. It has no data about agents, which is in the
//! program, so every version that reads its format writes the same text.

mod hook;
mod tables;
mod text;
mod unique_events;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Event, ScriptVariant};
use crate::base::text::BOM;
use crate::base::{Error, ErrorKind, Result};
pub use hook::{LockedHook, includes_agent};
pub use text::{find_hook_line_numbers, find_manifest_line_number, split_hook_lines};

/// Formats 1 and 2 had a route table for each agent instead of a lock.
pub const LOCK_FORMAT_VERSION: u64 = 3;
/// The lock of the project and global scopes, in the scope's root.
pub const LOCK_FILE: &str = "hookboard.lock";
/// The lock of the local scope, in the state directory.
pub const LOCAL_LOCK_FILE: &str = "local.lock";

/// The content of a lock. The runner uses raw JSON for `H`, the hooks of one event, and skips `V`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(bound(deserialize = "H: Deserialize<'de>, V: Deserialize<'de>"))]
pub struct Lock<H = Vec<LockedHook>, V = Value> {
    /// The agents whose hooks are applied, sorted by key.
    pub agents: Vec<String>,
    pub install: Option<String>,
    /// Omitted unless it is `false`.
    pub required: Option<bool>,
    /// The preferred variant of extension scripts.
    pub script: Option<ScriptVariant>,
    /// The policy of the built-in hooks that have no `directory`.
    pub guard: Option<Arc<Map<String, Value>>>,
    /// The enabled packages, with their origins and hashes. Any other extension awaits review.
    #[serde(default)]
    pub packages: BTreeMap<String, V>,
    /// In the project scope, the revision and the keys of each preset in use. The runner does not read them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub presets: BTreeMap<String, V>,
    /// In execution order.
    #[serde(deserialize_with = "unique_events::deserialize")]
    pub hooks: BTreeMap<Event, H>,
    /// In the local scope, the project hooks that are muted. Each has only its ID and its agents.
    #[serde(default)]
    pub muted: BTreeMap<Event, Vec<LockedHook>>,
    /// In the local scope, the events at which no entry of a listed agent started its hooks when they were
    /// applied. These hooks, and those of unlisted agents, run as soon as the project has an entry.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub without_entry: BTreeMap<String, Vec<Event>>,
    /// The ownership manifest: what hookboard created in each of the agents' files.
    #[serde(default)]
    pub files: BTreeMap<String, V>,
}

#[derive(Deserialize)]
struct LockHeader {
    format: u64,
}

impl<H: DeserializeOwned, V: DeserializeOwned> Lock<H, V> {
    /// Parses `bytes`. Errors refer to the file as `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = crate::base::text::decode_lossy(bytes);
        let text = text.trim_prefix(BOM);
        let to_error = |error| build_parse_error(name, text, &error);
        // The header is read first, because a newer format may have other keys.
        let format = match text::find_format_on_second_line(text) {
            Some(format) => format,
            None => {
                serde_json::from_str::<LockHeader>(text)
                    .map_err(to_error)?
                    .format
            }
        };
        if format == LOCK_FORMAT_VERSION {
            return serde_json::from_str(text).map_err(to_error);
        }
        let error = Error::in_file(
            name,
            format!("has format {format}: expected {LOCK_FORMAT_VERSION}"),
        );
        Err(if format > LOCK_FORMAT_VERSION {
            mark_as_newer(error)
        } else {
            error
        })
    }
}

fn mark_as_newer(mut error: Error) -> Error {
    error
        .cause
        .insert_str(0, "was written by a newer hookboard, and ");
    error
        .with_kind(ErrorKind::NewerFormat)
        .with_hint("upgrade hookboard")
}

/// Converts `json_error`, which occurred in `text`, to an error in the file `name`.
pub fn build_parse_error(name: &str, text: &str, json_error: &serde_json::Error) -> Error {
    if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
        let error = Error::in_file(name, "has a merge conflict").with_kind(ErrorKind::Conflict);
        return Error {
            line: Some(index + 1),
            ..error
        };
    }
    let message = json_error.to_string();
    let cause = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    let error = match cause.strip_prefix("unknown field ") {
        Some(rest) => {
            let key = rest.split(',').next().unwrap_or_default();
            mark_as_newer(Error::in_file(
                name,
                format!("has a hook with the unknown key {key}"),
            ))
        }
        None => Error::in_file(name, format!("is invalid: {cause}")),
    };
    Error {
        line: Some(json_error.line().max(1)),
        ..error
    }
}

impl<H, V> Lock<H, V> {
    pub fn has_agent(&self, agent: &str) -> bool {
        self.agents.iter().any(|listed| listed == agent)
    }

    /// Returns whether [`Self::without_entry`] lists `event` for `agent`.
    pub fn lacks_entry(&self, agent: &str, event: Event) -> bool {
        self.without_entry
            .get(agent)
            .is_some_and(|events| events.contains(&event))
    }

    /// Returns the IDs of the project hooks that are muted on `agent` at `event`.
    pub fn iter_muted_ids(&self, agent: &str, event: Event) -> impl Iterator<Item = &str> {
        let mutes = self.muted.get(&event).into_iter().flatten();
        mutes
            .filter(move |mute| mute.runs_on(agent))
            .map(|mute| mute.id.as_str())
    }
}
