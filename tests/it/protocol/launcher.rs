//! Tests the launcher in damaged checkouts: either the hook runs, or the user gets a notice and
//! fail-closed hooks deny.

#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use hookboard::store::paths::LAUNCHER;
use serde_json::json;

use super::agent_formats::{self, assert_denied, assert_response};
use super::fixture::{
    EXIT_CODE_DENY, ExtensionHook, HookFixture, PRE_TOOL_USE, PYTHON, RUNNER_COPY_PATH, Runner,
    create_fixtures, list_agent_keys,
};
use crate::support::{CommandOutput, PROGRAM, Sandbox};

const DENYING_HOOKS: [ExtensionHook<'_>; 1] = [("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)];
const FAIL_CLOSED_HOOKS: [ExtensionHook<'_>; 1] = [("a", PRE_TOOL_USE, "on_failure: deny", "true")];
const SCRIPT_PATH: &str = ".specify/extensions/a/run.sh";
const TABLE_PATH: &str = ".specify/hookboard/routes/claude.json";
const NO_RUNNER: &str = "found no working runner, or its route table is invalid";
const NO_RESPONSE: &str = "got no response from its runner";

fn set_mode(fixture: &HookFixture, path: &str, mode: u32) {
    fs::set_permissions(fixture.resolve_path(path), Permissions::from_mode(mode)).unwrap();
}

fn convert_to_crlf(fixture: &HookFixture, path: &str) {
    fixture
        .project
        .write_file(path, fixture.project.read_file(path).replace('\n', "\r\n"));
}

fn replace_runner_copy(fixture: &HookFixture, bytes: impl AsRef<[u8]>, mode: u32) {
    fs::remove_file(fixture.resolve_path(RUNNER_COPY_PATH)).unwrap();
    fixture.project.write_file(RUNNER_COPY_PATH, bytes);
    set_mode(fixture, RUNNER_COPY_PATH, mode);
}

fn format_failure_message(cause: &str, event: &str) -> String {
    format!(
        "hookboard {cause}, so the {event} hooks did not run. To fix it, install hookboard if it \
         is missing and run hookboard --apply in the project, in a terminal. Install it: \
         cargo install --path . (in a clone of hookboard)"
    )
}

/// Runs the entry with the sample payload, without asserting its exit code.
fn run_entry_unchecked(fixture: &HookFixture, agent: &str, event: &str) -> CommandOutput {
    CommandOutput::capture(
        &mut fixture.build_entry_command(agent, event),
        agent_formats::load_sample_payload(agent, event).to_string(),
    )
}

#[track_caller]
fn assert_fails_closed(fixture: &HookFixture, agent: &str, cause: &str) {
    let mut output = run_entry_unchecked(fixture, agent, PRE_TOOL_USE);
    if output.exit_code == 0 {
        // Ignore the diagnostics of the shell and of the runners that failed.
        output.stderr.clear();
    }
    let message = format_failure_message(cause, PRE_TOOL_USE);
    // CodeBuddy can lose the output of a process that exits at once.
    if agent == "codebuddy" {
        output.assert_exit_code(2).assert_stderr_contains(&message);
        return;
    }
    assert_denied(agent, &output, &message);
}

#[test]
fn launcher_runs_hooks_in_crlf_checkout() {
    for fixture in create_fixtures(&list_agent_keys(), &DENYING_HOOKS) {
        convert_to_crlf(&fixture, ".specify/hookboard/events.py");
        convert_to_crlf(&fixture, TABLE_PATH);
        // Other systems keep the CR of a `#!` line, so they need the LF that .gitattributes enforces.
        if cfg!(target_os = "linux") {
            convert_to_crlf(&fixture, LAUNCHER);
        }
        set_mode(&fixture, SCRIPT_PATH, 0o644);
        for agent in list_agent_keys() {
            assert_denied(
                agent,
                &run_entry_unchecked(&fixture, agent, PRE_TOOL_USE),
                "no",
            );
        }
    }
}

#[test]
fn check_detects_and_apply_repairs_non_executable_or_crlf_launcher() {
    let fixture = HookFixture::new(Runner::Native, &["claude"], &DENYING_HOOKS);
    let corruptions: [fn(&HookFixture); 2] = [
        |fixture| set_mode(fixture, LAUNCHER, 0o644),
        |fixture| convert_to_crlf(fixture, LAUNCHER),
    ];
    let original = fixture.project.read_file(LAUNCHER);
    for corrupt in corruptions {
        corrupt(&fixture);
        fixture
            .project
            .run("--check")
            .assert_exit_code(1)
            .assert_stdout_contains(LAUNCHER);
        fixture
            .project
            .run("--diff")
            .assert_stdout_contains(LAUNCHER);
        assert_eq!(
            fixture.project.apply_and_check("").read_file(LAUNCHER),
            original
        );
        assert_denied(
            "claude",
            &run_entry_unchecked(&fixture, "claude", PRE_TOOL_USE),
            "no",
        );
    }
    let trimmed: Vec<&str> = original.lines().map(str::trim_end).collect();
    fixture
        .project
        .write_file(LAUNCHER, trimmed.join("\n") + "\n");
    fixture.project.run("--check").assert_exit_code(0);
}

#[test]
fn vibe_entry_runs_launcher_without_executable_bit() {
    let fixture = HookFixture::new(Runner::Native, &["vibe"], &DENYING_HOOKS);
    set_mode(&fixture, LAUNCHER, 0o644);
    assert_denied(
        "vibe",
        &run_entry_unchecked(&fixture, "vibe", PRE_TOOL_USE),
        "no",
    );
}

#[test]
fn autocrlf_clone_keeps_lf_in_shell_scripts() {
    let project = Sandbox::new(&["claude"]);
    let scripts = [
        ("a", "check.bash"),
        ("b", "bin/check"),
        ("c", "my [odd] check.x"),
    ];
    for (id, name) in scripts {
        let directory = hookboard::store::paths::extension_directory(id);
        let command = format!("---\nscripts:\n  sh: {}\n---\n", json!(format!("'{name}'")));
        project.add_extension(id, &[(PRE_TOOL_USE, "")], "");
        project.write_file(
            &format!("{directory}/commands/speckit.{id}.run.md"),
            command,
        );
        project.write_file(&format!("{directory}/{name}"), "#!/bin/sh\ntrue\n");
    }
    let plugin = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}});
    project.write_file("../kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    project.write_file("../kit/hooks/hooks.json", format!("{plugin}\n"));
    project.write_file("../kit/hooks/check", "#!/bin/sh\ntrue\n");
    project.run_git("init --quiet");
    project.apply_and_check("add ../kit").commit_all();
    project.run_git("clone --quiet --config core.autocrlf=true . ../clone");
    let has_crlf = |path: &str| {
        project
            .read_file(&format!("../clone/{path}"))
            .contains('\r')
    };
    for (id, name) in scripts {
        assert!(
            !has_crlf(&format!(".specify/extensions/{id}/{name}")),
            "{name}"
        );
    }
    assert!(!has_crlf(LAUNCHER) && has_crlf(".specify/hookboard/run.cmd"));
    let plugin_file_has_crlf = |name| {
        has_crlf(&format!(
            "{}/kit/hooks/{name}",
            hookboard::store::paths::PLUGINS
        ))
    };
    assert!(!plugin_file_has_crlf("check") && plugin_file_has_crlf("hooks.json"));
    project.run_in("../clone", "--check").assert_exit_code(0);
    let attributes = project.run_git(&format!(
        "check-attr linguist-generated {LAUNCHER} {TABLE_PATH}"
    ));
    assert_eq!(attributes.matches("unspecified").count(), 2);
}

