//! Checks the agent's settings that disable hooks, its directory trust and its hook approval. Read-only.

use std::sync::Arc;

use serde_json::Value;

use super::finding::{Finding, FindingKind, Severity};
use super::versions;
use crate::agents::{AgentSpec, DisableSetting, DisabledHookList, EntryLocation, TrustContext};
use crate::base::Error;
use crate::base::text::format_count;
use crate::edit::{Document, Format, Node};
use crate::protocol::Scope;
use crate::sources::entries::{self, EntryOwner, FoundEntry};
use crate::store::{FileContent, Snapshot};

/// Checks the settings that apply to the managed entries in the file of `agent`.
pub(super) fn check_user_config(snapshot: &Snapshot, agent: &AgentSpec) -> Vec<Finding> {
    let is_loaded = |name: &str| agent.scope() != Scope::Global || name.starts_with("~/");
    let mut findings = check_disable_settings(snapshot, agent, &is_loaded);
    let read_config = |name: &str| {
        load_document(snapshot, agent, name).map_or(Value::Null, |file| file.root.to_value())
    };
    let trust_context = TrustContext {
        project_root: snapshot.root_path(),
        read_config: &read_config,
    };
    findings.extend(check_directory_trust(snapshot, agent, &trust_context));
    findings.extend(check_hook_approval(snapshot, agent, &trust_context));
    findings.extend(versions::check_agent_version(agent));
    findings
}

/// Reports settings in project-scope files that disable hooks, ignoring personal files.
pub(super) fn check_project_disable_settings(
    snapshot: &Snapshot,
    agent: &AgentSpec,
) -> Vec<Finding> {
    check_disable_settings(snapshot, agent, &|name| !is_personal_file(name))
}

fn is_personal_file(file: &str) -> bool {
    file.starts_with("~/") || file.contains(".local.")
}

fn check_disable_settings(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    is_loaded: &dyn Fn(&str) -> bool,
) -> Vec<Finding> {
    let load_all = |names: &[&str]| -> Vec<_> {
        let names = names.iter().filter(|name| is_loaded(name));
        names
            .filter_map(|name| load_document(snapshot, agent, name))
            .collect()
    };
    let mut findings = Vec::new();
    for switch in agent.disable_settings {
        findings.extend(check_disable_switch(agent, switch, &load_all(switch.files)));
    }
    if let Some(list) = &agent.disabled_hook_list
        && let Some(config_document) = load_document(snapshot, agent, agent.config_file)
    {
        let managed_entries = find_managed_entries(agent, &config_document);
        for document in load_all(list.files) {
            findings.extend(check_disable_list(agent, list, &document, &managed_entries));
        }
    }
    findings
}

fn find_managed_entries<'d>(
    agent: &AgentSpec,
    config_document: &'d Document,
) -> Vec<FoundEntry<'d>> {
    let mut matches = entries::find_entries(agent, &config_document.root, agent.hooks_key);
    matches.retain(|found| found.owner == EntryOwner::Hookboard);
    matches
}

/// Parses the file `name`, which is relative to the project or starts with `~/`. Returns an empty document
/// if the file is missing, and `None` if it is invalid.
fn load_document(snapshot: &Snapshot, agent: &AgentSpec, name: &str) -> Option<Arc<Document>> {
    let format = Format::from_path(name)?;
    let Some(path) = agent.expand_home_path(name) else {
        return snapshot.parse_document(name, format).ok();
    };
    let content = FileContent::read_file(&path, name).ok()?;
    let text = match &content {
        Some(content) => content.to_text(name).ok()?,
        None => "",
    };
    Document::parse(name, text, format).ok().map(Arc::new)
}

