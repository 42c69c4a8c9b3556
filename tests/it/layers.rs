//! Enforces the layering of `src/` that docs/architecture.md describes, and that only the `agents` layer names
//! an agent.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hookboard::agents;
use regress::Regex;

/// A layer may import only the layers before it, so the layers cannot form a cycle.
const LAYERS: [&str; 18] = [
    "base", "edit", "protocol", "agents", "shell", "guard", "runtime", "model", "store", "sources",
    "packages", "routes", "staging", "plan", "apply", "inspect", "tui", "cli",
];
/// The entries of `src/` that are crate roots, and belong to no layer.
const CRATE_ROOTS: [&str; 2] = ["lib.rs", "main.rs"];

pub fn get_source_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

pub fn list_rust_files(directory: &Path) -> Vec<PathBuf> {
    ignore::Walk::new(directory)
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

/// Returns the top-level modules that `source` names. `depth` is the number of `super::` segments that lead
/// from the file's module to the crate root.
fn find_referenced_modules(source: &str, depth: usize) -> Vec<&str> {
    let path_to_root = "super::".repeat(depth);
    let mut modules = Vec::new();
    for prefix in ["crate::", "hookboard::", &path_to_root] {
        for (offset, _) in source.match_indices(prefix) {
            let path = source[offset + prefix.len()..].trim_start_matches("super::");
            let group = match path.strip_prefix('{') {
                Some(rest) => split_group(rest),
                None => vec![path],
            };
            modules.extend(group.into_iter().filter_map(|path| {
                let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
                path.trim_start().split(is_separator).next()
            }));
        }
    }
    modules
}

/// Returns the text from the start of each item of an import group. `group` follows the opening brace.
fn split_group(group: &str) -> Vec<&str> {
    let mut items = vec![group];
    let mut nesting = 0;
    for (offset, c) in group.char_indices() {
        match c {
            '{' => nesting += 1,
            '}' if nesting == 0 => break,
            '}' => nesting -= 1,
            ',' if nesting == 0 => items.push(&group[offset + 1..]),
            _ => {}
        }
    }
    items
}

#[test]
fn find_referenced_modules_reads_paths_groups_and_super() {
    let source = "use crate::{edit::{A, b}, plan};\nlet _ = hookboard::store::C;\nuse super::super::apply::D;";
    assert_eq!(
        find_referenced_modules(source, 2),
        ["edit", "plan", "store", "apply"]
    );
}

#[test]
fn every_top_level_module_is_a_layer() {
    let mut actual: Vec<String> = fs::read_dir(get_source_directory())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    let mut expected = [&LAYERS[..], &CRATE_ROOTS].concat();
    actual.sort();
    expected.sort();
    assert_eq!(actual, expected);
}

#[test]
fn no_layer_imports_a_later_layer() {
    let source_directory = get_source_directory();
    let mut violations = Vec::new();
    for (index, layer) in LAYERS.iter().enumerate() {
        for file in list_rust_files(&source_directory.join(layer)) {
            let relative_path = file.strip_prefix(&source_directory).unwrap();
            let depth = relative_path.iter().count() - usize::from(file.ends_with("mod.rs"));
            let source = fs::read_to_string(&file).unwrap();
            for module in find_referenced_modules(&source, depth) {
                if LAYERS[index + 1..].contains(&module) {
                    violations.push(format!("{} imports {module}", relative_path.display()));
                }
            }
        }
    }
    assert_eq!(violations, [""; 0]);
}

/// Returns the string literals of the Rust `source`, except those in attributes and in the unit tests.
fn list_rust_literals(source: &str) -> Vec<&str> {
    // A comment, a raw string, a string, a character, or a bracket that may open an attribute.
    const TOKEN_PATTERN: &str =
        r#"//.*|\bb?r(#*)"[^]*?"\1|"(?:\\[^]|[^"\\])*"|'(?:\\.|[^\\'])'|#?\[|\]"#;
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut literals = Vec::new();
    let mut attribute_depth = 0;
    for found in Regex::new(TOKEN_PATTERN).unwrap().find_iter(source) {
        match &source[found.range] {
            "#[" => attribute_depth += 1,
            "[" if attribute_depth > 0 => attribute_depth += 1,
            "]" if attribute_depth > 0 => attribute_depth -= 1,
            token if attribute_depth == 0 && token.starts_with(['"', 'r', 'b']) => {
                literals.push(token)
            }
            _ => {}
        }
    }
    literals
}

/// Returns the string literals of the Python `source`, except docstrings.
fn list_python_literals(source: &str) -> Vec<&str> {
    // A comment, a docstring, or a string.
    const TOKEN_PATTERN: &str = r#"#.*|^ *"""[^]*?"""|("{3}|'{3}|"|')(?:\\[^]|[^\\])*?\1"#;
    let pattern = Regex::with_flags(TOKEN_PATTERN, "m").unwrap();
    let literals = pattern
        .find_iter(source)
        .filter(|found| found.group(1).is_some());
    literals.map(|found| &source[found.range]).collect()
}

/// Returns whether a word of `literal` is the first word of an agent's key or of one of its variables.
fn contains_agent_name(literal: &str) -> bool {
    // Claude Code's hook format is a protocol that hookboard implements for every agent.
    const FORMAT_TERMS: [&str; 3] = ["Claude Code", "CLAUDE_", ".claude-plugin"];
    let text = FORMAT_TERMS
        .iter()
        .fold(literal.replace("\\n", " "), |text, term| {
            text.replace(term, " ")
        });
    static AGENT_WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        agents::list_properties()
            .iter()
            .flat_map(|agent| agent.iter_variables().chain([agent.key]))
            .filter_map(|name| name.split(['-', '_']).next())
            .map(str::to_lowercase)
            .collect()
    });
    // A command-line option, such as Perl's `-pi`, is not a name.
    text.split_whitespace()
        .filter(|token| !token.starts_with('-'))
        .flat_map(|token| token.split(|c: char| !c.is_alphanumeric()))
        .any(|word| AGENT_WORDS.contains(&word.to_lowercase()))
}

