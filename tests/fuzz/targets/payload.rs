//! Any payload is matched and normalized, and the response consists of JSON lines unless the agent takes plain
//! text. The first two bytes select the agent and the event.

#![no_main]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

use hookboard::agents;
use hookboard::inspect::Trial;
use hookboard::protocol::Event;
use hookboard::sources::Project;
use hookboard::store::Snapshot;

static PROJECT: LazyLock<(tempfile::TempDir, Project)> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let write_file = |path: &str, text: &str| {
        let path = directory.path().join(".specify").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    };
    let keys: Vec<_> = agents::list_all().iter().map(|agent| agent.key).collect();
    write_file(
        "integration.json",
        &serde_json::json!({"installed_integrations": keys}).to_string(),
    );
    let handler = "{command: speckit.x.run, payload: normalized, on_failure: deny}";
    let format_events = |is_hookboard_only: bool| {
        let events = Event::ALL
            .into_iter()
            .filter(|event| event.get_properties().is_known_to_specify != is_hookboard_only);
        events
            .map(|event| format!("{event}: {handler}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let manifest = format!(
        "schema_version: '1.0'\nextension: {{id: x, name: x, version: 1.0.0, description: x}}\n\
         requires: {{speckit_version: '>=1'}}\nprovides: {{}}\nevents: {{{}}}\nhookboard: {{events: {{{}}}}}\n",
        format_events(false),
        format_events(true),
    );
    write_file("extensions/x/extension.yml", &manifest);
    // A NUL byte in an argument makes the spawn fail, so a call runs every step but starts no process.
    write_file(
        "extensions/x/commands/speckit.x.run.md",
        "---\nscripts:\n  sh: \"run.sh a\\0\"\n---\n",
    );
    write_file("extensions/x/run.sh", "#!/bin/sh\n");
    let project = Project::load(Snapshot::new(&directory.path().canonicalize().unwrap()));
    (directory, project)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [agent, event, payload @ ..] = bytes else {
        return;
    };
    let agent = &agents::list_all()[usize::from(*agent) % agents::list_all().len()];
    let event = Event::ALL[usize::from(*event) % Event::ALL.len()];
    let Some(event_dialect) = agent.get_event_dialect(event) else {
        return;
    };
    let trial_report = Trial {
        projects: std::slice::from_ref(&PROJECT.1),
        agent,
        event,
        payload,
    }
    .run_cancellable(&AtomicBool::new(false))
    .unwrap();
    let report = &trial_report.get_deciding_entry().report;
    assert_eq!(report.runs.len() + report.skipped.len(), 1);
    for run in &report.runs {
        let failure = run.result.failure.as_deref().unwrap();
        assert!(
            failure.starts_with("could not start") || failure.starts_with("did not run"),
            "{failure}"
        );
    }
    assert!(
        event_dialect.context_is_plain
            || report
                .response
                .lines()
                .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()),
        "{}",
        report.response
    );
});
