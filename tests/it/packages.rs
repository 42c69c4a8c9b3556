//! `add` from directories, git repositories, zip files and marketplaces, and `update`.

#[cfg(unix)]
mod locations;
#[cfg(unix)]
mod plugins;
mod sources;

use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use crate::support::{Sandbox, read_directory_tree};

const PLUGIN_DIRECTORY: &str = ".hookboard/plugins/lint";
const HOOKS_JSON: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/bin/check"}]}]}}"#;
const MANIFEST: &str = "schema_version: \"1.0\"\nextension: {id: team, name: Team, version: 1.0.0, description: For a test}\n\
                        requires: {speckit_version: \">=1\"}\nprovides:\n  commands:\n  - {name: speckit.team.run, file: run.md}\n";
const EVENTS: &str = "events:\n  stop: {command: speckit.team.run}\n";

fn build_plugin_files() -> Vec<(&'static str, String)> {
    vec![
        (
            ".claude-plugin/plugin.json",
            json!({"name": "lint", "version": "1.0.0"}).to_string(),
        ),
        ("hooks/hooks.json", HOOKS_JSON.to_owned()),
        (
            "bin/check",
            "#!/bin/sh\n. \"$CLAUDE_PLUGIN_ROOT/lib/say.sh\"\n".to_owned(),
        ),
        ("lib/say.sh", "echo one >&2; exit 2\n".to_owned()),
        ("commands/review.md", "Review.\n".to_owned()),
    ]
}

fn build_extension_files(manifest_suffix: &str) -> Vec<(&'static str, String)> {
    vec![
        ("extension.yml", format!("{MANIFEST}{manifest_suffix}")),
        ("run.md", "---\nscripts: {sh: run.sh}\n---\n".to_owned()),
        ("run.sh", "#!/bin/sh\necho one\n".to_owned()),
    ]
}

/// Creates a repository whose only file is a committed `hookboard.yml`.
fn create_project() -> Sandbox {
    let project = Sandbox::repository();
    project
        .write_file("hookboard.yml", "agents: [claude, codex]\n")
        .commit_all();
    project
}

fn write_files(project: &Sandbox, directory: &str, files: &[(&str, String)]) {
    for (name, text) in files {
        project.write_file(&format!("{directory}/{name}"), text);
    }
}

/// Commits the directory `../source`, and returns its URL and the commit hash.
fn commit_source(project: &Sandbox) -> (String, String) {
    for arguments in [
        "init --quiet --initial-branch main",
        "add .",
        "commit --quiet --message change",
    ] {
        project.run_git_in("../source", arguments);
    }
    let url = format!("file://{}", project.home.with_file_name("source").display());
    (
        url,
        project
            .run_git_in("../source", "rev-parse HEAD")
            .trim()
            .to_owned(),
    )
}

/// Returns the `origin` object in the inventory of the package installed in `directory`.
fn read_origin(project: &Sandbox, directory: &str) -> Value {
    let inventory = project.read_file(&format!("{directory}/.hookboard-inventory.json"));
    serde_json::from_str::<Value>(&inventory).unwrap()["origin"].take()
}

/// Returns a zip archive of `files`, with `prefix` before each name. `add_entries` can append entries.
fn build_zip(
    prefix: &str,
    files: &[(&str, String)],
    add_entries: impl Fn(&mut zip::ZipWriter<Cursor<Vec<u8>>>),
) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(format!("{prefix}{name}"), SimpleFileOptions::default())
            .unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    add_entries(&mut zip);
    zip.finish().unwrap().into_inner()
}

/// Starts an HTTP server on the loopback interface and returns its address. `handle_request` maps a path to
/// the raw response. If that is empty, the connection stays open without a response.
fn start_server(
    project: &Sandbox,
    handle_request: impl Fn(&str) -> Vec<u8> + Send + 'static,
) -> String {
    // The options in `.curlrc` would discard the download.
    project
        .write_file("../home/.curlrc", "include\noutput = \"/dev/null\"\n")
        .write_file("../home/.gitconfig", "[http]\nproxy =\n");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut stalled_streams = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let response = handle_request(request[0].split([' ', '?']).nth(1).unwrap());
            let _ = stream.write_all(&response);
            if response.is_empty() {
                stalled_streams.push(stream);
            }
        }
    });
    address
}

