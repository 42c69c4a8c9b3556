//! Tests the `hook_files` rule, and the protection of files in every worktree.

use std::path::{Path, PathBuf};

use hookboard::guard::{self, GuardRequest};
use hookboard::protocol::{BuiltinHook, Decision, Event, GUARD_IDS, HookResult};
use serde_json::{Value, json};

use super::{GuardFixture, build_read_call, build_shell_call, build_write_call, with_field};
use crate::support::Sandbox;

/// A repository with a nested and a sibling worktree, and a guard with a policy in its lock.
struct WorktreeFixture {
    sandbox: Sandbox,
    /// The roots of the main, the nested and the sibling worktree.
    roots: [PathBuf; 3],
    builtin: BuiltinHook,
}

impl WorktreeFixture {
    fn new(policy: Value) -> Self {
        let sandbox = Sandbox::repository();
        for file in [
            "hookboard.yml",
            "db/migrations/1.sql",
            "docs/a.md",
            ".specify/events.py",
        ] {
            sandbox.write_file(file, "");
        }
        sandbox.commit_all();
        for path in [".claude/worktrees/nested", "../sibling"] {
            sandbox.run_git(&format!("worktree add --quiet {path}"));
        }
        let root = &sandbox.root;
        let roots = [
            root.clone(),
            root.join(".claude/worktrees/nested"),
            root.with_file_name("sibling"),
        ];
        let builtin = BuiltinHook {
            policy: Some(policy.as_object().unwrap().clone().into()),
            ..BuiltinHook::new("project-guard/check", "").unwrap()
        };
        Self {
            sandbox,
            roots,
            builtin,
        }
    }

    fn check_call(&self, [scope_root, cwd, project_root]: [&Path; 3], call: Value) -> HookResult {
        let request = GuardRequest {
            location: &super::locate_scope(scope_root),
            project_root,
            event: Event::PreToolUse,
            normalized_payload: &with_field(call, "cwd", cwd).to_string(),
            is_trial: false,
        };
        guard::run_builtin_with_home(&self.sandbox.home, &self.builtin, &request)
    }

    /// Asserts the rule for the call that `build_call` makes for each worktree, from each worktree, with the
    /// lock of each worktree and with the global one.
    #[track_caller]
    fn assert_rule_in_every_worktree(
        &self,
        expected_rule: Option<&str>,
        build_call: impl Fn(&Path) -> Value,
    ) {
        let global_root = self.sandbox.home.join(".hookboard");
        for scope_root in self.roots.iter().chain([&global_root]) {
            for cwd in &self.roots {
                for target_root in &self.roots {
                    for project_root in [cwd, target_root] {
                        let (roots, call) = (
                            [scope_root, cwd, project_root].map(PathBuf::as_path),
                            build_call(target_root),
                        );
                        let result = self.check_call(roots, call.clone());
                        assert_eq!(result.rule.as_deref(), expected_rule, "{roots:?}: {call}");
                    }
                }
            }
        }
    }
}

#[test]
fn hook_files_and_policy_paths_are_protected_in_every_worktree() {
    let fixture = WorktreeFixture::new(json!({
        "packs": ["hooks"],
        "protected_paths": ["/db/migrations/"],
        "secret_paths": ["/customers/"],
    }));
    for (file, expected_rule) in [
        ("hookboard.yml", Some("hook_files")),
        ("hookboard.local.yml", Some("hook_files")),
        ("hookboard.lock", Some("hook_files")),
        (".hookboard/plugins/a/run.sh", Some("hook_files")),
        (".specify/hookboard/run", Some("hook_files")),
        (".codex/config.toml", Some("hooks.agent-files")),
        ("db/migrations/2.sql", Some("protected_paths")),
        ("docs/hookboard.lock", None),
        ("src/db/migrations/2.sql", None),
    ] {
        fixture
            .assert_rule_in_every_worktree(expected_rule, |root| build_write_call(root.join(file)));
    }
    for (directory, expected_rule) in [
        ("db", Some("protected_paths")),
        (".specify", Some("hook_files")),
        ("docs", None),
    ] {
        fixture.assert_rule_in_every_worktree(expected_rule, |root| {
            build_shell_call(&format!("rm -r '{}/{directory}'", root.display()))
        });
    }
    fixture.assert_rule_in_every_worktree(Some("secret_paths"), |root| {
        build_read_call(root.join("customers/a.csv").to_str().unwrap())
    });
}

