//! Tests the upgrade of the three scopes of one checkout in format 2.

use std::fs;

use hookboard::store::paths::{self, LOCAL_DIRECTORY};
use serde_json::Value;

use super::fixture::*;
use crate::support::{Sandbox, read_directory_tree};

const SCOPE_FLAGS: [(&str, &str); 2] = [("", "status.json"), ("--global", "global-status.json")];

/// Asserts that each hook has the scope and the states that the old program reported, and each agent the routes.
#[track_caller]
pub fn assert_same_status(project: &Sandbox) {
    let select_fields = |status: &Value, list: &str, keys: &[&str]| {
        let items = status[list].as_array().unwrap().iter();
        let mut rows = Vec::from_iter(
            items.map(|item| Value::from_iter(keys.iter().map(|key| item[key].clone()))),
        );
        rows.sort_by_key(Value::to_string);
        rows
    };
    for (scope_flag, name) in SCOPE_FLAGS {
        let archived =
            serde_json::from_slice(&fs::read(get_archive_path(project, name)).unwrap()).unwrap();
        let current = project
            .run(&format!("status --json {scope_flag}"))
            .assert_exit_code(0)
            .parse_json();
        for (list, keys) in [
            ("hooks", &["id", "scope", "event", "states"][..]),
            ("agents", &["key", "events_on", "override", "routes"]),
        ] {
            assert_eq!(
                select_fields(&current, list, keys),
                select_fields(&archived, list, keys),
                "{name}"
            );
        }
    }
}

#[track_caller]
pub fn assert_original_files(project: &Sandbox) {
    let mut tree = project.read_tree();
    // A teardown keeps the declarations and the packages.
    tree.retain(|path, _| {
        ![
            ".specify",
            ".hookboard",
            "hookboard.yml",
            "hookboard.local.yml",
        ]
        .iter()
        .any(|prefix| path.starts_with(prefix))
    });
    assert_eq!(
        tree,
        read_directory_tree(&get_archive_path(project, "original/project"))
    );
    for path in [
        paths::LAUNCHER,
        paths::STASH_FILE,
        paths::ROUTES,
        LOCAL_DIRECTORY,
    ] {
        assert!(!project.has_path(path), "{path}");
    }
}

#[test]
fn format_2_opens_without_loss_or_writes() {
    for variant in VARIANTS {
        let project = extract_fixture(variant);
        let initial_files = read_all_files(&project);
        assert_same_status(&project);
        for (scope_flag, _) in SCOPE_FLAGS {
            let pending = project
                .run(&format!("--check --json {scope_flag}"))
                .assert_exit_code(1)
                .parse_json();
            for change in pending["changes"].as_array().unwrap() {
                assert_eq!(change["drift"], Value::Null, "{change}");
            }
            project
                .run(&format!("log {scope_flag}"))
                .assert_stdout_contains("-plugin.run");
            project
                .run(&format!("undo {scope_flag}"))
                .assert_stdout_contains("This reverts");
            project
                .run(&format!("update --check {scope_flag}"))
                .assert_stdout_contains("-plugin");
            project.run(&format!("doctor {scope_flag}"));
            assert!(list_history(&project, scope_flag).len() >= 5);
        }
        assert_eq!(read_all_files(&project), initial_files);
    }
}

#[test]
fn one_apply_upgrades_each_root_and_runs_the_same_hooks() {
    for variant in VARIANTS {
        let project = extract_fixture(variant);
        for (scope_flag, _) in SCOPE_FLAGS {
            let output = project
                .run(&format!("--apply --json {scope_flag}"))
                .assert_exit_code(0)
                .parse_json();
            let summary = output["sentences"].to_string();
            assert!(summary.contains("Upgrades"), "{summary}");
            for false_claim in [
                "start",
                "transcript",
                "stop",
                "differently",
                "by hand",
                "installed",
                "removed",
            ] {
                assert!(!summary.contains(false_claim), "{summary}");
            }
            project
                .run(&format!("--check {scope_flag}"))
                .assert_exit_code(0);
        }
        project.run("--check --local").assert_exit_code(0);
        assert!(project.has_path(paths::LAUNCHER) && project.has_path(paths::STASH_FILE));
        assert!(!project.has_path(LOCAL_DIRECTORY));
        assert!(
            !project
                .home
                .join(".hookboard")
                .join(paths::MANAGED_DIRECTORY)
                .exists()
        );
        assert_same_status(&project);
        assert_same_hooks_run(&project);
    }
}

