//! `hookboard replay` finds and reads each agent's transcripts.

use std::fs;
use std::path::Path;

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

use super::*;
use crate::support::{CommandOutput, PROGRAM};

const CODEX_TRANSCRIPT: &str = ".codex/sessions/2027/01/07/rollout-a.jsonl";
const CAPTURE_RULES: &str = "\
agents: [claude, codex, copilot, gemini, qwen]
hooks:
  touch: {commands: [touch], paths: [by-subagent], deny: No.}
  notes: {paths: [/notes.txt], text: old-text, ask: Sure?}
";

/// Copies the captured transcripts to `target`, each agent's to a directory whose name starts with a dot.
fn install_captures(project: &Sandbox, target: &Path) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/transcripts");
    let pattern = format!("{}/*/**/*", glob::Pattern::escape(source.to_str().unwrap()));
    for path in glob::glob(&pattern)
        .unwrap()
        .flatten()
        .filter(|path| path.is_file())
    {
        let text = fs::read_to_string(&path).unwrap();
        let relative_path = path.strip_prefix(&source).unwrap().display();
        let target_path = format!("{}/.{relative_path}", target.display());
        project.write_file(
            &target_path,
            text.replace("/project", project.root.to_str().unwrap()),
        );
    }
}

fn build_codex_context(directory: &Path) -> Value {
    json!({"type": "turn_context", "payload": {"cwd": directory}})
}

fn build_codex_call(name: &str, arguments: Value) -> Value {
    let text = arguments.to_string();
    let payload =
        json!({"type": "function_call", "call_id": text, "name": name, "arguments": text});
    json!({"type": "response_item", "timestamp": format_time(1), "payload": payload})
}

#[test]
fn real_transcripts_yield_shell_calls_writes_and_subagent_calls() {
    let project = create_project(CAPTURE_RULES);
    install_captures(&project, &project.home);
    let report = run_replay(&project, "--since 2020-01-01");
    let agents = ["claude", "codex", "copilot", "gemini", "qwen"];
    let expected =
        agents.map(|agent| [format!("{agent} notes ask"), format!("{agent} touch deny")]);
    assert_eq!(
        list_matches(&report, &["agent", "hook", "decision"]),
        expected.concat()
    );
    assert_eq!(
        report["agents"],
        json!({"claude": 10, "codex": 8, "copilot": 8, "gemini": 9, "qwen": 8})
    );
    assert_eq!(report["unreadable"], 0);
}

#[test]
fn location_variables_select_the_transcripts() {
    let project = create_project(CAPTURE_RULES);
    let directory = project.home.with_file_name("other [1]");
    install_captures(&project, &directory);
    assert_eq!(run_replay(&project, "--since 2020-01-01")["calls"], 0);
    for (variable, name, agent) in [
        ("CLAUDE_CONFIG_DIR", ".claude", "claude"),
        ("CODEX_HOME", ".codex", "codex"),
        ("COPILOT_HOME", ".copilot", "copilot"),
        ("GEMINI_CLI_HOME", "", "gemini"),
        ("QWEN_HOME", ".qwen", "qwen"),
        ("QWEN_RUNTIME_DIR", ".qwen", "qwen"),
    ] {
        let mut command = project.build_command(PROGRAM);
        command.env(variable, directory.join(name));
        command.args(["replay", "--json", "--since", "2020-01-01"]);
        let report = CommandOutput::capture(&mut command, "").parse_json();
        assert_eq!(
            list_matches(&report, &["agent"]),
            [agent, agent],
            "{variable}"
        );
    }
}

#[test]
fn repeated_and_nested_calls_count_once() {
    let project = create_project(NPM_RULE);
    let call = build_claude_command(&project.root, "npm install a");
    let nested_call = build_claude_command(&project.root, "npm install b");
    let progress =
        json!({"type": "progress", "cwd": project.root, "data": {"message": nested_call}});
    let other_progress = json!({"type": "progress", "data": {"message": "running"}});
    let records = [call.clone(), call.clone(), progress, other_progress];
    write_home_file(&project, CLAUDE_TRANSCRIPT, format_lines(&records));
    write_home_file(
        &project,
        ".claude/projects/-shop/fork.jsonl",
        format_lines(&[call]),
    );
    let report = run_replay(&project, "");
    assert_eq!(
        (&report["calls"], &report["unreadable"]),
        (&json!(2), &json!(0))
    );
    assert_eq!(
        list_matches(&report, &["subject"]),
        ["npm install a", "npm install b"]
    );
}