#[test]
fn runner_reports_crlf_in_hook_script() {
    for fixture in create_fixtures(&["claude"], &DENYING_HOOKS) {
        convert_to_crlf(&fixture, SCRIPT_PATH);
        assert_response(
            "claude",
            &fixture.send_sample("claude", PRE_TOOL_USE),
            None,
            "run.sh has CRLF line endings",
        );
    }
}

#[test]
fn launcher_passes_payload_to_fallback_when_runner_copy_is_unusable() {
    let fixture = HookFixture::new(
        Runner::Python,
        &["claude"],
        &[("a", PRE_TOOL_USE, "matcher: Bash", "cat >&2; exit 2")],
    );
    let mach_o_binary = [b"\xcf\xfa\xed\xfe".as_slice(), &[0; 200]].concat();
    let unusable_runners: [(&[u8], u32); 5] = [
        (&mach_o_binary, 0o755),
        (b"", 0o755),
        (b"#!/bin/sh\nexit 75\n", 0o755),
        (b"#!/bin/sh\n", 0o644),
        (b"#!/missing\n", 0o755),
    ];
    for (bytes, mode) in unusable_runners {
        fixture.project.write_file(RUNNER_COPY_PATH, bytes);
        set_mode(&fixture, RUNNER_COPY_PATH, mode);
        let payload = r#"{"tool_name":"Bash"}"#;
        assert_eq!(
            Some(
                fixture
                    .send_payload("claude", PRE_TOOL_USE, payload)
                    .parse_json()
            ),
            agent_formats::build_deny_response("claude", PRE_TOOL_USE, payload)
        );
    }
}

