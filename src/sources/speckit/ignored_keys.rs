//! Warns about keys in an extension's handler that have no effect in specify or hookboard.

use super::extension::list_event_declarations;
use crate::base::Error;
use crate::edit::{Document, Format, Node};
use crate::model::{Group, OVERRIDABLE_FIELDS};
use crate::sources::project::Project;

/// Keys that are purely informational. Published manifests use the first two.
const ANNOTATION_KEYS: [&str; 6] = [
    "description",
    "optional",
    "name",
    "note",
    "notes",
    "comment",
];

/// Returns warnings about the enabled extensions, each with its file and line.
pub fn find_ignored_keys(project: &Project) -> Vec<Error> {
    let mut warnings = Vec::new();
    for group in project
        .get_extensions()
        .iter()
        .filter(|group| group.enabled)
    {
        // An invalid manifest is reported as an error elsewhere.
        let Ok(manifest) = project.snapshot.parse_document(&group.file, Format::Yaml) else {
            continue;
        };
        for (_, handler) in list_event_declarations(&manifest).unwrap_or_default() {
            warnings.extend(detect_shell_command(project, group, &manifest, handler));
            for item in handler.effective_members() {
                let key = item.key.as_str();
                if key == "command"
                    || OVERRIDABLE_FIELDS.contains(&key)
                    || ANNOTATION_KEYS.contains(&key)
                    || key.starts_with("x-")
                {
                    continue;
                }
                let warning = Error::new(format!("`{key}` has no effect on an extension hook"));
                warnings.push(manifest.locate_error(
                    warning.with_hint(suggest_alternative(key, group)),
                    item.start_offset(),
                ));
            }
        }
    }
    warnings
}

fn suggest_alternative(key: &str, group: &Group) -> String {
    match key {
        "agent" | "agents" | "except" => format!(
            "mute it on the other agents with `hookboard disable {} --agent KEY`",
            group.id
        ),
        "async" => {
            "the agent waits for every hook; make the script continue in the background".to_owned()
        }
        "cwd" | "paths" => format!("use a hook in hookboard.yml, which supports `{key}`"),
        "enabled" => format!("disable it with `hookboard disable {}`", group.id),
        _ => "delete it, or prefix its name with `x-` if it is a note".to_owned(),
    }
}

/// Returns a warning if the `command` of `handler` looks like a shell command instead of a command name.
fn detect_shell_command(
    project: &Project,
    group: &Group,
    manifest: &Document,
    handler: &Node,
) -> Option<Error> {
    let node = handler.get("command")?;
    let command = node.as_str()?.trim();
    let looks_like_script = command.contains([' ', '/', '\\'])
        || [".sh", ".py", ".ps1"]
            .iter()
            .any(|suffix| command.ends_with(suffix));
    if !looks_like_script
        || project
            .commands
            .find_command(&project.snapshot, command, Some(&group.id))
            .is_some()
    {
        return None;
    }
    let warning = manifest.error_at_node(
        node,
        format!("`{command}` is not the name of a command, so nothing runs"),
    );
    Some(warning.with_hint(
        "use a command whose file has `scripts:`, or add a `run` command to hookboard.yml",
    ))
}
