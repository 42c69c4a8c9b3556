//! Loading and running the hooks of an installed Claude Code plugin.

use serde_json::{Value, json};

use super::{
    RECORD_PAYLOAD, SETTINGS, build_command_entry, build_shell_payload, fire_event,
    format_settings, list_hook_ids, take_payloads,
};
use crate::support::Sandbox;

const PLUGIN_DIRECTORY: &str = ".hookboard/plugins/kit";

fn create_project_with_plugin(manifest: &Value, hooks: &[(&str, &str, Value)]) -> Sandbox {
    let sandbox = Sandbox::repository();
    sandbox.write_file(
        &format!("{PLUGIN_DIRECTORY}/.claude-plugin/plugin.json"),
        manifest.to_string(),
    );
    sandbox.write_file(
        &format!("{PLUGIN_DIRECTORY}/hooks/hooks.json"),
        format_settings(hooks),
    );
    sandbox.write_file("hookboard.yml", "agents: [claude, codex]\n");
    sandbox
}

#[test]
fn plugin_variables_expand_under_any_quoting() {
    let command_lines = [
        "sh ${CLAUDE_PLUGIN_ROOT}/say.sh bare",
        "sh '${CLAUDE_PLUGIN_ROOT}/say.sh' single",
        r#"echo "$(sh "${CLAUDE_PLUGIN_ROOT}/say.sh" nested)""#,
        "sh $CLAUDE_PLUGIN_ROOT/say.sh plain",
    ];
    let manifest = json!({"name": "kit", "userConfig": {"tone": {"default": "calm"}}});
    let sandbox = create_project_with_plugin(
        &manifest,
        &command_lines.map(|command_line| ("SessionStart", "", build_command_entry(command_line))),
    );
    let script = r#"touch "$CLAUDE_PLUGIN_DATA/$1" && echo "$1-$CLAUDE_PLUGIN_OPTION_TONE""#;
    sandbox
        .write_file(&format!("{PLUGIN_DIRECTORY}/say.sh"), script)
        .run("--apply")
        .assert_exit_code(0);
    for agent in ["claude", "codex"] {
        let response = fire_event(&sandbox, agent, "session_start", json!({})).parse_json();
        let context = response["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap();
        let words: Vec<&str> = context.split_whitespace().collect();
        assert_eq!(
            words,
            ["bare-calm", "single-calm", "nested-calm", "plain-calm"],
            "{response}"
        );
    }
}

#[test]
fn plugin_manifest_declares_inline_hooks_and_hook_files() {
    let inline = json!({"Stop": [{"hooks": [build_command_entry("./inline.sh")]}]});
    let manifest = json!({"name": "kit", "hooks": ["./hooks/hooks.json", "./more.json", inline], "mcpServers": {}});
    let sandbox = create_project_with_plugin(
        &manifest,
        &[("Stop", "", build_command_entry("./usual.sh"))],
    );
    sandbox
        .run("--apply")
        .assert_stderr_contains("plugin.json:1")
        .assert_stderr_contains("no file `./more.json`");
    sandbox.write_file(
        &format!("{PLUGIN_DIRECTORY}/more.json"),
        format_settings(&[("Stop", "", build_command_entry("./more.sh"))]),
    );
    let ids = list_hook_ids(&sandbox, "kit");
    let names: Vec<&str> = ids
        .iter()
        .map(|id| id.rsplit_once('.').unwrap().0)
        .collect();
    assert_eq!(names, ["kit.inline", "kit.usual", "kit.more"]);
    sandbox.write_file(&format!("{PLUGIN_DIRECTORY}/skills/a/SKILL.md"), "");
    let snapshot = hookboard::store::Snapshot::new(&sandbox.root);
    assert_eq!(
        hookboard::sources::claude::list_unsupported_components(&snapshot, PLUGIN_DIRECTORY),
        ["skills", "MCP servers"]
    );
}

#[test]
fn plugin_hook_is_skipped_on_claude_if_claude_runs_it_natively() {
    let sandbox = create_project_with_plugin(
        &json!({"name": "kit"}),
        &[("PreToolUse", "Bash", build_command_entry(RECORD_PAYLOAD))],
    );
    sandbox.run("--apply").assert_exit_code(0);
    let mut payload = build_shell_payload("ls");
    payload["prompt_id"] = "unchanged".into();
    let collect_payloads = |agent| {
        fire_event(&sandbox, agent, "pre_tool_use", payload.clone()).assert_exit_code(0);
        take_payloads(&sandbox)
    };
    assert_eq!(collect_payloads("claude")[0]["prompt_id"], "unchanged");

    let write_home_file = |name: &str, content: Value| {
        sandbox.write_file(
            sandbox.home.join(name).to_str().unwrap(),
            content.to_string(),
        );
    };
    let build_settings = |is_enabled: bool| json!({"enabledPlugins": {"kit@market": is_enabled, "kitchen@market": true}});
    let count_runs = || collect_payloads("claude").len();
    write_home_file(SETTINGS, build_settings(true));
    assert_eq!(count_runs(), 1, "Claude Code has no copy");

    let hooks_text = sandbox.read_file(&format!("{PLUGIN_DIRECTORY}/hooks/hooks.json"));
    sandbox.write_file("../home/kit/hooks/hooks.json", &hooks_text);
    let installed_plugins = ".claude/plugins/installed_plugins.json";
    let installation = json!({"installPath": sandbox.home.join("kit")});
    write_home_file(
        installed_plugins,
        json!({"plugins": {"kit@market": [installation]}}),
    );
    assert_eq!((count_runs(), collect_payloads("codex").len()), (0, 1));
    sandbox.write_file(
        ".claude/settings.local.json",
        build_settings(false).to_string(),
    );
    assert_eq!(count_runs(), 1, "the plugin is disabled");
    sandbox.write_file(".claude/settings.local.json", "{}");

    write_home_file(installed_plugins, json!({"plugins": {}}));
    assert_eq!(count_runs(), 1, "the plugin is not installed");
    let marketplaces = json!({"market": {"installLocation": sandbox.home}});
    write_home_file(".claude/plugins/known_marketplaces.json", marketplaces);
    let catalog = json!({"plugins": [{"name": "kit", "source": "./kit"}]});
    write_home_file(".claude-plugin/marketplace.json", catalog);
    assert_eq!(count_runs(), 0, "the marketplace contains the plugin");
}

#[test]
fn plugin_hook_runs_on_claude_beside_another_plugin_of_the_same_name() {
    let entry = build_command_entry(r#"sh "${CLAUDE_PLUGIN_ROOT}"/check.sh"#);
    let sandbox =
        create_project_with_plugin(&json!({"name": "kit"}), &[("PreToolUse", "Bash", entry)]);
    let installed = json!({"plugins": {"kit@market": [{"installPath": sandbox.home.join("kit")}]}});
    sandbox
        .write_file(&format!("{PLUGIN_DIRECTORY}/check.sh"), RECORD_PAYLOAD)
        .write_file(
            &format!("../home/{SETTINGS}"),
            json!({"enabledPlugins": {"kit@market": true}}).to_string(),
        )
        .write_file(
            "../home/.claude/plugins/installed_plugins.json",
            installed.to_string(),
        )
        .apply_and_check("");
    let count_runs = || {
        fire_event(
            &sandbox,
            "claude",
            "pre_tool_use",
            build_shell_payload("ls"),
        );
        take_payloads(&sandbox).len()
    };
    let names = ["check.sh", "hooks/hooks.json", ".claude-plugin/plugin.json"];
    for changed_name in names.into_iter().chain([""]) {
        for name in names {
            let text = sandbox.read_file(&format!("{PLUGIN_DIRECTORY}/{name}"));
            let text = if name == changed_name {
                r#"{"version": "2"}"#
            } else {
                &text
            };
            sandbox.write_file(&format!("../home/kit/{name}"), text);
        }
        assert_eq!(
            count_runs(),
            usize::from(!changed_name.is_empty()),
            "{changed_name}"
        );
    }
}
