//! Tests the entries that call the installed program, with a stand-in `hookboard` on `PATH` and with none.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use hookboard::agents::{self, AgentSpec};
use hookboard::edit::Document;
use hookboard::protocol::{Event, Scope};
use hookboard::sources::entries::{self, EntryOwner};
use serde_json::{Value, json};

use super::agent_formats::{build_deny_response, load_sample_payload};
use super::fixture::{POST_TOOL_USE, PRE_TOOL_USE, list_agent_keys};
use super::shells::{POWERSHELL_AGENTS, find_posix_shells, find_program_from_variable};
use crate::support::{CommandOutput, Sandbox};

const PLAIN_INSTALL: &str = "make tools";
/// Creates the file `hacked`, or loses a character, if a shell or a file format interprets it.
const SPECIAL_INSTALL: &str = r#"a 'b' "c" ‘d’ “e” $HOME ${HOME} %PATH% `>hacked` $(>hacked) \n \c \u0022 https://example.com/*x #> é 🦀 $text $event; >hacked \"#;
const HOOKS: &str = "hooks:
  gate: {event: pre_tool_use, run: 'true', on_failure: deny}
  format: {event: post_tool_use, run: 'true'}
  unit: {event: stop, run: 'true', on_failure: deny}
";
const RECORDING_PROGRAM: &str = r#"echo "$@" >>calls; command -p cat >payload; echo response"#;
const COMMAND_KEYS: [&str; 2] = ["command", "bash"];
const POWERSHELL_KEYS: [&str; 3] = ["commandWindows", "command", "powershell"];

/// An applied project, and the only directory in the `PATH` of its entries.
struct EntryFixture {
    project: Sandbox,
    bin_directory: PathBuf,
}

enum Shell {
    Posix(PathBuf),
    PowerShell,
}

fn list_posix_shells() -> Vec<Shell> {
    find_posix_shells().map(Shell::Posix).collect()
}

fn list_command_agents() -> Vec<&'static str> {
    let agents = agents::list_all().iter();
    let agents = agents.filter(|agent| agent.file_format().is_some());
    agents.map(|agent| agent.key).collect()
}

fn format_message(install: &str) -> String {
    format!("hookboard is missing, too old or crashed, so no hooks ran. Install it: {install}")
}

/// Returns the managed entries at `event` in the file of `agent`.
fn list_entries(project: &Sandbox, agent: &AgentSpec, event: &str) -> Vec<Value> {
    let text = project.read_file(agent.config_file);
    let document = Document::parse(agent.config_file, &text, agent.file_format().unwrap()).unwrap();
    let mut found = entries::find_entries(agent, &document.root, agent.hooks_key);
    found.retain(|found| {
        found.owner == EntryOwner::Hookboard
            && agent.resolve_native_event(found.native_event) == Event::from_name(event)
    });
    found.iter().map(|found| found.entry.to_value()).collect()
}

impl EntryFixture {
    fn new(agents: &[&str], declarations: &str) -> Self {
        Self::from_project(Sandbox::repository(), agents, declarations)
    }

    fn with_install(agents: &[&str], install: &str) -> Self {
        Self::new(agents, &format!("install: {}\n{HOOKS}", json!(install)))
    }

    fn from_project(project: Sandbox, agents: &[&str], declarations: &str) -> Self {
        let text = format!("agents: [{}]\n{declarations}", agents.join(", "));
        project.write_file("hookboard.yml", text);
        project.run("--apply").assert_exit_code(0);
        let bin_directory = project.home.join("bin");
        fs::create_dir(&bin_directory).unwrap();
        // `PWSH` may name a wrapper script that needs `dirname`.
        symlink(
            which::which("dirname").unwrap(),
            bin_directory.join("dirname"),
        )
        .unwrap();
        Self {
            project,
            bin_directory,
        }
    }

