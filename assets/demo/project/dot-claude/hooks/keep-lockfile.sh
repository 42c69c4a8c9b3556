#!/bin/sh
# Written for Claude Code: it reads Claude's payload, and exit code 2 denies the call.
if grep -q '"file_path": *"[^"]*pnpm-lock\.yaml"'; then
  echo "pnpm writes its lock file. Run pnpm install instead." >&2
  exit 2
fi
