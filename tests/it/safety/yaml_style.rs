//! Tests that generated YAML is idiomatic, and that strings parse back to their original values.

use hookboard::edit::{Document, Format, Patch};
use serde_json::{Value, json};

use super::*;

fn edit_yaml(text: &str, change: impl Fn(&Document, &mut Patch<'_>)) -> String {
    let document = Document::parse("hookboard.yml", text, Format::Yaml).unwrap();
    let mut patch = Patch::new(&document);
    change(&document, &mut patch);
    patch.render_text().unwrap()
}

fn set_yaml_value(text: &str, keys: &[&str], value: Value) -> String {
    edit_yaml(text, |document, patch| {
        patch.set_path(&document.root, keys, value.clone())
    })
}

#[test]
fn new_yaml_file_uses_style_of_documentation() {
    let mut text = set_yaml_value("# Hooks\n", &["agents"], json!(["claude", "codex"]));
    let format_hook = json!({"event": "post_tool_use", "matcher": "Edit|Write", "paths": ["*.py"], "run": "ruff format \"$@\""});
    text = set_yaml_value(&text, &["hooks", "format"], format_hook);
    text = set_yaml_value(
        &text,
        &["hooks", "tests"],
        json!({"run": "cd app\n\nmake test\n", "timeout": 300}),
    );
    text = set_yaml_value(
        &text,
        &["hooks", "quoted"],
        json!({"run": "\"$HOME/x\" go"}),
    );
    text = set_yaml_value(&text, &["share"], json!([".claude/settings.json"]));
    text = set_yaml_value(
        &text,
        &["muted"],
        json!([{"id": "format", "agent": "codex"}]),
    );
    let expected = r#"# Hooks
agents: [claude, codex]
hooks:
  format:
    event: post_tool_use
    matcher: Edit|Write
    paths: ["*.py"]
    run: ruff format "$@"
  tests:
    run: |
      cd app

      make test
    timeout: 300
  quoted:
    run: '"$HOME/x" go'
share: [.claude/settings.json]
muted:
  - {id: format, agent: codex}
"#;
    assert_eq!(text, expected);
}

#[test]
fn yaml_string_round_trips_and_removal_restores_file() {
    let command_lines = [
        "true",
        "no",
        "1e3",
        "2027-01-04",
        "1:30",
        ".inf",
        "~",
        "a: b",
        "a #b",
        "a:",
        " a",
        "a ",
        "- a",
        "*a",
        "&a",
        "!a",
        "[ -f a ] && b",
        "{ a; }",
        "'a' \"b\"",
        "a\tb",
        "a\u{85}b",
        "a\nb",
        "a\nb\n",
        "a\n\n",
        " a\nb",
        "a\n  b\n#c",
        "a\r\nb",
        "a\n---\nb",
        "./é ✓",
        "<<",
        "=",
        "",
    ];
    let files = with_windows_variants(&[
        "hooks:\n  a:\n    run: b\n",
        "hooks:\n    a:\n        run: b # why\n            # indented\n",
        "hooks:\n  a:\n    run: | # why\n      b\n      c\nagents: [claude]",
        "hooks:\n  a:\n    run: b",
        "hooks: {a: {run: b}}\n",
    ]);
    for (file, command_line) in files
        .iter()
        .flat_map(|file| command_lines.map(|command_line| (file, command_line)))
    {
        let read_run_command = |text: &str, id: &str| {
            let parsed: Value = serde_yaml::from_str(text.trim_start_matches('\u{feff}')).unwrap();
            parsed["hooks"][id]["run"].clone()
        };
        let added = set_yaml_value(file, &["hooks", "new"], json!({"run": command_line}));
        assert_eq!(read_run_command(&added, "new"), command_line, "{added}");
        let removed = edit_yaml(&added, |document, patch| {
            patch.remove_key(document.root.get("hooks").unwrap(), "new");
        });
        assert_eq!(&removed, file, "{added}");
        let replaced = set_yaml_value(file, &["hooks", "a", "run"], command_line.into());
        assert_eq!(read_run_command(&replaced, "a"), command_line, "{replaced}");
        assert_eq!(
            replaced.contains("# why"),
            file.contains("# why"),
            "{replaced}"
        );
    }
}