#[test]
fn launcher_reports_missing_runner_and_uses_runner_on_path() {
    let fixture = HookFixture::new(Runner::Native, &list_agent_keys(), &DENYING_HOOKS);
    fs::remove_file(fixture.resolve_path(RUNNER_COPY_PATH)).unwrap();
    for agent in list_agent_keys() {
        let output = run_entry_unchecked(&fixture, agent, PRE_TOOL_USE);
        let message = format_failure_message(NO_RUNNER, PRE_TOOL_USE);
        let output = match output.exit_code {
            0 => output
                .assert_stdout_contains(&message.replace('(', r"\u0028").replace(')', r"\u0029")),
            _ => output.assert_stderr_contains(&message),
        };
        assert!(
            !output.stdout.contains("deny") && output.exit_code != 2,
            "{agent}: {output:?}"
        );
        // An agent shows stderr only after a non-zero exit code.
        assert_eq!(
            output.stdout.is_empty(),
            output.exit_code != 0,
            "{agent}: {output:?}"
        );
    }
    symlink(PROGRAM, fixture.bin_directory.join("hookboard")).unwrap();
    assert_denied("claude", &fixture.send_sample("claude", PRE_TOOL_USE), "no");
}

#[test]
fn launcher_denies_fail_closed_hook_when_runner_is_missing_killed_or_invalid() {
    let fixture = HookFixture::new(Runner::Native, &list_agent_keys(), &FAIL_CLOSED_HOOKS);
    for (script, cause) in [
        ("", NO_RUNNER),
        ("#!/bin/sh\nexit 0\n", NO_RESPONSE),
        ("#!/bin/sh\ncat >/dev/null\nkill -9 $$\n", NO_RESPONSE),
    ] {
        replace_runner_copy(&fixture, script, 0o755);
        for agent in list_agent_keys() {
            assert_fails_closed(&fixture, agent, cause);
        }
    }
    // The launcher must not try the next runner, which would read an empty payload.
    symlink(&*PYTHON, fixture.bin_directory.join("python3")).unwrap();
    assert_fails_closed(&fixture, "claude", NO_RESPONSE);

    fixture.project.apply_and_check("");
    agent_formats::assert_no_response("claude", &fixture.send_sample("claude", PRE_TOOL_USE));
}

