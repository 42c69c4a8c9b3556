//! Tests which files count as changed after a tool and at a stop.

use std::fs;

use serde_json::{Value, json};

use super::session::*;
use crate::support::{CommandOutput, Sandbox};

const RECORD_FILES: &str = r#"echo "[$*]" >>~/files"#;
const SOURCE_FILES: [&str; 4] = ["a.py", "b.py", "src/c.py", "src/d.py"];

/// Creates a repository in which a hook with `paths` runs `command` at `event`.
fn create_session(event: &str, command: &str) -> Session {
    let project = Sandbox::repository();
    for name in SOURCE_FILES {
        project.write_file(name, "old\n");
    }
    project.write_file(".gitignore", "build/\ntrees/\n");
    Session::in_project(
        project,
        &[format_hook("h", event, "paths: ['*.py']", command)],
    )
}

impl Session {
    /// Runs `script` in the repository, as the user or as a tool would.
    #[track_caller]
    fn run_script(&self, script: &str) {
        let mut shell = self.project.build_command("sh");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test");
            shell.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        CommandOutput::capture(shell.args(["-ec", script]), "").assert_exit_code(0);
    }

    /// Runs `script` between the tool events with `fields`, and returns what the hook recorded.
    #[track_caller]
    fn run_tool(&self, fields: &Value, script: &str) -> String {
        self.send_event(PROJECT, PRE_TOOL_USE, fields);
        self.run_script(script);
        self.finish_event(POST_TOOL_USE, fields)
    }

    /// Runs `script` as a shell tool whose command does not reveal the files.
    #[track_caller]
    fn run_shell_tool(&self, script: &str) -> String {
        self.run_tool(&build_shell_fields("./task"), script)
    }

    #[track_caller]
    fn run_turn(&self, script: &str) -> String {
        self.send_event(PROJECT, "user_prompt_submit", &json!({"prompt": "go"}));
        self.run_script(script);
        self.finish_event("stop", &json!({"stop_hook_active": false}))
    }

    #[track_caller]
    fn finish_event(&self, event: &str, fields: &Value) -> String {
        let response = self.send_event(PROJECT, event, fields);
        assert!(response["systemMessage"].is_null(), "{response}");
        self.take_output("files").trim_end().to_owned()
    }
}

/// Runs each step's first script as the user, and its second as the agent, in a tool call and in a turn.
#[track_caller]
fn assert_changed_files(steps: &[(&str, &str, &str)]) {
    for event in [POST_TOOL_USE, "stop"] {
        let session = create_session(event, RECORD_FILES);
        for (user_script, agent_script, expected) in steps {
            session.run_script(user_script);
            let actual = match event {
                POST_TOOL_USE => session.run_shell_tool(agent_script),
                _ => session.run_turn(agent_script),
            };
            assert_eq!(actual, *expected, "{event}: {agent_script}");
        }
    }
}

#[test]
fn edited_new_and_renamed_files_count() {
    assert_changed_files(&[
        ("", "sed -i.bak s/old/new/ a.py", "[a.py]"),
        ("", "echo x >>a.py; echo x >notes.txt", "[a.py]"),
        ("", "cat a.py; touch b.py", ""),
        ("", "mkdir -p n/m; echo x >'n/m/é f.py'", "[n/m/é f.py]"),
        ("", "mv b.py e.py", "[e.py]"),
        ("", "git mv src lib", "[lib/c.py lib/d.py]"),
        ("", "mv n o", "[o/m/é f.py]"),
        ("", "cp -p e.py ./-p.py", "[./-p.py]"),
        ("", "git checkout -q a.py", "[a.py]"),
        ("", "mkdir build; echo x >build/a.py", ""),
        ("", "ln -s /etc/hosts link.py", ""),
    ]);
}

#[test]
fn user_changes_count_only_if_agent_changes_file_again() {
    assert_changed_files(&[
        ("echo u >a.py; echo u >new.py", "touch a.py new.py", ""),
        ("echo u >b.py", "echo x >src/c.py", "[src/c.py]"),
        ("", "sed -i.bak s/nothing/x/ a.py b.py", ""),
        ("", "git stash -q", ""),
        ("", "git stash pop -q", ""),
        ("", "echo v >a.py", "[a.py]"),
        ("echo u >src/d.py", "git add -A; git commit -qm all", ""),
    ]);
}

