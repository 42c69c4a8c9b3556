//! Tests that calls during applies see either the old hooks or the new ones.

use std::sync::atomic::{AtomicBool, Ordering};

use super::agent_formats::assert_no_response;
use super::loaded_entries::{LoadedEntries, build_shell_payload, get_deny_reason};
use crate::support::Sandbox;

const CHANGES: [&str; 8] = [
    "add project-guard",
    "add ../extension",
    "new second --event pre_tool_use --run true",
    "new personal --local --event pre_tool_use --run true",
    "remove project-guard",
    "remove sample",
    "remove personal --local",
    "remove second",
];

#[test]
fn calls_during_applies_get_no_error_and_lose_no_deny() {
    for fallback in [false, true] {
        let project = Sandbox::repository();
        let hook =
            r#"check: {event: pre_tool_use, run: '[ "$HOOK_COMMAND" = ls ]', on_failure: deny}"#;
        project.add_extension("sample", &[("pre_tool_use", "on_failure: deny")], "true");
        std::fs::rename(
            project.root.join(".specify/extensions/sample"),
            project.root.join("../extension"),
        )
        .unwrap();
        std::fs::remove_dir_all(project.root.join(".specify")).unwrap();
        project.write_file(
            "hookboard.yml",
            format!("agents: [claude]\nfallback: {fallback}\nhooks:\n  {hook}\n"),
        );
        project.run("--apply").assert_exit_code(0);
        let entries = LoadedEntries::load_project(&project, "");
        let is_finished = AtomicBool::new(false);
        let send_calls = || {
            // Each call has a new session, because a notice is shown once in each.
            for session_number in (0..).take_while(|_| !is_finished.load(Ordering::Relaxed)) {
                let mut payload = build_shell_payload(&project.root, "ls");
                payload["session_id"] = format!("{session_number}").into();
                assert_no_response("claude", &entries.send_payload(&payload));
                assert!(get_deny_reason(&entries.send_shell_command("pwd")).is_some());
            }
        };
        let outputs = std::thread::scope(|scope| {
            scope.spawn(send_calls);
            scope.spawn(send_calls);
            let outputs = CHANGES.map(|change| project.run(&format!("{change} --apply")));
            is_finished.store(true, Ordering::Relaxed);
            outputs
        });
        for output in outputs {
            output.assert_exit_code(0);
        }
    }
}
