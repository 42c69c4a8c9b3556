//! Extracts an entry's text from an agent's configuration file, and restores the same text later.
//!
//! The enclosing list and group stay in the file. The entry can then be restored into them, and later
//! groups keep their indices, which Codex uses to identify approved hooks.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config_file::AgentConfigFile;
use super::entry::{HookEntry, get_matcher};
use crate::agents::{FileRole, HookLayout};
use crate::base::Result;
use crate::edit::{Document, Format, Node, Patch};
use crate::sources::entries::{EntryOwner, FoundEntry};

/// Prefix of the comment that replaces an extracted TOML table.
const PLACEHOLDER_COMMENT_PREFIX: &str = "# parked by hookboard: ";
/// Prefix of the command of a placeholder entry, which occupies a stashed entry's index.
const PLACEHOLDER_COMMAND_PREFIX: &str = "exit 0 # parked by hookboard: ";

/// The text of an extracted entry, with the context needed to restore it byte for byte.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ExtractedText {
    pub text: String,
    /// The text between the entry and its neighbour, or the opening bracket if it was the only element.
    #[serde(rename = "gap")]
    separator: String,
    /// The trailing comma of an entry that was the only element.
    #[serde(rename = "tail", skip_serializing_if = "String::is_empty")]
    trailing_comma: String,
    /// The index of the entry's group in the event's list. `index` is the entry's index in its own list.
    #[serde(rename = "group")]
    group_index: usize,
    index: usize,
    /// The digests of the neighbouring elements.
    #[serde(rename = "previous")]
    previous_digest: Option<String>,
    #[serde(rename = "next")]
    next_digest: Option<String>,
    /// Whether the file had CRLF line endings. The same file in another clone may differ.
    #[serde(rename = "crlf")]
    uses_crlf: bool,
}

impl ExtractedText {
    pub fn from_whole_file(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            ..Self::default()
        }
    }

    fn was_only_element(&self) -> bool {
        self.previous_digest.is_none() && self.next_digest.is_none()
    }

    fn convert_line_endings(&self, document: &Document, text: &str) -> String {
        match (self.uses_crlf, has_crlf(document)) {
            (false, true) => text.replace('\n', "\r\n"),
            (true, false) => text.replace("\r\n", "\n"),
            _ => text.to_owned(),
        }
    }
}

fn has_crlf(document: &Document) -> bool {
    let first_line = document.text().split_once('\n');
    first_line.is_some_and(|(line, _)| line.ends_with('\r'))
}

pub(super) fn is_placeholder(entry: &Node) -> bool {
    entry
        .get_str("command")
        .is_some_and(|command| command.starts_with(PLACEHOLDER_COMMAND_PREFIX))
}

/// Returns the byte range of `entry`. A TOML table spans from its header to the end of its last value's line.
fn get_entry_range(document: &Document, entry: &Node) -> Range<usize> {
    fn find_end_offset(node: &Node) -> usize {
        let child_ends = node.items().iter().map(|item| find_end_offset(&item.value));
        child_ends.fold(node.span().end, usize::max)
    }
    if entry.is_bracketed() {
        return entry.span();
    }
    let end = find_end_offset(entry);
    let rest = &document.text()[end..];
    entry.start_offset()..end + rest.find(['\r', '\n']).unwrap_or(rest.len())
}

fn splice_text(document: &Document, range: Range<usize>, text: &str) -> String {
    let original = document.text();
    [&original[..range.start], text, &original[range.end..]].concat()
}

/// Returns a digest that distinguishes `element` from its siblings, which share its event and group.
fn compute_element_digest(element: &Node) -> String {
    let entry = HookEntry {
        event: String::new(),
        matcher: get_matcher(element).map(str::to_owned),
        fields: element.to_value(),
    };
    entry.compute_digest()
}

