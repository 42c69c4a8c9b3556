//! Tests the files that a hook call writes in its state directory.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::agent_formats::{self, assert_response};
use super::fixture::{EXIT_CODE_DENY, HookFixture, PRE_TOOL_USE, Runner, create_fixtures};
use crate::support::{CommandOutput, read_directory_tree};

const LOCAL_DIRECTORY: &str = hookboard::store::paths::LOCAL_DIRECTORY;

#[test]
fn runner_does_not_write_through_symlink_to_outside_of_project() {
    for link in [
        "log.jsonl",
        ".gitignore",
        "sessions",
        "sessions/stop-s-",
        "",
    ] {
        for fixture in create_fixtures(&["claude"], &[("a", "stop", "", EXIT_CODE_DENY)]) {
            let outside_directory = fixture.project.home.join("outside");
            let path = match link {
                "log.jsonl" => fixture.get_log_path(link),
                _ => fixture.get_state_path(link),
            };
            let path = fixture.resolve_path(path.trim_end_matches('/'));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if link.is_empty() && path.exists() {
                fs::rename(&path, &outside_directory).unwrap();
            }
            fixture.project.write_file(
                outside_directory.join("file").to_str().unwrap(),
                "original\n",
            );
            let _ = fs::remove_file(&path);
            let is_directory = matches!(link, "" | "sessions");
            symlink(
                if is_directory {
                    outside_directory.clone()
                } else {
                    outside_directory.join("file")
                },
                path,
            )
            .unwrap();

            let count_entries = || fs::read_dir(&outside_directory).unwrap().count();
            let initial_count = count_entries();
            let output = fixture.send_payload("claude", "stop", r#"{"session_id": "s"}"#);
            assert_response(
                "claude",
                &output,
                agent_formats::build_deny_response("claude", "stop", "no"),
                "",
            );
            let text = fs::read_to_string(outside_directory.join("file")).unwrap();
            assert_eq!(
                (count_entries(), text.as_str()),
                (initial_count, "original\n"),
                "{link}"
            );
        }
    }
}

#[test]
fn session_state_is_private_unless_its_directory_is_group_writable() {
    for fixture in create_fixtures(&["claude"], &[("a", "stop", "", EXIT_CODE_DENY)]) {
        for (directory_mode, umask, expected_modes) in [
            (0o755, "022", [0o600, 0o700]),
            (0o775, "002", [0o660, 0o770]),
        ] {
            let directory = fixture.resolve_path(&fixture.get_state_path(""));
            fs::create_dir_all(&directory).unwrap();
            fs::set_permissions(&directory, PermissionsExt::from_mode(directory_mode)).unwrap();
            let mut shell = fixture.project.build_command("sh");
            let command_line = format!(
                "umask {umask}; {} claude stop",
                hookboard::store::paths::LAUNCHER
            );
            CommandOutput::capture(
                shell
                    .args(["-c", &command_line])
                    .env("PATH", &fixture.bin_directory),
                "{}",
            )
            .assert_exit_code(0);

            let created_paths = [
                directory.join("sessions/stop--"),
                directory.join("sessions"),
            ];
            let modes = created_paths
                .each_ref()
                .map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777);
            assert_eq!(modes, expected_modes);
            fs::remove_file(&created_paths[0]).unwrap();
            fs::remove_dir_all(&created_paths[1]).unwrap();
        }
    }
}

#[test]
fn fallback_repairs_empty_gitignore() {
    let fixture = HookFixture::new(Runner::Python, &["claude"], &[("a", PRE_TOOL_USE, "", ":")]);
    let ignore_path = format!("{LOCAL_DIRECTORY}/.gitignore");
    fixture.project.write_file(&ignore_path, "");
    let initial_tree = read_directory_tree(&fixture.project.root);
    fixture.send_sample("claude", PRE_TOOL_USE);
    assert_eq!(fixture.project.read_file(&ignore_path), "*\n");
    assert_eq!(read_directory_tree(&fixture.project.root), initial_tree);
}

#[test]
#[cfg(target_os = "linux")]
fn runner_denies_when_project_path_is_not_utf8() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    for mut fixture in create_fixtures(
        &["gemini"],
        &[("a", PRE_TOOL_USE, "payload: normalized", ":")],
    ) {
        let new_root = fixture.project.home.join(OsStr::from_bytes(b"caf\xe9"));
        fs::rename(&fixture.project.root, &new_root).unwrap();
        fixture.project.root = new_root;
        let reason = "The hook speckit.a.run did not run: the project's path is not UTF-8";
        assert_response(
            "gemini",
            &fixture.send_sample("gemini", PRE_TOOL_USE),
            agent_formats::build_deny_response("gemini", PRE_TOOL_USE, reason),
            "the project's path is not UTF-8",
        );
    }
}
