//! Parsing and editing `hookboard.yml`, and the files that the first hook adds.

use serde_json::{Value, json};

use crate::support::Sandbox;

const CONFIG_FILE: &str = "hookboard.yml";
const USER_CONFIG: &str = "\
# Project hooks
agents: [claude, codex]   # a trailing comment

hooks:
    # Formats Python files.
    format:
        event: post_tool_use
        paths: ['*.py']
        run: ruff format \"$@\"   # fast

    tests: {event: stop, run: make test}
";

fn create_applied_project() -> Sandbox {
    let project = Sandbox::repository();
    project
        .write_file(CONFIG_FILE, USER_CONFIG)
        .run("--apply")
        .assert_exit_code(0);
    project
}

#[test]
fn new_creates_minimal_project_at_repository_root() {
    let project = Sandbox::repository();
    project
        .write_file("src/main.py", "")
        .write_file(".claude/agents/a.md", "")
        .write_file(".codex/a", "");
    let before = project.read_tree();
    project
        .run_in("src", "new tests --event stop --run 'make test' --apply")
        .assert_exit_code(0);

    let expected =
        "agents: [claude, codex]\nhooks:\n  tests:\n    event: stop\n    run: make test\n";
    assert!(
        project.read_file(CONFIG_FILE).ends_with(expected),
        "{}",
        project.read_file(CONFIG_FILE)
    );
    let mut added: Vec<String> = project.read_tree().into_keys().collect();
    added.retain(|path| !before.contains_key(path) && !path.ends_with('/'));
    assert!(added.len() <= 10, "{added:?}");
    assert!(
        !added.iter().any(|path| path.contains("integration")),
        "{added:?}"
    );
    added.retain(|path| {
        !["/run", "/run.cmd", "/events.py"]
            .iter()
            .any(|name| path.ends_with(name))
    });
    let line_count: usize = added
        .iter()
        .map(|path| project.read_file(path).lines().count())
        .sum();
    assert!(line_count <= 120, "{line_count} lines");

    project.run("--check").assert_exit_code(0);
    project.run("undo --apply").assert_exit_code(0);
    assert_eq!(project.read_tree(), before);
}

#[test]
fn edit_and_inverse_edit_restore_original_bytes() {
    let project = create_applied_project();
    let before = project.read_tree();
    for (edit, inverse, expected) in [
        (
            "disable format",
            "enable format",
            "        enabled: false\n",
        ),
        ("disable tests", "enable tests", "enabled: false}"),
        (
            "disable format --agent codex",
            "enable format --agent codex",
            "except: [codex]",
        ),
        (
            "disable --agent codex",
            "enable --agent codex",
            "{agent: codex}",
        ),
        (
            "new lint --event stop --run 'echo a: #b'",
            "remove lint",
            "    lint:\n",
        ),
    ] {
        project.run(&format!("{edit} --apply")).assert_exit_code(0);
        let text = project.read_file(CONFIG_FILE);
        assert!(
            text.contains(expected) && text.contains("   # fast\n"),
            "{edit}:\n{text}"
        );
        project.run("--check").assert_exit_code(0);
        project
            .run(&format!("{inverse} --apply"))
            .assert_exit_code(0);
        assert_eq!(project.read_tree(), before, "{inverse}");
    }
}

#[test]
fn status_reports_muted_and_disabled_hooks() {
    let project = create_applied_project();
    project
        .run("disable format --agent codex --apply")
        .assert_exit_code(0);
    project.run("disable tests --apply").assert_exit_code(0);
    assert_eq!(
        project.get_hook_states("format"),
        json!({"claude": "on", "codex": "muted"})
    );
    assert_eq!(
        project.get_hook_states("tests"),
        json!({"claude": "off", "codex": "off"})
    );
    assert!(!project.read_file(".claude/settings.json").contains("Stop"));
}

#[test]
fn enable_for_one_agent_keeps_other_agents_muted() {
    let project = create_applied_project();
    project.write_file(CONFIG_FILE, format!("{USER_CONFIG}muted: [tests]\n"));
    project
        .run("enable tests --agent claude --apply")
        .assert_exit_code(0);
    assert_eq!(
        project.get_hook_states("tests"),
        json!({"claude": "on", "codex": "muted"})
    );
    project.run("enable tests --apply").assert_exit_code(0);
    assert_eq!(
        project.get_hook_states("tests"),
        json!({"claude": "on", "codex": "on"})
    );
}

#[test]
fn new_preserves_command_line_with_yaml_syntax() {
    let project = create_applied_project();
    let command_lines = [
        "echo 'a' \"b\" # c: d",
        "[ -f x ] && echo {a}",
        "*",
        "yes",
        "12",
        "a\n  b",
        "echo é\t\\n",
    ];
    for (number, command_line) in command_lines.into_iter().enumerate() {
        let quoted = shlex::try_quote(command_line).unwrap();
        project
            .run(&format!(
                "new h{number} --event stop --run {quoted} --apply"
            ))
            .assert_exit_code(0);
        assert_eq!(
            project.get_hook_status(&format!("h{number}"))["run"],
            command_line
        );
    }
}

