//! A patch that Codex sends through its shell tool.

use super::{build_shell_payload, create_project, send_payload};
use crate::support::Sandbox;

const PATCH: &str = "*** Begin Patch\n*** Add File: a.py\n+x = 1\n*** End Patch";
const HOOKS: &str = r#"hooks:
  a: {event: pre_tool_use, matcher: Edit|Write, run: 'echo "files: $*;" >&2; exit 2'}
"#;

fn run_command_line(sandbox: &Sandbox, command_line: &str) -> String {
    let payload = build_shell_payload("Bash", &command_line.replace("PATCH", PATCH));
    send_payload(sandbox, "codex", "pre_tool_use", &payload).stdout
}

#[test]
fn edit_hook_receives_files_of_patch() {
    let sandbox = create_project(&format!("agents: [codex]\n{HOOKS}"));
    sandbox.write_file("my src/b.md", "a\n");
    for (command_line, expected) in [
        ("apply_patch <<'EOF'\nPATCH\nEOF", "a.py"),
        (
            "cd 'my src' && apply_patch <<'EOF'\nPATCH\nEOF",
            "my src/a.py",
        ),
        ("cd 'my src'; applypatch 'PATCH'", "my src/a.py"),
        ("cat <<'EOF' | apply_patch\nPATCH\nEOF", "a.py"),
        (
            "bash -lc \"cd 'my src' && apply_patch <<'EOF'\nPATCH\nEOF\"",
            "my src/a.py",
        ),
        (
            "apply_patch 'PATCH' && cd 'my src' && apply_patch 'PATCH'",
            "a.py my src/a.py",
        ),
        (
            "cd 'my src' && apply_patch <<'EOF'\nPATCH\nEOF\necho 'unterminated",
            "my src/a.py",
        ),
    ] {
        let response = run_command_line(&sandbox, command_line);
        assert!(
            response.contains(&format!("files: {expected};")),
            "{command_line}: {response}"
        );
    }
    assert_eq!(
        run_command_line(
            &sandbox,
            "cat >notes <<'EOF'\nRun apply_patch with:\nPATCH\nEOF"
        ),
        ""
    );
}

#[test]
fn extension_hook_fires_in_both_runners() {
    let sandbox = Sandbox::new(&["codex"]);
    sandbox.run_git("init --quiet");
    sandbox.add_extension(
        "a",
        &[("pre_tool_use", "matcher: Edit, payload: normalized")],
        "cat >&2; exit 2",
    );
    sandbox.run("--apply").assert_exit_code(0);
    for _ in ["hookboard", "events.py"] {
        let response = run_command_line(&sandbox, "cd src && apply_patch <<'EOF'\nPATCH\nEOF");
        assert!(response.contains("src/a.py"), "{response}");
        assert_eq!(run_command_line(&sandbox, "ls"), "");
        sandbox.uninstall_program();
    }
}
