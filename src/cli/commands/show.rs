//! The `show` command, which prints what a hook runs.

use std::sync::Arc;

use hookboard::base::Result;
use hookboard::inspect::approval;
use hookboard::inspect::display_path::format_display_path;
use hookboard::inspect::review::HookReview;
use hookboard::model::Hook;
use hookboard::packages;
use hookboard::protocol::{Event, MessageKind, Scope};
use hookboard::sources::Project;
use hookboard::sources::unmanaged::{UnmanagedGroup, find_unmanaged_groups};
use serde_json::{Value, json};

use crate::cli::EXIT_SUCCESS;
use crate::cli::args::ScopeFlags;
use crate::cli::context::CommandContext;
use crate::cli::output::unmanaged::{render_unmanaged_groups, unmanaged_hooks_to_json};
use crate::cli::output::{BOLD, DIM, PLAIN, TextBuffer, YELLOW};

const READ_ONLY_HOOKS_KEY: &str = "read_only_hooks";

/// Show what a hook runs: its command, scripts or rules
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard show tests
  hookboard show project-guard
  hookboard show speckit.audit-trail.note")]
pub struct ShowArgs {
    /// The id of a hook, extension or plugin, as shown by `hookboard status`
    id: String,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl ShowArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_repository_target(self.scope_flags)?;
        let mut project = target.load_project();
        let is_local = target.scope == Some(Scope::Local);
        let id = project.expand_id_in_scope(&self.id, is_local).to_owned();
        let id = id.as_str();
        let mut unmanaged_groups = find_unmanaged_groups(&project, id);
        if !is_known_id(&project, id) {
            match target.load_global_project() {
                Some(global_project) if is_known_id(&global_project, id) => {
                    project = global_project;
                    unmanaged_groups.clear();
                }
                _ if !unmanaged_groups.is_empty() => {
                    return Ok(print_unmanaged_hooks(
                        context,
                        &project,
                        id,
                        &unmanaged_groups,
                    ));
                }
                Some(global_project)
                    if let groups = find_unmanaged_groups(&global_project, id)
                        && !groups.is_empty() =>
                {
                    return Ok(print_unmanaged_hooks(context, &global_project, id, &groups));
                }
                _ if id.starts_with("speckit.") => {}
                _ => return Err(project.unknown_id_error(id)),
            }
        }
        let hooks = find_hooks(&project, id)?;
        let mut reviews: Vec<HookReview> = Vec::new();
        for hook in &hooks {
            if reviews.iter().all(|review| review.hook_id != hook.id) {
                reviews.push(HookReview::from_hook(&project, hook)?);
            }
        }
        for pending in approval::list_pending_approvals(&project).unwrap_or_default() {
            if let Some(review) = reviews
                .iter_mut()
                .find(|review| review.hook_id == pending.id)
            {
                review.unapproved.push(pending);
            }
        }
        let origin = project
            .find_group(id)
            .and_then(|group| packages::find_origin(&project, group));
        if !context.output.is_json {
            context.output.print_text(|buffer| {
                // The origin of a bundled guard is just its id, so it is omitted.
                if let Some(origin) = origin.as_ref().filter(|origin| origin.to_string() != id) {
                    buffer
                        .append_text(BOLD, id)
                        .append_line(PLAIN, format!(" comes from {origin}"));
                }
                if reviews.is_empty() && unmanaged_groups.is_empty() {
                    buffer.append_line(PLAIN, "It declares no hooks.");
                }
                render_reviews(buffer, &project, &hooks, &reviews);
                render_unmanaged_groups(buffer, &project, &unmanaged_groups);
            });
            return Ok(EXIT_SUCCESS);
        }
        let mut value = match project.find_group(id) {
            Some(_) => json!({"id": id, "origin": origin, "hooks": reviews}),
            None => json!(reviews[0]),
        };
        value["id"] = Value::from(id);
        value[READ_ONLY_HOOKS_KEY] = unmanaged_hooks_to_json(&unmanaged_groups).into();
        context.output.print_json(&value);
        Ok(EXIT_SUCCESS)
    }
}

/// Prints `groups` for an `id` that names no managed hook, and returns the exit code.
fn print_unmanaged_hooks(
    context: &CommandContext,
    project: &Project,
    id: &str,
    groups: &[UnmanagedGroup],
) -> u8 {
    let errors = Vec::from_iter(groups.iter().filter_map(|group| group.error.clone()));
    let output = &context.output;
    if !errors.is_empty() {
        return output.report_failure(&errors);
    }
    if output.is_json {
        output.print_json(&json!({"id": id, READ_ONLY_HOOKS_KEY: unmanaged_hooks_to_json(groups)}));
    } else {
        output.print_text(|buffer| {
            render_unmanaged_groups(buffer, project, groups);
            buffer
                .append_blank_line()
                .append_wrapped(PLAIN, groups[0].source.get_description());
        });
    }
    EXIT_SUCCESS
}

