//! `--check` fails on findings that affect every clone, and ignores personal findings.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hookboard::store::paths::{LAUNCHER, LOCK_FILE};

use super::Transcript;
use crate::support::{CommandOutput, PROGRAM, Sandbox};

const SETTINGS: &str = ".claude/settings.json";
const POLICY: &str = ".specify/extensions/project-guard/project-guard-config.yml";

fn set_mode(project: &Sandbox, path: &str, mode: u32) {
    fs::set_permissions(project.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
}

/// Creates an applied, uncommitted project with an inline hook, a shared hook and an extension.
fn create_healthy_project() -> Sandbox {
    let project = Sandbox::repository();
    for script in ["web/lint.sh", "scripts/shared.sh"] {
        set_mode(project.write_file(script, "#!/bin/sh\n"), script, 0o755);
    }
    let shared_entry =
        r#"{"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/scripts/shared.sh"}"#;
    project.write_file(
        SETTINGS,
        format!(r#"{{"hooks": {{"Stop": [{{"hooks": [{shared_entry}]}}]}}}}"#),
    );
    let hooks = "hooks:\n  lint: {event: stop, cwd: web, run: ./lint.sh}\n";
    project.write_file(
        "hookboard.yml",
        format!("agents: [claude, codex]\nshare: [{SETTINGS}]\n{hooks}"),
    );
    project
        .add_extension("audit", &[("stop", "")], "true")
        .apply_and_check("add project-guard");
    project
}

/// A description, the expected finding code, and a function that causes the finding.
type FindingCase = (&'static str, &'static str, fn(&Sandbox));

fn remove_file(project: &Sandbox, path: &str) {
    fs::remove_file(project.root.join(path)).unwrap();
}

/// Returns the codes of the findings whose `personal` key equals `is_personal`, except `pending`.
fn list_finding_codes(output: &CommandOutput, is_personal: bool) -> Vec<String> {
    let findings = output.parse_json()["findings"].take();
    let findings = findings.as_array().unwrap().iter();
    let findings = findings.filter(|finding| finding["code"] != "pending");
    let selected = findings.filter(|finding| finding["personal"] == is_personal);
    selected
        .map(|finding| finding["code"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn check_fails_on_findings_that_affect_every_clone() {
    let cases: [FindingCase; 18] = [
        (
            "the local mutes are committed",
            "tracked-local",
            |project| {
                project
                    .write_file("hookboard.local.yml", "muted: [lint]\n")
                    .run_git("add hookboard.local.yml");
            },
        ),
        (
            "a local disableAllHooks is committed",
            "agent-switch",
            |project| {
                project.write_file(
                    ".claude/settings.local.json",
                    r#"{"disableAllHooks": true}"#,
                );
                project.run_git("add --force .claude/settings.local.json");
            },
        ),
        (
            "an extension's script is deleted",
            "missing-script",
            |project| remove_file(project, ".specify/extensions/audit/run.sh"),
        ),
        (
            "an inline hook's script is deleted",
            "missing-script",
            |project| remove_file(project, "web/lint.sh"),
        ),
        (
            "a shared hook's script is deleted",
            "missing-script",
            |project| remove_file(project, "scripts/shared.sh"),
        ),
        (
            "a script loses its executable bit",
            "not-executable",
            |project| set_mode(project, "web/lint.sh", 0o644),
        ),
        ("a script is saved with CRLF", "crlf-script", |project| {
            _ = project.write_file("web/lint.sh", "#!/bin/sh\r\n")
        }),
        (
            "a hook's working directory is deleted",
            "missing-cwd",
            |project| fs::remove_dir_all(project.root.join("web")).unwrap(),
        ),
        ("the policy is invalid", "broken-policy", |project| {
            project.replace_in_file("hookboard.yml", "guard: true", "");
            project
                .apply_and_check("init")
                .apply_and_check("add project-guard");
            project.write_file(POLICY, "packs: [gti]\n").run("--apply");
        }),
        ("test mode is committed", "test-mode", |project| {
            _ = project.write_file(".hookboardrc.json", r#"{"mode": "test"}"#)
        }),
        (
            "the project's disableAllHooks is overridden locally",
            "agent-switch",
            |project| {
                project.replace_in_file(SETTINGS, "{", r#"{"disableAllHooks": true, "#);
                project.write_file(
                    ".claude/settings.local.json",
                    r#"{"disableAllHooks": false}"#,
                );
            },
        ),
        ("a comment is added", "file-dropped", |project| {
            project
                .apply_and_check(&format!("remove {SETTINGS}"))
                .replace_in_file(SETTINGS, "{", "// Comment\n{");
        }),
        (
            "git ignores the agent's directory",
            "git-ignored",
            |project| {
                project
                    .apply_and_check(&format!("remove {SETTINGS}"))
                    .write_file(".gitignore", ".claude/\n");
            },
        ),
        ("git ignores the scripts", "git-ignored", |project| {
            _ = project.write_file(".gitignore", "scripts\n")
        }),
        ("git ignores the lock", "git-ignored", |project| {
            _ = project.write_file(".gitignore", "*.lock\n")
        }),
        ("the lock is invalid", "broken-table", |project| {
            _ = project.write_file(LOCK_FILE, "{")
        }),
        (
            "the launcher is committed from Windows",
            "launcher-mode",
            |project| {
                project
                    .replace_in_file("hookboard.yml", "share:", "fallback: true\nshare:")
                    .apply_and_check("");
                project.run_git(&format!("add --chmod=-x {LAUNCHER}"));
            },
        ),
        ("a matcher has a typo", "matcher", |project| {
            project
                .run("new typo --event pre_tool_use --matcher Bsah --run true --apply")
                .assert_exit_code(0);
        }),
    ];
    let mut transcript = Transcript::default();
    for (description, code, cause_finding) in cases {
        let project = create_healthy_project();
        cause_finding(&project);
        transcript
            .record_comment(description)
            .record_command(&project, "--check")
            .assert_exit_code(1);
        for command in ["--check --json", "doctor --json"] {
            let codes = list_finding_codes(&project.run(command).assert_exit_code(1), false);
            assert!(codes.contains(&code.to_owned()), "{description}: {codes:?}");
        }
    }
    transcript.assert_snapshot("check_failures");
}

#[test]
fn check_ignores_personal_findings_and_doctor_reports_them() {
    let cases: [FindingCase; 7] = [
        ("untrusted directory", "untrusted", |_| {}),
        ("global disableAllHooks", "agent-switch", |project| {
            _ = project.write_file(
                "../home/.claude/settings.json",
                r#"{"disableAllHooks": true}"#,
            )
        }),
        ("global test mode", "test-mode", |project| {
            _ = project.write_file("../home/.hookboard/config.json", r#"{"mode": "test"}"#)
        }),
        ("invalid local file", "broken-file", |project| {
            _ = project.write_file("hookboard.local.yml", "hooks: [")
        }),
        ("local ignore rule", "git-ignored", |project| {
            _ = project.write_file(".git/info/exclude", "scripts\n")
        }),
        (
            "missing script of a local hook",
            "missing-script",
            |project| {
                project
                    .run("new local-hook --event stop --run ./gone.sh --local --apply")
                    .assert_exit_code(0);
            },
        ),
        ("uninstalled dependency", "missing-script", |project| {
            project
                .run("new fmt --event stop --run node_modules/.bin/prettier --apply")
                .assert_exit_code(0);
        }),
    ];
    for (description, code, cause_finding) in cases {
        let project = create_healthy_project();
        cause_finding(&project);
        assert_eq!(project.run("--check").exit_code, 0, "{description}");
        let doctor = project.run("doctor --json").assert_exit_code(1);
        assert!(
            list_finding_codes(&doctor, true).contains(&code.to_owned()),
            "{description}: {}",
            doctor.stdout
        );
        assert_eq!(list_finding_codes(&doctor, false), [""; 0], "{description}");
    }
}

#[test]
fn check_detects_ignored_script_behind_symlink() {
    let project = create_healthy_project();
    fs::rename(project.root.join("scripts"), project.root.join("tools")).unwrap();
    std::os::unix::fs::symlink("tools", project.root.join("scripts")).unwrap();
    project.write_file(".gitignore", "tools\n");
    assert_eq!(
        list_finding_codes(&project.run("--check --json").assert_exit_code(1), false),
        ["git-ignored"]
    );
}

#[test]
fn check_passes_in_fresh_clone_with_empty_path() {
    let project = create_healthy_project();
    project.commit_all();
    project.run_git("clone --quiet . ../clone");
    let mut check = project.build_command(PROGRAM);
    CommandOutput::capture(
        check
            .args(["-C", "../clone", "--check"])
            .env("PATH", &project.home),
        "",
    )
    .assert_exit_code(0);
}

#[test]
fn apply_fixes_unreviewed_extension() {
    let project = create_healthy_project();
    project.add_extension("later", &[("stop", "")], "true");
    assert_eq!(
        list_finding_codes(&project.run("--check --json").assert_exit_code(1), false),
        ["unreviewed"]
    );
    project.apply_and_check("");
}

#[test]
fn check_local_fails_on_local_hook() {
    let project = create_healthy_project();
    project
        .run("new local-hook --event stop --run ./gone.sh --local --apply")
        .assert_exit_code(0);
    assert_eq!(
        list_finding_codes(
            &project.run("--check --local --json").assert_exit_code(1),
            true
        ),
        ["missing-script"]
    );
}

#[test]
fn check_fails_on_test_mode_in_tracked_agent_env() {
    const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
    let env = r#"{"env": {"HOOKBOARD_MODE": "Test"}"#;
    let assert_test_mode_finding = |project: &Sandbox| {
        assert_eq!(
            list_finding_codes(&project.run("--check --json").assert_exit_code(1), false),
            ["test-mode"]
        );
    };
    let project = create_healthy_project();
    for file in ["../home/.claude/settings.json", LOCAL_SETTINGS] {
        project
            .write_file(file, format!("{env}}}"))
            .run("--check")
            .assert_exit_code(0);
        assert!(
            list_finding_codes(&project.run("doctor --json"), true)
                .contains(&"test-mode".to_owned())
        );
    }
    project.run_git(&format!("add --force {LOCAL_SETTINGS}"));
    assert_test_mode_finding(&project);
    project.run_git(&format!("rm --quiet --force {LOCAL_SETTINGS}"));

    project.replace_in_file(SETTINGS, "{", &format!("{env},"));
    project.write_file(
        LOCAL_SETTINGS,
        r#"{"env": {"HOOKBOARD_MODE": "production"}}"#,
    );
    assert_test_mode_finding(&project);
    project.write_file(".hookboardrc.json", r#"{"mode": "production"}"#);
    project.apply_and_check("");
    project.write_file("../home/.hookboard/config.json", "{");
    project.run("--check").assert_exit_code(0);

    let project = Sandbox::repository();
    project.apply_and_check("new lint --event stop --run true --agent qwen");
    project.replace_in_file(".qwen/settings.json", "{", &format!("{env},"));
    assert_test_mode_finding(&project);
}

#[test]
fn check_fails_only_on_matcher_that_can_never_match() {
    for (agents, matcher, expected_message) in [
        ("claude", "Bash(git push:*)", Some("under `commands`")),
        ("claude", "Edit|Bash(ls)", Some("permission rule")),
        (
            "claude",
            "WebFetch(domain:example.com)",
            Some("permission rule"),
        ),
        (
            "claude, codex, gemini",
            "^(Edit|Write)$",
            Some("no known tool on codex, gemini"),
        ),
        ("claude", "^(Edit|Write)$", None),
        ("claude", "Bash(.*)", None),
        ("claude, codex", "mcp__files__(read|write)", None),
        ("claude, codex", "^(Edit|Deploy)$", None),
    ] {
        let project = Sandbox::repository();
        let hook = format!("{{event: pre_tool_use, matcher: '{matcher}', run: 'true'}}");
        project.write_file(
            "hookboard.yml",
            format!("agents: [{agents}]\nhooks:\n  lint: {hook}\n"),
        );
        project.run("--apply").assert_exit_code(0);
        let check = project
            .run("--check --json")
            .assert_exit_code(expected_message.is_some().into());
        assert!(
            check.stdout.contains(expected_message.unwrap_or_default()),
            "{matcher}: {}",
            check.stdout
        );
    }
}

#[test]
fn check_fails_on_git_ignored_working_directory() {
    let project = Sandbox::repository();
    project.write_file("web/notes.txt", "").write_file(
        "hookboard.yml",
        "agents: [claude]\nhooks:\n  lint: {event: stop, cwd: web, run: 'true'}\n",
    );
    project.apply_and_check("");
    for rule in ["web", "/web/", "web/*"] {
        project.write_file(".gitignore", rule);
        assert_eq!(
            list_finding_codes(&project.run("--check --json").assert_exit_code(1), false),
            ["git-ignored"],
            "{rule}"
        );
    }
    project
        .write_file(".gitignore", "web/*\n!web/notes.txt\n")
        .run("--check")
        .assert_exit_code(0);
    project
        .write_file(".gitignore", "")
        .write_file(".git/info/exclude", "web\n")
        .run("--check")
        .assert_exit_code(0);
    project
        .write_file(".gitignore", "web\n")
        .run_git("add --force web/notes.txt");
    project.run("--check").assert_exit_code(0);
}

#[test]
fn summary_mentions_specify_only_in_spec_kit_project() {
    let standalone_project = Sandbox::repository();
    let spec_kit_project = Sandbox::new(&["claude"]);
    for (project, is_expected) in [(standalone_project, false), (spec_kit_project, true)] {
        for (command, message) in [
            (
                "new lint --event stop --run true --agent claude --apply",
                "specify stops writing",
            ),
            (
                "teardown --apply",
                "specify writes its own hook entries again",
            ),
        ] {
            let stdout = project.run(command).assert_exit_code(0).stdout;
            assert_eq!(stdout.contains(message), is_expected, "{stdout}");
        }
    }
}
