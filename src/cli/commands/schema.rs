//! The `schema` command, which prints JSON Schemas for the files that users edit. These types are never
//! deserialized: the parsers use their own types, which keep line numbers for error messages.
#![expect(dead_code)]

use std::borrow::Cow;
use std::collections::BTreeMap;

use hookboard::base::limits;
use hookboard::protocol::{Event, GUARD_IDS, Scope};
use hookboard::sources::inline::test_cases::ExpectedOutcome;
use hookboard::sources::inline::{self, ACTION_KEYS, HOOK_KEYS, PROCESS_KEYS};
use hookboard::sources::presets::{self, PRESET_KEY};
use hookboard::{agents, guard};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use strum::VariantNames;

use crate::cli::EXIT_SUCCESS;
use crate::cli::context::CommandContext;

/// Print a JSON Schema for editors
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard schema hooks > hookboard.schema.json")]
pub struct SchemaArgs {
    /// The file to print the schema of; `hooks` is hookboard.yml
    #[arg(value_parser = list_schema_names())]
    file: String,
}

fn list_schema_names() -> Vec<&'static str> {
    [
        &["hooks", "extension", "overrides", "settings"],
        &GUARD_IDS[..],
    ]
    .concat()
}

impl SchemaArgs {
    pub fn run_command(self, context: &CommandContext) -> u8 {
        context.output.print_json(&build_schema(&self.file));
        EXIT_SUCCESS
    }
}

fn build_schema(name: &str) -> Value {
    // Draft 7 has the widest editor support.
    let generator = SchemaSettings::draft07().into_generator();
    match name {
        "hooks" => generator
            .into_root_schema_for::<HookFileSchema>()
            .to_value(),
        "extension" => generator
            .into_root_schema_for::<ManifestSchema>()
            .to_value(),
        "overrides" => generator
            .into_root_schema_for::<OverrideFileSchema>()
            .to_value(),
        "settings" => generator
            .into_root_schema_for::<SettingsSchema>()
            .to_value(),
        id => guard::build_policy_schema(id).unwrap_or_default(),
    }
}

/// Hooks and rules for coding agents.
#[derive(JsonSchema)]
#[schemars(title = "hookboard.yml", deny_unknown_fields)]
struct HookFileSchema {
    /// The agents to write hooks for, in addition to those that Spec Kit installed.
    agents: Option<OneOrMany<AgentKey>>,
    /// Enables project-guard: `true` for the default rules, or a policy.
    #[schemars(example = true)]
    guard: Option<GuardSchema>,
    /// The hooks, keyed by id.
    #[schemars(extend("propertyNames" = {"pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"}))]
    hooks: Option<BTreeMap<String, HookSchema>>,
    /// The calls that `hookboard test` checks.
    tests: Option<Vec<TestSchema>>,
    /// Claude Code settings files of this scope whose hooks also run on the other agents.
    #[schemars(example = [".claude/settings.json"])]
    share: Option<OneOrMany<String>>,
    /// Muted hooks, as written by `hookboard disable`.
    muted: Option<Vec<MuteSchema>>,
    /// In hookboard.local.yml only: the extensions and plugins installed for this clone only.
    packages: Option<OneOrMany<String>>,
    /// The command that installs hookboard. A teammate without hookboard is told to run it.
    #[schemars(length(min = 1, max = limits::MAX_INSTALL_COMMAND_BYTES))]
    install: Option<String>,
    /// Whether a call with a guard or another fail-closed hook is denied if hookboard is not installed.
    #[schemars(example = false)]
    required: Option<bool>,
    /// In a project's hookboard.yml only: whether to commit a launcher that works without hookboard.
    #[schemars(example = false)]
    fallback: Option<bool>,
}

