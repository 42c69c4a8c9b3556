//! Merges the text of two block-style YAML documents, preserving each item's comments and layout.
//! The caller verifies that the result has the expected value.

use std::collections::HashMap;

use super::MergeSides;
use super::values::{list_named_items, merge_key_order};
use crate::edit::{Document, Node};

/// The complete lines of one item, including the comments and blank lines above it.
#[derive(Clone, Copy)]
struct YamlBlock<'d> {
    text: &'d str,
    start: usize,
    end: usize,
    value: &'d Node,
}

/// A block split into the lines before its first item, the lines of each item, and the remaining lines.
#[derive(Default)]
struct BlockSections<'d> {
    head: &'d str,
    items: Vec<(String, YamlBlock<'d>)>,
    tail: &'d str,
}

pub(super) fn merge_yaml_text(documents: &MergeSides<Document>) -> String {
    let root_blocks = documents.map(|document| {
        let text = document.text();
        Some(YamlBlock {
            text,
            start: 0,
            end: text.len(),
            value: &document.root,
        })
    });
    let mut output = String::new();
    merge_block(&root_blocks, true, &mut output);
    output
}

fn merge_block(sides: &MergeSides<Option<YamlBlock<'_>>>, is_root: bool, output: &mut String) {
    let lines = sides.map(|side| side.map_or("", |block| &block.text[block.start..block.end]));
    if let Some(changed) = lines.pick_changed_side() {
        return push_lines(output, changed);
    }
    let sections = sides.try_map(|side| match side {
        Some(block) => block.split_sections(is_root).ok_or(()),
        None => Ok(BlockSections::default()),
    });
    let (Ok(sections), Some(_), Some(_)) = (sections, sides.ours, sides.theirs) else {
        return push_lines(
            output,
            if sides.ours.is_some() {
                lines.ours
            } else {
                lines.theirs
            },
        );
    };
    let heads = sections.map(|sections| sections.head);
    push_lines(output, heads.pick_changed_side().unwrap_or(&heads.ours));
    let by_name = sections.map(|sections| {
        HashMap::<&str, YamlBlock<'_>>::from_iter(
            sections
                .items
                .iter()
                .map(|(name, block)| (name.as_str(), *block)),
        )
    });
    for name in merge_key_order(&sections.map(|sections| {
        sections
            .items
            .iter()
            .map(|(name, _)| name.as_str())
            .collect()
    })) {
        merge_block(
            &by_name.map(|items| items.get(name).copied()),
            false,
            output,
        );
    }
    let tails = sections.map(|sections| sections.tail);
    push_lines(output, tails.pick_changed_side().unwrap_or(&tails.ours));
}

/// Appends `lines` to `output`, after a line break if needed. A file's last line may have none.
fn push_lines(output: &mut String, lines: &str) {
    if !lines.is_empty() && !output.is_empty() && !output.ends_with('\n') {
        output.push_str(if output.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        });
    }
    output.push_str(lines);
}

impl<'d> YamlBlock<'d> {
    /// Splits the block into sections. Returns `None` if an item shares a line with other content.
    fn split_sections(&self, is_root: bool) -> Option<BlockSections<'d>> {
        let text = self.text;
        let Some(first_item) = self.value.items().first() else {
            return is_root.then(|| BlockSections {
                head: text,
                ..BlockSections::default()
            });
        };
        let value = self.value.to_value();
        let names = list_named_items(Some(&value));
        let line_start =
            |offset: usize| Some(text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1));
        let mut start = line_start(first_item.start_offset())?;
        let is_indented =
            text[start..first_item.start_offset()].trim().is_empty() && !self.value.is_bracketed();
        if !is_indented || start < self.start || names.len() != self.value.items().len() {
            return None;
        }
        // Attach preceding comments to the first item, except at the root, where they describe the file.
        while !is_root && start > self.start {
            let previous_line_start = line_start(start - 1)?;
            if !text[previous_line_start..start].trim().is_empty()
                && !text[previous_line_start..start].trim().starts_with('#')
            {
                break;
            }
            start = previous_line_start;
        }
        let mut sections = BlockSections {
            head: text.get(self.start..start)?,
            ..BlockSections::default()
        };
        for ((name, _), item) in names.into_iter().zip(self.value.items()) {
            let value_end = item.value.span().end.max(start);
            let end = text
                .get(value_end..)?
                .find('\n')
                .map_or(text.len(), |newline_offset| value_end + newline_offset + 1);
            sections.items.push((
                name,
                YamlBlock {
                    text,
                    start,
                    end,
                    value: &item.value,
                },
            ));
            start = end;
        }
        sections.tail = text.get(start..self.end)?;
        Some(sections)
    }
}
