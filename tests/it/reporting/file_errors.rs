use crate::support::Sandbox;

const HOOK_FILE: &str = "agents: [claude, codex, copilot]\nguard: true\n";

#[test]
fn error_names_the_file_that_must_be_a_directory() {
    for (path, content, expected) in [
        (
            ".codex",
            "",
            ".codex: is an empty file, but must be a directory",
        ),
        (
            ".github",
            "text",
            ".github: is a file, but must be a directory",
        ),
        (".github/hooks", "", ".github/hooks: is an empty file"),
        (".git/hookboard", "", "is an empty file"),
    ] {
        let sandbox = Sandbox::repository();
        sandbox
            .write_file("hookboard.yml", HOOK_FILE)
            .write_file(path, content);
        let tree = sandbox.read_tree();
        let output = sandbox
            .run("--apply")
            .assert_exit_code(2)
            .assert_stderr_contains(expected);
        assert!(!output.stderr.contains("space"), "{output:?}");
        assert_eq!(sandbox.read_tree(), tree);
    }
}

#[test]
fn file_in_place_of_a_directory_blocks_only_its_agent() {
    let sandbox = Sandbox::repository();
    sandbox
        .write_file("hookboard.yml", HOOK_FILE)
        .write_file(".codex", "");
    sandbox.run("--check").assert_exit_code(2);
    sandbox.run("--apply --keep-going").assert_exit_code(2);
    assert!(sandbox.has_path(".claude/settings.json"));
}
