//! Tests the generated commands in every shell that runs them, including the quoting of untrusted text.
//!
//! `PWSH` names the PowerShell program. Outside Windows, `WINE` names the program that runs cmd. A test
//! that needs one of them is ignored if the variable was not set at build time.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use super::agent_formats::{self, assert_denied};
use super::fixture::{
    ExtensionHook, HookFixture, PRE_TOOL_USE, Runner, create_fixtures, list_agent_keys,
};
use crate::support::{CommandOutput, Sandbox};

/// A hook that denies with the payload as the reason.
const ECHO_PAYLOAD_HOOKS: [ExtensionHook<'_>; 1] = [("a", PRE_TOOL_USE, "", "cat >&2; exit 2")];
/// Creates the file `hacked` if a shell or file format interprets it as code.
const INJECTION_TEXT: &str = "x'\"`touch hacked`$(touch hacked);touch hacked #> ]] ${y} \\";
/// The agents that run hooks in PowerShell on Windows, either always or when Git Bash is missing.
pub(super) const POWERSHELL_AGENTS: [&str; 7] = [
    "claude",
    "codex",
    "copilot",
    "cursor-agent",
    "gemini",
    "tabnine",
    "vibe",
];

pub(super) fn find_program_from_variable(variable: &str) -> PathBuf {
    let name = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    which::which(&name).unwrap_or_else(|error| panic!("{variable}={name:?}: {error}"))
}

/// Returns the value of the first of `keys` that is present in the first entry of `agent`.
fn get_entry_value(fixture: &HookFixture, agent: &str, keys: &[&str]) -> String {
    let agent = hookboard::agents::find_by_name(agent).unwrap();
    let text = fixture.project.read_file(agent.config_file);
    let document =
        hookboard::edit::Document::parse(agent.config_file, &text, agent.file_format().unwrap())
            .unwrap();
    let entry =
        hookboard::sources::entries::find_entries(agent, &document.root, agent.hooks_key)[0].entry;
    keys.iter()
        .find_map(|key| entry.get_str(key))
        .unwrap()
        .to_owned()
}

fn get_sh_command(fixture: &HookFixture, agent: &str) -> String {
    get_entry_value(fixture, agent, &["command", "bash"])
}

fn get_powershell_command(fixture: &HookFixture, agent: &str) -> String {
    // Claude Code converts its variable to PowerShell syntax before it runs the command.
    get_entry_value(fixture, agent, &["command", "powershell"]).replace("${CLAUDE", "${env:CLAUDE")
}

/// Returns a command for `program` with the environment variables of the entry of `agent`.
fn build_shell_command(
    fixture: &HookFixture,
    program: impl AsRef<std::ffi::OsStr>,
    agent: &str,
) -> Command {
    let entry = fixture.build_entry_command(agent, PRE_TOOL_USE);
    let mut command = fixture.project.build_command(program);
    for (name, value) in entry.get_envs() {
        command.envs(value.map(|value| (name, value)));
    }
    command
}

fn run_in_powershell(
    fixture: &HookFixture,
    agent: &str,
    directory: &str,
    command_line: &str,
    payload: &str,
) -> CommandOutput {
    let mut command = build_shell_command(fixture, find_program_from_variable("PWSH"), agent);
    command
        .args(["-NoProfile", "-NonInteractive", "-Command", command_line])
        .current_dir(fixture.resolve_path(directory))
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("POWERSHELL_TELEMETRY_OPTOUT", "1")
        .env("POWERSHELL_UPDATECHECK", "Off");
    CommandOutput::capture(&mut command, payload).assert_exit_code(0)
}

/// Runs `command_line` from a batch file, which avoids the argument quoting of cmd.
fn run_in_cmd(fixture: &HookFixture, command_line: &str, payload: &str) -> CommandOutput {
    fixture
        .project
        .write_file("line.cmd", format!("@{command_line}\r\n"));
    let mut command = if cfg!(windows) {
        build_shell_command(fixture, find_program_from_variable("ComSpec"), "qwen")
    } else {
        let mut wine = fixture
            .project
            .build_command(find_program_from_variable("WINE"));
        let prefix = concat!(env!("CARGO_TARGET_TMPDIR"), "/wine");
        wine.arg("cmd")
            .env("WINEPREFIX", prefix)
            .env("WINEDEBUG", "-all");
        wine
    };
    CommandOutput::capture(command.args(["/d", "/c", "line.cmd"]), payload)
}

fn build_injection_payload(agent: &str) -> String {
    agent_formats::build_tool_payload(
        agent,
        agent_formats::get_shell_tool_name(agent),
        json!({"command": format!("é $(touch hacked) {INJECTION_TEXT}")}),
    )
    .to_string()
}

pub(super) fn find_posix_shells() -> impl Iterator<Item = PathBuf> {
    ["sh", "bash", "zsh"]
        .into_iter()
        .filter_map(|name| which::which(name).ok())
}

#[test]
fn sh_entry_runs_in_every_posix_shell() {
    let fixture = HookFixture::new(Runner::Native, &list_agent_keys(), &ECHO_PAYLOAD_HOOKS);
    for program in find_posix_shells() {
        let agents_with_entries = hookboard::agents::list_all()
            .iter()
            .filter(|agent| agent.file_format().is_some());
        for agent in agents_with_entries.map(|agent| agent.key) {
            let payload = build_injection_payload(agent);
            let mut command = build_shell_command(&fixture, &program, agent);
            let output = CommandOutput::capture(
                command.args(["-c", &get_sh_command(&fixture, agent)]),
                &payload,
            );
            assert_denied(agent, &output, &payload);
        }
    }
}

#[test]
fn cursor_heredoc_is_read_as_payload_and_never_executed() {
    for entry_agent in ["cursor-agent", "claude"] {
        let fixture = HookFixture::new(Runner::Native, &[entry_agent], &ECHO_PAYLOAD_HOOKS);
        let payload = build_injection_payload("cursor-agent");
        let command_line = get_sh_command(&fixture, entry_agent);
        let command_line =
            format!("{command_line} <<'CURSOR_HOOK_EOF'\n{payload}\nCURSOR_HOOK_EOF");
        let run_in_shell = |program| {
            CommandOutput::capture(
                build_shell_command(&fixture, program, entry_agent).args(["-c", &command_line]),
                "",
            )
        };
        for program in find_posix_shells() {
            assert_denied("cursor-agent", &run_in_shell(program), &payload);
        }
        fs::remove_dir_all(fixture.resolve_path(".specify")).unwrap();
        for program in find_posix_shells() {
            assert_eq!(run_in_shell(program).assert_exit_code(127).stdout, "");
        }
        assert!(!fixture.resolve_path("hacked").exists());
    }
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_entry_runs_for_every_agent() {
    let fixture = HookFixture::new(Runner::Native, &POWERSHELL_AGENTS, &ECHO_PAYLOAD_HOOKS);
    for agent in POWERSHELL_AGENTS {
        let directory = match agent {
            "claude" | "codex" => ".specify/extensions",
            _ => ".",
        };
        let (command_line, payload) = (
            get_powershell_command(&fixture, agent),
            build_injection_payload(agent),
        );
        assert_denied(
            agent,
            &run_in_powershell(&fixture, agent, directory, &command_line, &payload),
            &payload,
        );
    }
    // Copilot treats a non-zero exit code as a deny.
    fs::remove_dir_all(fixture.resolve_path(".specify")).unwrap();
    let command_line = get_powershell_command(&fixture, "copilot");
    assert_eq!(
        run_in_powershell(&fixture, "copilot", ".", &command_line, "{}").stdout,
        ""
    );
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_entry_receives_payload_piped_by_cursor() {
    let agent = "cursor-agent";
    let fixture = HookFixture::new(Runner::Native, &[agent], &ECHO_PAYLOAD_HOOKS);
    let (command_line, payload) = (
        get_powershell_command(&fixture, agent),
        build_injection_payload(agent),
    );
    fixture.project.write_file("payload.json", &payload);
    for pipeline in [
        format!("Get-Content payload.json -Raw | & {{ $input | {command_line} }}"),
        format!("@'\n{payload}\n'@ | & {command_line}"),
    ] {
        assert_denied(
            agent,
            &run_in_powershell(&fixture, agent, ".", &pipeline, ""),
            &payload,
        );
    }
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_hook_reads_payload_and_denies() {
    let pwsh = find_program_from_variable("PWSH");
    for fixture in create_fixtures(&["claude"], &ECHO_PAYLOAD_HOOKS) {
        let script = "$call = [Console]::In.ReadToEnd() | ConvertFrom-Json\n\
                      [Console]::Error.Write(\"$($call.tool_name) $($args[0]) $env:HOOK_TOOL\")\nexit 2\n";
        let command = "---\nscripts:\n  ps: ps\\check.ps1 '$(1+1); x'\n---\n";
        fixture
            .project
            .write_file(".specify/extensions/a/commands/speckit.a.run.md", command);
        fixture
            .project
            .write_file(".specify/extensions/a/ps/check.ps1", script);
        fixture.apply_configuration();
        let mut entry = fixture.build_entry_command("claude", PRE_TOOL_USE);
        let (_, path) = entry.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        let directories =
            std::env::split_paths(path.unwrap()).chain(pwsh.parent().map(PathBuf::from));
        let path = std::env::join_paths(directories).unwrap();
        entry
            .env("PATH", path)
            .env("POWERSHELL_TELEMETRY_OPTOUT", "1");
        let output = CommandOutput::capture(
            &mut entry,
            agent_formats::load_sample_payload("claude", PRE_TOOL_USE).to_string(),
        );
        assert_denied("claude", &output, "Bash $(1+1); x shell");
    }
}

#[test]
#[cfg_attr(not(any(windows, has_wine)), ignore = "needs Windows or WINE")]
fn cmd_launcher_matches_sh_launcher_when_runner_is_missing() {
    let hooks = [
        ("a", "pre_tool_use stop", "on_failure: deny", "true"),
        ("b", "session_end", "", "true"),
    ];
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude", "cursor-agent", "droid", "qwen"],
        &hooks,
    );
    fs::remove_dir_all(fixture.resolve_path(hookboard::store::paths::LOCAL_DIRECTORY)).unwrap();
    let (first_stop, repeated_stop) = (
        r#"{"stop_hook_active":false}"#,
        r#"{"stop_hook_active":true}"#,
    );
    let mut calls = vec![
        ("claude", PRE_TOOL_USE, "{}"),
        ("claude", "stop", repeated_stop),
        ("cursor-agent", "session_end", "{}"),
        ("droid", PRE_TOOL_USE, "{}"),
        ("qwen", PRE_TOOL_USE, "{}"),
    ];
    // Wine's findstr is a stub.
    if cfg!(windows) {
        calls.push(("claude", "stop", first_stop));
    }
    for (agent, event, payload) in calls {
        let mut sh = build_shell_command(&fixture, which::which("sh").unwrap(), agent);
        let expected = CommandOutput::capture(
            sh.args([hookboard::store::paths::LAUNCHER, agent, event]),
            payload,
        );
        let output = run_in_cmd(
            &fixture,
            &format!(r".specify\hookboard\run {agent} {event} a.name"),
            payload,
        );
        assert!(
            expected.stdout.contains("did not run") || expected.exit_code != 0,
            "{expected:?}"
        );
        assert_eq!(
            (output.exit_code, output.stdout.trim()),
            (expected.exit_code, expected.stdout.trim()),
            "{output:?}"
        );
        assert!(output.stderr.contains(expected.stderr.trim()), "{output:?}");
    }
}

#[test]
#[cfg_attr(not(any(windows, has_wine)), ignore = "needs Windows or WINE")]
fn cmd_entry_without_program_responds_by_exit_code() {
    const INSTALL: &str = "a && (b | c) > hacked ^d";
    let project = Sandbox::empty();
    let gate = "gate: {event: pre_tool_use, run: 'true', on_failure: deny}";
    let note = "note: {event: session_end, run: 'true'}";
    let text = format!("agents: [qwen, droid]\ninstall: {INSTALL}\nhooks:\n  {gate}\n  {note}\n");
    project.write_file("hookboard.yml", text);
    let fixture = HookFixture::from_project(Runner::Native, project);
    for agent in ["qwen", "droid"] {
        for (event, exit_code) in [(PRE_TOOL_USE, 2), ("session_end", 1)] {
            let entry = fixture.build_entry_command(agent, event);
            let command_line = entry.get_args().last().unwrap().to_str().unwrap();
            let command_line = command_line.replace("hookboard hook ", "missing-program hook ");
            run_in_cmd(&fixture, &command_line.replace('\n', "\r\n"), "{}")
                .assert_exit_code(exit_code)
                .assert_stderr_contains(INSTALL);
        }
    }
}

#[cfg(windows)]
#[test]
fn cmd_entry_runs_for_qwen_and_droid() {
    for fixture in create_fixtures(&["qwen", "droid"], &ECHO_PAYLOAD_HOOKS) {
        for agent in ["qwen", "droid"] {
            let payload = build_injection_payload(agent);
            let mut output = run_in_cmd(&fixture, &get_sh_command(&fixture, agent), &payload);
            if output.exit_code == 0 {
                // Ignore the error that cmd prints for the sh part of the command.
                output.stderr.clear();
            }
            assert_denied(agent, &output, &payload);
        }
    }
}

#[cfg(unix)]
#[test]
fn shell_syntax_in_names_matchers_and_paths_is_not_executed() {
    for mut fixture in create_fixtures(
        &list_agent_keys(),
        &[("a", PRE_TOOL_USE, "", super::fixture::EXIT_CODE_DENY)],
    ) {
        let directory = ".specify/extensions/a";
        let (name, script) = (
            format!("speckit.a.{INJECTION_TEXT}\n-z"),
            format!("{}.sh", INJECTION_TEXT.replace('\\', "")),
        );
        let declaration =
            json!({"command": name, "matcher": "shell|'\"`touch hacked`$(touch hacked)\n#>"});
        let manifest = fixture
            .project
            .read_file(&format!("{directory}/extension.yml"));
        let manifest = manifest.replace("{command: speckit.a.run, }", &declaration.to_string());
        let provides = json!({"commands": [{"name": name, "file": "hostile.md"}]});
        let command_line = shlex::try_join([script.as_str(), INJECTION_TEXT]).unwrap();
        fixture.project.write_file(
            &format!("{directory}/extension.yml"),
            manifest.replace("provides: {}", &format!("provides: {provides}")),
        );
        fixture.project.write_file(
            &format!("{directory}/hostile.md"),
            format!("---\nscripts:\n  sh: {}\n---\n", json!(command_line)),
        );
        fixture.project.write_file(
            &format!("{directory}/{script}"),
            "printf %s \"$1\" >&2; exit 2",
        );
        let new_root = fixture
            .project
            .root
            .with_file_name("[a] 'b' $(touch hacked);`x`");
        fs::rename(
            std::mem::replace(&mut fixture.project.root, new_root),
            &fixture.project.root,
        )
        .unwrap();
        fixture.apply_configuration();

        for agent in list_agent_keys() {
            let payload = agent_formats::load_sample_payload(agent, PRE_TOOL_USE).to_string();
            assert_denied(
                agent,
                &CommandOutput::capture(
                    &mut fixture.build_entry_command(agent, PRE_TOOL_USE),
                    payload,
                ),
                INJECTION_TEXT,
            );
            let config_text = fixture
                .project
                .read_file(hookboard::agents::find_by_name(agent).unwrap().config_file);
            assert!(!config_text.contains("touch hacked"), "{config_text}");
        }
        fixture.project.run("--check").assert_exit_code(0);
        assert!(
            !fixture.resolve_path("hacked").exists() && !fixture.resolve_path("../hacked").exists()
        );
    }
}
