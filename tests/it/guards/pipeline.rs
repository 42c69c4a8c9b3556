//! Tests pipeline-guard, mostly with its default policy.

use hookboard::protocol::{Decision, HookResult};
use serde_json::{Value, json};

use super::{
    GuardFixture, build_shell_call, build_task_call, build_tool_call, build_write_call,
    build_write_call_with_content, with_field, with_subagent,
};

const AUDIT_LOG_PATH: &str = ".specify/pipeline-guard/audit.jsonl";

fn create_project() -> GuardFixture {
    GuardFixture::new("pipeline-guard")
}

fn read_audit_records(project: &GuardFixture) -> Vec<Value> {
    project
        .read_file(AUDIT_LOG_PATH)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn pipeline_guard_reports_settings_and_policy_errors() {
    let project = create_project();
    let get_context =
        |project: &GuardFixture| project.run_hook("settings", &json!({})).context.unwrap();
    assert!(get_context(&project).contains("in order: planner, implementer, reviewer"));
    project.assert_denied(
        build_shell_call(&format!("rm {AUDIT_LOG_PATH}")),
        "controls this project's hooks",
    );
    for (text, expected_error) in [
        ("phases: [a, A]", "1: `a` is in phases twice"),
        (
            "read_only: [a]\nscopes:\n  a: [x]",
            "2: `a` is read-only but",
        ),
        ("scopes:\n  a:", "1: `a` has no paths"),
        ("scopes:\n  a: [x]\n  a: [y]", "3: `a` appears twice"),
        ("scopes: [a]", "1: `scopes` must be a mapping"),
        ("verdicts:\n  a: []", "1: `a` has an empty list of verdicts"),
        ("audit: maybe", "1: `audit` must be true or false"),
    ] {
        // A new project has no last good policy.
        let project = create_project();
        project.write_policy(text).assert_denied(
            build_shell_call("ls"),
            &format!("pipeline-guard-config.yml:{expected_error}"),
        );
        assert!(get_context(&project).contains(expected_error));
    }
}

#[test]
fn pipeline_guard_enforces_phase_order_per_session() {
    let project = create_project();
    project
        .assert_denied(build_task_call("Implementer"), "until planner has finished")
        .assert_allowed(build_task_call("planner"))
        .assert_allowed(build_task_call("Explore"));
    project.run_hook(
        "audit",
        &with_field(build_task_call("planner"), "error", "no such agent"),
    );
    project.assert_denied(build_task_call("implementer"), "until planner");
    project.run_hook("audit", &build_task_call("planner"));
    project
        .assert_allowed(build_task_call("implementer"))
        .assert_denied(build_task_call("reviewer"), "implementer has");
    project.assert_denied(
        with_field(build_task_call("implementer"), "sessionId", "s2"),
        "until planner",
    );
}

#[test]
fn pipeline_guard_ends_background_phase_at_subagent_stop() {
    let project = create_project();
    let planner = json!({"subagent": "planner"});
    assert!(
        project
            .run_hook("brief", &planner)
            .context
            .unwrap()
            .contains("may write only to /specs/")
    );
    project.run_hook("audit", &build_task_call("planner"));
    project.assert_denied(build_task_call("implementer"), "until planner");
    assert_eq!(project.run_hook("verdict", &planner), HookResult::default());
    project.assert_allowed(build_task_call("implementer"));
}

#[test]
fn pipeline_guard_denies_write_outside_subagent_scope() {
    let project = create_project();
    std::os::unix::fs::symlink("src", project.root.join("docs")).unwrap();
    for path in [
        "src/a.py",
        "specs/../a",
        "docs/a.py",
        "src/specs/a",
        "/srv/a",
    ] {
        project.assert_denied(
            with_subagent("planner", build_write_call(path)),
            "out of scope",
        );
    }
    project.assert_denied(
        with_subagent("planner", build_shell_call("cd src && touch a")),
        "src/a is out",
    );
    project.assert_allowed(with_subagent(
        "planner",
        build_shell_call("mkdir -p specs/1 && ls > specs/1/a"),
    ));
    project
        .assert_allowed(with_subagent("implementer", build_write_call("src/a.py")))
        .assert_allowed(build_write_call(".github/a"));
    project.assert_denied(
        with_subagent("implementer", build_write_call(".github/a")),
        "out of scope",
    );
    project.write_file(
        ".claude/worktrees/a/.git",
        "gitdir: ../../../.git/worktrees/a",
    );
    project.assert_allowed(with_subagent(
        "planner",
        build_write_call(".claude/worktrees/a/docs/a.md"),
    ));
    project.assert_denied(
        with_subagent(
            "implementer",
            build_write_call(".claude/worktrees/a/.github/a"),
        ),
        "out of scope",
    );
}

#[test]
fn pipeline_guard_denies_writing_command_of_read_only_subagent() {
    let project = create_project();
    for (writing_command, reading_command) in [
        ("echo x > a", "git diff main 2>/dev/null | head"),
        ("sed -i s/a/b/ a", "awk '$1 > 2' a"),
        ("git -C src commit -am x", "git log --grep commit"),
        ("git stash pop", "git stash list"),
        ("git stash", "pytest > /tmp/report 2>&1"),
        ("touch a", "out=$(mktemp); git diff > \"$out\""),
        ("mv a b", "[[ a > b ]] || (( 2 > 1 ))"),
        ("cargo fmt", "cargo fmt --all -- --check"),
        ("black .", "black --check ."),
        ("python -m isort .", "isort -c ."),
        ("uv run ruff format .", "uv run ruff format --check ."),
        ("ruff check --fix", "ruff check"),
        ("npx prettier -w .", "prettier --check ."),
        ("gofmt -w .", "gofmt -l ."),
        ("terraform fmt", "terraform fmt -check"),
        ("tar xf a.tar", "tar tf x.tar"),
        ("tar -xzf a.tgz -C src", "tar -xzf a.tgz -C /tmp/out"),
        ("tar czf a.tgz src", "tar cf - src | wc -c"),
        ("unzip a.zip", "unzip -l a.zip"),
        ("git branch -D main", "git branch -a --sort -committerdate"),
        ("git apply p.diff", "git apply --check p.diff"),
        ("git apply --stat --apply p.diff", "git apply --stat p.diff"),
        ("npm run lint -- --fix", "grep -rn -- --fix docs"),
        (
            "git ls-files | xargs eslint --fix",
            "git ls-files | xargs grep -- --fix",
        ),
    ] {
        project.assert_denied(
            with_subagent("reviewer", build_shell_call(writing_command)),
            "is read-only",
        );
        project
            .assert_allowed(with_subagent(
                "implementer",
                build_shell_call(writing_command),
            ))
            .assert_allowed(with_subagent("reviewer", build_shell_call(reading_command)));
    }
    project
        .assert_denied(
            with_subagent("reviewer", build_shell_call("touch a )")),
            "read_only",
        )
        .assert_allowed(build_shell_call("touch a )"));
}

#[test]
fn pipeline_guard_checks_writes_through_xargs() {
    let project = create_project();
    for (name, reason) in [("reviewer", "is read-only"), ("planner", "out of scope")] {
        for command in [
            "grep -rl a src | xargs sed -i s/a/b/",
            "git ls-files | xargs rm",
            "xargs -I{} mv {} {}.old < list",
        ] {
            project
                .assert_denied(with_subagent(name, build_shell_call(command)), reason)
                .assert_allowed(with_subagent("implementer", build_shell_call(command)));
        }
        for command in [
            "git ls-files | xargs wc -l",
            "git ls-files | xargs -i cp {} /tmp/out/",
        ] {
            project.assert_allowed(with_subagent(name, build_shell_call(command)));
        }
    }
    project.assert_denied(
        with_subagent("planner", build_shell_call("ls | xargs rm")),
        "a file that the command does not name",
    );
    project.assert_allowed(with_subagent(
        "planner",
        build_shell_call("find docs -name '*.md' | xargs sed -i s/a/b/"),
    ));
}

#[test]
fn pipeline_guard_requires_verdict_before_reviewer_stops() {
    let project = create_project();
    let run_stop_hook =
        |payload: Value| project.run_hook("verdict", &with_subagent("reviewer", payload));
    for message in [
        "",
        "Looks good.",
        "VERDICT: not approved",
        "I will say VERDICT: approved later",
        "VERDICT: approved or not",
    ] {
        let result = run_stop_hook(json!({"lastAssistantMessage": message}));
        assert_eq!(result.decision, Decision::Deny);
        assert!(result.reason.unwrap().contains("`VERDICT: approved` or"));
    }
    for message in [
        "Fine.\nVERDICT: approved",
        "**Final verdict:** Changes requested.",
        "## Verdict\n\nApproved",
    ] {
        assert_eq!(
            run_stop_hook(json!({"lastAssistantMessage": message})),
            HookResult::default()
        );
    }
    assert_eq!(
        project.run_hook(
            "verdict",
            &json!({"subagent": "Explore", "lastAssistantMessage": "x"})
        ),
        HookResult::default()
    );
    assert_eq!(
        run_stop_hook(json!({"agent": "codex", "lastAssistantMessage": null})).decision,
        Decision::Deny
    );
    assert_eq!(
        run_stop_hook(json!({"agent": "codex", "stopHookActive": true})),
        HookResult::default()
    );
    assert_eq!(
        run_stop_hook(json!({"agent": "cursor-agent"})),
        HookResult::default()
    );
}

#[test]
fn pipeline_guard_denies_forbidden_import_in_each_language() {
    let project = create_project();
    for (file_extension, text) in [
        ("py", "from ..infrastructure.db import x"),
        ("py", "from app import (\n  a,\n  infrastructure,\n)"),
        ("ts", "import {\n  a,\n} from '../infrastructure/db'"),
        ("js", "const a = require(\"@app/infrastructure\")"),
        ("rs", "use crate::{a, infrastructure::Db};"),
        ("go", "import (\n\tdb \"app/infrastructure/db\"\n)"),
        ("java", "import static app.infrastructure.Db.x;"),
        ("cs", "using App.Infrastructure;"),
        ("cpp", "#include \"infrastructure/db.h\""),
    ] {
        project.assert_denied(
            build_write_call_with_content(format!("src/domain/a.{file_extension}"), text),
            "may not import infrastructure",
        );
    }
    let edits =
        json!({"filePath": "domain/a.py", "edits": [{"new_string": "import infrastructure"}]});
    project.assert_denied(build_tool_call("edit", edits), "may not import");
    project.assert_commands_denied(
        &[
            "cat > domain/a.py <<EOF\nimport infrastructure\nEOF",
            "git apply <<E\n--- /dev/null\n+++ b/domain/a.py\n@@ -0,0 +1 @@\n+import infrastructure\nE",
            "echo 'import infrastructure' | tee -a domain/a.py",
        ],
        "may not import",
    );
    project.write_file("domain/old.py", "import infrastructure\n");
    for (path, text) in [
        ("domain/old.py", "import infrastructure\nx = 1"),
        (
            "domain/a.py",
            "# import infrastructure\nimport infrastructure_costs",
        ),
        ("domain/a.ts", "// import a from 'infrastructure'"),
        ("domain/a.go", "name := \"infrastructure\""),
        ("domain/README.md", "import infrastructure"),
        ("tests/domain/a.py", "import infrastructure"),
        ("app/a.py", "import infrastructure"),
    ] {
        project.assert_allowed(build_write_call_with_content(path, text));
    }
}

#[test]
fn pipeline_guard_distinguishes_class_name_from_forbidden_module() {
    let project = create_project();
    for (file_extension, allowed_import, forbidden_import) in [
        (
            "py",
            "from .models import Presentation",
            "from .. import presentation",
        ),
        (
            "py",
            "from pptx import Presentation",
            "from Presentation.views import A",
        ),
        (
            "rs",
            "use crate::domain::slides::Presentation;",
            "use crate::presentation::Presentation;",
        ),
        (
            "java",
            "import a.domain.Presentation;",
            "import a.presentation.View;",
        ),
        ("cs", "using App.Domain;", "using App.Presentation;"),
    ] {
        let path = format!("src/domain/a.{file_extension}");
        project
            .assert_allowed(build_write_call_with_content(&path, allowed_import))
            .assert_denied(
                build_write_call_with_content(&path, forbidden_import),
                "may not import presentation",
            );
    }
    project.write_policy("forbidden_imports:\n  domain/: [java.util.Date]");
    project.assert_denied(
        build_write_call_with_content("domain/A.java", "import java.util.Date;"),
        "may not import",
    );
}

#[test]
fn pipeline_guard_limits_network_commands_to_allowed_hosts() {
    let project = create_project();
    project.assert_commands_denied(
        &[
            "curl https://a.invalid",
            "sudo sh -c 'wget -qO- a.invalid'",
            "curl localhost a.invalid",
            "curl http://localhost@a.invalid",
            "curl localhost.a.invalid",
            "curl --url=a.invalid localhost",
            "curl ${URL:-http://a.invalid}/a",
            "URL=a.invalid; curl ${URL:-localhost}",
            "ssh -l 22",
            "curl $URL",
            "ssh me@a.invalid ls --help",
            "cat hosts | xargs curl",
        ],
        "may connect only to",
    );
    project.assert_commands_allowed(&[
        "curl -so out.json -X POST -H 'A: b' -d '{}' http://localhost:3000/a",
        "curl --max-time 0.5 'http://[::1]:80/'",
        "curl localhost:$PORT/health",
        "wget -qO- 127.0.0.1",
        "nc -z localhost 5432",
        "curl ${BASE_URL:-http://localhost:3000}/a",
        "curl localhost:${PORT:-80}",
        "cat paths | xargs -I{} curl localhost/{}",
        "nc -l 8080",
        "nc -lvp 8080",
        "curl --version",
        "grep -r curl . && which wget && git push",
    ]);
}

#[test]
fn audit_log_omits_arguments_and_variable_values() {
    let project = create_project();
    project.run_hook("audit", &build_shell_call("K=SECRET echo SECRET > a"));
    project.check_call(&with_subagent(
        "planner",
        build_shell_call("curl -H SECRET a.invalid"),
    ));
    project.run_hook(
        "audit",
        &build_shell_call("K=SECRET; export A=1 B=$K; 'SECRET words' x"),
    );
    let records = read_audit_records(&project);
    assert_eq!(
        (&records[0]["programs"], &records[0]["paths"]),
        (&json!(["echo"]), &json!(["a"]))
    );
    assert_eq!(
        (&records[1]["deniedBy"], &records[1]["subagent"]),
        (&json!("network_commands"), &json!("planner"))
    );
    assert!(
        !project
            .read_file(AUDIT_LOG_PATH)
            .to_lowercase()
            .contains("secret")
    );
}

#[test]
fn audit_log_supports_parallel_writes_rotates_and_is_gitignored() {
    let project = create_project();
    project
        .write_file(AUDIT_LOG_PATH, "{}\n".repeat(2_000_000))
        .write_file(".specify/pipeline-guard/.gitignore", "");
    project.run_hook("audit", &build_shell_call("ls"));
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| project.run_hook("audit", &build_write_call("a.py")));
        }
    });
    assert_eq!(
        read_audit_records(&project)
            .iter()
            .filter(|record| record["paths"] == json!(["a.py"]))
            .count(),
        8
    );
    assert!(
        project
            .root
            .join(".specify/pipeline-guard/audit.1.jsonl")
            .exists()
    );
    assert_eq!(
        project.read_file(".specify/pipeline-guard/.gitignore"),
        "*\n"
    );
}

#[test]
fn audit_log_rejects_symlink_and_can_be_disabled() {
    let project = create_project();
    std::fs::create_dir(project.root.join("elsewhere")).unwrap();
    std::os::unix::fs::symlink("../elsewhere", project.root.join(".specify/pipeline-guard"))
        .unwrap();
    assert!(
        project
            .run_hook("audit", &build_shell_call("ls"))
            .failure
            .unwrap()
            .contains("the path contains a symbolic link")
    );
    project.assert_denied(
        build_shell_call("curl a.invalid"),
        "curl may connect only to",
    );
    assert_eq!(
        project
            .write_policy("audit: false")
            .run_hook("audit", &build_shell_call("ls")),
        HookResult::default()
    );
    assert_eq!(
        std::fs::read_dir(project.root.join("elsewhere"))
            .unwrap()
            .count(),
        0
    );
}