/// Checks `switch` in `documents`, which are in order of precedence: the first one that sets it decides.
fn check_disable_switch(
    agent: &AgentSpec,
    switch: &DisableSetting,
    documents: &[Arc<Document>],
) -> Option<Finding> {
    for document in documents {
        let Some(setting) = document.root.get_path(switch.key_path) else {
            continue;
        };
        if setting.as_bool() != Some(switch.disabling_value) {
            return None;
        }
        let (key, name) = (switch.key_path.join("."), agent.name);
        let cause = format!(
            "`{key}` is {}, so {name} runs no hooks",
            switch.disabling_value
        );
        return Some(build_switch_finding(
            document,
            setting,
            cause,
            "remove that setting",
        ));
    }
    None
}

fn check_disable_list(
    agent: &AgentSpec,
    list: &DisabledHookList,
    document: &Document,
    managed_entries: &[FoundEntry<'_>],
) -> Vec<Finding> {
    let Some(listed) = document.root.get_path(list.key_path) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for element in listed.elements() {
        if let Some(name) = element.as_str()
            && managed_entries
                .iter()
                .any(|found| found.entry.get_str("name") == Some(name))
        {
            let key = list.key_path.join(".");
            let cause = format!("`{key}` lists {name}, so {} skips those hooks", agent.name);
            findings.push(build_switch_finding(
                document,
                element,
                cause,
                "remove it from the list",
            ));
        }
    }
    findings
}

fn build_switch_finding(document: &Document, setting: &Node, cause: String, fix: &str) -> Finding {
    let error = document.locate_error(Error::new(cause).with_hint(fix), setting.start_offset());
    let is_personal = error.file.as_deref().is_some_and(is_personal_file);
    Finding::from_error(Severity::Warning, FindingKind::AgentSwitch, &error)
        .mark_personal_if(is_personal)
}

fn check_directory_trust(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    trust_context: &TrustContext<'_>,
) -> Option<Finding> {
    let trust = agent.trust.as_ref()?;
    let config = load_document(snapshot, agent, trust.file)?.root.to_value();
    // Global hooks also run in untrusted directories.
    if agent.scope() == Scope::Global || (trust.is_trusted)(&config, trust_context) {
        return None;
    }
    let (severity, subject) = if trust.is_required_when_headless {
        (Severity::Warning, "it")
    } else {
        (Severity::Note, "its interactive UI")
    };
    let cause = format!(
        "{} does not trust this directory yet, so {subject} runs none of the project's hooks",
        agent.name
    );
    let fix = format!("start `{}` here and trust the directory", agent.program);
    Some(Finding::new(severity, FindingKind::Untrusted, cause, fix).with_file(trust.file))
}

fn check_hook_approval(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    trust_context: &TrustContext<'_>,
) -> Option<Finding> {
    let approval = agent.approval.as_ref()?;
    if approval.covers_all_entries && agent.scope() == Scope::Global {
        return None;
    }
    let approvals = load_document(snapshot, agent, approval.file)?
        .root
        .to_value();
    let config_document = load_document(snapshot, agent, agent.config_file)?;
    let document = config_document.root.to_value();
    // The agent stores the path with the platform's separator.
    let file: std::path::PathBuf = snapshot
        .root_path()
        .join(agent.config_file)
        .components()
        .collect();
    let mut unapproved_events = Vec::new();
    for found in find_managed_entries(agent, &config_document) {
        let entry_location = EntryLocation {
            file: &file,
            document: &document,
            native_event: found.native_event,
            group_index: found.find_group(agent).map_or(0, |(_, index)| index),
            entry_index: found.get_list_index(),
        };
        if !(approval.is_approved)(&approvals, &entry_location, trust_context) {
            unapproved_events.push(found.native_event);
        }
    }
    if unapproved_events.is_empty() {
        return None;
    }
    let cause = format!(
        "{} skips {} pending your approval: {}",
        agent.name,
        format_count(unapproved_events.len(), "hook"),
        unapproved_events.join(", ")
    );
    let fix = format!("start `{}` here, {}", agent.program, approval.instructions);
    let events = unapproved_events
        .iter()
        .filter_map(|name| agent.resolve_native_event(name));
    let finding = Finding::new(Severity::Warning, FindingKind::Unapproved, cause, fix);
    Some(
        finding
            .with_file(agent.config_file)
            .with_events(events.collect()),
    )
}
