//! The flags of `new` for conditions, actions and agents.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn new_writes_each_condition_and_action_as_typed() {
    let project = Sandbox::repository();
    for arguments in [
        "a --command 'git commit' --command '!git commit --amend' --branch 1.10 --deny 'See #12: no' --agent claude",
        r"b --path '*.ts' --text '-\bx[0-9]' --context yes",
        "c --path /db/ --ask '! Sure?'",
        "d --command 'git push' --run '! grep -q x \"a #b\"'",
        "e --use ruff --path /src/",
    ] {
        project
            .run(&format!("new {arguments} --apply"))
            .assert_exit_code(0);
    }
    let file: serde_json::Value =
        serde_yaml::from_str(&project.read_file("hookboard.yml")).unwrap();
    let expected = json!({
        "a": {"commands": ["git commit", "!git commit --amend"], "branches": ["1.10"], "deny": "See #12: no"},
        "b": {"paths": ["*.ts"], "text": [r"-\bx[0-9]"], "context": "yes"},
        "c": {"paths": ["/db/"], "ask": "! Sure?"},
        "d": {"commands": ["git push"], "run": "! grep -q x \"a #b\""},
        "e": {"use": "ruff", "paths": ["/src/"]},
    });
    assert_eq!(file["hooks"], expected);
    let before = project.read_file("hookboard.yml");
    project.run("disable e --apply").assert_exit_code(0);
    project.run("enable e --apply").assert_exit_code(0);
    assert_eq!(project.read_file("hookboard.yml"), before);
}

#[test]
fn new_names_the_invalid_flag_and_writes_nothing() {
    let project = Sandbox::repository();
    let before = project.read_tree();
    for (arguments, expected) in [
        ("--deny a --ask b", "cannot be used with"),
        ("--command a", "--deny"),
        ("--run a --text a", "--event"),
        (
            "--deny a --text '('",
            "--text: `(` is not a valid regular expression",
        ),
        (
            "--deny a --event stop --command a",
            "--command: `commands` would never match",
        ),
        ("--ask a --event stop", "--ask: `ask` has no effect at stop"),
        ("--deny a --branch origin/main", "--branch: the pattern"),
        ("--deny a --timeout 5", "--timeout: `timeout` has no effect"),
        ("--use ruf", "--use: unknown preset"),
    ] {
        let output = project.run(&format!("new a {arguments} --agent claude --apply"));
        output.assert_exit_code(2).assert_stderr_contains(expected);
        assert_eq!(project.read_tree(), before);
    }
}

#[test]
fn new_with_agent_runs_on_that_agent_alone() {
    let project = Sandbox::repository();
    project.write_file("hookboard.yml", "agents: [claude, gemini]\n");
    for (id, arguments) in [
        ("a", "a --event stop --run true"),
        ("b", "b --command b --deny Stop. --local"),
        ("speckit.c.check", "c"),
    ] {
        project
            .run(&format!("new {arguments} --agent codex --apply"))
            .assert_exit_code(0);
        let expected = json!({"claude": "muted", "codex": "on", "gemini": "muted"});
        assert_eq!(project.get_hook_states(id), expected, "{id}");
    }
}
