//! Behaviour common to all commands: exit codes, JSON output, colour, pipes and help.

#[cfg(unix)]
mod check;
#[cfg(unix)]
mod review;
mod schemas;
#[cfg(unix)]
mod transcript;
#[cfg(unix)]
mod workflows;

use std::process::Stdio;

#[cfg(unix)]
pub use transcript::Transcript;

use crate::support::{CommandOutput, PROGRAM, Sandbox, read_directory_tree};

fn create_project() -> Sandbox {
    let project = Sandbox::new(&["claude", "codex"]);
    project.add_extension(
        "guard",
        &[("pre_tool_use", "matcher: Bash"), ("stop", "")],
        "echo checked",
    );
    project
}

#[test]
fn commands_write_nothing_without_apply() {
    let project = create_project();
    project.run("--apply").assert_exit_code(0);
    let before = project.read_tree();
    project.run("deinit").assert_exit_code(2);
    // The runner's copy is too large to compare.
    std::fs::remove_dir_all(project.home.join(".hookboard/bin")).unwrap();
    let home_before = read_directory_tree(&project.home);
    for command in [
        "disable guard",
        "disable guard --local",
        "disable --agent claude",
        "override set speckit.guard.run --agent claude --event stop --timeout 5",
        "teardown",
        "undo",
        "init --agent gemini",
        "add project-guard",
        "add project-guard --global --agent claude",
        "new custom",
        "new custom --event stop --run true",
        "share",
        "remove guard",
    ] {
        let preview = project.run(command).assert_exit_code(1);
        assert!(
            preview.stderr.starts_with("Nothing was written."),
            "{preview:?}"
        );
        let patch = project
            .run(&format!("{command} --diff"))
            .assert_exit_code(0);
        assert!(patch.stdout.starts_with("diff --git"), "{patch:?}");
        project
            .run(&format!("{command} --check"))
            .assert_exit_code(1);
        let plan = project
            .run(&format!("{command} --json"))
            .assert_exit_code(1)
            .parse_json();
        assert_eq!(plan["written"], false);
        let first_summary_line = plan["sentences"][0].as_str().unwrap();
        for text in [preview.stdout, patch.stderr] {
            assert!(
                text.replace('\n', " ").starts_with(first_summary_line),
                "{command}: {text}"
            );
        }
        assert_eq!(project.read_tree(), before, "{command}");
        assert_eq!(read_directory_tree(&project.home), home_before, "{command}");
    }
}

#[test]
fn global_flags_are_accepted_before_and_after_subcommand() {
    let project = create_project();
    project
        .run("--apply disable --agent codex")
        .assert_exit_code(0);
    assert_eq!(
        project.run("--json status").parse_json()["agents"][1]["events_on"],
        false
    );
    project
        .run("--global --apply new a --event stop --run true --agent claude")
        .assert_exit_code(0);
    assert_eq!(project.get_hook_status("a")["scope"], "global");
}

#[test]
fn agent_flag_limits_apply_to_that_agent() {
    let project = create_project();
    project.run("--apply --agent codex").assert_exit_code(0);
    project.run("--check --agent codex").assert_exit_code(0);
    project.run("--check --agent claude").assert_exit_code(1);
    assert!(!project.root.join(".claude").exists());
}

#[test]
fn new_creates_project_at_repository_root_for_detected_agents() {
    let project = Sandbox::repository();
    project
        .write_file("CLAUDE.md", "")
        .write_file(".gemini/settings.json", "{}")
        .write_file("src/a", "");
    project
        .run_in("src", "new a --event stop --run true --apply")
        .assert_exit_code(0);
    assert!(project.has_path("hookboard.yml"));
    assert_eq!(
        project.get_hook_states("a"),
        serde_json::json!({"claude": "on", "gemini": "on"})
    );
}

#[test]
fn undo_local_does_not_revert_project_scope_write() {
    let project = Sandbox::repository();
    project.apply_and_check("new tests --event stop --run true --agent claude");
    let before = project.read_tree();
    project
        .apply_and_check("add project-guard --local")
        .apply_and_check("disable tests --local");
    project
        .apply_and_check("undo --local")
        .apply_and_check("undo --local");
    assert_eq!(project.read_tree(), before);
    project.assert_rejected("undo --local --apply");
}