/// A hook has one action: run, deny, ask or context. All its conditions must hold. In a condition, any item may
/// match, and a leading `!` marks an exception.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, transform = add_hook_constraints)]
#[schemars(rename = "Hook")]
struct HookSchema {
    /// The preset that provides the omitted keys. `null` as the value of a key removes the preset's.
    #[schemars(rename = "use", extend("examples" = list_preset_names()))]
    preset: Option<String>,
    /// The default is pre_tool_use if the hook has `commands` or a message.
    event: Option<EventName>,
    /// Apply only to shell commands that match one of these patterns: a program and some of its arguments.
    #[schemars(example = ["git push -f|--force"])]
    commands: Option<OneOrMany<String>>,
    /// Apply only to files that match one of these .gitignore patterns: before a tool those that it would
    /// write, and later those that changed. The command receives them as "$@".
    #[schemars(example = ["*.py"])]
    paths: Option<OneOrMany<String>>,
    /// Apply only if the written text or the prompt matches one of these regular expressions.
    #[schemars(example = &r"console\.log\(")]
    text: Option<OneOrMany<String>>,
    /// Apply only on a branch that matches one of these patterns.
    #[schemars(example = ["main", "release/*"])]
    branches: Option<OneOrMany<String>>,
    /// Denies the call with this reason.
    #[schemars(example = &"Use pnpm.", length(min = 1))]
    deny: Option<String>,
    /// Asks the user to confirm the call, with this reason.
    #[schemars(example = &"Migrations are append-only.", length(min = 1))]
    ask: Option<String>,
    /// Gives the model this text.
    #[schemars(example = &"Remove debug output before you stop.", length(min = 1))]
    context: Option<String>,
    /// The command's working directory, relative to the project root.
    #[schemars(example = &"web")]
    cwd: Option<String>,
    /// The command, run by sh. A non-zero exit code is a deny, with the output as the reason.
    #[schemars(example = &"cargo test --quiet", length(min = 1), extend("type" = ["string", "boolean", "null"]))]
    run: Option<String>,
    #[schemars(flatten)]
    options: HookOptionsSchema,
    /// The agents on which the hook does not run.
    #[schemars(example = ["gemini"])]
    except: Option<OneOrMany<AgentKey>>,
    /// Set to `false` to disable the hook on every agent.
    #[schemars(example = false)]
    enabled: Option<bool>,
}

/// Adds the parser's rules about combinations of keys. A null value counts as an omitted key.
fn add_hook_constraints(hook_schema: &mut Schema) {
    let has_key =
        |key: &str| json!({"required": [key], "properties": {key: {"not": {"type": "null"}}}});
    let has_any_key =
        |keys: &[&str]| json!({"anyOf": Value::from_iter(keys.iter().map(|key| has_key(key)))});
    let message_keys = &ACTION_KEYS[1..];
    let mut dependencies = Map::new();
    for key in HOOK_KEYS {
        let events = list_event_names(|event| inline::is_key_supported_at(key, event));
        if events.len() < Event::ALL.len() {
            let is_null = json!({"properties": {key: {"type": "null"}}});
            let has_event = json!({"properties": {"event": {"enum": events}}});
            dependencies.insert(key.to_owned(), json!({"anyOf": [has_event, is_null]}));
        }
    }
    hook_schema.insert("dependencies".to_owned(), dependencies.into());
    let has_only_preset =
        json!({"allOf": [has_key(PRESET_KEY), {"not": has_any_key(&ACTION_KEYS)}]});
    let actions = ACTION_KEYS
        .into_iter()
        .map(has_key)
        .chain([has_only_preset]);
    let constraints = json!([
        {"oneOf": Value::from_iter(actions)},
        has_any_key(&[&["event", "commands", PRESET_KEY], message_keys].concat()),
        {"not": {"allOf": [has_any_key(message_keys), has_any_key(&PROCESS_KEYS)]}},
    ]);
    hook_schema.insert("allOf".to_owned(), constraints);
}

