//! Input limits, set far above normal use. They are documented in `docs/safety.md`.

/// The size of any file that is read or installed.
pub const MAX_FILE_BYTES: usize = 8 << 20;
/// The nesting depth of lists and maps.
pub const MAX_NESTING_DEPTH: usize = 64;
/// The number of values in one file.
pub const MAX_VALUE_COUNT: usize = 1_000_000;
/// The number of tokens in one TOML file, including whitespace and line breaks.
pub const MAX_TOML_TOKEN_COUNT: usize = 3_000_000;
/// The memory that YAML anchors and aliases may expand to.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;
/// A hook's timeout.
pub const MAX_TIMEOUT_SECONDS: u64 = 86_400;
/// The length of a `run` command. Windows does not accept a longer command line.
pub const MAX_RUN_COMMAND_BYTES: usize = 30 << 10;
/// The length of the `install` key.
pub const MAX_INSTALL_COMMAND_BYTES: usize = 300;
/// A matcher's length.
pub const MAX_MATCHER_BYTES: usize = 4096;
/// The size of the payload that `hookboard run` passes to a hook on standard input.
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;
/// The total size of the files in one extension.
pub const MAX_PACKAGE_BYTES: usize = 64 << 20;
/// The number of files in one extension.
pub const MAX_PACKAGE_FILE_COUNT: usize = 5000;

/// The size of `HOOK_COMMAND`. Linux limits an environment variable to 128 KiB.
pub const MAX_COMMAND_BYTES_UNIX: usize = 128_000;
/// The size of `HOOK_COMMAND`. Windows limits an environment variable to 32,767 characters.
pub const MAX_COMMAND_BYTES_WINDOWS: usize = 32_000;
