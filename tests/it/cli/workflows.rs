//! End-to-end command sequences, most with a snapshot of their complete output.

use serde_json::json;

use super::Transcript;
use crate::support::{CommandOutput, Sandbox};

const SETTINGS: &str = ".claude/settings.json";

/// Creates a repository with two user-defined Claude Code hooks.
fn create_repository_with_claude_hooks() -> Sandbox {
    let project = Sandbox::repository();
    let command =
        json!({"type": "command", "command": "sh \"$CLAUDE_PROJECT_DIR\"/hooks/no-rm.sh"});
    let hooks = json!({
        "PreToolUse": [{"matcher": "Bash", "hooks": [command]}],
        "Stop": [{"hooks": [{"type": "prompt", "prompt": "Is the work done?"}]}],
    });
    project.write_file(SETTINGS, format!("{:#}\n", json!({"hooks": hooks})));
    project.write_file(
        "hooks/no-rm.sh",
        ". \"$(dirname \"$0\")/deny.sh\"\ngrep -q 'rm -rf' && deny\nexit 0\n",
    );
    project.write_file(
        "hooks/deny.sh",
        "deny() { echo 'Not that.' >&2; exit 2; }\n",
    );
    project
}

fn find_hook_id(project: &Sandbox, event: &str) -> String {
    let status = project.run("status --json").parse_json();
    let hook = status["hooks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|hook| hook["event"] == event);
    hook.unwrap()["id"].as_str().unwrap().to_owned()
}

#[test]
fn help_matches_snapshot() {
    let (project, mut transcript) = (Sandbox::empty(), Transcript::default());
    transcript.record_command(&project, "--help");
    transcript.record_command(&project, "new --help");
    transcript.assert_snapshot("help");
}

#[test]
fn first_hook_is_created_tried_removed_and_restored() {
    let (project, mut transcript) = (Sandbox::repository(), Transcript::default());
    let new_command = "new tests --event Stop --run 'echo 2 tests fail; exit 1'";
    for arguments in [
        "status",
        new_command,
        &format!("{new_command} --agent claude"),
    ] {
        transcript.record_command(&project, arguments);
    }
    assert!(project.read_tree().is_empty());
    transcript.record_command(
        &project,
        &format!("{new_command} --agent 'Claude Code' --apply"),
    );
    for arguments in [
        "",
        "show tests",
        "try stop",
        "--check",
        "remove tests --apply",
        "undo --list",
        "undo --apply",
    ] {
        transcript.record_command(&project, arguments);
    }
    transcript.assert_snapshot("first_hook");
}

#[test]
fn new_rejects_invalid_arguments_and_writes_nothing() {
    let (project, mut transcript) = (Sandbox::repository(), Transcript::default());
    project.apply_and_check("new taken --event stop --run true --agent claude");
    let before = project.read_tree();
    for arguments in [
        "a --event stpo --run true",
        "a --event stop",
        "a --run true",
        "a --event stop --run ' '",
        "a --event session_end --run true --path '*.py'",
        "a --event stop --run true --matcher Bash",
        "a --event pre_tool_use --run true --matcher '('",
        "a --event pre_tool_use --run true --path '[a'",
        "a --event stop --run true --timeout 0",
        "a --event stop --run true --cwd ../other",
        "a --event stop --run true --agent cluade",
        "a --event stop --run true --local --global",
        "'a b' --event stop --run true",
        "taken --event stop --run true",
    ] {
        transcript
            .record_command(&project, &format!("new {arguments} --apply"))
            .assert_exit_code(2);
        assert_eq!(project.read_tree(), before, "{arguments}");
    }
    transcript.assert_snapshot("new_invalid_arguments");
}

#[test]
fn share_disable_and_teardown_restore_settings() {
    let (project, mut transcript) = (create_repository_with_claude_hooks(), Transcript::default());
    let (before, id) = (
        project.read_file(SETTINGS),
        find_hook_id(&project, "pre_tool_use"),
    );
    for arguments in [
        "status",
        &format!("show {id}"),
        "try PreToolUse --shell ls",
        "share --agent codex",
        "share --agent codex --apply",
        "status",
        "try PreToolUse --shell 'rm -rf build'",
        &format!("disable {id} --apply"),
        "teardown --apply",
    ] {
        transcript.record_command(&project, arguments);
    }
    assert_eq!(project.read_file(SETTINGS), before);
    transcript.assert_snapshot("sharing");
}

#[test]
fn local_and_global_hooks_change_no_tracked_file() {
    let (project, mut transcript) = (Sandbox::repository(), Transcript::default());
    project
        .apply_and_check("new tests --event stop --run true --agent claude")
        .commit_all();
    project.write_file("../home/.claude/settings.json", "{}\n");
    for arguments in [
        "disable tests --local --apply",
        "new clock --event session_start --run date --local --apply",
        "new bell --event stop --run 'tput bel' --global --apply",
        "status",
        "status --local",
        "show bell",
        "remove tests --local",
        "disable bell",
        "enable tests --apply",
        "--check",
        "teardown --global --apply",
    ] {
        transcript.record_command(&project, arguments);
    }
    assert_eq!(project.run_git("status --porcelain"), "");
    transcript.assert_snapshot("personal_hooks");
}

#[test]
fn extension_is_added_updated_and_overridden() {
    let (source, project) = (Sandbox::empty(), Sandbox::repository());
    let mut transcript = Transcript::default();
    source.add_extension("audit", &[("stop", "async: true")], "echo one");
    std::fs::rename(
        source.root.join(".specify/extensions/audit"),
        project.root.join("audit"),
    )
    .unwrap();
    transcript.record_command(&project, "add ./audit --agent claude --apply");
    project.replace_in_file("audit/run.sh", "one", "two");
    transcript
        .record_comment("The extension's source is modified.")
        .record_command(&project, "update --apply");
    for arguments in [
        "update",
        "show audit",
        "override set speckit.audit.run --agent claude --timeout 5 --apply",
        "override",
    ] {
        transcript.record_command(&project, arguments);
    }
    transcript.assert_snapshot("extension_update");
}

#[test]
fn status_distinguishes_applied_from_declared_hooks() {
    let (project, mut transcript) = (Sandbox::repository(), Transcript::default());
    project.apply_and_check("new old --event stop --run true --agent claude");
    let hooks = "    enabled: false\n  fresh: {event: session_start, run: date}\n";
    project.write_file("hookboard.yml", project.read_file("hookboard.yml") + hooks);
    transcript
        .record_comment("An edit of hookboard.yml disables one hook and adds another.")
        .record_command(&project, "status");
    transcript.record_command(&project, "--check");
    project
        .apply_and_check("")
        .run("teardown --apply")
        .assert_exit_code(0);
    transcript
        .record_comment("After a teardown.")
        .record_command(&project, "status");
    transcript.assert_snapshot("status_drift");
}

#[test]
fn apply_resolves_merge_conflict_between_new_hooks() {
    let (project, mut transcript) = (Sandbox::repository(), Transcript::default());
    project
        .apply_and_check("new tests --event stop --run true --agent claude")
        .commit_all();
    for (checkout, id) in [("-b other", "one"), ("main", "two")] {
        project.run_git(&format!("checkout --quiet {checkout}"));
        project
            .add_extension(id, &[("session_start", "")], "date")
            .apply_and_check("")
            .commit_all();
    }
    project.merge_with_conflict(".", "other");
    transcript.record_command(&project, "--apply");
    transcript.record_command(&project, "--check");
    transcript.assert_snapshot("merge_resolution");
}

#[test]
fn usage_errors_exit_2_with_suggestion() {
    let (project, mut transcript) = (super::create_project(), Transcript::default());
    for arguments in [
        "stauts",
        "disable gaurd",
        "status --agent cluade --json",
        "try pre_tool_us",
        "try stop --shell ls",
        "show speckit.guard.rn",
        "add project-gaurd",
        "--agent codex teardown --apply",
        "--apply --agent gemini",
        "--global agents",
    ] {
        transcript
            .record_command(&project, arguments)
            .assert_exit_code(2);
    }
    transcript.assert_snapshot("usage_errors");
}

#[test]
fn try_and_log_show_rewrites_grants_and_rules() {
    let (project, mut transcript) = (Sandbox::repository(), Transcript::default());
    project.write_file("pnpm.sh", r#"echo '{"rewrite": {"command": "pnpm i"}}'"#);
    project.write_file("grant.sh", r#"echo '{"decision": "grant"}'"#);
    project.apply_and_check("new pnpm --event pre_tool_use --run 'sh pnpm.sh' --agent claude");
    project.apply_and_check("new reads --event permission_request --run 'sh grant.sh'");
    transcript.record_command(&project, "try pre_tool_use --shell 'npm i'");
    transcript.record_command(&project, "try permission_request --shell ls");
    project
        .apply_and_check("remove pnpm")
        .apply_and_check("add project-guard");
    let try_command = "try pre_tool_use --shell 'git reset --hard'";
    transcript.record_command(&project, try_command);
    transcript.record_command(&project, "log");
    let payload = project.run(&format!("{try_command} --sample")).stdout;
    CommandOutput::capture(
        &mut project.build_entry_command("claude", "pre_tool_use"),
        payload,
    )
    .assert_exit_code(0);
    transcript
        .record_comment("The agent makes that call.")
        .record_command(&project, "log");
    transcript.assert_snapshot("try_and_log");
}

#[test]
fn try_builds_file_tool_payload_for_every_agent() {
    let project = Sandbox::with_all_agents();
    project.write_file(
        "hookboard.yml",
        "hooks:\n  seen: {event: pre_tool_use, run: cat}\n",
    );
    let file = project.root.join("src/a b.py");
    for agent in hookboard::agents::list_all() {
        let get_hook_input = |flags: &str| -> serde_json::Value {
            let trial = project
                .run(&format!(
                    "try pre_tool_use --json --agent {} {flags}",
                    agent.key
                ))
                .parse_json();
            serde_json::from_str(trial["handlers"][0]["stdout"].as_str().unwrap()).unwrap()
        };
        for flag in ["--write", "--edit"] {
            assert_eq!(
                get_hook_input(&format!("{flag} 'src/a b.py'"))["filePaths"],
                json!([file]),
                "{agent:?}"
            );
        }
        assert_eq!(
            get_hook_input("--tool edit")["filePaths"],
            json!([project.root.join("README.md")]),
            "{agent:?}"
        );
        let read_input = get_hook_input("--read 'src/a b.py'");
        let is_shell_read =
            read_input["toolInput"]["command"] == format!("cat '{}'", file.display());
        assert!(
            is_shell_read || read_input["filePaths"] == json!([file]),
            "{agent:?}: {read_input}"
        );
    }
}

#[test]
fn sample_payload_runs_hook_for_every_agent_and_event() {
    let project = Sandbox::with_all_agents();
    let format_hook =
        |event: hookboard::protocol::Event| format!("  at-{event}: {{event: {event}, run: ':'}}\n");
    project.write_file(
        "hookboard.yml",
        format!(
            "hooks:\n{}",
            hookboard::protocol::Event::ALL.map(format_hook).concat()
        ),
    );
    let loaded = hookboard::sources::Project::load(hookboard::store::Snapshot::new(&project.root));
    for agent in hookboard::agents::list_all() {
        for &event in agent.dialect.events.keys() {
            let sample = hookboard::inspect::SampleOptions::default()
                .build_payload(&loaded, agent, event)
                .unwrap();
            let trial = hookboard::inspect::Trial {
                projects: std::slice::from_ref(&loaded),
                agent,
                event,
                payload: sample.as_bytes(),
            };
            let trial_report = trial.run_cancellable(&false.into()).unwrap();
            let report = &trial_report.get_deciding_entry().report;
            assert_eq!(
                (report.runs.len(), sample.len() > 20),
                (1, true),
                "{agent:?} {event}: {report:?}"
            );
        }
    }
}

#[test]
fn output_fits_80_columns_with_all_agents_and_100_hooks() {
    let project = Sandbox::with_all_agents();
    let mut hooks = "hooks:\n".to_owned();
    for (number, event) in (0..100).zip(hookboard::protocol::Event::ALL.iter().cycle()) {
        hooks +=
            &format!("  a-hook-with-a-rather-long-id-{number}: {{event: {event}, run: date}}\n");
    }
    let assert_width_and_count_lines = |arguments: &str| {
        let stdout = Transcript::default()
            .record_command(&project, arguments)
            .stdout;
        let has_no_absolute_path =
            |line: &&str| !line.contains(project.root.parent().unwrap().to_str().unwrap());
        let widest = stdout
            .lines()
            .filter(has_no_absolute_path)
            .max_by_key(|line| line.chars().count())
            .unwrap();
        assert!(widest.chars().count() <= 80, "{arguments}: {widest}");
        stdout.lines().count()
    };
    assert!(assert_width_and_count_lines("add project-guard") < 60);
    project.write_file("hookboard.yml", hooks);
    let summary_lines = project.run("--diff --json").parse_json()["sentences"].take();
    assert!(
        summary_lines.as_array().unwrap().len() <= 3,
        "{summary_lines:#}"
    );
    for arguments in [
        "status", "--apply", "status", "doctor", "agents", "--help", "teardown",
    ] {
        assert_width_and_count_lines(arguments);
    }
}
