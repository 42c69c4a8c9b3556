//! Reads and queries the JSON payload that an agent sends on standard input.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Read};
use std::time::{Duration, Instant};

use serde_json::value::RawValue;

use crate::base::hash::sha256_hex;
use crate::base::json::{self, RawMembers};
use crate::base::text::BOM;
use crate::base::{Error, Result, limits};
use crate::protocol::{Condition, Dialect};

/// The payload limit for a hook call. `hookboard run` uses specify's smaller limit.
pub(crate) const MAX_HOOK_PAYLOAD_BYTES: usize = 32 << 20;
// The rejection reasons state both limits.
const _: () = assert!(limits::MAX_PAYLOAD_BYTES == 1 << 20 && MAX_HOOK_PAYLOAD_BYTES == 32 << 20);
/// How long the rest of an oversized payload is read and discarded. An agent whose write fails may ignore
/// the response.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Reads standard input, up to one byte more than the limit. Returns no bytes if it is a terminal.
pub fn read_input() -> io::Result<Vec<u8>> {
    let mut stdin = io::stdin().lock();
    let mut bytes = Vec::with_capacity(8192);
    if !stdin.is_terminal() {
        let limit = MAX_HOOK_PAYLOAD_BYTES as u64 + 1;
        stdin.by_ref().take(limit).read_to_end(&mut bytes)?;
    }
    if bytes.len() > MAX_HOOK_PAYLOAD_BYTES {
        let start_time = Instant::now();
        while start_time.elapsed() < DRAIN_TIMEOUT
            && io::copy(&mut stdin.by_ref().take(1 << 20), &mut io::sink())? > 0
        {}
    }
    Ok(bytes)
}

pub struct Payload<'t> {
    /// The text that a hook receives, unless it requests the normalized format.
    pub text: &'t str,
    /// The top-level members. For an oversized payload, those before the limit, which suffice to select
    /// hooks.
    members: RawMembers<'t>,
    pub(crate) is_object: bool,
    /// The reason that the payload must not be passed to any hook.
    pub rejection_reason: Option<&'static str>,
}

#[allow(clippy::ptr_arg, reason = "`Cow::Owned` indicates invalid UTF-8")]
impl<'t> Payload<'t> {
    /// Parses `decoded` with the size limit of `specify event run`.
    pub fn new(decoded: &'t Cow<'_, str>) -> Self {
        let mut payload = Self::from_hook_input(decoded);
        if payload.text.len() > limits::MAX_PAYLOAD_BYTES {
            payload.rejection_reason = Some("the payload is larger than 1 MiB");
        }
        payload
    }

    /// Parses `decoded` with the size limit of a hook call.
    pub fn from_hook_input(decoded: &'t Cow<'_, str>) -> Self {
        let mut payload = Self::from_text(decoded);
        if decoded.len() > MAX_HOOK_PAYLOAD_BYTES {
            payload.rejection_reason = Some("the payload is larger than 32 MiB");
        } else if matches!(decoded, Cow::Owned(_)) {
            payload.rejection_reason = Some("the payload is not UTF-8");
        } else if payload.has_truncated_arguments() {
            payload.rejection_reason = Some("the agent truncated the tool's arguments");
        }
        payload
    }

    fn has_truncated_arguments(&self) -> bool {
        let agents = crate::agents::list_properties().iter();
        agents
            .filter_map(|agent| self.members.get(agent.truncation_key?))
            .any(|value| value.get() == "true")
    }

    pub(crate) fn from_text(input: &'t str) -> Self {
        let mut text = input.trim_start_matches(BOM);
        if text.trim_ascii().is_empty() {
            text = "{}";
        }
        let mut members = RawMembers::new();
        let is_object = json::read_members(text, &mut members).is_ok();
        if !is_object && input.len() <= MAX_HOOK_PAYLOAD_BYTES {
            members.clear();
        }
        Self {
            text,
            members,
            is_object,
            rejection_reason: None,
        }
    }

    /// Checks that a user-supplied payload is a JSON object. The error has `display_name` and the line
    /// number.
    pub fn validate_object(&self, display_name: &str) -> Result<()> {
        json::read_members(self.text, &mut RawMembers::new()).map_err(|error| Error {
            line: Some(error.line()),
            ..Error::in_file(display_name, format!("is not a JSON object: {error}"))
                .with_hint("agents always send a JSON object")
        })
    }