#[test]
fn project_commands_mention_global_scope_until_it_is_upgraded() {
    let project = extract_fixture(PLAIN);
    for is_upgraded in [false, true] {
        for command in ["--apply", "status", "doctor"] {
            let output = project.run(command);
            let text = output.stdout + &output.stderr;
            assert_eq!(
                text.contains("hookboard --apply --global"),
                !is_upgraded,
                "{command}: {text}"
            );
        }
        project.run("--apply --global").assert_exit_code(0);
    }
}

#[test]
fn teardown_restores_original_files_before_and_after_upgrade() {
    for (variant, is_upgraded) in VARIANTS
        .into_iter()
        .flat_map(|variant| [(variant, false), (variant, true)])
    {
        let project = extract_fixture(variant);
        if is_upgraded {
            upgrade_all_scopes(&project);
        }
        project.run("teardown --apply").assert_exit_code(0);
        assert_original_files(&project);
        project.run("teardown --global --apply").assert_exit_code(0);
        let mut home_tree = read_directory_tree(&project.home);
        home_tree.retain(|path, _| !path.starts_with(".hookboard"));
        assert_eq!(
            home_tree,
            read_directory_tree(&get_archive_path(&project, "original/home"))
        );
    }
}

#[test]
fn teardown_of_one_agent_restores_its_files_and_keeps_the_others_hooks() {
    let project = extract_fixture(SPEC_KIT);
    project
        .assert_rejected("teardown --agent claude --apply")
        .assert_stderr_contains("hookboard --apply");
    upgrade_all_scopes(&project);
    project
        .run("teardown --agent claude --apply")
        .assert_exit_code(0);
    assert_eq!(
        read_directory_tree(&project.root.join(".claude")),
        read_directory_tree(&get_archive_path(&project, "original/project/.claude"))
    );
    assert!(call_entries(&project, &project.root, "codex", "forbidden-in-project").is_denied());
}

#[test]
fn disabling_fallback_leaves_no_generated_directory_and_nothing_untracked() {
    for (variant, is_upgraded) in [(SPEC_KIT, true), (PLAIN, true), (PLAIN, false)] {
        let project = extract_fixture(variant);
        if is_upgraded {
            project.apply_and_check("");
        }
        project.write_file(
            paths::HOOK_FILE,
            project.read_file(paths::HOOK_FILE) + "fallback: false\n",
        );
        upgrade_all_scopes(&project);
        project.commit_all();
        assert_same_hooks_run(&project);
        assert!(!project.has_path(paths::MANAGED_DIRECTORY));
        assert_eq!(project.has_path(".specify"), variant == SPEC_KIT);
        assert_eq!(project.run_git("status --porcelain"), "");
    }
}

#[test]
fn enable_restores_entry_from_legacy_stash() {
    for (name, scope_flag) in [
        ("project-stashed", ""),
        ("local-stashed", ""),
        ("global-stashed", "--global"),
    ] {
        let project = extract_fixture(PLAIN);
        let status = project
            .run(&format!("status --json {scope_flag}"))
            .parse_json();
        let mut hooks = status["hooks"].as_array().unwrap().iter();
        let id = &hooks.find(|hook| hook.to_string().contains(name)).unwrap()["id"];
        project
            .run(&format!("enable {id} --apply {scope_flag}"))
            .assert_exit_code(0);
        let mut files = read_all_files(&project);
        files.retain(|path, text| {
            path.ends_with(".json")
                && !path.contains("/routes/")
                && text.contains(&format!("echo {name}"))
        });
        let paths = Vec::from_iter(files.keys());
        assert!(
            paths.len() == 1 && paths[0].contains(".claude/settings"),
            "{paths:?}"
        );
    }
}

#[test]
fn upgrade_leaves_manifest_whose_format_older_programs_reject() {
    let project = extract_fixture(PLAIN);
    let path = ".specify/hookboard/record.json";
    let manifest: Value =
        serde_json::from_str(&project.apply_and_check("").read_file(path)).unwrap();
    assert_eq!(manifest["format"], 3);
    project.run("teardown --apply").assert_exit_code(0);
    assert!(!project.has_path(path));
}
