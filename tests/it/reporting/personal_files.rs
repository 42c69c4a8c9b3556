//! The local scope and the private state of a project that is moved, or that becomes a repository.

use std::fs;

use super::apply_hook_file;
use crate::support::Sandbox;

const NEW_LOCAL_HOOK: &str =
    "new mine --event stop --run 'notify SECRET' --agent claude --local --apply";

#[track_caller]
fn assert_no_personal_file_is_committed(sandbox: &Sandbox) {
    sandbox.commit_all();
    let tracked_files = sandbox.run_git("ls-files");
    assert!(!tracked_files.contains(".local."), "{tracked_files}");
}

#[test]
fn local_hooks_stay_hidden_after_git_init() {
    let sandbox = Sandbox::empty();
    sandbox.write_file(".gitignore", "target");
    sandbox.run(NEW_LOCAL_HOOK).assert_exit_code(0);
    sandbox.run_git("init --quiet");
    assert_no_personal_file_is_committed(&sandbox);
    sandbox.run("--apply").assert_exit_code(0);
    assert_eq!(sandbox.run_git("status --porcelain"), "");
}

#[test]
fn local_hooks_stay_hidden_in_another_repository() {
    let (project, repository) = (Sandbox::empty(), Sandbox::repository());
    project.run(NEW_LOCAL_HOOK).assert_exit_code(0);
    fs::rename(&project.root, repository.root.join("moved")).unwrap();
    assert_no_personal_file_is_committed(&repository);
}

#[cfg(unix)]
#[test]
fn hook_call_hides_local_hooks_in_a_replaced_repository() {
    for entry_file in [".claude/settings.json", ".claude/settings.local.json"] {
        let sandbox = Sandbox::repository();
        apply_hook_file(&sandbox, "agents: [claude]\nguard: true\n");
        sandbox.run(NEW_LOCAL_HOOK).assert_exit_code(0);
        fs::remove_dir_all(sandbox.root.join(".git")).unwrap();
        sandbox.run_git("init --quiet");
        let settings: serde_json::Value = sandbox.read_file(entry_file).parse().unwrap();
        let groups = settings["hooks"].as_object().unwrap().values().next();
        let entry_command = groups.unwrap()[0]["hooks"][0]["command"].as_str();
        let mut command = sandbox.build_command("sh");
        command.args(["-c", entry_command.unwrap()]);
        crate::support::CommandOutput::capture(&mut command, "{}");
        sandbox.commit_all();
        let tracked_files = sandbox.run_git("ls-files");
        assert!(
            !tracked_files.contains("hookboard.local.yml"),
            "{entry_file}"
        );
    }
}

#[test]
fn undo_and_deinit_restore_gitignore() {
    for (original, command) in [
        (None, "undo"),
        (Some("target"), "undo"),
        (Some("target"), "deinit"),
        (None, "deinit"),
    ] {
        let sandbox = Sandbox::empty();
        if let Some(text) = original {
            sandbox.write_file(".gitignore", text);
        }
        let tree = sandbox.read_tree();
        sandbox.run(NEW_LOCAL_HOOK).assert_exit_code(0);
        if command == "deinit" {
            sandbox
                .run("remove mine --local --apply")
                .assert_exit_code(0);
        }
        sandbox
            .run(&format!("{command} --apply"))
            .assert_exit_code(0);
        assert_eq!(sandbox.read_tree(), tree, "{command}");
    }
}

#[cfg(unix)]
#[test]
fn renamed_project_keeps_its_history_and_local_packages() {
    let (source, mut sandbox) = (Sandbox::empty(), Sandbox::empty());
    source.add_extension("lint", &[("stop", "")], "true");
    apply_hook_file(&sandbox, "agents: [claude]\nguard: true\n");
    let source_path = source.root.join(".specify/extensions/lint");
    sandbox
        .run(&format!("add '{}' --local --apply", source_path.display()))
        .assert_exit_code(0);
    let history = sandbox.run("undo --list").stdout;
    let old_root = sandbox.root.clone();
    for name in ["renamed", "renamed again"] {
        let new_root = old_root.with_file_name(name);
        fs::rename(&sandbox.root, &new_root).unwrap();
        sandbox.root = new_root;
        sandbox.run("--check --local").assert_exit_code(0);
        assert_eq!(sandbox.run("undo --list").stdout, history);
    }
    // A new project at the old path has its own state.
    sandbox.write_file("../my shop/hookboard.yml", "agents: [claude]\n");
    let other_history = sandbox
        .run_in("../my shop", "undo --list --json")
        .parse_json();
    assert_eq!(other_history["history"], serde_json::json!([]));
    sandbox.run("undo --apply").assert_exit_code(0);
    assert!(!sandbox.has_path("hookboard.local.yml"));
}

#[test]
fn transcript_copy_is_deleted_with_its_last_use() {
    let transcript_path = ".git/hookboard/sessions/files-1/transcript.jsonl";
    for command in ["teardown", "remove .claude/settings.json", "undo"] {
        let sandbox = Sandbox::repository();
        sandbox.write_file(
            ".claude/settings.json",
            r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "jq .transcript_path"}]}]}}"#,
        );
        apply_hook_file(&sandbox, "agents: [claude, gemini]\nguard: true\n");
        sandbox.run("share --apply").assert_exit_code(0);
        sandbox.write_file(transcript_path, "{}\n");
        sandbox
            .run("new a --event stop --run true --apply")
            .assert_exit_code(0);
        sandbox.run("undo --apply").assert_exit_code(0);
        assert!(sandbox.has_path(transcript_path));
        sandbox
            .run(&format!("{command} --apply"))
            .assert_exit_code(0);
        assert!(!sandbox.has_path(transcript_path), "{command}");
    }
}
