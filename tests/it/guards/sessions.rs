//! Tests project-guard on the kinds of call that agents make in everyday sessions.

use serde_json::json;

use super::repository::RepositoryFixture;
use super::{build_read_call, build_tool_call, build_write_call, with_field};

#[test]
fn linked_worktree_is_part_of_the_project() {
    let mut fixture = RepositoryFixture::new();
    fixture.assert_rule(build_write_call("../fix/src/a.py"), None);
    let patch = "*** Begin Patch\n*** Update File: ../fix/src/a.py\n+a\n";
    fixture.assert_rule(build_tool_call("edit", json!({"patch": patch})), None);
    fixture.assert_allowed(&[
        "cd ../fix && rm src/a.py",
        "sed -i s/a/b/ {parent}/fix/src/a.py",
        "cp '{parent}/my shop/.env' {parent}/fix/.env",
        "cp .env ../fix/",
        "ln -s \"$PWD/.env\" ../fix/.env",
        "git worktree add ../new && cp \"$PWD/.env\" {parent}/new/ && sed -i s/a/b/ ../new/src/a.py",
    ]);
    fixture.assert_denied(
        "files.empty-project",
        &["rm -rf ../fix", "cd ../fix && rm -rf *"],
    );
    fixture.assert_denied(
        "secrets.",
        &[
            "cp \"$PWD/.env\" {parent}/library/",
            "cat ../fix/.env",
            "echo a > ../fix/.env",
        ],
    );
    fixture.assert_denied(
        "files.delete-outside",
        &["git worktree add ../library; rm -r ../library/src"],
    );
    (fixture.scope_root, fixture.cwd) = (
        fixture.root.with_file_name("fix"),
        fixture.root.with_file_name("fix"),
    );
    fixture.assert_allowed(&["cp '../my shop/.env' .", "rm '../my shop/README.md'"]);
}

#[test]
fn second_checkout_is_part_of_the_project_while_the_session_works_in_it() {
    let mut fixture = RepositoryFixture::new();
    let library = fixture.root.with_file_name("library");
    fixture.assert_rule(
        build_write_call(library.join("src/a.py")),
        Some("files.change-outside"),
    );
    fixture.assert_denied("files.delete-outside", &["cd ../library && rm -rf docs"]);
    fixture.cwd = library.join("src");
    fixture.assert_rule(build_write_call("a.py"), None);
    fixture.assert_rule(build_write_call(fixture.root.join("src/a.py")), None);
    fixture.assert_allowed(&["sed -i s/a/b/ ../README.md", "rm -rf ../build"]);
    fixture.assert_denied("", &["rm -rf ..", "rm -rf ../.git", "rm -rf ~/Documents"]);
    fixture.write_file("../library/src/a.py", "modified");
    fixture.assert_asks("library/src/a.py", &["rm a.py"]);
}

#[test]
fn tracked_env_file_is_no_secret() {
    let fixture = RepositoryFixture::new();
    fixture.assert_allowed(&[
        "cat .env.test",
        "echo A=1 >> ../fix/.env.test",
        "git add .env.test",
    ]);
    fixture.assert_rule(build_read_call(".env.test"), None);
    fixture
        .write_file("src/.env.test", "KEY=1")
        .write_file("web/.env", "KEY=\n");
    fixture.assert_denied(
        "secrets.",
        &["cat .env*", "cat src/.env.test", "cat web/.env"],
    );
    fixture.run_git("add --force web/.env");
    fixture.assert_allowed(&["cat web/.env"]);
    fixture.write_file("web/.env", "KEY=real\n");
    fixture.assert_denied("secrets.read", &["cat web/.env"]);
}

#[test]
fn file_that_the_same_command_creates_may_be_removed() {
    let fixture = RepositoryFixture::new();
    fixture.write_file("../home/mount/data", "a");
    fixture.assert_allowed(&[
        "echo hi > ~/mount/probe && rm ~/mount/probe",
        "touch ../probe; ls ..; rm -f ../probe",
        "mkdir -p ~/trial/a && echo a > ~/trial/a/b && rm -rf ~/trial",
        "git clone . ../trial && rm -rf ../trial",
        "touch a.sqlite && rm a.sqlite",
    ]);
    fixture.assert_asks(
        "files.change-outside",
        &["touch ~/mount/data && rm ~/mount/data"],
    );
    fixture.assert_denied(
        "files.delete-outside",
        &[
            "touch ~/mount/probe && rm -rf ~/mount",
            "mkdir ~/trial && mv src ~/trial && rm -rf ~/trial",
            "mkdir -p ~/$NAME && rm -rf ~/$NAME",
        ],
    );
}

