//! Form fields: a text input, a single choice, or a checklist of agents.

use hookboard::agents::{self, AgentSpec};
use hookboard::sources::inline::ACTION_KEYS;
use tui_input::{Input, InputRequest};

use super::patterns::CONDITION_KEYS;
use crate::tui::widgets::tree::matches_filter;

pub const AGENTS_PER_ROW: usize = 3;

pub struct FormField {
    pub key: &'static str,
    pub help: &'static str,
    pub value: FieldValue,
    initial_text: String,
}

pub enum FieldValue {
    Text(TextField),
    Choice {
        options: Vec<ChoiceOption>,
        selected_index: usize,
    },
    Agents {
        checked: Vec<&'static AgentSpec>,
        cursor: usize,
    },
}

pub struct ChoiceOption {
    pub label: &'static str,
    pub description: &'static str,
}

pub struct TextField {
    pub input: Input,
    /// Whether the initial value is still selected, so that typing replaces it.
    pub is_selected: bool,
    /// Displayed while the input is empty.
    pub placeholder: String,
    completions: Vec<String>,
    /// The text as last typed, before any completion. It filters the suggestions.
    typed_prefix: String,
}

impl TextField {
    pub fn list_suggestions(&self) -> Vec<&str> {
        let completions = self.completions.iter().map(String::as_str);
        completions
            .filter(|completion| matches_filter(&self.typed_prefix, &[completion]))
            .collect()
    }

    fn handle_input(&mut self, request: InputRequest) {
        let is_edit = matches!(
            request,
            InputRequest::InsertChar(_) | InputRequest::DeletePrevChar
        );
        if std::mem::take(&mut self.is_selected) && is_edit {
            self.input.reset();
        }
        self.input.handle(request);
        self.typed_prefix = self.input.to_string();
    }

    /// Replaces the input with the next suggestion. Returns false if there is no other suggestion.
    fn complete_next(&mut self) -> bool {
        let suggestions = self.list_suggestions();
        let current = suggestions
            .iter()
            .position(|suggestion| *suggestion == self.input.value());
        let next = suggestions
            .iter()
            .cycle()
            .nth(current.map_or(0, |index| index + 1));
        match next {
            Some(next) if *next != self.input.value() => {
                (self.input, self.is_selected) = (Input::from(*next), false);
                true
            }
            _ => false,
        }
    }
}

impl FormField {
    fn new(key: &'static str, help: &'static str, value: FieldValue) -> Self {
        let mut field = Self {
            key,
            help,
            value,
            initial_text: String::new(),
        };
        field.initial_text = field.current_text().to_owned();
        field
    }

    pub fn new_text(key: &'static str, value: &str, help: &'static str) -> Self {
        let text = TextField {
            input: value.into(),
            is_selected: true,
            placeholder: String::new(),
            completions: Vec::new(),
            typed_prefix: String::new(),
        };
        Self::new(key, help, FieldValue::Text(text))
    }

    pub fn with_completions<'w>(mut self, completions: impl IntoIterator<Item = &'w str>) -> Self {
        if let FieldValue::Text(text) = &mut self.value {
            text.completions = completions.into_iter().map(str::to_owned).collect();
        }
        self
    }

    /// Deselects the initial value, for values that are more often amended than replaced.
    pub fn with_text_unselected(mut self) -> Self {
        if let FieldValue::Text(text) = &mut self.value {
            text.is_selected = false;
        }
        self
    }

    pub fn new_choice(key: &'static str, options: Vec<ChoiceOption>, selected_label: &str) -> Self {
        let selected_index = options
            .iter()
            .position(|option| option.label == selected_label)
            .unwrap_or(0);
        Self::new(
            key,
            "",
            FieldValue::Choice {
                options,
                selected_index,
            },
        )
    }

    pub fn new_agent_list(checked: Vec<&'static AgentSpec>, help: &'static str) -> Self {
        Self::new("agents", help, FieldValue::Agents { checked, cursor: 0 })
    }

    /// Returns the entered text or the label of the selected option.
    pub fn current_text(&self) -> &str {
        match &self.value {
            FieldValue::Text(text) => text.input.value().trim(),
            FieldValue::Choice {
                options,
                selected_index,
            } => options[*selected_index].label,
            FieldValue::Agents { .. } => "",
        }
    }

    pub fn is_edited(&self) -> bool {
        self.current_text() != self.initial_text
    }

    /// Applies `request`. In a choice or an agent list, arrow keys move, a letter jumps to a label that
    /// starts with it, and Space selects.
    pub fn handle_input(&mut self, request: InputRequest) {
        let is_multiline = ACTION_KEYS.contains(&self.key) || CONDITION_KEYS.contains(&self.key);
        match &mut self.value {
            FieldValue::Text(text) => text.handle_input(match request {
                InputRequest::InsertChar('\n' | '\t') if !is_multiline => {
                    InputRequest::InsertChar(' ')
                }
                _ => request,
            }),
            FieldValue::Choice {
                options,
                selected_index,
            } => {
                let labels: Vec<&str> = options.iter().map(|option| option.label).collect();
                *selected_index = match request {
                    InputRequest::InsertChar(' ') => (*selected_index + 1) % labels.len(),
                    _ => move_selection(&labels, *selected_index, request),
                };
            }
            FieldValue::Agents { cursor, .. } => {
                let keys: Vec<&str> = agents::list_all().iter().map(|agent| agent.key).collect();
                let index = move_selection(&keys, *cursor, request);
                *cursor = index;
                if request == InputRequest::InsertChar(' ') {
                    self.select_option(index);
                }
            }
        }
    }

    /// Selects the option at `option_index`, or toggles the agent at that index.
    pub fn select_option(&mut self, option_index: usize) {
        match &mut self.value {
            FieldValue::Text(_) => {}
            FieldValue::Choice { selected_index, .. } => *selected_index = option_index,
            FieldValue::Agents { checked, cursor } => {
                let agent = &agents::list_all()[option_index];
                *cursor = option_index;
                match checked
                    .iter()
                    .position(|checked_agent| *checked_agent == agent)
                {
                    Some(index) => _ = checked.remove(index),
                    None => checked.push(agent),
                }
            }
        }
    }

    /// Replaces the input with the next suggestion. Returns false if there is no other suggestion.
    pub fn complete_next(&mut self) -> bool {
        match &mut self.value {
            FieldValue::Text(text) => text.complete_next(),
            _ => false,
        }
    }
}

fn move_selection(labels: &[&str], index: usize, request: InputRequest) -> usize {
    let count = labels.len();
    match request {
        InputRequest::GoToPrevChar => (index + count - 1) % count,
        InputRequest::GoToNextChar => (index + 1) % count,
        InputRequest::InsertChar(character) => {
            let mut following = (1..=count).map(|step| (index + step) % count);
            following
                .find(|&next| labels[next].starts_with(character))
                .unwrap_or(index)
        }
        _ => index,
    }
}
