//! Combines the hook results and formats the response in the agent's dialect.

pub(crate) mod context_chunks;
pub(crate) mod error_line;
pub(crate) mod formatter;
mod json_response;
pub(crate) mod outcome;
pub(crate) mod overflow;
pub(crate) mod report;
