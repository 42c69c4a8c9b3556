//! Resolves a conflict in a JSON or YAML file of lists, keeping both sides' changes and added comments.

use serde_json::Value;

use super::rules::MergeRuleSelector;
use super::{MergeSides, UnresolvedConflict, values, yaml_blocks};
use crate::base::text::BOM;
use crate::edit::{Document, Format, Patch};

/// Merges `sides` according to `rules`. An empty result means that the file must be deleted.
pub(super) fn merge_list_file(
    path: &str,
    sides: &MergeSides<String>,
    rules: MergeRuleSelector,
) -> Result<String, UnresolvedConflict> {
    let parse_failure = || UnresolvedConflict::in_user_content(Vec::new());
    let format = Format::from_path(path).ok_or_else(parse_failure)?;
    let parse = |text: &str| Document::parse(path, text, format).map_err(|_| parse_failure());
    let documents = sides.try_map(|text| parse(text))?;
    let parsed_values = documents.map(|document| document.root.to_value());
    let expected = values::merge_values(&[], &parsed_values.map(Some), rules)?.unwrap_or_default();
    let is_deleted = sides.ours.is_empty() || sides.theirs.is_empty();
    if is_deleted && expected.as_object().is_some_and(serde_json::Map::is_empty) {
        return Ok(String::new());
    }

    let mut candidates = Vec::new();
    if format == Format::Yaml && !is_deleted {
        let bom = if sides.ours.starts_with(BOM) {
            BOM.to_string()
        } else {
            String::new()
        };
        candidates.push(format!("{bom}{}", yaml_blocks::merge_yaml_text(&documents)));
    }
    candidates.extend(
        [&sides.ours, &sides.theirs]
            .into_iter()
            .filter(|text| !text.is_empty())
            .cloned(),
    );
    let mut dropped_comments = Vec::new();
    for candidate in candidates {
        let Some(merged) = parse(&candidate)
            .ok()
            .and_then(|candidate| sync_to_value(&candidate, &expected))
        else {
            continue;
        };
        dropped_comments = find_dropped_comments(&documents, &merged);
        if dropped_comments.is_empty() {
            return Ok(merged);
        }
    }
    Err(UnresolvedConflict::in_user_content(dropped_comments))
}

fn sync_to_value(candidate: &Document, expected: &Value) -> Option<String> {
    let mut patch = Patch::new(candidate);
    patch.sync_container(&candidate.root, expected);
    patch.render_text().ok()
}

/// Returns the comments that either side added and that are missing from `merged`.
fn find_dropped_comments(documents: &MergeSides<Document>, merged: &str) -> Vec<String> {
    let base_comments = documents.base.collect_comments();
    let mut added = [
        documents.ours.collect_comments(),
        documents.theirs.collect_comments(),
    ]
    .concat();
    added.retain(|comment| !base_comments.contains(comment) && !merged.contains(comment));
    added.into_iter().map(str::to_owned).collect()
}
