//! Forms: their state, their fields, and their conversion into changes to stage.

mod changes;
mod constructors;
mod field;
mod patterns;

use hookboard::agents::AgentSpec;
use hookboard::base::Error;
use hookboard::protocol::{Event, Scope};
use hookboard::sources::inline::{ACTION_KEYS, PROCESS_KEYS, is_key_supported_at};
use hookboard::staging::Change;
use tui_input::InputRequest;

pub use constructors::get_scope_option;
pub use field::{AGENTS_PER_ROW, FieldValue, FormField, TextField};

pub struct Form {
    pub title: String,
    pub kind: FormKind,
    pub fields: Vec<FormField>,
    pub active_index: usize,
    pub error: Option<Error>,
    /// Whether the user has changed the event, which otherwise follows a new hook's action.
    has_chosen_event: bool,
}

pub enum FormKind {
    NewHook,
    /// Edits a hook of a `hookboard.yml`.
    EditHook {
        id: String,
        scope: Scope,
    },
    /// Sets the options of an extension hook for one agent.
    EditOverride {
        agent: &'static AgentSpec,
        event: Event,
        id: String,
    },
    /// Adds an extension's command to one agent.
    AddCommand(&'static AgentSpec),
    /// Adds agents to the hook file of `scope`, and then stages `follow_up`.
    AddAgents {
        scope: Scope,
        follow_up: Option<Change>,
    },
}

impl Form {
    fn new(title: impl Into<String>, kind: FormKind, fields: Vec<FormField>) -> Self {
        let mut form = Self {
            // Most hooks keep the action, so start at its text.
            active_index: usize::from(fields[0].key == "action"),
            title: title.into(),
            kind,
            fields,
            has_chosen_event: false,
            error: None,
        };
        form.suggest_name();
        form
    }

    fn find_field(&self, key: &str) -> Option<&FormField> {
        self.fields.iter().find(|field| field.key == key)
    }

    fn get_field_text(&self, key: &str) -> &str {
        self.find_field(key).map_or("", FormField::current_text)
    }

    fn is_field_edited(&self, key: &str) -> bool {
        self.find_field(key).is_some_and(FormField::is_edited)
    }

    /// Returns the key of the selected action, or `run` if the form has no such choice.
    fn get_action_key(&self) -> &'static str {
        let mut keys = ACTION_KEYS.into_iter();
        keys.find(|key| *key == self.get_field_text("action"))
            .unwrap_or("run")
    }

    /// Returns whether `field` applies to the selected event and action.
    pub fn is_applicable(&self, field: &FormField) -> bool {
        let Some(event) = Event::from_name(self.get_field_text("event")) else {
            return true;
        };
        match field.key {
            key if ACTION_KEYS.contains(&key) => true,
            key if PROCESS_KEYS.contains(&key) => self.get_action_key() == "run",
            key => is_key_supported_at(key, event),
        }
    }

    /// Moves by `offset` rows within an agent list, or otherwise to an adjacent field.
    pub fn move_vertically(&mut self, offset: isize) {
        if let FieldValue::Agents { cursor, .. } = &mut self.fields[self.active_index].value
            && let Some(next) = cursor.checked_add_signed(offset * AGENTS_PER_ROW as isize)
            && next < hookboard::agents::list_all().len()
        {
            *cursor = next;
        } else {
            self.cycle_field(offset);
        }
    }

    /// Moves to the next (`offset` 1) or previous (`offset` -1) applicable field.
    pub fn cycle_field(&mut self, offset: isize) {
        let count = self.fields.len() as isize;
        loop {
            self.active_index = (self.active_index as isize + offset).rem_euclid(count) as usize;
            if self.is_applicable(&self.fields[self.active_index]) {
                return;
            }
        }
    }

    pub fn handle_input(&mut self, request: InputRequest) {
        self.fields[self.active_index].handle_input(request);
        self.update_dependent_fields(self.active_index);
    }

    pub fn select_option(&mut self, field_index: usize, option_index: usize) {
        self.fields[field_index].select_option(option_index);
        self.update_dependent_fields(field_index);
    }

    /// Updates the fields that depend on the one at `edited_index`.
    fn update_dependent_fields(&mut self, edited_index: usize) {
        self.error = None;
        self.has_chosen_event |= self.fields[edited_index].key == "event";
        let action_key = self.get_action_key();
        let has_default_event = matches!(self.kind, FormKind::NewHook) && !self.has_chosen_event;
        let default_event = match (action_key, self.get_field_text("commands")) {
            ("run", "") => Event::PostToolUse,
            _ => Event::PreToolUse,
        };
        for field in &mut self.fields {
            if ACTION_KEYS.contains(&field.key) {
                (field.key, field.help) = (action_key, constructors::get_action_help(action_key));
            } else if field.key == "event" && has_default_event {
                let index = Event::ALL.iter().position(|event| *event == default_event);
                field.select_option(index.unwrap_or_default());
            }
        }
        self.suggest_name();
    }

