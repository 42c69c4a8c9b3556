//! Project and local hooks in linked worktrees, called through the generated entries.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::fs;

use hookboard::agents::{self, FileRole};
use hookboard::edit::Document;
use hookboard::sources::entries::find_entries;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

const LOCAL_FILE: &str = "hookboard.local.yml";
const CLAUDE_PERSONAL_FILE: &str = ".claude/settings.local.json";
const GIT_HOOK: &str = ".git/hooks/post-index-change";
const NESTED: &str = ".claude/worktrees/a";
const SIBLING: &str = "../sibling";

/// Returns the `run` key of a hook that records `id`, the name of its working directory and its arguments.
fn format_run_key(id: &str) -> String {
    format!(r#"run: 'echo {id} "${{PWD##*/}}" "$@" >>"$HOME/ran"'"#)
}

/// Returns a `hooks` key with a recording hook for each ID and its other keys.
fn format_hooks(hooks: &[(&str, &str)]) -> String {
    let format_hook =
        |(id, keys): &(&str, &str)| format!("  {id}: {{{keys}, {}}}\n", format_run_key(id));
    format!(
        "hooks:\n{}",
        String::from_iter(hooks.iter().map(format_hook))
    )
}

fn write_project_hooks(project: &Sandbox, directory: &str, agents: &str, hooks: &[(&str, &str)]) {
    let text = format!("agents: [{agents}]\n{}", format_hooks(hooks));
    project.write_file(&format!("{directory}/hookboard.yml"), text);
    project.run_in(directory, "--apply").assert_exit_code(0);
}

fn create_repository() -> Sandbox {
    let project = Sandbox::repository();
    project
        .write_file("src/a.py", "")
        .write_file(".gitignore", "/.claude/worktrees/\n");
    let hooks = [
        ("tests", "event: stop"),
        ("format", "event: post_tool_use, paths: [/src/*.py]"),
    ];
    write_project_hooks(&project, ".", "claude, codex, gemini", &hooks);
    project.commit_all();
    project
}

/// Applies one local hook at an event that has a project entry, and one at an event that has none.
fn apply_local_hooks(project: &Sandbox) {
    let hooks = format_hooks(&[("late", "event: stop"), ("early", "event: session_start")]);
    project
        .write_file(LOCAL_FILE, hooks)
        .run("--apply")
        .assert_exit_code(0);
}

fn add_worktree(project: &Sandbox, directory: &str) {
    project.run_git(&format!("worktree add --quiet {directory}"));
}

/// An agent's session. Directories are relative to the sandbox's root.
struct Session<'s> {
    project: &'s Sandbox,
    agent: &'s str,
    /// The root of the worktree in which the agent started.
    worktree: &'s str,
    subdirectory: &'s str,
}

impl<'s> Session<'s> {
    fn new(project: &'s Sandbox, agent: &'s str, worktree: &'s str) -> Self {
        Self {
            project,
            agent,
            worktree,
            subdirectory: "",
        }
    }

    /// Returns the distinct commands that the agent loads for `event`.
    fn list_commands(&self, event: &str) -> BTreeSet<String> {
        let (project_file, personal_file) = (FileRole::Project, FileRole::Personal);
        let has_main_checkout = self.project.has_path(".git");
        let files = match self.agent {
            "codex" if has_main_checkout => vec![(".", project_file), (".", personal_file)],
            "claude" if !self.subdirectory.is_empty() => vec![(".", personal_file)],
            "claude" => vec![
                (self.worktree, project_file),
                (self.worktree, personal_file),
                (".", personal_file),
            ],
            _ => vec![
                (self.worktree, project_file),
                (self.worktree, personal_file),
            ],
        };
        let mut commands = BTreeSet::new();
        for (directory, role) in files {
            if let Some(spec) = agents::find_by_name(self.agent)
                .unwrap()
                .with_config_file(role)
                && let Ok(text) =
                    fs::read_to_string(self.project.root.join(directory).join(spec.config_file))
            {
                let document =
                    Document::parse(spec.config_file, &text, spec.file_format().unwrap()).unwrap();
                for found in find_entries(spec, &document.root, spec.hooks_key) {
                    if spec.resolve_native_event(found.native_event) == event.parse().ok() {
                        commands.extend(found.get_command(spec).map(str::to_owned));
                    }
                }
            }
        }
        commands
    }

