//! Tests that send key presses to the UI on a test backend, and check the frames and the written files.

mod actions;
mod add_and_remove;
mod approval;
mod cell_status;
mod frames;
mod key_table;
mod replay;
#[cfg(unix)]
mod terminal_restore;
#[cfg(unix)]
mod trial;

use std::fs;
use std::path::PathBuf;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use hookboard::apply::PlanWriter;
use hookboard::base::location;
use hookboard::inspect::cell_status::FindingIndex;
use hookboard::inspect::doctor::Finding;
use hookboard::plan::PlanRequest;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use unicode_width::UnicodeWidthStr;

use super::input::keys;
use super::jobs::diagnosis::Diagnosis;
use super::state::app::{App, TerminalEffect};
use super::state::grid_position::GridPosition;
use super::state::workspace::Workspace;
use super::view;

pub const SETTINGS: &str = ".claude/settings.json";
const USER_DEFINED_HOOK: &str = r#"{
  "hooks": {
    "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]
  }
}
"#;
const OVERRIDES: &str = "\
integrations:
  # Vibe only needs the guard.
  vibe:
    events:
      pre_tool_use:
        - {command: speckit.guard.run, timeout: 20}
";

pub struct UiHarness {
    app: App,
    pub root: PathBuf,
    size: (u16, u16),
    _directory: tempfile::TempDir,
}

/// Opens the UI without the global scope, which belongs to the user who runs the tests.
fn open_app(root: &std::path::Path) -> App {
    App::new(Workspace::load(root, None), None, true).unwrap()
}

/// Returns a project root in a new temporary directory, which also contains this thread's home directory.
fn create_sandbox() -> (PathBuf, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let root = dunce::canonicalize(directory.path()).unwrap().join("shop");
    let home_directory = root.with_file_name("home");
    fs::create_dir(&home_directory).unwrap();
    location::set_thread_home_directory(&home_directory);
    (root, directory)
}

/// Writes `records` to the run log, as runs of the project at `root`.
fn write_log(root: &std::path::Path, records: &[serde_json::Value]) {
    let format_line = |record: &serde_json::Value| {
        let mut record = record.clone();
        record["repository"] = root.to_str().into();
        format!("{record}\n")
    };
    let text = String::from_iter(records.iter().map(format_line));
    write_file(&location::get_user_directory().unwrap(), "log.jsonl", &text);
}

