//! The `test` command, which runs the tests of the hook files.

use hookboard::agents::AgentSpec;
use hookboard::base::text::format_count;
use hookboard::base::{Error, Result};
use hookboard::inspect::TrialReport;
use hookboard::inspect::display_path::format_scope_path;
use hookboard::inspect::hook_tests::{
    AgentResult, ExtensionInstallation, TestResult, TestStatus, TestSuite, explain_run,
};
use hookboard::protocol::Scope;
use hookboard::runtime::HookRun;
use hookboard::sources::inline::get_hook_file_path;
use hookboard::sources::inline::test_cases::{ExpectedOutcome, HookTest};
use serde_json::{Value, json};

use crate::cli::args::{AgentFilterArgs, ScopeFlags};
use crate::cli::context::CommandContext;
use crate::cli::output::{DIM, GREEN, PLAIN, RED, TextBuffer, YELLOW};
use crate::cli::{EXIT_CHECK_FAILED, EXIT_SUCCESS};

/// The column at which a test's name and its details start.
const DETAIL_INDENT: usize = 6;

/// Run the tests in hookboard.yml on every agent
///
/// Each test under `tests` names a call and the decision to expect. The hooks really run, as for
/// `try`, but the call's command or write is never executed. Runs the project's and the local tests,
/// unless --local or --global selects one file. Exits 1 if a test fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard test
  hookboard test 'git push' --agent codex")]
pub struct TestArgs {
    /// Only tests whose name contains this text
    filter: Option<String>,
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl TestArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let projects = context.load_active_scopes(self.scope_flags)?;
        let extension = ExtensionInstallation::create(&projects[0])?;
        let mut scopes = projects[0].list_scopes();
        if self.scope_flags.local || context.top_level_scope_flags.local {
            scopes.retain(|scope| *scope == Scope::Local);
        }
        let mut suites = Vec::new();
        for scope in scopes {
            suites.push(TestSuite::new(&projects, scope, extension.as_ref())?);
        }
        suites.retain(|suite| !suite.tests.is_empty());
        self.validate_filters(&suites)?;
        let (mut statuses, mut json_tests) = (Vec::new(), Vec::new());
        for suite in &mut suites {
            let file = format_scope_path(suite.scope, get_hook_file_path(suite.scope));
            for test in suite.tests.iter().filter(|test| self.matches_filter(test)) {
                let result = suite.run_test(test, &self.agent_filter.agents)?;
                statuses.push(result.get_status());
                if context.output.is_json {
                    json_tests.push(test_to_json(suite.scope, &file, &result));
                } else {
                    context
                        .output
                        .print_text(|buffer| render_test(buffer, &file, &result));
                }
            }
        }
        let [passed, failed, skipped] =
            [TestStatus::Passed, TestStatus::Failed, TestStatus::Skipped]
                .map(|status| statuses.iter().filter(|other| **other == status).count());
        if context.output.is_json {
            context.output.print_json(
                &json!({"passed": passed, "failed": failed, "skipped": skipped, "tests": json_tests}),
            );
        } else if statuses.is_empty() {
            context.output.print_line(
                PLAIN,
                "No test is declared. Add one under `tests`, such as {shell: git push --force, expect: deny}.",
            );
        } else {
            let total = format_count(statuses.len(), "test");
            let summary = format!("{total}: {passed} passed, {failed} failed, {skipped} skipped");
            context.output.print_text(|buffer| {
                buffer
                    .end_line()
                    .append_line(if failed > 0 { RED } else { GREEN }, summary);
            });
        }
        Ok(if failed > 0 {
            EXIT_CHECK_FAILED
        } else {
            EXIT_SUCCESS
        })
    }

    fn matches_filter(&self, test: &HookTest) -> bool {
        let filter = self.filter.as_deref().unwrap_or_default();
        test.format_name()
            .to_lowercase()
            .contains(&filter.to_lowercase())
    }

    /// Fails if a filter selects nothing, because that would pass as a success.
    fn validate_filters(&self, suites: &[TestSuite<'_>]) -> Result<()> {
        let mut tests = suites.iter().flat_map(|suite| suite.tests);
        if let Some(filter) = &self.filter
            && !tests.any(|test| self.matches_filter(test))
        {
            return Err(Error::new(format!("no test has `{filter}` in its name"))
                .with_hint("run `hookboard test` to see the names"));
        }
        let is_missing = |agent: &&&AgentSpec| {
            !suites.is_empty()
                && !suites
                    .iter()
                    .any(|suite| suite.get_agents().contains(agent))
        };
        match self.agent_filter.agents.iter().find(is_missing) {
            Some(agent) => Err(
                Error::new(format!("the tests do not run on `{}`", agent.key))
                    .with_hint("add it to `agents` in hookboard.yml"),
            ),
            None => Ok(()),
        }
    }
}

