//! Managing extensions without specify: `init`, `add`, `remove`, `new` and `deinit`.

use std::fs;

use hookboard::store::paths::{INTEGRATIONS, REGISTRY};
use serde_json::{Value, json};

use crate::projects::OVERRIDES;
use crate::support::Sandbox;

const INSTALL_DIRECTORY: &str = ".specify/extensions/team";
const BACKUP_DIRECTORY: &str = ".specify/extensions/.backup/team.1";
const CONFIG: &str = ".specify/extensions/team/team-config.yml";
const SOURCE_MANIFEST: &str = "../team/extension.yml";

/// Creates a project with `init`, and the source of the extension `team` in the sibling directory `../team`.
fn create_project_and_source() -> Sandbox {
    let project = Sandbox::empty();
    let manifest = "\
schema_version: \"1.0\"
extension: {id: team, name: Team, version: 1.0.0, description: For a test}
requires: {speckit_version: \">=1\"}
provides:
  commands: [{name: speckit.team.run, file: run.md, aliases: [review]}]
  config: [{name: team-config.yml, template: template.yml}]
events:
  stop: {command: speckit.team.run}
";
    project
        .write_file(SOURCE_MANIFEST, manifest)
        .write_file("../team/run.md", "---\nscripts: {sh: run.sh}\n---\n");
    project
        .write_file("../team/run.sh", "#!/bin/sh\necho one\n")
        .write_file("../team/template.yml", "level: 1\n");
    project.apply_and_check("init --agent claude --agent codex");
    project
}

fn read_json(project: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&project.read_file(path)).unwrap()
}

#[test]
fn init_detects_agents_and_adds_more_on_later_runs() {
    let project = Sandbox::empty();
    project
        .write_file(".github/workflows/ci.yml", "")
        .assert_rejected("init --apply")
        .assert_stderr_contains("select an agent with `--agent`");
    project
        .write_file(".codex/config.toml", "")
        .write_file("CLAUDE.md", "");
    project
        .run("init")
        .assert_exit_code(1)
        .assert_stderr_contains("Nothing was written");
    assert!(!project.has_path(".specify"));
    project
        .apply_and_check("init")
        .add_extension("guard", &[("stop", "")], "true")
        .apply_and_check("init --agent vibe --agent vibe --agent codex");
    assert_eq!(
        read_json(&project, INTEGRATIONS)["installed_integrations"],
        json!(["claude", "codex", "vibe"])
    );
    assert_eq!(
        read_json(&project, INTEGRATIONS)["default_integration"],
        "claude"
    );
    assert!(project.read_file(".vibe/hooks.toml").contains("vibe stop"));
    assert_eq!(project.format_routes("vibe"), "stop: guard");
    project.run("init --check").assert_exit_code(0);
}

#[test]
fn init_ignores_parent_project_and_rejects_invalid_state() {
    let project = Sandbox::new(&["claude"]);
    let state = project.write_file("inner/a.md", "").read_file(INTEGRATIONS);
    project
        .run("-C inner init --agent codex --apply")
        .assert_exit_code(0);
    assert!(
        project.has_path("inner/.specify/integration.json")
            && project.read_file(INTEGRATIONS) == state
    );
    project
        .write_file(INTEGRATIONS, "{")
        .assert_rejected("init --agent codex --apply")
        .assert_stderr_contains("integration.json:1");
}

#[test]
fn add_previews_hooks_and_scripts_before_writing() {
    let project = create_project_and_source();
    let before = project.read_tree();
    project
        .run("add ../team")
        .assert_exit_code(1)
        .assert_stdout_contains("speckit.team.run at stop on claude, codex")
        .assert_stdout_contains("team/run.sh");
    assert_eq!(project.read_tree(), before);
    project
        .apply_and_check("add ../team")
        .run("add ../team --check")
        .assert_exit_code(0);
    assert_eq!(project.format_routes("codex"), "stop: team");
    assert_eq!(project.read_file(CONFIG), "level: 1\n");
    #[cfg(unix)]
    project.run("doctor --agent claude").assert_exit_code(0);
}

