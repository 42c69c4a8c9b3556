//! Checks for matchers that can never match.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Finding, FindingKind, Severity};
use crate::agents::{self, AgentSpec};
use crate::model::{Hook, HookSource};
use crate::protocol::Protocol;
use crate::protocol::{Event, MatchTarget, Matcher};
use crate::routes::{Cell, SESSION_SOURCES, compile_hook};
use crate::sources::Project;
use crate::store::paths;

pub(super) fn check_matchers(project: &Project, cells: &[Cell]) -> Vec<Finding> {
    let mut matchers: BTreeMap<(&str, Event, &str), (&Hook, Vec<&AgentSpec>)> = BTreeMap::new();
    for Cell { hook, agent, .. } in cells {
        // An agent defines what a matcher in its own format means, but it never accepts a permission rule.
        if let Some(matcher) = &hook.matcher
            && (matches!(hook.source, HookSource::Extension | HookSource::Inline)
                || hook.source == HookSource::Claude
                    && hook.event.is_tool_event()
                    && is_permission_rule(matcher))
        {
            let (_, agents) = matchers
                .entry((&hook.id, hook.event, matcher))
                .or_insert((hook, Vec::new()));
            agents.push(agent);
        }
    }
    let mut findings = Vec::new();
    for ((_, _, text), (hook, agents)) in matchers {
        let Some(mut finding) = check_matcher(hook, text, &agents) else {
            continue;
        };
        finding.cause = format!("the matcher `{text}` of {} {}", hook.id, finding.cause);
        (finding.file, finding.line) = find_matcher_location(project, hook);
        findings.push(finding.with_hook(hook));
    }
    let mut checked_ids = BTreeSet::new();
    for Cell { hook, .. } in cells {
        if checked_ids.insert(&hook.id)
            && let Some(mut finding) = check_claude_filters(hook)
        {
            (finding.file, finding.line) = find_matcher_location(project, hook);
            findings.push(finding.with_hook(hook));
        }
    }
    findings
}

/// Reports a hook in Claude Code's format whose `matcher` or `if` selects no call in Claude Code.
fn check_claude_filters(hook: &Hook) -> Option<Finding> {
    let Protocol::Claude(options) = &hook.protocol else {
        return None;
    };
    let find_tool = |name: &str| {
        let mut tools = agents::get_claude_format_agent().dialect.iter_tools();
        tools
            .find_map(|(tool, _)| (tool != name && tool.eq_ignore_ascii_case(name)).then_some(tool))
    };
    let lacks_tool_name = |rule: &&str| !rule.contains('(') && rule.trim().contains(' ');
    let (cause, fix) = if let Some(rule) = options.condition.as_deref().filter(lacks_tool_name) {
        (
            format!(
                "the `if` rule `{rule}` of {} names no tool, so it never matches",
                hook.id
            ),
            format!("write `Bash({rule})`"),
        )
    } else {
        let text = hook
            .matcher
            .as_deref()
            .filter(|_| hook.event.is_tool_event())?;
        let tools: Vec<&str> = text.split('|').map(find_tool).collect::<Option<_>>()?;
        (
            format!(
                "the matcher `{text}` of {} never matches, because Claude Code compares letter case",
                hook.id
            ),
            format!("write `{}`", tools.join("|")),
        )
    };
    Some(Finding::new(
        Severity::Warning,
        FindingKind::Matcher,
        cause,
        fix,
    ))
}

