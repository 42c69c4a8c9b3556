//! The calls that each condition selects.

use serde_json::json;

use super::{assert_shell_decisions, create_fixture, send_tool_call};
use crate::protocol::fixture::{
    HookFixture, POST_TOOL_USE, PRE_TOOL_USE, Runner, USER_PROMPT_SUBMIT,
};

#[test]
fn commands_match_the_parsed_command_line() {
    let hook = "pnpm: {commands: [npm install|i, '!npm install -g'], deny: Use pnpm.}";
    let fixture = create_fixture(Runner::Native, &[hook]);
    assert_shell_decisions(
        &fixture,
        &[
            ("cd web && npm -s install", "deny"),
            ("sudo env A=1 bash -c 'npm i left-pad'", "deny"),
            ("echo $(npm install)", "deny"),
            ("npm install -g x; npm install y", "deny"),
            ("npm install -g x", "allow"),
            ("git commit -m 'Stop using npm install'", "allow"),
            ("npm install --help", "allow"),
            ("pnpm install", "allow"),
            ("if (npm install) { 1 }", "deny"),
            ("if (npm test) { 1 }", "allow"),
        ],
    );
    let result = send_tool_call(&fixture, "Bash", json!({"command": "npm install"}));
    assert_eq!(result, ("deny".to_owned(), "Use pnpm.".to_owned()));
    let input = json!({"file_path": "a.md", "content": "npm install"});
    assert_eq!(send_tool_call(&fixture, "Write", input).0, "allow");
}

#[test]
fn commands_support_wrapper_exceptions_and_colon_wildcards() {
    let hooks =
        ["a: {commands: [pytest, '!uv run pytest', 'rails db:*', 'git push:*'], deny: Stop.}"];
    assert_shell_decisions(
        &create_fixture(Runner::Native, &hooks),
        &[
            ("env A=1 uv run pytest -q", "allow"),
            ("uv run pytest; pytest", "deny"),
            ("poetry run pytest", "deny"),
            ("rails db:drop", "deny"),
            ("git push origin", "deny"),
        ],
    );
}

#[test]
fn commands_match_behind_the_wrappers_of_the_guard() {
    let hooks = ["a: {commands: [make], deny: Stop.}\nguard: {wrappers: [with-env]}"];
    assert_shell_decisions(
        &create_fixture(Runner::Native, &hooks),
        &[("with-env make", "deny")],
    );
}

#[test]
fn paths_match_the_files_that_a_call_would_write() {
    let hook = "schema: {paths: [/db/migrations/, '!*.md'], ask: Migrations are append-only.}";
    let fixture = create_fixture(Runner::Native, &[hook]);
    fixture.project.write_file("db/migrations/1.sql", "");
    assert_shell_decisions(
        &fixture,
        &[
            ("sed -i s/a/b/ db/migrations/1.sql", "ask"),
            ("cd db && echo x >migrations/2.sql", "ask"),
            ("rm db/mig*/*.sql", "ask"),
            ("mv db/migrations old", "ask"),
            ("rm -r db", "ask"),
            ("find . -name '*.sql' -delete", "ask"),
            ("find . -name 1.sql -exec sed -i s/a/b/ {} +", "ask"),
            ("find . -name '*.log' -delete", "allow"),
            ("cp a.sql db/migrations", "ask"),
            ("cat db/migrations/1.sql >copy.sql", "allow"),
            ("echo x >db/migrations/README.md", "allow"),
            ("echo x >../db/migrations/1.sql", "allow"),
        ],
    );
    let input = json!({"file_path": fixture.resolve_path("db/migrations/1.sql")});
    for (tool, expected) in [("Edit", "ask"), ("Write", "ask"), ("Read", "allow")] {
        assert_eq!(
            send_tool_call(&fixture, tool, input.clone()).0,
            expected,
            "{tool}"
        );
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("db/migrations", fixture.resolve_path("link")).unwrap();
        assert_shell_decisions(
            &fixture,
            &[("echo >link/1.sql", "ask"), ("rm link", "allow")],
        );
    }
}

