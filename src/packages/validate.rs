//! Validates a manifest against specify's requirements, which are stricter than what hooks need, so that
//! specify never reports an installed extension as corrupted.

use std::collections::HashSet;

use crate::base::{Error, Result};
use crate::edit::{Document, Node};
use crate::model::{CORE_COMMANDS, is_slug, validate_extension_id};
use crate::sources::claude::flatten_to_list;
use crate::sources::speckit::extension::canonicalize_command_name;
use crate::store::paths;

/// Validates the manifest in `document`, and returns the extension's ID.
pub(crate) fn validate_manifest(document: &Document) -> Result<&str> {
    let root = &document.root;
    let get_section = |key| {
        document.get_map_field(root, key)?.ok_or_else(|| {
            document
                .error_at_node(root, format!("`{key}` is missing"))
                .with_hint(format!("add `{key}: {{}}`"))
        })
    };
    if root.get_str("schema_version") != Some("1.0") {
        let hint = "write `schema_version: \"1.0\"`, with the quotes";
        return fail_at_key(
            document,
            root,
            "schema_version",
            "`schema_version` is not \"1.0\"",
            hint,
        );
    }
    let id = check_metadata(document, get_section("extension")?)?;
    document.require_string_field(get_section("requires")?, "speckit_version")?;
    let provides = get_section("provides")?;
    reject_null_values(document)?;
    for command in document.get_list_field(provides, "commands")? {
        check_command(document, command, id)?;
    }
    for key in ["templates", "scripts"] {
        check_artifacts(document, provides, key)?;
    }
    check_workflow_hooks(document)?;
    let provided = ["commands", "templates", "scripts"].map(|key| provides.get(key));
    if provided
        .into_iter()
        .chain([root.get("hooks"), root.get("events")])
        .flatten()
        .all(|node| node.items().is_empty())
    {
        let cause = "the extension provides nothing that specify recognizes";
        return fail_at_key(
            document,
            root,
            "provides",
            cause,
            "declare a command or an event",
        );
    }
    Ok(id)
}

fn fail_at_key<T>(
    document: &Document,
    parent: &Node,
    key: &str,
    cause: &str,
    hint: &str,
) -> Result<T> {
    Err(document
        .error_at_node(parent.get(key).unwrap_or(parent), cause)
        .with_hint(hint))
}

fn check_metadata<'d>(document: &Document, metadata: &'d Node) -> Result<&'d str> {
    const VERSION_PATTERN: &str = r"^v?(\d+!)?\d+(\.\d+)*([-_.]?(a|b|c|rc|alpha|beta|pre|preview)[-_.]?\d*)?(-\d+|[-_.]?(post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(\+[a-z0-9]+([-_.][a-z0-9]+)*)?$";
    let id = document.require_string_field(metadata, "id")?;
    validate_extension_id(id).map_err(|error| {
        document.locate_error(error, metadata.get("id").unwrap_or(metadata).start_offset())
    })?;
    document.require_string_field(metadata, "name")?;
    document.require_string_field(metadata, "description")?;
    if metadata.get("category").is_some() {
        document.require_string_field(metadata, "category")?;
    }
    let version = document.require_string_field(metadata, "version")?;
    if !regress::Regex::with_flags(VERSION_PATTERN, "i")
        .is_ok_and(|pattern| pattern.find(version.trim()).is_some())
    {
        return fail_at_key(
            document,
            metadata,
            "version",
            &format!("`{version}` is not a valid version"),
            "use a version such as \"1.0.0\"",
        );
    }
    if metadata
        .get("effect")
        .is_some_and(|effect| !matches!(effect.as_str(), Some("read-only" | "read-write")))
    {
        return fail_at_key(
            document,
            metadata,
            "effect",
            "unknown `effect`",
            "use `read-only` or `read-write`",
        );
    }
    Ok(id)
}

