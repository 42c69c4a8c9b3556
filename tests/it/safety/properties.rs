//! Property tests that run random toggles, applies and user edits on generated files.
//! `SEEDS=5000 cargo test properties` runs more cases.

use std::cell::RefCell;
use std::process::Command;

use fastrand::Rng;
use hookboard::agents::{AgentSpec, HookLayout};
use hookboard::edit::{Document, Format};
use hookboard::store::paths::OVERRIDES;
use serde_json::{Value, json};

use super::file_generator::{RandomStyle, find_comment_ids, parse_json};
use super::*;
use crate::support::CommandOutput;

fn get_seed_range() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(40, |count| count.parse().unwrap())
}

fn generate_user_hook(rng: &mut Rng) -> Value {
    json!({"type": "command", "command": format!("mine {} é \"#//\"", rng.u32(..))})
}

/// Generates settings with user-defined hooks and empty hook lists.
fn generate_settings(agent: &AgentSpec, rng: &mut Rng) -> Value {
    let mut events = json!({});
    for event in EVENTS {
        let generate_element = |rng: &mut Rng| match agent.layout {
            HookLayout::Grouped => json!({"matcher": "Bash", "hooks": [generate_user_hook(rng)]}),
            _ => generate_user_hook(rng),
        };
        if rng.bool() {
            events[&agent.get_event_dialect(event).unwrap().native_events[0]] =
                (0..rng.u8(..3)).map(|_| generate_element(rng)).collect();
        }
    }
    let Some(key) = agent.hooks_key else {
        return events;
    };
    let hooks = if agent.layout == HookLayout::Typed {
        (0..rng.u8(..3)).map(|_| generate_user_hook(rng)).collect()
    } else {
        events
    };
    let mut members = vec![
        (key, hooks),
        ("model", json!("o")),
        ("env", json!({"a": [1, 2.5], "b": {}})),
    ];
    rng.shuffle(&mut members);
    members.into_iter().filter(|_| rng.u8(..4) > 0).collect()
}

/// Returns `value` without managed entries, `version` keys and empty containers.
fn extract_user_content(value: &Value) -> Option<Value> {
    let is_managed_command = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| text.contains("hookboard/run"))
    };
    let user_content: Value = match value {
        Value::Object(members) if members.values().any(is_managed_command) => return None,
        Value::Object(members) => {
            let user_members = members.iter().filter(|(key, _)| *key != "version");
            user_members
                .filter_map(|(key, value)| Some((key.clone(), extract_user_content(value)?)))
                .collect()
        }
        Value::Array(elements) => elements.iter().filter_map(extract_user_content).collect(),
        _ => value.clone(),
    };
    (user_content != json!({}) && user_content != json!([])).then_some(user_content)
}

fn add_hook_to_each_list(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Array(elements)
            if elements
                .iter()
                .any(|element| element.to_string().contains("hookboard")) =>
        {
            match elements
                .iter_mut()
                .rev()
                .find_map(|element| element.get_mut("hooks"))
            {
                Some(inner) => add_hook_to_each_list(inner, rng),
                None => elements.insert(rng.usize(..=elements.len()), generate_user_hook(rng)),
            }
        }
        Value::Object(members) => members
            .values_mut()
            .for_each(|value| add_hook_to_each_list(value, rng)),
        _ => {}
    }
}

fn generate_change(agent: &'static AgentSpec, rng: &mut Rng) -> Change {
    match rng.u8(..8) {
        0 => Change::SetGroupEnabled {
            id: "guard".to_owned(),
            enabled: rng.bool(),
        },
        _ => build_toggle_change(agent.key, "guard", EVENTS[rng.usize(..3)], rng.bool()),
    }
}

