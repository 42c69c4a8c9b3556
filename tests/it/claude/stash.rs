//! Disabling a user-defined hook stashes its entry; enabling it restores the entry.

use hookboard::sources::Project;
use hookboard::staging::Change;
use hookboard::store::Snapshot;
use serde_json::Value;

use super::{SETTINGS, build_command_entry, create_shared_project, format_settings, list_hook_ids};
use crate::support::Sandbox;

const NESTED_JSON: &str = r#"{
	"model": "x",
	"hooks": {
		"PreToolUse": [
			{ "matcher": "Bash", "hooks": [ {"type":"command","command":"./a.sh"},{"command": "./b.sh \u00e9", "type": "command", "timeout": 1.50},
				{ "type": "command", "command": "./c.sh" } ] },
			{
				"matcher": "Bash",
				"hooks": [
					{
						"type": "command",
						"command": "./d.sh"
					}
				]
			}
		]
	}
}"#;
const COMMENTED_JSON: &str = r#"{"hooks": {"BeforeTool": [{"hooks": [
  // first
  {"type": "command", "command": "./a.sh"}, // about a
  /* second */ {"type": "command", "command": "./b.sh"},
]}, {"hooks": [{"type": "command", "command": "./c.sh"},]}, {"hooks": [{"type": "command", "command": "./d.sh"}]}]}}
"#;
const FLAT_JSON: &str = r#"{"version": 1, "hooks": {"stop": [{"command": "./a.sh"}, {"command": "./b.sh"}, {"command": "./c.sh"}],
 "afterFileEdit": [ {"command": "./d.sh"} ]}}
"#;
const NESTED_TOML: &str = r#"model = "x"

[[hooks.PreToolUse]]
matcher = "Bash"

# Why a.
[[hooks.PreToolUse.hooks]]
type = "command"
command = './a.sh'  # quick

  [[hooks.PreToolUse.hooks]]
  type = "command"
  command = """
./b.sh"""

[[hooks.Stop]]
hooks = [{ type = "command", command = "./c.sh" }, { type = "command", command = "./d.sh" }]

[tui]
theme = "dark"
"#;
const FLAT_TOML: &str = "[[hooks]]\nname = \"a\"\ntype = \"pre_tool\"\ncommand = \"./a.sh\"\n[[hooks]]\nname = \"b\"\ntype = \"pre_tool\"\ncommand = \"./b.sh\"\n\n[[hooks]]\nname = \"c\"\ntype = \"post_tool\"\ncommand = \"./c.sh\"\n\n[[hooks]]\nname = \"d\"\ntype = \"post_agent\"\ncommand = \"./d.sh\"";
const CONFIG_FILES: [(&str, &str); 5] = [
    (SETTINGS, NESTED_JSON),
    (".gemini/settings.json", COMMENTED_JSON),
    (".cursor/hooks.json", FLAT_JSON),
    (".codex/config.toml", NESTED_TOML),
    (".vibe/hooks.toml", FLAT_TOML),
];

fn set_hook_enabled(project: &Project, id: &str, enabled: bool) -> Project {
    let id = id.to_owned();
    project
        .with_changes(&[Change::SetHookEnabled { id, enabled }])
        .unwrap()
}

fn read_staged_text(project: &Project, path: &str) -> String {
    let content = project.snapshot.read_file(path).unwrap().unwrap();
    content.to_text(path).unwrap().to_owned()
}

