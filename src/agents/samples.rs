//! Builds a sample call for each tool kind, for use in trials.

use heck::ToSnakeCase;
use serde_json::{Map, Value, json};

use super::spec::AgentSpec;

/// Returns sample arguments for `kind`, with normalized names. `$path` and `$content` are placeholders.
fn build_default_arguments(kind: &str) -> Value {
    match kind {
        "shell" => json!({"command": "echo hello"}),
        "read" => json!({"filePath": "$path"}),
        "write" => json!({"filePath": "$path", "content": "$content"}),
        "edit" => json!({"filePath": "$path", "oldString": "hello", "newString": "goodbye"}),
        "grep" => json!({"pattern": "hello"}),
        "glob" => json!({"pattern": "**/*.md"}),
        "fetch" => json!({"url": "https://example.com"}),
        "task" => json!({"subagentType": "general-purpose", "prompt": "Review the change."}),
        _ => json!({}),
    }
}

impl AgentSpec {
    /// Returns the name of this agent's tool for `kind`, and sample arguments with their native names.
    pub fn build_sample_call(&self, kind: &str, path: &str) -> Option<(&str, Value)> {
        self.build_sample_call_with_content(kind, path, None)
    }

    /// Like [`Self::build_sample_call`]. `content` replaces the default text of a write.
    pub fn build_sample_call_with_content(
        &self,
        kind: &str,
        path: &str,
        content: Option<&str>,
    ) -> Option<(&str, Value)> {
        let content = content.unwrap_or("hello\n");
        let tools = self.dialect.iter_tools();
        let (name, _) = tools
            .filter(|(_, kinds)| kinds.iter().any(|candidate| candidate == kind))
            .min_by_key(|(_, kinds)| kinds[0] != kind)?;
        if name.to_lowercase().ends_with("patch") {
            return Some((
                name,
                json!({"command": build_sample_patch(kind, path, content)}),
            ));
        }
        let mut arguments = Map::new();
        for (normalized, value) in build_default_arguments(kind).as_object()? {
            let value = match value.as_str() {
                Some("$path") => path.into(),
                Some("$content") => content.into(),
                _ => value.clone(),
            };
            arguments.insert(self.get_native_argument_name(normalized), value);
        }
        Some((name, arguments.into()))
    }

    fn get_native_argument_name(&self, argument: &str) -> String {
        let mut spellings = self.argument_spellings.iter();
        match spellings.find(|(normalized, _)| *normalized == argument) {
            Some((_, native_name)) => (*native_name).to_owned(),
            None => argument.to_snake_case(),
        }
    }
}

fn build_sample_patch(kind: &str, path: &str, content: &str) -> String {
    let change = if kind == "write" {
        let added_lines = String::from_iter(content.lines().flat_map(|line| ["\n+", line]));
        format!("*** Add File: {path}{added_lines}")
    } else {
        format!("*** Update File: {path}\n@@\n-hello\n+goodbye")
    };
    format!("*** Begin Patch\n{change}\n*** End Patch")
}