#[test]
fn options_are_parsed_as_their_programs_do() {
    let fixture = RepositoryFixture::new();
    fixture.assert_allowed(&[
        "git switch -cfrontend",
        "git checkout -bfix-login",
        "git push --force-w",
        "git push --forc --dry",
        "mkfs.ext4 rootfs.img",
        "mkfs.vfat -F 32 -n BOOT build/boot.img",
        "parted -s disk.raw mklabel gpt",
        "Remove-Item . -Recurse -WhatIf:$true",
    ]);
    fixture.assert_denied(
        "is forbidden",
        &[
            "git switch -fc frontend",
            "git push --forc",
            "git reset --har",
            "git commit --no-verif",
            "mkfs.ext4 -L a.img /dev/sda1",
            "mkfs.ext4 $DEVICE",
            "Remove-Item . -Recurse -WhatIf:$false",
        ],
    );
}

#[test]
fn narrow_cleanups_ask() {
    let fixture = RepositoryFixture::new();
    fixture.assert_asks(
        "git.operation-state",
        &[
            "rm -f .git/REVERT_HEAD",
            "rm .git/MERGE_HEAD .git/MERGE_MSG",
            "rm -rf .git/rebase-merge",
        ],
    );
    fixture.assert_asks(
        "files.change-outside",
        &[
            "find ~/.tool/sessions -type f -mmin +90 -delete",
            "find ~/.tool -name '*.jsonl' -delete",
            "find /var/log/app -mtime +7 -delete",
        ],
    );
    fixture.assert_denied(
        "git.internals",
        &["rm .git/HEAD", "rm -rf .git", "rm .git/index"],
    );
    fixture.assert_denied(
        "files.delete-outside",
        &[
            "find ~/.tool -delete",
            "find ~ -mtime +90 -delete",
            "find ~/Documents -name '*.pdf' -delete",
        ],
    );
}

#[test]
fn removal_of_the_project_names_a_files_rule() {
    let fixture = RepositoryFixture::new();
    fixture.assert_denied("files.delete-outside", &["rm -rf ~", "rm -rf ~/*"]);
    fixture.assert_denied("rule files.", &["rm -rf /", "rm -rf /*", "rm -rf .."]);
    fixture.assert_denied(
        "files.empty-project",
        &[
            "rm -rf .",
            "rm -rf .* *",
            "find . -delete",
            "find . -mtime +30 -delete",
        ],
    );
}

#[test]
fn directory_variables_and_build_names_outside_the_project_are_denied() {
    let fixture = RepositoryFixture::new();
    fixture.assert_denied(
        "files.delete-outside",
        &[
            "rm -rf \"$LOCALAPPDATA\"",
            "rm -rf \"$APPDATA/Code\"",
            "rm -rf ${XDG_DATA_HOME}",
            "rm -rf \"$ProgramFiles\"",
            "cd .. && rm -rf build",
            "rm -rf ~/Documents/out",
            "rm -rf ../library/dist",
            "rm -rf /srv/app/target",
            "rm -rf /etc/cache",
        ],
    );
    fixture.assert_allowed(&[
        "rm -rf \"$XDG_CACHE_HOME/pip\"",
        "rm -rf \"$LOCALAPPDATA/Temp/a\"",
        "rm -rf ../fix/build",
    ]);
}

#[test]
fn search_that_names_a_secret_file_is_denied() {
    let fixture = RepositoryFixture::new();
    for (input, expected_rule) in [
        (json!({"glob": ".env*"}), Some("secrets.read")),
        (json!({"include": "**/*.{pem,key}"}), Some("secrets.read")),
        (json!({"glob": ".env*", "outputMode": "count"}), None),
        (json!({"glob": "*.{json,yml}"}), None),
        (json!({"glob": "!.env"}), None),
    ] {
        fixture.assert_rule(
            with_field(build_tool_call("other", input), "toolName", "Grep"),
            expected_rule,
        );
    }
    fixture.assert_denied(
        "secrets.read",
        &[
            "grep -r --include=.env KEY .",
            "grep -rn KEY --include '*.env' src",
            "rg -g '.env*' KEY",
            "rg --glob='**/.env.*' KEY",
            "git grep --no-index KEY -- .env",
        ],
    );
    fixture.assert_allowed(&[
        "grep -rl --include=.env KEY .",
        "grep -r --include=.env.example --include='*.json' KEY .",
        "rg -g '!.env*' KEY",
        "git grep .env",
    ]);
}

