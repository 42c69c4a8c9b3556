//! The lifecycle of a hook: declaration, apply, execution and teardown.

use crate::support::{CommandOutput, Sandbox};

#[test]
fn declared_hook_runs_on_every_agent_and_teardown_restores_tree() {
    let project = Sandbox::with_all_agents();
    project.add_extension(
        "guard",
        &[("pre_tool_use", "timeout: 10")],
        "echo \"not on $HOOK_AGENT\" >&2; exit 2",
    );
    let before = project.read_tree();
    let pending = project
        .run("--check --json")
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(pending["changes"][0]["path"], ".claude/settings.json");
    assert_eq!(project.read_tree(), before);

    project.run("--apply").assert_exit_code(0);
    project.run("--check").assert_exit_code(0);
    for agent in hookboard::agents::list_all() {
        let response = CommandOutput::capture(
            &mut project.build_entry_command(agent.key, "pre_tool_use"),
            "{}",
        );
        let denies_by_exit = agent
            .get_event_dialect(hookboard::protocol::Event::PreToolUse)
            .unwrap()
            .denies_by_exit;
        let reason = if denies_by_exit {
            response.assert_exit_code(2).stderr
        } else {
            response.assert_exit_code(0).parse_json().to_string()
        };
        assert!(
            reason.contains(&format!("not on {}", agent.key)),
            "{reason}"
        );
    }

    project.run("teardown --apply").assert_exit_code(0);
    assert_eq!(project.read_tree(), before);
}

/// Covers `cargo run`, which does not build the separate runner binary.
#[cfg(unix)]
#[test]
fn apply_copies_main_binary_if_runner_binary_is_missing() {
    let project = Sandbox::new(&["claude"]);
    project.add_extension("guard", &[("pre_tool_use", "")], "echo no >&2; exit 2");
    let program_copy = project.home.join("hookboard");
    CommandOutput::capture(
        project
            .build_command("cp")
            .arg(crate::support::PROGRAM)
            .arg(&program_copy),
        "",
    )
    .assert_exit_code(0);
    CommandOutput::capture(project.build_command(&program_copy).arg("--apply"), "")
        .assert_exit_code(0);
    std::fs::remove_file(program_copy).unwrap();
    std::fs::remove_file(project.root.join(".specify/hookboard/events.py")).unwrap();
    assert!(project.is_denied_by_claude());
}
