//! Parses a hook's standard output into a hook result.
//!
//! Output that looks like a decision but cannot be parsed makes the result inconclusive, so that a malformed
//! blocking decision is never treated as an allow.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use serde_json::{Map, Value};

use crate::base::json;
use crate::base::text::{BOM, truncate_chars};
use crate::protocol::{Decision, HookResult};

/// The length of one hook's context in a response. The runner saves the excess to a file.
pub(crate) const MAX_CONTEXT_CHARS: usize = 64_000;
pub(crate) const MAX_REASON_CHARS: usize = 8000;
/// Nested objects are parsed repeatedly. A scan parses this many bytes, plus twice the length of the output.
const MIN_PARSE_BUDGET_BYTES: usize = 1 << 20;

/// Keys are compared in lower case and without underscores.
pub(crate) const DECISION_KEYS: [&str; 5] = [
    "decision",
    "permissiondecision",
    "hookspecificoutput",
    "rewrite",
    "updatedinput",
];
/// A JSON object with one of these keys or of `DECISION_KEYS` is a result. Any other is treated as context.
pub(crate) const OTHER_RESULT_KEYS: [&str; 5] = [
    "continue",
    "additionalcontext",
    "systemmessage",
    "suppressoutput",
    "stopreason",
];
/// Output without any of these keywords cannot match `MALFORMED_DECISION_PATTERN`.
pub(crate) const DECISION_KEYWORDS: [&str; 4] = ["decision", "specific", "continue", "rewrite"];
/// Matches a decision in invalid JSON, or in shell, Python, YAML or PowerShell syntax printed by mistake.
pub(crate) const MALFORMED_DECISION_PATTERN: &str = concat!(
    r#"(?:\{\s{0,80}|["'“‘])(?:(?:permission_?)?decision|hook_?specific_?output)\\?["'”’]?\s{0,80}[:=]"#,
    r#"|\{\s{0,80}["']decision|["']continue\\?["']\s{0,80}:\s{0,80}false|\{\s{0,80}["']?rewrite["']?:"#,
    r#"|(?:^|[,;]) {0,80}decision {0,80}[:=] {0,80}(?:deny|block|ask)[ \r]{0,80}(?:$|[,;}])"#,
    r"|decision:(?:deny|block|ask)\b|\bcontinue:false\b",
);

/// Where in the output a JSON result is recognized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputParseMode {
    /// A blocking decision is recognized at any position. Other text is context.
    Anywhere,
    /// The result must start or end a line, because context may quote one inside a sentence.
    LineBoundary,
    /// The result must be the entire output, because an ordinary tool may print arbitrary JSON lines.
    WholeOutput(ExtraOutputPolicy),
}

/// How to handle output that is not exactly one JSON result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExtraOutputPolicy {
    UseAsContext,
    Discard,
    /// The output is discarded, but a blocking decision in it makes the result inconclusive.
    ScanForDecision,
}

/// Removes ANSI color codes, NUL bytes and a byte order mark. Removing NUL makes UTF-16 ASCII text readable.
pub(crate) fn strip_color_and_nul(text: &str) -> Cow<'_, str> {
    static COLOR_PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b(?:\[[0-9;]*[mK]|\(B)").expect("a valid pattern"));
    if memchr::memchr2(0, 0x1b, text.as_bytes()).is_none() {
        return text.trim_start_matches(BOM).into();
    }
    let text = text.trim_start_matches(BOM).replace('\0', "");
    COLOR_PATTERN.replace_all(&text, "").into_owned().into()
}

/// Returns the byte offset of each decision keyword in `lowercase`.
fn find_decision_keywords(lowercase: &[u8]) -> impl Iterator<Item = usize> {
    DECISION_KEYWORDS
        .iter()
        .flat_map(move |keyword| memchr::memmem::find_iter(lowercase, keyword))
}

pub(crate) fn has_decision_keyword(bytes: &[u8]) -> bool {
    let mut lowercase = bytes.to_ascii_lowercase();
    lowercase.retain(|byte| *byte != 0);
    find_decision_keywords(&lowercase).next().is_some()
}

fn looks_like_decision(text: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        // Unicode classes are slow to compile, and Unicode word boundaries slow to match.
        let pattern = MALFORMED_DECISION_PATTERN
            .replace(r"\s", "[[:space:]]")
            .replace(r"\b", r"(?-u:\b)");
        let mut builder = RegexBuilder::new(&pattern);
        builder.multi_line(true).crlf(true);
        builder.build().expect("a valid pattern")
    });
    // Compiling the pattern takes longer than most hooks, and a keyword is rarely present.
    let text = text.to_ascii_lowercase();
    find_decision_keywords(text.as_bytes()).next().is_some() && PATTERN.is_match(&text)
}