impl Finding {
    /// Returns whether this finding is about a matcher that selects no call for `cell`.
    pub(in crate::inspect) fn prevents_any_match(&self, cell: &Cell) -> bool {
        let (hook, text) = (&cell.hook, cell.hook.matcher.as_deref().unwrap_or_default());
        if self.kind() != FindingKind::Matcher {
            return false;
        }
        if check_claude_filters(hook).is_some() {
            return true;
        }
        let Ok(Some(matcher)) = agents::parse_matcher(text, hook.event) else {
            return false;
        };
        if !hook.event.is_tool_event() {
            return check_matcher(hook, text, &[cell.agent]).is_some();
        }
        // The agent may have a tool with any other name.
        let is_known = |name: &String| {
            agents::find_tool_kind(name).is_some()
                || list_known_tools().any(|known| is_probable_typo(name, known))
        };
        let is_known_pattern =
            |pattern: &str| has_only_known_tool_names(pattern) || is_permission_rule(pattern);
        // A rule about reading a file also applies to a shell.
        let covers_shell =
            compile_hook(hook).is_path_rule() && matcher.matches("", &["read".to_owned()]);
        let mut tools = cell.agent.dialect.iter_tools();
        !covers_shell
            && !tools.any(|(name, kinds)| matcher.matches(name, kinds))
            && matcher.names.iter().all(is_known)
            && matcher.pattern.as_deref().is_none_or(is_known_pattern)
    }
}

/// Returns the file that sets the matcher of `hook`, and the line if it is known.
fn find_matcher_location(project: &Project, hook: &Hook) -> (Option<String>, Option<usize>) {
    if let (HookSource::Inline | HookSource::Claude, Some(location)) = (hook.source, &hook.location)
    {
        return (Some(location.file.to_string()), Some(location.line));
    }
    let declared = project.find_declaration(hook.event, &hook.id);
    let file = match declared.filter(|declared| declared.matcher == hook.matcher) {
        Some(declared) => declared
            .location
            .as_ref()
            .map(|location| location.file.to_string()),
        None => Some(paths::OVERRIDES.to_owned()),
    };
    (file, None)
}

/// Checks the matcher `text` of `hook`. The caller prefixes the finding's cause with "the matcher … of …".
fn check_matcher(hook: &Hook, text: &str, agents: &[&AgentSpec]) -> Option<Finding> {
    let event = hook.event;
    if !event.supports_matcher() {
        let cause = format!("has no effect at {event}");
        return Some(Finding::new(
            Severity::Note,
            FindingKind::Matcher,
            cause,
            "remove it",
        ));
    }
    let matcher = agents::parse_matcher(text, event).ok()??;
    if event.get_properties().match_target == MatchTarget::Tool
        && let Some((rule, tool)) = find_permission_rule(text)
    {
        let verb = if rule == text { "is" } else { "contains" };
        let cause = format!(
            "{verb} a permission rule, which never matches: a matcher applies only to the tool name"
        );
        let fix = if hook.source == HookSource::Claude {
            format!("match `{tool}`, and move the rule to the hook's `if` key")
        } else if agents::find_tool_kind(tool) == Some("shell") {
            match hook.source {
                HookSource::Inline => {
                    "remove the matcher, and list the command under `commands`".to_owned()
                }
                _ => format!("match `{tool}`, and test $HOOK_COMMAND in the hook"),
            }
        } else {
            format!("match `{tool}`, and test the tool's input in the hook")
        };
        return Some(Finding::new(
            Severity::Warning,
            FindingKind::Matcher,
            cause,
            fix,
        ));
    }
    let (subject, values): (_, &[&str]) = match event.get_properties().match_target {
        MatchTarget::SessionSource => ("session", &SESSION_SOURCES),
        MatchTarget::CompactionTrigger => ("compaction", &["manual", "auto"]),
        // The tools that an MCP server provides are not known statically.
        MatchTarget::Tool if !text.to_lowercase().contains("mcp") => {
            return check_tool_matcher(text, &matcher, agents);
        }
        _ => return None,
    };
    if values.iter().any(|value| matcher.matches(value, &[])) {
        return None;
    }
    let fix = format!("at {event}, use one of: {}", values.join(", "));
    Some(Finding::new(
        Severity::Warning,
        FindingKind::Matcher,
        format!("matches no {subject}"),
        fix,
    ))
}

