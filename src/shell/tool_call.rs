//! Parses the fields of a normalized payload that the guards use.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// A JSON object whose values are parsed on demand, because a value may contain a whole file.
#[derive(Default)]
pub struct JsonFields<'t>(BTreeMap<Cow<'t, str>, &'t RawValue>);

impl<'t> JsonFields<'t> {
    fn parse(json: &'t str) -> Option<Self> {
        serde_json::from_str(json).ok().map(Self)
    }

    /// Returns the first value of type `T` among the space-separated `keys`.
    pub fn get_first<T: DeserializeOwned>(&self, keys: &str) -> Option<T> {
        let mut values = keys.split(' ').filter_map(|key| self.0.get(key));
        values.find_map(|value| serde_json::from_str(value.get()).ok())
    }

    /// Returns the first non-empty string among the space-separated `keys`, or an empty string.
    pub fn get_text(&self, keys: &str) -> String {
        let mut texts = keys.split(' ').filter_map(|key| self.get_string(key));
        texts.find(|text| !text.is_empty()).unwrap_or_default()
    }

    fn get_string(&self, key: &str) -> Option<String> {
        let json = self.0.get(key)?.get();
        // `String` cannot hold JSON's unpaired surrogates. Replace them, so that the rest is still checked.
        let parse_without_surrogates =
            || serde_json::from_str(&json.replace("\\ud", "\\uf").replace("\\uD", "\\uf"));
        serde_json::from_str(json)
            .or_else(|_| parse_without_surrogates())
            .ok()
    }

    /// Returns whether any of the space-separated `keys` has a value other than `null`, `false` or `""`.
    pub fn is_any_set(&self, keys: &str) -> bool {
        let mut values = keys.split(' ').filter_map(|key| self.0.get(key));
        values.any(|value| !matches!(value.get(), "null" | "false" | "\"\""))
    }
}

/// A tool call: the tool, its arguments and the subagent that makes the call.
pub struct NormalizedToolCall<'t> {
    pub fields: JsonFields<'t>,
    arguments: JsonFields<'t>,
    /// The tool's kind, such as `shell`.
    pub tool_kind: String,
    pub tool_name: String,
    /// The subagent's name in lower case. Empty for the main agent.
    pub subagent: String,
}

impl<'t> NormalizedToolCall<'t> {
    /// Returns `None` if `normalized_payload` is not a JSON object.
    pub fn parse(normalized_payload: &'t str) -> Option<Self> {
        let fields = JsonFields::parse(normalized_payload)?;
        let input = fields.0.get("toolInput").copied();
        let arguments = input.and_then(|input| JsonFields::parse(input.get()));
        let arguments = arguments.unwrap_or_default();
        let tool_name = fields.get_text("toolName");
        let mut tool_kind = fields.get_text("tool");
        // MCP servers also provide file tools, and `str_replace` editors also have a `view` command.
        let name = tool_name.to_lowercase();
        if name.ends_with("write_file") {
            tool_kind = "write".to_owned();
        } else if name.ends_with("edit_file") {
            tool_kind = "edit".to_owned();
        } else if name.ends_with("read_file")
            || name.ends_with("read_text_file")
            || (name.starts_with("str_replace") && arguments.get_text("command") == "view")
        {
            tool_kind = "read".to_owned();
        }
        Some(Self {
            subagent: fields.get_text("subagent").to_lowercase(),
            fields,
            arguments,
            tool_kind,
            tool_name,
        })
    }

    pub fn session_id(&self) -> String {
        self.fields.get_text("sessionId")
    }

    pub fn get_command_line(&self) -> String {
        let mut command_line = self.arguments.get_text("command cmd");
        for key in ["command", "args"] {
            for word in self
                .arguments
                .get_first::<Vec<String>>(key)
                .unwrap_or_default()
            {
                command_line.extend([" '", &word.replace('\'', r"'\''"), "'"]);
            }
        }
        command_line
    }

    pub fn get_command_directory(&self) -> String {
        self.arguments
            .get_text("workdir dirPath directory workingDirectory cwd")
    }

    pub fn get_file_paths(&self) -> Vec<String> {
        let mut paths: Vec<String> = self.fields.get_first("filePaths").unwrap_or_default();
        let path_argument = self
            .arguments
            .get_text("filePath path notebookPath absolutePath");
        if !path_argument.is_empty() && !paths.contains(&path_argument) {
            paths.push(path_argument);
        }
        paths
    }

    /// Returns the files whose contents the tool would show.
    pub fn get_read_paths(&self) -> Vec<String> {
        let lowercase_tool_name = self.tool_name.to_lowercase();
        let is_search =
            lowercase_tool_name.contains("grep") || lowercase_tool_name == "search_file_content";
        let shows_lines = matches!(
            self.arguments.get_text("outputMode").as_str(),
            "" | "content"
        );
        if self.tool_kind != "read" && !is_search || !shows_lines {
            return Vec::new();
        }
        let mut paths = self.get_file_paths();
        paths.extend(
            self.arguments
                .get_first::<Vec<String>>("paths include")
                .unwrap_or_default(),
        );
        if is_search {
            let glob = self
                .arguments
                .get_text("glob include includePattern globPattern");
            paths.extend(super::reads::list_glob_names(&glob));
        }
        paths
    }

    pub fn get_written_text(&self) -> String {
        let mut text = self
            .arguments
            .get_text("content fileText newString newStr newText newSource");
        let edits = self.arguments.0.get("edits").copied();
        let edits =
            edits.and_then(|edits| serde_json::from_str::<Vec<&RawValue>>(edits.get()).ok());
        for edit in edits.into_iter().flatten() {
            // Keys at this depth are not normalized.
            let edit = JsonFields::parse(edit.get()).unwrap_or_default();
            text.extend([
                "\n",
                &edit.get_text("new_string newString new_str newText new_text"),
            ]);
        }
        text
    }

    pub fn get_patch_text(&self) -> String {
        self.arguments.get_text("patch patchText input command")
    }

    /// Returns the lowercase name of the subagent that a task call starts.
    pub fn get_task_subagent(&self) -> String {
        let name = self
            .arguments
            .get_text("subagentType agentType agentName agent profile");
        name.to_lowercase()
    }
}
