//! Chooses the variant of a hook's script that can run on this machine, and builds its command.

use std::cell::OnceCell;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::files;
use crate::base::location::ProjectLocation;
use crate::base::paths::is_absolute_on_any_platform;
use crate::protocol::package_paths::LOCAL_EXTENSIONS;
use crate::protocol::{Script, ScriptVariant};

/// The reason that a script cannot run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScriptError {
    Missing(String),
    OutsideProject(String),
    Unreadable(String),
    /// Holds the script's path and the name of the missing interpreter.
    NoInterpreter(String, &'static str),
}

impl fmt::Display for ScriptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(path) => write!(f, "its script {path} is missing"),
            Self::Unreadable(path) => write!(f, "its script {path} cannot be read"),
            Self::OutsideProject(path) => write!(f, "its script {path} is outside the project"),
            Self::NoInterpreter(path, program) => {
                write!(
                    f,
                    "its script {path} needs {program}, which is not installed"
                )
            }
        }
    }
}

/// A script that can run on this machine.
pub struct ResolvedScript<'s> {
    pub script: &'s Script,
    /// Whether it is a shell script with CRLF line endings.
    pub has_crlf: bool,
    command: Command,
}

/// Resolves the scripts of one project, and caches the interpreter paths.
pub struct ScriptResolver<'p> {
    /// The project root, with symlinks resolved.
    root: &'p Path,
    preferred_variant: Option<ScriptVariant>,
    interpreters: [OnceCell<Option<PathBuf>>; 3],
}

impl<'p> ScriptResolver<'p> {
    pub fn new(root: &'p Path, preferred_variant: Option<ScriptVariant>) -> Self {
        Self {
            root,
            preferred_variant,
            interpreters: Default::default(),
        }
    }