/// Returns the first permission rule in `text`, such as `Bash(git push:*)`, and its tool name.
fn find_permission_rule(text: &str) -> Option<(&str, &str)> {
    for (open_index, _) in text.match_indices('(') {
        let start = text[..open_index]
            .trim_end_matches(is_tool_name_character)
            .len();
        let close_index = open_index + text[open_index..].find(')')?;
        let (rule, tool) = (&text[start..=close_index], &text[start..open_index]);
        let (argument, after) = (&text[open_index + 1..close_index], &text[close_index + 1..]);
        let is_complete_alternative =
            after.is_empty() || after.starts_with(['|', ',', ' ', '$', ')']);
        if tool.is_empty() || argument.starts_with('?') || !is_complete_alternative {
            continue;
        }
        // `Read(File|Folder)` and `Bash(.*)` are valid regular expressions, not permission rules.
        let is_argument = argument.contains([' ', ':', '/'])
            || (agents::find_tool_kind(tool).is_some() && !argument.contains('|'));
        let rule_matcher = Matcher {
            names: Vec::new(),
            pattern: Some(rule.to_owned()),
        };
        if is_argument && !list_known_tools().any(|name| rule_matcher.matches(name, &[])) {
            return Some((rule, tool));
        }
    }
    None
}

fn is_permission_rule(text: &str) -> bool {
    find_permission_rule(text).is_some_and(|(rule, _)| rule == text)
}

fn is_tool_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn list_known_tools() -> impl Iterator<Item = &'static str> {
    let tools = agents::list_all()
        .iter()
        .flat_map(|agent| agent.dialect.iter_tools());
    tools.map(|(name, _)| name)
}

/// Returns whether `pattern` has at least one word and all are known tool names, as in `^(Edit|Write)$`.
fn has_only_known_tool_names(pattern: &str) -> bool {
    let pattern = pattern.replace(r"\b", " ").replace(r"\w", " ");
    let mut words: Vec<&str> = pattern
        .split(|character| !is_tool_name_character(character))
        .collect();
    words.retain(|word| !word.is_empty());
    !words.is_empty()
        && words
            .iter()
            .all(|word| agents::find_tool_kind(word).is_some())
}

fn check_tool_matcher(text: &str, matcher: &Matcher, agents: &[&AgentSpec]) -> Option<Finding> {
    let mut unmatched_agents = Vec::new();
    for agent in agents {
        if !agent
            .dialect
            .iter_tools()
            .any(|(name, kinds)| matcher.matches(name, kinds))
        {
            unmatched_agents.push(agent.key);
        }
    }
    if unmatched_agents.is_empty() {
        return None;
    }
    let cause = format!("matches no known tool on {}", unmatched_agents.join(", "));
    let new_finding =
        |severity, fix: &str| Finding::new(severity, FindingKind::Matcher, &cause, fix);
    if matcher.pattern.is_some() {
        let fix = "a regular expression matches each agent's native tool names; \
                   plain names such as `Bash` or `Edit|Write` work on all agents";
        // Any other word may refer to a tool that hookboard does not know.
        return Some(
            new_finding(Severity::Warning, fix).mark_advisory_if(!has_only_known_tool_names(text)),
        );
    }
    if matcher
        .names
        .iter()
        .any(|name| agents::find_tool_kind(name).is_some())
    {
        let fix = "other tools do this on those agents, so also match `shell` if needed";
        return Some(new_finding(Severity::Note, fix));
    }
    // Agents have many tools that hookboard does not know, so warn only if a name resembles a known one.
    Some(
        match list_known_tools().find(|known_name| {
            matcher
                .names
                .iter()
                .any(|name| is_probable_typo(name, known_name))
        }) {
            Some(name) => new_finding(Severity::Warning, &format!("did you mean `{name}`?")),
            None => new_finding(
                Severity::Note,
                "ignore this if the agent has such a tool; \
                 the portable names are shell, read, write, edit and task",
            ),
        },
    )
}

/// Returns whether `name` is at most one edit away from `known_name`, ignoring case. A larger distance gives
/// false positives among names that share most of their letters.
pub(super) fn is_probable_typo(name: &str, known_name: &str) -> bool {
    name.len().abs_diff(known_name.len()) < 2
        && strsim::osa_distance(&name.to_lowercase(), &known_name.to_lowercase()) < 2
}
