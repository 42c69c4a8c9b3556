//! Discovery of user-defined hooks, their ids, and the agents that run them once they are shared.

use hookboard::routes::{self, CellState};
use hookboard::sources::Project;
use hookboard::store::Snapshot;
use serde_json::json;

use super::{SETTINGS, build_command_entry, create_shared_project, format_settings, list_hook_ids};
use crate::support::Sandbox;

#[test]
fn status_lists_user_defined_hooks_without_project() {
    let sandbox = Sandbox::repository();
    let format_stop_hook =
        |command_line| format_settings(&[("Stop", "", build_command_entry(command_line))]);
    sandbox
        .write_file(
            SETTINGS,
            format_stop_hook(r#""$CLAUDE_PROJECT_DIR"/.claude/hooks/run_tests.sh"#),
        )
        .write_file(
            ".claude/settings.local.json",
            format_stop_hook("npx prettier@3 --check ."),
        )
        .write_file(
            ".codex/hooks.json",
            format_stop_hook("node runner.js check.mjs"),
        )
        .write_file(
            ".vibe/hooks.toml",
            "[[hooks]]\nname = \"a\"\ntype = \"post_agent\"\ncommand = \"make lint\"\n",
        )
        .write_file(
            ".github/hooks/team.json",
            r#"{"version": 1, "hooks": {"agentStop": [{"type": "command", "bash": "./audit"}]}}"#,
        )
        .write_file(".opencode/plugin/notify.ts", "export default {}\n");
    let before = sandbox.read_tree();
    let status = sandbox.run("status --json").parse_json();
    let mut actual = Vec::new();
    for hook in status["hooks"].as_array().unwrap() {
        let (name, _) = hook["id"].as_str().unwrap().rsplit_once('.').unwrap();
        actual.push(format!("{name} {}", hook["scope"].as_str().unwrap()));
    }
    actual.sort();
    let expected = [
        "claude.prettier local",
        "claude.run-tests project",
        "codex.check project",
        "copilot.audit project",
        "opencode.notify project",
        "vibe.make project",
    ];
    assert_eq!(actual, expected);
    assert_eq!(sandbox.read_tree(), before);
}

#[test]
fn hook_id_is_stable_when_other_hooks_are_added() {
    let sandbox = Sandbox::repository();
    let guard = ("PreToolUse", "Bash", build_command_entry("./guard.sh"));
    sandbox.write_file(SETTINGS, format_settings(std::slice::from_ref(&guard)));
    let id = list_hook_ids(&sandbox, SETTINGS).remove(0);
    let with_timeout = json!({"type": "command", "command": "./guard.sh", "timeout": 9});
    let hooks = [
        ("Stop", "", build_command_entry("./guard.sh")),
        ("PreToolUse", "Edit", build_command_entry("./guard.sh")),
        ("PreToolUse", "Bash", with_timeout),
        guard,
    ];
    sandbox.write_file(SETTINGS, format_settings(&hooks));
    sandbox.write_file(".claude/settings.local.json", format_settings(&hooks));
    let mut all_ids = list_hook_ids(&sandbox, SETTINGS);
    assert_eq!(all_ids[2..], [id.clone(), format!("{id}-2")]);
    all_ids.extend(list_hook_ids(&sandbox, ".claude/settings.local.json"));
    assert_eq!(
        all_ids
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        8
    );
}

#[test]
fn share_reports_reason_for_unsupported_hook() {
    let with_if = json!({"type": "command", "command": "true", "if": "Bash(ls)"});
    let cases = [
        (
            "Stop",
            "",
            json!({"type": "prompt", "prompt": "Done?"}),
            "only Claude Code can run a hook of type `prompt`",
        ),
        ("Stop", "", with_if, "never runs at Stop"),
        (
            "WorktreeCreate",
            "",
            build_command_entry("true"),
            "no event equivalent to WorktreeCreate",
        ),
        (
            "PreToolUse",
            "Edit(",
            build_command_entry("true"),
            "not a valid regular expression",
        ),
        (
            "PreToolUse",
            "Grep|Glob",
            build_command_entry("true"),
            "no tool equivalent to `Grep|Glob`",
        ),
        (
            "Notification",
            "auth_success",
            build_command_entry("true"),
            "only notifications that request user input",
        ),
    ];
    let hooks: Vec<_> = cases
        .iter()
        .map(|(event, matcher, entry, _)| (*event, *matcher, entry.clone()))
        .collect();
    let sandbox = create_shared_project("codex", &hooks);
    let project = Project::load(Snapshot::new(&sandbox.root));
    let cells = routes::build_cells(&project, &project.agents[0]);
    assert_eq!(cells.len(), cases.len());
    for (cell, (.., reason)) in cells.iter().zip(cases) {
        assert_eq!(cell.state, CellState::Unsupported);
        let actual =
            hookboard::sources::claude::get_unsupported_reason(&cell.hook, cell.agent).unwrap();
        assert!(actual.contains(reason), "{actual}");
    }
}

#[test]
fn invalid_settings_file_is_error_only_if_shared() {
    let format_entry =
        |keys: &str| format!("{{\"hooks\": {{\"Stop\": [\n{{\"hooks\": [{keys}]}}]}}}}");
    let cases = [
        ("{\n\"hooks\": {,}}".to_owned(), "invalid JSON"),
        ("{\n// why\n\"hooks\": {}}".to_owned(), "strict JSON"),
        (
            "{\"hooks\":\n{\"Stop\": {}}}".to_owned(),
            "`Stop` must be a list",
        ),
        (
            "{\"hooks\": {\"Stop\": [\n{\"type\": \"command\", \"command\": \"a\"}]}}".to_owned(),
            "`hooks` is missing",
        ),
        (
            format_entry(r#"{"type": "command"}"#),
            "`command` is missing",
        ),
        (
            format_entry(r#"{"type": "command", "command": "a", "timeout": "5"}"#),
            "`timeout` must be a positive number",
        ),
    ];
    let sandbox = Sandbox::repository();
    let unshared = "agents: [codex]\nhooks:\n  a: {event: stop, run: 'true'}\n";
    sandbox
        .write_file(SETTINGS, &cases[0].0)
        .write_file("hookboard.yml", unshared);
    sandbox.run("--apply").assert_exit_code(0);
    sandbox.write_file("hookboard.yml", format!("{unshared}share: [{SETTINGS}]\n"));
    for (text, cause) in cases {
        let before = sandbox.write_file(SETTINGS, text).read_tree();
        let output = sandbox
            .run("--apply")
            .assert_stderr_contains(".claude/settings.json:2")
            .assert_stderr_contains(cause);
        assert_ne!(output.exit_code, 0);
        assert_eq!(sandbox.read_tree(), before);
    }
}

#[test]
fn shared_hook_is_native_on_claude_and_foreign_agents() {
    let hooks = [("PreToolUse", "Bash", build_command_entry("./guard.sh"))];
    let sandbox = create_shared_project("claude, cursor-agent, devin, codex", &hooks);
    let states =
        json!({"claude": "native", "codex": "on", "cursor-agent": "native", "devin": "on"});
    assert_eq!(
        sandbox.get_hook_states(&list_hook_ids(&sandbox, SETTINGS)[0]),
        states
    );
    assert_eq!(sandbox.read_file(SETTINGS), format_settings(&hooks));
}

#[test]
fn check_fails_after_shared_file_is_edited() {
    let sandbox = create_shared_project("codex", &[("Stop", "", build_command_entry("echo a"))]);
    sandbox.run("--check").assert_exit_code(0);
    sandbox.write_file(
        SETTINGS,
        format_settings(&[("Stop", "", build_command_entry("echo b"))]),
    );
    sandbox.run("--check").assert_exit_code(1);
    sandbox.run("--apply").assert_exit_code(0);
    sandbox.run("--check").assert_exit_code(0);
}

#[test]
fn share_suppresses_native_copilot_run_until_removed() {
    let with_bash_key = json!({"type": "command", "command": "echo b", "bash": "echo for Copilot"});
    let pretty = format_settings(&[
        ("PreToolUse", "Bash", build_command_entry("echo a")),
        ("Stop", "", with_bash_key),
    ]);
    let minified = serde_json::from_str::<serde_json::Value>(&pretty)
        .unwrap()
        .to_string();
    for original in [
        format!("\u{feff}{}", pretty.replace('\n', "\r\n")),
        minified,
    ] {
        for remove_command in [
            "teardown --apply".to_owned(),
            format!("remove {SETTINGS} --apply"),
        ] {
            let sandbox = Sandbox::repository();
            sandbox
                .write_file(SETTINGS, &original)
                .run("share --agent copilot --apply")
                .assert_exit_code(0);
            let text = sandbox.read_file(SETTINGS);
            assert_eq!(text.matches("exit 0").count(), 2, "{text}");
            let states = list_hook_ids(&sandbox, SETTINGS)
                .into_iter()
                .map(|id| sandbox.get_hook_states(&id)["copilot"].clone());
            assert_eq!(states.collect::<Vec<_>>(), ["on", "native"]);
            sandbox.run("--check").assert_exit_code(0);
            sandbox.run(&remove_command).assert_exit_code(0);
            assert_eq!(sandbox.read_file(SETTINGS), original);
        }
    }
}

#[test]
fn share_local_changes_no_tracked_file() {
    let sandbox = create_shared_project(
        "codex, copilot",
        &[("Stop", "", build_command_entry("./project.sh"))],
    );
    sandbox
        .write_file(".gitignore", "settings.local.json\n")
        .commit_all();
    let local_settings = format_settings(&[("Stop", "", build_command_entry("./local.sh"))]);
    sandbox.write_file(".claude/settings.local.json", &local_settings);
    sandbox.run("share --local --apply").assert_exit_code(0);
    assert_eq!(sandbox.run_git("status --porcelain"), "");
    let id = list_hook_ids(&sandbox, ".claude/settings.local.json").remove(0);
    assert_eq!(sandbox.get_hook_states(&id)["codex"], "on");
    sandbox.run("teardown --local --apply").assert_exit_code(0);
    assert_eq!(
        sandbox.read_file(".claude/settings.local.json"),
        local_settings
    );
}

#[test]
fn share_rejects_settings_that_git_would_not_commit() {
    let settings = format_settings(&[("Stop", "", build_command_entry("notify --token secret"))]);
    for (ignore_file, rule) in [
        (".gitignore", ".claude/"),
        (".git/info/exclude", "settings.json"),
        (".claude/.gitignore", "*"),
    ] {
        let sandbox = Sandbox::repository();
        sandbox
            .write_file(SETTINGS, &settings)
            .write_file(ignore_file, rule);
        sandbox
            .assert_rejected("share --agent codex --apply")
            .assert_stderr_contains("share --local");
        sandbox.write_file(
            "hookboard.yml",
            format!("agents: [codex]\nshare: [{SETTINGS}]\n"),
        );
        sandbox.run("--apply --keep-going").assert_exit_code(2);
        assert!(!sandbox.root.join("hookboard.lock").exists());
        sandbox.run_git(&format!("add --force {SETTINGS}"));
        sandbox.run("--apply").assert_exit_code(0);
        sandbox.run_git(&format!("update-index --skip-worktree {SETTINGS}"));
        sandbox
            .assert_rejected("--apply")
            .assert_stderr_contains("git ignores changes to it");
    }
}

#[test]
fn guard_that_is_added_after_share_covers_claude() {
    let sandbox = Sandbox::repository();
    sandbox.write_file(
        SETTINGS,
        format_settings(&[("Stop", "", build_command_entry("true"))]),
    );
    sandbox
        .apply_and_check("share --agent codex")
        .apply_and_check("add project-guard");
    assert!(
        sandbox
            .read_file(SETTINGS)
            .contains("hookboard hook claude pre_tool_use")
    );
}

#[test]
fn share_names_script_that_an_agent_already_runs() {
    let sandbox = Sandbox::repository();
    let shared_entry = build_command_entry(r#"sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/check.sh"#);
    sandbox.write_file(SETTINGS, format_settings(&[("Stop", "", shared_entry)]));
    for (event, command_line, is_duplicate) in [
        ("Stop", ".claude/hooks/check.sh", true),
        (
            "Stop",
            r#"bash "$(git rev-parse --show-toplevel)/.codex/hooks/check.sh""#,
            true,
        ),
        ("Stop", "sh .claude/hooks/other.sh", false),
        ("PreToolUse", "sh .claude/hooks/check.sh", false),
    ] {
        sandbox.write_file(
            ".codex/hooks.json",
            format_settings(&[(event, "", build_command_entry(command_line))]),
        );
        let output = sandbox.run("share --agent codex");
        assert_eq!(
            output.stdout.contains("runs twice on codex"),
            is_duplicate,
            "{output:?}"
        );
    }
}

#[test]
fn script_that_is_interpreted_or_imported_needs_no_executable_bit() {
    let sandbox = Sandbox::repository();
    let command_lines = [
        "uv run hooks/h.py",
        r#"uv run "$CLAUDE_PROJECT_DIR"/hooks/h.py"#,
        "poetry run ./hooks/h.py",
    ];
    let hooks = command_lines.map(|command_line| ("Stop", "", build_command_entry(command_line)));
    sandbox
        .write_file(SETTINGS, format_settings(&hooks))
        .write_file("hooks/h.py", "print()\n")
        .write_file(".opencode/plugins/notify.ts", "export {}\n")
        .apply_and_check("share --agent codex --agent opencode");
    sandbox.commit_all();
    let output = sandbox.run("doctor");
    assert!(!output.stdout.contains("executable"), "{output:?}");
}

#[test]
fn share_rejects_misspelled_command_type() {
    for entry_type in ["Command", "COMMAND", " command ", "comand"] {
        let sandbox = Sandbox::repository();
        let entry = json!({"type": entry_type, "command": "true"});
        sandbox.write_file(SETTINGS, format_settings(&[("Stop", "", entry)]));
        sandbox
            .assert_rejected("share --agent codex")
            .assert_stderr_contains("did you mean `command`?");
    }
}

#[test]
fn check_reports_shared_hook_that_claude_never_matches() {
    for (group_key, entry_key, expected) in [
        (r#""matcher": "bash|edit","#, "", "write `Bash|Edit`"),
        ("", r#""if": "git commit*","#, "write `Bash(git commit*)`"),
    ] {
        let project = crate::support::Sandbox::repository();
        let entry = format!(r#"{{{entry_key} "type": "command", "command": "exit 2"}}"#);
        let settings =
            format!(r#"{{"hooks": {{"PreToolUse": [{{{group_key} "hooks": [{entry}]}}]}}}}"#);
        project.write_file(".claude/settings.json", settings);
        project
            .run("share --agent codex --apply")
            .assert_exit_code(0);
        project
            .run("--check")
            .assert_exit_code(1)
            .assert_stdout_contains(expected);
    }
}
