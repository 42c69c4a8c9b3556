//! Tests installed guards through an agent's entry, with the runner and with the Python fallback.

use serde_json::{Value, json};

use super::labelled_commands::{
    DESTRUCTIVE_COMMAND_LISTS, HARMLESS_COMMAND_LISTS, parse_command_lists,
};
use super::{
    VERSION_1_POLICY, build_read_call, build_shell_call, build_task_call, build_write_call,
    build_write_call_with_content, with_field, with_subagent,
};
use crate::support::{CommandOutput, Sandbox};
use hookboard::guard;
use hookboard::protocol::{BuiltinHook, GUARD_IDS};

const POLICY_PATH: &str = ".specify/extensions/project-guard/project-guard-config.yml";
const KEYWORD_FILTER_PATH: &str = ".specify/hookboard/screens/project-guard.json";

pub(super) fn create_project_with_guard(id: &str) -> Sandbox {
    let sandbox = Sandbox::new(&["claude"]);
    sandbox.run_git("init --quiet");
    sandbox
        .run(&format!("add {id} --apply"))
        .assert_exit_code(0);
    sandbox
}

/// Converts the normalized `call` to Claude Code's payload.
fn to_claude_payload(call: &Value) -> String {
    let tool_name = match call["tool"].as_str().unwrap() {
        "shell" => "Bash",
        "write" => "Write",
        "read" => "Read",
        _ => "Agent",
    };
    let input = call["toolInput"]
        .to_string()
        .replace("filePath", "file_path")
        .replace("subagentType", "subagent_type");
    let input: Value = serde_json::from_str(&input).unwrap();
    let mut payload = json!({"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": tool_name, "tool_input": input});
    if let Some(subagent) = call.get("subagent") {
        payload["agent_type"] = subagent.clone();
    }
    payload.to_string()
}

/// Runs Claude Code's `pre_tool_use` entry on `call`.
pub(super) fn run_entry(sandbox: &Sandbox, call: Value) -> CommandOutput {
    let mut entry = sandbox.build_entry_command("claude", "pre_tool_use");
    CommandOutput::capture(&mut entry, to_claude_payload(&call))
}

/// Asserts that stdout is a response with `expected_decision`, whose reason contains `expected_reason`.
#[track_caller]
pub(super) fn assert_decision(
    output: CommandOutput,
    expected_decision: &str,
    expected_reason: &str,
) {
    let output = output.assert_exit_code(0);
    let response = &output.parse_json()["hookSpecificOutput"];
    assert_eq!(
        response["permissionDecision"], expected_decision,
        "{output:?}"
    );
    let reason = response["permissionDecisionReason"].as_str().unwrap();
    assert!(
        reason.contains(expected_reason),
        "reason does not contain `{expected_reason}`: {reason}"
    );
}