    pub(super) fn iter_members(&self) -> impl Iterator<Item = (&str, &'t RawValue)> {
        self.members
            .iter()
            .map(|(key, value)| (key.as_str(), *value))
    }

    /// Returns the value at the dotted `path`, or `None` if it is missing, null or an empty string.
    pub(crate) fn get_raw(&self, path: &str) -> Option<&'t RawValue> {
        let mut segments = path.split('.');
        get_nested_value(self.members.get(segments.next()?)?, segments)
    }

    /// Returns the value at the first of the dotted `paths` that holds a non-empty string.
    pub(crate) fn find_first_string(&self, paths: &[&str]) -> Option<String> {
        paths
            .iter()
            .find_map(|path| json::parse_string(self.get_raw(path)?))
    }

    /// Returns the value of the normalized key `name`. The payload's top-level key may use any case style.
    pub(super) fn get_field(&self, dialect: &Dialect, name: &str) -> Option<&'t RawValue> {
        let paths = dialect.fields.get(name)?;
        if let Some(value) = paths.iter().find_map(|path| self.get_raw(path)) {
            return Some(value);
        }
        for path in paths {
            let mut segments = path.split('.');
            let top_key = segments.next()?;
            let equivalent_member = self
                .iter_members()
                .find(|(key, _)| *key != top_key && is_equivalent_key(key, top_key));
            if let Some(value) =
                equivalent_member.and_then(|(_, value)| get_nested_value(value, segments))
            {
                return Some(value);
            }
        }
        None
    }

    pub(crate) fn get_string_field(&self, dialect: &Dialect, name: &str) -> Option<String> {
        json::parse_string(self.get_field(dialect, name)?)
    }

    /// Returns a hash that is the same for all entries of one call. It excludes `timestamp`, which an agent
    /// may set separately for each entry.
    pub(crate) fn compute_digest(&self) -> String {
        let mut hash_input = String::new();
        for (key, value) in self.iter_members() {
            match value.get() {
                _ if key == "timestamp" => {}
                short_value if short_value.len() < 1024 => hash_input.extend([key, short_value]),
                long_value => hash_input.extend([key, &sha256_hex(long_value.as_bytes())]),
            }
        }
        sha256_hex(hash_input.as_bytes())
    }

    pub(crate) fn has_known_tool(&self, dialect: &Dialect) -> bool {
        self.get_string_field(dialect, "toolName")
            .is_some_and(|name| dialect.tools.contains_key(&name.to_lowercase()))
    }

    pub(crate) fn meets_all_conditions(&self, conditions: &[Condition]) -> bool {
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let get_string = |path: &str| json::parse_string(self.get_raw(path)?);
        let is_met = |condition: &Condition| match condition {
            Condition::Env(name) => is_set(name),
            Condition::NoEnv(name) => !is_set(name),
            Condition::Has(path) => self.get_raw(path).is_some(),
            Condition::Lacks(path) => self.get_raw(path).is_none(),
            Condition::Equals(path, value) => get_string(path).as_ref() == Some(value),
            Condition::StartsWith(path, prefix) => {
                get_string(path).is_some_and(|text| text.starts_with(prefix))
            }
        };
        self.is_object && !conditions.is_empty() && conditions.iter().all(is_met)
    }

    pub(crate) fn meets_any_condition_list(&self, condition_lists: &[Vec<Condition>]) -> bool {
        condition_lists
            .iter()
            .any(|conditions| self.meets_all_conditions(conditions))
    }
}

/// Returns whether two keys differ only in case and underscores, like `tool_name` and `ToolName`.
pub(super) fn is_equivalent_key(left: &str, right: &str) -> bool {
    fn normalize_key(name: &str) -> impl Iterator<Item = u8> {
        name.bytes()
            .filter(|byte| *byte != b'_')
            .map(|byte| byte.to_ascii_lowercase())
    }
    normalize_key(left).eq(normalize_key(right))
}

fn get_nested_value<'t, 's>(
    root: &'t RawValue,
    segments: impl Iterator<Item = &'s str>,
) -> Option<&'t RawValue> {
    let mut value = root;
    for segment in segments {
        value = match segment.parse::<usize>() {
            Ok(index) => serde_json::from_str::<Vec<&RawValue>>(value.get())
                .ok()?
                .get(index)?,
            Err(_) => json::parse_members(value.get())?.get(segment)?,
        };
    }
    (!matches!(value.get(), "null" | "\"\"")).then_some(value)
}
