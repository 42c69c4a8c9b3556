//! Hooks for which specify has written entries beside the managed ones.

use serde_json::json;

use super::send_payload;
use crate::support::Sandbox;

#[test]
fn hook_is_left_to_specify_only_at_event_without_decision() {
    let sandbox = Sandbox::new(&["claude"]);
    let events = [("pre_tool_use", ""), ("stop", ""), ("session_end", "")];
    sandbox.add_extension("a", &events, "echo $HOOK_EVENT >>runs; cat result.json");
    sandbox.run("--apply").assert_exit_code(0);
    let commands =
        events.map(|(event, _)| format!("python3 .specify/events.py speckit.a.run {event} 60"));
    sandbox
        .write_file(
            "result.json",
            r#"{"decision": "deny", "message": "refused"}"#,
        )
        .write_file(".specify/events.py", "# dispatcher")
        .write_file("entries.json", json!(commands).to_string())
        .write_file(
            ".specify/integrations/claude.manifest.json",
            r#"{"files": {"entries.json": ""}}"#,
        );
    for _ in ["hookboard", "events.py"] {
        sandbox.write_file("runs", "");
        for (event, _) in events {
            let output = send_payload(
                &sandbox,
                "claude",
                event,
                &json!({"stop_hook_active": false}),
            );
            assert_eq!(
                output.stdout.contains("refused"),
                event != "session_end",
                "{event}"
            );
        }
        assert_eq!(sandbox.read_file("runs"), "pre_tool_use\nstop\n");
        sandbox.uninstall_program();
    }
}
