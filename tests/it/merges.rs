//! Tests `--apply` after a real git merge. It resolves conflicts in generated content and in lists, and
//! rejects conflicts in user-defined lines.

mod lock;

use hookboard::store::paths::{HOOK_FILE, OVERRIDES, REGISTRY};

use crate::support::{CommandOutput, Sandbox};

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const USER_SETTINGS: &str =
    "{\n  \"model\": \"mine\",\n  \"a\": 1,\n  \"b\": 2,\n  \"theme\": \"dark\"\n}\n";
const AGENTS: &str = "claude,codex,copilot,gemini,opencode";

fn create_repository() -> Sandbox {
    let project = Sandbox::repository();
    project
        .write_file(CLAUDE_SETTINGS, USER_SETTINGS)
        .write_file(".codex/config.toml", "# mine\nmodel = 'm'\n");
    project
}

fn apply_commands(project: &Sandbox, commands: &[&str]) {
    for command in commands {
        project
            .run(&format!("{command} --apply"))
            .assert_exit_code(0);
    }
}

/// Commits the working tree, commits the changes of `change_main` and `change_other` on separate branches,
/// and runs git with `merge_arguments`, which must end in a conflict.
fn create_conflict(
    project: &Sandbox,
    merge_arguments: &str,
    change_main: impl Fn(),
    change_other: impl Fn(),
) {
    project.commit_all();
    project.run_git("checkout --quiet -b other");
    change_other();
    project.commit_all();
    project.run_git("checkout --quiet main");
    change_main();
    project.commit_all();
    let mut git = project.build_command("git");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    CommandOutput::capture(git.args(merge_arguments.split(' ')), "")
        .assert_exit_code(1)
        .assert_stdout_contains("CONFLICT");
}

/// Returns a repository in a merge conflict, after each list of hookboard commands ran on its branch.
fn create_conflict_from_commands(
    base_commands: &[&str],
    main_commands: &[&str],
    other_commands: &[&str],
) -> Sandbox {
    let project = create_repository();
    apply_commands(&project, base_commands);
    create_conflict(
        &project,
        "merge other",
        || apply_commands(&project, main_commands),
        || apply_commands(&project, other_commands),
    );
    project
}

/// Asserts that `--diff` previews the resolution of all conflicts, and that `--apply` resolves them.
#[track_caller]
fn assert_apply_resolves_conflicts(project: &Sandbox) {
    let before = project.read_tree();
    project.run("--check").assert_exit_code(1);
    project
        .run("--diff")
        .assert_exit_code(0)
        .assert_stderr_contains("This resolves the merge conflicts in");
    assert_eq!(project.read_tree(), before);
    project.apply_and_check("");
    for (path, text) in project.read_tree() {
        assert!(!text.contains("<<<<<<<"), "{path}: {text}");
    }
    project.run_git("add --all");
    project.run("--check").assert_exit_code(0);
}

#[track_caller]
fn assert_teardown_restores(project: &Sandbox, expected_settings: &str) {
    project.run("teardown --apply").assert_exit_code(0);
    assert_eq!(project.read_file(CLAUDE_SETTINGS), expected_settings);
    assert_eq!(
        project.read_file(".codex/config.toml"),
        "# mine\nmodel = 'm'\n"
    );
    for directory in [".github", ".gemini", ".opencode"] {
        assert!(!project.has_path(directory), "{directory}");
    }
}

fn format_new_command(id: &str, event: &str) -> String {
    format!("new {id} --event {event} --run 'echo {id}' --agent {AGENTS}")
}

