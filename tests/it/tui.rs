//! The terminal UI, run as a child process in a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::process::{Pid, Signal};

use crate::support::{PROGRAM, Sandbox, read_directory_tree};

/// The maximum wait for terminal output. Only a failing test reaches it.
const OUTPUT_TIMEOUT: Duration = Duration::from_mins(1);
const SETTINGS: &str = ".claude/settings.json";
const USER_HOOK_JSON: &str =
    r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}"#;

struct PtySession {
    master: Box<dyn MasterPty + Send>,
    input: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    child: Box<dyn Child + Send + Sync>,
    initial_termios: String,
}

fn create_project() -> Sandbox {
    let sandbox = Sandbox::new(&["claude"]);
    sandbox
        .add_extension("guard", &[("pre_tool_use", "")], "")
        .run("--apply")
        .assert_exit_code(0);
    sandbox
}

impl PtySession {
    fn spawn_ui(sandbox: &Sandbox, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = CommandBuilder::new(PROGRAM);
        command.args(arguments);
        command.cwd(&sandbox.root);
        command.env_clear();
        command.env("HOME", &sandbox.home);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("TERM", "xterm-256color");
        for (name, value) in variables {
            command.env(name, value);
        }
        let pair = portable_pty::native_pty_system()
            .openpty(PtySize::default())
            .unwrap();
        let initial_termios = format!("{:?}", pair.master.get_termios());
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) =
            (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        let parser = vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0);
        let input = pair.master.take_writer().unwrap();
        let mut terminal = Self {
            master: pair.master,
            input,
            output,
            parser,
            child,
            initial_termios,
        };
        terminal.wait_for_text("q quit");
        terminal
    }

    fn send_keys(&mut self, keys: &str) -> &mut Self {
        self.input.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn wait_for_text(&mut self, text: &str) -> &mut Self {
        let deadline = Instant::now() + OUTPUT_TIMEOUT;
        while !self.parser.screen().contents().contains(text) {
            let Ok(bytes) = self
                .output
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            else {
                panic!(
                    "terminal does not show `{text}`:\n{}",
                    self.parser.screen().contents()
                );
            };
            self.parser.process(&bytes);
        }
        self
    }

    /// Waits for the process to exit with `exit_code`, and asserts that it restored the terminal modes.
    #[track_caller]
    fn assert_clean_exit(&mut self, exit_code: u32) {
        while let Ok(bytes) = self.output.recv_timeout(OUTPUT_TIMEOUT) {
            self.parser.process(&bytes);
        }
        assert_eq!(
            self.output.try_recv(),
            Err(mpsc::TryRecvError::Disconnected),
            "the UI is still running:\n{}",
            self.parser.screen().contents()
        );
        assert_eq!(self.child.wait().unwrap().exit_code(), exit_code);
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(
            format!("{:?}", self.master.get_termios()),
            self.initial_termios
        );
    }

    fn has_color(&self) -> bool {
        let title = self.parser.screen().cell(0, 1).unwrap();
        title.fgcolor() != vt100::Color::Default
    }
}

impl Drop for PtySession {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}

#[test]
fn ui_toggles_hook_applies_and_quits() {
    let sandbox = create_project();
    let mut terminal = PtySession::spawn_ui(&sandbox, &[], &[]);
    terminal
        .send_keys("jl ")
        .wait_for_text("1 staged")
        .send_keys("a")
        .wait_for_text("Apply these changes?");
    assert!(
        sandbox
            .read_file("hookboard.lock")
            .contains("speckit.guard.run")
    );
    terminal
        .send_keys("\r")
        .wait_for_text("Applied:")
        .send_keys("q")
        .assert_clean_exit(0);
    assert!(!sandbox.root.join(SETTINGS).exists());
    sandbox.run("--check").assert_exit_code(0);
}

#[test]
fn ctrl_c_and_signals_restore_terminal_and_write_nothing() {
    let sandbox = create_project();
    let before = sandbox.read_tree();
    PtySession::spawn_ui(&sandbox, &[], &[])
        .send_keys(" a")
        .wait_for_text("Apply these")
        .send_keys("\x03")
        .assert_clean_exit(0);
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let mut terminal = PtySession::spawn_ui(&sandbox, &[], &[]);
        let pid = Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
        rustix::process::kill_process(pid, signal).unwrap();
        terminal.assert_clean_exit(128 + signal.as_raw() as u32);
    }
    assert_eq!(sandbox.read_tree(), before);
}

#[test]
fn editor_receives_input_and_ui_reloads_edited_file() {
    let sandbox = create_project();
    sandbox.write_file(
        "editor.sh",
        r#"echo 'Version?'; read version; text=$(sed "s/1\.0\.0/$version/" "$1"); echo "$text" >"$1""#,
    );
    let mut terminal = PtySession::spawn_ui(&sandbox, &[], &[("EDITOR", "sh editor.sh")]);
    terminal
        .send_keys("o")
        .wait_for_text("Version?")
        .send_keys("2.7.1\r")
        .wait_for_text("guard 2.7.1")
        .send_keys("q")
        .assert_clean_exit(0);
}