#[test]
fn list_rust_literals_skips_comments_attributes_and_unit_tests() {
    let source = "// \"a\"\n#[b(c = [\"d\"], e = \"f\")]\ng('\"', [\"h\\\"\"], r#\"\"i\"\"#);\n\
        #[cfg(test)]\nmod tests { \"j\" }";
    assert_eq!(list_rust_literals(source), [r#""h\"""#, r##"r#""i""#"##]);
}

#[test]
fn list_python_literals_skips_comments_and_docstrings() {
    let source = "def a():\n    \"\"\"b's\"\"\"\n    return \"#c\", 'd'  # \"e\"\n";
    assert_eq!(list_python_literals(source), ["\"#c\"", "'d'"]);
}

#[test]
fn contains_agent_name_accepts_only_the_hook_format() {
    for (literal, expected) in [
        ("claude", true),
        ("~/.codex/config.toml", true),
        ("GitHub Copilot CLI", true),
        ("FACTORY_PROJECT_DIR", true),
        ("Claude Code's format", false),
        ("CLAUDE_PLUGIN_ROOT", false),
        ("pipeline", false),
        ("perl -pi", false),
    ] {
        assert_eq!(contains_agent_name(literal), expected, "{literal}");
    }
}

#[test]
fn no_code_outside_the_agents_layer_names_an_agent() {
    // The specs, the demo's sample calls, and files that contain only tests.
    const EXEMPT_PATHS: [&str; 3] = ["src/agents", "src/inspect/demo.rs", "src/tui/tests"];
    // Text that introduces an example in help or in a hint.
    const EXAMPLE_MARKERS: [&str; 2] = ["Examples:", ", as in `"];
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = list_rust_files(&get_source_directory());
    files.push(root.join("assets/runtime/events.py"));
    let mut violations = Vec::new();
    for file in &files {
        let path = file.strip_prefix(root).unwrap();
        if EXEMPT_PATHS.iter().any(|exempt| path.starts_with(exempt))
            || path.to_string_lossy().ends_with("tests.rs")
        {
            continue;
        }
        let source = fs::read_to_string(file).unwrap();
        let literals = match path.extension() {
            Some(extension) if extension == "py" => list_python_literals(&source),
            _ => list_rust_literals(&source),
        };
        for literal in literals {
            let is_example = EXAMPLE_MARKERS
                .iter()
                .any(|marker| literal.contains(marker));
            if !is_example && contains_agent_name(literal) {
                violations.push(format!("{}: {literal}", path.display()));
            }
        }
    }
    assert!(
        violations.is_empty(),
        "these literals name an agent; add a field to the agent spec instead:\n{}",
        violations.join("\n")
    );
}
