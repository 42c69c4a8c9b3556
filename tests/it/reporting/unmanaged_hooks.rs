use serde_json::json;

use super::{assert_contains, get_summary};
use crate::support::Sandbox;

const SKILL: &str = "---\nname: deploy\ndescription: Deploys\nhooks:\n  PreToolUse:\n    - matcher: Bash\n      \
    hooks:\n        - type: command\n          command: ./check.sh\n---\nText\n";
const SKILL_PATH: &str = ".claude/skills/deploy/SKILL.md";

#[test]
fn status_and_show_list_front_matter_hooks() {
    let sandbox = Sandbox::repository();
    sandbox.write_file(SKILL_PATH, SKILL);
    assert_eq!(
        sandbox.get_hook_status("deploy"),
        json!({
            "id": "deploy", "source": "front_matter", "scope": "project", "group": SKILL_PATH,
            "event": "PreToolUse", "matcher": "Bash", "run": "./check.sh", "states": {"claude": "native"},
            "read_only": true, "file": SKILL_PATH, "line": 8,
        })
    );
    for command in [
        "status",
        "show deploy",
        "show deploy --json",
        &format!("show {SKILL_PATH}"),
    ] {
        sandbox
            .run(command)
            .assert_exit_code(0)
            .assert_stdout_contains("./check.sh");
    }
    sandbox
        .run("disable deploy --apply")
        .assert_exit_code(2)
        .assert_stderr_contains("does not manage");
}

#[test]
fn front_matter_is_read_in_each_location_and_spelling() {
    let flat_entry = "---\nhooks:\n  Stop:\n    - {type: command, command: ./check.sh}\n---\n";
    for (path, text, agent) in [
        (".claude/agents/team/deploy.md", SKILL.to_owned(), "claude"),
        (
            ".claude/commands/deploy.md",
            format!("\u{feff}{}", SKILL.replace('\n', "\r\n")),
            "claude",
        ),
        (
            SKILL_PATH,
            SKILL.replace("Deploys", "Use when: a [release"),
            "claude",
        ),
        (
            "web/.claude/skills/deploy/SKILL.md",
            SKILL.to_owned(),
            "claude",
        ),
        (
            "../home/.claude/agents/deploy.md",
            SKILL.to_owned(),
            "claude",
        ),
        (".qwen/skills/deploy/SKILL.md", SKILL.to_owned(), "qwen"),
        (
            ".github/agents/deploy.agent.md",
            flat_entry.to_owned(),
            "copilot",
        ),
    ] {
        let sandbox = Sandbox::repository();
        sandbox.write_file(path, text).commit_all();
        let hook = sandbox.get_hook_status("deploy");
        assert_eq!(hook["run"], "./check.sh", "{path}");
        assert_eq!(hook["states"], json!({agent: "native"}), "{path}");
    }
}

#[test]
fn status_ignores_other_markdown_and_reports_invalid_hooks() {
    let sandbox = Sandbox::repository();
    sandbox
        .write_file(
            SKILL_PATH,
            "---\ndescription: About hooks: all\n---\nhooks:\n  Stop: []\n",
        )
        .write_file(".claude/skills/deploy/examples/a.md", SKILL);
    #[cfg(unix)]
    std::os::unix::fs::symlink(".", sandbox.root.join(".claude/skills/loop")).unwrap();
    assert!(!sandbox.run("status").stdout.contains("Read-only"));
    sandbox.write_file(".claude/agents/a.md", "---\nname: a\nhooks: [Stop]\n---\n");
    sandbox
        .run("status")
        .assert_exit_code(0)
        .assert_stdout_contains(".claude/agents/a.md:3");
}

#[test]
fn workflow_hooks_are_listed_and_summarized() {
    let sandbox = Sandbox::new(&["claude"]);
    sandbox.add_extension("git", &[], "true").write_file(
        ".specify/extensions.yml",
        "hooks:\n  before_plan:\n  - {extension: git, command: speckit.git.commit}\n  after_plan:\n  \
         - {extension: git, command: speckit.git.commit, enabled: true}\n",
    );
    assert_eq!(
        sandbox.get_hook_states("speckit.git.commit"),
        json!({"claude": "native"})
    );
    for command in [
        "status",
        "show git",
        "show git --json",
        "show speckit.git.commit",
    ] {
        let output = sandbox.run(command).assert_stdout_contains("after_plan");
        assert!(!output.stdout.contains("no hooks"), "{output:?}");
    }
    assert_contains(
        &get_summary(&sandbox, "disable git --apply"),
        "Spec Kit stops running 2 workflow hooks of git: speckit.git.commit.",
    );
    assert_eq!(
        sandbox.get_hook_states("speckit.git.commit"),
        json!({"claude": "off"})
    );
    for command in ["enable git", "undo"] {
        assert_contains(
            &get_summary(&sandbox, command),
            "starts running 2 workflow hooks",
        );
    }
}
