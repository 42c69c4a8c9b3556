//! Files from `assets/` that are embedded in the binary.

use std::collections::BTreeMap;

use include_dir::{Dir, DirEntry, include_dir};

use super::content::{DEFAULT_MODE, EXECUTABLE_MODE, FileContent};
use crate::base::paths::to_slash_path;

static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets");

/// Returns all files under `assets/<name>`, keyed by their path relative to that directory.
pub fn read_directory(name: &str) -> BTreeMap<String, FileContent> {
    fn collect_files(
        base_directory: &Dir<'_>,
        directory: &Dir<'_>,
        files: &mut BTreeMap<String, FileContent>,
    ) {
        for entry in directory
            .entries()
            .iter()
            .filter(|entry| !entry.path().ends_with("__pycache__"))
        {
            match entry {
                DirEntry::Dir(subdirectory) => collect_files(base_directory, subdirectory, files),
                DirEntry::File(file) => {
                    let mode = if file.contents().starts_with(b"#!") {
                        EXECUTABLE_MODE
                    } else {
                        DEFAULT_MODE
                    };
                    let relative_path = to_slash_path(
                        file.path()
                            .strip_prefix(base_directory.path())
                            .unwrap_or(file.path()),
                    );
                    files.insert(relative_path, FileContent::new(file.contents(), mode));
                }
            }
        }
    }
    let mut files = BTreeMap::new();
    ASSETS
        .get_dir(name)
        .into_iter()
        .for_each(|base_directory| collect_files(base_directory, base_directory, &mut files));
    files
}

pub fn get_text(path: &str) -> Option<&'static str> {
    ASSETS.get_file(path)?.contents_utf8()
}

pub fn list_builtin_extensions() -> impl Iterator<Item = &'static str> {
    ASSETS
        .get_dir("extensions")
        .into_iter()
        .flat_map(Dir::dirs)
        .filter_map(|directory| directory.path().file_name()?.to_str())
}

pub fn is_builtin_extension(name: &str) -> bool {
    list_builtin_extensions().any(|builtin_name| builtin_name == name)
}

pub fn read_builtin_extension(name: &str) -> Option<BTreeMap<String, FileContent>> {
    is_builtin_extension(name).then(|| read_directory(&format!("extensions/{name}")))
}

pub fn read_template() -> BTreeMap<String, FileContent> {
    read_directory("template")
}
