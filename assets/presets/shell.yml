shfmt:
  description: Formats changed shell scripts with shfmt
  fits: [".editorconfig:shell_variant", ".editorconfig:shfmt", ".pre-commit-config.yaml:shfmt", "Makefile:shfmt"]
  hook:
    event: post_tool_use
    paths: &scripts ["*.sh", "*.bash"]
    run: hookboard exec shfmt --write --apply-ignore --files "$@"

shellcheck:
  description: Lints changed shell scripts with ShellCheck
  fits: [.shellcheckrc, "*.sh", "*.bash"]
  hook:
    event: post_tool_use
    paths: *scripts
    run: hookboard exec shellcheck --severity warning --files "$@"

bats:
  description: Runs the shell tests in test/ or tests/ with Bats
  fits: ["*.bats"]
  project_code: its tests
  hook:
    event: stop
    paths: ["*.sh", "*.bash", "*.bats"]
    run: if [ -d test ]; then hookboard exec bats test; else hookboard exec bats tests; fi
    timeout: 600
