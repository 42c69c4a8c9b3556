//! Reads and writes the installed agents and their `--events` options in `integration.json`.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::agents::{self, AgentSpec};
use crate::base::Result;
use crate::edit::{Document, Format, Node, Patch};
use crate::model::InstalledAgent;
use crate::protocol::{Scope, ScriptVariant};
use crate::store::{Snapshot, paths};

/// The release of specify whose file formats hookboard writes.
const SPECIFY_VERSION: &str = "1.2.3";
const SETTINGS_KEY: &str = "integration_settings";

pub(crate) fn read_installed_agents(snapshot: &Snapshot) -> Result<Vec<InstalledAgent>> {
    let document = snapshot.parse_document(paths::INTEGRATIONS, Format::Json)?;
    if let Some(schema) = document.root.get("integration_state_schema")
        && schema
            .as_number()
            .and_then(serde_json::Number::as_u64)
            .is_some_and(|schema| schema > 1)
    {
        return Err(document
            .error_at_node(schema, "was written by a newer specify")
            .with_hint("upgrade hookboard"));
    }
    let keys = read_installed_keys(snapshot, &document)?;
    let to_installed = |agent: &'static AgentSpec| {
        let events_enabled =
            read_events_option(document.root.get_path(&[SETTINGS_KEY, agent.key])) != Some(false);
        InstalledAgent {
            is_integration: true,
            events_enabled,
            events_enabled_on_disk: events_enabled,
            ..InstalledAgent::new(agent, Scope::Project)
        }
    };
    Ok(agents::list_all()
        .iter()
        .filter(|agent| keys.iter().any(|key| key == agent.key))
        .map(to_installed)
        .collect())
}

/// Returns the key of every installed integration, including those without hook support.
fn read_installed_keys(snapshot: &Snapshot, document: &Document) -> Result<Vec<String>> {
    let root = &document.root;
    if document.is_blank() && snapshot.exists(paths::INTEGRATIONS) {
        return Err(document
            .error_at_node(root, "is empty")
            .with_hint("restore it from version control"));
    }
    let default = root
        .get("default_integration")
        .filter(|node| !node.is_null())
        .or(root.get("integration"));
    let mut keys = Vec::new();
    for node in document
        .get_list_field(root, "installed_integrations")?
        .into_iter()
        .chain(default)
    {
        let key = node.as_str().unwrap_or_default().trim();
        if let Some(agent) =
            agents::find_by_key(&key.to_lowercase()).filter(|agent| agent.key != key)
        {
            return Err(document
                .error_at_node(node, format!("unknown agent `{key}`"))
                .with_hint(format!("write it as `{}`", agent.key)));
        }
        if !key.is_empty() && !keys.iter().any(|known| known == key) {
            keys.push(key.to_owned());
        }
    }
    Ok(keys)
}

/// Returns the words of `raw_options` without `--events`, and that option's value.
fn split_events_option(settings: Option<&Node>) -> (Vec<String>, Option<String>) {
    let raw = settings
        .and_then(|settings| settings.get_str("raw_options"))
        .unwrap_or_default();
    let mut words = shlex::split(raw).unwrap_or_default().into_iter();
    let (mut other_words, mut events) = (Vec::new(), None);
    while let Some(word) = words.next() {
        match word.strip_prefix("--events") {
            Some("") => events = words.next(),
            Some(rest) if rest.starts_with('=') => events = Some(rest[1..].to_owned()),
            _ => other_words.push(word),
        }
    }
    (other_words, events)
}

fn get_parsed_options(settings: Option<&Node>) -> Option<&Node> {
    settings?
        .get("parsed_options")
        .filter(|parsed| parsed.is_map())
}

/// Returns the value of the agent's `--events` option, if it is set.
fn read_events_option(settings: Option<&Node>) -> Option<bool> {
    let word = match get_parsed_options(settings) {
        Some(parsed) => match parsed.get("events")?.to_value() {
            Value::String(text) => text,
            other => other.to_string(),
        },
        None => split_events_option(settings).1?,
    };
    Some(!["false", "0", "no", "off"].contains(&word.to_lowercase().as_str()))
}

/// Returns whether `--events true` was passed to specify for `agent`, as opposed to the option being absent.
pub(super) fn is_explicitly_enabled(snapshot: &Snapshot, agent: &str) -> bool {
    let Ok(document) = snapshot.parse_document(paths::INTEGRATIONS, Format::Json) else {
        return false;
    };
    read_events_option(document.root.get_path(&[SETTINGS_KEY, agent])) == Some(true)
}

pub(crate) fn write_events_options(
    snapshot: &mut Snapshot,
    agents: &[InstalledAgent],
) -> Result<()> {
    for installed in agents
        .iter()
        .filter(|installed| installed.events_enabled != installed.events_enabled_on_disk)
    {
        snapshot.stage_edit(paths::INTEGRATIONS, Format::Json, |document, patch| {
            write_events_option(document, patch, installed);
            Ok(())
        })?;
    }
    Ok(())
}

