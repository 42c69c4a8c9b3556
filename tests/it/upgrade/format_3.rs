//! Tests that the three scopes of a checkout in format 3 open without loss.

use std::fs;
use std::path::PathBuf;

use super::fixture::*;
use super::format_2::{assert_original_files, assert_same_status};
use crate::support::Sandbox;

/// Extracts the fixture, and gives the new clone the archived approvals instead of those of a first use.
fn extract_approved_fixture(variant: &str) -> Sandbox {
    let project = extract_archive(3, variant);
    let find_approvals_file = || -> PathBuf {
        let mut files = fs::read_dir(project.home.join(".hookboard/approvals")).unwrap();
        files.next().unwrap().unwrap().path()
    };
    let archived_path = get_archive_path(&project, "approvals");
    fs::rename(find_approvals_file(), &archived_path).unwrap();
    call_entries(&project, &project.root, "codex", "ls");
    fs::rename(archived_path, find_approvals_file()).unwrap();
    project
}

#[test]
fn format_3_runs_the_same_hooks_before_and_after_an_apply() {
    for variant in VARIANTS {
        let project = extract_approved_fixture(variant);
        assert_same_status(&project);
        assert_same_hooks_run(&project);
        for scope_flag in ["", "--global"] {
            assert!(list_history(&project, scope_flag).len() >= 4);
            project
                .run(&format!("undo {scope_flag}"))
                .assert_stdout_contains("This reverts");
        }
        upgrade_all_scopes(&project);
        project.run("approve --check").assert_exit_code(0);
        assert_same_status(&project);
        assert_same_hooks_run(&project);
    }
}

#[test]
fn teardown_of_format_3_restores_original_files() {
    for variant in VARIANTS {
        let project = extract_archive(3, variant);
        project.run("teardown --apply").assert_exit_code(0);
        assert_original_files(&project);
    }
}
