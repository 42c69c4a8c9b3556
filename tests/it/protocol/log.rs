//! Tests the run log and the `log` command.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::fixture::{
    EXIT_CODE_DENY, ExtensionHook, HookFixture, PRE_TOOL_USE, RUNNERS, Runner, create_fixtures,
};
use crate::support::PROGRAM;

const MIXED_RESULT_HOOKS: [ExtensionHook<'_>; 4] = [
    ("a", PRE_TOOL_USE, "", ":"),
    ("b", PRE_TOOL_USE, "", EXIT_CODE_DENY),
    (
        "c",
        PRE_TOOL_USE,
        "",
        "yes x | head -c 9000 >&2; echo oops >&2; exit 3",
    ),
    ("d", PRE_TOOL_USE, "", "echo hint"),
];

/// Fills the log to just below the size at which it is rotated.
fn fill_log_to_rotation_threshold(fixture: &HookFixture) {
    fixture.project.write_file(
        &fixture.get_log_path("log.jsonl"),
        format!(
            "{}\n",
            json!({"handler": "old", "repository": fixture.project.root, "filler": "x".repeat((4 << 20) - 500)})
        ),
    );
}

#[test]
fn log_has_one_record_per_run_without_payload_and_is_ignored_by_git() {
    for fixture in create_fixtures(&["gemini"], &MIXED_RESULT_HOOKS) {
        fixture.send_sample("gemini", PRE_TOOL_USE);
        let changed_files = fixture
            .project
            .run_git("status --porcelain --untracked-files");
        assert!(!changed_files.contains("log.jsonl"), "{changed_files}");

        let expected = [
            json!({"handler": "speckit.a.run", "decision": "allow", "exit": 0}),
            json!({"handler": "speckit.b.run", "decision": "deny", "exit": 2, "reason": "no"}),
            json!({"handler": "speckit.c.run", "decision": "failure", "exit": 3, "failure": "exited with code 3", "stderr": "x\n".repeat(498) + "oops"}),
            json!({"handler": "speckit.d.run", "decision": "context", "exit": 0, "note": "context dropped: gemini does not accept context at this pre_tool_use"}),
        ];
        let mut records = fixture.take_log_records();
        let subjects: Vec<_> = records
            .iter_mut()
            .map(|record| record.as_object_mut().unwrap().remove("subject"))
            .collect();
        let subject = (fixture.runner == Runner::Native).then(|| json!("echo hello"));
        assert_eq!(subjects, [None, subject.clone(), subject, None]);
        for record in records
            .iter_mut()
            .map(|record| record.as_object_mut().unwrap())
        {
            record
                .remove("time")
                .unwrap()
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .unwrap();
            let has_origin =
                ["repository", "scope", "session"].map(|key| record.remove(key).is_some());
            assert_eq!(has_origin, [fixture.runner == Runner::Native; 3]);
            assert!(record.remove("ms").unwrap().is_number());
            assert_eq!(
                ["agent", "event", "tool"].map(|key| record.remove(key).unwrap()),
                ["gemini", PRE_TOOL_USE, "shell"]
            );
        }
        assert_eq!(records, expected);
    }
}

#[test]
fn log_masks_secrets_in_subject_and_reason() {
    let hook = r#"a: {event: pre_tool_use, run: 'printf %s "$HOOK_COMMAND"; exit 1'}"#;
    for runner in RUNNERS {
        let fixture = HookFixture::from_hook_definitions(runner, &["claude"], &[hook]);
        for (command, masked) in [
            ("git push --force origin fix/key-handling", None),
            (
                "rm -rf db/20240101120000_add_users.sql && mkdir -p out",
                None,
            ),
            (
                "API_KEY=abc DB_PASSWORD='a b' make",
                Some("API_KEY=*** DB_PASSWORD=*** make"),
            ),
            (
                "curl -H 'Authorization: Bearer abc' -u me:abc x",
                Some("curl -H 'Authorization: Bearer ***' -u me:*** x"),
            ),
            (
                "psql postgres://me:abc@db:5432/x --password abc",
                Some("psql postgres://me:***@db:5432/x --password ***"),
            ),
            (
                "mysql -uroot -pabc; echo ghp_abcdefghij",
                Some("mysql -uroot -p***; echo ***"),
            ),
            (
                "PASSWORD=P@x redis-cli -a PW; curl -uuser:PW x",
                Some("PASSWORD=*** redis-cli -a ***; curl -uuser:*** x"),
            ),
            ("KeyError: 'tool_input'", None),
            ("deploy a1b2c3d4e5f6a7b8c9d0e1f2", Some("deploy ***")),
        ] {
            fixture.send_shell_command("claude", command);
            let (record, masked) = (
                fixture.take_log_records().remove(0),
                masked.unwrap_or(command),
            );
            assert_eq!(record["reason"], masked);
            assert!(
                runner == Runner::Python || record["subject"] == masked,
                "{record}"
            );
        }
    }
}