fn write_events_option(document: &Document, patch: &mut Patch<'_>, installed: &InstalledAgent) {
    let keys = [SETTINGS_KEY, installed.agent.key];
    let settings = document
        .root
        .get_path(&keys)
        .filter(|settings| settings.is_map());
    let (mut words, _) = split_events_option(settings);
    // A `parsed_options` with only `events` would hide the user's other options from specify.
    let mut parsed = match get_parsed_options(settings).map(Node::to_value) {
        Some(Value::Object(members)) => Some(members),
        _ if words.is_empty() => Some(Map::new()),
        _ => None,
    };
    if let Some(parsed) = &mut parsed {
        parsed.shift_remove("events");
        if !installed.events_enabled {
            parsed.insert("events".to_owned(), "false".into());
        }
    }
    // specify rejects the option for an agent whose hooks it does not write.
    if !installed.events_enabled && (installed.agent.has_specify_events || parsed.is_none()) {
        words.extend(["--events".to_owned(), "false".to_owned()]);
    }
    let raw = shlex::try_join(words.iter().map(String::as_str))
        .ok()
        .filter(|raw| !raw.is_empty());
    let mut new_settings = settings
        .and_then(|settings| settings.to_value().as_object().cloned())
        .unwrap_or_default();
    for (key, value) in [
        ("raw_options", raw.map(Value::from)),
        (
            "parsed_options",
            parsed.filter(|parsed| !parsed.is_empty()).map(Value::from),
        ),
    ] {
        match value {
            Some(value) => new_settings.insert(key.to_owned(), value),
            None => new_settings.shift_remove(key),
        };
    }
    match document.root.get(SETTINGS_KEY) {
        _ if !new_settings.is_empty() => patch.set_path(&document.root, &keys, new_settings.into()),
        Some(all_settings)
            if all_settings.items().len() == 1
                && all_settings.get(installed.agent.key).is_some() =>
        {
            patch.remove_key(&document.root, SETTINGS_KEY);
        }
        Some(all_settings) => patch.remove_key(all_settings, installed.agent.key),
        None => {}
    }
}

/// Returns the agents whose directories or files exist in `root`.
pub fn detect_agents(root: &Path) -> Vec<&'static AgentSpec> {
    let is_used = |agent: &&AgentSpec| {
        paths::parent_directories(agent.config_file)
            .take(1)
            .chain(agent.detection_paths.iter().copied())
            .any(|indicator_path| root.join(indicator_path).exists())
    };
    agents::list_all().iter().filter(is_used).collect()
}

/// Installs `agents` as specify would, but without its slash commands and templates.
pub(crate) fn install_agents(
    snapshot: &mut Snapshot,
    agents: &[&'static AgentSpec],
    timestamp: &str,
) -> Result<()> {
    let keys = read_installed_keys(
        snapshot,
        &*snapshot.parse_document(paths::INTEGRATIONS, Format::Json)?,
    )?;
    let mut seen: HashSet<&str> = keys.iter().map(String::as_str).collect();
    let new_keys: Vec<&str> = agents
        .iter()
        .map(|agent| agent.key)
        .filter(|key| seen.insert(key))
        .collect();
    let Some(first) = new_keys.first() else {
        return Ok(());
    };
    let default = keys.first().map_or(*first, String::as_str);
    let script = read_script_variant(snapshot)?
        .unwrap_or(ScriptVariant::PLATFORM)
        .as_str();
    snapshot.stage_edit(paths::INTEGRATIONS, Format::Json, |document, patch| {
        let mut state = document.root.to_value();
        let defaults = [
            ("version", SPECIFY_VERSION.into()),
            ("integration_state_schema", 1.into()),
            ("installed_integrations", json!([])),
            (SETTINGS_KEY, json!({})),
        ];
        for (key, value) in defaults {
            if document.root.get(key).is_none() {
                state[key] = value;
            }
        }
        document.get_map_field(&document.root, SETTINGS_KEY)?;
        state["installed_integrations"] = keys
            .iter()
            .map(String::as_str)
            .chain(new_keys.iter().copied())
            .collect();
        for key in &new_keys {
            state[SETTINGS_KEY][key] = json!({"script": script});
        }
        if keys.is_empty() {
            state["integration"] = default.into();
            state["default_integration"] = default.into();
        }
        patch.sync_container(&document.root, &state);
        Ok(())
    })?;
    let build_manifest = |key: &str| json!({"integration": key, "version": SPECIFY_VERSION, "installed_at": timestamp, "files": {}});
    let mut required_files: Vec<(String, Value)> = new_keys
        .iter()
        .map(|key| (paths::integration_manifest(key), build_manifest(key)))
        .collect();
    if keys.is_empty() {
        required_files.push((
            paths::integration_manifest("speckit"),
            build_manifest("speckit"),
        ));
        let options = json!({"ai": default, "integration": default, "script": script, "speckit_version": SPECIFY_VERSION});
        required_files.push((paths::INIT_OPTIONS.to_owned(), options));
    }
    for (path, value) in required_files {
        if !snapshot.exists(&path) {
            snapshot.stage_text(&path, &format!("{value:#}\n"));
        }
    }
    Ok(())
}

/// Returns the script variant that the project prefers.
pub(crate) fn read_script_variant(snapshot: &Snapshot) -> Result<Option<ScriptVariant>> {
    let options = snapshot.parse_document(paths::INIT_OPTIONS, Format::Json)?;
    Ok(options
        .root
        .get_str("script")
        .and_then(ScriptVariant::from_name))
}
