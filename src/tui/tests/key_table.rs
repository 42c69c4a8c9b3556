//! Tests of the key bindings, and the generator of docs/keys.md.

use strum::IntoEnumIterator;

use crate::tui::input::action::Focus;
use crate::tui::input::keys::{self, KEY_BINDINGS};

const KEYS_PAGE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
const INTRODUCTION: &str = "\
<!-- Generated from src/tui/input/keys.rs by `UPDATE_DOCS=1 cargo test`. -->
# Keys

The footer shows the main keys for the current selection, and `?` opens a menu of all available actions.
[The terminal UI](ui.md) explains the views.
";
const MOUSE_SECTION: &str = "
## Mouse

A click selects a cell, a row, a file or a tab, and presses a key in the footer. A second click on the same cell or row
toggles it. The wheel scrolls the pane under the pointer. To select text, hold Shift in most terminals.
";

#[test]
fn keys_page_is_up_to_date() {
    let mut page = INTRODUCTION.to_owned();
    for (heading, bindings) in KEY_BINDINGS {
        page += &format!("\n## {heading}\n\n| Key | Action |\n|---|---|\n");
        for binding in bindings.iter().filter(|binding| !binding.help.is_empty()) {
            page += &format!(
                "| `{}` | {} |\n",
                binding.keys.join("` `"),
                binding.help.replace("$EDITOR", "`$EDITOR`")
            );
        }
    }
    page += MOUSE_SECTION;
    if std::env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
        std::fs::write(KEYS_PAGE_PATH, &page).unwrap();
    }
    let stored = std::fs::read_to_string(KEYS_PAGE_PATH)
        .unwrap()
        .replace("\r\n", "\n");
    assert_eq!(stored, page, "run `UPDATE_DOCS=1 cargo test`");
}

#[test]
fn each_action_has_help_text() {
    for binding in keys::iter_all_bindings() {
        assert!(
            keys::iter_all_bindings()
                .any(|other| other.action == binding.action && !other.help.is_empty()),
            "{:?}",
            binding.action
        );
    }
}

#[test]
fn each_key_has_one_action_per_focus() {
    for focus in Focus::iter() {
        let mut actions_by_key = std::collections::HashMap::new();
        for binding in keys::iter_bindings(focus) {
            for key in binding.keys {
                assert_eq!(
                    *actions_by_key.entry(key).or_insert(binding.action),
                    binding.action,
                    "{key} in {focus:?}"
                );
            }
        }
    }
}
