//! The `use` key, and `hookboard add` of presets.

use hookboard::sources::presets::list_presets;
use serde_json::{Value, json};

use super::fixture::HookFixture;
use crate::support::Sandbox;

fn read_locked_hook(hook: &str, event: &str) -> Value {
    let fixture = HookFixture::with_hooks(&format!("a: {hook}"));
    let lock: Value = serde_json::from_str(&fixture.project.read_file("hookboard.lock")).unwrap();
    let mut hooks = lock["hooks"][event].as_array().unwrap().iter();
    hooks.find(|hook| hook["id"] == "a").unwrap().clone()
}

#[test]
fn other_keys_override_the_presets_own() {
    let hook = read_locked_hook("{use: pytest, paths: [/src/], timeout: 5}", "stop");
    assert_eq!(
        (&hook["changed_paths"], &hook["timeout"]),
        (&json!(["/src/"]), &json!(5))
    );
    assert_eq!(hook["run"], r#"hookboard exec pytest -q --for "$@""#);

    let hook = read_locked_hook("{use: pytest, paths: null}", "stop");
    assert_eq!(
        (&hook["changed_paths"], &hook["timeout"]),
        (&Value::Null, &json!(600))
    );
    let hook = read_locked_hook("{use: protect-branch, ask: Sure?}", "pre_tool_use");
    assert_eq!(
        (&hook["ask"], &hook["deny"]),
        (&json!("Sure?"), &Value::Null)
    );
    assert_eq!(hook["branches"], json!(["main", "master"]));
}

#[test]
fn formatting_of_the_file_does_not_change_the_expansion() {
    let fixture = HookFixture::with_hooks("a: {use: ruff}");
    for hooks in [
        "hooks:\r\n  a:\r\n    use:\truff # formatter\r\n",
        "hooks: {a: {use: ' Ruff '}}",
        "hooks: {a: {<<: {use: ruff}}}",
    ] {
        fixture.project.write_file(
            "hookboard.yml",
            format!("\u{feff}agents: [claude, codex]\n{hooks}"),
        );
        fixture.project.run("--check").assert_exit_code(0);
    }
}

#[test]
fn hook_before_a_command_does_not_inherit_paths() {
    let hook = read_locked_hook(
        "{use: pytest, event: pre_tool_use, commands: git push}",
        "pre_tool_use",
    );
    assert_eq!(
        (&hook["paths"], &hook["commands"]),
        (&Value::Null, &json!(["git push"]))
    );
}

#[test]
fn invalid_use_names_file_line_and_cause() {
    for (keys, cause, hint) in [
        (
            "use: pytets",
            "unknown preset `pytets`",
            "did you mean `pytest`?",
        ),
        (
            "use: kubernetes",
            "unknown preset `kubernetes`",
            "hookboard presets",
        ),
        ("use: [ruff, mypy]", "`use` must be a string", "change it"),
        (
            "use: ruff\n    event: session_start",
            "`paths` would never match",
            "post_tool_use",
        ),
        (
            "use: ruff\n    paths: null",
            "the preset `ruff` runs on files",
            "add `paths`",
        ),
    ] {
        let project = Sandbox::repository();
        project.write_file(
            "hookboard.yml",
            format!("agents: [claude]\nhooks:\n  a:\n    {keys}\n"),
        );
        let error = project
            .run("--apply --json")
            .assert_exit_code(2)
            .parse_json()["problems"][0]
            .take();
        assert_eq!(
            (&error["file"], &error["line"]),
            (&json!("hookboard.yml"), &json!(4)),
            "{error}"
        );
        super::fixture::assert_contains(&error["cause"], cause);
        super::fixture::assert_contains(&error["hint"], hint);
        assert!(!project.has_path("hookboard.lock"));
    }
}

#[test]
fn show_prints_the_expansion() {
    let fixture = HookFixture::with_hooks("format: {use: ruff}, main: {use: protect-branch}");
    let project = &fixture.project;
    project
        .run("show format")
        .assert_stdout_contains("the preset ruff")
        .assert_stdout_contains("paths *.py *.pyi")
        .assert_stdout_contains("hookboard exec ruff format");
    project
        .run("show main")
        .assert_stdout_contains("git commit")
        .assert_stdout_contains("This branch is protected");
    assert_eq!(
        project.run("show format --json").parse_json()["preset"],
        "ruff"
    );
}

#[test]
fn add_writes_each_preset_once_in_any_scope() {
    for (flag, path) in [
        ("", "hookboard.yml"),
        ("--local", "hookboard.local.yml"),
        ("--global", "../home/.hookboard/hookboard.yml"),
    ] {
        let project = Sandbox::repository();
        for _ in 0..2 {
            project
                .run(&format!(
                    "add ruff secrets ruff --agent claude --apply {flag}"
                ))
                .assert_exit_code(0);
            let text = project.read_file(path);
            assert!(
                text.ends_with("hooks:\n  ruff:\n    use: ruff\n  secrets:\n    use: secrets\n"),
                "{text}"
            );
        }
        project.run(&format!("--check {flag}")).assert_exit_code(0);
        assert_eq!(project.has_path("hookboard.lock"), flag.is_empty());
    }
}

#[test]
fn add_accepts_packages_beside_presets() {
    let project = Sandbox::new(&["claude"]);
    project.add_extension("notify", &[("stop", "")], "true");
    std::fs::rename(
        project.root.join(".specify/extensions/notify"),
        project.root.join("notify"),
    )
    .unwrap();
    project.write_file("secrets/README.md", "A directory that is not a package");
    project
        .run("add project-guard notify secrets --apply")
        .assert_exit_code(0);
    assert!(project.has_path(".specify/extensions/notify/extension.yml"));
    assert!(project.has_path(".specify/extensions/project-guard/extension.yml"));
    assert!(
        project
            .read_file("hookboard.yml")
            .ends_with("hooks:\n  secrets:\n    use: secrets\n")
    );
}

#[test]
fn add_writes_nothing_if_one_name_is_invalid() {
    let fixture = HookFixture::with_hooks("mypy: {event: stop, run: make types}");
    let tree = fixture.project.read_tree();
    for (arguments, expected) in [
        ("ruff pytets", "did you mean `pytest`?"),
        ("ruff project-gaurd", "did you mean `project-guard`?"),
        ("ruff kubernetes", "hookboard presets"),
        ("ruff mypy", "the id `mypy` is already used"),
        ("ruff black --ref v1", "apply to a single source"),
    ] {
        fixture
            .project
            .run(&format!("add {arguments} --apply"))
            .assert_exit_code(2)
            .assert_stderr_contains(expected);
        assert_eq!(fixture.project.read_tree(), tree);
    }
}

#[test]
fn toggles_keep_the_declaration_short() {
    let fixture = HookFixture::with_hooks("a: {use: ruff}");
    let original_text = fixture.project.read_file("hookboard.yml");
    for arguments in [
        "disable a",
        "enable a",
        "disable a --agent codex",
        "enable a --agent codex",
    ] {
        fixture
            .project
            .run(&format!("{arguments} --apply"))
            .assert_exit_code(0);
    }
    assert_eq!(fixture.project.read_file("hookboard.yml"), original_text);
}

#[test]
fn only_presets_without_project_code_can_be_global() {
    let project = Sandbox::repository();
    let is_accepted = |name: &&str| {
        let output = project.run(&format!("add {name} --global --agent claude --diff"));
        assert!(
            output.exit_code != 2 || output.stderr.contains("cannot be global"),
            "{output:?}"
        );
        output.exit_code != 2
    };
    let names = list_presets().iter().map(|preset| preset.name.as_str());
    assert_eq!(
        Vec::from_iter(names.filter(is_accepted)).join(" "),
        "ruff black ruff-check gofmt shfmt shellcheck protect-branch secrets notify audit-log"
    );
}

#[test]
fn global_file_cannot_declare_a_hook_that_runs_project_code() {
    for (hook, expected) in [
        ("{use: git-context}", "fsmonitor"),
        (
            "{use: eslint, timeout: 5}",
            "node_modules and ESLint configuration",
        ),
        (
            "{use: ruff, run: hookboard exec ruff format}",
            "hookboard exec --global",
        ),
        (
            "{event: stop, run: hookboard exec tsc}",
            "hookboard exec --global",
        ),
    ] {
        let project = Sandbox::repository();
        project.write_file(
            "../home/.hookboard/hookboard.yml",
            format!("agents: [claude]\nhooks:\n  a: {hook}\n"),
        );
        let output = project
            .run("--apply --global --json")
            .assert_exit_code(2)
            .assert_stdout_contains(expected);
        assert_eq!(output.parse_json()["problems"][0]["line"], 3);
    }
}
