//! Creates the override file and its `integrations` key if they are missing. A comment marks each as
//! managed, so that it is removed together with the last managed content.

use serde_json::{Map, Value};

use super::{HOOKBOARD_KEY, INTEGRATIONS_KEY, format_1, is_suppression_entry};
use crate::base::Result;
use crate::base::text::BOM;
use crate::edit::{Format, Node, Patch};
use crate::store::{Snapshot, paths};

const OVERRIDES_HEADER: &str =
    "# hookboard's choices for single agents. Change them with `hookboard`, or here.";
const ADDED_KEY_COMMENT: &str = "  # added by hookboard";

/// Returns the text of the override file, including any byte order mark.
pub(super) fn read_overrides_text(snapshot: &Snapshot) -> Result<String> {
    match snapshot.read_file(paths::OVERRIDES)? {
        Some(content) => Ok(content.to_text(paths::OVERRIDES)?.to_owned()),
        None => Ok(String::new()),
    }
}

pub(super) fn ensure_file_exists(snapshot: &mut Snapshot) {
    if !snapshot.exists(paths::OVERRIDES) {
        snapshot.stage_text(paths::OVERRIDES, &format!("{OVERRIDES_HEADER}\n"));
    }
}

pub(super) fn ensure_integrations_key(snapshot: &mut Snapshot) -> Result<()> {
    ensure_file_exists(snapshot);
    let document = snapshot.parse_document(paths::OVERRIDES, Format::Yaml)?;
    let root = &document.root;
    if root.get(INTEGRATIONS_KEY).is_some() {
        return Ok(());
    }
    let index = root
        .find_key_index(HOOKBOARD_KEY)
        .unwrap_or(root.items().len());
    let mut patch = Patch::new(&document);
    if root.is_bracketed() {
        patch.insert_item(root, index, INTEGRATIONS_KEY, Map::new().into());
        snapshot.stage_text(paths::OVERRIDES, &patch.render_text()?);
        return Ok(());
    }
    // A patch cannot write comments, so insert a placeholder and replace it afterwards.
    let placeholder = "hookboard-comment";
    patch.insert_item(root, index, INTEGRATIONS_KEY, placeholder.into());
    let text = patch
        .render_text()?
        .replace(&format!(" {placeholder}"), ADDED_KEY_COMMENT);
    snapshot.stage_text(paths::OVERRIDES, &text);
    Ok(())
}

/// Replaces the format 1 header with the markers that [`remove_unused_scaffolding`] recognizes.
pub(super) fn replace_format_1_header(snapshot: &mut Snapshot) -> Result<()> {
    let text = read_overrides_text(snapshot)?;
    for line_ending in ["\n", "\r\n"] {
        let old_header = format!(
            "{}{line_ending}{INTEGRATIONS_KEY}:",
            format_1::FORMAT_1_HEADER.join(line_ending)
        );
        if text.contains(&format!("{old_header}{line_ending}")) {
            let new_header =
                format!("{OVERRIDES_HEADER}{line_ending}{INTEGRATIONS_KEY}:{ADDED_KEY_COMMENT}");
            snapshot.stage_text(
                paths::OVERRIDES,
                &text.replacen(&old_header, &new_header, 1),
            );
        }
    }
    Ok(())
}

/// Removes the `integrations` key, the header and the file, if hookboard added them and they are unused.
pub(super) fn remove_unused_scaffolding(snapshot: &mut Snapshot) -> Result<()> {
    let document = snapshot.parse_document(paths::OVERRIDES, Format::Yaml)?;
    let root = &document.root;
    let marked_key = format!("{INTEGRATIONS_KEY}:{ADDED_KEY_COMMENT}");
    let mut has_suppressions = false;
    for (index, item) in root.items().iter().enumerate() {
        if item.key != INTEGRATIONS_KEY {
            continue;
        }
        if item
            .value
            .items()
            .iter()
            .any(|entry| is_suppression_entry(&entry.value))
        {
            has_suppressions = true;
        } else if document.text()[item.start_offset()..].starts_with(&marked_key) {
            let text = read_overrides_text(snapshot)?.replacen(
                &marked_key,
                &format!("{INTEGRATIONS_KEY}:"),
                1,
            );
            snapshot.stage_text(paths::OVERRIDES, &text);
            if item.value.is_null() {
                snapshot.stage_edit(paths::OVERRIDES, Format::Yaml, |document, patch| {
                    patch.remove_item(&document.root, index);
                    Ok(())
                })?;
            }
            return remove_unused_scaffolding(snapshot);
        }
    }
    if has_suppressions || root.get(HOOKBOARD_KEY).is_some() {
        return Ok(());
    }
    let text = read_overrides_text(snapshot)?;
    let Some((before, after)) = text.split_once(OVERRIDES_HEADER) else {
        return Ok(());
    };
    let after = after.trim_prefix('\r');
    let rest = before.to_owned() + after.trim_prefix('\n');
    if rest.trim_start_matches(BOM).trim().is_empty() {
        snapshot.stage_deletion(paths::OVERRIDES);
    } else {
        snapshot.stage_text(paths::OVERRIDES, &rest);
    }
    Ok(())
}

/// Replaces `map` with null if `patch` empties it, which restores the original bare `key:`.
pub(super) fn clear_if_emptied(patch: &mut Patch<'_>, root: &Node, map: &Node) {
    let mut items = root.items().iter();
    if let Some(index) = items.position(|item| std::ptr::eq(&item.value, map))
        && !map.items().is_empty()
        && !map.is_bracketed()
        && patch.leaves_empty(map)
    {
        patch.replace_item(root, index, Value::Null);
    }
}
