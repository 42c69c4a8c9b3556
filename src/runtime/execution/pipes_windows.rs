//! I/O on a child's standard streams on Windows. Pipes cannot be polled there, so each one gets a thread.

use std::io::{Read, Write};
use std::marker::PhantomData;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::output_capture::OutputCapture;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
/// How long the reader threads may take to drain pipes that a background process holds open.
const FINAL_READ_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) fn set_new_process_group(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub(super) fn kill_process_tree(child: &mut Child) {
    let _ = Command::new("taskkill")
        .args(["/T", "/F", "/PID", &child.id().to_string()])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    let _ = child.kill();
}

pub(super) struct ChildPipes<'i> {
    readers: [(JoinHandle<()>, Arc<Mutex<OutputCapture>>); 2],
    input: PhantomData<&'i [u8]>,
}

fn spawn_reader(
    pipe: Option<impl Read + Send + 'static>,
) -> (JoinHandle<()>, Arc<Mutex<OutputCapture>>) {
    let capture = Arc::<Mutex<OutputCapture>>::default();
    let (shared, waiter) = (capture.clone(), thread::current());
    let thread = thread::spawn(move || {
        let (mut pipe, mut buffer) = (pipe, [0; 16 << 10]);
        while let Some(Ok(count @ 1..)) = pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            shared
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(&buffer[..count]);
        }
        waiter.unpark();
    });
    (thread, capture)
}

impl<'i> ChildPipes<'i> {
    pub fn from_child(child: &mut Child, input: Vec<&'i [u8]>) -> Self {
        let (stdin, input) = (child.stdin.take(), input.concat());
        thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        Self {
            readers: [
                spawn_reader(child.stdout.take()),
                spawn_reader(child.stderr.take()),
            ],
            input: PhantomData,
        }
    }

    pub fn are_closed(&self) -> bool {
        self.readers.iter().all(|(thread, _)| thread.is_finished())
    }

    pub fn get_timeout_after_exit(&mut self, _: &Child) -> Duration {
        FINAL_READ_TIMEOUT
    }

    pub fn has_new_deny(&mut self) -> bool {
        let mut stdout = self.readers[0]
            .1
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        stdout.has_new_deny()
    }

    pub fn into_output(self) -> (String, String) {
        self.readers
            .map(|(_, capture)| {
                std::mem::take(&mut *capture.lock().unwrap_or_else(PoisonError::into_inner))
                    .into_text()
            })
            .into()
    }
}

/// Waits up to `timeout` for a pipe to close.
pub(super) fn poll_pipes<'p, 'i: 'p>(
    _: impl Iterator<Item = &'p mut ChildPipes<'i>>,
    timeout: Duration,
) {
    thread::park_timeout(timeout);
}
