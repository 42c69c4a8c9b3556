//! What `hookboard exec` knows about specific tools. A fix here changes no lock and needs no approval.

use std::ffi::OsString;

/// Stops version managers and package managers from downloading a toolchain, or another version of themselves.
pub(super) const NO_DOWNLOAD_VARIABLES: [(&str, &str); 9] = [
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("GOTOOLCHAIN", "local"),
    ("UV_PYTHON_DOWNLOADS", "never"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("MISE_AUTO_INSTALL", "false"),
    ("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
    ("pnpm_config_pm_on_fail", "ignore"),
];

#[derive(Default)]
pub(super) struct ToolProperties {
    /// The tool starts in the nearest directory above a file that has one of these markers.
    pub markers: &'static [&'static str],
    /// Whether the tool cannot run without a marker.
    pub requires_marker: bool,
    /// Arguments that succeed if the tool is usable. They are needed where a proxy such as rustup or corepack
    /// reports a missing tool with an ordinary exit code.
    pub probe_arguments: &'static [&'static str],
    /// Another program that must be installed, because the tool would otherwise download it.
    pub required_program: Option<&'static str>,
    /// The nonzero exit code with which the tool reports that it had nothing to check.
    pub empty_exit_code: Option<i32>,
    /// A marker, and the first argument that the tool needs in a directory that has it.
    pub conditional_argument: Option<(&'static str, &'static str)>,
    pub variables: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
pub(super) fn get_tool_properties(tool: &str, first_argument: Option<&OsString>) -> ToolProperties {
    let configured_by = |markers| ToolProperties { markers, ..ToolProperties::default() };
    let requiring = |markers, probe_arguments| ToolProperties {
        requires_marker: true,
        probe_arguments,
        ..configured_by(markers)
    };
    match (tool, first_argument.and_then(|argument| argument.to_str())) {
        ("flake8", _) => configured_by(&[".flake8", "setup.cfg:[flake8]", "tox.ini:[flake8]"]),
        ("mypy", _) => configured_by(&["mypy.ini", ".mypy.ini", "pyproject.toml:[tool.mypy]", "setup.cfg:[mypy]"]),
        ("pyright", _) => ToolProperties {
            required_program: Some("node"),
            ..configured_by(&["pyrightconfig.json", "pyproject.toml:[tool.pyright]"])
        },
        ("ty", _) => configured_by(&["ty.toml", "pyproject.toml"]),
        ("pytest", _) => ToolProperties {
            empty_exit_code: Some(5),
            ..configured_by(&["pytest.ini", "pytest.toml", "pyproject.toml:pytest", "setup.cfg:pytest", "tox.ini:pytest"])
        },
        ("prettier", _) => configured_by(&[".prettierignore"]),
        ("biome", _) => configured_by(&["biome.json", "biome.jsonc"]),
        ("eslint", _) => configured_by(&["eslint.config.*", ".eslintrc*"]),
        ("tsc", _) => ToolProperties {
            // Such a tsconfig.json only refers to others, which tsc checks only in build mode.
            conditional_argument: Some((r#"tsconfig.json:"files": []"#, "--build")),
            ..requiring(&["tsconfig.json"], &[])
        },
        ("vitest", _) => configured_by(&["vitest.config.*", r#"package.json:"vitest"#]),
        ("jest", _) => configured_by(&["jest.config.*", r#"package.json:"jest"#]),
        ("npm", Some("test")) => requiring(&[r#"package.json:"test":"#], &["--version"]),
        ("pnpm", _) => ToolProperties {
            // Before version 11, pnpm has this setting instead of `pm_on_fail`. npm warns about it.
            variables: &[("npm_config_manage_package_manager_versions", "false")],
            ..requiring(&["package.json"], &["--version"])
        },
        ("npm" | "yarn" | "bun", _) => requiring(&["package.json"], &["--version"]),
        ("cargo", Some("fmt")) => requiring(&["Cargo.toml"], &["fmt", "--version"]),
        ("cargo", Some("clippy")) => requiring(&["Cargo.toml"], &["clippy", "--version"]),
        ("cargo", _) => requiring(&["Cargo.toml"], &["--version"]),
        // `go list` fails if go.mod requires a newer toolchain.
        ("go", _) => requiring(&["go.mod"], &["list", "-m"]),
        ("golangci-lint", _) => ToolProperties { required_program: Some("go"), ..requiring(&["go.mod"], &[]) },
        _ => ToolProperties::default(),
    }
}
