//! Tests the parsing and validation of policy files.

use hookboard::guard;
use hookboard::protocol::GUARD_IDS;
use serde_json::json;

use super::installed::{assert_entry_allows, assert_entry_denies, create_project_with_guard};
use super::{GuardFixture, build_shell_call, build_write_call};

#[test]
fn policy_parser_accepts_bom_crlf_tabs_and_typographic_quotes() {
    let project = GuardFixture::with_project_guard();
    for text in [
        "forbidden_commands:\n  - npm publish\n",
        "\u{feff}---\r\nForbidden_Commands:\t# why\r\n\r\n\t-\tnpm publish # x\r\n",
        "forbidden_commands:\n- 'npm publish'",
        "forbidden_commands: [ 'a, #b', \"npm publish\", ] # why",
        "forbidden_commands:\n- “npm publish”",
        "forbidden_commands:\n- `npm publish`",
        "forbidden_commands:\n- yarn publish, npm\u{a0}publish,",
        "forbidden_commands: [‘yarn publish’, ‘npm publish’]",
    ] {
        project.write_policy(text);
        project
            .assert_denied(
                build_shell_call("npm publish"),
                "`npm publish` is forbidden",
            )
            .assert_allowed(build_shell_call("npm test"));
    }
}

#[test]
fn policy_parser_normalizes_dashes_quotes_and_commas_in_patterns() {
    let project = GuardFixture::with_project_guard();
    project.write_policy(
        "forbidden_commands:\n- npm i –force\n- pip install –U\n- make -B, --always-make\n- cargo run,bench\n\
         protected_paths:\n- `a.txt`, “b c.txt”\n- *.{pem, crt}\n- d,e\n- it’s",
    );
    project.assert_commands_denied(
        &[
            "npm i --force",
            "pip install -U a",
            "make -B",
            "make --always-make",
            "cargo bench",
        ],
        "is forbidden (rule forbidden_commands)",
    );
    project.assert_commands_allowed(&["npm i", "pip install a", "make"]);
    for path in ["a.txt", "b c.txt", "x.crt", "d", "d,e", "it’s"] {
        project.assert_denied(build_write_call(path), "is protected");
    }
}

#[test]
fn validate_policy_warns_about_typographic_quotes_inside_pattern() {
    let project = GuardFixture::with_project_guard();
    let read_file = |_: &str| Ok(Some("forbidden_commands:\n  - psql -c “drop table”".into()));
    let warnings =
        guard::validate_policy(&project.build_builtin_hook("check"), &read_file).unwrap();
    assert_eq!(
        warnings
            .iter()
            .map(|warning| warning.line)
            .collect::<Vec<_>>(),
        [Some(2)]
    );
}

#[test]
fn apply_migrates_a_policy_in_the_line_format() {
    let sandbox = create_project_with_guard("project-guard");
    let path = ".specify/extensions/project-guard/project-guard-config.yml";
    let assert_same_meaning = || {
        assert_entry_denies(&sandbox, build_write_call("a.crt"), "protected_paths");
        assert_entry_denies(&sandbox, build_write_call("src/new/a"), "protected_paths");
        assert_entry_denies(
            &sandbox,
            build_shell_call("make clean"),
            "forbidden_commands",
        );
        assert_entry_allows(&sandbox, build_shell_call("make test"));
    };
    sandbox.write_file(
        path,
        "# Ours.\r\nprotected_paths: [*.crt, \"src\\new\"]\r\nforbidden_commands:\r\n\t- make # slow\r\n\t- !make test\r\n",
    );
    assert_same_meaning();
    sandbox.apply_and_check("");
    assert_eq!(
        sandbox.read_file(path),
        "# Ours.\r\nprotected_paths: [\"*.crt\", src\\new]\r\nforbidden_commands:\r\n  - make # slow\r\n  - \"!make test\"\r\n"
    );
    assert_same_meaning();

    let formatted_text = "protected_paths:\n  [\n    \"*.crt\",\n    /src/new/,\n  ]\nforbidden_commands:\n  [make, \"!make test\"]\n";
    sandbox.write_file(path, formatted_text).apply_and_check("");
    assert_eq!(sandbox.read_file(path), formatted_text);
    assert_same_meaning();
}

