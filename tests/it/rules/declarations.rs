//! A declaration means what its author wrote, or it is rejected with its line.

use std::sync::Arc;

use hookboard::base::Error;
use hookboard::model::Hook;
use hookboard::sources::Project;
use hookboard::store::Snapshot;
use serde_json::json;

use crate::support::Sandbox;

/// Loads a hook whose `keys` start in line 3. Variants with CRLF and a byte order mark must give the same result.
#[track_caller]
fn load_hook(project: &Sandbox, keys: &str) -> Result<Arc<Hook>, Error> {
    let load = |text: &str| {
        let mut snapshot = Snapshot::new(&project.root);
        snapshot.stage_text("hookboard.yml", text);
        let loaded = Project::load(snapshot);
        match loaded.fatal_errors.first() {
            Some(error) => Err(error.clone()),
            None => Ok(loaded.iter_hooks().next().unwrap().clone()),
        }
    };
    let text = format!("hooks:\n  a:\n    {}\n", keys.replace('\n', "\n    "));
    let result = load(&text);
    assert_eq!(
        load(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
        result,
        "{keys}"
    );
    result
}

/// Asserts that each declaration, followed by `other_keys`, is rejected in its first line with the given cause.
#[track_caller]
fn assert_rejected(other_keys: &str, cases: &[(&str, &str)]) {
    let project = Sandbox::empty();
    let mut mismatches = Vec::new();
    for (keys, cause) in cases {
        let keys = keys.replace("ROOT", &project.root.to_string_lossy());
        match load_hook(&project, &format!("{keys}\n{other_keys}")) {
            Err(error)
                if error.line == Some(3) && error.cause.contains(cause) && error.hint.is_some() => {
            }
            Err(error) => mismatches.push(format!("{keys:?}: {error}")),
            Ok(_) => mismatches.push(format!("{keys:?} is accepted")),
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn text_that_yaml_would_change_is_rejected() {
    assert_rejected(
        "event: pre_tool_use",
        &[
            ("run: ! grep -q AKIA", "`!` as a tag"),
            ("run: !grep -q AKIA", "`!grep` as a tag"),
            ("run: &a ! grep -q AKIA", "as a tag"),
            ("run: !false", "as a tag"),
            ("run: &>/dev/null check", "as an anchor"),
            ("run: *.sh", "invalid YAML"),
            ("run: yes", "as a boolean"),
            ("run: Off", "as a boolean"),
            ("run: null", "no action"),
            ("run: # check", "no action"),
            ("run: [ -f a ]", "must be a string"),
            ("run: { a; b; }", "must be a string"),
            ("run: grep -q ' #TODO' a", "as a comment"),
            (r"run: echo a\ #b", "as a comment"),
            (r#"run: "grep '\bx'""#, "backspace"),
            ("run: cd web\n  npm test", "joins the lines"),
            ("run: >\n  lint\n  check", "joins the lines"),
            ("run: >-\n  lint \\\n  --all", "joins the lines"),
            ("run: 'lint\n  check'", "joins the lines"),
            (
                "run: |\n  #!/usr/bin/env python3\n  exit(1)",
                "would be ignored",
            ),
            ("deny: See issue #12", "as a comment"),
            ("deny: ! Stop", "as a tag"),
            ("deny: false", "is a boolean"),
            ("deny: [Stop]", "must be a string"),
            ("deny: ' '", "empty"),
        ],
    );
    assert_rejected(
        "",
        &[
            ("{deny: Stop, ask}", "at the comma"),
            ("{deny: Use pnpm, not npm.}", "at the comma"),
            ("{deny: a, ask: b}", "two actions"),
            ("{deny: a, run: b}", "two actions"),
            ("{deny: a, cwd: web}", "starts no process"),
            ("{ask: a, event: stop}", "no effect at stop"),
            (
                "{context: a, event: session_end}",
                "no effect at session_end",
            ),
            ("{run: a, text: b}", "`event` is missing"),
            ("{use: ruf}", "unknown preset"),
        ],
    );
}

#[test]
fn condition_that_can_never_hold_is_rejected() {
    assert_rejected(
        "deny: Stop.",
        &[
            (r"paths: src\*.py", "never match"),
            (r"paths: 'C:\app\a.py'", "never match"),
            ("paths: ROOT/src/*.py", "never match"),
            ("paths: /home/me/app/*.py", "never match"),
            ("paths: ~/.ssh/", "never match"),
            ("paths: $HOME/a", "never match"),
            ("paths: ../a", "never match"),
            ("paths: .", "never match"),
            ("paths: '*.py *.js'", "never match"),
            ("paths: '*.py|*.js'", "never match"),
            (r"paths: '.*\.py$'", "never match"),
            ("paths: [“*.py”]", "never match"),
            ("paths: ['*.py', '!*.py']", "never run"),
            ("paths: [src/, !a.py ]", "as a tag"),
            ("paths: []", "is empty"),
            ("text: ~", "as null"),
            ("matcher: !Read", "as a tag"),
            ("cwd: ! web", "as a tag"),
            ("paths:", "must be a string"),
            ("paths: a.py\nmatcher: WebFetch", "never match a call"),
            ("paths: a.py\nevent: user_prompt_submit", "no file paths"),
            ("commands: curl | sh", "never matches"),
            ("commands: Bash(git push:*)", "never match"),
            ("commands: ^npm", "never match"),
            ("commands: A=1 make", "never match"),
            ("commands: cd web", "never match"),
            ("commands: ['!a']", "never run"),
            ("commands: [a, !a b]", "as a tag"),
            ("commands: npm install\n  yarn add", "joins the lines"),
            ("commands: |\n  npm install\n  yarn add", "several lines"),
            ("commands: a\nmatcher: Edit", "never match a call"),
            ("commands: a\nevent: stop", "has no commands"),
            ("text: console.log(", "not a valid regular expression"),
            ("text: a(?!b)", "look-around"),
            ("text: /todo/i", "slashes"),
            ("text: [0-9]", "as a list"),
            (r#"text: "\bTODO""#, "backspace"),
            ("text: color #fff", "as a comment"),
            ("text: '!important'", "never run"),
            ("text: ''", "empty pattern"),
            ("text: a\nmatcher: Read", "never match a call"),
            ("text: a\nevent: stop", "has no text"),
            ("branches: origin/main", "never match"),
            ("branches: main master", "never match"),
            ("branches: release/.*", "never match"),
            ("branches: ^main$", "never match"),
            ("branches: ['!*']", "never run"),
        ],
    );
}

#[test]
fn evident_declaration_is_read_as_intended() {
    let project = Sandbox::empty();
    for (keys, expected) in [
        ("run: '! grep -q a'", "! grep -q a"),
        ("run: false", "false"),
        ("run: !!str yes", "yes"),
        ("run: &lint make lint # ! comment", "make lint"),
        ("run: echo $# a#b", "echo $# a#b"),
        ("run: 010", "010"),
        (
            "run: cargo test\n  --quiet &&\n  make",
            "cargo test --quiet && make",
        ),
        ("run: >\n  ruff check\n  src/a.py", "ruff check src/a.py"),
        ("deny: No", "deny: No"),
        ("deny: 1.10", "deny: 1.10"),
        ("deny: Use\n  pnpm. # comment", "deny: Use pnpm."),
    ] {
        let hook = load_hook(&project, &format!("{keys}\nevent: pre_tool_use")).unwrap();
        assert_eq!(hook.action.as_ref().unwrap().to_string(), expected);
    }
    for (keys, expected) in [
        ("paths: '*.py,*.js, *.{c,h}'", "paths *.py *.js *.{c,h}"),
        ("paths: ['!./gen/', ./home/a]", "paths /home/a !/gen/"),
        (
            r"paths: 'app/\[id\]/my page.ts'",
            r"paths app/\[id\]/my page.ts",
        ),
        (
            "commands: npm install, yarn add",
            "commands npm install, yarn add",
        ),
        ("commands: [yes, true]", "commands yes, true"),
        (
            "branches: [1.10, refs/heads/a, b|c]",
            "branches 1.10, a, b, c",
        ),
        ("branches: '!main'", "branches !main"),
        ("text: [TODO, 007]", "text TODO, 007"),
    ] {
        let hook = load_hook(&project, &format!("{keys}\ndeny: Stop.")).unwrap();
        assert_eq!(hook.describe_conditions().unwrap(), expected);
    }
}

#[test]
fn hook_that_can_never_fire_is_not_shown_as_on() {
    for (keys, expected_states) in [
        (
            "event: pre_tool_use, matcher: 'Bash(git push:*)', run: a",
            ["broken", "broken"],
        ),
        (
            "event: pre_tool_use, matcher: Bsah, run: a",
            ["broken", "broken"],
        ),
        (
            "event: pre_tool_use, matcher: ^MultiEdit$, run: a",
            ["on", "broken"],
        ),
        (
            "event: pre_tool_use, matcher: WebFetch, run: a",
            ["on", "unsupported"],
        ),
        (
            "event: session_start, matcher: start, run: a",
            ["broken", "broken"],
        ),
        ("event: pre_compact, context: a", ["on", "unsupported"]),
        (
            "event: pre_tool_use, matcher: mcp__a__b, run: a",
            ["on", "on"],
        ),
    ] {
        let project = Sandbox::repository();
        let text = format!("agents: [claude, codex]\nhooks:\n  a: {{{keys}}}\n");
        project
            .write_file("hookboard.yml", text)
            .run("--apply")
            .assert_exit_code(0);
        let [claude, codex] = expected_states;
        assert_eq!(
            project.get_hook_states("a"),
            json!({"claude": claude, "codex": codex}),
            "{keys}"
        );
    }
}
