//! Tests the log that all repositories share.

use std::fs;
use std::path::{Path, PathBuf};

use hookboard::inspect::log::LogReader;
use hookboard::store::run_log;
use serde_json::{Value, json};

use super::loaded_entries::{GLOBAL_SETTINGS, LoadedEntries, format_denying_hook_file};
use crate::support::Sandbox;

const LOG_PATH: &str = "../home/.hookboard/log.jsonl";
const CHECKOUT_LOG_DIRECTORY: &str = ".specify/hookboard/local";

fn apply_project<'p>(project: &'p Sandbox, directory: &str, reason: &str) -> LoadedEntries<'p> {
    project.write_file(
        &format!("./{directory}/hookboard.yml"),
        format_denying_hook_file(reason),
    );
    project.run_in(directory, "--apply").assert_exit_code(0);
    LoadedEntries::load_project(project, directory)
}

fn parse_records(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

/// Returns the reasons that `hookboard log` shows in `directory`, separated by spaces.
fn list_logged_reasons(project: &Sandbox, directory: &str, flags: &str) -> String {
    let output = project
        .run_in(directory, &format!("log --json -n 0 {flags}"))
        .assert_exit_code(0);
    let records = parse_records(&output.stdout);
    Vec::from_iter(
        records
            .iter()
            .map(|record| record["reason"].as_str().unwrap()),
    )
    .join(" ")
}

fn format_record(repository: Option<&Path>, second: u32, hook_id: &str) -> String {
    let mut record = json!({"repository": repository, "time": format!("2026-01-01T00:00:{second:02}.000Z"), "handler": hook_id});
    record
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    format!("{record}\n")
}

fn read_hook_ids(reader: &mut LogReader) -> String {
    Vec::from_iter(
        reader
            .read_new_records()
            .into_iter()
            .map(|record| record.hook_id),
    )
    .join(" ")
}

fn get_log_directory(project: &Sandbox) -> PathBuf {
    project.home.join(".hookboard")
}

/// Logs one call each for a global hook, a subproject, another repository, and the project with a local hook.
fn create_mixed_log() -> Sandbox {
    let project = Sandbox::repository();
    project.run_git("init --quiet ../other");
    apply_project(&project, "web", "web").send_shell_command("ls");
    apply_project(&project, "../other", "other").send_shell_command("ls");
    let entries = apply_project(&project, "", "project");
    for scope in ["local", "global"] {
        let hook = format!("--agent claude --event pre_tool_use --run 'echo {scope}; exit 1'");
        project
            .run(&format!("new {scope}-check --{scope} {hook} --apply"))
            .assert_exit_code(0);
    }
    entries.send_shell_command("ls");
    LoadedEntries::load(&project, GLOBAL_SETTINGS, "PreToolUse").send_shell_command("ls");
    project
}

#[test]
fn log_command_selects_records_by_project_and_scope() {
    let project = create_mixed_log();
    for (directory, flags, expected) in [
        ("", "", "project local"),
        ("", "--local", "local"),
        ("web", "", "web"),
        ("../other", "", "other"),
        ("../other", "--global", "global"),
    ] {
        assert_eq!(list_logged_reasons(&project, directory, flags), expected);
    }
    for record in parse_records(&project.read_file(LOG_PATH)) {
        let name = if record["reason"] == "other" {
            "other"
        } else {
            "my shop"
        };
        assert_eq!(
            record["repository"],
            json!(project.root.with_file_name(name))
        );
        assert_eq!(record["session"], "s");
    }
}

#[test]
fn records_of_linked_worktree_name_main_worktree() {
    let project = Sandbox::repository();
    apply_project(&project, "", "project");
    project.commit_all();
    project.run_git("worktree add --quiet ../linked");
    project
        .run("new check --global --agent claude --event pre_tool_use --run true --apply")
        .assert_exit_code(0);
    let mut global_entries = LoadedEntries::load(&project, GLOBAL_SETTINGS, "PreToolUse");
    global_entries.start_directory = project.root.join("../linked");
    global_entries.send_shell_command("ls");
    LoadedEntries::load_project(&project, "../linked").send_shell_command("ls");

    let records = parse_records(&project.read_file(LOG_PATH));
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| &record["repository"])),
        [&json!(project.root); 2]
    );
    for directory in ["", "../linked"] {
        assert_eq!(list_logged_reasons(&project, directory, ""), "project");
    }
}

