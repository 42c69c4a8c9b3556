//! Tests that apply only inserts bytes and teardown restores the original, in any style of configuration file.

use hookboard::plan::PlanGoal;

use super::*;

/// `EVENT` is a placeholder for the agent's name of `pre_tool_use`, and `HOOK` for a user-defined hook.
const JSON_SAMPLES: &[&str] = &[
    "",
    "\n",
    " \n\n",
    "{}",
    "{}\n",
    "{ }\n",
    "{\t\r}",
    "{\n}\n",
    "{\n\n}",
    "\n\n  {}  \n\n",
    "// only a comment",
    "// only\n/* comments */\n",
    "{ /* inside */ }",
    "{ // inside\n}\n",
    "/* a */ {} // b",
    "{\"hooks\":{}}",
    "{\n  \"hooks\": {}\n}\n",
    "{\n  \"hooks\": { }\n}\n",
    "{\n  \"hooks\": {\n  }\n}\n",
    "{\n  \"hooks\": {\n    // none yet\n  }\n}\n",
    "{\n  \"hooks\": {\n    \"EVENT\": []\n  }\n}\n",
    "{\n  \"hooks\": {\n    \"EVENT\": [ /* none */ ]\n  }\n}\n",
    "{\n  \"hooks\": {\"EVENT\": [HOOK]},\n  \"hooks\": {}\n}\n",
    "{\n  \"hooks\": {\n    \"EVENT\": [],\n    \"EVENT\": [HOOK]\n  }\n}\n",
    "{\n\t\"hooks\": {\n\t\t\"EVENT\": [\n\t\t\tHOOK\n\t\t]\n\t}\n}",
    "{\"a\":1.50,\"b\":1e3,\"c\":\"\\u00e9\\/\",\"hooks\":{\"EVENT\":[HOOK]}}",
    "{\n  \"hooks\": {\n    \"EVENT\": [\n      HOOK,\n    ],\n  },\n}\n",
    "{\"a\": 1,}",
    "{\"a\": 1\u{feff},}",
    "{\n  \"a\": 1 // why\n}\n",
    "{\n  \"a\": 1 /* why */ , // so\n  // last\n\n}\n",
    "{ \"a\": 1 // why\n}\n",
    "{\n  \"a\": 1}\n",
    "{ \"a\": 1\n, \"b\": 2\n}\n",
    "{\n    \"a\": 1   \n}\n",
    "{\n  \"version\": 1,\n  \"big\": 123456789012345678901234567890, \"huge\": 1e999\n}\n",
    "{\n  \"note\": \"// not /* a comment\", \"h\\u006foks\": {}\n}\n",
];

const CODEX_TOML_SAMPLES: &[&str] = &[
    "",
    "\n",
    "# only a comment",
    "# only\n\n# comments\n\n\n",
    "model = \"o\"",
    "model   =  'o'  # why\n",
    "[hooks]\n",
    "[hooks] # none yet",
    "hooks = {}\n",
    "hooks = { }\n",
    "hooks = { Stop = [] }\n",
    "hooks = { Stop = [{ hooks = [{ type = \"command\", command = \"mine\" }] }] } # why\n",
    "hooks = { state.a = 1 }\n",
    "hooks.Stop = []\nmodel = \"o\"\nhooks.state.a = 1\n",
    "[hooks]\nStop = [\n  { hooks = [{ type = \"command\", command = \"mine\" }] }, # why\n]\n\n[tui]\na = 0x10\n",
    "[hooks]\nStop = [\n  { hooks = [] } # why\n]\nPreToolUse = [\n]\n",
    "[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = \"mine\"\n\n[tui]\na = 1_000\n# last\n",
    "[[ \"hooks\" . 'Stop' ]]\n\tmatcher = \"\"\n\thooks = [{ command = \"mine\" }]\n",
    "[hooks.state.\"/a/config.toml:stop:0:0\"]\ntrusted_hash = \"x\"\n",
    "text = \"\"\"\n[[hooks.Stop]]\n# hookboard: no\n\"\"\"\nwhen = 1979-05-27T07:32:00Z\nodd = nan",
];