    /// Fires `event` with the members of `payload`. Returns the sorted records of the hooks, and all output.
    fn fire_event(&self, event: &str, mut payload: Value) -> (Vec<String>, String) {
        let start_directory = self
            .project
            .root
            .join(self.worktree)
            .join(self.subdirectory)
            .canonicalize()
            .unwrap();
        let session_directory = tempfile::tempdir().unwrap();
        payload["session_id"] = json!(session_directory.path().file_name().unwrap().to_str());
        payload
            .as_object_mut()
            .unwrap()
            .entry("cwd")
            .or_insert(json!(start_directory));
        let mut all_output = String::new();
        for command in self.list_commands(event) {
            let mut shell = self.project.build_command("sh");
            shell.args(["-c", &command]).current_dir(&start_directory);
            if self.agent == "claude" {
                shell
                    .env("CLAUDECODE", "1")
                    .env("CLAUDE_PROJECT_DIR", &start_directory);
            }
            let output =
                CommandOutput::capture(&mut shell, payload.to_string()).assert_exit_code(0);
            all_output += &(output.stdout + &output.stderr);
        }
        let record_path = self.project.home.join("ran");
        let text = fs::read_to_string(&record_path).unwrap_or_default();
        let _ = fs::remove_file(record_path);
        let mut records = Vec::from_iter(text.lines().map(str::to_owned));
        records.sort();
        (records, all_output)
    }

    /// Asserts that `event` runs exactly the hooks of `expected_records`, without a notice.
    #[track_caller]
    fn assert_hooks_run(&self, event: &str, payload: Value, expected_records: &[impl AsRef<str>]) {
        let (records, output) = self.fire_event(event, payload);
        let case = format!(
            "{} in {}/{}: {output}",
            self.agent, self.worktree, self.subdirectory
        );
        assert_eq!(
            records,
            Vec::from_iter(expected_records.iter().map(AsRef::as_ref)),
            "{case}"
        );
        assert!(!output.contains("hookboard"), "{case}");
    }

    /// Asserts that the project's hook and the local hooks run once each, in the directory named `name`.
    #[track_caller]
    fn assert_all_hooks_run_in(&self, name: &str) {
        self.assert_hooks_run(
            "stop",
            json!({}),
            &[format!("late {name}"), format!("tests {name}")],
        );
        self.assert_hooks_run("session_start", json!({}), &[format!("early {name}")]);
    }
}

#[test]
fn hooks_run_once_in_worktree_where_agent_starts() {
    for is_created_before_apply in [true, false] {
        let project = create_repository();
        let add_worktrees = || [NESTED, SIBLING].map(|directory| add_worktree(&project, directory));
        if is_created_before_apply {
            add_worktrees();
        }
        apply_local_hooks(&project);
        if !is_created_before_apply {
            add_worktrees();
        }
        for (worktree, name) in [(".", "my shop"), (NESTED, "a"), (SIBLING, "sibling")] {
            for (agent, subdirectory) in [("claude", ""), ("codex", ""), ("codex", "src")] {
                Session {
                    subdirectory,
                    ..Session::new(&project, agent, worktree)
                }
                .assert_all_hooks_run_in(name);
            }
            // Below the root, Claude Code loads only the personal file.
            let session = Session {
                subdirectory: "src",
                ..Session::new(&project, "claude", worktree)
            };
            session.assert_hooks_run("stop", json!({}), &[format!("late {name}")]);
            let expected_records = [format!("late {name}"), format!("tests {name}")];
            Session::new(&project, "gemini", worktree).assert_hooks_run(
                "stop",
                json!({}),
                &expected_records,
            );
            assert_eq!(project.run_git_in(worktree, "status --porcelain"), "");
        }
    }
}

#[test]
fn hooks_follow_session_into_worktree_and_match_its_files() {
    let project = create_repository();
    apply_local_hooks(&project);
    for (worktree, name) in [(NESTED, "a"), (SIBLING, "sibling")] {
        add_worktree(&project, worktree);
        let root = project.root.join(worktree).canonicalize().unwrap();
        let session = Session::new(&project, "claude", ".");
        session.assert_hooks_run(
            "stop",
            json!({"cwd": root.join("src")}),
            &[format!("late {name}"), format!("tests {name}")],
        );
        let edit = json!({"tool_name": "Edit", "tool_input": {"file_path": root.join("src/a.py")}});
        let (records, _) = session.fire_event("post_tool_use", edit);
        let [record] = records.as_slice() else {
            panic!("expected one record: {records:?}")
        };
        let argument = record.strip_prefix(&format!("format {name} ")).unwrap();
        assert_eq!(root.join(argument), root.join("src/a.py"));
    }
}

