//! Tests several long contexts on an agent that truncates the context of each entry.

use serde_json::Value;

use super::loaded_entries::{LoadedEntries, PROJECT_SETTINGS};

use super::fixture::{HookFixture, POST_TOOL_USE, Runner};
use crate::support::CommandOutput;

const MAX_CONTEXT_LENGTH: usize = 10_000;

fn build_print_script(letter: char, count: usize) -> String {
    format!("head -c {count} /dev/zero | tr '\\0' {letter}")
}

fn extract_context(output: &CommandOutput) -> String {
    let response: Value = output.stdout.parse().unwrap_or_default();
    let context = response["hookSpecificOutput"]["additionalContext"].as_str();
    context.unwrap_or_default().to_owned()
}

/// Runs all `SessionStart` entries in parallel, as Claude Code does, and returns the context of each.
fn run_session_start_entries(fixture: &HookFixture) -> Vec<String> {
    let entries = LoadedEntries::load(&fixture.project, PROJECT_SETTINGS, "SessionStart");
    std::thread::scope(|scope| {
        let spawn_entry = |index| {
            let mut shell = entries.build_command(index);
            scope.spawn(move || {
                extract_context(
                    &CommandOutput::capture(&mut shell, r#"{"session_id":"s"}"#)
                        .assert_exit_code(0),
                )
            })
        };
        let threads: Vec<_> = (0..entries.command_lines.len()).map(spawn_entry).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
fn session_start_delivers_each_context_in_full_and_runs_each_hook_once() {
    for (runner, letters, entry_count) in [
        (Runner::Direct, "a", 1),
        (Runner::Native, "abc", 4),
        (Runner::Direct, "abcd", 4),
        (Runner::Direct, "abcde", 8),
        (Runner::Direct, "abcdefghi", 8),
    ] {
        let build_script =
            |letter| format!("{}; printf x >>runs", build_print_script(letter, 6000));
        let scripts: Vec<_> = letters
            .chars()
            .map(|letter| (letter.to_string(), build_script(letter)))
            .collect();
        let hooks: Vec<_> = scripts
            .iter()
            .map(|(id, script)| (&**id, "session_start", "", &**script))
            .collect();
        let fixture = HookFixture::new(runner, &["claude"], &hooks);
        for _ in 0..2 {
            let contexts = run_session_start_entries(&fixture);
            assert_eq!(contexts.len(), entry_count);
            assert!(
                contexts
                    .iter()
                    .all(|context| context.len() <= MAX_CONTEXT_LENGTH)
            );
            let mut text = contexts.concat();
            if let Some((head, path)) = text
                .split_once("\n\nThe hooks returned more context than fits here. Read the rest in ")
            {
                assert!(letters.len() > entry_count);
                text = head.to_owned() + &std::fs::read_to_string(path).unwrap();
            }
            assert!(
                text == String::from_iter(scripts.iter().map(|(id, _)| id.repeat(6000))),
                "{letters}"
            );
            assert_eq!(fixture.take_file("runs").len(), letters.len());
        }
    }
}

#[test]
fn post_tool_use_writes_excess_context_to_file() {
    let (first, second) = (build_print_script('a', 6000), build_print_script('b', 6000));
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude"],
        &[
            ("a", POST_TOOL_USE, "", &first),
            ("b", POST_TOOL_USE, "", &second),
        ],
    );
    let context = extract_context(&fixture.send_sample("claude", POST_TOOL_USE));
    assert!(context.starts_with(&"a".repeat(6000)) && context.len() <= MAX_CONTEXT_LENGTH);
    let (_, path) = context.split_once("Read the rest in ").unwrap();
    assert!(std::fs::read_to_string(path).unwrap() == "b".repeat(6000));
}
