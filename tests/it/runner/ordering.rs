//! Tests hooks that edit the files of a call.

use serde_json::{Value, json};

use super::session::*;

/// Returns a hook that reads a file, waits, and writes it back with `id` appended.
fn build_formatter(id: &str, keys: &str, delay: &str) -> String {
    let command = format!(r#"text=$(cat "$1"); sleep {delay}; echo "$text {id}" >"$1""#);
    format_hook(id, POST_TOOL_USE, keys, &command)
}

fn build_write_fields(path: &str) -> Value {
    json!({"tool_name": "Write", "tool_input": {"file_path": path}})
}

#[test]
fn formatters_of_one_file_run_in_order_of_hook_file() {
    let session = Session::new(&[
        build_formatter("z", "paths: ['*.py']", "0.3"),
        build_formatter("m", "matcher: Write", "0.1"),
        build_formatter("a", "paths: [/a.py]", "0"),
    ])
    .with_local_hooks(&[build_formatter("b", "", "0")]);
    session.project.write_file("a.py", "text");
    session.send_event(PROJECT, POST_TOOL_USE, &build_write_fields("a.py"));
    assert_eq!(session.project.read_file("a.py"), "text z m a b\n");
}

#[test]
fn formatters_of_two_entries_keep_both_edits() {
    let session = &Session::new(&[build_formatter("team", "", "0.3")])
        .with_global_hooks(&[build_formatter("own", "", "0.3")]);
    session.project.write_file("a.py", "text");
    std::thread::scope(|threads| {
        for flags in [PROJECT, GLOBAL] {
            threads.spawn(|| session.send_event(flags, POST_TOOL_USE, &build_write_fields("a.py")));
        }
    });
    let text = session.project.read_file("a.py");
    assert!(text.contains("team") && text.contains("own"), "{text}");
}

#[test]
fn hooks_with_different_files_run_concurrently() {
    let build_hook = |id: &str, other_id: &str| {
        let command = format!("touch ~/{id}; until [ -e ~/{other_id} ]; do sleep 0.01; done");
        format_hook(id, POST_TOOL_USE, &format!("paths: [{id}]"), &command)
    };
    let session = Session::new(&[build_hook("a", "b"), build_hook("b", "a")]);
    session.project.write_file("a", "").write_file("b", "");
    let fields = json!({"tool_name": "Edit", "tool_input": {"file_path": ["a", "b"]}});
    assert!(
        session
            .send_event(PROJECT, POST_TOOL_USE, &fields)
            .is_null()
    );
    assert_eq!(session.take_log_records().len(), 2);
}

#[test]
fn command_with_file_arguments_is_skipped_without_files() {
    let session = Session::new(&[
        format_hook("format", POST_TOOL_USE, "", r#"echo format "$@" >>~/runs"#),
        format_hook("count", POST_TOOL_USE, "", "echo count >>~/runs"),
    ]);
    let patch = "*** Begin Patch\n*** Delete File: gone.py\n*** End Patch";
    for fields in [
        json!({"tool_name": "apply_patch", "tool_input": {"command": patch}}),
        build_write_fields("failed.py"),
        build_shell_fields("ls"),
        json!({"tool_name": "mcp__db__query", "tool_input": {}}),
    ] {
        session.send_event(PROJECT, POST_TOOL_USE, &fields);
        assert_eq!(session.take_output("runs"), "count\n", "{fields}");
    }
}
