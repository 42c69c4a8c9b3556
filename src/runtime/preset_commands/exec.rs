//! `hookboard exec`: runs a tool from the project's own installation, once for each package that has a file.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::installation::{Checkout, find_program, list_variable_paths};
use super::tools::{NO_DOWNLOAD_VARIABLES, ToolProperties, get_tool_properties};
use super::{EXIT_HOOK_FAILURE, Marker, get_project_root};
use crate::base::paths::{normalize_path, to_slash_path};
use crate::base::{Error, Result, location};
use crate::runtime::execution::run_command::format_file_argument;

/// Precedes files that become the tool's last arguments.
pub const FILES_SEPARATOR: &str = "--files";
/// Precedes files that only select the packages in which the tool runs.
const SELECTION_SEPARATOR: &str = "--for";

/// Returns whether `command_line` uses its files only to select packages, so that deleted files count too.
pub fn accepts_deleted_files(command_line: &str) -> bool {
    let selection_count = command_line.matches(r#" --for "$@""#).count();
    command_line.contains("hookboard exec ")
        && selection_count == command_line.matches("$@").count()
}

struct ToolRequest<'r> {
    tool: &'r str,
    arguments: &'r [OsString],
    properties: ToolProperties,
    passes_files: bool,
    is_global: bool,
    checkout: Checkout,
    working_directory: PathBuf,
}

/// Where and how the tool runs for some of the files.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ToolLocation {
    directory: PathBuf,
    program: PathBuf,
    search_path: Vec<PathBuf>,
}

/// Runs `tool` with `arguments`, which may end with a separator and files, and returns the hook's exit code.
/// If `is_global` is set, no program of the repository runs. `report` receives each line for standard error.
pub fn run_tool(
    tool: &str,
    arguments: &[OsString],
    is_global: bool,
    report: impl Fn(String),
) -> Result<u8> {
    // The runner passes a file whose name is a separator as `./--files`.
    let is_separator = |argument| argument == FILES_SEPARATOR || argument == SELECTION_SEPARATOR;
    let (arguments, separator, files) = match arguments.iter().rposition(is_separator) {
        Some(index) => (
            &arguments[..index],
            arguments.get(index),
            &arguments[index + 1..],
        ),
        None => (arguments, None, &[][..]),
    };
    let request = ToolRequest {
        tool,
        arguments,
        properties: get_tool_properties(tool, arguments.first()),
        passes_files: separator.is_some_and(|separator| separator == FILES_SEPARATOR),
        is_global,
        checkout: Checkout::from_project_root(&get_project_root()?),
        working_directory: dunce::canonicalize(".").map_err(Error::new)?,
    };
    let (groups, mut errors) = request.group_files(files);
    let mut tool_exit_code = None;
    for (location, files) in groups {
        match request.run_at(&location, &files) {
            Ok(0) => {}
            Ok(code) => {
                tool_exit_code = Some(code);
                let package = location.directory.strip_prefix(&request.working_directory);
                if let Some(package) = package.ok().filter(|path| *path != Path::new("")) {
                    report(format!("{tool} ran in {}.", to_slash_path(package)));
                }
            }
            Err(error) => errors.push(error.cause),
        }
    }
    errors.sort();
    errors.dedup();
    let failure_code = (!errors.is_empty()).then_some(EXIT_HOOK_FAILURE);
    errors.into_iter().for_each(report);
    // A finding in one package reaches the model even if another package lacks the tool.
    Ok(tool_exit_code.or(failure_code).unwrap_or(0))
}