fn format_outcome(report: &TrialReport) -> &'static str {
    report
        .get_test_outcome()
        .map_or("failure", ExpectedOutcome::as_str)
}

/// Lists how the agent's handling of the outcome, or a hook's failure, qualifies a result.
fn list_notes(report: &TrialReport) -> Vec<String> {
    let mut notes = Vec::new();
    for report in report.iter_reports() {
        // A rule's context is delivered after the tool instead.
        let mut runs = report.runs.iter();
        if report.is_context_dropped
            && runs.any(|run| run.result.context.is_some() && run.process_output.is_some())
        {
            notes.push("the agent accepts no context at this event".to_owned());
        }
        notes.extend(
            report
                .unenforced_reason
                .iter()
                .map(|reason| format!("not enforced: {reason}")),
        );
    }
    for run in report.iter_runs() {
        notes.extend(
            run.result
                .failure
                .iter()
                .map(|failure| format!("{} {failure}", run.id)),
        );
    }
    notes
}

fn test_to_json(scope: Scope, file: &str, result: &TestResult<'_>) -> Value {
    let test = result.test;
    let agent_to_json = |(agent, agent_result): &(&AgentSpec, AgentResult)| {
        let (actual, hooks, notes) = match agent_result {
            AgentResult::Skipped(reason) => (None, Vec::new(), vec![reason.clone()]),
            AgentResult::Ran(report) => {
                let run_to_json =
                    |run: &HookRun| json!({"hook": run.id, "reason": explain_run(run)});
                let hooks = report.iter_deciding_runs().map(run_to_json).collect();
                (Some(format_outcome(report)), hooks, list_notes(report))
            }
        };
        json!({
            "agent": agent.key,
            "status": agent_result.get_status(test.expected),
            "actual": actual,
            "hooks": hooks,
            "notes": notes,
        })
    };
    json!({
        "name": test.format_name(),
        "scope": scope,
        "file": file,
        "line": test.line,
        "event": test.call.event,
        "expect": test.expected,
        "status": result.get_status(),
        "agents": result.agent_results.iter().map(agent_to_json).collect::<Value>(),
    })
}

fn render_test(buffer: &mut TextBuffer, file: &str, result: &TestResult<'_>) {
    let (test, status) = (result.test, result.get_status());
    let (style, label) = match status {
        TestStatus::Passed => (GREEN, "ok"),
        TestStatus::Failed => (RED, "FAIL"),
        TestStatus::Skipped => (YELLOW, "skip"),
    };
    buffer
        .append_column(style, label, DETAIL_INDENT)
        .append_text(PLAIN, test.format_name())
        .append_line(DIM, format!("  → {}", test.expected.as_str()));
    if status == TestStatus::Failed {
        buffer.append_paragraph(DIM, format!("{file}:{}", test.line), DETAIL_INDENT);
    }
    // Agents with the same details share one paragraph.
    let mut groups: Vec<(Vec<&str>, String)> = Vec::new();
    for (agent, agent_result) in &result.agent_results {
        let details = describe_agent_result(agent_result, test.expected);
        match groups.iter_mut().find(|(_, other)| *other == details) {
            Some((agent_keys, _)) => agent_keys.push(agent.key),
            None if details.is_empty() => {}
            None => groups.push((vec![agent.key], details)),
        }
    }
    for (agent_keys, details) in groups {
        let style = if status == TestStatus::Failed {
            PLAIN
        } else {
            DIM
        };
        buffer.append_indented(
            style,
            &format!("{}: {details}", agent_keys.join(", ")),
            DETAIL_INDENT,
        );
    }
}

/// Returns the lines that explain `agent_result`. They are empty for an unqualified success.
fn describe_agent_result(agent_result: &AgentResult, expected: ExpectedOutcome) -> String {
    let report = match agent_result {
        AgentResult::Skipped(reason) => return format!("skipped, because {reason}"),
        AgentResult::Ran(report) => report,
    };
    if agent_result.get_status(expected) == TestStatus::Passed {
        return list_notes(report).join("; ");
    }
    let mut lines = vec![format!(
        "expected {}, got {}",
        expected.as_str(),
        format_outcome(report)
    )];
    for run in report.iter_deciding_runs() {
        lines.push(format!(
            "  {}: {}",
            run.id,
            explain_run(run).replace('\n', "\n    ")
        ));
    }
    if report
        .get_test_outcome()
        .is_some_and(|outcome| outcome < expected)
    {
        let skipped_hooks = report.iter_reports().flat_map(|report| &report.skipped);
        lines.extend(skipped_hooks.map(|(id, reason)| format!("  {id} was skipped: {reason}")));
    }
    lines.join("\n")
}