#[test]
fn launcher_denies_fail_closed_hook_when_lock_or_route_table_is_invalid_or_missing() {
    for fixture in create_fixtures(&["claude"], &FAIL_CLOSED_HOOKS) {
        fs::remove_dir_all(fixture.resolve_path(".git/hookboard/last-good")).unwrap();
        let path = fixture.get_hook_list_path();
        let text = fixture.project.read_file(path);
        let assert_call_denied = || {
            if path == TABLE_PATH {
                return assert_fails_closed(&fixture, "claude", NO_RUNNER);
            }
            let response = fixture.send_sample("claude", PRE_TOOL_USE).parse_json();
            let decision = &response["hookSpecificOutput"];
            assert_eq!(decision["permissionDecision"], "deny", "{response}");
            assert!(decision.to_string().contains(path), "{response}");
        };
        for invalid_content in [
            String::new(),
            format!("<<<<<<< HEAD\n{text}"),
            r#"{"format": 99}"#.to_owned(),
        ] {
            fixture.project.write_file(path, invalid_content);
            assert_call_denied();
        }
        fs::remove_file(fixture.resolve_path(path)).unwrap();
        assert_call_denied();
    }
}

#[test]
fn launcher_skips_older_hookboard_on_path() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", "cat >&2; exit 2")]) {
        // Format 1 has no `hook` command, and format 2 rejects its arguments.
        for exit_code in [2, 75] {
            fixture.project.write_file(
                "../home/bin/hookboard",
                format!("#!/bin/sh\nexit {exit_code}\n"),
            );
            set_mode(&fixture, "../home/bin/hookboard", 0o755);
            let payload = r#"{"tool_name":"Bash"}"#;
            assert_denied(
                "claude",
                &fixture.send_payload("claude", PRE_TOOL_USE, payload),
                payload,
            );
        }
    }
}

#[test]
fn teardown_of_one_agent_disables_its_entry_and_keeps_others_fail_closed() {
    let fixture = HookFixture::new(Runner::Native, &["claude", "codex"], &FAIL_CLOSED_HOOKS);
    let cached_entry = &mut fixture.build_entry_command("codex", PRE_TOOL_USE);
    fixture
        .project
        .run("teardown --agent codex --apply")
        .assert_exit_code(0);
    assert_eq!(
        CommandOutput::capture(cached_entry, "{}")
            .assert_exit_code(0)
            .stdout,
        ""
    );
    fs::remove_file(fixture.resolve_path(RUNNER_COPY_PATH)).unwrap();
    assert_fails_closed(&fixture, "claude", NO_RUNNER);
}

#[test]
fn launcher_denies_stop_only_once() {
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude"],
        &[("a", "stop", "on_failure: deny", "true")],
    );
    fs::remove_file(fixture.resolve_path(RUNNER_COPY_PATH)).unwrap();
    let text = format_failure_message(NO_RUNNER, "stop");
    let send_stop = |payload: serde_json::Value| {
        fixture
            .send_payload("claude", "stop", payload.to_string())
            .parse_json()
    };
    assert_eq!(
        Some(send_stop(json!({"stop_hook_active": false}))),
        agent_formats::build_deny_response("claude", "stop", &text)
    );
    for payload in [
        json!({"stop_hook_active": true, "last_assistant_message": "\"stop_hook_active\":false"}),
        json!({}),
    ] {
        assert_eq!(send_stop(payload), json!({"systemMessage": text}));
    }
}

#[test]
fn secondary_entry_denies_for_lost_response_but_not_for_missing_runner() {
    let event = "user_prompt_submit";
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude"],
        &[("a", event, "", ":"), ("b", event, "on_failure: deny", ":")],
    );
    let run_second_entry = || {
        let mut launcher = fixture
            .project
            .build_command(fixture.resolve_path(LAUNCHER));
        launcher
            .args(["claude", "user_prompt_submit-2"])
            .env("PATH", &fixture.bin_directory);
        CommandOutput::capture(&mut launcher, "{}").assert_exit_code(0)
    };
    replace_runner_copy(&fixture, "#!/bin/sh\nexit 1\n", 0o755);
    assert_eq!(
        Some(run_second_entry().parse_json()),
        agent_formats::build_deny_response(
            "claude",
            event,
            &format_failure_message(NO_RESPONSE, event)
        )
    );
    replace_runner_copy(&fixture, "", 0o755);
    assert_eq!(run_second_entry().stdout, "");
}