#[test]
fn paths_with_read_matcher_match_reads_by_any_tool() {
    let hook = "a: {matcher: Read, paths: ['*.key'], deny: Private.}";
    let fixture = create_fixture(Runner::Native, &[hook]);
    assert_shell_decisions(
        &fixture,
        &[
            ("head a.key", "deny"),
            ("echo >a.key", "allow"),
            ("ls a.key", "allow"),
        ],
    );
    for (tool, input, expected) in [
        ("Read", json!({"file_path": "x/a.key"}), "deny"),
        ("Grep", json!({"pattern": "a", "path": "a.key"}), "deny"),
        ("Read", json!({"file_path": "a.txt"}), "allow"),
        ("Write", json!({"file_path": "a.key"}), "allow"),
    ] {
        assert_eq!(send_tool_call(&fixture, tool, input).0, expected, "{tool}");
    }
}

#[test]
fn text_matches_what_is_written_to_a_matching_file() {
    let hook =
        r"debug: {paths: ['*.ts'], text: ['console\.log\(', '!// keep'], context: Remove it.}";
    let fixture = create_fixture(Runner::Native, &[hook]);
    let build_patch = |first: &str, second: &str| {
        format!(
            "apply_patch <<'E'\n*** Begin Patch\n*** Update File: a.ts\n{first}\n*** Update File: a.md\n{second}\n*** End Patch\nE"
        )
    };
    assert_shell_decisions(
        &fixture,
        &[
            ("cat >a.ts <<'E'\nconsole.log(1)\nE", "context"),
            ("echo 'console.log(1)' | tee -a a.ts", "context"),
            ("sed -i 's/print(/console.log(/' a.ts", "context"),
            (&build_patch("+console.log(1)", "+a"), "context"),
            (&build_patch("-console.log(1)", "+console.log(1)"), "allow"),
            (
                &(build_patch("+console.log(1)", "+a") + "\necho 'unterminated"),
                "context",
            ),
            ("sed -i '/console.log(/d' a.ts", "allow"),
            ("echo 'console.log(1)' >a.md; echo a >a.ts", "allow"),
            ("echo 'console.log(1) // keep' >a.ts", "allow"),
            ("grep 'console.log(' a.ts", "allow"),
        ],
    );
    for (tool, mut input, expected) in [
        ("Write", json!({"content": "a\nconsole.log(1)"}), "context"),
        (
            "MultiEdit",
            json!({"edits": [{"new_string": "console.log(1)"}]}),
            "context",
        ),
        (
            "Edit",
            json!({"old_string": "console.log(1)", "new_string": "a"}),
            "allow",
        ),
    ] {
        input["file_path"] = "src/a.ts".into();
        assert_eq!(send_tool_call(&fixture, tool, input).0, expected, "{tool}");
    }
}

#[test]
fn text_matches_the_prompt_and_the_arguments_of_a_command() {
    let fixture = create_fixture(
        Runner::Native,
        &[
            "key: {event: user_prompt_submit, text: '^(a+)+$|AKIA[0-9A-Z]{4}', deny: Remove the key.}",
            "trailer: {commands: git commit, text: '(?i)^co-authored-by', deny: Omit the trailer.}",
        ],
    );
    for (prompt, is_denied) in [
        ("use AKIA1234".to_owned(), true),
        ("a".repeat(50_000) + "b", false),
    ] {
        let payload = json!({"prompt": prompt}).to_string();
        let output = fixture.send_payload("claude", USER_PROMPT_SUBMIT, payload);
        assert_eq!(output.stdout.contains("Remove the key."), is_denied);
    }
    assert_shell_decisions(
        &fixture,
        &[
            (
                "git commit -m \"$(cat <<'E'\nFix\n\nCo-Authored-By: a\nE\n)\"",
                "deny",
            ),
            ("git commit -m Fix; grep Co-Authored-By a", "allow"),
        ],
    );
}