#[test]
fn upgrade_keeps_config_mutes_and_state() {
    let project = create_project_and_source();
    project
        .write_file("../team/old.txt", "")
        .apply_and_check("add ../team")
        .apply_and_check("disable team --agent claude")
        .apply_and_check("disable team");
    project
        .write_file(CONFIG, "level: 9\n")
        .write_file(&format!("{INSTALL_DIRECTORY}/state/.gitignore"), "*\n");
    fs::remove_file(project.root.join("../team/old.txt")).unwrap();
    project
        .replace_in_file(SOURCE_MANIFEST, "1.0.0", "2.0.0")
        .write_file("../team/team-config.yml", "level: 2\n")
        .apply_and_check("add ../team");
    let entry = &read_json(&project, REGISTRY)["extensions"]["team"];
    assert_eq!(
        [&entry["version"], &entry["enabled"]],
        [&json!("2.0.0"), &json!(false)]
    );
    assert_eq!(project.read_file(CONFIG), "level: 9\n");
    assert!(
        !project.has_path(&format!("{INSTALL_DIRECTORY}/old.txt"))
            && project.has_path(&format!("{INSTALL_DIRECTORY}/state"))
    );
    project.apply_and_check("enable team");
    assert_eq!(
        [
            project.format_routes("claude"),
            project.format_routes("codex")
        ],
        ["", "stop: team"]
    );
}

#[test]
fn upgrade_reports_stale_commands_only_if_registered_command_file_changes() {
    for (is_registered, changed_file, is_stale) in [
        (true, "run.md", true),
        (true, "run.sh", false),
        (false, "run.md", false),
    ] {
        let project = create_project_and_source();
        project.apply_and_check("add ../team");
        if is_registered {
            let mut registry = read_json(&project, REGISTRY);
            registry["extensions"]["team"]["registered_commands"] =
                json!({"claude": ["speckit.team.run"]});
            project.write_file(REGISTRY, registry.to_string());
        }
        let path = format!("../team/{changed_file}");
        let plan = project
            .write_file(&path, project.read_file(&path) + "# Changed\n")
            .run("add ../team --apply --json")
            .assert_exit_code(0)
            .parse_json();
        let next_steps = plan["next_steps"].as_array().unwrap();
        let finding = next_steps
            .iter()
            .find(|step| step["code"] == "stale-commands");
        assert_eq!(
            finding.is_some(),
            is_stale,
            "{changed_file}: {next_steps:#?}"
        );
        if let Some(finding) = finding {
            assert_eq!(finding["severity"], "warning");
            assert_eq!(finding["fix"], "run `specify integration upgrade`");
        }
    }
}

#[test]
fn upgrade_keeps_user_files_and_backs_up_overwritten_edits() {
    let project = create_project_and_source();
    project.replace_in_file(
        SOURCE_MANIFEST,
        "config: [",
        "config: [{name: policy.json, template: policy.json}, ",
    );
    project
        .write_file("../team/policy.json", "1")
        .write_file("../team/old.txt", "old")
        .apply_and_check("add ../team");
    for name in [".env", "policy.json", "run.sh", "old.txt"] {
        project.write_file(&format!("{INSTALL_DIRECTORY}/{name}"), "user edit");
    }
    fs::remove_file(project.root.join("../team/old.txt")).unwrap();
    project
        .write_file("../team/template.yml", "level: 2\n")
        .run("add ../team --apply")
        .assert_exit_code(0)
        .assert_stdout_contains("Copies of 2 files");
    let read_file_in =
        |directory: &str, name: &str| project.read_file(&format!("{directory}/{name}"));
    assert_eq!(
        [
            read_file_in(INSTALL_DIRECTORY, ".env"),
            read_file_in(INSTALL_DIRECTORY, "policy.json")
        ],
        ["user edit"; 2]
    );
    assert_eq!(
        [
            read_file_in(BACKUP_DIRECTORY, "run.sh"),
            read_file_in(BACKUP_DIRECTORY, "old.txt")
        ],
        ["user edit"; 2]
    );
    assert!(
        read_file_in(INSTALL_DIRECTORY, "run.sh").contains("echo one")
            && !project.has_path(&format!("{INSTALL_DIRECTORY}/old.txt"))
    );
    assert!(!project.has_path(&format!("{BACKUP_DIRECTORY}/template.yml")));
}