#[test]
fn own_commits_count_but_branch_switches_and_pulls_do_not() {
    let create_upstream =
        "git clone -q . ../upstream; cd ../upstream; echo up >src/d.py; git commit -qam up";
    assert_changed_files(&[
        (
            "git branch old",
            "echo x >a.py; git commit -qam a",
            "[a.py]",
        ),
        ("", "echo x >b.py; git commit -qa --amend -m a", "[b.py]"),
        ("", "git checkout -q old", ""),
        ("", "git checkout -q main; echo y >src/c.py", "[src/c.py]"),
        ("git commit -qam c", "git reset -q --soft HEAD~", ""),
        ("git commit -qm c", "git reset -q --hard old", ""),
        (
            create_upstream,
            "git pull -q --ff-only ../upstream main",
            "",
        ),
        (
            "git checkout -qb side; echo s >b.py; git commit -qam s; git checkout -q main",
            "git merge -q --no-commit --no-ff side",
            "",
        ),
        ("", "echo m >a.py; git commit -qam merge", "[a.py]"),
        (
            "",
            "git checkout -qb fix; echo f >b.py; git commit -qam f; git checkout -q side",
            "",
        ),
        (
            "git config core.logAllRefUpdates false; rm -r .git/logs",
            "echo z >a.py; git commit -qam z",
            "[a.py]",
        ),
    ]);
}

#[test]
fn changes_in_submodule_count() {
    let add_submodule = "git clone -q . ../library; \
                         git -c protocol.file.allow=always submodule -q add ../library vendor; \
                         git commit -qm vendor; echo u >vendor/b.py";
    assert_changed_files(&[
        (add_submodule, "echo x >vendor/a.py", "[vendor/a.py]"),
        (
            "",
            "cd vendor; echo x >src/c.py; git commit -qam c",
            "[vendor/src/c.py]",
        ),
    ]);
}

#[test]
fn deletion_starts_only_hook_without_file_arguments() {
    for (command, expected) in [(RECORD_FILES, ""), ("echo ran >~/files", "ran")] {
        let session = create_session(POST_TOOL_USE, command);
        assert_eq!(session.run_shell_tool("rm a.py"), expected);
        assert_eq!(session.run_shell_tool("touch notes.txt"), "");
        let session = create_session("stop", command);
        assert_eq!(
            session.run_turn("git rm -qr src; git commit -qm rm"),
            expected
        );
        assert_eq!(session.run_turn("echo x >t.py; rm t.py"), "");
    }
}

#[test]
fn editing_tool_counts_only_if_content_changed() {
    let session = create_session(POST_TOOL_USE, RECORD_FILES);
    for (tool, path, script, expected) in [
        ("Edit", "a.py", "echo x >a.py; echo u >b.py", "[a.py]"),
        ("Edit", "a.py", "touch a.py", ""),
        ("Edit", "a.py", "echo old >a.py", "[a.py]"),
        ("Write", "build/a.py", "mkdir build; echo x >build/a.py", ""),
        ("Read", "b.py", "", ""),
    ] {
        let fields = json!({"tool_name": tool, "tool_input": {"file_path": path}});
        assert_eq!(session.run_tool(&fields, script), expected, "{script}");
    }
}

