//! Runs hook processes concurrently, each in its own process group, with a deadline and bounded output.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::pipes::{self, ChildPipes};
use crate::protocol::ExitStatus;
use crate::protocol::ProcessOutput;

/// Keeps a route with many hooks within the open file limit, which is 256 on macOS.
const MAX_CONCURRENT_PROCESSES: usize = 64;
/// The maximum delay in detecting an exit while a background process holds the pipes open.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) struct ProcessSpec<'i> {
    pub command: Command,
    /// The fragments to write to standard input, in order.
    pub input: Vec<&'i [u8]>,
    pub timeout: Duration,
}

struct RunningProcess<'i> {
    index: usize,
    child: Child,
    pipes: ChildPipes<'i>,
    start_time: Instant,
    deadline: Instant,
    /// Set when the child has exited. A filter such as `tee` may still be forwarding its output.
    exit_status: Option<ExitStatus>,
}

impl<'i> RunningProcess<'i> {
    fn spawn_process(
        index: usize,
        mut spec: ProcessSpec<'i>,
        call_deadline: Instant,
    ) -> Result<Self, ExitStatus> {
        let start_time = Instant::now();
        if start_time >= call_deadline {
            return Err(ExitStatus::TimedOut(0));
        }
        spec.command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        pipes::set_new_process_group(&mut spec.command);
        let mut child = spec
            .command
            .spawn()
            .map_err(|error| ExitStatus::NotStarted(error.to_string()))?;
        let pipes = ChildPipes::from_child(&mut child, spec.input);
        Ok(Self {
            index,
            child,
            pipes,
            start_time,
            deadline: call_deadline.min(start_time + spec.timeout),
            exit_status: None,
        })
    }

    /// Returns the exit status, or `None` while the process is running or more output may arrive. Kills the
    /// process if `is_cancelled` is set or its deadline has passed.
    fn poll_status(&mut self, is_cancelled: bool) -> Option<ExitStatus> {
        if self.exit_status.is_none() {
            let status = match self.child.try_wait() {
                Ok(Some(status)) => status,
                Err(_) => return Some(self.kill_and_wait(ExitStatus::Killed)),
                Ok(None) if is_cancelled => return Some(self.kill_and_wait(ExitStatus::Cancelled)),
                Ok(None) if Instant::now() < self.deadline => return None,
                Ok(None) => {
                    let seconds = (self.deadline - self.start_time).as_secs_f64().round();
                    return Some(self.kill_and_wait(ExitStatus::TimedOut(seconds as u64)));
                }
            };
            self.exit_status = Some(status.code().map_or(ExitStatus::Killed, ExitStatus::Exit));
            self.deadline = Instant::now() + self.pipes.get_timeout_after_exit(&self.child);
        }
        let is_finished = is_cancelled
            || self.pipes.are_closed()
            || Instant::now() >= self.deadline
            || self.pipes.has_new_deny();
        if is_finished {
            self.exit_status.take()
        } else {
            None
        }
    }

    fn kill_and_wait(&mut self, status: ExitStatus) -> ExitStatus {
        pipes::kill_process_tree(&mut self.child);
        let _ = self.child.wait();
        status
    }
}

/// Runs `specs` and returns their outputs in the same order. No process runs past `call_deadline`.
pub(crate) fn run_processes(
    specs: Vec<ProcessSpec<'_>>,
    call_deadline: Instant,
    cancel_flag: &AtomicBool,
) -> Vec<ProcessOutput> {
    let mut outputs = vec![ProcessOutput::from_status(ExitStatus::Cancelled); specs.len()];
    let mut pending = specs.into_iter().enumerate();
    let mut running: Vec<RunningProcess<'_>> = Vec::new();
    let mut last_status_check = Instant::now();
    let mut poll_interval = Duration::ZERO;
    loop {
        while running.len() < MAX_CONCURRENT_PROCESSES
            && !cancel_flag.load(Ordering::Relaxed)
            && let Some((index, spec)) = pending.next()
        {
            match RunningProcess::spawn_process(index, spec, call_deadline) {
                Ok(spawned) => running.push(spawned),
                Err(status) => outputs[index].status = status,
            }
        }
        if running.is_empty() {
            return outputs;
        }
        // Without a pidfd, the pipes close just before the exit is visible, so start with a short interval.
        poll_interval = if running.iter().any(|process| process.pipes.are_closed()) {
            (poll_interval * 2).clamp(Duration::from_micros(10), POLL_INTERVAL)
        } else {
            Duration::ZERO
        };
        pipes::poll_pipes(
            running.iter_mut().map(|process| &mut process.pipes),
            if poll_interval.is_zero() {
                POLL_INTERVAL
            } else {
                poll_interval
            },
        );
        let is_cancelled = cancel_flag.load(Ordering::Relaxed);
        let should_check_all = is_cancelled || last_status_check.elapsed() >= POLL_INTERVAL;
        if should_check_all {
            last_status_check = Instant::now();
        }
        for running_index in (0..running.len()).rev() {
            if (should_check_all || running[running_index].pipes.are_closed())
                && let Some(status) = running[running_index].poll_status(is_cancelled)
            {
                let RunningProcess {
                    index,
                    pipes,
                    start_time,
                    ..
                } = running.swap_remove(running_index);
                let (stdout, stderr) = pipes.into_output();
                outputs[index] = ProcessOutput {
                    status,
                    stdout,
                    stderr,
                    duration: start_time.elapsed(),
                };
                poll_interval = Duration::ZERO;
            }
        }
    }
}