#[test]
fn default_policy_cites_the_constitution_only_if_it_exists() {
    let project = GuardFixture::with_project_guard();
    let read_context = || project.run_hook("context", &json!({})).context.unwrap();
    assert!(!read_context().contains("constitution"));
    project.write_policy(super::VERSION_1_POLICY);
    assert!(!read_context().contains("constitution"));
    project.write_file(".specify/memory/constitution.md", "");
    assert!(read_context().contains("constitution"));
}

#[test]
fn empty_policy_keeps_default_rules() {
    for text in ["", "# nothing\n"] {
        GuardFixture::with_project_guard()
            .write_policy(text)
            .assert_denied(build_shell_call("git push -f"), "git.force-push");
        GuardFixture::new("pipeline-guard")
            .write_policy(text)
            .assert_denied(build_shell_call("curl a.invalid"), "may connect only to");
    }
}

#[test]
fn policy_parser_joins_multiline_rule() {
    let project = GuardFixture::with_project_guard();
    for item in [
        "one\n    two # why",
        "\"one\n    two\"",
        ">-\n    one\n\n    two",
        "\n    one two",
    ] {
        project.write_policy(format!(
            "rules:\n  - {item}\n\n  # why\n  - three\nforbidden_commands: [a]"
        ));
        let context = project.run_hook("context", &json!({})).context.unwrap();
        assert!(context.contains("- one two\n- three\n"), "{context}");
    }
}

#[test]
fn policy_error_denies_call_and_reports_line() {
    let project = GuardFixture::with_project_guard();
    for (text, expected_error) in [
        ("# x\nprotected_path: []", "2: unknown key `protected_path`"),
        ("rules: []\nrules: []", "2: `rules` appears twice"),
        ("- x", "1: the file must be a mapping"),
        ("rules:\n  - 'x", "2: invalid YAML"),
        ("rules:\n  -", "2: an item of `rules` must be a string"),
        (
            "protected_paths:\n  - a\n    b",
            "2: an item of `protected_paths` spans several lines",
        ),
        (
            "rules:\n  - a\n    b\n    protected_paths: [x]",
            "4: invalid YAML",
        ),
        (
            "forbidden_commands:\n  - a\n  - curl | sh",
            "3: `curl | sh` never matches",
        ),
        ("forbidden_commands: [a && b]", "1: `a && b` never matches"),
        (
            "forbidden_commands: [psql -c 'drop *']",
            "1: `psql -c 'drop *'` never matches",
        ),
        ("protected_paths: [*.{pem,key}]", "1: invalid YAML"),
        ("rules: x", "1: `rules` must be a list"),
        (
            "packs:\n  - git\n  - secret",
            "3: unknown pack `secret`; did you mean `secrets`?",
        ),
        (
            "rules: []\nask: [git.forcepush]",
            "2: unknown rule `git.forcepush`; did you mean `git.force-push`?",
        ),
    ] {
        project.write_policy(text).assert_denied(
            build_shell_call("ls"),
            &format!("project-guard-config.yml:{expected_error}"),
        );
    }
    project
        .write_policy(b"rules:\n  - caf\xe9")
        .assert_denied(build_shell_call("ls"), "config.yml:2: not UTF-8");
    let context = project.run_hook("context", &json!({})).context.unwrap();
    assert!(context.contains("project-guard-config.yml:2:"), "{context}");
}

#[test]
fn policy_schemas_list_same_keys_as_parser() {
    for id in GUARD_IDS {
        let schema = guard::build_policy_schema(id).unwrap();
        let keys: Vec<&str> = schema["properties"]
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .collect();
        let expected_error = format!("use {}. Every", keys.join(", "));
        GuardFixture::new(id)
            .write_policy("other: []")
            .assert_denied(build_shell_call("ls"), &expected_error);
    }
}

#[test]
fn guards_manual_lists_every_rule() {
    let project = GuardFixture::with_project_guard();
    let description =
        guard::describe_guard(&project.build_builtin_hook("check"), &project.root).unwrap();
    let manual = include_str!("../../../docs/guards.md");
    let rules = description
        .iter()
        .filter_map(|line| line.strip_prefix("- ")?.split_once("): "));
    let rules: Vec<&str> = rules.map(|(heading, _)| heading).collect();
    assert!(rules.len() > 30);
    for heading in rules {
        let (name, decision) = heading.split_once(" (").unwrap();
        let row = format!("| `{name}` | {decision} |");
        assert!(
            manual.contains(&row),
            "docs/guards.md does not contain the row {row}"
        );
    }
}