#[test]
fn apply_keeps_new_hooks_of_both_branches_after_merge_rebase_and_cherry_pick() {
    let merge_commands = [
        "merge other",
        "-c merge.conflictStyle=diff3 rebase other",
        "-c merge.conflictStyle=zdiff3 cherry-pick other",
    ];
    for (merge_arguments, has_base_hook) in merge_commands.into_iter().zip([false, true, true]) {
        let project = create_repository();
        if has_base_hook {
            project.apply_and_check(&format_new_command("first", "session_start"));
        }
        let change_main = || {
            apply_commands(
                &project,
                &[
                    &format_new_command("lint", "post_tool_use"),
                    &format_new_command("a", "session_start"),
                ],
            )
        };
        let change_other = || {
            apply_commands(
                &project,
                &[
                    &format_new_command("b", "session_start"),
                    &format_new_command("tests", "stop"),
                ],
            )
        };
        create_conflict(&project, merge_arguments, change_main, change_other);
        let removed_marker = "-<<<<<<< ";
        project.run("--diff").assert_stdout_contains(removed_marker);
        assert_apply_resolves_conflicts(&project);
        for id in ["lint", "a", "b", "tests"] {
            assert_eq!(
                project.get_hook_states(id)["claude"],
                "on",
                "{id} after {merge_arguments}"
            );
        }
        #[cfg(unix)]
        {
            let stdout = CommandOutput::capture(
                &mut project.build_entry_command("claude", "session_start"),
                "{}",
            )
            .stdout;
            assert!(
                stdout.contains("a\\n") && stdout.contains("\\nb")
                    || stdout.contains("b\\n") && stdout.contains("\\na"),
                "{stdout}"
            );
        }
        assert_teardown_restores(&project, USER_SETTINGS);
    }
}

#[test]
fn apply_merges_removed_disabled_and_added_hooks() {
    let base_commands = [
        format_new_command("a", "stop"),
        format_new_command("b", "stop"),
        format_new_command("c", "pre_tool_use"),
    ];
    let project = create_conflict_from_commands(
        &base_commands.each_ref().map(String::as_str),
        &["remove c", "disable a --agent codex", "remove b"],
        &[
            "disable a --agent gemini",
            "disable b",
            &format_new_command("d", "pre_tool_use"),
        ],
    );
    assert_apply_resolves_conflicts(&project);
    let expected_hooks = "hooks:\n  a:\n    event: stop\n    run: echo a\n    except: [codex, gemini]\n  d:\n    event: pre_tool_use\n    run: echo d\n";
    assert!(
        project.read_file(HOOK_FILE).ends_with(expected_hooks),
        "{}",
        project.read_file(HOOK_FILE)
    );
    assert_teardown_restores(&project, USER_SETTINGS);
}

#[test]
fn apply_merges_extensions_and_mutes_of_both_branches() {
    let project = create_conflict_from_commands(
        &["init --agent claude,codex", "new old", "new idle"],
        &[
            "add project-guard",
            "disable idle",
            "disable old --agent claude",
            "new both",
        ],
        &[
            "new mine",
            "remove idle",
            "disable old --agent codex --event session_start",
            "new both",
            "init --agent gemini",
        ],
    );
    assert_apply_resolves_conflicts(&project);
    let registry: serde_json::Value = serde_json::from_str(&project.read_file(REGISTRY)).unwrap();
    let ids: Vec<&String> = registry["extensions"].as_object().unwrap().keys().collect();
    assert_eq!(ids.len(), 4, "{ids:?}");
    assert!(
        !project
            .read_file(".specify/extensions.yml")
            .contains("idle")
    );
    let [claude, codex, gemini] =
        ["claude", "codex", "gemini"].map(|agent| project.format_routes(agent));
    assert_eq!(
        [&claude, &codex, &gemini].map(|routes| routes.matches("speckit.old.").count()),
        [0, 1, 2]
    );
    assert!(gemini.contains("project-guard.check") && claude.contains("mine.check"));
    assert_teardown_restores(&project, USER_SETTINGS);
}

#[test]
fn apply_merges_comments_and_layout_with_lf_and_crlf() {
    for autocrlf in [false, true] {
        let project = create_repository();
        let base_text = "# Ours.\nagents: [claude]\nhooks:\n  a: {event: stop, run: a}\n";
        let (hook_b, hook_c) = (
            "\n  # Why b.\n  b:\n    event: stop # late\n    run: |\n      one\n      two\n",
            "\n  # Why c.\n  c:\n    event: stop # late\n    run: 'c'\n",
        );
        project.write_file(HOOK_FILE, base_text).apply_and_check("");
        project.run_git(&format!("config core.autocrlf {autocrlf}"));
        let change_branch = |agents: &str, hook: &str| {
            project
                .write_file(HOOK_FILE, base_text.replace("claude", agents) + hook)
                .apply_and_check("");
        };
        create_conflict(
            &project,
            "merge other",
            || change_branch("claude, codex", hook_b),
            || change_branch("claude, gemini", hook_c),
        );
        let has_crlf = project.read_file(HOOK_FILE).contains('\r');
        assert_apply_resolves_conflicts(&project);
        let expected = base_text.replace("claude", "claude, codex, gemini") + hook_b + hook_c;
        assert_eq!(
            project.read_file(HOOK_FILE),
            expected.replace('\n', if has_crlf { "\r\n" } else { "\n" })
        );
    }
}

