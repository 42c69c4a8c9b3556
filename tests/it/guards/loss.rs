//! Tests that project-guard decides a deletion or a discard by the work that it would lose.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hookboard::protocol::Decision;
use serde_json::json;

use super::installed::create_project_with_guard;
use super::repository::RepositoryFixture;
use super::{build_shell_call, build_tool_call, with_field};
use crate::support::CommandOutput;

#[test]
fn removal_asks_and_names_untracked_and_modified_files() {
    let fixture = RepositoryFixture::new();
    fixture.write_file("notes/2027/plan.md", "a");
    fixture.assert_asks(
        "Not committed: notes/2027/plan.md.",
        &[
            "rm -rf notes",
            "rm notes/*/*.md",
            "cd notes && rm -r *",
            "rm notes/2027/plan.md",
            "find . -name '*.md' -delete",
            "find notes -type f -mtime +3 -exec rm {} +",
            "cd notes && ls | xargs rm -r",
            "mv notes old && rm -rf old",
            "python3 -c \"import shutil; shutil.rmtree('notes')\"",
            "git stash && rm -rf notes",
            "mv notes/* docs/; rm -rf notes",
            ": > notes/2027/plan.md",
            "truncate -s 0 notes/2027/plan.md",
            "git add -A; git commit -m a; rm -rf notes",
            "git push --delete origin a && rm -rf notes",
        ],
    );
    fixture.assert_allowed(&[
        "git stash -u && rm -rf notes",
        "git add -A && git commit -m a && rm -rf notes",
        "mv notes/* docs/ && rm -rf notes",
        "cp -r notes /tmp/backup && rm -rf notes",
        "find . -name '*.txt' -delete",
        "trash notes",
    ]);
    fixture.write_file("src/components/b.tsx", "modified");
    let commands = [
        "rm -rf src/components",
        "rm -r src",
        "git rm -f src/components/b.tsx",
    ];
    fixture.assert_asks("src/components/b.tsx", &commands);
    fixture.run_git("add src");
    fixture.assert_asks("src/components/b.tsx", &commands);
    let patch = "*** Begin Patch\n*** Delete File: src/components/b.tsx\n";
    let build_patch_call = |text: &str| build_tool_call("edit", json!({"patch": text}));
    fixture.assert_rule(build_patch_call(patch), Some("files.uncommitted"));
    let replacement = format!("{patch}*** Add File: src/components/b.tsx\n+a\n");
    fixture.assert_rule(build_patch_call(&replacement), None);
}

#[test]
fn removal_passes_with_nothing_to_lose() {
    let fixture = RepositoryFixture::new();
    for file in [
        "build/a.js",
        "data/a.csv",
        "src/__pycache__/a.pyc",
        "debug.log",
        "package-lock.json",
        "notes/a",
    ] {
        fixture.write_file(file, "a");
    }
    fixture.assert_allowed(&[
        "rm -rf src tests docs",
        "rm -rf build data missing",
        "rm src/*.py",
        "rm debug.log package-lock.json",
        "find . -name __pycache__ -exec rm -rf {} +",
        "rm -rf ../fix/src",
    ]);
    fixture.write_file("out/results.csv", "a");
    fixture.assert_asks("out/results.csv", &["rm -rf out"]);
}

#[test]
fn denies_do_not_depend_on_the_working_tree() {
    let mut fixture = RepositoryFixture::new();
    let commands = [
        "git reset --hard",
        "git checkout .",
        "git clean -fd",
        "git switch -f main",
    ];
    fixture.assert_denied("rule git.", &commands);
    fixture.policy = json!({"deny": ["git.discard", "files.delete-source"]});
    fixture.assert_denied("", &["git restore src/a.py", "rm -r src"]);
    fixture.policy = json!({"ask": ["git"]});
    fixture.assert_allowed(&commands);
    fixture
        .write_file("src/a.py", "modified")
        .write_file("src/new.py", "a");
    fixture.assert_asks("Not committed: src/", &commands);
}