#[test]
fn upgrade_keeps_modified_state_file_and_accepts_large_user_file() {
    let project = create_project_and_source();
    project
        .write_file("../team/state/.gitignore", "*\n")
        .write_file("../team/state/db.json", "{}")
        .apply_and_check("add ../team");
    project.write_file(&format!("{INSTALL_DIRECTORY}/big.db"), vec![0; 9 << 20]);
    project
        .write_file(&format!("{INSTALL_DIRECTORY}/state/db.json"), "user edit")
        .apply_and_check("add ../team");
    assert_eq!(
        project.read_file(&format!("{INSTALL_DIRECTORY}/state/db.json")),
        "user edit"
    );
}

#[cfg(unix)]
#[test]
fn upgrade_rejects_destination_of_wrong_file_type() {
    let project = create_project_and_source();
    let script = format!("{INSTALL_DIRECTORY}/run.sh");
    project
        .apply_and_check("add ../team")
        .write_file("my.sh", "user edit");
    fs::remove_file(project.root.join(&script)).unwrap();
    std::os::unix::fs::symlink("../../../my.sh", project.root.join(&script)).unwrap();
    project
        .assert_rejected("add ../team --apply")
        .assert_stderr_contains("run.sh: is a symlink");
    fs::remove_file(project.root.join(&script)).unwrap();
    project
        .write_file(&format!("{script}/a"), "")
        .assert_rejected("add ../team --apply --keep-going")
        .assert_stderr_contains("run.sh: is a directory");
    project
        .write_file(&format!("{INSTALL_DIRECTORY}/lib"), "")
        .write_file("../team/lib/a", "");
    project
        .assert_rejected("add ../team --apply")
        .assert_stderr_contains("lib: is a file");
}

#[test]
fn remove_backs_up_modified_and_added_files() {
    let project = create_project_and_source();
    project
        .apply_and_check("add ../team")
        .write_file(&format!("{INSTALL_DIRECTORY}/run.sh"), "user edit");
    project
        .write_file(&format!("{INSTALL_DIRECTORY}/.gitignore"), ".env\n")
        .write_file(&format!("{INSTALL_DIRECTORY}/notes/a.md"), "user edit");
    project
        .write_file(&format!("{INSTALL_DIRECTORY}/template.yml"), "level: 1\r\n")
        .run("remove team --apply")
        .assert_stdout_contains(BACKUP_DIRECTORY);
    let tree = project.read_tree();
    let backed_up: Vec<&str> = tree
        .keys()
        .filter_map(|path| path.strip_prefix(BACKUP_DIRECTORY))
        .collect();
    assert_eq!(
        backed_up,
        [
            "/",
            "/.gitignore",
            "/.gitignore.saved",
            "/notes/",
            "/notes/a.md",
            "/run.sh"
        ]
    );
    assert_eq!(
        project.read_file(&format!("{BACKUP_DIRECTORY}/.gitignore")),
        "*\n"
    );
    project
        .assert_rejected("deinit --apply")
        .assert_stderr_contains(".backup/team");
}

#[test]
fn remove_backs_up_files_of_extension_without_inventory() {
    let project = create_project_and_source();
    project
        .add_extension("team", &[("stop", "")], "user edit")
        .apply_and_check("remove team");
    assert!(
        project
            .read_file(&format!("{BACKUP_DIRECTORY}/run.sh"))
            .contains("user edit")
    );
}

#[test]
fn add_clones_git_url_at_tag_or_head() {
    let project = create_project_and_source();
    for arguments in ["init", "add .", "commit -m one", "tag v1"] {
        project.run_git_in("../team", arguments);
    }
    project
        .write_file("../team/run.sh", "#!/bin/sh\necho two\n")
        .run_git_in("../team", "commit -am two");
    let url = format!("file://{}", project.home.with_file_name("team").display());
    for (source, expected) in [(format!("{url}#v1"), "one"), (url.clone(), "two")] {
        assert!(
            project
                .apply_and_check(&format!("add '{source}'"))
                .read_file(&format!("{INSTALL_DIRECTORY}/run.sh"))
                .contains(expected)
        );
    }
    assert!(!project.has_path(&format!("{INSTALL_DIRECTORY}/.git")));
    project
        .assert_rejected(&format!("add '{url}#v9' --apply"))
        .assert_stderr_contains("has no branch, tag or commit `v9`");
}