#[test]
fn own_edits_do_not_start_hook_again() {
    let command = format!(r#"{RECORD_FILES}; echo more | tee -a "$@" b.py"#);
    let session = create_session(POST_TOOL_USE, &command);
    assert_eq!(session.run_shell_tool("echo x >a.py"), "[a.py]");
    assert_eq!(session.run_shell_tool("touch a.py"), "");
    let session = create_session("stop", &command);
    assert_eq!(session.run_turn("echo x >a.py"), "[a.py]");
    assert_eq!(session.finish_event("stop", &json!({})), "");
    assert_eq!(session.run_turn(""), "");
}

#[test]
fn overlapping_calls_receive_each_change_once_per_subagent() {
    let session = create_session(POST_TOOL_USE, RECORD_FILES);
    let calls = [
        json!({"tool_name": "Edit", "tool_input": {"file_path": "a.py"}}),
        build_shell_fields("./first"),
        build_shell_fields("./second"),
        json!({"tool_name": "Bash", "tool_input": {"command": "./third"}, "agent_id": "1"}),
    ];
    for fields in &calls {
        session.send_event(PROJECT, PRE_TOOL_USE, fields);
    }
    let scripts = ["echo x >a.py", "echo x >b.py", "echo x >src/c.py", ""];
    let received = std::iter::zip(&calls, scripts).map(|(fields, script)| {
        session.run_script(script);
        session.finish_event(POST_TOOL_USE, fields)
    });
    assert_eq!(
        Vec::from_iter(received),
        ["[a.py]", "[b.py]", "[src/c.py]", "[b.py src/c.py]"]
    );
}

#[test]
fn changes_in_linked_worktree_count() {
    let add_worktree = "git worktree add -q trees/w; echo x >trees/w/a.py";
    let session = create_session(POST_TOOL_USE, RECORD_FILES);
    let fields = build_shell_fields("./task trees/w");
    assert_eq!(session.run_tool(&fields, add_worktree), "[trees/w/a.py]");
    let mut fields = build_shell_fields("./task");
    fields["cwd"] = json!(session.project.root.join("trees/w"));
    assert_eq!(session.run_tool(&fields, "echo x >trees/w/b.py"), "[b.py]");

    let session = create_session("stop", RECORD_FILES);
    session.send_event(PROJECT, "user_prompt_submit", &json!({}));
    session.run_script(add_worktree);
    session.run_script("cd trees/w; git commit -qam a; echo x >b.py");
    let fields = json!({"cwd": session.project.root.join("trees/w")});
    assert_eq!(session.finish_event("stop", &fields), "[a.py b.py]");
}

#[test]
fn stop_hook_runs_in_each_worktree_that_the_turn_changed() {
    let session = create_session("stop", &format!("{RECORD_FILES}; test -e fixed"));
    session.run_script("git worktree add -q trees/w; touch fixed; echo u >trees/w/b.py");
    session.send_event(PROJECT, "user_prompt_submit", &json!({}));
    session.send_event(
        PROJECT,
        PRE_TOOL_USE,
        &build_shell_fields("cd trees/w && ./task"),
    );
    session.run_script("echo x >trees/w/a.py; echo x >src/c.py");
    let response = session.send_event(PROJECT, "stop", &json!({})).to_string();
    assert!(response.contains("trees/w: "), "{response}");
    let output = session.take_output("files");
    assert_eq!(
        Vec::from_iter(output.split_whitespace()),
        ["[src/c.py]", "[a.py]"]
    );
    let files = session.run_turn("touch trees/w/fixed");
    assert!(files.ends_with("[a.py]"), "{files}");
    assert_eq!(session.run_turn("echo u >trees/w/b.py"), "");
}

#[test]
fn merged_commit_of_this_turn_counts() {
    // The date places the commit after the prompt, although dates have only whole seconds.
    let script = "git worktree add -q trees/w; echo x >trees/w/a.py; \
                  GIT_COMMITTER_DATE='2090-01-01 00:00' git -C trees/w commit -qam a; git merge -q w";
    let session = create_session("stop", RECORD_FILES);
    assert_eq!(session.run_turn(script), "[a.py]");
}

#[test]
fn stop_hook_runs_again_until_it_passes() {
    let session = create_session("stop", &format!("{RECORD_FILES}; test -e fixed"));
    assert_eq!(session.run_turn("echo x >a.py"), "[a.py]");
    let repeated_stop = json!({"stop_hook_active": true});
    assert_eq!(session.finish_event("stop", &repeated_stop), "[a.py]");
    assert_eq!(session.run_turn("touch fixed; echo x >b.py"), "[a.py b.py]");
    assert_eq!(session.run_turn(""), "");
}

#[test]
fn session_start_is_the_baseline_of_a_session_without_prompt_event() {
    let session = create_session("stop", RECORD_FILES);
    session
        .project
        .apply_and_check("new greeting --event session_start --run true");
    session.run_script("echo u >b.py");
    session.send_event(PROJECT, "session_start", &json!({"source": "startup"}));
    session.run_script("echo x >a.py");
    session.send_event(PROJECT, "session_start", &json!({"source": "compact"}));
    assert_eq!(session.finish_event("stop", &json!({})), "[a.py]");
}

#[test]
fn stop_rule_denies_until_its_files_are_reverted() {
    let session = create_session("stop", RECORD_FILES);
    session
        .project
        .apply_and_check("new frozen --event stop --path a.py --deny Revert.");
    let is_denied = |is_repeated: bool| {
        let response =
            session.send_event(PROJECT, "stop", &json!({"stop_hook_active": is_repeated}));
        response.to_string().contains("Revert.")
    };
    session.send_event(PROJECT, "user_prompt_submit", &json!({}));
    session.run_script("echo x >>a.py");
    assert!(is_denied(false) && is_denied(true));
    session.run_script("git checkout -q a.py");
    assert!(!is_denied(true));
    session.send_event(PROJECT, "user_prompt_submit", &json!({}));
    assert!(!is_denied(false));
}

#[test]
fn turn_includes_interrupted_work_and_subagents_but_no_reverted_edit() {
    let hooks = ["stop", "subagent_stop"]
        .map(|event| format_hook(event, event, "paths: ['*.py']", RECORD_FILES));
    let session = Session::new(&hooks);
    session.run_script("echo u >b.py");
    session.send_event(PROJECT, "user_prompt_submit", &json!({}));
    session.run_script("echo x >a.py; echo x >b.py");
    let subagent = json!({"agent_id": "1", "agent_type": "coder"});
    assert_eq!(
        session.finish_event("subagent_stop", &subagent),
        "[a.py b.py]"
    );
    assert_eq!(session.run_turn("echo u >b.py"), "[a.py]");
}

#[test]
fn project_without_git_uses_named_files_and_timestamps() {
    let hooks = [POST_TOOL_USE, "stop"]
        .map(|event| format_hook(event, event, "paths: ['*.py']", RECORD_FILES));
    let session = Session::in_project(Sandbox::empty(), &hooks);
    session.run_script("echo old | tee a.py b.py");
    let command = "sed -i.bak s/old/new/ a.py";
    assert_eq!(
        session.run_tool(&build_shell_fields(command), command),
        "[a.py]"
    );
    assert_eq!(session.run_turn("echo x >b.py"), "[b.py]");
    assert_eq!(session.run_turn(""), "");
}

#[test]
fn scan_neither_writes_index_nor_runs_configured_programs() {
    let session = create_session(POST_TOOL_USE, RECORD_FILES);
    session.run_script(
        "echo '* filter=f diff=f' >.gitattributes; touch a.py; \
         for key in core.fsmonitor filter.f.clean diff.f.textconv diff.external gpg.program; do \
         git config $key 'touch ~/started; cat'; done; touch .git/index.lock",
    );
    let read_index = || {
        let path = session.project.root.join(".git/index");
        (
            fs::read(&path).unwrap(),
            path.metadata().unwrap().modified().unwrap(),
        )
    };
    let index = read_index();
    assert_eq!(session.run_shell_tool("echo new >b.py"), "[b.py]");
    assert!(read_index() == index && !session.project.has_path("../home/started"));
}

#[test]
fn damaged_state_or_repository_loses_no_change_silently() {
    let session = create_session(POST_TOOL_USE, RECORD_FILES);
    let script =
        "echo x >a.py; for file in .git/hookboard/sessions/*/tools-*; do echo { >$file; done";
    assert_eq!(session.run_shell_tool(script), "[a.py]");
    session.run_script("echo damaged >.git/index");
    let response = session.send_event(PROJECT, POST_TOOL_USE, &build_shell_fields("echo >b.py"));
    let notice = response["systemMessage"].as_str().unwrap();
    assert!(notice.contains("may miss changes"), "{notice}");
    assert_eq!(session.take_output("files"), "[b.py]\n");
}

#[test]
fn no_baseline_is_recorded_without_matching_path_hook() {
    let session = Session::new(&[
        format_hook("a", POST_TOOL_USE, "matcher: Edit, paths: ['*.py']", ":"),
        format_hook("b", POST_TOOL_USE, "", ":"),
        format_hook("c", "stop", "", ":"),
    ]);
    session.run_shell_tool("echo x >a.py");
    session.run_turn("echo y >a.py");
    assert!(!session.project.has_path(".git/hookboard/sessions"));
}
