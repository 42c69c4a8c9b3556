//! Determines which presets fit a repository, from the files in its top directories.

use std::path::{Path, PathBuf};

use super::{Preset, list_presets};
use crate::base::paths::to_slash_path;
use crate::protocol::path_patterns::PathMatcher;
use crate::runtime::preset_commands::Marker;

/// Includes the files of a monorepo's package, such as `packages/web/package.json`.
const MAX_DEPTH: usize = 3;
/// Bounds the time that a key press in the UI can take.
const MAX_NESTED_ENTRIES: usize = 3000;

/// Variants are ordered from most to least relevant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relevance {
    /// The repository uses the preset's tool.
    Fits,
    /// The repository has files that match the preset's `paths`.
    MatchingFiles,
    Other,
}

/// Returns all presets, ordered by their relevance to the repository at `root`.
pub fn rank_presets(root: &Path) -> Vec<(&'static Preset, Relevance)> {
    let files = list_top_files(root);
    let has_marker = |text: &String| match text.strip_prefix('/') {
        Some(path) => root.join(path).exists(),
        None => {
            let marker = Marker::parse(text);
            files.iter().any(|file| marker.matches_file(file))
        }
    };
    let marked_presets = list_presets()
        .iter()
        .filter(|preset| preset.fits.iter().any(has_marker));
    let marked_names = Vec::from_iter(marked_presets.map(|preset| &preset.name));
    let get_relevance = |preset: &Preset| {
        let is_superseded = preset
            .unless
            .iter()
            .any(|name| marked_names.contains(&name));
        if marked_names.contains(&&preset.name) && !is_superseded {
            Relevance::Fits
        } else if has_matching_file(preset, root, &files) {
            Relevance::MatchingFiles
        } else {
            Relevance::Other
        }
    };
    let mut ranking = Vec::from_iter(
        list_presets()
            .iter()
            .map(|preset| (preset, get_relevance(preset))),
    );
    ranking.sort_by_key(|(_, relevance)| *relevance);
    ranking
}

fn has_matching_file(preset: &Preset, root: &Path, files: &[PathBuf]) -> bool {
    let paths = preset.hook.get("paths").cloned().unwrap_or_default();
    let paths: Vec<String> = serde_json::from_value(paths).unwrap_or_default();
    let matcher = PathMatcher::default();
    let mut relative_paths = files
        .iter()
        .map(|file| to_slash_path(file.trim_prefix(root)));
    !paths.is_empty() && relative_paths.any(|path| matcher.matches_path(&paths, &path, false))
}

/// Returns the files of `root` itself and the first of those below it, without ignored files, installed
/// packages and hidden directories.
fn list_top_files(root: &Path) -> Vec<PathBuf> {
    let walk_to_depth = |depth| {
        ignore::WalkBuilder::new(root)
            .hidden(false)
            .max_depth(Some(depth))
            .filter_entry(|entry| {
                let name = entry.file_name().to_string_lossy();
                let is_excluded =
                    name.starts_with('.') || matches!(&*name, "node_modules" | "venv" | "vendor");
                !(is_excluded && entry.file_type().is_some_and(|kind| kind.is_dir()))
            })
            .build()
            .flatten()
    };
    let nested_entries = walk_to_depth(MAX_DEPTH).filter(|entry| entry.depth() > 1);
    walk_to_depth(1)
        .chain(nested_entries.take(MAX_NESTED_ENTRIES))
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
        .map(ignore::DirEntry::into_path)
        .collect()
}
