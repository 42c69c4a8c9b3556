//! The flow shared by all commands that change files: build a plan, then preview, check, confirm or write it.

use std::cell::RefCell;

use hookboard::apply::{PlanWriter, WriteOutcome};
use hookboard::base::Result;
use hookboard::base::text::format_count;
use hookboard::inspect::display_path::format_display_path;
use hookboard::inspect::doctor::{self, Finding};
use hookboard::plan::{Plan, PlanGoal, PlanRequest};
use hookboard::sources::Project;
use hookboard::store::{self};

use super::args::WriteFlags;
use super::context::{CommandContext, CommandTarget};
use super::output::preview::{self, PreviewDetail};
use super::output::{ConsoleOutput, DIM, GREEN, PLAIN, TextBuffer, YELLOW};
use super::{EXIT_CHECK_FAILED, EXIT_ERROR, EXIT_SUCCESS};

/// Builds the request from the loaded project. A write calls it while the lock is held.
type RequestBuilder<'a> = &'a dyn Fn(&Project) -> Result<PlanRequest>;
type HeaderRenderer<'a> = &'a dyn Fn(&mut TextBuffer, &Plan);
type FindingCollector<'a> = &'a dyn Fn(&Plan) -> Vec<Finding>;

/// Previews or writes a request, according to `flags`.
pub struct WriteCommand<'w> {
    output: &'w ConsoleOutput,
    pub target: &'w CommandTarget,
    pub flags: WriteFlags,
    /// Renders command-specific text after the plan's summary.
    pub render_header: Option<HeaderRenderer<'w>>,
    /// Warnings to show before the write.
    pub notices: Vec<String>,
    /// Text to print after a successful write.
    pub success_message: String,
    /// Collects additional findings that fail `--check`.
    pub collect_findings: Option<FindingCollector<'w>>,
}

impl<'w> WriteCommand<'w> {
    pub fn new(context: &'w CommandContext, target: &'w CommandTarget, flags: WriteFlags) -> Self {
        Self {
            output: &context.output,
            target,
            flags: flags.merge_with(context.top_level_write_flags),
            render_header: None,
            notices: Vec::new(),
            success_message: String::new(),
            collect_findings: None,
        }
    }

    pub fn run_request(&self, build_request: RequestBuilder<'_>) -> Result<u8> {
        if self.flags.apply {
            return self.apply_without_prompt(build_request);
        }
        let project = self.target.load_project();
        let plan = Plan::new(&project, &build_request(&project)?)?;
        if !plan.errors.is_empty() && !self.flags.keep_going {
            return Ok(self.report_blocked_plan(&plan));
        }
        let WriteFlags { diff, check, .. } = self.flags;
        if diff || check || plan.is_empty() || !self.output.is_interactive() {
            return Ok(self.print_preview(&plan));
        }
        self.confirm_and_apply(build_request, plan)
    }

    fn commit_request(
        &self,
        build_request: RequestBuilder<'_>,
        previewed_plan: Option<&Plan>,
        on_before_write: &dyn Fn(&Plan),
    ) -> Result<WriteOutcome> {
        let writer = PlanWriter {
            keep_going: self.flags.keep_going,
            on_progress: &|message| self.output.print_notice(message),
            before_write: on_before_write,
            ..PlanWriter::new(&self.target.root)
        };
        writer.plan_and_write(build_request, previewed_plan)
    }

    fn apply_without_prompt(&self, build_request: RequestBuilder<'_>) -> Result<u8> {
        // The summary compares the plan with the files on disk, so it is captured just before the write.
        let saved_summary = RefCell::new(None);
        let on_before_write = |plan: &Plan| {
            let summary_lines = plan.build_summary_lines();
            if !self.output.is_json && !plan.is_empty() {
                self.output.print_text(|buffer| {
                    self.render_summary(buffer, plan, &summary_lines);
                    preview::render_package_updates(buffer, plan);
                    preview::render_new_scripts(buffer, plan);
                    buffer.append_blank_line();
                });
            }
            saved_summary.replace(Some(summary_lines));
        };
        match self.commit_request(build_request, None, &on_before_write)? {
            WriteOutcome::Done(plan) => {
                Ok(self.report_written_plan(&plan, &saved_summary.take().unwrap_or_default()))
            }
            WriteOutcome::Blocked(plan) | WriteOutcome::Stale(plan) => {
                Ok(self.report_blocked_plan(&plan))
            }
        }
    }