#[test]
fn apply_keeps_nonconflicting_user_lines_next_to_managed_entries() {
    let project = create_repository();
    let change_branch = |old: &str, new_line: &str, hook: String| {
        project
            .replace_in_file(CLAUDE_SETTINGS, old, new_line)
            .apply_and_check(&hook);
    };
    create_conflict(
        &project,
        "merge other",
        || change_branch("mine", "ours", format_new_command("a", "stop")),
        || change_branch("dark", "light", format_new_command("b", "pre_tool_use")),
    );
    project.replace_in_file(HOOK_FILE, "agents:", "# Typed during the merge.\nagents:");
    assert_apply_resolves_conflicts(&project);
    assert!(
        project
            .read_file(HOOK_FILE)
            .contains("# Typed during the merge.")
    );
    assert!(
        project.read_file(HOOK_FILE).contains("echo a")
            && project.read_file(HOOK_FILE).contains("echo b")
    );
    assert_teardown_restores(
        &project,
        &USER_SETTINGS
            .replace("mine", "ours")
            .replace("dark", "light"),
    );
}

#[test]
fn apply_rejects_conflict_in_user_lines_until_it_is_resolved() {
    let project = create_repository();
    project.apply_and_check(&format_new_command("first", "stop"));
    let change_branch = |model: &str, hook: String| {
        project
            .replace_in_file(CLAUDE_SETTINGS, "mine", model)
            .apply_and_check(&hook);
    };
    create_conflict(
        &project,
        "merge other",
        || change_branch("ours", format_new_command("a", "pre_tool_use")),
        || change_branch("theirs", format_new_command("b", "post_tool_use")),
    );
    project.assert_rejected("--apply").assert_stderr_contains(
        ".claude/settings.json:2: has a merge conflict in user-defined content",
    );
    let text = project.read_file(CLAUDE_SETTINGS);
    let rest = &text[text.find("  \"a\": 1").unwrap()..];
    assert!(rest.contains("<<<<<<<"));
    project.write_file(
        CLAUDE_SETTINGS,
        format!("{{\n  \"model\": \"both\",\n{rest}"),
    );
    assert_apply_resolves_conflicts(&project);
    assert_teardown_restores(&project, &USER_SETTINGS.replace("mine", "both"));
}

#[test]
fn apply_rejects_conflicting_hook_edits_and_pins() {
    let hooks =
        "agents: [claude]\nshare: []\nmuted: []\nhooks:\n  a:\n    event: stop\n    run: a\n";
    let pins = "integrations:\n";
    let cases = [
        (
            HOOK_FILE,
            hooks,
            "run: a",
            ["run: one", "run: two"],
            "hookboard.yml:7: has a merge conflict: both sides changed `a`",
        ),
        (
            HOOK_FILE,
            hooks,
            "run: a\n",
            ["run: one\n", "run: a\n    timeout: 5\n"],
            "both sides changed `a`",
        ),
        (
            HOOK_FILE,
            hooks,
            "run: a\n",
            [
                "run: a\n  b: {event: stop, run: one}\n",
                "run: a\n  b: {event: stop, run: two}\n",
            ],
            "both sides changed `b`",
        ),
        (
            HOOK_FILE,
            hooks,
            "run: a",
            ["run: a # one", "run: a # two"],
            "hookboard.yml:7:",
        ),
        (
            OVERRIDES,
            pins,
            "\n",
            ["\n  claude: {events: {}}\n", "\n  codex: {events: {}}\n"],
            "integration-events.yml:2:",
        ),
    ];
    for (path, base_text, old, [main_text, other_text], expected_error) in cases {
        let project = create_repository();
        project
            .write_file(HOOK_FILE, hooks)
            .write_file(path, base_text);
        let change_branch = |new: &str| _ = project.replace_in_file(path, old, new);
        create_conflict(
            &project,
            "merge other",
            || change_branch(main_text),
            || change_branch(other_text),
        );
        project
            .assert_rejected("--apply")
            .assert_stderr_contains(expected_error);
    }
}

#[test]
fn apply_resolves_committed_conflict_markers_without_git() {
    let project = create_conflict_from_commands(
        &[&format_new_command("first", "stop")],
        &[&format_new_command("a", "stop")],
        &[&format_new_command("b", "stop")],
    );
    project.commit_all();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.apply_and_check("");
    for id in ["first", "a", "b"] {
        assert_eq!(project.get_hook_states(id)["claude"], "on");
    }
    assert_teardown_restores(&project, USER_SETTINGS);
}