const VIBE_TOML_SAMPLES: &[&str] = &[
    "",
    "# only a comment",
    "hooks = []\n",
    "hooks = [ ] # none\n",
    "hooks = [\n  { name = \"mine\", type = \"pre_tool\", command = \"mine\" },\n]\n",
    "[[hooks]]\nname = \"mine\"\ntype = \"pre_tool\"\ncommand = \"mine\"",
    "[[hooks]]\n  name = \"mine\"\n\n[other]\na = 1\n\n",
];

/// Returns the number of entries in `text`, a configuration file of `agent`, whose command contains `call`.
pub(super) fn count_entries_calling(text: &str, agent: &str, call: &str) -> usize {
    let agent = agents::find_by_name(agent).unwrap();
    let document =
        hookboard::edit::Document::parse(agent.config_file, text, agent.file_format().unwrap())
            .unwrap();
    let found = hookboard::sources::entries::find_entries(agent, &document.root, agent.hooks_key);
    let commands = found.iter().filter_map(|found| found.get_command(agent));
    commands.filter(|command| command.contains(call)).count()
}

fn assert_round_trip(agent: &str, texts: Vec<String>) {
    let file = get_config_file(agent);
    check_all_cases(texts, |text| {
        let project = create_project_with_extension(&[agent]);
        let before = project.write_file(file, text).read_tree();
        apply_changes(&project, &[]).unwrap();
        let applied = project.read_file(file);
        assert!(
            has_only_insertions(text, &applied),
            "{text:?} became {applied:?}"
        );
        let call = format!("run {agent} pre_tool_use");
        assert_eq!(
            count_entries_calling(&applied, agent, &call),
            1,
            "{applied}"
        );
        assert!(
            !text.contains("\r\n") || !applied.replace("\r\n", "").contains('\n'),
            "{applied:?}"
        );
        assert!(
            apply_changes(&project, &[]).unwrap().is_empty(),
            "{applied}"
        );
        apply_goal(&project, PlanGoal::Teardown).unwrap();
        assert_eq!(&project.read_file(file), text);
        assert_eq!(project.read_tree(), before);
    });
}

fn build_json_samples(event: &str, hook: &str) -> Vec<String> {
    with_windows_variants(JSON_SAMPLES)
        .iter()
        .map(|text| text.replace("EVENT", event).replace("HOOK", hook))
        .collect()
}

const USER_GROUP: &str =
    r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}"#;

#[test]
fn teardown_restores_grouped_json() {
    assert_round_trip("claude", build_json_samples("PreToolUse", USER_GROUP));
}

