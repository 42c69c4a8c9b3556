//! Tests which calls project-guard treats as writes or reads, and what its path patterns match.

use serde_json::json;

use super::{
    GuardFixture, build_read_call, build_shell_call, build_tool_call, build_write_call,
    create_default_and_version_1_projects, with_field,
};

#[test]
fn project_guard_normalizes_path_before_matching() {
    for project in create_default_and_version_1_projects() {
        for path in [
            "src/../.git/config",
            "../my shop/.claude/settings.json",
            "api/.env.local",
            ".ENV",
            "~/.ssh/config",
            "~/.claude/settings.json",
            "~/.codex/config.toml",
            "~/.tabnine/agent/settings.json",
        ] {
            project.assert_denied(build_write_call(path), "is protected");
        }
        project.assert_denied(
            build_write_call(project.root.join(".git/hooks/pre-commit")),
            "is protected",
        );
        project.assert_denied(
            build_write_call(project.home.join(".ssh/config")),
            "is protected",
        );
        project.assert_denied(
            with_field(
                build_write_call("../.git/x"),
                "cwd",
                project.root.join("src"),
            ),
            "is protected",
        );
        for path in [
            ".env.example",
            ".env.dist",
            ".env.d.ts",
            ".envrc",
            ".github/ci.yml",
            "src/env.py",
            "~/.claude/plans/a.md",
        ] {
            project.assert_allowed(build_write_call(path));
        }
    }
}

#[test]
fn project_guard_protects_config_file_of_every_agent() {
    let project = GuardFixture::with_project_guard();
    for agent in hookboard::agents::list_all() {
        project.assert_denied(build_write_call(agent.config_file), "hooks.agent-files");
        project.assert_allowed(build_read_call(agent.config_file));
    }
    project.write_policy("protected_paths: ['!.claude/settings.json']");
    project.assert_allowed(build_write_call(".claude/settings.json"));
}

#[test]
fn protected_paths_support_globs_negation_and_absolute_paths() {
    let project = GuardFixture::with_project_guard();
    std::os::unix::fs::symlink(&project.root, project.home.join("link")).unwrap();
    let (root, home) = (project.root.display(), project.home.display());
    project.write_policy(format!(
        "protected_paths:\n- *.{{pem,key}}\n- {root}/vault/\n- !{root}/vault/open\n- {home}/link/b\n\
         - src/**/*.sql\n- lib/**.c\n- /[id]/\n- ~/notes/"
    ));
    for path in [
        "a.pem",
        "src/a.key",
        "vault/a",
        "b",
        "src/a.sql",
        "src/x/y/a.sql",
        "lib/a.c",
        "lib/x/a.c",
        "[id]/a",
        "~/notes/a",
    ] {
        project.assert_denied(build_write_call(path), "is protected");
    }
    for path in ["a.py", "vault/open", "src/vault/a", "a.sql", "i/a"] {
        project.assert_allowed(build_write_call(path));
    }
}

#[test]
fn project_guard_resolves_symlinks_to_protected_paths() {
    use std::os::unix::fs::symlink;
    for project in create_default_and_version_1_projects() {
        symlink(".git", project.root.join("meta")).unwrap();
        project.assert_denied(build_write_call("meta/config"), ".git/config is protected");
        project.assert_allowed(build_shell_call("rm meta"));
        project.write_file("values", "");
        symlink("values", project.root.join(".env")).unwrap();
        project.assert_denied(build_write_call("values"), ".env is protected");
        project.assert_denied(
            build_shell_call("ln -s .git g && touch g/x"),
            ".git/x is protected",
        );
    }
}

