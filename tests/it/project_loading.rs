//! Project discovery, loading of Spec Kit files and settings, and errors for invalid files.

use std::fs;

use hookboard::store::paths::{INIT_OPTIONS, INTEGRATIONS, REGISTRY};
use serde_json::json;

use crate::projects::OVERRIDES;
use crate::support::{CommandOutput, PROGRAM, Sandbox};

const MANIFEST: &str = ".specify/extensions/guard/extension.yml";
const COMMAND: &str = ".specify/extensions/guard/commands/speckit.guard.run.md";
const ALL_ROUTES: &str = "pre_tool_use: audit guard; stop: audit guard";

#[test]
fn command_names_are_canonicalized() {
    for (declared, referenced, canonical) in [
        (
            "speckit.guard.check",
            "speckit.guard.check",
            "speckit.guard.check",
        ),
        ("speckit.check", "speckit.check", "speckit.guard.check"),
        ("guard.check", "guard.check", "speckit.guard.check"),
        ("speckit.guard.check", "guard.check", "speckit.guard.check"),
        ("speckit.guard.check", "speckit.plan", "speckit.plan"),
        ("speckit.guard.check", "other.check", "other.check"),
    ] {
        let project = Sandbox::new(&["claude"]);
        let provides = format!("provides: {{commands: [{{name: {declared}, file: c.md}}]}}");
        project.write_file(
            MANIFEST,
            format!(
                "extension: {{id: guard}}\n{provides}\nevents: {{stop: {{command: {referenced}}}}}"
            ),
        );
        assert_eq!(
            project.format_routes("claude"),
            format!("stop: {canonical}")
        );
    }
}

#[test]
fn command_lookup_tries_declaration_then_file_name_then_templates() {
    let project = Sandbox::new(&["claude"]);
    let provides =
        "provides: {commands: [{name: speckit.guard.run, file: declared.md, aliases: [short]}]}";
    project.write_file(
        MANIFEST,
        format!("extension: {{id: guard}}\n{provides}\nevents: {{stop: {{command: guard.run}}}}"),
    );
    let candidate_paths = [
        ".specify/extensions/guard/declared.md",
        COMMAND,
        ".specify/extensions/guard/commands/guard.run.md",
        ".specify/templates/commands/guard.run.md",
    ];
    candidate_paths
        .iter()
        .for_each(|path| _ = project.write_file(path, "---\nscripts: {sh: run.sh}\n---\n"));
    project.run("show short").assert_exit_code(2);
    for path in candidate_paths {
        project
            .run("show speckit.guard.run")
            .assert_stdout_contains(path);
        fs::remove_file(project.root.join(path)).unwrap();
    }
    project.run("show speckit.guard.run").assert_exit_code(2);
}

