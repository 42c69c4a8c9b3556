//! Tests that `--diff | git apply` produces the same files as `--apply`, and that git ignores local state.

use super::*;
use crate::support::CommandOutput;

fn run_git_with_input(project: &Sandbox, arguments: &[&str], input: &str) -> CommandOutput {
    CommandOutput::capture(
        project
            .build_command("git")
            .args(["-c", "core.autocrlf=false"])
            .args(arguments),
        input,
    )
    .assert_exit_code(0)
}

#[test]
fn git_apply_of_diff_matches_apply() {
    for repository in [None, Some("."), Some("..")] {
        let [patched, written] = [(); 2].map(|()| {
            let project = create_project_with_extension(&[
                "claude", "codex", "gemini", "qwen", "opencode", "vibe",
            ]);
            project
                .write_file(CLAUDE_SETTINGS, "\u{feff}{\r\n  \"a\": \"é\"\r\n}")
                .write_file(CODEX_CONFIG, "")
                .write_file(get_config_file("gemini"), "{}");
            project.write_file(get_config_file("vibe"), "# mixed\r\n# endings\n\n");
            repository.into_iter().for_each(|repository_root| {
                drop(run_git_with_input(
                    &project,
                    &["init", "-q", repository_root],
                    "",
                ))
            });
            project
        });
        for command in [
            "",
            "disable guard --agent claude",
            "enable guard --agent claude",
            "teardown",
        ] {
            run_git_with_input(
                &patched,
                &["apply"],
                &patched
                    .run(&format!("{command} --diff"))
                    .assert_exit_code(0)
                    .stdout,
            );
            written
                .run(&format!("{command} --apply"))
                .assert_exit_code(0);
            assert_eq!(
                patched.read_tree(),
                written.read_tree(),
                "`{command}` in {repository:?}"
            );
        }
    }
}

#[test]
fn git_ignores_backups_of_user_files() {
    let project = create_project_with_extension(&["claude"]);
    project.write_file(CLAUDE_SETTINGS, "{\"env\": {\"KEY\": \"secret\"}}");
    run_git_with_input(&project, &["init", "-q"], "");
    apply_changes(&project, &[]).unwrap();
    let matching_files = project.run_git("grep --untracked --files-with-matches KEY.:..secret");
    assert_eq!(matching_files, format!("{CLAUDE_SETTINGS}\n"));
}
