//! What `hookboard replay` evaluates on a past call, and what it reports.

use super::*;
use crate::support::read_directory_tree;

fn write_commands(project: &Sandbox, commands: &[&str]) {
    let records = commands
        .iter()
        .map(|command| build_claude_command(&project.root, command));
    write_home_file(
        project,
        CLAUDE_TRANSCRIPT,
        format_lines(&Vec::from_iter(records)),
    );
}

#[test]
fn rules_and_guards_of_every_scope_run_no_hook_and_store_nothing() {
    let project = create_project(&format!(
        "{NPM_RULE}  marker: {{event: pre_tool_use, run: touch ran}}\n"
    ));
    project.write_file(
        "hookboard.local.yml",
        "hooks:\n  make: {commands: [make], context: Slow.}\n",
    );
    write_global_hook_file(&project, "agents: [claude]\nguard: true\n");
    write_commands(
        &project,
        &[
            "cd web && npm -s install",
            "git commit -m 'npm install'",
            "make",
            "git push --force",
        ],
    );
    let read_state = || {
        let git_tree = read_directory_tree(&project.root.join(".git"));
        (
            project.read_tree(),
            git_tree,
            read_directory_tree(&project.home),
        )
    };
    let state = read_state();
    let report = run_replay(&project, "");
    assert_eq!(
        (&report["calls"], &report["stopped"]),
        (&json!(4), &json!(2))
    );
    assert_eq!(
        list_matches(&report, &["decision", "subject"]),
        [
            "context make",
            "deny cd web && npm -s install",
            "deny git push --force"
        ]
    );
    project
        .run("replay")
        .assert_stdout_contains("would have stopped 2 of 4 calls");
    assert_eq!(
        list_matches(&run_replay(&project, "--global"), &["subject"]),
        ["git push --force"]
    );
    assert_eq!(read_state(), state);
}

#[test]
fn muted_rule_and_unlisted_agent_match_nothing() {
    for hook_file_text in [
        format!("{NPM_RULE}muted: [{{id: pnpm, agent: claude}}]\n"),
        NPM_RULE.replace("claude, ", ""),
    ] {
        let project = create_project(&hook_file_text);
        write_commands(&project, &["npm install"]);
        project
            .run("replay")
            .assert_stdout_contains("would have stopped 0 of 1 call ")
            .assert_stdout_contains("No rule or guard runs on claude");
    }
}

#[test]
fn calls_in_worktrees_and_subdirectories_use_their_own_root() {
    let project = create_project(
        "agents: [claude]\nguard: true\nhooks:\n  schema: {paths: [/migrations/], ask: Sure?}\n",
    );
    project.commit_all();
    project.run_git("worktree add --quiet ../linked");
    let linked_root = project.root.with_file_name("linked");
    let build_write = |directory: &Path, path: &Path| {
        build_claude_call(
            directory,
            "Write",
            json!({"file_path": path, "content": ""}),
        )
    };
    let records = [
        build_write(&linked_root, &linked_root.join("migrations/1.sql")),
        build_write(&linked_root, &linked_root.join("src/a.rs")),
        build_claude_command(&project.root.join("deleted"), "touch ../migrations/2.sql"),
        build_claude_command(
            &project.root.with_file_name("my shop 2"),
            "touch migrations/3.sql",
        ),
    ];
    write_home_file(&project, CLAUDE_TRANSCRIPT, format_lines(&records));
    for directory in ["", "../linked"] {
        let report = project.run_in(directory, "replay --json").parse_json();
        assert_eq!(report["calls"], 3);
        assert_eq!(
            list_matches(&report, &["hook", "subject"]),
            [
                "schema migrations/1.sql",
                "schema touch ../migrations/2.sql"
            ]
        );
    }
}

#[test]
fn branch_is_the_one_at_the_time_of_the_call() {
    let project = create_project(
        "agents: [claude]\nhooks:\n  main: {commands: [git commit], branches: [main], deny: No.}\n",
    );
    let checkout_time = jiff::Timestamp::now().as_second() - 5 * 3600;
    project.write_file(
        ".git/logs/HEAD",
        format!(
            "0 0 A <a@example.com> {checkout_time} +0000\tcheckout: moving from main to topic\n"
        ),
    );
    let cases = [
        ("recorded-main", 1, Some("main")),
        ("recorded-topic", 9, Some("topic")),
        ("before-checkout", 9, None),
        ("after-checkout", 1, None),
    ];
    let records = cases.map(|(name, hours_ago, branch)| {
        let mut record = build_claude_command(&project.root, &format!("git commit {name}"));
        (record["timestamp"], record["gitBranch"]) = (format_time(hours_ago).into(), branch.into());
        record
    });
    write_home_file(&project, CLAUDE_TRANSCRIPT, format_lines(&records));
    assert_eq!(
        list_matches(&run_replay(&project, ""), &["subject"]),
        ["git commit before-checkout", "git commit recorded-main"]
    );
}

#[test]
fn secrets_are_masked_and_control_characters_stay_text() {
    let project = create_project(&format!("{NPM_RULE}guard: true\n"));
    write_commands(
        &project,
        &[
            "TOKEN=hunter2 npm install '\x1b[2J\r'",
            "git push --force https://me:hunter2@host/a",
        ],
    );
    for arguments in ["replay", "replay --json"] {
        let output = project.run(arguments).assert_stdout_contains("TOKEN=***");
        assert!(!output.stdout.contains("hunter2"), "{output:?}");
        assert!(!output.stdout.contains(['\x1b', '\r']), "{output:?}");
    }
}

#[test]
fn invalid_declaration_is_an_error_with_its_line() {
    let project = create_project(NPM_RULE);
    project.write_file("hookboard.local.yml", "guard:\n  unknown_key: 1\n");
    project
        .run("replay")
        .assert_exit_code(2)
        .assert_stderr_contains("hookboard.local.yml:2");
}