#[test]
fn parser_normalizes_bom_crlf_case_and_scalar_paths() {
    let load_hooks = |text: String| {
        let project = Sandbox::repository();
        project
            .write_file(CONFIG_FILE, text)
            .run("status --json")
            .assert_exit_code(0)
            .parse_json()["hooks"]
            .clone()
    };
    let expected = load_hooks(USER_CONFIG.to_owned());
    assert_eq!(expected.as_array().unwrap().len(), 2);
    assert_eq!(
        load_hooks(format!("\u{feff}{}", USER_CONFIG.replace('\n', "\r\n"))),
        expected
    );
    assert_eq!(
        load_hooks(
            USER_CONFIG
                .replace("claude", "Claude")
                .replace("stop", "Stop")
        ),
        expected
    );
    assert_eq!(
        load_hooks(USER_CONFIG.replace("['*.py']", "'*.py'")),
        expected
    );
}

#[test]
fn apply_reports_line_of_invalid_config_and_writes_nothing() {
    let project = create_applied_project();
    project
        .add_extension("audit", &[("stop", "")], ":")
        .run("--apply")
        .assert_exit_code(0);
    let format_hook = |keys: &str| format!("hooks:\n  a:\n    run: x\n    {keys}\n");
    for (text, line, cause) in [
        ("hook: {}\n".to_owned(), 1, "unknown key `hook`"),
        (
            "agents: [claude, emacs]\n".to_owned(),
            1,
            "unknown agent `emacs`",
        ),
        ("share: [../x.json]\n".to_owned(), 1, "cannot be shared"),
        ("muted: [{}]\n".to_owned(), 1, "this mute has no target"),
        (
            "hooks:\n  a: make\n".to_owned(),
            2,
            "the hook `a` must be a mapping",
        ),
        (
            "hooks:\n  a;b: {event: stop, run: x}\n".to_owned(),
            2,
            "invalid hook id `a;b`",
        ),
        (
            "hooks:\n  audit: {event: stop, run: x}\n".to_owned(),
            2,
            "`audit` is already used by an extension",
        ),
        (
            "hooks:\n  a: {event: stop}\n".to_owned(),
            2,
            "`run` is missing",
        ),
        (
            format_hook("event: stop\n  a: {event: stop, run: y}"),
            5,
            "duplicate key `a`",
        ),
        (
            "hooks:\n  a: {event: stop, run: make\u{a0}test}\n".to_owned(),
            2,
            "no-break space",
        ),
        (format_hook("event: halt"), 4, "unknown event `halt`"),
        (
            format_hook("event: stop\n    command: y"),
            5,
            "unknown key `command`",
        ),
        (
            format_hook("event: session_end\n    paths: [a]"),
            5,
            "session_end has no file paths",
        ),
        (
            format_hook("event: stop\n    matcher: Bash"),
            5,
            "stop does not support a matcher",
        ),
        (
            format_hook("event: stop\n    cwd: a/../.."),
            5,
            "outside the project",
        ),
        (
            format_hook("event: stop\n    cwd: /etc"),
            5,
            "outside the project",
        ),
        (
            format_hook("event: stop\n    timeout: 0"),
            5,
            "invalid value 0 for `timeout`",
        ),
        (
            format_hook("event: stop\n    enabled: maybe"),
            5,
            "`enabled` must be true or false",
        ),
        (
            format_hook("event: pre_tool_use\n    paths: ['!a']"),
            5,
            "would never run",
        ),
        (
            format_hook("event: pre_tool_use\n    paths: ['a[']"),
            5,
            "error parsing glob 'a['",
        ),
        (
            format_hook("event: pre_tool_use\n    matcher: Edit("),
            5,
            "not a valid regular expression",
        ),
    ] {
        let before = project.write_file(CONFIG_FILE, &text).read_tree();
        let error: Value = project
            .run("--apply --json")
            .assert_exit_code(2)
            .parse_json()["problems"][0]
            .clone();
        assert_eq!(
            (&error["file"], &error["line"]),
            (&json!(CONFIG_FILE), &json!(line)),
            "{text}"
        );
        assert!(error["cause"].as_str().unwrap().contains(cause), "{error}");
        assert_eq!(project.read_tree(), before);
    }
}

#[test]
fn apply_rejects_yaml_file_extension() {
    let project = Sandbox::repository();
    project.write_file("hookboard.yaml", USER_CONFIG);
    let error = project
        .run("--apply --json")
        .assert_exit_code(2)
        .parse_json()["problems"][0]
        .clone();
    assert_eq!(error["hint"], "rename it to hookboard.yml");
}

#[test]
fn apply_removes_managed_files_after_config_is_deleted() {
    let project = create_applied_project();
    std::fs::remove_file(project.root.join(CONFIG_FILE)).unwrap();
    project.run("--apply").assert_exit_code(0);
    assert!(
        project.read_tree().keys().all(|path| path == ".specify/"),
        "{:?}",
        project.read_tree().keys()
    );
}

#[test]
fn remove_after_teardown_does_not_reapply_other_hooks() {
    let project = create_applied_project();
    project.run("teardown --apply").assert_exit_code(0);
    project.run("remove tests --apply").assert_exit_code(0);
    assert!(!project.read_file(CONFIG_FILE).contains("tests"));
    assert!(!project.root.join(".claude/settings.json").exists());
}

#[test]
fn apply_and_check_reject_hooks_without_agents() {
    let project = Sandbox::repository();
    project.write_file(
        CONFIG_FILE,
        "hooks:\n  tests: {event: stop, run: make test}\n",
    );
    for flag in ["--apply", "--check"] {
        let error = project
            .run(&format!("{flag} --json"))
            .assert_exit_code(2)
            .parse_json()["problems"][0]
            .clone();
        assert_eq!(error["cause"], "declares hooks, but no agent to run them");
    }
}