#[test]
fn add_redacts_token_of_unreachable_url() {
    let project = create_project_and_source();
    let closed_address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    project.write_file("../home/.gitconfig", "[http]\nproxy =\n");
    let output = project
        .assert_rejected(&format!(
            "add http://me:s3cret@{closed_address}/team.git --apply"
        ))
        .assert_stderr_contains("cannot be fetched");
    assert!(!output.stderr.contains("s3cret"), "{}", output.stderr);
}

#[test]
fn add_rejects_invalid_extension() {
    let project = create_project_and_source();
    project
        .assert_rejected("add ../home --apply")
        .assert_stderr_contains("has no extension.yml");
    project
        .assert_rejected("add projcet-guard --apply")
        .assert_stderr_contains("did you mean `project-guard`?");
    for (path, old, new, cause) in [
        (
            SOURCE_MANIFEST,
            "id: team",
            "id: ../up",
            "extension.yml:2: `../up` is not a valid extension id",
        ),
        (
            SOURCE_MANIFEST,
            "id: team",
            "id: plan",
            "`plan` conflicts with a Spec Kit core command",
        ),
        (
            SOURCE_MANIFEST,
            "1.0.0",
            "soon",
            "`soon` is not a valid version",
        ),
        (
            SOURCE_MANIFEST,
            "file: run.md",
            "file: ../run.md",
            "not inside the extension",
        ),
        (
            SOURCE_MANIFEST,
            "name: speckit.team.run",
            "name: speckit.other.run",
            "not a command of this extension",
        ),
        (
            SOURCE_MANIFEST,
            "stop: {",
            "stop: {timeout: null, ",
            "extension.yml:8: `timeout` has no value",
        ),
        (
            "../team/run.md",
            "run.sh",
            "/bin/true",
            "outside the project",
        ),
        (
            "../team/run.md",
            "run.sh",
            "../../../../run.sh",
            "outside the project",
        ),
    ] {
        let text = project.read_file(path);
        project
            .replace_in_file(path, old, new)
            .assert_rejected("add ../team --apply")
            .assert_stderr_contains(cause);
        project.write_file(path, text);
    }
}

#[test]
fn add_rejects_conflicting_id_or_command() {
    let project = create_project_and_source();
    project.apply_and_check("add ../team").replace_in_file(
        SOURCE_MANIFEST,
        "name: Team",
        "name: Another",
    );
    project
        .assert_rejected("add ../team --apply")
        .assert_stderr_contains("the id `team` is already used by \"Team\"");
    project.write_file(
        SOURCE_MANIFEST,
        project.read_file(SOURCE_MANIFEST).replace("team", "other"),
    );
    project
        .assert_rejected("add ../team --apply")
        .assert_stderr_contains("already has the command `review`");
}

#[cfg(unix)]
#[test]
fn add_rejects_external_symlink_and_copies_internal_symlink() {
    let project = create_project_and_source();
    project
        .write_file("../home/secret", "")
        .run_git_in("../team", "init");
    let link = project.root.join("../team/link");
    for (target, cause) in [
        (
            "../home/secret",
            "is a symlink that points outside the extension",
        ),
        (
            ".git/config",
            "is a symlink that points outside the extension",
        ),
        (".", "exceeds the package limit"),
    ] {
        std::os::unix::fs::symlink(target, &link).unwrap();
        project
            .assert_rejected("add ../team --apply")
            .assert_stderr_contains(cause);
        fs::remove_file(&link).unwrap();
    }
    std::os::unix::fs::symlink("template.yml", &link).unwrap();
    assert_eq!(
        project.apply_and_check("add ../team").read_tree()[&format!("{INSTALL_DIRECTORY}/link")],
        "level: 1\\n"
    );
}