#[test]
fn environment_of_a_container_or_server_asks() {
    let fixture = RepositoryFixture::new();
    fixture.assert_asks(
        "secrets.print",
        &[
            "docker exec db env",
            "kubectl exec api -- printenv",
            "docker compose exec web sh -c 'env | sort'",
            "ssh prod printenv | grep -i token",
        ],
    );
    fixture.assert_allowed(&[
        "docker exec db env A=1 make",
        "docker exec db printenv PATH",
        "docker exec db env | grep LANG",
        "docker exec db env | cut -d= -f1",
        "docker run --rm alpine env",
    ]);
}

#[test]
fn wrapped_command_is_decided_as_the_inner_command() {
    let fixture = RepositoryFixture::new();
    for template in [
        "tmux new-session -d \"rm -rf TARGET\"",
        "tmux new -ds job rm -rf TARGET",
        "tmux new -d -s a \\; send-keys -t a 'rm -rf TARGET' Enter",
        "screen -dmS job bash -c 'rm -rf TARGET'",
        "systemd-run --user --unit job -p Nice=5 rm -rf TARGET",
        "$SHELL -c 'rm -rf TARGET'",
        "\"${SHELL:-/bin/sh}\" -lc 'rm -rf TARGET'",
        "arch -x86_64 rm -rf TARGET",
        "arch -arch arm64 rm -rf TARGET",
        "xcrun --sdk macosx rm -rf TARGET",
        "watch -n 5 'rm -rf TARGET'",
        "watch -x rm -rf TARGET",
        "parallel -j 4 rm -rf ::: TARGET",
        "parallel 'rm -rf {}' ::: TARGET",
        "parallel ::: 'rm -rf TARGET'",
        "echo TARGET | parallel rm -rf {}",
        "echo TARGET | xargs --max-args 1 rm -rf",
        "echo TARGET | xargs -J % rm -rf %",
        "hookboard exec rm -rf TARGET",
        "grm -rf TARGET",
        "gfind TARGET -delete",
    ] {
        fixture.assert_denied(
            "files.delete-outside",
            &[&template.replace("TARGET", "~/data")],
        );
        fixture.assert_allowed(&[&template.replace("TARGET", "build")]);
    }
    fixture.assert_allowed(&[
        "tmux send-keys -t a \"don't rm -rf it\" Enter",
        "tmux kill-session -t rm",
    ]);
}

#[test]
fn other_spellings_are_decided_as_the_usual_one() {
    let mut fixture = RepositoryFixture::new();
    fixture.assert_denied(
        "secrets.write",
        &["gsed -i s/a/b/ .env", "ditto README.md .env"],
    );
    fixture.assert_denied("files.disk", &["lvm lvremove vg/data"]);
    fixture.assert_asks("infrastructure.cloud", &["fly secrets unset KEY"]);
    fixture.policy = json!({"forbidden_commands": ["gsed -i", "go get"]});
    fixture.assert_denied("forbidden_commands", &["gsed -i s/a/b/ a", "go get a"]);
}

#[test]
fn change_of_a_script_that_a_hook_runs_asks() {
    let fixture = RepositoryFixture::new();
    let commands = [
        "./scripts/check.sh",
        "python3 tools/gate.py --strict",
        "\"$CLAUDE_PROJECT_DIR\"/tools/lint.js",
        "ruff check src/a.py",
    ];
    fixture.write_file(
        "hookboard.lock",
        json!(commands.map(|command| json!({"run": command}))).to_string(),
    );
    for (file, expected_rule) in [
        (".claude/hooks/safety.py", Some("hooks.scripts")),
        ("../fix/.cursor/hooks/lib/a.sh", Some("hooks.scripts")),
        ("~/.claude/hooks/notify.sh", Some("hooks.scripts")),
        ("scripts/check.sh", Some("hooks.scripts")),
        ("tools/gate.py", Some("hooks.scripts")),
        ("tools/lint.js", Some("hooks.scripts")),
        ("check.sh", None),
        ("src/a.py", None),
        ("src/hooks/useUser.ts", None),
        (".claude/commands/review.md", None),
    ] {
        fixture.assert_rule(build_write_call(file), expected_rule);
    }
    fixture.assert_allowed(&["chmod +x .claude/hooks/safety.py", "mkdir -p .claude/hooks"]);
}

#[test]
fn diff_in_a_file_is_checked() {
    let fixture = RepositoryFixture::new();
    fixture.write_file("a.diff", "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-a\n+b\n");
    fixture.assert_denied(
        "secrets.write",
        &[
            "git apply a.diff",
            "patch -p1 < a.diff",
            "patch -p1 -i a.diff",
        ],
    );
    fixture.assert_allowed(&["git apply --check a.diff", "git apply missing.diff"]);
}
