//! Finds a command's file, and parses the scripts in its front matter.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::base::paths::is_absolute_on_any_platform;
use crate::base::text::BOM;
use crate::base::{Error, ErrorKind, Result};
use crate::edit::{Document, Format};
use crate::model::{Group, Hook, HookSource};
use crate::protocol::BuiltinHook;
use crate::protocol::{Action, Event, Script, ScriptVariant};
use crate::sources::package_index::LOCAL_ID_SUFFIX;
use crate::store::{Snapshot, paths};

#[derive(Debug)]
pub struct CommandFile {
    pub path: String,
    /// `None` for a core Spec Kit command.
    pub extension: Option<Arc<str>>,
    /// The front matter, including its opening `---` line.
    pub front_matter: String,
    pub action: Result<Action>,
}

/// A command file's extension id and path.
type CommandLocation = (Option<Arc<str>>, String);

/// The extension that requested a command, and the file that the lookup returned.
type CachedLookup = (Option<String>, Option<Arc<CommandFile>>);

/// Resolves command names to files. Each lookup is performed on first use and cached.
pub struct CommandResolver {
    /// The id and the directory of each extension, with the enabled ones first.
    directories: Vec<(Arc<str>, String)>,
    declared: HashMap<String, Vec<CommandLocation>>,
    file_name_index: OnceLock<HashMap<String, CommandLocation>>,
    cache: Mutex<HashMap<String, Vec<CachedLookup>>>,
}

impl CommandResolver {
    /// `extensions` pairs each extension with the names and files of the commands that it provides.
    pub(crate) fn new(mut extensions: Vec<(&Group, &[(String, String)])>) -> Self {
        extensions.sort_by_key(|(extension, _)| !extension.enabled);
        let mut declared: HashMap<String, Vec<CommandLocation>> = HashMap::new();
        let mut directories = Vec::new();
        for (extension, commands) in extensions {
            let directory = paths::get_group_directory(extension);
            directories.push((extension.id.clone(), directory.to_owned()));
            for (name, file) in commands {
                let path = format!("{directory}/{file}");
                let locations = declared.entry(name.clone()).or_default();
                locations.push((Some(extension.id.clone()), path));
            }
        }
        Self {
            directories,
            declared,
            file_name_index: OnceLock::new(),
            cache: Mutex::default(),
        }
    }

    /// Returns the name and file of each command that a manifest lists under `provides`.
    pub fn iter_provided_commands(&self) -> impl Iterator<Item = (&str, &str)> {
        self.declared
            .iter()
            .map(|(name, locations)| (name.as_str(), locations[0].1.as_str()))
    }

    /// Builds the hook that runs the command `name` at `event`. If `declaring_extension` is `None`, the
    /// hook belongs to the extension that provides the command.
    pub fn build_hook(
        &self,
        snapshot: &Snapshot,
        event: Event,
        name: &str,
        declaring_extension: Option<&Arc<str>>,
    ) -> Hook {
        let file = self.find_command(snapshot, name, declaring_extension.map(Arc::as_ref));
        let action = match &file {
            Some(file) => file.action.clone(),
            None => Err(Error::new("no extension has a file for this command")
                .with_kind(ErrorKind::NoCommand)),
        };
        let owner = file.and_then(|file| file.extension.clone());
        let group = declaring_extension.cloned().or(owner.clone());
        Hook {
            script_owner: if owner == group { None } else { owner },
            group,
            ..Hook::new(HookSource::Extension, event, name, action)
        }
    }

