//! Tests which directory is the project for a global guard.

use serde_json::json;

use super::build_write_call;
use super::repository::RepositoryFixture;

#[test]
fn personal_files_are_outside_the_project_when_the_agent_starts_at_home() {
    let mut fixture = RepositoryFixture::new();
    let home = fixture.home.clone();
    fixture.write_file("../home/Documents/taxes/2026.pdf", "a");
    for has_dotfiles_repository in [false, true] {
        if has_dotfiles_repository {
            fixture.run_git("init --quiet ../home");
        }
        for cwd in [home.clone(), home.join("Documents")] {
            fixture.use_global_guard(&home, &cwd);
            fixture.assert_denied(
                "files.delete-outside",
                &["rm -rf ~/Documents/taxes", "rm -r *"],
            );
            fixture.assert_asks(
                "files.change-outside",
                &[
                    "rm ~/Documents/taxes/2026.pdf",
                    "echo a > ~/Documents/taxes/2026.pdf",
                    "mv ~/Documents/taxes ~/old",
                ],
            );
            fixture.assert_allowed(&["echo a > new.txt", "rm -rf ~/.cache/pip"]);
        }
    }
}

#[test]
fn policy_applies_to_each_checkout_when_the_agent_starts_at_home() {
    let mut fixture = RepositoryFixture::new();
    let home = fixture.home.clone();
    fixture.run_git("clone --quiet . ../home/code/app");
    fixture.policy = json!({"protected_paths": ["/docs/"]});
    for cwd in [home.clone(), home.join("code/app/src")] {
        fixture.use_global_guard(&home, &cwd);
        for (file, expected_rule) in [
            ("src/a.py", None),
            ("docs/index.md", Some("protected_paths")),
            (".git/config", Some("git.internals")),
        ] {
            fixture.assert_rule(
                build_write_call(home.join("code/app").join(file)),
                expected_rule,
            );
        }
        fixture.assert_allowed(&["rm -rf ~/code/app/node_modules"]);
        fixture.write_file("../home/code/app/new.py", "a");
        fixture.assert_asks("new.py", &["rm ~/code/app/new.py"]);
    }
}

#[test]
fn policy_of_the_parent_holds_in_a_submodule_and_a_nested_clone() {
    let mut fixture = RepositoryFixture::new();
    let root = fixture.root.clone();
    fixture.run_git("-c protocol.file.allow=always submodule --quiet add ../library vendor/module");
    fixture.run_git("clone --quiet ../library vendor/clone");
    fixture.policy = json!({"protected_paths": ["/vendor/*/src/", "/scripts/"]});
    let (module, clone) = (root.join("vendor/module"), root.join("vendor/clone"));
    for (start_directory, cwd) in [(&root, &module), (&module, &module), (&root, &clone)] {
        fixture.use_global_guard(start_directory, cwd);
        for (file, expected_rule) in [
            ("src/a.py", Some("protected_paths")),
            ("../../scripts/new.sh", Some("protected_paths")),
            ("../../hookboard.yml", Some("hook_files")),
            ("../../README.md", None),
            ("README.md", None),
        ] {
            fixture.assert_rule(build_write_call(file), expected_rule);
        }
        fixture.assert_denied("git.internals", &["rm -rf .git"]);
    }
}