/// Returns the text of `document` without the entry that begins at `offset`, and the extracted text.
pub(super) fn extract_entry(
    file: &AgentConfigFile,
    document: &Document,
    offset: usize,
    id: &str,
) -> Result<(String, ExtractedText)> {
    let entries = file.find_entries(document);
    let extraction_error = || {
        let error =
            crate::base::Error::new("cannot extract this hook without changing other content");
        document.locate_error(
            error.with_hint("write it as one contiguous block, or delete it manually"),
            offset,
        )
    };
    let found = entries
        .iter()
        .find(|found| found.entry.start_offset() == offset)
        .ok_or_else(extraction_error)?;
    let &(list, index) = found.node_path.last().ok_or_else(extraction_error)?;
    let get_element = |index: usize| list.items().get(index).map(|item| &item.value);
    let (previous, next) = (
        index.checked_sub(1).and_then(get_element),
        get_element(index + 1),
    );
    let entry_range = get_entry_range(document, found.entry);
    let text = document.text();
    let mut extracted = ExtractedText {
        text: text[entry_range.clone()].to_owned(),
        group_index: found
            .find_group(file.agent)
            .map_or(0, |(_, group_index)| group_index),
        index,
        previous_digest: previous.map(compute_element_digest),
        next_digest: next.map(compute_element_digest),
        uses_crlf: has_crlf(document),
        ..ExtractedText::default()
    };
    let uses_placeholder = needs_placeholder(file, &entries, found, next.is_some());
    let new_text = if uses_placeholder {
        splice_text(
            document,
            entry_range,
            &format_placeholder(file, document, found.entry, id),
        )
    } else if !found.entry.is_bracketed() {
        splice_text(
            document,
            entry_range,
            &format!("{PLACEHOLDER_COMMENT_PREFIX}{id}"),
        )
    } else {
        let (separator_range, removed_range) = match (previous, next) {
            (Some(previous), _) => (
                previous.span().end..entry_range.start,
                previous.span().end..entry_range.end,
            ),
            (None, Some(next)) => (
                entry_range.end..next.start_offset(),
                entry_range.start..next.start_offset(),
            ),
            (None, None) => {
                let after = &text[entry_range.end..list.span().end];
                if after.trim_start().starts_with(',') {
                    extracted.trailing_comma = after.split_inclusive(',').take(1).collect();
                }
                let start = list.start_offset() + 1;
                (
                    start..entry_range.start,
                    start..entry_range.end + extracted.trailing_comma.len(),
                )
            }
        };
        extracted.separator = text[separator_range].to_owned();
        splice_text(document, removed_range, "")
    };
    // Verify now that the extraction is reversible, while failing still loses no data.
    let entry = HookEntry::from_found(file.agent, found);
    let remaining_document = parse_text(file, &new_text).map_err(|_| extraction_error())?;
    let is_reversible = collect_semantic_content(file, &remaining_document, None)
        == collect_semantic_content(file, document, Some(found.entry))
        && restore_at_original_position(file, &remaining_document, &extracted, &entry, id)
            .as_deref()
            == Some(text);
    if is_reversible {
        Ok((new_text, extracted))
    } else {
        Err(extraction_error())
    }
}

fn parse_text(file: &AgentConfigFile, text: &str) -> Result<Document> {
    Document::parse(
        &file.path,
        text,
        file.detect_format().unwrap_or(Format::Json),
    )
}

/// Returns the file's hooks, except `excluded_entry`, and the keys of its other settings.
fn collect_semantic_content(
    file: &AgentConfigFile,
    document: &Document,
    excluded_entry: Option<&Node>,
) -> Vec<Value> {
    let mut content = Vec::new();
    for found in file.find_entries(document) {
        if !is_placeholder(found.entry)
            && excluded_entry.is_none_or(|node| !std::ptr::eq(node, found.entry))
        {
            content.push(json!(HookEntry::from_found(file.agent, &found)));
        }
    }
    if let Some(hooks_key) = file.find_hooks_key(&document.root) {
        let other_settings = document
            .root
            .items()
            .iter()
            .filter(|item| item.key != hooks_key);
        content.extend(other_settings.map(|item| item.key.as_str().into()));
    }
    content
}

