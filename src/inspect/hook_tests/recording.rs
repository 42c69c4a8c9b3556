//! Turns a trial into a test that expects the same outcome.

use crate::base::{Error, Result, git};
use crate::inspect::TrialReport;
use crate::protocol::Scope;
use crate::runtime::log::secrets::mask_secrets;
use crate::sources::Project;
use crate::sources::inline::test_cases::{ExpectedOutcome, HookTest, TestCall};

/// Returns the test of `call` that `report` passes, and the scope to add it to. That is the scope of `project`,
/// or the local scope if the call may contain a secret or if only a personal hook decides it.
pub fn record_test(
    project: &Project,
    mut call: TestCall,
    report: &TrialReport,
) -> Result<(Scope, HookTest)> {
    let expected = report
        .get_test_outcome()
        .ok_or_else(|| Error::new("a hook failed, so there is no outcome to expect"))?;
    let text = call
        .input
        .as_ref()
        .map_or("", |input| input.as_key_and_value().1);
    let has_secret = mask_secrets(text) != text;
    let is_decided_by_project = match expected {
        ExpectedOutcome::Allow => project
            .agents
            .iter()
            .any(|installed| installed.scope == Scope::Project),
        _ => report
            .iter_deciding_runs()
            .any(|run| run.scope == Scope::Project && run.result.failure.is_none()),
    };
    let scope = match project.scope {
        // The global file is often kept in a repository too.
        Scope::Global if has_secret => {
            return Err(
                Error::new("the call seems to contain a secret, so it is not saved")
                    .with_hint("replace the secret, and try again"),
            );
        }
        Scope::Global => Scope::Global,
        _ if is_decided_by_project && !has_secret => Scope::Project,
        _ => Scope::Local,
    };
    if project
        .iter_hooks()
        .any(|hook| !hook.conditions.branches.is_empty())
    {
        let head =
            git::read_current_branch(&git::find_repository_root(project.snapshot.root_path()));
        call.branch = head.map(|head| head.trim_prefix("refs/heads/").to_owned());
    }
    let test = HookTest {
        name: None,
        call,
        agents: Vec::new(),
        expected,
        line: 0,
    };
    Ok((scope, test))
}
