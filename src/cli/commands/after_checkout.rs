//! `hook --after-checkout`, which the local scope's git hook runs.

use hookboard::apply::PlanWriter;
use hookboard::base::Result;
use hookboard::inspect::doctor;
use hookboard::plan::{Plan, PlanRequest};
use hookboard::protocol::Scope;

use crate::cli::EXIT_SUCCESS;
use crate::cli::args::ScopeFlags;
use crate::cli::context::CommandContext;

/// Writes the missing entries of the applied local hooks, and reports the hooks that still have no entry.
pub fn repair_local_entries(context: &CommandContext) -> Result<u8> {
    let target = context.resolve_repository_target(ScopeFlags::default())?;
    let request = PlanRequest {
        scope: Some(Scope::Local),
        ..PlanRequest::default()
    };
    let build_plan = || Plan::new(&target.load_project(), &request);
    let mut plan = build_plan()?;
    if !doctor::check_local_entries(&plan).is_empty() && plan.only_copies_applied_entries() {
        let outcome =
            PlanWriter::new(&target.root).plan_and_write(&|_| Ok(request.clone()), Some(&plan));
        context.output.print_errors(outcome.err().as_slice());
        plan = build_plan()?;
    }
    for finding in doctor::check_local_entries(&plan) {
        let message = format!("hookboard: {}; {}", finding.cause, finding.fix);
        context.output.print_notice(message);
    }
    Ok(EXIT_SUCCESS)
}