    fn confirm_and_apply(&self, build_request: RequestBuilder<'_>, mut plan: Plan) -> Result<u8> {
        let output = self.output;
        loop {
            output.print_text(|buffer| {
                self.render_summary(buffer, &plan, &plan.build_summary_lines());
                preview::render_plan_details(buffer, &plan, PreviewDetail::Full);
                buffer.append_blank_line();
            });
            output.print_errors(&plan.errors);
            if !output.prompt_confirmation("Write these changes?") {
                output.print_notice("Nothing was written.");
                return Ok(EXIT_CHECK_FAILED);
            }
            match self.commit_request(build_request, Some(&plan), &|_| {})? {
                WriteOutcome::Done(plan) => return Ok(self.report_written_plan(&plan, &[])),
                WriteOutcome::Blocked(plan) => return Ok(self.report_blocked_plan(&plan)),
                WriteOutcome::Stale(new_plan) => plan = new_plan,
            }
            let text =
                "Files changed after the preview, so nothing was written. This is the new plan:";
            output.print_stderr(|buffer| _ = buffer.append_wrapped(YELLOW, text));
        }
    }

    fn render_summary(&self, buffer: &mut TextBuffer, plan: &Plan, summary_lines: &[String]) {
        for summary_line in summary_lines {
            buffer.append_wrapped(PLAIN, summary_line);
        }
        if let Some(render_header) = self.render_header {
            render_header(buffer, plan);
        }
        for notice in &self.notices {
            buffer.append_blank_line().append_wrapped(YELLOW, notice);
        }
    }

    fn print_preview(&self, plan: &Plan) -> u8 {
        let (output, WriteFlags { diff, check, .. }) = (self.output, self.flags);
        let findings = self
            .collect_findings
            .map_or_default(|collect_findings| collect_findings(plan));
        let summary_lines = plan.build_summary_lines();
        let scope_flag = self.target.format_scope_flag();
        if output.is_json {
            let mut value = self.plan_to_json(plan, &summary_lines);
            value["findings"] = serde_json::json!(findings);
            output.print_json(&value);
        } else if diff {
            // Standard output contains only the patch.
            output.print_stderr(|buffer| {
                self.render_summary(buffer, plan, &summary_lines);
                buffer
                    .append_blank_line()
                    .append_findings(&findings)
                    .append_blank_line();
            });
            preview::print_patch(output, plan);
        } else if plan.is_empty() && findings.is_empty() {
            output.print_text(|buffer| {
                self.render_summary(buffer, plan, &summary_lines);
                buffer
                    .append_blank_line()
                    .append_line(GREEN, get_no_changes_message(plan));
            });
        } else if check {
            output.print_text(|buffer| {
                preview::render_check_result(buffer, plan, &summary_lines, &findings)
            });
            if !plan.is_empty() {
                output.print_notice(preview::format_apply_hint(scope_flag));
            }
        } else {
            output.print_text(|buffer| {
                self.render_summary(buffer, plan, &summary_lines);
                preview::render_plan_details(buffer, plan, PreviewDetail::Short);
            });
            output.print_notice(
                "Nothing was written. Add --apply to write this, or --diff to see all of it.",
            );
        }
        output.print_errors(&plan.errors);
        let is_pending = !plan.is_empty() || store::has_interrupted_write(&self.target.root);
        if !plan.errors.is_empty() {
            EXIT_ERROR
        } else if !findings.is_empty() || (is_pending && (check || !diff)) {
            EXIT_CHECK_FAILED
        } else {
            EXIT_SUCCESS
        }
    }

    fn report_blocked_plan(&self, plan: &Plan) -> u8 {
        self.output.report_failure(&plan.errors);
        if !self.flags.check {
            self.output.print_notice("Nothing was written. Use --keep-going to write what does not depend on the broken files.");
        }
        EXIT_ERROR
    }

