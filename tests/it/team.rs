//! Checks that `docs/team.md` shows the files that a team commits. `UPDATE_DOCS=1` regenerates them.

use std::{env, fs};

use crate::support::Sandbox;

const PAGE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/team.md");
const FILE_HEADING: &str = "\n### ";

/// Splits a section at the content of its code block.
fn split_code_block(section: &str) -> [&str; 3] {
    let fence_start = section.find("```").unwrap();
    let start = fence_start + section[fence_start..].find('\n').unwrap() + 1;
    let end = section.rfind("```").unwrap();
    [&section[..start], &section[start..end], &section[end..]]
}

#[test]
fn team_page_shows_all_five_files_within_150_lines() {
    let page = fs::read_to_string(PAGE_PATH).unwrap().replace("\r\n", "\n");
    let (introduction, sections) = page.split_once(FILE_HEADING).unwrap();
    let project = Sandbox::repository();
    let hook_file = split_code_block(sections.split(FILE_HEADING).next().unwrap())[1];
    project.write_file("hookboard.yml", hook_file);
    project.run("--apply").assert_exit_code(0);

    let (mut expected_page, mut paths, mut line_count) = (introduction.to_owned(), Vec::new(), 0);
    for section in sections.split(FILE_HEADING) {
        let path = section.lines().next().unwrap();
        let ([before, _, after], text) = (split_code_block(section), project.read_file(path));
        expected_page.extend([FILE_HEADING, before, &text, after]);
        line_count += text.lines().count();
        paths.push(path);
    }
    paths.sort_unstable();
    assert_eq!(
        Vec::from_iter(project.run_git("ls-files --others").lines()),
        paths
    );
    assert!(paths.len() == 5 && line_count <= 150, "{line_count} lines");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE_PATH, &expected_page).unwrap();
    } else {
        assert_eq!(page, expected_page, "run with UPDATE_DOCS=1");
    }
}
