//! Checks that an agent finds the program that its entries call.
//!
//! An agent has the `PATH` of the terminal or editor that starts it, which doctor cannot read. These checks
//! therefore report the directories of the current `PATH` that other environments usually lack.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::finding::{Finding, FindingKind, Severity};
use super::{EntryFile, generated_files, probe};
use crate::agents::{AgentSpec, FileRole};
use crate::base::Error;
use crate::base::location;
use crate::base::paths::to_slash_path;
use crate::inspect::display_path::format_display_path;
use crate::protocol::Scope;
use crate::protocol::lock::LOCK_FORMAT_VERSION;
use crate::sources::Project;

pub(super) const PROGRAM_NAME: &str = "hookboard";

/// Substrings of the directories that a tool adds to `PATH` only for one command or shell, and a description
/// of each.
const TRANSIENT_DIRECTORIES: [(&str, &str); 9] = [
    ("/archive-v0/", "uvx's cache"),
    ("/_npx/", "npx's cache"),
    ("/node_modules/.bin/", "a project's node_modules"),
    ("/shims/", "a version manager's shim directory"),
    ("/.pyenv/versions/", VERSION_DIRECTORY),
    ("/.nvm/versions/", VERSION_DIRECTORY),
    ("/fnm_multishells/", VERSION_DIRECTORY),
    ("/mise/installs/", VERSION_DIRECTORY),
    ("/.asdf/installs/", VERSION_DIRECTORY),
];
const VERSION_DIRECTORY: &str = "a version manager's directory";

/// A hookboard executable in a directory of `PATH`.
struct Installation {
    program: PathBuf,
    /// Describes the directory if an agent that is started elsewhere may not have it on its `PATH`.
    transient_description: Option<&'static str>,
}

/// Returns the executables in the directories of `search_path`, in search order.
fn find_installations(search_path: &OsStr) -> Vec<Installation> {
    let find_in_directory = |directory: PathBuf| {
        let program = which::which(Path::new(".").join(&directory).join(PROGRAM_NAME)).ok()?;
        Some(Installation {
            program,
            transient_description: describe_transient_directory(&directory),
        })
    };
    env::split_paths(search_path)
        .filter_map(find_in_directory)
        .collect()
}

fn describe_transient_directory(directory: &Path) -> Option<&'static str> {
    if directory.is_relative() {
        return Some("a relative PATH entry");
    }
    // Scoop adds its shims to the user's permanent `PATH`.
    let text = (to_slash_path(directory) + "/").replace("/scoop/shims/", "/");
    let mut patterns = TRANSIENT_DIRECTORIES.into_iter();
    if let Some((_, description)) = patterns.find(|(pattern, _)| text.contains(pattern)) {
        return Some(description);
    }
    let marker_files = [
        (directory.with_file_name("pyvenv.cfg"), "a virtualenv"),
        (
            directory.with_file_name("conda-meta"),
            "a conda environment",
        ),
        (directory.join(".cargo-lock"), "a cargo target directory"),
    ];
    let mut markers = marker_files.into_iter();
    markers.find_map(|(path, description)| path.exists().then_some(description))
}

/// Returns the spec of each configuration file whose entries call the installed program.
fn list_direct_entry_files(
    project: &Project,
    entry_files: &[EntryFile],
) -> Vec<&'static AgentSpec> {
    // No agent starts the entries of the demo, which has a home directory of its own.
    if location::is_home_directory_replaced() {
        return Vec::new();
    }
    let has_fallback = project.get_entry_options(project.scope).uses_launcher;
    let mut entry_files = entry_files.to_vec();
    entry_files.retain(|(file_spec, has_managed_hooks)| {
        // The local hooks of an agent without a personal file start from the project's launcher.
        *has_managed_hooks
            && (!has_fallback
                || file_spec.scope() == Scope::Local
                    && generated_files::has_entries(&project.snapshot, file_spec))
    });
    entry_files
        .into_iter()
        .map(|(file_spec, _)| file_spec)
        .collect()
}

fn format_install_hint(project: &Project) -> String {
    match project.get_entry_options(project.scope).install {
        Some(command) => format!("install it with `{command}`"),
        None => "install it in a directory that is always on PATH, such as ~/.local/bin".to_owned(),
    }
}

fn format_program_path(project: &Project, program: &Path) -> String {
    format_display_path(project, &to_slash_path(program))
}

/// Reports a program that an agent would not find. If `probes_version` is set, also starts the programs on `PATH`
/// and reports one that cannot read the lock.
pub(super) fn check_program(
    project: &Project,
    entry_files: &[EntryFile],
    probes_version: bool,
) -> Vec<Finding> {
    let (mut findings, mut inherits_path) = (Vec::new(), false);
    let direct_entry_files = list_direct_entry_files(project, entry_files);
    for &file_spec in &direct_entry_files {
        match find_path_setting(project, file_spec) {
            Some((search_path, error)) if find_installations(search_path.as_ref()).is_empty() => {
                let finding =
                    Finding::from_error(Severity::Error, FindingKind::ReplacedPath, &error);
                findings.push(finding.with_agent(file_spec));
            }
            Some(_) => {}
            None => inherits_path = true,
        }
    }
    if direct_entry_files.is_empty() {
        return findings;
    }
    let installations = find_installations(&env::var_os("PATH").unwrap_or_default());
    if inherits_path {
        findings.extend(check_inherited_path(project, &installations));
    }
    if probes_version {
        findings.extend(check_program_version(project, &installations));
    }
    findings
}

