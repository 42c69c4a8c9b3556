//! The `forbidden_imports` rule, which restricts imports between architectural layers.

use std::collections::BTreeSet;
use std::path::Path;

use regress::Regex;

use super::settings::PipelineGuardSettings;
use crate::base::text::BOM;
use crate::guard::GuardContext;
use crate::guard::path_set::PathSet;
use crate::guard::policy::read_from_disk;
use crate::guard::violation::Violation;
use crate::shell::wildcard::is_in_word_list;
use crate::shell::write_target::WriteTarget;

/// File extensions, each with a regex whose capture groups contain the names that one statement imports.
const IMPORT_REGEXES: [(&str, &str); 6] = [
    (
        "py pyi",
        r"^[ \t]*(?:from +([\w.]+) +)?import +(\([\w\s,]*|[\w., ]+)",
    ),
    (
        "js jsx mjs cjs ts tsx mts cts vue svelte",
        r#"^(?![ \t]*(?://|/?\*)).*?\b(?:from|import|require)[ (]*["']([^"'\n]+)"#,
    ),
    (
        "rs",
        r"^[ \t]*(?:pub(?:\([\w: ]*\))? +)?use +([\w\s:{},*]+)",
    ),
    (
        "go",
        r#"^[ \t]*(?:import[ (]+)?(?:(?!return )[\w.]+ +)?"([^"\s]+)"[ \t\r)]*(?://|$)"#,
    ),
    (
        "java kt scala swift cs php",
        r"^[ \t]*(?:global +)?(?:import|using|use) +(?:static +|\w+ *= *)?([\w.\\]+)",
    ),
    (
        "c h cc cpp hpp dart rb",
        r#"^[ \t]*(?:# *include|import|require(?:_relative)?) *["'<]([^"'>\n]+)"#,
    ),
];
/// Extensions of the languages with lowercase module names, in which `Presentation` must be a type. C# and
/// PHP are excluded because they also capitalize namespaces.
const CAPITALIZED_TYPE_EXTENSIONS: &str = "py pyi rs java kt scala";

pub fn check_imports(
    settings: &PipelineGuardSettings,
    context: &GuardContext<'_>,
    targets: &[WriteTarget<'_>],
) -> Option<Violation> {
    if targets.is_empty() {
        return None;
    }
    let path_context = &context.path_context;
    let exempt_paths = PathSet::new(&settings.imports_unchecked_in, path_context);
    for (pattern, modules) in &settings.forbidden_imports {
        let layer_paths = PathSet::new([pattern], path_context);
        for WriteTarget {
            resolved_path,
            write,
            ..
        } in targets
        {
            if !layer_paths.contains(resolved_path) || exempt_paths.contains(resolved_path) {
                continue;
            }
            let text = context.call.get_written_text() + &write.text;
            if let Some(module) = modules
                .iter()
                .find(|module| adds_import(&resolved_path.path, &text, module))
            {
                let reason = format!(
                    "{} may not import {module}: code in {pattern} must not depend on it.",
                    resolved_path.to_display_string()
                );
                return Some(Violation::without_advice("forbidden_imports", reason));
            }
        }
    }
    None
}

/// Returns whether `text` has an import of `module` that the file at `path` does not have yet. Existing
/// imports are ignored so that they do not block unrelated edits.
fn adds_import(path: &Path, text: &str, module: &str) -> bool {
    let extension = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let added = find_imports(module, &extension, text);
    if added.is_empty() {
        return false;
    }
    let bytes = read_from_disk(Path::new(""), &path.to_string_lossy())
        .ok()
        .flatten()
        .unwrap_or_default();
    let existing = find_imports(
        module,
        &extension,
        String::from_utf8_lossy(&bytes).trim_start_matches(BOM),
    );
    !added.is_subset(&existing)
}

/// Returns the normalized imports in `text` that refer to `module` or to an item inside it.
fn find_imports(module: &str, extension: &str, text: &str) -> BTreeSet<String> {
    let mut imports = BTreeSet::new();
    let module_path = normalize_module_path(module, false);
    // Most texts do not mention the module, so check that first to avoid compiling the regex.
    let lowercase_text = text.to_lowercase();
    let language = IMPORT_REGEXES
        .iter()
        .find(|(extensions, _)| is_in_word_list(extension, extensions));
    let (Some((_, regex)), true) = (
        language,
        module_path
            .split('/')
            .all(|name| lowercase_text.contains(name)),
    ) else {
        return imports;
    };
    // A module name with capital letters, such as `java.util.Date`, may refer to a type.
    let mask_types = is_in_word_list(extension, CAPITALIZED_TYPE_EXTENSIONS)
        && !module.contains(char::is_uppercase);
    let regex = Regex::with_flags(regex, "m").expect("the import regexes are valid");
    for statement in regex.find_iter(text) {
        let groups = statement
            .captures
            .iter()
            .map(|group| group.clone().map_or("", |range| &text[range]));
        let (package, names) = match groups.collect::<Vec<_>>().as_slice() {
            // Python's bare `import` names only modules.
            ["", names] => (*names, ""),
            [package, names] => (*package, *names),
            [names, ..] => ("", *names),
            [] => continue,
        };
        let build_import_path = |mask_types| {
            normalize_module_path(package, false) + &normalize_module_path(names, mask_types)[1..]
        };
        if build_import_path(mask_types).contains(&module_path) {
            imports.insert(build_import_path(false));
        }
    }
    imports
}

/// Converts `a.b.C` to `/a/b/c/`. If `mask_types` is true, capitalized names are replaced with `_`.
fn normalize_module_path(path: &str, mask_types: bool) -> String {
    let mut joined = "/".to_owned();
    let names = path.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    for name in names.filter(|name| !name.is_empty()) {
        let is_type = mask_types && name.starts_with(|c: char| c.is_ascii_uppercase());
        joined.extend([if is_type { "_" } else { name }, "/"]);
    }
    joined.to_lowercase()
}