#[test]
fn entry_without_fail_closed_hook_does_not_block_when_launcher_is_missing() {
    let fixture = HookFixture::new(
        Runner::Native,
        &list_agent_keys(),
        &[("a", PRE_TOOL_USE, "", ":")],
    );
    fs::remove_dir_all(fixture.resolve_path(".specify")).unwrap();
    // A launcher in a parent directory belongs to another project and must not run.
    fixture
        .project
        .write_file("../.specify/hookboard/run", "echo unexpected");
    // Plugins check for the launcher themselves.
    for agent in hookboard::agents::list_all()
        .iter()
        .filter(|agent| agent.file_format().is_some())
    {
        let output = run_entry_unchecked(&fixture, agent.key, PRE_TOOL_USE);
        let denies_on_any_failure = matches!(agent.key, "copilot" | "gemini" | "tabnine");
        assert!(
            output.stdout.is_empty() && output.exit_code != 2,
            "{agent:?}: {output:?}"
        );
        assert!(
            output.exit_code == 0 || !denies_on_any_failure,
            "{agent:?}: {output:?}"
        );
    }
}

#[test]
fn hook_runs_in_project_root_when_entry_starts_in_subdirectory() {
    for fixture in create_fixtures(
        &list_agent_keys(),
        &[("a", PRE_TOOL_USE, "", "pwd >&2; exit 2")],
    ) {
        fixture.project.write_file("src/deep/file", "");
        let root = fixture.project.root.to_str().unwrap();
        // The other agents start their hooks in the root.
        for agent in ["claude", "codex", "devin", "droid", "codebuddy"] {
            let mut entry = fixture.build_entry_command(agent, PRE_TOOL_USE);
            entry.current_dir(fixture.resolve_path("src/deep"));
            assert_denied(agent, &CommandOutput::capture(&mut entry, "{}"), root);
        }
    }
}

#[test]
fn missing_script_warns_and_denies_only_for_fail_closed_hook() {
    for fixture in create_fixtures(
        &list_agent_keys(),
        &[
            ("a", PRE_TOOL_USE, "", EXIT_CODE_DENY),
            ("b", "stop", "on_failure: deny", ":"),
        ],
    ) {
        fs::remove_file(fixture.resolve_path(SCRIPT_PATH)).unwrap();
        for agent in list_agent_keys() {
            assert_response(
                agent,
                &run_entry_unchecked(&fixture, agent, PRE_TOOL_USE),
                None,
                "its script .specify/extensions/a/run.sh is missing",
            );
        }
        fs::remove_file(fixture.resolve_path(".specify/extensions/b/run.sh")).unwrap();
        assert_eq!(
            fixture.send_sample("claude", "stop").parse_json()["decision"],
            "block"
        );
    }
}

#[test]
fn runner_skips_disabled_extension_in_stale_route_table() {
    for fixture in create_fixtures(
        &list_agent_keys(),
        &[
            ("a", PRE_TOOL_USE, "on_failure: deny", "exit 2"),
            ("b", PRE_TOOL_USE, "", EXIT_CODE_DENY),
        ],
    ) {
        fixture.project.write_file(
            ".specify/extensions/.registry",
            r#"{"extensions": {"a": {"enabled": false}, "b": {}}}"#,
        );
        for agent in list_agent_keys() {
            assert_denied(
                agent,
                &run_entry_unchecked(&fixture, agent, PRE_TOOL_USE),
                "no",
            );
        }
        for invalid_content in [
            "{",
            r#"{"extensions": []}"#,
            r#"{"extensions": {"a": null}}"#,
        ] {
            fixture
                .project
                .write_file(".specify/extensions/.registry", invalid_content);
            assert_denied(
                "claude",
                &fixture.send_sample("claude", PRE_TOOL_USE),
                "The hook speckit.a.run did not allow this action\nno",
            );
        }
    }
}