    fn install_program(&self, script: &str) {
        let path = self.bin_directory.join("hookboard");
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn get_command(&self, shell: &Shell, agent: &str, event: &str) -> String {
        let agent = agents::find_by_key(agent).unwrap();
        let entry = &list_entries(&self.project, agent, event)[0];
        let keys: &[&str] = match shell {
            Shell::Posix(_) => &COMMAND_KEYS,
            Shell::PowerShell => &POWERSHELL_KEYS,
        };
        let command = keys.iter().find_map(|key| entry[key].as_str());
        command.unwrap().to_owned()
    }

    fn run_command(&self, shell: &Shell, command_line: &str, input: &str) -> CommandOutput {
        let mut command;
        if let Shell::Posix(program) = shell {
            command = self.project.build_command(program);
            command.arg("-c");
        } else {
            command = self
                .project
                .build_command(find_program_from_variable("PWSH"));
            command
                .args(["-NoProfile", "-NonInteractive", "-Command"])
                .env("POWERSHELL_TELEMETRY_OPTOUT", "1")
                .env("POWERSHELL_UPDATECHECK", "Off");
        }
        command.arg(command_line).env("PATH", &self.bin_directory);
        let output = CommandOutput::capture(&mut command, input);
        assert!(!self.project.root.join("hacked").exists(), "{command_line}");
        output
    }

    /// Runs the entry as `agent` does, and passes it `payload`.
    fn run_entry(&self, shell: &Shell, agent: &str, event: &str, payload: &str) -> CommandOutput {
        let command = self.get_command(shell, agent, event);
        let (command_line, input) = match (shell, agent) {
            (Shell::Posix(_), "cursor-agent") => (append_heredoc(&command, payload), ""),
            (Shell::PowerShell, "cursor-agent") => (format!("@'\n{payload}\n'@ | & {command}"), ""),
            (Shell::PowerShell, "gemini") => {
                let suffix = "if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }";
                (format!("{command}; {suffix}"), payload)
            }
            _ => (command, payload),
        };
        self.run_command(shell, &command_line, input)
    }

    fn run_sample(&self, shell: &Shell, agent: &str, event: &str) -> CommandOutput {
        let payload = load_sample_payload(agent, event).to_string();
        self.run_entry(shell, agent, event, &payload)
    }

    #[track_caller]
    fn assert_single_call(&self, output: CommandOutput, arguments: &str, payload: &str) {
        assert_eq!(output.assert_exit_code(0).stdout, "response\n");
        let calls = self.project.read_file("calls");
        assert!(
            calls.starts_with(arguments) && calls.lines().count() == 1,
            "{calls}"
        );
        assert_eq!(self.project.read_file("payload").trim_end(), payload);
        fs::remove_file(self.project.root.join("calls")).unwrap();
    }
}

fn append_heredoc(command: &str, payload: &str) -> String {
    format!("{command} <<'CURSOR_HOOK_EOF'\n{payload}\nCURSOR_HOOK_EOF")
}

#[track_caller]
fn assert_deny(agent: &str, event: &str, output: CommandOutput, install: &str) {
    let message = format_message(install);
    if matches!((agent, event), ("droid" | "codebuddy", PRE_TOOL_USE)) {
        output.assert_exit_code(2).assert_stderr_contains(&message);
        return;
    }
    let response = output.assert_exit_code(0).parse_json();
    assert_eq!(
        Some(response),
        build_deny_response(agent, event, &message),
        "{agent}"
    );
}

#[track_caller]
fn assert_notice(agent: &str, event: &str, output: CommandOutput, install: &str) {
    let message = format_message(install);
    let expected = match (agent, event) {
        ("cursor-agent" | "devin", "stop") | ("devin" | "droid", PRE_TOOL_USE) => {
            let output = output.assert_exit_code(1).assert_stderr_contains(&message);
            return assert_eq!(output.stdout, "");
        }
        ("cursor-agent" | "devin", _) => {
            super::agent_formats::build_context_response(agent, event, &message).unwrap()
        }
        ("copilot", _) => json!({"type": "progress", "message": message}),
        // Copilot relies on Claude Code's entries unless it is one of the project's agents.
        ("claude", _) if output.stdout.contains("progress") => {
            json!({"systemMessage": message, "type": "progress", "message": message})
        }
        // A headless run shows only what the model relays.
        ("codex" | "qwen" | "codebuddy", _) => super::agent_formats::merge_responses([
            Some(json!({"systemMessage": message})),
            super::agent_formats::build_context_response(agent, event, &message),
        ]),
        ("vibe", _) => json!({"system_message": message}),
        _ => json!({"systemMessage": message}),
    };
    assert_eq!(output.assert_exit_code(0).parse_json(), expected, "{agent}");
}

fn check_working_program(shell: &Shell, agents: &[&str]) {
    let fixture = EntryFixture::with_install(agents, SPECIAL_INSTALL);
    fixture.install_program(RECORDING_PROGRAM);
    let payload = r#"{"text":"`>hacked` $(>hacked)"}"#;
    for agent in agents {
        let output = fixture.run_entry(shell, agent, PRE_TOOL_USE, payload);
        let arguments = format!("hook {agent} pre_tool_use --fail-closed");
        fixture.assert_single_call(output, &arguments, payload);
    }
}

fn check_missing_program(shell: &Shell, agents: &[&str], install: &str) {
    let fixture = EntryFixture::with_install(agents, install);
    for agent in agents {
        let output = fixture.run_sample(shell, agent, PRE_TOOL_USE);
        assert_deny(agent, PRE_TOOL_USE, output, install);
        let output = fixture.run_sample(shell, agent, POST_TOOL_USE);
        assert_notice(agent, POST_TOOL_USE, output, install);
    }
}

fn check_stops(shell: &Shell, agents: &[&str]) {
    let fixture = EntryFixture::with_install(agents, SPECIAL_INSTALL);
    let first_stop = r#"{"stop_hook_active":false,"loop_count":0}"#;
    let later_stop = json!({"stop_hook_active": true, "loop_count": 1, "text": first_stop});
    for &agent in agents {
        let output = fixture.run_entry(shell, agent, "stop", first_stop);
        // Vibe's payload does not identify a first stop.
        if agent == "vibe" {
            assert_notice(agent, "stop", output, SPECIAL_INSTALL);
        } else {
            assert_deny(agent, "stop", output, SPECIAL_INSTALL);
        }
        let output = fixture.run_entry(shell, agent, "stop", &later_stop.to_string());
        assert_notice(agent, "stop", output, SPECIAL_INSTALL);
    }
}

#[test]
fn sh_entry_calls_program_once_with_payload() {
    for shell in list_posix_shells() {
        check_working_program(&shell, &list_command_agents());
    }
}

#[test]
fn sh_entry_without_program_denies_only_if_route_fails_closed() {
    for shell in list_posix_shells() {
        for install in [PLAIN_INSTALL, SPECIAL_INSTALL] {
            check_missing_program(&shell, &list_command_agents(), install);
        }
    }
}

#[test]
fn sh_entry_without_program_denies_only_first_stop() {
    for shell in list_posix_shells() {
        check_stops(&shell, &list_command_agents());
    }
}

#[test]
fn sh_entry_denies_if_program_fails() {
    let fixture = EntryFixture::with_install(&list_command_agents(), PLAIN_INSTALL);
    let shell = &list_posix_shells()[0];
    for script in ["exit 75", "command -p cat >/dev/null; kill -9 $$"] {
        fixture.install_program(script);
        for agent in list_command_agents() {
            let output = fixture.run_sample(shell, agent, PRE_TOOL_USE);
            assert_deny(agent, PRE_TOOL_USE, output, PLAIN_INSTALL);
        }
    }
}

#[test]
fn exit_code_2_is_deny_only_on_agent_that_denies_by_exit_code() {
    let fixture = EntryFixture::with_install(&["droid", "qwen"], PLAIN_INSTALL);
    fixture.install_program("echo reason >&2; exit 2");
    let shell = &list_posix_shells()[0];
    let output = fixture.run_sample(shell, "droid", POST_TOOL_USE);
    assert_eq!(
        (output.exit_code, &*output.stdout, &*output.stderr),
        (2, "", "reason\n")
    );
    let output = fixture.run_sample(shell, "qwen", POST_TOOL_USE);
    assert_notice("qwen", POST_TOOL_USE, output, PLAIN_INSTALL);
}

#[test]
fn required_false_turns_deny_into_notice() {
    let declarations = format!("required: false\ninstall: {PLAIN_INSTALL}\n{HOOKS}");
    let fixture = EntryFixture::new(&list_command_agents(), &declarations);
    let shell = &list_posix_shells()[0];
    for agent in list_command_agents() {
        let output = fixture.run_sample(shell, agent, PRE_TOOL_USE);
        assert_notice(agent, PRE_TOOL_USE, output, PLAIN_INSTALL);
        let command = fixture.get_command(shell, agent, PRE_TOOL_USE);
        assert!(command.contains("--fail-closed"), "{command}");
    }
}

#[test]
fn claude_notice_includes_copilot_format_unless_copilot_has_own_entries() {
    for (agents, expected) in [
        (&["claude"][..], json!("progress")),
        (&["claude", "copilot"], Value::Null),
    ] {
        let fixture = EntryFixture::with_install(agents, PLAIN_INSTALL);
        let output = fixture.run_sample(&list_posix_shells()[0], "claude", POST_TOOL_USE);
        assert_eq!(output.parse_json()["type"], expected);
    }
}

#[test]
fn install_text_has_no_variable_or_comment_that_agent_would_process() {
    let fixture = EntryFixture::with_install(&list_command_agents(), SPECIAL_INSTALL);
    for agent in list_command_agents() {
        let text = fixture
            .project
            .read_file(agents::find_by_key(agent).unwrap().config_file);
        assert!(
            !text.contains("$HOME") && !text.contains("${HOME}"),
            "{text}"
        );
        let has_comment = text.contains("//") || text.contains("/*");
        assert!(agent != "cursor-agent" || !has_comment, "{text}");
    }
}

#[test]
fn context_chunk_entry_without_program_is_silent() {
    let hooks = "hooks:
  a: {event: user_prompt_submit, run: 'true', on_failure: deny}
  b: {event: user_prompt_submit, run: 'true'}
";
    let fixture = EntryFixture::new(&["claude"], hooks);
    let agent = agents::find_by_key("claude").unwrap();
    let entries = list_entries(&fixture.project, agent, "user_prompt_submit");
    let command = entries[1]["command"].as_str().unwrap();
    assert!(command.starts_with("hookboard hook claude user_prompt_submit-2"));
    for shell in list_posix_shells() {
        let output = fixture.run_command(&shell, command, "{}");
        assert_eq!(output.assert_exit_code(0).stdout, "");
    }
}

#[test]
fn claude_entry_receives_heredoc_if_cursor_runs_its_file() {
    let fixture = EntryFixture::with_install(&["claude"], PLAIN_INSTALL);
    let project = &fixture.project;
    let mut settings: Value = project.read_file(".claude/settings.json").parse().unwrap();
    settings["hooks"]["PreCompact"] =
        json!([{"matcher": "auto", "hooks": [{"type": "command", "command": "true"}]}]);
    project.write_file(".claude/settings.json", settings.to_string());
    let output = project.run("--apply").assert_exit_code(0);
    assert!(!output.stdout.contains("by hand"), "{output:?}");
    fixture.install_program(RECORDING_PROGRAM);
    let payload = r#"{"text":"$(>hacked)"}"#;
    for shell in list_posix_shells() {
        let command = fixture.get_command(&shell, "claude", PRE_TOOL_USE);
        for (command_line, input) in [(append_heredoc(&command, payload), ""), (command, payload)] {
            let output = fixture.run_command(&shell, &command_line, input);
            fixture.assert_single_call(output, "hook claude pre_tool_use", payload);
        }
    }
}

#[test]
fn entry_has_flags_for_scope_and_subdirectory() {
    let project = Sandbox::repository();
    let text = format!("agents: [claude]\n{HOOKS}");
    project.write_file("apps/web/hookboard.yml", &text);
    project.write_file(
        "apps/web/hookboard.local.yml",
        "hooks:\n  mine: {event: stop, run: 'true'}\n",
    );
    project.run_in("apps/web", "--apply").assert_exit_code(0);
    project.write_file("../home/.hookboard/hookboard.yml", &text);
    project.run("--apply --global").assert_exit_code(0);
    for (path, arguments) in [
        (
            "apps/web/.claude/settings.json",
            "stop --fail-closed --depth 2",
        ),
        (
            "apps/web/.claude/settings.local.json",
            "stop --local --depth 2",
        ),
        (
            "../home/.claude/settings.json",
            "stop --global --fail-closed",
        ),
    ] {
        let text = project.read_file(path);
        assert!(
            text.contains(&format!("\"hookboard hook claude {arguments} \\\\'")),
            "{text}"
        );
        assert!(!text.contains(project.home.to_str().unwrap()), "{text}");
    }
}

#[test]
fn entry_is_recognized_by_its_command_in_every_file() {
    for fallback in [false, true] {
        let project = Sandbox::repository();
        let original_tree = project.read_tree();
        let declarations = format!("fallback: {fallback}\n{HOOKS}");
        let fixture = EntryFixture::from_project(project, &list_agent_keys(), &declarations);
        let project = &fixture.project;
        project.run("--check").assert_exit_code(0);
        let text = project.read_file("hookboard.yml");
        project.write_file(
            "hookboard.yml",
            text.replace(
                &format!("fallback: {fallback}"),
                &format!("fallback: {}", !fallback),
            ),
        );
        let output = project.run("--apply").assert_exit_code(0);
        assert!(!output.stdout.contains("by hand"), "{output:?}");
        for agent in list_command_agents() {
            let agent = agents::find_by_key(agent).unwrap();
            assert_eq!(list_entries(project, agent, PRE_TOOL_USE).len(), 1);
            let text = project.read_file(agent.config_file);
            assert_eq!(
                text.contains(&Scope::Project.launcher_path()),
                !fallback,
                "{text}"
            );
        }
        project.run("teardown --apply").assert_exit_code(0);
        fs::remove_file(project.root.join("hookboard.yml")).unwrap();
        assert_eq!(project.read_tree(), original_tree);
    }
}

#[test]
fn edited_entry_is_reported_and_restored() {
    let fixture = EntryFixture::new(&["claude", "codex"], HOOKS);
    let project = &fixture.project;
    for path in [".claude/settings.json", ".codex/config.toml"] {
        let original = project.read_file(path);
        for (old, new) in [
            ("hookboard hook", "/opt/bin/hookboard hook"),
            ("too old", "outdated"),
        ] {
            project.write_file(path, original.replace(old, new));
            project
                .run("--apply")
                .assert_stdout_contains("edited by hand");
            assert_eq!(project.read_file(path), original);
        }
    }
}

const SHARED_COMMAND: &str = "echo \"it's ‘original’\"; exit 2";

/// Returns a project that shares one hook with Copilot, and the hook's entry.
fn share_hook_with_copilot(fallback: bool, extra_keys: Value) -> (EntryFixture, Value) {
    let project = Sandbox::repository();
    let mut entry = json!({"type": "command", "command": SHARED_COMMAND});
    entry
        .as_object_mut()
        .unwrap()
        .extend(extra_keys.as_object().cloned().unwrap_or_default());
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [entry]}]}});
    project.write_file(".claude/settings.json", format!("{settings:#}\n"));
    let declarations = format!("fallback: {fallback}\nshare: [.claude/settings.json]\n");
    let fixture = EntryFixture::from_project(project, &["claude", "copilot"], &declarations);
    let settings: Value = fixture
        .project
        .read_file(".claude/settings.json")
        .parse()
        .unwrap();
    let entry = settings["hooks"]["PreToolUse"][0]["hooks"][0].clone();
    (fixture, entry)
}