pub(crate) fn parse_output(stdout: &str, parse_mode: OutputParseMode) -> HookResult {
    let text = strip_color_and_nul(stdout);
    let text = text.trim_matches(is_blank);
    let OutputScan {
        result,
        unparsed_text,
        last_result_length,
    } = scan_output(&json::replace_lone_surrogates(text), parse_mode);
    let as_context = || HookResult {
        context: (!text.is_empty()).then(|| text.to_owned()),
        ..HookResult::default()
    };
    if let OutputParseMode::WholeOutput(policy) = parse_mode
        && last_result_length != text.len()
        && !(text.starts_with('{') && looks_like_decision(&unparsed_text))
    {
        return match policy {
            ExtraOutputPolicy::UseAsContext => as_context(),
            ExtraOutputPolicy::Discard => warn_about_ignored_decision(text),
            ExtraOutputPolicy::ScanForDecision => scan_for_embedded_decision(text),
        };
    }
    let mut result = result.unwrap_or_else(as_context);
    if result.decision < Decision::Deny && looks_like_decision(&unparsed_text) {
        if text.starts_with('{') || parse_mode == OutputParseMode::Anywhere {
            result.context = None;
        }
        result.failure = Some("printed a decision that is not valid JSON".to_owned());
        result.is_inconclusive = true;
    }
    result
}

fn warn_about_ignored_decision(text: &str) -> HookResult {
    let last_line = text.lines().next_back().unwrap_or_default();
    let notice = "decision ignored because the hook also printed other output; exit 1 to deny";
    let parsed = parse_output(last_line, OutputParseMode::LineBoundary);
    let is_blocking = parsed.is_blocking() || parsed.is_inconclusive;
    HookResult {
        notice: is_blocking.then(|| notice.to_owned()),
        ..HookResult::default()
    }
}

fn scan_for_embedded_decision(text: &str) -> HookResult {
    let parsed = parse_output(text, OutputParseMode::Anywhere);
    if !parsed.is_blocking() && !parsed.is_inconclusive && parsed.rewrite.is_none() {
        return HookResult::default();
    }
    HookResult {
        decision: parsed.decision,
        reason: parsed.reason,
        ..HookResult::from_inconclusive_failure("printed a decision among other output")
    }
}

#[derive(Default)]
struct OutputScan {
    result: Option<HookResult>,
    /// The text outside all JSON objects, plus a malformed decision for each object with conflicting keys.
    unparsed_text: String,
    /// The length in bytes of the last object that was a result.
    last_result_length: usize,
}