fn is_known_id(project: &Project, id: &str) -> bool {
    project.iter_hooks().any(|hook| hook.matches_id(id))
        || project.find_group(id).is_some()
        || project
            .commands
            .find_command(&project.snapshot, id, None)
            .is_some()
}

fn find_hooks(project: &Project, id: &str) -> Result<Vec<Arc<Hook>>> {
    if let Some(group) = project.find_group(id) {
        return match group.load_error() {
            Some(error) => Err(error.clone()),
            None => Ok(group.hooks().to_vec()),
        };
    }
    let mut hooks: Vec<_> = project
        .iter_hooks()
        .filter(|hook| hook.id == id)
        .cloned()
        .collect();
    if hooks.is_empty() {
        // An extension's command can be shown even if no event is bound to it.
        hooks.push(Arc::new(project.commands.build_hook(
            &project.snapshot,
            Event::Other,
            id,
            None,
        )));
    }
    Ok(hooks)
}

fn render_reviews(
    buffer: &mut TextBuffer,
    project: &Project,
    hooks: &[Arc<Hook>],
    reviews: &[HookReview],
) {
    // Hooks of one package often share a script or policy, which is shown only once.
    let mut shown_paths = Vec::new();
    let mut mark_shown = |path: &str| {
        let is_new = !shown_paths.iter().any(|shown_path| shown_path == path);
        shown_paths.push(path.to_owned());
        is_new
    };
    for review in reviews {
        buffer.append_heading(&review.hook_id);
        for hook in hooks.iter().filter(|hook| hook.id == review.hook_id) {
            render_hook_event(buffer, hook);
        }
        let line_suffix = review.line.map_or_default(|line| format!(":{line}"));
        buffer.append_text(DIM, "  from  ").append_line(
            PLAIN,
            format_display_path(project, &review.file) + &line_suffix,
        );
        if let Some(preset) = &review.preset {
            buffer
                .append_text(DIM, "  uses  ")
                .append_wrapped(PLAIN, format!("the preset {preset}"));
        }
        if let Some(command_line) = &review.run {
            buffer
                .append_text(DIM, "  runs")
                .end_line()
                .append_indented(BOLD, command_line, 4);
        }
        if let Some(message) = &review.message {
            let label = match message.kind {
                MessageKind::Deny => "  denies",
                MessageKind::Ask => "  asks",
                MessageKind::Context => "  tells the model",
            };
            buffer
                .append_line(DIM, label)
                .append_indented(BOLD, &message.text, 4);
        }
        buffer.append_indented(DIM, &review.front_matter, 4);
        if let Some(error) = &review.error {
            buffer.append_paragraph(YELLOW, error, 2);
        }
        for pending in &review.unapproved {
            let text = "It does not run until you approve this command with `hookboard approve`:";
            super::approve::render_command_change(
                buffer.append_paragraph(YELLOW, text, 2),
                pending,
            );
        }
        for script_review in &review.scripts {
            let suffix = if script_review.runs_here {
                "  (runs on this machine)"
            } else {
                ""
            };
            buffer.append_heading(format!("{}{suffix}", script_review.script));
            if mark_shown(&script_review.script.path) {
                render_file_text(buffer, &script_review.text, &script_review.error);
            } else {
                buffer.append_line(DIM, "  as above");
            }
        }
        for file in review.files.iter().filter(|file| mark_shown(&file.path)) {
            render_file_text(
                buffer.append_heading(format_display_path(project, &file.path)),
                &file.text,
                &file.error,
            );
        }
        if let Some(policy) = review.policy.as_ref().filter(|policy| mark_shown(policy)) {
            buffer.append_heading(format!(
                "Rules from {}",
                format_display_path(project, policy)
            ));
            for rule in &review.rules {
                match rule.strip_prefix("- ") {
                    Some(item) => buffer
                        .append_text(PLAIN, "  - ")
                        .append_wrapped(PLAIN, item),
                    None => buffer.append_paragraph(PLAIN, rule, 2),
                };
            }
        }
    }
}

fn render_hook_event(buffer: &mut TextBuffer, hook: &Hook) {
    if hook.event == Event::Other && hook.native_event.is_none() {
        return;
    }
    let mut parts = vec![hook.event_name().to_owned(), hook.describe_fields()];
    if !hook.enabled {
        parts.push("disabled".to_owned());
    }
    parts.retain(|part| !part.is_empty());
    buffer
        .append_text(DIM, "  at    ")
        .append_wrapped(PLAIN, parts.join(" · "));
}

fn render_file_text(buffer: &mut TextBuffer, text: &Option<String>, error: &Option<String>) {
    buffer.append_indented(PLAIN, text.as_deref().unwrap_or_default(), 2);
    if let Some(error) = error {
        buffer.append_paragraph(YELLOW, error, 2);
    }
}
