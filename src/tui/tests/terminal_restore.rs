//! No input makes the program panic, so this test runs itself in a pseudo-terminal and panics there.

use std::io::Read;

use portable_pty::{CommandBuilder, PtySize};

use crate::tui::terminal::TerminalSession;

const CHILD_PROCESS_VARIABLE: &str = "TUI_TEST_PANICS";

#[test]
fn panic_restores_terminal_before_printing_message() {
    if std::env::var_os(CHILD_PROCESS_VARIABLE).is_some() {
        // A release build aborts on panic, so it does not drop the session either.
        std::mem::forget(TerminalSession::open().unwrap());
        panic!("intentional panic");
    }
    let directory = tempfile::tempdir().unwrap();
    let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "panic_restores_terminal"]);
    command.env(CHILD_PROCESS_VARIABLE, "1");
    command.env("RUST_BACKTRACE", "0");
    command.cwd(directory.path());
    let pair = portable_pty::native_pty_system()
        .openpty(PtySize::default())
        .unwrap();
    let modes = pair.master.get_termios();
    let mut child = pair.slave.spawn_command(command).unwrap();
    drop(pair.slave);
    let mut output = String::new();
    pair.master
        .try_clone_reader()
        .unwrap()
        .read_to_string(&mut output)
        .unwrap();
    assert!(!child.wait().unwrap().success());
    let offsets = ["\x1b[?1049h", "\x1b[?1049l", "intentional panic"].map(|text| output.find(text));
    assert!(offsets[0].is_some() && offsets.is_sorted(), "{output:?}");
    assert_eq!(pair.master.get_termios(), modes);
}
