//! Tests signals, process groups, and child processes that outlive a hook.

use serde_json::json;

use super::agent_formats::{self, assert_denied, assert_response};
use super::fixture::{
    HookFixture, JSON_DENY, POST_TOOL_USE, PRE_TOOL_USE, create_fixtures, wait_until,
};

fn has_exited(fixture: &HookFixture, pid: &str) -> bool {
    let output = crate::support::CommandOutput::capture(
        fixture
            .project
            .build_command("sh")
            .args(["-c", "kill -0 $0 && cat /proc/$0/stat", pid]),
        "",
    );
    output.stderr.to_lowercase().contains("no such process") || output.stdout.contains(") Z ")
}

#[test]
fn timeout_kills_process_group() {
    for fixture in create_fixtures(
        &["claude"],
        &[(
            "a",
            PRE_TOOL_USE,
            "timeout: 2",
            "sleep 600 & echo $! >child; yes",
        )],
    ) {
        fixture
            .send_sample("claude", PRE_TOOL_USE)
            .assert_stdout_contains("speckit.a.run timed out after 2 s");
        let child_pid = fixture.take_file("child");
        wait_until("the child process exits", || {
            has_exited(&fixture, child_pid.trim())
        });
    }
}

#[test]
fn signal_to_runner_kills_its_hooks() {
    for fixture in create_fixtures(
        &["claude"],
        &[(
            "a",
            POST_TOOL_USE,
            "",
            "sleep 600 & echo $! >child; sleep 0.2; kill $PPID; wait",
        )],
    ) {
        fixture
            .send_sample("claude", POST_TOOL_USE)
            .assert_stdout_contains("speckit.a.run was cancelled");
        let child_pid = fixture.take_file("child");
        wait_until("the child process exits", || {
            has_exited(&fixture, child_pid.trim())
        });
    }
}

#[test]
fn background_child_survives_and_does_not_delay_response() {
    let script = "(while [ -d .specify -a ! -e release ]; do sleep 0.05; done; touch finished) <&0 & echo no >&2; exit 2";
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", script)]) {
        // The payload exceeds the pipe buffer, and the hook never reads it.
        let payload = json!({"padding": "x".repeat(300_000)}).to_string();
        assert_denied(
            "claude",
            &fixture.send_payload("claude", PRE_TOOL_USE, payload),
            "no",
        );
        fixture.project.write_file("release", "");
        wait_until("the child process finishes", || {
            fixture.resolve_path("finished").exists()
        });
    }
}

#[test]
fn killed_hook_is_reported_as_failure() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", "kill -9 $$")]) {
        assert_response(
            "claude",
            &fixture.send_sample("claude", PRE_TOOL_USE),
            None,
            "speckit.a.run was terminated by a signal",
        );
    }
}

#[test]
fn signal_to_runner_denies_at_pre_tool_use() {
    for fixture in create_fixtures(
        &["claude"],
        &[("a", PRE_TOOL_USE, "", "sleep 0.2; kill $PPID; sleep 600")],
    ) {
        let expected = agent_formats::build_deny_response(
            "claude",
            PRE_TOOL_USE,
            "The hook speckit.a.run was cancelled",
        );
        assert_response(
            "claude",
            &fixture.send_sample("claude", PRE_TOOL_USE),
            expected,
            "speckit.a.run was cancelled",
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn runner_reads_deny_delayed_by_process_substitution() {
    for fixture in create_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", "exec bash ./hook")]) {
        for redirection in [
            "exec > >(tee -a log)",
            "exec > >(sleep 0.4; cat)",
            "exec > >(tee -a log); sleep 5 &",
        ] {
            fixture
                .project
                .write_file("hook", format!("{redirection}\n{JSON_DENY}"));
            for _ in 0..3 {
                assert_denied("claude", &fixture.send_sample("claude", PRE_TOOL_USE), "no");
            }
        }
    }
}

#[test]
fn runner_shuts_down_socket_and_waits_for_codebuddy_to_read_response() {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    use std::process::Stdio;

    for fixture in create_fixtures(&["codebuddy"], &[("a", PRE_TOOL_USE, "", JSON_DENY)]) {
        let (agent_socket, runner_socket) = UnixStream::pair().unwrap();
        let mut entry = fixture.build_entry_command("codebuddy", PRE_TOOL_USE);
        let mut child = entry
            .stdin(Stdio::null())
            .stdout(OwnedFd::from(runner_socket))
            .spawn()
            .unwrap();
        // `entry` keeps a copy of the runner's socket open, so only a shutdown by the runner produces EOF.
        agent_socket
            .set_read_timeout(Some(std::time::Duration::from_secs(60)))
            .unwrap();
        assert!(
            std::io::read_to_string(&agent_socket)
                .unwrap()
                .contains("deny")
        );
        drop(agent_socket);
        assert!(child.wait().unwrap().success());
    }
}