/// Returns whether a placeholder must replace `found`. Codex approves hooks by position, so removing an
/// entry must not move any other.
fn needs_placeholder(
    file: &AgentConfigFile,
    entries: &[FoundEntry<'_>],
    found: &FoundEntry<'_>,
    has_next: bool,
) -> bool {
    let mut other_entries = entries
        .iter()
        .filter(|other| !std::ptr::eq(other.entry, found.entry));
    // Managed entries stay in an alternative file only while it also contains a user-defined entry.
    let anchors_managed_entries = file.agent.file_role == FileRole::Alternative
        && entries.len() > 1
        && other_entries.all(|other| other.owner != EntryOwner::User);
    file.agent.approval.is_some() && (has_next || anchors_managed_entries)
}

fn format_placeholder(
    file: &AgentConfigFile,
    document: &Document,
    entry: &Node,
    id: &str,
) -> String {
    let command = format!("\"{PLACEHOLDER_COMMAND_PREFIX}{id}\"");
    if file.detect_format() != Some(Format::Toml) {
        return format!(r#"{{"type": "command", "command": {command}}}"#);
    }
    if entry.is_bracketed() {
        return format!(r#"{{ type = "command", command = {command} }}"#);
    }
    let header = &document.text()[entry.span()];
    let line_ending = if has_crlf(document) { "\r\n" } else { "\n" };
    format!("{header}{line_ending}type = \"command\"{line_ending}command = {command}")
}

/// Returns the text of `document` with `entry` restored: at its original position if that still exists,
/// otherwise at the end of its event's list.
pub(super) fn restore_entry(
    file: &AgentConfigFile,
    document: &Document,
    extracted: &ExtractedText,
    entry: &HookEntry,
    id: &str,
) -> Result<String> {
    let digest = entry.compute_digest();
    let count_duplicates = |document: &Document| {
        let found = file.find_user_defined_entries(document);
        let entries = found
            .iter()
            .map(|found| HookEntry::from_found(file.agent, found));
        entries
            .filter(|entry| entry.compute_digest() == digest)
            .count()
    };
    if let Some(text) = restore_at_original_position(file, document, extracted, entry, id)
        && parse_text(file, &text)
            .is_ok_and(|restored| count_duplicates(&restored) == count_duplicates(document) + 1)
    {
        return Ok(text);
    }
    append_entry(file, document, entry)
}

fn restore_at_original_position(
    file: &AgentConfigFile,
    document: &Document,
    extracted: &ExtractedText,
    entry: &HookEntry,
    id: &str,
) -> Option<String> {
    let splice = |range, text: &str| {
        Some(splice_text(
            document,
            range,
            &extracted.convert_line_endings(document, text),
        ))
    };
    let command = format!("{PLACEHOLDER_COMMAND_PREFIX}{id}");
    for found in file.find_entries(document) {
        if found.entry.get_str("command") == Some(&command) {
            return splice(get_entry_range(document, found.entry), &extracted.text);
        }
    }
    if !extracted.text.starts_with('{') {
        let (text, placeholder_comment) =
            (document.text(), format!("{PLACEHOLDER_COMMENT_PREFIX}{id}"));
        let ends_line =
            |end: usize| text[end..].is_empty() || text[end..].starts_with(['\r', '\n']);
        let (start, _) = text
            .match_indices(&placeholder_comment)
            .find(|(offset, _)| ends_line(offset + placeholder_comment.len()))?;
        return splice(start..start + placeholder_comment.len(), &extracted.text);
    }
    let (list, index) = find_insertion_point(file, document, extracted, entry)?;
    let separator = if extracted.was_only_element() || extracted.separator.is_empty() {
        format!(",{}", extracted.separator)
    } else {
        extracted.separator.clone()
    };
    let items = list.items();
    let (offset, text) = if items.is_empty() {
        let leading_whitespace = if extracted.was_only_element() {
            &extracted.separator
        } else {
            ""
        };
        (
            list.start_offset() + 1,
            [
                leading_whitespace,
                &extracted.text,
                &extracted.trailing_comma,
            ]
            .concat(),
        )
    } else if index == 0 {
        (items[0].start_offset(), extracted.text.clone() + &separator)
    } else {
        (
            items[index - 1].value.span().end,
            separator + &extracted.text,
        )
    };
    splice(offset..offset, &text)
}

/// Returns the list that `entry` was extracted from and the index to insert it at, based on its neighbours.
fn find_insertion_point<'d>(
    file: &AgentConfigFile,
    document: &'d Document,
    extracted: &ExtractedText,
    entry: &HookEntry,
) -> Option<(&'d Node, usize)> {
    let event_list = document
        .root
        .get_path(&get_event_list_path(file, document, entry))?;
    let mut lists = vec![(0, event_list)];
    if file.agent.layout == HookLayout::Grouped {
        lists.clear();
        for (group_index, group) in event_list.elements().enumerate() {
            if get_matcher(group) == entry.matcher.as_deref() {
                lists.extend(group.get("hooks").map(|list| (group_index, list)));
            }
        }
    }
    lists.retain(|(_, list)| list.is_list() && list.is_bracketed());
    lists.sort_by_key(|(group_index, _)| group_index.abs_diff(extracted.group_index));
    for (_, list) in &lists {
        let digests: Vec<String> = list.elements().map(compute_element_digest).collect();
        let has_previous = extracted
            .previous_digest
            .as_ref()
            .is_some_and(|expected| digests.contains(expected));
        let mut candidate_indices = Vec::new();
        for index in 0..=digests.len() {
            let previous = index.checked_sub(1).map(|previous| &digests[previous]);
            let matches_neighbours = match (&extracted.previous_digest, &extracted.next_digest) {
                (None, None) => digests.is_empty(),
                (Some(expected), _) if has_previous => previous == Some(expected),
                (_, expected) => expected.is_some() && digests.get(index) == expected.as_ref(),
            };
            if matches_neighbours {
                candidate_indices.push(index);
            }
        }
        if let Some(index) = candidate_indices
            .into_iter()
            .min_by_key(|index| index.abs_diff(extracted.index))
        {
            return Some((list, index));
        }
    }
    // The neighbours have changed. Use the nearest group that contains only user-defined entries.
    let entries = file.find_entries(document);
    let is_managed_group = |list: &Node| {
        file.agent.layout == HookLayout::Grouped
            && entries.iter().any(|found| {
                found.owner != EntryOwner::User
                    && list
                        .elements()
                        .any(|element| std::ptr::eq(element, found.entry))
            })
    };
    let (_, list) = lists
        .into_iter()
        .find(|(_, list)| !is_managed_group(list))?;
    Some((list, extracted.index.min(list.items().len())))
}

/// Returns the key path of the list for the event of `entry`.
fn get_event_list_path<'e>(
    file: &AgentConfigFile,
    document: &Document,
    entry: &'e HookEntry,
) -> Vec<&'e str> {
    let mut keys = Vec::from_iter(file.find_hooks_key(&document.root));
    if file.agent.layout != HookLayout::Typed {
        keys.push(&entry.event);
    }
    keys
}

fn append_entry(file: &AgentConfigFile, document: &Document, entry: &HookEntry) -> Result<String> {
    let element = match (file.agent.layout, &entry.matcher) {
        (HookLayout::Grouped, Some(matcher)) => {
            json!({"matcher": matcher, "hooks": [entry.fields]})
        }
        (HookLayout::Grouped, None) => json!({"hooks": [entry.fields]}),
        _ => entry.fields.clone(),
    };
    let root = &document.root;
    let mut patch = Patch::new(document);
    if file.agent.requires_version_key && root.items().is_empty() {
        patch.append_item(root, "version", 1.into());
    }
    let keys = get_event_list_path(file, document, entry);
    match root.get_path(&keys) {
        Some(list) if list.is_list() => patch.append_item(list, "", element),
        Some(other) => {
            return Err(document.type_error(other, &format!("`{}`", entry.event), "a list"));
        }
        None => patch.set_path(root, &keys, json!([element])),
    }
    patch.render_text()
}
