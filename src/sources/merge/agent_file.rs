//! Resolves a conflict in an agent's configuration file, if the user-defined content merges cleanly.

use std::collections::HashSet;

use serde_json::Value;
use similar::TextMerge;

use super::{MergeSides, UnresolvedConflict};
use crate::agents::AgentSpec;
use crate::edit::{Document, Format, Node, Patch};
use crate::sources::entries::{self, EntryOwner, FoundEntry};

/// Merges `sides`. `stash_text` is the text of `parked.json` from both sides.
pub(super) fn merge_agent_file(
    file: &AgentSpec,
    sides: &MergeSides<String>,
    stash_text: &str,
) -> Result<String, UnresolvedConflict> {
    let parse_failure = || UnresolvedConflict::in_user_content(Vec::new());
    let format = file.file_format().ok_or_else(parse_failure)?;
    let parse = |text: &String| {
        Document::parse(file.config_file, text, format).map_err(|_| parse_failure())
    };
    let documents = sides.try_map(parse)?;
    let user_content = documents
        .try_map(|document| extract_user_content(file, document).ok_or_else(parse_failure))?;
    let significant = user_content.map(|text| trim_to_significant_content(text));
    // Keep a file that has only generated content, so that the plan deletes it along with its directory.
    if sides.ours.is_empty() && significant.theirs.is_empty() {
        return Ok(sides.theirs.clone());
    }
    if significant.theirs == significant.base || significant.theirs == significant.ours {
        return Ok(sides.ours.clone());
    }
    if significant.ours == significant.base {
        return Ok(sides.theirs.clone());
    }

    // Entries that were stashed on different sides are often adjacent, which a line merge cannot resolve.
    for (kept, other) in [
        (&documents.ours, &documents.theirs),
        (&documents.theirs, &documents.ours),
    ] {
        if let Some(merged) = apply_stashed_removals(file, &documents.base, other, kept, stash_text)
        {
            return Ok(merged);
        }
    }

    let line_merge =
        TextMerge::from_lines(&user_content.base, &user_content.ours, &user_content.theirs);
    let merged = line_merge.to_string();
    // A clean line merge can still produce a duplicate key, which hides one side's value.
    if !line_merge.is_conflicted()
        && parse(&merged).is_ok_and(|merged| has_no_new_defects(&merged, &documents))
    {
        return Ok(merged);
    }
    let mut search_terms = Vec::new();
    if let Some(conflict) = super::conflict_markers::split_conflict_sides(&merged) {
        let lines = conflict.map(|text| {
            HashSet::<&str>::from_iter(text.lines().map(|line| line.trim().trim_end_matches(',')))
        });
        search_terms.extend(
            lines
                .ours
                .symmetric_difference(&lines.theirs)
                .map(|line| (*line).to_owned()),
        );
    }
    Err(UnresolvedConflict::in_user_content(search_terms))
}

/// Returns `text` trimmed, or "" if it is an empty map or has only the `version` that some agents require.
fn trim_to_significant_content(text: &str) -> &str {
    let mut compact = text.to_owned();
    compact.retain(|c| !c.is_whitespace() && !"{}\u{feff}".contains(c));
    let is_effectively_empty = ["", "\"version\":1"].contains(&compact.as_str());
    if is_effectively_empty {
        ""
    } else {
        text.trim()
    }
}

fn get_entry_identity(found: &FoundEntry<'_>) -> Value {
    Value::from(vec![found.native_event.into(), found.entry.to_value()])
}

/// Returns the text of `kept` without the entries that `other` stashed. Returns `None` if `other` stashed
/// nothing, or made any other change to the user-defined content.
fn apply_stashed_removals<'d>(
    file: &AgentSpec,
    base: &'d Document,
    other: &'d Document,
    kept: &'d Document,
    stash_text: &str,
) -> Option<String> {
    let find = |document: &'d Document| entries::find_entries(file, &document.root, file.hooks_key);
    let remaining: HashSet<Value> = find(other).iter().map(get_entry_identity).collect();
    let mut removed = Vec::new();
    for found in find(base) {
        let is_in_stash = found
            .get_command(file)
            .is_some_and(|command| stash_text.contains(&Value::from(command).to_string()));
        if found.owner == EntryOwner::User
            && is_in_stash
            && !remaining.contains(&get_entry_identity(&found))
        {
            removed.push(get_entry_identity(&found));
        }
    }
    // Keep the list that contained a stashed entry, so that the entry can be restored into it.
    let remove_stashed_entries = |document: &'d Document| {
        let mut patch = Patch::new(document);
        for found in find(document)
            .iter()
            .filter(|found| removed.contains(&get_entry_identity(found)))
        {
            let &(list, index) = found.node_path.last()?;
            patch.remove_item(list, index);
        }
        patch.render_text().ok()
    };
    let parse = |text: String| Document::parse(file.config_file, &text, file.file_format()?).ok();
    let expected = parse(extract_user_content(
        file,
        &parse(remove_stashed_entries(base)?)?,
    )?)?;
    let actual = parse(extract_user_content(file, other)?)?;
    let is_only_change = expected.root.to_value() == actual.root.to_value()
        && expected.collect_comments() == actual.collect_comments();
    if removed.is_empty() || !is_only_change {
        return None;
    }
    remove_stashed_entries(kept)
}

/// Returns the text of `document` without the generated entries and the containers that are left empty.
fn extract_user_content(file: &AgentSpec, document: &Document) -> Option<String> {
    let mut patch = Patch::new(document);
    for found in entries::find_entries(file, &document.root, file.hooks_key)
        .iter()
        .filter(|found| found.owner != EntryOwner::User)
    {
        let group = found.find_group(file).map(|(group, _)| group);
        for &(container, index) in found.node_path.iter().rev() {
            patch.remove_item(container, index);
            // A group without hooks is removed, even though it still has a matcher.
            let is_group = group.is_some_and(|group| std::ptr::eq(group, container));
            if !is_group && !patch.leaves_empty(container) {
                break;
            }
        }
    }
    let root = &document.root;
    if let Some(key) = file.hooks_key
        && let Some(hooks) = root.get(key).filter(|hooks| hooks.is_bracketed())
    {
        for (index, event) in hooks.items().iter().enumerate() {
            if event.value.is_list() && event.value.items().is_empty() {
                patch.remove_item(hooks, index);
            }
        }
        if patch.leaves_empty(hooks) {
            patch.remove_key(root, key);
        }
    }
    patch.render_text().ok()
}

/// Returns `false` if `merged` has a duplicate key or a trailing JSON comma, and neither side has any.
fn has_no_new_defects(merged: &Document, sides: &MergeSides<Document>) -> bool {
    fn has_duplicate_key(node: &Node) -> bool {
        (node.is_map() && !node.find_overridden_indices().is_empty())
            || node
                .items()
                .iter()
                .any(|item| has_duplicate_key(&item.value))
    }
    let has_defect = |document: &Document| {
        has_duplicate_key(&document.root)
            || (Format::from_path(&document.path) == Some(Format::Json)
                && document.find_trailing_comma().is_some())
    };
    !has_defect(merged) || has_defect(&sides.ours) || has_defect(&sides.theirs)
}
