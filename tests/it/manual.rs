//! Runs the examples in the README and in the getting-started page, and checks the manual's links.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::Sandbox;

const REPOSITORY_ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Stands for `hookboard` in examples that run from a clone.
const CARGO_RUN_PREFIX: &str = "cargo run -- ";

/// Returns the text of `page`, which is relative to the repository root.
fn read_page(page: &str) -> String {
    fs::read_to_string(Path::new(REPOSITORY_ROOT).join(page)).unwrap()
}

/// Returns the paths of the pages in `docs`, relative to the repository root.
fn list_manual_pages() -> Vec<String> {
    fs::read_dir(Path::new(REPOSITORY_ROOT).join("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()))
        .collect()
}

/// Returns the lines of the `sh` code blocks in `markdown`.
fn list_shell_lines(markdown: &str) -> impl Iterator<Item = &str> {
    markdown
        .split("```sh\n")
        .skip(1)
        .flat_map(|rest| rest.split("```").next().unwrap().lines())
}

/// Runs the hookboard commands of `page` in order, in one new repository, and returns their stdout.
fn run_examples(page: &str) -> String {
    let project = Sandbox::repository();
    let mut stdout = String::new();
    for line in list_shell_lines(&read_page(page)) {
        if let Some(arguments) = line
            .strip_prefix("hookboard")
            .or(line.strip_prefix(CARGO_RUN_PREFIX))
        {
            let output = project
                .run(arguments)
                .assert_exit_code(i32::from(line.contains("exits 1")));
            stdout += &output.stdout;
        }
    }
    for agent in hookboard::agents::list_all() {
        assert!(
            !project.has_path(agent.config_file),
            "{} remains after the examples in {page}: expected them to end with a teardown",
            agent.config_file
        );
    }
    stdout
}

/// Returns the anchors that GitHub generates for the headings in `markdown`.
fn list_anchors(markdown: &str) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    let mut is_in_code_block = false;
    for line in markdown.lines() {
        is_in_code_block ^= line.trim_start().starts_with("```");
        if is_in_code_block || !line.starts_with('#') {
            continue;
        }
        let heading = line.trim_start_matches('#').trim().to_lowercase();
        let slug = heading.replace(' ', "-").replace(
            |character: char| !character.is_alphanumeric() && !"-_".contains(character),
            "",
        );
        // A repeated heading gets the suffix `-1`, `-2`, and so on.
        let mut anchor = slug.clone();
        let mut repeat_count = 0;
        while !anchors.insert(anchor) {
            repeat_count += 1;
            anchor = format!("{slug}-{repeat_count}");
        }
    }
    anchors
}

/// Returns whether the relative `link` on `page` names an existing file and, after any `#`, a heading in it.
fn is_valid_link(page: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match path {
        "" => page.to_owned(),
        _ => page.parent().unwrap().join(path),
    };
    match anchor {
        "" => target.exists(),
        _ => fs::read_to_string(target).is_ok_and(|text| list_anchors(&text).contains(anchor)),
    }
}

#[test]
fn readme_first_command_runs_demo() {
    let readme = read_page("README.md");
    let first_line = list_shell_lines(&readme).next().unwrap();
    let command = first_line.split('#').next().unwrap().trim();
    assert_eq!(command, format!("{CARGO_RUN_PREFIX}demo"));
}

#[test]
fn readme_examples_produce_deny() {
    assert!(run_examples("README.md").contains(r#""permissionDecision":"deny""#));
}

#[test]
fn getting_started_examples_produce_deny() {
    assert!(run_examples("docs/getting-started.md").contains("Do not skip git hooks"));
}

#[test]
fn readme_links_to_every_manual_page() {
    let readme = read_page("README.md");
    for page in list_manual_pages() {
        assert!(
            readme.contains(&format!("({page})")),
            "README.md has no link to {page}"
        );
    }
}

#[test]
fn relative_links_resolve_to_files_and_headings() {
    let mut broken_links = Vec::new();
    for page in list_manual_pages().into_iter().chain(["README.md".into()]) {
        for rest in read_page(&page).split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            if !link.contains("://")
                && !is_valid_link(&Path::new(REPOSITORY_ROOT).join(&page), link)
            {
                broken_links.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(broken_links.is_empty(), "broken links: {broken_links:#?}");
}

#[test]
fn list_anchors_drops_punctuation_numbers_repeats_and_skips_code() {
    let markdown = "# Guards, 2.0\n```sh\n# comment\n```\n## `on_failure`\n## Guards, 2.0\n";
    assert_eq!(
        Vec::from_iter(list_anchors(markdown)),
        ["guards-20", "guards-20-1", "on_failure"]
    );
}