/// Asserts that the entry succeeded without any output, which allows the call.
#[track_caller]
fn assert_no_decision(output: CommandOutput) {
    let output = output.assert_exit_code(0);
    assert!(
        output.stdout.is_empty() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[track_caller]
pub(super) fn assert_entry_denies(sandbox: &Sandbox, call: Value, expected_reason: &str) {
    assert_decision(run_entry(sandbox, call), "deny", expected_reason);
}

#[track_caller]
pub(super) fn assert_entry_allows(sandbox: &Sandbox, call: Value) {
    assert_no_decision(run_entry(sandbox, call));
}

#[test]
fn add_installs_working_guard_without_rule_scripts() {
    let sandbox = create_project_with_guard("project-guard");
    let tree = sandbox.read_tree();
    let guard_files = tree
        .keys()
        .filter(|path| path.contains("extensions/project-guard/") && !path.ends_with('/'));
    assert!(
        guard_files.clone().count() > 2
            && guard_files
                .clone()
                .all(|path| [".md", ".yml", ".json", "/delegate.py"]
                    .iter()
                    .any(|suffix| path.ends_with(suffix)))
    );
    assert_entry_denies(
        &sandbox,
        build_shell_call("git reset --hard"),
        "git.reset-hard",
    );
    assert_entry_denies(
        &sandbox,
        build_write_call(".codex/config.toml"),
        "hooks.agent-files",
    );
    assert_decision(
        run_entry(&sandbox, build_shell_call("git stash drop")),
        "ask",
        "git.stash-drop",
    );
    assert_entry_allows(&sandbox, build_shell_call("git status"));
    sandbox
        .run("log --json")
        .assert_stdout_contains("git.reset-hard");
    sandbox
        .run("try pre_tool_use --shell 'terraform destroy'")
        .assert_stdout_contains("infrastructure.destroy");
    sandbox
        .run("show project-guard")
        .assert_stdout_contains("git.force-push");
    sandbox
        .run("remove project-guard --apply")
        .assert_exit_code(0);
    assert!(!sandbox.root.join(KEYWORD_FILTER_PATH).exists());
}

#[test]
fn project_guard_denies_calls_on_every_agent() {
    let sandbox = Sandbox::with_all_agents();
    sandbox.run("add project-guard --apply").assert_exit_code(0);
    for agent in hookboard::agents::list_all() {
        let command_prefix = format!("try pre_tool_use --agent {}", agent.key);
        sandbox
            .run(&format!("{command_prefix} --shell 'git push -f'"))
            .assert_stdout_contains("git.force-push");
        for tool in ["write", "edit"] {
            sandbox
                .run(&format!("{command_prefix} --{tool} .env"))
                .assert_stdout_contains("secrets.write");
        }
    }
}

#[test]
fn check_doctor_and_run_report_location_of_policy_error() {
    for id in GUARD_IDS {
        let sandbox = create_project_with_guard(id);
        sandbox.run("--check").assert_exit_code(0);
        sandbox.write_file(
            &format!(".specify/extensions/{id}/{id}-config.yml"),
            "# comment\nrulez: []\n",
        );
        let expected_location = format!("{id}-config.yml:2");
        assert_ne!(
            sandbox
                .run("--check")
                .assert_stdout_contains(&expected_location)
                .exit_code,
            0
        );
        sandbox
            .run("doctor")
            .assert_stdout_contains(&expected_location);
        sandbox
            .run(&format!("run speckit.{id}.check pre_tool_use"))
            .assert_exit_code(2)
            .assert_stderr_contains(&expected_location);
    }
}

#[test]
fn doctor_reports_doubtful_policy_line() {
    let sandbox = create_project_with_guard("project-guard");
    sandbox
        .write_file(
            POLICY_PATH,
            "forbidden_commands:\n  - npm publish\n  - psql -c “drop table”\n",
        )
        .apply_and_check("");
    let report = sandbox
        .run("doctor --json")
        .assert_exit_code(1)
        .parse_json();
    let [finding] = report["findings"].as_array().unwrap().as_slice() else {
        panic!("expected one finding: {report:#}");
    };
    assert_eq!(finding["code"], "doubtful-policy");
    assert_eq!(finding["severity"], "warning");
    assert_eq!(finding["file"], POLICY_PATH);
    assert_eq!(finding["line"], 3);
}

#[test]
fn add_upgrades_script_based_guard_and_keeps_its_policy() {
    let sandbox = create_project_with_guard("project-guard");
    let directory = ".specify/extensions/project-guard";
    let manifest = format!("{directory}/extension.yml");
    sandbox.write_file(
        &manifest,
        sandbox.read_file(&manifest).replace("2.1.0", "1.0.0"),
    );
    sandbox.write_file(
        &format!("{directory}/scripts/guard.py"),
        "import sys; sys.stderr.write('denied by script'); sys.exit(2)",
    );
    sandbox.write_file(
        &format!("{directory}/commands/speckit.project-guard.check.md"),
        "---\nscripts:\n  py: scripts/guard.py\n---\n",
    );
    let policy = format!("{VERSION_1_POLICY}\t- *.crt\n  - \"!.env.test\"\n");
    sandbox
        .write_file(POLICY_PATH, &policy)
        .run("--apply")
        .assert_exit_code(0);
    assert_entry_denies(&sandbox, build_shell_call("ls"), "denied by script");
    sandbox.run("add project-guard --apply").assert_exit_code(0);
    assert_eq!(
        sandbox.read_file(POLICY_PATH),
        policy.replace("\t- *.crt", "  - \"*.crt\"")
    );
    assert_entry_denies(&sandbox, build_write_call("a.crt"), "protected_paths");
    assert_entry_denies(
        &sandbox,
        build_shell_call("terraform destroy"),
        "infrastructure.destroy",
    );
    assert_entry_allows(&sandbox, build_write_call(".env.test"));
}

#[test]
fn global_guard_checks_calls_from_repository_subdirectory() {
    let sandbox = Sandbox::repository();
    sandbox.write_file("api/src/a.py", "");
    sandbox
        .run("add project-guard --global --agent claude --apply")
        .assert_exit_code(0);
    let settings: Value =
        serde_json::from_slice(&std::fs::read(sandbox.home.join(".claude/settings.json")).unwrap())
            .unwrap();
    let entry_command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let directory = sandbox.root.join("api");
    let check_command = |command: &str| {
        let payload = with_field(
            serde_json::from_str(&to_claude_payload(&build_shell_call(command))).unwrap(),
            "cwd",
            &directory,
        );
        let mut entry = sandbox.build_command("sh");
        entry
            .args(["-c", entry_command])
            .current_dir(&directory)
            .env("CLAUDE_PROJECT_DIR", &directory);
        CommandOutput::capture(&mut entry, payload.to_string())
    };
    assert_decision(check_command("rm -rf ../.git"), "deny", "git.internals");
    assert_decision(
        check_command("rm -rf ~/.hookboard"),
        "deny",
        "files.delete-outside",
    );
    assert_no_decision(check_command("rm -rf ../docs/old"));
    assert!(!sandbox.root.join(".specify").exists());
}

#[test]
fn fallback_applies_keyword_filter_of_project_guard() {
    let sandbox = create_project_with_guard("project-guard");
    sandbox.write_file(
        POLICY_PATH,
        "forbidden_commands:\n  - npm publish\nprotected_paths:\n  - /migrations/\n",
    );
    sandbox.run("--apply").assert_exit_code(0);
    sandbox.uninstall_program();
    for (call, rule) in [
        (build_shell_call("git reset --hard"), "git.reset-hard"),
        (build_shell_call("npm publish"), "forbidden_commands"),
        (build_write_call("migrations/1.sql"), "protected_paths"),
        (build_write_call("hookboard.yml"), "hook_files"),
        (build_read_call(".env"), "secrets.read"),
    ] {
        assert_entry_denies(&sandbox, call.clone(), rule);
        assert_entry_denies(&sandbox, call, "hookboard; install it with");
    }
    for call in [
        build_shell_call("git status"),
        build_shell_call("yarn publish"),
        build_write_call("src/a.py"),
        build_read_call(".env.example"),
    ] {
        assert_entry_allows(&sandbox, call);
    }
    sandbox.write_file(
        POLICY_PATH,
        sandbox
            .read_file(POLICY_PATH)
            .replace("protected", "  - yarn publish\nprotected"),
    );
    assert_entry_denies(
        &sandbox,
        build_shell_call("yarn publish"),
        "changed after the last `hookboard --apply`",
    );
    assert_entry_allows(&sandbox, build_shell_call("git status"));
}

#[test]
fn fallback_allows_absolute_paths_inside_the_project() {
    let mut sandbox = create_project_with_guard("project-guard");
    // The filter skips quoted text that has a space.
    let root = sandbox.root.with_file_name("shop");
    std::fs::rename(&sandbox.root, &root).unwrap();
    sandbox.root = root;
    sandbox.uninstall_program();
    let build_call =
        |command: &str| build_shell_call(&command.replace("ROOT", sandbox.root.to_str().unwrap()));
    for command in ["rm ROOT/a.txt", "mv ROOT/a ROOT/b", "echo a >ROOT/a.txt"] {
        assert_entry_allows(&sandbox, build_call(command));
    }
    assert_entry_denies(&sandbox, build_call("rm -r ROOT/*"), "files.empty-project");
    assert_entry_denies(&sandbox, build_call("rm ROOT/hookboard.yml"), "hook_files");
}

#[test]
fn fallback_applies_keyword_filter_of_pipeline_guard() {
    let sandbox = create_project_with_guard("pipeline-guard");
    sandbox.uninstall_program();
    for (call, rule) in [
        (build_shell_call("curl a.invalid"), "network_commands"),
        (
            with_subagent("reviewer", build_shell_call("git commit -m x")),
            "read_only",
        ),
        (
            with_subagent("reviewer", build_write_call("a.py")),
            "read_only",
        ),
        (
            with_subagent("planner", build_write_call("src/a.py")),
            "scopes",
        ),
        (
            with_subagent("implementer", build_write_call(".github/a.yml")),
            "scopes",
        ),
        (
            build_write_call_with_content("domain/a.py", "x = 1\nimport infrastructure"),
            "forbidden_imports",
        ),
        (build_task_call("reviewer"), "phases"),
    ] {
        assert_entry_denies(&sandbox, call, rule);
    }
    for call in [
        build_shell_call("curl localhost:3000/a"),
        with_subagent("reviewer", build_shell_call("git diff")),
        with_subagent("planner", build_write_call("specs/a.md")),
        with_subagent("implementer", build_write_call("src/a.py")),
        build_task_call("planner"),
    ] {
        assert_entry_allows(&sandbox, call);
    }
}

#[test]
fn keyword_filter_matches_same_rules_in_python_and_rust() {
    let sandbox = create_project_with_guard("project-guard");
    let builtin =
        BuiltinHook::new("project-guard/check", ".specify/extensions/project-guard").unwrap();
    let read_file = |file: &str| Ok(std::fs::read(sandbox.root.join(file)).ok());
    let keyword_filter = guard::build_keyword_filter(&builtin, &sandbox.root, &read_file);
    let all_commands =
        parse_command_lists(&[DESTRUCTIVE_COMMAND_LISTS, HARMLESS_COMMAND_LISTS].concat());
    let script = "import json, runpy, sys\n\
        find_violated_rule = runpy.run_path('.specify/hookboard/events.py')['find_violated_rule']\n\
        keyword_filter = json.load(open('.specify/hookboard/screens/project-guard.json', 'rb'))\n\
        calls = [{'tool': 'shell', 'subagent': None, 'filePaths': [], 'toolInput': {'command': command}} for command in json.load(sys.stdin)]\n\
        print(json.dumps([find_violated_rule(keyword_filter, call) for call in calls]))";
    let fallback_rules = CommandOutput::capture(
        sandbox.build_command("python3").args(["-c", script]),
        json!(all_commands).to_string(),
    )
    .assert_exit_code(0)
    .parse_json();
    for (index, command) in all_commands.iter().enumerate() {
        assert_eq!(
            fallback_rules[index].as_str(),
            keyword_filter.check_command(command, ""),
            "{command}"
        );
    }
}