#[test]
fn stop_hook_tests_worktree_of_session() {
    let project = Sandbox::repository();
    project
        .apply_and_check("new tests --agent claude --event stop --run 'test ! -e broken'")
        .commit_all();
    add_worktree(&project, NESTED);
    project.write_file(&format!("{NESTED}/broken"), "");
    let session = Session::new(&project, "claude", ".");
    assert_eq!(session.fire_event("stop", json!({})).1, "");
    let (_, output) = session.fire_event("stop", json!({"cwd": project.root.join(NESTED)}));
    assert!(output.contains("block"), "{output}");
}

#[test]
fn worktrees_of_bare_repository_share_local_scope() {
    let origin = create_repository();
    for git_directory in ["shop.git", "shop/.git"] {
        let project = Sandbox::empty();
        project.run_git(&format!(
            "clone --quiet --bare '{}' {git_directory}",
            origin.root.display()
        ));
        for name in ["one", "two"] {
            project.run_git_in(
                git_directory,
                &format!(
                    "worktree add --quiet '{}'",
                    project.root.join(name).display()
                ),
            );
        }
        for (id, event) in [("late", "stop"), ("early", "session_start")] {
            let command = format_run_key(id).replace("run: ", "--run ");
            project
                .run_in(
                    "one",
                    &format!("new {id} --local --event {event} {command} --apply"),
                )
                .assert_exit_code(0);
        }
        for name in ["one", "two"] {
            for agent in ["claude", "codex"] {
                Session::new(&project, agent, name).assert_all_hooks_run_in(name);
            }
            project.run_in(name, "--check --local").assert_exit_code(0);
            assert_eq!(project.run_git_in(name, "status --porcelain"), "");
        }
        assert!(!project.has_path("shop/.claude"));
    }
}

#[test]
fn local_scope_is_changed_and_restored_from_any_worktree() {
    let project = create_repository();
    let worktrees = [".", NESTED, SIBLING];
    worktrees[1..]
        .iter()
        .for_each(|directory| add_worktree(&project, directory));
    let read_trees = || {
        worktrees.map(|worktree| crate::support::read_directory_tree(&project.root.join(worktree)))
    };
    let original_trees = read_trees();
    for worktree in worktrees {
        let apply = |arguments: &str| {
            project
                .run_in(worktree, &format!("{arguments} --local --apply"))
                .assert_exit_code(0)
        };
        apply("new early --event session_start --run true --agent claude,codex,copilot,opencode");
        apply("disable tests");
        for other in worktrees {
            assert!(
                project.has_path(&format!("{other}/{CLAUDE_PERSONAL_FILE}")),
                "{other}"
            );
            project.run_in(other, "--check --local").assert_exit_code(0);
            project
                .run_in(other, "status")
                .assert_stdout_contains("early");
            assert_eq!(project.run_git_in(other, "status --porcelain"), "");
            assert!(
                Session::new(&project, "claude", other)
                    .fire_event("stop", json!({}))
                    .0
                    .is_empty()
            );
        }
        let applied_trees = read_trees();
        apply("teardown");
        let mut trees = read_trees();
        trees[0].remove(LOCAL_FILE);
        assert_eq!(trees, original_trees);
        apply("undo");
        assert_eq!(read_trees(), applied_trees);
        apply("undo");
        apply("undo");
        assert_eq!(read_trees(), original_trees);
    }
}

#[test]
fn undo_skips_removed_worktree_and_worktrees_of_original_repository() {
    let project = create_repository();
    [NESTED, SIBLING]
        .iter()
        .for_each(|directory| add_worktree(&project, directory));
    project.apply_and_check("new early --local --event session_start --run true");
    let original_tree = crate::support::read_directory_tree(&project.root.join(SIBLING));
    CommandOutput::capture(
        project.build_command("cp").args(["-Rp", ".", "../copy"]),
        "",
    )
    .assert_exit_code(0);
    for command in ["teardown --local", "undo", "undo"] {
        project
            .run_in("../copy", &format!("{command} --apply"))
            .assert_exit_code(0);
        assert_eq!(
            crate::support::read_directory_tree(&project.root.join(SIBLING)),
            original_tree
        );
    }
    project.run_git(&format!("worktree remove {SIBLING}"));
    project.run("undo --apply").assert_exit_code(0);
    assert!(
        !project.has_path(SIBLING)
            && !project.has_path(&format!("{NESTED}/{CLAUDE_PERSONAL_FILE}"))
    );
}