#[test]
fn ssh_passphrase_prompt_receives_input() {
    let sandbox = create_project();
    sandbox.write_file(
        "ssh.sh",
        "echo 'Passphrase?' >/dev/tty; read typed </dev/tty; echo \"$typed\" >typed; exit 1",
    );
    let command = format!("cd '{}' && sh ssh.sh", sandbox.root.display());
    let ssh = [
        ("GIT_SSH_COMMAND", command.as_str()),
        ("GIT_SSH_VARIANT", "simple"),
    ];
    let mut terminal = PtySession::spawn_ui(&sandbox, &[], &ssh);
    terminal
        .send_keys("+git@host.invalid:guard\r")
        .wait_for_text("Passphrase?")
        .send_keys("q a\r")
        .wait_for_text("cannot be fetched");
    assert_eq!(sandbox.read_file("typed"), "q a\n");
}

#[test]
fn ui_redraws_on_file_change_and_resize() {
    let sandbox = create_project();
    let mut terminal = PtySession::spawn_ui(&sandbox, &[], &[]);
    sandbox.run("disable guard --apply").assert_exit_code(0);
    terminal.wait_for_text("disabled");
    terminal
        .master
        .resize(PtySize {
            rows: 5,
            cols: 40,
            ..PtySize::default()
        })
        .unwrap();
    terminal.wait_for_text("needs a larger window");
}

#[test]
fn color_flag_overrides_no_color() {
    let sandbox = create_project();
    assert!(PtySession::spawn_ui(&sandbox, &[], &[]).has_color());
    assert!(!PtySession::spawn_ui(&sandbox, &[], &[("NO_COLOR", "1")]).has_color());
    assert!(!PtySession::spawn_ui(&sandbox, &["--color", "never"], &[]).has_color());
    assert!(
        PtySession::spawn_ui(&sandbox, &["--color", "always"], &[("NO_COLOR", "1")]).has_color()
    );
}

#[test]
fn ui_opens_without_project_and_writes_nothing() {
    let sandbox = Sandbox::repository();
    sandbox.write_file(SETTINGS, USER_HOOK_JSON);
    let before = (sandbox.read_tree(), read_directory_tree(&sandbox.home));
    let mut terminal = PtySession::spawn_ui(&sandbox, &[], &[]);
    terminal
        .wait_for_text("say done")
        .send_keys("S")
        .wait_for_text("[x] Claude Code")
        .send_keys("c \r")
        .wait_for_text(" staged");
    terminal.send_keys("q\r").assert_clean_exit(0);
    assert_eq!(
        (sandbox.read_tree(), read_directory_tree(&sandbox.home)),
        before
    );
}

#[test]
fn ui_applies_and_undoes_global_hook_in_home_directory() {
    let sandbox = create_project();
    let before = sandbox.read_tree();
    let user_settings = sandbox.home.join(SETTINGS);
    std::fs::create_dir_all(user_settings.parent().unwrap()).unwrap();
    std::fs::write(&user_settings, USER_HOOK_JSON).unwrap();
    let mut terminal = PtySession::spawn_ui(&sandbox, &[], &[]);
    terminal.wait_for_text("~/.claude/settings.json");
    // Up three times selects the field `for`, where `e` selects the global scope.
    terminal
        .send_keys("ndate\x1b[A\x1b[A\x1b[Ae\r")
        .wait_for_text("~/.hookboard/hookboard.yml")
        .send_keys("a\r")
        .wait_for_text("Applied:");
    assert!(
        std::fs::read_to_string(&user_settings)
            .unwrap()
            .contains("claude post_tool_use")
    );
    terminal
        .send_keys("u")
        .wait_for_text("Undo the last write?")
        .send_keys("\r")
        .wait_for_text("Undone");
    assert_eq!(
        std::fs::read_to_string(&user_settings).unwrap(),
        USER_HOOK_JSON
    );
    assert_eq!(sandbox.read_tree(), before);
}

#[test]
fn demo_shows_every_source_and_log_entries() {
    let sandbox = Sandbox::repository();
    let mut terminal = PtySession::spawn_ui(&sandbox, &["demo"], &[]);
    terminal.send_keys("z");
    for group in [
        "hookboard.yml",
        "audit-trail",
        "project-guard",
        ".claude/settings.json shared",
    ] {
        terminal.wait_for_text(group);
    }
    terminal
        .send_keys("3/deny\r")
        .wait_for_text("git push --force")
        .wait_for_text("pnpm-lock.yaml")
        .wait_for_text("cart.js");
}
