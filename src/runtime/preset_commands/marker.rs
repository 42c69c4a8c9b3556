//! Markers: files that show where a tool is configured.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

const MAX_READ_BYTES: u64 = 256 << 10;

/// `NAME`, or `NAME:TEXT` for a file that also contains `TEXT`. `NAME` may have one `*`.
pub struct Marker<'m> {
    name_pattern: &'m str,
    text: Option<&'m str>,
}

impl<'m> Marker<'m> {
    pub fn parse(marker: &'m str) -> Self {
        let (name_pattern, text) = marker
            .split_once(':')
            .map_or((marker, None), |(name, text)| (name, Some(text)));
        Self { name_pattern, text }
    }

    pub fn matches_file(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_name_match = match self.name_pattern.split_once('*') {
            Some((prefix, suffix)) => name
                .strip_prefix(prefix.as_bytes())
                .is_some_and(|rest| rest.ends_with(suffix.as_bytes())),
            None => name == self.name_pattern.as_bytes(),
        };
        is_name_match && path.is_file() && self.text.is_none_or(|text| contains_text(path, text))
    }

    pub(super) fn exists_in(&self, directory: &Path) -> bool {
        if !self.name_pattern.contains('*') {
            return self.matches_file(&directory.join(self.name_pattern));
        }
        let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries.any(|entry| self.matches_file(&entry.path()))
    }
}

fn contains_text(path: &Path, text: &str) -> bool {
    let mut bytes = Vec::new();
    let result =
        File::open(path).and_then(|file| file.take(MAX_READ_BYTES).read_to_end(&mut bytes));
    result.is_ok() && memchr::memmem::find(&bytes, text.as_bytes()).is_some()
}
