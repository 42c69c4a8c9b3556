//! Parses the action of a hook: its `run` command or its message.

use super::locate_at_key;
use crate::base::{Error, Result, limits};
use crate::edit::{Document, Node};
use crate::protocol::output_parser::{MAX_CONTEXT_CHARS, MAX_REASON_CHARS};
use crate::protocol::{Action, Message, MessageKind};
use crate::sources::inline::literal::{LiteralKind, read_literal};

/// A hook has exactly one of these keys.
pub const ACTION_KEYS: [&str; 4] = ["run", "deny", "ask", "context"];

pub(super) fn read_action(document: &Document, hook: &Node) -> Result<Action> {
    let find_action = |key| Some((key, hook.get(key).filter(|node| !node.is_null())?));
    let mut actions = Vec::from_iter(ACTION_KEYS.into_iter().filter_map(find_action));
    actions.sort_by_key(|(_, node)| node.start_offset());
    let (key, node) = match actions[..] {
        [action] => action,
        [] => {
            let error = document.error_at_node(hook, "the hook has no action: `run` is missing");
            return Err(error.with_hint("add `run`, `deny`, `ask`, `context` or `use`"));
        }
        [(first, _), (second, node), ..] => {
            let cause = format!("the hook has two actions, `{first}` and `{second}`");
            let error = document.error_at_node(node, cause);
            return Err(error.with_hint("remove one, or write a hook for each"));
        }
    };
    let kind = MessageKind::from_key(key);
    let literal_kind = kind.map_or(LiteralKind::Command, |_| LiteralKind::Prose);
    let text = read_literal(document, node, key, literal_kind)?.trim();
    let result = match kind {
        _ if text.is_empty() => Err(Error::new(format!("`{key}` is missing or empty"))
            .with_hint("add its text, or remove the hook")),
        Some(kind) => validate_message(node, kind, text).map(|()| {
            let text = text.to_owned();
            Action::Message(Message { kind, text })
        }),
        None => validate_command(node, text).map(|()| Action::CommandLine(text.to_owned())),
    };
    result.map_err(|error| locate_at_key(document, hook, key, error))
}

fn validate_message(node: &Node, kind: MessageKind, text: &str) -> Result<()> {
    let key = kind.as_str();
    // `deny: No` is a message, but `deny: false` is an attempt to disable the rule.
    if node.as_bool().is_some() && !text.eq_ignore_ascii_case("no") {
        let error = Error::new(format!(
            "`{key}` must be a message, but `{text}` is a boolean"
        ));
        return Err(error.with_hint("write the text that the agent should receive"));
    }
    let limit = match kind {
        MessageKind::Context => MAX_CONTEXT_CHARS,
        _ => MAX_REASON_CHARS,
    };
    if text.chars().count() > limit || text.contains('\0') {
        let cause = format!("`{key}` must have no NUL character and at most {limit} characters");
        return Err(Error::new(cause).with_hint("shorten the message"));
    }
    Ok(())
}

fn validate_command(node: &Node, command_line: &str) -> Result<()> {
    let reject = |cause: String, hint| Err(Error::new(cause).with_hint(hint));
    if node.as_bool().is_some() && !matches!(command_line, "true" | "false") {
        let cause = format!("YAML reads the `run` command `{command_line}` as a boolean");
        return reject(cause, "put the command in quotes");
    }
    if command_line.contains('\0') || command_line.len() > limits::MAX_RUN_COMMAND_BYTES {
        let cause = format!(
            "a `run` command must contain no NUL character and be at most {} KiB",
            limits::MAX_RUN_COMMAND_BYTES >> 10
        );
        return reject(cause, "move it to a script, and run that");
    }
    // Text copied from a web page can contain a no-break space, which a shell treats as part of a word.
    let mut unquoted_parts = command_line.split(['"', '\'']).step_by(2);
    if unquoted_parts.any(|part| part.contains('\u{a0}')) {
        let cause = "`run` contains a no-break space (U+00A0) outside quotes".to_owned();
        return reject(cause, "replace it with a regular space");
    }
    let first_line = command_line.lines().next().unwrap_or_default();
    let is_shell = |word: &str| matches!(word, "sh" | "bash" | "dash");
    if first_line.starts_with("#!") && !first_line.split(['/', ' ']).any(is_shell) {
        let cause = format!("`run` is a shell command, so `{first_line}` would be ignored");
        return reject(cause, "move it to a script, and run that");
    }
    Ok(())
}
