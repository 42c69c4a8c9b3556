# pipeline-guard's policy. Changes apply from the next tool call.
# After a change, also run `hookboard --apply` to update the fallback for teammates without hookboard.
# Use your own subagents' names. A subagent that is not named here has no phase or scope.

# In each session, a subagent starts only after those before it have finished.
phases: [planner, implementer, reviewer]

# The paths that a subagent may write, as .gitignore patterns. The temporary directory is always writable.
scopes:
  planner: [/specs/, /docs/]
  implementer: ["*", "!/.github/", "!/.specify/memory/"]

# These subagents may not write files, or run the commands in read_only_forbids.
read_only: [reviewer]

# A pattern is a program and the arguments to match. a|b matches either; * matches any text.
# An entry that starts with ! is an exception to those above it.
read_only_forbids:
  - git add|am|apply|checkout|cherry-pick|clean|commit|merge|pull|push|rebase|reset|restore|revert|switch
  - git stash push|save|pop|apply|drop|clear
  - git branch -d|-D|-m|-M|-c|-C|-f|--delete|--move|--copy|--force
  - git tag -d|-f|--delete|--force
  - "!git apply --check|--stat|--numstat|--summary"
  - git apply --apply
  - "!git clean -n|--dry-run"
  - patch
  - "!patch --dry-run"
  # Formatters that write by default.
  - black|isort|rustfmt
  - cargo|go|deno|terraform fmt
  - ruff format
  - "!black|isort|rustfmt|cargo|deno|ruff --check|--check-only|--diff|--version|-h|--help"
  - "!isort -c"
  - "!terraform fmt -check"
  # Tools that write only with these options.
  - prettier|gofmt|gofumpt|goimports|shfmt -w
  - clang-format -i
  - "* --fix|--write"

# A subagent must end with a line such as "VERDICT: approved".
verdicts:
  reviewer: [approved, changes-requested]

# Files that match a pattern may not gain an import of these modules.
forbidden_imports:
  domain/: [infrastructure, presentation]
imports_unchecked_in: [test/, tests/, __tests__/, "test_*", "*_test.*", "*.test.*", "*.spec.*"]

# These commands are denied to every agent, unless all the hosts that they name are allowed.
network_commands: [curl, wget, nc, ncat, netcat, socat, telnet, ssh, scp, sftp, ftp]
allowed_hosts: [localhost, "*.localhost", 127.0.0.1, 0.0.0.0, "::1"]

# Tool calls are logged to .specify/pipeline-guard/audit.jsonl, which git ignores.
audit: true
