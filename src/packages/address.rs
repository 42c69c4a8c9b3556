//! Parses the source argument that specifies where a package is.

use std::path::{Path, PathBuf};

use super::origin::SourceSelection;
use crate::base::{Error, Result, text};
use crate::model::validate_extension_id;
use crate::store::assets;

/// Query parameters that identify an archive. Any other parameter may be a token or a signature.
const SAFE_QUERY_PARAMETERS: [&str; 8] = [
    "at", "download", "format", "path", "ref", "ref_type", "sha", "version",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transport {
    Directory,
    ZipFile,
    ZipUrl,
    Git,
}

#[derive(Clone, Debug)]
pub(super) struct PackageAddress {
    pub transport: Transport,
    /// A path, or a URL including any credentials.
    pub location: String,
    pub selection: SourceSelection,
    /// The part after `/tree/` in a web URL: a ref followed by a directory. Both may contain slashes.
    pub tree_path: Option<String>,
}

pub(super) fn is_url(source: &str) -> bool {
    !Path::new(source).exists()
        && (source.contains("://") || (source.contains('@') && source.contains(':')))
}

/// Returns the URL and the ref for `OWNER/REPOSITORY` or `OWNER/REPOSITORY@REF`, which Claude Code reads as a GitHub
/// repository. If a file named `OWNER` exists, `source` is a path.
pub(super) fn expand_short_form(source: &str) -> Option<(String, Option<&str>)> {
    let source = source.split('#').next()?;
    let (path, reference) = match source.split_once('@') {
        Some((path, reference)) => (path, Some(reference)),
        None => (source, None),
    };
    let (owner, repository) = path.split_once('/')?;
    let is_name = |name: &str, punctuation: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
    };
    let is_repository =
        is_name(owner, "-") && is_name(repository, "-_.") && !repository.ends_with(".zip");
    (is_repository && !Path::new(owner).exists()).then(|| (format_github_url(path), reference))
}

pub(super) fn format_github_url(repository: &str) -> String {
    format!("https://github.com/{}.git", repository.trim_suffix(".git"))
}

fn decode_percent_escapes(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).map(|digits| u8::from_str_radix(digits, 16)) {
            Some(Ok(byte)) => bytes.extend([byte].into_iter().chain(part[2..].bytes())),
            _ => bytes.extend(format!("%{part}").bytes()),
        }
    }
    String::from_utf8_lossy_owned(bytes)
}

impl PackageAddress {
    /// Parses `url`, which names a zip file whatever its suffix is.
    pub fn from_archive_url(url: &str) -> Self {
        Self {
            transport: if url.starts_with("file://") {
                Transport::ZipFile
            } else {
                Transport::ZipUrl
            },
            location: url.to_owned(),
            selection: SourceSelection::default(),
            tree_path: None,
        }
    }

    /// Parses `source`, which may end in `#REF`, `#REF:DIRECTORY` or `#:DIRECTORY`.
    pub fn parse(source: &str, mut selection: SourceSelection) -> Result<Self> {
        let mut location = source;
        if !Path::new(source).exists()
            && let Some((base_location, fragment)) = source.split_once('#')
        {
            location = base_location;
            let (reference, subdirectory) = fragment.split_once(':').unwrap_or((fragment, ""));
            let non_empty = |part: &str| (!part.is_empty()).then(|| part.to_owned());
            selection.reference = selection.reference.or(non_empty(reference));
            selection.subdirectory = selection.subdirectory.or(non_empty(subdirectory));
        }
        let short_form = expand_short_form(location);
        if let Some((url, reference)) = &short_form {
            location = url;
            selection.reference = selection.reference.or(reference.map(str::to_owned));
        }
        let mut address = Self {
            transport: detect_transport(location, &selection)?,
            location: location.to_owned(),
            selection,
            tree_path: None,
        };
        if address.transport == Transport::Git
            && location.starts_with("http")
            && !location.ends_with(".git")
        {
            address.split_tree_url();
        }
        if address.transport != Transport::Git && address.selection.reference.is_some() {
            let error = Error::in_file(
                address.redacted_location(),
                "has no branches, tags or commits",
            );
            return Err(error.with_hint("select a subdirectory with `#:DIRECTORY`"));
        }
        Ok(address)
    }

    fn split_tree_url(&mut self) {
        let base_url = self.location.split('?').next().unwrap_or_default();
        // Skip the host and the first path segment, either of which may itself be named `tree`.
        let Some((first_segment_end, _)) = base_url.match_indices('/').nth(3) else {
            return;
        };
        let repository_is_named_tree = base_url[first_segment_end..].starts_with("/tree/tree/");
        let search_start = first_segment_end + usize::from(repository_is_named_tree);
        let Some(tree_index) = base_url[search_start..]
            .find("/tree/")
            .map(|offset| search_start + offset)
        else {
            return;
        };
        let tree_path = base_url[tree_index + "/tree/".len()..].trim_end_matches('/');
        self.tree_path = Some(decode_percent_escapes(tree_path));
        // GitLab inserts `/-` between the repository path and `/tree/`.
        self.location = base_url[..tree_index].trim_end_matches("/-").to_owned();
    }