#[test]
fn apply_keeps_tracked_personal_file_and_reports_invalid_one_in_other_worktree() {
    let project = create_repository();
    add_worktree(&project, SIBLING);
    let path = format!("{SIBLING}/{CLAUDE_PERSONAL_FILE}");
    project.write_file(&path, "{");
    project
        .assert_rejected("new early --local --event session_start --run true --apply")
        .assert_stderr_contains(&format!("sibling/{CLAUDE_PERSONAL_FILE}:1"));
    project
        .write_file(&path, "{}")
        .run_git_in(SIBLING, "add --all");
    apply_local_hooks(&project);
    assert_eq!(project.read_file(&path), "{}");
}

#[test]
fn apply_on_other_branch_keeps_local_hooks_and_mutes() {
    let project = create_repository();
    add_worktree(&project, SIBLING);
    apply_local_hooks(&project);
    project.apply_and_check("disable tests --local");
    write_project_hooks(
        &project,
        SIBLING,
        "claude",
        &[("other", "event: pre_tool_use")],
    );
    for agent in ["claude", "codex", "gemini"] {
        Session::new(&project, agent, ".").assert_hooks_run("stop", json!({}), &["late my shop"]);
    }
    project.run("--check --local").assert_exit_code(0);
}

#[test]
fn local_hook_runs_once_if_codex_loads_entries_of_other_branch() {
    let project = create_repository();
    add_worktree(&project, SIBLING);
    apply_local_hooks(&project);
    write_project_hooks(
        &project,
        SIBLING,
        "codex",
        &[("other", "event: session_start")],
    );
    let session = Session::new(&project, "codex", SIBLING);
    session.assert_hooks_run("session_start", json!({}), &["early sibling"]);
    session.assert_hooks_run("stop", json!({}), &["late sibling"]);
    project.run_git_in(
        SIBLING,
        "rm --quiet --force -r hookboard.yml hookboard.lock .codex/config.toml",
    );
    session.assert_all_hooks_run_in("sibling");
}

#[test]
fn later_worktree_without_git_hook_reports_local_hook_until_apply() {
    let project = Sandbox::repository();
    write_project_hooks(&project, ".", "devin", &[("tests", "event: stop")]);
    project.commit_all();
    project.run_git("config core.hooksPath .githooks");
    apply_local_hooks(&project);
    add_worktree(&project, SIBLING);
    let session = Session::new(&project, "devin", SIBLING);
    let (records, output) = session.fire_event("stop", json!({}));
    assert_eq!(records, ["late sibling", "tests sibling"]);
    assert!(
        output.contains("your local hooks at session_start do not run"),
        "{output}"
    );
    project.run("--apply --local").assert_exit_code(0);
    session.assert_all_hooks_run_in("sibling");
}

#[test]
fn removal_of_last_project_entry_reports_local_hook_on_gemini() {
    let project = create_repository();
    project.apply_and_check("remove tests").commit_all();
    project.run_git("checkout --quiet HEAD~");
    apply_local_hooks(&project);
    project.run_git("checkout --quiet main");
    let (_, output) = Session::new(&project, "gemini", ".").fire_event("post_tool_use", json!({}));
    assert!(
        output.contains("your local hooks at stop do not run"),
        "{output}"
    );
    assert_eq!(project.get_hook_states("late")["gemini"], "unsupported");
}

/// Runs git with `arguments`, and returns what it and its hooks print to standard error.
fn capture_git_stderr(project: &Sandbox, arguments: &str) -> String {
    let mut git = project.build_command("git");
    git.args(arguments.split(' '));
    CommandOutput::capture(&mut git, "")
        .assert_exit_code(0)
        .stderr
}

#[test]
fn pull_that_removes_only_entry_reports_local_hook() {
    for removes_project in [false, true] {
        let project = Sandbox::repository();
        write_project_hooks(&project, ".", "gemini", &[("tests", "event: stop")]);
        project.commit_all();
        project.run_git("checkout --quiet -b team");
        project.run("remove tests --apply").assert_exit_code(0);
        if removes_project {
            project.run("deinit --apply").assert_exit_code(0);
        }
        project.commit_all();
        project.run_git("checkout --quiet main");
        apply_local_hooks(&project);
        assert_eq!(capture_git_stderr(&project, "reset --quiet --hard"), "");
        let stderr = capture_git_stderr(&project, "pull --quiet --ff-only . team");
        assert!(
            !project.has_path(".gemini/settings.json"),
            "{removes_project}"
        );
        assert!(
            stderr.contains("starts your local hooks at stop"),
            "{removes_project}: {stderr}"
        );
    }
}

