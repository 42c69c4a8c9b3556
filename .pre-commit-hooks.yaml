- id: hookboard-check
  name: agent hooks would run
  description: Fails if a hook is out of date or could not run. Builds hookboard, which requires Rust 1.100.
  entry: hookboard --check
  language: rust
  pass_filenames: false
  always_run: true
- id: hookboard-check-installed
  name: agent hooks would run
  description: Fails if a hook is out of date or could not run. Uses the hookboard on PATH.
  entry: hookboard --check
  language: system
  pass_filenames: false
  always_run: true
