//! Summaries and status describe what really changes or runs, and a write neither loses nor leaks anything.

mod checkouts;
#[cfg(unix)]
mod file_errors;
mod global_files;
mod personal_files;
mod summaries;
mod unmanaged_hooks;

use crate::support::Sandbox;

/// Returns the summary that the preview of the command `arguments` has.
#[track_caller]
fn get_summary(sandbox: &Sandbox, arguments: &str) -> String {
    let output = sandbox.run(&format!("{arguments} --json"));
    let lines: Vec<String> = serde_json::from_value(output.parse_json()["sentences"].take())
        .unwrap_or_else(|_| panic!("{output:?}"));
    lines.join("\n")
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is not in:\n{text}");
}

/// Writes `hook_file` as `hookboard.yml`, and applies it.
#[track_caller]
fn apply_hook_file(sandbox: &Sandbox, hook_file: &str) {
    sandbox.write_file("hookboard.yml", hook_file);
    sandbox.run("--apply").assert_exit_code(0);
}
