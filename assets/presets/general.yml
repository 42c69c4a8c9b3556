git-context:
  description: Tells the model the branch, changes and last commits
  fits: [/.git]
  project_code: the filters and the fsmonitor in its git configuration
  hook:
    event: session_start
    run: |
      status=$(git --no-optional-locks status --short --branch)
      printf '%s\n' "$status" | head -n 50
      git log --oneline -5 2>/dev/null || true

protect-branch:
  description: Denies commits and pushes on main and master
  fits: [/.git]
  hook:
    event: pre_tool_use
    commands: [git commit, git push]
    branches: [main, master]
    deny: This branch is protected. Create another one with `git switch -c NAME` first.

secrets:
  description: Denies writing private keys and API tokens
  fits: [/.git]
  hook:
    event: pre_tool_use
    text:
      - '-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----'
      - '\b(AKIA|ASIA)[A-Z0-9]{16}\b'
      - '\b(gh[oprsu]_|npm_|hf_)[A-Za-z0-9]{34}'
      - '\b(github_pat_|glpat-|sk-ant-|sk-proj-|[rs]k_live_|pypi-AgE)[A-Za-z0-9_-]{20}'
      - '\b(xox[abprs]-[0-9]{8}|AIza[A-Za-z0-9_-]{35}|sk-[A-Za-z0-9]{40})'
    deny: This text contains a private key or an API token. Read the secret from an environment variable instead.

notify:
  description: Shows a desktop notification when the agent waits
  hook:
    event: notification
    run: hookboard notify

audit-log:
  description: Records each tool call in a private log
  hook:
    event: pre_tool_use
    run: hookboard record
