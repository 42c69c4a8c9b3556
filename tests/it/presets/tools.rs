//! `hookboard exec`: which installation of a tool runs, where, and with which files.

use serde_json::{Value, json};

use super::fixture::{HookFixture, assert_contains, assert_failure};

const RUFF_ARGUMENTS: &str = "format --force-exclude --no-cache";

#[test]
fn nearest_installation_precedes_path() {
    let fixture = HookFixture::with_hooks("a: {use: ruff}");
    for (stub, expected) in [
        ("ruff", format!("~/bin/ruff {RUFF_ARGUMENTS} api/src/a.py")),
        (
            "venv/bin/ruff",
            format!("venv/bin/ruff {RUFF_ARGUMENTS} api/src/a.py"),
        ),
        (
            ".venv/bin/ruff",
            format!(".venv/bin/ruff {RUFF_ARGUMENTS} api/src/a.py"),
        ),
        (
            "api/.venv/bin/ruff",
            format!("api: api/.venv/bin/ruff {RUFF_ARGUMENTS} src/a.py"),
        ),
    ] {
        fixture.install_stub(stub, "").edit_files(&["api/src/a.py"]);
        assert_eq!(fixture.take_command_lines(), [expected]);
    }
}

#[test]
fn installation_above_the_repository_is_ignored() {
    let fixture = HookFixture::with_hooks("a: {use: eslint}");
    fixture.install_stub("../node_modules/.bin/eslint", "");
    assert_failure(&fixture.edit_files(&["a.js"]), "`eslint` is not installed");
}

#[test]
fn tool_runs_once_in_each_package_of_a_monorepo() {
    let fixture = HookFixture::with_hooks("a: {use: eslint}");
    fixture
        .project
        .write_file("eslint.config.js", "")
        .write_file("web/eslint.config.mjs", "");
    fixture.install_stub("node_modules/.bin/eslint", "");
    fixture.install_stub("web/node_modules/.bin/eslint", "echo no-undef; exit 1");
    let response = fixture.edit_files(&["web/src/a.js", "web/-b.js", "lib/c.js", "d.js"]);
    let expected = [
        "node_modules/.bin/eslint d.js lib/c.js",
        "web: web/node_modules/.bin/eslint ./-b.js src/a.js",
    ];
    assert_eq!(fixture.take_command_lines(), expected);
    assert_contains(&response["reason"], "no-undef\neslint ran in web.");
}

