//! All integration tests, in one binary so that it is linked once.

mod agents;
mod approval;
mod branch_changes;
mod claude;
mod cli;
mod doctor;
mod extensions;
mod guards;
mod inline;
mod layers;
mod lifecycle;
mod manual;
mod merges;
mod packages;
mod platforms;
mod presets;
#[cfg(unix)]
mod project_changes;
mod project_loading;
mod projects;
mod protocol;
mod recipes;
#[cfg(unix)]
mod replay;
mod reporting;
mod resolution;
mod rules;
mod runner;
mod safety;
mod scopes;
mod support;
mod team;
#[cfg(unix)]
mod tui;
mod upgrade;
mod worktrees;
