//! Tests the agent specs: entries, plugins, and the trust, switch and version checks of `doctor`.

use std::fs;

use hookboard::agents::{self, EntryContext, FileRole, HookLayout};
use hookboard::base::hash::sha256_hex;
use hookboard::protocol::Event;
use hookboard::protocol::{EntryOptions, Scope};
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

fn create_applied_project(agent: &str) -> Sandbox {
    let project = Sandbox::repository();
    let hooks = "hooks:\n  guard:\n    event: pre_tool_use\n    run: 'true'\n";
    project.write_file("hookboard.yml", format!("agents: [{agent}]\n{hooks}"));
    project.run("--apply").assert_exit_code(0);
    project
}

fn write_home_file(project: &Sandbox, name: &str, content: Value) {
    let path = project.home.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
}

fn get_finding_causes(report: &CommandOutput, code: &str) -> Vec<String> {
    let mut causes = Vec::new();
    for finding in report.parse_json()["findings"].as_array().unwrap() {
        if finding["code"] == code {
            causes.push(finding["cause"].as_str().unwrap().to_owned());
        }
    }
    causes
}

fn has_finding(project: &Sandbox, code: &str) -> bool {
    !get_finding_causes(&project.run("doctor --json"), code).is_empty()
}

#[test]
fn entry_command_stays_within_length_limit() {
    let agent_variants = agents::list_all()
        .iter()
        .flat_map(|agent| FileRole::ALL.map(|role| agent.with_config_file(role)));
    for agent in agent_variants.flatten() {
        if matches!(agent.layout, HookLayout::Plugin { .. }) {
            continue;
        }
        for (&event, event_spec) in &agent.dialect.events {
            let options = EntryOptions {
                uses_launcher: agent.scope() == Scope::Project,
                ..EntryOptions::default()
            };
            let entry = (agent.build_entry)(&EntryContext::new(
                agent,
                event,
                &event_spec.native_events[0],
                &options,
            ));
            let command = entry[agent.command_key].as_str().unwrap();
            let max_length = match (options.uses_launcher, command.contains('\\')) {
                (true, false) => 110,
                (true, true) => 160,
                (false, _) => 600,
            };
            assert!(
                command.len() <= max_length,
                "{} characters: {command}",
                command.len()
            );
        }
    }
}

#[test]
fn sample_payload_has_session_id_for_every_event() {
    for agent in agents::list_all() {
        for event in agent.dialect.events.keys() {
            let name = format!("payloads/{}/{event}.json", agent.key);
            let sample: Value = hookboard::store::assets::get_text(&name)
                .expect(&name)
                .parse()
                .unwrap();
            let has_field = |path: &String| {
                sample
                    .pointer(&format!("/{}", path.replace('.', "/")))
                    .is_some()
            };
            assert!(
                agent.dialect.fields["sessionId"].iter().any(has_field),
                "{name}"
            );
        }
    }
}

#[test]
fn build_sample_call_uses_native_tool_names_and_keys() {
    let build_call = |agent, kind| {
        agents::find_by_name(agent)
            .unwrap()
            .build_sample_call(kind, "a.txt")
            .unwrap()
    };
    assert_eq!(
        build_call("copilot", "write"),
        ("create", json!({"path": "a.txt", "file_text": "hello\n"}))
    );
    assert_eq!(
        build_call("claude", "read"),
        ("Read", json!({"file_path": "a.txt"}))
    );
    let (name, patch) = build_call("codex", "edit");
    assert_eq!(name, "apply_patch");
    assert!(
        patch["command"]
            .as_str()
            .unwrap()
            .contains("*** Update File: a.txt\n")
    );
}

#[test]
fn agent_and_event_lookups_accept_native_names() {
    for (name, key) in [
        ("Claude Code", "claude"),
        ("cursor", "cursor-agent"),
        ("gemini-cli", "gemini"),
        ("qwen-code", "qwen"),
    ] {
        assert_eq!(agents::find_by_name(name).unwrap().key, key);
    }
    assert!(agents::find_by_name("cli").is_err());
    for name in ["PreToolUse", "BeforeTool", "pre_tool", "pre-tool-use"] {
        assert_eq!(agents::parse_event_name(name), Ok(Event::PreToolUse));
    }
    assert!(agents::parse_event_name("PreTool Useless").is_err());
}

#[test]
fn apply_keeps_reformatted_plugin_and_restores_edited_plugin() {
    for agent in ["opencode", "pi"] {
        let project = create_applied_project(agent);
        let file = agents::find_by_name(agent).unwrap().config_file;
        let generated = project.read_file(file);
        let formatted = generated
            .replace("\"utf8\"", "'utf8'")
            .replace(";\n", "\r\n")
            .replace("  ", "\t")
            .replace("(text) =>", "text =>")
            .replace(" },", "\n}");
        project
            .write_file(file, &formatted)
            .run("--check")
            .assert_exit_code(0);
        project.run("--apply").assert_exit_code(0);
        assert_eq!(project.read_file(file), formatted);

        for (old, new) in [
            ("if (!route) return", "if (route) return"),
            ("const route", "// const route"),
        ] {
            project
                .write_file(file, generated.replace(old, new))
                .run("--check")
                .assert_exit_code(1);
            project.run("--apply").assert_exit_code(0);
            assert_eq!(project.read_file(file), generated);
        }
    }
}

