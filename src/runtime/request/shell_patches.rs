//! Finds the patches that a shell command line passes to `apply_patch`. Such a call is also a file edit.

use std::path::{Path, PathBuf};

use super::arguments::ToolArguments;
use super::call::HookCall;
use crate::base::location;
use crate::base::paths::to_slash_path;
use crate::shell::apply_patch::{self, PATCH_START};
use crate::shell::path_context::PathContext;

pub(crate) struct ShellPatch {
    /// The directory in which the patch is applied: relative to the call's working directory, or else absolute.
    pub directory: PathBuf,
    pub text: String,
}

impl ShellPatch {
    /// Returns the patch's file paths, as the call's working directory resolves them.
    pub fn iter_paths(&self) -> impl Iterator<Item = String> {
        apply_patch::parse_paths(&self.text).map(|path| to_slash_path(&self.directory.join(path)))
    }
}

/// Returns the patches that `command_line`, the command of `call`, applies.
pub(crate) fn list_shell_patches(call: &HookCall<'_>, command_line: &str) -> Vec<ShellPatch> {
    let Some((prefix, _)) = command_line.split_once(PATCH_START) else {
        return Vec::new();
    };
    let home = location::get_home_directory().unwrap_or_default();
    let cwd = call.resolve_cwd();
    let context = PathContext::new(call.project_root, &home, &cwd.to_string_lossy(), false);
    let effects =
        crate::shell::analyze_command_line(command_line, context.cwd.clone(), &context, &[]);
    let Some(effects) = effects.ok().filter(|effects| effects.unparsed.is_empty()) else {
        // An agent that recognizes this form applies the patch without starting a shell.
        let patch = apply_patch::find_patch_directory(prefix).map(|directory| ShellPatch {
            directory: directory.into(),
            text: command_line[prefix.len()..].to_owned(),
        });
        return Vec::from_iter(patch);
    };
    let to_relative = |directory: &Path| {
        directory
            .strip_prefix(&context.cwd)
            .unwrap_or(directory)
            .to_owned()
    };
    let commands = effects.commands.iter();
    commands
        .filter(|command| command.is_program("apply_patch applypatch"))
        .map(|command| ShellPatch {
            directory: to_relative(&command.cwd),
            text: format!("{}\n{}", command.args.join("\n"), command.stdin),
        })
        .collect()
}

impl HookCall<'_> {
    /// Adds the kinds of a patch tool to a shell call that applies a patch. `subject` must be computed.
    pub(super) fn with_patch_kinds(mut self) -> Self {
        let mentions_patch = || {
            let input = self.get_field("toolInput");
            input.is_some_and(|input| input.get().contains(PATCH_START))
        };
        if self.subject.primary_kind() == Some("shell")
            && mentions_patch()
            && !ToolArguments::from_call(&self).paths.is_empty()
        {
            self.subject
                .kinds
                .extend(["edit", "write"].map(str::to_owned));
        }
        self
    }
}