fn scan_output(text: &str, parse_mode: OutputParseMode) -> OutputScan {
    let mut scan = OutputScan::default();
    // The end offsets of the last outermost object, and of the last object whose nested objects are skipped.
    let (mut outer_object_end, mut skip_until) = (0, 0);
    let mut remaining_budget = MIN_PARSE_BUDGET_BYTES + 2 * text.len();
    for start in memchr::memchr_iter(b'{', text.as_bytes()) {
        if start < skip_until {
            continue;
        }
        if remaining_budget == 0 {
            // The rest counts as unparsed text, in which a decision makes the result inconclusive.
            outer_object_end = outer_object_end.min(start);
            break;
        }
        let (object, end) = parse_object_at(text, start);
        remaining_budget = remaining_budget.saturating_sub(end - start);
        let Some(object) = object else {
            continue;
        };
        let (mut starts_line, mut ends_line) = (false, false);
        if start >= outer_object_end {
            let before = &text[outer_object_end..start];
            let is_inline_blank = |c: char| c != '\n' && is_blank(c);
            let previous_char = before.trim_end_matches(is_inline_blank).chars().next_back();
            let next_char = text[end..]
                .trim_start_matches(is_inline_blank)
                .chars()
                .next();
            (starts_line, ends_line) = (
                matches!(previous_char, None | Some('\n')),
                matches!(next_char, None | Some('\n')),
            );
            scan.unparsed_text.push_str(before);
            outer_object_end = end;
        }
        let parsed = ResultObject::new(object);
        let is_result = parsed.has_any_key(&DECISION_KEYS) && (starts_line || ends_line)
            || parsed.has_any_key(&OTHER_RESULT_KEYS) && starts_line
            || parsed.0.is_empty() && end - start == text.len()
            || (parse_mode == OutputParseMode::Anywhere || starts_line || ends_line)
                && parsed.is_blocking();
        if is_result {
            parsed.merge_into(scan.result.get_or_insert_default());
            scan.last_result_length = end - start;
            if !parsed.is_blocking() && contains_blocking_text(&text[start..end]) {
                scan.unparsed_text.push_str(r#"{"decision":"#);
            }
        }
        if is_result || parse_mode != OutputParseMode::Anywhere {
            skip_until = end;
        }
    }
    scan.unparsed_text.push_str(&text[outer_object_end..]);
    scan
}

/// The spellings of a blocking decision in lower-case JSON without whitespace.
pub(crate) const BLOCKING_TEXTS: [&str; 4] = [
    r#"decision":"deny""#,
    r#"decision":"block""#,
    r#"decision":"ask""#,
    r#""continue":false"#,
];

/// Returns whether the source text `object` contains a blocking decision. Such an object still parses as an
/// allow if a duplicate key overrides the decision.
fn contains_blocking_text(object: &str) -> bool {
    let mut compact = object.to_ascii_lowercase();
    compact.retain(|c| !c.is_ascii_whitespace());
    BLOCKING_TEXTS
        .iter()
        .any(|pattern| compact.contains(pattern))
}

/// Parses the JSON object at byte offset `start`. Returns it, if it is valid, and the offset at which the parser
/// stopped.
fn parse_object_at(text: &str, start: usize) -> (Option<Map<String, Value>>, usize) {
    if !text[start + 1..].trim_start().starts_with(['"', '}']) {
        return (None, start);
    }
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
    match values.next() {
        Some(Err(error)) => {
            let lines = text[start..].split_inclusive('\n');
            let line_offset: usize = lines
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            (None, start + line_offset + error.column())
        }
        object => (object.and_then(Result::ok), start + values.byte_offset()),
    }
}

/// A result in hookboard's or Claude Code's format, with normalized keys and `hookSpecificOutput` flattened.
struct ResultObject(HashMap<String, Value>);

impl ResultObject {
    fn new(object: Map<String, Value>) -> Self {
        let mut parsed = Self(HashMap::new());
        parsed.add_members(object);
        // At a permission request, Claude Code's `decision` is also an object.
        for key in ["hookspecificoutput", "decision"] {
            if let Some(Value::Object(inner)) = parsed.0.get_mut(key) {
                let inner = std::mem::take(inner);
                parsed.0.insert(key.to_owned(), Value::Null);
                if key == "decision" && !inner.contains_key("behavior") {
                    parsed.0.insert(key.to_owned(), inner.into());
                } else {
                    parsed.add_members(inner);
                }
            }
        }
        parsed
    }

    fn add_members(&mut self, object: Map<String, Value>) {
        for (key, value) in object {
            let entry = self.0.entry(key.to_lowercase().replace('_', ""));
            let entry = entry.or_default();
            if !value.is_null() {
                *entry = value;
            }
        }
    }

    fn has_any_key(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.0.contains_key(*key))
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    fn get_text(&self, key: &str, limit: usize) -> Option<String> {
        match self.get(key)? {
            Value::String(text) => trim_and_truncate(text, limit),
            other => trim_and_truncate(&other.to_string(), limit),
        }
    }

    fn is_blocking(&self) -> bool {
        let mut result = HookResult::default();
        self.merge_into(&mut result);
        result.is_blocking()
    }

    fn merge_into(&self, result: &mut HookResult) {
        let mut decision = Decision::Allow;
        for key in ["decision", "permissiondecision", "behavior", "permission"] {
            let Some(value_text) = self.get_text(key, 40) else {
                continue;
            };
            match value_text.to_lowercase().replace('_', "").as_str() {
                "grant" if key == "decision" => result.grants = true,
                "allow" | "approve" | "additionalcontext" => {}
                "ask" => decision = decision.max(Decision::Ask),
                "deny" => decision = decision.max(Decision::Deny),
                // Claude Code's `block`, which has `reason` instead of `message`, corresponds to `Deny`.
                "block" if self.get("reason").is_some() && self.get("message").is_none() => {
                    decision = decision.max(Decision::Deny);
                }
                "block" => decision = Decision::Block,
                _ => {
                    result.failure = Some(format!("returned the unknown decision `{value_text}`"));
                    result.is_inconclusive = true;
                }
            }
        }
        if self.get_text("continue", 40).as_deref() == Some("false") {
            decision = Decision::Block;
        }
        if decision > result.decision {
            result.decision = decision;
            result.reason = [
                "message",
                "permissiondecisionreason",
                "reason",
                "stopreason",
            ]
            .into_iter()
            .find_map(|key| self.get_text(key, MAX_REASON_CHARS));
        }
        let context = ["context", "additionalcontext"]
            .into_iter()
            .find_map(|key| self.get_text(key, usize::MAX));
        if let Some(context) = context {
            result.add_context(&context);
        }
        match self.get("rewrite").or(self.get("updatedinput")) {
            Some(Value::Object(changes)) => {
                result
                    .rewrite
                    .get_or_insert_default()
                    .extend(changes.clone());
            }
            Some(_) => {
                result.failure = Some("returned a rewrite that is not a JSON object".to_owned());
                result.is_inconclusive = true;
            }
            None => {}
        }
        if let Some(notice) = self.get_text("systemmessage", MAX_REASON_CHARS) {
            result.notice = Some(notice);
        }
    }
}

/// Returns whether `c` is whitespace or a byte order mark. A UTF-16 mark is decoded as replacement
/// characters.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, BOM | char::REPLACEMENT_CHARACTER)
}

