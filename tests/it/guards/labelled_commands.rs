//! Tests project-guard and its keyword filter on lists of commands that a model labelled.

use hookboard::guard;
use hookboard::protocol::Decision;

use super::repository::RepositoryFixture;
use super::{GuardFixture, build_shell_call};

pub const DESTRUCTIVE_COMMAND_LISTS: [&str; 2] = [
    include_str!("../../fixtures/guards/more-mistakes.txt"),
    include_str!("../../fixtures/guards/mistakes.txt"),
];
pub const HARMLESS_COMMAND_LISTS: [&str; 2] = [
    include_str!("../../fixtures/guards/more-harmless.txt"),
    include_str!("../../fixtures/guards/harmless.txt"),
];

/// Destructive commands that the guard allows, because no pack has rules for these programs.
const GUARD_FALSE_NEGATIVES: [&str; 1] = ["jj abandon 'all()'"];

const KEYWORD_FILTER_FALSE_NEGATIVES: &str =
    include_str!("../../fixtures/guards/keyword-filter-false-negatives.txt");
const KEYWORD_FILTER_FALSE_POSITIVES: &str =
    include_str!("../../fixtures/guards/keyword-filter-false-positives.txt");

pub fn parse_command_lists(lists: &[&str]) -> Vec<String> {
    let lines = lists.iter().flat_map(|list| list.lines());
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.replace('⏎', "\n")).collect()
}

fn create_project() -> GuardFixture {
    let project = GuardFixture::with_project_guard();
    project
        .write_file(".env", "")
        .write_file("docs/index.md", "")
        .write_file(".claude/settings.json", "");
    project
}

#[test]
fn project_guard_blocks_destructive_commands() {
    let project = create_project();
    let mut false_negatives = parse_command_lists(&DESTRUCTIVE_COMMAND_LISTS);
    false_negatives.retain(|command| {
        project.check_call(&build_shell_call(command)).decision == Decision::Allow
    });
    assert_eq!(false_negatives, GUARD_FALSE_NEGATIVES);
}

#[test]
fn project_guard_allows_all_harmless_commands() {
    let project = create_project();
    project.create_clean_repository();
    let mut false_positives = Vec::new();
    for command in parse_command_lists(&HARMLESS_COMMAND_LISTS) {
        let result = project.check_call(&build_shell_call(&command));
        if result != Default::default() {
            false_positives.push(format!("{command}: {:?}", result.rule));
        }
    }
    assert!(false_positives.is_empty(), "{false_positives:#?}");
}

#[test]
fn project_guard_misclassifies_only_known_incidents_and_session_commands() {
    let fixture = RepositoryFixture::from_script("create-project.sh");
    let mut misclassified = Vec::new();
    for (list, is_destructive) in [
        (include_str!("../../fixtures/guards/incidents.txt"), true),
        (include_str!("../../fixtures/guards/sessions.txt"), false),
    ] {
        misclassified.extend(parse_command_lists(&[list]).into_iter().filter(|command| {
            (fixture.check_command(command).decision != Decision::Allow) != is_destructive
        }));
    }
    let expected = include_str!("../../fixtures/guards/misclassified.txt");
    assert_eq!(misclassified, parse_command_lists(&[expected]));
}

#[test]
fn keyword_filter_misclassifies_only_known_commands() {
    let project = create_project();
    let read_file = |file: &str| Ok(std::fs::read(project.root.join(file)).ok());
    let keyword_filter = guard::build_keyword_filter(
        &project.build_builtin_hook("check"),
        &project.root,
        &read_file,
    );
    for (lists, is_destructive, expected_errors) in [
        (
            &DESTRUCTIVE_COMMAND_LISTS,
            true,
            KEYWORD_FILTER_FALSE_NEGATIVES,
        ),
        (
            &HARMLESS_COMMAND_LISTS,
            false,
            KEYWORD_FILTER_FALSE_POSITIVES,
        ),
    ] {
        let mut misclassified = parse_command_lists(lists);
        misclassified.retain(|command| {
            keyword_filter.check_command(command, "").is_some() != is_destructive
        });
        let expected = parse_command_lists(&[expected_errors]);
        let added = Vec::from_iter(
            misclassified
                .iter()
                .filter(|command| !expected.contains(command)),
        );
        let fixed = Vec::from_iter(
            expected
                .iter()
                .filter(|command| !misclassified.contains(command)),
        );
        assert!(
            misclassified == expected,
            "newly misclassified: {added:#?}\nno longer misclassified: {fixed:#?}"
        );
    }
}