#[test]
fn discard_asks_only_if_it_loses_changes() {
    let fixture = RepositoryFixture::new();
    let commands = [
        "git checkout -- src/a.py",
        "git checkout src/a.py",
        "git checkout main -- src",
        "git checkout main src/a.py",
        "git restore '*.py'",
        "git -C src restore -SW a.py",
        "git rm -rf src",
        "git show HEAD:src/a.py > src/a.py",
    ];
    fixture
        .write_file("src/new.py", "a")
        .write_file("docs/index.md", "modified");
    fixture.assert_allowed(&commands);
    fixture.write_file("src/a.py", "modified");
    fixture.assert_asks("Not committed: src/a.py.", &commands);
    fixture.assert_allowed(&[
        "git stash && git checkout main -- src/a.py",
        "git stash push -m a -- src && git restore src/a.py",
        "git commit -am a && git checkout main -- src",
        "git -C ../fix restore src/a.py",
    ]);
    fixture.assert_asks(
        "git.discard",
        &[
            "git checkout -- src/a.py && git stash",
            "git stash push -- docs && git restore src/a.py",
            "git -C ../fix stash && git restore src/a.py",
            "git stash pop && git restore README.md",
            "git restore $FILE",
            "cd $OTHER; git restore README.md",
            "git --work-tree=../fix restore README.md",
            "ssh host git restore README.md",
        ],
    );
    fixture.run_git("add src/a.py");
    fixture.assert_allowed(&["git restore src/a.py"]);
    fixture.assert_asks("src/a.py", &["git checkout HEAD -- src/a.py"]);
}

#[test]
fn worktrees_and_submodules_below_a_removed_directory_count() {
    let fixture = RepositoryFixture::new();
    fixture.run_git("worktree add --quiet .claude/worktrees/topic");
    fixture.run_git("-c protocol.file.allow=always submodule --quiet add ../library vendor/module");
    fixture.commit_all();
    let cases: [(&str, &[&str]); 3] = [
        (
            ".claude/worktrees/topic/new.py",
            &[
                "rm -rf .claude/worktrees",
                "rm -rf .claude/worktrees/topic",
                "git worktree remove --force topic",
            ],
        ),
        (
            "vendor/module/new.py",
            &["rm -rf vendor", "git submodule deinit -f vendor/module"],
        ),
        ("../fix/new.py", &["git worktree remove -f ../fix"]),
    ];
    for (file, commands) in cases {
        fixture.assert_allowed(commands);
        fixture.write_file(file, "a");
        fixture.assert_asks(file.trim_start_matches('.'), commands);
    }
    fixture.assert_allowed(&[
        "d=$(mktemp -d) && git worktree add \"$d\" HEAD && make -C \"$d\"; git worktree remove --force \"$d\"",
    ]);
}

#[test]
fn branch_deletion_asks_only_if_it_loses_commits() {
    let fixture = RepositoryFixture::new();
    fixture.run_git("branch merged");
    fixture.run_git("switch --quiet --create topic");
    fixture.commit_all();
    fixture.run_git("branch copy");
    fixture.run_git("switch --quiet --create single main");
    fixture.run_git("commit --quiet --allow-empty --message single");
    fixture.run_git("switch --quiet main");
    fixture.assert_asks(
        "git.branch-delete",
        &["git checkout -B single main", "git branch -M merged single"],
    );
    fixture.assert_allowed(&[
        "git checkout -B merged",
        "git switch -C new",
        "git checkout -B single single",
    ]);
    fixture.assert_allowed(&["git branch -D merged", "git branch -D topic"]);
    fixture.assert_asks(
        "Commits on no other branch: 1.",
        &[
            "git branch -D topic copy",
            "git branch -D topic && git branch -df copy",
        ],
    );
    fixture.assert_asks(
        "git.branch-delete",
        &["git branch -D $NAME", "git branch -f merged topic"],
    );
}

#[test]
fn protected_files_at_any_depth_stop_the_removal_of_a_directory() {
    let mut fixture = RepositoryFixture::new();
    fixture.assert_allowed(&["rm -rf services"]);
    fixture.write_file("services/api/.env", "KEY=1");
    fixture.assert_denied("services/api/.env is protected", &["rm -rf services"]);
    fixture.policy = json!({"protected_paths": ["*.tsx"]});
    fixture.assert_denied(
        "src/components/b.tsx is protected",
        &["rm -rf src", "mv src old"],
    );
}

#[test]
fn git_clean_below_an_ignored_directory_is_denied() {
    let fixture = RepositoryFixture::new();
    fixture
        .write_file("data/cache/a", "")
        .write_file("data/raw.csv", "a");
    fixture.assert_denied(
        "git.clean",
        &[
            "git clean -fdX data/cache",
            "cd data && git clean -fX tmp/a",
        ],
    );
    fixture.assert_allowed(&[
        "git clean -fdX src/cache build",
        "git clean -fdX build/cache",
        "git clean -ndX data/cache",
    ]);
}

#[test]
fn unreadable_state_counts_as_work_to_lose() {
    let fixture = RepositoryFixture::new();
    fixture.write_file(".git/index", "damaged");
    fixture.assert_asks(
        "cannot be read",
        &["rm -rf docs", "rm -r src", "git restore README.md"],
    );
    fixture.assert_allowed(&["rm -rf missing node_modules"]);
    fs::remove_dir_all(fixture.root.join(".git")).unwrap();
    fixture.assert_asks("not in a git repository", &["rm -rf docs", "rm -r src"]);
    fixture.assert_allowed(&["rm README.md"]);
}