/// Compares the keys of each JSON object with the table in `docs/scripting.md`.
#[test]
fn json_output_has_documented_keys() {
    let project = create_project();
    let page = include_str!("../../docs/scripting.md");
    let list_documented_keys = |name: &str| -> Vec<&str> {
        let row = page
            .lines()
            .find_map(|line| line.strip_prefix(&format!("| {name} |")));
        let keys = row.expect(name).split(" | ").next().unwrap();
        keys.split('`').skip(1).step_by(2).collect()
    };
    project.write_file(".hookboardrc.json", r#"{"mode": "test"}"#);
    for (command, pointer, name) in [
        ("status", "/pending/0", "change"),
        ("--apply", "", "Any that writes"),
        ("status", "", "`status`"),
        ("status", "/hooks/0", "hook"),
        ("status", "/findings/0", "finding"),
        ("status", "/extensions/0", "extension"),
        ("status", "/agents/0", "agent"),
        ("status", "/agents/0/routes/stop/0", "handler"),
        ("override", "", "`override`"),
        ("show speckit.guard.run", "", "`show`"),
        ("try pre_tool_use", "", "`try`"),
        ("doctor", "", "`doctor`"),
        ("undo --list", "", "`undo --list`"),
        ("run speckit.guard.run stop", "", "`run`"),
        ("agents", "", "`agents`"),
        ("demo ../sample", "", "`demo DIR`"),
        ("completions bash", "", "`completions`, `man`"),
        ("man", "", "`completions`, `man`"),
        ("disable nothing", "", "Any that fails"),
        ("disable nothing", "/problems/0", "problem"),
    ] {
        let output = project.run(&format!("{command} --json")).parse_json();
        let keys = output.pointer(pointer).unwrap().as_object().unwrap().keys();
        assert_eq!(
            keys.collect::<Vec<_>>(),
            list_documented_keys(name),
            "{command} {pointer}"
        );
    }
}

#[test]
fn color_is_disabled_in_pipe_unless_forced() {
    let project = create_project();
    let has_color = |output: CommandOutput| output.stdout.contains("\x1b[");
    assert!(!has_color(project.run("status")));
    assert!(has_color(project.run("status --color always")));
    let run_with_forced_color = |no_color| {
        let mut command = project.build_command(PROGRAM);
        CommandOutput::capture(
            command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color),
            "",
        )
    };
    assert!(has_color(run_with_forced_color("")));
    assert!(!has_color(run_with_forced_color("1")));
}

#[test]
fn output_escapes_control_characters_from_project_files() {
    let project = create_project();
    let matcher = "matcher: \"\\e[2J|Bash\"";
    project.add_extension(
        "loud",
        &[("pre_tool_use", matcher)],
        r"printf '\033]0;title\007'; exit 1",
    );
    project.write_file(
        "hookboard.yml",
        "hooks: {a: {event: stop, run: \"echo \\e[2J\"}}",
    );
    for (command, stream_name) in [
        ("status", "stdout"),
        ("doctor", "stdout"),
        ("show a", "stdout"),
        ("disable guard", "stderr"),
        ("try pre_tool_use", "stdout"),
        ("disable \"\x1b[2J\"", "stderr"),
        ("try \"\x1b[2J\"", "stderr"),
    ] {
        let output = project.run(command);
        assert!(!output.stdout.contains('\x1b'), "{command}: {output:?}");
        assert!(!output.stderr.contains('\x1b'), "{command}: {output:?}");
        match stream_name {
            "stdout" => output.assert_stdout_contains("\\u{1b}"),
            _ => output.assert_stderr_contains("\\u{1b}"),
        };
    }
}

#[test]
fn closed_stdout_pipe_exits_zero() {
    let project = create_project();
    for command in [
        "status",
        "--diff",
        "agents",
        "man",
        "completions zsh",
        "--json",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut process = project.build_command(PROGRAM);
        process
            .args(command.split(' '))
            .stdout(writer)
            .stderr(Stdio::piped());
        let output = process.output().unwrap();
        assert_eq!(output.status.code(), Some(0), "{command}");
        assert_eq!(
            output.stderr,
            project.run(command).stderr.as_bytes(),
            "{command}"
        );
    }
}

#[test]
fn completions_and_man_page_include_subcommands() {
    let project = Sandbox::empty();
    let get_stdout = |command: &str| project.run(command).assert_exit_code(0).stdout;
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(
            get_stdout(&format!("completions {shell}")).contains("teardown"),
            "{shell}"
        );
    }
    let (bash, man) = (get_stdout("completions bash"), get_stdout("man"));
    assert!(bash.contains("cursor-agent") && bash.contains("pre_tool_use"));
    assert!(man.contains(".TH hookboard") && man.contains(".SH \"hookboard override set\""));
}

#[test]
fn demo_creates_working_project_and_rejects_non_empty_directory() {
    let project = Sandbox::empty();
    assert_eq!(
        project.run("demo --json").assert_exit_code(0).parse_json()["pending"],
        serde_json::json!([])
    );
    project.run("demo .").assert_exit_code(0);
    let before = project.read_tree();
    project.run("demo .").assert_exit_code(2);
    project.run("--apply").assert_exit_code(0);
    let trial = project
        .run("try pre_tool_use --shell 'git push --force' --json")
        .parse_json();
    assert_eq!(trial["decision"], "deny");
    project.run("teardown --apply").assert_exit_code(0);
    assert_eq!(project.read_tree(), before);
}

#[test]
fn status_redacts_value_of_personal_setting() {
    let project = create_project();
    project.write_file(".hookboardrc.json", r#"{"team": "checkout"}"#);
    for format in [&[][..], &["--json"]] {
        let mut status = project.build_command(PROGRAM);
        let stdout = CommandOutput::capture(
            status
                .arg("status")
                .args(format)
                .env("HOOKBOARD_API_TOKEN", "hunter2"),
            "",
        )
        .stdout;
        assert!(
            stdout.contains("apiToken")
                && stdout.contains("checkout")
                && !stdout.contains("hunter2")
        );
    }
}

#[test]
fn override_reset_accepts_command_of_deleted_extension() {
    let project = create_project();
    project
        .apply_and_check("override set speckit.guard.run --agent claude --event stop --timeout 3");
    std::fs::remove_dir_all(project.root.join(".specify/extensions/guard")).unwrap();
    project.apply_and_check("override reset speckit.guard.run --agent claude");
    assert!(!project.has_path(hookboard::store::paths::OVERRIDES));
}