    /// Returns the location without credentials, which is safe to display, log or commit.
    pub fn redacted_location(&self) -> String {
        let Some((scheme, rest)) = self.location.split_once("://") else {
            return self.location.trim_end_matches('/').to_owned();
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority = match authority.rsplit_once('@') {
            Some((user, _)) if scheme.contains("ssh") && !user.contains(':') => authority,
            Some((_, host)) => host,
            // If the password contains a slash, the host ends up in `path`.
            None if authority
                .split_once(':')
                .is_some_and(|(_, port)| !port.contains(']') && port.parse::<u16>().is_err())
                && path.contains('@') =>
            {
                return format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default());
            }
            None => authority,
        };
        let is_safe_parameter = |pair: &&str| {
            SAFE_QUERY_PARAMETERS.contains(&pair.split('=').next().unwrap_or_default())
        };
        let query = query
            .split('&')
            .filter(is_safe_parameter)
            .collect::<Vec<_>>()
            .join("&");
        let separator = if query.is_empty() { "" } else { "?" };
        format!("{scheme}://{authority}{path}{separator}{query}")
    }

    /// Returns the file system path if the location is local.
    pub fn local_path(&self) -> Option<PathBuf> {
        match self.location.strip_prefix("file://") {
            Some(path) => {
                let path = decode_percent_escapes(path.trim_prefix("localhost"));
                // `file:///C:/a` names `C:/a`.
                let has_drive = cfg!(windows) && path.get(2..3) == Some(":");
                Some(path[usize::from(has_drive)..].into())
            }
            None if is_url(&self.location) => None,
            None => Some(PathBuf::from(&self.location)),
        }
    }

    /// Builds the error for a failed fetch. `message` comes from git or curl, so the URL in it is redacted.
    pub fn fetch_error(&self, message: &str) -> Error {
        let display_name = self.redacted_location();
        let mut message = message.replace(&self.location, &display_name);
        if let Some((_, query)) = self.location.split_once('?')
            && !display_name.ends_with(query)
        {
            message = message.replace(query, "…");
        }
        let program = if self.transport == Transport::Git {
            "git clone"
        } else {
            "curl"
        };
        Error::in_file(
            display_name,
            format!(
                "cannot be fetched: {}",
                text::truncate_chars(message.trim(), 300)
            ),
        )
        .with_hint(format!("check that `{program}` works for this URL"))
    }
}

fn detect_transport(location: &str, selection: &SourceSelection) -> Result<Transport> {
    let path = Path::new(location);
    if is_url(location) {
        return detect_url_transport(location);
    }
    if path.is_file() {
        return Ok(Transport::ZipFile);
    }
    if !path.is_dir() {
        return Err(unknown_source_error(location));
    }
    let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
    if is_bare || (selection.reference.is_some() && path.join(".git").exists()) {
        return Ok(Transport::Git);
    }
    Ok(Transport::Directory)
}

fn detect_url_transport(url: &str) -> Result<Transport> {
    let url = url.to_lowercase();
    let (base_url, query) = url.split_once('?').unwrap_or((&url, ""));
    if [".tar.gz", ".tgz", ".tar"]
        .iter()
        .any(|extension| base_url.ends_with(extension))
    {
        let error = Error::new("tar files are not supported");
        return Err(error.with_hint(
            "pass a zip file or a git repository, or extract it and add the directory",
        ));
    }
    let is_zip = base_url.ends_with(".zip")
        || base_url.contains("/zipball")
        || base_url.contains("://codeload.")
        || query.split('&').any(|pair| pair == "format=zip");
    Ok(match is_zip {
        true if base_url.starts_with("file://") => Transport::ZipFile,
        true => Transport::ZipUrl,
        false => Transport::Git,
    })
}

