//! The `add`, `update` and `remove` commands.

use std::path::Path;

use hookboard::base::{Error, ErrorKind, Result};
use hookboard::inspect::display_path::format_display_path;
use hookboard::model::Group;
use hookboard::packages::{self, Package, SourceSelection};
use hookboard::plan::Plan;
use hookboard::protocol::Scope;
use hookboard::sources::{Project, inline, presets};
use hookboard::staging::Change;

use crate::cli::args::{NewAgentArgs, ScopeFlags, WriteFlags};
use crate::cli::context::{CommandContext, CommandTarget};
use crate::cli::output::{TextBuffer, grid};
use crate::cli::write::WriteCommand;
use crate::cli::{EXIT_ERROR, EXIT_SUCCESS};

/// Add presets, a guard, an extension or a Claude Code plugin
///
/// Creates a project if none exists. No code from the package runs during installation.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard add ruff pytest
  hookboard add project-guard
  hookboard add project-guard --global
  hookboard add ./my-extension --apply
  hookboard add 'https://example.com/team/guard.git#v1.2.0'
  hookboard add https://example.com/team/plugins.git --plugin formatter
  hookboard add https://example.com/audit-1.0.zip")]
pub struct AddArgs {
    /// A preset, project-guard, pipeline-guard, a directory, a zip file or its URL, a git URL, or OWNER/REPO on GitHub
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// The branch, tag or commit to fetch from a git repository
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// The package's directory inside the source
    #[arg(long, value_name = "DIR")]
    subfolder: Option<String>,
    /// The plugin to install from a marketplace
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    #[command(flatten)]
    agent_args: NewAgentArgs,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl AddArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_new_project_target(self.scope_flags)?;
        let scope = target.scope.unwrap_or_default();
        let selection = SourceSelection {
            reference: self.reference,
            subdirectory: self.subfolder,
            plugin: self.plugin,
        };
        if selection != SourceSelection::default() && self.sources.len() > 1 {
            let error = Error::new("--ref, --subfolder and --plugin apply to a single source");
            return Err(error.with_hint("add the other sources with another command"));
        }
        let mut writer = WriteCommand::new(context, &target, self.write_flags);
        let (mut ids, mut additions, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for source in &self.sources {
            if Package::is_remote(source) {
                context.output.print_notice("Fetching…");
            }
            match open_source(source, &selection)? {
                AddedItem::Preset(name) if names.contains(&name) => {}
                AddedItem::Preset(name) => names.push(name),
                AddedItem::Package(package) => {
                    let (id, change) = prepare_package(&mut writer, source, *package)?;
                    ids.push(id);
                    additions.push(change);
                }
            }
        }
        if let Some(name) = names.first() {
            let scope_flag = target.format_scope_flag();
            writer.success_message +=
                &format!("`hookboard show {name}{scope_flag}` prints what a preset expands to.\n");
            ids.extend(names.clone());
            additions.push(Change::AddPresets { scope, names });
        }
        let render_header = |buffer: &mut TextBuffer, plan: &Plan| {
            for id in &ids {
                grid::render_unsupported_hooks(buffer, &plan.project, id);
            }
        };
        writer.render_header = Some(&render_header);
        writer.run_request(&|project| {
            let mut changes = target.build_agent_changes(project, &self.agent_args.agents)?;
            changes.extend(additions.clone());
            Ok(target.build_request(changes))
        })
    }
}

enum AddedItem {
    Preset(String),
    Package(Box<Package>),
}

/// Opens `source`. A package in a directory takes precedence over a preset that has the directory's name.
fn open_source(source: &str, selection: &SourceSelection) -> Result<AddedItem> {
    let package_error = match Package::open_with(source, selection) {
        Ok(package) => return Ok(AddedItem::Package(package.into())),
        Err(error) if *selection != SourceSelection::default() => return Err(error),
        Err(error) => error,
    };
    let is_name = inline::validate_hook_id(source).is_ok() && !Path::new(source).exists();
    match presets::find_preset(&source.to_lowercase()) {
        Ok(preset) => Ok(AddedItem::Preset(preset.name.clone())),
        Err(error) if is_name && error.kind == ErrorKind::Misspelled => Err(error),
        Err(_) if is_name => {
            let hint = package_error.hint.as_deref().unwrap_or("check the name");
            let hint = format!("`hookboard presets` lists the presets; {hint}");
            Err(package_error.with_hint(hint))
        }
        Err(_) => Err(package_error),
    }
}

/// Returns the id that `package` gets and the change that adds it, and adds its messages to `writer`.
fn prepare_package(
    writer: &mut WriteCommand<'_>,
    source: &str,
    package: Package,
) -> Result<(String, Change)> {
    let target = writer.target;
    let (project, scope) = (target.load_project(), target.scope.unwrap_or_default());
    writer.notices.extend(package.notices());
    writer
        .notices
        .extend(package.format_location_warning(&project, scope));
    writer
        .notices
        .extend(package.list_config_warnings(&project, scope));
    if let Some(change) = project.build_guard_change(scope, source) {
        writer.success_message += &format!(
            "To change its policy, edit `guard` in {}.\n",
            target.format_display_path(inline::get_hook_file_path(scope))
        );
        return Ok((inline::get_guard_id(scope).to_owned(), change));
    }
    writer.success_message += &describe_config_files(target, &package)?;
    Ok((
        package.id.clone(),
        Change::add_package_to_scope(scope, package),
    ))
}

