//! A `run` command means the same with every `sh`, and no failure in it goes unnoticed.

use serde_json::json;

use super::{create_fixture, send_tool_call};
use crate::protocol::fixture::{RUNNERS, Runner};

/// A command, and whether it must deny.
const CASES: [(&str, bool); 30] = [
    ("if [[ $HOOK_COMMAND == *push* ]]; then exit 1; fi", true),
    ("[[ $HOOK_COMMAND == *'pull'* ]] && exit 1; true", false),
    ("if [ a == a ]; then exit 1; fi", true),
    ("if (( 2 > 1 )); then exit 1; fi", true),
    ("! grep -q push <<<\"$HOOK_COMMAND\"", true),
    ("test \"${HOOK_COMMAND/git /}\" = push", false),
    ("false &>/dev/null", true),
    ("test \"$(echo {a,b})\" = 'a b'", false),
    ("source /dev/null", false),
    ("false\ntrue", true),
    ("set +e\nfalse\ntrue", false),
    ("false || true\ntest -e missing && exit 1\ntrue", false),
    (
        "! echo \"$HOOK_COMMAND\" | grep -q push # comment\ntrue",
        true,
    ),
    ("! echo \"$HOOK_COMMAND\" | grep -q pull\ntrue", false),
    ("[[ a == b ]]\ntrue", true),
    ("false | cat\ntrue", true),
    ("false 2>&1 | tee /dev/null", true),
    ("yes | head -1\ntrue", false),
    ("! yes | grep -q y\ntrue", true),
    ("cd . && ! true\ntrue", true),
    ("test -e missing && ! true\ntrue", false),
    ("for a in b; do ! true; done\ntrue", true),
    ("case a in a|cat) ! true ;; esac\ntrue", true),
    ("if ! false; then true; fi\ntrue", false),
    ("! echo y | grep -q n\nfalse 2>&1 | cat", true),
    ("yes | head -1\ntrue | cat", false),
    ("yes | head -1 && false | cat", true),
    ("missing-program\ntrue", true),
    ("read -r payload\ntrue", false),
    ("test \"$(cat <<'E'\n! a\nE\n)\" = '! a'\ntrue", false),
];

#[test]
fn run_command_denies_exactly_if_a_statement_fails() {
    // Each hook has its own subagent, so that a call runs only one.
    let hooks = Vec::from_iter(CASES.iter().enumerate().map(|(index, (command, _))| {
        format!(
            "h{index}: {}",
            json!({"event": "pre_tool_use", "subagent": format!("s{index}"), "run": command})
        )
    }));
    for runner in RUNNERS {
        let fixture = create_fixture(runner, &Vec::from_iter(hooks.iter().map(String::as_str)));
        for (index, (command, is_denied)) in CASES.into_iter().enumerate() {
            let payload = json!({"agent_type": format!("s{index}"), "tool_name": "Bash", "tool_input": {"command": "git push"}});
            let response = fixture
                .send_payload("claude", "pre_tool_use", payload.to_string())
                .stdout;
            let is_expected = if is_denied {
                response.contains("\"deny\"")
            } else {
                response.trim().is_empty()
            };
            assert!(is_expected, "{command:?}: {response}");
        }
    }
}

#[test]
fn bash_receives_the_file_arguments() {
    let hook = r#"a: {event: pre_tool_use, paths: '*', run: 'files=("$@"); echo "$0 ${files[0]}"; exit 1'}"#;
    let fixture = create_fixture(Runner::Native, &[hook]);
    assert_eq!(
        send_tool_call(&fixture, "Write", json!({"file_path": "it's b"})).1,
        "a it's b"
    );
}