fn check_command(document: &Document, command: &Node, id: &str) -> Result<()> {
    let name = canonicalize_command_name(
        document.require_string_field(document.expect_map(command, "a command")?, "name")?,
        id,
        &["speckit", id],
    );
    if !name
        .strip_prefix(&format!("speckit.{id}."))
        .is_some_and(is_slug)
    {
        let cause = format!("`{name}` is not a command of this extension");
        return fail_at_key(
            document,
            command,
            "name",
            &cause,
            &format!("name it `speckit.{id}.<slug>`"),
        );
    }
    for node in document.get_list_field(command, "aliases")? {
        let alias = node
            .as_str()
            .ok_or_else(|| document.type_error(node, "an alias", "a string"))?;
        let is_core = alias
            .strip_prefix("speckit.")
            .is_some_and(|name| CORE_COMMANDS.contains(&name));
        if is_core || !paths::is_safe_relative(alias) {
            let error = document.error_at_node(node, format!("`{alias}` is not a valid alias"));
            return Err(
                error.with_hint("use a plain name that differs from Spec Kit's core commands")
            );
        }
    }
    Ok(())
}

/// Validates the list `key` in `provides`, which is `templates` or `scripts`.
fn check_artifacts(document: &Document, provides: &Node, key: &str) -> Result<()> {
    let mut names = HashSet::new();
    for node in document.get_list_field(provides, key)? {
        let name = document.require_string_field(
            document.expect_map(node, &format!("an item of `{key}`"))?,
            "name",
        )?;
        if !is_slug(name) || !names.insert(name) {
            let hint = "use a unique name of lower-case letters, digits and hyphens";
            return fail_at_key(
                document,
                node,
                "name",
                &format!("the name `{name}` is invalid or a duplicate"),
                hint,
            );
        }
        crate::sources::speckit::extension::read_contained_file_path(document, node)?;
        document.get_string_field(node, "description")?;
        if node.get("strategy").is_some() {
            return fail_at_key(
                document,
                node,
                "strategy",
                "`strategy` is only for presets",
                "remove it",
            );
        }
        let is_known =
            |runtime: &&Node| matches!(runtime.as_str(), Some("bash" | "powershell" | "python"));
        if key == "scripts"
            && !document
                .get_list_field(node, "runtimes")?
                .iter()
                .all(is_known)
        {
            return fail_at_key(
                document,
                node,
                "runtimes",
                "unknown runtime",
                "choose from: bash, powershell, python",
            );
        }
    }
    Ok(())
}

fn check_workflow_hooks(document: &Document) -> Result<()> {
    for phase in document
        .get_map_field(&document.root, "hooks")?
        .into_iter()
        .flat_map(Node::items)
    {
        let hooks = flatten_to_list(&phase.value);
        if hooks.is_empty() {
            return Err(document
                .error_at_node(&phase.value, format!("`{}` has no hooks", phase.key))
                .with_hint("remove the line"));
        }
        for hook in hooks {
            document
                .require_string_field(document.expect_map(hook, "a workflow hook")?, "command")?;
            if hook.get("priority").is_some_and(|priority| {
                priority
                    .to_value()
                    .as_u64()
                    .is_none_or(|priority| priority == 0)
            }) {
                return fail_at_key(
                    document,
                    hook,
                    "priority",
                    "`priority` is not a positive integer",
                    "correct it, or remove it",
                );
            }
        }
    }
    Ok(())
}

/// Rejects the keys for which specify fails on a null value. hookboard would treat them as absent.
fn reject_null_values(document: &Document) -> Result<()> {
    let root = &document.root;
    let timeout_fields = root
        .get("events")
        .into_iter()
        .flat_map(Node::items)
        .map(|event| (&event.value, "timeout"));
    let provided = root
        .get("provides")
        .into_iter()
        .flat_map(|provides| ["commands", "templates", "scripts"].map(|key| (provides, key)));
    for (parent, key) in [(root, "events"), (root, "hooks")]
        .into_iter()
        .chain(provided)
        .chain(timeout_fields)
    {
        if let Some(item) = parent
            .items()
            .iter()
            .find(|item| item.key == key && item.value.is_null())
        {
            let error = Error::new(format!("`{key}` has no value, which specify rejects"));
            return Err(document.locate_error(
                error.with_hint("set a value, or remove the key"),
                item.start_offset(),
            ));
        }
    }
    Ok(())
}
