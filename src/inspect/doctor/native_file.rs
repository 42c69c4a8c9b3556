//! Checks for content that makes an agent ignore its whole configuration file, including managed entries.

use serde_json::Number;

use super::finding::{Finding, FindingKind, Severity};
use crate::agents::{self, AgentSpec, HookLayout};
use crate::base::{Error, text};
use crate::edit::{Document, Format, Node};
use crate::protocol::Event;
use crate::sources::entries::{self, EntryOwner};
use crate::store::Snapshot;

/// A byte offset in the file, a cause and a fix.
type FileDefect = (usize, String, String);

pub(super) fn check_native_file(snapshot: &Snapshot, agent: &AgentSpec) -> Vec<Finding> {
    // The plan already reports a file that does not parse.
    let Some(Ok(document)) = agent
        .file_format()
        .map(|format| snapshot.parse_document(agent.config_file, format))
    else {
        return Vec::new();
    };
    let mut defects = check_syntax(&document, agent);
    // In the flat list of the typed layout, the agent skips only the invalid entry.
    if agent.layout != HookLayout::Typed {
        defects.extend(check_user_defined_entries(&document, agent));
    }
    if agent.has_strict_loader {
        defects.extend(check_strict_loader(snapshot, &document, agent));
    }
    defects.dedup();
    let to_finding = |(offset, cause, fix): FileDefect| {
        let error = document.locate_error(Error::new(cause).with_hint(fix), offset);
        Finding::from_error(Severity::Error, FindingKind::FileDropped, &error)
    };
    defects.into_iter().map(to_finding).collect()
}

/// Reports each other hook file of `agent` that cannot be parsed.
pub(super) fn check_sibling_files(snapshot: &Snapshot, agent: &AgentSpec) -> Vec<Finding> {
    let paths = entries::list_sibling_files(snapshot, agent);
    let check_file = |path: &String| {
        let error = snapshot
            .parse_document(path, Format::from_path(path)?)
            .err()?;
        Some(
            Finding::from_error(Severity::Warning, FindingKind::FileDropped, &error)
                .mark_personal_if(path.contains(".local."))
                .mark_advisory_if(true),
        )
    };
    paths.iter().filter_map(check_file).collect()
}

fn format_dropped_file_cause(agent: &AgentSpec, subject: &str) -> String {
    format!(
        "{subject} makes {} ignore this file and all its hooks",
        agent.name
    )
}

/// See [`AgentSpec::has_strict_loader`].
fn check_strict_loader(
    snapshot: &Snapshot,
    document: &Document,
    agent: &AgentSpec,
) -> Vec<FileDefect> {
    let mut defects = Vec::new();
    let mut add_defect = |offset, subject: &str, fix: &str| {
        defects.push((
            offset,
            format_dropped_file_cause(agent, subject),
            fix.to_owned(),
        ));
    };
    if let Some(path) = agents::find_symlink(snapshot.root_path(), agent.config_file) {
        add_defect(
            0,
            &format!("the symbolic link {path}"),
            "replace the link with a copy of its target",
        );
    }
    let content = snapshot.read_file(agent.config_file).ok().flatten();
    if content.is_some_and(|content| content.bytes.starts_with(text::BOM.to_string().as_bytes())) {
        add_defect(0, "a byte order mark", "save the file as UTF-8 without one");
    }
    for found in entries::find_entries(agent, &document.root, agent.hooks_key) {
        if let Some(node) = found.entry.get("matcher")
            && let Some(pattern) = node.as_str()
            && agents::parse_matcher(&format!("(?:{pattern})"), Event::PreToolUse).is_err()
            && pattern != "*"
        {
            add_defect(
                node.start_offset(),
                "an invalid `matcher`",
                "change it to a regular expression",
            );
        }
        if let Some(node) = found.entry.get("timeout")
            && node
                .as_number()
                .and_then(Number::as_f64)
                .is_some_and(|seconds| seconds <= 0.0)
        {
            add_defect(
                node.start_offset(),
                "a `timeout` that is not positive",
                "remove it",
            );
        }
    }
    for offset in find_comment_starts_in_strings(document) {
        let (start, escaped) = match &document.text()[offset..offset + 2] {
            "//" => ("//", r"/\/"),
            _ => ("/*", r"/\u002a"),
        };
        let cause = format!(
            "{} reads `{start}` as a comment even in a string, which corrupts this file",
            agent.name
        );
        defects.push((
            offset,
            cause,
            format!("write it as `{escaped}`, which is the same text in JSON"),
        ));
    }
    defects
}

/// Returns the offset of each `//` in a string, and of each `/*` in a string that a later `*/` closes.
fn find_comment_starts_in_strings(document: &Document) -> Vec<usize> {
    let (text, mut offsets) = (document.text(), Vec::new());
    let last_comment_end = text.rfind("*/");
    let mut nodes = vec![&document.root];
    while let Some(node) = nodes.pop() {
        nodes.extend(node.items().iter().rev().map(|item| &item.value));
        if node.as_str().is_some() {
            let (start, source) = (node.start_offset(), &text[node.span()]);
            let block_start = source
                .find("/*")
                .filter(|index| last_comment_end > Some(start + index + 1));
            offsets.extend(source.find("//").or(block_start).map(|index| start + index));
        }
    }
    offsets
}

fn check_syntax(document: &Document, agent: &AgentSpec) -> Vec<FileDefect> {
    let format_cause = |subject: &str| format_dropped_file_cause(agent, subject);
    let mut defects = Vec::new();
    if !agent.allows_comments
        && let Some(offset) = document.first_comment_offset()
    {
        defects.push((
            offset,
            format_cause("a comment"),
            "remove every comment".to_owned(),
        ));
    }
    if !agent.allows_trailing_commas
        && let Some(offset) = document.find_trailing_comma()
    {
        defects.push((
            offset,
            format_cause("a trailing comma"),
            "remove the comma".to_owned(),
        ));
    }
    let events = agent.hooks_key.and_then(|key| document.root.get(key));
    let (Some(supported_events), Some(events)) = (agent.known_events, events) else {
        return defects;
    };
    for event in events.effective_members() {
        if !supported_events.contains(&event.key.as_str()) {
            let fix = match text::find_closest_match(&event.key, supported_events) {
                Some(name) => format!("did you mean `{name}`?"),
                None => "remove it".to_owned(),
            };
            defects.push((
                event.start_offset(),
                format_cause(&format!("the unknown event `{}`", event.key)),
                fix,
            ));
        }
    }
    defects
}

fn check_user_defined_entries(document: &Document, agent: &AgentSpec) -> Vec<FileDefect> {
    let mut defects = Vec::new();
    for found in entries::find_entries(agent, &document.root, agent.hooks_key) {
        if found.owner != EntryOwner::User {
            continue;
        }
        let matcher_parent: &Node = found
            .find_group(agent)
            .map_or(found.entry, |(group, _)| group);
        for (parent, key, expected) in [
            (matcher_parent, "matcher", "a string"),
            (found.entry, "command", "a string"),
            (found.entry, "timeout", "a number"),
        ] {
            if let Some(node) = parent.get(key)
                && node.describe_type() != expected
            {
                let (event, actual) = (found.native_event, node.describe_type());
                let cause = format!(
                    "the `{key}` of your {event} hook is {actual}, which may disable all hooks in this file"
                );
                defects.push((
                    node.start_offset(),
                    cause,
                    format!("change it to {expected}"),
                ));
            }
        }
    }
    defects
}