#[test]
fn registry_enabled_flag_uses_python_truthiness() {
    let project = Sandbox::with_two_extensions();
    let truthy_entries = [
        "{}",
        r#"{"enabled": true}"#,
        r#"{"enabled": 1}"#,
        r#"{"enabled": "false"}"#,
    ];
    let falsy_entries = [
        r#"{"enabled": false}"#,
        r#"{"enabled": 0}"#,
        r#"{"enabled": null}"#,
        r#"{"enabled": ""}"#,
    ];
    for (entries, expected_routes) in [
        (truthy_entries, ALL_ROUTES),
        (falsy_entries, "pre_tool_use: audit; stop: audit"),
    ] {
        for entry in entries {
            project.write_file(
                REGISTRY,
                format!(r#"{{"extensions": {{"guard": {entry}, "gone": {{}}}}}}"#),
            );
            assert_eq!(project.format_routes("claude"), expected_routes, "{entry}");
        }
    }
}

#[test]
fn events_option_is_parsed_in_every_form() {
    let project = Sandbox::with_two_extensions();
    for (settings, is_enabled) in [
        (json!({"parsed_options": {"events": "false"}}), false),
        (json!({"parsed_options": {"events": false}}), false),
        (json!({"parsed_options": {"events": 0}}), false),
        (json!({"parsed_options": {"events": "No"}}), false),
        (json!({"raw_options": "--skills --events 'off'"}), false),
        (json!({"raw_options": "--events=0"}), false),
        (
            json!({"parsed_options": {"events": true}, "raw_options": "--events false"}),
            true,
        ),
        (
            json!({"parsed_options": {}, "raw_options": "--events false"}),
            true,
        ),
        (json!({"raw_options": "--events-log false"}), true),
    ] {
        let state = json!({"installed_integrations": ["claude", "codex"], "integration_settings": {"claude": settings}});
        project
            .write_file(INTEGRATIONS, state.to_string())
            .write_file(OVERRIDES, "");
        assert_eq!(
            project.format_routes("claude"),
            if is_enabled { ALL_ROUTES } else { "" },
            "{settings}"
        );
        project.apply_and_check(if is_enabled {
            "disable --agent claude"
        } else {
            "enable --agent claude"
        });
        assert_eq!(
            project.format_routes("claude"),
            if is_enabled { "" } else { ALL_ROUTES },
            "{settings}"
        );
        assert_eq!(project.format_routes("codex"), ALL_ROUTES);
        assert_eq!(
            project.read_file(INTEGRATIONS).contains("--skills"),
            settings.to_string().contains("--skills")
        );
    }
}

#[test]
fn installed_agents_are_read_from_legacy_and_unnormalized_state() {
    let project = Sandbox::empty();
    for (state, agents) in [
        (json!({"integration": "claude"}), json!(["claude"])),
        (
            json!({"installed_integrations": [" codex ", "codex", "goose"], "default_integration": "claude"}),
            json!(["claude", "codex"]),
        ),
        (json!({"installed_integrations": ["goose"]}), json!([])),
    ] {
        project.write_file(INTEGRATIONS, state.to_string());
        let status = project
            .run("status --json")
            .assert_exit_code(0)
            .parse_json();
        assert_eq!(
            status["agents"]
                .as_array()
                .unwrap()
                .iter()
                .map(|agent| agent["key"].clone())
                .collect::<serde_json::Value>(),
            agents
        );
    }
}

#[cfg(unix)]
#[test]
fn run_uses_configured_script_variant_or_falls_back() {
    let project = Sandbox::new(&["claude"]);
    project.add_extension("guard", &[("stop", "")], "echo from sh");
    project.write_file(".specify/extensions/guard/run.py", "print('from py')");
    project.write_file(COMMAND, "---\nscripts:\n  sh: run.sh\n  py: run.py\n---\n");
    for (variant, expected) in [
        ("sh", "from sh\n"),
        ("py", "from py\n"),
        ("ps", "from sh\n"),
    ] {
        project.write_file(INIT_OPTIONS, json!({"script": variant}).to_string());
        assert_eq!(
            project
                .run("run speckit.guard.run stop")
                .assert_exit_code(0)
                .stdout,
            expected
        );
    }
    fs::remove_file(project.root.join(".specify/extensions/guard/run.sh")).unwrap();
    assert_eq!(
        project
            .run("run speckit.guard.run stop")
            .assert_exit_code(0)
            .stdout,
        "from py\n"
    );
}

#[test]
fn bom_and_crlf_cause_no_pending_changes() {
    let project = Sandbox::with_two_extensions();
    project
        .apply_and_check("disable audit")
        .apply_and_check("disable guard --agent claude --event stop");
    project
        .write_file(".hookboardrc.json", "{\n\t\"timeout\": 9 // seconds\n}\n")
        .apply_and_check("");
    for path in [
        MANIFEST,
        COMMAND,
        OVERRIDES,
        REGISTRY,
        INTEGRATIONS,
        INIT_OPTIONS,
        ".hookboardrc.json",
    ] {
        project.write_file(
            path,
            format!("\u{feff}{}", project.read_file(path).replace('\n', "\r\n")),
        );
        project.run("--check").assert_exit_code(0);
    }
    project.apply_and_check("enable guard --agent claude --event stop");
    project.run("teardown --apply").assert_exit_code(0);
    assert!(!project.has_path(OVERRIDES));
}

#[test]
fn apply_reports_line_and_cause_of_invalid_file() {
    let format_manifest = |events: &str| format!("extension: {{id: guard}}\nevents:\n  {events}\n");
    let format_override = |lines: &str| format!("integrations:\n  claude:\n    {lines}\n");
    for (path, text, line, cause) in [
        (
            MANIFEST,
            "extension: {id: guard}\nevents: a: b\n".to_owned(),
            2,
            "invalid YAML",
        ),
        (MANIFEST, String::new(), 1, "`extension` is missing"),
        (MANIFEST, "- a list\n".to_owned(), 1, "must be a mapping"),
        (
            MANIFEST,
            "extension: {id: guard}\nEvents: {}\n".to_owned(),
            2,
            "`Events` would be ignored",
        ),
        (
            MANIFEST,
            format_manifest("pre_tool: {command: x}"),
            3,
            "did you mean `pre_tool_use`?",
        ),
        (
            MANIFEST,
            format_manifest("subagent_stop: {command: x}"),
            3,
            "specify rejects `subagent_stop`",
        ),
        (
            MANIFEST,
            format_manifest("stop: [{command: x}]"),
            3,
            "must be a mapping",
        ),
        (
            MANIFEST,
            format_manifest("stop: {timeout: 3}"),
            3,
            "`command` is missing",
        ),
        (
            MANIFEST,
            format_manifest("stop: {command: x, timeout: '3'}"),
            3,
            "without quotes",
        ),
        (
            MANIFEST,
            format_manifest("stop: {command: x, timeout: 0}"),
            3,
            "invalid value 0 for `timeout`",
        ),
        (
            MANIFEST,
            format_manifest("stop: {command: x, matcher: [Bash]}"),
            3,
            "invalid value [\"Bash\"] for `matcher`",
        ),
        (
            MANIFEST,
            format_manifest("stop: {command: x, onFailure: deny}"),
            3,
            "rename it to `on_failure`",
        ),
        (
            MANIFEST,
            format_manifest("stop: {command: x, on_failure: block}"),
            3,
            "`allow` or `deny`",
        ),
        (
            MANIFEST,
            "extension: {}\nprovides:\n  commands: [{name: a, file: ../a.md}]".to_owned(),
            3,
            "`../a.md` is not inside the extension",
        ),
        (
            COMMAND,
            "---\nscripts:\n  sh: run.sh\n".to_owned(),
            1,
            "unterminated front matter",
        ),
        (
            COMMAND,
            "---\nscripts:\n  sh: run.sh 'a\n---\n".to_owned(),
            3,
            "unterminated quote",
        ),
        (
            COMMAND,
            "---\nscripts: run.sh\n---\n".to_owned(),
            2,
            "must be a mapping",
        ),
        (
            OVERRIDES,
            "integrations: [claude]\n".to_owned(),
            1,
            "must be a mapping",
        ),
        (
            OVERRIDES,
            "integrations:\n  Claude: {}\n".to_owned(),
            2,
            "did you mean `claude`?",
        ),
        (
            OVERRIDES,
            format_override("events:"),
            3,
            "specify ignores this entry",
        ),
        (
            OVERRIDES,
            format_override("events: {stop: []}"),
            3,
            "specify ignores this entry",
        ),
        (
            OVERRIDES,
            format_override("events: {Stop: {command: x}}"),
            3,
            "did you mean `stop`?",
        ),
        (
            OVERRIDES,
            format_override("stop: {command: x}"),
            3,
            "under `events:`",
        ),
        (
            OVERRIDES,
            format_override("event: {stop: {command: x}}"),
            3,
            "write it as `events`",
        ),
        (
            OVERRIDES,
            format_override("hookboard: {muted: [{command: x}]}"),
            3,
            "`event` is missing",
        ),
        (
            OVERRIDES,
            format_override("hookboard: {pinned: 1}"),
            3,
            "`pinned` must be true or false",
        ),
        (
            REGISTRY,
            "{\n  \"extensions\": {\n  ]".to_owned(),
            3,
            "invalid JSON",
        ),
        (REGISTRY, String::new(), 1, "is empty"),
        (
            REGISTRY,
            "{\"extensions\": {\n\"guard\": false}}".to_owned(),
            2,
            "must be a mapping",
        ),
        (
            INTEGRATIONS,
            "{\n\"integration_state_schema\": 2}".to_owned(),
            2,
            "newer specify",
        ),
        (
            INTEGRATIONS,
            "{\"installed_integrations\": \"claude\"}".to_owned(),
            1,
            "must be a list",
        ),
        (
            INTEGRATIONS,
            "{\"installed_integrations\": [\"Claude\"]}".to_owned(),
            1,
            "unknown agent `Claude`",
        ),
        (INTEGRATIONS, String::new(), 1, "is empty"),
        (
            INIT_OPTIONS,
            "{\n\"script\" \"sh\"}".to_owned(),
            2,
            "invalid JSON",
        ),
        (
            ".hookboardrc.json",
            "{\n\"mode\": \"dry\"}".to_owned(),
            2,
            "invalid value \"dry\" for `mode`",
        ),
        (
            ".claude/settings.json",
            "{\n\"hooks\": 3}".to_owned(),
            2,
            "`hooks` must be a mapping",
        ),
        (
            ".codex/config.toml",
            "a = 1\nb =\n".to_owned(),
            2,
            "invalid TOML",
        ),
    ] {
        let project = Sandbox::with_two_extensions();
        project
            .write_file(path, &text)
            .assert_rejected("--apply")
            .assert_stderr_contains(&format!("{path}:{line}:"))
            .assert_stderr_contains(cause);
    }
}

#[test]
fn invalid_argument_is_rejected_with_hint() {
    let project = Sandbox::with_two_extensions();
    for (arguments, hint) in [
        ("disable gaurd", "did you mean `guard`?"),
        ("remove gaurd", "did you mean `guard`?"),
        ("disable --agent cladue", "did you mean `claude`?"),
        ("disable --agent gemini", "hookboard init --agent gemini"),
        ("disable --event stpo", "did you mean `stop`?"),
        ("disable guard --event session_end", "no hook matches"),
        ("disable", "no target specified"),
        (
            "override set speckit.guard.rnu --agent claude",
            "did you mean `speckit.guard.run`?",
        ),
        (
            "override set speckit.guard.run --agent claude --timeout 5",
            "select it with `--event`",
        ),
        (
            "override set speckit.guard.run --agent claude --event stop --timeout soon",
            "expected an integer number of seconds",
        ),
        (
            "override set speckit.guard.run --agent claude --event pre_tool_use --matcher '('",
            "the matcher `(` is not a valid regular expression",
        ),
    ] {
        project
            .assert_rejected(&format!("{arguments} --apply"))
            .assert_stderr_contains(hint);
    }
}

#[test]
fn invalid_manifest_keeps_guard_applied_until_disabled() {
    let project = Sandbox::with_two_extensions();
    project
        .apply_and_check("")
        .write_file(MANIFEST, "events: [");
    project
        .run("disable audit --apply --keep-going")
        .assert_exit_code(2);
    let lock = project.read_file("hookboard.lock");
    assert!(
        lock.contains("speckit.guard.run") && !lock.contains("speckit.audit.run"),
        "{lock}"
    );
    project.apply_and_check("disable guard");
    assert!(!project.has_path(".claude"));
}

#[test]
fn project_root_comes_from_flag_then_variable_then_nearest_ancestor() {
    let project = Sandbox::new(&["claude"]);
    project
        .write_file("inner/.specify/init-options.json", "{}")
        .write_file("inner/src/.specify/memory/note.md", "");
    project.write_file("docs/a.md", "");
    let run_status = |directory: &str, init_directory: &str, arguments: &[&str]| {
        let mut command = project.build_command(PROGRAM);
        command
            .current_dir(project.root.join(directory))
            .env("SPECIFY_INIT_DIR", init_directory);
        CommandOutput::capture(command.args(["status", "--json"]).args(arguments), "")
    };
    let (outer, inner) = (json!(project.root), json!(project.root.join("inner")));
    assert_eq!(run_status("docs", "", &[]).parse_json()["root"], outer);
    assert_eq!(run_status("inner/src", "", &[]).parse_json()["root"], inner);
    assert_eq!(
        run_status("docs", "../inner", &[]).parse_json()["root"],
        inner
    );
    assert_eq!(
        run_status("docs", "../inner", &["-C", ".."]).parse_json()["root"],
        outer
    );
    run_status(".", "", &["-C", "docs"])
        .assert_exit_code(2)
        .assert_stderr_contains("no project found in this directory");
    run_status(".", "nowhere", &[])
        .assert_exit_code(2)
        .assert_stderr_contains("SPECIFY_INIT_DIR");
}

#[test]
fn home_directory_is_rejected_as_project_root() {
    let project = Sandbox::empty();
    project
        .write_file("../home/.specify/integration.json", "{}")
        .write_file("../home/code/a.md", "");
    for (directory, arguments, cause) in [
        (
            "code",
            "status",
            "no project found in this directory or any parent",
        ),
        (".", "status -C .", "no project found in this directory"),
        (
            ".",
            "init --agent claude --apply",
            "the home directory cannot be a project",
        ),
    ] {
        let mut command = project.build_command(PROGRAM);
        CommandOutput::capture(
            command
                .current_dir(project.home.join(directory))
                .args(arguments.split(' ')),
            "",
        )
        .assert_exit_code(2)
        .assert_stderr_contains(cause);
    }
}

#[test]
fn settings_follow_precedence_and_change_no_managed_file() {
    let project = Sandbox::with_two_extensions();
    project.apply_and_check("").write_file(
        "../home/.hookboard/config.json",
        r#"{"timeout": 7, "logLevel": "debug"}"#,
    );
    let run_with_variables = |arguments: &str| {
        let variables = [
            ("HOOKBOARD_TIMEOUT", "5"),
            ("HOOKBOARD_TEAM_NAME", "shop"),
            ("HOOKBOARD_MODE", "Test"),
        ];
        CommandOutput::capture(
            project
                .build_command(PROGRAM)
                .envs(variables)
                .args(arguments.split(' ')),
            "",
        )
    };
    run_with_variables("--check").assert_exit_code(0);
    project.write_file(
        "hookboard.config.json",
        r#"{"$schema": "s.json", "timeout": 9}"#,
    );
    let settings = json!({
        "logLevel": {"value": "debug", "source": "~/.hookboard/config.json"},
        "mode": {"value": "test", "source": "HOOKBOARD_MODE"},
        "teamName": {"value": "(hidden)", "source": "HOOKBOARD_TEAM_NAME"},
        "timeout": {"value": 9, "source": "hookboard.config.json"},
    });
    assert_eq!(
        run_with_variables("status --json").parse_json()["settings"],
        settings
    );
    run_with_variables("--check").assert_exit_code(0);
    project.write_file("hookboard.config.json", "{");
    assert_eq!(
        run_with_variables("status --json").parse_json()["settings"]["mode"]["value"],
        "production"
    );
}

#[test]
fn events_unknown_to_specify_require_hookboard_key() {
    let project = Sandbox::with_two_extensions();
    let events = ["permission_request", "pre_compact", "notification"];
    let lines = events.map(|event| format!("    {event}: {{command: speckit.guard.run}}\n"));
    let header = "extension: {id: guard}\n";
    project.write_file(
        MANIFEST,
        format!("{header}hookboard:\n  events:\n{}", lines.concat()),
    );
    let routes = project.apply_and_check("").get_routes("claude");
    assert!(
        events
            .iter()
            .all(|event| routes[*event][0]["command"] == "speckit.guard.run")
    );
    project.write_file(MANIFEST, format!("{header}events:\n{}", lines.concat()));
    project
        .assert_rejected("--apply")
        .assert_stderr_contains("specify rejects `permission_request`");
}

#[test]
fn find_ignored_keys_reports_ineffective_keys_but_not_descriptions() {
    let project = Sandbox::with_two_extensions();
    project.write_file(
        MANIFEST,
        "extension: {id: guard}\nevents:\n  stop:\n    command: speckit.guard.run\n    description: Checks\n    \
         optional: false\n    agents: [claude]\n    async: true\n    cwd: app\n  session_end:\n    command: bash x.sh\n",
    );
    let loaded = hookboard::sources::Project::load(hookboard::store::Snapshot::new(&project.root));
    let warnings = hookboard::sources::speckit::find_ignored_keys(&loaded);
    let lines: Vec<_> = warnings
        .iter()
        .map(|warning| warning.line.unwrap())
        .collect();
    assert_eq!(lines, [7, 8, 9, 11]);
}