#[cfg(unix)]
#[test]
fn add_and_remove_preserve_extension_development_directory() {
    let project = create_project_and_source();
    project.apply_and_check("add ../team").write_file(
        &format!("{INSTALL_DIRECTORY}/.extensionignore"),
        "notes.md\n",
    );
    project
        .write_file(&format!("{INSTALL_DIRECTORY}/notes.md"), "")
        .assert_rejected(&format!("add {INSTALL_DIRECTORY} --apply"));
    fs::rename(
        project.root.join(INSTALL_DIRECTORY),
        project.root.join("work"),
    )
    .unwrap();
    std::os::unix::fs::symlink("../../work", project.root.join(INSTALL_DIRECTORY)).unwrap();
    project
        .assert_rejected("add ../team --apply")
        .assert_stderr_contains("team: is a symlink to another directory");
    project.apply_and_check("remove team");
    assert!(
        !project.has_path(INSTALL_DIRECTORY)
            && project.has_path("work/notes.md")
            && project.has_path("work/extension.yml")
    );
}

#[test]
fn remove_deletes_hooks_mutes_and_pins_and_backs_up_config() {
    let project = create_project_and_source();
    project
        .apply_and_check("add ../team")
        .add_extension("other", &[("stop", "")], "true")
        .write_file(CONFIG, "level: 9\n");
    let pin = "integrations:\n  codex: {events: {stop: [{command: speckit.team.run}, {command: speckit.other.run}]}}\n";
    project
        .write_file(OVERRIDES, pin)
        .apply_and_check("disable team --agent claude")
        .apply_and_check("remove team");
    assert_eq!(
        [
            project.format_routes("claude"),
            project.format_routes("codex")
        ],
        ["stop: other"; 2]
    );
    let tree = project.read_tree();
    let remaining_paths: Vec<&String> = tree
        .iter()
        .filter(|(path, text)| path.contains("team") || text.contains("team"))
        .map(|(path, _)| path)
        .collect();
    let backup = ".specify/extensions/.backup/team/";
    assert!(
        remaining_paths.iter().all(|path| path.starts_with(backup)),
        "{remaining_paths:?}"
    );
    assert_eq!(
        project.read_file(&format!("{backup}team-config.yml")),
        "level: 9\n"
    );
}

#[test]
fn remove_accepts_invalid_extension_and_keeps_git_directory() {
    let project = create_project_and_source();
    project
        .apply_and_check("add ../team")
        .write_file(&format!("{INSTALL_DIRECTORY}/extension.yml"), "[")
        .run_git_in(INSTALL_DIRECTORY, "init");
    project.apply_and_check("remove team");
    assert!(
        !project.has_path(".claude") && project.has_path(&format!("{INSTALL_DIRECTORY}/.git/HEAD"))
    );
}

#[test]
fn new_scaffolds_working_extension() {
    let project = create_project_and_source();
    project.apply_and_check("new my-guard");
    project
        .run("try pre_tool_use --agent codex --shell 'git commit --no-verify'")
        .assert_exit_code(0)
        .assert_stdout_contains("Do not skip git hooks");
    project
        .run("try session_start --agent claude")
        .assert_exit_code(0)
        .assert_stdout_contains("never pass --no-verify");
    for id in ["my-guard", "My Guard", "../up", "plan"] {
        project.assert_rejected(&format!("new '{id}' --apply"));
    }
    project
        .apply_and_check("new 123")
        .apply_and_check("new null");
}

#[test]
fn undo_reverts_each_command() {
    let project = create_project_and_source();
    let mut trees = Vec::new();
    for arguments in [
        "add ../team",
        "add project-guard",
        "new custom",
        "init --agent gemini",
        "remove team",
        "remove project-guard",
    ] {
        trees.push(project.read_tree());
        project.apply_and_check(arguments);
    }
    for tree in trees.into_iter().rev() {
        assert_eq!(project.apply_and_check("undo").read_tree(), tree);
    }
    project.run("undo --apply").assert_exit_code(0);
    assert_eq!(
        project
            .read_tree()
            .keys()
            .filter(|path| !path.ends_with('/'))
            .count(),
        0
    );
}

