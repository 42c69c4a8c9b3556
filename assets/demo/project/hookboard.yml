# Hooks for coding agents. After an edit, run `hookboard --apply`.
agents: [claude, codex, cursor-agent, opencode, codebuddy]
hooks:
  todo:
    event: session_start
    run: cat TODO.md
  pnpm:
    event: pre_tool_use
    matcher: shell
    run: |
      case "$HOOK_COMMAND" in
        "npm install") echo '{"rewrite": {"command": "pnpm install"}}' ;;
      esac
  lint:
    event: post_tool_use
    paths: ["*.js"]
    run: '! grep -Hn console.log "$@"'
    except: [codebuddy]
share: [.claude/settings.json]
