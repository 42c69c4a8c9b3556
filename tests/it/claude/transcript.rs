//! Tool calls in the transcript copy, and its deletion.

use serde_json::{Value, json};

use super::{
    SETTINGS, build_command_entry, build_shell_payload, create_shared_project, fire_event,
};
use crate::support::{Sandbox, read_directory_tree};

const COPY_TRANSCRIPT: &str = r#"cp "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" copy.jsonl"#;

fn create_project() -> Sandbox {
    let sandbox = create_shared_project(
        "codex",
        &[("Stop", "", build_command_entry(COPY_TRANSCRIPT))],
    );
    fire_event(
        &sandbox,
        "codex",
        "user_prompt_submit",
        json!({"prompt": "private prompt"}),
    );
    sandbox
}

#[test]
fn stop_hook_finds_tool_calls_and_results_in_transcript() {
    let sandbox = create_project();
    let stop_payload = json!({"last_assistant_message": "done"});
    fire_event(&sandbox, "codex", "stop", stop_payload.clone());
    let mut shell_payload = build_shell_payload("npm test");
    shell_payload["tool_response"] = json!({"stdout": "1 failed", "exit_code": 1});
    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** Add File: b\n+y\n*** End Patch";
    let patch_payload = json!({"tool_name": "apply_patch", "tool_input": {"command": patch}});
    for payload in [shell_payload, patch_payload] {
        fire_event(&sandbox, "codex", "post_tool_use", payload).assert_exit_code(0);
    }
    fire_event(&sandbox, "codex", "stop", stop_payload);
    let parse_block =
        |line| serde_json::from_str::<Value>(line).unwrap()["message"]["content"][0].take();
    let text = sandbox.read_file("copy.jsonl");
    let blocks = Vec::from_iter(text.lines().skip(2).map(parse_block));
    assert_eq!(blocks.len(), 7, "{text}");
    assert_eq!(
        (&blocks[0]["name"], &blocks[0]["input"]["command"]),
        (&json!("Bash"), &json!("npm test"))
    );
    let expected_result = json!({
        "tool_use_id": blocks[0]["id"], "type": "tool_result", "content": "Exit code 1\n1 failed", "is_error": true,
    });
    assert_eq!(blocks[1], expected_result);
    assert_eq!(
        blocks[4]["input"],
        json!({"file_path": sandbox.root.join("b"), "content": "y\n"})
    );
    assert_ne!(blocks[2]["id"], blocks[4]["id"]);
    assert_eq!(blocks[6]["text"], "done");
}

fn has_stored_prompt(sandbox: &Sandbox) -> bool {
    let tree = read_directory_tree(&sandbox.root.join(".git/hookboard"));
    tree.values().any(|text| text.contains("private prompt"))
}

#[test]
fn transcript_is_deleted_when_sharing_ends() {
    for arguments in [&format!("remove {SETTINGS} --apply"), "teardown --apply"] {
        let sandbox = create_project();
        assert!(has_stored_prompt(&sandbox));
        sandbox.run(arguments).assert_exit_code(0);
        assert!(!has_stored_prompt(&sandbox), "{arguments}");
    }
}

#[test]
fn prompt_is_not_stored_if_no_hook_can_read_it() {
    let sandbox = create_shared_project(
        "codex",
        &[("UserPromptSubmit", "", build_command_entry("date"))],
    );
    fire_event(
        &sandbox,
        "codex",
        "user_prompt_submit",
        json!({"prompt": "private prompt"}),
    );
    assert!(!has_stored_prompt(&sandbox));
}
