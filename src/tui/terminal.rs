//! Sets up the terminal, and restores it on every exit path.

use std::io::{self, BufWriter, Stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crossterm::event::{self, Event, MouseEventKind};
use crossterm::{cursor, execute, terminal};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use signal_hook::consts::{SIGINT, TERM_SIGNALS};

/// Large enough for a whole frame, so that each frame reaches the terminal in one write.
const FRAME_BUFFER_BYTES: usize = 1 << 17;

pub struct TerminalSession {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    signal: Arc<AtomicUsize>,
    request_sender: Sender<()>,
    event_receiver: Receiver<io::Result<Vec<Event>>>,
    is_read_pending: bool,
}

impl TerminalSession {
    pub fn open() -> io::Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        #[cfg(unix)]
        let signals = TERM_SIGNALS.iter().chain(&[signal_hook::consts::SIGHUP]);
        #[cfg(not(unix))]
        let signals = TERM_SIGNALS.iter();
        for &signal_number in signals {
            signal_hook::flag::register_usize(
                signal_number,
                signal.clone(),
                signal_number as usize,
            )?;
        }
        // Release builds abort on panic, so no destructor would restore the terminal. A panic on any thread
        // leaves the state unreliable, so debug builds abort here too.
        let previous_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore_terminal();
            previous_hook(panic);
            std::process::abort();
        }));
        // The views omit colour themselves, and `--color always` overrides NO_COLOR.
        crossterm::style::force_color_output(true);
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
            FRAME_BUFFER_BYTES,
            io::stdout(),
        )))?;
        let (request_sender, event_receiver) = spawn_event_reader();
        let session = Self {
            terminal,
            signal,
            request_sender,
            event_receiver,
            is_read_pending: false,
        };
        enter_ui_mode()?;
        Ok(session)
    }

    pub fn draw_frame(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }

    /// Returns all pending input events, waiting at most `timeout` for the first one.
    pub fn read_events(&mut self, timeout: Duration) -> io::Result<Vec<Event>> {
        if !std::mem::replace(&mut self.is_read_pending, true) {
            self.request_sender.send(()).map_err(io::Error::other)?;
        }
        let Ok(events) = self.event_receiver.recv_timeout(timeout) else {
            return Ok(Vec::new());
        };
        self.is_read_pending = false;
        events
    }

    pub fn get_signal_exit_code(&self) -> Option<u8> {
        let signal_number = self.signal.load(Ordering::Relaxed);
        (signal_number != 0).then_some(128 + signal_number as u8)
    }

    pub fn force_redraw(&mut self) -> io::Result<()> {
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    /// Restores the terminal, runs `task`, and sets the terminal up again.
    pub fn with_terminal_restored<T>(&mut self, task: impl FnOnce() -> T) -> io::Result<T> {
        restore_terminal();
        let result = task();
        // Ignore a Ctrl-C received during `task`: it was intended for the other program.
        let _ =
            self.signal
                .compare_exchange(SIGINT as usize, 0, Ordering::Relaxed, Ordering::Relaxed);
        enter_ui_mode()?;
        self.force_redraw()?;
        Ok(result)
    }

    /// Stops the whole process group, as the terminal would, because the shell may be waiting for a parent
    /// process such as `cargo run` or `uvx`.
    pub fn suspend_process(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        self.with_terminal_restored(|| {
            rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)
        })??;
        Ok(())
    }
}

impl Drop for TerminalSession {
    fn drop(&mut self) {
        restore_terminal();
        // Otherwise ratatui prints an error if it cannot show the cursor on a closed terminal.
        let _ = self.terminal.show_cursor();
    }
}

fn enter_ui_mode() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(
        io::stdout(),
        terminal::EnterAlternateScreen,
        event::EnableMouseCapture,
        event::EnableFocusChange
    )?;
    // The legacy Windows console does not support bracketed paste.
    let _ = execute!(io::stdout(), event::EnableBracketedPaste);
    Ok(())
}

fn restore_terminal() {
    let _ = execute!(io::stdout(), event::DisableBracketedPaste);
    let _ = execute!(
        io::stdout(),
        event::DisableFocusChange,
        event::DisableMouseCapture
    );
    let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

/// Spawns a thread to read events, because a read blocks forever once the terminal is closed. The thread
/// reads only on request, so that it does not consume an editor's input.
fn spawn_event_reader() -> (Sender<()>, Receiver<io::Result<Vec<Event>>>) {
    let ((request_sender, request_receiver), (event_sender, event_receiver)) =
        (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || {
        for () in request_receiver {
            if event_sender.send(read_available_events()).is_err() {
                break;
            }
        }
    });
    (request_sender, event_receiver)
}

fn read_available_events() -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    while events.is_empty() || event::poll(Duration::ZERO)? {
        match event::read()? {
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved => {}
            event => events.push(event),
        }
    }
    Ok(events)
}
