//! Reads a command, a pattern or a message as its author typed it. YAML gives a meaning to parts of such texts,
//! and drops them from the value.

use crate::base::Result;
use crate::edit::{Document, Node};
use crate::shell::split::split_command_line;

const QUOTE_HINT: &str = "put the whole text in single quotes";
/// A line break before this column is not the result of wrapping.
const MIN_WRAP_COLUMN: usize = 72;
/// Words that are far more likely to start a command than to be an argument.
const COMMAND_WORDS: &str =
    "! [ [[ cargo cd echo exit export for git go grep if make npm npx pnpm set test while";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LiteralKind {
    Command,
    /// A pattern for a command, a path or a branch.
    Pattern,
    Regex,
    Prose,
}

/// Returns the text of the scalar `node` under `key`. Fails if YAML has read something else.
pub(super) fn read_literal<'d>(
    document: &'d Document,
    node: &'d Node,
    key: &str,
    kind: LiteralKind,
) -> Result<&'d str> {
    let source = document.get_source(node);
    // A preset's value has no source text.
    if let (Some(text), "") = (node.as_str(), source) {
        return Ok(text);
    }
    reject_dropped_property(document, node, key)?;
    let text = match node.as_str() {
        Some(text) => text,
        None if node.is_list() || node.is_map() || source.is_empty() || source.starts_with('*') => {
            let error = document.type_error(node, &format!("`{key}`"), "a string");
            return Err(error.with_hint(QUOTE_HINT));
        }
        // A number, a boolean or null.
        None => source,
    };
    let reject = |cause: String, hint| Err(document.error_at_node(node, cause).with_hint(hint));
    if let Some(comment) = document.find_terminating_comment(node)
        && is_part_of_text(comment, text, kind)
    {
        let cause = format!("YAML reads `{comment}` as a comment, and drops it from `{key}`");
        return reject(cause, QUOTE_HINT);
    }
    if source.starts_with('"') && source.contains("\\b") && text.contains('\u{8}') {
        let cause = format!("in double quotes, YAML reads the `\\b` in `{key}` as a backspace");
        return reject(cause, QUOTE_HINT);
    }
    if source.starts_with('|') || kind == LiteralKind::Prose {
        return Ok(text);
    }
    let is_joined = match kind {
        LiteralKind::Command => has_joined_commands(document, node),
        _ => source.contains('\n') && !source.starts_with('>'),
    };
    if is_joined {
        let hint = match kind {
            LiteralKind::Command => {
                "for several commands, start the text with `|` on the key's line; for one, end each line with `\\` there"
            }
            _ => "write each item on one line that starts with `- `",
        };
        return reject(format!("YAML joins the lines of `{key}` into one"), hint);
    }
    Ok(text)
}

/// Fails if YAML has read the start of the text of `node` as a tag or an anchor.
pub(super) fn reject_dropped_property(document: &Document, node: &Node, key: &str) -> Result<()> {
    let is_name_character = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    for property in document.list_properties(node) {
        let role = match property.strip_prefix('&') {
            Some(name) if name.chars().all(is_name_character) => continue,
            Some(_) => "an anchor",
            None if property == "!!str" => continue,
            None => "a tag",
        };
        let cause = format!("YAML reads `{property}` as {role}, and drops it from `{key}`");
        return Err(document.error_at_node(node, cause).with_hint(QUOTE_HINT));
    }
    Ok(())
}

/// Returns whether the author evidently meant `comment`, which follows the unquoted `text`, as part of it.
fn is_part_of_text(comment: &str, text: &str, kind: LiteralKind) -> bool {
    match kind {
        // A shell reads the same comment, unless it is quoted or escaped.
        LiteralKind::Command => text.ends_with('\\') || split_command_line(text).is_err(),
        LiteralKind::Pattern => false,
        LiteralKind::Regex | LiteralKind::Prose => {
            comment[1..].starts_with(|c: char| !c.is_whitespace())
        }
    }
}

/// Returns whether YAML folds a line break in the command `node` that a shell needs.
fn has_joined_commands(document: &Document, node: &Node) -> bool {
    let source = document.get_source(node);
    let is_block = source.starts_with('>');
    let lines = Vec::from_iter(source.lines().skip(usize::from(is_block)));
    let before = &document.text()[..node.start_offset()];
    let first_column = before.rsplit('\n').next().map_or(0, str::len);
    let get_indentation = |line: &str| line.len() - line.trim_start().len();
    lines
        .array_windows()
        .enumerate()
        .any(|(index, [line, next])| {
            // A folded block keeps the line breaks around a line that is indented further.
            let is_indented = |line: &str| get_indentation(line) > get_indentation(lines[0]);
            let is_kept = is_block && (is_indented(line) || is_indented(next));
            let is_escaped = source.starts_with('"') && line.ends_with('\\');
            let width = line.len()
                + if index == 0 && !is_block {
                    first_column
                } else {
                    0
                };
            !is_kept && !is_escaped && is_command_boundary(line.trim(), width, next.trim())
        })
}

/// Returns whether `next` evidently does not continue `line`, which is `width` columns wide.
fn is_command_boundary(line: &str, width: usize, next: &str) -> bool {
    let Some(word) = next
        .split(' ')
        .next()
        .filter(|_| !line.is_empty() && !next.is_empty())
    else {
        return false;
    };
    if line.ends_with('\\') || line.starts_with('#') || word.starts_with('#') {
        return true;
    }
    // A script below a variable, such as `"$HOOK_PROJECT"/check.sh`.
    let is_script =
        word.trim_prefix('"').starts_with('$') && word.trim_suffix('"').ends_with(".sh");
    let last_word = line.rsplit(' ').next().unwrap_or(line);
    let is_continued = line.ends_with(['&', '|', ';', '(', '{', ','])
        || matches!(last_word, "then" | "do" | "else" | "in")
        || word.starts_with(['-', '&', '|', '>', '<', '"', '\'', '$', ')']) && !is_script;
    let is_argument =
        !is_script && word.contains(['.', '*']) && !word.starts_with('.') && !word.ends_with(".sh");
    let is_command = crate::shell::wildcard::is_in_word_list(word, COMMAND_WORDS);
    !is_continued && !is_argument && (is_command || width + word.len() < MIN_WRAP_COLUMN)
}