#[test]
fn disable_and_enable_round_trip_in_any_order() {
    let mut random = fastrand::Rng::with_seed(14);
    for (path, lf_text) in CONFIG_FILES {
        for original in [
            lf_text.to_owned(),
            format!("\u{feff}{}", lf_text.replace('\n', "\r\n")),
        ] {
            let sandbox = Sandbox::repository();
            let ids = list_hook_ids(sandbox.write_file(path, &original), path);
            assert_eq!(ids.len(), 4, "{path}");
            let mut project = Project::load(Snapshot::new(&sandbox.root));
            let mut enabled_flags = [true; 4];
            for _ in 0..60 {
                let index = random.usize(..4);
                enabled_flags[index] = !enabled_flags[index];
                project = set_hook_enabled(&project, &ids[index], enabled_flags[index]);
                let current_text = read_staged_text(&project, path);
                let hooks = project.find_group(path).unwrap().hooks();
                let listed: Vec<_> = hooks.iter().map(|hook| (&hook.id, hook.enabled)).collect();
                assert_eq!(
                    listed,
                    ids.iter().zip(enabled_flags).collect::<Vec<_>>(),
                    "{current_text}"
                );
                let present = ["./a.sh", "./b.sh", "./c.sh", "./d.sh"]
                    .map(|command_line| current_text.contains(command_line));
                assert_eq!(present, enabled_flags, "{current_text}");
                assert!(
                    enabled_flags.contains(&false) || current_text == original,
                    "{current_text}"
                );
            }
        }
    }
}

#[test]
fn teardown_and_undo_restore_stashed_entries() {
    for restore_command in ["teardown --apply", "undo --apply"] {
        let sandbox = Sandbox::repository();
        let before = sandbox.write_file(SETTINGS, NESTED_JSON).read_tree();
        sandbox
            .run(&format!("disable {SETTINGS} --apply"))
            .assert_exit_code(0);
        assert!(!sandbox.read_file(SETTINGS).contains(".sh"));
        sandbox.run(restore_command).assert_exit_code(0);
        assert_eq!(sandbox.read_file(SETTINGS), NESTED_JSON);
        assert!(
            sandbox
                .read_tree()
                .keys()
                .all(|path| before.contains_key(path) || path.ends_with('/'))
        );
    }
}