#[test]
fn teardown_restores_entries_stashed_on_both_branches() {
    let project = create_repository();
    let format_entry = |name: &str| {
        format!("      {{\"hooks\": [{{\"type\": \"command\", \"command\": \"echo {name}\"}}]}}")
    };
    let entries = ["one", "two", "three"].map(format_entry).join(",\n");
    let settings = format!("{{\n  \"hooks\": {{\n    \"Stop\": [\n{entries}\n    ]\n  }}\n}}\n");
    project
        .write_file(CLAUDE_SETTINGS, &settings)
        .apply_and_check("share --agent claude,codex");
    let status = project.run("status --json").parse_json();
    let disable_hook = |index: usize| {
        _ = project.apply_and_check(&format!("disable {}", status["hooks"][index]["id"]))
    };
    create_conflict(
        &project,
        "merge other",
        || disable_hook(0),
        || disable_hook(1),
    );
    assert_apply_resolves_conflicts(&project);
    assert_eq!(
        project.read_file(CLAUDE_SETTINGS).matches("echo").count(),
        1
    );
    assert_teardown_restores(&project, &settings);
}

#[test]
fn apply_merges_removal_of_last_hook_with_added_hook() {
    let (remove_commands, add_command) = (["remove a"], format_new_command("b", "stop"));
    for [main_commands, other_commands] in [
        [&remove_commands, &[add_command.as_str()]],
        [&[add_command.as_str()], &remove_commands],
    ] {
        let project = create_conflict_from_commands(
            &[&format_new_command("a", "stop")],
            main_commands,
            other_commands,
        );
        assert_apply_resolves_conflicts(&project);
        assert_eq!(project.get_hook_states("b")["copilot"], "on");
        assert_teardown_restores(&project, USER_SETTINGS);
    }
}

#[test]
fn apply_merges_format_1_mute() {
    let project = Sandbox::with_two_extensions();
    project.run_git("init --quiet --initial-branch main");
    let format_1_overrides = "integrations:\n  codex:\n    events: {}\n    hookboard:\n      muted: [{event: stop, command: speckit.audit.run}]\n";
    let change_main = || _ = project.apply_and_check("disable guard --agent claude");
    create_conflict(&project, "merge other", change_main, || {
        _ = project.write_file(OVERRIDES, format_1_overrides)
    });
    assert_apply_resolves_conflicts(&project);
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: audit; stop: audit"
    );
    assert_eq!(
        project.format_routes("codex"),
        "pre_tool_use: audit guard; stop: guard"
    );
}

#[test]
fn teardown_and_undo_work_before_resolution_is_staged() {
    let project = create_conflict_from_commands(
        &[&format_new_command("a", "stop")],
        &[&format_new_command("b", "stop")],
        &[&format_new_command("c", "pre_tool_use")],
    );
    let resolved_tree = project.apply_and_check("").read_tree();
    assert_teardown_restores(&project, USER_SETTINGS);
    assert_eq!(project.apply_and_check("undo").read_tree(), resolved_tree);
}

#[test]
fn apply_merges_format_1_mute_when_other_files_conflict() {
    let project = Sandbox::with_two_extensions();
    project.run_git("init --quiet --initial-branch main");
    let format_1_overrides = "\
# Hooks for single agents. hookboard keeps your choices in each `hookboard` block, and generates the
# `events` map beside it for specify. A hand edit of either is kept.
integrations:
  codex:
    hookboard:
      muted: [{event: stop, command: speckit.audit.run}]
    events: {}
";
    let format_hook_file =
        |id: &str| format!("hooks:\n  {id}: {{event: session_start, run: 'true'}}\n");
    let change_main = || {
        _ = project
            .write_file(HOOK_FILE, format_hook_file("a"))
            .apply_and_check("")
    };
    let change_other = || {
        _ = project
            .write_file(HOOK_FILE, format_hook_file("b"))
            .write_file(OVERRIDES, format_1_overrides)
    };
    create_conflict(&project, "merge other", change_main, change_other);
    assert_apply_resolves_conflicts(&project);
    assert!(project.format_routes("claude").contains("stop: audit"));
    assert!(!project.format_routes("codex").contains("stop: audit"));
}