#[test]
fn project_guard_denies_patch_of_protected_path() {
    let update_and_delete_patch =
        "*** Begin Patch\n*** Update File: a.py\n+x\n*** Delete File: .env\n";
    let move_patch = "*** Update File: a.py\n*** Move to: .env\n";
    let change_diff = "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-a\n+b\n";
    let delete_diff = "--- a/.env\n+++ /dev/null\n";
    let rename_diff = "diff --git a/a b/.env\nrename from a\nrename to .env\n";
    for project in create_default_and_version_1_projects() {
        for text in [update_and_delete_patch, move_patch] {
            project.assert_denied(
                build_tool_call("edit", json!({"patch": text})),
                ".env is protected",
            );
            project.assert_denied(
                build_shell_call(&format!("apply_patch <<'EOF'\n{text}EOF")),
                ".env is protected",
            );
        }
        project.assert_allowed(build_tool_call(
            "edit",
            json!({"patch": "*** Add File: a.md\n+*** Delete File: .env"}),
        ));
        for diff in [change_diff, delete_diff, rename_diff] {
            for command_prefix in ["git apply <<'E'", "cat <<E | git apply -", "patch -p1 <<E"] {
                project.assert_denied(
                    build_shell_call(&format!("{command_prefix}\n{diff}E")),
                    ".env is protected",
                );
            }
            project.assert_allowed(build_shell_call(&format!("git apply --check <<E\n{diff}E")));
        }
        project.assert_denied(build_shell_call("patch .env p.diff"), ".env is protected");
        project.assert_allowed(build_shell_call(
            "git apply <<E\n--- a/a.sql\n+++ b/a.sql\n@@ -1 +1 @@\n--- .env\n+b\nE",
        ));
    }
}

#[test]
fn project_guard_denies_shell_write_to_protected_path() {
    for project in create_default_and_version_1_projects() {
        project.write_file(".env", "").write_file("api/.env", "");
        project.assert_commands_denied(
            &[
                "echo x>.env",
                "make 2>>.env",
                "{ echo x; } &> .env",
                "echo x | sudo tee -a .env",
                "cd .git; echo x > config",
                "cd missing; echo x > .git/config",
                "F=.env; echo x > \"$F\"",
                "touch \"$(pwd)/.git/x\"",
                "sed -i.bak s/a/b/ .env",
                "perl -pi -e s/a/b/ .env",
                "cp /tmp/.env src",
                "cp -t .git x",
                "mv .env x",
                "rm .en*",
                "rm .{env,x}",
                "rm -rf api",
                "for f in a .env; do rm $f; done",
                "[[ -n a ]] > .env",
                "truncate -s 0 .env",
                "dd of=.env",
                "chmod +x .git/hooks/x",
                "git checkout main -- .env",
                "git rm .env",
                "curl -so .env localhost",
                "find . -name .env -delete",
                "echo .env | xargs rm",
                "find . -name '.env*' | xargs rm",
                "find . -name '.env*' -print0 | xargs -0 rm",
                "find \"$PWD\" -name .env | sort | xargs -I % mv % /tmp",
                "find .git -type f | xargs -I{} sh -c 'rm {}'",
            ],
            "is protected",
        );
        project.assert_commands_allowed(&[
            "find . -name '.env*' | xargs grep -l KEY",
            "find . -type f | grep pyc | xargs rm",
            "grep -rl a src | xargs sed -i s/a/b/",
        ]);
    }
}

#[test]
fn project_guard_protects_hook_files_regardless_of_policy() {
    let project = GuardFixture::with_project_guard();
    project.write_policy("packs: []\nprotected_paths: ['!*']\nforbidden_commands: ['!*']");
    for path in [
        ".specify/extensions/project-guard/project-guard-config.yml",
        ".specify/hookboard/run",
        ".specify/extensions/.registry",
        ".specify/integration-events.yml",
        "hookboard.yml",
        "hookboard.local.yml",
        ".hookboardrc.json",
        "~/.hookboard/config.json",
    ] {
        project.assert_denied(build_write_call(path), "controls this project's hooks");
    }
    project.assert_commands_denied(
        &["rm -rf .specify", "mv .specify x", "rm -r ../'my shop'"],
        "controls this project's hooks",
    );
    project.assert_allowed(build_write_call(".specify/memory/constitution.md"));
}