#[test]
fn deinit_restores_original_tree() {
    let project = Sandbox::empty();
    project
        .write_file(".claude/settings.json", "{\n    \"model\": \"m\"\n}")
        .write_file(".codex/config.toml", "# comment\n");
    project.run_git_in(".", "init");
    let before = project.read_tree();
    let agents: Vec<&str> = hookboard::agents::list_all()
        .iter()
        .map(|agent| agent.key)
        .collect();
    project
        .apply_and_check(&format!("init --agent {}", agents.join(",")))
        .apply_and_check("add project-guard")
        .apply_and_check("add pipeline-guard");
    #[cfg(unix)]
    crate::support::CommandOutput::capture(
        &mut project.build_entry_command("claude", "pre_tool_use"),
        "{}",
    )
    .assert_exit_code(0);
    project
        .apply_and_check("disable project-guard --agent codex")
        .apply_and_check("remove pipeline-guard");
    project.run("deinit").assert_exit_code(1);
    project.run("deinit --apply").assert_exit_code(0);
    assert_eq!(project.read_tree(), before);
    assert!(!project.has_path(".specify"));
}

#[test]
fn deinit_rejects_project_with_spec_kit_files() {
    let project = create_project_and_source();
    project
        .apply_and_check("add ../team")
        .write_file(".specify/memory/constitution.md", "");
    project
        .assert_rejected("deinit --apply")
        .assert_stderr_contains("constitution.md: was not generated by hookboard")
        .assert_stderr_contains("`hookboard teardown --purge`");
}

#[test]
fn deinit_rejects_user_content_among_managed_files() {
    let pin = "integrations:\n  claude: {events: {}}\n";
    for (path, text) in [
        (OVERRIDES, pin),
        (OVERRIDES, "# Ask first.\n"),
        (".specify/hookboard/NOTES.md", ""),
    ] {
        let project = create_project_and_source();
        project
            .apply_and_check("add project-guard")
            .write_file(path, text)
            .apply_and_check("disable project-guard --agent codex");
        project
            .assert_rejected("deinit --apply")
            .assert_stderr_contains(path)
            .assert_stderr_contains("may contain your changes");
    }
}

#[test]
fn deinit_reports_invalid_file_and_ignores_line_endings() {
    let project = create_project_and_source();
    let settings = project
        .apply_and_check("add project-guard")
        .read_file(".claude/settings.json");
    project
        .write_file(".claude/settings.json", "{")
        .assert_rejected("deinit --apply")
        .assert_stderr_contains("settings.json:1");
    let readme = ".specify/extensions/project-guard/README.md";
    project
        .write_file(".claude/settings.json", settings)
        .write_file(readme, project.read_file(readme).replace('\n', "\r\n"));
    project.run("deinit --apply").assert_exit_code(0);
    assert!(!project.has_path(".specify"));
}

#[test]
fn deinit_deletes_only_unmodified_managed_files() {
    let (workflow, options) = (".specify/extensions.yml", ".specify/init-options.json");
    let manifest = ".specify/integrations/claude.manifest.json";
    for (path, old, new) in [
        (
            workflow,
            "hooks: {}",
            "hooks: {after_plan: [{command: custom}]}",
        ),
        (workflow, "hooks: {}", "hooks: {} # Soon."),
        (workflow, "true", "false"),
        (REGISTRY, "{", "{\"note\": \"custom\","),
        (
            INTEGRATIONS,
            "\"script\"",
            "\"note\": \"custom\", \"script\"",
        ),
        (options, "claude", "codex"),
        (manifest, "\"files\": {}", "\"files\": {\"a.md\": \"0\"}"),
        (".specify/integrations/notes.md", "", "user edit"),
        (".specify/integrations/custom.manifest.json", "", "{}"),
        ("hookboard.yml", "", "# Soon.\n"),
        (
            "hookboard.yml",
            "",
            "hooks:\n  custom: {event: stop, run: a}\n",
        ),
    ] {
        let project = create_project_and_source();
        project
            .apply_and_check("add project-guard")
            .apply_and_check("disable --agent codex");
        let text = if project.has_path(path) {
            project.read_file(path)
        } else {
            String::new()
        };
        assert!(text.contains(old), "{text}");
        project
            .write_file(path, text.replacen(old, new, 1))
            .assert_rejected("deinit --apply")
            .assert_stderr_contains(path);
        match text.is_empty() {
            true => fs::remove_file(project.root.join(path)).unwrap(),
            false => _ = project.write_file(path, text),
        }
        project.run("deinit --apply").assert_exit_code(0);
    }
}
