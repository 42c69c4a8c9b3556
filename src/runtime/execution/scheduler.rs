//! Decides which hook processes run at the same time.
//!
//! Hooks run concurrently, except that a hook waits for each earlier one that receives one of its files: two
//! formatters would overwrite each other's edits. One hook's own tasks run sequentially.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use super::batch::ExecutionOptions;
use super::invocation::{InvocationBuilder, ProcessTask};
use super::process::{self, ProcessSpec};
use crate::base::paths::resolve_symlinks;
use crate::protocol::{Decision, HookResult, ProcessOutput};
use crate::runtime::request::call::HookCall;

/// The processes of one hook.
pub(super) struct TaskQueue {
    tasks: VecDeque<ProcessTask>,
    /// The files that the hook may edit.
    files: Vec<PathBuf>,
    results: Vec<(HookResult, ProcessOutput)>,
}

impl TaskQueue {
    pub fn new(tasks: Vec<ProcessTask>, files: Vec<PathBuf>) -> Self {
        Self {
            tasks: tasks.into(),
            files,
            results: Vec::new(),
        }
    }
}

/// Runs the tasks of `queues`, and returns the results of each queue.
pub(super) fn run_queues(
    call: &HookCall<'_>,
    builder: &InvocationBuilder<'_>,
    mut queues: Vec<TaskQueue>,
    options: ExecutionOptions<'_>,
) -> Vec<Vec<(HookResult, ProcessOutput)>> {
    if queues.len() > 1 {
        for file in queues.iter_mut().flat_map(|queue| &mut queue.files) {
            *file = resolve_symlinks(file);
        }
    }
    while let indices = list_ready_queues(&queues)
        && !indices.is_empty()
    {
        let tasks = indices.iter();
        let tasks = tasks.filter_map(|&index| queues[index].tasks.pop_front());
        let results = run_tasks(builder, tasks.collect(), options);
        for (index, (result, process_output)) in indices.into_iter().zip(results) {
            if call.event.get_properties().requires_decision && result.decision >= Decision::Deny {
                queues[index].tasks.clear();
            }
            queues[index].results.push((result, process_output));
        }
    }
    queues.into_iter().map(|queue| queue.results).collect()
}

/// Returns the index of each unfinished queue that shares no file with an earlier unfinished one.
fn list_ready_queues(queues: &[TaskQueue]) -> Vec<usize> {
    let (mut indices, mut reserved_files) = (Vec::new(), HashSet::new());
    for (index, queue) in queues.iter().enumerate() {
        if queue.tasks.is_empty() {
            continue;
        }
        if !queue.files.iter().any(|file| reserved_files.contains(file)) {
            indices.push(index);
        }
        reserved_files.extend(&queue.files);
    }
    indices
}

fn run_tasks(
    builder: &InvocationBuilder<'_>,
    tasks: Vec<ProcessTask>,
    options: ExecutionOptions<'_>,
) -> Vec<(HookResult, ProcessOutput)> {
    let (mut commands, mut inputs, mut parsers) = (Vec::new(), Vec::new(), Vec::new());
    for task in tasks {
        commands.push((task.command, task.timeout));
        inputs.push(task.input);
        parsers.push(task.parser);
    }
    let specs = commands.into_iter().zip(&inputs);
    let specs = specs.map(|((command, timeout), input)| ProcessSpec {
        command,
        input: builder.get_input_bytes(input),
        timeout,
    });
    let outputs = process::run_processes(specs.collect(), options.deadline, options.cancel_flag);
    std::iter::zip(parsers, outputs)
        .map(|(parser, output)| (parser.parse_result(&output), output))
        .collect()
}