fn unknown_source_error(source: &str) -> Error {
    let builtin_names: Vec<&str> = assets::list_builtin_extensions().collect();
    let mut error = Error::unknown_name("extension", source, builtin_names.iter().copied());
    error.cause =
        format!("`{source}` is not a directory, a zip file, a URL or a shipped extension");
    if text::find_closest_match(source, &builtin_names).is_some() {
        return error;
    }
    if validate_extension_id(source).is_err() {
        return error.with_hint("check the path; a repository needs its full URL");
    }
    error.with_hint(format!(
        "for an extension in Spec Kit's catalog, run `specify extension add {source}`, \
         then `hookboard --apply`; hookboard ships {}",
        builtin_names.join(" and ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_address(source: &str) -> Result<PackageAddress> {
        PackageAddress::parse(source, SourceSelection::default())
    }

    #[test]
    fn parse_detects_transport_of_url() {
        for (source, expected) in [
            ("https://example.com/a/b", Transport::Git),
            ("git@example.com:a/b.git", Transport::Git),
            ("file:///missing/a.git", Transport::Git),
            ("file:///missing/a.zip", Transport::ZipFile),
            ("https://example.com/a.ZIP?token=x", Transport::ZipUrl),
            ("https://example.com/a/b/zipball/main", Transport::ZipUrl),
            (
                "https://example.com/archive?at=v1&format=zip",
                Transport::ZipUrl,
            ),
        ] {
            assert_eq!(
                parse_address(source).unwrap().transport,
                expected,
                "{source}"
            );
        }
    }

    #[test]
    fn parse_splits_ref_and_subdirectory() {
        for (fragment, reference, subdirectory) in [
            ("#v1", Some("v1"), None),
            ("#feature/a:b/c", Some("feature/a"), Some("b/c")),
            ("#:b", None, Some("b")),
            ("#", None, None),
        ] {
            let address = parse_address(&format!("git@example.com:a/b.git{fragment}")).unwrap();
            assert_eq!(address.location, "git@example.com:a/b.git");
            assert_eq!(
                address.selection.reference.as_deref(),
                reference,
                "{fragment}"
            );
            assert_eq!(
                address.selection.subdirectory.as_deref(),
                subdirectory,
                "{fragment}"
            );
        }
    }

    #[test]
    fn parse_expands_owner_and_repository() {
        for (source, reference) in [
            ("team/kit", None),
            ("team/kit.git#v1", Some("v1")),
            ("team/kit@v1", Some("v1")),
        ] {
            let address = parse_address(source).unwrap();
            assert_eq!(address.location, "https://github.com/team/kit.git");
            assert_eq!(address.selection.reference.as_deref(), reference);
        }
    }

    #[test]
    fn local_path_decodes_a_file_url() {
        for (url, expected) in [
            ("file:///my%20repo", "/my repo"),
            ("file://localhost/%C3%A9", "/é"),
            ("file:///100%", "/100%"),
        ] {
            assert_eq!(
                parse_address(url).unwrap().local_path(),
                Some(expected.into())
            );
        }
    }

    #[test]
    fn parse_prefers_selection_to_fragment() {
        let selection = SourceSelection {
            reference: Some("v2".to_owned()),
            ..SourceSelection::default()
        };
        let address = PackageAddress::parse("https://example.com/a/b#v1:c", selection).unwrap();
        assert_eq!(address.selection.reference.as_deref(), Some("v2"));
        assert_eq!(address.selection.subdirectory.as_deref(), Some("c"));
    }

    #[test]
    fn parse_splits_tree_url() {
        for (path, repository, tree_path) in [
            ("a/b/tree/main/c/", "a/b", Some("main/c")),
            (
                "a/b/c/-/tree/v1/d%20e?ref_type=tags",
                "a/b/c",
                Some("v1/d e"),
            ),
            ("tree/b/tree/main", "tree/b", Some("main")),
            ("a/tree/tree/main", "a/tree", Some("main")),
            ("a/tree", "a/tree", None),
        ] {
            let address = parse_address(&format!("https://example.com/{path}")).unwrap();
            assert_eq!(
                address.location,
                format!("https://example.com/{repository}")
            );
            assert_eq!(address.tree_path.as_deref(), tree_path, "{path}");
        }
    }

    #[test]
    fn parse_rejects_unsupported_source() {
        for (source, cause) in [
            (
                "https://example.com/a.tar.gz",
                "tar files are not supported",
            ),
            (
                "https://example.com/a.zip#v1",
                "has no branches, tags or commits",
            ),
            ("./missing", "is not a directory"),
            ("src/missing", "is not a directory"),
        ] {
            let error = parse_address(source).unwrap_err();
            assert!(error.cause.contains(cause), "{source}: {error}");
        }
    }

    #[test]
    fn redacted_location_removes_credentials() {
        for (source, expected) in [
            (
                "https://user:secret@example.com/a.git",
                "https://example.com/a.git",
            ),
            (
                "https://user:sec/ret@example.com/a.git",
                "https://example.com/a.git",
            ),
            (
                "https://example.com:8443/a@1.git",
                "https://example.com:8443/a@1.git",
            ),
            (
                "https://example.com/a.zip?token=secret&ref=v1",
                "https://example.com/a.zip?ref=v1",
            ),
            ("ssh://git@example.com/a.git", "ssh://git@example.com/a.git"),
            (
                "ssh://git:secret@example.com/a.git",
                "ssh://example.com/a.git",
            ),
        ] {
            assert_eq!(parse_address(source).unwrap().redacted_location(), expected);
        }
    }

    #[test]
    fn fetch_error_redacts_message() {
        let source = "https://user:secret@example.com/a.zip?token=secret";
        let error = parse_address(source)
            .unwrap()
            .fetch_error(&format!("{source}: GET /a.zip?token=secret"));
        assert_eq!(
            error.cause,
            "cannot be fetched: https://example.com/a.zip: GET /a.zip?…"
        );
    }
}
