//! Tests that different line endings or formatting in a clone do not count as drift.

use super::*;

const KEYWORD_FILTER_PATH: &str = ".specify/hookboard/screens/project-guard.json";

#[test]
fn check_passes_in_clone_with_crlf() {
    let project = Sandbox::repository();
    let hooks = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo a"}]}]}}"#;
    let hooks = format!("{}\n", hooks.replace(": [", ":\n["));
    project
        .write_file(CLAUDE_SETTINGS, &hooks)
        .write_file(
            "../kit/.claude-plugin/plugin.json",
            "{\n\"name\": \"kit\"\n}\n",
        )
        .write_file("../kit/hooks/hooks.json", hooks.replace("echo a", "echo b"))
        .write_file("hookboard.yml", "fallback: true\n")
        .apply_and_check("init --agent claude,codex,opencode,pi")
        .apply_and_check("add project-guard")
        .apply_and_check("add pipeline-guard")
        .apply_and_check("add ../kit");
    let status = project
        .run("status --json")
        .assert_exit_code(0)
        .parse_json();
    let mut listed_hooks = status["hooks"].as_array().unwrap().iter();
    let user_hook = listed_hooks.find(|hook| hook.to_string().contains("echo a"));
    let user_hook_id = user_hook.unwrap()["id"].as_str().unwrap();
    project
        .apply_and_check(&format!("disable {user_hook_id}"))
        .commit_all();

    let clone = Sandbox::empty();
    let origin = project.root.display();
    clone.run_git(&format!(
        "clone --quiet --config core.autocrlf=true '{origin}' ."
    ));
    assert!(clone.read_file(".hookboard/parked.json").contains('\r'));
    assert_eq!(
        clone.read_file(KEYWORD_FILTER_PATH),
        project.read_file(KEYWORD_FILTER_PATH)
    );
    clone.run("--check").assert_exit_code(0);
    let merge_attribute = clone.run_git(&format!("check-attr merge {KEYWORD_FILTER_PATH}"));
    assert!(
        merge_attribute.contains("merge: binary"),
        "{merge_attribute}"
    );

    let keyword_filter: serde_json::Value =
        serde_json::from_str(&clone.read_file(KEYWORD_FILTER_PATH)).unwrap();
    clone.write_file(
        KEYWORD_FILTER_PATH,
        format!("{keyword_filter:#}\n").replace('\n', "\r\n"),
    );
    clone.run("--check").assert_exit_code(0);
    clone
        .write_file(KEYWORD_FILTER_PATH, "{}")
        .run("--check")
        .assert_exit_code(1);
}
