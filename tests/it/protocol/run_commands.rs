//! Tests hooks with a `run` command: their input, and the interpretation of their output and exit code.

use serde_json::{Value, json};

use super::agent_formats::{self, assert_denied, assert_no_response, assert_response};
use super::fixture::{
    HookFixture, JSON_DENY, POST_TOOL_USE, PRE_TOOL_USE, RUNNERS, Runner, list_agent_keys,
};

const RECORD_ARGUMENTS: &str = r#"run: 'printf "%s\n" "$@" >"$HOOK_PROJECT/received"'"#;

fn create_run_command_fixtures<'h>(
    agents: &'h [&str],
    hooks: &'h [&str],
) -> impl Iterator<Item = HookFixture> {
    RUNNERS
        .into_iter()
        .map(|runner| HookFixture::from_hook_definitions(runner, agents, hooks))
}

/// Sends a patch that updates `files`, and returns the arguments that the hook received.
fn get_file_arguments(fixture: &HookFixture, event: &str, files: &[&str]) -> Vec<String> {
    let lines: Vec<String> = files
        .iter()
        .map(|file| format!("*** Update File: {file}"))
        .collect();
    let patch = format!("*** Begin Patch\n{}\n*** End Patch", lines.join("\n"));
    let payload = json!({"cwd": fixture.project.root, "tool_name": "apply_patch", "tool_input": {"command": patch}});
    assert_no_response(
        "codex",
        &fixture.send_payload("codex", event, payload.to_string()),
    );
    fixture
        .take_file("received")
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn run_command_result_depends_on_exit_code_and_output() {
    let events = [PRE_TOOL_USE, POST_TOOL_USE, "session_start"];
    let hooks = events.map(|event| format!("{event}: {{event: {event}, run: . ./script}}"));
    let build_deny = |event, text| agent_formats::build_deny_response("claude", event, text);
    let build_context = |event, text| agent_formats::build_context_response("claude", event, text);
    let deny_after_text = format!("echo checked; {JSON_DENY}");
    let cases: [(&str, &str, Option<Value>, &str); 13] = [
        (
            "session_start",
            "echo ' M a.py'",
            build_context("session_start", "M a.py"),
            "",
        ),
        (
            POST_TOOL_USE,
            "echo formatted; echo '{\"files\": 1}'",
            None,
            "",
        ),
        (
            POST_TOOL_USE,
            r#"echo '{"additionalContext": "hint"}'"#,
            build_context(POST_TOOL_USE, "hint"),
            "",
        ),
        (
            POST_TOOL_USE,
            "printf '\\033[31mE1\\033[0m\\n'; echo 1 error >&2; exit 1",
            build_deny(POST_TOOL_USE, "E1\n1 error"),
            "",
        ),
        (
            PRE_TOOL_USE,
            "exit 101",
            build_deny(
                PRE_TOOL_USE,
                "The hook pre_tool_use did not allow this action",
            ),
            "",
        ),
        (PRE_TOOL_USE, JSON_DENY, build_deny(PRE_TOOL_USE, "no"), ""),
        (
            PRE_TOOL_USE,
            &format!("{JSON_DENY}; exit 1"),
            build_deny(PRE_TOOL_USE, "no"),
            "",
        ),
        (
            PRE_TOOL_USE,
            &deny_after_text,
            build_deny(PRE_TOOL_USE, "no"),
            "printed a decision among other output",
        ),
        (
            PRE_TOOL_USE,
            "echo decision:deny message:no",
            build_deny(
                PRE_TOOL_USE,
                "The hook pre_tool_use printed a decision among other output",
            ),
            "printed a decision among other output",
        ),
        (
            POST_TOOL_USE,
            &deny_after_text,
            None,
            "decision ignored because the hook also printed other output",
        ),
        (
            PRE_TOOL_USE,
            "echo '{\"decision\":deny}'",
            build_deny(
                PRE_TOOL_USE,
                "The hook pre_tool_use printed a decision that is not valid JSON",
            ),
            "printed a decision that is not valid JSON",
        ),
        (
            PRE_TOOL_USE,
            "no-such-program",
            None,
            "exited with code 127",
        ),
        (PRE_TOOL_USE, "exit 126", None, "exited with code 126"),
    ];
    for fixture in create_run_command_fixtures(&["claude"], &hooks.each_ref().map(String::as_str)) {
        for (event, script, expected, expected_notice) in &cases {
            println!("{script}");
            fixture.project.write_file("script", script);
            assert_response(
                "claude",
                &fixture.send_sample("claude", event),
                expected.clone(),
                expected_notice,
            );
        }
        fixture
            .project
            .write_file("script", "seq 9000; echo last >&2; exit 1");
        let reason = fixture.send_sample("claude", POST_TOOL_USE).parse_json()["reason"]
            .as_str()
            .unwrap()
            .to_owned();
        assert!(
            reason.ends_with("8999\n9000\nlast") && reason.len() <= 8001,
            "{reason}"
        );
    }
}

#[test]
fn run_command_receives_shell_command_and_files_on_every_agent() {
    let hook =
        r#"a: {event: pre_tool_use, run: 'printf "%s|%s" "${HOOK_COMMAND-none}" "$*" >received'}"#;
    for fixture in create_run_command_fixtures(&list_agent_keys(), &[hook]) {
        for agent in list_agent_keys() {
            fixture.send_shell_command(agent, "echo 'é'\n$(x)");
            assert_eq!(fixture.take_file("received"), "echo 'é'\n$(x)|", "{agent}");
            let payload = agent_formats::build_write_payload(agent).to_string();
            fixture.send_payload(agent, PRE_TOOL_USE, payload);
            let received = fixture.take_file("received");
            assert!(
                received.starts_with("none|") && received.ends_with("a.txt"),
                "{agent}: {received}"
            );
        }
    }
}

#[test]
fn file_arguments_are_not_interpreted_by_shell() {
    let names = [
        "a b.py",
        "it's.py",
        "$(touch pwned).py",
        "`touch pwned`;.py",
        "-rf.py",
        "é.py",
    ];
    for fixture in create_run_command_fixtures(
        &["codex"],
        &[&format!(
            "a: {{event: {PRE_TOOL_USE}, paths: ['*.py'], {RECORD_ARGUMENTS}}}"
        )],
    ) {
        assert_eq!(
            get_file_arguments(&fixture, PRE_TOOL_USE, &names),
            names.map(|name| name.replace("-rf", "./-rf"))
        );
        assert!(!fixture.resolve_path("pwned").exists());
    }
}

#[test]
fn path_patterns_follow_gitignore_rules() {
    let files = [
        "a.py",
        "a.pyc",
        "src/a.py",
        "src/gen/b.py",
        "src/é.ts",
        "docs",
        "x/docs/a.md",
        "x/src/c.rs",
        "../a.py",
    ];
    for (patterns, expected) in [
        ("'*.py', '!src/gen/**'", "a.py src/a.py"),
        ("/src", "src/a.py src/gen/b.py src/é.ts"),
        ("'src/*.{py,ts}'", "src/a.py src/é.ts"),
        ("docs/", "x/docs/a.md"),
        ("'**/src/**', '!*.py'", "src/é.ts x/src/c.rs"),
        ("'/x/*', '!docs'", "x/src/c.rs"),
        ("'[a-b].py?', é.*", "a.pyc src/é.ts"),
        ("/src, '!b.py'", "src/a.py src/é.ts"),
        ("'!gen/', '*.py'", "a.py src/a.py"),
        ("'*.go'", ""),
    ] {
        for fixture in create_run_command_fixtures(
            &["codex"],
            &[&format!(
                "a: {{event: {PRE_TOOL_USE}, paths: [{patterns}], {RECORD_ARGUMENTS}}}"
            )],
        ) {
            assert_eq!(
                get_file_arguments(&fixture, PRE_TOOL_USE, &files).join(" "),
                expected,
                "{patterns}"
            );
            assert_eq!(
                fixture.take_log_records().len(),
                usize::from(!expected.is_empty())
            );
        }
    }
}

#[test]
fn file_arguments_are_relative_to_cwd_and_omit_deleted_files() {
    for runner in RUNNERS {
        let project = crate::support::Sandbox::empty();
        let hook =
            format!("a: {{event: {POST_TOOL_USE}, paths: ['*.ts'], cwd: web, {RECORD_ARGUMENTS}}}");
        project.write_file(
            "hookboard.yml",
            format!("agents: [codex]\nhooks:\n  {hook}\n"),
        );
        project
            .write_file("web/src/a.ts", "")
            .write_file("b.ts", "");
        let fixture = HookFixture::from_project(runner, project);
        let names = get_file_arguments(
            &fixture,
            POST_TOOL_USE,
            &["web/./src/a.ts", "web/deleted.ts", "b.ts"],
        );
        assert_eq!((names[0].as_str(), names.len()), ("src/a.ts", 2));
        assert_eq!(
            std::path::Path::new(&names[1]),
            fixture.resolve_path("b.ts")
        );
        assert_eq!(
            get_file_arguments(&fixture, POST_TOOL_USE, &["web/deleted.ts"]),
            [""; 0]
        );

        std::fs::remove_dir_all(fixture.resolve_path("web")).unwrap();
        let payload = json!({"tool_name": "Edit", "tool_input": {"file_path": "b.ts"}});
        assert_response(
            "codex",
            &fixture.send_payload("codex", POST_TOOL_USE, payload.to_string()),
            None,
            "a cannot run: working directory `web` does not exist",
        );
    }
}

#[test]
fn oversized_shell_command_does_not_bypass_hook() {
    let command = "x".repeat(200_000);
    for fixture in create_run_command_fixtures(
        &["claude"],
        &["a: {event: pre_tool_use, run: 'cat >/dev/null; echo no; exit 1'}"],
    ) {
        assert_denied(
            "claude",
            &fixture.send_shell_command("claude", &command),
            "no",
        );
    }
    for fixture in create_run_command_fixtures(
        &["claude"],
        &["a: {event: pre_tool_use, run: ': $HOOK_COMMAND'}"],
    ) {
        let reason = "The hook a may have checked only the first 128000 bytes: the command is too long for HOOK_COMMAND";
        assert_response(
            "claude",
            &fixture.send_shell_command("claude", &command),
            agent_formats::build_deny_response("claude", PRE_TOOL_USE, reason),
            "the command is too long for HOOK_COMMAND",
        );
    }
}

#[test]
fn path_patterns_are_relative_to_linked_worktree_root() {
    let hook = format!("a: {{event: {PRE_TOOL_USE}, paths: [/db/], {RECORD_ARGUMENTS}}}");
    for fixture in create_run_command_fixtures(&["codex"], &[&hook]) {
        fixture.project.commit_all();
        fixture.project.run_git("worktree add --quiet trees/w");
        let files = ["trees/w/db/a", "trees/w/x/db/a", "trees/v/db/a"];
        let names = get_file_arguments(&fixture, PRE_TOOL_USE, &files);
        if fixture.runner == Runner::Python {
            assert_eq!(names, ["trees/w/db/a"]);
        } else {
            // The hook starts in the worktree.
            assert_eq!(fixture.take_file("trees/w/received"), "db/a\n");
        }
    }
}