fn check_skip_key(shell: &Shell, key: &str, copy_name: &str) {
    for fallback in [false, true] {
        let (fixture, entry) = share_hook_with_copilot(fallback, Value::Null);
        let runs_original = || {
            let output = fixture.run_command(shell, entry[key].as_str().unwrap(), "{}");
            match (output.exit_code, output.stdout.as_str()) {
                (0, "") => false,
                (2, "it's ‘original’\n") => true,
                _ => panic!("{output:?}"),
            }
        };
        let copy_directory = fixture.project.home.join(".hookboard/bin");
        let _ = fs::remove_dir_all(&copy_directory);
        assert!(runs_original());
        fixture.install_program("exit 0");
        assert!(!runs_original());
        fs::create_dir_all(&copy_directory).unwrap();
        fs::rename(
            fixture.bin_directory.join("hookboard"),
            copy_directory.join(copy_name),
        )
        .unwrap();
        assert_eq!(runs_original(), !fallback);
    }
}

#[test]
fn sh_skip_key_runs_shared_command_without_program() {
    check_skip_key(
        &Shell::Posix(which::which("bash").unwrap()),
        "bash",
        "hookboard",
    );
}

#[test]
fn skip_keys_are_upgraded_follow_command_and_are_removed() {
    let old_value = "exit 0 # Copilot gets this hook from hookboard";
    let old_keys = json!({"bash": old_value, "powershell": old_value});
    let (fixture, entry) = share_hook_with_copilot(false, old_keys);
    assert_eq!(entry, share_hook_with_copilot(false, Value::Null).1);

    let project = &fixture.project;
    let path = ".claude/settings.json";
    project.write_file(
        path,
        project.read_file(path).replacen("original", "edited", 1),
    );
    project.run("--apply").assert_exit_code(0);
    assert_eq!(project.read_file(path).matches("edited").count(), 3);

    project.run("teardown --apply").assert_exit_code(0);
    let entry = json!({"type": "command", "command": SHARED_COMMAND.replace("original", "edited")});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [entry]}]}});
    assert_eq!(project.read_file(path), format!("{settings:#}\n"));
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_skip_key_runs_shared_command_without_program() {
    check_skip_key(&Shell::PowerShell, "powershell", "hookboard.exe");
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_entry_calls_program_once_with_payload() {
    check_working_program(&Shell::PowerShell, &POWERSHELL_AGENTS);
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_entry_without_program_denies_only_if_route_fails_closed() {
    check_missing_program(&Shell::PowerShell, &POWERSHELL_AGENTS, SPECIAL_INSTALL);
    check_missing_program(
        &Shell::PowerShell,
        &["claude", "cursor-agent"],
        PLAIN_INSTALL,
    );
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_entry_without_program_denies_only_first_stop() {
    check_stops(&Shell::PowerShell, &["claude", "codex"]);
    let fixture = EntryFixture::with_install(&["cursor-agent"], SPECIAL_INSTALL);
    let output = fixture.run_entry(
        &Shell::PowerShell,
        "cursor-agent",
        "stop",
        r#"{"loop_count":1}"#,
    );
    assert_notice("cursor-agent", "stop", output, SPECIAL_INSTALL);
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_entry_denies_if_program_fails() {
    let agents = ["copilot", "gemini"];
    let fixture = EntryFixture::with_install(&agents, PLAIN_INSTALL);
    fixture.install_program("exit 75");
    for agent in agents {
        let output = fixture.run_sample(&Shell::PowerShell, agent, PRE_TOOL_USE);
        assert_deny(agent, PRE_TOOL_USE, output, PLAIN_INSTALL);
    }
}

#[test]
#[cfg_attr(not(has_pwsh), ignore = "needs PWSH")]
fn powershell_commands_have_no_token_that_version_5_lacks() {
    let (fixture, shared_entry) = share_hook_with_copilot(true, Value::Null);
    let mut commands = vec![shared_entry["powershell"].clone()];
    for install in [PLAIN_INSTALL, SPECIAL_INSTALL] {
        let fixture = EntryFixture::with_install(&POWERSHELL_AGENTS, install);
        for agent in POWERSHELL_AGENTS {
            let events = [PRE_TOOL_USE, POST_TOOL_USE, "stop"];
            commands.extend(
                events.map(|event| fixture.get_command(&Shell::PowerShell, agent, event).into()),
            );
        }
    }
    let script = "foreach ($command in [Console]::In.ReadToEnd() | ConvertFrom-Json) {
        $tokens = $errors = $null
        [void][Management.Automation.Language.Parser]::ParseInput($command, [ref]$tokens, [ref]$errors)
        $newTokens = $tokens | Where-Object Kind -match '^(AndAnd|OrOr|Question.*|Ampersand)$'
        if ($errors -or $newTokens) { $command } else { 'valid' }
    }";
    let output = fixture.run_command(&Shell::PowerShell, script, &json!(commands).to_string());
    assert_eq!(output.stdout, "valid\n".repeat(commands.len()));
}
