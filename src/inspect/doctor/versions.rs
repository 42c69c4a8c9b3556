//! Checks for agents on `PATH` with an untested major version. The version is read from the installation,
//! because starting an agent may contact its vendor or trigger an update.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::finding::{Finding, FindingKind, Severity};
use crate::agents::{AgentRelease, AgentSpec};

/// The number of a program's ancestor directories to search for package metadata.
const MAX_INSTALL_DEPTH: usize = 6;

pub(super) fn check_agent_version(agent: &AgentSpec) -> Option<Finding> {
    let releases = agent.list_releases();
    let newest = releases.last()?;
    let program = dunce::canonicalize(which::which(agent.program).ok()?).ok()?;
    let version = detect_installed_version(agent, &program, &releases)?;
    let is_known = |release: &AgentRelease| {
        parse_major_version(release.version) == parse_major_version(&version)
    };
    if parse_major_version(&version).is_none() || releases.iter().any(is_known) {
        return None;
    }
    let cause = format!(
        "{} {version} is on PATH, but hookboard is not tested with this major version; \
         the latest tested version is {}",
        agent.name, newest.version
    );
    let fix = "update hookboard, or verify with `hookboard log` that a real session runs the hooks";
    Some(Finding::new(
        Severity::Warning,
        FindingKind::UnknownVersion,
        cause,
        fix,
    ))
}

fn parse_major_version(version: &str) -> Option<u32> {
    version.split_once('.')?.0.parse().ok()
}

fn detect_installed_version(
    agent: &AgentSpec,
    program: &Path,
    releases: &[AgentRelease],
) -> Option<String> {
    for directory in program.ancestors().skip(1).take(MAX_INSTALL_DEPTH) {
        for AgentRelease { package, .. } in releases {
            // On Windows, npm installs a script next to `node_modules` instead of a symlink into it.
            let version = read_npm_version(directory, package)
                .or_else(|| {
                    read_npm_version(&directory.join("node_modules").join(package), package)
                })
                .or_else(|| read_python_package_version(directory, package));
            if version.is_some() {
                return version;
            }
        }
    }
    parse_version_from_path(agent, program)
}

/// Returns the version in the `package.json` in `directory` if its name starts with `package`. The prefix
/// match covers platform-specific binary packages.
fn read_npm_version(directory: &Path, package: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct NpmManifest {
        name: String,
        version: String,
    }
    let manifest: NpmManifest =
        serde_json::from_slice(&fs::read(directory.join("package.json")).ok()?).ok()?;
    manifest
        .name
        .starts_with(package)
        .then_some(manifest.version)
}

/// Returns the version in the name of the `.dist-info` directory of `package` in a Python `environment`.
fn read_python_package_version(environment: &Path, package: &str) -> Option<String> {
    let prefix = format!("{}-", package.replace('-', "_"));
    let environment = glob::Pattern::escape(environment.to_str()?);
    let library = if cfg!(windows) { "Lib" } else { "lib/python*" };
    let pattern = format!("{environment}/{library}/site-packages/{prefix}*.dist-info");
    let dist_info = glob::glob(&pattern).ok()?.flatten().next()?;
    Some(
        dist_info
            .file_stem()?
            .to_str()?
            .strip_prefix(&prefix)?
            .to_owned(),
    )
}

/// Returns the version in an install path such as `claude/versions/2.1.0` or `Cellar/opencode/2.0.0/bin`.
fn parse_version_from_path(agent: &AgentSpec, program: &Path) -> Option<String> {
    let components: Vec<&str> = program.iter().filter_map(|name| name.to_str()).collect();
    for (index, name) in components.iter().enumerate().rev() {
        let parent_names = &components[index.saturating_sub(2)..index];
        let is_agent_directory = |directory: &&str| {
            directory
                .split(['-', '.', '@'])
                .any(|word| word == agent.program)
        };
        if parse_major_version(name).is_some() && parent_names.iter().any(is_agent_directory) {
            return Some((*name).to_owned());
        }
    }
    None
}
