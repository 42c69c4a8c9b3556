//! Stages the call in Try or in Activity as a test.

use hookboard::base::{Error, Result};
use hookboard::inspect::hook_tests::record_test;
use hookboard::sources::inline::get_hook_file_path;
use hookboard::sources::inline::test_cases::ExpectedOutcome;
use hookboard::staging::Change;

use crate::tui::state::app::{App, Dialog};
use crate::tui::state::scenario::InputKind;
use crate::tui::state::trial::SaveRequest;

impl App {
    /// Requests a test of the current call. It is staged when the call's trial has a result, which the test then
    /// expects.
    pub fn request_test(&mut self) -> Result<()> {
        if let Some(Dialog::Trial(trial)) = &mut self.dialog {
            trial.request_save()?;
            return self.stage_requested_test();
        }
        let run = self.activity.selected_run();
        let was_blocked = run.is_some_and(|run| run.is_blocking());
        self.open_trial()?;
        if let Some(Dialog::Trial(trial)) = &mut self.dialog {
            let has_call = trial.current_scenario().input_kind == InputKind::NoInput
                || !trial.input.value().is_empty();
            if trial.is_running() {
                trial.save_request = Some(SaveRequest { was_blocked });
            } else if has_call {
                self.show_message(
                    "These hooks may change files. Press ctrl-s to run them and save the test.",
                );
            }
        }
        Ok(())
    }

    /// Stages the requested test, if its trial has finished.
    pub fn stage_requested_test(&mut self) -> Result<()> {
        let Some(Dialog::Trial(trial)) = &mut self.dialog else {
            return Ok(());
        };
        let Some((request, call, result)) = trial.take_finished_request() else {
            return Ok(());
        };
        let report = &result.as_ref().map_err(Error::clone)?.report;
        let (scope, test) = record_test(self.workspace.primary_scope().project(), call, report)?;
        if request.was_blocked && test.expected < ExpectedOutcome::Ask {
            return Err(Error::new(
                "the hooks allow this call as the log has it, so no test was staged",
            )
            .with_hint("complete the call, then press ctrl-s"));
        }
        let message = format!(
            "Staged a test in {} that expects {}.",
            get_hook_file_path(scope),
            test.expected.as_str()
        );
        let scope_index = self.workspace.get_scope_index(scope);
        self.stage_changes(scope_index, vec![Change::AddTest { scope, test }])?;
        self.show_message(message);
        Ok(())
    }
}