#[test]
fn teardown_restores_flat_json() {
    assert_round_trip(
        "cursor-agent",
        build_json_samples("preToolUse", r#"{"command": "mine"}"#),
    );
}

#[test]
fn teardown_restores_json_with_top_level_events() {
    let mut texts = build_json_samples("PreToolUse", USER_GROUP);
    texts.retain(|text| !text.contains("EVENT") && !text.contains("oks\""));
    texts.extend(with_windows_variants(&[
        "{\"PreToolUse\": []}",
        &format!("{{\n  \"PreToolUse\": [\n    {USER_GROUP}\n  ]\n}}\n"),
    ]));
    assert_round_trip("devin", texts);
}

#[test]
fn teardown_restores_grouped_toml() {
    assert_round_trip("codex", with_windows_variants(CODEX_TOML_SAMPLES));
}

#[test]
fn teardown_restores_toml_hook_list() {
    assert_round_trip("vibe", with_windows_variants(VIBE_TOML_SAMPLES));
}

#[test]
fn apply_uses_existing_indentation() {
    for indent_unit in ["\t", "    ", "  "] {
        let project = create_project_with_extension(&["claude"]);
        project.write_file(CLAUDE_SETTINGS, format!("{{\n{indent_unit}\"a\": 1\n}}\n"));
        apply_changes(&project, &[]).unwrap();
        assert!(project.read_file(CLAUDE_SETTINGS).contains(&format!(
            ",\n{indent_unit}\"hooks\": {{\n{indent_unit}{indent_unit}\"PreToolUse\": [\n"
        )));
    }
}

#[test]
fn teardown_keeps_preexisting_empty_directory() {
    let project = create_project_with_extension(&["claude", "copilot"]);
    [".claude", ".github"]
        .iter()
        .for_each(|directory| std::fs::create_dir(project.root.join(directory)).unwrap());
    let before = project.read_tree();
    apply_changes(&project, &[]).unwrap();
    apply_goal(&project, PlanGoal::Teardown).unwrap();
    assert_eq!(project.read_tree(), before);
}

#[test]
fn teardown_restores_files_without_local_directory() {
    let project = create_project_with_extension(&["claude", "codex"]);
    let before = project
        .write_file(
            CLAUDE_SETTINGS,
            "{\n  \"hooks\": {\n    \"Stop\": []\n  }\n}\n",
        )
        .read_tree();
    apply_changes(&project, &[]).unwrap();
    std::fs::remove_dir_all(
        hookboard::base::location::ProjectLocation::new(&project.root).worktree_directory,
    )
    .unwrap();
    apply_goal(&project, PlanGoal::Teardown).unwrap();
    assert_eq!(project.read_tree(), before);
}

#[test]
fn apply_reports_line_of_invalid_file_and_writes_nothing() {
    let cases: [(&str, &[u8], &str); 14] = [
        (
            CLAUDE_SETTINGS,
            b"```json\n{}\n```\n",
            "remove the surrounding ``` lines",
        ),
        (CODEX_CONFIG, "a =\u{a0}1\n".as_bytes(), "no-break space"),
        (
            CLAUDE_SETTINGS,
            b"{\n  \"a\": 1,\n  \"hooks\": {",
            "settings.json:3",
        ),
        (
            CLAUDE_SETTINGS,
            b"{\n  \"a\": 1\n  \"b\": 2\n}",
            "settings.json:2",
        ),
        (CLAUDE_SETTINGS, b"{\n<<<<<<< HEAD\n}", "settings.json:2"),
        (CLAUDE_SETTINGS, b"\n[]", "settings.json:2"),
        (CLAUDE_SETTINGS, b"{\n\"hooks\": []}", "settings.json:2"),
        (
            CLAUDE_SETTINGS,
            b"{\"hooks\": {\n\"Stop\": {}}}",
            "settings.json:2",
        ),
        (
            CLAUDE_SETTINGS,
            b"{\n\"a\": \"caf\xe9\"}",
            "settings.json:2",
        ),
        (CODEX_CONFIG, b"a = 1\na = 2\n", "config.toml:2"),
        (CODEX_CONFIG, b"\n[hooks.Stop]\na = 1\n", "config.toml:2"),
        (
            ".specify/integration-events.yml",
            b"integrations:\n  claude: [\n",
            "integration-events.yml:",
        ),
        (
            ".specify/extensions/.registry",
            b"{\n\"extensions\": [",
            ".registry:2",
        ),
        (
            ".specify/extensions/guard/extension.yml",
            b"a: 1\nb: *c\n",
            "extension.yml:2: invalid YAML: while parsing",
        ),
    ];
    check_all_cases(cases, |(file, bytes, expected_error)| {
        let project = create_project_with_extension(&["claude", "codex", "gemini"]);
        let before = project.write_file(file, bytes).read_tree();
        project
            .run("--apply")
            .assert_exit_code(2)
            .assert_stderr_contains(expected_error)
            .assert_stderr_contains("Nothing was written");
        assert_eq!(project.read_tree(), before);
        assert!(
            !project
                .root
                .join(hookboard::store::paths::MANAGED_DIRECTORY)
                .exists()
        );
    });
}
