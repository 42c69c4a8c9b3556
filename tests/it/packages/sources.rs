//! Locating a package's source, for `add` and again for `update`.

use serde_json::{Value, json};

use super::{
    EVENTS, PLUGIN_DIRECTORY, build_extension_files, build_plugin_files, build_response, build_zip,
    commit_source, create_project, read_origin, start_server, write_files,
};
use crate::support::Sandbox;

fn write_marketplace(project: &Sandbox, name: &str, source: Value, renames: Value) {
    let catalog = json!({"name": "market", "plugins": [{"name": name, "source": source}], "renames": renames});
    project.write_file(
        "../market/.claude-plugin/marketplace.json",
        catalog.to_string(),
    );
}

#[test]
fn marketplace_archive_is_downloaded_and_verified() {
    let project = create_project();
    let zip = build_zip("lint/", &build_plugin_files(), |_| {});
    let digest = hookboard::base::hash::sha256_hex(&zip);
    let address = start_server(&project, move |_| build_response("200 OK", &zip));
    let build_source = |digest: &str| json!({"source": "archive", "url": format!("http://{address}/download"), "sha256": digest});
    write_marketplace(&project, "lint", build_source(&"0".repeat(64)), json!({}));
    project
        .assert_rejected("add ../market --apply")
        .assert_stderr_contains(&digest);
    write_marketplace(&project, "lint", build_source(&digest), json!({}));
    project.run("add ../market --apply").assert_exit_code(0);
    assert_eq!(read_origin(&project, PLUGIN_DIRECTORY)["sha256"], digest);
}

#[test]
fn add_and_update_follow_marketplace_renames() {
    let project = create_project();
    write_files(&project, "../market/kit", &build_plugin_files());
    let renames = json!({"first": "second", "second": "lint", "gone": null, "a": "b", "b": "a"});
    write_marketplace(&project, "lint", json!("./kit"), renames);
    project
        .assert_rejected("add ../market --plugin gone")
        .assert_stderr_contains("was removed");
    project
        .assert_rejected("add ../market --plugin a")
        .assert_stderr_contains("has no plugin `a`");
    project
        .run("add ../market --plugin first --apply")
        .assert_exit_code(0);

    write_marketplace(
        &project,
        "checker",
        json!("./kit"),
        json!({"lint": "checker"}),
    );
    project.write_file("../market/kit/lib/say.sh", "echo two\n");
    project.run("update --apply").assert_exit_code(0);
    assert_eq!(
        project.read_file(&format!("{PLUGIN_DIRECTORY}/lib/say.sh")),
        "echo two\n"
    );
}

#[test]
fn add_expands_owner_and_repository_and_checks_out_lf() {
    let project = create_project();
    write_files(&project, "../source", &build_plugin_files());
    project.write_file("../source/.gitattributes", "* text=auto\n");
    let (url, _) = commit_source(&project);
    let remote_url = "https://github.com/team/lint.git";
    let config = format!(
        "[core]\neol = crlf\n[protocol \"https\"]\nallow = never\n[url {url:?}]\ninsteadOf = {remote_url}\n"
    );
    project.write_file("../home/.gitconfig", config);
    project.run("add team/lint --apply").assert_exit_code(0);
    assert_eq!(
        read_origin(&project, PLUGIN_DIRECTORY)["source"],
        remote_url
    );
    assert!(
        !project
            .read_file(&format!("{PLUGIN_DIRECTORY}/bin/check"))
            .contains('\r')
    );
}

#[test]
fn update_finds_percent_encoded_source_or_fails() {
    let project = create_project();
    write_files(&project, "../source", &build_plugin_files());
    let (url, _) = commit_source(&project);
    project
        .run(&format!(
            "add {} --apply",
            url.replace("/source", "/sou%72ce")
        ))
        .assert_exit_code(0);
    project.write_file("../source/lib/say.sh", "echo two\n");
    commit_source(&project);
    project.run("update --check").assert_exit_code(1);
    // A clone lacks the path.
    std::fs::remove_file(project.root.join(".git/hookboard/lint.source")).unwrap();
    for arguments in ["update", "update --check", "update lint"] {
        project
            .assert_rejected(arguments)
            .assert_stderr_contains("not known in this checkout");
    }
}

#[test]
fn update_names_config_that_overrides_changed_template() {
    let project = create_project();
    let manifest_suffix =
        format!("  config:\n  - {{name: team-config.yml, template: template.yml}}\n{EVENTS}");
    write_files(
        &project,
        "../source",
        &build_extension_files(&manifest_suffix),
    );
    project.write_file("../source/template.yml", "forbid: [a]\n");
    project.run("add ../source --apply").assert_exit_code(0);
    let has_warning = || {
        let output = project.run("update");
        (output.stdout + &output.stderr).contains("team/team-config.yml overrides")
    };
    project.write_file("../source/run.sh", "#!/bin/sh\necho two\n");
    assert!(!has_warning());
    project.write_file("../source/template.yml", "forbid: [a, b]\n");
    assert!(has_warning());
}
