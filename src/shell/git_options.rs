//! Normalizes the arguments of git, so that a pattern needs to name only one spelling.

use super::command::ShellCommand;
use super::wildcard::is_in_word_list;

/// Subcommands, each with the long options of interest. Git accepts a prefix of a long option.
const LONG_OPTIONS: [(&str, &str); 6] = [
    (
        "push",
        "--force --mirror --delete --prune --no-verify --dry-run",
    ),
    ("reset", "--hard"),
    ("clean rm worktree submodule", "--force --dry-run"),
    ("checkout switch", "--force --discard-changes"),
    ("branch tag", "--force --delete"),
    ("commit merge rebase pull", "--no-verify"),
];

impl ShellCommand {
    /// Removes git's global options so that the subcommand is the first argument, and applies `-C` to `cwd`.
    pub(super) fn strip_git_global_options(&mut self) {
        let (mut start, mut skips_hooks) = (0, false);
        while let [option, value, ..] = &self.args[start..]
            && option.starts_with('-')
            && option != "--help"
        {
            if option == "-C" {
                self.cwd.push(value);
            }
            self.has_custom_git_directory |=
                option.starts_with("--git-dir") || option.starts_with("--work-tree");
            skips_hooks |= option == "-c" && value.to_lowercase().starts_with("core.hookspath=");
            start += 1 + usize::from(is_in_word_list(option, "-C -c --git-dir --work-tree"));
        }
        self.args.drain(..start);
        let lacks_subcommand = self.args.get(1).is_none_or(|arg| arg.starts_with('-'));
        if self.first_argument() == "stash" && lacks_subcommand {
            self.args.insert(1, "push".to_owned());
        }
        // `-c core.hooksPath=...` has the effect of `--no-verify`, so the same rule applies.
        if skips_hooks && !self.args.is_empty() {
            self.args.insert(1, "--no-verify".to_owned());
        }
    }

    /// Replaces each abbreviation of one of `LONG_OPTIONS` with the full option.
    pub(super) fn expand_git_abbreviations(&mut self) {
        let mut rows = LONG_OPTIONS.iter();
        let Some((_, options)) = rows.find(|(names, _)| self.is_git_subcommand(names)) else {
            return;
        };
        let arguments = self.args.iter_mut().take_while(|arg| *arg != "--");
        for arg in arguments.filter(|arg| arg.starts_with("--") && arg.len() >= "--ha".len()) {
            if let Some(option) = options.split(' ').find(|option| option.starts_with(&**arg)) {
                option.clone_into(arg);
            }
        }
    }
}
