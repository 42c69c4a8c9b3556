rustfmt:
  description: Formats each changed Rust package with cargo fmt
  fits: [Cargo.toml]
  project_code: the toolchain that its rust-toolchain.toml selects
  hook:
    event: post_tool_use
    paths: ["*.rs"]
    run: hookboard exec cargo fmt --for "$@"

clippy:
  description: Lints and type-checks Rust with Clippy
  fits: [Cargo.toml]
  project_code: its build scripts and macros
  hook:
    event: stop
    paths: &sources ["*.rs", Cargo.toml]
    run: hookboard exec cargo clippy --offline --quiet --all-targets -- -D warnings --for "$@"
    timeout: 600

cargo-check:
  description: Type-checks Rust with cargo check
  project_code: its build scripts and macros
  hook:
    event: stop
    paths: *sources
    run: hookboard exec cargo check --offline --quiet --all-targets --for "$@"
    timeout: 600

cargo-test:
  description: Runs the Rust tests with cargo test
  fits: [Cargo.toml]
  project_code: its tests and build scripts
  hook:
    event: stop
    paths: *sources
    run: hookboard exec cargo test --offline --quiet --for "$@"
    timeout: 600
