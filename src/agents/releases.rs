//! The agent releases that the live test suite runs.

use super::spec::{AgentSpec, VerificationBasis};

const RELEASES: &str = include_str!("releases.txt");

#[derive(Clone, Copy, Debug)]
pub struct AgentRelease {
    /// The package name on npm or PyPI.
    pub package: &'static str,
    pub version: &'static str,
}

fn parse_releases(key: &str) -> Vec<AgentRelease> {
    let mut releases = Vec::new();
    for line in RELEASES.lines() {
        let columns: Vec<&str> = line.split_whitespace().collect();
        if let [agent, package, version] = columns[..]
            && agent == key
        {
            releases.push(AgentRelease { package, version });
        }
    }
    releases
}

impl AgentSpec {
    pub fn get_verification_basis(&self) -> VerificationBasis {
        let versions = Vec::from_iter(self.list_releases().iter().map(|release| release.version));
        if versions.is_empty() {
            return VerificationBasis::Documentation;
        }
        VerificationBasis::TestedVersions(versions.join(", "))
    }

    /// Returns the tested releases. The list is empty if the spec is based only on documentation.
    pub fn list_releases(&self) -> Vec<AgentRelease> {
        parse_releases(self.key)
    }
}
