//! Captures one output stream of a hook in bounded memory.

use crate::protocol::output_parser::has_decision_keyword;
use crate::protocol::{Decision, HookResult};

pub(crate) const HEAD_BYTES: usize = 8 << 20;
pub(crate) const TAIL_BYTES: usize = 64 << 10;
/// Replaces discarded output that may have contained a decision. It parses as a malformed decision, which
/// makes the result inconclusive.
const TRUNCATED_DECISION_MARKER: &[u8] = b"\n{\"decision\": (too much output to read)\n";

/// The head and the tail of a stream. The tail is kept because a decision is often printed last.
#[derive(Default)]
pub(super) struct OutputCapture {
    head: Vec<u8>,
    tail: Vec<u8>,
    /// Inserted between `head` and `tail`. Empty until output is discarded.
    separator: &'static [u8],
    searched_length: usize,
}

impl OutputCapture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() < 2 * TAIL_BYTES {
            return;
        }
        // A keyword may span the boundary between the head and the tail.
        let searched_bytes = [&self.head[HEAD_BYTES - 64..], &self.tail].concat();
        if self.separator != TRUNCATED_DECISION_MARKER {
            self.separator = if has_decision_keyword(&searched_bytes) {
                TRUNCATED_DECISION_MARKER
            } else {
                b"\n(output omitted)\n"
            };
        }
        self.tail.drain(..self.tail.len() - TAIL_BYTES);
    }

    /// Returns whether `head` has grown since the previous call and contains a deny.
    pub fn has_new_deny(&mut self) -> bool {
        let has_new_output = self.searched_length < self.head.len();
        self.searched_length = self.head.len();
        has_new_output
            && HookResult::from_stdout(&String::from_utf8_lossy(&self.head)).decision
                >= Decision::Deny
    }

    pub fn into_text(mut self) -> String {
        self.head.extend(self.separator);
        self.head.extend(self.tail);
        String::from_utf8_lossy_owned(self.head)
    }
}
