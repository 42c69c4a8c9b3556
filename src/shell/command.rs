//! A program invocation in a command line, and accessors for its options and operands.
//!
//! A parameter that takes several names, such as `options`, is a single space-separated string.

use std::path::PathBuf;
use std::rc::Rc;

use super::wildcard::{is_in_word_list, matches_wildcard};

/// Commands whose options are parsed exactly, each with its options that take a value. For other commands,
/// every argument that starts with a dash may be an option, even after `--`: `npm run lint -- --fix`
/// forwards it.
const VALUE_OPTIONS_BY_COMMAND: [(&str, &str); 11] = [
    ("branch", "-u --sort"),
    ("checkout", "-b -B"),
    ("clean", "-e --exclude"),
    ("commit", "-m -F -C -c -t --message --file"),
    ("grep", "-e -f --regexp"),
    ("log", "-S -G --grep"),
    ("push", "-o --push-option"),
    ("restore", "-s --source"),
    ("stash", "-m --message"),
    ("switch", "-c -C"),
    ("tag", "-m -F -u --sort"),
];
/// These options of `git commit` take a value only in the same word, as in `-uno`.
const COMMIT_ATTACHED_VALUE_OPTIONS: &str = "-u -S";
const PREVIEW_OPTIONS: &str = "--help --dry-run --dryrun --dry_run -dry-run --dry-run=client --dry-run=server \
    --dry-run=true --what-if --whatif --preview-only --pretend --generate-cli-skeleton -help";
/// The GNU programs that Homebrew and the BSDs install with a `g` before their names.
const GNU_PROGRAMS: &str = "awk cat chgrp chmod chown cp dd env find grep head install ln mkdir mv nice nohup patch rm rmdir \
    sed shred sort stdbuf tail tar tee time timeout touch truncate unlink xargs";
/// Programs for which a trailing `-h` is not a request for help.
const PROGRAMS_WITHOUT_SHORT_HELP: &str = "chown chgrp chmod ln rsync shutdown sort grep touch";

/// Where a command runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutionHost {
    Local,
    /// Another host, or a container that is in use.
    Remote,
    /// A container that is created for this command, so its files are disposable.
    EphemeralContainer,
}

#[derive(Clone)]
pub struct ShellCommand {
    /// The program name in lower case, without its directory.
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub host: ExecutionHost,
    /// `NAME=value` for each environment variable that the command line sets for this command.
    pub env: Rc<Vec<Rc<str>>>,
    /// The variables in the command's words whose values are unknown.
    pub unknown_variables: Vec<String>,
    pub stdin: Rc<str>,
    /// The file after `<`.
    pub input_file: Option<String>,
    /// Whether the output is neither captured nor discarded.
    pub is_output_visible: bool,
    /// Whether the output is redirected to a file.
    pub is_output_saved: bool,
    /// Whether the command runs only if a condition is met.
    pub is_conditional: bool,
    /// Whether `&&` or `||` follows the command, so that the next one depends on its exit status.
    pub is_status_checked: bool,
    /// Whether git's `--git-dir` or `--work-tree` selects a repository other than the one at `cwd`.
    pub has_custom_git_directory: bool,
    /// Whether the command is a help request or a dry run.
    pub is_preview: bool,
    /// The index of the command that has this one in its arguments, such as `sudo` or `find`.
    pub wrapper_index: Option<usize>,
    /// The index and length of each argument that may be an option. Known option values are excluded.
    option_spans: Vec<(usize, usize)>,
}

impl ShellCommand {
    pub fn new(mut words: Vec<String>, cwd: PathBuf) -> Self {
        let program = if words.is_empty() {
            String::new()
        } else {
            normalize_program_name(&words.remove(0))
        };
        let mut command = Self {
            program,
            args: words,
            cwd,
            host: ExecutionHost::Local,
            env: Rc::default(),
            unknown_variables: Vec::new(),
            stdin: Rc::default(),
            input_file: None,
            is_output_visible: true,
            wrapper_index: None,
            is_output_saved: false,
            is_conditional: false,
            is_status_checked: false,
            has_custom_git_directory: false,
            is_preview: false,
            option_spans: Vec::new(),
        };
        if command.is_program("git") {
            command.strip_git_global_options();
            command.expand_git_abbreviations();
        }
        command.option_spans = command.find_option_spans();
        command
    }

    /// Creates a command that this command starts, with the same streams, environment and host.
    pub(super) fn create_child(&self, words: Vec<String>, cwd: PathBuf) -> Self {
        Self {
            host: self.host,
            env: self.env.clone(),
            stdin: self.stdin.clone(),
            input_file: self.input_file.clone(),
            is_output_saved: self.is_output_saved,
            is_conditional: self.is_conditional,
            is_status_checked: self.is_status_checked,
            ..Self::new(words, cwd)
        }
    }

    pub(super) fn add_env(&mut self, assignments: &[String]) {
        for assignment in assignments {
            Rc::make_mut(&mut self.env).push(assignment.as_str().into());
        }
    }