    /// Applies the next suggestion, or moves to the next field if there is none.
    pub fn complete_or_advance(&mut self) {
        if !self.fields[self.active_index].complete_next() {
            self.cycle_field(1);
        }
    }

    /// Sets the placeholder of the `name` field to the name of the program in the `run` field or, for a
    /// rule, in the `commands` field.
    fn suggest_name(&mut self) {
        let program = self
            .get_field_text(if self.get_action_key() == "run" {
                "run"
            } else {
                "commands"
            })
            .split_whitespace()
            .next()
            .unwrap_or_default();
        let file_name = program.rsplit('/').next().unwrap_or_default();
        let mut words = file_name
            .split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
        let name = words
            .find(|word| word.starts_with(char::is_alphanumeric))
            .unwrap_or("hook")
            .to_owned();
        if let Some(field) = self.fields.iter_mut().find(|field| field.key == "name")
            && let FieldValue::Text(text) = &mut field.value
        {
            text.placeholder = name;
        }
    }

    /// Returns the index of the first required field that is empty.
    pub fn find_empty_required_field(&self) -> Option<usize> {
        self.fields.iter().position(|field| match &field.value {
            FieldValue::Agents { checked, .. } => checked.is_empty(),
            _ => {
                (ACTION_KEYS.contains(&field.key) || matches!(field.key, "command" | "event"))
                    && field.current_text().is_empty()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use hookboard::sources::Project;
    use hookboard::store::Snapshot;
    use serde_json::{Value, json};

    use super::*;

    fn load_project(directory: &tempfile::TempDir, hook: &str) -> Project {
        let mut snapshot = Snapshot::new(directory.path());
        snapshot.stage_text("hookboard.yml", &format!("hooks:\n  a: {hook}\n"));
        Project::load(snapshot)
    }

    /// Types each text into the field with that key, and returns the hook `id` as the form writes it.
    fn submit_form(project: &Project, mut form: Form, inputs: &[(&str, &str)], id: &str) -> Value {
        for (key, text) in inputs {
            form.active_index = form
                .fields
                .iter()
                .position(|field| field.key == *key)
                .unwrap();
            form.handle_input(InputRequest::DeleteLine);
            for character in text.chars() {
                form.handle_input(InputRequest::InsertChar(character));
            }
        }
        let staged = project
            .with_changes(&form.build_changes(project).unwrap())
            .unwrap();
        let file = staged.snapshot.read_file("hookboard.yml").unwrap().unwrap();
        serde_yaml::from_slice::<Value>(&file.bytes).unwrap()["hooks"][id].take()
    }

    #[test]
    fn new_hook_form_writes_rules_and_keeps_line_breaks() {
        let directory = tempfile::tempdir().unwrap();
        let project = load_project(&directory, "{event: stop, run: date}");
        let rule_inputs = [
            ("action", "d"),
            ("deny", "Use pnpm."),
            ("commands", "npm install, yarn\ngit push -f, --force"),
            ("text", "a, b"),
            ("branches", "main release/*"),
        ];
        let rule = json!({
            "event": "pre_tool_use",
            "commands": ["npm install", "yarn", "git push -f|--force"],
            "text": ["a, b"],
            "branches": ["main", "release/*"],
            "deny": "Use pnpm.",
        });
        let block =
            json!({"event": "post_tool_use", "matcher": "Edit Write", "run": "cd web\n\tmake"});
        for (inputs, id, expected) in [
            (&rule_inputs[..], "npm", rule),
            (
                &[("run", "cd web\n\tmake"), ("matcher", "Edit\nWrite")],
                "cd",
                block,
            ),
        ] {
            let form = Form::for_new_hook(&[Scope::Project], Scope::Project, Vec::new());
            assert_eq!(submit_form(&project, form, inputs, id), expected);
        }
    }

    #[test]
    fn edit_form_writes_only_the_changed_keys() {
        let directory = tempfile::tempdir().unwrap();
        for (hook, inputs, expected) in [
            (
                "{commands: a, deny: Stop.}",
                &[("deny", "Wait.")][..],
                json!({"commands": "a", "deny": "Wait."}),
            ),
            (
                "{commands: a, run: make, timeout: 5}",
                &[("action", "a")],
                json!({"commands": "a", "ask": "make", "event": "pre_tool_use"}),
            ),
            (
                "{use: ruff}",
                &[("branches", "main")],
                json!({"use": "ruff", "branches": ["main"]}),
            ),
            (
                "{use: protect-branch}",
                &[("branches", "")],
                json!({"use": "protect-branch", "branches": null}),
            ),
        ] {
            let project = load_project(&directory, hook);
            let form = Form::for_hook_edit(project.find_hook("a").unwrap());
            assert_eq!(submit_form(&project, form, inputs, "a"), expected);
        }
    }
}