/// A call, and the outcome that it must have on every agent.
#[derive(JsonSchema)]
#[schemars(rename = "Test", deny_unknown_fields)]
#[schemars(extend("dependencies" = {
    "content": ["write"],
    "shell": {"properties": {"write": false, "read": false, "prompt": false}},
    "write": {"properties": {"read": false, "prompt": false}},
    "read": {"properties": {"prompt": false}},
}))]
struct TestSchema {
    /// The name in the report. The default describes the call.
    name: Option<String>,
    /// A shell command that the agent would run.
    shell: Option<String>,
    /// A file that the agent would write, relative to the project root.
    write: Option<String>,
    /// The text that `write` would write.
    content: Option<String>,
    /// A file that the agent would read.
    read: Option<String>,
    /// A prompt that the user would send.
    prompt: Option<String>,
    /// The branch to assume instead of the one that is checked out.
    branch: Option<String>,
    /// The default is pre_tool_use, or user_prompt_submit with `prompt`.
    event: Option<EventName>,
    /// The agents to run the test on. The default is all of the project's.
    agents: Option<OneOrMany<AgentKey>>,
    #[schemars(extend("enum" = ExpectedOutcome::VARIANTS))]
    expect: String,
}

#[derive(JsonSchema)]
#[schemars(rename = "Options")]
struct HookOptionsSchema {
    /// The tools to match. A plain name matches that kind of tool on every agent. Anything else is a regular
    /// expression.
    #[schemars(length(max = limits::MAX_MATCHER_BYTES), example = &"Edit|Write")]
    matcher: Option<String>,
    /// The hook's timeout in seconds.
    #[schemars(range(min = 1, max = limits::MAX_TIMEOUT_SECONDS), example = 300)]
    timeout: Option<u64>,
    /// Run only for events inside or about this subagent.
    #[schemars(example = &"reviewer")]
    subagent: Option<String>,
    /// The payload format. `normalized` is the same on every agent.
    #[schemars(example = &"native", extend("enum" = ["native", "normalized", null]))]
    payload: Option<String>,
    /// The decision if the hook fails. `deny` fails closed.
    #[schemars(example = &"deny", extend("enum" = ["allow", "deny", null]))]
    on_failure: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
#[schemars(rename = "Mute")]
enum MuteSchema {
    Id(String),
    Cells {
        id: Option<String>,
        agent: Option<AgentKey>,
        event: Option<EventName>,
    },
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum OneOrMany<T> {
    List(Vec<T>),
    One(T),
}

/// The keys of a Spec Kit extension's manifest that hookboard reads.
#[derive(JsonSchema)]
#[schemars(title = "Hooks in extension.yml")]
struct ManifestSchema {
    #[schemars(extend("propertyNames" = {"enum": list_event_names(is_known_to_specify)}))]
    events: Option<BTreeMap<String, ExtensionHookSchema>>,
    hookboard: Option<AdditionalEventsSchema>,
}

#[derive(JsonSchema)]
#[schemars(rename = "FurtherEvents")]
struct AdditionalEventsSchema {
    /// Hooks for events that specify does not support.
    #[schemars(extend("propertyNames" = {"enum": list_event_names(|event| !is_known_to_specify(event))}))]
    events: Option<BTreeMap<String, ExtensionHookSchema>>,
}

#[derive(JsonSchema)]
#[schemars(rename = "Handler")]
struct ExtensionHookSchema {
    /// The command whose script runs, such as speckit.guard.check.
    #[schemars(length(min = 1))]
    command: String,
    #[schemars(flatten)]
    options: HookOptionsSchema,
}

/// Per-agent overrides of extension hooks.
#[derive(JsonSchema)]
#[schemars(title = "integration-events.yml")]
struct OverrideFileSchema {
    /// Spec Kit's entries, keyed by agent. KEY-pin stores the agent's pin while hookboard is applied.
    integrations: Option<BTreeMap<String, Option<PinSchema>>>,
    /// Mutes and changed options, keyed by agent.
    #[schemars(extend("propertyNames" = {"enum": list_agent_keys()}))]
    hookboard: Option<BTreeMap<String, Option<OverrideSchema>>>,
}

#[derive(JsonSchema)]
#[schemars(rename = "Pin")]
struct PinSchema {
    /// Replaces all hooks that the extensions declare.
    #[schemars(default, extend("propertyNames" = {"enum": list_event_names(is_known_to_specify)}))]
    #[schemars(extend("additionalProperties" = {"anyOf": [
        {"$ref": "#/definitions/Handler"},
        {"type": "array", "minItems": 1, "items": {"$ref": "#/definitions/Handler"}},
    ]}))]
    events: BTreeMap<String, ExtensionHookSchema>,
    hookboard: Option<SuppressionMarkerSchema>,
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
#[schemars(rename = "Marker")]
enum SuppressionMarkerSchema {
    /// hookboard wrote this entry, so that specify writes no hooks for the agent.
    Suppression(String),
    /// Mutes and changed options in format 1. An apply moves them to the top level.
    Block {
        muted: Option<Vec<HookReferenceSchema>>,
        changed: Option<Vec<HookReferenceSchema>>,
        pinned: Option<bool>,
        generated: Option<String>,
    },
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[schemars(rename = "Choices")]
struct OverrideSchema {
    /// Set to `false` to disable events for this agent.
    enabled: Option<bool>,
    /// Hooks that do not run on this agent.
    muted: Option<Vec<HookReferenceSchema>>,
    /// Changed options for a hook, or an additional hook. `null` removes a declared value.
    changed: Option<Vec<HookReferenceSchema>>,
    /// The order in which hooks run.
    order: Option<Vec<HookReferenceSchema>>,
    /// Hooks that run although the pin excludes them.
    also_pinned: Option<Vec<HookReferenceSchema>>,
    notes: Option<Value>,
}

#[derive(JsonSchema)]
#[schemars(rename = "HandlerAt")]
struct HookReferenceSchema {
    event: EventName,
    #[schemars(flatten)]
    handler: ExtensionHookSchema,
}

/// Settings in .hookboardrc.json, hookboard.config.json or ~/.hookboard/config.json. Hooks receive
/// every key in HOOK_SETTINGS.
#[derive(JsonSchema)]
#[schemars(title = "hookboard settings", rename_all = "camelCase")]
struct SettingsSchema {
    /// The verbosity of the run log. `debug` also logs payloads.
    #[schemars(extend("enum" = ["off", "error", "warn", "info", "debug"], "default" = "info"))]
    log_level: Option<String>,
    /// The timeout in seconds for hooks that do not declare one.
    #[schemars(range(min = 1, max = limits::MAX_TIMEOUT_SECONDS))]
    #[schemars(extend("type" = "integer", "default" = hookboard::runtime::settings::DEFAULT_TIMEOUT))]
    timeout: Option<u64>,
    /// In test mode, decisions are reported and not enforced.
    #[schemars(extend("enum" = ["production", "test"], "default" = "production"))]
    mode: Option<String>,
}

struct GuardSchema;
struct AgentKey;
struct EventName;

impl JsonSchema for GuardSchema {
    fn schema_name() -> Cow<'static, str> {
        "Guard".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let policy = guard::build_policy_schema(inline::get_guard_id(Scope::Project));
        json_schema!({
            "type": ["boolean", "object"],
            "properties": policy.unwrap_or_default()["properties"],
            "additionalProperties": false,
        })
    }
}

impl JsonSchema for AgentKey {
    fn schema_name() -> Cow<'static, str> {
        "Agent".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"enum": list_agent_keys()})
    }
}

impl JsonSchema for EventName {
    fn schema_name() -> Cow<'static, str> {
        "Event".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"enum": list_event_names(|_| true)})
    }
}

fn list_agent_keys() -> Vec<&'static str> {
    agents::list_all().iter().map(|agent| agent.key).collect()
}

fn list_preset_names() -> Vec<&'static str> {
    presets::list_presets()
        .iter()
        .map(|preset| preset.name.as_str())
        .collect()
}

fn list_event_names(predicate: impl Fn(Event) -> bool) -> Vec<&'static str> {
    Event::ALL
        .into_iter()
        .filter(|event| predicate(*event))
        .map(Event::as_str)
        .collect()
}

fn is_known_to_specify(event: Event) -> bool {
    event.get_properties().is_known_to_specify
}