    fn find_option_spans(&self) -> Vec<(usize, usize)> {
        let name = match self.program.as_str() {
            "git" => Some(self.first_argument()),
            "grep" | "egrep" | "fgrep" | "rg" => Some("grep"),
            "xargs" => Some(""),
            _ => None,
        };
        let value_options = VALUE_OPTIONS_BY_COMMAND
            .iter()
            .find(|(command_name, _)| Some(*command_name) == name);
        let value_options = value_options.map_or("", |(_, value_options)| value_options);
        let attached_value_options = match name {
            Some("commit") => COMMIT_ATTACHED_VALUE_OPTIONS,
            _ => "",
        };
        let mut spans = Vec::new();
        let mut args = self.args.iter().enumerate();
        while let Some((index, arg)) = args.next() {
            if arg == "--" && name.is_some() {
                break;
            }
            if !arg.starts_with('-') {
                continue;
            }
            let mut length = arg.len();
            if name.is_some() && !arg.starts_with("--") {
                // `-amnote` is `-am` and a value.
                let starts_value = |letter| {
                    has_short_option(value_options, letter)
                        || has_short_option(attached_value_options, letter)
                };
                length = arg.find(starts_value).map_or(length, |end| end + 1);
            }
            spans.push((index, length));
            if length == arg.len() && takes_value(arg, value_options) {
                args.next();
            }
        }
        spans
    }

    pub fn is_program(&self, programs: &str) -> bool {
        is_in_word_list(&self.program, programs)
    }

    /// Returns whether the command is git with one of `subcommands`.
    pub fn is_git_subcommand(&self, subcommands: &str) -> bool {
        self.program == "git" && is_in_word_list(self.first_argument(), subcommands)
    }

    pub fn first_argument(&self) -> &str {
        self.args.first().map_or("", String::as_str)
    }

    pub fn iter_options(&self) -> impl Iterator<Item = &str> {
        let spans = self.option_spans.iter();
        spans.map(|&(index, length)| &self.args[index][..length])
    }

    /// Returns whether the command has any of `options`. `-f` also matches `-rf`.
    pub fn has_option(&self, options: &str) -> bool {
        let mut options = options.split_ascii_whitespace();
        options.any(|option| self.iter_options().any(|arg| matches_option(arg, option)))
    }

    /// Returns whether any argument equals one of `words`.
    pub fn has_argument(&self, words: &str) -> bool {
        self.args.iter().any(|arg| is_in_word_list(arg, words))
    }

    /// Returns the values of `options`, as in `-o x`, `-so x` and `--output=x`.
    pub fn get_option_values(&self, options: &str) -> Vec<&str> {
        let mut values = Vec::new();
        for (index, arg) in self.args.iter().enumerate() {
            if let Some((name, value)) = arg.split_once('=')
                && is_in_word_list(name, options)
            {
                values.push(value);
            } else if let Some(next) = self.args.get(index + 1)
                && takes_value(arg, options)
            {
                values.push(next.as_str());
            }
        }
        values.retain(|value| !value.is_empty());
        values
    }

    /// Returns the arguments that are neither options nor values of `value_options`.
    pub fn get_operands(&self, value_options: &str) -> Vec<&str> {
        extract_operands(&self.args, value_options)
    }

    pub(super) fn is_preview_request(&self) -> bool {
        if self
            .iter_options()
            .any(|arg| is_in_word_list(arg, PREVIEW_OPTIONS) || is_what_if(arg))
        {
            return true;
        }
        let last_option = self.iter_options().last();
        let ends_with = |word| self.args.last().is_some_and(|arg| arg == word);
        (last_option == Some("-h")
            && ends_with("-h")
            && !self.is_program(PROGRAMS_WITHOUT_SHORT_HELP))
            || (self.is_program("aws") && ends_with("help"))
            || (self.first_argument() == "help" && !self.is_program("rm mv cp cat tee"))
            || ((self.is_git_subcommand("clean push rm mv prune add")
                || self.is_program("rsync make rclone"))
                && self.has_option("-n"))
    }
}

/// Returns whether `option` is PowerShell's `-WhatIf`, and is not set to false.
fn is_what_if(option: &str) -> bool {
    ["-whatif", "-whatif:$true"]
        .iter()
        .any(|spelling| option.eq_ignore_ascii_case(spelling))
}

pub fn extract_operands<'a>(args: &'a [String], value_options: &str) -> Vec<&'a str> {
    let mut operands = Vec::new();
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        if arg == "--" {
            operands.extend(&mut args);
        } else if takes_value(arg, value_options) {
            args.next();
        } else if !arg.is_empty() && !arg.starts_with('-') {
            operands.push(arg);
        }
    }
    operands
}

pub fn normalize_program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let mut name = name.to_lowercase();
    if name.ends_with(".exe") {
        name.truncate(name.len() - ".exe".len());
    }
    if name
        .strip_prefix('g')
        .is_some_and(|rest| is_in_word_list(rest, GNU_PROGRAMS))
    {
        name.remove(0);
    }
    name
}

/// Returns the letters of a group of short options such as `-rf`.
fn parse_short_options(arg: &str) -> Option<&str> {
    let letters = arg.strip_prefix('-')?;
    let is_cluster = !letters.is_empty() && letters.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_cluster.then_some(letters)
}

fn has_short_option(options: &str, letter: char) -> bool {
    let mut options = options.split_ascii_whitespace();
    letter != '-' && options.any(|option| option.len() == 2 && option.ends_with(letter))
}

pub fn matches_option(arg: &str, option: &str) -> bool {
    if let (Some(actual), Some(expected)) = (parse_short_options(arg), parse_short_options(option))
    {
        return expected.chars().all(|letter| actual.contains(letter));
    }
    let rest = arg.strip_prefix(option);
    rest.is_some_and(|rest| rest.starts_with('=')) || matches_wildcard(option, arg)
}

pub fn takes_value(arg: &str, value_options: &str) -> bool {
    let last_letter = parse_short_options(arg).and_then(|letters| letters.chars().next_back());
    is_in_word_list(arg, value_options)
        || last_letter.is_some_and(|letter| has_short_option(value_options, letter))
}