    pub fn find_command(
        &self,
        snapshot: &Snapshot,
        name: &str,
        declaring_extension: Option<&str>,
    ) -> Option<Arc<CommandFile>> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let mut cached_lookups = cache.get(name).into_iter().flatten();
        if let Some((_, file)) =
            cached_lookups.find(|(requester, _)| requester.as_deref() == declaring_extension)
        {
            return file.clone();
        }
        let read = |(extension, path)| Arc::new(CommandFile::load(snapshot, extension, path));
        let file = self
            .locate_command(snapshot, name, declaring_extension)
            .map(read);
        cache
            .entry(name.to_owned())
            .or_default()
            .push((declaring_extension.map(str::to_owned), file.clone()));
        file
    }

    /// Searches in specify's order: declared commands, files named after the command, then core templates.
    /// Within each step, `declaring_extension` takes precedence.
    fn locate_command(
        &self,
        snapshot: &Snapshot,
        name: &str,
        declaring_extension: Option<&str>,
    ) -> Option<CommandLocation> {
        let has_suffix = declaring_extension.is_some_and(|id| id.ends_with(LOCAL_ID_SUFFIX));
        let name = if has_suffix {
            name.trim_suffix(LOCAL_ID_SUFFIX)
        } else {
            name
        };
        let declaring_directory = || {
            let mut directories = self.directories.iter();
            directories.find(|(id, _)| Some(&**id) == declaring_extension)
        };
        // The project's lock is committed, so it must not refer to a local extension.
        let is_visible = |(_, path): &CommandLocation| {
            !paths::is_in_local_package(path)
                || declaring_directory()
                    .is_none_or(|(_, directory)| is_absolute_on_any_platform(directory))
        };
        let declared = self
            .declared
            .get(name)
            .into_iter()
            .flatten()
            .filter(|location| is_visible(location) && snapshot.exists(&location.1));
        if let Some(location) = declared.min_by_key(|(id, _)| id.as_deref() != declaring_extension)
        {
            return Some(location.clone());
        }
        if name.contains(['/', '\\', '\0']) {
            return None;
        }
        let short_name = name.trim_prefix("speckit.");
        let if_exists =
            |location: CommandLocation| snapshot.exists(&location.1).then_some(location);
        let find_by_file_name = |stem: &str| {
            let in_declaring_extension = declaring_directory().and_then(|(id, directory)| {
                if_exists((Some(id.clone()), format!("{directory}/commands/{stem}.md")))
            });
            in_declaring_extension
                .or_else(|| self.get_file_name_index(snapshot).get(stem).cloned())
                .filter(is_visible)
        };
        let find_core_template =
            || if_exists((None, format!(".specify/templates/commands/{short_name}.md")));
        find_by_file_name(name)
            .or_else(|| find_by_file_name(short_name))
            .or_else(find_core_template)
    }

    fn get_file_name_index(&self, snapshot: &Snapshot) -> &HashMap<String, CommandLocation> {
        self.file_name_index.get_or_init(|| {
            let mut locations = HashMap::new();
            for (id, extension_directory) in &self.directories {
                let directory = format!("{extension_directory}/commands");
                for file in snapshot.list_directory(&directory) {
                    if let Some(stem) = file.strip_suffix(".md") {
                        locations
                            .entry(stem.to_owned())
                            .or_insert_with(|| (Some(id.clone()), format!("{directory}/{file}")));
                    }
                }
            }
            locations
        })
    }
}

impl CommandFile {
    fn load(snapshot: &Snapshot, extension: Option<Arc<str>>, path: String) -> Self {
        let base_directory = paths::find_package_directory(&path).unwrap_or(".specify");
        let front_matter_text = snapshot.read_file(&path).and_then(|content| match content {
            Some(content) => {
                extract_front_matter(&path, content.to_text(&path)?).map(str::to_owned)
            }
            None => Ok(String::new()),
        });
        let action = front_matter_text.clone().and_then(|front_matter_text| {
            parse_action(
                &Document::parse(&path, &front_matter_text, Format::Yaml)?,
                base_directory,
            )
        });
        Self {
            path,
            extension,
            front_matter: front_matter_text.unwrap_or_default(),
            action,
        }
    }
}

/// Returns `text` from its start up to the closing `---`, so that line numbers are preserved.
pub(crate) fn extract_front_matter<'t>(path: &str, text: &'t str) -> Result<&'t str> {
    let text = text.trim_prefix(BOM);
    let start = text.len() - text.trim_start().len();
    let mut lines = text[start..].split_inclusive(['\n', '\r']);
    let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else {
        return Ok("");
    };
    let mut end = start + opening.len();
    for line in lines {
        if line.trim_end() == "---" {
            return Ok(&text[..end]);
        }
        end += line.len();
    }
    Err(Error::in_file(path, "unterminated front matter")
        .with_line_at_offset(text.as_bytes(), start)
        .with_hint("close it with a line of `---`"))
}