/// Runs the random sequence of changes for `seed`, and returns each version of the configuration file.
fn run_random_changes(agent: &'static AgentSpec, seed: u64) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let format = agent.file_format().unwrap();
    let parse_text = |text: &str, style: &RandomStyle| match format {
        Format::Json => parse_json(text, style.has_comments),
        _ => Document::parse(agent.config_file, text, format)
            .unwrap()
            .root
            .to_value(),
    };
    let render_value = |value: &Value, style: &mut RandomStyle| {
        if format == Format::Json {
            style.render_json(value)
        } else {
            style.render_toml(value)
        }
    };
    let mut style = RandomStyle::new(&mut rng);
    let original = render_value(&generate_settings(agent, &mut rng), &mut style);
    let project = create_project_with_extension(&[agent.key]);
    project.write_file(agent.config_file, &original);
    apply_changes(&project, &[]).unwrap_or_else(|error| panic!("{error}: {original:?}"));
    let mut texts = vec![project.read_file(agent.config_file)];
    assert!(
        has_only_insertions(&original, &texts[0]),
        "{original:?} became {texts:?}"
    );

    let is_edited = rng.bool();
    let mut user_text = original.clone();
    for step in (0..5).rev() {
        if is_edited && rng.bool() {
            let mut value = parse_text(&project.read_file(agent.config_file), &style);
            add_hook_to_each_list(&mut value, &mut rng.fork());
            value =
                serde_json::from_str(&value.to_string().replace("\"#\":", "\"note\":")).unwrap();
            style = RandomStyle::new(&mut rng);
            user_text = render_value(&value, &mut style);
            project.write_file(agent.config_file, &user_text);
        }
        let before = project.read_file(agent.config_file);
        let changes: Vec<Change> = (0..rng.u8(1..4))
            .map(|_| generate_change(agent, &mut rng))
            .collect();
        let result = if step == 0 {
            apply_goal(&project, PlanGoal::Teardown)
        } else {
            apply_changes(&project, &changes)
        };
        result.unwrap_or_else(|error| panic!("{error}: {before:?}"));
        let text = project.read_file(agent.config_file);
        assert!(
            step == 0 || apply_changes(&project, &[]).unwrap().is_empty(),
            "{text:?}"
        );
        assert_eq!(
            find_comment_ids(&text),
            find_comment_ids(&user_text),
            "{before:?} became {text:?}"
        );
        assert_eq!(
            extract_user_content(&parse_text(&text, &style)),
            extract_user_content(&parse_text(&user_text, &style)),
            "{before:?} became {text:?}"
        );
        assert!(
            is_edited || has_only_insertions(&original, &text),
            "{original:?} became {text:?}"
        );
        texts.push(text);
    }
    let last = texts.last().unwrap();
    assert!(!last.contains("hookboard"), "{last}");
    assert!(
        is_edited || *last == original,
        "teardown restored {original:?} as {last:?}"
    );
    texts
}

#[test]
fn random_changes_keep_user_content_in_json() {
    let agent_keys = ["claude", "cursor-agent", "devin", "gemini"];
    check_all_cases(get_seed_range(), |seed| {
        drop(run_random_changes(
            agents::find_by_name(agent_keys[*seed as usize % 4]).unwrap(),
            *seed,
        ))
    });
}

#[test]
fn random_changes_keep_user_content_and_valid_syntax_in_toml() {
    let texts = RefCell::new(Vec::new());
    let agent_keys = ["codex", "codex", "vibe"];
    check_all_cases(get_seed_range(), |seed| {
        let new_texts = run_random_changes(
            agents::find_by_name(agent_keys[*seed as usize % 3]).unwrap(),
            *seed,
        );
        texts.borrow_mut().extend(new_texts);
    });
    // tomllib (Python 3.11 and later) parses TOML 1.0, which is stricter than hookboard's parser.
    let script = "import json, sys\nif sys.version_info < (3, 11): sys.exit()\nimport tomllib\n\
                  for text in json.load(sys.stdin.buffer):\n  try: tomllib.loads(text.lstrip('\\ufeff'))\n  \
                  except ValueError as error: sys.exit(f'{error}: {text!a}')";
    CommandOutput::capture(
        Command::new("python3").args(["-c", script]),
        json!(*texts.borrow()).to_string(),
    )
    .assert_exit_code(0);
}

#[test]
fn random_changes_keep_user_content_in_yaml() {
    check_all_cases(get_seed_range(), |seed| {
        let mut rng = Rng::with_seed(*seed);
        let hooks = json!([{"command": "speckit.other.run"}, {"command": "speckit.guard.run", "timeout": 7}]);
        let generate_pin = |rng: &mut Rng| -> Value {
            let events: Value = EVENTS
                .iter()
                .map(|event| {
                    (
                        event.as_str(),
                        json!(hooks.as_array().unwrap()[rng.usize(..2)..]),
                    )
                })
                .collect();
            json!({"events": events})
        };
        let is_pinned = rng.bool();
        let mut value =
            json!({"integrations": {"gemini": generate_pin(&mut rng)}, "owner": "a: b"});
        if is_pinned {
            value["integrations"]["claude"] = generate_pin(&mut rng);
        }
        let original = RandomStyle::new(&mut rng).render_yaml(&value);
        let project = create_project_with_extension(&["claude", "gemini"]);
        project.write_file(OVERRIDES, &original);
        let parse_text = |text: &str| -> Value {
            serde_yaml::from_str(text.trim_start_matches('\u{feff}'))
                .unwrap_or_else(|parse_error| panic!("{parse_error}: {text}"))
        };
        assert_eq!(parse_text(&original), value);
        for step in (0..5).rev() {
            let before = project.read_file(OVERRIDES);
            let changes = EVENTS.map(|event| {
                build_toggle_change("claude", "guard", event, step == 0 || rng.bool())
            });
            apply_changes(&project, &changes).unwrap_or_else(|error| panic!("{error}: {before:?}"));
            let text = project.read_file(OVERRIDES);
            assert!(apply_changes(&project, &[]).unwrap().is_empty(), "{text:?}");
            assert_eq!(
                find_comment_ids(&text),
                find_comment_ids(&original),
                "{before:?} became {text:?}"
            );
            assert_eq!(
                parse_text(&text)["integrations"]["gemini-pin"],
                value["integrations"]["gemini"]
            );
        }
        apply_goal(&project, PlanGoal::Teardown).unwrap();
        assert_eq!(project.read_file(OVERRIDES), original);
    });
}