#[test]
fn branches_match_the_worktree_in_which_the_command_runs() {
    let fixture = create_fixture(
        Runner::Native,
        &[
            "main: {commands: [git commit], branches: [main, release/*], deny: Create a branch.}",
            "edit: {paths: ['*.py'], branches: main, ask: Create a branch.}",
        ],
    );
    fixture.project.commit_all();
    fixture
        .project
        .run_git("worktree add --quiet -b topic trees/topic");
    assert_shell_decisions(
        &fixture,
        &[
            ("git commit", "deny"),
            ("git status", "allow"),
            ("cd trees/topic && git commit", "allow"),
            ("git -C trees/topic commit", "allow"),
            ("(cd trees/topic && git status); git commit", "deny"),
            ("cd trees/topic && git -C ../.. commit", "deny"),
            ("git switch -c fix && git commit", "allow"),
            ("git checkout -b \"$NAME\" && git commit", "allow"),
            ("git commit && git switch -c fix", "deny"),
            ("git switch -c fix && git switch - && git commit", "deny"),
            ("git switch -c fix || git commit", "deny"),
            ("git switch -c fix || git switch fix && git commit", "allow"),
            ("git branch -m fix && git commit", "allow"),
            ("git checkout hookboard.yml && git commit", "deny"),
            ("test -e a && git switch -c fix; git commit", "deny"),
            (
                "cd trees/topic && git checkout release/1 && git commit",
                "deny",
            ),
            (
                "git worktree add trees/new && cd trees/new && git commit",
                "allow",
            ),
            ("echo >a.py", "ask"),
            ("echo >trees/topic/a.py", "allow"),
        ],
    );
    fixture.project.run_git("switch --quiet --detach");
    assert_shell_decisions(
        &fixture,
        &[
            ("git commit", "allow"),
            ("git switch - && git commit", "deny"),
        ],
    );
}

#[test]
fn conditions_select_the_calls_of_a_run_command() {
    let fixture = create_fixture(
        Runner::Native,
        &[
            "push: {commands: [git push], run: 'echo type error; exit 1'}",
            r#"files: {event: pre_tool_use, paths: ['*.py'], text: TODO, run: 'echo "$@"; exit 1'}"#,
        ],
    );
    for (command, expected) in [
        ("git -C . push", "type error"),
        ("echo TODO >a.py; echo done >b.py", "a.py"),
        ("git log --grep push", ""),
    ] {
        assert_eq!(
            send_tool_call(&fixture, "Bash", json!({"command": command})).1,
            expected
        );
    }
}

#[test]
fn rule_applies_in_the_local_and_global_scopes() {
    let fixture = create_fixture(Runner::Native, &["a: {commands: [a], deny: Project.}"]);
    let project = &fixture.project;
    project
        .run("new b --command b --deny Local. --local --apply")
        .assert_exit_code(0);
    project
        .run("new c --command c --branch main --deny Global. --global --agent claude --apply")
        .assert_exit_code(0);
    assert_shell_decisions(&fixture, &[("a", "deny"), ("b", "deny")]);
    let settings = project.read_file("../home/.claude/settings.json");
    let settings: serde_json::Value = settings.parse().unwrap();
    let entry = &settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"];
    let mut command = project.build_command("sh");
    command.args(["-c", entry.as_str().unwrap()]);
    let payload = json!({"cwd": project.root, "tool_name": "Bash", "tool_input": {"command": "c"}});
    crate::support::CommandOutput::capture(&mut command, payload.to_string())
        .assert_stdout_contains("Global.");
}

#[test]
fn context_follows_the_tool_on_an_agent_that_accepts_none_before_it() {
    let hooks = ["a: {commands: [make], context: Check the output.}"];
    let fixture = HookFixture::from_hook_definitions(Runner::Native, &["claude", "gemini"], &hooks);
    for (agent, tool, expected_event) in [
        ("claude", "Bash", PRE_TOOL_USE),
        ("gemini", "run_shell_command", POST_TOOL_USE),
    ] {
        let payload = json!({"tool_name": tool, "tool_input": {"command": "make"}});
        let output = fixture.send_payload(agent, expected_event, payload.to_string());
        output.assert_stdout_contains("\"additionalContext\":\"Check the output.\"");
    }
    assert!(
        !fixture
            .project
            .read_file(".claude/settings.json")
            .contains("PostToolUse")
    );
    fixture.project.run("--check").assert_exit_code(0);
}