#[test]
fn runner_rejects_script_outside_project() {
    for fixture in create_fixtures(&["claude"], &DENYING_HOOKS) {
        // The directory name has the project's as a prefix, which defeats a string comparison.
        let outside_script = fixture
            .project
            .root
            .with_file_name("my shop 2")
            .join("run.sh");
        fixture
            .project
            .write_file(outside_script.to_str().unwrap(), EXIT_CODE_DENY);
        let table_path = fixture.get_hook_list_path();
        let table = fixture.project.read_file(table_path);
        for path in [
            "../my shop 2/run.sh",
            outside_script.to_str().unwrap(),
            SCRIPT_PATH,
        ] {
            if path == SCRIPT_PATH {
                fs::remove_file(fixture.resolve_path(SCRIPT_PATH)).unwrap();
                symlink(&outside_script, fixture.resolve_path(SCRIPT_PATH)).unwrap();
            }
            fixture
                .project
                .write_file(table_path, table.replace(SCRIPT_PATH, path));
            // The first use of a clone approves its commands.
            let _ = fs::remove_dir_all(fixture.project.home.join(".hookboard/approvals"));
            assert_response(
                "claude",
                &fixture.send_sample("claude", PRE_TOOL_USE),
                None,
                &format!("its script {path} is outside the project"),
            );
        }
    }
}

#[test]
fn runner_prefers_configured_script_variant_and_falls_back_to_runnable_one() {
    for fixture in create_fixtures(&["claude"], &DENYING_HOOKS) {
        let _ = symlink(&*PYTHON, fixture.bin_directory.join("python"));
        let scripts = "---\nscripts:\n  ps: run.ps1\n  py: run.py 'two words'\n  sh: run.sh\n---\n";
        fixture
            .project
            .write_file(".specify/extensions/a/commands/speckit.a.run.md", scripts)
            .write_file(".specify/extensions/a/run.ps1", "");
        fixture.project.write_file(
            ".specify/extensions/a/run.py",
            "import sys\nprint(sys.argv[1])\nsys.exit(2)\n",
        );
        for (variant, reason) in [("py", "two words"), ("sh", "no"), ("ps", "no")] {
            fixture.project.write_file(
                ".specify/init-options.json",
                format!(r#"{{"script": "{variant}"}}"#),
            );
            fixture.apply_configuration();
            assert_denied(
                "claude",
                &fixture.send_sample("claude", PRE_TOOL_USE),
                reason,
            );
        }
    }
}

#[test]
fn launcher_and_fallback_print_install_key_as_text() {
    let install = r#"echo 'a' "$(b)" `c` \n %d% & é @HINT@"#;
    let project = Sandbox::empty();
    project.write_file(
        "hookboard.yml",
        format!(
            "agents: [claude]\nguard: true\ninstall: {}\n",
            json!(install)
        ),
    );
    let fixture = HookFixture::from_project(Runner::Python, project);
    let assert_reason_has_install = |output: CommandOutput| {
        let response = output.parse_json();
        let reason = response["hookSpecificOutput"]["permissionDecisionReason"].as_str();
        assert!(
            reason.is_some_and(|text| text.contains(install)),
            "{response}"
        );
    };
    assert_reason_has_install(fixture.send_shell_command("claude", "git push --force"));
    fs::remove_file(fixture.resolve_path(".specify/hookboard/events.py")).unwrap();
    assert_reason_has_install(fixture.send_shell_command("claude", "ls"));
}
