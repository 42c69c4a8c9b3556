//! The JSON schema of `hookboard.yml` accepts the same input as its parser.

use std::collections::BTreeSet;

use hookboard::sources::Project;
use hookboard::sources::inline::test_cases::TEST_KEYS;
use hookboard::sources::inline::{ACTION_KEYS, HOOK_KEYS};
use hookboard::store::Snapshot;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// Returns whether the project loads with `value` as the content of `file`. JSON is valid YAML.
fn is_accepted(project: &Sandbox, file: &str, value: &Value) -> bool {
    let mut snapshot = Snapshot::new(&project.root);
    snapshot.stage_text(file, &value.to_string());
    let loaded = Project::load(snapshot);
    loaded.fatal_errors.is_empty()
        && loaded
            .groups
            .iter()
            .all(|group| group.load_error().is_none())
}

#[test]
fn parser_accepts_exactly_the_keys_and_values_of_hooks_schema() {
    let project = Sandbox::empty();
    let schema = project.run("schema hooks").assert_exit_code(0).parse_json();
    let hook = &schema["definitions"]["Hook"];
    let properties = hook["properties"].as_object().unwrap();
    assert_eq!(
        properties
            .keys()
            .map(String::as_str)
            .collect::<BTreeSet<_>>(),
        HOOK_KEYS.into()
    );
    assert_eq!(hook["additionalProperties"], false);
    let test_keys = schema["definitions"]["Test"]["properties"]
        .as_object()
        .unwrap()
        .keys();
    assert_eq!(
        BTreeSet::from_iter(test_keys.map(String::as_str)),
        TEST_KEYS.into()
    );
    for name in properties["use"]["examples"].as_array().unwrap() {
        assert!(
            is_accepted(
                &project,
                "hookboard.yml",
                &json!({"hooks": {"a": {"use": name}}})
            ),
            "{name}"
        );
    }

    let is_hook_accepted = |event: &Value, key: &str, value: &Value| {
        let mut hook = json!({"event": event, "run": "date"});
        if ACTION_KEYS.contains(&key) {
            hook["run"] = Value::Null;
        }
        hook[key] = value.clone();
        is_accepted(&project, "hookboard.yml", &json!({"hooks": {"a": hook}}))
    };
    for event in schema["definitions"]["Event"]["enum"].as_array().unwrap() {
        for (key, property) in properties
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "event" | "use"))
        {
            let allowed_events =
                hook["dependencies"][key]["anyOf"][0]["properties"]["event"]["enum"].as_array();
            let is_allowed = allowed_events.is_none_or(|events| events.contains(event));
            let choices = property["enum"].as_array().into_iter().flatten();
            for value in choices.chain([&property["examples"][0]]) {
                assert_eq!(
                    is_hook_accepted(event, key, value),
                    is_allowed,
                    "{key}: {value} at {event}"
                );
            }
        }
    }
    let (stop, max_timeout) = (
        json!("stop"),
        properties["timeout"]["maximum"].as_u64().unwrap(),
    );
    assert!(
        is_hook_accepted(&stop, "timeout", &json!(max_timeout))
            && !is_hook_accepted(&stop, "timeout", &json!(max_timeout + 1))
    );
    assert!(!is_hook_accepted(&stop, "command", &json!("date")));

    assert_eq!(schema["additionalProperties"], false);
    for key in schema["properties"].as_object().unwrap().keys() {
        let file = match key.as_str() {
            "packages" => "hookboard.local.yml",
            _ => "hookboard.yml",
        };
        assert!(is_accepted(&project, file, &json!({key: null})), "{key}");
    }
    let policy_keys = schema["definitions"]["Guard"]["properties"].as_object();
    for key in policy_keys.unwrap().keys() {
        let config = json!({"guard": {key: ["git"]}});
        assert!(is_accepted(&project, "hookboard.yml", &config), "{key}");
    }
    let agents = &schema["definitions"]["Agent"]["enum"];
    let config = json!({"agents": agents, "share": schema["properties"]["share"]["examples"][0]});
    assert!(is_accepted(&project, "hookboard.yml", &config));
}

#[test]
fn schema_prints_title_and_properties_for_every_file() {
    let project = Sandbox::empty();
    for name in [
        "hooks",
        "extension",
        "overrides",
        "settings",
        "project-guard",
        "pipeline-guard",
    ] {
        let schema = project
            .run(&format!("schema {name}"))
            .assert_exit_code(0)
            .parse_json();
        assert!(
            schema["title"].is_string() && schema["properties"].is_object(),
            "{name}"
        );
    }
}