#[test]
fn purge_removes_only_its_own_records_beside_concurrent_calls() {
    let project = create_mixed_log();
    let other_entries = LoadedEntries::load_project(&project, "../other");
    std::thread::scope(|scope| {
        scope.spawn(|| (0..30).for_each(|_| drop(other_entries.send_shell_command("ls"))));
        project.run("teardown --purge --apply").assert_exit_code(0);
    });
    assert_eq!(list_logged_reasons(&project, "", ""), "");
    assert_eq!(list_logged_reasons(&project, "", "--global"), "global");
    project
        .run("teardown --global --purge --apply")
        .assert_exit_code(0);
    assert_eq!(list_logged_reasons(&project, "", "--global"), "");
    assert_eq!(list_logged_reasons(&project, "web", ""), "web");
    assert_eq!(
        list_logged_reasons(&project, "../other", ""),
        ["other"; 31].join(" ")
    );
}

#[test]
fn rewrites_lose_no_concurrent_record() {
    let project = Sandbox::repository();
    let entries = apply_project(&project, "", "kept");
    let other = Sandbox::repository();
    let directory = get_log_directory(&project);
    std::thread::scope(|scope| {
        let caller = scope.spawn(|| (0..30).for_each(|_| drop(entries.send_shell_command("ls"))));
        while !caller.is_finished() {
            other.write_file(
                &format!("{CHECKOUT_LOG_DIRECTORY}/log.jsonl"),
                format_record(None, 0, "a"),
            );
            run_log::merge_checkout_log(&other.root, &directory).unwrap();
            run_log::remove_records(&other.root, &directory).unwrap();
        }
    });
    assert_eq!(parse_records(&project.read_file(LOG_PATH)).len(), 30);
}

#[test]
fn busy_repository_does_not_displace_records_of_another() {
    let project = Sandbox::repository();
    let entries = apply_project(&project, "", "quiet");
    let mut reader = LogReader::with_directory(&project.root, Some(&get_log_directory(&project)));
    let busy_records = format_record(Some(Path::new("/busy")), 0, &"x".repeat(1 << 20)).repeat(5);
    for _ in 0..3 {
        project.write_file(LOG_PATH, &busy_records);
        entries.send_shell_command("ls");
        assert_eq!(read_hook_ids(&mut reader), "check");
    }
    assert_eq!(list_logged_reasons(&project, "", ""), "quiet quiet quiet");
    let size = project.read_file("../home/.hookboard/log.1.jsonl").len();
    assert!((7 << 20..9 << 20).contains(&size), "{size}");
}

#[test]
fn checkout_log_is_read_in_time_order_and_merged_without_loss() {
    let project = Sandbox::repository();
    let directory = get_log_directory(&project);
    let own_record = format_record(Some(&project.root), 2, "b");
    project.write_file(
        LOG_PATH,
        own_record + &format_record(Some(Path::new("/other")), 3, "other"),
    );
    let write_checkout_log = || {
        project.write_file(
            &format!("{CHECKOUT_LOG_DIRECTORY}/log.1.jsonl"),
            format_record(None, 1, "a"),
        );
        let text = format_record(None, 4, "c")
            .replace('}', r#", "unknown": 1}"#)
            .repeat(2);
        project.write_file(&format!("{CHECKOUT_LOG_DIRECTORY}/log.jsonl"), text);
    };
    write_checkout_log();
    let create_reader = || LogReader::with_directory(&project.root, Some(&directory));
    let mut follower = create_reader();
    assert_eq!(read_hook_ids(&mut follower), "a b c c");

    // The second pass stands for a retry after an interruption.
    for _ in 0..2 {
        write_checkout_log();
        run_log::merge_checkout_log(&project.root, &directory).unwrap();
        assert_eq!(
            fs::read_dir(project.root.join(CHECKOUT_LOG_DIRECTORY))
                .unwrap()
                .count(),
            0
        );
        assert_eq!(read_hook_ids(&mut create_reader()), "a b c c");
        assert_eq!(read_hook_ids(&mut follower), "");
    }
    let records = parse_records(&project.read_file(LOG_PATH));
    assert_eq!(
        (&records[2]["handler"], &records[4]["unknown"]),
        (&json!("other"), &json!(1))
    );
}

#[test]
fn log_is_private_in_symlinked_group_writable_directory() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let project = Sandbox::repository();
    let target = project.home.join("dotfiles");
    fs::create_dir(&target).unwrap();
    fs::set_permissions(&target, PermissionsExt::from_mode(0o775)).unwrap();
    symlink(&target, get_log_directory(&project)).unwrap();
    apply_project(&project, "", "no").send_shell_command("ls");
    assert_eq!(list_logged_reasons(&project, "", ""), "no");
    assert_eq!(
        target
            .join("log.jsonl")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}
