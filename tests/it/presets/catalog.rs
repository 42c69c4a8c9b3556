//! Properties of all presets, their documentation, and which of them fit a repository.

use std::{env, fs};

use hookboard::base::hash::sha256_hex;
use hookboard::sources::presets::list_presets;
use serde_json::{Value, json};

use super::fixture::{HookFixture, assert_contains, assert_failure};
use crate::support::Sandbox;

const PAGE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/presets.md");

#[test]
fn all_presets_apply_together_on_every_agent() {
    let project = Sandbox::with_all_agents();
    let names = Vec::from_iter(list_presets().iter().map(|preset| preset.name.as_str()));
    project
        .run(&format!("add {} --apply", names.join(" ")))
        .assert_exit_code(0);
    for name in names {
        assert!(
            project
                .read_file("hookboard.yml")
                .contains(&format!("use: {name}\n")),
            "{name}"
        );
    }
    assert_eq!(
        project.run("--diff --json").parse_json()["changes"],
        json!([])
    );
}

#[test]
fn every_tool_preset_passes_denies_and_reports_a_missing_tool() {
    for preset in list_presets() {
        let command_line = preset
            .hook
            .get("run")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let Some((_, arguments)) = command_line.split_once("hookboard exec ") else {
            continue;
        };
        let (name, tool) = (&preset.name, arguments.split(' ').next().unwrap());
        let fixture = HookFixture::with_hooks(&format!("a: {{use: {name}}}"));
        for manifest in [
            "package.json",
            "tsconfig.json",
            "Cargo.toml",
            "go.mod",
            ".venv/pyvenv.cfg",
        ] {
            fixture
                .project
                .write_file(manifest, r#"{"scripts": {"test": "x"}}"#);
        }
        let files = ["a.py", "a.ts", "a.rs", "a.go", "a.sh"];
        let event = preset.hook["event"].as_str().unwrap();
        let trigger_hook = || match event {
            "post_tool_use" => fixture.edit_files(&files),
            "stop" => fixture.run_turn(&files),
            _ => fixture.send_payload("claude", event, json!({"source": "startup"})),
        };
        assert_failure(&trigger_hook(), &format!("`{tool}` is not installed"));

        fixture
            .install_stub("node", "")
            .install_stub("go", "")
            .install_stub(tool, "echo output");
        assert_eq!(trigger_hook(), Value::Null, "{name}");
        assert_eq!(fixture.take_calls().len(), 1, "{name}");

        let script = r#"case "$*" in *--version | "list -m") ;; *) echo finding; exit 1 ;; esac"#;
        fixture.install_stub(tool, script);
        let key = if event == "session_start" {
            "systemMessage"
        } else {
            "reason"
        };
        assert_contains(&trigger_hook()[key], "finding");
    }
}

/// A preset's keys must not change without a new revision, or `--check` would fail for some teammates.
#[test]
fn each_revision_has_fixed_keys() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/it/presets/revisions.txt"
    );
    let mut text = fs::read_to_string(path).unwrap();
    for preset in list_presets() {
        let prefix = format!("{} {} ", preset.name, preset.revision);
        let line = format!(
            "{prefix}{:.16}",
            sha256_hex(json!(preset.hook).to_string().as_bytes())
        );
        match text.lines().find(|recorded| recorded.starts_with(&prefix)) {
            Some(recorded) => assert_eq!(recorded, line, "increase the preset's `revision`"),
            None if env::var_os("UPDATE_DOCS").is_some() => {
                text += &format!("{line}\n");
                fs::write(path, &text).unwrap();
            }
            None => panic!("run with UPDATE_DOCS=1 to record `{line}`"),
        }
    }
}

#[test]
fn documented_preset_table_is_up_to_date() {
    let mut table = "| Preset | Event | Global | Description |\n|---|---|---|---|\n".to_owned();
    for preset in list_presets() {
        let (name, event) = (&preset.name, preset.hook["event"].as_str().unwrap());
        let global_mark = if preset.project_code.is_none() {
            "Yes"
        } else {
            "No"
        };
        table += &format!(
            "| `{name}` | `{event}` | {global_mark} | {} |\n",
            preset.description
        );
    }
    let page = fs::read_to_string(PAGE_PATH).unwrap();
    let start = page.find("| Preset |").unwrap();
    let documented_table = &page[start..=start + page[start..].find("\n\n").unwrap()];
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE_PATH, page.replacen(documented_table, &table, 1)).unwrap();
    } else {
        assert_eq!(documented_table, table, "run with UPDATE_DOCS=1");
    }
}

#[test]
fn documented_declarations_apply() {
    for rest in fs::read_to_string(PAGE_PATH)
        .unwrap()
        .split("```yaml\n")
        .skip(1)
    {
        let fixture = HookFixture::from_declarations(rest.split("```").next().unwrap(), false);
        assert!(
            fixture
                .project
                .read_file("hookboard.lock")
                .contains("hookboard exec")
        );
    }
}

#[test]
fn presets_that_fit_are_listed_first() {
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[], ""),
        (
            &[
                ("pyproject.toml", "[tool.ruff]"),
                ("tests/test_a.py", ""),
                ("uv.lock", ""),
                ("requirements.txt", ""),
            ],
            "ruff ruff-check pytest uv-install",
        ),
        (
            &[("pyproject.toml", "[tool.ruff]\n[tool.black]")],
            "black ruff-check",
        ),
        (
            &[
                (
                    "packages/web/package.json",
                    r#"{"devDependencies": {"vitest": "4"}}"#,
                ),
                ("packages/web/tsconfig.json", ""),
                ("pnpm-lock.yaml", ""),
            ],
            "tsc vitest pnpm-install",
        ),
        (
            &[("Cargo.toml", ""), ("ci/build.sh", "")],
            "rustfmt clippy cargo-test shellcheck",
        ),
        (
            &[("go.mod", ""), (".golangci.yml", "")],
            "gofmt golangci-lint go-test",
        ),
        (
            &[
                ("node_modules/a/tsconfig.json", ""),
                (".cache/go.mod", ""),
                (".ignore", "out"),
                ("out/Cargo.toml", ""),
            ],
            "",
        ),
    ];
    for (files, expected) in cases {
        let project = Sandbox::empty();
        for (path, content) in files {
            project.write_file(path, content);
        }
        let listing = project.run("presets --json").parse_json();
        let presets = listing["presets"].as_array().unwrap();
        let fitting = presets.iter().take_while(|preset| preset["fits"] == true);
        let names = Vec::from_iter(fitting.map(|preset| preset["name"].as_str().unwrap()));
        assert_eq!(names.join(" "), expected);
        assert_eq!(presets.len(), list_presets().len());
    }
}

#[test]
fn presets_for_the_repositorys_language_precede_the_rest() {
    let project = Sandbox::repository();
    project.write_file("main.go", "");
    let text = project
        .run("presets")
        .assert_stdout_contains("For this repository")
        .stdout;
    let offsets = ["git-context", "Others", "gofmt", "ruff"].map(|word| text.find(word).unwrap());
    assert!(offsets.is_sorted(), "{text}");
}