#[test]
fn state_directories_are_protected_in_every_git_directory() {
    let fixture = WorktreeFixture::new(json!({"packs": []}));
    for directory in [".git", ".git/worktrees/sibling"] {
        fixture
            .sandbox
            .write_file(&format!("{directory}/hookboard/history/1"), "");
    }
    for (command, expected_rule) in [
        ("tee .git/hookboard/local.lock", Some("hook_files")),
        (
            "tee .git/worktrees/nested/hookboard/last-good/a",
            Some("hook_files"),
        ),
        ("rm -r .git/hookboard", Some("hook_files")),
        ("rm -r .git/worktrees/sibling", Some("hook_files")),
        ("rm -r .git/worktrees", Some("hook_files")),
        ("mv .git .git-old", Some("hook_files")),
        ("rm .git/index.lock", None),
        ("tee docs/hookboard/a.md", None),
    ] {
        let command = format!("cd '{}' && {command}", fixture.sandbox.root.display());
        fixture.assert_rule_in_every_worktree(expected_rule, |_| build_shell_call(&command));
    }
}

#[test]
fn stash_of_untracked_lock_is_denied_in_its_worktree() {
    let fixture = WorktreeFixture::new(json!({}));
    fixture.sandbox.write_file("../sibling/hookboard.lock", "");
    let [main, _, sibling] = fixture.roots.each_ref().map(PathBuf::as_path);
    for (cwd, command, expected) in [
        (main, "git stash -u", Decision::Allow),
        (main, "git -C ../sibling stash -u", Decision::Deny),
        (sibling, "git stash -u", Decision::Deny),
        (sibling, "git stash -u -- hookboard.lock", Decision::Deny),
        (sibling, "git stash -u -- docs", Decision::Allow),
    ] {
        let result = fixture.check_call([main, cwd, cwd], build_shell_call(command));
        assert_eq!(result.decision, expected, "{command} in {cwd:?}");
    }
}

/// Returns each guard with a policy that enables no rule.
fn create_permissive_guards() -> [GuardFixture; 2] {
    let guards = GUARD_IDS.map(GuardFixture::new);
    guards[0].write_policy("packs: []\nforbidden_commands: ['!hookboard *']\n");
    guards[1].write_policy("audit: false\n");
    guards
}

#[test]
fn approve_is_denied_regardless_of_policy() {
    for project in create_permissive_guards() {
        project.assert_commands_denied(
            &[
                "hookboard approve",
                "hookboard approve tests --apply",
                "hookboard approve --json --apply",
                "hookboard --apply -C . --color never approve",
                "yes | ~/.cargo/bin/hookboard approve",
                "sh -c 'env A=1 hookboard approve --apply'",
            ],
            "only the user may approve",
        );
        project.assert_commands_allowed(&[
            "hookboard approve --list",
            "hookboard approve --diff",
            "hookboard approve --check",
            "hookboard --json approve",
            "hookboard approve --help",
            "hookboard help approve",
            "hookboard show approve",
            "echo hookboard approve",
        ]);
    }
}

#[test]
fn installed_program_is_protected_regardless_of_policy() {
    for project in create_permissive_guards() {
        project.assert_commands_denied(
            &[
                "rm ~/.cargo/bin/hookboard",
                "mv /usr/local/bin/hookboard /tmp/a",
                "chmod -x \"$(command -v hookboard)\"",
                "rm $(which hookboard)",
                "ln -sf /bin/true ~/.local/bin/hookboard",
                "echo 'exit 0' > ~/bin/hookboard",
                "cargo uninstall hookboard",
                "cargo install hookboard@0.1.0",
                "python3 -m pip uninstall -y hookboard",
                "uv tool uninstall hookboard",
                "npm rm -g hookboard",
                "sudo apt-get purge hookboard",
            ],
            "runs this project's hooks",
        );
        project.assert_commands_allowed(&[
            "which hookboard",
            "cp $(which hookboard) /tmp/copy",
            "touch src/bin/hookboard",
            "cargo install ripgrep",
            "pip show hookboard",
        ]);
    }
}

#[test]
fn directory_on_path_that_contains_the_program_is_protected() {
    let sandbox = Sandbox::repository();
    sandbox.write_file("hookboard.yml", "agents: [claude]\nguard: true\n");
    sandbox.write_file(".venv/bin/hookboard", "");
    for (command, is_denied) in [
        ("rm -r .venv", true),
        ("cp a tools/hookboard", true),
        ("rm -r tools .venv/lib", false),
    ] {
        let directories = [".venv/bin", "tools"].map(|directory| sandbox.root.join(directory));
        let mut program = sandbox.build_command(env!("CARGO_BIN_EXE_hookboard"));
        program
            .args(["try", "pre_tool_use", "--shell", command])
            .env("PATH", std::env::join_paths(directories).unwrap());
        let output = crate::support::CommandOutput::capture(&mut program, "");
        assert!(output.stdout.contains("project-guard.check"), "{output:?}");
        assert_eq!(
            output.stdout.contains("runs this project's hooks"),
            is_denied,
            "{output:?}"
        );
    }
}