fn parse_action(document: &Document, base_directory: &str) -> Result<Action> {
    if let Some(name) = document.get_string_field(&document.root, "builtin")? {
        let builtin = BuiltinHook::new(name, base_directory);
        return builtin
            .map(Action::Guard)
            .map_err(|error| document.locate_error(error, 0));
    }
    let scripts = parse_scripts(document, base_directory)?;
    if scripts.is_empty() {
        let error = Error::new(format!("{} declares no script", document.path));
        return Err(error.with_kind(ErrorKind::NoScript));
    }
    Ok(Action::Scripts(scripts))
}

fn parse_scripts(document: &Document, base_directory: &str) -> Result<Vec<Script>> {
    let Some(map) = document.get_map_field(&document.root, "scripts")? else {
        return Ok(Vec::new());
    };
    let mut scripts = Vec::new();
    for variant in ScriptVariant::ALL {
        let Some(line) = document.get_string_field(map, variant.as_str())? else {
            continue;
        };
        let node = map.get(variant.as_str()).unwrap_or(map);
        // In a PowerShell command a backslash is part of a path.
        let line = if variant == ScriptVariant::Ps {
            line.replace('\\', "/")
        } else {
            line.to_owned()
        };
        let words = shlex::split(&line).ok_or_else(|| {
            document
                .error_at_node(node, "unterminated quote in this script command")
                .with_hint("add the closing quote")
        })?;
        let Some((script, args)) = words.split_first() else {
            continue;
        };
        let path = if is_absolute_on_any_platform(script) {
            script.clone()
        } else {
            paths::join_script_path(base_directory, script.trim_start_matches("./"))
        };
        scripts.push(Script {
            variant,
            path,
            args: args.to_vec(),
        });
    }
    Ok(scripts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_front_matter(text: &str) -> Result<Action> {
        parse_action(&Document::parse("run.md", text, Format::Yaml)?, "base")
    }

    #[test]
    fn extract_front_matter_ends_before_closing_line() {
        for (text, expected) in [
            ("---\na: 1\n---\nbody\n---\n", "---\na: 1\n"),
            ("\u{feff}---\r\na: 1\r\n--- \r\n", "---\r\na: 1\r\n"),
            ("\n\n---\na: b --- c\n---", "\n\n---\na: b --- c\n"),
            ("body\n---\na: 1\n---\n", ""),
            ("", ""),
        ] {
            assert_eq!(extract_front_matter("run.md", text).unwrap(), expected);
        }
    }

    #[test]
    fn extract_front_matter_reports_line_of_unterminated_block() {
        let error = extract_front_matter("run.md", "\n---\na: 1\n").unwrap_err();
        assert_eq!(
            (error.cause.as_str(), error.line),
            ("unterminated front matter", Some(2))
        );
    }

    #[test]
    fn parse_action_splits_script_path_and_arguments() {
        for (member, variant, path, args) in [
            (
                "sh: ./a.sh --flag 'b c'",
                ScriptVariant::Sh,
                "base/a.sh",
                vec!["--flag", "b c"],
            ),
            (
                r"ps: scripts\a.ps1",
                ScriptVariant::Ps,
                "base/scripts/a.ps1",
                vec![],
            ),
            ("py: /opt/a.py", ScriptVariant::Py, "/opt/a.py", vec![]),
        ] {
            let expected = Script {
                variant,
                path: path.to_owned(),
                args: args.into_iter().map(str::to_owned).collect(),
            };
            let action = parse_front_matter(&format!("---\nscripts:\n  {member}\n")).unwrap();
            assert_eq!(action.scripts(), [expected]);
        }
    }

    #[test]
    fn parse_action_prefers_builtin_to_scripts() {
        let action = parse_front_matter("builtin: project-guard/check\nscripts: {sh: a.sh}\n");
        let expected = BuiltinHook::new("project-guard/check", "base").unwrap();
        assert_eq!(action.unwrap(), Action::Guard(expected));
    }

    #[test]
    fn parse_action_rejects_invalid_scripts() {
        for (text, cause) in [
            ("description: a", "run.md declares no script"),
            ("scripts: {sh: ''}", "run.md declares no script"),
            ("scripts: a.sh", "`scripts` must be a mapping"),
            ("scripts: {sh: [a.sh]}", "`sh` must be a string"),
            ("scripts:\n  sh: a.sh 'b", "unterminated quote"),
        ] {
            let error = parse_front_matter(text).unwrap_err();
            assert!(error.cause.starts_with(cause), "{text:?}: {error}");
        }
    }
}