    fn report_written_plan(&self, plan: &Plan, summary_lines: &[String]) -> u8 {
        let next_steps = doctor::check_after_write(plan);
        if self.output.is_json {
            let mut value = self.plan_to_json(plan, summary_lines);
            value["written"] = (!plan.changes.is_empty()).into();
            value["next_steps"] = serde_json::json!(next_steps);
            self.output.print_json(&value);
        } else if plan.changes.is_empty() {
            let message = match plan.goal {
                _ if !plan.errors.is_empty() => "Nothing else needed writing.",
                PlanGoal::Apply | PlanGoal::Teardown => get_no_changes_message(plan),
                PlanGoal::Undo => {
                    "That write was already reverted, so no file changed. It was removed from the history."
                }
                PlanGoal::Purge | PlanGoal::Deinit => {
                    "The undo history and the logged runs are deleted."
                }
            };
            self.output.print_text(|buffer| {
                if plan.is_empty() {
                    self.render_summary(buffer, plan, summary_lines);
                }
                buffer.append_blank_line().append_wrapped(GREEN, message);
                if !next_steps.is_empty() {
                    buffer
                        .append_heading("Still to do")
                        .append_findings(&next_steps);
                }
            });
        } else {
            self.output
                .print_text(|buffer| self.render_write_result(buffer, plan, &next_steps));
        }
        self.output.print_errors(&plan.errors);
        if plan.errors.is_empty() {
            EXIT_SUCCESS
        } else {
            EXIT_ERROR
        }
    }

    fn render_write_result(&self, buffer: &mut TextBuffer, plan: &Plan, next_steps: &[Finding]) {
        let files = format_count(plan.changes.len(), "file");
        buffer
            .append_text(GREEN.bold(), "Done")
            .append_text(PLAIN, ": ")
            .append_wrapped(PLAIN, format!("{} ({files})", plan.summary));
        if self.flags.apply {
            preview::render_file_list(buffer, plan);
        }
        if let Some(notice) = plan.format_backup_notice() {
            buffer.append_blank_line().append_wrapped(PLAIN, notice);
        }
        if !next_steps.is_empty() {
            buffer.append_heading("Still to do");
        }
        for step in next_steps {
            buffer
                .append_text(YELLOW, "  ! ")
                .append_wrapped(PLAIN, &step.cause);
            if let Some(location) = step.format_location().filter(|_| !step.is_personal()) {
                buffer
                    .append_text(PLAIN, "    ")
                    .append_line(DIM, format!("in {location}"));
            }
            buffer
                .append_text(DIM, "    → ")
                .append_wrapped(PLAIN, &step.fix);
        }
        if plan.goal == PlanGoal::Teardown {
            let directory = format_display_path(
                &plan.project,
                &plan.project.snapshot.layout().worktree_directory,
            );
            let scope_flag = self.target.format_scope_flag();
            // `deinit` acts on the current project, so it is not suggested for a personal scope.
            let deinit_hint = if scope_flag.is_empty() {
                ", and `hookboard deinit` also removes what `init` and `add` created"
            } else {
                ""
            };
            let text = format!(
                "`hookboard --apply{scope_flag}` restores the hooks. The undo \
                 history remains in {directory}/, and the logged runs in ~/.hookboard/; \
                 --purge deletes those{deinit_hint}."
            );
            buffer.append_blank_line().append_wrapped(DIM, text);
        }
        if !self.success_message.is_empty() {
            buffer
                .append_blank_line()
                .append_indented(PLAIN, &self.success_message, 0);
        }
    }

    fn plan_to_json(&self, plan: &Plan, summary_lines: &[String]) -> serde_json::Value {
        let prefix = plan.get_patch_prefix();
        let mut changes = Vec::new();
        for change in &plan.changes {
            let mut value = preview::change_to_json(change);
            value["patch"] = change.format_patch(&prefix).into();
            changes.push(value);
        }
        serde_json::json!({
            "summary": plan.summary,
            "sentences": summary_lines,
            "notices": self.notices,
            "written": false,
            "changes": changes,
            "new_scripts": plan.list_new_scripts(),
            "next_steps": [],
            "findings": [],
            "problems": plan.errors,
        })
    }
}

fn get_no_changes_message(plan: &Plan) -> &'static str {
    if plan.goal == PlanGoal::Apply {
        "Everything is up to date."
    } else {
        "There is nothing to remove."
    }
}
