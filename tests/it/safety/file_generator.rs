//! Generates JSON, TOML and YAML files in random styles from a seed. Every comment contains `remark`.

use fastrand::Rng;
use serde_json::{Value, json};

pub struct RandomStyle {
    rng: Rng,
    line_ending: &'static str,
    indent_unit: &'static str,
    /// Whether the file may have comments and trailing commas.
    pub has_comments: bool,
    is_minified: bool,
}

impl RandomStyle {
    pub fn new(rng: &mut Rng) -> Self {
        Self {
            line_ending: if rng.u8(..4) == 0 { "\r\n" } else { "\n" },
            indent_unit: ["  ", "    ", "\t", " "][rng.usize(..4)],
            has_comments: rng.bool(),
            is_minified: rng.u8(..6) == 0,
            rng: rng.fork(),
        }
    }

    /// Returns `true` with a probability of 1 in `count`.
    fn sample_one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn choose_random(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    /// Returns a comment between the delimiters `start` and `end`, or, at random, an empty string.
    fn generate_comment(&mut self, start: &str, end: &str) -> String {
        if self.has_comments && self.sample_one_in(5) {
            format!("{start} remark{}; \"}}],{end}", self.rng.u32(..))
        } else {
            String::new()
        }
    }

    /// Applies this style's line ending to `text`, and randomizes the byte order mark and the final newline.
    fn finish_file(&mut self, text: &str) -> String {
        let (start, end) = (
            self.choose_random(&["", "", "", "\u{feff}"]),
            self.choose_random(&["\n", "\n", "", "\n\n"]),
        );
        format!("{start}{}{end}", text.trim_end()).replace('\n', self.line_ending)
    }

    pub fn render_json(&mut self, value: &Value) -> String {
        let text = [
            self.generate_comment("//", "\n"),
            self.render_json_value(value, ""),
            self.generate_comment(" /*", "*/"),
        ]
        .concat();
        self.finish_file(&text)
    }

    fn render_json_value(&mut self, value: &Value, indent: &str) -> String {
        let colon = if self.is_minified { ":" } else { ": " };
        let (open, close, items): (_, _, Vec<(String, &Value)>) = match value {
            Value::Array(elements) => (
                "[",
                "]",
                elements
                    .iter()
                    .map(|element| (String::new(), element))
                    .collect(),
            ),
            Value::Object(members) => (
                "{",
                "}",
                members
                    .iter()
                    .map(|(key, value)| (format!("{}{colon}", json!(key)), value))
                    .collect(),
            ),
            _ => return value.to_string(),
        };
        let is_multiline = !self.is_minified && (items.is_empty() == self.sample_one_in(4));
        let inner = format!("{indent}{}", self.indent_unit);
        let padding = if self.is_minified {
            ""
        } else {
            self.choose_random(&["", " "])
        };
        let mut text = open.to_owned();
        for (index, (key, value)) in items.iter().enumerate() {
            text += &if is_multiline {
                format!("{}\n{inner}", self.generate_comment(" //", ""))
            } else {
                padding.to_owned()
            };
            text += &[
                key.clone(),
                self.render_json_value(value, &inner),
                self.generate_comment(" /*", "*/"),
            ]
            .concat();
            if index + 1 < items.len() || (self.has_comments && self.sample_one_in(3)) {
                text += ",";
            }
        }
        text += &if is_multiline {
            format!("{}\n{indent}", self.generate_comment(" //", ""))
        } else {
            self.generate_comment("/*", "*/") + padding
        };
        text + close
    }

    /// Renders the map `value`. Nested tables are written inline, with dotted keys or under headers, at random.
    pub fn render_toml(&mut self, value: &Value) -> String {
        let text = self.generate_comment("#", "\n")
            + &self.render_toml_table(value, "")
            + &self.generate_comment("#", "");
        self.finish_file(&text)
    }

    fn render_toml_table(&mut self, table: &Value, path: &str) -> String {
        let (mut pairs, mut tables) = (String::new(), String::new());
        let indent = if path.is_empty() || !self.sample_one_in(4) {
            ""
        } else {
            self.indent_unit
        };
        for (key, value) in table.as_object().unwrap() {
            let name = format!("{path}{key}");
            let is_table_list = value.get(0).is_some_and(Value::is_object);
            let mut append_pair = |style: &mut Self, key: &str, value| {
                let equals = style.choose_random(&[" = ", " = ", "="]);
                pairs += &format!(
                    "{indent}{key}{equals}{}{}\n",
                    style.render_toml_value(value, true),
                    style.generate_comment(" #", "")
                );
            };
            match self.rng.u8(..5) {
                0 if value.as_object().is_some_and(|members| !members.is_empty()) => {
                    value
                        .as_object()
                        .unwrap()
                        .iter()
                        .for_each(|(inner, value)| {
                            append_pair(self, &format!("{key}.{inner}"), value)
                        });
                }
                2.. if value.is_object() || is_table_list => {
                    let header = if is_table_list {
                        format!("[[{name}]]")
                    } else {
                        format!("[{name}]")
                    };
                    for table in value
                        .as_array()
                        .map_or(std::slice::from_ref(value), Vec::as_slice)
                    {
                        tables += &[
                            self.choose_random(&["", "\n"]),
                            &self.generate_comment("#", "\n"),
                            &header,
                            &self.generate_comment(" #", ""),
                            "\n",
                        ]
                        .concat();
                        tables += &self.render_toml_table(table, &format!("{name}."));
                    }
                }
                _ => append_pair(self, key, value),
            }
        }
        pairs + &tables
    }

    fn render_toml_value(&mut self, value: &Value, allow_multiline: bool) -> String {
        let padding = self.choose_random(&["", " "]);
        match value {
            Value::Array(elements) if allow_multiline && self.sample_one_in(2) => {
                let mut text = "[".to_owned();
                for (index, element) in elements.iter().enumerate() {
                    let comma = if index + 1 < elements.len() {
                        ","
                    } else {
                        self.choose_random(&["", ","])
                    };
                    text += &format!(
                        "\n{}{}{comma}{}",
                        { self.indent_unit },
                        self.render_toml_value(element, false),
                        self.generate_comment(" #", "")
                    );
                }
                text + "\n]"
            }
            Value::Array(elements) => {
                let elements: Vec<_> = elements
                    .iter()
                    .map(|element| self.render_toml_value(element, false))
                    .collect();
                format!("[{padding}{}{padding}]", elements.join(", "))
            }
            Value::Object(members) => {
                let members: Vec<_> = members
                    .iter()
                    .map(|(key, value)| format!("{key} = {}", self.render_toml_value(value, false)))
                    .collect();
                format!("{{{padding}{}{padding}}}", members.join(", "))
            }
            _ => value.to_string(),
        }
    }

    pub fn render_yaml(&mut self, value: &Value) -> String {
        let start = [
            self.choose_random(&["", "", "---\n"]),
            &self.generate_comment("#", "\n"),
        ]
        .concat();
        let text = start
            + self.render_yaml_value(value, "", true).trim_start()
            + &self.generate_comment("\n#", "");
        self.finish_file(&text)
    }

    /// Renders the text that follows a key's colon or a list item's dash.
    fn render_yaml_value(&mut self, value: &Value, indent: &str, is_root: bool) -> String {
        let is_block =
            value.as_object().is_some_and(|members| !members.is_empty()) || value.get(0).is_some();
        if !is_block || self.sample_one_in(if is_root { 10 } else { 5 }) {
            let is_plain_scalar = value
                .as_str()
                .is_some_and(|text| text.starts_with("speckit"))
                && !self.sample_one_in(3);
            let text = if is_plain_scalar {
                value.as_str().unwrap().to_owned()
            } else {
                value.to_string().replace("\":", "\": ")
            };
            return format!(" {text}{}", self.generate_comment("  #", ""));
        }
        let indent_unit = if self.indent_unit == "\t" {
            "   "
        } else {
            self.indent_unit
        };
        let mut text = String::new();
        for (key, value) in value.as_object().into_iter().flatten() {
            let inner = if value.is_array() && self.is_minified {
                indent.to_owned()
            } else {
                format!("{indent}{indent_unit}")
            };
            text += &format!(
                "{}\n{indent}{key}:",
                self.generate_comment(&format!("\n{indent}#"), "")
            );
            text += &self.render_yaml_value(value, &inner, false);
        }
        for element in value.as_array().into_iter().flatten() {
            let lines = self.render_yaml_value(element, &format!("{indent}  "), false);
            let lines = if lines.trim_start().starts_with('#') {
                &lines
            } else {
                lines.trim_start()
            };
            text += &format!("\n{indent}- {lines}");
        }
        text
    }
}

/// Parses JSON, with comments and trailing commas if `has_comments`, without using the parser under test.
pub fn parse_json(text: &str, has_comments: bool) -> Value {
    let mut rest = text.trim_start_matches('\u{feff}');
    if !has_comments {
        return serde_json::from_str(rest).unwrap_or_else(|error| panic!("{error}: {text}"));
    }
    let mut strict_json = String::new();
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if rest.starts_with("/*") {
            rest.find("*/").unwrap() + 2
        } else if first == '"' {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            strict_json += &json!(strings.next().unwrap().unwrap()).to_string();
            strings.byte_offset()
        } else {
            if "]}".contains(first) && strict_json.ends_with(',') {
                strict_json.pop();
            }
            strict_json.extend(Some(first).filter(|first| !first.is_whitespace()));
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    serde_json::from_str(&strict_json).unwrap_or_else(|error| panic!("{error}: {text}"))
}

/// Returns the sorted numbers that identify the generated comments in `text`.
pub fn find_comment_ids(text: &str) -> Vec<&str> {
    let mut comment_ids: Vec<&str> = text
        .split("remark")
        .skip(1)
        .filter_map(|rest| rest.split(';').next())
        .collect();
    comment_ids.sort_unstable();
    comment_ids
}