#[test]
fn enable_restores_entry_in_fresh_clone_after_unrelated_edits() {
    let sandbox = Sandbox::repository();
    let id = list_hook_ids(sandbox.write_file(SETTINGS, NESTED_JSON), SETTINGS).remove(1);
    sandbox
        .run(&format!("disable {id} --apply"))
        .assert_exit_code(0);
    let new_group = r#""PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "./new.sh"}]},"#;
    let edit_settings = |text: &str| {
        text.replace(r#""PreToolUse": ["#, new_group)
            .replace("\"x\"", "\"other\"")
    };
    sandbox
        .write_file(SETTINGS, edit_settings(&sandbox.read_file(SETTINGS)))
        .commit_all();
    let clone = Sandbox::empty();
    clone.run_git(&format!(
        "clone --quiet --config core.autocrlf=true '{}' .",
        sandbox.root.display()
    ));
    clone
        .run(&format!("enable {id} --apply"))
        .assert_exit_code(0);
    assert_eq!(
        clone.read_file(SETTINGS),
        edit_settings(NESTED_JSON).replace('\n', "\r\n")
    );
}

#[test]
fn enable_restores_entry_once_after_file_is_deleted_or_reverted() {
    for (path, original) in CONFIG_FILES {
        let sandbox = Sandbox::repository();
        let ids = list_hook_ids(sandbox.write_file(path, original), path);
        let stashed =
            set_hook_enabled(&Project::load(Snapshot::new(&sandbox.root)), &ids[0], false);
        for (replacement, hook_count) in [(None, 1), (Some(original), 4)] {
            let mut snapshot = stashed.snapshot.clone();
            match replacement {
                Some(text) => snapshot.stage_text(path, text),
                None => snapshot.stage_deletion(path),
            }
            let project = set_hook_enabled(&Project::load(snapshot), &ids[0], true);
            let hooks = project.find_group(path).unwrap().hooks();
            assert_eq!(
                (hooks.len(), &hooks[0].id, hooks[0].enabled),
                (hook_count, &ids[0], true)
            );
            assert_eq!(
                read_staged_text(&project, path).matches("./a.sh").count(),
                1
            );
        }
    }
}

#[test]
fn disable_preserves_indices_of_later_codex_entries() {
    let sandbox = Sandbox::repository();
    let path = ".codex/hooks.json";
    let ids = list_hook_ids(
        sandbox.write_file(path, NESTED_JSON.replace("\"model\": \"x\",", "")),
        path,
    );
    let project = Project::load(Snapshot::new(&sandbox.root));
    let parse_after_disable = |id: &str| {
        serde_json::from_str::<Value>(&read_staged_text(
            &set_hook_enabled(&project, id, false),
            path,
        ))
        .unwrap()
    };
    assert_eq!(
        parse_after_disable(&ids[0])["hooks"]["PreToolUse"][0]["hooks"][2]["command"],
        "./c.sh"
    );
    assert_eq!(
        parse_after_disable(&ids[2])["hooks"]["PreToolUse"][1]["hooks"][0]["command"],
        "./d.sh"
    );
}

#[test]
fn disable_keeps_entry_of_ignored_file_out_of_git() {
    for path in [".claude/settings.local.json", ".codex/hooks.json"] {
        let sandbox = Sandbox::repository();
        sandbox
            .write_file(".gitignore", format!("/{path}\n"))
            .commit_all();
        let original =
            format_settings(&[("Stop", "", build_command_entry("notify --token secret"))]);
        let id = list_hook_ids(sandbox.write_file(path, &original), path).remove(0);
        sandbox
            .run(&format!("disable {id} --apply"))
            .assert_exit_code(0);
        assert!(!sandbox.read_file(path).contains("secret"));
        assert_eq!(sandbox.run_git("status --porcelain"), "");
        sandbox.run("teardown --apply").assert_exit_code(0);
        assert_eq!(sandbox.read_file(path), original);
    }
}

#[test]
fn disable_stashes_entire_plugin_file() {
    let sandbox = Sandbox::repository();
    let path = ".opencode/plugin/notify.ts";
    let id = list_hook_ids(sandbox.write_file(path, "export default {}\r\n"), path).remove(0);
    sandbox
        .run(&format!("disable {id} --apply"))
        .assert_exit_code(0);
    assert!(!sandbox.root.join(path).exists());
    sandbox
        .run(&format!("enable {id} --apply"))
        .assert_exit_code(0);
    assert_eq!(sandbox.read_file(path), "export default {}\r\n");
}

#[test]
fn shared_hook_is_disabled_on_all_agents_and_restored_without_managed_keys() {
    let hooks = [
        ("Stop", "", build_command_entry("./a.sh")),
        ("Stop", "", build_command_entry("./b.sh")),
    ];
    let sandbox = create_shared_project("claude, codex, copilot", &hooks);
    let id = list_hook_ids(&sandbox, SETTINGS).remove(0);
    sandbox
        .run(&format!("disable {id} --apply"))
        .assert_exit_code(0);
    for agent in ["claude", "codex", "copilot"] {
        assert_eq!(sandbox.get_hook_states(&id)[agent], "off");
    }
    assert!(!sandbox.read_file("hookboard.lock").contains("./a.sh"));
    sandbox.run("teardown --apply").assert_exit_code(0);
    assert_eq!(sandbox.read_file(SETTINGS), format_settings(&hooks));
}

#[test]
fn disable_global_stashes_entry_in_home_directory() {
    let sandbox = Sandbox::repository();
    let path = sandbox.home.join(SETTINGS);
    sandbox.write_file(path.to_str().unwrap(), NESTED_JSON);
    let status = sandbox.run("status --global --json").parse_json();
    let id = status["hooks"][0]["id"].as_str().unwrap();
    sandbox
        .run(&format!("disable {id} --global --apply"))
        .assert_exit_code(0);
    assert!(!std::fs::read_to_string(&path).unwrap().contains("./a.sh"));
    assert!(sandbox.read_tree().is_empty());
    sandbox.run("teardown --global --apply").assert_exit_code(0);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), NESTED_JSON);
}
