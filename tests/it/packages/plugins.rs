//! The surroundings of an installed plugin: its module type, its dependencies, and what git tracks of it.

use serde_json::json;

use super::{PLUGIN_DIRECTORY, commit_source, create_project};
use crate::support::{CommandOutput, Sandbox};

/// Writes a plugin to `../source` whose `Stop` hook runs `command_line`.
fn write_plugin(project: &Sandbox, command_line: &str, files: &[(&str, &str)]) {
    let hooks =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command_line}]}]}});
    project
        .write_file(
            "../source/.claude-plugin/plugin.json",
            r#"{"name": "lint"}"#,
        )
        .write_file("../source/hooks/hooks.json", hooks.to_string());
    for (name, text) in files {
        project.write_file(&format!("../source/{name}"), text);
    }
}

fn fire_stop(project: &Sandbox, scope_flag: &str) -> CommandOutput {
    let payload = json!({"session_id": "one", "cwd": project.root});
    CommandOutput::capture(
        project
            .build_command(env!("CARGO_BIN_EXE_hookboard"))
            .args(format!("hook claude stop {scope_flag}").split_whitespace()),
        payload.to_string(),
    )
}

#[test]
fn plugin_does_not_inherit_module_type_of_project() {
    let node = which::which("node").expect("Node.js is installed");
    for (module_type, import, flag) in [
        ("module", "require('fs')", ""),
        ("module", "require('fs')", "--local"),
        ("commonjs", "import 'fs'", ""),
    ] {
        let project = create_project();
        project
            .write_file("package.json", json!({"type": module_type}).to_string())
            .commit_all();
        let script = format!("{import}; console.error('denied by plugin'); process.exit(2)");
        let command_line = format!("'{}' ${{CLAUDE_PLUGIN_ROOT}}/check.js", node.display());
        write_plugin(&project, &command_line, &[("check.js", &script)]);
        project.apply_and_check(&format!("add ../source {flag}"));
        fire_stop(&project, flag).assert_stdout_contains(r#""reason":"denied by plugin"#);
        project.apply_and_check("remove lint");
        assert_eq!(project.run_git("status --porcelain"), "");
        assert!(!project.root.join(".git/hookboard/package.json").exists());
    }
}

#[test]
fn git_tracks_all_files_of_plugin_and_none_that_it_writes() {
    let project = create_project();
    project
        .write_file(
            ".gitignore",
            "lib/\n*.json\n!/.claude/*\nlint\n.*attributes\n",
        )
        .commit_all();
    let names = ["lib/a.sh", "dist/[b] c.sh"];
    let command_line = r#"cd "$CLAUDE_PLUGIN_ROOT" && mkdir logs && touch state logs/a lib/cache"#;
    write_plugin(&project, command_line, &names.map(|name| (name, "")));
    commit_source(&project);
    project.write_file("../source/.gitignore", "dist/\n");
    let (url, _) = commit_source(&project);
    project.apply_and_check(&format!("add {url}")).commit_all();
    let tracked_files = project.run_git("ls-files");
    for name in names
        .into_iter()
        .chain(["hooks/hooks.json", ".hookboard-inventory.json"])
    {
        assert!(
            tracked_files.contains(&format!("{PLUGIN_DIRECTORY}/{name}")),
            "{name}: {tracked_files}"
        );
    }
    fire_stop(&project, "").assert_exit_code(0);
    assert!(
        project
            .root
            .join(PLUGIN_DIRECTORY)
            .join("lib/cache")
            .exists()
    );
    assert_eq!(project.run_git("status --porcelain"), "");
    project.run("--check").assert_exit_code(0);

    let rules_path = ".hookboard/plugins/.gitignore";
    project
        .write_file(
            rules_path,
            project.read_file(rules_path) + "!/lint/logs/a\n",
        )
        .apply_and_check("");
    assert!(
        project
            .run_git("status --porcelain --untracked-files")
            .contains("lint/logs/a")
    );
}

#[test]
fn check_names_rule_that_ignores_plugin_directory() {
    let project = create_project();
    write_plugin(&project, "true", &[]);
    project.write_file(".gitignore", "plugins/\n");
    project
        .run("add ../source --apply")
        .assert_stdout_contains("`plugins/` excludes");
    project
        .run("--check")
        .assert_exit_code(1)
        .assert_stdout_contains("`plugins/` excludes");
}

#[test]
fn add_and_check_name_missing_dependency_of_a_hook() {
    let project = create_project();
    let manifest = json!({"dependencies": {"@scope/parser": "1", "server-only": "1"}}).to_string();
    let files = [
        ("package.json", manifest.as_str()),
        ("check.js", "require('./lib')"),
        ("lib/index.js", "import x from \"@scope/parser/sync\""),
        ("server.js", "require('server-only')"),
    ];
    write_plugin(&project, "node ${CLAUDE_PLUGIN_ROOT}/check.js", &files);
    let output = project.run("add ../source --apply");
    assert!((output.stdout + &output.stderr).contains("need @scope/parser from"));
    project
        .run("--check")
        .assert_exit_code(1)
        .assert_stdout_contains("without @scope/parser,");
    project.write_file(
        &format!("{PLUGIN_DIRECTORY}/node_modules/@scope/parser/sync.js"),
        "",
    );
    project.run("--check").assert_exit_code(0);
}

#[test]
fn add_names_hooks_that_only_claude_loads() {
    let project = create_project();
    let front_matter = "---\nhooks:\n  Stop:\n  - hooks: [{type: command, command: x}]\n---\n";
    let files = [
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "lint", "hooks": "./more.json", "agents": ["./team/b.md"]}"#,
        ),
        ("more.json", r#"{"modules": ["./register.ts"]}"#),
        ("skills/a/SKILL.md", front_matter),
        ("team/b.md", front_matter),
        (".gitmodules", "[submodule \"x\"]\n\tpath = vendor/x\n"),
    ];
    write_plugin(&project, "true", &files);
    let output = project.run("add ../source");
    let text = output.stdout + &output.stderr;
    for expected in [
        "./register.ts",
        "of skills/a/SKILL.md",
        "of team/b.md",
        "submodule vendor/x",
    ] {
        assert!(text.contains(expected), "{expected}: {text}");
    }
    project.write_file("../source/hooks/hooks.json", "{}");
    project
        .assert_rejected("add ../source")
        .assert_stderr_contains("./register.ts");
}