#[test]
fn doctor_requires_matching_approval_or_explicit_trust_on_qwen() {
    let project = create_applied_project("qwen");
    assert!(has_finding(&project, "unapproved"));

    let root = project.root.to_str().unwrap();
    let key = if cfg!(windows) {
        root.to_lowercase()
    } else {
        root.to_owned()
    };
    let settings: Value = project.read_file(".qwen/settings.json").parse().unwrap();
    let mut hash_input =
        json!({"env": {"files": {}, "settings": null}, "hooks": settings["hooks"]});
    hash_input.sort_all_objects();
    let hash = sha256_hex(hash_input.to_string().as_bytes());
    let is_unapproved_with = |hash: &str, status| {
        write_home_file(
            &project,
            ".qwen/hookApprovals.json",
            json!({&key: {"hash": hash, "status": status}}),
        );
        has_finding(&project, "unapproved")
    };
    assert!(!is_unapproved_with(&hash, "approved"));
    assert!(is_unapproved_with("hash-of-other-hooks", "approved"));

    write_home_file(
        &project,
        ".qwen/settings.json",
        json!({"security": {"folderTrust": {"enabled": true}}}),
    );
    assert!(has_finding(&project, "untrusted"));
    write_home_file(
        &project,
        ".qwen/trustedFolders.json",
        json!({root: "TRUST_FOLDER"}),
    );
    assert!(!has_finding(&project, "untrusted") && !has_finding(&project, "unapproved"));
    assert!(is_unapproved_with(&hash, "rejected"));
}

#[test]
fn disable_keeps_approved_qwen_settings_unchanged() {
    let project = create_applied_project("qwen");
    project
        .run("new other --event stop --run true --apply")
        .assert_exit_code(0);
    let approved = project.read_file(".qwen/settings.json");
    project.run("disable other --apply").assert_exit_code(0);
    assert_eq!(project.read_file(".qwen/settings.json"), approved);
}

#[test]
fn doctor_prefers_nearest_pi_trust_entry_to_default() {
    let project = create_applied_project("pi");
    let (root, parent) = (
        project.root.to_str().unwrap(),
        project.root.parent().unwrap().to_str().unwrap(),
    );
    assert!(has_finding(&project, "untrusted"));
    write_home_file(
        &project,
        ".pi/agent/settings.json",
        json!({"defaultProjectTrust": "always"}),
    );
    assert!(!has_finding(&project, "untrusted"));
    write_home_file(
        &project,
        ".pi/agent/trust.json",
        json!({parent: true, root: false}),
    );
    assert!(has_finding(&project, "untrusted"));
}

#[test]
fn user_level_disable_setting_affects_doctor_but_not_check() {
    let switches = [
        (
            "droid",
            ".factory/settings.json",
            json!({"hooks": {"hooksDisabled": true}}),
        ),
        (
            "gemini",
            ".gemini/settings.json",
            json!({"hooksConfig": {"disabled": ["hookboard-pre_tool_use"]}}),
        ),
        (
            "qwen",
            ".qwen/settings.json",
            json!({"hooks": {"disabled": ["hookboard-pre_tool_use"]}}),
        ),
    ];
    for (agent, file, setting) in switches {
        let project = create_applied_project(agent);
        assert!(!has_finding(&project, "agent-switch"), "{agent}");
        write_home_file(&project, file, setting);
        assert!(has_finding(&project, "agent-switch"), "{agent}");
        project.run("--check").assert_exit_code(0);
    }
}

#[cfg(unix)]
#[test]
fn doctor_reads_agent_version_without_starting_agent() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let installs = [
        (
            "opencode",
            "lib/node_modules/@opencode/cli/bin/opencode.exe",
            "3.0.1",
            true,
        ),
        (
            "opencode",
            "lib/node_modules/@opencode/cli/bin/opencode.exe",
            "2.9.0",
            false,
        ),
        ("claude", "share/claude/versions/3.0.1", "3.0.1", true),
        ("claude", "node/22.1.0/bin/claude", "22.1.0", false),
        ("vibe", "tool/bin/vibe", "4.0.0", true),
    ];
    for (agent, program_path, version, is_unknown) in installs {
        let project = create_applied_project(agent);
        let manifest = json!({"name": "@opencode/cli", "version": version});
        write_home_file(
            &project,
            "lib/node_modules/@opencode/cli/package.json",
            manifest,
        );
        let metadata_path =
            format!("tool/lib/python3.12/site-packages/mistral_vibe-{version}.dist-info/METADATA");
        write_home_file(&project, &metadata_path, Value::Null);
        let (program, link_directory) =
            (project.home.join(program_path), project.home.join("links"));
        write_home_file(&project, program_path, Value::Null);
        fs::write(&program, "#!/bin/sh\n: > started\n").unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(&link_directory).unwrap();
        symlink(&program, link_directory.join(agent)).unwrap();

        let mut doctor = project.build_command(crate::support::PROGRAM);
        let path = format!("{}:/usr/bin:/bin", link_directory.display());
        doctor.args(["doctor", "--json"]).env("PATH", path);
        let causes =
            get_finding_causes(&CommandOutput::capture(&mut doctor, ""), "unknown-version");
        assert_eq!(
            causes.iter().any(|cause| cause.contains(version)),
            is_unknown,
            "{program_path}: {causes:?}"
        );
        assert!(!project.root.join("started").exists());
    }
}
