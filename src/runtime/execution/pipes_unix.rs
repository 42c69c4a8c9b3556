//! Non-blocking I/O on a child's standard streams on Unix, using one `poll` call and no threads.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use super::output_capture::OutputCapture;

const STDIN_INDEX: usize = 0;
const OUTPUT_INDICES: [usize; 2] = [1, 2];
const PIDFD_INDEX: usize = 3;
const READ_BUFFER_BYTES: usize = 16 << 10;
/// Enough reads to empty a full pipe, so only a background process that keeps writing is truncated.
const MAX_DRAIN_READS: usize = 80;
/// How long a filter such as `tee` may take to forward the output of a hook that has exited.
const FILTER_TIMEOUT: Duration = Duration::from_secs(2);
/// Used instead of `FILTER_TIMEOUT` without `/proc`, where filters cannot be told from other processes.
const BACKGROUND_CHILD_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) fn set_new_process_group(command: &mut Command) {
    command.process_group(0);
}

pub(super) fn kill_process_tree(child: &mut Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    let _ = child.kill();
}

/// Enlarges the `stdin` pipe so that the input fits in one write, and returns a pidfd that becomes readable
/// when `child` exits.
#[cfg(target_os = "linux")]
fn resize_stdin_and_open_pidfd(
    child: &Child,
    stdin: Option<&OwnedFd>,
    input_length: usize,
) -> Option<OwnedFd> {
    const DEFAULT_CAPACITY: usize = 64 << 10;
    const DEFAULT_MAX_CAPACITY: usize = 1 << 20;
    if input_length > DEFAULT_CAPACITY
        && let Some(stdin) = stdin
    {
        let _ = rustix::pipe::fcntl_setpipe_size(stdin, input_length.min(DEFAULT_MAX_CAPACITY));
    }
    rustix::process::pidfd_open(Pid::from_child(child), rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn resize_stdin_and_open_pidfd(_: &Child, _: Option<&OwnedFd>, _: usize) -> Option<OwnedFd> {
    None
}

pub(super) struct ChildPipes<'i> {
    /// Standard input, output and error, and the child's pidfd if supported. Each is `None` once it is
    /// closed.
    descriptors: [Option<File>; 4],
    pending_input: VecDeque<&'i [u8]>,
    stdin_inode: Option<u64>,
    captures: [OutputCapture; 2],
}

impl<'i> ChildPipes<'i> {
    pub fn from_child(child: &mut Child, input: Vec<&'i [u8]>) -> Self {
        let descriptors: [Option<OwnedFd>; 3] = [
            child.stdin.take().map(Into::into),
            child.stdout.take().map(Into::into),
            child.stderr.take().map(Into::into),
        ];
        let [stdin, stdout, stderr] = descriptors.map(|descriptor| {
            descriptor.filter(|descriptor| rustix::io::ioctl_fionbio(descriptor, true).is_ok())
        });
        let input_length = input.iter().map(|fragment| fragment.len()).sum();
        let pidfd = resize_stdin_and_open_pidfd(child, stdin.as_ref(), input_length);
        let descriptors =
            [stdin, stdout, stderr, pidfd].map(|descriptor| descriptor.map(File::from));
        let stdin_metadata = descriptors[STDIN_INDEX]
            .as_ref()
            .and_then(|descriptor| descriptor.metadata().ok());
        let mut pipes = Self {
            descriptors,
            pending_input: input.into(),
            stdin_inode: stdin_metadata.map(|metadata| metadata.ino()),
            captures: Default::default(),
        };
        pipes.transfer_data(STDIN_INDEX);
        pipes
    }

    pub fn are_closed(&self) -> bool {
        self.descriptors[STDIN_INDEX + 1..]
            .iter()
            .all(Option::is_none)
    }

    /// Performs one non-blocking read or write on a descriptor. Returns whether more data may follow.
    fn transfer_data(&mut self, descriptor_index: usize) -> bool {
        let Some(pipe) = &mut self.descriptors[descriptor_index] else {
            return false;
        };
        let stays_open = match descriptor_index {
            PIDFD_INDEX => Ok(false),
            STDIN_INDEX => write_pending_input(pipe, &mut self.pending_input),
            _ => {
                let mut buffer = [0; READ_BUFFER_BYTES];
                pipe.read(&mut buffer).map(|count| {
                    self.captures[descriptor_index - 1].push(&buffer[..count]);
                    count > 0
                })
            }
        };
        match stays_open {
            Ok(true) => return true,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            _ => self.descriptors[descriptor_index] = None,
        }
        false
    }

    fn drain_outputs(&mut self) {
        for descriptor_index in OUTPUT_INDICES {
            for _ in 0..MAX_DRAIN_READS {
                if !self.transfer_data(descriptor_index) {
                    break;
                }
            }
        }
    }

    /// Returns how long to wait for more output after `child` has exited. With `exec > >(tee log)`, output
    /// may still be in transit, but a background process that only holds the pipes open must cause no delay.
    pub fn get_timeout_after_exit(&mut self, child: &Child) -> Duration {
        self.descriptors[PIDFD_INDEX] = None;
        self.drain_outputs();
        if self.are_closed() {
            return Duration::ZERO;
        }
        let Some(mut inherited_inodes) = list_pipe_inodes(Path::new("/proc/self")) else {
            return BACKGROUND_CHILD_TIMEOUT;
        };
        inherited_inodes.extend(self.stdin_inode);
        // A filter is a process in the child's group that has a pipe that it did not inherit from the runner.
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let pid = entry.file_name().to_string_lossy().parse().ok();
            if let Some(pid) = pid.and_then(Pid::from_raw)
                && is_in_group(pid, child)
                && let Some(open_inodes) = list_pipe_inodes(&entry.path())
                && open_inodes
                    .iter()
                    .any(|inode| !inherited_inodes.contains(inode))
            {
                return FILTER_TIMEOUT;
            }
        }
        Duration::ZERO
    }

    pub fn has_new_deny(&mut self) -> bool {
        self.captures[0].has_new_deny()
    }

    /// Returns the captured stdout and stderr, without waiting for other processes that hold the pipes open.
    pub fn into_output(mut self) -> (String, String) {
        self.drain_outputs();
        self.captures.map(OutputCapture::into_text).into()
    }
}

