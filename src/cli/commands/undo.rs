//! The `undo` command. An undo is planned and written like any other change.

use hookboard::agents::FileRole;
use hookboard::base::git;
use hookboard::base::text::format_count;
use hookboard::base::{Error, Result};
use hookboard::plan::{FileChange, Plan, PlanGoal, PlanRequest};
use hookboard::protocol::Scope;
use hookboard::store::{self, paths};

use crate::cli::EXIT_SUCCESS;
use crate::cli::args::{ScopeFlags, WriteFlags};
use crate::cli::context::{CommandContext, CommandTarget};
use crate::cli::output::{DIM, PLAIN};
use crate::cli::write::WriteCommand;

/// Revert the last write, keeping any edit made since
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard undo --apply\n  hookboard undo --list")]
pub struct UndoArgs {
    /// List the writes that can be undone, newest first
    #[arg(long, conflicts_with_all = ["apply", "diff", "check"])]
    list: bool,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl UndoArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_repository_target(self.scope_flags)?;
        if self.list {
            return print_history(context, &target);
        }
        WriteCommand::new(context, &target, self.write_flags).run_request(&|project| {
            let request = PlanRequest::from_goal(PlanGoal::Undo);
            if target.scope == Some(Scope::Local) {
                reject_project_scope_undo(&Plan::new(project, &request)?)?;
            }
            Ok(request)
        })
    }
}

/// Returns an error if `plan` changes a project-scope file. Project and local writes share one history, and
/// `undo --local` must change only local files.
fn reject_project_scope_undo(plan: &Plan) -> Result<()> {
    let is_personal = |change: &FileChange| {
        let (path, personal_file) = (
            change.path.as_str(),
            change
                .agent
                .and_then(|agent| agent.with_config_file(FileRole::Personal)),
        );
        path == plan.project.snapshot.layout().local_hook_file
            || plan.project.snapshot.layout().is_state_path(path)
            || paths::is_inside(path, paths::LOCAL_DIRECTORY)
            || std::path::Path::new(path).is_absolute()
            || personal_file.is_some_and(|personal_spec| personal_spec.config_file == path)
            || paths::find_package_directory(path).is_some()
            || paths::is_backup(path)
    };
    let changed_paths = plan.changes.iter().map(|change| change.path.as_str());
    let project_paths: Vec<&str> = changed_paths
        .filter(|path| paths::is_safe_relative(path))
        .collect();
    if plan.changes.iter().all(is_personal)
        && git::list_tracked_files(plan.project.snapshot.root_path(), &project_paths).is_empty()
    {
        return Ok(());
    }
    let error = Error::new("cannot undo with --local: the last write changed project files");
    Err(error.with_hint("omit --local to undo it; `hookboard undo --list` shows the writes"))
}

fn print_history(context: &CommandContext, target: &CommandTarget) -> Result<u8> {
    let (history, output) = (store::read_history(&target.root)?, &context.output);
    if output.is_json {
        output.print_json(&serde_json::json!({"history": history}));
    } else if history.is_empty() {
        output.print_notice("There is nothing to undo.");
    } else {
        output.print_text(|buffer| {
            for entry in &history {
                let text = format!(
                    "{} ({})",
                    entry.summary,
                    format_count(entry.file_count, "file")
                );
                buffer
                    .append_text(DIM, &entry.time)
                    .append_text(PLAIN, "  ")
                    .append_wrapped(PLAIN, text);
            }
        });
    }
    Ok(EXIT_SUCCESS)
}