#[test]
fn log_subject_is_truncated_and_omits_file_content() {
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude"],
        &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)],
    );
    fixture.send_shell_command("claude", "cat >a <<END\nprivate\nEND");
    fixture.send_shell_command("claude", &"x".repeat(5000));
    let write_arguments = json!({"file_path": fixture.resolve_path("a.txt"), "content": "private"});
    fixture.send_payload(
        "claude",
        PRE_TOOL_USE,
        super::agent_formats::build_tool_payload("claude", "Write", write_arguments).to_string(),
    );
    let subjects: Vec<Value> = fixture
        .take_log_records()
        .iter()
        .map(|record| record["subject"].clone())
        .collect();
    assert_eq!(
        subjects,
        ["cat >a <<END", &("x".repeat(500) + "…"), "a.txt"]
    );
}

#[test]
fn truncated_log_line_does_not_corrupt_next_record() {
    let fixture = HookFixture::new(
        Runner::Native,
        &["claude"],
        &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)],
    );
    let log_path = fixture.get_log_path("log.jsonl");
    fixture.project.write_file(&log_path, r#"{"time":"20"#);
    fixture.send_sample("claude", PRE_TOOL_USE);
    let last_record: Value = fixture
        .take_file(&log_path)
        .lines()
        .last()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(last_record["decision"], "deny");
}

#[test]
fn log_level_filters_records() {
    for fixture in create_fixtures(&["claude"], &MIXED_RESULT_HOOKS) {
        for (level, count) in [
            ("off", 0),
            ("error", 1),
            ("warn", 2),
            ("info", 4),
            ("debug", 4),
        ] {
            fixture
                .project
                .write_file(".hookboardrc.json", json!({"logLevel": level}).to_string());
            fixture.send_sample("claude", PRE_TOOL_USE);
            let has_payload: Vec<bool> = fixture
                .take_log_records()
                .iter()
                .map(|record| record.get("payload").is_some())
                .collect();
            assert_eq!(has_payload, vec![level == "debug"; count], "{level}");
        }
    }
}

#[test]
fn log_rotation_keeps_all_records_of_concurrent_writers() {
    for fixture in create_fixtures(&["claude"], &MIXED_RESULT_HOOKS) {
        fill_log_to_rotation_threshold(&fixture);
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| fixture.send_sample("claude", PRE_TOOL_USE));
            }
        });
        assert!(
            fixture
                .project
                .read_file(&fixture.get_log_path("log.1.jsonl"))
                .starts_with(r#"{"handler":"old""#)
        );
        assert!(
            fs::metadata(fixture.resolve_path(&fixture.get_log_path("log.jsonl")))
                .map_or(0, |log| log.len())
                < 1 << 20
        );
        for (filter, count) in [
            ("--handler speckit", 64),
            ("--decision deny,failure", 32),
            ("--event stop", 0),
            ("--agent codex", 0),
        ] {
            assert_eq!(
                fixture
                    .project
                    .run(&format!("log --json -n 0 {filter}"))
                    .assert_exit_code(0)
                    .stdout
                    .lines()
                    .count(),
                count,
                "{filter}"
            );
        }
    }
}

#[test]
fn unwritable_log_does_not_change_response() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", EXIT_CODE_DENY)]) {
        fs::create_dir_all(fixture.resolve_path(&fixture.get_log_path("log.jsonl"))).unwrap();
        super::agent_formats::assert_denied(
            "claude",
            &fixture.send_sample("claude", PRE_TOOL_USE),
            "no",
        );
    }
}

#[test]
fn log_follow_continues_after_rotation() {
    let fixture = HookFixture::new(Runner::Native, &["claude"], &MIXED_RESULT_HOOKS);
    fill_log_to_rotation_threshold(&fixture);
    let mut follower = fixture
        .project
        .build_command(PROGRAM)
        .args(["log", "--json", "--follow"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    let output = BufReader::new(follower.stdout.take().unwrap());
    std::thread::spawn(move || {
        output
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    let receive_record = || {
        lines
            .recv_timeout(std::time::Duration::from_secs(30))
            .ok()?
            .parse::<Value>()
            .ok()
    };
    let mut records = vec![receive_record()];
    for _ in 0..2 {
        fixture.send_sample("claude", PRE_TOOL_USE);
        records.extend((0..4).map(|_| receive_record()));
    }
    follower.kill().unwrap();
    follower.wait().unwrap();
    let hook_names: Vec<&str> = records
        .iter()
        .flatten()
        .filter_map(|record| record["handler"].as_str())
        .collect();
    assert_eq!(
        hook_names
            .join(" ")
            .replace("speckit.", "")
            .replace(".run", ""),
        "old a b c d a b c d"
    );
    assert!(
        fixture
            .resolve_path(&fixture.get_log_path("log.1.jsonl"))
            .exists()
    );
}
