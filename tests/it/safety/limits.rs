//! Tests that input over a limit is rejected with an error that names the limit, and other input is accepted.

use hookboard::base::limits::{
    MAX_FILE_BYTES, MAX_NESTING_DEPTH, MAX_TOML_TOKEN_COUNT, MAX_VALUE_COUNT,
};
use hookboard::store::paths::OVERRIDES;
use serde_json::json;

use super::*;

fn build_nested_array(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn apply_rejects_input_over_limit_and_names_limit() {
    let (deep_array, wide_array) = (
        build_nested_array(MAX_NESTING_DEPTH + 2),
        format!("[{}0]", "0,".repeat(MAX_VALUE_COUNT)),
    );
    let format_alias_level =
        |level: usize| format!("a{}: &a{} [*a{level}, *a{level}]\n", level + 1, level + 1);
    let alias_bomb =
        "a0: &a0 x\n".to_owned() + &(0..50).map(format_alias_level).collect::<String>();
    let cases = [
        (
            CLAUDE_SETTINGS,
            " ".repeat(MAX_FILE_BYTES + 1),
            "larger than the limit",
        ),
        (
            CLAUDE_SETTINGS,
            format!("{{\"a\": {deep_array}}}"),
            "nesting depth exceeds the limit",
        ),
        (
            CLAUDE_SETTINGS,
            format!("{{\"a\": {wide_array}}}"),
            "value count exceeds the limit",
        ),
        (
            CODEX_CONFIG,
            format!("a = {}", build_nested_array(100_000)),
            "nesting depth exceeds the limit",
        ),
        (
            CODEX_CONFIG,
            "a.".repeat(100_000) + "a = 1",
            "nesting depth exceeds the limit",
        ),
        (
            CODEX_CONFIG,
            format!("a = {wide_array}"),
            "value count exceeds the limit",
        ),
        (
            CODEX_CONFIG,
            "\n".repeat(MAX_TOML_TOKEN_COUNT + 1),
            "token count exceeds the limit",
        ),
        (
            OVERRIDES,
            format!("a: {deep_array}"),
            "nesting depth exceeds the limit",
        ),
        (
            OVERRIDES,
            format!("a:\n{}", "- ".repeat(100_000)),
            "nesting depth exceeds the limit",
        ),
        (OVERRIDES, alias_bomb, "alias expansion exceeds the limit"),
    ];
    for (file, text, expected_error) in cases {
        let project = create_project_with_extension(&["claude", "codex"]);
        project
            .write_file(file, text)
            .run("--apply")
            .assert_exit_code(2)
            .assert_stderr_contains(file)
            .assert_stderr_contains(expected_error);
        assert!(
            !project
                .root
                .join(hookboard::store::paths::MANAGED_DIRECTORY)
                .exists()
        );
    }
}

#[test]
fn apply_accepts_nesting_below_limit_and_punctuation_in_strings() {
    let project = create_project_with_extension(&["claude", "codex"]);
    let (deep_array, punctuation) = (
        build_nested_array(MAX_NESTING_DEPTH - 2),
        "[.".repeat(MAX_VALUE_COUNT),
    );
    project
        .write_file(CLAUDE_SETTINGS, format!("{{\"a\": {deep_array}}}"))
        .write_file(OVERRIDES, format!("a: {deep_array}"));
    project.write_file(
        CODEX_CONFIG,
        format!("a = {deep_array}\nb = '{punctuation}'"),
    );
    assert!(
        apply_changes(&project, &[])
            .unwrap()
            .has_routes(agents::find_by_name("codex").unwrap())
    );
}

#[test]
fn apply_replaces_thousand_specify_entries_with_one() {
    let format_command =
        |number| format!("python3 .specify/events.py speckit.guard.c{number} stop 60");
    let groups: Vec<_> = (0..1000)
        .map(|number| json!({"hooks": [{"command": format_command(number)}]}))
        .collect();
    let format_table = |number| {
        format!(
            "[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = '{}'\n\n",
            format_command(number)
        )
    };
    let project = create_project_with_extension(&["claude", "codex"]);
    project.write_file(
        CLAUDE_SETTINGS,
        json!({"hooks": {"Stop": groups}}).to_string(),
    );
    project.write_file(
        CODEX_CONFIG,
        (0..1000).map(format_table).collect::<String>(),
    );
    apply_changes(&project, &[]).unwrap();
    for agent in ["claude", "codex"] {
        let text = project.read_file(get_config_file(agent));
        let calls = text
            .lines()
            .flat_map(|line| line.split("command"))
            .filter(|part| part.contains(&format!("run {agent} stop")));
        assert!(!text.contains("events.py") && calls.count() == 1, "{text}");
    }
}
