//! The terminal UI. `input` maps a key press to an action, `update` applies the action to the `state`, and
//! `view` draws that state. `jobs` runs slow work in the background, `form` holds the input dialogs, and
//! `widgets` holds the trees, lists and diffs that several views use.

mod editor;
mod form;
mod input;
mod jobs;
mod state;
mod terminal;
#[cfg(test)]
pub mod tests;
mod update;
mod view;
mod widgets;

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};

use state::app::{App, TerminalEffect};
use state::workspace::Workspace;
use terminal::TerminalSession;

/// The intervals at which the event loop polls jobs, the log and signals.
const PLANNING_POLL_INTERVAL: Duration = Duration::from_millis(1);
const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(15);
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Runs the UI until the user quits, and returns the exit code. `agent` is the initially selected column.
pub fn run_ui(root: &Path, agent: Option<&'static AgentSpec>, has_color: bool) -> Result<u8> {
    let global_root = hookboard::store::paths::get_global_root().ok();
    let workspace = Workspace::load(root, global_root.as_deref());
    run_app(App::new(workspace, agent, has_color)?)
}

/// Runs the UI without the global scope, so that the demo cannot change the user's global hooks.
pub fn run_demo_ui(root: &Path, has_color: bool) -> Result<u8> {
    run_app(App::new(Workspace::load(root, None), None, has_color)?)
}

fn run_app(mut app: App) -> Result<u8> {
    let result =
        TerminalSession::open().and_then(|mut terminal| run_event_loop(&mut app, &mut terminal));
    app.wait_for_pending_write();
    result.map_err(|error| Error::new(format!("terminal error: {error}")))
}

fn run_event_loop(app: &mut App, terminal: &mut TerminalSession) -> io::Result<u8> {
    let mut needs_redraw = true;
    loop {
        if let Some(code) = terminal.get_signal_exit_code() {
            return Ok(code);
        }
        if needs_redraw {
            terminal.draw_frame(|frame| app.click_targets = view::draw_app(app, frame))?;
        }
        needs_redraw = app.poll_background();
        let timeout = match (needs_redraw, app.is_busy()) {
            (true, _) => Duration::ZERO,
            _ if app.is_planning() => PLANNING_POLL_INTERVAL,
            (false, true) => BUSY_POLL_INTERVAL,
            (false, false) => IDLE_POLL_INTERVAL,
        };
        for event in terminal.read_events(timeout)? {
            needs_redraw = true;
            match app.handle_event(&event) {
                Some(TerminalEffect::Quit) => return Ok(0),
                Some(TerminalEffect::Suspend) => terminal.suspend_process()?,
                Some(TerminalEffect::Repaint) => terminal.force_redraw()?,
                Some(TerminalEffect::OpenEditor { path, line }) => {
                    let editor_result =
                        terminal.with_terminal_restored(|| editor::open_in_editor(&path, line))?;
                    app.reload_from_disk();
                    app.report_error(editor_result);
                }
                Some(TerminalEffect::FetchOverSsh(request)) => {
                    let fetch_task = app.build_fetch_task(request);
                    app.finish_fetch(terminal.with_terminal_restored(|| {
                        let _ =
                            writeln!(io::stderr(), "Fetching with git over ssh… Ctrl-C cancels.");
                        fetch_task()
                    })?);
                }
                None => {}
            }
        }
    }
}