    /// Returns `scripts` with the project's preferred variant first, then the platform's, then the others.
    pub fn sort_by_preference<'s>(&self, scripts: &'s [Script]) -> Vec<&'s Script> {
        let mut ordered: Vec<&Script> = scripts.iter().collect();
        ordered.sort_by_key(|script| {
            (
                Some(script.variant) != self.preferred_variant,
                script.variant != ScriptVariant::PLATFORM,
            )
        });
        ordered
    }

    /// Returns the most preferred script that can run, or the error of the most preferred one if none can.
    pub fn choose_script<'s>(
        &self,
        scripts: &'s [Script],
    ) -> Result<ResolvedScript<'s>, ScriptError> {
        let mut first_error = None;
        for script in self.sort_by_preference(scripts) {
            match self.resolve_script(script) {
                Ok(resolved) => return Ok(resolved),
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| ScriptError::Missing("entry".to_owned())))
    }

    /// Returns the command of the script that [`Self::choose_script`] selects. Rejects a shell script with
    /// CRLF line endings, because the exit code of the resulting syntax error would look like a deny.
    pub fn build_command(&self, scripts: &[Script]) -> Result<Command, String> {
        let ResolvedScript {
            script,
            has_crlf,
            command,
        } = self
            .choose_script(scripts)
            .map_err(|error| error.to_string())?;
        if has_crlf {
            return Err(format!(
                "its script {} has CRLF line endings and needs LF",
                script.path
            ));
        }
        Ok(command)
    }

    /// Returns whether `path` is inside a local extension of the project.
    fn is_in_local_extension(&self, path: &Path) -> bool {
        let location = ProjectLocation::new(self.root);
        [location.shared_directory, location.worktree_directory]
            .iter()
            .any(|directory| path.starts_with(directory.join(LOCAL_EXTENSIONS)))
    }

    /// Returns the canonical path of `script`. Fails unless it is a file inside the project or one of its
    /// local extensions.
    pub fn locate_script(&self, script: &Script) -> Result<PathBuf, ScriptError> {
        let is_absolute = is_absolute_on_any_platform(&script.path);
        if is_absolute && !self.is_in_local_extension(Path::new(&script.path)) {
            return Err(ScriptError::OutsideProject(script.path.clone()));
        }
        let is_contained = |path: &Path| {
            path.starts_with(self.root) || is_absolute && self.is_in_local_extension(path)
        };
        match dunce::canonicalize(self.root.join(&script.path)) {
            Ok(canonical_path) if !is_contained(&canonical_path) => {
                Err(ScriptError::OutsideProject(script.path.clone()))
            }
            Ok(canonical_path) if canonical_path.is_file() => Ok(canonical_path),
            _ => Err(ScriptError::Missing(script.path.clone())),
        }
    }

    fn resolve_script<'s>(&self, script: &'s Script) -> Result<ResolvedScript<'s>, ScriptError> {
        let canonical_path = self.locate_script(script)?;
        // An interpreter that cannot open its script exits with 2, which would look like a deny.
        let file = File::open(&canonical_path)
            .map_err(|_| ScriptError::Unreadable(script.path.clone()))?;
        let header = if script.variant == ScriptVariant::Sh && cfg!(unix) {
            ScriptHeader::from_file(file)
        } else {
            None
        };
        let mut command = match header
            .as_ref()
            .and_then(ScriptHeader::parse_shebang)
            .as_deref()
        {
            Some([]) => Command::new(&canonical_path),
            Some([program, args @ ..]) => {
                let mut command = Command::new(program);
                command.args(args).arg(&canonical_path);
                command
            }
            None => {
                let mut command = self.build_interpreter_command(script)?;
                command.arg(&canonical_path);
                command
            }
        };
        command.args(&script.args).current_dir(self.root);
        let has_crlf =
            header.is_some_and(|header| !header.is_binary && header.first_line.ends_with('\r'));
        Ok(ResolvedScript {
            script,
            has_crlf,
            command,
        })
    }

    fn build_interpreter_command(&self, script: &Script) -> Result<Command, ScriptError> {
        let (display_name, programs, args): (_, &[&str], &[&str]) = match script.variant {
            ScriptVariant::Sh => ("a POSIX shell", &["bash", "sh"], &[]),
            ScriptVariant::Ps => (
                "PowerShell",
                &["pwsh", "powershell"],
                &[
                    "-NoProfile",
                    "-NonInteractive",
                    "-ExecutionPolicy",
                    "Bypass",
                    "-File",
                ],
            ),
            // On Windows, `python3` is often a stub that only opens the Store.
            ScriptVariant::Py if cfg!(windows) => (
                "Python 3",
                &[".venv/Scripts/python.exe", "py", "python", "python3"],
                &["-X", "utf8"],
            ),
            ScriptVariant::Py => (
                "Python 3",
                &[".venv/bin/python", "python3", "python"],
                &["-X", "utf8"],
            ),
        };
        let find_program = || {
            programs.iter().find_map(|program| {
                which::which_in(program, std::env::var_os("PATH"), self.root).ok()
            })
        };
        let program = self.interpreters[script.variant as usize].get_or_init(find_program);
        let mut command = Command::new(
            program
                .as_ref()
                .ok_or_else(|| ScriptError::NoInterpreter(script.path.clone(), display_name))?,
        );
        command.args(args);
        Ok(command)
    }
}

/// The first line and the mode of a script, which determine how to start it.
struct ScriptHeader {
    first_line: String,
    is_binary: bool,
    is_executable: bool,
}

impl ScriptHeader {
    fn from_file(mut file: File) -> Option<Self> {
        let mut bytes = [0; 256];
        let length = file.read(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        Some(Self {
            first_line: text.split('\n').next()?.to_owned(),
            is_binary: text.contains('\0'),
            is_executable: files::get_mode(&file.metadata().ok()?) & 0o100 != 0,
        })
    }

    /// Returns the interpreter and its arguments from the `#!` line, so that a hook still runs if a checkout
    /// lost the executable bit. Returns an empty vector if the file can be executed directly, and otherwise
    /// `None` if it has no `#!` line.
    fn parse_shebang(&self) -> Option<Vec<&str>> {
        let shebang = self.first_line.strip_prefix("#!");
        if self.is_executable && (shebang.is_some() || self.is_binary) {
            return Some(Vec::new());
        }
        Some(shebang?.split_whitespace().collect()).filter(|words: &Vec<&str>| !words.is_empty())
    }
}