/// Writes once to `pipe`, and returns whether `pending_input` has data left.
fn write_pending_input(
    pipe: &mut File,
    pending_input: &mut VecDeque<&[u8]>,
) -> std::io::Result<bool> {
    if let Some(fragment) = pending_input.front_mut() {
        *fragment = &fragment[pipe.write(fragment)?..];
        if fragment.is_empty() {
            pending_input.pop_front();
        }
    }
    Ok(!pending_input.is_empty())
}

fn is_in_group(pid: Pid, leader: &Child) -> bool {
    let path = format!("/proc/{}/stat", pid.as_raw_nonzero());
    let stat_content = fs::read(path).unwrap_or_default();
    let stat_content = String::from_utf8_lossy(&stat_content);
    // The fields after the parenthesized program name are the state, the parent ID and the group ID.
    let group_id = stat_content
        .rsplit(") ")
        .next()
        .and_then(|rest| rest.split(' ').nth(2));
    group_id == Some(&leader.id().to_string())
}

/// Returns the inodes of a process's open pipes, given its directory in `/proc`.
fn list_pipe_inodes(proc_directory: &Path) -> Option<Vec<u64>> {
    let mut inodes = Vec::new();
    for entry in fs::read_dir(proc_directory.join("fd")).ok()?.flatten() {
        if let Ok(metadata) = fs::metadata(entry.path())
            && metadata.file_type().is_fifo()
        {
            inodes.push(metadata.ino());
        }
    }
    Some(inodes)
}

/// Waits up to `timeout` for any pipe to become ready, then transfers data on those that are.
pub(super) fn poll_pipes<'p, 'i: 'p>(
    all_pipes: impl Iterator<Item = &'p mut ChildPipes<'i>>,
    timeout: Duration,
) {
    let mut all_pipes: Vec<&mut ChildPipes<'_>> = all_pipes.collect();
    let (mut indices, mut poll_fds) = (Vec::new(), Vec::new());
    for (child_index, pipes) in all_pipes.iter().enumerate() {
        for (descriptor_index, pipe) in pipes.descriptors.iter().enumerate() {
            let Some(pipe) = pipe else { continue };
            let poll_flags = match descriptor_index {
                STDIN_INDEX => PollFlags::OUT,
                _ => PollFlags::IN,
            };
            indices.push((child_index, descriptor_index));
            poll_fds.push(PollFd::new(pipe, poll_flags));
        }
    }
    let _ = poll(&mut poll_fds, Timespec::try_from(timeout).ok().as_ref());
    let ready: Vec<bool> = poll_fds
        .iter()
        .map(|poll_fd| !poll_fd.revents().is_empty())
        .collect();
    for ((child_index, descriptor_index), is_ready) in indices.into_iter().zip(ready) {
        if is_ready {
            all_pipes[child_index].transfer_data(descriptor_index);
        }
    }
}
