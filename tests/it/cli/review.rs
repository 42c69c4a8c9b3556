//! The review of a change: its summary, its diffs and its JSON, when entries name no hooks.

use serde_json::{Value, json};

use super::Transcript;
use crate::support::{CommandOutput, Sandbox};

const HOOK_FILE: &str = "hookboard.yml";
const HOOKS: &str = "agents: [claude, codex, gemini]
hooks:
  format: {event: post_tool_use, run: 'true'}
  lint: {event: post_tool_use, run: 'true'}
";

fn create_project() -> Sandbox {
    let project = Sandbox::repository();
    project.write_file(HOOK_FILE, HOOKS).apply_and_check("");
    project
}

fn find_lock_change(changes: &Value) -> &Value {
    let mut changes = changes.as_array().unwrap().iter();
    changes.find(|change| change["role"] == "lock").unwrap()
}

#[test]
fn toggle_shows_in_summary_and_lock_diff() {
    let project = create_project();
    for (scope_flag, suffix, added_line) in [
        (
            "",
            "",
            r#"{"id": "format", "except": ["codex"], "run": "true"}"#,
        ),
        (
            "--local",
            ", in this clone only",
            r#"{"id": "format", "agents": ["codex"]}"#,
        ),
    ] {
        let command = format!("disable format --agent codex {scope_flag}");
        project.run(&command).assert_stdout_contains(added_line);
        project
            .run(&format!("{command} --diff"))
            .assert_stdout_contains(added_line);
        let plan = project.run(&format!("{command} --json")).parse_json();
        assert_eq!(
            plan["sentences"],
            json!([format!(
                "Codex CLI stops running format after tools{suffix}."
            )])
        );
        assert_eq!(
            find_lock_change(&plan["changes"])["agents"],
            json!(["codex"])
        );
    }
}

#[test]
fn status_names_agents_of_pending_lock_change() {
    let project = create_project();
    project.replace_in_file(HOOK_FILE, "lint: {", "lint: {except: [gemini], ");
    let pending = project.run("status --json").parse_json()["pending"].take();
    assert_eq!(pending.as_array().unwrap().len(), 1);
    assert_eq!(find_lock_change(&pending)["agents"], json!(["gemini"]));
    project.run("status").assert_stdout_contains("~ ");
}

#[test]
fn summary_describes_top_level_keys() {
    let (project, mut transcript) = (create_project(), Transcript::default());
    for keys in [
        "guard: true",
        "guard: {packs: [git, files]}",
        "guard: {packs: [git]}\ninstall: make tools",
        "guard: {packs: [git]}\nrequired: false",
        "guard: {packs: [git]}",
        "guard: {packs: [git]}\nfallback: true",
        "guard: {packs: [git]}\nfallback: false\ninstall: make tools",
    ] {
        project.write_file(HOOK_FILE, format!("{HOOKS}{keys}\n"));
        let plan = project
            .run("--apply --json")
            .assert_exit_code(0)
            .parse_json();
        transcript.record_comment(&keys.replace('\n', "; "));
        for line in plan["sentences"].as_array().unwrap() {
            transcript.record_comment(&format!("  {}", line.as_str().unwrap()));
        }
    }
    transcript.assert_snapshot("top_level_keys");
}

#[test]
fn preview_truncates_entries_and_patch_does_not() {
    let project = create_project();
    project.apply_and_check("new tests --event stop --run true");
    let command = "disable tests --agent codex";
    let preview = project
        .run(command)
        .assert_stdout_contains("hookboard hook codex stop");
    assert!(!preview.stdout.contains("Install it"), "{}", preview.stdout);
    project
        .run(&format!("{command} --diff"))
        .assert_stdout_contains("Install it");
}

#[test]
fn patch_applies_at_repository_root_and_in_subdirectory_project() {
    for directory in [".", "web"] {
        let project = Sandbox::repository();
        project.write_file(&format!("{directory}/{HOOK_FILE}"), HOOKS);
        for command in ["", "add project-guard", "disable lint --agent codex"] {
            let patch = project
                .run_in(directory, &format!("{command} --diff"))
                .assert_exit_code(0)
                .stdout;
            let mut git = project.build_command("git");
            git.arg("apply").current_dir(project.root.join(directory));
            CommandOutput::capture(&mut git, patch).assert_exit_code(0);
            project.run_in(directory, "--check").assert_exit_code(0);
        }
        assert!(
            project
                .read_file(&format!("{directory}/hookboard.lock"))
                .contains("except")
        );
    }
}

#[test]
fn hook_command_without_call_prints_help() {
    let project = Sandbox::empty();
    let usage = "hookboard hook <AGENT> <EVENT>";
    for arguments in ["hook --help", "hook claude stop -h", "help hook"] {
        project
            .run(arguments)
            .assert_exit_code(0)
            .assert_stdout_contains(usage);
    }
    project
        .run("hook")
        .assert_exit_code(2)
        .assert_stderr_contains(usage);
    project
        .run("hook claude")
        .assert_exit_code(2)
        .assert_stderr_contains("hookboard try");
    project.run("hook --reads-format 3").assert_exit_code(0);
    project.run("hook --reads-format 4").assert_exit_code(1);
}

#[test]
fn demo_is_the_same_without_hookboard_on_path() {
    let sandbox = Sandbox::empty();
    let expected = sandbox.run("demo").assert_exit_code(0).stdout;
    let output = sandbox.uninstall_program().run("demo").assert_exit_code(0);
    let list_grid_rows = |text: &str| {
        Vec::from_iter(
            text.lines()
                .filter(|line| line.contains("_tool_use"))
                .map(str::to_owned),
        )
    };
    assert!(!list_grid_rows(&expected).is_empty(), "{expected}");
    assert_eq!(list_grid_rows(&output.stdout), list_grid_rows(&expected));
}

#[test]
fn demo_leaves_nothing_in_home_directory() {
    let project = Sandbox::empty();
    project
        .run("demo")
        .assert_exit_code(0)
        .assert_stdout_contains("project-guard");
    assert_eq!(std::fs::read_dir(&project.home).unwrap().count(), 0);
}