#[test]
fn guard_without_worktree_state_decides_by_names() {
    let mut fixture = RepositoryFixture::new();
    fixture.reads_worktree_state = false;
    fixture.write_file("notes/a.md", "a");
    fixture.assert_allowed(&["rm -rf notes"]);
    fixture.assert_asks("", &["rm -r src", "git restore README.md"]);
}

#[test]
fn file_whose_text_is_in_the_transcript_may_be_removed() {
    let fixture = RepositoryFixture::new();
    let text = "import os\nprint(\"probe\", os.getcwd())\n";
    fixture.write_file("older.py", text);
    let transcript_path = fixture.home.join("transcript.jsonl");
    let read_modification_time =
        |path: &std::path::Path| path.metadata().unwrap().modified().unwrap();
    // File timestamps are coarse, so the transcript is created again until it is the later file.
    while !transcript_path.exists()
        || read_modification_time(&transcript_path)
            <= read_modification_time(&fixture.root.join("older.py"))
    {
        let _ = fs::remove_file(&transcript_path);
        fs::write(&transcript_path, json!({"content": text}).to_string()).unwrap();
    }
    fixture
        .write_file("scratch/probe.py", text)
        .write_file("edited.py", format!("{text}extra = 1\n"));
    for (command, expected) in [
        ("rm scratch/probe.py", Decision::Allow),
        ("rm -r scratch", Decision::Ask),
        ("rm edited.py", Decision::Ask),
        ("rm older.py", Decision::Ask),
    ] {
        let call = with_field(
            build_shell_call(command),
            "transcriptPath",
            &transcript_path,
        );
        assert_eq!(fixture.check_call(call).decision, expected, "{command}");
    }
}

#[test]
fn git_status_runs_nothing_of_the_repository_and_keeps_the_index() {
    let fixture = RepositoryFixture::new();
    fixture.run_git("-c protocol.file.allow=always submodule --quiet add ../library src/module");
    fixture.commit_all();
    let (script, marker) = (
        fixture.home.join("post-index-change"),
        fixture.home.join("marker"),
    );
    fs::write(
        &script,
        format!("#!/bin/sh\ntouch {}\ncat\n", marker.display()),
    )
    .unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let (script, home) = (script.display(), fixture.home.display());
    fixture.write_file(
        "../home/included",
        format!(
            "[core]\nfsmonitor = {script}\nhooksPath = {home}\n\
             [filter \"a.b\"]\nclean = {script}\nrequired = true\n[filter \"c\"]\nprocess = {script}\n"
        ),
    );
    for (directory, git_directory) in [(".", ".git"), ("src/module", ".git/modules/src/module")] {
        fixture.run_git(&format!(
            "-C {directory} config include.path {home}/included"
        ));
        fixture.write_file(
            &format!("{git_directory}/info/attributes"),
            "*.py filter=a.b\n*.tsx filter=c\n",
        );
        // A file with another timestamp and the same size makes git compare its content.
        for file in ["src/a.py", "src/components/b.tsx"] {
            let file = fs::File::open(fixture.root.join(directory).join(file)).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
        }
    }
    let index = fs::read(fixture.root.join(".git/index")).unwrap();
    fixture.assert_allowed(&["rm -rf src", "git restore src", "git clean -fX src/cache"]);
    assert!(!marker.exists());
    assert_eq!(fs::read(fixture.root.join(".git/index")).unwrap(), index);
}

#[test]
fn only_a_deletion_starts_git() {
    let sandbox = create_project_with_guard("project-guard");
    sandbox
        .write_file(".env.test", "")
        .write_file("notes/a.md", "a")
        .commit_all();
    let (directory, log) = (sandbox.home.join("mock"), sandbox.home.join("git.log"));
    sandbox.write_file(
        "../home/mock/git",
        format!("#!/bin/sh\necho >> {}\n", log.display()),
    );
    fs::set_permissions(directory.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
    for (command, expected_count) in [
        (
            "git status && cat .env.test && echo a > notes/a.md && mv notes old",
            0,
        ),
        ("rm -rf node_modules missing /tmp/other", 0),
        ("rm -r notes; git restore a.py b.py; rm .env.test", 1),
    ] {
        let mut entry = sandbox.build_entry_command("claude", "pre_tool_use");
        let (_, path) = entry.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        let path = format!("{}:{}", directory.display(), path.unwrap().display());
        let payload = json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}});
        CommandOutput::capture(entry.env("PATH", path), payload.to_string()).assert_exit_code(0);
        let count = fs::read_to_string(&log).unwrap_or_default().lines().count();
        assert_eq!(count, expected_count, "{command}");
    }
}