fn check_inherited_path(project: &Project, installations: &[Installation]) -> Option<Finding> {
    let Some(first) = installations.first() else {
        let cause = "hookboard is not on PATH, so the agents' entries cannot start it";
        return Some(Finding::new(
            Severity::Error,
            FindingKind::MissingProgram,
            cause,
            format_install_hint(project),
        ));
    };
    let description = first.transient_description?;
    if installations.iter().any(Installation::is_permanent) {
        return None;
    }
    let cause = format!(
        "hookboard is on PATH only through {description} ({}), so an agent that is started from another \
         shell or an editor may not find it",
        format_program_path(project, &first.program)
    );
    Some(Finding::new(
        Severity::Warning,
        FindingKind::TransientProgram,
        cause,
        format_install_hint(project),
    ))
}

/// Returns the `PATH` that the settings of the agent give its hooks, and the error to report if it lacks the
/// program. The files are read in order of precedence.
fn find_path_setting(project: &Project, file_spec: &AgentSpec) -> Option<(String, Error)> {
    let mut roles = [FileRole::Personal, FileRole::Project, FileRole::User]
        .into_iter()
        .filter(|role| {
            file_spec.has_settings_env
                && (file_spec.scope() != Scope::Global || *role == FileRole::User)
        });
    roles.find_map(|role| {
        let settings_spec = file_spec.with_config_file(role)?;
        let document = project.snapshot.parse_document(settings_spec.config_file, settings_spec.file_format()?).ok()?;
        let setting = document.root.get_path(&["env", "PATH"])?;
        let cause = format!("`env.PATH` replaces PATH for the hooks of {}, and none of its directories contains hookboard", file_spec.name);
        let fix = "add hookboard's directory as an absolute path, or remove the setting; variables such as $PATH are not expanded there";
        let error = document.locate_error(Error::new(cause).with_hint(fix), setting.start_offset());
        Some((setting.as_str()?.to_owned(), error))
    })
}

/// Reports a program that cannot read the lock. Runs the first program on `PATH` and the first permanent
/// one, unless they are the current executable.
fn check_program_version(project: &Project, installations: &[Installation]) -> Option<Finding> {
    let permanent_index = installations.iter().position(Installation::is_permanent);
    let current_program = env::current_exe().and_then(dunce::canonicalize).ok();
    let arguments = ["hook", "--reads-format", &LOCK_FORMAT_VERSION.to_string()];
    let is_outdated = |program: &&PathBuf| {
        // Doctor never executes a program from the project directory.
        dunce::canonicalize(program).is_ok_and(|path| {
            (project.scope == Scope::Global || !path.starts_with(project.snapshot.root_path()))
                && Some(path) != current_program
        }) && probe::run_probe(program, &arguments) != Some(0)
    };
    let indices = [0]
        .into_iter()
        .chain(permanent_index.filter(|index| *index > 0));
    let mut programs = indices.filter_map(|index| Some(&installations.get(index)?.program));
    let cause = format!(
        "{} is on PATH but cannot read a lock of format {LOCK_FORMAT_VERSION}, so an agent that starts it runs no hooks",
        format_program_path(project, programs.find(is_outdated)?)
    );
    let fix = "upgrade that program, or remove it";
    Some(Finding::new(
        Severity::Error,
        FindingKind::OutdatedProgram,
        cause,
        fix,
    ))
}

impl Installation {
    fn is_permanent(&self) -> bool {
        self.transient_description.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn describe_transient_directory_recognizes_tools() {
        for (directory, marker_file, expected) in [
            (".local/bin", "", None),
            ("scoop/shims", "", None),
            (".venv/bin", ".venv/pyvenv.cfg", Some("a virtualenv")),
            (
                "envs/a/bin",
                "envs/a/conda-meta",
                Some("a conda environment"),
            ),
            (
                "out/release",
                "out/release/.cargo-lock",
                Some("a cargo target directory"),
            ),
            (
                "uv/archive-v0/a/bin",
                "uv/archive-v0/a/pyvenv.cfg",
                Some("uvx's cache"),
            ),
            (".npm/_npx/a/node_modules/.bin", "", Some("npx's cache")),
            (
                ".pyenv/shims",
                "",
                Some("a version manager's shim directory"),
            ),
            (
                ".nvm/versions/node/v26.0.0/bin",
                "",
                Some(VERSION_DIRECTORY),
            ),
        ] {
            let home = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(home.path().join(marker_file)).unwrap();
            assert_eq!(
                describe_transient_directory(&home.path().join(directory)),
                expected,
                "{directory}"
            );
        }
        assert_eq!(
            describe_transient_directory(Path::new("bin")),
            Some("a relative PATH entry")
        );
    }
}