fn build_response(status: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n").as_bytes(),
        body,
    ]
    .concat()
}

#[test]
fn plugin_from_zip_runs_on_codex_and_remove_restores_tree() {
    let project = create_project();
    project.write_file(
        "../lint.zip",
        build_zip("lint-main/", &build_plugin_files(), |_| {}),
    );
    let before = project.read_tree();
    project
        .run("add ../lint.zip")
        .assert_exit_code(1)
        .assert_stdout_contains("not its commands")
        .assert_stdout_contains("bin/check");
    project.apply_and_check("add ../lint.zip");
    #[cfg(unix)]
    crate::support::CommandOutput::capture(&mut project.build_entry_command("codex", "stop"), "{}")
        .assert_stdout_contains(r#"{"decision":"block","reason":"one"}"#);
    let hash = hookboard::base::hash::sha256_hex(
        &std::fs::read(project.root.join("../lint.zip")).unwrap(),
    );
    assert_eq!(
        read_origin(&project, PLUGIN_DIRECTORY),
        json!({"sha256": hash})
    );
    project.apply_and_check("remove lint");
    let mut after = project.read_tree();
    after.remove(".specify/");
    assert_eq!(after, before);
}

#[test]
fn add_rejects_invalid_plugin_and_plugin_without_hooks() {
    let project = create_project();
    for (name, text, message) in [
        (
            "hooks/hooks.json",
            "{\n\"hooks\": {\"Stop\": [}",
            "../source/hooks/hooks.json:2",
        ),
        (
            "hooks/hooks.json",
            "{\"hooks\": {}}",
            "has no hooks, only commands",
        ),
        (
            ".claude-plugin/plugin.json",
            "{\"name\": \"../up\"}",
            "`../up` is not a valid plugin name",
        ),
    ] {
        write_files(&project, "../source", &build_plugin_files());
        project
            .write_file(&format!("../source/{name}"), text)
            .assert_rejected("add ../source --apply")
            .assert_stderr_contains(message);
    }
}

#[test]
fn add_fetches_git_subdirectory_at_branch_tag_or_commit() {
    let project = create_project();
    write_files(&project, "../source/tools/lint", &build_plugin_files());
    let (url, first_commit) = commit_source(&project);
    project.run_git_in("../source", "tag --annotate v1 --message v1");
    project.write_file("../source/tools/lint/lib/say.sh", "echo two\n");
    let (_, second_commit) = commit_source(&project);
    let short_hash = &first_commit[..8];
    for (fragment, commit) in [
        ("v1", &first_commit),
        ("main", &second_commit),
        (first_commit.as_str(), &first_commit),
        ("", &second_commit),
        (short_hash, &first_commit),
    ] {
        project.apply_and_check(&format!("add '{url}#{fragment}:tools/lint'"));
        assert_eq!(read_origin(&project, PLUGIN_DIRECTORY)["commit"], **commit);
        assert_eq!(
            project
                .read_file(&format!("{PLUGIN_DIRECTORY}/lib/say.sh"))
                .contains("one"),
            *commit == first_commit
        );
    }
    project
        .assert_rejected(&format!("add '{url}#main:../..' --apply"))
        .assert_stderr_contains("has no directory `../..`");
    project
        .assert_rejected(&format!("add '{url}#abcdef12:tools/lint' --apply"))
        .assert_stderr_contains("has no branch, tag or commit");
}

#[test]
fn add_stores_tree_url_without_token_and_update_uses_it() {
    let project = create_project();
    write_files(&project, "../source/tools/lint", &build_plugin_files());
    commit_source(&project);
    for arguments in ["checkout --quiet -b release/1", "update-server-info"] {
        project.run_git_in("../source", arguments);
    }
    let repository = project.root.join("../source/.git");
    let host = start_server(&project, move |path| {
        match std::fs::read(repository.join(path.trim_prefix("/acme/tools/"))) {
            Ok(bytes) => build_response("200 OK", &bytes),
            Err(_) => build_response("404 Not Found", b""),
        }
    });
    project.apply_and_check(&format!(
        "add http://me:s3cret@{host}/acme/tools/tree/release/1/tools/lint"
    ));
    let origin = read_origin(&project, PLUGIN_DIRECTORY);
    assert_eq!(
        [&origin["source"], &origin["ref"], &origin["subfolder"]],
        [
            &format!("http://{host}/acme/tools"),
            "release/1",
            "tools/lint"
        ]
    );
    assert!(
        project
            .read_tree()
            .values()
            .all(|text| !text.contains("s3cret"))
    );
    project.run("update --check").assert_exit_code(0);

    std::fs::remove_dir_all(project.root.join(".git/hookboard")).unwrap();
    project
        .write_file("../source/tools/lint/lib/say.sh", "echo two\n")
        .write_file("../source/tools/lint/lib/new.sh", "echo new\n");
    let (_, commit) = commit_source(&project);
    project.run_git_in("../source", "update-server-info");
    let before = project.read_tree();
    project
        .run("update")
        .assert_exit_code(1)
        .assert_stdout_contains("- echo one")
        .assert_stdout_contains("+ echo two")
        .assert_stdout_contains("+ echo new");
    assert_eq!(project.read_tree(), before);
    assert_eq!(
        read_origin(project.apply_and_check("update lint"), PLUGIN_DIRECTORY)["commit"],
        commit
    );
}

#[test]
fn add_stores_external_source_path_only_locally() {
    let project = create_project();
    write_files(&project, "../source", &build_extension_files(EVENTS));
    let source = project.home.with_file_name("source").display().to_string();
    project.apply_and_check(&format!("add '{source}'"));
    assert!(
        project
            .read_tree()
            .values()
            .all(|text| !text.contains(&source))
    );
    project
        .write_file("../source/run.sh", "#!/bin/sh\necho two\n")
        .apply_and_check("update");
    assert!(
        project
            .read_file(".specify/extensions/team/run.sh")
            .contains("two")
    );
    std::fs::remove_dir_all(project.root.join(".git/hookboard")).unwrap();
    project
        .assert_rejected("update team --apply")
        .assert_stderr_contains("set it with `hookboard add SOURCE`");

    write_files(&project, "tools/team", &build_extension_files(EVENTS));
    project.apply_and_check("add tools/team");
    assert_eq!(
        read_origin(&project, ".specify/extensions/team"),
        json!({"source": "./tools/team"})
    );
}

#[test]
fn add_installs_named_plugin_from_marketplace() {
    let project = create_project();
    write_files(&project, "../source", &build_plugin_files());
    let (url, commit) = commit_source(&project);
    let inline: Value = serde_json::from_str(HOOKS_JSON).unwrap();
    let plugins = json!([
        {"name": "lint", "source": {"source": "url", "url": url, "sha": commit}},
        {"name": "bare", "source": "./plugins/bare", "strict": false, "hooks": inline["hooks"]},
        {"name": "packed", "source": {"source": "npm", "package": "packed"}},
    ]);
    project
        .write_file(
            "../market/.claude-plugin/marketplace.json",
            json!({"name": "acme", "plugins": plugins}).to_string(),
        )
        .write_file("../market/plugins/bare/bin/check", "#!/bin/sh\n");
    project
        .assert_rejected("add ../market --apply")
        .assert_stderr_contains("--plugin: lint, bare, packed");
    project
        .assert_rejected("add ../market --plugin lnit --apply")
        .assert_stderr_contains("did you mean `lint`?");
    project
        .assert_rejected("add ../market --plugin packed --apply")
        .assert_stderr_contains("a plugin cannot be fetched from `npm`");
    project
        .apply_and_check("add ../market --plugin lint@acme")
        .apply_and_check("add ../market --plugin bare");
    assert_eq!(
        read_origin(&project, PLUGIN_DIRECTORY),
        json!({"plugin": "lint", "marketplace": "acme", "commit": commit})
    );
    assert_eq!(
        project.run("status --json").parse_json()["hooks"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    project.run("update --check").assert_exit_code(0);
}

#[test]
fn add_downloads_zip_and_writes_nothing_on_http_failure() {
    let project = create_project();
    let zip = build_zip("team-1.0.0/", &build_extension_files(EVENTS), |_| {});
    let hash = hookboard::base::hash::sha256_hex(&zip);
    let host = start_server(&project, move |path| match path {
        "/latest.zip" => build_response("302 Found\r\nLocation: /v1.zip", b""),
        "/v1.zip" => build_response("200 OK", &zip),
        "/loop.zip" => build_response("302 Found\r\nLocation: /loop.zip", b""),
        "/page.zip" => build_response("200 OK", b"<html>Sign in</html>"),
        "/truncated.zip" => build_response("200 OK\r\nContent-Length: 9999", &zip),
        "/huge.zip" => build_response("200 OK", &vec![0; 65 << 20]),
        "/stalls.zip" => Vec::new(),
        _ => build_response("404 Not Found", b""),
    });
    for (name, message) in [
        ("gone", "returned error: 404"),
        ("loop", "redirects followed"),
        ("page", "is not a valid zip file"),
        ("truncated", "cannot be fetched"),
        ("huge", "exceeds the package limit"),
        ("stalls", "too slow"),
    ] {
        let output = project
            .assert_rejected(&format!(
                "add http://{host}/{name}.zip?token=s3cret --apply"
            ))
            .assert_stderr_contains(message);
        assert!(!output.stderr.contains("s3cret"), "{output:?}");
    }
    project.apply_and_check(&format!("add http://{host}/latest.zip?token=s3cret"));
    let source = format!("http://{host}/latest.zip");
    assert_eq!(
        read_origin(&project, ".specify/extensions/team"),
        json!({"source": source, "sha256": hash})
    );
}

#[test]
fn add_rejects_zip_with_path_traversal_symlink_or_excess_size() {
    let project = create_project();
    let options = SimpleFileOptions::default();
    let files = build_extension_files(EVENTS);
    let absolute_path = project.home.join("escaped").display().to_string();
    let mut cases = Vec::new();
    for name in ["top/../../escaped", "..\\escaped", &absolute_path] {
        cases.push((
            build_zip("top/", &files, |zip| zip.start_file(name, options).unwrap()),
            "is outside the archive root",
        ));
    }
    cases.push((
        build_zip("top/", &files, |zip| {
            zip.add_symlink("top/link", "run.sh", options).unwrap()
        }),
        "`top/link` is a symlink",
    ));
    let oversized_zip = build_zip("top/", &files, |zip| {
        zip.start_file("top/large", options.compression_level(Some(1)))
            .unwrap();
        zip.write_all(&vec![0; 65 << 20]).unwrap();
    });
    let many_entries_zip = build_zip("top/", &files, |zip| {
        let stored = options.compression_method(zip::CompressionMethod::Stored);
        (0..5000).for_each(|number| zip.start_file(format!("top/{number}"), stored).unwrap());
    });
    cases.extend([
        (oversized_zip, "exceeds the package limit"),
        (many_entries_zip, "exceeds the package limit"),
    ]);
    for (zip, message) in cases {
        project
            .write_file("../bad.zip", zip)
            .assert_rejected("add ../bad.zip --apply")
            .assert_stderr_contains(message);
    }
    assert!(read_directory_tree(&project.home).is_empty());
}

#[test]
fn add_refers_to_specify_for_catalog_names_and_workflow_hooks() {
    let project = create_project();
    project
        .assert_rejected("add jira-sync --apply")
        .assert_stderr_contains("specify extension add jira-sync");
    let workflow = "hooks:\n  after_plan: {command: speckit.team.run, optional: false}\n";
    write_files(&project, "../source", &build_extension_files(workflow));
    project
        .assert_rejected("add ../source --apply")
        .assert_stderr_contains("specify extension add --dev ../source");
    write_files(
        &project,
        "../source",
        &build_extension_files(&format!("{workflow}{EVENTS}")),
    );
    project
        .run("add ../source --apply")
        .assert_exit_code(0)
        .assert_stdout_contains("workflow hooks need specify");
    assert_eq!(project.format_routes("codex"), "stop: team");
    assert!(
        !project
            .read_file(".specify/extensions.yml")
            .contains("after_plan")
    );
}

#[test]
fn local_or_global_package_changes_no_tracked_file() {
    let project = create_project();
    write_files(&project, "../source", &build_extension_files(EVENTS));
    write_files(&project, "../plugin", &build_plugin_files());
    project
        .apply_and_check("new team-hook --event stop --run true")
        .commit_all();
    for scope in ["--local", "--global"] {
        let agent = if scope == "--global" {
            "--agent claude"
        } else {
            ""
        };
        for command in ["add ../source", "add ../plugin", "add project-guard"] {
            project.apply_and_check(&format!("{command} {scope} {agent}"));
            assert_eq!(
                project.run_git("status --porcelain"),
                "",
                "{command} {scope}"
            );
        }
        assert_eq!(
            project.get_hook_status("speckit.team.run")["scope"],
            scope[2..]
        );
        project.write_file("../source/run.sh", format!("#!/bin/sh\necho {scope}\n"));
        project
            .run(&format!("update {scope} --apply"))
            .assert_exit_code(0)
            .assert_stdout_contains("team is updated");
        if scope == "--local" {
            project
                .assert_rejected("add ../source --apply")
                .assert_stderr_contains("already installed in the local scope");
        }
        for id in ["team", "lint", "project-guard"] {
            project.apply_and_check(&format!("remove {id} {scope}"));
            assert_eq!(
                project.run_git("status --porcelain"),
                "",
                "remove {id} {scope}"
            );
        }
    }
}

#[test]
fn update_upgrades_bundled_guard_and_keeps_policy() {
    let project = create_project();
    let directory = ".specify/extensions/pipeline-guard";
    let [manifest, policy, inventory, script] = [
        "extension.yml",
        "pipeline-guard-config.yml",
        ".hookboard-inventory.json",
        "scripts/guard.py",
    ]
    .map(|name| format!("{directory}/{name}"));
    project
        .apply_and_check("add pipeline-guard")
        .run("update --check")
        .assert_exit_code(0);
    let bundled_manifest = project.read_file(&manifest);
    let old_manifest = format!("{bundled_manifest}# older\n");
    let compute_hash =
        |text: &str| hookboard::base::hash::sha256_hex_ignoring_crlf(text.as_bytes());
    let files = json!({"extension.yml": compute_hash(&old_manifest), "scripts/guard.py": compute_hash("pass\n")});
    project
        .write_file(&manifest, old_manifest)
        .write_file(&script, "pass\n")
        .write_file(
            &format!("{directory}/scripts/__pycache__/guard.cpython-311.pyc"),
            [0xff],
        )
        .write_file(&policy, "# User edit.\n")
        .write_file(&inventory, json!({"format": 1, "files": files}).to_string());
    project.apply_and_check("update");
    assert_eq!(
        [project.read_file(&manifest), project.read_file(&policy)],
        [bundled_manifest, "# User edit.\n".to_owned()]
    );
    assert!(
        !project.has_path(&script)
            && !project.has_path(&format!("{directory}/scripts/__pycache__"))
            && !project.has_path(hookboard::store::paths::BACKUPS)
    );
}

#[test]
fn extensionignore_uses_gitignore_syntax() {
    let project = create_project();
    write_files(&project, "../source", &build_extension_files(EVENTS));
    for name in [
        "docs/a.md",
        "a.log",
        "deep/b.log",
        "deep/keep.log",
        "deep/top.txt",
        "top.txt",
    ] {
        project.write_file(&format!("../source/{name}"), "");
    }
    project.write_file(
        "../source/.extensionignore",
        "\u{feff}docs/\r\n# note\r\n*.log\r\n!keep.log\r\n/top.txt\r\n",
    );
    let installed = read_directory_tree(
        &project
            .apply_and_check("add ../source")
            .root
            .join(".specify/extensions/team"),
    );
    let names: Vec<&String> = installed
        .keys()
        .filter(|name| name.contains("o") && !name.contains("xtension"))
        .collect();
    assert_eq!(
        names,
        [".hookboard-inventory.json", "deep/keep.log", "deep/top.txt"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn add_rejects_non_utf8_file_name() {
    use std::os::unix::ffi::OsStrExt;
    let project = create_project();
    write_files(&project, "../source", &build_extension_files(EVENTS));
    std::fs::write(
        project
            .root
            .join("../source")
            .join(std::ffi::OsStr::from_bytes(b"a\xff")),
        "",
    )
    .unwrap();
    project
        .assert_rejected("add ../source --apply")
        .assert_stderr_contains("has a name that is not UTF-8");
}
