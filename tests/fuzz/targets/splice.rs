//! In any JSON, TOML or YAML, adding an item only inserts text, and removing it restores the original. The
//! first byte selects the format, and the second the container.

#![no_main]

use hookboard::edit::{Document, Format, Node, Patch};
use serde_json::json;

const KEY: &str = "added";

fn collect_container_paths(node: &Node, index_path: Vec<usize>, paths: &mut Vec<Vec<usize>>) {
    if node.is_list() || node.is_map() {
        for (index, item) in node.items().iter().enumerate() {
            collect_container_paths(&item.value, [&index_path[..], &[index]].concat(), paths);
        }
        paths.push(index_path);
    }
}

fn get_node<'d>(document: &'d Document, index_path: &[usize]) -> Option<&'d Node> {
    index_path.iter().try_fold(&document.root, |node, index| {
        Some(&node.items().get(*index)?.value)
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [format, container_selector, text @ ..] = bytes else {
        return;
    };
    let format = [Format::Json, Format::Toml, Format::Yaml][usize::from(*format) % 3];
    let Some(old) = str::from_utf8(text)
        .ok()
        .and_then(|text| Document::parse("file", text, format).ok())
    else {
        return;
    };
    let _ = (old.first_comment_offset(), old.find_trailing_comma());
    let mut paths = Vec::new();
    collect_container_paths(&old.root, Vec::new(), &mut paths);
    let index_path = &paths[usize::from(*container_selector) % paths.len()];
    let container = get_node(&old, index_path).unwrap();

    // YAML's aliases and TOML's dotted keys may make an edit fail. In JSON, every edit succeeds.
    let render_patch = |patch: &Patch<'_>| match patch.render_text() {
        Ok(text) => Some(Document::parse("file", &text, format).unwrap()),
        Err(error) if format == Format::Json => panic!("{error}"),
        Err(_) => None,
    };
    for index in 0..container.items().len().min(4) {
        let (mut removal, mut replacement) = (Patch::new(&old), Patch::new(&old));
        removal.remove_item(container, index);
        replacement.replace_item(container, index, json!({"a": ["b"]}));
        let mut multiline_replacement = Patch::new(&old);
        multiline_replacement.replace_item(container, index, "a: b\n  # c\n".into());
        let _ = (
            render_patch(&removal),
            render_patch(&replacement),
            render_patch(&multiline_replacement),
        );
    }

    if container.get(KEY).is_some() || old.is_blank() {
        return;
    }
    let mut patch = Patch::new(&old);
    let is_expanded = patch.would_expand(container);
    patch.append_item(
        container,
        if container.is_map() { KEY } else { "" },
        json!({"command": "a \"b\" 'c'"}),
    );
    let Some(new) = render_patch(&patch).filter(|_| format != Format::Yaml) else {
        return;
    };
    let mut rest = new.text().bytes();
    assert!(
        old.text()
            .bytes()
            .all(|byte| rest.any(|other| other == byte)),
        "{:?}",
        new.text()
    );

    let Some(container) =
        get_node(&new, index_path).filter(|container| !container.items().is_empty())
    else {
        return;
    };
    let mut patch = Patch::new(&new);
    patch.remove_item(
        container,
        container
            .find_key_index(KEY)
            .unwrap_or(container.items().len() - 1),
    );
    if is_expanded {
        patch.collapse_brackets(container);
    }
    if let Some(restored) = render_patch(&patch) {
        assert_eq!(
            restored.text(),
            old.text(),
            "after the intermediate text {:?}",
            new.text()
        );
    }
});