#[test]
fn later_worktree_of_local_only_project_gets_its_entries() {
    for directory in [".", "web app"] {
        let project = Sandbox::repository();
        project
            .write_file(&format!("{directory}/a.py"), "")
            .commit_all();
        let text = format!(
            "agents: [devin]\n{}",
            format_hooks(&[("late", "event: stop")])
        );
        project.write_file(&format!("{directory}/{LOCAL_FILE}"), text);
        project.run_in(directory, "--apply").assert_exit_code(0);
        assert_eq!(
            capture_git_stderr(&project, "worktree add --quiet ../sibling"),
            ""
        );
        let worktree = format!("{SIBLING}/{directory}");
        let (records, _) = Session::new(&project, "devin", &worktree).fire_event("stop", json!({}));
        assert_eq!(records.len(), 1, "{directory}");
        assert_eq!(project.run_git_in(SIBLING, "status --short"), "");
        project
            .run_in(directory, "teardown --apply")
            .assert_exit_code(0);
        assert!(!project.has_path(GIT_HOOK));
    }
}

#[test]
fn checkout_applies_no_pending_edit_of_local_hooks() {
    let project = Sandbox::repository();
    project.commit_all();
    let write_hook = |id| {
        let hooks = format_hooks(&[(id, "event: stop")]);
        project.write_file(LOCAL_FILE, format!("agents: [devin]\n{hooks}"))
    };
    write_hook("late").run("--apply").assert_exit_code(0);
    write_hook("unreviewed");
    let stderr = capture_git_stderr(&project, "worktree add --quiet ../sibling");
    assert!(stderr.contains("run `hookboard --apply`"), "{stderr}");
    assert!(!project.has_path("../sibling/.devin"));
}

#[test]
fn apply_keeps_user_defined_git_hook_and_names_the_command_to_add() {
    let project = create_repository();
    project
        .write_file(GIT_HOOK, "#!/bin/sh\n")
        .write_file(LOCAL_FILE, format_hooks(&[("late", "event: stop")]))
        .run("--apply")
        .assert_stdout_contains("--after-checkout");
    project.run("teardown --apply").assert_exit_code(0);
    assert_eq!(project.read_file(GIT_HOOK), "#!/bin/sh\n");
}

#[test]
fn git_clean_keeps_local_hooks_and_apply_restores_their_files() {
    for worktree in [".", SIBLING] {
        let project = create_repository();
        add_worktree(&project, SIBLING);
        apply_local_hooks(&project);
        let applied_tree = project.read_tree();
        project.run_git("clean --quiet -fdx");
        assert!(!project.has_path(LOCAL_FILE));
        let (records, _) = Session::new(&project, "claude", ".").fire_event("stop", json!({}));
        assert_eq!(records, ["late my shop", "tests my shop"]);
        // The agent can create its personal file again, to store a permission.
        project.write_file(CLAUDE_PERSONAL_FILE, "{}");
        project
            .run_in(worktree, "status")
            .assert_stdout_contains("early");
        fs::remove_file(project.root.join(CLAUDE_PERSONAL_FILE)).unwrap();
        project.run_in(worktree, "--apply").assert_exit_code(0);
        assert_eq!(project.read_tree(), applied_tree);
    }
}

#[test]
fn deleting_local_hook_file_removes_hooks_from_all_worktrees() {
    for worktree in [".", SIBLING] {
        let project = create_repository();
        add_worktree(&project, SIBLING);
        let original_tree = project.read_tree();
        apply_local_hooks(&project);
        fs::remove_file(project.root.join(LOCAL_FILE)).unwrap();
        project.run_in(worktree, "--apply").assert_exit_code(0);
        assert_eq!(project.read_tree(), original_tree);
        assert!(!project.has_path(&format!("{SIBLING}/{CLAUDE_PERSONAL_FILE}")));
        Session::new(&project, "claude", SIBLING).assert_hooks_run(
            "stop",
            json!({}),
            &["tests sibling"],
        );
    }
}

#[test]
fn local_scope_from_before_git_init_is_shared_with_worktrees() {
    let project = Sandbox::empty();
    write_project_hooks(&project, ".", "claude", &[("tests", "event: stop")]);
    apply_local_hooks(&project);
    project.run_git("init --quiet");
    project.apply_and_check("").commit_all();
    add_worktree(&project, SIBLING);
    for (worktree, name) in [(SIBLING, "sibling"), (".", "my shop")] {
        Session::new(&project, "claude", worktree).assert_all_hooks_run_in(name);
    }
}
