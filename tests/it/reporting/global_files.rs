//! The global scope's files in dotfiles, and in the directories that an agent's location variable selects.

use std::fs;
use std::path::Path;

use crate::support::{CommandOutput, PROGRAM, Sandbox, read_directory_tree};

fn run_with_variable(sandbox: &Sandbox, variable: &str, directory: &Path, arguments: &str) {
    let mut command = sandbox.build_command(PROGRAM);
    command.env(variable, directory).args(arguments.split(' '));
    CommandOutput::capture(&mut command, "").assert_exit_code(0);
}

#[cfg(unix)]
#[test]
fn symlinks_into_dotfiles_are_followed() {
    use std::os::unix::fs::symlink;
    let sandbox = Sandbox::empty();
    let (dotfiles, global_root) = (
        sandbox.home.join("dotfiles"),
        sandbox.home.join(".hookboard"),
    );
    for directory in [&dotfiles, &global_root] {
        fs::create_dir(directory).unwrap();
    }
    fs::write(dotfiles.join("hookboard.yml"), "agents: [claude]\n").unwrap();
    symlink(
        "../dotfiles/hookboard.yml",
        global_root.join("hookboard.yml"),
    )
    .unwrap();
    sandbox
        .run("new a --event stop --run true --global --apply")
        .assert_exit_code(0);
    fs::rename(
        global_root.join("hookboard.lock"),
        dotfiles.join("hookboard.lock"),
    )
    .unwrap();
    symlink(
        "../dotfiles/hookboard.lock",
        global_root.join("hookboard.lock"),
    )
    .unwrap();
    let tree = read_directory_tree(&dotfiles);
    sandbox
        .run("new lint --event stop --run ruff --global --apply")
        .assert_exit_code(0);
    for name in ["hookboard.yml", "hookboard.lock"] {
        assert!(global_root.join(name).is_symlink());
        assert!(
            fs::read_to_string(dotfiles.join(name))
                .unwrap()
                .contains("ruff")
        );
    }
    sandbox.run("--check --global").assert_exit_code(0);
    sandbox.run("undo --global --apply").assert_exit_code(0);
    assert_eq!(read_directory_tree(&dotfiles), tree);
}

#[test]
fn relocated_files_are_updated_and_torn_down() {
    for agent in hookboard::agents::list_all() {
        let Some((variable, _)) = agent.properties.home_override else {
            continue;
        };
        let sandbox = Sandbox::empty();
        let [second, deleted] = ["second", "deleted"].map(|name| sandbox.home.join(name));
        let new_hook = format!(
            "new a --event pre_tool_use --run true --agent {} --global --apply",
            agent.key
        );
        fs::create_dir(&second).unwrap();
        run_with_variable(&sandbox, variable, &second, &new_hook);
        run_with_variable(&sandbox, variable, &deleted, "--global --apply");
        fs::remove_dir_all(&deleted).unwrap();
        let tree = read_directory_tree(&second);
        sandbox
            .run("new b --event post_tool_use --run true --global --apply")
            .assert_exit_code(0);
        assert_ne!(read_directory_tree(&second), tree, "{variable}");
        run_with_variable(&sandbox, variable, &second, "--global --check");
        sandbox.run("teardown --global --apply").assert_exit_code(0);
        assert_eq!(read_directory_tree(&second), [].into(), "{variable}");
        assert!(!deleted.exists(), "{variable}");
        assert!(
            !sandbox.home.join(".hookboard/hookboard.lock").exists(),
            "{variable}"
        );
    }
}

#[test]
fn teardown_restores_entry_that_was_stashed_in_a_relocated_file() {
    let sandbox = Sandbox::empty();
    let directory = sandbox.home.join("second");
    let text = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo two"}]}]}}"#;
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join("settings.json"), text).unwrap();
    let read_settings = || fs::read_to_string(directory.join("settings.json")).unwrap();
    run_with_variable(
        &sandbox,
        "CLAUDE_CONFIG_DIR",
        &directory,
        "disable claude.echo --global --apply",
    );
    assert_ne!(read_settings(), text);
    sandbox.run("teardown --global --apply").assert_exit_code(0);
    assert_eq!(read_settings(), text);
}