#[test]
fn codex_calls_use_their_turn_directory_and_workdir() {
    let hooks = format!("{NPM_RULE}  schema: {{paths: [/migrations/], ask: Sure?}}\n");
    let project = create_project(&hooks);
    let records = [
        build_codex_context(&project.home),
        build_codex_call("exec_command", json!({"cmd": "npm install elsewhere"})),
        build_codex_context(&project.root),
        build_codex_call("shell", json!({"command": ["bash", "-lc", "npm install"]})),
        build_codex_call(
            "exec_command",
            json!({"cmd": "touch 1.sql", "workdir": "migrations"}),
        ),
    ];
    write_home_file(&project, CODEX_TRANSCRIPT, format_lines(&records));
    let report = run_replay(&project, "");
    assert_eq!(report["calls"], 2);
    assert_eq!(list_matches(&report, &["hook"]), ["pnpm", "schema"]);
}

#[test]
fn compressed_transcript_is_read_across_frames_until_it_is_truncated() {
    let project = create_project(NPM_RULE);
    let compress = |records: &[Value]| {
        compress_to_vec(format_lines(records).as_bytes(), CompressionLevel::Fastest)
    };
    let [first, second, third] = ["a", "b", "c"].map(|name| {
        build_codex_call(
            "exec_command",
            json!({"cmd": format!("npm install {name}")}),
        )
    });
    let skippable_frame = b"\x50\x2a\x4d\x18\x01\0\0\0x".to_vec();
    let frames = [
        compress(&[build_codex_context(&project.root), first]),
        skippable_frame,
        compress(&[second]),
        compress(&[third])[..20].to_vec(),
    ];
    write_home_file(
        &project,
        &format!("{CODEX_TRANSCRIPT}.zst"),
        frames.concat(),
    );
    let report = run_replay(&project, "");
    assert_eq!(
        list_matches(&report, &["subject"]),
        ["npm install a", "npm install b"]
    );
    assert_eq!(report["unreadable"], 1);
}

#[test]
fn unreadable_records_are_counted_and_skipped() {
    let project = create_project(NPM_RULE);
    let call = |name| build_claude_command(&project.root, &format!("npm install {name}"));
    let mut undated_call = call("undated");
    undated_call["timestamp"] = "yesterday".into();
    let oversized_line = format!("{{\"text\": \"{}\"}}", "x".repeat(32 << 20));
    let unreadable_lines = [
        b"{not json}".as_slice(),
        b"[]",
        b"\xff\0\xfe",
        br#"{"type": "assistant", "message": {"content": [{"type": "tool_use"}]}}"#,
        undated_call.to_string().as_bytes(),
        oversized_line.as_bytes(),
    ]
    .join(&b'\n');
    let content = [
        format!("\u{feff}{}\r\n\r\n", call("first")).as_bytes(),
        &unreadable_lines,
        format!("\n{}\n{:.50}", call("last"), call("truncated").to_string()).as_bytes(),
    ]
    .concat();
    write_home_file(&project, CLAUDE_TRANSCRIPT, content);
    let foreign_call = build_claude_command(&project.home, "ls");
    write_home_file(
        &project,
        ".claude/projects/-home/a.jsonl",
        format!("{{\n{foreign_call}\n{{\n"),
    );
    let report = run_replay(&project, "");
    assert_eq!(
        list_matches(&report, &["subject"]),
        ["npm install first", "npm install last"]
    );
    assert_eq!(report["unreadable"], 7);
    project
        .run("replay")
        .assert_stdout_contains("Skipped 7 unreadable records.");
}

#[test]
fn since_selects_calls_by_their_time() {
    let project = create_project(NPM_RULE);
    let records = [1, 48, 31 * 24].map(|hours_ago| {
        let mut record = build_claude_command(&project.root, &format!("ls {hours_ago}"));
        record["timestamp"] = format_time(hours_ago).into();
        record
    });
    write_home_file(&project, CLAUDE_TRANSCRIPT, format_lines(&records));
    for (arguments, expected) in [
        ("", 2),
        ("--since 30m", 0),
        ("--since 1d", 1),
        ("--since 1w", 2),
        ("--since 2mo", 3),
        ("--since 2020-01-01T00:00:00Z", 3),
        ("--agent codex", 0),
    ] {
        assert_eq!(
            run_replay(&project, arguments)["calls"],
            expected,
            "{arguments}"
        );
    }
    for (arguments, expected) in [
        ("--since 30", "expected a duration such as 30d"),
        (
            "--agent opencode",
            "cannot read the transcripts of OpenCode",
        ),
    ] {
        let output = project.run(&format!("replay {arguments}"));
        output.assert_exit_code(2).assert_stderr_contains(expected);
    }
}