#[test]
fn checker_runs_only_in_changed_packages() {
    let fixture = HookFixture::with_hooks("a: {use: tsc}");
    for (package, config) in [
        ("a", "{}"),
        ("b", r#"{"files": [], "references": []}"#),
        ("c", "{}"),
    ] {
        fixture
            .project
            .write_file(&format!("{package}/tsconfig.json"), config);
    }
    fixture.install_stub("node_modules/.bin/tsc", "");
    assert_eq!(fixture.run_turn(&["README.md"]), Value::Null);
    assert_eq!(
        fixture.run_turn(&["a/src/x.ts", "a/y.ts", "b/z.ts"]),
        Value::Null
    );
    let expected = [
        "a: node_modules/.bin/tsc --noEmit",
        "b: node_modules/.bin/tsc --build --noEmit",
    ];
    assert_eq!(fixture.take_command_lines(), expected);
    assert_failure(
        &fixture.run_turn(&["scripts/x.ts"]),
        "there is no tsconfig.json",
    );
}

#[test]
fn checker_runs_in_the_package_of_a_deleted_file() {
    let fixture = HookFixture::with_hooks("a: {use: tsc}");
    fixture
        .project
        .write_file("web/tsconfig.json", "{}")
        .write_file("web/src/a.ts", "")
        .commit_all();
    fixture.install_stub("tsc", "");
    fixture.send_payload("codex", "user_prompt_submit", json!({"prompt": "go"}));
    std::fs::remove_dir_all(fixture.project.root.join("web/src")).unwrap();
    fixture.send_payload("codex", "stop", json!({}));
    assert_eq!(fixture.take_command_lines(), ["web: ~/bin/tsc --noEmit"]);
}

#[test]
fn linked_worktree_uses_main_installation_with_its_own_sources() {
    for worktree in ["../feature", ".claude/worktrees/feature"] {
        let mut fixture = HookFixture::with_hooks("a: {use: pytest}");
        let project = &fixture.project;
        project
            .write_file(".gitignore", ".venv\nworktrees\n")
            .write_file("api/pytest.ini", "")
            .commit_all();
        project.run_git(&format!("worktree add --quiet {worktree}"));
        let editable_path = project.root.join("api/src");
        project.write_file("api/.venv/pyvenv.cfg", "").write_file(
            "api/.venv/lib/python3.14/site-packages/api.pth",
            editable_path.to_str().unwrap(),
        );
        fixture.install_stub(
            "api/.venv/bin/pytest",
            r#"echo "$PWD imports $PYTHONPATH"; exit 1"#,
        );
        let package = dunce::canonicalize(project.root.join(worktree).join("api")).unwrap();
        fixture.working_directory = worktree.to_owned();
        let expected = format!("{0} imports {0}/src:{0}\n", package.display());
        assert_contains(&fixture.run_turn(&["api/src/a.py"])["reason"], &expected);
    }
}

#[test]
fn file_names_stay_text() {
    let fixture = HookFixture::with_hooks("a: {use: shellcheck, paths: '*'}");
    fixture.install_stub("shellcheck", "");
    for (name, expected) in [
        ("my file.sh", "my file.sh"),
        ("$(touch x);`id`'\".sh", "$(touch x);`id`'\".sh"),
        ("*.sh", "*.sh"),
        ("--files", "./--files"),
        ("--global", "./--global"),
        ("@list.sh", "./@list.sh"),
        ("übung.sh", "übung.sh"),
    ] {
        assert_eq!(fixture.edit_files(&[name]), Value::Null);
        assert_eq!(fixture.take_calls()[0].arguments[2..], [expected]);
    }
}

#[test]
fn tool_that_takes_files_does_not_run_without_any() {
    let fixture = HookFixture::with_hooks(
        r#"a: {event: stop, run: 'hookboard exec ruff --files "$@"; hookboard exec ruff --files deleted.py'}"#,
    );
    assert_eq!(fixture.install_stub("ruff", "").run_turn(&[]), Value::Null);
    assert_eq!(fixture.take_calls(), []);
}

#[test]
fn unusable_tool_is_a_failure() {
    let fixture = HookFixture::with_hooks("a: {use: rustfmt}");
    fixture.project.write_file("Cargo.toml", "");
    for (script, expected) in [
        (
            "echo \"error: 'cargo-fmt' is not installed\" >&2; exit 1",
            "'cargo-fmt' is not installed",
        ),
        ("exec missing-interpreter", "cannot run `cargo`"),
        ("kill -KILL $$", "cannot run `cargo`"),
    ] {
        assert_failure(
            &fixture.install_stub("cargo", script).edit_files(&["a.rs"]),
            expected,
        );
    }
}

#[test]
fn missing_tool_denies_if_the_hook_fails_closed() {
    let fixture = HookFixture::with_hooks("a: {use: mypy, on_failure: deny}");
    assert_contains(
        &fixture.run_turn(&["a.py"])["reason"],
        "`mypy` is not installed",
    );
}

#[test]
fn pytest_without_tests_passes() {
    let fixture = HookFixture::with_hooks("a: {use: pytest}");
    assert_eq!(
        fixture.install_stub("pytest", "exit 5").run_turn(&["a.py"]),
        Value::Null
    );
    assert_eq!(fixture.take_command_lines(), ["~/bin/pytest -q"]);
}

#[test]
fn tool_cannot_download_a_toolchain() {
    let fixture = HookFixture::with_hooks("a: {use: gofmt}");
    fixture.install_stub("gofmt", "echo $GOTOOLCHAIN $RUSTUP_AUTO_INSTALL $UV_PYTHON_DOWNLOADS $COREPACK_ENABLE_NETWORK; exit 1");
    assert_eq!(fixture.edit_files(&["a.go"])["reason"], "local 0 never 0");
}

#[test]
fn global_preset_never_runs_a_program_of_the_repository() {
    let fixture = HookFixture::from_declarations("hooks: {a: {use: ruff}}\n", true);
    // The fixture's `PATH` includes `bin` in the repository.
    for path in [".venv/bin/ruff", "node_modules/.bin/ruff", "bin/ruff"] {
        fixture.install_stub(path, "");
    }
    assert_failure(
        &fixture.edit_files(&["a.py"]),
        "`ruff` is not installed on PATH",
    );
    fixture.install_stub("ruff", "").edit_files(&["a.py"]);
    assert_eq!(
        fixture.take_command_lines(),
        [format!("~: ~/bin/ruff {RUFF_ARGUMENTS} a.py")]
    );
}

#[test]
fn exec_runs_only_inside_a_hook() {
    let fixture = HookFixture::with_hooks("a: {use: ruff}");
    fixture.install_stub(".venv/bin/ruff", "");
    fixture
        .project
        .run("exec ruff")
        .assert_exit_code(127)
        .assert_stderr_contains("only inside a hook");
    assert_eq!(fixture.take_calls(), []);
}