pub fn write_file(root: &std::path::Path, path: &str, text: &str) {
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    #[cfg(unix)]
    if text.starts_with("#!") {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
}

pub fn write_extension(root: &std::path::Path, id: &str, events: &[&str], script: &str) {
    let format_declaration =
        |event: &&str| format!("  {event}: {{command: speckit.{id}.run, timeout: 10}}\n");
    let events: String = events.iter().map(format_declaration).collect();
    let directory = hookboard::store::paths::extension_directory(id);
    let manifest = format!(
        "extension: {{id: {id}, version: 1.0.0, description: The {id}}}\nevents:\n{events}"
    );
    write_file(root, &format!("{directory}/extension.yml"), &manifest);
    write_file(
        root,
        &format!("{directory}/commands/speckit.{id}.run.md"),
        "---\nscripts:\n  sh: run.sh\n---\n",
    );
    write_file(
        root,
        &format!("{directory}/run.sh"),
        &format!("#!/bin/sh\n{script}\n"),
    );
}

impl UiHarness {
    /// Creates a project with `agents`, lets `prepare` write its files, and applies it.
    pub fn with_project(agents: &[&str], prepare: impl FnOnce(&std::path::Path)) -> Self {
        let (root, directory) = create_sandbox();
        write_file(
            &root,
            hookboard::store::paths::INTEGRATIONS,
            &serde_json::json!({"installed_integrations": agents}).to_string(),
        );
        prepare(&root);
        PlanWriter {
            runner_program: None,
            ..PlanWriter::new(&root)
        }
        .plan_and_write(&|_| Ok(PlanRequest::default()), None)
        .unwrap();
        Self::from_root(root, directory)
    }

    /// Creates a directory without a project, with a hook in Claude Code's settings and Droid's directory.
    fn without_project() -> Self {
        let (root, directory) = create_sandbox();
        write_file(&root, SETTINGS, USER_DEFINED_HOOK);
        write_file(&root, ".factory/notes.md", "");
        Self::from_root(root, directory)
    }

    fn from_root(root: PathBuf, directory: tempfile::TempDir) -> Self {
        Self {
            app: open_app(&root),
            root,
            size: (120, 30),
            _directory: directory,
        }
    }

    fn staged_count(&self) -> usize {
        self.app.workspace.unwritten_count()
    }

    /// Confirms an apply, and closes its report.
    pub fn apply_changes(&mut self) -> &mut Self {
        self.press_keys("a enter")
            .wait_and_clear_findings()
            .assert_shows("Applied:")
            .press_keys("esc")
    }

    /// Selects the first row that contains `text`.
    #[track_caller]
    fn select_row(&mut self, text: &str) -> &mut Self {
        self.press_keys("home");
        for _ in 0..self.app.active_tree().rows.len() {
            let frame = self.render_frame();
            let selected_line = frame.lines().find(|line| line.starts_with("│▌")).unwrap();
            if selected_line.split("││").next().unwrap().contains(text) {
                return self;
            }
            self.press_keys("↓");
        }
        panic!("no row with `{text}` in\n{}", self.render_frame());
    }

    /// Creates a project with two extensions that share an event, a user-defined hook, and a pin for Vibe.
    fn with_sample_hooks(agents: &[&str]) -> Self {
        Self::with_project(agents, |root| {
            write_extension(
                root,
                "audit",
                &["session_start", "pre_tool_use"],
                "echo noted",
            );
            write_extension(
                root,
                "guard",
                &["pre_tool_use"],
                "if grep -q force; then echo 'no force' >&2; exit 2; fi",
            );
            write_file(root, SETTINGS, USER_DEFINED_HOOK);
            if agents.contains(&"vibe") {
                write_file(root, hookboard::store::paths::OVERRIDES, OVERRIDES);
            }
        })
    }

    pub fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Presses keys by their names in the key table, and draws after each.
    pub fn press_keys(&mut self, names: &str) -> &mut Self {
        for name in names.split_whitespace() {
            self.press_key(name);
            self.render_buffer();
        }
        self
    }

    fn press_key(&mut self, name: &str) -> Option<TerminalEffect> {
        let (name, modifiers) = name
            .strip_prefix("ctrl-")
            .map_or((name, KeyModifiers::NONE), |name| {
                (name, KeyModifiers::CONTROL)
            });
        let named_code = keys::KEY_NAMES
            .iter()
            .find(|(_, key_name)| *key_name == name)
            .map(|(code, _)| *code);
        self.app.handle_event(&Event::Key(KeyEvent::new(
            named_code.unwrap_or_else(|| KeyCode::Char(name.parse().unwrap())),
            modifiers,
        )))
    }

    fn paste_text(&mut self, text: &str) -> &mut Self {
        self.app.handle_event(&Event::Paste(text.to_owned()));
        self
    }

    /// Sends a mouse event at the first occurrence of `text`.
    fn send_mouse_event(&mut self, kind: MouseEventKind, text: &str) -> &mut Self {
        let frame = self.render_frame();
        let find_position =
            |(row, line): (u16, &str)| Some((line[..line.find(text)?].width() as u16, row));
        let (column, row) = (0..)
            .zip(frame.lines())
            .find_map(find_position)
            .unwrap_or_else(|| panic!("no `{text}` in\n{frame}"));
        self.app.handle_event(&Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        }));
        self
    }

    fn click_text(&mut self, text: &str) -> &mut Self {
        self.send_mouse_event(MouseEventKind::Down(MouseButton::Left), text)
    }

    /// Checks for file changes, and waits for all jobs.
    pub fn wait_for_jobs(&mut self) -> &mut Self {
        self.app.background.next_disk_check = std::time::Instant::now();
        self.app.poll_background();
        while self.app.is_busy() {
            std::thread::sleep(std::time::Duration::from_millis(2));
            self.app.poll_background();
        }
        self
    }

    /// Waits for all jobs, then discards doctor's findings, which depend on the user's home directory.
    pub fn wait_and_clear_findings(&mut self) -> &mut Self {
        self.wait_for_jobs().set_findings(&[])
    }

    /// Replaces doctor's findings with `findings`.
    pub fn set_findings(&mut self, findings: &[Finding]) -> &mut Self {
        let scope_state = &mut self.app.workspace.scope_states[0];
        scope_state.diagnosis = Diagnosis {
            index: FindingIndex::new(scope_state.project(), findings, findings),
            findings: findings.to_vec(),
        };
        self
    }

    /// Selects the cell of the hook `id` in the first agent's column.
    #[track_caller]
    pub fn select_first_cell(&mut self, id: &str) -> &mut Self {
        self.app.selected_agent = Some(self.app.workspace.columns[0]);
        let is_hook = |app: &App, position: GridPosition| {
            let hook = position.get_hook(app.workspace.primary_scope());
            hook.is_some_and(|hook| hook.id == id)
        };
        self.press_keys("home");
        while !is_hook(&self.app, self.app.selected_position().unwrap()) {
            let previous_index = self.app.events_tree.cursor.index;
            if self.app.events_tree.selected_row().unwrap().is_expanded == Some(false) {
                self.press_keys("enter");
            }
            self.press_keys("↓");
            assert_ne!(
                self.app.events_tree.cursor.index, previous_index,
                "no row for `{id}`"
            );
        }
        self
    }

    fn render_buffer(&mut self) -> Buffer {
        self.app.wait_for_plans(std::time::Duration::from_mins(10));
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        terminal
            .draw(|frame| self.app.click_targets = view::draw_app(&self.app, frame))
            .unwrap()
            .buffer
            .clone()
    }

    fn render_frame(&mut self) -> String {
        let buffer = self.render_buffer();
        let format_line = |cells: &[ratatui::buffer::Cell]| {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                // A wide character covers the next cell.
                if line.width() <= column {
                    line.push_str(cell.symbol());
                }
            }
            line.trim_end().to_owned() + "\n"
        };
        buffer
            .content
            .chunks(self.size.0.into())
            .map(format_line)
            .collect()
    }

    #[track_caller]
    pub fn assert_shows(&mut self, text: &str) -> &mut Self {
        let frame = self.render_frame();
        assert!(frame.contains(text), "no `{text}` in\n{frame}");
        self
    }

    #[track_caller]
    fn assert_lacks(&mut self, text: &str) -> &mut Self {
        let frame = self.render_frame();
        assert!(!frame.contains(text), "`{text}` in\n{frame}");
        self
    }
}
