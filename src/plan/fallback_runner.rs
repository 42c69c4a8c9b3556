//! Generates `events.py`, the fallback runner, by filling the native runner's constants into its template.

use serde_json::{Value, json};

use crate::agents;
use crate::base::limits;
use crate::protocol::{output_parser, table_file};
use crate::runtime::execution::output_capture;
use crate::runtime::request::payload;
use crate::runtime::response::formatter;
use crate::runtime::{entry_point, log, settings};
use crate::shell::apply_patch;

const TEMPLATE: &str = include_str!("../../assets/runtime/events.py");
/// Disables the project's formatter and linter for the generated file.
const HEADER: &str = "# fmt: off\n# ruff: noqa\n";
/// Ends each assignment in the template whose value is a placeholder.
const PLACEHOLDER_MARKER: &str = "  # @GENERATED@";

/// Returns the text of `events.py` for the key `install`. It is the same on every platform, because the file is
/// committed.
pub(super) fn generate_fallback_runner(install: Option<&str>) -> String {
    let mut text = HEADER.to_owned();
    for line in TEMPLATE.lines() {
        match line.strip_suffix(PLACEHOLDER_MARKER) {
            Some(assignment) => {
                let name = assignment.split([':', ' ']).next().unwrap_or_default();
                text += &format!("{name} = {}\n", get_constant(name, install));
            }
            None => text.extend([line, "\n"]),
        }
    }
    text
}

/// Returns the value of the template's constant `name`. The JSON text of each value is also a Python literal.
fn get_constant(name: &str, install: Option<&str>) -> Value {
    let agents = agents::list_properties().iter();
    match name {
        "INSTALL_COMMAND" => json!(install.unwrap_or_default()),
        "TABLE_FORMAT_VERSION" => json!(table_file::TABLE_FORMAT_VERSION),
        "DEFAULT_TIMEOUT" => json!(settings::DEFAULT_TIMEOUT),
        "MAX_TIMEOUT_SECONDS" => json!(limits::MAX_TIMEOUT_SECONDS),
        "TIMEOUT_MARGIN_SECONDS" => json!(entry_point::TIMEOUT_MARGIN_SECONDS),
        "MAX_HOOK_PAYLOAD_BYTES" => json!(payload::MAX_HOOK_PAYLOAD_BYTES),
        "OUTPUT_HEAD_BYTES" => json!(output_capture::HEAD_BYTES),
        "OUTPUT_TAIL_BYTES" => json!(output_capture::TAIL_BYTES),
        "MAX_CONTEXT_CHARS" => json!(output_parser::MAX_CONTEXT_CHARS),
        "MAX_REASON_CHARS" => json!(output_parser::MAX_REASON_CHARS),
        "MAX_STDERR_CHARS" => json!(formatter::MAX_STDERR_CHARS),
        "MAX_NOTICE_COUNT" => json!(formatter::MAX_NOTICE_COUNT),
        "LOG_ROTATION_BYTES" => json!(log::storage::ROTATION_THRESHOLD_BYTES),
        "MAX_LOG_TEXT_CHARS" => json!(log::MAX_TEXT_CHARS),
        "MAX_LOG_PAYLOAD_CHARS" => json!(log::MAX_PAYLOAD_CHARS),
        "DECISION_KEYS" => json!(output_parser::DECISION_KEYS),
        "OTHER_RESULT_KEYS" => json!(output_parser::OTHER_RESULT_KEYS),
        "DECISION_KEYWORD_PATTERN" => json!(output_parser::DECISION_KEYWORDS.join("|")),
        "MALFORMED_DECISION_PATTERN" => json!(output_parser::MALFORMED_DECISION_PATTERN),
        "BLOCKING_TEXTS" => json!(output_parser::BLOCKING_TEXTS),
        "PATCH_PATH_HEADERS" => apply_patch::FILE_HEADERS
            .iter()
            .map(|(header, _)| *header)
            .chain([apply_patch::MOVE_HEADER])
            .collect(),
        "MAX_COMMAND_BYTES_UNIX" => json!(limits::MAX_COMMAND_BYTES_UNIX),
        "MAX_COMMAND_BYTES_WINDOWS" => json!(limits::MAX_COMMAND_BYTES_WINDOWS),
        "SECRET_PATTERNS" => json!(log::secrets::list_secret_patterns()),
        "EMPTY_PAYLOAD_VARIABLES" => agents
            .filter_map(|agent| agent.empty_payload_variable)
            .collect(),
        _ => unreachable!("the template of events.py has the unknown constant `{name}`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fallback_runner_has_no_placeholders() {
        let text = generate_fallback_runner(None);
        assert!(!text.contains("@GENERATED@"));
        let assignment = format!("\nDEFAULT_TIMEOUT = {}\n", settings::DEFAULT_TIMEOUT);
        assert!(text.contains(&assignment));
    }
}