impl ToolRequest<'_> {
    /// Returns the absolute paths of `files` by location, and the errors for files that have none.
    fn group_files(
        &self,
        files: &[OsString],
    ) -> (BTreeMap<ToolLocation, Vec<PathBuf>>, Vec<String>) {
        let mut files_by_directory: HashMap<PathBuf, Vec<PathBuf>> = HashMap::new();
        for file in files {
            let path = normalize_path(&self.working_directory.join(file));
            // Without files, a formatter would format everything.
            if self.passes_files && !path.exists() {
                continue;
            }
            let parent = path
                .parent()
                .filter(|path| path.starts_with(&self.checkout.root));
            let directory = parent.unwrap_or(&self.working_directory).to_owned();
            files_by_directory.entry(directory).or_default().push(path);
        }
        if files.is_empty() && !self.passes_files {
            files_by_directory.insert(self.working_directory.clone(), Vec::new());
        }
        let (mut groups, mut errors) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (directory, files) in files_by_directory {
            match self.locate_tool(&directory) {
                Ok(location) => groups.entry(location).or_default().extend(files),
                Err(error) => errors.push(error.cause),
            }
        }
        groups.values_mut().for_each(|files| files.sort());
        (groups, errors)
    }

    /// Returns the location for a file in `file_directory`.
    fn locate_tool(&self, file_directory: &Path) -> Result<ToolLocation> {
        let (tool, checkout) = (self.tool, &self.checkout);
        let list_search_path = |directory| match self.is_global {
            true => checkout.list_external_directories(),
            false => [
                checkout.list_program_directories(directory),
                list_variable_paths("PATH"),
            ]
            .concat(),
        };
        let search_path = list_search_path(file_directory);
        let require_program = |name: &str| {
            let locations = if self.is_global {
                "on PATH"
            } else {
                "in .venv, in node_modules or on PATH"
            };
            find_program(name, &search_path)
                .ok_or_else(|| Error::new(format!("`{name}` is not installed {locations}")))
        };
        let program = require_program(tool)?;
        self.properties
            .required_program
            .map(require_program)
            .transpose()?;
        let directory = self.choose_directory(file_directory, &program)?;
        Ok(ToolLocation {
            search_path: list_search_path(&directory),
            directory,
            program,
        })
    }

    fn choose_directory(&self, file_directory: &Path, program: &Path) -> Result<PathBuf> {
        if self.is_global {
            // A version manager's shim would take the program's path from a file such as `.tool-versions`.
            return location::get_home_directory()
                .ok_or_else(|| Error::new("the home directory is unknown"));
        }
        let ToolProperties {
            markers,
            requires_marker,
            ..
        } = self.properties;
        let has_marker = |directory: &&Path| {
            markers
                .iter()
                .any(|marker| Marker::parse(marker).exists_in(directory))
        };
        if let Some(directory) = self
            .checkout
            .iter_ancestors(file_directory)
            .find(has_marker)
        {
            return Ok(directory.to_owned());
        }
        if requires_marker {
            return Err(Error::new(format!(
                "cannot run `{}`: there is no {} in or above {}",
                self.tool,
                markers[0].replacen(':', " with ", 1),
                file_directory.display()
            )));
        }
        let package = self.checkout.find_installing_package(program);
        Ok(package
            .filter(|package| package.starts_with(&self.working_directory) && package.is_dir())
            .unwrap_or_else(|| self.working_directory.clone()))
    }

    /// Returns the tool's exit code, or an error if it could not check anything.
    fn run_at(&self, location: &ToolLocation, files: &[PathBuf]) -> Result<u8> {
        let (properties, directory) = (&self.properties, &location.directory);
        let build_error =
            |cause: String| Error::new(format!("cannot run `{}`: {cause}", self.tool));
        let mut command = self.build_command(location);
        if let Some((marker, argument)) = properties.conditional_argument
            && Marker::parse(marker).exists_in(directory)
            && self.arguments.len() == 1
        {
            command.arg(argument);
        }
        command.args(self.arguments);
        if self.passes_files {
            command.args(
                files
                    .iter()
                    .map(|file| format_file_argument(file, directory)),
            );
        }
        let status = command
            .status()
            .map_err(|error| build_error(error.to_string()))?;
        if status.success()
            || status.code().is_some() && status.code() == properties.empty_exit_code
        {
            return Ok(0);
        }
        let Some(code) = status.code().filter(|code| !matches!(code, 126 | 127)) else {
            return Err(build_error(status.to_string()));
        };
        if !properties.probe_arguments.is_empty()
            && let Ok(probe) = self
                .build_command(location)
                .args(properties.probe_arguments)
                .output()
            && !probe.status.success()
        {
            let stderr = String::from_utf8_lossy(&probe.stderr);
            return Err(build_error(
                stderr.trim().lines().next().unwrap_or_default().to_owned(),
            ));
        }
        Ok(u8::try_from(code).unwrap_or(1))
    }

    fn build_command(&self, location: &ToolLocation) -> Command {
        let mut command = Command::new(&location.program);
        command
            .current_dir(&location.directory)
            .env("PWD", &location.directory)
            .stdin(Stdio::null())
            .envs(NO_DOWNLOAD_VARIABLES)
            .envs(self.properties.variables.iter().copied());
        // A directory whose name contains the separator cannot be on `PATH`.
        let directories = location.search_path.iter();
        let directories = directories.filter(|directory| env::join_paths([directory]).is_ok());
        command.envs(env::join_paths(directories).map(|path| ("PATH", path)));
        let mut sources = self
            .checkout
            .list_python_source_directories(&location.program);
        if !sources.is_empty() {
            sources.extend(list_variable_paths("PYTHONPATH"));
            command.envs(env::join_paths(sources).map(|path| ("PYTHONPATH", path)));
        }
        command
    }
}