#[test]
fn project_guard_denies_git_stash_of_untracked_hook_files() {
    let project = GuardFixture::with_project_guard();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.run_git("init --quiet");
    project.assert_commands_denied(
        &[
            "git stash -u",
            "git stash push --all -m x",
            "git stash save -u note",
        ],
        "the stash would remove uncommitted files that control this project's hooks",
    );
    project.assert_commands_allowed(&["git stash", "git stash -u -- src", "git stash show -u"]);
    project.commit_all();
    project.assert_allowed(build_shell_call("git stash -u"));
}

#[test]
fn project_guard_denies_secret_read_by_read_and_search_tools() {
    let project = GuardFixture::with_project_guard();
    for path in [
        ".env",
        "api/.env.production",
        "~/.ssh/id_rsa",
        "~/.aws/credentials",
        "tls/server.key",
    ] {
        project.assert_denied(build_read_call(path), "secrets.read");
    }
    for path in [
        ".env.example",
        "~/.ssh/id_rsa.pub",
        "src/secrets.py",
        ".env/bin/activate",
        ".git/config",
    ] {
        project.assert_allowed(build_read_call(path));
    }
    let build_search_call = |mode| {
        with_field(
            build_tool_call("other", json!({"path": ".env", "outputMode": mode})),
            "toolName",
            "Grep",
        )
    };
    project
        .assert_denied(build_search_call("content"), "secrets.read")
        .assert_allowed(build_search_call("count"));
    project.write_policy("secret_paths: [/customers/, '!.env.test']");
    project
        .assert_denied(build_read_call("customers/a.csv"), "secret_paths")
        .assert_denied(build_shell_call("head customers/*"), "secret_paths");
    project
        .assert_allowed(build_read_call(".env.test"))
        .assert_denied(build_read_call(".env"), "secrets.read");
}

#[test]
fn project_guard_blocks_changes_to_existing_and_system_files_outside_project() {
    let project = GuardFixture::with_project_guard();
    project.write_file("../other/a.py", "");
    project
        .assert_approval_required(build_write_call("../other/a.py"), "files.change-outside")
        .assert_allowed(build_write_call("../other/new.py"));
    project
        .assert_approval_required(build_write_call("/etc/new.conf"), "files.change-outside")
        .assert_approval_required(build_write_call("~/.zshrc"), "files.settings");
    project.write_policy("protected_paths: ['!~/scratch/']\nforbidden_commands: ['!rm -r ~/old']");
    project.assert_commands_allowed(&["rm -rf ~/scratch/a", "rm -rf ~/old"]);
    project.assert_denied(build_shell_call("rm -rf ~/older"), "files.delete-outside");
}

#[test]
fn path_patterns_are_relative_to_worktree_root() {
    let project = GuardFixture::with_project_guard();
    project.write_policy("protected_paths: [/migrations/]");
    for worktree in [".claude/worktrees/topic", "../topic"] {
        project.write_file(
            &format!("{worktree}/.git"),
            "gitdir: /shop/.git/worktrees/topic\n",
        );
        let with_worktree_cwd = |call| with_field(call, "cwd", project.root.join(worktree));
        project.assert_denied(
            with_worktree_cwd(build_write_call("migrations/1.sql")),
            "migrations/1.sql is protected",
        );
        project.assert_denied(
            with_worktree_cwd(build_shell_call("rm -rf *")),
            "project-guard: ",
        );
        project
            .assert_allowed(with_worktree_cwd(build_write_call("src/migrations/a.py")))
            .assert_allowed(with_worktree_cwd(build_shell_call("rm -rf old")));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn project_guard_expands_globs_with_brackets_and_non_utf8_names() {
    use std::os::unix::ffi::OsStrExt;
    let project = GuardFixture::with_project_guard();
    project
        .write_file("[id]/.env", "")
        .write_file("[id]/a.log", "");
    std::fs::write(
        project
            .root
            .join(std::ffi::OsStr::from_bytes(b"[id]/\xff.log")),
        "",
    )
    .unwrap();
    project.create_clean_repository();
    project.assert_commands_allowed(&["rm [id]/*.log", "rm [id]/*"]);
    project.assert_commands_denied(&["rm [id]/.e*", "rm */.env"], "[id]/.env is protected");
}
