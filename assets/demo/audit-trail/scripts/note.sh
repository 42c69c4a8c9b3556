#!/bin/sh
# Appends the time, agent, event and tool kind to trail.log.
set -eu

log_directory=.specify/audit-trail
cat >/dev/null
mkdir -p "$log_directory"
[ -e "$log_directory/.gitignore" ] || echo '*' >"$log_directory/.gitignore"
printf '%s %s %s %s\n' "$(date -u +%Y-%m-%dT%H:%M:%SZ)" \
  "${HOOK_AGENT:--}" "$1" "${HOOK_TOOL:--}" >>"$log_directory/trail.log"

if [ "$1" = session_start ]; then
  echo "audit-trail: this session's tool calls are logged in $log_directory/trail.log."
fi