/// Trims `text` and truncates it to `limit` characters. Returns `None` if it is blank.
pub(crate) fn trim_and_truncate(text: &str, limit: usize) -> Option<String> {
    let text = text.trim();
    (!text.is_empty()).then(|| truncate_chars(text, limit))
}

/// Returns the last `limit` characters of `text`.
pub(crate) fn take_last_chars(text: &str, limit: usize) -> &str {
    match text.char_indices().rev().take(limit).last() {
        Some((start, _)) => &text[start..],
        None => "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ExtraOutputPolicy::{Discard, ScanForDecision, UseAsContext};
    use super::OutputParseMode::{Anywhere, LineBoundary, WholeOutput};
    use super::*;

    const DENY: &str = r#"{"decision": "deny", "message": "no"}"#;

    #[test]
    fn parse_output_reads_decision_and_reason() {
        use Decision::*;
        let permission = r#"{"hookSpecificOutput": {"permissionDecision": "ask", "permissionDecisionReason": "no"}}"#;
        for (stdout, decision, reason) in [
            ("{}", Allow, None),
            (r#"{"decision": "approve"}"#, Allow, None),
            (DENY, Deny, Some("no")),
            (r#"{"Decision": "DENY"}"#, Deny, None),
            (
                r#"{"decision": "block", "message": "no"}"#,
                Block,
                Some("no"),
            ),
            (r#"{"decision": "block", "reason": "no"}"#, Deny, Some("no")),
            (
                r#"{"continue": false, "stopReason": "no"}"#,
                Block,
                Some("no"),
            ),
            (r#"{"decision": {"behavior": "deny"}}"#, Deny, None),
            (permission, Ask, Some("no")),
            (&format!("\u{feff}\x1b[31m{DENY}\x1b[0m"), Deny, Some("no")),
            (
                &format!("{DENY}\n{{\"decision\": \"allow\"}}"),
                Deny,
                Some("no"),
            ),
        ] {
            let expected = HookResult {
                decision,
                reason: reason.map(str::to_owned),
                ..HookResult::default()
            };
            assert_eq!(parse_output(stdout, Anywhere), expected, "{stdout}");
        }
    }

    #[test]
    fn parse_output_treats_other_output_as_context() {
        for stdout in ["plain text", r#"{"tests": 3}"#, "the decision is yours"] {
            let expected = HookResult {
                context: Some(stdout.to_owned()),
                ..HookResult::default()
            };
            assert_eq!(parse_output(stdout, Anywhere), expected);
        }
    }

    #[test]
    fn parse_output_reads_context_rewrite_grant_and_notice() {
        let stdout = json!({
            "decision": "grant",
            "additional_context": " a ",
            "rewrite": {"command": "ls"},
            "systemMessage": "b",
        });
        let expected = HookResult {
            grants: true,
            context: Some("a".to_owned()),
            rewrite: stdout["rewrite"].as_object().cloned(),
            notice: Some("b".to_owned()),
            ..HookResult::default()
        };
        assert_eq!(parse_output(&stdout.to_string(), Anywhere), expected);
    }

    #[test]
    fn parse_output_marks_malformed_decision_as_inconclusive() {
        for stdout in [
            r#"{"decision": "deny""#,
            "{'decision': 'deny'}",
            "decision: deny",
            r#"{"decision": "perhaps"}"#,
            r#"{"decision": "deny", "decision": "allow"}"#,
            r#"{"rewrite": "ls"}"#,
        ] {
            let result = parse_output(stdout, Anywhere);
            assert!(
                result.is_inconclusive && result.failure.is_some(),
                "{stdout}"
            );
        }
    }

    #[test]
    fn parse_output_finds_embedded_decision_according_to_mode() {
        let inline = format!("before {DENY} after");
        let last_line = format!("before\n{DENY}");
        for (stdout, parse_mode, expected) in [
            (&inline, Anywhere, Decision::Deny),
            (&inline, LineBoundary, Decision::Allow),
            (&last_line, LineBoundary, Decision::Deny),
            (&last_line, WholeOutput(UseAsContext), Decision::Allow),
            (&last_line, WholeOutput(Discard), Decision::Allow),
            (&last_line, WholeOutput(ScanForDecision), Decision::Deny),
        ] {
            let actual = parse_output(stdout, parse_mode).decision;
            assert_eq!(actual, expected, "{parse_mode:?}: {stdout}");
        }
    }

    #[test]
    fn parse_output_warns_only_about_discarded_decision() {
        let parse = |stdout: &str| parse_output(stdout, WholeOutput(Discard));
        assert_eq!(parse("3 tests passed"), HookResult::default());
        let notice = parse(&format!("before\n{DENY}")).notice.unwrap();
        assert!(notice.starts_with("decision ignored"), "{notice}");
    }

    #[test]
    fn take_last_chars_counts_characters() {
        for (limit, expected) in [(0, ""), (2, "éc"), (9, "aéc")] {
            assert_eq!(take_last_chars("aéc", limit), expected);
        }
    }
}