/// Returns sentences that locate the configuration of `package` and any backup of it.
fn describe_config_files(target: &CommandTarget, package: &Package) -> Result<String> {
    let mut text = String::new();
    let (project, scope) = (target.load_project(), target.scope.unwrap_or_default());
    let directory = format_display_path(&project, &package.get_install_directory(&project, scope));
    for (name, _) in package.collect_config_files()? {
        text += &format!("Its settings are in {directory}/{name}.\n");
    }
    if let Some(backup_path) = package.find_config_backup(&project, scope) {
        let backup_path = format_display_path(&project, &backup_path);
        text += &format!("The configuration of the previous installation is in {backup_path}.\n");
    }
    Ok(text)
}

/// Update packages and presets, and show what changed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hookboard update\n  hookboard update project-guard --apply")]
pub struct UpdateArgs {
    /// An extension, a plugin or a hook that uses a preset [default: all whose origin is known]
    id: Option<String>,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl UpdateArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_project_target(self.scope_flags)?;
        let (project, id) = (target.load_project(), self.id.as_deref());
        let id = id.map(|id| project.resolve_guard_id(id, target.scope == Some(Scope::Local)));
        if let Some(id) = id {
            let group = project
                .find_group(project.expand_id_in_scope(id, target.scope == Some(Scope::Local)));
            if group.is_some_and(Group::is_inline_guard) {
                let notice = format!("{id} is built into hookboard, and is updated with it.");
                context.output.print_notice(notice);
                return Ok(EXIT_SUCCESS);
            }
            reject_project_scope_id(&target, &project, id, "omit --local")?;
        }
        let mut writer = WriteCommand::new(context, &target, self.write_flags);
        let mut changes = Change::update_presets(&project, id);
        if id
            .and_then(|id| project.find_hook(id))
            .is_some_and(|hook| hook.preset.is_some())
        {
            return writer.run_request(&|_| Ok(target.build_request(changes.clone())));
        }
        let mut updates = packages::fetch_updates(&project, id)
            .map_err(|error| target.add_global_scope_hint(id.unwrap_or_default(), error))?;
        if target.scope == Some(Scope::Local) {
            updates.packages.retain(|(scope, _)| *scope == Scope::Local);
            changes.clear();
        }
        changes.extend(Change::add_packages(updates.packages));
        if !updates.errors.is_empty() && !writer.flags.keep_going {
            context.output.report_failure(&updates.errors);
            context.output.print_notice(
                "Nothing was written. Use --keep-going to update the packages that were fetched.",
            );
            return Ok(EXIT_ERROR);
        }
        writer.notices = updates.notices;
        let exit_code = writer.run_request(&|_| Ok(target.build_request(changes.clone())))?;
        context.output.print_errors(&updates.errors);
        Ok(if updates.errors.is_empty() {
            exit_code
        } else {
            EXIT_ERROR
        })
    }
}

/// Remove a hook, a guard or a package, or stop sharing a file
///
/// A package's configuration, and any of its files that you changed, are kept in a backup.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hookboard remove tests
  hookboard remove project-guard --apply
  hookboard remove .claude/settings.json")]
pub struct RemoveArgs {
    /// An id that `hookboard status` shows
    id: String,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

impl RemoveArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let (target, id) = (
            context.resolve_repository_target(self.scope_flags)?,
            &self.id,
        );
        let result =
            WriteCommand::new(context, &target, self.write_flags).run_request(&|project| {
                let id = project.resolve_guard_id(id, target.scope == Some(Scope::Local));
                let hint = format!("mute it locally with `hookboard disable {id} --local`");
                reject_project_scope_id(&target, project, id, &hint)?;
                Ok(target.build_request(vec![Change::Remove { id: id.to_owned() }]))
            });
        result.map_err(|error| target.add_global_scope_hint(id, error))
    }
}

/// Returns an error with `hint` if `id` has project scope and `--local` was given, because `--local` must
/// not change tracked files.
fn reject_project_scope_id(
    target: &CommandTarget,
    project: &Project,
    id: &str,
    hint: &str,
) -> Result<()> {
    let group_scope = project.find_group(id).map(|group| group.scope);
    let scope = group_scope.or_else(|| Some(project.find_hook(id)?.scope));
    if target.scope == Some(Scope::Local) && scope == Some(Scope::Project) {
        return Err(Error::new(format!(
            "cannot change `{id}` with --local: it has project scope"
        ))
        .with_hint(hint));
    }
    Ok(())
}
