//! Renders the templates of a dialect into one JSON response.

use std::fmt::Write;

use serde_json::{Map, Value};

use crate::base::json;
use crate::protocol::ResponseTemplate;
use crate::runtime::request::call::HookCall;

/// The JSON object that the agent receives, merged from its dialect's templates.
pub(super) struct Response<'r> {
    object: Map<String, Value>,
    native_event: String,
    new_arguments: Option<&'r Value>,
}

impl<'r> Response<'r> {
    pub fn new(call: &HookCall<'_>, new_arguments: Option<&'r Value>) -> Self {
        let native_events = &call.event_dialect.native_events;
        let reported_event = call
            .payload
            .get_raw("hook_event_name")
            .and_then(json::parse_string);
        let matching_event = native_events
            .iter()
            .find(|name| Some(*name) == reported_event.as_ref());
        Self {
            object: Map::new(),
            native_event: matching_event
                .or(native_events.first())
                .cloned()
                .unwrap_or_default(),
            new_arguments,
        }
    }

    pub fn add_template(&mut self, template: Option<ResponseTemplate>, text: &str) {
        if let Some(Value::Object(template)) = &template.map(ResponseTemplate::to_value) {
            let mut object = std::mem::take(&mut self.object);
            self.render_template(&mut object, template, text);
            self.object = object;
        }
    }

    fn render_template(
        &self,
        object: &mut Map<String, Value>,
        template: &Map<String, Value>,
        text: &str,
    ) {
        for (key, value) in template {
            let entry = object.entry(key).or_insert_with(|| Map::new().into());
            match (value, entry) {
                (Value::Object(template), Value::Object(inner)) => {
                    self.render_template(inner, template, text)
                }
                // An agent may use the same field for both context and a reason.
                (_, Value::String(existing)) if value == "$text" => existing.extend(["\n\n", text]),
                (_, entry) if value == "$text" => *entry = text.into(),
                (_, entry) if value == "$event" => *entry = self.native_event.as_str().into(),
                (_, entry) if value == "$input" => {
                    *entry = self.new_arguments.cloned().unwrap_or_default()
                }
                (_, entry) => *entry = value.clone(),
            }
        }
    }

    /// Serializes the response with non-ASCII characters escaped, so that no console code page corrupts it.
    pub fn into_json_line(self) -> String {
        let mut line = String::new();
        if self.object.is_empty() {
            return line;
        }
        for c in Value::Object(self.object).to_string().chars() {
            if c.is_ascii() {
                line.push(c);
                continue;
            }
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(line, "\\u{unit:04x}");
            }
        }
        line + "\n"
    }
}
